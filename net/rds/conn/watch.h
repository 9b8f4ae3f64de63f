/* SPDX-License-Identifier: GPL-2.0 */
/* Sockets that want to know how a peer fares. */
#ifndef _RDS_WATCH_H
#define _RDS_WATCH_H

#include "../base/netns.h"

struct rds_conn;
struct rds_sender;

enum rds_news {
	RDS_NEWS_UNREACHABLE,
	RDS_NEWS_REACHABLE,
	RDS_NEWS_RESTARTED,
	RDS_NR_NEWS
};

/**
 * struct rds_watch - one socket watches one peer
 * @node: on the connection's list, under its lock
 * @conn: the peer; referenced
 * @sender: the socket
 */
struct rds_watch {
	struct list_head node;
	struct rds_conn *conn;
	struct rds_sender *sender;
};

enum rds_reach {
	RDS_REACH_GOOD,
	RDS_REACH_DOUBTED,
	RDS_REACH_LOST,
};

/**
 * struct rds_watchers - the watches of a connection; guarded by its lock
 * @list: of &struct rds_watch
 * @reach: what they know, or are about to learn; RDS_REACH_GOOD if there are none
 * @doubted_at: when the last link was found gone
 */
struct rds_watchers {
	struct list_head list;
	enum rds_reach reach;
	unsigned long doubted_at;
};

/* For a socket */
int rds_watch_start(struct rds_watch *watch, struct rds_transport *trans,
		    const struct rds_conn_key *key);
void rds_watch_stop(struct rds_watch *watch);

void rds_watch_greeted(struct rds_conn *conn, bool restarted);
long rds_watch_review(struct rds_conn *conn);

#endif /* _RDS_WATCH_H */
