// SPDX-License-Identifier: GPL-2.0
/*
 * Queue pairs and their requests, as on an adapter: a queue is no deeper than
 * was asked, a slot is free only when a completion at or behind it has been
 * polled, and the completions of a destroyed queue pair are forgotten.
 *
 * Soft-RoCE gets a copy of each request, with the addresses that it expects and
 * with an id that names the queue and the slot.
 */

#include <linux/seq_file.h>

#include "strict.h"

#define MAX_SGE		32

/* A request: its own id, and the last of its buffers. */
struct slot {
	u64 wr_id;
	struct ib_sge sge;
	enum dma_data_direction dir;
};

/* One half of a queue pair. @posted and @polled count requests. */
struct queue {
	struct pair *pair;
	struct slot *slots;
	u32 id;
	u32 depth;
	u32 max_sge;
	u64 posted;
	u64 polled;
};

/* Follows Soft-RoCE's own queue pair, in one allocation. */
struct pair {
	struct queue sq, rq;
	enum ib_qp_state state;
	bool was_ready;
	u8 sl;
	u8 traffic_class;
};

/* Guards the table of queues, and all in them. Orders the posts to Soft-RoCE. */
static DEFINE_SPINLOCK(queues_lock);
static DEFINE_XARRAY_ALLOC(queues);
static u32 next_id;

static struct pair *pair_of(struct ib_qp *qp)
{
	return (void *)qp + strict_rxe.size_ib_qp;
}

static int queue_init(struct queue *queue, struct pair *pair, u32 depth, u32 max_sge)
{
	int err;

	*queue = (struct queue){ .pair = pair, .depth = depth, .max_sge = max_sge };
	queue->slots = kvcalloc(depth, sizeof(*queue->slots), GFP_KERNEL);
	if (!queue->slots)
		return -ENOMEM;
	err = xa_alloc_cyclic(&queues, &queue->id, queue, xa_limit_32b, &next_id, GFP_KERNEL);
	if (err < 0)
		kvfree(queue->slots);
	return min(err, 0);
}

static void queue_free(struct queue *queue)
{
	xa_erase(&queues, queue->id);
	/* Wait for a poll that has found it. */
	spin_lock_irq(&queues_lock);
	spin_unlock_irq(&queues_lock);
	kvfree(queue->slots);
}

static bool caps_refused(const struct ib_qp_cap *cap, const struct ib_device_attr *attrs)
{
	return RULE(cap->max_send_sge > attrs->max_send_sge ||
		    cap->max_recv_sge > attrs->max_recv_sge,
		    "a queue pair wants %u and %u entries", cap->max_send_sge, cap->max_recv_sge);
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *attr, struct ib_udata *udata)
{
	struct pair *pair = pair_of(qp);
	struct ib_qp_cap cap = attr->cap;
	int err;

	/* A program's requests would pass us by. */
	if (udata)
		return -EOPNOTSUPP;
	if (attr->qp_type == IB_QPT_RC &&
	    (strict_profile->no_rc || caps_refused(&cap, &qp->device->attrs)))
		return -EINVAL;

	err = queue_init(&pair->sq, pair, cap.max_send_wr, cap.max_send_sge);
	if (err)
		return err;
	err = queue_init(&pair->rq, pair, cap.max_recv_wr, cap.max_recv_sge);
	if (err)
		goto free_sq;
	err = strict_rxe.create_qp(qp, attr, NULL);
	if (err)
		goto free_rq;
	attr->cap = cap;
	return 0;

free_rq:
	queue_free(&pair->rq);
free_sq:
	queue_free(&pair->sq);
	return err;
}

static int destroy_qp(struct ib_qp *qp, struct ib_udata *udata)
{
	int err = strict_rxe.destroy_qp(qp, udata);

	if (err)
		return err;
	queue_free(&pair_of(qp)->rq);
	queue_free(&pair_of(qp)->sq);
	return 0;
}

