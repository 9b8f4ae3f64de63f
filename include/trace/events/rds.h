/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tracepoints of the RDS core. None records a memory key or a payload.
 * See Documentation/networking/rds/operating.rst.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rds

#if !defined(_TRACE_RDS_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RDS_H

#include <linux/tracepoint.h>
#include <net/rds/transport.h>
#include <trace/misc/rds.h>

struct rds_sock;

#define RDS_TRACE_STATES(S)						\
	S(IDLE, idle)							\
	S(CONNECTING, connecting)					\
	S(UP, up)							\
	S(CLOSING, closing)						\
	S(BACKOFF, backoff)						\
	S(PARKED, parked)						\
	S(DEAD, dead)

#define RDS_TRACE_STATE_ENUM(id, name)		TRACE_DEFINE_ENUM(RDS_##id);
#define RDS_TRACE_STATE_NAME(id, name)		{ RDS_##id, #name },
#define RDS_TRACE_REASON_ENUM(id, name, text)	TRACE_DEFINE_ENUM(RDS_REASON_##id);
#define RDS_TRACE_REASON_NAME(id, name, text)	{ RDS_REASON_##id, #name },

RDS_TRACE_STATES(RDS_TRACE_STATE_ENUM)
RDS_REASONS(RDS_TRACE_REASON_ENUM)

#define rds_show_state(state)						\
	__print_symbolic(state, RDS_TRACE_STATES(RDS_TRACE_STATE_NAME)	\
			 { 255, "unknown" })

#define rds_show_reason(reason)						\
	__print_symbolic(reason, RDS_REASONS(RDS_TRACE_REASON_NAME)	\
			 { 0, "none" })

#define rds_show_flags(flags)						\
	__print_flags(flags, "|",					\
		      { RDS_HDR_CONG_MAP, "map" },			\
		      { RDS_HDR_ACK_REQUIRED, "ack_required" },		\
		      { RDS_HDR_RESENT, "resent" })

/* Every event of a lane begins with its name. "conn" is netlink's id. */
#define RDS_LANE_FIELDS							\
	__field(u64, conn)						\
	__array(u8, local, sizeof(union rds_sockaddr))			\
	__array(u8, peer, sizeof(union rds_sockaddr))			\
	__field(u8, tos)						\
	__field(u8, lane)

#define RDS_LANE_ASSIGN(l)						\
	do {								\
		const struct rds_conn *conn = (l)->conn;		\
									\
		__entry->conn = conn->id;				\
		rds_trace_addr(__entry->local, &conn->key.laddr);	\
		rds_trace_addr(__entry->peer, &conn->key.faddr);	\
		__entry->tos = conn->key.tos;				\
		__entry->lane = (l) - conn->lanes;			\
	} while (0)

#define RDS_LANE_FORMAT "conn=%llu local=%pISc peer=%pISc tos=%u lane=%u"
#define RDS_LANE_ARGS							\
	__entry->conn, __entry->local, __entry->peer, __entry->tos, __entry->lane

TRACE_EVENT(rds_lane_state,
	TP_PROTO(const struct rds_lane *lane, unsigned int state),
	TP_ARGS(lane, state),

	TP_STRUCT__entry(
		RDS_LANE_FIELDS
		__field(u8, from)
		__field(u8, to)
	),

	TP_fast_assign(
		RDS_LANE_ASSIGN(lane);
		__entry->from = lane->state;
		__entry->to = state;
	),

	TP_printk(RDS_LANE_FORMAT " from=%s to=%s", RDS_LANE_ARGS,
		  rds_show_state(__entry->from), rds_show_state(__entry->to))
);

DECLARE_EVENT_CLASS(rds_reason_class,
	TP_PROTO(const struct rds_lane *lane, enum rds_reason reason),
	TP_ARGS(lane, reason),

	TP_STRUCT__entry(
		RDS_LANE_FIELDS
		__field(u8, reason)
	),

	TP_fast_assign(
		RDS_LANE_ASSIGN(lane);
		__entry->reason = reason;
	),

	TP_printk(RDS_LANE_FORMAT " reason=%s", RDS_LANE_ARGS,
		  rds_show_reason(__entry->reason))
);

/* In the context that found the fault, so a stack trace shows the cause. */
DEFINE_EVENT(rds_reason_class, rds_link_drop,
	TP_PROTO(const struct rds_lane *lane, enum rds_reason reason),
	TP_ARGS(lane, reason)
);

