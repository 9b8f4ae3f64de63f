// SPDX-License-Identifier: GPL-2.0
/* A plain server, and clients that are far ahead of it.
 *
 *	rds_service LOCAL PEER TOS STEP...
 *
 * A request begins with its number on its socket, and the reply repeats that.
 * Both ends check that none is lost, doubled or out of order.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "datagram.h"
#include "script.h"

#define DEFAULT_PORT	4600
#define MAX_CLIENTS	512

static union addr local, server;
static uint8_t tos;
static uint32_t *buffer;

static struct client {
	int fd;
	uint32_t asked, answered, called;
} clients[MAX_CLIENTS];
static unsigned int nr_clients;
static int server_fd;

/* Its port is @n above the server's. */
static int open_port(unsigned int n)
{
	union addr addr = addr_with_port(&local, addr_port(&server) + n);
	int fd = rds_open(&addr);

	if (tos)
		rds_set_tos(fd, tos);
	set_receive_timeout(fd, patience_ms());
	return fd;
}

static void check_number(uint32_t *next, unsigned int client)
{
	if (ntohl(*buffer) != *next)
		errx(EXIT_FAILURE, "client %u: number %u, not %u", client,
		     ntohl(*buffer), *next);
	++*next;
}

static void do_port(const struct step *step)
{
	server = addr_with_port(&server, step_number(step, "number", DEFAULT_PORT));
}

static void do_listen(const struct step *step)
{
	rds_rdma_cookie_t cookie = 0;
	struct rds_get_mr_args args = region_args(pages_alloc(1), 8, &cookie, 0);

	server_fd = open_port(0);
	if (step_number(step, "rcvbuf", 0))
		rds_set_rcvbuf(server_fd, step_number(step, "rcvbuf", 0));
	if (step_number(step, "region", 0) &&
	    setsockopt(server_fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args)))
		err(EXIT_FAILURE, "RDS_GET_MR");
	printf("listening cookie=%llu\n", (unsigned long long)cookie);
}

/* Until it is killed, or has had "count" requests. "reply" bytes, if not 0. */
static void do_serve(const struct step *step)
{
	size_t reply = step_number(step, "reply", 0);
	unsigned int delay_us = step_number(step, "delay", 0);
	static uint32_t next[UINT16_MAX + 1];

	if (reply > 65536)
		rds_set_sndbuf(server_fd, reply);
	for (uint64_t count = step_number(step, "count", UINT64_MAX); count; count--) {
		union addr from;
		socklen_t len = sizeof(from);

		if (recvfrom(server_fd, buffer, sizeof(*buffer), 0, &from.sa, &len) <= 0)
			err(EXIT_FAILURE, "recvfrom");
		check_number(&next[addr_port(&from)], addr_port(&from));
		if (delay_us)
			usleep(delay_us);
		if (reply && sendto(server_fd, buffer, reply, 0, &from.sa, len) < 0)
			err(EXIT_FAILURE, "sendto");
	}
}

