// SPDX-License-Identifier: GPL-2.0
/*
 * The ways to create a socket: AF_RDS, which guesses the IP version from each
 * address, and optionally SOCK_RDM in AF_INET and AF_INET6.
 */

#include <linux/module.h>
#include <net/inet_common.h>
#include <net/protocol.h>

#include "sock.h"
#include "sockopt.h"

static bool offer_inet;
module_param_named(inet, offer_inet, bool, 0444);
MODULE_PARM_DESC(inet, "Also offer socket(AF_INET or AF_INET6, SOCK_RDM, 0)");

static int rds_proto_init(struct sock *sk)
{
	sk->sk_protocol = 0;
	set_bit(SOCK_CUSTOM_SOCKOPT, &sk->sk_socket->flags);
	return rds_sock_setup(sk);
}

static void rds_proto_close(struct sock *sk, long timeout)
{
	sk_common_release(sk);
}

/* The inet layer insists on this, though it never hashed the socket. */
static void rds_proto_unhash(struct sock *sk)
{
}

#define RDS_PROTO(proto_name, type)					\
	.name		= proto_name,					\
	.owner		= THIS_MODULE,					\
	.obj_size	= sizeof(type),					\
	.init		= rds_proto_init,				\
	.close		= rds_proto_close,				\
	.destroy	= rds_sock_teardown,				\
	.unhash		= rds_proto_unhash

#define RDS_PROTO_OPS(af, release_fn, ioctl_fn)			\
	.family		= af,						\
	.owner		= THIS_MODULE,					\
	.release	= release_fn,					\
	.bind		= rds_bind,					\
	.connect	= rds_connect,					\
	.socketpair	= sock_no_socketpair,				\
	.accept		= sock_no_accept,				\
	.getname	= rds_getname,					\
	.poll		= rds_poll,					\
	.ioctl		= ioctl_fn,					\
	.listen		= sock_no_listen,				\
	.shutdown	= sock_no_shutdown,				\
	.setsockopt	= rds_setsockopt,				\
	.getsockopt	= rds_getsockopt,				\
	.sendmsg	= rds_sendmsg,					\
	.recvmsg	= rds_recvmsg,					\
	.set_rcvlowat	= rds_set_rcvlowat,				\
	.mmap		= sock_no_mmap

static int rds_release(struct socket *sock)
{
	if (sock->sk)
		sk_common_release(sock->sk);
	sock->sk = NULL;
	return 0;
}

static struct proto rds_proto = { RDS_PROTO("RDS", struct rds_sock) };

static const struct proto_ops rds_ops = {
	RDS_PROTO_OPS(AF_RDS, rds_release, rds_ioctl)
};

static int rds_create(struct net *net, struct socket *sock, int protocol,
		      int kern)
{
	struct sock *sk;
	int err;

	/* Programs know this one errno for a wrong protocol too. */
	if (protocol || sock->type != SOCK_SEQPACKET)
		return -ESOCKTNOSUPPORT;

	sk = sk_alloc(net, AF_RDS, GFP_KERNEL, &rds_proto, kern);
	if (!sk)
		return -ENOMEM;

	sock->ops = &rds_ops;
	sock_init_data(sock, sk);
	err = rds_proto_init(sk);
	if (err)
		rds_release(sock);
	return err;
}

static const struct net_proto_family rds_family = {
	.family		= AF_RDS,
	.create		= rds_create,
	.owner		= THIS_MODULE,
};

/*
 * Protocol 0 selects the first entry of its type that has a number. This one
 * is out of every user's range, so RDS squats on none.
 */
#define RDS_INET_PROTOCOL	IPPROTO_MAX

static int rds_inet_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	int err = rds_ioctl(sock, cmd, arg);

	return err == -ENOIOCTLCMD ? inet_ioctl(sock, cmd, arg) : err;
}

static const struct proto_ops rds_inet_ops = {
	RDS_PROTO_OPS(AF_INET, inet_release, rds_inet_ioctl)
};

static struct inet_protosw rds_inet_protosw = {
	.type		= SOCK_RDM,
	.protocol	= RDS_INET_PROTOCOL,
	.prot		= &rds_proto,
	.ops		= &rds_inet_ops,
};

#if IS_ENABLED(CONFIG_IPV6)
struct rds6_sock {
	struct rds_sock rs;
	struct ipv6_pinfo inet6;
};

static struct proto rds6_proto = {
	RDS_PROTO("RDSv6", struct rds6_sock),
	.ipv6_pinfo_offset = offsetof(struct rds6_sock, inet6),
};

static int rds_inet6_ioctl(struct socket *sock, unsigned int cmd, unsigned long arg)
{
	int err = rds_ioctl(sock, cmd, arg);

	return err == -ENOIOCTLCMD ? inet6_ioctl(sock, cmd, arg) : err;
}

static const struct proto_ops rds_inet6_ops = {
	RDS_PROTO_OPS(AF_INET6, inet6_release, rds_inet6_ioctl)
};

static struct inet_protosw rds_inet6_protosw = {
	.type		= SOCK_RDM,
	.protocol	= RDS_INET_PROTOCOL,
	.prot		= &rds6_proto,
	.ops		= &rds_inet6_ops,
};

static int __init inet6_prepare(void)
{
	rds_sock_prepare_proto(&rds6_proto);
	return proto_register(&rds6_proto, 1);
}

static void inet6_unprepare(void)
{
	proto_unregister(&rds6_proto);
}

/* Registering fails only for a bad type, or over a permanent protocol. */
static void __init inet6_offer(void)
{
	WARN_ON(inet6_register_protosw(&rds_inet6_protosw));
}

static void inet6_withdraw(void)
{
	inet6_unregister_protosw(&rds_inet6_protosw);
}
#else
static int inet6_prepare(void) { return 0; }
static void inet6_unprepare(void) {}
static void inet6_offer(void) {}
static void inet6_withdraw(void) {}
#endif

/* Nothing may fail once a socket can exist, as the module would be freed. */
int __init rds_sock_family_init(void)
{
	int err;

	rds_sock_prepare_proto(&rds_proto);
	err = proto_register(&rds_proto, 1);
	if (err)
		return err;
	err = offer_inet ? inet6_prepare() : 0;
	if (err)
		goto unregister_proto;
	err = sock_register(&rds_family);
	if (err)
		goto unprepare_inet6;

	if (offer_inet) {
		inet_register_protosw(&rds_inet_protosw);
		inet6_offer();
	}
	return 0;

unprepare_inet6:
	if (offer_inet)
		inet6_unprepare();
unregister_proto:
	proto_unregister(&rds_proto);
	return err;
}

void rds_sock_family_exit(void)
{
	if (offer_inet) {
		inet6_withdraw();
		inet_unregister_protosw(&rds_inet_protosw);
		inet6_unprepare();
	}
	sock_unregister(AF_RDS);
	proto_unregister(&rds_proto);
}
