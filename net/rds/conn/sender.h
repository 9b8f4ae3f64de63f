/* SPDX-License-Identifier: GPL-2.0 */
/* A socket as its streams know it: a send buffer, and whom to wake. */
#ifndef _RDS_SENDER_H
#define _RDS_SENDER_H

#include <net/sock.h>

#include "../mem/mem.h"
#include "cong.h"
#include "stream.h"

/**
 * struct rds_share - what one peer holds of a send buffer
 * @node: in the socket's tree while it holds anything, unless it is the socket's own
 * @conn_id: the peer
 * @all: what is queued for it
 * @held: the part of that which waits for a full port
 * @waiting: monitor bits of the ports that have met RDS_SNDBUF_PER_DEST
 * @wanted: a send has found no space for it
 */
struct rds_share {
	struct rb_node node;
	u64 conn_id;
	struct rds_total all;
	struct rds_total held;
	u64 waiting;
	bool wanted;
};

/* A level of a send buffer; it may be negative. */
struct rds_sndbuf_mark {
	s64 count;
	s64 bytes;
};

enum rds_peers {
	RDS_NO_PEER,
	RDS_ONE_PEER,
	RDS_MANY_PEERS,		/* or one, of which a port is full */
};

/* How the last operation of a socket has fared at its peer. */
enum rds_record {
	RDS_RECORD_NONE,
	RDS_RECORD_GOOD,
	RDS_RECORD_FAILED,
};

/**
 * struct rds_sender - the sending side of a socket
 * @sk: the socket
 * @rn: its namespace
 * @mem: its operations and its account
 * @dialler: its user in this namespace; referenced
 * @record: see there; only a hint, which takes no lock
 * @waiter: see there
 * @cancel_lock: one cancel at a time, as each hides messages from the next
 * @lock: guards the rest; taken from softirq, and under a stream's lock
 * @queue: its messages that are not yet acknowledged
 * @bytes: their payload
 * @count: their number
 * @share_max: RDS_SNDBUF_PER_DEST
 * @share: that of one peer, so that most sockets allocate none
 * @shares: those of the others
 * @peers: how many it has sent to or read from
 * @peer: the first of them; constant from then on
 * @wanted: someone has found no space, and is owed a wake-up
 * @wake_mark: when the buffer is below this, or has space for all
 * @space_wakeups: counts those wake-ups
 * @lingering: close waits for @count to reach 0
 */
struct rds_sender {
	struct sock *sk;
	struct rds_net *rn;
	struct rds_mem *mem;
	struct rds_dialler *dialler;
	enum rds_record record;
	struct rds_waiter waiter;
	struct mutex cancel_lock; /* see above */
	spinlock_t lock; /* see above */
	struct list_head queue;
	unsigned long bytes;
	unsigned int count;
	unsigned int share_max;
	struct rds_share share;
	struct rb_root shares;
	enum rds_peers peers;
	struct in6_addr peer;
	bool wanted;
	struct rds_sndbuf_mark wake_mark;
	unsigned int space_wakeups;
	bool lingering;
};

/* The socket core doubles what the user asks for, but we count payload only. */
static inline int rds_sndbuf(const struct rds_sender *sender)
{
	return READ_ONCE(sender->sk->sk_sndbuf) >> 1;
}

/* For the socket */
int rds_sender_init(struct rds_sender *sender, struct sock *sk, struct rds_mem *mem);
void rds_sender_meet(struct rds_sender *sender, const struct in6_addr *addr);
bool rds_sender_poll(struct rds_sender *sender);
void rds_sender_set_share(struct rds_sender *sender, unsigned int bytes);
void rds_sender_queued(struct rds_sender *sender, const struct rds_conn_key *key,
		       struct rds_total *all, struct rds_total *held);
void rds_sender_cancel(struct rds_sender *sender, const struct rds_endpoint *dest);
void rds_sender_linger(struct rds_sender *sender, long timeout);
void rds_sender_close(struct rds_sender *sender, bool leave_orphans);

/* The socket has read a datagram from @addr. */
static inline void rds_sender_heard(struct rds_sender *sender, const struct in6_addr *addr)
{
	/* Pairs with meet_peer(). */
	enum rds_peers peers = smp_load_acquire(&sender->peers);

	if (unlikely(peers == RDS_ONE_PEER ? !ipv6_addr_equal(&sender->peer, addr) :
					     peers == RDS_NO_PEER))
		rds_sender_meet(sender, addr);
}

/* For a stream, with its lock */
int rds_sender_add(struct rds_sender *sender, struct rds_stream *stream,
		   struct rds_message *msg, bool block);
void rds_sender_remove(struct rds_sender *sender, struct rds_message *msg);
void rds_sender_set_held(struct rds_sender *sender, struct rds_message *msg);
void rds_orphan_release(struct rds_message *msg);

long rds_orphan_expire(struct rds_stream *stream);

#endif /* _RDS_SENDER_H */
