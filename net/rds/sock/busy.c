// SPDX-License-Identifier: GPL-2.0
/* Busy polling in recvmsg(). sk_busy_loop() will not do, as it waits for an skb. */

#include "busy.h"
#include "poll.h"

struct spell {
	struct sock *sk;
	unsigned long began;	/* by busy_loop_current_time() */
	unsigned long tick;
};

static bool is_over(const struct spell *spell)
{
	return rds_poll_readable(rds_rs(spell->sk)) || signal_pending(current) ||
	       sk_busy_loop_timeout(spell->sk, spell->began);
}

/* The queue is given up at each tick, as the removal of its device waits for that. */
static bool loop_ends(void *spell, unsigned long start_time)
{
	return is_over(spell) || time_after(jiffies, ((struct spell *)spell)->tick);
}

/**
 * rds_busy_poll() - poll a socket's completion queue until it has something to read
 * @sk: the socket, which has SO_BUSY_POLL
 * @timeo: for how long the call may wait; with 0 it polls once
 *
 * Return: what is left of @timeo; at least 1, unless it was 0.
 */
long rds_busy_poll(struct sock *sk, long timeo)
{
	struct spell spell = { .sk = sk, .began = busy_loop_current_time() };
	unsigned long first = jiffies;
	u32 napi_id;

	while ((napi_id = READ_ONCE(sk->sk_napi_id))) {
		spell.tick = jiffies;
		napi_busy_loop(napi_id, timeo ? loop_ends : NULL, &spell,
			       READ_ONCE(sk->sk_prefer_busy_poll),
			       READ_ONCE(sk->sk_busy_poll_budget) ?: BUSY_POLL_BUDGET);
		/* It returns within the tick only for a reason, or if the queue has gone. */
		if (!time_after(jiffies, spell.tick) || jiffies - first >= timeo ||
		    is_over(&spell))
			break;
	}
	if (!timeo || timeo == MAX_SCHEDULE_TIMEOUT)
		return timeo;
	return max_t(long, timeo - (jiffies - first), 1);
}
