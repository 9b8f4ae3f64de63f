// SPDX-License-Identifier: GPL-2.0
/* What the listeners do: turn requests into links, and answer queries. */

#include <kunit/visibility.h>
#include <net/rds/log.h>
#include <rdma/ib_cm.h>
#include <trace/events/rds_rdma.h>

#include "caller.h"
#include "listen.h"
#include "stats.h"
#include "ops.h"

static struct net *cm_net(const struct rdma_cm_id *id)
{
	return id->route.addr.dev_addr.net;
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
	return local.port == rds_rdma_port(id, &local.addr) &&
	       ipv6_addr_equal(&request->to, &local.addr) &&
	       ipv6_addr_equal(&request->from, &peer.addr);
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
		rds_info_ratelimited("rejected %pISc, which offers version %u.%u\n",
				     &id->route.addr.dst_addr,
				     request->version >> 8, request->version & 0xff);
		return RDS_RDMA_REFUSE_VERSION;
	}
	if (!key_of_request(&key, &port, id, request))
		return RDS_RDMA_REFUSE_ADDRESS;

	link = rds_link_alloc(&rds_rdma_transport, cm_net(id), &key);
	if (!link)
		return RDS_RDMA_REFUSE_BUSY;
	link->index = request->lane;
	link->joins = request->version == RDS_RDMA_JOIN;
	link->join = (struct rds_join){ .token = request->token, .transport = RDS_TRANS_IB };
	link->unproven = !port || port >= PROT_SOCK;
	rl = rds_rdma_link(link);
	rds_rdma_link_init(rl);
	rl->iwarp = rds_rdma_is_iwarp(id->device);
	rds_rdma_link_meet(rl, request);
	rl->id = id;
	rl->version = version;
	rl->peer_reads = param->responder_resources;
	rl->our_reads = param->initiator_depth;

	refusal = rds_rdma_admit(rl, param->qp_num);
	if (refusal)
		rds_link_free(link);
	return refusal;
}

/*
 * The answer is typed even without the extensions: any other reject would pass
 * for a legacy host's. On -ENOMEM, the CM sends none of its own.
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
		answer = rds_rdma_device_vouch(cm_net(id), &key, &origin);

	len = rds_rdma_reject_encode(&reject, answer, true);
	if (rdma_reject(id, &reject, len, IB_CM_REJ_CONSUMER_DEFINED))
		return -ENOMEM;
	return -ECONNREFUSED;
}

int rds_rdma_listen_handler(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	bool v4 = id->route.addr.src_addr.ss_family == AF_INET;
	const struct rdma_conn_param *param = &event->param.conn;
	const void *data = param->private_data;
	size_t len = param->private_data_len;
	enum rds_rdma_refusal refusal;
	struct rds_rdma_hello request;

	if (event->event != RDMA_CM_EVENT_CONNECT_REQUEST)
		return 0;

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
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_listen_handler);
