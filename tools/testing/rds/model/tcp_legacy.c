// SPDX-License-Identifier: GPL-2.0
/*
 * A legacy node over TCP, from what mainline does on the wire. With the smaller
 * address it dials all lanes, for ever. With the larger it can only ask: it
 * connects and resets. A send waits until a probe has shown how many lanes the
 * peer takes, and a message is freed by TCP's ack.
 */

#include "world.h"

#define REDIAL_TIME	200
/* How often an application whose datagrams do not move sends another. */
#define ASK_TIME	3000

static struct legacy_tcp *this_legacy(void)
{
	return &this_node()->legacy_tcp;
}

static bool by_port(void)
{
	return this_node()->kind == LEGACY_BY_PORT;
}

static unsigned int width(void)
{
	return this_legacy()->width ?: 1;
}

static bool is_up(const struct legacy_lane *lane)
{
	return lane->linked && world.channels[lane->channel].state[self] == END_UP;
}

static void start_timer(u32 delay)
{
	this_node()->legacy_due = min(this_node()->legacy_due, world.now + delay);
}

static void transmit(struct legacy_lane *lane)
{
	const u8 lanes[] = { RDS_EXT_NPATHS, 0, NR_LANES, by_port() ? RDS_EXT_SPORT_IDX : 0 };
	struct frame frame;
	struct rds_hdr hdr;

	while (is_up(lane) && legacy_queue_next(&lane->queue, &hdr, &frame)) {
		if (hdr.dport < DATA_PORT)
			memcpy(hdr.ext, lanes, sizeof(lanes));
		rds_hdr_encode(&frame.wire, &hdr);
		fabric_send_frame(lane->channel, &frame);
	}
}

/* Return: a bit for each. */
static unsigned int congested_ports(void)
{
	unsigned int ports = 0;

	for (unsigned int i = 0; i < NR_PORTS; i++)
		ports |= this_app()->inboxes[i].port.congested << i;
	return ports;
}

/* A map goes on one lane only: this one, or the next that is up. */
void tcp_legacy_send_map(unsigned int index)
{
	struct rds_hdr hdr = { .flags = RDS_HDR_CONG_MAP, .len = RDS_CONG_MAP_LEN };
	struct frame frame = {};

	rds_hdr_encode(&frame.wire, &hdr);
	frame.payload[DATA_PORT / 8] = congested_ports() << DATA_PORT % 8;
	for (unsigned int i = 0; i < NR_LANES; i++) {
		const struct legacy_lane *lane = &this_legacy()->lanes[(index + i) % NR_LANES];

		if (is_up(lane)) {
			fabric_send_frame(lane->channel, &frame);
			return;
		}
	}
}

static void link_lane(unsigned int index, unsigned int channel)
{
	this_legacy()->lanes[index].linked = true;
	this_legacy()->lanes[index].channel = channel;
	world.channels[channel].lane[self] = index + 1;
}

static void open_lane(unsigned int index)
{
	tcp_legacy_send_map(index);
	transmit(&this_legacy()->lanes[index]);
}

/*
 * Only a send makes the larger address ask again. A peer that has not met it, or
 * has forgotten it, depends on that; any other must dial unasked.
 */
static bool must_ask_again(void)
{
	return !this_legacy()->width || world.nodes[!self].boots > 1 || !node_conn(!self);
}

static bool lacks_link(void)
{
	for (unsigned int i = 0; i < NR_LANES; i++)
		if (this_legacy()->lanes[i].queue.count && !this_legacy()->lanes[i].linked)
			return true;
	return this_legacy()->peer_congested && !this_legacy()->lanes[0].linked;
}

void tcp_legacy_timer(void)
{
	this_node()->legacy_due = NEVER;
	if (!self) {
		for (unsigned int i = 0; i < width(); i++)
			if (!this_legacy()->lanes[i].linked)
				link_lane(i, tcp_connect(by_port() ? i : 0));
	} else if (lacks_link()) {
		if (must_ask_again())
			tcp_connect(0);
		start_timer(ASK_TIME);
	}
}

static void close_lane(struct legacy_lane *lane)
{
	tcp_close(lane->channel);
	lane->linked = false;
	lane->channel = 0;
	legacy_queue_rewind(&lane->queue);
	start_timer(self ? ASK_TIME : REDIAL_TIME);
	/* The peer may have gone down between TCP's ack and its reply. */
	if (!this_legacy()->width && !lane->queue.count) {
		this_legacy()->probed = false;
		app_wake();
	}
}

