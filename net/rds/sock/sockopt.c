// SPDX-License-Identifier: GPL-2.0
/* Socket options and ioctls. */

#include <linux/kmod.h>
#include <linux/rds_ext.h>
#include <linux/rds_uek.h>
#include <linux/sockios.h>
#include <asm/ioctls.h>

#include "../base/message.h"
#include "../conn/conn.h"
#include "../path/registry.h"
#include "bind.h"
#include "calls.h"
#include "poll.h"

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

static int copy_exact(void *args, size_t size, sockptr_t val, unsigned int len)
{
	if (len != size)
		return -EINVAL;
	return copy_from_sockptr(args, val, size) ? -EFAULT : 0;
}

static int cancel_sent_to(struct rds_sock *rs, sockptr_t val, unsigned int len)
{
	struct rds_endpoint dest;
	union rds_sockaddr name;

	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (!len) {
		rds_sender_cancel(&rs->snd, NULL);
		return 0;
	}

	len = min_t(size_t, len, sizeof(name));
	if (len < sizeof(name.v4))
		return -EINVAL;
	if (copy_from_sockptr(&name, val, len))
		return -EFAULT;
	/* A legacy kernel goes by the length, so programs may leave this unset. */
	if (name.sa.sa_family == AF_UNSPEC)
		name.sa.sa_family = len < sizeof(name.v6) ? AF_INET : AF_INET6;

	/* Nothing can have been sent to an address that names no host. */
	if (!rds_endpoint_read(&dest, &name, len))
		rds_sender_cancel(&rs->snd, &dest);
	else if (name.sa.sa_family != AF_INET &&
		 (name.sa.sa_family != AF_INET6 || len < sizeof(name.v6)))
		return -EINVAL;
	return 0;
}

/* Return: 0 with the connection to the host in @name, or as sendmsg() fails. */
static int key_for_name(struct rds_sock *rs, struct rds_conn_key *key, const void *name, int len)
{
	struct rds_endpoint dest;
	int err = rds_name_read(rs, &dest, name, len);

	if (err)
		return err;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	*key = rds_sock_key(rs, &dest);
	return 0;
}

static int unwatch_peer(struct rds_sock *rs, sockptr_t val, unsigned int len)
{
	union rds_sockaddr name;
	struct rds_conn_key key;
	int err;

	len = min_t(size_t, len, sizeof(name));
	if (copy_from_sockptr(&name, val, len))
		return -EFAULT;
	err = key_for_name(rs, &key, &name, len);
	if (!err)
		rds_events_unwatch(rs, &key);
	return err;
}

static int reset(struct rds_sock *rs, sockptr_t val, unsigned int len, bool v4)
{
	struct rds6_reset args6;
	struct rds_reset args;
	bool all;
	int err;

	if (!ns_capable(rs->rn->net->user_ns, CAP_NET_ADMIN))
		return -EACCES;
	err = v4 ? copy_exact(&args, sizeof(args), val, len) :
		   copy_exact(&args6, sizeof(args6), val, len);
	if (err)
		return err;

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
	int err;

	if (rs->trans)
		return -EOPNOTSUPP;
	err = copy_exact(&id, sizeof(id), val, len);
	if (err)
		return err;
	if (id >= RDS_TRANS_COUNT)
		return -EINVAL;

	trans = rds_transport_pin(id);
	/* Loading RDMA, perhaps in vain, would change what bind() picks on the host. */
	if (!trans && id != RDS_TRANS_TCP && !net_eq(rs->rn->net, &init_net))
		return -EPROTOTYPE;
	if (!trans && !request_module("rds-transport-%u", id))
		trans = rds_transport_pin(id);
	if (!trans)
		return -ENOPROTOOPT;
	if (!rds_transport_serves(trans, rs->rn->net)) {
		rds_transport_unpin(trans);
		return -EPROTOTYPE;
	}
	rs->trans = trans;
	return 0;
}

