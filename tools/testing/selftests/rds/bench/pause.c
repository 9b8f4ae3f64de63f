// SPDX-License-Identifier: GPL-2.0
/* The longest that any of several connections keeps a request waiting.
 *
 *	rds_pause serve LOCAL PEER CONNECTIONS
 *	rds_pause ask LOCAL PEER CONNECTIONS GAP_MS
 *
 * Each connection has a type of service of its own, and one numbered request at
 * a time; the next follows GAP_MS after the reply. The clock runs from "ready"
 * until SIGUSR1, and then until the last reply.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/param.h>
#include <time.h>

#include "util.h"

#define FIRST_PORT	3000
#define MAX_CONNECTIONS	256
#define WARM_UP_ROUNDS	3

struct connection {
	int fd;
	union addr peer;
	uint64_t number;	/* of the request that is out, or comes next */
	uint64_t since_us;	/* when that was sent, or the last one answered */
	bool waiting;
};

static struct connection connections[MAX_CONNECTIONS];
static unsigned int count;
static atomic_bool stopping;
static int epoll_fd;

static uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000ULL + now.tv_nsec / 1000;
}

static void open_all(const char *local_name, const char *peer_name)
{
	epoll_fd = epoll_create1(0);
	for (unsigned int tos = 0; tos < count; tos++) {
		union addr local = addr_parse(local_name, FIRST_PORT + tos);
		struct connection *c = &connections[tos];
		struct epoll_event event = { EPOLLIN, { .ptr = c } };

		c->fd = rds_open(&local);
		c->peer = addr_parse(peer_name, FIRST_PORT + tos);
		rds_set_tos(c->fd, tos);
		if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, c->fd, &event))
			err(EXIT_FAILURE, "epoll_ctl");
	}
}

static void put(struct connection *c)
{
	uint64_t data[8] = { c->number };

	if (sendto(c->fd, data, sizeof(data), 0, &c->peer.sa, addr_len(&c->peer)) < 0)
		err(EXIT_FAILURE, "send");
}

/* Return: how many connections in @events have received their number. */
static int get(struct epoll_event *events, int timeout_ms)
{
	int n = epoll_wait(epoll_fd, events, MAX_CONNECTIONS, timeout_ms);
	uint64_t data[8];

	if (n < 0 && errno != EINTR)
		err(EXIT_FAILURE, "epoll_wait");
	for (int i = 0; i < n; i++) {
		struct connection *c = events[i].data.ptr;

		if (recv(c->fd, data, sizeof(data), MSG_DONTWAIT) != sizeof(data))
			err(EXIT_FAILURE, "receive");
		if (data[0] != c->number)
			errx(EXIT_FAILURE, "TOS %td: got number %ju, not %ju", c - connections,
			     (uintmax_t)data[0], (uintmax_t)c->number);
	}
	return MAX(n, 0);
}

static void serve(void)
{
	struct epoll_event events[MAX_CONNECTIONS];

	puts("ready");
	for (;;) {
		for (int n = get(events, -1); n--;) {
			struct connection *c = events[n].data.ptr;

			put(c);
			c->number++;
		}
	}
}

/* Return: whether any request is out. */
static bool send_due(uint64_t gap_us)
{
	uint64_t now = now_us(), patience_us = patience_ms() * 1000ULL;
	bool waiting = false;

	for (struct connection *c = connections; c < connections + count; c++) {
		if (c->waiting && now > c->since_us + patience_us)
			errx(EXIT_FAILURE, "TOS %td: no reply", c - connections);
		if (!c->waiting && !stopping && now >= c->since_us + gap_us) {
			c->since_us = now_us();
			c->waiting = true;
			put(c);
		}
		waiting |= c->waiting;
	}
	return waiting;
}

static void stop(int signal)
{
	stopping = true;
}

static void ask(unsigned int gap_ms)
{
	uint64_t longest_us = 0, total_us = 0, requests = 0;
	struct epoll_event events[MAX_CONNECTIONS];
	unsigned int cold = count;

	signal(SIGUSR1, stop);
	while (send_due(gap_ms * 1000ULL) || !stopping) {
		int n = get(events, gap_ms / 8 + 1);
		uint64_t now = now_us();

		while (n--) {
			struct connection *c = events[n].data.ptr;

			if (!cold) {
				longest_us = MAX(longest_us, now - c->since_us);
				total_us += now - c->since_us;
				requests++;
			}
			c->since_us = now;
			c->waiting = false;
			if (++c->number == WARM_UP_ROUNDS && !--cold)
				puts("ready");
		}
	}
	if (!requests)
		errx(EXIT_FAILURE, "stopped too early");
	printf("done requests=%ju mean_us=%ju longest_us=%ju\n", (uintmax_t)requests,
	       (uintmax_t)(total_us / requests), (uintmax_t)longest_us);
}

int main(int argc, char **argv)
{
	bool serving = argc == 5 && !strcmp(argv[1], "serve");

	if (!serving && (argc != 6 || strcmp(argv[1], "ask")))
		errx(EXIT_USAGE, "usage: rds_pause serve LOCAL PEER CONNECTIONS\n"
		     "       rds_pause ask LOCAL PEER CONNECTIONS GAP_MS");
	count = parse_number(argv[4], MAX_CONNECTIONS) ?: 1;
	setlinebuf(stdout);
	open_all(argv[2], argv[3]);
	if (serving)
		serve();
	else
		ask(parse_number(argv[5], 60000));
	return EXIT_SUCCESS;
}
