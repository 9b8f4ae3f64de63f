/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_OPS_H
#define _RDS_RDMA_OPS_H

#include "link.h"

extern struct rds_transport rds_rdma_transport;
extern unsigned int rds_rdma_max_send_wr, rds_rdma_max_recv_wr, rds_rdma_retry_count;

void rds_rdma_link_init(struct rds_rdma_link *rl);
void rds_rdma_link_lock_id(struct rds_rdma_link *rl);
void rds_rdma_link_unlock_id(struct rds_rdma_link *rl);
enum rds_reason rds_rdma_resolve(struct rdma_cm_id *id, const struct rds_conn_key *key,
				 struct rds_rdma_link *rl);

/* For KUnit. */
int rds_rdma_qp_create(struct rds_rdma_link *rl, struct ib_qp_init_attr *attr);
void rds_rdma_qp_destroy(struct rds_rdma_link *rl, bool connected);

#endif /* _RDS_RDMA_OPS_H */
