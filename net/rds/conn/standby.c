// SPDX-License-Identifier: GPL-2.0
/*
 * Which paths of a stream dial, and how; and the heartbeats of those that stand by.
 *
 * While the stream has a link, the end with the smaller address dials the others as
 * standbys. While it needs one and has none, the home path dials plainly, as to any
 * peer, and after a moment the spare paths dial as well.
 *
 * Any user of a host can listen on a port that its kernel does not hold. So whoever
 * accepts a join must name our token. Where none has been exchanged, a *knock* asks
 * the peer to dial us, from a privileged port.
 */

#include <linux/random.h>

#include "conn.h"

/* Standbys are redialled at leisure: many have just failed at once, and streams come first. */
#define MIN_REST_MS	1000U
#define MAX_REST_MS	4000U
/* After a knock has met a listener that knows no joins. */
#define LEGACY_REST_MS	(60U * MSEC_PER_SEC)
/* A peer that closes a link may be moving, which a plain link would undo. */
#define YIELD_MS	100U
/* TCP cannot tell a refusal from the crossing of two requests. */
#define BUSY_ATTEMPTS	2
/* For so many heartbeat timeouts, life on its trunk spares a standby its probes. */
#define TRUNK_TIMEOUTS	4

static bool has_link(const struct rds_stream *stream)
{
	return stream->link || stream->failover.next;
}

static bool is_offered(const struct rds_path *path)
{
	return !(path->standing.rank & RDS_RANK_NONE) && path->stream->conn->ticket->peer_token;
}

/* Is the answer to our offers still to come, on a link that seems to work? */
static bool is_offering(const struct rds_stream *stream)
{
	const struct rds_probing *probing;

	if (!stream->link)
		return false;
	probing = &rds_attempt(stream->link)->probing;
	return probing->offering && ktime_ms_delta(ktime_get(), probing->asked_at) < MIN_REST_MS;
}

/* As rds_standby_wanted(), but for the rest that the path may be taking. */
static bool is_needed(struct rds_path *path)
{
	struct rds_stream *stream = path->stream;
	struct rds_failover *fo = &stream->failover;

	if (!path->trans->dial)
		return false;
	/* Such a peer would take the lane for its only one. */
	if (stream->extra && stream->conn->met && !stream->conn->has_lanes)
		return false;
	if (fo->invited && rds_path_is_fallback(path))
		return true;
	/* Each end must find out if another host has taken the peer's address. */
	if (has_link(stream))
		return stream->conn->ticket && is_offered(path) &&
		       (!path->spare || (rds_conn_leads(stream->conn) && !is_offering(stream)));
	if (!path->spare)
		return rds_manager_wanted(stream);
	return fo->reaching && (is_offered(path) || (fo->knock && rds_path_is_fallback(path)));
}

static long rest_left(const struct rds_path *path)
{
	unsigned long until = path->standing.rest_until;

	if (path->standing.booked && !has_link(path->stream))
		return 0;
	return until ? max_t(long, until - jiffies, 0) : 0;
}

/* Would a dial be a chore, for which no time is booked yet? A parked path has its own pace. */
static bool lacks_booking(const struct rds_path *path)
{
	return !path->standing.booked && path->state != RDS_PARKED && has_link(path->stream) &&
	       !path->stream->failover.invited;
}

/* Is there a reason to dial @path? */
bool rds_standby_wanted(struct rds_path *path)
{
	return is_needed(path) && !rest_left(path) && !lacks_booking(path);
}

/* Decide whether @link, which is about to be dialled, joins. */
void rds_standby_prepare(struct rds_path *path, struct rds_link *link)
{
	struct rds_stream *stream = path->stream;
	struct rds_ticket *ticket = stream->conn->ticket;

	/* Whoever refuses a join at the peer's own address is its owner now. */
	if (!path->spare && (!ticket || !has_link(stream) || path->standing.refused))
		return;

	link->joins = true;
	link->join = (struct rds_join){
		.token = is_offered(path) ? ticket->peer_token : 0,
		.transport = ticket->key.transport,
		.answers = stream->failover.invited && rds_path_is_fallback(path),
	};
	if (rds_path_is_fallback(path)) {
		stream->failover.knock = false;
		stream->failover.invited = false;
	}
}

static bool is_refusal(const struct rds_path *path, enum rds_reason reason)
{
	switch (reason) {
	case RDS_REASON_BUSY:
		return path->trans->id == RDS_TRANS_TCP && path->redial.failures >= BUSY_ATTEMPTS;
	case RDS_REASON_VERSION:
	case RDS_REASON_DOWNGRADE:
	case RDS_REASON_REFUSED:
	case RDS_REASON_REJECTED:
	case RDS_REASON_PROTOCOL:
		return true;
	default:
		return false;
	}
}

/* Could TCP get through, where our request on the home path has not? */
static bool is_worth_a_knock(enum rds_reason reason)
{
	switch (reason) {
	case RDS_REASON_TIMEOUT:
	case RDS_REASON_VERSION:
	case RDS_REASON_REJECTED:
	case RDS_REASON_NO_LISTENER:
	case RDS_REASON_ADDRESS:
	case RDS_REASON_DEVICE:
	case RDS_REASON_RESOURCES:
		return true;
	default:
		return false;
	}
}

