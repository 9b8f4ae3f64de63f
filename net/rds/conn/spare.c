// SPDX-License-Identifier: GPL-2.0
/*
 * The life of spare paths. A stream has one for each pair of offered addresses that
 * face each other, and each transport that both have. It is made by a worker's plan or
 * for a peer's join, and ends as a connection does: it is marked dying, its worker
 * closes its link, and it is freed a grace period later.
 */

#include <linux/slab.h>
#include <linux/wait_bit.h>

#include "../path/registry.h"
#include "conn.h"
#include "endpoints.h"

/**
 * struct spare - a spare path; it holds its connection, and counts for its transport
 * @path: the path
 * @free_work: frees it
 */
struct spare {
	struct rds_path path;
	struct rcu_work free_work;
};

static void spare_free(struct work_struct *work)
{
	struct spare *spare = container_of(to_rcu_work(work), struct spare, free_work);
	struct rds_transport *trans = spare->path.trans;

	/* Whoever had found it by &rds_stream.path has kicked it by now. */
	cancel_delayed_work_sync(&spare->path.work);
	rds_conn_put(spare->path.stream->conn);
	kfree(spare);
	rds_count_down(&trans->nr_conns);
}

/* @path is dead, and has left its stream's list. */
void rds_spare_free(struct rds_path *path)
{
	queue_rcu_work(rds_workqueue, &container_of(path, struct spare, path)->free_work);
}

static u8 rank_of(const struct rds_conn *conn, const struct rds_conn_key *key)
{
	return rds_choice_rank(&conn->offers, &conn->ticket->peer, &conn->key, key);
}

/* Return: the path; NULL if one can be added; or -ENOSPC as an ERR_PTR(). */
static struct rds_path *path_find(struct rds_stream *stream, const struct rds_conn_key *key,
				  unsigned int most)
{
	struct rds_path *path;
	unsigned int count = 0;

	rds_stream_for_each_path(path, stream) {
		if (!memcmp(&path->name.key, key, sizeof(*key)))
			return path;
		count += path->spare && path->name.key.transport == key->transport;
	}
	return count < most && !stream->conn->dying ? NULL : ERR_PTR(-ENOSPC);
}

/* As path_find(), but *@spare, if there is one, is used up to add the path. */
static struct rds_path *path_add(struct rds_stream *stream, struct rds_transport *trans,
				 const struct rds_conn_key *key, unsigned int most,
				 struct spare **spare)
{
	struct rds_path *path = path_find(stream, key, most);
	struct rds_conn *conn = stream->conn;

	lockdep_assert_held(&conn->lock);

	if (path || !*spare)
		return path ?: ERR_PTR(-ENOMEM);

	INIT_RCU_WORK(&(*spare)->free_work, spare_free);
	path = &(*spare)->path;
	*spare = NULL;
	rds_conn_init_path(stream, path, trans, key);
	path->spare = true;
	path->standing.rank = rank_of(conn, key);
	list_add_tail(&path->standing.node, &stream->failover.paths);

	stream->failover.nr_live++;
	atomic_inc(&conn->live_paths);
	refcount_inc(&conn->ref);
	atomic_inc(&trans->nr_conns);
	rds_path_kick(path);
	return path;
}

/* What one end offers has changed. The connection is locked. */
void rds_spares_replan(struct rds_conn *conn)
{
	struct rds_stream *stream;

	if (!conn->ticket)
		return;
	rds_for_each_stream(stream, conn) {
		struct rds_failover *fo = &stream->failover;

		if (stream->link || fo->reaching || !list_is_singular(&fo->paths)) {
			fo->replan = true;
			rds_stream_kick(stream);
		}
	}
}

static bool is_given_up(struct rds_conn *conn)
{
	struct rds_endpoint local = rds_endpoint(&conn->key.laddr, conn->key.scope, 0);
	struct rds_ticket *ticket = conn->ticket;

	if (!ticket || !ticket->given_up)
		return false;
	ticket->given_up = !rds_addr_is_local(conn->rn->net, &local);
	return ticket->given_up;
}

/* Bring our offers up to date, and tell the peer if they have changed. */
static void offers_renew(struct rds_conn *conn)
{
	struct rds_offers offers;
	struct rds_stream *stream;
	u64 version = ktime_get_ns();
	bool given_up;

	rds_endpoints_offer(conn, &offers);

	spin_lock_bh(&conn->lock);
	/* A send from an address that is just going would end its link too soon: see address.c. */
	given_up = is_given_up(conn);
	if (given_up)
		offers = (struct rds_offers){ 1, { offers.offer[0] } };
	/* Another worker may have looked later, and been quicker. */
	if (version > conn->offers_version && memcmp(&offers, &conn->offers, sizeof(offers))) {
		conn->offers = offers;
		conn->offers_version = version;
		rds_for_each_stream(stream, conn)
			if (!given_up && stream->link &&
			    rds_link_has(stream->link, RDS_FEATURE_PATHS))
				rds_path_offer(stream->path);
		rds_spares_replan(conn);
	}
	spin_unlock_bh(&conn->lock);
}

