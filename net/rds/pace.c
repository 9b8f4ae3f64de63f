// SPDX-License-Identifier: GPL-2.0
/*
 * Any user can address thousands of peers that do not exist, and dialling each
 * once a second can take all of a slow node's time. So the lanes that have
 * never reached their peer share a budget: the more there are, and the longer
 * a dial takes, the longer each waits.
 *
 * A lane that has been up is never slowed, nor are any lane's first attempts.
 */

#include <linux/random.h>

#include "conn.h"

#define FREE_ATTEMPTS	2
/* The time between two dials, in dials. The rest of an attempt costs more. */
#define SPACING		16
/* So that a few lanes never wait long, however busy the node is. */
#define MAX_DIAL_US	6000U
#define MAX_WAIT_MS	(40U * MSEC_PER_SEC)
#define AVERAGE_OVER	8

/* It is timed by the clock, so it also grows when the CPUs have other work. */
void rds_pace_dialled(struct rds_lane *lane, ktime_t start)
{
	struct rds_pace *pace = &lane->conn->rn->pace;
	u32 us = min_t(s64, ktime_us_delta(ktime_get(), start), MAX_DIAL_US);
	u32 sum = READ_ONCE(pace->dial_us_sum);

	/* Two lanes may race, and an average can spare one of them. */
	WRITE_ONCE(pace->dial_us_sum, sum - sum / AVERAGE_OVER + us);
}

/* An attempt has failed. Return: the least time until the next, in ms. */
unsigned int rds_pace_failed(struct rds_lane *lane)
{
	struct rds_pace *pace = &lane->conn->rn->pace;
	struct rds_redial *rd = &lane->redial;
	u64 spacing_us, others;
	u32 ms;

	if (lane->has_been_up || rd->failures < FREE_ATTEMPTS)
		return 0;
	if (!rd->paced)
		atomic_inc(&pace->nr_lanes);
	rd->paced = true;

	others = atomic_read(&pace->nr_lanes) - 1;
	spacing_us = READ_ONCE(pace->dial_us_sum) / AVERAGE_OVER * SPACING;
	ms = min_t(u64, div_u64(others * spacing_us, USEC_PER_MSEC), MAX_WAIT_MS);
	return get_random_u32_inclusive(ms / 2, ms + ms / 2);
}

/* The lane is up, or has no more reason to dial. Its next send need not wait. */
void rds_pace_leave(struct rds_lane *lane)
{
	struct rds_redial *rd = &lane->redial;
	unsigned long soon = jiffies + HZ;

	if (!rd->paced)
		return;
	rd->paced = false;
	atomic_dec(&lane->conn->rn->pace.nr_lanes);
	if (time_after(rd->not_before, soon))
		rd->not_before = soon;
}
