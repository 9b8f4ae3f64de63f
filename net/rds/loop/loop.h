/* SPDX-License-Identifier: GPL-2.0 */
/* The loopback transport, which is part of the core's module. */
#ifndef _RDS_LOOP_H
#define _RDS_LOOP_H

extern struct rds_transport rds_loopback;

#endif /* _RDS_LOOP_H */
