/* SPDX-License-Identifier: GPL-2.0 */
/* Datagrams that have found no socket at their port. */
#ifndef _RDS_NO_SOCKET_H
#define _RDS_NO_SOCKET_H

#include <linux/types.h>

#define RDS_NO_SOCKET_RUNS	8

struct rds_stream;

/* Sequence numbers, both included. */
struct rds_run {
	u64 first;
	u64 last;
};

/**
 * struct rds_no_socket - those that a link has brought, and has yet to report
 * @runs: their numbers, oldest first
 * @nr_runs: how many of those are in use
 * @blurred: there were more runs, and the last one stands for them all
 */
struct rds_no_socket {
	struct rds_run runs[RDS_NO_SOCKET_RUNS];
	u8 nr_runs;
	bool blurred;
};

void rds_no_socket_note(struct rds_stream *stream, u64 seq);
void rds_no_socket_receive(struct rds_stream *stream, struct rds_run run, bool certain);

#endif /* _RDS_NO_SOCKET_H */
