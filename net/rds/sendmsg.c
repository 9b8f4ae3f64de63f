// SPDX-License-Identifier: GPL-2.0
/*
 * sendmsg(). It has one commit point, rds_send_commit(): before it an error
 * has no effect, and after it the call returns the full length.
 */

#include "cong.h"
#include "conn.h"
#include "loop.h"
#include "payload.h"
#include "registry.h"
#include "send.h"
#include "sock.h"
#include "sockopt.h"
#include "zcopy.h"

/* Flags that ask for nothing which RDS does not do anyway are welcome. */
#define SEND_FLAGS (MSG_DONTWAIT | MSG_ZEROCOPY | MSG_NOSIGNAL | MSG_MORE | \
		    MSG_EOR | MSG_BATCH | MSG_CMSG_COMPAT)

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
	if (rds_addr_is_loopback(&rs->local.addr) && !rds_loop_reaches(rs->rn->net, dest))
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

	return (struct rds_conn_key){
		.laddr = rs->local.addr,
		.faddr = dest->addr,
		.scope = rs->local.scope ?: dest->scope,
		.tos = rs->tos,
		.transport = rs->trans->id,
	};
}

static bool stays_local(struct rds_sock *rs, const struct rds_endpoint *dest)
{
	return rs->trans->remote_only && rs->trans->owns(rs->rn->net, dest);
}

/* Return: as rds_send_commit(); -ESTALE also if there is no connection. */
static int commit_existing(struct rds_sock *rs, const struct rds_conn_key *key,
			   struct rds_message *msg, bool block)
{
	struct rds_link *claimed = NULL;
	struct rds_conn *conn;
	int err = -ESTALE;

	rcu_read_lock();
	conn = rds_conn_find(rs->rn, key);
	if (likely(conn))
		err = rds_send_commit(conn, rs, msg, block, &claimed);
	rcu_read_unlock();

	if (claimed)
		rs->trans->transmit(claimed);
	return err;
}

/* The connection does not exist, or is being reaped under our hands. */
static int commit_new(struct rds_sock *rs, struct rds_transport *trans,
		      const struct rds_conn_key *key, struct rds_message *msg,
		      bool block)
{
	struct rds_conn *conn;
	int err;

	do {
		conn = rds_conn_get(rs->rn, trans, key);
		if (IS_ERR(conn))
			return PTR_ERR(conn);

		err = commit_existing(rs, key, msg, block);
		if (err == -ESTALE)
			rds_conn_wait_removed(conn);
		rds_conn_put(conn);
	} while (err == -ESTALE);
	return err;
}

static int commit(struct rds_sock *rs, const struct rds_conn_key *key,
		  struct rds_message *msg, bool block)
{
	int err = commit_existing(rs, key, msg, block);
	struct rds_conn_key local;
	struct rds_endpoint dest;

	if (likely(err != -ESTALE))
		return err;

	dest = rds_endpoint(&key->faddr, key->scope, 0);
	/* No receiver gets lent pages, even if the address has just come here. */
	if (msg->nr_lent || !stays_local(rs, &dest))
		return commit_new(rs, rs->trans, key, msg, block);

	local = *key;
	local.transport = rds_loopback.id;
	err = commit_existing(rs, &local, msg, block);
	if (err != -ESTALE)
		return err;
	return commit_new(rs, &rds_loopback, &local, msg, block);
}

/* Both waits return as wait_event_interruptible_timeout() does. */
static long wait_for_port(struct rds_sock *rs, unsigned int wakeups, long timeo)
{
	rds_stat_inc(rs->rn, cong_send_blocked);
	return wait_event_interruptible_timeout(*sk_sleep(rds_sk(rs)),
				READ_ONCE(rs->cong.wakeups) != wakeups, timeo);
}

static long wait_for_room(struct rds_sock *rs, long timeo)
{
	return wait_event_interruptible_timeout(*sk_sleep(rds_sk(rs)),
						rds_outbox_poll(rs), timeo);
}

static void note_full(struct rds_sock *rs)
{
	rds_stat_inc(rs->rn, send_queue_full);
	if (READ_ONCE(rs->snd_bytes) < rds_sock_sndbuf(rs))
		rds_stat_inc(rs->rn, send_limit);
}

static int commit_or_wait(struct rds_sock *rs, const struct rds_conn_key *key,
			  struct rds_message *msg, long timeo)
{
	for (;;) {
		unsigned int wakeups = READ_ONCE(rs->cong.wakeups);
		int err = commit(rs, key, msg, timeo);

		if (err == -EAGAIN)
			note_full(rs);
		else if (err != -ENOBUFS)
			return err;

		if (!timeo) {
			if (err == -ENOBUFS) {
				rds_stat_inc(rs->rn, cong_send_error);
				rds_cong_refuse(rs, wakeups);
			}
			return err;
		}

		timeo = err == -ENOBUFS ? wait_for_port(rs, wakeups, timeo) :
					  wait_for_room(rs, timeo);
		if (timeo <= 0)
			return timeo ?: -ETIMEDOUT;
	}
}

static struct rds_message *build_message(struct rds_sock *rs, struct msghdr *mh,
					 const struct rds_endpoint *dest, u32 len)
{
	if (!(mh->msg_flags & MSG_ZEROCOPY) ||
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
	struct rds_endpoint dest;
	struct rds_conn_key key;
	struct rds_message *msg;
	int err;

	if (mh->msg_flags & ~SEND_FLAGS || rds_sock_is_restricted(sk))
		return -EOPNOTSUPP;
	err = get_destination(rs, mh, &dest);
	if (err)
		return err;
	err = rds_cmsg_check(mh);
	if (err)
		return err;
	if (len > RDS_MAX_PAYLOAD || len > rds_sock_sndbuf(rs))
		return -EMSGSIZE;

	msg = build_message(rs, mh, &dest, len);
	if (IS_ERR(msg))
		return PTR_ERR(msg);
	msg->tx.sport = rs->local.port;
	msg->tx.dport = dest.port;
	err = rds_cmsg_apply(rs, mh, msg);
	if (err)
		goto undo;

	if (unlikely(READ_ONCE(rs->cong.pending)))
		rds_cong_seen(rs, RDS_CONG_MONITOR_MASK(dest.port));
	key = make_key(rs, &dest);
	err = commit_or_wait(rs, &key, msg,
			     sock_sndtimeo(sk, mh->msg_flags & MSG_DONTWAIT));
	if (err)
		goto undo;
	rds_stat_add(rs->rn, copy_from_user, len);
	return len;

undo:
	rds_cmsg_undo(rs, msg);
	rds_zcopy_abandon(msg);
	iov_iter_revert(&mh->msg_iter, len);
	rds_msg_put(msg);
	return err;
}
