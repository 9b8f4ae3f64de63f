// SPDX-License-Identifier: GPL-2.0
/* Congested ports, and how a sender learns that one has come free. */
#include <pthread.h>
#include <sys/epoll.h>

#include "abi.h"

#define PORT_FREED	(POLLIN | POLLRDNORM | POLLWRBAND)

static void relieve(void *arg)
{
	struct pair *p = arg;

	EXPECT_EQ(take(p->rx, 0), CONGESTED_RCV + 1);
	AWAIT(!pair_congested(p));
}

/* A socket that has met the congestion, and has nothing else going on. */
static int refused(const struct pair *p, bool monitor)
{
	int fd = bound(&own4);

	EXPECT_ERRNO(try_option(fd, RDS_CONG_MONITOR, monitor), 0);
	EXPECT_ERRNO(send_to(fd, &p->to, 1, MSG_DONTWAIT), ENOBUFS);
	return fd;
}

static uint64_t take_update(int fd, int flags)
{
	struct datagram d;
	uint64_t *mask;

	if (datagram_receive(fd, &d, flags))
		return 0;
	mask = datagram_find(&d, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(*mask));
	ASSERT_NE(mask, NULL);
	return *mask;
}

static uint64_t bit_of(const struct pair *p)
{
	return RDS_CONG_MONITOR_MASK(addr_port(&p->to));
}

static void take_data(int fd, int len)
{
	ssize_t got;

	while (!(got = take(fd, 0)))
		;
	EXPECT_EQ(got, len);
}

TEST_F(any, congestion_begins_above_the_buffer_and_ends_below_half)
{
	struct pair p = pair_wire(), neighbour = pair_wire();

	rds_set_rcvbuf(p.rx, 4096);
	EXPECT_EQ(send_to(p.tx, &p.to, 2049, 0), 2049);
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	EXPECT_EQ(send_to(p.tx, &p.to, 2046, 0), 2046);
	pair_settle(&p);
	EXPECT_FALSE(pair_congested(&p));
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	AWAIT(pair_congested(&p));
	EXPECT_FALSE(pair_congested(&neighbour));
	EXPECT_TRUE(events(p.tx) & POLLOUT);

	take_data(p.rx, 2049);
	pair_settle(&p);
	EXPECT_TRUE(pair_congested(&p));
	take_data(p.rx, 1);
	AWAIT(!pair_congested(&p));
}

/* These are all queued before their link is up. */
TEST_F(any, datagrams_already_queued_reach_a_congested_port)
{
	struct pair p = pair_wire();
	int fd = bound_cold(), sent = 0;

	rds_set_rcvbuf(p.rx, 4096);
	while (sent < 20 && send_to(fd, &p.to, 3000, MSG_DONTWAIT) > 0)
		sent++;
	EXPECT_GE(sent, 2);
	AWAIT(count_messages(RDS6_INFO_RECV_MESSAGES, &p.to) == sent);
}

TEST_F(any, congestion_is_checked_before_the_send_buffer)
{
	struct pair p = pair_wire();

	pair_congest(&p);
	EXPECT_ERRNO(send_to(jammed_socket(), &p.to, 1, MSG_DONTWAIT), ENOBUFS);
}

TEST_F(any, close_ends_congestion)
{
	struct pair p = pair_wire();

	pair_congest(&p);
	close(p.rx);
	AWAIT(!pair_congested(&p));
}

TEST_F(any, a_congested_port_gets_no_pong)
{
	struct pair p = pair_wire();
	int unread;

	pair_congest(&p);
	unread = count_messages(RDS6_INFO_RECV_MESSAGES, &p.to);
	EXPECT_EQ(send_to(p.rx, &own4, 0, 0), 0);
	EXPECT_EQ(send_to(p.rx, &p.from, 1, 0), 1);
	EXPECT_EQ(take(p.tx, 0), 1);
	pair_settle(&p);
	EXPECT_EQ(count_messages(RDS6_INFO_RECV_MESSAGES, &p.to), unread);
}

/* Over RDMA, mainline does not wake a sender at another address of its node. */
static struct pair pair_for_waiting(void)
{
	return over_tcp ? pair_wire() : pair_open(&own4, &own4, 0);
}

TEST_F(any, a_wait_on_congestion_ends_by_signal_or_relief)
{
	struct pair p = pair_for_waiting();

	pair_congest(&p);
	interrupt_when_asleep();
	EXPECT_ERRNO(send_to(p.tx, &p.to, 1, 0), EINTR);
	restart_when_asleep(relieve, &p);
	EXPECT_EQ(send_to(p.tx, &p.to, 2, 0), 2);
	take_data(p.rx, 2);
	await_actions();
}

/* The sender stays asleep; it finds the port free when a signal wakes it. */
static void relieve_and_watch(void *arg)
{
	struct pair *p = arg;
	ssize_t len;

	relieve(p);
	usleep(GLANCE_MS * 1000);
	pair_settle(p);
	while (!(len = take(p->rx, MSG_DONTWAIT)))
		;
	EXPECT_ERRNO(len, EAGAIN);
	interrupt_when_asleep();
}