/* In the worker, with the reason that is counted. */
DEFINE_EVENT(rds_reason_class, rds_link_closed,
	TP_PROTO(const struct rds_lane *lane, enum rds_reason reason),
	TP_ARGS(lane, reason)
);

/* The first frame of a link. All is zero if the peer did not greet. */
TRACE_EVENT(rds_greeting,
	TP_PROTO(const struct rds_lane *lane, const struct rds_greeting *hello),
	TP_ARGS(lane, hello),

	TP_STRUCT__entry(
		RDS_LANE_FIELDS
		__field(u16, features)
		__field(u32, heartbeat_ms)
		__field(u64, incarnation)
	),

	TP_fast_assign(
		RDS_LANE_ASSIGN(lane);
		__entry->features = hello->features;
		__entry->heartbeat_ms = hello->heartbeat_ms;
		__entry->incarnation = hello->incarnation;
	),

	TP_printk(RDS_LANE_FORMAT " features=0x%x heartbeat_ms=%u incarnation=0x%llx",
		  RDS_LANE_ARGS, __entry->features, __entry->heartbeat_ms,
		  __entry->incarnation)
);

DECLARE_EVENT_CLASS(rds_message_class,
	TP_PROTO(const struct rds_lane *lane, const struct rds_hdr *hdr),
	TP_ARGS(lane, hdr),

	TP_STRUCT__entry(
		RDS_LANE_FIELDS
		__field(u8, flags)
		__field(u16, sport)
		__field(u16, dport)
		__field(u32, len)
		__field(u64, seq)
	),

	TP_fast_assign(
		RDS_LANE_ASSIGN(lane);
		__entry->flags = hdr->flags;
		__entry->sport = hdr->sport;
		__entry->dport = hdr->dport;
		__entry->len = hdr->len;
		__entry->seq = hdr->seq;
	),

	TP_printk(RDS_LANE_FORMAT " seq=%llu sport=%u dport=%u len=%u flags=%s",
		  RDS_LANE_ARGS, __entry->seq, __entry->sport, __entry->dport,
		  __entry->len, rds_show_flags(__entry->flags))
);

/* A link takes a message or a map to transmit. */
DEFINE_EVENT(rds_message_class, rds_send,
	TP_PROTO(const struct rds_lane *lane, const struct rds_hdr *hdr),
	TP_ARGS(lane, hdr)
);

/* A link has received one whole; again for each retry on a stalled lane. */
DEFINE_EVENT(rds_message_class, rds_receive,
	TP_PROTO(const struct rds_lane *lane, const struct rds_hdr *hdr),
	TP_ARGS(lane, hdr)
);

/* The peer has all up to this number. */
TRACE_EVENT(rds_ack,
	TP_PROTO(const struct rds_lane *lane, u64 seq),
	TP_ARGS(lane, seq),

	TP_STRUCT__entry(
		RDS_LANE_FIELDS
		__field(u64, seq)
	),

	TP_fast_assign(
		RDS_LANE_ASSIGN(lane);
		__entry->seq = seq;
	),

	TP_printk(RDS_LANE_FORMAT " seq=%llu", RDS_LANE_ARGS, __entry->seq)
);

DECLARE_EVENT_CLASS(rds_region_class,
	TP_PROTO(const struct rds_sock *rs, const struct rds_mr *mr),
	TP_ARGS(rs, mr),

	TP_STRUCT__entry(
		__array(u8, local, sizeof(union rds_sockaddr))
		__field(u32, bytes)
		__field(u16, port)
		__field(bool, writable)
		__field(bool, use_once)
	),

	TP_fast_assign(
		rds_trace_addr(__entry->local, &rs->local.addr);
		__entry->bytes = mr->pins.bytes;
		__entry->port = rs->local.port;
		__entry->writable = mr->pins.writable;
		__entry->use_once = mr->use_once;
	),

	TP_printk("local=%pISc port=%u bytes=%u writable=%d use_once=%d",
		  __entry->local, __entry->port, __entry->bytes,
		  __entry->writable, __entry->use_once)
);

/* Peers can reach it from now on. */
DEFINE_EVENT(rds_region_class, rds_region_expose,
	TP_PROTO(const struct rds_sock *rs, const struct rds_mr *mr),
	TP_ARGS(rs, mr)
);

/* Its key is dead. */
DEFINE_EVENT(rds_region_class, rds_region_revoke,
	TP_PROTO(const struct rds_sock *rs, const struct rds_mr *mr),
	TP_ARGS(rs, mr)
);

#endif /* _TRACE_RDS_H */

#include <trace/define_trace.h>
