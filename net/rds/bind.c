// SPDX-License-Identifier: GPL-2.0
/* The names of sockets: bind(), connect(), getsockname() and getpeername(). */

#include <linux/random.h>
#include <linux/rhashtable.h>

#include "registry.h"
#include "sock.h"

#define FIRST_PORT	(RDS_PORT_PROBE + 1)
#define NR_PORTS	(U16_MAX + 1 - FIRST_PORT)

static const struct rhashtable_params bind_params = {
	.key_offset		= offsetof(struct rds_sock, local),
	.key_len		= sizeof(struct rds_endpoint),
	.head_offset		= offsetof(struct rds_sock, node),
	.automatic_shrinking	= true,
};

/* The caller is in an RCU read section, and the result is good within it. */
struct rds_sock *rds_bind_lookup(struct rds_net *rn,
				 const struct rds_endpoint *ep)
{
	return rhashtable_lookup(&rn->bound, ep, bind_params);
}

static int claim_port(struct rds_sock *rs, u16 port)
{
	int err;

	rs->local.port = port;
	err = rhashtable_lookup_insert_fast(&rs->rn->bound, &rs->node,
					    bind_params);
	if (err == -EEXIST)
		return -EADDRINUSE;
	return err ? -ENOMEM : 0;
}

static int claim_any_port(struct rds_sock *rs)
{
	u32 start = get_random_u32_below(NR_PORTS), i;
	int err = -EADDRINUSE;

	for (i = 0; i < NR_PORTS && err == -EADDRINUSE; i++) {
		err = claim_port(rs, FIRST_PORT + (start + i) % NR_PORTS);
		cond_resched();
	}
	return err;
}

static int claim(struct rds_sock *rs, const struct rds_endpoint *ep)
{
	if (ep->port == RDS_PORT_PROBE)
		return -EINVAL;
	rs->local = *ep;
	return ep->port ? claim_port(rs, ep->port) : claim_any_port(rs);
}

static bool scopes_differ(const struct rds_endpoint *a,
			  const struct rds_endpoint *b)
{
	return a->scope && b->scope && a->scope != b->scope;
}

static int bind_locked(struct rds_sock *rs, const struct rds_endpoint *ep)
{
	struct net *net = rs->rn->net;
	union rds_sockaddr name;
	int err;

	if (rs->bound || scopes_differ(ep, &rs->peer))
		return -EINVAL;
	if (rs->trans)
		return rs->trans->owns(net, ep) ? claim(rs, ep) : -ENOPROTOOPT;

	rs->trans = rds_transport_for(net, ep);
	if (!rs->trans) {
		rds_endpoint_write(ep, &name);
		pr_info_ratelimited("cannot bind to %pISc: no loaded transport owns the address\n",
				    &name);
		return -EADDRNOTAVAIL;
	}

	err = claim(rs, ep);
	if (err) {
		rds_transport_put(rs->trans);
		rs->trans = NULL;
	}
	return err;
}

int rds_bind(struct socket *sock, struct sockaddr_unsized *name, int len)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	struct rds_endpoint ep;
	int err;

	if (rds_endpoint_read(&ep, name, len))
		return -EINVAL;

	lock_sock(sock->sk);
	err = bind_locked(rs, &ep);
	if (!err)
		/* Pairs with rds_sock_is_bound(). */
		smp_store_release(&rs->bound, true);
	release_sock(sock->sk);
	return err;
}

void rds_unbind(struct rds_sock *rs)
{
	if (rs->bound)
		rhashtable_remove_fast(&rs->rn->bound, &rs->node, bind_params);
}

int rds_connect(struct socket *sock, struct sockaddr_unsized *name, int len,
		int flags)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	struct rds_endpoint ep;
	int err;

	err = rds_endpoint_read(&ep, name, len);
	if (err)
		return err;

	lock_sock(sock->sk);
	if (rs->bound && scopes_differ(&ep, &rs->local)) {
		err = -EINVAL;
	} else {
		rs->peer = ep;
		rs->connected = true;
	}
	release_sock(sock->sk);
	return err;
}

/* Before bind() the name is all zeros, in the peer's family if there is one. */
static int write_no_name(const struct rds_sock *rs, struct sockaddr *name)
{
	int len = sizeof(struct sockaddr_in);
	sa_family_t family = AF_UNSPEC;

	if (rs->connected) {
		len = rds_endpoint_write(&rs->peer, name);
		family = name->sa_family;
	}
	memset((union rds_sockaddr *)name, 0, len);
	name->sa_family = family;
	return len;
}

int rds_getname(struct socket *sock, struct sockaddr *name, int peer)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	int ret = -ENOTCONN;

	lock_sock(sock->sk);
	if (!peer && !rs->bound)
		ret = write_no_name(rs, name);
	else if (!peer)
		ret = rds_endpoint_write(&rs->local, name);
	else if (rs->connected)
		ret = rds_endpoint_write(&rs->peer, name);
	release_sock(sock->sk);
	return ret;
}

int rds_bind_net_init(struct rds_net *rn)
{
	return rhashtable_init(&rn->bound, &bind_params);
}

void rds_bind_net_exit(struct rds_net *rn)
{
	rhashtable_destroy(&rn->bound);
}
