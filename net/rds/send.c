// SPDX-License-Identifier: GPL-2.0
/*
 * The queue of a lane. A message enters it once, with its number, and leaves
 * it only when it is acknowledged or cancelled, or when its RDMA operation
 * fails. Links come and go in between.
 */

#include <kunit/visibility.h>
#include <trace/events/rds.h>

#include "cong.h"
#include "conn.h"
#include "op.h"
#include "orphan.h"
#include "send.h"
#include "sock.h"
#include "spread.h"
#include "zcopy.h"

static void total_add(struct rds_total *total, const struct rds_message *msg)
{
	total->msgs++;
	total->bytes += msg->len;
}

static void total_sub(struct rds_total *total, const struct rds_message *msg)
{
	total->msgs--;
	total->bytes -= msg->len;
}

static bool is_own(const struct rds_message *msg)
{
	return !msg->tx.rs && !msg->tx.orphan;
}

static bool lane_has_taken(const struct rds_lane *lane,
			   const struct rds_message *msg)
{
	return !list_empty(&lane->unacked) &&
	       msg->tx.seq <= list_last_entry(&lane->unacked, struct rds_message,
					      node)->tx.seq;
}

static void lane_take_back(struct rds_lane *lane)
{
	list_splice_init(&lane->unacked, &lane->unsent);
	lane->taken = (struct rds_total){};
}

static void lane_append(struct rds_lane *lane, struct rds_message *msg)
{
	lockdep_assert_held(&lane->conn->lock);

	msg->tx.seq = lane->tx_seq++;
	list_add_tail(&msg->node, &lane->unsent);
	total_add(&lane->queued, msg);
	rds_stat_inc(lane->conn->rn, send_queued);
	rds_lane_mark_busy(lane);
}

static void finish_op(struct rds_message *msg, int status)
{
	struct rds_op *op = msg->tx.ops;

	msg->tx.ops = op->next;
	msg->tx.failed |= status != RDS_RDMA_SUCCESS;
	rds_op_finish(msg->tx.rs, op, status);
}

/* Operations that no link has taken end with @status. */
static void lane_retire(struct rds_lane *lane, struct rds_message *msg,
			int status)
{
	lockdep_assert_held(&lane->conn->lock);

	while (msg->tx.ops)
		finish_op(msg, status);
	if (lane_has_taken(lane, msg))
		total_sub(&lane->taken, msg);
	total_sub(&lane->queued, msg);
	list_del_init(&msg->node);
	if (msg->tx.zcopy)
		rds_zcopy_complete(msg->tx.rs, msg);
	if (msg->tx.rs) {
		rds_outbox_remove(msg->tx.rs, msg);
	} else if (msg->tx.orphan) {
		rds_orphan_release(msg);
	} else {
		lane->nr_own--;
		if (msg->tx.seq == lane->probe_seq)
			lane->probe_seq = 0;
		if (msg == lane->reply)
			lane->reply = NULL;
	}
	rds_msg_put(msg);
}

static struct rds_lane *pick_lane(struct rds_conn *conn,
				  const struct rds_message *msg)
{
	if (conn->trans->nr_lanes == 1)
		return conn->lanes;
	return rds_spread_pick(conn, msg->tx.sport);
}

/* Return: the link to transmit on, or NULL if the worker sees to it. */
static struct rds_link *lane_demand(struct rds_lane *lane)
{
	if (lane->state == RDS_UP)
		return lane->link;

	lane->sent = true;
	if (lane->state == RDS_IDLE || lane->state == RDS_PARKED)
		rds_lane_poke(lane);
	rds_spread_rouse(lane->conn);
	return NULL;
}

/**
 * rds_send_commit() - queue a socket's message, or leave everything as it is
 * @conn: the connection
 * @rs: the socket
 * @msg: complete, with its ports; the reference passes on success only
 * @block: on congestion the caller will sleep, rather than tell the user
 * @claimed: is set to the link if the caller must transmit on it, after RCU
 *
 * Context: process, under RCU.
 * Return: 0; -ENOBUFS if the port is congested or the peer has its share of
 * the buffer; -EAGAIN if the buffer is full; -ENOMEM; -ESTALE if the
 * connection is dying.
 */
int rds_send_commit(struct rds_conn *conn, struct rds_sock *rs,
		    struct rds_message *msg, bool block,
		    struct rds_link **claimed)
{
	struct rds_transport *trans = conn->trans;
	struct rds_link *link = NULL;
	struct rds_lane *lane;
	int err = 0;

