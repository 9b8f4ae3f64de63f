/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_RECV_H
#define _RDS_RDMA_RECV_H

#include "send.h"

/* Frames that one CPU reads in softirq per tick, or the worker at one go. */
#define RDS_RDMA_RX_BUDGET	256U

/* Of a change of buffer size: each names the event that leads to the next. */
enum rds_rdma_ring_phase {
	RDS_RDMA_RING_SMALL,		/* bulk: the worker adds large buffers */
	RDS_RDMA_RING_GROWING,		/* the last small buffer is used */
	RDS_RDMA_RING_ADVERTISED,	/* the peer acknowledges the large order */
	RDS_RDMA_RING_LARGE,		/* no bulk for a while */
	RDS_RDMA_RING_WITHDRAWN,	/* the peer acknowledges order 0 */
};

/**
 * struct rds_rdma_rx - the receiving half of a link
 * @tx: the sending half, which names the link, its device and its queue pair
 * @lock: guards what follows, and serialises delivery; taken from softirq
 * @posted: buffers that the device has, or gets before @lock is released
 * @chain: the requests of the latter; NULL if there are none
 * @chain_end: the last of those
 * @chain_len: their number
 * @arrived: buffers that the device has filled, oldest first, until the link is open
 *	and their batch of completions has ended
 * @batch: the completions of that batch so far
 * @held: those that wait to be read; their credits are counted
 * @nr_bufs: on the three lists, which make up the ring
 * @nr_large: how many of them are large
 * @surplus: how many of those are not to be posted again
 * @target: what @nr_bufs should be while the ring is small
 * @max_bufs: the most that the queue pair takes
 * @lent: buffers that messages were given, oldest first
 * @nr_lent: their number
 * @spare: takes the place of the oldest held buffer, if that is being lent
 * @phase: of the change between small and large
 * @standby: the ring is below @target, as the link has had no greeting
 * @deferred: the softirq has left @held to the worker
 * @wants_large: the worker is asked for large buffers, or for more of them
 * @next_try: when the worker may be asked again
 * @period_end: the end of the period over which load is measured
 * @period_sends: SENDs received in that period, or since the ring last doubled
 * @bulk_end: the end of the longer period over which bulk is measured
 * @bulk_bytes: bytes received in that period
 * @turn_began: when the ring last began to turn over
 * @turn_sends: SENDs received since then
 * @wide_at: when rate and round trip last called for @nr_large buffers
 * @busy_at: when the load last called for @target buffers
 * @bulky_at: when the load last called for large or lent buffers
 * @msg: the message being put together or refused, or NULL
 * @hdr: the header of its first fragment
 */
struct rds_rdma_rx {
	struct rds_rdma_tx *tx;
	spinlock_t lock; /* see above */
	struct list_head posted;
	struct ib_recv_wr *chain;
	struct ib_recv_wr *chain_end;
	u32 chain_len;
	struct list_head arrived;
	u32 batch;
	struct list_head held;
	u32 nr_bufs;
	u32 nr_large;
	u32 surplus;
	u32 target;
	u32 max_bufs;
	struct list_head lent;
	u32 nr_lent;
	struct rds_rdma_buf *spare;
	enum rds_rdma_ring_phase phase;
	bool standby;
	bool deferred;
	bool wants_large;
	unsigned long next_try;
	unsigned long period_end;
	u32 period_sends;
	unsigned long bulk_end;
	u64 bulk_bytes;
	ktime_t turn_began;
	u32 turn_sends;
	unsigned long wide_at;
	unsigned long busy_at;
	unsigned long bulky_at;
	struct rds_message *msg;
	struct rds_hdr hdr;
};

extern unsigned long rds_rdma_max_recv_allocation;

int rds_rdma_rx_start(struct rds_rdma_rx *rx, u32 max_bufs);
bool rds_rdma_rx_service(struct rds_rdma_rx *rx);
void rds_rdma_rx_free(struct rds_rdma_rx *rx);

#endif /* _RDS_RDMA_RECV_H */
