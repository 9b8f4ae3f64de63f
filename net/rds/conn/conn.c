// SPDX-License-Identifier: GPL-2.0
/*
 * The table of connections, and their lifetime.
 *
 * Nobody destroys a connection. It is marked dying; each path's worker then
 * closes its link and dies; the last one takes the connection out of the
 * table; and the last reference frees it. Reaping, unload and namespace exit
 * all go this way.
 */

#include <kunit/visibility.h>
#include <linux/jhash.h>
#include <linux/rhashtable.h>
#include <linux/rtnetlink.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "../base/tree.h"
#include "../path/registry.h"
#include "conn.h"
#include "endpoints.h"
#include "late_ack.h"

/* Stands in for RDMA where a namespace lacks it, and a peer's socket has fallen back to TCP. */
static struct rds_transport absent_rdma = {
	.name		= "infiniband",
	.id		= RDS_TRANS_IB,
	.nr_lanes	= 1,
	.widens		= true,
	.carriers	= RDS_ANY_CARRIER,
};

/**
 * struct extra_lane - one that is added later, and lasts as long as its connection
 * @stream: the stream
 * @home: and its home path
 */
struct extra_lane {
	struct rds_stream stream;
	struct rds_path home;
};

/* As for TCP: our address may be folded, but all of the peer's is mixed in. */
static u32 conn_hash(const void *data, u32 len, u32 seed)
{
	const struct rds_conn_key *key = data;
	u32 peer = rds_addr_is_v4(&key->faddr) ? ipv6_addr_hash(&key->faddr) :
						 __ipv6_addr_jhash(&key->faddr, seed);

	return jhash_3words(ipv6_addr_hash(&key->laddr) ^ key->scope, peer,
			    key->tos | key->transport << 8 | key->twin << 16, seed);
}

static int conn_differs(struct rhashtable_compare_arg *arg, const void *obj)
{
	const struct rds_conn_key *a = arg->key;
	const struct rds_conn_key *b = &((const struct rds_conn *)obj)->key;

	return !ipv6_addr_equal(&a->faddr, &b->faddr) ||
	       !ipv6_addr_equal(&a->laddr, &b->laddr) || a->scope != b->scope ||
	       a->tos != b->tos || a->transport != b->transport ||
	       a->twin != b->twin;
}

static const struct rhashtable_params conn_params = {
	.hashfn			= conn_hash,
	.obj_cmpfn		= conn_differs,
	.key_offset		= offsetof(struct rds_conn, key),
	.key_len		= sizeof(struct rds_conn_key),
	.head_offset		= offsetof(struct rds_conn, node),
	.automatic_shrinking	= true,
};

/* The caller is in an RCU read section, and the result is good within it. */
struct rds_conn *rds_conn_find(struct rds_net *rn,
			       const struct rds_conn_key *key)
{
	return rhashtable_lookup(&rn->conn_table, key, conn_params);
}

static void conn_destroy(struct rds_conn *conn)
{
	struct rds_stream *stream, *next;

	for (stream = conn->streams; stream; stream = next) {
		next = stream->next;
		if (stream->extra)
			kfree(container_of(stream, struct extra_lane, stream));
	}
	rds_dialler_put(conn->dialler);
	kfree(conn->manager_state);
	kfree(conn->paths);
	kfree(conn);
}

static void conn_free(struct work_struct *work)
{
	struct rds_conn *conn = container_of(to_rcu_work(work), struct rds_conn, free_work);
	struct rds_transport *trans = conn->trans;
	struct rds_net *rn = conn->rn;
	struct rds_path *path;

	/* To queue a path's work takes a reference or RCU; both are over. */
	rds_for_each_home(path, conn) {
		cancel_delayed_work_sync(&path->work);
		kfree(path->stream->flows.first);
		rds_rx_seq_free(&path->stream->rx);
		rds_rx_seq_free(&path->stream->past_rx);
	}
	conn_destroy(conn);

	rds_count_down(&trans->nr_conns);
	rds_count_down(&rn->nr_conns);
}

