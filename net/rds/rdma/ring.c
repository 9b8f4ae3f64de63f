// SPDX-License-Identifier: GPL-2.0
/*
 * The receive buffers of a link, whose number and size follow its load.
 *
 * A link starts with a few small buffers, and doubles them whenever they turn
 * over within one period. If it carries bulk and its peer packs, they are
 * replaced by large ones. Any SEND may land in any posted buffer, and a posted
 * buffer cannot be taken back, so a change of size goes in steps:
 *
 *   SMALL      bulk: the worker posts large buffers behind the small ones
 *   GROWING    the last small one is used: offer the peer the room
 *   OFFERED    the peer heeds it
 *   LARGE      no bulk for a while: withdraw the offer
 *   WITHDRAWN  the peer heeds that: SMALL, and each large buffer goes once used
 *
 * A buffer is lent to the large messages in it, rather than copied. It stays
 * mapped, and is posted again when they have been read.
 */

#include <kunit/visibility.h>
#include <linux/sizes.h>

#include "rdma.h"

#define INITIAL_BUFS	16U
/* With fewer, a link is better off with many small ones. */
#define MIN_LARGE_BUFS	4

#define LOAD_PERIOD	(HZ / 10)
/* So much in such a time is bulk. */
#define BULK_BYTES	SZ_512K
#define BULK_PERIOD	HZ
/* A ring shrinks after this long below a quarter of the load that it grew by. */
#define QUIET_TIME	(2 * HZ)
#define QUIET_FRACTION	4

#define SPARE_GFP	(GFP_NOWAIT | __GFP_NOWARN)

/* Receive buffers of all links, in units of the smallest. */
static atomic_t total_frags;

static bool within_limit(u32 frags)
{
	if (atomic_read(&total_frags) + frags <=
	    READ_ONCE(rds_rdma_settings.max_recv_allocation))
		return true;
	rds_rdma_stat_inc(rx_alloc_limit);
	return false;
}

static struct rds_rdma_buf *buf_alloc(struct ib_device *ibdev, u8 room, gfp_t gfp)
{
	struct rds_rdma_buf *buf = kzalloc_obj(*buf, gfp);

	if (!buf)
		return NULL;
	buf->cqe.done = rds_rdma_rx_done;
	buf->room = room;
	INIT_LIST_HEAD(&buf->node);

	/* On its own, since the device must not share a cache line with us. */
	buf->hdr = kmalloc_obj(*buf->hdr, gfp);
	if (!buf->hdr)
		goto free_buf;
	buf->hdr_dma = ib_dma_map_single(ibdev, buf->hdr, sizeof(*buf->hdr),
					 DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ibdev, buf->hdr_dma))
		goto free_hdr;

	buf->page = alloc_pages(gfp | __GFP_COMP, get_order(rds_rdma_buf_size(buf)));
	if (!buf->page)
		goto unmap_hdr;
	buf->page_dma = ib_dma_map_page(ibdev, buf->page, 0,
					rds_rdma_buf_size(buf), DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(ibdev, buf->page_dma))
		goto free_page;

	atomic_add(1 << room, &total_frags);
	rds_rdma_stat_inc(rx_total_frags);
	return buf;

free_page:
	put_page(buf->page);
unmap_hdr:
	ib_dma_unmap_single(ibdev, buf->hdr_dma, sizeof(*buf->hdr),
			    DMA_FROM_DEVICE);
free_hdr:
	kfree(buf->hdr);
free_buf:
	kfree(buf);
	return NULL;
}

/* A message may still read it; the unmapping shows it the same bytes again. */
static void buf_free(struct ib_device *ibdev, struct rds_rdma_buf *buf)
{
	list_del(&buf->node);
	atomic_sub(1 << buf->room, &total_frags);
	ib_dma_unmap_page(ibdev, buf->page_dma, rds_rdma_buf_size(buf),
			  DMA_FROM_DEVICE);
	put_page(buf->page);
	ib_dma_unmap_single(ibdev, buf->hdr_dma, sizeof(*buf->hdr),
			    DMA_FROM_DEVICE);
	kfree(buf->hdr);
	kfree(buf);
}

static void bufs_free(struct rds_rdma_link *rl, struct list_head *bufs)
{
	struct rds_rdma_buf *buf, *next;

	list_for_each_entry_safe(buf, next, bufs, node)
		buf_free(rl->dev->ibdev, buf);
}

