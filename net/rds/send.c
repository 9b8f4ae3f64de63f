// SPDX-License-Identifier: GPL-2.0
/*
 * The queue of a lane. A message enters it once, with its number, and leaves
 * it only when it is acknowledged or cancelled; links come and go in between.
 *
 * A socket's message is on the lane's list and on the socket's, or on neither.
 * Both locks are held to change that, the connection's first.
 */

#include <linux/hash.h>

#include "cong.h"
#include "conn.h"
#include "send.h"
#include "sock.h"

static void lane_append(struct rds_lane *lane, struct rds_message *msg)
{
	lockdep_assert_held(&lane->conn->lock);

	msg->tx.seq = lane->tx_seq++;
	list_add_tail(&msg->node, &lane->unsent);
	rds_stat_inc(lane->conn->rn, send_queued);
	rds_lane_mark_busy(lane);
}

static int sock_charge(struct rds_sock *rs, struct rds_lane *lane,
		       struct rds_message *msg)
{
	int err = 0;

	spin_lock(&rs->snd_lock);
	if (!rds_sock_writable(rs)) {
		err = -EAGAIN;
		goto unlock;
	}

	msg->tx.rs = rs;
	msg->tx.lane = lane;
	list_add_tail(&msg->tx.sock_node, &rs->snd_queue);
	WRITE_ONCE(rs->snd_bytes, rs->snd_bytes + msg->len);
	WRITE_ONCE(rs->snd_count, rs->snd_count + 1);

	/* A legacy peer acks only when asked, so ask before the buffer fills. */
	if (rs->snd_bytes >= rds_sock_sndbuf(rs) / 2 ||
	    rs->snd_count >= rds_sysctl(rs->rn, max_queued_datagrams) / 2)
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
unlock:
	spin_unlock(&rs->snd_lock);
	return err;
}

/* Close takes the lock before it lets go of the socket, so wake under it. */
static void sock_uncharge(struct rds_sock *rs, struct rds_message *msg)
{
	struct sock *sk = rds_sk(rs);
	bool was_writable;

	spin_lock(&rs->snd_lock);
	was_writable = rds_sock_writable(rs);
	list_del(&msg->tx.sock_node);
	msg->tx.lane = NULL;
	WRITE_ONCE(rs->snd_bytes, rs->snd_bytes - msg->len);
	WRITE_ONCE(rs->snd_count, rs->snd_count - 1);
	if (!was_writable && rds_sock_writable(rs))
		sk->sk_write_space(sk);
	spin_unlock(&rs->snd_lock);
}

static void lane_retire(struct rds_lane *lane, struct rds_message *msg)
{
	lockdep_assert_held(&lane->conn->lock);

	list_del(&msg->node);
	if (msg->tx.rs)
		sock_uncharge(msg->tx.rs, msg);
	else
		lane->nr_own--;
	rds_msg_put(msg);
}

static struct rds_lane *pick_lane(struct rds_conn *conn, u16 sport)
{
	return &conn->lanes[reciprocal_scale(hash_32(sport, 32),
					     conn->trans->nr_lanes)];
}

/* Return: the link to transmit on, or NULL if the worker sees to it. */
static struct rds_link *lane_demand(struct rds_lane *lane)
{
	if (lane->state == RDS_UP)
		return lane->link;

	lane->sent = true;
	if (lane->state == RDS_IDLE || lane->state == RDS_PARKED)
		rds_lane_poke(lane);
	return NULL;
}

/**
 * rds_send_commit() - queue a socket's message, or leave everything as it is
 * @conn: the connection
 * @rs: the socket
 * @msg: complete, with its ports; the reference passes on success only
 * @block: on congestion the caller will sleep, rather than tell the user
 *
 * Context: process, under RCU.
 * Return: 0; -ENOBUFS if the port is congested; -EAGAIN if the socket's buffer
 * is full; -ESTALE if the connection is dying.
 */
int rds_send_commit(struct rds_conn *conn, struct rds_sock *rs,
		    struct rds_message *msg, bool block)
{
	struct rds_lane *lane = pick_lane(conn, msg->tx.sport);
	struct rds_transport *trans = conn->trans;
	struct rds_link *link = NULL;
	int err = 0;

