// SPDX-License-Identifier: GPL-2.0
/*
 * A socket's unacknowledged messages: what they may cost, and taking them back.
 *
 * Such a message is on the lane's list and on the socket's, or on neither.
 * Both locks are held to change that, the connection's first.
 */

#include <linux/slab.h>
#include <linux/xarray.h>

#include "cong.h"
#include "conn.h"
#include "orphan.h"
#include "send.h"
#include "sock.h"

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

static struct rds_share *share_get(struct rds_sock *rs,
				   const struct rds_conn *conn)
{
	struct rb_node *node = rb_find(conn, &rs->snd_shares, cmp_conn);
	struct rds_share *share;

	if (node)
		return to_share(node);
	share = kzalloc_obj(*share, GFP_ATOMIC | __GFP_NOWARN);
	if (share) {
		share->conn = conn;
		rb_add(&share->node, &rs->snd_shares, share_less);
	}
	return share;
}

/* Is it at least 1/@part full? It gets the same fraction of the count. */
static bool share_exceeds(struct rds_sock *rs, const struct rds_share *share,
			  unsigned int part)
{
	u64 max_count = rds_sysctl(rs->rn, max_queued_datagrams);
	u64 cap = rs->snd_share_max;

	return cap && ((u64)share->bytes * part >= cap ||
		       (u64)share->count * part * rds_sock_sndbuf(rs) >=
		       cap * max_count);
}

static int share_charge(struct rds_sock *rs, const struct rds_conn *conn,
			struct rds_message *msg, bool block)
{
	struct rds_share *share = share_get(rs, conn);

	if (!share)
		return -ENOMEM;
	if (share_exceeds(rs, share, 1)) {
		share->waiting |= RDS_CONG_MONITOR_MASK(msg->tx.dport);
		rds_cong_wait(rs, msg->tx.dport, block);
		return -ENOBUFS;
	}

	share->bytes += msg->len;
	share->count++;
	msg->tx.share = share;
	if (share_exceeds(rs, share, 2))
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
	return 0;
}

static void share_wake(struct rds_sock *rs, struct rds_share *share)
{
	if (share->waiting && !share_exceeds(rs, share, 1)) {
		rds_cong_wake(rs, share->waiting);
		share->waiting = 0;
	}
}

static void share_uncharge(struct rds_sock *rs, struct rds_message *msg)
{
	struct rds_share *share = msg->tx.share;

	share->bytes -= msg->len;
	share->count--;
	share_wake(rs, share);
	if (!share->count) {
		rb_erase(&share->node, &rs->snd_shares);
		kfree(share);
	}
}

void rds_outbox_set_share(struct rds_sock *rs, unsigned int bytes)
{
	struct rb_node *node;

	spin_lock_bh(&rs->snd_lock);
	WRITE_ONCE(rs->snd_share_max, bytes);
	for (node = rb_first(&rs->snd_shares); node; node = rb_next(node))
		share_wake(rs, to_share(node));
	spin_unlock_bh(&rs->snd_lock);
}

static bool has_room(const struct rds_sock *rs)
{
	return READ_ONCE(rs->snd_bytes) < rds_sock_sndbuf(rs) &&
	       READ_ONCE(rs->snd_count) < rds_sysctl(rs->rn, max_queued_datagrams);
}

static bool room_or_wanted(struct rds_sock *rs)
{
	lockdep_assert_held(&rs->snd_lock);

	if (has_room(rs))
		return true;
	rs->snd_wanted = true;
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, rds_sk(rs));
	return false;
}

/* Would a message be admitted? If not, the socket is woken when it would. */
bool rds_outbox_poll(struct rds_sock *rs)
{
	bool room;

	if (has_room(rs))
		return true;
	spin_lock_bh(&rs->snd_lock);
	room = room_or_wanted(rs);
	spin_unlock_bh(&rs->snd_lock);
	return room;
}

/* Return: 0, or as rds_send_commit(). The lane's connection is locked. */
int rds_outbox_add(struct rds_sock *rs, struct rds_lane *lane,
		   struct rds_message *msg, bool block)
{
	int err = 0;

