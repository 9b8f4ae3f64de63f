// SPDX-License-Identifier: GPL-2.0
/* The payload of a frame of items. The input is allocated to the byte. */

#include <net/rds/wire.h>

#include "fuzz.h"

#define HEAD_LEN	sizeof(struct rds_wire_item)

/* An item is written as it was read, but for the padding, which becomes zeros. */
static void check_round_trip(const struct rds_item *item, const u8 *from, u32 size)
{
	u16 type = item->type | (item->critical ? RDS_ITEM_CRITICAL : 0);
	u8 *copy = memset(malloc(size), 0xff, size);
	struct rds_item again;

	assert(rds_item_encode(copy, type, item->value, item->len) == size);
	assert(!memcmp(copy, from, HEAD_LEN + item->len));
	for (u32 at = HEAD_LEN + item->len; at < size; at++)
		assert(!copy[at]);

	/* Nothing that follows an item counts, and all of the item does. */
	assert(rds_item_decode(&again, copy, size) == size);
	assert(!rds_item_decode(&again, copy, size - 1));
	free(copy);
}

int fuzz_one(const u8 *data, size_t left)
{
	struct rds_item item;
	u32 size;

	for (; (size = rds_item_decode(&item, data, left)); data += size, left -= size) {
		assert(size <= left && size % 4 == 0);
		assert(size >= HEAD_LEN + item.len && size < HEAD_LEN + item.len + 4);
		assert(item.value == data + HEAD_LEN);
		assert(!(item.type & RDS_ITEM_CRITICAL));
		check_round_trip(&item, data, size);
	}

	/* Only an item that is cut short is refused. */
	assert(left < HEAD_LEN || left < ALIGN(HEAD_LEN + get_unaligned_be16(data + 2), 4));
	return 0;
}
