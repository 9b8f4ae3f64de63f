/* SPDX-License-Identifier: GPL-2.0 */
/* Mappings that must need no sync, which we can only check once they are made. */
#ifndef _RDS_COMPAT_DMA_H
#define _RDS_COMPAT_DMA_H

#include <linux/dma-map-ops.h>
#include <linux/scatterlist.h>
#ifdef HAVE_DMA_IOMMU
#include <linux/iommu-dma.h>
#else
#define use_dma_iommu(dev)	false
#endif

/* A bit that such a kernel ignores. */
#define DMA_ATTR_REQUIRE_COHERENT	BIT(12)

static inline bool compat_dma_is_coherent(struct device *dev, struct sg_table *sgt)
{
	struct scatterlist *sg;
	int i;

	if (!dev_is_dma_coherent(dev))
		return false;
	/* For an IOMMU's methods, dma_need_sync() is true whatever they do. */
	if (get_dma_ops(dev) || use_dma_iommu(dev))
		return true;
	for_each_sgtable_dma_sg(sgt, sg, i)
		if (dma_need_sync(dev, sg_dma_address(sg)))
			return false;
	return true;
}

static inline int compat_dma_map_sgtable(struct device *dev, struct sg_table *sgt,
					 enum dma_data_direction dir, unsigned long attrs)
{
	int err = dma_map_sgtable(dev, sgt, dir, attrs);

	if (err || !(attrs & DMA_ATTR_REQUIRE_COHERENT) || compat_dma_is_coherent(dev, sgt))
		return err;
	dma_unmap_sgtable(dev, sgt, dir, attrs | DMA_ATTR_SKIP_CPU_SYNC);
	return -EOPNOTSUPP;
}

#define dma_map_sgtable compat_dma_map_sgtable

#endif /* _RDS_COMPAT_DMA_H */
