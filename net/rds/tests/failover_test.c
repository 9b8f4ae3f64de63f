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
 * @version: of our offers, as on the wire
 */
struct pair {
	enum rig_host peer;
	struct rig_link *home;
	struct rig_link *standby;
	u64 token;
	__be64 version;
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

static void say_move_with(struct kunit *test, struct rig_link *rec, u64 epoch,
			  struct rds_wire_move move)
{
	move.incarnation = cpu_to_be64(LIFE);
	move.epoch = cpu_to_be64(epoch);
	move.reason = RDS_REASON_SILENT;
	say(test, rec, RDS_ITEM_MOVE, &move, sizeof(move));
}

static void say_move(struct kunit *test, struct rig_link *rec, u64 epoch)
{
	say_move_with(test, rec, epoch, (struct rds_wire_move){});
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
	pair.version = offers->version;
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

/* A second connection to RIG_PEER, on the same trunks. */
static struct pair meet_sibling(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct pair pair;

	rig->tos = 1;
	pair = meet(test, RIG_PEER);
	rig->tos = 0;
	return pair;
}

static void forget_chores(void *chores_until)
{
	atomic64_set(chores_until, 0);
}

/* As if hundreds of links had just ended. The next chore waits longer than a case does. */
static void book_up(struct kunit *test, enum rds_chore chore, s64 ms)
{
	struct rig *rig = test->priv;
	atomic64_t *until = &rig->rn->chores_until[chore];

	atomic64_set(until, ktime_get_ns() + ms * NSEC_PER_MSEC);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, forget_chores, until), 0);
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

/* The peer watches for the first datagram's ack, and nobody else would for the second's. */
static void silence_counts_unless_the_peer_watches(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	struct rds_path *path = rig_path(test, RIG_PEER);
	struct rig *rig = test->priv;

	rig_pin(test, pair.home)->whole_size = sizeof(u32);
	rig_unpin(test, pair.home);
	rig_settle(path);
	/* So that the request answers all that we have told. */
	msleep(20);
	rig_receive(test, pair.home, 5, 0, 1);
	rig_send(test, RIG_PEER, 1);
	KUNIT_ASSERT_TRUE(test, rig_frame(test, pair.home, 0)->hdr.flags & RDS_HDR_UNWATCHED);
	WRITE_ONCE(rig->rn->sysctl.silence_ms, 20);
	flush_delayed_work(&rig->rn->awaiting.work);
	msleep(100);
	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rig_nr_items(test, pair.standby, RDS_ITEM_PROBE), 1);

	rig_send(test, RIG_PEER, 2);
	echo(test, pair.standby, 2, 0);
	rig_expect_closed(test, pair.home, RDS_REASON_SILENT);
	KUNIT_EXPECT_EQ(test, rig_frame(test, pair.standby, 0)->tag, 1);
}

/* What the peer takes for its reply may be for another socket, and goes unwatched. */
static void cancelled_datagram_is_still_watched(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	struct rds_path *path = rig_path(test, RIG_PEER);
	struct rig *rig = test->priv;

	rig_settle(path);
	msleep(20);
	rig_ack(test, pair.home, 0);
	rig_set_sysctl(test, &rig->rn->sysctl.orphan_timeout_ms, 0);
	rig_send(test, RIG_PEER, 1);
	rig_frame(test, pair.home, 0);
	rig_close_socket(test);
	KUNIT_ASSERT_TRUE(test, rds_stream_is_empty(path->stream));

	WRITE_ONCE(rig->rn->sysctl.silence_ms, 20);
	rig_settle(path);
	echo(test, pair.standby, 2, 0);
	rig_expect_closed(test, pair.home, RDS_REASON_SILENT);
}

/* Soft-RoCE fails the probe itself. The link's end must not hide its cause. */
static void failure_on_a_dead_port_is_the_ports(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	const struct rds_wire_move *move;

	rds_link_doubt(rig_pin(test, pair.home));
	rig_unpin(test, pair.home);
	RIG_AWAIT(test, rig_nr_items(test, pair.standby, RDS_ITEM_PROBE) == 2);
	rig_drop(test, pair.home, RDS_REASON_IO);
	RIG_AWAIT(test, rig_count(test, conn_reset));
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_ASSERT_EQ(test, rig_drops(test, RDS_REASON_CARRIER), 1);

	echo(test, pair.standby, 2, 0);
	await_move(test, pair.standby);
	move = rig_item(test, pair.standby, RDS_ITEM_MOVE);
	KUNIT_EXPECT_EQ(test, move->reason, RDS_REASON_CARRIER);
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
	other = meet_sibling(test);
	WRITE_ONCE(rig->rn->sysctl.silence_ms, 1500);
	rig_send(test, RIG_PEER, 1);
	/* Its own send makes it wait too, so that the sweep sees it. */
	rds_link_probe(rig_pin(test, other.home));
	rig_unpin(test, other.home);
	flush_delayed_work(&rig->rn->awaiting.work);

	for (end = jiffies + 5 * HZ / 2; time_before(jiffies, end); msleep(20))
		rig_ack(test, other.home, 0);
	KUNIT_EXPECT_EQ(test, READ_ONCE(fo->search), RDS_REASON_NONE);
	RIG_AWAIT(test, READ_ONCE(fo->search) == RDS_REASON_SILENT);
}

