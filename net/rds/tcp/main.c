// SPDX-License-Identifier: GPL-2.0
/* RDS over TCP: loading and unloading. */

#include <linux/module.h>

#include "tcp.h"

static_assert(RDS_TCP_LANES <= RDS_MAX_LANES);

struct workqueue_struct *rds_tcp_workqueue;

static int place_link(const struct rds_lanes *lanes, struct rds_link *link)
{
	return rds_tcp_lane_for(lanes, &rds_tcp_link(link)->arrival);
}

static const struct rds_path_manager manager = {
	.state_size	= sizeof(struct rds_tcp_peer),
	.wanted		= rds_tcp_lane_wanted,
	.place		= place_link,
	.event		= rds_tcp_lane_event,
	.reset		= rds_tcp_lane_reset,
};

static const char * const counter_names[] = {
#define RDS_COUNTER(name) "tcp_" #name,
#include "stats_list.h"
#undef RDS_COUNTER
};

struct rds_transport rds_tcp_transport = {
	.name		= "tcp",
	.owner		= THIS_MODULE,
	.id		= RDS_TRANS_TCP,
	.priority	= 1,
	.nr_lanes	= RDS_TCP_LANES,
	.tos		= RDS_TOS_IGNORED,
	.features	= RDS_FEATURE_REPLAY | RDS_FEATURE_PATHS | RDS_FEATURE_SERVE |
			  RDS_FEATURE_LANES,
	.carriers	= BIT(RDS_TRANS_TCP),
	.remote_only	= true,
	.local_id	= RDS_TRANS_LOOP,
	.zerocopy	= true,
	.link_size	= sizeof(struct rds_tcp_link),
	.counter_names	= counter_names,
	.nr_counters	= RDS_TCP_NR_COUNTERS,
	.manager	= &manager,
	.describe_socket = rds_tcp_describe,
	.report		= rds_tcp_report,
	.owns		= rds_tcp_owns,
	.dial		= rds_tcp_dial,
	.accept		= rds_tcp_accept,
	.service	= rds_tcp_service,
	.claim		= rds_tcp_claim,
	.transmit	= rds_tcp_transmit,
	.drain		= rds_tcp_drain,
	.close		= rds_tcp_close,
};

void rds_tcp_count(const struct net *net, unsigned int counter)
{
	u64 __percpu *counters = rds_transport_counters(&rds_tcp_transport, net);

	this_cpu_inc(counters[counter]);
}

static int __init rds_tcp_init(void)
{
	int err;

	rds_tcp_workqueue = alloc_workqueue("rds_tcp", WQ_UNBOUND,
					    WQ_UNBOUND_MAX_ACTIVE);
	if (!rds_tcp_workqueue)
		return -ENOMEM;
	err = rds_tcp_settings_init();
	if (err)
		goto destroy_workqueue;
	err = rds_tcp_listen_init();
	if (err)
		goto unregister;
	err = rds_transport_register(&rds_tcp_transport);
	if (err)
		goto exit_listen;
	return 0;

exit_listen:
	rds_tcp_listen_exit();
unregister:
	/* A namespace that did listen may have had an incoming link. */
	rds_transport_unregister(&rds_tcp_transport);
	rds_tcp_settings_exit();
destroy_workqueue:
	destroy_workqueue(rds_tcp_workqueue);
	return err;
}

static void __exit rds_tcp_exit(void)
{
	rds_transport_retire(&rds_tcp_transport);
	rds_tcp_listen_exit();
	rds_transport_unregister(&rds_tcp_transport);
	rds_tcp_settings_exit();
	destroy_workqueue(rds_tcp_workqueue);
}

module_init(rds_tcp_init);
module_exit(rds_tcp_exit);

MODULE_DESCRIPTION("Reliable Datagram Sockets over TCP");
MODULE_VERSION(RDS_VERSION);
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDS_TRANSPORT(RDS_TRANS_TCP);
