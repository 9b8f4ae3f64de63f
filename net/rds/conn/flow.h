/* SPDX-License-Identifier: GPL-2.0 */
/* Flows: the datagrams that wait for a stream, apart by their source port. */
#ifndef _RDS_FLOW_H
#define _RDS_FLOW_H

#include <linux/rbtree.h>
#include <net/rds/message.h>

/**
 * struct rds_flow - what one port has queued for one peer
 * @turn: on the list of its set
 * @node: and in the tree
 * @queue: its datagrams, oldest first; empty only in the last flow of a set
 * @deficit: bytes that it may still send in this turn
 * @port: the source port
 */
struct rds_flow {
	struct list_head turn;
	struct rb_node node;
	struct list_head queue;
	int deficit;
	u16 port;
};

/**
 * struct rds_flows - the flows of one stream, whose lock guards them
 * @turns: the flow whose turn it is comes first
 * @by_port: the same flows
 * @nr_msgs: the datagrams in all of them
 */
struct rds_flows {
	struct list_head turns;
	struct rb_root by_port;
	unsigned int nr_msgs;
};

struct rds_flow *rds_flows_from(const struct rds_flows *flows, u32 port);
struct rds_flow *rds_flows_get(struct rds_flows *flows, u16 port);
void rds_flows_charge(struct rds_flows *flows, const struct rds_message *msg);
void rds_flows_remove(struct rds_flows *flows, struct rds_message *msg);

/* Return: the flow whose turn it is, or NULL. The owner of @flows frees the last. */
static inline struct rds_flow *rds_flows_first(struct rds_flows *flows)
{
	return list_first_entry_or_null(&flows->turns, struct rds_flow, turn);
}

/* Return: 0 or -ENOMEM. */
static inline int rds_flows_add(struct rds_flows *flows, struct rds_message *msg)
{
	struct rds_flow *flow = rds_flows_first(flows);

	if (flow && !flows->nr_msgs)
		flow->port = msg->tx.sport;
	else if (!flow || flow->port != msg->tx.sport)
		flow = rds_flows_get(flows, msg->tx.sport);
	if (unlikely(!flow))
		return -ENOMEM;

	list_add_tail(&msg->node, &flow->queue);
	flows->nr_msgs++;
	return 0;
}

/* Return: the datagram whose turn it is, or NULL. */
static inline struct rds_message *rds_flows_peek(struct rds_flows *flows)
{
	if (!flows->nr_msgs)
		return NULL;
	return list_first_entry(&rds_flows_first(flows)->queue, struct rds_message, node);
}

/* Move what rds_flows_peek() has just returned to the end of @to. */
static inline void rds_flows_take(struct rds_flows *flows, struct rds_message *msg,
				  struct list_head *to)
{
	list_move_tail(&msg->node, to);
	flows->nr_msgs--;
	if (unlikely(!list_is_singular(&flows->turns)))
		rds_flows_charge(flows, msg);
}

#endif /* _RDS_FLOW_H */
