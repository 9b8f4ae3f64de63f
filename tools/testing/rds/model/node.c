// SPDX-License-Identifier: GPL-2.0
/* The life of a node, and the messages that its transports share with the core. */

#include "base/message.h"
#include "world.h"

/* It is the largest of the union, which node_boot() clears through it. */
static_assert(sizeof(struct legacy_tcp) >= sizeof(struct legacy) &&
	      sizeof(struct legacy_tcp) >= sizeof(struct listener));

/* Totals of a whole search, and no part of a state. */
struct rds_stats counters;

static const struct rds_sysctls settings = {
	.reconnect_min_delay_ms	= 4,
	.reconnect_max_delay_ms	= 1000,
	.max_unacked_packets	= 8,
	.max_unacked_bytes	= INT_MAX,
	.ping_enable		= 1,
	.heartbeat_timeout_ms	= 10000,
	.idle_timeout_ms	= 2000,
	.park_after_ms		= PARK_AFTER,
	.reset_wait_ms		= 2000,
	.silence_ms		= 100,
	.failback_ms		= 500,
	.tcp_fallback		= 1,
	.max_connections	= 2,
	.max_tombstones		= 1,
	.max_queued_datagrams	= 4 * MAX_DATAGRAMS,
	.max_pongs		= 4,
};

struct rds_transport *node_transport(void)
{
	return world.tcp ? &tcp_transport : &rds_rdma_transport;
}

struct rds_conn_key node_key(unsigned int node)
{
	return (struct rds_conn_key){
		.laddr = address_of(node),
		.faddr = address_of(!node),
		.transport = node_transport()->id,
	};
}

struct rds_conn *node_conn(unsigned int node)
{
	struct rds_conn_key key = node_key(node);

	return rds_conn_find(&world.nodes[node].rn, &key);
}

static void notify_move(struct rds_stream *stream, const struct rds_move *move)
{
	note("has moved from cable %u to %u after %u ms: %s", cable_of(&move->from.laddr),
	     cable_of(&stream->path->name.key.laddr), move->pause_us / 1000,
	     rds_reason_name(move->reason));
}

unsigned long rds_chore_book(struct rds_net *rn, enum rds_chore chore)
{
	return chore == RDS_CHORE_DIAL ? 0 : world.scenario->chore_time;
}

/* Of a peer's record, only the ticket steers anything. */
void rds_history_keep(struct rds_conn *conn)
{
	if (conn->ticket && conn->ticket->peer_token)
		this_node()->ticket = rds_conn_take_ticket(conn);
}

void rds_history_start(struct rds_conn *conn)
{
	swap(conn->ticket, this_node()->ticket);
}

void rds_history_net_exit(struct rds_net *rn)
{
	rds_ticket_free(rn, this_node()->ticket);
}

/* Start afresh, whatever was there. */
void node_boot(enum kind kind)
{
	struct node *node = this_node();

	check_unread_lost();
	fabric_cut_off(true);
	kernel_boot();
	node->kind = kind;
	node->boots++;
	node->unloading = false;
	node->ticket = NULL;
	memset(node->followed, 0, sizeof(node->followed));
	memset(&node->legacy_tcp, 0, sizeof(node->legacy_tcp));
	node->legacy_due = NEVER;

	/* Its queue is gone, and so is its memory of what it has delivered. */
	node->ledger.excused = BIT(node->ledger.nr_sent) - 1;
	check_receiver_forgets();
	/* So are its regions, but only a greeting lets the peer know. */
	if (kind == OURS)
		world.nodes[!self].ledger.transferred = 0;
	/* The pairing starts afresh, and would miss a crossing that is under way. */
	memset(world.pairing, 0, sizeof(world.pairing));
	world.crossed |= world.may_cross;

	memset(&node->rn, 0, sizeof(node->rn));
	node->net.rds = &node->rn;
	node->rn.net = &node->net;
	node->rn.incarnation = node->boots * NR_NODES + self;
	node->rn.stats = &counters;
	node->rn.sysctl = settings;
	node->rn.sysctl.max_lanes = 1 + world.scenario->lanes;
	node->rn.port_ops = &port_ops;
	node->rn.notify_move = notify_move;
	rds_conn_net_init(&node->rn);
	app_start();
	if (world.tcp && kind == OURS)
		tcp_listen();
}

void node_unload(void)
{
	app_exit();
	this_node()->unloading = true;
	if (world.tcp)
		tcp_unlisten();
	rds_conn_net_close(&this_node()->rn);
}

