// SPDX-License-Identifier: GPL-2.0
/* What needs a TCP transport, MSG_ZEROCOPY included. */
#include <fcntl.h>
#include <sched.h>
#include <sys/resource.h>

#include "abi.h"

#define RDS_TCP_PORT	16385

static ssize_t send_zerocopy(int fd, const union addr *to, const void *data,
			     size_t len, uint32_t cookie)
{
	struct datagram d;

	datagram_out(&d, to, data, len);
	datagram_add(&d, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	return sendmsg(fd, &d.hdr, MSG_ZEROCOPY | MSG_DONTWAIT);
}

/* Return: the cookies of one call, as a set of bits. */
static uint32_t take_completions(int fd)
{
	struct rds_zcopy_cookies *done;
	struct datagram d;
	uint32_t set = 0;

	if (datagram_receive(fd, &d, MSG_DONTWAIT))
		return 0;
	done = datagram_find(&d, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(*done));
	REQUIRE(done && done->num >= 1 && done->num <= RDS_MAX_ZCOOKIES);
	EXPECT(datagram_count_cmsgs(&d), 1);
	for (uint32_t i = 0; i < done->num; i++)
		set |= 1U << done->cookies[i];
	return set;
}

static struct pair pair_zerocopy(void)
{
	struct pair p = { .tx = bound_tcp(&own4), .rx = bound_tcp(&own4) };

	p.from = name_of(p.tx);
	p.to = name_of(p.rx);
	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1);
	return p;
}

CASE(only_tcp_sends_without_copying)
{
	struct pair pairs[] = { pair_rdma(), pair_loop() };
	void *memory = page_before_hole();

	for (struct pair *p = pairs; p < pairs + ARRAY_SIZE(pairs); p++) {
		ERRNO(send_to(p->tx, &p->to, 1, MSG_ZEROCOPY), differs("zerocopy-flag", 0, EINVAL));
		ERRNO(send_zerocopy(p->tx, &p->to, memory, 1, 0), EINVAL);
		set_int_option(p->tx, SOL_SOCKET, SO_ZEROCOPY, 1);
		ERRNO(send_zerocopy(p->tx, &p->to, memory, 1, 0), EOPNOTSUPP);
	}
}

CASE(zero_copy_needs_the_flag_a_cookie_and_a_payload)
{
	uint32_t cookie = 0;
	struct datagram d;
	struct pair p;

	p = pair_zerocopy();
	ERRNO(send_to(p.tx, &p.to, 1, MSG_ZEROCOPY), EINVAL);
	ERRNO(send_cmsg(p.tx, &p.to, 1, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie)), EINVAL);
	ERRNO(send_zerocopy(p.tx, &p.to, payload, 0, 0), EINVAL);
	ERRNO(send_zerocopy(p.rx, &p.from, payload, 1, 0), EINVAL);
	datagram_out(&d, &p.to, payload, 1);
	datagram_add(&d, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie) - 1);
	ERRNO(sendmsg(p.tx, &d.hdr, MSG_ZEROCOPY), EINVAL);
	EXPECT(take_completions(p.tx), 0);
}

CASE(failed_zero_copy_sends_leave_nothing_behind)
{
	struct rlimit limit = { 4 * PAGE, 4 * PAGE };
	union addr away = addr_with_port(&absent4, 9);
	void *memory = page_before_hole();
	struct pair p;

	p = pair_zerocopy();
	memcpy(memory, payload, PAGE);
	ERRNO(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	for (int i = 0; i < repeats(); i++)
		ERRNO(send_zerocopy(p.tx, i % 2 ? &p.to : &away, memory, PAGE + 1, 1), EFAULT);
	CHECK(!memcmp(memory, payload, PAGE));
	EXPECT(send_zerocopy(p.tx, &p.to, payload, 8 * PAGE, 2), 8 * PAGE);
	EXPECT(take(p.rx, 0), 8 * PAGE);
	await_readable(p.tx);
	EXPECT(take_completions(p.tx), 1 << 2);

	drop_privileges();
	ERRNO(send_zerocopy(p.tx, &away, payload, 8 * PAGE, 3), ENOMEM);
	EXPECT(take_completions(p.tx), 0);
}

CASE(zero_copy_completes_when_the_pages_are_free)
{
	uint32_t seen = 0, set;
	struct datagram d;
	struct pair p;

	p = pair_zerocopy();
	for (int i = 0; i < 10; i++)
		EXPECT(send_zerocopy(p.tx, &p.to, payload, 100, i), 100);
	AWAIT(count_messages(RDS6_INFO_RECV_MESSAGES, &p.to) == 10);
	EXPECT(events(p.tx) & POLLIN, differs("zerocopy-local", POLLIN, 0));
	for (int i = 0; i < 10; i++)
		EXPECT(take(p.rx, 0), 100);
	await_readable(p.tx);
	EXPECT(events(p.tx) & POLLERR, 0);

	/* None of these takes a completion. */
	ERRNO(datagram_receive(p.tx, &d, MSG_ERRQUEUE), EAGAIN);
	datagram_in(&d);
	d.hdr.msg_controllen = CMSG_SPACE(sizeof(struct rds_zcopy_cookies)) - 1;
	ERRNO(recvmsg(p.tx, &d.hdr, MSG_DONTWAIT), EAGAIN);
	set_receive_timeout(p.tx, GLANCE_MS);
	ERRNO(datagram_receive(p.tx, &d, 0), ETIMEDOUT);
	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 0);
	EXPECT(take_completions(p.tx), 0);
	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1);

	while (seen != (1 << 10) - 1) {
		await_readable(p.tx);
		set = take_completions(p.tx);
		EXPECT(set & seen, 0);
		seen |= set;
	}
	EXPECT(take_completions(p.tx), 0);
}

