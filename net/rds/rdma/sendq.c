// SPDX-License-Identifier: GPL-2.0
/*
 * The send queue: work requests, and the memory that they read.
 *
 * A SEND is opened, given pieces of messages and of its own stage, and then
 * posted. Requests complete in order, so the completion of one frees all slots
 * up to its own. That says only that the peer's adapter has the data; the core
 * keeps a message until the peer's RDS acknowledges it.
 */

#include <linux/sizes.h>
#include <net/sock.h>

#include "rdma.h"

#define SETTLE_TIME		(HZ / 10)
/* An idle link sits on no more than this until its next heartbeat. */
#define MAX_UNSIGNALLED_BYTES	SZ_256K

/**
 * struct rds_rdma_slot - an outstanding work request
 * @cqe: its completion, which also comes unasked if it fails
 * @op: the operation that it is part of, or NULL
 * @nr_pieces: what it reads besides its header
 * @marks: RDS_RDMA_MARK_*
 */
struct rds_rdma_slot {
	struct ib_cqe cqe;
	struct rds_op *op;
	u8 nr_pieces;
	u8 marks;
};

/**
 * struct rds_rdma_piece - a gather entry of a SEND
 * @msg: holds the bytes, with a reference; or NULL
 * @page: the stage, if that holds them instead; likewise
 * @data: the first of them, until they are mapped
 * @dma: and from then on
 * @len: their number
 * @mapped: which of the two it is
 */
struct rds_rdma_piece {
	struct rds_message *msg;
	struct page *page;
	union {
		void *data;
		u64 dma;
	};
	u32 len;
	bool mapped;
};

static u32 fifo_index(const struct rds_rdma_fifo *fifo, u32 offset)
{
	u32 index = fifo->oldest + offset;

	return index < fifo->size ? index : index - fifo->size;
}

static u32 fifo_pop(struct rds_rdma_fifo *fifo)
{
	u32 index = fifo->oldest;

	fifo->oldest = fifo_index(fifo, 1);
	fifo->used--;
	return index;
}

static void release_pieces(struct rds_rdma_link *rl, u32 count)
{
	struct rds_rdma_sendq *sq = &rl->tx.sq;
	struct rds_rdma_piece *piece;

	while (count--) {
		piece = &sq->piece[fifo_pop(&sq->pieces)];
		if (piece->mapped)
			ib_dma_unmap_single(rl->dev->ibdev, piece->dma, piece->len,
					    DMA_TO_DEVICE);
		if (piece->msg)
			rds_msg_put(piece->msg);
		else
			put_page(piece->page);
	}
}

static void release_slots(struct rds_rdma_link *rl, struct rds_rdma_slot *last)
{
	struct rds_rdma_sendq *sq = &rl->tx.sq;
	struct rds_rdma_slot *slot = NULL;

	while (sq->slots.used && slot != last) {
		slot = &sq->slot[fifo_pop(&sq->slots)];
		release_pieces(rl, slot->nr_pieces);
	}
}

static void sendq_done(struct ib_cq *cq, struct ib_wc *wc)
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
		release_slots(rl, slot);
		if (slot->marks & RDS_RDMA_MARK_OP)
			rds_rdma_op_end(rl, slot->op, RDS_RDMA_SUCCESS);
		rds_rdma_tx_completed(rl, slot->marks);
	}
	if (rds_link_dropped(&rl->link))
		wake_up(&rl->tx.settled);
	spin_unlock_bh(&rl->tx.lock);
}

/* Post @wr in the next slot, which takes over the newest @nr_pieces. */
static int sendq_post(struct rds_rdma_link *rl, struct ib_send_wr *wr,
		      struct rds_op *op, u8 nr_pieces, u8 marks)
{
	struct rds_rdma_sendq *sq = &rl->tx.sq;
	struct rds_rdma_slot *slot;
	const struct ib_send_wr *bad;

	slot = &sq->slot[fifo_index(&sq->slots, sq->slots.used++)];
	*slot = (struct rds_rdma_slot){
		.cqe.done = sendq_done,
		.op = op,
		.nr_pieces = nr_pieces,
		.marks = marks,
	};
	wr->wr_cqe = &slot->cqe;

