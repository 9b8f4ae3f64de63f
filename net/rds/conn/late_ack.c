// SPDX-License-Identifier: GPL-2.0
/*
 * Acks for the end of a burst. Most acks ride on replies, and a sender asks for
 * one only now and then, so the last datagrams would wait for a heartbeat.
 *
 * A stream that may have to act joins its namespace's list, which one work
 * item sweeps every ack_delay_ms. An ack that is outstanding at two sweeps in a
 * row is sent, or asked for if the peer sends none by itself. A timer for each
 * stream would fire for nearly every datagram where many peers take turns.
 *
 * Where thousands take turns, nearly every reply would still get an ack frame. But no
 * peer waits for those, so a sweep sends only a few. The others stay listed, and
 * most of them go with the next request.
 */

#include "late_ack.h"
#include "send.h"
#include "sweep.h"

/* Return: true if the next sweep is to look again. *@due is set to a link that must transmit. */
static bool check_owed(struct rds_stream *stream, struct rds_link **due)
{
	struct rds_carrier *carrier = &stream->carrier;
	struct rds_net *rn = stream->conn->rn;

	if (carrier->ack_sent == carrier->received)
		return false;
	if (carrier->ack_sent >= carrier->ack_owed) {
		carrier->ack_owed = carrier->received;
		return true;
	}
	if (carrier->ack_sent >= carrier->peer_watches) {
		if (rn->nr_unwatched_acks == RDS_MAX_UNWATCHED_ACKS)
			return true;
		rn->nr_unwatched_acks++;
	}
	stream->link->status.ack_due = true;
	*due = stream->link;
	return false;
}

/* The same, for both directions. */
static bool check(struct rds_stream *stream, struct rds_link **due)
{
	bool again;

	if (!stream->link || rds_stream_transport_acks(stream) ||
	    !rds_sysctl(stream->conn->rn, ack_delay_ms))
		return false;
	again = check_owed(stream, due);
	if (rds_late_ack_needs_asking(stream->link))
		again |= rds_send_check_tail(stream);
	return again;
}

/* The sweep serves all peers, so it leaves a transport that sleeps to the path's worker. */
static void transmit(struct rds_link *link)
{
	struct rds_path *path = rds_attempt(link)->path;

	if (path->trans->claim)
		rds_path_kick(path);
	else
		path->trans->transmit(link);
}

static bool review(struct rds_stream *stream)
{
	struct rds_link *due = NULL;
	bool again;

	spin_lock_bh(&stream->lock);
	again = check(stream, &due);
	stream->late_listed = again;
	spin_unlock_bh(&stream->lock);
	if (due)
		transmit(due);
	return again;
}

static unsigned long period(struct rds_net *rn)
{
	return msecs_to_jiffies(rds_sysctl(rn, ack_delay_ms));
}

static const struct rds_sweep_kind kind = {
	.node_offset	= offsetof(struct rds_stream, late_node),
	.period		= period,
	.review		= review,
};

void rds_late_ack_join(struct rds_stream *stream)
{
	struct rds_net *rn = stream->conn->rn;

	if (!rds_sysctl(rn, ack_delay_ms))
		return;
	stream->late_listed = true;
	rds_sweep_join(&rn->late_acks, &kind, stream);
}

static void sweep(struct work_struct *work)
{
	struct rds_net *rn = container_of(to_delayed_work(work), struct rds_net, late_acks.work);

	rds_sweep_run(work, &kind);
	rn->nr_unwatched_acks = 0;
}

void rds_late_ack_net_init(struct rds_net *rn)
{
	rds_sweep_init(&rn->late_acks, sweep);
}

void rds_late_ack_net_exit(struct rds_net *rn)
{
	rds_sweep_exit(&rn->late_acks);
}
