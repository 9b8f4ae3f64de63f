// SPDX-License-Identifier: GPL-2.0
/* poll(), and what it says of the end of congestion. */

#include <linux/poll.h>

#include "calls.h"
#include "poll.h"

/* How long poll() repeats the end of congestion to a program that does not act. */
#define SHOW_TIME	HZ

/* Return: the monitor bits that have come free since the last call. */
u64 rds_poll_take_update(struct rds_sock *rs)
{
	u64 pending;

	spin_lock_bh(&rs->rn->cong_lock);
	pending = rs->snd.waiter.pending;
	WRITE_ONCE(rs->snd.waiter.pending, 0);
	spin_unlock_bh(&rs->rn->cong_lock);
	return pending;
}

/* This thread gets -ENOBUFS, and had seen so many wake-ups before it tried. */
void rds_poll_refused(struct rds_sock *rs, unsigned int wakeups)
{
	/* Without memory the thread is still told, unless another thread acts first. */
	if (!READ_ONCE(rs->monitor))
		xa_store(&rs->refused, current->pid,
			 xa_mk_value(wakeups & INT_MAX), GFP_KERNEL | __GFP_NOWARN);
}

/* Return: false once the program has had its time. */
static bool show_pending(struct rds_sock *rs)
{
	bool show;

	spin_lock_bh(&rs->rn->cong_lock);
	if (!rs->snd.waiter.shown_at)
		WRITE_ONCE(rs->snd.waiter.shown_at, jiffies ?: 1);
	else if (jiffies - rs->snd.waiter.shown_at > SHOW_TIME)
		WRITE_ONCE(rs->snd.waiter.pending, 0);
	show = rs->snd.waiter.pending;
	spin_unlock_bh(&rs->rn->cong_lock);
	return show;
}

/*
 * Without a monitor, anyone is told of the end of congestion until the program
 * acts on it. Each thread that was refused is told at least once, however quick
 * the others were.
 */
static __poll_t poll_congestion(struct rds_sock *rs)
{
	bool freed;
	void *entry;

	if (READ_ONCE(rs->monitor))
		return 0;

	freed = READ_ONCE(rs->snd.waiter.pending) && show_pending(rs);
	entry = xa_load(&rs->refused, current->pid);
	if (entry && xa_to_value(entry) != (READ_ONCE(rs->snd.waiter.wakeups) & INT_MAX)) {
		xa_erase(&rs->refused, current->pid);
		freed = true;
	}
	return freed ? EPOLLIN | EPOLLRDNORM | EPOLLWRBAND : 0;
}

/**
 * rds_poll_acted() - take back what poll() says of the end of congestion
 * @rs: a socket with pending bits
 * @retried: monitor bit of the port that it sends to; 0 if it receives
 *
 * A send answers for its own port, and a receive for all that poll() has shown.
 */
void rds_poll_acted(struct rds_sock *rs, u64 retried)
{
	u64 left;

	/* After a wrong guess, the next call or SHOW_TIME ends the report. */
	if (READ_ONCE(rs->monitor) ||
	    !(retried ? READ_ONCE(rs->snd.waiter.pending) & retried :
			READ_ONCE(rs->snd.waiter.shown_at)))
		return;

	spin_lock_bh(&rs->rn->cong_lock);
	left = !retried && rs->snd.waiter.shown_at ? 0 : rs->snd.waiter.pending & ~retried;
	WRITE_ONCE(rs->snd.waiter.pending, left);
	spin_unlock_bh(&rs->rn->cong_lock);
	if (retried && !left)
		xa_erase(&rs->refused, current->pid);
}

void rds_poll_set_monitor(struct rds_sock *rs, bool on)
{
	spin_lock_bh(&rs->rn->cong_lock);
	if (rs->monitor && !on) {
		rs->snd.waiter.armed = 0;
		WRITE_ONCE(rs->snd.waiter.pending, 0);
	}
	WRITE_ONCE(rs->monitor, on);
	spin_unlock_bh(&rs->rn->cong_lock);
}

__poll_t rds_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	__poll_t mask = 0;

	sock_poll_wait(file, sock, wait);

	if (rds_poll_readable(rs) || !list_empty(&rs->rcv.cookies))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (rds_sender_poll(&rs->snd))
		mask |= EPOLLOUT | EPOLLWRNORM;
	mask |= poll_congestion(rs);
	return mask;
}
