/* SPDX-License-Identifier: GPL-2.0 */
/* RDS over InfiniBand and RoCE: one reliable connected queue pair a link. */
#ifndef _RDS_RDMA_H
#define _RDS_RDMA_H

#include <net/rds/transport.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

#include "negotiate.h"
#include "stats.h"

/* Each SEND and each receive is a header and a fragment. */
#define RDS_RDMA_NR_SGE		2
/* A transfer gathers at most this many pieces in one work request. */
#define RDS_RDMA_MAX_SGE	8

/**
 * struct rds_rdma_mrs - the memory regions of a device
 * @lock: guards all of this; held while the device registers or invalidates
 * @qp: connected to itself; made when needed, and again after an error
 * @cq: its completion queue, from the pool
 * @used: keys that sockets hold
 * @idle: dead keys, for reuse
 * @nr_idle: their number
 * @closed: the device has gone
 */
struct rds_rdma_mrs {
	struct mutex lock; /* see above */
	struct ib_qp *qp;
	struct ib_cq *cq;
	struct list_head used;
	struct list_head idle;
	unsigned int nr_idle;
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
 * @max_sge: gather entries of a work request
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
	u8 max_sge;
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
	struct ib_sge sge[RDS_RDMA_MAX_SGE];
};

/**
 * struct rds_rdma_tx - the sending half of a link
 * @lock: guards all of this, and orders what is posted; taken from softirq
 * @slots: one for each request that can be outstanding
 * @hdrs: their headers, mapped as one piece
 * @hdrs_dma: its address for the device
 * @size: length of both arrays
 * @oldest: the first slot in use
 * @used: how many are
 * @unsignalled: requests since the last one that asked for a completion
 * @ack_posted: an ack frame is outstanding, and the next waits for it
 * @msg: the message that is partly posted, or NULL
 * @offset: its first byte that is not
 * @hdr: its header, which every fragment repeats
 * @ops: operations that were taken and are not yet reported, oldest first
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
	struct rds_rdma_slot *slots;
	struct rds_wire_hdr *hdrs;
	u64 hdrs_dma;
	u32 size;
	u32 oldest;
	u32 used;
	u32 unsignalled;
	bool ack_posted;
	struct rds_message *msg;
	u32 offset;
	struct rds_wire_hdr hdr;
	struct list_head ops;
	struct rds_op *op;
	struct scatterlist *op_sg;
	unsigned int op_entries;
	u64 op_addr;
	bool fence;
	bool failed;
	wait_queue_head_t settled;
};

/**
 * struct rds_rdma_rx - the receiving half of a link
 * @lock: guards all of this, and serialises delivery; taken from softirq
 * @posted: buffers that the device has
 * @held: buffers that it has filled, oldest first
 * @nr_bufs: on both lists
 * @max_bufs: what the queue pair has room for
 * @period_end: the end of the period over which load is measured
 * @period_frames: frames received in it
 * @msg: the message being put together or refused, or NULL
 * @hdr: the header of its first fragment
 */
struct rds_rdma_rx {
	spinlock_t lock; /* see above */
	struct list_head posted;
	struct list_head held;
	u32 nr_bufs;
	u32 max_bufs;
	unsigned long period_end;
	u32 period_frames;
	struct rds_message *msg;
	struct rds_hdr hdr;
};

/**
 * struct rds_rdma_link - a CM id and its queue pair
 * @link: the core's part
 * @id: the CM id, whose context points here
 * @dev: set once the link may hold resources of a device
 * @dev_node: on that device's list
 * @cq: from the device's pool, for both directions
 * @cq_size: our share of it
 * @qp: NULL until the peer is known to be reachable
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
	struct rds_rdma_device *dev;
	struct list_head dev_node;
	struct ib_cq *cq;
	u32 cq_size;
	struct ib_qp *qp;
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
bool rds_rdma_owns(struct net *net, const struct rds_endpoint *local);
bool rds_rdma_device_attach(struct rds_rdma_link *rl);
void rds_rdma_device_detach(struct rds_rdma_link *rl);
bool rds_rdma_next_device(u32 from, struct rds_device_report *report);

/* cm.c */
int rds_rdma_listen(void);
void rds_rdma_unlisten(void);
int rds_rdma_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);
struct rdma_cm_id *rds_rdma_create_id(struct net *net, struct rds_rdma_link *rl);
int rds_rdma_bind_id(struct rdma_cm_id *id, const struct in6_addr *addr,
		     u32 scope);
void rds_rdma_refuse(struct rdma_cm_id *id, enum rds_rdma_refusal refusal);

/* link.c */
void rds_rdma_link_init(struct rds_rdma_link *rl);
void rds_rdma_dial(struct rds_link *link);
void rds_rdma_accept(struct rds_link *link);
bool rds_rdma_service(struct rds_link *link);
void rds_rdma_close(struct rds_link *link);
void rds_rdma_describe(struct rds_link *link,
		       struct rds6_info_rdma_connection *info);
void rds_rdma_report(struct rds_link *link, struct rds_link_report *report);

/* mr.c */
extern const struct rds_memory_ops rds_rdma_memory_ops;
void rds_rdma_mrs_init(struct rds_rdma_device *dev);
void rds_rdma_mrs_close(struct rds_rdma_device *dev);

/* op.c */
void rds_rdma_ops_take(struct rds_rdma_tx *tx, struct rds_op *op);
int rds_rdma_op_next(struct rds_rdma_link *rl, struct rds_rdma_request *req);
void rds_rdma_op_refused(struct rds_rdma_link *rl, struct rds_op *op, int err);
void rds_rdma_op_failed(struct rds_op *op, enum ib_wc_status status);
void rds_rdma_op_end(struct rds_rdma_link *rl, struct rds_op *op, int status);

/* send.c */
int rds_rdma_tx_alloc(struct rds_rdma_link *rl, u32 size);
void rds_rdma_tx_settle(struct rds_rdma_link *rl);
void rds_rdma_tx_free(struct rds_rdma_link *rl);
void rds_rdma_transmit(struct rds_link *link);

/* recv.c */
int rds_rdma_rx_start(struct rds_rdma_link *rl, u32 max_bufs);
void rds_rdma_rx_free(struct rds_rdma_link *rl);
bool rds_rdma_rx_replay(struct rds_rdma_link *rl);

#endif /* _RDS_RDMA_H */
