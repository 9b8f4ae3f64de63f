// SPDX-License-Identifier: GPL-2.0
/* When a path dials again, when it gives up, and what it tells the log. */

#include <linux/inet.h>
#include <linux/random.h>
#include <net/rds/log.h>

#include "path.h"

/* Short enough that a peer which comes back is reached within 3 s. */
#define ANSWER_TIMEOUT_MIN	(3 * HZ / 2)
#define ANSWER_TIMEOUT_MAX	(20 * HZ)
/* Time for the peer's own request to arrive, so that the two do not cross. */
#define YIELD_MIN_MS		100
#define YIELD_MAX_MS		300
/* A link that lasts this long was no failure, even if it carried nothing. */
#define STABLE_TIME		HZ
#define PARKED_DIAL_GAP		HZ
#define PARKED_RETRY_MIN	(30UL * HZ)
#define PARKED_RETRY_MAX	(600UL * HZ)
/* Attempts of each path that the budget for dialling does not delay. */
#define FREE_ATTEMPTS		2
/* The time between two dials, in dials. The rest of an attempt costs more. */
#define SPACING			16
/* So that a few paths never wait long, however busy the node is. */
#define MAX_DIAL_US		6000U
#define MAX_WAIT_MS		(40U * MSEC_PER_SEC)
#define AVERAGE_OVER		8

#define PATH_NAME_LEN		(2 * INET6_ADDRSTRLEN + 24)

static const char *key_name(const struct rds_conn_key *key, char *name)
{
	if (rds_addr_is_v4(&key->laddr))
		snprintf(name, PATH_NAME_LEN, "%pI4 -> %pI4 tos %u",
			 &key->laddr.s6_addr32[3], &key->faddr.s6_addr32[3],
			 key->tos);
	else
		snprintf(name, PATH_NAME_LEN, "%pI6c -> %pI6c tos %u",
			 &key->laddr, &key->faddr, key->tos);
	return name;
}

static const char *path_name(const struct rds_path *path, char *name)
{
	size_t len = strlen(key_name(&path->name.key, name));

	if (path->trans->nr_lanes > 1 || path->name.index)
		snprintf(name + len, PATH_NAME_LEN - len, " lane %u", path->name.index);
	return name;
}

void rds_redial_log_refusal(const struct rds_conn_key *key,
			    enum rds_reason reason)
{
	char name[PATH_NAME_LEN];

	rds_info_ratelimited("%s: request refused: %s (%s)\n", key_name(key, name),
			     rds_reason_name(reason), rds_reason_text(reason));
}

void rds_redial_log_restart(const struct rds_conn_key *key)
{
	char name[PATH_NAME_LEN];

	rds_info_ratelimited("%s: the peer has restarted\n", key_name(key, name));
}

void rds_redial_log_move(const struct rds_lane_name *lane, const struct rds_conn_key *to,
			 enum rds_reason reason, u32 pause_us)
{
	char name[PATH_NAME_LEN], to_name[PATH_NAME_LEN];

	rds_info_ratelimited("%s lane %u: moved to %s %s after %u us: %s (%s)\n",
			     key_name(&lane->key, name), lane->index,
			     to->transport == RDS_TRANS_TCP ? "TCP" : "RDMA", key_name(to, to_name),
			     pause_us, rds_reason_name(reason), rds_reason_text(reason));
}

/* Steps of a normal life are not worth a line; parking and moves have their own. */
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
	case RDS_REASON_SILENT:
	case RDS_REASON_CARRIER:
	case RDS_REASON_DRAINED:
	case RDS_REASON_PREFERRED:
	case RDS_REASON_WITHDRAWN:
		return false;
	default:
		return true;
	}
}

static void complain(struct rds_path *path, const struct rds_link *link)
{
	struct rds_redial *rd = &path->redial;
	char name[PATH_NAME_LEN];

	/* The first few refusals are what crossed requests look like. */
	if ((rd->reason == RDS_REASON_BUSY || rd->reason == RDS_REASON_REFUSED) &&
	    rd->failures < 8)
		return;
	if (rd->complained || !is_failure(rd->reason) || rds_path_stood_by(path, link))
		return;

	rd->complained = true;
	rds_info_ratelimited("%s: %s: %s (%s)\n", path_name(path, name),
			     link && link->status.open ? "link down" : "cannot connect",
			     rds_reason_name(rd->reason),
			     rds_reason_text(rd->reason));
}

