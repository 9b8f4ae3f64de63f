// SPDX-License-Identifier: GPL-2.0
/* A stream's part in the life of its links. All but a reset runs in the path's worker. */

#include <kunit/visibility.h>

#include "lanes.h"
#include "send.h"
#include "sender.h"

/* Pongs and probes are no reason to dial an absent peer for ever. */
#define OWN_MSG_TIME	(10 * HZ)
/* Nor one whose links open and then carry nothing. */
#define OWN_MSG_LINKS	4
/* A reader that needs no ack gets this long to make a stall's next step needless. */
#define STEP_TIME	(HZ / 4)

/* Give the stream to the link of @path, if it is its turn. Return: false if memory is short. */
static bool stream_attach(struct rds_path *path)
{
	struct rds_stream *stream = path->stream;
	struct rds_link *link = path->link;
	bool claimed;

	spin_lock_bh(path->lock);
	claimed = stream->failover.next == path && rds_failover_claim(path);
	spin_unlock_bh(path->lock);
	if (!claimed)
		return true;
	if (!rds_cong_prepare_map(stream, link))
		return false;

	rds_stream_lock_both(stream);
	rds_history_open(stream);
	/* Pairs with is_flowing(). */
	smp_store_release(&stream->link, link);
	rds_attempt(link)->carries = true;
	stream->carrier.busy_at = jiffies;
	rds_conn_reached(stream->conn);
	rds_replay_charge(stream);
	rds_failover_attached(path);
	rds_stream_unlock_both(stream);
	rds_stat_inc(path->rn, link_up);
	return true;
}

static bool stream_link_opens(struct rds_path *path)
{
	bool joins = path->link->joins;

	if (!rds_trunk_enter(path))
		return false;

	spin_lock_bh(path->lock);
	if (joins)
		rds_path_probe(path);
	else
		rds_failover_demand(path);
	spin_unlock_bh(path->lock);

	if (joins)
		rds_stat_inc(path->rn, standby_up);
	return joins || stream_attach(path);
}

static bool needs_link(const struct rds_stream *stream)
{
	return !rds_stream_is_empty(stream) || stream->rx.refusals.oldest ||
	       (!stream->extra && rds_cong_in_force(stream->conn)) ||
	       rds_stream_is_watched(stream) || rds_lanes_keep_link(stream);
}

static void say_goodbye(struct rds_stream *stream, struct rds_link *link)
{
	stream->carrier.goodbye_due = true;
	link->status.ack_due = true;
}

static void check_idle(struct rds_stream *stream, struct rds_link *link)
{
	int idle_ms = rds_sysctl(stream->conn->rn, idle_timeout_ms);

	if (stream->busy || needs_link(stream) || rds_link_is_held(link))
		stream->carrier.busy_at = jiffies;
	else if (idle_ms && rds_link_has(link, RDS_FEATURE_GOODBYE) &&
		 jiffies - stream->carrier.busy_at >= msecs_to_jiffies(idle_ms))
		say_goodbye(stream, link);
	stream->busy = false;
}

/*
 * A goodbye says "all that I sent is acknowledged", so its receiver need not
 * remember which numbers it has seen. A link closes when both ends have said
 * goodbye; any sequenced message in between takes that back.
 */
static void heard_goodbye(struct rds_stream *stream, struct rds_link *link)
{
	stream->resend_possible = false;
	if (stream->carrier.goodbye_sent)
		rds_link_drop(link, RDS_REASON_IDLE);
	else if (!needs_link(stream))
		say_goodbye(stream, link);
}

static void stream_tick(struct rds_path *path, bool beat)
{
	struct rds_stream *stream = path->stream;
	struct rds_link *link = path->link;

	spin_lock_bh(&stream->conn->lock);
	rds_standby_tick(path);
	if (link != stream->link) {
		spin_unlock_bh(&stream->conn->lock);
		return;
	}

	/* Transports, settings and routes change without a word. */
	stream->failover.replan |= rds_link_has_paths(link);
	rds_manager_event(stream, RDS_LANE_TICK);
	rds_cong_tick(stream);

	spin_lock(&stream->lock);
	if (beat || stream->carrier.ack_sent != stream->carrier.received)
		link->status.ack_due = true;
	WRITE_ONCE(link->shared, stream->carrier.contended || rds_lanes_compete(stream));
	stream->carrier.contended = false;
	check_idle(stream, link);
	if (!rds_link_has_heartbeat(link))
		rds_send_check_tail(stream);
	rds_stream_unlock_both(stream);
}

