/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The paths of a stream, and its moves between them.
 * See Documentation/networking/rds/internals/failover.rst.
 */
#ifndef _RDS_FAILOVER_H
#define _RDS_FAILOVER_H

#include "choice.h"
#include "trunk.h"

/**
 * struct rds_ticket - what it takes to join a connection; it outlives that
 * @node: in the namespace's tree, under its conn_lock
 * @key: the connection
 * @token: what the peer must name, in its joins and in answer to ours
 *
 * Guarded by the connection's lock, while there is one:
 * @incarnation: from the peer's last greeting
 * @peer_token: the same for us; 0 if that is not known
 * @peer_version: of @peer
 * @peer: what the peer offers
 * @peer_lacks: its last greeting had no RDS_FEATURE_PATHS
 * @given_up: our address has been deleted, so no endpoint is offered until it is back
 */
struct rds_ticket {
	struct rb_node node;
	struct rds_conn_key key;
	u64 token;

	u64 incarnation;
	u64 peer_token;
	u64 peer_version;
	struct rds_offers peer;
	bool peer_lacks;
	bool given_up;
};

/**
 * struct rds_move - a stream's change of path, for operators
 * @from: the path that it has left
 * @reason: why; RDS_REASON_NONE while no move is under way
 * @began: when the stream began to stand still
 * @pause_us: for how long it did; set at the end, when the new path is the stream's
 */
struct rds_move {
	struct rds_conn_key from;
	enum rds_reason reason;
	ktime_t began;
	u32 pause_us;
};

/**
 * struct rds_failover - a stream's state across links; guarded by its connection's lock
 * @paths: the home path, and then the spare ones
 * @nr_live: those that are not dead
 * @holder: the path whose link has the stream, until that has let it go; or NULL
 * @next: the path whose open link is to have it then, or NULL
 * @nr_closing: links that have let it go, and whose devices may still write to regions
 * @epoch: counts the links that have had the stream; begins above any forerunner's
 * @peer_epoch: the highest that the peer has told
 * @peer_incarnation: the life of the peer that it belongs to
 * @move: see there
 * @search: why a standby is being looked for, or RDS_REASON_NONE
 * @searched_at: since when, in jiffies; once @probed, since the probes
 * @planned_at: the time that was booked for a move by choice, or 0
 * @held_at: when a link last got the stream, or 0
 * @down_since: when the stream was made, or an open link last let it go
 * @wanted_at: since when the stream has needed a link and had none; or 0
 * @unused_at: since when it has had standbys, and neither a link nor a need; or 0
 * @probed: the search has sent its own probes, and does not just wait for a scout
 * @reaching: the home path has had its time, so spare paths dial too
 * @knock: the peer may be asked once to dial us over TCP
 * @invited: the peer has asked that of us
 * @replan: the set of paths may be out of date
 */
struct rds_failover {
	struct list_head paths;
	unsigned int nr_live;
	struct rds_path *holder;
	struct rds_path *next;
	unsigned int nr_closing;
	u64 epoch;
	u64 peer_epoch;
	u64 peer_incarnation;
	struct rds_move move;
	enum rds_reason search;
	unsigned long searched_at;
	unsigned long planned_at;
	unsigned long held_at;
	unsigned long down_since;
	unsigned long wanted_at;
	unsigned long unused_at;
	bool probed;
	bool reaching;
	bool knock;
	bool invited;
	bool replan;
};

/**
 * struct rds_silence - a stream's wait for its peer; guarded by the stream's lock
 * @node: on the namespace's list, if @listed
 * @since: when the wait began, in jiffies
 * @told_at: when a frame last left that no ack confirms
 * @told: nothing has been heard since
 * @armed: there is a standby to move to
 * @listed: a sweep will come by
 * @unlisted: @armed, and not @listed
 * @reported: the last sweep has found the silence too long; the sweep's own
 */
struct rds_silence {
	struct llist_node node;
	unsigned long since;
	unsigned long told_at;
	bool told;
	bool armed;
	bool listed;
	bool unlisted;
	bool reported;
};

/* The bits of &rds_probing.due. */
enum {
	RDS_SAY_MOVE,
	RDS_SAY_OFFERS,
	RDS_SAY_PROBE,
	RDS_SAY_ECHO,
};

#define rds_stream_for_each_path(path, stream) \
	list_for_each_entry(path, &(stream)->failover.paths, standing.node)

static inline bool rds_is_planned(enum rds_reason reason)
{
	return reason == RDS_REASON_DRAINED || reason == RDS_REASON_PREFERRED;
}

/* Would it be in vain to give the same path another try? */
static inline bool rds_condemns_path(enum rds_reason reason)
{
	switch (reason) {
	case RDS_REASON_HEARTBEAT:
	case RDS_REASON_ADDRESS:
	case RDS_REASON_DEVICE:
	case RDS_REASON_SILENT:
	case RDS_REASON_CARRIER:
	case RDS_REASON_WITHDRAWN:
		return true;
	default:
		return false;
	}
}

