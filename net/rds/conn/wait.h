/* SPDX-License-Identifier: GPL-2.0 */
/* Senders that wait for a congested port. The namespace's cong_lock guards all. */
#ifndef _RDS_WAIT_H
#define _RDS_WAIT_H

#include "../base/netns.h"

/**
 * struct rds_waiter - the ports that a socket waits for
 * @sk: the socket
 * @waits: its &struct rds_wait for each of them
 * @nr_waits: their number
 * @node: on the namespace's list, if it waits for a port that has none
 * @armed: monitor bits of the ports that gave the user -ENOBUFS
 * @sleeping: monitor bits of the ports that a blocked send waits for
 * @pending: armed bits that have come free, and that the user has not acted on
 * @shown_at: when poll() first showed all of @pending; or 0
 * @wakeups: counts the times that any awaited bit came free
 */
struct rds_waiter {
	struct sock *sk;
	struct list_head waits;
	unsigned int nr_waits;
	struct list_head node;
	u64 armed;
	u64 sleeping;
	u64 pending;
	unsigned long shown_at;
	unsigned int wakeups;
};

void rds_waiter_init(struct rds_waiter *waiter, struct sock *sk);
void rds_waiter_arm(struct rds_waiter *waiter, u16 port, bool block);
void rds_waiter_wake(struct rds_waiter *waiter, u64 freed);
void rds_waiter_forget(struct rds_waiter *waiter);

/* A tree of waits belongs to one peer, or to the namespace for its own ports. */
void rds_waits_add(struct rds_net *rn, struct rb_root *waits, struct rds_waiter *waiter,
		   u16 port);
int rds_waits_next(const struct rb_root *waits, u32 from);
void rds_waits_end(struct rb_root *waits, u16 port);
void rds_waits_end_unlisted(struct rds_net *rn, u64 freed);

#endif /* _RDS_WAIT_H */
