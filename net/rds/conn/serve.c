// SPDX-License-Identifier: GPL-2.0
/*
 * The target's half of a served operation; request.c has the exchange.
 *
 * Writes and atomics are done as they arrive, and a read as the link has space for
 * its bytes. So all that a peer can make us keep is one ledger of a fixed size, and
 * no operation ever waits for one of our own.
 */

#include <linux/slab.h>
#include <linux/unaligned.h>

#include "../mem/mem.h"
#include "conn.h"

static_assert(BITS_PER_TYPE(u64) == RDS_SERVE_SLOTS);
static_assert(sizeof(struct rds_wire_range) == RDS_EXT_LEN);
static_assert(RDS_REPORT_MAX_LEN <= RDS_MSG_INLINE_MAX);

/* Return: a frame of @len bytes for the caller to write; or NULL, with @link dropped. */
struct rds_message *rds_serve_frame(struct rds_link *link, struct rds_hdr *hdr, u8 control,
				    u64 id, u32 len)
{
	gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	struct rds_message *frame = rds_msg_alloc(len, gfp);

	if (!frame || rds_msg_extend(frame, len, gfp)) {
		rds_msg_put(frame);
		rds_link_drop(link, RDS_REASON_RESOURCES);
		return NULL;
	}
	*hdr = (struct rds_hdr){
		.seq = id,
		.len = len,
		.flags = RDS_HDR_CONG_MAP,
		.control = control,
	};
	return frame;
}

/* A link that drains may lead to a past life of the peer. */
static bool is_present(const struct rds_stream *stream)
{
	return stream->carrier.peer_incarnation == stream->rx.incarnation;
}

/* Return: the device through which the peer could reach our regions itself, or 0. */
static u64 usable_device(const struct rds_stream *stream, struct rds_link *link)
{
	const struct rds_memory_ops *memory = rds_attempt(link)->path->trans->memory;

	if (!memory || !ipv6_addr_equal(&link->key.laddr, &stream->conn->key.laddr))
		return 0;
	return memory->device(link);
}

static struct rds_access access_for(const struct rds_stream *stream, enum rds_op_type type,
				    u32 key, u64 addr, u32 len)
{
	const struct rds_conn_key *name = &stream->conn->key;

	return (struct rds_access){
		.local = rds_endpoint(&name->laddr, name->scope, 0),
		.peer = &name->faddr,
		.type = type,
		.key = key,
		.addr = addr,
		.len = len,
	};
}

static void conclude(struct rds_stream *stream, struct rds_slot *slot, int status)
{
	if (status == RDS_RDMA_SUCCESS)
		slot->outcome = RDS_OUTCOME_DONE;
	else if (status == RDS_RDMA_REMOTE_ERROR)
		slot->outcome = RDS_OUTCOME_REFUSED;
	else
		slot->outcome = RDS_OUTCOME_INVALID;
	stream->carrier.service.failures += status != RDS_RDMA_SUCCESS;
	stream->carrier.service.untold |= BIT_ULL(rds_slot_of(slot->id));
	set_bit(RDS_DUE_REPORT, &stream->items_due);
}

static void end_read(struct rds_stream *stream, const struct rds_slot *slot)
{
	struct rds_service *service = &stream->carrier.service;

	if (service->reading == BIT_ULL(rds_slot_of(slot->id)))
		clear_bit(RDS_DUE_READS, &stream->items_due);
	service->reading &= ~BIT_ULL(rds_slot_of(slot->id));
}

/* A peer reuses a slot only when it has no more use for what was there. */
static struct rds_slot *slot_begin(struct rds_stream *stream, u64 id)
{
	struct rds_slot *slot = &stream->rx.ledger->slots[rds_slot_of(id)];

	*slot = (struct rds_slot){ .id = id };
	stream->carrier.service.untold &= ~BIT_ULL(rds_slot_of(id));
	end_read(stream, slot);
	rds_stat_inc(stream->conn->rn, serve_ops);
	return slot;
}

static struct rds_access read_range(const struct rds_stream *stream, enum rds_op_type type,
				    const struct rds_hdr *hdr)
{
	struct rds_wire_range range;

	memcpy(&range, hdr->ext, sizeof(range));
	return access_for(stream, type, be32_to_cpu(range.key), be64_to_cpu(range.addr),
			  be32_to_cpu(range.len));
}

static int recv_write(struct rds_stream *stream, const struct rds_hdr *hdr,
		      struct rds_message *frame)
{
	struct rds_slot *slot = &stream->rx.ledger->slots[rds_slot_of(hdr->seq)];
	struct rds_access access = read_range(stream, RDS_OP_WRITE, hdr);
	int status;

	if (frame->len > access.len)
		return -EPROTO;
	if (slot->id != hdr->seq)
		slot_begin(stream, hdr->seq);
	/* The rest of a write that we have refused. */
	else if (slot->outcome != RDS_OUTCOME_PARTIAL)
		return 0;

