/* SPDX-License-Identifier: GPL-2.0 */
/* Congestion: which ports want no more, here and at each peer. */
#ifndef _RDS_CONG_H
#define _RDS_CONG_H

#include "wait.h"
#include "watch.h"

/**
 * enum rds_delivery - what has become of a datagram at its port
 * @RDS_DELIVERY_TAKEN: its reference was taken over
 * @RDS_DELIVERY_NO_SOCKET: likewise, but only to discard it
 * @RDS_DELIVERY_STALLED: its stream must wait, and rds_cong_stall() was called
 * @RDS_DELIVERY_REFUSED: the port is full, and the stream can refuse it
 */
enum rds_delivery {
	RDS_DELIVERY_TAKEN,
	RDS_DELIVERY_NO_SOCKET,
	RDS_DELIVERY_STALLED,
	RDS_DELIVERY_REFUSED,
};

/**
 * struct rds_port_ops - how a stream reaches the socket at a port
 * @deliver: give the socket a datagram whose sender is filled in. It is always
 *	taken if @stream is NULL.
 * @congested: as rds_local_congested()
 * @bound: does a socket have this name?
 * @news: something has happened to a watched peer. Its connection is locked.
 * @no_socket: a datagram of @sender has found none at @port; or may have, unless
 *	@certain. Its stream is locked.
 */
struct rds_port_ops {
	enum rds_delivery (*deliver)(struct rds_net *rn, const struct rds_endpoint *to,
				     struct rds_message *msg, struct rds_ext ext,
				     struct rds_stream *stream);
	bool (*congested)(struct rds_net *rn, const struct rds_endpoint *ep);
	bool (*bound)(struct rds_net *rn, const struct rds_endpoint *ep);
	void (*news)(struct rds_watch *watch, enum rds_news news);
	void (*no_socket)(struct rds_sender *sender, const struct rds_conn_key *key, u16 port,
			  bool certain);
};

/**
 * struct rds_port - one of our ports; guarded by the namespace's cong_lock
 * @local: its name
 * @node: on the namespace's list while @congested
 * @told: the peers that have got it as a change; likewise
 * @version: the namespace's count of changes when it became so
 * @since: and the time
 * @congested: written under its socket's receive lock as well
 */
struct rds_port {
	const struct rds_endpoint *local;
	struct list_head node;
	struct list_head told;
	u64 version;
	unsigned long since;
	bool congested;
};

static inline u8 *rds_map_byte(struct rds_message *map, u16 port)
{
	return rds_msg_at(map, port / BITS_PER_BYTE);
}

/* cong.c: our own ports */
void rds_cong_set(struct rds_net *rn, struct rds_port *port, bool congested);
void rds_cong_tell_sender(struct rds_port *port, struct rds_stream *stream, bool again);
void rds_cong_tick(struct rds_stream *stream);
void rds_cong_meet(struct rds_conn *conn, bool gets_changes);
bool rds_cong_prepare_map(struct rds_stream *stream, const struct rds_link *link);
unsigned int rds_cong_take_changes(struct rds_stream *stream, struct rds_wire_change *changes,
				   unsigned int max, u64 *version);
void rds_cong_link_lost(struct rds_stream *stream, bool was_open);
bool rds_cong_in_force(const struct rds_conn *conn);
void rds_cong_forget_stream(struct rds_stream *stream);

/* Streams that a full socket or a new address holds up; under cong_lock */
void rds_cong_stall(struct rds_stream *stream, const void *by);
void rds_cong_unstall(struct rds_net *rn, const void *by);

/* peer_map.c: the peers' ports; the connection is locked for all but the first */
void rds_cong_receive_map(struct rds_stream *stream, struct rds_message *map, u64 version);
void rds_cong_receive_changes(struct rds_conn *conn, const struct rds_wire_change *changes,
			      unsigned int count, u64 version);
void rds_cong_replace_peer_map(struct rds_conn *conn, struct rds_message *map);
void rds_cong_review_peer_map(struct rds_stream *stream, bool was_open);
bool rds_cong_peer_congested(struct rds_conn *conn, u16 port);
int rds_cong_next_peer_port(struct rds_conn *conn, u32 from);
bool rds_cong_blocks(struct rds_conn *conn, u16 port, struct rds_waiter *waiter, bool block);

#endif /* _RDS_CONG_H */
