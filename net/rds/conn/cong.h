/* SPDX-License-Identifier: GPL-2.0 */
/* Congestion: which ports want no more, here and at each peer. */
#ifndef _RDS_CONG_H
#define _RDS_CONG_H

#include "../base/netns.h"

struct rds_conn;

/**
 * struct rds_port_ops - how a stream reaches the socket at a port
 * @deliver: give the socket a datagram whose sender is filled in. Returns true
 *	if the reference was taken over, if only to discard it; false after
 *	rds_cong_stall(), which cannot be if @stream is NULL.
 * @congested: as rds_local_congested()
 */
struct rds_port_ops {
	bool (*deliver)(struct rds_net *rn, const struct rds_endpoint *to,
			struct rds_message *msg, struct rds_ext ext,
			struct rds_stream *stream);
	bool (*congested)(struct rds_net *rn, const struct rds_endpoint *ep);
};

/**
 * struct rds_port - one of our ports; guarded by the namespace's cong_lock
 * @local: its name
 * @node: on the namespace's list while @congested
 * @version: the namespace's count of changes when it became so
 * @since: and the time
 * @congested: written under its socket's receive lock as well
 */
struct rds_port {
	const struct rds_endpoint *local;
	struct list_head node;
	u64 version;
	unsigned long since;
	bool congested;
};

/**
 * struct rds_waiter - the ports that a socket waits for; guarded by cong_lock
 * @sk: the socket
 * @node: on the namespace's list of waiters
 * @armed: monitor bits of the ports that gave the user -ENOBUFS
 * @sleeping: monitor bits of the ports that a blocked send waits for
 * @pending: armed bits that have come free, and that the user has not acted on
 * @shown_at: when poll() first showed all of @pending; or 0
 * @wakeups: counts the times that any awaited bit came free
 */
struct rds_waiter {
	struct sock *sk;
	struct list_head node;
	u64 armed;
	u64 sleeping;
	u64 pending;
	unsigned long shown_at;
	unsigned int wakeups;
};

/* Our own ports */
void rds_cong_set(struct rds_net *rn, struct rds_port *port, bool congested);
void rds_cong_tell_sender(const struct rds_port *port, struct rds_stream *stream);
void rds_cong_tick(struct rds_stream *stream);
bool rds_cong_prepare_map(struct rds_stream *stream);
void rds_cong_forget_stream(struct rds_stream *stream);

/* Streams that a full socket or a new address holds up; under cong_lock */
void rds_cong_stall(struct rds_stream *stream, const void *by);
void rds_cong_unstall(struct rds_net *rn, const void *by);

/* The peers' ports */
void rds_cong_receive_map(struct rds_stream *stream, struct rds_message *map, u64 version);
bool rds_cong_in_force(const struct rds_conn *conn);
void rds_cong_link_lost(struct rds_stream *stream, bool was_open);
bool rds_cong_peer_congested(struct rds_conn *conn, u16 port);
int rds_cong_next_peer_port(struct rds_conn *conn, u32 from);

/* Senders that wait for either; softirqs are off */
bool rds_cong_blocks(struct rds_conn *conn, u16 port, struct rds_waiter *waiter, bool block);
void rds_cong_wait(struct rds_net *rn, struct rds_waiter *waiter, u16 port, bool block);
void rds_cong_wake(struct rds_net *rn, struct rds_waiter *waiter, u64 freed);

#endif /* _RDS_CONG_H */
