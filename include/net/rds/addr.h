/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses. IPv4 is held in its mapped form throughout. */
#ifndef _NET_RDS_ADDR_H
#define _NET_RDS_ADDR_H

#include <linux/in.h>
#include <linux/in6.h>
#include <net/ipv6.h>

/**
 * struct rds_endpoint - the name of a socket; hashed and compared whole
 * @addr: IP address
 * @scope: interface index if @addr is link-local, else 0
 * @port: RDS port, in host order
 * @zero: keeps the structure free of padding
 */
struct rds_endpoint {
	struct in6_addr addr;
	u32 scope;
	u16 port;
	u16 zero;
};

/**
 * struct rds_conn_key - the name of a connection; hashed and compared whole
 * @laddr: our address
 * @faddr: the peer's
 * @scope: interface index if either address is link-local, else 0
 * @tos: type of service
 * @transport: the transport's id
 * @twin: the accepting end of a connection from an address to itself
 * @zero: keeps the structure free of padding
 */
struct rds_conn_key {
	struct in6_addr laddr;
	struct in6_addr faddr;
	u32 scope;
	u8 tos;
	u8 transport;
	bool twin;
	u8 zero;
};

/**
 * struct rds_lane_name - how the log and the tracepoints name a lane
 * @key: its addresses
 * @conn_id: its connection, as netlink numbers them
 * @index: its place there
 */
struct rds_lane_name {
	struct rds_conn_key key;
	u64 conn_id;
	u8 index;
};

union rds_sockaddr {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

static inline bool rds_addr_is_v4(const struct in6_addr *addr)
{
	return ipv6_addr_v4mapped(addr);
}

static inline bool rds_addr_is_loopback(const struct in6_addr *addr)
{
	return ipv6_addr_loopback(addr) || ipv6_addr_v4mapped_loopback(addr);
}

static inline bool rds_addr_is_scoped(const struct in6_addr *addr)
{
	return __ipv6_addr_type(addr) & IPV6_ADDR_LINKLOCAL;
}

static inline struct rds_endpoint rds_endpoint(const struct in6_addr *addr,
					       u32 scope, u16 port)
{
	return (struct rds_endpoint){
		.addr = *addr,
		.scope = scope && rds_addr_is_scoped(addr) ? scope : 0,
		.port = port,
	};
}

bool rds_addr_is_local(struct net *net, const struct rds_endpoint *ep);
bool rds_addr_is_global(const struct in6_addr *addr);
bool rds_addr_is_on(const struct in6_addr *addr, const struct net_device *dev);
bool rds_addr_faces(struct net *net, const struct in6_addr *local, const struct in6_addr *peer);
int rds_endpoint_read(struct rds_endpoint *ep, const void *name, int len);
int rds_endpoint_write(const struct rds_endpoint *ep, void *name);
int rds_endpoint_write_v6(const struct rds_endpoint *ep, void *name);

#endif /* _NET_RDS_ADDR_H */
