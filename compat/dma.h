/* SPDX-License-Identifier: GPL-2.0 */
/* Mappings that must need no sync, which may show only once they are made. */
#ifndef _RDS_COMPAT_DMA_H
#define _RDS_COMPAT_DMA_H

#include <linux/dma-map-ops.h>
#include <linux/scatterlist.h>
#include <linux/swiotlb.h>
#ifdef HAVE_DMA_IOMMU
#include <linux/iommu-dma.h>
#else
#define use_dma_iommu(dev)	false
#endif

/* A bit that such a kernel ignores. */
#define DMA_ATTR_REQUIRE_COHERENT	BIT(12)

static inline bool compat_dma_is_direct(struct device *dev)
{
	return !get_dma_ops(dev) && !use_dma_iommu(dev);
}

static inline bool compat_dma_always_syncs(struct device *dev)
{
	return !dev_is_dma_coherent(dev) ||
	       (compat_dma_is_direct(dev) && is_swiotlb_force_bounce(dev));
}

static inline bool compat_dma_is_coherent(struct device *dev, struct sg_table *sgt)
{
	struct scatterlist *sg;
	int i;

	/* For an IOMMU's methods, dma_need_sync() is true whatever they do. */
	if (!compat_dma_is_direct(dev))
		return true;
	for_each_sgtable_dma_sg(sgt, sg, i)
		if (dma_need_sync(dev, sg_dma_address(sg)))
			return false;
	return true;
}

static inline int compat_dma_map_sgtable(struct device *dev, struct sg_table *sgt,
					 enum dma_data_direction dir, unsigned long attrs)
{
	int err;

	if (!(attrs & DMA_ATTR_REQUIRE_COHERENT))
		return dma_map_sgtable(dev, sgt, dir, attrs);
	if (compat_dma_always_syncs(dev))
		return -EOPNOTSUPP;

	/* It needs no sync, or is undone. DMA debugging lets such mappings overlap. */
	attrs |= DMA_ATTR_SKIP_CPU_SYNC;
	err = dma_map_sgtable(dev, sgt, dir, attrs);
	if (err || compat_dma_is_coherent(dev, sgt))
		return err;
	dma_unmap_sgtable(dev, sgt, dir, attrs);
	return -EOPNOTSUPP;
}

#define dma_map_sgtable compat_dma_map_sgtable

#endif /* _RDS_COMPAT_DMA_H */
