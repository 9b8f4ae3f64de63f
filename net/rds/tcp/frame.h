/* SPDX-License-Identifier: GPL-2.0 */
/* What a header means on a TCP stream. The functions here are pure. */
#ifndef _RDS_TCP_FRAME_H
#define _RDS_TCP_FRAME_H

#include <net/rds/reason.h>
#include <net/rds/wire.h>

#define RDS_TCP_PORT		16385
#define RDS_TCP_LANES		8
#define RDS_TCP_UNNAMED		(-1)

struct rds_join;

enum rds_tcp_kind {
	RDS_TCP_MESSAGE,	/* a datagram, ping or pong */
	RDS_TCP_PROBE,		/* a ping that tells of the sender's lanes */
	RDS_TCP_REPLY,		/* the answer, which does too */
	RDS_TCP_MAP,
	RDS_TCP_ACK,		/* between new peers only */
	RDS_TCP_REQUEST,	/* likewise: the larger address asks for a lane */
	RDS_TCP_JOIN,		/* likewise: either asks for a standby */
};

/**
 * struct rds_tcp_frame - a header that has been checked
 * @hdr: its fields; @hdr.len bytes follow it
 * @kind: what it is
 * @lane: the lane that it names, or RDS_TCP_UNNAMED
 */
struct rds_tcp_frame {
	struct rds_hdr hdr;
	enum rds_tcp_kind kind;
	int lane;
};

enum rds_reason rds_tcp_frame_decode(struct rds_tcp_frame *frame,
				     const struct rds_wire_hdr *wire);
void rds_tcp_frame_encode(struct rds_wire_hdr *wire, const struct rds_hdr *hdr,
			  int lane);
void rds_tcp_request_encode(struct rds_wire_hdr *wire, int lane);
void rds_tcp_join_encode(struct rds_wire_hdr *wire, const struct rds_join *join, u8 tos, int lane);
u8 rds_tcp_join_decode(struct rds_join *join, const struct rds_tcp_frame *frame);
void rds_tcp_answer_encode(struct rds_wire_hdr *wire);
bool rds_tcp_is_answer(const struct rds_wire_hdr *wire);

#endif /* _RDS_TCP_FRAME_H */
