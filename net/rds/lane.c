// SPDX-License-Identifier: GPL-2.0
/*
 * The worker of a lane. Everything else only records what has happened and
 * pokes it; it alone changes the state, opens links and closes them.
 *
 * The lane has one timer, whose meaning follows the state:
 *
 *   IDLE        reap the connection
 *   CONNECTING  give up the current step of the handshake
 *   UP          heartbeat and idleness checks
 *   BACKOFF     dial
 *   PARKED      dial, or reap if nothing is queued
 */

#include <kunit/visibility.h>
#include <linux/slab.h>

#include "cong.h"
#include "conn.h"
#include "netlink.h"
#include "orphan.h"
#include "rest.h"
#include "send.h"
#include "spread.h"
#include "stall.h"

/* A transport limits the steps before its request itself; this backs it up. */
#define RESOLVE_TIME	(6 * HZ)
/* How long an attempt that missed its deadline may still be answered. */
#define LATE_TIME	(20 * HZ)
/* Keeps the back-off of a connection that is used now and then. */
#define LINGER_TIME	(5 * HZ)
/* Pongs and probes are no reason to dial an absent peer for ever. */
#define OWN_MSG_TIME	(10 * HZ)
#define NOMEM_DELAY	(HZ / 50)
/* For want of memory. The end of a stall pokes the lane. */
#define DRAIN_DELAY	(HZ / 4)

/* Safe in any context. The caller has a reference, RCU, or a live link. */
void rds_lane_poke(struct rds_lane *lane)
{
	mod_delayed_work(rds_workqueue, &lane->work, 0);
}
EXPORT_SYMBOL_IF_KUNIT(rds_lane_poke);

/* The transport waits for its callbacks here, so hold nothing that they take. */
static void link_close(struct rds_lane *lane, struct rds_link *link)
{
	struct rds_conn *conn = lane->conn;

	might_sleep();
	lockdep_assert_not_held(&conn->rn->conn_lock);

	conn->trans->close(link);
}

static void link_free(struct rds_link *link)
{
	rds_msg_put(link->map);
	kfree_rcu(link, rcu);
}

/* End a link that is not the current one, and so has carried nothing. */
static void link_discard(struct rds_lane *lane, struct rds_link *link)
{
	if (!link)
		return;
	atomic_cmpxchg(&link->reason, RDS_REASON_NONE, RDS_REASON_REPLACED);
	link_close(lane, link);
	link_free(link);
}

static void lane_discard_late(struct rds_lane *lane)
{
	link_discard(lane, lane->late);
	lane->late = NULL;
}

/*
 * An absent peer calls for short attempts and a slow one for long attempts,
 * and both are silent at the deadline. So one overdue request is left open:
 * if it is ever answered, that shows how long the peer needs. Only later
 * attempts get that long, as the peer may instead have just come back, and
 * never have seen the one that is under way.
 */
static void lane_watch_late(struct rds_lane *lane)
{
	struct rds_link *late = lane->late;

	if (!late)
		return;

	if (rds_link_was_answered(late))
		rds_redial_answered_late(lane, late);
	else if (!rds_link_dropped(late) &&
		 time_before(jiffies, late->since + LATE_TIME))
		return;
	lane_discard_late(lane);
}

static void lane_dial(struct rds_lane *lane)
{
	struct rds_conn *conn = lane->conn;
	ktime_t start = ktime_get();
	struct rds_link *link;

	rds_stat_inc(conn->rn, link_dialled);
	lane->deadline = jiffies + RESOLVE_TIME;

	/* With no link, the next event is a drop. */
	link = rds_link_alloc(conn->trans, conn->rn->net, &conn->key);
	if (!link)
		return;
	link->lane = lane;
	link->index = lane - conn->lanes;
	link->dialled = true;
	link->hint = lane->redial.hint;

	spin_lock_bh(&conn->lock);
	lane->link = link;
	if (lane->offer)
		rds_link_drop(link, RDS_REASON_REPLACED);
	spin_unlock_bh(&conn->lock);

	conn->trans->dial(link);
	rds_pace_dialled(lane, start);
}

