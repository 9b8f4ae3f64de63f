// SPDX-License-Identifier: GPL-2.0
/*
 * Sending: a message's operations, then its fragments.
 *
 * To a peer that does not pack, each SEND is a header and one small fragment.
 * To one that does, a SEND is as large as the peer has room for, and takes
 * further messages for as long as it is open.
 *
 * The first two SENDs of a burst go at once. The second is the pacer: it
 * asks for a completion, and until that comes, a SEND stays open unless it is
 * full. So messages wait only while the device is busy with earlier ones, and
 * never for a timer. They have been taken from the core by then, so closing
 * their socket does not take them back.
 */

#include "rdma.h"

static_assert(RDS_MSG_CHUNK % RDS_RDMA_FRAG_SIZE == 0);

#define EAGER_SENDS	2
/* Up to this size, a copy costs less than two more gather entries. */
#define COPY_MAX	(RDS_RDMA_FRAG_SIZE / 2)
/* What is posted cannot be overtaken. This much is 40 us at 400 Gbit/s. */
#define MAX_OP_BYTES	(2 * RDS_MAX_PAYLOAD)

/* Nothing more can be done for now. */
#define TX_IDLE		1

static bool tx_is_open(const struct rds_rdma_tx *tx)
{
	return tx->sq.open_len;
}

static void tx_open(struct rds_rdma_link *rl, const struct rds_hdr *hdr, int flags)
{
	struct rds_rdma_tx *tx = &rl->tx;

	rds_rdma_sendq_open(&tx->sq);
	tx->head = *hdr;
	tx->head.room = tx->packing ? READ_ONCE(rl->rx.room) : 0;
	tx->limit = RDS_RDMA_FRAG_SIZE << min(RDS_RDMA_ROOM_HEEDED(tx->head.room),
					      RDS_RDMA_LARGE_ROOM);
	tx->flags = flags;
}

static int tx_post(struct rds_rdma_link *rl, u8 marks)
{
	struct rds_rdma_tx *tx = &rl->tx;

	tx->awaited |= marks;
	return rds_rdma_sendq_post(rl, &tx->head, tx->flags, marks);
}

/* The header counts too, or it would spill over into one more packet. */
static bool tx_has_room_for(const struct rds_rdma_tx *tx, u32 len)
{
	return tx->sq.open_len + RDS_RDMA_RECORD_LEN + len <= tx->limit;
}

static u32 count_spans(const struct rds_message *msg)
{
	u32 at, count = 0;

	for (at = 0; at < msg->len; count++)
		at += rds_msg_span(msg, at, msg->len - at);
	return count;
}

/* Return: false if the open SEND cannot take all of tx->msg; it is unchanged. */
static bool tx_join(struct rds_rdma_tx *tx)
{
	struct rds_rdma_sendq *sq = &tx->sq;
	struct rds_rdma_wire_record *record;
	struct rds_message *msg = tx->msg;
	u32 copied = msg->len;

	if (!tx_has_room_for(tx, msg->len) ||
	    !rds_rdma_record_suffices(&tx->hdr, tx->last_seq))
		return false;
	if (msg->len > COPY_MAX) {
		if (sq->open_pieces + 1 + count_spans(msg) > sq->max_pieces)
			return false;
		copied = 0;
	}

	record = rds_rdma_sendq_stage(sq, sizeof(*record) + copied);
	if (!record)
		return false;
	rds_rdma_record_encode(record, &tx->hdr, tx->last_seq);
	if (copied)
		memcpy(record + 1, rds_msg_at(msg, 0), copied);
	else if (msg->len)
		rds_rdma_sendq_add(sq, msg, 0, msg->len);

	/* A record has no ack, and the core counts on this one being sent. */
	tx->head.ack = tx->hdr.ack;
	return true;
}

/* Put the next fragment of tx->msg in a SEND, or make way for it. */
static int tx_place(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_message *msg = tx->msg;

	rl->link.gathering = tx_is_open(tx);
	if (rl->link.gathering) {
		if (!tx_join(tx))
			return tx_post(rl, 0);
		rds_rdma_stat_inc(tx_packed);
	} else {
		if (rds_link_acked(&rl->link) == tx->last_seq)
			tx->burst = 0;
		tx_open(rl, &tx->hdr, tx->fence ? IB_SEND_FENCE : 0);
		tx->fence = false;
		tx->offset += rds_rdma_sendq_add(&tx->sq, msg, tx->offset,
						 min(msg->len - tx->offset, tx->limit));
		if (tx->offset < msg->len)
			return tx_post(rl, 0);
	}

	rds_msg_put(msg);
	tx->msg = NULL;
	tx->flags |= IB_SEND_SOLICITED;
	/* Senders wait for a map, and its number is not that of a datagram. */
	if (rds_hdr_is_map(&tx->hdr))
		return tx_post(rl, 0);
	tx->last_seq = tx->hdr.seq;
	return tx->packing && tx_has_room_for(tx, 0) ? 0 : tx_post(rl, 0);
}

