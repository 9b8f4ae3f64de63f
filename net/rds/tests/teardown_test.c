// SPDX-License-Identifier: GPL-2.0
/* The deferred drop at awkward moments, and teardowns that take their time. */

#include <linux/irq_work.h>

#include "../conn/send.h"
#include "../path/registry.h"
#include "rig.h"

struct irq_drop {
	struct irq_work work;
	struct rds_link *link;
	bool in_hardirq;
};

static void drop_in_irq(struct irq_work *work)
{
	struct irq_drop *drop = container_of(work, struct irq_drop, work);

	drop->in_hardirq = in_hardirq();
	rds_link_drop(drop->link, RDS_REASON_DEVICE);
}

static void drop_from_an_interrupt(struct kunit *test)
{
	struct irq_drop drop = { .work = IRQ_WORK_INIT_HARD(drop_in_irq) };
	struct rig_link *rec;

	rig_send(test, RIG_PEER, 1);
	rec = rig_dialled(test);
	drop.link = rig_pin(test, rec);
	/* Leaves the worker asleep, so that it takes the drop to wake it. */
	rig_settle(rds_attempt(drop.link)->path);
	irq_work_queue(&drop.work);
	irq_work_sync(&drop.work);
	rig_unpin(test, rec);

	KUNIT_EXPECT_TRUE(test, drop.in_hardirq);
	rig_expect_closed(test, rec, RDS_REASON_DEVICE);
	rig_establish(test, rig_dialled(test));
}

static void first_reason_is_kept(struct kunit *test)
{
	struct rig_link *rec = rig_connect(test, RIG_PEER);
	struct rds_path *path = rig_path(test, RIG_PEER);
	struct rds_link *link = rig_pin(test, rec);

	/* The lock keeps the worker from looking in between. */
	spin_lock_bh(path->lock);
	rds_link_drop(link, RDS_REASON_PROTOCOL);
	rds_link_drop(link, RDS_REASON_IO);
	spin_unlock_bh(path->lock);
	RIG_AWAIT(test, rig_stage(test, rec) == RIG_CLOSING);
	rds_link_drop(link, RDS_REASON_CLOSED);
	rig_unpin(test, rec);

	rig_expect_closed(test, rec, RDS_REASON_PROTOCOL);
	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rig_drops(test, RDS_REASON_PROTOCOL), 1);
	KUNIT_EXPECT_EQ(test, rig_count(test, conn_reset), 1);
}

static void closing_link_cannot_touch_its_successor(struct kunit *test)
{
	struct rig_link *old = rig_connect(test, RIG_PEER), *new;
	struct rds_link *link = rig_pin(test, old);
	struct rds_message *msg;
	struct rds_hdr hdr;

	new = rig_try_request(test, RIG_PEER, 0, false);
	KUNIT_ASSERT_NOT_NULL(test, new);
	RIG_AWAIT(test, rig_stage(test, old) == RIG_CLOSING);
	rig_send(test, RIG_PEER, 1);

	rds_link_drop(link, RDS_REASON_IO);
	rds_link_established(link);
	msg = rds_link_next(link, &hdr);
	KUNIT_EXPECT_NULL(test, msg);
	rds_msg_put(msg);
	rig_unpin(test, old);

	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_EXPECT_EQ(test, rig_stage(test, new), RIG_STARTED);
	rig_establish(test, new);
	KUNIT_EXPECT_EQ(test, rig_frame(test, new, 0)->hdr.flags, 0);
}

static const struct overdue_case {
	const char *name;
	enum rds_reason reason;
} overdues[] = {
	{ "fails", RDS_REASON_UNREACHABLE },
	{ "is incompatible", RDS_REASON_VERSION },
	{ "is established", RDS_REASON_NONE },
};

KUNIT_ARRAY_PARAM_DESC(overdues, overdues, name);

/* An overdue request is left open, so here two links of a lane are alive. */
static void overdue_link_cannot_touch_its_successor(struct kunit *test)
{
	const struct overdue_case *c = test->param_value;
	struct rds_path *path = rig_path(test, RIG_PEER);
	struct rig *rig = test->priv;
	struct rig_link *old, *new;
	struct rds_link *link;

	WRITE_ONCE(rig->asks, true);
	rig_send(test, RIG_PEER, 1);
	old = rig_dialled(test);
	WRITE_ONCE(rig->asks, false);
	rig_expire(path);
	new = rig_dialled(test);

	link = rig_pin(test, old);
	if (c->reason)
		rds_link_drop(link, c->reason);
	else
		rds_link_established(link);
	rig_unpin(test, old);
	rig_expect_closed(test, old, c->reason ?: RDS_REASON_REPLACED);

	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rig_state(path), RDS_CONNECTING);
	KUNIT_EXPECT_EQ(test, rig_stage(test, new), RIG_STARTED);
	rig_establish(test, new);
	KUNIT_EXPECT_EQ(test, rig_frame(test, new, 0)->tag, 1);
	KUNIT_EXPECT_EQ(test, old->nr_frames, 0);
}