	spin_lock_bh(&conn->lock);
	if (conn->dying) {
		err = -ESTALE;
	} else if (rds_cong_blocks(conn, msg->tx.dport, rs, block)) {
		err = -ENOBUFS;
	} else if (trans->deliver) {
		msg->tx.seq = lane->tx_seq++;
		lane->busy = true;
		rds_stat_inc(conn->rn, send_queued);
		trans->deliver(conn, msg);
	} else {
		err = sock_charge(rs, lane, msg);
		if (!err) {
			lane_append(lane, msg);
			link = lane_demand(lane);
		}
	}
	spin_unlock_bh(&conn->lock);

	if (link)
		trans->transmit(link);
	return err;
}

/* Queue an empty message of the kernel's own, for the worker to transmit. */
static bool send_own(struct rds_lane *lane, u16 sport, u16 dport, u8 flags)
{
	struct rds_conn *conn = lane->conn;
	struct rds_message *msg;

	lockdep_assert_held(&conn->lock);

	msg = rds_msg_alloc(0, GFP_ATOMIC | __GFP_NOWARN);
	if (!msg)
		return false;
	msg->tx.sport = sport;
	msg->tx.dport = dport;
	msg->tx.flags = flags;
	lane->nr_own++;
	lane_append(lane, msg);
	rds_lane_poke(lane);
	return true;
}

/* A pong is a courtesy: with no room for it, here or there, there is none. */
void rds_send_pong(struct rds_lane *lane, u16 port)
{
	struct rds_conn *conn = lane->conn;
	int limit = rds_sysctl(conn->rn, max_pongs);
	u8 flags = 0;

	spin_lock_bh(&conn->lock);
	if (lane->nr_own >= limit / 2)
		flags = RDS_HDR_ACK_REQUIRED;
	if (lane->nr_own >= limit)
		rds_stat_inc(conn->rn, pong_limit);
	else if (!rds_cong_peer_congested(conn, port) &&
		 send_own(lane, RDS_PORT_PING, port, flags))
		rds_stat_inc(conn->rn, send_pong);
	spin_unlock_bh(&conn->lock);
}

/* Get all that is queued acknowledged, with a ping that no socket sees. */
void rds_send_probe(struct rds_lane *lane)
{
	spin_lock_bh(&lane->conn->lock);
	send_own(lane, RDS_PORT_PROBE, RDS_PORT_PING, RDS_HDR_ACK_REQUIRED);
	spin_unlock_bh(&lane->conn->lock);
}

static struct rds_message *next_map(struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_message *map = link->map;
	struct rds_greeting hello = {
		.incarnation = link->lane->conn->rn->incarnation,
		.heartbeat_ms = link->heartbeat_ms,
		.features = RDS_FEATURES,
	};

	*hdr = (struct rds_hdr){ .len = map->len, .flags = RDS_HDR_CONG_MAP };
	if (!link->map_sent && !link->legacy && rds_extensions_enabled())
		rds_greeting_encode(hdr, &hello);
	link->map_sent = true;
	link->map = NULL;
	return map;
}

