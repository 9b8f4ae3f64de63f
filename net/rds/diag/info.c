// SPDX-License-Identifier: GPL-2.0
/* The RDS_INFO_* queries: snapshots of a namespace, as arrays of records. */

#include <linux/cred.h>
#include <linux/rds_uek.h>
#include <linux/slab.h>

#include "../conn/conn.h"
#include "../path/registry.h"
#include "../sock/sock.h"
#include "diag.h"
#include "walk.h"

/**
 * struct info - a snapshot being taken
 * @records: zeroed, and @capacity long; NULL when only counting
 * @size: of one
 * @capacity: how many fit
 * @count: how many there are
 * @admin: the caller may see what other users send and receive
 * @v6: all entries are wanted, in the wide format; else only those of IPv4
 */
struct info {
	void *records;
	size_t size;
	size_t capacity;
	size_t count;
	bool admin;
	bool v6;
};

/* Count a record, and return its place if the record is wanted and fits. */
static void *info_next(struct info *info, const struct in6_addr *addr)
{
	if (addr && !info->v6 && !rds_addr_is_v4(addr))
		return NULL;
	if (info->count++ >= info->capacity)
		return NULL;
	return info->records + (info->count - 1) * info->size;
}

static void put_counters(struct info *info, const char * const *names,
			 const u64 __percpu *values, unsigned int count)
{
	struct rds_info_counter *rec;
	unsigned int i;

	for (i = 0; i < count; i++) {
		rec = info_next(info, NULL);
		if (!rec)
			continue;
		strscpy(rec->name, names[i], sizeof(rec->name));
		rec->value = rds_counter_sum(values + i);
	}
}

static void list_counters(struct rds_net *rn, struct info *info)
{
	struct rds_transport *trans;
	unsigned int id;

	put_counters(info, rds_counter_names, &rn->stats->value[0],
		     RDS_NR_COUNTERS);
	for (id = 0; id < RDS_NR_TRANSPORTS; id++) {
		trans = rds_transport_get(id);
		if (trans && rds_transport_counters(trans, rn->net))
			put_counters(info, trans->counter_names,
				     rds_transport_counters(trans, rn->net),
				     trans->nr_counters);
		rds_transport_put(trans);
	}
}

static void put_peer(struct info *info, const struct rds_peer *peer)
{
	const struct rds_conn_key *key = &peer->key;
	struct rds_info_connection *rec = info_next(info, &key->laddr);
	struct rds6_info_connection *wide;

	if (!rec)
		return;

	/* The two formats begin alike. */
	rec->next_tx_seq = peer->tx_seq;
	rec->next_rx_seq = peer->rx_seq;
	if (info->v6) {
		wide = (void *)rec;
		wide->laddr = key->laddr;
		wide->faddr = key->faddr;
		memcpy(wide->transport, peer->transport, TRANSNAMSIZ);
		wide->flags = peer->flags;
	} else {
		rec->laddr = key->laddr.s6_addr32[3];
		rec->faddr = key->faddr.s6_addr32[3];
		memcpy(rec->transport, peer->transport, TRANSNAMSIZ);
		rec->flags = peer->flags;
		rec->tos = key->tos;
	}
}

static void put_rdma_peer(struct info *info, const struct rds_peer *peer)
{
	struct rds6_info_rdma_connection wide;
	struct rds_info_rdma_connection *rec;

	if (peer->key.transport != RDS_TRANS_IB)
		return;
	rec = info_next(info, &peer->key.laddr);
	if (!rec)
		return;

	memcpy(&wide, &peer->contact.rdma, sizeof(wide));
	wide.src_addr = peer->key.laddr;
	wide.dst_addr = peer->key.faddr;
	wide.tos = peer->key.tos;

	if (info->v6) {
		memcpy((void *)rec, &wide, sizeof(wide));
		return;
	}
	/* The two formats end alike. */
	rec->src_addr = wide.src_addr.s6_addr32[3];
	rec->dst_addr = wide.dst_addr.s6_addr32[3];
	memcpy((void *)rec + offsetof(typeof(*rec), src_gid),
	       (void *)&wide + offsetof(typeof(wide), src_gid),
	       sizeof(*rec) - offsetof(typeof(*rec), src_gid));
}

static void put_tcp_socket(struct info *info, struct rds_conn *conn,
			   struct rds_link *link)
{
	struct rds_info_tcp_socket *rec = info_next(info, &conn->key.laddr);
	struct rds6_info_tcp_socket wide = {
		.local_addr = conn->key.laddr,
		.peer_addr = conn->key.faddr,
	};

