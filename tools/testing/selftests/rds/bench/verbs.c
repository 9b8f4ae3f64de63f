// SPDX-License-Identifier: GPL-2.0
/* Messages as bare SENDs on a reliable queue pair, with blocking waits. Nothing
 * is copied, acknowledged or checked, so this is what the device alone costs.
 */
#include <rdma/rdma_cma.h>
#include <stdlib.h>

#include "bench.h"

#define FIRST_PORT	7000
#define RESOLVE_MS	5000
#define DEPTH		(2 * MAX_WINDOW)
#define SIGNAL_EVERY	64

struct end {
	const struct job *job;
	struct rdma_cm_id *listener, *id;
	struct ibv_sge buffer;
	unsigned int posted;
};

static void must(int failed, const char *what)
{
	if (failed)
		err(EXIT_FAILURE, "%s", what);
}

static void post_receive(struct end *end)
{
	struct ibv_recv_wr wr = { .sg_list = &end->buffer, .num_sge = 1 }, *bad;

	must(ibv_post_recv(end->id->qp, &wr, &bad), "post a receive");
}

static void equip(struct end *end)
{
	struct ibv_qp_init_attr attr = {
		.cap = { DEPTH, DEPTH, 1, 1, 0 },
		.qp_type = IBV_QPT_RC,
	};
	size_t size = end->job->size;
	void *data = xzalloc(size);
	struct ibv_mr *mr;

	must(rdma_create_qp(end->id, NULL, &attr), "create a queue pair");
	mr = ibv_reg_mr(end->id->pd, data, size, IBV_ACCESS_LOCAL_WRITE);
	must(!mr, "register memory");
	end->buffer = (struct ibv_sge){ (uintptr_t)data, size, mr->lkey };
	for (unsigned int i = 0; i < DEPTH; i++)
		post_receive(end);
}

static void *end_open(const struct job *job, bool server, unsigned int thread)
{
	union addr to = addr_with_port(&job->server, FIRST_PORT + thread);
	struct end *end = xzalloc(sizeof(*end));
	union addr from = job->client;

	if (job->workload > WORK_STREAM || job->sockets > 1)
		errx(EXIT_USAGE, "verbs do rtt and stream only, on one connection");
	end->job = job;
	must(rdma_create_id(NULL, server ? &end->listener : &end->id, NULL,
			    RDMA_PS_TCP), "create an id");
	if (server) {
		must(rdma_bind_addr(end->listener, &to.sa) ||
		     rdma_listen(end->listener, 1), "listen");
		return end;
	}

	must(rdma_resolve_addr(end->id, &from.sa, &to.sa, RESOLVE_MS) ||
	     rdma_resolve_route(end->id, RESOLVE_MS), "resolve the server");
	equip(end);
	must(rdma_connect(end->id, NULL), "connect");
	return end;
}

static bool reap(struct ibv_cq *cq)
{
	struct ibv_wc wc;
	int count = ibv_poll_cq(cq, 1, &wc);

	if (count < 0 || (count && wc.status))
		errx(EXIT_FAILURE, "a work request failed");
	return count;
}

static void put(struct end *end, unsigned int size)
{
	struct ibv_sge sge = { end->buffer.addr, size, end->buffer.lkey };
	struct ibv_send_wr *bad, wr = {
		.sg_list = &sge,
		.num_sge = 1,
		.opcode = IBV_WR_SEND,
	};

	if (++end->posted % SIGNAL_EVERY == 0) {
		wr.send_flags = IBV_SEND_SIGNALED;
		while (reap(end->id->send_cq))
			;
	}
	must(ibv_post_send(end->id->qp, &wr, &bad), "post a send");
}

static void get(struct end *end)
{
	struct ibv_cq *cq = end->id->recv_cq;
	void *context;

	while (!reap(cq)) {
		must(ibv_req_notify_cq(cq, 0), "ask for an event");
		if (reap(cq))
			break;
		must(ibv_get_cq_event(cq->channel, &cq, &context), "wait");
		ibv_ack_cq_events(cq, 1);
	}
	post_receive(end);
}

static void client_round(void *arg, unsigned int round)
{
	struct end *end = arg;

	for (unsigned int i = 0; i < end->job->window; i++)
		put(end, end->job->size);
	get(end);
}

static void server_round(void *arg, unsigned int round)
{
	struct end *end = arg;

	if (!round) {
		must(rdma_get_request(end->listener, &end->id), "await the client");
		equip(end);
		must(rdma_accept(end->id, NULL), "accept");
	}
	for (unsigned int i = 0; i < end->job->window; i++)
		get(end);
	put(end, job_streams(end->job) ? 1 : end->job->size);
}

const struct engine verbs_engine = { end_open, client_round, server_round };
