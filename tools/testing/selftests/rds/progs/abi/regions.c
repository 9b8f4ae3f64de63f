// SPDX-License-Identifier: GPL-2.0
/* Registering memory, and the life of a region. */
#include <sys/resource.h>

#include "abi.h"

#define WRITE	RDS_RDMA_READWRITE

enum way { BY_MAP, BY_GET_MR, BY_GET_MR_FOR_DEST, NR_WAYS };

static int try_register(enum way way, int fd, const union addr *to,
			struct rds_get_mr_args args)
{
	struct rds_get_mr_for_dest_args for_dest = {
		.vec = args.vec, .cookie_addr = args.cookie_addr, .flags = args.flags,
	};

	if (way == BY_MAP)
		return send_cmsg(fd, to, 0, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	if (way == BY_GET_MR)
		return setsockopt(fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args));
	return setsockopt(fd, SOL_RDS, RDS_GET_MR_FOR_DEST, &for_dest, sizeof(for_dest));
}

static int try_range(enum way way, const struct pair *p, void *start, size_t len)
{
	return try_register(way, p->rx, &p->from, region_args(start, len, NULL, 0));
}

static int pass_cookie(int fd, const union addr *to, rds_rdma_cookie_t cookie)
{
	return send_cmsg(fd, to, 0, RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie));
}

TEST_F(remote, registration_checks_its_range)
{
	void *memory = pages_alloc(2 * RDS_MAX_DATAGRAM), *read_only = read_only_page();
	struct pair p = pair_wire(), nowhere = { .rx = unbound(), .from = p.from };

	for (enum way way = 0; way < NR_WAYS; way++) {
		EXPECT_ERRNO(try_range(way, &nowhere, memory, 1), ENOTCONN);
		EXPECT_ERRNO(try_range(way, &p, (void *)-PAGE, 2 * PAGE), EINVAL);
		EXPECT_ERRNO(try_range(way, &p, memory, 0), EINVAL);
		EXPECT_ERRNO(try_range(way, &p, memory, 1ULL << 32), EINVAL);
		EXPECT_ERRNO(try_range(way, &p, memory, RDS_MAX_DATAGRAM + PAGE + 1), EMSGSIZE);
		EXPECT_ERRNO(try_range(way, &p, page_before_hole() + PAGE, 1), EFAULT);
		EXPECT_ERRNO(try_range(way, &p, read_only, 1), EFAULT);
	}
	EXPECT_ERRNO(try_range(BY_MAP, &p, memory + 1, RDS_MAX_DATAGRAM), 0);
	EXPECT_ERRNO(try_range(BY_MAP, &p, memory, RDS_MAX_DATAGRAM + PAGE), 0);
}

TEST_F(rdma, registration_is_not_charged_to_memlock)
{
	struct rlimit none = {}, one_page = { PAGE, PAGE };
	void *memory = pages_alloc(8 * PAGE);
	struct pair p = pair_wire();

	EXPECT_ERRNO(setrlimit(RLIMIT_MEMLOCK, &one_page), 0);
	drop_privileges();
	EXPECT_ERRNO(try_range(BY_MAP, &p, memory, 8 * PAGE), 0);
	EXPECT_ERRNO(setrlimit(RLIMIT_MEMLOCK, &none), 0);
	EXPECT_ERRNO(try_range(BY_MAP, &p, memory, 1), EPERM);
}

TEST_F(remote, get_mr_registers_ordinary_memory)
{
	struct pair p = pair_wire();
	char *memory = pages_alloc(PAGE);
	rds_rdma_cookie_t cookie;

	for (enum way way = BY_GET_MR; way < NR_WAYS; way++) {
		EXPECT_ERRNO(try_register(way, p.rx, NULL,
					  region_args(memory + way, 1, &cookie, 0)),
			     differs("get-mr", 0, EOPNOTSUPP));
		if (mainline("get-mr"))
			continue;
		EXPECT_EQ(pair_transfer(&p, cookie, 0, "x", 1, WRITE), RDS_RDMA_SUCCESS);
		EXPECT_EQ(take(p.rx, 0), 0);
		EXPECT_EQ(memory[way], 'x');
	}
}

