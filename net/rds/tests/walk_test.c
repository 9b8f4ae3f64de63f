// SPDX-License-Identifier: GPL-2.0
/* Walks over queues: short batches and linear time, whatever happens between. */

#include "../sock.h"
#include "../walk.h"
#include "rig.h"

#define BATCH		RDS_WALK_BATCH
#define NR_BATCHES	4
#define COUNT		(NR_BATCHES * BATCH)

/* Messages are queued with rising tags, from 1. */
struct tally {
	struct rds_walk walk;
	struct kunit *test;
	struct rds_lane *lane;	/* NULL for the socket's inbox */
	unsigned int visits;
	unsigned int batches;
	u32 last_tag;
};

static struct rds_sock *rig_rs(struct kunit *test)
{
	return rds_rs(((struct rig *)test->priv)->sock->sk);
}

static void count_visit(struct rds_walk *walk, const struct rds_message *msg)
{
	struct tally *tally = container_of(walk, struct tally, walk);
	u32 tag = *(const u32 *)msg->vec;

	KUNIT_EXPECT_GT(tally->test, tag, tally->last_tag);
	tally->last_tag = tag;
	tally->visits++;
}

static struct tally tally_start(struct kunit *test, struct rds_lane *lane)
{
	return (struct tally){ .walk.visit = count_visit, .test = test, .lane = lane };
}

static bool step(struct tally *tally)
{
	unsigned int before = tally->visits;
	struct rds_lane *lane = tally->lane;
	bool more;

	more = lane ? rds_walk_lane(&tally->walk, lane, &lane->unsent) :
		      rds_walk_inbox(&tally->walk, rig_rs(tally->test));
	KUNIT_EXPECT_LE(tally->test, tally->visits - before, BATCH);
	tally->batches++;
	return more;
}

static void finish(struct tally *tally, unsigned int visits, unsigned int batches)
{
	while (step(tally))
		;
	KUNIT_EXPECT_EQ(tally->test, tally->visits, visits);
	KUNIT_EXPECT_EQ(tally->test, tally->batches, batches);
}

/* Each goes to the port of its tag, so that it can be cancelled alone. */
static struct tally queue_unsent(struct kunit *test)
{
	struct rds_lane *lane = rig_lane(test, RIG_PEER);
	u32 tag;

	for (tag = 1; tag <= COUNT; tag++) {
		rig_send(test, RIG_PEER, tag);
		spin_lock_bh(&lane->conn->lock);
		list_last_entry(&lane->unsent, struct rds_message, node)->tx.dport = tag;
		spin_unlock_bh(&lane->conn->lock);
	}
	return tally_start(test, lane);
}

static void cancel(struct kunit *test, u32 tag)
{
	struct socket *sock = ((struct rig *)test->priv)->sock;
	struct sockaddr_in name = {
		.sin_family = AF_INET,
		.sin_port = htons(tag),
		.sin_addr.s_addr = rig_key(RIG_PEER).faddr.s6_addr32[3],
	};

	KUNIT_EXPECT_EQ(test, sock->ops->setsockopt(sock, SOL_RDS, RDS_CANCEL_SENT_TO,
						    KERNEL_SOCKPTR(&name), sizeof(name)), 0);
}

static void lane_takes_one_pass_and_omits_latecomers(struct kunit *test)
{
	struct tally tally = queue_unsent(test);

	step(&tally);
	rig_send(test, RIG_PEER, COUNT + 1);
	finish(&tally, COUNT, NR_BATCHES);
}

static void lane_loses_only_what_is_cancelled(struct kunit *test)
{
	struct tally tally = queue_unsent(test);

	step(&tally);
	cancel(test, BATCH + 1);
	finish(&tally, COUNT - 1, 1 + NR_BATCHES);
}

static void lane_stays_linear_under_endless_cancels(struct kunit *test)
{
	struct tally tally = queue_unsent(test);

	while (step(&tally))
		cancel(test, tally.walk.next->tx.dport);
	KUNIT_EXPECT_LE(test, tally.batches, 4 * NR_BATCHES + 1);
}

static void lane_does_not_follow_a_message_to_its_other_list(struct kunit *test)
{
	struct tally tally = queue_unsent(test);
	struct rds_lane *lane = tally.lane;
	struct list_head *cut;

	step(&tally);
	/* As a link would take them; the rig's take too few. */
	cut = &tally.walk.next->node;
	spin_lock_bh(&lane->conn->lock);
	list_cut_position(&lane->unacked, &lane->unsent, cut);
	spin_unlock_bh(&lane->conn->lock);
	step(&tally);

	spin_lock_bh(&lane->conn->lock);
	list_splice_init(&lane->unacked, &lane->unsent);
	spin_unlock_bh(&lane->conn->lock);
	finish(&tally, COUNT - 1, NR_BATCHES);
}

static struct rig_link *queue_unread(struct kunit *test)
{
	struct rig_link *rec = rig_connect(test, RIG_PEER);
	u32 tag;

	rig_greet(test, rec, 0);
	for (tag = 1; tag <= COUNT; tag++)
		rig_receive(test, rec, tag, 0, tag);
	return rec;
}

static void read_some(struct kunit *test, unsigned int count)
{
	while (count--)
		KUNIT_EXPECT_EQ(test, rig_read(test, NULL, 0), sizeof(u32));
}

static void inbox_takes_one_pass_beside_a_reader(struct kunit *test)
{
	struct rig_link *rec = queue_unread(test);
	struct tally tally = tally_start(test, NULL);

	step(&tally);
	read_some(test, BATCH + 1);
	rig_receive(test, rec, COUNT + 1, 0, COUNT + 1);
	finish(&tally, COUNT - 1, NR_BATCHES);

	tally = tally_start(test, NULL);
	step(&tally);
	read_some(test, COUNT - BATCH);
	rig_receive(test, rec, COUNT + 2, 0, COUNT + 2);
	finish(&tally, BATCH, 2);
}

static struct kunit_case walk_cases[] = {
	KUNIT_CASE(lane_takes_one_pass_and_omits_latecomers),
	KUNIT_CASE(lane_loses_only_what_is_cancelled),
	KUNIT_CASE(lane_stays_linear_under_endless_cancels),
	KUNIT_CASE(lane_does_not_follow_a_message_to_its_other_list),
	KUNIT_CASE(inbox_takes_one_pass_beside_a_reader),
	{}
};

static struct kunit_suite walk_suite = {
	.name = "rds_walk",
	.init = rig_init,
	.test_cases = walk_cases,
};

kunit_test_suite(walk_suite);
