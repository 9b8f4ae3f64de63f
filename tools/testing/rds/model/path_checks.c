// SPDX-License-Identifier: GPL-2.0
/* The promises for a stream that has several paths. */

#include "world.h"

/*
 * Each node numbers the links to which it gives its stream, across all its lives.
 * A move that is older than one which we have followed leads to a link that has ended.
 */
void check_turns(void)
{
	struct node *node = this_node();

	for (unsigned int i = 0; i < ARRAY_SIZE(world.channels) && world.nr_cables > 1; i++) {
		struct channel *chan = &world.channels[i];
		struct rds_link *link = node_link(i);

		if (!link || !rds_attempt(link)->probing.summoned || chan->followed[self])
			continue;
		if (link->joins && chan->turn[!self] < node->followed[link->index])
			violation("a stream follows a move that the peer has since undone");
		node->followed[link->index] = max(node->followed[link->index], chan->turn[!self]);
		chan->followed[self] = true;
	}
}

/* The link takes a frame. */
void check_link_sends(unsigned int channel, const struct rds_hdr *hdr)
{
	struct rds_link *link = node_link(channel);
	u8 *turn = &world.channels[channel].turn[self];

	if (hdr->control != RDS_CONTROL_PATH && link != rds_link_stream(link)->link)
		violation("a link sends for a stream that it does not have");
	if (world.nr_cables > 1 && rds_attempt(link)->carries && !*turn)
		*turn = ++this_node()->nr_turns;
}

static bool stands_by(unsigned int channel, unsigned int node)
{
	const struct channel *chan = &world.channels[channel];
	struct rds_link *link = rdma_link_at(channel, node);
	struct rds_path *path = link ? rds_attempt(link)->path : NULL;

	if (!path || chan->broken || world.cables[chan->cable].cut_until > world.now ||
	    world.cables[chan->cable].holds_until[node] > world.now)
		return false;
	return path->link == link && rds_path_is_standby(path);
}

/* Do both ends have a standby on a sound cable, other than the home one? */
bool has_standby(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(world.channels); i++)
		if (world.channels[i].cable && stands_by(i, 0) && stands_by(i, 1))
			return true;
	return false;
}

static bool awaits_delivery(unsigned int node)
{
	const struct ledger *ledger = &world.nodes[node].ledger;

	return (ledger->delivered | ledger->excused) != BIT(ledger->nr_sent) - 1;
}

/* Time passes. With a path that works, the nodes must be quick. */
void check_pause(u32 until)
{
	if (!world.pause_limit || (!awaits_delivery(0) && !awaits_delivery(1))) {
		world.paused_for = 0;
		return;
	}
	world.paused_for += until - world.now;
	if (world.paused_for > world.pause_limit)
		violation("the stream stands still for more than %u ms", world.pause_limit);
}