/* The sibling hears from the peer throughout, and has an answer to what it sent later. */
static void overtaken_link_is_not_vouched_for(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rds_stream *stream;
	struct rds_trunk *trunk;
	unsigned long start;

	meet(test, RIG_PEER);
	stream = rig_path(test, RIG_PEER)->stream;
	trunk = stream->path->standing.trunk;
	WRITE_ONCE(rig->rn->sysctl.silence_ms, 500);
	spin_lock_bh(&stream->conn->lock);
	stream->failover.held_at -= 10 * HZ;
	spin_unlock_bh(&stream->conn->lock);
	rig_send(test, RIG_PEER, 1);

	for (start = jiffies; jiffies - start < HZ; msleep(20))
		WRITE_ONCE(trunk->heard_at, jiffies);
	KUNIT_EXPECT_EQ(test, READ_ONCE(stream->failover.search), RDS_REASON_NONE);
	WRITE_ONCE(trunk->answered_from, jiffies);
	RIG_AWAIT(test, ({
		WRITE_ONCE(trunk->heard_at, jiffies);
		READ_ONCE(stream->failover.search) == RDS_REASON_SILENT;
	}));
}

static void stream_that_only_replies_speaks_for_its_trunk(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	struct rds_path *path = rig_path(test, RIG_PEER);
	struct rds_trunk *trunk = path->standing.trunk;
	struct rig *rig = test->priv;
	unsigned long first, second;

	rig_pin(test, pair.home)->whole_size = sizeof(u32);
	rig_unpin(test, pair.home);
	rig_settle(path);
	msleep(20);
	rig_receive(test, pair.home, 5, 0, 1);
	flush_delayed_work(&rig->rn->awaiting.work);
	KUNIT_ASSERT_TRUE(test, path->stream->silence.unlisted);

	first = jiffies;
	rig_send(test, RIG_PEER, 1);
	msleep(20);
	second = jiffies;
	rig_ack(test, pair.home, rig_frame(test, pair.home, 0)->hdr.seq);
	rig_receive(test, pair.home, 6, 0, 2);
	rig_send(test, RIG_PEER, 2);
	KUNIT_EXPECT_TRUE(test, time_after_eq(READ_ONCE(trunk->heard_at), second));
	KUNIT_EXPECT_TRUE(test, time_after_eq(READ_ONCE(trunk->answered_from), first));

	/* The second reply has no ack. */
	rig_receive(test, pair.home, 7, 0, 3);
	rig_send(test, RIG_PEER, 3);
	KUNIT_EXPECT_TRUE(test, time_before(READ_ONCE(trunk->answered_from), second));
}

static void sibling_follows_without_a_probe(struct kunit *test)
{
	struct pair scout = meet(test, RIG_PEER), other = meet_sibling(test);

	lose_carrier(test, scout.home, scout.standby);
	/* It has no reason of its own to leave. */
	expect_stays(test, &other);

	rds_link_doubt(rig_pin(test, other.home));
	rig_unpin(test, other.home);
	await_move(test, other.standby);
	KUNIT_EXPECT_EQ(test, rig_nr_items(test, other.standby, RDS_ITEM_PROBE), 1);
}

/* The scout's standby never answers. */
static void sibling_outwaits_a_lost_scout(struct kunit *test)
{
	struct pair scout = meet(test, RIG_PEER), other = meet_sibling(test);

	rds_link_doubt(rig_pin(test, scout.home));
	rig_unpin(test, scout.home);
	RIG_AWAIT(test, rig_nr_items(test, scout.standby, RDS_ITEM_PROBE) == 2);
	lose_carrier(test, other.home, other.standby);
}

static void chores_are_spread_and_bounded(struct kunit *test)
{
	struct rds_net *rn = kunit_kzalloc(test, sizeof(*rn), GFP_KERNEL);
	unsigned int i, count = 1000 * num_online_cpus();
	unsigned long wait, longest = 0;

	KUNIT_ASSERT_NOT_NULL(test, rn);
	for (i = 0; i < count; i++) {
		wait = rds_chore_book(rn, RDS_CHORE_CLOSE);
		longest = max(longest, wait);
		if (i < 16)
			KUNIT_EXPECT_EQ(test, wait, 0);
	}
	KUNIT_EXPECT_GT(test, longest, 4 * HZ);
	KUNIT_EXPECT_LE(test, longest, 5 * HZ);
	KUNIT_EXPECT_EQ(test, rds_chore_book(rn, RDS_CHORE_DIAL), 0);
}

/* Our end moves, while many closes are booked, and the peer follows with @move. */
static void move_among_many(struct kunit *test, struct pair pair, struct rds_wire_move move)
{
	book_up(test, RDS_CHORE_CLOSE, 3900);
	/* A path closes its last link before it dials. */
	book_up(test, RDS_CHORE_DIAL, 30000);
	lose_carrier(test, pair.home, pair.standby);
	RIG_AWAIT(test, rig_count(test, link_close_deferred));
	say_move_with(test, pair.standby, 11, move);
	rig_greet(test, pair.standby, LIFE);
	RIG_AWAIT(test, rig_nr_items(test, pair.standby, RDS_ITEM_POSITION));
}

