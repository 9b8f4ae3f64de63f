// SPDX-License-Identifier: GPL-2.0
/*
 * Request and reply over RDS. The server answers with the text in upper case.
 *
 *	server$ request_reply 192.0.2.2
 *	client$ request_reply 192.0.2.1 192.0.2.2 hello
 *
 * There is no connection to set up and nothing to resend: one socket reaches
 * every peer, and the kernel delivers each datagram once and in order.
 */
#include <arpa/inet.h>
#include <ctype.h>
#include <err.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>

#define SERVER_PORT	4000
#define MAX_TEXT	1024

static struct sockaddr_in parse_name(const char *text, int port)
{
	struct sockaddr_in sin = { .sin_family = AF_INET, .sin_port = htons(port) };

	if (inet_pton(AF_INET, text, &sin.sin_addr) != 1)
		errx(2, "not an IPv4 address: %s", text);
	return sin;
}

/* RDS has no wildcard address and no implicit bind, so clients bind too. */
static int open_socket(struct sockaddr_in local)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0)
		err(1, "socket");
	if (bind(fd, (struct sockaddr *)&local, sizeof(local)))
		err(1, "bind");
	return fd;
}

static void serve(int fd)
{
	puts("listening");
	fflush(stdout);

	for (;;) {
		struct sockaddr_in client;
		socklen_t size = sizeof(client);
		unsigned char text[MAX_TEXT];
		ssize_t len;

		len = recvfrom(fd, text, sizeof(text), 0, (struct sockaddr *)&client, &size);
		if (len < 0)
			err(1, "recvfrom");
		for (ssize_t i = 0; i < len; i++)
			text[i] = toupper(text[i]);

		/* A client that does not read must not hold up the others. */
		if (sendto(fd, text, len, MSG_DONTWAIT, (struct sockaddr *)&client, size) < 0)
			warn("sendto");
	}
}

static void ask(int fd, struct sockaddr_in server, const char *request)
{
	/* An absent server causes no error, so the wait needs a limit. */
	struct timeval limit = { .tv_sec = 60 };
	char reply[MAX_TEXT];
	ssize_t len;

	if (setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)))
		err(1, "SO_RCVTIMEO");
	if (sendto(fd, request, strlen(request), 0, (struct sockaddr *)&server,
		   sizeof(server)) < 0)
		err(1, "sendto");
	len = recv(fd, reply, sizeof(reply), 0);
	if (len < 0)
		err(1, "recv");
	printf("%.*s\n", (int)len, reply);
}

int main(int argc, char **argv)
{
	if (argc == 2)
		serve(open_socket(parse_name(argv[1], SERVER_PORT)));
	else if (argc == 4)
		ask(open_socket(parse_name(argv[1], 0)), parse_name(argv[2], SERVER_PORT),
		    argv[3]);
	else
		errx(2, "usage: request_reply LOCAL [SERVER TEXT]");
	return 0;
}
