// SPDX-License-Identifier: GPL-2.0
/*
 * An RDMA write over RDS. The client offers a buffer, and the server writes a
 * text straight into it.
 *
 *	server$ rdma_write serve 192.0.2.2 hello
 *	client$ rdma_write fetch 192.0.2.1 192.0.2.2
 *
 *	client                                  server
 *	RDS_CMSG_RDMA_MAP   --- cookie --->     RDS_CMSG_RDMA_DEST
 *	                    <--- write ----     RDS_CMSG_RDMA_ARGS
 *	a datagram          <-- datagram --
 *	                                        RDS_CMSG_RDMA_STATUS
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <linux/rds.h>

#define SERVER_PORT	4001
#define BUFFER_SIZE	4096

union control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(struct rds_rdma_args))];
};

static struct sockaddr_in parse_name(const char *text, int port)
{
	struct sockaddr_in sin = { .sin_family = AF_INET, .sin_port = htons(port) };

	if (inet_pton(AF_INET, text, &sin.sin_addr) != 1)
		errx(2, "not an IPv4 address: %s", text);
	return sin;
}

static int open_socket(struct sockaddr_in local)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0)
		err(1, "socket");
	if (bind(fd, (struct sockaddr *)&local, sizeof(local)))
		err(1, "bind");
	return fd;
}

/* Send an empty datagram with one control message. */
static void send_control(int fd, struct sockaddr_in to, int type, const void *data, size_t len)
{
	union control control = {
		.header = { .cmsg_len = CMSG_LEN(len), .cmsg_level = SOL_RDS, .cmsg_type = type },
	};
	struct msghdr msg = {
		.msg_name = &to,
		.msg_namelen = sizeof(to),
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(len),
	};

	memcpy(CMSG_DATA(&control.header), data, len);
	if (sendmsg(fd, &msg, 0) < 0)
		err(1, "sendmsg");
}

/* Wait for a control message of this type. Returns its sender, if it has one. */
static struct sockaddr_in receive_control(int fd, int type, void *data, size_t len)
{
	for (;;) {
		struct sockaddr_in from = {};
		union control control;
		struct cmsghdr *cmsg;
		struct msghdr msg = {
			.msg_name = &from,
			.msg_namelen = sizeof(from),
			.msg_control = &control,
			.msg_controllen = sizeof(control),
		};

		if (recvmsg(fd, &msg, 0) < 0)
			err(1, "recvmsg");
		cmsg = CMSG_FIRSTHDR(&msg);
		if (cmsg && cmsg->cmsg_level == SOL_RDS && cmsg->cmsg_type == type) {
			memcpy(data, CMSG_DATA(cmsg), len);
			return from;
		}
	}
}

static void serve(int fd, const char *text)
{
	struct rds_iovec local = { .addr = (uintptr_t)text, .bytes = strlen(text) };
	struct rds_rdma_args args = {
		/* The address is an offset into the client's region. */
		.remote_vec = { .addr = 0, .bytes = local.bytes },
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = RDS_RDMA_READWRITE | RDS_RDMA_NOTIFY_ME,
	};
	struct linger linger = { .l_onoff = 1, .l_linger = 60 };
	struct rds_rdma_notify done;
	struct sockaddr_in client;

	puts("listening");
	fflush(stdout);
	client = receive_control(fd, RDS_CMSG_RDMA_DEST, &args.cookie, sizeof(args.cookie));
	send_control(fd, client, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));

	/* The text must stay as it is until the status has come. */
	receive_control(fd, RDS_CMSG_RDMA_STATUS, &done, sizeof(done));
	if (done.status != RDS_RDMA_SUCCESS)
		errx(1, "the write failed with status %d", done.status);

	/* A plain close would cancel the datagram if it is still on its way. */
	if (setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)))
		err(1, "SO_LINGER");
	close(fd);
}

static void fetch(int fd, struct sockaddr_in server)
{
	static char buffer[BUFFER_SIZE];
	struct timeval limit = { .tv_sec = 60 };
	struct rds_get_mr_args args = {
		.vec = { .addr = (uintptr_t)buffer, .bytes = sizeof(buffer) },
		/* The server's datagram releases the region. */
		.flags = RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE,
	};

	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)))
		err(1, "SO_RCVTIMEO");
	send_control(fd, server, RDS_CMSG_RDMA_MAP, &args, sizeof(args));

	/* The datagram follows the write, so the text is there when it comes. */
	if (recv(fd, NULL, 0, 0) < 0)
		err(1, "recv");
	printf("%.*s\n", BUFFER_SIZE, buffer);
}

int main(int argc, char **argv)
{
	if (argc == 4 && !strcmp(argv[1], "serve"))
		serve(open_socket(parse_name(argv[2], SERVER_PORT)), argv[3]);
	else if (argc == 4 && !strcmp(argv[1], "fetch"))
		fetch(open_socket(parse_name(argv[2], 0)), parse_name(argv[3], SERVER_PORT));
	else
		errx(2, "usage: rdma_write serve LOCAL TEXT | fetch LOCAL SERVER");
	return 0;
}
