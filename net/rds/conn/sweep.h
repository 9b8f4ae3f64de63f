/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sweeps: one work item that comes by each stream of a list, in place of a timer
 * for each. A stream holds its connection while it is listed.
 */
#ifndef _RDS_SWEEP_H
#define _RDS_SWEEP_H

#include "conn.h"

/**
 * struct rds_sweep_kind - what tells one sweep from another
 * @node_offset: that of its &struct llist_node in a stream
 * @period: in jiffies
 * @review: called under RCU; returns true if the next sweep is to look again
 */
struct rds_sweep_kind {
	size_t node_offset;
	unsigned long (*period)(struct rds_net *rn);
	bool (*review)(struct rds_stream *stream);
};

static inline void rds_sweep_add(struct rds_sweep *sweep, const struct rds_sweep_kind *kind,
				 struct rds_stream *stream)
{
	if (llist_add((void *)stream + kind->node_offset, &sweep->streams))
		queue_delayed_work(rds_workqueue, &sweep->work, kind->period(stream->conn->rn));
}

/* The stream is locked and has a link, so its connection is still in the table. */
static inline void rds_sweep_join(struct rds_sweep *sweep, const struct rds_sweep_kind *kind,
				  struct rds_stream *stream)
{
	refcount_inc(&stream->conn->ref);
	rds_sweep_add(sweep, kind, stream);
}

/* For the function that was given to rds_sweep_init(). */
static inline void rds_sweep_run(struct work_struct *work, const struct rds_sweep_kind *kind)
{
	struct rds_sweep *sweep = container_of(to_delayed_work(work), struct rds_sweep, work);
	struct llist_node *node, *next;
	struct rds_stream *stream;
	bool again;

	for (node = llist_del_all(&sweep->streams); node; node = next) {
		next = node->next;
		stream = (void *)node - kind->node_offset;
		rcu_read_lock();
		again = kind->review(stream);
		rcu_read_unlock();
		if (again)
			rds_sweep_add(sweep, kind, stream);
		else
			rds_conn_put(stream->conn);
		cond_resched();
	}
}

static inline void rds_sweep_init(struct rds_sweep *sweep, void (*run)(struct work_struct *work))
{
	init_llist_head(&sweep->streams);
	INIT_DELAYED_WORK(&sweep->work, run);
}

/* Every connection is freed, so the list is empty. */
static inline void rds_sweep_exit(struct rds_sweep *sweep)
{
	cancel_delayed_work_sync(&sweep->work);
}

#endif /* _RDS_SWEEP_H */
