// SPDX-License-Identifier: GPL-2.0
/* A datagram to port 0 earns exactly one empty datagram from port 0. */
#include <stdlib.h>

#include "util.h"

#define QUIET_MS	200

int main(int argc, char **argv)
{
	static const size_t sizes[] = { 0, 1, 0, 4096, 20000, 0 };
	static char data[20000];
	union addr local, peer;
	int fd;

	if (argc != 3)
		errx(EXIT_USAGE, "usage: rds_ping LOCAL PEER");
	local = addr_parse(argv[1], 0);
	peer = addr_parse(argv[2], 0);
	fd = rds_open(&local);
	set_receive_timeout(fd, patience_ms());

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		union addr from = {};
		socklen_t len = sizeof(from);
		ssize_t size;

		if (sendto(fd, data, sizes[i], 0, &peer.sa, addr_len(&peer)) < 0)
			err(EXIT_FAILURE, "ping %zu", i);
		size = recvfrom(fd, data, sizeof(data), 0, &from.sa, &len);
		if (size < 0)
			err(EXIT_FAILURE, "pong %zu", i);
		if (size || !addr_equal(&from, &peer))
			errx(EXIT_FAILURE, "pong %zu: %zd bytes from port %u", i,
			     size, addr_port(&from));
	}

	set_receive_timeout(fd, QUIET_MS);
	if (recv(fd, data, sizeof(data), 0) >= 0)
		errx(EXIT_FAILURE, "more pongs than pings");
	return EXIT_SUCCESS;
}
