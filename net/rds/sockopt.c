// SPDX-License-Identifier: GPL-2.0
/* Socket options and ioctls. */

#include <linux/kmod.h>

#include "cong.h"
#include "conn.h"
#include "registry.h"
#include "send.h"
#include "sock.h"

/* Oracle's reset options. The first shares its number with SO_RDS_TRANSPORT. */
#define RDS6_CONN_RESET		11

struct rds_reset {
	u8 tos;
	struct in_addr src;
	struct in_addr dst;
};

struct rds6_reset {
	u8 tos;
	struct in6_addr src;
	struct in6_addr dst;
};

static int cancel_sent_to(struct rds_sock *rs, sockptr_t val, unsigned int len)
{
	struct rds_endpoint dest;
	union rds_sockaddr name;

	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (!len) {
		rds_send_cancel(rs, NULL);
		return 0;
	}

	len = min_t(size_t, len, sizeof(name));
	if (len < sizeof(name.v4))
		return -EINVAL;
	if (copy_from_sockptr(&name, val, len))
		return -EFAULT;
	/* Legacy RDS goes by the length, so programs may leave this unset. */
	if (name.sa.sa_family == AF_UNSPEC)
		name.sa.sa_family = len < sizeof(name.v6) ? AF_INET : AF_INET6;

	/* Nothing can have been sent to an address that names no host. */
	if (!rds_endpoint_read(&dest, &name, len))
		rds_send_cancel(rs, &dest);
	else if (name.sa.sa_family != AF_INET &&
		 (name.sa.sa_family != AF_INET6 || len < sizeof(name.v6)))
		return -EINVAL;
	return 0;
}

static int reset(struct rds_sock *rs, sockptr_t val, unsigned int len, bool v4)
{
	struct rds6_reset args6;
	struct rds_reset args;
	bool all;

	if (!ns_capable(rs->rn->net->user_ns, CAP_NET_ADMIN))
		return -EACCES;
	if (len != (v4 ? sizeof(args) : sizeof(args6)))
		return -EINVAL;
	if (copy_from_sockptr(v4 ? (void *)&args : &args6, val, len))
		return -EFAULT;

	if (v4) {
		args6.tos = args.tos;
		ipv6_addr_set_v4mapped(args.src.s_addr, &args6.src);
		ipv6_addr_set_v4mapped(args.dst.s_addr, &args6.dst);
	}
	all = v4 ? !args.dst.s_addr : ipv6_addr_any(&args6.dst);
	rds_conn_reset_all(rs->rn, &args6.src, all ? NULL : &args6.dst, args6.tos);
	return 0;
}

static int choose_transport(struct rds_sock *rs, sockptr_t val, unsigned int len)
{
	struct rds_transport *trans;
	unsigned int id;

	if (rs->trans)
		return -EOPNOTSUPP;
	if (len != sizeof(id))
		return -EINVAL;
	if (copy_from_sockptr(&id, val, sizeof(id)))
		return -EFAULT;
	if (id >= RDS_TRANS_COUNT)
		return -EINVAL;

	trans = rds_transport_get(id);
	if (!trans && !request_module("rds-transport-%u", id))
		trans = rds_transport_get(id);
	if (!trans)
		return -ENOPROTOOPT;
	if (!rds_transport_serves(trans, rs->rn->net)) {
		rds_transport_put(trans);
		return -EPROTOTYPE;
	}
	rs->trans = trans;
	return 0;
}

int rds_setsockopt(struct socket *sock, int level, int name, sockptr_t val,
		   unsigned int len)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	int err, on;

	if (level != SOL_RDS)
		return -ENOPROTOOPT;

	switch (name) {
	case RDS_CANCEL_SENT_TO:
		return cancel_sent_to(rs, val, len);
	case RDS_CONG_MONITOR:
		err = copy_safe_from_sockptr(&on, sizeof(on), val, len);
		if (!err)
			rds_cong_set_monitor(rs, on);
		return err;
	case SO_RDS_TRANSPORT:
		if (len == sizeof(struct rds_reset))
			return reset(rs, val, len, true);
		lock_sock(sock->sk);
		err = choose_transport(rs, val, len);
		release_sock(sock->sk);
		return err;
	case RDS6_CONN_RESET:
		return reset(rs, val, len, false);
	default:
		return -ENOPROTOOPT;
	}
}

static int put_int(int value, char __user *val, int __user *lenp)
{
	int len;

	if (get_user(len, lenp))
		return -EFAULT;
	if (len < (int)sizeof(value))
		return -EINVAL;
	if (put_user(value, (int __user *)val) || put_user(sizeof(value), lenp))
		return -EFAULT;
	return 0;
}

int rds_getsockopt(struct socket *sock, int level, int name, char __user *val,
		   int __user *lenp)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	int id;

	if (level != SOL_RDS)
		return -ENOPROTOOPT;
	if (name != SO_RDS_TRANSPORT)
		return rds_info_query(rs->rn, name, val, lenp);

	lock_sock(sock->sk);
	id = rs->trans ? rs->trans->id : RDS_TRANS_NONE;
	release_sock(sock->sk);
	return put_int(id, val, lenp);
}

static int set_tos(struct rds_sock *rs, u8 tos)
{
	if (!rs->trans || rs->trans->deliver)
		return -ENOIOCTLCMD;
	if (rs->tos || rs->tos_fixed)
		return -EINVAL;
	if (rs->trans->has_tos)
		WRITE_ONCE(rs->tos, tos);
	return 0;
}

int rds_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	rds_tos_t __user *tosp = (rds_tos_t __user *)arg;
	struct rds_sock *rs = rds_rs(sock->sk);
	rds_tos_t tos;
	int err;

	switch (cmd) {
	case SIOCRDSSETTOS:
		if (get_user(tos, tosp))
			return -EFAULT;
		lock_sock(sock->sk);
		err = set_tos(rs, tos);
		release_sock(sock->sk);
		return err;
	case SIOCRDSGETTOS:
		return put_user(READ_ONCE(rs->tos), tosp);
	default:
		return -ENOIOCTLCMD;
	}
}
