/* SPDX-License-Identifier: GPL-2.0 */
/* Going through a queue of any length, with its lock held for one batch only. */
#ifndef _RDS_WALK_H
#define _RDS_WALK_H

#include <net/rds/message.h>

struct rds_sock;

#define RDS_WALK_BATCH	64

/**
 * struct rds_walk - a walk over one queue; all but @visit start as zero
 * @visit: called for each message, under the queue's lock
 * @next: where the next batch begins, if that is still queued; referenced
 * @last: the newest message of a socket when the walk began; referenced
 * @next_seq: the number that @next had on its stream
 * @first_seq: a stream's messages below this are skipped
 * @seen_seq: and would be, if the walk had to start again
 * @shuffles: the stream's count of them when the last batch ended
 * @end_seq: rds_stream_end_seq() when the walk began; it stops there
 * @batches: how many more a stream may take
 *
 * Call the walk's function until it returns false, which releases all.
 */
struct rds_walk {
	void (*visit)(struct rds_walk *walk, const struct rds_message *msg);
	struct rds_message *next;
	struct rds_message *last;
	u64 next_seq;
	u64 first_seq;
	u64 seen_seq;
	unsigned int shuffles;
	u64 end_seq;
	u64 batches;
};

/* A stream's queues. A port stands for its flow. */
#define RDS_WALK_UNACKED	(-2)
#define RDS_WALK_RESEND		(-1)
#define RDS_WALK_HOLD		0x10000	/* plus the port */

bool rds_walk_stream(struct rds_walk *walk, struct rds_stream *stream, int which);
bool rds_walk_rcvq(struct rds_walk *walk, struct rds_sock *rs);

#endif /* _RDS_WALK_H */