/* Safe in any context. */
void rds_conn_put(struct rds_conn *conn)
{
	if (refcount_dec_and_test(&conn->ref))
		queue_rcu_work(rds_workqueue, &conn->free_work);
}
EXPORT_SYMBOL_IF_KUNIT(rds_conn_put);

void rds_conn_init_path(struct rds_stream *stream, struct rds_path *path,
			struct rds_transport *trans, const struct rds_conn_key *key)
{
	struct rds_conn *conn = stream->conn;

	path->name = (struct rds_lane_name){ *key, conn->id, rds_stream_index(stream) };
	path->rn = conn->rn;
	path->trans = trans;
	path->ops = &rds_stream_path_ops;
	path->stream = stream;
	path->lock = &conn->lock;
	rds_path_init(path);
}

static void lane_init(struct rds_conn *conn, unsigned int index, struct rds_stream *stream,
		      struct rds_path *path)
{
	/* A legacy peer would take a resend with a lower number for old. */
	u64 first_seq = max(ktime_get_real_ns(), conn->rn->seq_floor);

	stream->conn = conn;
	stream->home = path;
	stream->index = index;
	stream->path = path;
	stream->tx_seq = first_seq;
	spin_lock_init(&stream->lock);
	INIT_LIST_HEAD(&stream->stall_node);
	INIT_LIST_HEAD(&stream->unacked);
	INIT_LIST_HEAD(&stream->resend);
	INIT_LIST_HEAD(&stream->orphans);
	rds_conn_init_path(stream, path, conn->trans, &conn->key);
	rds_failover_init(stream);
	INIT_LIST_HEAD(&stream->requests.ops);
	/* The peer may have kept the ids of our last connection. */
	stream->requests.serial = first_seq;
}

/* Return: 0 if @conn has at least @count lanes now; -ENOMEM; -EBUSY if it is dying. */
static int add_lanes(struct rds_conn *conn, unsigned int count)
{
	struct extra_lane *lane;
	struct rds_stream *last;

	lockdep_assert_held(&conn->rn->conn_lock);

	for (last = conn->streams; last->index + 1 < count; last = last->next) {
		if (last->next)
			continue;
		lane = kzalloc_obj(*lane);
		if (!lane)
			return -ENOMEM;
		lane_init(conn, last->index + 1, &lane->stream, &lane->home);
		lane->stream.extra = true;

		spin_lock_bh(&conn->lock);
		if (!conn->dying) {
			lane->home.dialler = conn->dialler;
			lane->stream.rx.incarnation = conn->peer_incarnation;
			atomic_inc(&conn->live_paths);
			/* Pairs with rds_stream_next(). */
			smp_store_release(&last->next, &lane->stream);
		}
		spin_unlock_bh(&conn->lock);
		if (!last->next) {
			kfree(lane);
			return -EBUSY;
		}
	}
	return 0;
}

/* Return: the stream with that index, or NULL. */
struct rds_stream *rds_conn_find_lane(struct rds_conn *conn, unsigned int index)
{
	struct rds_stream *stream;

	rds_for_each_stream(stream, conn)
		if (stream->index == index)
			break;
	return stream;
}
EXPORT_SYMBOL_IF_KUNIT(rds_conn_find_lane);

/**
 * rds_conn_get_lane() - find a stream, or add it and those before it
 * @conn: the connection
 * @index: of the lane
 *
 * Context: may sleep.
 * Return: the stream; or as an ERR_PTR(), -EACCES if the connection can have no
 * such lane, -EBUSY if it is dying, or -ENOMEM.
 */
struct rds_stream *rds_conn_get_lane(struct rds_conn *conn, unsigned int index)
{
	struct rds_stream *stream = rds_conn_find_lane(conn, index);
	int err;

	if (stream)
		return stream;
	if (index >= RDS_MAX_LANES || !READ_ONCE(conn->trans)->widens)
		return ERR_PTR(-EACCES);

	mutex_lock(&conn->rn->conn_lock);
	err = add_lanes(conn, index + 1);
	mutex_unlock(&conn->rn->conn_lock);
	return err ? ERR_PTR(err) : rds_conn_find_lane(conn, index);
}

