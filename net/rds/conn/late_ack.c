// SPDX-License-Identifier: GPL-2.0
/*
 * Acks for the end of a burst. Most acks ride on replies, and a sender asks for
 * one only now and then, so the last datagrams would wait for a heartbeat.
 *
 * A stream that carries a datagram joins its namespace's list, which one work
 * item sweeps every ack_delay_ms. An ack that is outstanding at two sweeps in a
 * row is sent, or asked for if the peer sends none by itself. A timer for each
 * stream would fire for nearly every datagram where many peers take turns.
 */

#include "conn.h"
#include "late_ack.h"
#include "send.h"

static void enlist(struct rds_net *rn, struct rds_stream *stream)
{
	if (llist_add(&stream->late_node, &rn->late_acks))
		queue_delayed_work(rds_workqueue, &rn->late_ack_work,
				   msecs_to_jiffies(rds_sysctl(rn, ack_delay_ms)));
}

/* The stream is locked and has a link, so its connection is still in the table. */
void rds_late_ack_join(struct rds_stream *stream)
{
	struct rds_conn *conn = stream->conn;

	if (!rds_sysctl(conn->rn, ack_delay_ms))
		return;
	stream->late_listed = true;
	refcount_inc(&conn->ref);
	enlist(conn->rn, stream);
}

/* Return: true if the next sweep is to look again. */
static bool send_ack(struct rds_stream *stream)
{
	struct rds_carrier *carrier = &stream->carrier;

	if (carrier->ack_sent == carrier->received)
		return false;
	if (carrier->ack_sent >= carrier->ack_owed) {
		carrier->ack_owed = carrier->received;
		return true;
	}
	stream->link->status.ack_due = true;
	rds_stream_kick(stream);
	return false;
}

static bool review(struct rds_stream *stream)
{
	bool again;

	if (!stream->link || rds_stream_transport_acks(stream) ||
	    !rds_sysctl(stream->conn->rn, ack_delay_ms))
		return false;
	again = send_ack(stream);
	/* The release that brought items brought these sweeps too. */
	if (!rds_link_has(stream->link, RDS_FEATURE_ITEMS))
		again |= rds_send_check_tail(stream);
	return again;
}

static void sweep(struct work_struct *work)
{
	struct rds_net *rn = container_of(to_delayed_work(work), struct rds_net, late_ack_work);
	struct rds_stream *stream, *next;
	bool again;

	llist_for_each_entry_safe(stream, next, llist_del_all(&rn->late_acks), late_node) {
		spin_lock_bh(&stream->lock);
		again = review(stream);
		stream->late_listed = again;
		spin_unlock_bh(&stream->lock);
		if (again)
			enlist(rn, stream);
		else
			rds_conn_put(stream->conn);
		cond_resched();
	}
}

void rds_late_ack_net_init(struct rds_net *rn)
{
	init_llist_head(&rn->late_acks);
	INIT_DELAYED_WORK(&rn->late_ack_work, sweep);
}

/* Every connection is freed, so the list is empty. */
void rds_late_ack_net_exit(struct rds_net *rn)
{
	cancel_delayed_work_sync(&rn->late_ack_work);
}