CASE(a_cancelled_zero_copy_send_completes_with_the_next_datagram)
{
	union addr to = addr_with_port(&absent4, 9);
	struct datagram d;
	struct pair p;

	p = pair_zerocopy();
	EXPECT(send_zerocopy(p.tx, &to, payload, 100, 4), 100);
	EXPECT(take_completions(p.tx), 0);
	ERRNO(cancel(p.tx, &to), 0);
	await_readable(p.tx);
	EXPECT(send_to(p.rx, &p.from, 1, 0), 1);
	EXPECT(datagram_receive(p.tx, &d, 0), 1);
	CHECK(datagram_find(&d, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION,
			    sizeof(struct rds_zcopy_cookies)));
}

CASE(tcp_shares_the_ports_and_has_no_type_of_service)
{
	uint8_t tos = 7;
	int fd;

	fd = preset(RDS_TRANS_TCP);
	ERRNO(try_bind(fd, absent4), ENOPROTOOPT);
	ERRNO(ioctl(fd, SIOCRDSSETTOS, &tos), 0);
	ERRNO(ioctl(fd, SIOCRDSGETTOS, &tos), 0);
	EXPECT(tos, 0);
	ERRNO(try_bind(fd, name_of(bound(&own4))), EADDRINUSE);
}

static int count_connections(const char *transport)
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

/* Put tx and rx in two new namespaces, joined by veth, and stay in that of tx. */
static struct pair pair_across_veth(void)
{
	union addr from = addr_parse("203.0.113.1", 0), to = addr_parse("203.0.113.2", 0);
	char command[256];
	int near, far;
	struct pair p = {};

	enter_new_netns();
	near = open("/proc/self/ns/net", O_RDONLY);
	enter_new_netns();
	far = open("/proc/self/ns/net", O_RDONLY);
	snprintf(command, sizeof(command),
		 "ip link add far up type veth peer near netns /proc/self/fd/%d && %s",
		 near, "ip addr add 203.0.113.2/24 dev far");
	REQUIRE(far >= 0 && !system(command));
	p.rx = bound(&to);
	ERRNO(setns(near, CLONE_NEWNET), 0);
	REQUIRE(!system("ip link set near up && ip addr add 203.0.113.1/24 dev near"));
	p.tx = bound(&from);
	p.from = name_of(p.tx);
	p.to = name_of(p.rx);
	return p;
}

static bool lists_idle_stream(const struct pair *p)
{
	struct rds_info_tcp_socket *list;
	bool found = false;
	size_t count;

	list = rds_get_info(RDS_INFO_TCP_SOCKETS, sizeof(*list), &count);
	for (struct rds_info_tcp_socket *s = list; count--; s++)
		found |= s->local_addr == p->from.v4.sin_addr.s_addr &&
			 s->peer_addr == p->to.v4.sin_addr.s_addr &&
			 s->peer_port == htons(RDS_TCP_PORT) &&
			 s->hdr_rem == 48 && !s->data_rem && !s->tos;
	free(list);
	return found;
}

CASE(tcp_joins_namespaces_and_short_circuits_local_traffic)
{
	union addr self;
	struct pair p;

	p = pair_across_veth();
	EXPECT(get_option(p.tx, SOL_RDS, SO_RDS_TRANSPORT), RDS_TRANS_TCP);
	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1);
	EXPECT(send_zerocopy(p.tx, &p.to, payload, 100, 5), 100);
	EXPECT(take(p.rx, 0), 100);
	AWAIT(take_completions(p.tx) == 1 << 5);
	AWAIT(lists_idle_stream(&p));
	EXPECT(count_connections("tcp"), 1);

	self = addr_with_port(&p.from, 0);
	EXPECT(send_to(p.tx, &self, 0, 0), 0);
	EXPECT(take(p.tx, 0), 0);
	EXPECT(count_connections("loopback"), 1);

	rds_set_rcvbuf(p.tx, CONGESTED_RCV);
	EXPECT(send_to(p.tx, &p.from, CONGESTED_RCV + 1, 0), CONGESTED_RCV + 1);
	await_readable(p.tx);
	ERRNO(send_to(p.tx, &p.from, 1, MSG_DONTWAIT), ENOBUFS);
}
