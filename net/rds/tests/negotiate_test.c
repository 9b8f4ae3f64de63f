// SPDX-License-Identifier: GPL-2.0
/* Version negotiation: the layout of private data, and what follows from it. */

#include <kunit/test.h>
#include <linux/inet.h>

#include "../rdma/negotiate.h"

static const struct hello_case {
	const char *name;
	const char *from, *to;
	u16 version;
	u8 tos;
	bool marked;
	size_t len;
	u8 bytes[56];
} hellos[] = {
	{
		"IPv4, legacy", "::ffff:192.0.2.1", "::ffff:192.0.2.2",
		0x0301, 0, false, 32,
		{ 192, 0, 2, 1, 192, 0, 2, 2, 3, 1, 0x00, 0x03 },
	}, {
		"IPv4, marked", "::ffff:192.0.2.1", "::ffff:192.0.2.2",
		0x0401, 7, true, 32,
		{ 192, 0, 2, 1, 192, 0, 2, 2, 4, 1, 16, 0x03, 7, 0, 0x10, 0x00,
		  [28] = 'R', 'D', 'N', 'G' },
	}, {
		"IPv6, legacy", "2001:db8::1", "fe80::2",
		0x0301, 255, false, 56,
		{ 0x20, 0x01, 0x0d, 0xb8, [15] = 1, 0xfe, 0x80, [31] = 2,
		  3, 1, 0x00, 0x03, 255 },
	}, {
		"IPv6, marked", "2001:db8::1", "fe80::2",
		0x0401, 7, true, 56,
		{ 0x20, 0x01, 0x0d, 0xb8, [15] = 1, 0xfe, 0x80, [31] = 2,
		  4, 1, 16, 0x03, 7, 0, 0x10, 0x00, [52] = 'R', 'D', 'N', 'G' },
	},
};

KUNIT_ARRAY_PARAM_DESC(hellos, hellos, name);

static struct rds_rdma_hello hello_of_case(struct kunit *test)
{
	const struct hello_case *c = test->param_value;
	struct rds_rdma_hello hello = {
		.version = c->version,
		.minor_mask = RDS_RDMA_MINOR_MASK,
		.grant = 16,
		.tos = c->tos,
		.marked = c->marked,
	};

	KUNIT_ASSERT_TRUE(test, in6_pton(c->from, -1, hello.from.s6_addr, -1, NULL));
	KUNIT_ASSERT_TRUE(test, in6_pton(c->to, -1, hello.to.s6_addr, -1, NULL));
	return hello;
}

static void hello_encodes_every_byte(struct kunit *test)
{
	struct rds_rdma_hello hello = hello_of_case(test);
	const struct hello_case *c = test->param_value;
	u8 data[RDS_RDMA_HELLO_MAX];

	memset(data, 0xff, sizeof(data));
	KUNIT_ASSERT_EQ(test, rds_rdma_hello_encode(data, &hello), c->len);
	KUNIT_EXPECT_MEMEQ(test, data, c->bytes, c->len);
}

static void hello_decodes(struct kunit *test)
{
	struct rds_rdma_hello got, want = hello_of_case(test);
	const struct hello_case *c = test->param_value;
	u8 reply[196] = {};	/* as the CM pads it */

	memcpy(reply, c->bytes, c->len);
	rds_rdma_hello_decode(&got, c->len == 32, reply, sizeof(reply));
	KUNIT_EXPECT_MEMEQ(test, &got.from, &want.from, sizeof(got.from));
	KUNIT_EXPECT_MEMEQ(test, &got.to, &want.to, sizeof(got.to));
	KUNIT_EXPECT_EQ(test, got.version, want.version);
	KUNIT_EXPECT_EQ(test, got.minor_mask, want.minor_mask);
	KUNIT_EXPECT_EQ(test, got.grant, want.marked ? want.grant : 0);
	KUNIT_EXPECT_EQ(test, got.tos, want.tos);
	KUNIT_EXPECT_EQ(test, got.marked, want.marked);
}

