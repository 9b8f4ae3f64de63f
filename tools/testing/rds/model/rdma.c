// SPDX-License-Identifier: GPL-2.0
/*
 * The RDMA transport of our nodes. CM events go to the real handlers; this file
 * stands in for what lies beneath it, the queue pairs and rings.
 */

#include "rdma/caller.h"
#include "rdma/listen.h"
#include "rdma/stats.h"
#include "world.h"

struct model_link {
	struct rds_rdma_link rl;
	struct mutex rx_lock; /* keeps packets from interrupting a read */
	struct queue_pair qp;
};

#define model_link(l) container_of(l, struct model_link, rl)

u64 rds_rdma_counters[RDS_RDMA_NR_COUNTERS];

static struct rdma_cm_id *id_create(unsigned int channel, void *context)
{
	struct rdma_cm_id *id = kzalloc(sizeof(*id), 0);
	unsigned int cable = world.channels[channel].cable;
	struct rds_endpoint local = {
		.addr = address_on(cable, self),
		.port = RDS_RDMA_PORT_V4,
	};
	struct rds_endpoint peer = { .addr = address_on(cable, !self), .port = 1 };

	id->context = context;
	id->channel = channel;
	id->route.addr.dev_addr.net = &init_net;
	rds_endpoint_write(&local, &id->route.addr.src_addr);
	rds_endpoint_write(&peer, &id->route.addr.dst_addr);
	world.channels[channel].owner[self] = id;
	return id;
}

static void id_destroy(struct rdma_cm_id *id)
{
	cm_close(id->channel);
	kfree(id);
}

int rdma_reject(struct rdma_cm_id *id, const void *data, u8 len, u8 reason)
{
	cm_send(id->channel, PKT_REJ, reason, data, len);
	return 0;
}

/* To the core, a request that is held for a query is only a late one. */
enum rds_rdma_refusal rds_rdma_admit(struct rds_rdma_link *rl, u32 qpn)
{
	int err;

	rl->id->context = rl;
	err = rds_link_incoming(&rds_rdma_transport, &rl->link, rl->link.index);
	if (err == -EACCES)
		return RDS_RDMA_REFUSE_ADDRESS;
	return err ? RDS_RDMA_REFUSE_BUSY : 0;
}

enum rds_rdma_refusal rds_rdma_device_vouch(const struct net *net, const struct rds_conn_key *key,
					    const struct rds_rdma_origin *origin)
{
	violation("a query arrives, though none was sent");
}

/* Making a queue pair takes long, and can fail. */
static void send_hello(struct rds_rdma_link *rl, enum packet_type type)
{
	struct rds_link *link = &rl->link;
	struct rds_rdma_hello hello = {
		.from = link->key.laddr,
		.to = link->key.faddr,
		.version = rl->version,
		.minor_mask = RDS_RDMA_MINOR_MASK,
		.lane = link->index,
		.marked = !link->legacy,
	};
	u8 data[RDS_RDMA_HELLO_MAX];

	if (link->joins && link->dialled) {
		hello.version = RDS_RDMA_JOIN;
		hello.token = link->join.token;
	} else if (link->index && link->dialled) {
		hello.version = RDS_RDMA_LANE;
	}
	preemption_point();
	if (allocation_fails()) {
		rds_link_drop(link, RDS_REASON_RESOURCES);
		return;
	}
	if (type == PKT_REQ && rds_link_dropped(link))
		return;

	cm_send(rl->id->channel, type, 0, data, rds_rdma_hello_encode(data, &hello));
	if (type == PKT_REQ) {
		check_request();
		rds_link_request_sent(link);
	} else {
		rl->answered = true;
	}
}

static void model_dial(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);
	unsigned int channel;

	link->whole_size = RDS_RDMA_FRAG_SIZE;
	rl->version = rds_rdma_propose(link->hint);
	if (is_away(self)) {
		rds_link_drop(link, RDS_REASON_ADDRESS);
		return;
	}
	channel = cm_open();
	world.channels[channel].cable = cable_of(&link->key.laddr);
	rl->id = id_create(channel, rl);
}

static void model_accept(struct rds_link *link)
{
	link->whole_size = RDS_RDMA_FRAG_SIZE;
	if (!rds_link_dropped(link))
		send_hello(rds_rdma_link(link), PKT_REP);
}

static void model_transmit(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);
	unsigned int channel = rl->id->channel;
	struct frame frame;
	struct rds_hdr hdr;

	spin_lock_bh(&rl->tx.lock);
	while (node_next_frame(channel, &hdr, &frame)) {
		rds_hdr_encode(&frame.wire, &hdr);
		qp_post_frame(channel, &frame);
	}
	while (rds_link_next_ack(link, &hdr)) {
		rds_hdr_encode(&frame.wire, &hdr);
		fabric_send_frame(channel, &frame);
	}
	spin_unlock_bh(&rl->tx.lock);
}

static void receive_frame(struct rds_link *link, struct frame frame, bool again)
{
	struct rds_hdr hdr;

	rds_hdr_decode(&hdr, &frame.wire);
	if (!again)
		rds_link_heard(link, hdr.ack);
	if (!hdr.seq && !rds_hdr_is_map(&hdr))
		rds_link_receive_ack(link, &hdr);
	else if (!node_receive(link, &hdr, &frame))
		fabric_enqueue(rds_rdma_link(link)->id->channel, self, PKT_UNREAD)->frame = frame;

	if (rds_link_owes_ack(link))
		model_transmit(link);
}

