// SPDX-License-Identifier: GPL-2.0
/*
 * The RDS_INFO_* queries. Records are compared whole where that is possible,
 * which also shows that no stale kernel memory is in them.
 */
#include <limits.h>
#include <stddef.h>
#include <sys/stat.h>
#include <time.h>

#include "abi.h"

/* The first record that equals @want but for its first @skip bytes. */
static bool find(int query, void *want, size_t size, size_t skip)
{
	size_t count, i = 0;
	void *list = rds_get_info(query, size, &count);

	while (i < count && memcmp(list + i * size + skip, want + skip, size - skip))
		i++;
	if (i < count)
		memcpy(want, list + i * size, skip);
	free(list);
	return i < count;
}

static size_t count_records(int query, size_t size)
{
	size_t count;

	free(rds_get_info(query, size, &count));
	return count;
}

static int query(int name, void *buffer, socklen_t *len)
{
	int fd = unbound(), ret = getsockopt(fd, SOL_RDS, name, buffer, len);

	close(fd);
	return ret;
}

static bool lacks_module(int name)
{
	return (name == RDS_INFO_IB_CONNECTIONS || name == RDS6_INFO_IB_CONNECTIONS) &&
	       access("/sys/module/rds_rdma", F_OK);
}

TEST_F(any, queries_return_their_record_size)
{
	static const int sizes[] = {
		40, 42, 0, 26, 26, 26, 28, 41, 68, 0, 0, 65, 50, 50, 50, 52, 64, 92, 0, 0,
	};
	void *buffer = pages_alloc(RDS_MAX_DATAGRAM);

	drop_privileges();
	for (int i = 0; i < (int)ARRAY_SIZE(sizes); i++) {
		int name = RDS_INFO_FIRST + i;
		socklen_t len = RDS_MAX_DATAGRAM;

		if (!sizes[i] || lacks_module(name)) {
			EXPECT_ERRNO(query(name, buffer, &len), ENOPROTOOPT);
			continue;
		}
		EXPECT_EQ(query(name, buffer, &len), sizes[i]);
		EXPECT_TRUE(len < RDS_MAX_DATAGRAM && len % sizes[i] == 0);
	}
}

TEST_F(any, queries_check_their_buffer)
{
	void *buffer = pages_alloc(16 * PAGE);
	socklen_t len = 0, needed;

	EXPECT_ERRNO(query(RDS_INFO_COUNTERS, NULL, &len), ENOSPC);
	needed = len;
	EXPECT_TRUE(needed && needed % sizeof(struct rds_info_counter) == 0);
	len = needed - 1;
	EXPECT_ERRNO(query(RDS_INFO_COUNTERS, buffer, &len), ENOSPC);
	EXPECT_EQ(len, needed);
	EXPECT_EQ(query(RDS_INFO_COUNTERS, buffer + PAGE - 7, &len), 40);
	EXPECT_EQ(len, needed);

	len = -1;
	EXPECT_ERRNO(query(RDS_INFO_COUNTERS, buffer, &len), EINVAL);
	len = INT_MAX - 1;
	EXPECT_ERRNO(query(RDS_INFO_COUNTERS, buffer, &len), EINVAL);

	EXPECT_ERRNO(mprotect(buffer + 15 * PAGE, PAGE, PROT_READ), 0);
	len = 16 * PAGE;
	EXPECT_ERRNO(query(RDS_INFO_COUNTERS, buffer, &len), differs("info-fault", 0, EAGAIN));
	len = needed;
	EXPECT_ERRNO(query(RDS_INFO_COUNTERS, buffer + 15 * PAGE - 8, &len),
		     differs("info-fault", EFAULT, EAGAIN));
}

TEST_F(any, counter_names_are_unique_and_padded)
{
	struct rds_info_counter *list;
	bool internals = false;
	size_t count;

	list = rds_get_info(RDS_INFO_COUNTERS, sizeof(*list), &count);
	for (size_t i = 0; i < count; i++) {
		char *name = (char *)list[i].name;
		size_t len = strnlen(name, sizeof(list->name));

		ASSERT_TRUE(len && len < sizeof(list->name));
		EXPECT_TRUE(all_bytes(name + len, sizeof(list->name) - len, 0));
		for (size_t j = 0; j < i; j++)
			EXPECT_TRUE(strcmp(name, (char *)list[j].name));
		internals |= !strcmp(name, "send_lock_contention");
	}
	EXPECT_EQ(internals, differs("counters", false, true));
}

