// SPDX-License-Identifier: GPL-2.0
/* When a stream is to leave its path, and for which other. failover.c makes the move. */

#include "lanes.h"

/* For the home path to come up, or back, when nothing has shown that it cannot. */
#define GRACE_TIME		(HZ / 4)
/* A peer that needs the stream takes a standby well within this. */
#define UNUSED_TIME		(2 * HZ)
#define PROBATION_PROBE_MS	250
/* A move by choice is in no hurry, and gives the best standby half of this to answer. */
#define PLANNED_TIME		(2 * HZ)
/* A stream that waits for a scout looks this often, and for this long. */
#define FOLLOW_PERIOD		(HZ / 20)
#define FOLLOW_TIME		(HZ / 2)

/* Return: how long @path has yet to stay healthy, in jiffies; 0 or less if not at all. */
static long probation_left(const struct rds_path *path)
{
	unsigned int ms = rds_choice_probation_ms(path->standing.strikes,
						  rds_sysctl(path->rn, failback_ms));

	return rds_attempt(path->link)->probing.healthy_since + msecs_to_jiffies(ms) - jiffies;
}

/* May the stream move to @path for this reason? */
static bool is_option(const struct rds_path *path, enum rds_reason reason)
{
	u8 rank = path->standing.rank, present = path->stream->path->standing.rank;

	if (!rds_path_is_standby(path))
		return false;
	if (!path->stream->link || !rds_is_planned(reason))
		return true;
	if (reason == RDS_REASON_DRAINED)
		return !(rank & RDS_RANK_DRAINED);
	return rank < present && probation_left(path) <= 0;
}

static bool has_option(struct rds_stream *stream, enum rds_reason reason)
{
	struct rds_path *path;

	rds_stream_for_each_path(path, stream)
		if (is_option(path, reason))
			return true;
	return false;
}

static void probe_all(struct rds_stream *stream)
{
	struct rds_path *path;

	stream->failover.probed = true;
	stream->failover.searched_at = jiffies;
	rds_stream_for_each_path(path, stream) {
		struct rds_link *link = path->link;

		if (!link || !rds_link_is_open(link) || !rds_link_has_paths(link))
			continue;
		rds_attempt(link)->probing.answered = false;
		rds_path_probe(path);
	}
}

/* Return: the standby that the echoes speak for; or NULL, with *@wait set. */
static struct rds_path *pick_answered(struct rds_stream *stream, enum rds_reason reason, long *wait)
{
	struct rds_failover *fo = &stream->failover;
	struct rds_option options[RDS_MAX_PATHS];
	struct rds_path *path, *paths[RDS_MAX_PATHS];
	unsigned int count = 0;
	struct rds_pick pick;

	rds_stream_for_each_path(path, stream) {
		const struct rds_probing *probing;

		if (!is_option(path, reason) || count == RDS_MAX_PATHS)
			continue;
		probing = &rds_attempt(path->link)->probing;
		paths[count] = path;
		options[count++] = (struct rds_option){
			.rank = path->standing.rank,
			.answered = probing->answered,
			.delay = probing->answered_at - fo->searched_at,
		};
	}
	pick = rds_choice_pick(options, count, (struct rds_search){
		.age = jiffies - fo->searched_at,
		.silence = rds_is_planned(reason) ? PLANNED_TIME :
			   msecs_to_jiffies(rds_sysctl(stream->conn->rn, silence_ms)),
		.certain = reason != RDS_REASON_SILENT || !stream->link,
	});
	*wait = pick.wait;
	return pick.index < 0 ? NULL : paths[pick.index];
}

/* Return: the trunk that has failed the stream, if it has a standby to share news for. */
static struct rds_trunk *failed_trunk(struct rds_stream *stream, enum rds_reason reason)
{
	const struct rds_move *move = &stream->failover.move;
	struct rds_path *path;

	if (rds_is_planned(reason) || !rds_standby_exists(stream))
		return NULL;
	if (stream->link)
		return stream->path->standing.trunk;
	rds_stream_for_each_path(path, stream)
		if (move->reason && !memcmp(&path->name.key, &move->from, sizeof(move->from)))
			return path->standing.trunk;
	return NULL;
}