static void settled_peer_awaits_no_close(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);

	move_among_many(test, pair, (struct rds_wire_move){ .flags = RDS_MOVE_SETTLED });
	KUNIT_EXPECT_EQ(test, rig_stage(test, pair.home), RIG_OPEN);

	/* With no link, only the close could tell the peer. */
	rig_drop(test, pair.standby, RDS_REASON_IO);
	rig_expect_closed(test, pair.home, RDS_REASON_CARRIER);
}

static void unsettled_peer_hastens_the_close(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);

	move_among_many(test, pair, (struct rds_wire_move){});
	KUNIT_EXPECT_EQ(test, rig_stage(test, pair.home), RIG_CLOSED);
	KUNIT_EXPECT_EQ(test, rig_nr_items(test, pair.standby, RDS_ITEM_OFFERS), 1);
}

static void move_repeats_nothing_known(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);

	move_among_many(test, pair, (struct rds_wire_move){ .offers_version = pair.version });
	KUNIT_EXPECT_EQ(test, rig_nr_items(test, pair.standby, RDS_ITEM_OFFERS), 0);
	KUNIT_EXPECT_EQ(test, pair.standby->map.len, RDS_CLEAR_MAP_LEN);
}

static void offers_change_during_a_move(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	struct rds_conn *conn = rig_path(test, RIG_PEER)->stream->conn;

	say_move_with(test, pair.standby, 11,
		      (struct rds_wire_move){ .offers_version = pair.version });
	await_move(test, pair.standby);
	spin_lock_bh(&conn->lock);
	conn->offers_version++;
	spin_unlock_bh(&conn->lock);
	rig_greet(test, pair.standby, LIFE);
	RIG_AWAIT(test, rig_nr_items(test, pair.standby, RDS_ITEM_OFFERS));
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

static void answer_beats_our_knock(struct kunit *test)
{
	struct pair pair = meet(test, RIG_PEER);
	struct rig_link *ours;

	lose_carrier(test, pair.home, pair.standby);
	ours = rig_dialled(test);
	KUNIT_EXPECT_NULL(test, rig_try_join(test, RIG_PEER, pair.token));
	KUNIT_ASSERT_NOT_NULL(test, rig_try_answer(test, RIG_PEER, pair.token));
	rig_expect_closed(test, ours, RDS_REASON_REPLACED);
}

static void our_answer_yields_only_to_an_answer(struct kunit *test)
{
	struct pair pair = meet(test, RIG_SMALLER);
	struct rig_link *ours;

	lose_carrier(test, pair.home, pair.standby);
	ours = rig_dialled(test);
	rig_pin(test, ours)->join.answers = true;
	rig_unpin(test, ours);
	KUNIT_EXPECT_NULL(test, rig_try_join(test, RIG_SMALLER, pair.token));
	KUNIT_EXPECT_NOT_NULL(test, rig_try_answer(test, RIG_SMALLER, pair.token));
	rig_expect_closed(test, ours, RDS_REASON_REPLACED);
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
	KUNIT_CASE(silence_counts_unless_the_peer_watches),
	KUNIT_CASE(cancelled_datagram_is_still_watched),
	KUNIT_CASE(failure_on_a_dead_port_is_the_ports),
	KUNIT_CASE(slow_peer_keeps_its_link),
	KUNIT_CASE_SLOW(life_on_the_path_counts_for_all_links),
	KUNIT_CASE_SLOW(overtaken_link_is_not_vouched_for),
	KUNIT_CASE(stream_that_only_replies_speaks_for_its_trunk),
	KUNIT_CASE(sibling_follows_without_a_probe),
	KUNIT_CASE(sibling_outwaits_a_lost_scout),
	KUNIT_CASE(chores_are_spread_and_bounded),
	KUNIT_CASE(settled_peer_awaits_no_close),
	KUNIT_CASE(unsettled_peer_hastens_the_close),
	KUNIT_CASE(move_repeats_nothing_known),
	KUNIT_CASE(offers_change_during_a_move),
	KUNIT_CASE(stuck_close_holds_up_no_datagram),
	KUNIT_CASE(late_move_is_refused),
	KUNIT_CASE(smaller_address_wins_crossed_moves),
	KUNIT_CASE(larger_address_follows),
	KUNIT_CASE(withdrawn_endpoint_ends_its_path),
	KUNIT_CASE(restart_ends_standbys),
	KUNIT_CASE_SLOW(acceptor_must_name_our_token),
	KUNIT_CASE_SLOW(answer_beats_our_knock),
	KUNIT_CASE_SLOW(our_answer_yields_only_to_an_answer),
	KUNIT_CASE(token_outlives_connection),
	{}
};

static struct kunit_suite failover_suite = {
	.name = "rds_failover",
	.init = failover_init,
	.test_cases = failover_cases,
};

kunit_test_suite(failover_suite);
