// SPDX-License-Identifier: GPL-2.0
/*
 * What arrives on a link. The transport reports it for an open link or one that
 * it drains, in the order of arrival and one frame at a time, in any context but
 * a hard interrupt. The transport then transmits, as an ack may have become due.
 */

#include <linux/slab.h>
#include <linux/rds_ext.h>
#include <trace/events/rds.h>

#include "lanes.h"
#include "late_ack.h"
#include "send.h"

void rds_rx_seq_free(struct rds_rx_seq *rx)
{
	rds_refusals_free(&rx->refusals);
	kfree(rx->ledger);
	rx->ledger = NULL;
}

/*
 * The peer's address may have moved to another host, and may move back. So the
 * numbers of the last incarnation that can still resend are set aside.
 */
static void swap_numbers(struct rds_stream *stream, u64 incarnation)
{
	bool back = incarnation && incarnation == stream->past_rx.incarnation;
	bool keep = stream->rx.incarnation && stream->resend_possible;
	struct rds_rx_seq old = stream->rx;

	stream->rx.incarnation = incarnation;
	stream->rx.refusals = back ? stream->past_rx.refusals : (struct rds_refusals){};
	WRITE_ONCE(stream->rx.next, back ? stream->past_rx.next : 0);
	stream->rx.ledger = back ? stream->past_rx.ledger : NULL;
	stream->resend_possible = stream->rx.next || stream->rx.ledger;
	if (!keep)
		rds_rx_seq_free(&old);
	else if (!back)
		rds_rx_seq_free(&stream->past_rx);
	if (keep || back)
		stream->past_rx = keep ? old : (struct rds_rx_seq){};
}

/* The peer has lost its state, or is met for the first time. */
static void meet_incarnation(struct rds_conn *conn, u64 incarnation)
{
	bool known = conn->met || conn->peer_incarnation;
	struct rds_stream *stream;

	rds_for_each_stream(stream, conn) {
		struct rds_link *link = stream->path->link;

		if (link && rds_attempt(link)->greeted)
			rds_link_drop(link, RDS_REASON_REPLACED);
		spin_lock(&stream->lock);
		/* A legacy peer gets operations before it has spoken. */
		if (conn->met || stream->sent_op)
			rds_send_drop_old_ops(stream);
		/* What is queued from now on may have a cookie of the new life. */
		if (stream->carrier.peer_incarnation) {
			stream->lost_seq = rds_stream_end_seq(stream);
			stream->carrier.outlived = true;
		}
		known |= stream->rx.next || stream->sent_op;
		swap_numbers(stream, incarnation);
		spin_unlock(&stream->lock);
	}
	if (rds_history_meet(conn, incarnation, known))
		rds_stat_inc(conn->rn, peer_restarted);
	/* Nothing is known of a peer that does not greet. */
	if (!incarnation && conn->trans->manager) {
		rds_manager_set_width(conn, 1);
		conn->memo = 0;
	}
	conn->peer_incarnation = incarnation;
	conn->peer_map_version = 0;
}

/* The peer's kernel calls from privileged ports, so these links are not its own. */
static void drop_unproven(struct rds_conn *conn)
{
	struct rds_path *path;

	rds_for_each_path(path, conn) {
		if (path->link && path->link->unproven)
			rds_link_drop(path->link, RDS_REASON_UNTRUSTED);
		if (path->incoming && path->incoming->unproven)
			rds_link_drop(path->incoming, RDS_REASON_UNTRUSTED);
	}
}

/* What the greeting had no space for, and what the last link may have lost. */
static void queue_first_items(struct rds_stream *stream, struct rds_link *link)
{
	struct rds_refusals *refusals = &stream->rx.refusals;

	set_bit(RDS_DUE_RELEASE, &stream->items_due);
	stream->carrier.owes_position = rds_link_has(link, RDS_FEATURE_REPLAY);
	rds_stream_tell_position(stream);
	if (rds_link_has(link, RDS_FEATURE_SERVE))
		set_bit(RDS_DUE_REPORT, &stream->items_due);
	refusals->untold = refusals->oldest;
	if (refusals->untold)
		set_bit(RDS_DUE_REFUSALS, &stream->items_due);
}

/*
 * The first frame of a link tells who the peer is now. A greeting where there
 * was none, or none where there was one, takes a reload as well.
 */
