// SPDX-License-Identifier: GPL-2.0
/* The headers of a TCP stream. Payloads are left out, as nothing parses them. */

#include "fuzz.h"
#include "tcp/frame.h"

static void check_frame(const struct rds_tcp_frame *frame)
{
	const struct rds_hdr *hdr = &frame->hdr;

	assert(hdr->len <= RDS_MAX_RECEIVE);
	assert(frame->lane >= RDS_TCP_UNNAMED && frame->lane < RDS_TCP_LANES);
	assert(frame->lane == RDS_TCP_UNNAMED || rds_hdr_is_map(hdr));

	switch (frame->kind) {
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

int fuzz_one(const u8 *data, size_t size)
{
	struct rds_tcp_frame frame;
	struct rds_wire_hdr wire;

	while (size) {
		take(&wire, sizeof(wire), &data, &size);
		memset(&frame, 0xff, sizeof(frame));
		if (rds_tcp_frame_decode(&frame, &wire))
			break;
		assert(!rds_tcp_is_answer(&wire));
		check_frame(&frame);
		check_round_trip(&frame);
	}
	return 0;
}
