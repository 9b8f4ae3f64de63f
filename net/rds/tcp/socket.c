// SPDX-License-Identifier: GPL-2.0
/*
 * Making, tuning and ending TCP sockets.
 *
 * Ours are kernel sockets, which do not count as users of their namespace, so
 * no stream keeps a deleted one alive. In return none may outlive it: each
 * ends with a reset, which leaves no orphan behind.
 */

#include <linux/random.h>
#include <net/ip.h>
#include <net/tcp.h>

#include "tcp.h"

#define KEEPALIVE_SECONDS	5
#define KEEPALIVE_PROBES	5
#define GIVE_UP_MS	((KEEPALIVE_PROBES + 1) * KEEPALIVE_SECONDS * MSEC_PER_SEC)

/*
 * Source ports come in blocks, with one port for each lane. All peers share
 * them, so a few blocks will do, and NFS is left its own. Those are 920 to 951,
 * which IANA has not assigned; if they are taken, lower ones follow.
 */
#define TOP_PORT		952
#define LOWEST_PORT		512
#define USUAL_BLOCKS		4
#define NR_BLOCKS		((TOP_PORT - LOWEST_PORT) / RDS_TCP_LANES)
/* Each type of service joins from a port of its own, of those lower ones. */
#define NR_JOIN_PORTS		((NR_BLOCKS - USUAL_BLOCKS) * RDS_TCP_LANES)

/* Apply the namespace's buffer sizes, as they are: not doubled. */
void rds_tcp_sock_size(struct sock *sk)
{
	int sndbuf = rds_tcp_sndbuf(sock_net(sk));
	int rcvbuf = rds_tcp_rcvbuf(sock_net(sk));

	lock_sock(sk);
	if (sndbuf) {
		WRITE_ONCE(sk->sk_sndbuf, sndbuf);
		sk->sk_userlocks |= SOCK_SNDBUF_LOCK;
	}
	if (rcvbuf) {
		WRITE_ONCE(sk->sk_rcvbuf, rcvbuf);
		sk->sk_userlocks |= SOCK_RCVBUF_LOCK;
	}
	/* TCP has derived this from the old size, and tunes it no more. */
	if (rcvbuf && sk->sk_state == TCP_ESTABLISHED)
		WRITE_ONCE(tcp_sk(sk)->window_clamp, tcp_full_space(sk));
	release_sock(sk);
}

/* Has a size been set since the sizes were last applied? */
bool rds_tcp_sock_missized(const struct sock *sk)
{
	int sndbuf = rds_tcp_sndbuf(sock_net(sk));
	int rcvbuf = rds_tcp_rcvbuf(sock_net(sk));

	sock_owned_by_me(sk);
	return (sndbuf && (sndbuf != READ_ONCE(sk->sk_sndbuf) ||
			   !(sk->sk_userlocks & SOCK_SNDBUF_LOCK))) ||
	       (rcvbuf && (rcvbuf != READ_ONCE(sk->sk_rcvbuf) ||
			   !(sk->sk_userlocks & SOCK_RCVBUF_LOCK)));
}

void rds_tcp_sock_tune(struct sock *sk)
{
	rds_tcp_sock_size(sk);
	tcp_sock_set_nodelay(sk);
	tcp_sock_set_keepidle(sk, KEEPALIVE_SECONDS);
	tcp_sock_set_keepintvl(sk, KEEPALIVE_SECONDS);
	tcp_sock_set_keepcnt(sk, KEEPALIVE_PROBES);
	sock_set_keepalive(sk);
}

/* Keepalives watch an idle stream only, and a legacy peer has no heartbeat. */
void rds_tcp_sock_limit_retries(struct sock *sk)
{
	tcp_sock_set_user_timeout(sk, GIVE_UP_MS);
}

static int sock_new(struct net *net, bool v4, struct socket **sockp)
{
	int err = sock_create_kern(net, v4 ? AF_INET : AF_INET6, SOCK_STREAM,
				   IPPROTO_TCP, sockp);

	if (!err)
		sock_set_reuseaddr((*sockp)->sk);
	return err;
}

static int sock_bind(struct socket *sock, const struct in6_addr *addr, u32 scope,
		     u16 port)
{
	struct rds_endpoint ep = rds_endpoint(addr, scope, port);
	union rds_sockaddr name;
	int len = rds_endpoint_write(&ep, &name);

	return kernel_bind(sock, (struct sockaddr_unsized *)&name, len);
}

static int bind_port(struct net *net, bool v4, struct socket **sockp)
{
	struct in6_addr any = IN6ADDR_ANY_INIT;
	struct socket *sock;
	int err;

	err = sock_new(net, v4, &sock);
	if (err)
		return err;
	if (v4)
		ipv6_addr_set_v4mapped(htonl(INADDR_ANY), &any);
	else
		sock->sk->sk_ipv6only = false;
	rds_tcp_sock_size(sock->sk);

	err = sock_bind(sock, &any, 0, RDS_TCP_PORT);
	if (err)
		sock_release(sock);
	else
		*sockp = sock;
	return err;
}

/* Make the socket to listen on. It serves both IP versions, if there are two. */
int rds_tcp_sock_bind_port(struct net *net, struct socket **sockp)
{
	int err = -EAFNOSUPPORT;

	if (IS_ENABLED(CONFIG_IPV6))
		err = bind_port(net, false, sockp);
	return err == -EAFNOSUPPORT ? bind_port(net, true, sockp) : err;
}