static int get_mr(struct rds_sock *rs, sockptr_t val, unsigned int len, bool for_dest)
{
	struct rds_get_mr_for_dest_args wide;
	struct rds_endpoint peer = {};
	struct rds_get_mr_args args;
	u64 cookie;
	int err;

	err = for_dest ? copy_exact(&wide, sizeof(wide), val, len) :
			 copy_exact(&args, sizeof(args), val, len);
	if (err)
		return err;
	if (for_dest)
		args = (struct rds_get_mr_args){ wide.vec, wide.cookie_addr, wide.flags };
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	/* Mainline does not look at the name, so one that names no host stands for any. */
	if (for_dest && rds_endpoint_read(&peer, &wide.dest_addr, sizeof(wide.dest_addr)))
		peer = (struct rds_endpoint){};
	return rds_region_create(&rs->mem, &args, &peer.addr, &cookie);
}

static int free_mr(struct rds_sock *rs, sockptr_t val, unsigned int len)
{
	struct rds_free_mr_args args;
	int err = copy_exact(&args, sizeof(args), val, len);

	if (err || args.cookie)
		return err ?: rds_region_free(&rs->mem, args.cookie);

	/* Cookie 0 waits for the use-once regions, and tells whether there is RDMA. */
	rds_region_flush(&rs->mem);
	lock_sock(rds_sk(rs));
	err = rs->trans && (rs->trans->memory || rds_extensions_enabled()) ? 0 : -EINVAL;
	release_sock(rds_sk(rs));
	return err;
}

/* This and the next give -EFAULT for any bad argument, as they always have. */
static int set_latency_trace(struct rds_sock *rs, sockptr_t val, unsigned int len)
{
	struct rds_rx_trace_so trace;
	unsigned int i;

	if (copy_exact(&trace, sizeof(trace), val, len) ||
	    trace.rx_traces > RDS_MSG_RX_DGRAM_TRACE_MAX)
		return -EFAULT;
	for (i = 0; i < trace.rx_traces; i++)
		if (trace.rx_trace_pos[i] >= RDS_MSG_RX_DGRAM_TRACE_MAX)
			return -EFAULT;

	mutex_lock(&rs->reader_lock);
	atomic_add(!!trace.rx_traces - !!rs->trace.rx_traces, &rds_latency_tracers);
	rs->trace = trace;
	mutex_unlock(&rs->reader_lock);
	return 0;
}

static int set_timestamp(struct socket *sock, int name, sockptr_t val,
			 unsigned int len)
{
	if (len != sizeof(int))
		return -EFAULT;
	return sock_setsockopt(sock, SOL_SOCKET, name, val, len);
}

static int set_int(struct rds_sock *rs, int name, sockptr_t val, unsigned int len)
{
	int value, err;

	err = copy_safe_from_sockptr(&value, sizeof(value), val, len);
	if (err)
		return err;

	if (name == RDS_RECVERR)
		WRITE_ONCE(rs->recverr, value);
	else if (name == SO_RDS_INQ)
		WRITE_ONCE(rs->inq, value);
	else if (name == RDS_CONG_MONITOR)
		rds_poll_set_monitor(rs, value);
	else if (name == RDS_EVENTS)
		return rds_events_select(rs, value);
	else if (value >= 0)
		rds_sender_set_share(&rs->snd, value);
	else
		return -EINVAL;
	return 0;
}

/* A value that cannot be read is left to the socket core, to fail there. */
static bool differs(sockptr_t val, unsigned int len, const void *off, size_t size)
{
	unsigned long value;

	return !copy_safe_from_sockptr(&value, size, val, len) &&
	       memcmp(&value, off, size);
}

/* Does the option promise what we cannot give? See also rds_sock_is_restricted(). */
static bool is_refused(int name, sockptr_t val, unsigned int len)
{
	static const unsigned long none, unlimited = ~0UL;

	switch (name) {
	case SO_BINDTODEVICE:
		return differs(val, len, &none, sizeof(char));
	case SO_BINDTOIFINDEX:
	case SO_DONTROUTE:
	case SO_MARK:
		return differs(val, len, &none, sizeof(int));
	case SO_MAX_PACING_RATE:
		return differs(val, len, &unlimited,
			       len < sizeof(long) ? sizeof(int) : sizeof(long));
	case SO_ATTACH_FILTER:
	case SO_ATTACH_BPF:
	case SO_ATTACH_REUSEPORT_CBPF:
	case SO_ATTACH_REUSEPORT_EBPF:
	case SO_RESERVE_MEM:
	case SO_TXTIME:
		return true;
	default:
		return false;
	}
}

