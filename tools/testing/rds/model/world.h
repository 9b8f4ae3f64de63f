/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two nodes and the fabric between them. All that can differ between two
 * moments is in one structure at a fixed address, the heaps of both kernels
 * included, so that a state is saved by copying it and known by its hash.
 */
#ifndef _MODEL_WORLD_H
#define _MODEL_WORLD_H

#include <ucontext.h>

#include "conn/conn.h"
#include "conn/sender.h"
#include "rdma/ops.h"

#define NR_NODES		2
#define NR_LANES		3	/* over TCP */
#define CHANNELS_PER_NODE	8
#define MAX_PACKETS		64
#define MAX_DATAGRAMS		8	/* of one node, in a whole run */
#define MAX_OPS			6	/* on one link */
#define MAX_CABLES		3
#define MAX_WORKS		7
#define HEAP_GRAIN		64
#define HEAP_GRAINS		384
#define NEVER			UINT_MAX

/* A datagram holds its number. Two sockets send them, to two ports. */
#define NR_SOCKETS		2
#define NR_PORTS		2
#define ALL_PORTS		(BIT(NR_PORTS) - 1)
#define FIRST_PORT		9
#define DATA_PORT		40
/* A path frame that says everything. */
#define MAX_PAYLOAD		128

/* Times are in ms. These two are a tenth of what they are on a real node. */
#define CM_GIVE_UP		7000
#define PARK_AFTER		9000
/* How long an adapter or TCP resends before it reports an error. */
#define RETRY_TIME		2500

enum kind {
	OURS,
	LEGACY,		/* mainline; over TCP, it tells lanes by their arrival */
	LEGACY_BY_PORT,	/* the same, but by their source port */
	LEGACY_3_1,	/* mainline, but rejects any other proposal */
	REPLIES_3_0,	/* the incompatible ones begin here */
	REJECTS_ALL,
	SPEAKS_5_1,	/* says so, in a typed reject */
	NR_KINDS
};

enum packet_type {
	/* Between the connection managers, in order */
	PKT_REQ,
	PKT_REP,
	PKT_RTU,
	PKT_REJ,
	PKT_DREQ,
	/* Between the queue pairs or the TCP sockets, in order */
	PKT_FRAME,
	PKT_OP,
	PKT_SYN,
	PKT_SYN_ACK,
	PKT_ACK,
	PKT_RST,
	/* The answer to an operation */
	PKT_DONE,
	/* From a node's own stack */
	PKT_RESOLVED,
	PKT_ERROR,
	PKT_SENT,
	/* A frame that waits in a TCP socket, or for a stalled link */
	PKT_UNREAD,
};

struct frame {
	struct rds_wire_hdr wire;
	u8 payload[MAX_PAYLOAD];
};

struct packet {
	u32 due;
	u8 channel;
	u8 to;
	u8 type;
	union {
		u8 status;
		u8 fence;	/* the answers to reads that it waits for */
	};
	union {
		u8 data[RDS_RDMA_HELLO_MAX];
		struct frame frame;
		u64 acked;
		struct {
			u8 number;
			bool atomic;
		} op;
	};
};

enum end_state {
	END_NONE,
	END_RESOLVING,
	END_ASKING,	/* has sent the request */
	END_ASKED,	/* has received it */
	END_REPLIED,
	END_UP,
	END_OVER,	/* rejected or disconnected, but not yet destroyed */
	END_GONE,
};

/* One attempt to connect, with an end at each node. */
struct channel {
	void *owner[NR_NODES];		/* the CM id, or the TCP link */
	u8 state[NR_NODES];
	bool broken;
	u8 in_flight[NR_NODES];		/* messages, if the scenario has a window */
	bool failed[NR_NODES];		/* the queue pair is in error */
	u8 cable;
	u8 turn[NR_NODES];		/* for this and the next, see check_turns() */
	bool followed[NR_NODES];
	/* TCP only */
	bool privileged;
	u8 port;
	u8 lane[NR_NODES];		/* plus one; 0 until it has one */
};