TEST_F(remote, registration_needs_no_connection)
{
	union addr to = addr_with_port(&absent4, 9);
	rds_rdma_cookie_t cookie = 0;
	struct rds_get_mr_args args = region_args(pages_alloc(PAGE), PAGE, &cookie, 0);
	int fd = bound(&own4);
	struct datagram d;

	datagram_out(&d, &to, payload, 1);
	datagram_add(&d, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	EXPECT_ERRNO(sendmsg(fd, &d.hdr, 0), differs("cold-map", 0, EAGAIN));
	EXPECT_ERRNO(sendmsg(fd, &d.hdr, MSG_DONTWAIT), differs("cold-map", 0, EAGAIN));
	EXPECT_EQ(!!cookie, differs("cold-map", true, false));
	EXPECT_TRUE(events(fd) & POLLOUT);
}

TEST_F(remote, a_cookie_holds_the_offset_in_the_page)
{
	void *memory = pages_alloc(PAGE);
	struct pair p = pair_wire();
	uint32_t first = pair_map(&p, memory + 123, 1, 0) >> 32;
	bool varies = false;

	for (int i = 0; i < 4; i++) {
		uint32_t offset = pair_map(&p, memory + 123, 1, 0) >> 32;

		EXPECT_EQ(offset % PAGE, 123);
		varies |= offset != first;
	}
	EXPECT_TRUE(mainline("cookie-base") ? first == 123 && !varies : varies);
}

TEST_F(remote, only_the_owner_passes_or_frees_a_cookie)
{
	struct pair p = pair_wire();
	rds_rdma_cookie_t cookie = pair_map(&p, pages_alloc(PAGE), PAGE, 0), *passed;
	rds_rdma_cookie_t moved = cookie + (5ULL << 32);
	struct datagram d;

	EXPECT_ERRNO(pass_cookie(p.tx, &p.to, cookie), EINVAL);
	EXPECT_ERRNO(region_free(p.tx, cookie, 0), EINVAL);
	EXPECT_ERRNO(pass_cookie(p.rx, &p.from, cookie ^ 1), EINVAL);
	EXPECT_ERRNO(region_free(p.rx, cookie ^ 1, 0), EINVAL);

	EXPECT_ERRNO(pass_cookie(p.rx, &p.from, moved), 0);
	EXPECT_EQ(datagram_receive(p.tx, &d, 0), 0);
	passed = datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(*passed));
	EXPECT_TRUE(passed && *passed == moved);

	EXPECT_ERRNO(region_free(p.rx, moved, 0), differs("stale-cookie", EINVAL, 0));
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), differs("stale-cookie", 0, EINVAL));
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), EINVAL);
	EXPECT_ERRNO(pass_cookie(p.rx, &p.from, cookie), EINVAL);
	EXPECT_ERRNO(region_free(p.rx, 0, 0), 0);
	EXPECT_ERRNO(region_free(p.rx, 0, RDS_RDMA_INVALIDATE), 0);
	EXPECT_ERRNO(region_free(unbound(), 0, 0), EINVAL);
}

/* A key comes back after some hundred uses, at another base. */
TEST_F(remote, a_stale_cookie_names_no_region_that_has_its_key)
{
	struct pair p = pair_wire();
	rds_rdma_cookie_t cookie = pair_map(&p, pages_alloc(PAGE), PAGE, 0);
	rds_rdma_cookie_t stale = cookie + ((uint64_t)PAGE << 32);

	EXPECT_ERRNO(pass_cookie(p.rx, &p.from, stale), differs("stale-cookie", EINVAL, 0));
	EXPECT_ERRNO(pass_cookie(p.rx, &p.from, cookie - (1ULL << 32)),
		     differs("stale-cookie", EINVAL, 0));
	EXPECT_ERRNO(region_free(p.rx, stale, 0), differs("stale-cookie", EINVAL, 0));
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), differs("stale-cookie", 0, EINVAL));
}

