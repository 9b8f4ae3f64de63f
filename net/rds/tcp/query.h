/* SPDX-License-Identifier: GPL-2.0 */
/* Asking a host's listener whether its kernel calls from privileged ports. */
#ifndef _RDS_TCP_QUERY_H
#define _RDS_TCP_QUERY_H

#include "tcp.h"

/* A query that takes longer proves nothing. */
#define RDS_TCP_QUERY_TIME	(4 * HZ)

enum rds_tcp_verdict {
	RDS_TCP_PENDING,
	RDS_TCP_UNKNOWN,	/* the query has failed */
	RDS_TCP_TRUSTED,	/* that kernel calls from any port */
	RDS_TCP_UNTRUSTED,	/* it does not, or it has no RDS */
};

/**
 * struct rds_tcp_query - one query
 * @sock: NULL unless it is under way
 * @saved: the socket's own callbacks
 * @deadline: in jiffies
 */
struct rds_tcp_query {
	struct socket *sock;
	struct rds_tcp_hooks saved;
	unsigned long deadline;
};

int rds_tcp_query_start(struct rds_tcp_query *query, struct net *net,
			const struct rds_conn_key *key);
enum rds_tcp_verdict rds_tcp_query_poll(struct rds_tcp_query *query);
void rds_tcp_query_stop(struct rds_tcp_query *query);
bool rds_tcp_query_answer(struct socket *sock);

#endif /* _RDS_TCP_QUERY_H */
