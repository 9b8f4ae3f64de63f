// SPDX-License-Identifier: GPL-2.0
/* Standbys and moves. The peer's endpoints are the rig's other hosts. */

#include "rig.h"

#define LIFE		7
#define PEER_TOKEN	0x1234

/**
 * struct pair - a connection with a standby
 * @peer: its address
 * @home: the link that has the stream
 * @standby: one from RIG_OTHER
 * @token: ours
 */
struct pair {
	enum rig_host peer;
	struct rig_link *home;
	struct rig_link *standby;
	u64 token;
};

static void stop_nothing(struct rds_link *link)
{
}

static int failover_init(struct kunit *test)
{
	struct rig *rig;

	rig_start(test, NULL);
	rig = test->priv;
	rig->trans.features = RDS_FEATURE_PATHS | RDS_FEATURE_REPLAY;
	rig->trans.carriers = BIT(RDS_TRANS_GAP);
	rig->trans.stop = stop_nothing;
	rig->features |= rig->trans.features;
	/* The cases decide when a stream moves. */
	rig_set_sysctl(test, &rig->rn->sysctl.silence_ms, 60 * MSEC_PER_SEC);
	rig_set_sysctl(test, &rig->rn->sysctl.failback_ms, 60 * MSEC_PER_SEC);
	return 0;
}

static void say(struct kunit *test, struct rig_link *rec, u16 type, const void *value, u16 len)
{
	struct rds_hdr hdr = { .flags = RDS_HDR_CONG_MAP, .control = RDS_CONTROL_PATH };
	u8 frame[96];

	KUNIT_ASSERT_LE(test, len, sizeof(frame) - sizeof(struct rds_wire_item));
	hdr.len = rds_item_encode(frame, type, value, len);
	rig_receive_frame(test, rec, &hdr, frame);
}

static void say_move(struct kunit *test, struct rig_link *rec, u64 epoch)
{
	struct rds_wire_move move = {
		.incarnation = cpu_to_be64(LIFE),
		.epoch = cpu_to_be64(epoch),
		.reason = RDS_REASON_SILENT,
	};

	say(test, rec, RDS_ITEM_MOVE, &move, sizeof(move));
}

/* The peer offers its own address, and the first @count of RIG_OTHER and the next. */
static void say_offers(struct kunit *test, struct rig_link *rec, u64 version, unsigned int count)
{
	DEFINE_RAW_FLEX(struct rds_wire_offers, offers, offer, 3);
	struct in6_addr addr;
	unsigned int i;

	offers->token = cpu_to_be64(PEER_TOKEN);
	offers->version = cpu_to_be64(version);
	for (i = 0; i <= count; i++) {
		addr = rig_key(RIG_OTHER + i - 1).faddr;
		memcpy(offers->offer[i].addr, &addr, sizeof(addr));
		offers->offer[i].transports = BIT(RDS_TRANS_GAP);
	}
	say(test, rec, RDS_ITEM_OFFERS, offers, struct_size(offers, offer, count + 1));
}

/* Answer the link's @nth probe, when it has come. */
static void echo(struct kunit *test, struct rig_link *rec, unsigned int nth, u8 flags)
{
	RIG_AWAIT(test, rig_nr_items(test, rec, RDS_ITEM_PROBE) >= nth);
	say(test, rec, RDS_ITEM_ECHO, &flags, sizeof(flags));
}

static struct rig_link *stand_by(struct kunit *test, enum rig_host from, u64 token)
{
	struct rig_link *rec = rig_try_join(test, from, token);

	KUNIT_ASSERT_NOT_NULL(test, rec);
	rig_establish(test, rec);
	echo(test, rec, 1, 0);
	return rec;
}

static struct pair meet(struct kunit *test, enum rig_host peer)
{
	struct pair pair = { .peer = peer, .home = rig_connect(test, peer) };
	const struct rds_wire_offers *offers;

	rig_greet(test, pair.home, LIFE);
	offers = rig_item(test, pair.home, RDS_ITEM_OFFERS);
	pair.token = be64_to_cpu(offers->token);
	say_move(test, pair.home, 10);
	say_offers(test, pair.home, 1, 2);
	pair.standby = stand_by(test, RIG_OTHER, pair.token);
	return pair;
}

static void await_move(struct kunit *test, struct rig_link *rec)
{
	RIG_AWAIT(test, rig_nr_items(test, rec, RDS_ITEM_MOVE));
}

/* Our end leaves @from, as its port is down, for @to. */
static void lose_carrier(struct kunit *test, struct rig_link *from, struct rig_link *to)
{
	rds_link_doubt(rig_pin(test, from));
	rig_unpin(test, from);
	echo(test, to, 2, 0);
	await_move(test, to);
}

static void expect_stays(struct kunit *test, struct pair *pair)
{
	rig_settle(rig_path(test, pair->peer));
	KUNIT_EXPECT_EQ(test, rig_stage(test, pair->home), RIG_OPEN);
	KUNIT_EXPECT_EQ(test, rig_nr_items(test, pair->standby, RDS_ITEM_MOVE), 0);
}

