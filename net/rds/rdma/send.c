// SPDX-License-Identifier: GPL-2.0
/*
 * Sending: a message's operations, then its SENDs, each of which is a header
 * and at most one fragment.
 *
 * Requests complete in order, so the completion of one frees all slots up to
 * its own. That says only that the peer's adapter has the data; the core keeps
 * a message until the peer's RDS acknowledges it.
 */

#include "rdma.h"

static_assert(RDS_MSG_CHUNK % RDS_RDMA_FRAG_SIZE == 0);

#define SETTLE_TIME	(HZ / 10)

/**
 * struct rds_rdma_slot - an outstanding work request
 * @cqe: its completion, which also comes unasked if it fails
 * @msg: the message that it reads; NULL if it has no payload
 * @dma: the mapped fragment
 * @len: its length
 * @is_ack: it is an ack frame
 * @ends_op: it is the last request of @op
 * @op: the operation that it is part of, or NULL
 */
struct rds_rdma_slot {
	struct ib_cqe cqe;
	struct rds_message *msg;
	u64 dma;
	u32 len;
	bool is_ack;
	bool ends_op;
	struct rds_op *op;
};

static u32 tx_index(const struct rds_rdma_tx *tx, u32 offset)
{
	u32 index = tx->oldest + offset;

	return index < tx->size ? index : index - tx->size;
}

static struct rds_rdma_slot *tx_release_oldest(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_rdma_slot *slot = &tx->slots[tx->oldest];

	if (slot->msg) {
		ib_dma_unmap_single(rl->dev->ibdev, slot->dma, slot->len,
				    DMA_TO_DEVICE);
		rds_msg_put(slot->msg);
	}
	if (slot->is_ack)
		tx->ack_posted = false;
	tx->oldest = tx_index(tx, 1);
	tx->used--;
	return slot;
}

static void tx_run(struct rds_rdma_link *rl);

static void tx_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_rdma_slot *slot = container_of(wc->wr_cqe, typeof(*slot), cqe);
	struct rds_rdma_link *rl = wc->qp->qp_context;

	rds_rdma_stat_inc(tx_cq_event);

	spin_lock_bh(&rl->tx.lock);
	if (wc->status != IB_WC_SUCCESS) {
		if (slot->op)
			rds_rdma_op_failed(slot->op, wc->status);
		WRITE_ONCE(rl->tx.failed, true);
		rds_link_drop(&rl->link, RDS_REASON_IO);
	} else {
		while (rl->tx.used && tx_release_oldest(rl) != slot)
			;
		if (slot->ends_op)
			rds_rdma_op_end(rl, slot->op, RDS_RDMA_SUCCESS);
		tx_run(rl);
	}
	if (rds_link_dropped(&rl->link))
		wake_up(&rl->tx.settled);
	spin_unlock_bh(&rl->tx.lock);
}

/* Post @wr in the next slot, which takes over the resources of @next. */
static int tx_post(struct rds_rdma_link *rl, struct ib_send_wr *wr,
		   const struct rds_rdma_slot *next)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_rdma_slot *slot = &tx->slots[tx_index(tx, tx->used++)];
	const struct ib_send_wr *bad;

	*slot = *next;
	slot->cqe.done = tx_done;
	wr->wr_cqe = &slot->cqe;

	if (++tx->unsignalled >= READ_ONCE(rds_rdma_settings.max_unsignaled_wr) ||
	    tx->used == tx->size)
		wr->send_flags |= IB_SEND_SIGNALED;
	if (wr->send_flags & IB_SEND_SIGNALED) {
		tx->unsignalled = 0;
		/* A legacy peer posts buffers again only when it is woken. */
		if (wr->opcode == IB_WR_SEND)
			wr->send_flags |= IB_SEND_SOLICITED;
	}
	return ib_post_send(rl->qp, wr, &bad);
}

/* Post tx->hdr, followed by the fragment of @next. */
static int tx_post_send(struct rds_rdma_link *rl,
			const struct rds_rdma_slot *next, int flags)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct ib_device *ibdev = rl->dev->ibdev;
	u32 index = tx_index(tx, tx->used), lkey = rl->dev->pd->local_dma_lkey;
	u64 hdr_dma = tx->hdrs_dma + index * sizeof(tx->hdr);
	struct ib_sge sge[RDS_RDMA_NR_SGE] = {
		{ .addr = hdr_dma, .length = sizeof(tx->hdr), .lkey = lkey },
		{ .addr = next->dma, .length = next->len, .lkey = lkey },
	};
	struct ib_send_wr wr = {
		.sg_list = sge,
		.num_sge = next->len ? 2 : 1,
		.opcode = IB_WR_SEND,
		.send_flags = flags | (tx->fence ? IB_SEND_FENCE : 0),
	};

	ib_dma_sync_single_for_cpu(ibdev, hdr_dma, sizeof(tx->hdr), DMA_TO_DEVICE);
	tx->hdrs[index] = tx->hdr;
	ib_dma_sync_single_for_device(ibdev, hdr_dma, sizeof(tx->hdr),
				      DMA_TO_DEVICE);
	tx->fence = false;
	return tx_post(rl, &wr, next);
}

