// SPDX-License-Identifier: GPL-2.0
/*
 * Flows take turns by bytes, in a deficit round robin.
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

#include "flow.h"

#define QUANTUM		SZ_16K

#define to_flow(rb)	rb_entry(rb, struct rds_flow, node)

/* Return: the flow with the lowest port that is at least @port, or NULL. */
struct rds_flow *rds_flows_from(const struct rds_flows *flows, u32 port)
{
	struct rb_node *node = flows->by_port.rb_node;
	struct rds_flow *found = NULL;

	while (node) {
		if (to_flow(node)->port < port) {
			node = node->rb_right;
		} else {
			found = to_flow(node);
			node = node->rb_left;
		}
	}
	return found;
}
EXPORT_SYMBOL_IF_KUNIT(rds_flows_from);

static bool flow_less(struct rb_node *a, const struct rb_node *b)
{
	return to_flow(a)->port < to_flow(b)->port;
}

/* Return: the flow of @port, made if need be; or NULL. */
struct rds_flow *rds_flows_get(struct rds_flows *flows, u16 port)
{
	struct rds_flow *flow = rds_flows_from(flows, port);

	if (flow && flow->port == port)
		return flow;
	flow = kmalloc_obj(*flow, GFP_ATOMIC | __GFP_NOWARN);
	if (!flow)
		return NULL;

	INIT_LIST_HEAD(&flow->queue);
	flow->deficit = QUANTUM;
	flow->port = port;
	list_add_tail(&flow->turn, &flows->turns);
	rb_add(&flow->node, &flows->by_port, flow_less);
	return flow;
}
EXPORT_SYMBOL_IF_KUNIT(rds_flows_get);

static int msg_cost(const struct rds_message *msg)
{
	int bytes = sizeof(struct rds_wire_hdr) + msg->len;
	const struct rds_op *op;

	for (op = msg->tx.ops; op; op = op->next)
		bytes += op->pins.bytes;
	return bytes;
}

/* @flow is not the only one. Free it if it is empty, and find whose turn it is. */
static void flow_settle(struct rds_flows *flows, struct rds_flow *flow)
{
	if (list_empty(&flow->queue)) {
		list_del(&flow->turn);
		rb_erase(&flow->node, &flows->by_port);
		kfree(flow);
	}
	/* A flow saves up beforehand, as it may be gone before it could repay. */
	while ((flow = rds_flows_first(flows))->deficit < msg_cost(rds_flows_peek(flows))) {
		flow->deficit += QUANTUM;
		list_move_tail(&flow->turn, &flows->turns);
	}
}

/* Charge @msg to the first flow, and pass the turn on once its deficit is spent. */
void rds_flows_charge(struct rds_flows *flows, const struct rds_message *msg)
{
	struct rds_flow *flow = rds_flows_first(flows);

	flow->deficit -= msg_cost(msg);
	flow_settle(flows, flow);
}
EXPORT_SYMBOL_IF_KUNIT(rds_flows_charge);

/* Take any datagram out, at no cost to its flow, which may be freed. */
void rds_flows_remove(struct rds_flows *flows, struct rds_message *msg)
{
	list_del_init(&msg->node);
	flows->nr_msgs--;
	if (!list_is_singular(&flows->turns))
		flow_settle(flows, rds_flows_from(flows, msg->tx.sport));
}
