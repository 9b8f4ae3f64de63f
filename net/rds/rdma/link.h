/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_LINK_H
#define _RDS_RDMA_LINK_H

#include "recv.h"

#define RDS_RDMA_ROUTE_TIMEOUT_MS 4000

/**
 * struct rds_rdma_link - a CM id and its reliable connected queue pair
 * @link: the core's part
 * @id: the CM id, whose context points here
 * @id_busy: bit 0: someone other than the worker may be unlocking @id
 * @user: attached to @tx.dev before the link takes anything from that device
 * @cq: from the device's pool, for both directions
 * @cq_size: our share of @cq
 * @call: see iwarp.c; until the link opens
 * @iwarp: the device of @id is of that kind
 * @route_ready: set by the CM handler for the worker
 * @answered: the request has had its reply, ours or the peer's
 * @connected: the CM has tried to connect the queue pair; under the handler's lock
 * @version: what we propose, and then what the reply names
 * @peer_reads: READs and atomics that the peer may have outstanding
 * @our_reads: READs and atomics that we may have outstanding
 * @tx: the sending half; has no queue pair until the peer is known to be reachable
 * @rx: the receiving half
 *
 * Once the core has the link, only the link's worker creates or destroys any
 * of this. The CM handler never touches the queue pair.
 */
struct rds_rdma_link {
	struct rds_link link;
	struct rdma_cm_id *id;
	unsigned long id_busy;
	struct rds_rdma_user user;
	struct rds_rdma_cq *cq;
	u32 cq_size;
	struct rds_rdma_call *call;
	bool iwarp;
	bool route_ready;
	bool answered;
	bool connected;
	u16 version;
	u8 peer_reads;
	u8 our_reads;
	struct rds_rdma_tx tx;
	struct rds_rdma_rx rx;
};

static inline struct rds_rdma_link *rds_rdma_link(struct rds_link *link)
{
	return container_of(link, struct rds_rdma_link, link);
}

/* Where the listener for @addr is, on the kind of device that @id is bound to. */
static inline u16 rds_rdma_port(const struct rdma_cm_id *id, const struct in6_addr *addr)
{
	if (rds_rdma_is_iwarp(id->device))
		return RDS_RDMA_PORT_IWARP;
	return rds_addr_is_v4(addr) ? RDS_RDMA_PORT_V4 : RDS_RDMA_PORT_V6;
}

/*
 * Over iWARP the dialling end must send first. So its first credits come with that
 * SEND, and not with its request.
 */
static inline bool rds_rdma_request_grants(const struct rds_rdma_link *rl)
{
	return !rl->iwarp;
}

/* The link is not yet open, and @hello is the peer's request or reply. */
static inline void rds_rdma_link_meet(struct rds_rdma_link *rl, const struct rds_rdma_hello *hello)
{
	rl->link.legacy = !hello->marked || !rds_extensions_enabled();
	if (!rl->link.dialled && !rds_rdma_request_grants(rl)) {
		rl->tx.credited = !rl->link.legacy;
		return;
	}
	rl->tx.credited = !rl->link.legacy && hello->grant;
	rds_rdma_earn(&rl->tx.credits, hello->grant);
}

int rds_rdma_cm_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);
void rds_rdma_refuse(struct rdma_cm_id *id, enum rds_rdma_refusal refusal);

#endif /* _RDS_RDMA_LINK_H */