struct cable {
	u32 holds_until[NR_NODES];	/* by receiver */
	u32 cut_until;
};

/* Where a worker sleeps. The rest of the state implies it, so it is not hashed. */
struct sleeper {
	ucontext_t context;
	bool saved;
	u8 stack[1024];
};

/* The operations that a link has posted and not reported, oldest first. */
struct queue_pair {
	u8 nr_ops;
	bool fence;	/* the next message waits for the reads among them */
	struct rds_op *ops[MAX_OPS];
};

struct timer {
	struct delayed_work *work;
	u32 due;
};

struct heap {
	u8 length[HEAP_GRAINS];		/* of the block that starts there */
	u8 bytes[HEAP_GRAINS * HEAP_GRAIN] __aligned(HEAP_GRAIN);
};

struct legacy_message {
	u32 seq;
	u8 sport;
	u8 dport;
	u8 number;
	bool begun;
	bool on_link;
};

struct legacy_queue {
	u32 last_seq;
	u32 count;
	struct legacy_message msgs[MAX_DATAGRAMS];
};

struct legacy {
	enum { LEGACY_DOWN, LEGACY_CONNECTING, LEGACY_UP } state;
	unsigned int channel;
	u32 ceiling;
	u64 expected;
	u64 received;
	u64 acked;
	struct legacy_queue queue;
};

struct legacy_lane {
	bool linked;		/* its channel may still be connecting */
	u8 channel;
	u64 expected;
	struct legacy_queue queue;
};

struct legacy_tcp {
	u8 width;		/* 0 until the peer has said */
	bool probed;
	bool peer_congested;
	struct legacy_lane lanes[NR_LANES];
};

/* The TCP connections that a node of ours has accepted and given no lane yet. */
struct listener {
	struct delayed_work work;
	struct mutex lock; /* keeps packets from interrupting the work */
	u8 count;
	struct caller {
		u8 channel;
		bool reported;
		u32 since;
	} callers[CHANNELS_PER_NODE];
};

/* What the receiving socket does when it is given the peer's second datagram. */
enum reader {
	READS,
	LAGS,		/* its port is congested for an instant */
	CONGESTS,	/* or for some seconds */
	SLEEPS,		/* or for longer than an unused connection lives */
	STALLS,		/* for some seconds it takes nothing, not even this one */
};

/* What a datagram is, beyond one from the first socket to the first port. */
enum trait {
	SOCKET_2	= BIT(0),
	PORT_2		= BIT(1),
	FILLS		= BIT(2),	/* once, it finds its port full */
	BRIEFLY		= BIT(3),	/* and free again before the peer can be told */
	WRITE		= BIT(4),
	READ		= BIT(5),
	ATOMIC		= BIT(6),	/* it may follow either of those */
	FENCE		= BIT(7),
	SILENT		= BIT(8),
	BAD_KEY		= BIT(9),	/* the peer's device refuses its first operation */
	HALFWAY		= BIT(10),	/* a read, and only once it has run what follows */
};

/**
 * struct scenario - where a search begins
 * @kind: of the nodes; a has the smaller address
 * @sends: how many datagrams each has queued
 * @later: and how many it sends afterwards, one at a time
 * @reader: what their receiving sockets do
 * @tcp: the transport is TCP rather than RDMA
 * @lacks: the features that b does not have, though it is one of ours
 * @script: the traits of each datagram; if NULL, two sockets take turns of two
 * @burst: the later datagrams are sent all at once
 * @sndbuf: how many datagrams a send buffer takes; 0 for enough
 * @window: and how many a link has in flight; likewise
 * @whims: so many times, a full port may come free at any moment
 * @cables: how many there are; with 0 there is one, and b lacks RDS_FEATURE_PATHS
 * @lanes: a connection over RDMA may have two
 * @plot: what happens in every run, ending with a cue at time 0; or NULL
 * @from: disturbances and detours begin at this time
 * @until: and end before this one; 0 for never
 * @pause: no datagram waits longer, but for disturbances; 0 if there is no such promise
 * @dial_time: how long an RDMA route takes to resolve
 * @close_time: how long a device takes to close a link that has had the stream
 * @chore_time: how long each chore waits, as it would among hundreds of connections
 */
