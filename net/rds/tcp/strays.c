// SPDX-License-Identifier: GPL-2.0
/*
 * While we lacked the port, any user could listen on it. Such a listener was
 * called by peers, and could vouch for that user's own calls. The streams
 * outlive it, and would go on speaking for this host.
 */

#include <net/inet_hashtables.h>
#include <net/tcp.h>

#include "tcp.h"

static bool is_stray(const struct sock *sk, const struct net *net)
{
	return net_eq(sock_net(sk), net) &&
	       (sk->sk_num == RDS_TCP_PORT || sk->sk_dport == htons(RDS_TCP_PORT)) &&
	       sk_fullsock(sk) && !sk->sk_kern_sock && !sock_flag(sk, SOCK_DEAD) &&
	       !uid_eq(READ_ONCE(sk->sk_uid), make_kuid(net->user_ns, 0));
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
		/* The abort takes it out of the table. */
		while ((sk = find_stray(net, table, slot))) {
			count += !tcp_abort(sk, ECONNABORTED);
			sock_put(sk);
			cond_resched();
		}
		if (!(slot % SZ_4K))
			cond_resched();
	}
	if (count)
		pr_warn_ratelimited("namespace %u: reset %u streams of unprivileged programs on port %d\n",
				    net->ns.inum, count, RDS_TCP_PORT);
}
