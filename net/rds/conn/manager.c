// SPDX-License-Identifier: GPL-2.0
/*
 * The streams and paths of a connection as a set: which stream a datagram takes,
 * which paths dial, and which takes a peer's request. A transport's own
 * &struct rds_path_manager decides the last two, if it has one.
 *
 * A bucket of source ports belongs on stream (bucket % width). But order holds
 * only within a stream, so after the width has grown, a bucket stays where it is
 * until nothing of it is outstanding, not even a datagram that was cancelled.
 * A transport that widens has the width 1, and lanes.c moves its buckets by load.
 */

#include "lanes.h"
#include "send.h"

/* If @bucket leaves a stream, the caller holds that stream's lock. */
static void bucket_place(struct rds_conn *conn, unsigned int bucket,
			 struct rds_stream *stream)
{
	u8 others = conn->misplaced & ~BIT(bucket);

	WRITE_ONCE(conn->bucket_stream[bucket], stream);
	if (stream != &conn->streams[bucket % conn->width])
		others |= BIT(bucket);
	WRITE_ONCE(conn->misplaced, others);
}

/* Return: the stream for the next datagram from @sport. */
struct rds_stream *rds_manager_pick(struct rds_conn *conn, u16 sport)
{
	unsigned int bucket = rds_port_bucket(sport);
	struct rds_stream *stream = conn->bucket_stream[bucket];

	lockdep_assert_held(&conn->lock);

	if (conn->misplaced & BIT(bucket)) {
		spin_lock(&stream->lock);
		if (!stream->bucket_msgs[bucket] &&
		    stream->cancelled_seq <= (stream->link ? rds_link_acked(stream->link) : 0))
			bucket_place(conn, bucket, &conn->streams[bucket % conn->width]);
		spin_unlock(&stream->lock);
	}
	return conn->bucket_stream[bucket];
}

/* The peer will never take @from again, so its buckets leave all at once. */
void rds_manager_fold(struct rds_stream *from, struct rds_stream *to)
{
	struct rds_conn *conn = from->conn;
	unsigned int bucket;

	if (from->path->link)
		rds_link_drop(from->path->link, RDS_REASON_RESYNC);

	/* Two streams are locked at once only under the connection's lock. */
	spin_lock(&from->lock);
	spin_lock_nested(&to->lock, SINGLE_DEPTH_NESTING);
	rds_send_move(from, to);
	for (bucket = 0; bucket < RDS_MAX_LANES; bucket++)
		if (conn->bucket_stream[bucket] == from)
			bucket_place(conn, bucket, to);
	spin_unlock(&to->lock);
	spin_unlock(&from->lock);
}

void rds_manager_set_width(struct rds_conn *conn, unsigned int width)
{
	unsigned int i, old = conn->width;

	/* Some paths of a dying connection are dead already. */
	if (conn->dying || width == old)
		return;
	conn->width = width;
	for (i = width; i < old; i++)
		rds_manager_fold(&conn->streams[i], &conn->streams[i % width]);
	for (i = 0; i < RDS_MAX_LANES; i++)
		bucket_place(conn, i, conn->bucket_stream[i] ?: conn->streams);
}

static struct rds_lanes lanes_of(const struct rds_conn *conn)
{
	struct rds_lanes lanes = {
		.key = &conn->key,
		.width = conn->width,
		.queued = rds_stream_is_watched(conn->streams),
		.memo = conn->memo,
		.legacy_peer = !conn->peer_incarnation,
		.congested = conn->peer_map,
		.now = jiffies,
		.reset_wait = msecs_to_jiffies(rds_sysctl(conn->rn, reset_wait_ms)),
		.state = conn->manager_state,
	};
	unsigned int i;

	lockdep_assert_held(&conn->lock);

	for (i = 0; i < conn->trans->nr_lanes; i++) {
		const struct rds_path *path = conn->streams[i].path;
		struct rds_link *link = path->link;

		lanes.queued |= !rds_stream_is_empty(&conn->streams[i]) << i;
		lanes.taken |= !!path->incoming << i;
		lanes.stalled |= (link && READ_ONCE(rds_attempt(link)->stalled)) << i;
		if (!link || rds_link_dropped(link))
			continue;
		lanes.taken |= (!link->dialled || path->state == RDS_UP) << i;
		lanes.open |= rds_link_is_open(link) << i;
		lanes.settled |= conn->settled & BIT(i);
		lanes.legacy |= READ_ONCE(link->legacy) << i;
		lanes.quiescing |= conn->streams[i].carrier.quiescing << i;
	}
	return lanes;
}

