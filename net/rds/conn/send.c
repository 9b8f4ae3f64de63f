// SPDX-License-Identifier: GPL-2.0
/*
 * The queues of a stream. A message enters them once, and leaves only when it
 * is acknowledged or cancelled, or when its RDMA operation fails. Links come and
 * go in between, and take from the queues through xmit.c.
 */

#include <kunit/visibility.h>

#include "../path/registry.h"
#include "lanes.h"
#include "send.h"
#include "sender.h"

static bool is_own(const struct rds_stream *stream, const struct rds_message *msg)
{
	return rds_msg_is_own(msg);
}

static bool is_taken(const struct rds_stream *stream, const struct rds_message *msg)
{
	return msg->tx.numbered && !list_empty(&stream->unacked) &&
	       msg->tx.seq <= list_last_entry(&stream->unacked, typeof(*msg), node)->tx.seq;
}

static inline unsigned int *origin_count(struct rds_stream *stream,
					 const struct rds_message *msg)
{
	if (rds_msg_is_own(msg))
		return &stream->nr_own;
	return &stream->bucket_msgs[rds_port_bucket(msg->tx.sport)];
}

static inline void stream_count(struct rds_stream *stream, const struct rds_message *msg)
{
	lockdep_assert_held(&stream->lock);

	stream->queued.msgs++;
	stream->queued.bytes += msg->len;
	stream->unsent.msgs++;
	stream->unsent.bytes += msg->len;
	++*origin_count(stream, msg);
	rds_stream_mark_busy(stream);
}

/* Number @msg now, and queue it behind the resends but ahead of all flows. */
static void stream_add_numbered(struct rds_stream *stream, struct rds_message *msg)
{
	msg->tx.seq = stream->tx_seq++;
	msg->tx.numbered = true;
	list_add_tail(&msg->node, &stream->resend);
	stream_count(stream, msg);
}

/* Queue @msg behind those of its port. Return: 0 or -ENOMEM. */
static inline int stream_add(struct rds_stream *stream, struct rds_message *msg)
{
	msg->tx.seq = rds_stream_end_seq(stream);
	if (unlikely(rds_flows_add(&stream->flows, msg, false)))
		return -ENOMEM;
	stream_count(stream, msg);
	return 0;
}

static inline void stream_remove(struct rds_stream *stream, struct rds_message *msg)
{
	lockdep_assert_held(&stream->lock);

	if (!is_taken(stream, msg)) {
		stream->unsent.msgs--;
		stream->unsent.bytes -= msg->len;
	}
	stream->queued.msgs--;
	stream->queued.bytes -= msg->len;
	--*origin_count(stream, msg);

	if (likely(msg->tx.numbered) || msg->tx.held)
		list_del_init(&msg->node);
	else
		rds_flows_remove(&stream->flows, msg);
	if (unlikely(!msg->tx.numbered)) {
		stream->tx_seq++;
		if (msg == stream->carrier.pieces.begun)
			stream->carrier.pieces.begun = NULL;
	}
	if (unlikely(msg->tx.held || msg->tx.refused))
		rds_hold_remove(stream, msg);
}

/* End the first of the operations of @msg. */
void rds_send_finish_op(struct rds_message *msg, int status)
{
	struct rds_op *op = msg->tx.ops;

	if (unlikely(op->id))
		rds_request_forget(msg->tx.stream, op);
	msg->tx.ops = op->next;
	msg->tx.failed |= status != RDS_RDMA_SUCCESS;
	rds_op_finish(msg->tx.sender->mem, op, status);
}

/* @msg leaves for good. Operations that no link has taken end with @status. */
void rds_send_retire(struct rds_stream *stream, struct rds_message *msg, int status)
{
	while (msg->tx.ops)
		rds_send_finish_op(msg, status);
	stream_remove(stream, msg);
	if (msg->tx.receipt)
		rds_receipt_issue(msg->tx.sender->mem, msg->tx.receipt, status);

	if (msg->tx.sender)
		rds_sender_remove(msg->tx.sender, msg);
	else if (msg->tx.orphan)
		rds_orphan_release(msg);
	else if (msg == stream->probe)
		stream->probe = NULL;
	else if (msg == stream->reply)
		stream->reply = NULL;
	rds_msg_put(msg);
}

