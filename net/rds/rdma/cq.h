/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_CQ_H
#define _RDS_RDMA_CQ_H

#include <linux/netdevice.h>
#include <rdma/ib_verbs.h>

#include "steer.h"

/* Completions that are taken from the driver at once. */
#define RDS_RDMA_CQ_BATCH	16

/**
 * struct rds_rdma_cq_pool - the completion queues of an adapter's links
 * @lock: guards the rest, and the @used of each queue
 * @cqs: all of them; none is freed before the pool
 */
struct rds_rdma_cq_pool {
	struct mutex lock; /* see above */
	struct list_head cqs;
};

/**
 * struct rds_rdma_cq - a completion queue that links share
 * @napi: polls it; its dummy device has this structure as its private data
 * @ibcq: the queue
 * @pool: its pool
 * @node: on the pool's list
 * @vector: its completion vector
 * @size: its entries
 * @used: those that links have reserved
 * @csd: schedules @napi on another CPU; for whoever has just claimed that
 * @steer: written by the owner of @napi
 * @wc: what the owner of @napi has polled
 * @end: the end of that
 */
struct rds_rdma_cq {
	struct napi_struct napi;
	struct ib_cq *ibcq;
	struct rds_rdma_cq_pool *pool;
	struct list_head node;
	u32 vector;
	u32 size;
	u32 used;
	call_single_data_t csd;
	struct rds_rdma_steer steer;
	struct ib_wc wc[RDS_RDMA_CQ_BATCH];
	struct ib_wc *end;
};

extern unsigned int rds_rdma_steer_completions;

/* For the handler of a completion. */
static inline struct rds_rdma_steer *rds_rdma_cq_steer(struct ib_cq *ibcq)
{
	return &((struct rds_rdma_cq *)ibcq->cq_context)->steer;
}

/* For the handler of @wc. Return: the completion that is handled next, if it is known. */
static inline struct ib_wc *rds_rdma_cq_peek(struct ib_cq *ibcq, struct ib_wc *wc)
{
	struct rds_rdma_cq *cq = ibcq->cq_context;

	return wc + 1 < cq->end ? wc + 1 : NULL;
}

void rds_rdma_cq_pool_init(struct rds_rdma_cq_pool *pool);
void rds_rdma_cq_pool_close(struct rds_rdma_cq_pool *pool);
struct rds_rdma_cq *rds_rdma_cq_get(struct rds_rdma_cq_pool *pool, struct ib_device *ibdev,
				    u32 entries, u32 vector);
void rds_rdma_cq_put(struct rds_rdma_cq *cq, u32 entries);

#endif /* _RDS_RDMA_CQ_H */
