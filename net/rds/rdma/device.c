// SPDX-License-Identifier: GPL-2.0
/*
 * Adapters, which come and go at any instant.
 *
 * The worker attaches a link before it takes anything from a device, and a
 * removal drops the attached links and waits for them. A link that is not
 * attached holds only its CM id, and the CM's own removal waits for that.
 *
 * Each namespace has a protection domain of its own on an adapter, so a key is
 * good only on the links of the namespace that registered it.
 */

#include <linux/wait_bit.h>
#include <net/addrconf.h>
#include <rdma/ib_cache.h>

#include "link.h"
#include "netns.h"

/* Asking the CM costs more than a registration, and addresses seldom move. */
#define ADDRESS_CACHE_TIME	HZ

/* Guards the list of devices, and the users, their origins and ports, and last_* of each. */
static DEFINE_MUTEX(devices_lock);
static LIST_HEAD(devices);

/* A device was passed over only for lack of memory. */
static bool short_of_memory;

static int device_open(struct rds_rdma_device *dev);

static struct rds_rdma_device *device_alloc(struct ib_device *ibdev, const struct net *net)
{
	struct rds_rdma_device *dev = kzalloc_obj(*dev);

	if (dev) {
		kref_init(&dev->ref);
		INIT_LIST_HEAD(&dev->users);
		rds_rdma_cq_pool_init(&dev->cqs);
		dev->ibdev = ibdev;
		dev->net = net;
	}
	return dev;
}

static void device_free(struct kref *ref)
{
	kfree(container_of(ref, struct rds_rdma_device, ref));
}

static void device_put(struct rds_rdma_device *dev)
{
	kref_put(&dev->ref, device_free);
}

static struct rds_rdma_device *device_find_locked(const struct ib_device *ibdev,
						  const struct net *net)
{
	struct rds_rdma_device *dev;

	lockdep_assert_held(&devices_lock);

	list_for_each_entry(dev, &devices, list)
		if (dev->ibdev == ibdev && net_eq(dev->net, net) && !dev->declined)
			return dev;
	return NULL;
}

/* Return: the initial namespace's device for @ibdev, if @net could use the adapter. */
static struct rds_rdma_device *device_parent_locked(const struct ib_device *ibdev,
						    const struct net *net)
{
	struct rds_rdma_device *parent = device_find_locked(ibdev, &init_net);

	return parent && rds_rdma_adapter_reaches(ibdev, net) ? parent : NULL;
}

/* Return: the device of @net for @ibdev, which is made if need be; NULL; or an ERR_PTR(). */
static struct rds_rdma_device *device_for_locked(struct ib_device *ibdev, const struct net *net)
{
	struct rds_rdma_device *dev, *parent = device_parent_locked(ibdev, net);
	int err;

	/* A namespace ceases to be served before rds_rdma_devices_leave() takes the lock. */
	if (!parent || !rds_rdma_serves(net))
		return NULL;
	dev = device_find_locked(ibdev, net);
	if (dev)
		return dev;

	dev = device_alloc(ibdev, net);
	if (!dev)
		return ERR_PTR(-ENOMEM);
	dev->parent = parent;
	err = device_open(dev);
	if (err) {
		device_put(dev);
		return err == -ENOMEM ? ERR_PTR(err) : NULL;
	}
	atomic_inc(&parent->nr_children);
	list_add(&dev->list, &devices);
	return dev;
}

/*
 * @net, which is referenced, has an interface on @ibdev, so serve it if possible.
 * Return: its device, with a reference; NULL; or an ERR_PTR().
 */
static struct rds_rdma_device *device_enter(struct ib_device *ibdev, struct net *net)
{
	struct rds_rdma_device *dev;

	mutex_lock(&devices_lock);
	if (!rds_rdma_serves(net) && device_parent_locked(ibdev, net)) {
		mutex_unlock(&devices_lock);
		if (rds_rdma_serve(net) == -ENOMEM)
			return ERR_PTR(-ENOMEM);
		mutex_lock(&devices_lock);
	}
	dev = device_for_locked(ibdev, net);
	if (!IS_ERR_OR_NULL(dev))
		kref_get(&dev->ref);
	mutex_unlock(&devices_lock);
	return dev;
}

int rds_rdma_bind_id(struct rdma_cm_id *id, struct rds_endpoint local)
{
	union rds_sockaddr name;

	rds_endpoint_write(&local, &name);
	return rdma_bind_addr(id, &name.sa);
}

