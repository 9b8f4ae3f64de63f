// SPDX-License-Identifier: GPL-2.0
/* What users and cgroups can make our modules hold. memory.sh runs these. */
#include <fcntl.h>
#include <sched.h>
#include <sys/fsuid.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include "abi.h"

#define MIB		(1024L * 1024)
#define HUGE_PAGE	(2 * MIB)
#define USER		2000
#define MAX_SOCKETS	4096
/* What a socket may hold under any pressure but the highest. */
#define FLOOR		(64 * 1024)

static long ram(void)
{
	struct sysinfo info;

	EXPECT_ERRNO(sysinfo(&info), 0);
	return info.totalram * info.mem_unit;
}

/* The default of max_unread_pages, in bytes. */
static long unread_limit(void)
{
	return ram() / 8;
}

static int bound_as(uid_t uid, const union addr *local)
{
	int fd;

	setfsuid(uid);
	fd = socket(AF_RDS, SOCK_SEQPACKET, 0);
	setfsuid(0);
	ASSERT_GE(fd, 0);
	ASSERT_EQ(try_bind(fd, *local), 0);
	return fd;
}

static void write_file(const char *dir, const char *name, const char *text)
{
	char path[256];
	int fd;

	snprintf(path, sizeof(path), "%s/%s", dir, name);
	fd = open(path, O_WRONLY);
	if (fd < 0 || write(fd, text, strlen(text)) < 0)
		err(EXIT_FAILURE, "%s", path);
	close(fd);
}

/* Become root of a user namespace that @owner makes, with subordinate uids. */
static void enter_userns(uid_t owner)
{
	pid_t self = getpid(), mapper;
	int made[2], status;
	char text[64];

	EXPECT_ERRNO(pipe(made), 0);
	mapper = fork();
	if (!mapper) {
		close(made[1]);
		EXPECT_EQ(read(made[0], text, 1), 1);
		sprintf(text, "/proc/%d", self);
		write_file(text, "uid_map", "0 100000 1000");
		write_file(text, "gid_map", "0 0 1");
		_exit(EXIT_SUCCESS);
	}
	EXPECT_ERRNO(setresuid(owner, owner, owner), 0);
	ASSERT_EQ(unshare(CLONE_NEWUSER), 0);
	EXPECT_EQ(write(made[1], "", 1), 1);
	ASSERT_TRUE(waitpid(mapper, &status, 0) == mapper && !status);
	ASSERT_EQ(setresuid(0, 0, 0), 0);
}

/* Sockets that nobody reads, and the one that fills them. */
struct hoard {
	int tx, count;
	int rx[MAX_SOCKETS];
	long bytes;
};

static struct hoard *hoard_create(void)
{
	struct rlimit files = { 2 * MAX_SOCKETS, 2 * MAX_SOCKETS };
	struct hoard *h = xzalloc(sizeof(*h));

	/* Only the host's root may, and its children inherit it. */
	setrlimit(RLIMIT_NOFILE, &files);
	h->tx = bound(&lo4);
	return h;
}

static int hoard_open(struct hoard *h, uid_t uid)
{
	ASSERT_LT(h->count, MAX_SOCKETS);
	h->rx[h->count] = bound_as(uid, &lo4);
	return h->rx[h->count++];
}

/* Send to @fd until it is congested. Return: the bytes that it took. */
static long fill(struct hoard *h, int fd, size_t len)
{
	union addr to = name_of(fd);
	long bytes = 0;

	while (post(h->tx, &to, len) >= 0)
		bytes += len;
	EXPECT_EQ(errno, ENOBUFS);
	h->bytes += bytes;
	return bytes;
}

/* Fill sockets of @uid until one takes no more than @enough. Return: their bytes. */
static long hoard_fill(struct hoard *h, uid_t uid, size_t len, long enough, long most)
{
	long bytes = 0, last;

	do {
		last = fill(h, hoard_open(h, uid), len);
		bytes += last;
		if (bytes > most)
			errx(EXIT_FAILURE, "user %d holds %ld KiB, over %ld", uid,
			     bytes / 1024, most / 1024);
	} while (last > enough);
	return bytes;
}

static void hoard_close(void *hoard)
{
	struct hoard *h = hoard;

	while (h->count)
		close(h->rx[--h->count]);
}

/* All that was accepted is there. */
static void hoard_read(struct hoard *h)
{
	ssize_t len;

	for (int i = 0; i < h->count; i++)
		while ((len = take(h->rx[i], MSG_DONTWAIT)) >= 0)
			h->bytes -= len;
	EXPECT_EQ(h->bytes, 0);
}

