// SPDX-License-Identifier: GPL-2.0
/*
 * The lanes of a connection as a set: which of them a datagram takes, and
 * what a transport's policy sees of them.
 *
 * Each source port hashes to one of RDS_MAX_LANES flows. The destination port
 * has no say: programs take a pong as proof that all they sent before the ping
 * has arrived. A flow belongs on lane (flow % width), but order holds only
 * within a lane, so after the width has grown it stays where it is until
 * nothing of it is outstanding.
 */

#include <linux/hash.h>

#include "rest.h"
#include "send.h"
#include "spread.h"

/* The message that is queued next on the result is taken to be this one. */
struct rds_lane *rds_spread_pick(struct rds_conn *conn, u16 sport)
{
	unsigned int flow = hash_32(sport, ilog2(RDS_MAX_LANES));
	struct rds_lane *lane = &conn->lanes[conn->flow_lane[flow]];

	lockdep_assert_held(&conn->lock);

	if (!rds_lane_holds(lane, conn->flow_seq[flow])) {
		conn->flow_lane[flow] = flow % conn->width;
		lane = &conn->lanes[conn->flow_lane[flow]];
	}
	conn->flow_seq[flow] = lane->tx_seq;
	return lane;
}

/* Only a new link can bring the map that lifts the peer's congestion. */
static bool has_business(const struct rds_lane *lane)
{
	return !rds_lane_is_empty(lane) ||
	       (lane->conn->peer_map && lane == lane->conn->lanes);
}

static struct rds_lane_view view_of(const struct rds_conn *conn)
{
	struct rds_lane_view view = {
		.key = &conn->key,
		.width = conn->width,
		.memo = conn->memo,
		.apart = ULONG_MAX,
	};
	unsigned int i;

	lockdep_assert_held(&conn->lock);

	for (i = 0; i < conn->trans->nr_lanes; i++) {
		const struct rds_lane *lane = &conn->lanes[i];
		const struct rds_link *link = lane->link;

		if (has_business(lane))
			view.queued |= BIT(i);
		if (lane->offer)
			view.taken |= BIT(i);
		if (link && READ_ONCE(link->stalled))
			view.stalled |= BIT(i);
		if (!link || rds_link_dropped(link))
			continue;
		if (!link->dialled || lane->state == RDS_UP)
			view.taken |= BIT(i);
		if (link->settled)
			view.settled |= BIT(i);
		if (READ_ONCE(link->legacy))
			view.legacy |= BIT(i);
	}

	if (view.settled)
		view.apart = 0;
	else if (conn->parted)
		view.apart = jiffies - conn->parted_at;
	return view;
}

/* Is there a reason to dial, and is it this lane's turn? */
bool rds_spread_wanted(const struct rds_lane *lane)
{
	const struct rds_conn *conn = lane->conn;
	const struct rds_lane_policy *policy = conn->trans->policy;
	struct rds_lane_view view;

	if (conn->key.twin)
		return false;
	if (!policy)
		return has_business(lane);
	view = view_of(conn);
	return policy->wanted(&view, lane - conn->lanes);
}

/* Return: the index of the lane for a request that names none, or -EBUSY. */
int rds_spread_place(struct rds_conn *conn, struct rds_link *link)
{
	struct rds_lane_view view = view_of(conn);

	return conn->trans->policy->place(&view, link);
}

/* What has happened on one lane may be the reason for another to dial. */
void rds_spread_rouse(struct rds_conn *conn)
{
	const struct rds_lane_policy *policy = conn->trans->policy;
	struct rds_lane_view view;
	struct rds_lane *lane;

	if (!policy)
		return;

	view = view_of(conn);
	rds_for_each_lane(lane, conn) {
		if (lane->state == RDS_IDLE &&
		    policy->wanted(&view, lane - conn->lanes)) {
			lane->sent = true;
			rds_lane_poke(lane);
		}
	}
}

static void judge_others(struct rds_conn *conn, const struct rds_lane_loss *loss)
{
	struct rds_lane_view view = view_of(conn);
	struct rds_lane_verdict verdict = conn->trans->policy->lost(&view, loss);
	unsigned int i;

	for (i = 0; i < conn->trans->nr_lanes; i++) {
		struct rds_lane *lane = &conn->lanes[i];

		if (lane->link && verdict.drop & BIT(i)) {
			rds_link_drop(lane->link, RDS_REASON_RESYNC);
		} else if (lane->link && verdict.probe & BIT(i)) {
			lane->link->settled = false;
			if (!rds_send_new_probe(lane))
				rds_link_drop(lane->link, RDS_REASON_RESYNC);
		}
	}
}

/* @link has just ceased to be its lane's. */
void rds_spread_link_lost(struct rds_link *link, enum rds_reason reason)
{
	struct rds_conn *conn = link->lane->conn;
	const struct rds_lane_policy *policy = conn->trans->policy;
	struct rds_lane_loss loss = {
		.index = link->index,
		.reason = reason,
		.dialled = link->dialled,
		.heard = link->greeted,
		.settled = link->settled,
		.legacy = READ_ONCE(link->legacy),
	};

	if (link->settled) {
		conn->parted = true;
		conn->parted_at = jiffies;
	}
	if (policy && policy->lost && !conn->dying)
		judge_others(conn, &loss);
	rds_spread_rouse(conn);
}

/* The peer will never take this lane again, so its flows leave all at once. */
static void fold(struct rds_conn *conn, unsigned int from, unsigned int to)
{
	unsigned int flow;

	if (conn->lanes[from].link)
		rds_link_drop(conn->lanes[from].link, RDS_REASON_RESYNC);
	rds_send_move(&conn->lanes[from], &conn->lanes[to]);

	for (flow = 0; flow < RDS_MAX_LANES; flow++) {
		if (conn->flow_lane[flow] == from) {
			conn->flow_lane[flow] = to;
			conn->flow_seq[flow] = conn->lanes[to].tx_seq - 1;
		}
	}
}

static void set_width(struct rds_conn *conn, unsigned int width)
{
	unsigned int i;

	/* Some lanes of a dying connection are dead already. */
	if (conn->dying)
		return;
	for (i = width; i < conn->width; i++)
		fold(conn, i, i % width);
	conn->width = width;
}

/* The peer has been replaced by one of which nothing is known. */
void rds_spread_forget(struct rds_conn *conn)
{
	if (!conn->trans->policy)
		return;
	set_width(conn, 1);
	conn->memo = 0;
}

/**
 * rds_link_settled() - report that the two ends agree on their lanes
 * @link: the link on which they did
 * @width: how many lanes the peer takes; 1 to &rds_transport.nr_lanes
 * @memo: what &struct rds_lane_policy is to know of this peer from now on
 *
 * Until the first call, a connection whose transport has a policy uses lane 0
 * alone. Datagrams on lanes that the peer no longer takes move to the others.
 *
 * Context: as for rds_link_receive().
 */
void rds_link_settled(struct rds_link *link, unsigned int width, u32 memo)
{
	struct rds_conn *conn = link->lane->conn;

	spin_lock_bh(&conn->lock);
	link->settled = true;
	conn->memo = memo;
	set_width(conn, width);
	rds_spread_rouse(conn);
	rds_rest_rouse(conn);
	spin_unlock_bh(&conn->lock);
}
EXPORT_SYMBOL_GPL(rds_link_settled);
