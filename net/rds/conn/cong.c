// SPDX-License-Identifier: GPL-2.0
/*
 * What peers are told of our congested ports. Each link opens with a whole map.
 *
 * A peer with RDS_FEATURE_PORTS is then told of a port when it sends to it, and
 * again when the port comes free; it gets only those changes. Any other gets a
 * whole new map each time, and also when a port has been congested for long.
 *
 * No bitmap is kept for our own addresses. Congested ports are few, so a
 * path's worker builds the map from their list when it needs one.
 */

#include <linux/slab.h>

#include "../base/message.h"
#include "../base/tree.h"
#include "conn.h"

/* Congestion that ends by itself rarely lasts as long. */
#define LASTING_TIME	HZ

/**
 * struct rds_told - a port that one peer is told of; guarded by cong_lock
 * @node: in the connection's tree
 * @list: on the port's list while that is congested, else empty
 * @conn: the peer
 * @port: the port's number
 * @due: a bit for each stream that has yet to send the last change
 */
struct rds_told {
	struct rb_node node;
	struct list_head list;
	struct rds_conn *conn;
	u16 port;
	u8 due;
};

#define told_from(conn, from)	rds_port_tree_from(&(conn)->told, struct rds_told, from)

/* Return: the first from *@at on, or NULL. It may be freed before the next call. */
static struct rds_told *told_next(struct rds_conn *conn, u32 *at)
{
	struct rds_told *told = told_from(conn, *at);

	if (told)
		*at = told->port + 1;
	return told;
}

static bool told_less(struct rb_node *a, const struct rb_node *b)
{
	return rb_entry(a, struct rds_told, node)->port < rb_entry(b, struct rds_told, node)->port;
}

static struct rds_told *told_get(struct rds_conn *conn, u16 port)
{
	struct rds_told *told = told_from(conn, port);

	if (told && told->port == port)
		return told;
	told = kzalloc_obj(*told, GFP_ATOMIC | __GFP_NOWARN);
	if (!told)
		return NULL;
	INIT_LIST_HEAD(&told->list);
	told->conn = conn;
	told->port = port;
	rb_add(&told->node, &conn->told, told_less);
	return told;
}

/* These streams need not send the change any more. @told may be freed. */
static void told_done(struct rds_told *told, u8 streams)
{
	told->due &= ~streams;
	if (!told->due && list_empty(&told->list)) {
		rb_erase(&told->node, &told->conn->told);
		kfree(told);
	}
}

static u8 stream_bit(const struct rds_stream *stream)
{
	return BIT(rds_stream_index(stream));
}

/* A stream without a link needs no change, as its next link opens with a map. */
static void told_changed(struct rds_told *told)
{
	struct rds_conn *conn = told->conn;
	struct rds_stream *stream;

	lockdep_assert_held(&conn->rn->cong_lock);

	conn->rn->cong_version++;
	rds_for_each_stream(stream, conn) {
		if (!stream->map_version)
			continue;
		told->due |= stream_bit(stream);
		if (!test_and_set_bit(RDS_DUE_CHANGES, &stream->items_due))
			rds_stream_kick(stream);
	}
	rds_stat_inc(conn->rn, cong_change_queued);
	told_done(told, 0);
}

static void forget_told(struct rds_conn *conn)
{
	struct rds_told *told;

	while ((told = told_from(conn, 0))) {
		list_del_init(&told->list);
		told_done(told, U8_MAX);
	}
	list_del_init(&conn->told_node);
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
			rds_stream_kick(stream);
}

static bool knows_of(struct rds_stream *stream, const struct rds_port *port)
{
	/* After a wrong guess, the next datagram or tick tells the peer. */
	u64 version = data_race(port->version);

	if (stream->carrier.has_ports)
		return data_race(stream->told_of) == version; /* likewise */
	return data_race(stream->map_version) >= version || /* likewise */
	       atomic_read(&stream->map_stale);
}

/**
 * rds_cong_tell_sender() - a datagram has reached a port that is congested
 * @port: the port
 * @stream: the stream that has brought it
 * @again: the datagram is refused, so say it even if the peer should know
 *
 * Context: the stream's receive path, under RCU.
 */
