// SPDX-License-Identifier: GPL-2.0
/* recvmsg(): one notification or one datagram for each call. */

#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/module.h>
#include <linux/rds_uek.h>

#include "../base/message.h"
#include "bind.h"
#include "busy.h"
#include "calls.h"
#include "poll.h"

/* Here and below, a short control buffer only sets MSG_CTRUNC. */
static noinline int put_cong_update(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	u64 mask = flags & MSG_PEEK ? READ_ONCE(rs->snd.waiter.pending) :
				      rds_poll_take_update(rs);

	if (!mask)
		return -EAGAIN;
	return put_cmsg(mh, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(mask), &mask);
}

static noinline int put_event(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct rds_sock_event event;

	if (!rds_events_take(rs, &event, flags & MSG_PEEK))
		return -EAGAIN;
	return put_cmsg(mh, SOL_RDS, RDS_CMSG_EVENT, sizeof(event), &event);
}

/* As many as fit, but at least one. */
static noinline int put_notices(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct rds_notice *notice, *peeked = NULL;
	struct rds_rdma_notify status;
	int err = -EAGAIN;

	while ((notice = rds_rcvq_next_notice(rs, &rs->rcv.notices, peeked))) {
		memset(&status, 0, sizeof(status));
		status.user_token = notice->token;
		status.status = notice->status;
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(status),
			       &status);
		if (err)
			break;

		if (flags & MSG_PEEK)
			peeked = notice;
		else
			rds_rcvq_consume_notice(rs, notice);
		if (mh->msg_controllen < CMSG_SPACE(sizeof(status)))
			break;
	}
	return err;
}

/* Return: true if @mh has received some zero-copy cookies. */
static noinline bool put_completions(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct list_head *list = &rs->rcv.cookies;
	struct rds_zcopy_cookies done = {};
	struct rds_notice *notice = NULL;

	if (!sock_flag(rds_sk(rs), SOCK_ZEROCOPY) ||
	    mh->msg_controllen < CMSG_SPACE(sizeof(done)))
		return false;

	while (done.num < RDS_MAX_ZCOOKIES && (notice = rds_rcvq_next_notice(rs, list, notice)))
		done.cookies[done.num++] = notice->token;
	if (!done.num || put_cmsg(mh, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(done), &done))
		return false;

	while (!(flags & MSG_PEEK) && done.num--)
		rds_rcvq_consume_notice(rs, rds_rcvq_next_notice(rs, list, NULL));
	return true;
}

static noinline int put_timestamp(struct sock *sk, struct msghdr *mh, ktime_t stamp)
{
	bool nano = sock_flag(sk, SOCK_RCVTSTAMPNS);
	struct timespec64 ts = ktime_to_timespec64(stamp);
	long fraction = nano ? ts.tv_nsec : ts.tv_nsec / NSEC_PER_USEC;
	struct __kernel_sock_timeval tv = { ts.tv_sec, fraction };
	struct __kernel_old_timespec old_ts = { ts.tv_sec, fraction };
	struct __kernel_old_timeval old_tv;

	/* The two new formats have one layout. */
	if (sock_flag(sk, SOCK_TSTAMP_NEW))
		return put_cmsg(mh, SOL_SOCKET,
				nano ? SO_TIMESTAMPNS_NEW : SO_TIMESTAMP_NEW,
				sizeof(tv), &tv);
	if (nano)
		return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMPNS_OLD,
				sizeof(old_ts), &old_ts);

	memset(&old_tv, 0, sizeof(old_tv));
	old_tv.tv_sec = ts.tv_sec;
	old_tv.tv_usec = fraction;
	return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_OLD, sizeof(old_tv), &old_tv);
}

/* A header arrives whole, so its share of the time is always 0. */
static noinline int put_latency(struct rds_sock *rs, struct msghdr *mh,
				const struct rds_message *msg)
{
	u64 spans[RDS_MSG_RX_DGRAM_TRACE_MAX] = {};
	struct rds_cmsg_rx_trace trace;
	unsigned int i;

	if (msg->born) {
		spans[RDS_MSG_RX_DGRAM_REASSEMBLE] = msg->rx.queued - msg->born;
		spans[RDS_MSG_RX_DGRAM_DELIVERED] = ktime_get_ns() - msg->rx.queued;
	}

	memset(&trace, 0, sizeof(trace));
	trace.rx_traces = rs->trace.rx_traces;
	for (i = 0; i < trace.rx_traces; i++) {
		trace.rx_trace_pos[i] = rs->trace.rx_trace_pos[i];
		trace.rx_trace[i] = spans[trace.rx_trace_pos[i]];
	}
	return put_cmsg(mh, SOL_RDS, RDS_CMSG_RXPATH_LATENCY, sizeof(trace), &trace);
}

/* What will be unread once the call has taken its @leaving bytes. */
static noinline int put_unread(struct rds_sock *rs, struct msghdr *mh, u32 leaving)
{
	int bytes = min_t(u64, rds_rcvq_bytes(rs) - leaving, INT_MAX);

	return put_cmsg(mh, SOL_RDS, RDS_CMSG_INQ, sizeof(bytes), &bytes);
}

static int put_cmsgs(struct rds_sock *rs, struct msghdr *mh,
		     struct rds_message *msg, int flags)
{
	struct sock *sk = rds_sk(rs);
	/* Only the payload of a message may be copied to a user directly. */
	u64 cookie = msg->rx.cookie;
	int err = 0;

	if (cookie)
		err = put_cmsg(mh, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(cookie),
			       &cookie);
	if (!err && msg->rx.stamp && sock_flag(sk, SOCK_RCVTSTAMP))
		err = put_timestamp(sk, mh, msg->rx.stamp);
	if (!err && rs->trace.rx_traces)
		err = put_latency(rs, mh, msg);
	if (!err && unlikely(READ_ONCE(rs->inq)))
		err = put_unread(rs, mh, flags & MSG_PEEK ? 0 : msg->len);
	return err;
}

