/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* Additions to <linux/rds.h>. See Documentation/networking/rds/api.rst. */
#ifndef _UAPI_LINUX_RDS_EXT_H
#define _UAPI_LINUX_RDS_EXT_H

#include <linux/rds.h>

/* SOL_RDS option, an int: the payload bytes of the send buffer that one peer
 * address may hold. 0 means no cap.
 */
#define RDS_SNDBUF_PER_DEST	40

/* Registration flag: peers may only read, and the memory need not be writable. */
#define RDS_RDMA_READ_ONLY	0x0200

/* A ping with just this payload asks whether a socket is bound to a port of the
 * address that it goes to. The answer has one byte, or none if the peer cannot tell.
 */
struct rds_port_query {
	char magic[6];
	__be16 port;
};

#define RDS_PORT_QUERY_MAGIC	{ 'R', 'D', 'N', 'G', 'P', '?' }
#define RDS_PORT_UNBOUND	1
#define RDS_PORT_BOUND		2

#endif /* _UAPI_LINUX_RDS_EXT_H */
