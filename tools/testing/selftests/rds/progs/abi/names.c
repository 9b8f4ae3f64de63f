// SPDX-License-Identifier: GPL-2.0
/* socket(), bind(), connect() and the names of a socket. */
#include "abi.h"

static const char * const no_host[] = {
	"0.0.0.0", "255.255.255.255", "224.0.0.1", "::", "ff0e::1",
	"::ffff:0.0.0.0", "::ffff:255.255.255.255", "::ffff:224.0.0.1", "fe80::1",
};

static bool named(int fd, bool peer, union addr want)
{
	socklen_t len = sizeof(want);
	union addr name;

	memset(&name, UNTOUCHED, sizeof(name));
	EXPECT_ERRNO(peer ? getpeername(fd, &name.sa, &len) : getsockname(fd, &name.sa, &len), 0);
	return name_is(&name, len, &want);
}

static union addr with_scope(union addr addr, uint32_t scope)
{
	addr.v6.sin6_scope_id = scope;
	return addr;
}

static union addr other_link(union addr addr)
{
	return with_scope(addr, addr.v6.sin6_scope_id + 1);
}

TEST_F(any, socket_takes_one_type_and_protocol)
{
	EXPECT_ERRNO(socket(AF_RDS, SOCK_DGRAM, 0), ESOCKTNOSUPPORT);
	EXPECT_ERRNO(socket(AF_RDS, SOCK_STREAM, 0), ESOCKTNOSUPPORT);
	EXPECT_ERRNO(socket(AF_RDS, SOCK_RDM, 0), ESOCKTNOSUPPORT);
	EXPECT_ERRNO(socket(AF_RDS, SOCK_SEQPACKET, 1), ESOCKTNOSUPPORT);
	EXPECT_ERRNO(socket(AF_RDS, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), 0);
}

TEST_F(any, sockets_low_ports_and_options_need_no_privilege)
{
	int fd;

	drop_privileges();
	fd = preset(TRANSPORT);
	EXPECT_ERRNO(try_bind(fd, addr_with_port(&own4, 2)), 0);
	EXPECT_ERRNO(try_bind(unbound(), addr_with_port(&own6, 2)), 0);
	EXPECT_ERRNO(try_option(fd, RDS_RECVERR, 1), 0);
	EXPECT_ERRNO(try_option(fd, RDS_CONG_MONITOR, 1), 0);
	EXPECT_ERRNO(cancel(fd, &peer4), 0);
	rds_set_tos(fd, 1);
}

TEST_F(any, stream_calls_are_unsupported)
{
	int fd = bound(&own4), fds[2];

	EXPECT_ERRNO(listen(fd, 1), EOPNOTSUPP);
	EXPECT_ERRNO(accept(fd, NULL, NULL), EOPNOTSUPP);
	EXPECT_ERRNO(shutdown(fd, SHUT_RDWR), EOPNOTSUPP);
	EXPECT_ERRNO(socketpair(AF_RDS, SOCK_SEQPACKET, 0, fds), EOPNOTSUPP);
	EXPECT_ERRNO(mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0), ENODEV);
}

TEST_F(any, names_before_bind)
{
	socklen_t len = sizeof(union addr);
	int fd = unbound();
	union addr name;

	memset(&name, UNTOUCHED, sizeof(name));
	EXPECT_ERRNO(getsockname(fd, &name.sa, &len), 0);
	EXPECT_EQ(len, sizeof(name.v4));
	EXPECT_TRUE(all_bytes(&name, len, 0));
	EXPECT_ERRNO(getpeername(fd, &name.sa, &len), ENOTCONN);

	EXPECT_ERRNO(try_connect(fd, addr_with_port(&peer4, 9)), 0);
	EXPECT_TRUE(named(fd, false, addr_parse("0.0.0.0", 0)));
	EXPECT_ERRNO(try_connect(fd, addr_with_port(&peer6, 9)), 0);
	EXPECT_TRUE(named(fd, false, addr_parse("::", 0)));
}

static void check_name(union addr given, union addr want)
{
	int fd = unbound();

	EXPECT_ERRNO(try_bind(fd, addr_with_port(&given, 4000)), 0);
	EXPECT_ERRNO(try_connect(fd, addr_with_port(&given, 4001)), 0);
	EXPECT_TRUE(named(fd, false, addr_with_port(&want, 4000)));
	EXPECT_TRUE(named(fd, true, addr_with_port(&want, 4001)));
	close(fd);
}

TEST_F(any, names_are_canonical)
{
	union addr decorated = with_scope(own6, 77);

	decorated.v6.sin6_flowinfo = htonl(5);
	check_name(own4, own4);
	check_name(mapped(&own4), own4);
	check_name(decorated, own6);
	check_name(own_ll, own_ll);
}