static void join_needs_token_and_offer(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);

	KUNIT_EXPECT_NULL(test, rig_try_join(test, RIG_OTHER + 1, pair.token + 1));
	KUNIT_EXPECT_NULL(test, rig_try_join(test, RIG_OTHER + 1, 0));
	KUNIT_EXPECT_NULL(test, rig_try_join(test, RIG_OTHER + 2, pair.token));
	KUNIT_EXPECT_EQ(test, rig_count(test, join_refused), 3);
	KUNIT_EXPECT_NOT_NULL(test, rig_try_join(test, RIG_OTHER + 1, pair.token));
}

static void standby_takes_no_datagram(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);

	rig_send(test, RIG_PEER, 1);
	rig_frame(test, pair.home, 0);
	rig_ack(test, pair.standby, U64_MAX);
	KUNIT_EXPECT_FALSE(test, rds_stream_is_empty(rig_path(test, RIG_PEER)->stream));

	rig_receive(test, pair.standby, 1, 0, 1);
	rig_expect_closed(test, pair.standby, RDS_REASON_PROTOCOL);
	KUNIT_EXPECT_EQ(test, pair.standby->nr_frames, 0);
	rig_expect_read(test, 0, 0);
	expect_stays(test, &pair);
}

static void silent_link_is_left(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	const struct rig_frame *first, *again;
	struct rig *rig = test->priv;

	rig_receive(test, pair.home, 5, 0, 1);
	rig_send(test, RIG_PEER, 1);
	first = rig_frame(test, pair.home, 0);
	WRITE_ONCE(rig->rn->sysctl.silence_ms, 20);
	rig_settle(rig_path(test, RIG_PEER));
	echo(test, pair.standby, 2, 0);
	rig_expect_closed(test, pair.home, RDS_REASON_SILENT);

	again = rig_frame(test, pair.standby, 0);
	KUNIT_EXPECT_EQ(test, again->hdr.seq, first->hdr.seq);
	say_move(test, pair.standby, 11);
	rig_greet(test, pair.standby, LIFE);
	rig_receive(test, pair.standby, 5, RDS_HDR_RESENT, 1);
	rig_receive(test, pair.standby, 6, 0, 2);
	rig_expect_read(test, 1, 2);
	KUNIT_EXPECT_EQ(test, rig_count(test, path_moved), 1);
}

/* No path answers; or one does, to say that the peer is not reading. */
static void slow_peer_keeps_its_link(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	struct rig *rig = test->priv;

	rig_send(test, RIG_PEER, 1);
	WRITE_ONCE(rig->rn->sysctl.silence_ms, 20);
	rig_settle(rig_path(test, RIG_PEER));
	RIG_AWAIT(test, rig_nr_items(test, pair.standby, RDS_ITEM_PROBE) == 2);
	msleep(100);
	expect_stays(test, &pair);

	echo(test, pair.standby, 2, RDS_ECHO_STALLED);
	msleep(100);
	expect_stays(test, &pair);
}

/* The second type of service hears from the peer throughout. */
static void life_on_the_path_counts_for_all_links(struct kunit *test)
{
	struct rds_failover *fo = &rig_path(test, RIG_PEER)->stream->failover;
	struct rig *rig = test->priv;
	struct pair other;
	unsigned long end;

	meet(test, RIG_PEER);
	rig->tos = 1;
	other = meet(test, RIG_PEER);
	rig->tos = 0;
	WRITE_ONCE(rig->rn->sysctl.silence_ms, 1500);
	rig_send(test, RIG_PEER, 1);
	/* Its own send makes it wait too, so that the sweep sees it. */
	rds_link_probe(rig_pin(test, other.home));
	rig_unpin(test, other.home);
	flush_delayed_work(&rig->rn->silence_work);

	for (end = jiffies + 5 * HZ / 2; time_before(jiffies, end); msleep(20))
		rig_ack(test, other.home, 0);
	KUNIT_EXPECT_EQ(test, READ_ONCE(fo->search), RDS_REASON_NONE);
	RIG_AWAIT(test, READ_ONCE(fo->search) == RDS_REASON_SILENT);
}

/* But the old queue pair could still land a write, so operations must wait for it. */
static void stuck_close_holds_up_no_datagram(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);

	rig_send(test, RIG_PEER, 1);
	rig_pin(test, pair.home);
	lose_carrier(test, pair.home, pair.standby);
	KUNIT_EXPECT_EQ(test, rig_frame(test, pair.standby, 0)->tag, 1);
	say_move(test, pair.standby, 11);
	rig_greet(test, pair.standby, LIFE);
	RIG_AWAIT(test, rig_nr_items(test, pair.standby, RDS_ITEM_RELEASE));
	KUNIT_EXPECT_EQ(test, rig_nr_items(test, pair.standby, RDS_ITEM_POSITION), 0);

	rig_unpin(test, pair.home);
	rig_expect_closed(test, pair.home, RDS_REASON_CARRIER);
	RIG_AWAIT(test, rig_nr_items(test, pair.standby, RDS_ITEM_POSITION));
}

