// SPDX-License-Identifier: GPL-2.0
/* Memory regions, and the keys of a device that they take turns to use. */

#include <kunit/visibility.h>
#include <linux/random.h>
#include <net/rds/log.h>

#include "mr.h"
#include "stats.h"

/**
 * struct rds_rdma_mr - a key of the device, in use or kept for reuse
 * @list: on the device's list of used keys, or in a pool
 * @mrs: the owner of those lists
 * @ibmr: NULL once the device has gone
 * @region: what the key maps while in use, else NULL
 * @map: the pages of @region
 * @detached: @map takes no more syncs, as the device is going; under the region's lock
 * @retired: @invalidation was posted for this use
 * @invalidation: see there
 * @base_page: where the current or last range begins
 */
struct rds_rdma_mr {
	struct list_head list;
	struct rds_rdma_mrs *mrs;
	struct ib_mr *ibmr;
	struct rds_mr *region;
	struct rds_rdma_mapping map;
	bool detached;
	bool retired;
	struct rds_rdma_key_request invalidation;
	u32 base_page;
};

unsigned int rds_rdma_mr_pool_size = 4096;

static atomic64_t last_device;

/* A new registration on mlx5 cannot take the right to atomics from a key. */
static struct rds_rdma_pool *pool_for(struct rds_rdma_mrs *mrs,
				      const struct rds_mr *region)
{
	return region->pins.writable ? &mrs->writable : &mrs->read_only;
}

static struct rds_rdma_mr *mr_take(struct rds_rdma_mrs *mrs, struct rds_rdma_pool *pool)
{
	struct rds_rdma_mr *mr;
	struct ib_mr *ibmr;

	spin_lock(&mrs->lock);
	mr = list_first_entry_or_null(&pool->keys, typeof(*mr), list);
	if (mr) {
		list_del(&mr->list);
		pool->count--;
	}
	spin_unlock(&mrs->lock);
	if (mr) {
		rds_rdma_stat_inc(rdma_mr_1m_reused);
		return mr;
	}

	mr = kzalloc_obj(*mr);
	if (!mr)
		return ERR_PTR(-ENOMEM);
	ibmr = ib_alloc_mr(mrs->keyq.pd, IB_MR_TYPE_MEM_REG, mrs->caps->key_pages);
	if (IS_ERR(ibmr)) {
		kfree(mr);
		return ERR_CAST(ibmr);
	}
	mr->mrs = mrs;
	mr->ibmr = ibmr;
	rds_rdma_stat_inc(rdma_mr_1m_alloc);
	return mr;
}

/*
 * Kills the key in whatever state it is, and waits for no peer. Should even this
 * fail, the pages that the key may still reach are never given to anyone else.
 */
static void mr_deregister(struct rds_rdma_mr *mr)
{
	struct sg_page_iter iter;

	if (ib_dereg_mr(mr->ibmr) && mr->region) {
		rds_warn_ratelimited("%s cannot destroy a key; its pages are lost\n",
				     mr->mrs->ibdev->name);
		for_each_sgtable_page(&mr->map.sgt, &iter, 0)
			get_page(sg_page_iter_page(&iter));
	}
	mr->ibmr = NULL;
	rds_rdma_stat_inc(rdma_mr_1m_free);
}

/* The region goes on without the device, and the CPU may be serving it already. */
static void mr_detach(struct rds_rdma_mr *mr)
{
	spin_lock_bh(&mr->region->lock);
	if (!mr->region->used_up)
		rds_rdma_mapping_sync(&mr->map, true);
	mr->detached = true;
	spin_unlock_bh(&mr->region->lock);
	rds_rdma_unmap(&mr->map, false);
}

/*
 * Only eight bits of a key are ours to choose, so it comes back soon. The range is
 * what makes a stale cookie miss. Both are random, and never the last ones.
 */
