// SPDX-License-Identifier: GPL-2.0
/*
 * A socket's unacknowledged messages: what they may cost, and taking them back.
 *
 * Such a message is on the stream's list and on the socket's, or on neither.
 * Both locks are held to change that, the stream's first.
 *
 * Close makes orphans of them: they keep their place on the stream for a limited
 * time, and count against their user.
 */

#include <linux/slab.h>
#include <linux/xarray.h>

#include "../base/message.h"
#include "conn.h"
#include "send.h"
#include "sender.h"

/* How long a cancelled operation may run on before its link is reset. */
#define CANCEL_GRACE	HZ

/**
 * struct rds_share - what one peer holds of a buffer with RDS_SNDBUF_PER_DEST
 * @node: in the socket's tree, while @count is not 0
 * @conn: the peer; only compared
 * @bytes: payload queued for it
 * @count: in this many messages
 * @waiting: monitor bits of the ports whose sends were turned away
 */
struct rds_share {
	struct rb_node node;
	const struct rds_conn *conn;
	unsigned int bytes;
	unsigned int count;
	u64 waiting;
};

#define to_share(rb) rb_entry(rb, struct rds_share, node)

static int cmp_conn(const void *conn, const struct rb_node *node)
{
	const void *other = to_share(node)->conn;

	return conn < other ? -1 : conn > other;
}

static bool share_less(struct rb_node *a, const struct rb_node *b)
{
	return cmp_conn(to_share(a)->conn, b) < 0;
}

static struct rds_share *share_get(struct rds_sender *sender,
				   const struct rds_conn *conn)
{
	struct rb_node *node = rb_find(conn, &sender->shares, cmp_conn);
	struct rds_share *share;

	if (node)
		return to_share(node);
	share = kzalloc_obj(*share, GFP_ATOMIC | __GFP_NOWARN);
	if (share) {
		share->conn = conn;
		rb_add(&share->node, &sender->shares, share_less);
	}
	return share;
}

/* Is @share at least 1/@part full? It gets the same fraction of the count. */
static bool share_exceeds(struct rds_sender *sender, const struct rds_share *share,
			  unsigned int part)
{
	u64 max_count = rds_sysctl(sender->rn, max_queued_datagrams);
	u64 cap = sender->share_max;

	return cap && ((u64)share->bytes * part >= cap ||
		       (u64)share->count * part * rds_sndbuf(sender) >=
		       cap * max_count);
}

static int share_charge(struct rds_sender *sender, const struct rds_conn *conn,
			struct rds_message *msg, bool block)
{
	struct rds_share *share = share_get(sender, conn);

	if (!share)
		return -ENOMEM;
	if (share_exceeds(sender, share, 1)) {
		share->waiting |= RDS_CONG_MONITOR_MASK(msg->tx.dport);
		rds_cong_wait(sender->rn, &sender->waiter, msg->tx.dport, block);
		return -ENOBUFS;
	}

	share->bytes += msg->len;
	share->count++;
	msg->tx.share = share;
	if (share_exceeds(sender, share, 2))
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
	return 0;
}

static void share_wake(struct rds_sender *sender, struct rds_share *share)
{
	if (share->waiting && !share_exceeds(sender, share, 1)) {
		rds_cong_wake(sender->rn, &sender->waiter, share->waiting);
		share->waiting = 0;
	}
}

static void share_uncharge(struct rds_sender *sender, struct rds_message *msg)
{
	struct rds_share *share = msg->tx.share;

	share->bytes -= msg->len;
	share->count--;
	share_wake(sender, share);
	if (!share->count) {
		rb_erase(&share->node, &sender->shares);
		kfree(share);
	}
}

void rds_sender_init(struct rds_sender *sender, struct sock *sk, struct rds_mem *mem)
{
	sender->sk = sk;
	sender->rn = mem->rn;
	sender->mem = mem;
	sender->waiter.sk = sk;
	INIT_LIST_HEAD(&sender->waiter.node);
	mutex_init(&sender->cancel_lock);
	spin_lock_init(&sender->lock);
	INIT_LIST_HEAD(&sender->queue);
}

