// SPDX-License-Identifier: GPL-2.0
/* RDS over InfiniBand, RoCE and iWARP: loading, unloading and settings. */

#include <linux/module.h>
#include <linux/sysctl.h>

#include "caller.h"
#include "listen.h"
#include "netns.h"
#include "ops.h"

module_param_named(rds_ib_retry_count, rds_rdma_retry_count, uint, 0444);
MODULE_PARM_DESC(rds_ib_retry_count, "Resends of a packet before its link fails (0-7)");

module_param_named(rds_ib_mr_1m_pool_size, rds_rdma_mr_pool_size, uint, 0444);
MODULE_PARM_DESC(rds_ib_mr_1m_pool_size, "Dead memory keys of each kind that a device keeps for reuse");

module_param_named(iwarp, rds_rdma_iwarp, bool, 0444);
MODULE_PARM_DESC(iwarp, "Use iWARP adapters, which reach only peers that do the same");

static unsigned int unsignaled_limit = 64;

#define RDMA_SYSCTL(name, high) {					\
	.procname	= __stringify(name),				\
	.data		= &rds_rdma_##name,				\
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
		.procname	= "steer_completions",
		.data		= &rds_rdma_steer_completions,
		.maxlen		= sizeof(unsigned int),
		.mode		= 0644,
		.proc_handler	= proc_douintvec_minmax,
		.extra2		= SYSCTL_ONE,
	},
	{
		.procname	= "max_recv_allocation",
		.data		= &rds_rdma_max_recv_allocation,
		.maxlen		= sizeof(unsigned long),
		.mode		= 0644,
		.proc_handler	= proc_doulongvec_minmax,
	},
};

static struct ctl_table_header *sysctl_header;

static void leave_net(struct net *net)
{
	rds_transport_withdraw(&rds_rdma_transport, net);
	rds_rdma_devices_leave(net);
}

static const struct rds_rdma_net_ops net_ops = {
	.request	= rds_rdma_listen_handler,
	.leave		= leave_net,
};

/* The core may have been given links by a load that has failed. */
static void stop_links(void)
{
	rds_rdma_nets_stop();
	rds_rdma_callers_drop();
	rds_transport_unregister(&rds_rdma_transport);
}

static int __init rds_rdma_init(void)
{
	int err;

	rds_rdma_max_recv_allocation = totalram_pages() / 3 * (PAGE_SIZE / RDS_RDMA_FRAG_SIZE);
	sysctl_header = register_net_sysctl(&init_net, "net/rds/ib", rds_rdma_sysctls);
	if (IS_ENABLED(CONFIG_SYSCTL) && !sysctl_header)
		return -ENOMEM;
	err = rds_rdma_callers_init();
	if (err)
		goto unregister_sysctls;
	err = rds_rdma_nets_init(&net_ops);
	if (err)
		goto exit_callers;
	err = rds_rdma_devices_init();
	if (err) {
		stop_links();
		goto exit_nets;
	}
	err = rds_rdma_serve(&init_net) ?: rds_transport_register(&rds_rdma_transport);
	if (err) {
		stop_links();
		goto exit_devices;
	}
	return 0;

exit_devices:
	rds_rdma_devices_exit();
exit_nets:
	rds_rdma_nets_exit();
exit_callers:
	rds_rdma_callers_exit();
unregister_sysctls:
	unregister_net_sysctl_table(sysctl_header);
	return err;
}

static void __exit rds_rdma_exit(void)
{
	rds_transport_retire(&rds_rdma_transport);
	stop_links();
	rds_rdma_devices_exit();
	rds_rdma_nets_exit();
	rds_rdma_callers_exit();
	unregister_net_sysctl_table(sysctl_header);
}

module_init(rds_rdma_init);
module_exit(rds_rdma_exit);

MODULE_DESCRIPTION("Reliable Datagram Sockets over InfiniBand, RoCE and iWARP");
MODULE_VERSION(RDS_VERSION);
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDS_TRANSPORT(RDS_TRANS_IB);