static void late_move_is_refused(struct kunit *test)
{
	struct pair pair = meet(test, RIG_SMALLER);
	struct rig_link *other = stand_by(test, RIG_OTHER + 1, pair.token);

	say_move(test, other, 12);
	await_move(test, other);
	rig_expect_closed(test, pair.home, RDS_REASON_SILENT);
	say_move(test, pair.standby, 11);
	rig_expect_closed(test, pair.standby, RDS_REASON_REPLACED);
	KUNIT_EXPECT_EQ(test, rig_stage(test, other), RIG_OPEN);
}

/* We have moved to the first standby, and the peer to the second, which is returned. */
static struct rig_link *cross(struct kunit *test, struct pair *pair)
{
	struct rig_link *other;

	lose_carrier(test, pair->home, pair->standby);
	other = stand_by(test, RIG_OTHER + 1, pair->token);
	say_move(test, other, 11);
	return other;
}

static void smaller_address_wins_crossed_moves(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);

	rig_expect_closed(test, cross(test, &pair), RDS_REASON_REPLACED);
	KUNIT_EXPECT_EQ(test, rig_stage(test, pair.standby), RIG_OPEN);
}

static void larger_address_follows(struct kunit *test)
{
	struct pair pair = meet(test, RIG_SMALLER);

	await_move(test, cross(test, &pair));
	rig_expect_closed(test, pair.standby, RDS_REASON_SILENT);
}

static void withdrawn_endpoint_ends_its_path(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);

	/* One that another lane has overtaken. */
	say_offers(test, pair.home, 0, 0);
	expect_stays(test, &pair);
	KUNIT_EXPECT_EQ(test, rig_stage(test, pair.standby), RIG_OPEN);

	say_offers(test, pair.home, 2, 0);
	rig_expect_closed(test, pair.standby, RDS_REASON_WITHDRAWN);
	KUNIT_EXPECT_NULL(test, rig_try_join(test, RIG_OTHER, pair.token));
}

static void restart_ends_standbys(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);

	rig_greet(test, rig_connect(test, RIG_PEER), LIFE + 1);
	rig_expect_closed(test, pair.standby, RDS_REASON_REPLACED);
}

/* Return: a standby that we have dialled, to a listener which has named @token. */
static struct rig_link *dial_home(struct kunit *test, __be64 token)
{
	struct rig_link *rec = rig_dialled(test);

	rig_establish(test, rec);
	say(test, rec, RDS_ITEM_PROBE, &token, sizeof(token));
	return rec;
}

static void acceptor_must_name_our_token(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	struct rig_link *rec;

	lose_carrier(test, pair.home, pair.standby);
	rig_expect_closed(test, dial_home(test, cpu_to_be64(PEER_TOKEN)), RDS_REASON_PROTOCOL);
	rec = dial_home(test, cpu_to_be64(pair.token));
	RIG_AWAIT(test, rig_nr_items(test, rec, RDS_ITEM_ECHO));
}

static void token_outlives_connection(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	struct rds_conn *conn = rig_path(test, RIG_PEER)->stream->conn;
	struct rig_link *rec;

	spin_lock_bh(&conn->lock);
	rds_conn_kill_locked(conn);
	spin_unlock_bh(&conn->lock);
	RIG_AWAIT(test, READ_ONCE(conn->removed));

	rec = stand_by(test, RIG_OTHER, pair.token);
	say_move(test, rec, 11);
	await_move(test, rec);
	rig_greet(test, rec, LIFE);
	rig_receive(test, rec, 1, 0, 1);
	rig_expect_read(test, 1, 1);
}

static struct kunit_case failover_cases[] = {
	KUNIT_CASE(join_needs_token_and_offer),
	KUNIT_CASE(standby_takes_no_datagram),
	KUNIT_CASE(silent_link_is_left),
	KUNIT_CASE(slow_peer_keeps_its_link),
	KUNIT_CASE_SLOW(life_on_the_path_counts_for_all_links),
	KUNIT_CASE(stuck_close_holds_up_no_datagram),
	KUNIT_CASE(late_move_is_refused),
	KUNIT_CASE(smaller_address_wins_crossed_moves),
	KUNIT_CASE(larger_address_follows),
	KUNIT_CASE(withdrawn_endpoint_ends_its_path),
	KUNIT_CASE(restart_ends_standbys),
	KUNIT_CASE_SLOW(acceptor_must_name_our_token),
	KUNIT_CASE(token_outlives_connection),
	{}
};

static struct kunit_suite failover_suite = {
	.name = "rds_failover",
	.init = failover_init,
	.test_cases = failover_cases,
};

kunit_test_suite(failover_suite);
