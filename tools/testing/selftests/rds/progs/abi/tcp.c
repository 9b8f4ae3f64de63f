// SPDX-License-Identifier: GPL-2.0
/* What is peculiar to the TCP transport. */
#include <signal.h>
#include <sys/wait.h>

#include "abi.h"

#define RDS_TCP_PORT	16385
#define HEADER_LEN	48

TEST_F(any, tcp_shares_the_ports_and_has_no_type_of_service)
{
	uint8_t tos = 7;
	int fd;

	fd = preset(RDS_TRANS_TCP);
	EXPECT_ERRNO(try_bind(fd, absent4), ENOPROTOOPT);
	EXPECT_ERRNO(ioctl(fd, SIOCRDSSETTOS, &tos), 0);
	EXPECT_ERRNO(ioctl(fd, SIOCRDSGETTOS, &tos), 0);
	EXPECT_EQ(tos, 0);
	EXPECT_ERRNO(try_bind(fd, name_of(bound(&own4))), EADDRINUSE);
}

static int count_transport(const char *transport)
{
	struct rds_info_connection *list;
	int found = 0;
	size_t count;

	list = rds_get_info(RDS_INFO_CONNECTIONS, sizeof(*list), &count);
	while (count--)
		found += !strcmp((char *)list[count].transport, transport);
	free(list);
	return found;
}

TEST_F(any, tcp_joins_namespaces_and_short_circuits_local_traffic)
{
	union addr itself;
	struct pair p;

	network_create();
	p = pair_wire();
	EXPECT_EQ(get_option(p.tx, SOL_RDS, SO_RDS_TRANSPORT), RDS_TRANS_TCP);
	EXPECT_TRUE(count_streams(&own4, &peer4));
	EXPECT_EQ(count_transport("tcp"), 1);

	itself = addr_with_port(&p.from, 0);
	EXPECT_EQ(send_to(p.tx, &itself, 0, 0), 0);
	EXPECT_EQ(take(p.tx, 0), 0);
	EXPECT_EQ(count_transport("loopback"), 1);

	rds_set_rcvbuf(p.tx, CONGESTED_RCV);
	EXPECT_EQ(send_to(p.tx, &p.from, CONGESTED_RCV + 1, 0), CONGESTED_RCV + 1);
	await_readable(p.tx);
	EXPECT_ERRNO(send_to(p.tx, &p.from, 1, MSG_DONTWAIT), ENOBUFS);
}

static bool lists_idle_stream(void)
{
	const uint16_t port = htons(RDS_TCP_PORT);
	struct rds_info_tcp_socket *list;
	bool found = false;
	size_t count;

	list = rds_get_info(RDS_INFO_TCP_SOCKETS, sizeof(*list), &count);
	for (struct rds_info_tcp_socket *s = list; count--; s++) {
		if (!mainline("info-streams"))
			EXPECT_EQ(s->peer_addr, peer4.v4.sin_addr.s_addr);
		found |= s->local_addr == own4.v4.sin_addr.s_addr &&
			 (s->local_port == port) != (s->peer_port == port) &&
			 s->hdr_rem == HEADER_LEN && !s->data_rem && !s->tos;
	}
	free(list);
	return found;
}

TEST_F(tcp, streams_are_listed_while_they_are_up)
{
	pair_wire();
	pair_open(&own6, &peer6, 0);
	full_socket();
	AWAIT(lists_idle_stream());
	EXPECT_TRUE(count_streams(&own4, &peer4) >= 1 && count_streams(&own4, &peer4) <= 8);
	EXPECT_TRUE(count_streams(&own6, &peer6) >= 1 && count_streams(&own6, &peer6) <= 8);
	if (!mainline("info-streams"))
		EXPECT_EQ(count_streams(&own4, &absent4), 0);
}

/* Mainline lets one source port in eight through. */
TEST_F(tcp, a_blocking_send_does_not_wait_for_its_peer)
{
	union addr to = addr_with_port(&absent4, 9);
	pid_t child = fork();
	int status;

	ASSERT_GE(child, 0);
	if (!child) {
		for (int i = 0; i < 16; i++)
			ASSERT_EQ(send_to(bound(&own4), &to, 1, 0), 1);
		exit(EXIT_SUCCESS);
	}
	if (mainline("first-send")) {
		sleep(1);
		kill(child, SIGKILL);
	}
	EXPECT_EQ(waitpid(child, &status, 0), child);
	EXPECT_EQ(status, differs("first-send", 0, SIGKILL));
}
