// SPDX-License-Identifier: GPL-2.0
/* A reader that stops reading, and a writer that checks what RDS does then.
 *
 * The reader has two sockets. It reads the slow one only when told to through
 * the other, which always answers, and so also shows that one port's
 * congestion leaves the rest of the connection alone.
 */
#include <poll.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "util.h"

#define SLOW_PORT	4100
#define ORDER_PORT	4101
#define RCVBUF		16384
#define DATAGRAM	1024
/* The port is congested above RCVBUF, and the news takes a moment to travel. */
#define FEWEST		(RCVBUF / DATAGRAM + 1)
#define MOST		(8 * FEWEST)
#define HOLD_MS		500

enum order_verb { ECHO, READ, CLOSE };

/* In network order. The reader returns it once it has obeyed. */
struct order {
	uint32_t verb;
	uint32_t count;		/* READ: until this many have been read in all */
};

struct datagram {
	uint32_t number;
	char padding[DATAGRAM - sizeof(uint32_t)];
};

struct writer {
	int data_fd, order_fd;
	union addr slow, orders;
	uint32_t sent;
	atomic_bool returned;
};

static void read_datagram(int fd, uint32_t number)
{
	struct datagram datagram;
	ssize_t size = recv(fd, &datagram, sizeof(datagram), MSG_TRUNC);

	if (size < 0)
		err(EXIT_FAILURE, "datagram %u", number);
	if (size != sizeof(datagram) || ntohl(datagram.number) != number)
		errx(EXIT_FAILURE, "datagram %u: got number %u, %zd bytes",
		     number, ntohl(datagram.number), size);
}

static void run_reader(const char *name)
{
	union addr slow = addr_parse(name, SLOW_PORT);
	union addr orders = addr_parse(name, ORDER_PORT);
	int slow_fd = rds_open(&slow), order_fd = rds_open(&orders);
	uint32_t done = 0;

	rds_set_rcvbuf(slow_fd, RCVBUF);
	set_receive_timeout(slow_fd, patience_ms());
	puts("ready");
	fflush(stdout);

	for (;;) {
		socklen_t len = sizeof(union addr);
		struct order order;
		union addr from;

		if (recvfrom(order_fd, &order, sizeof(order), 0, &from.sa, &len) < 0)
			err(EXIT_FAILURE, "receive an order");
		while (ntohl(order.verb) == READ && done < ntohl(order.count))
			read_datagram(slow_fd, done++);
		if (ntohl(order.verb) == CLOSE)
			close(slow_fd);
		if (sendto(order_fd, &order, sizeof(order), 0, &from.sa, len) < 0)
			err(EXIT_FAILURE, "answer an order");
	}
}

static void give_order(struct writer *w, enum order_verb verb, uint32_t count)
{
	struct order order = { htonl(verb), htonl(count) }, answer;

	if (sendto(w->order_fd, &order, sizeof(order), MSG_DONTWAIT,
		   &w->orders.sa, addr_len(&w->orders)) < 0)
		err(EXIT_FAILURE, "send to the other port");
	if (recv(w->order_fd, &answer, sizeof(answer), 0) < 0)
		err(EXIT_FAILURE, "answer from the other port");
	if (memcmp(&order, &answer, sizeof(order)))
		errx(EXIT_FAILURE, "wrong answer from the other port");
}

/* Returns false if the port is congested. */
static bool send_next(struct writer *w, int flags)
{
	struct datagram datagram = { .number = htonl(w->sent) };

	if (sendto(w->data_fd, &datagram, sizeof(datagram), flags, &w->slow.sa,
		   addr_len(&w->slow)) < 0) {
		if (errno != ENOBUFS || !(flags & MSG_DONTWAIT))
			err(EXIT_FAILURE, "send %u", w->sent);
		return false;
	}
	w->sent++;
	return true;
}

