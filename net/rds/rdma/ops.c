// SPDX-License-Identifier: GPL-2.0
/* What the core calls: building and tearing down a link, all in its worker. */

#include <kunit/visibility.h>
#include <linux/random.h>
#include <linux/wait_bit.h>

#include "iwarp.h"
#include "netns.h"
#include "stats.h"
#include "ops.h"

/* The CM does not probe a neighbour again before this is up, so keep it low. */
#define ADDR_TIMEOUT_MS		1000
/*
 * Links share these privileged ports, which lie below those of NFS and Lustre.
 * RoCE derives its UDP port from the choice, and switches the path from that.
 */
#define FIRST_SOURCE_PORT	448
#define NR_SOURCE_PORTS		64
/* Without credits, endless retries are the only flow control. */
#define RNR_RETRY_FOR_EVER	7
#define MAX_RETRY_COUNT		7U
/* rds_rdma_qp_destroy() posts one request to each queue. */
#define DRAIN_SLOTS		1
#define SL_MASK			0x0f
#define PRIORITY_MASK		0x07
/* The range of this field in RDS_INFO_IB_CONNECTIONS has always ended here. */
#define INFO_MAX_SGE		8

/* Drivers round up to a power of two, some after adding a spare entry. */
unsigned int rds_rdma_max_send_wr = 127, rds_rdma_max_recv_wr = 255;
/* Rides out packet loss, yet finds a dead peer in 2.5 s on RoCE. */
unsigned int rds_rdma_retry_count = 4;

/* The first fits in the space that a work request has for its gather list. */
static const u32 inline_sizes[] = { 256, 96, 0 };

void rds_rdma_link_init(struct rds_rdma_link *rl)
{
	rl->user.link = &rl->link;
	rl->tx.link = &rl->link;
	rl->rx.tx = &rl->tx;
	spin_lock_init(&rl->tx.lock);
	INIT_LIST_HEAD(&rl->tx.ops);
	init_waitqueue_head(&rl->tx.ops_wait);
	spin_lock_init(&rl->rx.lock);
	INIT_LIST_HEAD(&rl->rx.posted);
	INIT_LIST_HEAD(&rl->rx.arrived);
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

static void on_qp_event(struct ib_event *event, void *link)
{
	if (event->event == IB_EVENT_QP_FATAL ||
	    event->event == IB_EVENT_QP_REQ_ERR ||
	    event->event == IB_EVENT_QP_ACCESS_ERR)
		rds_link_drop(link, RDS_REASON_IO);
}

/*
 * No attribute of a device tells how much it can send inline, and some drivers
 * log a refusal, so remember what worked. The granted size is left in @attr.
 */
int rds_rdma_qp_create(struct rds_rdma_link *rl, struct ib_qp_init_attr *attr)
{
	unsigned int choice = ARRAY_SIZE(inline_sizes) - 1;
	struct ib_qp_init_attr granted;
	int err;

	if (rl->tx.dev->caps.inlines)
		choice = READ_ONCE(rl->tx.dev->inline_choice);

	for (;; choice++) {
		granted = *attr;
		granted.cap.max_inline_data = inline_sizes[choice];
		err = rdma_create_qp(rl->id, rl->tx.dev->pd, &granted);
		if (!err)
			break;
		if (err == -ENOMEM || !inline_sizes[choice])
			return err;
	}
	WRITE_ONCE(rl->tx.dev->inline_choice, choice);
	attr->cap.max_inline_data = min(granted.cap.max_inline_data, inline_sizes[choice]);
	rl->tx.qp = rl->id->qp;
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_qp_create);

/* The last request of a queue. */
struct marker {
	struct ib_cqe cqe;
	struct completion flushed;
};

static void marker_done(struct ib_cq *cq, struct ib_wc *wc)
{
	complete(&container_of(wc->wr_cqe, struct marker, cqe)->flushed);
}

/* As ib_drain_qp(), which has no deadline. Return: true if it is drained. */
static bool qp_drain(struct ib_qp *qp, struct marker *marker, long timeout)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	struct ib_recv_wr recv = { .wr_cqe = &marker->cqe };
	struct ib_rdma_wr send = {
		.wr.wr_cqe = &marker->cqe,
		.wr.opcode = IB_WR_RDMA_WRITE,
	};

	return !ib_modify_qp(qp, &attr, IB_QP_STATE) &&
	       !ib_post_send(qp, &send.wr, NULL) &&
	       wait_for_completion_timeout(&marker->flushed, timeout) &&
	       !ib_post_recv(qp, &recv, NULL) &&
	       wait_for_completion_timeout(&marker->flushed, timeout);
}

