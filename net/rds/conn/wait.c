// SPDX-License-Identifier: GPL-2.0
/*
 * Who waits for which congested port, so that its end wakes nobody else.
 *
 * A socket that waits for very many ports, or finds no memory, is not listed for
 * each. It is woken when any port with the same monitor bit comes free.
 */

#include <linux/slab.h>
#include <net/sock.h>

#include "../base/tree.h"
#include "wait.h"

#define MAX_WAITS	64

/**
 * struct rds_wait - one socket waits for one port
 * @node: in @tree, by @port and @waiter
 * @tree: of the port's host
 * @list: on the list of @waiter
 * @waiter: the socket
 * @port: the port
 */
struct rds_wait {
	struct rb_node node;
	struct rb_root *tree;
	struct list_head list;
	struct rds_waiter *waiter;
	u16 port;
};

#define to_wait(rb)	rb_entry(rb, struct rds_wait, node)

void rds_waiter_init(struct rds_waiter *waiter, struct sock *sk)
{
	waiter->sk = sk;
	INIT_LIST_HEAD(&waiter->waits);
	INIT_LIST_HEAD(&waiter->node);
}

/* If @block, the sender sleeps until &rds_waiter.wakeups changes; else its user is told. */
void rds_waiter_arm(struct rds_waiter *waiter, u16 port, bool block)
{
	if (block)
		waiter->sleeping |= RDS_CONG_MONITOR_MASK(port);
	else
		waiter->armed |= RDS_CONG_MONITOR_MASK(port);
}

void rds_waiter_wake(struct rds_waiter *waiter, u64 freed)
{
	u64 notified = waiter->armed & freed;

	if (!notified && !(waiter->sleeping & freed))
		return;

	WRITE_ONCE(waiter->pending, waiter->pending | notified);
	if (notified)
		WRITE_ONCE(waiter->shown_at, 0);
	WRITE_ONCE(waiter->wakeups, waiter->wakeups + 1);
	waiter->armed &= ~freed;
	waiter->sleeping &= ~freed;
	if (!waiter->armed && !waiter->sleeping)
		list_del_init(&waiter->node);

	waiter->sk->sk_state_change(waiter->sk);
	if (notified)
		sk_wake_async(waiter->sk, SOCK_WAKE_IO, POLL_IN);
}

static void wait_free(struct rds_wait *wait)
{
	rb_erase(&wait->node, wait->tree);
	list_del(&wait->list);
	wait->waiter->nr_waits--;
	kfree(wait);
}

/* The socket is closing. */
void rds_waiter_forget(struct rds_waiter *waiter)
{
	struct rds_wait *wait, *next;

	list_for_each_entry_safe(wait, next, &waiter->waits, list)
		wait_free(wait);
	list_del_init(&waiter->node);
}

static int cmp_wait(const void *key, const struct rb_node *node)
{
	const struct rds_wait *a = key, *b = to_wait(node);

	return a->port - b->port ?: (a->waiter > b->waiter) - (a->waiter < b->waiter);
}

static bool wait_less(struct rb_node *a, const struct rb_node *b)
{
	return cmp_wait(to_wait(a), b) < 0;
}

void rds_waits_add(struct rds_net *rn, struct rb_root *waits, struct rds_waiter *waiter,
		   u16 port)
{
	struct rds_wait key = { .tree = waits, .waiter = waiter, .port = port };
	struct rds_wait *wait = NULL;

	lockdep_assert_held(&rn->cong_lock);

	if (rb_find(&key, waits, cmp_wait))
		return;
	if (waiter->nr_waits < MAX_WAITS)
		wait = kmalloc_obj(*wait, GFP_ATOMIC | __GFP_NOWARN);
	if (!wait) {
		list_move_tail(&waiter->node, &rn->cong_waiters);
		return;
	}

	*wait = key;
	rb_add(&wait->node, waits, wait_less);
	list_add(&wait->list, &waiter->waits);
	waiter->nr_waits++;
}

static struct rds_wait *wait_from(const struct rb_root *waits, u32 port)
{
	return rds_port_tree_from(waits, struct rds_wait, port);
}

/* Return: the lowest port from @from on that is waited for, or -1. */
int rds_waits_next(const struct rb_root *waits, u32 from)
{
	struct rds_wait *wait = wait_from(waits, from);

	return wait ? wait->port : -1;
}

/* @port has come free. rds_waits_end_unlisted() must follow. */
void rds_waits_end(struct rb_root *waits, u16 port)
{
	struct rds_wait *wait;

	while ((wait = wait_from(waits, port)) && wait->port == port) {
		rds_waiter_wake(wait->waiter, RDS_CONG_MONITOR_MASK(port));
		wait_free(wait);
	}
}

void rds_waits_end_unlisted(struct rds_net *rn, u64 freed)
{
	struct rds_waiter *waiter, *next;

	lockdep_assert_held(&rn->cong_lock);

	list_for_each_entry_safe(waiter, next, &rn->cong_waiters, node)
		rds_waiter_wake(waiter, freed);
}