static inline int queue_datagram(struct rds_stream *stream, struct rds_sender *sender,
				 struct rds_message *msg, bool block)
{
	int err = rds_sender_add(sender, stream, msg, block);

	if (err)
		return err;
	if (stream_add(stream, msg)) {
		rds_sender_remove(sender, msg);
		return -ENOMEM;
	}
	rds_stat_inc(sender->rn, send_queued);
	if (msg->tx.ext == RDS_EXT_RDMA) {
		rds_stat_inc(sender->rn, send_rdma);
		rds_lanes_note_transfer(stream, msg);
	}
	return 0;
}

/* A transport that cannot lose @msg needs no queue to keep it in. */
static void deliver_datagram(struct rds_stream *stream, struct rds_sender *sender,
			     struct rds_message *msg)
{
	struct rds_conn *conn = stream->conn;
	struct rds_notice *receipt;
	struct rds_hdr hdr = {
		.seq = stream->tx_seq++,
		.len = msg->len,
		.sport = msg->tx.sport,
		.dport = msg->tx.dport,
	};

	stream->rx.next = stream->tx_seq;
	stream->busy = true;
	rds_stat_inc(conn->rn, send_queued);
	if (unlikely(msg->tx.ext || msg->tx.ops)) {
		if (msg->tx.ext)
			rds_ext_encode(&hdr, msg->tx.ext, msg->tx.cookie);
		if (!rds_op_run_locally(sender->mem, &conn->key, msg)) {
			if (msg->tx.receipt)
				rds_receipt_issue(sender->mem, msg->tx.receipt, RDS_RDMA_DROPPED);
			rds_msg_put(msg);
			return;
		}
	}
	/* The message is about to be the receiver's. */
	receipt = msg->tx.receipt;
	if (unlikely(!conn->trans->deliver(conn->rn->net, &conn->key, &hdr, msg)))
		conn->rn->port_ops->no_socket(sender, &conn->key, hdr.dport, true);
	if (unlikely(receipt))
		rds_receipt_issue(sender->mem, receipt, RDS_RDMA_SUCCESS);
}

/* The connection is locked. */
static void demand_link(struct rds_stream *stream)
{
	rds_path_demand(stream->path);
	rds_manager_wake(stream->conn);
	/* The home path may be busy, and another ready. */
	if (!stream->failover.wanted_at && !list_is_singular(&stream->failover.paths))
		rds_stream_kick(stream);
}

/* For a stream that lacks a link, meets congestion, or may have to be changed. */
static noinline int commit_slow(struct rds_conn *conn, struct rds_sender *sender,
				struct rds_message *msg, bool block, struct rds_link **link)
{
	struct rds_stream *stream;
	int err = 0;

	spin_lock_bh(&conn->lock);
	stream = rds_manager_pick(conn, msg->tx.sport);
	spin_lock(&stream->lock);
	if (conn->dying) {
		err = -ESTALE;
	} else if (rds_cong_blocks(conn, msg->tx.dport, &sender->waiter, block)) {
		err = -ENOBUFS;
	} else if (conn->trans->deliver) {
		deliver_datagram(stream, sender, msg);
	} else {
		err = queue_datagram(stream, sender, msg, block);
		*link = stream->link;
		/* A sender whose buffer is full still wants a parked peer. */
		if (err ? stream->path->state == RDS_PARKED : !*link) {
			rds_conn_wanted_by(conn, sender->dialler);
			demand_link(stream);
		}
	}
	spin_unlock(&stream->lock);
	spin_unlock_bh(&conn->lock);
	return err;
}

static inline bool may_be_congested(const struct rds_conn *conn, u16 port)
{
	u64 bits = READ_ONCE(conn->peer_map_bits);

	return unlikely(bits) && bits & RDS_CONG_MONITOR_MASK(port);
}

/* Under RCU, which keeps the link that this stores in @link, if any. */
static inline int commit(struct rds_conn *conn, struct rds_sender *sender,
			 struct rds_message *msg, bool block, struct rds_link **link)
{
	unsigned int bucket = rds_port_bucket(msg->tx.sport);
	struct rds_stream *stream = READ_ONCE(conn->bucket_stream[bucket]);
	int err;

