// SPDX-License-Identifier: GPL-2.0
/*
 * The loopback transport. It has no link to lose, so the sender's message goes
 * straight onto the receiver's queue, before sendmsg() returns.
 */

#include <kunit/visibility.h>

#include "cong.h"
#include "conn.h"
#include "loop.h"
#include "recv.h"
#include "registry.h"

static int loop_owns(struct net *net, const struct rds_endpoint *local)
{
	return rds_addr_is_loopback(&local->addr);
}

/* Does the namespace have this address? Those of loopback need no device. */
bool rds_loop_reaches(struct net *net, const struct rds_endpoint *to)
{
	return rds_addr_is_loopback(&to->addr) || rds_addr_is_local(net, to);
}

/* The sender has just found the port free, so the hard limit is far off. */
static void loop_hand_over(struct rds_conn *conn, struct rds_message *msg,
			   const struct rds_endpoint *from,
			   const struct rds_endpoint *to, u64 seq)
{
	msg->rx.from = *from;
	msg->rx.seq = seq;
	msg->rx.tos = conn->key.tos;
	rds_recv_deliver(conn->rn, to, msg, (struct rds_ext){}, NULL);
}

static void loop_deliver(struct rds_conn *conn, struct rds_message *msg)
{
	const struct rds_conn_key *key = &conn->key;
	struct rds_endpoint from, to;
	u64 seq = msg->tx.seq;

	from = rds_endpoint(&key->laddr, key->scope, msg->tx.sport);
	to = rds_endpoint(&key->faddr, key->scope, msg->tx.dport);
	conn->lanes[0].rx_seq = seq + 1;
	if (to.port != RDS_PORT_PING) {
		loop_hand_over(conn, msg, &from, &to, seq);
		return;
	}

	rds_msg_put(msg);
	if (!rds_recv_answers_ping(conn->rn, from.port) ||
	    rds_cong_local_congested(conn->rn, &from))
		return;
	msg = rds_msg_alloc(0, GFP_ATOMIC | __GFP_NOWARN);
	if (msg) {
		rds_stat_inc(conn->rn, send_queued);
		rds_stat_inc(conn->rn, send_pong);
		loop_hand_over(conn, msg, &to, &from, seq);
	}
}

struct rds_transport rds_loopback = {
	.name		= "loopback",
	.id		= RDS_TRANS_LOOP,
	.priority	= U8_MAX,
	.nr_lanes	= 1,
	.owns		= loop_owns,
	.deliver	= loop_deliver,
};
EXPORT_SYMBOL_IF_KUNIT(rds_loopback);
