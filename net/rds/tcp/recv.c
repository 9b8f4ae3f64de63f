// SPDX-License-Identifier: GPL-2.0
/*
 * From a stream to messages, with the socket locked: in its callback as the
 * bytes arrive, or in the path's worker for what had to wait. What cannot be
 * delivered stays with TCP, whose window then holds the peer back.
 */

#include <net/tcp.h>

#include "tcp.h"

struct reader {
	struct rds_tcp_link *tl;
	gfp_t gfp;
};

/* The peer's first header names our lane, if it is a new peer at all. */
static enum rds_reason check_first(struct rds_tcp_link *tl)
{
	const struct rds_tcp_frame *frame = &tl->rx.frame;

	if (frame->lane == RDS_TCP_UNNAMED || !rds_extensions_enabled())
		return tl->named ? RDS_REASON_PROTOCOL : RDS_REASON_NONE;
	if (frame->lane == tl->link.index)
		return RDS_REASON_NONE;
	/* Our first header was so late that the peer has guessed. */
	if (tl->link.dialled)
		return RDS_REASON_TIMEOUT;

	/* The peer was so slow that we guessed. Next time we will know better. */
	rds_link_drop(&tl->link, RDS_REASON_REPLACED);
	rds_link_settled(&tl->link, RDS_TCP_LANES, RDS_TCP_MEMO_NEW);
	return RDS_REASON_REPLACED;
}

static enum rds_reason check_header(struct rds_tcp_link *tl)
{
	struct rds_tcp_frame *frame = &tl->rx.frame;
	enum rds_reason reason = rds_tcp_frame_decode(frame, &tl->rx.wire);

	if (reason)
		return reason;
	if (frame->kind == RDS_TCP_REQUEST || frame->kind == RDS_TCP_JOIN ||
	    (frame->kind == RDS_TCP_ACK && !rds_tcp_peer_is_new(tl)))
		return RDS_REASON_PROTOCOL;
	return likely(tl->rx.met) ? RDS_REASON_NONE : check_first(tl);
}

static void take_header(struct rds_tcp_link *tl)
{
	enum rds_reason reason = check_header(tl);
	struct rds_tcp_rx *rx = &tl->rx;

	if (unlikely(reason)) {
		rx->broken = true;
		if (!rds_hdr_intact(&rx->wire))
			rds_link_corrupt(&tl->link);
		rds_link_drop(&tl->link, reason);
		return;
	}

	rx->left = rx->frame.hdr.len;
	if (rds_tcp_peer_is_new(tl))
		rds_link_heard(&tl->link, rx->frame.hdr.ack);
	if (rx->frame.kind == RDS_TCP_ACK) {
		rds_link_receive_ack(&tl->link, &rx->frame.hdr);
		rx->have = 0;
	}
}

/*
 * A peer that dials opens more lanes as soon as it has our reply, so we must
 * not wait for its own, which may stand behind much data and never come. Where
 * we dial, only a reply shows that the stream was alive when we asked.
 */
static bool settles(const struct rds_tcp_link *tl)
{
	enum rds_tcp_kind kind = tl->rx.frame.kind;

	return (kind == RDS_TCP_REPLY || (kind == RDS_TCP_PROBE && !tl->link.dialled)) &&
	       tl->link.legacy;
}

static void settle(struct rds_tcp_link *tl)
{
	struct rds_ext ext = rds_ext_decode(&tl->rx.frame.hdr);
	unsigned int width = clamp_t(u16, ext.nr_paths, 1, RDS_TCP_LANES);

	rds_link_settled(&tl->link, width,
			 rds_tcp_legacy_memo(width, ext.sport_idx,
					     tl->arrival.port, tl->link.index));
}

/* The core has been offered the first frame, or another before a new peer's greeting. */
static void meet_peer(struct rds_tcp_link *tl)
{
	struct rds_tcp_rx *rx = &tl->rx;

	if (tl->link.legacy) {
		rds_tcp_tx_acked(tl);
		/* For the probe. */
		rds_link_defer(&tl->link);
	} else if (!rx->msg && !rds_link_dropped(&tl->link) &&
		   rx->frame.hdr.control != RDS_CONTROL_PATH) {
		rx->greeted = true;
		rds_link_heard(&tl->link, rx->frame.hdr.ack);
		rds_link_settled(&tl->link, RDS_TCP_LANES, RDS_TCP_MEMO_NEW);
	}
}

/* Return: false if the lane is stalled. */
static bool deliver(struct rds_tcp_link *tl)
{
	struct rds_tcp_rx *rx = &tl->rx;
	bool first = !rx->met;

	if (unlikely(first)) {
		rx->met = true;
		WRITE_ONCE(tl->link.legacy,
			   rx->frame.lane == RDS_TCP_UNNAMED || !rds_extensions_enabled());
	}
	if (rds_link_receive(&tl->link, &rx->frame.hdr, rx->msg)) {
		rx->msg = NULL;
		rx->have = 0;
	}

	if (unlikely(!rx->greeted) && (first || !tl->link.legacy))
		meet_peer(tl);
	if (unlikely(settles(tl)))
		settle(tl);
	return !rx->msg;
}

