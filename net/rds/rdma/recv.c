// SPDX-License-Identifier: GPL-2.0
/*
 * Receiving. Every completion joins the list of held buffers, and that list is
 * worked off for as long as it can be. It waits while the link is not yet open,
 * while the core takes no more, and while memory is short. A held buffer is not
 * posted again, so the peer soon waits too, and nothing is lost. Only credits are
 * read ahead of that list, so that a link which does not read can still send.
 *
 * The softirq's own budget counts SENDs, of which each may hold thousands of
 * frames. So a completion pays for one frame, the others come out of the CPU's
 * budget for the tick, and what is beyond that is left to the worker.
 *
 * A link starts with a few small buffers, and doubles them whenever they turn
 * over within one period. If it carries bulk and its peer packs, they are
 * replaced by large ones. Any SEND may land in any posted buffer, and a posted
 * buffer cannot be taken back, so the size changes by &enum rds_rdma_ring_phase.
 * With credits, a ring of either size also doubles while it is too short for the
 * rate and the round trip.
 *
 * A buffer with pages of its own is lent to the large messages in it, rather than
 * copied. It stays mapped, and is posted again when they have been read.
 */

#include <kunit/visibility.h>
#include <linux/bitfield.h>
#include <linux/sizes.h>

#include "recv.h"
#include "stats.h"

#define INITIAL_BUFS	16U
/* Enough for an echo, a move and its greeting. */
#define STANDBY_BUFS	(4U + RDS_RDMA_RESERVE)
/* With fewer, a link is better off with many small ones. */
#define MIN_LARGE_BUFS	4

static_assert(MIN_LARGE_BUFS >= RDS_RDMA_MIN_WINDOW);

#define LOAD_PERIOD	(HZ / 10)
/* So much in such a time is bulk. */
#define BULK_BYTES	SZ_512K
#define BULK_PERIOD	HZ
/* A ring shrinks after this long below a quarter of the load that it grew by. */
#define QUIET_TIME	(2 * HZ)
#define QUIET_FRACTION	4

/* Buffers that are posted with one doorbell, while the peer goes on with the others. */
#define MAX_CHAIN	(INITIAL_BUFS / 2)

#define SPARE_GFP	(GFP_NOWAIT | __GFP_NOWARN)
#define RX_GFP		(GFP_ATOMIC | __GFP_NOWARN)

/* A receive buffer, for one SEND. */
struct rds_rdma_buf {
	struct ib_cqe cqe;
	struct rds_rdma_rx *rx;
	struct list_head node;		/* on one of the lists of @rx */
	struct rds_wire_hdr *hdr;
	u64 hdr_dma;
	struct page *page;		/* the body, unless that follows @hdr */
	u64 body_dma;
	u8 order;
	struct ib_recv_wr wr;
	struct ib_sge sge[RDS_RDMA_NR_SGE];
	struct rds_rdma_send send;
	enum rds_reason failure;	/* why the buffer holds no SEND, if so */
};

struct rx_budget {
	unsigned long tick;
	u32 left;
};

static DEFINE_PER_CPU(struct rx_budget, rx_budgets);

/* Receive buffers of all links, in units of the smallest; and their limit. */
static atomic_t total_frags;
unsigned long rds_rdma_max_recv_allocation;

static void rx_done(struct ib_cq *cq, struct ib_wc *wc);

static bool within_limit(u32 frags)
{
	if (atomic_read(&total_frags) + frags <= READ_ONCE(rds_rdma_max_recv_allocation))
		return true;
	rds_rdma_stat_inc(rx_alloc_limit);
	return false;
}

static u32 buf_size(const struct rds_rdma_buf *buf)
{
	return RDS_RDMA_FRAG_SIZE << buf->order;
}

/* What the allocation of the header holds, and the first scatter entry. */
static u32 buf_head_len(const struct rds_rdma_buf *buf)
{
	return RDS_RDMA_HDR_LEN + (buf->page ? 0 : buf_size(buf));
}

