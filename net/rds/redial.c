// SPDX-License-Identifier: GPL-2.0
/* When a lane dials again, when it gives up, and what it tells the log. */

#include <linux/inet.h>
#include <linux/random.h>

#include "conn.h"

/* Short enough that a peer which comes back is reached within 3 s. */
#define PATIENCE_MIN		(3 * HZ / 2)
#define PATIENCE_MAX		(20 * HZ)
/* Time for the peer's own request to arrive, so that the two do not cross. */
#define YIELD_MIN_MS		100
#define YIELD_MAX_MS		300
/* A link that lasts this long was no failure, even if it carried nothing. */
#define STABLE_TIME		HZ
#define PARKED_DIAL_GAP		HZ
#define PARKED_RETRY_MIN	(30UL * HZ)
#define PARKED_RETRY_MAX	(600UL * HZ)

#define LANE_NAME_LEN		(2 * INET6_ADDRSTRLEN + 24)

static const char *key_name(const struct rds_conn_key *key, char *name)
{
	if (rds_addr_is_v4(&key->laddr))
		snprintf(name, LANE_NAME_LEN, "%pI4 -> %pI4 tos %u",
			 &key->laddr.s6_addr32[3], &key->faddr.s6_addr32[3],
			 key->tos);
	else
		snprintf(name, LANE_NAME_LEN, "%pI6c -> %pI6c tos %u",
			 &key->laddr, &key->faddr, key->tos);
	return name;
}

static const char *lane_name(const struct rds_lane *lane, char *name)
{
	size_t len = strlen(key_name(&lane->conn->key, name));

	if (lane->conn->trans->nr_lanes > 1)
		snprintf(name + len, LANE_NAME_LEN - len, " lane %td",
			 lane - lane->conn->lanes);
	return name;
}

void rds_redial_log_refusal(const struct rds_conn_key *key,
			    enum rds_reason reason)
{
	char name[LANE_NAME_LEN];

	pr_info_ratelimited("%s: request refused: %s (%s)\n", key_name(key, name),
			    rds_reason_name(reason), rds_reason_text(reason));
}

/* Steps of a normal life are not worth a line; parking has its own. */
static bool is_failure(enum rds_reason reason)
{
	switch (reason) {
	case RDS_REASON_SHUTDOWN:
	case RDS_REASON_IDLE:
	case RDS_REASON_REPLACED:
	case RDS_REASON_RESYNC:
	case RDS_REASON_RESEND:
	case RDS_REASON_VERSION:
	case RDS_REASON_DOWNGRADE:
		return false;
	default:
		return true;
	}
}

static void complain(struct rds_lane *lane, const struct rds_link *link)
{
	struct rds_redial *rd = &lane->redial;
	char name[LANE_NAME_LEN];

	/* The first few refusals are what a duel looks like. */
	if ((rd->reason == RDS_REASON_BUSY || rd->reason == RDS_REASON_REFUSED) &&
	    rd->failures < 8)
		return;
	if (rd->complained || !is_failure(rd->reason))
		return;

	rd->complained = true;
	pr_info_ratelimited("%s: %s: %s (%s)\n", lane_name(lane, name),
			    link && link->open ? "link down" : "cannot connect",
			    rds_reason_name(rd->reason),
			    rds_reason_text(rd->reason));
}

static unsigned long patience_for(unsigned long answer_time)
{
	return clamp_t(unsigned long, 2 * answer_time, PATIENCE_MIN,
		       PATIENCE_MAX);
}

bool rds_link_was_answered(const struct rds_link *link)
{
	switch (atomic_read(&link->reason)) {
	case RDS_REASON_VERSION:
	case RDS_REASON_DOWNGRADE:
	case RDS_REASON_REFUSED:
	case RDS_REASON_BUSY:
	case RDS_REASON_REJECTED:
	case RDS_REASON_NO_LISTENER:
		return true;
	default:
		return READ_ONCE(link->established);
	}
}

/* Learn from a handshake that failed. */
static void adjust_patience(struct rds_redial *rd, const struct rds_link *link,
			    enum rds_reason reason)
{
	unsigned long waited = jiffies - link->since;

	if (reason != RDS_REASON_TIMEOUT) {
		if (link->asked && rds_link_was_answered(link))
			rd->patience = patience_for(waited);
	} else if (!link->dialled) {
		/* It did dial us, so it is slow rather than absent. */
		rd->patience = patience_for(rd->patience);
	} else if (waited >= rd->patience) {
		rd->patience = max_t(unsigned long, rd->patience / 2, PATIENCE_MIN);
	}
}