static void hello_is_not_read_past_its_end(struct kunit *test)
{
	const struct hello_case *c = test->param_value;
	size_t len, version_end = c->len == 32 ? 10 : 34;
	struct rds_rdma_hello got;

	for (len = 0; len < c->len; len++) {
		rds_rdma_hello_decode(&got, c->len == 32, c->bytes, len);
		KUNIT_EXPECT_FALSE_MSG(test, got.marked, "%zu bytes", len);
		KUNIT_EXPECT_EQ_MSG(test, rds_rdma_speaks(got.version),
				    len >= version_end, "%zu bytes", len);
	}
	rds_rdma_hello_decode(&got, c->len == 32, NULL, c->len);
	KUNIT_EXPECT_EQ(test, got.version, 0);
}

static void reject_tells_a_legacy_peer_to_try_again(struct kunit *test)
{
	u8 want[] = { 0xff, 0xff, 0xff, 0xff, 'R', 'D', 'N', 'G', 0, 0, 0, 0, 3, 1, 4, 1 };
	static const enum rds_rdma_refusal refusals[] = {
		RDS_RDMA_REFUSE_BUSY, RDS_RDMA_REFUSE_VERSION, RDS_RDMA_REFUSE_ADDRESS,
	};
	struct rds_rdma_wire_reject got;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(refusals); i++) {
		want[8] = i + 1;
		memset(&got, 0x55, sizeof(got));
		KUNIT_ASSERT_EQ(test, rds_rdma_reject_encode(&got, refusals[i], true), 16);
		KUNIT_EXPECT_MEMEQ(test, &got, want, 16);

		memset(&got, 0x55, sizeof(got));
		KUNIT_ASSERT_EQ(test, rds_rdma_reject_encode(&got, refusals[i], false), 4);
		KUNIT_EXPECT_MEMEQ(test, &got, want, 4);
	}
}

static const struct choice_case {
	const char *name;
	u16 version, mask, choice;
} choices[] = {
	{ "all zeros", 0, 0, 0 },
	{ "major 0 with a mask", 0x0001, 0x3, 0 },
	{ "2.0", 0x0200, 0x3, 0 },
	{ "2.1", 0x0201, 0x3, 0 },
	{ "3.0", 0x0300, 0x1, 0 },
	{ "3.0 that claims minor 1", 0x0300, 0x3, 0 },
	{ "3.1", 0x0301, 0x3, 0x0301 },
	{ "3.1 with no mask", 0x0301, 0, 0x0301 },
	{ "3.2 or 3.1", 0x0302, 0x6, 0x0301 },
	{ "3.2 alone", 0x0302, 0x4, 0 },
	{ "4.0 alone", 0x0400, 0x1, 0 },
	{ "4.0 or 4.1", 0x0400, 0x3, 0x0401 },
	{ "4.1", 0x0401, 0x3, 0x0401 },
	{ "4.255 or 4.1", 0x04ff, 0xffff, 0x0401 },
	{ "4.2 or 4.0", 0x0402, 0x5, 0 },
	{ "5.0", 0x0500, 0x3, 0 },
	{ "5.1", 0x0501, 0x3, 0 },
};

KUNIT_ARRAY_PARAM_DESC(choices, choices, name);

static void request_gets_the_highest_common_version(struct kunit *test)
{
	const struct choice_case *c = test->param_value;
	struct rds_rdma_hello request = { .version = c->version, .minor_mask = c->mask };

	KUNIT_EXPECT_EQ(test, rds_rdma_choose(&request), c->choice);
}

static void reply_must_name_3_1_or_4_1(struct kunit *test)
{
	unsigned int version, spoken = 0;

	for (version = 0; version <= U16_MAX; version++)
		spoken += rds_rdma_speaks(version);
	KUNIT_EXPECT_EQ(test, spoken, 2);
	KUNIT_EXPECT_TRUE(test, rds_rdma_speaks(0x0301));
	KUNIT_EXPECT_TRUE(test, rds_rdma_speaks(0x0401));
}

#define TYPED(...)	{ 0xff, 0xff, 0xff, 0xff, 'R', 'D', 'N', 'G', __VA_ARGS__ }

