// SPDX-License-Identifier: GPL-2.0
/* Reliable Datagram Sockets: putting the layers together, for the module and each namespace. */

#include <linux/module.h>

#include "base/message.h"
#include "conn/conn.h"
#include "diag/diag.h"
#include "loop/loop.h"
#include "mem/mem.h"
#include "sock/bind.h"
#include "sock/calls.h"

static int __net_init rds_pernet_init(struct net *net)
{
	struct rds_net *rn = rds_pernet(net);
	int err;

	rn->notify = rds_nl_notify;
	rn->notify_restart = rds_nl_notify_restart;
	rn->notify_move = rds_nl_notify_move;
	rn->regions_strayed = rds_serve_retract;
	rn->info_query = rds_info_query;
	err = rds_net_init(net);
	if (err)
		return err;
	err = rds_mem_net_init(rn);
	if (err)
		goto exit_base;
	err = rds_sock_net_init(rn);
	if (err)
		goto exit_mem;
	err = rds_conn_net_init(rn);
	if (err)
		goto exit_sock;
	return 0;

exit_sock:
	rds_sock_net_exit(rn);
exit_mem:
	rds_mem_net_exit(rn);
exit_base:
	rds_net_exit(rn);
	return err;
}

/* All dying namespaces close their links in parallel; exit only waits. */
static void __net_exit rds_pernet_pre_exit(struct net *net)
{
	rds_conn_net_close(rds_pernet(net));
}

static void __net_exit rds_pernet_exit(struct net *net)
{
	struct rds_net *rn = rds_pernet(net);

	/* First, as the last links may still be draining into sockets. */
	rds_conn_net_exit(rn);
	rds_sock_net_exit(rn);
	rds_mem_net_exit(rn);
	rds_net_exit(rn);
}

static struct pernet_operations rds_pernet_ops = {
	.init		= rds_pernet_init,
	.pre_exit	= rds_pernet_pre_exit,
	.exit		= rds_pernet_exit,
	.id		= &rds_net_id,
	.size		= sizeof(struct rds_net),
};

static int __init rds_init(void)
{
	int err;

	/*
	 * Unbound and unordered, so that a path which blocks holds up no other.
	 * Not for reclaim: the workers allocate, and wait for plain queues.
	 */
	rds_workqueue = alloc_workqueue("rds", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (!rds_workqueue)
		return -ENOMEM;
	err = rds_msg_init();
	if (err)
		goto destroy_workqueue;
	err = rds_account_init();
	if (err)
		goto exit_messages;
	err = register_pernet_subsys(&rds_pernet_ops);
	if (err)
		goto exit_accounts;
	rds_address_watch();
	err = rds_netdev_watch();
	if (err)
		goto exit_netns;
	err = rds_nl_init();
	if (err)
		goto unwatch_netdevs;
	err = rds_transport_register(&rds_loopback);
	if (err)
		goto exit_netlink;
	err = rds_sock_family_init();
	if (err)
		goto unregister_loopback;
	return 0;

unregister_loopback:
	rds_transport_unregister(&rds_loopback);
exit_netlink:
	rds_nl_exit();
unwatch_netdevs:
	rds_netdev_unwatch();
exit_netns:
	rds_address_unwatch();
	unregister_pernet_subsys(&rds_pernet_ops);
exit_accounts:
	rds_account_exit();
exit_messages:
	rds_msg_exit();
destroy_workqueue:
	destroy_workqueue(rds_workqueue);
	return err;
}

static void __exit rds_exit(void)
{
	rds_sock_family_exit();
	rds_transport_unregister(&rds_loopback);
	rds_nl_exit();
	rds_netdev_unwatch();
	rds_address_unwatch();
	unregister_pernet_subsys(&rds_pernet_ops);
	destroy_workqueue(rds_workqueue);
	rds_account_exit();
	rds_msg_exit();
}

module_init(rds_init);
module_exit(rds_exit);

MODULE_DESCRIPTION("Reliable Datagram Sockets");
MODULE_VERSION(RDS_VERSION);
MODULE_LICENSE("GPL");
