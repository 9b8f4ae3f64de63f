// SPDX-License-Identifier: GPL-2.0
/* Connections over netlink: their dump, their events, and what an operator can change. */

#include "../conn/conn.h"
#include "diag.h"
#include "netlink_gen.h"

/* With so few ports, the largest connection fits into any reader's buffer. */
#define MAX_PORTS	64
#define CONN_SIZE	4096
/* Enough for a name, and one lane with one drop or a move. */
#define EVENT_SIZE	768

static_assert(RDS_EXTENSION_HEARTBEAT == RDS_FEATURE_HEARTBEAT);
static_assert(RDS_EXTENSION_GOODBYE == RDS_FEATURE_GOODBYE);
static_assert(RDS_EXTENSION_PACKING == RDS_FEATURE_PACK);
static_assert(RDS_EXTENSION_PRIVILEGED == RDS_FEATURE_PRIVILEGED);
static_assert(RDS_EXTENSION_REST == RDS_FEATURE_REST);
static_assert(RDS_EXTENSION_ITEMS == RDS_FEATURE_ITEMS);
static_assert(RDS_EXTENSION_PORTS == RDS_FEATURE_PORTS);
static_assert(RDS_EXTENSION_REPLAY == RDS_FEATURE_REPLAY);
static_assert(RDS_EXTENSION_PIECES == RDS_FEATURE_PIECES);
static_assert(RDS_EXTENSION_PATHS == RDS_FEATURE_PATHS);
static_assert(RDS_EXTENSION_SERVE == RDS_FEATURE_SERVE);
static_assert(RDS_EXTENSION_CREDITS == RDS_FEATURE_CREDITS);
static_assert(RDS_EXTENSION_LANES == RDS_FEATURE_LANES);

/* A connection is in the state of its lane that ranks highest. */
static const struct {
	u8 shown;
	u8 rank;
} states[RDS_NR_STATES] = {
	[RDS_DEAD]		= { RDS_CONN_STATE_DEAD, 0 },
	[RDS_IDLE]		= { RDS_CONN_STATE_IDLE, 1 },
	[RDS_PARKED]		= { RDS_CONN_STATE_PARKED, 2 },
	[RDS_BACKOFF]		= { RDS_CONN_STATE_BACKOFF, 3 },
	[RDS_CLOSING]		= { RDS_CONN_STATE_CLOSING, 4 },
	[RDS_CONNECTING]	= { RDS_CONN_STATE_CONNECTING, 5 },
	[RDS_UP]		= { RDS_CONN_STATE_UP, 6 },
};

u32 rds_nl_state(const struct rds_path *path, enum rds_state state)
{
	return states[rds_path_shown_state(path, state)].shown;
}

static int rank(const struct rds_path *path)
{
	return states[rds_path_shown_state(path, path->state)].rank;
}

static int put_conn_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDS_A_CONN_PAD);
}

static int put_lane_u64(struct sk_buff *skb, int type, u64 value)
{
	return nla_put_u64_64bit(skb, type, value, RDS_A_LANE_PAD);
}

static int put_name(struct sk_buff *skb, u64 id, const struct rds_conn_key *key)
{
	if (put_conn_u64(skb, RDS_A_CONN_ID, id) ||
	    nla_put_u32(skb, RDS_A_CONN_TRANSPORT, key->transport) ||
	    rds_nl_put_addr(skb, RDS_A_CONN_LOCAL_IPV4, RDS_A_CONN_LOCAL_IPV6,
			    &key->laddr) ||
	    rds_nl_put_addr(skb, RDS_A_CONN_PEER_IPV4, RDS_A_CONN_PEER_IPV6,
			    &key->faddr) ||
	    (key->scope && nla_put_u32(skb, RDS_A_CONN_IFINDEX, key->scope)) ||
	    nla_put_u32(skb, RDS_A_CONN_TOS, key->tos) ||
	    (key->twin && nla_put_flag(skb, RDS_A_CONN_TWIN)))
		return -EMSGSIZE;
	return 0;
}

