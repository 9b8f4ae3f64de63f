// SPDX-License-Identifier: GPL-2.0
/*
 * A stream is headers and payloads, with nothing to mark where one begins. So
 * whatever no peer would send ends it, rather than being skipped.
 *
 * A new peer names the lane in its first header, which is always a map's: the
 * byte holds the index plus one. Legacy peers take it for padding.
 */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/string.h>
#include <linux/unaligned.h>
#include <net/rds/transport.h>

#include "frame.h"

/* In place of a lane; so an answer is no frame. */
#define ANSWER_MARK	0xff
/*
 * Likewise, so that a peer which knows lanes but no joins refuses one. The lane is in
 * the source port; the transport and the type of service in the high and the low byte
 * of the other; the token, and a byte for "answers", in the extension area.
 */
#define JOIN_MARK	0xfe

/* Never a generation number: it makes a legacy peer forget what it has seen. */
static const u8 probe_extensions[] = {
	RDS_EXT_NPATHS, 0, RDS_TCP_LANES, RDS_EXT_SPORT_IDX, 0
};

static bool is_probe(const struct rds_hdr *hdr)
{
	return hdr->sport == RDS_PORT_PROBE && hdr->dport == RDS_PORT_PING;
}

static bool is_reply(const struct rds_hdr *hdr)
{
	return hdr->sport == RDS_PORT_PING && hdr->dport == RDS_PORT_PROBE;
}

static enum rds_reason decode_join(struct rds_tcp_frame *frame)
{
	const struct rds_hdr *hdr = &frame->hdr;

	if (!rds_hdr_is_map(hdr) || hdr->control != RDS_CONTROL_JOIN || hdr->len ||
	    hdr->sport >= RDS_TCP_LANES)
		return RDS_REASON_PROTOCOL;
	frame->kind = RDS_TCP_JOIN;
	frame->lane = hdr->sport;
	return RDS_REASON_NONE;
}

/**
 * rds_tcp_frame_decode() - read and check a header
 * @frame: the result
 * @wire: as received
 *
 * Return: RDS_REASON_NONE, or why the stream must end.
 */
enum rds_reason rds_tcp_frame_decode(struct rds_tcp_frame *frame,
				     const struct rds_wire_hdr *wire)
{
	struct rds_hdr *hdr = &frame->hdr;

	if (!rds_hdr_intact(wire))
		return RDS_REASON_PROTOCOL;
	rds_hdr_decode(hdr, wire);
	if (unlikely(wire->lane > RDS_TCP_LANES))
		return wire->lane == JOIN_MARK ? decode_join(frame) : RDS_REASON_PROTOCOL;
	if (hdr->len > RDS_MAX_RECEIVE)
		return RDS_REASON_OVERSIZE;

	frame->lane = wire->lane - 1;
	if (rds_hdr_is_map(hdr))
		frame->kind = wire->lane && !hdr->len ? RDS_TCP_REQUEST : RDS_TCP_MAP;
	else if (wire->lane)
		return RDS_REASON_PROTOCOL;
	else if (hdr->seq && is_probe(hdr))
		frame->kind = RDS_TCP_PROBE;
	else if (hdr->seq)
		frame->kind = is_reply(hdr) ? RDS_TCP_REPLY : RDS_TCP_MESSAGE;
	else if (!hdr->len && !hdr->sport && !hdr->dport)
		frame->kind = RDS_TCP_ACK;
	else
		return RDS_REASON_PROTOCOL;
	return RDS_REASON_NONE;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_frame_decode);

/* @lane is RDS_TCP_UNNAMED but in the first header to a possibly new peer. */
void rds_tcp_frame_encode(struct rds_wire_hdr *wire, const struct rds_hdr *hdr,
			  int lane)
{
	rds_hdr_encode(wire, hdr);
	wire->lane = lane + 1;
	if (unlikely(is_probe(hdr) || is_reply(hdr)))
		memcpy(wire->ext, probe_extensions, sizeof(probe_extensions));
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_frame_encode);

/* A legacy peer never reads the request, but connects back. */
void rds_tcp_request_encode(struct rds_wire_hdr *wire, int lane)
{
	struct rds_hdr hdr = { .flags = RDS_HDR_CONG_MAP };

	rds_tcp_frame_encode(wire, &hdr, lane);
}

/* A legacy peer that reads a join takes it for a map of the wrong size, and skips it. */
void rds_tcp_join_encode(struct rds_wire_hdr *wire, const struct rds_join *join, u8 tos, int lane)
{
	struct rds_hdr hdr = {
		.sport = lane,
		.dport = join->transport << 8 | tos,
		.flags = RDS_HDR_CONG_MAP,
		.control = RDS_CONTROL_JOIN,
	};

	put_unaligned_be64(join->token, hdr.ext);
	hdr.ext[sizeof(__be64)] = join->answers;
	rds_hdr_encode(wire, &hdr);
	wire->lane = JOIN_MARK;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_join_encode);

/* Return: the type of service. */
u8 rds_tcp_join_decode(struct rds_join *join, const struct rds_tcp_frame *frame)
{
	*join = (struct rds_join){
		.token = get_unaligned_be64(frame->hdr.ext),
		.transport = frame->hdr.dport >> 8,
		.answers = frame->hdr.ext[sizeof(__be64)] & 1,
	};
	return frame->hdr.dport & U8_MAX;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_join_decode);

/* To a query: this kernel calls from privileged ports only. */
void rds_tcp_answer_encode(struct rds_wire_hdr *wire)
{
	rds_tcp_request_encode(wire, 0);
	wire->lane = ANSWER_MARK;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_answer_encode);

bool rds_tcp_is_answer(const struct rds_wire_hdr *wire)
{
	return wire->lane == ANSWER_MARK;
}
EXPORT_SYMBOL_IF_KUNIT(rds_tcp_is_answer);
