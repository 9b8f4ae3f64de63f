// SPDX-License-Identifier: GPL-2.0
/* A scripted application: rds_talk LOCAL PEER TOS STEP...
 *
 * A step uses the socket on the local port that "from" names, which is opened
 * on first use, and talks to the port that "port" names; both default to 4000.
 * "to" names another peer. A datagram holds "text", or else "len" zeros.
 * A step that does not go as the script says ends the program with an error.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "control.h"
#include "datagram.h"
#include "script.h"

#define DEFAULT_PORT	4000
#define MAX_DATAGRAM	65536

static union addr local, peer;
static uint8_t tos;
static int sockets[UINT16_MAX + 1];

static int open_socket(uint16_t port, uint8_t its_tos)
{
	union addr addr = addr_with_port(&local, port);
	struct timeval limit = { .tv_sec = patience_ms() / 1000 };
	int fd = rds_open(&addr);

	if (its_tos)
		rds_set_tos(fd, its_tos);
	set_receive_timeout(fd, patience_ms());
	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)))
		err(EXIT_FAILURE, "SO_SNDTIMEO");
	return fd;
}

static int step_socket(const struct step *step)
{
	uint16_t port = step_number(step, "from", DEFAULT_PORT);

	if (!sockets[port])
		sockets[port] = open_socket(port, step_number(step, "tos", tos));
	return sockets[port];
}

static union addr step_peer(const struct step *step)
{
	uint16_t port = step_number(step, "port", DEFAULT_PORT);
	const char *other = step_text(step, "to", NULL);

	return other ? addr_parse(other, port) : addr_with_port(&peer, port);
}

/* With "spread", each datagram goes to the address after the last one's. */
static void step_spread(const struct step *step, union addr *to)
{
	if (step_number(step, "spread", 0))
		to->v4.sin_addr.s_addr = htonl(ntohl(to->v4.sin_addr.s_addr) + 1);
}

/* Returns "none" or the name of the error. */
static const char *try_send(int fd, const union addr *to, const void *data,
			    size_t len, int flags)
{
	if (sendto(fd, data, len, flags, &to->sa, addr_len(to)) < 0)
		return strerrorname_np(errno);
	return "none";
}

static const char *step_send(const struct step *step, const union addr *to, int flags)
{
	size_t len = step_number(step, "len", 0) % (MAX_DATAGRAM + 1);
	const char *text = step_text(step, "text", NULL);
	static char zeros[MAX_DATAGRAM];

	return try_send(step_socket(step), to, text ?: zeros, text ? strlen(text) : len, flags);
}

static void do_open(const struct step *step)
{
	int fd = step_socket(step), rcvbuf = step_number(step, "rcvbuf", 0);

	if (rcvbuf)
		rds_set_rcvbuf(fd, rcvbuf);
	if (step_number(step, "sndbuf", 0))
		rds_set_sndbuf(fd, step_number(step, "sndbuf", 0));
	rds_set_linger(fd, step_number(step, "linger", 0));
}

static void do_close(const struct step *step)
{
	close(step_socket(step));
	sockets[step_number(step, "from", DEFAULT_PORT)] = 0;
}

static void do_cancel(const struct step *step)
{
	union addr to = step_peer(step);

	if (setsockopt(step_socket(step), SOL_RDS, RDS_CANCEL_SENT_TO, &to, addr_len(&to)))
		err(EXIT_FAILURE, "RDS_CANCEL_SENT_TO");
}

