/* SPDX-License-Identifier: GPL-2.0 */
/* RDS_EVENTS: what a socket is told of its peers and its datagrams. */
#ifndef _RDS_EVENTS_H
#define _RDS_EVENTS_H

#include <linux/rds_ext.h>

#include "../conn/watch.h"

/* A socket that wants any of these watches its peers. */
#define RDS_EVENTS_OF_PEERS	(RDS_EVENT_UNREACHABLE | RDS_EVENT_REACHABLE | \
				 RDS_EVENT_RESTARTED)

struct rds_event_pool;
struct rds_sock;

/**
 * struct rds_events - the events of a socket
 * @queue: the unread ones, oldest first; guarded by the receive queue's lock
 * @mask: RDS_EVENT_* that it wants; written under that lock and the socket lock
 * @pool: space for those of datagrams; set before @mask first asks for them
 * @peers: those that it watches; written under the sender's lock and the socket
 *	lock
 */
struct rds_events {
	struct list_head queue;
	u32 mask;
	struct rds_event_pool *pool;
	struct rb_root peers;
};

void rds_events_init(struct rds_sock *rs);
void rds_events_close(struct rds_sock *rs);
int rds_events_select(struct rds_sock *rs, u32 mask);
bool rds_events_watches(struct rds_sock *rs, const struct rds_conn_key *key);
int rds_events_watch(struct rds_sock *rs, const struct rds_conn_key *key);
void rds_events_unwatch(struct rds_sock *rs, const struct rds_conn_key *key);
bool rds_events_take(struct rds_sock *rs, struct rds_sock_event *event, bool peek);

/* For &struct rds_port_ops */
void rds_events_news(struct rds_watch *watch, enum rds_news news);
void rds_events_no_socket(struct rds_sender *sender, const struct rds_conn_key *key,
			  u16 port, bool certain);

#endif /* _RDS_EVENTS_H */