	spin_lock(&rs->snd_lock);
	if (!room_or_wanted(rs))
		err = -EAGAIN;
	else if (rs->snd_share_max)
		err = share_charge(rs, lane->conn, msg, block);
	if (err)
		goto unlock;

	msg->tx.rs = rs;
	msg->tx.lane = lane;
	list_add_tail(&msg->tx.sock_node, &rs->snd_queue);
	WRITE_ONCE(rs->snd_bytes, rs->snd_bytes + msg->len);
	WRITE_ONCE(rs->snd_count, rs->snd_count + 1);

	/* A legacy peer acks only when asked, so ask before the buffer fills. */
	if (rs->snd_bytes >= rds_sock_sndbuf(rs) / 2 ||
	    rs->snd_count >= rds_sysctl(rs->rn, max_queued_datagrams) / 2)
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
unlock:
	spin_unlock(&rs->snd_lock);
	return err;
}

/* Close takes the lock before it lets go of the socket, so wake under it. */
void rds_outbox_remove(struct rds_sock *rs, struct rds_message *msg)
{
	struct sock *sk = rds_sk(rs);

	spin_lock(&rs->snd_lock);
	list_del(&msg->tx.sock_node);
	msg->tx.lane = NULL;
	WRITE_ONCE(rs->snd_bytes, rs->snd_bytes - msg->len);
	WRITE_ONCE(rs->snd_count, rs->snd_count - 1);
	if (msg->tx.share)
		share_uncharge(rs, msg);

	if (rs->snd_wanted && has_room(rs)) {
		rs->snd_wanted = false;
		sk->sk_write_space(sk);
	}
	if (msg->tx.cancelled || (rs->snd_lingering && !rs->snd_count))
		wake_up_all(sk_sleep(sk));
	spin_unlock(&rs->snd_lock);
}

typedef void visit_fn(struct rds_lane *lane, struct rds_message *msg, void *data);

/*
 * Move each message of @from to the end of @to, and visit it under the lock of
 * its connection. The socket's lock guards both lists, as an ack may take a
 * message off either at any time.
 */
static void visit_each(struct rds_sock *rs, struct list_head *from,
		       struct list_head *to, visit_fn *visit, void *data)
{
	struct rds_message *msg;
	struct rds_lane *lane;

	spin_lock_bh(&rs->snd_lock);
	while (!list_empty(from)) {
		msg = list_first_entry(from, struct rds_message, tx.sock_node);
		list_move_tail(&msg->tx.sock_node, to);
		rds_msg_get(msg);
		lane = msg->tx.lane;

		/* RCU keeps the connection while we hold neither lock. */
		rcu_read_lock();
		spin_unlock_bh(&rs->snd_lock);
		spin_lock_bh(&lane->conn->lock);
		if (msg->tx.lane)
			visit(msg->tx.lane, msg, data);
		spin_unlock_bh(&lane->conn->lock);
		rcu_read_unlock();

		rds_msg_put(msg);
		cond_resched();
		spin_lock_bh(&rs->snd_lock);
	}
	spin_unlock_bh(&rs->snd_lock);
}

static bool is_empty(struct rds_sock *rs, const struct list_head *list)
{
	bool empty;

	spin_lock_bh(&rs->snd_lock);
	empty = list_empty(list);
	spin_unlock_bh(&rs->snd_lock);
	return empty;
}

static bool goes_to(const struct rds_message *msg,
		    const struct rds_endpoint *dest)
{
	const struct rds_conn_key *key = &msg->tx.lane->conn->key;

	return msg->tx.dport == dest->port &&
	       ipv6_addr_equal(&key->faddr, &dest->addr) &&
	       (!dest->scope || dest->scope == key->scope);
}

static void cancel_one(struct rds_lane *lane, struct rds_message *msg, void *data)
{
	rds_send_cancel(lane, msg);
}

static void abort_link(struct rds_lane *lane, struct rds_message *msg, void *data)
{
	if (lane->link)
		rds_link_drop(lane->link, RDS_REASON_CANCELED);
}