	if (!rec)
		return;

	conn->trans->describe_socket(link, &wide);
	/* The rest tells the sizes of datagrams, and how to forge a segment. */
	if (!info->admin)
		memset_startat(&wide, 0, hdr_rem);
	if (info->v6) {
		memcpy((void *)rec, &wide, sizeof(wide));
		return;
	}
	*rec = (struct rds_info_tcp_socket){
		.local_addr = wide.local_addr.s6_addr32[3],
		.local_port = wide.local_port,
		.peer_addr = wide.peer_addr.s6_addr32[3],
		.peer_port = wide.peer_port,
		.hdr_rem = wide.hdr_rem,
		.data_rem = wide.data_rem,
		.last_sent_nxt = wide.last_sent_nxt,
		.last_expected_una = wide.last_expected_una,
		.last_seen_una = wide.last_seen_una,
	};
}

static void put_tcp_sockets(struct info *info, struct rds_conn *conn)
{
	struct rds_path *path;

	if (!conn->trans->describe_socket)
		return;
	spin_lock_bh(&conn->lock);
	rds_for_each_active(path, conn)
		if (path->link && rds_link_is_open(path->link))
			put_tcp_socket(info, conn, path->link);
	spin_unlock_bh(&conn->lock);
}

static void put_paths(struct info *info, struct rds_conn *conn)
{
	void *rec = conn->key.twin ? NULL : info_next(info, &conn->key.laddr);

	if (rec)
		rds_info_describe_paths(rec, conn);
}

static void put_message(struct info *info, const struct rds_endpoint *local,
			const struct rds_endpoint *peer, u64 seq, u32 len, u8 tos)
{
	void *rec = info_next(info, &local->addr);

	if (!rec)
		return;
	if (info->v6)
		*(struct rds6_info_message *)rec = (struct rds6_info_message){
			.seq = seq, .len = len, .tos = tos,
			.laddr = local->addr, .lport = htons(local->port),
			.faddr = peer->addr, .fport = htons(peer->port),
		};
	else
		*(struct rds_info_message *)rec = (struct rds_info_message){
			.seq = seq, .len = len, .tos = tos,
			.laddr = local->addr.s6_addr32[3],
			.lport = htons(local->port),
			.faddr = peer->addr.s6_addr32[3],
			.fport = htons(peer->port),
		};
}

/* @sender is NULL for a message of the kernel's own, or of a closed socket. */
static bool may_see(const struct info *info, const struct rds_sender *sender)
{
	return info->admin ||
	       (sender && uid_eq(READ_ONCE(sender->sk->sk_uid), current_fsuid()));
}

/* A walk that lists the messages of a connection, or those of a socket. */
struct listing {
	struct rds_walk walk;
	struct info *info;
	const struct rds_conn_key *key;
	const struct rds_sock *rs;
};

static void put_outgoing(struct rds_walk *walk, const struct rds_message *msg)
{
	const struct listing *listing = container_of(walk, struct listing, walk);
	const struct rds_conn_key *key = listing->key;
	struct rds_endpoint local = { .addr = key->laddr, .port = msg->tx.sport };
	struct rds_endpoint peer = { .addr = key->faddr, .port = msg->tx.dport };

	if (may_see(listing->info, msg->tx.sender))
		put_message(listing->info, &local, &peer, msg->tx.seq, msg->len,
			    key->tos);
}

static void put_queue(struct info *info, struct rds_stream *stream, int which)
{
	struct listing listing = {
		.walk.visit = put_outgoing,
		.info = info,
		.key = &stream->conn->key,
	};

	do
		cond_resched();
	while (rds_walk_stream(&listing.walk, stream, which));
}

/* Return: the first flow or hold from @from on, as rds_walk_stream() names it; or -1. */
static int next_queue(struct rds_stream *stream, u32 from)
{
	struct rds_flow *flow;
	struct rds_hold *hold;
	int which;

	spin_lock_bh(&stream->lock);
	flow = rds_flows_from(&stream->flows, from);
	hold = rds_hold_from(stream, max_t(u32, from, RDS_WALK_HOLD) - RDS_WALK_HOLD);
	which = flow ? flow->port : hold ? RDS_WALK_HOLD + hold->port : -1;
	spin_unlock_bh(&stream->lock);
	return which;
}

