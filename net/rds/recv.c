// SPDX-License-Identifier: GPL-2.0
/*
 * What arrives on a link. The transport calls these functions for an open
 * link or one that it drains, in the order of arrival and one at a time, in
 * any context but a hard interrupt. It then transmits, as an ack may have
 * become due.
 */

#include <trace/events/rds.h>

#include "cong.h"
#include "conn.h"
#include "move.h"
#include "payload.h"
#include "recv.h"
#include "rest.h"
#include "send.h"
#include "sock.h"
#include "spread.h"
#include "stall.h"

/**
 * rds_recv_deliver() - give a datagram to the socket that it is for
 * @rn: the namespace
 * @to: the destination
 * @msg: the datagram, with its sender filled in
 * @ext: its extensions
 * @lane: holds the datagram back if the socket is at its limit; or NULL
 *
 * Return: true if the reference on @msg was taken over, if only to discard it.
 */
bool rds_recv_deliver(struct rds_net *rn, const struct rds_endpoint *to,
		      struct rds_message *msg, struct rds_ext ext,
		      struct rds_lane *lane)
{
	struct rds_sock *rs;
	int err = -ENOENT;

	rcu_read_lock();
	rs = rds_bind_lookup(rn, to);
	if (lane && (rs ? !rds_inbox_admits(rs, msg, lane) : rds_move_holds(lane))) {
		err = -ENOBUFS;
	} else if (rs) {
		if (ext.used)
			rds_region_used(rs, ext.used_key);
		msg->rx.cookie = ext.cookie;
		err = rds_inbox_add(rs, msg);
	}
	if (rs && lane && unlikely(READ_ONCE(rs->cong.congested)))
		rds_cong_tell_sender(rs, lane);
	rcu_read_unlock();

	switch (err) {
	case 0:
		rds_stat_inc(rn, recv_queued);
		return true;
	case -ENOBUFS:
		return false;
	case -ENOENT:
		rds_stat_inc(rn, recv_drop_no_sock);
		break;
	default:
		rds_stat_inc(rn, recv_drop_dead_sock);
	}
	rds_msg_put(msg);
	return true;
}

/* Count a message to port 0, and tell whether it earns a pong. */
bool rds_recv_answers_ping(struct rds_net *rn, u16 sport)
{
	/* A probe is part of the protocol, and its sender may wait for ever. */
	if (sport == RDS_PORT_PING ||
	    (sport != RDS_PORT_PROBE && !rds_sysctl(rn, ping_enable)))
		return false;
	rds_stat_inc(rn, recv_ping);
	return true;
}

/*
 * The peer's address may have moved to another host, and may move back. So the
 * numbers of the last incarnation that can still resend are set aside.
 */
static void swap_numbers(struct rds_conn *conn, u64 incarnation)
{
	bool back = incarnation && incarnation == conn->past_incarnation;
	struct rds_lane *lane;
	bool keep = false;

	rds_for_each_lane(lane, conn)
		keep |= conn->peer_incarnation && lane->resend_possible;

	rds_for_each_lane(lane, conn) {
		u64 seq = back ? lane->past_rx_seq : 0;

		if (keep)
			lane->past_rx_seq = lane->rx_seq;
		lane->rx_seq = seq;
		lane->resend_possible = seq;
	}
	if (keep || back)
		conn->past_incarnation = keep ? conn->peer_incarnation : 0;
}

/* The peer has lost its state, or is met for the first time. */
static void meet_incarnation(struct rds_conn *conn, u64 incarnation)
{
	struct rds_lane *lane;
	bool known = conn->met || conn->peer_incarnation;

	rds_for_each_lane(lane, conn) {
		known |= lane->rx_seq;
		if (conn->met)
			rds_send_drop_stale_ops(lane);
		if (lane->link && lane->link->greeted)
			rds_link_drop(lane->link, RDS_REASON_REPLACED);
	}
	swap_numbers(conn, incarnation);
	if (known)
		rds_stat_inc(conn->rn, peer_restarted);
	if (!incarnation)
		rds_spread_forget(conn);
	conn->peer_incarnation = incarnation;
	conn->peer_map_version = 0;
	conn->peer_map_doubted = false;
}

