// SPDX-License-Identifier: GPL-2.0
/*
 * The initiator's half of a served operation; serve.c has the target's.
 *
 *   initiator                                          target
 *      | ------- write (id), or atomic (id) -----------> | does it, notes the outcome
 *      | ------- datagram, if id has succeeded --------> |
 *      | <------ report: the outcome of id ------------- |
 *
 *      | ------- read (id) ----------------------------> |
 *      | <------ its bytes ----------------------------- |
 *      | ------- datagram -----------------------------> |
 *
 * An id names one of the target's slots, which keeps the outcome until we use it
 * again. Each link opens with a report of all slots, and no operation starts before
 * that. So what a broken link has left is either concluded by the report, or goes
 * on from the byte that it had reached: nothing is done twice.
 *
 * A message stays where it is until its datagram can go, and an operation has
 * nothing to do with that datagram's number. Holds, refusals and resends thus need
 * not know of it. No link refers to the sender's pages, so a cancel never waits.
 */

#include <linux/unaligned.h>

#include "conn.h"
#include "send.h"
#include "sender.h"

/* Reads of one socket in flight, so that others find a slot. */
#define READ_AHEAD	16

#define AGAIN		ERR_PTR(-EAGAIN)

static struct rds_op *find_op(struct rds_stream *stream, u64 id)
{
	struct rds_op *op;

	list_for_each_entry(op, &stream->requests.ops, node)
		if (op->id == id)
			return op;
	return NULL;
}

static void take_slot(struct rds_stream *stream, struct rds_op *op)
{
	struct rds_requests *requests = &stream->requests;
	unsigned int slot = __ffs64(~requests->taken);

	/* Never 0, which stands for none. */
	do
		op->id = ++requests->serial * RDS_SERVE_SLOTS + slot;
	while (!op->id);
	requests->taken |= BIT_ULL(slot);
	list_add_tail(&op->node, &requests->ops);

	if (!op->served)
		rds_stat_inc(stream->conn->rn, send_rdma_served);
	op->served = true;
	op->sent = op->done;
	stream->sent_op = true;
	rds_silence_expect(stream);
}

static void leave_slot(struct rds_stream *stream, struct rds_op *op)
{
	struct rds_requests *requests = &stream->requests;

	list_del(&op->node);
	requests->taken &= ~BIT_ULL(rds_slot_of(op->id));
	op->id = 0;
	if (requests->writing == op)
		requests->writing = NULL;
	if (requests->waiting)
		rds_flows_resume(&stream->flows);
	requests->waiting = false;
}

/* @op is ending without its outcome, which will be ignored if it comes. */
void rds_request_forget(struct rds_stream *stream, struct rds_op *op)
{
	stream->requests.canceller = op->msg->tx.sender->mem->account;
	leave_slot(stream, op);
	rds_stream_kick(stream);
}

/* The peer has restarted, so no outcome will come. */
void rds_request_drop_all(struct rds_stream *stream)
{
	while (stream->requests.taken)
		rds_send_retire(stream, list_first_entry(&stream->requests.ops, struct rds_op,
							 node)->msg, RDS_RDMA_DROPPED);
}

/* The header names what is left of @op. */
static struct rds_message *op_frame(struct rds_link *link, const struct rds_op *op,
				    struct rds_hdr *hdr, u8 control, u32 len)
{
	struct rds_message *frame = rds_serve_frame(link, hdr, control, op->id, len);
	struct rds_wire_range range = {
		.key = cpu_to_be32(op->key),
		.len = cpu_to_be32(op->pins.bytes - op->sent),
		.addr = cpu_to_be64(op->addr + op->sent),
	};

	if (frame)
		memcpy(hdr->ext, &range, sizeof(range));
	return frame;
}

static struct rds_message *write_frame(struct rds_stream *stream, struct rds_link *link,
				       struct rds_hdr *hdr)
{
	struct rds_op *op = stream->requests.writing;
	struct rds_message *frame;

	frame = op_frame(link, op, hdr, RDS_CONTROL_WRITE,
			 min(op->pins.bytes - op->sent, RDS_SERVE_CHUNK));
	if (!frame)
		return NULL;
	rds_op_copy(op, op->sent, frame);
	op->sent += frame->len;
	stream->carrier.service.write_bytes += frame->len;
	if (op->sent == op->pins.bytes)
		stream->requests.writing = NULL;
	return frame;
}

/* Return: the first frame of @op; or NULL, and the stream waits. */
static struct rds_message *begin(struct rds_stream *stream, struct rds_link *link,
				 struct rds_op *op, struct rds_hdr *hdr)
{
	struct rds_wire_request request = {
		.type = op->type,
		.operand = cpu_to_be64(op->operands.operand),
		.operand_mask = cpu_to_be64(op->operands.operand_mask),
		.swap = cpu_to_be64(op->operands.swap),
		.swap_mask = cpu_to_be64(op->operands.swap_mask),
	};
	struct rds_message *frame;