static void put_unsent(struct info *info, struct rds_conn *conn)
{
	struct rds_stream *stream;
	int which;

	rds_for_each_stream(stream, conn) {
		put_queue(info, stream, RDS_WALK_RESEND);
		for (which = 0; (which = next_queue(stream, which)) >= 0; which++)
			put_queue(info, stream, which);
	}
}

static void put_unacked(struct info *info, struct rds_conn *conn)
{
	struct rds_stream *stream;

	rds_for_each_stream(stream, conn)
		put_queue(info, stream, RDS_WALK_UNACKED);
}

static void put_incoming(struct rds_walk *walk, const struct rds_message *msg)
{
	const struct listing *listing = container_of(walk, struct listing, walk);

	put_message(listing->info, &listing->rs->local, &msg->rx.from, msg->rx.seq,
		    msg->len, msg->rx.tos);
}

static void put_unread(struct info *info, struct rds_sock *rs)
{
	struct listing listing = { .walk.visit = put_incoming, .info = info, .rs = rs };

	if (!may_see(info, &rs->snd))
		return;
	while (rds_walk_rcvq(&listing.walk, rs))
		cond_resched();
}

static void put_socket(struct info *info, struct rds_sock *rs)
{
	struct rds_endpoint local = {}, peer;
	void *rec;

	if (rds_sock_is_bound(rs))
		local = rs->local;
	rec = info_next(info, &local.addr);
	if (!rec)
		return;

	/* A listing does not wait for a socket that is in a slow system call. */
	peer = data_race(rs->peer);
	if (info->v6)
		*(struct rds6_info_socket *)rec = (struct rds6_info_socket){
			.sndbuf = rds_sndbuf(&rs->snd),
			.rcvbuf = rds_rcvbuf(rs),
			.bound_addr = local.addr,
			.bound_port = htons(local.port),
			.connected_addr = peer.addr,
			.connected_port = htons(peer.port),
			.inum = sock_i_ino(rds_sk(rs)),
		};
	else
		*(struct rds_info_socket *)rec = (struct rds_info_socket){
			.sndbuf = rds_sndbuf(&rs->snd),
			.rcvbuf = rds_rcvbuf(rs),
			.bound_addr = local.addr.s6_addr32[3],
			.bound_port = htons(local.port),
			.connected_addr = peer.addr.s6_addr32[3],
			.connected_port = htons(peer.port),
			.inum = sock_i_ino(rds_sk(rs)),
		};
}

/* A query has one of the four functions. */
struct info_query {
	int name;
	size_t size;
	void (*per_peer)(struct info *info, const struct rds_peer *peer);
	void (*per_conn)(struct info *info, struct rds_conn *conn);
	void (*per_sock)(struct info *info, struct rds_sock *rs);
	void (*whole)(struct rds_net *rn, struct info *info);
};

#define QUERY(n, type, ...) { .name = n, .size = sizeof(struct type), __VA_ARGS__ }

static const struct info_query queries[] = {
	QUERY(RDS_INFO_COUNTERS, rds_info_counter, .whole = list_counters),
	QUERY(RDS_INFO_CONNECTIONS, rds_info_connection, .per_peer = put_peer),
	QUERY(RDS_INFO_SEND_MESSAGES, rds_info_message, .per_conn = put_unsent),
	QUERY(RDS_INFO_RETRANS_MESSAGES, rds_info_message, .per_conn = put_unacked),
	QUERY(RDS_INFO_RECV_MESSAGES, rds_info_message, .per_sock = put_unread),
	QUERY(RDS_INFO_SOCKETS, rds_info_socket, .per_sock = put_socket),
	QUERY(RDS_INFO_TCP_SOCKETS, rds_info_tcp_socket, .per_conn = put_tcp_sockets),
	QUERY(RDS_INFO_IB_CONNECTIONS, rds_info_rdma_connection,
	      .per_peer = put_rdma_peer),
	QUERY(RDS6_INFO_CONNECTIONS, rds6_info_connection, .per_peer = put_peer),
	QUERY(RDS6_INFO_SEND_MESSAGES, rds6_info_message, .per_conn = put_unsent),
	QUERY(RDS6_INFO_RETRANS_MESSAGES, rds6_info_message, .per_conn = put_unacked),
	QUERY(RDS6_INFO_RECV_MESSAGES, rds6_info_message, .per_sock = put_unread),
	QUERY(RDS6_INFO_SOCKETS, rds6_info_socket, .per_sock = put_socket),
	QUERY(RDS6_INFO_TCP_SOCKETS, rds6_info_tcp_socket, .per_conn = put_tcp_sockets),
	QUERY(RDS6_INFO_IB_CONNECTIONS, rds6_info_rdma_connection,
	      .per_peer = put_rdma_peer),
	QUERY(RDS_INFO_CONN_PATHS, rds_info_connection_paths, .per_conn = put_paths),
	QUERY(RDS6_INFO_CONN_PATHS, rds_info_connection_paths, .per_conn = put_paths),
};

