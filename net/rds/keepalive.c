// SPDX-License-Identifier: GPL-2.0
/*
 * Watching an open link: heartbeats, the tail of a burst, and the goodbye.
 *
 * A heartbeat is a plain ack frame, sent unasked at every tick. A legacy peer
 * takes it without answering, but the transport finds out if nobody is there.
 *
 * A goodbye says "all that I sent is acknowledged", so its receiver need not
 * remember which numbers it has seen. A link closes when both ends have said
 * it; any sequenced message in between takes it back.
 */

#include "cong.h"
#include "conn.h"
#include "send.h"

#define TICKS_PER_TIMEOUT	4
/* However impatient a peer claims to be. */
#define MIN_TIMEOUT_MS		MSEC_PER_SEC

static unsigned long next_tick(const struct rds_link *link)
{
	u32 peer_ms = READ_ONCE(link->peer_heartbeat_ms);
	u32 ms = link->heartbeat_ms;

	/* Until it has greeted, the peer may turn out to be that impatient. */
	if (!READ_ONCE(link->greeted) && !READ_ONCE(link->legacy))
		ms = MIN_TIMEOUT_MS;
	else if (peer_ms)
		ms = clamp_t(u32, peer_ms, MIN_TIMEOUT_MS, ms);
	return jiffies + msecs_to_jiffies(ms / TICKS_PER_TIMEOUT);
}

/* A timer may fire an eighth of its delay late, which must not count. */
static unsigned long silence_allowed(const struct rds_link *link)
{
	unsigned long timeout = msecs_to_jiffies(link->heartbeat_ms);

	return timeout - timeout / TICKS_PER_TIMEOUT / 8;
}

/* Both this and rds_keepalive_tick() return the time for the next tick. */
unsigned long rds_keepalive_start(struct rds_lane *lane)
{
	struct rds_link *link = lane->link;

	link->heartbeat_ms = rds_sysctl(lane->conn->rn, heartbeat_timeout_ms);
	link->heard = jiffies;
	lane->busy_at = jiffies;
	lane->tail_seq = 0;
	return next_tick(link);
}

static bool needs_link(const struct rds_lane *lane)
{
	return !rds_lane_is_empty(lane) || rds_cong_in_force(lane->conn);
}

static void check_idle(struct rds_lane *lane, struct rds_link *link)
{
	int idle_ms = rds_sysctl(lane->conn->rn, idle_timeout_ms);

	if (lane->busy || needs_link(lane) || rds_link_is_held(link))
		lane->busy_at = jiffies;
	else if (idle_ms && (link->features & RDS_FEATURE_GOODBYE) &&
		 jiffies - lane->busy_at >= msecs_to_jiffies(idle_ms))
		link->goodbye_due = true;
	lane->busy = false;
}

/* A peer without heartbeats acks the end of a burst only if it is asked. */
static void check_tail(struct rds_lane *lane)
{
	struct rds_message *newest;

	if (list_empty(&lane->unacked) || !lane->packets_since_request)
		return;

	newest = list_last_entry(&lane->unacked, struct rds_message, node);
	if (newest->tx.seq == lane->tail_seq)
		rds_send_hasten_ack(lane, newest);
	lane->tail_seq = newest->tx.seq;
}

unsigned long rds_keepalive_tick(struct rds_lane *lane)
{
	struct rds_link *link = lane->link;
	unsigned long next = next_tick(link), limit;
	bool beats;

	spin_lock_bh(&lane->conn->lock);
	/* A peer that promised a greeting owes it in time, too. */
	beats = link->greeted ? link->features & RDS_FEATURE_HEARTBEAT :
				!READ_ONCE(link->legacy);
	link->ack_due = true;
	rds_cong_tick(lane);
	check_idle(lane, link);
	if (!beats)
		check_tail(lane);
	spin_unlock_bh(&lane->conn->lock);

	if (!beats) {
		rds_stamp_cap_age(&link->heard);
		return next;
	}

	/* A stalled lane is not listening, so the silence is its own. */
	if (READ_ONCE(link->stalled))
		WRITE_ONCE(link->heard, jiffies);
	limit = READ_ONCE(link->heard) + silence_allowed(link);
	if (time_after_eq(jiffies, limit))
		rds_link_drop(link, RDS_REASON_HEARTBEAT);
	return time_before(limit, next) ? limit : next;
}

/* The peer has said goodbye. */
void rds_keepalive_goodbye(struct rds_link *link)
{
	struct rds_lane *lane = link->lane;

	spin_lock_bh(&lane->conn->lock);
	if (link->features & RDS_FEATURE_GOODBYE) {
		lane->resend_possible = false;
		if (link->goodbye_sent)
			rds_link_drop(link, RDS_REASON_IDLE);
		else if (!needs_link(lane))
			link->goodbye_due = true;
	}
	spin_unlock_bh(&lane->conn->lock);
}