	/* A native write that is still running might be repeated, behind @op. */
	if (!~stream->requests.taken || stream->carrier.nr_running)
		return NULL;
	take_slot(stream, op);
	if (op->type == RDS_OP_WRITE) {
		stream->requests.writing = op;
		return write_frame(stream, link, hdr);
	}

	frame = op_frame(link, op, hdr, RDS_CONTROL_REQUEST, sizeof(request));
	if (frame)
		memcpy(rds_msg_at(frame, 0), &request, sizeof(request));
	return frame;
}

/* @msg waits for an outcome. Only in its flow can it do so while others pass. */
static struct rds_message *await_outcome(struct rds_stream *stream, struct rds_message *msg)
{
	if (msg->tx.numbered)
		return NULL;
	rds_flows_pause(&stream->flows);
	stream->requests.waiting = true;
	return AGAIN;
}

static bool is_lone_read(const struct rds_op *op)
{
	return op && op->type == RDS_OP_READ && !op->next && !op->local;
}

/* Return: a read that can start behind that of @msg, with only reads in between. */
static struct rds_op *read_ahead(struct rds_stream *stream, struct rds_message *msg)
{
	unsigned int count = 0;

	/* A held write must not be passed, nor a change of lane put off for ever. */
	if (msg->tx.numbered || stream->nr_held || !~stream->requests.taken ||
	    stream->carrier.parting.buckets)
		return NULL;
	list_for_each_entry_from(msg, &stream->flows.first->queue, node) {
		if (!is_lone_read(msg->tx.ops) || ++count > READ_AHEAD)
			break;
		if (!msg->tx.ops->id)
			return msg->tx.ops;
	}
	return NULL;
}

static bool has_device(struct rds_link *link)
{
	return rds_attempt(link)->path->trans->memory;
}

/* Cookies are for the device of the address that the program has named. */
static bool is_direct(const struct rds_stream *stream, const struct rds_link *link)
{
	return ipv6_addr_equal(&link->key.faddr, &stream->conn->key.faddr);
}

/* Bytes that are paged on demand are there for one device alone. */
static bool has_bytes(struct rds_link *link, const struct rds_op *op)
{
	return likely(!op->local) ||
	       (has_device(link) &&
		rds_attempt(link)->path->trans->memory->device(link) == op->local->device);
}

/* For a link whose peer serves nothing. */
static bool device_can(struct rds_link *link, const struct rds_op *op)
{
	for (; op; op = op->next)
		if (op->needs_service || !has_bytes(link, op))
			return false;
	return has_device(link);
}

/*
 * No atomic is left to a device: nobody knows the outcome of one that is
 * interrupted, and it would not exclude the CPU's on the same word.
 */
static bool is_native(const struct rds_stream *stream, const struct rds_op *op)
{
	return stream->carrier.service.native && !op->served && !op->next &&
	       !rds_op_is_atomic(op);
}

/* A device would not wait for the peer's CPU to do what the socket has sent before. */
static bool would_overtake(struct rds_stream *stream, const struct rds_message *msg)
{
	const struct rds_op *op;

	list_for_each_entry(op, &stream->requests.ops, node)
		if (op->msg->tx.sender == msg->tx.sender)
			return true;
	return false;
}

/* Neither a device nor the peer can do the operation of @msg. */
static struct rds_message *give_up(struct rds_stream *stream, struct rds_message *msg)
{
	rds_stat_inc(stream->conn->rn, send_rdma_unserved);
	rds_send_retire(stream, msg, RDS_RDMA_OTHER_ERROR);
	return AGAIN;
}

static struct rds_message *next_served(struct rds_stream *stream, struct rds_link *link,
				       struct rds_message *msg, struct rds_hdr *hdr)
{
	struct rds_op *op = msg->tx.ops, *ahead;

	if (op->local)
		return give_up(stream, msg);
	if (!op->id)
		return begin(stream, link, op, hdr);
	ahead = read_ahead(stream, msg);
	if (ahead)
		return begin(stream, link, ahead, hdr);
	if (op->type == RDS_OP_READ || op->next)
		return await_outcome(stream, msg);
	if (!msg->tx.silent)
		return msg;
	rds_xmit_take_silent(stream, msg);
	return AGAIN;
}

/**
 * rds_request_next() - decide what a link takes for a message that has operations
 * @stream: the stream, locked
 * @link: its link
 * @msg: the message whose turn it is
 * @hdr: receives the header of a frame
 *
 * Return: @msg if that is to be taken now; a frame to send first; NULL if the link
 * must wait; or ERR_PTR(-EAGAIN) if it has become the turn of another message.
 */
struct rds_message *rds_request_next(struct rds_stream *stream, struct rds_link *link,
				     struct rds_message *msg, struct rds_hdr *hdr)
{
	bool native = is_native(stream, msg->tx.ops) && has_bytes(link, msg->tx.ops);

	if (likely(native && !would_overtake(stream, msg)))
		return msg;

