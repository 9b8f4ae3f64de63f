// SPDX-License-Identifier: GPL-2.0
/*
 * The worker of a path. Everything else only records what has happened and
 * kicks the worker, which alone changes the state, opens links and closes them.
 *
 * The path has one timer, whose meaning follows the state:
 *
 *   IDLE        reap the connection
 *   CONNECTING  give up the current step of the handshake
 *   UP          send a heartbeat, and check for the peer's
 *   DRAINING    try again to deliver
 *   BACKOFF     dial
 *   PARKED      dial, or reap if nothing is queued
 */

#include <kunit/visibility.h>
#include <linux/slab.h>
#include <trace/events/rds.h>

#include "path.h"

/* A transport limits the steps before its request itself; this backs it up. */
#define RESOLVE_TIME		(6 * HZ)
/* How long an attempt that missed its deadline may still be answered. */
#define LATE_TIME		(20 * HZ)
/* Keeps the back-off of a connection that is used now and then. */
#define LINGER_TIME		(5 * HZ)
/* For want of memory. The end of a stall kicks the worker. */
#define DRAIN_DELAY		(HZ / 4)
#define TICKS_PER_TIMEOUT	4
/* However short a timeout the peer announces. */
#define MIN_TIMEOUT_MS		MSEC_PER_SEC

/* Safe in any context. The caller has a reference, RCU, or a live link. */
void rds_path_kick(struct rds_path *path)
{
	mod_delayed_work(rds_workqueue, &path->work, 0);
}
EXPORT_SYMBOL_IF_KUNIT(rds_path_kick);

/* There is a new reason to dial. A path in back-off finds it by its timer. */
void rds_path_demand(struct rds_path *path)
{
	lockdep_assert_held(path->lock);

	if (path->state != RDS_UP)
		path->demanded = true;
	if (path->state == RDS_IDLE || path->state == RDS_PARKED)
		rds_path_kick(path);
}

/* Have the path close its link, and end with &rds_path_ops.dead. */
void rds_path_kill(struct rds_path *path, enum rds_reason reason)
{
	lockdep_assert_held(path->lock);

	path->dying = true;
	if (path->link)
		rds_link_drop(path->link, reason);
	rds_path_kick(path);
}

/* The transport waits for its callbacks here, so hold nothing that they take. */
static void link_close(struct rds_path *path, struct rds_link *link)
{
	might_sleep();
	lockdep_assert_not_held(&path->rn->conn_lock);

	path->trans->close(link);
}

/* End a link that is not the current one, and so has carried nothing. */
static void link_discard(struct rds_path *path, struct rds_link **link)
{
	if (!*link)
		return;
	atomic_cmpxchg(&(*link)->status.reason, RDS_REASON_NONE, RDS_REASON_REPLACED);
	link_close(path, *link);
	rds_link_free(*link);
	*link = NULL;
}

/*
 * An absent peer calls for short attempts and a slow one for long attempts,
 * and both are silent at the deadline. So one overdue request is left open:
 * an answer to it shows how long the peer needs. Only later attempts get that
 * long, as the peer may instead have just come back, and never have seen the
 * attempt that is under way.
 */
static void path_watch_late(struct rds_path *path)
{
	struct rds_link *late = path->late;

	if (!late)
		return;

	if (rds_link_was_answered(late))
		rds_redial_answered_late(path, late);
	else if (!rds_link_dropped(late) &&
		 time_before(jiffies, rds_attempt(late)->since + LATE_TIME))
		return;
	link_discard(path, &path->late);
}

static void path_close_retired(struct rds_path *path)
{
	struct rds_link *link = path->retired;

	if (!link)
		return;
	path->retired = NULL;
	link_close(path, link);
	path->ops->closed(path, link);
	rds_link_free(link);
}

static bool path_at_leisure(struct rds_path *path)
{
	bool leisure;

	spin_lock_bh(path->lock);
	leisure = path->ops->at_leisure(path);
	spin_unlock_bh(path->lock);
	return leisure;
}

/* Close @link, which is detached, or leave that for later. */
static void path_release(struct rds_path *path, struct rds_link *link)
{
	unsigned long wait = path->ops->release(path, link);

	if (!wait) {
		link_close(path, link);
		return;
	}
	path->retired = link;
	path->retired_until = jiffies + wait;
	rds_stat_inc(path->rn, link_close_deferred);
}

