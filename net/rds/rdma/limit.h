/* SPDX-License-Identifier: GPL-2.0 */
/* How much a link commits to its device. The functions here are pure. */
#ifndef _RDS_RDMA_LIMIT_H
#define _RDS_RDMA_LIMIT_H

#include <linux/sizes.h>
#include <linux/types.h>

#define RDS_RDMA_MIN_LIMIT	SZ_32K

/**
 * struct rds_rdma_limit - a limit on the bytes that are posted and not completed
 * @bytes: the limit
 * @base_us: what a request takes when it waits behind little
 * @low_us: the least of the last @nr_low, which all met the least limit
 * @nr_low: see there
 * @srtt_us: what it takes on average; 0 before the first has completed
 * @reached: a message has had to wait since the last update
 */
struct rds_rdma_limit {
	u32 bytes;
	u32 base_us;
	u32 low_us;
	u32 nr_low;
	u32 srtt_us;
	bool reached;
};

void rds_rdma_limit_update(struct rds_rdma_limit *limit, u32 us);

#endif /* _RDS_RDMA_LIMIT_H */