	spin_lock_bh(&conn->lock);
	lane = pick_lane(conn, msg);
	if (conn->dying) {
		err = -ESTALE;
	} else if ((conn->peer_map || trans->deliver) &&
		   rds_cong_blocks(conn, msg->tx.dport, rs, block)) {
		err = -ENOBUFS;
	} else if (trans->deliver) {
		msg->tx.seq = lane->tx_seq++;
		lane->busy = true;
		rds_stat_inc(conn->rn, send_queued);
		if (msg->tx.zcopy)
			rds_zcopy_complete(rs, msg);
		trans->deliver(conn, msg);
	} else {
		err = rds_outbox_add(rs, lane, msg, block);
		if (!err) {
			if (msg->tx.ext == RDS_EXT_RDMA)
				rds_stat_inc(conn->rn, send_rdma);
			lane_append(lane, msg);
			link = lane_demand(lane);
		} else if (lane->state == RDS_PARKED) {
			/* A sender whose buffer is full still wants the peer. */
			lane_demand(lane);
		}
	}
	spin_unlock_bh(&conn->lock);

	if (link && rds_send_start(trans, link))
		*claimed = link;
	return err;
}

/* Queue a message of the kernel's own, for the worker: empty, or one byte. */
static struct rds_message *send_own(struct rds_lane *lane, u16 sport, u16 dport,
				    u8 flags, bool padded)
{
	struct rds_message *msg;

	lockdep_assert_held(&lane->conn->lock);

	msg = rds_msg_alloc(padded, GFP_ATOMIC | __GFP_NOWARN);
	if (!msg)
		return NULL;
	if (padded)
		rds_msg_append(msg, "", 1, GFP_ATOMIC);
	msg->tx.sport = sport;
	msg->tx.dport = dport;
	msg->tx.flags = flags;
	lane->nr_own++;
	lane_append(lane, msg);
	rds_lane_poke(lane);
	return msg;
}

/* Ask for an ack in time, or the pongs would reach their limit. */
static u8 pong_flags(const struct rds_lane *lane)
{
	return lane->nr_own >= rds_sysctl(lane->conn->rn, max_pongs) / 2 ?
	       RDS_HDR_ACK_REQUIRED : 0;
}

/* A pong is a courtesy: with no room for it, here or there, there is none. */
void rds_send_pong(struct rds_lane *lane, u16 port)
{
	struct rds_conn *conn = lane->conn;

	spin_lock_bh(&conn->lock);
	if (lane->nr_own >= rds_sysctl(conn->rn, max_pongs))
		rds_stat_inc(conn->rn, pong_limit);
	else if (!rds_cong_peer_congested(conn, port) &&
		 send_own(lane, RDS_PORT_PING, port, pong_flags(lane), false))
		rds_stat_inc(conn->rn, send_pong);
	spin_unlock_bh(&conn->lock);
}
EXPORT_SYMBOL_IF_KUNIT(rds_send_pong);

/**
 * rds_send_reply() - answer a probe or a heartbeat of the peer's kernel
 * @lane: the lane that it came on
 * @port: its source port
 * @flags: RDS_HDR_* for the reply
 *
 * The peer waits for this, so max_pongs does not suppress it. At that limit it
 * takes the place of the last reply, which says nothing more.
 */
void rds_send_reply(struct rds_lane *lane, u16 port, u8 flags)
{
	struct rds_conn *conn = lane->conn;
	bool crowded;

	spin_lock_bh(&conn->lock);
	crowded = lane->reply && lane->nr_own >= rds_sysctl(conn->rn, max_pongs);
	if (crowded && !(lane->reply->tx.flags & RDS_HDR_RESENT))
		goto unlock;
	if (crowded)
		lane_retire(lane, lane->reply, RDS_RDMA_CANCELED);
	lane->reply = send_own(lane, RDS_PORT_PING, port, flags | pong_flags(lane), false);
	if (lane->reply)
		rds_stat_inc(conn->rn, send_pong);
unlock:
	spin_unlock_bh(&conn->lock);
}

/*
 * A ping that no socket sees. It is for transports with several lanes only:
 * mainline before 6.1.193 and 6.12.118 warns of one that comes over RDMA.
 */
static void send_probe(struct rds_lane *lane)
{
	if (send_own(lane, RDS_PORT_PROBE, RDS_PORT_PING, RDS_HDR_ACK_REQUIRED, false))
		lane->probe_seq = lane->tx_seq - 1;
}

/*
 * Get all that is queued acknowledged. Every peer discards a message between
 * the ports 0; its one byte keeps it from passing for an ack frame.
 */
static void send_ack_request(struct rds_lane *lane)
{
	if (send_own(lane, RDS_PORT_PING, RDS_PORT_PING, RDS_HDR_ACK_REQUIRED, true))
		lane->request_seq = lane->tx_seq - 1;
}

