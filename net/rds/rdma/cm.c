// SPDX-License-Identifier: GPL-2.0
/*
 * The listeners and the RDMA-CM event handler.
 *
 * The handler runs under the id's mutex, on a queue that the whole machine
 * shares. Destroying the id takes that mutex, so the handler only reports: it
 * never closes a link, and never waits for the worker that does.
 */

#include <kunit/visibility.h>
#include <rdma/ib_cm.h>
#include <trace/events/rds_rdma.h>

#include "rdma.h"

#define LISTEN_BACKLOG		128

static struct rdma_cm_id *listener_v4, *listener_v6;

/* @rl is NULL for an id whose events do not matter. */
struct rdma_cm_id *rds_rdma_create_id(struct net *net, struct rds_rdma_link *rl)
{
	return rdma_create_id(net, rds_rdma_cm_handler, rl, RDMA_PS_TCP,
			      IB_QPT_RC);
}

int rds_rdma_bind_id(struct rdma_cm_id *id, const struct in6_addr *addr,
		     u32 scope, u16 port)
{
	struct rds_endpoint ep = rds_endpoint(addr, scope, port);
	union rds_sockaddr name;

	rds_endpoint_write(&ep, &name);
	return rdma_bind_addr(id, &name.sa);
}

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

static bool cm_endpoint(struct rds_endpoint *ep, const struct rdma_cm_id *id,
			const struct sockaddr_storage *addr)
{
	union rds_sockaddr name;

	memcpy(&name, addr, sizeof(name));
	if (name.sa.sa_family == AF_INET6)
		name.v6.sin6_scope_id = id->route.addr.dev_addr.bound_dev_if;
	return !rds_endpoint_read(ep, &name, sizeof(name));
}

/* The CM has checked its addresses against routing; the request must agree. */
static bool key_of_request(struct rds_conn_key *key, u16 *port,
			   const struct rdma_cm_id *id,
			   const struct rds_rdma_hello *request)
{
	struct rds_endpoint local, peer;

	if (!cm_endpoint(&local, id, &id->route.addr.src_addr) ||
	    !cm_endpoint(&peer, id, &id->route.addr.dst_addr))
		return false;

	*port = peer.port;
	*key = (struct rds_conn_key){
		.laddr = local.addr,
		.faddr = peer.addr,
		.scope = local.scope ?: peer.scope,
		.tos = request->tos,
	};
	return local.port == rds_rdma_port(&local.addr) &&
	       ipv6_addr_equal(&request->to, &local.addr) &&
	       ipv6_addr_equal(&request->from, &peer.addr);
}

static bool is_legacy(const struct rds_rdma_hello *hello)
{
	return !hello->marked || !rds_extensions_enabled();
}

/* The id's handler is locked. Return: 0 if the core now owns link and id. */
enum rds_rdma_refusal rds_rdma_offer(struct rds_rdma_link *rl)
{
	rl->id->context = rl;
	if (!rds_link_offer(&rds_rdma_transport, &rl->link, 0))
		return 0;
	rl->id->context = NULL;
	return RDS_RDMA_REFUSE_BUSY;
}

/* Return: as rds_rdma_hold(). */
static enum rds_rdma_refusal admit(struct rds_rdma_link *rl, u32 qpn)
{
	enum rds_caller_policy policy = rds_caller_policy(rl->link.net);

	if (policy == RDS_CALLERS_ACCEPT)
		return rds_rdma_offer(rl);
	if (policy == RDS_CALLERS_CHECK || !rl->link.unproven)
		return rds_rdma_hold(rl, qpn);
	rds_peer_refused(rl->link.net, &rl->link.key, RDS_REASON_UNTRUSTED);
	return RDS_RDMA_REFUSE_UNTRUSTED;
}

/* Return: 0 if the id has been taken over, or why the peer is refused. */
static enum rds_rdma_refusal take_request(struct rdma_cm_id *id,
					  const struct rds_rdma_hello *request,
					  const struct rdma_conn_param *param)
{
	u16 port, version = rds_rdma_choose(request);
	enum rds_rdma_refusal refusal;
	struct rds_rdma_link *rl;
	struct rds_conn_key key;
	struct rds_link *link;

	trace_rds_rdma_request(request, version);
	if (!version) {
		pr_info_ratelimited("rejected %pISc, which offers version %u.%u\n",
				    &id->route.addr.dst_addr,
				    request->version >> 8, request->version & 0xff);
		return RDS_RDMA_REFUSE_VERSION;
	}
	if (!key_of_request(&key, &port, id, request))
		return RDS_RDMA_REFUSE_ADDRESS;

	link = rds_link_alloc(&rds_rdma_transport, &init_net, &key);
	if (!link)
		return RDS_RDMA_REFUSE_BUSY;
	link->legacy = is_legacy(request);
	link->unproven = !port || port >= PROT_SOCK;
	rl = rds_rdma_link(link);
	rds_rdma_link_init(rl);
	rl->id = id;
	rl->version = version;
	rl->peer_reads = param->responder_resources;
	rl->our_reads = param->initiator_depth;

	refusal = admit(rl, param->qp_num);
	if (refusal)
		kfree(link);
	return refusal;
}

/*
 * The answer is typed even without the extensions: any other reject would pass
 * for that of a legacy host. On -ENOMEM, the CM sends none of its own.
 */
static int on_query(struct rdma_cm_id *id, const struct rds_rdma_hello *query,
		    struct rds_rdma_origin origin)
{
	enum rds_rdma_refusal answer = RDS_RDMA_REFUSE_ADDRESS;
	struct rds_rdma_wire_reject reject;
	struct rds_conn_key key;
	size_t len;
	u16 port;

