// SPDX-License-Identifier: GPL-2.0
/* Interfaces that go down, whose links need not wait to be found silent. */

#include <linux/netdevice.h>

#include "conn.h"

/* Is the port of @path dead? The notifier says so up to a second later. Context: any. */
bool rds_path_lacks_carrier(const struct rds_path *path)
{
	const struct net_device *dev;
	bool lacks = false;

	rcu_read_lock();
	for_each_netdev_rcu(path->rn->net, dev)
		lacks |= netif_running(dev) && !netif_carrier_ok(dev) &&
			 rds_addr_is_on(&path->name.key.laddr, dev);
	rcu_read_unlock();
	return lacks;
}

static void doubt_links(struct rds_conn *conn, const struct net_device *dev)
{
	struct rds_path *path;

	spin_lock_bh(&conn->lock);
	rds_for_each_path(path, conn)
		if (path->link && rds_addr_is_on(&path->name.key.laddr, dev))
			rds_link_doubt(path->link);
	spin_unlock_bh(&conn->lock);
}

static int netdev_event(struct notifier_block *nb, unsigned long event, void *ptr)
{
	struct net_device *dev = netdev_notifier_info_to_dev(ptr);
	struct rds_conn *conn;

	/* By NETDEV_DOWN, the IPv6 addresses have gone. */
	if (event != NETDEV_GOING_DOWN && (event != NETDEV_CHANGE || netif_carrier_ok(dev)))
		return NOTIFY_DONE;

	rcu_read_lock();
	list_for_each_entry_rcu(conn, &rds_pernet(dev_net(dev))->conns, list)
		doubt_links(conn, dev);
	rcu_read_unlock();
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = {
	.notifier_call	= netdev_event,
};

int __init rds_netdev_watch(void)
{
	return register_netdevice_notifier(&netdev_notifier);
}

void rds_netdev_unwatch(void)
{
	unregister_netdevice_notifier(&netdev_notifier);
}
