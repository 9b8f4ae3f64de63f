/* SPDX-License-Identifier: GPL-2.0 */
/* A connection: what is known of one peer, and the streams and paths that lead there. */
#ifndef _RDS_CONN_H
#define _RDS_CONN_H

#include <linux/refcount.h>

#include "cong.h"
#include "history.h"
#include "stream.h"

/**
 * struct rds_conn - the association of two addresses, at home on one transport
 * @key: its name
 * @id: its name for operators; the namespace's list is ordered by this
 * @node: in the namespace's table
 * @list: on the namespace's list
 * @id_node: and in its tree
 * @rn: the namespace, which outlives it
 * @trans: the transport, which outlives it; see rds_conn_adopt()
 * @paths: the home path of each of @streams
 * @ticket: NULL unless its streams can have other paths
 * @ref: one for the table until every path is dead, one for each other user
 * @live_paths: paths that have not reached RDS_DEAD
 * @removed: it has left the table
 * @unanswered: a bit for each stream that has sent since the peer last did. Only
 *	a hint, which takes no lock.
 * @free_work: frees it a grace period after the last reference
 * @told_node: on the namespace's list, if its last map named a port
 * @told_version: of that map
 * @told: in place of those two if @gets_changes: our ports that the peer is told of
 * @waits: senders that wait for its ports; the namespace's cong_lock guards these four
 * @lock: guards the fields below, and the state of its paths. Taken from softirq,
 *	but not by a datagram that finds its link up and its port uncongested.
 * @dying: takes no message and no request any more
 * @unreached: it has had no link, and counts as such against @dialler
 * @dialler: the user who has made it, or has wanted it since
 * @gets_changes: the peer has RDS_FEATURE_PORTS; written under cong_lock too
 * @has_lanes: the peer's last greeting has named RDS_FEATURE_LANES
 * @met: the peer has spoken, so that a change of @peer_incarnation is a restart
 * @peer_incarnation: from the last greeting; 0 for a legacy peer
 * @peer_map: the peer's congestion map, or NULL if no port is congested
 * @peer_map_bits: the monitor bits of its ports, which a sender reads with no lock
 * @peer_map_weight: its ports, if it has been built from changes; else 0
 * @peer_map_version: of the newest map, where streams can overtake each other
 * @peer_map_until: when the map is forgotten, if there is no link by then
 * @offers: what we offer the peer
 * @offers_version: rises when that changes
 * @history: see there
 * @watchers: likewise
 * @manager_state: see &struct rds_lanes, for this and the next three
 * @memo: likewise
 * @width: likewise
 * @settled: likewise
 * @misplaced: a bit for each bucket that is not on the stream where it belongs
 * @bucket_stream: each bucket's stream; changed under the old stream's lock too
 * @streams: @trans->nr_lanes of them; &rds_stream.next leads on to the extra ones
 */
struct rds_conn {
	struct rds_conn_key key;
	u64 id;
	struct rhash_head node;
	struct list_head list;
	struct rb_node id_node;
	struct rds_net *rn;
	struct rds_transport *trans;
	struct rds_path *paths;
	struct rds_ticket *ticket;
	refcount_t ref;
	atomic_t live_paths;
	bool removed;
	u8 unanswered;
	struct rcu_work free_work;
	struct list_head told_node;
	u64 told_version;
	struct rb_root told;
	struct rb_root waits;

	spinlock_t lock; /* see above */
	bool dying;
	bool unreached;
	struct rds_dialler *dialler;
	bool gets_changes;
	bool has_lanes;
	bool met;
	u64 peer_incarnation;
	struct rds_message *peer_map;
	u64 peer_map_bits;
	u32 peer_map_weight;
	u64 peer_map_version;
	unsigned long peer_map_until;
	struct rds_offers offers;
	u64 offers_version;
	struct rds_history history;
	struct rds_watchers watchers;
	void *manager_state;
	u32 memo;
	u8 width;
	u8 settled;
	u8 misplaced;
	struct rds_stream *bucket_stream[RDS_MAX_LANES];
	struct rds_stream streams[];
};

#define rds_for_each_stream(stream, conn)				\
	for (stream = (conn)->streams; stream; stream = rds_stream_next(stream))

#define rds_for_each_home(p, conn)					\
	for (const struct rds_stream *__s = (conn)->streams;		\
	     __s && (p = __s->home); __s = rds_stream_next(__s))

/* The &rds_stream.path of each stream. This and the next need the connection's lock. */
#define rds_for_each_active(p, conn)					\
	for (const struct rds_stream *__s = (conn)->streams;		\
	     __s && (p = __s->path); __s = rds_stream_next(__s))

/* Home and spare paths alike. Two loops, so "break" will not do. */
#define rds_for_each_path(path, conn)					\
	for (const struct rds_stream *__s = (conn)->streams; __s; __s = rds_stream_next(__s)) \
		rds_stream_for_each_path(path, __s)

static inline struct rds_stream *rds_stream_next(const struct rds_stream *stream)
{
	/* Pairs with add_lanes(). */
	return smp_load_acquire(&stream->next);
}