/* Return: false if the core has no message. */
static bool tx_fetch(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;

	/* Until it has our whole greeting, the peer expects nothing packed. */
	tx->packing = tx->greeted && rds_link_has(&rl->link, RDS_FEATURE_PACK);
	tx->msg = rds_link_next(&rl->link, &tx->hdr);
	if (!tx->msg)
		return false;

	tx->greeted = true;
	tx->offset = 0;
	if (tx->msg->tx.ops) {
		rds_rdma_ops_take(tx, tx->msg->tx.ops);
		if (tx->msg->tx.silent) {
			rds_msg_put(tx->msg);
			tx->msg = NULL;
		}
	}
	return true;
}

static bool tx_may_ack(const struct rds_rdma_link *rl)
{
	return rds_link_owes_ack(&rl->link) && !(rl->tx.awaited & RDS_RDMA_MARK_ACK);
}

/* What has gathered goes first, or its older acks would follow this one. */
static int tx_ack(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_hdr hdr;

	if (tx_is_open(tx))
		return tx_post(rl, 0);
	if (!rds_link_next_ack(&rl->link, &hdr))
		return TX_IDLE;

	/* Nor may the message that waits for its operations take the ack back. */
	tx->hdr.ack = hdr.ack;
	rds_rdma_stat_inc(ack_sent);
	/* With the heartbeat at the latest, an idle link gives up its stage. */
	if (rds_link_acked(&rl->link) == tx->last_seq)
		rds_rdma_sendq_unstage(&tx->sq);
	tx_open(rl, &hdr, 0);
	return tx_post(rl, RDS_RDMA_MARK_ACK);
}

/* The core has no message. Return: as tx_step(). */
static int tx_finish(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;

	if (tx_may_ack(rl))
		return tx_ack(rl);
	if (!tx_is_open(tx) || (tx->awaited & RDS_RDMA_MARK_PACER))
		return TX_IDLE;
	return tx_post(rl, ++tx->burst < EAGER_SENDS ? 0 : RDS_RDMA_MARK_PACER) ?:
	       TX_IDLE;
}

/* An operation has no header, so a run of them would keep every ack waiting. */
static int tx_operate(struct rds_rdma_link *rl)
{
	int ret = tx_may_ack(rl) ? tx_ack(rl) : TX_IDLE;
	struct rds_rdma_tx *tx = &rl->tx;

	if (ret != TX_IDLE)
		return ret;
	if (tx_is_open(tx))
		return tx_post(rl, 0);
	if (!tx->op->mapped && tx->op_bytes >= MAX_OP_BYTES)
		return TX_IDLE;
	return rds_rdma_sendq_post_op(rl);
}

/* Return: 0 if there may be more to do; TX_IDLE if not; or an errno. */
static int tx_step(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;

	if (!tx_is_open(tx) && !rds_rdma_sendq_has_room(&tx->sq)) {
		rds_rdma_stat_inc(tx_ring_full);
		return TX_IDLE;
	}
	if (!tx->msg && !tx->op && !tx_fetch(rl))
		return tx_finish(rl);
	return tx->op ? tx_operate(rl) : tx_place(rl);
}

static void tx_run(struct rds_rdma_link *rl)
{
	int err = 0;

	lockdep_assert_held(&rl->tx.lock);

	while (!err && rds_link_is_open(&rl->link))
		err = tx_step(rl);
	if (err < 0)
		rds_link_drop(&rl->link, err == -ENOMEM ? RDS_REASON_RESOURCES :
							  RDS_REASON_IO);
}

/* A request with these RDS_RDMA_MARK_* has succeeded, and so there is room. */
void rds_rdma_tx_completed(struct rds_rdma_link *rl, u8 marks)
{
	struct rds_rdma_tx *tx = &rl->tx;

	tx->awaited &= ~marks;
	if ((marks & RDS_RDMA_MARK_PACER) && !tx_is_open(tx))
		tx->burst = 0;
	tx_run(rl);
}

void rds_rdma_transmit(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	spin_lock_bh(&rl->tx.lock);
	tx_run(rl);
	spin_unlock_bh(&rl->tx.lock);
}

/* The queue pair is gone. */
void rds_rdma_tx_free(struct rds_rdma_link *rl)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_op *op, *next;

	list_for_each_entry_safe(op, next, &tx->ops, node)
		rds_rdma_op_end(rl, op, op->status);
	rds_rdma_sendq_free(rl);
	rds_msg_put(tx->msg);
}