static struct rds_conn *conn_alloc(struct rds_net *rn, struct rds_transport *trans,
				   const struct rds_conn_key *key)
{
	struct rds_conn *conn = kzalloc_flex(*conn, streams, trans->nr_lanes);
	unsigned int i;

	if (!conn)
		return NULL;
	conn->paths = kcalloc(trans->nr_lanes, sizeof(*conn->paths), GFP_KERNEL);
	conn->manager_state = kzalloc(trans->manager ? trans->manager->state_size : 0,
				      GFP_KERNEL);
	if (!conn->paths || !conn->manager_state) {
		conn_destroy(conn);
		return NULL;
	}

	conn->key = *key;
	conn->id = ++rn->last_conn_id;
	conn->rn = rn;
	conn->trans = trans;
	refcount_set(&conn->ref, 1);
	atomic_set(&conn->live_paths, trans->nr_lanes);
	INIT_RCU_WORK(&conn->free_work, conn_free);
	INIT_LIST_HEAD(&conn->told_node);
	INIT_LIST_HEAD(&conn->watchers.list);
	spin_lock_init(&conn->lock);
	for (i = 0; i < trans->nr_lanes; i++) {
		lane_init(conn, i, &conn->streams[i], &conn->paths[i]);
		if (i)
			conn->streams[i - 1].next = &conn->streams[i];
	}
	rds_manager_set_width(conn, trans->manager ? 1 : trans->nr_lanes);
	if (trans->widens && add_lanes(conn, rds_tomb_nr_lanes(rn, key))) {
		conn_destroy(conn);
		return NULL;
	}
	return conn;
}

/* Takes over the reference on @dialler. */
static void set_dialler(struct rds_conn *conn, struct rds_dialler *dialler)
{
	struct rds_path *path;

	rds_for_each_home(path, conn)
		WRITE_ONCE(path->dialler, dialler);
	rds_dialler_put(conn->dialler);
	conn->dialler = dialler;
}

static atomic_t *unreached_count(struct rds_conn *conn)
{
	return &conn->dialler->nr_unreached[conn->trans->id];
}

/* A link opens, or never will. The connection is locked, or dead. */
void rds_conn_reached(struct rds_conn *conn)
{
	if (conn->unreached)
		atomic_dec(unreached_count(conn));
	conn->unreached = false;
}

/* A user with fewer absent peers need not wait for the turn of one with more. */
void rds_conn_wanted_by(struct rds_conn *conn, struct rds_dialler *dialler)
{
	struct rds_path *path;

	lockdep_assert_held(&conn->lock);

	if (!conn->unreached || atomic_read(&dialler->nr_unreached[conn->trans->id]) + 1 >=
				atomic_read(unreached_count(conn)))
		return;

	atomic_dec(unreached_count(conn));
	set_dialler(conn, rds_dialler_hold(dialler));
	atomic_inc(unreached_count(conn));
	rds_for_each_home(path, conn)
		rds_path_kick(path);
}

