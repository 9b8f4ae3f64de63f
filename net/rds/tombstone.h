/* SPDX-License-Identifier: GPL-2.0 */
/* What remains of a reaped connection. Callers hold the table's mutex. */
#ifndef _RDS_TOMBSTONE_H
#define _RDS_TOMBSTONE_H

struct rds_conn;
struct rds_conn_key;
struct rds_net;

void rds_tomb_leave(const struct rds_conn *conn);
void rds_tomb_restore(struct rds_conn *conn);
void rds_tomb_forget(struct rds_net *rn, const struct rds_conn_key *key);

int rds_tomb_net_init(struct rds_net *rn);
void rds_tomb_net_exit(struct rds_net *rn);

#endif /* _RDS_TOMBSTONE_H */
