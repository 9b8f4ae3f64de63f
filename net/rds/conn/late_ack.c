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

#include "late_ack.h"
#include "send.h"
#include "sweep.h"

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

static bool check(struct rds_stream *stream)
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

static bool review(struct rds_stream *stream)
{
	stream->late_listed = check(stream);
	return stream->late_listed;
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
	rds_sweep_run(work, &kind);
}

void rds_late_ack_net_init(struct rds_net *rn)
{
	rds_sweep_init(&rn->late_acks, sweep);
}

void rds_late_ack_net_exit(struct rds_net *rn)
{
	rds_sweep_exit(&rn->late_acks);
}
