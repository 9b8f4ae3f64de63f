/* SPDX-License-Identifier: GPL-2.0 */
/* A path: two addresses, a transport, and the worker that makes links between them. */
#ifndef _RDS_PATH_H
#define _RDS_PATH_H

#include "chore.h"
#include "dialler.h"
#include "machine.h"

/**
 * struct rds_probing - what path frames have shown of a link; under its path's lock
 * @due: what the next one is to say; atomic bits
 * @asked_at: when the last probe was made
 * @answered_at: when the last echo came, in jiffies
 * @healthy_since: no echo has been late since then; likewise
 * @offers_known: the version of our offers that the peer's move has named
 * @srtt_us: the smoothed round trip; 0 before the first echo
 * @min_rtt_us: and the least
 * @pending: the last probe has no echo yet
 * @answered: an echo has come since a search for a path last began
 * @offering: the peer may not have read our offers, as no echo has followed them
 * @proven: the peer, which has accepted our join, has named our token
 * @summoned: the peer has moved its stream here
 * @settled: and has said RDS_MOVE_SETTLED
 * @doubted: its port has gone down since the last echo; set without the lock
 */
struct rds_probing {
	unsigned long due;
	ktime_t asked_at;
	unsigned long answered_at;
	unsigned long healthy_since;
	u64 offers_known;
	u32 srtt_us;
	u32 min_rtt_us;
	bool pending;
	bool answered;
	bool offering;
	bool proven;
	bool summoned;
	bool settled;
	bool doubted;
};

/**
 * struct rds_attempt - a link, with what its transport does not see
 * @path: the path; NULL until an incoming link has been given one
 * @established: set once, from any context, for the worker to read
 * @progress: the link has carried something; set by the path's owner
 * @carries: the link has become its stream's, which happens once; likewise
 * @released: and the stream has left it before its close; likewise
 * @spoke_at: when it last took a frame with an ack, in jiffies; likewise
 * @probing: see there
 * @rcu: &rds_transport.transmit may follow the link's end
 * @link: last, as the transport's own fields follow it
 *
 * Written by the worker:
 * @request_sent: see rds_link_request_sent()
 * @drained: &rds_transport.drain has returned true
 * @since: when the present step began, in jiffies
 * @heartbeat_ms: the silence after which we give the link up
 * @excused_at: the silence before then does not count
 *
 * Written by the receive path:
 * @greeted: the peer's first frame has come
 * @stalled: the link is not reading, so the peer's silence proves nothing
 * @peer_heartbeat_ms: from the peer's greeting, or 0
 * @heard: when the last frame came
 */
struct rds_attempt {
	struct rds_path *path;
	bool established;
	bool progress;
	bool carries;
	bool released;
	unsigned long spoke_at;
	struct rds_probing probing;

	bool request_sent;
	bool drained;
	unsigned long since;
	u32 heartbeat_ms;
	unsigned long excused_at;

	bool greeted;
	bool stalled;
	u32 peer_heartbeat_ms;
	unsigned long heard;

	struct rcu_head rcu;
	struct rds_link link;
};

#define rds_attempt(l) container_of(l, struct rds_attempt, link)

/**
 * struct rds_path_ops - how a path's worker reaches the stream that it serves
 * @wanted: is there a reason to dial? The path is locked.
 * @prepare: @link is about to be dialled; is it to join? The path is locked.
 * @open: the link is about to open. Returns false if memory is short.
 * @tick: it is time for a heartbeat, unless other frames have stood in: then @beat is false
 * @detach: @link, which may be NULL, has ceased to be the path's. The path is
 *	locked. Returns the reason to count.
 * @release: the detached link is about to be closed. Returns how many jiffies that
 *	is to wait.
 * @at_leisure: can it still wait? The path is locked.
 * @closed: @link, which may be NULL, makes no more upcalls
 * @service: the worker is about to serve the link, or to sleep. Returns how soon
 *	to be called again.
 * @idle: the path has had nothing to do for a while
 * @changed: the worker has acted on a new state. The path is locked.
 * @dead: the worker's last act
 */
struct rds_path_ops {
	bool (*wanted)(struct rds_path *path);
	void (*prepare)(struct rds_path *path, struct rds_link *link);
	bool (*open)(struct rds_path *path);
	void (*tick)(struct rds_path *path, bool beat);
	enum rds_reason (*detach)(struct rds_path *path, struct rds_link *link,
				  enum rds_reason reason);
	unsigned long (*release)(struct rds_path *path, struct rds_link *link);
	bool (*at_leisure)(struct rds_path *path);
	void (*closed)(struct rds_path *path, struct rds_link *link);
	long (*service)(struct rds_path *path);
	void (*idle)(struct rds_path *path);
	void (*changed)(struct rds_path *path);
	void (*dead)(struct rds_path *path);
};

/**
 * struct rds_redial - what a path has learnt from its past links
 * @not_before: no dial until then, in jiffies
 * @answer_timeout: how long a peer may take to answer
 * @refused_since: start of an unbroken run of RDS_REASON_REFUSED
 * @parked_at: when it was last parked
 * @park_wait: for how long; 0 if it has not been since the last open link
 * @paced_for: whose budget for dialling the path shares, or NULL; referenced
 * @failures: links in a row that came to nothing
 * @hint: for the transport's next attempt
 * @reason: why the last link ended
 * @incompatible: that link showed that dialling is hopeless
 * @has_been_up: the path has had an open link
 * @complained: the log's last word on this path is a failure
 */
struct rds_redial {
	unsigned long not_before;
	unsigned long answer_timeout;
	unsigned long refused_since;
	unsigned long parked_at;
	unsigned long park_wait;
	struct rds_dialler *paced_for;
	unsigned int failures;
	u32 hint;
	enum rds_reason reason;
	bool incompatible;
	bool has_been_up;
	bool complained;
};

