/* SPDX-License-Identifier: GPL-2.0 */
/* Ending a link by choice, without loss. */
#ifndef _RDS_REST_H
#define _RDS_REST_H

#include "conn.h"

long rds_rest_review(struct rds_lane *lane);
void rds_rest_heard(struct rds_link *link);

/* With the connection locked */
void rds_rest_lane(struct rds_lane *lane, enum rds_reason reason);
void rds_rest_conn(struct rds_conn *conn, enum rds_reason reason);
void rds_rest_rouse(struct rds_conn *conn);

#endif /* _RDS_REST_H */
