/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_IWARP_H
#define _RDS_RDMA_IWARP_H

#include "link.h"

int rds_rdma_iwarp_call(struct rds_rdma_link *rl, const struct rdma_conn_param *param);
void rds_rdma_iwarp_end_call(struct rds_rdma_link *rl);
bool rds_rdma_iwarp_crosses(const struct rds_link *request);

#endif /* _RDS_RDMA_IWARP_H */