	if (marks || !rds_rdma_sendq_has_room(sq) ||
	    ++sq->unsignalled >= READ_ONCE(rds_rdma_settings.max_unsignaled_wr) ||
	    sq->unsignalled_bytes > MAX_UNSIGNALLED_BYTES) {
		sq->unsignalled = 0;
		sq->unsignalled_bytes = 0;
		wr->send_flags |= IB_SEND_SIGNALED;
		/* A legacy peer posts buffers again only when it is woken. */
		if (wr->opcode == IB_WR_SEND)
			wr->send_flags |= IB_SEND_SOLICITED;
	}
	return ib_post_send(rl->qp, wr, &bad);
}

/* Post the next request of the current operation. No SEND is open. */
int rds_rdma_sendq_post_op(struct rds_rdma_link *rl)
{
	struct rds_op *op = rl->tx.op;
	struct rds_rdma_request req = {};
	int err;

	err = rds_rdma_op_next(rl, &req) ?:
	      sendq_post(rl, &req.wr, op, 0, rl->tx.op != op ? RDS_RDMA_MARK_OP : 0);
	if (err)
		rds_rdma_op_refused(rl, op, err);
	return err;
}

static struct rds_rdma_piece *piece_add(struct rds_rdma_sendq *sq, void *data)
{
	struct rds_rdma_piece *piece;

	piece = &sq->piece[fifo_index(&sq->pieces, sq->pieces.used++)];
	*piece = (struct rds_rdma_piece){ .data = data };
	sq->open_pieces++;
	return piece;
}

/**
 * rds_rdma_sendq_add() - add part of a message to the open SEND
 * @sq: the queue
 * @msg: the message
 * @offset: where the part begins
 * @len: its length
 *
 * Return: the bytes added, which are fewer if the gather list is full.
 */
u32 rds_rdma_sendq_add(struct rds_rdma_sendq *sq, struct rds_message *msg,
		       u32 offset, u32 len)
{
	struct rds_rdma_piece *piece;
	u32 done = 0;

	while (done < len && sq->open_pieces < sq->max_pieces) {
		piece = piece_add(sq, rds_msg_at(msg, offset + done));
		piece->msg = rds_msg_get(msg);
		piece->len = rds_msg_span(msg, offset + done, len - done);
		done += piece->len;
	}
	sq->staged = NULL;
	sq->open_len += done;
	return done;
}

/**
 * rds_rdma_sendq_stage() - add bytes to the open SEND, for the caller to write
 * @sq: the queue
 * @len: their number; at most PAGE_SIZE
 *
 * Return: their address; NULL if memory is short or the gather list is full.
 */
void *rds_rdma_sendq_stage(struct rds_rdma_sendq *sq, u32 len)
{
	struct page_frag *stage = &sq->stage;
	struct rds_rdma_piece *piece = sq->staged;

	if (!piece || len > stage->size - stage->offset) {
		sq->staged = NULL;
		if (sq->open_pieces == sq->max_pieces ||
		    !skb_page_frag_refill(len, stage, GFP_NOWAIT | __GFP_NOWARN))
			return NULL;
		piece = piece_add(sq, page_address(stage->page) + stage->offset);
		piece->page = stage->page;
		get_page(piece->page);
		sq->staged = piece;
	}

	stage->offset += len;
	sq->open_len += len;
	piece->len += len;
	return piece->data + piece->len - len;
}

/* Let go of the stage. No SEND is open. */
void rds_rdma_sendq_unstage(struct rds_rdma_sendq *sq)
{
	if (sq->stage.page)
		put_page(sq->stage.page);
	sq->stage.page = NULL;
}

/* Return: the address of the next slot's header, for the driver or the device. */
static u64 write_header(struct rds_rdma_link *rl, const struct rds_hdr *hdr,
			bool copied)
{
	struct rds_rdma_sendq *sq = &rl->tx.sq;
	u32 index = fifo_index(&sq->slots, sq->slots.used);
	u64 dma = sq->hdrs_dma + index * RDS_RDMA_HDR_LEN;
	struct ib_device *ibdev = rl->dev->ibdev;

	ib_dma_sync_single_for_cpu(ibdev, dma, RDS_RDMA_HDR_LEN, DMA_TO_DEVICE);
	rds_hdr_encode(&sq->hdrs[index], hdr);
	rds_hdr_seal(&sq->hdrs[index]);
	ib_dma_sync_single_for_device(ibdev, dma, RDS_RDMA_HDR_LEN, DMA_TO_DEVICE);
	return copied ? (uintptr_t)&sq->hdrs[index] : dma;
}

