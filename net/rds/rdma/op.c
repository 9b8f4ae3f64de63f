// SPDX-License-Identifier: GPL-2.0
/* Reads, writes and atomics, cut into work requests for sendq.c to post. */

#include "rdma.h"

static const enum ib_wr_opcode opcodes[] = {
	[RDS_OP_READ]		= IB_WR_RDMA_READ,
	[RDS_OP_WRITE]		= IB_WR_RDMA_WRITE,
	[RDS_OP_FADD]		= IB_WR_ATOMIC_FETCH_AND_ADD,
	[RDS_OP_CSWP]		= IB_WR_ATOMIC_CMP_AND_SWP,
	[RDS_OP_MASKED_FADD]	= IB_WR_MASKED_ATOMIC_FETCH_AND_ADD,
	[RDS_OP_MASKED_CSWP]	= IB_WR_MASKED_ATOMIC_CMP_AND_SWP,
};

/* Take over the operations of a message; each is reported from now on. */
void rds_rdma_ops_take(struct rds_rdma_tx *tx, struct rds_op *op)
{
	tx->op = op;
	for (; op; op = op->next) {
		op->status = RDS_RDMA_DROPPED;
		list_add_tail(&op->node, &tx->ops);
		tx->fence |= op->fence;
	}
}

static int op_begin(struct rds_rdma_link *rl, struct rds_op *op)
{
	struct rds_rdma_tx *tx = &rl->tx;

	if (ib_dma_map_sgtable_attrs(rl->dev->ibdev, &op->pins.sgt,
				     rds_rdma_direction(&op->pins), 0)) {
		rds_rdma_stat_inc(tx_sg_mapping_failure);
		return -ENOMEM;
	}
	op->mapped = true;
	tx->op_bytes += op->pins.bytes;
	tx->op_sg = op->pins.sgt.sgl;
	tx->op_entries = op->pins.sgt.nents;
	tx->op_addr = op->addr;
	return 0;
}

static void aim_atomic(struct ib_atomic_wr *wr, const struct rds_op *op)
{
	wr->rkey = op->key;
	wr->remote_addr = op->addr;
	wr->compare_add = op->operand;
	wr->compare_add_mask = op->operand_mask;
	wr->swap = op->swap;
	wr->swap_mask = op->swap_mask;

	if (op->type == RDS_OP_FADD || op->type == RDS_OP_MASKED_FADD)
		rds_rdma_stat_inc(atomic_fadd);
	else
		rds_rdma_stat_inc(atomic_cswp);
}

/**
 * rds_rdma_op_next() - make the next work request of the current operation
 * @rl: the link, whose tx.op is set; that moves on after the last request
 * @req: zeroed; filled in but for its completion and flags
 *
 * Return: 0, or -ENOMEM if the memory cannot be mapped.
 */
int rds_rdma_op_next(struct rds_rdma_link *rl, struct rds_rdma_request *req)
{
	struct rds_rdma_tx *tx = &rl->tx;
	struct rds_op *op = tx->op;
	int count;

	if (!op->mapped && op_begin(rl, op))
		return -ENOMEM;

	if (rds_op_is_atomic(op)) {
		aim_atomic(&req->atomic, op);
	} else {
		req->rdma.rkey = op->key;
		req->rdma.remote_addr = tx->op_addr;
	}

	for (count = 0; count < rl->dev->max_sge && tx->op_entries; count++) {
		req->sge[count] = (struct ib_sge){
			.addr = sg_dma_address(tx->op_sg),
			.length = sg_dma_len(tx->op_sg),
			.lkey = rl->dev->pd->local_dma_lkey,
		};
		tx->op_addr += req->sge[count].length;
		tx->op_sg = sg_next(tx->op_sg);
		tx->op_entries--;
	}
	req->wr.opcode = opcodes[op->type];
	req->wr.sg_list = req->sge;
	req->wr.num_sge = count;

	if (!tx->op_entries)
		tx->op = op->next;
	return 0;
}

/* Some drivers announce atomics, and then post none for the kernel. */
void rds_rdma_op_refused(struct rds_rdma_link *rl, struct rds_op *op, int err)
{
	op->status = RDS_RDMA_OTHER_ERROR;
	if (err != -EOPNOTSUPP || !rds_op_is_atomic(op))
		return;
	if (rds_op_type_is_masked(op->type))
		WRITE_ONCE(rl->dev->starts_masked_atomics, false);
	else
		WRITE_ONCE(rl->dev->starts_atomics, false);
}

/* One request fails, and those behind it are flushed; the first one tells. */
void rds_rdma_op_failed(struct rds_op *op, enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_WR_FLUSH_ERR:
	case IB_WC_RETRY_EXC_ERR:
		break;
	case IB_WC_REM_ACCESS_ERR:
		op->status = RDS_RDMA_REMOTE_ERROR;
		break;
	default:
		op->status = RDS_RDMA_OTHER_ERROR;
	}
}

/* The device is done with @op, which is the oldest that the link has. */
void rds_rdma_op_end(struct rds_rdma_link *rl, struct rds_op *op, int status)
{
	list_del(&op->node);
	if (op->mapped) {
		rl->tx.op_bytes -= op->pins.bytes;
		ib_dma_unmap_sgtable_attrs(rl->dev->ibdev, &op->pins.sgt,
					   rds_rdma_direction(&op->pins), 0);
	}
	rds_link_op_done(&rl->link, op, status);
}