TEST_F(remote, a_failed_send_releases_its_region)
{
	rds_rdma_cookie_t cookie = 0;
	struct rds_get_mr_args args = region_args(pages_alloc(PAGE), PAGE, &cookie, 0);
	struct pair p = pair_wire();
	int fd = jammed_socket();
	struct datagram d;

	datagram_out(&d, &p.to, payload, 1);
	datagram_add(&d, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	EXPECT_ERRNO(sendmsg(fd, &d.hdr, MSG_DONTWAIT), EAGAIN);
	if (cookie)
		EXPECT_ERRNO(region_free(fd, cookie, 0), EINVAL);
}

TEST_F(remote, failed_registrations_leave_nothing_behind)
{
	void *memory = pages_alloc(2 * PAGE), *bad_cookie = read_only_page();
	enum way ways = differs("get-mr", NR_WAYS, BY_GET_MR);
	struct pair p = pair_wire();
	long pins = pins_count();

	memcpy(memory, payload, 2 * PAGE);
	for (int i = 0; i < repeats(); i++)
		EXPECT_ERRNO(try_register(i % ways, p.rx, &p.from,
					  region_args(memory, 2 * PAGE, bad_cookie, 0)), EFAULT);
	for (int i = 0; i < repeats() && !mainline("pins"); i++) {
		void *start = page_before_hole();

		EXPECT_ERRNO(try_range(i % ways, &p, start, PAGE + 1), EFAULT);
		munmap(start, 3 * PAGE);
	}
	if (!mainline("pins"))
		EXPECT_TRUE(pins_reach(pins));
	EXPECT_FALSE(memcmp(memory, payload, 2 * PAGE));
	EXPECT_EQ(pair_transfer(&p, pair_map(&p, memory, 1, 0), 0, "x", 1, WRITE),
		  RDS_RDMA_SUCCESS);
}

TEST_F(remote, use_once_releases_a_region_with_the_first_datagram)
{
	char *memory = pages_alloc(PAGE);
	struct pair p = pair_wire();
	rds_rdma_cookie_t cookie = pair_map(&p, memory, 2, RDS_RDMA_USE_ONCE);
	struct rds_iovec local = vector("a", 1);
	struct rds_rdma_args silent = rdma_args(cookie, 0, &local, 1, WRITE | RDS_RDMA_SILENT);

	EXPECT_ERRNO(send_cmsg(p.tx, &p.to, 0, RDS_CMSG_RDMA_ARGS, &silent, sizeof(silent)), 0);
	pair_settle(&p);
	EXPECT_EQ(pair_transfer(&p, cookie, 1, "b", 1, WRITE), RDS_RDMA_SUCCESS);
	EXPECT_EQ(take(p.rx, 0), 0);
	EXPECT_FALSE(strcmp(memory, "ab"));
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), EINVAL);
}

/* Return: whether a write of one byte at @offset, which is @target, worked. */
static bool write_works(const struct pair *p, rds_rdma_cookie_t cookie,
			uint64_t offset, const char *target)
{
	int status = pair_transfer(p, cookie, offset, "x", 1, WRITE);

	EXPECT_TRUE(status == RDS_RDMA_SUCCESS || status_is_refusal(status));
	EXPECT_EQ(*target == 'x', status == RDS_RDMA_SUCCESS);
	return status == RDS_RDMA_SUCCESS;
}

TEST_F(remote, regions_are_exact_to_the_byte)
{
	bool works = mainline("byte-exact");
	char *memory = pages_alloc(PAGE);
	struct pair p = pair_private();
	rds_rdma_cookie_t cookie = pair_map(&p, memory + 10, 20, 0);

	EXPECT_TRUE(write_works(&p, cookie, 0, memory + 10));
	EXPECT_TRUE(write_works(&p, cookie, 19, memory + 29));
	EXPECT_EQ(write_works(&p, cookie, 20, memory + 30), works);
	EXPECT_EQ(write_works(&p, cookie - (1ULL << 32), 0, memory + 9), works);
}

TEST_F(remote, a_read_only_region_refuses_writes)
{
	struct rds_get_mr_args args = region_args(read_only_page(), 8, NULL, RDS_RDMA_READ_ONLY);
	char *memory = pages_alloc(PAGE), copy[8];
	struct pair p = pair_private();
	rds_rdma_cookie_t cookie;

	if (mainline("read-only")) {
		EXPECT_ERRNO(try_register(BY_MAP, p.rx, &p.from, args), EFAULT);
	} else {
		cookie = pair_map(&p, read_only_page(), 8, RDS_RDMA_READ_ONLY);
		EXPECT_EQ(pair_transfer(&p, cookie, 0, copy, 8, 0), RDS_RDMA_SUCCESS);
		EXPECT_FALSE(memcmp(copy, payload, 8));
	}
	cookie = pair_map(&p, memory, 8, RDS_RDMA_READ_ONLY);
	EXPECT_EQ(write_works(&p, cookie, 0, memory), differs("read-only", false, true));
}

/* Return: the key less the byte that changes, or what the device knows it by. */
static uint32_t borrow_key(int fd, void *memory, uint64_t flags)
{
	rds_rdma_cookie_t cookie = 0;

	EXPECT_ERRNO(try_register(BY_GET_MR, fd, NULL, region_args(memory, 1, &cookie, flags)), 0);
	EXPECT_ERRNO(region_free(fd, cookie, 0), 0);
	return (uint32_t)cookie >> 8;
}