	if (!rds_link_has(link, RDS_FEATURE_SERVE))
		return device_can(link, msg->tx.ops) ? msg : give_up(stream, msg);
	if (!stream->carrier.service.settled)
		return NULL;
	/* Whoever's it is, so that each slot is sure to come free. */
	if (stream->requests.writing)
		return write_frame(stream, link, hdr);
	return native ? await_outcome(stream, msg) : next_served(stream, link, msg, hdr);
}

/* The datagram of @hdr goes before the outcome of @op is known. */
void rds_request_mark(const struct rds_op *op, struct rds_hdr *hdr)
{
	hdr->control = RDS_CONTROL_SERVED;
	put_unaligned_be64(op->id, &hdr->ext[RDS_EXT_SERVED_ID]);
}

static void finish(struct rds_stream *stream, struct rds_link *link, struct rds_op *op,
		   int status)
{
	struct rds_message *msg = op->msg;

	leave_slot(stream, op);
	rds_replay_served(stream, msg->tx.sender, status);
	rds_send_finish_op(msg, status);
	if (msg->tx.failed || (msg->tx.silent && !msg->tx.ops))
		rds_send_retire(stream, msg, RDS_RDMA_DROPPED);
	rds_attempt(link)->progress = true;
}

/* Messages may have waited, both for their turn and to leave. */
static void move_on(struct rds_stream *stream, struct rds_link *link)
{
	rds_xmit_retire_acked(stream, link);
	/* Only this makes the transport transmit. */
	if (stream->unsent.msgs)
		link->status.ack_due = true;
}

/* A failure that finds its operation is taken off *@failures. */
static int recv_outcome(struct rds_stream *stream, struct rds_link *link,
			const struct rds_wire_outcome *wire, u32 *failures)
{
	struct rds_op *op = find_op(stream, be64_to_cpu(wire->id));
	u64 value = be64_to_cpu(wire->value);

	if (!op)
		return 0;

	switch (wire->outcome) {
	case RDS_OUTCOME_PARTIAL:
		if (stream->carrier.service.settled || op->type != RDS_OP_WRITE || !value ||
		    value > op->pins.bytes - op->done)
			return -EPROTO;
		op->done = op->pins.bytes - value;
		return 0;
	case RDS_OUTCOME_DONE:
		if (op->type == RDS_OP_READ)
			return -EPROTO;
		if (rds_op_is_atomic(op))
			rds_op_store(op, value);
		finish(stream, link, op, RDS_RDMA_SUCCESS);
		return 0;
	default:
		*failures -= !!*failures;
		finish(stream, link, op, wire->outcome == RDS_OUTCOME_REFUSED ?
					 RDS_RDMA_REMOTE_ERROR : RDS_RDMA_OTHER_ERROR);
		return 0;
	}
}

/* What the first report has not concluded starts again; unless it is @unsure. */
static void settle(struct rds_stream *stream, bool unsure)
{
	struct rds_op *op;

	while (stream->requests.taken) {
		op = list_first_entry(&stream->requests.ops, struct rds_op, node);
		leave_slot(stream, op);
		if (unsure && rds_op_is_atomic(op))
			rds_send_retire(stream, op->msg, RDS_RDMA_DROPPED);
		else
			rds_stat_inc(stream->conn->rn, send_rdma_interrupted);
	}
	stream->carrier.service.settled = true;
}

/* Return: 0 or -EPROTO. */
int rds_request_report(struct rds_stream *stream, struct rds_link *link,
		       struct rds_message *frame)
{
	const struct rds_wire_report *report;
	u32 i, failures, len = frame->len - sizeof(*report);
	int err = 0;

	if (frame->len < sizeof(*report) || frame->len > RDS_REPORT_MAX_LEN ||
	    len % sizeof(*report->outcomes))
		return -EPROTO;

	report = rds_msg_at(frame, 0);
	failures = be32_to_cpu(report->failures);
	for (i = 0; !err && i < len / sizeof(*report->outcomes); i++)
		err = recv_outcome(stream, link, &report->outcomes[i], &failures);
	if (err)
		return err;
	/* Or a guesser could cancel each try before it is charged. */
	if (failures && stream->requests.canceller)
		rds_replay_misses(stream, stream->requests.canceller, failures);

	if (!stream->carrier.service.settled)
		settle(stream, report->flags & RDS_REPORT_UNSURE);
	stream->carrier.service.native = report->flags & RDS_REPORT_NATIVE &&
					 has_device(link) && is_direct(stream, link);
	move_on(stream, link);
	return 0;
}

/* The next bytes of a read have come. Return: 0 or -EPROTO. */
int rds_request_bytes(struct rds_stream *stream, struct rds_link *link, u64 id,
		      struct rds_message *frame)
{
	struct rds_op *op = find_op(stream, id);

	if (!op)
		return 0;
	if (op->type != RDS_OP_READ || frame->len > op->pins.bytes - op->done)
		return -EPROTO;

	rds_op_copy(op, op->done, frame);
	op->done += frame->len;
	rds_attempt(link)->progress = true;
	if (op->done == op->pins.bytes) {
		finish(stream, link, op, RDS_RDMA_SUCCESS);
		move_on(stream, link);
	}
	return 0;
}
