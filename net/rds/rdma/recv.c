// SPDX-License-Identifier: GPL-2.0
/*
 * Receiving. Every completion joins the list of held buffers, and that list is
 * worked off for as long as it can be. It waits while the link is not yet open,
 * while the lane is stalled, and while memory is short. A held buffer is not
 * posted again, so the peer's adapter soon waits too, and nothing is lost.
 *
 * The softirq's own budget counts SENDs, of which each may hold thousands of
 * frames. So a completion pays for one frame, the others come out of the CPU's
 * budget for the tick, and what is beyond that is left to the worker.
 */

#include "rdma.h"

#define RX_GFP		(GFP_ATOMIC | __GFP_NOWARN)

struct rx_budget {
	unsigned long tick;
	u32 left;
};

static DEFINE_PER_CPU(struct rx_budget, rx_budgets);

static int rx_bad_frame(struct rds_rdma_link *rl, enum rds_reason reason)
{
	rds_link_drop(&rl->link, reason);
	return -EPROTO;
}

static void rx_advance(struct rds_rdma_link *rl, struct rds_rdma_buf *buf,
		       const struct rds_rdma_frame *frame)
{
	if (!rds_rdma_frame_consume(&buf->send, frame))
		rds_rdma_ring_return(rl, buf);
}

/* Only its last fragment may make a message keep more than it uses. */
static bool rx_may_share(const struct rds_message *msg, u32 len, u32 size)
{
	return len > RDS_MSG_INLINE_MAX && PAGE_ALIGNED(msg->filled) &&
	       (len == size || msg->filled + len == msg->len);
}

static int rx_fragment(struct rds_rdma_link *rl, struct rds_rdma_buf *buf,
		       const struct rds_rdma_frame *frame)
{
	u32 size = rds_rdma_buf_size(buf);
	struct rds_rdma_rx *rx = &rl->rx;

	if (!rx->msg) {
		rx->hdr = frame->hdr;
		rx->msg = rds_msg_alloc(frame->hdr.len, RX_GFP);
		if (!rx->msg)
			return -ENOMEM;
	}

	if (rx_may_share(rx->msg, frame->len, size) &&
	    rds_rdma_ring_lend(rl, buf, frame->len == size))
		rds_msg_append_pages(rx->msg, buf->page, frame->data - buf->send.body,
				     frame->len);
	else if (rds_msg_append(rx->msg, frame->data, frame->len, RX_GFP))
		return -ENOMEM;
	rx_advance(rl, buf, frame);
	return 0;
}

/* Return: 0; -ENOMEM if it is to be tried again; -EPROTO after a drop. */
static int rx_frame(struct rds_rdma_link *rl, struct rds_rdma_buf *buf)
{
	bool packed = rds_link_has(&rl->link, RDS_FEATURE_PACK);
	struct rds_message *msg = rl->rx.msg;
	enum rds_rdma_frame_kind kind;
	struct rds_rdma_frame frame;

	if (buf->failure)
		return rx_bad_frame(rl, buf->failure);

	kind = rds_rdma_frame_parse(&frame, &buf->send, packed,
				    msg ? &rl->rx.hdr : NULL, msg ? msg->filled : 0);
	switch (kind) {
	case RDS_RDMA_FRAME_CORRUPT:
		rds_link_corrupt(&rl->link);
		return -EPROTO;
	case RDS_RDMA_FRAME_OVERSIZE:
		return rx_bad_frame(rl, RDS_REASON_OVERSIZE);
	case RDS_RDMA_FRAME_MALFORMED:
		return rx_bad_frame(rl, RDS_REASON_PROTOCOL);
	default:
		break;
	}

	if (!buf->send.at) {
		rds_link_heard(&rl->link, frame.hdr.ack);
		if (packed)
			rds_rdma_ring_heard(rl, frame.hdr.room);
	}
	if (kind == RDS_RDMA_FRAME_DATA)
		return rx_fragment(rl, buf, &frame);

	rds_rdma_stat_inc(ack_received);
	rds_link_receive_ack(&rl->link, &frame.hdr);
	rx_advance(rl, buf, &frame);
	return 0;
}

