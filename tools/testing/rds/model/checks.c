// SPDX-License-Identifier: GPL-2.0
/* The promises. Times count from the end of the last disturbance. */

#include "path/dialler.h"
#include "world.h"

/* The longest deadline of a handshake, which one lost packet can use up. */
#define HANDSHAKE_TIME	20000
/* Every datagram is delivered and acknowledged. */
#define DELIVERY_TIME	(HANDSHAKE_TIME + 10000)
/* Two nodes of ours have closed their link and freed their connections. */
#define REAP_TIME	(DELIVERY_TIME + 15000)
/* An incompatible peer has been recognised... */
#define PARK_TIME	(HANDSHAKE_TIME + PARK_AFTER + 3000)
/* ...and from then on gets at most one request for each version in this time. */
#define SILENCE		30000
/* It is watched through two rare retries. */
#define PARKED_WATCH	120000
/* If it is upgraded and nobody sends, it is found by the next. */
#define MAX_PARKED	600000

u32 slowest_delivery;

static u32 calm_for(u32 at)
{
	return at > world.calm_since ? at - world.calm_since : 0;
}

static bool incompatible(void)
{
	return max(world.nodes[0].kind, world.nodes[1].kind) >= REPLIES_3_0;
}

void check_sent(void)
{
	struct ledger *ledger = &this_node()->ledger;

	if (traits_of(self, ledger->nr_sent) & SILENT)
		ledger->excused |= BIT(ledger->nr_sent);
	ledger->nr_sent++;
}

void check_cancelled(unsigned int number)
{
	this_node()->ledger.excused |= BIT(number);
	if (world.has_ops)
		this_node()->ledger.cancelled |= BIT(number);
}

static bool is_due(const struct ledger *ledger, unsigned int number)
{
	return !((ledger->delivered | ledger->excused) & BIT(number));
}

/* A socket's datagrams keep their order across ports, but for a port that is full. */
static void check_overtaking(const struct ledger *ledger, unsigned int number)
{
	for (unsigned int i = 0; i < number && !world.crossed; i++)
		if (is_due(ledger, i) && socket_of(!self, i) == socket_of(!self, number) &&
		    port_of(!self, i) != port_of(!self, number) &&
		    !(ledger->was_full & BIT(port_of(!self, i))))
			violation("datagram %u overtakes %u, whose port is not full", number, i);
}

void check_delivery(unsigned int number)
{
	struct ledger *ledger = &world.nodes[!self].ledger;
	u8 *next = &ledger->next[socket_of(!self, number)][port_of(!self, number)];

	note("delivers datagram %u", number);
	if (number < *next && !world.crossed)
		violation("datagram %u is delivered %s", number,
			  ledger->delivered & BIT(number) ? "twice" : "out of order");
	check_overtaking(ledger, number);
	check_ops_precede(number);
	if (!(ledger->delivered & BIT(number)))
		slowest_delivery = max(slowest_delivery, calm_for(world.now));
	ledger->delivered |= BIT(number);
	*next = number + 1;
}

void check_acknowledged(unsigned int number)
{
	check_ops_are_over(number);
	if (is_due(&this_node()->ledger, number) && !world.crossed)
		violation("datagram %u is lost: freed, but never delivered", number);
}

/**
 * others_wait() - has the peer anything left for a port of @node that is not full?
 * @node: the receiver
 *
 * Between nodes that can refuse, a full port stays full for as long as this holds,
 * unless a whim frees it. So a port that holds up another does so for ever.
 *
 * Return: true if it has.
 */
bool others_wait(unsigned int node)
{
	const struct inbox *inboxes = world.nodes[node].app.inboxes;
	const struct node *peer = &world.nodes[!node];
	struct rds_message *msg;

	if (!both_have(RDS_FEATURE_PORTS) || (!inboxes[0].full && !inboxes[1].full))
		return false;
	for (unsigned int i = 0; i < NR_SOCKETS; i++)
		list_for_each_entry(msg, &peer->app.senders[i].queue, tx.owner_node)
			if (!inboxes[msg->tx.dport - DATA_PORT].full)
				return true;
	return peer->app.nr_blocked && !inboxes[port_of(!node, peer->ledger.nr_sent)].full;
}

/* The manual's exception: resends of a legacy sender that has restarted. */
void check_discarded(unsigned int number)
{
	struct node *sender = &world.nodes[!self];

	note("discards a duplicate");
	if (sender->kind != OURS && sender->boots > 1)
		sender->ledger.excused |= BIT(number);
}

/* The node no longer knows what it has delivered, so a resend is new to it. */
void check_receiver_forgets(void)
{
	struct ledger *ledger = &world.nodes[!self].ledger;

	memset(ledger->next, 0, sizeof(ledger->next));
}

