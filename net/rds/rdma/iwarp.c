// SPDX-License-Identifier: GPL-2.0
/*
 * Sending a request over iWARP, where it opens a TCP connection.
 * See Documentation/networking/rds/internals/negotiation.rst.
 *
 * A software device connects in the caller's context, and tries a silent peer for
 * minutes. Only a signal ends that, so each request is sent by a thread of its own.
 * Once it is out it cannot be withdrawn: the CM then waits for the answer, or for
 * the driver's timeout, before it lets the id go.
 */

#include <linux/kthread.h>
#include <linux/random.h>
#include <linux/sched/task.h>

#include "iwarp.h"

/* Privileged, and enough for each type of service to have a link and its successor. */
#define FIRST_PORT	512
#define NR_PORTS	512
/* The host's TCP may have a port too, if only for a link that has just ended. */
#define MAX_TRIES	8
/*
 * A peer that answers in this time is not hung up on. If a connection closes before
 * siw has accepted it, that driver frees its listener. This lies between two SYNs.
 */
#define GRACE_TIME	(3 * HZ / 2)

/**
 * struct rds_rdma_call - a request that is being sent
 * @task: sends it; referenced
 * @done: it has sent it, or failed to
 * @grace_ends: see GRACE_TIME
 * @param: the request
 * @data: its private data
 */
struct rds_rdma_call {
	struct task_struct *task;
	struct completion done;
	unsigned long grace_ends;
	struct rdma_conn_param param;
	u8 data[RDS_RDMA_HELLO_MAX];
};

/* The id is bound to a port that links share, as no device was known then. */
static int connect_from(struct rds_rdma_link *rl, u16 port)
{
	struct rds_endpoint local = rds_endpoint(&rl->link.key.laddr, rl->link.key.scope, port);

	rds_endpoint_write(&local, &rl->id->route.addr.src_addr);
	return rdma_connect(rl->id, &rl->call->param);
}

static enum rds_reason reason_for(int err)
{
	if (err == -ECONNREFUSED)
		return RDS_REASON_NO_LISTENER;
	return err == -EADDRINUSE || err == -ENOMEM ? RDS_REASON_RESOURCES : RDS_REASON_UNREACHABLE;
}

static int call_run(void *data)
{
	struct rds_rdma_link *rl = data;
	int tries, err = -EADDRINUSE;
	u16 port;

	for (tries = 0; tries < MAX_TRIES && !rds_link_dropped(&rl->link); tries++) {
		port = FIRST_PORT + get_random_u32_below(NR_PORTS);
		/* An adapter does not notice two connections with the same ports. */
		if (!rds_rdma_device_claim_port(rl->tx.dev, &rl->user, port))
			continue;
		err = connect_from(rl, port);
		if (err != -EADDRINUSE && err != -EADDRNOTAVAIL)
			break;
	}

	if (err) {
		WRITE_ONCE(rl->user.asking, false);
		rds_link_drop(&rl->link, reason_for(err));
	}
	complete(&rl->call->done);
	return 0;
}

/* As rdma_connect(), but it may also fail later, by a drop. Context: the worker. */
int rds_rdma_iwarp_call(struct rds_rdma_link *rl, const struct rdma_conn_param *param)
{
	struct rds_rdma_call *call = kzalloc_obj(*call);

	if (!call)
		return -ENOMEM;
	init_completion(&call->done);
	call->grace_ends = jiffies + GRACE_TIME;
	call->param = *param;
	call->param.private_data = memcpy(call->data, param->private_data,
					  param->private_data_len);
	call->task = kthread_create(call_run, rl, "rds_iwarp");
	if (IS_ERR(call->task)) {
		kfree(call);
		return -ENOMEM;
	}
	rl->call = call;
	WRITE_ONCE(rl->user.asking, true);
	wake_up_process(get_task_struct(call->task));
	return 0;
}

/* On return the request is out, or never will be. Context: the worker. */
void rds_rdma_iwarp_end_call(struct rds_rdma_link *rl)
{
	struct rds_rdma_call *call = rl->call;

	if (!call)
		return;
	wait_for_completion_timeout(&call->done, max_t(long, call->grace_ends - jiffies, 0));
	kthread_stop(call->task);
	put_task_struct(call->task);
	rl->call = NULL;
	kfree(call);
}

/*
 * Must the peer's @request be refused, as ours is out? If both ends gave way, each
 * would wait for the other's answer before giving its own. The order is the core's.
 */
bool rds_rdma_iwarp_crosses(const struct rds_link *request)
{
	return ipv6_addr_cmp(&request->key.laddr, &request->key.faddr) < 0 &&
	       rds_rdma_device_is_asking(request->net, &request->key);
}
