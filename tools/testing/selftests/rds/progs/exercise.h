/* SPDX-License-Identifier: GPL-2.0 */
/* The parts of rds_exercise: the threads, and the calls that they draw from. */
#ifndef RDS_SELFTEST_EXERCISE_H
#define RDS_SELFTEST_EXERCISE_H

#include <pthread.h>
#include <stdatomic.h>

#include "datagram.h"

#define NR_SLOTS	8
#define MAX_THREADS	16
#define MAX_PAYLOAD	70000
#define MAX_ERRORS	14

struct thread {
	pthread_t id;
	unsigned int index;
	uint64_t random;
	uint32_t next_number;		/* of a datagram */
	uint32_t next_token;		/* of an operation */
	atomic_ullong calls;
	atomic_uint call;		/* the one that it is making */
	atomic_bool ended;
	uint8_t buffer[MAX_PAYLOAD];
};

struct call {
	const char *name;
	unsigned int weight;
	/* Returns what the system call did. */
	long (*make)(struct thread *thread, unsigned int slot);
	int errors[MAX_ERRORS];		/* all that the manual allows */
};

struct setup {
	uint32_t seed;
	uint16_t first_port;
	unsigned int nr_threads;
	union addr local[2], peer[2];	/* IPv4, then IPv6 */
	union addr absent;
	struct thread *threads;
};

struct totals {
	atomic_ullong sent, received, from_peer, operations;
};

extern struct setup setup;
extern struct totals totals;
extern const struct call calls[];

/* A number below @limit, from the thread's own sequence. */
uint32_t draw(struct thread *thread, uint32_t limit);

#define failure(format, ...) \
	errx(EXIT_FAILURE, "seed %u: " format, setup.seed, ##__VA_ARGS__)

void calls_begin(void);
void calls_end(void);

#endif
