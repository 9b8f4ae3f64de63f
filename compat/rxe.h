/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Such a kernel's Soft-RoCE has its sockets in the initial namespace alone, wherever
 * its devices are. We look for a device only to learn if another namespace has them.
 */
#ifndef _RDS_COMPAT_RXE_H
#define _RDS_COMPAT_RXE_H

#include <linux/stddef.h>
#include <rdma/ib_user_ioctl_verbs.h>

struct ib_device;
struct net_device;

static inline struct ib_device *compat_no_device(struct net_device *ndev,
						 enum rdma_driver_id driver_id)
{
	return NULL;
}

#define ib_device_get_by_netdev compat_no_device

#endif /* _RDS_COMPAT_RXE_H */