/* A body has its own pages if it fills them, and the device can scatter. */
static bool buf_is_paged(const struct rds_rdma_buf *buf)
{
	return buf_size(buf) >= PAGE_SIZE && buf->rx->tx->dev->caps.recv_sge > 1;
}

static int buf_map(struct ib_device *ibdev, struct rds_rdma_buf *buf)
{
	buf->hdr_dma = ib_dma_map_single(ibdev, buf->hdr, buf_head_len(buf), DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ibdev, buf->hdr_dma))
		return -ENOMEM;
	if (!buf->page) {
		buf->body_dma = buf->hdr_dma + RDS_RDMA_HDR_LEN;
		return 0;
	}

	buf->body_dma = ib_dma_map_page(ibdev, buf->page, 0, buf_size(buf), DMA_FROM_DEVICE);
	if (!ib_dma_mapping_error(ibdev, buf->body_dma))
		return 0;
	ib_dma_unmap_single(ibdev, buf->hdr_dma, buf_head_len(buf), DMA_FROM_DEVICE);
	return -ENOMEM;
}

static void buf_describe(struct rds_rdma_buf *buf, u32 lkey)
{
	buf->sge[0] = (struct ib_sge){ buf->hdr_dma, buf_head_len(buf), lkey };
	buf->sge[1] = (struct ib_sge){ buf->body_dma, buf_size(buf), lkey };
	buf->wr.wr_cqe = &buf->cqe;
	buf->wr.sg_list = buf->sge;
	buf->wr.num_sge = buf->page ? RDS_RDMA_NR_SGE : 1;
}

static void buf_release(struct rds_rdma_buf *buf)
{
	if (buf->page)
		put_page(buf->page);
	kfree(buf->hdr);
	kfree(buf);
}

static struct rds_rdma_buf *buf_alloc(struct rds_rdma_rx *rx, u8 order, gfp_t gfp)
{
	struct rds_rdma_buf *buf = kzalloc_obj(*buf, gfp);

	if (!buf)
		return NULL;
	buf->cqe.done = rx_done;
	buf->rx = rx;
	buf->order = order;
	INIT_LIST_HEAD(&buf->node);

	if (buf_is_paged(buf)) {
		buf->page = alloc_pages(gfp | __GFP_COMP, get_order(buf_size(buf)));
		if (!buf->page)
			goto release;
	}
	/* On its own, since the device must not share a cache line with us. */
	buf->hdr = kmalloc(buf_head_len(buf), gfp);
	if (!buf->hdr || buf_map(rx->tx->dev->ibdev, buf))
		goto release;

	buf_describe(buf, rx->tx->dev->pd->local_dma_lkey);
	atomic_add(1 << order, &total_frags);
	rds_rdma_stat_inc(rx_total_frags);
	return buf;

release:
	buf_release(buf);
	return NULL;
}

/* A message may still read the page; unmapping leaves it the same bytes. */
static void buf_free(struct rds_rdma_buf *buf)
{
	struct ib_device *ibdev = buf->rx->tx->dev->ibdev;

	list_del(&buf->node);
	atomic_sub(1 << buf->order, &total_frags);
	if (buf->page)
		ib_dma_unmap_page(ibdev, buf->body_dma, buf_size(buf), DMA_FROM_DEVICE);
	ib_dma_unmap_single(ibdev, buf->hdr_dma, buf_head_len(buf), DMA_FROM_DEVICE);
	buf_release(buf);
}

static void bufs_free(struct list_head *bufs)
{
	struct rds_rdma_buf *buf, *next;

	list_for_each_entry_safe(buf, next, bufs, node)
		buf_free(buf);
}

/* The device has put a SEND of @len bytes, at least a header, in @buf. */
static void buf_filled(struct ib_device *ibdev, struct rds_rdma_buf *buf, u32 len)
{
	buf->send = (struct rds_rdma_send){
		.head = buf->hdr,
		.body = buf->page ? page_address(buf->page) : buf->hdr + 1,
		.len = len,
	};
	ib_dma_sync_single_for_cpu(ibdev, buf->hdr_dma, RDS_RDMA_HDR_LEN, DMA_FROM_DEVICE);
	if (len > RDS_RDMA_HDR_LEN)
		ib_dma_sync_single_for_cpu(ibdev, buf->body_dma,
					   len - RDS_RDMA_HDR_LEN, DMA_FROM_DEVICE);
}

