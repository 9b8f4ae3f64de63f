// SPDX-License-Identifier: GPL-2.0
/* Print the kernel's RDS_INFO_* lists, one record a line. */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "util.h"

static int show_counters(const char *only)
{
	struct rds_info_counter *list;
	bool found = false;
	size_t count;

	list = rds_get_info(RDS_INFO_COUNTERS, sizeof(*list), &count);
	for (size_t i = 0; i < count; i++) {
		const char *name = (const char *)list[i].name;
		unsigned long long value = list[i].value;

		if (!only) {
			printf("%.*s %llu\n", (int)sizeof(list->name), name, value);
		} else if (!strncmp(name, only, sizeof(list->name))) {
			printf("%llu\n", value);
			found = true;
		}
	}
	free(list);
	if (only && !found)
		errx(EXIT_FAILURE, "no counter is called %s", only);
	return EXIT_SUCCESS;
}

static void show_address(int family, const void *addr)
{
	char text[INET6_ADDRSTRLEN];

	printf("%s ", inet_ntop(family, addr, text, sizeof(text)));
}

static void show_state(const uint8_t *transport, uint8_t flags,
		       unsigned long long tx, unsigned long long rx)
{
	const char *state = "down";

	if (flags & RDS_INFO_CONNECTION_FLAG_CONNECTED)
		state = "up";
	else if (flags & RDS_INFO_CONNECTION_FLAG_CONNECTING)
		state = "connecting";
	printf("%.*s %s next_tx=%llu next_rx=%llu\n", TRANSNAMSIZ, transport,
	       state, tx, rx);
}

static void show_connections4(void)
{
	struct rds_info_connection *list;
	size_t count;

	list = rds_get_info(RDS_INFO_CONNECTIONS, sizeof(*list), &count);
	for (struct rds_info_connection *c = list; count--; c++) {
		uint32_t local = c->laddr, peer = c->faddr;

		show_address(AF_INET, &local);
		show_address(AF_INET, &peer);
		printf("tos=%u ", c->tos);
		show_state(c->transport, c->flags, c->next_tx_seq, c->next_rx_seq);
	}
	free(list);
}

/* This list has no TOS, and repeats the IPv4 connections in mapped form. */
static void show_connections6(void)
{
	struct rds6_info_connection *list;
	size_t count;

	list = rds_get_info(RDS6_INFO_CONNECTIONS, sizeof(*list), &count);
	for (struct rds6_info_connection *c = list; count--; c++) {
		struct in6_addr local = c->laddr, peer = c->faddr;

		if (IN6_IS_ADDR_V4MAPPED(&local))
			continue;
		show_address(AF_INET6, &local);
		show_address(AF_INET6, &peer);
		printf("tos=? ");
		show_state(c->transport, c->flags, c->next_tx_seq, c->next_rx_seq);
	}
	free(list);
}

int main(int argc, char **argv)
{
	if ((argc == 2 || argc == 3) && !strcmp(argv[1], "counters"))
		return show_counters(argv[2]);
	if (argc != 2 || strcmp(argv[1], "connections"))
		errx(EXIT_USAGE, "usage: rds_info counters [NAME] | connections");
	show_connections4();
	show_connections6();
	return EXIT_SUCCESS;
}
