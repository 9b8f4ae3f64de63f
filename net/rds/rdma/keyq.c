// SPDX-License-Identifier: GPL-2.0
/*
 * The key queue of a device.
 *
 * Registering and invalidating are work requests, which need a queue pair that
 * is ready to send. This one is connected to itself and sends nothing, so no
 * region waits for a peer or depends on a link.
 *
 * Requests complete in order. Whoever waits for one polls for all, so no softirq
 * stands in between, and a request that nobody waits for costs no interrupt.
 */

#include <kunit/visibility.h>
#include <rdma/ib_cache.h>

#include "keyq.h"
#include "stats.h"

/* A working device needs microseconds; this allows for a starved host. */
#define DEVICE_TIMEOUT	(20 * HZ)
/* So an adapter is polled for as long as an interrupt and a wake-up would take. */
#define SPIN_US		10
#define DEPTH		63

/*
 * The queue pair will hold on to its GID. RoCE's first entries are reserved
 * for those of the MAC address, and could then not be replaced: take the last.
 */
static const struct ib_gid_attr *any_gid(struct ib_device *ibdev)
{
	const struct ib_gid_attr *gid;
	u32 port, count;

	rdma_for_each_port(ibdev, port) {
		count = rdma_protocol_roce(ibdev, port) ?
			ib_port_immutable_read(ibdev, port)->gid_tbl_len : 1;
		while (count--) {
			gid = rdma_get_gid_attr(ibdev, port, count);
			if (!IS_ERR(gid))
				return gid;
		}
	}
	return NULL;
}

static int connect_to_self(struct ib_qp *qp, const struct ib_gid_attr *gid)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = gid->port_num,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
	};
	struct rdma_ah_attr *ah = &attr.ah_attr;
	union ib_gid dgid = gid->gid;
	struct ib_port_attr port;
	int err;

	ah->type = rdma_ah_find_type(qp->device, gid->port_num);
	rdma_ah_set_port_num(ah, gid->port_num);
	rdma_ah_set_grh(ah, &dgid, 0, gid->index, 1, 0);
	if (ah->type == RDMA_AH_ATTR_TYPE_ROCE) {
		err = rdma_read_gid_l2_fields(gid, NULL, ah->roce.dmac);
	} else {
		err = ib_query_port(qp->device, gid->port_num, &port);
		if (!err)
			rdma_ah_set_dlid(ah, port.lid);
	}
	if (err)
		return err;

	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX |
			   IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTR;
	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
			   IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			   IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_TIMEOUT |
			    IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
			    IB_QP_MAX_QP_RD_ATOMIC);
}

static void keyq_event(struct ib_cq *cq, void *wait)
{
	wake_up(wait);
}

static void request_end(struct rds_rdma_keyq *keyq, int status)
{
	struct rds_rdma_key_request *request;

	request = list_first_entry(&keyq->requests, typeof(*request), node);
	list_del(&request->node);
	keyq->nr_requests--;
	/* Its owner may free it from here on. Pairs with request_status(). */
	smp_store_release(&request->status, status);
}

static int request_status(const struct rds_rdma_key_request *request)
{
	/* Pairs with request_end(). */
	return smp_load_acquire(&request->status);
}

/* A request that has failed ends only with the queue pair, like those behind it. */
static void keyq_reap(struct rds_rdma_keyq *keyq)
{
	struct ib_wc wc;
	int count;

	lockdep_assert_held(&keyq->lock);

	while (keyq->ready && keyq->nr_requests) {
		count = ib_poll_cq(keyq->cq, 1, &wc);
		if (!count)
			return;
		if (count > 0 && wc.status == IB_WC_SUCCESS)
			request_end(keyq, 0);
		else
			keyq->ready = false;
	}
}

