// SPDX-License-Identifier: GPL-2.0
/* Flows take turns and keep their order; frames of items go ahead of them. */

#include <linux/sizes.h>

#include "rig.h"

#define OTHER_PORT	(RIG_PORT + 2)

KUNIT_DEFINE_ACTION_WRAPPER(put_message, rds_msg_put, struct rds_message *);

static struct rds_message *add(struct kunit *test, struct rds_flows *flows, u16 port, u32 len)
{
	struct rds_message *msg = rds_msg_alloc(len, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, msg);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, put_message, msg), 0);
	msg->tx.sport = port;
	KUNIT_ASSERT_EQ(test, rds_flows_add(flows, msg, false), 0);
	return msg;
}

static void flows_share_by_bytes(struct kunit *test)
{
	struct rds_flows flows = {};
	u32 sent[2] = {}, i;
	struct rds_message *msg;
	LIST_HEAD(taken);

	for (i = 0; i < 8; i++)
		add(test, &flows, 0, SZ_64K);
	for (i = 0; i < 128; i++)
		add(test, &flows, 1, SZ_4K);

	while ((msg = rds_flows_peek(&flows))) {
		sent[msg->tx.sport] += msg->len;
		rds_flows_take(&flows, msg, &taken);
		KUNIT_EXPECT_LE(test, abs((int)(sent[0] - sent[1])), SZ_64K + SZ_32K);
	}
	KUNIT_EXPECT_EQ(test, sent[0] + sent[1], SZ_1M);
	KUNIT_EXPECT_EQ(test, flows.nr_flows, 1);
	kfree(flows.first);
}

/* Each large datagram is the only one of its flow, which so leaves no debt behind. */
static void flow_gains_nothing_by_running_empty(struct kunit *test)
{
	struct rds_flows flows = {};
	u32 sent[2] = {}, i;
	struct rds_message *msg;
	LIST_HEAD(taken);

	for (i = 0; i < 128; i++)
		add(test, &flows, 1, SZ_4K);
	add(test, &flows, 0, SZ_128K);
	while (sent[0] < SZ_256K) {
		msg = rds_flows_peek(&flows);
		sent[msg->tx.sport] += msg->len;
		rds_flows_take(&flows, msg, &taken);
		if (!msg->tx.sport)
			add(test, &flows, 0, SZ_128K);
	}
	KUNIT_EXPECT_GE(test, sent[1], SZ_256K - SZ_32K);

	while ((msg = rds_flows_peek(&flows)))
		rds_flows_take(&flows, msg, &taken);
	kfree(flows.first);
}

static void request_passes_all_bulk_but_cannot_starve_it(struct kunit *test)
{
	struct rds_flows flows = {};
	struct rds_message *msg;
	unsigned int passed = 0;
	LIST_HEAD(taken);
	u16 port;

	for (port = 1; port <= 8; port++)
		add(test, &flows, port, SZ_64K);
	/* The other seven are due now. */
	rds_flows_take(&flows, rds_flows_peek(&flows), &taken);
	for (;; passed++) {
		add(test, &flows, 0, SZ_1K - sizeof(struct rds_wire_hdr));
		msg = rds_flows_peek(&flows);
		if (msg->tx.sport || passed > 99)
			break;
		rds_flows_take(&flows, msg, &taken);
	}
	KUNIT_EXPECT_EQ(test, passed, 32);

	while ((msg = rds_flows_peek(&flows)))
		rds_flows_take(&flows, msg, &taken);
	kfree(flows.first);
}

static void answer_and_expect(struct kunit *test, const u32 *tags, unsigned int count)
{
	struct rig_link *rec = rig_dialled(test);
	unsigned int i;

	rig_establish(test, rec);
	for (i = 0; i < count; i++) {
		KUNIT_EXPECT_EQ(test, rig_frame(test, rec, i)->tag, tags[i]);
		KUNIT_EXPECT_EQ(test, rec->frames[i].hdr.seq, rec->frames[0].hdr.seq + i);
	}
}

static void numbers_follow_the_turns(struct kunit *test)
{
	rig_send(test, RIG_PEER, 1);
	rig_send(test, RIG_PEER, 4);
	rig_open_socket(test, OTHER_PORT);
	rig_send(test, RIG_PEER, 2);
	rig_send(test, RIG_PEER, 3);
	answer_and_expect(test, (u32[]){ 1, 2, 4, 3 }, 4);
}

static void socket_stays_behind_the_orphans_of_its_port(struct kunit *test)
{
	rig_send(test, RIG_PEER, 1);
	rig_send(test, RIG_PEER, 2);
	rig_close_socket(test);
	rig_open_socket(test, RIG_PORT);
	rig_send(test, RIG_PEER, 3);
	rig_open_socket(test, OTHER_PORT);
	rig_send(test, RIG_PEER, 4);
	answer_and_expect(test, (u32[]){ 1, 4, 2, 3 }, 4);
}

