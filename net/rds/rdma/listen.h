/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_RDMA_LISTEN_H
#define _RDS_RDMA_LISTEN_H

#include <rdma/rdma_cm.h>

int rds_rdma_listen_handler(struct rdma_cm_id *id, struct rdma_cm_event *event);

#endif /* _RDS_RDMA_LISTEN_H */