/* The peer's kernel calls from privileged ports, so these links are not its own. */
static void drop_unproven(struct rds_conn *conn)
{
	struct rds_lane *lane;

	rds_for_each_lane(lane, conn) {
		if (lane->link && lane->link->unproven)
			rds_link_drop(lane->link, RDS_REASON_UNTRUSTED);
		if (lane->offer && lane->offer->unproven)
			rds_link_drop(lane->offer, RDS_REASON_UNTRUSTED);
	}
}

/*
 * The first frame of a link tells who the peer is now. A greeting where there
 * was none, or none where there was one, takes a reload as well.
 */
static void recv_first_frame(struct rds_link *link, const struct rds_hdr *hdr)
{
	struct rds_conn *conn = link->lane->conn;
	struct rds_greeting hello = {};

	if (!link->legacy && rds_extensions_enabled())
		rds_greeting_decode(&hello, hdr);
	trace_rds_greeting(link->lane, &hello);

	spin_lock_bh(&conn->lock);
	WRITE_ONCE(link->features,
		   hello.features & (RDS_FEATURES | conn->trans->features));
	link->peer_incarnation = hello.incarnation;
	if (hello.incarnation != conn->peer_incarnation)
		meet_incarnation(conn, hello.incarnation);
	conn->met = true;
	if (rds_link_is_privileged(link))
		drop_unproven(conn);
	WRITE_ONCE(link->peer_heartbeat_ms, hello.heartbeat_ms);
	WRITE_ONCE(link->greeted, true);
	/* An operation may have waited for this. */
	if (!list_empty(&link->lane->unsent))
		rds_lane_poke(link->lane);
	spin_unlock_bh(&conn->lock);
}

/**
 * rds_link_corrupt() - report a header whose checksum is wrong
 * @link: the link, which is dropped
 */
void rds_link_corrupt(struct rds_link *link)
{
	rds_stat_inc(link->lane->conn->rn, recv_drop_bad_checksum);
	rds_link_drop(link, RDS_REASON_PROTOCOL);
}
EXPORT_SYMBOL_GPL(rds_link_corrupt);

/**
 * rds_link_heard() - report a sound header, before anything else is done to it
 * @link: the link
 * @ack: the acknowledgment in it
 */
void rds_link_heard(struct rds_link *link, u64 ack)
{
	WRITE_ONCE(link->heard, jiffies);
	/* Even a lower one counts, or one wild ack would silence the rest. */
	if (ack && ack != link->acked)
		rds_send_acked(link, ack);
}
EXPORT_SYMBOL_GPL(rds_link_heard);

/**
 * rds_link_receive_ack() - report a frame that is no part of a message
 * @link: the link
 * @hdr: the frame
 */
void rds_link_receive_ack(struct rds_link *link, const struct rds_hdr *hdr)
{
	if (hdr->control == RDS_CONTROL_GOODBYE)
		rds_keepalive_goodbye(link);
	else if (hdr->control == RDS_CONTROL_REST)
		rds_rest_heard(link);
}
EXPORT_SYMBOL_GPL(rds_link_receive_ack);

static void recv_heartbeat(struct rds_lane *lane, const struct rds_hdr *hdr)
{
	if (hdr->sport == RDS_PORT_PING && hdr->dport == RDS_PORT_PING &&
	    (hdr->flags & RDS_HDR_BEAT) == RDS_HDR_BEAT_PING)
		rds_send_reply(lane, RDS_PORT_PING,
			       RDS_HDR_BEAT_PONG | RDS_HDR_ACK_REQUIRED);
}

static void recv_ping(struct rds_lane *lane, const struct rds_hdr *hdr)
{
	struct rds_conn *conn = lane->conn;

	if (hdr->dport != RDS_PORT_PING || !rds_recv_answers_ping(conn->rn, hdr->sport))
		return;

	if (hdr->sport != RDS_PORT_PROBE)
		rds_send_pong(lane, hdr->sport);
	/* With one lane the ack is all that is wanted; see send_probe(). */
	else if (conn->trans->nr_lanes > 1)
		rds_send_reply(lane, RDS_PORT_PROBE, 0);
}