/* A transport's query exists only while the transport is loaded. */
static const struct info_query *find_query(int name)
{
	const struct info_query *query = queries;
	struct rds_transport *trans;

	while (query->name != name)
		if (++query == queries + ARRAY_SIZE(queries))
			return NULL;
	if (query->per_peer == put_rdma_peer)
		trans = rds_transport_get(RDS_TRANS_IB);
	else if (query->per_conn == put_tcp_sockets)
		trans = rds_transport_get(RDS_TRANS_TCP);
	else
		return query;

	rds_transport_put(trans);
	return trans ? query : NULL;
}

/* A peer has either a connection or a record. */
static void list_peers(struct rds_net *rn, const struct info_query *query,
		       struct info *info)
{
	struct rds_peer live, *peer;
	struct rds_conn *conn;

	mutex_lock(&rn->conn_lock);
	list_for_each_entry(conn, &rn->conns, list) {
		/* A twin is the other half of a connection that is listed already. */
		if (conn->key.twin)
			continue;
		spin_lock_bh(&conn->lock);
		rds_peer_describe(&live, conn);
		spin_unlock_bh(&conn->lock);
		query->per_peer(info, &live);
	}
	list_for_each_entry(peer, &rn->peers, list)
		query->per_peer(info, peer);
	mutex_unlock(&rn->conn_lock);
}

static void info_take(struct rds_net *rn, const struct info_query *query,
		      struct info *info)
{
	struct rds_conn *conn;
	struct rds_sock *rs;

	info->count = 0;
	if (query->per_peer) {
		list_peers(rn, query, info);
	} else if (query->per_conn) {
		mutex_lock(&rn->conn_lock);
		list_for_each_entry(conn, &rn->conns, list) {
			query->per_conn(info, conn);
			cond_resched();
		}
		mutex_unlock(&rn->conn_lock);
	} else if (query->per_sock) {
		mutex_lock(&rn->sock_lock);
		list_for_each_entry(rs, &rn->socks, list)
			query->per_sock(info, rs);
		mutex_unlock(&rn->sock_lock);
	} else {
		query->whole(rn, info);
	}
}

/* Memory follows what there is to list, not the length that the user claims. */
static int info_collect(struct rds_net *rn, const struct info_query *query,
			struct info *info, size_t user_capacity)
{
	for (;;) {
		info_take(rn, query, info);
		if (info->count <= info->capacity)
			return 0;
		if (info->count > user_capacity)
			return -ENOSPC;

		kvfree(info->records);
		info->capacity = min(2 * info->count, user_capacity);
		info->records = kvcalloc(info->capacity, info->size,
					 GFP_KERNEL_ACCOUNT);
		if (!info->records)
			return -ENOMEM;
	}
}

/* Return: the size of a record; or -ENOSPC, with the length that is needed. */
int rds_info_query(struct rds_net *rn, int name, char __user *val,
		   int __user *lenp)
{
	const struct info_query *query = find_query(name);
	struct info info = { .v6 = name >= RDS6_INFO_CONNECTIONS && name != RDS_INFO_CONN_PATHS };
	size_t total;
	int len, err;

	if (!query)
		return -ENOPROTOOPT;
	if (get_user(len, lenp))
		return -EFAULT;
	if (len < 0 || len > INT_MAX - PAGE_SIZE)
		return -EINVAL;

	info.size = query->size;
	info.admin = ns_capable_noaudit(rn->net->user_ns, CAP_NET_ADMIN);
	err = info_collect(rn, query, &info, len / info.size);
	total = min_t(size_t, info.count * info.size, INT_MAX);
	if (!err && copy_to_user(val, info.records, total))
		err = -EFAULT;
	else if (err != -ENOMEM && put_user(total, lenp))
		err = -EFAULT;
	kvfree(info.records);
	return err ?: info.size;
}
