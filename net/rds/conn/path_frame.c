// SPDX-License-Identifier: GPL-2.0
/*
 * Path frames: probes and their echoes, moves, and offers. They are about the link
 * that they travel on, and are all that a standby carries. As with a frame of items,
 * what is to be said is marked as due, and written when the link takes it.
 */

#include <linux/unaligned.h>

#include "conn.h"

#define OFFERS_LEN(count) \
	(sizeof(struct rds_wire_offers) + (count) * sizeof(struct rds_wire_offer))
#define MAX_FRAME_LEN	(4 * sizeof(struct rds_wire_item) + sizeof(u64) + sizeof(u32) + \
			 sizeof(struct rds_wire_move) + OFFERS_LEN(1 + RDS_MAX_ENDPOINTS))
#define RTT_WEIGHT	4

/* Have the link of @path say one of RDS_SAY_*. */
void rds_path_say(struct rds_path *path, unsigned int what)
{
	set_bit(what, &rds_attempt(path->link)->probing.due);
	/* The worker transmits before it sleeps. */
	if (!rds_link_in_worker(path->link))
		rds_path_kick(path);
}

/* A link loses no frame, so one probe at a time will do. */
void rds_path_probe(struct rds_path *path)
{
	struct rds_probing *probing = &rds_attempt(path->link)->probing;

	if (probing->pending)
		return;
	probing->pending = true;
	probing->asked_at = ktime_get();
	rds_path_say(path, RDS_SAY_PROBE);
}

/* Send our offers. Until the peer has them, it would refuse the joins that they allow. */
void rds_path_offer(struct rds_path *path)
{
	rds_attempt(path->link)->probing.offering = true;
	rds_path_say(path, RDS_SAY_OFFERS);
	if (rds_conn_leads(path->stream->conn))
		rds_path_probe(path);
}

static void put_move(struct rds_message *frame, const struct rds_stream *stream)
{
	const struct rds_move *move = &stream->failover.move;
	s64 pause_us = move->reason ? ktime_us_delta(ktime_get(), move->began) : 0;
	struct rds_wire_move value = {
		.incarnation = cpu_to_be64(stream->conn->rn->incarnation),
		.epoch = cpu_to_be64(stream->failover.epoch),
		.pause_us = cpu_to_be32(min_t(s64, pause_us, U32_MAX)),
		.reason = move->reason,
		.flags = stream->unsettled ? 0 : RDS_MOVE_SETTLED,
		.offers_version = cpu_to_be64(stream->conn->ticket->peer_version),
	};

	rds_item_put(frame, RDS_ITEM_MOVE, &value, sizeof(value));
}

static void put_offers(struct rds_message *frame, const struct rds_conn *conn)
{
	struct rds_wire_offers *value = rds_item_value(frame);
	const struct rds_offer *offer = conn->offers.offer;
	unsigned int i;

	value->token = cpu_to_be64(conn->ticket->token);
	value->version = cpu_to_be64(conn->offers_version);
	for (i = 0; i < conn->offers.count; i++, offer++) {
		value->offer[i] = (struct rds_wire_offer){
			.transports = offer->transports,
			.drained = offer->drained,
			.flags = offer->backup ? RDS_OFFER_BACKUP : 0,
		};
		memcpy(value->offer[i].addr, &offer->addr, sizeof(offer->addr));
	}
	rds_item_put(frame, RDS_ITEM_OFFERS, value, OFFERS_LEN(conn->offers.count));
}

/* Return: the RDS_SAY_* bits that are due and need not wait, which are then due no more. */
static unsigned long take_due(struct rds_link *link)
{
	struct rds_stream *stream = rds_link_stream(link);
	unsigned long *due = &rds_attempt(link)->probing.due;
	unsigned long ready = *due;

	/* Offers follow our greeting, as does everything on a link that does not join. */
	if (link != stream->link || !stream->carrier.map_sent)
		ready &= link->joins ? ~BIT(RDS_SAY_OFFERS) : 0;
	WRITE_ONCE(*due, *due & ~ready);
	return ready;
}

static void build(struct rds_message *frame, struct rds_link *link, unsigned long due)
{
	struct rds_stream *stream = rds_link_stream(link);
	u8 echo = stream->link && rds_link_is_held(stream->link) ? RDS_ECHO_STALLED : 0;
	__be64 token = cpu_to_be64(stream->conn->ticket->peer_token);

	if (due & BIT(RDS_SAY_MOVE))
		put_move(frame, stream);
	if (due & BIT(RDS_SAY_OFFERS))
		put_offers(frame, stream->conn);
	if (due & BIT(RDS_SAY_PROBE))
		rds_item_put(frame, RDS_ITEM_PROBE, &token,
			     link->joins && !link->dialled ? sizeof(token) : 0);
	if (due & BIT(RDS_SAY_ECHO))
		rds_item_put(frame, RDS_ITEM_ECHO, &echo, sizeof(echo));
	frame->len = frame->filled;
}

/* As rds_link_next(), for a link that has something due. */
struct rds_message *rds_path_frame_next(struct rds_link *link, struct rds_hdr *hdr)
{
	struct rds_stream *stream = rds_link_stream(link);
	struct rds_message *frame = NULL;
	unsigned long due;

	rds_stream_lock_both(stream);
	due = rds_link_is_open(link) ? take_due(link) : 0;
	if (!due)
		goto unlock;

	frame = rds_msg_alloc(MAX_FRAME_LEN, GFP_ATOMIC | __GFP_NOWARN);
	if (!frame) {
		rds_link_drop(link, RDS_REASON_RESOURCES);
		goto unlock;
	}
	build(frame, link, due);
	*hdr = (struct rds_hdr){
		.len = frame->len,
		.flags = RDS_HDR_CONG_MAP,
		.control = RDS_CONTROL_PATH,
	};
unlock:
	rds_stream_unlock_both(stream);
	return frame;
}