/* The connection is locked. One probe at a time is enough to find the peer. */
void rds_send_knock(struct rds_lane *lane)
{
	if (!lane->probe_seq)
		send_probe(lane);
	lane_demand(lane);
}

/*
 * Like a knock, but an earlier probe will not do, as its answer may have come.
 * The connection is locked. Return: false if memory is short.
 */
bool rds_send_new_probe(struct rds_lane *lane)
{
	lane->probe_seq = 0;
	rds_send_knock(lane);
	return lane->probe_seq;
}

/**
 * rds_link_probe() - queue a ping from port 1, whose answer no socket sees
 * @link: the link; if it breaks, its successor sends the probe
 *
 * Context: any but hard interrupt.
 */
void rds_link_probe(struct rds_link *link)
{
	struct rds_lane *lane = link->lane;

	spin_lock_bh(&lane->conn->lock);
	/* One from an earlier link may count as a duplicate, and get no answer. */
	if ((!lane->probe_seq || lane->probe_seq < lane->lost_seq) &&
	    lane->nr_own - !!lane->reply <= rds_sysctl(lane->conn->rn, max_pongs))
		send_probe(lane);
	spin_unlock_bh(&lane->conn->lock);
}
EXPORT_SYMBOL_GPL(rds_link_probe);

static struct rds_message *next_map(struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_message *map = link->map;
	struct rds_greeting hello = {
		.incarnation = link->lane->conn->rn->incarnation,
		.heartbeat_ms = link->heartbeat_ms,
		.features = RDS_FEATURES | link->lane->conn->trans->features,
	};

	*hdr = (struct rds_hdr){ .len = map->len, .flags = RDS_HDR_CONG_MAP };
	if (!link->legacy && rds_extensions_enabled()) {
		if (link->lane->conn->trans->nr_lanes > 1)
			hdr->seq = map->tx.seq;
		if (!link->map_sent)
			rds_greeting_encode(hdr, &hello);
	}
	link->map_sent = true;
	link->map = NULL;
	return map;
}

static bool ack_request_due(struct rds_link *link, const struct rds_message *msg)
{
	struct rds_lane *lane = link->lane;
	struct rds_net *rn = lane->conn->rn;

	/* Where replies carry the acks, there is no need to ask for any. */
	if (list_is_first(&msg->node, &lane->unacked)) {
		lane->packets_since_request = 0;
		lane->bytes_since_request = 0;
	}
	lane->packets_since_request += !link->gathering;
	lane->bytes_since_request += msg->len;
	if (!(msg->tx.flags & RDS_HDR_ACK_REQUIRED) &&
	    lane->packets_since_request <= rds_sysctl(rn, max_unacked_packets) &&
	    lane->bytes_since_request <= rds_sysctl(rn, max_unacked_bytes))
		return false;

	lane->packets_since_request = 0;
	lane->bytes_since_request = 0;
	rds_stat_inc(rn, send_ack_required);
	return true;
}

/* Is it, or does it announce, an operation from before the last link ended? */
static bool may_be_stale(const struct rds_lane *lane,
			 const struct rds_message *msg)
{
	return msg->tx.seq < lane->lost_seq &&
	       (msg->tx.ops || msg->tx.ext == RDS_EXT_RDMA);
}

static struct rds_message *next_message(struct rds_link *link,
					struct rds_hdr *hdr)
{
	struct rds_lane *lane = link->lane;
	struct rds_message *msg;

	msg = list_first_entry_or_null(&lane->unsent, struct rds_message, node);
	if (!msg || unlikely(link->resting))
		return NULL;
	/*
	 * The greeting tells whose memory an operation reaches, and so whether
	 * its cookie has outlived the last link.
	 */
	if (unlikely(!link->greeted) && !link->legacy &&
	    (msg->tx.ops || may_be_stale(lane, msg)))
		return NULL;
	list_move_tail(&msg->node, &lane->unacked);
	total_add(&lane->taken, msg);
	if (msg->tx.ops) {
		msg->tx.running = true;
		link->nr_running++;
		/* A legacy peer need not have spoken yet. */
		lane->conn->met = true;
	}
	WRITE_ONCE(lane->conn->unanswered,
		   READ_ONCE(lane->conn->unanswered) | BIT(link->index));

	*hdr = (struct rds_hdr){
		.seq = msg->tx.seq,
		.len = msg->len,
		.sport = msg->tx.sport,
		.dport = msg->tx.dport,
		.flags = msg->tx.flags,
	};
	if (msg->tx.ext)
		rds_ext_encode(hdr, msg->tx.ext, msg->tx.cookie);
	if (!msg->tx.silent && ack_request_due(link, msg))
		hdr->flags |= RDS_HDR_ACK_REQUIRED;
	if (hdr->flags & RDS_HDR_RESENT)
		rds_stat_inc(lane->conn->rn, send_resent);