TEST_F(any, bind_refuses_bad_names)
{
	union addr other = own4;
	int fd = unbound();

	other.sa.sa_family = AF_UNIX;
	EXPECT_ERRNO(try_bind(fd, other), EINVAL);
	EXPECT_ERRNO(bind(fd, &own4.sa, sizeof(own4.v4) - 1), EINVAL);
	EXPECT_ERRNO(bind(fd, &own6.sa, sizeof(own6.v6) - 1), EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(no_host); i++)
		EXPECT_ERRNO(try_bind(fd, addr_parse(no_host[i], 4000)), EINVAL);
	EXPECT_ERRNO(try_bind(fd, addr_with_port(&own4, 1)), EINVAL);
	EXPECT_ERRNO(try_bind(fd, absent4), EADDRNOTAVAIL);
	EXPECT_ERRNO(try_bind(fd, absent6), EADDRNOTAVAIL);
	EXPECT_ERRNO(try_bind(fd, own4), 0);
	EXPECT_ERRNO(try_bind(fd, own4), EINVAL);
}

TEST_F(any, link_local_names_must_share_a_link)
{
	union addr elsewhere = other_link(addr_with_port(&peer_ll, 9));
	int fd = unbound();

	EXPECT_ERRNO(try_connect(fd, elsewhere), 0);
	EXPECT_ERRNO(try_bind(fd, own_ll), EINVAL);

	fd = bound(&own_ll);
	EXPECT_ERRNO(try_connect(fd, elsewhere), EINVAL);
	EXPECT_ERRNO(send_to(fd, &elsewhere, 1, 0), EINVAL);
}

static int transport_of(int fd)
{
	return get_option(fd, SOL_RDS, SO_RDS_TRANSPORT);
}

TEST_F(any, bind_chooses_the_transport)
{
	union addr far_loop = addr_parse("127.9.8.7", 0);
	int rdma_missing = access("/sys/module/rds_rdma", F_OK);

	EXPECT_EQ(transport_of(unbound()), RDS_TRANS_NONE);
	EXPECT_EQ(transport_of(bound(&own4)), TRANSPORT);
	EXPECT_EQ(transport_of(bound(&own6)), TRANSPORT);
	EXPECT_ERRNO(try_bind(preset(TRANSPORT), absent4), ENOPROTOOPT);

	/* Here "lo" is down, and there is no RDMA. */
	enter_new_netns();
	EXPECT_EQ(transport_of(bound(&lo4)), TRANS_LOOP);
	EXPECT_EQ(transport_of(bound(&far_loop)), TRANS_LOOP);
	EXPECT_EQ(transport_of(bound(&lo6)), TRANS_LOOP);
	EXPECT_ERRNO(try_bind(unbound(), own4), EADDRNOTAVAIL);
	EXPECT_ERRNO(try_option(unbound(), SO_RDS_TRANSPORT, RDS_TRANS_IB), EPROTOTYPE);
	EXPECT_ERRNO(try_option(unbound(), SO_RDS_TRANSPORT, RDS_TRANS_GAP), EPROTOTYPE);
	EXPECT_EQ(access("/sys/module/rds_rdma", F_OK), rdma_missing);
}

TEST_F(any, port_zero_gets_a_free_port)
{
	bool beyond_ip_range = false;

	/* Linux's default range for IP holds less than half of all ports. */
	for (int i = 0; i < 40; i++) {
		union addr name = name_of(bound(&lo4));

		EXPECT_TRUE(addr_port(&name) >= 2);
		beyond_ip_range |= addr_port(&name) < 32768 || addr_port(&name) > 60999;
		EXPECT_ERRNO(try_bind(unbound(), name), EADDRINUSE);
	}
	EXPECT_TRUE(beyond_ip_range);
}

TEST_F(any, a_port_has_one_owner_for_each_address)
{
	union addr name = addr_with_port(&own4, 4000);
	union addr other = over_tcp ? unused_address() : peer4;
	int first = unbound(), second = unbound();

	EXPECT_ERRNO(try_bind(socket(AF_INET, SOCK_DGRAM, 0), name), 0);
	EXPECT_ERRNO(try_bind(socket(AF_INET, SOCK_STREAM, 0), name), 0);
	set_int_option(first, SOL_SOCKET, SO_REUSEADDR, 1);
	set_int_option(second, SOL_SOCKET, SO_REUSEADDR, 1);
	EXPECT_ERRNO(try_bind(first, name), 0);
	EXPECT_ERRNO(try_bind(second, name), EADDRINUSE);
	EXPECT_ERRNO(try_bind(second, mapped(&name)), EADDRINUSE);
	EXPECT_ERRNO(try_bind(unbound(), addr_with_port(&other, 4000)), 0);
	close(first);
	EXPECT_ERRNO(try_bind(second, name), 0);
}

TEST_F(any, a_failed_bind_keeps_the_preset_transport)
{
	int fd = preset(TRANSPORT);

	EXPECT_ERRNO(try_bind(fd, name_of(bound(&own4))), EADDRINUSE);
	EXPECT_EQ(transport_of(fd), differs("bind-preset", TRANSPORT, RDS_TRANS_NONE));
}

