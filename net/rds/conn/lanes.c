// SPDX-License-Identifier: GPL-2.0
/*
 * Extra lanes, for a transport that widens. Every bucket of source ports begins on
 * lane 0. Where busy buckets keep each other waiting, one at a time *parts* for a lane
 * that has fewer, which is opened first if need be. Those of a quiet lane come back.
 *
 * Order holds only within a lane, and a busy bucket always has something under way:
 *
 *   its flows are paused
 *   a mark follows what the link has taken
 *   the mark is acknowledged, so all before it has arrived or has been refused
 *   if nothing of the bucket is held, its flows go to the other lane
 *
 * Until the last step nothing has changed, so giving up only resumes the flows.
 * See Documentation/networking/rds/internals/lanes.rst.
 */

#include <linux/cpumask.h>

#include "lanes.h"
#include "send.h"

/* For so long a lane dials without a datagram. Load that lasts calls it again. */
#define CALL_TIME	(2 * HZ)
/* For so long a bucket is expected to make another transfer. */
#define TRANSFER_TIME	(10 * HZ)
/* A served operation that is older may be waiting behind its own paused flow. */
#define SERVICE_TIME	HZ
/* For so long a transfer waits to leave another rail, and is then served there. */
#define HOMING_TIME	(2 * HZ)
/* A bucket is busy if it has had this part of the turns. */
#define BUSY_PART	16
/* A lane is quiet below so many KiB a second, over this part of net.rds.idle_timeout_ms. */
#define QUIET_RATE	(RDS_LOAD_BUSY / 4)
#define QUIET_PART	4

static u8 buckets_of(const struct rds_stream *stream)
{
	unsigned int bucket;
	u8 buckets = 0;

	lockdep_assert_held(&stream->conn->lock);

	for (bucket = 0; bucket < RDS_MAX_LANES; bucket++)
		if (stream->conn->bucket_stream[bucket] == stream)
			buckets |= BIT(bucket);
	return buckets;
}

/* Both ends order paths alike: by the address of the end that leads, then by the other. */
static bool path_precedes(const struct rds_path *a, const struct rds_path *b)
{
	int local = ipv6_addr_cmp(&a->name.key.laddr, &b->name.key.laddr);
	int peer = ipv6_addr_cmp(&a->name.key.faddr, &b->name.key.faddr);

	return (rds_conn_leads(a->stream->conn) ? local ?: peer : peer ?: local) < 0;
}

static bool is_further_rail(const struct rds_path *path, struct rds_path **rails,
			    unsigned int count)
{
	while (count--)
		if (ipv6_addr_equal(&path->name.key.laddr, &rails[count]->name.key.laddr) ||
		    ipv6_addr_equal(&path->name.key.faddr, &rails[count]->name.key.faddr))
			return false;
	return !path->dying && !(path->standing.rank & ~RDS_RANK_ENDPOINT);
}

/*
 * The rails are the home path, and those between plain endpoints that share no address
 * with an earlier one. Return: their number; @rails takes RDS_MAX_LANES.
 */
static unsigned int find_rails(struct rds_stream *stream, struct rds_path **rails)
{
	struct rds_path *path, *next = rds_stream_home(stream);
	unsigned int count = 0;

	while (next && count < RDS_MAX_LANES) {
		rails[count++] = next;
		next = NULL;
		rds_stream_for_each_path(path, stream)
			if (is_further_rail(path, rails, count) &&
			    (!next || path_precedes(path, next)))
				next = path;
	}
	return count;
}

/* Lanes take the rails in turn. Rank that of an extra lane as if it were the home path. */
void rds_lanes_rank(struct rds_stream *stream)
{
	struct rds_path *path, *own, *rails[RDS_MAX_LANES];

	if (!stream->extra)
		return;

	own = rails[stream->index % find_rails(stream, rails)];
	rds_stream_for_each_path(path, stream) {
		if (path == own)
			path->standing.rank &= ~RDS_RANK_ENDPOINT;
		else if (path->name.key.transport == own->name.key.transport)
			path->standing.rank |= RDS_RANK_ENDPOINT;
	}
}

