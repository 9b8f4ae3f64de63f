// SPDX-License-Identifier: GPL-2.0
/* In place of the connection and the path, which a lone stream does without. */

#include "core.h"

struct rds_conn *rds_conn_find(struct rds_net *rn, const struct rds_conn_key *key)
{
	return stream->conn;
}

struct rds_stream *rds_manager_pick(struct rds_conn *conn, u16 sport)
{
	return stream;
}

void rds_link_drop(struct rds_link *link, enum rds_reason reason)
{
	atomic_cmpxchg(&link->status.reason, RDS_REASON_NONE, reason);
}

void rds_conn_wanted_by(struct rds_conn *conn, struct rds_dialler *dialler) {}
void rds_manager_wake(struct rds_conn *conn) {}
void rds_path_demand(struct rds_path *path) {}
void rds_path_kick(struct rds_path *path) {}
void rds_silence_join(struct rds_stream *stream) {}
void rds_silence_told(struct rds_stream *stream) {}
void rds_silence_replied(struct rds_stream *stream, const struct rds_message *reply) {}
