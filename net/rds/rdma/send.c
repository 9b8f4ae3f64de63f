// SPDX-License-Identifier: GPL-2.0
/*
 * Sending: a message's operations, then its fragments.
 *
 * To a peer that does not pack, each SEND is a header and one small fragment.
 * To a peer that does, a SEND is as large as the advertised buffers, and takes
 * further messages for as long as it is open.
 *
 * The first two SENDs of a burst go at once. The second is the pacer: it
 * asks for a completion, and until that comes, a SEND stays open unless it is
 * full. So messages wait only while the device is busy with earlier ones, and
 * never for a timer. They have been taken from the core by then, so closing
 * their socket does not take them back.
 *
 * A SEND takes its credit when it is opened, and grants ours when it is posted. A
 * message is taken from the core even without credit: it then counts as unanswered,
 * so that a path which has lost our credits is found silent.
 *
 * The requests of one message are posted together, with one doorbell.
 *
 * Requests complete in order, so the completion of one frees all slots up to
 * its own. A completion says only that the peer's adapter has the data; the
 * core keeps a message until the peer's RDS acknowledges it.
 */

#include <kunit/visibility.h>
#include <linux/bitfield.h>
#include <linux/sizes.h>
#include <net/sock.h>

#include "send.h"
#include "stats.h"

static_assert(RDS_MSG_CHUNK % RDS_RDMA_FRAG_SIZE == 0);

#define EAGER_SENDS	2
/* Up to this size, a copy costs less than two more gather entries. */
#define COPY_MAX	(RDS_RDMA_FRAG_SIZE / 2)
/* An idle link sits on no more than this until its next heartbeat. */
#define MAX_UNSIGNALED_BYTES	SZ_256K
/* What a socket may commit while no other competes with it. */
#define LONE_LIMIT		SZ_512K
#define OP_STATUS_TIMEOUT	(HZ / 10)
/* For so long a link keeps segments that it does not need. */
#define SEGS_KEEP_TIME		(2 * HZ)

/* Why the completion of a request is needed. */
#define MARK_OP		BIT(0)	/* the request ends its operation */
#define MARK_ACK	BIT(1)	/* the next ack frame waits for the request */
#define MARK_PACER	BIT(2)	/* messages gather behind the request */

/* Nothing more can be done for now. */
#define TX_IDLE		1

/* An outstanding work request. A failure completes even without any @marks. */
struct rds_rdma_slot {
	struct ib_cqe cqe;
	struct rds_rdma_tx *tx;
	struct rds_op *op;	/* NULL for a SEND */
	u32 bytes;		/* of a SEND */
	u8 nr_segs;
	u8 marks;
};

/* A gather entry of a SEND. Holds a reference on @msg, or else on @page. */
struct rds_rdma_seg {
	struct rds_message *msg;
	struct page *page;
	union {
		void *data;
		u64 dma;	/* once @mapped */
	};
	u32 len;
	bool mapped;
};

unsigned int rds_rdma_max_unsignaled_wr = 16;

static void tx_done(struct ib_cq *cq, struct ib_wc *wc);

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

/* Too full for some request. A completion is then on its way. */
static bool sq_is_full(const struct rds_rdma_tx *tx)
{
	return tx->slots.used == tx->slots.size ||
	       tx->segs.used + tx->max_segs > tx->segs.size;
}

/* A slot takes one segment unless it is packed, and on a short path few slots are. */
static u32 few_segs(const struct rds_rdma_tx *tx, u32 slots)
{
	return slots + tx->max_segs;
}

static u32 all_segs(const struct rds_rdma_tx *tx)
{
	return (tx->slots.size + 1) * tx->max_segs;
}

static u32 commit_limit(const struct rds_rdma_tx *tx)
{
	return max_t(u32, tx->commit.bytes, READ_ONCE(tx->link->shared) ? 0 : LONE_LIMIT);
}

/* What is committed has changed. */
static void review_limit(struct rds_rdma_tx *tx)
{
	/* Only a completion ends the wait, so one must be on its way. */
	tx->link->full = tx->committed >= commit_limit(tx) &&
			 tx->committed > tx->unsignaled_bytes;
	tx->commit.reached |= tx->link->full;
	tx->link->piece_size = tx->commit.bytes;
}

/* The next request, for sq_add(). */
static struct rds_rdma_request *sq_begin(struct rds_rdma_tx *tx, enum ib_wr_opcode opcode,
					 int flags)
{
	struct rds_rdma_request *req = &tx->chain[tx->chain_len];

	req->wr = (struct ib_send_wr){ .opcode = opcode, .send_flags = flags, .sg_list = req->sge };
	return req;
}

