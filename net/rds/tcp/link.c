// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a stream. The socket's callbacks deliver data and report; all
 * else happens in the path's worker.
 *
 * From the smaller address, a link is established as soon as TCP is. From the
 * larger, we send a request and wait for the greeting. A legacy peer resets
 * that stream and dials us instead: the attempt has asked it to connect back.
 * A join is such a request too, from either address.
 */

#include <net/tcp.h>

#include "tcp.h"

static enum rds_reason reason_for(const struct rds_tcp_link *tl, int err)
{
	switch (err) {
	case 0:
	case -ECONNRESET:
	case -EPIPE:
		return tl->asks && !rds_link_is_open(&tl->link) ?
		       RDS_REASON_BUSY : RDS_REASON_CLOSED;
	case -ECONNABORTED:
		return RDS_REASON_RESET;
	case -ECONNREFUSED:
		return RDS_REASON_NO_LISTENER;
	case -ETIMEDOUT:
		return RDS_REASON_TIMEOUT;
	case -EHOSTUNREACH:
	case -ENETUNREACH:
	case -EHOSTDOWN:
	case -EACCES:
	case -EPERM:
		return RDS_REASON_UNREACHABLE;
	case -EADDRNOTAVAIL:
	case -ENODEV:
		return RDS_REASON_ADDRESS;
	case -EADDRINUSE:
	case -ENOBUFS:
	case -ENOMEM:
	case -ENFILE:
		return RDS_REASON_RESOURCES;
	default:
		return RDS_REASON_IO;
	}
}

/* @err is 0 if the peer has ended the stream in good order. */
void rds_tcp_link_fail(struct rds_tcp_link *tl, int err)
{
	rds_link_drop(&tl->link, reason_for(tl, err));
}

static bool is_knock(const struct rds_link *link)
{
	return link->joins && rds_join_is_knock(&link->join);
}

static void link_data_ready(struct sock *sk)
{
	struct rds_tcp_link *tl = sk->sk_user_data;

	rds_tcp_stat_inc(sock_net(sk), data_ready_calls);
	if (likely(rds_link_is_open(&tl->link))) {
		rds_tcp_receive(tl, GFP_ATOMIC | __GFP_NOWARN);
		if (unlikely(tl->rx.starved))
			rds_link_defer(&tl->link);
	} else if (is_knock(&tl->link)) {
		/* A new peer closes a knock in silence. */
		if (tcp_inq(sk))
			rds_link_drop(&tl->link, RDS_REASON_PROTOCOL);
	} else if (tl->asks && tcp_inq(sk)) {
		rds_link_established(&tl->link);
	}
}

static void link_write_space(struct sock *sk)
{
	struct rds_tcp_link *tl = sk->sk_user_data;

	rds_tcp_stat_inc(sock_net(sk), write_space_calls);
	WRITE_ONCE(tl->link.delivered_at, jiffies);
	rds_tcp_tx_space(tl);
}

static void link_state_change(struct sock *sk)
{
	struct rds_tcp_link *tl = sk->sk_user_data;

	if (sk->sk_state == TCP_ESTABLISHED && !tl->asks)
		rds_link_established(&tl->link);
	else
		rds_link_defer(&tl->link);
}

static const struct rds_tcp_hooks link_hooks = {
	.data_ready	= link_data_ready,
	.write_space	= link_write_space,
	.state_change	= link_state_change,
};

void rds_tcp_dial(struct rds_link *link)
{
	struct rds_tcp_link *tl = rds_tcp_link(link);
	struct rds_tcp_call call = {
		.net = link->net,
		.key = &link->key,
		.lane = link->index,
		.joins = link->joins,
		.deaf = is_knock(link),
		.hooks = &link_hooks,
		.data = tl,
	};
	int err;

	rds_tcp_tx_init(tl);
	tl->asks = link->joins || !rds_tcp_is_smaller(&link->key);
	tl->named = tl->asks;

	if (rds_link_dropped(link))
		return;
	err = rds_tcp_sock_call(&call, &tl->sock, &tl->saved);
	if (err)
		rds_tcp_link_fail(tl, err);
}

void rds_tcp_accept(struct rds_link *link)
{
	struct rds_tcp_link *tl = rds_tcp_link(link);

	rds_tcp_sock_tune(tl->sock->sk);
	rds_tcp_sock_hook(tl->sock->sk, &link_hooks, tl);
	rds_link_established(link);
}

static void link_send_request(struct rds_tcp_link *tl)
{
	struct rds_wire_hdr wire;
	int ret;

	tl->request_sent = true;
	if (!rds_extensions_enabled()) {
		rds_link_drop(&tl->link, RDS_REASON_BUSY);
		return;
	}

	if (tl->link.joins)
		rds_tcp_join_encode(&wire, &tl->link.join, tl->link.key.tos, tl->link.index);
	else
		rds_tcp_request_encode(&wire, tl->link.index);
	ret = rds_tcp_sock_write(tl->sock, &wire);
	if (ret != sizeof(wire))
		rds_tcp_link_fail(tl, ret < 0 && ret != -EAGAIN ? ret : -ENOBUFS);
}

