// SPDX-License-Identifier: GPL-2.0
/* In order and once: acks, resends, duplicates, restarts and tombstones. */

#include "../sock/sock.h"
#include "rig.h"

#define RESEND_FLAGS	(RDS_HDR_RESENT | RDS_HDR_ACK_REQUIRED)

static unsigned int queued(struct kunit *test)
{
	struct rig *rig = test->priv;

	return READ_ONCE(rds_rs(rig->sock->sk)->snd.count);
}

/* Open the next link that is dialled, which takes so many datagrams. */
static struct rig_link *answer(struct kunit *test, unsigned int capacity)
{
	struct rig_link *rec = rig_dialled(test);
	struct rig *rig = test->priv;

	spin_lock_bh(&rig->lock);
	rec->capacity = capacity;
	spin_unlock_bh(&rig->lock);
	rig_establish(test, rec);
	rig_greet(test, rec, 1);
	rig_frame(test, rec, capacity - 1);
	return rec;
}

static void send_tags(struct kunit *test, u32 count)
{
	u32 tag;

	for (tag = 1; tag <= count; tag++)
		rig_send(test, RIG_PEER, tag);
}

static void only_what_was_begun_is_flagged_as_resent(struct kunit *test)
{
	static const u8 flags[] = { RESEND_FLAGS, RESEND_FLAGS, 0 };
	struct rig_link *rec;
	unsigned int i;
	u64 first;

	send_tags(test, 4);
	rec = answer(test, 3);
	first = rec->frames[0].hdr.seq;
	for (i = 0; i < 3; i++)
		KUNIT_EXPECT_FALSE(test, rec->frames[i].hdr.flags & RDS_HDR_RESENT);
	rig_ack(test, rec, first);
	rig_drop(test, rec, RDS_REASON_IO);

	rec = answer(test, ARRAY_SIZE(flags));
	for (i = 0; i < ARRAY_SIZE(flags); i++) {
		KUNIT_EXPECT_EQ(test, rec->frames[i].tag, 2 + i);
		KUNIT_EXPECT_EQ(test, rec->frames[i].hdr.seq, first + 1 + i);
		KUNIT_EXPECT_EQ(test, rec->frames[i].hdr.flags, flags[i]);
	}
}

static void ack_frees_only_what_this_link_took(struct kunit *test)
{
	struct rig_link *rec;
	u64 first;

	send_tags(test, 4);
	rec = answer(test, 3);
	first = rec->frames[0].hdr.seq;
	rig_ack(test, rec, first - 1);
	KUNIT_EXPECT_EQ(test, queued(test), 4);
	rig_ack(test, rec, first);
	KUNIT_EXPECT_EQ(test, queued(test), 3);
	rig_drop(test, rec, RDS_REASON_IO);

	/* This link takes 2. Only its predecessor took 3, and none took 4. */
	rec = answer(test, 1);
	rig_ack(test, rec, U64_MAX);
	KUNIT_EXPECT_EQ(test, queued(test), 2);
	rig_drop(test, rec, RDS_REASON_IO);

	rec = answer(test, 2);
	KUNIT_EXPECT_EQ(test, rec->frames[0].tag, 3);
	KUNIT_EXPECT_EQ(test, rec->frames[1].tag, 4);
}

static void wild_ack_does_not_silence_later_ones(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);

	rig_ack(test, rec, U64_MAX);
	rig_send(test, RIG_PEER, 1);
	KUNIT_EXPECT_EQ(test, queued(test), 1);
	rig_ack(test, rec, rig_frame(test, rec, 0)->hdr.seq);
	KUNIT_EXPECT_EQ(test, queued(test), 0);
}

static void note_write_space(struct sock *sk)
{
	WRITE_ONCE(*(bool *)sk->sk_user_data, true);
}

