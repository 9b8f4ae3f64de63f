/* SPDX-License-Identifier: GPL-2.0 */
/* A socket as its streams know it: a send buffer, and whom to wake. */
#ifndef _RDS_SENDER_H
#define _RDS_SENDER_H

#include <net/sock.h>

#include "../mem/mem.h"
#include "cong.h"

/**
 * struct rds_sender - the sending side of a socket
 * @sk: the socket
 * @rn: its namespace
 * @mem: its operations and its account
 * @waiter: see there
 * @cancel_lock: one cancel at a time, as each hides messages from the next
 * @lock: guards the rest; taken from softirq, and under a stream's lock
 * @queue: its messages that are not yet acknowledged
 * @bytes: their payload
 * @count: their number
 * @share_max: RDS_SNDBUF_PER_DEST
 * @shares: what each peer holds of that
 * @wanted: someone has found the buffer full, and is owed a wake-up
 * @lingering: close waits for @count to reach 0
 */
struct rds_sender {
	struct sock *sk;
	struct rds_net *rn;
	struct rds_mem *mem;
	struct rds_waiter waiter;
	struct mutex cancel_lock; /* see above */
	spinlock_t lock; /* see above */
	struct list_head queue;
	unsigned int bytes;
	unsigned int count;
	unsigned int share_max;
	struct rb_root shares;
	bool wanted;
	bool lingering;
};

/* The socket core doubles what the user asks for, but we count payload only. */
static inline int rds_sndbuf(const struct rds_sender *sender)
{
	return READ_ONCE(sender->sk->sk_sndbuf) / 2;
}

/* For the socket */
void rds_sender_init(struct rds_sender *sender, struct sock *sk, struct rds_mem *mem);
bool rds_sender_poll(struct rds_sender *sender);
void rds_sender_set_share(struct rds_sender *sender, unsigned int bytes);
void rds_sender_cancel(struct rds_sender *sender, const struct rds_endpoint *dest);
void rds_sender_linger(struct rds_sender *sender, long timeout);
void rds_sender_close(struct rds_sender *sender, bool leave_orphans);

/* For a stream, with its lock */
int rds_sender_add(struct rds_sender *sender, struct rds_stream *stream,
		   struct rds_message *msg, bool block);
void rds_sender_remove(struct rds_sender *sender, struct rds_message *msg);
void rds_orphan_release(struct rds_message *msg);

long rds_orphan_expire(struct rds_stream *stream);

#endif /* _RDS_SENDER_H */
