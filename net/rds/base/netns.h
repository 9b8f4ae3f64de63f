/* SPDX-License-Identifier: GPL-2.0 */
/* What RDS keeps for each network namespace. */
#ifndef _RDS_NETNS_H
#define _RDS_NETNS_H

#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/rhashtable-types.h>
#include <linux/workqueue.h>
#include <net/netns/generic.h>
#include <net/rds/transport.h>

#include "stats.h"

/* See Documentation/networking/rds/settings.rst. */
struct rds_sysctls {
	int reconnect_min_delay_ms;
	int reconnect_max_delay_ms;
	int max_unacked_packets;
	int max_unacked_bytes;
	int ack_delay_ms;
	int ping_enable;
	int heartbeat_timeout_ms;
	int idle_timeout_ms;
	int unreachable_ms;
	int park_after_ms;
	int reset_wait_ms;
	int silence_ms;
	int failback_ms;
	int tcp_fallback;
	int max_lanes;
	int max_connections;
	int max_tombstones;
	int max_unread_bytes;
	int max_unread_pages;
	int max_unread_notices;
	int max_queued_datagrams;
	int max_pongs;
	int max_orphan_bytes;
	int orphan_timeout_ms;
	int max_pinned_pages;
	int max_regions;
	int max_failed;
	int keep_failed_ms;
	int unprivileged_callers;
};

extern struct rds_sysctls rds_defaults;
extern struct workqueue_struct *rds_workqueue;
extern unsigned int rds_net_id;

#define rds_sysctl(rn, name) READ_ONCE((rn)->sysctl.name)

struct rds_conn;
struct rds_move;

/* What can wait, if there is much of it; see path/chore.c. */
enum rds_chore {
	RDS_CHORE_CLOSE,	/* a link that its stream can do without */
	RDS_CHORE_DIAL,		/* a standby */
	RDS_CHORE_MOVE,		/* a stream, from a link that works */
	RDS_NR_CHORES
};

/* See conn/sweep.h. */
struct rds_sweep {
	struct llist_head streams;
	struct delayed_work work;
};

/**
 * struct rds_net - the state of one namespace
 * @net: the namespace; nothing here holds a reference on it
 * @incarnation: tells peers when this state has been lost; never 0
 * @stats: counters
 * @sysctl: settings
 * @sysctl_header: their registration
 * @sysctl_table: and its table
 *
 * Of path/:
 * @diallers: see &struct rds_dialler; guarded by @conn_lock
 * @nr_pacing: those that share the budget for dialling absent peers
 * @dial_us_sum: the time that the last few dials of any path took
 * @chores_until: the last time that each kind is booked for, in nanoseconds
 *
 * Of mem/:
 * @regions: those of all sockets, by key; looked up under RCU
 * @site_lock: guards @sites; taken from softirq
 * @sites: see &struct rds_site
 * @regions_strayed: the way up to the links, when no device holds all regions of
 *	an address any more; sleeps until their peers know
 *
 * Of conn/:
 * @port_ops: the way up to the sockets
 * @notify: and to netlink, when a lane shows a new state; its connection is locked
 * @notify_restart: likewise, when a peer has restarted
 * @notify_move: likewise, when a stream has gone on by another path
 * @endpoints: the addresses that the operator has named
 * @awaiting: streams that have a standby, and wait for their peer
 * @nr_conns: connections that are not yet freed, listed or not
 * @late_acks: streams that may be waiting for an ack
 * @nr_unwatched_acks: sent by the present sweep of those, and its own
 * @conn_lock: guards changes to the fields from here to @closing. A
 *	transport's handshake callback takes it, so it is never held while
 *	waiting for a link.
 * @conn_table: connections by key; looked up under RCU
 * @conns: the same as a list; walked under RCU
 * @conn_ids: and by id
 * @nr_listed: their number for each transport, which the limit applies to
 * @tomb_table: tombstones by key
 * @tombs: the same as a list, oldest first
 * @nr_tombs: their number
 * @tombs_lost: one has been evicted, or could not be made; read with no lock
 * @peers: those whose connections have been up and are freed, oldest first
 * @peer_tree: the same by key
 * @nr_peers: their number
 * @tickets: those of the connections and the peers, by token
 * @trunks: see &struct rds_trunk
 * @last_conn_id: that of the newest connection
 * @failures: see &struct rds_failure; oldest first
 * @failure_ids: the same by id
 * @failure_keys: and by key
 * @nr_failures: their number
 * @seq_floor: above every number that a removed connection has used
 * @closing: no connection may be created
 * @cong_lock: guards the fields from here to @departures, and each
 *	&struct rds_port and &struct rds_waiter
 * @cong_version: counts the changes to @congested and to what peers know of it, from 1
 * @congested: our ports that are congested
 * @local_waits: senders that wait for one of them without a link
 * @cong_waiters: senders that wait for some port, and are in no such tree
 * @cong_told: connections whose last map for all ports named one
 * @stalled: streams that wait for a socket to take their next datagram
 *
 * Of sock/:
 * @arrivals: addresses that have just come
 * @departures: those that have just gone, oldest first
 * @address_work: ends both
 * @arrival_unchecked: an arrival may have sockets from an earlier stay
 * @info_query: answers RDS_INFO_*
 * @bound: sockets by endpoint; looked up under RCU
 * @sock_lock: guards the next three
 * @socks: all open sockets, oldest first
 * @sock_ids: the same by id
 * @last_sock_id: that of the newest
 */