struct rds_total {
	unsigned long msgs;
	u64 bytes;
};

/**
 * struct rds_standing - a path among the others of its stream; under its lock
 * @node: on the stream's list
 * @trunk: NULL before its first open link, and once it is dead
 * @sent: what it has carried, up to the last link that has ended
 * @received: likewise
 * @rest_until: it is not dialled as a standby before then, in jiffies; or 0
 * @rank: RDS_RANK_*; lower is better
 * @strikes: times in a row that it has failed its stream, soon after a return to it
 * @refused: the peer has refused its last join
 * @booked: @rest_until is the time that was booked for its next dial
 */
struct rds_standing {
	struct list_head node;
	struct rds_trunk *trunk;
	struct rds_total sent;
	struct rds_total received;
	unsigned long rest_until;
	u8 rank;
	u8 strikes;
	bool refused;
	bool booked;
};

/**
 * struct rds_path - a way to a peer; its owner sets the first eight fields
 * @name: its addresses, and its name for operators
 * @rn: the namespace
 * @trans: the transport
 * @ops: see there
 * @stream: for them; opaque here
 * @standing: likewise
 * @spare: its addresses or its transport are not those of its connection
 * @lock: shared with the other paths to the peer, which are judged together
 * @work: the worker, and through its delay the path's only timer
 *
 * Guarded by @lock; only the worker writes the first three:
 * @state: where the machine is
 * @reported: the last state that &rds_path_ops.changed was called for
 * @link: the current link; NULL unless connecting, up or draining
 * @dialler: for whom it dials; its owner sets this, and holds the reference
 * @incoming: the peer's request, which waits for the worker
 * @entered: when @state last changed other than to drain, in 64-bit jiffies
 * @dialled_at: when our current attempt began; meaningless if not @dialling
 * @dialling: the current link is our own attempt, or will be in a moment
 * @demanded: see rds_path_demand()
 * @cancelled: the reason to dial may have gone
 * @dying: see rds_path_kill()
 *
 * The worker's own:
 * @late: an attempt that missed its deadline, kept to see if it is answered
 * @retired: the last link, while its close waits; the path has no other meanwhile
 * @retired_until: the time that was booked for that
 * @deadline: of the state, in jiffies
 * @redial: when to dial next
 */
struct rds_path {
	struct rds_lane_name name;
	struct rds_net *rn;
	struct rds_transport *trans;
	const struct rds_path_ops *ops;
	struct rds_stream *stream;
	struct rds_standing standing;
	bool spare;
	spinlock_t *lock; /* see above */
	struct delayed_work work;

	enum rds_state state;
	enum rds_state reported;
	struct rds_link *link;
	struct rds_dialler *dialler;
	struct rds_link *incoming;
	u64 entered;
	unsigned long dialled_at;
	bool dialling;
	bool demanded;
	bool cancelled;
	bool dying;

	struct rds_link *late;
	struct rds_link *retired;
	unsigned long retired_until;
	unsigned long deadline;
	struct rds_redial redial;
};

/* How soon the worker tries again what failed for want of memory. */
#define RDS_NOMEM_DELAY	(HZ / 50)

void rds_path_init(struct rds_path *path);
void rds_path_kick(struct rds_path *path);
void rds_path_hasten_tick(struct rds_path *path);

/* With the path locked */
void rds_path_demand(struct rds_path *path);
void rds_path_kill(struct rds_path *path, enum rds_reason reason);
int rds_path_take_incoming(struct rds_path *path, struct rds_link *link);

/* redial.c; for the worker */
bool rds_link_was_answered(const struct rds_link *link);
void rds_redial_log_restart(const struct rds_conn_key *key);
void rds_redial_log_refusal(const struct rds_conn_key *key,
			    enum rds_reason reason);
void rds_redial_log_move(const struct rds_lane_name *lane, const struct rds_conn_key *to,
			 enum rds_reason reason, u32 pause_us);
void rds_redial_init(struct rds_redial *rd);
void rds_redial_dialled(struct rds_path *path, ktime_t start);
void rds_redial_opened(struct rds_path *path, const struct rds_attempt *attempt);
void rds_redial_closed(struct rds_path *path, const struct rds_link *link,
		       enum rds_reason reason);
void rds_redial_answered_late(struct rds_path *path, const struct rds_link *link);
unsigned long rds_redial_park(struct rds_path *path);
void rds_redial_stop(struct rds_path *path);

static inline void rds_path_own(struct rds_path *path, struct rds_link *link)
{
	rds_attempt(link)->path = path;
	link->index = path->name.index;
	link->vector = path->name.conn_id + path->name.index;
}

static inline u16 rds_link_our_features(struct rds_link *link)
{
	return RDS_FEATURES | rds_attempt(link)->path->trans->features;
}

/* Has @link, which may be NULL, been no more than a standby, or an attempt at one? */
static inline bool rds_path_stood_by(const struct rds_path *path, const struct rds_link *link)
{
	return link ? link->joins && !rds_attempt(link)->carries : path->spare;
}

/* Does the peer owe us frames unasked? One that promised a greeting owes that. */
static inline bool rds_link_has_heartbeat(struct rds_link *link)
{
	if (READ_ONCE(rds_attempt(link)->greeted))
		return rds_link_has(link, RDS_FEATURE_HEARTBEAT);
	return !READ_ONCE(link->legacy);
}

/* Under RCU. Return: true if the caller must transmit once it may sleep. */
static inline bool rds_link_start_tx(struct rds_transport *trans, struct rds_link *link)
{
	if (trans->claim)
		return trans->claim(link);
	trans->transmit(link);
	return false;
}

#endif /* _RDS_PATH_H */