/* Return: how soon to be called again. */
static long path_watch_retired(struct rds_path *path)
{
	long left = path->retired_until - jiffies;

	if (path->retired && left > 0 && path_at_leisure(path))
		return left;
	path_close_retired(path);
	return LONG_MAX;
}

static void path_dial(struct rds_path *path)
{
	struct rds_link *link;
	ktime_t start;

	path_close_retired(path);
	start = ktime_get();
	path->deadline = jiffies + RESOLVE_TIME;

	/* With no link, the next event is a drop. */
	link = rds_link_alloc(path->trans, path->rn->net, &path->name.key);
	if (!link)
		return;
	rds_path_own(path, link);
	link->dialled = true;
	link->hint = path->redial.hint;

	spin_lock_bh(path->lock);
	path->link = link;
	path->ops->prepare(path, link);
	if (path->incoming)
		rds_link_drop(link, RDS_REASON_REPLACED);
	spin_unlock_bh(path->lock);

	if (!link->joins)
		rds_stat_inc(path->rn, link_dialled);
	path->trans->dial(link);
	rds_redial_dialled(path, start);
}

static void path_accept(struct rds_path *path)
{
	if (!path->link->joins)
		rds_stat_inc(path->rn, link_accepted);
	link_discard(path, &path->late);
	path_close_retired(path);
	path->trans->accept(path->link);
	rds_attempt(path->link)->since = jiffies;
	path->deadline = jiffies + path->redial.answer_timeout;
}

static unsigned long tick_period(const struct rds_attempt *attempt)
{
	u32 peer_ms = READ_ONCE(attempt->peer_heartbeat_ms);
	u32 ms = attempt->heartbeat_ms;

	/* Until its greeting, the peer may have the shortest timeout there is. */
	if (!READ_ONCE(attempt->greeted) && !READ_ONCE(attempt->link.legacy) &&
	    !rds_path_stood_by(attempt->path, &attempt->link))
		ms = MIN_TIMEOUT_MS;
	else if (peer_ms)
		ms = clamp_t(u32, peer_ms, MIN_TIMEOUT_MS, ms);
	return msecs_to_jiffies(ms / TICKS_PER_TIMEOUT);
}

/* The link has ceased to stand by, and owes heartbeats by the peer's timeout. For the worker. */
void rds_path_hasten_tick(struct rds_path *path)
{
	unsigned long tick = jiffies + tick_period(rds_attempt(path->link));

	rds_attempt(path->link)->excused_at = jiffies;
	if (time_before(tick, path->deadline))
		path->deadline = tick;
}

static void path_open(struct rds_path *path)
{
	struct rds_attempt *attempt = rds_attempt(path->link);

	link_discard(path, &path->late);
	if (!path->ops->open(path)) {
		rds_link_drop(path->link, RDS_REASON_RESOURCES);
		return;
	}

	rds_redial_opened(path, attempt);
	attempt->since = jiffies;
	attempt->heard = jiffies;
	attempt->excused_at = jiffies;
	attempt->heartbeat_ms = rds_sysctl(path->rn, heartbeat_timeout_ms);
	path->deadline = jiffies + tick_period(attempt);
	/* Pairs with rds_link_is_open(). */
	smp_store_release(&path->link->status.open, true);
}

/*
 * A heartbeat is an ack frame, sent unasked at a tick. A legacy peer takes it
 * without answering, but the transport finds out if nobody is there. To a new
 * peer a recent frame will do as well, and the next tick then counts from that.
 */
static void path_tick(struct rds_path *path)
{
	struct rds_attempt *attempt = rds_attempt(path->link);
	unsigned long timeout = msecs_to_jiffies(attempt->heartbeat_ms), limit;
	unsigned long period = tick_period(attempt), spoke_at = READ_ONCE(attempt->spoke_at);
	bool beat = !rds_link_has_heartbeat(path->link) || jiffies - spoke_at >= period / 2;

	path->deadline = (beat ? jiffies : spoke_at) + period;
	path->ops->tick(path, beat);
	if (!rds_link_has_heartbeat(path->link)) {
		rds_stamp_cap_age(&attempt->heard);
		rds_stamp_cap_age(&attempt->excused_at);
		return;
	}

	if (READ_ONCE(attempt->stalled))
		WRITE_ONCE(attempt->heard, jiffies);
	if (time_after(READ_ONCE(attempt->heard), attempt->excused_at))
		attempt->excused_at = READ_ONCE(attempt->heard);
	/* A timer may fire an eighth of its delay late, which must not count. */
	limit = attempt->excused_at + timeout - timeout / TICKS_PER_TIMEOUT / 8;
	if (time_after_eq(jiffies, limit))
		rds_link_drop(path->link, RDS_REASON_HEARTBEAT);
	if (time_before(limit, path->deadline))
		path->deadline = limit;
}

