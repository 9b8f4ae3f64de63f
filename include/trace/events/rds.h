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

TRACE_DEFINE_ENUM(RDS_IDLE);
TRACE_DEFINE_ENUM(RDS_CONNECTING);
TRACE_DEFINE_ENUM(RDS_UP);
TRACE_DEFINE_ENUM(RDS_CLOSING);
TRACE_DEFINE_ENUM(RDS_BACKOFF);
TRACE_DEFINE_ENUM(RDS_PARKED);
TRACE_DEFINE_ENUM(RDS_DEAD);
TRACE_DEFINE_ENUM(RDS_DRAINING);

#define rds_show_state(state)						\
	__print_symbolic(state,						\
			 { RDS_IDLE, "idle" },				\
			 { RDS_CONNECTING, "connecting" },		\
			 { RDS_UP, "up" },				\
			 { RDS_CLOSING, "closing" },			\
			 { RDS_BACKOFF, "backoff" },			\
			 { RDS_PARKED, "parked" },			\
			 { RDS_DEAD, "dead" },				\
			 { RDS_DRAINING, "draining" })

#define rds_show_flags(flags)						\
	__print_flags(flags, "|",					\
		      { RDS_HDR_CONG_MAP, "map" },			\
		      { RDS_HDR_ACK_REQUIRED, "ack_required" },		\
		      { RDS_HDR_RESENT, "resent" },			\
		      { RDS_HDR_UNWATCHED, "unwatched" })

/* Every event of a lane begins with its name. "conn" is netlink's id. */
#define RDS_LANE_ENTRY(fields)						\
	TP_STRUCT__entry(						\
		__field(u64, conn)					\
		__array(u8, local, sizeof(union rds_sockaddr))		\
		__array(u8, peer, sizeof(union rds_sockaddr))		\
		__field(u8, tos)					\
		__field(u8, lane)					\
		fields							\
	)

#define RDS_LANE_ASSIGN(l)						\
	do {								\
		__entry->conn = (l)->conn_id;				\
		rds_trace_addr(__entry->local, &(l)->key.laddr);	\
		rds_trace_addr(__entry->peer, &(l)->key.faddr);		\
		__entry->tos = (l)->key.tos;				\
		__entry->lane = (l)->index;				\
	} while (0)

#define RDS_LANE_PRINTK(fmt, ...)					\
	TP_printk("conn=%llu local=%pISc peer=%pISc tos=%u lane=%u "	\
		  fmt, __entry->conn, __entry->local, __entry->peer,	\
		  __entry->tos, __entry->lane, __VA_ARGS__)

TRACE_EVENT(rds_lane_state,
	TP_PROTO(const struct rds_lane_name *lane, unsigned int from, unsigned int to),
	TP_ARGS(lane, from, to),

	RDS_LANE_ENTRY(
		__field(u8, from)
		__field(u8, to)
	),

	TP_fast_assign(
		RDS_LANE_ASSIGN(lane);
		__entry->from = from;
		__entry->to = to;
	),

	RDS_LANE_PRINTK("from=%s to=%s", rds_show_state(__entry->from),
			rds_show_state(__entry->to))
);

DECLARE_EVENT_CLASS(rds_reason_class,
	TP_PROTO(const struct rds_lane_name *lane, enum rds_reason reason),
	TP_ARGS(lane, reason),

	RDS_LANE_ENTRY(
		__array(char, reason, 16)
	),

	TP_fast_assign(
		RDS_LANE_ASSIGN(lane);
		strscpy(__entry->reason, rds_reason_name(reason),
			sizeof(__entry->reason));
	),

	RDS_LANE_PRINTK("reason=%s", __entry->reason)
);

/* In the context that found the fault, so a stack trace shows the cause. */
DEFINE_EVENT(rds_reason_class, rds_link_drop,
	TP_PROTO(const struct rds_lane_name *lane, enum rds_reason reason),
	TP_ARGS(lane, reason)
);

