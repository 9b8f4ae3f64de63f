// SPDX-License-Identifier: GPL-2.0
/*
 * The key queue of a device.
 *
 * Registering and invalidating are work requests, which need a queue pair that
 * is ready to send. This one is connected to itself and sends nothing, so no
 * region waits for a peer or depends on a link. It takes one request at a time,
 * whose caller waits anyway and so polls: no softirq stands in between.
 */

#include <rdma/ib_cache.h>

#include "keyq.h"
#include "stats.h"

/* A working device needs microseconds; this allows for a starved host. */
#define DEVICE_TIMEOUT	(20 * HZ)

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

/* Until the next request. One that has timed out ends here, its completion unread. */
void rds_rdma_keyq_close(struct rds_rdma_keyq *keyq)
{
	if (!keyq->qp)
		return;
	ib_destroy_qp(keyq->qp);
	ib_destroy_cq(keyq->cq);
	keyq->qp = NULL;
}

static int keyq_create(struct rds_rdma_keyq *keyq)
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

static int keyq_open(struct rds_rdma_keyq *keyq)
{
	const struct ib_gid_attr *gid;
	int err = keyq_create(keyq);

	if (err)
		return err;
	gid = any_gid(keyq->pd->device);
	if (!gid)
		return -ENODEV;
	err = connect_to_self(keyq->qp, gid);
	rdma_put_gid_attr(gid);
	return err;
}

/* Return: true if @wc is filled in, or never will be. Else an event follows. */
static bool keyq_poll(struct ib_cq *cq, struct ib_wc *wc)
{
	return ib_poll_cq(cq, 1, wc) ||
	       ib_req_notify_cq(cq, IB_CQ_NEXT_COMP) < 0 ||
	       ib_poll_cq(cq, 1, wc);
}

static int keyq_execute(struct rds_rdma_keyq *keyq, struct ib_send_wr *wr)
{
	struct ib_wc wc = { .status = IB_WC_GENERAL_ERR };
	int err;

	/* For these requests rdmavt ignores IB_SIGNAL_ALL_WR. */
	wr->send_flags = IB_SEND_SIGNALED;
	err = ib_post_send(keyq->qp, wr, NULL);
	if (err)
		return err == -ENOMEM || err == -EIO ? err : -EOPNOTSUPP;
	if (!wait_event_timeout(keyq->wait, keyq_poll(keyq->cq, &wc), keyq->timeout)) {
		/* Or all who wait for the lock would each wait as long again. */
		keyq->stuck_until = get_jiffies_64() + keyq->timeout;
		rds_rdma_stat_inc(device_stuck);
		return -EIO;
	}
	return wc.status == IB_WC_SUCCESS ? 0 : -EIO;
}

/*
 * Return: 0; -EOPNOTSUPP if the driver refused @wr; -EIO if the device failed it
 * or took too long, and the key's state is unknown; or why there is no queue
 * pair. Any error destroys the queue pair, so @wr cannot take effect later.
 */
int rds_rdma_keyq_run(struct rds_rdma_keyq *keyq, struct ib_send_wr *wr)
{
	int err;

	if (time_before64(get_jiffies_64(), keyq->stuck_until))
		return -EIO;

	err = keyq->qp ? 0 : keyq_open(keyq);
	if (!err)
		err = keyq_execute(keyq, wr);
	if (err)
		rds_rdma_keyq_close(keyq);
	return err;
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
}