/* Post the chain. No operation begins in the middle of one. */
static int sq_flush(struct rds_rdma_tx *tx)
{
	const struct ib_send_wr *bad = &tx->chain[0].wr;
	struct rds_op *op;
	int err;

	if (!tx->chain_len)
		return 0;
	tx->chain_len = 0;
	err = ib_post_send(tx->qp, bad, &bad);
	if (likely(!err))
		return 0;

	op = container_of(bad->wr_cqe, struct rds_rdma_slot, cqe)->op;
	if (op)
		op->status = RDS_RDMA_OTHER_ERROR;
	return err;
}

/* Give @wr the next slot, which takes over the open SEND if there is one. */
static int sq_add(struct rds_rdma_tx *tx, struct ib_send_wr *wr, struct rds_op *op, u8 marks)
{
	struct rds_rdma_slot *slot = &tx->slot[fifo_index(&tx->slots, tx->slots.used++)];

	*slot = (struct rds_rdma_slot){
		.cqe.done = tx_done,
		.tx = tx,
		.op = op,
		.bytes = tx->open_len,
		.nr_segs = tx->open_segs,
		.marks = marks,
	};
	tx->committed += tx->open_len;
	tx->unsignaled_bytes += tx->open_len;
	tx->open_len = 0;
	tx->open_segs = 0;
	wr->wr_cqe = &slot->cqe;

	if (marks || sq_is_full(tx) || tx->dev->caps.splices ||
	    ++tx->unsignaled >= READ_ONCE(rds_rdma_max_unsignaled_wr) ||
	    tx->unsignaled_bytes >= min_t(u32, commit_limit(tx) / 2, MAX_UNSIGNALED_BYTES)) {
		tx->unsignaled = 0;
		tx->unsignaled_bytes = 0;
		wr->send_flags |= IB_SEND_SIGNALED;
		/* A legacy peer posts buffers again only when it is woken. */
		if (wr->opcode == IB_WR_SEND)
			wr->send_flags |= IB_SEND_SOLICITED;
		if (!tx->timed) {
			tx->timed = slot;
			tx->timed_at = ktime_get();
		}
	}
	review_limit(tx);

	if (tx->chain_len)
		tx->chain[tx->chain_len - 1].wr.next = wr;
	return ++tx->chain_len == RDS_RDMA_MAX_CHAIN ? sq_flush(tx) : 0;
}

static void sge_add(struct rds_rdma_tx *tx, struct ib_send_wr *wr, u64 addr, u32 len)
{
	wr->sg_list[wr->num_sge++] = (struct ib_sge){
		.addr = addr,
		.length = len,
		.lkey = tx->dev->pd->local_dma_lkey,
	};
}

static struct rds_rdma_seg *seg_add(struct rds_rdma_tx *tx, void *data)
{
	struct rds_rdma_seg *seg = &tx->seg[fifo_index(&tx->segs, tx->segs.used++)];

	*seg = (struct rds_rdma_seg){ .data = data };
	tx->open_segs++;
	return seg;
}

static int seg_map(struct ib_device *ibdev, struct rds_rdma_seg *seg)
{
	seg->dma = ib_dma_map_single(ibdev, seg->data, seg->len, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ibdev, seg->dma)) {
		rds_rdma_stat_inc(tx_sg_mapping_failure);
		return -ENOMEM;
	}
	seg->mapped = true;
	return 0;
}

static void segs_release(struct rds_rdma_tx *tx, u32 count)
{
	struct rds_rdma_seg *seg;

	while (count--) {
		seg = &tx->seg[fifo_pop(&tx->segs)];
		if (seg->mapped)
			ib_dma_unmap_single(tx->dev->ibdev, seg->dma, seg->len, DMA_TO_DEVICE);
		if (seg->msg)
			rds_msg_put(seg->msg);
		else
			put_page(seg->page);
	}
}

/* May a SEND be opened? If not, the receiving half transmits when credit comes. */
static bool send_has_credit(struct rds_rdma_tx *tx)
{
	if (!tx->credited || rds_rdma_may_send(&tx->credits))
		return true;

	if (!tx->starved)
		rds_rdma_stat_inc(tx_throttle);
	WRITE_ONCE(tx->starved, true);
	/* Pairs with rx_credit(): it sees the flag, or we see its grant. */
	smp_mb();
	return rds_rdma_may_send(&tx->credits);
}