/* Some adapters would leave it the right to atomics. */
TEST_F(rdma, a_read_only_region_gets_no_key_that_was_writable)
{
	char *memory = pages_alloc(PAGE);
	int fd = bound(&own4);
	uint32_t writable;
	long keys;

	if (mainline("read-only"))
		return;
	writable = borrow_key(fd, memory, 0);
	keys = counter_total("ib_rdma_mr_1m_alloc") - counter_total("ib_rdma_mr_1m_free");
	ASSERT_GT(keys, 0);
	while (keys--)
		ASSERT_TRUE(borrow_key(fd, memory, RDS_RDMA_READ_ONLY) != writable);
}

TEST_F(remote, a_released_key_is_dead)
{
	char *memory = pages_alloc(PAGE);
	struct pair p = pair_private();
	long pins = pins_count();
	rds_rdma_cookie_t cookie;

	/* Mainline revokes these keys too, but nobody can say when. */
	if (!mainline("lazy-free")) {
		cookie = pair_map(&p, memory, 1, 0);
		EXPECT_EQ(pins_count(), pins + 1);
		EXPECT_ERRNO(region_free(p.rx, cookie, 0), 0);
		EXPECT_FALSE(write_works(&p, cookie, 0, memory));

		cookie = pair_map(&p, memory, 2, RDS_RDMA_USE_ONCE);
		EXPECT_TRUE(write_works(&p, cookie, 1, memory + 1));
		EXPECT_EQ(take(p.rx, 0), 0);
		EXPECT_TRUE(pins_reach(pins));
		EXPECT_FALSE(write_works(&p, cookie, 0, memory));
	}
	cookie = pair_map(&p, memory, 1, 0);
	/* There, the datagram with the cookie holds the region until its ack. */
	if (mainline("lazy-free"))
		pair_settle(&p);
	EXPECT_ERRNO(region_free(p.rx, cookie, RDS_RDMA_INVALIDATE), 0);
	EXPECT_FALSE(write_works(&p, cookie, 0, memory));
}

TEST_F(remote, a_region_serves_any_peer_until_its_socket_closes)
{
	struct pair p = pair_wire(), other = pair_private();
	char *memory = pages_alloc(PAGE);
	rds_rdma_cookie_t cookie = pair_map(&p, memory, 2, 0);

	EXPECT_TRUE(write_works(&other, cookie, 0, memory));
	close(p.rx);
	if (!mainline("lazy-free"))
		EXPECT_FALSE(write_works(&other, cookie, 1, memory + 1));
}

#define PIN_LIMIT	8

static void exhaust_pins(void)
{
	void *memory = pages_alloc(PIN_LIMIT * PAGE);
	union addr to = addr_with_port(&absent4, 9);
	struct rds_iovec local = vector(memory, 2 * PAGE);
	struct rds_rdma_args args = rdma_args(1, 0, &local, 1, WRITE);
	int error = differs("pins", EDQUOT, 0);
	rds_rdma_cookie_t cookie;
	struct pair p, q;

	drop_privileges();
	p = pair_wire();
	q = pair_wire();
	cookie = pair_map(&p, memory, (PIN_LIMIT - 2) * PAGE, 0);
	EXPECT_ERRNO(send_cmsg(q.tx, &to, 0, RDS_CMSG_RDMA_ARGS, &args, sizeof(args)), 0);
	EXPECT_ERRNO(send_cmsg(q.tx, &to, 0, RDS_CMSG_RDMA_ARGS, &args, sizeof(args)), error);
	EXPECT_ERRNO(try_range(BY_MAP, &q, memory, 1), error);

	EXPECT_ERRNO(cancel(q.tx, &to), 0);
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), 0);
	AWAIT(!try_range(BY_MAP, &q, memory, PIN_LIMIT * PAGE));
}

TEST_F(rdma, pinned_pages_are_limited_for_each_user)
{
	struct pair p = pair_wire();

	if (!mainline("pins"))
		set_sysctl("max_pinned_pages", PIN_LIMIT);
	/* These are another user's. */
	pair_map(&p, pages_alloc(PIN_LIMIT * PAGE), PIN_LIMIT * PAGE, 0);
	in_child(exhaust_pins);
}

