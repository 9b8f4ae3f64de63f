// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "peer_qp.h"
#include "util.h"

#define DEPTH		16

struct qp {
	struct rdma_cm_id *id;
	struct ibv_comp_channel *channel;
	struct ibv_cq *cq;
	struct ibv_mr *mr;
	unsigned int posted, completed;
	bool failed;
	/* Receives use the first DEPTH and sends the rest; wr_id is the index. */
	char buffer[2 * DEPTH][QP_BUFFER];
};

static void post_receive(struct qp *qp, unsigned int index)
{
	struct ibv_sge sge = {
		(uintptr_t)qp->buffer[index], QP_BUFFER, qp->mr->lkey,
	};
	struct ibv_recv_wr wr = { .wr_id = index, .sg_list = &sge, .num_sge = 1 };
	struct ibv_recv_wr *bad;

	if (ibv_post_recv(qp->id->qp, &wr, &bad))
		qp->failed = true;
}

static void qp_free(struct qp *qp)
{
	ibv_destroy_cq(qp->cq);
	ibv_destroy_comp_channel(qp->channel);
	free(qp);
}

struct qp *qp_create(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr attr = {
		.cap = {
			.max_send_wr = DEPTH,
			.max_recv_wr = DEPTH,
			.max_send_sge = 1,
			.max_recv_sge = 1,
		},
		.qp_type = IBV_QPT_RC,
		.sq_sig_all = 1,
	};
	struct qp *qp = xzalloc(sizeof(*qp));

	qp->id = id;
	qp->channel = ibv_create_comp_channel(id->verbs);
	if (!qp->channel || fcntl(qp->channel->fd, F_SETFL, O_NONBLOCK))
		err(EXIT_FAILURE, "create a completion channel");
	qp->cq = ibv_create_cq(id->verbs, 2 * DEPTH, NULL, qp->channel, 0);
	if (!qp->cq || ibv_req_notify_cq(qp->cq, 0))
		err(EXIT_FAILURE, "create a completion queue");

	attr.send_cq = qp->cq;
	attr.recv_cq = qp->cq;
	if (rdma_create_qp(id, NULL, &attr)) {
		if (errno != EINVAL)
			err(EXIT_FAILURE, "create a queue pair");
		qp_free(qp);
		return NULL;
	}
	qp->mr = ibv_reg_mr(id->pd, qp->buffer, sizeof(qp->buffer),
			    IBV_ACCESS_LOCAL_WRITE);
	if (!qp->mr)
		err(EXIT_FAILURE, "register the buffers");

	for (unsigned int i = 0; i < DEPTH; i++)
		post_receive(qp, i);
	return qp;
}

void qp_destroy(struct qp *qp)
{
	rdma_destroy_qp(qp->id);
	ibv_dereg_mr(qp->mr);
	qp_free(qp);
}

int qp_fd(const struct qp *qp)
{
	return qp->channel->fd;
}

void qp_poll(struct qp *qp, void (*receive)(void *arg, void *data, size_t len),
	     void *arg)
{
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	if (!ibv_get_cq_event(qp->channel, &cq, &context)) {
		ibv_ack_cq_events(cq, 1);
		ibv_req_notify_cq(cq, 0);
	}

	while (ibv_poll_cq(qp->cq, 1, &wc) == 1) {
		if (wc.status != IBV_WC_SUCCESS) {
			qp->failed = true;
		} else if (wc.wr_id >= DEPTH) {
			qp->completed++;
		} else {
			receive(arg, qp->buffer[wc.wr_id], wc.byte_len);
			post_receive(qp, wc.wr_id);
		}
	}
}

bool qp_has_room(const struct qp *qp)
{
	return qp->posted - qp->completed < DEPTH;
}

bool qp_is_drained(const struct qp *qp)
{
	return qp->posted == qp->completed;
}

bool qp_has_failed(const struct qp *qp)
{
	return qp->failed;
}

void qp_send(struct qp *qp, const void *data, size_t len)
{
	unsigned int index = DEPTH + qp->posted++ % DEPTH;
	struct ibv_sge sge = { (uintptr_t)qp->buffer[index], len, qp->mr->lkey };
	struct ibv_send_wr *bad, wr = {
		.wr_id = index,
		.sg_list = &sge,
		.num_sge = !!len,
		.opcode = IBV_WR_SEND,
		.send_flags = IBV_SEND_SOLICITED,
	};

	memcpy(qp->buffer[index], data, len);
	if (ibv_post_send(qp->id->qp, &wr, &bad))
		qp->failed = true;
}
