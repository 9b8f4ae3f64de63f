// SPDX-License-Identifier: GPL-2.0
/* sendmsg(), the send buffer, cancel and close. */
#include <sys/uio.h>

#include "abi.h"

static int unsent(int fd)
{
	union addr name = name_of(fd);

	return count_messages(RDS6_INFO_SEND_MESSAGES, &name);
}

static void make_room(void *fd)
{
	union addr to = addr_with_port(&absent4, 9);

	EXPECT_ERRNO(cancel(*(int *)fd, &to), 0);
}

TEST_F(any, send_flags)
{
	int error = differs("send-flags", 0, EOPNOTSUPP);
	struct pair p = pair_wire();
	struct iovec iov = { payload, 4 };

	EXPECT_ERRNO(send_to(p.tx, &p.to, 1, MSG_OOB), EOPNOTSUPP);
	EXPECT_ERRNO(send_to(p.tx, &p.to, 1, MSG_DONTROUTE), EOPNOTSUPP);
	EXPECT_ERRNO(try_connect(p.tx, p.to), 0);
	EXPECT_ERRNO(send_to(p.tx, NULL, 1, MSG_NOSIGNAL), error);
	EXPECT_ERRNO(send_to(p.tx, NULL, 2, MSG_MORE), error);
	EXPECT_ERRNO(write(p.tx, payload, 3), error);
	EXPECT_ERRNO(writev(p.tx, &iov, 1), error);
	EXPECT_EQ(send_to(p.tx, NULL, 5, MSG_DONTWAIT), 5);
	for (int len = error ? 5 : 1; len <= 5; len++)
		EXPECT_EQ(take(p.rx, 0), len);
}

TEST_F(any, sendmmsg_sends_a_batch)
{
	int error = differs("send-flags", 0, EOPNOTSUPP);
	struct pair p = pair_wire();
	struct mmsghdr batch[3];
	struct datagram d[3];

	for (int i = 0; i < 3; i++) {
		datagram_out(&d[i], &p.to, payload, i + 1);
		batch[i].msg_hdr = d[i].hdr;
	}
	EXPECT_ERRNO(sendmmsg(p.tx, batch, 3, 0), error);
	for (int len = 1; !error && len <= 3; len++)
		EXPECT_EQ(take(p.rx, 0), len);
}

TEST_F(any, a_timeout_ends_a_batch_of_sends_and_leaves_no_error)
{
	union addr to = addr_with_port(&absent4, 9);
	struct mmsghdr batch[2];
	int fd = bound(&own4);
	struct datagram d;

	datagram_out(&d, &to, payload, 4096);
	batch[0].msg_hdr = d.hdr;
	batch[1].msg_hdr = d.hdr;
	rds_set_sndbuf(fd, 4096);
	set_send_timeout(fd, GLANCE_MS);
	for (int i = 0; i < 2; i++) {
		EXPECT_EQ(sendmmsg(fd, batch, 2, 0), differs("send-flags", 1, -1));
		EXPECT_EQ(get_option(fd, SOL_SOCKET, SO_ERROR), 0);
		make_room(&fd);
	}
}

TEST_F(any, send_refuses_bad_control_messages)
{
	static const int types[] = {
		0, RDS_CMSG_RDMA_STATUS, RDS_CMSG_CONG_UPDATE, RDS_CMSG_RXPATH_LATENCY,
		RDS_CMSG_ZCOPY_COMPLETION, 99,
	};
	struct pair p = pair_wire();
	struct cmsghdr *cmsg;
	struct datagram d;

	for (size_t i = 0; i < ARRAY_SIZE(types); i++)
		EXPECT_ERRNO(send_cmsg(p.tx, &p.to, 1, types[i], payload, 72), EINVAL);

	datagram_out(&d, &p.to, payload, 2);
	cmsg = datagram_add(&d, 99, payload, 8);
	cmsg->cmsg_level = SOL_IP;
	cmsg->cmsg_len = sizeof(*cmsg) - 1;
	EXPECT_ERRNO(sendmsg(p.tx, &d.hdr, 0), EINVAL);
	cmsg->cmsg_len = d.hdr.msg_controllen + 1;
	EXPECT_ERRNO(sendmsg(p.tx, &d.hdr, 0), EINVAL);

	/* Another level's is skipped. */
	cmsg->cmsg_len = CMSG_LEN(8);
	d.iov.iov_len = 3;
	EXPECT_EQ(sendmsg(p.tx, &d.hdr, 0), 3);
	EXPECT_EQ(take(p.rx, 0), 3);
}