/* The device has put a SEND of @len bytes, at least a header, in @buf. */
void rds_rdma_buf_filled(struct rds_rdma_link *rl, struct rds_rdma_buf *buf,
			 u32 len)
{
	struct ib_device *ibdev = rl->dev->ibdev;

	buf->send = (struct rds_rdma_send){
		.head = buf->hdr,
		.body = page_address(buf->page),
		.len = len,
	};
	ib_dma_sync_single_for_cpu(ibdev, buf->hdr_dma, RDS_RDMA_HDR_LEN,
				   DMA_FROM_DEVICE);
	if (len > RDS_RDMA_HDR_LEN)
		ib_dma_sync_single_for_cpu(ibdev, buf->page_dma,
					   len - RDS_RDMA_HDR_LEN, DMA_FROM_DEVICE);
}

static void buf_post(struct rds_rdma_link *rl, struct rds_rdma_buf *buf)
{
	u32 lkey = rl->dev->pd->local_dma_lkey;
	struct ib_device *ibdev = rl->dev->ibdev;
	struct ib_sge sge[RDS_RDMA_NR_SGE] = {
		{ .addr = buf->hdr_dma, .length = RDS_RDMA_HDR_LEN, .lkey = lkey },
		{ .addr = buf->page_dma, .length = rds_rdma_buf_size(buf), .lkey = lkey },
	};
	struct ib_recv_wr wr = {
		.wr_cqe = &buf->cqe,
		.sg_list = sge,
		.num_sge = RDS_RDMA_NR_SGE,
	};
	const struct ib_recv_wr *bad;

	lockdep_assert_held(&rl->rx.lock);

	ib_dma_sync_single_for_device(ibdev, buf->hdr_dma, RDS_RDMA_HDR_LEN,
				      DMA_FROM_DEVICE);
	if (buf->send.len > RDS_RDMA_HDR_LEN)
		ib_dma_sync_single_for_device(ibdev, buf->page_dma,
					      buf->send.len - RDS_RDMA_HDR_LEN,
					      DMA_FROM_DEVICE);
	list_move_tail(&buf->node, &rl->rx.posted);
	if (ib_post_recv(rl->qp, &wr, &bad))
		rds_link_drop(&rl->link, RDS_REASON_IO);
}

static void ring_add(struct rds_rdma_link *rl, struct rds_rdma_buf *buf)
{
	rl->rx.nr_bufs++;
	rl->rx.nr_large += !!buf->room;
	buf_post(rl, buf);
}

static void ring_remove(struct rds_rdma_link *rl, struct rds_rdma_buf *buf)
{
	rl->rx.nr_bufs--;
	rl->rx.nr_large -= !!buf->room;
	buf_free(rl->dev->ibdev, buf);
}

/* The size of the buffers that are to be posted. */
static u8 ring_room(const struct rds_rdma_rx *rx)
{
	return rx->phase == RDS_RDMA_RING_SMALL ? 0 : RDS_RDMA_LARGE_ROOM;
}

/* Together they are as large as a full ring of small ones. */
static u32 large_bufs(const struct rds_rdma_rx *rx)
{
	return (rx->max_bufs + 2) >> RDS_RDMA_LARGE_ROOM;
}

static bool may_grow_large(const struct rds_rdma_link *rl)
{
	return rds_link_has(&rl->link, RDS_FEATURE_PACK) &&
	       large_bufs(&rl->rx) >= MIN_LARGE_BUFS;
}

static void ring_enter(struct rds_rdma_rx *rx, enum rds_rdma_ring_phase phase)
{
	bool offered = phase == RDS_RDMA_RING_OFFERED ||
		       phase == RDS_RDMA_RING_LARGE;

	rx->phase = phase;
	WRITE_ONCE(rx->room, RDS_RDMA_ROOM(offered ? RDS_RDMA_LARGE_ROOM : 0,
					   RDS_RDMA_ROOM_HEEDED(rx->room)));
}

/* A SEND of a peer that packs has this in its header. */
void rds_rdma_ring_heard(struct rds_rdma_link *rl, u8 room)
{
	u8 heeded = RDS_RDMA_ROOM_HEEDED(room);
	struct rds_rdma_rx *rx = &rl->rx;

	if (RDS_RDMA_ROOM_OFFERED(room) != RDS_RDMA_ROOM_HEEDED(rx->room))
		WRITE_ONCE(rx->room, RDS_RDMA_ROOM(RDS_RDMA_ROOM_OFFERED(rx->room),
						   RDS_RDMA_ROOM_OFFERED(room)));

	/* Without the first step, an old 0 could pass for the answer to the second. */
	if (rx->phase == RDS_RDMA_RING_OFFERED && heeded)
		ring_enter(rx, RDS_RDMA_RING_LARGE);
	else if (rx->phase == RDS_RDMA_RING_WITHDRAWN && !heeded)
		ring_enter(rx, RDS_RDMA_RING_SMALL);
}

