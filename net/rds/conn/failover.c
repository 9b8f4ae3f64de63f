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

/* Moves this close together have crossed, however low net.rds.silence_ms is. */
#define MIN_CROSSING		(HZ / 10UL)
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
void rds_move_begin(struct rds_stream *stream, enum rds_reason reason, s64 us_ago)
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

/* Does the stream go on without @path, and the peer without the close of its last link? */
bool rds_failover_at_leisure(struct rds_path *path)
{
	struct rds_stream *stream = path->stream;

	if (path->dying || path->incoming)
		return false;
	if (stream->link || stream->failover.next)
		return !rds_stream_is_fenced(stream);
	return rds_condemns_path(stream->failover.move.reason) && rds_standby_exists(stream);
}

/* The link of @path is to have the stream, in place of any that has it or was to. */
void rds_failover_hand_to(struct rds_path *path, enum rds_reason reason)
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

/* The same, once the link that has the stream has finished its operations. */
void rds_failover_promise_to(struct rds_path *path, enum rds_reason reason)
{
	set_paths(path->stream, path->stream->failover.holder, path);
	rds_stream_reset(path->stream, reason);
}

/* A link that does not join is opening. One end had no link, so ours is no good. */
void rds_failover_demand(struct rds_path *path)
{
	if (path->stream->link)
		rds_move_begin(path->stream, RDS_REASON_PREFERRED, 0);
	rds_failover_hand_to(path, RDS_REASON_PREFERRED);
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
	    (rds_is_planned(fo->move.reason) || rds_condemns_path(fo->move.reason)))
		rds_link_drop(home, RDS_REASON_REPLACED);
	fo->epoch++;
	fo->held_at = jiffies ?: 1;
	fo->search = RDS_REASON_NONE;
	fo->planned_at = 0;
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
	if (stream->conn->offers.count && !link->joins)
		rds_path_offer(path);
	else if (stream->conn->offers.count &&
		 rds_attempt(link)->probing.offers_known != stream->conn->offers_version)
		rds_path_say(path, RDS_SAY_OFFERS);
	stream->failover.replan = true;
	rds_path_kick(path);
}

/* Return: the silence that is too long for the peer of @link, in jiffies. */
unsigned long rds_link_patience(struct rds_link *link)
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
	struct rds_probing *probing = &rds_attempt(path->link)->probing;
	unsigned long crossing = max(rds_link_patience(path->link), MIN_CROSSING);
	enum rds_reason reason = move->reason;
	struct rds_stream *stream = path->stream;
	struct rds_failover *fo = &stream->failover;
	struct rds_link *ours = unanswered_link(stream, crossing);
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
	probing->summoned = true;
	probing->settled = move->flags & RDS_MOVE_SETTLED;
	probing->offers_known = be64_to_cpu(move->offers_version);
	if (fo->holder == path) {
		/* On a plain link, the move follows the greeting. */
		spin_lock(&stream->lock);
		rds_stream_tell_position(stream);
		spin_unlock(&stream->lock);
		return;
	}

	if (!reason || reason >= RDS_NR_REASONS)
		reason = RDS_REASON_REPLACED;
	/* The end of the old link may have come first, and says less. */
	if (fo->move.reason == RDS_REASON_CLOSED)
		fo->move.reason = reason;
	rds_move_begin(stream, reason, be32_to_cpu(move->pause_us));
	if (!rds_is_planned(reason) && !rds_condemns_path(reason))
		reason = RDS_REASON_REPLACED;
	rds_failover_hand_to(path, reason);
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

/* Has @link failed for a dead port, before a standby could answer and take its stream? */
bool rds_failover_blames_port(struct rds_path *path, struct rds_link *link)
{
	return link == path->stream->link && rds_standby_exists(path->stream) &&
	       (READ_ONCE(rds_attempt(link)->probing.doubted) || rds_path_lacks_carrier(path));
}

/* @link, which may be NULL, has ceased to be that of @path. The stream is locked too. */
void rds_failover_detach(struct rds_path *path, struct rds_link *link, enum rds_reason reason)
{
	struct rds_stream *stream = path->stream;
	struct rds_failover *fo = &stream->failover;

	if (fo->next == path)
		set_paths(stream, fo->holder, NULL);
	if (link && link->status.open && !stream->link && !fo->next)
		rds_failover_hasten_closes(stream);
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
		rds_move_begin(stream, reason, 0);
	if (rds_is_planned(reason))
		path->standing.strikes = 0;
	else
		strike(path, link);
}

/* The holder's link delivers no more, and the stream is ready for another. */
void rds_failover_let_go(struct rds_stream *stream)
{
	struct rds_failover *fo = &stream->failover;

	set_paths(stream, NULL, fo->next);
	if (fo->next || list_is_singular(&fo->paths))
		return;
	rds_failover_hasten_closes(stream);
	/* This worker's path may be dying, and the search is for another. */
	rds_stream_kick(stream);
}

/* Have the paths that may have put off a close ask rds_failover_at_leisure() again. */
void rds_failover_hasten_closes(struct rds_stream *stream)
{
	struct rds_path *path;

	rds_stream_for_each_path(path, stream)
		if (!path->link)
			rds_path_kick(path);
}

/* Return: for how many jiffies @path is to put off the close of @link, which is stopped. */
unsigned long rds_failover_defer_close(struct rds_path *path, const struct rds_link *link)
{
	enum rds_reason reason = atomic_read(&link->status.reason);
	struct rds_stream *stream = path->stream;
	unsigned long wait = 0;
	struct rds_path *other;

	/* Of any other end, the peer learns only by the close. */
	if ((rds_is_planned(reason) || rds_condemns_path(reason) || reason == RDS_REASON_CLOSED ||
	     reason == RDS_REASON_IO) && rds_failover_at_leisure(path))
		wait = rds_chore_book(path->rn, RDS_CHORE_CLOSE);

	/* This worker may now be long in closing its link, so another must search. */
	if (!wait && !stream->link && !stream->failover.next)
		rds_stream_for_each_path(other, stream)
			if (other != path)
				rds_path_kick(other);
	return wait;
}
