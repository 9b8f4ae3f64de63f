// SPDX-License-Identifier: GPL-2.0
/*
 * Operations on a peer's memory. Each is built by sendmsg(), given to one link
 * at a time, and finished exactly once, which reports it and frees its pages.
 */

#include <linux/highmem.h>
#include <linux/rds_uek.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "mem.h"

/* No device can reach @op any more. Sleeps if its pages are writable. */
void rds_op_free(struct rds_mem *mem, struct rds_op *op)
{
	if (unlikely(op->local))
		rds_region_spend(op->local);
	rds_pins_put(mem, &op->pins);
	kfree(op->notice);
	kfree(op);
}

/* The notice is allocated now, as a failure is reported whether or not that is asked. */
static struct rds_op *op_alloc(struct rds_mem *mem, enum rds_op_type type,
			       u64 flags, u64 token)
{
	bool able = mem->ops && mem->ops->supports(mem->rn->net, mem->local, type);
	struct rds_op *op;

	if (!able && !rds_extensions_enabled())
		return ERR_PTR(-EOPNOTSUPP);

	op = kzalloc_obj(*op, GFP_KERNEL_ACCOUNT);
	if (!op)
		return ERR_PTR(-ENOMEM);
	op->type = type;
	op->needs_service = !able;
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

/* The device gives the range a key, and such a key has no gaps. */
static int page_on_demand(struct rds_mem *mem, struct rds_op *op, const struct rds_iovec *range)
{
	struct rds_mr *local = rds_region_local(mem, range, op->type == RDS_OP_READ);

	if (IS_ERR(local))
		return PTR_ERR(local);
	op->local = local;
	op->pins.bytes = local->pins.bytes;
	return 0;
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
	if (err == -EOPNOTSUPP && args->nr_local == 1)
		err = page_on_demand(mem, op, ranges);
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
	op->awaits_ack = op->notify && args->flags & RDS_RDMA_REMOTE_COMPLETE;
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
	struct rds_operands *to = &op->operands;

	if (op->type == RDS_OP_FADD || op->type == RDS_OP_MASKED_FADD) {
		to->operand = args->fadd.add;
	} else {
		to->operand = args->cswp.compare;
		to->swap = args->cswp.swap;
	}

	if (op->type == RDS_OP_MASKED_FADD) {
		to->operand_mask = args->m_fadd.nocarry_mask;
	} else if (op->type == RDS_OP_MASKED_CSWP) {
		to->operand_mask = args->m_cswp.compare_mask;
		to->swap_mask = args->m_cswp.swap_mask;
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
 * Context: softirqs are off, and the message's stream is locked.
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

	if (op->awaits_ack && status == RDS_RDMA_SUCCESS && !op->msg->tx.silent) {
		op->msg->tx.receipt = op->notice;
		op->notice = NULL;
	} else if (op->notify || failed) {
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
	rds_release_soon(&mem->op_work, &mem->ops_weight, &op->pins, status != RDS_RDMA_SUCCESS);
	spin_unlock(&mem->lock);
}

/* Fill @frame from a write's bytes at @offset, or put it there for a read. */
void rds_op_copy(struct rds_op *op, u32 offset, struct rds_message *frame)
{
	struct iov_iter iter;
	struct kvec vec;

	rds_payload_iter(&iter, op->type == RDS_OP_WRITE ? ITER_DEST : ITER_SOURCE, frame, &vec);
	rds_pins_copy(&op->pins, offset, &iter, frame->len);
}

/* Give the program the word that its atomic has found. */
void rds_op_store(struct rds_op *op, u64 old)
{
	struct scatterlist *sg = op->pins.sgt.sgl;

	memcpy_to_page(sg_page(sg), sg->offset, (char *)&old, sizeof(old));
}

static int run_locally(struct rds_mem *mem, const struct rds_conn_key *key, struct rds_op *op)
{
	struct rds_access access = {
		.local = rds_endpoint(&key->faddr, key->scope, 0),
		.peer = &key->laddr,
		.type = op->type,
		.key = op->key,
		.addr = op->addr,
		.len = op->pins.bytes,
		.unpaced = true,
		.operands = op->operands,
	};
	struct scatterlist *sg = op->pins.sgt.sgl;
	int status = RDS_RDMA_SUCCESS;
	struct iov_iter iter;
	struct bio_vec vec;

	if (op->local) {
		rds_stat_inc(mem->rn, send_rdma_unserved);
		return RDS_RDMA_OTHER_ERROR;
	}
	if (rds_op_is_atomic(op)) {
		status = rds_access_iter(mem->rn, &access, NULL);
		if (status == RDS_RDMA_SUCCESS)
			rds_op_store(op, access.old);
		return status;
	}

	for (; access.len && status == RDS_RDMA_SUCCESS; sg = sg_next(sg)) {
		bvec_set_page(&vec, sg_page(sg), sg->length, sg->offset);
		iov_iter_bvec(&iter, op->type == RDS_OP_READ ? ITER_DEST : ITER_SOURCE, &vec, 1,
			      sg->length);
		status = rds_access_iter(mem->rn, &access, &iter);
		if (op->type == RDS_OP_READ)
			flush_dcache_page(sg_page(sg));
		access.addr += sg->length;
		access.len -= sg->length;
	}
	return status;
}

/**
 * rds_op_run_locally() - do and finish the operations of a message that needs no link
 * @mem: of its socket
 * @key: its connection
 * @msg: the message
 *
 * Context: softirqs are off.
 * Return: true if its datagram is to be delivered.
 */
bool rds_op_run_locally(struct rds_mem *mem, const struct rds_conn_key *key,
			struct rds_message *msg)
{
	int status = RDS_RDMA_SUCCESS;
	struct rds_op *op;

	while ((op = msg->tx.ops)) {
		msg->tx.ops = op->next;
		status = status == RDS_RDMA_SUCCESS ? run_locally(mem, key, op) : RDS_RDMA_DROPPED;
		rds_op_finish(mem, op, status);
	}
	return status == RDS_RDMA_SUCCESS && !msg->tx.silent;
}

void rds_op_work(struct work_struct *work)
{
	struct rds_mem *mem = container_of(to_delayed_work(work), struct rds_mem, op_work);
	struct rds_op *op, *next;
	LIST_HEAD(spent);

	spin_lock_bh(&mem->lock);
	list_splice_init(&mem->spent_ops, &spent);
	mem->ops_weight = 0;
	spin_unlock_bh(&mem->lock);

	list_for_each_entry_safe(op, next, &spent, node) {
		rds_op_free(mem, op);
		cond_resched();
	}
}