static void lane_accept(struct rds_lane *lane)
{
	struct rds_link *link = lane->link;

	rds_stat_inc(lane->conn->rn, link_accepted);
	lane_discard_late(lane);
	lane->conn->trans->accept(link);
	link->since = jiffies;
	lane->deadline = link->since + lane->redial.patience;
}

static void lane_open(struct rds_lane *lane)
{
	struct rds_link *link = lane->link;

	lane_discard_late(lane);
	if (!rds_cong_prepare_map(lane)) {
		rds_link_drop(link, RDS_REASON_RESOURCES);
		return;
	}

	rds_stat_inc(lane->conn->rn, link_up);
	rds_redial_opened(lane, link);
	link->since = jiffies;
	lane->deadline = rds_keepalive_start(lane);
	/* Pairs with rds_link_is_open(). */
	smp_store_release(&link->open, true);
}

static void lane_expire_own(struct rds_lane *lane)
{
	if (time_after(jiffies, lane->redial.down_since + OWN_MSG_TIME))
		rds_send_purge_own(lane);
}

static void lane_close(struct rds_lane *lane, bool expired)
{
	struct rds_conn *conn = lane->conn;
	struct rds_link *link = lane->link;
	enum rds_reason reason = RDS_REASON_RESOURCES;
	bool was_open = link && link->open;
	bool keep = false;

	spin_lock_bh(&conn->lock);
	lane->link = NULL;
	lane->dialling = false;
	if (link) {
		if (conn->dying)
			rds_link_drop(link, RDS_REASON_SHUTDOWN);
		keep = expired && link->asked && !lane->late &&
		       !rds_link_dropped(link);
		if (expired && !keep)
			rds_link_drop(link, RDS_REASON_TIMEOUT);
		/* Pairs with rds_link_drop(): the hints come with the reason. */
		reason = keep ? RDS_REASON_TIMEOUT :
				atomic_read_acquire(&link->reason);
		/* Whichever end disconnects first, it is the same goodbye. */
		if (reason == RDS_REASON_CLOSED && link->goodbye_sent &&
		    !lane->resend_possible)
			reason = RDS_REASON_IDLE;
		rds_spread_link_lost(link, reason);
	}
	rds_history_drop(lane, reason, was_open);
	spin_unlock_bh(&conn->lock);

	if (keep)
		lane->late = link;
	else if (link)
		link_close(lane, link);

	rds_stat_inc(conn->rn, conn_reset);
	rds_stat_drop(conn->rn, reason);
	rds_redial_closed(lane, link, reason);
	if (was_open)
		rds_send_rewind(lane);
	if (link && !keep)
		link_free(link);

	lane_expire_own(lane);
	rds_cong_link_lost(lane, was_open);
}

static bool lane_is_unused(struct rds_lane *lane)
{
	return (lane->state == RDS_IDLE || lane->state == RDS_PARKED) &&
	       !lane->offer && !rds_spread_wanted(lane) &&
	       (lane->conn->key.twin || rds_lane_is_empty(lane));
}

static void lane_reap(struct rds_lane *lane)
{
	struct rds_conn *conn = lane->conn;
	struct rds_lane *other;
	bool unused;

	lane->deadline = jiffies + LINGER_TIME;
	/* It may have been waiting for its turn to dial. */
	lane_expire_own(lane);

	spin_lock_bh(&conn->lock);
	/* Without links, traffic shows in no state. */
	unused = !(conn->trans->deliver && lane->busy);
	lane->busy = false;
	rds_for_each_lane(other, conn)
		unused &= lane_is_unused(other);
	if (unused && !conn->dying) {
		rds_stat_inc(conn->rn, conn_reaped);
		rds_conn_kill_locked(conn);
	}
	spin_unlock_bh(&conn->lock);
}

