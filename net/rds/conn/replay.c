// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA operations across the end of a link.
 *
 * A device that refuses one operation breaks the link under all the others. One
 * that had not started is simply sent again. Of one that may have, only a peer
 * with RDS_FEATURE_REPLAY can tell more, by the position that opens its next link:
 *
 *            its datagram, or a later one, arrived    none did
 *   write    done, as the link keeps order            repeated
 *   read     lost if the datagram was its socket's,   repeated
 *            as the bytes may have changed since
 *   atomic   lost                                     lost
 *
 * That is for native operations; request.c has the served ones, which lose nothing.
 *
 * Any user can have an operation refused, again and again. So the time for which
 * that keeps the link down is charged to the culprit, whose operations wait.
 */

#include "conn.h"
#include "send.h"
#include "sender.h"

/* So that refusals keep a link down for an eighth of the time at most. */
#define PENALTY_FACTOR	8
/* A served refusal breaks nothing, but must not make cookies cheaper to guess. */
#define SERVED_PENALTY	(HZ / 25)
/* A longer outage has some other cause. */
#define MAX_OUTAGE	HZ
/* A penalty that is this long holds up the sockets that are under suspicion, */
#define SUSPECT_PENALTY	HZ
/* and this long, every socket of the culprit's user. */
#define USER_PENALTY	(10 * HZ)

/* Will the operation be left on its message, for the next link? */
static bool is_kept(struct rds_link *link, const struct rds_op *op, int status)
{
	if (op->msg->tx.failed || op->msg->tx.cancelled)
		return false;
	return status == RDS_OP_UNSTARTED ||
	       (status == RDS_RDMA_DROPPED && !rds_op_is_atomic(op) &&
		rds_link_has(link, RDS_FEATURE_REPLAY));
}

static bool is_culprit(const struct rds_penalty *penalty, const struct rds_account *user)
{
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(penalty->culprits); i++)
		if (penalty->culprits[i] == user)
			return true;
	return false;
}

/* Several are kept, or two users could take turns to clear each other. */
static void add_culprit(struct rds_penalty *penalty, const struct rds_account *user)
{
	size_t size = sizeof(penalty->culprits);

	if (!time_after64(penalty->until, get_jiffies_64()) && !penalty->outage_since)
		memset(penalty->culprits, 0, size);
	if (is_culprit(penalty, user))
		return;
	memmove(penalty->culprits + 1, penalty->culprits, size - sizeof(user));
	penalty->culprits[0] = user;
}

static void blame(struct rds_stream *stream, struct rds_sender *sender)
{
	WRITE_ONCE(sender->record, RDS_RECORD_FAILED);
	add_culprit(&stream->penalty, sender->mem->account);
	stream->penalty.outage_since = get_jiffies_64();
}

/* The peer has refused so many served operations of @user. The stream is locked. */
void rds_replay_misses(struct rds_stream *stream, const struct rds_account *user, u32 count)
{
	struct rds_penalty *penalty = &stream->penalty;

	add_culprit(penalty, user);
	penalty->until = max(penalty->until, get_jiffies_64()) + (u64)count * SERVED_PENALTY;
}

/* The peer has concluded a served operation of @sender. The stream is locked. */
void rds_replay_served(struct rds_stream *stream, struct rds_sender *sender, int status)
{
	WRITE_ONCE(sender->record, status == RDS_RDMA_SUCCESS ? RDS_RECORD_GOOD :
								RDS_RECORD_FAILED);
	if (status != RDS_RDMA_SUCCESS)
		rds_replay_misses(stream, sender->mem->account, 1);
}

/**
 * rds_link_op_done() - report that the device is done with an operation
 * @link: the link that took it
 * @op: the operation; the core takes it back
 * @status: RDS_RDMA_*, with RDS_RDMA_DROPPED if the outcome is not known; or
 *	RDS_OP_UNSTARTED if it has certainly had no effect
 *
 * The transport reports every operation that it took, once and in order, at
 * the latest from &rds_transport.close. After any status but success, the link
 * must end without sending the message.
 *
 * Context: any but hard interrupt.
 */
void rds_link_op_done(struct rds_link *link, struct rds_op *op, int status)
{
	struct rds_stream *stream = rds_link_stream(link);
	struct rds_message *msg = op->msg;
	bool last = !op->next;
	int lost;

	spin_lock_bh(&stream->lock);
	lost = msg->tx.cancelled ? RDS_RDMA_CANCELED : RDS_RDMA_DROPPED;
	if (status == RDS_RDMA_SUCCESS)
		WRITE_ONCE(msg->tx.sender->record, RDS_RECORD_GOOD);
	else if (status == RDS_RDMA_REMOTE_ERROR || status == RDS_RDMA_OTHER_ERROR)
		blame(stream, msg->tx.sender);

	stream->unsettled |= status != RDS_RDMA_SUCCESS;
	if (is_kept(link, op, status)) {
		rds_stat_inc(stream->conn->rn, send_rdma_interrupted);
	} else {
		while (msg->tx.ops != op)
			rds_send_finish_op(msg, lost);
		if (status == RDS_RDMA_DROPPED || status == RDS_OP_UNSTARTED)
			status = lost;
		rds_send_finish_op(msg, status);
		rds_attempt(link)->progress = true;
	}

	if (last) {
		msg->tx.running = false;
		stream->carrier.nr_running--;
		if (msg->tx.failed || msg->tx.cancelled || (msg->tx.silent && !msg->tx.ops))
			rds_send_retire(stream, msg, lost);
		rds_xmit_retire_acked(stream, link);
	}
	spin_unlock_bh(&stream->lock);
}
EXPORT_SYMBOL_GPL(rds_link_op_done);

