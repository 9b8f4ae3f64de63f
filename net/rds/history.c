// SPDX-License-Identifier: GPL-2.0
/*
 * An application that cannot reach its peer tends to exit, and its connection
 * is reaped long before an operator looks. So the history of a connection that
 * was failing outlives it for a while. Nothing here steers a lane.
 *
 * A namespace keeps few failures, and a plain list serves them.
 */

#include <linux/slab.h>
#include <trace/events/rds.h>

#include "conn.h"

void rds_history_enter(struct rds_lane *lane, enum rds_state state)
{
	struct rds_history *history = &lane->conn->history;

	lockdep_assert_held(&lane->conn->lock);

	if (state == lane->state)
		return;

	trace_rds_lane_state(lane, state);
	lane->entered = get_jiffies_64();
	if (lane->state == RDS_UP)
		rds_peer_note_link(lane);
	if (state == RDS_CONNECTING) {
		history->attempts++;
	} else if (state == RDS_UP) {
		history->reconnects += lane->has_been_up;
		lane->has_been_up = true;
	}
}

void rds_history_drop(struct rds_lane *lane, enum rds_reason reason, bool was_up)
{
	struct rds_history *history = &lane->conn->history;
	struct rds_drop *drops = history->drops;
	struct rds_drop drop = {
		.at = get_jiffies_64(),
		.count = 1,
		.reason = reason,
		.was_up = was_up,
	};
	unsigned int i;

	lockdep_assert_held(&lane->conn->lock);

	trace_rds_link_closed(lane, reason);
	if (was_up)
		history->down_since = drop.at;
	history->contact.resting = reason == RDS_REASON_IDLE;

	/* It replaces its like, or else the oldest. */
	for (i = 0; i < RDS_NR_DROPS; i++) {
		if (drops[i].reason == reason && drops[i].was_up == was_up) {
			drop.count = min(drops[i].count, U32_MAX - 1) + 1;
			break;
		}
	}
	memmove(drops + 1, drops, min(i, RDS_NR_DROPS - 1U) * sizeof(*drops));
	drops[0] = drop;
}

static void failure_remove(struct rds_net *rn, struct rds_failure *failure)
{
	list_del(&failure->list);
	rn->nr_failures--;
	kfree(failure);
}

/* Name a connection that is not yet published, and give it its past. */
void rds_history_start(struct rds_conn *conn)
{
	struct rds_net *rn = conn->rn;
	struct rds_failure *failure;

	lockdep_assert_held(&rn->conn_lock);

	conn->id = ++rn->last_conn_id;
	conn->history.down_since = get_jiffies_64();

	rds_history_prune(rn);
	list_for_each_entry(failure, &rn->failures, list) {
		if (!memcmp(&failure->key, &conn->key, sizeof(conn->key))) {
			conn->history = failure->history;
			failure_remove(rn, failure);
			break;
		}
	}
	rds_peer_restore(conn);
}

static bool ended_well(const struct rds_history *history)
{
	switch (history->drops[0].reason) {
	case RDS_REASON_NONE:
	case RDS_REASON_SHUTDOWN:
	case RDS_REASON_RESET:
	case RDS_REASON_REPLACED:
	case RDS_REASON_RESYNC:
	case RDS_REASON_RESEND:
	case RDS_REASON_IDLE:
		return true;
	case RDS_REASON_CLOSED:
		/* With anything left to send, there would be a later attempt. */
		return history->drops[0].was_up;
	default:
		return false;
	}
}

/* Every lane of @conn is dead, so nothing else touches it. */
void rds_history_keep(const struct rds_conn *conn)
{
	struct rds_failure *failure, *before;
	struct rds_net *rn = conn->rn;

	lockdep_assert_held(&rn->conn_lock);

	rds_peer_keep(conn);
	if (ended_well(&conn->history))
		return;
	failure = kmalloc_obj(*failure, GFP_KERNEL | __GFP_NOWARN);
	if (!failure)
		return;

	failure->id = conn->id;
	failure->key = conn->key;
	failure->history = conn->history;
	failure->at = get_jiffies_64();
	list_for_each_entry_reverse(before, &rn->failures, list)
		if (before->id < failure->id)
			break;
	list_add(&failure->list, &before->list);
	rn->nr_failures++;
	rds_history_prune(rn);
}

static struct rds_failure *failure_oldest(struct rds_net *rn)
{
	struct rds_failure *failure, *oldest = NULL;

	list_for_each_entry(failure, &rn->failures, list)
		if (!oldest || time_before64(failure->at, oldest->at))
			oldest = failure;
	return oldest;
}

/* There is no timer: whoever is about to use the list calls this. */
void rds_history_prune(struct rds_net *rn)
{
	u64 life = msecs_to_jiffies(rds_sysctl(rn, keep_failed_ms));
	struct rds_failure *failure, *next;
	u64 now = get_jiffies_64();

	lockdep_assert_held(&rn->conn_lock);

	list_for_each_entry_safe(failure, next, &rn->failures, list)
		if (now - failure->at >= life)
			failure_remove(rn, failure);
	while (rn->nr_failures > rds_sysctl(rn, max_failed))
		failure_remove(rn, failure_oldest(rn));
}

void rds_history_net_exit(struct rds_net *rn)
{
	struct rds_failure *failure, *next;

	list_for_each_entry_safe(failure, next, &rn->failures, list)
		failure_remove(rn, failure);
	rds_peers_forget(rn, NULL);
}