/* Return: false if memory ran short. @frames counts down what may be read. */
static bool rx_run(struct rds_rdma_link *rl, u32 *frames)
{
	struct rds_rdma_rx *rx = &rl->rx;
	struct rds_rdma_buf *buf;
	int err = 0;

	lockdep_assert_held(&rx->lock);

	rx->deferred = false;
	while (!err && rds_link_is_open(&rl->link)) {
		if (rx->msg && rx->msg->filled == rx->msg->len) {
			if (!rds_link_receive(&rl->link, &rx->hdr, rx->msg))
				break;
			rx->msg = NULL;
		}

		buf = list_first_entry_or_null(&rx->held, typeof(*buf), node);
		if (!buf)
			break;
		if (!*frames) {
			rx->deferred = true;
			rds_link_defer(&rl->link);
			break;
		}
		--*frames;
		err = rx_frame(rl, buf);
	}

	if (err == -ENOMEM)
		rds_rdma_stat_inc(rx_no_memory);
	return err != -ENOMEM;
}

/* As rx_run(), for a completion. */
static bool rx_run_softirq(struct rds_rdma_link *rl)
{
	struct rx_budget *budget = this_cpu_ptr(&rx_budgets);
	unsigned long now = jiffies;
	u32 frames;
	bool done;

	if (rl->rx.deferred)
		return true;

	if (budget->tick != now)
		*budget = (struct rx_budget){ .tick = now, .left = RDS_RDMA_RX_BUDGET };
	frames = 1 + budget->left;
	done = rx_run(rl, &frames);
	budget->left = min(budget->left, frames);
	if (rl->rx.deferred)
		rds_rdma_stat_inc(rx_deferred);
	return done;
}

bool rds_rdma_rx_replay(struct rds_rdma_link *rl)
{
	u32 frames = RDS_RDMA_RX_BUDGET;
	bool done;

	spin_lock_bh(&rl->rx.lock);
	done = rx_run(rl, &frames);
	spin_unlock_bh(&rl->rx.lock);
	return done;
}

static enum rds_reason wc_failure(const struct ib_wc *wc)
{
	if (wc->status == IB_WC_LOC_LEN_ERR)
		return RDS_REASON_PROTOCOL;
	if (wc->status != IB_WC_SUCCESS)
		return RDS_REASON_IO;
	if (wc->opcode != IB_WC_RECV || wc->byte_len < RDS_RDMA_HDR_LEN)
		return RDS_REASON_PROTOCOL;
	return RDS_REASON_NONE;
}

/*
 * Early data would prove that the peer has our reply, but rdma_notify() must
 * not be told: a disconnect right behind it leaves the CM resending the reply,
 * and rdma_destroy_id() waits a minute for that. If the last word of the
 * handshake is lost, our deadline ends the link and the data comes again.
 */
void rds_rdma_rx_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_rdma_buf *buf = container_of(wc->wr_cqe, typeof(*buf), cqe);
	struct rds_rdma_link *rl = wc->qp->qp_context;
	struct rds_link *link = &rl->link;

	rds_rdma_stat_inc(rx_cq_event);

	buf->failure = wc_failure(wc);
	if (!buf->failure)
		rds_rdma_buf_filled(rl, buf, wc->byte_len);

	spin_lock_bh(&rl->rx.lock);
	list_move_tail(&buf->node, &rl->rx.held);

	/*
	 * A failure before the link is open is held too. It may be the echo of
	 * a reject, whose own event has the better reason.
	 */
	if (!rds_link_is_open(link)) {
		if (!buf->failure && !rds_link_dropped(link))
			rds_rdma_stat_inc(rx_held);
	} else if (buf->failure) {
		rds_link_drop(link, buf->failure);
	} else if (!rx_run_softirq(rl)) {
		rds_link_defer(link);
	}
	spin_unlock_bh(&rl->rx.lock);

	if (rds_link_owes_ack(link))
		rds_rdma_transmit(link);
}

/* The queue pair is gone. What was held is not acknowledged, so it comes again. */
void rds_rdma_rx_free(struct rds_rdma_link *rl)
{
	rds_rdma_ring_free(rl);
	rds_msg_put(rl->rx.msg);
}
