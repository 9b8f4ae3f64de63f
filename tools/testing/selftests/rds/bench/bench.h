/* SPDX-License-Identifier: GPL-2.0 */
/* The benchmark. Work is done in rounds: a window of messages, and a reply. */
#ifndef RDS_BENCH_H
#define RDS_BENCH_H

#include "util.h"

enum workload {
	WORK_RTT,
	WORK_STREAM,
	WORK_MMSG,
	WORK_READ,
	WORK_WRITE,
	NR_WORKLOADS
};

#define MAX_WINDOW	256U

struct job {
	enum workload workload;
	union addr client, server;
	unsigned int size;
	unsigned int window;		/* messages in a round */
	unsigned int sockets;		/* of each thread; rounds take turns */
	unsigned int connections;	/* over which the sockets are spread */
};

static inline bool job_streams(const struct job *job)
{
	return job->workload == WORK_STREAM || job->workload == WORK_MMSG;
}

/* A way to do the work. Each thread opens an end of its own. */
struct engine {
	/* Once this returns, the server's end can be reached. */
	void *(*open)(const struct job *job, bool server, unsigned int thread);
	void (*client_round)(void *end, unsigned int round);
	void (*server_round)(void *end, unsigned int round);
};

extern const struct engine socket_engine, verbs_engine;

#endif
