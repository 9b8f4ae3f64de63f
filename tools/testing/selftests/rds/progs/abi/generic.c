// SPDX-License-Identifier: GPL-2.0
/* Options of level SOL_SOCKET: none is accepted that promises in vain. */
#include <sys/utsname.h>
#include <time.h>

#include <linux/filter.h>
#include <linux/net_tstamp.h>

#include "abi.h"

struct value {
	const void *data;
	socklen_t len;
};

#define VALUE(type, ...)	{ &(type) { __VA_ARGS__ }, sizeof(type) }

static struct sock_filter drop_all = BPF_STMT(BPF_RET | BPF_K, 0);

static const struct restriction {
	int name;
	struct value on;
	int off_name;
	struct value off;
} restrictions[] = {
	{ SO_BINDTODEVICE, { "lo", 3 }, SO_BINDTODEVICE, { "", 1 } },
	{ SO_BINDTODEVICE, { "lo", 2 }, SO_BINDTODEVICE, { NULL, 0 } },
	{ SO_BINDTOIFINDEX, VALUE(int, 1), SO_BINDTOIFINDEX, VALUE(int, 0) },
	{ SO_MARK, VALUE(int, 7), SO_MARK, VALUE(int, 0) },
	{ SO_DONTROUTE, VALUE(int, 1), SO_DONTROUTE, VALUE(int, 0) },
	{ SO_MAX_PACING_RATE, VALUE(int, 1000), SO_MAX_PACING_RATE, VALUE(int, -1) },
	{ SO_MAX_PACING_RATE, VALUE(long, 1000), SO_MAX_PACING_RATE, VALUE(long, -1) },
	{ SO_ATTACH_FILTER, VALUE(struct sock_fprog, 1, &drop_all),
	  SO_DETACH_FILTER, VALUE(int, 0) },
	/* Nothing turns this one off. */
	{ SO_TXTIME, VALUE(struct sock_txtime, CLOCK_MONOTONIC, 0), 0, { NULL, 0 } },
};

/* Before Linux 6.2, a protocol has no say in these options. */
static bool can_refuse(void)
{
	struct utsname system;

	EXPECT_ERRNO(uname(&system), 0);
	return strverscmp(system.release, "6.2") >= 0;
}

static int set_generic(int fd, int name, const void *value, socklen_t len)
{
	return setsockopt(fd, SOL_SOCKET, name, value, len);
}

static int set_int(int fd, int name, int value)
{
	return set_generic(fd, name, &value, sizeof(value));
}

/* A ping of the socket's own address. */
static void check_traffic(int fd, int error)
{
	union addr self = name_of(fd);

	self = addr_with_port(&self, 0);
	EXPECT_ERRNO(send_to(fd, &self, 0, 0), error);
	EXPECT_ERRNO(take(fd, 0), error);
}

static void check_restriction(int fd, const struct restriction *r)
{
	bool ours = !mainline("restrictions"), refused = ours && can_refuse();

	EXPECT_ERRNO(set_generic(fd, r->name, r->on.data, r->on.len), refused ? EOPNOTSUPP : 0);
	check_traffic(fd, ours && !refused ? EOPNOTSUPP : 0);
	if (!r->off_name)
		return;
	EXPECT_ERRNO(set_generic(fd, r->off_name, r->off.data, r->off.len),
		     refused && r->off_name == SO_DETACH_FILTER ? ENOENT : 0);
	check_traffic(fd, 0);
}

void check_generic_options(int fd)
{
	static const int never[] = {
		SO_ATTACH_BPF, SO_ATTACH_REUSEPORT_CBPF, SO_ATTACH_REUSEPORT_EBPF,
		SO_RESERVE_MEM,
	};
	static const int hints[] = {
		SO_REUSEADDR, SO_PRIORITY, SO_KEEPALIVE, SO_BROADCAST, SO_OOBINLINE,
		SO_NO_CHECK, SO_RXQ_OVFL, SO_INCOMING_CPU, SO_RCVLOWAT,
	};

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
		EXPECT_ERRNO(set_int(fd, hints[i], 1), 0);
		EXPECT_EQ(get_option(fd, SOL_SOCKET, hints[i]), 1);
	}
	EXPECT_ERRNO(set_int(fd, SO_RCVLOWAT, 2), differs("restrictions", EOPNOTSUPP, 0));
	EXPECT_ERRNO(set_generic(fd, SO_MARK, "", 1), EINVAL);
	EXPECT_ERRNO(set_generic(fd, SO_MARK, BAD_POINTER, sizeof(int)), EFAULT);
	EXPECT_ERRNO(set_generic(fd, SO_BINDTODEVICE, BAD_POINTER, 1), EFAULT);
	for (size_t i = 0; i < ARRAY_SIZE(never); i++)
		if (can_refuse() && !mainline("restrictions"))
			EXPECT_ERRNO(set_int(fd, never[i], -1), EOPNOTSUPP);
	for (size_t i = 0; i < ARRAY_SIZE(restrictions); i++)
		check_restriction(fd, &restrictions[i]);
}

TEST_F(any, generic_options_are_harmless_or_refused)
{
	check_generic_options(bound(&own4));
}