/* Once the last connection has gone, load the module again. */
void node_finish_unload(void)
{
	struct node *node = this_node();

	if (!node->unloading || atomic_read(&node->rn.nr_conns))
		return;

	rds_conn_net_exit(&node->rn);
	kernel_leave();
	if (kernel_nr_blocks(self))
		violation("unloading leaks memory");
	note("has unloaded, and loads again");
	node_boot(OURS);
}

struct rds_link *node_link(unsigned int channel)
{
	return world.tcp ? world.channels[channel].owner[self] : rdma_link_at(channel, self);
}

/*
 * As rds_link_next(), but it posts the operations and passes over what is silent.
 * The payload goes to @frame, which is otherwise zeroed.
 */
bool node_next_frame(unsigned int channel, struct rds_hdr *hdr, struct frame *frame)
{
	u8 *in_flight = &world.channels[channel].in_flight[self];
	struct rds_link *link = node_link(channel);
	unsigned int window = world.scenario->window;
	struct rds_message *msg;

	memset(frame, 0, sizeof(*frame));
	link->full = window && *in_flight >= window;
	while ((msg = rds_link_next(link, hdr))) {
		if (msg->tx.ops)
			qp_post_ops(channel, msg->tx.ops);
		if (!msg->tx.silent)
			break;
		rds_msg_put(msg);
	}
	if (!msg)
		return false;
	check_link_sends(channel, hdr);
	assert(msg->len <= MAX_PAYLOAD);
	*in_flight += window && !rds_hdr_is_map(hdr);
	memcpy(frame->payload, rds_msg_at(msg, 0), msg->len);
	rds_msg_put(msg);
	return true;
}

/* A message has left the window. */
void node_frame_sent(unsigned int channel)
{
	struct rds_link *link = node_link(channel);

	world.channels[channel].in_flight[self]--;
	if (link)
		node_transport()->transmit(link);
}

/* As rds_link_receive(). */
bool node_receive(struct rds_link *link, const struct rds_hdr *hdr, const struct frame *frame)
{
	u64 duplicates = counters.value[RDS_STAT_recv_drop_old_seq];
	struct rds_message *msg = rds_msg_alloc(hdr->len, 0);

	rds_msg_append(msg, frame->payload, hdr->len, 0);
	if (world.has_ops && hdr->dport >= DATA_PORT)
		world.nodes[!self].ledger.arrived |= BIT(frame->payload[0]);
	if (!rds_link_receive(link, hdr, msg)) {
		rds_msg_put(msg);
		return false;
	}
	if (duplicates != counters.value[RDS_STAT_recv_drop_old_seq] && hdr->dport >= DATA_PORT)
		check_discarded(frame->payload[0]);
	return true;
}

struct rds_net *rds_pernet(const struct net *net)
{
	return net->rds;
}

typeof(rds_greeting_encode) __real_rds_greeting_encode, __wrap_rds_greeting_encode;
typeof(rds_greeting_decode) __real_rds_greeting_decode, __wrap_rds_greeting_decode;

static u16 lacks(void)
{
	return self ? world.lacks : 0;
}

/* An older node neither names a feature nor sees it named. */
void __wrap_rds_greeting_encode(struct rds_hdr *hdr, const struct rds_greeting *hello)
{
	struct rds_greeting said = *hello;

	said.features &= ~lacks();
	__real_rds_greeting_encode(hdr, &said);
}

bool __wrap_rds_greeting_decode(struct rds_greeting *hello, const struct rds_hdr *hdr)
{
	bool found = __real_rds_greeting_decode(hello, hdr);

	hello->features &= ~lacks();
	return found;
}

bool rds_extensions_enabled(void)
{
	return true;
}

struct rds_message *rds_msg_alloc(u32 len, gfp_t gfp)
{
	struct rds_message *msg = kzalloc(sizeof(*msg) + len, gfp);

	if (msg) {
		refcount_set(&msg->ref, 1);
		msg->len = len;
	}
	return msg;
}

struct rds_message *rds_msg_zeroed(u32 len)
{
	return rds_msg_alloc(len, GFP_KERNEL) ?: ERR_PTR(-ENOMEM);
}

void *rds_msg_at(struct rds_message *msg, u32 offset)
{
	WARN_ON_ONCE(offset > msg->len);
	return (void *)msg->vec + offset;
}

int rds_msg_extend(struct rds_message *msg, u32 len, gfp_t gfp)
{
	msg->filled += len;
	return 0;
}

int rds_msg_append(struct rds_message *msg, const void *data, u32 len, gfp_t gfp)
{
	memcpy(rds_msg_at(msg, msg->filled), data, len);
	msg->filled += len;
	return 0;
}

void rds_msg_put(struct rds_message *msg)
{
	if (msg && refcount_dec_and_test(&msg->ref))
		kfree(msg);
}
