// SPDX-License-Identifier: GPL-2.0
/*
 * We call from privileged ports, but older kernels call from any, just as a
 * user's program does. Only its host's listener can tell which a caller is.
 *
 * A query is a stream from a privileged port that is half-closed without a
 * byte. Our listener answers it. Any other takes it for a knock or for a
 * stream that came to nothing, and closes it.
 *
 * So a close without the answer earns trust, and no user of a host must be
 * able to bring one about. Our listener therefore leaves the closing to the
 * other end, for longer than that will believe it.
 */

#include <net/tcp.h>

#include "query.h"

/* Return: 0, and the listener's work runs whenever there is news; or an errno. */
int rds_tcp_query_start(struct rds_tcp_query *query, struct net *net,
			const struct rds_conn_key *key)
{
	struct rds_tcp_call call = {
		.net = net,
		.key = key,
		.hooks = &rds_tcp_listener_hooks,
	};

	rds_tcp_stat_inc(net, query_sent);
	query->deadline = jiffies + RDS_TCP_QUERY_TIME;
	return rds_tcp_sock_call(&call, &query->sock, &query->saved);
}

/* @got is what a read into @wire has returned. */
static enum rds_tcp_verdict verdict_of(int got, const struct rds_wire_hdr *wire)
{
	switch (got) {
	case -EAGAIN:
		return RDS_TCP_PENDING;
	case -ECONNREFUSED:
		return RDS_TCP_UNTRUSTED;
	case 0:
	case -ECONNRESET:
	case -EPIPE:
		return RDS_TCP_TRUSTED;
	case sizeof(*wire):
		return rds_tcp_is_answer(wire) ? RDS_TCP_UNTRUSTED : RDS_TCP_TRUSTED;
	default:
		return RDS_TCP_UNKNOWN;
	}
}

/* Any result but RDS_TCP_PENDING ends the query. */
enum rds_tcp_verdict rds_tcp_query_poll(struct rds_tcp_query *query)
{
	enum rds_tcp_verdict verdict;
	struct rds_wire_hdr wire;

	if (inet_sk_state_load(query->sock->sk) == TCP_ESTABLISHED)
		kernel_sock_shutdown(query->sock, SHUT_WR);
	verdict = verdict_of(rds_tcp_sock_read(query->sock, &wire, 0), &wire);

	if (verdict != RDS_TCP_UNTRUSTED && time_after_eq(jiffies, query->deadline))
		verdict = RDS_TCP_UNKNOWN;
	if (verdict != RDS_TCP_PENDING)
		rds_tcp_query_stop(query);
	return verdict;
}

void rds_tcp_query_stop(struct rds_tcp_query *query)
{
	if (query->sock)
		rds_tcp_sock_abort(query->sock, &query->saved);
	query->sock = NULL;
}

/* Return: false if TCP has not taken the answer. */
bool rds_tcp_query_answer(struct socket *sock)
{
	struct rds_wire_hdr wire;

	rds_tcp_answer_encode(&wire);
	if (rds_tcp_sock_write(sock, &wire) != sizeof(wire))
		return false;
	rds_tcp_stat_inc(sock_net(sock->sk), query_answered);
	return true;
}