/* Is there a reason to dial, and is it this stream's turn? */
bool rds_manager_wanted(struct rds_stream *stream)
{
	const struct rds_conn *conn = stream->conn;
	struct rds_lanes lanes;

	if (conn->key.twin)
		return false;
	/* Only a new link can bring the map that lifts the peer's congestion. */
	if (!conn->trans->manager)
		return !rds_stream_is_empty(stream) || rds_stream_is_watched(stream) ||
		       (conn->peer_map && stream == conn->streams) || rds_lanes_want_link(stream);
	lanes = lanes_of(conn);
	return conn->trans->manager->wanted(&lanes, rds_stream_index(stream));
}

/* What has happened on one path may be the reason for another to dial. */
void rds_manager_wake(struct rds_conn *conn)
{
	const struct rds_path_manager *manager = conn->trans->manager;
	struct rds_lanes lanes;
	struct rds_path *path;

	if (!manager) {
		path = conn->paths;
		if ((path->state == RDS_IDLE || path->state == RDS_PARKED) &&
		    !path->stream->link && rds_lanes_want_link(path->stream))
			rds_path_demand(path);
		return;
	}

	lanes = lanes_of(conn);
	rds_for_each_home(path, conn)
		if (path->state == RDS_IDLE && manager->wanted(&lanes, path->name.index))
			rds_path_demand(path);
}

static void handle_event(struct rds_conn *conn, const struct rds_lane_event *event)
{
	const struct rds_path_manager *manager = conn->trans->manager;
	struct rds_lane_plan plan;
	struct rds_lanes lanes;
	unsigned int i;

	if (!manager || !manager->event || conn->dying)
		return;

	lanes = lanes_of(conn);
	plan = manager->event(&lanes, event);
	conn->settled &= ~plan.probe;
	for (i = 0; i < conn->trans->nr_lanes; i++) {
		struct rds_stream *stream = &conn->streams[i];

		if (!stream->path->link)
			continue;
		if (plan.drop & BIT(i) || (plan.probe & BIT(i) && !rds_send_probe(stream, true)))
			rds_link_drop(stream->path->link, RDS_REASON_RESYNC);
		else if (plan.reset & BIT(i))
			rds_stream_reset(stream, RDS_REASON_RESYNC);
	}
}

void rds_manager_event(struct rds_stream *stream, enum rds_lane_event_type type)
{
	struct rds_lane_event event = { .type = type, .index = rds_stream_index(stream) };

	handle_event(stream->conn, &event);
}

/* @link has just ceased to be its path's. */
void rds_manager_link_lost(struct rds_stream *stream, struct rds_link *link,
			   enum rds_reason reason)
{
	struct rds_conn *conn = stream->conn;
	struct rds_lane_event event = {
		.type = RDS_LANE_LOST,
		.index = link->index,
		.reason = reason,
		.dialled = link->dialled,
		.heard = rds_attempt(link)->greeted,
		.settled = conn->settled & BIT(link->index),
		.legacy = READ_ONCE(link->legacy),
	};

	conn->settled &= ~BIT(link->index);
	handle_event(conn, &event);
	rds_manager_wake(conn);
}

enum rds_reset_step rds_manager_reset(struct rds_stream *stream, bool again)
{
	const struct rds_path_manager *manager = stream->conn->trans->manager;
	struct rds_lanes lanes;

	if (!manager || !manager->reset)
		return RDS_RESET_NOW;
	lanes = lanes_of(stream->conn);
	return manager->reset(&lanes, rds_stream_index(stream), again);
}

/**
 * rds_link_settled() - report that the two ends agree on their lanes
 * @link: the link on which they did
 * @width: how many lanes the peer takes; 1 to &rds_transport.nr_lanes
 * @memo: what the path manager is to know of this peer, even after a reaping
 *
 * Until the first call, a connection whose transport has a path manager uses lane
 * 0 alone. Datagrams on lanes that the peer no longer takes move to the others.
 *
 * Context: as for rds_link_receive().
 */