struct scenario {
	enum kind kind[NR_NODES];
	unsigned int sends[NR_NODES];
	unsigned int later[NR_NODES];
	enum reader reader[NR_NODES];
	bool tcp;
	u16 lacks;
	const u16 *script[NR_NODES];
	bool burst;
	u8 sndbuf;
	u8 window;
	u8 whims;
	u8 cables;
	bool lanes;
	const struct cue *plot;
	u32 from;
	u32 until;
	u32 pause;
	u32 dial_time;
	u32 close_time;
	u32 chore_time;
};

/* A receiving socket */
struct inbox {
	struct rds_endpoint name;
	struct rds_port port;
	u32 read_at;
	bool full;
};

struct application {
	enum reader reader;
	u8 nr_later;		/* datagrams that it has yet to send */
	u8 nr_blocked;		/* and those that wait for a wake-up */
	u8 filled;		/* the peer's that have filled a port; a bit for each */
	bool woken;
	bool warned;		/* it has been seen to know of the peer's congestion */
	bool retracts;		/* its own may have been named to a peer that need not know */
	u32 send_at;
	struct inbox inboxes[NR_PORTS];
	struct rds_sender senders[NR_SOCKETS];
};

/* What has become of a node's datagrams; a bit for each. */
struct ledger {
	u8 nr_sent;
	u8 arrived;	/* at the peer's core; kept only if there are operations */
	u8 delivered;
	u8 cancelled;	/* likewise */
	u8 excused;	/* cancelled, failed, silent, or the sender has restarted */
	u8 was_full;	/* a bit for each of the peer's ports */
	/* The lowest that the receiver may still be given */
	u8 next[NR_SOCKETS][NR_PORTS];
	u8 transferred;	/* its read or write has run in the peer's present life */
	/* For reads and writes, and for atomics */
	struct {
		u8 ran;
		u8 in_doubt;
		u8 ended;
	} ops[2];
};

struct node {
	enum kind kind;
	u32 boots;
	u32 away_until;		/* its device is gone, or it is booting */
	bool unloading;
	u8 drained;		/* a bit for each cable */
	u8 withdrawn;		/* likewise */
	u8 nanoseconds;		/* that its clock is ahead, so that each change has its own time */
	u8 nr_turns;		/* for this and the next, see check_turns() */
	u8 followed[NR_LANES];
	u32 wakes_at;
	struct work_struct *asleep;
	struct rds_ticket *ticket;	/* in the record of its peer */
	struct ledger ledger;
	struct application app;
	u32 legacy_due;
	union {
		struct legacy legacy;
		struct legacy_tcp legacy_tcp;
		struct listener listener;
	};
	struct net net;
	struct rds_net rn;
	struct timer timers[MAX_WORKS];
};

struct world {
	const struct scenario *scenario;
	u32 now;
	u32 calm_since;		/* when the last disturbance ended */
	u32 requests[2];	/* when an incompatible peer was last dialled */
	bool has_parked;
	bool tcp;
	bool has_ops;
	u8 whims_left;
	u8 nr_cables;
	u8 nr_cues;		/* that have been played */
	u16 lacks;
	u32 pause_limit;
	u32 paused_for;
	struct cable cables[MAX_CABLES];
	u8 pairing[NR_LANES];	/* for each lane of a, that of b plus one; or 0 */
	bool has_broken;	/* something may have broken a link */
	bool may_cross;		/* the manual allows the pairing to change */
	bool crossed;		/* and it has, so that no promise of delivery holds */
	int disturbances_left;
	int detours_left;	/* negative if there is no limit */
	struct node nodes[NR_NODES];
	struct channel channels[NR_NODES * CHANNELS_PER_NODE];
	unsigned int nr_packets;
	struct packet packets[MAX_PACKETS] __aligned(16);
	struct heap heaps[NR_NODES];
	struct sleeper sleepers[NR_NODES];
};

