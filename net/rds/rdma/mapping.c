// SPDX-License-Identifier: GPL-2.0
/*
 * The DMA mappings of a program's memory.
 *
 * A program and its peers use a region at the same time, and nothing tells us
 * when: silent transfers and atomics name no region, and the program's stores
 * make no call. That works only if CPU and device see the same bytes.
 *
 * With bounce buffers, or behind the caches, they do not, and a sync in either
 * direction undoes the other side's writes. Only a use-once region has one owner
 * at a time: the device from its registration, and the program once it is used
 * up or freed. So there, any other region is refused, as uverbs refuses all.
 *
 * The local bytes of an operation are the device's until it ends. But they begin
 * and end anywhere, in cache lines that the program and other operations use too.
 */

#include <linux/highmem.h>

#include "mapping.h"

static bool is_partial(const struct scatterlist *sg)
{
	return sg->length < PAGE_SIZE;
}

static void padding_free(struct rds_rdma_mapping *map)
{
	struct scatterlist *sg, *ours = map->sgt.sgl;
	int i;

	for_each_sgtable_sg(&map->pins->sgt, sg, i) {
		if (is_partial(sg) && sg_page(ours))
			put_page(sg_page(ours));
		ours = sg_next(ours);
	}
	sg_free_table(&map->sgt);
}

/*
 * A key's pages must meet at their boundaries, and a bounce buffer for part of
 * a page begins anywhere. Nor may the program's other bytes in such a page be
 * bounced, or share a cache line with the device's.
 */
static int padding_alloc(struct rds_rdma_mapping *map, bool for_key, gfp_t gfp)
{
	struct scatterlist *sg, *ours;
	struct page *page;
	int i;

	if (sg_alloc_table(&map->sgt, map->pins->sgt.orig_nents, gfp))
		return -ENOMEM;
	map->padded = true;
	ours = map->sgt.sgl;
	for_each_sgtable_sg(&map->pins->sgt, sg, i) {
		page = is_partial(sg) ? alloc_page(gfp | __GFP_ZERO) : sg_page(sg);
		if (!page) {
			padding_free(map);
			return -ENOMEM;
		}
		sg_set_page(ours, page, for_key ? PAGE_SIZE : sg->length, for_key ? 0 : sg->offset);
		ours = sg_next(ours);
	}
	return 0;
}

static void padding_copy(struct rds_rdma_mapping *map, bool for_cpu)
{
	struct scatterlist *sg, *ours = map->sgt.sgl;
	int i;

	if (!map->padded || (for_cpu && !map->pins->writable))
		return;
	for_each_sgtable_sg(&map->pins->sgt, sg, i) {
		void *bytes = page_address(sg_page(ours)) + sg->offset;

		if (is_partial(sg) && for_cpu)
			memcpy_to_page(sg_page(sg), sg->offset, bytes, sg->length);
		else if (is_partial(sg))
			memcpy_from_page(bytes, sg_page(sg), sg->offset, sg->length);
		ours = sg_next(ours);
	}
}

static unsigned long attrs_of(const struct rds_rdma_mapping *map)
{
	return map->padded ? 0 : DMA_ATTR_REQUIRE_COHERENT;
}

static int map_table(struct rds_rdma_mapping *map)
{
	return ib_dma_map_sgtable_attrs(map->ibdev, &map->sgt, rds_rdma_direction(map->pins),
					attrs_of(map));
}

/* Return: 0, -EBUSY or -ENOMEM. */
static int map_padded(struct rds_rdma_mapping *map, bool for_key, gfp_t gfp)
{
	int err = padding_alloc(map, for_key, gfp);

	if (err)
		return err;
	padding_copy(map, false);
	if (!map_table(map))
		return 0;
	padding_free(map);
	return -EBUSY;
}

/* Return: 0; -EOPNOTSUPP if @region would need syncs; -EBUSY; or -ENOMEM. */
int rds_rdma_map(struct rds_rdma_mapping *map, struct ib_device *ibdev, struct rds_mr *region)
{
	int err;

	*map = (struct rds_rdma_mapping){
		.ibdev = ibdev,
		.pins = &region->pins,
		.sgt = region->pins.sgt,
	};
	err = map_table(map);
	if (!err || err == -ENOMEM)
		return err ? -EBUSY : 0;
	if (!region->use_once) {
		pr_info_once("%s has no coherent DMA, so it serves only use-once regions\n",
			     ibdev->name);
		return -EOPNOTSUPP;
	}
	return map_padded(map, true, GFP_KERNEL_ACCOUNT);
}

