// SPDX-License-Identifier: GPL-2.0
/*
 * The sender's half of a refusal; refusal.c has the exchange.
 *
 * A refused datagram stays among the unacknowledged until its ack comes or its
 * link ends, as only then is the link done with its memory. It then gives up its
 * number and joins the hold of its port. So does each later datagram for that
 * port, when its turn comes. Once the port is not congested, all go back to the
 * front of their flows.
 *
 * Congestion alone holds nothing here: a datagram is safer at its receiver.
 */

#include <linux/slab.h>

#include "../base/tree.h"
#include "conn.h"
#include "send.h"
#include "sender.h"

#define to_hold(rb)	rb_entry(rb, struct rds_hold, node)

/* Return: the hold with the lowest port that is at least @port, or NULL. */
struct rds_hold *rds_hold_from(const struct rds_stream *stream, u32 port)
{
	return rds_port_tree_from(&stream->holds, struct rds_hold, port);
}

static struct rds_hold *hold_find(const struct rds_stream *stream, u16 port)
{
	struct rds_hold *hold = rds_hold_from(stream, port);

	return hold && hold->port == port ? hold : NULL;
}

static bool hold_less(struct rb_node *a, const struct rb_node *b)
{
	return to_hold(a)->port < to_hold(b)->port;
}

static struct rds_hold *hold_get(struct rds_stream *stream, u16 port)
{
	struct rds_hold *hold = hold_find(stream, port);

	if (hold)
		return hold;
	hold = kzalloc_obj(*hold, GFP_ATOMIC | __GFP_NOWARN);
	if (!hold)
		return NULL;
	INIT_LIST_HEAD(&hold->queue);
	INIT_LIST_HEAD(&hold->returned);
	hold->port = port;
	rb_add(&hold->node, &stream->holds, hold_less);
	return hold;
}

static void set_held(struct rds_stream *stream, struct rds_message *msg, bool held)
{
	msg->tx.held = held;
	stream->nr_held += held ? 1 : -1;
	stream->shuffles++;
	if (msg->tx.sender)
		rds_sender_set_held(msg->tx.sender, msg);
}

static void count_returned(struct rds_stream *stream, struct rds_hold *hold,
			   struct rds_message *msg)
{
	msg->tx.refused = false;
	if (--hold->nr_out)
		return;
	list_splice_init(&hold->returned, &hold->queue);
	stream->shuffles++;
	rds_stream_kick(stream);
}

/* @msg is numbered, and no link has it. */
static void hold_numbered(struct rds_stream *stream, struct rds_message *msg,
			  struct list_head *before)
{
	rds_send_unnumber(msg);
	list_move_tail(&msg->node, before);
	set_held(stream, msg, true);
}

static bool is_refused(const struct rds_message *msg, u16 port, u64 seq)
{
	return msg->tx.dport == port && msg->tx.seq >= seq && !msg->tx.refused;
}

/**
 * rds_hold_begin() - take back the datagrams that the peer discards
 * @stream: their stream
 * @port: their destination
 * @seq: the first of them
 *
 * Return: 0, or -ENOMEM with nothing done.
 */
int rds_hold_begin(struct rds_stream *stream, u16 port, u64 seq)
{
	struct rds_hold *hold = hold_get(stream, port);
	struct rds_message *msg, *prev;
	unsigned long steps = 0;

	if (!hold)
		return -ENOMEM;

	list_for_each_entry_safe_reverse(msg, prev, &stream->resend, node) {
		if (msg->tx.seq < seq)
			break;
		steps++;
		if (!is_refused(msg, port, seq))
			continue;
		if (rds_msg_is_own(msg))
			rds_send_retire(stream, msg, RDS_RDMA_CANCELED);
		else
			hold_numbered(stream, msg, hold->queue.next);
	}
	list_for_each_entry_reverse(msg, &stream->unacked, node) {
		if (msg->tx.seq < seq)
			break;
		steps++;
		/* A pong is a courtesy, and must not count against those of others. */
		if (is_refused(msg, port, seq) && !rds_msg_is_own(msg)) {
			msg->tx.refused = true;
			hold->nr_out++;
		}
	}
	rds_items_charge(stream, steps);
	rds_stat_inc(stream->conn->rn, send_refused);
	rds_stream_kick(stream);
	return 0;
}

/* The link is done with a refused message, and with all that it took earlier. */
void rds_hold_return(struct rds_stream *stream, struct rds_message *msg)
{
	struct rds_hold *hold = hold_find(stream, msg->tx.dport);

	stream->unsent.msgs++;
	stream->unsent.bytes += msg->len;
	hold_numbered(stream, msg, &hold->returned);
	count_returned(stream, hold, msg);
}

/* It is the turn of @msg. Return: true if it has left its flow, as its port is full. */
bool rds_hold_divert(struct rds_stream *stream, struct rds_message *msg)
{
	struct rds_hold *hold = hold_find(stream, msg->tx.dport);

	if (!hold)
		return false;
	if (rds_msg_is_own(msg)) {
		rds_send_retire(stream, msg, RDS_RDMA_CANCELED);
	} else {
		rds_flows_remove(&stream->flows, msg);
		list_add_tail(&msg->node, &hold->queue);
		set_held(stream, msg, true);
	}
	return true;
}

/* A refused or held message is leaving its stream. */
void rds_hold_remove(struct rds_stream *stream, struct rds_message *msg)
{
	if (msg->tx.held)
		set_held(stream, msg, false);
	else
		count_returned(stream, hold_find(stream, msg->tx.dport), msg);
}

/* Newest first, so that the order holds even if memory runs short halfway. */
static bool hold_release(struct rds_stream *stream, struct rds_hold *hold)
{
	struct rds_message *msg, *prev;

	list_for_each_entry_safe_reverse(msg, prev, &hold->queue, node) {
		list_del(&msg->node);
		if (rds_flows_add(&stream->flows, msg, true)) {
			list_add_tail(&msg->node, &hold->queue);
			return false;
		}
		set_held(stream, msg, false);
	}
	rb_erase(&hold->node, &stream->holds);
	kfree(hold);
	return true;
}

/**
 * rds_hold_review() - end the holds that are empty, or whose port has come free
 * @stream: their stream
 *
 * Context: its path's worker.
 * Return: how soon to be called again.
 */
long rds_hold_review(struct rds_stream *stream)
{
	struct rds_hold *hold;
	long delay = LONG_MAX;
	u32 port = 0;

	/* Whoever adds one kicks the worker. */
	while (!data_race(RB_EMPTY_ROOT(&stream->holds)) && port <= U16_MAX) {
		rds_stream_lock_both(stream);
		hold = rds_hold_from(stream, port);
		port = (hold ? hold->port : U16_MAX) + 1;
		if (hold && !hold->nr_out &&
		    (list_empty(&hold->queue) ||
		     !rds_cong_peer_congested(stream->conn, hold->port)) &&
		    !hold_release(stream, hold))
			delay = RDS_NOMEM_DELAY;
		rds_stream_unlock_both(stream);
		cond_resched();
	}
	return delay;
}
