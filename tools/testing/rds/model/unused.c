// SPDX-License-Identifier: GPL-2.0
/* What the code under test calls, and what steers nothing in the model. */

#include <stdlib.h>

#include "base/account.h"
#include "base/message.h"
#include "conn/endpoints.h"
#include "conn/late_ack.h"
#include "path/registry.h"
#include "world.h"

void rds_history_announce(struct rds_stream *stream) {}
void rds_history_attempt(struct rds_stream *stream) {}
void rds_history_open(struct rds_stream *stream) {}
void rds_history_drop(struct rds_path *path, struct rds_link *link, enum rds_reason reason) {}
void rds_history_move(struct rds_stream *stream, const struct rds_move *move) {}
void rds_endpoints_net_exit(struct rds_net *rn) {}
void rds_transport_put(struct rds_transport *trans) {}
void rds_late_ack_join(struct rds_stream *stream) {}
void rds_late_ack_net_init(struct rds_net *rn) {}
void rds_late_ack_net_exit(struct rds_net *rn) {}
void rds_orphan_release(struct rds_message *msg) {}
void rds_receipt_issue(struct rds_mem *mem, struct rds_notice *receipt, int status) {}
void rds_account_put(struct rds_account *account) {}
void rds_rdma_link_init(struct rds_rdma_link *rl) {}

bool rds_history_meet(struct rds_conn *conn, u64 incarnation, bool known)
{
	return known;
}

/* A node of the model knows of its ports only what cable_doubt() tells it. */
bool rds_path_lacks_carrier(const struct rds_path *path)
{
	return false;
}

int rds_endpoints_net_init(struct rds_net *rn)
{
	return 0;
}

long rds_orphan_expire(struct rds_stream *stream)
{
	return LONG_MAX;
}

struct rds_account *rds_account_hold(struct rds_account *account)
{
	return account;
}

/* No link of the model has RDS_FEATURE_SERVE; fuzz/serve.c covers that. */
int rds_access_run(struct rds_net *rn, struct rds_access *access, struct rds_message *bytes)
{
	abort();
}

bool rds_site_vouch(struct rds_net *rn, const struct rds_endpoint *local, u64 device)
{
	abort();
}

void rds_op_copy(struct rds_op *op, u32 offset, struct rds_message *frame)
{
	abort();
}

void rds_op_store(struct rds_op *op, u64 old)
{
	abort();
}

bool rds_op_run_locally(struct rds_mem *mem, const struct rds_conn_key *key,
			struct rds_message *msg)
{
	abort();
}

/* No datagram of the model is long enough to go in pieces. */
struct rds_message *rds_msg_slice(struct rds_message *msg, u32 offset, u32 len)
{
	abort();
}

struct rds_message *rds_msg_join(const struct list_head *parts)
{
	abort();
}
