// SPDX-License-Identifier: GPL-2.0
/* What a link takes from its stream, and what it reports of that later. */

#include <trace/events/rds.h>

#include "lanes.h"
#include "late_ack.h"
#include "send.h"

static bool items_are_due(const struct rds_stream *stream, const struct rds_link *link)
{
	unsigned long due = READ_ONCE(stream->items_due);

	return unlikely(due) && rds_link_has(link, RDS_FEATURE_ITEMS) &&
	       (due != BIT(RDS_DUE_READS) || !rds_serve_yields(stream));
}

/* A header's ack is read before the items behind it, and these need the datagrams. */
static bool items_precede_ack(const struct rds_stream *stream)
{
	return READ_ONCE(stream->items_due) & (BIT(RDS_DUE_REFUSALS) | BIT(RDS_DUE_NO_SOCKET));
}

/* The first map of a link carries the greeting. */
static noinline struct rds_message *next_control(struct rds_stream *stream,
						 struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_carrier *carrier = &stream->carrier;
	struct rds_conn *conn = stream->conn;
	struct rds_message *msg = NULL;
	struct rds_greeting hello = {
		.incarnation = conn->rn->incarnation,
		.heartbeat_ms = rds_attempt(link)->heartbeat_ms,
		.features = rds_link_our_features(link),
	};
	u64 version = 0;

	/* Whoever has made the move due transmits again. */
	if (link->joins && test_bit(RDS_SAY_MOVE, &rds_attempt(link)->probing.due))
		return NULL;

	rds_silence_told(stream);
	/* The first report precedes the position, which sets operations off. */
	if (!carrier->map && test_bit(RDS_DUE_REPORT, &stream->items_due))
		return rds_serve_report(stream, link, hdr);
	if (!carrier->map && READ_ONCE(stream->items_due) == BIT(RDS_DUE_READS))
		return rds_serve_read(stream, link, hdr);

	*hdr = (struct rds_hdr){ .flags = RDS_HDR_CONG_MAP };
	if (!carrier->map) {
		hdr->control = RDS_CONTROL_ITEMS;
		msg = rds_items_build(stream, &version);
		if (!msg) {
			rds_link_drop(link, RDS_REASON_RESOURCES);
			return NULL;
		}
	} else {
		swap(msg, carrier->map);
		if (!link->legacy && rds_extensions_enabled()) {
			version = msg->tx.seq;
			if (!carrier->map_sent)
				rds_greeting_encode(hdr, &hello);
		}
		carrier->map_sent = true;
	}
	hdr->seq = version;
	hdr->len = msg->len;
	return msg;
}

static bool ack_request_due(struct rds_stream *stream, const struct rds_link *link,
			    const struct rds_message *msg)
{
	struct rds_net *rn = stream->conn->rn;

	/* Where replies carry the acks, there is no need to ask for any. */
	if (list_is_first(&msg->node, &stream->unacked)) {
		stream->packets_since_request = 0;
		stream->bytes_since_request = 0;
	}
	stream->packets_since_request += !link->gathering;
	stream->bytes_since_request += msg->len;
	if (!(msg->tx.flags & RDS_HDR_ACK_REQUIRED) &&
	    stream->packets_since_request <= rds_sysctl(rn, max_unacked_packets) &&
	    stream->bytes_since_request <= rds_sysctl(rn, max_unacked_bytes))
		return false;

	stream->packets_since_request = 0;
	stream->bytes_since_request = 0;
	rds_stat_inc(rn, send_ack_required);
	return true;
}

/*
 * The greeting tells whose memory an operation reaches, and so whether its cookie
 * has outlived the last link. The peer's position tells whether it is still needed,
 * and that no write of an earlier link can land any more.
 */
static bool awaits_peer(struct rds_stream *stream, struct rds_link *link,
			const struct rds_message *msg)
{
	if (!READ_ONCE(rds_attempt(link)->greeted))
		return !link->legacy && (msg->tx.ops || rds_stream_op_is_old(stream, msg));
	return msg->tx.ops && rds_link_has(link, RDS_FEATURE_REPLAY) &&
	       (rds_link_has(link, RDS_FEATURE_SERVE) || rds_stream_op_is_old(stream, msg) ||
		(stream->sent_op && stream->lost_seq));
}