static bool recv_datagram(struct rds_lane *lane, const struct rds_hdr *hdr,
			  struct rds_message *msg)
{
	const struct rds_conn_key *key = &lane->conn->key;
	struct rds_endpoint to = rds_endpoint(&key->laddr, key->scope, hdr->dport);

	msg->rx.from = rds_endpoint(&key->faddr, key->scope, hdr->sport);
	msg->rx.seq = hdr->seq;
	msg->rx.tos = key->tos;
	return rds_recv_deliver(lane->conn->rn, &to, msg, rds_ext_decode(hdr), lane);
}

static bool recv_dispatch(struct rds_lane *lane, const struct rds_hdr *hdr,
			  struct rds_message *msg)
{
	if (likely(hdr->dport > RDS_PORT_PROBE))
		return recv_datagram(lane, hdr, msg);

	recv_heartbeat(lane, hdr);
	recv_ping(lane, hdr);
	rds_msg_put(msg);
	return true;
}

/* Return: @taken. The socket that refused pokes the lane when it has room. */
static bool note_stall(struct rds_link *link, bool taken)
{
	if (likely(taken != link->stalled))
		return taken;

	WRITE_ONCE(link->heard, jiffies);
	WRITE_ONCE(link->stalled, !taken);
	if (!taken) {
		rds_stat_inc(link->lane->conn->rn, recv_limit);
		rds_lane_poke(link->lane);
	}
	return taken;
}

/**
 * rds_link_receive() - report a complete message
 * @link: the link
 * @hdr: its header
 * @msg: its payload
 *
 * Return: true if the core has taken over the reference on @msg. False if the
 * socket is at its limit: the lane is stalled, and the transport holds this
 * message and all later ones until &rds_transport.service, then tries again.
 */
bool rds_link_receive(struct rds_link *link, const struct rds_hdr *hdr,
		      struct rds_message *msg)
{
	struct rds_lane *lane = link->lane;
	struct rds_conn *conn = lane->conn;
	bool duplicate;

	trace_rds_receive(lane, hdr);
	if (unlikely(!link->greeted))
		recv_first_frame(link, hdr);
	if (rds_hdr_is_map(hdr)) {
		rds_cong_receive_map(link, msg, hdr->seq);
		return true;
	}

	if (unlikely(READ_ONCE(link->skipping))) {
		recv_heartbeat(lane, hdr);
		rds_stall_skip(link, hdr);
		rds_msg_put(msg);
		return note_stall(link, true);
	}

	/* Before the reader wakes, as it may reply at once. */
	WRITE_ONCE(conn->unanswered, 0);
	/* Only a greeting on another lane can write rx_seq meanwhile. */
	duplicate = rds_seq_is_duplicate(hdr, READ_ONCE(lane->rx_seq),
					 !link->peer_incarnation);
	if (duplicate) {
		rds_stat_inc(conn->rn, recv_drop_old_seq);
		rds_msg_put(msg);
	}
	if (!note_stall(link, duplicate || recv_dispatch(lane, hdr, msg)))
		return false;

	spin_lock_bh(&conn->lock);
	/* The numbers of a past incarnation say nothing of the present one's. */
	if (!duplicate && link->peer_incarnation == conn->peer_incarnation) {
		lane->rx_seq = hdr->seq + 1;
		link->progress = true;
	}
	lane->resend_possible = true;
	rds_lane_mark_busy(lane);
	link->received = max(link->received, hdr->seq);
	if (hdr->flags & RDS_HDR_ACK_REQUIRED) {
		link->ack_due = true;
		rds_stat_inc(conn->rn, recv_ack_required);
	}
	spin_unlock_bh(&conn->lock);
	return true;
}
EXPORT_SYMBOL_GPL(rds_link_receive);
