// SPDX-License-Identifier: GPL-2.0
/*
 * Sending: each SEND is a header and at most one fragment of a message.
 *
 * SENDs complete in order, so the completion of one frees all slots up to its
 * own. That says only that the peer's adapter has the data; the core keeps a
 * message until the peer's RDS acknowledges it.
 */

#include "rdma.h"

static_assert(RDS_MSG_CHUNK % RDS_RDMA_FRAG_SIZE == 0);

/**
 * struct rds_rdma_slot - an outstanding SEND
 * @cqe: its completion, which also comes unasked if it fails
 * @msg: the message that it reads; NULL if it has no payload
 * @dma: the mapped fragment
 * @len: its length
 * @is_ack: it is an ack frame
 */
struct rds_rdma_slot {
	struct ib_cqe cqe;
	struct rds_message *msg;
	u64 dma;
	u32 len;
	bool is_ack;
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
	struct rds_rdma_link *rl = wc->qp->qp_context;

	rds_rdma_stat_inc(tx_cq_event);
	if (wc->status != IB_WC_SUCCESS) {
		rds_link_drop(&rl->link, RDS_REASON_IO);
		return;
	}

	spin_lock_bh(&rl->tx.lock);
	while (rl->tx.used && &tx_release_oldest(rl)->cqe != wc->wr_cqe)
		;
	tx_run(rl);
	spin_unlock_bh(&rl->tx.lock);
}

/* The peer wakes only for solicited SENDs, and we only for signalled ones. */
static int tx_flags(struct rds_rdma_tx *tx, bool signal, bool solicit)
{
	if (signal || tx->used == tx->size ||
	    ++tx->unsignalled >= READ_ONCE(rds_rdma_settings.max_unsignaled_wr)) {
		tx->unsignalled = 0;
		return IB_SEND_SIGNALED | IB_SEND_SOLICITED;
	}
	return solicit ? IB_SEND_SOLICITED : 0;
}

/* Post tx->hdr and the fragment of @next, whose resources the ring takes. */
static int tx_post(struct rds_rdma_link *rl, const struct rds_rdma_slot *next,
		   bool signal, bool solicit)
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
		.wr_cqe = &tx->slots[index].cqe,
		.sg_list = sge,
		.num_sge = next->len ? 2 : 1,
		.opcode = IB_WR_SEND,
	};
	const struct ib_send_wr *bad;

	tx->slots[index] = *next;
	tx->slots[index].cqe.done = tx_done;
	tx->used++;
	wr.send_flags = tx_flags(tx, signal, solicit);

	ib_dma_sync_single_for_cpu(ibdev, hdr_dma, sizeof(tx->hdr), DMA_TO_DEVICE);
	tx->hdrs[index] = tx->hdr;
	ib_dma_sync_single_for_device(ibdev, hdr_dma, sizeof(tx->hdr),
				      DMA_TO_DEVICE);

	return ib_post_send(rl->qp, &wr, &bad);
}

static int tx_post_fragment(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_message *msg = tx->msg;
	struct rds_rdma_slot slot = {
		.len = min(msg->len - tx->offset, RDS_RDMA_FRAG_SIZE),
	};
	bool last, large = msg->len > RDS_RDMA_FRAG_SIZE;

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
	last = tx->offset == msg->len;
	if (last) {
		rds_msg_put(msg);
		tx->msg = NULL;
	}
	/* An idle link should not sit on the memory of a large message. */
	return tx_post(rl, &slot, last && large, last);
}

static int tx_post_ack(struct rds_rdma_link *rl)
{
	struct rds_rdma_slot slot = { .is_ack = true };

	rl->tx.ack_posted = true;
	rds_rdma_stat_inc(ack_sent);
	return tx_post(rl, &slot, true, true);
}

/* Return: false if the core has nothing; else tx->hdr and tx->msg are set. */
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
		if (!tx->msg && !tx_fetch(rl))
			return;

		err = tx->msg ? tx_post_fragment(rl) : tx_post_ack(rl);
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

/* The queue pair is gone. */
void rds_rdma_tx_free(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;

	while (tx->used)
		tx_release_oldest(rl);
	rds_msg_put(tx->msg);
	if (tx->size)
		ib_dma_unmap_single(rl->dev->ibdev, tx->hdrs_dma,
				    tx->size * sizeof(*tx->hdrs), DMA_TO_DEVICE);
	kfree(tx->hdrs);
	kvfree(tx->slots);
}