static unsigned long reset_wait(const struct rds_stream *stream)
{
	return msecs_to_jiffies(rds_sysctl(stream->conn->rn, reset_wait_ms));
}

/*
 * A link that ends by our choice first quiesces: it takes no more messages, and
 * ends once nothing is at stake. A stuck link may be the cause, so the reset
 * waits only so long.
 */
static void quiesce(struct rds_stream *stream, enum rds_reset_step step)
{
	struct rds_carrier *carrier = &stream->carrier;

	if (carrier->quiescing || (step != RDS_RESET_NOW && step != RDS_RESET_FLUSH))
		return;
	carrier->quiescing = true;
	carrier->flush = step == RDS_RESET_FLUSH;
	carrier->quiesce_until = jiffies + reset_wait(stream);
}

/*
 * Not every RDMA operation can be repeated, so ours must finish. A peer with
 * RDS_FEATURE_REST is asked to let its own finish, and answers when they have.
 */
static bool is_quiescent(struct rds_stream *stream, struct rds_link *link)
{
	struct rds_carrier *carrier = &stream->carrier;

	if (carrier->nr_running || (carrier->flush && !list_empty(&stream->unacked)))
		return false;
	/* The peer starts operations on our greeting, before we may have its own. */
	if (!rds_attempt(link)->greeted)
		return link->legacy || !(rds_link_our_features(link) & RDS_FEATURE_REST);
	if (!rds_link_has(link, RDS_FEATURE_REST))
		return true;

	if (!carrier->rest_told) {
		carrier->rest_told = true;
		carrier->rest_due = true;
		link->status.ack_due = true;
	}
	/* The end that asked closes the link, so that its reason is the one kept. */
	return carrier->rest_heard && carrier->reset_reason;
}

/* Return: how soon to be called again. The connection is locked. */
static long reset_advance(struct rds_stream *stream, struct rds_link *link,
			  enum rds_reset_step step)
{
	struct rds_carrier *carrier = &stream->carrier;
	long left = HZ;

	spin_lock(&stream->lock);
	quiesce(stream, step);
	if (carrier->quiescing) {
		left = carrier->quiesce_until - jiffies;
		if (is_quiescent(stream, link) || left <= 0)
			rds_link_drop(link, carrier->reset_reason ?: RDS_REASON_CLOSED);
	}
	spin_unlock(&stream->lock);
	return rds_link_dropped(link) ? LONG_MAX : left;
}

/**
 * rds_stream_reset() - end a stream's link as soon as that loses nothing
 * @stream: the stream, which need not have a link
 * @reason: why
 *
 * Context: its connection is locked.
 */
void rds_stream_reset(struct rds_stream *stream, enum rds_reason reason)
{
	struct rds_link *link = stream->path->link;
	enum rds_reset_step step;

	lockdep_assert_held(&stream->conn->lock);

	if (!link || stream->carrier.reset_reason)
		return;
	step = rds_manager_reset(stream, false);
	if (step == RDS_RESET_SKIP)
		return;
	if (link != stream->link || !rds_link_is_open(link) || !reset_wait(stream)) {
		rds_link_drop(link, reason);
		return;
	}

	stream->carrier.reset_reason = reason;
	reset_advance(stream, link, step);
	rds_stream_kick(stream);
}
EXPORT_SYMBOL_IF_KUNIT(rds_stream_reset);

static long reset_review(struct rds_stream *stream, struct rds_link *link)
{
	struct rds_carrier *carrier = &stream->carrier;
	long left;

	/* Whoever sets either kicks the worker. */
	if (!data_race(carrier->reset_reason || carrier->quiescing))
		return LONG_MAX;

	spin_lock_bh(&stream->conn->lock);
	left = reset_advance(stream, link, carrier->quiescing ? RDS_RESET_WAIT :
					   rds_manager_reset(stream, true));
	spin_unlock_bh(&stream->conn->lock);
	return left;
}