bool rds_standby_exists(struct rds_stream *stream)
{
	struct rds_path *path;

	rds_stream_for_each_path(path, stream)
		if (rds_path_is_standby(path))
			return true;
	return false;
}

/* Return: the longest rest, in ms, for a path whose link has ended or has @failed to open. */
static unsigned int rest_ms(struct rds_path *path, struct rds_link *link, bool failed,
			    enum rds_reason reason)
{
	unsigned int doublings = failed ? min(path->redial.failures, 2U) : 0;
	unsigned int ms = min(MIN_REST_MS << doublings, MAX_REST_MS);
	struct rds_stream *stream = path->stream;

	if (!path->spare && !has_link(stream)) {
		if (!rds_standby_exists(stream))
			return 0;
		if (rds_condemns_path(reason))
			return ms;
		return reason == RDS_REASON_CLOSED ? YIELD_MS : 0;
	}
	if (failed && link->joins && rds_join_is_knock(&link->join) &&
	    reason == RDS_REASON_PROTOCOL)
		return LEGACY_REST_MS;
	return has_link(stream) ? ms : ms / 4;
}

/* The peer has unloaded the transport, or is a legacy one now, which a join could harm. */
static void forget_offers(struct rds_conn *conn, u8 transport)
{
	struct rds_offers *offers = &conn->ticket->peer;
	unsigned int i;

	for (i = 0; i < offers->count; i++)
		offers->offer[i].transports &= ~BIT(transport);
	/* So that the next link brings them again. */
	conn->ticket->peer_version = 0;
	rds_spares_replan(conn);
}

/* @link, which may be NULL, has ceased to be that of @path. */
void rds_standby_ended(struct rds_path *path, struct rds_link *link, enum rds_reason reason)
{
	bool failed = link && link->dialled && !link->status.open;
	struct rds_stream *stream = path->stream;
	struct rds_ticket *ticket = stream->conn->ticket;
	unsigned int ms;

	if (!ticket)
		return;
	if (link && link->status.open && rds_path_stood_by(path, link) && reason != RDS_REASON_IDLE)
		rds_stat_inc(path->rn, standby_lost);

	path->standing.booked = false;
	path->standing.refused = failed && link->joins && is_refusal(path, reason);
	ms = rest_ms(path, link, failed, reason);
	ms = get_random_u32_inclusive(ms / 2, ms);
	path->standing.rest_until = ms ? (jiffies + msecs_to_jiffies(ms)) ?: 1 : 0;

	if (!failed || has_link(stream))
		return;
	if (!path->spare && !link->joins && is_worth_a_knock(reason) && !ticket->peer_lacks) {
		stream->failover.knock = true;
		stream->failover.replan = true;
	}
	if (path->spare && link->join.token &&
	    (reason == RDS_REASON_NO_LISTENER || reason == RDS_REASON_PROTOCOL))
		forget_offers(stream->conn, path->trans->id);
}

static void book_dial(struct rds_path *path)
{
	unsigned long wait = rds_chore_book(path->rn, RDS_CHORE_DIAL);

	/* Both ends dial the home path, and their requests should not cross. */
	if (!rds_conn_leads(path->stream->conn))
		wait *= 2;
	path->standing.booked = true;
	path->standing.rest_until = wait ? (jiffies + wait) ?: 1 : 0;
}

/* Start the idle paths that have a reason to dial. Return: when another will have. */
long rds_standby_dial(struct rds_stream *stream)
{
	struct rds_path *path;
	long delay = LONG_MAX, left;

	rds_stream_for_each_path(path, stream) {
		if (!rest_left(path))
			path->standing.rest_until = 0;
		if (path->state != RDS_IDLE || path->dying)
			continue;
		if (!is_needed(path))
			continue;
		if (!rest_left(path) && lacks_booking(path))
			book_dial(path);
		left = rest_left(path);
		if (left)
			delay = min(delay, left);
		else
			rds_path_demand(path);
	}
	return delay;
}

/* A probe and its echo are the heartbeats of both ends of a standby, so one end's will do. */
static bool needs_probe(struct rds_path *path)
{
	struct rds_attempt *attempt = rds_attempt(path->link);
	unsigned long silence = jiffies - READ_ONCE(attempt->heard);
	/* The deadline is a whole period away. */
	unsigned long period = (path->deadline - jiffies) * 3 / 4;

	if (!rds_link_has_paths(path->link) || list_is_singular(&path->stream->failover.paths))
		return false;
	if (!attempt->probing.srtt_us || READ_ONCE(attempt->probing.doubted))
		return true;
	if (attempt->carries || silence < period)
		return false;
	if (attempt->probing.pending || rds_trunk_silence(path->standing.trunk) >= period ||
	    silence >= TRUNK_TIMEOUTS * msecs_to_jiffies(attempt->heartbeat_ms))
		return true;
	attempt->excused_at = jiffies;
	return false;
}

/* A heartbeat is due on the link of @path, which may be a standby. */
void rds_standby_tick(struct rds_path *path)
{
	if (needs_probe(path))
		rds_path_probe(path);
}

/* End the links of @stream that only stand by, or are about to. */
void rds_standby_drop_all(struct rds_stream *stream, enum rds_reason reason)
{
	struct rds_path *path;

	rds_stream_for_each_path(path, stream)
		if (path->link && rds_path_stood_by(path, path->link))
			rds_link_drop(path->link, reason);
}
