/* SPDX-License-Identifier: GPL-2.0 */
/* What outlives a connection: its history for operators, and its tombstone. */
#ifndef _RDS_HISTORY_H
#define _RDS_HISTORY_H

#include "../base/netns.h"

#define RDS_NR_DROPS	4

struct rds_conn;
struct rds_move;
struct rds_path;

/**
 * struct rds_contact - how a peer was last seen; guarded by the connection's lock
 * @reached: a link to it has been up, on this connection or a forerunner
 * @idle: the last link was closed by both ends, for being idle
 * @restarts: times that it was found to have lost its state
 * @restarted_at: when that last was, in 64-bit jiffies
 * @incarnation: from its last greeting; 0 for a legacy peer
 * @rdma: the transport's description of the last link that was up
 */
struct rds_contact {
	bool reached;
	bool idle;
	u32 restarts;
	u64 restarted_at;
	u64 incarnation;
	struct rds6_info_rdma_connection rdma;
};

/**
 * struct rds_peer - an entry of the RDS_INFO_* lists of connections
 * @key: the name of its connection
 * @transport: and that of the transport
 * @tx_seq: the first lane's next number to send
 * @rx_seq: and to receive
 * @flags: RDS_INFO_CONNECTION_FLAG_*
 * @contact: see there; its @rdma is zero unless @flags say connected
 * @ticket: for a record, that of its connection, or NULL
 * @list: for a record, on the namespace's list, oldest first
 * @node: and in its tree
 */
struct rds_peer {
	struct rds_conn_key key;
	char transport[TRANSNAMSIZ];
	u64 tx_seq;
	u64 rx_seq;
	u8 flags;
	struct rds_contact contact;
	struct rds_ticket *ticket;
	struct list_head list;
	struct rb_node node;
};

/**
 * struct rds_drop - links that ended alike
 * @at: when the last one did, in 64-bit jiffies
 * @count: how many did; 0 in an unused entry
 * @reason: why
 * @was_up: they had been open, rather than being mere attempts
 */
struct rds_drop {
	u64 at;
	u32 count;
	u8 reason;
	bool was_up;
};

/**
 * struct rds_past_move - a lane's change of path
 * @from: the path that it left
 * @to: the one that it went on by
 * @at: when, in 64-bit jiffies
 * @pause_us: for how long it stood still
 * @lane: its index
 * @reason: why
 */
struct rds_past_move {
	struct rds_conn_key from;
	struct rds_conn_key to;
	u64 at;
	u32 pause_us;
	u8 lane;
	u8 reason;
};

/**
 * struct rds_history - the past of a connection; guarded by its lock
 * @drops: newest first. A repeat takes no new entry, so that a run of failed
 *	attempts does not hide why the last link ended.
 * @down_since: when it was created, or last lost an open link
 * @attempts: handshakes begun, by either end
 * @reconnects: links that opened, less the first of each lane
 * @faults: open links that ended by a failure
 * @retransmits: packets that were sent again, by the links that have ended
 * @moves: of its lanes
 * @pause_us: the sum of their pauses
 * @last_move: see there; if there are @moves
 * @contact: see there
 */
struct rds_history {
	struct rds_drop drops[RDS_NR_DROPS];
	u64 down_since;
	u32 attempts;
	u32 reconnects;
	u32 faults;
	u64 retransmits;
	u32 moves;
	u64 pause_us;
	struct rds_past_move last_move;
	struct rds_contact contact;
};

/**
 * struct rds_failure - a connection that was removed while it was failing
 * @list: on the namespace's list, which is ordered by @at
 * @id_node: in its tree by @id
 * @key_node: and in that by @key
 * @id: the one that the connection had
 * @key: likewise
 * @history: likewise
 * @at: when it was removed, in 64-bit jiffies
 */
struct rds_failure {
	struct list_head list;
	struct rb_node id_node;
	struct rb_node key_node;
	u64 id;
	struct rds_conn_key key;
	struct rds_history history;
	u64 at;
};

/* Under the connection's lock */
void rds_history_announce(struct rds_stream *stream);
void rds_history_attempt(struct rds_stream *stream);
void rds_history_open(struct rds_stream *stream);
void rds_history_drop(struct rds_path *path, struct rds_link *link, enum rds_reason reason);
void rds_history_move(struct rds_stream *stream, const struct rds_move *move);
u32 rds_history_retransmits(struct rds_link *link);
bool rds_history_meet(struct rds_conn *conn, u64 incarnation, bool known);
void rds_peer_describe(struct rds_peer *peer, struct rds_conn *conn);

/* Under the namespace's conn_lock */
void rds_history_start(struct rds_conn *conn);
void rds_history_keep(struct rds_conn *conn);
bool rds_history_forget(struct rds_net *rn, u64 id);
void rds_history_prune(struct rds_net *rn);
void rds_tomb_leave(struct rds_conn *conn);
unsigned int rds_tomb_nr_lanes(struct rds_net *rn, const struct rds_conn_key *key);
void rds_tomb_restore(struct rds_conn *conn);
void rds_tomb_succeed(struct rds_conn *conn);
void rds_tomb_forget(struct rds_net *rn, const struct rds_conn_key *key);

void rds_peers_forget(struct rds_net *rn, const struct rds_transport *trans);
void rds_history_net_exit(struct rds_net *rn);
int rds_tomb_net_init(struct rds_net *rn);
void rds_tomb_net_exit(struct rds_net *rn);

#endif /* _RDS_HISTORY_H */