static bool ack_request_due(struct rds_lane *lane, const struct rds_message *msg)
{
	struct rds_net *rn = lane->conn->rn;

	lane->packets_since_request++;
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

static struct rds_message *next_message(struct rds_lane *lane,
					struct rds_hdr *hdr)
{
	struct rds_message *msg;

	msg = list_first_entry_or_null(&lane->unsent, struct rds_message, node);
	if (!msg)
		return NULL;
	list_move_tail(&msg->node, &lane->unacked);

	*hdr = (struct rds_hdr){
		.seq = msg->tx.seq,
		.len = msg->len,
		.sport = msg->tx.sport,
		.dport = msg->tx.dport,
		.flags = msg->tx.flags,
	};
	if (ack_request_due(lane, msg))
		hdr->flags |= RDS_HDR_ACK_REQUIRED;
	if (hdr->flags & RDS_HDR_RESENT)
		rds_stat_inc(lane->conn->rn, send_resent);

	msg->tx.flags = RDS_HDR_RESENT | RDS_HDR_ACK_REQUIRED;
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
 * or drops the link. The core resends on the next link what it must.
 *
 * Context: any but hard interrupt; one caller at a time for a link.
 * Return: the payload, with a reference for the caller; NULL if there is
 * nothing to send or the link is not open.
 */
struct rds_message *rds_link_next(struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_lane *lane = link->lane;
	struct rds_message *msg = NULL;

	spin_lock_bh(&lane->conn->lock);
	if (rds_link_is_open(link))
		msg = link->map ? next_map(link, hdr) : next_message(lane, hdr);
	if (msg)
		piggyback_ack(link, hdr);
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

	spin_lock_bh(&lane->conn->lock);
	due = rds_link_is_open(link) && link->map_sent &&
	      (link->ack_due || link->goodbye_due);
	if (due) {
		*hdr = (struct rds_hdr){};
		piggyback_ack(link, hdr);
		if (link->goodbye_due) {
			hdr->control = RDS_CONTROL_GOODBYE;
			link->goodbye_due = false;
			link->goodbye_sent = true;
		}
	}
	spin_unlock_bh(&lane->conn->lock);
	return due;
}
EXPORT_SYMBOL_GPL(rds_link_next_ack);

/* An ack frees only what the current link has taken, whatever it claims. */
void rds_send_acked(struct rds_lane *lane, u64 ack)
{
	struct rds_message *msg, *next;

	spin_lock_bh(&lane->conn->lock);
	list_for_each_entry_safe(msg, next, &lane->unacked, node) {
		if (msg->tx.seq > ack)
			break;
		lane_retire(lane, msg);
		if (lane->link)
			lane->link->progress = true;
	}
	spin_unlock_bh(&lane->conn->lock);
}

/* The link is gone; its successor starts from the oldest message. */
void rds_send_rewind(struct rds_lane *lane)
{
	spin_lock_bh(&lane->conn->lock);
	list_splice_init(&lane->unacked, &lane->unsent);
	spin_unlock_bh(&lane->conn->lock);
}

static void purge(struct rds_lane *lane, bool all)
{
	struct rds_message *msg, *next;

	spin_lock_bh(&lane->conn->lock);
	list_for_each_entry_safe(msg, next, &lane->unsent, node) {
		if (!all && !lane->nr_own)
			break;
		if (all || !msg->tx.rs)
			lane_retire(lane, msg);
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

static bool msg_goes_to(const struct rds_message *msg,
			const struct rds_endpoint *dest)
{
	const struct rds_conn_key *key = &msg->tx.lane->conn->key;

	return msg->tx.dport == dest->port &&
	       ipv6_addr_equal(&key->faddr, &dest->addr) &&
	       (!dest->scope || dest->scope == key->scope);
}

/* Return: false if @doomed, which the socket's lock guards, was empty. */
static bool cancel_one(struct rds_sock *rs, struct list_head *doomed)
{
	struct rds_lane *lane = NULL;
	struct rds_message *msg;

	/* RCU keeps the connection while we hold neither lock. */
	rcu_read_lock();
	spin_lock_bh(&rs->snd_lock);
	msg = list_first_entry_or_null(doomed, struct rds_message, tx.sock_node);
	if (msg) {
		rds_msg_get(msg);
		lane = msg->tx.lane;
	}
	spin_unlock_bh(&rs->snd_lock);

	if (lane) {
		spin_lock_bh(&lane->conn->lock);
		if (msg->tx.lane)
			lane_retire(lane, msg);
		if (lane->state != RDS_UP && rds_lane_is_empty(lane)) {
			lane->drained = true;
			rds_lane_poke(lane);
		}
		spin_unlock_bh(&lane->conn->lock);
	}
	rcu_read_unlock();

	rds_msg_put(msg);
	return lane;
}

/**
 * rds_send_cancel() - take back what a socket has queued
 * @rs: the socket
 * @dest: only what goes there; NULL for everything
 *
 * A message that a link has already taken may still arrive.
 *
 * Context: process.
 */
void rds_send_cancel(struct rds_sock *rs, const struct rds_endpoint *dest)
{
	struct rds_message *msg, *next;
	LIST_HEAD(doomed);

	spin_lock_bh(&rs->snd_lock);
	list_for_each_entry_safe(msg, next, &rs->snd_queue, tx.sock_node)
		if (!dest || msg_goes_to(msg, dest))
			list_move(&msg->tx.sock_node, &doomed);
	spin_unlock_bh(&rs->snd_lock);

	/* Newest first, so that what does arrive has no holes. */
	while (cancel_one(rs, &doomed))
		cond_resched();
}