/* Has a datagram of the same socket arrived, at or behind @msg? */
static bool receiver_may_know(struct rds_stream *stream, struct rds_message *msg, u64 position)
{
	struct rds_message *later = msg;

	list_for_each_entry_from(later, &stream->resend, node) {
		if (later->tx.seq >= position)
			break;
		if (!later->tx.silent && later->tx.sport == msg->tx.sport)
			return true;
	}
	return false;
}

/* Newest first, so that the order holds even if memory runs short halfway. */
static void return_to_flows(struct rds_stream *stream, u64 position)
{
	struct rds_message *msg, *prev;

	list_for_each_entry_safe_reverse(msg, prev, &stream->resend, node) {
		if (msg->tx.seq < position || rds_msg_is_own(msg))
			break;
		list_del(&msg->node);
		if (rds_flows_add(&stream->flows, msg, true)) {
			list_add_tail(&msg->node, &stream->resend);
			break;
		}
		rds_send_unnumber(msg);
		stream->shuffles++;
	}
}

/**
 * rds_replay_settle() - decide on the operations that the last link has left
 * @stream: the stream, locked
 * @position: the number that the peer expects next
 */
void rds_replay_settle(struct rds_stream *stream, u64 position)
{
	struct rds_message *msg, *next;

	stream->carrier.positioned = true;
	/* The peer has closed its earlier links. This one's failures come when it closes. */
	if (stream->link && !rds_link_dropped(stream->link))
		stream->unsettled = false;
	list_for_each_entry_safe(msg, next, &stream->resend, node) {
		if (msg->tx.seq >= position)
			break;
		if (!msg->tx.ops)
			continue;
		if (msg->tx.ops->type == RDS_OP_WRITE)
			rds_send_finish_op(msg, RDS_RDMA_SUCCESS);
		else if (msg->tx.ops->type == RDS_OP_READ &&
			 !receiver_may_know(stream, msg, position))
			continue;
		while (msg->tx.ops)
			rds_send_finish_op(msg, RDS_RDMA_DROPPED);
		/* The datagram of a write stays, as the peer may have refused it. */
		if (msg->tx.silent || msg->tx.failed)
			rds_send_retire(stream, msg, RDS_RDMA_DROPPED);
	}

	/*
	 * Only in its flow can an operation wait while others pass. But a plain link that
	 * we have left for a standby could yet open at the peer, with the old numbers.
	 */
	if (time_after64(stream->penalty.until, get_jiffies_64()) && stream->link &&
	    !stream->link->joins)
		return_to_flows(stream, position);
	if (stream->unsent.msgs)
		rds_stream_kick(stream);
}

/* A link is opening. The stream is locked. */
void rds_replay_charge(struct rds_stream *stream)
{
	struct rds_penalty *penalty = &stream->penalty;
	u64 now = get_jiffies_64();

	if (!penalty->outage_since)
		return;
	penalty->until = max(penalty->until, now) +
			 PENALTY_FACTOR * min_t(u64, now - penalty->outage_since + 1, MAX_OUTAGE);
	penalty->outage_since = 0;
}

/*
 * It is the turn of @msg, which has operations. Return: true if its flow is
 * paused instead. A socket that has yet to succeed may be the culprit's next.
 */
bool rds_replay_pauses(struct rds_stream *stream, const struct rds_message *msg)
{
	s64 left = stream->penalty.until - get_jiffies_64();
	enum rds_record record = READ_ONCE(msg->tx.sender->record);

	if (likely(left <= SUSPECT_PENALTY))
		return false;
	if (record != RDS_RECORD_FAILED &&
	    !(is_culprit(&stream->penalty, msg->tx.sender->mem->account) &&
	      (record == RDS_RECORD_NONE || left > USER_PENALTY)))
		return false;

	rds_flows_pause(&stream->flows);
	rds_stat_inc(stream->conn->rn, send_rdma_paused);
	stream->penalty.paused = true;
	rds_stream_kick(stream);
	return true;
}

/* Resume the paused flows in time. Return: how soon the worker is to call again. */
long rds_replay_review(struct rds_stream *stream)
{
	s64 left;

	/* Whoever sets it kicks the worker. */
	if (!data_race(stream->penalty.paused))
		return LONG_MAX;

	spin_lock_bh(&stream->lock);
	left = stream->penalty.until - get_jiffies_64() - SUSPECT_PENALTY;
	if (left <= 0) {
		stream->penalty.paused = false;
		rds_flows_resume(&stream->flows);
	}
	spin_unlock_bh(&stream->lock);
	return left > 0 ? min_t(s64, left, USER_PENALTY) : LONG_MAX;
}