static int ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* The CM takes a link-local address on trust, given an interface. */
static bool scoped_addr_exists(struct net *net, const struct rds_endpoint *ep)
{
	bool exists = false;
#if IS_ENABLED(CONFIG_IPV6)
	struct net_device *netdev;

	rcu_read_lock();
	netdev = dev_get_by_index_rcu(net, ep->scope);
	exists = netdev && ipv6_chk_addr(net, &ep->addr, netdev, 1);
	rcu_read_unlock();
#endif
	return exists;
}

/* Return: the device that has @local, with a reference; NULL; or an ERR_PTR(). */
static struct rds_rdma_device *device_ask_cm(struct net *net,
					     const struct rds_endpoint *local)
{
	struct rds_rdma_device *dev = NULL;
	struct rdma_cm_id *id;
	int err;

	if (local->scope && !scoped_addr_exists(net, local))
		return NULL;
	id = rds_rdma_create_id(net, ignore_event, NULL);
	if (IS_ERR(id))
		return PTR_ERR(id) == -ENOMEM ? ERR_CAST(id) : NULL;

	err = rds_rdma_bind_id(id, rds_endpoint(&local->addr, local->scope, 0));
	if (err == -ENOMEM)
		dev = ERR_PTR(err);
	else if (!err)
		dev = device_enter(id->device, net);
	if (!IS_ERR_OR_NULL(dev)) {
		mutex_lock(&devices_lock);
		dev->last_local = *local;
		dev->last_until = jiffies + ADDRESS_CACHE_TIME;
		mutex_unlock(&devices_lock);
	}
	rdma_destroy_id(id);
	return dev;
}

int rds_rdma_owns(struct net *net, const struct rds_endpoint *local)
{
	struct rds_rdma_device *dev = device_ask_cm(net, local);

	if (IS_ERR_OR_NULL(dev))
		return PTR_ERR_OR_ZERO(dev);
	device_put(dev);
	return 1;
}

/* As device_ask_cm(), but a recent answer will do. */
static struct rds_rdma_device *device_get(struct net *net, const struct rds_endpoint *local)
{
	struct rds_rdma_device *dev;

	mutex_lock(&devices_lock);
	list_for_each_entry(dev, &devices, list) {
		if (net_eq(dev->net, net) &&
		    ipv6_addr_equal(&dev->last_local.addr, &local->addr) &&
		    dev->last_local.scope == local->scope &&
		    time_in_range(jiffies, dev->last_until - ADDRESS_CACHE_TIME,
				  dev->last_until)) {
			kref_get(&dev->ref);
			mutex_unlock(&devices_lock);
			return dev;
		}
	}
	mutex_unlock(&devices_lock);
	return device_ask_cm(net, local);
}

/* The region keeps the reference on its device. */
static int region_expose(struct net *net, const struct rds_endpoint *local,
			 struct rds_mr *region)
{
	struct rds_rdma_device *dev = device_get(net, local);
	int err;

	if (IS_ERR_OR_NULL(dev))
		return PTR_ERR_OR_ZERO(dev) ?: -ENODEV;

	if (region->pins.on_demand)
		err = rds_rdma_odp_expose(&dev->odp, region);
	else
		err = rds_rdma_mr_expose(&dev->mrs, region);
	if (err)
		device_put(dev);
	return err;
}

static void region_revoke(struct rds_mr *region)
{
	if (region->pins.on_demand)
		device_put(container_of(rds_rdma_odp_revoke(region), struct rds_rdma_device, odp));
	else
		device_put(container_of(rds_rdma_mr_revoke(region), struct rds_rdma_device, mrs));
}

/* Transfers and unmasked atomics stay queued until a device returns. */
static bool device_supports(struct net *net, const struct rds_endpoint *local,
			    enum rds_op_type type)
{
	bool masked = rds_op_type_is_masked(type);
	struct rds_rdma_device *dev;
	bool able;

	if (type == RDS_OP_READ || type == RDS_OP_WRITE)
		return true;
	dev = device_get(net, local);
	if (IS_ERR_OR_NULL(dev))
		return !masked;
	able = masked ? dev->caps.masked_atomics : dev->caps.atomics;
	device_put(dev);
	return able;
}

static u64 link_device(struct rds_link *link)
{
	const struct rds_rdma_device *dev = rds_rdma_link(link)->tx.dev;

	return dev->caps.iwarp ? 0 : dev->mrs.device;
}

const struct rds_memory_ops rds_rdma_memory_ops = {
	.expose		= region_expose,
	.retire		= rds_rdma_mr_retire,
	.revoke		= region_revoke,
	.sync		= rds_rdma_mr_sync,
	.supports	= device_supports,
	.device		= link_device,
};

