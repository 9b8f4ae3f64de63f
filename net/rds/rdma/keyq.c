// SPDX-License-Identifier: GPL-2.0
/*
 * The queue on which a device registers and invalidates keys.
 *
 * Both are work requests, which need a queue pair that is ready to send. This
 * one is connected to itself and sends nothing, so no region waits for a peer
 * or depends on a link. There is one request at a time, and its caller waits
 * for it anyway, so that caller polls: no softirq stands in between.
 */

#include <rdma/ib_cache.h>

#include "rdma.h"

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

/* Make @ah name the port that has @gid. */
static int self_address(struct ib_device *ibdev, const struct ib_gid_attr *gid,
			struct rdma_ah_attr *ah)
{
	union ib_gid dgid = gid->gid;
	struct ib_port_attr port;
	int err;

	ah->type = rdma_ah_find_type(ibdev, gid->port_num);
	rdma_ah_set_port_num(ah, gid->port_num);
	rdma_ah_set_grh(ah, &dgid, 0, gid->index, 1, 0);
	if (ah->type == RDMA_AH_ATTR_TYPE_ROCE)
		return rdma_read_gid_l2_fields(gid, NULL, ah->roce.dmac);

	err = ib_query_port(ibdev, gid->port_num, &port);
	if (!err)
		rdma_ah_set_dlid(ah, port.lid);
	return err;
}

static int connect_to_self(struct ib_qp *qp, const struct ib_gid_attr *gid)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = gid->port_num,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
	};
	int err;

	err = self_address(qp->device, gid, &attr.ah_attr) ?:
	      ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PKEY_INDEX |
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

static void keyq_event(struct ib_cq *cq, void *context)
{
	struct rds_rdma_keyq *kq = context;

	wake_up(&kq->wait);
}

/* A request that has timed out ends here, and its completion goes unread. */
void rds_rdma_keyq_close(struct rds_rdma_keyq *kq)
{
	if (!kq->qp)
		return;
	ib_destroy_qp(kq->qp);
	ib_destroy_cq(kq->cq);
	kq->qp = NULL;
}

static int keyq_open(struct rds_rdma_keyq *kq, struct ib_pd *pd)
{
	struct ib_cq_init_attr cq_attr = { .cqe = 1 };
	struct ib_qp_init_attr attr = {
		.cap.max_send_wr = 1,
		.cap.max_recv_wr = 1,
		.cap.max_send_sge = 1,
		.cap.max_recv_sge = 1,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.qp_type = IB_QPT_RC,
	};
	const struct ib_gid_attr *gid;
	struct ib_qp *qp;
	int err;

	init_waitqueue_head(&kq->wait);
	kq->cq = ib_create_cq(pd->device, keyq_event, NULL, kq, &cq_attr);
	if (IS_ERR(kq->cq))
		return PTR_ERR(kq->cq);
	attr.send_cq = kq->cq;
	attr.recv_cq = kq->cq;
	qp = ib_create_qp(pd, &attr);
	if (IS_ERR(qp)) {
		ib_destroy_cq(kq->cq);
		return PTR_ERR(qp);
	}
	kq->qp = qp;

	gid = any_gid(pd->device);
	if (!gid)
		return -ENODEV;
	err = connect_to_self(qp, gid);
	rdma_put_gid_attr(gid);
	return err;
}

/* Return: true if @wc is filled in, or never will be. Else an event follows. */
static bool keyq_poll(struct rds_rdma_keyq *kq, struct ib_wc *wc)
{
	return ib_poll_cq(kq->cq, 1, wc) ||
	       ib_req_notify_cq(kq->cq, IB_CQ_NEXT_COMP) < 0 ||
	       ib_poll_cq(kq->cq, 1, wc);
}

static int keyq_execute(struct rds_rdma_keyq *kq, struct ib_send_wr *wr,
			long timeout)
{
	struct ib_wc wc = { .status = IB_WC_GENERAL_ERR };
	const struct ib_send_wr *bad;
	int err;

	/* For these requests rdmavt ignores IB_SIGNAL_ALL_WR. */
	wr->send_flags = IB_SEND_SIGNALED;
	err = ib_post_send(kq->qp, wr, &bad);
	if (err)
		return err == -ENOMEM || err == -EIO ? err : -EOPNOTSUPP;
	if (!wait_event_timeout(kq->wait, keyq_poll(kq, &wc), timeout)) {
		/* Or all who wait for the lock would each wait as long again. */
		kq->stuck_until = get_jiffies_64() + timeout;
		rds_rdma_stat_inc(device_stuck);
		return -EIO;
	}
	return wc.status == IB_WC_SUCCESS ? 0 : -EIO;
}

/**
 * rds_rdma_keyq_run() - have the device carry out a request, and wait for it
 * @dev: the device, with its regions locked
 * @wr: registers or invalidates a key
 *
 * Return: 0; -EOPNOTSUPP if the driver refused the request; -EIO if the device
 * failed it or took too long, and the key's state is unknown; or why there is
 * no queue pair. After any error that is destroyed, so the request cannot take
 * effect later, and the next call starts with a new one.
 */
int rds_rdma_keyq_run(struct rds_rdma_device *dev, struct ib_send_wr *wr)
{
	struct rds_rdma_keyq *kq = &dev->mrs.keyq;
	int err;

	lockdep_assert_held(&dev->mrs.lock);

	if (time_before64(get_jiffies_64(), kq->stuck_until))
		return -EIO;

	err = kq->qp ? 0 : keyq_open(kq, dev->pd);
	if (!err)
		err = keyq_execute(kq, wr, dev->timeout);
	if (err)
		rds_rdma_keyq_close(kq);
	return err;
}
