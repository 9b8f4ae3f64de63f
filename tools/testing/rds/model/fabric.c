// SPDX-License-Identifier: GPL-2.0
/*
 * The cable. A channel has several queues towards each end: CM messages, frames
 * or TCP segments, and local events. Each keeps its own order, and nothing else
 * is ordered. A packet takes no time unless it is made late.
 */

#include "world.h"

static unsigned int queue_of(const struct packet *packet)
{
	unsigned int class = packet->type;

	if (class < PKT_RESOLVED)
		class = class < PKT_FRAME ? PKT_REQ : PKT_FRAME;
	return (packet->channel * NR_NODES + packet->to) << 4 | class;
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

void fabric_send_frame(unsigned int channel, const struct frame *frame)
{
	struct packet *packet;

	if (world.tcp && world.channels[channel].state[self] != END_UP)
		return;
	packet = fabric_enqueue(channel, !self, PKT_FRAME);
	packet->frame = *frame;
	trace_packet("sends", packet);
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

/* Would the packet be delivered next in its queue, once it is due? */
bool fabric_is_next(unsigned int index)
{
	const struct packet *packet = &world.packets[index];
	const struct rds_link *link;

	if (packet->type == PKT_UNREAD || (index && queue_of(packet - 1) == queue_of(packet)))
		return false;
	if (packet->type != PKT_FRAME || world.tcp)
		return true;
	if (!is_ours(packet->to))
		return world.channels[packet->channel].state[packet->to] == END_UP;

	/* Until then frames are held, which is the same as not having arrived. */
	link = rdma_link_at(packet->channel, packet->to);
	return link && rds_link_is_open(link);
}

void fabric_deliver(unsigned int index)
{
	struct packet packet = world.packets[index];

	fabric_lose(index);
	trace_packet("gets", &packet);
	if (world.tcp && tcp_input(&packet))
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

static bool can_arrive(const struct packet *packet)
{
	const struct channel *chan = &world.channels[packet->channel];
	bool local = packet->type >= PKT_RESOLVED;

	if (chan->state[packet->to] == END_GONE)
		return false;
	if (local && world.tcp)
		return true;
	if (!local && packet->type >= PKT_FRAME && chan->broken)
		return false;
	return !is_away(packet->to) || packet->due >= world.nodes[packet->to].away_until;
}

static bool is_resent(enum packet_type type)
{
	return type == PKT_FRAME || type == PKT_SYN || type == PKT_SYN_ACK;
}

/* After each move: forget what can have no effect any more. */
void fabric_tidy(void)
{
	unsigned int i = 0, busy = 0;

	while (i < world.nr_packets) {
		struct packet packet = world.packets[i];
		struct channel *chan = &world.channels[packet.channel];

		if (can_arrive(&packet)) {
			busy |= BIT(packet.channel);
			i++;
			continue;
		}
		fabric_lose(i);
		if (is_resent(packet.type) && end_exists(chan->state[!packet.to])) {
			/* TCP delivers nothing that follows a gap. */
			chan->broken |= world.tcp && chan->state[packet.to] != END_GONE;
			report_error(packet.channel, !packet.to, RETRY_TIME);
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
