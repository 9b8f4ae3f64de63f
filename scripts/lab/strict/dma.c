// SPDX-License-Identifier: GPL-2.0
/*
 * A real DMA device, and a record of its mappings.
 *
 * The kernel's own DMA API maps and bounces. Its tracepoints tell us what it
 * has done, so the checks here need no CONFIG_DMA_API_DEBUG.
 */

#include <linux/interval_tree.h>
#include <linux/platform_device.h>
#include <linux/swiotlb.h>
#include <linux/tracepoint.h>

#include "strict.h"

struct mapping {
	struct interval_tree_node range;
	enum dma_data_direction dir;
};

static struct platform_device *pdev;
/* The kernel's pool of bounce buffers. */
static struct io_tlb_mem *swiotlb;

/* Guards the mappings. Without bouncing, they may overlap. */
static DEFINE_SPINLOCK(mappings_lock);
static struct rb_root_cached mappings;

enum match {
	MATCH_ACCESS,	/* it holds the range, and lets the device do that */
	MATCH_PART,	/* it holds the range, and has that direction */
	MATCH_WHOLE,	/* it is the range, and has that direction */
};

static bool mapping_matches(const struct mapping *map, u64 first, u64 last,
			    enum dma_data_direction dir, enum match match)
{
	if (map->dir != dir && (match != MATCH_ACCESS || map->dir != DMA_BIDIRECTIONAL))
		return false;
	if (match == MATCH_WHOLE)
		return map->range.start == first && map->range.last == last;
	return map->range.start <= first && map->range.last >= last;
}

/* Return: true if a mapping matches. With MATCH_WHOLE, that ends it. */
static bool mapping_find(u64 addr, size_t len, enum dma_data_direction dir, enum match match)
{
	struct interval_tree_node *node;
	struct mapping *map;

	guard(spinlock_irqsave)(&mappings_lock);
	for (node = interval_tree_iter_first(&mappings, addr, addr); node;
	     node = interval_tree_iter_next(node, addr, addr)) {
		map = container_of(node, struct mapping, range);
		if (!mapping_matches(map, addr, addr + len - 1, dir, match))
			continue;
		if (match == MATCH_WHOLE) {
			interval_tree_remove(node, &mappings);
			kfree(map);
		}
		return true;
	}
	return false;
}

bool strict_dma_allows(u64 addr, u32 len, enum dma_data_direction dir)
{
	return mapping_find(addr, len, dir, MATCH_ACCESS);
}

static void on_map(void *data, struct device *dev, phys_addr_t phys, dma_addr_t addr,
		   size_t len, enum dma_data_direction dir, unsigned long attrs)
{
	struct mapping *map;

	if (dev != &pdev->dev || addr == DMA_MAPPING_ERROR ||
	    RULE(!len, "a mapping is empty"))
		return;
	map = kzalloc(sizeof(*map), GFP_ATOMIC);
	if (!map)
		return;
	map->range.start = addr;
	map->range.last = addr + len - 1;
	map->dir = dir;

	guard(spinlock_irqsave)(&mappings_lock);
	interval_tree_insert(&map->range, &mappings);
}

static void on_unmap(void *data, struct device *dev, dma_addr_t addr, size_t len,
		     enum dma_data_direction dir, unsigned long attrs)
{
	RULE(dev == &pdev->dev && !mapping_find(addr, len, dir, MATCH_WHOLE),
	     "an unmapping of %zu bytes matches no mapping", len);
}

static void on_sync(void *data, struct device *dev, dma_addr_t addr, size_t len,
		    enum dma_data_direction dir)
{
	RULE(dev == &pdev->dev && !mapping_find(addr, len, dir, MATCH_PART),
	     "a sync of %zu bytes matches no mapping", len);
}

/* Without an IOMMU no entries are merged, so each is a mapping of its own. */
static void on_map_sg(void *data, struct device *dev, struct scatterlist *sg, int count,
		      int mapped, enum dma_data_direction dir, unsigned long attrs)
{
	for (; count--; sg = sg_next(sg))
		on_map(data, dev, 0, sg_dma_address(sg), sg_dma_len(sg), dir, attrs);
}

static void on_unmap_sg(void *data, struct device *dev, struct scatterlist *sg, int count,
			enum dma_data_direction dir, unsigned long attrs)
{
	for (; count--; sg = sg_next(sg))
		on_unmap(data, dev, sg_dma_address(sg), sg_dma_len(sg), dir, attrs);
}

static void on_sync_sg(void *data, struct device *dev, struct scatterlist *sg, int count,
		       enum dma_data_direction dir)
{
	for (; count--; sg = sg_next(sg))
		on_sync(data, dev, sg_dma_address(sg), sg_dma_len(sg), dir);
}

static struct probe {
	const char *name;
	void *function;
	struct tracepoint *attached;
} probes[] = {
	{ "dma_map_page", on_map },
	{ "dma_unmap_page", on_unmap },
	{ "dma_sync_single_for_cpu", on_sync },
	{ "dma_sync_single_for_device", on_sync },
	{ "dma_map_sg", on_map_sg },
	{ "dma_unmap_sg", on_unmap_sg },
	{ "dma_sync_sg_for_cpu", on_sync_sg },
	{ "dma_sync_sg_for_device", on_sync_sg },
};

static void probe_attach(struct tracepoint *tracepoint, void *count)
{
	struct probe *probe;

	for (probe = probes; probe < probes + ARRAY_SIZE(probes); probe++) {
		if (strcmp(tracepoint->name, probe->name) ||
		    tracepoint_probe_register(tracepoint, probe->function, NULL))
			continue;
		probe->attached = tracepoint;
		++*(unsigned int *)count;
	}
}

/* Return: the DMA device for a new adapter; NULL if it cannot @bounce. */
struct device *strict_dma_begin(bool bounce)
{
	pdev->dev.dma_io_tlb_mem = bounce ? swiotlb : NULL;
	return is_swiotlb_force_bounce(&pdev->dev) == bounce ? &pdev->dev : NULL;
}

/* The adapter has gone, and so have its clients. */
void strict_dma_end(void)
{
	struct interval_tree_node *node;

	guard(spinlock_irqsave)(&mappings_lock);
	RULE(rb_first_cached(&mappings), "a mapping outlives the device");
	while ((node = interval_tree_iter_first(&mappings, 0, ULONG_MAX))) {
		interval_tree_remove(node, &mappings);
		kfree(container_of(node, struct mapping, range));
	}
}

void strict_dma_exit(void)
{
	struct probe *probe;

	for (probe = probes; probe < probes + ARRAY_SIZE(probes); probe++)
		if (probe->attached)
			tracepoint_probe_unregister(probe->attached, probe->function, NULL);
	tracepoint_synchronize_unregister();
	platform_device_unregister(pdev);
}

int strict_dma_init(void)
{
	struct platform_device_info info = {
		.name = KBUILD_MODNAME,
		.id = PLATFORM_DEVID_NONE,
		.dma_mask = U64_MAX,
	};
	unsigned int count = 0;

	pdev = platform_device_register_full(&info);
	if (IS_ERR(pdev))
		return PTR_ERR(pdev);
	swiotlb = pdev->dev.dma_io_tlb_mem;
#ifdef CONFIG_ARCH_HAS_SYNC_DMA_FOR_DEVICE
	/* As a server's firmware says of its adapters. */
	pdev->dev.dma_coherent = true;
#endif

	for_each_kernel_tracepoint(probe_attach, &count);
	if (count == ARRAY_SIZE(probes))
		return 0;
	strict_dma_exit();
	return -ENOENT;
}
