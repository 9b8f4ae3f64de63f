// SPDX-License-Identifier: GPL-2.0
/* A full socket and a peer that takes no refusal: whom it tells, and what still gets past it. */

#include "../sock/sock.h"
#include "rig.h"

#define NEW_PEER	1
#define LEGACY_PEER	0
#define FIRST_SEQ	100

static struct rds_sock *socket_of(struct kunit *test)
{
	return rds_rs(((struct rig *)test->priv)->sock->sk);
}

/* Datagram @tag. Return: false if the transport would have to hold it. */
static bool try_receive(struct kunit *test, struct rig_link *rec, u32 tag)
{
	struct rds_message *msg = rds_msg_alloc(sizeof(tag), GFP_KERNEL);
	struct rds_hdr hdr = {
		.seq = FIRST_SEQ + tag,
		.len = sizeof(tag),
		.sport = RIG_PEER_PORT,
		.dport = RIG_PORT,
	};
	bool taken;

	KUNIT_ASSERT_NOT_NULL(test, msg);
	rds_msg_append(msg, &tag, sizeof(tag), GFP_KERNEL);
	taken = rds_link_receive(rig_pin(test, rec), &hdr, msg);
	rig_unpin(test, rec);
	if (!taken)
		rds_msg_put(msg);
	return taken;
}

/* Return: a link on which datagram 1 has filled the socket. */
static struct rig_link *fill(struct kunit *test, u64 incarnation, u64 seq)
{
	struct rig_link *rec = rig_meet(test, incarnation);
	struct rig *rig = test->priv;

	rig_receive(test, rec, seq, 0, 1);
	rig_set_sysctl(test, &rig->rn->sysctl.max_unread_bytes, 2);
	WRITE_ONCE(rig->sock->sk->sk_rcvbuf, 0);
	KUNIT_ASSERT_FALSE(test, try_receive(test, rec, 2));
	return rec;
}

static void nothing_passes_the_limit_without_need(struct kunit *test)
{
	struct rig_link *rec = fill(test, NEW_PEER, FIRST_SEQ + 1);

	msleep(MSEC_PER_SEC);
	KUNIT_EXPECT_FALSE(test, try_receive(test, rec, 2));
	rig_expect_read(test, 1, 1);
	KUNIT_EXPECT_TRUE(test, try_receive(test, rec, 2));
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_EXPECT_EQ(test, rig_stage(test, rec), RIG_OPEN);
}

static void overdraft_lasts_until_the_ack(struct kunit *test)
{
	struct rig_link *rec = fill(test, NEW_PEER, FIRST_SEQ + 1);

	rig_send(test, RIG_PEER, 7);
	RIG_AWAIT(test, try_receive(test, rec, 2));
	KUNIT_EXPECT_TRUE(test, try_receive(test, rec, 3));
	rig_ack(test, rec, rig_frame(test, rec, 0)->hdr.seq);
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_EXPECT_FALSE(test, try_receive(test, rec, 4));
	rig_expect_read(test, 1, 3);
}

/* The peer has restarted, so its numbers are below the one that we expect. */
static void skipped_datagrams_are_taken_when_resent(struct kunit *test)
{
	struct rig_link *rec = fill(test, LEGACY_PEER, 10 * FIRST_SEQ);
	struct rds_path *path = rig_path(test, RIG_PEER);
	struct rig *rig = test->priv;

	/* The rig does not try again, so the overdraft seems to be of no use. */
	rig_send(test, RIG_PEER, 7);
	RIG_AWAIT(test, READ_ONCE(path->stream->carrier.skipping));
	KUNIT_EXPECT_TRUE(test, try_receive(test, rec, 2));
	KUNIT_EXPECT_TRUE(test, try_receive(test, rec, 3));
	KUNIT_EXPECT_EQ(test, rig_count(test, recv_skipped), 2);
	rig_ack(test, rec, rig_frame(test, rec, 0)->hdr.seq);

	WRITE_ONCE(rig->sock->sk->sk_rcvbuf, SZ_1M);
	rig_expect_read(test, 1, 1);
	rig_expect_closed(test, rec, RDS_REASON_RESEND);
	rec = rig_meet(test, LEGACY_PEER);
	rig_receive(test, rec, FIRST_SEQ + 2, RDS_HDR_RESENT, 2);
	rig_receive(test, rec, FIRST_SEQ + 3, RDS_HDR_RESENT, 3);
	rig_expect_read(test, 2, 2);
}

static void only_senders_hear_of_brief_congestion(struct kunit *test)
{
	struct rig_link *rec = rig_connect(test, RIG_PEER);
	struct rds_path *absent = rig_path(test, RIG_SMALLER);
	struct rds_path *idle = rig_path(test, RIG_OTHER);
	struct rds_path *busy = rig_path(test, RIG_PEER);
	struct rig *rig = test->priv;

	rig_greet(test, rec, NEW_PEER);
	rig_greet(test, rig_connect(test, RIG_OTHER), NEW_PEER);
	WRITE_ONCE(rig->sock->sk->sk_rcvbuf, 6);

	/* However slow the machine, this congestion is never a lasting one. */
	disable_delayed_work_sync(&idle->work);
	rig_receive(test, rec, 1, 0, 1);
	KUNIT_EXPECT_TRUE(test, READ_ONCE(socket_of(test)->rcv.port.congested));
	rig_settle(busy);
	rig_expect_read(test, 1, 1);
	rig_settle(busy);
	KUNIT_EXPECT_FALSE(test, atomic_read(&idle->stream->map_stale));
	KUNIT_EXPECT_FALSE(test, atomic_read(&absent->stream->map_stale));
	KUNIT_EXPECT_EQ(test, rig_count(test, cong_update_queued), 2 + 2);
	enable_delayed_work(&idle->work);

	rig_receive(test, rec, 2, 0, 2);
	msleep(MSEC_PER_SEC + 10);
	rig_expire(idle);
	RIG_AWAIT(test, rig_count(test, cong_update_queued) == 4 + 2);
}

static int stall_init(struct kunit *test)
{
	rig_start(test, NULL);
	((struct rig *)test->priv)->features &= ~RDS_FEATURE_PORTS;
	return 0;
}

static struct kunit_case stall_cases[] = {
	KUNIT_CASE_SLOW(nothing_passes_the_limit_without_need),
	KUNIT_CASE_SLOW(overdraft_lasts_until_the_ack),
	KUNIT_CASE_SLOW(skipped_datagrams_are_taken_when_resent),
	KUNIT_CASE_SLOW(only_senders_hear_of_brief_congestion),
	{}
};

static struct kunit_suite stall_suite = {
	.name = "rds_stall",
	.init = stall_init,
	.test_cases = stall_cases,
};

kunit_test_suite(stall_suite);