/**
 * rds_link_receive_ack() - report a frame that is no part of a message
 * @link: the link
 * @hdr: the frame
 *
 * Context: as for rds_link_receive().
 */
void rds_link_receive_ack(struct rds_link *link, const struct rds_hdr *hdr)
{
	struct rds_stream *stream = rds_link_stream(link);

	if (likely(!hdr->control))
		return;

	rds_stream_lock_both(stream);
	if (hdr->control == RDS_CONTROL_GOODBYE && rds_link_has(link, RDS_FEATURE_GOODBYE)) {
		heard_goodbye(stream, link);
	} else if (hdr->control == RDS_CONTROL_REST && rds_link_has(link, RDS_FEATURE_REST)) {
		stream->carrier.rest_heard = true;
		quiesce(stream, RDS_RESET_NOW);
		rds_stream_kick(stream);
	}
	rds_stream_unlock_both(stream);
}
EXPORT_SYMBOL_GPL(rds_link_receive_ack);

/*
 * Where a full socket cannot send a datagram back, the link at first just stops
 * reading, and the transport holds the peer back. But acks and maps come the same
 * way, and the socket's reader may be waiting for one of them. So for as long as
 * we have anything to wait for, the link goes further, a step at a time:
 *
 *   overdraft  the socket takes more, while its user has memory to spare
 *   skipping   every message is discarded, unacknowledged. When the socket has
 *              space the link ends, and the peer resends them on the next
 *
 * Skipping needs no memory, but comes last: the end of a link costs a legacy
 * peer its RDMA operations, and two ends that both skip acknowledge nothing.
 */
static long stall_review(struct rds_stream *stream, struct rds_link *link)
{
	struct rds_carrier *carrier = &stream->carrier;
	struct rds_conn *conn = stream->conn;
	bool full, awaits_peer, peer_resends;

	if (!rds_link_is_held(link) && !stream->overdraft) {
		carrier->step_at = 0;
		return LONG_MAX;
	}

	rds_stream_lock_both(stream);
	full = READ_ONCE(stream->stalled_by);
	awaits_peer = stream->queued.msgs > stream->nr_own || conn->peer_map;
	peer_resends = !rds_stream_transport_acks(stream);
	spin_unlock(&stream->lock);

	if (carrier->skipping) {
		if (!full)
			rds_stream_reset(stream, RDS_REASON_RESEND);
	} else if (!full || !awaits_peer) {
		WRITE_ONCE(stream->overdraft, false);
		carrier->step_at = 0;
	} else if (!READ_ONCE(rds_attempt(link)->stalled)) {
		carrier->step_at = 0;
	} else if (!carrier->step_at) {
		carrier->step_at = (jiffies + STEP_TIME) ?: 1;
	} else if (time_after_eq(jiffies, carrier->step_at)) {
		WRITE_ONCE(carrier->skipping, stream->overdraft && peer_resends);
		WRITE_ONCE(stream->overdraft, true);
		carrier->step_at = 0;
	}
	spin_unlock_bh(&conn->lock);
	return STEP_TIME;
}

/* What the stream needs of the worker of &rds_stream.path. */
static long stream_review(struct rds_path *path)
{
	struct rds_stream *stream = path->stream;
	struct rds_link *link = path->link;
	long delay = rds_orphan_expire(stream);

	delay = min(delay, rds_hold_review(stream));
	delay = min(delay, rds_replay_review(stream));
	delay = min(delay, rds_watch_review(stream->conn));
	delay = min(delay, rds_lanes_review(stream));
	if (!link || !rds_attempt(link)->carries)
		return delay;

	delay = min(delay, stall_review(stream, link));
	delay = min(delay, reset_review(stream, link));
	/* A cancel that waits for the link must not wait for a reader too. */
	if (path->state == RDS_DRAINING && link->status.open)
		rds_send_rewind(stream);
	if (rds_link_is_open(link) && atomic_read(&stream->map_stale) &&
	    !rds_cong_prepare_map(stream, link))
		delay = min_t(long, delay, RDS_NOMEM_DELAY);
	return delay;
}