static void chain_post(struct rds_rdma_rx *rx)
{
	if (!rx->chain)
		return;
	rx->chain_end->next = NULL;
	if (ib_post_recv(rx->tx->qp, rx->chain, NULL))
		rds_link_drop(rx->tx->link, RDS_REASON_IO);
	else
		rds_rdma_count_posted(&rx->tx->credits, rx->chain_len);
	rx->chain = NULL;
	rx->chain_len = 0;
}

static void rx_unlock(struct rds_rdma_rx *rx)
	__releases(&rx->lock)
{
	chain_post(rx);
	spin_unlock_bh(&rx->lock);
}

/* The device has @buf by rx_unlock(). */
static void buf_post(struct rds_rdma_rx *rx, struct rds_rdma_buf *buf)
{
	struct ib_device *ibdev = rx->tx->dev->ibdev;

	lockdep_assert_held(&rx->lock);

	ib_dma_sync_single_for_device(ibdev, buf->hdr_dma, RDS_RDMA_HDR_LEN, DMA_FROM_DEVICE);
	if (buf->send.len > RDS_RDMA_HDR_LEN)
		ib_dma_sync_single_for_device(ibdev, buf->body_dma,
					      buf->send.len - RDS_RDMA_HDR_LEN, DMA_FROM_DEVICE);
	list_move_tail(&buf->node, &rx->posted);
	if (rx->chain)
		rx->chain_end->next = &buf->wr;
	else
		rx->chain = &buf->wr;
	rx->chain_end = &buf->wr;
	if (++rx->chain_len == MAX_CHAIN)
		chain_post(rx);
}

static void ring_add(struct rds_rdma_rx *rx, struct rds_rdma_buf *buf)
{
	rx->nr_bufs++;
	rx->nr_large += !!buf->order;
	buf_post(rx, buf);
}

static void ring_remove(struct rds_rdma_rx *rx, struct rds_rdma_buf *buf)
{
	rx->nr_bufs--;
	rx->nr_large -= !!buf->order;
	buf_free(buf);
}

/* The order of the buffers that are to be posted. */
static u8 ring_order(const struct rds_rdma_rx *rx)
{
	return rx->phase == RDS_RDMA_RING_SMALL ? 0 : RDS_RDMA_LARGE_ORDER;
}

/* The first ones, which together are as large as a full ring of small ones. */
static u32 large_bufs(const struct rds_rdma_rx *rx)
{
	return (rx->max_bufs + 2) >> RDS_RDMA_LARGE_ORDER;
}

static bool may_grow_large(const struct rds_rdma_rx *rx)
{
	return rds_link_has(rx->tx->link, RDS_FEATURE_PACK) &&
	       large_bufs(rx) >= MIN_LARGE_BUFS;
}

static void ring_enter(struct rds_rdma_rx *rx, enum rds_rdma_ring_phase phase)
{
	bool large = phase == RDS_RDMA_RING_ADVERTISED || phase == RDS_RDMA_RING_LARGE;

	rx->phase = phase;
	WRITE_ONCE(rx->tx->our_order, large ? RDS_RDMA_LARGE_ORDER : 0);
}

/* A peer that packs has @orders in the header of each SEND. */
static void ring_heard(struct rds_rdma_rx *rx, u8 orders)
{
	u8 advertised = FIELD_GET(RDS_RDMA_ADVERTISED, orders);
	u8 acked = FIELD_GET(RDS_RDMA_ACKED, orders);

	if (advertised != rx->tx->peer_order)
		WRITE_ONCE(rx->tx->peer_order, advertised);

	/* Without the first step, a stale 0 could pass for the answer to the second. */
	if (rx->phase == RDS_RDMA_RING_ADVERTISED && acked)
		ring_enter(rx, RDS_RDMA_RING_LARGE);
	else if (rx->phase == RDS_RDMA_RING_WITHDRAWN && !acked)
		ring_enter(rx, RDS_RDMA_RING_SMALL);
}

