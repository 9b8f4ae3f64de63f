// SPDX-License-Identifier: GPL-2.0
/*
 * From messages to a stream. Headers and small payloads are copied to TCP, a
 * batch at a time; pages are spliced.
 *
 * The sender of a lone message writes it. One that follows before the peer
 * has answered is left to a work item, so that a burst gathers into few writes
 * while nothing ever waits for a timer.
 */

#include <net/tcp.h>

#include "tcp.h"

#define SEND_FLAGS	(MSG_DONTWAIT | MSG_NOSIGNAL)
/* Writes before the rest is left to the work item, and the socket to others. */
#define WRITE_BUDGET	8
/* Nothing can overtake what waits in TCP or its qdisc: each gets 2^-14 s of data. */
#define QUEUE_SHIFT	14
#define TCP_QUEUE_SHIFT	10	/* TCP's own choice */
/* However slow the stream, TCP may have this much that it has not sent. */
#define MIN_UNSENT	SZ_16K
/* And this much while no socket competes with another, so that packets stay full. */
#define LONE_UNSENT	SZ_512K

static struct rds_tcp_mark *mark_at(struct rds_tcp_tx *tx, unsigned int n)
{
	return &tx->marks[(tx->first_mark + n) % RDS_TCP_MARKS];
}

/*
 * A legacy peer sends no acks, so TCP's own free its messages. They count only
 * once it has spoken: until then it may be a new peer, or never read the stream.
 */
void rds_tcp_tx_acked(struct rds_tcp_link *tl)
{
	struct rds_tcp_tx *tx = &tl->tx;
	u64 seq = 0;

	sock_owned_by_me(tl->sock->sk);
	if (!tl->link.legacy)
		return;

	while (tx->nr_marks &&
	       !before(tcp_sk(tl->sock->sk)->snd_una, mark_at(tx, 0)->end)) {
		seq = mark_at(tx, 0)->seq;
		tx->first_mark = (tx->first_mark + 1) % RDS_TCP_MARKS;
		tx->nr_marks--;
	}
	if (seq)
		rds_link_heard(&tl->link, seq);
	/* TCP reports its acks only to a writer who says that it is waiting. */
	if (tx->nr_marks)
		set_bit(SOCK_NOSPACE, &tl->sock->flags);
}

/* TCP has taken all of the batch. */
static void batch_done(struct rds_tcp_link *tl)
{
	struct rds_tcp_tx *tx = &tl->tx;

	while (tx->count)
		rds_msg_put(tx->msg[--tx->count]);

	if (tx->last_seq && !rds_tcp_peer_is_new(tl)) {
		if (tx->nr_marks < RDS_TCP_MARKS)
			tx->nr_marks++;
		*mark_at(tx, tx->nr_marks - 1) = (struct rds_tcp_mark){
			.seq = tx->last_seq,
			.end = tcp_sk(tl->sock->sk)->write_seq,
		};
		rds_tcp_tx_acked(tl);
	}
	tx->last_seq = 0;
}

/* Return: false if there is nothing to send. *@msg is NULL for an ack. */
static bool next_frame(struct rds_tcp_link *tl, struct rds_wire_hdr *wire,
		       struct rds_message **msg)
{
	struct rds_link *link = &tl->link;
	int lane = RDS_TCP_UNNAMED;
	struct rds_hdr hdr;

	link->gathering = tl->tx.count;
	*msg = rds_link_next(link, &hdr);
	/* An ack frame would ruin a legacy peer's count of what it has seen. */
	if (!*msg && !(rds_tcp_peer_is_new(tl) && rds_link_next_ack(link, &hdr)))
		return false;

	if (tl->link.legacy || !rds_extensions_enabled()) {
		hdr.ack = 0;
		hdr.flags &= ~RDS_HDR_ACK_REQUIRED;
	} else if (unlikely(!tl->tx.started)) {
		lane = link->index;
	}
	tl->tx.started = true;
	if (*msg && !rds_hdr_is_map(&hdr))
		tl->tx.last_seq = hdr.seq;
	rds_tcp_frame_encode(wire, &hdr, lane);
	return true;
}

