/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_DEVICE_H
#define _RDS_RDMA_DEVICE_H

#include <net/rds/transport.h>
#include <rdma/rdma_cm.h>

#include "cq.h"
#include "mr.h"
#include "negotiate.h"
#include "odp.h"

/**
 * struct rds_rdma_device - an adapter, as one namespace uses it
 * @list: on the list of devices, until removal begins
 * @ref: keeps this memory, but not the adapter, for a region
 * @ibdev: the adapter
 * @net: the namespace; not referenced, and only compared
 * @parent: the same adapter's for the initial namespace, which it always has; else NULL
 * @nr_children: those whose @parent this is, listed or not; a removal waits for them
 * @declined: why we do not use it, and hold nothing on it; else NULL
 * @caps: what it can do
 * @pd: shared by the links and regions of @net; has no global rkey
 * @users: the links that hold anything on the adapter, newest first
 * @nr_users: their number, which a removal waits for
 * @nr_routing: ids of no link that are resolving a route on the adapter; likewise
 * @last_local: the address that was last found on the adapter
 * @last_until: when @last_local expires
 * @inline_choice: the first of inline_sizes[] that the driver has not refused
 * @events: hears of changes to the adapter's GIDs and ports
 * @gid_work: acts on the first
 * @port_work: and on the second
 * @net_work: looks for namespaces after the first, unless there is a @parent
 * @cqs: for the links of all namespaces, unless there is a @parent
 * @mrs: the memory regions
 * @odp: and those that are paged on demand
 */
struct rds_rdma_device {
	struct list_head list;
	struct kref ref;
	struct ib_device *ibdev;
	const struct net *net;
	struct rds_rdma_device *parent;
	atomic_t nr_children;
	const char *declined;
	struct rds_rdma_caps caps;
	struct ib_pd *pd;
	struct list_head users;
	atomic_t nr_users;
	atomic_t nr_routing;
	struct rds_endpoint last_local;
	unsigned long last_until;
	u8 inline_choice;
	struct ib_event_handler events;
	struct work_struct gid_work;
	struct work_struct port_work;
	struct work_struct net_work;
	struct rds_rdma_cq_pool cqs;
	struct rds_rdma_mrs mrs;
	struct rds_rdma_odp odp;
};

/**
 * struct rds_rdma_user - what a device knows of a link
 * @node: on the device's list of users
 * @link: the link
 * @port: of the device
 * @origin: what the link's request names, except over iWARP
 * @tcp_port: the source port of a request over iWARP, or 0
 * @asking: such a request has begun, and has neither failed nor had its answer; needs no lock
 */
struct rds_rdma_user {
	struct list_head node;
	struct rds_link *link;
	u32 port;
	struct rds_rdma_origin origin;
	u16 tcp_port;
	bool asking;
};

extern const struct rds_memory_ops rds_rdma_memory_ops;

int rds_rdma_devices_init(void);
void rds_rdma_devices_exit(void);
void rds_rdma_devices_leave(const struct net *net);
int rds_rdma_bind_id(struct rdma_cm_id *id, struct rds_endpoint local);
int rds_rdma_owns(struct net *net, const struct rds_endpoint *local);
bool rds_rdma_next_device(const struct net *net, u32 from, struct rds_device_report *report);
struct rds_rdma_device *rds_rdma_device_attach(struct ib_device *ibdev,
					       struct rds_rdma_user *user);
void rds_rdma_device_detach(struct rds_rdma_device *dev, struct rds_rdma_user *user);
struct rds_rdma_device *rds_rdma_device_begin_routing(const struct ib_device *ibdev);
void rds_rdma_device_publish(struct rds_rdma_user *user, struct rdma_cm_id *id);
bool rds_rdma_device_claim_port(struct rds_rdma_device *dev, struct rds_rdma_user *user, u16 port);
bool rds_rdma_device_is_asking(const struct net *net, const struct rds_conn_key *key);
enum rds_rdma_refusal rds_rdma_device_vouch(const struct net *net, const struct rds_conn_key *key,
					    const struct rds_rdma_origin *origin);

#endif /* _RDS_RDMA_DEVICE_H */
