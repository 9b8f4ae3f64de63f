/* SPDX-License-Identifier: GPL-2.0 */
/* Extra lanes: what the data path notes for lanes.c, and that file's entries. */
#ifndef _RDS_LANES_H
#define _RDS_LANES_H

#include <linux/sizes.h>

#include "conn.h"

/* The load that is worth another lane: so many KiB of turns, within this window. */
#define RDS_LOAD_BUSY		512
#define RDS_LOAD_WINDOW		HZ
/* A window is judged no sooner, and flows that were paused are left alone for as long. */
#define RDS_LOAD_LEAST_TIME	(HZ / 5)

static inline bool rds_msg_is_among(const struct rds_message *msg, u8 buckets)
{
	return buckets & BIT(rds_port_bucket(msg->tx.sport)) && !rds_msg_is_own(msg);
}

/* Have frames gone for an operation of @msg that the peer is to serve? */
static inline bool rds_msg_is_in_service(const struct rds_message *msg)
{
	return msg->tx.ops && msg->tx.ops->id;
}

static inline void rds_load_restart(struct rds_load *load)
{
	memset(load->kib, 0, sizeof(load->kib));
	load->total = 0;
	load->since = jiffies;
	load->due = false;
}

/* It is the turn of @msg, and other flows wait. The stream is locked, as for the next two. */
static inline void rds_lanes_note_turn(struct rds_stream *stream, const struct rds_message *msg)
{
	/* Whatever its length, a datagram costs the CPU about what a KiB does. */
	u32 kib = 1 + (msg->len + (msg->tx.ops ? msg->tx.ops->pins.bytes : 0)) / SZ_1K;
	struct rds_load *load = &stream->load;

	if (load->due || !READ_ONCE(stream->conn->trans)->widens ||
	    rds_sysctl(stream->conn->rn, max_lanes) == 1 || rds_msg_is_own(msg) ||
	    msg == stream->carrier.pieces.begun || rds_msg_is_in_service(msg))
		return;

	if (jiffies - load->since > RDS_LOAD_WINDOW)
		rds_load_restart(load);
	load->kib[rds_port_bucket(msg->tx.sport)] += kib;
	load->total += kib;
	load->due = load->total >= RDS_LOAD_BUSY && jiffies - load->since >= RDS_LOAD_LEAST_TIME;
	if (load->due)
		rds_stream_kick(stream);
}

/* @buckets have transfers, which no extra lane starts until its worker has seen them. */
static inline void rds_lanes_add_transfers(struct rds_stream *stream, u8 buckets)
{
	struct rds_load *load = &stream->load;

	if (stream->extra && (buckets & ~load->transfers)) {
		if (!load->homing)
			load->homing_since = jiffies;
		load->homing |= buckets & ~load->transfers;
		rds_stream_kick(stream);
	}
	load->transfers |= buckets;
	load->transferred_at = jiffies;
}

/* @msg, which has a read or a write, has been queued. */
static inline void rds_lanes_note_transfer(struct rds_stream *stream,
					   const struct rds_message *msg)
{
	rds_lanes_add_transfers(stream, BIT(rds_port_bucket(msg->tx.sport)));
	stream->load.transferred += msg->tx.ops->pins.bytes;
}

/* It is the turn of @msg. Return: true if its flow is paused instead, to change lane. */
static inline bool rds_lanes_detains(struct rds_stream *stream, const struct rds_message *msg)
{
	u8 buckets = stream->carrier.parting.buckets | (msg->tx.ops ? stream->load.homing : 0);

	if (likely(!buckets) || !rds_msg_is_among(msg, buckets) || rds_msg_is_in_service(msg))
		return false;
	rds_flows_pause(&stream->flows);
	return true;
}

/* For the worker of &rds_stream.path */
long rds_lanes_review(struct rds_stream *stream);

/* With the connection locked */
void rds_lanes_meet(struct rds_conn *conn, bool has_lanes);
void rds_lanes_rank(struct rds_stream *stream);
bool rds_lanes_want_link(const struct rds_stream *stream);
bool rds_lanes_keep_link(const struct rds_stream *stream);
bool rds_lanes_compete(const struct rds_stream *stream);

/* With the stream locked */
void rds_lanes_end_parting(struct rds_stream *stream);

#endif /* _RDS_LANES_H */