/* Return: the datagram whose turn it is, and that need not wait; or NULL. */
static inline struct rds_message *next_of_flows(struct rds_stream *stream)
{
	struct rds_message *msg;

	do
		msg = rds_flows_peek(&stream->flows);
	while (msg && ((unlikely(!RB_EMPTY_ROOT(&stream->holds)) && rds_hold_divert(stream, msg)) ||
		       (msg->tx.ops && rds_replay_pauses(stream, msg)) ||
		       rds_lanes_detains(stream, msg)));
	return msg;
}

/* Return: the message that the link is to take next, or NULL. */
static struct rds_message *peek_message(struct rds_stream *stream, struct rds_link *link)
{
	struct rds_message *msg;

	if (link->full || unlikely(stream->carrier.quiescing))
		return NULL;
	msg = list_first_entry_or_null(&stream->resend, struct rds_message, node) ?:
	      next_of_flows(stream);
	if (!msg || (unlikely(msg->tx.ext || msg->tx.ops) && !stream->carrier.positioned &&
		     awaits_peer(stream, link, msg)))
		return NULL;
	return msg;
}

/* Number @msg, and move it to the unacknowledged. */
static inline void take_message(struct rds_stream *stream, struct rds_message *msg)
{
	if (unlikely(msg->tx.numbered)) {
		list_move_tail(&msg->node, &stream->unacked);
	} else {
		rds_flows_take(&stream->flows, msg, &stream->unacked);
		msg->tx.seq = stream->tx_seq++;
		msg->tx.numbered = true;
	}
	stream->unsent.msgs--;
	stream->unsent.bytes -= msg->len;
}

/* @msg has no datagram, and only waits for the outcome of its served operation. */
void rds_xmit_take_silent(struct rds_stream *stream, struct rds_message *msg)
{
	take_message(stream, msg);
}

/* The link takes @msg, which has operations and the header @hdr. */
static void take_ops(struct rds_stream *stream, struct rds_message *msg, struct rds_hdr *hdr)
{
	if (msg->tx.ops->id) {
		rds_request_mark(msg->tx.ops, hdr);
		return;
	}
	msg->tx.running = true;
	stream->carrier.nr_running++;
	stream->sent_op = true;
}

/* Will the peer miss the ack in @hdr, unless all of @msg arrives? */
static bool is_reply(const struct rds_stream *stream, const struct rds_link *link,
		     const struct rds_message *msg, const struct rds_hdr *hdr)
{
	return stream->carrier.peer_watches > stream->carrier.ack_sent &&
	       link->whole_size && msg->len <= link->whole_size && !msg->tx.ops &&
	       !(hdr->flags & RDS_HDR_ACK_REQUIRED) && rds_link_has(link, RDS_FEATURE_ITEMS);
}

/* See to it that one end or the other notices if the path loses @msg. */
static void watch_message(struct rds_stream *stream, struct rds_link *link,
			  const struct rds_message *msg, struct rds_hdr *hdr)
{
	if (is_reply(stream, link, msg, hdr)) {
		hdr->flags |= RDS_HDR_UNWATCHED;
		if (stream->silence.unlisted)
			rds_silence_replied(stream, msg);
		return;
	}

	if (!msg->tx.silent)
		stream->carrier.watched = hdr->seq;
	if (unlikely(!rds_sysctl(stream->conn->rn, silence_ms)) &&
	    rds_link_has(link, RDS_FEATURE_ITEMS))
		hdr->flags |= RDS_HDR_UNWATCHED;
	rds_silence_expect(stream);
}

static struct rds_message *next_message(struct rds_stream *stream, struct rds_link *link,
					struct rds_hdr *hdr)
{
	struct rds_conn *conn = stream->conn;
	struct rds_message *msg, *piece;

	do {
		msg = peek_message(stream, link);
		if (!msg)
			return NULL;
		if (unlikely(stream->flows.nr_flows > 1)) {
			stream->carrier.contended = true;
			WRITE_ONCE(link->shared, true);
			rds_lanes_note_turn(stream, msg);
		}
		if (likely(!msg->tx.ops))
			break;
		piece = rds_request_next(stream, link, msg, hdr);
		if (piece != msg && !IS_ERR(piece))
			return piece;
	} while (piece != msg);