static void congest(struct writer *w)
{
	uint32_t first = w->sent;

	/* The round trips keep us from outrunning the congestion map. */
	while (send_next(w, MSG_DONTWAIT)) {
		if (w->sent - first > MOST)
			errx(EXIT_FAILURE, "no ENOBUFS after %u datagrams", MOST);
		give_order(w, ECHO, 0);
	}
	if (w->sent - first < FEWEST)
		errx(EXIT_FAILURE, "ENOBUFS after only %u datagrams",
		     w->sent - first);

	for (int i = 0; i < 5; i++)
		give_order(w, ECHO, 0);
	if (send_next(w, MSG_DONTWAIT))
		errx(EXIT_FAILURE, "the congestion ended with nothing read");
}

static uint64_t wait_for_update(int fd)
{
	char control[CMSG_SPACE(sizeof(uint64_t))];
	struct msghdr msg = {
		.msg_control = control,
		.msg_controllen = sizeof(control),
	};
	struct pollfd poller = { .fd = fd, .events = POLLIN };
	struct cmsghdr *cmsg;
	uint64_t ports;

	if (poll(&poller, 1, patience_ms()) != 1)
		errx(EXIT_FAILURE, "no POLLIN after the release");
	if (recvmsg(fd, &msg, MSG_DONTWAIT))
		err(EXIT_FAILURE, "receive the notification");
	cmsg = CMSG_FIRSTHDR(&msg);
	if (!cmsg || cmsg->cmsg_level != SOL_RDS ||
	    cmsg->cmsg_type != RDS_CMSG_CONG_UPDATE)
		errx(EXIT_FAILURE, "POLLIN without CONG_UPDATE");
	memcpy(&ports, CMSG_DATA(cmsg), sizeof(ports));
	return ports;
}

static void release_monitor(struct writer *w)
{
	give_order(w, READ, w->sent);
	/* A notification is only a hint, and each ENOBUFS asks for another. */
	do {
		uint64_t ports = wait_for_update(w->data_fd);

		if (ports != RDS_CONG_MONITOR_MASK(SLOW_PORT))
			errx(EXIT_FAILURE, "CONG_UPDATE for ports %#llx",
			     (unsigned long long)ports);
	} while (!send_next(w, MSG_DONTWAIT));
}

static void *blocking_send(void *arg)
{
	struct writer *w = arg;

	send_next(w, 0);
	w->returned = true;
	return NULL;
}

static void release_sleeper(struct writer *w, enum order_verb verb)
{
	uint32_t sent = w->sent;
	uint64_t deadline;

	w->returned = false;
	start_thread(blocking_send, w);
	usleep(HOLD_MS * 1000);
	give_order(w, ECHO, 0);
	if (w->returned)
		errx(EXIT_FAILURE, "a send to a congested port did not block");

	give_order(w, verb, sent);
	for (deadline = now_ms() + patience_ms(); !w->returned; usleep(20000))
		if (now_ms() > deadline)
			errx(EXIT_FAILURE, "the blocked send was not released");
}

static void run_writer(const char *local_name, const char *reader_name)
{
	union addr local = addr_parse(local_name, 0);
	struct writer w = {
		.data_fd = rds_open(&local),
		.order_fd = rds_open(&local),
		.slow = addr_parse(reader_name, SLOW_PORT),
		.orders = addr_parse(reader_name, ORDER_PORT),
	};

	/* Large, so that only congestion can stop a send. */
	rds_set_sndbuf(w.data_fd, 4 * MOST * DATAGRAM);
	set_receive_timeout(w.order_fd, patience_ms());
	give_order(&w, ECHO, 0);

	set_int_option(w.data_fd, SOL_RDS, RDS_CONG_MONITOR, 1);
	congest(&w);
	release_monitor(&w);
	give_order(&w, READ, w.sent);
	set_int_option(w.data_fd, SOL_RDS, RDS_CONG_MONITOR, 0);

	congest(&w);
	release_sleeper(&w, READ);
	give_order(&w, READ, w.sent);

	congest(&w);
	release_sleeper(&w, CLOSE);
}

int main(int argc, char **argv)
{
	if (argc == 3 && !strcmp(argv[1], "reader"))
		run_reader(argv[2]);
	else if (argc == 4 && !strcmp(argv[1], "writer"))
		run_writer(argv[2], argv[3]);
	else
		errx(EXIT_USAGE, "usage: rds_congest reader LOCAL | writer LOCAL READER");
	return EXIT_SUCCESS;
}