static struct rds_conn *conn_create(struct rds_net *rn, struct rds_transport *trans,
				    const struct rds_conn_key *key, struct rds_account *user)
{
	int left = rds_sysctl(rn, max_connections) - rn->nr_listed[trans->id];
	struct rds_dialler *dialler;
	struct rds_conn *conn;

	lockdep_assert_held(&rn->conn_lock);

	if (rn->closing)
		return ERR_PTR(-ENETDOWN);
	if (left <= 0) {
		rds_stat_inc(rn, conn_limit);
		return ERR_PTR(-ENFILE);
	}
	dialler = rds_dialler_get(rn, user);
	if (dialler && !rds_dialler_admits(dialler, trans->id, left)) {
		rds_dialler_put(dialler);
		rds_stat_inc(rn, conn_user_limit);
		return ERR_PTR(-ENFILE);
	}

	conn = dialler ? conn_alloc(rn, trans, key) : NULL;
	if (!conn) {
		rds_dialler_put(dialler);
		return ERR_PTR(-ENOMEM);
	}
	set_dialler(conn, dialler);
	conn->unreached = true;
	atomic_inc(unreached_count(conn));
	rds_tomb_restore(conn);
	rds_history_start(conn);
	if (trans->carriers && !conn->ticket)
		conn->ticket = rds_ticket_create(rn, key);

	if ((trans->carriers && !conn->ticket) ||
	    rhashtable_insert_fast(&rn->conn_table, &conn->node, conn_params)) {
		rds_ticket_free(rn, conn->ticket);
		rds_conn_reached(conn);
		conn_destroy(conn);
		return ERR_PTR(-ENOMEM);
	}

	list_add_tail_rcu(&conn->list, &rn->conns);
	rds_tree_append(&conn->id_node, &rn->conn_ids);
	rds_tomb_succeed(conn);
	rn->nr_listed[trans->id]++;
	atomic_inc(&rn->nr_conns);
	atomic_inc(&trans->nr_conns);
	rds_stat_inc(rn, conn_created);
	/* Starts the clock that reaps the connection, should it never be used. */
	rds_path_kick(conn->paths);
	return conn;
}

/* A home path that has had no transport has had no link, so nothing else changes. */
static void adopt(struct rds_conn *conn, struct rds_transport *trans)
{
	struct rds_path *home;

	lockdep_assert_held(&conn->rn->conn_lock);

	atomic_inc(&trans->nr_conns);
	spin_lock_bh(&conn->lock);
	WRITE_ONCE(conn->trans, trans);
	rds_for_each_home(home, conn) {
		WRITE_ONCE(home->trans, trans);
		rds_path_kick(home);
	}
	spin_unlock_bh(&conn->lock);
	rds_count_down(&absent_rdma.nr_conns);
}

/**
 * rds_conn_get() - find or create a connection
 * @rn: the namespace
 * @trans: the transport that @key names; the caller keeps it loaded
 * @key: the connection's name
 * @user: who answers for a new one; NULL if the peer has asked for it
 *
 * The result may be dying, which shows under its lock.
 *
 * Return: the connection, with a reference; or -ENFILE at a limit,
 * -ENETDOWN or -ENOMEM as an ERR_PTR().
 */
struct rds_conn *rds_conn_get(struct rds_net *rn, struct rds_transport *trans,
			      const struct rds_conn_key *key, struct rds_account *user)
{
	struct rds_conn *conn;

	mutex_lock(&rn->conn_lock);
	conn = rhashtable_lookup_fast(&rn->conn_table, key, conn_params);
	if (!conn)
		conn = conn_create(rn, trans, key, user);
	else if (conn->trans == &absent_rdma && trans != &absent_rdma)
		adopt(conn, trans);
	if (!IS_ERR(conn))
		refcount_inc(&conn->ref);
	mutex_unlock(&rn->conn_lock);
	return conn;
}
EXPORT_SYMBOL_IF_KUNIT(rds_conn_get);

/* As rds_conn_get(), for a join that has come @by a transport which may be another. */
struct rds_conn *rds_conn_get_joined(struct rds_net *rn, struct rds_transport *by,
				     const struct rds_conn_key *key)
{
	struct rds_transport *loaded, *trans;
	struct rds_conn *conn;

	if (key->transport == by->id)
		return rds_conn_get(rn, by, key, NULL);

	loaded = key->transport < RDS_NR_TRANSPORTS ? rds_transport_get(key->transport) : NULL;
	trans = loaded && rds_transport_serves(loaded, rn->net) ? loaded : &absent_rdma;
	if (trans->id == key->transport && trans->carriers & BIT(by->id))
		conn = rds_conn_get(rn, trans, key, NULL);
	else
		conn = ERR_PTR(-EACCES);
	rds_transport_put(loaded);
	return conn;
}

