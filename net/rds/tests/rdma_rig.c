// SPDX-License-Identifier: GPL-2.0
/*
 * Feeding events to the real CM handler, without hanging if it is wrong.
 *
 * A handler that tears its link down, or waits for the worker to do so, waits
 * for the mutex that the CM holds around it. So the test takes that mutex, but
 * has another thread call the handler. No event of a link may put that thread
 * to sleep. If one does, the test fails there and then, and can still let go.
 */

#include <linux/kthread.h>
#include <linux/sched/task.h>

#include "rdma_rig.h"

struct rdma_cm_id *rdma_rig_create_id(void *context)
{
	return rdma_create_id(&init_net, rds_rdma_cm_handler, context,
			      RDMA_PS_TCP, IB_QPT_RC);
}

u64 rdma_rig_counter(unsigned int counter)
{
	return rds_counter_sum(rds_rdma_transport.counters + counter);
}

static void link_init(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);
	struct rdma_cm_id *id = rdma_rig_create_id(rl);

	rds_rdma_link_init(rl);
	rl->answered = !link->dialled;
	rl->id = IS_ERR(id) ? NULL : id;
}

static bool link_service(struct rds_link *link)
{
	/* With a route it would make a queue pair, and there is no device. */
	return (link->dialled && !rds_link_is_open(link)) ||
	       rds_rdma_transport.service(link);
}

static void link_close(struct rds_link *link)
{
	/* If there is one, it is the test's own, with nothing to drain. */
	rds_rdma_link(link)->tx.qp = NULL;
	rds_rdma_transport.close(link);
}

static const struct rig_ops rdma_ops = {
	.link_size	= sizeof(struct rds_rdma_link),
	.init		= link_init,
	.service	= link_service,
	.close		= link_close,
};

int rdma_rig_init(struct kunit *test)
{
	rig_start(test, &rdma_ops);
	return 0;
}

/* Return: an event with no private data. */
struct rig_event *rdma_rig_event(struct kunit *test, enum rdma_cm_event_type type)
{
	struct rig_event *event = kunit_kzalloc(test, sizeof(*event), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, event);
	event->cm.event = type;
	return event;
}

/* Return: the ESTABLISHED that brings the reply of RIG_PEER. */
struct rig_event *rdma_rig_reply(struct kunit *test, u16 version, bool marked)
{
	struct rig_event *event = rdma_rig_event(test, RDMA_CM_EVENT_ESTABLISHED);
	struct rds_conn_key key = rig_key(RIG_PEER);
	struct rds_rdma_hello hello = {
		.from = key.faddr,
		.to = key.laddr,
		.version = version,
		.minor_mask = version ? RDS_RDMA_MINOR_MASK : 0,
		.marked = marked,
	};

	rds_rdma_hello_encode(event->data, &hello);
	event->cm.param.conn.private_data = event->data;
	event->cm.param.conn.private_data_len = sizeof(event->data);
	return event;
}

/* Neither preempted nor in an idle wait, but waiting for a lock or the like. */
bool rdma_rig_blocked(const struct task_struct *task)
{
	return READ_ONCE(task->__state) == TASK_UNINTERRUPTIBLE;
}

struct handler_call {
	struct rdma_cm_id *id;
	struct rdma_cm_event *event;
	struct task_struct *task;
	struct completion entered;
	struct completion returned;
	int result;
};

static int call_handler(void *data)
{
	struct handler_call *call = data;

	complete(&call->entered);
	call->result = rds_rdma_cm_handler(call->id, call->event);
	complete(&call->returned);
	return 0;
}

static void call_finish(void *data)
{
	struct handler_call *call = data;

	kthread_stop_put(call->task);
}

static struct handler_call *call_start(struct kunit *test, struct rdma_cm_id *id,
				       struct rig_event *event)
{
	struct handler_call *call = kunit_kzalloc(test, sizeof(*call), GFP_KERNEL);

	if (!call)
		return NULL;
	call->id = id;
	call->event = &event->cm;
	init_completion(&call->entered);
	init_completion(&call->returned);
	call->task = kthread_create(call_handler, call, "rds_cm_event");
	if (IS_ERR(call->task))
		return NULL;
	get_task_struct(call->task);
	if (kunit_add_action_or_reset(test, call_finish, call))
		return NULL;

	wake_up_process(call->task);
	wait_for_completion(&call->entered);
	return call;
}

/*
 * The caller holds the handler's mutex, so this fails the test without aborting
 * it. Return: false if the handler may still be running.
 */
bool rdma_rig_handle_locked(struct kunit *test, struct rdma_cm_id *id,
			    struct rig_event *event)
{
	struct handler_call *call = call_start(test, id, event);
	const char *name = rdma_event_msg(event->cm.event);

	if (!call) {
		KUNIT_FAIL(test, "no thread for the handler");
		return false;
	}

	rig_wait(completion_done(&call->returned) || rdma_rig_blocked(call->task));
	if (!completion_done(&call->returned)) {
		KUNIT_FAIL(test, "the handler waits on \"%s\": a deadlock in the CM", name);
		return false;
	}

	/* Otherwise the CM would destroy the id under the worker. */
	KUNIT_EXPECT_EQ_MSG(test, call->result, 0, "on \"%s\"", name);
	return true;
}

/* Return: the reason that the link has as soon as the handler has returned. */
enum rds_reason rdma_rig_handle(struct kunit *test, struct rig_link *rec,
				struct rig_event *event)
{
	struct rds_rdma_link *rl = rds_rdma_link(rig_pin(test, rec));
	struct rdma_cm_id *id = rl->id;
	enum rds_reason reason;
	bool returned;

	KUNIT_ASSERT_NOT_NULL(test, id);
	rdma_lock_handler(id);
	returned = rdma_rig_handle_locked(test, id, event);
	reason = atomic_read(&rl->link.status.reason);
	/* It may be about to destroy the id. Better a leak than a second time. */
	if (!returned)
		rl->id = NULL;
	rdma_unlock_handler(id);
	rig_unpin(test, rec);

	KUNIT_ASSERT_TRUE(test, returned);
	return reason;
}