static noinline void recv_first_frame(struct rds_stream *stream, struct rds_link *link,
				      const struct rds_hdr *hdr)
{
	struct rds_attempt *attempt = rds_attempt(link);
	struct rds_conn *conn = stream->conn;
	struct rds_greeting hello = {};

	if (!link->legacy && rds_extensions_enabled())
		rds_greeting_decode(&hello, hdr);
	trace_rds_greeting(rds_link_name(link), &hello);
	if (!(hello.features & RDS_FEATURE_ITEMS))
		hello.features &= ~(RDS_FEATURE_PORTS | RDS_FEATURE_REPLAY);
	if (!(hello.features & RDS_FEATURE_REPLAY))
		hello.features &= ~RDS_FEATURE_SERVE;

	spin_lock_bh(&conn->lock);
	WRITE_ONCE(link->status.features, hello.features & rds_link_our_features(link));
	rds_watch_greeted(conn, conn->met && hello.incarnation != conn->peer_incarnation);
	if (hello.incarnation != conn->peer_incarnation)
		meet_incarnation(conn, hello.incarnation);
	conn->met = true;
	rds_cong_meet(conn, rds_link_has(link, RDS_FEATURE_PORTS));
	rds_lanes_meet(conn, rds_link_has(link, RDS_FEATURE_LANES));
	if (rds_link_is_privileged(link))
		drop_unproven(conn);
	rds_failover_greeted(link, hello.incarnation);

	spin_lock(&stream->lock);
	stream->carrier.peer_incarnation = hello.incarnation;
	WRITE_ONCE(attempt->peer_heartbeat_ms, hello.heartbeat_ms);
	WRITE_ONCE(attempt->greeted, true);
	stream->carrier.has_ports = rds_link_has(link, RDS_FEATURE_PORTS);
	if (rds_link_has(link, RDS_FEATURE_ITEMS))
		queue_first_items(stream, link);
	/* An operation or a reset may have waited for the greeting too. */
	if (READ_ONCE(stream->items_due) || stream->unsent.msgs || stream->carrier.quiescing)
		rds_stream_kick(stream);
	rds_stream_unlock_both(stream);
}

/* Return: as rds_link_receive(); or -1 if the link has greeted, and the frame goes on. */
static noinline int recv_ungreeted(struct rds_stream *stream, struct rds_link *link,
				   const struct rds_hdr *hdr, struct rds_message *msg)
{
	struct rds_attempt *attempt = rds_attempt(link);
	bool summoned, carries;

	if (link->joins && rds_hdr_is_map(hdr) && hdr->control == RDS_CONTROL_PATH) {
		rds_path_frame_receive(link, msg);
		return true;
	}

	spin_lock_bh(&stream->conn->lock);
	/* A link that never opened may yet have to deliver what it holds. */
	if (!link->joins && rds_link_dropped(link) &&
	    (stream->failover.holder == attempt->path || rds_failover_claim(attempt->path)))
		attempt->carries = true;
	summoned = attempt->probing.summoned;
	carries = attempt->carries;
	spin_unlock_bh(&stream->conn->lock);

	if (link->joins && !summoned) {
		rds_link_drop(link, RDS_REASON_PROTOCOL);
	} else if (carries) {
		recv_first_frame(stream, link, hdr);
		return -1;
	}
	/* The worker comes by when the link has the stream. */
	if (!rds_link_dropped(link))
		return false;
	rds_msg_put(msg);
	return true;
}

/* Count a message to port 0, and tell whether it earns a pong. */
static bool answers_ping(struct rds_net *rn, u16 sport)
{
	/* A probe is part of the protocol, and its sender may wait for ever. */
	if (sport == RDS_PORT_PING ||
	    (sport != RDS_PORT_PROBE && !rds_sysctl(rn, ping_enable)))
		return false;
	rds_stat_inc(rn, recv_ping);
	return true;
}

/* Return: the answer if @ping is a &struct rds_port_query, or else 0. */
static u8 port_state(struct rds_net *rn, const struct rds_conn_key *key, struct rds_message *ping)
{
	struct rds_port_query query = { RDS_PORT_QUERY_MAGIC };
	struct rds_endpoint asked;

	if (ping->len != sizeof(query) || ping->nr_lent || !rds_extensions_enabled() ||
	    memcmp(rds_msg_at(ping, 0), query.magic, sizeof(query.magic)))
		return 0;

	memcpy(&query, rds_msg_at(ping, 0), sizeof(query));
	asked = rds_endpoint(&key->laddr, key->scope, be16_to_cpu(query.port));
	return rn->port_ops->bound(rn, &asked) ? RDS_PORT_BOUND : RDS_PORT_UNBOUND;
}