/*
 * A legacy peer must learn how many lanes we take, and we how many it does.
 * The peer may also stay silent on a new stream until it is asked.
 */
static void link_probe(struct rds_tcp_link *tl, bool met, bool legacy)
{
	if (!tl->quiet_until)
		tl->quiet_until = (jiffies + RDS_TCP_QUIET_TIME) ?: 1;

	if (!tl->probed &&
	    (met ? legacy : !tl->named && time_after(jiffies, tl->quiet_until))) {
		tl->probed = true;
		rds_link_probe(&tl->link);
	}
	if (legacy && !tl->retries_limited) {
		tl->retries_limited = true;
		rds_tcp_sock_limit_retries(tl->sock->sk);
	}
}

bool rds_tcp_service(struct rds_link *link)
{
	struct rds_tcp_link *tl = rds_tcp_link(link);
	bool open = rds_link_is_open(link);
	bool met, legacy, starved, missized;
	struct sock *sk;
	int state;

	if (rds_link_dropped(link))
		return true;

	sk = tl->sock->sk;
	lock_sock(sk);
	if (open)
		rds_tcp_receive(tl, GFP_KERNEL);
	/* TCP does not call back when it was memory that it lacked. */
	WRITE_ONCE(tl->tx.blocked, false);
	met = tl->rx.met;
	legacy = tl->link.legacy;
	starved = tl->rx.starved || tl->tx.starved;
	missized = rds_tcp_sock_missized(sk);
	state = sk->sk_state;
	if (state != TCP_ESTABLISHED && state != TCP_SYN_SENT)
		rds_tcp_link_fail(tl, -READ_ONCE(sk->sk_err));
	release_sock(sk);

	if (missized && !is_knock(link))
		rds_tcp_sock_size(sk);
	if (state == TCP_ESTABLISHED && open)
		link_probe(tl, met, legacy);
	else if (state == TCP_ESTABLISHED && tl->asks && !tl->request_sent)
		link_send_request(tl);
	return !starved;
}

/*
 * A legacy peer has freed whatever our TCP has acknowledged. After the abort
 * TCP neither sends nor acknowledges any more, and what it has stays readable.
 */
bool rds_tcp_drain(struct rds_link *link)
{
	struct rds_tcp_link *tl = rds_tcp_link(link);
	bool done;

	if (!tl->sock || tl->named)
		return true;

	if (!tl->tx.closed) {
		rds_tcp_tx_stop(tl);
		tcp_abort(tl->sock->sk, ECONNABORTED);
	}
	lock_sock(tl->sock->sk);
	done = rds_tcp_receive(tl, GFP_KERNEL) || rds_tcp_peer_is_new(tl);
	rds_tcp_tx_acked(tl);
	release_sock(tl->sock->sk);
	return done;
}

void rds_tcp_close(struct rds_link *link)
{
	struct rds_tcp_link *tl = rds_tcp_link(link);

	if (!tl->sock)
		return;

	rds_tcp_sock_hook(tl->sock->sk, &tl->saved, NULL);
	rds_tcp_tx_stop(tl);
	rds_tcp_sock_abort(tl->sock, &tl->saved);
	rds_msg_put(tl->rx.msg);
}

/* A listing does not wait for the socket, so the fields may not fit together. */
#define peek(field) data_race(field)

void rds_tcp_describe(struct rds_link *link, struct rds6_info_tcp_socket *info)
{
	const struct rds_tcp_link *tl = rds_tcp_link(link);
	const struct sock *sk = tl->sock->sk;

	info->local_port = peek(inet_sk(sk)->inet_sport);
	info->peer_port = peek(inet_sk(sk)->inet_dport);
	info->hdr_rem = sizeof(tl->rx.wire) - peek(tl->rx.have);
	info->data_rem = peek(tl->rx.left);
	info->last_sent_nxt = peek(tcp_sk(sk)->snd_nxt);
	info->last_expected_una = peek(tcp_sk(sk)->write_seq);
	info->last_seen_una = peek(tcp_sk(sk)->snd_una);
}

void rds_tcp_report(struct rds_link *link, struct rds_link_report *report)
{
	struct sock *sk = rds_tcp_link(link)->sock->sk;
	struct dst_entry *dst = sk_dst_get(sk);

	report->rtt_us = peek(tcp_sk(sk)->srtt_us) >> 3;
	/* The peer may have asked for less than the path allows. */
	report->mtu = min_t(u32, peek(inet_csk(sk)->icsk_pmtu_cookie),
			    peek(tcp_sk(sk)->rx_opt.mss_clamp) + sizeof(struct tcphdr) +
			    inet_csk(sk)->icsk_af_ops->net_header_len);
	report->retransmits = peek(tcp_sk(sk)->total_retrans);
	if (!dst)
		return;
	rcu_read_lock();
	strscpy(report->device, dst_dev_rcu(dst)->name, sizeof(report->device));
	rcu_read_unlock();
	dst_release(dst);
}
