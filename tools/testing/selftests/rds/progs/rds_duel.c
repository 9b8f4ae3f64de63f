// SPDX-License-Identifier: GPL-2.0
/* One end of a series of duels: both nodes send on a cold connection at once.
 *
 *	rds_duel lead|follow LOCAL PEER FIRST_TOS COUNT
 *
 * Each TOS is a connection of its own. The TCP transport has none, so there
 * the leader counts up its IPv4 address instead, and starts up to a few
 * milliseconds off. A plain TCP stream over the same cable gives the starting
 * signal; the follower must be ready first.
 */
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "util.h"

#define PORT	4300
#define SKEW_US	4000
#define BURST	8

static int meet(bool lead, union addr *local, union addr *peer)
{
	int fd = socket(local->sa.sa_family, SOCK_STREAM, 0);

	if (lead) {
		if (connect(fd, &peer->sa, addr_len(peer)))
			err(EXIT_FAILURE, "connect to the follower");
	} else {
		set_int_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
		if (bind(fd, &local->sa, addr_len(local)) || listen(fd, 1))
			err(EXIT_FAILURE, "listen for the leader");
		puts("ready");
		fd = accept(fd, NULL, NULL);
	}
	set_int_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_receive_timeout(fd, patience_ms());
	return fd;
}

static void tell(int line)
{
	if (write(line, "", 1) != 1)
		err(EXIT_FAILURE, "signal the other end");
}

static void hear(int line)
{
	char byte;

	if (read(line, &byte, 1) != 1)
		errx(EXIT_FAILURE, "the other end has failed");
}

/* Return at both ends at about the same instant. */
static void starting_gun(int line, bool lead)
{
	static uint64_t shortest_ms = UINT64_MAX;
	uint64_t asked = now_ms();

	if (!lead) {
		hear(line);
		tell(line);
		hear(line);
		return;
	}
	tell(line);
	hear(line);
	shortest_ms = MIN(shortest_ms, now_ms() - asked);
	tell(line);
	usleep(shortest_ms * 500);
}

/* Returns the milliseconds until the other end's datagrams came. */
static uint64_t duel(int fd, const union addr *peer, uint8_t round)
{
	uint64_t start = now_ms();
	uint8_t word[2];

	for (word[0] = round, word[1] = 0; word[1] < BURST; word[1]++)
		if (sendto(fd, word, sizeof(word), 0, &peer->sa, addr_len(peer)) < 0)
			err(EXIT_FAILURE, "round %u: send", round);
	for (uint8_t n = 0; n < BURST; n++) {
		if (recv(fd, word, sizeof(word), MSG_TRUNC) != sizeof(word))
			err(EXIT_FAILURE, "round %u: receive", round);
		if (word[0] != round || word[1] != n)
			errx(EXIT_FAILURE, "round %u: got datagram %u of round %u, not %u",
			     round, word[1], word[0], n);
	}
	return now_ms() - start;
}

int main(int argc, char **argv)
{
	unsigned int first, count, slowest = 0, total = 0;
	bool tcp = !strcmp(getenv("RDS_TRANSPORT") ?: "", "tcp");
	union addr local, peer;
	struct in_addr *leader;
	bool lead;
	int line;

	if (argc != 6)
		errx(EXIT_USAGE, "usage: rds_duel lead|follow LOCAL PEER FIRST_TOS COUNT");
	setlinebuf(stdout);
	lead = !strcmp(argv[1], "lead");
	local = addr_parse(argv[2], PORT);
	peer = addr_parse(argv[3], PORT);
	first = parse_number(argv[4], UINT8_MAX);
	count = parse_number(argv[5], UINT8_MAX + 1 - first);
	line = meet(lead, &local, &peer);
	leader = lead ? &local.v4.sin_addr : &peer.v4.sin_addr;

	for (unsigned int tos = first; tos < first + count; tos++) {
		int fd = rds_open(&local);
		unsigned int ms;

		rds_set_tos(fd, tos);
		set_receive_timeout(fd, patience_ms());
		starting_gun(line, lead);
		if (tcp)
			usleep(arc4random_uniform(SKEW_US));
		ms = duel(fd, &peer, tos);
		slowest = MAX(slowest, ms);
		total += ms;

		/* Closing sooner could cancel our own datagram. */
		tell(line);
		hear(line);
		if (recv(fd, NULL, 0, MSG_DONTWAIT) >= 0)
			errx(EXIT_FAILURE, "round %u: a datagram too many", tos);
		close(fd);
		if (tcp)
			leader->s_addr = htonl(ntohl(leader->s_addr) + 1);
	}
	printf("done total_ms=%u slowest_ms=%u\n", total, slowest);
	return EXIT_SUCCESS;
}