/* Has the peer answered on the link of @stream, and will that take more? */
static bool is_ready(const struct rds_stream *stream)
{
	struct rds_link *link = stream->link;

	return link && rds_link_is_open(link) && rds_link_has(link, RDS_FEATURE_LANES) &&
	       !stream->carrier.quiescing;
}

static struct rds_spread survey(struct rds_stream *stream)
{
	struct rds_spread spread = { .from = stream->index };
	struct rds_path *rails[RDS_MAX_LANES];
	struct rds_conn *conn = stream->conn;
	struct rds_stream *lane;
	unsigned int bucket;

	spread.nr_rails = find_rails(conn->streams, rails);
	spread.width = rds_sysctl(conn->rn, max_lanes) ?:
		       min_t(unsigned int, num_online_cpus() * spread.nr_rails, RDS_MAX_LANES);

	rds_for_each_stream(lane, conn)
		if (is_ready(lane) && lane->link->key.transport == conn->key.transport)
			spread.ready |= BIT(lane->index);
	for (bucket = 0; bucket < RDS_MAX_LANES; bucket++) {
		lane = conn->bucket_stream[bucket];
		/* A wrong guess shows as load, and is then put right. */
		spread.active[lane->index] += !!data_race(lane->bucket_msgs[bucket]);
	}
	return spread;
}

/* Return: the buckets that were busy, if a window is due; the next begins. */
static u8 take_busy(struct rds_load *load)
{
	unsigned int bucket;
	u8 busy = 0;

	if (!load->due)
		return 0;
	for (bucket = 0; bucket < RDS_MAX_LANES; bucket++)
		if (load->kib[bucket] >= load->total / BUSY_PART)
			busy |= BIT(bucket);
	rds_load_restart(load);
	return busy;
}

static void begin_period(struct rds_stream *stream)
{
	struct rds_load *load = &stream->load;

	load->watched_kib = stream->traffic.sent.msgs +
			    (stream->traffic.sent.bytes + load->transferred) / SZ_1K;
	load->watched_at = jiffies;
}

/* Has an extra lane had a whole period of too little? *@wait is set to the end of the next. */
static bool is_quiet(struct rds_stream *stream, long *wait)
{
	unsigned int ms = rds_sysctl(stream->conn->rn, idle_timeout_ms) / QUIET_PART;
	unsigned long period = msecs_to_jiffies(ms), age = jiffies - stream->load.watched_at;
	u64 before = stream->load.watched_kib;

	if (!period)
		return false;
	*wait = age < period ? period - age : period;
	if (age < period)
		return false;
	begin_period(stream);
	return stream->load.watched_kib - before <= div_u64((u64)QUIET_RATE * age, HZ);
}

/* Whether or not its buckets have left @stream. */
void rds_lanes_end_parting(struct rds_stream *stream)
{
	if (!stream->carrier.parting.buckets)
		return;
	stream->carrier.parting.buckets = 0;
	stream->load.parted_at = jiffies;
	rds_flows_resume(&stream->flows);
}

static void send_mark(struct rds_stream *stream)
{
	struct rds_parting *parting = &stream->carrier.parting;
	const struct rds_op *op;

	parting->last = true;
	list_for_each_entry(op, &stream->requests.ops, node)
		parting->last &= !rds_msg_is_among(op->msg, parting->buckets);
	if (rds_send_mark(stream))
		parting->mark = stream->request_seq;
	else
		rds_lanes_end_parting(stream);
}

static void begin_parting(struct rds_stream *stream, u8 buckets, unsigned int to)
{
	stream->carrier.parting = (struct rds_parting){
		.began = jiffies,
		.buckets = buckets,
		.to = to,
	};
	send_mark(stream);
}

/* An ack can overtake the completion of an operation, which keeps the mark queued. */
static bool mark_has_passed(struct rds_stream *stream)
{
	struct rds_message *oldest = list_first_entry_or_null(&stream->unacked, typeof(*oldest),
							      node);
	u64 mark = stream->carrier.parting.mark;

	return rds_link_acked(stream->link) >= mark && (!oldest || oldest->tx.seq > mark);
}