TEST_F(any, counters_follow_the_traffic)
{
	static const struct { const char *name; int rise; } counters[] = {
		{ "send_queued", 3 }, { "recv_queued", 2 }, { "recv_delivered", 3 },
		{ "recv_ping", 1 }, { "send_pong", 1 },
		{ "copy_from_user", 100 }, { "copy_to_user", 100 },
	};
	uint64_t before[ARRAY_SIZE(counters)];
	struct pair p = pair_wire();
	struct datagram d;

	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		before[i] = counter_total(counters[i].name);
	EXPECT_EQ(send_to(p.tx, &p.to, 100, 0), 100);
	EXPECT_EQ(take(p.rx, MSG_PEEK), 100);
	EXPECT_EQ(datagram_receive(p.rx, &d, 0), 100);
	pair_settle(&p);
	/* The kernel may add probes of its own. */
	for (size_t i = 0; i < ARRAY_SIZE(counters); i++)
		AWAIT(counter_total(counters[i].name) >= before[i] + counters[i].rise);
}

TEST_F(any, lists_and_counters_belong_to_a_namespace)
{
	struct pair p = pair_wire();

	full_socket();
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	await_readable(p.rx);

	enter_new_netns();
	EXPECT_EQ(count_records(RDS_INFO_CONNECTIONS, 42), 0);
	EXPECT_EQ(count_records(RDS_INFO_SEND_MESSAGES, 26), 0);
	EXPECT_EQ(count_records(RDS_INFO_RECV_MESSAGES, 26), 0);
	EXPECT_EQ(count_records(RDS_INFO_SOCKETS, 28), 0);
	EXPECT_EQ(over_tcp ? count_records(RDS_INFO_TCP_SOCKETS, 41) :
			     count_records(RDS_INFO_IB_CONNECTIONS, 68), 0);
	EXPECT_EQ(count_records(RDS6_INFO_CONNECTIONS, 65), 0);
	/* The one that asks. */
	EXPECT_EQ(count_records(RDS6_INFO_SOCKETS, 52), 1);
	EXPECT_EQ(counter_read("send_queued") > 0, differs("netns-counters", false, true));
}

static bool lists_connection(const union addr *from, const union addr *to,
			     const char *transport, uint8_t flags)
{
	struct rds6_info_connection want6 = {
		.laddr = wide(from), .faddr = wide(to), .flags = flags,
	};
	struct rds_info_connection want = {
		.laddr = want6.laddr.s6_addr32[3], .faddr = want6.faddr.s6_addr32[3],
		.flags = flags,
	};
	size_t skip = offsetof(struct rds_info_connection, laddr);

	memcpy(want.transport, transport, strlen(transport));
	memcpy(want6.transport, transport, strlen(transport));
	return find(RDS6_INFO_CONNECTIONS, &want6, sizeof(want6), skip) &&
	       find(RDS_INFO_CONNECTIONS, &want, sizeof(want), skip) ==
	       (from->sa.sa_family == AF_INET);
}

TEST_F(any, connections_are_listed_up_or_down)
{
	const uint8_t up = RDS_INFO_CONNECTION_FLAG_CONNECTED;
	const char *name = over_tcp ? "tcp" : "infiniband";

	pair_wire();
	pair_loop();
	pair_open(&own6, &peer6, 0);
	full_socket();
	AWAIT(lists_connection(&own4, &peer4, name, up));
	AWAIT(lists_connection(&own6, &peer6, name, up));
	AWAIT(lists_connection(&lo4, &lo4, "loopback", up));
	AWAIT(lists_connection(&own4, &absent4, name, RDS_INFO_CONNECTION_FLAG_CONNECTING));
}