/* Return: the path to move to now; or NULL, with *@wait set. */
static struct rds_path *search(struct rds_stream *stream, enum rds_reason reason, long *wait)
{
	struct rds_trunk *trunk = failed_trunk(stream, reason);
	struct rds_failover *fo = &stream->failover;
	struct rds_path *path;

	if (fo->search != reason) {
		fo->search = reason;
		fo->searched_at = jiffies;
		fo->probed = false;
	}

	*wait = LONG_MAX;
	rds_stream_for_each_path(path, stream)
		if (trunk && rds_path_is_standby(path) &&
		    rds_trunk_leads_to(trunk, path->standing.trunk, stream))
			return path;

	if (!fo->probed) {
		*wait = FOLLOW_PERIOD;
		if (trunk && jiffies - fo->searched_at < FOLLOW_TIME &&
		    !rds_trunk_may_scout(trunk, stream))
			return NULL;
		probe_all(stream);
	}
	path = pick_answered(stream, reason, wait);
	if (path && trunk)
		rds_trunk_left(trunk, path->standing.trunk);
	return path;
}

/* Is it an extra lane that only opens ahead of need, on a home path that is known to work? */
static bool can_wait(const struct rds_stream *stream)
{
	const struct rds_stream *first = stream->conn->streams;

	return stream->extra && rds_stream_is_empty(stream) && first->link && !first->path->spare;
}

/* Standbys are no reason for a connection to stay. */
static long review_unused(struct rds_stream *stream, bool has_standby)
{
	struct rds_failover *fo = &stream->failover;
	long left;

	fo->search = RDS_REASON_NONE;
	fo->wanted_at = 0;
	fo->reaching = false;
	if (has_standby) {
		fo->unused_at = fo->unused_at ?: jiffies ?: 1;
		left = fo->unused_at + UNUSED_TIME - jiffies;
		if (left > 0)
			return left;
		rds_standby_drop_all(stream, RDS_REASON_IDLE);
	}
	fo->unused_at = 0;
	fo->move.reason = RDS_REASON_NONE;
	return LONG_MAX;
}

static long review_linkless(struct rds_stream *stream)
{
	bool has_standby = rds_standby_exists(stream);
	struct rds_failover *fo = &stream->failover;
	bool condemned = rds_condemns_path(fo->move.reason);
	struct rds_path *path;
	long grace, wait;

	if (!rds_manager_wanted(stream) && !(condemned && has_standby))
		return review_unused(stream, has_standby);
	if (!has_standby && can_wait(stream))
		return review_unused(stream, false);

	fo->unused_at = 0;
	fo->wanted_at = fo->wanted_at ?: jiffies ?: 1;
	grace = fo->reaching ? LONG_MAX : fo->wanted_at + GRACE_TIME - jiffies;
	if (!fo->reaching && (grace <= 0 || fo->knock || (condemned && !has_standby))) {
		grace = LONG_MAX;
		fo->reaching = true;
		fo->replan = true;
		rds_stream_kick(stream);
		rds_stream_for_each_path(path, stream)
			path->standing.rest_until = 0;
	}
	if (!fo->reaching && !condemned)
		return grace;

	path = search(stream, RDS_REASON_TIMEOUT, &wait);
	if (path) {
		rds_move_begin(stream, RDS_REASON_TIMEOUT,
			       jiffies_to_usecs(jiffies - fo->wanted_at));
		rds_failover_hand_to(path, RDS_REASON_REPLACED);
	}
	return min(grace, wait);
}

/* Probe the better paths, more often than a heartbeat would. Return: when to go on. */
static long watch_better(struct rds_stream *stream)
{
	u8 present = stream->path->standing.rank;
	struct rds_path *path;
	long delay = LONG_MAX;

	rds_stream_for_each_path(path, stream) {
		if (!rds_path_is_standby(path) || path->standing.rank >= present)
			continue;
		delay = msecs_to_jiffies(PROBATION_PROBE_MS);
		if (ktime_ms_delta(ktime_get(), rds_attempt(path->link)->probing.asked_at) >=
		    PROBATION_PROBE_MS * 3 / 4)
			rds_path_probe(path);
	}
	return delay;
}

