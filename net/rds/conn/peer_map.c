// SPDX-License-Identifier: GPL-2.0
/*
 * Which ports of a peer are congested, from its maps and its changes.
 *
 * A peer's map outlives its link for as long as the peer may soon be back.
 */

#include <linux/string.h>

#include "conn.h"

/* How long a peer's map holds without a link. */
#define KEEP_TIME	(10 * HZ)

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

bool rds_cong_peer_congested(struct rds_conn *conn, u16 port)
{
	lockdep_assert_held(&conn->lock);

	return conn->peer_map &&
	       *rds_map_byte(conn->peer_map, port) & BIT(port % BITS_PER_BYTE);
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

/* Ports with these monitor bits have come free, and their waits have ended. */
static void finish_freeing(struct rds_conn *conn, u64 freed)
{
	struct rds_stream *stream;

	rds_waits_end_unlisted(conn->rn, freed);
	rds_for_each_stream(stream, conn) {
		/* A new hold kicks the worker itself. */
		if (!data_race(RB_EMPTY_ROOT(&stream->holds)))
			rds_stream_kick(stream);
	}
}

static void set_map(struct rds_conn *conn, struct rds_message *map, u32 weight)
{
	rds_msg_put(conn->peer_map);
	WRITE_ONCE(conn->peer_map, map);
	conn->peer_map_weight = weight;
}

/* Takes over the reference on @map, which is NULL if no port is congested. */
void rds_cong_replace_peer_map(struct rds_conn *conn, struct rds_message *map)
{
	u64 freed = map_fold(conn->peer_map, map);
	int port;

	lockdep_assert_held(&conn->lock);

	set_map(conn, map, 0);
	WRITE_ONCE(conn->peer_map_bits, map_fold(map, NULL));
	if (!freed)
		return;

	spin_lock(&conn->rn->cong_lock);
	for (port = 0; (port = rds_waits_next(&conn->waits, port)) >= 0; port++)
		if (!rds_cong_peer_congested(conn, port))
			rds_waits_end(&conn->waits, port);
	finish_freeing(conn, freed);
	spin_unlock(&conn->rn->cong_lock);
}

/* Takes over the reference on @map. A legacy peer's has no @version. */
void rds_cong_receive_map(struct rds_stream *stream, struct rds_message *map, u64 version)
{
	bool clear = map->len == RDS_CLEAR_MAP_LEN && stream->carrier.has_ports;
	u64 incarnation = stream->carrier.peer_incarnation;
	struct rds_conn *conn = stream->conn;

	if (map->len != RDS_CONG_MAP_LEN && !clear) {
		rds_msg_put(map);
		return;
	}
	if (clear || !map_fold(map, NULL)) {
		rds_msg_put(map);
		map = NULL;
	}

	spin_lock_bh(&conn->lock);
	/* A newer map may have come on another stream. */
	if (incarnation != conn->peer_incarnation || version < conn->peer_map_version) {
		rds_msg_put(map);
	} else {
		rds_cong_replace_peer_map(conn, map);
		if (rds_stream_is_legacy(stream))
			rds_manager_event(stream, RDS_LANE_MAP);
		else
			conn->peer_map_version = version;
	}
	spin_unlock_bh(&conn->lock);
	rds_stat_inc(conn->rn, cong_update_received);
}

/* A map that has come whole may lie in a receive buffer, which is not ours to write. */
static bool make_writable(struct rds_conn *conn)
{
	struct rds_message *old = conn->peer_map, *map;
	u32 at, weight = 0;

	if (conn->peer_map_weight)
		return true;

	map = rds_msg_alloc(RDS_CONG_MAP_LEN, GFP_ATOMIC | __GFP_NOWARN);
	if (!map || rds_msg_extend(map, RDS_CONG_MAP_LEN, GFP_ATOMIC | __GFP_NOWARN)) {
		rds_msg_put(map);
		return false;
	}
	for (at = 0; at < RDS_CONG_MAP_LEN; at += RDS_MSG_CHUNK) {
		if (old) {
			memcpy(rds_msg_at(map, at), rds_msg_at(old, at), RDS_MSG_CHUNK);
			weight += memweight(rds_msg_at(map, at), RDS_MSG_CHUNK);
		} else {
			memset(rds_msg_at(map, at), 0, RDS_MSG_CHUNK);
		}
	}
	set_map(conn, map, weight);
	return true;
}

/* Return: the monitor bit of @port if it has come free. */
static u64 change_port(struct rds_conn *conn, u16 port, bool congested)
{
	if (congested == rds_cong_peer_congested(conn, port))
		return 0;
	/* To know of no congestion is safe, as the peer can refuse. */
	if (!make_writable(conn)) {
		rds_cong_replace_peer_map(conn, NULL);
		return 0;
	}

	*rds_map_byte(conn->peer_map, port) ^= BIT(port % BITS_PER_BYTE);
	conn->peer_map_weight += congested ? 1 : -1;
	if (congested) {
		WRITE_ONCE(conn->peer_map_bits, conn->peer_map_bits | RDS_CONG_MONITOR_MASK(port));
		return 0;
	}
	if (!conn->peer_map_weight)
		set_map(conn, NULL, 0);

	spin_lock(&conn->rn->cong_lock);
	rds_waits_end(&conn->waits, port);
	spin_unlock(&conn->rn->cong_lock);
	return RDS_CONG_MONITOR_MASK(port);
}

/* Each stream brings every change, so what a newer version has overtaken is known. */
void rds_cong_receive_changes(struct rds_conn *conn, const struct rds_wire_change *changes,
			      unsigned int count, u64 version)
{
	u64 freed = 0;

	lockdep_assert_held(&conn->lock);

	rds_stat_inc(conn->rn, cong_change_received);
	if (version < conn->peer_map_version)
		return;

	conn->peer_map_version = version;
	for (; count--; changes++)
		freed |= change_port(conn, be16_to_cpu(changes->port), changes->congested);
	if (freed) {
		WRITE_ONCE(conn->peer_map_bits, map_fold(conn->peer_map, NULL));
		spin_lock(&conn->rn->cong_lock);
		finish_freeing(conn, freed);
		spin_unlock(&conn->rn->cong_lock);
	}
}

/**
 * rds_cong_review_peer_map() - keep or forget the map after a link or an attempt
 * @stream: its stream
 * @was_open: it had carried frames
 *
 * While the peer's map is kept, it is a reason to dial. To forget it at once
 * would let every sender add a bufferful at each break.
 */
void rds_cong_review_peer_map(struct rds_stream *stream, bool was_open)
{
	struct rds_conn *conn = stream->conn;
	struct rds_redial *redial = &rds_stream_home(stream)->redial;
	struct rds_path *other;
	bool linked = false;

	lockdep_assert_held(&conn->lock);

	if (was_open)
		conn->peer_map_until = jiffies + KEEP_TIME;
	rds_for_each_active(other, conn)
		linked |= other->link && READ_ONCE(other->link->status.open);
	if (!linked && (conn->key.twin || redial->incompatible ||
			redial->reason == RDS_REASON_NO_LISTENER ||
			time_after(jiffies, conn->peer_map_until)))
		rds_cong_replace_peer_map(conn, NULL);
}

/**
 * rds_cong_blocks() - test a destination, and wait for it if it is congested
 * @conn: the connection, locked
 * @port: the destination port
 * @waiter: the sender
 * @block: as for rds_waiter_arm()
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

	spin_lock(&rn->cong_lock);
	rds_waiter_arm(waiter, port, block);
	rds_waits_add(rn, ask ? &rn->local_waits : &conn->waits, waiter, port);
	spin_unlock(&rn->cong_lock);

	/* Unlike a map, the transport's answer can change under our lock. */
	if (ask && !ask(rn->net, &to)) {
		spin_lock(&rn->cong_lock);
		rds_waiter_wake(waiter, RDS_CONG_MONITOR_MASK(port));
		spin_unlock(&rn->cong_lock);
	}
	return true;
}