TEST_F(any, sequence_numbers_start_from_the_clock)
{
	struct rds_info_connection *list;
	struct pair p;
	size_t count;

	enter_new_netns();
	p = pair_loop();
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	EXPECT_EQ(take(p.rx, 0), 1);
	list = rds_get_info(RDS_INFO_CONNECTIONS, sizeof(*list), &count);
	ASSERT_EQ(count, 1);
	EXPECT_EQ(list->next_rx_seq, list->next_tx_seq);
	if (mainline("sequence")) {
		EXPECT_EQ(list->next_tx_seq, 4);
		return;
	}
	EXPECT_GT(list->next_tx_seq / 1000000000 + 3600, (uint64_t)time(NULL));
}

TEST_F(any, idle_loopback_connections_leave_the_list)
{
	enter_new_netns();
	pair_loop();
	usleep(GLANCE_MS * 1000);
	AWAIT((long)count_records(RDS_INFO_CONNECTIONS, 42) == differs("reaping", 0, 1));
}

static bool lists_message(int name, int name6, const union addr *local,
			  const union addr *peer, uint32_t len, uint8_t tos)
{
	struct rds6_info_message want6 = {
		.len = len, .tos = tos,
		.laddr = wide(local), .lport = htons(addr_port(local)),
		.faddr = wide(peer), .fport = htons(addr_port(peer)),
	};
	struct rds_info_message want = {
		.len = len, .tos = tos,
		.laddr = want6.laddr.s6_addr32[3], .lport = want6.lport,
		.faddr = want6.faddr.s6_addr32[3], .fport = want6.fport,
	};

	if (name != RDS_INFO_RECV_MESSAGES && mainline("info-addresses")) {
		want.laddr = 0;
		want.faddr = 0;
	}
	return find(name6, &want6, sizeof(want6), sizeof(want6.seq)) && want6.seq &&
	       find(name, &want, sizeof(want), sizeof(want.seq)) ==
	       (local->sa.sa_family == AF_INET);
}

/* Only some datagrams ask for an ack, so another one may be needed. */
static bool lists_unacknowledged(const struct pair *p)
{
	EXPECT_EQ(send_to(p->tx, &p->to, 33, 0), 33);
	EXPECT_EQ(take(p->rx, 0), 33);
	return lists_message(RDS_INFO_RETRANS_MESSAGES, RDS6_INFO_RETRANS_MESSAGES,
			     &p->from, &p->to, 33, p->tos);
}

static void check_messages(struct pair p, const union addr *absent)
{
	union addr nowhere = addr_with_port(absent, 9);

	EXPECT_EQ(post(p.tx, &nowhere, 11), 11);
	EXPECT_TRUE(lists_message(RDS_INFO_SEND_MESSAGES, RDS6_INFO_SEND_MESSAGES,
				  &p.from, &nowhere, 11, p.tos));
	EXPECT_EQ(send_to(p.tx, &p.to, 22, 0), 22);
	await_readable(p.rx);
	EXPECT_TRUE(AT(&p.to, lists_message(RDS_INFO_RECV_MESSAGES, RDS6_INFO_RECV_MESSAGES,
					    &p.to, &p.from, 22, p.tos)));
	EXPECT_EQ(take(p.rx, 0), 22);
	/* Without the extensions TCP's own ack frees it, and that comes at once. */
	if (over_tcp)
		network_mute(&p.to);
	AWAIT(lists_unacknowledged(&p));
	if (over_tcp)
		network_unmute(&p.to);
}

TEST_F(any, messages_are_listed_unsent_unacknowledged_and_unread)
{
	if (over_tcp)
		network_create();
	/* A late ack could always be quicker than the listing. */
	if (!over_tcp && !mainline("queue-ioctls"))
		set_sysctl("ack_delay_ms", 0);
	check_messages(pair_wire(), &absent4);
	check_messages(pair_open(&own6, &peer6, 0), &absent6);
}

static uint64_t inode_of(int fd)
{
	struct stat status;

	EXPECT_ERRNO(fstat(fd, &status), 0);
	return status.st_ino;
}

/* More than the kernel lists at one go. */
#define LONG_QUEUE	300

/* A socket with so many datagrams unsent, and as many unread. */
static int backlogged(void)
{
	union addr nowhere = addr_with_port(&absent4, 9), name;
	int fd = bound(&own4), sender = bound(&lo4);

	name = name_of(fd);
	for (int i = 0; i < LONG_QUEUE; i++) {
		EXPECT_EQ(post(fd, &nowhere, 1), 1);
		EXPECT_EQ(post(sender, &name, 1), 1);
	}
	AWAIT(count_messages(RDS6_INFO_RECV_MESSAGES, &name) == LONG_QUEUE);
	return fd;
}

