// SPDX-License-Identifier: GPL-2.0
/*
 * A map is state, not an event: each link opens with one, and a change sends a
 * whole new one. Only the peers that it concerns get that: a congested port is
 * told to whoever sends to it, and to the others if it lasts; a free one to
 * those who were told before.
 *
 * A peer's map outlives its link for as long as the peer may soon be back.
 *
 * No bitmap is kept for our own addresses. Congested ports are few, so a
 * path's worker builds the map from their list when it needs one.
 */

#include <net/sock.h>

#include "../base/message.h"
#include "conn.h"

/* Congestion that ends by itself rarely lasts as long. */
#define LASTING_TIME	HZ
/* How long a peer's map holds without a link. */
#define KEEP_TIME	(10 * HZ)

static u8 *map_byte(struct rds_message *map, u16 port)
{
	return rds_msg_at(map, port / BITS_PER_BYTE);
}

static u64 map_word(struct rds_message *map, u32 offset)
{
	return map ? le64_to_cpup(rds_msg_at(map, offset)) : 0;
}

/* Return: the monitor bits of the ports that are in @map but not in @except. */
static u64 map_fold(struct rds_message *map, struct rds_message *except)
{
	u64 mask = 0;
	u32 at;

	for (at = 0; map && at < RDS_CONG_MAP_LEN; at += sizeof(u64))
		mask |= map_word(map, at) & ~map_word(except, at);
	return mask;
}

static void wake_waiter(struct rds_waiter *waiter, u64 freed)
{
	u64 notified = waiter->armed & freed;

	if (!notified && !(waiter->sleeping & freed))
		return;

	WRITE_ONCE(waiter->pending, waiter->pending | notified);
	if (notified)
		WRITE_ONCE(waiter->shown_at, 0);
	WRITE_ONCE(waiter->wakeups, waiter->wakeups + 1);
	waiter->armed &= ~freed;
	waiter->sleeping &= ~freed;
	if (!waiter->armed && !waiter->sleeping)
		list_del_init(&waiter->node);

	waiter->sk->sk_state_change(waiter->sk);
	if (notified)
		sk_wake_async(waiter->sk, SOCK_WAKE_IO, POLL_IN);
}

static void wake_waiters(struct rds_net *rn, u64 freed)
{
	struct rds_waiter *waiter, *next;

	lockdep_assert_held(&rn->cong_lock);

	list_for_each_entry_safe(waiter, next, &rn->cong_waiters, node)
		wake_waiter(waiter, freed);
}

/* If @block, the sender sleeps until &rds_waiter.wakeups changes; else its user is told. */
void rds_cong_wait(struct rds_net *rn, struct rds_waiter *waiter, u16 port, bool block)
{
	spin_lock(&rn->cong_lock);
	if (block)
		waiter->sleeping |= RDS_CONG_MONITOR_MASK(port);
	else
		waiter->armed |= RDS_CONG_MONITOR_MASK(port);
	list_move_tail(&waiter->node, &rn->cong_waiters);
	spin_unlock(&rn->cong_lock);
}

void rds_cong_wake(struct rds_net *rn, struct rds_waiter *waiter, u64 freed)
{
	spin_lock(&rn->cong_lock);
	wake_waiter(waiter, freed);
	spin_unlock(&rn->cong_lock);
}

static bool conn_serves(const struct rds_conn *conn, const struct rds_port *port)
{
	return ipv6_addr_equal(&conn->key.laddr, &port->local->addr) &&
	       (!port->local->scope || port->local->scope == conn->key.scope);
}

/* Have each open link of @conn send a new map. */
static void tell_peer(struct rds_conn *conn)
{
	struct rds_stream *stream;

	lockdep_assert_held(&conn->rn->cong_lock);

	rds_for_each_stream(stream, conn)
		if (stream->map_version && !atomic_xchg(&stream->map_stale, 1))
			rds_path_kick(stream->path);
}

/* A datagram of @stream has reached @port, which is congested. Context: under RCU. */
void rds_cong_tell_sender(const struct rds_port *port, struct rds_stream *stream)
{
	/* After a wrong guess, the next datagram or tick tells the peer. */
	if (data_race(stream->map_version >= port->version) ||
	    atomic_read(&stream->map_stale))
		return;

	spin_lock_bh(&stream->conn->rn->cong_lock);
	tell_peer(stream->conn);
	spin_unlock_bh(&stream->conn->rn->cong_lock);
}

