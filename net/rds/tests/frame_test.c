// SPDX-License-Identifier: GPL-2.0
/* The frames of a SEND, packed and not. */

#include <kunit/test.h>

#include "../rdma/frame.h"

#define FIRST_SEQ	1000
#define FIRST_LEN	5
#define BODY_SIZE	(4 * RDS_RDMA_FRAG_SIZE)

/* A SEND whose header announces @len bytes, and in which @present follow. */
static struct rds_rdma_send make_send(struct kunit *test, u32 len, u32 present)
{
	struct rds_wire_hdr *wire = kunit_kzalloc(test, sizeof(*wire), GFP_KERNEL);
	struct rds_hdr hdr = { .seq = FIRST_SEQ, .len = len, .sport = 7, .dport = 8 };
	void *body = kunit_kzalloc(test, BODY_SIZE, GFP_KERNEL);

	KUNIT_ASSERT_TRUE(test, wire && body);
	rds_hdr_encode(wire, &hdr);
	rds_hdr_seal(wire);
	return (struct rds_rdma_send){
		.head = wire,
		.body = body,
		.len = RDS_RDMA_HDR_LEN + present,
	};
}

/* Return: one whose first message has been read, and where its record goes. */
static struct rds_rdma_send make_pack(struct kunit *test, u32 rest, void **record)
{
	struct rds_rdma_send send = make_send(test, FIRST_LEN, FIRST_LEN + rest);
	struct rds_rdma_frame frame;

	KUNIT_ASSERT_EQ(test, rds_rdma_frame_parse(&frame, &send, true, NULL, 0),
			RDS_RDMA_FRAME_DATA);
	KUNIT_ASSERT_EQ(test, frame.len, FIRST_LEN);
	KUNIT_ASSERT_TRUE(test, rds_rdma_frame_consume(&send, &frame));
	*record = (void *)send.body + FIRST_LEN;
	return send;
}

static void record_has_the_documented_bytes(struct kunit *test)
{
	static const u8 bytes[] = {
		0x06, 0x00, 0x01, 0x02, 0xf3, 0x04, 0x05, 0x06, 0x00, 0x03, 0x00, 0xf0,
	};
	struct rds_hdr hdr = {
		.seq = FIRST_SEQ + 3,
		.len = 0x102,
		.sport = 0xf304,
		.dport = 0x0506,
		.flags = RDS_HDR_ACK_REQUIRED | RDS_HDR_RESENT,
	};
	struct rds_rdma_frame frame;
	struct rds_rdma_send send;
	void *record;

	send = make_pack(test, sizeof(bytes) + hdr.len, &record);
	rds_rdma_record_encode(record, &hdr, FIRST_SEQ);
	KUNIT_EXPECT_MEMEQ(test, record, bytes, sizeof(bytes));

	KUNIT_ASSERT_EQ(test, rds_rdma_frame_parse(&frame, &send, true, NULL, 0),
			RDS_RDMA_FRAME_DATA);
	KUNIT_EXPECT_EQ(test, frame.hdr.seq, hdr.seq);
	KUNIT_EXPECT_EQ(test, frame.hdr.sport, hdr.sport);
	KUNIT_EXPECT_EQ(test, frame.hdr.dport, hdr.dport);
	KUNIT_EXPECT_EQ(test, frame.hdr.flags, hdr.flags);
	KUNIT_EXPECT_EQ(test, frame.len, hdr.len);
	KUNIT_EXPECT_PTR_EQ(test, frame.data, record + sizeof(bytes));
	KUNIT_EXPECT_FALSE(test, rds_rdma_frame_consume(&send, &frame));
}

static void any_flipped_bit_of_a_record_is_noticed(struct kunit *test)
{
	struct rds_hdr hdr = { .seq = FIRST_SEQ + 1, .len = 1, .dport = 8 };
	struct rds_rdma_frame frame;
	struct rds_rdma_send send;
	unsigned int bit;
	void *record;

	send = make_pack(test, RDS_RDMA_RECORD_LEN + hdr.len, &record);
	for (bit = 0; bit < RDS_RDMA_RECORD_LEN * BITS_PER_BYTE; bit++) {
		rds_rdma_record_encode(record, &hdr, FIRST_SEQ);
		((u8 *)record)[bit / BITS_PER_BYTE] ^= BIT(bit % BITS_PER_BYTE);
		KUNIT_EXPECT_EQ(test, rds_rdma_frame_parse(&frame, &send, true, NULL, 0),
				RDS_RDMA_FRAME_CORRUPT);
	}
}

