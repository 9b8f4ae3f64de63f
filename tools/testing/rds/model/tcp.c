// SPDX-License-Identifier: GPL-2.0
/*
 * The TCP transport of our nodes. The path manager and the frames are the real
 * ones; this file follows what net/rds/tcp/ does with its sockets around them.
 * Every caller is trusted, as to the core a query only makes it late.
 */

#include "tcp/frame.h"
#include "tcp/manager.h"
#include "world.h"

/* As in net/rds/tcp/, but that the listener polls less often. */
#define QUIET_TIME	100
#define POLL_TIME	500
#define SETTLE_TIME	3000
#define SILENT_TIME	5000
#define HOLD_TIME	60000

/* The fields are those of &struct rds_tcp_link. */
struct tcp_link {
	struct rds_link link;
	struct mutex sock_lock; /* keeps packets from interrupting a read */
	bool has_socket;
	u8 channel;
	struct rds_tcp_arrival arrival;
	bool asking;
	bool named;
	bool connected;
	bool asked;
	bool probed;
	bool started;
	bool met;
	enum rds_reason error;
	unsigned long quiet_until;
	u64 acked;
};

#define tcp_link(l) container_of(l, struct tcp_link, link)

static bool peer_is_new(const struct tcp_link *tl)
{
	return tl->met && !tl->link.legacy;
}

static enum end_state socket_state(unsigned int channel)
{
	return world.channels[channel].state[self];
}

/* Sending */

static void model_transmit(struct rds_link *link)
{
	struct tcp_link *tl = tcp_link(link);
	struct frame frame;
	struct rds_hdr hdr;

	while (node_next_frame(tl->channel, &hdr, &frame) ||
	       (peer_is_new(tl) && rds_link_next_ack(link, &hdr))) {
		if (link->legacy) {
			hdr.ack = 0;
			hdr.flags &= ~RDS_HDR_ACK_REQUIRED;
		}
		rds_tcp_frame_encode(&frame.wire, &hdr,
				     link->legacy || tl->started ? RDS_TCP_UNNAMED : link->index);
		tl->started = true;
		fabric_send_frame(tl->channel, &frame);
	}
}

static void locked_transmit(struct rds_link *link)
{
	spin_lock_bh(&tcp_link(link)->sock_lock);
	model_transmit(link);
	spin_unlock_bh(&tcp_link(link)->sock_lock);
}

/* TCP's acks free messages once the peer has shown that it is a legacy one. */
static void report_acked(struct tcp_link *tl)
{
	if (tl->link.legacy && tl->acked)
		rds_link_heard(&tl->link, tl->acked);
}

/* Receiving */

static enum rds_reason check_first(struct tcp_link *tl, const struct rds_tcp_frame *frame)
{
	if (frame->lane == RDS_TCP_UNNAMED)
		return tl->named ? RDS_REASON_PROTOCOL : RDS_REASON_NONE;
	if (frame->lane == tl->link.index)
		return RDS_REASON_NONE;
	violation("a new peer's link is on the wrong lane");
}

static void settle(struct tcp_link *tl, const struct rds_hdr *hdr)
{
	struct rds_ext ext = rds_ext_decode(hdr);
	unsigned int width = clamp_t(u16, ext.nr_paths, 1, NR_LANES);

	rds_link_settled(&tl->link, width,
			 rds_tcp_legacy_memo(width, ext.sport_idx, tl->arrival.port,
					     tl->link.index));
}

static void meet_peer(struct tcp_link *tl, const struct rds_hdr *hdr)
{
	if (tl->link.legacy) {
		report_acked(tl);
		rds_link_defer(&tl->link);
	} else {
		rds_link_heard(&tl->link, hdr->ack);
		rds_link_settled(&tl->link, NR_LANES, RDS_TCP_MEMO_NEW);
	}
}

/* Return: false if the lane is stalled. */
static bool read_frame(struct tcp_link *tl, struct frame raw)
{
	struct rds_link *link = &tl->link;
	struct rds_tcp_frame frame;
	bool first = !tl->met;

	if (rds_tcp_frame_decode(&frame, &raw.wire) || frame.kind == RDS_TCP_REQUEST ||
	    (frame.kind == RDS_TCP_ACK && !peer_is_new(tl)) || (first && check_first(tl, &frame)))
		violation("a link ends for a breach of the protocol");

	rds_link_heard(link, peer_is_new(tl) ? frame.hdr.ack : 0);
	if (frame.kind == RDS_TCP_ACK) {
		rds_link_receive_ack(link, &frame.hdr);
		return true;
	}
	if (frame.kind != RDS_TCP_MAP)
		check_pairing(tl->channel);

	tl->met = true;
	if (first)
		link->legacy = frame.lane == RDS_TCP_UNNAMED;
	if (!node_receive(link, &frame.hdr, &raw))
		return false;
	if (first)
		meet_peer(tl, &frame.hdr);
	if (link->legacy &&
	    (frame.kind == RDS_TCP_REPLY || (frame.kind == RDS_TCP_PROBE && !link->dialled)))
		settle(tl, &frame.hdr);
	return true;
}

