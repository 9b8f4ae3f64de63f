// SPDX-License-Identifier: GPL-2.0
/* Print the kernel's lists, one record a line.
 *
 * rds_info counters [NAME]
 * rds_info peers: RDS_INFO_CONNECTIONS, where an entry outlives its connection.
 * rds_info rdma: RDS_INFO_IB_CONNECTIONS, likewise.
 * rds_info connections: those that exist now, with the state of their links.
 */
#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "genl.h"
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

static void show_peers4(void)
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
static void show_peers6(void)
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

static void show_peers(void)
{
	show_peers4();
	show_peers6();
}

static void show_rdma(void)
{
	struct rds6_info_rdma_connection *list6;
	struct rds_info_rdma_connection *list;
	size_t count;

	list = rds_get_info(RDS_INFO_IB_CONNECTIONS, sizeof(*list), &count);
	for (struct rds_info_rdma_connection *c = list; count--; c++) {
		show_address(AF_INET, &c->src_addr);
		show_address(AF_INET, &c->dst_addr);
		show_address(AF_INET6, c->dst_gid);
		printf("tos=%u send_wr=%u buffers=%u\n", c->tos, c->max_send_wr, c->cache_allocs);
	}
	free(list);

	list6 = rds_get_info(RDS6_INFO_IB_CONNECTIONS, sizeof(*list6), &count);
	for (struct rds6_info_rdma_connection *c = list6; count--; c++) {
		show_address(AF_INET6, &c->src_addr);
		show_address(AF_INET6, &c->dst_addr);
		show_address(AF_INET6, c->dst_gid);
		printf("tos=%u send_wr=%u\n", c->tos, c->max_send_wr);
	}
	free(list6);
}

/* It begins as the line of a peer does. */
static void show_connection(const struct nlmsghdr *msg)
{
	static const char * const transports[] = { "infiniband", "?", "tcp", "loopback" };
	uint32_t state, transport, tos, twin;
	struct in6_addr local, peer;
	unsigned long long id;
	bool v4;

	GENL_GET(msg, RDS_A_CONN_STATE, state);
	if (state == RDS_CONN_STATE_FAILED || GENL_GET(msg, RDS_A_CONN_TWIN, twin))
		return;
	v4 = GENL_GET(msg, RDS_A_CONN_LOCAL_IPV4, local);
	if (!v4)
		GENL_GET(msg, RDS_A_CONN_LOCAL_IPV6, local);
	GENL_GET(msg, v4 ? RDS_A_CONN_PEER_IPV4 : RDS_A_CONN_PEER_IPV6, peer);
	GENL_GET(msg, RDS_A_CONN_TOS, tos);
	GENL_GET(msg, RDS_A_CONN_TRANSPORT, transport);
	GENL_GET(msg, RDS_A_CONN_ID, id);

	show_address(v4 ? AF_INET : AF_INET6, &local);
	show_address(v4 ? AF_INET : AF_INET6, &peer);
	if (v4)
		printf("tos=%u ", tos);
	else
		printf("tos=? ");
	printf("%s %s id=%llu\n", transports[transport % ARRAY_SIZE(transports)],
	       state == RDS_CONN_STATE_UP ? "up" :
	       state == RDS_CONN_STATE_CONNECTING ? "connecting" : "down", id);
}

static void show_connections(void)
{
	const struct nlmsghdr *msg;

	/* Mainline frees no connection. */
	if (!modules_are_ours()) {
		show_peers();
		return;
	}
	genl_request(genl_open(), RDS_CMD_CONN_GET, NLM_F_DUMP, 0, NULL, 0);
	while ((msg = genl_next_entry()))
		show_connection(msg);
}

int main(int argc, char **argv)
{
	if ((argc == 2 || argc == 3) && !strcmp(argv[1], "counters"))
		return show_counters(argv[2]);
	if (argc == 2 && !strcmp(argv[1], "peers"))
		show_peers();
	else if (argc == 2 && !strcmp(argv[1], "rdma"))
		show_rdma();
	else if (argc == 2 && !strcmp(argv[1], "connections"))
		show_connections();
	else
		errx(EXIT_USAGE, "usage: rds_info counters [NAME] | peers | rdma | connections");
	return EXIT_SUCCESS;
}
