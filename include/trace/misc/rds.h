/* SPDX-License-Identifier: GPL-2.0 */
/* What the tracepoints of RDS and of its transports share. */
#ifndef _TRACE_MISC_RDS_H
#define _TRACE_MISC_RDS_H

#include <net/rds/addr.h>

/* Fill a field for %pISc, which has the size of union rds_sockaddr. */
static inline void rds_trace_addr(void *field, const struct in6_addr *addr)
{
	struct rds_endpoint ep = { .addr = *addr };

	memset(field, 0, sizeof(union rds_sockaddr));
	rds_endpoint_write(&ep, field);
}

#endif /* _TRACE_MISC_RDS_H */