/* Return: the device, until @user is detached; NULL if it is unsuitable or going. */
struct rds_rdma_device *rds_rdma_device_attach(struct ib_device *ibdev,
					       struct rds_rdma_user *user)
{
	struct rds_rdma_device *dev;

	mutex_lock(&devices_lock);
	dev = device_for_locked(ibdev, user->link->net);
	if (IS_ERR(dev))
		dev = NULL;
	if (dev) {
		list_add(&user->node, &dev->users);
		atomic_inc(&dev->nr_users);
	}
	mutex_unlock(&devices_lock);
	return dev;
}

void rds_rdma_device_detach(struct rds_rdma_device *dev, struct rds_rdma_user *user)
{
	mutex_lock(&devices_lock);
	list_del(&user->node);
	mutex_unlock(&devices_lock);
	rds_count_down(&dev->nr_users);
}

/*
 * The CM's removal cancels a route query without the id's lock, and oopses if the id is
 * destroyed meanwhile. Our removal comes first, and so waits for every route: that of a
 * link as it is attached, and any other until &rds_rdma_device.nr_routing is counted down.
 * Return: NULL if @ibdev is going, and no route may be resolved.
 */
struct rds_rdma_device *rds_rdma_device_begin_routing(const struct ib_device *ibdev)
{
	struct rds_rdma_device *dev;

	mutex_lock(&devices_lock);
	dev = device_find_locked(ibdev, &init_net);
	if (dev)
		atomic_inc(&dev->nr_routing);
	mutex_unlock(&devices_lock);
	return dev;
}

/* The request of @id is about to go out: vouch for it from now on. */
void rds_rdma_device_publish(struct rds_rdma_user *user, struct rdma_cm_id *id)
{
	mutex_lock(&devices_lock);
	user->origin = rds_rdma_origin(id->qp->qp_num, id->route.path_rec->sgid.raw);
	mutex_unlock(&devices_lock);
}

static bool user_connects(const struct rds_rdma_user *user, const struct rds_conn_key *key)
{
	return ipv6_addr_equal(&key->laddr, &user->link->key.laddr) &&
	       ipv6_addr_equal(&key->faddr, &user->link->key.faddr);
}

/* Return: false if another link between the same addresses has that source port. */
bool rds_rdma_device_claim_port(struct rds_rdma_device *dev, struct rds_rdma_user *user, u16 port)
{
	struct rds_rdma_user *other;
	bool taken = false;

	mutex_lock(&devices_lock);
	list_for_each_entry(other, &dev->users, node)
		taken |= other->tcp_port == port && user_connects(other, &user->link->key);
	if (!taken)
		user->tcp_port = port;
	mutex_unlock(&devices_lock);
	return !taken;
}

/* Is a request of ours for @key under way over iWARP, with no answer yet? */
bool rds_rdma_device_is_asking(const struct net *net, const struct rds_conn_key *key)
{
	struct rds_rdma_device *dev;
	struct rds_rdma_user *user;
	bool asking = false;

	mutex_lock(&devices_lock);
	list_for_each_entry(dev, &devices, list) {
		if (!net_eq(dev->net, net))
			continue;
		list_for_each_entry(user, &dev->users, node)
			asking |= READ_ONCE(user->asking) && user_connects(user, key) &&
				  user->link->key.tos == key->tos;
	}
	mutex_unlock(&devices_lock);
	return asking;
}

static bool user_has_asked(const struct rds_rdma_user *user, struct ib_device *ibdev,
			   const struct rds_conn_key *key,
			   const struct rds_rdma_origin *origin)
{
	if (!origin->qpn || origin->qpn != user->origin.qpn || !user_connects(user, key))
		return false;
	/* On Omni-Path, the CM may write a LID over the GID of a request. */
	return !memcmp(origin->gid, user->origin.gid, sizeof(origin->gid)) ||
	       rdma_cap_opa_ah(ibdev, rdma_start_port(ibdev));
}

