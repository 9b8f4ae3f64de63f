// SPDX-License-Identifier: GPL-2.0
/* How a path comes by its links: dialling, requests, tie-breaks, parking, reaping. */

#include "../loop/loop.h"
#include "rig.h"

static void send_dials_and_waits_for_the_link(struct kunit *test)
{
	struct rds_path *path = rig_path(test, RIG_PEER);
	struct rig *rig = test->priv;
	struct rds_greeting hello;
	struct rig_link *rec;

	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rig_dials(test), 0);

	rig_send(test, RIG_PEER, 1);
	rec = rig_dialled(test);
	rig_send(test, RIG_PEER, 2);
	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rig_state(path), RDS_CONNECTING);
	KUNIT_EXPECT_EQ(test, rig_stage(test, rec), RIG_STARTED);

	rig_establish(test, rec);
	KUNIT_EXPECT_EQ(test, rig_state(path), RDS_UP);
	KUNIT_ASSERT_TRUE(test, rds_greeting_decode(&hello, &rec->map));
	KUNIT_EXPECT_EQ(test, hello.incarnation, rig->rn->incarnation);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 1);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 1)->tag, 2);
	KUNIT_EXPECT_EQ(test, rig_dials(test), 1);
}

static void incoming_link_carries_both_ways(struct kunit *test)
{
	struct rig_link *rec = rig_connect(test, RIG_PEER);

	rig_greet(test, rec, 1);
	rig_receive(test, rec, 100, 0, 7);
	rig_expect_read(test, 7, 1);
	rig_send(test, RIG_PEER, 8);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 8);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->hdr.ack, 100);
	KUNIT_EXPECT_EQ(test, rig_dials(test), 0);
}

static void legacy_peer_gets_a_plain_map(struct kunit *test)
{
	struct rig_link *rec = rig_try_request(test, RIG_PEER, 0, true);

	KUNIT_ASSERT_NOT_NULL(test, rec);
	rig_establish(test, rec);
	KUNIT_EXPECT_EQ(test, rec->map.flags, RDS_HDR_CONG_MAP);
	KUNIT_EXPECT_EQ(test, rec->map.len, RDS_CONG_MAP_LEN);
	KUNIT_EXPECT_NULL(test, memchr_inv(rec->map.ext, 0, RDS_EXT_LEN));
}

static void request_replaces_an_open_link(struct kunit *test)
{
	struct rig_link *old = rig_connect(test, RIG_PEER), *new;

	rig_send(test, RIG_PEER, 1);
	new = rig_connect(test, RIG_PEER);
	rig_expect_closed(test, old, RDS_REASON_REPLACED);
	KUNIT_EXPECT_EQ(test, rig_frame(test, new, 0)->tag, 1);
	KUNIT_EXPECT_EQ(test, rig_dials(test), 0);
}

static void one_request_waits_for_the_old_link_to_close(struct kunit *test)
{
	struct rig_link *old = rig_connect(test, RIG_PEER), *new;

	rig_pin(test, old);
	new = rig_try_request(test, RIG_PEER, 0, false);
	KUNIT_ASSERT_NOT_NULL(test, new);
	RIG_AWAIT(test, rig_stage(test, old) == RIG_CLOSING);
	KUNIT_EXPECT_NULL(test, rig_try_request(test, RIG_PEER, 0, false));
	KUNIT_EXPECT_EQ(test, rig_stage(test, new), RIG_REQUESTED);

	rig_unpin(test, old);
	rig_establish(test, new);
}

static const struct crossing_case {
	const char *name;
	enum rig_host peer;
	bool legacy, stale, won;
} crossings[] = {
	{ "larger peer", RIG_PEER, .won = true },
	{ "smaller peer", RIG_SMALLER },
	{ "larger legacy peer", RIG_PEER, .legacy = true },
	{ "larger peer, stale attempt", RIG_PEER, .stale = true },
};

KUNIT_ARRAY_PARAM_DESC(crossings, crossings, name);

static void crossed_requests_leave_one_link(struct kunit *test)
{
	const struct crossing_case *c = test->param_value;
	struct rds_path *path = rig_path(test, c->peer);
	struct rig_link *ours, *theirs;

	rig_send(test, c->peer, 1);
	ours = rig_dialled(test);
	if (c->stale) {
		spin_lock_bh(path->lock);
		path->dialled_at -= 3 * HZ;
		spin_unlock_bh(path->lock);
	}

	theirs = rig_try_request(test, c->peer, 0, c->legacy);
	KUNIT_ASSERT_EQ(test, !theirs, c->won);
	if (theirs)
		rig_expect_closed(test, ours, RDS_REASON_REPLACED);
	rig_establish(test, theirs ?: ours);
	KUNIT_EXPECT_EQ(test, rig_frame(test, theirs ?: ours, 0)->tag, 1);
	KUNIT_EXPECT_EQ(test, rig_count(test, link_duel_won), c->won);
	KUNIT_EXPECT_EQ(test, rig_dials(test), 1);
}

