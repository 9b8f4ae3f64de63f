// SPDX-License-Identifier: GPL-2.0
/* Endpoints and drains over netlink: what an operator says of local addresses. */

#include "../conn/endpoints.h"
#include "diag.h"
#include "netlink_gen.h"

static_assert(BIT(RDS_TRANS_IB) == RDS_TRANSPORT_MASK_RDMA);
static_assert(BIT(RDS_TRANS_TCP) == RDS_TRANSPORT_MASK_TCP);

/* The table has no scopes, so a link-local address may be on any interface. */
static bool is_present(struct net *net, const struct in6_addr *addr)
{
	struct rds_endpoint local = rds_endpoint(addr, 0, 0);

	return rds_addr_is_local(net, &local);
}

static int put_endpoint(struct sk_buff *skb, const struct rds_endpoint_entry *entry)
{
	if (rds_nl_put_addr(skb, RDS_A_ENDPOINT_IPV4, RDS_A_ENDPOINT_IPV6, &entry->addr) ||
	    nla_put_u32(skb, RDS_A_ENDPOINT_TRANSPORTS, entry->named) ||
	    nla_put_u32(skb, RDS_A_ENDPOINT_USABLE, entry->usable) ||
	    (entry->backup && nla_put_flag(skb, RDS_A_ENDPOINT_BACKUP)) ||
	    nla_put_u32(skb, RDS_A_ENDPOINT_DRAINED, entry->drained) ||
	    (!is_present(sock_net(skb->sk), &entry->addr) &&
	     nla_put_flag(skb, RDS_A_ENDPOINT_ABSENT)))
		return -EMSGSIZE;
	return 0;
}

/* The whole table fits into the smallest buffer, so the dump is one snapshot. */
int rds_nl_endpoint_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rds_endpoint_entry entries[RDS_MAX_ENDPOINT_ENTRIES];
	unsigned int i, count = rds_endpoints_read(rds_pernet(sock_net(skb->sk)), entries);
	void *header;

	for (i = 0; i < count; i++) {
		header = rds_nl_dump_header(skb, cb, RDS_CMD_ENDPOINT_GET);
		if (!header || rds_nl_finish(skb, header, put_endpoint(skb, &entries[i])))
			return -EMSGSIZE;
	}
	return 0;
}

#define refuse(info, err, text)	({ GENL_SET_ERR_MSG(info, text); (err); })

static int read_address(struct sk_buff *skb, struct genl_info *info, struct in6_addr *addr)
{
	const struct nlattr *v4 = info->attrs[RDS_A_ENDPOINT_IPV4];
	const struct nlattr *v6 = info->attrs[RDS_A_ENDPOINT_IPV6];

	if (!rds_nl_may_change(skb, info))
		return refuse(info, -EPERM, "changing an endpoint or a path needs CAP_NET_ADMIN");
	if (!v4 == !v6)
		return refuse(info, -EINVAL, "one address is required, of IPv4 or of IPv6");
	if (v4)
		ipv6_addr_set_v4mapped(nla_get_in_addr(v4), addr);
	else
		*addr = nla_get_in6_addr(v6);
	return 0;
}

static int read_terms(struct sk_buff *skb, struct genl_info *info, struct in6_addr *addr,
		      u8 *transports)
{
	const struct nlattr *mask = info->attrs[RDS_A_ENDPOINT_TRANSPORTS];
	int err = read_address(skb, info, addr);

	if (err)
		return err;
	*transports = mask ? nla_get_u32(mask) : RDS_ANY_CARRIER;
	if (!*transports || *transports & ~RDS_ANY_CARRIER)
		return refuse(info, -EINVAL, "the transports must be RDMA, TCP or both");
	if (!rds_addr_is_global(addr) && !rds_addr_is_loopback(addr) &&
	    (!rds_addr_is_scoped(addr) || ipv6_addr_is_multicast(addr)))
		return refuse(info, -EINVAL, "a multicast or wildcard address has no path");
	return 0;
}

static int check_present(struct genl_info *info, const struct in6_addr *addr)
{
	if (is_present(genl_info_net(info), addr))
		return 0;
	return refuse(info, -EADDRNOTAVAIL, "the address is not local to this namespace");
}

int rds_nl_endpoint_add_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct in6_addr addr;
	u8 transports;
	int err = read_terms(skb, info, &addr, &transports);

	if (err)
		return err;
	if (!rds_addr_is_global(&addr))
		return refuse(info, -EINVAL, "an endpoint cannot be loopback or link-local");
	if (!info->attrs[RDS_A_ENDPOINT_ABSENT] && check_present(info, &addr))
		return -EADDRNOTAVAIL;

	err = rds_endpoint_add(rds_pernet(genl_info_net(info)), &addr, transports,
			       info->attrs[RDS_A_ENDPOINT_BACKUP]);
	if (err == -ENOSPC)
		GENL_SET_ERR_MSG(info, "there is room for " __stringify(RDS_MAX_ENDPOINTS)
				 " endpoints, and twice as many with the drains");
	return err;
}

int rds_nl_endpoint_del_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct in6_addr addr;
	int err = read_address(skb, info, &addr);

	if (!err && rds_endpoint_del(rds_pernet(genl_info_net(info)), &addr))
		return refuse(info, -ENOENT, "the address is no endpoint");
	return err;
}

int rds_nl_path_drain_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct in6_addr addr;
	u8 transports;
	int err = read_terms(skb, info, &addr, &transports) ?: check_present(info, &addr);

	if (err)
		return err;
	err = rds_endpoint_drain(rds_pernet(genl_info_net(info)), &addr, transports, true);
	if (err == -ENOSPC)
		GENL_SET_ERR_MSG(info, "there is no room for another drained address");
	return err;
}

int rds_nl_path_resume_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct in6_addr addr;
	u8 transports;
	int err = read_terms(skb, info, &addr, &transports);

	if (!err && rds_endpoint_drain(rds_pernet(genl_info_net(info)), &addr, transports, false))
		return refuse(info, -ENOENT, "the address is not drained");
	return err;
}