	spin_lock_bh(&stream->lock);
	if (unlikely(!stream->link || may_be_congested(conn, msg->tx.dport) ||
		     !rds_manager_stays(conn, bucket, stream))) {
		spin_unlock_bh(&stream->lock);
		return commit_slow(conn, sender, msg, block, link);
	}
	err = queue_datagram(stream, sender, msg, block);
	*link = stream->link;
	spin_unlock_bh(&stream->lock);
	return err;
}

/*
 * Under RCU, which this ends. The socket may not be pinning the transport of a joined
 * link. RCU keeps the path counted, and one more count makes an unload wait for the call.
 */
static noinline void transmit_on_joined(struct rds_link *link)
	__releases(RCU)
{
	struct rds_transport *trans = rds_attempt(link)->path->trans;
	bool claimed = rds_link_start_tx(trans, link);

	atomic_inc(&trans->nr_conns);
	rcu_read_unlock();
	if (claimed)
		trans->transmit(link);
	rds_count_down(&trans->nr_conns);
}

/**
 * rds_send_commit() - queue a socket's message, or leave everything as it is
 * @sender: the socket, which pins its transport
 * @key: the connection
 * @msg: complete, with its ports; the reference passes on success only
 * @block: on congestion the caller will sleep, rather than tell the user
 *
 * If a link is up, the caller also transmits.
 *
 * Context: process.
 * Return: 0; -ENOBUFS if the port is congested or the peer is at its cap;
 * -EAGAIN if the buffer has no space for this peer; -ENOMEM; -ESTALE if the
 * connection does not exist or is dying.
 */
int rds_send_commit(struct rds_sender *sender, const struct rds_conn_key *key,
		    struct rds_message *msg, bool block)
{
	struct rds_transport *claimed = NULL;
	struct rds_link *link = NULL;
	struct rds_conn *conn;
	int err;

	rcu_read_lock();
	conn = rds_conn_find(sender->rn, key);
	err = likely(conn) ? commit(conn, sender, msg, block, &link) : -ESTALE;
	if (!err && link && unlikely(link->joins)) {
		transmit_on_joined(link);
		return 0;
	}
	if (!err && link && rds_link_start_tx(conn->trans, link))
		claimed = conn->trans;
	rcu_read_unlock();

	if (claimed)
		claimed->transmit(link);
	return err;
}

/* The same, but in place of -ESTALE the connection is made, over @trans. */
int rds_send_commit_new(struct rds_sender *sender, struct rds_transport *trans,
			const struct rds_conn_key *key, struct rds_message *msg, bool block)
{
	struct rds_conn *conn;
	int err;

	do {
		conn = rds_conn_get(sender->rn, trans, key, sender->mem->account);
		if (IS_ERR(conn))
			return PTR_ERR(conn);

		err = rds_send_commit(sender, key, msg, block);
		if (err == -ESTALE)
			rds_conn_wait_removed(conn);
		rds_conn_put(conn);
	} while (err == -ESTALE);
	return err;
}

/* Queue a message of the kernel's own, for the worker: empty, or with that @byte. */
static struct rds_message *send_own(struct rds_stream *stream, u16 sport, u16 dport,
				    u8 flags, const u8 *byte)
{
	struct rds_message *msg = rds_msg_alloc(!!byte, GFP_ATOMIC | __GFP_NOWARN);

	if (!msg)
		return NULL;
	if (byte)
		rds_msg_append(msg, byte, 1, GFP_ATOMIC);
	msg->tx.sport = sport;
	msg->tx.dport = dport;
	msg->tx.flags = flags;

	/* Any program can ask for pongs, so only what is for a kernel goes ahead. */
	if (dport <= RDS_PORT_PROBE || stream_add(stream, msg))
		stream_add_numbered(stream, msg);
	rds_stat_inc(stream->conn->rn, send_queued);
	rds_stream_kick(stream);
	return msg;
}

static int max_pongs(const struct rds_stream *stream)
{
	return rds_sysctl(stream->conn->rn, max_pongs);
}

static struct rds_message *send_answer(struct rds_stream *stream, u16 port, u8 flags,
				       const u8 *byte)
{
	struct rds_message *msg;

	/* Ask for an ack in time, or the pongs would reach their limit. */
	if (stream->nr_own >= max_pongs(stream) / 2)
		flags |= RDS_HDR_ACK_REQUIRED;
	msg = send_own(stream, RDS_PORT_PING, port, flags, byte);
	if (msg)
		rds_stat_inc(stream->conn->rn, send_pong);
	return msg;
}

