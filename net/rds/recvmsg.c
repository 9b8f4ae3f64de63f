// SPDX-License-Identifier: GPL-2.0
/* recvmsg(): one notification or one datagram for each call. */

#include "cong.h"
#include "message.h"
#include "sock.h"

static bool has_cong_update(const struct rds_sock *rs)
{
	return READ_ONCE(rs->cong.monitor) && READ_ONCE(rs->cong.pending);
}

bool rds_sock_readable(const struct rds_sock *rs)
{
	return !list_empty(&rs->rcv_queue) || has_cong_update(rs);
}

/* Here and below, a short control buffer only sets MSG_CTRUNC. */
static int put_cong_update(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	u64 mask = flags & MSG_PEEK ? READ_ONCE(rs->cong.pending) :
				      rds_cong_take_pending(rs);

	if (!mask)
		return -EAGAIN;
	return put_cmsg(mh, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(mask), &mask);
}

static int put_timestamp(struct sock *sk, struct msghdr *mh, ktime_t stamp)
{
	struct timespec64 ts = ktime_to_timespec64(stamp);
	struct __kernel_old_timeval old_tv = {};
	struct __kernel_sock_timeval tv = {
		.tv_sec = ts.tv_sec,
		.tv_usec = ts.tv_nsec / NSEC_PER_USEC,
	};

	if (sock_flag(sk, SOCK_TSTAMP_NEW))
		return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_NEW, sizeof(tv), &tv);

	old_tv.tv_sec = tv.tv_sec;
	old_tv.tv_usec = tv.tv_usec;
	return put_cmsg(mh, SOL_SOCKET, SO_TIMESTAMP_OLD, sizeof(old_tv), &old_tv);
}

static int put_datagram(struct rds_sock *rs, struct msghdr *mh, size_t size,
			int flags)
{
	struct rds_message *msg = rds_inbox_peek(rs);
	struct sock *sk = rds_sk(rs);
	u32 copied;
	int ret;

	if (!msg)
		return -EAGAIN;

	copied = min_t(size_t, size, msg->len);
	ret = rds_msg_to_iter(msg, &mh->msg_iter, copied);
	if (ret)
		return ret;
	if (copied < msg->len)
		mh->msg_flags |= MSG_TRUNC;
	if (mh->msg_name)
		mh->msg_namelen = rds_endpoint_write(&msg->rx.from, mh->msg_name);
	if (msg->rx.stamp && sock_flag(sk, SOCK_RCVTSTAMP))
		ret = put_timestamp(sk, mh, msg->rx.stamp);
	if (!ret)
		ret = flags & MSG_TRUNC ? msg->len : copied;

	rds_stat_inc(rs->rn, recv_delivered);
	rds_stat_add(rs->rn, copy_to_user, copied);
	if (!(flags & MSG_PEEK))
		rds_inbox_consume(rs, msg);
	return ret;
}

static int try_receive(struct rds_sock *rs, struct msghdr *mh, size_t size,
		       int flags)
{
	int ret = -EAGAIN;

	if (!rds_sock_readable(rs))
		return -EAGAIN;
	if (mutex_lock_interruptible(&rs->reader_lock))
		return -ERESTARTSYS;
	if (has_cong_update(rs))
		ret = put_cong_update(rs, mh, flags);
	if (ret == -EAGAIN)
		ret = put_datagram(rs, mh, size, flags);
	mutex_unlock(&rs->reader_lock);
	return ret;
}

int rds_recvmsg(struct socket *sock, struct msghdr *mh, size_t size, int flags)
{
	struct sock *sk = sock->sk;
	struct rds_sock *rs = rds_rs(sk);
	long timeo = sock_rcvtimeo(sk, flags & MSG_DONTWAIT);

	if (flags & MSG_OOB)
		return 0;
	if (flags & MSG_ERRQUEUE)
		return -EAGAIN;

	for (;;) {
		int ret = try_receive(rs, mh, size, flags);

		if (ret != -EAGAIN || !timeo)
			return ret;

		timeo = wait_event_interruptible_timeout(*sk_sleep(sk),
							 rds_sock_readable(rs),
							 timeo);
		if (timeo <= 0)
			return timeo ?: -ETIMEDOUT;
	}
}