static void recv_heartbeat(struct rds_stream *stream, const struct rds_hdr *hdr)
{
	if (hdr->sport == RDS_PORT_PING && hdr->dport == RDS_PORT_PING &&
	    (hdr->flags & RDS_HDR_BEAT) == RDS_HDR_BEAT_PING)
		rds_send_reply(stream, RDS_PORT_PING, RDS_HDR_BEAT_PONG | RDS_HDR_ACK_REQUIRED);
}

static void recv_ping(struct rds_stream *stream, const struct rds_hdr *hdr, struct rds_message *msg)
{
	struct rds_conn *conn = stream->conn;

	if (hdr->dport != RDS_PORT_PING || !answers_ping(conn->rn, hdr->sport))
		return;

	if (hdr->sport != RDS_PORT_PROBE)
		rds_send_pong(stream, hdr->sport, port_state(conn->rn, &conn->key, msg));
	/* With one lane the ack is all that is wanted; see queue_probe(). */
	else if (conn->trans->nr_lanes > 1)
		rds_send_reply(stream, RDS_PORT_PROBE, 0);
}

static inline enum rds_delivery recv_datagram(struct rds_net *rn, const struct rds_conn_key *key,
					      const struct rds_hdr *hdr, struct rds_message *msg,
					      struct rds_link *link)
{
	struct rds_endpoint to = rds_endpoint(&key->laddr, key->scope, hdr->dport);

	msg->rx.from = rds_endpoint(&key->faddr, key->scope, hdr->sport);
	msg->rx.seq = hdr->seq;
	msg->rx.tos = key->tos;
	msg->rx.napi_id = link ? link->napi_id : 0;
	return rn->port_ops->deliver(rn, &to, msg, rds_ext_decode(hdr),
				     link ? rds_link_stream(link) : NULL);
}

static noinline bool is_refused(struct rds_stream *stream, u16 port)
{
	bool refused;

	spin_lock_bh(&stream->lock);
	refused = rds_refusals_cover(&stream->rx.refusals, port);
	spin_unlock_bh(&stream->lock);
	return refused;
}

/* Return: false if memory is short. */
static noinline bool refuse(struct rds_stream *stream, struct rds_link *link,
			    const struct rds_hdr *hdr)
{
	struct rds_refusal *refusal = kmalloc_obj(*refusal, GFP_ATOMIC | __GFP_NOWARN);

	if (!refusal) {
		rds_link_drop(link, RDS_REASON_RESOURCES);
		return false;
	}
	refusal->seq = hdr->seq;
	refusal->port = hdr->dport;

	spin_lock_bh(&stream->lock);
	if (stream->carrier.peer_incarnation == stream->rx.incarnation) {
		rds_refusals_add(&stream->rx.refusals, refusal);
		set_bit(RDS_DUE_REFUSALS, &stream->items_due);
	} else {
		kfree(refusal);
	}
	spin_unlock_bh(&stream->lock);
	rds_stat_inc(stream->conn->rn, recv_refused);
	return true;
}

/* Return: true if the reference on @msg is taken over. */
static __always_inline bool recv_dispatch(struct rds_stream *stream, struct rds_link *link,
					  const struct rds_hdr *hdr, struct rds_message *msg)
{
	struct rds_conn *conn = stream->conn;
	/* Only this path adds a refusal, or a greeting that ends its link. */
	bool refusing = data_race(stream->rx.refusals.oldest);
	enum rds_delivery delivery;

	if (unlikely(hdr->dport <= RDS_PORT_PROBE)) {
		recv_heartbeat(stream, hdr);
		recv_ping(stream, hdr, msg);
	} else if (likely(!refusing) || !is_refused(stream, hdr->dport)) {
		delivery = recv_datagram(conn->rn, &conn->key, hdr, msg, link);
		if (likely(delivery == RDS_DELIVERY_TAKEN))
			return true;
		if (delivery == RDS_DELIVERY_NO_SOCKET && hdr->sport != RDS_PORT_PING &&
		    rds_link_has(link, RDS_FEATURE_ITEMS))
			rds_no_socket_note(stream, hdr->seq);
		if (delivery != RDS_DELIVERY_REFUSED)
			return delivery == RDS_DELIVERY_NO_SOCKET;
		if (!refuse(stream, link, hdr))
			return false;
	}
	rds_msg_put(msg);
	return true;
}