TEST_F(any, datagram_size_limits)
{
	struct pair p = pair_loop();
	int limit = get_option(p.tx, SOL_SOCKET, SO_SNDBUF) / 2;
	void *copy = xzalloc(sizeof(payload));

	EXPECT_ERRNO(send_to(p.tx, &p.to, limit + 1, 0), EMSGSIZE);
	EXPECT_ERRNO(send_to(p.tx, &p.to, limit + 1, MSG_DONTWAIT), EMSGSIZE);
	EXPECT_EQ(send_to(p.tx, &p.to, limit, 0), limit);
	EXPECT_EQ(take(p.rx, 0), limit);

	rds_set_sndbuf(p.tx, 2 * RDS_MAX_DATAGRAM);
	EXPECT_ERRNO(send_to(p.tx, &p.to, RDS_MAX_DATAGRAM + 1, 0), EMSGSIZE);
	EXPECT_EQ(send_to(p.tx, &p.to, RDS_MAX_DATAGRAM, 0), RDS_MAX_DATAGRAM);
	EXPECT_EQ(recv(p.rx, copy, sizeof(payload), 0), RDS_MAX_DATAGRAM);
	EXPECT_FALSE(memcmp(copy, payload, RDS_MAX_DATAGRAM));
}

TEST_F(any, an_unreadable_payload_sends_nothing)
{
	struct pair p = pair_wire();

	EXPECT_ERRNO(sendto(p.tx, page_before_hole(), PAGE + 1, 0, &p.to.sa, addr_len(&p.to)),
		     EFAULT);
	pair_settle(&p);
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);
}

TEST_F(any, the_send_buffer_counts_payload_and_leaves_other_peers_room)
{
	union addr to = addr_with_port(&absent4, 9);
	struct pair p = pair_wire();

	/* It has had no other peer yet. */
	p.tx = bound(&own4);
	rds_set_sndbuf(p.tx, 4096);
	for (int i = 0; i < 100; i++)
		EXPECT_EQ(send_to(p.tx, &to, 0, MSG_DONTWAIT), 0);
	EXPECT_EQ(send_to(p.tx, &to, 4095, MSG_DONTWAIT), 4095);
	EXPECT_TRUE(events(p.tx) & POLLOUT);
	EXPECT_EQ(send_to(p.tx, &to, 4096, MSG_DONTWAIT), 4096);
	EXPECT_EQ(events(p.tx) & (POLLOUT | POLLWRNORM | POLLERR | POLLHUP), 0);
	EXPECT_ERRNO(send_to(p.tx, &to, 0, MSG_DONTWAIT), EAGAIN);
	EXPECT_EQ(get_option(p.tx, SOL_SOCKET, SO_ERROR), 0);
	EXPECT_EQ(unsent(p.tx), 102);

	EXPECT_ERRNO(post(p.tx, &p.to, 1), differs("per-dest", 0, EAGAIN));
	EXPECT_ERRNO(post(p.tx, &to, 0), EAGAIN);
	EXPECT_ERRNO(post(jammed_socket(), &p.to, 1), EAGAIN);
}

TEST_F(any, acknowledgements_free_the_send_buffer)
{
	struct pair pairs[] = { pair_wire(), pair_loop() };

	for (struct pair *p = pairs; p < pairs + ARRAY_SIZE(pairs); p++) {
		rds_set_sndbuf(p->tx, 4096);
		for (int i = 0; i < 10; i++)
			EXPECT_EQ(send_to(p->tx, &p->to, 4096 - i, 0), 4096 - i);
		for (int i = 0; i < 10; i++)
			EXPECT_EQ(take(p->rx, 0), 4096 - i);
	}
}

TEST_F(any, a_blocked_send_ends_by_timeout_signal_or_room)
{
	struct pair p = pair_wire();
	int fd = jammed_socket();

	set_send_timeout(fd, GLANCE_MS);
	EXPECT_ERRNO(send_to(fd, &p.to, 1, 0), ETIMEDOUT);
	set_send_timeout(fd, patience_ms());
	interrupt_when_asleep();
	EXPECT_ERRNO(send_to(fd, &p.to, 2, 0), EINTR);
	EXPECT_EQ(unsent(fd), 1);
	restart_when_asleep(make_room, &fd);
	EXPECT_EQ(send_to(fd, &p.to, 3, 0), 3);
	EXPECT_EQ(send_to(fd, &p.to, 4, 0), 4);
	EXPECT_EQ(take(p.rx, 0), 3);
	EXPECT_EQ(take(p.rx, 0), 4);
	await_actions();
}

