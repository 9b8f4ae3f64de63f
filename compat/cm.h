/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Such a kernel's RDMA-CM puts a listener on every adapter. On iWARP, the one for
 * IPv6 over InfiniBand and RoCE would take the port of rds_tcp, or cost the host the
 * adapter. So where iWARP is wanted, that one only holds its port.
 */
#ifndef _RDS_COMPAT_CM_H
#define _RDS_COMPAT_CM_H

#include <rdma/rdma_cm.h>

#define COMPAT_SHARED_PORT	16385

extern bool rds_rdma_iwarp;

static inline int rdma_restrict_node_type(struct rdma_cm_id *id, u8 node_type)
{
	return 0;
}

static inline int compat_listen(struct rdma_cm_id *id, int backlog)
{
	const struct sockaddr_in6 *name = (void *)&id->route.addr.src_addr;

	if (!rds_rdma_iwarp || name->sin6_port != htons(COMPAT_SHARED_PORT))
		return rdma_listen(id, backlog);
	pr_info_once("with iwarp=1, this kernel takes no IPv6 calls over InfiniBand or RoCE\n");
	return 0;
}

#define rdma_listen compat_listen

#endif /* _RDS_COMPAT_CM_H */
