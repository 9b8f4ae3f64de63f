// SPDX-License-Identifier: GPL-2.0
/*
 * Operations on a peer's memory. Each is built by sendmsg(), given to one link
 * at a time, and finished exactly once, which reports it and frees its pages.
 */

#include <linux/slab.h>
#include <linux/uio.h>

#include "mem.h"

/* No device can reach @op any more. Sleeps if its pages are writable. */
void rds_op_free(struct rds_mem *mem, struct rds_op *op)
{
	rds_pins_put(mem, &op->pins);
	kfree(op->notice);
	kfree(op);
}

/* The notice is allocated now, as a failure is reported whether or not that is asked. */
static struct rds_op *op_alloc(struct rds_mem *mem, enum rds_op_type type,
			       u64 flags, u64 token)
{
	struct rds_op *op;

	if (!mem->ops || !mem->ops->supports(mem->rn->net, mem->local, type))
		return ERR_PTR(-EOPNOTSUPP);

	op = kzalloc_obj(*op, GFP_KERNEL_ACCOUNT);
	if (!op)
		return ERR_PTR(-ENOMEM);
	op->type = type;
	op->silent = flags & RDS_RDMA_SILENT;
	op->notify = flags & RDS_RDMA_NOTIFY_ME;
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

static int pin_transfer(struct rds_mem *mem, struct rds_op *op,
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
		err = rds_pins_get(mem, &op->pins, ranges, args->nr_local,
				   op->type == RDS_OP_READ);
	kfree(ranges);
	return err;
}

/* The caller has checked the remote length against RDS_MAX_PAYLOAD. */
struct rds_op *rds_op_transfer(struct rds_mem *mem, const struct rds_rdma_args *args)
{
	bool write = args->flags & RDS_RDMA_READWRITE;
	struct rds_op *op;
	int err;

	op = op_alloc(mem, write ? RDS_OP_WRITE : RDS_OP_READ, args->flags, args->user_token);
	if (IS_ERR(op))
		return op;
	op->fence = args->flags & RDS_RDMA_FENCE;
	op_aim(op, args->cookie, args->remote_vec.addr);

	err = pin_transfer(mem, op, args);
	if (err) {
		rds_op_free(mem, op);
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

struct rds_op *rds_op_atomic(struct rds_mem *mem, int cmsg_type,
			     const struct rds_atomic_args *args)
{
	struct rds_iovec result = { args->local_addr, sizeof(u64) };
	struct rds_op *op;
	int err = -EFAULT;

	op = op_alloc(mem, atomic_type(cmsg_type), args->flags, args->user_token);
	if (IS_ERR(op))
		return op;
	op_aim(op, args->cookie, args->remote_addr);
	set_operands(op, args);

	if (IS_ALIGNED(result.addr, sizeof(u64)) && rds_range_pages(&result))
		err = rds_pins_get(mem, &op->pins, &result, 1, true);
	if (err) {
		rds_op_free(mem, op);
		return ERR_PTR(err);
	}
	return op;
}

/**
 * rds_op_finish() - report an operation, and have its pages released
 * @mem: of its socket, which stays open while the operation's message is queued
 * @op: the operation, which no device can reach any more; taken over
 * @status: RDS_RDMA_*
 *
 * Context: softirqs are off.
 */
void rds_op_finish(struct rds_mem *mem, struct rds_op *op, int status)
{
	bool failed = status != RDS_RDMA_SUCCESS && status != RDS_RDMA_CANCELED;

	if (status == RDS_RDMA_SUCCESS && op->type == RDS_OP_WRITE)
		rds_stat_add(mem->rn, send_rdma_bytes, op->pins.bytes);
	if (status == RDS_RDMA_SUCCESS && op->type == RDS_OP_READ)
		rds_stat_add(mem->rn, recv_rdma_bytes, op->pins.bytes);
	if (failed)
		rds_stat_inc(mem->rn, send_rdma_failed);

	if (op->notify || failed) {
		op->notice->status = status;
		mem->notify(mem, op->notice);
		op->notice = NULL;
	}

	/*
	 * To mark pages dirty may sleep. And failures come by the queueful,
	 * which is too much to unpin with softirqs off.
	 */
	if (!op->pins.writable && status == RDS_RDMA_SUCCESS) {
		rds_op_free(mem, op);
		return;
	}
	spin_lock(&mem->lock);
	list_add_tail(&op->node, &mem->spent_ops);
	spin_unlock(&mem->lock);
	queue_work(rds_workqueue, &mem->op_work);
}

void rds_op_work(struct work_struct *work)
{
	struct rds_mem *mem = container_of(work, struct rds_mem, op_work);
	struct rds_op *op, *next;
	LIST_HEAD(spent);

	spin_lock_bh(&mem->lock);
	list_splice_init(&mem->spent_ops, &spent);
	spin_unlock_bh(&mem->lock);

	list_for_each_entry_safe(op, next, &spent, node) {
		rds_op_free(mem, op);
		cond_resched();
	}
}