/* A pong is a courtesy: at our limit, or to a congested port, there is none. */
void rds_send_pong(struct rds_stream *stream, u16 port, u8 port_state)
{
	struct rds_conn *conn = stream->conn;

	spin_lock_bh(&conn->lock);
	spin_lock(&stream->lock);
	if (stream->nr_own >= max_pongs(stream))
		rds_stat_inc(conn->rn, pong_limit);
	else if (!rds_cong_peer_congested(conn, port))
		send_answer(stream, port, 0, port_state ? &port_state : NULL);
	spin_unlock(&stream->lock);
	spin_unlock_bh(&conn->lock);
}
EXPORT_SYMBOL_IF_KUNIT(rds_send_pong);

/**
 * rds_send_reply() - answer a probe or a heartbeat of the peer's kernel
 * @stream: the stream that it came on
 * @port: its source port
 * @flags: RDS_HDR_* for the reply
 *
 * The peer waits for the reply, so max_pongs does not suppress it. At that limit
 * it takes the place of the last reply, which says nothing more.
 */
void rds_send_reply(struct rds_stream *stream, u16 port, u8 flags)
{
	bool crowded;

	spin_lock_bh(&stream->lock);
	crowded = stream->reply && stream->nr_own >= max_pongs(stream);
	if (!crowded || stream->reply->tx.flags & RDS_HDR_RESENT) {
		if (crowded)
			rds_send_retire(stream, stream->reply, RDS_RDMA_CANCELED);
		stream->reply = send_answer(stream, port, flags, NULL);
	}
	spin_unlock_bh(&stream->lock);
}

/*
 * A ping that no socket sees. Only transports with several lanes may send one:
 * mainline before 6.1.193 and 6.12.118 warns of a probe that comes over RDMA.
 */
static bool queue_probe(struct rds_stream *stream)
{
	stream->probe = send_own(stream, RDS_PORT_PROBE, RDS_PORT_PING,
				 RDS_HDR_ACK_REQUIRED, NULL);
	stream->probe_is_old = false;
	return stream->probe;
}

/**
 * rds_send_probe() - get an answer from the peer, dialling if need be
 * @stream: the stream
 * @anew: a probe that is queued will not do, as its answer may have come
 *
 * Return: false if memory is short.
 */
bool rds_send_probe(struct rds_stream *stream, bool anew)
{
	bool queued;

	spin_lock(&stream->lock);
	queued = (stream->probe && !anew) || queue_probe(stream);
	spin_unlock(&stream->lock);
	demand_link(stream);
	return queued;
}

/**
 * rds_link_probe() - queue a ping from port 1, whose answer no socket sees
 * @link: the link; if it breaks, its successor sends the probe
 *
 * Without memory the link is dropped, as its lane would never settle.
 *
 * Context: any but hard interrupt.
 */
void rds_link_probe(struct rds_link *link)
{
	struct rds_stream *stream = rds_link_stream(link);

	spin_lock_bh(&stream->lock);
	/* A probe from an earlier link may count as a duplicate, and get no answer. */
	if ((!stream->probe || stream->probe_is_old) &&
	    stream->nr_own - !!stream->reply <= max_pongs(stream) && !queue_probe(stream))
		rds_link_drop(link, RDS_REASON_RESOURCES);
	spin_unlock_bh(&stream->lock);
}
EXPORT_SYMBOL_GPL(rds_link_probe);

/*
 * Ask for an ack of all that is numbered. Every peer discards a message between the
 * ports 0; its one byte keeps it from passing for an ack frame.
 * Return: true with &rds_stream.request_seq set; false if memory is short.
 */
bool rds_send_mark(struct rds_stream *stream)
{
	if (!send_own(stream, RDS_PORT_PING, RDS_PORT_PING, RDS_HDR_ACK_REQUIRED, &(u8){ 0 }))
		return false;
	stream->request_seq = stream->tx_seq - 1;
	return true;
}

/* Have @msg acknowledged as soon as it can be. */
void rds_send_hasten_ack(struct rds_stream *stream, struct rds_message *msg)
{
	if (!(msg->tx.flags & RDS_HDR_RESENT))
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
	else if (stream->link && stream->request_seq < msg->tx.seq)
		rds_send_mark(stream);
}

