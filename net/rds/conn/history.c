// SPDX-License-Identifier: GPL-2.0
/*
 * What operators see of a connection's past. Nothing here steers a path.
 *
 * Monitors take the lists of connections for the set of peers, as a legacy kernel
 * frees no connection. So a peer that has been reached leaves a record.
 *
 * An application that cannot reach its peer tends to exit, and its connection
 * is reaped long before an operator looks. So a connection that was failing
 * leaves its history for a while.
 */

#include <linux/slab.h>

#include "../base/tree.h"
#include "conn.h"

#define to_peer(rb) rb_entry(rb, struct rds_peer, node)
#define to_failure(rb, member) rb_entry(rb, struct rds_failure, member)

/* Closing an idle link is our own economy, which a monitor must not take for a fault. */
static u8 conn_flags(const struct rds_conn *conn)
{
	const struct rds_path *path;
	u8 flags = 0;

	if (conn->history.contact.idle)
		flags = RDS_INFO_CONNECTION_FLAG_CONNECTED;
	rds_for_each_active(path, conn) {
		enum rds_state state = rds_path_shown_state(path, path->state);

		if (state == RDS_UP)
			return RDS_INFO_CONNECTION_FLAG_CONNECTED;
		if (state == RDS_CONNECTING)
			flags = RDS_INFO_CONNECTION_FLAG_CONNECTING;
	}
	return flags;
}

static void describe(struct rds_link *link, struct rds_contact *contact)
{
	struct rds_transport *trans = rds_attempt(link)->path->trans;

	if (trans->describe)
		trans->describe(link, &contact->rdma);
}

/* All of @peer is written, its padding too. */
void rds_peer_describe(struct rds_peer *peer, struct rds_conn *conn)
{
	struct rds_stream *stream = conn->streams;
	struct rds_link *link = stream->path->link;
	struct rds_contact *contact = &peer->contact;

	memset(peer, 0, sizeof(*peer));
	peer->key = conn->key;
	strscpy(peer->transport, conn->trans->name, sizeof(peer->transport));
	spin_lock_bh(&stream->lock);
	peer->tx_seq = rds_stream_end_seq(stream);
	peer->rx_seq = stream->rx.next;
	spin_unlock_bh(&stream->lock);
	peer->flags = conn_flags(conn);
	contact->reached = conn->history.contact.reached;
	contact->idle = conn->history.contact.idle;

	/* In the RDMA lists, only the GIDs tell up from down. */
	if (link && rds_link_is_open(link))
		describe(link, contact);
	else if (contact->idle && peer->flags == RDS_INFO_CONNECTION_FLAG_CONNECTED)
		memcpy(&contact->rdma, &conn->history.contact.rdma, sizeof(contact->rdma));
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
	rds_ticket_free(rn, peer->ticket);
	kfree(peer);
}

static void peer_keep(struct rds_conn *conn)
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
	peer->contact.restarts = conn->history.contact.restarts;
	peer->contact.restarted_at = conn->history.contact.restarted_at;
	peer->contact.incarnation = conn->history.contact.incarnation;
	peer->ticket = rds_conn_take_ticket(conn);
	rb_add(&peer->node, &rn->peer_tree, peer_less);
	list_add_tail(&peer->list, &rn->peers);
	rn->nr_peers++;
	while (rn->nr_peers > rds_sysctl(rn, max_connections))
		peer_remove(rn, list_first_entry(&rn->peers, struct rds_peer, list));
}

