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

#endif /* _UAPI_LINUX_RDS_EXT_H */
