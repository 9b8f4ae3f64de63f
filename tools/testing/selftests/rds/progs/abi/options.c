// SPDX-License-Identifier: GPL-2.0
/* Socket options and ioctls that no other file is about. */
#include <net/if.h>

#include "abi.h"

/* Oracle's options, which linux/rds.h lacks. */
#define RDS_CONN_RESET	8
#define RDS6_CONN_RESET	11

struct reset {
	uint8_t tos;
	struct in_addr src, dst;
};

struct reset6 {
	uint8_t tos;
	struct in6_addr src, dst;
};

static int try_get(int fd, int level, int name, socklen_t len)
{
	char value[256];

	return getsockopt(fd, level, name, value, &len);
}

static int try_length(int fd, int name, socklen_t len)
{
	static const char zeros[256];

	return setsockopt(fd, SOL_RDS, name, zeros, len);
}

TEST_F(any, unknown_and_one_way_options)
{
	static const int unknown[] = { 0, 4, 13, 9999 };
	static const int write_only[] = {
		RDS_CANCEL_SENT_TO, RDS_GET_MR, RDS_FREE_MR, RDS_CONG_MONITOR,
		RDS_GET_MR_FOR_DEST, SO_RDS_MSG_RXPATH_LATENCY, SO_TIMESTAMP_OLD,
	};
	int fd = bound(&own4), one = 1;

	EXPECT_ERRNO(setsockopt(fd, SOL_IP, RDS_RECVERR, &one, sizeof(one)), ENOPROTOOPT);
	EXPECT_ERRNO(try_get(fd, SOL_IP, RDS_RECVERR, 4), ENOPROTOOPT);
	for (size_t i = 0; i < ARRAY_SIZE(unknown); i++) {
		EXPECT_ERRNO(try_option(fd, unknown[i], 1), ENOPROTOOPT);
		EXPECT_ERRNO(try_get(fd, SOL_RDS, unknown[i], 4), ENOPROTOOPT);
	}
	for (size_t i = 0; i < ARRAY_SIZE(write_only); i++)
		EXPECT_ERRNO(try_get(fd, SOL_RDS, write_only[i], 256), ENOPROTOOPT);
	EXPECT_ERRNO(try_option(fd, RDS_INFO_COUNTERS, 1), ENOPROTOOPT);
}

TEST_F(any, options_check_lengths_and_pointers)
{
	static const struct { int name, len, too_short, too_long; } options[] = {
		{ RDS_GET_MR, 32, EINVAL, EINVAL },
		{ RDS_FREE_MR, 16, EINVAL, EINVAL },
		{ RDS_RECVERR, 4, EINVAL, 0 },
		{ RDS_CONG_MONITOR, 4, EINVAL, 0 },
		{ RDS_GET_MR_FOR_DEST, 160, EINVAL, EINVAL },
		{ SO_RDS_TRANSPORT, 4, EINVAL, EINVAL },
		{ SO_RDS_MSG_RXPATH_LATENCY, 4, EFAULT, EFAULT },
		{ SO_TIMESTAMP_OLD, 4, EFAULT, EFAULT },
		{ SO_TIMESTAMP_NEW, 4, EFAULT, EFAULT },
	};
	socklen_t len = sizeof(int);

	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		int name = options[i].name, size = options[i].len;
		int fd = name == SO_RDS_TRANSPORT ? unbound() : bound(&own4);

		EXPECT_ERRNO(try_length(fd, name, size - 1), options[i].too_short);
		EXPECT_ERRNO(try_length(fd, name, size + 1), options[i].too_long);
		EXPECT_ERRNO(setsockopt(fd, SOL_RDS, name, BAD_POINTER, size), EFAULT);
	}
	EXPECT_ERRNO(try_get(unbound(), SOL_RDS, RDS_RECVERR, 3), EINVAL);
	EXPECT_ERRNO(try_get(unbound(), SOL_RDS, SO_RDS_TRANSPORT, 3), EINVAL);
	EXPECT_ERRNO(getsockopt(unbound(), SOL_RDS, RDS_RECVERR, BAD_POINTER, &len), EFAULT);
	EXPECT_ERRNO(getsockopt(unbound(), SOL_RDS, RDS_RECVERR, &len, BAD_POINTER), EFAULT);
}

TEST_F(any, recverr_is_a_boolean)
{
	int fd = unbound();

	EXPECT_EQ(get_option(fd, SOL_RDS, RDS_RECVERR), 0);
	EXPECT_ERRNO(try_option(fd, RDS_RECVERR, 256), 0);
	EXPECT_EQ(get_option(fd, SOL_RDS, RDS_RECVERR), 1);
	EXPECT_ERRNO(try_option(fd, RDS_RECVERR, 0), 0);
	EXPECT_EQ(get_option(fd, SOL_RDS, RDS_RECVERR), 0);
}

TEST_F(any, the_transport_is_chosen_once)
{
	int fd = AT(NULL, unbound());

	EXPECT_ERRNO(try_option(fd, SO_RDS_TRANSPORT, -1), EINVAL);
	EXPECT_ERRNO(try_option(fd, SO_RDS_TRANSPORT, TRANS_LOOP), EINVAL);
	EXPECT_ERRNO(try_option(fd, SO_RDS_TRANSPORT, RDS_TRANS_GAP), ENOPROTOOPT);
	EXPECT_ERRNO(try_option(fd, SO_RDS_TRANSPORT, TRANSPORT), 0);
	EXPECT_EQ(get_option(fd, SOL_RDS, SO_RDS_TRANSPORT), TRANSPORT);
	EXPECT_ERRNO(try_option(fd, SO_RDS_TRANSPORT, TRANSPORT), EOPNOTSUPP);
	EXPECT_ERRNO(try_option(bound(&lo4), SO_RDS_TRANSPORT, TRANSPORT), EOPNOTSUPP);
}

