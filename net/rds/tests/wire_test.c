// SPDX-License-Identifier: GPL-2.0
/* The header and the greeting, against bytes that are written out. */

#include <kunit/test.h>
#include <linux/unaligned.h>
#include <net/rds/wire.h>

#define CSUM_OFFSET	30

static const struct rds_hdr sample = {
	.seq = 0x0102030405060708,
	.ack = 0x1112131415161718,
	.len = 0x21222324,
	.sport = 0x3132,
	.dport = 0x4142,
	.flags = 0x06,
	.control = 0x01,
	.ext = { 0x51, 0x52, [15] = 0x5f },
};

static const u8 sample_bytes[48] = {
	0x01, 0x02, 0x03, 0x04, 0x05, 0x06, 0x07, 0x08,
	0x11, 0x12, 0x13, 0x14, 0x15, 0x16, 0x17, 0x18,
	0x21, 0x22, 0x23, 0x24, 0x31, 0x32, 0x41, 0x42,
	0x06, 0x00, 0x01, 0x00, 0x00, 0x00, 0x00, 0x00,
	0x51, 0x52, [47] = 0x5f,
};

static void header_encodes_every_byte(struct kunit *test)
{
	struct rds_wire_hdr wire;

	memset(&wire, 0xff, sizeof(wire));
	rds_hdr_encode(&wire, &sample);
	KUNIT_EXPECT_MEMEQ(test, &wire, sample_bytes, sizeof(sample_bytes));
}

static void header_decodes(struct kunit *test)
{
	struct rds_wire_hdr wire;
	struct rds_hdr hdr;

	memcpy(&wire, sample_bytes, sizeof(wire));
	rds_hdr_decode(&hdr, &wire);
	KUNIT_EXPECT_EQ(test, hdr.seq, sample.seq);
	KUNIT_EXPECT_EQ(test, hdr.ack, sample.ack);
	KUNIT_EXPECT_EQ(test, hdr.len, sample.len);
	KUNIT_EXPECT_EQ(test, hdr.sport, sample.sport);
	KUNIT_EXPECT_EQ(test, hdr.dport, sample.dport);
	KUNIT_EXPECT_EQ(test, hdr.flags, sample.flags);
	KUNIT_EXPECT_EQ(test, hdr.control, sample.control);
	KUNIT_EXPECT_MEMEQ(test, hdr.ext, sample.ext, RDS_EXT_LEN);
}

static const struct csum_case {
	const char *name;
	struct rds_hdr hdr;
	u16 csum;
} csums[] = {
	{ "data", { .seq = 1, .len = 5, .sport = 4000, .dport = 4001, .flags = 2 }, 0xdeb8 },
	{ "ack", { .ack = 7 }, 0xfff8 },
	{ "map", { .len = 8192, .flags = 1 }, 0xdeff },
};

KUNIT_ARRAY_PARAM_DESC(csums, csums, name);

static void checksum_is_that_of_rfc_1071(struct kunit *test)
{
	const struct csum_case *c = test->param_value;
	struct rds_wire_hdr wire;

	rds_hdr_encode(&wire, &c->hdr);
	rds_hdr_seal(&wire);
	KUNIT_EXPECT_EQ(test, get_unaligned_be16((u8 *)&wire + CSUM_OFFSET), c->csum);
	KUNIT_EXPECT_TRUE(test, rds_hdr_intact(&wire));
}

static void checksum_covers_every_bit(struct kunit *test)
{
	struct rds_wire_hdr wire;
	u8 *bytes = (u8 *)&wire;
	unsigned int bit;

	for (bit = 0; bit < BITS_PER_TYPE(wire); bit++) {
		rds_hdr_encode(&wire, &sample);
		rds_hdr_seal(&wire);
		bytes[bit / BITS_PER_BYTE] ^= BIT(bit % BITS_PER_BYTE);
		KUNIT_EXPECT_FALSE_MSG(test, rds_hdr_intact(&wire), "bit %u", bit);
	}
}

static void checksum_of_zero_is_not_checked(struct kunit *test)
{
	struct rds_wire_hdr wire;

	memcpy(&wire, sample_bytes, sizeof(wire));
	KUNIT_EXPECT_TRUE(test, rds_hdr_intact(&wire));
}

static const struct rds_greeting greeting = {
	.incarnation = 0xa1,
	.heartbeat_ms = 3600 * 1000,
	.features = 0x8003,
};

