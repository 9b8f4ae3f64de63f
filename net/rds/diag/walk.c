// SPDX-License-Identifier: GPL-2.0
/*
 * Batched walks over queued messages. The locks of the queues keep softirqs
 * off, and a user decides how long a queue is.
 *
 * Between two batches a reference on the next message marks the place. A walk
 * visits no message twice, and stops at the number that ended the stream as it began.
 */

#include <kunit/visibility.h>

#include "../conn/stream.h"
#include "../sock/sock.h"
#include "walk.h"

/*
 * A cancel that takes the marked message sends the walk back to the head of the
 * queue. The walk gives up after this many passes, so that it stays linear.
 */
#define MAX_PASSES	4

#define first_of(queue)	list_first_entry(queue, struct rds_message, node)
#define last_of(queue)	list_last_entry(queue, struct rds_message, node)

/*
 * Short of a shuffle, a datagram leaves its flow or hold only with a number, and
 * the numbered queues are sorted.
 */
static bool still_on(struct rds_walk *walk, struct rds_stream *stream, int which,
		     struct list_head *queue)
{
	const struct rds_message *msg = walk->next;

	if (walk->shuffles != stream->shuffles || list_empty(queue) || list_empty(&msg->node))
		return false;
	if (which >= 0)
		return !msg->tx.numbered && msg->tx.seq == walk->next_seq;
	return first_of(queue)->tx.seq <= walk->next_seq &&
	       walk->next_seq <= last_of(queue)->tx.seq;
}

static struct list_head *queue_of(struct rds_stream *stream, int which)
{
	struct rds_flow *flow;
	struct rds_hold *hold;

	if (which < 0)
		return which == RDS_WALK_UNACKED ? &stream->unacked : &stream->resend;
	if (which >= RDS_WALK_HOLD) {
		hold = rds_hold_from(stream, which - RDS_WALK_HOLD);
		return hold && hold->port == which - RDS_WALK_HOLD ? &hold->queue : NULL;
	}
	flow = rds_flows_from(&stream->flows, which);
	return flow && flow->port == which ? &flow->queue : NULL;
}

/**
 * rds_walk_stream() - visit the next batch of a stream's messages
 * @walk: the walk
 * @stream: the stream; the caller keeps its connection
 * @which: RDS_WALK_*, or a port
 *
 * Return: true if there is more.
 */
bool rds_walk_stream(struct rds_walk *walk, struct rds_stream *stream, int which)
{
	struct rds_message *mark = walk->next, *msg;
	struct list_head *queue;
	unsigned int steps = 0;
	LIST_HEAD(none);

	spin_lock_bh(&stream->lock);
	queue = queue_of(stream, which) ?: &none;
	if (!mark) {
		walk->end_seq = rds_stream_end_seq(stream);
		walk->batches = MAX_PASSES * (stream->queued.msgs / RDS_WALK_BATCH);
	}
	msg = mark && still_on(walk, stream, which, queue) ? mark : first_of(queue);
	if (msg != mark)
		walk->first_seq = walk->seen_seq;
	walk->shuffles = stream->shuffles;
	walk->next = NULL;

	list_for_each_entry_from(msg, queue, node) {
		if (msg->tx.seq >= walk->end_seq)
			break;
		if (steps++ == RDS_WALK_BATCH) {
			walk->next = walk->batches-- ? rds_msg_get(msg) : NULL;
			walk->next_seq = msg->tx.seq;
			break;
		}
		if (msg->tx.seq >= walk->first_seq) {
			walk->visit(walk, msg);
			walk->seen_seq = max(walk->seen_seq, msg->tx.seq + 1);
		}
	}
	spin_unlock_bh(&stream->lock);

	rds_msg_put(mark);
	return walk->next;
}
EXPORT_SYMBOL_IF_KUNIT(rds_walk_stream);

/* A socket is read in order, so if @mark has gone, so has all before it. */
static void visit_unread(struct rds_walk *walk, struct list_head *queue,
			 struct rds_message *mark)
{
	struct rds_message *msg;
	unsigned int steps = 0;

	msg = mark && !list_empty(&mark->node) ? mark : first_of(queue);
	list_for_each_entry_from(msg, queue, node) {
		if (steps++ == RDS_WALK_BATCH) {
			walk->next = rds_msg_get(msg);
			break;
		}
		walk->visit(walk, msg);
		if (msg == walk->last)
			break;
	}
}

/**
 * rds_walk_rcvq() - visit the next batch of a socket's unread messages
 * @walk: the walk
 * @rs: the socket; the caller keeps it, but it may be closing
 *
 * Return: true if there is more.
 */
bool rds_walk_rcvq(struct rds_walk *walk, struct rds_sock *rs)
{
	struct rds_message *mark = walk->next;

	walk->next = NULL;
	spin_lock_bh(&rs->rcv.lock);
	/* Close empties the queue without unlinking its messages. */
	if (!list_empty(&rs->rcv.queue)) {
		if (!mark)
			walk->last = rds_msg_get(last_of(&rs->rcv.queue));
		if (!list_empty(&walk->last->node))
			visit_unread(walk, &rs->rcv.queue, mark);
	}
	spin_unlock_bh(&rs->rcv.lock);

	rds_msg_put(mark);
	if (!walk->next)
		rds_msg_put(walk->last);
	return walk->next;
}
EXPORT_SYMBOL_IF_KUNIT(rds_walk_rcvq);