static void lane_finish(struct rds_lane *lane)
{
	struct rds_conn *conn = lane->conn;
	struct rds_link *offer;

	spin_lock_bh(&conn->lock);
	offer = lane->offer;
	lane->offer = NULL;
	spin_unlock_bh(&conn->lock);

	link_discard(lane, offer);
	lane_discard_late(lane);
	rds_pace_leave(lane);
	rds_send_purge(lane);
	rds_cong_forget_lane(lane);
	rds_conn_lane_died(conn);
}

static void lane_linger(struct rds_lane *lane)
{
	lane_discard_late(lane);
	rds_pace_leave(lane);
	lane->redial.hint = 0;
	lane->deadline = jiffies + LINGER_TIME;
}

static void lane_park(struct rds_lane *lane, bool wanted)
{
	unsigned long wait = rds_redial_park(lane);

	lane_linger(lane);
	if (wanted)
		lane->deadline = jiffies + wait;
}

static void lane_act(struct rds_lane *lane, enum rds_action action, bool wanted)
{
	switch (action) {
	case RDS_DO_NOTHING:
		break;
	case RDS_DO_DIAL:
		lane_dial(lane);
		break;
	case RDS_DO_ACCEPT:
		lane_accept(lane);
		break;
	case RDS_DO_OPEN:
		lane_open(lane);
		break;
	case RDS_DO_TICK:
		lane->deadline = rds_keepalive_tick(lane);
		break;
	case RDS_DO_CLOSE:
	case RDS_DO_EXPIRE:
		lane_close(lane, action == RDS_DO_EXPIRE);
		break;
	case RDS_DO_WAIT:
		lane->deadline = lane->redial.not_before;
		break;
	case RDS_DO_PARK:
		lane_park(lane, wanted);
		break;
	case RDS_DO_LINGER:
		lane_linger(lane);
		break;
	case RDS_DO_REAP:
		lane_reap(lane);
		break;
	case RDS_DO_FINISH:
		lane_finish(lane);
		break;
	}
}

static bool take_flag(bool *flag)
{
	bool was = *flag;

	*flag = false;
	return was;
}

/* Such a link stays the lane's until it has delivered all that it received. */
static bool lane_must_drain(const struct rds_lane *lane)
{
	const struct rds_link *link = lane->link;

	return lane->conn->trans->drain && link && rds_link_dropped(link) &&
	       !link->drained;
}

static void lane_drain(struct rds_lane *lane)
{
	if (!lane_must_drain(lane))
		return;
	lane->link->drained = lane->conn->trans->drain(lane->link);
	/* A cancel that waits for the link must not wait for a reader too. */
	if (!lane->link->drained && lane->link->open)
		rds_send_rewind(lane);
}

/* Return: the most urgent thing that has happened, or RDS_NR_EVENTS. */
static enum rds_event lane_next_event(struct rds_lane *lane)
{
	bool linked = lane->state == RDS_CONNECTING || lane->state == RDS_UP;
	bool due = time_after_eq(jiffies, lane->deadline);
	struct rds_link *link = lane->link;

	if (lane->state == RDS_DEAD)
		return RDS_NR_EVENTS;
	if (lane->state == RDS_CLOSING)
		return RDS_EV_CLOSED;
	if (lane->conn->dying)
		return RDS_EV_KILL;
	/* A handshake may yet succeed while its link is being closed. */
	if (due && link && lane->state == RDS_CONNECTING && lane->conn->trans->drain)
		rds_link_drop(link, RDS_REASON_TIMEOUT);
	if (linked && (!link || rds_link_dropped(link)))
		return lane_must_drain(lane) ? RDS_NR_EVENTS : RDS_EV_DROP;
	if (lane->offer)
		return RDS_EV_OFFER;
	/* Pairs with rds_link_established(). */
	if (lane->state == RDS_CONNECTING && smp_load_acquire(&link->established))
		return RDS_EV_ESTABLISHED;
	if (!linked && take_flag(&lane->sent))
		return RDS_EV_SEND;
	if (!linked && take_flag(&lane->drained))
		return RDS_EV_DRAINED;
	return due ? RDS_EV_TIMER : RDS_NR_EVENTS;
}

