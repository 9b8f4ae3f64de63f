// SPDX-License-Identifier: GPL-2.0
/* Building and tearing down a link, all of it in the lane's worker. */

#include <kunit/visibility.h>
#include <linux/random.h>
#include <linux/wait_bit.h>

#include "rdma.h"

/* The CM does not probe a neighbour again before this is up, so keep it low. */
#define ADDR_TIMEOUT_MS		1000
/*
 * Links share these privileged ports, which lie below those of NFS and Lustre.
 * RoCE derives its UDP port from the choice, and switches the path from that.
 */
#define FIRST_SOURCE_PORT	448
#define NR_SOURCE_PORTS		64
/* Endless retries are our only flow control. */
#define RNR_RETRY_FOR_EVER	7
#define MAX_RETRY_COUNT		7U
#define SL_MASK			0x0f
/* rds_rdma_qp_destroy() posts one request to each queue. */
#define DRAIN_SLOTS		1
#define MIN_QUEUE_DEPTH		(1U + DRAIN_SLOTS)
/* The range of this field in RDS_INFO_IB_CONNECTIONS has always ended here. */
#define INFO_MAX_SGE		8

void rds_rdma_link_init(struct rds_rdma_link *rl)
{
	spin_lock_init(&rl->tx.lock);
	INIT_LIST_HEAD(&rl->tx.ops);
	init_waitqueue_head(&rl->tx.settled);
	spin_lock_init(&rl->rx.lock);
	INIT_LIST_HEAD(&rl->rx.posted);
	INIT_LIST_HEAD(&rl->rx.held);
	INIT_LIST_HEAD(&rl->rx.lent);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_link_init);

/*
 * Lock the CM handler from outside the worker. mutex_unlock() touches the mutex
 * after it has let the next holder in, so the worker must not destroy the id yet.
 */
void rds_rdma_link_lock_id(struct rds_rdma_link *rl)
{
	set_bit(0, &rl->id_busy);
	rdma_lock_handler(rl->id);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_link_lock_id);

void rds_rdma_link_unlock_id(struct rds_rdma_link *rl)
{
	rdma_unlock_handler(rl->id);
	clear_and_wake_up_bit(0, &rl->id_busy);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_link_unlock_id);

static void on_qp_event(struct ib_event *event, void *context)
{
	struct rds_rdma_link *rl = context;

	if (event->event == IB_EVENT_QP_FATAL ||
	    event->event == IB_EVENT_QP_REQ_ERR ||
	    event->event == IB_EVENT_QP_ACCESS_ERR)
		rds_link_drop(&rl->link, RDS_REASON_IO);
}

static u32 queue_depth(const struct ib_device *ibdev, unsigned int wanted)
{
	u32 limit = min_t(u32, ibdev->attrs.max_qp_wr, ibdev->attrs.max_cqe / 2);

	return min(max(wanted, MIN_QUEUE_DEPTH), limit);
}

