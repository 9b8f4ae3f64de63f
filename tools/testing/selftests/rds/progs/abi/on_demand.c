// SPDX-License-Identifier: GPL-2.0
/* Memory that cannot be pinned for long: files in the DAX file system $DAX. */
#include "abi.h"

#define WRITE	RDS_RDMA_READWRITE

static uint64_t live_keys(void)
{
	return counter_read("ib_odp_mr_alloc") - counter_read("ib_odp_mr_free");
}

static int try_get_mr(int fd, void *start, size_t len, rds_rdma_cookie_t *cookie, uint64_t flags)
{
	struct rds_get_mr_args args = region_args(start, len, cookie, flags);

	return setsockopt(fd, SOL_RDS, RDS_GET_MR, &args, sizeof(args));
}

static ssize_t try_write(int fd, const union addr *to, const struct rds_iovec *local, size_t count)
{
	struct rds_rdma_args args = rdma_args(1, 0, local, count, WRITE | RDS_RDMA_NOTIFY_ME);

	return send_cmsg(fd, to, 0, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

static bool write_lands(const struct pair *p, rds_rdma_cookie_t cookie, int file, uint8_t value)
{
	uint8_t *bytes = pages_alloc(PAGE);
	int status;

	memset(bytes, value, PAGE);
	status = pair_transfer(p, cookie, 0, bytes, PAGE, WRITE);
	if (status_is_refusal(status))
		return false;
	EXPECT_EQ(status, RDS_RDMA_SUCCESS);
	memset(bytes, 0, PAGE);
	EXPECT_EQ(pread(file, bytes, PAGE, 0), PAGE);
	EXPECT_TRUE(all_bytes(bytes, PAGE, value));
	return true;
}

/* A pin would keep ftruncate() waiting, and the region on the blocks that the file had. */
TEST_F(paged, a_region_follows_its_file)
{
	struct pair p = pair_private();
	int file = dax_file(PAGE);
	rds_rdma_cookie_t cookie = pair_map(&p, dax_map(file, PAGE, DAX_LOW), PAGE, 0);

	EXPECT_TRUE(write_lands(&p, cookie, file, 1));
	EXPECT_ERRNO(fsync(file), 0);
	EXPECT_TRUE(write_lands(&p, cookie, file, 2));
	EXPECT_ERRNO(ftruncate(file, 0), 0);
	EXPECT_FALSE(write_lands(&p, cookie, file, 3));
	EXPECT_ERRNO(ftruncate(file, PAGE), 0);
	EXPECT_TRUE(write_lands(&p, cookie, file, 4));
	EXPECT_EQ(live_keys(), 1);
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), 0);
	EXPECT_EQ(live_keys(), 0);
}

TEST_F(paged, a_region_does_not_pass_to_the_next_mapping)
{
	struct pair p = pair_private();
	int file = dax_file(PAGE), next = dax_file(PAGE);
	uint8_t *start = dax_map(file, PAGE, DAX_LOW);
	rds_rdma_cookie_t cookie = pair_map(&p, start, PAGE, 0);

	EXPECT_TRUE(write_lands(&p, cookie, file, 1));
	EXPECT_ERRNO(munmap(start, PAGE), 0);
	dax_map(next, PAGE, start);
	AWAIT(!live_keys());
	EXPECT_FALSE(write_lands(&p, cookie, next, 2));
	EXPECT_TRUE(all_bytes(start, PAGE, 0));
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), 0);
}

TEST_F(paged, a_region_is_in_the_process_that_made_it)
{
	rds_rdma_cookie_t *cookie = pages_alloc(PAGE);
	int file = dax_file(PAGE), other = dax_file(PAGE);
	uint8_t *start = dax_map(file, PAGE, DAX_LOW);
	struct pair p = pair_private();
	pid_t child = fork();

	ASSERT_GE(child, 0);
	if (!child) {
		alarm(patience_ms() / 1000);
		munmap(start, PAGE);
		if (!try_get_mr(p.rx, dax_map(other, PAGE, start), PAGE, cookie, 0))
			raise(SIGSTOP);
		_exit(KSFT_FAIL);
	}
	ASSERT_EQ(waitpid(child, NULL, WUNTRACED), child);
	ASSERT_NE(*cookie, 0);
	EXPECT_TRUE(write_lands(&p, *cookie, other, 1));

	/* The socket lives on in this process. */
	EXPECT_ERRNO(kill(child, SIGKILL), 0);
	EXPECT_EQ(waitpid(child, NULL, 0), child);
	AWAIT(!live_keys());
	EXPECT_FALSE(write_lands(&p, *cookie, other, 2));
	EXPECT_TRUE(all_bytes(start, PAGE, 0));
}

TEST_F(paged, ranges_are_checked)
{
	int file = dax_file(2 * PAGE), fd = pair_wire().rx;
	uint8_t *start = dax_map(file, 3 * PAGE, DAX_LOW);

	EXPECT_ERRNO(try_get_mr(fd, start, 2 * PAGE + 1, NULL, 0), EFAULT);
	EXPECT_ERRNO(mprotect(start + PAGE, PAGE, PROT_READ), 0);
	EXPECT_ERRNO(try_get_mr(fd, start, PAGE + 1, NULL, 0), EFAULT);
	EXPECT_ERRNO(try_get_mr(fd, start, PAGE + 1, NULL, RDS_RDMA_READ_ONLY), 0);
	EXPECT_ERRNO(try_get_mr(fd, start, PAGE, BAD_POINTER, 0), EFAULT);
	EXPECT_EQ(live_keys(), 1);
	EXPECT_ERRNO(close(fd), 0);
	EXPECT_EQ(live_keys(), 0);
}