static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	u8 sl = rdma_ah_get_sl(&attr->ah_attr), max_sl = strict_profile->max_sl;
	struct pair *pair = pair_of(qp);
	int err;

	if (RULE((mask & IB_QP_AV) && max_sl && sl > max_sl, "service level %u", sl))
		return -EINVAL;
	err = strict_rxe.modify_qp(qp, attr, mask, udata);
	if (err)
		return err;

	guard(spinlock_irqsave)(&queues_lock);
	if (mask & IB_QP_STATE)
		pair->state = attr->qp_state;
	pair->was_ready |= pair->state == IB_QPS_RTR;
	if (mask & IB_QP_AV) {
		pair->sl = sl;
		pair->traffic_class = rdma_ah_read_grh(&attr->ah_attr)->traffic_class;
	}
	return 0;
}

/* Return: true if the state of @pair makes the driver refuse any request. */
static bool state_refuses(const struct pair *pair)
{
	if (pair->state != IB_QPS_ERR)
		return false;
	RULE(strict_profile->no_early_flush && !pair->was_ready,
	     "a request waits for a flush that will not come");
	return RULE(strict_profile->no_late_post, "a request follows the error");
}

/*
 * Fill the next slot of @queue, and replace @wr_id and the @count entries of
 * @list by what Soft-RoCE is to get. With DMA_NONE they are inline.
 */
static int queue_prepare(struct queue *queue, u64 *wr_id, struct ib_sge **list, int count,
			 enum dma_data_direction dir)
{
	static struct ib_sge copy[MAX_SGE];
	struct slot *slot = &queue->slots[queue->posted % queue->depth];
	int i;

	lockdep_assert_held(&queues_lock);

	if (state_refuses(queue->pair) ||
	    RULE(count > queue->max_sge, "a request has %d entries", count))
		return -EINVAL;
	if (RULE(queue->posted - queue->polled == queue->depth, "a queue overflows"))
		return -ENOMEM;

	*slot = (struct slot){ .wr_id = *wr_id, .dir = dir };
	*wr_id = (u64)queue->id << 32 | queue->posted % queue->depth;
	if (dir == DMA_NONE)
		return 0;

	for (i = 0; i < count; i++) {
		slot->sge = (*list)[i];
		/* Some adapters take a length of 0 for 2 GiB. */
		if (RULE(!slot->sge.length, "an entry is empty") ||
		    RULE(!strict_dma_allows(slot->sge.addr, slot->sge.length, dir),
			 "an entry of %u bytes is not mapped for its use", slot->sge.length))
			return -EINVAL;
		copy[i] = slot->sge;
		copy[i].addr = strict_dma_to_rxe(slot->sge.addr);
	}
	*list = copy;
	return 0;
}

union send_wr {
	struct ib_send_wr wr;
	struct ib_ud_wr ud;
	struct ib_rdma_wr rdma;
	struct ib_atomic_wr atomic;
	struct ib_reg_wr reg;
};

/* Return: what the device does with the buffers of @wr. */
static enum dma_data_direction send_copy(union send_wr *copy, const struct ib_qp *qp,
					 const struct ib_send_wr *wr)
{
	switch (wr->opcode) {
	case IB_WR_RDMA_READ:
		copy->rdma = *rdma_wr(wr);
		return DMA_FROM_DEVICE;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		copy->atomic = *atomic_wr(wr);
		return DMA_FROM_DEVICE;
	case IB_WR_RDMA_WRITE:
		copy->rdma = *rdma_wr(wr);
		break;
	case IB_WR_REG_MR:
		copy->reg = *reg_wr(wr);
		break;
	default:
		if (qp->qp_type == IB_QPT_RC)
			copy->wr = *wr;
		else
			copy->ud = *ud_wr(wr);
	}
	return wr->send_flags & IB_SEND_INLINE ? DMA_NONE : DMA_TO_DEVICE;
}

