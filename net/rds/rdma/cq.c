// SPDX-License-Identifier: GPL-2.0
/*
 * The completion queues of links.
 *
 * NAPI polls them, as it does IPoIB's, so that a socket can busy poll them. The RDMA
 * core's own pool has no way for a task to take a queue over from its softirq.
 * Handlers run with softirqs off, and one at a time for a queue.
 */

#include <linux/sched/isolation.h>

#include "cq.h"
#include "stats.h"

/* Drivers add a spare entry, and round up to a power of two. */
#define SHARED_SIZE	4095

unsigned int rds_rdma_steer_completions = 1;

static int cq_poll(struct napi_struct *napi, int budget)
{
	struct rds_rdma_cq *cq = container_of(napi, struct rds_rdma_cq, napi);
	int count, wanted, done = 0;
	struct ib_wc *wc;

	do {
		wanted = min(budget - done, RDS_RDMA_CQ_BATCH);
		count = max(ib_poll_cq(cq->ibcq, wanted, cq->wc), 0);
		cq->end = cq->wc + count;
		for (wc = cq->wc; wc < cq->end; wc++)
			wc->wr_cqe->done(cq->ibcq, wc);
		done += count;
	} while (count == wanted && done < budget);

	/* rds_rdma_cq_pool_close() waits for softirqs, so the queue is still there. */
	if (done < budget && napi_complete_done(napi, done) &&
	    ib_req_notify_cq(cq->ibcq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS))
		napi_schedule(napi);
	return done;
}

static void cq_schedule(void *napi)
{
	__napi_schedule(napi);
}

/* Like RPS, steering spares isolated CPUs. */
static bool cpu_may_poll(int cpu)
{
	bool may;

	/* Some drivers call us from a thread, and cpusets replace the mask. */
	rcu_read_lock();
	may = housekeeping_cpu(cpu, HK_TYPE_DOMAIN) && housekeeping_cpu(cpu, HK_TYPE_WQ);
	rcu_read_unlock();
	return may;
}

/* Return: false if @cpu is not to poll @cq, or cannot. */
static noinline bool cq_hand_to(struct rds_rdma_cq *cq, int cpu)
{
	/* With PREEMPT_RT, a call from another CPU must not raise a softirq. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT) || cpu == raw_smp_processor_id() ||
	    !READ_ONCE(rds_rdma_steer_completions) || !cpu_may_poll(cpu) ||
	    smp_call_function_single_async(cpu, &cq->csd))
		return false;
	rds_rdma_stat_inc(cq_steered);
	return true;
}

static void rds_rdma_cq_event(struct ib_cq *ibcq, void *context)
{
	struct rds_rdma_cq *cq = context;
	int cpu = rds_rdma_steer_cpu(&cq->steer);

	/* The claim also has napi_disable() wait for the other CPU. */
	if (napi_schedule_prep(&cq->napi) && (cpu < 0 || !cq_hand_to(cq, cpu)))
		__napi_schedule(&cq->napi);
}

static struct rds_rdma_cq *cq_create(struct ib_device *ibdev, u32 vector, u32 entries)
{
	struct ib_cq_init_attr attr = {
		.cqe = max_t(u32, entries, min(SHARED_SIZE, ibdev->attrs.max_cqe)),
		.comp_vector = vector,
	};
	struct net_device *dummy = alloc_netdev_dummy(sizeof(struct rds_rdma_cq));
	struct rds_rdma_cq *cq;
	int err;

	if (!dummy)
		return ERR_PTR(-ENOMEM);
	cq = netdev_priv(dummy);
	cq->vector = vector;
	cq->size = attr.cqe;
	INIT_CSD(&cq->csd, cq_schedule, &cq->napi);

	/* No event comes before a queue pair is attached. */
	cq->ibcq = ib_create_cq(ibdev, rds_rdma_cq_event, NULL, cq, &attr);
	err = PTR_ERR_OR_ZERO(cq->ibcq);
	if (err)
		goto free_dummy;
	err = ib_req_notify_cq(cq->ibcq, IB_CQ_NEXT_COMP);
	if (err)
		goto destroy_cq;

	netif_napi_add(dummy, &cq->napi, cq_poll);
	napi_enable(&cq->napi);
	return cq;

destroy_cq:
	ib_destroy_cq(cq->ibcq);
free_dummy:
	free_netdev(dummy);
	return ERR_PTR(err);
}

/**
 * rds_rdma_cq_get() - reserve entries on a completion queue
 * @pool: the pool of @ibdev
 * @ibdev: the adapter
 * @entries: as many as the link can have outstanding
 * @vector: any number; consecutive ones get different completion vectors
 *
 * Context: may sleep.
 * Return: the queue, or an ERR_PTR().
 */
struct rds_rdma_cq *rds_rdma_cq_get(struct rds_rdma_cq_pool *pool, struct ib_device *ibdev,
				    u32 entries, u32 vector)
{
	u32 nr_vectors = clamp_t(int, ibdev->num_comp_vectors, 1, num_online_cpus());
	struct rds_rdma_cq *cq;

	vector %= nr_vectors;
	mutex_lock(&pool->lock);
	list_for_each_entry(cq, &pool->cqs, node) {
		if (cq->vector == vector && cq->used + entries <= cq->size) {
			cq->used += entries;
			mutex_unlock(&pool->lock);
			return cq;
		}
	}
	mutex_unlock(&pool->lock);

	/* Unlocked, as the adapter may be slow to answer. */
	cq = cq_create(ibdev, vector, entries);
	if (IS_ERR(cq))
		return cq;
	cq->pool = pool;
	cq->used = entries;

	mutex_lock(&pool->lock);
	list_add(&cq->node, &pool->cqs);
	mutex_unlock(&pool->lock);
	return cq;
}

void rds_rdma_cq_put(struct rds_rdma_cq *cq, u32 entries)
{
	mutex_lock(&cq->pool->lock);
	cq->used -= entries;
	mutex_unlock(&cq->pool->lock);
}

void rds_rdma_cq_pool_init(struct rds_rdma_cq_pool *pool)
{
	mutex_init(&pool->lock);
	INIT_LIST_HEAD(&pool->cqs);
}

/* No link is left. A socket may still have the number of a queue, and then finds none. */
void rds_rdma_cq_pool_close(struct rds_rdma_cq_pool *pool)
{
	struct rds_rdma_cq *cq, *next;

	if (list_empty(&pool->cqs))
		return;

	list_for_each_entry(cq, &pool->cqs, node) {
		napi_disable(&cq->napi);
		__netif_napi_del(&cq->napi);
	}
	synchronize_net();
	list_for_each_entry_safe(cq, next, &pool->cqs, node) {
		ib_destroy_cq(cq->ibcq);
		free_netdev(cq->napi.dev);
	}
}
