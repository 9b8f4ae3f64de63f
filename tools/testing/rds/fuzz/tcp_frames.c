// SPDX-License-Identifier: GPL-2.0
/* The headers of a TCP stream. Payloads are left out, as nothing parses them. */

#include <net/rds/transport.h>

#include "fuzz.h"
#include "tcp/frame.h"

static void check_frame(const struct rds_tcp_frame *frame)
{
	const struct rds_hdr *hdr = &frame->hdr;

	assert(hdr->len <= RDS_MAX_RECEIVE);
	assert(frame->lane >= RDS_TCP_UNNAMED && frame->lane < RDS_TCP_LANES);
	assert(frame->lane == RDS_TCP_UNNAMED || rds_hdr_is_map(hdr));

	switch (frame->kind) {
	case RDS_TCP_JOIN:
	case RDS_TCP_REQUEST:
		assert(frame->lane != RDS_TCP_UNNAMED);
		fallthrough;
	case RDS_TCP_ACK:
		/* The reader takes the very next bytes for a header. */
		assert(!hdr->len);
		break;
	case RDS_TCP_MAP:
		assert(rds_hdr_is_map(hdr));
		break;
	case RDS_TCP_MESSAGE:
	case RDS_TCP_PROBE:
	case RDS_TCP_REPLY:
		assert(hdr->seq && !rds_hdr_is_map(hdr));
		break;
	default:
		abort();
	}
}

static void check_round_trip(const struct rds_tcp_frame *frame)
{
	struct rds_wire_hdr wire;
	struct rds_tcp_frame echo;

	rds_tcp_frame_encode(&wire, &frame->hdr, frame->lane);
	assert(!rds_tcp_frame_decode(&echo, &wire));
	assert(echo.kind == frame->kind && echo.lane == frame->lane);
	assert(echo.hdr.seq == frame->hdr.seq && echo.hdr.len == frame->hdr.len);
	if (echo.kind == RDS_TCP_PROBE || echo.kind == RDS_TCP_REPLY)
		assert(rds_ext_decode(&echo.hdr).sport_idx);
}

static void check_join(const struct rds_tcp_frame *frame)
{
	struct rds_join join, again;
	struct rds_wire_hdr wire;
	struct rds_tcp_frame echo;
	u8 tos = rds_tcp_join_decode(&join, frame);

	rds_tcp_join_encode(&wire, &join, tos, frame->lane);
	/* A peer that knows lanes but no joins must not take it for a request. */
	assert(wire.lane > RDS_TCP_LANES && !rds_tcp_is_answer(&wire));
	assert(!rds_tcp_frame_decode(&echo, &wire));
	assert(echo.kind == RDS_TCP_JOIN && echo.lane == frame->lane);
	assert(rds_tcp_join_decode(&again, &echo) == tos);
	assert(again.token == join.token && again.answers == join.answers &&
	       again.transport == join.transport);
}

/* A short run would seldom find a join by itself. Whatever else it says, it has no payload. */
static void check_as_join(struct rds_wire_hdr wire)
{
	struct rds_tcp_frame frame;
	struct rds_wire_hdr sound;
	bool accepted;

	rds_tcp_join_encode(&sound, &(struct rds_join){}, 0, 0);
	wire.lane = sound.lane;
	wire.flags = sound.flags;
	wire.control = sound.control;
	wire.csum = 0;
	accepted = !rds_tcp_frame_decode(&frame, &wire);
	assert(accepted == (!wire.len && be16_to_cpu(wire.sport) < RDS_TCP_LANES));
	if (!accepted)
		return;
	assert(frame.kind == RDS_TCP_JOIN);
	check_frame(&frame);
	check_join(&frame);
}

int fuzz_one(const u8 *data, size_t size)
{
	struct rds_tcp_frame frame;
	struct rds_wire_hdr wire;

	while (size) {
		take(&wire, sizeof(wire), &data, &size);
		check_as_join(wire);
		memset(&frame, 0xff, sizeof(frame));
		if (rds_tcp_frame_decode(&frame, &wire))
			break;
		assert(!rds_tcp_is_answer(&wire));
		check_frame(&frame);
		if (frame.kind == RDS_TCP_JOIN)
			check_join(&frame);
		else
			check_round_trip(&frame);
	}
	return 0;
}