/* Requests fail only once they can no longer take effect. */
static void keyq_destroy(struct rds_rdma_keyq *keyq)
{
	lockdep_assert_held(&keyq->setup_lock);

	if (!keyq->qp)
		return;
	spin_lock_bh(&keyq->lock);
	keyq_reap(keyq);
	keyq->ready = false;
	spin_unlock_bh(&keyq->lock);

	ib_destroy_qp(keyq->qp);
	ib_destroy_cq(keyq->cq);
	keyq->qp = NULL;

	spin_lock_bh(&keyq->lock);
	while (keyq->nr_requests)
		request_end(keyq, -EIO);
	spin_unlock_bh(&keyq->lock);
	wake_up(&keyq->wait);
}

/* Until the next rds_rdma_keyq_run(). */
void rds_rdma_keyq_close(struct rds_rdma_keyq *keyq)
{
	mutex_lock(&keyq->setup_lock);
	keyq_destroy(keyq);
	mutex_unlock(&keyq->setup_lock);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_keyq_close);

static int keyq_create(struct rds_rdma_keyq *keyq)
{
	struct ib_cq_init_attr cq_attr = { .cqe = DEPTH };
	struct ib_qp_init_attr attr = {
		.cap.max_send_wr = DEPTH,
		.cap.max_recv_wr = 1,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	struct ib_qp *qp;

	keyq->cq = ib_create_cq(keyq->pd->device, keyq_event, NULL, &keyq->wait, &cq_attr);
	if (IS_ERR(keyq->cq))
		return PTR_ERR(keyq->cq);
	attr.send_cq = keyq->cq;
	attr.recv_cq = keyq->cq;
	qp = ib_create_qp(keyq->pd, &attr);
	if (IS_ERR(qp)) {
		ib_destroy_cq(keyq->cq);
		return PTR_ERR(qp);
	}
	keyq->qp = qp;
	return 0;
}

/* Replace the queue pair, if there is one. */
static int keyq_open(struct rds_rdma_keyq *keyq)
{
	const struct ib_gid_attr *gid;
	int err;

	keyq_destroy(keyq);
	if (time_before64(get_jiffies_64(), keyq->stuck_until))
		return -EIO;
	err = keyq_create(keyq);
	if (err)
		return err;

	gid = any_gid(keyq->pd->device);
	err = gid ? connect_to_self(keyq->qp, gid) : -ENODEV;
	if (gid)
		rdma_put_gid_attr(gid);
	if (err) {
		keyq_destroy(keyq);
		return err;
	}

	spin_lock_bh(&keyq->lock);
	keyq->ready = true;
	spin_unlock_bh(&keyq->lock);
	return 0;
}

/* Without the pause, each of those who need the device would wait as long again. */
static void keyq_give_up(struct rds_rdma_keyq *keyq)
{
	keyq->stuck_until = get_jiffies_64() + keyq->timeout;
	rds_rdma_stat_inc(device_stuck);
	keyq_destroy(keyq);
}

/* With no @request, the wait is for room. */
static bool wait_is_over(struct rds_rdma_keyq *keyq, const struct rds_rdma_key_request *request)
{
	keyq_reap(keyq);
	return !keyq->ready ||
	       (request ? request->status != -EINPROGRESS : keyq->nr_requests < DEPTH);
}

/* Return: true if the wait is over. If not, and with @arm, an event follows. */
static bool keyq_poll(struct rds_rdma_keyq *keyq, const struct rds_rdma_key_request *request,
		      bool arm)
{
	bool over;

	spin_lock_bh(&keyq->lock);
	over = wait_is_over(keyq, request);
	if (!over && arm) {
		keyq->ready = ib_req_notify_cq(keyq->cq, IB_CQ_NEXT_COMP) >= 0;
		over = wait_is_over(keyq, request);
	}
	spin_unlock_bh(&keyq->lock);
	return over;
}

/* A software device needs the CPU itself. Return: false after the timeout. */
static bool keyq_wait(struct rds_rdma_keyq *keyq, const struct rds_rdma_key_request *request)
{
	ktime_t end;

	if (!ib_uses_virt_dma(keyq->pd->device)) {
		end = ktime_add_us(ktime_get(), SPIN_US);
		while (!need_resched() && ktime_before(ktime_get(), end)) {
			if (keyq_poll(keyq, request, false))
				return true;
			cpu_relax();
		}
	}
	return wait_event_timeout(keyq->wait, keyq_poll(keyq, request, true), keyq->timeout);
}

/**
 * rds_rdma_keyq_post() - start a request, if that needs no wait
 * @keyq: the queue
 * @request: on success, to be kept until rds_rdma_keyq_await() has returned
 * @wr: the work request
 *
 * Context: any but hard interrupt.
 * Return: 0; -EAGAIN if there is no queue pair, or no room; -EOPNOTSUPP if the
 * driver refused @wr; -EIO; or -ENOMEM.
 */
int rds_rdma_keyq_post(struct rds_rdma_keyq *keyq, struct rds_rdma_key_request *request,
		       struct ib_send_wr *wr)
{
	int err = -EAGAIN;

	/* For these requests rdmavt ignores IB_SIGNAL_ALL_WR. */
	wr->send_flags = IB_SEND_SIGNALED;

	spin_lock_bh(&keyq->lock);
	if (keyq->nr_requests == DEPTH)
		keyq_reap(keyq);
	if (!keyq->ready || keyq->nr_requests == DEPTH)
		goto unlock;

	err = ib_post_send(keyq->qp, wr, NULL);
	if (!err) {
		request->status = -EINPROGRESS;
		list_add_tail(&request->node, &keyq->requests);
		keyq->nr_requests++;
	} else if (err == -EIO) {
		keyq->ready = false;
	} else if (err != -ENOMEM) {
		err = -EOPNOTSUPP;
	}
unlock:
	spin_unlock_bh(&keyq->lock);
	return err;
}

/*
 * Return: 0; or -EIO if the device failed @request or an earlier one, or took too
 * long. The key's state is then unknown, but @request cannot take effect later.
 */
int rds_rdma_keyq_await(struct rds_rdma_keyq *keyq, struct rds_rdma_key_request *request)
{
	bool in_time = request_status(request) != -EINPROGRESS || keyq_wait(keyq, request);

	if (likely(request_status(request) != -EINPROGRESS))
		return request->status;

	mutex_lock(&keyq->setup_lock);
	/* Otherwise this is another queue pair. */
	if (request_status(request) == -EINPROGRESS) {
		if (in_time)
			keyq_destroy(keyq);
		else
			keyq_give_up(keyq);
	}
	mutex_unlock(&keyq->setup_lock);
	return request->status;
}

/* A post has given -EAGAIN. Return: 0 if another is worth trying. */
static int keyq_make_room(struct rds_rdma_keyq *keyq)
{
	int err = 0;
	bool ready;

	mutex_lock(&keyq->setup_lock);
	if (!keyq_wait(keyq, NULL))
		keyq_give_up(keyq);

	spin_lock_bh(&keyq->lock);
	ready = keyq->ready;
	spin_unlock_bh(&keyq->lock);
	if (!ready)
		err = keyq_open(keyq);
	mutex_unlock(&keyq->setup_lock);
	return err;
}

/* Post @wr and wait for it. Return: as either step does; or why there is no queue pair. */
int rds_rdma_keyq_run(struct rds_rdma_keyq *keyq, struct ib_send_wr *wr)
{
	struct rds_rdma_key_request request;
	int err;

	while ((err = rds_rdma_keyq_post(keyq, &request, wr)) == -EAGAIN) {
		err = keyq_make_room(keyq);
		if (err)
			return err;
	}
	return err ?: rds_rdma_keyq_await(keyq, &request);
}

/* Return: 0 if the driver gives us a reliable connected queue pair, or its error. */
int rds_rdma_keyq_probe(struct rds_rdma_keyq *keyq)
{
	int err = keyq_create(keyq);

	rds_rdma_keyq_close(keyq);
	return err;
}

void rds_rdma_keyq_init(struct rds_rdma_keyq *keyq, struct ib_pd *pd)
{
	keyq->pd = pd;
	keyq->timeout = DEVICE_TIMEOUT;
	init_waitqueue_head(&keyq->wait);
	mutex_init(&keyq->setup_lock);
	spin_lock_init(&keyq->lock);
	INIT_LIST_HEAD(&keyq->requests);
}
