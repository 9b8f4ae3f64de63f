// SPDX-License-Identifier: GPL-2.0
/*
 * Moving a stream, which is a reconnect onto a link that is up already.
 *
 *   mover                                                          peer
 *     | probes on all paths; a standby answers first                 |
 *     | drops the old link, rewinds                                  |
 *     | ------- move (epoch), greeting, resends, on the standby ---> | drops the old link,
 *     | <------------------ move (epoch), greeting, resends -------- | rewinds
 *
 * A link has its stream once, so what a link delivers late is never read. No worker
 * waits for another: each path's worker reviews the whole stream, the holder's lets
 * the stream go, and that of the next path takes it.
 */

#include "conn.h"

/* For the home path to come up, or back, when nothing has shown that it cannot. */
#define GRACE_TIME		(HZ / 4)
/* A peer that needs the stream takes a standby well within this. */
#define UNUSED_TIME		(2 * HZ)
/* Moves this close together have crossed, however low net.rds.silence_ms is. */
#define MIN_CROSSING		(HZ / 10UL)
#define PROBATION_PROBE_MS	250
/* A path that fails within so many times net.rds.failback_ms has relapsed. */
#define RELAPSE_FACTOR		6

void rds_failover_init(struct rds_stream *stream)
{
	struct rds_failover *fo = &stream->failover;

	INIT_LIST_HEAD(&fo->paths);
	list_add(&stream->path->standing.node, &fo->paths);
	fo->nr_live = 1;
	fo->down_since = jiffies;
	fo->epoch = ktime_get_ns();
}

static void set_paths(struct rds_stream *stream, struct rds_path *holder, struct rds_path *next)
{
	lockdep_assert_held(&stream->conn->lock);

	stream->failover.holder = holder;
	stream->failover.next = next;
	WRITE_ONCE(stream->path, holder ?: next ?: rds_stream_home(stream));
	if (next && !holder)
		rds_path_kick(next);
}

/* An earlier reason stands, as the stream has stood still since. */
static void move_begin(struct rds_stream *stream, enum rds_reason reason, s64 us_ago)
{
	struct rds_move *move = &stream->failover.move;

	if (move->reason)
		return;
	move->from = stream->path->name.key;
	move->reason = reason;
	move->began = ktime_sub_us(ktime_get(), us_ago);
}

static void move_end(struct rds_stream *stream)
{
	const struct rds_conn_key *to = &stream->path->name.key;
	struct rds_move *move = &stream->failover.move;
	struct rds_net *rn = stream->conn->rn;

	if (move->reason && memcmp(&move->from, to, sizeof(*to))) {
		move->pause_us = min_t(s64, ktime_us_delta(ktime_get(), move->began), U32_MAX);
		rds_stat_inc(rn, path_moved);
		rds_stat_add(rn, path_pause_us, move->pause_us);
		rds_redial_log_move(&rds_stream_home(stream)->name, to, move->reason,
				    move->pause_us);
		rds_history_move(stream, move);
		rn->notify_move(stream, move);
	}
	move->reason = RDS_REASON_NONE;
}

static bool is_planned(enum rds_reason reason)
{
	return reason == RDS_REASON_DRAINED || reason == RDS_REASON_PREFERRED;
}

/* Would it be in vain to give the same path another try? */
static bool condemns_path(enum rds_reason reason)
{
	switch (reason) {
	case RDS_REASON_HEARTBEAT:
	case RDS_REASON_ADDRESS:
	case RDS_REASON_DEVICE:
	case RDS_REASON_SILENT:
	case RDS_REASON_CARRIER:
	case RDS_REASON_WITHDRAWN:
		return true;
	default:
		return false;
	}
}

/* The link of @path is to have the stream, in place of any that has it or was to. */
static void hand_to(struct rds_path *path, enum rds_reason reason)
{
	struct rds_stream *stream = path->stream;
	struct rds_failover *fo = &stream->failover;
	struct rds_link *passed = fo->next && fo->next != path ? fo->next->link : NULL;

	if (passed && (rds_attempt(passed)->probing.summoned || !passed->joins ||
		       fo->next == fo->holder))
		rds_link_drop(passed, RDS_REASON_REPLACED);
	if (stream->link)
		rds_link_drop(stream->link, reason);
	set_paths(stream, fo->holder, path);
}