TEST_F(unread, a_user_who_hoards_is_congested_and_stops_nobody_else)
{
	struct hoard *h = hoard_create();
	long limit = unread_limit();
	int pongs = 0, fd;

	EXPECT_TRUE(hoard_fill(h, USER, FLOOR, FLOOR, limit / 2 + MIB) > limit / 3);

	/* Pongs count too. */
	fd = bound_as(USER, &lo4);
	for (int i = 0; i < 2000; i++)
		EXPECT_EQ(post(fd, &lo4, 0), 0);
	while (!take(fd, MSG_DONTWAIT))
		pongs++;
	EXPECT_TRUE(pongs > 0 && pongs < 1000);

	/* A socket needs only its own reader to go on. */
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(fill(h, fd, FLOOR), FLOOR);
		h->bytes -= take(fd, 0);
	}

	EXPECT_TRUE(fill(h, hoard_open(h, USER + 1), FLOOR) > 8 * MIB);
	hoard_read(h);
	EXPECT_TRUE(fill(h, fd, FLOOR) > 8 * MIB);
}

TEST_F(unread, many_sockets_with_one_datagram_each_are_limited_too)
{
	struct hoard *h = hoard_create();
	long limit = unread_limit();
	union addr to;
	int fd;

	rds_set_sndbuf(h->tx, MIB);
	hoard_fill(h, USER, MIB, 0, limit + limit / 4 + 2 * MIB);
	EXPECT_TRUE(fill(h, hoard_open(h, USER + 1), MIB) > 0);

	/* An empty socket has no reader's help, and comes free all the same. */
	fd = bound_as(USER, &lo4);
	to = name_of(fd);
	EXPECT_ERRNO(post(h->tx, &to, 1), ENOBUFS);
	when_asleep(hoard_close, h);
	EXPECT_EQ(send_to(h->tx, &to, 1, 0), 1);
	EXPECT_EQ(take(fd, 0), 1);
	await_actions();
}

TEST_F(unread, users_together_stay_within_the_hosts_share)
{
	struct hoard *h = hoard_create();
	long limit = unread_limit();

	for (int i = 0; i < 6; i++)
		EXPECT_TRUE(hoard_fill(h, USER + i, FLOOR, FLOOR, limit) > MIB);
	EXPECT_TRUE(h->bytes < limit + limit / 2);
}

static void hoard_as_subordinates(void)
{
	struct hoard *h;

	enter_userns(USER);
	enter_new_netns();
	h = hoard_create();
	for (int uid = 1; uid <= 4; uid++)
		EXPECT_EQ(fill(h, hoard_open(h, uid), FLOOR), FLOOR);
}

static void hoard_as_tenant(void)
{
	struct hoard *h;

	enter_userns(0);
	h = hoard_create();
	EXPECT_TRUE(fill(h, hoard_open(h, 1), FLOOR) > MIB);
	EXPECT_EQ(fill(h, hoard_open(h, 2), FLOOR), FLOOR);
}

TEST_F(unread, namespaces_give_a_user_no_more_memory)
{
	struct hoard *h = hoard_create();

	AT(NULL, (set_sysctl("max_unread_pages", 4 * MIB / PAGE), 0));
	hoard_fill(h, USER, FLOOR, FLOOR, 4 * MIB);
	in_child(hoard_as_subordinates);
	hoard_fill(h, 0, FLOOR, FLOOR, 4 * MIB);
	in_child(hoard_as_tenant);
}

/* With the extensions off, a full port stalls the lane instead of refusing. */
static uint64_t times_full(void)
{
	return counter_total("recv_refused") + counter_total("recv_limit");
}

TEST_F(unread, a_datagram_from_a_link_waits_for_its_users_memory)
{
	struct hoard *h = hoard_create();
	struct pair p = pair_wire();
	uint64_t before = times_full();
	void *copy = xzalloc(FLOOR);

	p.rx = AT(&peer4, bound_as(USER, &peer4));
	p.to = name_of(p.rx);
	fill(h, hoard_open(h, USER), FLOOR);
	AT(NULL, (set_sysctl("max_unread_pages", MIB / PAGE), 0));

	EXPECT_EQ(send_to(p.tx, &p.to, FLOOR, 0), FLOOR);
	AWAIT(times_full() > before);
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);

	hoard_close(h);
	EXPECT_EQ(recv(p.rx, copy, FLOOR, 0), FLOOR);
	EXPECT_FALSE(memcmp(copy, payload, FLOOR));
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	EXPECT_EQ(take(p.rx, 0), 1);
}

