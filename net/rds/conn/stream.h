/* SPDX-License-Identifier: GPL-2.0 */
/* A stream: one ordered, exactly-once sequence each way. Users know it as a lane. */
#ifndef _RDS_STREAM_H
#define _RDS_STREAM_H

#include <linux/hash.h>

#include "failover.h"
#include "flow.h"
#include "no_socket.h"
#include "refusal.h"
#include "serve.h"

/**
 * struct rds_rx_seq - how far a stream has come with one life of the peer
 * @incarnation: that life; 0 for a legacy peer
 * @next: the number expected next
 * @refusals: the ports for which lower numbers were not delivered
 * @ledger: the operations that we have served, or NULL
 */
struct rds_rx_seq {
	u64 incarnation;
	u64 next;
	struct rds_refusals refusals;
	struct rds_ledger *ledger;
};

/**
 * struct rds_traffic - what a stream has carried, for operators
 * @sent: messages that a link has taken, resends included
 * @received: messages that have arrived, duplicates included
 * @resent: the resends among the first
 */
struct rds_traffic {
	struct rds_total sent;
	struct rds_total received;
	u64 resent;
};

/**
 * struct rds_penalty - what refused operations have cost a stream; see replay.c
 * @culprits: the users of the last few, newest first; only compared
 * @outage_since: when that was refused, in 64-bit jiffies; 0 once it is charged
 * @until: when all will have been paid for
 * @paused: some flow may be paused
 */
struct rds_penalty {
	const struct rds_account *culprits[4];
	u64 outage_since;
	u64 until;
	bool paused;
};

/* The bits of &rds_stream.items_due. */
enum {
	RDS_DUE_RELEASE,
	RDS_DUE_POSITION,
	RDS_DUE_CONFIRMATION,
	RDS_DUE_CHANGES,
	RDS_DUE_REFUSALS,
	RDS_DUE_NO_SOCKET,
	/* No items, but frames of their own; see serve.c. */
	RDS_DUE_REPORT,
	RDS_DUE_READS,
};

/**
 * struct rds_pieces - the datagrams that a link carries in pieces; see pieces.c
 * @begun: ours, while it is queued and has no number; else NULL
 * @sent: how much of that has gone
 * @received: the peer's pieces so far; the receive path's own
 * @bytes: their payload; likewise. If it is 0, @received is not initialized.
 */
struct rds_pieces {
	struct rds_message *begun;
	u32 sent;
	struct list_head received;
	u32 bytes;
};

/**
 * struct rds_load - what decides whether buckets change lane; see lanes.c
 * @since: when the present window began, in jiffies
 * @kib: the turns that each bucket has had in it while other flows waited
 * @total: their sum
 * @due: the window is for the worker to judge
 * @transfers: a bit for each bucket that has lately queued a read or a write
 * @homing: those of them whose transfers wait, as this lane may be on another rail
 * @homing_since: when the first of these began to
 * @transferred_at: when the last transfer was queued
 * @transferred: the bytes of all such operations
 * @parted_at: when a parting last ended
 * @watched_at: when the period began over which the stream may prove quiet
 * @watched_kib: all that it had sent by then
 */
struct rds_load {
	unsigned long since;
	u32 kib[RDS_MAX_LANES];
	u32 total;
	bool due;
	u8 transfers;
	u8 homing;
	unsigned long homing_since;
	unsigned long transferred_at;
	u64 transferred;
	unsigned long parted_at;
	unsigned long watched_at;
	u64 watched_kib;
};

/**
 * struct rds_parting - buckets that are about to change lane; see lanes.c
 * @mark: the number of the message whose ack they wait for
 * @began: in jiffies
 * @buckets: a bit for each; if it is 0, the rest is meaningless
 * @to: the index of the other lane
 * @last: nothing of theirs follows @mark on the link
 */
struct rds_parting {
	u64 mark;
	unsigned long began;
	u8 buckets;
	u8 to;
	bool last;
};

