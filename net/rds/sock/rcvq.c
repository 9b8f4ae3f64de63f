// SPDX-License-Identifier: GPL-2.0
/*
 * The unread datagrams of a socket, and the two limits on them.
 *
 * The receive buffer size is advice: beyond it the port is congested, and
 * senders that obey the map stop. The hard limit counts true memory, and holds
 * against any peer: at half of it the port is congested too, and at the limit
 * the datagram goes back to its sender, or if that cannot be, its stream stalls.
 *
 * That memory is also charged to the socket's user and cgroup. When either runs
 * short, the hard limit drops to a floor: first for congestion, then for the stall.
 */

#include <linux/rculist.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "../base/message.h"
#include "../conn/stream.h"
#include "bind.h"
#include "busy.h"

#define FLOOR		SZ_64K
/* The charge that a socket keeps in hand, to spare the next datagrams the work. */
#define CHARGE_SLACK	(2 * PAGE_SIZE)
/* What a status or a zero-copy cookie occupies, at most. */
#define NOTICE_SIZE	64
/* Nothing tells a socket when others have freed memory, so the socket looks this often. */
#define REVIEW_TIME	HZ

static u64 hard_limit(struct rds_sock *rs)
{
	return rds_sysctl(rs->rn, max_unread_bytes) + 4ULL * rds_rcvbuf(rs);
}

/* Return: the hard limit, or the floor if the pressure has reached @level. */
static u64 limit_at(struct rds_sock *rs, enum rds_pressure level)
{
	u64 hard = hard_limit(rs);

	return rs->rcv.pressure >= level ? min_t(u64, hard, FLOOR) : hard;
}

static void wake_streams(struct rds_sock *rs)
{
	rs->rcv.refused = false;
	rs->rcv.stalling = false;
	spin_lock(&rs->rn->cong_lock);
	rds_cong_unstall(rs->rn, rs);
	spin_unlock(&rs->rn->cong_lock);
}

static inline void apply_limits(struct rds_sock *rs, u64 congest, u64 stall)
{
	u64 bytes = rs->trans->no_soft_limit ? 0 : rs->rcv.bytes;
	u64 soft = rds_rcvbuf(rs);

	if (!rs->rcv.port.congested) {
		if (bytes > soft || rs->rcv.truesize > congest / 2)
			rds_cong_set(rs->rn, &rs->rcv.port, true);
	} else if (bytes < soft / 2 && rs->rcv.truesize < congest / 4) {
		rds_cong_set(rs->rn, &rs->rcv.port, false);
	}

	if (rs->rcv.refused && rs->rcv.truesize <= stall / 2)
		wake_streams(rs);
}

static noinline void apply_pressure(struct rds_sock *rs)
{
	if (rs->rcv.pressure != RDS_PRESSURE_STOP)
		apply_limits(rs, limit_at(rs, RDS_PRESSURE_CONGEST),
			     limit_at(rs, RDS_PRESSURE_STALL));
	else if (!rs->rcv.port.congested)
		rds_cong_set(rs->rn, &rs->rcv.port, true);

	if (rs->rcv.port.congested || rs->rcv.refused)
		queue_delayed_work(rds_workqueue, &rs->rcv.review, REVIEW_TIME);
}

static inline void update_congestion(struct rds_sock *rs)
{
	u64 hard = hard_limit(rs);

	if (unlikely(rs->rcv.pressure))
		apply_pressure(rs);
	else
		apply_limits(rs, hard, hard);
}

static void update_pressure(struct rds_sock *rs)
{
	enum rds_pressure user = rds_account_pressure(rs->mem.account);
	enum rds_pressure cgroup = rds_cgroup_pressure(rds_sk(rs), &rs->rcv.charge);

	lockdep_assert_held(&rs->rcv.lock);

	if (!rs->rcv.pressure && (user || cgroup))
		rds_stat_inc(rs->rn, recv_pressure);
	WRITE_ONCE(rs->rcv.pressure, max(user, cgroup));
}

static u64 unread_size(const struct rds_sock *rs)
{
	return rs->rcv.truesize + (u64)rs->rcv.nr_notices * NOTICE_SIZE;
}

static void set_charge(struct rds_sock *rs, u64 bytes)
{
	lockdep_assert_held(&rs->rcv.lock);

	rds_account_charge(rs->mem.account, rds_sk(rs), &rs->rcv.charge,
			   round_up(bytes, PAGE_SIZE));
}