struct rds_net {
	struct net *net;
	u64 incarnation;
	struct rds_stats __percpu *stats;
	struct rds_sysctls sysctl;
	struct ctl_table_header *sysctl_header;
	struct ctl_table *sysctl_table;

	struct list_head diallers;
	atomic_t nr_pacing;
	u32 dial_us_sum;
	atomic64_t chores_until[RDS_NR_CHORES];

	struct rhashtable regions;
	spinlock_t site_lock; /* see above */
	struct list_head sites;
	void (*regions_strayed)(struct rds_net *rn, const struct in6_addr *addr);

	const struct rds_port_ops *port_ops;
	void (*notify)(struct rds_stream *stream, enum rds_state previous, enum rds_reason reason);
	void (*notify_restart)(struct rds_conn *conn);
	void (*notify_move)(struct rds_stream *stream, const struct rds_move *move);
	struct rds_endpoints *endpoints;
	struct rds_sweep awaiting;
	atomic_t nr_conns;
	struct rds_sweep late_acks;
	unsigned int nr_unwatched_acks;
	struct mutex conn_lock; /* see above */
	struct rhashtable conn_table;
	struct list_head conns;
	struct rb_root conn_ids;
	unsigned int nr_listed[RDS_NR_TRANSPORTS];
	struct rhashtable tomb_table;
	struct list_head tombs;
	unsigned int nr_tombs;
	bool tombs_lost;
	struct list_head peers;
	struct rb_root peer_tree;
	unsigned int nr_peers;
	struct rb_root tickets;
	struct rb_root trunks;
	u64 last_conn_id;
	struct list_head failures;
	struct rb_root failure_ids;
	struct rb_root failure_keys;
	unsigned int nr_failures;
	u64 seq_floor;
	bool closing;
	spinlock_t cong_lock; /* see above */
	u64 cong_version;
	struct list_head congested;
	struct rb_root local_waits;
	struct list_head cong_waiters;
	struct list_head cong_told;
	struct list_head stalled;

	struct list_head arrivals;
	struct list_head departures;
	struct delayed_work address_work;
	atomic_t arrival_unchecked;
	int (*info_query)(struct rds_net *rn, int name, char __user *val,
			  int __user *lenp);
	struct rhashtable bound;
	struct mutex sock_lock; /* see above */
	struct list_head socks;
	struct rb_root sock_ids;
	u64 last_sock_id;
};

struct rds_net *rds_pernet(const struct net *net);
int rds_net_init(struct net *net);
void rds_net_exit(struct rds_net *rn);

#endif /* _RDS_NETNS_H */