static void path_drain(struct rds_path *path)
{
	/* Every other way here has a reason already. */
	rds_link_drop(path->link, RDS_REASON_TIMEOUT);
	rds_attempt(path->link)->drained = path->trans->drain(path->link);
	path->deadline = jiffies + DRAIN_DELAY;
}

static void path_close(struct rds_path *path, bool expired)
{
	enum rds_reason reason = RDS_REASON_RESOURCES;
	struct rds_link *link = path->link;
	bool keep = false;

	spin_lock_bh(path->lock);
	path->link = NULL;
	path->dialling = false;
	if (link) {
		keep = expired && rds_attempt(link)->request_sent && !path->late &&
		       !rds_link_dropped(link);
		if (expired && !keep)
			rds_link_drop(link, RDS_REASON_TIMEOUT);
		/* Pairs with rds_link_drop(): the hints come with the reason. */
		reason = keep ? RDS_REASON_TIMEOUT :
				atomic_read_acquire(&link->status.reason);
	}
	reason = path->ops->detach(path, link, reason);
	trace_rds_link_closed(&path->name, reason);
	spin_unlock_bh(path->lock);

	if (keep)
		path->late = link;
	else if (link)
		path_release(path, link);

	if (!rds_path_stood_by(path, link)) {
		rds_stat_inc(path->rn, conn_reset);
		rds_stat_drop(path->rn, reason);
	}
	rds_redial_closed(path, link, reason);
	if (path->retired)
		return;
	path->ops->closed(path, link);
	if (link && !keep)
		rds_link_free(link);
}

static void path_linger(struct rds_path *path)
{
	link_discard(path, &path->late);
	rds_redial_stop(path);
	path->redial.hint = 0;
	path->deadline = jiffies + LINGER_TIME;
}

static void path_park(struct rds_path *path, bool wanted)
{
	unsigned long wait = rds_redial_park(path);

	path_linger(path);
	if (wanted)
		path->deadline = jiffies + wait;
}

static void path_finish(struct rds_path *path)
{
	struct rds_link *incoming = NULL;

	spin_lock_bh(path->lock);
	swap(incoming, path->incoming);
	spin_unlock_bh(path->lock);

	link_discard(path, &incoming);
	path_close_retired(path);
	path_linger(path);
	path->ops->dead(path);
}

static void path_act(struct rds_path *path, enum rds_action action, bool wanted)
{
	switch (action) {
	case RDS_DO_NOTHING:
		break;
	case RDS_DO_DIAL:
		path_dial(path);
		break;
	case RDS_DO_ACCEPT:
		path_accept(path);
		break;
	case RDS_DO_OPEN:
		path_open(path);
		break;
	case RDS_DO_TICK:
		path_tick(path);
		break;
	case RDS_DO_DRAIN:
		path_drain(path);
		break;
	case RDS_DO_CLOSE:
	case RDS_DO_EXPIRE:
		path_close(path, action == RDS_DO_EXPIRE);
		break;
	case RDS_DO_WAIT:
		path->deadline = path->redial.not_before;
		break;
	case RDS_DO_PARK:
		path_park(path, wanted);
		break;
	case RDS_DO_LINGER:
		path_linger(path);
		break;
	case RDS_DO_REAP:
		path->deadline = jiffies + LINGER_TIME;
		path->ops->idle(path);
		break;
	case RDS_DO_FINISH:
		path_finish(path);
		break;
	}
}

static bool take_flag(bool *flag)
{
	bool was = *flag;

	*flag = false;
	return was;
}

/* Return: the most urgent thing that has happened, or RDS_NR_EVENTS. */
static enum rds_event path_next_event(struct rds_path *path)
{
	bool linked = path->state == RDS_CONNECTING || path->state == RDS_UP;
	enum rds_event timer = time_after_eq(jiffies, path->deadline) ?
			       RDS_EV_TIMER : RDS_NR_EVENTS;
	struct rds_link *link = path->link;

