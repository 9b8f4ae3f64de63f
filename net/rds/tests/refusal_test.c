// SPDX-License-Identifier: GPL-2.0
/* A full port and a new peer: refusals, holds and changes of congestion. */

#include <linux/unaligned.h>

#include "../sock/sock.h"
#include "rig.h"

#define OTHER_PORT	(RIG_PORT + 2)
#define FULL_PORT	RIG_PEER_PORT
/* It has the same monitor bit. */
#define OPEN_PORT	(FULL_PORT + 64)

static void receive_at(struct kunit *test, struct rig_link *rec, u16 port, u64 seq, u32 tag)
{
	struct rds_hdr hdr = {
		.seq = seq,
		.len = sizeof(tag),
		.sport = RIG_PEER_PORT,
		.dport = port,
	};

	rig_receive_frame(test, rec, &hdr, &tag);
}

/* Return: a link on which number 1 has filled the socket, and 2 was refused. */
static struct rig_link *fill(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);
	struct rig *rig = test->priv;

	rig_receive(test, rec, 1, 0, 1);
	rig_set_sysctl(test, &rig->rn->sysctl.max_unread_bytes, 2);
	WRITE_ONCE(rig->sock->sk->sk_rcvbuf, 0);
	rig_receive(test, rec, 2, 0, 2);
	return rec;
}

static void expect_refusal(struct kunit *test, struct rig_link *rec, u64 seq)
{
	const struct rds_wire_refusal *refusal = rig_item(test, rec, RDS_ITEM_REFUSAL);

	KUNIT_EXPECT_EQ(test, be64_to_cpu(refusal->seq), seq);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(refusal->port), RIG_PORT);
	KUNIT_EXPECT_LT(test, rec->ack_at_refusal, seq);
}

static void make_space(struct kunit *test)
{
	WRITE_ONCE(((struct rig *)test->priv)->sock->sk->sk_rcvbuf, SZ_1M);
	rig_expect_read(test, 1, 1);
}

static void full_port_discards_until_confirmed_and_others_flow(struct kunit *test)
{
	struct rig_link *rec = fill(test);
	struct rig *rig = test->priv;
	struct socket *full = rig->sock;

	expect_refusal(test, rec, 2);
	KUNIT_EXPECT_EQ(test, rig_last_ack(test, rec), 2);
	rig_open_socket(test, OTHER_PORT);
	receive_at(test, rec, OTHER_PORT, 3, 9);
	rig_expect_read(test, 9, 1);

	rig->sock = full;
	make_space(test);
	rig_receive(test, rec, 4, 0, 3);
	rig_expect_read(test, 0, 0);
	KUNIT_EXPECT_EQ(test, rig_last_ack(test, rec), 4);

	rig_receive_number(test, rec, RDS_ITEM_CONFIRMATION, 2);
	rig_receive(test, rec, 5, 0, 2);
	rig_receive(test, rec, 6, 0, 3);
	rig_expect_read(test, 2, 2);
}

static void refusal_outlives_link_and_connection(struct kunit *test)
{
	struct rig_link *rec = fill(test);
	struct rds_conn *conn = rig_path(test, RIG_PEER)->stream->conn;

	make_space(test);
	spin_lock_bh(&conn->lock);
	rds_conn_kill_locked(conn);
	spin_unlock_bh(&conn->lock);
	RIG_AWAIT(test, READ_ONCE(conn->removed));

	rec = rig_meet(test, 1);
	rig_receive(test, rec, 2, RDS_HDR_RESENT | RDS_HDR_ACK_REQUIRED, 2);
	expect_refusal(test, rec, 2);
	rig_receive(test, rec, 3, 0, 3);
	rig_expect_read(test, 0, 0);
}

static void refusal_ends_with_the_life_of_its_peer(struct kunit *test)
{
	fill(test);
	make_space(test);
	rig_receive(test, rig_meet(test, 2), 7, 0, 5);
	rig_expect_read(test, 5, 1);
}

static void change(struct kunit *test, struct rig_link *rec, u16 port, bool congested)
{
	struct rds_wire_change value = { cpu_to_be16(port), congested };

	rig_receive_item(test, rec, RDS_ITEM_CHANGES, &value, sizeof(value));
}

static void refuse(struct kunit *test, struct rig_link *rec, u64 seq)
{
	struct rds_wire_refusal value = { cpu_to_be64(seq), cpu_to_be16(FULL_PORT) };

	change(test, rec, FULL_PORT, true);
	rig_receive_item(test, rec, RDS_ITEM_REFUSAL, &value, sizeof(value));
}

static int try_send_to(struct kunit *test, u16 port, u32 tag)
{
	((struct rig *)test->priv)->peer_port = port;
	return rig_try_send(test, RIG_PEER, tag);
}

