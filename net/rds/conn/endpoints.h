/* SPDX-License-Identifier: GPL-2.0 */
/* The local addresses that an operator has named for a namespace's connections. */
#ifndef _RDS_ENDPOINTS_H
#define _RDS_ENDPOINTS_H

#include "../base/netns.h"
#include "choice.h"

/* An address that is only drained takes an entry too. */
#define RDS_MAX_ENDPOINT_ENTRIES	(2 * RDS_MAX_ENDPOINTS)
#define RDS_ANY_CARRIER			(BIT(RDS_TRANS_IB) | BIT(RDS_TRANS_TCP))

/**
 * struct rds_endpoint_entry - what is said of one address; masks of RDS_TRANS_* bits
 * @addr: the address
 * @named: the transports that it is an endpoint for; 0 if it is none
 * @usable: those of them that had the address when they were last asked
 * @drained: the transports that are to leave it
 * @backup: see &struct rds_offer
 */
struct rds_endpoint_entry {
	struct in6_addr addr;
	u8 named;
	u8 usable;
	u8 drained;
	bool backup;
};

/* All may sleep. */
int rds_endpoint_add(struct rds_net *rn, const struct in6_addr *addr, u8 transports, bool backup);
int rds_endpoint_del(struct rds_net *rn, const struct in6_addr *addr);
int rds_endpoint_drain(struct rds_net *rn, const struct in6_addr *addr, u8 transports, bool drain);
unsigned int rds_endpoints_read(struct rds_net *rn, struct rds_endpoint_entry *entries);
void rds_endpoints_offer(struct rds_conn *conn, struct rds_offers *offers);
int rds_endpoints_net_init(struct rds_net *rn);
void rds_endpoints_net_exit(struct rds_net *rn);

#endif /* _RDS_ENDPOINTS_H */
