/* SPDX-License-Identifier: GPL-2.0 */
/* RDS over InfiniBand and RoCE: one reliable connected queue pair a link. */
#ifndef _RDS_RDMA_H
#define _RDS_RDMA_H

#include <net/rds/transport.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#include "frame.h"
#include "negotiate.h"
#include "stats.h"

/* A receive, and the least that a SEND needs: a header and a fragment. */
#define RDS_RDMA_NR_SGE		2
/* Large receive buffers are RDS_RDMA_FRAG_SIZE shifted by this. */
#define RDS_RDMA_LARGE_ROOM	4
/* Enough for a header and such a fragment in single pages; transfers use them too. */
#define RDS_RDMA_SEND_SGE	(1 + (1 << RDS_RDMA_LARGE_ROOM))
/* Frames that one CPU reads in softirq per tick, or the worker at one go. */
#define RDS_RDMA_RX_BUDGET	256U
#define RDS_RDMA_ROUTE_TIMEOUT_MS 4000

/**
 * struct rds_rdma_keyq - where a device registers and invalidates
 * @qp: connected to itself; made when needed, and again after an error
 * @cq: its completion queue
 * @wait: for an event of that
 * @stuck_until: requests fail at once until then, since one has timed out
 */
struct rds_rdma_keyq {
	struct ib_qp *qp;
	struct ib_cq *cq;
	wait_queue_head_t wait;
	u64 stuck_until;
};

/**
 * struct rds_rdma_pool - dead keys, for reuse
 * @keys: oldest first
 * @count: their number
 */
struct rds_rdma_pool {
	struct list_head keys;
	unsigned int count;
};

/**
 * struct rds_rdma_mrs - the memory regions of a device
 * @lock: guards all of this; held while the device registers or invalidates
 * @keyq: see there
 * @used: keys that sockets hold
 * @writable: keys that have served writable regions
 * @read_only: the others
 * @closed: the device has gone
 */
struct rds_rdma_mrs {
	struct mutex lock; /* see above */
	struct rds_rdma_keyq keyq;
	struct list_head used;
	struct rds_rdma_pool writable;
	struct rds_rdma_pool read_only;
	bool closed;
};

/**
 * struct rds_rdma_device - an adapter that we use
 * @list: on the list of devices, until its removal begins
 * @ref: keeps this memory, but not the adapter, for a region
 * @ibdev: the adapter
 * @pd: shared by all its links; has no global rkey
 * @links: those that hold anything on it
 * @nr_links: their number, which its removal waits for
 * @last_local: the address that was last found on it
 * @last_until: for how long that is believed
 * @timeout: how long it may take over a request that needs no peer
 * @max_sge: gather entries of a transfer's work request
 * @send_sge: and of a SEND
 * @inline_choice: the largest of the sizes in qp.c that it has not refused
 * @serves_atomics: regions can allow them; guarded by the lock of @mrs
 * @starts_atomics: we can post them
 * @starts_masked_atomics: and those too
 * @mrs: see there
 *
 * The mutex in device.c guards the lists and what was last found.
 */
struct rds_rdma_device {
	struct list_head list;
	struct kref ref;
	struct ib_device *ibdev;
	struct ib_pd *pd;
	struct list_head links;
	atomic_t nr_links;
	struct rds_endpoint last_local;
	unsigned long last_until;
	long timeout;
	u8 max_sge;
	u8 send_sge;
	u8 inline_choice;
	bool serves_atomics;
	bool starts_atomics;
	bool starts_masked_atomics;
	struct rds_rdma_mrs mrs;
};

static inline u32 rds_rdma_mr_pages(const struct rds_rdma_device *dev)
{
	return min_t(u32, RDS_MR_MAX_PAGES,
		     dev->ibdev->attrs.max_fast_reg_page_list_len);
}

/* A device that writes part of a page must leave the rest as it was. */
static inline enum dma_data_direction rds_rdma_direction(const struct rds_pins *pins)
{
	return pins->writable ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
}