/* The node goes down. A legacy peer has already freed what waits in its sockets. */
void check_unread_lost(void)
{
	for (unsigned int i = 0; i < world.nr_packets && !is_ours(!self); i++) {
		const struct packet *packet = &world.packets[i];

		if (packet->to == self && packet->type == PKT_UNREAD &&
		    be16_to_cpu(packet->frame.wire.dport) >= DATA_PORT)
			world.nodes[!self].ledger.excused |= BIT(packet->frame.payload[0]);
	}
}

/* A numbered frame has passed. The numbers of two lanes belong together for good. */
void check_pairing(unsigned int channel)
{
	const u8 *lane = world.channels[channel].lane;

	if (!lane[0] || !lane[1])
		return;
	for (unsigned int i = 0; i < NR_LANES; i++) {
		bool same_at_a = lane[0] == i + 1, same_at_b = lane[1] == world.pairing[i];

		if (!world.pairing[i] || same_at_a == same_at_b)
			continue;
		if (!world.may_cross)
			violation("lanes cross: a's %u meets b's %u, but %u has met %u",
				  lane[0] - 1, lane[1] - 1, i, world.pairing[i] - 1);
		world.crossed = true;
	}
	world.pairing[lane[0] - 1] = lane[1];
}

void check_request(void)
{
	u32 gap = world.now - world.requests[0];

	if (!incompatible())
		return;
	if (calm_for(world.requests[0]) > PARK_TIME && gap < SILENCE)
		violation("an incompatible peer is redialled: 3 requests in %u ms", gap);
	world.requests[0] = world.requests[1];
	world.requests[1] = world.now;
	world.has_parked = true;
}

static void check_links(void)
{
	unsigned int open = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(world.channels); i++) {
		struct rds_link *link = node_link(i);

		/* A dropped link delivers over TCP until it is closed. */
		if (!link || !(world.tcp ? link->status.open : rds_link_is_open(link)))
			continue;
		if (!rds_attempt(link)->carries)
			continue;
		if (open & BIT(link->index))
			violation("two links can deliver");
		open |= BIT(link->index);
	}
}

/*
 * A reader congests its port once, and not for as long as a map outlives its link.
 * A legacy peer's maps have no version, so an older one may well come last.
 */
static void check_congestion(void)
{
	struct application *app = this_app(), *peer = &world.nodes[!self].app;
	const struct rds_conn *conn = node_conn(self);
	bool warned = app->warned;

	/* Until a new peer has greeted, maps name the ports that it has not sent to. */
	app->retracts |= app->inboxes[0].port.congested && !(conn && conn->gets_changes) &&
			 !(world.lacks & RDS_FEATURE_PORTS);
	app->warned = false;
	if (!peer->inboxes[0].port.congested || peer->filled || peer->retracts ||
	    !is_ours(self) || !is_ours(!self) || this_node()->unloading)
		return;
	app->warned = conn && conn->peer_map;
	if (warned && !app->warned)
		violation("the peer's congestion is forgotten while it lasts");
}

static unsigned int nr_sound_lanes(void)
{
	unsigned int count = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(world.channels); i++) {
		const struct channel *chan = &world.channels[i];
		const struct rds_link *link = chan->owner[!is_ours(0)];

		count += !chan->broken && chan->lane[0] && chan->lane[1] &&
			 link && !rds_link_dropped(link) &&
			 chan->state[0] == END_UP && chan->state[1] == END_UP;
	}
	return count;
}

/*
 * Once a link has broken, lanes can cross if two are
 * down at once and the end that accepts them does not, or not yet, go by port.
 */
static void excuse_crossing(void)
{
	unsigned int legacy = is_ours(0);
	const struct rds_conn *conn = node_conn(1);
	bool by_port;

	if (!world.tcp || !world.has_broken || is_ours(legacy))
		return;
	by_port = world.nodes[legacy].kind == LEGACY_BY_PORT &&
		  (legacy ? world.nodes[1].legacy_tcp.width : conn && conn->memo);
	world.may_cross |= !by_port && nr_sound_lanes() < NR_LANES - 1;
}

/* Holds after every move. */
void check_state(void)
{
	check_links();
	check_turns();
	check_congestion();
	excuse_crossing();
}

static bool has_queued(unsigned int index)
{
	const struct node *node = &world.nodes[index];
	const struct rds_conn *conn = node_conn(index);
	const struct rds_stream *stream;
	bool queued = false;

	if (!is_ours(index) && !world.tcp)
		return node->legacy.queue.count;
	for (unsigned int i = 0; i < NR_LANES && !is_ours(index); i++)
		queued |= node->legacy_tcp.lanes[i].queue.count;
	if (conn)
		rds_for_each_stream(stream, conn)
			queued |= !rds_stream_is_empty(stream);
	return queued;
}

