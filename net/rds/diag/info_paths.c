// SPDX-License-Identifier: GPL-2.0
/* A connection as UEK's list of paths shows it. Its paths are our lanes. */

#include <linux/rds_uek.h>

#include "../conn/conn.h"
#include "diag.h"

static_assert(RDS_MAX_LANES <= RDS_INFO_MAX_PATHS);

/* Return: the number for which Oracle's rds-info prints the text beside it; or 0. */
static u32 uek_reason(enum rds_reason reason)
{
	switch (reason) {
	case RDS_REASON_RESET:
		return 1;	/* user reset */
	case RDS_REASON_SHUTDOWN:
		return 4;	/* connection destroy */
	case RDS_REASON_HEARTBEAT:
	case RDS_REASON_SILENT:
		return 6;	/* hb timeout */
	case RDS_REASON_TIMEOUT:
		return 7;	/* reconnect timeout */
	case RDS_REASON_CANCELED:
		return 8;	/* cancel operation on socket */
	case RDS_REASON_REPLACED:
		return 12;	/* incoming REQ */
	case RDS_REASON_UNREACHABLE:
	case RDS_REASON_DEVICE:
	case RDS_REASON_IO:
		return 22;	/* CONNECT_ERROR or UNREACHABLE or DEVICE_REMOVE */
	case RDS_REASON_DOWNGRADE:
	case RDS_REASON_REFUSED:
	case RDS_REASON_BUSY:
		return 23;	/* CONSUMER_DEFINED reject */
	case RDS_REASON_REJECTED:
	case RDS_REASON_NO_LISTENER:
		return 24;	/* REJECTED */
	case RDS_REASON_ADDRESS:
		return 25;	/* ADDR_CHANGE */
	case RDS_REASON_CLOSED:
		return 26;	/* DISCONNECTED */
	case RDS_REASON_PROTOCOL:
	case RDS_REASON_OVERSIZE:
		return 31;	/* corrupted header */
	default:
		return 0;
	}
}

static void describe_lane(struct rds_path_info *rec, const struct rds_stream *stream)
{
	enum rds_state state = rds_path_shown_state(stream->path, stream->path->state);
	const struct rds_lane_past *past = &stream->past;

	rec->attempt_time = past->attempted_at;
	rec->connect_time = past->opened_at;
	rec->reset_time = past->lost_at;
	rec->disconnect_reason = uek_reason(state == RDS_UP ? past->lost_for : past->ended_for);
	rec->connect_attempts = past->attempts;
	rec->index = rds_stream_index(stream);
	if (state == RDS_UP)
		rec->flags = RDS_INFO_CONNECTION_FLAG_CONNECTED;
	else if (state == RDS_CONNECTING)
		rec->flags = RDS_INFO_CONNECTION_FLAG_CONNECTING;
}

/* @rec is all zeros. A lane that has never been tried is left out, but for the first. */
void rds_info_describe_paths(struct rds_info_connection_paths *rec, struct rds_conn *conn)
{
	struct rds_stream *stream;

	rec->local_addr = conn->key.laddr;
	rec->peer_addr = conn->key.faddr;
	strscpy(rec->transport, conn->trans->name, sizeof(rec->transport));
	rec->tos = conn->key.tos;

	spin_lock_bh(&conn->lock);
	rds_for_each_stream(stream, conn)
		if (stream == conn->streams || stream->past.attempts)
			describe_lane(&rec->paths[rec->npaths++], stream);
	spin_unlock_bh(&conn->lock);
}