static long stream_service(struct rds_path *path)
{
	struct rds_stream *stream = path->stream;
	struct rds_failover *fo = &stream->failover;
	bool replan, chosen;
	long delay;

	spin_lock_bh(path->lock);
	replan = fo->replan && !path->dying;
	fo->replan &= !replan;
	if (replan) {
		spin_unlock_bh(path->lock);
		rds_spares_plan(stream);
		spin_lock_bh(path->lock);
	}
	delay = rds_failover_review(stream);
	chosen = fo->next == path && !fo->holder;
	rds_history_announce(stream);
	spin_unlock_bh(path->lock);

	if (chosen && rds_link_is_open(path->link)) {
		if (!stream_attach(path))
			rds_link_drop(path->link, RDS_REASON_RESOURCES);
		rds_path_hasten_tick(path);
		/* The link may be as dead as the last, and is to be watched from now. */
		spin_lock_bh(path->lock);
		delay = rds_failover_review(stream);
		spin_unlock_bh(path->lock);
	}
	return path == READ_ONCE(stream->path) ? min(delay, stream_review(path)) : delay;
}

static enum rds_reason stream_detach(struct rds_path *path, struct rds_link *link,
				     enum rds_reason reason)
{
	struct rds_stream *stream = path->stream;
	/* Else the stream goes on by another link, and is none the worse. */
	bool matters = stream->link ? link == stream->link : !rds_path_stood_by(path, link);

	if (reason == RDS_REASON_IO && rds_failover_blames_port(path, link))
		reason = RDS_REASON_CARRIER;

	spin_lock(&stream->lock);
	if (matters) {
		if (!stream->nr_own || (link && rds_attempt(link)->progress))
			stream->fruitless = 0;
		else if (link && link->status.open && stream->fruitless < OWN_MSG_LINKS)
			stream->fruitless++;
		/* Whichever end disconnects first, it is the same goodbye. */
		if (reason == RDS_REASON_CLOSED && stream->carrier.goodbye_sent &&
		    !stream->resend_possible)
			reason = RDS_REASON_IDLE;
	}
	rds_failover_detach(path, link, reason);
	if (matters)
		WRITE_ONCE(stream->link, NULL);
	spin_unlock(&stream->lock);

	rds_standby_ended(path, link, reason);
	if (matters && link)
		rds_manager_link_lost(stream, link, reason);
	if (matters)
		rds_history_drop(path, link, reason);
	return reason;
}

/* The connection is locked, and the stream has no link. */
static void expire_own(struct rds_stream *stream)
{
	if (time_after(jiffies, stream->failover.down_since + OWN_MSG_TIME) ||
	    stream->fruitless == OWN_MSG_LINKS) {
		rds_send_purge(stream, true);
		stream->fruitless = 0;
	}
}

/* The link of @path, or its attempt, delivers no more. */
static void stream_let_go(struct rds_path *path, bool was_open)
{
	struct rds_stream *stream = path->stream;
	struct rds_path *holder;

	spin_lock_bh(path->lock);
	holder = stream->failover.holder;
	if (holder ? holder != path : path->spare)
		goto unlock;

	was_open &= holder == path;
	if (was_open) {
		stream->failover.down_since = jiffies;
		rds_send_rewind(stream);
	}
	expire_own(stream);

	spin_lock(&stream->lock);
	rds_lanes_end_parting(stream);
	rds_msg_put(stream->carrier.map);
	rds_pieces_discard(&stream->carrier.pieces);
	stream->carrier = (struct rds_carrier){};
	stream->busy = false;
	WRITE_ONCE(stream->overdraft, false);
	spin_unlock(&stream->lock);
	rds_cong_link_lost(stream, was_open);
	WRITE_ONCE(stream->items_due, 0);
	if (holder)
		rds_failover_let_go(stream);
unlock:
	spin_unlock_bh(path->lock);
}

/*
 * A dead adapter can make a close long, so the stream goes on before it. But it could
 * not pass an operation, whose pages are the device's until then.
 */