/* A ring that cannot grow still works. */
static void ring_fill(struct rds_rdma_rx *rx)
{
	struct rds_rdma_buf *buf;

	while (rx->nr_bufs < rx->target && within_limit(1)) {
		buf = buf_alloc(rx, 0, SPARE_GFP);
		if (!buf)
			return;
		ring_add(rx, buf);
	}
}

static void ring_double_small(struct rds_rdma_rx *rx)
{
	/* Packed SENDs are few, and the large buffers must fit behind these. */
	u32 most = may_grow_large(rx) ? rx->max_bufs / 4 : rx->max_bufs;

	if (rx->nr_bufs >= most)
		return;
	rx->period_sends = 0;
	rx->target = min(2 * rx->target, most);
	ring_fill(rx);
}

static void ring_ask_large(struct rds_rdma_rx *rx)
{
	if (rx->wants_large || time_before(jiffies, rx->next_try))
		return;
	rx->wants_large = true;
	rds_link_defer(rx->tx->link);
}

/* As many SENDs have come as the ring has buffers. Our own SENDs time the round trip. */
static void ring_turned(struct rds_rdma_rx *rx)
{
	ktime_t now = ktime_get();
	enum rds_rdma_fit fit = rds_rdma_window_fit(ktime_us_delta(now, rx->turn_began),
						    READ_ONCE(rx->tx->commit.base_us));

	rx->turn_began = now;
	rx->turn_sends = 0;
	if (fit == RDS_RDMA_WINDOW_AMPLE || rx->standby)
		return;

	rx->busy_at = jiffies;
	rx->wide_at = jiffies;
	if (fit != RDS_RDMA_WINDOW_TIGHT)
		return;
	if (rx->phase == RDS_RDMA_RING_SMALL)
		ring_double_small(rx);
	else if (rx->phase == RDS_RDMA_RING_LARGE && rx->nr_bufs < rx->max_bufs)
		ring_ask_large(rx);
}

static void ring_follow_load(struct rds_rdma_rx *rx, u32 len)
{
	unsigned long now = jiffies;

	if (rx->tx->credited && ++rx->turn_sends >= rx->nr_bufs)
		ring_turned(rx);
	if (time_after(now, rx->period_end)) {
		rx->period_end = now + LOAD_PERIOD;
		rx->period_sends = 0;
	}
	if (time_after(now, rx->bulk_end)) {
		rx->bulk_end = now + BULK_PERIOD;
		rx->bulk_bytes = 0;
	}
	rx->bulk_bytes += len;
	if (rx->bulk_bytes >= BULK_BYTES / QUIET_FRACTION)
		rx->bulky_at = now;
	if (++rx->period_sends >= rx->target / QUIET_FRACTION)
		rx->busy_at = now;
	if (rx->phase != RDS_RDMA_RING_SMALL)
		return;

	if (rx->bulk_bytes >= BULK_BYTES && may_grow_large(rx))
		ring_ask_large(rx);
	if (rx->period_sends >= rx->target)
		ring_double_small(rx);
}

/* Return: a buffer of the size that is to be posted now, on no list; or NULL. */
static struct rds_rdma_buf *ring_spare(struct rds_rdma_rx *rx, bool insist)
{
	struct rds_rdma_buf *buf;
	u8 order = ring_order(rx);

	while ((buf = list_first_entry_or_null(&rx->lent, typeof(*buf), node))) {
		if (buf->order == order && page_ref_count(buf->page) == 1) {
			/* The buffer's readers have finished before the device begins. */
			smp_acquire__after_ctrl_dep();
			list_del_init(&buf->node);
			rx->nr_lent--;
			rds_rdma_stat_inc(rx_reused);
			return buf;
		}
		if (buf->order == order && rx->nr_lent < rx->nr_bufs)
			break;
		if (buf->order == order && !insist) {
			/* One socket that is not read must not hide the others. */
			list_move_tail(&buf->node, &rx->lent);
			return NULL;
		}
		rx->nr_lent--;
		buf_free(buf);
	}
	return within_limit(1 << order) ? buf_alloc(rx, order, SPARE_GFP) : NULL;
}