/* As recv_dispatch(), for the piece that ends a datagram. */
static noinline bool recv_last_piece(struct rds_stream *stream, struct rds_link *link,
				     const struct rds_hdr *hdr, struct rds_message *last)
{
	struct rds_pieces *pieces = &stream->carrier.pieces;
	struct rds_message *msg = rds_pieces_join(pieces, last);
	u32 bytes = pieces->bytes;

	if (msg == ERR_PTR(-ENOMEM)) {
		rds_link_drop(link, RDS_REASON_RESOURCES);
		return false;
	}
	if (IS_ERR(msg)) {
		rds_link_drop(link, RDS_REASON_PROTOCOL);
	} else if (!recv_dispatch(stream, link, hdr, msg)) {
		rds_msg_put(msg);
		return false;
	}
	rds_pieces_discard(pieces);
	rds_msg_put(last);

	spin_lock_bh(&stream->lock);
	stream->traffic.received.bytes += bytes;
	spin_unlock_bh(&stream->lock);
	return true;
}

static bool recv_new(struct rds_stream *stream, struct rds_link *link,
		     const struct rds_hdr *hdr, struct rds_message *msg)
{
	if (unlikely(hdr->control)) {
		if (hdr->control == RDS_CONTROL_LAST_PIECE &&
		    rds_link_has(link, RDS_FEATURE_PIECES))
			return recv_last_piece(stream, link, hdr, msg);
		if (hdr->control == RDS_CONTROL_SERVED && rds_link_has(link, RDS_FEATURE_SERVE) &&
		    !rds_serve_succeeded(stream, hdr)) {
			rds_msg_put(msg);
			return true;
		}
	}
	return recv_dispatch(stream, link, hdr, msg);
}

/* The link discards this message, to reach the acks behind it. */
static void recv_skip(struct rds_stream *stream, const struct rds_hdr *hdr)
{
	recv_heartbeat(stream, hdr);
	rds_stat_inc(stream->conn->rn, recv_skipped);
	if (!rds_stream_is_legacy(stream) || hdr->flags & RDS_HDR_RESENT)
		return;

	/* A legacy peer may have restarted, which its resend will not show. */
	spin_lock_bh(&stream->lock);
	stream->rx.next = min(stream->rx.next, hdr->seq);
	spin_unlock_bh(&stream->lock);
}

/* Return: @taken. Whoever refused the datagram kicks the worker later. */
static bool note_stall(struct rds_attempt *attempt, bool taken)
{
	if (likely(taken != attempt->stalled))
		return taken;

	WRITE_ONCE(attempt->heard, jiffies);
	WRITE_ONCE(attempt->stalled, !taken);
	if (!taken) {
		rds_stat_inc(attempt->path->rn, recv_limit);
		rds_path_kick(attempt->path);
	}
	return taken;
}

/**
 * rds_link_receive() - report a complete message
 * @link: the link
 * @hdr: its header
 * @msg: its payload
 *
 * Return: true if the core has taken over the reference on @msg. False if the
 * socket is full or not yet bound, or the stream has yet to leave another link: the
 * transport holds this message and all later ones until &rds_transport.service, then
 * tries again.
 */
bool rds_link_receive(struct rds_link *link, const struct rds_hdr *hdr,
		      struct rds_message *msg)
{
	struct rds_stream *stream = rds_link_stream(link);
	struct rds_carrier *carrier = &stream->carrier;
	struct rds_attempt *attempt = rds_attempt(link);
	struct rds_conn *conn = stream->conn;
	bool duplicate;

