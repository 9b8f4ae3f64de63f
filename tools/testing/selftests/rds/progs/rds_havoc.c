// SPDX-License-Identifier: GPL-2.0
/* Disturb a connection at random moments: rds_havoc LOCAL PEER TOS STEP...
 *
 * "reset" and "remove" expect another program to keep traffic flowing, and let
 * some of it through between their blows.
 */
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "control.h"
#include "genl.h"
#include "rxe.h"
#include "script.h"

#define POLL_US		10000
#define DEAF_PORT	4500

static union addr local, peer, absent;
static atomic_uint threads_running;
static uint64_t sockets_each;
static uint8_t tos;

static void doze(unsigned int most_us)
{
	usleep(arc4random_uniform(most_us + 1));
}

static bool is(uint8_t flag)
{
	return connection_flags(&local, &peer, tos) & flag;
}

/* Returns how long it took until the link was up and had brought something. */
static uint64_t await_traffic(void)
{
	uint64_t start = now_ms(), before = counter_read("recv_queued");

	do {
		if (now_ms() - start > (uint64_t)patience_ms())
			errx(EXIT_FAILURE, "the traffic has stopped");
		usleep(POLL_US);
	} while (counter_read("recv_queued") == before ||
		 !is(RDS_INFO_CONNECTION_FLAG_CONNECTED));
	return now_ms() - start;
}

/* Both ends may hit the same link, so go by the links that have come up. The
 * other end may get to all of those first, so also wait for a blow that tells.
 */
static void do_reset(const struct step *step)
{
	uint64_t last = counter_read("link_up") + step_number(step, "count", 1);
	unsigned int within_us = step_number(step, "within", 100) * 1000;
	unsigned long long recovery_ms = await_traffic(), slowest_ms = 0;
	uint64_t felled = counter_read("drop_reset");

	while (counter_read("link_up") < last ||
	       counter_read("drop_reset") == felled) {
		doze(within_us);
		link_reset(&local, &peer, tos);
		/* Aim at the teardown, or at the handshake that follows it. */
		if (!arc4random_uniform(4)) {
			doze(within_us / 4);
			link_reset(&local, &peer, tos);
		}
		recovery_ms = await_traffic();
		slowest_ms = MAX(slowest_ms, recovery_ms);
	}
	printf("done last_ms=%llu slowest_ms=%llu\n", recovery_ms, slowest_ms);
}

/* Return while a handshake is under way, at a random point of it. */
static void start_handshake(void)
{
	uint64_t deadline = now_ms() + patience_ms();

	do {
		if (now_ms() > deadline)
			errx(EXIT_FAILURE, "cannot catch a handshake");
		if (is(RDS_INFO_CONNECTION_FLAG_CONNECTED))
			link_reset(&local, NULL, 0);
		doze(POLL_US);
	} while (!is(RDS_INFO_CONNECTION_FLAG_CONNECTING));
}

static void do_remove(const struct step *step)
{
	unsigned long long removal_ms = 0, recovery_ms = 0, ms;
	unsigned int connecting = 0;

	await_traffic();
	for (uint64_t i = 0; i < step_number(step, "count", 1); i++) {
		uint32_t index = rxe_index();

		doze(10 * POLL_US);
		if (i % 2) {
			start_handshake();
			connecting++;
		}
		ms = now_ms();
		rxe_remove(index);
		ms = now_ms() - ms;
		removal_ms = MAX(removal_ms, ms);

		doze(10 * POLL_US);
		rxe_add();
		ms = await_traffic();
		recovery_ms = MAX(recovery_ms, ms);
	}
	printf("done connecting=%u removal_ms=%llu recovery_ms=%llu\n",
	       connecting, removal_ms, recovery_ms);
}

/* Until SIGUSR1, drain a random third of the four ways out of this host: either
 * transport, from our address or from "endpoint".
 */
static void do_drain(const struct step *step)
{
	static const uint32_t transports[] = { RDS_TRANSPORT_MASK_RDMA, RDS_TRANSPORT_MASK_TCP };
	union addr addrs[] = { local, addr_parse(step_need(step, "endpoint"), 0) };
	struct pollfd stop = { .fd = script_resume_fd(), .events = POLLIN };
	unsigned int within_ms = step_number(step, "within", 100);
	uint16_t family = genl_open();
	bool drained[4] = {};

	puts("ready");
	while (!poll(&stop, 1, arc4random_uniform(within_ms + 1))) {
		for (size_t i = 0; i < ARRAY_SIZE(drained); i++) {
			if (drained[i] == !arc4random_uniform(3))
				continue;
			drained[i] = !drained[i];
			genl_change_drain(family,
					  drained[i] ? RDS_CMD_PATH_DRAIN : RDS_CMD_PATH_RESUME,
					  addrs[i % 2].v4.sin_addr, transports[i / 2]);
		}
	}
}

static void send_or_die(int fd, const union addr *to, size_t len)
{
	static const char data[10000];

	if (sendto(fd, data, len % sizeof(data), 0, &to->sa, addr_len(to)) < 0)
		err(EXIT_FAILURE, "send");
}

static void *short_lives(void *arg)
{
	union addr deaf = addr_with_port(&peer, DEAF_PORT);

	for (uint64_t i = 0; i < sockets_each; i++) {
		int fd = rds_open(&local);

		rds_set_tos(fd, tos);
		send_or_die(fd, &deaf, arc4random());
		send_or_die(fd, &absent, arc4random());
		/* A ping, so that something arrives around the close. */
		send_or_die(fd, &peer, 0);
		doze(POLL_US);
		close(fd);
	}
	threads_running--;
	return arg;
}

static void list(int query, size_t record_size)
{
	size_t count;

	free(rds_get_info(query, record_size, &count));
}

/* Threads open, send and close, while this one resets and lists. */
static void do_sockets(const struct step *step)
{
	absent = addr_parse(step_need(step, "absent"), DEAF_PORT);
	sockets_each = step_number(step, "count", 1);
	threads_running = step_number(step, "threads", 1);
	for (unsigned int i = threads_running; i; i--)
		start_thread(short_lives, NULL);

	while (threads_running) {
		list(RDS_INFO_CONNECTIONS, sizeof(struct rds_info_connection));
		list(RDS_INFO_SOCKETS, sizeof(struct rds_info_socket));
		list(RDS_INFO_SEND_MESSAGES, sizeof(struct rds_info_message));
		list(RDS_INFO_RETRANS_MESSAGES, sizeof(struct rds_info_message));
		list(RDS_INFO_RECV_MESSAGES, sizeof(struct rds_info_message));
		link_reset(&local, NULL, 0);
		doze(20 * POLL_US);
	}
}

static const struct verb verbs[] = {
	{ "reset", "count within", do_reset },
	{ "remove", "count", do_remove },
	{ "drain", "endpoint within", do_drain },
	{ "sockets", "absent threads count", do_sockets },
	{}
};

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(EXIT_USAGE, "usage: rds_havoc LOCAL PEER TOS STEP...");
	local = addr_parse(argv[1], 0);
	peer = addr_parse(argv[2], 0);
	tos = parse_number(argv[3], UINT8_MAX);
	script_run(verbs, argc - 4, argv + 4);
	return EXIT_SUCCESS;
}
