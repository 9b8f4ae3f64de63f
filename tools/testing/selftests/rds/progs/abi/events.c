// SPDX-License-Identifier: GPL-2.0
/* RDS_EVENTS and RDS_PEER_QUEUE. api/events.sh has the peers that die. */
#include "abi.h"

#define PEER_EVENTS	(RDS_EVENT_UNREACHABLE | RDS_EVENT_REACHABLE | RDS_EVENT_RESTARTED)
#define EVENT_POOL	64
/* The first of some dozens that have no socket. */
#define EMPTY_PORT	2

/* Return: false on mainline. */
static bool select_events(int fd, int mask)
{
	EXPECT_ERRNO(try_option(fd, RDS_EVENTS, mask), differs("events", 0, ENOPROTOOPT));
	return !mainline("events");
}

static struct rds_sock_event take_event(int fd, int flags)
{
	struct rds_sock_event *event;
	struct datagram d;

	await_readable(fd);
	EXPECT_EQ(datagram_receive(fd, &d, flags), 0);
	event = datagram_find(&d, SOL_RDS, RDS_CMSG_EVENT, sizeof(*event));
	ASSERT_NE(event, NULL);
	EXPECT_EQ(datagram_count_cmsgs(&d), 1);
	EXPECT_EQ(d.hdr.msg_namelen, 0);
	return *event;
}

static void expect_event(int fd, int flags, uint32_t type, const union addr *peer, uint32_t count)
{
	struct rds_sock_event event = take_event(fd, flags);
	size_t len = peer ? addr_len(peer) : 0;

	EXPECT_EQ(event.type, type);
	EXPECT_EQ(event.count, count);
	EXPECT_TRUE(!peer || !memcmp(&event.peer, peer, len));
	EXPECT_TRUE(all_bytes((void *)&event.peer + len, sizeof(event.peer) - len, 0));
}

/* A report comes before the ack of its datagram. */
static void await_acks(int fd)
{
	AWAIT(get_ioctl(fd, SIOCOUTQ) == 0);
}

static int unwatch(int fd, const union addr *host)
{
	return setsockopt(fd, SOL_RDS, RDS_UNWATCH_PEER, host, addr_len(host));
}

TEST_F(any, the_options_for_events_check_their_arguments)
{
	int fd = unbound();

	if (!select_events(fd, PEER_EVENTS))
		return;
	EXPECT_ERRNO(try_option(fd, RDS_EVENTS, 0x20), EINVAL);
	EXPECT_ERRNO(setsockopt(fd, SOL_RDS, RDS_EVENTS, "", 1), EINVAL);
	EXPECT_EQ(get_option(fd, SOL_RDS, RDS_EVENTS), PEER_EVENTS);
	EXPECT_ERRNO(unwatch(fd, &peer4), ENOTCONN);
	EXPECT_ERRNO(try_bind(fd, own4), 0);
	EXPECT_ERRNO(unwatch(fd, &peer4), 0);
	EXPECT_ERRNO(setsockopt(fd, SOL_RDS, RDS_UNWATCH_PEER, &peer4, 8), EINVAL);
	EXPECT_ERRNO(setsockopt(fd, SOL_RDS, RDS_UNWATCH_PEER, BAD_POINTER, 16), EFAULT);
}

TEST_F(any, only_those_who_sent_and_asked_hear_of_an_absent_peer)
{
	int fd = bound(&own4), fd6 = bound(&own6), silent = bound(&own4), deaf = bound(&own4);
	union addr to = addr_with_port(&absent4, 9), to6 = addr_with_port(&absent6, 9);

	if (!select_events(fd, PEER_EVENTS))
		return;
	select_events(fd6, RDS_EVENT_UNREACHABLE);
	select_events(silent, PEER_EVENTS);
	set_sysctl("unreachable_ms", 1000);
	EXPECT_EQ(post(deaf, &to, 1), 1);
	EXPECT_EQ(post(fd6, &to6, 1), 1);
	EXPECT_EQ(post(fd, &to, 1), 1);
	/* The watch outlasts the datagram. */
	EXPECT_ERRNO(cancel(fd, &to), 0);

	expect_event(fd, MSG_PEEK, RDS_EVENT_UNREACHABLE, &absent4, 1);
	expect_event(fd, 0, RDS_EVENT_UNREACHABLE, &absent4, 1);
	expect_event(fd6, 0, RDS_EVENT_UNREACHABLE, &absent6, 1);
	EXPECT_EQ(post(fd, &to, 1), 1);
	EXPECT_FALSE((events(fd) | events(silent) | events(deaf)) & POLLIN);

	/* A latecomer is told at once. The end of a watch takes its events along. */
	EXPECT_EQ(post(silent, &to, 1), 1);
	expect_event(silent, MSG_PEEK | MSG_DONTWAIT, RDS_EVENT_UNREACHABLE, &absent4, 1);
	EXPECT_ERRNO(unwatch(silent, &to), 0);
	EXPECT_FALSE(events(silent) & POLLIN);
	EXPECT_EQ(post(silent, &to, 1), 1);
	EXPECT_TRUE(events(silent) & POLLIN);
	select_events(silent, 0);
	EXPECT_FALSE(events(silent) & POLLIN);
}

static void send_nowhere(const struct pair *p, uint16_t port)
{
	union addr to = addr_with_port(&p->to, port);

	EXPECT_EQ(send_to(p->tx, &to, 1, 0), 1);
}

static void deliver_back(const struct pair *p, size_t len)
{
	EXPECT_EQ(send_to(p->rx, &p->from, len, 0), len);
	await_acks(p->rx);
}

