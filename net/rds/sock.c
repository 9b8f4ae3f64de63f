// SPDX-License-Identifier: GPL-2.0
/* The beginning and end of a socket of any family, and polling it. */

#include "cong.h"
#include "payload.h"
#include "registry.h"
#include "sock.h"
#include "zcopy.h"

static atomic_long_t memory_allocated;
static DEFINE_PER_CPU(int, memory_in_hand);

__poll_t rds_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	__poll_t mask = 0;

	sock_poll_wait(file, sock, wait);

	if (rds_sock_readable(rs) || !list_empty(&rs->rcv_cookies))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (rds_outbox_poll(rs))
		mask |= EPOLLOUT | EPOLLWRNORM;
	mask |= rds_cong_poll(rs);
	return mask;
}

int __init rds_sock_module_init(void)
{
	return rds_account_init();
}

void rds_sock_module_exit(void)
{
	rds_account_exit();
}

/* The socket core charges cgroups only for such a protocol. Our limits are our own. */
void __init rds_sock_prepare_proto(struct proto *proto)
{
	static long no_limits[] = { LONG_MAX, LONG_MAX, LONG_MAX };

	proto->memory_allocated = &memory_allocated;
	proto->per_cpu_fw_alloc = &memory_in_hand;
	proto->sysctl_mem = no_limits;
}

/* After a failure the socket is released, which tears it down. */
int rds_sock_setup(struct sock *sk)
{
	struct rds_sock *rs = rds_rs(sk);

	sock_set_flag(sk, SOCK_RCU_FREE);
	rs->rn = rds_pernet(sock_net(sk));
	mutex_init(&rs->cancel_lock);
	spin_lock_init(&rs->snd_lock);
	INIT_LIST_HEAD(&rs->snd_queue);
	mutex_init(&rs->reader_lock);
	rds_inbox_init(rs);
	INIT_LIST_HEAD(&rs->cong.wait_node);
	xa_init_flags(&rs->cong.refused, XA_FLAGS_ACCOUNT);
	rds_regions_init(rs);
	rds_ops_init(rs);

	mutex_lock(&rs->rn->sock_lock);
	rs->id = ++rs->rn->last_sock_id;
	list_add_tail(&rs->list, &rs->rn->socks);
	mutex_unlock(&rs->rn->sock_lock);

	rs->account = rds_account_get(sk);
	return rs->account ? 0 : -ENOMEM;
}

/* Afterwards only RCU readers can reach the socket, and they find it closed. */
void rds_sock_teardown(struct sock *sk)
{
	struct rds_sock *rs = rds_rs(sk);

	/* The port's congestion ends before another socket can have the port. */
	rds_inbox_close(rs);
	if (sock_flag(sk, SOCK_LINGER) && !(current->flags & PF_EXITING))
		rds_outbox_linger(rs, sk->sk_lingertime);
	rds_unbind(rs);

	/* Not before, so that whatever holds a port can be found. */
	mutex_lock(&rs->rn->sock_lock);
	list_del(&rs->list);
	mutex_unlock(&rs->rn->sock_lock);

	if (!sock_flag(sk, SOCK_LINGER) || sk->sk_lingertime)
		rds_outbox_hand_over(rs);
	rds_outbox_cancel(rs, NULL);
	rds_cong_stop_waiting(rs);

	rds_zcopy_close(rs);
	rds_ops_close(rs);
	rds_regions_close(rs);
	rds_account_put(rs->account);
	rds_transport_put(rs->trans);
	if (rs->trace.rx_traces)
		atomic_dec(&rds_latency_tracers);
}
