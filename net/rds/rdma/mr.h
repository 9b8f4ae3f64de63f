/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_MR_H
#define _RDS_RDMA_MR_H

#include "adapter.h"
#include "keyq.h"
#include "mapping.h"

/* Dead keys for reuse, oldest first. */
struct rds_rdma_pool {
	struct list_head keys;
	unsigned int count;
};

/**
 * struct rds_rdma_mrs - the memory regions of a device
 * @ibdev: the adapter; constant, but not to be used once @closed
 * @device: its number in &struct rds_mr
 * @caps: what it can do
 * @present: held to read while a key is made or killed, and to write to close @keyq
 *	or to end all keys; guards @closed
 * @keyq: carries the requests for that
 * @lock: guards the next three, unless @present is held to write
 * @used: keys that sockets hold
 * @writable: keys that have served writable regions
 * @read_only: the other dead keys
 * @serves_atomics: regions can allow atomics; needs no lock
 * @closed: the device has gone
 */
struct rds_rdma_mrs {
	struct ib_device *ibdev;
	u64 device;
	const struct rds_rdma_caps *caps;
	struct rw_semaphore present;
	struct rds_rdma_keyq keyq;
	spinlock_t lock; /* see above */
	struct list_head used;
	struct rds_rdma_pool writable;
	struct rds_rdma_pool read_only;
	bool serves_atomics;
	bool closed;
};

extern unsigned int rds_rdma_mr_pool_size;

void rds_rdma_mrs_init(struct rds_rdma_mrs *mrs, struct ib_pd *pd,
		       const struct rds_rdma_caps *caps);
void rds_rdma_mrs_release_gid(struct rds_rdma_mrs *mrs);
void rds_rdma_mrs_close(struct rds_rdma_mrs *mrs);
int rds_rdma_mr_expose(struct rds_rdma_mrs *mrs, struct rds_mr *region);
bool rds_rdma_mr_retire(struct rds_mr *region);
struct rds_rdma_mrs *rds_rdma_mr_revoke(struct rds_mr *region);
void rds_rdma_mr_sync(struct rds_mr *region, bool for_cpu);

#endif /* _RDS_RDMA_MR_H */
