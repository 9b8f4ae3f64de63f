// SPDX-License-Identifier: GPL-2.0
/*
 * The unread datagrams of a socket, and the two limits on them.
 *
 * The receive buffer size is advice: beyond it the port is congested, and
 * senders that heed the map stop. The hard limit counts true memory, and holds
 * against any peer: at half of it the port is congested too, and at the limit
 * the lane that delivers stalls.
 */

#include <linux/rculist.h>
#include <linux/slab.h>

#include "cong.h"
#include "payload.h"
#include "sock.h"

static u64 hard_limit(struct rds_sock *rs)
{
	return rds_sysctl(rs->rn, max_unread_bytes) + 4ULL * rds_sock_rcvbuf(rs);
}

static inline void update_congestion(struct rds_sock *rs)
{
	/* Programs count on filling a loopback socket before they read it. */
	u64 bytes = rs->trans->deliver ? 0 : rs->rcv_bytes;
	u64 soft = rds_sock_rcvbuf(rs), hard = hard_limit(rs);

	if (!rs->cong.congested) {
		if (bytes > soft || rs->rcv_truesize > hard / 2)
			rds_cong_set(rs, true);
	} else if (bytes < soft / 2 && rs->rcv_truesize < hard / 4) {
		rds_cong_set(rs, false);
	}

	if (rs->rcv_refused && rs->rcv_truesize <= hard / 2) {
		rs->rcv_refused = false;
		rds_cong_wake_lanes(rs);
	}
}

/**
 * rds_inbox_admits() - apply the hard limit to a datagram from a link
 * @rs: the socket, found under RCU
 * @msg: the datagram
 * @lane: the lane that delivers it
 *
 * Return: false at the limit; the lane is poked when there is room.
 */
bool rds_inbox_admits(struct rds_sock *rs, const struct rds_message *msg,
		      struct rds_lane *lane)
{
	bool full;

	/* Lanes that race overshoot the limit by one datagram each. */
	if (likely(data_race(rs->rcv_truesize) < hard_limit(rs)))
		return true;

	spin_lock_bh(&rs->rcv_lock);
	full = rs->rcv_truesize >= hard_limit(rs);
	if (full) {
		rs->rcv_refused = true;
		rds_cong_stall_lane(rs, lane);
	}
	spin_unlock_bh(&rs->rcv_lock);
	return !full;
}

/**
 * rds_inbox_add() - queue a datagram for reading
 * @rs: the socket, found under RCU
 * @msg: the datagram; the reference passes on success only
 *
 * Return: 0, or -ESHUTDOWN if the socket has closed.
 */
int rds_inbox_add(struct rds_sock *rs, struct rds_message *msg)
{
	struct sock *sk = rds_sk(rs);
	int err = 0;

	/* Sharing a receive buffer saves a copy, but only a short queue can afford it. */
	if (msg->excess > msg->len && data_race(rs->rcv_truesize) > hard_limit(rs) / 8)
		rds_msg_compact(msg, GFP_ATOMIC | __GFP_NOWARN);
	msg->rx.truesize = rds_msg_truesize(msg);
	msg->rx.stamp = sock_flag(sk, SOCK_RCVTSTAMP) ? ktime_get_real() : 0;
	msg->rx.queued = msg->born ? ktime_get_ns() : 0;

	spin_lock_bh(&rs->rcv_lock);
	if (rs->rcv_closed) {
		err = -ESHUTDOWN;
	} else {
		/* Publishes the message to rds_inbox_peek(). */
		list_add_tail_rcu(&msg->node, &rs->rcv_queue);
		rs->rcv_bytes += msg->len;
		rds_stat_add(rs->rn, recv_bytes_added_to_sock, msg->len);
		rs->rcv_truesize += msg->rx.truesize;
		update_congestion(rs);
	}
	spin_unlock_bh(&rs->rcv_lock);

	if (!err)
		sk->sk_data_ready(sk);
	return err;
}

/* Return: the oldest datagram or NULL; good while the reader's lock is held. */
struct rds_message *rds_inbox_peek(struct rds_sock *rs)
{
	lockdep_assert_held(&rs->reader_lock);

	/* Others only add to the queue, so this needs neither its lock nor RCU. */
	return list_first_or_null_rcu(&rs->rcv_queue, struct rds_message, node);
}

void rds_inbox_consume(struct rds_sock *rs, struct rds_message *msg)
{
	lockdep_assert_held(&rs->reader_lock);

	spin_lock_bh(&rs->rcv_lock);
	list_del_init(&msg->node);
	rs->rcv_bytes -= msg->len;
	rds_stat_add(rs->rn, recv_bytes_freed_fromsock, msg->len);
	rs->rcv_truesize -= msg->rx.truesize;
	update_congestion(rs);
	spin_unlock_bh(&rs->rcv_lock);

	rds_msg_put(msg);
}

unsigned int rds_inbox_next_size(struct rds_sock *rs)
{
	struct rds_message *msg;
	unsigned int size;

	spin_lock_bh(&rs->rcv_lock);
	msg = list_first_entry_or_null(&rs->rcv_queue, struct rds_message, node);
	size = msg ? msg->len : 0;
	spin_unlock_bh(&rs->rcv_lock);
	return size;
}

/* Takes @notice over. Softirqs are off. */
void rds_inbox_notify(struct rds_sock *rs, struct rds_notice *notice)
{
	struct sock *sk = rds_sk(rs);

	spin_lock(&rs->rcv_lock);
	if (rs->rcv_closed)
		kfree(notice);
	else
		list_add_tail(&notice->node, &rs->rcv_notices);
	spin_unlock(&rs->rcv_lock);
	sk->sk_data_ready(sk);
}

/* Return: the notice behind @after, the first if that is NULL, or NULL. */
struct rds_notice *rds_inbox_next_notice(struct rds_sock *rs,
					 struct rds_notice *after)
{
	struct list_head *next;

	lockdep_assert_held(&rs->reader_lock);

	spin_lock_bh(&rs->rcv_lock);
	next = after ? after->node.next : rs->rcv_notices.next;
	spin_unlock_bh(&rs->rcv_lock);
	if (next == &rs->rcv_notices)
		return NULL;
	return list_entry(next, struct rds_notice, node);
}

void rds_inbox_consume_notice(struct rds_sock *rs, struct rds_notice *notice)
{
	spin_lock_bh(&rs->rcv_lock);
	list_del(&notice->node);
	spin_unlock_bh(&rs->rcv_lock);
	kfree(notice);
}

/* Discard what is unread, and release whoever was held up by it. */
void rds_inbox_close(struct rds_sock *rs)
{
	struct rds_notice *notice, *later;
	struct rds_message *msg, *next;
	LIST_HEAD(unread);

	spin_lock_bh(&rs->rcv_lock);
	rs->rcv_closed = true;
	rds_stat_add(rs->rn, recv_bytes_freed_fromsock, rs->rcv_bytes);
	if (rs->cong.congested)
		rds_cong_set(rs, false);
	if (rs->rcv_refused)
		rds_cong_wake_lanes(rs);
	/* Listings still see the socket. */
	list_splice_init(&rs->rcv_queue, &unread);
	rs->rcv_bytes = 0;
	rs->rcv_truesize = 0;
	rs->rcv_refused = false;
	spin_unlock_bh(&rs->rcv_lock);

	/* Nobody else uses the notices of a closed socket. */
	list_for_each_entry_safe(notice, later, &rs->rcv_notices, node)
		kfree(notice);
	list_for_each_entry_safe(msg, next, &unread, node) {
		rds_msg_put(msg);
		cond_resched();
	}
}
