/* SPDX-License-Identifier: GPL-2.0 */
/* What a socket has yet to read. */
#ifndef _RDS_RCVQ_H
#define _RDS_RCVQ_H

#include "../conn/cong.h"
#include "../mem/mem.h"

struct rds_sock;

/**
 * struct rds_rcvq - the three receive queues of a socket
 * @port: its congestion
 * @lock: guards the rest; taken from softirq
 * @notices: unread statuses of operations
 * @cookies: unread completions of zero-copy sends
 * @queue: unread datagrams
 * @bytes: their payload
 * @truesize: the memory that they occupy
 * @nr_queued: counts the datagrams, so that events can take their turn
 * @nr_read: and those that have left
 * @nr_notices: the entries of @notices and @cookies
 * @charge: covers the memory of all three queues
 * @pressure: on its user and cgroup, when it last looked
 * @review: looks again, while that holds its senders back
 * @refused: it has stalled a stream, or sent a datagram back
 * @stalling: it has done the first
 * @closed: takes no more
 */
struct rds_rcvq {
	struct rds_port port;
	spinlock_t lock; /* see above */
	struct list_head notices;
	struct list_head cookies;
	struct list_head queue;
	u64 bytes;
	u64 truesize;
	u32 nr_queued;
	u32 nr_read;
	unsigned int nr_notices;
	struct rds_charge charge;
	enum rds_pressure pressure;
	struct delayed_work review;
	bool refused;
	bool stalling;
	bool closed;
};

extern const struct rds_port_ops rds_rcvq_port_ops;

void rds_rcvq_init(struct rds_sock *rs);
void rds_rcvq_close(struct rds_sock *rs);
unsigned int rds_rcvq_next_size(struct rds_sock *rs);
u64 rds_rcvq_bytes(struct rds_sock *rs);
bool rds_rcvq_admits_notice(struct rds_sock *rs);

/* For the one reader */
struct rds_message *rds_rcvq_peek(struct rds_sock *rs);
void rds_rcvq_consume(struct rds_sock *rs, struct rds_message *msg);
struct rds_notice *rds_rcvq_next_notice(struct rds_sock *rs, struct list_head *list,
					struct rds_notice *after);
void rds_rcvq_consume_notice(struct rds_sock *rs, struct rds_notice *notice);

#endif /* _RDS_RCVQ_H */