/* Receives are posted before the handshake, as data can overtake its end. */
static int create_qp(struct rds_rdma_link *rl)
{
	struct ib_device *ibdev = rl->dev->ibdev;
	u32 tx_depth = queue_depth(ibdev, READ_ONCE(rds_rdma_settings.max_send_wr));
	u32 rx_depth = queue_depth(ibdev, READ_ONCE(rds_rdma_settings.max_recv_wr));
	struct ib_qp_init_attr attr = {
		.event_handler = on_qp_event,
		.qp_context = rl,
		.cap.max_send_wr = tx_depth,
		.cap.max_recv_wr = rx_depth,
		.cap.max_send_sge = rl->dev->send_sge,
		.cap.max_recv_sge = RDS_RDMA_NR_SGE,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_cq *cq;
	int err;

	cq = ib_cq_pool_get(ibdev, tx_depth + rx_depth, -1, IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	rl->cq = cq;
	rl->cq_size = tx_depth + rx_depth;
	attr.send_cq = cq;
	attr.recv_cq = cq;

	rdma_set_min_rnr_timer(rl->id, IB_RNR_TIMER_000_32);
	err = rds_rdma_qp_create(rl, &attr);
	if (err)
		return err;

	return rds_rdma_sendq_alloc(rl, tx_depth - DRAIN_SLOTS,
				    attr.cap.max_inline_data) ?:
	       rds_rdma_ring_start(rl, rx_depth - DRAIN_SLOTS);
}

/* @data is room for RDS_RDMA_HELLO_MAX bytes. */
static struct rdma_conn_param conn_param(struct rds_rdma_link *rl, void *data)
{
	const struct ib_device_attr *attrs = &rl->dev->ibdev->attrs;
	const struct rds_link *link = &rl->link;
	struct rds_rdma_hello hello = {
		.from = link->key.laddr,
		.to = link->key.faddr,
		.version = rl->version,
		.minor_mask = RDS_RDMA_MINOR_MASK,
		.tos = link->key.tos,
		.marked = rds_extensions_enabled() && !link->legacy,
	};

	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = rds_rdma_hello_encode(data, &hello),
		.responder_resources = min_t(u32, rl->peer_reads,
					     attrs->max_qp_rd_atom),
		.initiator_depth = min_t(u32, rl->our_reads,
					 attrs->max_qp_init_rd_atom),
		.retry_count = min(rds_rdma_settings.retry_count, MAX_RETRY_COUNT),
		.rnr_retry_count = RNR_RETRY_FOR_EVER,
	};
}

static int bind_source(struct rdma_cm_id *id, const struct rds_conn_key *key)
{
	u32 i, start = get_random_u32_below(NR_SOURCE_PORTS);
	int err = rdma_set_reuseaddr(id, 1);

	if (err)
		return err;
	for (i = 0; i < NR_SOURCE_PORTS; i++) {
		err = rds_rdma_bind_id(id, &key->laddr, key->scope,
				       FIRST_SOURCE_PORT + (start + i) % NR_SOURCE_PORTS);
		if (err != -EADDRINUSE && err != -EADDRNOTAVAIL)
			break;
	}
	return err;
}

/**
 * rds_rdma_resolve() - bind a new CM id, and start to look for a peer's listener
 * @id: the id; ADDR_RESOLVED or ADDR_ERROR follows on success
 * @key: the connection
 * @rl: the link to attach to the id's device, or NULL
 *
 * Context: a work item, which alone may destroy @id.
 * Return: RDS_REASON_NONE, or why it failed.
 */
enum rds_reason rds_rdma_resolve(struct rdma_cm_id *id,
				 const struct rds_conn_key *key,
				 struct rds_rdma_link *rl)
{
	struct rds_endpoint peer = rds_endpoint(&key->faddr, key->scope,
						rds_rdma_port(&key->faddr));
	enum rds_reason failure = RDS_REASON_NONE;
	union rds_sockaddr name;

	rdma_set_service_type(id, key->tos);
	rds_endpoint_write(&peer, &name);

	/*
	 * A device removal changes the id's state under this lock. Between the
	 * two steps that would trip a warning in the CM, and during the second
	 * it could leave the address query running on a destroyed id.
	 */
	rdma_lock_handler(id);
	if (bind_source(id, key) || (rl && !rds_rdma_device_attach(rl)))
		failure = RDS_REASON_ADDRESS;
	else if (rdma_resolve_addr(id, NULL, &name.sa, ADDR_TIMEOUT_MS))
		failure = RDS_REASON_UNREACHABLE;
	rdma_unlock_handler(id);
	return failure;
}

void rds_rdma_dial(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);
	enum rds_reason failure;
	struct rdma_cm_id *id;

	rds_rdma_link_init(rl);
	rl->version = rds_rdma_propose(link->hint);
	rl->peer_reads = U8_MAX;
	rl->our_reads = U8_MAX;

	id = rds_rdma_create_id(link->net, rl);
	if (IS_ERR(id)) {
		rds_link_drop(link, RDS_REASON_RESOURCES);
		return;
	}
	rl->id = id;
	failure = rds_rdma_resolve(id, &link->key, rl);
	if (failure)
		rds_link_drop(link, failure);
}

static void send_request(struct rds_rdma_link *rl)
{
	struct rdma_conn_param param;
	u8 data[RDS_RDMA_HELLO_MAX];

	if (create_qp(rl)) {
		rds_link_drop(&rl->link, RDS_REASON_RESOURCES);
		return;
	}
	/* The peer's own request may have come meanwhile. */
	if (rds_link_dropped(&rl->link))
		return;

	rds_rdma_device_publish(rl);
	rl->id->route.path_rec->sl = rl->link.key.tos & SL_MASK;
	param = conn_param(rl, data);
	if (rdma_connect(rl->id, &param))
		rds_link_drop(&rl->link, RDS_REASON_UNREACHABLE);
	else
		rds_link_asked(&rl->link);
}

