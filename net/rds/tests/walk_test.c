// SPDX-License-Identifier: GPL-2.0
/* Walks over queues: short batches and linear time, whatever happens between. */

#include "../diag/walk.h"
#include "../sock/sock.h"
#include "rig.h"

#define BATCH		RDS_WALK_BATCH
#define NR_BATCHES	4
#define COUNT		(NR_BATCHES * BATCH)

/* Messages are queued with rising tags, from 1. */
struct tally {
	struct rds_walk walk;
	struct kunit *test;
	struct rds_stream *stream;	/* NULL for the socket's receive queue */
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

static struct tally tally_start(struct kunit *test, struct rds_stream *stream)
{
	return (struct tally){ .walk.visit = count_visit, .test = test, .stream = stream };
}

static bool step(struct tally *tally)
{
	unsigned int before = tally->visits;
	struct rds_stream *stream = tally->stream;
	bool more;

	more = stream ? rds_walk_stream(&tally->walk, stream, RIG_PORT) :
		      rds_walk_rcvq(&tally->walk, rig_rs(tally->test));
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

static struct list_head *flow_queue(struct rds_stream *stream)
{
	return &rds_flows_from(&stream->flows, RIG_PORT)->queue;
}

/* Each goes to the port of its tag, so that it can be cancelled alone. */
static struct tally queue_unsent(struct kunit *test)
{
	struct rds_stream *stream = rig_path(test, RIG_PEER)->stream;
	u32 tag;

	for (tag = 1; tag <= COUNT; tag++) {
		rig_send(test, RIG_PEER, tag);
		spin_lock_bh(&stream->lock);
		list_last_entry(flow_queue(stream), struct rds_message, node)->tx.dport = tag;
		spin_unlock_bh(&stream->lock);
	}
	return tally_start(test, stream);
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

static void stream_takes_one_pass_and_omits_latecomers(struct kunit *test)
{
	struct tally tally = queue_unsent(test);

	step(&tally);
	rig_send(test, RIG_PEER, COUNT + 1);
	finish(&tally, COUNT, NR_BATCHES);
}

static void stream_loses_only_what_is_cancelled(struct kunit *test)
{
	struct tally tally = queue_unsent(test);

	step(&tally);
	cancel(test, BATCH + 1);
	finish(&tally, COUNT - 1, 1 + NR_BATCHES);
}

static void stream_stays_linear_under_endless_cancels(struct kunit *test)
{
	struct tally tally = queue_unsent(test);

	while (step(&tally))
		cancel(test, tally.walk.next->tx.dport);
	KUNIT_EXPECT_LE(test, tally.batches, 4 * NR_BATCHES + 1);
}

static void stream_does_not_follow_a_message_to_its_other_list(struct kunit *test)
{
	struct tally tally = queue_unsent(test);
	struct rds_stream *stream = tally.stream;
	struct rds_message *taken;

	step(&tally);
	/* As a link would take them; the rig's take too few. */
	taken = tally.walk.next;
	spin_lock_bh(&stream->lock);
	list_cut_position(&stream->unacked, flow_queue(stream), &taken->node);
	taken->tx.numbered = true;
	spin_unlock_bh(&stream->lock);
	step(&tally);

	spin_lock_bh(&stream->lock);
	taken->tx.numbered = false;
	list_splice_init(&stream->unacked, flow_queue(stream));
	spin_unlock_bh(&stream->lock);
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

static void socket_takes_one_pass_beside_a_reader(struct kunit *test)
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
	KUNIT_CASE(stream_takes_one_pass_and_omits_latecomers),
	KUNIT_CASE(stream_loses_only_what_is_cancelled),
	KUNIT_CASE(stream_stays_linear_under_endless_cancels),
	KUNIT_CASE(stream_does_not_follow_a_message_to_its_other_list),
	KUNIT_CASE(socket_takes_one_pass_beside_a_reader),
	{}
};

static struct kunit_suite walk_suite = {
	.name = "rds_walk",
	.init = rig_init,
	.test_cases = walk_cases,
};

kunit_test_suite(walk_suite);