/* Begin a SEND. None is open, the queue is not full, and there is credit. */
static void send_open(struct rds_rdma_tx *tx, const struct rds_hdr *hdr, int flags)
{
	u8 ours = tx->packing ? READ_ONCE(tx->our_order) : 0;
	u8 peers = tx->packing ? READ_ONCE(tx->peer_order) : 0;

	/* An update leaves what waits still waiting. */
	if (unlikely(tx->starved) && hdr->control != RDS_CONTROL_UPDATE)
		WRITE_ONCE(tx->starved, false);
	rds_rdma_spend(&tx->credits);
	tx->open_len = RDS_RDMA_HDR_LEN;
	tx->head = *hdr;
	tx->head.orders = FIELD_PREP(RDS_RDMA_ADVERTISED, ours) |
			FIELD_PREP(RDS_RDMA_ACKED, peers);
	tx->limit = rds_rdma_frag_size(peers);
	tx->flags = flags;
}

/* Add @len bytes of tx->msg to the open SEND, or as many as the gather list takes. */
static void send_add(struct rds_rdma_tx *tx, u32 len)
{
	struct rds_rdma_seg *seg;

	while (len && tx->open_segs < tx->max_segs) {
		seg = seg_add(tx, rds_msg_at(tx->msg, tx->offset));
		seg->msg = rds_msg_get(tx->msg);
		seg->len = rds_msg_span(tx->msg, tx->offset, len);
		tx->offset += seg->len;
		tx->open_len += seg->len;
		len -= seg->len;
	}
	tx->frag_seg = NULL;
}

/*
 * Add up to PAGE_SIZE bytes to the open SEND, for the caller to write.
 * Return: their address; NULL if memory is short or the gather list is full.
 */
static void *send_reserve(struct rds_rdma_tx *tx, u32 len)
{
	struct rds_rdma_seg *seg = tx->frag_seg;
	struct page_frag *frag = &tx->frag;

	if (!seg || len > frag->size - frag->offset) {
		tx->frag_seg = NULL;
		if (tx->open_segs == tx->max_segs ||
		    !skb_page_frag_refill(len, frag, GFP_NOWAIT | __GFP_NOWARN))
			return NULL;
		seg = seg_add(tx, page_address(frag->page) + frag->offset);
		seg->page = frag->page;
		get_page(seg->page);
		tx->frag_seg = seg;
	}

	frag->offset += len;
	tx->open_len += len;
	seg->len += len;
	return seg->data + seg->len - len;
}

/* No SEND is open. */
static void frag_release(struct rds_rdma_tx *tx)
{
	if (tx->frag.page)
		put_page(tx->frag.page);
	tx->frag.page = NULL;
}

/* Add the open SEND to the chain. Any of MARK_* asks for its completion. */
static int send_close(struct rds_rdma_tx *tx, u8 marks)
{
	u32 i, index = fifo_index(&tx->slots, tx->slots.used);
	u64 dma = tx->hdrs_dma + index * RDS_RDMA_HDR_LEN;
	/* The driver copies these bytes, which saves the device a DMA read. */
	bool copied = tx->open_len <= tx->max_inline;
	int flags = tx->flags | (copied ? IB_SEND_INLINE : 0);
	struct ib_send_wr *wr = &sq_begin(tx, IB_WR_SEND, flags)->wr;
	struct ib_device *ibdev = tx->dev->ibdev;
	struct rds_rdma_seg *seg;

	ib_dma_sync_single_for_cpu(ibdev, dma, RDS_RDMA_HDR_LEN, DMA_TO_DEVICE);
	rds_hdr_encode(&tx->hdrs[index], &tx->head);
	if (tx->credited)
		tx->hdrs[index].credit = rds_rdma_grant(&tx->credits);
	rds_hdr_seal(&tx->hdrs[index]);
	ib_dma_sync_single_for_device(ibdev, dma, RDS_RDMA_HDR_LEN, DMA_TO_DEVICE);
	sge_add(tx, wr, copied ? (uintptr_t)&tx->hdrs[index] : dma, RDS_RDMA_HDR_LEN);

	for (i = tx->segs.used - tx->open_segs; i < tx->segs.used; i++) {
		seg = &tx->seg[fifo_index(&tx->segs, i)];
		if (!copied && seg_map(ibdev, seg))
			return -ENOMEM;
		sge_add(tx, wr, copied ? (uintptr_t)seg->data : seg->dma, seg->len);
	}

	tx->awaited |= marks;
	tx->frag_seg = NULL;
	return sq_add(tx, wr, NULL, marks);
}

