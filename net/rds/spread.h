/* SPDX-License-Identifier: GPL-2.0 */
/* The lanes of a connection as a set. All of this needs the connection's lock. */
#ifndef _RDS_SPREAD_H
#define _RDS_SPREAD_H

#include "conn.h"

struct rds_lane *rds_spread_pick(struct rds_conn *conn, u16 sport);
bool rds_spread_wanted(const struct rds_lane *lane);
int rds_spread_place(struct rds_conn *conn, struct rds_link *link);
void rds_spread_rouse(struct rds_conn *conn);
void rds_spread_link_lost(struct rds_link *link, enum rds_reason reason);
void rds_spread_forget(struct rds_conn *conn);

#endif /* _RDS_SPREAD_H */
