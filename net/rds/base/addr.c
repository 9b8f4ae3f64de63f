// SPDX-License-Identifier: GPL-2.0
/* Endpoints: which are ours, and their socket addresses. */

#include <linux/export.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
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

/* Does @addr name one host, and the same one from everywhere? */
bool rds_addr_is_global(const struct in6_addr *addr)
{
	if (rds_addr_is_loopback(addr))
		return false;
	if (rds_addr_is_v4(addr))
		return !check_v4(addr->s6_addr32[3]);
	return IS_ENABLED(CONFIG_IPV6) && !ipv6_addr_any(addr) &&
	       !ipv6_addr_is_multicast(addr) && !rds_addr_is_scoped(addr);
}

/* Does an interface have an address? Context: under RCU. */
bool rds_addr_is_on(const struct in6_addr *addr, const struct net_device *dev)
{
	const struct in_device *in_dev = __in_dev_get_rcu(dev);
	const struct in_ifaddr *ifa;

	if (!rds_addr_is_v4(addr))
		return IS_ENABLED(CONFIG_IPV6) && ipv6_chk_addr(dev_net(dev), addr, dev, 1);
	if (in_dev)
		in_dev_for_each_ifa_rcu(ifa, in_dev)
			if (ifa->ifa_local == addr->s6_addr32[3])
				return true;
	return false;
}

static struct dst_entry *route(struct net *net, const struct in6_addr *local,
			       const struct in6_addr *peer)
{
	struct flowi4 v4 = { .saddr = local->s6_addr32[3], .daddr = peer->s6_addr32[3] };
	struct flowi6 v6 = { .saddr = *local, .daddr = *peer };
	struct rtable *rt;

	if (!rds_addr_is_v4(local))
		return IS_ENABLED(CONFIG_IPV6) ? ip6_route_output(net, NULL, &v6) : NULL;
	rt = ip_route_output_key(net, &v4);
	return IS_ERR(rt) ? NULL : &rt->dst;
}

/* Does the route from @local to @peer, of one family, leave by the interface that has @local? */
bool rds_addr_faces(struct net *net, const struct in6_addr *local, const struct in6_addr *peer)
{
	struct dst_entry *dst = route(net, local, peer);
	bool faces;

	rcu_read_lock();
	faces = dst && !dst->error && rds_addr_is_on(local, dst_dev_rcu(dst));
	rcu_read_unlock();
	dst_release(dst);
	return faces;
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