static int send_post(struct rds_rdma_tx *tx, u8 marks)
{
	return send_close(tx, marks) ?: sq_flush(tx);
}

/*
 * rdma_rw does not serve here. For more than one page it allocates with
 * GFP_KERNEL, whereas operations start under a spinlock and from softirq. It
 * posts a transfer whole, which a shallow send queue cannot take. It maps a
 * read DMA_FROM_DEVICE, unlike rds_rdma_direction(), and it has no atomics.
 */
static const enum ib_wr_opcode opcodes[] = {
	[RDS_OP_READ]		= IB_WR_RDMA_READ,
	[RDS_OP_WRITE]		= IB_WR_RDMA_WRITE,
	[RDS_OP_FADD]		= IB_WR_ATOMIC_FETCH_AND_ADD,
	[RDS_OP_CSWP]		= IB_WR_ATOMIC_CMP_AND_SWP,
	[RDS_OP_MASKED_FADD]	= IB_WR_MASKED_ATOMIC_FETCH_AND_ADD,
	[RDS_OP_MASKED_CSWP]	= IB_WR_MASKED_ATOMIC_CMP_AND_SWP,
};

static int op_begin(struct rds_rdma_tx *tx, struct rds_op *op)
{
	struct sg_table *sgt = &op->pins.sgt;

	op->status = RDS_RDMA_OTHER_ERROR;
	/* No sound peer vouches for such a device. */
	if (tx->dev->caps.iwarp)
		return -EOPNOTSUPP;
	if (!op->local)
		sgt = rds_rdma_op_map(tx->dev->ibdev, op);
	if (!sgt) {
		rds_rdma_stat_inc(tx_sg_mapping_failure);
		return -ENOMEM;
	}
	op->mapped = true;
	op->status = RDS_RDMA_DROPPED;
	tx->committed += op->pins.bytes;
	tx->nr_reads += op->type == RDS_OP_READ;
	tx->op_sg = sgt->sgl;
	tx->op_entries = sgt->nents;
	tx->op_addr = op->addr;
	return 0;
}

/* Chain the next request of @op. After the last, tx->op moves on. */
static int op_post(struct rds_rdma_tx *tx, struct rds_op *op, struct ib_send_wr *wr)
{
	int most = op->type == RDS_OP_READ ? tx->dev->caps.read_sge : tx->dev->caps.send_sge;

	if (unlikely(op->local))
		wr->sg_list[wr->num_sge++] = rds_rdma_odp_sge(op->local);
	while (wr->num_sge < most && tx->op_entries) {
		sge_add(tx, wr, sg_dma_address(tx->op_sg), sg_dma_len(tx->op_sg));
		tx->op_addr += sg_dma_len(tx->op_sg);
		tx->op_sg = sg_next(tx->op_sg);
		tx->op_entries--;
	}
	if (tx->op_entries)
		return sq_add(tx, wr, op, 0);
	tx->op = op->next;
	return sq_add(tx, wr, op, MARK_OP);
}

static int op_post_transfer(struct rds_rdma_tx *tx, struct rds_op *op)
{
	struct ib_rdma_wr *rdma = &sq_begin(tx, opcodes[op->type], 0)->rdma;

	rdma->rkey = op->key;
	rdma->remote_addr = tx->op_addr;
	return op_post(tx, op, &rdma->wr);
}

static int op_post_atomic(struct rds_rdma_tx *tx, struct rds_op *op)
{
	/* So that it has not started if one of them fails; see tx_failed(). */
	int flags = tx->nr_reads ? IB_SEND_FENCE : 0;
	struct ib_atomic_wr *atomic = &sq_begin(tx, opcodes[op->type], flags)->atomic;

	atomic->rkey = op->key;
	atomic->remote_addr = op->addr;
	atomic->compare_add = op->operands.operand;
	atomic->compare_add_mask = op->operands.operand_mask;
	atomic->swap = op->operands.swap;
	atomic->swap_mask = op->operands.swap_mask;

	if (op->type == RDS_OP_FADD || op->type == RDS_OP_MASKED_FADD)
		rds_rdma_stat_inc(atomic_fadd);
	else
		rds_rdma_stat_inc(atomic_cswp);
	return op_post(tx, op, &atomic->wr);
}

