// SPDX-License-Identifier: GPL-2.0
/* How a transport reports on the life of a link. None of this acts or waits. */

#include <linux/slab.h>
#include <trace/events/rds.h>

#include "conn.h"
#include "send.h"
#include "spread.h"

/* An attempt older than this may have been lost, and wins no duel. */
#define FRESH_TIME	(2 * HZ)

/**
 * rds_link_alloc() - make a link for a peer's request
 * @trans: the transport
 * @net: the namespace
 * @key: the connection that the request is for
 *
 * Return: a zeroed object of the transport's size, or NULL. It is the
 * caller's, to kfree(), until rds_link_offer() has succeeded.
 */
struct rds_link *rds_link_alloc(struct rds_transport *trans, struct net *net,
				const struct rds_conn_key *key)
{
	struct rds_link *link = kzalloc(trans->link_size, GFP_KERNEL);

	if (!link)
		return NULL;
	link->net = net;
	link->key = *key;
	link->since = jiffies;
	return link;
}
EXPORT_SYMBOL_GPL(rds_link_alloc);

static bool lane_has_fresh_attempt(const struct rds_lane *lane)
{
	return lane->dialling && !(lane->link && rds_link_dropped(lane->link)) &&
	       time_before(jiffies, lane->dialled_at + FRESH_TIME);
}

static int take_offer(struct rds_conn *conn, struct rds_link *link,
		      unsigned int wanted)
{
	int index = wanted == RDS_ANY_LANE ? rds_spread_place(conn, link) : wanted;
	struct rds_lane *lane;

	lockdep_assert_held(&conn->lock);

	if (index < 0)
		return index;
	lane = &conn->lanes[index];
	if (conn->dying || lane->offer)
		return -EBUSY;
	if (rds_duel_won(&conn->key.laddr, &conn->key.faddr,
			 lane_has_fresh_attempt(lane), link->legacy)) {
		rds_stat_inc(conn->rn, link_duel_won);
		return -EBUSY;
	}

	link->lane = lane;
	link->index = index;
	lane->offer = link;
	/* At once, so that a request of ours that is not out yet stays in. */
	if (lane->link)
		rds_link_drop(lane->link, RDS_REASON_REPLACED);
	rds_lane_poke(lane);
	return 0;
}

/**
 * rds_link_offer() - report that a peer asks for a link
 * @trans: the transport
 * @link: from rds_link_alloc(), ready for &rds_transport.accept
 * @index: the lane that it is for; with a policy, RDS_ANY_LANE is allowed
 *
 * Context: may sleep, but waits for no link and no worker.
 * Return: 0 if the core has taken the link over; it will call
 * &rds_transport.close, perhaps before this returns. Otherwise the link stays
 * the caller's and the peer should be told to try again.
 */
int rds_link_offer(struct rds_transport *trans, struct rds_link *link,
		   unsigned int index)
{
	struct rds_conn *conn;
	int err;

	if (index == RDS_ANY_LANE ? !trans->policy : index >= trans->nr_lanes)
		return -EINVAL;

	link->key.transport = trans->id;
	link->key.twin = ipv6_addr_equal(&link->key.laddr, &link->key.faddr);
	conn = rds_conn_get(rds_pernet(link->net), trans, &link->key);
	if (IS_ERR(conn))
		return PTR_ERR(conn);

	spin_lock_bh(&conn->lock);
	err = take_offer(conn, link, index);
	spin_unlock_bh(&conn->lock);
	rds_conn_put(conn);
	return err;
}
EXPORT_SYMBOL_GPL(rds_link_offer);

/**
 * rds_peer_knocked() - report that a peer lacks a link which it cannot get
 * @trans: the transport
 * @net: the namespace
 * @key: the connection
 *
 * A probe goes to lane 0, which is a reason to dial for a while, and over each
 * link that is up, which exposes those that the peer has lost.
 *
 * Context: as for rds_link_offer().
 */
void rds_peer_knocked(struct rds_transport *trans, struct net *net,
		      const struct rds_conn_key *key)
{
	struct rds_conn *conn = rds_conn_get(rds_pernet(net), trans, key);
	struct rds_lane *lane;

	if (IS_ERR(conn))
		return;

	spin_lock_bh(&conn->lock);
	rds_for_each_lane(lane, conn)
		if (!conn->dying && (lane == conn->lanes || lane->state == RDS_UP))
			rds_send_knock(lane);
	spin_unlock_bh(&conn->lock);
	rds_conn_put(conn);
}
EXPORT_SYMBOL_GPL(rds_peer_knocked);

/**
 * rds_peer_refused() - report a request that never got as far as a lane
 * @net: the namespace
 * @key: the connection that it was for
 * @reason: why; it is counted and logged
 *
 * Context: any.
 */
void rds_peer_refused(struct net *net, const struct rds_conn_key *key,
		      enum rds_reason reason)
{
	rds_stat_drop(rds_pernet(net), reason);
	rds_redial_log_refusal(key, reason);
}
EXPORT_SYMBOL_GPL(rds_peer_refused);

/**
 * rds_link_asked() - report that our request is on its way
 * @link: a link that we dialled
 *
 * Starts the deadline for the peer's answer.
 *
 * Context: the lane's worker.
 */
void rds_link_asked(struct rds_link *link)
{
	WARN_ON_ONCE(!rds_link_in_worker(link));
	link->asked = true;
	link->since = jiffies;
	link->lane->deadline = link->since + link->lane->redial.patience;
}
EXPORT_SYMBOL_GPL(rds_link_asked);

/**
 * rds_link_established() - report that the handshake has succeeded
 * @link: the link; the worker opens it if it is still the current one
 *
 * Context: any.
 */
void rds_link_established(struct rds_link *link)
{
	/* Pairs with lane_next_event(), and publishes link->legacy. */
	smp_store_release(&link->established, true);
	rds_lane_poke(link->lane);
}
EXPORT_SYMBOL_GPL(rds_link_established);

/**
 * rds_link_defer() - have the worker call &rds_transport.service
 * @link: the link
 *
 * Context: any.
 */
void rds_link_defer(struct rds_link *link)
{
	rds_lane_poke(link->lane);
}
EXPORT_SYMBOL_GPL(rds_link_defer);

/**
 * rds_link_drop() - report that a link must end
 * @link: any link whose &rds_transport.close has not returned
 * @reason: why; only the first is kept
 *
 * The lane's worker closes the link later. The reason is recorded on the link
 * and nowhere else, so a drop cannot touch the link's successor.
 *
 * Context: any. Takes no lock of RDS.
 */
void rds_link_drop(struct rds_link *link, enum rds_reason reason)
{
	if (atomic_cmpxchg(&link->reason, RDS_REASON_NONE, reason) !=
	    RDS_REASON_NONE)
		return;
	trace_rds_link_drop(link->lane, reason);
	rds_lane_poke(link->lane);
}
EXPORT_SYMBOL_GPL(rds_link_drop);

/**
 * rds_link_in_worker() - is this the one context that may tear @link down?
 * @link: the link
 *
 * Return: true in the worker of its lane.
 */
bool rds_link_in_worker(const struct rds_link *link)
{
	return current_work() == &link->lane->work.work;
}
EXPORT_SYMBOL_GPL(rds_link_in_worker);