/* Congestion that lasts is worth telling before the peer has run into it. */
void rds_cong_tick(struct rds_stream *stream)
{
	struct rds_conn *conn = stream->conn;
	struct rds_port *port;

	if (list_empty(&conn->rn->congested))
		return;

	spin_lock(&conn->rn->cong_lock);
	/* Newest first. */
	list_for_each_entry(port, &conn->rn->congested, node) {
		if (port->version <= stream->map_version)
			break;
		if (conn_serves(conn, port) && jiffies - port->since >= LASTING_TIME) {
			tell_peer(conn);
			break;
		}
	}
	spin_unlock(&conn->rn->cong_lock);
}

static void tell_freed(struct rds_net *rn, const struct rds_port *port)
{
	struct rds_conn *conn;

	list_for_each_entry(conn, &rn->cong_told, told_node)
		if (conn->told_version >= port->version && conn_serves(conn, port))
			tell_peer(conn);
}

/* @stream waits for rds_cong_unstall() with the same @by. */
void rds_cong_stall(struct rds_stream *stream, const void *by)
{
	struct rds_net *rn = stream->conn->rn;

	lockdep_assert_held(&rn->cong_lock);

	WRITE_ONCE(stream->stalled_by, by);
	list_move_tail(&stream->stall_node, &rn->stalled);
}

void rds_cong_unstall(struct rds_net *rn, const void *by)
{
	struct rds_stream *stream, *next;

	lockdep_assert_held(&rn->cong_lock);

	list_for_each_entry_safe(stream, next, &rn->stalled, stall_node) {
		if (stream->stalled_by != by)
			continue;
		WRITE_ONCE(stream->stalled_by, NULL);
		list_del_init(&stream->stall_node);
		rds_path_kick(stream->path);
	}
}

/* The stream is dead. */
void rds_cong_forget_stream(struct rds_stream *stream)
{
	struct rds_net *rn = stream->conn->rn;

	spin_lock_bh(&rn->cong_lock);
	list_del_init(&stream->stall_node);
	list_del_init(&stream->conn->told_node);
	spin_unlock_bh(&rn->cong_lock);
}

/* Mark a port, or clear it and tell whoever knew. Softirqs are off. */
void rds_cong_set(struct rds_net *rn, struct rds_port *port, bool congested)
{
	spin_lock(&rn->cong_lock);
	WRITE_ONCE(port->congested, congested);
	rn->cong_version++;
	if (congested) {
		port->version = rn->cong_version;
		port->since = jiffies;
		list_add(&port->node, &rn->congested);
	} else {
		list_del(&port->node);
		wake_waiters(rn, RDS_CONG_MONITOR_MASK(port->local->port));
		tell_freed(rn, port);
	}
	spin_unlock(&rn->cong_lock);
}

/**
 * rds_cong_prepare_map() - make the present map the link's next frame
 * @stream: a stream with a link
 *
 * The map replaces one that is still waiting. All streams of a connection send
 * theirs, so the newest arrives if any link lasts. A version number, which
 * takes the place of the sequence number, lets a new peer tell which that is.
 *
 * Context: the path's worker.
 * Return: false if memory ran short.
 */
bool rds_cong_prepare_map(struct rds_stream *stream)
{
	struct rds_message *map = rds_msg_zeroed(RDS_CONG_MAP_LEN);
	struct rds_conn *conn = stream->conn;
	struct rds_net *rn = conn->rn;
	struct rds_port *port;

	if (IS_ERR(map))
		return false;

	/* A change that we miss takes cong_lock after us, and marks it anew. */
	spin_lock_bh(&conn->lock);
	spin_lock(&rn->cong_lock);
	atomic_set(&stream->map_stale, 0);
	map->tx.seq = rn->cong_version;
	stream->map_version = rn->cong_version;
	conn->told_version = rn->cong_version;
	list_del_init(&conn->told_node);
	list_for_each_entry(port, &rn->congested, node) {
		if (!conn_serves(conn, port))
			continue;
		*map_byte(map, port->local->port) |= BIT(port->local->port % BITS_PER_BYTE);
		list_move(&conn->told_node, &rn->cong_told);
	}
	spin_unlock(&rn->cong_lock);
	spin_lock(&stream->lock);
	swap(stream->carrier.map, map);
	rds_stream_unlock_both(stream);

	rds_msg_put(map);
	rds_stat_inc(rn, cong_update_queued);
	return true;
}