/* Return: false if something is left in the socket. */
static bool read_socket(struct tcp_link *tl)
{
	struct frame *frame;

	spin_lock_bh(&tl->sock_lock);
	while ((frame = fabric_peek(tl->channel)) && read_frame(tl, *frame))
		fabric_consume(tl->channel);
	if (peer_is_new(tl) && rds_link_owes_ack(&tl->link))
		model_transmit(&tl->link);
	spin_unlock_bh(&tl->sock_lock);
	return !frame;
}

/* The life of a link */

static void take_socket(struct tcp_link *tl, unsigned int channel)
{
	tl->has_socket = true;
	tl->channel = channel;
	world.channels[channel].owner[self] = &tl->link;
}

static void model_dial(struct rds_link *link)
{
	struct tcp_link *tl = tcp_link(link);

	tl->asking = !rds_tcp_is_smaller(&link->key);
	tl->named = tl->asking;
	if (rds_link_dropped(link))
		return;
	if (allocation_fails()) {
		rds_link_drop(link, RDS_REASON_RESOURCES);
		return;
	}
	take_socket(tl, tcp_connect(link->index));
	world.channels[tl->channel].lane[self] = link->index + 1;
}

static void model_accept(struct rds_link *link)
{
	rds_link_established(link);
}

static void probe_if_legacy(struct tcp_link *tl)
{
	if (tl->probed)
		return;
	if (!tl->quiet_until)
		tl->quiet_until = (jiffies + QUIET_TIME) ?: 1;
	if (tl->met ? tl->link.legacy : !tl->named && time_after(jiffies, tl->quiet_until)) {
		tl->probed = true;
		rds_link_probe(&tl->link);
	}
}

static bool model_service(struct rds_link *link)
{
	struct tcp_link *tl = tcp_link(link);
	bool open = rds_link_is_open(link);
	struct frame request = {};

	if (rds_link_dropped(link))
		return true;
	if (open)
		read_socket(tl);

	if (socket_state(tl->channel) == END_OVER) {
		rds_link_drop(link, tl->error ?: RDS_REASON_CLOSED);
	} else if (socket_state(tl->channel) == END_UP && open) {
		probe_if_legacy(tl);
	} else if (socket_state(tl->channel) == END_UP && tl->asking && !tl->asked) {
		tl->asked = true;
		rds_tcp_request_encode(&request.wire, link->index);
		fabric_send_frame(tl->channel, &request);
	}
	return true;
}

static bool model_drain(struct rds_link *link)
{
	struct tcp_link *tl = tcp_link(link);

	if (!tl->has_socket || tl->named)
		return true;
	tcp_abort(tl->channel);
	return read_socket(tl) || peer_is_new(tl);
}

static void model_close(struct rds_link *link)
{
	struct tcp_link *tl = tcp_link(link);

	if (!rds_link_in_worker(link))
		violation("a link is closed outside its worker");
	preemption_point();
	note("closes the link of lane %u: %s", link->index,
	     rds_reason_name(atomic_read(&link->status.reason)));
	if (tl->has_socket)
		tcp_close(tl->channel);
}

/* The socket's callbacks */
static void link_event(struct tcp_link *tl, const struct packet *packet)
{
	struct rds_link *link = &tl->link;

	switch (packet->type) {
	case PKT_SYN_ACK:
		tl->connected = true;
		if (tl->asking)
			rds_link_defer(link);
		else
			rds_link_established(link);
		return;
	case PKT_FRAME:
		if (rds_link_is_open(link))
			read_socket(tl);
		else if (tl->asking)
			rds_link_established(link);
		return;
	case PKT_ACK:
		tl->acked = packet->acked;
		report_acked(tl);
		return;
	case PKT_RST:
		if (link->dialled && !tl->connected)
			tl->error = RDS_REASON_NO_LISTENER;
		else if (tl->asking && !rds_link_is_open(link))
			tl->error = RDS_REASON_BUSY;
		break;
	default:
		tl->error = RDS_REASON_TIMEOUT;
	}
	rds_link_defer(link);
}

/* The manager takes a peer that it does not know for one with eight lanes. */
static int place_link(const struct rds_lanes *lanes, struct rds_link *link)
{
	int index = rds_tcp_lane_for(lanes, &tcp_link(link)->arrival);

	return index < NR_LANES ? index : -EBUSY;
}

static const struct rds_path_manager manager = {
	.state_size	= sizeof(struct rds_tcp_peer),
	.wanted		= rds_tcp_lane_wanted,
	.place		= place_link,
	.event		= rds_tcp_lane_event,
	.reset		= rds_tcp_lane_reset,
};

struct rds_transport tcp_transport = {
	.name		= "model",
	.id		= RDS_TRANS_TCP,
	.nr_lanes	= NR_LANES,
	.features	= RDS_FEATURE_PATHS,
	.carriers	= BIT(RDS_TRANS_TCP),
	.link_size	= sizeof(struct tcp_link),
	.manager	= &manager,
	.dial		= model_dial,
	.accept		= model_accept,
	.service	= model_service,
	.transmit	= locked_transmit,
	.drain		= model_drain,
	.close		= model_close,
};

