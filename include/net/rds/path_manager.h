/* SPDX-License-Identifier: GPL-2.0 */
/* A path manager: for a transport whose lanes depend on each other or on the peer. */
#ifndef _NET_RDS_PATH_MANAGER_H
#define _NET_RDS_PATH_MANAGER_H

#include <net/rds/addr.h>
#include <net/rds/reason.h>

#define RDS_MAX_LANES		8
/* For rds_link_incoming(): the path manager chooses. */
#define RDS_ANY_LANE		UINT_MAX

struct rds_link;

/**
 * struct rds_lanes - the lanes of a connection at one instant
 * @key: the connection
 * @width: how many lanes the peer takes, from rds_link_settled(); 1 at first
 * @memo: from there too; 0 at first, and when a legacy peer replaces another
 * @queued: a bit for each lane that has unacknowledged messages; for lane 0, also
 *	if a socket watches the peer
 * @taken: for each that has a live link, other than our unanswered attempt
 * @open: for each whose link is open
 * @settled: for each whose live link has been through rds_link_settled()
 * @legacy: for each whose live link is known to lead to a legacy peer
 * @stalled: for each whose link has more to deliver than a socket will take
 * @quiescing: for each whose link takes no more messages, as it is being reset
 * @legacy_peer: no greeting has shown that the peer has our extensions
 * @congested: the peer's map names a port, and only a link can bring the next
 * @now: jiffies
 * @reset_wait: net.rds.reset_wait_ms, in jiffies
 * @state: the manager's own for this connection; zeroed at first
 */
struct rds_lanes {
	const struct rds_conn_key *key;
	unsigned int width;
	u32 memo;
	u8 queued;
	u8 taken;
	u8 open;
	u8 settled;
	u8 legacy;
	u8 stalled;
	u8 quiescing;
	bool legacy_peer;
	bool congested;
	unsigned long now;
	unsigned long reset_wait;
	void *state;
};

enum rds_lane_event_type {
	RDS_LANE_LOST,		/* the lane's link has ended */
	RDS_LANE_MAP,		/* a map without a version has come, and holds */
	RDS_LANE_TICK,		/* the heartbeat timer of an open link */
};

/**
 * struct rds_lane_event - what has happened on one lane
 * @type: see there
 * @index: of the lane
 * @reason: for RDS_LANE_LOST, as are the rest: why the link ended
 * @dialled: we had opened the link
 * @heard: a frame had arrived on it
 * @settled: it had been through rds_link_settled()
 * @legacy: it led to a legacy peer
 */
struct rds_lane_event {
	enum rds_lane_event_type type;
	unsigned int index;
	enum rds_reason reason;
	bool dialled;
	bool heard;
	bool settled;
	bool legacy;
};

/**
 * struct rds_lane_plan - what the core is to do about an event
 * @probe: a bit for each lane whose link must answer a probe, and be settled anew
 * @drop: for each whose link must end at once, with RDS_REASON_RESYNC
 * @reset: for each whose link is to end likewise when that loses nothing
 */
struct rds_lane_plan {
	u8 probe;
	u8 drop;
	u8 reset;
};

enum rds_reset_step {
	RDS_RESET_NOW,		/* end as soon as no operation is running */
	RDS_RESET_FLUSH,	/* send no more, and end when all is acknowledged */
	RDS_RESET_WAIT,		/* ask again */
	RDS_RESET_SKIP,		/* leave the link be */
};

/**
 * struct rds_path_manager - the rules for the lanes of a connection
 * @state_size: of &rds_lanes.state
 * @wanted: should this lane dial?
 * @place: choose the lane for a link that came in for RDS_ANY_LANE. Returns its
 *	index, or -EBUSY. A live link on that lane is replaced.
 * @event: optional
 * @reset: optional: how this lane's link may end by our choice. @again is set
 *	after RDS_RESET_WAIT.
 *
 * All only decide; they are called under the connection's spinlock.
 */
struct rds_path_manager {
	size_t state_size;
	bool (*wanted)(const struct rds_lanes *lanes, unsigned int index);
	int (*place)(const struct rds_lanes *lanes, struct rds_link *link);
	struct rds_lane_plan (*event)(const struct rds_lanes *lanes,
				      const struct rds_lane_event *event);
	enum rds_reset_step (*reset)(const struct rds_lanes *lanes,
				     unsigned int index, bool again);
};

void rds_link_settled(struct rds_link *link, unsigned int width, u32 memo);

#endif /* _NET_RDS_PATH_MANAGER_H */