static inline void raise_charge(struct rds_sock *rs)
{
	if (unlikely(unread_size(rs) > rs->rcv.charge.bytes)) {
		set_charge(rs, unread_size(rs));
		update_pressure(rs);
	}
}

/* The pressure is left as it is, or the port would come free with every page. */
static inline void lower_charge(struct rds_sock *rs)
{
	if (unlikely(unread_size(rs) + CHARGE_SLACK < rs->rcv.charge.bytes))
		set_charge(rs, unread_size(rs));
}

static void review(struct rds_sock *rs)
{
	spin_lock_bh(&rs->rcv.lock);
	if (!rs->rcv.closed) {
		update_pressure(rs);
		update_congestion(rs);
	}
	spin_unlock_bh(&rs->rcv.lock);
}

static void review_work(struct work_struct *work)
{
	review(container_of(work, struct rds_sock, rcv.review.work));
}

/*
 * Nothing but congestion holds a local sender back. So a socket turns congested
 * here, ahead of the datagram, or every empty socket would take one datagram.
 */
static bool port_congested(struct rds_net *rn, const struct rds_endpoint *ep)
{
	struct rds_sock *rs = rds_bind_lookup(rn, ep);

	if (rs && !READ_ONCE(rs->rcv.port.congested) &&
	    rds_account_pressure(rs->mem.account) == RDS_PRESSURE_STOP)
		review(rs);
	return rs && READ_ONCE(rs->rcv.port.congested);
}

/*
 * A draining link gets no successor until it has delivered what it holds, and the
 * reader may be waiting for that successor in sendmsg(). So its limit is higher.
 */
static u64 stall_limit(struct rds_sock *rs, struct rds_stream *stream)
{
	if (rs->rcv.pressure == RDS_PRESSURE_STOP)
		return 0;
	if (READ_ONCE(stream->path->state) == RDS_DRAINING && !stream->carrier.has_ports)
		return 2 * hard_limit(rs);
	return limit_at(rs, RDS_PRESSURE_STALL);
}

static noinline bool is_full(struct rds_sock *rs, struct rds_stream *stream)
{
	bool full = false;

	spin_lock_bh(&rs->rcv.lock);
	if (!rs->rcv.closed) {
		update_pressure(rs);
		full = rs->rcv.truesize >= stall_limit(rs, stream);
	}
	if (full) {
		rs->rcv.refused = true;
		if (!stream->carrier.has_ports) {
			rs->rcv.stalling = true;
			spin_lock(&rs->rn->cong_lock);
			rds_cong_stall(stream, rs);
			spin_unlock(&rs->rn->cong_lock);
		}
		update_congestion(rs);
	}
	/* The stream stays listed, as the end of the stall ends its overdraft. */
	if (full && READ_ONCE(stream->overdraft) && !rs->rcv.pressure &&
	    !stream->carrier.has_ports) {
		rds_stat_inc(rs->rn, recv_overdraft);
		full = false;
	}
	spin_unlock_bh(&rs->rcv.lock);
	return full;
}

/* Return: false at the hard limit; @stream is then stalled, unless it can refuse. */
static bool admits(struct rds_sock *rs, const struct rds_message *msg,
		   struct rds_stream *stream)
{
	/*
	 * Streams that race overshoot the limit by one datagram each. The pressure
	 * dates from the socket's last charge, which will do for a small one.
	 */
	if (likely(data_race(rs->rcv.truesize) < hard_limit(rs) &&
		   !READ_ONCE(rs->rcv.pressure) &&
		   (msg->len <= RDS_MSG_INLINE_MAX ||
		    !rds_account_pressure(rs->mem.account))))
		return true;
	return !is_full(rs, stream);
}

/* Return: 0 with the reference on @msg taken over, or -ESHUTDOWN. */
static int enqueue(struct rds_sock *rs, struct rds_message *msg)
{
	struct sock *sk = rds_sk(rs);
	int err = 0;

	/* Sharing a receive buffer saves a copy, but only a short queue can afford it. */
	if (msg->excess > msg->len && (data_race(rs->rcv.truesize) > hard_limit(rs) / 8 ||
				       READ_ONCE(rs->rcv.pressure)))
		rds_msg_compact(msg, GFP_ATOMIC | __GFP_NOWARN);
	msg->rx.truesize = rds_msg_truesize(msg);
	msg->rx.stamp = sock_flag(sk, SOCK_RCVTSTAMP) ? ktime_get_real() : 0;
	msg->rx.queued = msg->born ? ktime_get_ns() : 0;
	rds_busy_mark(sk, msg->rx.napi_id);

	spin_lock_bh(&rs->rcv.lock);
	if (rs->rcv.closed) {
		err = -ESHUTDOWN;
	} else {
		/* Publishes the message to rds_rcvq_peek(). */
		list_add_tail_rcu(&msg->node, &rs->rcv.queue);
		rs->rcv.nr_queued++;
		rs->rcv.bytes += msg->len;
		rds_stat_add(rs->rn, recv_bytes_added_to_sock, msg->len);
		rs->rcv.truesize += msg->rx.truesize;
		raise_charge(rs);
		update_congestion(rs);
	}
	spin_unlock_bh(&rs->rcv.lock);

	if (!err)
		sk->sk_data_ready(sk);
	return err;
}