void rds_sender_set_share(struct rds_sender *sender, unsigned int bytes)
{
	struct rb_node *node;

	spin_lock_bh(&sender->lock);
	WRITE_ONCE(sender->share_max, bytes);
	for (node = rb_first(&sender->shares); node; node = rb_next(node))
		share_wake(sender, to_share(node));
	spin_unlock_bh(&sender->lock);
}

static bool has_space(const struct rds_sender *sender)
{
	return READ_ONCE(sender->bytes) < rds_sndbuf(sender) &&
	       READ_ONCE(sender->count) < rds_sysctl(sender->rn, max_queued_datagrams);
}

static bool space_or_wanted(struct rds_sender *sender)
{
	lockdep_assert_held(&sender->lock);

	if (has_space(sender))
		return true;
	sender->wanted = true;
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sender->sk);
	return false;
}

/* Would a message be admitted? If not, the socket is woken when it would. */
bool rds_sender_poll(struct rds_sender *sender)
{
	bool space;

	if (has_space(sender))
		return true;
	spin_lock_bh(&sender->lock);
	space = space_or_wanted(sender);
	spin_unlock_bh(&sender->lock);
	return space;
}

/* Return: 0, or as rds_send_commit(). */
int rds_sender_add(struct rds_sender *sender, struct rds_stream *stream,
		   struct rds_message *msg, bool block)
{
	int err = 0;

	spin_lock(&sender->lock);
	if (!space_or_wanted(sender))
		err = -EAGAIN;
	else if (sender->share_max)
		err = share_charge(sender, stream->conn, msg, block);
	if (err)
		goto unlock;

	msg->tx.sender = sender;
	msg->tx.stream = stream;
	list_add_tail(&msg->tx.owner_node, &sender->queue);
	WRITE_ONCE(sender->bytes, sender->bytes + msg->len);
	WRITE_ONCE(sender->count, sender->count + 1);

	/* A legacy peer acks only when asked, so ask before the buffer fills. */
	if (sender->bytes >= rds_sndbuf(sender) / 2 ||
	    sender->count >= rds_sysctl(sender->rn, max_queued_datagrams) / 2)
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
unlock:
	spin_unlock(&sender->lock);
	return err;
}

/* Close takes the lock before it lets go of the socket, so wake under it. */
void rds_sender_remove(struct rds_sender *sender, struct rds_message *msg)
{
	struct sock *sk = sender->sk;

	spin_lock(&sender->lock);
	list_del(&msg->tx.owner_node);
	WRITE_ONCE(msg->tx.stream, NULL);
	WRITE_ONCE(sender->bytes, sender->bytes - msg->len);
	WRITE_ONCE(sender->count, sender->count - 1);
	if (msg->tx.share)
		share_uncharge(sender, msg);

	if (sender->wanted && has_space(sender)) {
		sender->wanted = false;
		sk->sk_write_space(sk);
	}
	if (msg->tx.cancelled || (sender->lingering && !sender->count))
		wake_up_all(sk_sleep(sk));
	spin_unlock(&sender->lock);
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
	if (msg->tx.ops || msg->tx.zcopy || msg->tx.ext == RDS_EXT_RDMA_DEST)
		return false;
	if (!rds_account_add(account, RDS_ORPHAN_BYTES, size)) {
		rds_account_sub(account, RDS_ORPHAN_BYTES, size);
		rds_stat_inc(sender->rn, orphan_limit);
		return false;
	}

	rds_sender_remove(sender, msg);
	msg->tx.sender = NULL;
	msg->tx.orphan = true;
	msg->tx.account = rds_account_hold(account);
	msg->tx.expires = expires;
	if (list_empty(&stream->orphans))
		rds_path_kick(stream->path);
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
	list_del_init(&sender->waiter.node);
	spin_unlock_bh(&sender->rn->cong_lock);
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