/* Return: -EADDRINUSE if we have a stream from this port to that peer already. */
static int sock_connect(struct socket *sock, const struct rds_conn_key *key)
{
	struct rds_endpoint ep = rds_endpoint(&key->faddr, key->scope, RDS_TCP_PORT);
	union rds_sockaddr name;
	int err, len;

	len = rds_endpoint_write(&ep, &name);
	err = kernel_connect(sock, (struct sockaddr_unsized *)&name, len,
			     O_NONBLOCK);
	if (err == -EADDRNOTAVAIL)
		return -EADDRINUSE;
	return err == -EINPROGRESS ? 0 : err;
}

static int call_from(const struct rds_tcp_call *call, u16 port,
		     struct socket **sockp, struct rds_tcp_hooks *saved)
{
	const struct rds_conn_key *key = call->key;
	struct socket *sock;
	int err;

	err = sock_new(call->net, rds_addr_is_v4(&key->laddr), &sock);
	if (err)
		return err;
	rds_tcp_sock_tune(sock->sk);
	if (call->deaf)
		sock_set_rcvbuf(sock->sk, 0);
	*sockp = sock;
	*saved = rds_tcp_sock_hook(sock->sk, call->hooks, call->data);

	err = sock_bind(sock, &key->laddr, key->scope, port) ?:
	      sock_connect(sock, key);
	if (err) {
		rds_tcp_sock_abort(sock, saved);
		*sockp = NULL;
	}
	return err;
}

/* Return: the @n-th port to try, of those that the call may use. */
static u16 nth_port(const struct rds_tcp_call *call, unsigned int n)
{
	if (call->joins)
		return LOWEST_PORT + (call->key->tos + n) % NR_JOIN_PORTS;
	return TOP_PORT - (n % NR_BLOCKS + 1) * RDS_TCP_LANES + call->lane;
}

/**
 * rds_tcp_sock_call() - start to open a stream from a privileged port
 * @call: where to
 * @sockp: receives the socket before its first callback; stays NULL on failure
 * @saved: receives its own callbacks
 *
 * Some legacy peers read the lane from the low bits of the port. Reserved ports
 * are taken only if no other can be had.
 *
 * Context: a worker, which has the capability to bind such a port.
 * Return: 0 if the handshake has begun, or an errno.
 */
int rds_tcp_sock_call(const struct rds_tcp_call *call, struct socket **sockp,
		      struct rds_tcp_hooks *saved)
{
	unsigned int i, count = call->joins ? NR_JOIN_PORTS : NR_BLOCKS;
	unsigned int first = get_random_u32_below(USUAL_BLOCKS);
	int err = -EADDRINUSE;

	for (i = 0; i < 2 * count && err == -EADDRINUSE; i++) {
		u16 port = nth_port(call, first + i);
		bool second_round = i >= count;

		if (inet_is_local_reserved_port(call->net, port) == second_round)
			err = call_from(call, port, sockp, saved);
	}
	return err;
}

/* Both are for a header on a stream that is no open link, and do not wait. */
int rds_tcp_sock_read(struct socket *sock, struct rds_wire_hdr *wire, int flags)
{
	struct kvec vec = { wire, sizeof(*wire) };
	struct msghdr mh = {};

	return kernel_recvmsg(sock, &mh, &vec, 1, sizeof(*wire), flags | MSG_DONTWAIT);
}

int rds_tcp_sock_write(struct socket *sock, struct rds_wire_hdr *wire)
{
	struct msghdr mh = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	struct kvec vec = { wire, sizeof(*wire) };

	return kernel_sendmsg(sock, &mh, &vec, 1, sizeof(*wire));
}

/* Unlike getpeername(), this works on a stream that has been reset. */
void rds_tcp_sock_key(const struct sock *sk, struct rds_conn_key *key)
{
	*key = (struct rds_conn_key){ .transport = RDS_TRANS_TCP };
	ipv6_addr_set_v4mapped(sk->sk_rcv_saddr, &key->laddr);
	ipv6_addr_set_v4mapped(sk->sk_daddr, &key->faddr);

#if IS_ENABLED(CONFIG_IPV6)
	if (sk->sk_family != AF_INET6 || rds_addr_is_v4(&sk->sk_v6_daddr))
		return;
	key->laddr = sk->sk_v6_rcv_saddr;
	key->faddr = sk->sk_v6_daddr;
	/* TCP leaves the interface of the first packet in mcast_oif. */
	if (rds_addr_is_scoped(&key->laddr) || rds_addr_is_scoped(&key->faddr))
		key->scope = sk->sk_bound_dev_if ?: inet6_sk(sk)->mcast_oif;
#endif
}

/* Return: the callbacks that the socket had. None of them is running. */
struct rds_tcp_hooks rds_tcp_sock_hook(struct sock *sk,
				       const struct rds_tcp_hooks *hooks,
				       void *data)
{
	struct rds_tcp_hooks old;

	/* TCP calls them with the socket locked. */
	lock_sock(sk);
	write_lock_bh(&sk->sk_callback_lock);
	old.data_ready = sk->sk_data_ready;
	old.write_space = sk->sk_write_space;
	old.state_change = sk->sk_state_change;
	WRITE_ONCE(sk->sk_data_ready, hooks->data_ready);
	WRITE_ONCE(sk->sk_write_space, hooks->write_space);
	WRITE_ONCE(sk->sk_state_change, hooks->state_change);
	sk->sk_user_data = data;
	write_unlock_bh(&sk->sk_callback_lock);
	release_sock(sk);
	return old;
}

void rds_tcp_sock_abort(struct socket *sock, const struct rds_tcp_hooks *saved)
{
	rds_tcp_sock_hook(sock->sk, saved, NULL);
	sock_no_linger(sock->sk);
	sock_release(sock);
}
