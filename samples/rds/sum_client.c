// SPDX-License-Identifier: GPL-2.0
/*
 * Have sum_server add up the bytes of standard input. If they do not fit into a
 * request, it reads them by RDMA.
 *
 *	sum_client 192.0.2.1 192.0.2.2 <file
 *
 * The wait for the reply needs no time limit for a server that is gone: an event
 * ends it.
 */
#include <stdio.h>

#include "sum.h"

#define TAG	"0001"

static void ask(int fd, union name server, const void *data, size_t len)
{
	char request[TAG_LEN + MAX_INLINE] = TAG;
	struct iovec payload = { request, TAG_LEN };
	/* The region ends with the socket. */
	struct rds_get_mr_args region = {
		.vec = { .addr = (uintptr_t)data, .bytes = len },
		.flags = RDS_RDMA_READ_ONLY,
	};

	if (len <= MAX_INLINE) {
		memcpy(request + TAG_LEN, data, len);
		payload.iov_len += len;
	} else {
		payload.iov_len += sprintf(request + TAG_LEN, "%zu", len);
	}
	if (send_with(fd, server, payload, RDS_CMSG_RDMA_MAP, len > MAX_INLINE ? &region : NULL,
		      sizeof(region)) < 0)
		err(1, "sendmsg");
}

static void print_reply(int fd)
{
	struct rds_sock_event event;
	union control control;
	char reply[64];
	struct iovec iov = { reply, sizeof(reply) };
	struct msghdr msg = {
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t len = recvmsg(fd, &msg, 0);

	if (len < 0)
		err(1, "recvmsg");
	if (msg.msg_controllen && control.header.cmsg_type == RDS_CMSG_EVENT) {
		memcpy(&event, CMSG_DATA(&control.header), sizeof(event));
		errx(1, event.type == RDS_EVENT_UNREACHABLE ? "the host is unreachable" :
			event.type == RDS_EVENT_RESTARTED ? "the host has restarted" :
			"no server runs there");
	}
	if (len < TAG_LEN || memcmp(reply, TAG, TAG_LEN))
		errx(1, "that was not our reply");
	printf("%.*s\n", (int)len - TAG_LEN, reply + TAG_LEN);
}

int main(int argc, char **argv)
{
	static char data[MAX_REGION + 1];
	size_t len;
	int fd;

	if (argc != 3)
		errx(2, "usage: sum_client LOCAL SERVER <FILE");
	len = fread(data, 1, sizeof(data), stdin);
	if (ferror(stdin) || len > MAX_REGION)
		errx(1, "the input is unreadable, or longer than %d bytes", MAX_REGION);

	fd = open_socket(parse_name(argv[1], "0"), 0);
	set_option(fd, RDS_EVENTS,
		   RDS_EVENT_UNREACHABLE | RDS_EVENT_RESTARTED | RDS_EVENT_NO_SOCKET);
	ask(fd, parse_name(argv[2], SUM_PORT), data, len);
	print_reply(fd);
	return 0;
}