/**
 * struct rds_carrier - a stream's state on its present link; zeroed after each
 * @map: the congestion map to send next, or NULL
 * @pieces: see there
 * @service: likewise
 * @parting: likewise
 * @map_sent: the link has had its first frame
 * @goodbye_due: the next ack frame says goodbye
 * @goodbye_sent: a goodbye is out, and no sequenced message has passed since
 * @skipping: sequenced messages are discarded; see stall_review()
 * @contended: several flows have waited at once since the last tick
 * @has_ports: the link has RDS_FEATURE_PORTS; the receive path's own
 * @positioned: the peer has told its position; see replay.c
 * @owes_position: ours waits for an earlier link's device to let go of our regions
 * @acks_void: a refusal may have been missed, so acks prove nothing
 * @confirmed: the number in the last refusal that we have acted on
 * @search_debt: steps that the peer's items have cost; see rds_items_charge()
 * @search_mark: the messages sent when that was last reckoned
 * @search_peak: the longest search
 * @nr_running: messages whose native operations the link has not reported
 * @outlived: another lane has met the peer's next life, and has set the stream's lost_seq
 * @peer_incarnation: from the link's greeting; the receive path's own
 * @received: the number to acknowledge
 * @ack_sent: the last one that a frame has carried
 * @ack_owed: @received at the last sweep; see late_ack.c
 * @peer_watches: the last number whose ack the peer is waiting for; see silence.c
 * @watched: the same for us
 * @replied_at: when an unwatched reply last left while nothing was watched, or 0
 * @tail_seq: the newest unacknowledged number at the last sweep or tick
 * @no_socket: see there
 * @no_socket_seq: the last of our numbers that the peer has so reported
 * @busy_at: when a tick last found the stream in use
 * @step_at: when a stall goes its next step, or 0
 *
 * For a link that ends by choice; the connection's lock alone guards the first:
 * @reset_reason: why we have chosen so, or 0
 * @quiescing: the link takes no more messages; either lock is enough to read
 * @flush: and ends only once all are acknowledged
 * @rest_due: the next ack frame says that our operations are done
 * @rest_told: @rest_due has been set once on this link
 * @rest_heard: the peer has said the same
 * @quiesce_until: when the link ends in any case
 */
struct rds_carrier {
	struct rds_message *map;
	struct rds_pieces pieces;
	struct rds_service service;
	struct rds_parting parting;
	bool map_sent;
	bool goodbye_due;
	bool goodbye_sent;
	bool skipping;
	bool contended;
	bool has_ports;
	bool positioned;
	bool owes_position;
	bool acks_void;
	u64 confirmed;
	s64 search_debt;
	unsigned long search_mark;
	unsigned long search_peak;
	unsigned int nr_running;
	bool outlived;
	u64 peer_incarnation;
	u64 received;
	u64 ack_sent;
	u64 ack_owed;
	u64 peer_watches;
	u64 watched;
	unsigned long replied_at;
	u64 tail_seq;
	struct rds_no_socket no_socket;
	u64 no_socket_seq;
	unsigned long busy_at;
	unsigned long step_at;

	enum rds_reason reset_reason;
	bool quiescing;
	bool flush;
	bool rest_due;
	bool rest_told;
	bool rest_heard;
	unsigned long quiesce_until;
};

/**
 * struct rds_lane_past - a stream's links so far; times are by the wall clock, or 0
 * @attempted_at: when the last handshake began
 * @opened_at: when the stream last got a link
 * @lost_at: and when it last lost one
 * @attempts: handshakes begun, by either end
 * @lost_for: the reason at @lost_at
 * @ended_for: that of the last link to end, even if it never opened
 * @announced: the &enum rds_state in the lane's last netlink event
 */
struct rds_lane_past {
	time64_t attempted_at;
	time64_t opened_at;
	time64_t lost_at;
	u32 attempts;
	u8 lost_for;
	u8 ended_for;
	u8 announced;
};

