// SPDX-License-Identifier: GPL-2.0
/* The workloads in which pairs of sockets compete for one connection.
 *
 * A stream here has no window: its sender keeps the socket's buffer full.
 */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "bench.h"

#define SMALL		64
#define PAUSE_US	2000
/* For the lanes to come up, for the buffers to fill, and to time a lone stream. */
#define SETTLE_US	300000
#define ALONE_US	1000000

struct pair {
	int client, server;
	union addr to_client, to_server;
	unsigned int size;
	atomic_ulong received;
	atomic_bool stop, ended;
};

/* A stream's progress. */
struct mark {
	uint64_t ns;
	unsigned long received;
};

static struct pair pairs[MAX_PAIRS];

static int open_socket(const union addr *local)
{
	int fd = rds_open(local);

	rds_set_sndbuf(fd, SOCKET_BUFFER);
	rds_set_rcvbuf(fd, SOCKET_BUFFER);
	return fd;
}

static void put(int fd, const union addr *to, const void *data, size_t size)
{
	if (sendto(fd, data, size, 0, &to->sa, addr_len(to)) < 0)
		err(EXIT_FAILURE, "sendto");
}

static size_t get(int fd, void *data, size_t size)
{
	ssize_t len = recv(fd, data, size, 0);

	if (len < 0)
		err(EXIT_FAILURE, "recv");
	return len;
}

/* Both ends of a pair have one port, so both directions take one lane. */
static void open_pairs(const struct job *job)
{
	char byte = 0;
	struct pair *p;

	for (unsigned int i = 0; i < job->nr_ports; i++) {
		pairs[i].to_client = addr_with_port(&job->client, job->ports[i]);
		pairs[i].to_server = addr_with_port(&job->server, job->ports[i]);
		pairs[i].size = job->size;
	}

	/* Mainline hashes the port of the first socket ever bound with a random key. */
	close(rds_open(&job->client));
	for (p = pairs; p < pairs + job->nr_ports; p++)
		p->client = open_socket(&p->to_client);
	enter_server_netns(job);
	for (p = pairs; p < pairs + job->nr_ports; p++)
		p->server = open_socket(&p->to_server);

	for (p = pairs; p < pairs + job->nr_ports; p++) {
		put(p->client, &p->to_server, &byte, 1);
		get(p->server, &byte, 1);
		put(p->server, &p->to_client, &byte, 1);
		get(p->client, &byte, 1);
	}
	usleep(SETTLE_US);
}

/* A datagram starts with its number. The last has nothing else. */
static void *source(void *arg)
{
	struct pair *p = arg;
	unsigned long *data = xzalloc(p->size);

	for (; !p->stop; ++*data)
		put(p->client, &p->to_server, data, p->size);
	put(p->client, &p->to_server, data, sizeof(*data));
	return NULL;
}

static void *sink(void *arg)
{
	struct pair *p = arg;
	unsigned long *data = xzalloc(p->size);

	while (get(p->server, data, p->size) == p->size && *data == p->received)
		p->received++;
	if (!p->stop || *data != p->received)
		errx(EXIT_FAILURE, "a message was lost, damaged or out of order");
	p->ended = true;
	return NULL;
}

static void start_streams(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++) {
		start_thread(sink, &pairs[i]);
		start_thread(source, &pairs[i]);
	}
	usleep(SETTLE_US);
}

/* Leave nothing under way for the next run to find. */
static void stop_streams(unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		pairs[i].stop = true;
	for (unsigned int i = 0; i < count; i++)
		while (!pairs[i].ended)
			usleep(PAUSE_US);
	usleep(SETTLE_US);
}

static struct mark mark(const struct pair *p)
{
	return (struct mark){ now_ns(), p->received };
}

static unsigned long cost_since(const struct pair *p, struct mark start)
{
	struct mark end = mark(p);

	return (end.ns - start.ns) / MAX(end.received - start.received, 1);
}

static void *echo(void *arg)
{
	struct pair *p = arg;
	char data[SMALL];

	for (;;)
		put(p->server, &p->to_client, data, get(p->server, data, SMALL));
	return NULL;
}

static unsigned long round_trip(struct pair *p)
{
	uint64_t start = now_ns();
	char data[SMALL] = {};

	put(p->client, &p->to_server, data, SMALL);
	if (get(p->client, data, SMALL) != SMALL)
		errx(EXIT_FAILURE, "a reply was damaged");
	return now_ns() - start;
}

static int compare(const void *a, const void *b)
{
	unsigned long x = *(const unsigned long *)a, y = *(const unsigned long *)b;

	return (x > y) - (x < y);
}

static unsigned long percentile(const unsigned long *sorted, unsigned int count,
				unsigned int percent)
{
	return sorted[howmany(count * (size_t)percent, 100) - 1];
}

static void run_mixed(unsigned int rounds)
{
	unsigned long *took = xzalloc(rounds * sizeof(*took));
	struct pair *bulk = &pairs[0], *small = &pairs[1];
	struct mark start;

	start_thread(echo, small);
	start_streams(1);
	start = mark(bulk);
	usleep(ALONE_US);
	printf("alone=%lu\n", cost_since(bulk, start));

	start = mark(bulk);
	for (unsigned int i = 0; i < rounds; i++) {
		took[i] = round_trip(small);
		usleep(PAUSE_US);
	}
	printf("beside=%lu\n", cost_since(bulk, start));
	stop_streams(1);

	qsort(took, rounds, sizeof(*took), compare);
	printf("median=%lu\np99=%lu\n", percentile(took, rounds, 50),
	       percentile(took, rounds, 99));
}

static void run_shares(unsigned int streams, unsigned int count)
{
	unsigned long before[MAX_PAIRS], share[MAX_PAIRS], total;

	start_streams(streams);
	for (unsigned int i = 0; i < streams; i++)
		before[i] = pairs[i].received;
	do {
		usleep(10 * PAUSE_US);
		total = 0;
		for (unsigned int i = 0; i < streams; i++) {
			share[i] = pairs[i].received - before[i];
			total += share[i];
		}
	} while (total < (unsigned long)count * streams);
	stop_streams(streams);

	qsort(share, streams, sizeof(*share), compare);
	printf("spread=%lu\n",
	       howmany(100 * (share[streams - 1] - share[0]), MAX(share[0], 1)));
}

void sharing_run(const struct job *job, unsigned int count)
{
	if (job->nr_ports < 2 || job->size <= sizeof(unsigned long))
		errx(EXIT_USAGE, "this workload needs two ports, and more than %zu bytes",
		     sizeof(unsigned long));
	open_pairs(job);
	if (job->workload == WORK_MIXED)
		run_mixed(count);
	else
		run_shares(job->nr_ports, count);
}
