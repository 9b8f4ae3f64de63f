/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Tracepoints of RDS over InfiniBand and RoCE.
 * See Documentation/networking/rds/operating.rst.
 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM rds_rdma

#if !defined(_TRACE_RDS_RDMA_H) || defined(TRACE_HEADER_MULTI_READ)
#define _TRACE_RDS_RDMA_H

#include <linux/tracepoint.h>
#include <net/rds/transport.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>
#include <trace/misc/rdma.h>
#include <trace/misc/rds.h>

struct rds_rdma_hello;

/* An event of a link's CM id. A request precedes its link: see below. */
TRACE_EVENT(rds_rdma_cm_event,
	TP_PROTO(const struct rds_link *link, const struct rdma_cm_event *event),
	TP_ARGS(link, event),

	TP_STRUCT__entry(
		__array(u8, local, sizeof(union rds_sockaddr))
		__array(u8, peer, sizeof(union rds_sockaddr))
		__field(int, status)
		__field(u8, event)
		__field(u8, tos)
	),

	TP_fast_assign(
		rds_trace_addr(__entry->local, &link->key.laddr);
		rds_trace_addr(__entry->peer, &link->key.faddr);
		__entry->status = event->status;
		__entry->event = event->event;
		__entry->tos = link->key.tos;
	),

	TP_printk("local=%pISc peer=%pISc tos=%u event=%s status=%d",
		  __entry->local, __entry->peer, __entry->tos,
		  rdma_show_cm_event(__entry->event), __entry->status)
);

/* What the peer claims, and the version that results; 0.0 if there is none. */
DECLARE_EVENT_CLASS(rds_rdma_hello_class,
	TP_PROTO(const struct rds_rdma_hello *hello, u16 chosen),
	TP_ARGS(hello, chosen),

	TP_STRUCT__entry(
		__array(u8, local, sizeof(union rds_sockaddr))
		__array(u8, peer, sizeof(union rds_sockaddr))
		__field(u16, version)
		__field(u16, mask)
		__field(u16, chosen)
		__field(u8, tos)
		__field(bool, marked)
	),

	TP_fast_assign(
		rds_trace_addr(__entry->local, &hello->to);
		rds_trace_addr(__entry->peer, &hello->from);
		__entry->version = hello->version;
		__entry->mask = hello->minor_mask;
		__entry->chosen = chosen;
		__entry->tos = hello->tos;
		__entry->marked = hello->marked;
	),

	TP_printk("local=%pISc peer=%pISc tos=%u version=%u.%u mask=0x%x marked=%d chosen=%u.%u",
		  __entry->local, __entry->peer, __entry->tos,
		  __entry->version >> 8, __entry->version & 0xff,
		  __entry->mask, __entry->marked,
		  __entry->chosen >> 8, __entry->chosen & 0xff)
);

DEFINE_EVENT(rds_rdma_hello_class, rds_rdma_request,
	TP_PROTO(const struct rds_rdma_hello *hello, u16 chosen),
	TP_ARGS(hello, chosen)
);

DEFINE_EVENT(rds_rdma_hello_class, rds_rdma_reply,
	TP_PROTO(const struct rds_rdma_hello *hello, u16 chosen),
	TP_ARGS(hello, chosen)
);

#endif /* _TRACE_RDS_RDMA_H */

#include <trace/define_trace.h>
