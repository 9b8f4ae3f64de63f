/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses that come to this host, and leave it. */
#ifndef _RDS_MOVE_H
#define _RDS_MOVE_H

#include <linux/types.h>

struct rds_endpoint;
struct rds_lane;
struct rds_net;

bool rds_move_holds(struct rds_lane *lane);
void rds_move_bound(struct rds_net *rn, const struct rds_endpoint *local);

int rds_move_init(void);
void rds_move_exit(void);

#endif /* _RDS_MOVE_H */