/* Every datagram wakes its reader. */
int rds_set_rcvlowat(struct sock *sk, int bytes)
{
	return bytes > 1 ? -EOPNOTSUPP : 0;
}

int rds_setsockopt(struct socket *sock, int level, int name, sockptr_t val,
		   unsigned int len)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	int err;

	if (level == SOL_SOCKET)
		return is_refused(name, val, len) ? -EOPNOTSUPP :
		       sock_setsockopt(sock, level, name, val, len);
	if (level != SOL_RDS)
		return -ENOPROTOOPT;

	switch (name) {
	case RDS_CANCEL_SENT_TO:
		return cancel_sent_to(rs, val, len);
	case RDS_GET_MR:
	case RDS_GET_MR_FOR_DEST:
		return get_mr(rs, val, len, name == RDS_GET_MR_FOR_DEST);
	case RDS_FREE_MR:
		return free_mr(rs, val, len);
	case RDS_RECVERR:
	case RDS_CONG_MONITOR:
	case RDS_SNDBUF_PER_DEST:
	case RDS_EVENTS:
	case SO_RDS_INQ:
		return set_int(rs, name, val, len);
	case RDS_UNWATCH_PEER:
		return unwatch_peer(rs, val, len);
	case SO_RDS_TRANSPORT:
		if (len == sizeof(struct rds_reset))
			return reset(rs, val, len, true);
		fallthrough;
	case SO_RDS_UEK_TRANSPORT:
		lock_sock(sock->sk);
		err = choose_transport(rs, val, len);
		release_sock(sock->sk);
		return err;
	case RDS6_CONN_RESET:
		return reset(rs, val, len, false);
	case SO_RDS_MSG_RXPATH_LATENCY:
		return set_latency_trace(rs, val, len);
	case SO_TIMESTAMP_OLD:
	case SO_TIMESTAMP_NEW:
		return set_timestamp(sock, name, val, len);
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

static int get_peer_queue(struct rds_sock *rs, char __user *val, int __user *lenp)
{
	struct rds_peer_queue queue;
	struct rds_total all, held;
	struct rds_conn_key key;
	int len, err;

	if (get_user(len, lenp))
		return -EFAULT;
	if (len < (int)sizeof(queue))
		return -EINVAL;
	if (copy_from_user(&queue, val, sizeof(queue)))
		return -EFAULT;
	err = key_for_name(rs, &key, &queue.peer, sizeof(queue.peer));
	if (err)
		return err;

	rds_sender_queued(&rs->snd, &key, &all, &held);
	queue.bytes = all.bytes;
	queue.datagrams = all.msgs;
	queue.held_bytes = held.bytes;
	queue.held_datagrams = held.msgs;
	if (copy_to_user(val, &queue, sizeof(queue)) || put_user(sizeof(queue), lenp))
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

	switch (name) {
	case RDS_RECVERR:
		return put_int(READ_ONCE(rs->recverr), val, lenp);
	case RDS_SNDBUF_PER_DEST:
		return put_int(READ_ONCE(rs->snd.share_max), val, lenp);
	case RDS_EVENTS:
		return put_int(READ_ONCE(rs->events.mask), val, lenp);
	case SO_RDS_INQ:
		return put_int(READ_ONCE(rs->inq), val, lenp);
	case RDS_PEER_QUEUE:
		return get_peer_queue(rs, val, lenp);
	case SO_RDS_TRANSPORT:
	case SO_RDS_UEK_TRANSPORT:
		lock_sock(sock->sk);
		id = rs->trans ? rs->trans->id : RDS_TRANS_NONE;
		release_sock(sock->sk);
		return put_int(id, val, lenp);
	default:
		return rs->rn->info_query(rs->rn, name, val, lenp);
	}
}

/* Without a transport, it is left to bind() whether the value counts. */
static int set_tos(struct rds_sock *rs, u8 tos)
{
	if (rs->tos || rs->tos_fixed)
		return -EINVAL;
	if (!rs->trans || rs->trans->tos == RDS_TOS_SEPARATE)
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
	case SIOCINQ:
		return put_user(rds_rcvq_next_size(rs), (int __user *)arg);
	case SIOCOUTQ:
		return put_user(min_t(unsigned long, READ_ONCE(rs->snd.bytes), INT_MAX),
				(int __user *)arg);
	default:
		return -ENOIOCTLCMD;
	}
}
