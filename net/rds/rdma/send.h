/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_SEND_H
#define _RDS_RDMA_SEND_H

#include "credit.h"
#include "device.h"
#include "limit.h"

/* The part of an array that is in use, as a ring. */
struct rds_rdma_fifo {
	u32 size;
	u32 oldest;
	u32 used;
};

/* The most requests of one message that are posted with one doorbell. */
#define RDS_RDMA_MAX_CHAIN	8

/* A work request until it is posted. */
struct rds_rdma_request {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
	};
	struct ib_sge sge[RDS_RDMA_SEND_SGE];
};

/**
 * struct rds_rdma_tx - the sending half of a link
 * @link: the core's part of the link
 * @dev: the link's device
 * @qp: the link's queue pair
 * @our_order: the buffer order that we advertise; set under the receive lock
 * @peer_order: the order that the peer has advertised; likewise
 * @credited: both ends use credits; set before the link opens
 * @credits: see there; shared with the receiving half
 * @starved: a SEND waits for credit; set under @lock, and read without
 * @cpu: where the core has last called for a transmission; only a hint
 * @lock: guards what follows, and orders what is posted; taken from softirq
 * @slot: one for each request that can be outstanding
 * @slots: the outstanding ones
 * @hdrs: the header of each slot, in one mapping
 * @hdrs_dma: the address of @hdrs for the device
 * @seg: what SENDs read after their header
 * @segs: the segments of the posted SENDs, and then of the open one
 * @segs_short: they have run out before the slots, since the worker last looked
 * @segs_needed_at: when more were last in use than a new link has
 * @max_segs: of one SEND
 * @max_inline: the longest SEND that the driver copies
 * @unsignaled: requests since the last one that asked for a completion
 * @unsignaled_bytes: the bytes of their SENDs
 * @committed: the bytes of the outstanding SENDs, and of the operations that have begun
 * @commit: the limit on them, beyond which no message is taken
 * @timed: the request whose completion is being timed, or NULL
 * @timed_at: when it was posted
 * @awaited: the MARK_* of the outstanding SENDs
 * @recall: how many credits the peer is yet to be asked to use up
 * @recalled: how many we are yet to use up, as the peer has asked
 * @chain_len: the requests in @chain; 0 whenever @lock is free
 * @open_len: bytes of the SEND that is being built in the next slot, or 0
 * @open_segs: the segments of the open SEND
 * @head: the header of the open SEND
 * @limit: the most that may follow @head
 * @flags: IB_SEND_* for the open SEND
 * @frag: where records and small payloads are copied to
 * @frag_seg: the last open segment if it ends where @frag goes on, else NULL
 * @greeted: the link's greeting has been taken
 * @packing: the peer reads what follows as packed
 * @burst: SENDs that went partly filled since the link was last idle
 * @burst_at: when the last of them went
 * @last_seq: the number of the last datagram that was put in a SEND
 * @msg: the message that is not yet wholly in a SEND, or NULL
 * @offset: the first byte of @msg that is in no SEND
 * @hdr: the header of @msg, which every fragment repeats
 * @ops: operations that were taken and are not yet reported, oldest first
 * @nr_reads: the reads among them that have begun
 * @op: the operation that is partly posted, or NULL
 * @op_sg: the first entry of @op that is not posted
 * @op_entries: how many entries are left
 * @op_addr: the remote address for @op_sg
 * @fence: the next SEND waits for the operations before it
 * @failed: a request has failed, so all later ones will
 * @ops_wait: where teardown waits for @failed, or for the last operation
 * @chain: requests that have their slots, and are yet to be posted; then the next
 */
struct rds_rdma_tx {
	struct rds_link *link;
	struct rds_rdma_device *dev;
	struct ib_qp *qp;
	u8 our_order;
	u8 peer_order;
	bool credited;
	struct rds_rdma_credits credits;
	bool starved;
	u32 cpu;
	spinlock_t lock; /* see above */

	struct rds_rdma_slot *slot;
	struct rds_rdma_fifo slots;
	struct rds_wire_hdr *hdrs;
	u64 hdrs_dma;
	struct rds_rdma_seg *seg;
	struct rds_rdma_fifo segs;
	bool segs_short;
	unsigned long segs_needed_at;
	u32 max_segs;
	u32 max_inline;
	u32 unsignaled;
	u32 unsignaled_bytes;
	u32 committed;
	struct rds_rdma_limit commit;
	struct rds_rdma_slot *timed;
	ktime_t timed_at;
	u8 awaited;
	u32 recall;
	u32 recalled;
	u32 chain_len;

	u32 open_len;
	u32 open_segs;
	struct rds_hdr head;
	u32 limit;
	int flags;
	struct page_frag frag;
	struct rds_rdma_seg *frag_seg;

	bool greeted;
	bool packing;
	u32 burst;
	ktime_t burst_at;
	u64 last_seq;
	struct rds_message *msg;
	u32 offset;
	struct rds_hdr hdr;

	struct list_head ops;
	u32 nr_reads;
	struct rds_op *op;
	struct scatterlist *op_sg;
	unsigned int op_entries;
	u64 op_addr;
	bool fence;
	bool failed;
	wait_queue_head_t ops_wait;
	struct rds_rdma_request chain[RDS_RDMA_MAX_CHAIN];
};

extern unsigned int rds_rdma_max_unsignaled_wr;

/* The largest fragment for a peer that advertises @order. */
static inline u32 rds_rdma_frag_size(u8 order)
{
	return RDS_RDMA_FRAG_SIZE << min_t(u8, order, RDS_RDMA_LARGE_ORDER);
}

/* Over iWARP, the peer's close flushes the queues before the CM tells of it. */
static inline enum rds_reason rds_rdma_failure(const struct rds_rdma_tx *tx,
					       enum ib_wc_status status)
{
	return status == IB_WC_WR_FLUSH_ERR && tx->dev->caps.iwarp ? RDS_REASON_CLOSED :
								     RDS_REASON_IO;
}

/* After receiving: have credits given a reason to transmit? */
static inline bool rds_rdma_tx_is_called(const struct rds_rdma_tx *tx)
{
	return tx->credited &&
	       (rds_rdma_update_is_due(&tx->credits) ||
		(READ_ONCE(tx->starved) && rds_rdma_may_send(&tx->credits)));
}

int rds_rdma_tx_start(struct rds_rdma_tx *tx, u32 size, u32 max_inline);
void rds_rdma_tx_run(struct rds_rdma_tx *tx);
void rds_rdma_tx_service(struct rds_rdma_tx *tx);
void rds_rdma_tx_recall(struct rds_rdma_tx *tx, u32 count);
void rds_rdma_tx_recalled(struct rds_rdma_tx *tx, u64 count);
void rds_rdma_tx_await_ops(struct rds_rdma_tx *tx);
void rds_rdma_tx_free(struct rds_rdma_tx *tx);

#endif /* _RDS_RDMA_SEND_H */
