// SPDX-License-Identifier: GPL-2.0
/*
 * Whether a peer is there. Only a link can tell, so a watched connection keeps
 * one on lane 0, and dials as if something were queued. The peer counts as
 * unreachable when no link has heard from it for unreachable_ms.
 */

#include "conn.h"
#include "sender.h"

static void tell_all(struct rds_conn *conn, enum rds_news news)
{
	struct rds_watch *watch;

	lockdep_assert_held(&conn->lock);

	list_for_each_entry(watch, &conn->watchers.list, node)
		conn->rn->port_ops->news(watch, news);
}

/* Return: false if the connection is dying. */
static bool attach(struct rds_watch *watch)
{
	struct rds_conn *conn = watch->conn;
	bool dying;

	spin_lock_bh(&conn->lock);
	dying = conn->dying;
	if (dying)
		goto unlock;

	if (list_empty(&conn->watchers.list)) {
		rds_path_demand(conn->paths);
		/* For rds_watch_review(). */
		rds_stream_kick(conn->streams);
	}
	list_add_tail(&watch->node, &conn->watchers.list);
	if (conn->watchers.reach == RDS_REACH_LOST)
		conn->rn->port_ops->news(watch, RDS_NEWS_UNREACHABLE);
unlock:
	spin_unlock_bh(&conn->lock);
	return !dying;
}

/**
 * rds_watch_start() - have &rds_port_ops.news called for a peer
 * @watch: with its sender set. The first call may come before this returns.
 * @trans: a transport with links, which the caller keeps loaded until the stop
 * @key: the connection, which is made if need be
 *
 * Context: process.
 * Return: 0, or as rds_conn_get().
 */
int rds_watch_start(struct rds_watch *watch, struct rds_transport *trans,
		    const struct rds_conn_key *key)
{
	struct rds_sender *sender = watch->sender;

	for (;;) {
		watch->conn = rds_conn_get(sender->rn, trans, key, sender->mem->account);
		if (IS_ERR(watch->conn))
			return PTR_ERR(watch->conn);
		if (attach(watch))
			return 0;
		rds_conn_wait_removed(watch->conn);
		rds_conn_put(watch->conn);
	}
}

/* On return no call of &rds_port_ops.news for @watch is running, or will. */
void rds_watch_stop(struct rds_watch *watch)
{
	struct rds_conn *conn = watch->conn;

	spin_lock_bh(&conn->lock);
	list_del(&watch->node);
	if (list_empty(&conn->watchers.list)) {
		conn->watchers.reach = RDS_REACH_GOOD;
		if (!conn->paths->link) {
			conn->paths->cancelled = true;
			rds_path_kick(conn->paths);
		}
	}
	spin_unlock_bh(&conn->lock);
	rds_conn_put(conn);
}

/* A link has brought its first frame. The connection is locked. */
void rds_watch_greeted(struct rds_conn *conn, bool restarted)
{
	if (restarted)
		tell_all(conn, RDS_NEWS_RESTARTED);
	if (conn->watchers.reach == RDS_REACH_LOST)
		tell_all(conn, RDS_NEWS_REACHABLE);
	conn->watchers.reach = RDS_REACH_GOOD;
}

static bool is_in_touch(const struct rds_conn *conn)
{
	const struct rds_path *path;

	rds_for_each_active(path, conn)
		if (path->link && rds_attempt(path->link)->greeted &&
		    !rds_link_dropped(path->link))
			return true;
	return false;
}

static long review(struct rds_conn *conn)
{
	unsigned long patience = msecs_to_jiffies(rds_sysctl(conn->rn, unreachable_ms));
	struct rds_watchers *watchers = &conn->watchers;
	long left;

	if (list_empty(&watchers->list) || watchers->reach == RDS_REACH_LOST ||
	    is_in_touch(conn))
		return LONG_MAX;
	if (watchers->reach == RDS_REACH_GOOD) {
		watchers->reach = RDS_REACH_DOUBTED;
		watchers->doubted_at = jiffies;
	}
	left = watchers->doubted_at + patience - jiffies;
	if (left > 0)
		return left;

	watchers->reach = RDS_REACH_LOST;
	tell_all(conn, RDS_NEWS_UNREACHABLE);
	return LONG_MAX;
}

/**
 * rds_watch_review() - tell the watchers if their peer has been gone for too long
 * @conn: the connection
 *
 * Context: the worker of any of its paths, each time that it has acted.
 * Return: how soon to be called again.
 */
long rds_watch_review(struct rds_conn *conn)
{
	long left;

	/* Whoever adds the first kicks a worker. */
	if (list_empty(&conn->watchers.list))
		return LONG_MAX;

	spin_lock_bh(&conn->lock);
	left = review(conn);
	spin_unlock_bh(&conn->lock);
	return left;
}