/* The device is done with @op, which is the oldest that the link has. */
static void op_end(struct rds_rdma_tx *tx, struct rds_op *op, int status)
{
	list_del(&op->node);
	if (op->mapped) {
		op->mapped = false;
		tx->committed -= op->pins.bytes;
		tx->nr_reads -= op->type == RDS_OP_READ;
		if (!op->local)
			rds_rdma_op_unmap(tx->dev->ibdev, op);
	}
	rds_link_op_done(tx->link, op, status);
}

/* The header counts too, or it would spill over into one more packet. */
static bool tx_record_fits(const struct rds_rdma_tx *tx, u32 len)
{
	return tx->open_len + RDS_RDMA_RECORD_LEN + len <= tx->limit;
}

static u32 count_spans(const struct rds_message *msg)
{
	u32 at, count = 0;

	for (at = 0; at < msg->len; count++)
		at += rds_msg_span(msg, at, msg->len - at);
	return count;
}

/* Return: false, with nothing changed, if the open SEND cannot take all of tx->msg. */
static bool tx_join(struct rds_rdma_tx *tx)
{
	struct rds_rdma_wire_record *record;
	struct rds_message *msg = tx->msg;
	bool copy = msg->len <= COPY_MAX;

	if (!tx_record_fits(tx, msg->len) ||
	    !rds_rdma_record_suffices(&tx->hdr, tx->last_seq) ||
	    (!copy && tx->open_segs + 1 + count_spans(msg) > tx->max_segs))
		return false;

	record = send_reserve(tx, sizeof(*record) + (copy ? msg->len : 0));
	if (!record)
		return false;
	rds_rdma_record_encode(record, &tx->hdr, tx->last_seq);
	if (!copy)
		send_add(tx, msg->len);
	else if (msg->len)
		memcpy(record + 1, rds_msg_at(msg, 0), msg->len);

	/* A record has no ack, and the core counts on this ack being sent. */
	tx->head.ack = tx->hdr.ack;
	return true;
}

/* Put the next fragment of tx->msg in a SEND, or make way for it. */
static int tx_place(struct rds_rdma_tx *tx)
{
	struct rds_message *msg = tx->msg;

	tx->link->gathering = tx->open_len;
	if (tx->open_len) {
		if (!tx_join(tx))
			return send_post(tx, 0);
		rds_rdma_stat_inc(tx_packed);
	} else {
		if (!send_has_credit(tx))
			return TX_IDLE;
		if (rds_link_acked(tx->link) == tx->last_seq)
			tx->burst = 0;
		send_open(tx, &tx->hdr, tx->fence ? IB_SEND_FENCE : 0);
		tx->fence = false;
		send_add(tx, min(msg->len - tx->offset, tx->limit));
		if (tx->offset < msg->len)
			return send_close(tx, 0);
	}

	rds_msg_put(msg);
	tx->msg = NULL;
	tx->flags |= IB_SEND_SOLICITED;
	/* Senders wait for a map, and its number is not that of a datagram. */
	if (rds_hdr_is_map(&tx->hdr))
		return send_post(tx, 0);
	tx->last_seq = tx->hdr.seq;
	return tx->packing && tx_record_fits(tx, 0) ? 0 : send_post(tx, 0);
}

/* Return: false if the core has no message. Each operation must be reported. */
static bool tx_fetch(struct rds_rdma_tx *tx)
{
	struct rds_op *op;

	/* Until it has our whole greeting, the peer expects nothing packed. */
	tx->packing = tx->greeted && rds_link_has(tx->link, RDS_FEATURE_PACK);
	tx->msg = rds_link_next(tx->link, &tx->hdr);
	if (!tx->msg)
		return false;

	tx->greeted |= tx->hdr.control != RDS_CONTROL_PATH;
	tx->offset = 0;
	tx->op = rds_native_ops(tx->msg, &tx->hdr);
	for (op = tx->op; op; op = op->next) {
		op->status = RDS_OP_UNSTARTED;
		list_add_tail(&op->node, &tx->ops);
		/* A read that a datagram has overtaken could not be repeated after a move. */
		tx->fence |= op->fence ||
			     (op->type == RDS_OP_READ && rds_link_has(tx->link, RDS_FEATURE_SERVE));
	}
	if (tx->op && tx->msg->tx.silent) {
		rds_msg_put(tx->msg);
		tx->msg = NULL;
	}
	return true;
}

static bool tx_may_ack(const struct rds_rdma_tx *tx)
{
	return rds_link_owes_ack(tx->link) && !(tx->awaited & MARK_ACK);
}

