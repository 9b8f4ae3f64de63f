// SPDX-License-Identifier: GPL-2.0
/*
 * sendmsg(). It has one commit point, rds_send_commit(): before it an error
 * has no effect, and after it the call returns the full length.
 */

#include <linux/rds_uek.h>

#include "../base/message.h"
#include "../conn/send.h"
#include "../path/registry.h"
#include "bind.h"
#include "calls.h"
#include "poll.h"

/* Flags that ask for nothing which RDS does not do anyway are welcome. */
#define SEND_FLAGS (MSG_DONTWAIT | MSG_ZEROCOPY | MSG_NOSIGNAL | MSG_MORE | \
		    MSG_EOR | MSG_WAITALL | MSG_BATCH | MSG_CMSG_COMPAT)

#define cmsg_holds(cmsg, type) ((cmsg)->cmsg_len >= CMSG_LEN(sizeof(type)))

/* Before any work is done. Return: 0, -EINVAL, or -EMSGSIZE for a transfer. */
static int cmsg_check(struct msghdr *mh)
{
	const struct rds_rdma_args *args;
	struct cmsghdr *cmsg;
	int err = 0;

	for_each_cmsghdr(cmsg, mh) {
		if (!CMSG_OK(mh, cmsg))
			return -EINVAL;
		if (cmsg->cmsg_level != SOL_RDS ||
		    cmsg->cmsg_type != RDS_CMSG_RDMA_ARGS)
			continue;
		if (!cmsg_holds(cmsg, *args))
			return -EINVAL;
		args = CMSG_DATA(cmsg);
		if (args->remote_vec.bytes > RDS_MAX_PAYLOAD)
			err = -EMSGSIZE;
	}
	return err;
}

/*
 * A datagram may carry a cookie, or follow a transfer and an atomic, but not
 * both: its header holds one kind. A zero-copy cookie counts as a cookie. One that
 * has neither an operation nor that to report may ask for a status of its own.
 */
struct cmsgs {
	bool mapped;	/* this call has created the cookie's region */
	struct cmsghdr *cookie;
	struct cmsghdr *transfer;
	struct cmsghdr *atomic;
	struct cmsghdr *status;
};

static bool is_uek_atomic(const struct cmsghdr *cmsg)
{
	return cmsg->cmsg_len == CMSG_LEN(sizeof(struct rds_uek_atomic_args)) &&
	       (cmsg->cmsg_type == RDS_CMSG_ATOMIC_FADD || cmsg->cmsg_type == RDS_CMSG_ATOMIC_CSWP);
}

static int sort_cmsg(struct cmsgs *found, struct cmsghdr *cmsg)
{
	struct cmsghdr **slot;
	bool whole = true;

	switch (cmsg->cmsg_type) {
	case RDS_CMSG_RDMA_MAP:
		slot = &found->cookie;
		whole = cmsg_holds(cmsg, struct rds_get_mr_args);
		break;
	case RDS_CMSG_RDMA_DEST:
		slot = &found->cookie;
		whole = cmsg_holds(cmsg, rds_rdma_cookie_t);
		break;
	case RDS_CMSG_ZCOPY_COOKIE:
		slot = &found->cookie;
		whole = cmsg_holds(cmsg, u32);
		break;
	case RDS_CMSG_RDMA_ARGS:
		slot = &found->transfer;
		break;
	case RDS_CMSG_ATOMIC_FADD:
	case RDS_CMSG_ATOMIC_CSWP:
	case RDS_CMSG_MASKED_ATOMIC_FADD:
	case RDS_CMSG_MASKED_ATOMIC_CSWP:
		slot = &found->atomic;
		whole = cmsg_holds(cmsg, struct rds_atomic_args) || is_uek_atomic(cmsg);
		break;
	case RDS_CMSG_ASYNC_SEND:
		slot = &found->status;
		whole = cmsg_holds(cmsg, struct rds_asend_args);
		break;
	default:
		return -EINVAL;
	}

	if (!whole || *slot)
		return -EINVAL;
	*slot = cmsg;
	if ((found->cookie || found->status) && (found->transfer || found->atomic))
		return -EINVAL;
	return 0;
}

