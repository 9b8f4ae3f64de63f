// SPDX-License-Identifier: GPL-2.0
/* Making and destroying a link's queue pair, where drivers differ. */

#include <kunit/visibility.h>

#include "rdma.h"

/* The first fits in the space that a work request has for its gather list. */
static const u32 inline_sizes[] = { 256, 96, 0 };

/*
 * Some drivers grant an inline size, and then garble what the kernel sends so.
 * See Documentation/networking/rds/internals/verification.rst.
 */
static bool driver_sends_inline(enum rdma_driver_id driver)
{
	return driver == RDMA_DRIVER_MLX5 || driver == RDMA_DRIVER_RXE;
}

/*
 * No attribute of a device tells how much it can send inline, and some drivers
 * log a refusal, so remember what worked. That is left in @attr.
 */
int rds_rdma_qp_create(struct rds_rdma_link *rl, struct ib_qp_init_attr *attr)
{
	unsigned int choice = ARRAY_SIZE(inline_sizes) - 1;
	struct ib_qp_init_attr granted;
	int err;

	if (driver_sends_inline(rl->dev->ibdev->ops.driver_id))
		choice = READ_ONCE(rl->dev->inline_choice);

	for (;; choice++) {
		granted = *attr;
		granted.cap.max_inline_data = inline_sizes[choice];
		err = rdma_create_qp(rl->id, rl->dev->pd, &granted);
		if (!err)
			break;
		if (err == -ENOMEM || !inline_sizes[choice])
			return err;
	}
	WRITE_ONCE(rl->dev->inline_choice, choice);
	attr->cap.max_inline_data = min(granted.cap.max_inline_data,
					inline_sizes[choice]);
	rl->qp = rl->id->qp;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_qp_create);

/* The last request of a queue. */
struct marker {
	struct ib_cqe cqe;
	struct completion flushed;
};

static void marker_done(struct ib_cq *cq, struct ib_wc *wc)
{
	complete(&container_of(wc->wr_cqe, struct marker, cqe)->flushed);
}

/* As ib_drain_qp(), which has no deadline. Return: true if it is drained. */
static bool qp_drain(struct ib_qp *qp, struct marker *marker, long timeout)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct ib_recv_wr recv = { .wr_cqe = &marker->cqe };
	struct ib_rdma_wr send = {
		.wr.wr_cqe = &marker->cqe,
		.wr.opcode = IB_WR_RDMA_WRITE,
	};

	return !ib_modify_qp(qp, &attr, IB_QP_STATE) &&
	       !ib_post_send(qp, &send.wr, NULL) &&
	       wait_for_completion_timeout(&marker->flushed, timeout) &&
	       !ib_post_recv(qp, &recv, NULL) &&
	       wait_for_completion_timeout(&marker->flushed, timeout);
}

/**
 * rds_rdma_qp_destroy() - end a link's queue pair, even on a device that hangs
 * @rl: the link, on which nobody posts any more
 *
 * An adapter's driver forgets the completions of a queue pair that it destroys,
 * so only those that have been polled already can be late. A software device
 * keeps them, and must be waited for; but it needs nothing except the CPU.
 *
 * On return the device touches no memory of the link, and no handler runs.
 */
void rds_rdma_qp_destroy(struct rds_rdma_link *rl)
{
	bool software = ib_uses_virt_dma(rl->dev->ibdev), drained;
	struct marker marker = { .cqe.done = marker_done };

	init_completion(&marker.flushed);
	drained = qp_drain(rl->qp, &marker,
			   software ? MAX_SCHEDULE_TIMEOUT : rl->dev->timeout);
	if (!drained && software)
		ib_drain_qp(rl->qp);
	rdma_destroy_qp(rl->id);
	if (!drained) {
		rds_rdma_stat_inc(device_stuck);
		synchronize_rcu();
	}
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_qp_destroy);