static struct rds_conn_key pair_key(const struct rds_conn *conn, const struct in6_addr *laddr,
				    const struct in6_addr *faddr, u8 transport)
{
	return (struct rds_conn_key){
		.laddr = *laddr,
		.faddr = *faddr,
		.scope = rds_addr_is_scoped(laddr) || rds_addr_is_scoped(faddr) ?
			 conn->key.scope : 0,
		.tos = conn->key.tos,
		.transport = transport,
	};
}

/* The fallback needs only our own offer, as it is the path that knocks. */
static bool may_knock_by(const struct rds_conn *conn, const struct rds_conn_key *key)
{
	return rds_key_is_fallback(&conn->key, key) && !conn->ticket->peer_lacks &&
	       conn->offers.offer->transports & BIT(key->transport);
}

static void rank_paths(struct rds_stream *stream)
{
	struct rds_conn *conn = stream->conn;
	struct rds_path *path;

	rds_stream_for_each_path(path, stream) {
		path->standing.rank = rank_of(conn, &path->name.key);
		if (!path->spare || path->dying || !(path->standing.rank & RDS_RANK_NONE))
			continue;
		if (!may_knock_by(conn, &path->name.key) || stream->link ||
		    (path->link && !rds_join_is_knock(&path->link->join)))
			rds_path_kill(path, RDS_REASON_WITHDRAWN);
	}
}

static bool is_missing(struct rds_stream *stream, const struct rds_conn_key *key)
{
	struct rds_conn *conn = stream->conn;

	if (rank_of(conn, key) & RDS_RANK_NONE &&
	    !(stream->failover.knock && may_knock_by(conn, key)))
		return false;
	return rds_addr_is_v4(&key->laddr) == rds_addr_is_v4(&key->faddr) &&
	       !path_find(stream, key, RDS_MAX_SPARES);
}

static void plan_path(struct rds_stream *stream, const struct rds_conn_key *key)
{
	struct rds_conn *conn = stream->conn;
	struct rds_transport *trans;
	struct spare *spare;

	if (!rds_key_is_fallback(&conn->key, key) &&
	    (key->scope || !rds_addr_faces(conn->rn->net, &key->laddr, &key->faddr)))
		return;

	trans = rds_transport_get(key->transport);
	spare = trans ? kzalloc_obj(*spare) : NULL;
	spin_lock_bh(&conn->lock);
	if (spare && is_missing(stream, key))
		path_add(stream, trans, key, RDS_MAX_SPARES, &spare);
	spin_unlock_bh(&conn->lock);
	kfree(spare);
	rds_transport_put(trans);
}

/* The offers may change while this sleeps, and the plan is then made again. */
static void plan_transport(struct rds_stream *stream, u8 transport)
{
	struct rds_conn *conn = stream->conn;
	const struct rds_offers *ours = &conn->offers, *theirs = &conn->ticket->peer;
	struct rds_conn_key key;
	unsigned int i, j;

	spin_lock_bh(&conn->lock);
	for (i = 0; i < ours->count; i++) {
		for (j = 0; !j || j < theirs->count; j++) {
			key = pair_key(conn, &ours->offer[i].addr,
				       j ? &theirs->offer[j].addr : &conn->key.faddr, transport);
			if (!is_missing(stream, &key))
				continue;
			spin_unlock_bh(&conn->lock);
			plan_path(stream, &key);
			spin_lock_bh(&conn->lock);
		}
	}
	spin_unlock_bh(&conn->lock);
}

/*
 * A TCP connection between the same addresses tells what a knock would meet. A peer
 * that has only TCP need then not wait for RDMA to fail, and a legacy one is left alone.
 */
static void consult_tcp(struct rds_stream *stream)
{
	struct rds_conn *tcp, *conn = stream->conn;
	struct rds_conn_key key = conn->key;
	bool joins = false;

	key.transport = RDS_TRANS_TCP;
	key.tos = 0;

	rcu_read_lock();
	tcp = rds_conn_find(conn->rn, &key);
	if (tcp && tcp != conn) {
		spin_lock_bh(&tcp->lock);
		joins = !tcp->dying && tcp->ticket && tcp->ticket->peer.count;
		spin_unlock_bh(&tcp->lock);

		spin_lock_bh(&conn->lock);
		stream->failover.knock = joins && stream->failover.reaching;
		spin_unlock_bh(&conn->lock);
	}
	rcu_read_unlock();
}

