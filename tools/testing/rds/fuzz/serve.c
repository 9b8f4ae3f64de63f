// SPDX-License-Identifier: GPL-2.0
/*
 * Served operations. The stream's link is looped back, so that it is the target of
 * its own operations. The input sends, cancels, moves frames, breaks the link and
 * fails allocations; each byte and each atomic must then take effect once, and in
 * order. It may also forge frames, after which only the stream's own state is checked.
 */

#include "conn/send.h"
#include "conn/sender.h"
#include "core/core.h"
#include "fuzz.h"

#define MAX_STEPS	96
#define MAX_OPS		(2 * MAX_STEPS + 1)
#define WIRE_FRAMES	8
#define NO_STATUS	(-1)
#define OLD_WORD(key)	(0x0123456789abcd00ULL + (key))

/* What has become of the operation with this key. */
static struct fate {
	struct rds_message *msg;	/* referenced, for the first of a message */
	enum rds_op_type type;
	u32 bytes;
	u16 sport;
	bool bad;
	bool silent;
	bool cancelled;
	u32 at_target;
	u32 at_initiator;
	int status;
	unsigned int datagrams;
} fates[MAX_OPS];
static unsigned int nr_ops;
static bool forged;

static struct frame {
	struct rds_hdr hdr;
	struct rds_message *msg;
} wire[WIRE_FRAMES];
static unsigned int nr_frames;

#define expect(truth) assert(forged || (truth))

static bool is_complete(const struct fate *fate)
{
	return (fate->type == RDS_OP_READ ? fate->at_initiator : fate->at_target) == fate->bytes;
}

/* Only reads may be under way together. */
static void expect_turn(u32 key)
{
	for (u32 n = 1; n < key; n++)
		expect(fates[n].sport != fates[key].sport || is_complete(&fates[n]) ||
		       fates[n].bad || fates[n].cancelled || fates[n].status > 0 ||
		       (fates[n].type == RDS_OP_READ && fates[key].type == RDS_OP_READ));
}

int rds_access_run(struct rds_net *rn, struct rds_access *access, struct rds_message *bytes)
{
	struct fate *fate = &fates[access->key % MAX_OPS];

	assert(bytes ? bytes->len <= access->len : access->len == sizeof(u64));
	assert(!bytes == (access->type >= RDS_OP_FADD) && access->type <= RDS_OP_MASKED_CSWP);
	if (fate->bad)
		return RDS_RDMA_REMOTE_ERROR;

	expect(access->type == fate->type && access->addr + access->len == fate->bytes);
	if (!fate->cancelled)
		expect_turn(fate - fates);
	if (access->type != RDS_OP_READ) {
		expect(access->addr == fate->at_target);
		fate->at_target += bytes ? bytes->len : access->len;
	}
	if (bytes && access->type == RDS_OP_READ)
		*(u8 *)rds_msg_at(bytes, 0) = access->key + access->addr / RDS_SERVE_CHUNK;
	access->old = OLD_WORD(access->key);
	return RDS_RDMA_SUCCESS;
}

void rds_op_copy(struct rds_op *op, u32 offset, struct rds_message *frame)
{
	assert(offset + frame->len <= op->pins.bytes && !rds_op_is_atomic(op));
	if (op->type == RDS_OP_WRITE)
		return;
	assert(offset == fates[op->key].at_initiator);
	expect(*(u8 *)rds_msg_at(frame, 0) == (u8)(op->key + offset / RDS_SERVE_CHUNK));
	fates[op->key].at_initiator += frame->len;
}

void rds_op_store(struct rds_op *op, u64 old)
{
	assert(rds_op_is_atomic(op));
	expect(old == OLD_WORD(op->key));
}

static void op_ends(const struct rds_op *op, int status)
{
	assert(!op->id && fates[op->key].status == NO_STATUS);
	fates[op->key].status = status;
}

static struct rds_op *make_op(u16 sport, enum rds_op_type type, u32 bytes, bool bad)
{
	struct rds_op *op = kzalloc(sizeof(*op), 0);

