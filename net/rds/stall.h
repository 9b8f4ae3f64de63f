/* SPDX-License-Identifier: GPL-2.0 */
/* A lane whose datagram a full socket has refused. */
#ifndef _RDS_STALL_H
#define _RDS_STALL_H

#include "conn.h"

long rds_stall_review(struct rds_lane *lane);
void rds_stall_skip(struct rds_link *link, const struct rds_hdr *hdr);

#endif /* _RDS_STALL_H */
