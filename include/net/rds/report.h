/* SPDX-License-Identifier: GPL-2.0 */
/* What a transport tells operators. Any user can read it: put no key here. */
#ifndef _NET_RDS_REPORT_H
#define _NET_RDS_REPORT_H

#include <linux/types.h>

#define RDS_DEVICE_NAME_LEN	64

/**
 * struct rds_link_report - an open link; what does not apply stays zero
 * @device: the adapter or interface that carries it
 * @version: of the protocol, with the major in the high byte
 * @frag_size: the most payload that one frame carries
 */
struct rds_link_report {
	char device[RDS_DEVICE_NAME_LEN];
	u16 version;
	u32 frag_size;
};

/**
 * struct rds_device_report - an adapter that the transport uses
 * @name: as its own subsystem shows it
 * @index: likewise; constant, and unique within the transport
 * @links: links and attempts that hold anything on it
 * @atomics: sockets can start atomic operations on it
 */
struct rds_device_report {
	char name[RDS_DEVICE_NAME_LEN];
	u32 index;
	u32 links;
	bool atomics;
};

#endif /* _NET_RDS_REPORT_H */