TEST_F(any, siocoutq_counts_unacknowledged_payload)
{
	struct pair p = pair_wire();
	int fd = full_socket();

	if (mainline("queue-ioctls")) {
		EXPECT_ERRNO(get_ioctl(fd, SIOCOUTQ), ENOTTY);
		return;
	}
	EXPECT_EQ(get_ioctl(fd, SIOCOUTQ), 4096);
	make_room(&fd);
	EXPECT_EQ(get_ioctl(fd, SIOCOUTQ), 0);
	EXPECT_EQ(send_to(p.tx, &p.to, 100, 0), 100);
	AWAIT(get_ioctl(p.tx, SIOCOUTQ) == 0);
}

TEST_F(any, a_datagram_for_nobody_is_discarded)
{
	struct pair p = pair_wire();
	uint64_t before = counter_total("recv_drop_no_sock");

	close(p.rx);
	rds_set_sndbuf(p.tx, 4096);
	EXPECT_EQ(send_to(p.tx, &p.to, 4096, 0), 4096);
	AWAIT(events(p.tx) & POLLOUT);
	pair_settle(&p);
	EXPECT_EQ(counter_total("recv_drop_no_sock") - before, 1);
	EXPECT_EQ(get_option(p.tx, SOL_SOCKET, SO_ERROR), 0);
}

static void check_ping(const union addr *from, const union addr *to)
{
	int fd = bound(from);
	struct datagram d;

	EXPECT_EQ(send_to(fd, to, 100, 0), 100);
	EXPECT_EQ(datagram_receive(fd, &d, 0), 0);
	EXPECT_TRUE(name_is(&d.name, d.hdr.msg_namelen, to));
}

TEST_F(any, port_zero_answers_with_an_empty_datagram)
{
	union addr second = addr_parse("127.0.0.2", 0);
	int fd = bound(&lo4);

	check_ping(&own4, &peer4);
	check_ping(&own6, &peer6);
	check_ping(&lo4, &lo4);
	check_ping(&lo6, &lo6);

	set_receive_timeout(fd, GLANCE_MS);
	EXPECT_EQ(send_to(fd, &second, 0, 0), 0);
	EXPECT_ERRNO(take(fd, 0), differs("loop-ping", 0, ETIMEDOUT));
}

static void check_unreachable(int fd, const union addr *host)
{
	union addr to = addr_with_port(host, 9);

	EXPECT_ERRNO(post(fd, &to, 1), differs("loop-source", ENETUNREACH, 0));
	EXPECT_ERRNO(post(fd, host, 0), differs("loop-source", ENETUNREACH, 0));
	set_receive_timeout(fd, GLANCE_MS);
	EXPECT_ERRNO(take(fd, 0), ETIMEDOUT);
}

static void check_reachable(const union addr *from, const union addr *host)
{
	int fd = bound(from), rx = bound(host);
	union addr to = name_of(rx);

	EXPECT_EQ(send_to(fd, &to, 1, 0), 1);
	EXPECT_EQ(take(rx, 0), 1);
}

TEST_F(any, a_loopback_source_reaches_only_this_host)
{
	union addr foreign_ll = own_ll;

	foreign_ll.v6.sin6_addr.s6_addr32[3] = absent6.v6.sin6_addr.s6_addr32[3];
	check_unreachable(bound(&lo4), &absent4);
	check_unreachable(bound(&lo6), &absent6);
	check_unreachable(bound(&lo6), &foreign_ll);
	check_unreachable(bound_tcp(&lo4), &absent4);
	check_reachable(&lo4, &own4);
	check_reachable(&lo6, &own6);
	if (!mainline("loop-source"))
		check_reachable(&lo6, &own_ll);

	enter_new_netns();
	check_unreachable(bound(&lo4), &own4);
}

/* A datagram each way proves that the ping, and any pong, has been handled. */
TEST_F(any, ping_enable_turns_the_answers_off)
{
	struct pair p = pair_wire();
	int home;

	home = netns_visit(over_tcp && mainline("netns-sysctls") ? NULL : &peer4);
	set_sysctl("ping_enable", 0);
	netns_leave(home);
	EXPECT_EQ(send_to(p.tx, &peer4, 0, 0), 0);
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	EXPECT_EQ(take(p.rx, 0), 1);
	EXPECT_EQ(send_to(p.rx, &p.from, 2, 0), 2);
	EXPECT_EQ(take(p.tx, 0), 2);
}