static void recv_offers(struct rds_conn *conn, const struct rds_wire_offers *value, u16 len)
{
	unsigned int i, count = (len - sizeof(*value)) / sizeof(*value->offer);
	struct rds_ticket *ticket = conn->ticket;
	struct rds_offers *offers = &ticket->peer;
	struct rds_offer offer;

	/* Each lane brings every version. */
	if (be64_to_cpu(value->version) < ticket->peer_version)
		return;
	ticket->peer_version = be64_to_cpu(value->version);
	ticket->peer_token = be64_to_cpu(value->token);

	offers->count = 0;
	for (i = 0; i < count && offers->count < ARRAY_SIZE(offers->offer); i++) {
		offer = (struct rds_offer){
			.addr = conn->key.faddr,
			.transports = value->offer[i].transports,
			.drained = value->offer[i].drained,
			.backup = value->offer[i].flags & RDS_OFFER_BACKUP,
		};
		if (i)
			memcpy(&offer.addr, value->offer[i].addr, sizeof(offer.addr));
		if (!i || rds_addr_is_global(&offer.addr))
			offers->offer[offers->count++] = offer;
	}
	rds_spares_replan(conn);
}

static void recv_probe(struct rds_stream *stream, struct rds_link *link)
{
	set_bit(RDS_SAY_ECHO, &rds_attempt(link)->probing.due);
	/* This has the transport transmit, and ends the peer's wait for an ack. */
	spin_lock(&stream->lock);
	link->status.ack_due = true;
	spin_unlock(&stream->lock);
}

static void recv_echo(struct rds_stream *stream, struct rds_link *link, u8 flags)
{
	struct rds_trunk *trunk = rds_attempt(link)->path->standing.trunk;
	struct rds_probing *probing = &rds_attempt(link)->probing;
	u64 silence_us = (u64)rds_sysctl(stream->conn->rn, silence_ms) * USEC_PER_MSEC;
	u32 us = clamp_t(s64, ktime_us_delta(ktime_get(), probing->asked_at), 1, S32_MAX);
	bool fresh = !probing->srtt_us || READ_ONCE(probing->doubted);

	if (!probing->pending)
		return;
	probing->pending = false;
	probing->answered = true;
	probing->answered_at = jiffies;
	WRITE_ONCE(probing->doubted, false);
	rds_trunk_heard(trunk, jiffies);
	rds_trunk_answered(trunk, jiffies - usecs_to_jiffies(us));

	probing->min_rtt_us = min_not_zero(probing->min_rtt_us, us);
	probing->srtt_us = probing->srtt_us ?: us;
	probing->srtt_us += ((s32)us - (s32)probing->srtt_us) / RTT_WEIGHT;
	if (fresh || (silence_us && us > silence_us + 2ULL * probing->min_rtt_us))
		probing->healthy_since = jiffies;
	rds_stamp_cap_age(&probing->healthy_since);

	/* The peer has a reason for its silence, which another path would not mend. */
	if (flags & RDS_ECHO_STALLED) {
		spin_lock(&stream->lock);
		stream->silence.since = jiffies;
		spin_unlock(&stream->lock);
	}
	if (fresh || stream->failover.search || probing->offering)
		rds_link_defer(link);
	probing->offering = false;
}

/* Is the link known to lead to the peer's kernel, if need be by @item? */
static bool is_proven(struct rds_link *link, const struct rds_item *item)
{
	struct rds_probing *probing = &rds_attempt(link)->probing;

	if (!link->joins || !link->dialled || link->join.answers)
		return true;
	if (!probing->proven && item->type == RDS_ITEM_PROBE && item->len >= sizeof(__be64))
		probing->proven = get_unaligned_be64(item->value) ==
				  rds_link_stream(link)->conn->ticket->token;
	return probing->proven;
}

/* Return: false if the link must end. */
static bool recv_item(struct rds_link *link, const struct rds_item *item)
{
	struct rds_stream *stream = rds_link_stream(link);

	switch (item->type) {
	case RDS_ITEM_OFFERS:
		if (item->len < OFFERS_LEN(1) || !rds_attempt(link)->greeted)
			return false;
		recv_offers(stream->conn, item->value, item->len);
		return true;
	case RDS_ITEM_PROBE:
		recv_probe(stream, link);
		return true;
	case RDS_ITEM_ECHO:
		if (item->len)
			recv_echo(stream, link, *(const u8 *)item->value);
		return item->len;
	case RDS_ITEM_MOVE:
		if (item->len < sizeof(struct rds_wire_move) || rds_attempt(link)->probing.summoned)
			return false;
		rds_failover_summoned(rds_attempt(link)->path, item->value);
		return true;
	default:
		return !item->critical;
	}
}

/* Takes over the reference on @frame. */
void rds_path_frame_receive(struct rds_link *link, struct rds_message *frame)
{
	struct rds_conn *conn = rds_link_stream(link)->conn;
	bool sound = frame->len <= RDS_ITEMS_MAX_LEN;
	struct rds_item item;
	u32 at, size;

	spin_lock_bh(&conn->lock);
	for (at = 0; sound && at < frame->len && !rds_link_dropped(link); at += size) {
		size = rds_item_decode(&item, rds_msg_at(frame, at), frame->len - at);
		sound = size && is_proven(link, &item) && recv_item(link, &item);
	}
	spin_unlock_bh(&conn->lock);

	rds_msg_put(frame);
	if (!sound)
		rds_link_drop(link, RDS_REASON_PROTOCOL);
}