static int put_drop(struct sk_buff *skb, const struct rds_drop *drop)
{
	struct nlattr *nest = nla_nest_start(skb, RDS_A_CONN_DROPS);

	if (!nest ||
	    nla_put_string(skb, RDS_A_DROP_REASON, rds_reason_name(drop->reason)) ||
	    nla_put_string(skb, RDS_A_DROP_TEXT, rds_reason_text(drop->reason)) ||
	    (drop->was_up && nla_put_flag(skb, RDS_A_DROP_WAS_UP)) ||
	    nla_put_u32(skb, RDS_A_DROP_COUNT, drop->count) ||
	    nla_put_u64_64bit(skb, RDS_A_DROP_AGE_MS, rds_nl_ms_since(drop->at),
			      RDS_A_DROP_PAD))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int put_restarts(struct sk_buff *skb, const struct rds_contact *contact)
{
	if (nla_put_u32(skb, RDS_A_CONN_RESTARTS, contact->restarts) ||
	    (contact->restarts &&
	     put_conn_u64(skb, RDS_A_CONN_RESTART_AGE_MS, rds_nl_ms_since(contact->restarted_at))))
		return -EMSGSIZE;
	return 0;
}

static int put_history(struct sk_buff *skb, const struct rds_history *history,
		       u32 state, u64 entered)
{
	unsigned int i;

	if (nla_put_u32(skb, RDS_A_CONN_STATE, state) ||
	    put_conn_u64(skb, RDS_A_CONN_AGE_MS, rds_nl_ms_since(entered)) ||
	    nla_put_u32(skb, RDS_A_CONN_ATTEMPTS, history->attempts) ||
	    nla_put_u32(skb, RDS_A_CONN_RECONNECTS, history->reconnects) ||
	    nla_put_u32(skb, RDS_A_CONN_FAULTS, history->faults) ||
	    ((history->contact.reached || state == RDS_CONN_STATE_UP) &&
	     nla_put_flag(skb, RDS_A_CONN_REACHED)) ||
	    put_restarts(skb, &history->contact) ||
	    nla_put_u32(skb, RDS_A_CONN_MOVES, history->moves) ||
	    put_conn_u64(skb, RDS_A_CONN_PAUSE_US, history->pause_us) ||
	    (history->moves && rds_nl_put_move(skb, &history->last_move)))
		return -EMSGSIZE;
	if (state != RDS_CONN_STATE_UP &&
	    put_conn_u64(skb, RDS_A_CONN_DOWN_MS, rds_nl_ms_since(history->down_since)))
		return -EMSGSIZE;

	for (i = 0; i < RDS_NR_DROPS && history->drops[i].count; i++)
		if (put_drop(skb, &history->drops[i]))
			return -EMSGSIZE;
	return 0;
}

static int put_link(struct sk_buff *skb, struct rds_link *link)
{
	struct rds_transport *trans = rds_attempt(link)->path->trans;
	unsigned long heard = READ_ONCE(rds_attempt(link)->heard);
	struct rds_link_report report = {};

	if (trans->report)
		trans->report(link, &report);

	if ((link->dialled && nla_put_flag(skb, RDS_A_LANE_DIALLED)) ||
	    (rds_link_is_held(link) && nla_put_flag(skb, RDS_A_LANE_STALLED)) ||
	    put_lane_u64(skb, RDS_A_LANE_SILENT_MS,
			 jiffies64_to_msecs(jiffies - heard)) ||
	    (rds_attempt(link)->greeted &&
	     nla_put_u32(skb, RDS_A_LANE_EXTENSIONS, link->status.features)) ||
	    (report.version &&
	     nla_put_u32(skb, RDS_A_LANE_VERSION, report.version)) ||
	    (report.frag_size &&
	     nla_put_u32(skb, RDS_A_LANE_FRAG_SIZE, report.frag_size)) ||
	    (report.device[0] &&
	     nla_put_string(skb, RDS_A_LANE_DEVICE, report.device)) ||
	    (report.rtt_us && nla_put_u32(skb, RDS_A_LANE_RTT_US, report.rtt_us)) ||
	    (report.mtu && nla_put_u32(skb, RDS_A_LANE_MTU, report.mtu)) ||
	    (report.qp_num && nla_put_u32(skb, RDS_A_LANE_QPN, report.qp_num)))
		return -EMSGSIZE;
	return 0;
}

static int put_traffic(struct sk_buff *skb, const struct rds_traffic *traffic)
{
	return put_lane_u64(skb, RDS_A_LANE_TX_MSGS, traffic->sent.msgs) ?:
	       put_lane_u64(skb, RDS_A_LANE_TX_BYTES, traffic->sent.bytes) ?:
	       put_lane_u64(skb, RDS_A_LANE_RX_MSGS, traffic->received.msgs) ?:
	       put_lane_u64(skb, RDS_A_LANE_RX_BYTES, traffic->received.bytes) ?:
	       put_lane_u64(skb, RDS_A_LANE_RESENT_MSGS, traffic->resent);
}

static int put_stream(struct sk_buff *skb, struct rds_stream *stream)
{
	const struct rds_total *all = &stream->queued, *unsent = &stream->unsent;
	int err;

	spin_lock(&stream->lock);
	err = put_lane_u64(skb, RDS_A_LANE_TX_SEQ, rds_stream_end_seq(stream)) ?:
	      put_lane_u64(skb, RDS_A_LANE_RX_SEQ, stream->rx.next) ?:
	      put_lane_u64(skb, RDS_A_LANE_UNSENT_MSGS, unsent->msgs) ?:
	      put_lane_u64(skb, RDS_A_LANE_UNSENT_BYTES, unsent->bytes) ?:
	      put_lane_u64(skb, RDS_A_LANE_UNACKED_MSGS, all->msgs - unsent->msgs) ?:
	      put_lane_u64(skb, RDS_A_LANE_UNACKED_BYTES, all->bytes - unsent->bytes) ?:
	      put_lane_u64(skb, RDS_A_LANE_HELD_MSGS, stream->nr_held) ?:
	      put_traffic(skb, &stream->traffic);
	spin_unlock(&stream->lock);
	return err;
}

static int put_retry(struct sk_buff *skb, const struct rds_path *path)
{
	/* The worker's own; at worst the deadline is about to be moved. */
	long left = data_race(path->deadline) - jiffies;

	if (path->state != RDS_BACKOFF &&
	    (path->state != RDS_PARKED || rds_stream_is_empty(path->stream)))
		return 0;
	return put_lane_u64(skb, RDS_A_LANE_RETRY_MS, jiffies_to_msecs(max(left, 0L)));
}

/* To operators, a stream and its active path are one lane. */
static int put_lane(struct sk_buff *skb, struct rds_path *path)
{
	struct nlattr *nest = nla_nest_start(skb, RDS_A_CONN_LANES);

	lockdep_assert_held(path->lock);

	if (!nest ||
	    nla_put_u32(skb, RDS_A_LANE_INDEX, path->name.index) ||
	    nla_put_u32(skb, RDS_A_LANE_STATE, rds_nl_state(path, path->state)) ||
	    put_lane_u64(skb, RDS_A_LANE_AGE_MS, rds_nl_ms_since(path->entered)) ||
	    put_retry(skb, path) ||
	    put_stream(skb, path->stream))
		return -EMSGSIZE;
	if (path->link && rds_link_is_open(path->link) && put_link(skb, path->link))
		return -EMSGSIZE;
	nla_nest_end(skb, nest);
	return 0;
}

static int put_congested_ports(struct sk_buff *skb, struct rds_conn *conn)
{
	int count, port = -1;

	for (count = 0; count < MAX_PORTS; count++) {
		port = rds_cong_next_peer_port(conn, port + 1);
		if (port < 0)
			break;
		if (nla_put_u32(skb, RDS_A_CONN_CONGESTED_PORTS, port))
			return -EMSGSIZE;
	}
	return 0;
}

static int put_peer_kind(struct sk_buff *skb, struct rds_conn *conn)
{
	bool known = false, privileged = true;
	struct rds_path *path;

	rds_for_each_active(path, conn) {
		struct rds_link *link = path->link;

		/* A peer that we have dialled tells in its first frame. */
		if (!link || !rds_link_is_open(link) ||
		    (link->dialled && !rds_attempt(link)->greeted))
			continue;
		known = true;
		privileged &= rds_link_is_privileged(link);
	}
	if (!known)
		return 0;
	return nla_put_u32(skb, RDS_A_CONN_PEER_KIND,
			   privileged ? RDS_PEER_KIND_PRIVILEGED :
					RDS_PEER_KIND_UNPROVEN);
}

static int put_retransmits(struct sk_buff *skb, struct rds_conn *conn)
{
	u64 sum = conn->history.retransmits;
	struct rds_path *path;

	/* A dropped link counts here until the history has taken it over. */
	rds_for_each_active(path, conn)
		if (path->link && path->link->status.open)
			sum += rds_history_retransmits(path->link);
	return put_conn_u64(skb, RDS_A_CONN_RETRANSMITS, sum);
}

static const struct rds_path *best_path(const struct rds_conn *conn)
{
	const struct rds_path *path, *best = conn->streams->path;

	rds_for_each_active(path, conn)
		if (rank(path) > rank(best) ||
		    (rank(path) == rank(best) && time_before64(path->entered, best->entered)))
			best = path;
	return best;
}

static int put_conn(struct sk_buff *skb, struct rds_conn *conn)
{
	const struct rds_path *best = best_path(conn);
	struct rds_path *path;

	if (put_name(skb, conn->id, &conn->key) ||
	    put_history(skb, &conn->history, rds_nl_state(best, best->state),
			best->entered) ||
	    put_peer_kind(skb, conn) || put_retransmits(skb, conn))
		return -EMSGSIZE;
	rds_for_each_active(path, conn)
		if (put_lane(skb, path))
			return -EMSGSIZE;
	return put_congested_ports(skb, conn);
}

static int dump_conn(struct sk_buff *skb, struct netlink_callback *cb,
		     struct rds_conn *conn)
{
	void *header = rds_nl_dump_header(skb, cb, RDS_CMD_CONN_GET);
	int err;

	if (!header)
		return -EMSGSIZE;
	spin_lock_bh(&conn->lock);
	err = put_conn(skb, conn);
	spin_unlock_bh(&conn->lock);
	return rds_nl_finish(skb, header, err);
}

static int dump_failure(struct sk_buff *skb, struct netlink_callback *cb,
			const struct rds_failure *failure)
{
	void *header = rds_nl_dump_header(skb, cb, RDS_CMD_CONN_GET);
	int err;

	if (!header)
		return -EMSGSIZE;
	err = put_name(skb, failure->id, &failure->key) ?:
	      put_history(skb, &failure->history, RDS_CONN_STATE_FAILED, failure->at) ?:
	      put_conn_u64(skb, RDS_A_CONN_RETRANSMITS, failure->history.retransmits);
	return rds_nl_finish(skb, header, err);
}

/* The two trees are merged, as a connection may move over between batches. */
static int dump_conns(struct sk_buff *skb, struct netlink_callback *cb,
		      struct rds_net *rn)
{
	u64 *id = &rds_nl_cursor(cb)->id;
	struct rds_failure *failure = rds_id_tree_from(&rn->failure_ids, struct rds_failure, *id);
	struct rds_conn *conn = rds_id_tree_from(&rn->conn_ids, struct rds_conn, *id);

	while (conn || failure) {
		if (!failure || (conn && conn->id < failure->id)) {
			if (dump_conn(skb, cb, conn))
				return -EMSGSIZE;
			*id = conn->id + 1;
			conn = rds_id_tree_next(conn, struct rds_conn);
		} else {
			if (dump_failure(skb, cb, failure))
				return -EMSGSIZE;
			*id = failure->id + 1;
			failure = rds_id_tree_next(failure, struct rds_failure);
		}
	}
	return 0;
}

int rds_nl_conn_get_start(struct netlink_callback *cb)
{
	cb->min_dump_alloc = CONN_SIZE;
	return 0;
}

int rds_nl_conn_get_dumpit(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct rds_net *rn = rds_pernet(sock_net(skb->sk));
	int err;

	mutex_lock(&rn->conn_lock);
	rds_history_prune(rn);
	err = dump_conns(skb, cb, rn);
	mutex_unlock(&rn->conn_lock);
	return rds_nl_dump_result(skb, err);
}

static int put_event(struct sk_buff *skb, struct rds_path *path,
		     enum rds_state previous, enum rds_reason reason)
{
	struct rds_conn *conn = path->stream->conn;

	if (put_name(skb, conn->id, &conn->key) ||
	    nla_put_u32(skb, RDS_A_CONN_PREVIOUS_STATE,
			rds_nl_state(path, previous)) ||
	    put_lane(skb, path))
		return -EMSGSIZE;
	if (path->state != RDS_CLOSING)
		return 0;

	/* The history's newest entry may be another lane's by now. */
	return put_drop(skb, &(struct rds_drop){
		.at = path->entered,
		.count = 1,
		.reason = reason,
		.was_up = previous == RDS_UP,
	});
}

/* A loss shows to listeners as ENOBUFS. */
static void event_lost(struct net *net, struct sk_buff *skb)
{
	nlmsg_free(skb);
	genl_set_err(&rds_nl_family, net, 0, RDS_NLGRP_CONN, -ENOBUFS);
}

/* Return: NULL if nobody listens, or memory is short. */
static struct sk_buff *event_start(struct net *net, u8 cmd, void **header)
{
	struct sk_buff *skb;

	if (!genl_has_listeners(&rds_nl_family, net, RDS_NLGRP_CONN))
		return NULL;

	skb = genlmsg_new(EVENT_SIZE, GFP_ATOMIC);
	*header = skb ? genlmsg_put(skb, 0, 0, &rds_nl_family, 0, cmd) : NULL;
	if (*header)
		return skb;
	event_lost(net, skb);
	return NULL;
}

/* @err is that of filling @skb. */
static void event_send(struct net *net, struct sk_buff *skb, void *header, int err)
{
	if (rds_nl_finish(skb, header, err))
		event_lost(net, skb);
	else
		genlmsg_multicast_netns(&rds_nl_family, net, skb, 0, RDS_NLGRP_CONN, GFP_ATOMIC);
}

/* @reason counts only if the lane is closing. */
void rds_nl_notify(struct rds_stream *stream, enum rds_state previous, enum rds_reason reason)
{
	struct rds_conn *conn = stream->conn;
	struct net *net = conn->rn->net;
	struct sk_buff *skb;
	void *header;
	int err;

	lockdep_assert_held(&conn->lock);

	skb = event_start(net, RDS_CMD_CONN_CHANGE_NTF, &header);
	if (!skb)
		return;
	err = put_event(skb, stream->path, previous, reason);
	event_send(net, skb, header, err);
}

void rds_nl_notify_restart(struct rds_conn *conn)
{
	struct net *net = conn->rn->net;
	struct sk_buff *skb;
	void *header;
	int err;

	lockdep_assert_held(&conn->lock);

	skb = event_start(net, RDS_CMD_PEER_RESTART_NTF, &header);
	if (!skb)
		return;
	err = put_name(skb, conn->id, &conn->key) ?: put_restarts(skb, &conn->history.contact);
	event_send(net, skb, header, err);
}

/* @move is the last one in the connection's history. */
void rds_nl_notify_move(struct rds_stream *stream, const struct rds_move *move)
{
	struct rds_conn *conn = stream->conn;
	struct net *net = conn->rn->net;
	struct sk_buff *skb;
	void *header;
	int err;

	lockdep_assert_held(&conn->lock);

	skb = event_start(net, RDS_CMD_PATH_MOVE_NTF, &header);
	if (!skb)
		return;
	err = put_name(skb, conn->id, &conn->key) ?: rds_nl_put_move(skb, &conn->history.last_move);
	event_send(net, skb, header, err);
}

static struct rds_conn *conn_by_id(struct rds_net *rn, u64 id)
{
	struct rds_conn *conn;

	lockdep_assert_held(&rn->conn_lock);

	conn = rds_id_tree_from(&rn->conn_ids, struct rds_conn, id);
	return conn && conn->id == id ? conn : NULL;
}

static int check_change(struct sk_buff *skb, struct genl_info *info)
{
	if (!rds_nl_may_change(skb, info)) {
		GENL_SET_ERR_MSG(info, "changing a connection needs CAP_NET_ADMIN");
		return -EPERM;
	}
	if (GENL_REQ_ATTR_CHECK(info, RDS_A_CONN_ID)) {
		GENL_SET_ERR_MSG(info, "the id of a connection is required");
		return -EINVAL;
	}
	return 0;
}

static int conn_kick(struct sk_buff *skb, struct genl_info *info, bool reset)
{
	struct rds_net *rn = rds_pernet(genl_info_net(info));
	int err = check_change(skb, info);
	struct rds_conn *conn;
	struct rds_path *path;

	if (err)
		return err;

	mutex_lock(&rn->conn_lock);
	conn = conn_by_id(rn, nla_get_u64(info->attrs[RDS_A_CONN_ID]));
	if (!conn) {
		mutex_unlock(&rn->conn_lock);
		NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[RDS_A_CONN_ID],
				    "no live connection has this id");
		return -ENOENT;
	}

	if (reset)
		rds_conn_reset(conn);
	spin_lock_bh(&conn->lock);
	rds_for_each_active(path, conn)
		if (path->state == RDS_PARKED)
			rds_path_demand(path);
	spin_unlock_bh(&conn->lock);
	mutex_unlock(&rn->conn_lock);
	return 0;
}

int rds_nl_conn_reset_doit(struct sk_buff *skb, struct genl_info *info)
{
	return conn_kick(skb, info, true);
}

int rds_nl_conn_unpark_doit(struct sk_buff *skb, struct genl_info *info)
{
	return conn_kick(skb, info, false);
}

int rds_nl_conn_forget_doit(struct sk_buff *skb, struct genl_info *info)
{
	struct rds_net *rn = rds_pernet(genl_info_net(info));
	int err = check_change(skb, info);
	bool found;

	if (err)
		return err;

	mutex_lock(&rn->conn_lock);
	found = rds_history_forget(rn, nla_get_u64(info->attrs[RDS_A_CONN_ID]));
	mutex_unlock(&rn->conn_lock);
	if (found)
		return 0;
	NL_SET_ERR_MSG_ATTR(info->extack, info->attrs[RDS_A_CONN_ID],
			    "no failed connection has this id");
	return -ENOENT;
}