static enum rds_reason send_reply(struct rds_rdma_link *rl)
{
	struct rdma_conn_param param;
	u8 data[RDS_RDMA_HELLO_MAX];
	int err;

	if (!rds_rdma_device_attach(rl))
		return RDS_REASON_DEVICE;
	if (create_qp(rl))
		return RDS_REASON_RESOURCES;

	/* If this fails, the CM rejects the peer for us. */
	param = conn_param(rl, data);
	rl->answered = true;
	rdma_lock_handler(rl->id);
	err = rdma_accept(rl->id, &param);
	rdma_unlock_handler(rl->id);
	return err ? RDS_REASON_CLOSED : RDS_REASON_NONE;
}

void rds_rdma_accept(struct rds_link *link)
{
	enum rds_reason failure;

	if (rds_link_dropped(link))
		return;
	failure = send_reply(rds_rdma_link(link));
	if (failure)
		rds_link_drop(link, failure);
}

bool rds_rdma_service(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	if (rds_link_is_open(link)) {
		rds_rdma_ring_adapt(rl);
		return rds_rdma_rx_replay(rl);
	}

	/* Pairs with on_route_resolved(). */
	if (smp_load_acquire(&rl->route_ready) && !rl->cq &&
	    !rds_link_dropped(link))
		send_request(rl);
	return true;
}

void rds_rdma_describe(struct rds_link *link,
		       struct rds6_info_rdma_connection *info)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);
	union ib_gid sgid, dgid;

	rdma_read_gids(rl->id, &sgid, &dgid);
	memcpy(info->src_gid, sgid.raw, sizeof(info->src_gid));
	memcpy(info->dst_gid, dgid.raw, sizeof(info->dst_gid));
	info->max_send_wr = rl->tx.sq.slots.size + DRAIN_SLOTS;
	info->max_recv_wr = rl->rx.max_bufs + DRAIN_SLOTS;
	info->max_send_sge = min_t(u32, rl->dev->max_sge, INFO_MAX_SGE);
	info->rdma_mr_max = rds_rdma_settings.mr_pool_size;
	info->rdma_mr_size = rds_rdma_mr_pages(rl->dev);
	info->sl = rl->id->route.path_rec->sl;
	/* Its lock ranks above the one that the caller holds. */
	info->cache_allocs = data_race(rl->rx.nr_bufs);
}

void rds_rdma_report(struct rds_link *link, struct rds_link_report *report)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	strscpy(report->device, rl->dev->ibdev->name, sizeof(report->device));
	report->version = rl->version;
	report->frag_size = RDS_RDMA_FRAG_SIZE <<
			    min(RDS_RDMA_ROOM_HEEDED(READ_ONCE(rl->rx.room)),
				RDS_RDMA_LARGE_ROOM);
}

/* Whoever takes either lock after this sees the drop, and posts nothing. */
static void stop_posting(struct rds_rdma_link *rl)
{
	spin_lock_bh(&rl->rx.lock);
	spin_lock(&rl->tx.lock);
	spin_unlock(&rl->tx.lock);
	spin_unlock_bh(&rl->rx.lock);
}

/* Copes with every stage, and ends whether or not the peer answers. */
void rds_rdma_close(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	/* From a callback, this would wait for itself. Leak rather than hang. */
	if (WARN_ON_ONCE(!rds_link_in_worker(link)))
		return;

	if (!link->dialled && !rl->answered)
		rds_rdma_refuse(rl->id, RDS_RDMA_REFUSE_BUSY);
	if (rl->qp) {
		stop_posting(rl);
		rds_rdma_sendq_settle(rl);
		rdma_disconnect(rl->id);
		rds_rdma_qp_destroy(rl);
	}
	wait_on_bit(&rl->id_busy, 0, TASK_UNINTERRUPTIBLE);
	if (rl->id)
		rdma_destroy_id(rl->id);

	rds_rdma_rx_free(rl);
	rds_rdma_tx_free(rl);
	if (rl->cq)
		ib_cq_pool_put(rl->cq, rl->cq_size);
	rds_rdma_device_detach(rl);
}
