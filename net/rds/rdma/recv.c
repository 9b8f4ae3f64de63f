// SPDX-License-Identifier: GPL-2.0
/*
 * Receiving. Every completion joins the list of held buffers, and that list is
 * worked off for as long as it can be. It waits while the link is not yet open,
 * while the lane is stalled, and while memory is short. A held buffer is not
 * posted again, so the peer's adapter soon waits too, and nothing is lost.
 */

#include <kunit/visibility.h>

#include "rdma.h"

/* An idle link is cheap; the ring doubles when it turns over in one period. */
#define INITIAL_BUFS	16U
#define LOAD_PERIOD	(HZ / 10)

#define RX_GFP		(GFP_ATOMIC | __GFP_NOWARN)

/* Receive buffers of all links. */
static atomic_t total_bufs;

/**
 * struct rds_rdma_buf - room for one SEND
 * @cqe: its completion
 * @node: on the list of posted or of held buffers
 * @hdr: the header
 * @hdr_dma: its address for the device
 * @page: the fragment
 * @page_dma: its address for the device
 * @len: bytes received after the header
 * @failure: why the buffer holds no frame, if so
 */
struct rds_rdma_buf {
	struct ib_cqe cqe;
	struct list_head node;
	struct rds_wire_hdr *hdr;
	u64 hdr_dma;
	struct page *page;
	u64 page_dma;
	u32 len;
	enum rds_reason failure;
};

static void rx_done(struct ib_cq *cq, struct ib_wc *wc);

static int buf_map_page(struct ib_device *ibdev, struct rds_rdma_buf *buf,
			gfp_t gfp)
{
	struct page *page = alloc_page(gfp);
	u64 dma;

	if (!page)
		return -ENOMEM;
	dma = ib_dma_map_page(ibdev, page, 0, RDS_RDMA_FRAG_SIZE, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ibdev, dma)) {
		put_page(page);
		return -ENOMEM;
	}
	buf->page = page;
	buf->page_dma = dma;
	return 0;
}

static struct rds_rdma_buf *buf_alloc(struct ib_device *ibdev, gfp_t gfp)
{
	struct rds_rdma_buf *buf = kzalloc(sizeof(*buf), gfp);

	if (!buf)
		return NULL;
	buf->cqe.done = rx_done;
	INIT_LIST_HEAD(&buf->node);

	/* On its own, since the device must not share a cache line with us. */
	buf->hdr = kmalloc(sizeof(*buf->hdr), gfp);
	if (!buf->hdr)
		goto free_buf;
	buf->hdr_dma = ib_dma_map_single(ibdev, buf->hdr, sizeof(*buf->hdr),
					 DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ibdev, buf->hdr_dma))
		goto free_hdr;
	if (buf_map_page(ibdev, buf, gfp))
		goto unmap_hdr;
	atomic_inc(&total_bufs);
	rds_rdma_stat_inc(rx_total_frags);
	return buf;

unmap_hdr:
	ib_dma_unmap_single(ibdev, buf->hdr_dma, sizeof(*buf->hdr),
			    DMA_FROM_DEVICE);
free_hdr:
	kfree(buf->hdr);
free_buf:
	kfree(buf);
	return NULL;
}

static void buf_free(struct ib_device *ibdev, struct rds_rdma_buf *buf)
{
	ib_dma_unmap_page(ibdev, buf->page_dma, RDS_RDMA_FRAG_SIZE,
			  DMA_FROM_DEVICE);
	put_page(buf->page);
	ib_dma_unmap_single(ibdev, buf->hdr_dma, sizeof(*buf->hdr),
			    DMA_FROM_DEVICE);
	kfree(buf->hdr);
	kfree(buf);
	atomic_dec(&total_bufs);
}

static void rx_post(struct rds_rdma_link *rl, struct rds_rdma_buf *buf)
{
	u32 lkey = rl->dev->pd->local_dma_lkey;
	struct ib_sge sge[RDS_RDMA_NR_SGE] = {
		{ .addr = buf->hdr_dma, .length = sizeof(*buf->hdr), .lkey = lkey },
		{ .addr = buf->page_dma, .length = RDS_RDMA_FRAG_SIZE, .lkey = lkey },
	};
	struct ib_recv_wr wr = {
		.wr_cqe = &buf->cqe,
		.sg_list = sge,
		.num_sge = RDS_RDMA_NR_SGE,
	};
	const struct ib_recv_wr *bad;

	lockdep_assert_held(&rl->rx.lock);

	list_move_tail(&buf->node, &rl->rx.posted);
	if (ib_post_recv(rl->qp, &wr, &bad))
		rds_link_drop(&rl->link, RDS_REASON_IO);
}