static u32 next_base_page(u32 last)
{
	u32 step = get_random_u32_inclusive(RDS_MR_MAX_PAGES,
					    RDS_MR_BASE_PAGES - RDS_MR_MAX_PAGES);

	return (last + step) % RDS_MR_BASE_PAGES;
}

static int mr_register(struct rds_rdma_mr *mr, bool atomics)
{
	struct ib_mr *ibmr = mr->ibmr;
	struct ib_reg_wr reg = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = ibmr,
		.access = IB_ACCESS_REMOTE_READ,
	};
	int err;

	if (mr->region->pins.writable) {
		reg.access |= IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE;
		if (atomics)
			reg.access |= IB_ACCESS_REMOTE_ATOMIC;
	}

	err = rds_rdma_mapping_load(&mr->map, ibmr, mr->mrs->caps->key_page_size);
	if (err)
		return err;

	mr->base_page = next_base_page(mr->base_page);
	ibmr->iova = ((u64)mr->base_page << PAGE_SHIFT) + offset_in_page(ibmr->iova);
	ib_update_fast_reg_key(ibmr, ibmr->rkey + get_random_u32_inclusive(1, U8_MAX));
	reg.key = ibmr->rkey;
	return rds_rdma_keyq_run(&mr->mrs->keyq, &reg.wr);
}

static int expose_attempt(struct rds_rdma_mrs *mrs, struct rds_mr *region,
			  const struct rds_rdma_mapping *map, bool atomics)
{
	struct rds_rdma_mr *mr = mr_take(mrs, pool_for(mrs, region));
	int err;

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	mr->region = region;
	mr->map = *map;
	mr->retired = false;
	err = mr_register(mr, atomics);
	if (err) {
		mr_deregister(mr);
		kfree(mr);
		return err;
	}

	spin_lock(&mrs->lock);
	list_add(&mr->list, &mrs->used);
	spin_unlock(&mrs->lock);
	region->key = mr->ibmr->rkey;
	region->base = mr->ibmr->iova;
	region->device = mrs->device;
	region->exclusive = map->padded;
	region->handle = mr;
	rds_rdma_stat_inc(rdma_mr_1m_used);
	return 0;
}

static int expose_locked(struct rds_rdma_mrs *mrs, struct rds_mr *region)
{
	bool atomics = READ_ONCE(mrs->serves_atomics);
	struct rds_rdma_mapping map;
	int err;

	lockdep_assert_held(&mrs->present);

	if (mrs->closed || mrs->caps->iwarp)
		return -ENODEV;
	if (!mrs->caps->key_pages)
		return -EOPNOTSUPP;
	err = rds_rdma_map(&map, mrs->ibdev, region);
	if (err)
		return err;

	err = expose_attempt(mrs, region, &map, atomics);
	/* The queue pair may have broken while idle; the next one is new. */
	if (err == -EIO)
		err = expose_attempt(mrs, region, &map, atomics);
	/* Some firmware has atomics, but not for keys that are made this way. */
	if (err == -EOPNOTSUPP && atomics && region->pins.writable) {
		err = expose_attempt(mrs, region, &map, false);
		if (!err)
			WRITE_ONCE(mrs->serves_atomics, false);
	}
	if (err)
		rds_rdma_unmap(&map, false);
	return err;
}

int rds_rdma_mr_expose(struct rds_rdma_mrs *mrs, struct rds_mr *region)
{
	int err;

	down_read(&mrs->present);
	err = expose_locked(mrs, region);
	up_read(&mrs->present);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_mr_expose);

static struct ib_send_wr invalidation_of(const struct rds_mr *region)
{
	return (struct ib_send_wr){ .opcode = IB_WR_LOCAL_INV, .ex.invalidate_rkey = region->key };
}

/* As &rds_memory_ops.retire. A device that has gone has a queue that takes nothing. */
bool rds_rdma_mr_retire(struct rds_mr *region)
{
	struct ib_send_wr wr = invalidation_of(region);
	struct rds_rdma_mr *mr = region->handle;

	mr->retired = mr->mrs->caps->invalidates &&
		      !rds_rdma_keyq_post(&mr->mrs->keyq, &mr->invalidation, &wr);
	return mr->retired;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_mr_retire);