TEST_F(any, cancel_takes_exactly_one_address_and_port)
{
	union addr to = addr_with_port(&absent4, 9), other_port = addr_with_port(&absent4, 10);
	union addr other_host = addr_with_port(&other_absent4, 9);
	int fd = bound(&own4), neighbour = full_socket();

	EXPECT_ERRNO(cancel(unbound(), &to), ENOTCONN);
	EXPECT_ERRNO(setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, &to, sizeof(to.v4) - 1), EINVAL);
	EXPECT_ERRNO(setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, BAD_POINTER, sizeof(to.v4)),
		     EFAULT);
	EXPECT_ERRNO(cancel(fd, &to), 0);

	EXPECT_EQ(post(fd, &to, 1), 1);
	EXPECT_EQ(post(fd, &other_port, 1), 1);
	EXPECT_EQ(post(fd, &other_host, 1), 1);
	EXPECT_EQ(post(fd, &to, 1), 1);
	EXPECT_ERRNO(cancel(fd, &absent4), 0);
	EXPECT_EQ(unsent(fd), 4);
	EXPECT_ERRNO(cancel(fd, &to), 0);
	EXPECT_EQ(unsent(fd), 2);

	EXPECT_ERRNO(setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, NULL, 0),
		     differs("cancel-all", 0, EINVAL));
	EXPECT_EQ(unsent(fd), differs("cancel-all", 0, 2));
	EXPECT_EQ(unsent(neighbour), 1);
}

static bool cancels(const union addr *from, const union addr *host, int family,
		    socklen_t len)
{
	union addr to = addr_with_port(host, 9);
	struct sockaddr_storage name = {};
	int fd = bound(from);

	rds_set_sndbuf(fd, 4096);
	EXPECT_EQ(post(fd, &to, 4096), 4096);
	memcpy(&name, &to, addr_len(&to));
	name.ss_family = family;
	EXPECT_ERRNO(setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, &name, len), 0);
	return events(fd) & POLLOUT;
}

TEST_F(any, cancel_reads_an_address_by_its_family)
{
	EXPECT_TRUE(cancels(&own6, &absent6, AF_INET6, sizeof(struct sockaddr_storage)));
	EXPECT_TRUE(cancels(&own6, &absent6, AF_UNSPEC, sizeof(struct sockaddr_in6)));
	EXPECT_TRUE(cancels(&own4, &absent4, AF_UNSPEC, sizeof(struct sockaddr_in6) - 1));
	EXPECT_EQ(cancels(&own4, &absent4, AF_INET, sizeof(struct sockaddr_storage)),
		  differs("cancel-family", true, false));
}

TEST_F(any, an_abortive_close_discards_both_queues_and_leaves_the_connection)
{
	union addr to = addr_with_port(&absent4, 9);
	struct pair p = pair_wire();

	EXPECT_EQ(send_to(p.rx, &p.from, 1, 0), 1);
	await_readable(p.tx);
	EXPECT_EQ(post(p.tx, &to, 1), 1);
	close(p.tx);
	EXPECT_EQ(count_messages(RDS6_INFO_SEND_MESSAGES, &p.from), 0);
	EXPECT_ERRNO(take(bound(&p.from), MSG_DONTWAIT), EAGAIN);
	EXPECT_TRUE(connection_flags(&own4, &peer4, 0) & RDS_INFO_CONNECTION_FLAG_CONNECTED);
}

TEST_F(any, linger_makes_close_wait_for_acknowledgements)
{
	int rx = bound(&peer4), fd = full_socket();
	union addr name = name_of(fd), to = name_of(rx);
	uint64_t start;

	if (!mainline("orphans"))
		set_sysctl("orphan_timeout_ms", 0);
	/* Mainline would run into the case's time limit if it waited. */
	rds_set_linger(fd, differs("linger", 1, 2 * patience_ms() / 1000));
	start = now_ms();
	close(fd);
	EXPECT_EQ(count_messages(RDS6_INFO_SEND_MESSAGES, &name), 0);
	if (mainline("linger"))
		return;
	EXPECT_TRUE(now_ms() - start >= 900);

	/* Without lingering, these would be gone before their link is up. */
	fd = bound_cold();
	rds_set_linger(fd, 2 * patience_ms() / 1000);
	for (int len = 1; len <= 3; len++)
		EXPECT_EQ(send_to(fd, &to, len, 0), len);
	close(fd);
	for (int len = 1; len <= 3; len++)
		EXPECT_EQ(take(rx, MSG_DONTWAIT), len);

	fd = full_socket();
	rds_set_linger(fd, 2 * patience_ms() / 1000);
	interrupt_when_asleep();
	EXPECT_ERRNO(close(fd), 0);
}