	rds_rdma_stat_inc(query_received);
	if (key_of_request(&key, &port, id, query))
		answer = rds_rdma_device_vouch(&key, &origin);

	len = rds_rdma_reject_encode(&reject, answer, true);
	if (rdma_reject(id, &reject, len, IB_CM_REJ_CONSUMER_DEFINED))
		return -ENOMEM;
	return -ECONNREFUSED;
}

static int on_request(struct rdma_cm_id *id, const struct rdma_cm_event *event)
{
	bool v4 = id->route.addr.src_addr.ss_family == AF_INET;
	const struct rdma_conn_param *param = &event->param.conn;
	const void *data = param->private_data;
	size_t len = param->private_data_len;
	enum rds_rdma_refusal refusal;
	struct rds_rdma_hello request;

	rds_rdma_hello_decode(&request, v4, data, len);
	if (request.version == RDS_RDMA_QUERY)
		return on_query(id, &request, rds_rdma_query_decode(v4, data, len));

	rds_rdma_stat_inc(request_received);
	refusal = take_request(id, &request, param);
	if (!refusal)
		return 0;

	/* Nobody else knows this id, so the CM may destroy it. */
	rds_rdma_refuse(id, refusal);
	return -ECONNREFUSED;
}

static void on_addr_resolved(struct rds_rdma_link *rl)
{
	if (!rds_link_dropped(&rl->link) &&
	    rdma_resolve_route(rl->id, RDS_RDMA_ROUTE_TIMEOUT_MS))
		rds_link_drop(&rl->link, RDS_REASON_UNREACHABLE);
}

/* Making a queue pair takes long, and this queue is not ours to hold up. */
static void on_route_resolved(struct rds_rdma_link *rl)
{
	/* Pairs with rds_rdma_service(), which reads the route. */
	smp_store_release(&rl->route_ready, true);
	rds_link_defer(&rl->link);
}

static void on_established(struct rds_rdma_link *rl,
			   const struct rdma_conn_param *param)
{
	struct rds_link *link = &rl->link;
	struct rds_rdma_hello reply;

	/* On the accepting side, the request has settled everything. */
	if (link->dialled) {
		rds_rdma_hello_decode(&reply, rds_addr_is_v4(&link->key.laddr),
				      param->private_data,
				      param->private_data_len);
		rl->version = rds_rdma_speaks(reply.version) ? reply.version : 0;
		trace_rds_rdma_reply(&reply, rl->version);
		if (!rl->version) {
			rds_link_drop(link, RDS_REASON_VERSION);
			return;
		}
		link->legacy = is_legacy(&reply);
		rl->answered = true;
	}
	rds_link_established(link);
}

static void on_rejected(struct rds_rdma_link *rl,
			const struct rdma_cm_event *event)
{
	struct rds_rdma_verdict verdict = { .reason = RDS_REASON_REJECTED };
	const struct rdma_conn_param *param = &event->param.conn;
	struct rds_link *link = &rl->link;

	/* Only a request can be refused; after a reply, this is a close. */
	if (!link->dialled || rl->answered)
		verdict.reason = RDS_REASON_CLOSED;
	else if (event->status == IB_CM_REJ_INVALID_SERVICE_ID)
		verdict.reason = RDS_REASON_NO_LISTENER;
	else if (event->status == IB_CM_REJ_CONSUMER_DEFINED)
		verdict = rds_rdma_judge_reject(link->hint,
						rds_extensions_enabled(),
						param->private_data,
						param->private_data_len);

	/* The reject of an attempt that we have given up counts for nothing. */
	if (rds_link_dropped(link))
		return;
	WRITE_ONCE(link->next_hint, verdict.retry);
	rds_link_drop(link, verdict.reason);
}

int rds_rdma_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rds_rdma_link *rl = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return on_request(id, event);
	/* A listener, or an id that only tests an address. */
	if (!rl)
		return 0;

	trace_rds_rdma_cm_event(&rl->link, event);
	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		on_addr_resolved(rl);
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		on_route_resolved(rl);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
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

/*
 * Bound to no address, a listener outlives every device. It takes its port in
 * all families, or a program could bind it in another and get our requests.
 */
static struct rdma_cm_id *listen_on(union rds_sockaddr *name)
{
	struct rdma_cm_id *id;
	int err;

	id = rds_rdma_create_id(&init_net, NULL);
	if (IS_ERR(id))
		return id;

	err = rdma_set_afonly(id, 0);
	if (!err)
		err = rdma_bind_addr(id, &name->sa);
	if (!err)
		err = rdma_listen(id, LISTEN_BACKLOG);
	if (err) {
		pr_err("cannot listen on %pISpc: %d\n", name, err);
		rdma_destroy_id(id);
		return ERR_PTR(err);
	}
	return id;
}

/* Links may have been offered even if this fails. */
int __init rds_rdma_listen(void)
{
	union rds_sockaddr v4 = {
		.v4 = { .sin_family = AF_INET, .sin_port = htons(RDS_RDMA_PORT_V4) },
	};
	union rds_sockaddr v6 = {
		.v6 = { .sin6_family = AF_INET6, .sin6_port = htons(RDS_RDMA_PORT_V6) },
	};

	listener_v4 = listen_on(&v4);
	if (IS_ERR(listener_v4))
		return PTR_ERR(listener_v4);
	if (IS_ENABLED(CONFIG_IPV6))
		listener_v6 = listen_on(&v6);
	return PTR_ERR_OR_ZERO(listener_v6);
}

/* No request is being handled when this returns. */
void rds_rdma_unlisten(void)
{
	if (!IS_ERR_OR_NULL(listener_v6))
		rdma_destroy_id(listener_v6);
	if (!IS_ERR_OR_NULL(listener_v4))
		rdma_destroy_id(listener_v4);
}