/* Do what needs no more bytes. Return: true if there is a use for more. */
static bool advance(struct rds_tcp_link *tl, gfp_t gfp)
{
	struct rds_tcp_rx *rx = &tl->rx;

	if (unlikely(rx->broken || rx->starved))
		return false;
	if (rx->have < sizeof(rx->wire))
		return true;

	if (!rx->msg)
		rx->msg = rds_msg_alloc(rx->left, gfp);
	if (unlikely(!rx->msg)) {
		rx->starved = true;
		return false;
	}
	return rx->left || deliver(tl);
}

/* Both return how many of the @len bytes at @offset they have taken. */
static u32 read_header(struct rds_tcp_link *tl, const struct sk_buff *skb,
		       u32 offset, u32 len)
{
	struct rds_tcp_rx *rx = &tl->rx;

	len = min_t(u32, len, sizeof(rx->wire) - rx->have);
	if (skb_copy_bits(skb, offset, (void *)&rx->wire + rx->have, len))
		return 0;
	rx->have += len;
	if (rx->have == sizeof(rx->wire))
		take_header(tl);
	return len;
}

/* Return: how many of the bytes @msg has taken by reference. */
static u32 share_payload(struct rds_message *msg, const struct sk_buff *skb,
			 u32 offset, u32 len)
{
	const skb_frag_t *frag = skb_shinfo(skb)->frags;
	const skb_frag_t *end = frag + skb_shinfo(skb)->nr_frags;
	struct page *page;

	if (offset < skb_headlen(skb))
		return 0;
	offset -= skb_headlen(skb);
	for (; frag < end && offset >= skb_frag_size(frag); frag++)
		offset -= skb_frag_size(frag);

	/* A sender on this host may lend pages of its own, and reuse them. */
	page = frag < end ? skb_frag_page(frag) : NULL;
	if (!page || page_folio(page)->mapping || folio_mapped(page_folio(page)))
		return 0;
	len = min(len, skb_frag_size(frag) - offset);
	return rds_msg_share(msg, page, skb_frag_off(frag) + offset, len) ? len : 0;
}

static u32 read_payload(struct rds_tcp_link *tl, const struct sk_buff *skb,
			u32 offset, u32 len, gfp_t gfp)
{
	struct rds_tcp_rx *rx = &tl->rx;
	struct rds_message *msg = rx->msg;
	u32 at = msg->filled, part;

	len = min(len, rx->left);
	/* The core reads a map by the page. */
	if (msg->len > RDS_MSG_INLINE_MAX &&
	    (!rds_hdr_is_map(&rx->frame.hdr) || msg->len != RDS_CONG_MAP_LEN)) {
		part = share_payload(msg, skb, offset, len);
		rx->left -= part;
		if (part)
			return part;
	}

	/* As the bytes come, so that an announcement alone costs nothing. */
	if (unlikely(rds_msg_extend(msg, len, gfp))) {
		rx->starved = true;
		return 0;
	}
	for (; at < msg->filled; at += part, offset += part) {
		part = rds_msg_span(msg, at, msg->filled - at);
		if (skb_copy_bits(skb, offset, rds_msg_at(msg, at), part))
			return 0;
	}
	rx->left -= len;
	return len;
}

static int read_skb(read_descriptor_t *desc, struct sk_buff *skb,
		    unsigned int offset, size_t len)
{
	const struct reader *reader = desc->arg.data;
	struct rds_tcp_link *tl = reader->tl;
	u32 used = 0, part;

	while (used < len && desc->count) {
		if (tl->rx.have < sizeof(tl->rx.wire))
			part = read_header(tl, skb, offset + used, len - used);
		else
			part = read_payload(tl, skb, offset + used, len - used,
					    reader->gfp);
		/* The bytes are in a device's memory, out of our reach. */
		if (unlikely(!part && !tl->rx.starved)) {
			tl->rx.broken = true;
			rds_link_drop(&tl->link, RDS_REASON_IO);
		}
		used += part;
		desc->count = advance(tl, reader->gfp);
	}
	return used;
}

/**
 * rds_tcp_receive() - deliver what the socket holds
 * @tl: a link that is open, or being drained
 * @gfp: allocation flags
 *
 * Return: false if something has to wait for memory or the end of a stall.
 */
bool rds_tcp_receive(struct rds_tcp_link *tl, gfp_t gfp)
{
	struct reader reader = { .tl = tl, .gfp = gfp };
	read_descriptor_t desc = { .arg.data = &reader };

	sock_owned_by_me(tl->sock->sk);

	tl->rx.starved = false;
	desc.count = advance(tl, gfp);
	/* Any byte is a sign of life: one message may outlast many heartbeats. */
	if (desc.count && tcp_read_sock(tl->sock->sk, &desc, read_skb) > 0)
		rds_link_heard(&tl->link, 0);

	if (unlikely(tl->rx.starved))
		rds_tcp_stat_inc(tl->link.net, rx_no_memory);
	if (rds_tcp_peer_is_new(tl) && rds_link_owes_ack(&tl->link))
		rds_tcp_tx_wake(tl);
	return desc.count || tl->rx.broken;
}
