// SPDX-License-Identifier: GPL-2.0
/*
 * A large datagram on a slow, shared link goes in pieces, so that short ones can pass.
 *
 * All pieces but the last have no number, and hold for their link alone. Until the
 * last, the datagram stays in its flow, where it can be cancelled or held as ever.
 * It then gets its number, and is whole again if it has to be resent. A link has
 * one datagram in pieces at a time, in each direction.
 */

#include "../base/message.h"
#include "conn.h"

/**
 * rds_pieces_next() - take a piece, other than the last, of a datagram
 * @stream: the stream, locked
 * @msg: the datagram whose turn it is; longer than @size
 * @size: of a piece, as the link would have it
 * @hdr: receives the header
 *
 * Return: the piece; or NULL, and the datagram is to be sent now.
 */
struct rds_message *rds_pieces_next(struct rds_stream *stream, struct rds_message *msg,
				    u32 size, struct rds_hdr *hdr)
{
	struct rds_pieces *pieces = &stream->carrier.pieces;
	u32 offset = pieces->begun == msg ? pieces->sent : 0;
	struct rds_message *piece;

	size = PAGE_ALIGN(max(size, RDS_MIN_PIECE));
	/* Only a numbered message can keep the sender's own memory for its link. */
	if (msg->len - offset < size + RDS_MIN_PIECE || msg->tx.ops || msg->nr_lent)
		return NULL;
	piece = rds_msg_slice(msg, offset, size);
	if (!piece)
		return NULL;

	*hdr = (struct rds_hdr){
		.seq = offset,
		.len = size,
		.flags = RDS_HDR_CONG_MAP,
		.control = RDS_CONTROL_PIECE,
	};
	pieces->begun = msg;
	pieces->sent = offset + size;
	rds_flows_take_piece(&stream->flows, size);
	rds_stat_inc(stream->conn->rn, send_pieces);
	return piece;
}

/* Return: what is left of the begun datagram, whose header @hdr is; with a reference. */
struct rds_message *rds_pieces_last(struct rds_pieces *pieces, struct rds_hdr *hdr)
{
	struct rds_message *msg = pieces->begun;
	struct rds_message *last = rds_msg_slice(msg, pieces->sent, msg->len - pieces->sent);

	pieces->begun = NULL;
	if (!last)
		return rds_msg_get(msg);
	hdr->len = last->len;
	hdr->control = RDS_CONTROL_LAST_PIECE;
	return last;
}

void rds_pieces_discard(struct rds_pieces *pieces)
{
	struct rds_message *piece, *next;

	if (pieces->bytes)
		list_for_each_entry_safe(piece, next, &pieces->received, node)
			rds_msg_put(piece);
	INIT_LIST_HEAD(&pieces->received);
	pieces->bytes = 0;
}

static bool piece_fits(const struct rds_pieces *pieces, const struct rds_message *piece)
{
	return piece->len >= RDS_MIN_PIECE && pieces->bytes + piece->len <= RDS_MAX_PAYLOAD;
}

/* Takes over the reference on @piece. */
void rds_pieces_receive(struct rds_link *link, struct rds_message *piece, u64 offset)
{
	struct rds_pieces *pieces = &rds_link_stream(link)->carrier.pieces;

	if (!offset)
		rds_pieces_discard(pieces);
	if (offset != pieces->bytes || !piece_fits(pieces, piece)) {
		rds_pieces_discard(pieces);
		rds_link_drop(link, RDS_REASON_PROTOCOL);
		rds_msg_put(piece);
		return;
	}
	list_add_tail(&piece->node, &pieces->received);
	pieces->bytes += piece->len;
}

/* Return: the datagram that @last ends, with no reference taken over; or an ERR_PTR(). */
struct rds_message *rds_pieces_join(struct rds_pieces *pieces, struct rds_message *last)
{
	struct rds_message *msg;

	if (!pieces->bytes || !piece_fits(pieces, last))
		return ERR_PTR(-EPROTO);
	list_add_tail(&last->node, &pieces->received);
	msg = rds_msg_join(&pieces->received);
	list_del(&last->node);
	return msg ?: ERR_PTR(-ENOMEM);
}
