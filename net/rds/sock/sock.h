/* SPDX-License-Identifier: GPL-2.0 */
/* A socket. */
#ifndef _RDS_SOCK_H
#define _RDS_SOCK_H

#include <linux/xarray.h>
#include <net/inet_sock.h>

#include "../conn/sender.h"
#include "events.h"
#include "rcvq.h"

/**
 * struct rds_backoff - keeps a program from spinning on EPOLLOUT; see poll.c
 * @active: every send since some moment has been turned away
 * @shown: poll() has shown EPOLLOUT since the last of them
 * @wakeups: rds_poll_wakeups() before that one was tried
 * @delay: for how long EPOLLOUT is withheld, in jiffies; 0 if it is not yet
 * @since: and from when
 * @work: wakes the pollers after that
 *
 * The sender's lock guards all.
 */
struct rds_backoff {
	bool active;
	bool shown;
	unsigned int wakeups;
	unsigned long delay;
	unsigned long since;
	struct delayed_work work;
};

/**
 * struct rds_sock - an RDS socket; freed a grace period after close
 * @inet: first, as the inet layer creates such sockets too
 * @rn: its namespace
 * @list: on the namespace's list
 * @id_node: and in its tree
 * @id: both are ordered by this, so a dump can resume
 * @node: in the namespace's table, once bound
 *
 * Written under the socket lock:
 * @bound: set once; @local and @trans are constant from then on
 * @local: its name
 * @trans: its transport, pinned; NULL until chosen
 * @peer: the default destination
 * @connected: there is one
 * @tos: type of service of what it sends
 * @tos_fixed: it has sent, and a change would reorder its datagrams
 * @recverr: RDS_RECVERR, which is only read back, as failures are always reported
 *
 * @inq: SO_RDS_INQ; takes no lock
 * @monitor: the end of congestion is reported by recvmsg() rather than by poll()
 *	alone; guarded by the namespace's cong_lock
 * @refused: by thread id, the waiter's count of wake-ups when that thread last got
 *	-ENOBUFS; has its own lock
 * @backoff: see there
 * @reader_lock: held by the one thread that may take from @rcv
 * @trace: the latencies that recvmsg() reports; guarded by @reader_lock
 * @snd: see there
 * @rcv: likewise
 * @events: likewise
 * @mem: likewise; its account is that of the user who created the socket
 */
struct rds_sock {
	struct inet_sock inet;
	struct rds_net *rn;
	struct list_head list;
	struct rb_node id_node;
	u64 id;
	struct rhash_head node;

	bool bound;
	struct rds_endpoint local;
	struct rds_transport *trans;
	struct rds_endpoint peer;
	bool connected;
	u8 tos;
	bool tos_fixed;
	bool recverr;

	bool inq;
	bool monitor;
	struct xarray refused;
	struct rds_backoff backoff;
	struct mutex reader_lock; /* see above */
	struct rds_rx_trace_so trace;
	struct rds_sender snd;
	struct rds_rcvq rcv;
	struct rds_events events;
	struct rds_mem mem;
};

static inline struct rds_sock *rds_rs(struct sock *sk)
{
	return container_of(sk, struct rds_sock, inet.sk);
}

static inline struct sock *rds_sk(struct rds_sock *rs)
{
	return &rs->inet.sk;
}

static inline bool rds_sock_is_bound(const struct rds_sock *rs)
{
	/* Pairs with rds_bind(). */
	return smp_load_acquire(&rs->bound);
}

/* The connection from a bound socket to @dest, unless that is served locally. */
static inline struct rds_conn_key rds_sock_key(const struct rds_sock *rs,
					       const struct rds_endpoint *dest)
{
	return (struct rds_conn_key){
		.laddr = rs->local.addr,
		.faddr = dest->addr,
		.scope = rs->local.scope ?: dest->scope,
		.tos = READ_ONCE(rs->tos),
		.transport = rs->trans->id,
	};
}

/* As for rds_sndbuf(). */
static inline int rds_rcvbuf(const struct rds_sock *rs)
{
	return READ_ONCE(rs->inet.sk.sk_rcvbuf) / 2;
}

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

#endif /* _RDS_SOCK_H */