	trace_rds_receive(rds_link_name(link), hdr);
	if (unlikely(!attempt->greeted)) {
		int taken = recv_ungreeted(stream, link, hdr, msg);

		if (taken >= 0)
			return taken;
	}
	if (unlikely(rds_hdr_is_map(hdr))) {
		if (hdr->control == RDS_CONTROL_ITEMS && rds_link_has(link, RDS_FEATURE_ITEMS))
			rds_items_receive(link, msg, hdr->seq);
		else if (hdr->control == RDS_CONTROL_PIECE &&
			 rds_link_has(link, RDS_FEATURE_PIECES))
			rds_pieces_receive(link, msg, hdr->seq);
		else if (hdr->control == RDS_CONTROL_PATH && rds_link_has(link, RDS_FEATURE_PATHS))
			rds_path_frame_receive(link, msg);
		else if (rds_hdr_is_service(hdr) && rds_link_has(link, RDS_FEATURE_SERVE))
			rds_serve_receive(link, hdr, msg);
		else
			rds_cong_receive_map(stream, msg, hdr->seq);
		return true;
	}
	if (unlikely(READ_ONCE(carrier->skipping))) {
		recv_skip(stream, hdr);
		rds_msg_put(msg);
		return note_stall(attempt, true);
	}

	/* Before the reader wakes, as it may reply at once. */
	if (READ_ONCE(conn->unanswered))
		WRITE_ONCE(conn->unanswered, 0);
	/* Only a greeting on another stream can write the number meanwhile. */
	duplicate = rds_seq_is_duplicate(hdr, READ_ONCE(stream->rx.next),
					 rds_stream_is_legacy(stream));
	if (duplicate) {
		rds_stat_inc(conn->rn, recv_drop_old_seq);
		rds_msg_put(msg);
	}
	if (!note_stall(attempt, duplicate || recv_new(stream, link, hdr, msg)))
		return false;

	spin_lock_bh(&stream->lock);
	/* The numbers of a past incarnation say nothing of the present one's. */
	if (!duplicate && carrier->peer_incarnation == stream->rx.incarnation) {
		stream->rx.next = hdr->seq + 1;
		attempt->progress = true;
	}
	stream->traffic.received.msgs++;
	stream->traffic.received.bytes += hdr->len;
	stream->resend_possible = true;
	rds_stream_mark_busy(stream);
	carrier->received = max(carrier->received, hdr->seq);
	if (!(hdr->flags & RDS_HDR_UNWATCHED))
		carrier->peer_watches = carrier->received;
	rds_late_ack_expect(stream);
	if (hdr->flags & RDS_HDR_ACK_REQUIRED) {
		link->status.ack_due = true;
		rds_stat_inc(conn->rn, recv_ack_required);
	}
	/* The sender takes a refused datagram back when it has the ack. */
	if (unlikely(stream->rx.refusals.oldest))
		link->status.ack_due = true;
	spin_unlock_bh(&stream->lock);
	return true;
}
EXPORT_SYMBOL_GPL(rds_link_receive);

/**
 * rds_local_congested() - may a socket of this host be sent no more for now?
 * @net: its namespace
 * @dest: its name
 *
 * Context: under RCU.
 * Return: true if its port is congested.
 */
bool rds_local_congested(struct net *net, const struct rds_endpoint *dest)
{
	struct rds_net *rn = rds_pernet(net);

	return rn->port_ops->congested(rn, dest);
}

/**
 * rds_local_receive() - report a message that has come without a link
 * @net: the namespace
 * @key: the connection, as the receiver sees it
 * @hdr: the header
 * @msg: the payload; taken over. Only congestion holds such messages back.
 *
 * Context: as for &rds_transport.deliver.
 * Return: false if it was for a socket, and has found none.
 */
bool rds_local_receive(struct net *net, const struct rds_conn_key *key,
		       const struct rds_hdr *hdr, struct rds_message *msg)
{
	struct rds_endpoint from = rds_endpoint(&key->faddr, key->scope, hdr->sport);
	struct rds_hdr pong = { .seq = hdr->seq, .dport = hdr->sport };
	struct rds_net *rn = rds_pernet(net);
	struct rds_conn_key back = *key;
	u8 state;

	if (hdr->dport != RDS_PORT_PING)
		return recv_datagram(rn, key, hdr, msg, NULL) == RDS_DELIVERY_TAKEN;

	state = port_state(rn, key, msg);
	rds_msg_put(msg);
	if (!answers_ping(rn, hdr->sport) || rds_local_congested(net, &from))
		return true;
	msg = rds_msg_alloc(!!state, GFP_ATOMIC | __GFP_NOWARN);
	if (!msg)
		return true;
	if (state)
		rds_msg_append(msg, &state, 1, GFP_ATOMIC);
	rds_stat_inc(rn, send_queued);
	rds_stat_inc(rn, send_pong);
	swap(back.laddr, back.faddr);
	recv_datagram(rn, &back, &pong, msg, NULL);
	return true;
}
