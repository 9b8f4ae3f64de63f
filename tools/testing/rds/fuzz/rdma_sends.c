// SPDX-License-Identifier: GPL-2.0
/* A series of RDMA SENDs, packed or not, put together as the transport does. */

#include "fuzz.h"
#include "rdma/frame.h"

struct receiver {
	bool packed;
	bool partial;
	struct rds_hdr hdr;
	u32 filled;
	u8 *payload;
};

/* The fuzzer would seldom find a checksum. Encoding the fields again gives it. */
static void seal_record(const struct rds_rdma_send *send)
{
	struct rds_rdma_wire_record *record;
	struct rds_hdr hdr;

	if (!send->at || send->len - send->at < RDS_RDMA_RECORD_LEN)
		return;
	record = (void *)send->body + send->at - RDS_RDMA_HDR_LEN;
	hdr = (struct rds_hdr){
		.seq = be16_to_cpu(record->step),
		.len = be32_to_cpu(record->flags_len) & 0xffffff,
		.sport = be16_to_cpu(record->sport),
		.dport = be16_to_cpu(record->dport),
		.flags = be32_to_cpu(record->flags_len) >> 24,
	};
	rds_rdma_record_encode(record, &hdr, 0);
}

/* Both buffers have their exact size, so ASan judges the copy. */
static void assemble(struct receiver *rx, const struct rds_rdma_frame *frame)
{
	if (!rx->partial) {
		assert(frame->hdr.len <= RDS_MAX_RECEIVE);
		rx->hdr = frame->hdr;
		rx->payload = realloc(rx->payload, rx->hdr.len ?: 1);
	}
	assert(frame->len <= rx->hdr.len - rx->filled);
	memcpy(rx->payload + rx->filled, frame->data, frame->len);
	rx->filled += frame->len;

	rx->partial = rx->filled < rx->hdr.len;
	if (rx->partial)
		assert(frame->len && rx->filled % RDS_RDMA_FRAG_SIZE == 0);
	else
		rx->filled = 0;
}

/* Return: false if the link would be dropped. */
static bool receive(struct receiver *rx, struct rds_rdma_send *send, bool seal)
{
	enum rds_rdma_frame_kind kind;
	struct rds_rdma_frame frame;

	do {
		if (seal)
			seal_record(send);
		kind = rds_rdma_frame_parse(&frame, send, rx->packed,
					    rx->partial ? &rx->hdr : NULL, rx->filled);
		assert(!seal || kind != RDS_RDMA_FRAME_CORRUPT);
		if (kind != RDS_RDMA_FRAME_DATA)
			return kind == RDS_RDMA_FRAME_ACK;

		assert(frame.end > send->at && frame.end <= send->len);
		assert(!send->at || (rx->packed && frame.hdr.seq != send->seq));
		assemble(rx, &frame);
		assert(!rx->partial || frame.end == send->len);
	} while (rds_rdma_frame_consume(send, &frame));
	return true;
}

/*
 * Each SEND is a byte of choices, a length, a header and a body. Whole fragments
 * of zeros can go ahead of the body, so that a short input makes a long message.
 */
static bool next_send(struct receiver *rx, const u8 **data, size_t *size)
{
	u8 choices = take_byte(data, size), len = take_byte(data, size);
	u32 zeros = (choices & 3) * RDS_RDMA_FRAG_SIZE;
	u8 *body = calloc(1, zeros + len ?: 1);
	struct rds_wire_hdr head;
	struct rds_rdma_send send = {
		.head = &head,
		.body = body,
		.len = RDS_RDMA_HDR_LEN + zeros + len,
	};
	bool seal = !(choices & BIT(2)), alive;

	if (rx->partial && !(choices & BIT(3)))
		rds_hdr_encode(&head, &rx->hdr);
	else
		take(&head, sizeof(head), data, size);
	if (seal)
		head.csum = 0;
	take(body + zeros, len, data, size);

	alive = receive(rx, &send, seal);
	free(body);
	return alive;
}

int fuzz_one(const u8 *data, size_t size)
{
	struct receiver rx = { .packed = take_byte(&data, &size) & 1 };

	while (size && next_send(&rx, &data, &size))
		;
	free(rx.payload);
	return 0;
}
