// SPDX-License-Identifier: GPL-2.0
/* Paths over netlink: their dump, and the description of a move. */

#include "../conn/conn.h"
#include "diag.h"
#include "netlink_gen.h"

static int put_path_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDS_A_PATH_PAD);
}

static int put_path_name(struct sk_buff *skb, const struct rds_conn_key *key)
{
	if (nla_put_u32(skb, RDS_A_PATH_TRANSPORT, key->transport) ||
	    rds_nl_put_addr(skb, RDS_A_PATH_LOCAL_IPV4, RDS_A_PATH_LOCAL_IPV6, &key->laddr) ||
	    rds_nl_put_addr(skb, RDS_A_PATH_PEER_IPV4, RDS_A_PATH_PEER_IPV6, &key->faddr) ||
	    (key->scope && nla_put_u32(skb, RDS_A_PATH_IFINDEX, key->scope)))
		return -EMSGSIZE;
	return 0;
}

static int put_move_end(struct sk_buff *skb, int type, const struct rds_conn_key *key)
{
	struct nlattr *nest = nla_nest_start(skb, type);

	if (!nest || put_path_name(skb, key))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

int rds_nl_put_move(struct sk_buff *skb, const struct rds_past_move *move)
{
	struct nlattr *nest = nla_nest_start(skb, RDS_A_CONN_LAST_MOVE);

	if (!nest ||
	    nla_put_u32(skb, RDS_A_MOVE_LANE, move->lane) ||
	    put_move_end(skb, RDS_A_MOVE_FROM, &move->from) ||
	    put_move_end(skb, RDS_A_MOVE_TO, &move->to) ||
	    nla_put_string(skb, RDS_A_MOVE_REASON, rds_reason_name(move->reason)) ||
	    nla_put_string(skb, RDS_A_MOVE_TEXT, rds_reason_text(move->reason)) ||
	    nla_put_u64_64bit(skb, RDS_A_MOVE_PAUSE_US, move->pause_us, RDS_A_MOVE_PAD) ||
	    nla_put_u64_64bit(skb, RDS_A_MOVE_AGE_MS, rds_nl_ms_since(move->at), RDS_A_MOVE_PAD))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

/* An echo that is overdue shows a standby to be lost, long before its heartbeat does. */
static bool answers(const struct rds_path *path)
{
	const struct rds_probing *probing = &rds_attempt(path->link)->probing;
	s64 patience_ms = max_t(s64, rds_sysctl(path->rn, silence_ms), MSEC_PER_SEC);

	return !probing->pending || ktime_ms_delta(ktime_get(), probing->asked_at) < patience_ms;
}

static u32 role_of(const struct rds_path *path)
{
	if (path == path->stream->path)
		return RDS_PATH_ROLE_ACTIVE;
	return rds_path_is_standby(path) && answers(path) ? RDS_PATH_ROLE_STANDBY :
							    RDS_PATH_ROLE_DOWN;
}

static int put_standing(struct sk_buff *skb, const struct rds_path *path)
{
	u8 rank = path->standing.rank;
	/* To operators, an extra lane is at home on its rail. */
	bool home = path->spare ? !rank : !(rank & RDS_RANK_ENDPOINT);

	if (nla_put_u32(skb, RDS_A_PATH_ROLE, role_of(path)) ||
	    (home && nla_put_flag(skb, RDS_A_PATH_HOME)) ||
	    (rank & RDS_RANK_BACKUP && nla_put_flag(skb, RDS_A_PATH_BACKUP)) ||
	    (rank & RDS_RANK_DRAINED && nla_put_flag(skb, RDS_A_PATH_DRAINED)))
		return -EMSGSIZE;
	return 0;
}

static int put_link(struct sk_buff *skb, const struct rds_path *path)
{
	struct rds_attempt *attempt = rds_attempt(path->link);
	unsigned long heard = READ_ONCE(attempt->heard);
	struct rds_link_report report = {};
	u32 rtt_us;

	if (path->trans->report)
		path->trans->report(path->link, &report);
	/* A link that carries its stream is seldom probed, but its traffic is timed. */
	rtt_us = attempt->carries && report.rtt_us ? report.rtt_us : attempt->probing.srtt_us;

	if (put_path_u64(skb, RDS_A_PATH_SILENT_MS, jiffies64_to_msecs(jiffies - heard)) ||
	    (report.device[0] && nla_put_string(skb, RDS_A_PATH_DEVICE, report.device)) ||
	    (rtt_us && nla_put_u32(skb, RDS_A_PATH_RTT_US, rtt_us)) ||
	    (report.mtu && nla_put_u32(skb, RDS_A_PATH_MTU, report.mtu)))
		return -EMSGSIZE;
	return 0;
}

static int put_traffic(struct sk_buff *skb, const struct rds_path *path)
{
	struct rds_total sent, received;

	spin_lock(&path->stream->lock);
	rds_path_traffic(path, &sent, &received);
	spin_unlock(&path->stream->lock);

	return put_path_u64(skb, RDS_A_PATH_TX_MSGS, sent.msgs) ?:
	       put_path_u64(skb, RDS_A_PATH_TX_BYTES, sent.bytes) ?:
	       put_path_u64(skb, RDS_A_PATH_RX_MSGS, received.msgs) ?:
	       put_path_u64(skb, RDS_A_PATH_RX_BYTES, received.bytes);
}

static int put_reason(struct sk_buff *skb, const struct rds_path *path)
{
	/* The worker's own; at worst it is that of the link before. */
	enum rds_reason reason = data_race(path->redial.reason);

	if (!reason)
		return 0;
	return nla_put_string(skb, RDS_A_PATH_REASON, rds_reason_name(reason)) ?:
	       nla_put_string(skb, RDS_A_PATH_TEXT, rds_reason_text(reason));
}

static int put_path(struct sk_buff *skb, const struct rds_path *path)
{
	if (put_path_u64(skb, RDS_A_PATH_CONN, path->name.conn_id) ||
	    nla_put_u32(skb, RDS_A_PATH_LANE, path->name.index) ||
	    put_path_name(skb, &path->name.key) ||
	    nla_put_u32(skb, RDS_A_PATH_STATE, rds_nl_state(path, path->state)) ||
	    put_path_u64(skb, RDS_A_PATH_AGE_MS, rds_nl_ms_since(path->entered)) ||
	    put_standing(skb, path) || put_traffic(skb, path) || put_reason(skb, path))
		return -EMSGSIZE;
	return path->link && rds_link_is_open(path->link) ? put_link(skb, path) : 0;
}

/* Paths have no number to resume from, so those of a lane go into one batch. */
static int dump_lane(struct sk_buff *skb, struct netlink_callback *cb, struct rds_stream *stream)
{
	void *header, *start = nlmsg_get_pos(skb);
	struct rds_path *path;
	int err = 0;

	spin_lock_bh(&stream->conn->lock);
	rds_stream_for_each_path(path, stream) {
		header = rds_nl_dump_header(skb, cb, RDS_CMD_PATH_GET);
		err = header ? rds_nl_finish(skb, header, put_path(skb, path)) : -EMSGSIZE;
		if (err)
			break;
	}
	spin_unlock_bh(&stream->conn->lock);

	if (err)
		nlmsg_trim(skb, start);
	return err;
}

/* At most, for two IPv6 addresses, an adapter's name and the longest reason. */
#define PATH_SIZE	440

int rds_nl_path_get_start(struct netlink_callback *cb)
{
	cb->min_dump_alloc = RDS_MAX_PATHS * PATH_SIZE;
	return 0;
}

static int dump_lanes(struct sk_buff *skb, struct netlink_callback *cb, struct rds_conn *conn)
{
	struct rds_nl_cursor *cursor = rds_nl_cursor(cb);
	struct rds_stream *stream;

	if (conn->id > cursor->id)
		*cursor = (struct rds_nl_cursor){ .id = conn->id };
	rds_for_each_stream(stream, conn) {
		if (stream->index < cursor->within)
			continue;
		if (dump_lane(skb, cb, stream))
			return -EMSGSIZE;
		cursor->within++;
	}
	return 0;
}

int rds_nl_path_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rds_net *rn = rds_pernet(sock_net(skb->sk));
	struct rds_conn *conn;
	int err = 0;

	mutex_lock(&rn->conn_lock);
	conn = rds_id_tree_from(&rn->conn_ids, struct rds_conn, rds_nl_cursor(cb)->id);
	for (; conn && !err; conn = rds_id_tree_next(conn, struct rds_conn))
		err = dump_lanes(skb, cb, conn);
	mutex_unlock(&rn->conn_lock);
	return rds_nl_dump_result(skb, err);
}