/* Return: the answer to a peer that asks whether a request is ours. */
enum rds_rdma_refusal rds_rdma_device_vouch(const struct net *net, const struct rds_conn_key *key,
					    const struct rds_rdma_origin *origin)
{
	enum rds_rdma_refusal answer = RDS_RDMA_REFUSE_UNTRUSTED;
	struct rds_rdma_device *dev;
	struct rds_rdma_user *user;

	mutex_lock(&devices_lock);
	list_for_each_entry(dev, &devices, list) {
		if (!net_eq(dev->net, net))
			continue;
		list_for_each_entry(user, &dev->users, node) {
			if (!user_has_asked(user, dev->ibdev, key, origin))
				continue;
			if (!rds_link_dropped(user->link) && !rds_link_is_open(user->link))
				answer = RDS_RDMA_REFUSE_VOUCHED;
			goto unlock;
		}
	}
unlock:
	mutex_unlock(&devices_lock);
	return answer;
}

bool rds_rdma_next_device(const struct net *net, u32 from, struct rds_device_report *report)
{
	struct rds_rdma_device *dev, *next = NULL;

	mutex_lock(&devices_lock);
	list_for_each_entry(dev, &devices, list)
		if (net_eq(dev->net, net) && rdma_dev_access_netns(dev->ibdev, net) &&
		    dev->ibdev->index >= from &&
		    (!next || dev->ibdev->index < next->ibdev->index))
			next = dev;
	if (next) {
		strscpy(report->name, next->ibdev->name, sizeof(report->name));
		report->index = next->ibdev->index;
		report->links = atomic_read(&next->nr_users);
		report->atomics = !next->declined && next->caps.atomics;
		report->declined = next->declined;
	}
	mutex_unlock(&devices_lock);
	return next;
}

/* Return: the namespace of a GID's interface, with a reference; or NULL. */
static struct net *gid_get_net(struct ib_device *ibdev, u32 port, int index)
{
	const struct ib_gid_attr *gid = rdma_get_gid_attr(ibdev, port, index);
	struct net_device *netdev;
	struct net *net;

	if (IS_ERR(gid))
		return NULL;
	rcu_read_lock();
	netdev = rdma_read_gid_attr_ndev_rcu(gid);
	net = IS_ERR(netdev) ? NULL : maybe_get_net(dev_net(netdev));
	rcu_read_unlock();
	rdma_put_gid_attr(gid);
	return net;
}

/* Peers may call a namespace before any program there has bound a socket. */
static void enter_nets(struct ib_device *ibdev)
{
	struct rds_rdma_device *dev;
	struct net *net;
	u32 port;
	int i;

	rdma_for_each_port(ibdev, port) {
		for (i = 0; i < ib_port_immutable_read(ibdev, port)->gid_tbl_len; i++) {
			net = gid_get_net(ibdev, port, i);
			if (!net)
				continue;
			dev = device_enter(ibdev, net);
			if (!IS_ERR_OR_NULL(dev))
				device_put(dev);
			put_net(net);
		}
	}
}

static void find_nets(struct work_struct *work)
{
	enter_nets(container_of(work, struct rds_rdma_device, net_work)->ibdev);
}

static void release_gid(struct work_struct *work)
{
	rds_rdma_mrs_release_gid(&container_of(work, struct rds_rdma_device, gid_work)->mrs);
}

static void doubt_links(struct work_struct *work)
{
	struct rds_rdma_device *dev = container_of(work, struct rds_rdma_device, port_work);
	struct rds_rdma_user *user;
	enum ib_port_state state;

	mutex_lock(&devices_lock);
	list_for_each_entry(user, &dev->users, node)
		if (!ib_get_cached_port_state(dev->ibdev, user->port, &state) &&
		    state != IB_PORT_ACTIVE)
			rds_link_doubt(user->link);
	mutex_unlock(&devices_lock);
}

/* Called with the table of GIDs locked, so it must not wait for the device. */
static void on_device_event(struct ib_event_handler *events, struct ib_event *event)
{
	struct rds_rdma_device *dev = container_of(events, typeof(*dev), events);

	if (event->event == IB_EVENT_GID_CHANGE) {
		queue_work(system_long_wq, &dev->gid_work);
		if (!dev->parent)
			queue_work(system_long_wq, &dev->net_work);
	} else if (event->event == IB_EVENT_PORT_ERR) {
		queue_work(system_long_wq, &dev->port_work);
	}
}

