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

	ERRNO(sysinfo(&info), 0);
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
	REQUIRE(fd >= 0);
	require(EXPECT(try_bind(fd, *local), 0));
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

	ERRNO(pipe(made), 0);
	mapper = fork();
	if (!mapper) {
		close(made[1]);
		EXPECT(read(made[0], text, 1), 1);
		sprintf(text, "/proc/%d", self);
		write_file(text, "uid_map", "0 100000 1000");
		write_file(text, "gid_map", "0 0 1");
		_exit(EXIT_SUCCESS);
	}
	ERRNO(setresuid(owner, owner, owner), 0);
	require(EXPECT(unshare(CLONE_NEWUSER), 0));
	EXPECT(write(made[1], "", 1), 1);
	REQUIRE(waitpid(mapper, &status, 0) == mapper && !status);
	require(EXPECT(setresuid(0, 0, 0), 0));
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
	REQUIRE(h->count < MAX_SOCKETS);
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
	EXPECT(errno, ENOBUFS);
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
	EXPECT(h->bytes, 0);
}

GROUP_CASE("unread", a_user_who_hoards_is_congested_and_stops_nobody_else)
{
	struct hoard *h = hoard_create();
	long limit = unread_limit();
	int pongs = 0, fd;

	CHECK(hoard_fill(h, USER, FLOOR, FLOOR, limit / 2 + MIB) > limit / 3);

	/* Pongs count too. */
	fd = bound_as(USER, &lo4);
	for (int i = 0; i < 2000; i++)
		EXPECT(post(fd, &lo4, 0), 0);
	while (!take(fd, MSG_DONTWAIT))
		pongs++;
	CHECK(pongs > 0 && pongs < 1000);

	/* A socket needs only its own reader to go on. */
	for (int i = 0; i < 3; i++) {
		EXPECT(fill(h, fd, FLOOR), FLOOR);
		h->bytes -= take(fd, 0);
	}

	CHECK(fill(h, hoard_open(h, USER + 1), FLOOR) > 8 * MIB);
	hoard_read(h);
	CHECK(fill(h, fd, FLOOR) > 8 * MIB);
}

GROUP_CASE("unread", many_sockets_with_one_datagram_each_are_limited_too)
{
	struct hoard *h = hoard_create();
	long limit = unread_limit();
	union addr to;
	int fd;

	rds_set_sndbuf(h->tx, MIB);
	hoard_fill(h, USER, MIB, 0, limit + limit / 4 + 2 * MIB);
	CHECK(fill(h, hoard_open(h, USER + 1), MIB) > 0);

	/* An empty socket has no reader's help, and comes free all the same. */
	fd = bound_as(USER, &lo4);
	to = name_of(fd);
	ERRNO(post(h->tx, &to, 1), ENOBUFS);
	when_asleep(hoard_close, h);
	EXPECT(send_to(h->tx, &to, 1, 0), 1);
	EXPECT(take(fd, 0), 1);
	await_actions();
}

GROUP_CASE("unread", users_together_stay_within_the_hosts_share)
{
	struct hoard *h = hoard_create();
	long limit = unread_limit();

	for (int i = 0; i < 6; i++)
		CHECK(hoard_fill(h, USER + i, FLOOR, FLOOR, limit) > MIB);
	CHECK(h->bytes < limit + limit / 2);
}

static void hoard_as_subordinates(void)
{
	struct hoard *h;

	enter_userns(USER);
	enter_new_netns();
	h = hoard_create();
	for (int uid = 1; uid <= 4; uid++)
		EXPECT(fill(h, hoard_open(h, uid), FLOOR), FLOOR);
}

static void hoard_as_tenant(void)
{
	struct hoard *h;

	enter_userns(0);
	h = hoard_create();
	CHECK(fill(h, hoard_open(h, 1), FLOOR) > MIB);
	EXPECT(fill(h, hoard_open(h, 2), FLOOR), FLOOR);
}