/* A ring that cannot grow still works. */
static void rx_follow_load(struct rds_rdma_link *rl)
{
	struct rds_rdma_rx *rx = &rl->rx;
	struct rds_rdma_buf *buf;
	u32 target;

	if (rx->nr_bufs == rx->max_bufs)
		return;
	if (time_after(jiffies, rx->period_end)) {
		rx->period_end = jiffies + LOAD_PERIOD;
		rx->period_frames = 0;
	}
	if (++rx->period_frames < rx->nr_bufs)
		return;

	rx->period_frames = 0;
	if (atomic_read(&total_bufs) >=
	    READ_ONCE(rds_rdma_settings.max_recv_allocation)) {
		rds_rdma_stat_inc(rx_alloc_limit);
		return;
	}

	target = min(2 * rx->nr_bufs, rx->max_bufs);
	while (rx->nr_bufs < target) {
		buf = buf_alloc(rl->dev->ibdev, GFP_NOWAIT | __GFP_NOWARN);
		if (!buf)
			return;
		rx->nr_bufs++;
		rx_post(rl, buf);
	}
}

/* A full page changes hands, and the buffer gets a new one. */
static int rx_take_page(struct rds_rdma_link *rl, struct rds_rdma_buf *buf)
{
	struct page *page = buf->page;
	u64 dma = buf->page_dma;

	if (buf_map_page(rl->dev->ibdev, buf, RX_GFP))
		return -ENOMEM;
	ib_dma_unmap_page(rl->dev->ibdev, dma, RDS_RDMA_FRAG_SIZE, DMA_FROM_DEVICE);
	rds_msg_append_pages(rl->rx.msg, page, 1);
	put_page(page);
	return 0;
}

static int rx_copy(struct rds_rdma_link *rl, struct rds_rdma_buf *buf, u32 len)
{
	struct ib_device *ibdev = rl->dev->ibdev;
	int err;

	if (!len)
		return 0;
	ib_dma_sync_single_for_cpu(ibdev, buf->page_dma, len, DMA_FROM_DEVICE);
	err = rds_msg_append(rl->rx.msg, page_address(buf->page), len, RX_GFP);
	ib_dma_sync_single_for_device(ibdev, buf->page_dma, len, DMA_FROM_DEVICE);
	return err;
}

static int rx_bad_frame(struct rds_rdma_link *rl, enum rds_reason reason)
{
	rds_link_drop(&rl->link, reason);
	return -EPROTO;
}

static bool same_message(const struct rds_hdr *a, const struct rds_hdr *b)
{
	return a->seq == b->seq && a->len == b->len &&
	       a->sport == b->sport && a->dport == b->dport;
}

static int rx_fragment(struct rds_rdma_link *rl, struct rds_rdma_buf *buf,
		       const struct rds_hdr *hdr)
{
	struct rds_rdma_rx *rx = &rl->rx;
	u32 len;

	if (hdr->len > RDS_MAX_PAYLOAD)
		return rx_bad_frame(rl, RDS_REASON_OVERSIZE);
	if (rx->msg && !same_message(hdr, &rx->hdr))
		return rx_bad_frame(rl, RDS_REASON_PROTOCOL);
	len = min(hdr->len - (rx->msg ? rx->msg->filled : 0), RDS_RDMA_FRAG_SIZE);
	if (buf->len < len)
		return rx_bad_frame(rl, RDS_REASON_PROTOCOL);

	if (!rx->msg) {
		rx->hdr = *hdr;
		rx->msg = rds_msg_alloc(hdr->len, RX_GFP);
		if (!rx->msg)
			return -ENOMEM;
	}
	return len == PAGE_SIZE ? rx_take_page(rl, buf) : rx_copy(rl, buf, len);
}