#define PIECE	PAGE_ALIGN(RDS_MIN_PIECE)

/* Return: a link that has taken one piece of a datagram of three, each with its tag. */
static struct rig_link *begin_large(struct kunit *test)
{
	u32 *data = kunit_kzalloc(test, 3 * PIECE, GFP_KERNEL), i;
	struct rig_link *rec = rig_meet(test, 1);

	KUNIT_ASSERT_NOT_NULL(test, data);
	for (i = 0; i < 3; i++)
		data[i * PIECE / sizeof(*data)] = 10 + i;
	rig_pin(test, rec)->piece_size = PIECE;
	rec->link->shared = true;
	rig_path(test, RIG_PEER)->stream->carrier.contended = true;
	rig_unpin(test, rec);
	rig_set_capacity(test, rec, 1);
	WRITE_ONCE(((struct rig *)test->priv)->sock->sk->sk_sndbuf, SZ_1M);
	KUNIT_ASSERT_EQ(test, rig_try_send_data(test, RIG_PEER, data, 3 * PIECE, NULL), 0);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->hdr.control, RDS_CONTROL_PIECE);
	return rec;
}

static void request_passes_a_datagram_in_pieces(struct kunit *test)
{
	static const u32 tags[] = { 10, 2, 11, 12, 1 };
	struct rig_link *rec = begin_large(test);
	unsigned int i;

	rig_send(test, RIG_PEER, 1);
	rig_open_socket(test, OTHER_PORT);
	rig_send(test, RIG_PEER, 2);
	rig_set_capacity(test, rec, RIG_MAX_FRAMES);
	for (i = 0; i < ARRAY_SIZE(tags); i++)
		KUNIT_EXPECT_EQ(test, rig_frame(test, rec, i)->tag, tags[i]);
	KUNIT_EXPECT_EQ(test, rec->frames[2].hdr.seq, PIECE);
	KUNIT_EXPECT_EQ(test, rec->frames[3].hdr.control, RDS_CONTROL_LAST_PIECE);
	KUNIT_EXPECT_EQ(test, rec->frames[3].hdr.seq, rec->frames[1].hdr.seq + 1);

	KUNIT_EXPECT_EQ(test, rig_frame(test, rig_meet(test, 1), 1)->hdr.len, 3 * PIECE);
}

static void begun_datagram_can_be_cancelled(struct kunit *test)
{
	struct socket *sock = ((struct rig *)test->priv)->sock;
	struct rig_link *rec = begin_large(test);

	KUNIT_ASSERT_EQ(test, sock->ops->setsockopt(sock, SOL_RDS, RDS_CANCEL_SENT_TO,
						    KERNEL_SOCKPTR(NULL), 0), 0);
	KUNIT_EXPECT_NULL(test, rig_path(test, RIG_PEER)->stream->carrier.pieces.begun);
	rig_send(test, RIG_PEER, 1);
	rig_set_capacity(test, rec, RIG_MAX_FRAMES);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 1)->hdr.len, sizeof(u32));
}

/* Each byte is @fill. Pieces but the last have their offset for a number. */
static void receive_piece(struct kunit *test, struct rig_link *rec, u64 seq, u8 fill, bool last)
{
	u8 *chunk = kunit_kmalloc(test, RDS_MSG_CHUNK, GFP_KERNEL);
	struct rds_hdr hdr = {
		.seq = seq,
		.len = PIECE,
		.sport = last ? RIG_PEER_PORT : 0,
		.dport = last ? RIG_PORT : 0,
		.flags = last ? 0 : RDS_HDR_CONG_MAP,
		.control = last ? RDS_CONTROL_LAST_PIECE : RDS_CONTROL_PIECE,
	};

	KUNIT_ASSERT_NOT_NULL(test, chunk);
	memset(chunk, fill, RDS_MSG_CHUNK);
	rig_receive_frame(test, rec, &hdr, chunk);
}

static void pieces_are_joined_around_what_passes(struct kunit *test)
{
	u8 *data = kunit_kzalloc(test, 3 * PIECE, GFP_KERNEL), i;
	struct rig_link *rec = rig_meet(test, 1);

	KUNIT_ASSERT_NOT_NULL(test, data);
	receive_piece(test, rec, 0, 9, false);
	receive_piece(test, rec, 0, 1, false);
	rig_receive(test, rec, 1, 0, 7);
	receive_piece(test, rec, PIECE, 2, false);
	rig_expect_read(test, 7, 1);
	receive_piece(test, rec, 2, 3, true);
	KUNIT_ASSERT_EQ(test, rig_read(test, data, 3 * PIECE), 3 * PIECE);
	for (i = 0; i < 3; i++)
		KUNIT_EXPECT_NULL(test, memchr_inv(data + i * PIECE, i + 1, PIECE));
}

