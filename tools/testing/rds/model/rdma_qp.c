// SPDX-License-Identifier: GPL-2.0
/*
 * Operations on a queue pair. They travel in order with the frames, and the peer's
 * device runs them even on a link that its core has dropped. The answers have an
 * order of their own. What the core is told follows net/rds/rdma/send.c.
 */

#include "world.h"

static unsigned int nr_reads(const struct queue_pair *qp)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < qp->nr_ops; i++)
		count += qp->ops[i]->type == RDS_OP_READ;
	return count;
}

void qp_post_ops(unsigned int channel, struct rds_op *op)
{
	struct queue_pair *qp = rdma_qp_at(channel);

	for (; op; op = op->next) {
		struct packet *packet = fabric_send(channel, PKT_OP);

		if (packet) {
			packet->op.number = op->key;
			packet->op.atomic = rds_op_is_atomic(op);
			packet->fence = rds_op_is_atomic(op) ? nr_reads(qp) : 0;
			trace_packet("sends", packet);
		}
		assert(qp->nr_ops < ARRAY_SIZE(qp->ops));
		qp->ops[qp->nr_ops++] = op;
		qp->fence |= op->fence;
		op->status = RDS_RDMA_DROPPED;
		op->mapped = true;
	}
}

/* @frame is that of a message, rather than an ack frame. */
void qp_post_frame(unsigned int channel, const struct frame *frame)
{
	struct packet *packet = fabric_send_frame(channel, frame);
	struct queue_pair *qp = rdma_qp_at(channel);

	if (packet && qp->fence)
		packet->fence = nr_reads(qp);
	qp->fence = false;
}

/* The responder's half. */
void qp_run_op(const struct packet *packet)
{
	unsigned int traits = traits_of(!self, packet->op.number);
	bool first = !packet->op.atomic || !(traits & (WRITE | READ));
	bool refused = first && traits & BAD_KEY;

	fabric_send(packet->channel, PKT_DONE)->status = refused;
	world.has_broken |= refused;
	if (!refused)
		check_op_runs(packet->op.number, packet->op.atomic);
	else if (!(traits & HALFWAY))
		fabric_fail(packet->channel);
}

static void end_oldest(unsigned int channel, int status)
{
	struct queue_pair *qp = rdma_qp_at(channel);
	struct rds_op *op = qp->ops[0];

	memmove(qp->ops, qp->ops + 1, --qp->nr_ops * sizeof(op));
	qp->ops[qp->nr_ops] = NULL;
	op->mapped = false;
	if (status == RDS_RDMA_DROPPED)
		check_op_in_doubt(op);
	rds_link_op_done(rdma_link_at(channel, self), op, status);
}

static void spare_later_ops(struct queue_pair *qp)
{
	bool overtaken = qp->ops[0]->type == RDS_OP_READ;

	for (unsigned int i = 1; i < qp->nr_ops; i++) {
		overtaken &= !rds_op_is_atomic(qp->ops[i]);
		if (!overtaken)
			qp->ops[i]->status = RDS_OP_UNSTARTED;
	}
}

/* The answer to the oldest operation has come. */
void qp_complete(const struct packet *packet)
{
	struct queue_pair *qp = rdma_qp_at(packet->channel);

	if (packet->status) {
		qp->ops[0]->status = RDS_RDMA_REMOTE_ERROR;
		spare_later_ops(qp);
		world.channels[packet->channel].failed[self] = true;
		rds_link_drop(rdma_link_at(packet->channel, self), RDS_REASON_IO);
		return;
	}
	if (qp->ops[0]->type == RDS_OP_READ)
		fabric_lower_fences(packet->channel);
	end_oldest(packet->channel, RDS_RDMA_SUCCESS);
}

/* The link waits a moment, which is enough for the answers that are not late. */
void qp_close(unsigned int channel)
{
	struct queue_pair *qp = rdma_qp_at(channel);
	int index;

	while (!world.channels[channel].failed[self] &&
	       (index = fabric_find(channel, PKT_DONE)) >= 0 &&
	       world.packets[index].due <= world.now)
		fabric_deliver(index);
	while (qp->nr_ops)
		end_oldest(channel, qp->ops[0]->status);
}