static void replace_peer_map(struct rds_conn *conn, struct rds_message *map)
{
	u64 freed = map_fold(conn->peer_map, map);

	lockdep_assert_held(&conn->lock);

	rds_msg_put(conn->peer_map);
	WRITE_ONCE(conn->peer_map, map);
	if (freed) {
		spin_lock(&conn->rn->cong_lock);
		wake_waiters(conn->rn, freed);
		spin_unlock(&conn->rn->cong_lock);
	}
}

/* Does either end hold the other's senders back? Only a link could end that. */
bool rds_cong_in_force(const struct rds_conn *conn)
{
	lockdep_assert_held(&conn->lock);

	return conn->peer_map || !list_empty(&conn->told_node);
}

/* Takes over the reference on @map. A legacy peer's has no @version. */
void rds_cong_receive_map(struct rds_stream *stream, struct rds_message *map, u64 version)
{
	u64 incarnation = stream->carrier.peer_incarnation;
	struct rds_conn *conn = stream->conn;

	if (map->len != RDS_CONG_MAP_LEN) {
		rds_msg_put(map);
		return;
	}
	if (!map_fold(map, NULL)) {
		rds_msg_put(map);
		map = NULL;
	}

	spin_lock_bh(&conn->lock);
	/* A newer map may have come on another stream. */
	if (incarnation != conn->peer_incarnation || version < conn->peer_map_version) {
		rds_msg_put(map);
	} else {
		replace_peer_map(conn, map);
		if (rds_stream_is_legacy(stream))
			rds_manager_event(stream, RDS_LANE_MAP);
		else
			conn->peer_map_version = version;
	}
	spin_unlock_bh(&conn->lock);
	rds_stat_inc(conn->rn, cong_update_received);
}

/**
 * rds_cong_link_lost() - review both maps after a link or an attempt has ended
 * @stream: its stream
 * @was_open: it had carried frames
 *
 * While the peer's map is kept, it is a reason to dial. To forget it at once
 * would let every sender add a bufferful at each break.
 */
void rds_cong_link_lost(struct rds_stream *stream, bool was_open)
{
	struct rds_conn *conn = stream->conn;
	struct rds_redial *redial = &stream->path->redial;
	struct rds_path *other;
	bool linked = false;

	lockdep_assert_held(&conn->lock);

	if (stream->map_version) {
		spin_lock(&conn->rn->cong_lock);
		stream->map_version = 0;
		spin_unlock(&conn->rn->cong_lock);
	}

	if (was_open)
		conn->peer_map_until = jiffies + KEEP_TIME;
	rds_for_each_path(other, conn)
		linked |= other->link && READ_ONCE(other->link->status.open);
	if (!linked && (conn->key.twin || redial->incompatible ||
			redial->reason == RDS_REASON_NO_LISTENER ||
			time_after(jiffies, conn->peer_map_until)))
		replace_peer_map(conn, NULL);
}

bool rds_cong_peer_congested(struct rds_conn *conn, u16 port)
{
	lockdep_assert_held(&conn->lock);

	return conn->peer_map &&
	       *map_byte(conn->peer_map, port) & BIT(port % BITS_PER_BYTE);
}

/* Return: the lowest congested port that is at least @from, or -1. */
int rds_cong_next_peer_port(struct rds_conn *conn, u32 from)
{
	u64 word;

	lockdep_assert_held(&conn->lock);

	for (; conn->peer_map && from <= U16_MAX; from = (from | 63) + 1) {
		word = map_word(conn->peer_map, from / 64 * sizeof(word));
		word >>= from % 64;
		if (word)
			return from + __ffs64(word);
	}
	return -1;
}

/**
 * rds_cong_blocks() - test a destination, and wait for it if it is congested
 * @conn: the connection, locked
 * @port: the destination port
 * @waiter: the sender
 * @block: as for rds_cong_wait()
 *
 * Context: under RCU.
 * Return: true if the port is congested.
 */
bool rds_cong_blocks(struct rds_conn *conn, u16 port, struct rds_waiter *waiter, bool block)
{
	struct rds_endpoint to = rds_endpoint(&conn->key.faddr, conn->key.scope, port);
	typeof(conn->trans->congested) ask = conn->trans->congested;
	struct rds_net *rn = conn->rn;

	if (!(ask ? ask(rn->net, &to) : rds_cong_peer_congested(conn, port)))
		return false;

	rds_cong_wait(rn, waiter, port, block);
	/* Unlike a map, the transport's answer can change under our lock. */
	if (ask && !ask(rn->net, &to))
		rds_cong_wake(rn, waiter, RDS_CONG_MONITOR_MASK(port));
	return true;
}
