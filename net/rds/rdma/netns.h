/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_NETNS_H
#define _RDS_RDMA_NETNS_H

#include <rdma/rdma_cm.h>

/**
 * struct rds_rdma_net_ops - the way up to the rest of the transport
 * @request: the handler of the listeners
 * @leave: end the links of a namespace that is no longer served, and free what it
 *	has on devices. May wait for the links' workers.
 */
struct rds_rdma_net_ops {
	rdma_cm_event_handler request;
	void (*leave)(struct net *net);
};

int rds_rdma_nets_init(const struct rds_rdma_net_ops *ops);
void rds_rdma_nets_stop(void);
void rds_rdma_nets_exit(void);
int rds_rdma_serve(struct net *net);
bool rds_rdma_serves(const struct net *net);
struct rdma_cm_id *rds_rdma_create_id(struct net *net, rdma_cm_event_handler handler,
				      void *context);

#endif /* _RDS_RDMA_NETNS_H */