/* Return: an open link whose teardown has begun, and is stuck. */
static struct rig_link *stick(struct kunit *test, enum rig_host peer)
{
	struct rig_link *rec = rig_connect(test, peer);

	rds_link_drop(rig_pin(test, rec), RDS_REASON_IO);
	RIG_AWAIT(test, rig_stage(test, rec) == RIG_CLOSING);
	return rec;
}

static void stuck_teardown_delays_no_other_connection(struct kunit *test)
{
	struct rig_link *stuck = stick(test, RIG_PEER), *rec;

	rig_send(test, RIG_PEER, 1);
	rig_send(test, RIG_OTHER, 2);
	rig_drop(test, rig_dialled(test), RDS_REASON_UNREACHABLE);
	rec = rig_dialled(test);
	rig_establish(test, rec);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 2);
	KUNIT_EXPECT_EQ(test, rig_stage(test, stuck), RIG_CLOSING);

	rig_unpin(test, stuck);
	rec = rig_dialled(test);
	rig_establish(test, rec);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 1);
}

static void stuck_teardown_delays_no_other_lane(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rig_link *stuck, *rec;

	rig->trans.nr_lanes = 2;
	stuck = stick(test, RIG_PEER);

	rec = rig_try_request(test, RIG_PEER, 1, false);
	KUNIT_ASSERT_NOT_NULL(test, rec);
	rig_establish(test, rec);
	rig_greet(test, rec, 1);
	rig_receive(test, rec, 100, 0, 1);
	rig_expect_read(test, 1, 1);
	rig_drop(test, rec, RDS_REASON_CLOSED);
	rig_expect_closed(test, rec, RDS_REASON_CLOSED);
	KUNIT_EXPECT_EQ(test, rig_stage(test, stuck), RIG_CLOSING);
}

/* A call that waits for links to close, and so cannot be made by the test. */
struct waiter {
	struct work_struct work;
	struct completion done;
	struct rig *rig;
	void (*call)(void *data);
	void *data;
};

static void waiter_run(struct work_struct *work)
{
	struct waiter *waiter = container_of(work, struct waiter, work);

	waiter->call(waiter->data);
	complete_all(&waiter->done);
}

/* Also makes the call, if the test did not get that far. */
static void waiter_finish(void *data)
{
	struct waiter *waiter = data;

	rig_unpin_all(waiter->rig);
	flush_work(&waiter->work);
	if (!completion_done(&waiter->done))
		waiter->call(waiter->data);
}

static struct waiter *waiter_create(struct kunit *test, void (*call)(void *),
				    void *data)
{
	struct waiter *waiter = kunit_kzalloc(test, sizeof(*waiter), GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, waiter);
	INIT_WORK(&waiter->work, waiter_run);
	init_completion(&waiter->done);
	waiter->rig = test->priv;
	waiter->call = call;
	waiter->data = data;
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, waiter_finish, waiter), 0);
	return waiter;
}

KUNIT_DEFINE_ACTION_WRAPPER(unregister, rds_transport_unregister,
			    struct rds_transport *);

static void unload_closes_in_parallel_and_waits(struct kunit *test)
{
	struct rig_link *up, *connecting, *closing, *incoming;
	struct rig *rig = test->priv;
	struct waiter *unload;

	rig_send(test, RIG_OTHER, 1);
	connecting = rig_dialled(test);
	rig_close_socket(test);
	up = rig_connect(test, RIG_SMALLER);
	closing = stick(test, RIG_PEER);
	incoming = rig_try_request(test, RIG_PEER, 0, false);
	KUNIT_ASSERT_NOT_NULL(test, incoming);
	rig_pin(test, up);
	rig_pin(test, connecting);

	unload = waiter_create(test, unregister, &rig->trans);
	queue_work(system_long_wq, &unload->work);
	RIG_AWAIT(test, rig_stage(test, up) == RIG_CLOSING);
	RIG_AWAIT(test, rig_stage(test, connecting) == RIG_CLOSING);

	rig_drop(test, up, RDS_REASON_IO);
	rig_drop(test, connecting, RDS_REASON_VERSION);
	rig_unpin(test, up);
	rig_unpin(test, connecting);
	rig_expect_closed(test, up, RDS_REASON_SHUTDOWN);
	rig_expect_closed(test, connecting, RDS_REASON_SHUTDOWN);
	RIG_AWAIT(test, atomic_read(&rig->trans.nr_conns) == 1);
	KUNIT_EXPECT_FALSE(test, completion_done(&unload->done));

	rig_drop(test, incoming, RDS_REASON_CLOSED);
	rig_unpin(test, closing);
	RIG_AWAIT(test, completion_done(&unload->done));
	KUNIT_EXPECT_EQ(test, rig_stage(test, closing), RIG_CLOSED);
	KUNIT_EXPECT_EQ(test, rig_stage(test, incoming), RIG_CLOSED);
	KUNIT_EXPECT_EQ(test, incoming->started, 0);
	KUNIT_EXPECT_EQ(test, rig_dials(test), 1);
}

