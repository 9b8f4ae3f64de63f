// SPDX-License-Identifier: GPL-2.0
/* Memory regions, and the keys of a device that they take turns to use. */

#include <kunit/visibility.h>
#include <linux/random.h>

#include "rdma.h"

/* A base must fit the upper half of a cookie, with the whole region above it. */
#define NR_BASE_PAGES	((u32)(BIT_ULL(32) >> PAGE_SHIFT) - RDS_MR_MAX_PAGES)

/**
 * struct rds_rdma_mr - a key of the device, in use or kept for reuse
 * @list: on the device's list of used keys, or in a pool
 * @dev: holds a reference while in use
 * @ibmr: NULL once the device has gone
 * @region: what it maps while in use, else NULL
 * @base_page: where its current or last range begins
 */
struct rds_rdma_mr {
	struct list_head list;
	struct rds_rdma_device *dev;
	struct ib_mr *ibmr;
	struct rds_mr *region;
	u32 base_page;
};

/* A new registration on mlx5 cannot take the right to atomics from a key. */
static struct rds_rdma_pool *pool_for(struct rds_rdma_device *dev,
				      const struct rds_mr *region)
{
	return region->pins.writable ? &dev->mrs.writable : &dev->mrs.read_only;
}

static struct rds_rdma_mr *mr_take(struct rds_rdma_device *dev,
				   struct rds_rdma_pool *pool)
{
	struct rds_rdma_mr *mr;
	struct ib_mr *ibmr;

	mr = list_first_entry_or_null(&pool->keys, typeof(*mr), list);
	if (mr) {
		list_del(&mr->list);
		pool->count--;
		rds_rdma_stat_inc(rdma_mr_1m_reused);
		return mr;
	}

	mr = kzalloc_obj(*mr);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	ibmr = ib_alloc_mr(dev->pd, IB_MR_TYPE_MEM_REG, rds_rdma_mr_pages(dev));
	if (IS_ERR(ibmr)) {
		kfree(mr);
		return ERR_CAST(ibmr);
	}
	mr->dev = dev;
	mr->ibmr = ibmr;
	rds_rdma_stat_inc(rdma_mr_1m_alloc);
	return mr;
}

/*
 * Kills the key in whatever state it is, and waits for no peer. Should even that
 * fail, the pages that the key may still reach are never given to anyone else.
 */
static void mr_deregister(struct rds_rdma_mr *mr)
{
	struct sg_page_iter iter;

	if (ib_dereg_mr(mr->ibmr) && mr->region) {
		pr_warn_ratelimited("%s cannot destroy a key; its pages are lost\n",
				    mr->dev->ibdev->name);
		for_each_sgtable_page(&mr->region->pins.sgt, &iter, 0)
			get_page(sg_page_iter_page(&iter));
	}
	mr->ibmr = NULL;
	rds_rdma_stat_inc(rdma_mr_1m_free);
}

static void mr_unmap(struct rds_rdma_mr *mr)
{
	struct rds_pins *pins = &mr->region->pins;
	bool used_up = READ_ONCE(mr->region->used_up);

	ib_dma_unmap_sgtable_attrs(mr->dev->ibdev, &pins->sgt,
				   rds_rdma_direction(pins),
				   used_up ? DMA_ATTR_SKIP_CPU_SYNC : 0);
}

/*
 * A key has only eight bits that change, so it comes back soon. The range is
 * what makes an old cookie miss: it is random, and never meets the last one.
 */
static u32 next_base_page(u32 last)
{
	u32 step = get_random_u32_inclusive(RDS_MR_MAX_PAGES,
					    NR_BASE_PAGES - RDS_MR_MAX_PAGES);

	return (last + step) % NR_BASE_PAGES;
}

