// SPDX-License-Identifier: GPL-2.0
/*
 * A node's TCP. A segment is one whole frame, which is acknowledged on arrival
 * and waits in the socket until it is read, even after a reset. The listener
 * has a connection as soon as the SYN has come, and every close is a reset.
 */

#include "world.h"

static void send_segment(unsigned int channel, enum packet_type type, u64 acked)
{
	struct packet *packet = fabric_enqueue(channel, !self, type);

	packet->acked = acked;
	trace_packet("sends", packet);
}

/* Return: the channel. */
unsigned int tcp_connect(u8 port)
{
	unsigned int channel = fabric_open(END_ASKING);

	world.channels[channel].port = port;
	world.channels[channel].privileged = is_ours(self);
	world.channels[channel].broken = is_away(self);
	send_segment(channel, PKT_SYN, 0);
	return channel;
}

void tcp_abort(unsigned int channel)
{
	u8 *state = &world.channels[channel].state[self];

	if (*state != END_OVER)
		send_segment(channel, PKT_RST, 0);
	*state = END_OVER;
}

void tcp_close(unsigned int channel)
{
	if (this_node()->unloading)
		check_unread_lost();
	tcp_abort(channel);
	fabric_end_vanishes(channel);
}

static void take_frame(const struct packet *packet)
{
	struct rds_hdr hdr;

	fabric_enqueue(packet->channel, self, PKT_UNREAD)->frame = packet->frame;
	/* Between two nodes of ours, TCP's acks mean nothing. */
	rds_hdr_decode(&hdr, &packet->frame.wire);
	if (hdr.seq && !rds_hdr_is_map(&hdr) && !(is_ours(self) && is_ours(!self)))
		send_segment(packet->channel, PKT_ACK, hdr.seq);
}

/* Return: false if TCP keeps the packet to itself. */
bool tcp_input(const struct packet *packet)
{
	u8 *state = &world.channels[packet->channel].state[self];

	if (packet->type == PKT_SYN) {
		*state = END_UP;
		if (this_node()->unloading) {
			tcp_close(packet->channel);
			return false;
		}
		send_segment(packet->channel, PKT_SYN_ACK, 0);
		return true;
	}
	if (*state != END_ASKING && *state != END_UP)
		return false;

	if (packet->type == PKT_SYN_ACK)
		*state = END_UP;
	else if (packet->type == PKT_FRAME)
		take_frame(packet);
	else if (packet->type != PKT_ACK)
		*state = END_OVER;
	return true;
}
