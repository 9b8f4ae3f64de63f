/* SPDX-License-Identifier: GPL-2.0 */
/* A socket, and the system calls on it. */
#ifndef _RDS_SOCK_H
#define _RDS_SOCK_H

#include <linux/poll.h>
#include <linux/rhashtable-types.h>
#include <linux/xarray.h>
#include <net/inet_sock.h>
#include <net/rds/transport.h>

#include "account.h"
#include "netns.h"
#include "op.h"
#include "region.h"

/**
 * struct rds_sock_cong - a socket's part in congestion control
 * @node: on the namespace's list while @congested
 * @version: the namespace's count of changes when it became so
 * @since: and the time
 * @wait_node: on its list of waiters
 * @armed: monitor bits of the ports that gave the user -ENOBUFS
 * @sleeping: monitor bits of the ports that a blocked send waits for
 * @pending: armed bits that have come free, and that the user has not acted on
 * @shown_at: when poll() first showed all of @pending, without @monitor; or 0
 * @wakeups: counts the times that any awaited bit came free
 * @congested: its own port is; written under the receive lock as well
 * @refused: by thread id, @wakeups when that thread last got -ENOBUFS; has its
 *	own lock
 * @monitor: @pending is reported by recvmsg() rather than by poll() alone
 *
 * Guarded by the namespace's cong_lock.
 */
struct rds_sock_cong {
	struct list_head node;
	u64 version;
	unsigned long since;
	struct list_head wait_node;
	u64 armed;
	u64 sleeping;
	u64 pending;
	unsigned long shown_at;
	unsigned int wakeups;
	bool congested;
	struct xarray refused;
	bool monitor;
};

/**
 * struct rds_sock - an RDS socket; freed a grace period after close
 * @inet: first, as the inet layer creates such sockets too
 * @rn: its namespace
 * @list: on the namespace's list
 * @id: that list is ordered by this, so a dump can resume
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
 * @recverr: failed operations are reported unasked
 *
 * @cancel_lock: one cancel at a time, as each hides messages from the next
 * @snd_lock: guards the fields from here to @snd_lingering; taken from softirq
 * @snd_queue: its messages that are not yet acknowledged
 * @snd_bytes: their payload
 * @snd_count: their number
 * @snd_share_max: RDS_SNDBUF_PER_DEST
 * @snd_shares: what each peer holds of it
 * @snd_wanted: someone has found no room, and is owed a wake-up
 * @snd_lingering: close waits for @snd_count to reach 0
 * @orphans_expire: when what close leaves behind is discarded; close's own
 *
 * @reader_lock: held by the one thread that may take from the three queues
 * @trace: the latencies that recvmsg() reports; guarded by @reader_lock
 * @rcv_lock: guards the fields from here to @rcv_closed; taken from softirq
 * @rcv_notices: unread statuses of operations
 * @rcv_cookies: unread completions of zero-copy sends
 * @rcv_queue: unread datagrams
 * @rcv_bytes: their payload
 * @rcv_truesize: the memory that they occupy
 * @rcv_nr_notices: the entries of @rcv_notices and @rcv_cookies
 * @rcv_charge: covers the memory of all three queues
 * @rcv_pressure: on its user and cgroup, when it last looked
 * @rcv_review: looks again, while that holds its senders back
 * @rcv_refused: a lane has stalled on this socket
 * @rcv_closed: takes no more
 *
 * @cong: see there
 * @regions: likewise
 * @ops: likewise
 * @account: that of the user who created it
 */
struct rds_sock {
	struct inet_sock inet;
	struct rds_net *rn;
	struct list_head list;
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

	struct mutex cancel_lock; /* see above */
	spinlock_t snd_lock; /* see above */
	struct list_head snd_queue;
	unsigned int snd_bytes;
	unsigned int snd_count;
	unsigned int snd_share_max;
	struct rb_root snd_shares;
	bool snd_wanted;
	bool snd_lingering;
	unsigned long orphans_expire;

	struct mutex reader_lock; /* see above */
	struct rds_rx_trace_so trace;
	spinlock_t rcv_lock; /* see above */
	struct list_head rcv_notices;
	struct list_head rcv_cookies;
	struct list_head rcv_queue;
	u64 rcv_bytes;
	u64 rcv_truesize;
	unsigned int rcv_nr_notices;
	struct rds_charge rcv_charge;
	enum rds_pressure rcv_pressure;
	struct delayed_work rcv_review;
	bool rcv_refused;
	bool rcv_closed;