/*
 * May messages take references on the pages of @buf, the oldest held buffer? If
 * so, another takes its place in the ring. @full: one message uses all of @buf,
 * so that a new buffer costs no more than a copy.
 */
static bool ring_lend(struct rds_rdma_rx *rx, struct rds_rdma_buf *buf, bool full)
{
	if (!rx->spare && buf->page && buf->order == ring_order(rx))
		rx->spare = ring_spare(rx, full);
	return rx->spare;
}

/* A large buffer that cannot be replaced will do as a small one. */
static void ring_replace(struct rds_rdma_rx *rx, struct rds_rdma_buf *buf)
{
	struct rds_rdma_buf *small = buf_alloc(rx, 0, SPARE_GFP);

	if (small) {
		ring_remove(rx, buf);
		ring_add(rx, small);
	} else {
		buf_post(rx, buf);
	}
}

/* All of @buf, which was held, has been read. */
static void ring_return(struct rds_rdma_rx *rx, struct rds_rdma_buf *buf)
{
	if (rx->spare) {
		list_move_tail(&buf->node, &rx->lent);
		rx->nr_lent++;
		buf = rx->spare;
		rx->spare = NULL;
	}

	if (rx->surplus && buf->order) {
		rx->surplus--;
		ring_remove(rx, buf);
	} else if (rx->phase == RDS_RDMA_RING_GROWING && !buf->order) {
		ring_remove(rx, buf);
		if (rx->nr_bufs == rx->nr_large)
			ring_enter(rx, RDS_RDMA_RING_ADVERTISED);
	} else if (rx->phase == RDS_RDMA_RING_SMALL && rx->nr_bufs > rx->target) {
		ring_remove(rx, buf);
	} else if (buf->order != ring_order(rx)) {
		ring_replace(rx, buf);
	} else {
		buf_post(rx, buf);
	}
}

/* Add @count buffers, or none. Context: the worker. */
static bool ring_extend(struct rds_rdma_rx *rx, u32 count, u8 order, gfp_t gfp)
{
	struct rds_rdma_buf *buf, *next;
	LIST_HEAD(bufs);
	bool fits;
	u32 i;

	for (i = 0; i < count; i++) {
		buf = buf_alloc(rx, order, gfp);
		if (!buf)
			break;
		list_add(&buf->node, &bufs);
	}

	spin_lock_bh(&rx->lock);
	fits = i == count && rx->nr_bufs + count <= rx->max_bufs;
	if (fits) {
		list_for_each_entry_safe(buf, next, &bufs, node)
			ring_add(rx, buf);
		rx->next_try = jiffies;
		if (order && rx->phase == RDS_RDMA_RING_SMALL) {
			rds_rdma_stat_inc(rx_ring_enlarged);
			ring_enter(rx, RDS_RDMA_RING_GROWING);
		} else if (order) {
			rds_rdma_stat_inc(rx_ring_widened);
			rx->surplus = 0;
		}
	}
	rx_unlock(rx);

	bufs_free(&bufs);
	return fits;
}

