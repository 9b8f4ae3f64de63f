// SPDX-License-Identifier: GPL-2.0
/* The vote on which CPU polls a completion queue. */

#include <kunit/test.h>

#include "../rdma/steer.h"

static void stream_from(struct rds_rdma_steer *steer, u32 cpu, unsigned int completions)
{
	while (completions--)
		rds_rdma_steer_vote(steer, cpu);
}

static void queue_follows_a_steady_sender(struct kunit *test)
{
	struct rds_rdma_steer steer = {};

	stream_from(&steer, 3, RDS_RDMA_STEER_SCORE - 1);
	KUNIT_EXPECT_EQ(test, rds_rdma_steer_cpu(&steer), -1);
	stream_from(&steer, 3, 10000);
	KUNIT_EXPECT_EQ(test, rds_rdma_steer_cpu(&steer), 3);

	/* A worker sends now and then. */
	stream_from(&steer, 0, 2);
	KUNIT_EXPECT_EQ(test, rds_rdma_steer_cpu(&steer), 3);
	/* The scheduler has moved the sender. */
	stream_from(&steer, 5, 40);
	KUNIT_EXPECT_EQ(test, rds_rdma_steer_cpu(&steer), 5);
}

static void queue_stays_among_several_senders(struct kunit *test)
{
	struct rds_rdma_steer steer = {};
	unsigned int i;

	for (i = 0; i < 1000; i++) {
		rds_rdma_steer_vote(&steer, i % 8 ? 1 : 2);
		KUNIT_ASSERT_EQ(test, rds_rdma_steer_cpu(&steer), -1);
	}
}

static void arrivals_end_the_steering(struct kunit *test)
{
	struct rds_rdma_steer steer = {};
	unsigned int i;

	stream_from(&steer, 1, 10000);
	for (i = 0; i < 5; i++)
		rds_rdma_steer_against(&steer);
	for (i = 0; i < 1000; i++) {
		KUNIT_ASSERT_EQ(test, rds_rdma_steer_cpu(&steer), -1);
		rds_rdma_steer_against(&steer);
		stream_from(&steer, 1, RDS_RDMA_STEER_PENALTY);
	}
}

static struct kunit_case steer_cases[] = {
	KUNIT_CASE(queue_follows_a_steady_sender),
	KUNIT_CASE(queue_stays_among_several_senders),
	KUNIT_CASE(arrivals_end_the_steering),
	{}
};

static struct kunit_suite steer_suite = {
	.name = "rds_rdma_steer",
	.test_cases = steer_cases,
};

kunit_test_suite(steer_suite);