/* Return: a link that has taken 1 to 3 for the full port, but not yet 4 and 5. */
static struct rig_link *send_five(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);
	u32 tag;

	rig_set_capacity(test, rec, 3);
	for (tag = 1; tag <= 5; tag++)
		KUNIT_ASSERT_EQ(test, try_send_to(test, tag < 5 ? FULL_PORT : OPEN_PORT, tag), 0);
	return rec;
}

static void expect_tags(struct kunit *test, struct rig_link *rec, unsigned int from,
			const u32 *tags, unsigned int count)
{
	unsigned int i;

	for (i = 0; i < count; i++)
		KUNIT_EXPECT_EQ(test, rig_frame(test, rec, from + i)->tag, tags[i]);
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_EXPECT_EQ(test, rec->nr_frames, from + count);
}

static void refused_datagrams_wait_and_return_in_order(struct kunit *test)
{
	struct rig_link *rec = send_five(test);
	u64 first = rig_frame(test, rec, 0)->hdr.seq;

	refuse(test, rec, first + 1);
	rig_set_capacity(test, rec, RIG_MAX_FRAMES);
	expect_tags(test, rec, 3, (u32[]){ 5 }, 1);
	KUNIT_EXPECT_EQ(test, get_unaligned_be64(rig_item(test, rec, RDS_ITEM_CONFIRMATION)),
			first + 1);

	/* 3 is not yet back, so not even 2 may go. */
	rig_ack(test, rec, first + 1);
	change(test, rec, FULL_PORT, false);
	KUNIT_EXPECT_EQ(test, try_send_to(test, FULL_PORT, 6), 0);
	expect_tags(test, rec, 4, NULL, 0);

	rig_ack(test, rec, first + 3);
	expect_tags(test, rec, 4, (u32[]){ 2, 3, 4, 6 }, 4);
	KUNIT_EXPECT_EQ(test, rec->frames[4].hdr.seq, first + 4);
	KUNIT_EXPECT_FALSE(test, rec->frames[4].hdr.flags & RDS_HDR_RESENT);
}

static void refused_datagrams_are_never_resent_by_number(struct kunit *test)
{
	struct rig_link *rec = send_five(test);
	u64 first = rig_frame(test, rec, 0)->hdr.seq;

	refuse(test, rec, first + 1);
	rec = rig_meet(test, 1);
	RIG_AWAIT(test, READ_ONCE(rec->nr_frames) == 5);
	KUNIT_EXPECT_EQ(test, rec->frames[0].hdr.seq, first);
	KUNIT_EXPECT_GT(test, rec->frames[1].hdr.seq, first + 2);
	expect_tags(test, rec, 0, (u32[]){ 1, 5, 2, 3, 4 }, 5);
}

static void held_datagrams_can_be_cancelled(struct kunit *test)
{
	struct rig_link *rec = send_five(test);
	struct rds_stream *stream = rig_path(test, RIG_PEER)->stream;
	struct socket *sock = ((struct rig *)test->priv)->sock;
	u64 first = rig_frame(test, rec, 0)->hdr.seq;

	refuse(test, rec, first + 1);
	rig_ack(test, rec, first + 1);
	rig_set_capacity(test, rec, RIG_MAX_FRAMES);
	rig_frame(test, rec, 3);
	KUNIT_ASSERT_EQ(test, sock->ops->setsockopt(sock, SOL_RDS, RDS_CANCEL_SENT_TO,
						    KERNEL_SOCKPTR(NULL), 0), 0);
	change(test, rec, FULL_PORT, false);
	expect_tags(test, rec, 4, NULL, 0);
	KUNIT_EXPECT_TRUE(test, RB_EMPTY_ROOT(&stream->holds));
	KUNIT_EXPECT_EQ(test, stream->queued.msgs + stream->unsent.msgs + stream->nr_held, 0);
}

static void held_datagrams_leave_the_buffer_to_other_ports(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);
	struct rig *rig = test->priv;

	WRITE_ONCE(rig->sock->sk->sk_sndbuf, 2 * sizeof(u32));
	KUNIT_ASSERT_EQ(test, try_send_to(test, FULL_PORT, 1), 0);
	KUNIT_ASSERT_EQ(test, try_send_to(test, OPEN_PORT, 2), -EAGAIN);
	refuse(test, rec, rig_frame(test, rec, 0)->hdr.seq);
	rig_ack(test, rec, rec->frames[0].hdr.seq);
	KUNIT_EXPECT_EQ(test, try_send_to(test, OPEN_PORT, 2), 0);
}

static void second_peer_wakes_who_waits_for_space(struct kunit *test)
{
	struct sock *sk = ((struct rig *)test->priv)->sock->sk;

	WRITE_ONCE(sk->sk_sndbuf, 2 * sizeof(u32));
	rig_send(test, RIG_PEER, 1);
	KUNIT_ASSERT_EQ(test, rig_try_send(test, RIG_PEER, 2), -EAGAIN);
	rig_send(test, RIG_OTHER, 3);
	KUNIT_EXPECT_EQ(test, rds_rs(sk)->snd.space_wakeups, 1);
}

