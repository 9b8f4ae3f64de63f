// SPDX-License-Identifier: GPL-2.0
/*
 * The send buffer of a socket, and how its peers share it.
 *
 * A peer may take a datagram while it holds less than a seventh of what is left
 * of eight send buffers. So a lone peer gets exactly one, and dead peers, which
 * never give theirs back, leave something for the living. Datagrams that wait
 * for a full port count against the socket but not against their peer, whose
 * other ports flow.
 */

#include <linux/slab.h>

#include "conn.h"
#include "sender.h"

#define NR_BUFFERS	8

#define to_share(rb) rb_entry(rb, struct rds_share, node)

static int cmp_conn(const void *id, const struct rb_node *node)
{
	u64 a = *(const u64 *)id, b = to_share(node)->conn_id;

	return a < b ? -1 : a > b;
}

static bool share_less(struct rb_node *a, const struct rb_node *b)
{
	return cmp_conn(&to_share(a)->conn_id, b) < 0;
}

/* Close takes the lock before it lets go of the socket, so wake under it. */
static void give_space(struct rds_sender *sender)
{
	sender->wanted = false;
	sender->wake_mark = (struct rds_sndbuf_mark){};
	WRITE_ONCE(sender->space_wakeups, sender->space_wakeups + 1);
	sender->sk->sk_write_space(sender->sk);
}

/* rds_sender_poll() may now find space where it found none. */
static void set_many_peers(struct rds_sender *sender)
{
	WRITE_ONCE(sender->peers, RDS_MANY_PEERS);
	if (sender->wanted)
		give_space(sender);
}

static void meet_peer(struct rds_sender *sender, const struct in6_addr *addr)
{
	if (sender->peers == RDS_NO_PEER) {
		sender->peer = *addr;
		/* Pairs with rds_sender_heard(). */
		smp_store_release(&sender->peers, RDS_ONE_PEER);
	} else if (sender->peers == RDS_ONE_PEER && !ipv6_addr_equal(&sender->peer, addr)) {
		set_many_peers(sender);
	}
}

/* Return: the share of @conn, which share_put() must see; or NULL. */
static noinline struct rds_share *share_get(struct rds_sender *sender,
					    const struct rds_conn *conn)
{
	struct rb_node *node = rb_find(&conn->id, &sender->shares, cmp_conn);
	struct rds_share *share = &sender->share;

	if (node)
		return to_share(node);

	meet_peer(sender, &conn->key.faddr);
	if (share->all.msgs)
		share = kmalloc_obj(*share, GFP_ATOMIC | __GFP_NOWARN);
	if (!share)
		return NULL;
	*share = (struct rds_share){ .conn_id = conn->id };
	if (share != &sender->share)
		rb_add(&share->node, &sender->shares, share_less);
	return share;
}

static void share_put(struct rds_sender *sender, struct rds_share *share)
{
	if (share != &sender->share && !share->all.msgs) {
		rb_erase(&share->node, &sender->shares);
		kfree(share);
	}
}

static struct rds_total share_in_use(const struct rds_share *share)
{
	return (struct rds_total){ share->all.msgs - share->held.msgs,
				   share->all.bytes - share->held.bytes };
}

/* Is @share at least 1/@part of RDS_SNDBUF_PER_DEST? It gets the same part of the count. */
static bool share_exceeds(struct rds_sender *sender, const struct rds_share *share,
			  unsigned int part)
{
	u64 max_count = rds_sysctl(sender->rn, max_queued_datagrams);
	struct rds_total used = share_in_use(share);
	u64 cap = sender->share_max;

	return cap && (used.bytes * part >= cap ||
		       (u64)used.msgs * part * rds_sndbuf(sender) >= cap * max_count);
}

/* Return: what the socket must stay below, for a peer that holds @used to get more. */
static struct rds_sndbuf_mark admission_mark(const struct rds_sender *sender,
					     struct rds_total used)
{
	s64 max_count = rds_sysctl(sender->rn, max_queued_datagrams);

