// SPDX-License-Identifier: GPL-2.0
/*
 * The beginning and end of a socket: in AF_RDS, which guesses the IP version from
 * each address, or optionally as SOCK_RDM in AF_INET and AF_INET6.
 */

#include <linux/module.h>
#include <linux/rhashtable.h>
#include <net/inet_common.h>
#include <net/protocol.h>

#include "../base/message.h"
#include "../base/tree.h"
#include "../path/registry.h"
#include "bind.h"
#include "calls.h"
#include "poll.h"

static bool use_inet;
module_param_named(inet, use_inet, bool, 0444);
MODULE_PARM_DESC(inet, "Also provide socket(AF_INET or AF_INET6, SOCK_RDM, 0)");

static atomic_long_t memory_allocated;
static DEFINE_PER_CPU(int, memory_in_hand);

/* The socket core charges cgroups only for such a protocol. Our limits are our own. */
static void __init rds_sock_prepare_proto(struct proto *proto)
{
	static long no_limits[] = { LONG_MAX, LONG_MAX, LONG_MAX };

	proto->memory_allocated = &memory_allocated;
	proto->per_cpu_fw_alloc = &memory_in_hand;
	proto->sysctl_mem = no_limits;
}

/* After a failure the socket is released, which tears it down. */
static int rds_proto_init(struct sock *sk)
{
	struct rds_net *rn = rds_pernet(sock_net(sk));
	struct rds_sock *rs = rds_rs(sk);
	int err;

	sk->sk_protocol = 0;
	set_bit(SOCK_CUSTOM_SOCKOPT, &sk->sk_socket->flags);
	set_bit(SOCK_SUPPORT_ZC, &sk->sk_socket->flags);
	sock_set_flag(sk, SOCK_RCU_FREE);
	rs->rn = rn;
	mutex_init(&rs->reader_lock);
	rs->mem.rn = rn;
	rs->mem.local = &rs->local;
	rds_mem_init(&rs->mem);
	rs->mem.account = rds_account_get(sk);
	err = rds_sender_init(&rs->snd, sk, &rs->mem);
	rds_rcvq_init(rs);
	rds_events_init(rs);
	rds_poll_init(rs);

	mutex_lock(&rn->sock_lock);
	rs->id = ++rn->last_sock_id;
	list_add_tail(&rs->list, &rn->socks);
	rds_tree_append(&rs->id_node, &rn->sock_ids);
	mutex_unlock(&rn->sock_lock);
	return rs->mem.account ? err : -ENOMEM;
}

/* Afterwards only RCU readers can reach the socket, and they find it closed. */
static void rds_proto_destroy(struct sock *sk)
{
	struct rds_sock *rs = rds_rs(sk);

	/* The port's congestion ends before another socket can have the port. */
	rds_rcvq_close(rs);
	rds_events_close(rs);
	if (sock_flag(sk, SOCK_LINGER) && !(current->flags & PF_EXITING))
		rds_sender_linger(&rs->snd, sk->sk_lingertime);
	rds_unbind(rs);

	/* Not before, so that whatever holds a port can be found. */
	mutex_lock(&rs->rn->sock_lock);
	list_del(&rs->list);
	rb_erase(&rs->id_node, &rs->rn->sock_ids);
	mutex_unlock(&rs->rn->sock_lock);

	rds_sender_close(&rs->snd, !sock_flag(sk, SOCK_LINGER) || sk->sk_lingertime);
	rds_poll_close(rs);
	rds_mem_close(&rs->mem);
	rds_account_put(rs->mem.account);
	rds_transport_unpin(rs->trans);
	if (rs->trace.rx_traces)
		atomic_dec(&rds_latency_tracers);
}

static void rds_proto_close(struct sock *sk, long timeout)
{
	sk_common_release(sk);
}

/* The inet layer insists on this hook, though it never hashed the socket. */
static void rds_proto_unhash(struct sock *sk)
{
}

#define RDS_PROTO(proto_name, type)					\
	.name		= proto_name,					\
	.owner		= THIS_MODULE,					\
	.obj_size	= sizeof(type),					\
	.init		= rds_proto_init,				\
	.close		= rds_proto_close,				\
	.destroy	= rds_proto_destroy,				\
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
 * Protocol 0 selects the first entry of its type that has a number. Our number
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
static void __init inet6_register(void)
{
	WARN_ON(inet6_register_protosw(&rds_inet6_protosw));
}

static void inet6_unregister(void)
{
	inet6_unregister_protosw(&rds_inet6_protosw);
}
#else
static int inet6_prepare(void) { return 0; }
static void inet6_unprepare(void) {}
static void inet6_register(void) {}
static void inet6_unregister(void) {}
#endif

/* Nothing may fail once a socket can exist, as the module would be freed. */
int __init rds_sock_family_init(void)
{
	int err;

	rds_sock_prepare_proto(&rds_proto);
	err = proto_register(&rds_proto, 1);
	if (err)
		return err;
	err = use_inet ? inet6_prepare() : 0;
	if (err)
		goto unregister_proto;
	err = sock_register(&rds_family);
	if (err)
		goto unprepare_inet6;

	if (use_inet) {
		inet_register_protosw(&rds_inet_protosw);
		inet6_register();
	}
	return 0;

unprepare_inet6:
	if (use_inet)
		inet6_unprepare();
unregister_proto:
	proto_unregister(&rds_proto);
	return err;
}

void rds_sock_family_exit(void)
{
	if (use_inet) {
		inet6_unregister();
		inet_unregister_protosw(&rds_inet_protosw);
		inet6_unprepare();
	}
	sock_unregister(AF_RDS);
	proto_unregister(&rds_proto);
}

int rds_sock_net_init(struct rds_net *rn)
{
	mutex_init(&rn->sock_lock);
	INIT_LIST_HEAD(&rn->socks);
	rn->port_ops = &rds_rcvq_port_ops;
	rds_address_net_init(rn);
	return rds_bind_net_init(rn);
}

/* No link is left that could deliver. */
void rds_sock_net_exit(struct rds_net *rn)
{
	rds_address_net_exit(rn);
	rhashtable_destroy(&rn->bound);
}
