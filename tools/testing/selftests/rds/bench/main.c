// SPDX-License-Identifier: GPL-2.0
/* What an operation costs. Without arguments, it lists its options. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "bench.h"

#define WINDOW_BYTES	(512U * 1024)
#define MAX_THREADS	32
#define MAX_SOCKETS	10000
/* Closing the server's sockets would cancel its last reply. */
#define LINGER_US	500000

static const char usage[] =
"usage: rds_bench [OPTION...] WORKLOAD CLIENT_ADDRESS SERVER_ADDRESS\n"
"\n"
"Workloads:\n"
"  rtt          a message, and a reply of the same size\n"
"  stream       up to 256 messages or 512 KiB, and a reply of one byte\n"
"  mmsg         the same with sendmmsg() and recvmmsg()\n"
"  read, write  the client offers a region; the server transfers, and replies\n"
"  database     requests of 256 bytes, eight outstanding, for reads and writes in turn\n"
"  spread       a message on each socket, and one reply\n"
"  lone         a message every 200 us from CPU 0 to CPU 1; needs root\n"
"  mixed        64-byte round trips on the second port, a stream on the first\n"
"  shares       a stream on each port\n"
"\n"
"  -r ROLE      client or server; give both the same options, and start the\n"
"               server first. Without it, both run on this host\n"
"  -N PATH      the server's network namespace\n"
"  -t NAME      rdma (default), tcp, or verbs for bare SENDs without RDS\n"
"  -s BYTES     size of a message or transfer (64)\n"
"  -n COUNT     operations to time, for each thread (10000)\n"
"  -k SOCKETS   sockets that take turns, a round each (1)\n"
"  -c COUNT     RDMA connections that take turns, by type of service (1). Each\n"
"               further 256 come from the next IPv4 address of the client\n"
"  -j THREADS   senders at once, with sockets of their own (1)\n"
"  -b USEC      busy polling\n"
"  -m SECONDS   then rest, and report the memory of each end of a connection\n"
"  -p PORT,...  for mixed and shares, which run on one host and take -N, -t,\n"
"               -s and -n besides\n"
"\n"
"Prints operations=COUNT, ns=NANOSECONDS for each, and with -m, kib=KIBIBYTES.\n"
"mixed prints the round trips' median and p99, and the time for a message of the\n"
"stream alone and beside them. shares prints spread=PERCENT, by which the largest\n"
"share exceeds the smallest.";

static const char * const workload_names[NR_WORKLOADS] = {
	[WORK_RTT] = "rtt",
	[WORK_STREAM] = "stream",
	[WORK_MMSG] = "mmsg",
	[WORK_READ] = "read",
	[WORK_WRITE] = "write",
	[WORK_DATABASE] = "database",
	[WORK_SPREAD] = "spread",
	[WORK_LONE] = "lone",
	[WORK_MIXED] = "mixed",
	[WORK_SHARES] = "shares",
};

static struct job job = { .size = 64, .sockets = 1, .connections = 1 };
static const struct engine *engine = &socket_engine;
static unsigned int operations = 10000, threads = 1, warm_rounds, timed_rounds, rest_seconds;
static const char *role;

static void *ends[MAX_THREADS];
static pthread_barrier_t warm;
static uint64_t started_ns;

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

void enter_server_netns(const struct job *job)
{
	if (job->server_netns && setns(open(job->server_netns, O_RDONLY), CLONE_NEWNET))
		err(EXIT_FAILURE, "enter %s", job->server_netns);
}

/* Unlike MemFree, this includes the pages on each CPU's own free lists. */
static long free_kib(void)
{
	FILE *file = fopen("/proc/zoneinfo", "r");
	long pages = 0, count;
	char line[256];

	if (!file)
		err(EXIT_FAILURE, "/proc/zoneinfo");
	while (fgets(line, sizeof(line), file))
		if (sscanf(line, " pages free %ld", &count) == 1 ||
		    sscanf(line, " count: %ld", &count) == 1)
			pages += count;
	fclose(file);
	return pages * (getpagesize() / 1024);
}

static void *client_thread(void *end)
{
	unsigned int round = 0;

	while (round < warm_rounds)
		engine->client_round(end, round++);
	if (pthread_barrier_wait(&warm) == PTHREAD_BARRIER_SERIAL_THREAD) {
		meter_mark(MARK_START);
		started_ns = now_ns();
	}
	pthread_barrier_wait(&warm);
	while (round < job.rounds)
		engine->client_round(end, round++);
	return NULL;
}

static void *server_thread(void *end)
{
	for (unsigned int round = 0; round < job.rounds; round++)
		engine->server_round(end, round);
	return NULL;
}

static void open_ends(bool server)
{
	for (unsigned int i = 0; i < threads; i++)
		ends[i] = engine->open(&job, server, i);
}

static void run_threads(void *(*run)(void *end))
{
	pthread_t others[MAX_THREADS];

	for (unsigned int i = 1; i < threads; i++) {
		errno = pthread_create(&others[i], NULL, run, ends[i]);
		if (errno)
			err(EXIT_FAILURE, "pthread_create");
	}
	run(ends[0]);
	for (unsigned int i = 1; i < threads; i++)
		pthread_join(others[i], NULL);
}