static const struct reject_case {
	const char *name;
	u16 proposed;
	u8 bytes[16];
	enum rds_reason reason;
	u16 next;
} rejects[] = {
	{ "busy", 0x0401, TYPED(1), RDS_REASON_BUSY, 0x0401 },
	{ "busy keeps a downgrade", 0x0301, TYPED(1), RDS_REASON_BUSY, 0x0301 },
	{ "wants 3.1", 0x0401, TYPED(2, [12] = 3, 1, 3, 1), RDS_REASON_DOWNGRADE, 0x0301 },
	{ "wants 2.0 to 4.0", 0x0401, TYPED(2, [12] = 2, 0, 4, 0),
	  RDS_REASON_DOWNGRADE, 0x0301 },
	{ "wants 3.1 again", 0x0301, TYPED(2, [12] = 3, 1, 3, 1), RDS_REASON_VERSION, 0x0401 },
	{ "too old", 0x0401, TYPED(2, [12] = 2, 0, 3, 0), RDS_REASON_VERSION, 0x0401 },
	{ "too new", 0x0401, TYPED(2, [12] = 5, 0, 6, 0), RDS_REASON_VERSION, 0x0401 },
	{ "no range", 0x0401, TYPED(2), RDS_REASON_VERSION, 0x0401 },
	{ "address", 0x0401, TYPED(3), RDS_REASON_REJECTED, 0x0401 },
	{ "unknown refusal", 0x0301, TYPED(99), RDS_REASON_REJECTED, 0x0401 },
	{ "code 0", 0x0401, { 0 }, RDS_REASON_REFUSED, 0x0301 },
	{ "code 0 to 3.1", 0x0301, { 0 }, RDS_REASON_REFUSED, 0x0401 },
	{ "code 1, little-endian", 0x0401, { 1, 0, 0, 0 }, RDS_REASON_REFUSED, 0x0301 },
	{ "code 1, big-endian", 0x0401, { 0, 0, 0, 1 }, RDS_REASON_REFUSED, 0x0301 },
	{ "code 1 to 3.1", 0x0301, { 1, 0, 0, 0 }, RDS_REASON_REFUSED, 0x0401 },
	{ "code 2", 0x0401, { 2, 0, 0, 0 }, RDS_REASON_REJECTED, 0x0401 },
	{ "code -95", 0x0401, { 0xa1, 0xff, 0xff, 0xff }, RDS_REASON_REJECTED, 0x0401 },
	{ "code -1 with no marker", 0x0401, { 0xff, 0xff, 0xff, 0xff, [8] = 2 },
	  RDS_REASON_REJECTED, 0x0401 },
	{ "access denied", 0x0401, { 0x20, 0x00, 0x01, 0x04 }, RDS_REASON_REJECTED, 0x0401 },
};

KUNIT_ARRAY_PARAM_DESC(rejects, rejects, name);

static void reject_decides_the_next_proposal(struct kunit *test)
{
	const struct reject_case *c = test->param_value;
	u16 retry = c->proposed == 0x0401 ? 0 : c->proposed;
	struct rds_rdma_verdict verdict;
	u8 data[148] = {};	/* as the CM pads it */

	KUNIT_ASSERT_EQ(test, rds_rdma_propose(retry), c->proposed);
	memcpy(data, c->bytes, sizeof(c->bytes));
	verdict = rds_rdma_judge_reject(retry, true, data, sizeof(data));
	KUNIT_EXPECT_EQ(test, verdict.reason, c->reason);
	KUNIT_EXPECT_EQ(test, rds_rdma_propose(verdict.retry), c->next);
}

static void reject_is_typed_only_if_whole_and_wanted(struct kunit *test)
{
	static const u8 busy[16] = TYPED(1);

	KUNIT_EXPECT_EQ(test, rds_rdma_judge_reject(0, false, busy, 16).reason,
			RDS_REASON_REJECTED);
	KUNIT_EXPECT_EQ(test, rds_rdma_judge_reject(0, true, busy, 8).reason,
			RDS_REASON_REJECTED);
	KUNIT_EXPECT_EQ(test, rds_rdma_judge_reject(0, true, NULL, 16).reason,
			RDS_REASON_REFUSED);
}

