// SPDX-License-Identifier: GPL-2.0
/*
 * The RDMA-CM events of a link.
 *
 * The handler runs under the id's mutex, on a queue that the whole machine
 * shares. Destroying the id takes that mutex, so the handler only reports: it
 * never closes a link, and never waits for the worker that does.
 */

#include <kunit/visibility.h>
#include <rdma/ib_cm.h>
#include <trace/events/rds_rdma.h>

#include "link.h"
#include "stats.h"

void rds_rdma_refuse(struct rdma_cm_id *id, enum rds_rdma_refusal refusal)
{
	struct rds_rdma_wire_reject reject;
	size_t len;

	if (refusal == RDS_RDMA_REFUSE_VERSION)
		rds_rdma_stat_inc(reject_version);
	else if (refusal == RDS_RDMA_REFUSE_ADDRESS)
		rds_rdma_stat_inc(reject_address);
	else if (refusal == RDS_RDMA_REFUSE_UNTRUSTED)
		rds_rdma_stat_inc(reject_untrusted);
	else
		rds_rdma_stat_inc(reject_busy);

	len = rds_rdma_reject_encode(&reject, refusal, rds_extensions_enabled());
	rdma_reject(id, &reject, len, IB_CM_REJ_CONSUMER_DEFINED);
}

static void on_established(struct rds_rdma_link *rl,
			   const struct rdma_conn_param *param)
{
	struct rds_link *link = &rl->link;
	struct rds_rdma_hello reply;

	/* On the accepting side, the request has settled everything. */
	if (link->dialled) {
		rds_rdma_hello_decode(&reply, rds_addr_is_v4(&link->key.laddr),
				      param->private_data, param->private_data_len);
		rl->version = rds_rdma_speaks(reply.version) ? reply.version : 0;
		trace_rds_rdma_reply(&reply, rl->version);
		if (!rl->version) {
			rds_link_drop(link, RDS_REASON_VERSION);
			return;
		}
		rds_rdma_link_meet(rl, &reply);
		rl->answered = true;
		if (rl->iwarp && !rl->tx.credited) {
			rds_link_drop(link, RDS_REASON_VERSION);
			return;
		}
		if ((link->joins || link->index) && link->legacy) {
			rds_link_drop(link, RDS_REASON_PROTOCOL);
			return;
		}
	}
	rds_link_established(link);
}

/* Drivers of iWARP differ on the status, so only our own words tell of a listener. */
static int reject_status(const struct rds_rdma_link *rl, const struct rdma_cm_event *event)
{
	if (!rl->iwarp)
		return event->status;
	return event->param.conn.private_data_len ? IB_CM_REJ_CONSUMER_DEFINED :
						    IB_CM_REJ_INVALID_SERVICE_ID;
}

static void on_rejected(struct rds_rdma_link *rl,
			const struct rdma_cm_event *event)
{
	struct rds_rdma_verdict verdict = { .reason = RDS_REASON_REJECTED };
	const struct rdma_conn_param *param = &event->param.conn;
	int status = reject_status(rl, event);
	struct rds_link *link = &rl->link;

	/* Only a request can be refused; after a reply, this is a close. */
	if (!link->dialled || rl->answered)
		verdict.reason = RDS_REASON_CLOSED;
	else if (status == IB_CM_REJ_INVALID_SERVICE_ID)
		verdict.reason = RDS_REASON_NO_LISTENER;
	else if (status == IB_CM_REJ_CONSUMER_DEFINED)
		verdict = rds_rdma_judge_reject(link->hint, rds_extensions_enabled(),
						param->private_data, param->private_data_len);

	/*
	 * A legacy peer that knows types of service speaks 4.1, so it is merely busy.
	 * Any other would take them all for one connection, and mix their numbers.
	 */
	if (verdict.reason == RDS_REASON_REFUSED && link->key.tos)
		verdict.retry = 0;

	/* The reject of an attempt that we have given up counts for nothing. */
	if (rds_link_dropped(link))
		return;
	WRITE_ONCE(link->next_hint, verdict.retry);
	rds_link_drop(link, verdict.reason);
}

int rds_rdma_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rds_rdma_link *rl = id->context;

	/* The core has not taken the link. */
	if (!rl)
		return 0;

	trace_rds_rdma_cm_event(&rl->link, event);
	/* The one event that does not end the wait for an answer. */
	if (event->event != RDMA_CM_EVENT_ADDR_CHANGE)
		WRITE_ONCE(rl->user.asking, false);

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		if (!rds_link_dropped(&rl->link) &&
		    rdma_resolve_route(id, RDS_RDMA_ROUTE_TIMEOUT_MS))
			rds_link_drop(&rl->link, RDS_REASON_UNREACHABLE);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		/* Pairs with link_service(), which reads the route. */
		smp_store_release(&rl->route_ready, true);
		/* Making a queue pair takes long, and this queue is not ours to hold up. */
		rds_link_defer(&rl->link);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		rl->connected = true;
		on_established(rl, &event->param.conn);
		break;
	case RDMA_CM_EVENT_REJECTED:
		on_rejected(rl, event);
		break;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
		rds_link_drop(&rl->link, RDS_REASON_UNREACHABLE);
		break;
	case RDMA_CM_EVENT_CONNECT_ERROR:
		rl->connected |= !rl->iwarp;
		rds_link_drop(&rl->link, RDS_REASON_IO);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		rds_link_drop(&rl->link, RDS_REASON_CLOSED);
		break;
	case RDMA_CM_EVENT_ADDR_CHANGE:
		rds_link_drop(&rl->link, RDS_REASON_ADDRESS);
		break;
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		rds_link_drop(&rl->link, RDS_REASON_DEVICE);
		break;
	default:
		break;
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_cm_handler);