TEST_F(any, a_cap_keeps_a_dead_peer_from_filling_the_send_buffer)
{
	union addr dead = addr_with_port(&absent4, 9), other_port = addr_with_port(&absent4, 10);
	struct pair p = pair_wire();
	struct datagram d;
	uint64_t *mask;

	if (mainline("per-dest")) {
		EXPECT_ERRNO(try_option(p.tx, RDS_SNDBUF_PER_DEST, 1000), ENOPROTOOPT);
		return;
	}
	EXPECT_EQ(get_option(p.tx, SOL_RDS, RDS_SNDBUF_PER_DEST), 0);
	EXPECT_ERRNO(try_option(p.tx, RDS_SNDBUF_PER_DEST, -1), EINVAL);
	EXPECT_ERRNO(try_option(p.tx, RDS_CONG_MONITOR, 1), 0);
	EXPECT_EQ(send_to(p.tx, &other_port, 5000, MSG_DONTWAIT), 5000);
	EXPECT_ERRNO(try_option(p.tx, RDS_SNDBUF_PER_DEST, 1000), 0);
	EXPECT_EQ(get_option(p.tx, SOL_RDS, RDS_SNDBUF_PER_DEST), 1000);
	/* What was queued before counts too. */
	EXPECT_ERRNO(send_to(p.tx, &other_port, 1, MSG_DONTWAIT), ENOBUFS);
	EXPECT_ERRNO(cancel(p.tx, &other_port), 0);
	EXPECT_EQ(take(p.tx, 0), 0);

	EXPECT_EQ(send_to(p.tx, &dead, 999, MSG_DONTWAIT), 999);
	EXPECT_EQ(send_to(p.tx, &dead, 1, MSG_DONTWAIT), 1);
	EXPECT_ERRNO(send_to(p.tx, &other_port, 1, MSG_DONTWAIT), ENOBUFS);
	for (int i = 0; i < 5; i++) {
		EXPECT_EQ(send_to(p.tx, &p.to, 1000, 0), 1000);
		EXPECT_EQ(take(p.rx, 0), 1000);
	}
	set_send_timeout(p.tx, GLANCE_MS);
	EXPECT_ERRNO(send_to(p.tx, &dead, 1, 0), ETIMEDOUT);

	set_send_timeout(p.tx, 0);
	when_asleep(make_room, &p.tx);
	EXPECT_EQ(send_to(p.tx, &other_port, 1000, 0), 1000);
	EXPECT_EQ(datagram_receive(p.tx, &d, 0), 0);
	mask = datagram_find(&d, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(*mask));
	EXPECT_TRUE(mask && *mask & RDS_CONG_MONITOR_MASK(10));

	EXPECT_ERRNO(send_to(p.tx, &dead, 1, MSG_DONTWAIT), ENOBUFS);
	EXPECT_ERRNO(try_option(p.tx, RDS_SNDBUF_PER_DEST, 0), 0);
	EXPECT_EQ(send_to(p.tx, &dead, 1, MSG_DONTWAIT), 1);
	await_actions();
}

TEST_F(any, queued_datagrams_are_limited)
{
	union addr to = addr_with_port(&absent4, 9);
	int fd = bound(&own4);

	if (!mainline("limits"))
		set_sysctl("max_queued_datagrams", 10);
	for (int i = 0; i < 10; i++)
		EXPECT_EQ(send_to(fd, &to, 0, MSG_DONTWAIT), 0);
	EXPECT_ERRNO(send_to(fd, &to, 0, MSG_DONTWAIT), differs("limits", EAGAIN, 0));
}

TEST_F(any, connections_are_limited)
{
	union addr second = addr_parse("127.0.0.2", 9), first = addr_with_port(&lo4, 9);
	int fd;

	enter_new_netns();
	if (!mainline("limits"))
		set_sysctl("max_connections", 1);
	fd = bound(&lo4);
	EXPECT_EQ(send_to(fd, &first, 0, 0), 0);
	EXPECT_ERRNO(send_to(fd, &second, 0, 0), differs("limits", ENFILE, 0));
}
