/* SPDX-License-Identifier: GPL-2.0 */
/* Flows: the datagrams that wait for a stream, apart by their source port. */
#ifndef _RDS_FLOW_H
#define _RDS_FLOW_H

#include <linux/rbtree.h>
#include <net/rds/message.h>

/* Values of &rds_flow.finish that come before or after any time. */
#define RDS_FLOW_EXPRESS	1
#define RDS_FLOW_BEGUN		2
#define RDS_FLOW_PAUSED		U64_MAX

/**
 * struct rds_flow - what one port has queued for one peer
 * @turn: in its set's tree by @finish
 * @node: and in that by @port
 * @queue: its datagrams, oldest first; empty only in the last flow of a set
 * @finish: the virtual time at which its first datagram is due; 0 if the flow is
 *	alone and has not needed one; or RDS_FLOW_*
 * @port: the source port
 */
struct rds_flow {
	struct rb_node turn;
	struct rb_node node;
	struct list_head queue;
	u64 finish;
	u16 port;
};

/**
 * struct rds_flows - the flows of one stream, whose lock guards them; starts zeroed
 * @turns: all of them
 * @by_port: the same
 * @first: the leftmost of @turns, or NULL. The owner of the set frees the last.
 * @now: virtual time, in bytes
 * @express: bytes that have gone out of turn, and are not yet made up for
 * @nr_flows: their number
 * @nr_msgs: the datagrams in all of them
 */
struct rds_flows {
	struct rb_root turns;
	struct rb_root by_port;
	struct rds_flow *first;
	u64 now;
	u32 express;
	unsigned int nr_flows;
	unsigned int nr_msgs;
};

struct rds_flow *rds_flows_from(const struct rds_flows *flows, u32 port);
struct rds_flow *rds_flows_get(struct rds_flows *flows, const struct rds_message *msg);
void rds_flows_advance(struct rds_flows *flows, const struct rds_message *msg);
void rds_flows_take_piece(struct rds_flows *flows, u32 len);
void rds_flows_remove(struct rds_flows *flows, struct rds_message *msg);
void rds_flows_pause(struct rds_flows *flows);
void rds_flows_resume(struct rds_flows *flows);

/* Queue @msg behind the others of its port, or @ahead of them. Return: 0 or -ENOMEM. */
static inline int rds_flows_add(struct rds_flows *flows, struct rds_message *msg, bool ahead)
{
	struct rds_flow *flow = flows->first;

	if (flow && !flows->nr_msgs)
		flow->port = msg->tx.sport;
	else if (!flow || flow->port != msg->tx.sport)
		flow = rds_flows_get(flows, msg);
	if (unlikely(!flow))
		return -ENOMEM;

	list_add_tail(&msg->node, ahead ? flow->queue.next : &flow->queue);
	flows->nr_msgs++;
	return 0;
}

/* Return: the datagram whose turn it is, or NULL. */
static inline struct rds_message *rds_flows_peek(struct rds_flows *flows)
{
	if (!flows->nr_msgs || unlikely(flows->first->finish == RDS_FLOW_PAUSED))
		return NULL;
	return list_first_entry(&flows->first->queue, struct rds_message, node);
}

/* Move what rds_flows_peek() has just returned to the end of @to. */
static inline void rds_flows_take(struct rds_flows *flows, struct rds_message *msg,
				  struct list_head *to)
{
	list_move_tail(&msg->node, to);
	flows->nr_msgs--;
	if (unlikely(flows->nr_flows > 1)) {
		rds_flows_advance(flows, msg);
	} else {
		flows->first->finish = 0;
		flows->express = 0;
	}
}

#endif /* _RDS_FLOW_H */
