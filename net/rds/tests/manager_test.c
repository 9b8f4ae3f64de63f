// SPDX-License-Identifier: GPL-2.0
/* Several lanes: when a port may change its lane, and frames that overtake. */

#include "../sock/sock.h"
#include "../tcp/manager.h"
#include "rig.h"

#define LANES		4
/* Where RIG_PORT belongs once the peer takes them all. */
#define HOME_LANE	2

static bool wanted_if_queued(const struct rds_lanes *lanes, unsigned int index)
{
	return lanes->queued & BIT(index);
}

static const struct rds_path_manager simple = { .wanted = wanted_if_queued };

static int manager_init(struct kunit *test)
{
	int err = rig_init(test);
	struct rig *rig = test->priv;

	if (!err) {
		rig->trans.nr_lanes = LANES;
		rig->trans.manager = &simple;
	}
	return err;
}

static void settle(struct kunit *test, struct rig_link *rec, unsigned int width)
{
	rds_link_settled(rig_pin(test, rec), width, 0);
	rig_unpin(test, rec);
}

/* Open the next link that is dialled, which must be for this lane. */
static struct rig_link *answer(struct kunit *test, unsigned int index)
{
	struct rig_link *rec = rig_dialled(test);

	KUNIT_EXPECT_EQ(test, rig_pin(test, rec)->index, index);
	rig_unpin(test, rec);
	rig_establish(test, rec);
	rig_greet(test, rec, 1);
	return rec;
}

static struct rig_link *accept_lane(struct kunit *test, unsigned int index,
				    u64 incarnation)
{
	struct rig_link *rec = rig_try_request(test, RIG_PEER, index, false);

	KUNIT_ASSERT_NOT_NULL(test, rec);
	rig_establish(test, rec);
	rig_greet(test, rec, incarnation);
	return rec;
}

static void port_moves_only_with_nothing_outstanding(struct kunit *test)
{
	struct rig_link *first;

	rig_send(test, RIG_PEER, 1);
	first = answer(test, 0);
	settle(test, first, LANES);
	rig_send(test, RIG_PEER, 2);
	rig_ack(test, first, rig_frame(test, first, 0)->hdr.seq);
	rig_send(test, RIG_PEER, 3);
	KUNIT_EXPECT_EQ(test, rig_frame(test, first, 2)->tag, 3);
	KUNIT_EXPECT_EQ(test, rig_dials(test), 1);

	rig_ack(test, first, rig_frame(test, first, 2)->hdr.seq);
	rig_send(test, RIG_PEER, 4);
	KUNIT_EXPECT_EQ(test, rig_frame(test, answer(test, HOME_LANE), 0)->tag, 4);
}

static void port_stays_behind_a_cancelled_datagram(struct kunit *test)
{
	struct socket *sock = ((struct rig *)test->priv)->sock;
	struct rig_link *first = accept_lane(test, 0, 1);

	rig_send(test, RIG_PEER, 1);
	rig_frame(test, first, 0);
	settle(test, first, LANES);
	KUNIT_ASSERT_EQ(test, sock->ops->setsockopt(sock, SOL_RDS, RDS_CANCEL_SENT_TO,
						    KERNEL_SOCKPTR(NULL), 0), 0);
	rig_send(test, RIG_PEER, 2);
	rig_ack(test, first, rig_frame(test, first, 1)->hdr.seq);
	rig_send(test, RIG_PEER, 3);
	KUNIT_EXPECT_EQ(test, rig_frame(test, answer(test, HOME_LANE), 0)->tag, 3);
}

static void messages_leave_a_lane_that_the_peer_gives_up(struct kunit *test)
{
	struct rig_link *low = accept_lane(test, 0, 1), *high;
	const struct rig_frame *frame;
	struct rig *rig = test->priv;
	u32 tag;

	settle(test, low, LANES);
	rig_send(test, RIG_PEER, 1);
	rig_send(test, RIG_PEER, 2);
	high = answer(test, HOME_LANE);
	rig_frame(test, high, 1);

	settle(test, low, 1);
	rig_expect_closed(test, high, RDS_REASON_RESYNC);
	rig_send(test, RIG_PEER, 3);
	for (tag = 1; tag <= 3; tag++) {
		frame = rig_frame(test, low, tag - 1);
		KUNIT_EXPECT_EQ(test, frame->tag, tag);
		KUNIT_EXPECT_FALSE(test, frame->hdr.flags & RDS_HDR_RESENT);
	}
	rig_ack(test, low, frame->hdr.seq);
	KUNIT_EXPECT_EQ(test, READ_ONCE(rds_rs(rig->sock->sk)->snd.count), 0);
}

static struct rds_lane_plan doubt_lane_0(const struct rds_lanes *lanes,
					 const struct rds_lane_event *event)
{
	bool lost = event->type == RDS_LANE_LOST;

	return (struct rds_lane_plan){ .probe = lost ? lanes->settled & BIT(0) : 0 };
}

/* The answer that settles a lane can come before the ack of its probe. */
static void each_doubt_sends_a_probe(struct kunit *test)
{
	static const struct rds_path_manager doubting = {
		.wanted = wanted_if_queued,
		.event = doubt_lane_0,
	};
	struct rig *rig = test->priv;
	struct rig_link *low;
	unsigned int i;

	rig->trans.manager = &doubting;
	low = accept_lane(test, 0, 1);
	for (i = 0; i < 2; i++) {
		settle(test, low, LANES);
		rig_drop(test, accept_lane(test, i + 1, 1), RDS_REASON_CLOSED);
		KUNIT_EXPECT_EQ(test, rig_frame(test, low, i)->hdr.sport, RDS_PORT_PROBE);
	}
}