/*
 * End a queue pair on which nobody posts any more, even on a device that hangs.
 *
 * An adapter's driver forgets the completions of a queue pair that it destroys,
 * so only completions that were polled already can be late. A software device
 * keeps them, and must be waited for; but it needs nothing except the CPU.
 *
 * Some adapters do not flush a queue pair that was never @connected, as their
 * firmware has not heard of it.
 *
 * On return the device touches no memory of the link, and no handler runs.
 */
void rds_rdma_qp_destroy(struct rds_rdma_link *rl, bool connected)
{
	struct marker marker = { .cqe.done = marker_done };
	const struct rds_rdma_device *dev = rl->tx.dev;
	bool drained = false;

	init_completion(&marker.flushed);
	if (ib_uses_virt_dma(dev->ibdev)) {
		drained = qp_drain(rl->tx.qp, &marker, MAX_SCHEDULE_TIMEOUT);
		if (!drained)
			ib_drain_qp(rl->tx.qp);
	} else if (connected && dev->caps.drains) {
		drained = qp_drain(rl->tx.qp, &marker, dev->mrs.keyq.timeout);
		if (!drained)
			rds_rdma_stat_inc(device_stuck);
	}
	rdma_destroy_qp(rl->id);
	if (!drained)
		synchronize_rcu();
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_qp_destroy);

static u32 queue_depth(const struct ib_device *ibdev, unsigned int wanted, u32 least)
{
	u32 limit = min_t(u32, ibdev->attrs.max_qp_wr, ibdev->attrs.max_cqe / 2);

	return min(max(wanted, least + DRAIN_SLOTS), limit);
}

