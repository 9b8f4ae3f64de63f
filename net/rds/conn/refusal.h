/* SPDX-License-Identifier: GPL-2.0 */
/* A full port refuses datagrams, and their sender holds them. See refusal.c. */
#ifndef _RDS_REFUSAL_H
#define _RDS_REFUSAL_H

#include <linux/rbtree.h>
#include <net/rds/message.h>

/**
 * struct rds_refusal - a port whose datagrams a stream discards
 * @node: in the tree of its set
 * @next: the next newer one, or NULL
 * @seq: the first datagram that was discarded
 * @port: our port
 */
struct rds_refusal {
	struct rb_node node;
	struct rds_refusal *next;
	u64 seq;
	u16 port;
};

/**
 * struct rds_refusals - those that the peer has not confirmed; moved by assignment
 * @by_port: all of them
 * @oldest: the same as a list, or NULL
 * @newest: its end, if it is not empty
 * @untold: the first that the present link has not announced, or NULL
 */
struct rds_refusals {
	struct rb_root by_port;
	struct rds_refusal *oldest;
	struct rds_refusal *newest;
	struct rds_refusal *untold;
};

/**
 * struct rds_hold - the datagrams that wait for one full port of the peer
 * @node: in the stream's tree
 * @queue: those that have no number, in order for each source port
 * @returned: older ones that have given theirs up, until @nr_out is 0
 * @nr_out: refused ones that are still among the stream's unacknowledged
 * @port: the peer's port
 */
struct rds_hold {
	struct rb_node node;
	struct list_head queue;
	struct list_head returned;
	unsigned int nr_out;
	u16 port;
};

/* refusal.c; the stream is locked, if the set has one */
bool rds_refusals_cover(const struct rds_refusals *set, u16 port);
void rds_refusals_add(struct rds_refusals *set, struct rds_refusal *refusal);
void rds_refusals_confirm(struct rds_refusals *set, u64 seq);
void rds_refusals_free(struct rds_refusals *set);

/* hold.c; the stream is locked */
struct rds_hold *rds_hold_from(const struct rds_stream *stream, u32 port);
int rds_hold_begin(struct rds_stream *stream, u16 port, u64 seq);
void rds_hold_return(struct rds_stream *stream, struct rds_message *msg);
bool rds_hold_divert(struct rds_stream *stream, struct rds_message *msg);
void rds_hold_remove(struct rds_stream *stream, struct rds_message *msg);

/* For the worker */
long rds_hold_review(struct rds_stream *stream);

#endif /* _RDS_REFUSAL_H */
