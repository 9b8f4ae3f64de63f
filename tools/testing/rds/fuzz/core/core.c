// SPDX-License-Identifier: GPL-2.0
/* The socket, the worker and the transport of one stream. */

#include "conn/send.h"
#include "conn/sender.h"
#include "core.h"

struct rds_stream *stream;
struct rds_link *stream_link;

static struct rds_stats stats;
static struct rds_net rn;
static struct rds_mem mem;
static struct rds_sender sender;
static struct rds_path path;
static struct rds_attempt attempt;
/* Those that the link has taken and not reported */
static struct list_head ops;
static u64 last_seq;

static void transmit_later(struct rds_link *link) {}
static void wake_nobody(struct sock *sk) {}

static void tell_nobody(struct rds_sender *sender, const struct rds_conn_key *key, u16 port,
			bool certain)
{
}

static u64 no_device(struct rds_link *link)
{
	return 0;
}

static struct rds_transport transport = {
	.nr_lanes = 1,
	.memory = &(const struct rds_memory_ops){ .device = no_device },
	.transmit = transmit_later,
};

static const struct rds_port_ops port_ops = { .no_socket = tell_nobody };
static struct sock sk = { .sk_sndbuf = INT_MAX, .sk_state_change = wake_nobody };

/* The peer has greeted, and has every feature but the one for served operations. */
static void open_link(void)
{
	attempt = (struct rds_attempt){ .path = &path, .greeted = true };
	attempt.link.status.open = true;
	attempt.link.status.features = U16_MAX & ~RDS_FEATURE_SERVE;
	stream_link = &attempt.link;
	stream->link = stream_link;
	stream->carrier = (struct rds_carrier){};
	stream->rx.refusals.untold = stream->rx.refusals.oldest;
	stream->items_due = stream->rx.refusals.untold ? BIT(RDS_DUE_REFUSALS) : 0;
	rds_replay_charge(stream);
	last_seq = 0;
}

void core_start(void)
{
	struct rds_conn *conn = kzalloc(struct_size(conn, streams, 1), 0);

	rn = (struct rds_net){ .stats = &stats, .port_ops = &port_ops };
	rn.sysctl.max_queued_datagrams = INT_MAX;
	INIT_LIST_HEAD(&rn.cong_waiters);
	sender = (struct rds_sender){ .sk = &sk, .rn = &rn, .mem = &mem };
	rds_waiter_init(&sender.waiter, &sk);
	INIT_LIST_HEAD(&sender.queue);
	INIT_LIST_HEAD(&ops);

	stream = conn->streams;
	conn->id = 1;
	conn->rn = &rn;
	conn->trans = &transport;
	conn->paths = &path;
	for (unsigned int i = 0; i < RDS_MAX_LANES; i++)
		conn->bucket_stream[i] = stream;
	path.stream = stream;
	path.trans = &transport;
	stream->conn = conn;
	stream->home = &path;
	stream->path = &path;
	stream->tx_seq = 1;
	INIT_LIST_HEAD(&stream->unacked);
	INIT_LIST_HEAD(&stream->resend);
	INIT_LIST_HEAD(&stream->requests.ops);
	open_link();
}

/* Takes @ops over. Return: the message, which is the stream's; or NULL. */
struct rds_message *core_send_ops(u16 sport, u16 dport, struct rds_op *ops, bool silent)
{
	struct rds_message *msg = rds_msg_alloc(1, 0);

	msg->tx.sport = sport;
	msg->tx.dport = dport;
	msg->tx.ops = ops;
	msg->tx.silent = ops && silent;
	for (struct rds_op *op = ops; op; op = op->next)
		op->msg = msg;
	if (!rds_send_commit(&sender, &stream->conn->key, msg, false))
		return msg;

	for (struct rds_op *op; (op = ops); kfree(op))
		ops = op->next;
	rds_msg_put(msg);
	return NULL;
}

/* With a negative @op_type, the datagram has no operation. */
void core_send(u16 sport, u16 dport, int op_type, bool silent)
{
	struct rds_op *op = op_type < 0 ? NULL : kzalloc(sizeof(*op), 0);

	if (op)
		op->type = op_type;
	core_send_ops(sport, dport, op, silent);
}

/* The worker runs, and the link takes one frame. */
void core_transmit(void)
{
	struct rds_message *msg;
	struct rds_hdr hdr;

	rds_hold_review(stream);
	msg = rds_link_next(stream_link, &hdr);
	if (msg && !rds_hdr_is_map(&hdr)) {
		assert(hdr.seq > last_seq);
		last_seq = hdr.seq;
	}
	if (msg && msg->tx.ops) {
		msg->tx.ops->mapped = true;
		list_add_tail(&msg->tx.ops->node, &ops);
	}
	rds_msg_put(msg);
}

/* Report the oldest operation, if there is one. */
void core_complete(int status)
{
	struct rds_op *op = list_first_entry_or_null(&ops, struct rds_op, node);

	if (!op)
		return;
	list_del(&op->node);
	op->mapped = false;
	rds_link_op_done(stream_link, op, status);
}

/* One of our own ports is full. */
void core_refuse(u16 port)
{
	struct rds_refusal *refusal;

	if (rds_refusals_cover(&stream->rx.refusals, port))
		return;
	refusal = kzalloc(sizeof(*refusal), 0);
	refusal->port = port;
	refusal->seq = ++stream->rx.next;
	rds_refusals_add(&stream->rx.refusals, refusal);
	set_bit(RDS_DUE_REFUSALS, &stream->items_due);
}

void core_relink(void)
{
	while (!list_empty(&ops))
		core_complete(RDS_RDMA_DROPPED);
	rds_send_rewind(stream);
	open_link();
}

static unsigned int length(const struct list_head *queue, int refused_by)
{
	const struct rds_message *msg;
	unsigned int count = 0;

	list_for_each_entry(msg, queue, node)
		count += refused_by < 0 || (msg->tx.refused && msg->tx.dport == refused_by);
	return count;
}

/* Whatever the peer has said, each datagram is in one queue, and is counted there. */
void core_check(void)
{
	unsigned int held = 0, flowing = 0;
	struct rds_flow *flow;
	struct rds_hold *hold;
	u32 port;

	for (port = 0; (hold = rds_hold_from(stream, port)); port = hold->port + 1) {
		assert(hold->nr_out == length(&stream->unacked, hold->port));
		assert(hold->nr_out || list_empty(&hold->returned));
		held += length(&hold->queue, -1) + length(&hold->returned, -1);
	}
	for (port = 0; (flow = rds_flows_from(&stream->flows, port)); port = flow->port + 1)
		flowing += length(&flow->queue, -1);

	assert(stream->nr_held == held && sender.share.held.msgs == held);
	assert(stream->flows.nr_msgs == flowing);
	assert(stream->unsent.msgs == length(&stream->resend, -1) + held + flowing);
	assert(stream->queued.msgs == length(&stream->unacked, -1) + stream->unsent.msgs);
	assert(stream->queued.msgs == sender.count);
	assert(!stream->conn->peer_map == !stream->conn->peer_map_weight);
}

void core_stop(void)
{
	struct rds_conn *conn = stream->conn;

	core_relink();
	rds_send_purge(stream, false);
	rds_hold_review(stream);
	spin_lock(&conn->lock);
	rds_cong_replace_peer_map(conn, NULL);
	spin_unlock(&conn->lock);
	rds_refusals_free(&stream->rx.refusals);
	kfree(stream->rx.ledger);
	kfree(stream->flows.first);
	kfree(conn);
	assert(!nr_blocks);
	fail_nth = 0;
}
