// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the streams whose peer is silent while it owes them an answer.
 *
 * Only a stream with a standby is watched. As for late acks, it joins a list that
 * one work item sweeps, and its worker is kicked only when the silence is too long.
 *
 * A short reply is not watched. It carries the first ack of its request, so the peer
 * finds the path silent if the reply is lost. Its own ack can then wait; see late_ack.c.
 *
 * The links of a trunk share their queues, in which one may wait long on a busy host. So
 * for a while, a sign of life on one counts for the others; but not for one that they
 * have overtaken by far, which has lost a packet.
 */

#include "sweep.h"

#define SWEEPS_PER_SILENCE	5
/* That while, in silences. A type of service can fail alone. */
#define VOUCH_FACTOR		20
#define SETTLING_FACTOR		10

static unsigned long silence_limit(struct rds_net *rn)
{
	return msecs_to_jiffies(rds_sysctl(rn, silence_ms));
}

/* A frame has left that senders or the peer depend on, and that has no number. */
void rds_silence_told(struct rds_stream *stream)
{
	stream->silence.told = true;
	stream->silence.told_at = jiffies;
	rds_silence_expect(stream);
}

/* A datagram counts even if it was cancelled, as the peer relies on us for its reply. */
static bool awaits_ack(const struct rds_stream *stream, const struct rds_link *link)
{
	/* Without the lock this is only a hint. */
	return rds_link_acked(link) < data_race(stream->carrier.watched);
}

static bool awaits_peer(struct rds_stream *stream)
{
	struct rds_silence *silence = &stream->silence;
	struct rds_attempt *attempt;

	if (!silence->armed || !stream->link)
		return false;
	attempt = rds_attempt(stream->link);
	if (time_after(READ_ONCE(attempt->heard), silence->told_at))
		silence->told = false;
	return silence->told || awaits_ack(stream, stream->link) || !READ_ONCE(attempt->greeted) ||
	       stream->carrier.quiescing || stream->carrier.nr_running || stream->requests.taken;
}

void rds_silence_arm(struct rds_stream *stream, bool armed)
{
	stream->silence.armed = armed && silence_limit(stream->conn->rn);
	stream->silence.unlisted = stream->silence.armed && !stream->silence.listed;
	if (awaits_peer(stream))
		rds_silence_expect(stream);
}

static struct rds_trunk *trunk_of(struct rds_link *link)
{
	return READ_ONCE(rds_attempt(link)->path->standing.trunk);
}

/* Return: the jiffies since @link itself has shown life. */
static unsigned long link_silence(struct rds_link *link)
{
	unsigned long heard = READ_ONCE(rds_attempt(link)->heard);
	unsigned long delivered = READ_ONCE(link->delivered_at);

	return min(jiffies - heard, jiffies - delivered);
}

/* No sweep sees a stream that only replies, so it tells its trunk what one would. */
void rds_silence_replied(struct rds_stream *stream, const struct rds_message *reply)
{
	struct rds_carrier *carrier = &stream->carrier;
	struct rds_trunk *trunk = trunk_of(stream->link);

	rds_trunk_heard(trunk, jiffies - link_silence(stream->link));
	if (carrier->replied_at && list_is_first(&reply->node, &stream->unacked))
		rds_trunk_answered(trunk, carrier->replied_at);
	carrier->replied_at = jiffies;
}

/* Return: for how many jiffies the stream has waited without a sign of life. */
unsigned long rds_silence_length(struct rds_stream *stream)
{
	unsigned long length, limit = silence_limit(stream->conn->rn);
	struct rds_link *link = stream->link;
	const struct rds_trunk *trunk;

	/* A link that does not read hears nothing. */
	if (!awaits_peer(stream) || rds_link_is_held(link))
		return 0;

	length = min(jiffies - stream->silence.since, link_silence(link));
	trunk = trunk_of(link);
	if (length >= VOUCH_FACTOR * limit)
		return length;
	/* Streams that move all at once keep no order. */
	if (length >= limit && length - limit >= rds_trunk_backlog(trunk) &&
	    jiffies - stream->failover.held_at >= SETTLING_FACTOR * limit)
		return length;
	return min(length, rds_trunk_silence(trunk));
}

/* Return: true if the next sweep is to look again. */
static bool review_locked(struct rds_stream *stream)
{
	struct rds_silence *silence = &stream->silence;
	bool overdue = rds_silence_length(stream) >= silence_limit(stream->conn->rn);

	silence->listed = awaits_peer(stream);
	if (stream->link)
		rds_trunk_heard(trunk_of(stream->link), jiffies - link_silence(stream->link));
	if (stream->link && silence->armed && !silence->listed)
		rds_trunk_answered(trunk_of(stream->link), silence->since);
	silence->unlisted = silence->armed && !silence->listed;
	if (overdue && !silence->reported)
		rds_stream_kick(stream);
	silence->reported = overdue;
	return silence->listed;
}

/* Is the stream waiting for a peer that answers? Its lock is then left to its senders. */
static bool is_flowing(struct rds_stream *stream)
{
	/* Pairs with stream_attach(). */
	struct rds_link *link = smp_load_acquire(&stream->link);
	struct rds_trunk *trunk;
	unsigned long length;

	if (!link || !awaits_ack(stream, link) || stream->silence.reported)
		return false;
	trunk = trunk_of(link);
	length = link_silence(link);
	if (!trunk || length >= silence_limit(stream->conn->rn))
		return false;
	rds_trunk_heard(trunk, jiffies - length);
	return true;
}

static bool review(struct rds_stream *stream)
{
	bool again;

	if (is_flowing(stream))
		return true;
	spin_lock_bh(&stream->lock);
	again = review_locked(stream);
	spin_unlock_bh(&stream->lock);
	return again;
}

/* Unload waits for the last sweep. */
static unsigned long period(struct rds_net *rn)
{
	return clamp_t(unsigned long, silence_limit(rn) / SWEEPS_PER_SILENCE, 1, HZ);
}

static const struct rds_sweep_kind kind = {
	.node_offset	= offsetof(struct rds_stream, silence.node),
	.period		= period,
	.review		= review,
};

void rds_silence_join(struct rds_stream *stream)
{
	stream->silence.listed = true;
	stream->silence.unlisted = false;
	stream->silence.since = jiffies;
	rds_sweep_join(&stream->conn->rn->awaiting, &kind, stream);
}

static void sweep(struct work_struct *work)
{
	rds_sweep_run(work, &kind);
}

void rds_silence_net_init(struct rds_net *rn)
{
	rds_sweep_init(&rn->awaiting, sweep);
}

void rds_silence_net_exit(struct rds_net *rn)
{
	rds_sweep_exit(&rn->awaiting);
}