	if (unlikely(msg->len >= 2 * RDS_MIN_PIECE) && link->shared && link->piece_size &&
	    !msg->tx.numbered && rds_link_has(link, RDS_FEATURE_PIECES)) {
		piece = rds_pieces_next(stream, msg, link->piece_size, hdr);
		if (piece) {
			rds_silence_told(stream);
			return piece;
		}
	}

	take_message(stream, msg);
	if (!(READ_ONCE(conn->unanswered) & BIT(link->index)))
		WRITE_ONCE(conn->unanswered, READ_ONCE(conn->unanswered) | BIT(link->index));

	*hdr = (struct rds_hdr){
		.seq = msg->tx.seq,
		.len = msg->len,
		.sport = msg->tx.sport,
		.dport = msg->tx.dport,
		.flags = msg->tx.flags,
	};
	if (msg->tx.ext)
		rds_ext_encode(hdr, msg->tx.ext, msg->tx.cookie);
	if (msg->tx.ops)
		take_ops(stream, msg, hdr);
	if (!msg->tx.silent && ack_request_due(stream, link, msg))
		hdr->flags |= RDS_HDR_ACK_REQUIRED;
	if (unlikely(hdr->flags & RDS_HDR_RESENT)) {
		rds_stat_inc(conn->rn, send_resent);
		stream->traffic.resent++;
	}
	stream->traffic.sent.msgs++;
	stream->traffic.sent.bytes += msg->len;
	if (rds_late_ack_needs_asking(link))
		rds_late_ack_expect(stream);
	watch_message(stream, link, msg, hdr);

	msg->tx.flags |= RDS_HDR_RESENT | RDS_HDR_ACK_REQUIRED;
	if (unlikely(msg == stream->carrier.pieces.begun))
		return rds_pieces_last(&stream->carrier.pieces, hdr);
	return rds_msg_get(msg);
}

/*
 * Only what arrived on this very link is acknowledged: a legacy peer ignores
 * every later ack below a number that it has been told.
 */
static void piggyback_ack(struct rds_stream *stream, struct rds_link *link,
			  struct rds_hdr *hdr)
{
	hdr->ack = stream->carrier.received;
	stream->carrier.ack_sent = hdr->ack;
	WRITE_ONCE(rds_attempt(link)->spoke_at, jiffies);
	link->status.ack_due = stream->carrier.rest_due | stream->carrier.goodbye_due;
}

/* Not inline, so that a link which asks in vain pays for little. */
static noinline struct rds_message *next_of_stream(struct rds_stream *stream,
						   struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_carrier *carrier = &stream->carrier;
	struct rds_message *msg;

	spin_lock_bh(&stream->lock);
	if (unlikely(link != stream->link || !rds_link_is_open(link))) {
		msg = NULL;
	} else if (unlikely(carrier->map || items_are_due(stream, link))) {
		bool withheld = items_precede_ack(stream);

		msg = next_control(stream, link, hdr);
		if (msg && !withheld)
			piggyback_ack(stream, link, hdr);
	} else {
		msg = next_message(stream, link, hdr);
		if (!msg && unlikely(test_bit(RDS_DUE_READS, &stream->items_due)))
			msg = rds_serve_read(stream, link, hdr);
		if (msg && !msg->tx.silent)
			piggyback_ack(stream, link, hdr);
	}
	if (msg && !msg->tx.silent)
		trace_rds_send(rds_link_name(link), hdr);
	spin_unlock_bh(&stream->lock);
	return msg;
}

/**
 * rds_link_next() - take the next message to transmit
 * @link: the link
 * @hdr: receives its header
 *
 * The transport sends the messages whole, in the order in which it took them,
 * each after its operations, or drops the link. The core resends on the next
 * link what it must.
 *
 * Context: any but hard interrupt; one caller at a time for a link.
 * Return: the payload, with a reference for the caller; NULL if there is
 * nothing to send or the link is not open.
 */