/**
 * rds_send_check_tail() - ask for an ack if nothing was sent since the last call
 * @stream: a stream whose peer acks the end of a burst only if it is asked
 *
 * Return: true if a later call may have to ask.
 */
bool rds_send_check_tail(struct rds_stream *stream)
{
	struct rds_message *newest;

	if (list_empty(&stream->unacked) || !stream->packets_since_request)
		return false;

	newest = list_last_entry(&stream->unacked, struct rds_message, node);
	if (newest->tx.seq != stream->carrier.tail_seq) {
		stream->carrier.tail_seq = newest->tx.seq;
		return true;
	}
	rds_send_hasten_ack(stream, newest);
	return false;
}

typedef bool match_fn(const struct rds_stream *stream, const struct rds_message *msg);

static void drop_from(struct rds_stream *stream, struct list_head *queue, match_fn *match)
{
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, queue, node) {
		/* A flow's queue goes with its last datagram. */
		bool last = list_is_last(&msg->node, queue);

		if (!match || match(stream, msg))
			rds_send_retire(stream, msg, RDS_RDMA_DROPPED);
		if (last)
			break;
	}
}

/* Drop the unsent messages that @match, or all if that is NULL. */
static void drop_unsent(struct rds_stream *stream, match_fn *match)
{
	struct rds_flow *flow;
	struct rds_hold *hold;
	u32 port;

	drop_from(stream, &stream->resend, match);
	for (port = 0; (hold = rds_hold_from(stream, port)); port = hold->port + 1) {
		drop_from(stream, &hold->returned, match);
		drop_from(stream, &hold->queue, match);
	}
	port = 0;
	while ((flow = rds_flows_from(&stream->flows, port))) {
		port = flow->port + 1;
		drop_from(stream, &flow->queue, match);
	}
}

/* The peer has restarted, so the cookies that were queued for it are void. */
void rds_send_drop_old_ops(struct rds_stream *stream)
{
	rds_request_drop_all(stream);
	drop_unsent(stream, rds_stream_op_is_old);
}

/* For a stream without a link. */
void rds_send_purge(struct rds_stream *stream, bool own_only)
{
	spin_lock_bh(&stream->lock);
	if (!own_only || stream->nr_own)
		drop_unsent(stream, own_only ? is_own : NULL);
	spin_unlock_bh(&stream->lock);
}

static void take_back(struct rds_stream *stream)
{
	struct rds_message *msg, *next;

	if (!RB_EMPTY_ROOT(&stream->holds))
		list_for_each_entry_safe(msg, next, &stream->unacked, node)
			if (msg->tx.refused)
				rds_hold_return(stream, msg);
	list_splice_init(&stream->unacked, &stream->resend);
	stream->unsent = stream->queued;
}

/* An open link has stopped sending; its successor starts from the oldest message. */
void rds_send_rewind(struct rds_stream *stream)
{
	struct rds_message *msg, *next;

	spin_lock_bh(&stream->lock);
	if (!stream->carrier.outlived)
		stream->lost_seq = rds_stream_end_seq(stream);
	stream->probe_is_old = true;
	if (stream->conn->trans->zerocopy)
		list_for_each_entry_safe(msg, next, &stream->unacked, node)
			if (msg->tx.cancelled)
				rds_send_retire(stream, msg, RDS_RDMA_CANCELED);
	take_back(stream);
	/* Another lane has met the peer's next life while this link was still open. */
	if (stream->carrier.peer_incarnation &&
	    stream->carrier.peer_incarnation != stream->rx.incarnation)
		rds_send_drop_old_ops(stream);
	spin_unlock_bh(&stream->lock);
}

/* Return: a message that nothing of its two ports precedes, or NULL. */
static struct rds_message *oldest_unsent(struct rds_stream *stream)
{
	struct rds_hold *hold;
	u32 port;

	if (!list_empty(&stream->resend))
		return list_first_entry(&stream->resend, struct rds_message, node);
	for (port = 0; stream->nr_held && (hold = rds_hold_from(stream, port));
	     port = hold->port + 1)
		if (!list_empty(&hold->queue))
			return list_first_entry(&hold->queue, struct rds_message, node);
	return rds_flows_peek(&stream->flows);
}

/* @msg leaves @from, and the caller queues it on @to. */
static void hand_over(struct rds_stream *from, struct rds_stream *to, struct rds_message *msg)
{
	if (msg->tx.sender) {
		spin_lock(&msg->tx.sender->lock);
		msg->tx.stream = to;
		spin_unlock(&msg->tx.sender->lock);
	}
	stream_remove(from, msg);
}

