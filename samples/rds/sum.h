/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What sum_server and sum_client share. The service adds up bytes.
 *
 * A request is a tag of the client's choice, followed by the bytes. Or it carries
 * the cookie of a region, and the tag is followed by the region's length in
 * decimal. The reply is the tag, followed by the sum in decimal or by "failed".
 */
#ifndef SUM_H
#define SUM_H

#include <err.h>
#include <netdb.h>
#include <netinet/in.h>
#include <stdint.h>
#include <string.h>
#include <sys/socket.h>

#include <linux/rds_ext.h>

#define SUM_PORT	"4002"
#define TAG_LEN		4
#define MAX_INLINE	4096
#define MAX_REGION	(1024 * 1024)

union name {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Space for any one control message. */
union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(struct rds_sock_event))];
};

static inline union name parse_name(const char *host, const char *port)
{
	struct addrinfo *info, hints = { .ai_socktype = SOCK_DGRAM };
	int error = getaddrinfo(host, port, &hints, &info);
	union name name = {};

	if (error)
		errx(2, "%s: %s", host, gai_strerror(error));
	memcpy(&name, info->ai_addr, info->ai_addrlen);
	freeaddrinfo(info);
	return name;
}

static inline void set_option(int fd, int name, int value)
{
	if (setsockopt(fd, SOL_RDS, name, &value, sizeof(value)))
		err(1, "socket option %d", name);
}

static inline int open_socket(union name local, int flags)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);

	if (fd < 0)
		err(1, "socket");
	if (bind(fd, &local.sa, sizeof(local)))
		err(1, "bind");
	return fd;
}

/* Send a datagram, with one control message unless @data is NULL. */
static inline ssize_t send_with(int fd, union name to, struct iovec payload, int type,
				const void *data, size_t len)
{
	union control control = {
		.header = { .cmsg_len = CMSG_LEN(len), .cmsg_level = SOL_RDS, .cmsg_type = type },
	};
	struct msghdr msg = {
		.msg_name = &to,
		.msg_namelen = sizeof(to),
		.msg_iov = &payload,
		.msg_iovlen = 1,
	};

	if (data) {
		memcpy(CMSG_DATA(&control.header), data, len);
		msg.msg_control = &control;
		msg.msg_controllen = CMSG_SPACE(len);
	}
	return sendmsg(fd, &msg, 0);
}

#endif
