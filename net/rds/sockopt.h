/* SPDX-License-Identifier: GPL-2.0 */
/* The generic socket options that RDS cannot honour. */
#ifndef _RDS_SOCKOPT_H
#define _RDS_SOCKOPT_H

#include <net/sock.h>

int rds_set_rcvlowat(struct sock *sk, int bytes);

/*
 * All sockets share a connection, so none can have its own device, route, pace
 * or filter. rds_setsockopt() refuses them; a socket that has got one some
 * other way, as from a BPF program, carries no traffic.
 */
static inline bool rds_sock_is_restricted(struct sock *sk)
{
	return READ_ONCE(sk->sk_bound_dev_if) || READ_ONCE(sk->sk_mark) ||
	       READ_ONCE(sk->sk_max_pacing_rate) != ~0UL ||
	       rcu_access_pointer(sk->sk_filter) ||
	       READ_ONCE(sk->sk_flags) & (BIT(SOCK_LOCALROUTE) | BIT(SOCK_TXTIME));
}

#endif /* _RDS_SOCKOPT_H */