struct rds_message *rds_link_next(struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_stream *stream = rds_link_stream(link);
	struct rds_carrier *carrier = &stream->carrier;
	struct rds_message *msg;

	if (unlikely(READ_ONCE(rds_attempt(link)->probing.due))) {
		msg = rds_path_frame_next(link, hdr);
		if (msg)
			return msg;
	}

	/* Whoever adds to any of these on another CPU transmits as well. */
	if (data_race(!stream->unsent.msgs && !carrier->map && !stream->items_due)) {
		rds_stat_inc(stream->conn->rn, send_queue_empty);
		return NULL;
	}
	return next_of_stream(stream, link, hdr);
}
EXPORT_SYMBOL_GPL(rds_link_next);

/**
 * rds_link_next_ack() - take an ack that no message has carried
 * @link: the link
 * @hdr: receives the frame, which has no payload
 *
 * Context: as for rds_link_next().
 * Return: true if there is a frame to send.
 */
bool rds_link_next_ack(struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_stream *stream = rds_link_stream(link);
	struct rds_carrier *carrier = &stream->carrier;
	bool due;

	if (!rds_link_owes_ack(link))
		return false;

	spin_lock_bh(&stream->lock);
	/* On a standby, only an echo has been due. */
	link->status.ack_due &= link == stream->link;
	due = link->status.ack_due && rds_link_is_open(link) && carrier->map_sent &&
	      !items_precede_ack(stream);
	if (due) {
		*hdr = (struct rds_hdr){};
		if (carrier->rest_due) {
			hdr->control = RDS_CONTROL_REST;
			carrier->rest_due = false;
		} else if (carrier->goodbye_due) {
			hdr->control = RDS_CONTROL_GOODBYE;
			carrier->goodbye_due = false;
			carrier->goodbye_sent = true;
		}
		piggyback_ack(stream, link, hdr);
	}
	spin_unlock_bh(&stream->lock);
	return due;
}
EXPORT_SYMBOL_GPL(rds_link_next_ack);

/**
 * rds_link_unanswered() - is the next message likely to be part of a burst?
 * @link: the link
 *
 * Context: any; the answer is only a hint.
 * Return: true if its stream has taken a message since one last arrived. That
 * counts on any stream, as a reply takes that of its own source port.
 */
bool rds_link_unanswered(struct rds_link *link)
{
	return READ_ONCE(rds_link_stream(link)->conn->unanswered) & BIT(link->index);
}
EXPORT_SYMBOL_GPL(rds_link_unanswered);

/*
 * An ack frees only what the current link has taken, whatever its number. An ack
 * can overtake the completion of an operation, whose message then waits.
 */
void rds_xmit_retire_acked(struct rds_stream *stream, struct rds_link *link)
{
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &stream->unacked, node) {
		if (msg->tx.seq > link->status.acked || msg->tx.ops)
			break;
		if (unlikely(msg->tx.refused) && !msg->tx.cancelled)
			rds_hold_return(stream, msg);
		else
			rds_send_retire(stream, msg, RDS_RDMA_SUCCESS);
		rds_attempt(link)->progress = true;
	}
	if (unlikely(stream->carrier.quiescing) && !stream->carrier.nr_running)
		rds_stream_kick(stream);
	if (unlikely(stream->carrier.parting.buckets) &&
	    link->status.acked >= stream->carrier.parting.mark)
		rds_stream_kick(stream);
}

/**
 * rds_link_heard() - report a sound header, before anything else is done to it
 * @link: the link
 * @ack: the acknowledgment in it
 *
 * Context: as for rds_link_receive().
 */
void rds_link_heard(struct rds_link *link, u64 ack)
{
	struct rds_stream *stream = rds_link_stream(link);

	WRITE_ONCE(rds_attempt(link)->heard, jiffies);
	/* Even a lower ack counts, or one wild ack would silence the rest. */
	if (!ack || ack == link->status.acked)
		return;

	trace_rds_ack(rds_link_name(link), ack);
	spin_lock_bh(&stream->lock);
	if (likely(link == stream->link)) {
		if (likely(!stream->carrier.acks_void))
			link->status.acked = ack;
		rds_xmit_retire_acked(stream, link);
	}
	spin_unlock_bh(&stream->lock);
}
EXPORT_SYMBOL_GPL(rds_link_heard);
