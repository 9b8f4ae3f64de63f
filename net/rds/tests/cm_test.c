// SPDX-License-Identifier: GPL-2.0
/* The RDMA-CM event handler, together with the worker that it reports to. */

#include <rdma/ib_cm.h>

#include "rdma_rig.h"

static struct rig_link *dial(struct kunit *test, enum rig_host peer)
{
	rig_send(test, peer, 1);
	return rig_dialled(test);
}

static void expect_drop(struct kunit *test, struct rig_link *rec,
			struct rig_event *event, enum rds_reason reason)
{
	KUNIT_ASSERT_EQ(test, rdma_rig_handle(test, rec, event), reason);
	rig_expect_closed(test, rec, reason);
}

static void expect_open(struct kunit *test, struct rig_link *rec,
			struct rig_event *event)
{
	KUNIT_ASSERT_EQ(test, rdma_rig_handle(test, rec, event), RDS_REASON_NONE);
	RIG_AWAIT(test, rig_stage(test, rec) == RIG_OPEN);
}

static void expect_parked(struct kunit *test, unsigned int dials)
{
	struct rds_path *lane = rig_path(test, RIG_PEER);

	rig_settle(lane);
	KUNIT_ASSERT_EQ(test, rig_state(lane), RDS_PARKED);
	KUNIT_ASSERT_EQ(test, rig_dials(test), dials);
}

static const struct bad_reply {
	const char *name;
	u16 version;
	bool no_data;
} bad_replies[] = {
	{ "3.0", 0x0300 },
	{ "no data", .no_data = true },
	{ "no version", 0 },
	{ "4.0", 0x0400 },
	{ "5.1", 0x0501 },
};

KUNIT_ARRAY_PARAM_DESC(bad_replies, bad_replies, name);

static struct rig_event *bad_reply(struct kunit *test)
{
	const struct bad_reply *c = test->param_value;

	if (c->no_data)
		return rdma_rig_event(test, RDMA_CM_EVENT_ESTABLISHED);
	return rdma_rig_reply(test, c->version, false);
}

static void bad_reply_is_a_deferred_drop_and_parks(struct kunit *test)
{
	struct rig_link *rec = dial(test, RIG_PEER);

	expect_drop(test, rec, bad_reply(test), RDS_REASON_VERSION);
	expect_parked(test, 1);
	KUNIT_EXPECT_EQ(test, rig_count(test, link_up), 0);

	/* The datagram was kept for a better peer. */
	rec = rig_connect(test, RIG_PEER);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 1);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->hdr.flags, 0);
}

/* Return: true once the worker waits for the caller, to destroy the id. */
static bool worker_waits_for_handler(struct kunit *test, struct rig_link *rec)
{
	return rig_stage(test, rec) == RIG_RELEASING && rdma_rig_blocked(rec->closer);
}

static void handle_during_teardown(struct kunit *test, struct rig_event *event)
{
	struct rig_link *rec = dial(test, RIG_PEER), *other;
	struct rds_rdma_link *rl;
	bool waiting, returned;

	/* Try where a handler that destroys the id is the only one to do so. */
	other = dial(test, RIG_OTHER);
	rdma_rig_handle(test, other, event);

	rl = rds_rdma_link(rig_pin(test, rec));
	KUNIT_ASSERT_NOT_NULL(test, rl->id);

	rds_rdma_link_lock_id(rl);
	rds_link_drop(&rl->link, RDS_REASON_RESET);
	rig_unpin(test, rec);
	waiting = rig_wait(worker_waits_for_handler(test, rec));
	returned = waiting && rdma_rig_handle_locked(test, rl->id, event);
	rds_rdma_link_unlock_id(rl);

	KUNIT_ASSERT_TRUE(test, waiting);
	KUNIT_ASSERT_TRUE(test, returned);
	rig_expect_closed(test, rec, RDS_REASON_RESET);

	/* The event came too late to count: the lane starts over. */
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_EXPECT_EQ(test, rig_state(rig_path(test, RIG_PEER)), RDS_CONNECTING);
	KUNIT_EXPECT_EQ(test, rig_drops(test, RDS_REASON_RESET), 1);
}

