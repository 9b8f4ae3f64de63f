// SPDX-License-Identifier: GPL-2.0
/*
 * Frames of items. Whoever has something to say marks it as due, and the frame
 * is built when the link takes it, from the state as it then is.
 */

#include <linux/unaligned.h>
#include <trace/events/rds.h>

#include "conn.h"
#include "send.h"

static_assert(RDS_ITEMS_MAX_LEN <= RDS_MSG_INLINE_MAX);

/* Leaves space for the small items, and for some refusals. */
#define MAX_CHANGES	400
/* What a peer may have us search, for each message that we have for it. */
#define STEPS_PER_MSG	256

static void put_number(struct rds_message *frame, u16 type, u64 number)
{
	__be64 value = cpu_to_be64(number);

	rds_item_put(frame, type, &value, sizeof(value));
}

static void put_no_socket(struct rds_message *frame, struct rds_no_socket *set)
{
	struct rds_wire_run value;
	unsigned int i;

	for (i = 0; i < set->nr_runs; i++) {
		bool blurred = set->blurred && i == set->nr_runs - 1;

		value.first = cpu_to_be64(set->runs[i].first);
		value.last = cpu_to_be64(set->runs[i].last);
		rds_item_put(frame, blurred ? RDS_ITEM_UNREPORTED : RDS_ITEM_NO_SOCKET,
			     &value, sizeof(value));
	}
	set->nr_runs = 0;
	set->blurred = false;
}

/* Return: true if all are told. */
static bool put_refusals(struct rds_message *frame, struct rds_refusals *set)
{
	struct rds_wire_refusal value = {};

	for (; set->untold; set->untold = set->untold->next) {
		if (frame->filled + sizeof(struct rds_wire_item) + sizeof(value) > frame->len)
			return false;
		value.seq = cpu_to_be64(set->untold->seq);
		value.port = cpu_to_be16(set->untold->port);
		rds_item_put(frame, RDS_ITEM_REFUSAL | RDS_ITEM_CRITICAL, &value, sizeof(value));
	}
	return true;
}

/**
 * rds_items_build() - make the frame that says what is due
 * @stream: the stream, locked
 * @version: receives that of the congestion changes in it, if there are any
 *
 * Return: the frame, or NULL if memory is short.
 */
struct rds_message *rds_items_build(struct rds_stream *stream, u64 *version)
{
	struct rds_message *frame = rds_msg_alloc(RDS_ITEMS_MAX_LEN, GFP_ATOMIC | __GFP_NOWARN);
	__be32 release = cpu_to_be32(RDS_RELEASE);
	unsigned long *due = &stream->items_due;
	struct rds_wire_change *changes;
	unsigned int count;

	if (!frame)
		return NULL;

	if (test_and_clear_bit(RDS_DUE_RELEASE, due))
		rds_item_put(frame, RDS_ITEM_RELEASE, &release, sizeof(release));
	if (test_and_clear_bit(RDS_DUE_POSITION, due))
		put_number(frame, RDS_ITEM_POSITION, stream->rx.next);
	if (test_and_clear_bit(RDS_DUE_CONFIRMATION, due))
		put_number(frame, RDS_ITEM_CONFIRMATION, stream->carrier.confirmed);
	if (test_and_clear_bit(RDS_DUE_NO_SOCKET, due))
		put_no_socket(frame, &stream->carrier.no_socket);
	/* Before the refusals, whose datagrams wait only for a congested port. */
	if (test_and_clear_bit(RDS_DUE_CHANGES, due)) {
		changes = rds_item_value(frame);
		count = rds_cong_take_changes(stream, changes, MAX_CHANGES, version);
		if (count)
			rds_item_put(frame, RDS_ITEM_CHANGES, changes, count * sizeof(*changes));
	}
	if (test_bit(RDS_DUE_REFUSALS, due) && put_refusals(frame, &stream->rx.refusals))
		clear_bit(RDS_DUE_REFUSALS, due);

	frame->len = frame->filled;
	return frame;
}

/* An item has cost a search of so many messages. The stream is locked. */
void rds_items_charge(struct rds_stream *stream, unsigned long steps)
{
	struct rds_carrier *carrier = &stream->carrier;
	s64 earned = (s64)STEPS_PER_MSG * (stream->traffic.sent.msgs - carrier->search_mark);

	carrier->search_debt = max_t(s64, carrier->search_debt - earned, 0) + steps;
	carrier->search_mark = stream->traffic.sent.msgs;
	carrier->search_peak = max(carrier->search_peak, steps);
}