/* Does the link carry path frames? */
static inline bool rds_link_has_paths(const struct rds_link *link)
{
	return link->joins || rds_link_has(link, RDS_FEATURE_PATHS);
}

/* Is the path @key the fallback of the connection @home: its addresses, another transport? */
static inline bool rds_key_is_fallback(const struct rds_conn_key *home,
				       const struct rds_conn_key *key)
{
	return key->transport != home->transport && ipv6_addr_equal(&key->laddr, &home->laddr) &&
	       ipv6_addr_equal(&key->faddr, &home->faddr);
}

/* Could a stream move to the link of @path, as far as is known? The path is locked. */
static inline bool rds_path_is_standby(const struct rds_path *path)
{
	struct rds_link *link = path->link;

	return link && rds_path_stood_by(path, link) && rds_link_is_open(link) &&
	       rds_attempt(link)->probing.srtt_us && !READ_ONCE(rds_attempt(link)->probing.doubted);
}

/* failover.c; the connection is locked */
void rds_failover_init(struct rds_stream *stream);
void rds_move_begin(struct rds_stream *stream, enum rds_reason reason, s64 us_ago);
void rds_failover_hand_to(struct rds_path *path, enum rds_reason reason);
void rds_failover_promise_to(struct rds_path *path, enum rds_reason reason);
unsigned long rds_link_patience(struct rds_link *link);
bool rds_failover_claim(struct rds_path *path);
void rds_failover_attached(struct rds_path *path);
void rds_failover_demand(struct rds_path *path);
void rds_failover_greeted(struct rds_link *link, u64 incarnation);
void rds_failover_summoned(struct rds_path *path, const struct rds_wire_move *move);
bool rds_failover_blames_port(struct rds_path *path, struct rds_link *link);
void rds_failover_detach(struct rds_path *path, struct rds_link *link, enum rds_reason reason);
void rds_failover_let_go(struct rds_stream *stream);
bool rds_failover_at_leisure(struct rds_path *path);
unsigned long rds_failover_defer_close(struct rds_path *path, const struct rds_link *link);
void rds_failover_hasten_closes(struct rds_stream *stream);
void rds_path_traffic(const struct rds_path *path, struct rds_total *sent,
		      struct rds_total *received);

/* search.c; likewise */
long rds_failover_review(struct rds_stream *stream);

/* standby.c; likewise */
void rds_standby_tick(struct rds_path *path);
bool rds_standby_exists(struct rds_stream *stream);
bool rds_standby_wanted(struct rds_path *path);
void rds_standby_prepare(struct rds_path *path, struct rds_link *link);
void rds_standby_ended(struct rds_path *path, struct rds_link *link, enum rds_reason reason);
long rds_standby_dial(struct rds_stream *stream);
void rds_standby_drop_all(struct rds_stream *stream, enum rds_reason reason);

/* spare.c; the first with the connection locked, the others may sleep */
void rds_spares_replan(struct rds_conn *conn);
void rds_spares_plan(struct rds_stream *stream);
void rds_spare_free(struct rds_path *path);
int rds_spare_incoming(struct rds_transport *trans, struct rds_link *link, unsigned int index);

/* path_frame.c; the first three with the connection locked */
void rds_path_say(struct rds_path *path, unsigned int what);
void rds_path_probe(struct rds_path *path);
void rds_path_offer(struct rds_path *path);
struct rds_message *rds_path_frame_next(struct rds_link *link, struct rds_hdr *hdr);
void rds_path_frame_receive(struct rds_link *link, struct rds_message *frame);

/* silence.c; all but the last two with the stream locked */
void rds_silence_arm(struct rds_stream *stream, bool armed);
void rds_silence_join(struct rds_stream *stream);
void rds_silence_replied(struct rds_stream *stream, const struct rds_message *reply);
void rds_silence_told(struct rds_stream *stream);
unsigned long rds_silence_length(struct rds_stream *stream);
void rds_silence_net_init(struct rds_net *rn);
void rds_silence_net_exit(struct rds_net *rn);

/* ticket.c; all but the last under the namespace's conn_lock */
struct rds_ticket *rds_ticket_create(struct rds_net *rn, const struct rds_conn_key *key);
void rds_ticket_free(struct rds_net *rn, struct rds_ticket *ticket);
struct rds_ticket *rds_ticket_find(struct rds_net *rn, u64 token);
void rds_tickets_void(struct rds_net *rn, const struct in6_addr *local);

/* netdev.c */
bool rds_path_lacks_carrier(const struct rds_path *path);
int rds_netdev_watch(void);
void rds_netdev_unwatch(void);

#endif /* _RDS_FAILOVER_H */