static struct rds_op *make_atomic(struct rds_sock *rs, struct cmsghdr *cmsg)
{
	const struct rds_uek_atomic_args *uek = CMSG_DATA(cmsg);
	struct rds_atomic_args args;

	if (!is_uek_atomic(cmsg))
		return rds_op_atomic(&rs->mem, cmsg->cmsg_type, CMSG_DATA(cmsg));

	args = (struct rds_atomic_args){
		.cookie = uek->cookie,
		.local_addr = uek->local_addr,
		.remote_addr = uek->remote_addr,
		.flags = uek->flags,
		.user_token = uek->user_token,
	};
	if (cmsg->cmsg_type == RDS_CMSG_ATOMIC_CSWP) {
		args.cswp.compare = uek->compare;
		args.cswp.swap = uek->swap_add;
	} else {
		if (uek->compare)
			return ERR_PTR(-EINVAL);
		args.fadd.add = uek->swap_add;
	}
	return rds_op_atomic(&rs->mem, cmsg->cmsg_type, &args);
}

static int apply_cookie(struct rds_sock *rs, struct cmsgs *found, struct rds_message *msg,
			const struct in6_addr *peer)
{
	struct cmsghdr *cmsg = found->cookie;
	int err;

	if (cmsg->cmsg_type == RDS_CMSG_RDMA_MAP) {
		err = rds_region_create(&rs->mem, CMSG_DATA(cmsg), peer, &msg->tx.cookie);
		found->mapped = !err;
	} else {
		memcpy(&msg->tx.cookie, CMSG_DATA(cmsg), sizeof(msg->tx.cookie));
		err = rds_region_advertise(&rs->mem, msg->tx.cookie, peer) ? 0 : -EINVAL;
	}
	msg->tx.ext = RDS_EXT_RDMA_DEST;
	return err;
}

/* Put @op, which may be an ERR_PTR(), ahead of those that @msg has. */
static int push_op(struct rds_message *msg, struct rds_op *op)
{
	if (IS_ERR(op))
		return PTR_ERR(op);

	msg->tx.silent = op->silent && !msg->len &&
			 (!msg->tx.ops || msg->tx.silent);
	op->msg = msg;
	op->next = msg->tx.ops;
	msg->tx.ops = op;
	if (op->awaits_ack && !msg->tx.silent)
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
	if (!rds_op_is_atomic(op)) {
		msg->tx.ext = RDS_EXT_RDMA;
		msg->tx.cookie = op->key;
	}
	return 0;
}

/* Attach to @msg what @mh asks for. Unless @msg is then queued, cmsg_undo() follows. */
static noinline int cmsg_apply(struct rds_sock *rs, struct msghdr *mh, struct cmsgs *found,
			       struct rds_message *msg, const struct in6_addr *peer)
{
	struct cmsghdr *cmsg;
	bool lends;
	int err = 0;

	for_each_cmsghdr(cmsg, mh) {
		if (cmsg->cmsg_level == SOL_RDS)
			err = sort_cmsg(found, cmsg);
		if (err)
			return err;
	}

	lends = found->cookie && found->cookie->cmsg_type == RDS_CMSG_ZCOPY_COOKIE;
	if (lends != !!msg->tx.receipt || (lends && found->status))
		return -EINVAL;
	if ((lends || found->status || found->transfer || found->atomic) &&
	    !rds_rcvq_admits_notice(rs))
		return -EDQUOT;
	if (found->status && rds_receipt_ask(msg, CMSG_DATA(found->status)))
		return -ENOMEM;
	if (lends)
		msg->tx.receipt->token = *(u32 *)CMSG_DATA(found->cookie);
	else if (found->cookie)
		return apply_cookie(rs, found, msg, peer);
	if (found->atomic)
		err = push_op(msg, make_atomic(rs, found->atomic));
	if (found->transfer && !err)
		err = push_op(msg, rds_op_transfer(&rs->mem, CMSG_DATA(found->transfer)));
	return err;
}

