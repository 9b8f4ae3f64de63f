/* SPDX-License-Identifier: GPL-2.0 */
/* A budget for dialling peers that have never answered. */
#ifndef _RDS_PACE_H
#define _RDS_PACE_H

#include <linux/atomic.h>
#include <linux/ktime.h>

struct rds_lane;

/**
 * struct rds_pace - what the failing lanes of a namespace share
 * @nr_lanes: how many they are
 * @dial_us_sum: the time that the last few dials of any lane took
 */
struct rds_pace {
	atomic_t nr_lanes;
	u32 dial_us_sum;
};

/* In the lane's worker */
void rds_pace_dialled(struct rds_lane *lane, ktime_t start);
unsigned int rds_pace_failed(struct rds_lane *lane);
void rds_pace_leave(struct rds_lane *lane);

#endif /* _RDS_PACE_H */