static bool is_blocked(unsigned int index)
{
	const struct node *node = &world.nodes[index];
	const struct rds_conn *conn = node_conn(index);

	return node->app.nr_blocked || (conn && conn->peer_map) ||
	       (world.tcp && !is_ours(index) && node->legacy_tcp.peer_congested);
}

/* Are all lanes up, with nothing more to happen? */
static bool is_linked(unsigned int index)
{
	const struct node *node = &world.nodes[index];
	const struct rds_conn *conn = node_conn(index);
	const struct rds_path *path;

	if (node->app.send_at != NEVER || is_blocked(index))
		return false;
	for (unsigned int i = 0; i < NR_PORTS; i++)
		if (node->app.inboxes[i].read_at != NEVER)
			return false;
	if (!is_ours(index) && !world.tcp)
		return node->legacy.state == LEGACY_UP;
	if (!is_ours(index))
		return node->legacy_due == NEVER;
	if (!conn)
		return false;
	rds_for_each_home(path, conn)
		if (path->name.index < conn->width &&
		    (path->state != RDS_UP || path->stream->carrier.reset_reason))
			return false;
	return !node->listener.count;
}

static void check_ledgers(void)
{
	for (unsigned int i = 0; i < NR_NODES; i++) {
		const struct ledger *ledger = &world.nodes[i].ledger;

		if (others_wait(!i))
			violation("a full port of %c holds up another", 'a' + !i);
		if (has_queued(i))
			violation("stuck: %c still has something queued", 'a' + i);
		if (is_blocked(i))
			violation("the senders of %c stay blocked", 'a' + i);
		if ((ledger->delivered | ledger->excused) != BIT(ledger->nr_sent) - 1 &&
		    !world.crossed)
			violation("a datagram of %c is lost", 'a' + i);
	}
}

/* Return: the blocks that remain without the tombstones, which may own refusals. */
static unsigned int blocks_beside_tombs(void)
{
	struct rds_net *rn = &this_node()->rn, old_rn = *rn;
	static struct heap old_heap;
	unsigned int count;

	kernel_heap_copy(&old_heap, &world.heaps[self], false);
	rds_tomb_net_exit(rn);
	kernel_leave();
	count = kernel_nr_blocks(self);
	kernel_heap_copy(&world.heaps[self], &old_heap, true);
	memcpy(rn, &old_rn, sizeof(*rn));
	return count;
}

/* What stays is the dialler of the sockets, and a ticket. */
static void check_nothing_left(unsigned int index)
{
	const struct node *node = &world.nodes[index];
	const struct rds_dialler *dialler = node->app.senders[0].dialler;
	unsigned int kept = 1 + !!node->ticket;

	kernel_enter(index);
	if (kernel_nr_blocks(index) != node->rn.nr_tombs + kept && blocks_beside_tombs() != kept)
		violation("%c is at rest, but holds memory", 'a' + index);
	if (atomic_read(&dialler->users) != NR_SOCKETS || atomic_read(&dialler->nr_paced) ||
	    atomic_read(&dialler->nr_unreached[node_transport()->id]))
		violation("%c is at rest, but its user is charged for a peer", 'a' + index);
	for (unsigned int i = 0; i < NR_SOCKETS; i++) {
		const struct rds_sender *sender = &node->app.senders[i];

		if (sender->count || sender->share.all.msgs || sender->share.held.msgs)
			violation("%c is at rest, but a send buffer is in use", 'a' + index);
	}
}

/**
 * check_quiet() - judge a state in which nothing happens for a while
 * @until: the time of the next event, or NEVER
 *
 * Return: true if the run has come to a good end.
 */
bool check_quiet(u32 until)
{
	u32 calm = calm_for(until), grace = world.has_parked ? MAX_PARKED : 0;
	bool queued = has_queued(0) || has_queued(1);

	/* It does wait for its device, and for one sweep of the silent streams. */
	for (const struct node *node = world.nodes; node < world.nodes + NR_NODES; node++)
		if (node->unloading && !node->asleep &&
		    !(node->rn.awaiting.streams.first && !node_conn(node - world.nodes)))
			violation("unloading waits for a timer or for the peer");

	if (until == NEVER) {
		check_ledgers();
		check_nothing_left(0);
		check_nothing_left(1);
		return true;
	}
	if (incompatible()) {
		if (!queued && calm > REAP_TIME)
			violation("a parked connection is never freed");
		return calm > PARKED_WATCH;
	}

	if (calm > DELIVERY_TIME + grace)
		check_ledgers();
	/* A link to a legacy peer stays for good. */
	if (world.nodes[0].kind != world.nodes[1].kind && !queued &&
	    !world.nr_packets && is_linked(0) && is_linked(1) && calm_for(world.now)) {
		check_ledgers();
		return true;
	}
	if (calm > REAP_TIME + grace)
		violation("the nodes never come to rest");
	return false;
}
