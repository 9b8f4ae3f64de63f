// SPDX-License-Identifier: GPL-2.0
/*
 * What is posted cannot be overtaken, so a link posts only as much as keeps its
 * device busy. The limit follows the time from posting to completion: it grows
 * while that stays near its least, and shrinks once a queue builds up.
 *
 * Byte queue limits do not serve here. They grow whenever a completion finds the
 * queue empty, which a device that shares the CPU with its sender always does.
 */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/minmax.h>

#include "limit.h"

/* The queue that is tolerated, which must cover a moderated interrupt. */
#define TARGET_US	100
#define MAX_LIMIT	SZ_64M
#define LOW_SAMPLES	32

/* At the least limit the queue is short, so what stays slow there is a longer path. */
static void update_base(struct rds_rdma_limit *limit, u32 us)
{
	if (!limit->srtt_us || us < limit->base_us)
		WRITE_ONCE(limit->base_us, us);

	limit->low_us = limit->nr_low ? min(limit->low_us, us) : us;
	limit->nr_low = limit->bytes == RDS_RDMA_MIN_LIMIT ? limit->nr_low + 1 : 0;
	if (limit->nr_low == LOW_SAMPLES) {
		WRITE_ONCE(limit->base_us, limit->low_us);
		limit->nr_low = 0;
	}
}

/* A request has completed, @us after it was posted. */
void rds_rdma_limit_update(struct rds_rdma_limit *limit, u32 us)
{
	update_base(limit, us);
	if (us - limit->base_us > limit->base_us / 4 + TARGET_US)
		limit->bytes = max_t(u32, limit->bytes - limit->bytes / 4, RDS_RDMA_MIN_LIMIT);
	else if (limit->reached)
		limit->bytes = min_t(u32, limit->bytes + limit->bytes / 4, MAX_LIMIT);
	limit->reached = false;

	WRITE_ONCE(limit->srtt_us, limit->srtt_us ?
		   limit->srtt_us - limit->srtt_us / 8 + us / 8 : max(us, 1U));
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_limit_update);