	return (struct rds_sndbuf_mark){
		.count = NR_BUFFERS * max_count - (NR_BUFFERS - 1) * (s64)used.msgs,
		.bytes = NR_BUFFERS * (s64)rds_sndbuf(sender) - (NR_BUFFERS - 1) * (s64)used.bytes,
	};
}

static bool is_below(const struct rds_sender *sender, struct rds_sndbuf_mark mark)
{
	return (s64)sender->count < mark.count && (s64)sender->bytes < mark.bytes;
}

/* Is there space for any peer, whatever it holds? */
static bool has_space(const struct rds_sender *sender)
{
	return READ_ONCE(sender->bytes) < rds_sndbuf(sender) &&
	       READ_ONCE(sender->count) < rds_sysctl(sender->rn, max_queued_datagrams);
}

static void want_space(struct rds_sender *sender, struct rds_sndbuf_mark mark)
{
	lockdep_assert_held(&sender->lock);

	sender->wanted = true;
	sender->wake_mark.count = max(sender->wake_mark.count, mark.count);
	sender->wake_mark.bytes = max(sender->wake_mark.bytes, mark.bytes);
	sk_set_bit(SOCKWQ_ASYNC_NOSPACE, sender->sk);
}

static void wake_capped(struct rds_sender *sender, struct rds_share *share)
{
	if (!share->waiting || share_exceeds(sender, share, 1))
		return;
	spin_lock(&sender->rn->cong_lock);
	rds_waiter_wake(&sender->waiter, share->waiting);
	spin_unlock(&sender->rn->cong_lock);
	share->waiting = 0;
}

/* @share holds less than it did. */
static noinline void wake_senders(struct rds_sender *sender, struct rds_share *share)
{
	wake_capped(sender, share);
	if (!sender->wanted)
		return;
	if (share->wanted)
		want_space(sender, admission_mark(sender, share_in_use(share)));
	if (has_space(sender) || is_below(sender, sender->wake_mark)) {
		share->wanted = false;
		give_space(sender);
	}
}

void rds_sender_set_share(struct rds_sender *sender, unsigned int bytes)
{
	struct rb_node *node;

	spin_lock_bh(&sender->lock);
	WRITE_ONCE(sender->share_max, bytes);
	wake_capped(sender, &sender->share);
	for (node = rb_first(&sender->shares); node; node = rb_next(node))
		wake_capped(sender, to_share(node));
	spin_unlock_bh(&sender->lock);
}

/* What the socket has queued on one connection, and the part of it that is @held. */
void rds_sender_queued(struct rds_sender *sender, const struct rds_conn_key *key,
		       struct rds_total *all, struct rds_total *held)
{
	const struct rds_share *share = NULL;
	struct rds_conn *conn;

	rcu_read_lock();
	conn = rds_conn_find(sender->rn, key);
	spin_lock_bh(&sender->lock);
	if (conn && sender->share.conn_id == conn->id)
		share = &sender->share;
	else if (conn)
		share = rb_entry_safe(rb_find(&conn->id, &sender->shares, cmp_conn),
				      struct rds_share, node);
	*all = share ? share->all : (struct rds_total){};
	*held = share ? share->held : (struct rds_total){};
	spin_unlock_bh(&sender->lock);
	rcu_read_unlock();
}

/* The socket has read from another host, and so may have an answer for it. */
void rds_sender_meet(struct rds_sender *sender, const struct in6_addr *addr)
{
	spin_lock_bh(&sender->lock);
	meet_peer(sender, addr);
	spin_unlock_bh(&sender->lock);
}

/* Would some peer of the socket's get a message? If not, it is woken when one would. */
bool rds_sender_poll(struct rds_sender *sender)
{
	struct rds_sndbuf_mark mark = {};
	bool space;

	if (has_space(sender))
		return true;

	spin_lock_bh(&sender->lock);
	if (sender->peers == RDS_MANY_PEERS)
		mark = admission_mark(sender, (struct rds_total){});
	space = has_space(sender) || is_below(sender, mark);
	if (!space)
		want_space(sender, mark);
	spin_unlock_bh(&sender->lock);
	return space;
}

