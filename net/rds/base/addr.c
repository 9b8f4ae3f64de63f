// SPDX-License-Identifier: GPL-2.0
/* Endpoints: which are ours, and their socket addresses. */

#include <linux/export.h>
#include <net/addrconf.h>
#include <net/rds/addr.h>
#include <net/route.h>

static bool is_local_v6(struct net *net, const struct rds_endpoint *ep)
{
	struct net_device *dev = NULL;
	bool local = false;

	rcu_read_lock();
	if (ep->scope)
		dev = dev_get_by_index_rcu(net, ep->scope);
	if (dev || !ep->scope)
		local = ipv6_chk_addr(net, &ep->addr, dev, 0);
	rcu_read_unlock();
	return local;
}

/**
 * rds_addr_is_local() - does a namespace have an address?
 * @net: the namespace
 * @ep: the address; its port is ignored
 *
 * Context: any.
 * Return: true if it does.
 */
bool rds_addr_is_local(struct net *net, const struct rds_endpoint *ep)
{
	if (rds_addr_is_v4(&ep->addr))
		return inet_addr_type(net, ep->addr.s6_addr32[3]) == RTN_LOCAL;
	return IS_ENABLED(CONFIG_IPV6) && is_local_v6(net, ep);
}
EXPORT_SYMBOL_GPL(rds_addr_is_local);

static int check_v4(__be32 addr)
{
	if (addr == htonl(INADDR_ANY))
		return -EDESTADDRREQ;
	if (ipv4_is_multicast(addr) || ipv4_is_lbcast(addr))
		return -EINVAL;
	return 0;
}

static int read_v4(struct rds_endpoint *ep, const struct sockaddr_in *sin)
{
	struct in6_addr addr;

	ipv6_addr_set_v4mapped(sin->sin_addr.s_addr, &addr);
	*ep = rds_endpoint(&addr, 0, ntohs(sin->sin_port));
	return check_v4(sin->sin_addr.s_addr);
}

static int read_v6(struct rds_endpoint *ep, const struct sockaddr_in6 *sin6)
{
	const struct in6_addr *addr = &sin6->sin6_addr;

	*ep = rds_endpoint(addr, sin6->sin6_scope_id, ntohs(sin6->sin6_port));
	if (rds_addr_is_v4(addr))
		return check_v4(addr->s6_addr32[3]) ? -EPROTOTYPE : 0;
	if (ipv6_addr_any(addr) || ipv6_addr_is_multicast(addr))
		return -EPROTOTYPE;
	return rds_addr_is_scoped(addr) && !ep->scope ? -EINVAL : 0;
}

/**
 * rds_endpoint_read() - parse a socket address that must name one host
 * @ep: the result
 * @name: the address, in kernel memory
 * @len: its length
 *
 * Return: 0, or the error that connect() gives for this address. The other
 * system calls turn each of them into -EINVAL.
 */
int rds_endpoint_read(struct rds_endpoint *ep, const void *name, int len)
{
	const union rds_sockaddr *addr = name;

	if (len < (int)sizeof(sa_family_t))
		return -EINVAL;
	if (addr->sa.sa_family == AF_INET)
		return len < sizeof(addr->v4) ? -EINVAL : read_v4(ep, name);
	if (addr->sa.sa_family == AF_INET6 && IS_ENABLED(CONFIG_IPV6))
		return len < sizeof(addr->v6) ? -EINVAL : read_v6(ep, name);
	return -EAFNOSUPPORT;
}
EXPORT_SYMBOL_GPL(rds_endpoint_read);

/* As rds_endpoint_write(), with IPv4 in mapped form. */
int rds_endpoint_write_v6(const struct rds_endpoint *ep, void *name)
{
	struct sockaddr_in6 *sin6 = name;

	*sin6 = (struct sockaddr_in6){
		.sin6_family = AF_INET6,
		.sin6_port = htons(ep->port),
		.sin6_addr = ep->addr,
		.sin6_scope_id = ep->scope,
	};
	return sizeof(*sin6);
}

/**
 * rds_endpoint_write() - make the socket address of an endpoint
 * @ep: the endpoint
 * @name: as large as a &union rds_sockaddr
 *
 * Return: the length of the address, every byte of which was written.
 */
int rds_endpoint_write(const struct rds_endpoint *ep, void *name)
{
	struct sockaddr_in *sin = name;

	if (!rds_addr_is_v4(&ep->addr))
		return rds_endpoint_write_v6(ep, name);

	*sin = (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = htons(ep->port),
		.sin_addr.s_addr = ep->addr.s6_addr32[3],
	};
	return sizeof(*sin);
}
EXPORT_SYMBOL_GPL(rds_endpoint_write);
