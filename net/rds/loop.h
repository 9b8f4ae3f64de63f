/* SPDX-License-Identifier: GPL-2.0 */
/* The addresses that stay within a namespace. */
#ifndef _RDS_LOOP_H
#define _RDS_LOOP_H

#include <net/rds/addr.h>

static inline bool rds_addr_is_loopback(const struct in6_addr *addr)
{
	return ipv6_addr_loopback(addr) || ipv6_addr_v4mapped_loopback(addr);
}

bool rds_loop_reaches(struct net *net, const struct rds_endpoint *to);

#endif /* _RDS_LOOP_H */