	op->type = type;
	op->key = ++nr_ops;
	op->pins.bytes = rds_op_is_atomic(op) ? sizeof(u64) : bytes;
	fates[op->key] = (struct fate){
		.type = type, .bytes = op->pins.bytes, .sport = sport, .bad = bad,
		.status = NO_STATUS,
	};
	return op;
}

static void send_operation(u8 choice, u8 form)
{
	static const u32 sizes[] = { 1, 100, RDS_SERVE_CHUNK + 1, 2 * RDS_SERVE_CHUNK + 1 };
	u16 sport = 2 + (form & 1);
	struct rds_op *op = make_op(sport, choice % 4, sizes[choice / 4 % 4], form >= 240);
	struct fate *fate = &fates[op->key];

	if (form & 2 && !rds_op_is_atomic(op))
		op->next = make_op(sport, RDS_OP_FADD, 0, false);
	fate->silent = form & 4;
	fate->msg = core_send_ops(sport, 40, op, fate->silent);
	if (fate->msg)
		*(u8 *)rds_msg_at(rds_msg_get(fate->msg), 0) = fate - fates;
	else
		nr_ops = fate - fates - 1;
}

static void cancel(u8 choice)
{
	struct fate *fate = &fates[nr_ops - choice % (nr_ops + 1)];

	if (!fate->msg || !fate->msg->tx.stream)
		return;
	fate->cancelled = true;
	fate[1].cancelled |= !fate[1].msg;
	rds_stream_lock_both(stream);
	rds_send_cancel(stream, fate->msg);
	rds_stream_unlock_both(stream);
}

static bool transmit(void)
{
	struct frame *frame = &wire[nr_frames];

	if (nr_frames == WIRE_FRAMES)
		return false;
	frame->msg = rds_link_next(stream_link, &frame->hdr);
	if (!frame->msg)
		return false;
	assert(!rds_native_ops(frame->msg, &frame->hdr));
	expect(!frame->msg->tx.silent);
	nr_frames++;
	return true;
}

static void receive_datagram(const struct rds_hdr *hdr, u8 key)
{
	if (stream->carrier.skipping)
		return;
	stream->carrier.received = hdr->seq;
	if (hdr->seq < stream->rx.next)
		return;
	stream->rx.next = hdr->seq + 1;
	if (hdr->control == RDS_CONTROL_SERVED && !rds_serve_succeeded(stream, hdr))
		return;
	expect(is_complete(&fates[key]) && !fates[key].datagrams++);
	expect(key == nr_ops || fates[key + 1].msg || is_complete(&fates[key + 1]));
	for (u32 n = key + 1; n <= nr_ops; n++)
		expect(fates[n].sport != fates[key].sport || !fates[n].datagrams);
}

static bool receive(void)
{
	struct frame frame = wire[0];

	if (!nr_frames)
		return false;
	memmove(wire, wire + 1, --nr_frames * sizeof(*wire));
	if (!rds_hdr_is_map(&frame.hdr)) {
		receive_datagram(&frame.hdr, *(u8 *)rds_msg_at(frame.msg, 0));
		rds_msg_put(frame.msg);
	} else if (rds_hdr_is_service(&frame.hdr)) {
		rds_serve_receive(stream_link, &frame.hdr, frame.msg);
	} else {
		rds_items_receive(stream_link, frame.msg, 0);
	}
	return true;
}

static void forge(const u8 **data, size_t *size)
{
	u8 form = take_byte(data, size), id = take_byte(data, size);
	struct rds_message *frame = rds_msg_alloc(take_byte(data, size) % 64, 0);
	struct rds_hdr hdr = { .seq = id, .control = RDS_CONTROL_WRITE + form % 4 };
	struct rds_wire_report *report = rds_msg_at(frame, 0);

	forged = true;
	take(hdr.ext, sizeof(hdr.ext), data, size);
	take(report, frame->len, data, size);
	/* Chance would not name an operation that is in flight. */
	if (form & 4 && stream->requests.taken)
		hdr.seq = list_first_entry(&stream->requests.ops, struct rds_op, node)->id;
	if (form & 8 && frame->len >= struct_size(report, outcomes, 1))
		put_unaligned_be64(hdr.seq, (u8 *)report + sizeof(*report));
	rds_serve_receive(stream_link, &hdr, frame);
}