static void check_no_socket(struct pair p)
{
	union addr nowhere = addr_with_port(&p.to, EMPTY_PORT);
	union addr local = addr_with_port(&p.from, 5003);
	int other = bound(&local);

	send_nowhere(&p, EMPTY_PORT);
	await_acks(p.tx);
	EXPECT_FALSE(events(p.tx) & POLLIN);

	/* The event takes its place among datagrams, and keeps it when it recurs. */
	select_events(p.tx, RDS_EVENT_NO_SOCKET);
	select_events(other, RDS_EVENT_NO_SOCKET);
	deliver_back(&p, 1);
	send_nowhere(&p, EMPTY_PORT);
	await_acks(p.tx);
	deliver_back(&p, 2);
	send_nowhere(&p, EMPTY_PORT);
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	send_nowhere(&p, EMPTY_PORT);
	await_acks(p.tx);
	EXPECT_EQ(take(p.tx, 0), 1);
	expect_event(p.tx, 0, RDS_EVENT_NO_SOCKET, &nowhere, 3);
	EXPECT_EQ(take(p.tx, 0), 2);
	EXPECT_FALSE((events(p.tx) | events(other)) & POLLIN);

	for (int i = 0; i < EVENT_POOL + 2; i++)
		send_nowhere(&p, EMPTY_PORT + i);
	await_acks(p.tx);
	for (int i = 0; i < EVENT_POOL; i++) {
		nowhere = addr_with_port(&p.to, EMPTY_PORT + i);
		expect_event(p.tx, 0, RDS_EVENT_NO_SOCKET, &nowhere, 1);
	}
	expect_event(p.tx, 0, RDS_EVENT_LOST, NULL, 2);
	EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
}

/* Neither port is among those that the cases take for empty. */
static struct pair pair_apart(const union addr *from, const union addr *to)
{
	struct pair p = {
		.from = addr_with_port(from, 5001),
		.to = addr_with_port(to, 5002),
	};

	p.tx = bound(&p.from);
	p.rx = bound(&p.to);
	return p;
}

TEST_F(any, a_datagram_that_finds_no_socket_is_reported_to_its_sender)
{
	if (mainline("events"))
		return;
	check_no_socket(pair_apart(&lo4, &lo4));
	if (lends_pages())
		check_no_socket(pair_apart(&own6, &peer6));
}

/* They all wait for the link, and so arrive faster than the peer can report. */
TEST_F(any, no_datagram_of_a_mixed_burst_is_discarded_in_silence)
{
	union addr sink = addr_with_port(&peer4, 5002);
	struct pair p = { .tx = bound_cold(), .rx = bound(&sink), .to = sink };
	struct rds_sock_event event;
	unsigned int told = 0, unsure = 0;

	if (!select_events(p.tx, RDS_EVENT_NO_SOCKET) || !lends_pages())
		return;
	for (int i = 0; i < 100; i++) {
		send_nowhere(&p, EMPTY_PORT);
		EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	}
	await_acks(p.tx);
	while (events(p.tx) & POLLIN) {
		event = take_event(p.tx, 0);
		*(event.type == RDS_EVENT_LOST ? &unsure : &told) += event.count;
		EXPECT_TRUE(event.type == RDS_EVENT_LOST ||
			    addr_port((union addr *)&event.peer) == EMPTY_PORT);
	}
	TH_LOG("%u reported, %u in doubt", told, unsure);
	EXPECT_TRUE(told && told <= 100 && told + unsure >= 100);
}

static int peer_queue(int fd, const union addr *host, struct rds_peer_queue *queue)
{
	socklen_t len = sizeof(*queue);

	memset(queue, UNTOUCHED, sizeof(*queue));
	memcpy(&queue->peer, host, addr_len(host));
	return getsockopt(fd, SOL_RDS, RDS_PEER_QUEUE, queue, &len);
}

static void expect_queue(int fd, const union addr *host, uint64_t bytes, uint32_t datagrams)
{
	struct rds_peer_queue queue;

	EXPECT_ERRNO(peer_queue(fd, host, &queue), 0);
	EXPECT_EQ(queue.bytes, bytes);
	EXPECT_EQ(queue.datagrams, datagrams);
	EXPECT_EQ(queue.held_bytes + queue.held_datagrams, 0);
}

TEST_F(any, the_queue_for_each_peer_can_be_read)
{
	union addr first = addr_with_port(&absent4, 8), second = addr_with_port(&absent4, 9);
	union addr other = addr_with_port(&other_absent4, 9);
	int fd = bound(&own4), neighbour = bound(&own4);
	struct rds_peer_queue queue;
	socklen_t len = sizeof(queue) - 1;

	EXPECT_ERRNO(peer_queue(unbound(), &first, &queue),
		     differs("peer-queue", ENOTCONN, ENOPROTOOPT));
	if (mainline("peer-queue"))
		return;
	EXPECT_ERRNO(getsockopt(fd, SOL_RDS, RDS_PEER_QUEUE, &queue, &len), EINVAL);

	expect_queue(fd, &first, 0, 0);
	EXPECT_EQ(post(fd, &first, 100), 100);
	EXPECT_EQ(post(fd, &second, 20), 20);
	EXPECT_EQ(post(fd, &other, 3), 3);
	expect_queue(fd, &absent4, 120, 2);
	expect_queue(fd, &other, 3, 1);
	expect_queue(fd, &peer4, 0, 0);
	expect_queue(neighbour, &first, 0, 0);
	EXPECT_ERRNO(cancel(fd, &first), 0);
	expect_queue(fd, &first, 20, 1);
}