/* Receives are posted before the handshake, as data can overtake its end. */
static int start_queues(struct rds_rdma_link *rl)
{
	struct ib_device *ibdev = rl->tx.dev->ibdev;
	u32 tx_depth = queue_depth(ibdev, READ_ONCE(rds_rdma_max_send_wr), 1);
	u32 rx_depth = queue_depth(ibdev, READ_ONCE(rds_rdma_max_recv_wr), RDS_RDMA_MIN_WINDOW);
	struct ib_qp_init_attr attr = {
		.event_handler = on_qp_event,
		.qp_context = &rl->link,
		.cap.max_send_wr = tx_depth,
		.cap.max_recv_wr = rx_depth,
		.cap.max_send_sge = rl->tx.dev->caps.send_sge,
		.cap.max_recv_sge = rl->tx.dev->caps.recv_sge,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct rds_rdma_device *owner = rl->tx.dev->parent ?: rl->tx.dev;
	struct rds_rdma_cq *cq;
	int err;

	cq = rds_rdma_cq_get(&owner->cqs, ibdev, tx_depth + rx_depth, rl->link.vector);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	rl->cq = cq;
	rl->cq_size = tx_depth + rx_depth;
	rl->link.whole_size = RDS_RDMA_FRAG_SIZE;
	rl->link.napi_id = cq->napi.napi_id;
	attr.send_cq = cq->ibcq;
	attr.recv_cq = cq->ibcq;

	rdma_set_min_rnr_timer(rl->id, IB_RNR_TIMER_000_32);
	err = rds_rdma_qp_create(rl, &attr);
	if (err)
		return err;

	return rds_rdma_tx_start(&rl->tx, tx_depth - DRAIN_SLOTS, attr.cap.max_inline_data) ?:
	       rds_rdma_rx_start(&rl->rx, rx_depth - DRAIN_SLOTS);
}

/* @data is a buffer of RDS_RDMA_HELLO_MAX bytes. */
static struct rdma_conn_param conn_param(struct rds_rdma_link *rl, void *data)
{
	const struct ib_device_attr *attrs = &rl->tx.dev->ibdev->attrs;
	const struct rds_link *link = &rl->link;
	struct rds_rdma_hello hello = {
		.from = link->key.laddr,
		.to = link->key.faddr,
		.version = rl->version,
		.minor_mask = RDS_RDMA_MINOR_MASK,
		.tos = link->key.tos,
		.lane = link->index,
		.marked = rds_extensions_enabled() && !link->legacy,
	};

	if (link->dialled ? rds_rdma_request_grants(rl) : rl->tx.credited)
		hello.grant = rds_rdma_grant(&rl->tx.credits);
	if (link->joins && link->dialled) {
		hello.version = RDS_RDMA_JOIN;
		hello.token = link->join.token;
	} else if (link->index && link->dialled) {
		hello.version = RDS_RDMA_LANE;
	}
	return (struct rdma_conn_param){
		.private_data = data,
		.private_data_len = rds_rdma_hello_encode(data, &hello),
		.responder_resources = min_t(u32, rl->peer_reads, attrs->max_qp_rd_atom),
		.initiator_depth = min_t(u32, rl->our_reads, attrs->max_qp_init_rd_atom),
		.retry_count = min(rds_rdma_retry_count, MAX_RETRY_COUNT),
		.rnr_retry_count = RNR_RETRY_FOR_EVER,
	};
}

static int bind_source(struct rdma_cm_id *id, const struct rds_conn_key *key)
{
	u32 i, port, start = get_random_u32_below(NR_SOURCE_PORTS);
	int err = rdma_set_reuseaddr(id, 1);

	if (err)
		return err;
	for (i = 0; i < NR_SOURCE_PORTS; i++) {
		port = FIRST_SOURCE_PORT + (start + i) % NR_SOURCE_PORTS;
		err = rds_rdma_bind_id(id, rds_endpoint(&key->laddr, key->scope, port));
		if (err != -EADDRINUSE && err != -EADDRNOTAVAIL)
			break;
	}
	return err;
}

static bool link_attach(struct rds_rdma_link *rl)
{
	rl->user.port = rl->id->port_num;
	rl->iwarp = rds_rdma_is_iwarp(rl->id->device);
	/* Only MPA's own handshake may read, and some adapters have few to spare. */
	if (rl->iwarp) {
		rl->peer_reads = 1;
		rl->our_reads = 1;
	}
	rl->tx.dev = rds_rdma_device_attach(rl->id->device, &rl->user);
	return rl->tx.dev;
}

static int resolve_listener(struct rdma_cm_id *id, const struct rds_conn_key *key)
{
	struct rds_endpoint peer = rds_endpoint(&key->faddr, key->scope,
						rds_rdma_port(id, &key->faddr));
	union rds_sockaddr name;

	rds_endpoint_write(&peer, &name);
	return rdma_resolve_addr(id, NULL, &name.sa, ADDR_TIMEOUT_MS);
}

/*
 * Bind a new @id, attach @rl to its device unless that is NULL, and start to
 * look for the peer's listener. On success, ADDR_RESOLVED or ADDR_ERROR follows.
 * Context: a work item, which alone may destroy @id.
 */
enum rds_reason rds_rdma_resolve(struct rdma_cm_id *id, const struct rds_conn_key *key,
				 struct rds_rdma_link *rl)
{
	enum rds_reason failure = RDS_REASON_NONE;

	rdma_set_service_type(id, key->tos);

	/*
	 * A device removal changes the id's state under this lock. Between the
	 * two steps that would trip a warning in the CM, and during the second
	 * it could leave the address query running on a destroyed id.
	 */
	rdma_lock_handler(id);
	if (bind_source(id, key) || (rl && !link_attach(rl)))
		failure = RDS_REASON_ADDRESS;
	else if (resolve_listener(id, key))
		failure = RDS_REASON_UNREACHABLE;
	rdma_unlock_handler(id);
	return failure;
}

static void link_dial(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);
	enum rds_reason failure;
	struct rdma_cm_id *id;

	rds_rdma_link_init(rl);
	rl->version = rds_rdma_propose(link->hint);
	rl->peer_reads = U8_MAX;
	rl->our_reads = U8_MAX;

	id = rds_rdma_create_id(link->net, rds_rdma_cm_handler, rl);
	if (IS_ERR(id)) {
		rds_link_drop(link, RDS_REASON_RESOURCES);
		return;
	}
	rl->id = id;
	failure = rds_rdma_resolve(id, &link->key, rl);
	if (failure)
		rds_link_drop(link, failure);
}

