// SPDX-License-Identifier: GPL-2.0
/*
 * The loopback transport. It can lose nothing and so needs no link: the sender's
 * message goes onto the receiver's queue uncopied, before sendmsg() returns.
 */

#include <kunit/visibility.h>
#include <net/rds/transport.h>

#include "loop.h"

static int loop_owns(struct net *net, const struct rds_endpoint *local)
{
	return rds_addr_is_loopback(&local->addr);
}

static bool loop_deliver(struct net *net, const struct rds_conn_key *key,
			 const struct rds_hdr *hdr, struct rds_message *msg)
{
	struct rds_conn_key mirrored = *key;

	swap(mirrored.laddr, mirrored.faddr);
	return rds_local_receive(net, &mirrored, hdr, msg);
}

struct rds_transport rds_loopback = {
	.name		= "loopback",
	.id		= RDS_TRANS_LOOP,
	.priority	= U8_MAX,
	.nr_lanes	= 1,
	/* Programs count on filling a loopback socket before they read it. */
	.no_soft_limit	= true,
	.owns		= loop_owns,
	.deliver	= loop_deliver,
	.congested	= rds_local_congested,
};
EXPORT_SYMBOL_IF_KUNIT(rds_loopback);