static void refused_sender_is_woken_after_its_limit_rose(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);
	struct rig *rig = test->priv;
	struct sock *sk = rig->sock->sk;
	void (*write_space)(struct sock *sk) = sk->sk_write_space;
	struct rds_link *link;
	bool woken = false;
	u64 seq;

	rig_set_sysctl(test, &rig->rn->sysctl.max_queued_datagrams, 1);
	rig_send(test, RIG_PEER, 1);
	seq = rig_frame(test, rec, 0)->hdr.seq;
	KUNIT_ASSERT_EQ(test, rig_try_send(test, RIG_PEER, 2), -EAGAIN);
	rig_set_sysctl(test, &rig->rn->sysctl.max_queued_datagrams, 2);

	link = rig_pin(test, rec);
	sk->sk_user_data = &woken;
	sk->sk_write_space = note_write_space;
	rds_link_heard(link, seq);
	sk->sk_write_space = write_space;
	sk->sk_user_data = NULL;
	KUNIT_EXPECT_TRUE(test, woken);
}

static void duplicate_is_acknowledged_but_not_delivered(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);

	rig_receive(test, rec, 100, 0, 1);
	rig_receive(test, rec, 101, 0, 2);

	/* A legacy peer would ignore all acks up to one from an earlier link. */
	rec = rig_meet(test, 1);
	KUNIT_EXPECT_EQ(test, rig_last_ack(test, rec), 0);
	rig_receive(test, rec, 100, RESEND_FLAGS, 1);
	KUNIT_EXPECT_EQ(test, rig_last_ack(test, rec), 100);
	rig_receive(test, rec, 101, RESEND_FLAGS, 2);
	rig_receive(test, rec, 102, RESEND_FLAGS, 3);
	KUNIT_EXPECT_EQ(test, rig_last_ack(test, rec), 102);

	rig_expect_read(test, 1, 3);
	KUNIT_EXPECT_EQ(test, rig_count(test, recv_drop_old_seq), 2);
}

static void restarted_legacy_peer_numbers_anew(struct kunit *test)
{
	struct rig_link *rec;

	rig_receive(test, rig_meet(test, 0), 100, 0, 1);
	rig_receive(test, rig_meet(test, 0), 1, 0, 2);
	rec = rig_meet(test, 0);
	rig_receive(test, rec, 1, RESEND_FLAGS, 2);
	rig_receive(test, rec, 2, RESEND_FLAGS, 3);
	rig_expect_read(test, 1, 3);
}

/* An incarnation of 0 is a legacy peer. */
static const struct restart_case {
	const char *name;
	u64 before, after;
	bool restarted;
} restarts[] = {
	{ "same incarnation", 1, 1, false },
	{ "new incarnation", 1, 2, true },
	{ "legacy peer", 0, 0, false },
	{ "upgraded", 0, 1, true },
	{ "downgraded", 1, 0, true },
};

KUNIT_ARRAY_PARAM_DESC(restarts, restarts, name);

static void expect_old_number_is_new_after_a_restart(struct kunit *test)
{
	const struct restart_case *c = test->param_value;

	rig_receive(test, rig_meet(test, c->after), 50, RESEND_FLAGS, 2);
	rig_expect_read(test, 1, c->restarted ? 2 : 1);
	KUNIT_EXPECT_EQ(test, rig_count(test, peer_restarted), c->restarted);
}

static void incarnation_tells_a_restart(struct kunit *test)
{
	const struct restart_case *c = test->param_value;

	rig_receive(test, rig_meet(test, c->before), 100, 0, 1);
	expect_old_number_is_new_after_a_restart(test);
}

static void reap(struct kunit *test, struct rig_link *rec)
{
	struct rds_path *path = rig_path(test, RIG_PEER);

	rig_drop(test, rec, RDS_REASON_CLOSED);
	RIG_AWAIT(test, rig_state(path) == RDS_IDLE);
	rig_expire(path);
	RIG_AWAIT(test, READ_ONCE(path->stream->conn->removed));
}

