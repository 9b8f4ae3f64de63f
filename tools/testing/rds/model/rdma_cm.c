// SPDX-License-Identifier: GPL-2.0
/* The RDMA connection manager of a node. */

#include "world.h"

/* Begin an attempt. Return: its channel. */
unsigned int cm_open(void)
{
	unsigned int channel = fabric_open(END_RESOLVING);
	u32 time = world.scenario->dial_time;

	fabric_enqueue(channel, self, PKT_RESOLVED)->due = time ? world.now + time : 0;
	return channel;
}

/* Send a CM message. The CM ignores one that does not fit the end's state. */
void cm_send(unsigned int channel, enum packet_type type, u8 status,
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

	packet = fabric_enqueue(channel, !self, type);
	packet->status = status;
	if (len)
		memcpy(packet->data, data, len);
	trace_packet("sends", packet);
}

/* Destroy our end, at whatever stage. */
void cm_close(unsigned int channel)
{
	switch (world.channels[channel].state[self]) {
	case END_ASKING:
		cm_send(channel, PKT_REJ, IB_CM_REJ_TIMEOUT, NULL, 0);
		break;
	case END_ASKED:
	case END_REPLIED:
		cm_send(channel, PKT_REJ, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0);
		break;
	case END_UP:
		cm_send(channel, PKT_DREQ, 0, NULL, 0);
		break;
	}
	fabric_end_vanishes(channel);
}

/* Return: false if the CM keeps the packet to itself. */
bool cm_receive(const struct packet *packet)
{
	u8 *state = &world.channels[packet->channel].state[self];

	if (*state == END_GONE)
		return false;

	switch (packet->type) {
	case PKT_REQ:
		*state = END_ASKED;
		if (!this_node()->unloading)
			return true;
		cm_send(packet->channel, PKT_REJ, IB_CM_REJ_INVALID_SERVICE_ID, NULL, 0);
		cm_close(packet->channel);
		return false;
	case PKT_REP:
		if (*state != END_ASKING)
			return false;
		cm_send(packet->channel, PKT_RTU, 0, NULL, 0);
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