static void send_on(struct legacy_lane *lane, u8 sport, u8 dport, u8 number)
{
	legacy_queue_add(&lane->queue, sport, dport, number);
	transmit(lane);
	if (lane->linked)
		return;
	if (self)
		tcp_connect(0);
	start_timer(self ? ASK_TIME : 0);
}

/* Return: false if the sender has to wait. */
bool tcp_legacy_send(unsigned int number)
{
	struct legacy_tcp *old = this_legacy();
	u8 sport = FIRST_PORT + socket_of(self, number);

	if (!old->width && !old->probed) {
		old->probed = true;
		send_on(old->lanes, RDS_PORT_PROBE, RDS_PORT_PING, 0);
	}
	if (!old->width || old->peer_congested)
		return false;
	send_on(&old->lanes[rds_port_bucket(sport) % old->width], sport,
		DATA_PORT + port_of(self, number), number);
	return true;
}

/* Return: the lane for a connection from the smaller address, or -1. */
static int lane_for(unsigned int channel)
{
	const struct legacy_tcp *old = this_legacy();
	unsigned int index = 0;

	if (by_port())
		index = world.channels[channel].port % width();
	while (!by_port() && index < width() && old->lanes[index].linked)
		index++;
	return index < width() && !old->lanes[index].linked ? index : -1;
}

static void on_accept(unsigned int channel)
{
	int index = self ? lane_for(channel) : -1;

	if (index >= 0) {
		note("gives link %u to lane %u", channel, index);
		link_lane(index, channel);
		open_lane(index);
		return;
	}
	tcp_close(channel);
	if (!self)
		start_timer(0);
}

static void on_lanes(const struct rds_hdr *hdr)
{
	if (this_legacy()->width)
		return;
	this_legacy()->width = min_t(u16, rds_ext_decode(hdr).nr_paths, NR_LANES);
	if (!self)
		start_timer(0);
	app_wake();
}

static void on_frame(unsigned int index, struct frame frame)
{
	struct legacy_lane *lane = &this_legacy()->lanes[index];
	unsigned int congested = congested_ports();
	struct rds_hdr hdr;

	rds_hdr_decode(&hdr, &frame.wire);
	if (rds_hdr_is_map(&hdr) && hdr.len == RDS_CONG_MAP_LEN && !hdr.control) {
		this_legacy()->peer_congested = get_unaligned_as(u64, frame.payload);
		if (!this_legacy()->peer_congested)
			app_wake();
		return;
	}
	if (rds_hdr_is_map(&hdr) || !hdr.seq)
		violation("a legacy peer is sent a frame that it does not know");

	check_pairing(lane->channel);
	if (hdr.seq < lane->expected && hdr.flags & RDS_HDR_RESENT)
		return;
	lane->expected = hdr.seq + 1;
	if (hdr.dport >= DATA_PORT)
		port_take(frame.payload[0]);
	else if (hdr.sport == RDS_PORT_PROBE || hdr.dport == RDS_PORT_PROBE)
		on_lanes(&hdr);

	if (hdr.sport == RDS_PORT_PROBE)
		send_on(lane, RDS_PORT_PING, RDS_PORT_PROBE, 0);
	if (congested != congested_ports())
		tcp_legacy_send_map(index);
	/* It had only one lane for the first link, whatever the port said. */
	if (self && by_port() && world.channels[lane->channel].port % width() != index)
		close_lane(lane);
}

void tcp_legacy_receive(const struct packet *packet)
{
	int index = world.channels[packet->channel].lane[self] - 1;

	if (packet->type == PKT_SYN) {
		on_accept(packet->channel);
	} else if (index < 0) {
		/* The connection was only to ask for one. */
		tcp_close(packet->channel);
	} else if (packet->type == PKT_SYN_ACK) {
		open_lane(index);
	} else if (packet->type == PKT_FRAME) {
		fabric_consume(packet->channel);
		on_frame(index, packet->frame);
	} else if (packet->type == PKT_ACK) {
		legacy_queue_ack(&this_legacy()->lanes[index].queue, packet->acked);
	} else {
		close_lane(&this_legacy()->lanes[index]);
	}
}