static void tombstone_stands_in_for_the_connection(struct kunit *test)
{
	const struct restart_case *c = test->param_value;
	struct rig_link *rec = rig_meet(test, c->before);

	rig_receive(test, rec, 100, 0, 1);
	reap(test, rec);
	KUNIT_EXPECT_EQ(test, rig_count(test, tombstone_created), 1);
	expect_old_number_is_new_after_a_restart(test);
}

/* The peer's address fails over to another host, and back. */
static void returning_host_resends_no_duplicate(struct kunit *test)
{
	struct rig_link *rec;

	rig_receive(test, rig_meet(test, 1), 100, 0, 1);
	rec = rig_meet(test, 2);
	rig_receive(test, rec, 50, 0, 2);
	reap(test, rec);

	rec = rig_meet(test, 1);
	rig_receive(test, rec, 100, RDS_HDR_RESENT, 1);
	rig_receive(test, rec, 101, RDS_HDR_RESENT, 3);
	rig_receive(test, rig_meet(test, 2), 50, RDS_HDR_RESENT, 2);
	rig_expect_read(test, 1, 3);
}

static void goodbye_leaves_no_tombstone(struct kunit *test)
{
	struct rds_hdr goodbye = { .control = RDS_CONTROL_GOODBYE };
	struct rig_link *rec = rig_meet(test, 1);

	rig_receive(test, rec, 100, RDS_HDR_ACK_REQUIRED, 1);
	rds_link_receive_ack(rig_pin(test, rec), &goodbye);
	rig_unpin(test, rec);
	reap(test, rec);
	KUNIT_EXPECT_EQ(test, rig_count(test, tombstone_created), 0);
}

static void numbers_rise_across_a_reaping(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);
	u64 seq;

	rig_send(test, RIG_PEER, 1);
	seq = rig_frame(test, rec, 0)->hdr.seq;
	rig_ack(test, rec, seq);
	reap(test, rec);

	rig_send(test, RIG_PEER, 2);
	KUNIT_EXPECT_GT(test, answer(test, 1)->frames[0].hdr.seq, seq);
}

static void pong_is_no_reason_to_open_links_for_ever(struct kunit *test)
{
	struct rds_stream *stream = rig_path(test, RIG_PEER)->stream;
	struct rds_hdr ping = { .seq = 1, .sport = RIG_PEER_PORT };
	struct rig_link *rec = rig_meet(test, 1);
	unsigned int links;

	rig_receive_frame(test, rec, &ping, NULL);
	for (links = 0; links < 8 && READ_ONCE(stream->nr_own); links++) {
		rig_frame(test, rec, 0);
		rec = rig_meet(test, 1);
	}
	KUNIT_EXPECT_GT(test, links, 1);
	KUNIT_EXPECT_LT(test, links, 8);
}

static struct kunit_case delivery_cases[] = {
	KUNIT_CASE(only_what_was_begun_is_flagged_as_resent),
	KUNIT_CASE(ack_frees_only_what_this_link_took),
	KUNIT_CASE(wild_ack_does_not_silence_later_ones),
	KUNIT_CASE(refused_sender_is_woken_after_its_limit_rose),
	KUNIT_CASE(duplicate_is_acknowledged_but_not_delivered),
	KUNIT_CASE(restarted_legacy_peer_numbers_anew),
	KUNIT_CASE_PARAM(incarnation_tells_a_restart, restarts_gen_params),
	KUNIT_CASE_PARAM(tombstone_stands_in_for_the_connection, restarts_gen_params),
	KUNIT_CASE(returning_host_resends_no_duplicate),
	KUNIT_CASE(goodbye_leaves_no_tombstone),
	KUNIT_CASE(numbers_rise_across_a_reaping),
	KUNIT_CASE(pong_is_no_reason_to_open_links_for_ever),
	{}
};

static struct kunit_suite delivery_suite = {
	.name = "rds_delivery",
	.init = rig_init,
	.test_cases = delivery_cases,
};

kunit_test_suite(delivery_suite);