/* A batch ends with the first message that has pages. */
static bool batch_gather(struct rds_tcp_link *tl)
{
	struct rds_tcp_tx *tx = &tl->tx;
	struct kvec *vec = tx->vec;
	struct rds_message *msg;
	size_t bytes = 0;

	while (tx->count < RDS_TCP_BATCH && !tx->paged &&
	       next_frame(tl, &tx->wire[tx->count], &msg)) {
		*vec++ = (struct kvec){ &tx->wire[tx->count], sizeof(*tx->wire) };
		bytes += sizeof(*tx->wire);
		tx->msg[tx->count++] = msg;
		if (!msg)
			break;
		if (rds_msg_nr_vecs(msg)) {
			tx->paged = msg;
		} else if (msg->len) {
			*vec++ = (struct kvec){ rds_msg_at(msg, 0), msg->len };
			bytes += msg->len;
		}
	}
	if (!bytes)
		return false;

	tx->mh.msg_flags = SEND_FLAGS | (tx->paged ? MSG_MORE : 0);
	iov_iter_kvec(&tx->mh.msg_iter, ITER_SOURCE, tx->vec, vec - tx->vec, bytes);
	return true;
}

static u32 unsent_limit(const struct sock *sk)
{
	return clamp_t(unsigned long, READ_ONCE(sk->sk_pacing_rate) >> QUEUE_SHIFT,
		       MIN_UNSENT, RDS_MAX_PAYLOAD);
}

/* Has TCP enough to stay busy? Then the next message is better off in its flow. */
static bool is_backlogged(const struct rds_tcp_link *tl)
{
	const struct sock *sk = tl->sock->sk;
	u32 unsent = tcp_sk(sk)->write_seq - tcp_sk(sk)->snd_nxt;

	return unsent >= MIN_UNSENT && unsent >= unsent_limit(sk) &&
	       (READ_ONCE(tl->link.shared) || unsent >= LONE_UNSENT);
}

/* Return: 1 if there is something to write, 0 if not, or -EAGAIN. */
static int prepare_write(struct rds_tcp_link *tl)
{
	struct rds_tcp_tx *tx = &tl->tx;
	struct rds_message *msg = tx->paged;

	if (msg_data_left(&tx->mh))
		return 1;
	if (!msg) {
		batch_done(tl);
		if (likely(!is_backlogged(tl))) {
			if (batch_gather(tl))
				return 1;
			tl->link.piece_size = 0;
			return 0;
		}
		sk_pacing_shift_update(tl->sock->sk,
				       READ_ONCE(tl->link.shared) ? QUEUE_SHIFT : TCP_QUEUE_SHIFT);
		tl->link.piece_size = unsent_limit(tl->sock->sk);
		set_bit(SOCK_NOSPACE, &tl->sock->flags);
		return -EAGAIN;
	}

	tx->paged = NULL;
	tx->mh.msg_flags = SEND_FLAGS | MSG_SPLICE_PAGES;
	iov_iter_bvec(&tx->mh.msg_iter, ITER_SOURCE, msg->vec,
		      rds_msg_nr_vecs(msg), msg->len);
	return 1;
}

/* Return: true if it stopped for the budget alone. */
static bool write_some(struct rds_tcp_link *tl)
{
	struct rds_tcp_tx *tx = &tl->tx;
	struct sock *sk = tl->sock->sk;
	int budget = WRITE_BUDGET, ret = 0;

	lockdep_assert_held(&tx->lock);

	lock_sock(sk);
	while (ret >= 0 && (ret = prepare_write(tl)) > 0 && budget--) {
		ret = tcp_sendmsg_locked(sk, &tx->mh, msg_data_left(&tx->mh));
		/* A reader that has been woken must not wait for a whole budget of bulk. */
		if (ret >= SZ_64K && need_resched())
			budget = 0;
	}

	if (ret == -EAGAIN) {
		rds_tcp_stat_inc(tl->link.net, sndbuf_full);
		WRITE_ONCE(tx->blocked, true);
		/* With nothing queued it is memory that lacks, and no ack will come. */
		if (tcp_rtx_and_write_queues_empty(sk) && !tx->starved) {
			tx->starved = true;
			rds_link_defer(&tl->link);
		}
	} else if (ret < 0) {
		rds_tcp_link_fail(tl, ret);
	} else {
		tx->starved = false;
		WRITE_ONCE(tx->blocked, false);
	}
	release_sock(sk);
	return budget < 0;
}