/**
 * struct rds_stream - numbers, acks and resends; knows no address
 * @conn: the connection that it belongs to
 * @next: the lane after it there, or NULL; set once, under the connection's lock
 * @home: its path between the connection's own addresses
 * @index: its place among the lanes
 * @extra: it is beyond &rds_transport.nr_lanes
 * @path: carries it, or is about to; else its home path. Written under the
 *	connection's lock; any spinlock of ours keeps a spare path from being freed.
 * @failover: see there
 * @overdraft: set by the worker: full sockets take its datagrams
 * @fruitless: the worker's own: links in a row that have left the kernel's messages
 *	queued, and carried nothing
 * @map_stale: a local port has changed since the last map was built
 * @items_due: what the link's next frame of items is to say; atomic bits
 * @late_node: on the namespace's list of late acks, if @late_listed
 *
 * Guarded by the namespace's cong_lock:
 * @told_of: the &rds_port.version that the peer was last found to know of
 * @map_version: of the last map built for its link; 0 without one
 * @stall_node: on the namespace's list of stalled streams
 * @stalled_by: the socket or new address that stalls it, or NULL; only compared
 *
 * @lock: guards the rest, the queued messages, and the acks in the link's status.
 *	Taken from softirq, and under the connection's lock.
 * @link: the path's link, from just before it opens until it is being closed.
 *	Without one, queueing a datagram takes the connection's lock too.
 * @carrier: see there
 * @silence: likewise
 * @unacked: numbered messages that the link has taken, in order
 * @resend: numbered messages that the link has yet to take; they follow @unacked
 * @flows: datagrams that have no number yet; they follow @resend
 * @holds: datagrams that wait for a full port, by &struct rds_hold
 * @nr_held: their number
 * @shuffles: counts the times that a message has moved against the order above
 * @orphans: the messages of closed sockets among all these, by time of close
 * @queued: what all these hold
 * @unsent: the same, less @unacked
 * @bucket_msgs: the datagrams in @queued, by rds_port_bucket()
 * @nr_own: the rest, which the kernel made, such as pongs and probes
 * @tx_seq: the next number to give; a datagram gets one when a link first takes it
 * @lost_seq: rds_stream_end_seq() when the last open link ended
 * @cancelled_seq: the highest number that was sent, and cancelled before its ack
 * @probe: the last probe while it is queued, else NULL
 * @reply: likewise, the last answer to a probe or a heartbeat
 * @request_seq: number of the last message that was made only to get an ack
 * @packets_since_request: messages sent without asking for an ack
 * @bytes_since_request: and their payload
 * @probe_is_old: a link has ended since @probe was queued
 * @sent_op: a link has taken an operation
 * @unsettled: one that was not seen to succeed may yet reach the peer, on an earlier link
 * @busy: a sequenced message has passed since the worker last looked
 * @late_listed: a sweep for late acks will come by
 * @resend_possible: the peer may still resend something that we delivered
 * @penalty: see there
 * @load: likewise
 * @requests: likewise
 * @traffic: likewise
 * @rx: for the peer's present life
 * @past_rx: for an earlier one that may come back and resend, or zero
 *
 * Guarded by the connection's lock:
 * @called_until: it dials without a datagram until then, in 64-bit jiffies; or 0
 * @past: only for operators
 */
struct rds_stream {
	struct rds_conn *conn;
	struct rds_stream *next;
	struct rds_path *home;
	struct rds_path *path;
	u8 index;
	bool extra;
	bool overdraft;
	u8 fruitless;
	atomic_t map_stale;
	unsigned long items_due;
	struct llist_node late_node;
	struct rds_failover failover;

	u64 told_of;
	u64 map_version;
	struct list_head stall_node;
	const void *stalled_by;

	spinlock_t lock; /* see above */
	struct rds_link *link;
	struct rds_carrier carrier;
	struct rds_silence silence;
	struct list_head unacked;
	struct list_head resend;
	struct rds_flows flows;
	struct rb_root holds;
	unsigned int nr_held;
	unsigned int shuffles;
	struct list_head orphans;
	struct rds_total queued;
	struct rds_total unsent;
	unsigned int bucket_msgs[RDS_MAX_LANES];
	unsigned int nr_own;
	u64 tx_seq;
	u64 lost_seq;
	u64 cancelled_seq;
	struct rds_message *probe;
	struct rds_message *reply;
	u64 request_seq;
	int packets_since_request;
	s64 bytes_since_request;
	bool probe_is_old;
	bool sent_op;
	bool unsettled;
	bool busy;
	bool late_listed;
	bool resend_possible;
	struct rds_penalty penalty;
	struct rds_load load;
	struct rds_requests requests;
	struct rds_traffic traffic;
	struct rds_rx_seq rx;
	struct rds_rx_seq past_rx;

	u64 called_until;
	struct rds_lane_past past;
};