static void peer_cannot_have_the_queue_searched_without_end(struct kunit *test)
{
	struct rds_wire_refusal value = { .port = cpu_to_be16(OPEN_PORT + 1) };
	struct rig_link *rec = send_five(test);
	struct rds_link *link = rig_pin(test, rec);
	unsigned int count;

	for (count = 0; count < 1000 && !rds_link_dropped(link); count++)
		rig_receive_item(test, rec, RDS_ITEM_REFUSAL, &value, sizeof(value));
	rig_unpin(test, rec);
	KUNIT_EXPECT_GT(test, count, 100);
	rig_expect_closed(test, rec, RDS_REASON_RESOURCES);
}

static void only_the_waiters_of_a_port_are_woken(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1), *other = rig_connect(test, RIG_OTHER);
	struct rds_waiter *waiter = &rds_rs(((struct rig *)test->priv)->sock->sk)->snd.waiter;

	rig_greet(test, other, 1);
	change(test, rec, FULL_PORT, true);
	change(test, rec, OPEN_PORT, true);
	change(test, other, FULL_PORT, true);
	KUNIT_ASSERT_EQ(test, try_send_to(test, FULL_PORT, 1), -ENOBUFS);

	change(test, rec, OPEN_PORT, false);
	change(test, other, FULL_PORT, false);
	KUNIT_EXPECT_EQ(test, waiter->wakeups, 0);
	change(test, rec, FULL_PORT, false);
	KUNIT_EXPECT_EQ(test, waiter->wakeups, 1);
	KUNIT_EXPECT_NULL(test, rig_path(test, RIG_PEER)->stream->conn->peer_map);
}

static void socket_that_waits_for_many_ports_misses_none(struct kunit *test)
{
	struct rds_waiter *waiter = &rds_rs(((struct rig *)test->priv)->sock->sk)->snd.waiter;
	struct rig_link *rec = rig_meet(test, 1);
	u16 port;

	for (port = 100; port < 200; port++) {
		change(test, rec, port, true);
		KUNIT_ASSERT_EQ(test, try_send_to(test, port, 1), -ENOBUFS);
	}
	KUNIT_ASSERT_LT(test, waiter->nr_waits, 100);
	change(test, rec, 199, false);
	KUNIT_EXPECT_EQ(test, waiter->pending, RDS_CONG_MONITOR_MASK(199));
}

static void only_a_sender_gets_the_changes(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1), *idle = rig_connect(test, RIG_OTHER);
	const struct rds_wire_change *got;
	struct rig *rig = test->priv;

	rig_greet(test, idle, 1);
	WRITE_ONCE(rig->sock->sk->sk_rcvbuf, 6);
	rig_receive(test, rec, 1, 0, 1);
	rig_receive(test, rec, 2, 0, 2);
	got = rig_item(test, rec, RDS_ITEM_CHANGES);
	KUNIT_EXPECT_EQ(test, be16_to_cpu(got->port), RIG_PORT);
	KUNIT_EXPECT_TRUE(test, got->congested);

	rig_expect_read(test, 1, 2);
	got = rig_item(test, rec, RDS_ITEM_CHANGES);
	KUNIT_EXPECT_FALSE(test, got->congested);
	KUNIT_EXPECT_EQ(test, rig_count(test, cong_change_queued), 2);
	KUNIT_EXPECT_EQ(test, rig_count(test, cong_update_queued), 2);
	KUNIT_EXPECT_TRUE(test, RB_EMPTY_ROOT(&rig_path(test, RIG_PEER)->stream->conn->told));
}

static struct kunit_case refusal_cases[] = {
	KUNIT_CASE(full_port_discards_until_confirmed_and_others_flow),
	KUNIT_CASE(refusal_outlives_link_and_connection),
	KUNIT_CASE(refusal_ends_with_the_life_of_its_peer),
	KUNIT_CASE(refused_datagrams_wait_and_return_in_order),
	KUNIT_CASE(refused_datagrams_are_never_resent_by_number),
	KUNIT_CASE(held_datagrams_can_be_cancelled),
	KUNIT_CASE(held_datagrams_leave_the_buffer_to_other_ports),
	KUNIT_CASE(second_peer_wakes_who_waits_for_space),
	KUNIT_CASE(peer_cannot_have_the_queue_searched_without_end),
	KUNIT_CASE(only_the_waiters_of_a_port_are_woken),
	KUNIT_CASE(socket_that_waits_for_many_ports_misses_none),
	KUNIT_CASE(only_a_sender_gets_the_changes),
	{}
};

static struct kunit_suite refusal_suite = {
	.name = "rds_refusal",
	.init = rig_init,
	.test_cases = refusal_cases,
};

kunit_test_suite(refusal_suite);
