// SPDX-License-Identifier: GPL-2.0
/*
 * Keys that page on demand, for memory that cannot be pinned for long.
 *
 * Such a key names addresses of a process, and no pages. It would go on to expose
 * whatever is mapped there next, so a region's key is destroyed once any part of
 * it is unmapped. A local key is not: no peer can use it, and its number must not
 * pass to another while a work request may have it.
 */

#include <linux/mmu_notifier.h>
#include <linux/random.h>
#include <net/rds/log.h>

#include "odp.h"
#include "stats.h"

/**
 * struct odp_key - what the transport has of a region that is paged on demand
 * @node: on the device's list, while there is an @ibmr
 * @odp: the device's keys; the region keeps this memory
 * @ibmr: NULL once the key is dead
 * @mapping: watches the range, unless the region is local
 * @work: destroys the key when that has gone. The driver watches the range too,
 *	and cannot cease to from within an invalidation.
 */
struct odp_key {
	struct list_head node;
	struct rds_rdma_odp *odp;
	struct ib_mr *ibmr;
	struct mmu_interval_notifier mapping;
	struct work_struct work;
};

static void key_deregister(struct odp_key *key)
{
	struct rds_rdma_odp *odp = key->odp;

	lockdep_assert_held(&odp->present);

	if (ib_dereg_mr(key->ibmr))
		rds_warn_ratelimited("%s cannot destroy a key\n", odp->pd->device->name);
	key->ibmr = NULL;
	spin_lock(&odp->lock);
	list_del(&key->node);
	spin_unlock(&odp->lock);
	rds_rdma_stat_inc(odp_mr_free);
}

/* The work item and the region's end never call this at the same time. */
static void key_kill(struct odp_key *key)
{
	down_read(&key->odp->present);
	if (key->ibmr)
		key_deregister(key);
	up_read(&key->odp->present);
}

static void key_work(struct work_struct *work)
{
	key_kill(container_of(work, struct odp_key, work));
}

static bool mapping_changes(struct mmu_interval_notifier *mapping,
			    const struct mmu_notifier_range *range, unsigned long seq)
{
	mmu_interval_set_seq(mapping, seq);
	if (range->event == MMU_NOTIFY_UNMAP || range->event == MMU_NOTIFY_RELEASE)
		queue_work(system_long_wq, &container_of(mapping, struct odp_key, mapping)->work);
	return true;
}

static const struct mmu_interval_notifier_ops mapping_ops = {
	.invalidate = mapping_changes,
};

static int access_for(const struct rds_rdma_odp *odp, const struct rds_mr *region)
{
	int access = IB_ACCESS_ON_DEMAND | (region->pins.writable ? IB_ACCESS_LOCAL_WRITE : 0);

	if (region->local)
		return access;
	if (region->pins.writable)
		access |= IB_ACCESS_REMOTE_WRITE;
	if (region->pins.writable && odp->caps->pages_atomics)
		access |= IB_ACCESS_REMOTE_ATOMIC;
	return access | IB_ACCESS_REMOTE_READ;
}

/* Where it can be, a base is random for the same reason as that of pinned pages. */
static u64 first_address(const struct rds_rdma_odp *odp, const struct rds_mr *region)
{
	if (region->local || odp->caps->pages_in_place)
		return region->pins.start;
	return ((u64)get_random_u32_below(RDS_MR_BASE_PAGES) << PAGE_SHIFT) +
	       offset_in_page(region->pins.start);
}

static int key_register(struct odp_key *key, struct rds_mr *region)
{
	struct rds_rdma_odp *odp = key->odp;
	u64 iova = first_address(odp, region);
	struct ib_mr *ibmr;

	lockdep_assert_held(&odp->present);

	if (odp->closed)
		return -ENODEV;
	if (!odp->caps->pages) {
		pr_info_once("%s has no usable on-demand paging, which DAX memory needs\n",
			     odp->pd->device->name);
		return -EOPNOTSUPP;
	}
	if (!region->local && upper_32_bits(iova + region->pins.bytes - 1)) {
		pr_info_once("%s pages regions on demand only below 4 GiB\n",
			     odp->pd->device->name);
		return -EOPNOTSUPP;
	}

	ibmr = ib_reg_user_mr(odp->pd, region->pins.start, region->pins.bytes, iova,
			      access_for(odp, region));
	if (IS_ERR(ibmr))
		return PTR_ERR(ibmr);

	key->ibmr = ibmr;
	spin_lock(&odp->lock);
	list_add(&key->node, &odp->keys);
	spin_unlock(&odp->lock);
	region->key = region->local ? ibmr->lkey : ibmr->rkey;
	region->base = iova;
	rds_rdma_stat_inc(odp_mr_alloc);
	return 0;
}

/* As &rds_memory_ops.expose. Return: also -EOPNOTSUPP, if the device cannot do it. */
int rds_rdma_odp_expose(struct rds_rdma_odp *odp, struct rds_mr *region)
{
	struct odp_key *key = kzalloc_obj(*key, GFP_KERNEL_ACCOUNT);
	int err;

	if (!key)
		return -ENOMEM;
	key->odp = odp;
	INIT_WORK(&key->work, key_work);

	down_read(&odp->present);
	err = key_register(key, region);
	up_read(&odp->present);
	if (!err && !region->local)
		err = mmu_interval_notifier_insert(&key->mapping, current->mm, region->pins.start,
						   region->pins.bytes, &mapping_ops);
	if (err) {
		key_kill(key);
		kfree(key);
		return err;
	}
	region->device = odp->device;
	region->handle = key;
	return 0;
}

/* Return: where @region was exposed. */
struct rds_rdma_odp *rds_rdma_odp_revoke(struct rds_mr *region)
{
	struct odp_key *key = region->handle;
	struct rds_rdma_odp *odp = key->odp;

	if (!region->local)
		mmu_interval_notifier_remove(&key->mapping);
	cancel_work_sync(&key->work);
	key_kill(key);
	kfree(key);
	return odp;
}

/* The device is going, and has no link left. Regions stay, of no use, until freed. */
void rds_rdma_odp_close(struct rds_rdma_odp *odp)
{
	struct odp_key *key, *next;

	down_write(&odp->present);
	odp->closed = true;
	list_for_each_entry_safe(key, next, &odp->keys, node) {
		key_deregister(key);
		cond_resched();
	}
	up_write(&odp->present);
}