extern struct world world;
/* The node whose code is running. */
extern unsigned int self;

static inline struct node *this_node(void)
{
	return &world.nodes[self];
}

static inline bool is_away(unsigned int node)
{
	return world.now < world.nodes[node].away_until;
}

/* cables.c */
struct in6_addr address_on(unsigned int cable, unsigned int node);
unsigned int cable_of(const struct in6_addr *addr);
void cable_toggle(u8 *set, unsigned int cable);
void cable_doubt(unsigned int cable);
void cable_hold(unsigned int cable, u32 time);
void cable_cut(unsigned int cable, u32 time);

static inline struct in6_addr address_of(unsigned int node)
{
	return address_on(0, node);
}

static inline bool is_ours(unsigned int node)
{
	return world.nodes[node].kind == OURS;
}

static inline bool end_exists(u8 state)
{
	return state != END_NONE && state != END_GONE;
}

static inline struct application *this_app(void)
{
	return &this_node()->app;
}

static inline bool both_have(u16 feature)
{
	return is_ours(0) && is_ours(1) && !(world.lacks & feature);
}

static inline unsigned int number_of(struct rds_message *msg)
{
	return *(u8 *)rds_msg_at(msg, 0);
}

static inline unsigned int traits_of(unsigned int node, unsigned int number)
{
	const u16 *script = world.scenario->script[node];

	if (script)
		return number < MAX_DATAGRAMS ? script[number] : 0;
	return number / 2 % NR_SOCKETS ? SOCKET_2 : 0;
}

static inline unsigned int socket_of(unsigned int node, unsigned int number)
{
	return !!(traits_of(node, number) & SOCKET_2);
}

static inline unsigned int port_of(unsigned int node, unsigned int number)
{
	return !!(traits_of(node, number) & PORT_2);
}

/* kernel.c */
void kernel_boot(void);
void kernel_enter(unsigned int node);
void kernel_leave(void);
void kernel_run_timer(struct timer *timer);
void kernel_wake(void);
size_t kernel_heap_top(const struct heap *heap);
void kernel_heap_copy(struct heap *to, const struct heap *from, bool in_use);
unsigned int kernel_nr_blocks(unsigned int node);

/* sleep.c */
void sleep_run_work(void);
void sleep_for(u32 time);
void sleep_save(void);
void sleep_resume(void);

/* fabric.c */
struct packet *fabric_enqueue(unsigned int channel, unsigned int to, enum packet_type type);
unsigned int fabric_open(enum end_state state);
struct packet *fabric_send(unsigned int channel, enum packet_type type);
struct packet *fabric_send_frame(unsigned int channel, const struct frame *frame);
int fabric_find(unsigned int channel, enum packet_type type);
struct frame *fabric_peek(unsigned int channel);
void fabric_consume(unsigned int channel);
void fabric_lower_fences(unsigned int channel);
void fabric_fail(unsigned int channel);
void fabric_end_vanishes(unsigned int channel);
bool fabric_is_next(unsigned int index);
void fabric_deliver(unsigned int index);
void fabric_lose(unsigned int index);
void fabric_break(unsigned int channel);
void fabric_cut_off(bool forget);
void fabric_tidy(void);

/* legacy_queue.c */
void legacy_queue_add(struct legacy_queue *queue, u8 sport, u8 dport, u8 number);
bool legacy_queue_next(struct legacy_queue *queue, struct rds_hdr *hdr, struct frame *frame);
void legacy_queue_ack(struct legacy_queue *queue, u64 ack);
void legacy_queue_rewind(struct legacy_queue *queue);

