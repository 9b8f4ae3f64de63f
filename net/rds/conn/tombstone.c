// SPDX-License-Identifier: GPL-2.0
/*
 * A peer that missed our last ack resends, however much later. A tombstone
 * keeps just enough of a removed connection to know that as a duplicate.
 */

#include <kunit/visibility.h>
#include <linux/rhashtable.h>
#include <linux/slab.h>

#include "conn.h"

struct rds_tombstone {
	struct rds_conn_key key;
	struct rhash_head node;
	struct list_head list;
	struct rcu_head rcu;
	u32 memo;
	u8 width;
	u8 nr_lanes;
	struct {
		struct rds_rx_seq present, past;
	} rx_seq[] __counted_by(nr_lanes);
};

static const struct rhashtable_params tomb_params = {
	.key_offset		= offsetof(struct rds_tombstone, key),
	.key_len		= sizeof(struct rds_conn_key),
	.head_offset		= offsetof(struct rds_tombstone, node),
	.automatic_shrinking	= true,
};

static struct rds_tombstone *tomb_find(struct rds_net *rn,
				       const struct rds_conn_key *key)
{
	lockdep_assert_held(&rn->conn_lock);
	return rhashtable_lookup_fast(&rn->tomb_table, key, tomb_params);
}

static void tomb_remove(struct rds_net *rn, struct rds_tombstone *tomb)
{
	unsigned int i;

	for (i = 0; i < tomb->nr_lanes; i++) {
		rds_rx_seq_free(&tomb->rx_seq[i].present);
		rds_rx_seq_free(&tomb->rx_seq[i].past);
	}
	rhashtable_remove_fast(&rn->tomb_table, &tomb->node, tomb_params);
	list_del(&tomb->list);
	rn->nr_tombs--;
	kfree_rcu(tomb, rcu);
}

static struct rds_tombstone *tomb_oldest(struct rds_net *rn)
{
	return list_first_entry(&rn->tombs, struct rds_tombstone, list);
}

/* The lanes that @tomb has space for. */
#define for_each_kept(s, conn, tomb)					\
	for (struct rds_stream *__s = (conn)->streams;			\
	     __s && __s->index < (tomb)->nr_lanes && (s = __s); __s = __s->next)

static bool tomb_add(struct rds_conn *conn, unsigned int nr_lanes)
{
	struct rds_net *rn = conn->rn;
	struct rds_tombstone *tomb;
	struct rds_stream *stream;

	tomb = kzalloc_flex(*tomb, rx_seq, nr_lanes);
	if (!tomb)
		return false;

	tomb->key = conn->key;
	tomb->memo = conn->memo;
	tomb->width = conn->width;
	tomb->nr_lanes = nr_lanes;
	for_each_kept(stream, conn, tomb) {
		tomb->rx_seq[stream->index].present = stream->rx;
		tomb->rx_seq[stream->index].past = stream->past_rx;
	}

	if (rhashtable_insert_fast(&rn->tomb_table, &tomb->node, tomb_params)) {
		kfree(tomb);
		return false;
	}
	for_each_kept(stream, conn, tomb) {
		stream->rx.refusals = (struct rds_refusals){};
		stream->past_rx.refusals = (struct rds_refusals){};
		stream->rx.ledger = NULL;
		stream->past_rx.ledger = NULL;
	}
	list_add_tail(&tomb->list, &rn->tombs);
	rn->nr_tombs++;
	return true;
}

static void note_loss(struct rds_net *rn)
{
	rds_stat_inc(rn, tombstone_evicted);
	WRITE_ONCE(rn->tombs_lost, true);
}

/* Every path of @conn is dead, so nothing else touches it. */
void rds_tomb_leave(struct rds_conn *conn)
{
	struct rds_net *rn = conn->rn;
	const struct rds_stream *stream;
	unsigned int needed = 0;

	lockdep_assert_held(&rn->conn_lock);

	rds_for_each_stream(stream, conn)
		if (stream->resend_possible || stream->past_rx.incarnation)
			needed = max_t(u8, stream->index + 1, conn->trans->nr_lanes);
	if (!needed)
		return;

	if (tomb_add(conn, needed))
		rds_stat_inc(rn, tombstone_created);
	else
		note_loss(rn);

	while (rn->nr_tombs > rds_sysctl(rn, max_tombstones)) {
		tomb_remove(rn, tomb_oldest(rn));
		note_loss(rn);
	}
}

/* Return: the lanes of which a new connection is to be told; 0 if none. */
unsigned int rds_tomb_nr_lanes(struct rds_net *rn, const struct rds_conn_key *key)
{
	const struct rds_tombstone *tomb = tomb_find(rn, key);

	return tomb ? tomb->nr_lanes : 0;
}

/* Give a connection that is not yet published what its forerunner knew. */
void rds_tomb_restore(struct rds_conn *conn)
{
	const struct rds_tombstone *tomb = tomb_find(conn->rn, &conn->key);
	struct rds_stream *stream;

	if (!tomb)
		return;

	conn->peer_incarnation = tomb->rx_seq[0].present.incarnation;
	conn->memo = tomb->memo;
	rds_manager_set_width(conn, min(tomb->width, conn->trans->nr_lanes));
	for_each_kept(stream, conn, tomb) {
		stream->rx = tomb->rx_seq[stream->index].present;
		stream->past_rx = tomb->rx_seq[stream->index].past;
		stream->resend_possible = true;
	}
}

/* @conn is published, and so owns what rds_tomb_restore() has given it. */
void rds_tomb_succeed(struct rds_conn *conn)
{
	struct rds_tombstone *tomb = tomb_find(conn->rn, &conn->key);
	struct rds_stream *stream;

	if (!tomb)
		return;
	for_each_kept(stream, conn, tomb)
		memset(&tomb->rx_seq[stream->index], 0, sizeof(*tomb->rx_seq));
	tomb_remove(conn->rn, tomb);
}

void rds_tomb_forget(struct rds_net *rn, const struct rds_conn_key *key)
{
	struct rds_tombstone *tomb = tomb_find(rn, key);

	if (tomb)
		tomb_remove(rn, tomb);
}
EXPORT_SYMBOL_IF_KUNIT(rds_tomb_forget);

int rds_tomb_net_init(struct rds_net *rn)
{
	INIT_LIST_HEAD(&rn->tombs);
	return rhashtable_init(&rn->tomb_table, &tomb_params);
}

void rds_tomb_net_exit(struct rds_net *rn)
{
	while (rn->nr_tombs)
		tomb_remove(rn, tomb_oldest(rn));
	rhashtable_destroy(&rn->tomb_table);
}
