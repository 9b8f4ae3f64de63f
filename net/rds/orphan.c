// SPDX-License-Identifier: GPL-2.0
/*
 * Datagrams that have outlived their socket. They keep their place in the
 * lane's queue for a limited time, and count against their user.
 */

#include "account.h"
#include "conn.h"
#include "orphan.h"
#include "payload.h"
#include "send.h"
#include "sock.h"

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
	size_t size = rds_msg_truesize(msg);

	lockdep_assert_held(&lane->conn->lock);

	if (!rds_account_add(rs->account, RDS_ORPHAN_BYTES, size)) {
		rds_account_sub(rs->account, RDS_ORPHAN_BYTES, size);
		rds_stat_inc(rn, orphan_limit);
		return false;
	}

	rds_outbox_remove(rs, msg);
	msg->tx.rs = NULL;
	msg->tx.orphan = true;
	msg->tx.account = rds_account_hold(rs->account);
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
	list_del(&msg->tx.sock_node);
	rds_account_sub(msg->tx.account, RDS_ORPHAN_BYTES, rds_msg_truesize(msg));
	rds_account_put(msg->tx.account);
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