/* What has gathered goes first, or its older acks would follow the new ack. */
static int tx_ack(struct rds_rdma_tx *tx)
{
	struct rds_hdr hdr;

	if (tx->open_len)
		return send_post(tx, 0);
	if (!send_has_credit(tx) || !rds_link_next_ack(tx->link, &hdr))
		return TX_IDLE;

	/* Nor may the message that waits for its operations take the ack back. */
	tx->hdr.ack = hdr.ack;
	rds_rdma_stat_inc(ack_sent);
	/* With the heartbeat at the latest, an idle link gives up its copy buffer. */
	if (rds_link_acked(tx->link) == tx->last_seq)
		frag_release(tx);
	send_open(tx, &hdr, 0);
	return send_post(tx, MARK_ACK);
}

/* No SEND is open. @recall is the number of credits that the peer is to use up. */
static int tx_update(struct rds_rdma_tx *tx, u32 recall)
{
	struct rds_hdr hdr = { .seq = recall, .control = RDS_CONTROL_UPDATE };

	rds_rdma_stat_inc(tx_credit_updates);
	send_open(tx, &hdr, 0);
	return send_post(tx, 0);
}

/* Grant what no other SEND is about to. Return: as tx_step(). */
static int tx_grant(struct rds_rdma_tx *tx)
{
	if (!tx->credited || !rds_rdma_update_is_due(&tx->credits))
		return TX_IDLE;
	if (tx->open_len)
		return send_post(tx, 0);
	return sq_is_full(tx) ? TX_IDLE : tx_update(tx, 0);
}

/* A posted buffer is freed only by a SEND, so an idle peer is asked for empty ones. */
static int tx_settle_recalls(struct rds_rdma_tx *tx)
{
	u32 recall = tx->recall;

	if (likely(!recall && !tx->recalled) || tx->open_len || sq_is_full(tx))
		return TX_IDLE;

	tx->recall = 0;
	if (!rds_rdma_may_send(&tx->credits)) {
		/* Then the link is not idle, and its traffic will do as well. */
		tx->recalled = 0;
		return TX_IDLE;
	}
	tx->recalled -= !!tx->recalled;
	return tx_update(tx, recall);
}

/* Count a SEND that goes partly filled. After a pause of two round trips it is the first. */
static u32 tx_count_burst(struct rds_rdma_tx *tx)
{
	ktime_t last = tx->burst_at;

	tx->burst_at = ktime_get();
	if (tx->commit.srtt_us && ktime_after(tx->burst_at,
					      ktime_add_us(last, 2 * (tx->commit.base_us + 1))))
		tx->burst = 0;
	return ++tx->burst;
}

/* The core has no message. Return: as tx_step(). */
static int tx_finish(struct rds_rdma_tx *tx)
{
	if (tx_may_ack(tx))
		return tx_ack(tx);
	if (!tx->open_len || (tx->awaited & MARK_PACER))
		return TX_IDLE;
	return send_post(tx, tx_count_burst(tx) < EAGER_SENDS ? 0 : MARK_PACER) ?: TX_IDLE;
}

/* An operation has no header, so a run of them would keep every ack and grant waiting. */
static int tx_operate(struct rds_rdma_tx *tx, struct rds_op *op)
{
	int ret = tx_may_ack(tx) ? tx_ack(tx) : TX_IDLE;

	if (ret == TX_IDLE)
		ret = tx_grant(tx);
	if (ret != TX_IDLE)
		return ret;
	if (tx->open_len)
		return send_post(tx, 0);

	ret = op->mapped ? 0 : sq_flush(tx) ?: op_begin(tx, op);
	if (ret)
		return ret;
	return rds_op_is_atomic(op) ? op_post_atomic(tx, op) : op_post_transfer(tx, op);
}

/* Return: 0 if there may be more to do; TX_IDLE if not; or an errno. */
static int tx_step(struct rds_rdma_tx *tx)
{
	if (!tx->open_len && sq_is_full(tx)) {
		rds_rdma_stat_inc(tx_ring_full);
		if (tx->credited && tx->slots.used < tx->slots.size && !tx->segs_short) {
			tx->segs_short = true;
			rds_link_defer(tx->link);
		}
		return TX_IDLE;
	}
	if (!tx->msg && !tx->op && !tx_fetch(tx))
		return tx_finish(tx);
	return tx->op ? tx_operate(tx, tx->op) : tx_place(tx);
}

