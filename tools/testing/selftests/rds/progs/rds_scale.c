// SPDX-License-Identifier: GPL-2.0
/* Time each of many sockets or connections: rds_scale LOCAL PEER STEP...
 *
 * All that the steps make stays until the program ends. Each prints the median
 * time of an item, which a busy host disturbs less than the mean. "dump" and
 * "calls" are for the benchmark, whose clock counts instructions, and print the mean.
 */
#include <arpa/inet.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <time.h>
#include <unistd.h>

#include "genl.h"
#include "script.h"

#define NR_TOS		250
#define TCP_PORT	16385

static union addr local, peer;
static unsigned int nr_connections;

static uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

static int compare(const void *a, const void *b)
{
	return (*(uint64_t *)a > *(uint64_t *)b) - (*(uint64_t *)a < *(uint64_t *)b);
}

static void measure(const struct step *step, void (*item)(void))
{
	size_t count = step_number(step, "count", 1);
	uint64_t *times = xzalloc((count + 1) * sizeof(*times));

	for (size_t i = 0; i < count; i++) {
		times[i] = now_us();
		item();
		times[i] = now_us() - times[i];
	}
	qsort(times, count, sizeof(*times), compare);
	printf("%s %s_us=%llu\n", step->verb->name, step_text(step, "as", "median"),
	       (unsigned long long)times[count / 2]);
	free(times);
}

static void ping(int fd, const union addr *to)
{
	if (sendto(fd, NULL, 0, 0, &to->sa, addr_len(to)) < 0 || recv(fd, NULL, 0, 0) < 0)
		err(EXIT_FAILURE, "ping");
}

static void one_socket(void)
{
	rds_open(&local);
}

static union addr addr_plus(union addr addr, unsigned int count)
{
	addr.v4.sin_addr.s_addr = htonl(ntohl(addr.v4.sin_addr.s_addr) + count);
	return addr;
}

/* Each type of service from each of the addresses that follow LOCAL. */
static int next_connection(void)
{
	union addr from = addr_plus(local, nr_connections / NR_TOS);
	int fd = rds_open(&from);

	rds_set_tos(fd, nr_connections % NR_TOS);
	set_receive_timeout(fd, patience_ms());
	return fd;
}

static void one_connection(void)
{
	ping(next_connection(), &peer);
	nr_connections++;
}

static void one_round_trip(void)
{
	static int fd;

	if (!fd) {
		fd = rds_open(&local);
		set_receive_timeout(fd, patience_ms());
	}
	ping(fd, &peer);
}

static void one_refusal(void)
{
	static int fd;

	if (!fd)
		fd = next_connection();
	if (sendto(fd, NULL, 0, 0, &peer.sa, addr_len(&peer)) >= 0 || errno != ENFILE)
		err(EXIT_FAILURE, "a connection past the limit did not give ENFILE");
}

static void do_sockets(const struct step *step)
{
	measure(step, one_socket);
}

static void do_connections(const struct step *step)
{
	measure(step, one_connection);
}

static void do_round_trips(const struct step *step)
{
	measure(step, one_round_trip);
}

static void do_refusals(const struct step *step)
{
	measure(step, one_refusal);
}

/* A datagram to each of the addresses that follow PEER. Then the dialling dies down. */
static void do_absent(const struct step *step)
{
	int fd = rds_open(&local);

	for (unsigned int i = 0; i < step_number(step, "count", 1); i++) {
		union addr to = addr_plus(peer, i);

		if (sendto(fd, NULL, 0, 0, &to.sa, addr_len(&to)) < 0)
			err(EXIT_FAILURE, "sendto");
	}
	sleep(30);
	if (step_number(step, "close", 0)) {
		close(fd);
		sleep(60);
	}
}

static void print_mean(uint64_t since_us, uint64_t count)
{
	printf("ns=%llu\n", (unsigned long long)((now_us() - since_us) * 1000 / count));
}

static void do_dump(const struct step *step)
{
	const char *of = step_need(step, "of");
	uint8_t cmd = !strcmp(of, "sockets") ? RDS_CMD_SOCK_GET :
		      !strcmp(of, "paths") ? RDS_CMD_PATH_GET : RDS_CMD_CONN_GET;
	uint64_t count = 0, start = 0;
	uint16_t family = genl_open();

	/* The first dump pays for the program's page faults. */
	for (int pass = 0; pass < 2; pass++) {
		start = now_us();
		genl_request(family, cmd, NLM_F_DUMP, 0, NULL, 0);
		for (count = 0; genl_next_entry(); count++)
			;
	}
	if (count < step_number(step, "count", 1))
		errx(EXIT_FAILURE, "only %llu entries", (unsigned long long)count);
	print_mean(start, count);
}

/* A silent TCP stream to the listener of PEER, from each address that follows LOCAL. */
static void do_calls(const struct step *step)
{
	uint64_t count = step_number(step, "count", 1), start = now_us();
	union addr to = addr_with_port(&peer, TCP_PORT);

	/* On one CPU, the listener then deals with each before the next is made. */
	if (sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){}))
		err(EXIT_FAILURE, "sched_setscheduler");
	for (unsigned int i = 0; i < count; i++) {
		union addr from = addr_plus(local, i);
		int fd = socket(AF_INET, SOCK_STREAM, 0);

		if (fd < 0 || bind(fd, &from.sa, addr_len(&from)) ||
		    connect(fd, &to.sa, addr_len(&to)))
			err(EXIT_FAILURE, "call");
	}
	print_mean(start, count);
}

static void do_pause(const struct step *step)
{
	script_pause(step, NULL);
}

static const struct verb verbs[] = {
	{ "sockets", "count as", do_sockets },
	{ "connections", "count as", do_connections },
	{ "round-trips", "count as", do_round_trips },
	{ "refusals", "count as", do_refusals },
	{ "absent", "count close", do_absent },
	{ "dump", "of count", do_dump },
	{ "calls", "count", do_calls },
	{ "pause", "at", do_pause },
	{}
};

int main(int argc, char **argv)
{
	struct rlimit files = { 65536, 65536 };

	if (argc < 4)
		errx(EXIT_USAGE, "usage: rds_scale LOCAL PEER STEP...");
	if (setrlimit(RLIMIT_NOFILE, &files))
		err(EXIT_FAILURE, "RLIMIT_NOFILE");
	local = addr_parse(argv[1], 0);
	peer = addr_parse(argv[2], 0);
	script_run(verbs, argc - 3, argv + 3);
	return EXIT_SUCCESS;
}