KUNIT_DEFINE_ACTION_WRAPPER(retire, rds_transport_retire, struct rds_transport *);

static bool can_be_got(unsigned int id)
{
	struct rds_transport *trans = rds_transport_get(id);

	rds_transport_put(trans);
	return trans;
}

static void unload_waits_for_a_brief_use(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct waiter *unload = waiter_create(test, retire, &rig->trans);
	struct rds_transport *trans = rds_transport_get(rig->trans.id);

	queue_work(system_long_wq, &unload->work);
	KUNIT_EXPECT_TRUE(test, rig_wait(!can_be_got(rig->trans.id)));
	KUNIT_EXPECT_EQ(test, wait_for_completion_timeout(&unload->done, HZ / 10), 0);
	rds_transport_put(trans);
	RIG_AWAIT(test, completion_done(&unload->done));
}

static void net_exit(void *rn)
{
	rds_conn_net_close(rn);
	rds_conn_net_exit(rn);
}

/* No module can make a namespace, so build the part that holds connections. */
static struct rds_net *net_create(struct kunit *test)
{
	struct rds_net *rn = kunit_kzalloc(test, sizeof(*rn), GFP_KERNEL);
	struct rig *rig = test->priv;

	KUNIT_ASSERT_NOT_NULL(test, rn);
	rn->net = &init_net;
	rn->stats = rig->rn->stats;
	rn->sysctl = rig->rn->sysctl;
	rn->notify = rig->rn->notify;
	rn->notify_restart = rig->rn->notify_restart;
	rn->notify_move = rig->rn->notify_move;
	KUNIT_ASSERT_EQ(test, rds_conn_net_init(rn), 0);
	return rn;
}

static void namespace_exit_waits_for_its_own_links(struct kunit *test)
{
	struct rig_link *rec, *bystander = rig_connect(test, RIG_PEER);
	struct rds_conn_key key = rig_key(RIG_PEER);
	struct rds_net *rn = net_create(test);
	struct waiter *exit = waiter_create(test, net_exit, rn);
	struct rig *rig = test->priv;
	struct rds_conn *conn;

	conn = rds_conn_get(rn, &rig->trans, &key, NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, conn);
	/* It has no sockets, so a pong is the reason to dial. */
	rds_send_pong(conn->streams, RIG_PEER_PORT, 0);
	rig_expire(conn->paths);
	rds_conn_put(conn);
	rec = rig_dialled(test);
	rig_pin(test, rec);

	queue_work(system_long_wq, &exit->work);
	RIG_AWAIT(test, rig_stage(test, rec) == RIG_CLOSING);
	key = rig_key(RIG_OTHER);
	conn = rds_conn_get(rn, &rig->trans, &key, NULL);
	KUNIT_EXPECT_EQ(test, PTR_ERR_OR_ZERO(conn), -ENETDOWN);
	if (!IS_ERR(conn))
		rds_conn_put(conn);
	KUNIT_EXPECT_FALSE(test, completion_done(&exit->done));

	rig_unpin(test, rec);
	RIG_AWAIT(test, completion_done(&exit->done));
	KUNIT_EXPECT_EQ(test, rig_stage(test, rec), RIG_CLOSED);
	KUNIT_EXPECT_EQ(test, rec->reason, RDS_REASON_SHUTDOWN);
	KUNIT_EXPECT_EQ(test, rig_stage(test, bystander), RIG_OPEN);
}

static struct kunit_case teardown_cases[] = {
	KUNIT_CASE(drop_from_an_interrupt),
	KUNIT_CASE(first_reason_is_kept),
	KUNIT_CASE(closing_link_cannot_touch_its_successor),
	KUNIT_CASE_PARAM(overdue_link_cannot_touch_its_successor, overdues_gen_params),
	KUNIT_CASE(stuck_teardown_delays_no_other_connection),
	KUNIT_CASE(stuck_teardown_delays_no_other_lane),
	KUNIT_CASE(unload_closes_in_parallel_and_waits),
	KUNIT_CASE(unload_waits_for_a_brief_use),
	KUNIT_CASE(namespace_exit_waits_for_its_own_links),
	{}
};

static struct kunit_suite teardown_suite = {
	.name = "rds_teardown",
	.init = rig_init,
	.test_cases = teardown_cases,
};

kunit_test_suite(teardown_suite);
