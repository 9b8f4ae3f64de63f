// SPDX-License-Identifier: GPL-2.0
/* Abort the TCP streams of RDS as "ss -K" does, but quickly: rds_abort BLOWS
 *
 * A blow comes at a random moment, and hits one stream or, now and then, all.
 * IPv4 only, though the accepted streams are IPv6 sockets.
 */
#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util.h"

#define PORT		16385
#define MAX_STREAMS	64
#define WITHIN_US	100000

struct request {
	struct nlmsghdr header;
	struct inet_diag_req_v2 body;
};

static struct inet_diag_msg streams[MAX_STREAMS];
static unsigned int nr_streams;
static int fd;

static void note(const struct inet_diag_msg *stream)
{
	if (nr_streams < MAX_STREAMS && (stream->id.idiag_sport == htons(PORT) ||
					 stream->id.idiag_dport == htons(PORT)))
		streams[nr_streams++] = *stream;
}

/* Return: the error that ends the answer, or 0. */
static int ask(int type, int flags, int family, struct inet_diag_sockid id)
{
	struct request request = {
		{ sizeof(request), type, NLM_F_REQUEST | flags, 0, 0 },
		{ family, IPPROTO_TCP, 0, 0, 1 << TCP_ESTABLISHED, id },
	};
	static struct nlmsghdr answer[2048];
	struct nlmsghdr *header;
	ssize_t len;

	if (send(fd, &request, sizeof(request), 0) < 0)
		err(EXIT_FAILURE, "sock_diag");
	while ((len = recv(fd, answer, sizeof(answer), 0)) > 0) {
		for (header = answer; NLMSG_OK(header, len); header = NLMSG_NEXT(header, len)) {
			if (header->nlmsg_type != SOCK_DIAG_BY_FAMILY)
				return -*(int *)NLMSG_DATA(header);
			note(NLMSG_DATA(header));
		}
	}
	err(EXIT_FAILURE, "sock_diag");
}

static void list(int family)
{
	errno = ask(SOCK_DIAG_BY_FAMILY, NLM_F_DUMP, family, (struct inet_diag_sockid){});
	if (errno)
		err(EXIT_FAILURE, "find the streams");
}

/* Return: false if it had gone already. */
static bool destroy(const struct inet_diag_msg *stream)
{
	errno = ask(SOCK_DESTROY, NLM_F_ACK, stream->idiag_family, stream->id);
	if (errno && errno != ENOENT && errno != ESTALE)
		err(EXIT_FAILURE, "abort a stream");
	return !errno;
}

static unsigned int strike(void)
{
	unsigned int victims = 0;

	nr_streams = 0;
	list(AF_INET);
	list(AF_INET6);
	if (nr_streams && arc4random_uniform(8))
		return destroy(&streams[arc4random_uniform(nr_streams)]);
	while (nr_streams)
		victims += destroy(&streams[--nr_streams]);
	return victims;
}

int main(int argc, char **argv)
{
	unsigned int blows, victims = 0, hit;
	uint64_t last_hit = now_ms();

	if (argc != 2)
		errx(EXIT_USAGE, "usage: rds_abort BLOWS");
	fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_SOCK_DIAG);
	/* Or the load would leave it hardly a turn. */
	if (fd < 0 || setpriority(PRIO_PROCESS, 0, -20))
		err(EXIT_FAILURE, "prepare");

	for (blows = parse_number(argv[1], UINT16_MAX); blows; blows -= !!hit) {
		usleep(arc4random_uniform(WITHIN_US));
		hit = strike();
		victims += hit;
		if (hit)
			last_hit = now_ms();
		else if (now_ms() - last_hit > (uint64_t)patience_ms())
			errx(EXIT_FAILURE, "no stream comes up any more");
	}
	printf("done victims=%u\n", victims);
	return EXIT_SUCCESS;
}