static enum rds_delivery port_deliver(struct rds_net *rn, const struct rds_endpoint *to,
				      struct rds_message *msg, struct rds_ext ext,
				      struct rds_stream *stream)
{
	struct rds_sock *rs;
	int err = -ENOENT;

	rcu_read_lock();
	rs = rds_bind_lookup(rn, to);
	if (stream && (rs ? !admits(rs, msg, stream) : rds_address_holds(stream))) {
		err = -ENOBUFS;
	} else if (rs) {
		if (ext.used)
			rds_region_used(&rs->mem, ext.used_key, &msg->rx.from.addr);
		msg->rx.cookie = ext.cookie;
		err = enqueue(rs, msg);
	}
	if (rs && stream && unlikely(READ_ONCE(rs->rcv.port.congested)))
		rds_cong_tell_sender(&rs->rcv.port, stream, err == -ENOBUFS);
	rcu_read_unlock();

	switch (err) {
	case 0:
		rds_stat_inc(rn, recv_queued);
		return RDS_DELIVERY_TAKEN;
	case -ENOBUFS:
		return rs && stream->carrier.has_ports ? RDS_DELIVERY_REFUSED :
							 RDS_DELIVERY_STALLED;
	case -ENOENT:
		rds_stat_inc(rn, recv_drop_no_sock);
		break;
	default:
		rds_stat_inc(rn, recv_drop_dead_sock);
	}
	rds_msg_put(msg);
	return RDS_DELIVERY_NO_SOCKET;
}

static bool port_bound(struct rds_net *rn, const struct rds_endpoint *ep)
{
	bool bound;

	rcu_read_lock();
	bound = rds_bind_lookup(rn, ep);
	rcu_read_unlock();
	return bound;
}

const struct rds_port_ops rds_rcvq_port_ops = {
	.deliver	= port_deliver,
	.congested	= port_congested,
	.bound		= port_bound,
	.news		= rds_events_news,
	.no_socket	= rds_events_no_socket,
};

/* Return: the oldest datagram or NULL; good while the reader's lock is held. */
struct rds_message *rds_rcvq_peek(struct rds_sock *rs)
{
	lockdep_assert_held(&rs->reader_lock);

	/* Others only add to the queue, so this needs neither its lock nor RCU. */
	return list_first_or_null_rcu(&rs->rcv.queue, struct rds_message, node);
}

void rds_rcvq_consume(struct rds_sock *rs, struct rds_message *msg)
{
	lockdep_assert_held(&rs->reader_lock);

	spin_lock_bh(&rs->rcv.lock);
	list_del_init(&msg->node);
	rs->rcv.nr_read++;
	rs->rcv.bytes -= msg->len;
	rds_stat_add(rs->rn, recv_bytes_freed_fromsock, msg->len);
	rs->rcv.truesize -= msg->rx.truesize;
	lower_charge(rs);
	update_congestion(rs);
	spin_unlock_bh(&rs->rcv.lock);

	rds_msg_put(msg);
}

unsigned int rds_rcvq_next_size(struct rds_sock *rs)
{
	struct rds_message *msg;
	unsigned int size;

	spin_lock_bh(&rs->rcv.lock);
	msg = list_first_entry_or_null(&rs->rcv.queue, struct rds_message, node);
	size = msg ? msg->len : 0;
	spin_unlock_bh(&rs->rcv.lock);
	return size;
}

u64 rds_rcvq_bytes(struct rds_sock *rs)
{
	u64 bytes;

	spin_lock_bh(&rs->rcv.lock);
	bytes = rs->rcv.bytes;
	spin_unlock_bh(&rs->rcv.lock);
	return bytes;
}