/* A peer that withholds its acks could else have a long queue searched without end. */
static bool is_overdrawn(const struct rds_carrier *carrier)
{
	return carrier->search_debt > (s64)STEPS_PER_MSG * carrier->search_peak;
}

static int recv_refusal(struct rds_stream *stream, const struct rds_wire_refusal *value)
{
	u64 seq = get_unaligned_be64(&value->seq);
	u16 port = get_unaligned_be16(&value->port);
	int err = port > RDS_PORT_PROBE ? rds_hold_begin(stream, port, seq) : -EPROTO;

	if (!err) {
		stream->carrier.confirmed = seq;
		set_bit(RDS_DUE_CONFIRMATION, &stream->items_due);
	}
	return err;
}

static struct rds_run read_run(const struct rds_wire_run *value)
{
	return (struct rds_run){ be64_to_cpu(value->first), be64_to_cpu(value->last) };
}

/* The least length of an item's value. A later release may lengthen it. */
static const u8 min_len[] = {
	[RDS_ITEM_RELEASE]	= sizeof(__be32),
	[RDS_ITEM_REFUSAL]	= sizeof(struct rds_wire_refusal),
	[RDS_ITEM_CONFIRMATION]	= sizeof(__be64),
	[RDS_ITEM_POSITION]	= sizeof(__be64),
	[RDS_ITEM_NO_SOCKET]	= sizeof(struct rds_wire_run),
	[RDS_ITEM_UNREPORTED]	= sizeof(struct rds_wire_run),
};

/* Return: 0, -EPROTO, or -ENOMEM for want of memory or of time. */
static int recv_item(struct rds_stream *stream, const struct rds_item *item, u64 version)
{
	bool present;
	int err = 0;

	if (item->type < ARRAY_SIZE(min_len) && item->len < min_len[item->type])
		return -EPROTO;

	rds_stream_lock_both(stream);
	/* A link that drains may lead to a past life of the peer. */
	present = stream->carrier.peer_incarnation == stream->rx.incarnation;
	switch (item->type) {
	case RDS_ITEM_RELEASE:
		trace_rds_peer_release(&stream->path->name, get_unaligned_be32(item->value));
		break;
	case RDS_ITEM_CHANGES:
		if (present)
			rds_cong_receive_changes(stream->conn, item->value,
						 item->len / sizeof(struct rds_wire_change),
						 version);
		break;
	case RDS_ITEM_REFUSAL:
		err = recv_refusal(stream, item->value);
		break;
	case RDS_ITEM_CONFIRMATION:
		if (present)
			rds_refusals_confirm(&stream->rx.refusals,
					     get_unaligned_be64(item->value));
		break;
	case RDS_ITEM_POSITION:
		if (present && !stream->carrier.positioned)
			rds_replay_settle(stream, get_unaligned_be64(item->value));
		break;
	case RDS_ITEM_NO_SOCKET:
	case RDS_ITEM_UNREPORTED:
		rds_no_socket_receive(stream, read_run(item->value),
				      item->type == RDS_ITEM_NO_SOCKET);
		break;
	default:
		err = item->critical ? -EPROTO : 0;
	}
	if (!err && is_overdrawn(&stream->carrier))
		err = -ENOMEM;
	rds_stream_unlock_both(stream);
	return err;
}

/* Takes over the reference on @frame. */
void rds_items_receive(struct rds_link *link, struct rds_message *frame, u64 version)
{
	struct rds_stream *stream = rds_link_stream(link);
	int err = frame->len > RDS_ITEMS_MAX_LEN ? -EPROTO : 0;
	struct rds_item item;
	u32 at, size;

	for (at = 0; !err && at < frame->len; at += size) {
		size = rds_item_decode(&item, rds_msg_at(frame, at), frame->len - at);
		err = size ? recv_item(stream, &item, version) : -EPROTO;
	}
	rds_msg_put(frame);
	if (!err)
		return;

	spin_lock_bh(&stream->lock);
	stream->carrier.acks_void = true;
	spin_unlock_bh(&stream->lock);
	rds_link_drop(link, err == -ENOMEM ? RDS_REASON_RESOURCES : RDS_REASON_PROTOCOL);
}