static void tx_run_locked(struct rds_rdma_tx *tx)
{
	int err = 0;

	lockdep_assert_held(&tx->lock);

	while (!err && rds_link_is_open(tx->link)) {
		err = tx_step(tx);
		if (err == TX_IDLE)
			err = tx_grant(tx);
		if (err == TX_IDLE)
			err = tx_settle_recalls(tx);
	}
	err = sq_flush(tx) ?: err;
	if (err < 0)
		rds_link_drop(tx->link, err == -ENOMEM ? RDS_REASON_RESOURCES : RDS_REASON_IO);
}

void rds_rdma_tx_run(struct rds_rdma_tx *tx)
{
	spin_lock_bh(&tx->lock);
	tx_run_locked(tx);
	spin_unlock_bh(&tx->lock);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_tx_run);

/* Ask the peer to use up @count of its credits. Softirqs are off. */
void rds_rdma_tx_recall(struct rds_rdma_tx *tx, u32 count)
{
	spin_lock(&tx->lock);
	tx->recall = count;
	tx_run_locked(tx);
	spin_unlock(&tx->lock);
}

/* The peer has asked the same of us. Softirqs are off. */
void rds_rdma_tx_recalled(struct rds_rdma_tx *tx, u64 count)
{
	spin_lock(&tx->lock);
	tx->recalled = min_t(u64, count, rds_rdma_balance(&tx->credits));
	tx_run_locked(tx);
	spin_unlock(&tx->lock);
}

static void tx_succeeded(struct rds_rdma_tx *tx, struct rds_rdma_slot *last)
{
	struct rds_rdma_slot *slot = NULL;

	while (tx->slots.used && slot != last) {
		slot = &tx->slot[fifo_pop(&tx->slots)];
		segs_release(tx, slot->nr_segs);
		tx->committed -= slot->bytes;
	}
	if (!tx->dev->caps.iwarp)
		WRITE_ONCE(tx->link->delivered_at, jiffies);
	if (last == tx->timed) {
		tx->timed = NULL;
		rds_rdma_limit_update(&tx->commit, ktime_us_delta(ktime_get(), tx->timed_at));
	}
	if (last->marks & MARK_OP)
		op_end(tx, last->op, RDS_RDMA_SUCCESS);
	if ((last->marks & MARK_PACER) && !tx->open_len)
		tx->burst = 0;
	tx->awaited &= ~last->marks;
	review_limit(tx);
	tx_run_locked(tx);
}

/*
 * The peer's device has refused @op, and so executes nothing that follows it. But
 * it may go ahead of a read, which can fail halfway; only a fence rules that out.
 */
static void spare_later_ops(struct rds_rdma_tx *tx, struct rds_op *op)
{
	bool overtaken = op->type == RDS_OP_READ;

	list_for_each_entry_continue(op, &tx->ops, node) {
		overtaken &= !rds_op_is_atomic(op);
		if (!overtaken && op->status == RDS_RDMA_DROPPED)
			op->status = RDS_OP_UNSTARTED;
	}
}

/* One request fails, and those behind it are flushed; only the first tells why. */
static void tx_failed(struct rds_rdma_tx *tx, struct rds_op *op, enum ib_wc_status status)
{
	if (op && !tx->failed && status != IB_WC_WR_FLUSH_ERR && status != IB_WC_RETRY_EXC_ERR) {
		op->status = status == IB_WC_REM_ACCESS_ERR ? RDS_RDMA_REMOTE_ERROR :
							      RDS_RDMA_OTHER_ERROR;
		if (status == IB_WC_REM_ACCESS_ERR || status == IB_WC_REM_INV_REQ_ERR)
			spare_later_ops(tx, op);
	}
	WRITE_ONCE(tx->failed, true);
	rds_link_drop(tx->link, rds_rdma_failure(tx, status));
}

/* An ack frame has no sender, so heartbeats end the steering of an idle queue. */
static void tx_vote(struct rds_rdma_tx *tx, const struct rds_rdma_slot *slot,
		    struct rds_rdma_steer *steer)
{
	if (slot->marks & MARK_ACK)
		rds_rdma_steer_against(steer);
	else
		rds_rdma_steer_vote(steer, READ_ONCE(tx->cpu));
}

