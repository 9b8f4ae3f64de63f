// SPDX-License-Identifier: GPL-2.0
/* Reliable Datagram Sockets: loading and unloading the core. */

#include <linux/module.h>

#include "conn.h"
#include "move.h"
#include "netlink.h"
#include "payload.h"
#include "registry.h"
#include "sock.h"

static bool extensions = true;
module_param(extensions, bool, 0444);
MODULE_PARM_DESC(extensions, "Offer the wire extensions; off, act as a legacy peer");

struct workqueue_struct *rds_workqueue;

/**
 * rds_extensions_enabled() - may the wire show that we are no legacy peer?
 *
 * Return: the module parameter, which is constant.
 */
bool rds_extensions_enabled(void)
{
	return extensions;
}
EXPORT_SYMBOL_GPL(rds_extensions_enabled);

static int __init rds_init(void)
{
	int err;

	/*
	 * Unbound and unordered, so that a lane which blocks holds up no other.
	 * Not for reclaim: the workers allocate, and wait for plain queues.
	 */
	rds_workqueue = alloc_workqueue("rds", WQ_UNBOUND, WQ_UNBOUND_MAX_ACTIVE);
	if (!rds_workqueue)
		return -ENOMEM;
	err = rds_msg_init();
	if (err)
		goto destroy_workqueue;
	err = rds_sock_module_init();
	if (err)
		goto exit_messages;
	err = rds_netns_init();
	if (err)
		goto exit_sockets;
	err = rds_move_init();
	if (err)
		goto exit_netns;
	err = rds_nl_init();
	if (err)
		goto exit_move;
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
exit_move:
	rds_move_exit();
exit_netns:
	rds_netns_exit();
exit_sockets:
	rds_sock_module_exit();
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
	rds_move_exit();
	rds_netns_exit();
	destroy_workqueue(rds_workqueue);
	rds_sock_module_exit();
	rds_msg_exit();
}

module_init(rds_init);
module_exit(rds_exit);

MODULE_DESCRIPTION("Reliable Datagram Sockets");
MODULE_VERSION(RDS_VERSION);
MODULE_LICENSE("GPL");