TEST_F(any, each_namespace_has_its_own_ports)
{
	struct pair outer = pair_loop();
	int fd;

	enter_new_netns();
	fd = unbound();
	EXPECT_ERRNO(try_bind(fd, outer.to), differs("netns-ports", 0, EADDRINUSE));
	EXPECT_EQ(send_to(outer.tx, &outer.to, 1, 0), 1);
	EXPECT_EQ(take(outer.rx, 0), 1);
	EXPECT_ERRNO(take(fd, MSG_DONTWAIT), EAGAIN);

	EXPECT_EQ(send_to(bound(&lo4), &outer.to, 2, 0), 2);
	if (!mainline("netns-ports"))
		EXPECT_EQ(take(fd, 0), 2);
	set_receive_timeout(outer.rx, GLANCE_MS);
	EXPECT_ERRNO(take(outer.rx, 0), ETIMEDOUT);
}

TEST_F(any, connect_refuses_bad_names)
{
	static const int errors[ARRAY_SIZE(no_host)] = {
		EDESTADDRREQ, EINVAL, EINVAL, EPROTOTYPE, EPROTOTYPE,
		EPROTOTYPE, EPROTOTYPE, EPROTOTYPE, EINVAL,
	};
	union addr other = own4;
	int fd = unbound();

	EXPECT_ERRNO(connect(fd, &own4.sa, sizeof(own4.v4) - 1), EINVAL);
	EXPECT_ERRNO(connect(fd, &own6.sa, sizeof(own6.v6) - 1), EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(no_host); i++)
		EXPECT_ERRNO(try_connect(fd, addr_parse(no_host[i], 9)), errors[i]);
	other.sa.sa_family = AF_UNSPEC;
	EXPECT_ERRNO(try_connect(fd, other), EAFNOSUPPORT);
	other.sa.sa_family = AF_UNIX;
	EXPECT_ERRNO(try_connect(fd, other), EAFNOSUPPORT);
}

TEST_F(any, connect_only_sets_the_default_destination)
{
	struct pair p = pair_wire();
	int fd = bound_cold(), before;
	union addr cold = name_of(fd);

	before = count_connections(&cold);
	EXPECT_ERRNO(try_connect(fd, p.to), 0);
	EXPECT_TRUE(count_connections(&cold) <= before);

	EXPECT_ERRNO(try_connect(p.rx, peer6), 0);
	EXPECT_ERRNO(try_connect(p.rx, absent4), 0);
	EXPECT_ERRNO(try_connect(p.tx, absent4), 0);
	EXPECT_ERRNO(try_connect(p.tx, p.to), 0);
	EXPECT_EQ(send_to(p.tx, NULL, 3, 0), 3);
	EXPECT_EQ(take(p.rx, 0), 3);

	fd = unbound();
	EXPECT_ERRNO(try_connect(fd, p.to), 0);
	EXPECT_ERRNO(send_to(fd, NULL, 4, 0), ENOTCONN);
	EXPECT_ERRNO(try_bind(fd, own4), 0);
	EXPECT_EQ(send_to(fd, NULL, 4, 0), 4);
	EXPECT_EQ(take(p.rx, 0), 4);
}

TEST_F(any, send_refuses_bad_names)
{
	union addr to = addr_with_port(&peer4, 9), to6 = addr_with_port(&peer6, 9);
	int fd = bound(&own4), fd6 = bound(&own6);
	union addr other = to;

	EXPECT_ERRNO(sendto(fd, "", 1, 0, &to.sa, sizeof(to.v4) - 1), EINVAL);
	EXPECT_ERRNO(sendto(fd6, "", 1, 0, &to6.sa, sizeof(to.v6) - 1), EINVAL);
	other.sa.sa_family = AF_UNIX;
	EXPECT_ERRNO(send_to(fd, &other, 1, 0), EINVAL);
	for (size_t i = 0; i < ARRAY_SIZE(no_host); i++) {
		other = addr_parse(no_host[i], 9);
		EXPECT_ERRNO(send_to(fd, &other, 1, 0), EINVAL);
	}
	EXPECT_ERRNO(send_to(unbound(), &to, 1, 0), ENOTCONN);
	EXPECT_ERRNO(send_to(fd, NULL, 1, 0), ENOTCONN);
	EXPECT_ERRNO(send_to(fd, &to6, 1, 0), EOPNOTSUPP);
	EXPECT_ERRNO(send_to(fd6, &to, 1, 0), EOPNOTSUPP);
}

TEST_F(any, link_local_and_global_addresses_may_be_mixed)
{
	union addr to = addr_with_port(&absent6, 9), to_ll = own_ll;

	to_ll.v6.sin6_addr.s6_addr32[3] = absent6.v6.sin6_addr.s6_addr32[3];
	EXPECT_EQ(send_to(bound(&own_ll), &to, 1, MSG_DONTWAIT), 1);
	EXPECT_EQ(send_to(bound(&own6), &to_ll, 1, MSG_DONTWAIT), 1);
}
