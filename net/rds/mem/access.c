// SPDX-License-Identifier: GPL-2.0
/*
 * The CPU does to a region what a device would, under the same checks.
 *
 * As with a device, a key finds its region whichever socket owns that. The table
 * is read under RCU, and the region's own lock is held from the checks to the last
 * byte. So once rds_access_close() has taken that lock, nothing touches the pages.
 */

#include <linux/highmem.h>
#include <linux/rhashtable.h>
#include <linux/uio.h>

#include "mem.h"

static const struct rhashtable_params key_params = {
	.key_offset		= offsetof(struct rds_mr, key),
	.key_len		= sizeof_field(struct rds_mr, key),
	.head_offset		= offsetof(struct rds_mr, key_node),
	/* Or each batch of spent regions would make the table grow and shrink. */
	.min_size		= 2 * RDS_RELEASE_BATCH / RDS_RELEASE_RANGE,
	.automatic_shrinking	= true,
};

/* Enter @mr under its key. Return: 0; -EEXIST if the namespace has that key; -ENOMEM. */
int rds_access_open(struct rds_mr *mr)
{
	struct rds_mem *mem = mr->mem;
	int err;

	mr->site = rds_site_join(mem->rn, mem->local, mr->device);
	if (!mr->site)
		return -ENOMEM;
	err = rhashtable_lookup_insert_fast(&mem->rn->regions, &mr->key_node, key_params);
	if (err)
		rds_site_leave(mem->rn, mr->site);
	return !err || err == -EEXIST ? err : -ENOMEM;
}

/* A reader may still have found @mr, so it must be freed after a grace period. */
void rds_access_close(struct rds_mr *mr)
{
	struct rds_net *rn = mr->mem->rn;

	spin_lock_bh(&mr->lock);
	mr->closed = true;
	spin_unlock_bh(&mr->lock);
	rhashtable_remove_fast(&rn->regions, &mr->key_node, key_params);
	rds_site_leave(rn, mr->site);
}

static bool permits(struct rds_mr *mr, const struct rds_access *access)
{
	u64 offset = access->addr - mr->base;

	if (mr->closed || mr->used_up || !rds_same_host(mr->mem->local, &access->local))
		return false;
	if (offset >= mr->pins.bytes || access->len > mr->pins.bytes - offset)
		return false;
	if (access->type != RDS_OP_READ && !mr->pins.writable)
		return false;
	/* A device's key is short, and nothing would slow down a local guesser. */
	if (access->unpaced && mr->device)
		return false;
	return rds_region_is_for(mr, access->peer);
}

/* A device with a copy of its own may have written there, and must see our writes. */
static void hand_over(struct rds_mr *mr, bool for_cpu)
{
	if (mr->pins.writable)
		rds_region_sync(mr, for_cpu);
}

/* Copy @len bytes between @iter and @pins, from @offset of those on. */
void rds_pins_copy(struct rds_pins *pins, u32 offset, struct iov_iter *iter, u32 len)
{
	struct scatterlist *sg = pins->sgt.sgl;
	u32 part;

	for (; offset >= sg->length; sg = sg_next(sg))
		offset -= sg->length;
	for (; len; len -= part, offset = 0, sg = sg_next(sg)) {
		part = min(len, sg->length - offset);
		if (iov_iter_rw(iter) == ITER_DEST) {
			copy_page_to_iter(sg_page(sg), sg->offset + offset, part, iter);
		} else {
			copy_page_from_iter(sg_page(sg), sg->offset + offset, part, iter);
			flush_dcache_page(sg_page(sg));
		}
	}
}

/* Return: what @access, which is an atomic, makes of a word. */
static u64 atomic_result(const struct rds_access *access, u64 old)
{
	const struct rds_operands *args = &access->operands;
	u64 mask = args->operand_mask;

	switch (access->type) {
	case RDS_OP_FADD:
		return old + args->operand;
	case RDS_OP_CSWP:
		return old == args->operand ? args->swap : old;
	case RDS_OP_MASKED_FADD:
		/* The mask has the top bit of each field, out of which nothing carries. */
		return ((old & ~mask) + (args->operand & ~mask)) ^ ((old ^ args->operand) & mask);
	default:
		if ((old ^ args->operand) & mask)
			return old;
		return (old & ~args->swap_mask) | (args->swap & args->swap_mask);
	}
}

