// SPDX-License-Identifier: GPL-2.0
/* The state machine of a path. path.c feeds it and carries out its actions. */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "machine.h"

static struct rds_step to(enum rds_state state, enum rds_action action)
{
	return (struct rds_step){ .state = state, .action = action };
}

/* IDLE, BACKOFF and PARKED differ only in what their timer is set for. */
static struct rds_step step_linkless(enum rds_state state, enum rds_event event,
				     struct rds_facts facts)
{
	enum rds_state waiting = state == RDS_PARKED ? RDS_PARKED : RDS_BACKOFF;
	enum rds_state unused = state == RDS_PARKED ? RDS_PARKED : RDS_IDLE;

	switch (event) {
	case RDS_EV_KILL:
		return to(RDS_DEAD, RDS_DO_FINISH);
	case RDS_EV_REQUEST:
		return to(RDS_CONNECTING, RDS_DO_ACCEPT);
	case RDS_EV_SEND:
	case RDS_EV_TIMER:
		if (facts.wanted && facts.early)
			return to(waiting, RDS_DO_WAIT);
		if (facts.wanted)
			return to(RDS_CONNECTING, RDS_DO_DIAL);
		if (event == RDS_EV_TIMER && state != RDS_BACKOFF)
			return to(state, RDS_DO_REAP);
		return to(unused, RDS_DO_LINGER);
	case RDS_EV_CANCEL:
		if (!facts.wanted)
			return to(unused, RDS_DO_LINGER);
		break;
	default:
		break;
	}
	return to(state, RDS_DO_NOTHING);
}

static struct rds_step step_linked(enum rds_state state, enum rds_event event,
				   struct rds_facts facts)
{
	switch (event) {
	case RDS_EV_KILL:
	case RDS_EV_REQUEST:
	case RDS_EV_DROP:
		if (facts.drains)
			return to(RDS_DRAINING, RDS_DO_DRAIN);
		return to(RDS_CLOSING, RDS_DO_CLOSE);
	case RDS_EV_TIMER:
		if (state == RDS_UP)
			return to(RDS_UP, RDS_DO_TICK);
		/* A handshake may yet succeed while its link is being closed. */
		if (facts.drains)
			return to(RDS_DRAINING, RDS_DO_DRAIN);
		return to(RDS_CLOSING, RDS_DO_EXPIRE);
	case RDS_EV_ESTABLISHED:
		if (state == RDS_CONNECTING)
			return to(RDS_UP, RDS_DO_OPEN);
		break;
	default:
		break;
	}
	return to(state, RDS_DO_NOTHING);
}

static struct rds_step step_closed(struct rds_facts facts)
{
	if (facts.dying)
		return to(RDS_DEAD, RDS_DO_FINISH);
	if (facts.requested)
		return to(RDS_CONNECTING, RDS_DO_ACCEPT);
	if (facts.incompatible)
		return to(RDS_PARKED, RDS_DO_PARK);
	if (facts.wanted)
		return to(RDS_BACKOFF, RDS_DO_WAIT);
	return to(RDS_IDLE, RDS_DO_LINGER);
}

/**
 * rds_machine_step() - the one place that knows the legal moves
 * @state: the path's state
 * @event: what has happened
 * @facts: the circumstances
 *
 * Return: the next state and what to do on entering it. Every pair of state
 * and event has a result; one that means nothing leaves the state as it is.
 */
struct rds_step rds_machine_step(enum rds_state state, enum rds_event event,
				 struct rds_facts facts)
{
	switch (state) {
	case RDS_IDLE:
	case RDS_BACKOFF:
	case RDS_PARKED:
		return step_linkless(state, event, facts);
	case RDS_CONNECTING:
	case RDS_UP:
		return step_linked(state, event, facts);
	case RDS_DRAINING:
		/* A request waits: the successor must not overtake. */
		if (event == RDS_EV_DRAINED || event == RDS_EV_KILL)
			return to(RDS_CLOSING, RDS_DO_CLOSE);
		if (event == RDS_EV_TIMER)
			return to(RDS_DRAINING, RDS_DO_DRAIN);
		break;
	case RDS_CLOSING:
		if (event == RDS_EV_CLOSED)
			return step_closed(facts);
		break;
	default:
		break;
	}
	return to(state, RDS_DO_NOTHING);
}
EXPORT_SYMBOL_IF_KUNIT(rds_machine_step);

/**
 * rds_tiebreak_won() - settle a request that crosses our own
 * @ours: our address
 * @theirs: the peer's
 * @fresh_attempt: we dialled a moment ago, and that link is alive
 * @legacy_peer: the peer knows no address order and refuses us in any case
 *
 * Return: true to refuse the request, false to let it replace our link.
 */
bool rds_tiebreak_won(const struct in6_addr *ours, const struct in6_addr *theirs,
		      bool fresh_attempt, bool legacy_peer)
{
	return fresh_attempt && !legacy_peer &&
	       memcmp(ours, theirs, sizeof(*ours)) < 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tiebreak_won);

/**
 * rds_backoff_ceiling() - the longest wait before the next dial
 * @failures: links in a row that came to nothing
 * @min_ms: the first ceiling
 * @max_ms: the last
 *
 * Return: milliseconds; 0 for the first retry.
 */
unsigned int rds_backoff_ceiling(unsigned int failures, unsigned int min_ms,
				 unsigned int max_ms)
{
	if (failures < 2)
		return 0;
	return min_t(u64, (u64)min_ms << min(failures - 2, 31U), max_ms);
}
EXPORT_SYMBOL_IF_KUNIT(rds_backoff_ceiling);