static noinline int admit(struct rds_sender *sender, struct rds_share *share,
			  const struct rds_message *msg, bool block)
{
	struct rds_sndbuf_mark mark = admission_mark(sender, share_in_use(share));

	if (!is_below(sender, mark)) {
		share->wanted = true;
		want_space(sender, mark);
		return -EAGAIN;
	}
	if (!share_exceeds(sender, share, 1))
		return 0;

	share->waiting |= RDS_CONG_MONITOR_MASK(msg->tx.dport);
	spin_lock(&sender->rn->cong_lock);
	rds_waiter_arm(&sender->waiter, msg->tx.dport, block);
	spin_unlock(&sender->rn->cong_lock);
	return -ENOBUFS;
}

/* Return: 0, or as rds_send_commit(). */
int rds_sender_add(struct rds_sender *sender, struct rds_stream *stream,
		   struct rds_message *msg, bool block)
{
	unsigned int max_count = rds_sysctl(sender->rn, max_queued_datagrams);
	unsigned int sndbuf = rds_sndbuf(sender);
	struct rds_share *share = &sender->share;
	int err = 0;

	spin_lock(&sender->lock);
	if (unlikely(share->conn_id != stream->conn->id))
		share = share_get(sender, stream->conn);
	if (unlikely(!share))
		err = -ENOMEM;
	else if (unlikely(sender->bytes >= sndbuf || sender->count >= max_count ||
			  sender->share_max))
		err = admit(sender, share, msg, block);
	if (err) {
		if (share)
			share_put(sender, share);
		goto unlock;
	}

	msg->tx.sender = sender;
	msg->tx.stream = stream;
	msg->tx.share = share;
	list_add_tail(&msg->tx.owner_node, &sender->queue);
	WRITE_ONCE(sender->bytes, sender->bytes + msg->len);
	WRITE_ONCE(sender->count, sender->count + 1);
	share->all.msgs++;
	share->all.bytes += msg->len;

	/* A legacy peer acks only when asked, so ask before the buffer fills. */
	if (sender->bytes >= sndbuf / 2 || sender->count >= max_count / 2 ||
	    (unlikely(sender->share_max) && share_exceeds(sender, share, 2)))
		msg->tx.flags |= RDS_HDR_ACK_REQUIRED;
unlock:
	spin_unlock(&sender->lock);
	return err;
}

static void count_held(struct rds_message *msg, bool held)
{
	msg->tx.share->held.msgs += held ? 1 : -1;
	msg->tx.share->held.bytes += held ? (s64)msg->len : -(s64)msg->len;
}

/* @msg has just entered a hold, or left it. */
void rds_sender_set_held(struct rds_sender *sender, struct rds_message *msg)
{
	spin_lock(&sender->lock);
	count_held(msg, msg->tx.held);
	if (msg->tx.held) {
		if (sender->peers != RDS_MANY_PEERS)
			set_many_peers(sender);
		wake_senders(sender, msg->tx.share);
	}
	spin_unlock(&sender->lock);
}

void rds_sender_remove(struct rds_sender *sender, struct rds_message *msg)
{
	struct rds_share *share = msg->tx.share;

	spin_lock(&sender->lock);
	list_del(&msg->tx.owner_node);
	WRITE_ONCE(msg->tx.stream, NULL);
	WRITE_ONCE(sender->bytes, sender->bytes - msg->len);
	WRITE_ONCE(sender->count, sender->count - 1);
	share->all.msgs--;
	share->all.bytes -= msg->len;
	if (unlikely(msg->tx.held))
		count_held(msg, false);

	if (sender->wanted || share->waiting)
		wake_senders(sender, share);
	share_put(sender, share);
	if (msg->tx.cancelled || (sender->lingering && !sender->count))
		wake_up_all(sk_sleep(sender->sk));
	spin_unlock(&sender->lock);
}
