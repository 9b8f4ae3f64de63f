// SPDX-License-Identifier: GPL-2.0
/* What the loop of a server relies on: fork(), edges, batches and buffer sizes. */
#include <sys/epoll.h>

#include "abi.h"

static struct pair inherited;

static void take_and_close(void)
{
	EXPECT_EQ(take(inherited.rx, 0), 1);
	EXPECT_EQ(send_to(inherited.rx, &inherited.from, 3, 0), 3);
	close(inherited.rx);
}

TEST_F(any, a_child_shares_the_socket)
{
	struct datagram d;

	inherited = pair_wire();
	EXPECT_EQ(send_to(inherited.tx, &inherited.to, 1, 0), 1);
	EXPECT_EQ(send_to(inherited.tx, &inherited.to, 2, 0), 2);
	in_child(take_and_close);
	EXPECT_EQ(take(inherited.rx, 0), 2);
	EXPECT_EQ(datagram_receive(inherited.tx, &d, 0), 3);
	EXPECT_TRUE(addr_equal(&d.name, &inherited.to));
}

TEST_F(rdma, a_region_stays_with_the_parent)
{
	uint8_t *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			     -1, 0);
	struct pair p = pair_wire();
	rds_rdma_cookie_t cookie;
	int status, gate[2];
	pid_t child;

	if (mainline("get-mr"))
		return;
	cookie = pair_map(&p, page, PAGE, 0);
	EXPECT_ERRNO(pipe(gate), 0);
	child = fork();
	ASSERT_GE(child, 0);
	if (!child) {
		close(gate[1]);
		_exit(read(gate[0], &status, 1) || !all_bytes(page, PAGE, 0));
	}

	/* A page that was shared would now become the parent's private copy. */
	page[0] = 1;
	EXPECT_EQ(pair_transfer(&p, cookie, 0, payload, PAGE, RDS_RDMA_READWRITE),
		  RDS_RDMA_SUCCESS);
	EXPECT_EQ(take(p.rx, 0), 0);
	EXPECT_TRUE(!memcmp(page, payload, PAGE));
	close(gate[1]);
	ASSERT_EQ(waitpid(child, &status, 0), child);
	EXPECT_EQ(status, 0);
}

static int watch_edges(int fd, uint32_t wanted)
{
	struct epoll_event event = { .events = wanted | EPOLLET };
	int epoll = epoll_create1(0);

	EXPECT_ERRNO(epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &event), 0);
	return epoll;
}

static bool has_edge(int epoll)
{
	struct epoll_event event;

	return epoll_wait(epoll, &event, 1, 0) == 1;
}

TEST_F(any, each_arrival_is_an_edge)
{
	struct pair p = pair_loop();
	union addr nowhere = addr_with_port(&lo4, 1);
	int epoll = watch_edges(p.rx, EPOLLIN);

	for (int i = 0; i < 2; i++) {
		EXPECT_FALSE(has_edge(epoll));
		EXPECT_EQ(send_to(p.tx, &p.to, 0, 0), 0);
		AWAIT(has_edge(epoll));
	}
	if (mainline("events"))
		return;
	set_int_option(p.rx, SOL_RDS, RDS_EVENTS, RDS_EVENT_NO_SOCKET);
	EXPECT_FALSE(has_edge(epoll));
	EXPECT_EQ(send_to(p.rx, &nowhere, 0, 0), 0);
	EXPECT_TRUE(has_edge(epoll));
}

TEST_F(any, the_end_of_either_refusal_is_an_edge)
{
	union addr to = addr_with_port(&absent4, 9);
	int fd = full_socket(), epoll = watch_edges(fd, EPOLLOUT);

	if (mainline("poll-wakeups"))
		return;
	EXPECT_ERRNO(post(fd, &to, 1), EAGAIN);
	EXPECT_FALSE(has_edge(epoll));
	EXPECT_ERRNO(cancel(fd, &to), 0);
	EXPECT_TRUE(has_edge(epoll));

	for (int monitor = 0; monitor < 2; monitor++) {
		struct pair p = pair_wire();

		set_int_option(p.tx, SOL_RDS, RDS_CONG_MONITOR, monitor);
		pair_congest(&p);
		epoll = watch_edges(p.tx, EPOLLIN);
		AWAIT(post(p.tx, &p.to, 0) < 0 && errno == ENOBUFS);
		EXPECT_FALSE(has_edge(epoll));
		EXPECT_EQ(take(p.rx, 0), CONGESTED_RCV + 1);
		AWAIT(has_edge(epoll));
	}
}

TEST_F(any, a_notice_takes_an_entry_of_a_batch)
{
	union addr nowhere = addr_with_port(&lo4, 1);
	struct pair p = pair_loop();
	struct mmsghdr batch[4];
	struct datagram d[4];

	if (mainline("events"))
		return;
	set_int_option(p.rx, SOL_RDS, RDS_EVENTS, RDS_EVENT_NO_SOCKET);
	EXPECT_EQ(send_to(p.tx, &p.to, 0, 0), 0);
	EXPECT_EQ(send_to(p.rx, &nowhere, 0, 0), 0);
	EXPECT_EQ(send_to(p.tx, &p.to, 5, 0), 5);
	for (int i = 0; i < 4; i++) {
		datagram_in(&d[i]);
		batch[i].msg_hdr = d[i].hdr;
	}

	ASSERT_EQ(recvmmsg(p.rx, batch, 4, MSG_WAITFORONE, NULL), 3);
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(batch[i].msg_len, i == 2 ? 5 : 0);
		EXPECT_EQ(batch[i].msg_hdr.msg_namelen, i == 1 ? 0 : addr_len(&p.from));
		EXPECT_EQ(batch[i].msg_hdr.msg_controllen,
			  i == 1 ? CMSG_SPACE(sizeof(struct rds_sock_event)) : 0);
	}
}

static int core_setting(const char *path)
{
	FILE *file = AT(NULL, fopen(path, "r"));
	int value = 0;

	ASSERT_TRUE(file && fscanf(file, "%d", &value) == 1);
	fclose(file);
	return value;
}

TEST_F(any, wmem_max_caps_the_largest_datagram)
{
	int most = core_setting("/proc/sys/net/core/wmem_max");
	struct pair p = pair_wire();

	EXPECT_EQ(get_option(p.tx, SOL_SOCKET, SO_SNDBUF),
		  core_setting("/proc/sys/net/core/wmem_default"));
	set_int_option(p.tx, SOL_SOCKET, SO_SNDBUF, most + 1);
	EXPECT_EQ(get_option(p.tx, SOL_SOCKET, SO_SNDBUF) / 2, most);
	if (most < RDS_MAX_DATAGRAM)
		EXPECT_ERRNO(send_to(p.tx, &p.to, most + 1, 0), EMSGSIZE);

	/* The receiver needs no larger buffer. */
	set_int_option(p.tx, SOL_SOCKET, SO_SNDBUFFORCE, RDS_MAX_DATAGRAM);
	EXPECT_EQ(send_to(p.tx, &p.to, RDS_MAX_DATAGRAM, 0), RDS_MAX_DATAGRAM);
	EXPECT_EQ(take(p.rx, 0), RDS_MAX_DATAGRAM);
}
