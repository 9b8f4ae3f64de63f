// SPDX-License-Identifier: GPL-2.0
/* The receiving half of a node's application; it follows net/rds/sock/rcvq.c. */

#include "world.h"

/* Beyond a doubt in a legacy peer's map; within a heartbeat and the life of a map. */
static const u32 pause_times[] = { [CONGESTS] = 4000, [SLEEPS] = 7000, [STALLS] = 4000 };

/* After a datagram that FILLS. */
#define FULL_TIME	600

void ports_open(void)
{
	for (unsigned int i = 0; i < NR_PORTS; i++) {
		struct inbox *inbox = &this_app()->inboxes[i];

		inbox->name.addr = address_of(self);
		inbox->name.port = DATA_PORT + i;
		inbox->port.local = &inbox->name;
		inbox->read_at = NEVER;
	}
}

static void set_congested(struct inbox *inbox, bool congested)
{
	if (inbox->port.congested == congested)
		return;
	note("its port %u is %s", inbox->name.port,
	     inbox->full ? "full" : congested ? "congested" : "free");
	if (is_ours(self))
		rds_cong_set(&this_node()->rn, &inbox->port, congested);
	else
		inbox->port.congested = congested;
}

static void stop_reading(unsigned int port, u32 time, bool full)
{
	struct inbox *inbox = &this_app()->inboxes[port];

	inbox->read_at = world.now + time;
	/* A legacy node has no hard limit. */
	inbox->full = full && is_ours(self);
	world.nodes[!self].ledger.was_full |= inbox->full << port;
	set_congested(inbox, true);
}

/* Return: false if the socket is at its limit. */
bool port_take(unsigned int number)
{
	unsigned int port = port_of(!self, number);
	struct application *app = this_app();

	if (number == 1 && app->reader != READS) {
		stop_reading(port, pause_times[app->reader], app->reader == STALLS);
		app->reader = READS;
	} else if (traits_of(!self, number) & FILLS && !(app->filled & BIT(number)) &&
		   !app->inboxes[port].full && !this_node()->unloading) {
		app->filled |= BIT(number);
		stop_reading(port, FULL_TIME, true);
	}
	if (app->inboxes[port].full)
		return false;
	check_delivery(number);
	return true;
}

void port_read(unsigned int port)
{
	struct inbox *inbox = &this_app()->inboxes[port];
	struct rds_net *rn = &this_node()->rn;

	inbox->read_at = NEVER;
	inbox->full = false;
	set_congested(inbox, false);
	if (!is_ours(self)) {
		tcp_legacy_send_map(0);
		return;
	}
	spin_lock_bh(&rn->cong_lock);
	rds_cong_unstall(rn, inbox);
	spin_unlock_bh(&rn->cong_lock);
}

void ports_close(void)
{
	this_app()->reader = READS;
	for (unsigned int i = 0; i < NR_PORTS; i++)
		if (this_app()->inboxes[i].port.congested)
			port_read(i);
}

/* As under memory pressure, a full socket grants no overdraft. */
static enum rds_delivery port_deliver(struct rds_net *rn, const struct rds_endpoint *to,
				      struct rds_message *msg, struct rds_ext ext,
				      struct rds_stream *stream)
{
	struct inbox *inbox = &this_app()->inboxes[to->port - DATA_PORT];
	unsigned int number = number_of(msg);
	bool taken = port_take(number);

	if (taken) {
		rds_msg_put(msg);
	} else if (!stream->carrier.has_ports) {
		spin_lock_bh(&rn->cong_lock);
		rds_cong_stall(stream, inbox);
		spin_unlock_bh(&rn->cong_lock);
	}
	if (!taken && traits_of(!self, number) & BRIEFLY)
		port_read(to->port - DATA_PORT);
	if (inbox->port.congested)
		rds_cong_tell_sender(&inbox->port, stream, !taken);
	if (taken)
		return RDS_DELIVERY_TAKEN;
	return stream->carrier.has_ports ? RDS_DELIVERY_REFUSED : RDS_DELIVERY_STALLED;
}

const struct rds_port_ops port_ops = {
	.deliver = port_deliver,
};