/* A ring that cannot grow still works. */
static void ring_fill(struct rds_rdma_link *rl)
{
	struct rds_rdma_rx *rx = &rl->rx;
	struct rds_rdma_buf *buf;

	while (rx->nr_bufs < rx->target && within_limit(1)) {
		buf = buf_alloc(rl->dev->ibdev, 0, SPARE_GFP);
		if (!buf)
			return;
		ring_add(rl, buf);
	}
}

static void ring_follow_load(struct rds_rdma_link *rl, u32 len)
{
	struct rds_rdma_rx *rx = &rl->rx;
	unsigned long now = jiffies;
	u32 most;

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

	if (rx->bulk_bytes >= BULK_BYTES && !rx->wants_large &&
	    may_grow_large(rl) && time_after_eq(now, rx->next_try)) {
		rx->wants_large = true;
		rds_link_defer(&rl->link);
	}

	/* Packed SENDs are few, and the large buffers must fit behind these. */
	most = may_grow_large(rl) ? rx->max_bufs / 4 : rx->max_bufs;
	if (rx->period_sends >= rx->target && rx->nr_bufs < most) {
		rx->period_sends = 0;
		rx->target = min(2 * rx->target, most);
		ring_fill(rl);
	}
}

/* Return: a buffer of the size that is to be posted now, on no list; or NULL. */
static struct rds_rdma_buf *ring_spare(struct rds_rdma_link *rl, bool insist)
{
	struct rds_rdma_rx *rx = &rl->rx;
	struct rds_rdma_buf *buf;
	u8 room = ring_room(rx);

	while ((buf = list_first_entry_or_null(&rx->lent, typeof(*buf), node))) {
		if (buf->room == room && page_ref_count(buf->page) == 1) {
			/* Its readers have finished before the device begins. */
			smp_acquire__after_ctrl_dep();
			list_del_init(&buf->node);
			rx->nr_lent--;
			rds_rdma_stat_inc(rx_reused);
			return buf;
		}
		if (buf->room == room && rx->nr_lent < rx->nr_bufs)
			break;
		if (buf->room == room && !insist) {
			/* One socket that is not read must not hide the others. */
			list_move_tail(&buf->node, &rx->lent);
			return NULL;
		}
		rx->nr_lent--;
		buf_free(rl->dev->ibdev, buf);
	}
	return within_limit(1 << room) ? buf_alloc(rl->dev->ibdev, room, SPARE_GFP) :
					 NULL;
}

/**
 * rds_rdma_ring_lend() - let messages take references on a buffer's pages
 * @rl: the link
 * @buf: the oldest held buffer
 * @full: one message uses all of it, so that a new one costs no more than a copy
 *
 * Return: true if they may; another buffer will take its place in the ring.
 */
bool rds_rdma_ring_lend(struct rds_rdma_link *rl, struct rds_rdma_buf *buf,
			bool full)
{
	struct rds_rdma_rx *rx = &rl->rx;

	if (!rx->spare && buf->room == ring_room(rx))
		rx->spare = ring_spare(rl, full);
	return rx->spare;
}

/* A large buffer that cannot be replaced will do as a small one. */
static void ring_replace(struct rds_rdma_link *rl, struct rds_rdma_buf *buf)
{
	struct rds_rdma_buf *small = buf_alloc(rl->dev->ibdev, 0, SPARE_GFP);

	if (small) {
		ring_remove(rl, buf);
		ring_add(rl, small);
	} else {
		buf_post(rl, buf);
	}
}

/* All of @buf, which was held, has been read. */
void rds_rdma_ring_return(struct rds_rdma_link *rl, struct rds_rdma_buf *buf)
{
	struct rds_rdma_rx *rx = &rl->rx;
	u32 len = buf->send.len;

	if (rx->spare) {
		list_move_tail(&buf->node, &rx->lent);
		rx->nr_lent++;
		buf = rx->spare;
		rx->spare = NULL;
	}

	if (rx->phase == RDS_RDMA_RING_GROWING && !buf->room) {
		ring_remove(rl, buf);
		if (rx->nr_bufs == rx->nr_large)
			ring_enter(rx, RDS_RDMA_RING_OFFERED);
	} else if (rx->phase == RDS_RDMA_RING_SMALL && rx->nr_bufs > rx->target) {
		ring_remove(rl, buf);
	} else if (buf->room != ring_room(rx)) {
		ring_replace(rl, buf);
	} else {
		buf_post(rl, buf);
	}
	ring_follow_load(rl, len);
}

