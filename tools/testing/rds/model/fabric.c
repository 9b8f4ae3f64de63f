// SPDX-License-Identifier: GPL-2.0
/*
 * The fabric. A channel has several queues towards each end: CM messages, frames
 * and operations or TCP segments, answers, and local events. Each keeps its own order,
 * and nothing else is ordered. A packet takes no time unless it is made late.
 */

#include "world.h"

static unsigned int queue_of(const struct packet *packet)
{
	unsigned int class = packet->type;

	if (class < PKT_DONE)
		class = class < PKT_FRAME ? PKT_REQ : PKT_FRAME;
	return (packet->channel * NR_NODES + packet->to) << 5 | class;
}

/* Sorted by queue, so that the order of unrelated sends leaves no trace. */
struct packet *fabric_enqueue(unsigned int channel, unsigned int to, enum packet_type type)
{
	struct packet new = { .channel = channel, .to = to, .type = type };
	struct packet *at = world.packets + world.nr_packets;

	if (world.nr_packets++ == MAX_PACKETS)
		violation("more than %d packets are in flight", MAX_PACKETS);
	for (; at > world.packets && queue_of(at - 1) > queue_of(&new); at--)
		*at = at[-1];
	memset(at, 0, sizeof(*at));
	memcpy(at, &new, offsetof(struct packet, data));
	return at;
}

void fabric_lose(unsigned int index)
{
	memmove(&world.packets[index], &world.packets[index + 1],
		(--world.nr_packets - index) * sizeof(struct packet));
}

static void report_error(unsigned int channel, unsigned int to, u32 delay)
{
	u32 due = delay ? world.now + delay : 0;

	for (unsigned int i = 0; i < world.nr_packets; i++) {
		struct packet *packet = &world.packets[i];

		if (packet->channel == channel && packet->to == to &&
		    packet->type == PKT_ERROR) {
			packet->due = min(packet->due, due);
			return;
		}
	}
	fabric_enqueue(channel, to, PKT_ERROR)->due = due;
}

/* Begin an attempt, with our end in @state. Return: its channel. */
unsigned int fabric_open(enum end_state state)
{
	for (unsigned int i = 0; i < CHANNELS_PER_NODE; i++) {
		unsigned int channel = self * CHANNELS_PER_NODE + i;

		if (world.channels[channel].state[self] != END_NONE)
			continue;
		world.channels[channel].state[self] = state;
		return channel;
	}
	violation("more than %d attempts at once", CHANNELS_PER_NODE);
}

/* Return: the packet to fill in, or NULL if our end can send no more. */
struct packet *fabric_send(unsigned int channel, enum packet_type type)
{
	const struct channel *chan = &world.channels[channel];

	if (world.tcp ? chan->state[self] != END_UP : chan->failed[self])
		return NULL;
	return fabric_enqueue(channel, !self, type);
}

/* Return: likewise. */
struct packet *fabric_send_frame(unsigned int channel, const struct frame *frame)
{
	struct packet *packet = fabric_send(channel, PKT_FRAME);

	if (packet) {
		packet->frame = *frame;
		trace_packet("sends", packet);
	}
	return packet;
}

/* Return: the index of the first such packet for this node, or -1. */
int fabric_find(unsigned int channel, enum packet_type type)
{
	for (unsigned int i = 0; i < world.nr_packets; i++) {
		const struct packet *packet = &world.packets[i];

		if (packet->type == type && packet->channel == channel && packet->to == self)
			return i;
	}
	return -1;
}

/* Return: the next unread frame, good until anything is sent; or NULL. */
struct frame *fabric_peek(unsigned int channel)
{
	int index = fabric_find(channel, PKT_UNREAD);

	return index < 0 ? NULL : &world.packets[index].frame;
}

void fabric_consume(unsigned int channel)
{
	fabric_lose(fabric_find(channel, PKT_UNREAD));
}

static bool is_request(const struct packet *packet)
{
	return packet->type == PKT_FRAME || packet->type == PKT_OP;
}

/* One of this node's reads has been answered. */
void fabric_lower_fences(unsigned int channel)
{
	for (unsigned int i = 0; i < world.nr_packets; i++) {
		struct packet *packet = &world.packets[i];

		if (is_request(packet) && packet->channel == channel && packet->to != self)
			packet->fence -= !!packet->fence;
	}
}

/* This node's queue pair has refused an operation, and takes and sends no more. */
void fabric_fail(unsigned int channel)
{
	world.channels[channel].failed[self] = true;
	report_error(channel, self, 0);
}

void fabric_end_vanishes(unsigned int channel)
{
	struct channel *chan = &world.channels[channel];
	bool has_heartbeat = is_ours(!self) && (is_ours(self) || !world.tcp);

	chan->state[self] = END_GONE;
	chan->owner[self] = NULL;
	/* TCP's keepalive would tell the other end, or its next send. */
	if (!has_heartbeat && end_exists(chan->state[!self]))
		report_error(channel, !self, CM_GIVE_UP);
}

/* A device takes frames that a dropped link will never read, and runs what follows. */
static bool op_is_next(const struct packet *op, struct rds_link *link)
{
	for (const struct packet *p = op; p-- > world.packets && queue_of(p) == queue_of(op);)
		if (!rds_link_dropped(link) || p->type == PKT_OP || p->fence || p->due > world.now)
			return false;
	return true;
}

