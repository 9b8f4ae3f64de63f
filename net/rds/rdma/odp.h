/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_ODP_H
#define _RDS_RDMA_ODP_H

#include <net/rds/memory.h>

#include "adapter.h"

/**
 * struct rds_rdma_odp - the keys of a device that page on demand
 * @pd: constant, like the next two, but not to be used once @closed
 * @caps: what the adapter can do
 * @device: its number in &struct rds_mr
 * @present: guards @closed. Read while a key is made or destroyed, which can wait
 *	for one program's page faults, and must then hold up no other's.
 * @lock: guards @keys, unless @present is held for writing
 * @keys: those that are alive
 * @closed: the device has gone
 */
struct rds_rdma_odp {
	struct ib_pd *pd;
	const struct rds_rdma_caps *caps;
	u64 device;
	struct rw_semaphore present;
	spinlock_t lock; /* see above */
	struct list_head keys;
	bool closed;
};

static inline void rds_rdma_odp_init(struct rds_rdma_odp *odp, struct ib_pd *pd,
				     const struct rds_rdma_caps *caps, u64 device)
{
	odp->pd = pd;
	odp->caps = caps;
	odp->device = device;
	init_rwsem(&odp->present);
	spin_lock_init(&odp->lock);
	INIT_LIST_HEAD(&odp->keys);
}

/* The whole of an &rds_op.local. */
static inline struct ib_sge rds_rdma_odp_sge(const struct rds_mr *local)
{
	return (struct ib_sge){
		.addr = local->pins.start,
		.length = local->pins.bytes,
		.lkey = local->key,
	};
}

#ifdef CONFIG_INFINIBAND_ON_DEMAND_PAGING

int rds_rdma_odp_expose(struct rds_rdma_odp *odp, struct rds_mr *region);
struct rds_rdma_odp *rds_rdma_odp_revoke(struct rds_mr *region);
void rds_rdma_odp_close(struct rds_rdma_odp *odp);

#else

static inline int rds_rdma_odp_expose(struct rds_rdma_odp *odp, struct rds_mr *region)
{
	return -EOPNOTSUPP;
}

static inline struct rds_rdma_odp *rds_rdma_odp_revoke(struct rds_mr *region)
{
	return NULL;
}

static inline void rds_rdma_odp_close(struct rds_rdma_odp *odp)
{
}

#endif

#endif /* _RDS_RDMA_ODP_H */
