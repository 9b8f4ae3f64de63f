// SPDX-License-Identifier: GPL-2.0
/* What the code under test calls, and what steers nothing in the model. */

#include "cong.h"
#include "netlink.h"
#include "orphan.h"
#include "sock.h"
#include "stall.h"
#include "world.h"
#include "zcopy.h"

void rds_cong_tick(struct rds_lane *lane) {}
void rds_cong_tell_sender(struct rds_sock *rs, struct rds_lane *lane) {}
void rds_cong_forget_lane(struct rds_lane *lane) {}
void rds_cong_link_lost(struct rds_lane *lane, bool was_open) {}
void rds_orphan_release(struct rds_message *msg) {}
void rds_stall_skip(struct rds_link *link, const struct rds_hdr *hdr) {}
void rds_history_enter(struct rds_lane *lane, enum rds_state state) {}
void rds_history_drop(struct rds_lane *lane, enum rds_reason reason, bool was_up) {}
void rds_history_start(struct rds_conn *conn) {}
void rds_history_keep(const struct rds_conn *conn) {}
void rds_history_net_exit(struct rds_net *rn) {}
void rds_nl_notify(struct rds_lane *lane, enum rds_state previous) {}
void rds_zcopy_complete(struct rds_sock *rs, struct rds_message *msg) {}
void rds_rdma_link_init(struct rds_rdma_link *rl) {}

long rds_orphan_expire(struct rds_lane *lane)
{
	return LONG_MAX;
}

long rds_stall_review(struct rds_lane *lane)
{
	return LONG_MAX;
}

int rds_msg_append(struct rds_message *msg, const void *data, u32 len, gfp_t gfp)
{
	return 0;
}

bool rds_cong_in_force(const struct rds_conn *conn)
{
	return false;
}

bool rds_cong_peer_congested(struct rds_conn *conn, u16 port)
{
	return false;
}

bool rds_cong_blocks(struct rds_conn *conn, u16 port, struct rds_sock *rs,
		     bool block)
{
	return false;
}

bool rds_move_holds(struct rds_lane *lane)
{
	return false;
}

void rds_op_finish(struct rds_sock *rs, struct rds_op *op, int status)
{
	violation("an operation ends, though none was begun");
}

void rds_region_used(struct rds_sock *rs, u32 key)
{
	violation("a region is used, though none was offered");
}
