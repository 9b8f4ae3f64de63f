// SPDX-License-Identifier: GPL-2.0
/*
 * Adapters, which come and go at any instant.
 *
 * The worker attaches a link before it takes anything from a device, and a
 * removal drops the attached links and waits for them. A link that is not
 * attached holds only its CM id, and the CM's own removal waits for that.
 */

#include <linux/wait_bit.h>
#include <net/addrconf.h>

#include "rdma.h"

/* Asking the CM costs more than a registration, and addresses seldom move. */
#define ADDRESS_CACHE_TIME	HZ
/* A working device needs microseconds; this allows for a starved host. */
#define DEVICE_TIMEOUT		(20 * HZ)

/* Guards the list of devices, and what &struct rds_rdma_device says. */
static DEFINE_MUTEX(devices_lock);
static LIST_HEAD(devices);

static struct ib_client rds_rdma_client;
/* A device was passed over for no lack of its own. */
static bool short_of_memory;

static struct rds_rdma_device *device_find_locked(const struct ib_device *ibdev)
{
	struct rds_rdma_device *dev;

	lockdep_assert_held(&devices_lock);

	list_for_each_entry(dev, &devices, list)
		if (dev->ibdev == ibdev)
			return dev;
	return NULL;
}

static void device_free(struct kref *ref)
{
	kfree(container_of(ref, struct rds_rdma_device, ref));
}