/* A work request of any kind, with its gather list. */
struct rds_rdma_request {
	union {
		struct ib_send_wr wr;
		struct ib_rdma_wr rdma;
		struct ib_atomic_wr atomic;
	};
	struct ib_sge sge[RDS_RDMA_SEND_SGE];
};

/* The part of an array that is in use, as a ring. */
struct rds_rdma_fifo {
	u32 size;
	u32 oldest;
	u32 used;
};

/**
 * struct rds_rdma_sendq - the send queue; guarded by the lock of the sending half
 * @slot: one for each request that can be outstanding
 * @slots: those that are
 * @hdrs: the header of each, mapped as one piece
 * @hdrs_dma: its address for the device
 * @piece: what SENDs read after that header
 * @pieces: those of the posted SENDs, and then of the open one
 * @max_pieces: of one SEND
 * @max_inline: the longest SEND that the driver copies
 * @stage: where records and small payloads are copied to
 * @open_len: bytes of the SEND that is being built in the next slot, or 0
 * @open_pieces: and its pieces
 * @staged: the last of those if it ends where @stage goes on, else NULL
 * @unsignalled: requests since the last one that asked for a completion
 * @unsignalled_bytes: and the bytes of their SENDs
 * @sge: the gather list of the SEND that is being posted
 */
struct rds_rdma_sendq {
	struct rds_rdma_slot *slot;
	struct rds_rdma_fifo slots;
	struct rds_wire_hdr *hdrs;
	u64 hdrs_dma;
	struct rds_rdma_piece *piece;
	struct rds_rdma_fifo pieces;
	u32 max_pieces;
	u32 max_inline;
	struct page_frag stage;
	u32 open_len;
	u32 open_pieces;
	struct rds_rdma_piece *staged;
	u32 unsignalled;
	u32 unsignalled_bytes;
	struct ib_sge sge[RDS_RDMA_SEND_SGE];
};

/* For any request. When there is none, a completion is on its way. */
static inline bool rds_rdma_sendq_has_room(const struct rds_rdma_sendq *sq)
{
	return sq->slots.used < sq->slots.size &&
	       sq->pieces.used + sq->max_pieces <= sq->pieces.size;
}

/* Begin a SEND with room for its header. None is open, and the queue has room. */
static inline void rds_rdma_sendq_open(struct rds_rdma_sendq *sq)
{
	sq->open_len = RDS_RDMA_HDR_LEN;
}

/* Why the completion of a request is needed. */
#define RDS_RDMA_MARK_OP	BIT(0)	/* it ends its operation */
#define RDS_RDMA_MARK_ACK	BIT(1)	/* the next ack frame waits for it */
#define RDS_RDMA_MARK_PACER	BIT(2)	/* messages gather behind it */

/**
 * struct rds_rdma_tx - the sending half of a link
 * @lock: guards all of this, and orders what is posted; taken from softirq
 * @sq: see there
 * @greeted: the link's first message has been taken
 * @packing: the peer reads what follows as packed
 * @awaited: the marks of the outstanding SENDs
 * @burst: SENDs that went with room to spare since the link was last idle
 * @last_seq: the number of the last datagram that was put in a SEND
 * @head: the header of the open SEND
 * @limit: the most that may follow it
 * @flags: IB_SEND_* for it
 * @msg: the message that is not yet wholly in a SEND, or NULL
 * @offset: its first byte that is not
 * @hdr: its header, which every fragment repeats
 * @ops: operations that were taken and are not yet reported, oldest first
 * @op_bytes: what those that have begun move
 * @op: the one that is partly posted, or NULL
 * @op_sg: its first entry that is not
 * @op_entries: how many are left
 * @op_addr: and where they go
 * @fence: the next SEND waits for the operations before it
 * @failed: a request has failed, so all later ones will
 * @settled: where teardown waits for that, or for the last operation
 */
