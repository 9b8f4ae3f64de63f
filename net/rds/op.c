// SPDX-License-Identifier: GPL-2.0
/*
 * Operations on a peer's memory. Each is built by sendmsg(), given to at most
 * one link, and finished exactly once, which reports it and frees its pages.
 */

#include <linux/slab.h>
#include <linux/uio.h>

#include "conn.h"
#include "op.h"
#include "pins.h"
#include "sock.h"

/* No device can reach it any more. Sleeps if its pages are writable. */
void rds_op_free(struct rds_sock *rs, struct rds_op *op)
{
	rds_pins_put(rs, &op->pins);
	kfree(op->notice);
	kfree(op);
}

/* The notice is allocated now, so that reporting cannot fail. */
static struct rds_op *op_alloc(struct rds_sock *rs, enum rds_op_type type,
			       u64 flags, u64 token)
{
	const struct rds_memory_ops *memory = rs->trans->memory;
	struct rds_op *op;

	if (!memory || !memory->supports(rs->rn->net, &rs->local, type))
		return ERR_PTR(-EOPNOTSUPP);

	op = kzalloc_obj(*op, GFP_KERNEL_ACCOUNT);
	if (!op)
		return ERR_PTR(-ENOMEM);
	op->type = type;
	op->silent = flags & RDS_RDMA_SILENT;
	op->notify = flags & RDS_RDMA_NOTIFY_ME;
	if (!op->notify && !READ_ONCE(rs->recverr))
		return op;

	if (!rds_inbox_admits_notice(rs)) {
		kfree(op);
		return ERR_PTR(-EDQUOT);
	}
	op->notice = kzalloc_obj(*op->notice, GFP_KERNEL_ACCOUNT);
	if (!op->notice) {
		kfree(op);
		return ERR_PTR(-ENOMEM);
	}
	op->notice->token = token;
	return op;
}

static void op_aim(struct rds_op *op, u64 cookie, u64 offset)
{
	op->key = lower_32_bits(cookie);
	op->addr = upper_32_bits(cookie) + offset;
}

static int pin_transfer(struct rds_sock *rs, struct rds_op *op,
			const struct rds_rdma_args *args)
{
	struct rds_iovec *ranges;
	u64 i, total = 0;
	int err = 0;

	if (!args->nr_local)
		return -EINVAL;
	if (args->nr_local > UIO_MAXIOV)
		return -EMSGSIZE;
	ranges = memdup_array_user(u64_to_user_ptr(args->local_vec_addr),
				   args->nr_local, sizeof(*ranges));
	if (IS_ERR(ranges))
		return PTR_ERR(ranges);

	for (i = 0; i < args->nr_local && !err; i++) {
		total += ranges[i].bytes;
		if (!rds_range_pages(&ranges[i]) || total > args->remote_vec.bytes)
			err = -EINVAL;
	}
	if (!err)
		err = rds_pins_get(rs, &op->pins, ranges, args->nr_local,
				   op->type == RDS_OP_READ);
	kfree(ranges);
	return err;
}

/* The caller has checked the remote length against RDS_MAX_PAYLOAD. */
struct rds_op *rds_op_transfer(struct rds_sock *rs,
			       const struct rds_rdma_args *args)
{
	bool write = args->flags & RDS_RDMA_READWRITE;
	struct rds_op *op;
	int err;

	op = op_alloc(rs, write ? RDS_OP_WRITE : RDS_OP_READ, args->flags,
		      args->user_token);
	if (IS_ERR(op))
		return op;
	op->fence = args->flags & RDS_RDMA_FENCE;
	op_aim(op, args->cookie, args->remote_vec.addr);

	err = pin_transfer(rs, op, args);
	if (err) {
		rds_op_free(rs, op);
		return ERR_PTR(err);
	}
	return op;
}

static enum rds_op_type atomic_type(int cmsg_type)
{
	switch (cmsg_type) {
	case RDS_CMSG_ATOMIC_FADD:
		return RDS_OP_FADD;
	case RDS_CMSG_ATOMIC_CSWP:
		return RDS_OP_CSWP;
	case RDS_CMSG_MASKED_ATOMIC_FADD:
		return RDS_OP_MASKED_FADD;
	default:
		return RDS_OP_MASKED_CSWP;
	}
}

