/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two nodes and the fabric between them. All that can differ between two
 * moments is in one structure at a fixed address, the heaps of both kernels
 * included, so that a state is saved by copying it and known by its hash.
 */
#ifndef _MODEL_WORLD_H
#define _MODEL_WORLD_H

#include "conn/conn.h"
#include "conn/sender.h"
#include "rdma/ops.h"

#define NR_NODES		2
#define NR_LANES		3	/* over TCP */
#define CHANNELS_PER_NODE	8
#define MAX_PACKETS		64
#define MAX_DATAGRAMS		8	/* of one node, in a whole run */
#define MAX_WORKS		(NR_LANES + 1)
#define HEAP_GRAIN		64
#define HEAP_GRAINS		160
#define NEVER			UINT_MAX

/* A datagram holds its number. Two sockets send them, in turns of two. */
#define NR_SOCKETS		2
#define FIRST_PORT		9
#define DATA_PORT		40
#define MAX_PAYLOAD		RDS_ITEMS_MAX_LEN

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
	PKT_SYN,
	PKT_SYN_ACK,
	PKT_ACK,
	PKT_RST,
	/* From a node's own stack */
	PKT_RESOLVED,
	PKT_ERROR,
	/* A frame that waits in a TCP socket */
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
	u8 status;
	union {
		u8 data[RDS_RDMA_HELLO_MAX];
		struct frame frame;
		u64 acked;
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
	/* TCP only */
	bool privileged;
	u8 port;
	u8 lane[NR_NODES];		/* plus one; 0 until it has one */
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

struct application {
	enum reader reader;
	u8 nr_later;		/* datagrams that it has yet to send, one at a time */
	u8 nr_blocked;		/* and those that wait for a wake-up */
	bool woken;
	bool full;
	bool warned;		/* it has been seen to know of the peer's congestion */
	bool retracts;		/* its own may have been named to a peer that need not know */
	u32 send_at;
	u32 read_at;
	struct rds_endpoint name;
	struct rds_port port;
	struct rds_sender sender;
	struct rds_message *queued[MAX_DATAGRAMS];
};

/* What has become of a node's datagrams; a bit for each. */
struct ledger {
	u8 nr_sent;
	u8 delivered;
	u8 excused;	/* cancelled, or the sender has restarted */
	u8 next[NR_SOCKETS];	/* the lowest that the receiver may still be given */
};

struct node {
	enum kind kind;
	u16 lacks;		/* features that a node of ours is too old for */
	u32 boots;
	u32 away_until;		/* its device is gone, or it is booting */
	bool unloading;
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
	u32 now;
	u32 calm_since;		/* when the last disturbance ended */
	u32 requests[2];	/* when an incompatible peer was last dialled */
	bool has_parked;
	bool tcp;
	u8 pairing[NR_LANES];	/* for each lane of a, that of b plus one; or 0 */
	bool has_broken;	/* a disturbance may have broken a TCP link */
	bool may_cross;		/* the manual allows the pairing to change */
	bool crossed;		/* and it has, so that no promise of delivery holds */
	int disturbances_left;
	int detours_left;	/* negative if there is no limit */
	struct node nodes[NR_NODES];
	struct channel channels[NR_NODES * CHANNELS_PER_NODE];
	unsigned int nr_packets;
	struct packet packets[MAX_PACKETS] __aligned(16);
	struct heap heaps[NR_NODES];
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

static inline struct in6_addr address_of(unsigned int node)
{
	struct in6_addr addr;

	ipv6_addr_set_v4mapped(htonl(0xc0000201 + node), &addr);
	return addr;
}

static inline bool is_ours(unsigned int node)
{
	return world.nodes[node].kind == OURS;
}

static inline bool end_exists(u8 state)
{
	return state != END_NONE && state != END_GONE;
}

static inline unsigned int socket_of(unsigned int number)
{
	return number / 2 % NR_SOCKETS;
}

/* kernel.c */
void kernel_boot(void);
void kernel_enter(unsigned int node);
void kernel_leave(void);
void kernel_run_timer(struct timer *timer);
size_t kernel_heap_top(const struct heap *heap);
void kernel_heap_copy(struct heap *to, const struct heap *from, bool in_use);
unsigned int kernel_nr_blocks(unsigned int node);

/* fabric.c */
struct packet *fabric_enqueue(unsigned int channel, unsigned int to, enum packet_type type);
unsigned int fabric_open(enum end_state state);
void fabric_send_frame(unsigned int channel, const struct frame *frame);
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
void rdma_receive(const struct packet *packet);
void rdma_remove_device(void);

/* rdma_legacy.c */
void rdma_legacy_send(unsigned int number);
void rdma_legacy_receive(const struct packet *packet);
void rdma_legacy_timer(void);

/* tcp_socket.c */
unsigned int tcp_connect(u8 port);
struct frame *tcp_peek(unsigned int channel);
void tcp_consume(unsigned int channel);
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
bool node_next_frame(struct rds_link *link, struct rds_hdr *hdr, struct frame *frame);
bool node_receive(struct rds_link *link, const struct rds_hdr *hdr,
		  const struct frame *frame);

/* app.c */
extern const struct rds_port_ops app_port_ops;

void app_start(void);
void app_plan(unsigned int nr_later, enum reader reader);
void app_send(void);
void app_send_later(void);
void app_resume(void);
void app_wake(void);
bool app_take(unsigned int number);
void app_read(void);
void app_cancel(void);
void app_exit(void);

/* checks.c */
extern u32 slowest_delivery;

void check_delivery(unsigned int number);
void check_acknowledged(unsigned int number);
void check_discarded(unsigned int number);
void check_receiver_forgets(void);
void check_unread_lost(void);
void check_pairing(unsigned int channel);
void check_request(void);
void check_state(void);
bool check_quiet(u32 until);

/* moves.c */
bool allocation_fails(void);
void preemption_point(void);

/* trace.c */
extern bool tracing;

void __printf(1, 2) trace_line(const char *format, ...);
void trace_packet(const char *verb, const struct packet *packet);
void trace_states(void);

#define note(...) do { if (tracing) trace_line(__VA_ARGS__); } while (0)

#endif /* _MODEL_WORLD_H */