static void change_lane(struct rds_stream *from, struct rds_stream *to, u8 buckets)
{
	struct rds_conn *conn = from->conn;
	unsigned int bucket;

	spin_lock_nested(&to->lock, SINGLE_DEPTH_NESTING);
	if (!rds_send_shift(from, to, buckets))
		goto unlock;

	for (bucket = 0; bucket < RDS_MAX_LANES; bucket++)
		if (buckets & BIT(bucket))
			WRITE_ONCE(conn->bucket_stream[bucket], to);
	if (from->load.transfers & buckets)
		rds_lanes_add_transfers(to, from->load.transfers & buckets);
	from->load.transfers &= ~buckets;
	WRITE_ONCE(to->link->shared, true);
	rds_load_restart(&from->load);
	begin_period(to);
	rds_stat_inc(conn->rn, lane_changed);
	rds_stream_kick(to);
unlock:
	spin_unlock(&to->lock);
}

static void advance_parting(struct rds_stream *stream)
{
	struct rds_parting *parting = &stream->carrier.parting;
	struct rds_stream *to = rds_conn_find_lane(stream->conn, parting->to);

	if (is_ready(stream) && is_ready(to)) {
		if (!mark_has_passed(stream))
			return;
		if (parting->last) {
			change_lane(stream, to, parting->buckets);
		} else if (jiffies - parting->began < SERVICE_TIME) {
			send_mark(stream);
			return;
		}
	}
	rds_lanes_end_parting(stream);
}

/*
 * No mark follows a write that an earlier link may yet deliver. And whoever is paying
 * for a refused operation must not start afresh on another lane.
 */
static bool may_part(const struct rds_stream *stream)
{
	return is_ready(stream) && !stream->unsettled &&
	       !time_after64(stream->penalty.until, get_jiffies_64());
}

/* Does the lane belong on another rail than lane 0, or has it yet to leave one? */
static bool is_away(const struct rds_stream *stream, unsigned int nr_rails)
{
	return stream->index % nr_rails ||
	       (stream->path->spare && !stream->conn->streams->path->spare);
}

/* Return: the buckets of an extra lane that belong on lane 0. */
static u8 strays_of(struct rds_stream *stream, const struct rds_spread *spread, long *wait)
{
	u8 buckets = stream->extra ? buckets_of(stream) : 0;

	if (!buckets || is_quiet(stream, wait) || stream->index >= spread->width)
		return buckets;
	return is_away(stream, spread->nr_rails) ? buckets & spread->transfers : 0;
}

/* Return: a lane that is to be opened, or -1. Both locks are held. */
static int plan(struct rds_stream *stream, long *wait)
{
	struct rds_spread spread = survey(stream);
	struct rds_conn *conn = stream->conn;
	struct rds_load *load = &stream->load;
	struct rds_spread_step step;
	u8 strays;

	if (jiffies - load->transferred_at > TRANSFER_TIME)
		load->transfers = 0;
	spread.transfers = load->transfers;
	spread.busy = take_busy(load) & buckets_of(stream);
	if (!may_part(stream))
		return -1;
	if (jiffies - load->parted_at < RDS_LOAD_LEAST_TIME) {
		*wait = RDS_LOAD_LEAST_TIME;
		return -1;
	}

	strays = strays_of(stream, &spread, wait);
	if (strays) {
		if (is_ready(conn->streams))
			begin_parting(stream, strays, 0);
		else
			rds_manager_wake(conn);
		return -1;
	}

	step = rds_choice_spread(&spread);
	if (step.to >= 0)
		begin_parting(stream, BIT(step.bucket), step.to);
	return step.open;
}

/* Let go of the transfers that need not, or could not, leave. Both locks are held. */
static long review_homing(struct rds_stream *stream)
{
	struct rds_path *rails[RDS_MAX_LANES];
	struct rds_load *load = &stream->load;
	u8 waiting = 0;

	if (!load->homing)
		return LONG_MAX;
	if (is_away(stream, find_rails(stream->conn->streams, rails)) &&
	    jiffies - load->homing_since < HOMING_TIME)
		waiting = load->homing & buckets_of(stream);
	if (waiting != load->homing)
		rds_flows_resume(&stream->flows);
	load->homing = waiting;
	return waiting ? RDS_LOAD_LEAST_TIME : LONG_MAX;
}