/* The owner's own atomic instructions on the word are safe beside this. */
static u64 run_atomic(struct rds_pins *pins, u32 offset, const struct rds_access *access)
{
	struct scatterlist *sg = pins->sgt.sgl;
	atomic64_t *word;
	s64 old;

	for (; offset >= sg->length; sg = sg_next(sg))
		offset -= sg->length;
	word = kmap_local_page(sg_page(sg)) + sg->offset + offset;
	old = atomic64_read(word);
	while (!atomic64_try_cmpxchg(word, &old, atomic_result(access, old)))
		;
	kunmap_local(word);
	flush_dcache_page(sg_page(sg));
	return old;
}

static int run_locked(struct rds_mr *mr, struct rds_access *access, struct iov_iter *iter)
{
	u32 offset = access->addr - mr->base;

	if (!permits(mr, access))
		return RDS_RDMA_REMOTE_ERROR;
	/* A page fault sleeps, and the frames behind this one could not wait for it. */
	if (mr->pins.on_demand) {
		rds_stat_inc(mr->mem->rn, serve_unpinned);
		return RDS_RDMA_OTHER_ERROR;
	}
	/* As from a device. A base has the offset in the page, so the word lies in one. */
	if (!iter && !IS_ALIGNED(offset + mr->pins.sgt.sgl->offset, sizeof(u64)))
		return RDS_RDMA_OTHER_ERROR;

	hand_over(mr, true);
	if (iter)
		rds_pins_copy(&mr->pins, offset, iter, iov_iter_count(iter));
	else
		access->old = run_atomic(&mr->pins, offset, access);
	hand_over(mr, false);
	return RDS_RDMA_SUCCESS;
}

/* As rds_access_run(), with @iter for the bytes. */
int rds_access_iter(struct rds_net *rn, struct rds_access *access, struct iov_iter *iter)
{
	int status = RDS_RDMA_REMOTE_ERROR;
	struct rds_mr *mr;

	rcu_read_lock();
	mr = rhashtable_lookup(&rn->regions, &access->key, key_params);
	if (mr) {
		spin_lock_bh(&mr->lock);
		status = run_locked(mr, access, iter);
		spin_unlock_bh(&mr->lock);
	}
	rcu_read_unlock();

	if (status != RDS_RDMA_SUCCESS)
		rds_stat_inc(rn, serve_refused);
	return status;
}

/* @inline_vec is space for a payload that has no pages. */
void rds_payload_iter(struct iov_iter *iter, unsigned int direction, struct rds_message *msg,
		      struct kvec *inline_vec)
{
	if (rds_msg_nr_vecs(msg)) {
		iov_iter_bvec(iter, direction, msg->vec, rds_msg_nr_vecs(msg), msg->len);
	} else {
		*inline_vec = (struct kvec){ rds_msg_at(msg, 0), msg->len };
		iov_iter_kvec(iter, direction, inline_vec, 1, msg->len);
	}
}

/**
 * rds_access_run() - do an atomic, or the next part of a transfer, for a peer
 * @rn: the namespace
 * @access: what to do. All of its range is checked, so that a transfer which
 *	does not fit changes nothing.
 * @bytes: what to write or to fill; no longer than the range. NULL for an atomic.
 *
 * Context: any but hard interrupt.
 * Return: RDS_RDMA_SUCCESS; or, with nothing done, RDS_RDMA_REMOTE_ERROR, or
 * RDS_RDMA_OTHER_ERROR for an atomic on a misaligned word and for pages on demand.
 */
int rds_access_run(struct rds_net *rn, struct rds_access *access, struct rds_message *bytes)
{
	struct iov_iter iter;
	struct kvec vec;

	if (bytes)
		rds_payload_iter(&iter, access->type == RDS_OP_READ ? ITER_DEST : ITER_SOURCE,
				 bytes, &vec);
	return rds_access_iter(rn, access, bytes ? &iter : NULL);
}

int rds_mem_net_init(struct rds_net *rn)
{
	spin_lock_init(&rn->site_lock);
	INIT_LIST_HEAD(&rn->sites);
	return rhashtable_init(&rn->regions, &key_params);
}

/* No socket and no link is left. */
void rds_mem_net_exit(struct rds_net *rn)
{
	rhashtable_destroy(&rn->regions);
	rds_site_net_exit(rn);
}
