// SPDX-License-Identifier: GPL-2.0
/*
 * A socket's unacknowledged messages: taking them back, and leaving them behind.
 *
 * Such a message is on the stream's list and on the socket's, or on neither.
 * Both locks are held to change that, the stream's first.
 *
 * Close makes orphans of them: they keep their place on the stream for a limited
 * time, and count against their user.
 */

#include <linux/xarray.h>

#include "../base/message.h"
#include "conn.h"
#include "send.h"
#include "sender.h"

/* How long a cancelled operation may run on before its link is reset. */
#define CANCEL_GRACE	HZ

/* Return: 0 or -ENOMEM. Either way, rds_sender_close() must follow. */
int rds_sender_init(struct rds_sender *sender, struct sock *sk, struct rds_mem *mem)
{
	sender->sk = sk;
	sender->rn = mem->rn;
	sender->mem = mem;
	rds_waiter_init(&sender->waiter, sk);
	mutex_init(&sender->cancel_lock);
	spin_lock_init(&sender->lock);
	INIT_LIST_HEAD(&sender->queue);

	mutex_lock(&mem->rn->conn_lock);
	sender->dialler = rds_dialler_get(mem->rn, mem->account);
	mutex_unlock(&mem->rn->conn_lock);
	return sender->dialler ? 0 : -ENOMEM;
}

typedef void visit_fn(struct rds_stream *stream, struct rds_message *msg, void *data);

/* An ack may retire @msg at any time; a change of stream needs the connection's lock. */
static void visit_one(struct rds_conn *conn, struct rds_message *msg, visit_fn *visit,
		      void *data)
{
	struct rds_stream *stream;

	spin_lock_bh(&conn->lock);
	stream = READ_ONCE(msg->tx.stream);
	if (stream) {
		spin_lock(&stream->lock);
		if (msg->tx.stream)
			visit(stream, msg, data);
		spin_unlock(&stream->lock);
	}
	spin_unlock_bh(&conn->lock);
}

/*
 * Move each message of @from to the end of @to, and visit it with its connection
 * and its stream locked. The sender's lock guards both lists, as an ack may take
 * a message off either at any time.
 */
static void visit_each(struct rds_sender *sender, struct list_head *from,
		       struct list_head *to, visit_fn *visit, void *data)
{
	struct rds_message *msg;
	struct rds_conn *conn;

	spin_lock_bh(&sender->lock);
	while (!list_empty(from)) {
		msg = list_first_entry(from, struct rds_message, tx.owner_node);
		list_move_tail(&msg->tx.owner_node, to);
		rds_msg_get(msg);
		conn = msg->tx.stream->conn;

		/* RCU keeps the connection while we hold no lock. */
		rcu_read_lock();
		spin_unlock_bh(&sender->lock);
		visit_one(conn, msg, visit, data);
		rcu_read_unlock();

		rds_msg_put(msg);
		cond_resched();
		spin_lock_bh(&sender->lock);
	}
	spin_unlock_bh(&sender->lock);
}

static bool is_empty(struct rds_sender *sender, const struct list_head *list)
{
	bool empty;

	spin_lock_bh(&sender->lock);
	empty = list_empty(list);
	spin_unlock_bh(&sender->lock);
	return empty;
}

static bool goes_to(const struct rds_message *msg,
		    const struct rds_endpoint *dest)
{
	const struct rds_conn_key *key = &msg->tx.stream->conn->key;

	return msg->tx.dport == dest->port &&
	       ipv6_addr_equal(&key->faddr, &dest->addr) &&
	       (!dest->scope || dest->scope == key->scope);
}

static void cancel_one(struct rds_stream *stream, struct rds_message *msg, void *data)
{
	rds_send_cancel(stream, msg);
}

static void abort_link(struct rds_stream *stream, struct rds_message *msg, void *data)
{
	if (stream->path->link)
		rds_link_drop(stream->path->link, RDS_REASON_CANCELED);
}

/**
 * rds_sender_cancel() - take back what a socket has queued
 * @sender: the sender
 * @dest: only what goes there; NULL for everything
 *
 * A message that a link has already taken may still arrive. On return no
 * link is using the memory of a cancelled operation or zero-copy send; no peer
 * can delay that for more than CANCEL_GRACE.
 *
 * Context: process.
 */
void rds_sender_cancel(struct rds_sender *sender, const struct rds_endpoint *dest)
{
	wait_queue_head_t *wq = sk_sleep(sender->sk);
	struct rds_message *msg, *next;
	LIST_HEAD(running);
	LIST_HEAD(doomed);

	mutex_lock(&sender->cancel_lock);

	/* Newest first, so that what does arrive has no holes. */
	spin_lock_bh(&sender->lock);
	list_for_each_entry_safe(msg, next, &sender->queue, tx.owner_node)
		if (!dest || goes_to(msg, dest))
			list_move(&msg->tx.owner_node, &doomed);
	spin_unlock_bh(&sender->lock);

	visit_each(sender, &doomed, &running, cancel_one, NULL);
	if (!wait_event_idle_timeout(*wq, is_empty(sender, &running), CANCEL_GRACE)) {
		visit_each(sender, &running, &doomed, abort_link, NULL);
		wait_event_idle(*wq, is_empty(sender, &doomed));
	}

	mutex_unlock(&sender->cancel_lock);
}