/* Return: why the stream should leave a link that works. Both ends would agree, so one acts. */
static enum rds_reason plan_of(struct rds_stream *stream, long *wait)
{
	if (!rds_conn_leads(stream->conn) || !rds_attempt(stream->link)->probing.summoned ||
	    stream->carrier.quiescing)
		return RDS_REASON_NONE;
	if (stream->path->standing.rank & RDS_RANK_DRAINED &&
	    has_option(stream, RDS_REASON_DRAINED))
		return RDS_REASON_DRAINED;
	*wait = min(*wait, watch_better(stream));
	return has_option(stream, RDS_REASON_PREFERRED) ? RDS_REASON_PREFERRED : RDS_REASON_NONE;
}

static long review_link(struct rds_stream *stream)
{
	const struct rds_probing *probing = &rds_attempt(stream->link)->probing;
	struct rds_net *rn = stream->conn->rn;
	unsigned long limit = msecs_to_jiffies(rds_sysctl(rn, silence_ms));
	unsigned long too_long = rds_link_patience(stream->link);
	bool has_standby = rds_standby_exists(stream);
	struct rds_failover *fo = &stream->failover;
	long wait = LONG_MAX, search_wait;
	enum rds_reason reason;
	unsigned long silent;
	struct rds_path *to;

	spin_lock(&stream->lock);
	rds_silence_arm(stream, has_standby);
	silent = rds_silence_length(stream);
	spin_unlock(&stream->lock);

	/* From here on the sweep kicks no more. */
	if (silent && silent >= limit)
		wait = silent < too_long ? too_long - silent : limit / 2 + 1;
	if (fo->search == RDS_REASON_SILENT && time_before_eq(fo->searched_at + silent, jiffies))
		fo->search = RDS_REASON_NONE;

	if (has_standby && READ_ONCE(probing->doubted))
		reason = RDS_REASON_CARRIER;
	else if (silent && silent >= too_long)
		reason = RDS_REASON_SILENT;
	else
		reason = plan_of(stream, &wait);
	if (!reason) {
		rds_trunk_recall(stream->path->standing.trunk, stream);
		fo->search = RDS_REASON_NONE;
		fo->planned_at = 0;
		return wait;
	}
	if (rds_is_planned(reason)) {
		if (!fo->planned_at)
			fo->planned_at = (jiffies + rds_chore_book(rn, RDS_CHORE_MOVE)) ?: 1;
		search_wait = fo->planned_at - jiffies;
		if (search_wait > 0)
			return min(wait, search_wait);
	}

	to = search(stream, reason, &search_wait);
	if (!to)
		return min(wait, search_wait);

	rds_move_begin(stream, reason, reason == RDS_REASON_SILENT ? jiffies_to_usecs(silent) : 0);
	if (rds_is_planned(reason)) {
		fo->search = RDS_REASON_NONE;
		rds_failover_promise_to(to, reason);
	} else {
		rds_failover_hand_to(to, reason);
	}
	return wait;
}

/* A link can fall silent before its greeting has shown what the peer can do. */
static bool may_be_left(struct rds_link *link)
{
	return rds_link_has_paths(link) ||
	       (!rds_attempt(link)->greeted && !READ_ONCE(link->legacy));
}

/**
 * rds_failover_review() - move a stream, and dial its paths, if it is time to
 * @stream: the stream
 *
 * Context: the worker of any of its paths, each time that it has acted.
 * Return: how soon to be called again.
 */
long rds_failover_review(struct rds_stream *stream)
{
	struct rds_link *link = stream->link;
	long delay = LONG_MAX;

	rds_stamp_cap_age(&stream->failover.down_since);
	if (!stream->conn->ticket || stream->conn->dying)
		return LONG_MAX;

	rds_lanes_rank(stream);
	if (!link && !stream->failover.next)
		delay = review_linkless(stream);
	else if (link && !rds_link_dropped(link) && may_be_left(link))
		delay = review_link(stream);
	return min(delay, rds_standby_dial(stream));
}
