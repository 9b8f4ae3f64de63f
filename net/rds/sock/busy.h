/* SPDX-License-Identifier: GPL-2.0 */
#ifndef _RDS_BUSY_H
#define _RDS_BUSY_H

#include <net/busy_poll.h>

#ifdef CONFIG_NET_RX_BUSY_POLL
/* A socket polls the queue that its last datagram came from, as do poll() and epoll. */
static inline void rds_busy_mark(struct sock *sk, u32 napi_id)
{
	if (unlikely(READ_ONCE(sk->sk_napi_id) != napi_id) && napi_id)
		WRITE_ONCE(sk->sk_napi_id, napi_id);
}

long rds_busy_poll(struct sock *sk, long timeo);
#else
static inline void rds_busy_mark(struct sock *sk, u32 napi_id)
{
}

static inline long rds_busy_poll(struct sock *sk, long timeo)
{
	return timeo;
}
#endif

#endif /* _RDS_BUSY_H */