/* To the peer, all that @from holds becomes new messages of @to. Both are locked. */
void rds_send_move(struct rds_stream *from, struct rds_stream *to)
{
	struct rds_message *msg;

	/* The peer is a legacy one now, and knows nothing of them. */
	rds_request_drop_all(from);
	take_back(from);
	from->shuffles++;
	rds_flows_resume(&from->flows);
	list_splice_tail_init(&from->orphans, &to->orphans);
	while ((msg = oldest_unsent(from))) {
		if (rds_msg_is_own(msg) || msg->tx.cancelled) {
			rds_send_retire(from, msg, RDS_RDMA_CANCELED);
			continue;
		}
		hand_over(from, to, msg);
		msg->tx.flags = RDS_HDR_ACK_REQUIRED;
		stream_add_numbered(to, msg);
	}
	rds_path_demand(to->path);
	rds_stream_kick(to);
}

/* Return: the first datagram of the lowest flow of @buckets from @port on, or NULL. */
static struct rds_message *first_among(struct rds_stream *stream, u8 buckets, u32 port)
{
	struct rds_message *msg;
	struct rds_flow *flow;

	for (; (flow = rds_flows_from(&stream->flows, port)); port = flow->port + 1) {
		msg = list_first_entry_or_null(&flow->queue, struct rds_message, node);
		if (msg && rds_msg_is_among(msg, buckets))
			return msg;
	}
	return NULL;
}

/* Are all datagrams of @buckets in their flows? An orphan is also on a list of its stream. */
static bool all_can_shift(struct rds_stream *stream, u8 buckets)
{
	unsigned int bucket, left = 0;
	struct rds_message *msg;
	struct rds_flow *flow;
	u32 port;

	for (bucket = 0; bucket < RDS_MAX_LANES; bucket++)
		if (buckets & BIT(bucket))
			left += stream->bucket_msgs[bucket];
	for (port = 0; (flow = rds_flows_from(&stream->flows, port)); port = flow->port + 1) {
		list_for_each_entry(msg, &flow->queue, node) {
			if (!rds_msg_is_among(msg, buckets))
				break;
			left -= !msg->tx.orphan && !rds_msg_is_in_service(msg);
		}
	}
	return !left;
}

/**
 * rds_send_shift() - move the flows of some buckets to another stream
 * @from: their stream
 * @to: the other, which has nothing of them; both are locked
 * @buckets: a bit for each; the peer is done with all that a link has taken of them
 *
 * Return: false, with nothing done, if they have a datagram that cannot go along.
 */
bool rds_send_shift(struct rds_stream *from, struct rds_stream *to, u8 buckets)
{
	struct rds_message *msg;
	u32 port = 0;

	if (!all_can_shift(from, buckets))
		return false;

	from->shuffles++;
	while ((msg = first_among(from, buckets, port))) {
		port = msg->tx.sport;
		hand_over(from, to, msg);
		/* It may have waited for so long that its bucket is not known for transfers. */
		if (msg->tx.ext == RDS_EXT_RDMA)
			rds_lanes_add_transfers(to, BIT(rds_port_bucket(port)));
		/* Only a datagram that has no flow yet can fail, so it passes none of its own. */
		if (stream_add(to, msg))
			stream_add_numbered(to, msg);
	}
	return true;
}

/* A message stays queued while the link may be using the sender's own memory. */
void rds_send_cancel(struct rds_stream *stream, struct rds_message *msg)
{
	lockdep_assert_held(&stream->conn->lock);

	if (msg->tx.running || (msg->nr_lent && is_taken(stream, msg))) {
		msg->tx.cancelled = true;
		return;
	}

	if (msg->tx.flags & RDS_HDR_RESENT)
		stream->cancelled_seq = max(stream->cancelled_seq, msg->tx.seq);
	rds_send_retire(stream, msg, RDS_RDMA_CANCELED);
	/* A paused flow may have lost the datagram that it waited with. */
	if (stream->penalty.paused)
		rds_stream_kick(stream);
	if (!stream->link && rds_stream_is_empty(stream)) {
		stream->path->cancelled = true;
		rds_stream_kick(stream);
	}
}