/* Return: 0 if @dev is ready, or has been declined after all; or an errno. */
static int device_open(struct rds_rdma_device *dev)
{
	int err;

	dev->caps = rds_rdma_adapter_caps(dev->ibdev);
	dev->pd = ib_alloc_pd(dev->ibdev, 0);
	if (IS_ERR(dev->pd))
		return PTR_ERR(dev->pd);
	rds_rdma_mrs_init(&dev->mrs, dev->pd, &dev->caps);
	rds_rdma_odp_init(&dev->odp, dev->pd, &dev->caps, dev->mrs.device);

	/* No attribute tells of this. Any other error may pass. */
	err = dev->parent ? 0 : rds_rdma_keyq_probe(&dev->mrs.keyq);
	if (err == -EINVAL || err == -EOPNOTSUPP) {
		dev->declined = "its driver gives the kernel no reliable connections";
		ib_dealloc_pd(dev->pd);
		return 0;
	}

	INIT_WORK(&dev->gid_work, release_gid);
	INIT_WORK(&dev->port_work, doubt_links);
	INIT_WORK(&dev->net_work, find_nets);
	INIT_IB_EVENT_HANDLER(&dev->events, dev->ibdev, on_device_event);
	ib_register_event_handler(&dev->events);
	return 0;
}

static void device_close(struct rds_rdma_device *dev)
{
	ib_unregister_event_handler(&dev->events);
	if (!dev->parent)
		cancel_work_sync(&dev->net_work);
	cancel_work_sync(&dev->gid_work);
	cancel_work_sync(&dev->port_work);
	rds_rdma_cq_pool_close(&dev->cqs);
	rds_rdma_odp_close(&dev->odp);
	rds_rdma_mrs_close(&dev->mrs);
	ib_dealloc_pd(dev->pd);
}

static int rds_rdma_add(struct ib_device *ibdev)
{
	struct rds_rdma_device *dev = device_alloc(ibdev, &init_net);
	int err = -ENOMEM;

	if (dev) {
		dev->declined = rds_rdma_adapter_unfit(ibdev);
		err = dev->declined ? 0 : device_open(dev);
	}
	if (err) {
		pr_warn("%s is not used: error %d\n", dev_name(&ibdev->dev), err);
		if (err == -ENOMEM)
			WRITE_ONCE(short_of_memory, true);
		kfree(dev);
		return err;
	}
	if (dev->declined)
		pr_info("%s is not used: %s\n", dev_name(&ibdev->dev), dev->declined);

	mutex_lock(&devices_lock);
	list_add(&dev->list, &devices);
	mutex_unlock(&devices_lock);
	if (!dev->declined)
		enter_nets(ibdev);
	return 0;
}

/* End the devices for @ibdev, and those of @net. Either may be NULL. */
static void devices_end(const struct ib_device *ibdev, const struct net *net)
{
	struct rds_rdma_device *dev, *next;
	struct rds_rdma_user *user;
	LIST_HEAD(going);

	mutex_lock(&devices_lock);
	list_for_each_entry_safe(dev, next, &devices, list) {
		if (dev->ibdev != ibdev && dev->net != net)
			continue;
		/* The newest are first, so children precede their parent. */
		list_move_tail(&dev->list, &going);
		list_for_each_entry(user, &dev->users, node)
			rds_link_drop(user->link, ibdev ? RDS_REASON_DEVICE : RDS_REASON_SHUTDOWN);
	}
	mutex_unlock(&devices_lock);

	list_for_each_entry_safe(dev, next, &going, list) {
		wait_var_event(&dev->nr_users, !atomic_read(&dev->nr_users));
		wait_var_event(&dev->nr_routing, !atomic_read(&dev->nr_routing));
		wait_var_event(&dev->nr_children, !atomic_read(&dev->nr_children));
		if (!dev->declined)
			device_close(dev);
		if (dev->parent)
			rds_count_down(&dev->parent->nr_children);
		device_put(dev);
	}
}

/* Free what @net, which is no longer served, has on any adapter. Waits for its links. */
void rds_rdma_devices_leave(const struct net *net)
{
	devices_end(NULL, net);
}

/* An adapter that moves to another namespace is removed, and then added. */
static void rds_rdma_remove(struct ib_device *ibdev, void *data)
{
	devices_end(ibdev, NULL);
}

static struct ib_client rds_rdma_client = {
	.name		= KBUILD_MODNAME,
	.add		= rds_rdma_add,
	.remove		= rds_rdma_remove,
	/* To say why such an adapter is not used. */
	.no_kverbs_req	= true,
};

/* The RDMA core tells nobody that rds_rdma_add() failed, and never tries again. */
int __init rds_rdma_devices_init(void)
{
	int err = ib_register_client(&rds_rdma_client);

	if (err || !READ_ONCE(short_of_memory))
		return err;
	ib_unregister_client(&rds_rdma_client);
	return -ENOMEM;
}

void rds_rdma_devices_exit(void)
{
	ib_unregister_client(&rds_rdma_client);
}