/* A link that does not join is opening. One end had no link, so ours is no good. */
void rds_failover_demand(struct rds_path *path)
{
	if (path->stream->link)
		move_begin(path->stream, RDS_REASON_PREFERRED, 0);
	hand_to(path, RDS_REASON_PREFERRED);
}

/* Return: true if the stream is now for @path to attach and to let go. */
bool rds_failover_claim(struct rds_path *path)
{
	struct rds_failover *fo = &path->stream->failover;

	/* An attach that has failed keeps its claim, and its link may have to drain. */
	if (fo->holder)
		return fo->holder == path;
	set_paths(path->stream, path, fo->next);
	return true;
}

/* Count the stream's traffic from now on for @path, or no longer. The stream is locked. */
static void meter(struct rds_path *path, int sign)
{
	const struct rds_traffic *traffic = &path->stream->traffic;

	path->standing.sent.msgs += sign * traffic->sent.msgs;
	path->standing.sent.bytes += sign * traffic->sent.bytes;
	path->standing.received.msgs += sign * traffic->received.msgs;
	path->standing.received.bytes += sign * traffic->received.bytes;
}

/* What @path has carried. Its connection and its stream are locked. */
void rds_path_traffic(const struct rds_path *path, struct rds_total *sent,
		      struct rds_total *received)
{
	const struct rds_traffic *traffic = &path->stream->traffic;

	*sent = path->standing.sent;
	*received = path->standing.received;
	if (!path->link || path->link != path->stream->link)
		return;
	sent->msgs += traffic->sent.msgs;
	sent->bytes += traffic->sent.bytes;
	received->msgs += traffic->received.msgs;
	received->bytes += traffic->received.bytes;
}

/* The link of @path has become the stream's, which is locked too. */
void rds_failover_attached(struct rds_path *path)
{
	struct rds_stream *stream = path->stream;
	struct rds_link *home = rds_stream_home(stream)->link;
	struct rds_failover *fo = &stream->failover;

	if (fo->next == path)
		fo->next = NULL;
	/* A plain link would bring the stream straight back. */
	if (path->spare && home && !home->joins && !home->status.open &&
	    (is_planned(fo->move.reason) || condemns_path(fo->move.reason)))
		rds_link_drop(home, RDS_REASON_REPLACED);
	fo->epoch++;
	fo->held_at = jiffies ?: 1;
	fo->search = RDS_REASON_NONE;
	fo->wanted_at = 0;
	fo->unused_at = 0;
	fo->reaching = false;
	fo->knock = false;
	fo->invited = false;
	stream->silence.since = jiffies;
	meter(path, -1);
	if (path->link->joins)
		rds_path_say(path, RDS_SAY_MOVE);
}

/* @link has brought its first frame, from that life of the peer. */
void rds_failover_greeted(struct rds_link *link, u64 incarnation)
{
	struct rds_path *path = rds_attempt(link)->path;
	struct rds_stream *other, *stream = path->stream;
	struct rds_ticket *ticket = stream->conn->ticket;

	if (!ticket)
		return;
	move_end(stream);

	ticket->peer_lacks = !rds_link_has(link, RDS_FEATURE_PATHS);
	if (ticket->peer_lacks && ticket->peer.count) {
		ticket->peer.count = 0;
		rds_spares_replan(stream->conn);
	}
	if (ticket->incarnation && ticket->incarnation != incarnation) {
		ticket->peer_version = 0;
		rds_for_each_stream(other, stream->conn)
			rds_standby_drop_all(other, RDS_REASON_REPLACED);
	}
	ticket->incarnation = incarnation;
	/* The worker may have detached the link while the frame was on its way here. */
	if (ticket->peer_lacks || link != path->link)
		return;

	if (!link->joins)
		rds_path_say(path, RDS_SAY_MOVE);
	/* The plan makes the first offers, and has them said. */
	if (link->joins && stream->conn->offers.count)
		rds_path_say(path, RDS_SAY_OFFERS);
	else if (stream->conn->offers.count)
		rds_path_offer(path);
	stream->failover.replan = true;
	rds_path_kick(path);
}

