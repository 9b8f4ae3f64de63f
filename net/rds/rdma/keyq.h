/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_KEYQ_H
#define _RDS_RDMA_KEYQ_H

#include <rdma/ib_verbs.h>

/**
 * struct rds_rdma_keyq - where a device registers and invalidates keys
 * @pd: the device's protection domain
 * @timeout: the longest wait for a request that needs no peer; constant
 * @qp: carries the requests; made when needed, and again after an error
 * @cq: the completion queue of @qp
 * @wait: for an event of @cq
 * @stuck_until: requests fail at once until then, since one has timed out
 *
 * Its owner serialises all calls, which sleep.
 */
struct rds_rdma_keyq {
	struct ib_pd *pd;
	long timeout;
	struct ib_qp *qp;
	struct ib_cq *cq;
	wait_queue_head_t wait;
	u64 stuck_until;
};

void rds_rdma_keyq_init(struct rds_rdma_keyq *keyq, struct ib_pd *pd);
int rds_rdma_keyq_probe(struct rds_rdma_keyq *keyq);
int rds_rdma_keyq_run(struct rds_rdma_keyq *keyq, struct ib_send_wr *wr);
void rds_rdma_keyq_close(struct rds_rdma_keyq *keyq);

#endif /* _RDS_RDMA_KEYQ_H */