/* The source ports of one bucket share a stream. */
static inline unsigned int rds_port_bucket(u16 sport)
{
	return hash_32(sport, ilog2(RDS_MAX_LANES));
}

static inline struct rds_stream *rds_link_stream(struct rds_link *link)
{
	return rds_attempt(link)->path->stream;
}

static inline const struct rds_lane_name *rds_link_name(struct rds_link *link)
{
	return &rds_attempt(link)->path->name;
}

/* Have a worker serve @stream. One that takes it over meanwhile does so anyway. */
static inline void rds_stream_kick(struct rds_stream *stream)
{
	rds_path_kick(READ_ONCE(stream->path));
}

/* The link of @stream, which is locked, has taken what the peer must answer. */
static inline void rds_silence_expect(struct rds_stream *stream)
{
	if (unlikely(stream->silence.unlisted))
		rds_silence_join(stream);
}

/* With the connection's lock alone, this misses no datagram of a linkless stream. */
static inline bool rds_stream_is_empty(const struct rds_stream *stream)
{
	return !data_race(stream->queued.msgs); /* see above */
}

/* The number after all that is queued. Never falls, as a cancel skips a number. */
static inline u64 rds_stream_end_seq(const struct rds_stream *stream)
{
	return stream->tx_seq + stream->flows.nr_msgs + stream->nr_held;
}

/* Has the kernel made @msg, which is outgoing, rather than a socket? */
static inline bool rds_msg_is_own(const struct rds_message *msg)
{
	return !msg->tx.sender && !msg->tx.orphan;
}

/* Is @msg, or does it announce, an operation from before the last link ended? */
static inline bool rds_stream_op_is_old(const struct rds_stream *stream,
					const struct rds_message *msg)
{
	return msg->tx.seq < stream->lost_seq && (msg->tx.ops || msg->tx.ext == RDS_EXT_RDMA);
}

/* Has the present link brought no greeting? Only a legacy peer has no incarnation. */
static inline bool rds_stream_is_legacy(const struct rds_stream *stream)
{
	return !stream->carrier.peer_incarnation;
}

/* Does a full socket keep the link from delivering? */
static inline bool rds_link_is_held(struct rds_link *link)
{
	return READ_ONCE(rds_attempt(link)->stalled) ||
	       READ_ONCE(rds_link_stream(link)->carrier.skipping);
}

/* A sequenced message is passing, in either direction: no goodbye holds. */
static inline void rds_stream_mark_busy(struct rds_stream *stream)
{
	stream->busy = true;
	stream->carrier.goodbye_due = false;
	stream->carrier.goodbye_sent = false;
}

/* recv.c */
void rds_rx_seq_free(struct rds_rx_seq *rx);

/* items.c */
struct rds_message *rds_items_build(struct rds_stream *stream, u64 *version);
void rds_items_charge(struct rds_stream *stream, unsigned long steps);
void rds_items_receive(struct rds_link *link, struct rds_message *frame, u64 version);

/* Where the next item's value goes, for a caller that builds it in place. */
static inline void *rds_item_value(struct rds_message *frame)
{
	return rds_msg_at(frame, frame->filled + sizeof(struct rds_wire_item));
}

static inline void rds_item_put(struct rds_message *frame, u16 type, const void *value, u16 len)
{
	frame->filled += rds_item_encode(rds_msg_at(frame, frame->filled), type, value, len);
}

/* pieces.c */
struct rds_message *rds_pieces_next(struct rds_stream *stream, struct rds_message *msg,
				    u32 size, struct rds_hdr *hdr);
struct rds_message *rds_pieces_last(struct rds_pieces *pieces, struct rds_hdr *hdr);
void rds_pieces_receive(struct rds_link *link, struct rds_message *piece, u64 offset);
struct rds_message *rds_pieces_join(struct rds_pieces *pieces, struct rds_message *last);
void rds_pieces_discard(struct rds_pieces *pieces);

/* stream.c */
extern const struct rds_path_ops rds_stream_path_ops;
bool rds_stream_is_fenced(const struct rds_stream *stream);
void rds_stream_tell_position(struct rds_stream *stream);
void rds_stream_reset(struct rds_stream *stream, enum rds_reason reason);

#endif /* _RDS_STREAM_H */