	msg->tx.flags |= RDS_HDR_RESENT | RDS_HDR_ACK_REQUIRED;
	return rds_msg_get(msg);
}

/*
 * Only what arrived on this very link is acknowledged: a legacy peer ignores
 * every later ack below a number that it has been told.
 */
static void piggyback_ack(struct rds_link *link, struct rds_hdr *hdr)
{
	hdr->ack = link->received;
	link->ack_due = false;
}

/**
 * rds_link_next() - take the next message to transmit
 * @link: the link
 * @hdr: receives its header
 *
 * The transport sends the messages whole, in the order in which it took them,
 * each after its operations, or drops the link. The core resends on the next
 * link what it must.
 *
 * Context: any but hard interrupt; one caller at a time for a link.
 * Return: the payload, with a reference for the caller; NULL if there is
 * nothing to send or the link is not open.
 */
struct rds_message *rds_link_next(struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_lane *lane = link->lane;
	struct rds_message *msg = NULL;

	/* Whoever adds to either on another CPU transmits as well. */
	if (list_empty(&lane->unsent) && !data_race(link->map)) {
		rds_stat_inc(lane->conn->rn, send_queue_empty);
		return NULL;
	}

	spin_lock_bh(&lane->conn->lock);
	if (rds_link_is_open(link))
		msg = link->map ? next_map(link, hdr) : next_message(link, hdr);
	if (msg && !msg->tx.silent) {
		piggyback_ack(link, hdr);
		trace_rds_send(lane, hdr);
	}
	spin_unlock_bh(&lane->conn->lock);
	return msg;
}
EXPORT_SYMBOL_GPL(rds_link_next);

/**
 * rds_link_next_ack() - take an ack that no message has carried
 * @link: the link
 * @hdr: receives the frame, which has no payload
 *
 * Context: as for rds_link_next().
 * Return: true if there is a frame to send.
 */
bool rds_link_next_ack(struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_lane *lane = link->lane;
	bool due;

	if (!rds_link_owes_ack(link))
		return false;

	spin_lock_bh(&lane->conn->lock);
	due = rds_link_is_open(link) && link->map_sent && rds_link_owes_ack(link);
	if (due) {
		*hdr = (struct rds_hdr){};
		piggyback_ack(link, hdr);
		if (link->rest_due) {
			hdr->control = RDS_CONTROL_REST;
			link->rest_due = false;
		} else if (link->goodbye_due) {
			hdr->control = RDS_CONTROL_GOODBYE;
			link->goodbye_due = false;
			link->goodbye_sent = true;
		}
	}
	spin_unlock_bh(&lane->conn->lock);
	return due;
}
EXPORT_SYMBOL_GPL(rds_link_next_ack);

/**
 * rds_link_unanswered() - is the next message likely to be part of a burst?
 * @link: the link
 *
 * Context: any; the answer is only a hint.
 * Return: true if its lane has taken a message since one last arrived. That
 * counts on any lane, as a reply takes the lane of its own source port.
 */
bool rds_link_unanswered(const struct rds_link *link)
{
	return READ_ONCE(link->lane->conn->unanswered) & BIT(link->index);
}
EXPORT_SYMBOL_GPL(rds_link_unanswered);

/*
 * An ack frees only what the current link has taken, whatever it claims. It
 * can overtake the completion of an operation, whose message then waits.
 */
static void retire_acked(struct rds_lane *lane, struct rds_link *link)
{
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &lane->unacked, node) {
		if (msg->tx.seq > link->acked || msg->tx.running)
			break;
		lane_retire(lane, msg, RDS_RDMA_SUCCESS);
		link->progress = true;
	}
}

void rds_send_acked(struct rds_link *link, u64 ack)
{
	trace_rds_ack(link->lane, ack);
	spin_lock_bh(&link->lane->conn->lock);
	link->acked = ack;
	retire_acked(link->lane, link);
	if (unlikely(link->resting))
		rds_lane_poke(link->lane);
	spin_unlock_bh(&link->lane->conn->lock);
}

/**
 * rds_link_op_done() - report that the device is done with an operation
 * @link: the link that took it
 * @op: the operation; the core takes it back
 * @status: RDS_RDMA_*
 *
 * The transport reports every operation that it took, once and in order, at
 * the latest from &rds_transport.close. None is ever sent again: after a
 * success its message is resent alone, and after a failure not at all.
 *
 * Context: any but hard interrupt.
 */
