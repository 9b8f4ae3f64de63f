/* SPDX-License-Identifier: GPL-2.0 */
/* A connection: what is known of one peer, and the lanes that lead to it. */
#ifndef _RDS_CONN_H
#define _RDS_CONN_H

#include <linux/refcount.h>
#include <linux/rhashtable-types.h>
#include <linux/workqueue.h>
#include <net/rds/transport.h>

#include "history.h"
#include "lane.h"
#include "netns.h"

/**
 * struct rds_conn - the association of two addresses over one transport
 * @key: its name
 * @id: its name for operators; the namespace's list is ordered by this
 * @node: in the namespace's table
 * @list: on the namespace's list
 * @rn: the namespace, which outlives it
 * @trans: the transport, which outlives it
 * @ref: one for the table until every lane is dead, one for each other user
 * @live_lanes: lanes that have not reached RDS_DEAD
 * @removed: it has left the table
 * @free_work: frees it a grace period after the last reference
 * @told_node: on the namespace's list, if its last map named a port
 * @told_version: of that map; the namespace's cong_lock guards both
 * @lock: guards the fields below, and those of lanes, links and queued
 *	messages that say so. Taken from softirq.
 * @dying: takes no message and no offer any more
 * @met: the peer has spoken or been sent an operation, so that a change of
 *	@peer_incarnation is a restart
 * @peer_incarnation: from the last greeting; 0 for a legacy peer
 * @past_incarnation: an earlier one that may come back and resend, or 0
 * @peer_map: the peer's congestion map, or NULL if no port is congested
 * @history: see there
 * @peer_map_version: of the newest map, where lanes can overtake each other
 * @peer_map_at: when a legacy peer's last map came
 * @peer_map_until: when the map is forgotten, if there is no link by then
 * @peer_map_doubted: it may have been overtaken
 * @peer_map_asked: the next will be a fresh one
 * @memo: the transport's note on the peer
 * @width: lanes that the peer takes
 * @parted: a settled link has been lost
 * @parted_at: when the last one was
 * @turn_until: when the next link may be reset, though others have not settled
 * @unanswered: a bit for each lane that has sent since the peer last did. Only
 *	a hint, which is read and cleared without the lock.
 * @flow_lane: for each flow, the lane that it last took
 * @flow_seq: and the number that it got there
 * @lanes: @trans->nr_lanes of them
 */
struct rds_conn {
	struct rds_conn_key key;
	u64 id;
	struct rhash_head node;
	struct list_head list;
	struct rds_net *rn;
	struct rds_transport *trans;
	refcount_t ref;
	atomic_t live_lanes;
	bool removed;
	struct rcu_work free_work;
	struct list_head told_node;
	u64 told_version;

	spinlock_t lock; /* see above */
	bool dying;
	bool met;
	u64 peer_incarnation;
	u64 past_incarnation;
	struct rds_message *peer_map;
	struct rds_history history;
	u64 peer_map_version;
	unsigned long peer_map_at;
	unsigned long peer_map_until;
	bool peer_map_doubted;
	bool peer_map_asked;
	u32 memo;
	u8 width;
	bool parted;
	unsigned long parted_at;
	unsigned long turn_until;
	u8 unanswered;
	u8 flow_lane[RDS_MAX_LANES];
	u64 flow_seq[RDS_MAX_LANES];
	struct rds_lane lanes[];
};

#define rds_for_each_lane(lane, conn)					\
	for (lane = (conn)->lanes;					\
	     lane < (conn)->lanes + (conn)->trans->nr_lanes; lane++)

extern struct workqueue_struct *rds_workqueue;

struct rds_conn *rds_conn_find(struct rds_net *rn,
			       const struct rds_conn_key *key);
struct rds_conn *rds_conn_get(struct rds_net *rn, struct rds_transport *trans,
			      const struct rds_conn_key *key);
void rds_conn_put(struct rds_conn *conn);
void rds_conn_wait_removed(struct rds_conn *conn);
void rds_conn_kill_locked(struct rds_conn *conn);
void rds_conn_lane_died(struct rds_conn *conn);
void rds_conn_kill_all(struct rds_net *rn, const struct rds_transport *trans);
void rds_conn_reset_all(struct rds_net *rn, const struct in6_addr *laddr,
			const struct in6_addr *faddr, u8 tos);

int rds_conn_net_init(struct rds_net *rn);
void rds_conn_net_close(struct rds_net *rn);
void rds_conn_net_wait(struct rds_net *rn);
void rds_conn_net_exit(struct rds_net *rn);

#endif /* _RDS_CONN_H */