void rds_link_settled(struct rds_link *link, unsigned int width, u32 memo)
{
	struct rds_conn *conn = rds_link_stream(link)->conn;
	struct rds_stream *stream;

	/* The link carries a connection of another transport. */
	if (!READ_ONCE(conn->trans)->manager)
		return;

	spin_lock_bh(&conn->lock);
	/* A link that drains may lead to a past life of the peer. */
	if (rds_attempt(link)->greeted &&
	    rds_link_stream(link)->carrier.peer_incarnation != conn->peer_incarnation) {
		spin_unlock_bh(&conn->lock);
		return;
	}
	if (rds_attempt(link)->path->link == link)
		conn->settled |= BIT(link->index);
	conn->memo = memo;
	rds_manager_set_width(conn, width);
	rds_manager_wake(conn);
	/* A reset may have waited for this. */
	rds_for_each_stream(stream, conn)
		if (stream->carrier.reset_reason)
			rds_stream_kick(stream);
	spin_unlock_bh(&conn->lock);
}
EXPORT_SYMBOL_GPL(rds_link_settled);

/**
 * rds_link_incoming() - report that a peer asks for a link
 * @trans: the transport
 * @link: from rds_link_alloc(), ready for &rds_transport.accept
 * @index: the lane that it is for; with a path manager, RDS_ANY_LANE is allowed
 *	unless it joins
 *
 * Context: may sleep, but waits for no link and no worker.
 * Return: 0 if the core has taken the link over; it will call
 * &rds_transport.close, perhaps before this returns. Otherwise the link stays
 * the caller's, and the peer should be told to try again; but -EACCES means that
 * its join will never do.
 */
int rds_link_incoming(struct rds_transport *trans, struct rds_link *link,
		      unsigned int index)
{
	unsigned int most = trans->widens && !link->legacy ? RDS_MAX_LANES : trans->nr_lanes;
	struct rds_stream *stream;
	struct rds_lanes lanes;
	struct rds_conn *conn;
	int ret;

	if (index == RDS_ANY_LANE ? !trans->manager : index >= most)
		return -EINVAL;

	link->key.transport = trans->id;
	link->key.twin = ipv6_addr_equal(&link->key.laddr, &link->key.faddr);
	if (link->joins)
		return rds_spare_incoming(trans, link, index);
	conn = rds_conn_get(rds_pernet(link->net), trans, &link->key, NULL);
	if (IS_ERR(conn))
		return PTR_ERR(conn);

	stream = index == RDS_ANY_LANE ? NULL : rds_conn_get_lane(conn, index);
	spin_lock_bh(&conn->lock);
	if (!stream) {
		lanes = lanes_of(conn);
		ret = trans->manager->place(&lanes, link);
		stream = ret < 0 ? ERR_PTR(ret) : &conn->streams[ret];
	}
	ret = IS_ERR(stream) ? PTR_ERR(stream) : rds_path_take_incoming(stream->home, link);
	spin_unlock_bh(&conn->lock);
	rds_conn_put(conn);
	return ret;
}
EXPORT_SYMBOL_GPL(rds_link_incoming);

/**
 * rds_peer_wants_link() - report that a peer lacks a link which it cannot open
 * @trans: the transport
 * @net: the namespace
 * @key: the connection
 *
 * A probe goes to lane 0, which is a reason to dial for a while, and over each
 * link that is up, which exposes those that the peer has lost.
 *
 * Context: as for rds_link_incoming().
 */
void rds_peer_wants_link(struct rds_transport *trans, struct net *net,
			 const struct rds_conn_key *key)
{
	struct rds_conn *conn = rds_conn_get(rds_pernet(net), trans, key, NULL);
	struct rds_path *path;

	if (IS_ERR(conn))
		return;

	spin_lock_bh(&conn->lock);
	rds_for_each_active(path, conn)
		if (!conn->dying && (path->stream == conn->streams || path->state == RDS_UP))
			rds_send_probe(path->stream, false);
	spin_unlock_bh(&conn->lock);
	rds_conn_put(conn);
}
EXPORT_SYMBOL_GPL(rds_peer_wants_link);