void rds_link_op_done(struct rds_link *link, struct rds_op *op, int status)
{
	struct rds_message *msg = op->msg;
	struct rds_lane *lane = link->lane;

	spin_lock_bh(&lane->conn->lock);
	if (msg->tx.cancelled && status == RDS_RDMA_DROPPED)
		status = RDS_RDMA_CANCELED;
	finish_op(msg, status);
	link->progress = true;

	if (!msg->tx.ops) {
		msg->tx.running = false;
		if (!--link->nr_running && link->resting)
			rds_lane_poke(lane);
		if (msg->tx.failed || msg->tx.cancelled || msg->tx.silent)
			lane_retire(lane, msg, status);
		retire_acked(lane, link);
	}
	spin_unlock_bh(&lane->conn->lock);
}
EXPORT_SYMBOL_GPL(rds_link_op_done);

/* The peer has restarted, so the cookies that were queued for it are void. */
void rds_send_drop_stale_ops(struct rds_lane *lane)
{
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &lane->unsent, node)
		if (may_be_stale(lane, msg))
			lane_retire(lane, msg, RDS_RDMA_DROPPED);
}

/* An open link is gone; its successor starts from the oldest message. */
void rds_send_rewind(struct rds_lane *lane)
{
	struct rds_message *msg, *next;

	spin_lock_bh(&lane->conn->lock);
	lane->lost_seq = lane->tx_seq;
	if (lane->conn->trans->zerocopy)
		list_for_each_entry_safe(msg, next, &lane->unacked, node)
			if (msg->tx.cancelled)
				lane_retire(lane, msg, RDS_RDMA_CANCELED);
	lane_take_back(lane);
	spin_unlock_bh(&lane->conn->lock);
}

/* The connection is locked. To the peer, these are new messages on @to. */
void rds_send_move(struct rds_lane *from, struct rds_lane *to)
{
	struct rds_message *msg, *next;

	lane_take_back(from);
	list_for_each_entry_safe(msg, next, &from->unsent, node) {
		if (is_own(msg) || msg->tx.cancelled) {
			lane_retire(from, msg, RDS_RDMA_CANCELED);
			continue;
		}
		if (msg->tx.orphan) {
			list_move_tail(&msg->tx.sock_node, &to->orphans);
		} else {
			spin_lock(&msg->tx.rs->snd_lock);
			msg->tx.lane = to;
			spin_unlock(&msg->tx.rs->snd_lock);
		}
		msg->tx.seq = to->tx_seq++;
		msg->tx.flags = RDS_HDR_ACK_REQUIRED;
		list_move_tail(&msg->node, &to->unsent);
		total_sub(&from->queued, msg);
		total_add(&to->queued, msg);
	}
	to->sent = true;
	rds_lane_poke(to);
}

static void purge(struct rds_lane *lane, bool all)
{
	struct rds_message *msg, *next;

	spin_lock_bh(&lane->conn->lock);
	list_for_each_entry_safe(msg, next, &lane->unsent, node) {
		if (!all && !lane->nr_own)
			break;
		if (all || is_own(msg))
			lane_retire(lane, msg, RDS_RDMA_DROPPED);
	}
	spin_unlock_bh(&lane->conn->lock);
}

/* Both are for a lane without a link. */
void rds_send_purge(struct rds_lane *lane)
{
	purge(lane, true);
}

void rds_send_purge_own(struct rds_lane *lane)
{
	purge(lane, false);
}

/* May the current link be reading or writing the sender's own memory? */
static bool is_in_use(const struct rds_lane *lane, const struct rds_message *msg)
{
	if (!msg->nr_lent || list_empty(&lane->unacked))
		return msg->tx.running;
	return lane_has_taken(lane, msg);
}

/* The connection is locked. A message that is in use stays queued. */
void rds_send_cancel(struct rds_lane *lane, struct rds_message *msg)
{
	if (is_in_use(lane, msg)) {
		msg->tx.cancelled = true;
		return;
	}

	lane_retire(lane, msg, RDS_RDMA_CANCELED);
	if (lane->state != RDS_UP && rds_lane_is_empty(lane)) {
		lane->drained = true;
		rds_lane_poke(lane);
	}
}

/* The connection is locked. Have @msg acknowledged as soon as it can be. */
void rds_send_hasten_ack(struct rds_lane *lane, struct rds_message *msg)
{
	if (!(msg->tx.flags & RDS_HDR_RESENT))
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
	else if (lane->state == RDS_UP && lane->request_seq < msg->tx.seq)
		send_ack_request(lane);
}
