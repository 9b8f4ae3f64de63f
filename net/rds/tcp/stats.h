/* SPDX-License-Identifier: GPL-2.0 */
/* The counters of the TCP transport: per namespace and CPU. */
#ifndef _RDS_TCP_STATS_H
#define _RDS_TCP_STATS_H

struct net;

/* Each is shown as tcp_<name>. */
#define RDS_TCP_COUNTERS(C)						\
	C(data_ready_calls)						\
	C(write_space_calls)						\
	C(sndbuf_full)							\
	C(connect_raced)	/* a named stream was turned away */	\
	C(listen_closed_stale)	/* one ended before it had spoken */	\
	C(knock_received)						\
	C(reject_local)		/* a stream from this namespace */	\
	C(rx_no_memory)

#define RDS_TCP_COUNTER_ENUM(name) RDS_TCP_STAT_##name,

enum {
	RDS_TCP_COUNTERS(RDS_TCP_COUNTER_ENUM)
	RDS_TCP_NR_COUNTERS
};

void rds_tcp_count(const struct net *net, unsigned int counter);

#define rds_tcp_stat_inc(net, name) rds_tcp_count(net, RDS_TCP_STAT_##name)

#endif /* _RDS_TCP_STATS_H */