static void call_lane(struct rds_conn *conn, unsigned int index)
{
	struct rds_stream *lane = rds_conn_get_lane(conn, index);

	if (IS_ERR(lane))
		return;

	spin_lock_bh(&conn->lock);
	if (!lane->link) {
		lane->called_until = get_jiffies_64() + CALL_TIME;
		rds_path_demand(lane->path);
		rds_stream_kick(lane);
	}
	spin_unlock_bh(&conn->lock);
}

/* The peer's new life has one lane. Operations stay with a link until it has let go. */
static void give_up(struct rds_stream *stream)
{
	if (stream->link)
		rds_link_drop(stream->link, RDS_REASON_RESYNC);
	else if (!stream->failover.holder)
		rds_manager_fold(stream, stream->conn->streams);
}

/**
 * rds_lanes_review() - open a lane, or have buckets change theirs, if it is time to
 * @stream: the stream that they would leave
 *
 * Context: the worker of its path, each time that it has acted.
 * Return: how soon to be called again.
 */
long rds_lanes_review(struct rds_stream *stream)
{
	struct rds_conn *conn = stream->conn;
	long wait = LONG_MAX;
	int open = -1;

	/* Whoever sets either is this worker, or kicks it. */
	if (!stream->extra && !data_race(stream->load.due || stream->carrier.parting.buckets))
		return LONG_MAX;

	spin_lock_bh(&conn->lock);
	if (conn->dying)
		goto unlock;
	if (stream->extra && !conn->has_lanes && buckets_of(stream))
		give_up(stream);

	spin_lock(&stream->lock);
	if (stream->carrier.parting.buckets)
		advance_parting(stream);
	if (!stream->carrier.parting.buckets)
		open = plan(stream, &wait);
	wait = min(wait, review_homing(stream));
	spin_unlock(&stream->lock);
unlock:
	spin_unlock_bh(&conn->lock);

	if (open >= 0)
		call_lane(conn, open);
	return wait;
}

/* A link's first frame has shown whether the peer takes extra lanes. */
void rds_lanes_meet(struct rds_conn *conn, bool has_lanes)
{
	struct rds_stream *stream;

	conn->has_lanes = has_lanes;
	rds_for_each_stream(stream, conn) {
		if (has_lanes || !stream->extra)
			continue;
		stream->called_until = 0;
		rds_stream_kick(stream);
	}
}

/*
 * Is there a reason to dial other than the stream's own datagrams? Only lane 0 can find
 * out that the peer has no others any more, and only to it do buckets come back.
 */
bool rds_lanes_want_link(const struct rds_stream *stream)
{
	const struct rds_stream *lane;

	if (stream->called_until && time_after64(stream->called_until, get_jiffies_64()))
		return true;
	if (stream->index)
		return false;
	rds_for_each_stream(lane, stream->conn)
		if (lane->extra && (lane->link ? buckets_of(lane) : !rds_stream_is_empty(lane)))
			return true;
	return false;
}

/* Is there a reason for an idle link to stay? That of lane 0 is the last to go. */
bool rds_lanes_keep_link(const struct rds_stream *stream)
{
	const struct rds_stream *lane;

	if (stream->extra)
		return buckets_of(stream);
	rds_for_each_stream(lane, stream->conn)
		if (lane->extra && (lane->link || !rds_stream_is_empty(lane)))
			return true;
	return false;
}

/* Sockets that have parted still share a wire, where a long queue of one delays the other. */
bool rds_lanes_compete(const struct rds_stream *stream)
{
	const struct rds_stream *lane;

	rds_for_each_stream(lane, stream->conn)
		if (lane != stream && (lane->extra || stream->extra) && !rds_stream_is_empty(lane))
			return true;
	return false;
}
