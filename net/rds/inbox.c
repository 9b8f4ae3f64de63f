// SPDX-License-Identifier: GPL-2.0
/*
 * The unread datagrams of a socket, and the two limits on them.
 *
 * The receive buffer size is advice: beyond it the port is congested, and
 * senders that heed the map stop. The hard limit counts true memory, and holds
 * against any peer: at half of it the port is congested too, and at the limit
 * the lane that delivers stalls.
 *
 * That memory is also charged to the socket's user and cgroup. When either runs
 * short, the hard limit drops to a floor: first for congestion, then for the stall.
 */

#include <linux/rculist.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "cong.h"
#include "conn.h"
#include "payload.h"
#include "sock.h"

#define FLOOR		SZ_64K
/* The charge that a socket keeps in hand, to spare the next datagrams the work. */
#define CHARGE_SLACK	(2 * PAGE_SIZE)
/* What a status or a zero-copy cookie occupies, at most. */
#define NOTICE_SIZE	64
/* Nothing tells a socket when others have freed memory, so it looks this often. */
#define REVIEW_TIME	HZ

static u64 hard_limit(struct rds_sock *rs)
{
	return rds_sysctl(rs->rn, max_unread_bytes) + 4ULL * rds_sock_rcvbuf(rs);
}

/* Return: the hard limit, or the floor if the pressure has reached @level. */
static u64 limit_at(struct rds_sock *rs, enum rds_pressure level)
{
	u64 hard = hard_limit(rs);

	return rs->rcv_pressure >= level ? min_t(u64, hard, FLOOR) : hard;
}

static inline void apply_limits(struct rds_sock *rs, u64 congest, u64 stall)
{
	/* Programs count on filling a loopback socket before they read it. */
	u64 bytes = rs->trans->deliver ? 0 : rs->rcv_bytes;
	u64 soft = rds_sock_rcvbuf(rs);

	if (!rs->cong.congested) {
		if (bytes > soft || rs->rcv_truesize > congest / 2)
			rds_cong_set(rs, true);
	} else if (bytes < soft / 2 && rs->rcv_truesize < congest / 4) {
		rds_cong_set(rs, false);
	}

	if (rs->rcv_refused && rs->rcv_truesize <= stall / 2) {
		rs->rcv_refused = false;
		rds_cong_wake_lanes(rs);
	}
}

static noinline void apply_pressure(struct rds_sock *rs)
{
	if (rs->rcv_pressure != RDS_PRESSURE_STOP)
		apply_limits(rs, limit_at(rs, RDS_PRESSURE_CONGEST),
			     limit_at(rs, RDS_PRESSURE_STALL));
	else if (!rs->cong.congested)
		rds_cong_set(rs, true);

	if (rs->cong.congested || rs->rcv_refused)
		queue_delayed_work(rds_workqueue, &rs->rcv_review, REVIEW_TIME);
}

static inline void update_congestion(struct rds_sock *rs)
{
	u64 hard = hard_limit(rs);

	if (unlikely(rs->rcv_pressure))
		apply_pressure(rs);
	else
		apply_limits(rs, hard, hard);
}

static void update_pressure(struct rds_sock *rs)
{
	enum rds_pressure user = rds_account_pressure(rs->account);
	enum rds_pressure cgroup = rds_cgroup_pressure(rds_sk(rs), &rs->rcv_charge);

	lockdep_assert_held(&rs->rcv_lock);

	if (!rs->rcv_pressure && (user || cgroup))
		rds_stat_inc(rs->rn, recv_pressure);
	WRITE_ONCE(rs->rcv_pressure, max(user, cgroup));
}

static u64 unread_size(const struct rds_sock *rs)
{
	return rs->rcv_truesize + (u64)rs->rcv_nr_notices * NOTICE_SIZE;
}

static void set_charge(struct rds_sock *rs, u64 bytes)
{
	lockdep_assert_held(&rs->rcv_lock);

	rds_account_charge(rs->account, rds_sk(rs), &rs->rcv_charge,
			   round_up(bytes, PAGE_SIZE));
}

static inline void raise_charge(struct rds_sock *rs)
{
	if (unlikely(unread_size(rs) > rs->rcv_charge.bytes)) {
		set_charge(rs, unread_size(rs));
		update_pressure(rs);
	}
}

/* The pressure is left as it is, or the port would come free with every page. */
static inline void lower_charge(struct rds_sock *rs)
{
	if (unlikely(unread_size(rs) + CHARGE_SLACK < rs->rcv_charge.bytes))
		set_charge(rs, unread_size(rs));
}

static void review(struct rds_sock *rs)
{
	spin_lock_bh(&rs->rcv_lock);
	if (!rs->rcv_closed) {
		update_pressure(rs);
		update_congestion(rs);
	}
	spin_unlock_bh(&rs->rcv_lock);
}

static void review_work(struct work_struct *work)
{
	review(container_of(work, struct rds_sock, rcv_review.work));
}

