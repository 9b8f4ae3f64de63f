// SPDX-License-Identifier: GPL-2.0
/*
 * Adapters, which come and go at any instant.
 *
 * The worker attaches a link before it takes anything from a device, and a
 * removal drops the attached links and waits for them. A link that is not
 * attached holds only its CM id, and the CM's own removal waits for that.
 */

#include <linux/wait_bit.h>

#include "rdma.h"

/* Guards the list of devices, and each device's list of links. */
static DEFINE_MUTEX(devices_lock);
static LIST_HEAD(devices);

static struct ib_client rds_rdma_client;

static struct rds_rdma_device *device_find_locked(const struct ib_device *ibdev)
{
	struct rds_rdma_device *dev;

	lockdep_assert_held(&devices_lock);

	list_for_each_entry(dev, &devices, list)
		if (dev->ibdev == ibdev)
			return dev;
	return NULL;
}

bool rds_rdma_device_usable(const struct ib_device *ibdev)
{
	bool usable;

	mutex_lock(&devices_lock);
	usable = device_find_locked(ibdev);
	mutex_unlock(&devices_lock);
	return usable;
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

/* iWARP cannot retry a SEND that finds no buffer, which RDS relies on. */
static bool device_suits(const struct ib_device *ibdev)
{
	return ibdev->node_type == RDMA_NODE_IB_CA &&
	       ibdev->attrs.max_send_sge >= RDS_RDMA_NR_SGE &&
	       ibdev->attrs.max_recv_sge >= RDS_RDMA_NR_SGE;
}

static int rds_rdma_add(struct ib_device *ibdev)
{
	struct rds_rdma_device *dev;
	int err;

	if (!device_suits(ibdev)) {
		pr_info("%s is not used: RDS needs InfiniBand or RoCE, with %d gather entries\n",
			dev_name(&ibdev->dev), RDS_RDMA_NR_SGE);
		return -EOPNOTSUPP;
	}

	dev = kzalloc(sizeof(*dev), GFP_KERNEL);
	if (!dev)
		return -ENOMEM;
	dev->ibdev = ibdev;
	INIT_LIST_HEAD(&dev->links);
	dev->pd = ib_alloc_pd(ibdev, 0);
	if (IS_ERR(dev->pd)) {
		err = PTR_ERR(dev->pd);
		pr_warn("%s is not used: no protection domain (%d)\n",
			dev_name(&ibdev->dev), err);
		kfree(dev);
		return err;
	}

	ib_set_client_data(ibdev, &rds_rdma_client, dev);
	mutex_lock(&devices_lock);
	list_add(&dev->list, &devices);
	mutex_unlock(&devices_lock);
	return 0;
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
	ib_dealloc_pd(dev->pd);
	kfree(dev);
}

static struct ib_client rds_rdma_client = {
	.name	= KBUILD_MODNAME,
	.add	= rds_rdma_add,
	.remove	= rds_rdma_remove,
};

int __init rds_rdma_devices_init(void)
{
	return ib_register_client(&rds_rdma_client);
}

void rds_rdma_devices_exit(void)
{
	ib_unregister_client(&rds_rdma_client);
}