/* A dial is timed by the clock, so it takes longer when the CPUs have other work. */
void rds_redial_dialled(struct rds_path *path, ktime_t start)
{
	u32 us = min_t(s64, ktime_us_delta(ktime_get(), start), MAX_DIAL_US);
	u32 sum = READ_ONCE(path->rn->dial_us_sum);

	/* Two paths may race, and an average can spare one of them. */
	WRITE_ONCE(path->rn->dial_us_sum, sum - sum / AVERAGE_OVER + us);
}

/*
 * Dialling thousands of absent peers once a second can take all of a slow node's
 * time. So the paths that have never reached their peer share a budget, of which
 * each user gets an equal part: the more paths a user has, and the longer a dial
 * takes, the longer each of them waits.
 *
 * Return: the least time from a failed attempt to the next, in ms.
 */
static unsigned int pace(struct rds_path *path)
{
	struct rds_redial *rd = &path->redial;
	u64 spacing_us, others;
	u32 ms;

	if (rd->has_been_up || path->spare || rd->failures < FREE_ATTEMPTS)
		return 0;
	if (!rd->paced_for) {
		spin_lock_bh(path->lock);
		rd->paced_for = rds_dialler_hold(path->dialler);
		spin_unlock_bh(path->lock);
		if (atomic_inc_return(&rd->paced_for->nr_paced) == 1)
			atomic_inc(&path->rn->nr_pacing);
	}

	others = (u64)atomic_read(&rd->paced_for->nr_paced) *
		 max(atomic_read(&path->rn->nr_pacing), 1) - 1;
	spacing_us = READ_ONCE(path->rn->dial_us_sum) / AVERAGE_OVER * SPACING;
	ms = min_t(u64, div_u64(others * spacing_us, USEC_PER_MSEC), MAX_WAIT_MS);
	return get_random_u32_inclusive(ms / 2, ms + ms / 2);
}

/* The path is up, has no more reason to dial, or dials for another user now. */
void rds_redial_stop(struct rds_path *path)
{
	struct rds_redial *rd = &path->redial;
	unsigned long soon = jiffies + HZ;

	if (!rd->paced_for)
		return;
	if (atomic_dec_and_test(&rd->paced_for->nr_paced))
		atomic_dec(&path->rn->nr_pacing);
	rds_dialler_put(rd->paced_for);
	rd->paced_for = NULL;
	if (time_after(rd->not_before, soon))
		rd->not_before = soon;
}

static unsigned long timeout_for(unsigned long answer_time)
{
	return clamp_t(unsigned long, 2 * answer_time, ANSWER_TIMEOUT_MIN,
		       ANSWER_TIMEOUT_MAX);
}

bool rds_link_was_answered(const struct rds_link *link)
{
	switch (atomic_read(&link->status.reason)) {
	case RDS_REASON_VERSION:
	case RDS_REASON_DOWNGRADE:
	case RDS_REASON_REFUSED:
	case RDS_REASON_BUSY:
	case RDS_REASON_REJECTED:
	case RDS_REASON_NO_LISTENER:
		return true;
	default:
		return READ_ONCE(rds_attempt(link)->established);
	}
}

/* Learn from a handshake that failed. */
static void adjust_timeout(struct rds_redial *rd, const struct rds_link *link,
			   enum rds_reason reason)
{
	unsigned long waited = jiffies - rds_attempt(link)->since;

	if (reason != RDS_REASON_TIMEOUT) {
		if (rds_attempt(link)->request_sent && rds_link_was_answered(link))
			rd->answer_timeout = timeout_for(waited);
	} else if (!link->dialled) {
		/* The peer did dial us, so it is slow rather than absent. */
		rd->answer_timeout = timeout_for(rd->answer_timeout);
	} else if (waited >= rd->answer_timeout) {
		rd->answer_timeout = timeout_for(rd->answer_timeout / 4);
	}
}

void rds_redial_init(struct rds_redial *rd)
{
	rd->not_before = jiffies;
	rd->answer_timeout = ANSWER_TIMEOUT_MIN;
}