	status = rds_access_run(stream->conn->rn, &access, frame);
	slot->value = access.len - frame->len;
	slot->outcome = RDS_OUTCOME_PARTIAL;
	if (status != RDS_RDMA_SUCCESS || !slot->value)
		conclude(stream, slot, status);
	return 0;
}

static void begin_read(struct rds_stream *stream, struct rds_link *link, struct rds_slot *slot,
		       const struct rds_access *access)
{
	slot->key = access->key;
	slot->addr = access->addr;
	slot->value = access->len;
	stream->carrier.service.reading |= BIT_ULL(rds_slot_of(slot->id));
	set_bit(RDS_DUE_READS, &stream->items_due);
	/* The peer may no longer need us for this. */
	if (!stream->carrier.service.vouched && usable_device(stream, link))
		set_bit(RDS_DUE_REPORT, &stream->items_due);
}

static int recv_request(struct rds_stream *stream, struct rds_link *link,
			const struct rds_hdr *hdr, struct rds_message *frame)
{
	struct rds_wire_request request;
	struct rds_access access;
	struct rds_slot *slot;
	int status;

	if (frame->len != sizeof(request))
		return -EPROTO;
	memcpy(&request, rds_msg_at(frame, 0), sizeof(request));
	if (request.type == RDS_OP_WRITE || request.type > RDS_OP_MASKED_CSWP)
		return -EPROTO;
	access = read_range(stream, request.type, hdr);
	if (request.type == RDS_OP_READ ? !access.len : access.len != sizeof(u64))
		return -EPROTO;

	slot = slot_begin(stream, hdr->seq);
	if (request.type == RDS_OP_READ) {
		begin_read(stream, link, slot, &access);
		return 0;
	}
	access.operands = (struct rds_operands){
		.operand = be64_to_cpu(request.operand),
		.operand_mask = be64_to_cpu(request.operand_mask),
		.swap = be64_to_cpu(request.swap),
		.swap_mask = be64_to_cpu(request.swap_mask),
	};
	status = rds_access_run(stream->conn->rn, &access, NULL);
	slot->value = access.old;
	conclude(stream, slot, status);
	return 0;
}

static int recv_operation(struct rds_stream *stream, struct rds_link *link,
			  const struct rds_hdr *hdr, struct rds_message *frame)
{
	if (!hdr->seq)
		return -EPROTO;
	if (!stream->rx.ledger)
		stream->rx.ledger = kzalloc_obj(*stream->rx.ledger, GFP_ATOMIC | __GFP_NOWARN);
	if (!stream->rx.ledger)
		return -ENOMEM;

	/* The peer may have to ask for the outcome, however much later. */
	stream->resend_possible = true;
	rds_stream_mark_busy(stream);
	rds_attempt(link)->progress = true;
	if (hdr->control == RDS_CONTROL_WRITE)
		return recv_write(stream, hdr, frame);
	return recv_request(stream, link, hdr, frame);
}

static int recv_frame(struct rds_stream *stream, struct rds_link *link,
		      const struct rds_hdr *hdr, struct rds_message *frame)
{
	if (!frame->len || frame->len > RDS_SERVE_CHUNK)
		return -EPROTO;

	switch (hdr->control) {
	case RDS_CONTROL_REPORT:
		return rds_request_report(stream, link, frame);
	case RDS_CONTROL_READ_BYTES:
		return rds_request_bytes(stream, link, hdr->seq, frame);
	default:
		return recv_operation(stream, link, hdr, frame);
	}
}

/**
 * rds_serve_receive() - act on a frame for which rds_hdr_is_service() holds
 * @link: a link with RDS_FEATURE_SERVE
 * @hdr: the header
 * @frame: the payload; taken over
 */
void rds_serve_receive(struct rds_link *link, const struct rds_hdr *hdr,
		       struct rds_message *frame)
{
	struct rds_stream *stream = rds_link_stream(link);
	struct rds_service *service = &stream->carrier.service;
	int err = 0;

	spin_lock_bh(&stream->lock);
	if (is_present(stream) && !service->broken)
		err = recv_frame(stream, link, hdr, frame);
	/* A link that drains must not go on past the gap. */
	if (err) {
		service->broken = true;
		WRITE_ONCE(stream->carrier.skipping, true);
		rds_link_drop(link, err == -ENOMEM ? RDS_REASON_RESOURCES : RDS_REASON_PROTOCOL);
	}
	/* Only this makes the transport transmit. */
	if (READ_ONCE(stream->items_due))
		link->status.ack_due = true;
	spin_unlock_bh(&stream->lock);
	rds_msg_put(frame);
}

/* Is the datagram of @hdr, which has RDS_CONTROL_SERVED, to be delivered? */
bool rds_serve_succeeded(struct rds_stream *stream, const struct rds_hdr *hdr)
{
	u64 id = get_unaligned_be64(&hdr->ext[RDS_EXT_SERVED_ID]);
	const struct rds_slot *slot;
	bool done = false;

	spin_lock_bh(&stream->lock);
	if (is_present(stream) && stream->rx.ledger) {
		slot = &stream->rx.ledger->slots[rds_slot_of(id)];
		done = slot->id == id && slot->outcome == RDS_OUTCOME_DONE;
	}
	spin_unlock_bh(&stream->lock);
	return done;
}