/* A region of one page, whose cookie the datagram carries. */
static void do_offer(const struct step *step)
{
	struct rds_get_mr_args args = region_args(pages_alloc(1), 1, NULL, 0);
	union addr to = step_peer(step);
	struct datagram d;

	datagram_out(&d, &to, NULL, 0);
	datagram_add(&d, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	if (sendmsg(step_socket(step), &d.hdr, 0))
		err(EXIT_FAILURE, "offer");
}

static void do_send(const struct step *step)
{
	const char *wanted = step_text(step, "error", "none"), *error;
	int flags = step_number(step, "nowait", 0) ? MSG_DONTWAIT : 0;
	unsigned int gap_ms = step_number(step, "gap", 0);
	union addr to = step_peer(step);

	for (uint64_t count = step_number(step, "count", 1); count; count--) {
		error = step_send(step, &to, flags);
		if (strcmp(error, wanted))
			errx(EXIT_FAILURE, "send: error %s, not %s", error, wanted);
		step_spread(step, &to);
		if (gap_ms)
			usleep(gap_ms * 1000);
	}
}

/* Send until a given error, which must come within "most" datagrams. */
static void do_fill(const struct step *step)
{
	struct pollfd room = { .fd = step_socket(step), .events = POLLOUT };
	uint64_t sent = 0, most = step_number(step, "most", 1000);
	const char *wanted = step_need(step, "error"), *error;
	union addr to = step_peer(step);

	for (;;) {
		error = step_send(step, &to, MSG_DONTWAIT);
		if (!strcmp(error, wanted))
			break;
		if (!strcmp(error, "none")) {
			if (++sent > most)
				errx(EXIT_FAILURE, "no %s after %llu datagrams",
				     wanted, (unsigned long long)most);
			step_spread(step, &to);
		} else if (strcmp(error, "EAGAIN") ||
			   poll(&room, 1, patience_ms()) != 1) {
			errx(EXIT_FAILURE, "fill: error %s, not %s", error, wanted);
		}
	}
	printf("filled sent=%llu\n", (unsigned long long)sent);
}

/* An event loop that gets "error", and tries again at each EPOLLOUT. With "ms"
 * it must still be refused after that time; without, it must get through.
 */
static void do_persist(const struct step *step)
{
	struct epoll_event event = { EPOLLOUT | (step_number(step, "edge", 0) ? EPOLLET : 0), {} };
	int epoll = epoll_create1(0), ms = step_number(step, "ms", 0), wakeups = 0, left;
	const char *wanted = step_need(step, "error"), *error;
	union addr to = step_peer(step);
	uint64_t start = now_ms();

	if (epoll_ctl(epoll, EPOLL_CTL_ADD, step_socket(step), &event))
		err(EXIT_FAILURE, "epoll_ctl");
	for (; !strcmp(error = step_send(step, &to, MSG_DONTWAIT), wanted); wakeups++) {
		if (!wakeups)
			puts("refused");
		left = (ms ?: patience_ms()) - (now_ms() - start);
		if (left <= 0 || epoll_wait(epoll, &event, 1, left) != 1)
			break;
	}
	if (strcmp(error, ms ? wanted : "none"))
		errx(EXIT_FAILURE, "persist: error %s after %d wake-ups", error, wakeups);
	printf("%s wakeups=%d ms=%d\n", ms ? "gave up" : "got through", wakeups,
	       (int)(now_ms() - start));
	close(epoll);
}

static void do_writable(const struct step *step)
{
	struct pollfd room = { .fd = step_socket(step), .events = POLLOUT };

	if (poll(&room, 1, patience_ms()) != 1)
		errx(EXIT_FAILURE, "no POLLOUT");
}

/* The largest datagram, with MSG_ZEROCOPY. */
static void do_lend(const struct step *step)
{
	union addr to = step_peer(step);
	int fd = step_socket(step);
	void *data = xzalloc(RDS_MAX_DATAGRAM);
	uint32_t cookie = 0;
	struct datagram d;

	/* Pages that were never written would be copied. */
	memset(data, 1, RDS_MAX_DATAGRAM);
	rds_set_sndbuf(fd, RDS_MAX_DATAGRAM);
	set_int_option(fd, SOL_SOCKET, SO_ZEROCOPY, 1);
	datagram_out(&d, &to, data, RDS_MAX_DATAGRAM);
	datagram_add(&d, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	if (sendmsg(fd, &d.hdr, MSG_ZEROCOPY) < 0)
		err(EXIT_FAILURE, "lend");
}

static void receive(int fd, const char *text)
{
	char data[MAX_DATAGRAM];
	ssize_t len = recv(fd, data, sizeof(data), 0);

	if (len < 0)
		err(EXIT_FAILURE, "waiting for \"%s\"", text);
	if ((size_t)len != strlen(text) || memcmp(data, text, len))
		errx(EXIT_FAILURE, "got \"%.*s\" (%zd bytes), not \"%s\"",
		     (int)len, data, len, text);
}

static void do_expect(const struct step *step)
{
	for (uint64_t count = step_number(step, "count", 1); count; count--)
		receive(step_socket(step), step_text(step, "text", ""));
}

/* Count the datagrams before the one with "text". */
static void do_find(const struct step *step)
{
	const char *text = step_need(step, "text");
	unsigned int count = 0;
	char data[64];
	ssize_t len;

	for (;; count++) {
		len = recv(step_socket(step), data, sizeof(data), 0);
		if (len < 0)
			err(EXIT_FAILURE, "waiting for \"%s\"", text);
		if ((size_t)len == strlen(text) && !memcmp(data, text, len))
			break;
	}
	printf("found %s after=%u\n", text, count);
}

static void do_drain(const struct step *step)
{
	unsigned int count = 0;

	while (recv(step_socket(step), NULL, 0, MSG_DONTWAIT) >= 0)
		count++;
	if (errno != EAGAIN)
		err(EXIT_FAILURE, "drain");
	printf("drained received=%u\n", count);
}

static void ping(int fd)
{
	const char *error = try_send(fd, &peer, NULL, 0, 0);

	if (strcmp(error, "none"))
		errx(EXIT_FAILURE, "send to port 0: error %s", error);
	receive(fd, "");
}

/* The pong shows that the peer's kernel has all that was sent before. */
static void do_ping(const struct step *step)
{
	ping(step_socket(step));
}

/* Bring up "count" connections, on the TOS values from 0. */
static void do_links(const struct step *step)
{
	for (uint64_t i = 0; i < step_number(step, "count", 1); i++) {
		int fd = open_socket(0, i);

		ping(fd);
		close(fd);
	}
}

static void do_reset(const struct step *step)
{
	union addr to = peer;

	for (uint64_t count = step_number(step, "count", 1); count; count--) {
		link_reset(&local, &to, step_number(step, "tos", tos));
		step_spread(step, &to);
	}
}

static void do_pause(const struct step *step)
{
	script_pause(step, NULL);
}

static const struct verb verbs[] = {
	{ "open", "from tos rcvbuf sndbuf linger", do_open },
	{ "close", "from", do_close },
	{ "cancel", "from port", do_cancel },
	{ "offer", "from port", do_offer },
	{ "send", "from tos port text len count gap spread nowait error", do_send },
	{ "fill", "from to port len most spread error", do_fill },
	{ "persist", "from to port text len error ms edge", do_persist },
	{ "writable", "from", do_writable },
	{ "lend", "from port", do_lend },
	{ "expect", "from text count", do_expect },
	{ "find", "from text", do_find },
	{ "drain", "from", do_drain },
	{ "ping", "from tos", do_ping },
	{ "links", "count", do_links },
	{ "reset", "tos count spread", do_reset },
	{ "pause", "at", do_pause },
	{}
};

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(EXIT_USAGE, "usage: rds_talk LOCAL PEER TOS STEP...");
	local = addr_parse(argv[1], 0);
	peer = addr_parse(argv[2], 0);
	tos = parse_number(argv[3], UINT8_MAX);
	script_run(verbs, argc - 4, argv + 4);
	return EXIT_SUCCESS;
}
