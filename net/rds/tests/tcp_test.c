// SPDX-License-Identifier: GPL-2.0
/* The decisions of the TCP transport: headers, and the order of lanes. */

#include <kunit/test.h>

#include "../tcp/frame.h"
#include "../tcp/manager.h"

#define NEW	RDS_TCP_MEMO_NEW
#define LEGACY	RDS_TCP_MEMO_LEGACY
#define LOST	RDS_LANE_LOST
#define MAP	RDS_HDR_CONG_MAP

static const struct header_case {
	const char *name;
	struct rds_hdr hdr;
	int lane;
	enum rds_tcp_kind kind;
	enum rds_reason reason;
} headers[] = {
	{ "largest datagram", { .seq = 1, .len = RDS_MAX_RECEIVE }, -1, RDS_TCP_MESSAGE },
	{ "oversize", { .seq = 1, .len = RDS_MAX_RECEIVE + 1 }, -1, 0, RDS_REASON_OVERSIZE },
	{ "probe", { .seq = 1, .sport = 1 }, -1, RDS_TCP_PROBE },
	{ "reply", { .seq = 1, .dport = 1 }, -1, RDS_TCP_REPLY },
	{ "legacy map", { .len = 8192, .flags = MAP }, -1, RDS_TCP_MAP },
	{ "empty legacy map", { .flags = MAP }, -1, RDS_TCP_MAP },
	{ "greeting", { .len = 8192, .flags = MAP }, 7, RDS_TCP_MAP },
	{ "request", { .flags = MAP }, 0, RDS_TCP_REQUEST },
	{ "ninth lane", { .flags = MAP }, 8, 0, RDS_REASON_PROTOCOL },
	{ "named datagram", { .seq = 1 }, 0, 0, RDS_REASON_PROTOCOL },
	{ "ack", { .ack = 1 }, -1, RDS_TCP_ACK },
	{ "ack with a payload", { .len = 1 }, -1, 0, RDS_REASON_PROTOCOL },
	{ "datagram without a number", { .dport = 9 }, -1, 0, RDS_REASON_PROTOCOL },
};

KUNIT_ARRAY_PARAM_DESC(headers, headers, name);

static void header_is_classified(struct kunit *test)
{
	const struct header_case *c = test->param_value;
	struct rds_tcp_frame frame;
	struct rds_wire_hdr wire;

	rds_tcp_frame_encode(&wire, &c->hdr, c->lane);
	KUNIT_EXPECT_FALSE(test, rds_tcp_is_answer(&wire));
	KUNIT_ASSERT_EQ(test, rds_tcp_frame_decode(&frame, &wire), c->reason);
	if (c->reason)
		return;
	KUNIT_EXPECT_EQ(test, frame.kind, c->kind);
	KUNIT_EXPECT_EQ(test, frame.lane, c->lane);
}

static void answer_is_no_frame(struct kunit *test)
{
	struct rds_tcp_frame frame;
	struct rds_wire_hdr wire;

	rds_tcp_answer_encode(&wire);
	KUNIT_EXPECT_TRUE(test, rds_tcp_is_answer(&wire));
	KUNIT_EXPECT_EQ(test, rds_tcp_frame_decode(&frame, &wire), RDS_REASON_PROTOCOL);
}

static const struct rds_conn_key equal = {};
static const struct rds_conn_key twin = { .twin = true };
static const struct rds_conn_key smaller = { .faddr.s6_addr[15] = 1 };
static const struct rds_conn_key larger = { .laddr.s6_addr[15] = 1 };

static const struct dial_case {
	const char *name;
	struct rds_lanes view;
	u8 wanted;
	struct rds_tcp_peer peer;
} dials[] = {
	{ "stranger, nothing to say", { &smaller, 1 }, 0 },
	{ "stranger", { &larger, 1, .queued = 0x01 }, 0x01 },
	{ "congested", { &larger, 8, NEW, .congested = true }, 0x01 },
	{ "new peer is away", { &smaller, 8, NEW, .queued = 0x28 }, 0x01 },
	{ "new peer is there", { &larger, 8, NEW, .queued = 0x28, .settled = 0x02 }, 0x28 },
	{ "legacy, lowest first", { &smaller, 8, LEGACY, .settled = 0x0b }, 0x07 },
	{ "legacy, no more than it takes", { &smaller, 2, LEGACY, .settled = 0x03 }, 0x03 },
	{ "legacy, just gone", { &smaller, 8, LEGACY }, 0x01, { .parted = true } },
	{ "legacy, long gone", { &smaller, 8, LEGACY, .now = RDS_TCP_LEGACY_TIME }, 0,
	  { .parted = true } },
	{ "legacy dials us", { &larger, 8, LEGACY, .settled = 0x01 }, 0 },
	{ "legacy, to its own address", { &equal, 8, LEGACY, .settled = 0x01 }, 0x03 },
	{ "legacy, from its own address", { &twin, 8, LEGACY, .settled = 0x01 }, 0 },
	{ "legacy is asked once to dial", { &larger, 8, LEGACY, .queued = 0x30 }, 0x01 },
};

KUNIT_ARRAY_PARAM_DESC(dials, dials, name);

static void lanes_dial_in_turn(struct kunit *test)
{
	const struct dial_case *c = test->param_value;
	struct rds_tcp_peer peer = c->peer;
	struct rds_lanes view = c->view;
	unsigned int index;
	u8 wanted = 0;

	view.state = &peer;
	for (index = 0; index < RDS_TCP_LANES; index++)
		wanted |= rds_tcp_lane_wanted(&view, index) << index;
	KUNIT_EXPECT_EQ(test, wanted, c->wanted);
}

