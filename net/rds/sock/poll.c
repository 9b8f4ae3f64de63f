// SPDX-License-Identifier: GPL-2.0
/* poll(), and what it says while a destination is congested or full, and after. */

#include <linux/poll.h>

#include "calls.h"
#include "poll.h"

/* How long poll() repeats the end of congestion to a program that does not act. */
#define SHOW_TIME	HZ
/* The longest that it hides space for other destinations. */
#define MAX_BACKOFF	HZ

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

/**
 * rds_poll_back_off() - a send is turned away, though others might not be
 * @rs: the socket
 * @wakeups: rds_poll_wakeups() before the send was tried
 * @connected: it went to the default destination, so there is probably no other
 *
 * EPOLLOUT cannot say for which destination there is space. A program that has
 * only this one would spin on it, and one that has others would miss it. So each
 * time that EPOLLOUT has led to nothing but failures it is withheld, for twice
 * as long as before, or until a retry can succeed.
 */
void rds_poll_back_off(struct rds_sock *rs, unsigned int wakeups, bool connected)
{
	struct rds_backoff *backoff = &rs->backoff;

	spin_lock_bh(&rs->snd.lock);
	if (!backoff->active || backoff->wakeups != wakeups) {
		backoff->delay = connected ? MAX_BACKOFF : 0;
		backoff->since = jiffies;
	} else if (backoff->shown) {
		backoff->delay = clamp_t(unsigned long, 2 * backoff->delay, 1, MAX_BACKOFF);
		backoff->since = jiffies;
	}
	WRITE_ONCE(backoff->active, true);
	backoff->shown = false;
	backoff->wakeups = wakeups;
	spin_unlock_bh(&rs->snd.lock);
}

void rds_poll_end_backoff(struct rds_sock *rs)
{
	spin_lock_bh(&rs->snd.lock);
	WRITE_ONCE(rs->backoff.active, false);
	if (rs->backoff.delay)
		rds_sk(rs)->sk_write_space(rds_sk(rs));
	spin_unlock_bh(&rs->snd.lock);
}

static void backoff_work(struct work_struct *work)
{
	struct sock *sk = rds_sk(container_of(work, struct rds_sock, backoff.work.work));

	sk->sk_write_space(sk);
}

static bool is_backing_off(struct rds_sock *rs)
{
	struct rds_backoff *backoff = &rs->backoff;
	unsigned long waited;
	bool withheld;

	if (likely(!READ_ONCE(backoff->active)))
		return false;

	spin_lock_bh(&rs->snd.lock);
	waited = jiffies - backoff->since;
	withheld = backoff->active && backoff->wakeups == rds_poll_wakeups(rs) &&
		   waited < backoff->delay;
	if (withheld)
		mod_delayed_work(rds_workqueue, &backoff->work, backoff->delay - waited);
	else
		backoff->shown = true;
	spin_unlock_bh(&rs->snd.lock);
	return withheld;
}

void rds_poll_init(struct rds_sock *rs)
{
	xa_init_flags(&rs->refused, XA_FLAGS_ACCOUNT);
	INIT_DELAYED_WORK(&rs->backoff.work, backoff_work);
}

void rds_poll_close(struct rds_sock *rs)
{
	cancel_delayed_work_sync(&rs->backoff.work);
	xa_destroy(&rs->refused);
}

__poll_t rds_poll(struct file *file, struct socket *sock, poll_table *wait)
{
	struct rds_sock *rs = rds_rs(sock->sk);
	__poll_t mask = 0;

	sock_poll_wait(file, sock, wait);

	if (rds_poll_readable(rs) || !list_empty(&rs->rcv.cookies))
		mask |= EPOLLIN | EPOLLRDNORM;
	if (rds_sender_poll(&rs->snd) && !is_backing_off(rs))
		mask |= EPOLLOUT | EPOLLWRNORM;
	mask |= poll_congestion(rs);
	return mask;
}
