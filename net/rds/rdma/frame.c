// SPDX-License-Identifier: GPL-2.0
/* Taking a SEND apart. No length in it is believed before it is checked. */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/kernel.h>

#include "frame.h"

#define RECORD_LEN_BITS	24

static_assert(RDS_MAX_RECEIVE < 1U << RECORD_LEN_BITS);

/* The ones' complement sum of a record's fields, with @rest for the last two. */
static u16 record_sum(const struct rds_hdr *hdr, u32 rest)
{
	u32 sum = (hdr->flags << 8) + (hdr->len >> 16) + (hdr->len & 0xffff) +
		  hdr->sport + hdr->dport + rest;

	sum = (sum >> 16) + (sum & 0xffff);
	return sum + (sum >> 16);
}

/* rds_rdma_record_suffices() holds for @hdr and @seq. */
void rds_rdma_record_encode(struct rds_rdma_wire_record *record,
			    const struct rds_hdr *hdr, u64 seq)
{
	u16 step = hdr->seq - seq;

	record->flags_len = cpu_to_be32((u32)hdr->flags << RECORD_LEN_BITS | hdr->len);
	record->sport = cpu_to_be16(hdr->sport);
	record->dport = cpu_to_be16(hdr->dport);
	record->step = cpu_to_be16(step);
	record->csum = cpu_to_be16((u16)~record_sum(hdr, step));
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_record_encode);

static enum rds_rdma_frame_kind parse_record(struct rds_rdma_frame *frame,
					     const struct rds_rdma_send *send)
{
	const struct rds_rdma_wire_record *record;
	u32 left = send->len - send->at, word;
	struct rds_hdr *hdr = &frame->hdr;
	u16 step;

	if (left < RDS_RDMA_RECORD_LEN)
		return RDS_RDMA_FRAME_MALFORMED;

	record = send->body + (send->at - RDS_RDMA_HDR_LEN);
	word = be32_to_cpu(record->flags_len);
	step = be16_to_cpu(record->step);
	*hdr = (struct rds_hdr){
		.seq = send->seq + step,
		.len = word & ((1U << RECORD_LEN_BITS) - 1),
		.sport = be16_to_cpu(record->sport),
		.dport = be16_to_cpu(record->dport),
		.flags = word >> RECORD_LEN_BITS,
	};
	if (record_sum(hdr, step + be16_to_cpu(record->csum)) != U16_MAX)
		return RDS_RDMA_FRAME_CORRUPT;
	if (hdr->len > RDS_MAX_RECEIVE)
		return RDS_RDMA_FRAME_OVERSIZE;
	if (!step || rds_hdr_is_map(hdr) || hdr->len > left - RDS_RDMA_RECORD_LEN)
		return RDS_RDMA_FRAME_MALFORMED;

	frame->data = record + 1;
	frame->len = hdr->len;
	frame->end = send->at + RDS_RDMA_RECORD_LEN + hdr->len;
	return RDS_RDMA_FRAME_DATA;
}

static bool same_message(const struct rds_hdr *a, const struct rds_hdr *b)
{
	return a->seq == b->seq && a->len == b->len &&
	       a->sport == b->sport && a->dport == b->dport;
}

/**
 * rds_rdma_frame_parse() - read the next frame of a SEND, without consuming it
 * @frame: the result; valid for data and for an ack
 * @send: a SEND that has not been read to its end
 * @packed: the link has RDS_FEATURE_PACK
 * @partial: the first header of a message that is not complete, or NULL
 * @filled: how much of that message has come, or 0
 *
 * A frame that leaves its message incomplete ends the SEND.
 *
 * Return: what is there. The payload of a data frame fits its message.
 */
enum rds_rdma_frame_kind
rds_rdma_frame_parse(struct rds_rdma_frame *frame,
		     const struct rds_rdma_send *send, bool packed,
		     const struct rds_hdr *partial, u32 filled)
{
	u32 left = send->len - RDS_RDMA_HDR_LEN, missing;
	struct rds_hdr *hdr = &frame->hdr;

	if (send->at)
		return parse_record(frame, send);

	if (!send->intact && !rds_hdr_intact(send->head))
		return RDS_RDMA_FRAME_CORRUPT;
	rds_hdr_decode(hdr, send->head);
	frame->data = send->body;
	frame->len = 0;
	frame->end = send->len;

	if (!hdr->sport && !hdr->dport && !left && !(hdr->flags & RDS_HDR_BEAT))
		return RDS_RDMA_FRAME_ACK;
	if (hdr->len > RDS_MAX_RECEIVE)
		return RDS_RDMA_FRAME_OVERSIZE;
	if (partial && !same_message(hdr, partial))
		return RDS_RDMA_FRAME_MALFORMED;

	missing = hdr->len - filled;
	if (!packed) {
		/* As legacy peers do, ignore what follows the fragment. */
		frame->len = min(missing, RDS_RDMA_FRAG_SIZE);
		if (frame->len > left)
			return RDS_RDMA_FRAME_MALFORMED;
	} else if (missing <= left) {
		frame->len = missing;
		frame->end = RDS_RDMA_HDR_LEN + missing;
	} else {
		frame->len = left;
		if (!left || left % RDS_RDMA_FRAG_SIZE)
			return RDS_RDMA_FRAME_MALFORMED;
	}
	return RDS_RDMA_FRAME_DATA;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_frame_parse);