void rds_cong_tell_sender(struct rds_port *port, struct rds_stream *stream, bool again)
{
	struct rds_conn *conn = stream->conn;
	struct rds_told *told = NULL;

	if (knows_of(stream, port) && !(again && stream->carrier.has_ports))
		return;

	spin_lock_bh(&conn->rn->cong_lock);
	if (!conn->gets_changes)
		tell_peer(conn);
	else if (port->congested)
		told = told_get(conn, port->local->port);
	if (told)
		stream->told_of = port->version;
	if (told && (again || list_empty(&told->list))) {
		list_move(&told->list, &port->told);
		told_changed(told);
	}
	spin_unlock_bh(&conn->rn->cong_lock);
}

/* Congestion that lasts is worth a map before the peer has run into it. */
void rds_cong_tick(struct rds_stream *stream)
{
	struct rds_conn *conn = stream->conn;
	struct rds_port *port;

	if (conn->gets_changes || list_empty(&conn->rn->congested))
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

static void tell_freed(struct rds_net *rn, struct rds_port *port)
{
	struct rds_told *told, *next;
	struct rds_conn *conn;

	list_for_each_entry_safe(told, next, &port->told, list) {
		list_del_init(&told->list);
		told_changed(told);
	}
	list_for_each_entry(conn, &rn->cong_told, told_node)
		if (conn->told_version >= port->version && conn_serves(conn, port))
			tell_peer(conn);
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
		INIT_LIST_HEAD(&port->told);
		list_add(&port->node, &rn->congested);
	} else {
		list_del(&port->node);
		rds_waits_end(&rn->local_waits, port->local->port);
		rds_waits_end_unlisted(rn, RDS_CONG_MONITOR_MASK(port->local->port));
		tell_freed(rn, port);
	}
	spin_unlock(&rn->cong_lock);
}

/* A link's first frame has shown whether the peer takes changes. @conn is locked. */
void rds_cong_meet(struct rds_conn *conn, bool gets_changes)
{
	struct rds_net *rn = conn->rn;
	struct rds_stream *stream;

	if (conn->gets_changes == gets_changes)
		return;

	spin_lock(&rn->cong_lock);
	/* The link has opened with a map for the other kind of peer. */
	if (!list_empty(&conn->told_node) || (!gets_changes && !list_empty(&rn->congested)) ||
	    !RB_EMPTY_ROOT(&conn->told)) {
		rn->cong_version++;
		tell_peer(conn);
	}
	forget_told(conn);
	rds_for_each_stream(stream, conn)
		stream->told_of = 0;
	conn->gets_changes = gets_changes;
	spin_unlock(&rn->cong_lock);
}

static void map_set(struct rds_message *map, u16 port)
{
	*rds_map_byte(map, port) |= BIT(port % BITS_PER_BYTE);
}

static void fill_map(struct rds_stream *stream, struct rds_message *map)
{
	struct rds_conn *conn = stream->conn;
	struct rds_net *rn = conn->rn;
	struct rds_told *told;
	struct rds_port *port;
	u32 at = 0;

	if (conn->gets_changes) {
		while ((told = told_next(conn, &at))) {
			if (!list_empty(&told->list))
				map_set(map, told->port);
			told_done(told, stream_bit(stream));
		}
		return;
	}

	conn->told_version = rn->cong_version;
	list_del_init(&conn->told_node);
	list_for_each_entry(port, &rn->congested, node) {
		if (!conn_serves(conn, port))
			continue;
		map_set(map, port->local->port);
		list_move(&conn->told_node, &rn->cong_told);
	}
}

/* Return: 0; -ENOMEM; or -EMSGSIZE if a map of @len bytes cannot say it all. */
static int prepare_map(struct rds_stream *stream, u32 len)
{
	struct rds_message *map = rds_msg_zeroed(len);
	struct rds_conn *conn = stream->conn;
	struct rds_net *rn = conn->rn;
	bool fits;

	if (IS_ERR(map))
		return -ENOMEM;

	/* A change that we miss takes cong_lock after us, and marks it anew. */
	rds_stream_lock_both(stream);
	spin_lock(&rn->cong_lock);
	fits = len == RDS_CONG_MAP_LEN || (conn->gets_changes && RB_EMPTY_ROOT(&conn->told));
	if (fits) {
		atomic_set(&stream->map_stale, 0);
		map->tx.seq = rn->cong_version;
		stream->map_version = rn->cong_version;
		fill_map(stream, map);
		swap(stream->carrier.map, map);
	}
	spin_unlock(&rn->cong_lock);
	rds_stream_unlock_both(stream);

	rds_msg_put(map);
	return fits ? 0 : -EMSGSIZE;
}