/* For the socket's callbacks, or whoever holds the lock of an unclosed link. */
void rds_tcp_tx_wake(struct rds_tcp_link *tl)
{
	queue_work(rds_tcp_workqueue, &tl->tx.work);
}

/* TCP has had something acknowledged. The socket is locked. */
void rds_tcp_tx_space(struct rds_tcp_link *tl)
{
	if (sk_stream_is_writeable(tl->sock->sk) && !is_backlogged(tl)) {
		clear_bit(SOCK_NOSPACE, &tl->sock->flags);
		if (tl->tx.blocked) {
			WRITE_ONCE(tl->tx.blocked, false);
			rds_tcp_tx_wake(tl);
		}
	}
	rds_tcp_tx_acked(tl);
}

/* Under RCU. Return: true with the lock held; else its holder takes over. */
static bool tx_trylock(struct rds_tcp_tx *tx)
{
	WRITE_ONCE(tx->again, true);
	/* Pairs with tx_unlock(): we get the lock, or its holder sees the flag. */
	smp_mb();
	if (!mutex_trylock(&tx->lock))
		return false;
	if (unlikely(tx->closed))
		mutex_unlock(&tx->lock);
	return !tx->closed;
}

/* The work item starts afresh, so it covers whoever comes meanwhile. */
static void tx_hand_over(struct rds_tcp_link *tl)
{
	lockdep_assert_held(&tl->tx.lock);

	rds_tcp_tx_wake(tl);
	/* As below. */
	rcu_read_lock();
	mutex_unlock(&tl->tx.lock);
	rcu_read_unlock();
}

static void tx_unlock(struct rds_tcp_link *tl)
{
	/* Once unlocked the link may be closed, but it is freed only after RCU. */
	rcu_read_lock();
	mutex_unlock(&tl->tx.lock);
	/* Pairs with tx_trylock(). */
	smp_mb();
	if (READ_ONCE(tl->tx.again) && tx_trylock(&tl->tx))
		tx_hand_over(tl);
	rcu_read_unlock();
}

bool rds_tcp_claim(struct rds_link *link)
{
	struct rds_tcp_link *tl = rds_tcp_link(link);
	struct rds_tcp_tx *tx = &tl->tx;

	/* Either is followed by a look at the queue: let that see our message. */
	smp_mb();
	if (READ_ONCE(tx->blocked) || work_pending(&tx->work) || !tx_trylock(tx))
		return false;
	if (!rds_link_unanswered(link))
		return true;
	tx_hand_over(tl);
	return false;
}

/* The caller holds the lock, which this releases. */
void rds_tcp_transmit(struct rds_link *link)
{
	struct rds_tcp_link *tl = rds_tcp_link(link);

	/* Pairs with tx_trylock(): we see the message, or the flag again. */
	smp_store_mb(tl->tx.again, false);
	if (write_some(tl))
		tx_hand_over(tl);
	else
		tx_unlock(tl);
}

static void tx_work(struct work_struct *work)
{
	struct rds_tcp_link *tl = container_of(work, struct rds_tcp_link, tx.work);

	mutex_lock(&tl->tx.lock);
	if (tl->tx.closed)
		mutex_unlock(&tl->tx.lock);
	else
		rds_tcp_transmit(&tl->link);
}

void rds_tcp_tx_init(struct rds_tcp_link *tl)
{
	mutex_init(&tl->tx.lock);
	INIT_WORK(&tl->tx.work, tx_work);
}

/* Final only once the socket calls back no more; until then the work may run. */
void rds_tcp_tx_stop(struct rds_tcp_link *tl)
{
	struct rds_tcp_tx *tx = &tl->tx;

	mutex_lock(&tx->lock);
	tx->closed = true;
	mutex_unlock(&tx->lock);
	cancel_work_sync(&tx->work);

	while (tx->count)
		rds_msg_put(tx->msg[--tx->count]);
}