/**
 * rds_inbox_expect() - let a socket turn congested ahead of a local datagram
 * @rn: the namespace
 * @to: the datagram's destination
 *
 * Nothing but congestion holds a local sender back. Without this, each empty
 * socket would take one datagram, however many its user has.
 *
 * Context: under RCU.
 */
void rds_inbox_expect(struct rds_net *rn, const struct rds_endpoint *to)
{
	struct rds_sock *rs = rds_bind_lookup(rn, to);

	if (rs && !READ_ONCE(rs->cong.congested) &&
	    rds_account_pressure(rs->account) == RDS_PRESSURE_STOP)
		review(rs);
}

/*
 * A dropped link gets no successor until it has delivered what it holds, and the
 * reader may be waiting for that successor in sendmsg(). So it gets more room.
 */
static u64 stall_limit(struct rds_sock *rs, struct rds_lane *lane)
{
	/* A link is freed by RCU, and one that drains is read by its own worker. */
	struct rds_link *link = data_race(lane->link);

	if (rs->rcv_pressure == RDS_PRESSURE_STOP)
		return 0;
	if (lane->conn->trans->drain && link && rds_link_dropped(link))
		return 2 * hard_limit(rs);
	return limit_at(rs, RDS_PRESSURE_STALL);
}

static noinline bool stalls(struct rds_sock *rs, struct rds_lane *lane)
{
	bool full = false;

	spin_lock_bh(&rs->rcv_lock);
	if (!rs->rcv_closed) {
		update_pressure(rs);
		full = rs->rcv_truesize >= stall_limit(rs, lane);
	}
	if (full) {
		rs->rcv_refused = true;
		rds_cong_stall_lane(rs, lane);
		update_congestion(rs);
	}
	/* The lane stays listed, as the end of the stall ends its overdraft. */
	if (full && READ_ONCE(lane->overdraft) && !rs->rcv_pressure) {
		rds_stat_inc(rs->rn, recv_overdraft);
		full = false;
	}
	spin_unlock_bh(&rs->rcv_lock);
	return full;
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
	/*
	 * Lanes that race overshoot the limit by one datagram each. The pressure
	 * dates from the socket's last charge, which will do for a small one.
	 */
	if (likely(data_race(rs->rcv_truesize) < hard_limit(rs) &&
		   !READ_ONCE(rs->rcv_pressure) &&
		   (msg->len <= RDS_MSG_INLINE_MAX ||
		    !rds_account_pressure(rs->account))))
		return true;
	return !stalls(rs, lane);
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
	if (msg->excess > msg->len && (data_race(rs->rcv_truesize) > hard_limit(rs) / 8 ||
				       READ_ONCE(rs->rcv_pressure)))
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
		raise_charge(rs);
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
	lower_charge(rs);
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

/**
 * rds_inbox_admits_notice() - may a send ask for a status or a zero-copy cookie?
 * @rs: the sender
 *
 * Only unread ones count. Those still to come are bounded by the send queue, and
 * none of them is ever dropped.
 *
 * Return: false if the user has to read some first.
 */
bool rds_inbox_admits_notice(struct rds_sock *rs)
{
	unsigned int unread = READ_ONCE(rs->rcv_nr_notices);
	enum rds_pressure enough = unread < FLOOR / NOTICE_SIZE ?
				   RDS_PRESSURE_STOP : RDS_PRESSURE_STALL;

	if (!unread || (unread < rds_sysctl(rs->rn, max_unread_notices) &&
			rds_account_pressure(rs->account) < enough))
		return true;
	rds_stat_inc(rs->rn, notice_limit);
	return false;
}

/* So many statuses or cookies have been queued; or read, if it is negative. */
void rds_inbox_count_notices(struct rds_sock *rs, int change)
{
	lockdep_assert_held(&rs->rcv_lock);

	if (rs->rcv_closed)
		return;
	WRITE_ONCE(rs->rcv_nr_notices, rs->rcv_nr_notices + change);
	raise_charge(rs);
	lower_charge(rs);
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
	rds_inbox_count_notices(rs, 1);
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
	rds_inbox_count_notices(rs, -1);
	spin_unlock_bh(&rs->rcv_lock);
	kfree(notice);
}

void rds_inbox_init(struct rds_sock *rs)
{
	spin_lock_init(&rs->rcv_lock);
	INIT_LIST_HEAD(&rs->rcv_notices);
	INIT_LIST_HEAD(&rs->rcv_cookies);
	INIT_LIST_HEAD(&rs->rcv_queue);
	INIT_DELAYED_WORK(&rs->rcv_review, review_work);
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
	if (rs->rcv_charge.bytes)
		set_charge(rs, 0);
	spin_unlock_bh(&rs->rcv_lock);
	cancel_delayed_work_sync(&rs->rcv_review);
	sk_mem_reclaim_final(rds_sk(rs));

	/* Nobody else uses the notices of a closed socket. */
	list_for_each_entry_safe(notice, later, &rs->rcv_notices, node)
		kfree(notice);
	list_for_each_entry_safe(msg, next, &unread, node) {
		rds_msg_put(msg);
		cond_resched();
	}
}