static void bad_reply_during_teardown(struct kunit *test)
{
	handle_during_teardown(test, bad_reply(test));
}

#define EVENT(type, why) \
	{ #type, RDMA_CM_EVENT_##type, 0, RDS_REASON_##why }
#define REJECT(status, why) \
	{ "REJECTED, " #status, RDMA_CM_EVENT_REJECTED, IB_CM_REJ_##status, RDS_REASON_##why }

static const struct event_case {
	const char *name;
	enum rdma_cm_event_type type;
	int status;
	enum rds_reason reason;
} events[] = {
	/* This id has no address, so the query for the route fails. */
	EVENT(ADDR_RESOLVED, UNREACHABLE),
	EVENT(ADDR_ERROR, UNREACHABLE),
	EVENT(ROUTE_RESOLVED, NONE),
	EVENT(ROUTE_ERROR, UNREACHABLE),
	EVENT(CONNECT_RESPONSE, NONE),
	EVENT(CONNECT_ERROR, IO),
	EVENT(UNREACHABLE, UNREACHABLE),
	REJECT(INVALID_SERVICE_ID, NO_LISTENER),
	REJECT(STALE_CONN, REJECTED),
	REJECT(TIMEOUT, REJECTED),
	REJECT(CONSUMER_DEFINED, REFUSED),
	EVENT(DISCONNECTED, CLOSED),
	EVENT(DEVICE_REMOVAL, DEVICE),
	EVENT(MULTICAST_JOIN, NONE),
	EVENT(MULTICAST_ERROR, NONE),
	EVENT(ADDR_CHANGE, ADDRESS),
	EVENT(TIMEWAIT_EXIT, NONE),
};

KUNIT_ARRAY_PARAM_DESC(events, events, name);

static struct rig_event *event_of_case(struct kunit *test)
{
	const struct event_case *c = test->param_value;
	struct rig_event *event = rdma_rig_event(test, c->type);

	event->cm.status = c->status;
	return event;
}

static void event_has_its_reason(struct kunit *test)
{
	const struct event_case *c = test->param_value;
	struct rig_link *rec = dial(test, RIG_PEER);

	if (c->reason) {
		expect_drop(test, rec, event_of_case(test), c->reason);
		rec = rig_dialled(test);
	} else {
		KUNIT_ASSERT_EQ(test, rdma_rig_handle(test, rec, event_of_case(test)),
				RDS_REASON_NONE);
		rig_settle(rig_path(test, RIG_PEER));
	}
	KUNIT_EXPECT_EQ(test, rig_stage(test, rec), RIG_STARTED);
}

static void event_during_teardown(struct kunit *test)
{
	handle_during_teardown(test, event_of_case(test));
}

static const struct good_reply {
	const char *name;
	u16 version;
	bool marked;
} good_replies[] = {
	{ "3.1, legacy", 0x0301, false },
	{ "4.1, legacy", 0x0401, false },
	{ "3.1, marked", 0x0301, true },
	{ "4.1, marked", 0x0401, true },
};

KUNIT_ARRAY_PARAM_DESC(good_replies, good_replies, name);

static void good_reply_opens_the_link(struct kunit *test)
{
	const struct good_reply *c = test->param_value;
	struct rig_link *rec = dial(test, RIG_PEER);
	struct rds_greeting hello;

	expect_open(test, rec, rdma_rig_reply(test, c->version, c->marked));
	KUNIT_EXPECT_EQ(test, rds_greeting_decode(&hello, &rec->map), c->marked);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 1);
}

static void passive_established_needs_no_data(struct kunit *test)
{
	struct rig_link *rec = rig_request(test, RIG_PEER);
	struct rds_greeting hello;

	expect_open(test, rec, rdma_rig_event(test, RDMA_CM_EVENT_ESTABLISHED));
	/* Nor does the lack of a marker in it make the peer a legacy one. */
	KUNIT_EXPECT_TRUE(test, rds_greeting_decode(&hello, &rec->map));
}

static const u8 code_1[16] = { 1 };
static const u8 wants_3_1[16] = {
	0xff, 0xff, 0xff, 0xff, 'R', 'D', 'N', 'G', 2, [12] = 3, 1, 3, 1
};

static struct rig_event *reject(struct kunit *test, const u8 data[16])
{
	struct rig_event *event = rdma_rig_event(test, RDMA_CM_EVENT_REJECTED);

	memcpy(event->data, data, 16);
	event->cm.status = IB_CM_REJ_CONSUMER_DEFINED;
	event->cm.param.conn.private_data = event->data;
	event->cm.param.conn.private_data_len = IB_CM_REJ_PRIVATE_DATA_SIZE;
	return event;
}

static void passive_reject_says_nothing_of_versions(struct kunit *test)
{
	expect_drop(test, rig_request(test, RIG_PEER), reject(test, wants_3_1),
		    RDS_REASON_CLOSED);
}

static void reject_after_the_reply_is_a_close(struct kunit *test)
{
	struct rig_link *rec = dial(test, RIG_PEER);

	expect_open(test, rec, rdma_rig_reply(test, 0x0401, true));
	expect_drop(test, rec, reject(test, code_1), RDS_REASON_CLOSED);
}

static struct rig_link *expect_proposal(struct kunit *test, u16 version)
{
	struct rig_link *rec = rig_dialled(test);

	KUNIT_ASSERT_EQ(test, rds_rdma_propose(rec->hint), version);
	return rec;
}

static void version_reject_is_retried_once(struct kunit *test)
{
	struct rig_event *event = reject(test, wants_3_1);

	rig_send(test, RIG_PEER, 1);
	expect_drop(test, expect_proposal(test, 0x0401), event, RDS_REASON_DOWNGRADE);
	expect_drop(test, expect_proposal(test, 0x0301), event, RDS_REASON_VERSION);
	expect_parked(test, 2);

	rig_expire(rig_path(test, RIG_PEER));
	expect_proposal(test, 0x0401);
}

static void refuse_both_versions(struct kunit *test)
{
	struct rig_event *event = reject(test, code_1);

	expect_drop(test, expect_proposal(test, 0x0401), event, RDS_REASON_REFUSED);
	expect_drop(test, expect_proposal(test, 0x0301), event, RDS_REASON_REFUSED);
}

static void legacy_rejects_alternate_and_park_in_the_end(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_set_sysctl(test, &rig->rn->sysctl.park_after_ms, 90 * MSEC_PER_SEC);
	rig_send(test, RIG_PEER, 1);
	refuse_both_versions(test);
	RIG_AWAIT(test, rig_dials(test) == 3);
	KUNIT_EXPECT_EQ(test, rig_count(test, conn_parked), 0);

	rig_set_sysctl(test, &rig->rn->sysctl.park_after_ms, 0);
	refuse_both_versions(test);
	expect_parked(test, 4);
}

static void downgrade_lasts_for_one_link(struct kunit *test)
{
	struct rig_link *rec = dial(test, RIG_PEER);

	expect_drop(test, rec, reject(test, code_1), RDS_REASON_REFUSED);
	rec = expect_proposal(test, 0x0301);
	expect_open(test, rec, rdma_rig_reply(test, 0x0301, false));
	expect_drop(test, rec, rdma_rig_event(test, RDMA_CM_EVENT_DISCONNECTED),
		    RDS_REASON_CLOSED);
	expect_proposal(test, 0x0401);
}

static void reject_of_an_abandoned_attempt_counts_for_nothing(struct kunit *test)
{
	struct rig_link *rec = dial(test, RIG_PEER);

	rds_link_drop(rig_pin(test, rec), RDS_REASON_RESET);
	KUNIT_EXPECT_EQ(test, rdma_rig_handle(test, rec, reject(test, code_1)),
			RDS_REASON_RESET);
	rig_unpin(test, rec);
	expect_proposal(test, 0x0401);
}

static struct rig_link *over_iwarp(struct kunit *test, struct rig_link *rec)
{
	rds_rdma_link(rig_pin(test, rec))->iwarp = true;
	rig_unpin(test, rec);
	return rec;
}

static void iwarp_reply_without_credits_parks(struct kunit *test)
{
	struct rig_link *rec = over_iwarp(test, dial(test, RIG_PEER));

	expect_drop(test, rec, rdma_rig_reply(test, 0x0401, true), RDS_REASON_VERSION);
	expect_parked(test, 1);
}

/* Either status means a reset with one driver, and a reject with another. */
static void iwarp_reject_goes_by_its_data(struct kunit *test)
{
	static const int statuses[] = { -ECONNRESET, -ECONNREFUSED };
	static const u8 busy[16] = { 0xff, 0xff, 0xff, 0xff, 'R', 'D', 'N', 'G', 1 };
	struct rig_link *rec = dial(test, RIG_PEER);
	struct rig_event *event;
	unsigned int i;

	for (i = 0; i < 2 * ARRAY_SIZE(statuses); i++) {
		over_iwarp(test, rec);
		event = i % 2 ? reject(test, busy) : rdma_rig_event(test, RDMA_CM_EVENT_REJECTED);
		event->cm.status = statuses[i / 2];
		expect_drop(test, rec, event, i % 2 ? RDS_REASON_BUSY : RDS_REASON_NO_LISTENER);
		rec = rig_dialled(test);
	}
}

/* A request of @peer, whose data names RIG_PEER. Return: as the handler does. */
static int request_over(struct kunit *test, enum rig_host peer, u16 version,
			bool iwarp)
{
	struct rig_event *event = rdma_rig_reply(test, version, true);
	struct rds_conn_key key = rig_key(peer);
	struct rds_endpoint local = rds_endpoint(&key.laddr, 0, RDS_RDMA_PORT_V4);
	struct rds_endpoint remote = rds_endpoint(&key.faddr, 0, RIG_PEER_PORT);
	struct rdma_cm_id *id = rdma_rig_create_id(NULL);
	static struct ib_device rnic = { .node_type = RDMA_NODE_RNIC };
	int err;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
	if (iwarp) {
		id->device = &rnic;
	} else {
		id->route.path_rec = kzalloc_obj(*id->route.path_rec);
		KUNIT_ASSERT_NOT_NULL(test, id->route.path_rec);
	}
	rds_endpoint_write(&local, &id->route.addr.src_addr);
	rds_endpoint_write(&remote, &id->route.addr.dst_addr);
	event->cm.event = RDMA_CM_EVENT_CONNECT_REQUEST;
	event->cm.param.conn.private_data_len = RDS_RDMA_HELLO_MAX;

	/* Unlocked: unlike the CM, we could not keep the id alive for the unlock. */
	err = rds_rdma_listen_handler(id, &event->cm);
	if (err)
		rdma_destroy_id(id);
	return err;
}

static int request(struct kunit *test, enum rig_host peer, u16 version)
{
	return request_over(test, peer, version, false);
}

static const struct request_case {
	const char *name;
	enum rig_host peer;
	u16 version;
	unsigned int counter;
} bad_requests[] = {
	{ "no version", RIG_PEER, 0, RDS_RDMA_STAT_reject_version },
	{ "2.0", RIG_PEER, 0x0200, RDS_RDMA_STAT_reject_version },
	{ "3.0", RIG_PEER, 0x0300, RDS_RDMA_STAT_reject_version },
	{ "5.0", RIG_PEER, 0x0500, RDS_RDMA_STAT_reject_version },
	{ "another's address", RIG_OTHER, 0x0401, RDS_RDMA_STAT_reject_address },
};

KUNIT_ARRAY_PARAM_DESC(bad_requests, bad_requests, name);

static void bad_request_makes_no_connection(struct kunit *test)
{
	const struct request_case *c = test->param_value;
	u64 before = rdma_rig_counter(c->counter);

	KUNIT_EXPECT_EQ(test, request(test, c->peer, c->version), -ECONNREFUSED);
	KUNIT_EXPECT_EQ(test, rdma_rig_counter(c->counter), before + 1);
	KUNIT_EXPECT_EQ(test, rig_count(test, conn_created), 0);
}

static void set_policy(struct kunit *test, enum rds_caller_policy policy)
{
	struct rig *rig = test->priv;

	rig_set_sysctl(test, &rig->rn->sysctl.unprivileged_callers, policy);
}

/* An older kernel's CM has that listener on every adapter. */
static void iwarp_request_to_the_port_for_roce_is_refused(struct kunit *test)
{
	u64 before = rdma_rig_counter(RDS_RDMA_STAT_reject_address);

	set_policy(test, RDS_CALLERS_ACCEPT);
	KUNIT_EXPECT_EQ(test, request_over(test, RIG_PEER, 0x0401, true), -ECONNREFUSED);
	KUNIT_EXPECT_EQ(test, rdma_rig_counter(RDS_RDMA_STAT_reject_address), before + 1);
}

/* No device has our address, so the query cannot even be sent. */
static void request_makes_no_connection_until_its_host_answers(struct kunit *test)
{
	u64 before = rdma_rig_counter(RDS_RDMA_STAT_reject_busy);

	set_policy(test, RDS_CALLERS_CHECK);
	KUNIT_ASSERT_EQ(test, request(test, RIG_PEER, 0x0401), 0);
	RIG_AWAIT(test, rdma_rig_counter(RDS_RDMA_STAT_reject_busy) > before);
	KUNIT_EXPECT_EQ(test, rig_count(test, conn_created), 0);
}

static void unprivileged_request_can_be_refused_at_once(struct kunit *test)
{
	set_policy(test, RDS_CALLERS_REFUSE);
	KUNIT_EXPECT_EQ(test, request(test, RIG_PEER, 0x0401), -ECONNREFUSED);
	KUNIT_EXPECT_EQ(test, rig_drops(test, RDS_REASON_UNTRUSTED), 1);
	KUNIT_EXPECT_EQ(test, rig_count(test, conn_created), 0);
}

/* This goes to the real transport, which finds the id's device gone. */
static void good_request_is_left_to_the_worker(struct kunit *test)
{
	u64 before = rdma_rig_counter(RDS_RDMA_STAT_reject_busy);

	set_policy(test, RDS_CALLERS_ACCEPT);
	KUNIT_ASSERT_EQ(test, request(test, RIG_PEER, 0x0401), 0);
	RIG_AWAIT(test, rig_drops(test, RDS_REASON_DEVICE));
	KUNIT_EXPECT_EQ(test, rig_count(test, link_accepted), 1);
	KUNIT_EXPECT_EQ(test, rdma_rig_counter(RDS_RDMA_STAT_reject_busy), before + 1);
}

static struct kunit_case cm_cases[] = {
	KUNIT_CASE_PARAM(bad_reply_is_a_deferred_drop_and_parks, bad_replies_gen_params),
	KUNIT_CASE_PARAM(bad_reply_during_teardown, bad_replies_gen_params),
	KUNIT_CASE_PARAM(event_has_its_reason, events_gen_params),
	KUNIT_CASE_PARAM(event_during_teardown, events_gen_params),
	KUNIT_CASE_PARAM(good_reply_opens_the_link, good_replies_gen_params),
	KUNIT_CASE(passive_established_needs_no_data),
	KUNIT_CASE(passive_reject_says_nothing_of_versions),
	KUNIT_CASE(reject_after_the_reply_is_a_close),
	KUNIT_CASE(version_reject_is_retried_once),
	KUNIT_CASE(legacy_rejects_alternate_and_park_in_the_end),
	KUNIT_CASE(downgrade_lasts_for_one_link),
	KUNIT_CASE(reject_of_an_abandoned_attempt_counts_for_nothing),
	KUNIT_CASE(iwarp_reply_without_credits_parks),
	KUNIT_CASE(iwarp_reject_goes_by_its_data),
	KUNIT_CASE_PARAM(bad_request_makes_no_connection, bad_requests_gen_params),
	KUNIT_CASE(iwarp_request_to_the_port_for_roce_is_refused),
	KUNIT_CASE(request_makes_no_connection_until_its_host_answers),
	KUNIT_CASE(unprivileged_request_can_be_refused_at_once),
	KUNIT_CASE(good_request_is_left_to_the_worker),
	{}
};

static struct kunit_suite cm_suite = {
	.name = "rds_rdma_cm",
	.init = rdma_rig_init,
	.test_cases = cm_cases,
};

kunit_test_suite(cm_suite);
