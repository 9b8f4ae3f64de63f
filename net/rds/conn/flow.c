// SPDX-License-Identifier: GPL-2.0
/*
 * Flows take turns by bytes, in self-clocked fair queuing. A datagram that comes
 * to the head of its flow is due as many bytes from now as it is long, and the
 * one that is due first is sent.
 *
 * Bulk datagrams that are due together, or one that goes in pieces, would still
 * keep a request waiting. So a flow that starts with short datagrams behind a long
 * one is express, as the new flows of fq_codel are, for a small part of the bytes.
 *
 * A flow goes by the source port rather than the socket, so that a socket stays
 * behind what its port's last owner has left. The destination port has no say:
 * programs take a pong as proof that all they sent before the ping has arrived.
 *
 * The last flow of a set is kept when it runs empty, and serves whichever port
 * comes next. So while the link keeps up, no flow is allocated or looked up.
 */

#include <kunit/visibility.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <net/rds/memory.h>

#include "../base/tree.h"
#include "flow.h"

/* What may go out of turn at one time, and the part of all bytes that may. */
#define MAX_EXPRESS	SZ_32K
#define EXPRESS_PART	8

#define to_flow(rb)	rb_entry(rb, struct rds_flow, node)
#define to_turn(rb)	rb_entry(rb, struct rds_flow, turn)

/* Return: the flow with the lowest port that is at least @port, or NULL. */
struct rds_flow *rds_flows_from(const struct rds_flows *flows, u32 port)
{
	return rds_port_tree_from(&flows->by_port, struct rds_flow, port);
}
EXPORT_SYMBOL_IF_KUNIT(rds_flows_from);

static bool port_less(struct rb_node *a, const struct rb_node *b)
{
	return to_flow(a)->port < to_flow(b)->port;
}

static bool turn_less(struct rb_node *a, const struct rb_node *b)
{
	return to_turn(a)->finish < to_turn(b)->finish;
}

static u32 msg_cost(const struct rds_message *msg)
{
	u32 bytes = sizeof(struct rds_wire_hdr) + msg->len;
	const struct rds_op *op;

	for (op = msg->tx.ops; op; op = op->next)
		bytes += op->pins.bytes;
	return bytes;
}

static u32 head_cost(const struct rds_flow *flow)
{
	return msg_cost(list_first_entry(&flow->queue, struct rds_message, node));
}

static u64 due_time(struct rds_flows *flows, u32 cost, bool express)
{
	if (!express || flows->express + cost > MAX_EXPRESS)
		return flows->now + cost;
	flows->express += cost;
	return RDS_FLOW_EXPRESS;
}

static u64 head_due_time(struct rds_flows *flows, const struct rds_flow *flow)
{
	return due_time(flows, head_cost(flow), flow->finish == RDS_FLOW_EXPRESS);
}

static bool bulk_is_next(const struct rds_flows *flows)
{
	return flows->first && (flows->first->finish == RDS_FLOW_EXPRESS ||
				head_cost(flows->first) > MAX_EXPRESS);
}

static void turn_add(struct rds_flows *flows, struct rds_flow *flow, u64 finish)
{
	flow->finish = finish;
	rb_add(&flow->turn, &flows->turns, turn_less);
	flows->first = to_turn(rb_first(&flows->turns));
}

static void turn_move(struct rds_flows *flows, struct rds_flow *flow, u64 finish)
{
	rb_erase(&flow->turn, &flows->turns);
	turn_add(flows, flow, finish);
}

/* Return: the flow for @msg, which the caller adds to it; or NULL. */
struct rds_flow *rds_flows_get(struct rds_flows *flows, const struct rds_message *msg)
{
	struct rds_flow *flow = rds_flows_from(flows, msg->tx.sport);

	if (flow && flow->port == msg->tx.sport)
		return flow;
	flow = kmalloc_obj(*flow, GFP_ATOMIC | __GFP_NOWARN);
	if (!flow)
		return NULL;

	if (flows->first && !flows->first->finish)
		flows->first->finish = head_due_time(flows, flows->first);
	INIT_LIST_HEAD(&flow->queue);
	flow->port = msg->tx.sport;
	rb_add(&flow->node, &flows->by_port, port_less);
	turn_add(flows, flow, due_time(flows, msg_cost(msg), bulk_is_next(flows)));
	flows->nr_flows++;
	return flow;
}
EXPORT_SYMBOL_IF_KUNIT(rds_flows_get);

/* @flow is not the only one. */
static void flow_free(struct rds_flows *flows, struct rds_flow *flow)
{
	rb_erase(&flow->turn, &flows->turns);
	rb_erase(&flow->node, &flows->by_port);
	flows->first = to_turn(rb_first(&flows->turns));
	flows->nr_flows--;
	kfree(flow);
}

/* The first flow has sent so many bytes. */
static void account_turn(struct rds_flows *flows, u32 bytes)
{
	flows->now = max(flows->now, flows->first->finish);
	if (flows->first->finish != RDS_FLOW_EXPRESS)
		flows->express -= min(flows->express, bytes / EXPRESS_PART);
}

/* Part of the datagram whose turn it is has gone. Only express ones pass the rest. */
void rds_flows_take_piece(struct rds_flows *flows, u32 len)
{
	account_turn(flows, len);
	turn_move(flows, flows->first, RDS_FLOW_BEGUN);
}

/* The first of several flows has sent @msg. */
void rds_flows_advance(struct rds_flows *flows, const struct rds_message *msg)
{
	struct rds_flow *flow = flows->first;

	account_turn(flows, msg_cost(msg));
	if (list_empty(&flow->queue))
		flow_free(flows, flow);
	else
		turn_move(flows, flow, head_due_time(flows, flow));
}
EXPORT_SYMBOL_IF_KUNIT(rds_flows_advance);

/* Take any datagram out. Its flow may be freed. */
void rds_flows_remove(struct rds_flows *flows, struct rds_message *msg)
{
	struct rds_flow *flow = rds_flows_from(flows, msg->tx.sport);
	bool head = list_is_first(&msg->node, &flow->queue);

	list_del_init(&msg->node);
	flows->nr_msgs--;
	if (!head)
		return;
	if (flows->nr_flows == 1)
		flow->finish = 0;
	else if (list_empty(&flow->queue))
		flow_free(flows, flow);
	else
		turn_move(flows, flow, head_due_time(flows, flow));
}

/* The flow whose turn it is gets no more, until its first datagram is removed. */
void rds_flows_pause(struct rds_flows *flows)
{
	turn_move(flows, flows->first, RDS_FLOW_PAUSED);
}

/* Or until this. */
void rds_flows_resume(struct rds_flows *flows)
{
	struct rb_node *last;

	while ((last = rb_last(&flows->turns)) && to_turn(last)->finish == RDS_FLOW_PAUSED)
		turn_move(flows, to_turn(last), head_due_time(flows, to_turn(last)));
}