	struct rds_sock_cong cong;
	struct rds_regions regions;
	struct rds_ops ops;
	struct rds_account *account;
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

/* The socket core doubles what the user asks for, but we count payload only. */
static inline int rds_sock_sndbuf(const struct rds_sock *rs)
{
	return READ_ONCE(rs->inet.sk.sk_sndbuf) / 2;
}

static inline int rds_sock_rcvbuf(const struct rds_sock *rs)
{
	return READ_ONCE(rs->inet.sk.sk_rcvbuf) / 2;
}

/* sock.c */
int rds_sock_module_init(void);
void rds_sock_module_exit(void);
void rds_sock_prepare_proto(struct proto *proto);
int rds_sock_setup(struct sock *sk);
void rds_sock_teardown(struct sock *sk);
__poll_t rds_poll(struct file *file, struct socket *sock, poll_table *wait);

/* family.c */
int rds_sock_family_init(void);
void rds_sock_family_exit(void);

/* bind.c */
int rds_bind(struct socket *sock, struct sockaddr_unsized *name, int len);
int rds_connect(struct socket *sock, struct sockaddr_unsized *name, int len,
		int flags);
int rds_getname(struct socket *sock, struct sockaddr *name, int peer);
int rds_name_read(struct rds_sock *rs, struct rds_endpoint *ep,
		  const void *name, int len);
int rds_name_write(struct rds_sock *rs, const struct rds_endpoint *ep,
		   void *name);
void rds_unbind(struct rds_sock *rs);
struct rds_sock *rds_bind_lookup(struct rds_net *rn,
				 const struct rds_endpoint *ep);
int rds_bind_net_init(struct rds_net *rn);
void rds_bind_net_exit(struct rds_net *rn);

/* inbox.c */
void rds_inbox_init(struct rds_sock *rs);
void rds_inbox_expect(struct rds_net *rn, const struct rds_endpoint *to);
bool rds_inbox_admits(struct rds_sock *rs, const struct rds_message *msg,
		      struct rds_lane *lane);
int rds_inbox_add(struct rds_sock *rs, struct rds_message *msg);
struct rds_message *rds_inbox_peek(struct rds_sock *rs);
void rds_inbox_consume(struct rds_sock *rs, struct rds_message *msg);
bool rds_inbox_admits_notice(struct rds_sock *rs);
void rds_inbox_count_notices(struct rds_sock *rs, int change);
void rds_inbox_notify(struct rds_sock *rs, struct rds_notice *notice);
struct rds_notice *rds_inbox_next_notice(struct rds_sock *rs,
					 struct rds_notice *after);
void rds_inbox_consume_notice(struct rds_sock *rs, struct rds_notice *notice);
unsigned int rds_inbox_next_size(struct rds_sock *rs);
void rds_inbox_close(struct rds_sock *rs);

/* outbox.c */
bool rds_outbox_poll(struct rds_sock *rs);
int rds_outbox_add(struct rds_sock *rs, struct rds_lane *lane,
		   struct rds_message *msg, bool block);
void rds_outbox_remove(struct rds_sock *rs, struct rds_message *msg);
void rds_outbox_set_share(struct rds_sock *rs, unsigned int bytes);
void rds_outbox_cancel(struct rds_sock *rs, const struct rds_endpoint *dest);
void rds_outbox_linger(struct rds_sock *rs, long timeout);
void rds_outbox_hand_over(struct rds_sock *rs);

/* cmsg.c */
int rds_cmsg_check(struct msghdr *mh);
int rds_cmsg_apply(struct rds_sock *rs, struct msghdr *mh,
		   struct rds_message *msg);
void rds_cmsg_undo(struct rds_sock *rs, struct rds_message *msg);

/* sendmsg.c, recvmsg.c */
int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t len);
int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t len, int flags);
bool rds_sock_readable(const struct rds_sock *rs);

/* sockopt.c */
int rds_setsockopt(struct socket *sock, int level, int name, sockptr_t val,
		   unsigned int len);
int rds_getsockopt(struct socket *sock, int level, int name, char __user *val,
		   int __user *lenp);
int rds_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg);

/* info.c */
int rds_info_query(struct rds_net *rn, int name, char __user *val,
		   int __user *lenp);

#endif /* _RDS_SOCK_H */