static void silent_attempt_expires(struct kunit *test)
{
	struct rig_link *rec;

	rig_send(test, RIG_PEER, 1);
	rec = rig_dialled(test);
	rig_expire(rig_path(test, RIG_PEER));
	rig_expect_closed(test, rec, RDS_REASON_TIMEOUT);

	rec = rig_dialled(test);
	rig_establish(test, rec);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 1);
}

static void legacy_peer_gets_time_to_dial_first(struct kunit *test)
{
	struct rig_link *rec = rig_try_request(test, RIG_PEER, 0, true);
	unsigned long earliest;

	KUNIT_ASSERT_NOT_NULL(test, rec);
	rig_establish(test, rec);
	rig_send(test, RIG_PEER, 1);

	earliest = jiffies + msecs_to_jiffies(100);
	rig_drop(test, rec, RDS_REASON_IO);
	rec = rig_dialled(test);
	KUNIT_EXPECT_TRUE(test, time_after_eq(rec->started, earliest));
}

static void unused_path_is_not_redialled_but_reaped(struct kunit *test)
{
	struct rds_path *path = rig_path(test, RIG_PEER);

	rig_drop(test, rig_connect(test, RIG_PEER), RDS_REASON_CLOSED);
	RIG_AWAIT(test, rig_state(path) == RDS_IDLE);
	rig_expire(path);
	RIG_AWAIT(test, READ_ONCE(path->stream->conn->removed));
	KUNIT_EXPECT_EQ(test, rig_dials(test), 0);
	KUNIT_EXPECT_EQ(test, rig_count(test, tombstone_created), 0);
}

/* Return: whether a connection that ends so is kept on record as failed. */
static bool ends_as_failure(struct kunit *test, enum rig_host peer,
			    enum rds_reason reason)
{
	struct rds_path *path = rig_path(test, peer);
	struct rds_net *rn = path->stream->conn->rn;
	struct rds_failure *failure;
	bool found = false;

	rig_drop(test, rig_connect(test, peer), reason);
	RIG_AWAIT(test, rig_state(path) == RDS_IDLE);
	rig_expire(path);
	RIG_AWAIT(test, READ_ONCE(path->stream->conn->removed));

	mutex_lock(&rn->conn_lock);
	list_for_each_entry(failure, &rn->failures, list)
		found |= failure->id == path->stream->conn->id;
	mutex_unlock(&rn->conn_lock);
	return found;
}

static void resync_is_no_failure(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, ends_as_failure(test, RIG_PEER, RDS_REASON_IO));
	KUNIT_EXPECT_FALSE(test, ends_as_failure(test, RIG_OTHER, RDS_REASON_RESYNC));
}

/* Return: the path to RIG_PEER, parked with datagram 1 queued. */
static struct rds_path *park(struct kunit *test)
{
	struct rds_path *path = rig_path(test, RIG_PEER);

	rig_send(test, RIG_PEER, 1);
	rig_drop(test, rig_dialled(test), RDS_REASON_VERSION);
	RIG_AWAIT(test, rig_count(test, conn_parked) || rig_dials(test) > 1);
	rig_settle(path);
	KUNIT_ASSERT_EQ(test, rig_state(path), RDS_PARKED);
	KUNIT_ASSERT_EQ(test, rig_dials(test), 1);
	return path;
}

static void parked_path_retries_rarely(struct kunit *test)
{
	static const unsigned int waits[] = { 30, 60, 120, 240, 480, 600, 600 };
	unsigned long before = jiffies, due;
	struct rds_path *path = park(test);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(waits); i++) {
		due = READ_ONCE(path->deadline);
		KUNIT_EXPECT_TRUE_MSG(test, time_in_range(due - waits[i] * HZ, before, jiffies),
				      "wait %u", i);

		before = jiffies;
		rig_expire(path);
		rig_drop(test, rig_dialled(test), RDS_REASON_VERSION);
		rig_settle(path);
		KUNIT_ASSERT_EQ(test, rig_state(path), RDS_PARKED);
	}
}

static void send_revives_a_parked_path_after_a_second(struct kunit *test)
{
	unsigned long earliest = jiffies + HZ;
	struct rig_link *rec;

	park(test);
	rig_send(test, RIG_PEER, 2);
	rec = rig_dialled(test);
	KUNIT_EXPECT_TRUE(test, time_after_eq(rec->started, earliest));

	rig_establish(test, rec);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 1);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 1)->tag, 2);
}

static void send_to_a_full_buffer_revives_it_too(struct kunit *test)
{
	struct rds_path *path = park(test);
	struct rig *rig = test->priv;

	rig_set_sysctl(test, &rig->rn->sysctl.max_queued_datagrams, 1);
	KUNIT_ASSERT_EQ(test, rig_try_send(test, RIG_PEER, 2), -EAGAIN);
	rig_drop(test, rig_dialled(test), RDS_REASON_VERSION);

	/* An attempt that a send asked for does not make the retries rarer. */
	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rig_state(path), RDS_PARKED);
	KUNIT_EXPECT_TRUE(test, time_before_eq(READ_ONCE(path->deadline), jiffies + 30 * HZ));
}