static int put_datagram(struct rds_sock *rs, struct msghdr *mh, struct rds_message *msg,
			size_t size, int flags)
{
	u32 copied = min_t(size_t, size, msg->len);
	int ret;

	ret = rds_msg_to_iter(msg, &mh->msg_iter, copied);
	if (ret)
		return ret;
	if (copied < msg->len)
		mh->msg_flags |= MSG_TRUNC;
	if (mh->msg_name)
		mh->msg_namelen = rds_name_write(rs, &msg->rx.from, mh->msg_name);
	ret = put_cmsgs(rs, mh, msg, flags);
	if (!ret && !list_empty(&rs->rcv.cookies))
		put_completions(rs, mh, flags);
	if (!ret)
		ret = flags & MSG_TRUNC ? msg->len : copied;

	rds_sender_heard(&rs->snd, &msg->rx.from.addr);
	rds_poll_progress(rs);
	rds_stat_inc(rs->rn, recv_delivered);
	rds_stat_add(rs->rn, copy_to_user, copied);
	if (!(flags & MSG_PEEK))
		rds_rcvq_consume(rs, msg);
	return ret;
}

/* Events and datagrams come in the order in which they were queued. */
static int put_next(struct rds_sock *rs, struct msghdr *mh, size_t size, int flags)
{
	struct rds_message *msg = rds_rcvq_peek(rs);
	int ret = -EAGAIN;

	/* See each event that was queued before @msg, whose queueing is a release. */
	smp_rmb();
	if (unlikely(!list_empty(&rs->events.queue)))
		ret = put_event(rs, mh, flags);
	return ret == -EAGAIN && msg ? put_datagram(rs, mh, msg, size, flags) : ret;
}

static int try_receive(struct rds_sock *rs, struct msghdr *mh, size_t size,
		       int flags)
{
	int ret = -EAGAIN;

	if (!rds_poll_readable(rs))
		return -EAGAIN;
	if (mutex_lock_interruptible(&rs->reader_lock))
		return -ERESTARTSYS;
	if (!list_empty(&rs->rcv.notices))
		ret = put_notices(rs, mh, flags);
	if (ret == -EAGAIN && rds_poll_has_update(rs))
		ret = put_cong_update(rs, mh, flags);
	if (ret == -EAGAIN)
		ret = put_next(rs, mh, size, flags);
	mutex_unlock(&rs->reader_lock);
	return ret;
}

/* Without a datagram to go with, completions end no call that may wait. */
static int put_cookies(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	bool reported;

	if (list_empty(&rs->rcv.cookies))
		return -EAGAIN;
	if (mutex_lock_interruptible(&rs->reader_lock))
		return -ERESTARTSYS;
	reported = put_completions(rs, mh, flags);
	mutex_unlock(&rs->reader_lock);
	return reported ? 0 : -EAGAIN;
}

/* Return: as wait_event_interruptible_timeout(). */
static noinline long wait_readable(struct rds_sock *rs, long timeo)
{
	return wait_event_interruptible_timeout(*sk_sleep(rds_sk(rs)), rds_poll_readable(rs),
						timeo);
}

static int receive_or_wait(struct sock *sk, struct msghdr *mh, size_t size,
			   int flags)
{
	long timeo = sock_rcvtimeo(sk, flags & MSG_DONTWAIT);
	struct rds_sock *rs = rds_rs(sk);

	if (unlikely(READ_ONCE(rs->snd.waiter.pending)))
		rds_poll_acted(rs, 0);
	if (unlikely(sk_can_busy_loop(sk)) && !rds_poll_readable(rs))
		timeo = rds_busy_poll(sk, timeo);

	for (;;) {
		int ret = try_receive(rs, mh, size, flags);

		if (ret != -EAGAIN)
			return ret;
		if (!timeo)
			return put_cookies(rs, mh, flags);

		timeo = wait_readable(rs, timeo);
		if (timeo <= 0)
			return timeo ?: -ETIMEDOUT;
	}
}

static bool ends_wait(int err)
{
	return err == -ETIMEDOUT || err == -ERESTARTSYS;
}

static int clear_wait_error(struct inode *inode, struct file *file)
{
	struct sock *sk = file->private_data;
	int stored = READ_ONCE(sk->sk_err);

	if (ends_wait(-stored))
		cmpxchg(&sk->sk_err, stored, 0);
	sock_put(sk);
	return 0;
}

static const struct file_operations after_call_fops = {
	.owner		= THIS_MODULE,
	.release	= clear_wait_error,
};

/*
 * After a partial batch, recvmmsg() stores any error but -EAGAIN in the socket,
 * and fails the next call with it. We cannot tell that we are in a batch, and
 * programs expect -ETIMEDOUT, so the error is taken back on the way to user
 * space. A module has no task_work_add(), but a file's last fput() is one.
 */
static void clear_wait_error_after_call(struct sock *sk)
{
	struct file *file = anon_inode_getfile("[rds]", &after_call_fops, sk, 0);

	if (IS_ERR(file))
		return;
	sock_hold(sk);
	fput(file);
}

int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t size, int flags)
{
	int ret;

	if (flags & MSG_OOB)
		return 0;
	if (flags & MSG_ERRQUEUE)
		return -EAGAIN;
	if (rds_sock_is_restricted(sock->sk))
		return -EOPNOTSUPP;

	ret = receive_or_wait(sock->sk, mh, size, flags);
	if (unlikely(ends_wait(ret)))
		clear_wait_error_after_call(sock->sk);
	return ret;
}