static inline unsigned int rds_stream_index(const struct rds_stream *stream)
{
	return stream->index;
}

static inline struct rds_path *rds_stream_home(const struct rds_stream *stream)
{
	return stream->home;
}

static inline bool rds_path_is_fallback(const struct rds_path *path)
{
	return rds_key_is_fallback(&path->stream->conn->key, &path->name.key);
}

/* Is this the end that dials standbys, makes planned moves, and wins when moves cross? */
static inline bool rds_conn_leads(const struct rds_conn *conn)
{
	return memcmp(&conn->key.laddr, &conn->key.faddr, sizeof(conn->key.laddr)) < 0;
}

static inline void rds_stream_lock_both(struct rds_stream *stream)
	__acquires(&stream->conn->lock) __acquires(&stream->lock)
{
	spin_lock_bh(&stream->conn->lock);
	spin_lock(&stream->lock);
}

static inline void rds_stream_unlock_both(struct rds_stream *stream)
	__releases(&stream->lock) __releases(&stream->conn->lock)
{
	spin_unlock(&stream->lock);
	spin_unlock_bh(&stream->conn->lock);
}

/* Every path is dead, but a listing or a join may still look at the connection. */
static inline struct rds_ticket *rds_conn_take_ticket(struct rds_conn *conn)
{
	struct rds_ticket *ticket = NULL;

	spin_lock_bh(&conn->lock);
	swap(ticket, conn->ticket);
	spin_unlock_bh(&conn->lock);
	return ticket;
}

/* Does a watch need a link on this stream? The connection is locked. */
static inline bool rds_stream_is_watched(const struct rds_stream *stream)
{
	return stream == stream->conn->streams && !list_empty(&stream->conn->watchers.list);
}

/* Does the peer count what its transport has delivered as acknowledged? */
static inline bool rds_stream_transport_acks(const struct rds_stream *stream)
{
	return stream->conn->trans->drain && rds_stream_is_legacy(stream);
}

/* For operators, a link drains in its last state, and a linkless transport is up. */
static inline enum rds_state rds_path_shown_state(const struct rds_path *path,
						  enum rds_state state)
{
	if (state == RDS_DRAINING)
		return path->link->status.open ? RDS_UP : RDS_CONNECTING;
	return path->trans->deliver && state == RDS_IDLE ? RDS_UP : state;
}

/* conn.c */
struct rds_conn *rds_conn_find(struct rds_net *rn, const struct rds_conn_key *key);
struct rds_conn *rds_conn_get(struct rds_net *rn, struct rds_transport *trans,
			      const struct rds_conn_key *key, struct rds_account *user);
struct rds_conn *rds_conn_get_joined(struct rds_net *rn, struct rds_transport *by,
				     const struct rds_conn_key *key);
void rds_conn_adopt(struct rds_conn *conn);
struct rds_stream *rds_conn_find_lane(struct rds_conn *conn, unsigned int index);
struct rds_stream *rds_conn_get_lane(struct rds_conn *conn, unsigned int index);
void rds_conn_init_path(struct rds_stream *stream, struct rds_path *path,
			struct rds_transport *trans, const struct rds_conn_key *key);
void rds_conn_reached(struct rds_conn *conn);
void rds_conn_wanted_by(struct rds_conn *conn, struct rds_dialler *dialler);
void rds_conn_put(struct rds_conn *conn);
void rds_conn_wait_removed(struct rds_conn *conn);
void rds_conn_kill_locked(struct rds_conn *conn);
void rds_conn_path_died(struct rds_conn *conn);
void rds_conn_reset(struct rds_conn *conn);
void rds_conn_reset_all(struct rds_net *rn, const struct in6_addr *laddr,
			const struct in6_addr *faddr, u8 tos);
int rds_conn_net_init(struct rds_net *rn);
void rds_conn_net_close(struct rds_net *rn);
void rds_conn_net_exit(struct rds_net *rn);

/* manager.c; the connection is locked */
void rds_manager_set_width(struct rds_conn *conn, unsigned int width);
void rds_manager_fold(struct rds_stream *from, struct rds_stream *to);
struct rds_stream *rds_manager_pick(struct rds_conn *conn, u16 sport);
bool rds_manager_wanted(struct rds_stream *stream);
void rds_manager_wake(struct rds_conn *conn);
void rds_manager_event(struct rds_stream *stream, enum rds_lane_event_type type);
void rds_manager_link_lost(struct rds_stream *stream, struct rds_link *link,
			   enum rds_reason reason);
enum rds_reset_step rds_manager_reset(struct rds_stream *stream, bool again);

/* Does the next datagram of @bucket go to @stream, which is locked? */
static inline bool rds_manager_stays(const struct rds_conn *conn, unsigned int bucket,
				     const struct rds_stream *stream)
{
	return stream->bucket_msgs[bucket] ||
	       (READ_ONCE(conn->bucket_stream[bucket]) == stream &&
		!(READ_ONCE(conn->misplaced) & BIT(bucket)));
}

#endif /* _RDS_CONN_H */
