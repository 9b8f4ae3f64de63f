/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Two nodes and the fabric between them. All that can differ between two
 * moments is in one structure at a fixed address, the heaps of both kernels
 * included, so that a state is saved by copying it and known by its hash.
 */
#ifndef _MODEL_WORLD_H
#define _MODEL_WORLD_H

#include "conn.h"
#include "rdma/transport.h"

#define NR_NODES		2
#define CHANNELS_PER_NODE	6
#define MAX_PACKETS		40
#define MAX_DATAGRAMS		8	/* of one node, in a whole run */
#define MAX_WORKS		4
#define HEAP_GRAIN		64
#define HEAP_GRAINS		128
#define NEVER			UINT_MAX

/* The source port of a datagram is its name. */
#define FIRST_PORT		100

/* Times are in ms. These two are a tenth of what they are on a real node. */
#define CM_GIVE_UP		7000
#define PARK_AFTER		9000

enum kind {
	OURS,
	LEGACY,		/* mainline */
	LEGACY_3_1,	/* the same, but rejects any other proposal */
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
	/* Between the queue pairs, in order */
	PKT_FRAME,
	/* From a node's own stack */
	PKT_RESOLVED,
	PKT_ERROR,
};

struct packet {
	u32 due;
	u8 channel;
	u8 to;
	u8 type;
	u8 status;
	union {
		u8 data[RDS_RDMA_HELLO_MAX];
		struct rds_wire_hdr frame;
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
	struct rdma_cm_id *id[NR_NODES];
	u8 state[NR_NODES];
	bool broken;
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
	u16 sport;
	u16 dport;
	bool begun;
	bool on_link;
};

struct legacy {
	enum { LEGACY_DOWN, LEGACY_CONNECTING, LEGACY_UP } state;
	unsigned int channel;
	u32 timer;
	u32 ceiling;
	u32 last_seq;
	u64 expected;
	u64 received;
	u64 acked;
	unsigned int nr_queued;
	struct legacy_message queue[MAX_DATAGRAMS];
};

/* What has become of a node's datagrams; a bit for each. */
struct ledger {
	u8 nr_sent;
	u8 delivered;
	u8 excused;	/* cancelled, or the sender has restarted */
	u8 next;	/* the lowest that the receiver may still be given */
};

struct node {
	enum kind kind;
	u32 boots;
	u32 away_until;		/* its device is gone, or it is booting */
	bool unloading;
	struct ledger ledger;
	struct legacy legacy;
	struct net net;
	struct rds_net rn;
	struct rds_message *outbox[MAX_DATAGRAMS];
	struct timer timers[MAX_WORKS];
};

struct world {
	u32 now;
	u32 calm_since;		/* when the last disturbance ended */
	u32 requests[2];	/* when an incompatible peer was last dialled */
	bool has_parked;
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

/* kernel.c */
void kernel_boot(void);
void kernel_enter(unsigned int node);
void kernel_leave(void);
void kernel_run_timer(struct timer *timer);
size_t kernel_heap_top(const struct heap *heap);
unsigned int kernel_nr_blocks(unsigned int node);

/* fabric.c */
unsigned int fabric_open(void);
void fabric_send(unsigned int channel, enum packet_type type, u8 status,
		 const void *data, size_t len);
void fabric_send_frame(unsigned int channel, const struct rds_hdr *hdr);
void fabric_close(unsigned int channel);
bool fabric_is_next(unsigned int index);
void fabric_deliver(unsigned int index);
void fabric_lose(unsigned int index);
void fabric_break(unsigned int channel);
void fabric_cut_off(bool forget);
void fabric_tidy(void);

/* transport.c */
bool transport_is_open(unsigned int channel, unsigned int node);
void transport_receive(const struct packet *packet);
void transport_remove_device(void);

/* node.c */
extern struct rds_stats counters;

void node_boot(enum kind kind);
void node_send(void);
void node_cancel(void);
void node_unload(void);
void node_finish_unload(void);
struct rds_conn *node_conn(unsigned int node);

/* legacy.c */
void legacy_send(u16 sport, u16 dport);
void legacy_receive(const struct packet *packet);
void legacy_timer(void);

/* checks.c */
extern u32 slowest_delivery;

void check_delivery(u16 sport);
void check_acknowledged(u16 sport);
void check_discarded(u16 sport);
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
