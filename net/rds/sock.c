// SPDX-License-Identifier: GPL-2.0
/* The AF_RDS family: creating, polling and closing a socket. */

#include <linux/module.h>
#include <linux/poll.h>

#include "cong.h"
#include "registry.h"
#include "send.h"
#include "sock.h"

static struct proto rds_proto = {
	.name		= "RDS",
	.owner		= THIS_MODULE,
	.obj_size	= sizeof(struct rds_sock),
};

static __poll_t rds_poll(struct file *file, struct socket *sock,
			 poll_table *wait)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	__poll_t mask = 0;

	sock_poll_wait(file, sock, wait);

	if (rds_sock_readable(rs))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (rds_sock_writable(rs))
		mask |= EPOLLOUT | EPOLLWRNORM;

	/* Without the monitor, the end of congestion is told here, and once. */
	if (READ_ONCE(rs->cong.pending) && !READ_ONCE(rs->cong.monitor) &&
	    rds_cong_take_pending(rs))
		mask |= EPOLLIN | EPOLLRDNORM | EPOLLWRBAND;
	return mask;
}

static int rds_release(struct socket *sock)
{
	struct sock *sk = sock->sk;
	struct rds_sock *rs;

	if (!sk)
		return 0;
	rs = rds_rs(sk);

	mutex_lock(&rs->rn->sock_lock);
	list_del(&rs->list);
	mutex_unlock(&rs->rn->sock_lock);

	/* The port's congestion ends before another socket can have the port. */
	rds_inbox_close(rs);
	rds_unbind(rs);
	rds_send_cancel(rs, NULL);
	rds_cong_stop_waiting(rs);
	rds_transport_put(rs->trans);

	/* Only RCU readers can reach it now, and they find it closed. */
	sock_orphan(sk);
	sock->sk = NULL;
	sock_put(sk);
	return 0;
}

static const struct proto_ops rds_proto_ops = {
	.family		= AF_RDS,
	.owner		= THIS_MODULE,
	.release	= rds_release,
	.bind		= rds_bind,
	.connect	= rds_connect,
	.socketpair	= sock_no_socketpair,
	.accept		= sock_no_accept,
	.getname	= rds_getname,
	.poll		= rds_poll,
	.ioctl		= rds_ioctl,
	.listen		= sock_no_listen,
	.shutdown	= sock_no_shutdown,
	.setsockopt	= rds_setsockopt,
	.getsockopt	= rds_getsockopt,
	.sendmsg	= rds_sendmsg,
	.recvmsg	= rds_recvmsg,
	.mmap		= sock_no_mmap,
};

static void rds_sock_setup(struct sock *sk)
{
	struct rds_sock *rs = rds_rs(sk);

	sock_set_flag(sk, SOCK_RCU_FREE);
	rs->rn = rds_pernet(sock_net(sk));
	spin_lock_init(&rs->snd_lock);
	INIT_LIST_HEAD(&rs->snd_queue);
	mutex_init(&rs->reader_lock);
	spin_lock_init(&rs->rcv_lock);
	INIT_LIST_HEAD(&rs->rcv_queue);
	INIT_LIST_HEAD(&rs->cong.wait_node);

	mutex_lock(&rs->rn->sock_lock);
	list_add_tail(&rs->list, &rs->rn->socks);
	mutex_unlock(&rs->rn->sock_lock);
}

static int rds_create(struct net *net, struct socket *sock, int protocol,
		      int kern)
{
	struct sock *sk;

	if (sock->type != SOCK_SEQPACKET || protocol)
		return -ESOCKTNOSUPPORT;

	sk = sk_alloc(net, AF_RDS, GFP_KERNEL, &rds_proto, kern);
	if (!sk)
		return -ENOMEM;

	sock->ops = &rds_proto_ops;
	sock_init_data(sock, sk);
	rds_sock_setup(sk);
	return 0;
}

static const struct net_proto_family rds_family = {
	.family		= AF_RDS,
	.create		= rds_create,
	.owner		= THIS_MODULE,
};

int __init rds_sock_family_init(void)
{
	int err;

	err = proto_register(&rds_proto, 1);
	if (err)
		return err;
	err = sock_register(&rds_family);
	if (err)
		proto_unregister(&rds_proto);
	return err;
}

void rds_sock_family_exit(void)
{
	sock_unregister(AF_RDS);
	proto_unregister(&rds_proto);
}