/* The device can reach the pages no more. @for_cpu: the program is to get its writes. */
void rds_rdma_unmap(struct rds_rdma_mapping *map, bool for_cpu)
{
	ib_dma_unmap_sgtable_attrs(map->ibdev, &map->sgt, rds_rdma_direction(map->pins),
				   attrs_of(map) | (for_cpu ? 0 : DMA_ATTR_SKIP_CPU_SYNC));
	if (for_cpu)
		padding_copy(map, true);
	if (map->padded)
		padding_free(map);
}

/* A device that only reads can share cache lines with anyone. */
static unsigned long op_attrs(const struct rds_op *op)
{
	return op->pins.writable ? DMA_ATTR_REQUIRE_COHERENT : 0;
}

/* Return: the local bytes of @op as the device has them, or NULL. Does not sleep. */
struct sg_table *rds_rdma_op_map(struct ib_device *ibdev, struct rds_op *op)
{
	gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	struct rds_pins *pins = &op->pins;
	struct rds_rdma_mapping *map;
	int err;

	op->handle = NULL;
	err = ib_dma_map_sgtable_attrs(ibdev, &pins->sgt, rds_rdma_direction(pins), op_attrs(op));
	if (likely(!err))
		return &pins->sgt;
	if (err == -ENOMEM || !pins->writable)
		return NULL;

	map = kmalloc_obj(*map, gfp);
	if (!map)
		return NULL;
	*map = (struct rds_rdma_mapping){ .ibdev = ibdev, .pins = pins };
	if (map_padded(map, false, gfp)) {
		kfree(map);
		return NULL;
	}
	op->handle = map;
	return &map->sgt;
}

void rds_rdma_op_unmap(struct ib_device *ibdev, struct rds_op *op)
{
	if (unlikely(op->handle)) {
		rds_rdma_unmap(op->handle, true);
		kfree(op->handle);
		return;
	}
	ib_dma_unmap_sgtable_attrs(ibdev, &op->pins.sgt, rds_rdma_direction(&op->pins),
				   op_attrs(op));
}

void rds_rdma_mapping_sync(struct rds_rdma_mapping *map, bool for_cpu)
{
	enum dma_data_direction dir = rds_rdma_direction(map->pins);

	if (ib_uses_virt_dma(map->ibdev))
		return;
	if (for_cpu) {
		dma_sync_sgtable_for_cpu(map->ibdev->dma_device, &map->sgt, dir);
		padding_copy(map, true);
	} else {
		padding_copy(map, false);
		dma_sync_sgtable_for_device(map->ibdev->dma_device, &map->sgt, dir);
	}
}

/* Cut the mapped range at both ends. Not all drivers heed ib_map_mr_sg()'s offset. */
static void trim(struct sg_table *sgt, int head, int tail)
{
	struct scatterlist *last = sgt->sgl;
	unsigned int i;

	for (i = 1; i < sgt->nents; i++)
		last = sg_next(last);
	sg_dma_address(sgt->sgl) += head;
	sg_dma_len(sgt->sgl) -= head;
	sg_dma_len(last) -= tail;
}

/* List the region's bytes, and no others, in @ibmr. Return: 0, -ENOMEM or -EMSGSIZE. */
int rds_rdma_mapping_load(struct rds_rdma_mapping *map, struct ib_mr *ibmr, u32 page_size)
{
	int head = map->pins->sgt.sgl->offset;
	int tail = map->sgt.orig_nents * PAGE_SIZE - head - map->pins->bytes;
	int listed;

	if (map->padded)
		trim(&map->sgt, head, tail);
	listed = ib_map_mr_sg(ibmr, map->sgt.sgl, map->sgt.nents, NULL, page_size);
	if (map->padded)
		trim(&map->sgt, -head, -tail);

	if (listed == map->sgt.nents)
		return 0;
	return listed == -ENOMEM ? listed : -EMSGSIZE;
}