/* Return: how many large buffers are to be added. */
static u32 ring_review(struct rds_rdma_rx *rx)
{
	bool wanted = rx->wants_large;

	rds_stamp_cap_age(&rx->period_end);
	rds_stamp_cap_age(&rx->bulk_end);
	rds_stamp_cap_age(&rx->next_try);
	rds_stamp_cap_age(&rx->wide_at);
	rds_stamp_cap_age(&rx->busy_at);
	rds_stamp_cap_age(&rx->bulky_at);

	if (time_after(jiffies, rx->busy_at + QUIET_TIME))
		rx->target = min(INITIAL_BUFS, rx->max_bufs);

	if (rx->nr_large > large_bufs(rx) && !rx->surplus &&
	    time_after(jiffies, rx->wide_at + QUIET_TIME)) {
		rx->surplus = rx->nr_large - large_bufs(rx);
		rds_rdma_tx_recall(rx->tx, rx->surplus);
	}

	if (time_after(jiffies, rx->bulky_at + QUIET_TIME)) {
		bufs_free(&rx->lent);
		rx->nr_lent = 0;
		if (rx->phase == RDS_RDMA_RING_GROWING)
			ring_enter(rx, RDS_RDMA_RING_SMALL);
		else if (rx->phase == RDS_RDMA_RING_LARGE)
			ring_enter(rx, RDS_RDMA_RING_WITHDRAWN);
	}

	if (!wanted)
		return 0;
	rx->wants_large = false;
	/* A ring that is giving up its large ones is asked again when they have gone. */
	if (rx->nr_large && rx->phase != RDS_RDMA_RING_LARGE)
		return 0;
	rx->next_try = jiffies + QUIET_TIME;
	return rx->nr_large ? min(rx->nr_large, rx->max_bufs - rx->nr_bufs) : large_bufs(rx);
}

static int rx_bad_frame(struct rds_rdma_rx *rx, enum rds_reason reason)
{
	rds_link_drop(rx->tx->link, reason);
	return -EPROTO;
}

/* Only its last fragment may make a message keep more than it uses. */
static bool rx_may_share(const struct rds_message *msg, u32 len, u32 size)
{
	return len > RDS_MSG_INLINE_MAX && PAGE_ALIGNED(msg->filled) &&
	       (len == size || msg->filled + len == msg->len);
}

static int rx_fragment(struct rds_rdma_rx *rx, struct rds_rdma_buf *buf,
		       const struct rds_rdma_frame *frame)
{
	u32 size = buf_size(buf);

	if (!rx->msg) {
		rx->hdr = frame->hdr;
		rx->msg = rds_msg_alloc(frame->hdr.len, RX_GFP);
		if (!rx->msg)
			return -ENOMEM;
	}

	if (rx_may_share(rx->msg, frame->len, size) &&
	    ring_lend(rx, buf, frame->len == size))
		rds_msg_append_pages(rx->msg, buf->page, frame->data - buf->send.body,
				     frame->len);
	else if (rds_msg_append(rx->msg, frame->data, frame->len, RX_GFP))
		return -ENOMEM;
	return 0;
}

/* Return: 0; -ENOMEM if the frame is to be tried again; -EPROTO after a drop. */
static int rx_frame(struct rds_rdma_rx *rx, struct rds_rdma_buf *buf)
{
	bool packed = rds_link_has(rx->tx->link, RDS_FEATURE_PACK);
	struct rds_message *msg = rx->msg;
	enum rds_rdma_frame_kind kind;
	struct rds_rdma_frame frame;

	if (buf->failure)
		return rx_bad_frame(rx, buf->failure);

	kind = rds_rdma_frame_parse(&frame, &buf->send, packed,
				    msg ? &rx->hdr : NULL, msg ? msg->filled : 0);
	switch (kind) {
	case RDS_RDMA_FRAME_CORRUPT:
		rds_link_corrupt(rx->tx->link);
		return -EPROTO;
	case RDS_RDMA_FRAME_OVERSIZE:
		return rx_bad_frame(rx, RDS_REASON_OVERSIZE);
	case RDS_RDMA_FRAME_MALFORMED:
		return rx_bad_frame(rx, RDS_REASON_PROTOCOL);
	default:
		break;
	}

	if (!buf->send.at) {
		rds_link_heard(rx->tx->link, frame.hdr.ack);
		if (packed)
			ring_heard(rx, frame.hdr.orders);
	}
	if (kind == RDS_RDMA_FRAME_ACK) {
		rds_rdma_stat_inc(ack_received);
		rds_link_receive_ack(rx->tx->link, &frame.hdr);
	} else if (rx_fragment(rx, buf, &frame)) {
		return -ENOMEM;
	}
	if (!rds_rdma_frame_consume(&buf->send, &frame)) {
		ring_return(rx, buf);
		ring_follow_load(rx, frame.end);
	}
	return 0;
}