/* Return: the cookies of one call. */
static int take_cookies(int fd)
{
	struct rds_zcopy_cookies *done;
	struct datagram d;

	if (datagram_receive(fd, &d, MSG_DONTWAIT))
		return 0;
	done = datagram_find(&d, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(*done));
	ASSERT_NE(done, NULL);
	return done->num;
}

TEST_F(unread, unread_cookies_are_limited_and_none_is_lost)
{
	union addr to = addr_with_port(&own4, 9);
	int fd = bound_tcp(&own4), limit = 65536, sent = 0, got;

	/* The default takes too long on a kernel that checks. */
	if (repeats() < 100) {
		limit = 100;
		set_sysctl("max_unread_notices", limit);
	}
	set_int_option(fd, SOL_SOCKET, SO_ZEROCOPY, 1);
	while (sent <= limit && send_zerocopy(fd, &to, payload, 1, 0) == 1)
		sent++;
	ASSERT_EQ(sent, limit);
	EXPECT_EQ(errno, EDQUOT);
	EXPECT_EQ(post(fd, &to, 1), 1);

	sent -= take_cookies(fd);
	sent += send_zerocopy(fd, &to, payload, 1, 0);
	while ((got = take_cookies(fd)))
		sent -= got;
	EXPECT_EQ(sent, 0);
}