static void tx_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_rdma_slot *slot = container_of(wc->wr_cqe, typeof(*slot), cqe);
	struct rds_rdma_tx *tx = slot->tx;

	rds_rdma_stat_inc(tx_cq_event);

	spin_lock(&tx->lock);
	if (wc->status == IB_WC_SUCCESS) {
		tx_vote(tx, slot, rds_rdma_cq_steer(cq));
		tx_succeeded(tx, slot);
	} else {
		tx_failed(tx, slot->op, wc->status);
	}
	if (rds_link_dropped(tx->link))
		wake_up(&tx->ops_wait);
	spin_unlock(&tx->lock);
}

/* Return: how many segments the link should have. */
static u32 segs_review(struct rds_rdma_tx *tx)
{
	u32 few = few_segs(tx, tx->slots.size);

	if (tx->segs_short || tx->segs.used + tx->max_segs > few)
		tx->segs_needed_at = jiffies;
	if (tx->segs_short)
		return all_segs(tx);
	return jiffies - tx->segs_needed_at > SEGS_KEEP_TIME ? few : tx->segs.size;
}

/* Without the memory, a link keeps what it has. Context: the worker, which then transmits. */
void rds_rdma_tx_service(struct rds_rdma_tx *tx)
{
	struct rds_rdma_seg *seg;
	u32 i, size;

	spin_lock_bh(&tx->lock);
	size = segs_review(tx);
	spin_unlock_bh(&tx->lock);
	if (size == tx->segs.size)
		return;

	seg = kvzalloc_objs(*seg, size, GFP_KERNEL | __GFP_NOWARN);
	if (!seg)
		return;

	spin_lock_bh(&tx->lock);
	/* Only a post may fill the queue, as that asks for a completion. */
	if (tx->segs.used + tx->max_segs <= size) {
		for (i = 0; i < tx->segs.used; i++)
			seg[i] = tx->seg[fifo_index(&tx->segs, i)];
		swap(seg, tx->seg);
		tx->segs.size = size;
		tx->segs.oldest = 0;
		tx->segs_short = false;
		tx->frag_seg = NULL;
	}
	spin_unlock_bh(&tx->lock);
	kvfree(seg);
}

/* rds_rdma_tx_free() undoes this, also after a failure. */
int rds_rdma_tx_start(struct rds_rdma_tx *tx, u32 size, u32 max_inline)
{
	struct ib_device *ibdev = tx->dev->ibdev;

	tx->max_inline = max_inline;
	tx->commit.bytes = RDS_RDMA_MIN_LIMIT;
	tx->max_segs = tx->dev->caps.send_sge - 1;
	tx->segs.size = few_segs(tx, size);
	tx->seg = kvzalloc_objs(*tx->seg, tx->segs.size);
	tx->slot = kvzalloc_objs(*tx->slot, size);
	tx->hdrs = kzalloc_objs(*tx->hdrs, size, GFP_KERNEL | __GFP_NOWARN);
	if (!tx->seg || !tx->slot || !tx->hdrs)
		return -ENOMEM;

	tx->hdrs_dma = ib_dma_map_single(ibdev, tx->hdrs, size * RDS_RDMA_HDR_LEN, DMA_TO_DEVICE);
	if (ib_dma_mapping_error(ibdev, tx->hdrs_dma))
		return -ENOMEM;
	tx->slots.size = size;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_tx_start);

/*
 * A peer that refuses an operation also disconnects, and that news can beat its
 * refusal. A flush would then hide why the operation failed, so wait a moment.
 */
void rds_rdma_tx_await_ops(struct rds_rdma_tx *tx)
{
	enum rds_reason reason = atomic_read(&tx->link->status.reason);

	/* No refusal comes by a dead path, and the stream is waiting for another. */
	if (reason == RDS_REASON_SILENT || reason == RDS_REASON_CARRIER)
		return;
	wait_event_timeout(tx->ops_wait, list_empty(&tx->ops) || READ_ONCE(tx->failed),
			   OP_STATUS_TIMEOUT);
}

/* The queue pair is gone. */
void rds_rdma_tx_free(struct rds_rdma_tx *tx)
{
	struct rds_op *op, *next;

	list_for_each_entry_safe(op, next, &tx->ops, node)
		op_end(tx, op, op->status);
	segs_release(tx, tx->segs.used);
	frag_release(tx);
	if (tx->slots.size)
		ib_dma_unmap_single(tx->dev->ibdev, tx->hdrs_dma,
				    tx->slots.size * RDS_RDMA_HDR_LEN, DMA_TO_DEVICE);
	kfree(tx->hdrs);
	kvfree(tx->slot);
	kvfree(tx->seg);
	rds_msg_put(tx->msg);
}