struct rds_rdma_tx {
	spinlock_t lock; /* see above */
	struct rds_rdma_sendq sq;
	bool greeted;
	bool packing;
	u8 awaited;
	u32 burst;
	u64 last_seq;
	struct rds_hdr head;
	u32 limit;
	int flags;
	struct rds_message *msg;
	u32 offset;
	struct rds_hdr hdr;
	struct list_head ops;
	u32 op_bytes;
	struct rds_op *op;
	struct scatterlist *op_sg;
	unsigned int op_entries;
	u64 op_addr;
	bool fence;
	bool failed;
	wait_queue_head_t settled;
};

/**
 * struct rds_rdma_buf - room for one SEND
 * @cqe: its completion
 * @node: on one of the lists of the receiving half
 * @hdr: the header
 * @hdr_dma: its address for the device
 * @page: all that follows
 * @page_dma: its address for the device
 * @room: its size, as a shift of RDS_RDMA_FRAG_SIZE
 * @send: what it holds
 * @failure: why the buffer holds no SEND, if so
 */
struct rds_rdma_buf {
	struct ib_cqe cqe;
	struct list_head node;
	struct rds_wire_hdr *hdr;
	u64 hdr_dma;
	struct page *page;
	u64 page_dma;
	u8 room;
	struct rds_rdma_send send;
	enum rds_reason failure;
};

static inline u32 rds_rdma_buf_size(const struct rds_rdma_buf *buf)
{
	return RDS_RDMA_FRAG_SIZE << buf->room;
}

/* See ring.c. */
enum rds_rdma_ring_phase {
	RDS_RDMA_RING_SMALL,
	RDS_RDMA_RING_GROWING,
	RDS_RDMA_RING_OFFERED,
	RDS_RDMA_RING_LARGE,
	RDS_RDMA_RING_WITHDRAWN,
};

/**
 * struct rds_rdma_rx - the receiving half of a link
 * @lock: guards all of this, and serialises delivery; taken from softirq
 * @posted: buffers that the device has
 * @held: buffers that it has filled, oldest first
 * @nr_bufs: on both lists, which make up the ring
 * @nr_large: how many of them are large
 * @target: what @nr_bufs should be while the ring is small
 * @max_bufs: what the queue pair has room for
 * @lent: buffers that messages were given, oldest first
 * @nr_lent: their number
 * @spare: takes the place of the oldest held buffer, if that is being lent
 * @phase: of the change between small and large
 * @room: what our SENDs say of both ends' buffers; read without the lock
 * @deferred: the softirq has left @held to the worker
 * @wants_large: the worker is asked for large buffers
 * @next_try: when it may be asked again
 * @period_end: the end of the period over which load is measured
 * @period_sends: SENDs received in it, or since the ring last doubled
 * @bulk_end: the end of the longer one over which bulk is
 * @bulk_bytes: bytes received in that
 * @busy_at: when the load last called for so many buffers
 * @bulky_at: and for large or lent ones
 * @msg: the message being put together or refused, or NULL
 * @hdr: the header of its first fragment
 */
struct rds_rdma_rx {
	spinlock_t lock; /* see above */
	struct list_head posted;
	struct list_head held;
	u32 nr_bufs;
	u32 nr_large;
	u32 target;
	u32 max_bufs;
	struct list_head lent;
	u32 nr_lent;
	struct rds_rdma_buf *spare;
	enum rds_rdma_ring_phase phase;
	u8 room;
	bool deferred;
	bool wants_large;
	unsigned long next_try;
	unsigned long period_end;
	u32 period_sends;
	unsigned long bulk_end;
	u64 bulk_bytes;
	unsigned long busy_at;
	unsigned long bulky_at;
	struct rds_message *msg;
	struct rds_hdr hdr;
};

