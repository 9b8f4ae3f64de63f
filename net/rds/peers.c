// SPDX-License-Identifier: GPL-2.0
/*
 * Monitors take the lists of connections for the set of peers, as legacy RDS
 * frees no connection. So a peer that has been reached leaves a record when
 * its connection is freed. Nothing here steers a lane.
 */

#include <linux/rbtree.h>
#include <linux/slab.h>

#include "conn.h"
#include "peers.h"

#define to_peer(rb) rb_entry(rb, struct rds_peer, node)

/* Closing an idle link is our own economy, which a monitor must not take for a fault. */
static u8 conn_flags(const struct rds_conn *conn)
{
	const struct rds_lane *lane;
	u8 flags = 0;

	if (conn->history.contact.resting)
		flags = RDS_INFO_CONNECTION_FLAG_CONNECTED;
	rds_for_each_lane(lane, conn) {
		if (conn->trans->deliver || lane->state == RDS_UP)
			return RDS_INFO_CONNECTION_FLAG_CONNECTED;
		if (lane->state == RDS_CONNECTING)
			flags = RDS_INFO_CONNECTION_FLAG_CONNECTING;
	}
	return flags;
}

/* All of @peer is written, its padding too. */
void rds_peer_describe(struct rds_peer *peer, const struct rds_conn *conn)
{
	const struct rds_lane *lane = &conn->lanes[0];
	struct rds_contact *contact = &peer->contact;

	memset(peer, 0, sizeof(*peer));
	peer->key = conn->key;
	strscpy(peer->transport, conn->trans->name, sizeof(peer->transport));
	peer->tx_seq = lane->tx_seq;
	peer->rx_seq = lane->rx_seq;
	peer->flags = conn_flags(conn);
	contact->reached = conn->history.contact.reached;
	contact->resting = conn->history.contact.resting;

	/* In the RDMA lists, only the GIDs tell up from down. */
	if (conn->trans->describe && lane->link && rds_link_is_open(lane->link))
		conn->trans->describe(lane->link, &contact->rdma);
	else if (contact->resting && peer->flags == RDS_INFO_CONNECTION_FLAG_CONNECTED)
		memcpy(&contact->rdma, &conn->history.contact.rdma, sizeof(contact->rdma));
}

/* The link of @lane has been up, and is about to be closed. */
void rds_peer_note_link(struct rds_lane *lane)
{
	struct rds_conn *conn = lane->conn;

	conn->history.contact.reached = true;
	if (conn->trans->describe && lane->link->open)
		conn->trans->describe(lane->link, &conn->history.contact.rdma);
}

static int cmp_key(const void *key, const struct rb_node *node)
{
	return memcmp(key, &to_peer(node)->key, sizeof(struct rds_conn_key));
}

static bool peer_less(struct rb_node *a, const struct rb_node *b)
{
	return cmp_key(&to_peer(a)->key, b) < 0;
}

static void peer_remove(struct rds_net *rn, struct rds_peer *peer)
{
	rb_erase(&peer->node, &rn->peer_tree);
	list_del(&peer->list);
	rn->nr_peers--;
	kfree(peer);
}

/* Every lane of @conn is dead, so nothing else touches it. */
void rds_peer_keep(const struct rds_conn *conn)
{
	struct rds_net *rn = conn->rn;
	struct rds_peer *peer;

	lockdep_assert_held(&rn->conn_lock);

	if (!conn->history.contact.reached || conn->key.twin)
		return;
	peer = kmalloc_obj(*peer, GFP_KERNEL | __GFP_NOWARN);
	if (!peer)
		return;

	rds_peer_describe(peer, conn);
	rb_add(&peer->node, &rn->peer_tree, peer_less);
	list_add_tail(&peer->list, &rn->peers);
	rn->nr_peers++;
	while (rn->nr_peers > rds_sysctl(rn, max_connections))
		peer_remove(rn, list_first_entry(&rn->peers, struct rds_peer, list));
}

/* A connection that is not yet published takes the place of its peer's record. */
void rds_peer_restore(struct rds_conn *conn)
{
	struct rds_contact *contact = &conn->history.contact;
	struct rds_net *rn = conn->rn;
	struct rb_node *node;

	lockdep_assert_held(&rn->conn_lock);

	node = rb_find(&conn->key, &rn->peer_tree, cmp_key);
	if (node) {
		memcpy(contact, &to_peer(node)->contact, sizeof(*contact));
		peer_remove(rn, to_peer(node));
	} else {
		memset(contact, 0, sizeof(*contact));
	}
}

/* Remove the records of @trans, or all if that is NULL. */
void rds_peers_forget(struct rds_net *rn, const struct rds_transport *trans)
{
	struct rds_peer *peer, *next;

	mutex_lock(&rn->conn_lock);
	list_for_each_entry_safe(peer, next, &rn->peers, list)
		if (!trans || peer->key.transport == trans->id)
			peer_remove(rn, peer);
	mutex_unlock(&rn->conn_lock);
}