TEST_F(core_only, only_the_option_loads_a_transport)
{
	struct pair p = pair_loop();
	socklen_t len = 0;

	EXPECT_ERRNO(access("/sys/module/rds_rdma", F_OK), ENOENT);
	EXPECT_ERRNO(getsockopt(p.tx, SOL_RDS, RDS_INFO_IB_CONNECTIONS, NULL, &len), ENOPROTOOPT);
	EXPECT_ERRNO(try_bind(unbound(), own4), EADDRNOTAVAIL);
	EXPECT_ERRNO(access("/sys/module/rds_rdma", F_OK), ENOENT);
	EXPECT_ERRNO(try_bind(preset(RDS_TRANS_IB), own4), 0);
	EXPECT_ERRNO(access("/sys/module/rds_rdma", F_OK), 0);
}

static int try_tos(int fd, uint8_t tos)
{
	return ioctl(fd, SIOCRDSSETTOS, &tos);
}

static int tos_of(int fd)
{
	uint8_t tos[2] = { UNTOUCHED, UNTOUCHED };

	EXPECT_ERRNO(ioctl(fd, SIOCRDSGETTOS, tos), 0);
	EXPECT_EQ(tos[1], UNTOUCHED);
	return tos[0];
}

TEST_F(rdma, the_type_of_service_is_set_once_before_sending)
{
	struct pair p = pair_wire();
	uint8_t tos = unused_tos();
	int fd = bound(&own4);

	EXPECT_EQ(tos_of(unbound()), 0);
	EXPECT_ERRNO(try_tos(preset(RDS_TRANS_IB), 1), 0);
	EXPECT_ERRNO(ioctl(fd, SIOCRDSSETTOS, BAD_POINTER), EFAULT);
	EXPECT_ERRNO(ioctl(fd, SIOCRDSGETTOS, BAD_POINTER), EFAULT);

	EXPECT_ERRNO(try_tos(fd, 0), 0);
	EXPECT_ERRNO(try_tos(fd, tos), 0);
	EXPECT_ERRNO(try_tos(fd, 1), EINVAL);
	EXPECT_EQ(tos_of(fd), tos);
	EXPECT_EQ(send_to(fd, &p.to, 1, 0), 1);
	EXPECT_EQ(take(p.rx, 0), 1);
	EXPECT_TRUE(connection_flags(&own4, &peer4, tos) & RDS_INFO_CONNECTION_FLAG_CONNECTED);

	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	EXPECT_ERRNO(try_tos(p.tx, 1), EINVAL);
}

TEST_F(any, other_ioctls)
{
	struct ifreq request = { .ifr_name = "lo" };
	struct timeval stamp;
	int fd = bound(&own4);

	EXPECT_ERRNO(ioctl(fd, SIOCGSTAMP, &stamp), ENOTTY);
	EXPECT_ERRNO(ioctl(fd, SIOCGIFINDEX, &request), 0);
	EXPECT_EQ(request.ifr_ifindex, 1);
}

static int count_links(const struct pair *p)
{
	return over_tcp ? count_streams(&p->from, &p->to) : 1;
}

TEST_F(any, an_administrator_can_reset_a_link)
{
	struct pair p = pair_wire(), p6 = pair_open(&own6, &peer6, 0);
	struct reset6 args6 = { 0, own6.v6.sin6_addr, peer6.v6.sin6_addr };
	struct reset args = { 0, own4.v4.sin_addr, peer4.v4.sin_addr };
	uint64_t resets;

	if (mainline("reset")) {
		EXPECT_ERRNO(setsockopt(p.tx, SOL_RDS, RDS_CONN_RESET, &args, sizeof(args)),
			     EOPNOTSUPP);
		EXPECT_ERRNO(try_length(p6.tx, RDS6_CONN_RESET, sizeof(args6)), ENOPROTOOPT);
		return;
	}
	resets = counter_read("drop_reset") + count_links(&p);
	EXPECT_ERRNO(setsockopt(p.tx, SOL_RDS, RDS_CONN_RESET, &args, sizeof(args)), 0);
	AWAIT(counter_read("drop_reset") >= resets);
	resets = counter_read("drop_reset") + count_links(&p6);
	EXPECT_ERRNO(setsockopt(p6.tx, SOL_RDS, RDS6_CONN_RESET, &args6, sizeof(args6)), 0);
	AWAIT(counter_read("drop_reset") >= resets);
	pair_settle(&p);
	pair_settle(&p6);
	/* Over TCP, a lane may have come up between the count and the reset. */
	if (!over_tcp)
		EXPECT_EQ(counter_read("drop_reset"), resets);

	drop_privileges();
	EXPECT_ERRNO(setsockopt(p.tx, SOL_RDS, RDS_CONN_RESET, &args, sizeof(args)), EACCES);
	EXPECT_ERRNO(setsockopt(p6.tx, SOL_RDS, RDS6_CONN_RESET, &args6, sizeof(args6)), EACCES);
}
