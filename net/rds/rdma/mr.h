/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_MR_H
#define _RDS_RDMA_MR_H

#include <net/rds/memory.h>
#include <rdma/ib_verbs.h>

/* Dead keys for reuse, oldest first. */
struct rds_rdma_pool {
	struct list_head keys;
	unsigned int count;
};

/**
 * struct rds_rdma_mrs - the memory regions of a device
 * @ibdev: the adapter; constant, but not to be used once @closed
 * @pd: its protection domain; likewise
 * @timeout: the longest wait for a request that needs no peer; constant
 * @lock: guards what follows; held while the device registers or invalidates
 * @qp: carries those requests; made when needed, and again after an error
 * @cq: the completion queue of @qp
 * @wait: for an event of @cq
 * @stuck_until: requests fail at once until then, since one has timed out
 * @used: keys that sockets hold
 * @writable: keys that have served writable regions
 * @read_only: the other dead keys
 * @serves_atomics: regions can allow atomics
 * @closed: the device has gone
 */
struct rds_rdma_mrs {
	struct ib_device *ibdev;
	struct ib_pd *pd;
	long timeout;
	struct mutex lock; /* see above */
	struct ib_qp *qp;
	struct ib_cq *cq;
	wait_queue_head_t wait;
	u64 stuck_until;
	struct list_head used;
	struct rds_rdma_pool writable;
	struct rds_rdma_pool read_only;
	bool serves_atomics;
	bool closed;
};

extern unsigned int rds_rdma_mr_pool_size;

static inline u32 rds_rdma_mr_pages(const struct ib_device *ibdev)
{
	return min_t(u32, RDS_MR_MAX_PAGES, ibdev->attrs.max_fast_reg_page_list_len);
}

/* A device that writes part of a page must leave the rest as it was. */
static inline enum dma_data_direction rds_rdma_direction(const struct rds_pins *pins)
{
	return pins->writable ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
}

void rds_rdma_mrs_init(struct rds_rdma_mrs *mrs, struct ib_pd *pd);
void rds_rdma_mrs_close(struct rds_rdma_mrs *mrs);
int rds_rdma_mr_expose(struct rds_rdma_mrs *mrs, struct rds_mr *region);
struct rds_rdma_mrs *rds_rdma_mr_revoke(struct rds_mr *region);
void rds_rdma_mr_sync(struct rds_mr *region, bool for_cpu);

#endif /* _RDS_RDMA_MR_H */