/* Return: what netlink counts as unacknowledged, or -1 if it does not say. */
static long dumped_messages(int fd)
{
	const struct nlmsghdr *msg;
	uint64_t inode, count;
	long found = -2;

	genl_request(genl_open(), RDS_CMD_SOCK_GET, NLM_F_DUMP, 0, NULL, 0);
	while ((msg = genl_next_entry()))
		if (GENL_GET(msg, RDS_A_SOCK_INODE, inode) && inode == inode_of(fd))
			found = GENL_GET(msg, RDS_A_SOCK_SEND_MSGS, count) ? (long)count : -1;
	return found;
}

static void check_backlog(int fd, bool shown)
{
	long count = shown ? LONG_QUEUE : differs("info-users", 0, LONG_QUEUE);
	union addr name = name_of(fd);

	EXPECT_EQ(count_messages(RDS6_INFO_SEND_MESSAGES, &name), count);
	EXPECT_EQ(count_messages(RDS6_INFO_RECV_MESSAGES, &name), count);
	if (!mainline("info-users"))
		EXPECT_EQ(dumped_messages(fd), shown ? LONG_QUEUE : -1);
}

TEST_F(any, messages_are_listed_for_their_user_and_the_administrator)
{
	int roots = backlogged(), nobodys;

	/* Such a change of user can be undone, and takes the capabilities too. */
	EXPECT_ERRNO(seteuid(NOBODY), 0);
	nobodys = backlogged();
	check_backlog(nobodys, true);
	check_backlog(roots, false);

	EXPECT_ERRNO(seteuid(0), 0);
	check_backlog(nobodys, true);
	check_backlog(roots, true);
}

TEST_F(any, what_a_closed_socket_left_is_listed_for_the_administrator)
{
	union addr to = addr_with_port(&absent6, 9), name;
	int fd;

	EXPECT_ERRNO(seteuid(NOBODY), 0);
	fd = bound(&own6);
	name = name_of(fd);
	rds_set_linger(fd, -1);
	EXPECT_EQ(post(fd, &to, 11), 11);
	close(fd);
	EXPECT_FALSE(lists_message(RDS_INFO_SEND_MESSAGES, RDS6_INFO_SEND_MESSAGES, &name, &to, 11,
				   0));

	EXPECT_ERRNO(seteuid(0), 0);
	EXPECT_EQ(lists_message(RDS_INFO_SEND_MESSAGES, RDS6_INFO_SEND_MESSAGES, &name, &to, 11, 0),
		  differs("orphans", true, false));
}

static size_t count_unacknowledged(uid_t user)
{
	size_t count;

	EXPECT_ERRNO(seteuid(user), 0);
	count = count_records(RDS_INFO_RETRANS_MESSAGES, 26);
	EXPECT_ERRNO(seteuid(0), 0);
	return count;
}

TEST_F(tcp, only_the_administrator_sees_what_is_in_a_stream)
{
	struct rds_info_tcp_socket *list;
	struct pair p;
	size_t count;

	network_create();
	p = pair_wire();
	/* Only now may the socket move to its own lane, which must be up too. */
	AWAIT(!count_messages(RDS6_INFO_RETRANS_MESSAGES, &p.from));
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	EXPECT_EQ(take(p.rx, 0), 1);
	network_mute(&p.to);
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	AWAIT(count_unacknowledged(0));
	EXPECT_EQ(!count_unacknowledged(NOBODY), differs("info-users", true, false));

	drop_privileges();
	list = rds_get_info(RDS_INFO_TCP_SOCKETS, sizeof(*list), &count);
	ASSERT_TRUE(count && list->local_port && list->peer_port);
	EXPECT_EQ(all_bytes((void *)list + 12, sizeof(*list) - 12, 0),
		  differs("info-users", true, false));
}