/* The listener */

static void caller_forget(struct listener *ls, struct caller *c)
{
	struct caller *last = &ls->callers[--ls->count];

	memmove(c, c + 1, (last - c) * sizeof(*c));
	memset(last, 0, sizeof(*last));
}

/* Return: true if the core has taken the connection over. */
static bool caller_hand_over(const struct caller *c, unsigned int index, bool spoke)
{
	struct channel *chan = &world.channels[c->channel];
	struct rds_conn_key key = node_key(self);
	struct rds_link *link = rds_link_alloc(&tcp_transport, current_net(), &key);
	struct tcp_link *tl;

	if (!link)
		return false;
	tl = tcp_link(link);
	tl->named = index != RDS_ANY_LANE;
	tl->arrival.port = chan->port;
	tl->arrival.silent = !spoke;
	tl->arrival.overdue = spoke && world.now > c->since + SETTLE_TIME;
	if (rds_link_incoming(&tcp_transport, link, index)) {
		kfree(rds_attempt(link));
		return false;
	}
	/* The lane of an overdue caller is a guess. */
	world.may_cross |= tl->arrival.overdue;
	/* And one from a past life of the peer resends what we have forgotten. */
	world.crossed |= !tl->named && !chan->lane[!self];
	take_socket(tl, c->channel);
	chan->lane[self] = link->index + 1;
	note("gives link %u to lane %u", c->channel, link->index);
	return true;
}

static void ask_for_link(void)
{
	struct rds_conn_key key = node_key(self);

	rds_peer_wants_link(&tcp_transport, current_net(), &key);
}

/* Return: when to look at the caller again; 0 if it has gone. */
static u32 serve_unnamed(struct listener *ls, struct caller *c, bool spoke)
{
	u32 quiet_until = c->since + QUIET_TIME;

	if (!spoke && world.now < quiet_until)
		return quiet_until;
	if (c == ls->callers && caller_hand_over(c, RDS_ANY_LANE, spoke))
		return 0;
	if (world.now < quiet_until)
		return quiet_until;

	/* Its lane may be held by a link that the peer has lost. */
	if (spoke && !c->reported) {
		c->reported = true;
		ask_for_link();
	}
	return world.now + POLL_TIME - (world.now - quiet_until) % POLL_TIME;
}

/* Return: likewise. */
static u32 caller_serve(struct listener *ls, struct caller *c)
{
	const struct frame *first = fabric_peek(c->channel);
	int lane = first ? first->wire.lane - 1 : RDS_TCP_UNNAMED;
	u32 limit = c->since + (first ? HOLD_TIME : SILENT_TIME);
	bool ended = socket_state(c->channel) != END_UP;
	bool from_larger = !self;

	if (lane != RDS_TCP_UNNAMED) {
		if (from_larger)
			fabric_consume(c->channel);
		if (!ended && caller_hand_over(c, lane, true))
			return 0;
	} else if (from_larger && ended) {
		ask_for_link();
	} else if ((first || !ended) && world.now < limit) {
		if (!first && (from_larger || world.channels[c->channel].privileged))
			return limit;
		return serve_unnamed(ls, c, first);
	}
	tcp_close(c->channel);
	return 0;
}

static void listener_work(struct work_struct *work)
{
	struct listener *ls = &this_node()->listener;
	struct caller *c = ls->callers;
	u32 next = NEVER, due;

	mutex_lock(&ls->lock);
	while (c < ls->callers + ls->count) {
		due = caller_serve(ls, c);
		if (due) {
			next = min(next, due);
			c++;
		} else {
			caller_forget(ls, c);
		}
	}
	cancel_delayed_work_sync(&ls->work);
	if (next != NEVER)
		queue_delayed_work(rds_workqueue, &ls->work, next - world.now);
	mutex_unlock(&ls->lock);
}

void tcp_listen(void)
{
	INIT_DELAYED_WORK(&this_node()->listener.work, listener_work);
}

void tcp_unlisten(void)
{
	struct listener *ls = &this_node()->listener;

	while (ls->count) {
		tcp_close(ls->callers->channel);
		caller_forget(ls, ls->callers);
	}
	cancel_delayed_work_sync(&ls->work);
}

/* The listener's work runs at once: to delay it is to delay the packet. */
void tcp_receive(const struct packet *packet)
{
	struct rds_link *link = world.channels[packet->channel].owner[self];
	struct listener *ls = &this_node()->listener;

	if (link) {
		link_event(tcp_link(link), packet);
		return;
	}
	if (packet->type == PKT_SYN) {
		assert(ls->count < ARRAY_SIZE(ls->callers));
		ls->callers[ls->count].channel = packet->channel;
		ls->callers[ls->count++].since = world.now;
	}
	listener_work(&ls->work.work);
}