static u8 report_flags(struct rds_stream *stream, struct rds_link *link)
{
	struct rds_service *service = &stream->carrier.service;
	struct rds_conn *conn = stream->conn;
	struct rds_endpoint local = rds_endpoint(&conn->key.laddr, conn->key.scope, 0);
	u64 device = service->vouched ? 0 : usable_device(stream, link);

	if (device)
		service->vouched = rds_site_vouch(conn->rn, &local, device);
	return (service->vouched ? RDS_REPORT_NATIVE : 0) |
	       (!stream->rx.ledger && READ_ONCE(conn->rn->tombs_lost) ? RDS_REPORT_UNSURE : 0);
}

static u64 all_outcomes(const struct rds_ledger *ledger)
{
	unsigned int i;
	u64 slots = 0;

	for (i = 0; i < RDS_SERVE_SLOTS; i++)
		if (ledger->slots[i].outcome)
			slots |= BIT_ULL(i);
	return slots;
}

/* Of those that have a bit in @slots, which is not 0. */
static struct rds_slot *oldest_slot(struct rds_ledger *ledger, u64 slots)
{
	struct rds_slot *oldest = NULL, *slot;

	for (; slots; slots &= slots - 1) {
		slot = &ledger->slots[__ffs64(slots)];
		if (!oldest || (s64)(slot->id - oldest->id) < 0)
			oldest = slot;
	}
	return oldest;
}

/* Return: the outcomes that are due; in a link's first report, all that we have. */
struct rds_message *rds_serve_report(struct rds_stream *stream, struct rds_link *link,
				     struct rds_hdr *hdr)
{
	struct rds_service *service = &stream->carrier.service;
	struct rds_ledger *ledger = stream->rx.ledger;
	const struct rds_slot *slot;
	struct rds_wire_outcome *next;
	struct rds_wire_report *report;
	struct rds_message *frame;
	u64 due = 0;

	if (ledger && is_present(stream))
		due = service->reported ? service->untold : all_outcomes(ledger);
	frame = rds_serve_frame(link, hdr, RDS_CONTROL_REPORT, 0,
				struct_size(report, outcomes, hweight64(due)));
	if (!frame)
		return NULL;

	report = rds_msg_at(frame, 0);
	*report = (struct rds_wire_report){
		.flags = report_flags(stream, link),
		.failures = cpu_to_be32(service->failures),
	};
	/* The peer's program gets its statuses in this order. */
	for (next = report->outcomes; due; due &= ~BIT_ULL(slot - ledger->slots)) {
		slot = oldest_slot(ledger, due);
		*next++ = (struct rds_wire_outcome){
			.id = cpu_to_be64(slot->id),
			.value = cpu_to_be64(slot->value),
			.outcome = slot->outcome,
		};
	}
	service->reported = true;
	service->untold = 0;
	service->failures = 0;
	clear_bit(RDS_DUE_REPORT, &stream->items_due);
	return frame;
}

/* What our own traffic has put on the link. */
static u64 own_bytes(const struct rds_stream *stream)
{
	return stream->traffic.sent.bytes + stream->carrier.service.write_bytes +
	       (u64)stream->traffic.sent.msgs * sizeof(struct rds_wire_hdr);
}

/* Nothing is due but the peer's reads. Is it the turn of our own traffic? */
bool rds_serve_yields(const struct rds_stream *stream)
{
	return (s64)(stream->carrier.service.turn_until - own_bytes(stream)) > 0;
}

/* Return: the next bytes of the peer's reads, or the report of a refusal, or NULL. */
struct rds_message *rds_serve_read(struct rds_stream *stream, struct rds_link *link,
				   struct rds_hdr *hdr)
{
	struct rds_service *service = &stream->carrier.service;
	struct rds_message *frame;
	struct rds_access access;
	struct rds_slot *slot;
	int status;

	/* The ledger has gone with the peer's past life, and the link is about to. */
	if (link->full || !is_present(stream) || !stream->rx.ledger)
		return NULL;

	slot = oldest_slot(stream->rx.ledger, service->reading);
	frame = rds_serve_frame(link, hdr, RDS_CONTROL_READ_BYTES, slot->id,
				min_t(u64, slot->value, RDS_SERVE_CHUNK));
	if (!frame)
		return NULL;
	access = access_for(stream, RDS_OP_READ, slot->key, slot->addr, slot->value);
	status = rds_access_run(stream->conn->rn, &access, frame);

	slot->addr += frame->len;
	slot->value -= frame->len;
	if (status != RDS_RDMA_SUCCESS || !slot->value)
		end_read(stream, slot);
	rds_stream_mark_busy(stream);
	service->turn_until = own_bytes(stream) + frame->len;
	if (status == RDS_RDMA_SUCCESS)
		return frame;

	rds_msg_put(frame);
	conclude(stream, slot, status);
	return rds_serve_report(stream, link, hdr);
}