/* A connection that is not yet published takes the place of its peer's record. */
static void peer_restore(struct rds_conn *conn)
{
	struct rds_contact *contact = &conn->history.contact;
	struct rds_net *rn = conn->rn;
	struct rb_node *node;

	lockdep_assert_held(&rn->conn_lock);

	node = rb_find(&conn->key, &rn->peer_tree, cmp_key);
	if (node) {
		memcpy(contact, &to_peer(node)->contact, sizeof(*contact));
		swap(conn->ticket, to_peer(node)->ticket);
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

static bool ended_well(const struct rds_history *history)
{
	switch (history->drops[0].reason) {
	case RDS_REASON_NONE:
	case RDS_REASON_SHUTDOWN:
	case RDS_REASON_RESET:
	case RDS_REASON_REPLACED:
	case RDS_REASON_RESYNC:
	case RDS_REASON_RESEND:
	case RDS_REASON_IDLE:
	case RDS_REASON_DRAINED:
	case RDS_REASON_PREFERRED:
	case RDS_REASON_WITHDRAWN:
		return true;
	case RDS_REASON_CLOSED:
		/* With anything left to send, there would be a later attempt. */
		return history->drops[0].was_up;
	default:
		return false;
	}
}

/* @link has been open, and is not yet closed. */
u32 rds_history_retransmits(struct rds_link *link)
{
	struct rds_transport *trans = rds_attempt(link)->path->trans;
	struct rds_link_report report = {};

	if (trans->report)
		trans->report(link, &report);
	return report.retransmits;
}

static void announce(struct rds_stream *stream, enum rds_reason reason)
{
	enum rds_state previous = stream->past.announced;

	lockdep_assert_held(&stream->conn->lock);

	stream->past.announced = stream->path->state;
	if (stream->path->state != previous)
		stream->conn->rn->notify(stream, previous, reason);
}

/*
 * Operators see a lane in the state of &rds_stream.path, so that also changes when
 * another path takes its place. A worker that has yet to act on a state calls afterwards.
 */
void rds_history_announce(struct rds_stream *stream)
{
	const struct rds_path *path = stream->path;

	if (path->state == path->reported)
		announce(stream, path->state == RDS_CLOSING ? path->redial.reason :
							      RDS_REASON_NONE);
}

void rds_history_attempt(struct rds_stream *stream)
{
	stream->conn->history.attempts++;
	stream->past.attempts++;
	stream->past.attempted_at = ktime_get_real_seconds();
}

/* @stream is about to be given a link. */
void rds_history_open(struct rds_stream *stream)
{
	stream->conn->history.reconnects += !!stream->failover.held_at;
	stream->past.opened_at = ktime_get_real_seconds();
}

/* @link is about to be closed; NULL if the attempt failed before there was one. */
void rds_history_drop(struct rds_path *path, struct rds_link *link, enum rds_reason reason)
{
	struct rds_stream *stream = path->stream;
	struct rds_conn *conn = stream->conn;
	struct rds_history *history = &conn->history;
	bool was_up = link && link->status.open;
	struct rds_drop *drops = history->drops;
	struct rds_drop drop = {
		.at = get_jiffies_64(),
		.count = 1,
		.reason = reason,
		.was_up = was_up,
	};
	unsigned int i;

	lockdep_assert_held(&conn->lock);

	history->contact.idle = reason == RDS_REASON_IDLE;
	stream->past.ended_for = reason;
	if (was_up) {
		stream->past.lost_at = ktime_get_real_seconds();
		stream->past.lost_for = reason;
		history->down_since = drop.at;
		history->contact.reached = true;
		history->retransmits += rds_history_retransmits(link);
		describe(link, &history->contact);
	}

	/* The drop replaces its like, or else the oldest. */
	for (i = 0; i < RDS_NR_DROPS; i++) {
		if (drops[i].reason == reason && drops[i].was_up == was_up) {
			drop.count = min(drops[i].count, U32_MAX - 1) + 1;
			break;
		}
	}
	memmove(drops + 1, drops, min(i, RDS_NR_DROPS - 1U) * sizeof(*drops));
	drops[0] = drop;
	history->faults += was_up && !ended_well(history);

	/* After the close, the lane may show another path. A move gives its own reason. */
	if (path == stream->path && !stream->failover.next)
		announce(stream, reason);
}

/* @move has brought @stream to its present path. */
void rds_history_move(struct rds_stream *stream, const struct rds_move *move)
{
	struct rds_history *history = &stream->conn->history;

	lockdep_assert_held(&stream->conn->lock);

	history->moves++;
	history->pause_us += move->pause_us;
	history->last_move = (struct rds_past_move){
		.from = move->from,
		.to = stream->path->name.key,
		.at = get_jiffies_64(),
		.pause_us = move->pause_us,
		.lane = stream->path->name.index,
		.reason = move->reason,
	};
}

/**
 * rds_history_meet() - note that a peer has shown a new incarnation
 * @conn: the connection, which is locked
 * @incarnation: 0 for a legacy peer
 * @known: the connection has had to do with an earlier one
 *
 * The record of the peer also remembers across a connection that closed for
 * being idle, which leaves no tombstone.
 *
 * Return: true if the peer has restarted, rather than being met for the first time.
 */
bool rds_history_meet(struct rds_conn *conn, u64 incarnation, bool known)
{
	struct rds_contact *contact = &conn->history.contact;
	bool restarted = known || (contact->incarnation && contact->incarnation != incarnation);

	lockdep_assert_held(&conn->lock);

	contact->incarnation = incarnation;
	if (!restarted)
		return false;

	contact->restarts++;
	contact->restarted_at = get_jiffies_64();
	rds_redial_log_restart(&conn->key);
	conn->rn->notify_restart(conn);
	return true;
}

static int cmp_failure(const void *key, const struct rb_node *node)
{
	return memcmp(key, &to_failure(node, key_node)->key, sizeof(struct rds_conn_key));
}

static bool failure_key_less(struct rb_node *a, const struct rb_node *b)
{
	return cmp_failure(&to_failure(a, key_node)->key, b) < 0;
}

static bool failure_id_less(struct rb_node *a, const struct rb_node *b)
{
	return to_failure(a, id_node)->id < to_failure(b, id_node)->id;
}

static void failure_remove(struct rds_net *rn, struct rds_failure *failure)
{
	list_del(&failure->list);
	rb_erase(&failure->id_node, &rn->failure_ids);
	rb_erase(&failure->key_node, &rn->failure_keys);
	rn->nr_failures--;
	kfree(failure);
}

/* Give a connection that is not yet published its past. */
void rds_history_start(struct rds_conn *conn)
{
	struct rds_net *rn = conn->rn;
	struct rb_node *node;

	lockdep_assert_held(&rn->conn_lock);

	conn->history.down_since = get_jiffies_64();

	rds_history_prune(rn);
	node = rb_find(&conn->key, &rn->failure_keys, cmp_failure);
	if (node) {
		conn->history = to_failure(node, key_node)->history;
		failure_remove(rn, to_failure(node, key_node));
	}
	peer_restore(conn);
}

/* Every path of @conn is dead, so nothing else touches it. */
void rds_history_keep(struct rds_conn *conn)
{
	struct rds_net *rn = conn->rn;
	struct rds_failure *failure;

	lockdep_assert_held(&rn->conn_lock);

	peer_keep(conn);
	if (ended_well(&conn->history))
		return;
	failure = kmalloc_obj(*failure, GFP_KERNEL | __GFP_NOWARN);
	if (!failure)
		return;

	failure->id = conn->id;
	failure->key = conn->key;
	failure->history = conn->history;
	failure->at = get_jiffies_64();
	list_add_tail(&failure->list, &rn->failures);
	rb_add(&failure->id_node, &rn->failure_ids, failure_id_less);
	rb_add(&failure->key_node, &rn->failure_keys, failure_key_less);
	rn->nr_failures++;
	rds_history_prune(rn);
}

/* Return: false if no failure has that id. */
bool rds_history_forget(struct rds_net *rn, u64 id)
{
	struct rds_failure *failure;

	lockdep_assert_held(&rn->conn_lock);

	failure = rds_id_tree_from(&rn->failure_ids, struct rds_failure, id);
	if (!failure || failure->id != id)
		return false;
	failure_remove(rn, failure);
	return true;
}

/* There is no timer: whoever is about to use the list calls this. */
void rds_history_prune(struct rds_net *rn)
{
	u64 life = msecs_to_jiffies(rds_sysctl(rn, keep_failed_ms));
	struct rds_failure *failure, *next;
	u64 now = get_jiffies_64();

	lockdep_assert_held(&rn->conn_lock);

	list_for_each_entry_safe(failure, next, &rn->failures, list) {
		if (now - failure->at < life && rn->nr_failures <= rds_sysctl(rn, max_failed))
			break;
		failure_remove(rn, failure);
	}
}

void rds_history_net_exit(struct rds_net *rn)
{
	struct rds_failure *failure, *next;

	list_for_each_entry_safe(failure, next, &rn->failures, list)
		failure_remove(rn, failure);
	rds_peers_forget(rn, NULL);
}
