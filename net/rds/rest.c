// SPDX-License-Identifier: GPL-2.0
/*
 * Ending a link by choice. Datagrams between new peers survive any break, but
 * two things do not, so such a link first comes to rest: it takes no more
 * messages, and ends once nothing is at stake.
 *
 * An RDMA operation is never repeated, so ours must finish. A peer with
 * RDS_FEATURE_REST is asked to let its own finish, and answers when they have.
 *
 * A legacy peer with several lanes tells them apart by their order of arrival,
 * and a resend on the wrong lane is lost or doubled. So its links end one at a
 * time, each when all that we sent on it is acknowledged.
 *
 * A link may be reset because it is stuck, so it waits only so long for its peer.
 */

#include <kunit/visibility.h>

#include "rest.h"

static unsigned long rest_time(const struct rds_conn *conn)
{
	return msecs_to_jiffies(rds_sysctl(conn->rn, reset_wait_ms));
}

/* The lane before has to come to rest, be dialled again and answer a probe. */
static unsigned long turn_time(const struct rds_conn *conn)
{
	return 5 * rest_time(conn);
}

static bool takes_turns(const struct rds_conn *conn)
{
	return conn->width > 1 && !conn->peer_incarnation;
}

static void rest_begin(struct rds_link *link)
{
	link->resting = true;
	link->rest_until = jiffies + rest_time(link->lane->conn);
}

/**
 * rds_rest_lane() - end a lane's link as soon as that loses nothing
 * @lane: the lane, which need not have a link
 * @reason: why
 */
void rds_rest_lane(struct rds_lane *lane, enum rds_reason reason)
{
	struct rds_conn *conn = lane->conn;
	struct rds_link *link = lane->link;

	lockdep_assert_held(&conn->lock);

	if (!link || link->rest_reason)
		return;
	if (!rds_link_is_open(link) || !rest_time(conn) ||
	    !(conn->trans->memory || takes_turns(conn))) {
		rds_link_drop(link, reason);
		return;
	}

	link->rest_reason = reason;
	if (takes_turns(conn))
		conn->turn_until = jiffies + turn_time(conn);
	else
		rest_begin(link);
	rds_lane_poke(lane);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rest_lane);

/* The same for all lanes. */
void rds_rest_conn(struct rds_conn *conn, enum rds_reason reason)
{
	struct rds_lane *lane;
	bool in_turns = false;

	rds_for_each_lane(lane, conn)
		in_turns |= takes_turns(conn) && lane->state == RDS_UP;

	/* A lane that is still on its way up is the one whose turn it has been. */
	rds_for_each_lane(lane, conn)
		if (!in_turns || lane->state == RDS_UP)
			rds_rest_lane(lane, reason);
}

/* A link has settled, so it may be the next one's turn. */
void rds_rest_rouse(struct rds_conn *conn)
{
	struct rds_lane *lane;

	rds_for_each_lane(lane, conn)
		if (lane->link && lane->link->rest_reason)
			rds_lane_poke(lane);
}

/* While another lane is down, no reset is safe, and so there is none. */
static bool has_turn(const struct rds_lane *lane)
{
	const struct rds_conn *conn = lane->conn;
	bool overdue = time_after_eq(jiffies, conn->turn_until);
	const struct rds_lane *other;

	for (other = conn->lanes; other < conn->lanes + conn->width; other++)
		if (!other->link || !rds_link_is_open(other->link) ||
		    other->link->resting || !(other->link->settled || overdue))
			return false;
	return true;
}

/* Return: true if the link may end now. */
static bool rest_advance(struct rds_link *link)
{
	if (takes_turns(link->lane->conn))
		return list_empty(&link->lane->unacked);
	if (link->nr_running)
		return false;
	if (!rds_link_has(link, RDS_FEATURE_REST))
		return true;

	if (!link->rest_told) {
		link->rest_told = true;
		link->rest_due = true;
	}
	/* The end that asked closes the link, so that its reason is the one kept. */
	return link->rest_heard && link->rest_reason;
}

/**
 * rds_rest_review() - move a lane's link towards its end, if that is wanted
 * @lane: the lane
 *
 * Context: its worker, which transmits afterwards.
 * Return: how soon to be called again.
 */
long rds_rest_review(struct rds_lane *lane)
{
	struct rds_conn *conn = lane->conn;
	struct rds_link *link = lane->link;
	long left = LONG_MAX;

	/* Whoever sets either pokes the lane. */
	if (!link || !data_race(link->rest_reason || link->resting))
		return left;

	spin_lock_bh(&conn->lock);
	if (!link->resting && has_turn(lane)) {
		rest_begin(link);
		conn->turn_until = jiffies + turn_time(conn);
	}
	left = link->resting ? link->rest_until - jiffies : HZ;
	if (link->resting && (rest_advance(link) || left <= 0))
		rds_link_drop(link, link->rest_reason ?: RDS_REASON_CLOSED);
	spin_unlock_bh(&conn->lock);
	return rds_link_dropped(link) ? LONG_MAX : max(left, 1L);
}

/* The peer takes no more messages, and its operations are done. */
void rds_rest_heard(struct rds_link *link)
{
	struct rds_lane *lane = link->lane;

	spin_lock_bh(&lane->conn->lock);
	if (link->features & RDS_FEATURE_REST) {
		link->rest_heard = true;
		if (!link->resting)
			rest_begin(link);
		rds_lane_poke(lane);
	}
	spin_unlock_bh(&lane->conn->lock);
}