static void set_operands(struct rds_op *op, const struct rds_atomic_args *args)
{
	if (op->type == RDS_OP_FADD || op->type == RDS_OP_MASKED_FADD) {
		op->operand = args->fadd.add;
	} else {
		op->operand = args->cswp.compare;
		op->swap = args->cswp.swap;
	}

	if (op->type == RDS_OP_MASKED_FADD) {
		op->operand_mask = args->m_fadd.nocarry_mask;
	} else if (op->type == RDS_OP_MASKED_CSWP) {
		op->operand_mask = args->m_cswp.compare_mask;
		op->swap_mask = args->m_cswp.swap_mask;
	}
}

struct rds_op *rds_op_atomic(struct rds_sock *rs, int cmsg_type,
			     const struct rds_atomic_args *args)
{
	struct rds_iovec result = { args->local_addr, sizeof(u64) };
	struct rds_op *op;
	int err = -EFAULT;

	op = op_alloc(rs, atomic_type(cmsg_type), args->flags, args->user_token);
	if (IS_ERR(op))
		return op;
	op_aim(op, args->cookie, args->remote_addr);
	set_operands(op, args);

	if (IS_ALIGNED(result.addr, sizeof(u64)) && rds_range_pages(&result))
		err = rds_pins_get(rs, &op->pins, &result, 1, true);
	if (err) {
		rds_op_free(rs, op);
		return ERR_PTR(err);
	}
	return op;
}

/**
 * rds_op_finish() - report an operation, and have its pages released
 * @rs: the socket; it stays open while the operation's message is queued
 * @op: the operation, which no device can reach any more; taken over
 * @status: RDS_RDMA_*
 *
 * Context: softirqs are off.
 */
void rds_op_finish(struct rds_sock *rs, struct rds_op *op, int status)
{
	bool failed = status != RDS_RDMA_SUCCESS && status != RDS_RDMA_CANCELED;

	if (status == RDS_RDMA_SUCCESS && op->type == RDS_OP_WRITE)
		rds_stat_add(rs->rn, send_rdma_bytes, op->pins.bytes);
	if (status == RDS_RDMA_SUCCESS && op->type == RDS_OP_READ)
		rds_stat_add(rs->rn, recv_rdma_bytes, op->pins.bytes);
	if (failed)
		rds_stat_inc(rs->rn, send_rdma_failed);

	if (op->notice && (op->notify || failed)) {
		op->notice->status = status;
		rds_inbox_notify(rs, op->notice);
		op->notice = NULL;
	}

	/*
	 * To mark pages dirty may sleep. And failures come by the queueful,
	 * which is too much to unpin with softirqs off.
	 */
	if (!op->pins.writable && status == RDS_RDMA_SUCCESS) {
		rds_op_free(rs, op);
		return;
	}
	spin_lock(&rs->ops.lock);
	list_add_tail(&op->node, &rs->ops.spent);
	spin_unlock(&rs->ops.lock);
	queue_work(rds_workqueue, &rs->ops.work);
}

static void free_spent(struct work_struct *work)
{
	struct rds_sock *rs = container_of(work, struct rds_sock, ops.work);
	struct rds_op *op, *next;
	LIST_HEAD(spent);

	spin_lock_bh(&rs->ops.lock);
	list_splice_init(&rs->ops.spent, &spent);
	spin_unlock_bh(&rs->ops.lock);

	list_for_each_entry_safe(op, next, &spent, node) {
		rds_op_free(rs, op);
		cond_resched();
	}
}

void rds_ops_init(struct rds_sock *rs)
{
	spin_lock_init(&rs->ops.lock);
	INIT_LIST_HEAD(&rs->ops.spent);
	INIT_WORK(&rs->ops.work, free_spent);
}

/* The socket has no message queued any more. */
void rds_ops_close(struct rds_sock *rs)
{
	flush_work(&rs->ops.work);
}
