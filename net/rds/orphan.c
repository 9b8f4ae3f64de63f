// SPDX-License-Identifier: GPL-2.0
/*
 * Datagrams that have outlived their socket. They keep their place in the
 * lane's queue, for a limited time and within a limit on their memory that
 * holds for the whole host. No user may hold more than is left for the others.
 */

#include <linux/hashtable.h>
#include <linux/slab.h>

#include "conn.h"
#include "orphan.h"
#include "payload.h"
#include "send.h"
#include "sock.h"

/* Lives while its user has orphans. */
struct rds_orphan_user {
	struct hlist_node node;
	kuid_t uid;
	u64 bytes;
};

/* Guards the users and the total; taken under a connection's lock. */
static DEFINE_SPINLOCK(orphans_lock);
static DEFINE_HASHTABLE(users, 6);
static u64 total_bytes;

static struct rds_orphan_user *user_find(kuid_t uid)
{
	struct rds_orphan_user *user;

	hash_for_each_possible(users, user, node, __kuid_val(uid))
		if (uid_eq(user->uid, uid))
			return user;
	return NULL;
}

/* Return: the user who is charged, or NULL. */
static struct rds_orphan_user *charge(kuid_t uid, size_t size, u64 limit)
{
	struct rds_orphan_user *user = user_find(uid);

	lockdep_assert_held(&orphans_lock);

	if (total_bytes + (user ? user->bytes : 0) + 2 * size > limit)
		return NULL;
	if (!user) {
		user = kzalloc_obj(*user, GFP_ATOMIC | __GFP_NOWARN);
		if (!user)
			return NULL;
		user->uid = uid;
		hash_add(users, &user->node, __kuid_val(uid));
	}
	user->bytes += size;
	total_bytes += size;
	return user;
}

/**
 * rds_orphan_adopt() - take a message over from a socket that is closing
 * @lane: the lane that it is queued on
 * @msg: the message, which refers to no memory of the user's
 *
 * Return: false if it stays the socket's.
 */
bool rds_orphan_adopt(struct rds_lane *lane, struct rds_message *msg)
{
	struct rds_net *rn = lane->conn->rn;
	struct rds_sock *rs = msg->tx.rs;
	struct rds_orphan_user *user;

	lockdep_assert_held(&lane->conn->lock);

	spin_lock(&orphans_lock);
	user = charge(rds_sk(rs)->sk_uid, rds_msg_truesize(msg),
		      rds_sysctl(rn, max_orphan_bytes));
	spin_unlock(&orphans_lock);
	if (!user) {
		rds_stat_inc(rn, orphan_limit);
		return false;
	}

	rds_outbox_remove(rs, msg);
	msg->tx.rs = NULL;
	msg->tx.orphan = true;
	msg->tx.user = user;
	msg->tx.expires = rs->orphans_expire;
	if (list_empty(&lane->orphans))
		rds_lane_poke(lane);
	list_add_tail(&msg->tx.sock_node, &lane->orphans);
	rds_stat_inc(rn, orphan_queued);
	return true;
}

/* The orphan is leaving its lane. */
void rds_orphan_release(struct rds_message *msg)
{
	struct rds_orphan_user *user = msg->tx.user;
	size_t size = rds_msg_truesize(msg);

	list_del(&msg->tx.sock_node);
	spin_lock(&orphans_lock);
	total_bytes -= size;
	user->bytes -= size;
	if (!user->bytes) {
		hash_del(&user->node);
		kfree(user);
	}
	spin_unlock(&orphans_lock);
}

/* Return: as rds_orphan_expire(); 0 after discarding those of one socket. */
static long expire_oldest(struct rds_lane *lane)
{
	struct rds_message *msg, *next;
	u32 expires, now = jiffies;

	if (list_empty(&lane->orphans))
		return LONG_MAX;
	expires = list_first_entry(&lane->orphans, typeof(*msg), tx.sock_node)->tx.expires;
	if (time_after32(expires, now))
		return expires - now;

	/* All at once, so that what does arrive has no holes. */
	list_for_each_entry_safe(msg, next, &lane->orphans, tx.sock_node) {
		if (msg->tx.expires != expires)
			break;
		rds_stat_inc(lane->conn->rn, orphan_expired);
		rds_send_cancel(lane, msg);
	}
	return 0;
}

/**
 * rds_orphan_expire() - discard the orphans whose time is up
 * @lane: their lane
 *
 * Context: its worker.
 * Return: how soon to be called again.
 */
long rds_orphan_expire(struct rds_lane *lane)
{
	long left = LONG_MAX;

	/* Whoever adds the first pokes the lane. */
	while (!list_empty(&lane->orphans)) {
		spin_lock_bh(&lane->conn->lock);
		left = expire_oldest(lane);
		spin_unlock_bh(&lane->conn->lock);
		if (left)
			break;
		cond_resched();
	}
	return left ?: LONG_MAX;
}
