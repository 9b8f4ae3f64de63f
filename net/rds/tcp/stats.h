/* SPDX-License-Identifier: GPL-2.0 */
/* The counters of the TCP transport: per namespace and CPU. */
#ifndef _RDS_TCP_STATS_H
#define _RDS_TCP_STATS_H

struct net;

enum {
#define RDS_COUNTER(name) RDS_TCP_STAT_##name,
#include "stats_list.h"
#undef RDS_COUNTER
	RDS_TCP_NR_COUNTERS
};

void rds_tcp_count(const struct net *net, unsigned int counter);

#define rds_tcp_stat_inc(net, name) rds_tcp_count(net, RDS_TCP_STAT_##name)

#endif /* _RDS_TCP_STATS_H */
