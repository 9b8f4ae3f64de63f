/* SPDX-License-Identifier: GPL-2.0 */
/* TCP's path manager, which holds the rules for legacy peers. No lock, clock or I/O. */
#ifndef _RDS_TCP_MANAGER_H
#define _RDS_TCP_MANAGER_H

#include <net/rds/path_manager.h>

/* What the core keeps for us about a peer. */
#define RDS_TCP_MEMO_NEW	BIT(0)
#define RDS_TCP_MEMO_LEGACY	BIT(1)
#define RDS_TCP_MEMO_BY_PORT	BIT(2)		/* its source ports tell lanes */
#define RDS_TCP_MEMO_OFFSET	GENMASK(6, 4)	/* from its index to ours */

/* How long we go on dialling a legacy peer that cannot dial us. */
#define RDS_TCP_LEGACY_TIME	(300 * HZ)

/**
 * struct rds_tcp_peer - the manager's state for one connection; times are jiffies
 * @parted: a settled link has been lost
 * @parted_at: when the last one was
 * @turn_until: when the next link may be reset, though others have not settled
 * @map_at: when a legacy peer's last map came
 * @map_doubted: that map may have been overtaken
 * @map_requested: the next map will be a fresh one
 */
struct rds_tcp_peer {
	bool parted;
	unsigned long parted_at;
	unsigned long turn_until;
	unsigned long map_at;
	bool map_doubted;
	bool map_requested;
};

/**
 * struct rds_tcp_arrival - an incoming stream that has named no lane
 * @port: its source port
 * @silent: it has not sent a whole header, so it may be anything
 * @overdue: it has waited too long for the streams before it to settle
 */
struct rds_tcp_arrival {
	u16 port;
	bool silent;
	bool overdue;
};

/*
 * Only the smaller address can open a stream that a legacy peer will use. Of
 * two that are equal, the end that dials counts as such.
 */
static inline bool rds_tcp_is_smaller(const struct rds_conn_key *key)
{
	return !key->twin && memcmp(&key->laddr, &key->faddr, sizeof(key->laddr)) <= 0;
}

bool rds_tcp_lane_wanted(const struct rds_lanes *lanes, unsigned int index);
int rds_tcp_lane_for(const struct rds_lanes *lanes,
		     const struct rds_tcp_arrival *arrival);
struct rds_lane_plan rds_tcp_lane_event(const struct rds_lanes *lanes,
					const struct rds_lane_event *event);
enum rds_reset_step rds_tcp_lane_reset(const struct rds_lanes *lanes, unsigned int index,
				       bool again);
u32 rds_tcp_legacy_memo(unsigned int width, bool by_port, u16 port,
			unsigned int index);

#endif /* _RDS_TCP_MANAGER_H */