void rds_redial_init(struct rds_lane *lane)
{
	lane->redial.not_before = jiffies;
	lane->redial.down_since = jiffies;
	lane->redial.patience = PATIENCE_MIN;
}

void rds_redial_opened(struct rds_lane *lane, const struct rds_link *link)
{
	struct rds_redial *rd = &lane->redial;
	char name[LANE_NAME_LEN];

	rd->patience = patience_for(jiffies - link->since);
	rd->park_wait = 0;
	rds_pace_leave(lane);
	if (rd->complained)
		pr_info_ratelimited("%s: link up\n", lane_name(lane, name));
	rd->complained = false;
}

/* The peer is there, only slower than we allowed. */
void rds_redial_answered_late(struct rds_lane *lane,
			      const struct rds_link *link)
{
	struct rds_redial *rd = &lane->redial;

	rd->patience = max(rd->patience, patience_for(jiffies - link->since));
	rds_stat_inc(lane->conn->rn, link_slow_peer);
}

/*
 * A legacy peer refuses in the same words whether it is incompatible or busy,
 * so only persistence tells. Every version is tried before giving up.
 */
static bool is_hopeless(struct rds_lane *lane, enum rds_reason reason)
{
	int limit_ms = rds_sysctl(lane->conn->rn, park_after_ms);
	struct rds_redial *rd = &lane->redial;

	if (reason != RDS_REASON_REFUSED)
		return reason == RDS_REASON_VERSION;
	if (rd->reason != RDS_REASON_REFUSED)
		rd->refused_since = jiffies;
	if (rd->hint)
		return false;
	return rd->park_wait ||
	       jiffies - rd->refused_since >= msecs_to_jiffies(limit_ms);
}

static unsigned long next_dial(struct rds_lane *lane,
			       const struct rds_link *link)
{
	struct rds_redial *rd = &lane->redial;
	struct rds_net *rn = lane->conn->rn;
	unsigned long from = jiffies;
	unsigned int wait_ms;

	if (rd->incompatible)
		return from + PARKED_DIAL_GAP;

	wait_ms = rds_backoff_ceiling(rd->failures,
				      rds_sysctl(rn, reconnect_min_delay_ms),
				      rds_sysctl(rn, reconnect_max_delay_ms));
	wait_ms = max(get_random_u32_inclusive(0, wait_ms), rds_pace_failed(lane));

	if (rd->reason == RDS_REASON_BUSY || (link && link->legacy))
		wait_ms = max(wait_ms, get_random_u32_inclusive(YIELD_MIN_MS,
								YIELD_MAX_MS));
	else if (link && link->dialled && !link->open)
		from = lane->dialled_at;	/* the attempt was a wait too */

	return from + msecs_to_jiffies(wait_ms);
}

/* @link is NULL if the attempt failed before there was one. */
void rds_redial_closed(struct rds_lane *lane, const struct rds_link *link,
		       enum rds_reason reason)
{
	struct rds_redial *rd = &lane->redial;

	if (link && link->open) {
		rd->down_since = jiffies;
		if (link->progress || jiffies - link->since >= STABLE_TIME)
			rd->failures = 0;
	} else if (link) {
		adjust_patience(rd, link, reason);
	}
	if (rd->failures < UINT_MAX)
		rd->failures++;

	rd->hint = link ? READ_ONCE(link->next_hint) : 0;
	rd->incompatible = is_hopeless(lane, reason);
	rd->reason = reason;
	rd->not_before = next_dial(lane, link);

	if (!rd->incompatible)
		complain(lane, link);
}

/* Return: how long to wait if no send or request comes first. */
unsigned long rds_redial_park(struct rds_lane *lane)
{
	struct rds_redial *rd = &lane->redial;
	char name[LANE_NAME_LEN];

	if (!rd->park_wait) {
		rd->complained = true;
		pr_warn_ratelimited("%s: parked: %s (%s)\n",
				    lane_name(lane, name),
				    rds_reason_name(rd->reason),
				    rds_reason_text(rd->reason));
	}
	rds_stat_inc(lane->conn->rn, conn_parked);

	/* Only a retry that nobody asked for makes the next one rarer. */
	if (rd->park_wait && jiffies - rd->parked_at >= rd->park_wait)
		rd->park_wait = min(2 * rd->park_wait, PARKED_RETRY_MAX);
	else
		rd->park_wait = PARKED_RETRY_MIN;
	rd->parked_at = jiffies;
	return rd->park_wait;
}