void rds_redial_opened(struct rds_path *path, const struct rds_attempt *attempt)
{
	struct rds_redial *rd = &path->redial;
	char name[PATH_NAME_LEN];

	rd->answer_timeout = timeout_for(jiffies - attempt->since);
	rd->has_been_up = true;
	rd->park_wait = 0;
	rds_redial_stop(path);
	if (rd->complained)
		rds_info_ratelimited("%s: link up\n", path_name(path, name));
	rd->complained = false;
}

/* The peer is there, only slower than we allowed. */
void rds_redial_answered_late(struct rds_path *path,
			      const struct rds_link *link)
{
	struct rds_redial *rd = &path->redial;

	rd->answer_timeout = max(rd->answer_timeout,
				 timeout_for(jiffies - rds_attempt(link)->since));
	rds_stat_inc(path->rn, link_slow_peer);
}

/*
 * A legacy peer refuses in the same words whether it is incompatible or busy,
 * so only persistence tells. Every version is tried before giving up.
 */
static bool is_hopeless(struct rds_path *path, enum rds_reason reason)
{
	int limit_ms = rds_sysctl(path->rn, park_after_ms);
	struct rds_redial *rd = &path->redial;

	if (reason != RDS_REASON_REFUSED)
		return reason == RDS_REASON_VERSION;
	if (rd->reason != RDS_REASON_REFUSED)
		rd->refused_since = jiffies;
	if (rd->hint)
		return false;
	return rd->park_wait ||
	       jiffies - rd->refused_since >= msecs_to_jiffies(limit_ms);
}

static unsigned long next_dial(struct rds_path *path,
			       const struct rds_link *link)
{
	struct rds_redial *rd = &path->redial;
	struct rds_net *rn = path->rn;
	unsigned long from = jiffies;
	unsigned int wait_ms;

	if (rd->incompatible)
		return from + PARKED_DIAL_GAP;

	wait_ms = rds_backoff_ceiling(rd->failures,
				      rds_sysctl(rn, reconnect_min_delay_ms),
				      rds_sysctl(rn, reconnect_max_delay_ms));
	wait_ms = max(get_random_u32_inclusive(0, wait_ms), pace(path));

	if (rd->reason == RDS_REASON_BUSY || (link && link->legacy))
		wait_ms = max(wait_ms, get_random_u32_inclusive(YIELD_MIN_MS,
								YIELD_MAX_MS));
	else if (link && link->dialled && !link->status.open)
		from = path->dialled_at;	/* the attempt was a wait too */

	return from + msecs_to_jiffies(wait_ms);
}

/* @link is NULL if the attempt failed before there was one. */
void rds_redial_closed(struct rds_path *path, const struct rds_link *link,
		       enum rds_reason reason)
{
	struct rds_redial *rd = &path->redial;

	if (link && link->status.open) {
		if (rds_attempt(link)->progress ||
		    jiffies - rds_attempt(link)->since >= STABLE_TIME)
			rd->failures = 0;
	} else if (link) {
		adjust_timeout(rd, link, reason);
	}
	if (rd->failures < UINT_MAX)
		rd->failures++;

	/* Every older peer refuses a join, which says nothing of its versions. */
	rd->hint = link && !link->joins ? READ_ONCE(link->next_hint) : 0;
	rd->incompatible = !rds_path_stood_by(path, link) && is_hopeless(path, reason);
	rd->reason = reason;
	rd->not_before = next_dial(path, link);

	if (!rd->incompatible)
		complain(path, link);
}

/* Return: how long to wait if no send or request comes first. */
unsigned long rds_redial_park(struct rds_path *path)
{
	struct rds_redial *rd = &path->redial;
	char name[PATH_NAME_LEN];

	if (!rd->park_wait) {
		rd->complained = true;
		rds_warn_ratelimited("%s: parked: %s (%s)\n",
				     path_name(path, name),
				     rds_reason_name(rd->reason),
				     rds_reason_text(rd->reason));
	}
	rds_stat_inc(path->rn, conn_parked);

	/* Only a retry that nobody asked for makes the next one rarer. */
	if (rd->park_wait && jiffies - rd->parked_at >= rd->park_wait)
		rd->park_wait = min(2 * rd->park_wait, PARKED_RETRY_MAX);
	else
		rd->park_wait = PARKED_RETRY_MIN;
	rd->parked_at = jiffies;
	return rd->park_wait;
}
