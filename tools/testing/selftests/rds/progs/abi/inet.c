// SPDX-License-Identifier: GPL-2.0
/* SOCK_RDM sockets of the internet families, with the parameter rds.inet. */
#include "abi.h"

static int inet_bound(const union addr *local)
{
	int fd = socket(local->sa.sa_family, SOCK_RDM, 0);

	ASSERT_GE(fd, 0);
	ASSERT_EQ(try_bind(fd, *local), 0);
	return fd;
}

TEST_F(any, the_internet_families_are_off_by_default)
{
	EXPECT_ERRNO(socket(AF_INET, SOCK_RDM, 0), ESOCKTNOSUPPORT);
	EXPECT_ERRNO(socket(AF_INET6, SOCK_RDM, 0), ESOCKTNOSUPPORT);
	EXPECT_ERRNO(access("/sys/module/rds/parameters/inet", F_OK), differs("inet", 0, ENOENT));
}

/* Exchange datagrams with an AF_RDS socket, which @fd knows by the name @peer. */
static void check_exchange(int fd, int classic, const union addr *peer)
{
	struct datagram d;

	EXPECT_EQ(send_to(fd, peer, 1, 0), 1);
	EXPECT_EQ(datagram_receive(classic, &d, 0), 1);
	EXPECT_EQ(send_to(classic, &d.name, 2, 0), 2);
	await_readable(fd);
	EXPECT_EQ(get_ioctl(fd, FIONREAD), 2);
	EXPECT_EQ(datagram_receive(fd, &d, 0), 2);
	EXPECT_TRUE(name_is(&d.name, d.hdr.msg_namelen, peer));
}

TEST_F(inet, internet_sockets_talk_to_rds_sockets)
{
	const union addr *ends[][2] = { { &own4, &peer4 }, { &own6, &peer6 }, { &lo4, &lo4 } };

	drop_privileges();
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		int fd = inet_bound(ends[i][0]), classic = bound(ends[i][1]);
		union addr peer = name_of(classic);

		EXPECT_EQ(get_option(fd, SOL_SOCKET, SO_DOMAIN), peer.sa.sa_family);
		EXPECT_EQ(get_option(fd, SOL_SOCKET, SO_TYPE), SOCK_RDM);
		check_exchange(fd, classic, &peer);
		EXPECT_ERRNO(try_bind(unbound(), name_of(fd)), EADDRINUSE);
	}
}

TEST_F(inet, an_ipv6_socket_names_ipv4_peers_in_mapped_form)
{
	union addr local = addr_with_port(&own4, 4000), peer, name;
	int fd, classic = bound(&peer4);
	socklen_t len = sizeof(name);

	local = mapped(&local);
	fd = inet_bound(&local);
	name = name_of(fd);
	EXPECT_TRUE(name_is(&name, sizeof(name.v6), &local));
	peer = name_of(classic);
	peer = mapped(&peer);
	check_exchange(fd, classic, &peer);
	EXPECT_ERRNO(try_connect(fd, peer), 0);
	EXPECT_ERRNO(getpeername(fd, &name.sa, &len), 0);
	EXPECT_TRUE(name_is(&name, len, &peer));
}

static void check_other_family(const union addr *own, const union addr *other)
{
	int fd = socket(own->sa.sa_family, SOCK_RDM, 0);

	EXPECT_ERRNO(try_bind(fd, *other), EAFNOSUPPORT);
	EXPECT_ERRNO(try_connect(fd, *other), EAFNOSUPPORT);
	EXPECT_ERRNO(try_bind(fd, *own), 0);
	EXPECT_ERRNO(send_to(fd, other, 1, 0), EAFNOSUPPORT);
}

TEST_F(inet, the_other_family_is_refused)
{
	union addr own_mapped = mapped(&own4);

	check_other_family(&own4, &own6);
	check_other_family(&own4, &own_mapped);
	check_other_family(&own6, &own4);
}

TEST_F(inet, internet_sockets_refuse_the_same_generic_options)
{
	check_generic_options(inet_bound(&own4));
	check_generic_options(inet_bound(&own6));
}

TEST_F(inet, internet_sockets_do_rdma)
{
	struct pair p = { .tx = inet_bound(&own6), .rx = inet_bound(&peer6) };
	char *memory = pages_alloc(PAGE);

	p.from = name_of(p.tx);
	p.to = name_of(p.rx);
	EXPECT_EQ(pair_transfer(&p, pair_map(&p, memory, 1, 0), 0, "x", 1, RDS_RDMA_READWRITE),
		  RDS_RDMA_SUCCESS);
	EXPECT_EQ(*memory, 'x');
}