/**
 * rds_outbox_cancel() - take back what a socket has queued
 * @rs: the socket
 * @dest: only what goes there; NULL for everything
 *
 * A message that a link has already taken may still arrive. On return no
 * link is using the memory of a cancelled operation or zero-copy send; no peer
 * can delay that for more than CANCEL_GRACE.
 *
 * Context: process.
 */
void rds_outbox_cancel(struct rds_sock *rs, const struct rds_endpoint *dest)
{
	wait_queue_head_t *wq = sk_sleep(rds_sk(rs));
	struct rds_message *msg, *next;
	LIST_HEAD(running);
	LIST_HEAD(doomed);

	mutex_lock(&rs->cancel_lock);

	/* Newest first, so that what does arrive has no holes. */
	spin_lock_bh(&rs->snd_lock);
	list_for_each_entry_safe(msg, next, &rs->snd_queue, tx.sock_node)
		if (!dest || goes_to(msg, dest))
			list_move(&msg->tx.sock_node, &doomed);
	spin_unlock_bh(&rs->snd_lock);

	visit_each(rs, &doomed, &running, cancel_one, NULL);
	if (!wait_event_idle_timeout(*wq, is_empty(rs, &running), CANCEL_GRACE)) {
		visit_each(rs, &running, &doomed, abort_link, NULL);
		wait_event_idle(*wq, is_empty(rs, &doomed));
	}

	mutex_unlock(&rs->cancel_lock);
}

/* Visit all that a closing socket has queued, oldest first. */
static void visit_all(struct rds_sock *rs, visit_fn *visit, void *data)
{
	LIST_HEAD(queued);

	spin_lock_bh(&rs->snd_lock);
	list_splice_init(&rs->snd_queue, &queued);
	spin_unlock_bh(&rs->snd_lock);
	visit_each(rs, &queued, &rs->snd_queue, visit, data);
}

static void hasten_one(struct rds_lane *lane, struct rds_message *msg, void *data)
{
	rds_send_hasten_ack(lane, msg);
}

/* Before close: wait until all is acknowledged, a signal, or @timeout. */
void rds_outbox_linger(struct rds_sock *rs, long timeout)
{
	spin_lock_bh(&rs->snd_lock);
	rs->snd_lingering = true;
	spin_unlock_bh(&rs->snd_lock);

	visit_all(rs, hasten_one, NULL);
	wait_event_interruptible_timeout(*sk_sleep(rds_sk(rs)),
					 !READ_ONCE(rs->snd_count), timeout);
}

/**
 * struct gaps - where a closing socket's datagrams will be missing
 * @conns: the connections, by id
 * @everywhere: there was no memory to note one
 *
 * What follows a gap is not handed over, as it may say that a transfer is done.
 */
struct gaps {
	struct xarray conns;
	bool everywhere;
};

/* An offer names a region, which dies with the socket. */
static bool needs_socket(const struct rds_message *msg)
{
	return msg->tx.ops || msg->tx.zcopy || msg->tx.ext == RDS_EXT_RDMA_DEST;
}

static void hand_over_one(struct rds_lane *lane, struct rds_message *msg, void *data)
{
	unsigned long id = lane->conn->id;
	struct gaps *gaps = data;

	/* A ping is of no use without a socket for the pong. */
	if (msg->tx.dport == RDS_PORT_PING || gaps->everywhere ||
	    xa_load(&gaps->conns, id))
		return;
	if (!needs_socket(msg) && rds_orphan_adopt(lane, msg))
		return;
	gaps->everywhere = xa_insert(&gaps->conns, id, lane, GFP_ATOMIC | __GFP_NOWARN);
}

/* At close: leave to the lanes what they can send without the socket. */
void rds_outbox_hand_over(struct rds_sock *rs)
{
	int timeout_ms = rds_sysctl(rs->rn, orphan_timeout_ms);
	struct gaps gaps = {};

	if (!timeout_ms)
		return;

	rs->orphans_expire = jiffies + msecs_to_jiffies(timeout_ms);
	xa_init(&gaps.conns);
	visit_all(rs, hand_over_one, &gaps);
	xa_destroy(&gaps.conns);
}
