/* SPDX-License-Identifier: GPL-2.0 */
/* Congestion: which ports want no more, here and at each peer. */
#ifndef _RDS_CONG_H
#define _RDS_CONG_H

#include <net/rds/transport.h>

struct rds_net;
struct rds_sock;

/* Our own ports */
void rds_cong_set(struct rds_sock *rs, bool congested);
void rds_cong_tell_sender(struct rds_sock *rs, struct rds_lane *lane);
void rds_cong_stall_lane(struct rds_sock *rs, struct rds_lane *lane);
void rds_cong_wake_lanes(struct rds_sock *rs);
void rds_cong_forget_lane(struct rds_lane *lane);
bool rds_cong_local_congested(struct rds_net *rn, const struct rds_endpoint *ep);
bool rds_cong_prepare_map(struct rds_lane *lane);

/* The peers' */
void rds_cong_receive_map(struct rds_link *link, struct rds_message *map,
			  u64 version);
void rds_cong_tick(struct rds_lane *lane);
bool rds_cong_in_force(const struct rds_conn *conn);
void rds_cong_link_lost(struct rds_lane *lane, bool was_open);
bool rds_cong_peer_congested(struct rds_conn *conn, u16 port);
int rds_cong_next_peer_port(struct rds_conn *conn, u32 from);

/* Senders that wait for either */
bool rds_cong_blocks(struct rds_conn *conn, u16 port, struct rds_sock *rs,
		     bool block);
void rds_cong_wait(struct rds_sock *rs, u16 port, bool block);
void rds_cong_wake(struct rds_sock *rs, u64 freed);
u64 rds_cong_take_pending(struct rds_sock *rs);
void rds_cong_refuse(struct rds_sock *rs, unsigned int wakeups);
__poll_t rds_cong_poll(struct rds_sock *rs);
void rds_cong_seen(struct rds_sock *rs, u64 retried);
void rds_cong_stop_waiting(struct rds_sock *rs);
void rds_cong_set_monitor(struct rds_sock *rs, bool on);

#endif /* _RDS_CONG_H */
