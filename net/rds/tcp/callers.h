/* SPDX-License-Identifier: GPL-2.0 */
/* The streams that have been accepted, and have no lane yet. */
#ifndef _RDS_TCP_CALLERS_H
#define _RDS_TCP_CALLERS_H

#include "tcp.h"

/* For what gives no callback: a lane that comes free, or memory. */
#define RDS_TCP_POLL_TIME	(HZ / 100 ?: 1)

/**
 * struct rds_tcp_pool - the callers from one kind of port
 * @hosts: grouped by connection
 * @count: their number
 */
struct rds_tcp_pool {
	struct list_head hosts;
	unsigned int count;
};

/**
 * struct rds_tcp_callers - those of one namespace; under its listener's lock
 * @net: the namespace
 * @saved: the callbacks that a stream has by nature
 * @privileged: the callers from privileged ports
 * @others: the rest, who thus cannot crowd them out
 */
struct rds_tcp_callers {
	struct net *net;
	struct rds_tcp_hooks saved;
	struct rds_tcp_pool privileged;
	struct rds_tcp_pool others;
};

void rds_tcp_callers_init(struct rds_tcp_callers *callers, struct net *net);
int rds_tcp_callers_accept(struct rds_tcp_callers *callers, struct socket *listener);
long rds_tcp_callers_serve(struct rds_tcp_callers *callers);
void rds_tcp_callers_drop(struct rds_tcp_callers *callers);

#endif /* _RDS_TCP_CALLERS_H */