static int mr_access(const struct rds_rdma_mr *mr)
{
	int access = IB_ACCESS_REMOTE_READ;

	if (!mr->region->pins.writable)
		return access;
	access |= IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
	if (mr->dev->serves_atomics)
		access |= IB_ACCESS_REMOTE_ATOMIC;
	return access;
}

static int mr_register(struct rds_rdma_mr *mr)
{
	struct sg_table *sgt = &mr->region->pins.sgt;
	struct ib_mr *ibmr = mr->ibmr;
	struct ib_reg_wr reg = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = ibmr,
		.access = mr_access(mr),
	};
	int mapped;

	mapped = ib_map_mr_sg(ibmr, sgt->sgl, sgt->nents, NULL, PAGE_SIZE);
	if (mapped != sgt->nents)
		return mapped == -ENOMEM ? mapped : -EMSGSIZE;

	mr->base_page = next_base_page(mr->base_page);
	ibmr->iova = ((u64)mr->base_page << PAGE_SHIFT) + offset_in_page(ibmr->iova);
	ib_update_fast_reg_key(ibmr, ib_inc_rkey(ibmr->rkey));
	reg.key = ibmr->rkey;
	return rds_rdma_keyq_run(mr->dev, &reg.wr);
}

static int expose_locked(struct rds_rdma_device *dev, struct rds_mr *region)
{
	struct rds_pins *pins = &region->pins;
	struct rds_rdma_mr *mr;
	bool mapped;
	int err;

	if (dev->mrs.closed)
		return -ENODEV;
	mr = mr_take(dev, pool_for(dev, region));
	if (IS_ERR(mr))
		return PTR_ERR(mr);

	mr->region = region;
	mapped = !ib_dma_map_sgtable_attrs(dev->ibdev, &pins->sgt,
					   rds_rdma_direction(pins), 0);
	err = mapped ? mr_register(mr) : -EBUSY;
	if (err) {
		mr_deregister(mr);
		if (mapped)
			mr_unmap(mr);
		kfree(mr);
		return err;
	}

	list_add(&mr->list, &dev->mrs.used);
	region->key = mr->ibmr->rkey;
	region->base = mr->ibmr->iova;
	region->handle = mr;
	rds_rdma_stat_inc(rdma_mr_1m_used);
	return 0;
}

/* On success, the region takes over the caller's reference on @dev. */
int rds_rdma_mr_expose(struct rds_rdma_device *dev, struct rds_mr *region)
{
	int err;

	mutex_lock(&dev->mrs.lock);
	err = expose_locked(dev, region);
	/* The queue pair may have broken while idle; the next one is new. */
	if (err == -EIO)
		err = expose_locked(dev, region);
	/* Some firmware has atomics, but not for keys that are made this way. */
	if (err == -EOPNOTSUPP && dev->serves_atomics && region->pins.writable) {
		dev->serves_atomics = false;
		err = expose_locked(dev, region);
		if (err)
			dev->serves_atomics = true;
	}
	mutex_unlock(&dev->mrs.lock);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_mr_expose);

static int rds_rdma_expose(struct net *net, const struct rds_endpoint *local,
			   struct rds_mr *region)
{
	struct rds_rdma_device *dev = rds_rdma_device_get(net, local);
	int err;

	if (IS_ERR_OR_NULL(dev))
		return PTR_ERR_OR_ZERO(dev) ?: -ENODEV;

	err = rds_rdma_mr_expose(dev, region);
	if (err)
		rds_rdma_device_put(dev);
	return err;
}

/* Return: true if the key is dead and @mr is fit for reuse. */
static bool mr_invalidate(struct rds_rdma_mr *mr)
{
	struct ib_send_wr wr = {
		.opcode = IB_WR_LOCAL_INV,
		.ex.invalidate_rkey = mr->ibmr->rkey,
	};

	return !rds_rdma_keyq_run(mr->dev, &wr);
}

