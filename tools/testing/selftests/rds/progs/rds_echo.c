// SPDX-License-Identifier: GPL-2.0
/* One request and one reply at a time, so that nothing else is there to make
 * up for a missed wake-up. Each datagram is peeked at before it is read.
 *
 *	rds_echo LOCAL PEER TOS STEP
 *
 * "serve" answers for ever. "ask" sends "count" requests, or goes on until
 * SIGUSR1, and resets the link after each "reset" of them.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/param.h>

#include "control.h"
#include "script.h"

#define PORT	4400

static union addr local, peer;
static int fd, epoll_fd = -1;
static uint8_t tos;

static void prepare(const struct step *step)
{
	/* Edge-triggered, or epoll would look for itself. */
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };

	fd = rds_open(&local);
	rds_set_tos(fd, tos);
	set_receive_timeout(fd, patience_ms());
	if (step_number(step, "epoll", 0)) {
		epoll_fd = epoll_create1(0);
		if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, fd, &event))
			err(EXIT_FAILURE, "epoll");
	}
	puts("ready");
}

static void put(uint32_t number)
{
	number = htonl(number);
	if (sendto(fd, &number, sizeof(number), 0, &peer.sa, addr_len(&peer)) < 0)
		err(EXIT_FAILURE, "send");
}

static void get(uint32_t number)
{
	int flags = MSG_PEEK | (epoll_fd < 0 ? 0 : MSG_DONTWAIT);
	struct epoll_event event;
	uint32_t peeked, got;

	while (recv(fd, &peeked, sizeof(peeked), flags) != sizeof(peeked))
		if (epoll_fd < 0 || errno != EAGAIN ||
		    epoll_wait(epoll_fd, &event, 1, patience_ms()) != 1)
			err(EXIT_FAILURE, "waiting for number %u", number);
	if (recv(fd, &got, sizeof(got), MSG_DONTWAIT) != sizeof(got))
		err(EXIT_FAILURE, "number %u is gone after a peek", number);
	if (got != peeked || ntohl(got) != number)
		errx(EXIT_FAILURE, "wanted %u, peeked at %u and got %u", number,
		     ntohl(peeked), ntohl(got));
}

static void do_serve(const struct step *step)
{
	prepare(step);
	for (uint32_t number = 0;; number++) {
		get(number);
		put(number);
	}
}

static void do_ask(const struct step *step)
{
	struct pollfd stop = { .fd = script_resume_fd(), .events = POLLIN };
	uint32_t count = step_number(step, "count", UINT32_MAX), done = 0;
	uint32_t reset = step_number(step, "reset", UINT32_MAX) ?: 1;
	unsigned long long slowest = 0, total = 0, ms;
	int gap_ms = step_number(step, "gap", 0);

	prepare(step);
	do {
		ms = now_ms();
		put(done);
		get(done);
		ms = now_ms() - ms;
		slowest = MAX(slowest, ms);
		total += ms;
		if (!done++)
			puts("answered");
		if (done % reset == 0)
			link_reset(&local, &peer, tos);
	} while (done < count && !poll(&stop, 1, gap_ms));
	printf("done count=%u mean_us=%llu slowest_ms=%llu\n", done,
	       total * 1000 / done, slowest);
}

static const struct verb verbs[] = {
	{ "serve", "epoll", do_serve },
	{ "ask", "epoll count reset gap", do_ask },
	{}
};

int main(int argc, char **argv)
{
	if (argc != 5)
		errx(EXIT_USAGE, "usage: rds_echo LOCAL PEER TOS STEP");
	tos = parse_number(argv[3], UINT8_MAX);
	/* A port for each TOS keeps late resends away from a later run. */
	local = addr_parse(argv[1], PORT + tos);
	peer = addr_parse(argv[2], PORT + tos);
	script_run(verbs, 1, argv + 4);
	return EXIT_SUCCESS;
}
