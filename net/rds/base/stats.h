/* SPDX-License-Identifier: GPL-2.0 */
/* Counters: per namespace and CPU. */
#ifndef _RDS_STATS_H
#define _RDS_STATS_H

#include <linux/percpu.h>
#include <net/rds/transport.h>

enum rds_counter {
#define RDS_COUNTER(name) RDS_STAT_##name,
#include "stats_list.h"
#undef RDS_COUNTER
	RDS_STAT_DROPS,			/* one for each reason but NONE */
	RDS_NR_COUNTERS = RDS_STAT_DROPS + RDS_NR_REASONS - 1
};

#define RDS_STAT_DROP(reason) (RDS_STAT_DROPS + (reason) - 1)

struct rds_stats {
	u64 value[RDS_NR_COUNTERS];
	u64 transport[RDS_NR_TRANSPORTS][RDS_NET_COUNTERS];
};

#define rds_stat_add(rn, name, n) \
	this_cpu_add((rn)->stats->value[RDS_STAT_##name], n)
#define rds_stat_inc(rn, name) rds_stat_add(rn, name, 1)
#define rds_stat_drop(rn, reason) \
	this_cpu_inc((rn)->stats->value[RDS_STAT_DROP(reason)])

extern const char * const rds_counter_names[RDS_NR_COUNTERS];

u64 rds_counter_sum(const u64 __percpu *counter);
const char *rds_reason_name(enum rds_reason reason);
const char *rds_reason_text(enum rds_reason reason);

#endif /* _RDS_STATS_H */