/* Give a connection its own transport, if that has been loaded since. Context: a worker of it. */
void rds_conn_adopt(struct rds_conn *conn)
{
	struct rds_transport *trans;

	if (READ_ONCE(conn->trans) != &absent_rdma)
		return;
	trans = rds_transport_get(conn->key.transport);
	mutex_lock(&conn->rn->conn_lock);
	if (trans && rds_transport_serves(trans, conn->rn->net) && conn->trans == &absent_rdma)
		adopt(conn, trans);
	mutex_unlock(&conn->rn->conn_lock);
	rds_transport_put(trans);
}

/* Wait until a dying connection has made way for its successor. */
void rds_conn_wait_removed(struct rds_conn *conn)
{
	wait_var_event(&conn->removed, READ_ONCE(conn->removed));
}

/* Called by each path's worker as its last act. */
void rds_conn_path_died(struct rds_conn *conn)
{
	struct rds_net *rn = conn->rn;
	struct rds_stream *stream;

	if (!atomic_dec_and_test(&conn->live_paths))
		return;

	mutex_lock(&rn->conn_lock);
	rhashtable_remove_fast(&rn->conn_table, &conn->node, conn_params);
	list_del_rcu(&conn->list);
	rb_erase(&conn->id_node, &rn->conn_ids);
	rn->nr_listed[conn->trans->id]--;
	rds_conn_reached(conn);
	rds_for_each_stream(stream, conn)
		rn->seq_floor = max(rn->seq_floor, stream->tx_seq);
	if (!rn->closing) {
		rds_tomb_leave(conn);
		rds_history_keep(conn);
	}
	rds_ticket_free(rn, rds_conn_take_ticket(conn));
	mutex_unlock(&rn->conn_lock);

	WRITE_ONCE(conn->removed, true);
	/* wake_up_var() looks for waiters without a lock. */
	smp_mb();
	wake_up_var(&conn->removed);
	rds_conn_put(conn);
}

void rds_conn_kill_locked(struct rds_conn *conn)
{
	struct rds_path *path;

	conn->dying = true;
	rds_for_each_path(path, conn)
		rds_path_kill(path, RDS_REASON_SHUTDOWN);
}
EXPORT_SYMBOL_IF_KUNIT(rds_conn_kill_locked);

/* Ask the connections and spare paths of @trans, or all if NULL, to go. Does not wait. */
static void kill_all(struct rds_net *rn, const struct rds_transport *trans)
{
	struct rds_conn *conn;
	struct rds_path *path;

	mutex_lock(&rn->conn_lock);
	list_for_each_entry(conn, &rn->conns, list) {
		spin_lock_bh(&conn->lock);
		if (!trans || conn->trans == trans)
			rds_conn_kill_locked(conn);
		rds_for_each_path(path, conn)
			if (path->trans == trans)
				rds_path_kill(path, RDS_REASON_WITHDRAWN);
		spin_unlock_bh(&conn->lock);
	}
	mutex_unlock(&rn->conn_lock);
}

/**
 * rds_transport_unregister() - remove a transport and all its connections
 * @trans: the transport; it reports no more incoming links, and no socket uses it
 *
 * All paths close their links in parallel; no peer is waited for. On return
 * the core holds no pointer to the transport and runs none of its code.
 */
void rds_transport_unregister(struct rds_transport *trans)
{
	struct net *net;

	rds_transport_retire(trans);

	/* A namespace that has left this list kills its connections itself. */
	down_read(&net_rwsem);
	for_each_net(net)
		kill_all(rds_pernet(net), trans);
	up_read(&net_rwsem);

	wait_var_event(&trans->nr_conns, !atomic_read(&trans->nr_conns));

	/* Only now, as each of them may have left a record. */
	down_read(&net_rwsem);
	for_each_net(net)
		rds_peers_forget(rds_pernet(net), trans);
	up_read(&net_rwsem);
}
EXPORT_SYMBOL_GPL(rds_transport_unregister);

/**
 * rds_transport_withdraw() - remove a transport's connections from one namespace
 * @trans: the transport, which has ceased to serve @net
 * @net: the namespace; no socket there uses the transport
 *
 * Context: may sleep, but waits for no link.
 */
void rds_transport_withdraw(struct rds_transport *trans, struct net *net)
{
	kill_all(rds_pernet(net), trans);
}
EXPORT_SYMBOL_GPL(rds_transport_withdraw);