static unsigned long stream_release(struct rds_path *path, struct rds_link *link)
{
	struct rds_stream *stream = path->stream;
	struct rds_attempt *attempt = rds_attempt(link);
	unsigned long wait;

	if (!link->status.open || !rds_link_has_paths(link) || !path->trans->stop)
		return 0;

	rds_stream_lock_both(stream);
	attempt->released = attempt->carries && !stream->carrier.nr_running;
	stream->failover.nr_closing += attempt->released;
	rds_stream_unlock_both(stream);
	if (attempt->carries && !attempt->released)
		return 0;

	path->trans->stop(link);
	if (attempt->released)
		stream_let_go(path, true);

	spin_lock_bh(path->lock);
	wait = rds_failover_defer_close(path, link);
	spin_unlock_bh(path->lock);
	return wait;
}

/* Does the peer wait for the close of an earlier link? The connection is locked. */
bool rds_stream_is_fenced(const struct rds_stream *stream)
{
	return stream->carrier.owes_position && stream->failover.nr_closing && stream->link &&
	       !rds_attempt(stream->link)->probing.settled;
}

/*
 * The peer repeats its operations when it has our position, and a write that lands
 * after its own repeat would undo later ones. Both locks are held.
 */
void rds_stream_tell_position(struct rds_stream *stream)
{
	if (rds_stream_is_fenced(stream)) {
		rds_failover_hasten_closes(stream);
		return;
	}
	if (!stream->carrier.owes_position || !stream->link)
		return;
	stream->carrier.owes_position = false;
	set_bit(RDS_DUE_POSITION, &stream->items_due);
	rds_stream_kick(stream);
}

static void stream_closed(struct rds_path *path, struct rds_link *link)
{
	struct rds_stream *stream = path->stream;

	if (!link || !rds_attempt(link)->released) {
		stream_let_go(path, link && link->status.open);
		return;
	}

	rds_stream_lock_both(stream);
	stream->failover.nr_closing--;
	rds_stream_tell_position(stream);
	rds_stream_unlock_both(stream);
}

static bool is_unused(struct rds_stream *stream)
{
	const struct rds_path *path = rds_stream_home(stream);

	return (path->state == RDS_IDLE || path->state == RDS_PARKED) && stream->path == path &&
	       !path->incoming && !rds_manager_wanted(stream) &&
	       (stream->conn->key.twin || rds_stream_is_empty(stream));
}

static void stream_idle(struct rds_path *path)
{
	struct rds_stream *other, *stream = path->stream;
	struct rds_conn *conn = stream->conn;
	bool unused;

	if (path->spare)
		return;

	spin_lock_bh(&conn->lock);
	if (stream->failover.holder)
		goto unlock;
	/* The stream may have been waiting for its turn to dial. */
	expire_own(stream);

	spin_lock(&stream->lock);
	/* Without links, traffic shows in no state. */
	unused = !(stream->busy && conn->trans->deliver);
	stream->busy = false;
	spin_unlock(&stream->lock);
	rds_for_each_stream(other, conn)
		unused &= is_unused(other);
	if (unused && !conn->dying) {
		rds_stat_inc(conn->rn, conn_reaped);
		rds_conn_kill_locked(conn);
	}
unlock:
	spin_unlock_bh(&conn->lock);
}

static void stream_changed(struct rds_path *path)
{
	struct rds_stream *stream = path->stream;

	if (path == stream->path && path->state == RDS_CONNECTING)
		rds_history_attempt(stream);
	rds_history_announce(stream);
}

static void stream_dead(struct rds_path *path)
{
	struct rds_stream *stream = path->stream;
	bool last;

	rds_trunk_leave(path);
	spin_lock_bh(path->lock);
	last = !--stream->failover.nr_live;
	if (path->spare)
		list_del(&path->standing.node);
	spin_unlock_bh(path->lock);

	if (last) {
		rds_send_purge(stream, false);
		rds_hold_review(stream);
		rds_cong_forget_stream(stream);
	}
	rds_conn_path_died(stream->conn);
	if (path->spare)
		rds_spare_free(path);
}

const struct rds_path_ops rds_stream_path_ops = {
	.wanted		= rds_standby_wanted,
	.prepare	= rds_standby_prepare,
	.open		= stream_link_opens,
	.tick		= stream_tick,
	.detach		= stream_detach,
	.release	= stream_release,
	.at_leisure	= rds_failover_at_leisure,
	.closed		= stream_closed,
	.service	= stream_service,
	.idle		= stream_idle,
	.changed	= stream_changed,
	.dead		= stream_dead,
};