/**
 * struct rds_rdma_link - a CM id and its queue pair
 * @link: the core's part
 * @id: the CM id, whose context points here
 * @id_busy: bit 0: someone other than the worker may be unlocking @id
 * @dev: set once the link may hold resources of a device
 * @dev_node: on that device's list
 * @cq: from the device's pool, for both directions
 * @cq_size: our share of it
 * @qp: NULL until the peer is known to be reachable
 * @origin: what our request names; guarded by the mutex in device.c
 * @route_ready: set by the CM handler for the worker
 * @answered: the request has had its reply, ours or the peer's
 * @version: what we propose, and then what the reply names
 * @peer_reads: READs and atomics that the peer may have outstanding
 * @our_reads: and we
 * @tx: see there
 * @rx: see there
 *
 * Once the core has the link, only the lane's worker creates or destroys any
 * of this. The CM handler never touches the queue pair.
 */
struct rds_rdma_link {
	struct rds_link link;
	struct rdma_cm_id *id;
	unsigned long id_busy;
	struct rds_rdma_device *dev;
	struct list_head dev_node;
	struct ib_cq *cq;
	u32 cq_size;
	struct ib_qp *qp;
	struct rds_rdma_origin origin;
	bool route_ready;
	bool answered;
	u16 version;
	u8 peer_reads;
	u8 our_reads;
	struct rds_rdma_tx tx;
	struct rds_rdma_rx rx;
};

static inline struct rds_rdma_link *rds_rdma_link(struct rds_link *link)
{
	return container_of(link, struct rds_rdma_link, link);
}

/* Where the listener for @addr is. */
static inline u16 rds_rdma_port(const struct in6_addr *addr)
{
	return rds_addr_is_v4(addr) ? RDS_RDMA_PORT_V4 : RDS_RDMA_PORT_V6;
}

/* See Documentation/networking/rds/settings.rst. */
struct rds_rdma_settings {
	unsigned int max_send_wr;
	unsigned int max_recv_wr;
	unsigned int max_unsignaled_wr;
	unsigned long max_recv_allocation;
	unsigned int retry_count;
	unsigned int mr_pool_size;
};

/* main.c */
extern struct rds_transport rds_rdma_transport;
extern struct rds_rdma_settings rds_rdma_settings;

/* device.c */
int rds_rdma_devices_init(void);
void rds_rdma_devices_exit(void);
struct rds_rdma_device *rds_rdma_device_get(struct net *net,
					    const struct rds_endpoint *local);
void rds_rdma_device_put(struct rds_rdma_device *dev);
int rds_rdma_owns(struct net *net, const struct rds_endpoint *local);
bool rds_rdma_device_attach(struct rds_rdma_link *rl);
void rds_rdma_device_detach(struct rds_rdma_link *rl);
void rds_rdma_device_publish(struct rds_rdma_link *rl);
enum rds_rdma_refusal rds_rdma_device_vouch(const struct rds_conn_key *key,
					    const struct rds_rdma_origin *origin);
bool rds_rdma_next_device(u32 from, struct rds_device_report *report);

/* caller.c */
int rds_rdma_callers_init(void);
void rds_rdma_callers_exit(void);
enum rds_rdma_refusal rds_rdma_hold(struct rds_rdma_link *rl, u32 qpn);

/* cm.c */
int rds_rdma_listen(void);
void rds_rdma_unlisten(void);
int rds_rdma_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);
struct rdma_cm_id *rds_rdma_create_id(struct net *net, struct rds_rdma_link *rl);
int rds_rdma_bind_id(struct rdma_cm_id *id, const struct in6_addr *addr,
		     u32 scope, u16 port);
enum rds_rdma_refusal rds_rdma_offer(struct rds_rdma_link *rl);
void rds_rdma_refuse(struct rdma_cm_id *id, enum rds_rdma_refusal refusal);