static bool send_refused(const struct ib_qp *qp, const struct ib_send_wr *wr)
{
	return RULE(strict_profile->refused & BIT_ULL(wr->opcode), "opcode %d", wr->opcode) ||
	       RULE(strict_profile->no_inline && (wr->send_flags & IB_SEND_INLINE),
		    "a request is inline") ||
	       RULE(wr->opcode == IB_WR_RDMA_READ && wr->num_sge > qp->device->attrs.max_sge_rd,
		    "a READ has %d entries", wr->num_sge);
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	struct queue *queue = &pair_of(qp)->sq;
	enum dma_data_direction dir;
	union send_wr copy;
	int err;

	guard(spinlock_irqsave)(&queues_lock);
	for (; wr; wr = wr->next, queue->posted++) {
		dir = send_copy(&copy, qp, wr);
		copy.wr.next = NULL;
		err = send_refused(qp, wr) ? -EINVAL :
		      queue_prepare(queue, &copy.wr.wr_id, &copy.wr.sg_list, wr->num_sge, dir) ?:
		      strict_rxe.post_send(qp, &copy.wr, bad);
		if (err) {
			*bad = wr;
			return err;
		}
	}
	return 0;
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	struct queue *queue = &pair_of(qp)->rq;
	struct ib_recv_wr copy;
	int err;

	guard(spinlock_irqsave)(&queues_lock);
	for (; wr; wr = wr->next, queue->posted++) {
		copy = *wr;
		copy.next = NULL;
		err = queue_prepare(queue, &copy.wr_id, &copy.sg_list, wr->num_sge,
				    DMA_FROM_DEVICE) ?:
		      strict_rxe.post_recv(qp, &copy, bad);
		if (err) {
			*bad = wr;
			return err;
		}
	}
	return 0;
}

/* Free the slots up to that of @wc. Return: false if an adapter would have no @wc. */
static bool queue_complete(struct ib_wc *wc)
{
	struct queue *queue;
	struct slot *slot;

	guard(spinlock_irqsave)(&queues_lock);
	queue = xa_load(&queues, upper_32_bits(wc->wr_id));
	if (!queue || (strict_profile->no_early_flush && !queue->pair->was_ready))
		return false;

	do {
		slot = &queue->slots[queue->polled++ % queue->depth];
		RULE(slot->sge.length &&
		     !strict_dma_allows(slot->sge.addr, slot->sge.length, slot->dir),
		     "a buffer was unmapped before its request completed");
	} while (slot != &queue->slots[lower_32_bits(wc->wr_id)]);
	wc->wr_id = slot->wr_id;
	return true;
}

static int poll_cq(struct ib_cq *cq, int count, struct ib_wc *wc)
{
	int done = 0;

	while (done < count && strict_rxe.poll_cq(cq, 1, &wc[done]) == 1)
		done += queue_complete(&wc[done]);
	return done;
}

/* One line for each queue pair that is ready to send. */
int strict_queues_show(struct seq_file *seq, void *unused)
{
	struct queue *queue;
	unsigned long id;

	guard(spinlock_irqsave)(&queues_lock);
	xa_for_each(&queues, id, queue)
		if (queue == &queue->pair->sq && queue->pair->state == IB_QPS_RTS)
			seq_printf(seq, "sl=%u traffic_class=%u\n", queue->pair->sl,
				   queue->pair->traffic_class);
	return 0;
}

void strict_queues_interpose(struct ib_device_ops *ops)
{
	ops->size_ib_qp += sizeof(struct pair);
	ops->create_qp = create_qp;
	ops->destroy_qp = destroy_qp;
	ops->modify_qp = modify_qp;
	ops->post_send = strict_profile->no_verbs ? NULL : post_send;
	ops->post_recv = strict_profile->no_verbs ? NULL : post_recv;
	ops->poll_cq = poll_cq;
}
