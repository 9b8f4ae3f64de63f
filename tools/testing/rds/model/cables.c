// SPDX-License-Identifier: GPL-2.0
/*
 * The cables between the nodes, and what a node offers of them. The first has the
 * connection's own addresses, and each other an endpoint at either end. All are
 * ports of one device, so a cookie is good on each.
 */

#include "conn/endpoints.h"
#include "path/registry.h"
#include "world.h"

/* On the second cable b has the smaller address, so that its tie-breaks go the other way. */
struct in6_addr address_on(unsigned int cable, unsigned int node)
{
	struct in6_addr addr;

	ipv6_addr_set_v4mapped(htonl(0xc0000201 + (cable << 4) + (node ^ (cable == 1))), &addr);
	return addr;
}

unsigned int cable_of(const struct in6_addr *addr)
{
	return addr->s6_addr[15] >> 4;
}

typeof(rds_addr_faces) __real_rds_addr_faces, __wrap_rds_addr_faces;

bool __wrap_rds_addr_faces(struct net *net, const struct in6_addr *local,
			   const struct in6_addr *peer)
{
	return cable_of(local) == cable_of(peer);
}

struct rds_transport *rds_transport_get(unsigned int id)
{
	return id == node_transport()->id ? node_transport() : NULL;
}

void rds_endpoints_offer(struct rds_conn *conn, struct rds_offers *offers)
{
	const struct node *node = this_node();
	u8 transport = BIT(conn->key.transport);

	memset(offers, 0, sizeof(*offers));
	for (unsigned int i = 0; !i || i < world.nr_cables; i++)
		if (!(node->withdrawn & BIT(i)))
			offers->offer[offers->count++] = (struct rds_offer){
				.addr = address_on(i, self),
				.transports = transport,
				.drained = node->drained & BIT(i) ? transport : 0,
			};
}

/* An operator adds a cable to one of the node's sets, or takes it out again. */
void cable_toggle(u8 *set, unsigned int cable)
{
	struct rds_conn *conn = node_conn(self);

	*set ^= BIT(cable);
	this_node()->nanoseconds++;
	if (!conn)
		return;
	spin_lock_bh(&conn->lock);
	rds_spares_replan(conn);
	spin_unlock_bh(&conn->lock);
}

/* The node hears that a port is down, whether or not it is. */
void cable_doubt(unsigned int cable)
{
	struct rds_conn *conn = node_conn(self);
	struct rds_path *path;

	if (!conn)
		return;
	rds_for_each_path(path, conn)
		if (path->link && cable_of(&path->name.key.laddr) == cable)
			rds_link_doubt(path->link);
}

/* For @time, nothing reaches this node. What is sent meanwhile arrives afterwards. */
void cable_hold(unsigned int cable, u32 time)
{
	u32 *until = &world.cables[cable].holds_until[self];

	*until = max(*until, world.now + time);
}

/* For @time, what either node sends is lost. */
void cable_cut(unsigned int cable, u32 time)
{
	world.cables[cable].cut_until = max(world.cables[cable].cut_until, world.now + time);
}
