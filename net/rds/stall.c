// SPDX-License-Identifier: GPL-2.0
/*
 * A lane whose datagram a full socket has refused.
 *
 * At first the link just stops reading, and the transport holds the peer back.
 * But acks and maps come the same way, and the socket's reader may be waiting
 * for one of them. So for as long as we have anything to wait for, the link
 * goes further, a step at a time:
 *
 *   overdraft  the socket takes more, while its user has memory to spare
 *   skipping   every message is discarded, unacknowledged. When the socket has
 *              room the link ends, and the peer resends them on the next
 *
 * Skipping needs no memory, but comes last: the end of a link costs a legacy
 * peer its RDMA operations, and two ends that both skip acknowledge nothing.
 */

#include "rest.h"
#include "stall.h"

/* A reader that needs no ack gets this long to make the next step needless. */
#define STEP_TIME	(HZ / 4)

/* The link discards this message. Context: the receive path. */
void rds_stall_skip(struct rds_link *link, const struct rds_hdr *hdr)
{
	struct rds_lane *lane = link->lane;

	rds_stat_inc(lane->conn->rn, recv_skipped);
	if (link->peer_incarnation || hdr->flags & RDS_HDR_RESENT)
		return;

	/* A legacy peer may have restarted, which its resend will not show. */
	spin_lock_bh(&lane->conn->lock);
	lane->rx_seq = min(lane->rx_seq, hdr->seq);
	spin_unlock_bh(&lane->conn->lock);
}

static bool awaits_peer(const struct rds_lane *lane)
{
	return lane->queued.msgs > lane->nr_own || lane->conn->peer_map;
}

/* Not if it counts what its transport has delivered as acknowledged. */
static bool peer_resends(const struct rds_link *link)
{
	return !link->lane->conn->trans->drain || link->peer_incarnation;
}

static void review(struct rds_lane *lane, struct rds_link *link)
{
	bool full = READ_ONCE(lane->stalled_by);

	if (link->skipping) {
		if (!full)
			rds_rest_lane(lane, RDS_REASON_RESEND);
	} else if (!full || !awaits_peer(lane)) {
		WRITE_ONCE(lane->overdraft, false);
		link->step_at = 0;
	} else if (!READ_ONCE(link->stalled)) {
		link->step_at = 0;
	} else if (!link->step_at) {
		link->step_at = (jiffies + STEP_TIME) ?: 1;
	} else if (time_after_eq(jiffies, link->step_at)) {
		WRITE_ONCE(link->skipping, lane->overdraft && peer_resends(link));
		WRITE_ONCE(lane->overdraft, true);
		link->step_at = 0;
	}
}

/**
 * rds_stall_review() - take the next step for a link that a socket holds up
 * @lane: the lane
 *
 * Context: its worker, which calls &rds_transport.service afterwards.
 * Return: how soon to be called again.
 */
long rds_stall_review(struct rds_lane *lane)
{
	struct rds_link *link = lane->link;

	if (!link) {
		WRITE_ONCE(lane->overdraft, false);
		return LONG_MAX;
	}
	if (!rds_link_is_held(link) && !lane->overdraft) {
		link->step_at = 0;
		return LONG_MAX;
	}

	spin_lock_bh(&lane->conn->lock);
	review(lane, link);
	spin_unlock_bh(&lane->conn->lock);
	return STEP_TIME;
}