/* With a cookie, every third request follows a write. */
static bool ask(struct client *c, size_t len, rds_rdma_cookie_t cookie, int flags)
{
	struct rds_iovec vec = vector(buffer + 1, 8);
	struct rds_rdma_args args = rdma_args(cookie, 0, &vec, 1, RDS_RDMA_READWRITE);
	struct datagram d;

	*buffer = htonl(c->asked);
	datagram_out(&d, &server, buffer, len);
	if (cookie && c->asked % 3 == 2)
		datagram_add(&d, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	if (sendmsg(c->fd, &d.hdr, flags) >= 0)
		return ++c->asked;
	if (errno != EAGAIN && errno != ENOBUFS)
		err(EXIT_FAILURE, "request %u", c->asked);
	return false;
}

static struct client *client_open(void)
{
	struct client *c = &clients[nr_clients];

	if (nr_clients == MAX_CLIENTS)
		errx(EXIT_USAGE, "too many sockets");
	c->fd = open_port(++nr_clients);
	return c;
}

/* With "spread", each socket is at the address after the last one's. */
static void do_open(const struct step *step)
{
	for (uint64_t n = step_number(step, "sockets", 1); n; n--) {
		client_open();
		if (step_number(step, "spread", 0))
			local.v4.sin_addr.s_addr = htonl(ntohl(local.v4.sin_addr.s_addr) + 1);
	}
}

/* Each open socket sends what it can without waiting, up to "most" requests. */
static void do_flood(const struct step *step)
{
	unsigned int total = 0;

	for (struct client *c = clients; c < clients + nr_clients; c++) {
		while (c->asked < step_number(step, "most", 1) &&
		       ask(c, step_number(step, "len", 64), 0, MSG_DONTWAIT))
			;
		total += c->asked;
	}
	printf("asked requests=%u\n", total);
}

/* Each open socket in turn gets a reply from another server, which has that "port".
 * On a starved host, Soft-RoCE may not survive a hundred handshakes at once.
 */
static void do_call(const struct step *step)
{
	union addr other = addr_with_port(&server, step_number(step, "port", 0));

	for (struct client *c = clients; c < clients + nr_clients; c++) {
		*buffer = htonl(c->called);
		if (sendto(c->fd, buffer, sizeof(*buffer), MSG_DONTWAIT, &other.sa,
			   addr_len(&other)) < 0)
			err(EXIT_FAILURE, "call");
		if (recv(c->fd, buffer, sizeof(*buffer), 0) != sizeof(*buffer))
			err(EXIT_FAILURE, "client %td: no reply to a call", c - clients);
		check_number(&c->called, c - clients);
	}
}

/* Each new socket sends "count" requests; or, without that, fills its buffer. */
static void do_ask(const struct step *step)
{
	uint32_t count = step_number(step, "count", 0);
	rds_rdma_cookie_t cookie = step_number(step, "cookie", 0);
	size_t len = step_number(step, "len", 64);
	unsigned int gap_us = step_number(step, "gap", 0), total = 0;

	for (uint64_t n = step_number(step, "sockets", 1); n; n--) {
		struct client *c = client_open();

		while ((!count || c->asked < count) &&
		       ask(c, len, cookie, count ? 0 : MSG_DONTWAIT))
			if (gap_us)
				usleep(gap_us);
		total += c->asked;
	}
	printf("asked requests=%u\n", total);
}

static void do_collect(const struct step *step)
{
	ssize_t reply = step_number(step, "reply", 0), len;
	unsigned int left = 0, total = 0;
	int epoll = epoll_create1(0);
	struct epoll_event event;

	for (unsigned int i = 0; i < nr_clients; i++) {
		event = (struct epoll_event){ .events = EPOLLIN, .data.u32 = i };
		if (epoll_ctl(epoll, EPOLL_CTL_ADD, clients[i].fd, &event))
			err(EXIT_FAILURE, "epoll_ctl");
		left += clients[i].asked;
	}

	while (total < left) {
		struct client *c;

		if (epoll_wait(epoll, &event, 1, patience_ms()) != 1)
			errx(EXIT_FAILURE, "%u replies of %u, then nothing", total, left);
		c = &clients[event.data.u32];
		while ((len = recv(c->fd, buffer, sizeof(*buffer),
				   MSG_DONTWAIT | MSG_TRUNC)) == reply) {
			check_number(&c->answered, event.data.u32);
			total++;
		}
		if (len >= 0 || errno != EAGAIN)
			err(EXIT_FAILURE, "a reply of %zd bytes", len);
	}
	printf("collected replies=%u\n", total);
}

static void do_pause(const struct step *step)
{
	script_pause(step, NULL);
}

static const struct verb verbs[] = {
	{ "port", "number", do_port },
	{ "listen", "region rcvbuf", do_listen },
	{ "serve", "count reply delay", do_serve },
	{ "ask", "sockets count len cookie gap", do_ask },
	{ "open", "sockets spread", do_open },
	{ "flood", "len most", do_flood },
	{ "call", "port", do_call },
	{ "collect", "reply", do_collect },
	{ "pause", "at", do_pause },
	{}
};

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(EXIT_USAGE, "usage: rds_service LOCAL PEER TOS STEP...");
	local = addr_parse(argv[1], 0);
	server = addr_parse(argv[2], DEFAULT_PORT);
	tos = parse_number(argv[3], UINT8_MAX);
	buffer = pages_alloc(RDS_MAX_DATAGRAM);
	script_run(verbs, argc - 4, argv + 4);
	return EXIT_SUCCESS;
}
