// SPDX-License-Identifier: GPL-2.0
/*
 * A receiver names the datagrams that found no socket by their numbers, ahead of
 * their ack. So the sender still has them, and tells exactly the sockets that
 * sent them; a peer can speak of nothing else.
 */

#include "conn.h"

/* For the receive path of a link with RDS_FEATURE_ITEMS, before @seq can be acked. */
void rds_no_socket_note(struct rds_stream *stream, u64 seq)
{
	struct rds_no_socket *set = &stream->carrier.no_socket;

	spin_lock_bh(&stream->lock);
	if (!set->nr_runs || set->runs[set->nr_runs - 1].last + 1 != seq) {
		if (set->nr_runs < RDS_NO_SOCKET_RUNS)
			set->runs[set->nr_runs++].first = seq;
		else
			set->blurred = true;
	}
	set->runs[set->nr_runs - 1].last = seq;
	set_bit(RDS_DUE_NO_SOCKET, &stream->items_due);
	/* Only this makes the transport transmit. */
	if (stream->link)
		stream->link->status.ack_due = true;
	spin_unlock_bh(&stream->lock);
}

/**
 * rds_no_socket_receive() - pass the peer's report on to the senders
 * @stream: the stream, locked
 * @run: the numbers that it names
 * @certain: all of these found no socket, rather than some
 */
void rds_no_socket_receive(struct rds_stream *stream, struct rds_run run, bool certain)
{
	struct rds_conn *conn = stream->conn;
	unsigned long steps = 0;
	struct rds_message *msg;

	lockdep_assert_held(&stream->lock);

	/* Each walk uses up a number, so a peer cannot ask for them without end. */
	if (run.first <= stream->carrier.no_socket_seq || run.first > run.last ||
	    run.first >= stream->tx_seq)
		return;
	stream->carrier.no_socket_seq = run.last;

	list_for_each_entry(msg, &stream->unacked, node) {
		if (msg->tx.seq > run.last)
			break;
		steps++;
		if (msg->tx.seq >= run.first && msg->tx.sender)
			conn->rn->port_ops->no_socket(msg->tx.sender, &conn->key,
						      msg->tx.dport, certain);
	}
	rds_items_charge(stream, steps);
}
