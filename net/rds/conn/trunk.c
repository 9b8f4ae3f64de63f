// SPDX-License-Identifier: GPL-2.0
/*
 * Links between the same addresses share their cables and their queues, and mostly their
 * fate. If each of hundreds probed for itself, the probes would be the load that makes a
 * host seem dead. So one stream at a time, the scout, looks for another path, and those
 * that must leave too go where it has gone.
 *
 * A stream never moves on a hint alone, as a type of service can fail by itself.
 */

#include <linux/slab.h>

#include "trunk.h"

/* After this the next scout sets out, as the last may have no standby that answers. */
#define SCOUT_TIME	(HZ / 5)
/* For how long a scout's finding holds. */
#define REFUGE_TIME	HZ
#define LONG_AGO	(jiffies - LONG_MAX / 2)

#define to_trunk(rb) rb_entry(rb, struct rds_trunk, node)

static int cmp_trunk(struct rb_node *a, const struct rb_node *b)
{
	return memcmp(&to_trunk(a)->key, &to_trunk(b)->key, sizeof(struct rds_conn_key));
}

/* Give @path its trunk, unless it has that. Return: false if memory is short. */
bool rds_trunk_enter(struct rds_path *path)
{
	struct rds_trunk *fresh, *trunk;
	struct rb_node *node;

	if (path->standing.trunk)
		return true;
	fresh = kzalloc_obj(*fresh);
	if (!fresh)
		return false;
	fresh->key = path->name.key;
	fresh->key.tos = 0;
	fresh->heard_at = LONG_AGO;
	fresh->answered_from = LONG_AGO;

	mutex_lock(&path->rn->conn_lock);
	node = rb_find_add(&fresh->node, &path->rn->trunks, cmp_trunk);
	trunk = node ? to_trunk(node) : fresh;
	trunk->users++;
	mutex_unlock(&path->rn->conn_lock);
	if (node)
		kfree(fresh);

	spin_lock_bh(path->lock);
	path->standing.trunk = trunk;
	spin_unlock_bh(path->lock);
	return true;
}

/* @path is dead. */
void rds_trunk_leave(struct rds_path *path)
{
	struct rds_trunk *trunk = path->standing.trunk;

	spin_lock_bh(path->lock);
	WRITE_ONCE(path->standing.trunk, NULL);
	spin_unlock_bh(path->lock);
	if (!trunk)
		return;

	mutex_lock(&path->rn->conn_lock);
	if (!--trunk->users) {
		rb_erase(&trunk->node, &path->rn->trunks);
		kfree_rcu(trunk, rcu);
	}
	mutex_unlock(&path->rn->conn_lock);
}

/* A link of @trunk has shown life @at that time. */
void rds_trunk_heard(struct rds_trunk *trunk, unsigned long at)
{
	if (jiffies - at < rds_trunk_silence(trunk))
		WRITE_ONCE(trunk->heard_at, at);
}

/* The peer has answered all that a stream has sent on @trunk @from that time on. */
void rds_trunk_answered(struct rds_trunk *trunk, unsigned long from)
{
	if (jiffies - from < rds_trunk_backlog(trunk))
		WRITE_ONCE(trunk->answered_from, from);
}

static bool is_within(const unsigned long *stamp, unsigned long time)
{
	unsigned long at = READ_ONCE(*stamp);

	return jiffies - at < time;
}

/* @stream wants to leave @trunk. Return: true if it is to probe, as no other is out. */
bool rds_trunk_may_scout(struct rds_trunk *trunk, const struct rds_stream *stream)
{
	const struct rds_stream *scout = READ_ONCE(trunk->scout);

	if (scout && scout != stream && is_within(&trunk->scouted_at, SCOUT_TIME))
		return false;
	WRITE_ONCE(trunk->scouted_at, jiffies);
	WRITE_ONCE(trunk->scout, stream);
	return true;
}

/* The search of @stream is over, and it stays. */
void rds_trunk_recall(struct rds_trunk *trunk, const struct rds_stream *stream)
{
	if (READ_ONCE(trunk->scout) == stream)
		WRITE_ONCE(trunk->scouted_at, LONG_AGO);
}

/* A stream leaves @trunk, as its own probes have shown that @refuge works. */
void rds_trunk_left(struct rds_trunk *trunk, const struct rds_trunk *refuge)
{
	WRITE_ONCE(trunk->left_at, jiffies);
	WRITE_ONCE(trunk->refuge, refuge);
}

/* Has a stream other than @stream just left @trunk for @refuge? */
bool rds_trunk_leads_to(const struct rds_trunk *trunk, const struct rds_trunk *refuge,
			const struct rds_stream *stream)
{
	return READ_ONCE(trunk->refuge) == refuge && READ_ONCE(trunk->scout) != stream &&
	       is_within(&trunk->left_at, REFUGE_TIME);
}