/* Visit all that a closing socket has queued, oldest first. */
static void visit_all(struct rds_sender *sender, visit_fn *visit, void *data)
{
	LIST_HEAD(queued);

	spin_lock_bh(&sender->lock);
	list_splice_init(&sender->queue, &queued);
	spin_unlock_bh(&sender->lock);
	visit_each(sender, &queued, &sender->queue, visit, data);
}

static void hasten_one(struct rds_stream *stream, struct rds_message *msg, void *data)
{
	rds_send_hasten_ack(stream, msg);
}

/* Before close: wait until all is acknowledged, a signal, or @timeout. */
void rds_sender_linger(struct rds_sender *sender, long timeout)
{
	spin_lock_bh(&sender->lock);
	sender->lingering = true;
	spin_unlock_bh(&sender->lock);

	visit_all(sender, hasten_one, NULL);
	wait_event_interruptible_timeout(*sk_sleep(sender->sk),
					 !READ_ONCE(sender->count), timeout);
}

/**
 * struct orphanage - the close of a socket that leaves datagrams behind
 * @expires: when those are discarded; the low half of jiffies
 * @gaps: the connections, by id, where one of them will be missing
 * @all_gaps: there was no memory to note a gap
 *
 * What follows a gap is not left behind, as it may say that a transfer is done.
 */
struct orphanage {
	u32 expires;
	struct xarray gaps;
	bool all_gaps;
};

/* Return: false if @msg stays the socket's. */
static bool orphan_adopt(struct rds_stream *stream, struct rds_message *msg, u32 expires)
{
	struct rds_sender *sender = msg->tx.sender;
	struct rds_account *account = sender->mem->account;
	size_t size = rds_msg_truesize(msg);

	/* A cookie names a region, which dies with the socket. */
	if (msg->tx.ops || msg->tx.ext == RDS_EXT_RDMA_DEST ||
	    (msg->tx.receipt && msg->tx.receipt->zerocopy))
		return false;
	if (!rds_account_add(account, RDS_ORPHAN_BYTES, size)) {
		rds_account_sub(account, RDS_ORPHAN_BYTES, size);
		rds_stat_inc(sender->rn, orphan_limit);
		return false;
	}

	rds_receipt_abandon(msg);
	rds_sender_remove(sender, msg);
	msg->tx.sender = NULL;
	msg->tx.orphan = true;
	msg->tx.account = rds_account_hold(account);
	msg->tx.expires = expires;
	if (list_empty(&stream->orphans))
		rds_stream_kick(stream);
	list_add_tail(&msg->tx.owner_node, &stream->orphans);
	rds_stat_inc(sender->rn, orphan_queued);
	return true;
}

static void orphan_one(struct rds_stream *stream, struct rds_message *msg, void *data)
{
	unsigned long id = stream->conn->id;
	struct orphanage *close = data;

	/* A ping is of no use without a socket for the pong. */
	if (msg->tx.dport == RDS_PORT_PING || close->all_gaps || xa_load(&close->gaps, id) ||
	    orphan_adopt(stream, msg, close->expires))
		return;
	close->all_gaps = xa_insert(&close->gaps, id, stream, GFP_ATOMIC | __GFP_NOWARN);
}

/* On return no stream refers to @sender. */
void rds_sender_close(struct rds_sender *sender, bool leave_orphans)
{
	int timeout_ms = rds_sysctl(sender->rn, orphan_timeout_ms);
	struct orphanage close = { .expires = jiffies + msecs_to_jiffies(timeout_ms) };

	if (leave_orphans && timeout_ms) {
		xa_init(&close.gaps);
		visit_all(sender, orphan_one, &close);
		xa_destroy(&close.gaps);
	}
	rds_sender_cancel(sender, NULL);

	spin_lock_bh(&sender->rn->cong_lock);
	rds_waiter_forget(&sender->waiter);
	spin_unlock_bh(&sender->rn->cong_lock);
	rds_dialler_put(sender->dialler);
}

/* The orphan is leaving its stream. */
void rds_orphan_release(struct rds_message *msg)
{
	list_del(&msg->tx.owner_node);
	rds_account_sub(msg->tx.account, RDS_ORPHAN_BYTES, rds_msg_truesize(msg));
	rds_account_put(msg->tx.account);
}

/* Return: as rds_orphan_expire(); 0 after discarding those of one socket. */
static long expire_oldest(struct rds_stream *stream)
{
	struct rds_message *msg, *next;
	u32 expires, now = jiffies;

	if (list_empty(&stream->orphans))
		return LONG_MAX;
	expires = list_first_entry(&stream->orphans, typeof(*msg), tx.owner_node)->tx.expires;
	if (time_after32(expires, now))
		return expires - now;

	/* All at once, so that what does arrive has no holes. */
	list_for_each_entry_safe(msg, next, &stream->orphans, tx.owner_node) {
		if (msg->tx.expires != expires)
			break;
		rds_stat_inc(stream->conn->rn, orphan_expired);
		rds_send_cancel(stream, msg);
	}
	return 0;
}

/**
 * rds_orphan_expire() - discard the orphans whose time is up
 * @stream: their stream
 *
 * Context: its path's worker.
 * Return: how soon to be called again.
 */
long rds_orphan_expire(struct rds_stream *stream)
{
	long left = LONG_MAX;

	/* Whoever adds the first kicks the worker. */
	while (!data_race(list_empty(&stream->orphans))) {
		rds_stream_lock_both(stream);
		left = expire_oldest(stream);
		rds_stream_unlock_both(stream);
		if (left)
			break;
		cond_resched();
	}
	return left ?: LONG_MAX;
}