static void cmsg_undo(struct rds_sock *rs, const struct cmsgs *found, struct rds_message *msg)
{
	struct rds_op *op;

	if (found->mapped)
		rds_region_free(&rs->mem, msg->tx.cookie);
	while ((op = msg->tx.ops)) {
		msg->tx.ops = op->next;
		rds_op_free(&rs->mem, op);
	}
}

static int get_destination(struct rds_sock *rs, const struct msghdr *mh,
			   struct rds_endpoint *dest)
{
	bool known = true;

	if (mh->msg_namelen) {
		int err = rds_name_read(rs, dest, mh->msg_name, mh->msg_namelen);

		if (err)
			return err;
	} else {
		lock_sock(rds_sk(rs));
		*dest = rs->peer;
		known = rs->connected;
		release_sock(rds_sk(rs));
	}

	if (!known || !rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (rds_addr_is_v4(&dest->addr) != rds_addr_is_v4(&rs->local.addr))
		return -EOPNOTSUPP;
	if (dest->scope && rs->local.scope && dest->scope != rs->local.scope)
		return -EINVAL;
	/* A loopback source stays on this host, whatever its transport. */
	if (rds_addr_is_loopback(&rs->local.addr) && !rds_addr_is_loopback(&dest->addr) &&
	    !rds_addr_is_local(rs->rn->net, dest))
		return -ENETUNREACH;
	return 0;
}

static struct rds_conn_key make_key(struct rds_sock *rs,
				    const struct rds_endpoint *dest)
{
	/* Pairs with the release below; the TOS is constant from then on. */
	if (unlikely(!smp_load_acquire(&rs->tos_fixed))) {
		lock_sock(rds_sk(rs));
		smp_store_release(&rs->tos_fixed, true); /* see above */
		release_sock(rds_sk(rs));
	}
	return rds_sock_key(rs, dest);
}

static bool stays_local(struct rds_sock *rs, const struct rds_endpoint *dest)
{
	return rs->trans->remote_only && rs->trans->owns(rs->rn->net, dest);
}

/* Before the commit, as a peer that turns sends away is worth watching too. */
static noinline int watch_peer(struct rds_sock *rs, const struct rds_conn_key *key,
			       const struct rds_endpoint *dest)
{
	if (rs->trans->deliver || rds_events_watches(rs, key) || stays_local(rs, dest))
		return 0;
	return rds_events_watch(rs, key);
}

/* The transport has no such connection yet, or hands the address to another. */
static int commit_new(struct rds_sock *rs, struct rds_conn_key key,
		      struct rds_message *msg, bool block)
{
	struct rds_endpoint dest = rds_endpoint(&key.faddr, key.scope, 0);
	struct rds_transport *trans;
	int err;

	/* No receiver gets lent pages, even if the address has just come here. */
	if (msg->nr_lent || !stays_local(rs, &dest))
		return rds_send_commit_new(&rs->snd, rs->trans, &key, msg, block);