/* In the worker, with the reason that is counted. */
DEFINE_EVENT(rds_reason_class, rds_link_closed,
	TP_PROTO(const struct rds_lane_name *lane, enum rds_reason reason),
	TP_ARGS(lane, reason)
);

/* The first frame of a link. All is zero if the peer did not greet. */
TRACE_EVENT(rds_greeting,
	TP_PROTO(const struct rds_lane_name *lane, const struct rds_greeting *hello),
	TP_ARGS(lane, hello),

	RDS_LANE_ENTRY(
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

	RDS_LANE_PRINTK("features=0x%x heartbeat_ms=%u incarnation=0x%llx",
			__entry->features, __entry->heartbeat_ms,
			__entry->incarnation)
);

/* Which version of this code the peer runs. */
TRACE_EVENT(rds_peer_release,
	TP_PROTO(const struct rds_lane_name *lane, u32 release),
	TP_ARGS(lane, release),

	RDS_LANE_ENTRY(
		__field(u32, release)
	),

	TP_fast_assign(
		RDS_LANE_ASSIGN(lane);
		__entry->release = release;
	),

	RDS_LANE_PRINTK("release=%u.%u", __entry->release >> 16, __entry->release & 0xffff)
);

DECLARE_EVENT_CLASS(rds_message_class,
	TP_PROTO(const struct rds_lane_name *lane, const struct rds_hdr *hdr),
	TP_ARGS(lane, hdr),

	RDS_LANE_ENTRY(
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

	RDS_LANE_PRINTK("seq=%llu sport=%u dport=%u len=%u flags=%s",
			__entry->seq, __entry->sport, __entry->dport,
			__entry->len, rds_show_flags(__entry->flags))
);

/* A link takes a message or a map to transmit. */
DEFINE_EVENT(rds_message_class, rds_send,
	TP_PROTO(const struct rds_lane_name *lane, const struct rds_hdr *hdr),
	TP_ARGS(lane, hdr)
);

/* A link has received one whole; again for each retry on a stalled lane. */
DEFINE_EVENT(rds_message_class, rds_receive,
	TP_PROTO(const struct rds_lane_name *lane, const struct rds_hdr *hdr),
	TP_ARGS(lane, hdr)
);

/* The peer has all up to this number. */
TRACE_EVENT(rds_ack,
	TP_PROTO(const struct rds_lane_name *lane, u64 seq),
	TP_ARGS(lane, seq),

	RDS_LANE_ENTRY(
		__field(u64, seq)
	),

	TP_fast_assign(
		RDS_LANE_ASSIGN(lane);
		__entry->seq = seq;
	),

	RDS_LANE_PRINTK("seq=%llu", __entry->seq)
);

DECLARE_EVENT_CLASS(rds_region_class,
	TP_PROTO(const struct rds_endpoint *owner, const struct rds_mr *mr),
	TP_ARGS(owner, mr),

	TP_STRUCT__entry(
		__array(u8, local, sizeof(union rds_sockaddr))
		__field(u32, bytes)
		__field(u16, port)
		__field(bool, writable)
		__field(bool, use_once)
	),

	TP_fast_assign(
		rds_trace_addr(__entry->local, &owner->addr);
		__entry->bytes = mr->pins.bytes;
		__entry->port = owner->port;
		__entry->writable = mr->pins.writable;
		__entry->use_once = mr->use_once;
	),

	TP_printk("local=%pISc port=%u bytes=%u writable=%d use_once=%d",
		  __entry->local, __entry->port, __entry->bytes,
		  __entry->writable, __entry->use_once)
);

/* Peers can reach it from now on. */
DEFINE_EVENT(rds_region_class, rds_region_expose,
	TP_PROTO(const struct rds_endpoint *owner, const struct rds_mr *mr),
	TP_ARGS(owner, mr)
);

/* Its key is dead. */
DEFINE_EVENT(rds_region_class, rds_region_revoke,
	TP_PROTO(const struct rds_endpoint *owner, const struct rds_mr *mr),
	TP_ARGS(owner, mr)
);

#endif /* _TRACE_RDS_H */

#include <trace/define_trace.h>
