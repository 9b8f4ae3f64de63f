// SPDX-License-Identifier: GPL-2.0
/* The names of sockets: bind(), connect(), getsockname() and getpeername(). */

#include <linux/jhash.h>
#include <linux/random.h>
#include <linux/rhashtable.h>
#include <net/rds/log.h>

#include "../path/registry.h"
#include "bind.h"
#include "calls.h"

#define FIRST_PORT	(RDS_PORT_PROBE + 1)
#define NR_PORTS	(U16_MAX + 1 - FIRST_PORT)

/* Only our own addresses are entered, so folding one lets no peer pick a chain. */
static u32 endpoint_hash(const void *key, u32 len, u32 seed)
{
	const struct rds_endpoint *ep = key;

	return jhash_3words(ipv6_addr_hash(&ep->addr), ep->scope, ep->port, seed);
}

static int endpoint_differs(struct rhashtable_compare_arg *arg, const void *obj)
{
	const struct rds_endpoint *a = arg->key;
	const struct rds_endpoint *b = &((const struct rds_sock *)obj)->local;

	return a->port != b->port || a->scope != b->scope ||
	       !ipv6_addr_equal(&a->addr, &b->addr);
}

static const struct rhashtable_params bind_params = {
	.hashfn			= endpoint_hash,
	.obj_cmpfn		= endpoint_differs,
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

/* A socket of an inet family takes names of that family only. */
static bool wrong_family(struct rds_sock *rs, const void *name, int len)
{
	sa_family_t family = rds_sk(rs)->sk_family;

	return family != AF_RDS && len >= (int)sizeof(family) &&
	       ((const struct sockaddr *)name)->sa_family != family;
}

/* For bind() and sendmsg(). Return: 0, -EINVAL or -EAFNOSUPPORT. */
int rds_name_read(struct rds_sock *rs, struct rds_endpoint *ep,
		  const void *name, int len)
{
	if (wrong_family(rs, name, len))
		return -EAFNOSUPPORT;
	return rds_endpoint_read(ep, name, len) ? -EINVAL : 0;
}

/* As rds_endpoint_write(), but an AF_INET6 socket gets IPv4 in mapped form. */
int rds_name_write(struct rds_sock *rs, const struct rds_endpoint *ep, void *name)
{
	if (rds_sk(rs)->sk_family == AF_INET6)
		return rds_endpoint_write_v6(ep, name);
	return rds_endpoint_write(ep, name);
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
	struct rds_transport *trans;
	union rds_sockaddr name;
	int err;

	if (rs->bound || scopes_differ(ep, &rs->peer))
		return -EINVAL;
	if (rs->trans) {
		err = rs->trans->owns(net, ep);
		return err > 0 ? claim(rs, ep) : err ?: -ENOPROTOOPT;
	}

	trans = rds_transport_for(net, ep);
	if (IS_ERR(trans))
		return PTR_ERR(trans);
	if (!trans) {
		rds_endpoint_write(ep, &name);
		rds_info_ratelimited("cannot bind to %pISc: no loaded transport owns the address\n",
				     &name);
		return -EADDRNOTAVAIL;
	}

	rs->trans = trans;
	err = claim(rs, ep);
	if (err) {
		rds_transport_unpin(rs->trans);
		rs->trans = NULL;
	}
	return err;
}

int rds_bind(struct socket *sock, struct sockaddr_unsized *name, int len)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	struct rds_endpoint ep;
	int err;

	err = rds_name_read(rs, &ep, name, len);
	if (err)
		return err;

	lock_sock(sock->sk);
	err = bind_locked(rs, &ep);
	if (!err) {
		rs->mem.ops = rs->trans->memory;
		if (rs->trans->tos == RDS_TOS_IGNORED)
			WRITE_ONCE(rs->tos, 0);
		/* Pairs with rds_sock_is_bound(). */
		smp_store_release(&rs->bound, true);
		rds_address_bound(rs->rn, &rs->local);
	}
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

	if (wrong_family(rs, name, len))
		return -EAFNOSUPPORT;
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

/* Before bind() the name is all zeros, in whatever family is known. */
static int write_no_name(struct rds_sock *rs, void *name)
{
	sa_family_t family = rds_sk(rs)->sk_family;
	union rds_sockaddr *addr = name;

	if (family == AF_RDS && !rs->connected)
		family = AF_UNSPEC;
	else if (family == AF_RDS)
		family = rds_addr_is_v4(&rs->peer.addr) ? AF_INET : AF_INET6;

	memset(addr, 0, sizeof(*addr));
	addr->sa.sa_family = family;
	return family == AF_INET6 ? sizeof(addr->v6) : sizeof(addr->v4);
}

int rds_getname(struct socket *sock, struct sockaddr *name, int peer)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	int ret = -ENOTCONN;

	lock_sock(sock->sk);
	if (!peer && !rs->bound)
		ret = write_no_name(rs, name);
	else if (!peer)
		ret = rds_name_write(rs, &rs->local, name);
	else if (rs->connected)
		ret = rds_name_write(rs, &rs->peer, name);
	release_sock(sock->sk);
	return ret;
}

int rds_bind_net_init(struct rds_net *rn)
{
	return rhashtable_init(&rn->bound, &bind_params);
}
