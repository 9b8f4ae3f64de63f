/* SPDX-License-Identifier: GPL-2.0 */
/* How a program learns that it can read or write, or that congestion has ended. */
#ifndef _RDS_POLL_H
#define _RDS_POLL_H

#include "sock.h"

static inline bool rds_poll_has_update(const struct rds_sock *rs)
{
	return READ_ONCE(rs->monitor) && READ_ONCE(rs->snd.waiter.pending);
}

static inline bool rds_poll_readable(const struct rds_sock *rs)
{
	return !list_empty(&rs->rcv.queue) || !list_empty(&rs->rcv.notices) ||
	       !list_empty(&rs->events.queue) || rds_poll_has_update(rs);
}

/* Changes whenever a send that was turned away may have become possible. */
static inline unsigned int rds_poll_wakeups(const struct rds_sock *rs)
{
	return READ_ONCE(rs->snd.waiter.wakeups) + READ_ONCE(rs->snd.space_wakeups);
}

void rds_poll_init(struct rds_sock *rs);
void rds_poll_close(struct rds_sock *rs);
void rds_poll_back_off(struct rds_sock *rs, unsigned int wakeups, bool connected);
void rds_poll_end_backoff(struct rds_sock *rs);

/* A datagram has been sent or received. */
static inline void rds_poll_progress(struct rds_sock *rs)
{
	if (unlikely(READ_ONCE(rs->backoff.active)))
		rds_poll_end_backoff(rs);
}

u64 rds_poll_take_update(struct rds_sock *rs);
void rds_poll_refused(struct rds_sock *rs, unsigned int wakeups);
void rds_poll_acted(struct rds_sock *rs, u64 retried);
void rds_poll_set_monitor(struct rds_sock *rs, bool on);

#endif /* _RDS_POLL_H */
