// SPDX-License-Identifier: GPL-2.0
/* The promises. Times count from the end of the last disturbance. */

#include "world.h"

/* The longest deadline of a handshake, which one lost packet can use up. */
#define PATIENCE	20000
/* Every datagram is delivered and acknowledged. */
#define DELIVERY_TIME	(PATIENCE + 10000)
/* Two nodes of ours have closed their link and freed their connections. */
#define REAP_TIME	(DELIVERY_TIME + 15000)
/* An incompatible peer has been recognised... */
#define PARK_TIME	(PATIENCE + PARK_AFTER + 3000)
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

void check_delivery(u16 sport)
{
	struct ledger *ledger = &world.nodes[!self].ledger;
	unsigned int number = sport - FIRST_PORT;

	note("delivers datagram %u", number);
	if (number < ledger->next)
		violation("datagram %u is delivered %s", number,
			  ledger->delivered & BIT(number) ? "twice" : "out of order");
	if (!(ledger->delivered & BIT(number)))
		slowest_delivery = max(slowest_delivery, calm_for(world.now));
	ledger->delivered |= BIT(number);
	ledger->next = number + 1;
}

void check_acknowledged(u16 sport)
{
	const struct ledger *ledger = &this_node()->ledger;
	unsigned int number = sport - FIRST_PORT;

	if (sport >= FIRST_PORT &&
	    !((ledger->delivered | ledger->excused) & BIT(number)))
		violation("datagram %u is lost: freed, but never delivered", number);
}

/* The manual's exception: resends of a legacy sender that has restarted. */
void check_discarded(u16 sport)
{
	struct node *sender = &world.nodes[!self];

	note("discards a duplicate");
	if (sender->kind != OURS && sender->boots > 1 && sport >= FIRST_PORT)
		sender->ledger.excused |= BIT(sport - FIRST_PORT);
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

/* Holds after every move. */
void check_state(void)
{
	unsigned int open = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(world.channels); i++)
		open += transport_is_open(i, self);
	if (open > 1)
		violation("two links can deliver");
}

static bool has_queued(unsigned int index)
{
	const struct node *node = &world.nodes[index];
	const struct rds_conn *conn = node_conn(index);

	return node->legacy.nr_queued || (conn && !rds_lane_is_empty(conn->lanes));
}

static bool is_linked(unsigned int index)
{
	const struct rds_conn *conn = node_conn(index);

	return world.nodes[index].legacy.state == LEGACY_UP ||
	       (conn && conn->lanes[0].state == RDS_UP);
}

static void check_ledgers(void)
{
	for (unsigned int i = 0; i < NR_NODES; i++) {
		const struct ledger *ledger = &world.nodes[i].ledger;

		if (has_queued(i))
			violation("stuck: %c still has something queued", 'a' + i);
		if ((ledger->delivered | ledger->excused) != BIT(ledger->nr_sent) - 1)
			violation("a datagram of %c is lost", 'a' + i);
	}
}

static void check_nothing_left(void)
{
	for (unsigned int i = 0; i < NR_NODES; i++)
		if (kernel_nr_blocks(i) != world.nodes[i].rn.nr_tombs)
			violation("%c is at rest, but holds memory", 'a' + i);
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

	if (world.nodes[0].unloading || world.nodes[1].unloading)
		violation("unloading waits for a timer or for the peer");

	if (until == NEVER) {
		check_ledgers();
		check_nothing_left();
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
