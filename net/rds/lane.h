/* SPDX-License-Identifier: GPL-2.0 */
/* A lane: one ordered stream of a connection, and the worker that owns it. */
#ifndef _RDS_LANE_H
#define _RDS_LANE_H

#include <linux/workqueue.h>
#include <net/rds/transport.h>

#include "machine.h"
#include "redial.h"

struct rds_total {
	u64 msgs;
	u64 bytes;
};

/**
 * struct rds_lane - one ordered stream
 * @conn: the connection that contains it
 * @work: the worker, and through its delay the lane's only timer
 * @overdraft: set by the worker: full sockets take its datagrams; see stall.c
 * @map_stale: a local port has changed since the last map was built
 *
 * Guarded by the namespace's cong_lock:
 * @map_version: of the last map built for its link; 0 without one
 * @stall_node: on its list of stalled lanes
 * @stalled_by: the id of the socket that it waits for there, or 0
 *
 * Guarded by the connection's lock; only the worker writes the first two:
 * @state: where the machine is
 * @link: the current link; NULL unless connecting or up
 * @entered: when @state last changed, in 64-bit jiffies
 * @has_been_up: it was RDS_UP at some time
 * @offer: the peer's request, which waits for the worker
 * @dialled_at: when our current attempt began; meaningless if not @dialling
 * @dialling: the current link is our own attempt, or will be in a moment
 * @sent: a message was queued since the last dial
 * @drained: a cancel has emptied the queues
 * @busy: a sequenced message has passed since the worker last looked
 * @unsent: messages that the current link has not taken yet
 * @unacked: messages that it has taken; they all precede @unsent
 * @orphans: those of either whose sockets have closed, in that order
 * @queued: what @unsent and @unacked hold together
 * @taken: what @unacked holds
 * @nr_own: how many of either the kernel made, such as pongs and probes
 * @tx_seq: number for the next message
 * @lost_seq: what @tx_seq was when the last open link ended
 * @probe_seq: number of the last probe while it is queued, else 0
 * @request_seq: number of the last message that was made only to get an ack
 * @reply: the last answer to a probe or heartbeat while it is queued, else NULL
 * @packets_since_request: messages sent without asking for an ack
 * @bytes_since_request: and their payload
 * @rx_seq: the number expected next
 * @past_rx_seq: the same for the connection's past incarnation
 * @resend_possible: the peer may still resend something that we delivered
 *
 * The worker's own:
 * @late: an attempt that missed its deadline, kept to see if it is answered
 * @deadline: of the state, in jiffies
 * @busy_at: when @busy was last seen set
 * @tail_seq: the newest unacknowledged number at the last tick
 * @redial: when to dial next
 */
struct rds_lane {
	struct rds_conn *conn;
	struct delayed_work work;
	bool overdraft;
	atomic_t map_stale;

	u64 map_version;
	struct list_head stall_node;
	u64 stalled_by;

	enum rds_state state;
	struct rds_link *link;
	u64 entered;
	bool has_been_up;
	struct rds_link *offer;
	unsigned long dialled_at;
	bool dialling;
	bool sent;
	bool drained;
	bool busy;
	struct list_head unsent;
	struct list_head unacked;
	struct list_head orphans;
	struct rds_total queued;
	struct rds_total taken;
	unsigned int nr_own;
	u64 tx_seq;
	u64 lost_seq;
	u64 probe_seq;
	u64 request_seq;
	struct rds_message *reply;
	int packets_since_request;
	s64 bytes_since_request;
	u64 rx_seq;
	u64 past_rx_seq;
	bool resend_possible;

	struct rds_link *late;
	unsigned long deadline;
	unsigned long busy_at;
	u64 tail_seq;
	struct rds_redial redial;
};

static inline bool rds_lane_is_empty(const struct rds_lane *lane)
{
	return list_empty(&lane->unsent) && list_empty(&lane->unacked);
}

/* Is the message with this number, or an older one, still queued? */
static inline bool rds_lane_holds(const struct rds_lane *lane, u64 seq)
{
	const struct list_head *queue = list_empty(&lane->unacked) ?
					&lane->unsent : &lane->unacked;

	return !list_empty(queue) &&
	       list_first_entry(queue, struct rds_message, node)->tx.seq <= seq;
}

/* Does a full socket keep the link from delivering? */
static inline bool rds_link_is_held(const struct rds_link *link)
{
	return READ_ONCE(link->stalled) || READ_ONCE(link->skipping);
}

/* A sequenced message is passing, in either direction: no goodbye holds. */
static inline void rds_lane_mark_busy(struct rds_lane *lane)
{
	lane->busy = true;
	if (lane->link) {
		lane->link->goodbye_due = false;
		lane->link->goodbye_sent = false;
	}
}

void rds_lane_init(struct rds_lane *lane, struct rds_conn *conn, u64 first_seq);
void rds_lane_poke(struct rds_lane *lane);

/* keepalive.c */
unsigned long rds_keepalive_start(struct rds_lane *lane);
unsigned long rds_keepalive_tick(struct rds_lane *lane);
void rds_keepalive_goodbye(struct rds_link *link);

#endif /* _RDS_LANE_H */