/**
 * rds_transport_defer() - have &rds_transport.service called for every link
 * @trans: the transport
 * @net: the namespace
 *
 * Context: may sleep, but waits for no link.
 */
void rds_transport_defer(struct rds_transport *trans, struct net *net)
{
	struct rds_net *rn = rds_pernet(net);
	struct rds_conn *conn;
	struct rds_path *path;

	mutex_lock(&rn->conn_lock);
	list_for_each_entry(conn, &rn->conns, list) {
		spin_lock_bh(&conn->lock);
		rds_for_each_path(path, conn)
			if (path->trans == trans && path->link)
				rds_path_kick(path);
		spin_unlock_bh(&conn->lock);
	}
	mutex_unlock(&rn->conn_lock);
}
EXPORT_SYMBOL_GPL(rds_transport_defer);

/* End the links of @conn, as an operator asks. */
void rds_conn_reset(struct rds_conn *conn)
{
	struct rds_stream *stream;

	spin_lock_bh(&conn->lock);
	rds_for_each_stream(stream, conn)
		rds_stream_reset(stream, RDS_REASON_RESET);
	spin_unlock_bh(&conn->lock);
}

/* The same for those from @laddr to @faddr with @tos; all if @faddr is NULL. */
void rds_conn_reset_all(struct rds_net *rn, const struct in6_addr *laddr,
			const struct in6_addr *faddr, u8 tos)
{
	struct rds_conn *conn;

	mutex_lock(&rn->conn_lock);
	list_for_each_entry(conn, &rn->conns, list) {
		if (!ipv6_addr_equal(&conn->key.laddr, laddr))
			continue;
		if (faddr && (!ipv6_addr_equal(&conn->key.faddr, faddr) ||
			      conn->key.tos != tos))
			continue;
		rds_conn_reset(conn);
	}
	mutex_unlock(&rn->conn_lock);
}

int rds_conn_net_init(struct rds_net *rn)
{
	int err;

	mutex_init(&rn->conn_lock);
	INIT_LIST_HEAD(&rn->conns);
	INIT_LIST_HEAD(&rn->diallers);
	INIT_LIST_HEAD(&rn->peers);
	INIT_LIST_HEAD(&rn->failures);
	spin_lock_init(&rn->cong_lock);
	rn->cong_version = 1;
	INIT_LIST_HEAD(&rn->congested);
	INIT_LIST_HEAD(&rn->cong_waiters);
	INIT_LIST_HEAD(&rn->cong_told);
	INIT_LIST_HEAD(&rn->stalled);
	rds_late_ack_net_init(rn);
	rds_silence_net_init(rn);

	err = rds_tomb_net_init(rn);
	if (err)
		return err;
	err = rds_endpoints_net_init(rn);
	if (err)
		goto exit_tombs;
	err = rhashtable_init(&rn->conn_table, &conn_params);
	if (err)
		goto exit_endpoints;
	return 0;

exit_endpoints:
	rds_endpoints_net_exit(rn);
exit_tombs:
	rds_tomb_net_exit(rn);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(rds_conn_net_init);

void rds_conn_net_close(struct rds_net *rn)
{
	mutex_lock(&rn->conn_lock);
	rn->closing = true;
	mutex_unlock(&rn->conn_lock);
	kill_all(rn, NULL);
}
EXPORT_SYMBOL_IF_KUNIT(rds_conn_net_close);

/* Waits for the connections that rds_conn_net_close() has asked to go. */
void rds_conn_net_exit(struct rds_net *rn)
{
	wait_var_event(&rn->nr_conns, !atomic_read(&rn->nr_conns));
	rds_late_ack_net_exit(rn);
	rds_silence_net_exit(rn);
	rds_endpoints_net_exit(rn);
	rhashtable_destroy(&rn->conn_table);
	rds_dialler_net_exit(rn);
	rds_history_net_exit(rn);
	rds_tomb_net_exit(rn);
}
EXPORT_SYMBOL_IF_KUNIT(rds_conn_net_exit);