static void retry_unread(struct rds_rdma_link *rl)
{
	struct frame frame = *fabric_peek(rl->id->channel);

	spin_lock_bh(&model_link(rl)->rx_lock);
	fabric_consume(rl->id->channel);
	receive_frame(&rl->link, frame, true);
	spin_unlock_bh(&model_link(rl)->rx_lock);
}

static bool model_service(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	if (rl->route_ready && !rds_attempt(link)->request_sent &&
	    !rds_link_dropped(link))
		send_hello(rl, PKT_REQ);
	if (rds_link_is_open(link) && fabric_peek(rl->id->channel))
		retry_unread(rl);
	return true;
}

/* A frame is read within one move, so none is under way. */
static void model_stop(struct rds_link *link)
{
}

static void model_close(struct rds_link *link)
{
	struct rds_rdma_link *rl = rds_rdma_link(link);

	if (!rds_link_in_worker(link))
		violation("a link is closed outside its worker");
	preemption_point();
	if (rds_attempt(link)->carries)
		sleep_for(world.scenario->close_time);
	note("closes link %d: %s", rl->id ? rl->id->channel : -1,
	     rds_reason_name(atomic_read(&link->status.reason)));
	if (!link->dialled && !rl->answered)
		rds_rdma_refuse(rl->id, RDS_RDMA_REFUSE_BUSY);
	/* A stale request is enough, and the link then ends by nobody's choice. */
	world.has_broken |= world.has_ops && link->status.open && rds_attempt(link)->carries &&
			    atomic_read(&link->status.reason) == RDS_REASON_REPLACED;
	if (model_link(rl)->qp.nr_ops) {
		spin_lock_bh(&rl->tx.lock);
		qp_close(rl->id->channel);
		spin_unlock_bh(&rl->tx.lock);
	}
	if (rl->id)
		id_destroy(rl->id);
}

struct rds_transport rds_rdma_transport = {
	.name		= "model",
	.id		= RDS_TRANS_IB,
	.nr_lanes	= 1,
	.widens		= true,
	.features	= RDS_FEATURE_REST | RDS_FEATURE_REPLAY | RDS_FEATURE_PATHS |
			  RDS_FEATURE_LANES,
	.carriers	= BIT(RDS_TRANS_IB) | BIT(RDS_TRANS_TCP),
	.link_size	= sizeof(struct model_link),
	.memory		= &(const struct rds_memory_ops){},
	.counters	= rds_rdma_counters,
	.dial		= model_dial,
	.accept		= model_accept,
	.service	= model_service,
	.transmit	= model_transmit,
	.stop		= model_stop,
	.close		= model_close,
};

struct rds_link *rdma_link_at(unsigned int channel, unsigned int node)
{
	const struct rdma_cm_id *id = world.channels[channel].owner[node];

	return id ? id->context : NULL;
}

struct queue_pair *rdma_qp_at(unsigned int channel)
{
	return &model_link(rds_rdma_link(rdma_link_at(channel, self)))->qp;
}

static void raise_event(struct rdma_cm_id *id, enum rdma_cm_event_type type,
			const struct packet *packet)
{
	struct rdma_cm_event event = { .event = type };

	if (packet) {
		event.status = packet->status;
		event.param.conn.private_data = packet->data;
		event.param.conn.private_data_len = sizeof(packet->data);
	}
	if (type == RDMA_CM_EVENT_CONNECT_REQUEST ? rds_rdma_listen_handler(id, &event) :
						    rds_rdma_cm_handler(id, &event))
		id_destroy(id);
}

void rdma_receive(const struct packet *packet)
{
	struct rdma_cm_id *id = world.channels[packet->channel].owner[self];

	switch (packet->type) {
	case PKT_RESOLVED:
		raise_event(id, RDMA_CM_EVENT_ADDR_RESOLVED, NULL);
		raise_event(id, RDMA_CM_EVENT_ROUTE_RESOLVED, NULL);
		break;
	case PKT_REQ:
		raise_event(id_create(packet->channel, NULL),
			    RDMA_CM_EVENT_CONNECT_REQUEST, packet);
		break;
	case PKT_REP:
		raise_event(id, RDMA_CM_EVENT_ESTABLISHED, packet);
		break;
	case PKT_RTU:
		raise_event(id, RDMA_CM_EVENT_ESTABLISHED, NULL);
		break;
	case PKT_REJ:
		raise_event(id, RDMA_CM_EVENT_REJECTED, packet);
		break;
	case PKT_DREQ:
		raise_event(id, RDMA_CM_EVENT_DISCONNECTED, NULL);
		break;
	case PKT_FRAME:
		receive_frame(id->context, packet->frame, false);
		break;
	case PKT_ERROR:
		rds_link_drop(id->context, RDS_REASON_IO);
		break;
	}
}

void rdma_remove_device(void)
{
	fabric_cut_off(false);
	for (unsigned int i = 0; i < ARRAY_SIZE(world.channels); i++)
		if (world.channels[i].owner[self])
			raise_event(world.channels[i].owner[self],
				    RDMA_CM_EVENT_DEVICE_REMOVAL, NULL);
}
