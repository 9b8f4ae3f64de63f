// SPDX-License-Identifier: GPL-2.0
/*
 * While we lacked the port, any user could listen on it. Such a listener was
 * called by peers, and could vouch for that user's own calls. The streams
 * outlive it, and would go on speaking for this host.
 */

#include <net/inet_hashtables.h>
#include <net/rds/log.h>
#include <net/tcp.h>

#include "tcp.h"

/* A user's MPTCP subflow is a kernel socket too, but unlike ours it is counted. */
static bool is_users(const struct sock *sk, const struct net *net)
{
	return sk_fullsock(sk) && sk->sk_net_refcnt && !sock_flag(sk, SOCK_DEAD) &&
	       !uid_eq(READ_ONCE(sk->sk_uid), make_kuid(net->user_ns, 0));
}

static bool is_stray(const struct sock *sk, const struct net *net)
{
	return net_eq(sock_net(sk), net) &&
	       (sk->sk_num == RDS_TCP_PORT || sk->sk_dport == htons(RDS_TCP_PORT)) &&
	       is_users(sk, net);
}

#ifndef for_each_bind2_bucket
#define for_each_bind2_bucket(tb2, tb) \
	hlist_for_each_entry(tb2, &(tb)->bhash2, bhash_node)
#endif

/**
 * rds_tcp_port_is_shared() - has a user bound a socket to a listener's port?
 * @listener: our socket, which listens, so that no other can be bound any more
 *
 * SO_REUSEADDR allowed that. That socket could connect to a peer's source port,
 * and so take the peer's call by simultaneous open. No reset unbinds it.
 *
 * Return: true if the port is not ours alone.
 */
bool rds_tcp_port_is_shared(const struct sock *listener)
{
	struct inet_bind_bucket *tb = inet_csk(listener)->icsk_bind_hash;
	struct net *net = sock_net(listener);
	struct inet_hashinfo *table = net->ipv4.tcp_death_row.hashinfo;
	struct inet_bind_hashbucket *head;
	struct inet_bind2_bucket *tb2;
	bool shared = false;
	struct sock *sk;

	head = &table->bhash[inet_bhashfn(net, RDS_TCP_PORT, table->bhash_size)];
	spin_lock_bh(&head->lock);
	for_each_bind2_bucket(tb2, tb)
		sk_for_each_bound(sk, &tb2->owners)
			shared |= is_users(sk, net) &&
				  sk->sk_userlocks & SOCK_BINDPORT_LOCK;
	spin_unlock_bh(&head->lock);
	return shared;
}

/* Return: one with a reference, or NULL. */
static struct sock *find_stray(struct net *net, struct inet_hashinfo *table,
			       unsigned int slot)
{
	spinlock_t *lock = inet_ehash_lockp(table, slot);
	struct hlist_nulls_node *node;
	struct sock *sk, *stray = NULL;

	if (hlist_nulls_empty(&table->ehash[slot].chain))
		return NULL;

	spin_lock_bh(lock);
	sk_nulls_for_each(sk, node, &table->ehash[slot].chain) {
		if (is_stray(sk, net) && refcount_inc_not_zero(&sk->sk_refcnt)) {
			stray = sk;
			break;
		}
	}
	spin_unlock_bh(lock);
	return stray;
}

/* We have just begun to listen: reset the users' streams to and from the port. */
void rds_tcp_abort_strays(struct net *net)
{
	struct inet_hashinfo *table = net->ipv4.tcp_death_row.hashinfo;
	unsigned int slot, count = 0;
	struct sock *sk;

	for (slot = 0; slot <= table->ehash_mask; slot++) {
		/* The abort takes the socket out of the table. */
		while ((sk = find_stray(net, table, slot))) {
			count += !tcp_abort(sk, ECONNABORTED);
			sock_put(sk);
			cond_resched();
		}
		if (!(slot % SZ_4K))
			cond_resched();
	}
	if (count)
		rds_warn_ratelimited("namespace %u: reset %u streams of unprivileged programs on port %d\n",
				     net->ns.inum, count, RDS_TCP_PORT);
}