static const struct record_case {
	const char *name;
	enum rds_rdma_frame_kind kind;
	u32 len;
	int present;	/* after the record */
	u16 step;
	u8 flags;
} records[] = {
	{ "empty", RDS_RDMA_FRAME_DATA, 0, 0, 1 },
	{ "longest step", RDS_RDMA_FRAME_DATA, 9, 9, U16_MAX },
	{ "cut short", RDS_RDMA_FRAME_MALFORMED, 0, -1, 1 },
	{ "short payload", RDS_RDMA_FRAME_MALFORMED, 9, 8, 1 },
	{ "fragment", RDS_RDMA_FRAME_MALFORMED, 8192, 4096, 1 },
	{ "oversize", RDS_RDMA_FRAME_OVERSIZE, RDS_MAX_RECEIVE + 1, 9, 1 },
	{ "no step", RDS_RDMA_FRAME_MALFORMED, 9, 9, 0 },
	{ "map", RDS_RDMA_FRAME_MALFORMED, 8192, 8192, 1, RDS_HDR_CONG_MAP },
};

KUNIT_ARRAY_PARAM_DESC(records, records, name);

static void record_is_judged(struct kunit *test)
{
	const struct record_case *c = test->param_value;
	struct rds_hdr hdr = { .seq = FIRST_SEQ + c->step, .len = c->len, .flags = c->flags };
	struct rds_rdma_frame frame;
	struct rds_rdma_send send;
	void *record;

	send = make_pack(test, RDS_RDMA_RECORD_LEN + c->present, &record);
	rds_rdma_record_encode(record, &hdr, FIRST_SEQ);
	KUNIT_EXPECT_EQ(test, rds_rdma_frame_parse(&frame, &send, true, NULL, 0),
			c->kind);
}

static void only_plain_datagrams_get_a_record(struct kunit *test)
{
	struct rds_hdr hdr = { .seq = U16_MAX + 10 };

	KUNIT_EXPECT_TRUE(test, rds_rdma_record_suffices(&hdr, hdr.seq - 1));
	KUNIT_EXPECT_TRUE(test, rds_rdma_record_suffices(&hdr, 10));
	KUNIT_EXPECT_FALSE(test, rds_rdma_record_suffices(&hdr, 9));
	KUNIT_EXPECT_FALSE(test, rds_rdma_record_suffices(&hdr, hdr.seq));
	KUNIT_EXPECT_FALSE(test, rds_rdma_record_suffices(&hdr, hdr.seq + 1));

	hdr.flags = RDS_HDR_CONG_MAP;
	KUNIT_EXPECT_FALSE(test, rds_rdma_record_suffices(&hdr, hdr.seq - 1));
	hdr.flags = 0;
	rds_ext_encode(&hdr, RDS_EXT_RDMA_DEST, 1);
	KUNIT_EXPECT_FALSE(test, rds_rdma_record_suffices(&hdr, hdr.seq - 1));
}

#define REFUSED	U32_MAX

/* What the fragment behind a header is taken to be, without packing and with. */
static const struct fragment_case {
	const char *name;
	u32 len;
	u32 filled;
	u32 present;
	u32 unpacked;
	u32 packed;
} fragments[] = {
	{ "one page of many", 20000, 0, 4096, 4096, 4096 },
	{ "three pages", 20000, 4096, 12288, 4096, 12288 },
	{ "no multiple of a page", 20000, 0, 5000, 4096, REFUSED },
	{ "less than a page", 20000, 0, 4095, REFUSED, REFUSED },
	{ "nothing", 20000, 4096, 0, REFUSED, REFUSED },
	{ "a long end", 20000, 8192, 11808, 4096, 11808 },
	{ "an end, and more", 20000, 16384, 4000, 3616, 3616 },
};

KUNIT_ARRAY_PARAM_DESC(fragments, fragments, name);

static u32 fragment_len(struct kunit *test, bool packed)
{
	const struct fragment_case *c = test->param_value;
	struct rds_rdma_send send = make_send(test, c->len, c->present);
	struct rds_rdma_frame frame;
	struct rds_hdr first;

	rds_hdr_decode(&first, send.head);
	if (rds_rdma_frame_parse(&frame, &send, packed, c->filled ? &first : NULL,
				 c->filled) != RDS_RDMA_FRAME_DATA)
		return REFUSED;
	KUNIT_EXPECT_EQ(test, rds_rdma_frame_consume(&send, &frame),
			packed && frame.len < c->present);
	return frame.len;
}

static void fragment_is_measured(struct kunit *test)
{
	const struct fragment_case *c = test->param_value;

	KUNIT_EXPECT_EQ(test, fragment_len(test, false), c->unpacked);
	KUNIT_EXPECT_EQ(test, fragment_len(test, true), c->packed);
}

static struct kunit_case frame_cases[] = {
	KUNIT_CASE(record_has_the_documented_bytes),
	KUNIT_CASE(any_flipped_bit_of_a_record_is_noticed),
	KUNIT_CASE_PARAM(record_is_judged, records_gen_params),
	KUNIT_CASE(only_plain_datagrams_get_a_record),
	KUNIT_CASE_PARAM(fragment_is_measured, fragments_gen_params),
	{}
};

static struct kunit_suite frame_suite = {
	.name = "rds_rdma_frame",
	.test_cases = frame_cases,
};

kunit_test_suite(frame_suite);