/* The link leads to an endpoint, so no report can hand an operation to the device. */
static void greet(void)
{
	ipv6_addr_set_v4mapped(htonl(1), &stream_link->key.faddr);
	stream_link->status.features |= RDS_FEATURE_SERVE;
	stream->items_due |= BIT(RDS_DUE_REPORT) | BIT(RDS_DUE_POSITION);
}

static void lose_frames(void)
{
	while (nr_frames)
		rds_msg_put(wire[--nr_frames].msg);
}

static void relink(void)
{
	expect(atomic_read(&stream_link->status.reason) != RDS_REASON_PROTOCOL);
	lose_frames();
	core_relink();
	greet();
}

/* As a peer does, only what has arrived on this link. */
static void acknowledge(void)
{
	rds_link_heard(stream_link, stream->carrier.received);
}

static void step(const u8 **data, size_t *size)
{
	u8 byte = take_byte(data, size), choice = byte / 8;

	switch (byte % 8) {
	case 0:
	case 1:
		send_operation(choice, take_byte(data, size));
		break;
	case 2:
		for (unsigned int i = 0; i <= choice % 4; i++)
			transmit();
		break;
	case 3:
	case 4:
		receive();
		if (choice & 1 && !rds_link_dropped(stream_link))
			transmit();
		break;
	case 5:
		if (choice & 1)
			relink();
		else
			acknowledge();
		break;
	case 6:
		if (choice & 1)
			cancel(choice / 2);
		else
			fail_nth = 1 + choice / 2 % 4;
		break;
	case 7:
		if (choice >= 24)
			forge(data, size);
		break;
	}
	if (rds_link_dropped(stream_link))
		relink();
}

static void check_slots(void)
{
	const struct rds_op *op;
	u64 slots = 0;

	list_for_each_entry(op, &stream->requests.ops, node) {
		assert(op->id && !(slots & BIT(rds_slot_of(op->id))) && op == op->msg->tx.ops);
		slots |= BIT(rds_slot_of(op->id));
	}
	assert(!stream->carrier.service.reading == !test_bit(RDS_DUE_READS, &stream->items_due));
	assert(slots == stream->requests.taken && !stream->carrier.nr_running);
}

/* Left alone, the link finishes everything. */
static void check_fates(void)
{
	fail_nth = 0;
	stream->penalty.until = 0;
	rds_replay_review(stream);
	while (transmit() || receive())
		stream->penalty.until = 0;
	acknowledge();
	assert(!rds_link_dropped(stream_link) && !stream->queued.msgs);

	for (struct fate *fate = fates + 1; fate <= fates + nr_ops; fate++) {
		if (fate->cancelled)
			continue;
		if (fate->bad)
			assert(fate->status == RDS_RDMA_REMOTE_ERROR && !fate->datagrams);
		else if (!fate->msg && fate[-1].bad)
			assert(fate->status == RDS_RDMA_DROPPED && !fate->at_target);
		else
			assert(fate->status == RDS_RDMA_SUCCESS && is_complete(fate) &&
			       fate->datagrams == (fate->msg && !fate->silent));
	}
}

int fuzz_one(const u8 *data, size_t size)
{
	memset(fates, 0, sizeof(fates));
	nr_ops = 0;
	forged = false;
	core_op_ends = op_ends;
	core_start();
	greet();
	for (unsigned int i = 0; size && i < MAX_STEPS - 1; i++) {
		step(&data, &size);
		core_check();
		check_slots();
	}
	if (!forged)
		check_fates();

	lose_frames();
	for (u32 n = 1; n <= nr_ops; n++)
		rds_msg_put(fates[n].msg);
	core_stop();
	return 0;
}
