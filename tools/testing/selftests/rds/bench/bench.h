/* SPDX-License-Identifier: GPL-2.0 */
/* The benchmark. Work is done in rounds: a window of messages, and a reply. */
#ifndef RDS_BENCH_H
#define RDS_BENCH_H

#include "marks.h"
#include "util.h"

enum workload {
	WORK_RTT,
	WORK_STREAM,
	WORK_MMSG,
	WORK_READ,
	WORK_WRITE,
	WORK_DATABASE,
	WORK_SPREAD,
	WORK_LONE,
	WORK_MIXED,
	WORK_SHARES,
	NR_WORKLOADS
};

#define MAX_WINDOW	256U
#define MAX_PAIRS	32
/* Several windows, so that neither buffer is what is measured. */
#define SOCKET_BUFFER	(4 << 20)

struct job {
	enum workload workload;
	union addr client, server;
	const char *server_netns;
	unsigned int size;
	unsigned int window;		/* messages in a round */
	unsigned int rounds;
	unsigned int busy_us;		/* SO_BUSY_POLL */
	unsigned int sockets;		/* of each thread; rounds take turns */
	unsigned int connections;	/* over which the sockets are spread */
	uint16_t ports[MAX_PAIRS];	/* of the pairs of sockets that compete */
	unsigned int nr_ports;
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

/* WORK_MIXED and WORK_SHARES have no rounds, and both ends in one process. */
void sharing_run(const struct job *job, unsigned int count);

uint64_t now_ns(void);
void enter_server_netns(const struct job *job);

#endif
