/* SPDX-License-Identifier: GPL-2.0 */
/* Reads, writes and atomics on a peer's memory, as a socket sees them. */
#ifndef _RDS_OP_H
#define _RDS_OP_H

#include <linux/rds.h>
#include <linux/workqueue.h>
#include <net/rds/memory.h>

struct rds_sock;

/* The status of an operation, waiting to be read. */
struct rds_notice {
	struct list_head node;
	u64 token;
	int status;
};

/**
 * struct rds_ops - a socket's finished operations
 * @lock: guards @spent; taken from softirq
 * @spent: those whose pages are still pinned
 * @work: unpins them, which sleeps
 */
struct rds_ops {
	spinlock_t lock; /* see above */
	struct list_head spent;
	struct work_struct work;
};

void rds_ops_init(struct rds_sock *rs);
void rds_ops_close(struct rds_sock *rs);
struct rds_op *rds_op_transfer(struct rds_sock *rs,
			       const struct rds_rdma_args *args);
struct rds_op *rds_op_atomic(struct rds_sock *rs, int cmsg_type,
			     const struct rds_atomic_args *args);
void rds_op_free(struct rds_sock *rs, struct rds_op *op);
void rds_op_finish(struct rds_sock *rs, struct rds_op *op, int status);

#endif /* _RDS_OP_H */
