/* SPDX-License-Identifier: GPL-2.0 */
/* How a program learns that it can read, or that congestion has ended. */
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
	       rds_poll_has_update(rs);
}

u64 rds_poll_take_update(struct rds_sock *rs);
void rds_poll_refused(struct rds_sock *rs, unsigned int wakeups);
void rds_poll_acted(struct rds_sock *rs, u64 retried);
void rds_poll_set_monitor(struct rds_sock *rs, bool on);

#endif /* _RDS_POLL_H */