/* link.c */
void rds_rdma_link_init(struct rds_rdma_link *rl);
void rds_rdma_link_lock_id(struct rds_rdma_link *rl);
void rds_rdma_link_unlock_id(struct rds_rdma_link *rl);
enum rds_reason rds_rdma_resolve(struct rdma_cm_id *id,
				 const struct rds_conn_key *key,
				 struct rds_rdma_link *rl);
void rds_rdma_dial(struct rds_link *link);
void rds_rdma_accept(struct rds_link *link);
bool rds_rdma_service(struct rds_link *link);
void rds_rdma_close(struct rds_link *link);
void rds_rdma_describe(struct rds_link *link,
		       struct rds6_info_rdma_connection *info);
void rds_rdma_report(struct rds_link *link, struct rds_link_report *report);

/* qp.c */
int rds_rdma_qp_create(struct rds_rdma_link *rl, struct ib_qp_init_attr *attr);
void rds_rdma_qp_destroy(struct rds_rdma_link *rl);

/* keyq.c */
int rds_rdma_keyq_run(struct rds_rdma_device *dev, struct ib_send_wr *wr);
void rds_rdma_keyq_close(struct rds_rdma_keyq *kq);

/* mr.c */
extern const struct rds_memory_ops rds_rdma_memory_ops;
int rds_rdma_mr_expose(struct rds_rdma_device *dev, struct rds_mr *region);
void rds_rdma_mrs_init(struct rds_rdma_device *dev);
void rds_rdma_mrs_close(struct rds_rdma_device *dev);

/* op.c */
void rds_rdma_ops_take(struct rds_rdma_tx *tx, struct rds_op *op);
int rds_rdma_op_next(struct rds_rdma_link *rl, struct rds_rdma_request *req);
void rds_rdma_op_refused(struct rds_rdma_link *rl, struct rds_op *op, int err);
void rds_rdma_op_failed(struct rds_op *op, enum ib_wc_status status);
void rds_rdma_op_end(struct rds_rdma_link *rl, struct rds_op *op, int status);

/* send.c */
void rds_rdma_transmit(struct rds_link *link);
void rds_rdma_tx_completed(struct rds_rdma_link *rl, u8 marks);
void rds_rdma_tx_free(struct rds_rdma_link *rl);

/* sendq.c */
int rds_rdma_sendq_alloc(struct rds_rdma_link *rl, u32 size, u32 max_inline);
u32 rds_rdma_sendq_add(struct rds_rdma_sendq *sq, struct rds_message *msg,
		       u32 offset, u32 len);
void *rds_rdma_sendq_stage(struct rds_rdma_sendq *sq, u32 len);
void rds_rdma_sendq_unstage(struct rds_rdma_sendq *sq);
int rds_rdma_sendq_post(struct rds_rdma_link *rl, const struct rds_hdr *hdr,
			int flags, u8 marks);
int rds_rdma_sendq_post_op(struct rds_rdma_link *rl);
void rds_rdma_sendq_settle(struct rds_rdma_link *rl);
void rds_rdma_sendq_free(struct rds_rdma_link *rl);

/* recv.c */
void rds_rdma_rx_done(struct ib_cq *cq, struct ib_wc *wc);
bool rds_rdma_rx_replay(struct rds_rdma_link *rl);
void rds_rdma_rx_free(struct rds_rdma_link *rl);

/* ring.c */
int rds_rdma_ring_start(struct rds_rdma_link *rl, u32 max_bufs);
void rds_rdma_buf_filled(struct rds_rdma_link *rl, struct rds_rdma_buf *buf,
			 u32 len);
void rds_rdma_ring_heard(struct rds_rdma_link *rl, u8 room);
void rds_rdma_ring_return(struct rds_rdma_link *rl, struct rds_rdma_buf *buf);
bool rds_rdma_ring_lend(struct rds_rdma_link *rl, struct rds_rdma_buf *buf,
			bool full);
void rds_rdma_ring_adapt(struct rds_rdma_link *rl);
void rds_rdma_ring_free(struct rds_rdma_link *rl);

#endif /* _RDS_RDMA_H */