/* RoCE uses only the three bits of a priority, and hns refuses more, at either end. */
static u8 service_level(const struct rds_rdma_link *rl)
{
	return rl->link.key.tos & (rdma_protocol_roce(rl->id->device, rl->id->port_num) ?
				   PRIORITY_MASK : SL_MASK);
}

static enum rds_reason connect(struct rds_rdma_link *rl)
{
	u8 data[RDS_RDMA_HELLO_MAX];
	struct rdma_conn_param param = conn_param(rl, data);

	if (rl->iwarp)
		return rds_rdma_iwarp_call(rl, &param) ? RDS_REASON_RESOURCES : RDS_REASON_NONE;

	rds_rdma_device_publish(&rl->user, rl->id);
	rl->id->route.path_rec->sl = service_level(rl);
	return rdma_connect(rl->id, &param) ? RDS_REASON_UNREACHABLE : RDS_REASON_NONE;
}

static void send_request(struct rds_rdma_link *rl)
{
	enum rds_reason failure;

	if (start_queues(rl)) {
		rds_link_drop(&rl->link, RDS_REASON_RESOURCES);
		return;
	}
	/* The peer's own request may have come meanwhile. */
	if (rds_link_dropped(&rl->link))
		return;

	failure = connect(rl);
	if (failure)
		rds_link_drop(&rl->link, failure);
	else
		rds_link_request_sent(&rl->link);
}

static enum rds_reason send_reply(struct rds_rdma_link *rl)
{
	struct rdma_conn_param param;
	u8 data[RDS_RDMA_HELLO_MAX];
	int err;

	if (!link_attach(rl))
		return RDS_REASON_DEVICE;
	if (start_queues(rl))
		return RDS_REASON_RESOURCES;

	/* If this fails, the CM rejects the peer for us. */
	param = conn_param(rl, data);
	rl->answered = true;
	rdma_lock_handler(rl->id);
	rl->connected = true;
	err = rdma_accept(rl->id, &param);
	rdma_unlock_handler(rl->id);
	return err ? RDS_REASON_CLOSED : RDS_REASON_NONE;
}

static void link_accept(struct rds_link *link)
{
	enum rds_reason failure;

	if (rds_link_dropped(link))
		return;
	failure = send_reply(rds_rdma_link(link));
	if (failure)
		rds_link_drop(link, failure);
}

static bool link_service(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	if (rds_link_is_open(link)) {
		rds_rdma_iwarp_end_call(rl);
		rds_rdma_tx_service(&rl->tx);
		return rds_rdma_rx_service(&rl->rx);
	}

	/* Pairs with rds_rdma_cm_handler(). */
	if (smp_load_acquire(&rl->route_ready) && !rl->cq && !rds_link_dropped(link))
		send_request(rl);
	return true;
}

static void link_describe(struct rds_link *link, struct rds6_info_rdma_connection *info)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);
	union ib_gid sgid, dgid;

	rdma_read_gids(rl->id, &sgid, &dgid);
	memcpy(info->src_gid, sgid.raw, sizeof(info->src_gid));
	memcpy(info->dst_gid, dgid.raw, sizeof(info->dst_gid));
	info->max_send_wr = rl->tx.slots.size + DRAIN_SLOTS;
	info->max_recv_wr = rl->rx.max_bufs + DRAIN_SLOTS;
	info->max_send_sge = min_t(u32, rl->tx.dev->caps.read_sge, INFO_MAX_SGE);
	info->rdma_mr_max = rds_rdma_mr_pool_size;
	info->rdma_mr_size = rl->tx.dev->caps.key_pages * rl->tx.dev->caps.key_page_size /
			     PAGE_SIZE;
	info->sl = rl->iwarp ? 0 : link->key.tos & SL_MASK;
	/* The receive lock ranks above the caller's lock. */
	info->cache_allocs = data_race(rl->rx.nr_bufs);
}