/* Return: 0; -ENOMEM if it is to be tried again; -EPROTO after a drop. */
static int rx_frame(struct rds_rdma_link *rl, struct rds_rdma_buf *buf)
{
	struct ib_device *ibdev = rl->dev->ibdev;
	struct rds_wire_hdr wire;
	struct rds_hdr hdr;

	if (buf->failure)
		return rx_bad_frame(rl, buf->failure);

	ib_dma_sync_single_for_cpu(ibdev, buf->hdr_dma, sizeof(wire),
				   DMA_FROM_DEVICE);
	wire = *buf->hdr;
	ib_dma_sync_single_for_device(ibdev, buf->hdr_dma, sizeof(wire),
				      DMA_FROM_DEVICE);
	if (!rds_hdr_intact(&wire)) {
		rds_link_corrupt(&rl->link);
		return -EPROTO;
	}
	rds_hdr_decode(&hdr, &wire);
	rds_link_heard(&rl->link, hdr.ack);

	if (hdr.sport || hdr.dport || buf->len)
		return rx_fragment(rl, buf, &hdr);

	rds_rdma_stat_inc(ack_received);
	rds_link_receive_ack(&rl->link, &hdr);
	return 0;
}

/* Return: false if memory ran short. */
static bool rx_run(struct rds_rdma_link *rl)
{
	struct rds_rdma_rx *rx = &rl->rx;
	struct rds_rdma_buf *buf;
	int err = 0;

	lockdep_assert_held(&rx->lock);

	while (!err && rds_link_is_open(&rl->link)) {
		if (rx->msg && rx->msg->filled == rx->msg->len) {
			if (!rds_link_receive(&rl->link, &rx->hdr, rx->msg))
				break;
			rx->msg = NULL;
		}

		buf = list_first_entry_or_null(&rx->held, typeof(*buf), node);
		if (!buf)
			break;
		err = rx_frame(rl, buf);
		if (!err) {
			rx_post(rl, buf);
			rx_follow_load(rl);
		}
	}

	if (err == -ENOMEM)
		rds_rdma_stat_inc(rx_no_memory);
	return err != -ENOMEM;
}

bool rds_rdma_rx_replay(struct rds_rdma_link *rl)
{
	bool done;

	spin_lock_bh(&rl->rx.lock);
	done = rx_run(rl);
	spin_unlock_bh(&rl->rx.lock);
	return done;
}

static enum rds_reason wc_failure(const struct ib_wc *wc)
{
	if (wc->status == IB_WC_LOC_LEN_ERR)
		return RDS_REASON_PROTOCOL;
	if (wc->status != IB_WC_SUCCESS)
		return RDS_REASON_IO;
	if (wc->opcode != IB_WC_RECV || wc->byte_len < sizeof(struct rds_wire_hdr))
		return RDS_REASON_PROTOCOL;
	return RDS_REASON_NONE;
}

/*
 * Early data would prove that the peer has our reply, but rdma_notify() must
 * not be told: a disconnect right behind it leaves the CM resending the reply,
 * and rdma_destroy_id() waits a minute for that. If the last word of the
 * handshake is lost, our deadline ends the link and the data comes again.
 */
static void rx_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_rdma_buf *buf = container_of(wc->wr_cqe, typeof(*buf), cqe);
	struct rds_rdma_link *rl = wc->qp->qp_context;
	struct rds_link *link = &rl->link;

	rds_rdma_stat_inc(rx_cq_event);

	spin_lock_bh(&rl->rx.lock);
	buf->failure = wc_failure(wc);
	buf->len = wc->byte_len - sizeof(struct rds_wire_hdr);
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
	} else if (!rx_run(rl)) {
		rds_link_defer(link);
	}
	spin_unlock_bh(&rl->rx.lock);

	if (rds_link_owes_ack(link))
		rds_rdma_transmit(link);
}

/* rds_rdma_rx_free() undoes this, also after a failure. */
int rds_rdma_rx_start(struct rds_rdma_link *rl, u32 max_bufs)
{
	struct rds_rdma_rx *rx = &rl->rx;
	struct rds_rdma_buf *buf;
	u32 i;

	rx->max_bufs = max_bufs;
	rx->period_end = jiffies;

	for (i = 0; i < min(INITIAL_BUFS, max_bufs); i++) {
		buf = buf_alloc(rl->dev->ibdev, GFP_KERNEL);
		if (!buf)
			return -ENOMEM;
		spin_lock_bh(&rx->lock);
		rx->nr_bufs++;
		rx_post(rl, buf);
		spin_unlock_bh(&rx->lock);
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_rx_start);

/* The queue pair is gone. What was held is not acknowledged, so it comes again. */
void rds_rdma_rx_free(struct rds_rdma_link *rl)
{
	struct rds_rdma_rx *rx = &rl->rx;
	struct rds_rdma_buf *buf, *next;

	list_splice_init(&rx->held, &rx->posted);
	list_for_each_entry_safe(buf, next, &rx->posted, node)
		buf_free(rl->dev->ibdev, buf);
	rds_msg_put(rx->msg);
}