/* Add @count buffers, or none. Context: the lane's worker. */
static bool ring_extend(struct rds_rdma_link *rl, u32 count, u8 room, gfp_t gfp)
{
	struct rds_rdma_rx *rx = &rl->rx;
	struct rds_rdma_buf *buf, *next;
	LIST_HEAD(bufs);
	bool fits;
	u32 i;

	for (i = 0; i < count; i++) {
		buf = buf_alloc(rl->dev->ibdev, room, gfp);
		if (!buf)
			break;
		list_add(&buf->node, &bufs);
	}

	spin_lock_bh(&rx->lock);
	fits = i == count && rx->nr_bufs + count <= rx->max_bufs;
	if (fits) {
		list_for_each_entry_safe(buf, next, &bufs, node)
			ring_add(rl, buf);
		if (room)
			ring_enter(rx, RDS_RDMA_RING_GROWING);
	}
	spin_unlock_bh(&rx->lock);

	bufs_free(rl, &bufs);
	return fits;
}

/* Return: how many large buffers are to be added. */
static u32 ring_review(struct rds_rdma_link *rl)
{
	struct rds_rdma_rx *rx = &rl->rx;
	bool wanted = rx->wants_large;

	rds_stamp_cap_age(&rx->period_end);
	rds_stamp_cap_age(&rx->bulk_end);
	rds_stamp_cap_age(&rx->next_try);
	rds_stamp_cap_age(&rx->busy_at);
	rds_stamp_cap_age(&rx->bulky_at);

	if (time_after(jiffies, rx->busy_at + QUIET_TIME))
		rx->target = min(INITIAL_BUFS, rx->max_bufs);

	if (time_after(jiffies, rx->bulky_at + QUIET_TIME)) {
		bufs_free(rl, &rx->lent);
		rx->nr_lent = 0;
		if (rx->phase == RDS_RDMA_RING_GROWING)
			ring_enter(rx, RDS_RDMA_RING_SMALL);
		else if (rx->phase == RDS_RDMA_RING_LARGE)
			ring_enter(rx, RDS_RDMA_RING_WITHDRAWN);
	}

	if (!wanted)
		return 0;
	rx->wants_large = false;
	/* A ring that still has large ones is asked again when they have gone. */
	if (rx->nr_large)
		return 0;
	rx->next_try = jiffies + QUIET_TIME;
	return large_bufs(rx);
}

/* Context: the lane's worker, which comes by at least at each heartbeat. */
void rds_rdma_ring_adapt(struct rds_rdma_link *rl)
{
	u32 count;

	spin_lock_bh(&rl->rx.lock);
	count = ring_review(rl);
	spin_unlock_bh(&rl->rx.lock);

	if (count && within_limit(count << RDS_RDMA_LARGE_ROOM) &&
	    ring_extend(rl, count, RDS_RDMA_LARGE_ROOM,
			GFP_KERNEL | __GFP_NORETRY | __GFP_NOWARN))
		rds_rdma_stat_inc(rx_ring_enlarged);
}

/* rds_rdma_ring_free() undoes this, also after a failure. */
int rds_rdma_ring_start(struct rds_rdma_link *rl, u32 max_bufs)
{
	struct rds_rdma_rx *rx = &rl->rx;

	rx->max_bufs = max_bufs;
	rx->target = min(INITIAL_BUFS, max_bufs);
	rx->period_end = jiffies;
	rx->bulk_end = jiffies;
	rx->next_try = jiffies;
	rx->busy_at = jiffies;
	rx->bulky_at = jiffies;
	return ring_extend(rl, rx->target, 0, GFP_KERNEL) ? 0 : -ENOMEM;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_ring_start);

/* The queue pair is gone. */
void rds_rdma_ring_free(struct rds_rdma_link *rl)
{
	bufs_free(rl, &rl->rx.posted);
	bufs_free(rl, &rl->rx.held);
	bufs_free(rl, &rl->rx.lent);
	if (rl->rx.spare)
		buf_free(rl->dev->ibdev, rl->rx.spare);
}