static void rds_rdma_revoke(struct rds_mr *region)
{
	struct rds_rdma_mr *mr = region->handle;
	struct rds_rdma_device *dev = mr->dev;
	struct rds_rdma_pool *pool = pool_for(dev, region);
	struct rds_rdma_mrs *mrs = &dev->mrs;

	mutex_lock(&mrs->lock);
	list_del(&mr->list);
	if (mr->ibmr) {
		if (pool->count >= rds_rdma_settings.mr_pool_size || !mr_invalidate(mr))
			mr_deregister(mr);
		mr_unmap(mr);
	}
	/* Last in, last out: a key should stay dead for as long as it can. */
	if (mr->ibmr) {
		mr->region = NULL;
		list_add_tail(&mr->list, &pool->keys);
		pool->count++;
	} else {
		kfree(mr);
	}
	mutex_unlock(&mrs->lock);

	rds_rdma_device_put(dev);
}

/* Matters where the device works on a bounce buffer or behind the caches. */
static void rds_rdma_sync(struct rds_mr *region, bool for_cpu)
{
	enum dma_data_direction dir = rds_rdma_direction(&region->pins);
	struct rds_rdma_mr *mr = region->handle;
	struct ib_device *ibdev = mr->dev->ibdev;

	/* rds_rdma_mrs_close() waits for whoever has missed this. */
	if (READ_ONCE(mr->dev->mrs.closed) || ib_uses_virt_dma(ibdev))
		return;
	if (for_cpu)
		dma_sync_sgtable_for_cpu(ibdev->dma_device, &region->pins.sgt, dir);
	else
		dma_sync_sgtable_for_device(ibdev->dma_device, &region->pins.sgt, dir);
}

/* Transfers wait in their lane for a device to return; so do plain atomics. */
static bool rds_rdma_supports(struct net *net, const struct rds_endpoint *local,
			      enum rds_op_type type)
{
	bool masked = rds_op_type_is_masked(type);
	struct rds_rdma_device *dev;
	bool able;

	if (type == RDS_OP_READ || type == RDS_OP_WRITE)
		return true;
	dev = rds_rdma_device_get(net, local);
	if (IS_ERR_OR_NULL(dev))
		return !masked;
	able = masked ? READ_ONCE(dev->starts_masked_atomics) :
			READ_ONCE(dev->starts_atomics);
	rds_rdma_device_put(dev);
	return able;
}

const struct rds_memory_ops rds_rdma_memory_ops = {
	.expose		= rds_rdma_expose,
	.revoke		= rds_rdma_revoke,
	.sync		= rds_rdma_sync,
	.supports	= rds_rdma_supports,
};

void rds_rdma_mrs_init(struct rds_rdma_device *dev)
{
	mutex_init(&dev->mrs.lock);
	INIT_LIST_HEAD(&dev->mrs.used);
	INIT_LIST_HEAD(&dev->mrs.writable.keys);
	INIT_LIST_HEAD(&dev->mrs.read_only.keys);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_mrs_init);

static void pool_empty(struct rds_rdma_pool *pool)
{
	struct rds_rdma_mr *mr, *next;

	list_for_each_entry_safe(mr, next, &pool->keys, list) {
		mr_deregister(mr);
		kfree(mr);
	}
}

/* The device is going. A region in use stays, with a dead key, until freed. */
void rds_rdma_mrs_close(struct rds_rdma_device *dev)
{
	struct rds_rdma_mrs *mrs = &dev->mrs;
	struct rds_rdma_mr *mr;

	mutex_lock(&mrs->lock);
	WRITE_ONCE(mrs->closed, true);
	if (!list_empty(&mrs->used))
		synchronize_rcu();
	list_for_each_entry(mr, &mrs->used, list) {
		mr_deregister(mr);
		mr_unmap(mr);
		cond_resched();
	}
	pool_empty(&mrs->writable);
	pool_empty(&mrs->read_only);
	rds_rdma_keyq_close(&mrs->keyq);
	mutex_unlock(&mrs->lock);
}