	if (path->state == RDS_DEAD)
		return RDS_NR_EVENTS;
	if (path->state == RDS_CLOSING)
		return RDS_EV_CLOSED;
	if (path->dying) {
		if (link)
			rds_link_drop(link, RDS_REASON_SHUTDOWN);
		return RDS_EV_KILL;
	}
	if (path->state == RDS_DRAINING)
		return rds_attempt(link)->drained ? RDS_EV_DRAINED : timer;
	if (linked && (!link || rds_link_dropped(link)))
		return RDS_EV_DROP;
	if (path->incoming)
		return RDS_EV_REQUEST;
	/* Pairs with rds_link_established(). */
	if (path->state == RDS_CONNECTING && smp_load_acquire(&rds_attempt(link)->established))
		return RDS_EV_ESTABLISHED;
	if (!linked && take_flag(&path->demanded))
		return RDS_EV_SEND;
	if (!linked && take_flag(&path->cancelled))
		return RDS_EV_CANCEL;
	return timer;
}

/*
 * Deciding to dial and taking a request happen under the lock that
 * rds_path_take_incoming() holds for its tie-break, so no request slips between.
 */
static void path_enter(struct rds_path *path, struct rds_step step)
{
	lockdep_assert_held(path->lock);

	if (step.state != path->state) {
		trace_rds_lane_state(&path->name, path->state, step.state);
		if (step.state != RDS_DRAINING)
			path->entered = get_jiffies_64();
		WRITE_ONCE(path->state, step.state);
	}
	if (step.action == RDS_DO_DIAL) {
		path->dialling = true;
		path->dialled_at = jiffies;
		path->demanded = false;
	} else if (step.action == RDS_DO_ACCEPT) {
		swap(path->link, path->incoming);
	}
}

/* Return: false if nothing had happened. */
static bool path_step(struct rds_path *path)
{
	struct rds_facts facts;
	enum rds_event event;
	struct rds_step step;

	spin_lock_bh(path->lock);
	event = path_next_event(path);
	if (event == RDS_NR_EVENTS) {
		spin_unlock_bh(path->lock);
		return false;
	}
	facts = (struct rds_facts){
		.wanted = path->ops->wanted(path),
		.early = time_before(jiffies, path->redial.not_before),
		.requested = path->incoming,
		.incompatible = path->redial.incompatible,
		.drains = path->link && path->trans->drain,
		.dying = path->dying,
	};
	step = rds_machine_step(path->state, event, facts);
	path_enter(path, step);
	spin_unlock_bh(path->lock);

	path_act(path, step.action, facts.wanted);
	/* The end of a link is reported once, when its reason is final. */
	if (step.state != path->reported && step.state != RDS_DRAINING) {
		spin_lock_bh(path->lock);
		path->reported = step.state;
		path->ops->changed(path);
		spin_unlock_bh(path->lock);
	}
	return true;
}

/* Return: false if memory ran short. */
static bool path_serve(struct rds_path *path)
{
	struct rds_link *link = path->link;
	bool done, claimed;

	if (!link || path->state == RDS_DRAINING)
		return true;

	done = path->trans->service(link);
	if (!rds_link_is_open(link))
		return done;

	rcu_read_lock();
	claimed = rds_link_start_tx(path->trans, link);
	rcu_read_unlock();
	if (claimed)
		path->trans->transmit(link);
	return done;
}

static void path_work(struct work_struct *work)
{
	struct rds_path *path = container_of(to_delayed_work(work), struct rds_path, work);
	long delay;

	rds_stamp_cap_age(&path->redial.not_before);
	if (path->redial.paced_for != READ_ONCE(path->dialler))
		rds_redial_stop(path);
	/* Whatever the kick was for, it may have been the end of a stall. */
	if (path->state == RDS_DRAINING)
		path->deadline = jiffies;
	do {
		path_watch_late(path);
		cond_resched();
	} while (path_step(path));

	if (path->state == RDS_DEAD)
		return;
	delay = path->ops->service(path);
	delay = min(delay, path_watch_retired(path));
	if (!path_serve(path))
		delay = min_t(long, delay, RDS_NOMEM_DELAY);

	/* Does nothing if there was a kick meanwhile. */
	delay = clamp_t(long, path->deadline - jiffies, 0, delay);
	queue_delayed_work(rds_workqueue, &path->work, delay);
}

void rds_path_init(struct rds_path *path)
{
	INIT_DELAYED_WORK(&path->work, path_work);
	path->entered = get_jiffies_64();
	path->deadline = jiffies + LINGER_TIME;
	rds_redial_init(&path->redial);
}
