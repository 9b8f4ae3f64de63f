// SPDX-License-Identifier: GPL-2.0
/*
 * The connection managers and the cable. A channel has three streams towards
 * each end: CM messages, frames and local events. Each keeps its own order, and
 * nothing else is ordered. A packet takes no time unless it is made late.
 */

#include "world.h"

/* How long an adapter resends a frame before it reports an error. */
#define RETRY_TIME	2500

static unsigned int stream_of(const struct packet *packet)
{
	unsigned int class = max_t(u8, packet->type, PKT_DREQ);

	return (packet->channel * NR_NODES + packet->to) << 3 | class;
}

static bool end_exists(u8 state)
{
	return state != END_NONE && state != END_GONE;
}

/* Sorted by stream, so that the order of unrelated sends leaves no trace. */
static struct packet *enqueue(unsigned int channel, unsigned int to,
			      enum packet_type type, u32 delay)
{
	struct packet new = {
		.due = delay ? world.now + delay : 0,
		.channel = channel,
		.to = to,
		.type = type,
	};
	struct packet *at = world.packets + world.nr_packets;

	if (world.nr_packets++ == MAX_PACKETS)
		violation("more than %d packets are in flight", MAX_PACKETS);
	for (; at > world.packets && stream_of(at - 1) > stream_of(&new); at--)
		*at = at[-1];
	*at = new;
	return at;
}

void fabric_lose(unsigned int index)
{
	memmove(&world.packets[index], &world.packets[index + 1],
		(--world.nr_packets - index) * sizeof(struct packet));
}

static void report_error(unsigned int channel, unsigned int to, u32 delay)
{
	for (unsigned int i = 0; i < world.nr_packets; i++) {
		struct packet *packet = &world.packets[i];

		if (packet->channel == channel && packet->to == to &&
		    packet->type == PKT_ERROR) {
			packet->due = min(packet->due, world.now + delay);
			return;
		}
	}
	enqueue(channel, to, PKT_ERROR, delay);
}

/* Begin an attempt. Return: its channel. */
unsigned int fabric_open(void)
{
	for (unsigned int i = 0; i < CHANNELS_PER_NODE; i++) {
		unsigned int channel = self * CHANNELS_PER_NODE + i;

		if (world.channels[channel].state[self] != END_NONE)
			continue;
		world.channels[channel].state[self] = END_RESOLVING;
		enqueue(channel, self, PKT_RESOLVED, 0);
		return channel;
	}
	violation("more than %d attempts at once", CHANNELS_PER_NODE);
}

/* Send a CM message. The CM ignores one that does not fit the end's state. */
void fabric_send(unsigned int channel, enum packet_type type, u8 status,
		 const void *data, size_t len)
{
	u8 *state = &world.channels[channel].state[self];
	struct packet *packet;

	if (*state == END_OVER)
		return;
	if (type == PKT_REQ)
		*state = END_ASKING;
	else if (type == PKT_REP)
		*state = END_REPLIED;
	else
		*state = type == PKT_RTU ? END_UP : END_OVER;
	if (is_away(self))
		return;

	packet = enqueue(channel, !self, type, 0);
	packet->status = status;
	if (len)
		memcpy(packet->data, data, len);
	trace_packet("sends", packet);
}

void fabric_send_frame(unsigned int channel, const struct rds_hdr *hdr)
{
	struct packet *packet = enqueue(channel, !self, PKT_FRAME, 0);

	rds_hdr_encode(&packet->frame, hdr);
	trace_packet("sends", packet);
}

static void end_vanishes(unsigned int channel)
{
	struct channel *chan = &world.channels[channel];

	chan->state[self] = END_GONE;
	chan->id[self] = NULL;
	/* A legacy node has no heartbeat. Its next send would tell it. */
	if (world.nodes[!self].kind != OURS && end_exists(chan->state[!self]))
		report_error(channel, !self, CM_GIVE_UP);
}

/* Destroy our end, at whatever stage. */
void fabric_close(unsigned int channel)
{
	switch (world.channels[channel].state[self]) {
	case END_ASKING:
		fabric_send(channel, PKT_REJ, IB_CM_REJ_TIMEOUT, NULL, 0);
		break;
	case END_ASKED:
	case END_REPLIED:
		fabric_send(channel, PKT_REJ, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0);
		break;
	case END_UP:
		fabric_send(channel, PKT_DREQ, 0, NULL, 0);
		break;
	}
	end_vanishes(channel);
}

/* Would the packet be delivered next in its stream, once it is due? */
bool fabric_is_next(unsigned int index)
{
	const struct packet *packet = &world.packets[index];
	const struct node *to = &world.nodes[packet->to];

	if (index && stream_of(packet - 1) == stream_of(packet))
		return false;
	if (packet->type != PKT_FRAME)
		return true;
	if (to->kind == OURS)
		return transport_is_open(packet->channel, packet->to);
	return world.channels[packet->channel].state[packet->to] == END_UP;
}

/* Return: false if the CM keeps the packet to itself. */
static bool cm_receive(const struct packet *packet)
{
	u8 *state = &world.channels[packet->channel].state[self];

	if (*state == END_GONE)
		return false;

	switch (packet->type) {
	case PKT_REQ:
		*state = END_ASKED;
		if (!this_node()->unloading)
			return true;
		fabric_send(packet->channel, PKT_REJ, IB_CM_REJ_INVALID_SERVICE_ID,
			    NULL, 0);
		fabric_close(packet->channel);
		return false;
	case PKT_REP:
		if (*state != END_ASKING)
			return false;
		fabric_send(packet->channel, PKT_RTU, 0, NULL, 0);
		return true;
	case PKT_RTU:
		if (*state != END_REPLIED)
			return false;
		*state = END_UP;
		return true;
	case PKT_REJ:
	case PKT_DREQ:
		if (!end_exists(*state) || *state == END_OVER)
			return false;
		*state = END_OVER;
		return true;
	default:
		return true;
	}
}

void fabric_deliver(unsigned int index)
{
	struct packet packet = world.packets[index];

	fabric_lose(index);
	trace_packet("gets", &packet);
	if (!cm_receive(&packet))
		return;
	if (this_node()->kind == OURS)
		transport_receive(&packet);
	else
		legacy_receive(&packet);
}

/* The queue pairs fail. This node hears at once, the other when it sends. */
void fabric_break(unsigned int channel)
{
	world.channels[channel].broken = true;
	report_error(channel, self, 0);
}

/* The node loses its device, or with @forget everything, and tells nobody. */
void fabric_cut_off(bool forget)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(world.channels); i++) {
		if (!end_exists(world.channels[i].state[self]))
			continue;
		if (forget)
			end_vanishes(i);
		else
			world.channels[i].state[self] = END_OVER;
	}
}

static bool can_arrive(const struct packet *packet)
{
	const struct channel *chan = &world.channels[packet->channel];

	if (packet->type == PKT_FRAME && chan->broken)
		return false;
	if (is_away(packet->to) && packet->due < world.nodes[packet->to].away_until)
		return false;
	return chan->state[packet->to] != END_GONE;
}

/* After each move: forget what can have no effect any more. */
void fabric_tidy(void)
{
	unsigned int i = 0, busy = 0;

	while (i < world.nr_packets) {
		struct packet packet = world.packets[i];

		if (can_arrive(&packet)) {
			busy |= BIT(packet.channel);
			i++;
			continue;
		}
		fabric_lose(i);
		if (packet.type == PKT_FRAME &&
		    end_exists(world.channels[packet.channel].state[!packet.to])) {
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