GROUP_CASE("unread", namespaces_give_a_user_no_more_memory)
{
	struct hoard *h = hoard_create();

	AT(NULL, (set_sysctl("max_unread_pages", 4 * MIB / PAGE), 0));
	hoard_fill(h, USER, FLOOR, FLOOR, 4 * MIB);
	in_child(hoard_as_subordinates);
	hoard_fill(h, 0, FLOOR, FLOOR, 4 * MIB);
	in_child(hoard_as_tenant);
}

GROUP_CASE("unread", a_datagram_from_a_link_waits_for_its_users_memory)
{
	struct hoard *h = hoard_create();
	struct pair p = pair_wire();
	uint64_t stalls = counter_total("recv_limit");
	void *copy = xzalloc(FLOOR);

	p.rx = AT(&peer4, bound_as(USER, &peer4));
	p.to = name_of(p.rx);
	fill(h, hoard_open(h, USER), FLOOR);
	AT(NULL, (set_sysctl("max_unread_pages", MIB / PAGE), 0));

	EXPECT(send_to(p.tx, &p.to, FLOOR, 0), FLOOR);
	AWAIT(counter_total("recv_limit") > stalls);
	ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);

	hoard_close(h);
	EXPECT(recv(p.rx, copy, FLOOR, 0), FLOOR);
	CHECK(!memcmp(copy, payload, FLOOR));
	EXPECT(send_to(p.tx, &p.to, 1, 0), 1);
	EXPECT(take(p.rx, 0), 1);
}

/* Return: the cookies of one call. */
static int take_cookies(int fd)
{
	struct rds_zcopy_cookies *done;
	struct datagram d;

	if (datagram_receive(fd, &d, MSG_DONTWAIT))
		return 0;
	done = datagram_find(&d, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(*done));
	REQUIRE(done);
	return done->num;
}

GROUP_CASE("unread", unread_cookies_are_limited_and_none_is_lost)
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
	require(EXPECT(sent, limit));
	EXPECT(errno, EDQUOT);
	EXPECT(post(fd, &to, 1), 1);

	sent -= take_cookies(fd);
	sent += send_zerocopy(fd, &to, payload, 1, 0);
	while ((got = take_cookies(fd)))
		sent -= got;
	EXPECT(sent, 0);
}