/* Return: the silence that is too long for the peer of @link, in jiffies. */
static unsigned long patience(struct rds_link *link)
{
	struct rds_attempt *attempt = rds_attempt(link);

	return msecs_to_jiffies(rds_sysctl(attempt->path->rn, silence_ms)) +
	       2 * usecs_to_jiffies(attempt->probing.min_rtt_us);
}

/*
 * Our own choice of a link, while the peer has not agreed and a greeting may be out.
 * After @wait the peer is not crossing that choice, but has found it silent.
 */
static struct rds_link *unanswered_link(struct rds_stream *stream, unsigned long wait)
{
	struct rds_path *next = stream->failover.next;
	struct rds_link *link = next && !next->link->joins ? next->link : stream->link;

	if (link == stream->link && jiffies - stream->failover.held_at > wait)
		return NULL;
	return link && !rds_link_dropped(link) && !rds_attempt(link)->probing.summoned ?
	       link : NULL;
}

/* The peer has given the stream to the link of @path, which is not dropped. */
void rds_failover_summoned(struct rds_path *path, const struct rds_wire_move *move)
{
	enum rds_reason reason = move->reason;
	struct rds_stream *stream = path->stream;
	struct rds_failover *fo = &stream->failover;
	struct rds_link *ours = unanswered_link(stream, max(patience(path->link), MIN_CROSSING));
	struct rds_summons summons = {
		.stale = be64_to_cpu(move->incarnation) == fo->peer_incarnation &&
			 be64_to_cpu(move->epoch) <= fo->peer_epoch,
		.crossed = ours && ours != path->link,
		.plain = ours && !ours->joins,
		.leader = rds_conn_leads(stream->conn),
	};

	if (!rds_choice_follows(summons)) {
		rds_link_drop(path->link, RDS_REASON_REPLACED);
		return;
	}
	fo->peer_incarnation = be64_to_cpu(move->incarnation);
	fo->peer_epoch = be64_to_cpu(move->epoch);
	rds_attempt(path->link)->probing.summoned = true;
	if (fo->holder == path)
		return;

	if (!reason || reason >= RDS_NR_REASONS)
		reason = RDS_REASON_REPLACED;
	/* The end of the old link may have come first, and says less. */
	if (fo->move.reason == RDS_REASON_CLOSED)
		fo->move.reason = reason;
	move_begin(stream, reason, be32_to_cpu(move->pause_us));
	hand_to(path, is_planned(reason) || condemns_path(reason) ? reason : RDS_REASON_REPLACED);
}

static void strike(struct rds_path *path, const struct rds_link *link)
{
	unsigned long soon = RELAPSE_FACTOR * msecs_to_jiffies(rds_sysctl(path->rn, failback_ms));
	struct rds_standing *standing = &path->standing;

	if (!link->joins || jiffies - path->stream->failover.held_at >= soon)
		standing->strikes = 0;
	if (standing->strikes < U8_MAX)
		standing->strikes++;
}

/* @link, which may be NULL, has ceased to be that of @path. The stream is locked too. */
void rds_failover_detach(struct rds_path *path, struct rds_link *link, enum rds_reason reason)
{
	struct rds_stream *stream = path->stream;
	struct rds_failover *fo = &stream->failover;

	if (fo->next == path)
		set_paths(stream, fo->holder, NULL);
	if (!link || link != stream->link)
		return;

	meter(path, 1);
	rds_silence_arm(stream, false);
	fo->search = RDS_REASON_NONE;
	if (!fo->next)
		rds_stream_home(stream)->standing.rest_until = 0;
	if (reason == RDS_REASON_IDLE) {
		rds_standby_drop_all(stream, reason);
		return;
	}
	if (!list_is_singular(&fo->paths))
		move_begin(stream, reason, 0);
	if (is_planned(reason))
		path->standing.strikes = 0;
	else
		strike(path, link);
}