TEST_F(rdma, relief_wakes_a_sender_at_another_own_address)
{
	struct pair p = pair_wire();

	pair_congest(&p);
	when_asleep(mainline("own-address-wakeup") ? relieve_and_watch : relieve, &p);
	EXPECT_EQ(send_to(p.tx, &p.to, 2, 0), 2);
	take_data(p.rx, 2);
	await_actions();
}

static void relieve_late(void *arg)
{
	usleep(4 * GLANCE_MS * 1000);
	relieve(arg);
}

TEST_F(any, the_send_timeout_bounds_a_wait_on_congestion)
{
	struct pair p = pair_for_waiting();

	pair_congest(&p);
	set_send_timeout(p.tx, GLANCE_MS);
	if (mainline("congestion-timeout"))
		when_asleep(relieve_late, &p);
	EXPECT_ERRNO(send_to(p.tx, &p.to, 1, 0), differs("congestion-timeout", ETIMEDOUT, 0));
	await_actions();
}

TEST_F(any, the_monitor_reports_each_armed_port_once)
{
	union addr first = addr_with_port(&peer4, 4001), second = addr_with_port(&peer4, 4002);
	struct pair p = pair_open(&own4, &peer4, 0), q = p;
	int fd, bystander = bound(&own4);

	p.rx = bound(&first);
	p.to = first;
	q.rx = bound(&second);
	q.to = second;
	pair_congest(&p);
	pair_congest(&q);
	EXPECT_ERRNO(try_option(bystander, RDS_CONG_MONITOR, 1), 0);
	fd = refused(&p, true);
	EXPECT_ERRNO(send_to(fd, &q.to, 1, MSG_DONTWAIT), ENOBUFS);

	relieve(&p);
	relieve(&q);
	await_readable(fd);
	EXPECT_EQ(take_update(fd, 0), bit_of(&p) | bit_of(&q));
	EXPECT_EQ(events(fd) & POLLIN, 0);
	EXPECT_EQ(events(bystander) & POLLIN, 0);

	/* The bit is no longer armed. */
	while (take(p.rx, MSG_DONTWAIT) >= 0)
		;
	pair_congest(&p);
	relieve(&p);
	EXPECT_EQ(take_update(fd, MSG_DONTWAIT), 0);
}

TEST_F(any, an_update_covers_the_port_that_came_free)
{
	struct pair p = pair_wire(), q;
	uint64_t mask;
	int fd;

	do
		q = pair_wire();
	while (bit_of(&q) == bit_of(&p));
	pair_congest(&p);
	pair_congest(&q);
	fd = refused(&p, true);
	EXPECT_ERRNO(send_to(fd, &q.to, 1, MSG_DONTWAIT), ENOBUFS);

	relieve(&p);
	mask = take_update(fd, 0);
	EXPECT_EQ(mask, bit_of(&p) | differs("update-bits", 0, bit_of(&q)));
}

TEST_F(any, a_congestion_update_can_be_peeked_at_lost_or_discarded)
{
	struct pair p = pair_wire();
	int peeker, reader, quitter;
	char byte;

	pair_congest(&p);
	peeker = refused(&p, true);
	reader = refused(&p, true);
	quitter = refused(&p, true);
	relieve(&p);

	EXPECT_EQ(take_update(peeker, MSG_PEEK), bit_of(&p));
	EXPECT_EQ(take_update(peeker, MSG_DONTWAIT), differs("peek", bit_of(&p), 0));

	EXPECT_EQ(read(reader, &byte, 1), 0);
	EXPECT_EQ(take_update(reader, MSG_DONTWAIT), 0);

	await_readable(quitter);
	EXPECT_ERRNO(try_option(quitter, RDS_CONG_MONITOR, 0), 0);
	EXPECT_ERRNO(try_option(quitter, RDS_CONG_MONITOR, 1), 0);
	EXPECT_EQ(take_update(quitter, MSG_DONTWAIT), 0);
}

TEST_F(any, turning_the_monitor_off_leaves_the_own_port_congested)
{
	struct pair p = pair_wire();

	EXPECT_ERRNO(try_option(p.rx, RDS_CONG_MONITOR, 1), 0);
	pair_congest(&p);
	EXPECT_ERRNO(try_option(p.rx, RDS_CONG_MONITOR, 0), 0);
	pair_settle(&p);
	EXPECT_EQ(pair_congested(&p), differs("monitor-off", true, false));
}

TEST_F(any, without_the_monitor_poll_tells_those_who_were_refused)
{
	struct pollfd waiter = { .events = PORT_FREED };
	struct pair p = pair_wire();
	int bystander = bound(&own4);

	pair_congest(&p);
	AWAIT(!(events(bystander) & POLLIN));
	waiter.fd = bound(&own4);
	AWAIT(!(events(waiter.fd) & POLLIN));
	EXPECT_ERRNO(send_to(waiter.fd, &p.to, 1, MSG_DONTWAIT), ENOBUFS);

	when_asleep(relieve, &p);
	EXPECT_EQ(poll(&waiter, 1, -1), 1);
	EXPECT_EQ(waiter.revents, PORT_FREED);
	EXPECT_ERRNO(take(waiter.fd, MSG_DONTWAIT), EAGAIN);
	AWAIT(!(events(waiter.fd) & POLLIN));
	EXPECT_EQ(events(bystander) & PORT_FREED, differs("poll-wakeups", 0, PORT_FREED));
	await_actions();
}

