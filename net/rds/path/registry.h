/* SPDX-License-Identifier: GPL-2.0 */
/* The transports that are loaded. */
#ifndef _RDS_REGISTRY_H
#define _RDS_REGISTRY_H

#include <net/rds/transport.h>

struct rds_transport *rds_transport_get(unsigned int id);
void rds_transport_put(struct rds_transport *trans);
struct rds_transport *rds_transport_pin(unsigned int id);
struct rds_transport *rds_transport_for(struct net *net,
					const struct rds_endpoint *local);
void rds_transport_unpin(struct rds_transport *trans);

static inline bool rds_transport_serves(const struct rds_transport *trans,
					const struct net *net)
{
	return !trans->serves || trans->serves(net);
}

#endif /* _RDS_REGISTRY_H */