static void request_revives_a_parked_lane(struct kunit *test)
{
	struct rig_link *rec;

	park(test);
	rec = rig_connect(test, RIG_PEER);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 1);
	KUNIT_EXPECT_EQ(test, rig_dials(test), 1);
}

static void parked_path_is_reaped_once_empty(struct kunit *test)
{
	struct rds_path *path = park(test);
	struct rig *rig = test->priv;

	rig_set_sysctl(test, &rig->rn->sysctl.orphan_timeout_ms, 100);
	rig_close_socket(test);
	RIG_AWAIT(test, time_before_eq(READ_ONCE(path->deadline), jiffies + 5 * HZ));
	rig_expire(path);
	RIG_AWAIT(test, READ_ONCE(path->stream->conn->removed));
	KUNIT_EXPECT_EQ(test, rig_dials(test), 1);
}

static void peer_that_never_greets_is_given_up(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_set_sysctl(test, &rig->rn->sysctl.heartbeat_timeout_ms, MSEC_PER_SEC);
	rig_expect_closed(test, rig_connect(test, RIG_PEER), RDS_REASON_HEARTBEAT);
}

static void loopback_leaves_connections_for_peers(struct kunit *test)
{
	struct rds_conn_key key = rig_key(RIG_PEER);
	struct rig *rig = test->priv;
	struct rds_conn *conn;

	rig_set_sysctl(test, &rig->rn->sysctl.max_connections, 1);
	key.transport = RDS_TRANS_LOOP;
	conn = rds_conn_get(rig->rn, &rds_loopback, &key, NULL);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, conn);
	rds_conn_put(conn);

	KUNIT_EXPECT_EQ(test, rig_try_send(test, RIG_PEER, 1), 0);
	KUNIT_EXPECT_EQ(test, rig_try_send(test, RIG_OTHER, 1), -ENFILE);
}

/* On a 32-bit machine this takes 25 days. */
static void path_dials_after_half_a_wrap_of_idleness(struct kunit *test)
{
	struct rds_path *path = rig_path(test, RIG_PEER);
	unsigned int i;

	for (i = 0; i < 3; i++) {
		rig_settle(path);
		disable_delayed_work_sync(&path->work);
		path->redial.not_before -= LONG_MAX / 2;
		enable_delayed_work(&path->work);
	}
	rig_send(test, RIG_PEER, 1);
	rig_dialled(test);
}

static bool may_finish_draining;

static bool drain_when_allowed(struct rds_link *link)
{
	return READ_ONCE(may_finish_draining);
}

static void successor_waits_until_the_link_has_drained(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rig_link *old, *new;
	struct rds_path *path;

	WRITE_ONCE(may_finish_draining, false);
	rig->trans.drain = drain_when_allowed;
	path = rig_path(test, RIG_PEER);
	old = rig_connect(test, RIG_PEER);
	new = rig_try_request(test, RIG_PEER, 0, false);
	KUNIT_ASSERT_NOT_NULL(test, new);
	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rig_state(path), RDS_DRAINING);
	KUNIT_EXPECT_EQ(test, rig_stage(test, new), RIG_REQUESTED);

	WRITE_ONCE(may_finish_draining, true);
	rig_expect_closed(test, old, RDS_REASON_REPLACED);
	rig_establish(test, new);
}

static struct kunit_case path_cases[] = {
	KUNIT_CASE(send_dials_and_waits_for_the_link),
	KUNIT_CASE(incoming_link_carries_both_ways),
	KUNIT_CASE(legacy_peer_gets_a_plain_map),
	KUNIT_CASE(request_replaces_an_open_link),
	KUNIT_CASE(one_request_waits_for_the_old_link_to_close),
	KUNIT_CASE_PARAM(crossed_requests_leave_one_link, crossings_gen_params),
	KUNIT_CASE(successor_waits_until_the_link_has_drained),
	KUNIT_CASE(silent_attempt_expires),
	KUNIT_CASE(legacy_peer_gets_time_to_dial_first),
	KUNIT_CASE(unused_path_is_not_redialled_but_reaped),
	KUNIT_CASE(path_dials_after_half_a_wrap_of_idleness),
	KUNIT_CASE(resync_is_no_failure),
	KUNIT_CASE(parked_path_retries_rarely),
	KUNIT_CASE_SLOW(send_revives_a_parked_path_after_a_second),
	KUNIT_CASE_SLOW(send_to_a_full_buffer_revives_it_too),
	KUNIT_CASE(request_revives_a_parked_lane),
	KUNIT_CASE(parked_path_is_reaped_once_empty),
	KUNIT_CASE_SLOW(peer_that_never_greets_is_given_up),
	KUNIT_CASE(loopback_leaves_connections_for_peers),
	{}
};

static struct kunit_suite path_suite = {
	.name = "rds_path",
	.init = rig_init,
	.test_cases = path_cases,
};

kunit_test_suite(path_suite);