void rds_rdma_device_put(struct rds_rdma_device *dev)
{
	kref_put(&dev->ref, device_free);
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

/* Return: as rds_rdma_device_get(). */
static struct rds_rdma_device *device_ask_cm(struct net *net,
					     const struct rds_endpoint *local)
{
	struct rds_rdma_device *dev = NULL;
	struct rdma_cm_id *id;
	int err;

	if (local->scope && !scoped_addr_exists(net, local))
		return NULL;
	id = rds_rdma_create_id(net, NULL);
	if (IS_ERR(id))
		return ERR_CAST(id);

	err = rds_rdma_bind_id(id, &local->addr, local->scope, 0);
	if (err == -ENOMEM) {
		dev = ERR_PTR(err);
	} else if (!err) {
		mutex_lock(&devices_lock);
		dev = device_find_locked(id->device);
		if (dev) {
			kref_get(&dev->ref);
			dev->last_local = *local;
			dev->last_until = jiffies + ADDRESS_CACHE_TIME;
		}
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
	rds_rdma_device_put(dev);
	return 1;
}

/*
 * Return: the device that has an address, with a reference; NULL if none has;
 * or an ERR_PTR() if memory ran short.
 */
struct rds_rdma_device *rds_rdma_device_get(struct net *net,
					    const struct rds_endpoint *local)
{
	struct rds_rdma_device *dev;

	mutex_lock(&devices_lock);
	list_for_each_entry(dev, &devices, list) {
		if (ipv6_addr_equal(&dev->last_local.addr, &local->addr) &&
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

/* Return: false if the device of the link's CM id is unsuitable or going. */
bool rds_rdma_device_attach(struct rds_rdma_link *rl)
{
	mutex_lock(&devices_lock);
	rl->dev = device_find_locked(rl->id->device);
	if (rl->dev) {
		list_add(&rl->dev_node, &rl->dev->links);
		atomic_inc(&rl->dev->nr_links);
	}
	mutex_unlock(&devices_lock);
	return rl->dev;
}

void rds_rdma_device_detach(struct rds_rdma_link *rl)
{
	struct rds_rdma_device *dev = rl->dev;

	if (!dev)
		return;

	mutex_lock(&devices_lock);
	list_del(&rl->dev_node);
	mutex_unlock(&devices_lock);
	if (atomic_dec_and_test(&dev->nr_links))
		wake_up_var(&dev->nr_links);
}

/* The request of an attached link is about to go out: stand by it from now on. */
void rds_rdma_device_publish(struct rds_rdma_link *rl)
{
	mutex_lock(&devices_lock);
	rl->origin = rds_rdma_origin(rl->qp->qp_num, rl->id->route.path_rec->sgid.raw);
	mutex_unlock(&devices_lock);
}

static bool link_asks_from(const struct rds_rdma_link *rl,
			   const struct rds_conn_key *key,
			   const struct rds_rdma_origin *origin)
{
	const struct ib_device *ibdev = rl->dev->ibdev;

	if (!origin->qpn || origin->qpn != rl->origin.qpn ||
	    !ipv6_addr_equal(&key->laddr, &rl->link.key.laddr) ||
	    !ipv6_addr_equal(&key->faddr, &rl->link.key.faddr))
		return false;
	/* On Omni-Path, the CM may write a LID over the GID of a request. */
	return !memcmp(origin->gid, rl->origin.gid, sizeof(origin->gid)) ||
	       rdma_cap_opa_ah(rl->dev->ibdev, rdma_start_port(ibdev));
}

/* Return: the answer to a peer that asks whether a request is ours. */
enum rds_rdma_refusal rds_rdma_device_vouch(const struct rds_conn_key *key,
					    const struct rds_rdma_origin *origin)
{
	enum rds_rdma_refusal answer = RDS_RDMA_REFUSE_UNTRUSTED;
	struct rds_rdma_device *dev;
	struct rds_rdma_link *rl;

	mutex_lock(&devices_lock);
	list_for_each_entry(dev, &devices, list) {
		/* The newest come first. */
		list_for_each_entry(rl, &dev->links, dev_node) {
			if (!link_asks_from(rl, key, origin))
				continue;
			if (!rds_link_dropped(&rl->link) && !rds_link_is_open(&rl->link))
				answer = RDS_RDMA_REFUSE_VOUCHED;
			goto unlock;
		}
	}
unlock:
	mutex_unlock(&devices_lock);
	return answer;
}

bool rds_rdma_next_device(u32 from, struct rds_device_report *report)
{
	struct rds_rdma_device *dev, *next = NULL;

	mutex_lock(&devices_lock);
	list_for_each_entry(dev, &devices, list)
		if (dev->ibdev->index >= from &&
		    (!next || dev->ibdev->index < next->ibdev->index))
			next = dev;
	if (next) {
		strscpy(report->name, next->ibdev->name, sizeof(report->name));
		report->index = next->ibdev->index;
		report->links = atomic_read(&next->nr_links);
		report->atomics = READ_ONCE(next->starts_atomics);
	}
	mutex_unlock(&devices_lock);
	return next;
}

/* iWARP cannot retry a SEND that finds no buffer, which RDS relies on. */
static bool device_suits(const struct ib_device *ibdev)
{
	return ibdev->node_type == RDMA_NODE_IB_CA &&
	       ibdev->attrs.max_send_sge >= RDS_RDMA_NR_SGE &&
	       ibdev->attrs.max_recv_sge >= RDS_RDMA_NR_SGE;
}

static void device_describe(struct rds_rdma_device *dev, struct ib_device *ibdev)
{
	const struct ib_device_attr *attrs = &ibdev->attrs;

	kref_init(&dev->ref);
	dev->ibdev = ibdev;
	INIT_LIST_HEAD(&dev->links);
	dev->timeout = DEVICE_TIMEOUT;
	dev->send_sge = min_t(u32, attrs->max_send_sge, RDS_RDMA_SEND_SGE);
	dev->max_sge = min_t(u32, dev->send_sge, attrs->max_sge_rd ?: U32_MAX);
	dev->serves_atomics = attrs->atomic_cap != IB_ATOMIC_NONE;
	dev->starts_atomics = dev->serves_atomics;
	dev->starts_masked_atomics = attrs->masked_atomic_cap != IB_ATOMIC_NONE;
	rds_rdma_mrs_init(dev);
}

static int device_adopt(struct ib_device *ibdev)
{
	struct rds_rdma_device *dev;
	int err;

	dev = kzalloc_obj(*dev);
	if (!dev)
		return -ENOMEM;
	device_describe(dev, ibdev);
	dev->pd = ib_alloc_pd(ibdev, 0);
	if (IS_ERR(dev->pd)) {
		err = PTR_ERR(dev->pd);
		kfree(dev);
		return err;
	}

	ib_set_client_data(ibdev, &rds_rdma_client, dev);
	mutex_lock(&devices_lock);
	list_add(&dev->list, &devices);
	mutex_unlock(&devices_lock);
	return 0;
}

static int rds_rdma_add(struct ib_device *ibdev)
{
	int err;

	if (!device_suits(ibdev)) {
		pr_info("%s is not used: RDS needs InfiniBand or RoCE, with %d gather entries\n",
			dev_name(&ibdev->dev), RDS_RDMA_NR_SGE);
		return -EOPNOTSUPP;
	}

	err = device_adopt(ibdev);
	if (err)
		pr_warn("%s is not used: error %d\n", dev_name(&ibdev->dev), err);
	if (err == -ENOMEM)
		WRITE_ONCE(short_of_memory, true);
	return err;
}

static void rds_rdma_remove(struct ib_device *ibdev, void *data)
{
	struct rds_rdma_device *dev = data;
	struct rds_rdma_link *rl;

	mutex_lock(&devices_lock);
	list_del(&dev->list);
	list_for_each_entry(rl, &dev->links, dev_node)
		rds_link_drop(&rl->link, RDS_REASON_DEVICE);
	mutex_unlock(&devices_lock);

	wait_var_event(&dev->nr_links, !atomic_read(&dev->nr_links));
	rds_rdma_mrs_close(dev);
	ib_dealloc_pd(dev->pd);
	rds_rdma_device_put(dev);
}

static struct ib_client rds_rdma_client = {
	.name	= KBUILD_MODNAME,
	.add	= rds_rdma_add,
	.remove	= rds_rdma_remove,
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
