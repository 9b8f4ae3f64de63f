/* SPDX-License-Identifier: GPL-2.0 */
/* What the paths between the same two addresses learn from each other. */
#ifndef _RDS_TRUNK_H
#define _RDS_TRUNK_H

#include "../path/path.h"

/**
 * struct rds_trunk - the paths that differ only in connection, lane or type of service
 * @node: in the namespace's tree, under its conn_lock
 * @users: those that have had a link; likewise
 * @key: theirs, with no type of service
 * @rcu: the sweep for silence takes no lock
 *
 * Only hints, which take no lock. Times are in jiffies, and pointers only compared:
 * @heard_at: when any of their links last showed life
 * @answered_from: the latest beginning of a wait for the peer that is over
 * @scout: the stream that has last probed its standbys in order to leave
 * @scouted_at: when
 * @refuge: the trunk for which such a stream has last left
 * @left_at: when
 */
struct rds_trunk {
	struct rb_node node;
	unsigned int users;
	struct rds_conn_key key;
	struct rcu_head rcu;

	unsigned long heard_at;
	unsigned long answered_from;
	const struct rds_stream *scout;
	unsigned long scouted_at;
	const struct rds_trunk *refuge;
	unsigned long left_at;
};

/* For the path's worker */
bool rds_trunk_enter(struct rds_path *path);
void rds_trunk_leave(struct rds_path *path);

/* Any context, while a path of @trunk lives, or under RCU */
void rds_trunk_heard(struct rds_trunk *trunk, unsigned long at);
void rds_trunk_answered(struct rds_trunk *trunk, unsigned long from);
bool rds_trunk_may_scout(struct rds_trunk *trunk, const struct rds_stream *stream);
void rds_trunk_recall(struct rds_trunk *trunk, const struct rds_stream *stream);
void rds_trunk_left(struct rds_trunk *trunk, const struct rds_trunk *refuge);
bool rds_trunk_leads_to(const struct rds_trunk *trunk, const struct rds_trunk *refuge,
			const struct rds_stream *stream);

/* Return: the jiffies since any link of @trunk has shown life, as far as was noted. */
static inline unsigned long rds_trunk_silence(const struct rds_trunk *trunk)
{
	unsigned long at = READ_ONCE(trunk->heard_at);

	return jiffies - at;
}

/* Return: the jiffies since the newest of the waits that are over began. */
static inline unsigned long rds_trunk_backlog(const struct rds_trunk *trunk)
{
	unsigned long from = READ_ONCE(trunk->answered_from);

	return jiffies - from;
}

#endif /* _RDS_TRUNK_H */