static void run_server(int ready_fd)
{
	enter_server_netns(&job);
	open_ends(true);
	dprintf(ready_fd, "ready\n");
	run_threads(server_thread);
	sleep(rest_seconds);
	usleep(LINGER_US);
}

static void run_client(void)
{
	unsigned int link_ends = job.connections * (role ? 1 : 2);
	uint64_t count = (uint64_t)timed_rounds * job.window * threads, ns;
	long free_before;

	open_ends(false);
	pthread_barrier_init(&warm, NULL, threads);
	free_before = free_kib();
	run_threads(client_thread);
	ns = now_ns() - started_ns;
	meter_mark(MARK_STOP);
	printf("operations=%llu\nns=%.0f\n", (unsigned long long)count, (double)ns / count);
	if (rest_seconds) {
		sleep(rest_seconds);
		printf("kib=%ld\n", (free_before - free_kib()) / link_ends);
	}
}

static int run_both(void)
{
	int ready[2], status;
	char byte;
	pid_t pid;

	if (pipe(ready))
		err(EXIT_FAILURE, "pipe");
	pid = fork();
	if (pid < 0)
		err(EXIT_FAILURE, "fork");
	if (!pid) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		run_server(ready[1]);
		return EXIT_SUCCESS;
	}

	close(ready[1]);
	if (read(ready[0], &byte, 1) == 1)
		run_client();
	return waitpid(pid, &status, 0) < 0 || status ? EXIT_FAILURE : EXIT_SUCCESS;
}

static unsigned int parse_count(const char *text, unsigned int max)
{
	unsigned int count = parse_number(text, max);

	if (!count)
		errx(EXIT_USAGE, "a size or count cannot be 0");
	return count;
}

static void parse_ports(char *list)
{
	while (list) {
		if (job.nr_ports == MAX_PAIRS)
			errx(EXIT_USAGE, "too many ports");
		job.ports[job.nr_ports++] = parse_count(strsep(&list, ","), UINT16_MAX);
	}
}

static void plan(void)
{
	job.window = job_streams(&job) ? WINDOW_BYTES / job.size : 1;
	job.window = MIN(MAX(job.window, 1), MAX_WINDOW);
	job.sockets = MAX(job.sockets, job.connections);
	if (job.workload == WORK_SPREAD)
		job.window = job.sockets;
	timed_rounds = howmany(operations, job.window);
	/* Every connection comes up before the clock starts. */
	warm_rounds = MAX(timed_rounds / 4 + 1, job.connections);
	if (job.workload == WORK_SPREAD)
		warm_rounds = job.sockets + timed_rounds / 4 + 1;
	job.rounds = warm_rounds + timed_rounds;
}

static void parse(int argc, char **argv)
{
	const char *transport = "rdma";
	int option;

	while ((option = getopt(argc, argv, "r:N:t:s:n:k:c:j:b:m:p:")) != -1) {
		switch (option) {
		case 'r':
			role = optarg;
			break;
		case 'N':
			job.server_netns = optarg;
			break;
		case 't':
			transport = optarg;
			break;
		case 's':
			job.size = parse_count(optarg, RDS_MAX_DATAGRAM);
			break;
		case 'n':
			operations = parse_count(optarg, INT_MAX);
			break;
		case 'k':
			job.sockets = parse_count(optarg, MAX_SOCKETS);
			break;
		case 'c':
			job.connections = parse_count(optarg, MAX_SOCKETS);
			break;
		case 'j':
			threads = parse_count(optarg, MAX_THREADS);
			break;
		case 'b':
			job.busy_us = parse_count(optarg, INT_MAX);
			break;
		case 'm':
			rest_seconds = parse_count(optarg, 3600);
			break;
		case 'p':
			parse_ports(optarg);
			break;
		default:
			errx(EXIT_USAGE, "%s", usage);
		}
	}
	if (argc - optind != 3 ||
	    (role && strcmp(role, "client") && strcmp(role, "server")))
		errx(EXIT_USAGE, "%s", usage);

	while (strcmp(argv[optind], workload_names[job.workload]))
		if (++job.workload == NR_WORKLOADS)
			errx(EXIT_USAGE, "unknown workload: %s", argv[optind]);
	if (job.workload == WORK_DATABASE && MAX(job.sockets, job.connections) > 1)
		errx(EXIT_USAGE, "each thread of the database has one socket");
	job.client = addr_parse(argv[optind + 1], 0);
	job.server = addr_parse(argv[optind + 2], 0);
	if (!strcmp(transport, "verbs"))
		engine = &verbs_engine;
	setenv("RDS_TRANSPORT", transport, 1);
	plan();
}

int main(int argc, char **argv)
{
	struct rlimit files;

	parse(argc, argv);
	if (!getrlimit(RLIMIT_NOFILE, &files)) {
		files.rlim_cur = files.rlim_max;
		setrlimit(RLIMIT_NOFILE, &files);
	}

	if (job.workload == WORK_MIXED || job.workload == WORK_SHARES)
		sharing_run(&job, operations);
	else if (!role)
		return run_both();
	else if (!strcmp(role, "server"))
		run_server(STDOUT_FILENO);
	else
		run_client();
	return EXIT_SUCCESS;
}