TEST_F(rdma, regions_are_limited_for_each_user)
{
	void *memory = pages_alloc(PAGE);
	struct pair p = pair_wire(), q = pair_wire();
	rds_rdma_cookie_t cookie;

	if (!mainline("limits"))
		set_sysctl("max_regions", 1);
	cookie = pair_map(&p, memory, 1, 0);
	EXPECT_ERRNO(try_range(BY_MAP, &q, memory, 1), differs("limits", EDQUOT, 0));
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), 0);
	EXPECT_ERRNO(try_range(BY_MAP, &q, memory, 1), 0);
}

static void check_no_rdma(int fd)
{
	uint64_t *memory = pages_alloc(PAGE);
	struct rds_iovec local = vector(memory, 8);
	struct rds_rdma_args args = rdma_args(1, 0, &local, 1, WRITE);
	struct rds_atomic_args atomic = { .cookie = 1, .local_addr = local.addr };
	union addr to = name_of(fd);

	for (enum way way = 0; way < NR_WAYS; way++)
		EXPECT_ERRNO(try_register(way, fd, &to, region_args(memory, 8, NULL, 0)),
			     EOPNOTSUPP);
	EXPECT_ERRNO(send_cmsg(fd, &to, 0, RDS_CMSG_RDMA_ARGS, &args, sizeof(args)), EOPNOTSUPP);
	EXPECT_ERRNO(send_cmsg(fd, &to, 0, RDS_CMSG_ATOMIC_FADD, &atomic, sizeof(atomic)),
		     EOPNOTSUPP);
	EXPECT_ERRNO(pass_cookie(fd, &to, 1), EINVAL);
	EXPECT_ERRNO(region_free(fd, 1, 0), EINVAL);
	EXPECT_ERRNO(region_free(fd, 0, 0), EINVAL);
}

static void check_local_rdma(int tx, int rx)
{
	struct pair p = { .tx = tx, .rx = rx, .from = name_of(tx), .to = name_of(rx) };
	const size_t len = 3 * PAGE;
	uint8_t *memory = pages_alloc(len + PAGE), *copy = pages_alloc(len + PAGE);
	rds_rdma_cookie_t cookie = pair_map(&p, memory + 8, len, 0);
	uint64_t old = 0;
	struct rds_atomic_args add = {
		.cookie = cookie, .local_addr = (uintptr_t)&old, .fadd.add = 1,
		.flags = RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT,
	};

	EXPECT_EQ(pair_transfer(&p, cookie, 1, payload, len, WRITE), RDS_RDMA_REMOTE_ERROR);
	EXPECT_TRUE(all_bytes(memory, len + PAGE, 0));
	EXPECT_ERRNO(take(rx, MSG_DONTWAIT), EAGAIN);

	EXPECT_EQ(pair_transfer(&p, cookie, 0, payload, len, WRITE), RDS_RDMA_SUCCESS);
	EXPECT_EQ(take(rx, 0), 0);
	EXPECT_FALSE(memcmp(memory + 8, payload, len));
	EXPECT_EQ(pair_transfer(&p, cookie, 0, copy + 5, len, RDS_RDMA_SILENT), RDS_RDMA_SUCCESS);
	EXPECT_FALSE(memcmp(copy + 5, payload, len));
	EXPECT_ERRNO(send_cmsg(tx, &p.to, 0, RDS_CMSG_ATOMIC_FADD, &add, sizeof(add)), 0);
	EXPECT_EQ(take_status(tx, 0), RDS_RDMA_SUCCESS);
	EXPECT_TRUE(!memcmp(&old, payload, 8) && *(uint64_t *)(memory + 8) == old + 1);
	EXPECT_ERRNO(take(rx, MSG_DONTWAIT), EAGAIN);

	cookie = pair_map(&p, memory, 2, RDS_RDMA_USE_ONCE);
	EXPECT_TRUE(write_works(&p, cookie, 0, (char *)memory));
	EXPECT_FALSE(write_works(&p, cookie, 1, (char *)memory + 1));
	EXPECT_ERRNO(region_free(rx, 0, 0), 0);
}

TEST_F(any, operations_within_a_host_need_no_device)
{
	if (serves()) {
		check_local_rdma(bound(&lo4), bound(&lo4));
		check_local_rdma(bound_tcp(&own4), bound_tcp(&own4));
	} else {
		check_no_rdma(bound(&lo4));
		check_no_rdma(bound_tcp(&own4));
	}
}