/* Count the credits of a SEND that has arrived. Return: false if nothing else is in it. */
static bool rx_credit(struct rds_rdma_rx *rx, struct rds_rdma_send *send)
{
	const struct rds_wire_hdr *head = send->head;
	struct rds_rdma_tx *tx = rx->tx;

	rds_rdma_count_filled(&tx->credits);
	send->intact = rds_hdr_intact(head);
	/* It ends the link in its turn. */
	if (!send->intact)
		return true;

	if (head->credit) {
		rds_rdma_earn(&tx->credits, head->credit);
		/* Pairs with send_has_credit(); rds_rdma_tx_is_called() follows. */
		smp_mb();
	}
	if (head->control != RDS_CONTROL_UPDATE)
		return true;

	rds_link_heard(tx->link, 0);
	if (head->seq)
		rds_rdma_tx_recalled(tx, be64_to_cpu(head->seq));
	return false;
}

/* The link is open, so it is known whether it has credits. */
static void rx_admit(struct rds_rdma_rx *rx)
{
	struct rds_rdma_buf *buf, *next;

	list_for_each_entry_safe(buf, next, &rx->arrived, node) {
		if (!rx->tx->credited || buf->failure || rx_credit(rx, &buf->send))
			list_move_tail(&buf->node, &rx->held);
		else if (list_empty(&rx->held))
			ring_return(rx, buf);
		else
			/* It may be one of the last that are not held, and must not go. */
			buf_post(rx, buf);
	}
}

/* Return: false if memory ran short. @frames counts down what may be read. */
static bool rx_run(struct rds_rdma_rx *rx, u32 *frames)
{
	struct rds_rdma_buf *buf;
	int err = 0;

	lockdep_assert_held(&rx->lock);

	rx->deferred = false;
	while (!err && rds_link_is_open(rx->tx->link)) {
		if (rx->msg && rx->msg->filled == rx->msg->len) {
			if (!rds_link_receive(rx->tx->link, &rx->hdr, rx->msg))
				break;
			rx->msg = NULL;
		}

		buf = list_first_entry_or_null(&rx->held, typeof(*buf), node);
		if (!buf)
			break;
		if (!*frames) {
			rx->deferred = true;
			rds_link_defer(rx->tx->link);
			break;
		}
		--*frames;
		err = rx_frame(rx, buf);
	}

	if (err == -ENOMEM)
		rds_rdma_stat_inc(rx_no_memory);
	return err != -ENOMEM;
}

/* As rx_run(), for so many completions. */
static bool rx_run_softirq(struct rds_rdma_rx *rx, u32 completions)
{
	struct rx_budget *budget = this_cpu_ptr(&rx_budgets);
	unsigned long now = jiffies;
	u32 frames;
	bool done;

	if (rx->deferred)
		return true;

	if (budget->tick != now)
		*budget = (struct rx_budget){ .tick = now, .left = RDS_RDMA_RX_BUDGET };
	frames = completions + budget->left;
	done = rx_run(rx, &frames);
	budget->left = min(budget->left, frames);
	if (rx->deferred)
		rds_rdma_stat_inc(rx_deferred);
	return done;
}

static enum rds_reason wc_failure(const struct rds_rdma_rx *rx, const struct ib_wc *wc)
{
	if (wc->status == IB_WC_LOC_LEN_ERR)
		return RDS_REASON_PROTOCOL;
	if (wc->status != IB_WC_SUCCESS)
		return rds_rdma_failure(rx->tx, wc->status);
	if (wc->opcode != IB_WC_RECV || wc->byte_len < RDS_RDMA_HDR_LEN)
		return RDS_REASON_PROTOCOL;
	return RDS_REASON_NONE;
}

/*
 * Does the same link's next SEND follow at once? It then does the work for both. A bare
 * header may be an update, which can give up its buffer only if nothing is held.
 */