static void link_report(struct rds_link *link, struct rds_link_report *report)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	strscpy(report->device, rl->tx.dev->ibdev->name, sizeof(report->device));
	report->version = rl->version;
	report->frag_size = rds_rdma_frag_size(READ_ONCE(rl->tx.peer_order));
	report->qp_num = rl->tx.qp->qp_num;
	/* Both are TCP's affair, which the verbs do not show. */
	if (rl->iwarp)
		return;
	report->rtt_us = READ_ONCE(rl->tx.commit.srtt_us);
	report->mtu = ib_mtu_enum_to_int(rl->id->route.path_rec->mtu);
}

static void link_transmit(struct rds_link *link)
{
	struct rds_rdma_tx *tx = &rds_rdma_link(link)->tx;

	WRITE_ONCE(tx->cpu, raw_smp_processor_id());
	rds_rdma_tx_run(tx);
}

/* Whoever takes either lock after this sees the drop, and posts and delivers nothing. */
static void link_stop(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	spin_lock_bh(&rl->rx.lock);
	spin_lock(&rl->tx.lock);
	spin_unlock(&rl->tx.lock);
	spin_unlock_bh(&rl->rx.lock);
}

/* Return: whether the queue pair was ever connected, which it now cannot become. */
static bool disconnect(struct rds_rdma_link *rl)
{
	bool connected;

	/* This waits for the event that ends the handshake, whose handler needs the lock. */
	if (rl->iwarp)
		rdma_disconnect(rl->id);

	rdma_lock_handler(rl->id);
	if (!rl->iwarp)
		rdma_disconnect(rl->id);
	connected = rl->connected;
	rdma_unlock_handler(rl->id);
	return connected;
}

/* Copes with every stage, and ends whether or not the peer answers. */
static void link_close(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	/* From a callback, this would wait for itself. Leak rather than hang. */
	if (WARN_ON_ONCE(!rds_link_in_worker(link)))
		return;

	rds_rdma_iwarp_end_call(rl);
	if (!link->dialled && !rl->answered)
		rds_rdma_refuse(rl->id, RDS_RDMA_REFUSE_BUSY);
	if (rl->tx.qp) {
		link_stop(link);
		rds_rdma_tx_await_ops(&rl->tx);
		rds_rdma_qp_destroy(rl, disconnect(rl));
	}
	wait_on_bit(&rl->id_busy, 0, TASK_UNINTERRUPTIBLE);
	if (rl->id)
		rdma_destroy_id(rl->id);

	rds_rdma_rx_free(&rl->rx);
	rds_rdma_tx_free(&rl->tx);
	if (rl->cq)
		rds_rdma_cq_put(rl->cq, rl->cq_size);
	if (rl->tx.dev)
		rds_rdma_device_detach(rl->tx.dev, &rl->user);
}

static const char * const counter_names[] = {
#define RDS_COUNTER(name) "ib_" #name,
#include "stats_list.h"
#undef RDS_COUNTER
};

struct rds_transport rds_rdma_transport = {
	.name		= "infiniband",
	.owner		= THIS_MODULE,
	.id		= RDS_TRANS_IB,
	.priority	= 2,
	.nr_lanes	= 1,
	.widens		= true,
	.tos		= RDS_TOS_SEPARATE,
	.features	= RDS_FEATURE_PACK | RDS_FEATURE_REST | RDS_FEATURE_REPLAY |
			  RDS_FEATURE_PATHS | RDS_FEATURE_SERVE | RDS_FEATURE_CREDITS |
			  RDS_FEATURE_LANES,
	.carriers	= BIT(RDS_TRANS_IB) | BIT(RDS_TRANS_TCP),
	.link_size	= sizeof(struct rds_rdma_link),
	.counter_names	= counter_names,
	.counters	= rds_rdma_counters,
	.nr_counters	= RDS_RDMA_NR_COUNTERS,
	.memory		= &rds_rdma_memory_ops,
	.describe	= link_describe,
	.report		= link_report,
	.next_device	= rds_rdma_next_device,
	.serves		= rds_rdma_serves,
	.owns		= rds_rdma_owns,
	.dial		= link_dial,
	.accept		= link_accept,
	.service	= link_service,
	.transmit	= link_transmit,
	.stop		= link_stop,
	.close		= link_close,
};
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_transport);