TEST_F(any, sockets_are_listed_in_order_of_creation)
{
	struct rds6_info_socket *list6, want6;
	struct rds_info_socket *list, want;
	union addr name = addr_with_port(&lo4, 4000);
	int idle, v6, v4;
	size_t count;

	enter_new_netns();
	idle = unbound();
	v6 = bound(&lo6);
	v4 = bound(&name);
	EXPECT_ERRNO(try_connect(v4, addr_with_port(&peer4, 9)), 0);
	rds_set_sndbuf(v4, 5000);
	rds_set_rcvbuf(v4, 6000);
	want = (struct rds_info_socket){
		5000, lo4.v4.sin_addr.s_addr, peer4.v4.sin_addr.s_addr,
		htons(4000), htons(9), 6000, inode_of(v4),
	};
	want6 = (struct rds6_info_socket){
		5000, wide(&lo4), wide(&peer4), htons(4000), htons(9), 6000, inode_of(v4),
	};

	list = rds_get_info(RDS_INFO_SOCKETS, sizeof(*list), &count);
	ASSERT_EQ(count, 1);
	EXPECT_FALSE(memcmp(list, &want, sizeof(want)));
	list6 = rds_get_info(RDS6_INFO_SOCKETS, sizeof(*list6), &count);
	ASSERT_EQ(count, 4);
	EXPECT_EQ(list6[0].inum, inode_of(idle));
	EXPECT_TRUE(all_bytes((void *)list6 + 4, 36, 0));
	EXPECT_EQ(list6[1].inum, inode_of(v6));
	EXPECT_FALSE(memcmp(&list6[2], &want6, sizeof(want6)));
}

/* From src_gid on, the IPv4 record has the layout of the IPv6 one. */
static struct rds6_info_rdma_connection rdma_record(const union addr *from,
						    const union addr *to, uint8_t tos)
{
	const size_t tail = offsetof(struct rds_info_rdma_connection, src_gid);
	struct in6_addr ends[] = { wide(from), wide(to) };
	struct rds6_info_rdma_connection *list6, *c6;
	struct rds_info_rdma_connection *list;
	size_t count, matches = 0;

	list6 = rds_get_info(RDS6_INFO_IB_CONNECTIONS, sizeof(*list6), &count);
	for (c6 = list6; c6 < list6 + count; c6++)
		if (!memcmp(c6, ends, sizeof(ends)) && c6->tos == tos)
			break;
	ASSERT_TRUE(c6 < list6 + count);
	EXPECT_TRUE(all_bytes(&c6->sl + 1, 2, 0));

	list = rds_get_info(RDS_INFO_IB_CONNECTIONS, sizeof(*list), &count);
	for (struct rds_info_rdma_connection *c = list; count--; c++)
		matches += c->src_addr == ends[0].s6_addr32[3] &&
			   c->dst_addr == ends[1].s6_addr32[3] &&
			   !memcmp((void *)c + tail, c6->src_gid, sizeof(*c) - tail - 4);
	EXPECT_EQ(matches, from->sa.sa_family == AF_INET);
	return *c6;
}

static void check_rdma_record(struct pair p)
{
	struct rds6_info_rdma_connection c = rdma_record(&p.from, &p.to, p.tos);

	/* On RoCE v2, the GIDs are the addresses. */
	EXPECT_FALSE(memcmp(c.src_gid, &c.src_addr, sizeof(c.src_gid)));
	EXPECT_FALSE(memcmp(c.dst_gid, &c.dst_addr, sizeof(c.dst_gid)));
	EXPECT_TRUE(c.max_send_wr && c.max_recv_wr && c.rdma_mr_max);
	EXPECT_EQ(c.sl, p.tos & 15);
	EXPECT_TRUE(c.max_send_sge >= 1 && c.max_send_sge <= 8);
	EXPECT_EQ(c.rdma_mr_size, RDS_MAX_DATAGRAM / PAGE + 1);
}

TEST_F(rdma, rdma_connections_are_listed_up_or_down)
{
	struct rds6_info_rdma_connection down;

	check_rdma_record(pair_private());
	check_rdma_record(pair_open(&own6, &peer6, 0));
	full_socket();
	down = rdma_record(&own4, &absent4, 0);
	EXPECT_TRUE(all_bytes(down.src_gid, sizeof(down) - 2 * sizeof(down.src_addr), 0));
}