	key.transport = rs->trans->local_id;
	err = rds_send_commit(&rs->snd, &key, msg, block);
	if (err != -ESTALE)
		return err;
	trans = rds_transport_pin(key.transport);
	err = trans ? rds_send_commit_new(&rs->snd, trans, &key, msg, block) : -ENETUNREACH;
	rds_transport_unpin(trans);
	return err;
}

static void count_refusal(struct rds_sock *rs, int err, bool block)
{
	if (err == -ENOBUFS && block) {
		rds_stat_inc(rs->rn, cong_send_blocked);
	} else if (err == -ENOBUFS) {
		rds_stat_inc(rs->rn, cong_send_error);
	} else {
		rds_stat_inc(rs->rn, send_queue_full);
		if (READ_ONCE(rs->snd.count) >= rds_sysctl(rs->rn, max_queued_datagrams))
			rds_stat_inc(rs->rn, send_limit);
	}
}

/* A first try has failed. It counts for nothing, as a wake-up may have passed it. */
static noinline int commit_or_wait(struct rds_sock *rs, const struct rds_conn_key *key,
				   struct rds_message *msg, const struct msghdr *mh, long timeo)
{
	for (;;) {
		unsigned int port_wakeups = READ_ONCE(rs->snd.waiter.wakeups);
		unsigned int wakeups = port_wakeups + READ_ONCE(rs->snd.space_wakeups);
		int sndbuf = rds_sndbuf(&rs->snd);
		int err = rds_send_commit(&rs->snd, key, msg, timeo);

		if (unlikely(err == -ESTALE))
			err = commit_new(rs, *key, msg, timeo);
		if (likely(err != -EAGAIN && err != -ENOBUFS))
			return err;

		count_refusal(rs, err, timeo);
		if (!timeo) {
			if (err == -ENOBUFS)
				rds_poll_refused(rs, port_wakeups);
			if (err == -ENOBUFS || READ_ONCE(rs->snd.peers) == RDS_MANY_PEERS)
				rds_poll_back_off(rs, wakeups, !mh->msg_namelen);
			return err;
		}

		timeo = wait_event_interruptible_timeout(*sk_sleep(rds_sk(rs)),
							 rds_poll_wakeups(rs) != wakeups ||
							 rds_sndbuf(&rs->snd) != sndbuf, timeo);
		if (timeo <= 0)
			return timeo ?: -ETIMEDOUT;
	}
}

static struct rds_message *build_message(struct rds_sock *rs, struct msghdr *mh,
					 const struct rds_endpoint *dest, u32 len)
{
	/* io_uring has a notice of its own, which a copy lets it give at once. */
	if (!(mh->msg_flags & MSG_ZEROCOPY) || mh->msg_ubuf ||
	    !sock_flag(rds_sk(rs), SOCK_ZEROCOPY))
		return rds_msg_from_iter(&mh->msg_iter, len);
	if (!rs->trans->zerocopy)
		return ERR_PTR(-EOPNOTSUPP);
	/*
	 * A local reader could hold the pages for as long as it likes. So could
	 * one in another namespace, if TCP's ack were all that we waited for.
	 */
	return rds_zcopy_build(&mh->msg_iter, len,
			       rds_extensions_enabled() && !stays_local(rs, dest));
}

int rds_sendmsg(struct socket *sock, struct msghdr *mh, size_t len)
{
	struct sock *sk = sock->sk;
	struct rds_sock *rs = rds_rs(sk);
	struct cmsgs cmsgs = {};
	struct rds_endpoint dest;
	struct rds_conn_key key;
	struct rds_message *msg;
	long timeo;
	int err;

	if (mh->msg_flags & ~SEND_FLAGS || rds_sock_is_restricted(sk))
		return -EOPNOTSUPP;
	err = get_destination(rs, mh, &dest);
	if (err)
		return err;
	err = cmsg_check(mh);
	if (err)
		return err;
	if (len > RDS_MAX_PAYLOAD || len > rds_sndbuf(&rs->snd))
		return -EMSGSIZE;

	msg = build_message(rs, mh, &dest, len);
	if (IS_ERR(msg))
		return PTR_ERR(msg);
	msg->tx.sport = rs->local.port;
	msg->tx.dport = dest.port;
	if (mh->msg_controllen || msg->tx.receipt) {
		err = cmsg_apply(rs, mh, &cmsgs, msg, &dest.addr);
		if (err)
			goto undo;
	}

	if (unlikely(READ_ONCE(rs->snd.waiter.pending)))
		rds_poll_acted(rs, RDS_CONG_MONITOR_MASK(dest.port));
	key = make_key(rs, &dest);
	if (unlikely(READ_ONCE(rs->events.mask) & RDS_EVENTS_OF_PEERS)) {
		err = watch_peer(rs, &key, &dest);
		if (err)
			goto undo;
	}
	timeo = sock_sndtimeo(sk, mh->msg_flags & MSG_DONTWAIT);
	err = rds_send_commit(&rs->snd, &key, msg, timeo);
	if (unlikely(err))
		err = commit_or_wait(rs, &key, msg, mh, timeo);
	if (err)
		goto undo;
	rds_poll_progress(rs);
	rds_stat_add(rs->rn, copy_from_user, len);
	return len;

undo:
	cmsg_undo(rs, &cmsgs, msg);
	rds_receipt_abandon(msg);
	iov_iter_revert(&mh->msg_iter, len);
	rds_msg_put(msg);
	return err;
}