static void query_is_a_request_that_nobody_accepts(struct kunit *test)
{
	static const u8 want[] = { 0xff, 0, 0, 0, 0, 0x12, 0x34, 0x56, 0xfe, 0x80, [23] = 9 };
	struct rds_rdma_origin got, origin = rds_rdma_origin(0x123456, want + 8);
	struct rds_rdma_hello seen, hello = hello_of_case(test);
	const struct hello_case *c = test->param_value;
	size_t at = c->len - sizeof(want);
	u8 data[RDS_RDMA_HELLO_MAX];

	memset(data, 0x55, sizeof(data));
	KUNIT_ASSERT_EQ(test, rds_rdma_query_encode(data, &hello.from, &hello.to, &origin),
			c->len);
	KUNIT_EXPECT_MEMEQ(test, data, c->bytes, at);
	KUNIT_EXPECT_MEMEQ(test, data + at, want, sizeof(want));

	rds_rdma_hello_decode(&seen, c->len == 32, data, c->len);
	KUNIT_EXPECT_EQ(test, seen.version, RDS_RDMA_QUERY);
	KUNIT_EXPECT_EQ(test, rds_rdma_choose(&seen), 0);
	got = rds_rdma_query_decode(c->len == 32, data, c->len);
	KUNIT_EXPECT_MEMEQ(test, &got, &origin, sizeof(got));
	got = rds_rdma_query_decode(c->len == 32, data, c->len - 1);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(got.qpn), 0);
}

#define BUSY		RDS_RDMA_REFUSE_BUSY
#define UNTRUSTED	RDS_RDMA_REFUSE_UNTRUSTED

static const struct answer_case {
	const char *name;
	u8 bytes[16];
	enum rds_rdma_refusal checked, strict;
} answers[] = {
	{ "vouched", TYPED(5), 0, 0 },
	{ "disowned", TYPED(4), UNTRUSTED, UNTRUSTED },
	{ "mainline", { 1 }, 0, UNTRUSTED },
	{ "legacy, code 0", { 0 }, 0, UNTRUSTED },
	{ "version 0.1", TYPED(2, [12] = 3, 1, 4, 1), 0, UNTRUSTED },
	{ "version 0.1, untyped", { 0xff, 0xff, 0xff, 0xff }, 0, UNTRUSTED },
	{ "wrong address", TYPED(3), BUSY, BUSY },
	{ "unknown refusal", TYPED(99), BUSY, BUSY },
};

KUNIT_ARRAY_PARAM_DESC(answers, answers, name);

static void listener_decides_whatever_the_port(struct kunit *test)
{
	const struct answer_case *c = test->param_value;
	enum rds_rdma_answer answer = rds_rdma_judge_answer(c->bytes, sizeof(c->bytes));

	KUNIT_EXPECT_EQ(test, rds_rdma_judge_caller(answer, false, false), c->checked);
	KUNIT_EXPECT_EQ(test, rds_rdma_judge_caller(answer, true, false), c->checked);
	KUNIT_EXPECT_EQ(test, rds_rdma_judge_caller(answer, true, true), c->strict);
}

static void port_counts_only_where_there_is_no_rds(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rds_rdma_judge_caller(RDS_RDMA_ANSWER_NO_RDS, true, false), 0);
	KUNIT_EXPECT_EQ(test, rds_rdma_judge_caller(RDS_RDMA_ANSWER_NO_RDS, false, false),
			UNTRUSTED);
	KUNIT_EXPECT_EQ(test, rds_rdma_judge_caller(RDS_RDMA_ANSWER_NO_RDS, true, true),
			UNTRUSTED);
	KUNIT_EXPECT_EQ(test, rds_rdma_judge_caller(RDS_RDMA_ANSWER_PENDING, true, false),
			BUSY);
}

static struct kunit_case negotiate_cases[] = {
	KUNIT_CASE_PARAM(hello_encodes_every_byte, hellos_gen_params),
	KUNIT_CASE_PARAM(hello_decodes, hellos_gen_params),
	KUNIT_CASE_PARAM(hello_is_not_read_past_its_end, hellos_gen_params),
	KUNIT_CASE(reject_tells_a_legacy_peer_to_try_again),
	KUNIT_CASE_PARAM(request_gets_the_highest_common_version, choices_gen_params),
	KUNIT_CASE(reply_must_name_3_1_or_4_1),
	KUNIT_CASE_PARAM(reject_decides_the_next_proposal, rejects_gen_params),
	KUNIT_CASE(reject_is_typed_only_if_whole_and_wanted),
	KUNIT_CASE_PARAM(query_is_a_request_that_nobody_accepts, hellos_gen_params),
	KUNIT_CASE_PARAM(listener_decides_whatever_the_port, answers_gen_params),
	KUNIT_CASE(port_counts_only_where_there_is_no_rds),
	{}
};

static struct kunit_suite negotiate_suite = {
	.name = "rds_rdma_negotiate",
	.test_cases = negotiate_cases,
};

kunit_test_suite(negotiate_suite);