/* It stays queued, and keeps its pages. */
static ssize_t queue_write(int fd, void *start, size_t len, uint64_t flags)
{
	union addr to = addr_with_port(&absent4, 9);
	struct rds_iovec local = vector(start, len);
	struct rds_rdma_args args = rdma_args(1, 0, &local, 1, RDS_RDMA_READWRITE | flags);

	return send_cmsg(fd, &to, 0, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

GROUP_CASE("pinning", unread_statuses_are_limited_and_none_is_lost)
{
	union addr to = addr_with_port(&absent4, 9);
	void *memory = pages_alloc(PAGE);
	int fd = bound(&own4);

	/* Those that are still to come do not count. */
	set_sysctl("max_unread_notices", 4);
	for (int i = 0; i < 10; i++)
		ERRNO(queue_write(fd, memory, 1, RDS_RDMA_NOTIFY_ME), 0);
	ERRNO(cancel(fd, &to), 0);
	ERRNO(queue_write(fd, memory, 1, 0), 0);

	for (int unread = 10; unread; unread--) {
		struct datagram d;

		ERRNO(queue_write(fd, memory, 1, RDS_RDMA_NOTIFY_ME), unread < 4 ? 0 : EDQUOT);
		datagram_in(&d);
		d.hdr.msg_controllen = CMSG_SPACE(sizeof(struct rds_rdma_notify));
		EXPECT(recvmsg(fd, &d.hdr, MSG_DONTWAIT), 0);
	}
	ERRNO(take(fd, MSG_DONTWAIT), EAGAIN);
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
	EXPECT(errno, EDQUOT);
	return bytes;
}

GROUP_CASE("pinning", users_together_cannot_pin_all_memory)
{
	long total = pin_all(USER, MIB), bytes;

	CHECK(total > ram() / 2 - 2 * MIB && total <= ram() / 2);
	for (int i = 1; i < 4; i++) {
		bytes = pin_all(USER + i, MIB);
		CHECK(bytes > ram() / 64);
		total += bytes;
	}
	CHECK(total < ram() / 4 * 3);
}

static int try_region(uid_t uid)
{
	struct rds_get_mr_args args = region_args(pages_alloc(PAGE), 1, NULL, 0);

	return setsockopt(bound_as(uid, &own4), SOL_RDS, RDS_GET_MR, &args, sizeof(args));
}

static void pin_as_subordinates(void)
{
	enter_userns(USER);
	ERRNO(try_region(1), 0);
	ERRNO(try_region(2), EDQUOT);
	EXPECT(pin_all(3, PAGE), 7 * PAGE);
	EXPECT(pin_all(4, PAGE), 0);
}

GROUP_CASE("pinning", subordinate_uids_pin_at_their_owners_expense)
{
	set_sysctl("max_pinned_pages", 8);
	set_sysctl("max_regions", 1);
	in_child(pin_as_subordinates);
}

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE	25
#endif

GROUP_CASE("huge", a_pin_counts_for_the_whole_huge_page_that_it_keeps)
{
	char *memory = aligned_alloc(HUGE_PAGE, 3 * HUGE_PAGE);
	union addr to = addr_with_port(&absent4, 9);
	int fd = bound_as(USER, &own4);

	memset(memory, 1, 3 * HUGE_PAGE);
	require(EXPECT(madvise(memory, 3 * HUGE_PAGE, MADV_COLLAPSE), 0));
	set_sysctl("max_pinned_pages", 2 * HUGE_PAGE / PAGE);

	/* To pin all of two costs no more than that. */
	ERRNO(queue_write(fd, memory, 1, 0), 0);
	ERRNO(queue_write(fd, memory + HUGE_PAGE, 1, 0), 0);
	ERRNO(queue_write(fd, memory + 2 * HUGE_PAGE, 1, 0), EDQUOT);
	ERRNO(queue_write(fd, memory + PAGE, MIB - PAGE, 0), 0);
	ERRNO(queue_write(fd, memory + MIB, MIB, 0), 0);
	ERRNO(queue_write(fd, memory, 1, 0), EDQUOT);

	ERRNO(cancel(fd, &to), 0);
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
	REQUIRE(file && fscanf(file, "%ld", &bytes) == 1);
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

GROUP_CASE("cgroup", a_cgroup_pays_for_its_sockets_and_its_limit_holds)
{
	struct hoard *h = hoard_create();
	long before;

	open_in_cgroup(h, 16, &lo4);
	before = cgroup_usage();
	fill(h, h->rx[0], FLOOR);
	CHECK(cgroup_usage() - before > h->bytes - MIB);
	require(CHECK(h->bytes > CGROUP_MAX / 5 && h->bytes < CGROUP_MAX / 3));

	for (int i = 1; i < h->count; i++)
		CHECK(fill(h, h->rx[i], FLOOR) > 0);
	CHECK(h->bytes > CGROUP_MAX / 2 && cgroup_usage() < CGROUP_MAX + 3 * MIB);
	CHECK(fill(h, hoard_open(h, 0), FLOOR) > 8 * MIB);

	hoard_read(h);
	CHECK(cgroup_usage() - before < MIB);
	CHECK(fill(h, h->rx[15], FLOOR) > CGROUP_MAX / 5);
	hoard_close(h);
	CHECK(cgroup_usage() - before < MIB);
}

GROUP_CASE("cgroup", a_cgroup_pays_for_what_a_link_brings)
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
	CHECK(cgroup_usage() - before > MIB);
	hoard_read(h);
}
