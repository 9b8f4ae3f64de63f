// SPDX-License-Identifier: GPL-2.0
/* Ack frames that nobody has asked for: late acks and heartbeats, and which can be saved. */

#include "../conn/late_ack.h"
#include "rig.h"

#define LIFE		7
#define LONG_MS		(3600 * MSEC_PER_SEC)

static int ack_init(struct kunit *test)
{
	struct rig *rig;

	rig_start(test, NULL);
	rig = test->priv;
	rig_set_sysctl(test, &rig->rn->sysctl.silence_ms, LONG_MS);
	return 0;
}

/* Return: a link on which a tag goes whole with its header, and no tick comes by itself. */
static struct rig_link *meet(struct kunit *test, u8 tos)
{
	struct rds_hdr hdr = { .len = RDS_CONG_MAP_LEN, .flags = RDS_HDR_CONG_MAP };
	struct rds_greeting hello = { .incarnation = LIFE, .heartbeat_ms = LONG_MS };
	struct rig *rig = test->priv;
	struct rds_link *link;
	struct rig_link *rec;

	rig_set_sysctl(test, &rig->rn->sysctl.heartbeat_timeout_ms, LONG_MS);
	rig->tos = tos;
	rec = rig_request(test, RIG_PEER);
	rig_pin(test, rec)->whole_size = sizeof(u32);
	rig_unpin(test, rec);
	rig_establish(test, rec);
	hello.features = rig->features;
	rds_greeting_encode(&hdr, &hello);
	rig_receive_frame(test, rec, &hdr, page_address(ZERO_PAGE(0)));

	/* Past the early tick that a link has before the greeting. */
	link = rig_pin(test, rec);
	rig_expire(rds_attempt(link)->path);
	rig_settle(rds_attempt(link)->path);
	rig_unpin(test, rec);
	return rec;
}

/* Return: whether the next datagram, of @len bytes, goes unwatched. */
static bool send_unwatched(struct kunit *test, struct rig_link *rec, size_t len)
{
	unsigned int index = rec->nr_frames;
	u64 data = 0;

	KUNIT_ASSERT_EQ(test, rig_try_send_data(test, RIG_PEER, &data, len, NULL), 0);
	return rig_frame(test, rec, index)->hdr.flags & RDS_HDR_UNWATCHED;
}

static void only_a_short_first_reply_is_unwatched(struct kunit *test)
{
	struct rig_link *rec = meet(test, 0);

	KUNIT_EXPECT_FALSE(test, send_unwatched(test, rec, 4));
	rig_receive(test, rec, 1, 0, 1);
	KUNIT_EXPECT_TRUE(test, send_unwatched(test, rec, 4));
	/* The peer has its ack by now. */
	KUNIT_EXPECT_FALSE(test, send_unwatched(test, rec, 4));
	rig_receive(test, rec, 2, RDS_HDR_ACK_REQUIRED, 2);
	KUNIT_EXPECT_FALSE(test, send_unwatched(test, rec, 4));
	/* The ack could arrive without the rest. */
	rig_receive(test, rec, 3, 0, 3);
	KUNIT_EXPECT_FALSE(test, send_unwatched(test, rec, 5));
	/* Neither end would be watching. */
	rig_receive(test, rec, 4, RDS_HDR_UNWATCHED, 4);
	KUNIT_EXPECT_FALSE(test, send_unwatched(test, rec, 4));
}

static void node_that_watches_nothing_says_so(struct kunit *test)
{
	struct rig_link *rec = meet(test, 0);
	struct rig *rig = test->priv;

	WRITE_ONCE(rig->rn->sysctl.silence_ms, 0);
	KUNIT_EXPECT_TRUE(test, send_unwatched(test, rec, 5));
}

static void older_peer_never_sees_the_flag(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rig_link *rec;

	rig->features &= ~RDS_FEATURE_ITEMS;
	rec = meet(test, 0);
	rig_receive(test, rec, 1, 0, 1);
	KUNIT_EXPECT_FALSE(test, send_unwatched(test, rec, 4));
	WRITE_ONCE(rig->rn->sysctl.silence_ms, 0);
	KUNIT_EXPECT_FALSE(test, send_unwatched(test, rec, 4));
}