/* Neither poll() nor what the program does for other ports takes it away. */
TEST_F(any, each_waiter_learns_that_a_port_is_free)
{
	struct pair p = pair_wire(), other;
	struct pollfd twice[2] = {};

	do
		other = pair_wire();
	while (bit_of(&other) == bit_of(&p));
	pair_congest(&p);
	twice[0] = (struct pollfd){ .fd = refused(&p, false), .events = PORT_FREED };
	twice[1] = twice[0];
	relieve(&p);
	if (mainline("poll-wakeups"))
		return;

	EXPECT_EQ(send_to(twice[0].fd, &other.to, 1, 0), 1);
	EXPECT_ERRNO(take(twice[0].fd, MSG_DONTWAIT), EAGAIN);
	EXPECT_EQ(poll(twice, 2, 0), 2);
	EXPECT_EQ(twice[1].revents, PORT_FREED);
	/* A program that gives the port up must not spin. */
	AWAIT(!poll(twice, 2, 0));
}

static void *retry(void *arg)
{
	struct pair *p = arg;

	AWAIT(events(p->tx) & POLLIN);
	EXPECT_EQ(send_to(p->tx, &p->to, 1, MSG_DONTWAIT), 1);
	return NULL;
}

TEST_F(any, a_quicker_thread_takes_no_wake_up_from_one_that_was_refused)
{
	struct pair p = pair_wire(), q;
	pthread_t quicker;

	pair_congest(&p);
	q = p;
	q.tx = refused(&p, false);
	relieve(&p);
	EXPECT_EQ(pthread_create(&quicker, NULL, retry, &q), 0);
	EXPECT_EQ(pthread_join(quicker, NULL), 0);
	if (mainline("poll-wakeups"))
		return;

	EXPECT_EQ(events(q.tx) & PORT_FREED, PORT_FREED);
	EXPECT_EQ(events(q.tx) & PORT_FREED, 0);
}

TEST_F(any, epoll_tells_those_who_were_refused)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = epoll_create1(0), fd = bound(&own4);
	struct pair p = pair_wire();

	pair_congest(&p);
	EXPECT_ERRNO(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), 0);
	AWAIT(!epoll_wait(epoll, &event, 1, 0));
	EXPECT_ERRNO(send_to(fd, &p.to, 1, MSG_DONTWAIT), ENOBUFS);
	relieve(&p);
	EXPECT_EQ(epoll_wait(epoll, &event, 1, differs("poll-wakeups", -1, GLANCE_MS)),
		  differs("poll-wakeups", 1, 0));
}

/* Ours withholds POLLOUT for longer after each round, but not beyond these. */
TEST_F(any, pollout_returns_with_a_free_port_or_a_datagram)
{
	struct pair p = pair_wire(), other = pair_wire();

	pair_congest(&p);
	for (int reason = 0; reason < 3; reason++) {
		for (int round = 0; round < 7; round++) {
			AWAIT(events(p.tx) & POLLOUT);
			EXPECT_ERRNO(post(p.tx, &p.to, 1), ENOBUFS);
		}
		if (reason == 0) {
			EXPECT_EQ(post(p.tx, &other.to, 1), 1);
		} else if (reason == 1) {
			EXPECT_EQ(post(other.rx, &p.from, 1), 1);
			take_data(p.tx, 1);
		} else {
			relieve(&p);
		}
		EXPECT_TRUE(events(p.tx) & POLLOUT);
	}
}

TEST_F(any, loopback_sockets_ignore_their_receive_buffer)
{
	struct pair p = pair_loop();

	rds_set_rcvbuf(p.rx, 4096);
	for (int i = 0; i < 10; i++) {
		EXPECT_EQ(send_to(p.tx, &p.to, 4096, MSG_DONTWAIT), 4096);
		pair_settle(&p);
	}
}

TEST_F(any, unread_empty_datagrams_are_limited_in_each_namespace)
{
	struct pair outer = pair_loop(), p;
	int sent = 0;

	enter_new_netns();
	p = pair_loop();
	if (!mainline("limits")) {
		set_sysctl("max_unread_bytes", 65536);
		p.rx = bound(&outer.to);
		p.to = outer.to;
	}
	rds_set_rcvbuf(p.rx, 4096);
	while (sent < 1000 && !send_to(p.tx, &p.to, 0, MSG_DONTWAIT))
		sent++;
	EXPECT_ERRNO(send_to(p.tx, &p.to, 0, MSG_DONTWAIT), differs("limits", ENOBUFS, 0));
	EXPECT_EQ(send_to(outer.tx, &outer.to, 0, MSG_DONTWAIT), 0);
}
