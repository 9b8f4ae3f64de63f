// SPDX-License-Identifier: GPL-2.0
/* The device as it is registered, its attributes and its keys. */

#include <linux/debugfs.h>
#include <linux/module.h>

#include "strict.h"

static char profile_name[16];
module_param_string(profile, profile_name, sizeof(profile_name), 0644);
MODULE_PARM_DESC(profile, "The driver that the next device plays");

static bool bounce;
module_param(bounce, bool, 0644);
MODULE_PARM_DESC(bounce, "The next device works on bounce buffers; needs swiotlb=force");

const struct profile *strict_profile;
struct ib_device_ops strict_rxe;
atomic_t strict_nr_broken;

static struct dentry *folder;

static int query_device(struct ib_device *ibdev, struct ib_device_attr *attrs,
			struct ib_udata *udata)
{
	const struct profile *profile = strict_profile;
	int err = strict_rxe.query_device(ibdev, attrs, udata);

	attrs->max_send_sge = profile->send_sge ?: attrs->max_send_sge;
	attrs->max_recv_sge = profile->recv_sge ?: attrs->max_recv_sge;
	attrs->max_sge_rd = profile->read_sge ?: attrs->max_sge_rd;
	attrs->page_size_cap = profile->page_sizes ?: attrs->page_size_cap;
	attrs->max_fast_reg_page_list_len = profile->key_pages ?: attrs->max_fast_reg_page_list_len;
	if (profile->no_atomics)
		attrs->atomic_cap = IB_ATOMIC_NONE;
	if (profile->claims_masked)
		attrs->masked_atomic_cap = attrs->atomic_cap;
	if (profile->no_keys) {
		attrs->device_cap_flags &= ~IB_DEVICE_MEM_MGT_EXTENSIONS;
		attrs->max_fast_reg_page_list_len = 0;
	}
	return err;
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	if (RULE(!pages || pages > pd->device->attrs.max_fast_reg_page_list_len,
		 "a key for %u pages", pages))
		return ERR_PTR(-EINVAL);
	return strict_rxe.alloc_mr(pd, type, pages);
}

static int map_mr_sg(struct ib_mr *mr, struct scatterlist *list, int count, unsigned int *offset)
{
	struct scatterlist *copy __free(kfree) = NULL;
	struct scatterlist *sg;
	int i;

	if (RULE(!(mr->page_size & mr->device->attrs.page_size_cap),
		 "a key has pages of %u bytes", mr->page_size))
		return -EINVAL;

	copy = kmalloc_array(count, sizeof(*copy), GFP_KERNEL);
	if (!copy)
		return -ENOMEM;
	sg_init_table(copy, count);
	for_each_sg(list, sg, count, i) {
		if (RULE(!strict_dma_allows(sg_dma_address(sg), sg_dma_len(sg), DMA_TO_DEVICE),
			 "a key's page is not mapped"))
			return -EINVAL;
		sg_dma_address(&copy[i]) = strict_dma_to_rxe(sg_dma_address(sg));
		sg_dma_len(&copy[i]) = sg_dma_len(sg);
	}
	return strict_rxe.map_mr_sg(mr, copy, count, offset);
}

static void dealloc_driver(struct ib_device *ibdev)
{
	strict_dma_end();
	strict_rxe.dealloc_driver(ibdev);
	WRITE_ONCE(strict_profile, NULL);
}

static const struct profile *profile_find(const char *name)
{
	const struct profile *profile;

	for (profile = strict_profiles; profile->name; profile++)
		if (sysfs_streq(profile->name, name))
			return profile;
	return NULL;
}

/* Soft-RoCE adds its devices one at a time. */
int strict_ib_register_device(struct ib_device *ibdev, const char *name, struct device *none)
{
	const struct profile *profile = profile_find(profile_name);
	struct ib_device_ops *ops = &ibdev->ops;
	struct device *dma_device;

	if (READ_ONCE(strict_profile))
		return -EBUSY;
	dma_device = strict_dma_begin(bounce);
	if (!profile || !dma_device)
		return -EINVAL;

	strict_profile = profile;
	strict_rxe = *ops;
	ops->driver_id = profile->driver;
	ops->query_device = query_device;
	ops->alloc_mr = alloc_mr;
	ops->map_mr_sg = map_mr_sg;
	ops->dealloc_driver = dealloc_driver;
	strict_queues_interpose(ops);
	return ib_register_device(ibdev, name, dma_device);
}
EXPORT_SYMBOL_GPL(strict_ib_register_device);

/* Soft-RoCE would not know its device under another driver's name. */
struct ib_device *strict_ib_device_get_by_netdev(struct net_device *netdev,
						 enum rdma_driver_id rxe)
{
	return ib_device_get_by_netdev(netdev, RDMA_DRIVER_UNKNOWN);
}
EXPORT_SYMBOL_GPL(strict_ib_device_get_by_netdev);

void strict_ib_unregister_driver(enum rdma_driver_id rxe)
{
	const struct profile *profile = READ_ONCE(strict_profile);

	if (profile)
		ib_unregister_driver(profile->driver);
}
EXPORT_SYMBOL_GPL(strict_ib_unregister_driver);

DEFINE_SHOW_ATTRIBUTE(strict_queues);

static int __init strict_init(void)
{
	int err = strict_dma_init();

	if (err)
		return err;
	folder = debugfs_create_dir(KBUILD_MODNAME, NULL);
	debugfs_create_atomic_t("broken_rules", 0444, folder, &strict_nr_broken);
	debugfs_create_file("queue_pairs", 0444, folder, NULL, &strict_queues_fops);
	return 0;
}

static void __exit strict_exit(void)
{
	debugfs_remove(folder);
	strict_dma_exit();
}

module_init(strict_init);
module_exit(strict_exit);

MODULE_DESCRIPTION("Soft-RoCE with the rules of real adapters, for tests");
MODULE_LICENSE("GPL");