/**
 * rds_cong_prepare_map() - make the present map the link's next frame
 * @stream: the stream
 * @link: its link
 *
 * The map replaces one that is still waiting. All streams of a connection send
 * theirs, so the newest arrives if any link lasts. A version number, which
 * takes the place of the sequence number, lets a new peer tell which that is.
 *
 * Context: the path's worker.
 * Return: false if memory ran short.
 */
bool rds_cong_prepare_map(struct rds_stream *stream, const struct rds_link *link)
{
	int err = link->joins ? prepare_map(stream, RDS_CLEAR_MAP_LEN) : -EMSGSIZE;

	if (err == -EMSGSIZE)
		err = prepare_map(stream, RDS_CONG_MAP_LEN);
	if (!err)
		rds_stat_inc(stream->conn->rn, cong_update_queued);
	return !err;
}

/**
 * rds_cong_take_changes() - list what has changed since a stream last said
 * @stream: the stream, locked
 * @changes: receives the list
 * @max: the entries that it takes. If there are more, a map follows instead.
 * @version: receives that of the state which the list leads to
 *
 * Return: the number of entries.
 */
unsigned int rds_cong_take_changes(struct rds_stream *stream, struct rds_wire_change *changes,
				   unsigned int max, u64 *version)
{
	struct rds_conn *conn = stream->conn;
	unsigned int count = 0;
	struct rds_told *told;
	u32 at = 0;

	spin_lock(&conn->rn->cong_lock);
	while ((told = told_next(conn, &at))) {
		if (!(told->due & stream_bit(stream)))
			continue;
		if (count == max) {
			tell_peer(conn);
			break;
		}
		changes[count++] = (struct rds_wire_change){
			.port = cpu_to_be16(told->port),
			.congested = !list_empty(&told->list),
		};
		told_done(told, stream_bit(stream));
	}
	/* A list must be whole, and lead from what the peer has. */
	if (atomic_read(&stream->map_stale))
		count = 0;
	*version = conn->rn->cong_version;
	spin_unlock(&conn->rn->cong_lock);
	return count;
}

/* A link or an attempt has ended. The connection is locked. */
void rds_cong_link_lost(struct rds_stream *stream, bool was_open)
{
	struct rds_conn *conn = stream->conn;
	struct rds_told *told;
	u32 at = 0;

	if (stream->map_version) {
		spin_lock(&conn->rn->cong_lock);
		stream->map_version = 0;
		while ((told = told_next(conn, &at)))
			told_done(told, stream_bit(stream));
		spin_unlock(&conn->rn->cong_lock);
	}
	rds_cong_review_peer_map(stream, was_open);
}

/* Does either end hold the other's senders back? Only a link could end that. */
bool rds_cong_in_force(const struct rds_conn *conn)
{
	lockdep_assert_held(&conn->lock);

	/* Ours end under cong_lock alone, and an old answer only delays a goodbye. */
	return !data_race(RB_EMPTY_ROOT(&conn->told)) || !list_empty(&conn->told_node) ||
	       conn->peer_map;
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
		rds_stream_kick(stream);
	}
}

/* The stream is dead, and the last to die leaves nothing of its connection behind. */
void rds_cong_forget_stream(struct rds_stream *stream)
{
	struct rds_conn *conn = stream->conn;

	spin_lock_bh(&conn->lock);
	rds_cong_replace_peer_map(conn, NULL);
	spin_lock(&conn->rn->cong_lock);
	list_del_init(&stream->stall_node);
	forget_told(conn);
	spin_unlock(&conn->rn->cong_lock);
	spin_unlock_bh(&conn->lock);
}
