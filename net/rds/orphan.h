/* SPDX-License-Identifier: GPL-2.0 */
/* Datagrams that have outlived their socket. */
#ifndef _RDS_ORPHAN_H
#define _RDS_ORPHAN_H

#include "lane.h"

long rds_orphan_expire(struct rds_lane *lane);

/* With the connection locked */
bool rds_orphan_adopt(struct rds_lane *lane, struct rds_message *msg);
void rds_orphan_release(struct rds_message *msg);

#endif /* _RDS_ORPHAN_H */
