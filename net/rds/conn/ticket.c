// SPDX-License-Identifier: GPL-2.0
/*
 * Tickets. A link from another address joins a connection by a random token, which
 * the peer was told on a link from the connection's own. A ticket passes from a
 * connection to the record of its peer and back, so that a peer which was met before
 * can be reached though the home path is dead.
 */

#include <linux/random.h>
#include <linux/slab.h>

#include "conn.h"

#define to_ticket(rb) rb_entry(rb, struct rds_ticket, node)

static int cmp_token(const void *token, const struct rb_node *node)
{
	u64 a = *(const u64 *)token, b = to_ticket(node)->token;

	return a < b ? -1 : a > b;
}

static int cmp_ticket(struct rb_node *a, const struct rb_node *b)
{
	return cmp_token(&to_ticket(a)->token, b);
}

struct rds_ticket *rds_ticket_create(struct rds_net *rn, const struct rds_conn_key *key)
{
	struct rds_ticket *ticket = kzalloc_obj(*ticket);

	lockdep_assert_held(&rn->conn_lock);

	if (!ticket)
		return NULL;
	ticket->key = *key;
	do
		ticket->token = get_random_u64() ?: 1;
	while (rb_find_add(&ticket->node, &rn->tickets, cmp_ticket));
	return ticket;
}

/* @ticket may be NULL. */
void rds_ticket_free(struct rds_net *rn, struct rds_ticket *ticket)
{
	if (ticket)
		rb_erase(&ticket->node, &rn->tickets);
	kfree(ticket);
}

struct rds_ticket *rds_ticket_find(struct rds_net *rn, u64 token)
{
	struct rb_node *node = rb_find(&token, &rn->tickets, cmp_token);

	lockdep_assert_held(&rn->conn_lock);
	return node ? to_ticket(node) : NULL;
}

/* The host has given up @local, and must not go on speaking for it by its endpoints. */
void rds_tickets_void(struct rds_net *rn, const struct in6_addr *local)
{
	struct rds_conn *conn;
	struct rds_peer *peer;

	mutex_lock(&rn->conn_lock);
	list_for_each_entry(peer, &rn->peers, list)
		if (peer->ticket && ipv6_addr_equal(&peer->key.laddr, local))
			peer->ticket->given_up = true;
	list_for_each_entry(conn, &rn->conns, list) {
		if (!conn->ticket || !ipv6_addr_equal(&conn->key.laddr, local))
			continue;
		spin_lock_bh(&conn->lock);
		conn->ticket->given_up = true;
		rds_spares_replan(conn);
		spin_unlock_bh(&conn->lock);
	}
	mutex_unlock(&rn->conn_lock);
}
