// SPDX-License-Identifier: GPL-2.0
/*
 * The other nodes over RDMA, from what they do on the wire. Mainline knows no
 * address order, rejects every request unless it is down, tears down a working
 * link on a request, and redials for ever. The incompatible kinds only answer.
 */

#include "world.h"

#define MAX_CEILING	1000

static struct legacy *this_legacy(void)
{
	return &this_node()->legacy;
}

static void send_hello(enum packet_type type, u16 version)
{
	struct rds_rdma_hello hello = {
		.from = address_of(self),
		.to = address_of(!self),
		.version = version,
		.minor_mask = RDS_RDMA_MINOR_MASK,
	};
	u8 data[RDS_RDMA_HELLO_MAX];

	cm_send(this_legacy()->channel, type, 0, data, rds_rdma_hello_encode(data, &hello));
}

static void send_frame(struct rds_hdr hdr, struct frame frame)
{
	hdr.ack = this_legacy()->received;
	rds_hdr_encode(&frame.wire, &hdr);
	fabric_send_frame(this_legacy()->channel, &frame);
}

static void transmit(void)
{
	struct frame frame;
	struct rds_hdr hdr;

	while (legacy_queue_next(&this_legacy()->queue, &hdr, &frame))
		send_frame(hdr, frame);
}

static void begin_link(unsigned int channel)
{
	struct legacy *old = this_legacy();

	old->state = LEGACY_CONNECTING;
	old->channel = channel;
	this_node()->legacy_due = world.now + CM_GIVE_UP;
}

static void open_link(void)
{
	struct legacy *old = this_legacy();

	old->state = LEGACY_UP;
	this_node()->legacy_due = NEVER;
	old->ceiling = 0;
	send_frame((struct rds_hdr){ .flags = RDS_HDR_CONG_MAP, .len = RDS_CONG_MAP_LEN },
		   (struct frame){});
	transmit();
}

static void end_link(void)
{
	struct legacy *old = this_legacy();

	cm_close(old->channel);
	old->state = LEGACY_DOWN;
	old->channel = 0;
	old->received = 0;
	old->acked = 0;
	legacy_queue_rewind(&old->queue);

	if (this_node()->kind >= REPLIES_3_0) {
		this_node()->legacy_due = NEVER;
		return;
	}
	this_node()->legacy_due = world.now + get_random_u32_inclusive(0, old->ceiling);
	old->ceiling = clamp_t(u32, 2 * old->ceiling, 4, MAX_CEILING);
}

void rdma_legacy_timer(void)
{
	if (this_legacy()->state == LEGACY_DOWN)
		begin_link(cm_open());
	else
		end_link();
}

void rdma_legacy_send(unsigned int number)
{
	struct legacy *old = this_legacy();

	legacy_queue_add(&old->queue, FIRST_PORT + socket_of(self, number), DATA_PORT, number);
	if (old->state == LEGACY_UP)
		transmit();
	else if (this_node()->legacy_due == NEVER)
		this_node()->legacy_due = world.now;
}

static void reject(unsigned int channel)
{
	struct rds_rdma_wire_reject data = { .code = htole32(1) };

	if (this_node()->kind == SPEAKS_5_1) {
		rds_rdma_reject_encode(&data, RDS_RDMA_REFUSE_VERSION, true);
		data.min_version = cpu_to_be16(0x0501);
		data.max_version = cpu_to_be16(0x0501);
	}
	cm_send(channel, PKT_REJ, IB_CM_REJ_CONSUMER_DEFINED, &data, sizeof(data));
	cm_close(channel);
}

static void on_request(const struct packet *packet)
{
	enum kind kind = this_node()->kind;
	struct rds_rdma_hello request;

	rds_rdma_hello_decode(&request, true, packet->data, sizeof(packet->data));
	if (kind >= REJECTS_ALL ||
	    (kind == LEGACY_3_1 && request.version != RDS_RDMA_V3_1)) {
		reject(packet->channel);
	} else if (this_legacy()->state == LEGACY_DOWN) {
		begin_link(packet->channel);
		send_hello(PKT_REP, kind == REPLIES_3_0 ? 0x0300 : request.version);
	} else {
		reject(packet->channel);
		if (this_legacy()->state == LEGACY_UP)
			end_link();
	}
}

static void on_reject(const struct packet *packet)
{
	if (packet->status == IB_CM_REJ_CONSUMER_DEFINED &&
	    ((s32)get_unaligned_le32(packet->data) > 1 ||
	     (s32)get_unaligned_be32(packet->data) > 1))
		violation("a reject with this code wedges a legacy peer");
	end_link();
}

static void on_ack(u64 ack)
{
	struct legacy *old = this_legacy();

	if (ack <= old->acked)
		return;
	old->acked = ack;
	legacy_queue_ack(&old->queue, ack);
}

static void on_frame(const struct frame *frame)
{
	struct legacy *old = this_legacy();
	struct rds_hdr hdr;

	if (this_node()->kind == REPLIES_3_0)
		violation("a frame is sent to a peer of version 3.0");

	rds_hdr_decode(&hdr, &frame->wire);
	on_ack(hdr.ack);
	if (!hdr.seq)
		return;

	old->received = hdr.seq;
	if (hdr.seq >= old->expected || !(hdr.flags & RDS_HDR_RESENT)) {
		old->expected = hdr.seq + 1;
		if (hdr.sport == RDS_PORT_PROBE)
			violation("a probe makes mainline warn");
		else if (hdr.dport != RDS_PORT_PING)
			check_delivery(frame->payload[0]);
	}
	if (hdr.flags & RDS_HDR_ACK_REQUIRED)
		send_frame((struct rds_hdr){}, (struct frame){});
}

void rdma_legacy_receive(const struct packet *packet)
{
	switch (packet->type) {
	case PKT_RESOLVED:
		send_hello(PKT_REQ, RDS_RDMA_V3_1);
		break;
	case PKT_REQ:
		on_request(packet);
		break;
	case PKT_REP:
	case PKT_RTU:
		open_link();
		break;
	case PKT_REJ:
		on_reject(packet);
		break;
	case PKT_DREQ:
	case PKT_ERROR:
		end_link();
		break;
	case PKT_FRAME:
		on_frame(&packet->frame);
		break;
	}
}
