/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_KEYQ_H
#define _RDS_RDMA_KEYQ_H

#include <rdma/ib_verbs.h>

/* A work request that has been posted. Its @status is -EINPROGRESS until it has ended. */
struct rds_rdma_key_request {
	struct list_head node;
	int status;
};

/**
 * struct rds_rdma_keyq - where a device registers and invalidates keys
 * @pd: the device's protection domain
 * @timeout: the longest wait for a request that needs no peer; constant
 * @wait: for an event of @cq, or the end of @qp
 * @setup_lock: guards the next three, which do not change while @ready
 * @stuck_until: no queue pair is made until then, since a request has timed out
 * @qp: carries the requests; made when needed, and again after an error
 * @cq: the completion queue of @qp
 * @lock: guards what follows, and is held to post and to poll; taken from softirq
 * @ready: @qp is connected, and nothing on it has failed
 * @requests: those that have not ended, oldest first
 * @nr_requests: their number
 */
struct rds_rdma_keyq {
	struct ib_pd *pd;
	long timeout;
	wait_queue_head_t wait;
	struct mutex setup_lock; /* see above */
	u64 stuck_until;
	struct ib_qp *qp;
	struct ib_cq *cq;
	spinlock_t lock; /* see above */
	bool ready;
	struct list_head requests;
	unsigned int nr_requests;
};

void rds_rdma_keyq_init(struct rds_rdma_keyq *keyq, struct ib_pd *pd);
int rds_rdma_keyq_probe(struct rds_rdma_keyq *keyq);
int rds_rdma_keyq_post(struct rds_rdma_keyq *keyq, struct rds_rdma_key_request *request,
		       struct ib_send_wr *wr);
int rds_rdma_keyq_await(struct rds_rdma_keyq *keyq, struct rds_rdma_key_request *request);
int rds_rdma_keyq_run(struct rds_rdma_keyq *keyq, struct ib_send_wr *wr);
void rds_rdma_keyq_close(struct rds_rdma_keyq *keyq);

#endif /* _RDS_RDMA_KEYQ_H */
