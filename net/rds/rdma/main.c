// SPDX-License-Identifier: GPL-2.0
/* RDS over InfiniBand and RoCE: loading, unloading and settings. */

#include <linux/module.h>
#include <linux/sysctl.h>

#include "caller.h"
#include "listen.h"
#include "ops.h"

module_param_named(rds_ib_retry_count, rds_rdma_retry_count, uint, 0444);
MODULE_PARM_DESC(rds_ib_retry_count, "Resends of a packet before its link fails (0-7)");

module_param_named(rds_ib_mr_1m_pool_size, rds_rdma_mr_pool_size, uint, 0444);
MODULE_PARM_DESC(rds_ib_mr_1m_pool_size, "Dead memory keys of each kind that a device keeps for reuse");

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
		.procname	= "max_recv_allocation",
		.data		= &rds_rdma_max_recv_allocation,
		.maxlen		= sizeof(unsigned long),
		.mode		= 0644,
		.proc_handler	= proc_doulongvec_minmax,
	},
};

static struct ctl_table_header *sysctl_header;

/* Also undoes a load that has failed half way. */
static void rds_rdma_exit(void)
{
	rds_rdma_unlisten();
	rds_rdma_callers_exit();
	rds_transport_unregister(&rds_rdma_transport);
	rds_rdma_devices_exit();
	unregister_net_sysctl_table(sysctl_header);
}

static int __init rds_rdma_init(void)
{
	int err;

	rds_rdma_max_recv_allocation = totalram_pages() / 3;
	sysctl_header = register_net_sysctl(&init_net, "net/rds/ib", rds_rdma_sysctls);
	if (IS_ENABLED(CONFIG_SYSCTL) && !sysctl_header)
		return -ENOMEM;
	err = rds_rdma_devices_init();
	if (err) {
		unregister_net_sysctl_table(sysctl_header);
		return err;
	}

	err = rds_rdma_callers_init() ?: rds_rdma_listen() ?:
	      rds_transport_register(&rds_rdma_transport);
	if (err)
		rds_rdma_exit();
	return err;
}

module_init(rds_rdma_init);
module_exit(rds_rdma_exit);

MODULE_DESCRIPTION("Reliable Datagram Sockets over InfiniBand and RoCE");
MODULE_VERSION(RDS_VERSION);
MODULE_LICENSE("GPL");
MODULE_ALIAS_RDS_TRANSPORT(RDS_TRANS_IB);