/* Return: true if the key is dead and @mr is fit for reuse. */
static bool mr_invalidate(struct rds_rdma_mr *mr)
{
	struct ib_send_wr wr = invalidation_of(mr->region);
	struct rds_rdma_mrs *mrs = mr->mrs;

	if (mr->retired)
		return !rds_rdma_keyq_await(&mrs->keyq, &mr->invalidation);
	return mrs->caps->invalidates && !rds_rdma_keyq_run(&mrs->keyq, &wr);
}

/* Return: where @region was exposed. */
struct rds_rdma_mrs *rds_rdma_mr_revoke(struct rds_mr *region)
{
	struct rds_rdma_mr *mr = region->handle;
	struct rds_rdma_mrs *mrs = mr->mrs;
	struct rds_rdma_pool *pool = pool_for(mrs, region);
	bool kept;

	down_read(&mrs->present);
	if (mr->ibmr) {
		if (!mr_invalidate(mr))
			mr_deregister(mr);
		rds_rdma_unmap(&mr->map, !READ_ONCE(region->used_up));
	}
	mr->region = NULL;

	spin_lock(&mrs->lock);
	list_del(&mr->list);
	kept = mr->ibmr && pool->count < rds_rdma_mr_pool_size;
	/* Last in, last out: a key should stay dead for as long as it can. */
	if (kept) {
		list_add_tail(&mr->list, &pool->keys);
		pool->count++;
	}
	spin_unlock(&mrs->lock);

	if (!kept) {
		if (mr->ibmr)
			mr_deregister(mr);
		kfree(mr);
	}
	up_read(&mrs->present);
	return mrs;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_mr_revoke);

void rds_rdma_mr_sync(struct rds_mr *region, bool for_cpu)
{
	struct rds_rdma_mr *mr = region->handle;

	if (!mr->detached)
		rds_rdma_mapping_sync(&mr->map, for_cpu);
}

/* A GID may have gone. Its slot stays taken for as long as the key queue has it. */
void rds_rdma_mrs_release_gid(struct rds_rdma_mrs *mrs)
{
	down_write(&mrs->present);
	rds_rdma_keyq_close(&mrs->keyq);
	up_write(&mrs->present);
}

void rds_rdma_mrs_init(struct rds_rdma_mrs *mrs, struct ib_pd *pd,
		       const struct rds_rdma_caps *caps)
{
	mrs->ibdev = pd->device;
	mrs->device = atomic64_inc_return(&last_device);
	mrs->caps = caps;
	mrs->serves_atomics = pd->device->attrs.atomic_cap != IB_ATOMIC_NONE;
	init_rwsem(&mrs->present);
	spin_lock_init(&mrs->lock);
	rds_rdma_keyq_init(&mrs->keyq, pd);
	INIT_LIST_HEAD(&mrs->used);
	INIT_LIST_HEAD(&mrs->writable.keys);
	INIT_LIST_HEAD(&mrs->read_only.keys);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_mrs_init);

/* The device is going. A region in use stays, for served operations, until freed. */
void rds_rdma_mrs_close(struct rds_rdma_mrs *mrs)
{
	struct rds_rdma_mr *mr, *next;

	down_write(&mrs->present);
	mrs->closed = true;
	/* First, as requests that nobody waits for may name the keys. */
	rds_rdma_keyq_close(&mrs->keyq);
	list_for_each_entry(mr, &mrs->used, list) {
		mr_deregister(mr);
		mr_detach(mr);
		cond_resched();
	}
	list_splice_init(&mrs->writable.keys, &mrs->read_only.keys);
	list_for_each_entry_safe(mr, next, &mrs->read_only.keys, list) {
		mr_deregister(mr);
		kfree(mr);
	}
	up_write(&mrs->present);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_mrs_close);
