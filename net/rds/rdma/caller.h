/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_CALLER_H
#define _RDS_RDMA_CALLER_H

#include "link.h"

int rds_rdma_callers_init(void);
void rds_rdma_callers_drop(void);
void rds_rdma_callers_exit(void);
enum rds_rdma_refusal rds_rdma_admit(struct rds_rdma_link *rl, u32 qpn);

#endif /* _RDS_RDMA_CALLER_H */