/* rdma_cm.c */
unsigned int cm_open(void);
void cm_send(unsigned int channel, enum packet_type type, u8 status,
	     const void *data, size_t len);
void cm_close(unsigned int channel);
bool cm_receive(const struct packet *packet);

/* rdma.c */
struct rds_link *rdma_link_at(unsigned int channel, unsigned int node);
struct queue_pair *rdma_qp_at(unsigned int channel);
void rdma_receive(const struct packet *packet);
void rdma_remove_device(void);

/* rdma_qp.c */
void qp_post_ops(unsigned int channel, struct rds_op *op);
void qp_post_frame(unsigned int channel, const struct frame *frame);
void qp_run_op(const struct packet *packet);
void qp_complete(const struct packet *packet);
void qp_close(unsigned int channel);

/* rdma_legacy.c */
void rdma_legacy_send(unsigned int number);
void rdma_legacy_receive(const struct packet *packet);
void rdma_legacy_timer(void);

/* tcp_socket.c */
unsigned int tcp_connect(u8 port);
void tcp_abort(unsigned int channel);
void tcp_close(unsigned int channel);
bool tcp_input(const struct packet *packet);

/* tcp.c */
extern struct rds_transport tcp_transport;

void tcp_listen(void);
void tcp_unlisten(void);
void tcp_receive(const struct packet *packet);

/* tcp_legacy.c */
bool tcp_legacy_send(unsigned int number);
void tcp_legacy_receive(const struct packet *packet);
void tcp_legacy_timer(void);
void tcp_legacy_send_map(unsigned int lane);

/* node.c */
extern struct rds_stats counters;

void node_boot(enum kind kind);
void node_unload(void);
void node_finish_unload(void);
struct rds_transport *node_transport(void);
struct rds_conn_key node_key(unsigned int node);
struct rds_conn *node_conn(unsigned int node);
struct rds_link *node_link(unsigned int channel);
bool node_next_frame(unsigned int channel, struct rds_hdr *hdr, struct frame *frame);
void node_frame_sent(unsigned int channel);
bool node_receive(struct rds_link *link, const struct rds_hdr *hdr,
		  const struct frame *frame);

/* app.c */
void app_start(void);
void app_plan(unsigned int nr_later);
void app_send(void);
void app_send_later(void);
void app_resume(void);
void app_wake(void);
void app_cancel(unsigned int ports);
void app_load(void);
void app_exit(void);

/* port.c */
extern const struct rds_port_ops port_ops;

void ports_open(void);
bool port_take(unsigned int number);
void port_read(unsigned int port);
void ports_close(void);

/* checks.c */
extern u32 slowest_delivery;

void check_sent(void);
void check_cancelled(unsigned int number);
void check_delivery(unsigned int number);
void check_acknowledged(unsigned int number);
void check_discarded(unsigned int number);
void check_receiver_forgets(void);
void check_unread_lost(void);
void check_pairing(unsigned int channel);
void check_request(void);
void check_state(void);
bool check_quiet(u32 until);
bool others_wait(unsigned int node);

/* op_checks.c */
void check_op_runs(unsigned int number, bool atomic);
void check_ops_precede(unsigned int number);
void check_op_in_doubt(const struct rds_op *op);
void check_op_ends(const struct rds_op *op, int status);
void check_ops_are_over(unsigned int number);

/* path_checks.c */
void check_turns(void);
void check_link_sends(unsigned int channel, const struct rds_hdr *hdr);
bool has_standby(void);
void check_pause(u32 until);

/* sabotage.c */
extern bool old_link_delivers;

/* moves.c */
bool allocation_fails(void);
void preemption_point(void);

/* trace.c */
extern bool tracing;

void __printf(1, 2) trace_line(const char *format, ...);
void trace_packet(const char *verb, const struct packet *packet);
void trace_states(void);
const char *trace_traits(unsigned int node, unsigned int number);

#define note(...) do { if (tracing) trace_line(__VA_ARGS__); } while (0)

#endif /* _MODEL_WORLD_H */
