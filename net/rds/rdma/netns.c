// SPDX-License-Identifier: GPL-2.0
/*
 * The namespaces that are served, and their listeners.
 *
 * Every CM id holds a reference on its namespace, so one with a listener or a link
 * would never exit. We therefore serve only those that have had an interface on an
 * adapter, and only while they are in use. Nothing announces the end of that, so a
 * work item looks. By the time a namespace exits, nothing of ours is left in it.
 */

#include <linux/if_arp.h>
#include <net/netns/generic.h>
#include <net/rds/log.h>
#include <net/rds/transport.h>

#include "adapter.h"
#include "negotiate.h"
#include "netns.h"

#define LISTEN_BACKLOG		128
/* About as long as we keep a deleted namespace waiting. */
#define REVIEW_TIME		HZ

static const struct listener {
	u8 node_type;
	sa_family_t family;
	u16 port;
} listeners[] = {
	{ RDMA_NODE_IB_CA,	AF_INET,	RDS_RDMA_PORT_V4 },
	{ RDMA_NODE_IB_CA,	AF_INET6,	RDS_RDMA_PORT_V6 },
	{ RDMA_NODE_RNIC,	AF_INET,	RDS_RDMA_PORT_IWARP },
	{ RDMA_NODE_RNIC,	AF_INET6,	RDS_RDMA_PORT_IWARP },
};

/**
 * struct rds_rdma_net - the transport's part of a namespace
 * @net: the namespace
 * @work: reviews it, from its first interface on an adapter until it exits
 * @lock: guards what follows; held while the namespace's links close, so their
 *	workers never take it
 * @served: it has its listeners; also read with no lock
 * @ids: one for each of listeners[] that it has
 * @error: why there are none, as last logged
 */
struct rds_rdma_net {
	struct net *net;
	struct delayed_work work;
	struct mutex lock; /* see above */
	bool served;
	struct rdma_cm_id *ids[ARRAY_SIZE(listeners)];
	int error;
};

static unsigned int rds_rdma_net_id __read_mostly;
static const struct rds_rdma_net_ops *net_ops;
/* The module is going. */
static bool stopped;

static struct rds_rdma_net *rds_rdma_net(const struct net *net)
{
	return net_generic(net, rds_rdma_net_id);
}

bool rds_rdma_serves(const struct net *net)
{
	return net_eq(net, &init_net) || READ_ONCE(rds_rdma_net(net)->served);
}

/* The core's workers run on in a namespace that has lost its last reference. */
struct rdma_cm_id *rds_rdma_create_id(struct net *net, rdma_cm_event_handler handler,
				      void *context)
{
	struct rdma_cm_id *id;

	if (!maybe_get_net(net))
		return ERR_PTR(-ENODEV);
	id = rdma_create_id(net, handler, context, RDMA_PS_TCP, IB_QPT_RC);
	put_net(net);
	return id;
}

static void listener_name(const struct listener *kind, union rds_sockaddr *name)
{
	memset(name, 0, sizeof(*name));
	name->sa.sa_family = kind->family;
	if (kind->family == AF_INET)
		name->v4.sin_port = htons(kind->port);
	else
		name->v6.sin6_port = htons(kind->port);
}

/*
 * Bound to no address, a listener outlives every device. It takes its port in
 * all families, or a program could bind it in another and get our requests.
 * Those for iWARP share theirs, and no further family reaches such a device.
 */
static int listen_on(struct net *net, const struct listener *kind, struct rdma_cm_id **listener)
{
	bool iwarp = kind->node_type == RDMA_NODE_RNIC;
	union rds_sockaddr name;
	struct rdma_cm_id *id;
	int err;

	if (kind->family == AF_INET6 && !IS_ENABLED(CONFIG_IPV6))
		return 0;
	if (iwarp && !(rds_rdma_iwarp && net_eq(net, &init_net)))
		return 0;

	listener_name(kind, &name);
	id = rds_rdma_create_id(net, net_ops->request, NULL);
	if (IS_ERR(id))
		return PTR_ERR(id);
	err = rdma_restrict_node_type(id, kind->node_type) ?: rdma_set_afonly(id, iwarp) ?:
	      rdma_bind_addr(id, &name.sa) ?: rdma_listen(id, LISTEN_BACKLOG);
	if (err)
		rdma_destroy_id(id);
	else
		*listener = id;

	/* One driver that lacks IPv6 fails the listener for all. */
	if (!iwarp || err != -EAFNOSUPPORT)
		return err;
	pr_info("an adapter lacks IPv6, so none takes IPv6 calls over iWARP\n");
	return 0;
}

/* No request is being handled when this returns. */
static void net_unlisten(struct rds_rdma_net *rn)
{
	unsigned int i = ARRAY_SIZE(listeners);

	lockdep_assert_held(&rn->lock);

	WRITE_ONCE(rn->served, false);
	while (i--) {
		if (rn->ids[i])
			rdma_destroy_id(rn->ids[i]);
		rn->ids[i] = NULL;
	}
}