/*
 * Deciding to dial and taking an offer happen under the lock that
 * rds_link_offer() holds for its duel, so no request slips in between.
 */
static void lane_enter(struct rds_lane *lane, struct rds_step step)
{
	lockdep_assert_held(&lane->conn->lock);

	rds_history_enter(lane, step.state);
	lane->state = step.state;
	if (step.action == RDS_DO_DIAL) {
		lane->dialling = true;
		lane->dialled_at = jiffies;
		lane->sent = false;
	} else if (step.action == RDS_DO_ACCEPT) {
		lane->link = lane->offer;
		lane->offer = NULL;
	}
}

/* Return: false if nothing had happened. */
static bool lane_step(struct rds_lane *lane)
{
	enum rds_state previous = lane->state;
	struct rds_conn *conn = lane->conn;
	struct rds_facts facts;
	enum rds_event event;
	struct rds_step step;

	spin_lock_bh(&conn->lock);
	event = lane_next_event(lane);
	if (event == RDS_NR_EVENTS) {
		spin_unlock_bh(&conn->lock);
		return false;
	}
	facts = (struct rds_facts){
		.wanted = rds_spread_wanted(lane),
		.early = time_before(jiffies, lane->redial.not_before),
		.offered = lane->offer,
		.incompatible = lane->redial.incompatible,
		.dying = conn->dying,
	};
	step = rds_machine_step(lane->state, event, facts);
	lane_enter(lane, step);
	spin_unlock_bh(&conn->lock);

	lane_act(lane, step.action, facts.wanted);
	if (step.state != previous)
		rds_nl_notify(lane, previous);
	return true;
}

/* Return: false if memory ran short. */
static bool lane_serve(struct rds_lane *lane)
{
	struct rds_transport *trans = lane->conn->trans;
	struct rds_link *link = lane->link;
	bool done, claimed;

	if (!link)
		return true;

	done = trans->service(link);
	if (!rds_link_is_open(link))
		return done;

	if (atomic_read(&lane->map_stale))
		done &= rds_cong_prepare_map(lane);
	rcu_read_lock();
	claimed = rds_send_start(trans, link);
	rcu_read_unlock();
	if (claimed)
		trans->transmit(link);
	return done;
}

static void lane_work(struct work_struct *work)
{
	struct rds_lane *lane = container_of(to_delayed_work(work),
					     struct rds_lane, work);
	long delay;

	rds_stamp_cap_age(&lane->redial.not_before);
	rds_stamp_cap_age(&lane->redial.down_since);
	do {
		lane_watch_late(lane);
		lane_drain(lane);
		cond_resched();
	} while (lane_step(lane));

	if (lane->state == RDS_DEAD)
		return;
	delay = rds_orphan_expire(lane);
	delay = min(delay, rds_stall_review(lane));
	delay = min(delay, rds_rest_review(lane));
	if (lane_must_drain(lane))
		lane->deadline = jiffies + DRAIN_DELAY;
	else if (!lane_serve(lane))
		delay = min_t(long, delay, NOMEM_DELAY);

	/* Does nothing if there was a poke meanwhile. */
	delay = clamp_t(long, lane->deadline - jiffies, 0, delay);
	queue_delayed_work(rds_workqueue, &lane->work, delay);
}

void rds_lane_init(struct rds_lane *lane, struct rds_conn *conn, u64 first_seq)
{
	lane->conn = conn;
	INIT_DELAYED_WORK(&lane->work, lane_work);
	INIT_LIST_HEAD(&lane->stall_node);
	INIT_LIST_HEAD(&lane->unsent);
	INIT_LIST_HEAD(&lane->unacked);
	INIT_LIST_HEAD(&lane->orphans);
	lane->entered = get_jiffies_64();
	lane->tx_seq = first_seq;
	lane->deadline = jiffies + LINGER_TIME;
	rds_redial_init(lane);
}