/* Its peers name the program's own addresses, which must fit a cookie. */
TEST_F(paged, soft_roce_has_only_low_regions)
{
	uint8_t *high = dax_map(dax_file(PAGE), PAGE, NULL);

	if (sizeof(high) < sizeof(uint64_t) || access("/sys/module/rdma_rxe", F_OK))
		SKIP(return, "needs Soft-RoCE and 64 bits");
	EXPECT_ERRNO(try_get_mr(pair_wire().rx, high, PAGE, NULL, 0), EOPNOTSUPP);
}

TEST_F(paged, limits_apply)
{
	uint8_t *start = dax_map(dax_file(3 * PAGE), 3 * PAGE, DAX_LOW);
	struct rds_iovec local = vector(start, 1);
	struct pair p = pair_wire();
	rds_rdma_cookie_t cookie;

	set_sysctl("max_pinned_pages", 2);
	EXPECT_ERRNO(try_get_mr(p.rx, start + 1, 2 * PAGE, NULL, 0), EDQUOT);
	EXPECT_ERRNO(try_get_mr(p.rx, start, 2 * PAGE, &cookie, 0), 0);
	EXPECT_ERRNO(try_get_mr(p.rx, payload, 1, NULL, 0), EDQUOT);
	EXPECT_ERRNO(try_write(p.tx, &p.to, &local, 1), EDQUOT);
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), 0);

	set_sysctl("max_regions", 1);
	EXPECT_ERRNO(try_get_mr(p.rx, start, 1, &cookie, 0), 0);
	EXPECT_ERRNO(try_get_mr(p.rx, start, 1, NULL, 0), EDQUOT);
	EXPECT_ERRNO(try_write(p.tx, &p.to, &local, 1), EDQUOT);
	EXPECT_ERRNO(region_free(p.rx, cookie, 0), 0);
	EXPECT_ERRNO(try_get_mr(p.rx, start, 2 * PAGE, NULL, 0), 0);
}

TEST_F(paged, a_queued_transfer_pins_nothing)
{
	int file = dax_file(PAGE), fd = pair_wire().tx;
	struct rds_iovec local = vector(dax_map(file, PAGE, NULL), PAGE);
	union addr to = addr_with_port(&absent4, 7);

	EXPECT_ERRNO(try_write(fd, &to, &local, 1), 0);
	EXPECT_ERRNO(cancel(fd, &to), 0);
	EXPECT_EQ(take_status(fd, 0), RDS_RDMA_CANCELED);
	AWAIT(!live_keys());

	EXPECT_ERRNO(try_write(fd, &to, &local, 1), 0);
	EXPECT_ERRNO(ftruncate(file, 0), 0);
	EXPECT_EQ(live_keys(), 1);
	EXPECT_ERRNO(close(fd), 0);
	EXPECT_EQ(live_keys(), 0);
}

TEST_F(paged, what_needs_a_cpu_fails_alone)
{
	int file = dax_file(PAGE);
	uint8_t *start = dax_map(file, PAGE, DAX_LOW);
	struct rds_iovec local[] = { vector(start, 8), vector(start + 8, 8) };
	struct pair p = pair_wire();
	struct rds_atomic_args add = {
		.cookie = pair_map(&p, start, PAGE, 0),
		.local_addr = local->addr,
		.fadd.add = 1,
	};

	EXPECT_ERRNO(try_write(p.tx, &p.to, local, 2), EOPNOTSUPP);
	EXPECT_ERRNO(send_cmsg(p.tx, &p.to, 0, RDS_CMSG_ATOMIC_FADD, &add, sizeof(add)),
		     EOPNOTSUPP);
	if (!serves())
		return;

	add.local_addr = (uintptr_t)pages_alloc(PAGE);
	EXPECT_ERRNO(send_cmsg(p.tx, &p.to, 0, RDS_CMSG_ATOMIC_FADD, &add, sizeof(add)), 0);
	EXPECT_EQ(take_status(p.tx, 0), RDS_RDMA_OTHER_ERROR);
	EXPECT_TRUE(all_bytes(start, PAGE, 0));
	EXPECT_TRUE(write_lands(&p, add.cookie, file, 1));
	EXPECT_ERRNO(take(p.rx, 0), 0);
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);
}

static void check_no_paging(int fd)
{
	uint8_t *start = dax_map(dax_file(PAGE), PAGE, DAX_LOW);
	struct rds_iovec local = vector(start, PAGE);
	union addr to = name_of(fd);

	EXPECT_ERRNO(try_get_mr(fd, start, PAGE, NULL, 0), EOPNOTSUPP);
	EXPECT_ERRNO(try_write(fd, &to, &local, 1), EOPNOTSUPP);
	EXPECT_ERRNO(munmap(start, PAGE), 0);
}

TEST_F(paged, only_rdma_pages_on_demand)
{
	check_no_paging(pair_loop().tx);
	check_no_paging(bound_tcp(&own4));
}

/* The limit would show a charge that a refusal has left. */
TEST_F(unpaged, the_device_refuses)
{
	int fd = bound(&own4);

	set_sysctl("max_pinned_pages", 1);
	set_sysctl("max_regions", 1);
	check_no_paging(fd);
	EXPECT_ERRNO(try_get_mr(fd, payload, 1, NULL, 0), 0);
}
