/* SPDX-License-Identifier: GPL-2.0 */
/* The streams that have been accepted, and have no lane yet. */
#ifndef _RDS_TCP_CALLERS_H
#define _RDS_TCP_CALLERS_H

#include "tcp.h"

/* For what gives no callback: a lane that comes free, or memory. */
#define RDS_TCP_POLL_TIME	(HZ / 100 ?: 1)

/* In each pool. */
#define RDS_TCP_CALLERS_PER_HOST	(2 * RDS_TCP_LANES)

/**
 * struct rds_tcp_pool - the callers from one kind of port
 * @hosts: the callers grouped by connection, by its key
 * @by_count: the same by their number of callers, which an arrival may take too high
 * @callers: all of them, oldest first
 * @silent: likewise those that have been, and have no answer
 * @answered: those that have
 * @count: the number of @callers
 */
struct rds_tcp_pool {
	struct rb_root hosts;
	struct list_head by_count[RDS_TCP_CALLERS_PER_HOST + 2];
	struct list_head callers;
	struct list_head silent;
	struct list_head answered;
	unsigned int count;
};

/**
 * struct rds_tcp_callers - those of one namespace; under its listener's lock
 * @net: the namespace
 * @saved: the callbacks that a stream has by nature
 * @privileged: the callers from privileged ports
 * @others: the rest, who thus cannot crowd them out
 * @agenda_lock: guards @agenda in place of the listener's; taken by callbacks
 * @agenda: the hosts that are to be looked at, by when
 */
struct rds_tcp_callers {
	struct net *net;
	struct rds_tcp_hooks saved;
	struct rds_tcp_pool privileged;
	struct rds_tcp_pool others;
	spinlock_t agenda_lock; /* see above */
	struct rb_root_cached agenda;
};

void rds_tcp_callers_init(struct rds_tcp_callers *callers, struct net *net);
int rds_tcp_callers_accept(struct rds_tcp_callers *callers, struct socket *listener);
void rds_tcp_callers_notice(struct sock *sk);
long rds_tcp_callers_serve(struct rds_tcp_callers *callers);
void rds_tcp_callers_drop(struct rds_tcp_callers *callers);

#endif /* _RDS_TCP_CALLERS_H */