/* The holder's link delivers no more, and the stream is ready for another. */
void rds_failover_let_go(struct rds_stream *stream)
{
	struct rds_failover *fo = &stream->failover;
	struct rds_path *path;

	set_paths(stream, NULL, fo->next);
	/* This worker may now be long in closing its link, so another must search. */
	if (!fo->next && !list_is_singular(&fo->paths))
		rds_stream_for_each_path(path, stream)
			rds_path_kick(path);
}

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
	if (!path->stream->link || !is_planned(reason))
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

static void search_begin(struct rds_stream *stream, enum rds_reason reason)
{
	struct rds_path *path;

	stream->failover.search = reason;
	stream->failover.searched_at = jiffies;
	rds_stream_for_each_path(path, stream) {
		struct rds_link *link = path->link;

		if (!link || !rds_link_is_open(link) || !rds_link_has_paths(link))
			continue;
		rds_attempt(link)->probing.answered = false;
		rds_path_probe(path);
	}
}

/* Return: the path to move to now; or NULL, with *@wait set. */
static struct rds_path *search(struct rds_stream *stream, enum rds_reason reason, long *wait)
{
	struct rds_failover *fo = &stream->failover;
	struct rds_option options[RDS_MAX_PATHS];
	struct rds_path *path, *paths[RDS_MAX_PATHS];
	unsigned int count = 0;
	struct rds_pick pick;

	if (fo->search != reason)
		search_begin(stream, reason);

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
		.silence = msecs_to_jiffies(rds_sysctl(stream->conn->rn, silence_ms)),
		.certain = reason != RDS_REASON_SILENT || !stream->link,
	});
	*wait = pick.wait;
	return pick.index < 0 ? NULL : paths[pick.index];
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
	bool has_standby = has_option(stream, RDS_REASON_NONE);
	struct rds_failover *fo = &stream->failover;
	bool condemned = condemns_path(fo->move.reason);
	struct rds_path *path;
	long wait;

	if (!rds_manager_wanted(stream) && !(condemned && has_standby))
		return review_unused(stream, has_standby);

	fo->unused_at = 0;
	fo->wanted_at = fo->wanted_at ?: jiffies ?: 1;
	if (!fo->reaching) {
		wait = fo->wanted_at + GRACE_TIME - jiffies;
		if (wait > 0 && !condemned && !fo->knock)
			return wait;
		fo->reaching = true;
		fo->replan = true;
		rds_stream_kick(stream);
		rds_stream_for_each_path(path, stream)
			path->standing.rest_until = 0;
	}

	path = search(stream, RDS_REASON_TIMEOUT, &wait);
	if (path) {
		move_begin(stream, RDS_REASON_TIMEOUT, jiffies_to_usecs(jiffies - fo->wanted_at));
		hand_to(path, RDS_REASON_REPLACED);
	}
	return wait;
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
	unsigned long limit = msecs_to_jiffies(rds_sysctl(stream->conn->rn, silence_ms));
	unsigned long too_long = patience(stream->link);
	bool has_standby = has_option(stream, RDS_REASON_NONE);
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
		fo->search = RDS_REASON_NONE;
		return wait;
	}

	to = search(stream, reason, &search_wait);
	if (!to)
		return min(wait, search_wait);

	move_begin(stream, reason, reason == RDS_REASON_SILENT ? jiffies_to_usecs(silent) : 0);
	if (is_planned(reason)) {
		fo->search = RDS_REASON_NONE;
		set_paths(stream, fo->holder, to);
		rds_stream_reset(stream, reason);
	} else {
		hand_to(to, reason);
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

	if (!link && !stream->failover.next)
		delay = review_linkless(stream);
	else if (link && !rds_link_dropped(link) && may_be_left(link))
		delay = review_link(stream);
	return min(delay, rds_standby_dial(stream));
}