static int tx_post_op(struct rds_rdma_link *rl)
{
	struct rds_rdma_slot slot = { .op = rl->tx.op };
	struct rds_rdma_request req = {};
	int err;

	err = rds_rdma_op_next(rl, &req);
	if (!err) {
		slot.ends_op = rl->tx.op != slot.op;
		req.wr.send_flags = slot.ends_op ? IB_SEND_SIGNALED : 0;
		err = tx_post(rl, &req.wr, &slot);
	}
	if (err)
		rds_rdma_op_refused(rl, slot.op, err);
	return err;
}

static int tx_post_fragment(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_message *msg = tx->msg;
	struct rds_rdma_slot slot = {
		.len = min(msg->len - tx->offset, RDS_RDMA_FRAG_SIZE),
	};
	int flags = 0;

	if (slot.len) {
		slot.dma = ib_dma_map_single(rl->dev->ibdev,
					     rds_msg_at(msg, tx->offset),
					     slot.len, DMA_TO_DEVICE);
		if (ib_dma_mapping_error(rl->dev->ibdev, slot.dma)) {
			rds_rdma_stat_inc(tx_sg_mapping_failure);
			return -ENOMEM;
		}
		slot.msg = rds_msg_get(msg);
	}

	tx->offset += slot.len;
	if (tx->offset == msg->len) {
		flags = IB_SEND_SOLICITED;
		/* An idle link should not sit on a large message's memory. */
		if (msg->len > RDS_RDMA_FRAG_SIZE)
			flags |= IB_SEND_SIGNALED;
		rds_msg_put(msg);
		tx->msg = NULL;
	}
	return tx_post_send(rl, &slot, flags);
}

static int tx_post_ack(struct rds_rdma_link *rl)
{
	struct rds_rdma_slot slot = { .is_ack = true };

	rl->tx.ack_posted = true;
	rds_rdma_stat_inc(ack_sent);
	return tx_post_send(rl, &slot, IB_SEND_SIGNALED);
}

/*
 * Return: false if the core has nothing; else an ack is in tx->hdr, unless
 * there is an operation or a message.
 */
static bool tx_fetch(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_hdr hdr;

	tx->offset = 0;
	tx->msg = rds_link_next(&rl->link, &hdr);
	if (!tx->msg && (tx->ack_posted || !rds_link_next_ack(&rl->link, &hdr)))
		return false;

	rds_hdr_encode(&tx->hdr, &hdr);
	rds_hdr_seal(&tx->hdr);
	if (tx->msg && tx->msg->tx.ops) {
		rds_rdma_ops_take(tx, tx->msg->tx.ops);
		if (tx->msg->tx.silent) {
			rds_msg_put(tx->msg);
			tx->msg = NULL;
		}
	}
	return true;
}

static void tx_run(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	int err;

	lockdep_assert_held(&tx->lock);

	while (rds_link_is_open(&rl->link)) {
		if (tx->used == tx->size) {
			rds_rdma_stat_inc(tx_ring_full);
			return;
		}
		if (!tx->op && !tx->msg && !tx_fetch(rl))
			return;

		if (tx->op)
			err = tx_post_op(rl);
		else if (tx->msg)
			err = tx_post_fragment(rl);
		else
			err = tx_post_ack(rl);
		if (err)
			rds_link_drop(&rl->link, err == -ENOMEM ?
				      RDS_REASON_RESOURCES : RDS_REASON_IO);
	}
}

void rds_rdma_transmit(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	spin_lock_bh(&rl->tx.lock);
	tx_run(rl);
	spin_unlock_bh(&rl->tx.lock);
}

/* rds_rdma_tx_free() undoes this, also after a failure. */
int rds_rdma_tx_alloc(struct rds_rdma_link *rl, u32 size)
{
	struct ib_device *ibdev = rl->dev->ibdev;
	struct rds_rdma_tx *tx = &rl->tx;

	tx->slots = kvcalloc(size, sizeof(*tx->slots), GFP_KERNEL);
	tx->hdrs = kcalloc(size, sizeof(*tx->hdrs), GFP_KERNEL | __GFP_NOWARN);
	if (!tx->slots || !tx->hdrs)
		return -ENOMEM;

	tx->hdrs_dma = ib_dma_map_single(ibdev, tx->hdrs,
					 size * sizeof(*tx->hdrs), DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ibdev, tx->hdrs_dma))
		return -ENOMEM;
	tx->size = size;
	return 0;
}

/*
 * A peer that refuses an operation also disconnects, and that news can beat its
 * refusal. A flush would then hide why the operation failed, so wait a moment.
 */
void rds_rdma_tx_settle(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;

	wait_event_timeout(tx->settled,
			   list_empty(&tx->ops) || READ_ONCE(tx->failed),
			   SETTLE_TIME);
}

/* The queue pair is gone. */
void rds_rdma_tx_free(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_op *op, *next;

	list_for_each_entry_safe(op, next, &tx->ops, node)
		rds_rdma_op_end(rl, op, op->status);
	while (tx->used)
		tx_release_oldest(rl);
	rds_msg_put(tx->msg);
	if (tx->size)
		ib_dma_unmap_single(rl->dev->ibdev, tx->hdrs_dma,
				    tx->size * sizeof(*tx->hdrs), DMA_TO_DEVICE);
	kfree(tx->hdrs);
	kvfree(tx->slots);
}