static bool has_unread(unsigned int channel, unsigned int node)
{
	for (unsigned int i = 0; i < world.nr_packets; i++) {
		const struct packet *packet = &world.packets[i];

		if (packet->type == PKT_UNREAD && packet->channel == channel && packet->to == node)
			return true;
	}
	return false;
}

/* Would the packet be delivered next in its queue, once it is due? */
bool fabric_is_next(unsigned int index)
{
	const struct packet *packet = &world.packets[index];
	bool first = !index || queue_of(packet - 1) != queue_of(packet);
	struct rds_link *link;

	if (world.channels[packet->channel].failed[packet->to] &&
	    (is_request(packet) || packet->type == PKT_DONE))
		return false;
	if (!is_request(packet) || world.tcp)
		return first && packet->type != PKT_UNREAD;
	if (packet->fence)
		return false;
	if (!is_ours(packet->to))
		return first && world.channels[packet->channel].state[packet->to] == END_UP;

	link = rdma_link_at(packet->channel, packet->to);
	if (!link || !link->status.open)
		return false;
	if (packet->type == PKT_OP)
		return op_is_next(packet, link);
	/* Otherwise frames are held, which is the same as not having arrived. */
	return first && (rds_link_is_open(link) || old_link_delivers) &&
	       !has_unread(packet->channel, packet->to);
}

static bool is_message(const struct packet *packet)
{
	return packet->type == PKT_FRAME && packet->frame.wire.seq &&
	       packet->frame.wire.flags != RDS_HDR_CONG_MAP;
}

void fabric_deliver(unsigned int index)
{
	struct packet packet = world.packets[index];

	fabric_lose(index);
	trace_packet("gets", &packet);
	if (world.channels[packet.channel].in_flight[!self] && is_message(&packet))
		fabric_enqueue(packet.channel, !self, PKT_SENT);

	if (packet.type == PKT_OP)
		qp_run_op(&packet);
	else if (packet.type == PKT_DONE)
		qp_complete(&packet);
	else if (packet.type == PKT_SENT)
		node_frame_sent(packet.channel);
	else if (world.tcp && tcp_input(&packet))
		(is_ours(self) ? tcp_receive : tcp_legacy_receive)(&packet);
	else if (!world.tcp && cm_receive(&packet))
		(is_ours(self) ? rdma_receive : rdma_legacy_receive)(&packet);
}

/* No frame passes any more. This node hears at once, the other when it sends. */
void fabric_break(unsigned int channel)
{
	world.channels[channel].broken = true;
	report_error(channel, self, 0);
}

/* The node loses its device, or with @forget everything, and tells nobody. */
void fabric_cut_off(bool forget)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(world.channels); i++) {
		if (forget)
			world.channels[i].lane[self] = 0;
		if (!end_exists(world.channels[i].state[self]))
			continue;
		if (forget)
			fabric_end_vanishes(i);
		else if (world.tcp)
			fabric_break(i);
		else
			world.channels[i].state[self] = END_OVER;
	}
}

static bool is_cut(const struct channel *chan)
{
	return world.now < world.cables[chan->cable].cut_until;
}

static bool can_arrive(const struct packet *packet)
{
	const struct channel *chan = &world.channels[packet->channel];
	bool local = packet->type >= PKT_RESOLVED;

	if (chan->state[packet->to] == END_GONE)
		return false;
	if (!local && is_cut(chan))
		return false;
	if (local && world.tcp)
		return true;
	if (!local && packet->type >= PKT_FRAME && (chan->broken || chan->failed[packet->to]))
		return false;
	return !is_away(packet->to) || packet->due >= world.nodes[packet->to].away_until;
}

static bool is_resent(enum packet_type type)
{
	return type == PKT_FRAME || type == PKT_OP || type == PKT_SYN || type == PKT_SYN_ACK;
}

/* After each move: forget what can have no effect any more. */
void fabric_tidy(void)
{
	unsigned int i = 0, busy = 0;

	while (i < world.nr_packets) {
		struct packet packet = world.packets[i];
		struct channel *chan = &world.channels[packet.channel];
		u32 held = world.cables[chan->cable].holds_until[packet.to];

		if (can_arrive(&packet)) {
			if (held > max(world.now, packet.due) && packet.type < PKT_RESOLVED)
				world.packets[i].due = held;
			busy |= BIT(packet.channel);
			i++;
			continue;
		}
		fabric_lose(i);
		/* Nothing follows the gap, once the cable is whole again. */
		chan->broken |= is_cut(chan) && packet.type >= PKT_FRAME && packet.type <= PKT_DONE;
		if (is_resent(packet.type) && end_exists(chan->state[!packet.to])) {
			/* TCP delivers nothing that follows a gap. */
			chan->broken |= world.tcp && chan->state[packet.to] != END_GONE;
			report_error(packet.channel, !packet.to, RETRY_TIME);
			i = 0;
		} else if (packet.type == PKT_DONE && end_exists(chan->state[packet.to])) {
			report_error(packet.channel, packet.to, RETRY_TIME);
			i = 0;
		}
	}

	for (i = 0; i < ARRAY_SIZE(world.channels); i++) {
		struct channel *chan = &world.channels[i];

		if (!(busy & BIT(i)) && !end_exists(chan->state[0]) &&
		    !end_exists(chan->state[1]))
			memset(chan, 0, sizeof(*chan));
	}
}
