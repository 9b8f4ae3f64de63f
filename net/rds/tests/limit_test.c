// SPDX-License-Identifier: GPL-2.0
/* The limit on what a link commits, against a model of a busy device. */

#include <kunit/test.h>

#include "../rdma/limit.h"

static const struct wire {
	const char *name;
	u32 bytes_per_us;
	u32 rtt_us;
} wires[] = {
	{ "1 Gbit/s, 50 us", 125, 50 },
	{ "25 Gbit/s, 10 us", 3125, 10 },
	{ "400 Gbit/s, 10 us", 50000, 10 },
	{ "10 Gbit/s, 10 ms", 1250, 10000 },
};

KUNIT_ARRAY_PARAM_DESC(wires, wires, name);

static void saturate(struct rds_rdma_limit *limit, u32 bytes_per_us, u32 rtt_us)
{
	limit->reached = true;
	rds_rdma_limit_update(limit, max(rtt_us, limit->bytes / bytes_per_us));
}

static void limit_fills_the_wire_and_little_more(struct kunit *test)
{
	struct rds_rdma_limit limit = { .bytes = RDS_RDMA_MIN_LIMIT };
	const struct wire *wire = test->param_value;
	u32 pipe = wire->bytes_per_us * wire->rtt_us;
	unsigned int i;

	for (i = 0; i < 200; i++) {
		saturate(&limit, wire->bytes_per_us, wire->rtt_us);
		if (i < 100)
			continue;
		KUNIT_ASSERT_GE(test, limit.bytes, pipe - pipe / 10);
		KUNIT_ASSERT_LE(test, limit.bytes, 2 * (max_t(u32, pipe, RDS_RDMA_MIN_LIMIT) +
							100 * wire->bytes_per_us));
	}
}

static void limit_follows_a_path_that_gets_longer(struct kunit *test)
{
	struct rds_rdma_limit limit = { .bytes = RDS_RDMA_MIN_LIMIT };
	unsigned int i;

	for (i = 0; i < 200; i++)
		saturate(&limit, 1250, i < 100 ? 10 : 5000);
	KUNIT_EXPECT_GE(test, limit.bytes, 1250 * 4500);
}

static void limit_does_not_grow_unless_reached(struct kunit *test)
{
	struct rds_rdma_limit limit = { .bytes = RDS_RDMA_MIN_LIMIT };

	rds_rdma_limit_update(&limit, 10);
	KUNIT_EXPECT_EQ(test, limit.bytes, RDS_RDMA_MIN_LIMIT);
}

static struct kunit_case limit_cases[] = {
	KUNIT_CASE_PARAM(limit_fills_the_wire_and_little_more, wires_gen_params),
	KUNIT_CASE(limit_follows_a_path_that_gets_longer),
	KUNIT_CASE(limit_does_not_grow_unless_reached),
	{}
};

static struct kunit_suite limit_suite = {
	.name = "rds_rdma_limit",
	.test_cases = limit_cases,
};

kunit_test_suite(limit_suite);