static void pieces_out_of_place_end_the_link(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);
	u32 at;

	receive_piece(test, rec, PIECE, 1, false);
	rig_expect_closed(test, rec, RDS_REASON_PROTOCOL);

	rec = rig_meet(test, 1);
	for (at = 0; at <= RDS_MAX_PAYLOAD; at += PIECE)
		receive_piece(test, rec, at, 1, false);
	rig_expect_closed(test, rec, RDS_REASON_PROTOCOL);

	rec = rig_meet(test, 1);
	receive_piece(test, rec, 1, 1, true);
	rig_expect_closed(test, rec, RDS_REASON_PROTOCOL);
	rig_expect_read(test, 0, 0);
}

static void release_follows_the_greeting(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);
	struct rds_item item;

	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_ASSERT_EQ(test, rds_item_decode(&item, rec->items, sizeof(rec->items)), 8);
	KUNIT_EXPECT_EQ(test, item.type, RDS_ITEM_RELEASE);
	KUNIT_EXPECT_EQ(test, be32_to_cpup(item.value), RDS_RELEASE);

	rec = rig_meet(test, 0);
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_EXPECT_NULL(test, memchr_inv(rec->items, 0, sizeof(rec->items)));
}

static const struct items_case {
	const char *name;
	u32 len;
	u8 bytes[16];
	bool refused;
} frames[] = {
	{ "none", 0 },
	{ "unknown, then known", 16, { 0x7f, 0xff, 0, 1, 9, 0, 0, 0, 0x80, 1, 0, 4 } },
	{ "lengthened", 12, { 0, 1, 0, 8 } },
	{ "unknown and critical", 8, { 0, 9, 0, 0, 0x80, 9 }, true },
	{ "shortened", 8, { 0, 1, 0, 3 }, true },
	{ "short refusal", 12, { 0x80, 3, 0, 8 }, true },
	{ "refusal of pings", 16, { 0x80, 3, 0, 12 }, true },
	{ "idle confirmation", 12, { 0, 4, 0, 8, 0xff } },
	{ "beyond the frame", 8, { 0, 9, 0, 5 }, true },
	{ "unpadded", 5, { 0, 9, 0, 1 }, true },
	{ "half a head", 2, {}, true },
	{ "oversize", RDS_ITEMS_MAX_LEN + 4, {}, true },
};

KUNIT_ARRAY_PARAM_DESC(frames, frames, name);

static void items_are_skipped_or_end_the_link(struct kunit *test)
{
	const struct items_case *c = test->param_value;
	u8 *payload = kunit_kzalloc(test, RDS_MSG_CHUNK, GFP_KERNEL);
	struct rig_link *rec = rig_meet(test, 1);
	struct rds_hdr hdr = {
		.len = c->len,
		.flags = RDS_HDR_CONG_MAP,
		.control = RDS_CONTROL_ITEMS,
	};

	KUNIT_ASSERT_NOT_NULL(test, payload);
	memcpy(payload, c->bytes, sizeof(c->bytes));
	rig_receive_frame(test, rec, &hdr, payload);
	if (c->refused) {
		rig_expect_closed(test, rec, RDS_REASON_PROTOCOL);
	} else {
		rig_receive(test, rec, 1, 0, 7);
		rig_expect_read(test, 7, 1);
	}
}

static struct kunit_case flow_cases[] = {
	KUNIT_CASE(flows_share_by_bytes),
	KUNIT_CASE(flow_gains_nothing_by_running_empty),
	KUNIT_CASE(request_passes_all_bulk_but_cannot_starve_it),
	KUNIT_CASE(numbers_follow_the_turns),
	KUNIT_CASE(socket_stays_behind_the_orphans_of_its_port),
	KUNIT_CASE(request_passes_a_datagram_in_pieces),
	KUNIT_CASE(begun_datagram_can_be_cancelled),
	KUNIT_CASE(pieces_are_joined_around_what_passes),
	KUNIT_CASE(pieces_out_of_place_end_the_link),
	KUNIT_CASE(release_follows_the_greeting),
	KUNIT_CASE_PARAM(items_are_skipped_or_end_the_link, frames_gen_params),
	{}
};

static struct kunit_suite flow_suite = {
	.name = "rds_flow",
	.init = rig_init,
	.test_cases = flow_cases,
};

kunit_test_suite(flow_suite);
