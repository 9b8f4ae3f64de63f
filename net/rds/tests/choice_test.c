// SPDX-License-Identifier: GPL-2.0
/* The decisions of a failover. */

#include <kunit/test.h>
#include <linux/rds.h>

#include "../conn/choice.h"

#define RDMA	BIT(RDS_TRANS_IB)
#define TCP	BIT(RDS_TRANS_TCP)
#define SILENCE	100

static struct in6_addr host(u8 net, u8 node)
{
	return (struct in6_addr){ .s6_addr = { 0xfd, net, [15] = node } };
}

/* The rank of the path on network @net, for an RDMA connection on network 0. */
static u8 rank(const struct rds_offers *ours, const struct rds_offers *theirs, u8 net, u8 transport)
{
	struct rds_conn_key home = { host(0, 1), host(0, 2), .transport = RDS_TRANS_IB };
	struct rds_conn_key key = { host(net, 1), host(net, 2), .transport = transport };

	return rds_choice_rank(ours, theirs, &home, &key);
}

static struct rds_offers offers_of(u8 node)
{
	return (struct rds_offers){ 3, {
		{ host(0, node), RDMA | TCP },
		{ host(1, node), RDMA | TCP },
		{ host(2, node), RDMA },
	} };
}

static void any_rdma_comes_before_tcp(struct kunit *test)
{
	struct rds_offers a = offers_of(1), b = offers_of(2);

	b.offer[2].backup = true;
	KUNIT_EXPECT_EQ(test, rank(&a, &b, 0, RDS_TRANS_IB), 0);
	KUNIT_EXPECT_LT(test, rank(&a, &b, 0, RDS_TRANS_IB), rank(&a, &b, 1, RDS_TRANS_IB));
	KUNIT_EXPECT_LT(test, rank(&a, &b, 1, RDS_TRANS_IB), rank(&a, &b, 2, RDS_TRANS_IB));
	KUNIT_EXPECT_LT(test, rank(&a, &b, 2, RDS_TRANS_IB), rank(&a, &b, 0, RDS_TRANS_TCP));
	KUNIT_EXPECT_LT(test, rank(&a, &b, 0, RDS_TRANS_TCP), rank(&a, &b, 1, RDS_TRANS_TCP));

	a.offer[0].drained = RDMA;
	KUNIT_EXPECT_LT(test, rank(&a, &b, 1, RDS_TRANS_TCP), rank(&a, &b, 0, RDS_TRANS_IB));
	KUNIT_EXPECT_FALSE(test, rank(&a, &b, 0, RDS_TRANS_TCP) & RDS_RANK_DRAINED);
}

static void path_needs_both_offers(struct kunit *test)
{
	struct rds_offers a = offers_of(1), b = offers_of(2);

	KUNIT_EXPECT_TRUE(test, rank(&a, &b, 2, RDS_TRANS_TCP) & RDS_RANK_NONE);
	KUNIT_EXPECT_TRUE(test, rank(&a, &b, 3, RDS_TRANS_IB) & RDS_RANK_NONE);
	b.count = 1;
	KUNIT_EXPECT_TRUE(test, rank(&a, &b, 1, RDS_TRANS_IB) & RDS_RANK_NONE);
	KUNIT_EXPECT_FALSE(test, rank(&a, &b, 0, RDS_TRANS_TCP) & RDS_RANK_NONE);
}

static struct rds_pick pick(const struct rds_option *two, unsigned long age, bool certain)
{
	return rds_choice_pick(two, 2, (struct rds_search){ age, SILENCE, certain });
}

static void silence_must_outlast_an_answer(struct kunit *test)
{
	struct rds_option options[] = { { .rank = 4 }, { .rank = 1 } };

	KUNIT_EXPECT_EQ(test, pick(options, 10000, false).index, -1);
	KUNIT_EXPECT_EQ(test, pick(options, 10000, false).wait, LONG_MAX);

	options[1] = (struct rds_option){ 1, true, 10 };
	KUNIT_EXPECT_EQ(test, pick(options, 10, false).index, -1);
	KUNIT_EXPECT_EQ(test, pick(options, 10, false).wait, SILENCE / 2);
	KUNIT_EXPECT_EQ(test, pick(options, 10 + SILENCE / 2, false).index, 1);

	/* The slower the answer, the more the old link is allowed. */
	options[1].delay = 1000;
	KUNIT_EXPECT_EQ(test, pick(options, 1000, false).wait, 500);
}

static void better_standby_is_waited_for(struct kunit *test)
{
	struct rds_option options[] = { { 4, true, 1 }, { .rank = 1 } };

	KUNIT_EXPECT_EQ(test, pick(options, 2, true).index, -1);
	KUNIT_EXPECT_EQ(test, pick(options, SILENCE, true).index, 0);
	options[1] = (struct rds_option){ 1, true, 2 };
	KUNIT_EXPECT_EQ(test, pick(options, 2, true).index, 1);
}

static void probation_doubles_up_to_a_limit(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rds_choice_probation_ms(0, 5000), 1000);
	KUNIT_EXPECT_EQ(test, rds_choice_probation_ms(0, 0), 0);
	KUNIT_EXPECT_EQ(test, rds_choice_probation_ms(1, 5000), 5000);
	KUNIT_EXPECT_EQ(test, rds_choice_probation_ms(3, 5000), 20000);
	KUNIT_EXPECT_EQ(test, rds_choice_probation_ms(U8_MAX, 5000), 320000);
}

static struct kunit_case choice_cases[] = {
	KUNIT_CASE(any_rdma_comes_before_tcp),
	KUNIT_CASE(path_needs_both_offers),
	KUNIT_CASE(silence_must_outlast_an_answer),
	KUNIT_CASE(better_standby_is_waited_for),
	KUNIT_CASE(probation_doubles_up_to_a_limit),
	{}
};

static struct kunit_suite choice_suite = {
	.name = "rds_choice",
	.test_cases = choice_cases,
};

kunit_test_suite(choice_suite);