/* The core may have been given links even if this fails. */
static int net_listen(struct rds_rdma_net *rn)
{
	union rds_sockaddr name;
	unsigned int i;
	int err = 0;

	lockdep_assert_held(&rn->lock);

	for (i = 0; i < ARRAY_SIZE(listeners) && !err; i++) {
		listener_name(&listeners[i], &name);
		err = listen_on(rn->net, &listeners[i], &rn->ids[i]);
	}

	if (err && err != rn->error)
		rds_warn_ratelimited("namespace %u: cannot listen on %pISpc: %pe\n",
				     rn->net->ns.inum, &name, ERR_PTR(err));
	else if (!err && rn->error)
		rds_info_ratelimited("namespace %u: listening\n", rn->net->ns.inum);
	rn->error = err;

	if (err)
		net_unlisten(rn);
	else
		WRITE_ONCE(rn->served, true);
	return err;
}

/**
 * rds_rdma_serve() - serve a namespace from now on, whenever it is in use
 * @net: the namespace, on which the caller has a reference
 *
 * Context: may sleep. Not a link's worker, nor a CM handler, nor under RTNL, which
 * some drivers take to listen.
 * Return: 0 if it is served now; -ENODEV if it is not in use; or why there is no
 * listener. That is tried again, except in the initial namespace.
 */
int rds_rdma_serve(struct net *net)
{
	struct rds_rdma_net *rn = rds_rdma_net(net);
	int err = -ENODEV;

	mutex_lock(&rn->lock);
	if (READ_ONCE(stopped))
		goto unlock;

	if (rds_net_in_use(net)) {
		err = rn->served ? 0 : net_listen(rn);
	} else if (rn->served) {
		net_unlisten(rn);
		net_ops->leave(net);
	}
	if (!net_eq(net, &init_net))
		queue_delayed_work(system_long_wq, &rn->work, round_jiffies_relative(REVIEW_TIME));
unlock:
	mutex_unlock(&rn->lock);
	return err;
}

static void review(struct work_struct *work)
{
	struct rds_rdma_net *rn = container_of(to_delayed_work(work), typeof(*rn), work);
	struct net *net = maybe_get_net(rn->net);

	if (!net)
		return;
	rds_rdma_serve(net);
	put_net(net);
}

/* A RoCE interface shows in its adapter's table of GIDs. One for IPoIB does not. */
static int netdev_event(struct notifier_block *nb, unsigned long event, void *ptr)
{
	struct net_device *dev = netdev_notifier_info_to_dev(ptr);

	if (event == NETDEV_REGISTER && dev->type == ARPHRD_INFINIBAND &&
	    !rds_rdma_serves(dev_net(dev)))
		mod_delayed_work(system_long_wq, &rds_rdma_net(dev_net(dev))->work, 0);
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = {
	.notifier_call	= netdev_event,
};

static int __net_init state_init(struct net *net)
{
	struct rds_rdma_net *rn = rds_rdma_net(net);

	rn->net = net;
	INIT_DELAYED_WORK(&rn->work, review);
	mutex_init(&rn->lock);
	return 0;
}

static struct pernet_operations state_ops = {
	.init		= state_init,
	.id		= &rds_rdma_net_id,
	.size		= sizeof(struct rds_rdma_net),
};

/* There are listeners only if it is the module that goes. */
static void __net_exit listeners_exit(struct net *net)
{
	struct rds_rdma_net *rn = rds_rdma_net(net);

	mutex_lock(&rn->lock);
	net_unlisten(rn);
	mutex_unlock(&rn->lock);
	cancel_delayed_work_sync(&rn->work);
}

/* Apart, since the listeners go before the links, and the state after them. */
static struct pernet_operations listeners_ops = {
	.exit		= listeners_exit,
};

int __init rds_rdma_nets_init(const struct rds_rdma_net_ops *ops)
{
	int err;

	net_ops = ops;
	err = register_pernet_subsys(&state_ops);
	if (err)
		return err;
	err = register_pernet_subsys(&listeners_ops);
	if (err)
		goto unregister_state;
	err = register_netdevice_notifier(&netdev_notifier);
	if (err)
		goto unregister_listeners;
	return 0;

unregister_listeners:
	WRITE_ONCE(stopped, true);
	unregister_pernet_subsys(&listeners_ops);
unregister_state:
	unregister_pernet_subsys(&state_ops);
	return err;
}

/* On return there is no listener, and none can come. */
void rds_rdma_nets_stop(void)
{
	WRITE_ONCE(stopped, true);
	unregister_netdevice_notifier(&netdev_notifier);
	unregister_pernet_subsys(&listeners_ops);
}

void rds_rdma_nets_exit(void)
{
	unregister_pernet_subsys(&state_ops);
}