/* It stays queued, and keeps its pages. */
static ssize_t queue_write(int fd, void *start, size_t len, uint64_t flags)
{
	union addr to = addr_with_port(&absent4, 9);
	struct rds_iovec local = vector(start, len);
	struct rds_rdma_args args = rdma_args(1, 0, &local, 1, RDS_RDMA_READWRITE | flags);

	return send_cmsg(fd, &to, 0, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

TEST_F(pinning, unread_statuses_are_limited_and_none_is_lost)
{
	union addr to = addr_with_port(&absent4, 9);
	void *memory = pages_alloc(PAGE);
	int fd = bound(&own4);

	/* Those that are still to come do not count. */
	set_sysctl("max_unread_notices", 4);
	for (int i = 0; i < 10; i++)
		EXPECT_ERRNO(queue_write(fd, memory, 1, RDS_RDMA_NOTIFY_ME), 0);
	EXPECT_ERRNO(cancel(fd, &to), 0);
	/* Any operation may fail, and so leave one. */
	EXPECT_ERRNO(queue_write(fd, memory, 1, 0), EDQUOT);
	EXPECT_ERRNO(send_to(fd, &to, 0, 0), 0);

	for (int unread = 10; unread; unread--) {
		struct datagram d;

		EXPECT_ERRNO(queue_write(fd, memory, 1, RDS_RDMA_NOTIFY_ME),
			     unread < 4 ? 0 : EDQUOT);
		datagram_in(&d);
		d.hdr.msg_controllen = CMSG_SPACE(sizeof(struct rds_rdma_notify));
		EXPECT_EQ(recvmsg(fd, &d.hdr, MSG_DONTWAIT), 0);
	}
	EXPECT_ERRNO(take(fd, MSG_DONTWAIT), EAGAIN);
}

/* The same pages count each time. Return: the bytes that @uid was allowed. */
static long pin_all(uid_t uid, size_t len)
{
	int fd = bound_as(uid, &own4);
	void *memory = pages_alloc(len);
	long bytes = 0;

	while (!queue_write(fd, memory, len, 0)) {
		bytes += len;
		/* Before its queue is full. */
		if (!(bytes % (8192 * len)))
			fd = bound_as(uid, &own4);
	}
	EXPECT_EQ(errno, EDQUOT);
	return bytes;
}

TEST_F(pinning, users_together_cannot_pin_all_memory)
{
	long total = pin_all(USER, MIB), bytes;

	EXPECT_TRUE(total > ram() / 2 - 2 * MIB && total <= ram() / 2);
	for (int i = 1; i < 4; i++) {
		bytes = pin_all(USER + i, MIB);
		EXPECT_TRUE(bytes > ram() / 64);
		total += bytes;
	}
	EXPECT_TRUE(total < ram() / 4 * 3);
}

static int try_region(uid_t uid)
{
	struct rds_get_mr_args args = region_args(pages_alloc(PAGE), 1, NULL, 0);

	return setsockopt(bound_as(uid, &own4), SOL_RDS, RDS_GET_MR, &args, sizeof(args));
}

static void pin_as_subordinates(void)
{
	enter_userns(USER);
	EXPECT_ERRNO(try_region(1), 0);
	EXPECT_ERRNO(try_region(2), EDQUOT);
	EXPECT_EQ(pin_all(3, PAGE), 7 * PAGE);
	EXPECT_EQ(pin_all(4, PAGE), 0);
}

TEST_F(pinning, subordinate_uids_pin_at_their_owners_expense)
{
	set_sysctl("max_pinned_pages", 8);
	set_sysctl("max_regions", 1);
	in_child(pin_as_subordinates);
}

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE	25
#endif

TEST_F(huge, a_pin_counts_for_the_whole_huge_page_that_it_keeps)
{
	char *memory = aligned_alloc(HUGE_PAGE, 3 * HUGE_PAGE);
	union addr to = addr_with_port(&absent4, 9);
	int fd = bound_as(USER, &own4);

	memset(memory, 1, 3 * HUGE_PAGE);
	ASSERT_EQ(madvise(memory, 3 * HUGE_PAGE, MADV_COLLAPSE), 0);
	set_sysctl("max_pinned_pages", 2 * HUGE_PAGE / PAGE);

	/* To pin all of two costs no more than that. */
	EXPECT_ERRNO(queue_write(fd, memory, 1, 0), 0);
	EXPECT_ERRNO(queue_write(fd, memory + HUGE_PAGE, 1, 0), 0);
	EXPECT_ERRNO(queue_write(fd, memory + 2 * HUGE_PAGE, 1, 0), EDQUOT);
	EXPECT_ERRNO(queue_write(fd, memory + PAGE, MIB - PAGE, 0), 0);
	EXPECT_ERRNO(queue_write(fd, memory + MIB, MIB, 0), 0);
	EXPECT_ERRNO(queue_write(fd, memory, 1, 0), EDQUOT);

	EXPECT_ERRNO(cancel(fd, &to), 0);
	AWAIT(!queue_write(fd, memory + 2 * HUGE_PAGE, 1, 0));
}

/* memory.sh makes $CGROUP, with this memory.max, and a child "inner" in it. */
#define CGROUP_MAX	(16 * MIB)

static long cgroup_usage(void)
{
	char path[256];
	long bytes = -1;
	FILE *file;

	snprintf(path, sizeof(path), "%s/memory.current", getenv("CGROUP"));
	file = fopen(path, "r");
	ASSERT_TRUE(file && fscanf(file, "%ld", &bytes) == 1);
	fclose(file);
	return bytes;
}

/* Only the sockets stay there, so the cgroup has no task to kill. */
static void open_in_cgroup(struct hoard *h, int count, const union addr *local)
{
	write_file(getenv("CGROUP"), "inner/cgroup.procs", "0");
	while (count--)
		h->rx[h->count++] = bound(local);
	write_file(getenv("CGROUP"), "../cgroup.procs", "0");
}

TEST_F(cgroup, a_cgroup_pays_for_its_sockets_and_its_limit_holds)
{
	struct hoard *h = hoard_create();
	long before;

	open_in_cgroup(h, 16, &lo4);
	before = cgroup_usage();
	fill(h, h->rx[0], FLOOR);
	EXPECT_TRUE(cgroup_usage() - before > h->bytes - MIB);
	ASSERT_TRUE(h->bytes > CGROUP_MAX / 5 && h->bytes < CGROUP_MAX / 3);

	for (int i = 1; i < h->count; i++)
		EXPECT_TRUE(fill(h, h->rx[i], FLOOR) > 0);
	EXPECT_TRUE(h->bytes > CGROUP_MAX / 2 && cgroup_usage() < CGROUP_MAX + 3 * MIB);
	EXPECT_TRUE(fill(h, hoard_open(h, 0), FLOOR) > 8 * MIB);

	hoard_read(h);
	EXPECT_TRUE(cgroup_usage() - before < MIB);
	EXPECT_TRUE(fill(h, h->rx[15], FLOOR) > CGROUP_MAX / 5);
	hoard_close(h);
	EXPECT_TRUE(cgroup_usage() - before < MIB);
}

TEST_F(cgroup, a_cgroup_pays_for_what_a_link_brings)
{
	struct hoard *h = hoard_create();
	struct pair p = pair_wire();
	long before;

	open_in_cgroup(h, 1, &peer4);
	rds_set_rcvbuf(h->rx[0], 8 * MIB);
	p.to = name_of(h->rx[0]);
	before = cgroup_usage();
	while (h->bytes < 2 * MIB)
		h->bytes += send_to(p.tx, &p.to, FLOOR, 0);
	pair_settle(&p);
	EXPECT_TRUE(cgroup_usage() - before > MIB);
	hoard_read(h);
}