static void probe_is_answered_at_max_pongs(struct kunit *test)
{
	struct rds_hdr probe = { .sport = RDS_PORT_PROBE };
	struct rig_link *rec = accept_lane(test, 0, 1);
	struct rig *rig = test->priv;
	unsigned int i;

	rig_set_sysctl(test, &rig->rn->sysctl.max_pongs, 0);
	for (i = 0; i < 3; i++) {
		probe.seq++;
		rig_receive_frame(test, rec, &probe, NULL);
		KUNIT_EXPECT_EQ(test, rig_frame(test, rec, i)->hdr.dport, RDS_PORT_PROBE);
	}
	KUNIT_EXPECT_EQ(test, rig_path(test, RIG_PEER)->stream->nr_own, 1);
}

#ifdef RDS_TEST_TCP
static void legacy_lanes_are_reset_in_turn_once_acknowledged(struct kunit *test)
{
	static const struct rds_path_manager in_turns = {
		.state_size = sizeof(struct rds_tcp_peer),
		.wanted = wanted_if_queued,
		.reset = rds_tcp_lane_reset,
	};
	struct rig *rig = test->priv;
	struct rig_link *low, *high;
	struct rds_path *path;

	rig->trans.manager = &in_turns;
	low = accept_lane(test, 0, 0);
	high = accept_lane(test, 1, 0);
	path = rig_path(test, RIG_PEER);
	rig_set_sysctl(test, &rig->rn->sysctl.reset_wait_ms, 60 * MSEC_PER_SEC);
	settle(test, low, 2);
	settle(test, high, 2);
	rig_send(test, RIG_PEER, 1);
	rig_frame(test, low, 0);

	spin_lock_bh(path->lock);
	rds_stream_reset(path->stream, RDS_REASON_RESET);
	spin_unlock_bh(path->lock);
	rig_settle(path);
	spin_lock_bh(path->lock);
	rds_stream_reset(path[1].stream, RDS_REASON_RESET);
	spin_unlock_bh(path->lock);
	rig_send(test, RIG_PEER, 2);
	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rig_stage(test, low), RIG_OPEN);
	KUNIT_EXPECT_EQ(test, low->nr_frames, 1);

	rig_ack(test, low, rig_frame(test, low, 0)->hdr.seq);
	rig_expect_closed(test, low, RDS_REASON_RESET);
	low = rig_dialled(test);
	rig_establish(test, low);
	rig_greet(test, low, 0);
	KUNIT_EXPECT_FALSE(test, rig_frame(test, low, 0)->hdr.flags & RDS_HDR_RESENT);
	rig_settle(path + 1);
	KUNIT_EXPECT_EQ(test, rig_stage(test, high), RIG_OPEN);

	settle(test, low, 2);
	rig_expect_closed(test, high, RDS_REASON_RESET);
}
#endif

static void receive_map(struct kunit *test, struct rig_link *rec, u64 version,
			bool congested)
{
	struct rds_hdr hdr = {
		.seq = version,
		.len = RDS_CONG_MAP_LEN,
		.flags = RDS_HDR_CONG_MAP,
	};
	u8 *chunk = kunit_kmalloc(test, RDS_MSG_CHUNK, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, chunk);
	memset(chunk, congested ? 0xff : 0, RDS_MSG_CHUNK);
	rig_receive_frame(test, rec, &hdr, chunk);
}

static void overtaken_map_is_ignored(struct kunit *test)
{
	struct rig_link *fast = accept_lane(test, 0, 1);
	struct rig_link *slow = accept_lane(test, 1, 1);

	receive_map(test, fast, 2, true);
	KUNIT_EXPECT_EQ(test, rig_try_send(test, RIG_PEER, 1), -ENOBUFS);
	receive_map(test, fast, 3, false);
	receive_map(test, slow, 2, true);
	KUNIT_EXPECT_GE(test, rig_try_send(test, RIG_PEER, 1), 0);
}

static void restart_ends_the_links_of_the_old_peer(struct kunit *test)
{
	struct rig_link *old = accept_lane(test, 1, 1);

	rig_receive(test, old, 1000, 0, 1);
	accept_lane(test, 0, 2);
	rig_expect_closed(test, old, RDS_REASON_REPLACED);

	rig_receive(test, accept_lane(test, 1, 2), 5, RDS_HDR_RESENT, 2);
	rig_expect_read(test, 1, 2);
}

static struct kunit_case manager_cases[] = {
	KUNIT_CASE(port_moves_only_with_nothing_outstanding),
	KUNIT_CASE(port_stays_behind_a_cancelled_datagram),
	KUNIT_CASE(messages_leave_a_lane_that_the_peer_gives_up),
	KUNIT_CASE(each_doubt_sends_a_probe),
	KUNIT_CASE(probe_is_answered_at_max_pongs),
#ifdef RDS_TEST_TCP
	KUNIT_CASE(legacy_lanes_are_reset_in_turn_once_acknowledged),
#endif
	KUNIT_CASE(overtaken_map_is_ignored),
	KUNIT_CASE(restart_ends_the_links_of_the_old_peer),
	{}
};

static struct kunit_suite manager_suite = {
	.name = "rds_manager",
	.init = manager_init,
	.test_cases = manager_cases,
};

kunit_test_suite(manager_suite);
