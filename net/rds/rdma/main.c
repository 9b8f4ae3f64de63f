// SPDX-License-Identifier: GPL-2.0
/* RDS over InfiniBand and RoCE: loading, unloading and settings. */

#include <kunit/visibility.h>
#include <linux/module.h>
#include <linux/sysctl.h>

#include "rdma.h"

struct rds_rdma_settings rds_rdma_settings = {
	/* Drivers round up to a power of two, some after adding a spare entry. */
	.max_send_wr		= 127,
	.max_recv_wr		= 255,
	.max_unsignaled_wr	= 16,
	/* Rides out packet loss, yet finds a dead peer in 2.5 s on RoCE. */
	.retry_count		= 4,
	.mr_pool_size		= 4096,
};

module_param_named(rds_ib_retry_count, rds_rdma_settings.retry_count, uint, 0444);
MODULE_PARM_DESC(rds_ib_retry_count, "Resends of a packet before its link fails (0-7)");

module_param_named(rds_ib_mr_1m_pool_size, rds_rdma_settings.mr_pool_size, uint, 0444);
MODULE_PARM_DESC(rds_ib_mr_1m_pool_size, "Dead memory keys of each kind that a device keeps for reuse");

static unsigned int unsignaled_limit = 64;

#define RDMA_SYSCTL(name, high) {					\
	.procname	= __stringify(name),				\
	.data		= &rds_rdma_settings.name,			\
	.maxlen		= sizeof(unsigned int),				\
	.mode		= 0644,						\
	.proc_handler	= proc_douintvec_minmax,			\
	.extra1		= SYSCTL_ONE,					\
	.extra2		= (high),					\
}

static struct ctl_table rds_rdma_sysctls[] = {
	RDMA_SYSCTL(max_send_wr, NULL),
	RDMA_SYSCTL(max_recv_wr, NULL),
	RDMA_SYSCTL(max_unsignaled_wr, &unsignaled_limit),
	{
		.procname	= "max_recv_allocation",
		.data		= &rds_rdma_settings.max_recv_allocation,
		.maxlen		= sizeof(unsigned long),
		.mode		= 0644,
		.proc_handler	= proc_doulongvec_minmax,
	},
};

static struct ctl_table_header *sysctl_header;

static const char * const counter_names[] = {
#define RDS_COUNTER(name) "ib_" #name,
#include "stats_list.h"
#undef RDS_COUNTER
};

struct rds_transport rds_rdma_transport = {
	.name		= "infiniband",
	.owner		= THIS_MODULE,
	.id		= RDS_TRANS_IB,
	.priority	= 2,
	.nr_lanes	= 1,
	.has_tos	= true,
	.init_net_only	= true,
	.features	= RDS_FEATURE_PACK | RDS_FEATURE_REST,
	.link_size	= sizeof(struct rds_rdma_link),
	.counter_names	= counter_names,
	.nr_counters	= RDS_RDMA_NR_COUNTERS,
	.memory		= &rds_rdma_memory_ops,
	.describe	= rds_rdma_describe,
	.report		= rds_rdma_report,
	.next_device	= rds_rdma_next_device,
	.owns		= rds_rdma_owns,
	.dial		= rds_rdma_dial,
	.accept		= rds_rdma_accept,
	.service	= rds_rdma_service,
	.transmit	= rds_rdma_transmit,
	.close		= rds_rdma_close,
};
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_transport);

static void rds_rdma_stop(void)
{
	rds_rdma_unlisten();
	rds_rdma_callers_exit();
	rds_transport_unregister(&rds_rdma_transport);
	rds_rdma_devices_exit();
}

static int __init rds_rdma_init(void)
{
	int err = -ENOMEM;

	rds_rdma_settings.max_recv_allocation = totalram_pages() / 3;
	rds_rdma_transport.counters =
		__alloc_percpu(RDS_RDMA_NR_COUNTERS * sizeof(u64), sizeof(u64));
	if (!rds_rdma_transport.counters)
		return -ENOMEM;
	sysctl_header = register_net_sysctl(&init_net, "net/rds/ib",
					    rds_rdma_sysctls);
	if (IS_ENABLED(CONFIG_SYSCTL) && !sysctl_header)
		goto free_counters;
	err = rds_rdma_devices_init();
	if (err)
		goto unregister_sysctls;
	err = rds_rdma_callers_init() ?: rds_rdma_listen() ?:
	      rds_transport_register(&rds_rdma_transport);
	if (err)
		goto stop;
	return 0;

stop:
	rds_rdma_stop();
unregister_sysctls:
	unregister_net_sysctl_table(sysctl_header);
free_counters:
	free_percpu(rds_rdma_transport.counters);
	return err;
}

static void __exit rds_rdma_exit(void)
{
	rds_rdma_stop();
	unregister_net_sysctl_table(sysctl_header);
	free_percpu(rds_rdma_transport.counters);
}

module_init(rds_rdma_init);
module_exit(rds_rdma_exit);

MODULE_DESCRIPTION("Reliable Datagram Sockets over InfiniBand and RoCE");
MODULE_VERSION(RDS_VERSION);
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDS_TRANSPORT(RDS_TRANS_IB);