static const struct place_case {
	const char *name;
	struct rds_lanes view;
	struct rds_tcp_arrival arrival;
	int lane;
} places[] = {
	{ "first stream", { &larger, 1 }, { .port = 5 }, 0 },
	{ "behind an unsettled one", { &larger, 1, .taken = 1 }, {}, -EBUSY },
	{ "overdue", { &larger, 1, .taken = 1 }, { .overdue = true }, 1 },
	{ "lowest free", { &larger, 8, LEGACY, .taken = 0x1b, .settled = 0x1b }, {}, 2 },
	{ "none free", { &larger, 2, LEGACY, .taken = 3, .settled = 3 }, {}, -EBUSY },
	{ "silent beside a new peer", { &larger, 8, NEW, .taken = 1, .settled = 1 },
	  { .silent = true }, -EBUSY },
};

KUNIT_ARRAY_PARAM_DESC(places, places, name);

static void stream_finds_its_lane(struct kunit *test)
{
	const struct place_case *c = test->param_value;

	KUNIT_EXPECT_EQ(test, rds_tcp_lane_for(&c->view, &c->arrival), c->lane);
}

static const struct loss_case {
	const char *name;
	struct rds_lane_event loss;
	struct rds_lane_plan plan;
} losses[] = {
	{ "settled", { LOST, 3, RDS_REASON_CLOSED, true, true, true, true }, { .probe = 0x05 } },
	{ "never read", { LOST, 3, RDS_REASON_HEARTBEAT, true }, { .drop = 0x07 } },
	{ "never answered", { LOST, 3, RDS_REASON_TIMEOUT, true } },
	{ "the peer's", { LOST, 3, RDS_REASON_CLOSED, false, true, true, true } },
	{ "a new peer's", { LOST, 3, RDS_REASON_HEARTBEAT, true, true, true } },
};

KUNIT_ARRAY_PARAM_DESC(losses, losses, name);

static void loss_puts_lower_lanes_in_doubt(struct kunit *test)
{
	struct rds_tcp_peer peer = {};
	struct rds_lanes view = { &smaller, 8, .settled = 0x15, .legacy = 0x17, .state = &peer };
	const struct loss_case *c = test->param_value;
	struct rds_lane_plan plan = rds_tcp_lane_event(&view, &c->loss);

	KUNIT_EXPECT_EQ(test, plan.probe, c->plan.probe);
	KUNIT_EXPECT_EQ(test, plan.drop, c->plan.drop);
}

static u8 reset_after(struct rds_lanes *view, enum rds_lane_event_type type, int seconds)
{
	view->now += seconds * HZ;
	return rds_tcp_lane_event(view, &(struct rds_lane_event){ .type = type }).reset;
}

static void lasting_legacy_map_is_fetched_again_once(struct kunit *test)
{
	struct rds_tcp_peer peer = {};
	struct rds_lanes view = {
		&smaller, 1, LEGACY, .queued = 0x09, .settled = 0x0f,
		.legacy_peer = true, .congested = true, .state = &peer,
	};

	/* The map comes before the peer has said how many lanes it takes. */
	reset_after(&view, RDS_LANE_MAP, 0);
	view.width = 8;
	KUNIT_EXPECT_EQ(test, reset_after(&view, RDS_LANE_TICK, 1), 0);
	KUNIT_EXPECT_EQ(test, reset_after(&view, RDS_LANE_TICK, 1), 0x04);
	reset_after(&view, RDS_LANE_MAP, 0);
	KUNIT_EXPECT_EQ(test, reset_after(&view, RDS_LANE_TICK, 9), 0);
}

/* Whichever path came first keeps lane 0, and no two paths share a lane. */
static void ports_map_onto_lanes(struct kunit *test)
{
	struct rds_lanes view = { &larger, .taken = 0xff, .settled = 0xff };
	struct rds_tcp_arrival arrival = {};
	unsigned int first, path;
	int lane;
	u8 seen;

	for (view.width = 1; view.width <= RDS_TCP_LANES; view.width++) {
		for (first = 0; first < view.width; first++) {
			view.memo = rds_tcp_legacy_memo(view.width, true, 40000 + first, 0);
			for (path = 0, seen = 0; path < view.width; path++) {
				arrival.port = 50000 + path;
				lane = rds_tcp_lane_for(&view, &arrival);
				KUNIT_ASSERT_GE(test, lane, 0);
				KUNIT_EXPECT_EQ(test, lane == 0, path == first);
				seen |= BIT(lane);
			}
			KUNIT_EXPECT_EQ(test, seen, (u8)(BIT(view.width) - 1));
		}
	}

	arrival.silent = true;
	view.width = RDS_TCP_LANES;
	KUNIT_EXPECT_EQ(test, rds_tcp_lane_for(&view, &arrival), -EBUSY);
}

static struct kunit_case tcp_cases[] = {
	KUNIT_CASE_PARAM(header_is_classified, headers_gen_params),
	KUNIT_CASE(answer_is_no_frame),
	KUNIT_CASE_PARAM(lanes_dial_in_turn, dials_gen_params),
	KUNIT_CASE_PARAM(stream_finds_its_lane, places_gen_params),
	KUNIT_CASE_PARAM(loss_puts_lower_lanes_in_doubt, losses_gen_params),
	KUNIT_CASE(lasting_legacy_map_is_fetched_again_once),
	KUNIT_CASE(ports_map_onto_lanes),
	{}
};

static struct kunit_suite tcp_suite = {
	.name = "rds_tcp",
	.test_cases = tcp_cases,
};

kunit_test_suite(tcp_suite);