/* Make the paths that a stream should have, and end the others. Context: a worker of it. */
void rds_spares_plan(struct rds_stream *stream)
{
	struct rds_conn *conn = stream->conn;
	unsigned long carriers = READ_ONCE(conn->trans)->carriers;
	unsigned int id;

	rds_conn_adopt(conn);
	offers_renew(conn);
	if (conn->key.twin)
		return;
	if (!READ_ONCE(stream->link))
		consult_tcp(stream);

	spin_lock_bh(&conn->lock);
	rank_paths(stream);
	spin_unlock_bh(&conn->lock);
	for_each_set_bit(id, &carriers, RDS_NR_TRANSPORTS)
		plan_transport(stream, id);
}

/* Return: true if the token of @link is good. Else @key is for the link's own addresses. */
static bool key_of_join(struct rds_net *rn, const struct rds_link *link, struct rds_conn_key *key)
{
	struct rds_ticket *ticket;

	*key = link->key;
	key->transport = link->join.transport;

	mutex_lock(&rn->conn_lock);
	ticket = rds_ticket_find(rn, link->join.token);
	if (ticket)
		*key = ticket->key;
	mutex_unlock(&rn->conn_lock);
	return ticket;
}

/* The peer's kernel has shown that it has this transport at its own address. */
static void learn_fallback(struct rds_conn *conn, const struct rds_link *link)
{
	struct rds_ticket *ticket = conn->ticket;

	if (!ticket->peer.count) {
		ticket->peer.count = 1;
		ticket->peer.offer[0] = (struct rds_offer){ .addr = conn->key.faddr };
	}
	ticket->peer_lacks = false;
	ticket->peer.offer->transports |= BIT(link->key.transport);
	rds_spares_replan(conn);
}

/* The connection is locked. Return: as rds_link_incoming(). */
static int join(struct rds_stream *stream, struct rds_transport *trans, struct rds_link *link,
		struct spare **spare)
{
	struct rds_conn *conn = stream->conn;
	bool fallback = rds_key_is_fallback(&conn->key, &link->key);
	struct rds_path *path;

	if (conn->dying)
		return -EBUSY;
	if (!conn->ticket)
		return -EACCES;
	if (fallback)
		learn_fallback(conn, link);
	if (rank_of(conn, &link->key) & RDS_RANK_NONE)
		return -EACCES;
	if (link->join.token != conn->ticket->token && !fallback)
		return -EACCES;

	path = path_add(stream, trans, &link->key, 2 * RDS_MAX_SPARES, spare);
	if (IS_ERR(path))
		return PTR_ERR(path);
	path->standing.rank = rank_of(conn, &link->key);
	/* Without the peer's token we could not prove ourselves, and dial back instead. */
	if (link->join.answers || (link->join.token == conn->ticket->token &&
				   (conn->ticket->peer_token || !fallback)))
		return rds_path_take_incoming(path, link);

	/* The peer knocks, so a link that we have on this path is stale. */
	if (path->link && path->link->status.open)
		rds_link_drop(path->link, RDS_REASON_REPLACED);
	stream->failover.invited = true;
	path->standing.rest_until = 0;
	rds_path_kick(path);
	return -EBUSY;
}

/* As rds_link_incoming(), for a link that joins. Its addresses are known to be a kernel's. */
int rds_spare_incoming(struct rds_transport *trans, struct rds_link *link, unsigned int index)
{
	struct rds_net *rn = rds_pernet(link->net);
	struct rds_stream *stream;
	struct rds_conn_key key;
	struct rds_conn *conn;
	struct spare *spare;
	int err = -EACCES;

	if (!rds_extensions_enabled() || link->unproven || link->key.twin)
		goto count;
	if (!key_of_join(rn, link, &key) &&
	    (!rds_key_is_fallback(&key, &link->key) || !rds_sysctl(rn, tcp_fallback)))
		goto count;
	conn = rds_conn_get_joined(rn, trans, &key);
	if (IS_ERR(conn))
		return PTR_ERR(conn);

	spare = kzalloc_obj(*spare);
	stream = link->key.tos == key.tos ? rds_conn_get_lane(conn, index) : ERR_PTR(-EACCES);
	err = PTR_ERR_OR_ZERO(stream);
	if (!err) {
		offers_renew(conn);
		spin_lock_bh(&conn->lock);
		err = join(stream, trans, link, &spare);
		spin_unlock_bh(&conn->lock);
	}
	kfree(spare);
	rds_conn_put(conn);
count:
	if (err == -EACCES)
		rds_stat_inc(rn, join_refused);
	return err;
}