static const u8 greeting_bytes[RDS_EXT_LEN] = {
	0x00, 0x01, 'N', 'G', 0x80, 0x03, 0x8c, 0xa0, [15] = 0xa1,
};

static void greeting_encodes_every_byte(struct kunit *test)
{
	struct rds_hdr hdr;

	memset(&hdr, 0xff, sizeof(hdr));
	rds_greeting_encode(&hdr, &greeting);
	KUNIT_EXPECT_MEMEQ(test, hdr.ext, greeting_bytes, RDS_EXT_LEN);
}

/* Each case changes one byte of the greeting, or the flags of its frame. */
static const struct greeting_case {
	const char *name;
	u8 flags, offset, value;
	bool valid;
} greetings[] = {
	{ "as sent", 0x01, 0, 0, true },
	{ "a later version", 0x01, 1, 2, true },
	{ "version 0", 0x01, 1, 0, false },
	{ "a legacy extension", 0x01, 0, 5, false },
	{ "wrong magic", 0x01, 3, 'X', false },
	{ "no incarnation", 0x01, 15, 0, false },
	{ "in a datagram", 0x00, 0, 0, false },
	{ "in a map with another flag", 0x03, 0, 0, false },
};

KUNIT_ARRAY_PARAM_DESC(greetings, greetings, name);

static void greeting_decodes_or_changes_nothing(struct kunit *test)
{
	const struct greeting_case *c = test->param_value;
	struct rds_greeting got = {}, want = {};
	struct rds_hdr hdr = { .flags = c->flags };

	memcpy(hdr.ext, greeting_bytes, RDS_EXT_LEN);
	hdr.ext[c->offset] = c->value;
	if (c->valid)
		want = greeting;

	KUNIT_EXPECT_EQ(test, rds_greeting_decode(&got, &hdr), c->valid);
	KUNIT_EXPECT_EQ(test, got.incarnation, want.incarnation);
	KUNIT_EXPECT_EQ(test, got.heartbeat_ms, want.heartbeat_ms);
	KUNIT_EXPECT_EQ(test, got.features, want.features);
}

static const struct ext_case {
	const char *name;
	u8 area[RDS_EXT_LEN];
	struct rds_ext want;
} exts[] = {
	{ "empty" },
	{ "a used key", { 2, 1, 2, 3, 4 }, { .used = true, .used_key = 0x01020304 } },
	{ "an offer", { 3, 1, 2, 3, 4, 5, 6, 7, 8 }, { .cookie = 0x0506070801020304 } },
	{ "behind a byte count", { 4, 3, 3, 3, 3, 3, 3, 3, 3, 2, 0, 0, 0, 9 },
	  { .used = true, .used_key = 9 } },
	{ "behind the end", { 0, 2, 0, 0, 0, 9 } },
	{ "behind an unknown type", { 10, 2, 0, 0, 0, 9 } },
	{ "a body that overruns", { 4, [9] = 3, 1, 2, 3, 4, 5, 6 } },
};

KUNIT_ARRAY_PARAM_DESC(exts, exts, name);

static void extensions_decode(struct kunit *test)
{
	const struct ext_case *c = test->param_value;
	struct rds_hdr hdr = {};
	struct rds_ext got;

	memcpy(hdr.ext, c->area, RDS_EXT_LEN);
	got = rds_ext_decode(&hdr);
	KUNIT_EXPECT_EQ(test, got.used, c->want.used);
	KUNIT_EXPECT_EQ(test, got.used_key, c->want.used_key);
	KUNIT_EXPECT_EQ(test, got.cookie, c->want.cookie);
}

static struct kunit_case wire_cases[] = {
	KUNIT_CASE(header_encodes_every_byte),
	KUNIT_CASE(header_decodes),
	KUNIT_CASE_PARAM(checksum_is_that_of_rfc_1071, csums_gen_params),
	KUNIT_CASE(checksum_covers_every_bit),
	KUNIT_CASE(checksum_of_zero_is_not_checked),
	KUNIT_CASE_PARAM(extensions_decode, exts_gen_params),
	KUNIT_CASE(greeting_encodes_every_byte),
	KUNIT_CASE_PARAM(greeting_decodes_or_changes_nothing, greetings_gen_params),
	{}
};

static struct kunit_suite wire_suite = {
	.name = "rds_wire",
	.test_cases = wire_cases,
};

kunit_test_suite(wire_suite);
