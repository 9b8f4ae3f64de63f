/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_STATS_H
#define _RDS_RDMA_STATS_H

#include <linux/percpu.h>

enum {
#define RDS_COUNTER(name) RDS_RDMA_STAT_##name,
#include "stats_list.h"
#undef RDS_COUNTER
	RDS_RDMA_NR_COUNTERS
};

DECLARE_PER_CPU(u64, rds_rdma_counters[RDS_RDMA_NR_COUNTERS]);

#define rds_rdma_stat_inc(name) this_cpu_inc(rds_rdma_counters[RDS_RDMA_STAT_##name])

#endif /* _RDS_RDMA_STATS_H */
