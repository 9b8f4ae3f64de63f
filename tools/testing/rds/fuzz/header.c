// SPDX-License-Identifier: GPL-2.0
/* The frame header, its checksum and the greeting. */

#include <net/rds/wire.h>

#include "fuzz.h"

/* Every field survives, and no stale byte gets onto the wire. */
static void check_round_trip(const struct rds_wire_hdr *wire,
			     const struct rds_hdr *hdr)
{
	struct rds_wire_hdr again, expected = *wire;

	expected.credit = 0;
	expected.csum = 0;
	expected.lane = 0;
	expected.reserved = 0;

	memset(&again, 0xff, sizeof(again));
	rds_hdr_encode(&again, hdr);
	assert(!memcmp(&again, &expected, sizeof(again)));
}

static void check_checksum(const struct rds_hdr *hdr, unsigned int bit)
{
	struct rds_wire_hdr wire;

	rds_hdr_encode(&wire, hdr);
	rds_hdr_seal(&wire);
	assert(rds_hdr_intact(&wire));

	bit %= sizeof(wire) * BITS_PER_BYTE;
	((u8 *)&wire)[bit / BITS_PER_BYTE] ^= BIT(bit % BITS_PER_BYTE);
	assert(!wire.csum || !rds_hdr_intact(&wire));
}

static void check_greeting(const struct rds_hdr *hdr)
{
	struct rds_hdr again = { .flags = RDS_HDR_CONG_MAP };
	struct rds_greeting hello = {}, echo = {};
	struct rds_ext ext;

	/* The receive path counts on zeros after a refusal. */
	if (!rds_greeting_decode(&hello, hdr)) {
		assert(!hello.incarnation && !hello.features && !hello.heartbeat_ms);
		return;
	}
	assert(hello.incarnation && rds_hdr_is_map(hdr));
	ext = rds_ext_decode(hdr);
	assert(!ext.used && !ext.cookie);

	rds_greeting_encode(&again, &hello);
	assert(rds_greeting_decode(&echo, &again));
	assert(echo.incarnation == hello.incarnation &&
	       echo.features == hello.features &&
	       echo.heartbeat_ms == hello.heartbeat_ms);
}

int fuzz_one(const u8 *data, size_t size)
{
	struct rds_wire_hdr wire;
	struct rds_hdr hdr;
	u16 bit;

	take(&wire, sizeof(wire), &data, &size);
	take(&bit, sizeof(bit), &data, &size);
	rds_hdr_decode(&hdr, &wire);

	check_round_trip(&wire, &hdr);
	check_checksum(&hdr, bit);
	check_greeting(&hdr);

	/* A short run would seldom get past these by itself. */
	hdr.flags = RDS_HDR_CONG_MAP;
	put_unaligned_be16(RDS_GREETING_MAGIC,
			   hdr.ext + offsetof(struct rds_wire_greeting, magic));
	check_greeting(&hdr);
	return 0;
}