static bool batch_goes_on(struct rds_rdma_rx *rx, const struct ib_wc *next)
{
	return next && next->wr_cqe->done == rx_done && !wc_failure(rx, next) &&
	       next->byte_len > RDS_RDMA_HDR_LEN &&
	       container_of(next->wr_cqe, struct rds_rdma_buf, cqe)->rx == rx;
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
	struct rds_rdma_rx *rx = buf->rx;
	struct rds_link *link = rx->tx->link;
	bool transmit = false;

	rds_rdma_stat_inc(rx_cq_event);

	buf->failure = wc_failure(rx, wc);
	if (!buf->failure) {
		buf_filled(rx->tx->dev->ibdev, buf, wc->byte_len);
		/* Acks and credits come for the sender, and have neither payload nor port. */
		if (wc->byte_len > RDS_RDMA_HDR_LEN || buf->hdr->sport || buf->hdr->dport)
			rds_rdma_steer_against(rds_rdma_cq_steer(cq));
	}

	spin_lock(&rx->lock);
	list_move_tail(&buf->node, &rx->arrived);

	/*
	 * A failure before the link is open is held too. It may be the echo of
	 * a reject, whose own event has the better reason.
	 */
	if (!rds_link_is_open(link)) {
		if (!buf->failure && !rds_link_dropped(link))
			rds_rdma_stat_inc(rx_held);
	} else if (buf->failure) {
		rds_link_drop(link, buf->failure);
	} else if (batch_goes_on(rx, rds_rdma_cq_peek(cq, wc))) {
		rx->batch++;
	} else {
		rx_admit(rx);
		if (!rx_run_softirq(rx, rx->batch + 1))
			rds_link_defer(link);
		rx->batch = 0;
		chain_post(rx);
		transmit = rds_link_owes_ack(link) || rds_rdma_tx_is_called(rx->tx);
	}
	spin_unlock(&rx->lock);

	if (transmit)
		rds_rdma_tx_run(rx->tx);
}

/* Context: the worker, which comes by at least at each heartbeat. Return: as rx_run(). */
bool rds_rdma_rx_service(struct rds_rdma_rx *rx)
{
	u32 count, frames = RDS_RDMA_RX_BUDGET;
	bool done;

	spin_lock_bh(&rx->lock);
	count = ring_review(rx);
	if (rx->standby && rds_link_has(rx->tx->link, RDS_FEATURE_PATHS)) {
		rx->standby = false;
		ring_fill(rx);
	}
	rx_unlock(rx);

	if (count && within_limit(count << RDS_RDMA_LARGE_ORDER))
		ring_extend(rx, count, RDS_RDMA_LARGE_ORDER,
			    GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN);

	spin_lock_bh(&rx->lock);
	if (rds_link_is_open(rx->tx->link))
		rx_admit(rx);
	done = rx_run(rx, &frames);
	rx_unlock(rx);
	return done;
}

/* rds_rdma_rx_free() undoes this, also after a failure. */
int rds_rdma_rx_start(struct rds_rdma_rx *rx, u32 max_bufs)
{
	rx->max_bufs = max_bufs;
	rx->target = min(INITIAL_BUFS, max_bufs);
	rx->period_end = jiffies;
	rx->bulk_end = jiffies;
	rx->next_try = jiffies;
	rx->wide_at = jiffies;
	rx->busy_at = jiffies;
	rx->bulky_at = jiffies;
	rx->standby = rx->tx->link->joins;
	return ring_extend(rx, rx->standby ? min(STANDBY_BUFS, max_bufs) : rx->target, 0,
			   GFP_KERNEL) ? 0 : -ENOMEM;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_rx_start);

/* The queue pair is gone. What was held is not acknowledged, so it comes again. */
void rds_rdma_rx_free(struct rds_rdma_rx *rx)
{
	bufs_free(&rx->posted);
	bufs_free(&rx->arrived);
	bufs_free(&rx->held);
	bufs_free(&rx->lent);
	if (rx->spare)
		buf_free(rx->spare);
	rds_msg_put(rx->msg);
}