static int piece_map(struct ib_device *ibdev, struct rds_rdma_piece *piece)
{
	u64 dma = ib_dma_map_single(ibdev, piece->data, piece->len, DMA_TO_DEVICE);

	if (ib_dma_mapping_error(ibdev, dma)) {
		rds_rdma_stat_inc(tx_sg_mapping_failure);
		return -ENOMEM;
	}
	piece->dma = dma;
	piece->mapped = true;
	return 0;
}

/* Post the open SEND. Any of RDS_RDMA_MARK_* asks for its completion. */
int rds_rdma_sendq_post(struct rds_rdma_link *rl, const struct rds_hdr *hdr,
			int flags, u8 marks)
{
	struct rds_rdma_sendq *sq = &rl->tx.sq;
	u32 i, count = sq->open_pieces, lkey = rl->dev->pd->local_dma_lkey;
	u32 first = sq->pieces.used - count;
	/* The driver copies these bytes, which saves the device a DMA read. */
	bool copied = sq->open_len <= sq->max_inline;
	struct ib_sge *sge = sq->sge;
	struct rds_rdma_piece *piece;
	struct ib_send_wr wr = {
		.sg_list = sge,
		.num_sge = 1 + count,
		.opcode = IB_WR_SEND,
		.send_flags = flags | (copied ? IB_SEND_INLINE : 0),
	};

	sge[0].addr = write_header(rl, hdr, copied);
	sge[0].length = RDS_RDMA_HDR_LEN;
	sge[0].lkey = lkey;
	for (i = 0; i < count; i++) {
		piece = &sq->piece[fifo_index(&sq->pieces, first + i)];
		if (!copied && piece_map(rl->dev->ibdev, piece))
			return -ENOMEM;
		sge[1 + i].addr = copied ? (uintptr_t)piece->data : piece->dma;
		sge[1 + i].length = piece->len;
		sge[1 + i].lkey = lkey;
	}

	sq->unsignalled_bytes += sq->open_len;
	sq->open_len = 0;
	sq->open_pieces = 0;
	sq->staged = NULL;
	return sendq_post(rl, &wr, NULL, count, marks);
}

/* rds_rdma_sendq_free() undoes this, also after a failure. */
int rds_rdma_sendq_alloc(struct rds_rdma_link *rl, u32 size, u32 max_inline)
{
	struct ib_device *ibdev = rl->dev->ibdev;
	struct rds_rdma_sendq *sq = &rl->tx.sq;

	sq->max_inline = max_inline;
	sq->max_pieces = rl->dev->send_sge - 1;
	/* A slot takes one piece unless it is packed, and then few slots do. */
	sq->pieces.size = size + sq->max_pieces;
	sq->piece = kvzalloc_objs(*sq->piece, sq->pieces.size);
	sq->slot = kvzalloc_objs(*sq->slot, size);
	sq->hdrs = kzalloc_objs(*sq->hdrs, size, GFP_KERNEL | __GFP_NOWARN);
	if (!sq->piece || !sq->slot || !sq->hdrs)
		return -ENOMEM;

	sq->hdrs_dma = ib_dma_map_single(ibdev, sq->hdrs,
					 size * sizeof(*sq->hdrs), DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ibdev, sq->hdrs_dma))
		return -ENOMEM;
	sq->slots.size = size;
	return 0;
}

/*
 * A peer that refuses an operation also disconnects, and that news can beat its
 * refusal. A flush would then hide why the operation failed, so wait a moment.
 */
void rds_rdma_sendq_settle(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;

	wait_event_timeout(tx->settled,
			   list_empty(&tx->ops) || READ_ONCE(tx->failed),
			   SETTLE_TIME);
}

/* The queue pair is gone. */
void rds_rdma_sendq_free(struct rds_rdma_link *rl)
{
	struct rds_rdma_sendq *sq = &rl->tx.sq;

	release_pieces(rl, sq->pieces.used);
	rds_rdma_sendq_unstage(sq);
	if (sq->slots.size)
		ib_dma_unmap_single(rl->dev->ibdev, sq->hdrs_dma,
				    sq->slots.size * sizeof(*sq->hdrs),
				    DMA_TO_DEVICE);
	kfree(sq->hdrs);
	kvfree(sq->slot);
	kvfree(sq->piece);
}