/**
 * rds_rcvq_admits_notice() - may a send ask for a status or a zero-copy cookie?
 * @rs: the sender
 *
 * Only unread notices count. Those to come are bounded by the send queue, and
 * none of them is ever dropped.
 *
 * Return: false if the user has to read some first.
 */
bool rds_rcvq_admits_notice(struct rds_sock *rs)
{
	unsigned int unread = READ_ONCE(rs->rcv.nr_notices);
	enum rds_pressure enough = unread < FLOOR / NOTICE_SIZE ?
				   RDS_PRESSURE_STOP : RDS_PRESSURE_STALL;

	if (!unread || (unread < rds_sysctl(rs->rn, max_unread_notices) &&
			rds_account_pressure(rs->mem.account) < enough))
		return true;
	rds_stat_inc(rs->rn, notice_limit);
	return false;
}

/* So many statuses or cookies have been queued; or read, if it is negative. */
static void count_notices(struct rds_sock *rs, int change)
{
	lockdep_assert_held(&rs->rcv.lock);

	if (rs->rcv.closed)
		return;
	WRITE_ONCE(rs->rcv.nr_notices, rs->rcv.nr_notices + change);
	raise_charge(rs);
	lower_charge(rs);
}

static void notify(struct rds_mem *mem, struct rds_notice *notice)
{
	struct rds_sock *rs = container_of(mem, struct rds_sock, mem);
	struct sock *sk = rds_sk(rs);

	spin_lock(&rs->rcv.lock);
	if (rs->rcv.closed)
		kfree(notice);
	else
		list_add_tail(&notice->node,
			      notice->zerocopy ? &rs->rcv.cookies : &rs->rcv.notices);
	count_notices(rs, 1);
	spin_unlock(&rs->rcv.lock);
	sk->sk_data_ready(sk);
}

/* Return: the entry of @list behind @after, the first if that is NULL, or NULL. */
struct rds_notice *rds_rcvq_next_notice(struct rds_sock *rs, struct list_head *list,
					struct rds_notice *after)
{
	struct list_head *next;

	lockdep_assert_held(&rs->reader_lock);

	spin_lock_bh(&rs->rcv.lock);
	next = after ? after->node.next : list->next;
	spin_unlock_bh(&rs->rcv.lock);
	return next == list ? NULL : list_entry(next, struct rds_notice, node);
}

void rds_rcvq_consume_notice(struct rds_sock *rs, struct rds_notice *notice)
{
	spin_lock_bh(&rs->rcv.lock);
	list_del(&notice->node);
	count_notices(rs, -1);
	spin_unlock_bh(&rs->rcv.lock);
	kfree(notice);
}

void rds_rcvq_init(struct rds_sock *rs)
{
	rs->rcv.port.local = &rs->local;
	rs->mem.notify = notify;
	spin_lock_init(&rs->rcv.lock);
	INIT_LIST_HEAD(&rs->rcv.notices);
	INIT_LIST_HEAD(&rs->rcv.cookies);
	INIT_LIST_HEAD(&rs->rcv.queue);
	INIT_DELAYED_WORK(&rs->rcv.review, review_work);
}

/* Discard what is unread, and release whoever was held up by it. */
void rds_rcvq_close(struct rds_sock *rs)
{
	struct rds_notice *notice, *later;
	struct rds_message *msg, *next;
	LIST_HEAD(unread);

	spin_lock_bh(&rs->rcv.lock);
	rs->rcv.closed = true;
	rds_stat_add(rs->rn, recv_bytes_freed_fromsock, rs->rcv.bytes);
	if (rs->rcv.port.congested)
		rds_cong_set(rs->rn, &rs->rcv.port, false);
	if (rs->rcv.refused)
		wake_streams(rs);
	/* Listings still see the socket. */
	list_splice_init(&rs->rcv.queue, &unread);
	rs->rcv.bytes = 0;
	rs->rcv.truesize = 0;
	if (rs->rcv.charge.bytes)
		set_charge(rs, 0);
	spin_unlock_bh(&rs->rcv.lock);
	cancel_delayed_work_sync(&rs->rcv.review);
	sk_mem_reclaim_final(rds_sk(rs));

	/* Nobody else uses the notices of a closed socket. */
	list_splice_init(&rs->rcv.cookies, &rs->rcv.notices);
	list_for_each_entry_safe(notice, later, &rs->rcv.notices, node)
		kfree(notice);
	list_for_each_entry_safe(msg, next, &unread, node) {
		rds_msg_put(msg);
		cond_resched();
	}
}
