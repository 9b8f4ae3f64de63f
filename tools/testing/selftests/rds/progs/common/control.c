// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "control.h"

/* Oracle's option, which linux/rds.h lacks. */
#define RDS_CONN_RESET	8

struct reset {
	uint8_t tos;
	struct in_addr src;
	struct in_addr dst;
};

uint64_t counter_read(const char *name)
{
	struct rds_info_counter *list;
	size_t count, i = 0;
	uint64_t value;

	list = rds_get_info(RDS_INFO_COUNTERS, sizeof(*list), &count);
	while (i < count && strncmp((char *)list[i].name, name, sizeof(list->name)))
		i++;
	if (i == count)
		errx(EXIT_FAILURE, "no counter is called %s", name);
	value = list[i].value;
	free(list);
	return value;
}

uint8_t connection_flags(const union addr *local, const union addr *peer,
			 uint8_t tos)
{
	struct rds_info_connection *list;
	uint8_t flags = 0;
	size_t count;

	list = rds_get_info(RDS_INFO_CONNECTIONS, sizeof(*list), &count);
	for (struct rds_info_connection *c = list; count--; c++)
		if (c->laddr == local->v4.sin_addr.s_addr &&
		    c->faddr == peer->v4.sin_addr.s_addr && c->tos == tos)
			flags = c->flags;
	free(list);
	return flags;
}

void link_reset(const union addr *local, const union addr *peer, uint8_t tos)
{
	struct reset reset = { .tos = tos, .src = local->v4.sin_addr };
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (peer)
		reset.dst = peer->v4.sin_addr;
	if (fd < 0 || setsockopt(fd, SOL_RDS, RDS_CONN_RESET, &reset, sizeof(reset)))
		err(EXIT_FAILURE, "reset a link");
	close(fd);
}