/* A listed stream holds its connection. */
static void empty_late_list(void *data)
{
	struct rds_net *rn = data;

	WRITE_ONCE(rn->sysctl.ack_delay_ms, 0);
	flush_delayed_work(&rn->late_acks.work);
}

static void sweep_limits_only_unwatched_acks(struct kunit *test)
{
	struct rig_link *recs[] = { meet(test, 0), meet(test, 1), meet(test, 2) };
	struct rds_net *rn = ((struct rig *)test->priv)->rn;

	WRITE_ONCE(rn->sysctl.ack_delay_ms, LONG_MS);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, empty_late_list, rn), 0);
	rig_receive(test, recs[0], 1, RDS_HDR_UNWATCHED, 1);
	rig_receive(test, recs[1], 1, RDS_HDR_UNWATCHED, 1);
	rig_receive(test, recs[2], 1, 0, 1);
	rig_receive(test, recs[2], 2, RDS_HDR_UNWATCHED, 2);
	flush_delayed_work(&rn->late_acks.work);

	/* As if the next sweep had met a crowd first. */
	rn->nr_unwatched_acks = RDS_MAX_UNWATCHED_ACKS - 1;
	flush_delayed_work(&rn->late_acks.work);
	KUNIT_EXPECT_EQ(test, rig_last_ack(test, recs[0]) + rig_last_ack(test, recs[1]), 1);
	KUNIT_EXPECT_EQ(test, rig_last_ack(test, recs[2]), 2);

	/* The other has stayed listed. */
	flush_delayed_work(&rn->late_acks.work);
	KUNIT_EXPECT_EQ(test, rig_last_ack(test, recs[0]) + rig_last_ack(test, recs[1]), 2);
}

/* Tick, as if the last frame had left @ago. Return: whether another has left. */
static bool tick_sends(struct kunit *test, struct rig_link *rec, unsigned long ago)
{
	struct rds_attempt *attempt = rds_attempt(rig_pin(test, rec));
	unsigned long spoke_at = jiffies - ago;
	bool sent;

	WRITE_ONCE(attempt->spoke_at, spoke_at);
	rig_expire(attempt->path);
	rig_settle(attempt->path);
	sent = READ_ONCE(attempt->spoke_at) != spoke_at;
	/* No gap is longer than between heartbeats. */
	KUNIT_EXPECT_TRUE(test, time_before_eq(attempt->path->deadline, attempt->spoke_at +
					       msecs_to_jiffies(LONG_MS / 4)));
	rig_unpin(test, rec);
	return sent;
}

static void recent_frame_stands_in_for_a_heartbeat(struct kunit *test)
{
	struct rig_link *rec = meet(test, 0);

	KUNIT_EXPECT_FALSE(test, tick_sends(test, rec, 60 * HZ));
	KUNIT_EXPECT_TRUE(test, tick_sends(test, rec, msecs_to_jiffies(LONG_MS / 8)));
	rig_receive(test, rec, 1, 0, 1);
	KUNIT_EXPECT_TRUE(test, tick_sends(test, rec, 60 * HZ));
	KUNIT_EXPECT_EQ(test, rig_last_ack(test, rec), 1);
}

static struct kunit_case ack_cases[] = {
	KUNIT_CASE(only_a_short_first_reply_is_unwatched),
	KUNIT_CASE(node_that_watches_nothing_says_so),
	KUNIT_CASE(older_peer_never_sees_the_flag),
	KUNIT_CASE(sweep_limits_only_unwatched_acks),
	KUNIT_CASE(recent_frame_stands_in_for_a_heartbeat),
	{}
};

static struct kunit_suite ack_suite = {
	.name = "rds_ack",
	.init = ack_init,
	.test_cases = ack_cases,
};

kunit_test_suite(ack_suite);
