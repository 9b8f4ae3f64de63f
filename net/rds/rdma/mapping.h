/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_MAPPING_H
#define _RDS_RDMA_MAPPING_H

#include <net/rds/memory.h>
#include <rdma/ib_verbs.h>

/**
 * struct rds_rdma_mapping - a program's pages, as a device has them
 * @ibdev: that device
 * @pins: those of a region or an operation
 * @sgt: what is mapped: the table of @pins or, if @padded, one of our own
 * @padded: @sgt has pages of ours in place of those that @pins has in part
 */
struct rds_rdma_mapping {
	struct ib_device *ibdev;
	struct rds_pins *pins;
	struct sg_table sgt;
	bool padded;
};

/* A device that writes part of a page must leave the rest as it was. */
static inline enum dma_data_direction rds_rdma_direction(const struct rds_pins *pins)
{
	return pins->writable ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
}

int rds_rdma_map(struct rds_rdma_mapping *map, struct ib_device *ibdev, struct rds_mr *region);
void rds_rdma_unmap(struct rds_rdma_mapping *map, bool for_cpu);
void rds_rdma_mapping_sync(struct rds_rdma_mapping *map, bool for_cpu);
int rds_rdma_mapping_load(struct rds_rdma_mapping *map, struct ib_mr *ibmr, u32 page_size);
struct sg_table *rds_rdma_op_map(struct ib_device *ibdev, struct rds_op *op);
void rds_rdma_op_unmap(struct ib_device *ibdev, struct rds_op *op);

#endif /* _RDS_RDMA_MAPPING_H */
