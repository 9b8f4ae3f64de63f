// SPDX-License-Identifier: GPL-2.0
/* A socket that does not read must hold its sender back, release it, and lose nothing. */

#include <inttypes.h>

#include "selftest.h"

#define SIZE		1000
#define RECEIVE_BUFFER	4096
/* Enough to congest the port. Later ones are paced, while the news is on its way. */
#define AT_ONCE		16
#define PACE_MS		10

static void set_option(struct trial *trial, int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)))
		fail(trial, "cannot set an option of a socket: %s", strerror(errno));
}

/* Return: 0, EAGAIN or ENOBUFS. */
static int send_numbered(struct trial *trial, unsigned int socket, uint64_t number)
{
	union addr to = peer_socket(trial, socket);
	uint8_t bytes[SIZE];

	pattern_fill(bytes, SIZE, trial->seed + number);
	if (sendto(trial->fds[socket], bytes, SIZE, MSG_DONTWAIT, &to.sa, addr_len(&to)) >= 0)
		return 0;
	if (errno != EAGAIN && errno != ENOBUFS)
		fail(trial, "cannot send: %s", strerror(errno));
	return errno;
}

/* Return: as recvmsg(), but only a timeout fails. */
static ssize_t receive_until(struct trial *trial, int fd, struct msghdr *msg, uint64_t end)
{
	struct pollfd readable[] = {
		{ .fd = fd, .events = POLLIN }, { .fd = trial->fds[CONTROL], .events = POLLIN },
	};
	uint64_t now;
	ssize_t len;

	while ((len = recvmsg(fd, msg, MSG_DONTWAIT | MSG_TRUNC)) < 0) {
		if (errno != EAGAIN)
			fail(trial, "cannot receive: %s", strerror(errno));
		now = now_ns();
		if (now >= end)
			break;
		poll(readable, ARRAY_SIZE(readable), (end - now) / NS_PER_MS + 1);
		listen_briefly(trial);
	}
	return len;
}

static bool is_told_of_release(struct trial *trial, unsigned int socket, uint64_t end)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(uint64_t))];
	} room;
	struct msghdr msg;
	uint64_t ports;

	do {
		msg = (struct msghdr){ .msg_control = &room, .msg_controllen = sizeof(room) };
		if (receive_until(trial, trial->fds[socket], &msg, end) < 0)
			return false;
		ports = 0;
		if (msg.msg_controllen && room.header.cmsg_type == RDS_CMSG_CONG_UPDATE)
			memcpy(&ports, CMSG_DATA(&room.header), sizeof(ports));
	} while (!(ports & RDS_CONG_MONITOR_MASK(trial->peer_ports[socket])));
	return true;
}

static uint64_t congest(struct trial *trial, unsigned int socket)
{
	uint64_t end, count = 0;
	int error;

	set_option(trial, trial->fds[socket], SOL_RDS, RDS_CONG_MONITOR, 1);
	hear(trial, "deaf");
	end = deadline(trial);
	while ((error = send_numbered(trial, socket, count)) != ENOBUFS) {
		count += !error;
		if (now_ns() >= end)
			fail(trial, "%" PRIu64 " unread datagrams do not congest a port", count);
		if (error || count >= AT_ONCE)
			poll(NULL, 0, PACE_MS);
	}

	/* That this arrives shows that other ports are not held up. */
	tell(trial, "congested", count);
	end = deadline(trial);
	do {
		if (!is_told_of_release(trial, socket, end))
			fail(trial, "a port that is being read has stayed congested for %s",
			     duration_text(trial->timeout_ms));
		while ((error = send_numbered(trial, socket, count)) == EAGAIN && now_ns() < end)
			poll(NULL, 0, PACE_MS);
	} while (error);
	hear(trial, "read");
	return count;
}

static uint64_t be_congested(struct trial *trial, unsigned int socket)
{
	uint8_t bytes[SIZE], expected[SIZE];
	struct iovec payload = { bytes, SIZE };
	uint64_t count, number = 0;
	struct msghdr msg;
	union addr from;
	ssize_t len;

	set_option(trial, trial->fds[socket], SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER);
	tell(trial, "deaf", 0);
	count = hear(trial, "congested");
	if (count * SIZE < RECEIVE_BUFFER)
		fail(trial, "a port was congested by only %" PRIu64 " datagrams", count);

	/* One more follows the release. */
	while (number <= count) {
		msg = (struct msghdr){
			.msg_name = &from,
			.msg_namelen = sizeof(from),
			.msg_iov = &payload,
			.msg_iovlen = 1,
		};
		len = receive_until(trial, trial->fds[socket], &msg, deadline(trial));
		if (len < 0)
			fail(trial, number < count ? "a datagram for a congested port is missing" :
						     "the sender to a port was not released");
		if (socket_of(trial, &from, msg.msg_namelen) < 0)
			continue;
		pattern_fill(expected, SIZE, trial->seed + number++);
		if (len != SIZE || memcmp(bytes, expected, SIZE))
			fail(trial, "datagram %" PRIu64 " for a congested port is wrong",
			     number - 1);
	}
	tell(trial, "read", 0);
	return count;
}

char *check_congestion_control(struct trial *trial)
{
	uint64_t counts[2];

	for (unsigned int turn = 0; turn < 2; turn++)
		counts[turn] = turn == trial->is_server ? congest(trial, turn) :
							  be_congested(trial, turn);
	return text_of("a port at each end held its sender back, after %" PRIu64 " and %" PRIu64
		       " datagrams, and released it", counts[0], counts[1]);
}
