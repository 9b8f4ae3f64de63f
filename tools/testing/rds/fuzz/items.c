// SPDX-License-Identifier: GPL-2.0
/*
 * Frames of items, as they reach a stream that has datagrams in every state. The
 * input is a series of steps: of the peer, of our socket and of the link.
 */

#include "core/core.h"
#include "fuzz.h"
#include "mem/mem.h"

#define HEAD_LEN	sizeof(struct rds_wire_item)
#define MAX_STEPS	32

/* Its links lack RDS_FEATURE_SERVE. */
int rds_access_run(struct rds_net *rn, struct rds_access *access, struct rds_message *bytes)
{
	abort();
}

void rds_op_copy(struct rds_op *op, u32 offset, struct rds_message *frame)
{
	abort();
}

void rds_op_store(struct rds_op *op, u64 old)
{
	abort();
}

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

/* Return: false if the last item is cut short. */
static bool check_items(const u8 *data, size_t left)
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
	return !left;
}

/* Return: why the link has ended, if it has. */
static enum rds_reason receive(const void *payload, u32 len, u64 version)
{
	struct rds_message *frame = rds_msg_alloc(len, 0);
	enum rds_reason reason;
	bool whole;

	memcpy(rds_msg_at(frame, 0), payload, len);
	whole = check_items(rds_msg_at(frame, 0), len);
	rds_items_receive(stream_link, frame, version);

	reason = atomic_read(&stream_link->status.reason);
	assert(whole || reason);
	/* The frame may have had a refusal that was not reached. */
	assert(stream->carrier.acks_void == !!reason);
	return reason;
}

static void receive_bytes(const u8 **data, size_t *size)
{
	u8 version = take_byte(data, size), len = take_byte(data, size) % 64;
	u8 payload[64];

	take(payload, len, data, size);
	receive(payload, len, version);
}

static u16 port_for(u8 choice)
{
	static const u16 ports[] = { 2, 40, 41, U16_MAX };

	return ports[choice % ARRAY_SIZE(ports)];
}

/* Chance alone would rarely name a number or a port that is in use. */
static void receive_sound_item(u8 type, u8 choice)
{
	union {
		struct rds_wire_refusal refusal;
		struct rds_wire_change change;
		struct rds_wire_run run;
	} value = { .run = { cpu_to_be64(choice / 8), cpu_to_be64(choice / 8 + choice % 8) } };
	u8 payload[HEAD_LEN + sizeof(value)];
	u16 len = sizeof(value);

	if (type == RDS_ITEM_REFUSAL)
		value.refusal.port = cpu_to_be16(port_for(choice));
	if (type == RDS_ITEM_CHANGES) {
		value.change.port = cpu_to_be16(port_for(choice));
		value.change.congested = choice & 4;
		len = sizeof(value.change);
	}
	assert(receive(payload, rds_item_encode(payload, type, &value, len), choice / 8) !=
	       RDS_REASON_PROTOCOL);
}

static void send_datagram(u8 choice)
{
	core_send(2 + (choice >> 2 & 1), port_for(choice), (choice >> 3 & 3) - 1, choice & 32);
}

static void step(const u8 **data, size_t *size)
{
	u8 byte = take_byte(data, size), choice = byte / 8;

	switch (byte % 8) {
	case 0:
		receive_bytes(data, size);
		break;
	case 1:
		receive_sound_item(choice % 16, take_byte(data, size));
		break;
	case 2:
		rds_link_heard(stream_link, choice);
		break;
	case 3:
		send_datagram(take_byte(data, size));
		break;
	case 4:
		for (unsigned int i = 0; i <= choice % 4; i++)
			core_transmit();
		break;
	case 5:
		core_complete(choice & 1 ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS);
		if (choice & 3)
			core_relink();
		break;
	case 6:
		core_refuse(port_for(choice));
		break;
	case 7:
		fail_nth = 1 + choice % 4;
		break;
	}
	if (rds_link_dropped(stream_link))
		core_relink();
}

int fuzz_one(const u8 *data, size_t size)
{
	core_start();
	for (unsigned int i = 0; size && i < MAX_STEPS; i++) {
		step(&data, &size);
		core_check();
	}
	core_stop();
	return 0;
}
