// SPDX-License-Identifier: GPL-2.0
/* RDMA reads, writes and atomics, and their statuses. */
#include "abi.h"

#define WRITE		RDS_RDMA_READWRITE
#define NOTIFY		RDS_RDMA_NOTIFY_ME
#define MAX_ELEMENTS	1024
/* Its key names no region. */
#define BAD_COOKIE	0x00fffe01

static ssize_t send_op(const struct pair *p, size_t len, struct rds_rdma_args args)
{
	return send_cmsg(p->tx, &p->to, len, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

static ssize_t send_atomic(const struct pair *p, int type, struct rds_atomic_args args)
{
	return send_cmsg(p->tx, &p->to, 0, type, &args, sizeof(args));
}

static ssize_t try_element(const struct pair *p, void *start, size_t len, uint64_t flags)
{
	struct rds_iovec local = vector(start, len);
	struct rds_rdma_args args = rdma_args(BAD_COOKIE, 0, &local, 1, flags);

	args.remote_vec.bytes = RDS_MAX_DATAGRAM;
	return send_op(p, 0, args);
}

/* Whatever is accepted stays queued. */
static struct pair pair_absent(void)
{
	return (struct pair){ .tx = bound(&own4), .to = addr_with_port(&absent4, 9) };
}

TEST_F(remote, operations_check_their_vectors)
{
	static struct rds_iovec local[MAX_ELEMENTS + 1];
	void *memory = pages_alloc(PAGE);
	struct pair p = pair_absent();
	struct rds_rdma_args args;

	for (size_t i = 0; i < ARRAY_SIZE(local); i++)
		local[i] = vector(memory + i, 1);
	EXPECT_ERRNO(send_op(&p, 0, rdma_args(1, 0, local, 0, WRITE)), EINVAL);
	EXPECT_ERRNO(send_op(&p, 0, rdma_args(1, 0, local, MAX_ELEMENTS + 1, WRITE)), EMSGSIZE);
	EXPECT_ERRNO(send_op(&p, 0, rdma_args(1, 0, local, MAX_ELEMENTS, WRITE)), 0);

	args = rdma_args(1, 0, local, 2, WRITE);
	args.remote_vec.bytes = 1;
	EXPECT_ERRNO(send_op(&p, 0, args), EINVAL);
	args.remote_vec.bytes = RDS_MAX_DATAGRAM + 1;
	EXPECT_ERRNO(send_op(&p, 0, args), EMSGSIZE);
	args.remote_vec.bytes = 2;
	args.nr_local = 1ULL << 32 | 1;
	EXPECT_ERRNO(send_op(&p, 0, args), EMSGSIZE);
	args.nr_local = 2;
	args.local_vec_addr = (uintptr_t)BAD_POINTER;
	EXPECT_ERRNO(send_op(&p, 0, args), EFAULT);

	EXPECT_ERRNO(try_element(&p, memory, 0, WRITE), EINVAL);
	EXPECT_ERRNO(try_element(&p, (void *)-PAGE, 2 * PAGE, WRITE), EINVAL);
	EXPECT_ERRNO(try_element(&p, memory, 1ULL << 32, WRITE), EINVAL);
	EXPECT_ERRNO(try_element(&p, page_before_hole() + PAGE, 1, WRITE), EFAULT);
	EXPECT_ERRNO(try_element(&p, read_only_page(), 1, 0), EFAULT);
	EXPECT_ERRNO(try_element(&p, read_only_page(), 1, WRITE), 0);
}

TEST_F(remote, failed_operations_leave_nothing_behind)
{
	struct pair p = pair_absent(), full = { .tx = full_socket(), .to = p.to };
	void *memory = pages_alloc(PAGE);
	struct rds_iovec local[] = { vector(memory, PAGE), vector(page_before_hole() + PAGE, 1) };
	int on = 1;

	EXPECT_ERRNO(ioctl(full.tx, FIONBIO, &on), 0);
	for (int i = 0; i < repeats(); i++) {
		EXPECT_ERRNO(send_op(&p, 0, rdma_args(1, 0, local, 2, NOTIFY | i % 2)), EFAULT);
		EXPECT_ERRNO(send_op(&full, 0, rdma_args(1, 0, local, 1, NOTIFY | i % 2)), EAGAIN);
	}
	EXPECT_TRUE(all_bytes(memory, PAGE, 0));
	EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
	EXPECT_ERRNO(take(full.tx, MSG_DONTWAIT), EAGAIN);
}

TEST_F(remote, rdma_control_messages_do_not_mix)
{
	void *memory = pages_alloc(PAGE);
	struct pair p = pair_wire();
	rds_rdma_cookie_t cookie = pair_map(&p, memory, 8, 0);
	struct rds_get_mr_args map = region_args(memory, 8, NULL, 0);
	struct rds_iovec local = vector(memory, 8);
	struct rds_rdma_args op = rdma_args(cookie, 0, &local, 1, 0);
	struct rds_atomic_args atomic = { .cookie = cookie, .local_addr = local.addr };
	const struct { int type; void *data; size_t len; } cmsgs[] = {
		{ RDS_CMSG_RDMA_ARGS, &op, sizeof(op) },
		{ RDS_CMSG_ATOMIC_FADD, &atomic, sizeof(atomic) },
		{ RDS_CMSG_RDMA_MAP, &map, sizeof(map) },
		{ RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie) },
	};
	struct datagram d;

	for (size_t i = 0; i < ARRAY_SIZE(cmsgs); i++) {
		EXPECT_ERRNO(send_cmsg(p.rx, &p.from, 0, cmsgs[i].type, cmsgs[i].data,
				       cmsgs[i].len - 1), EINVAL);
		for (size_t j = 0; j < ARRAY_SIZE(cmsgs); j++) {
			/* A transfer and an atomic do. */
			if (i + j == 1)
				continue;
			datagram_out(&d, &p.from, NULL, 0);
			datagram_add(&d, cmsgs[i].type, cmsgs[i].data, cmsgs[i].len);
			datagram_add(&d, cmsgs[j].type, cmsgs[j].data, cmsgs[j].len);
			EXPECT_ERRNO(sendmsg(p.rx, &d.hdr, 0), EINVAL);
		}
	}
}

TEST_F(remote, a_write_lands_before_its_datagram)
{
	const size_t len = 64 * 1024;
	uint64_t before = counter_read("send_rdma_bytes");
	uint8_t *memory = pages_alloc(2 * len);
	struct rds_iovec local = vector(payload, len);
	struct pair p = pair_wire();
	struct rds_rdma_args args;

	args = rdma_args(pair_map(&p, memory + 5, len + 100, 0), 7, &local, 1,
			 WRITE | RDS_RDMA_DONTWAIT | 1ULL << 40);
	/* The local length decides, and is not charged to the send buffer. */
	args.remote_vec.bytes += 50;
	rds_set_sndbuf(p.tx, 4096);
	EXPECT_EQ(send_op(&p, 3, args), 3);
	EXPECT_EQ(take(p.rx, 0), 3);
	EXPECT_TRUE(all_bytes(memory, 12, 0) && all_bytes(memory + 12 + len, 100, 0));
	EXPECT_FALSE(memcmp(memory + 12, payload, len));
	/* It counts on completion, which even a later pong can overtake. */
	AWAIT(counter_read("send_rdma_bytes") != before);
	EXPECT_EQ(counter_read("send_rdma_bytes") - before, len);
	pair_settle(&p);
	EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
}

TEST_F(remote, a_fenced_read_ends_before_its_datagram)
{
	const size_t len = 128 * 1024;
	uint8_t *memory = pages_alloc(len), *copy = pages_alloc(len);
	uint64_t before = counter_read("recv_rdma_bytes");
	struct rds_iovec local = vector(copy, len);
	struct pair p = pair_wire();

	memcpy(memory, payload, len);
	EXPECT_EQ(send_op(&p, 1, rdma_args(pair_map(&p, memory, len, 0), 0, &local, 1,
					   RDS_RDMA_FENCE | NOTIFY)), 1);
	EXPECT_EQ(take(p.rx, 0), 1);
	memset(memory, 0, len);
	EXPECT_EQ(take_status(p.tx, 0), RDS_RDMA_SUCCESS);
	EXPECT_FALSE(memcmp(copy, payload, len));
	EXPECT_EQ(counter_read("recv_rdma_bytes") - before, len);
}

TEST_F(remote, silence_drops_only_an_empty_datagram)
{
	struct rds_iovec local = vector("x", 1);
	char *memory = pages_alloc(PAGE);
	struct pair p = pair_wire();
	rds_rdma_cookie_t cookie = pair_map(&p, memory, 2, 0);

	EXPECT_EQ(send_op(&p, 0, rdma_args(cookie, 0, &local, 1, WRITE | RDS_RDMA_SILENT)), 0);
	EXPECT_EQ(send_op(&p, 4, rdma_args(cookie, 1, &local, 1, WRITE | RDS_RDMA_SILENT)), 4);
	EXPECT_EQ(take(p.rx, 0), 4);
	EXPECT_FALSE(strcmp(memory, "xx"));
}

TEST_F(remote, a_silent_transfer_reports_its_status)
{
	struct rds_iovec local = vector("x", 1);
	char *memory = pages_alloc(PAGE);
	struct pair p = pair_wire();

	EXPECT_EQ(send_op(&p, 0, rdma_args(pair_map(&p, memory, 1, 0), 0, &local, 1,
					   WRITE | NOTIFY | RDS_RDMA_SILENT)), 0);
	/* There, other traffic must bring the completion, or close would hang. */
	if (mainline("silent-status"))
		pair_settle(&p);
	EXPECT_EQ(take_status(p.tx, 0), RDS_RDMA_SUCCESS);
	EXPECT_EQ(*memory, 'x');
}

/* The datagram of the operation is lost, and the next one is not. */
static void write_with_bad_key(const struct pair *p, uint64_t flags)
{
	EXPECT_ERRNO(try_element(p, payload, 1, WRITE | flags), 0);
	EXPECT_EQ(send_to(p->tx, &p->to, 2, 0), 2);
	EXPECT_EQ(take(p->rx, 0), 2);
}

/* Each refusal reports one of two statuses; in time, it must be @status. */
static bool bad_key_reports(const struct pair *p, uint64_t flags, int status)
{
	int got;

	write_with_bad_key(p, flags);
	got = take_status(p->tx, 0);
	ASSERT_TRUE(status_is_refusal(got));
	return got == status;
}

TEST_F(remote, a_bad_key_is_reported_once)
{
	struct pair p = pair_private();

	AWAIT(bad_key_reports(&p, NOTIFY, RDS_RDMA_REMOTE_ERROR));
	if (mainline("recverr"))
		write_with_bad_key(&p, 0);
	else
		AWAIT(bad_key_reports(&p, 0, RDS_RDMA_REMOTE_ERROR));
	EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);

	EXPECT_ERRNO(try_option(p.tx, RDS_RECVERR, 1), 0);
	AWAIT(bad_key_reports(&p, 0, differs("recverr", RDS_RDMA_REMOTE_ERROR, RDS_RDMA_DROPPED)));
	pair_settle(&p);
	EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
}

TEST_F(remote, recverr_reports_neither_success_nor_cancel)
{
	struct rds_iovec local = vector("x", 1);
	struct pair p = pair_wire();

	EXPECT_ERRNO(try_option(p.tx, RDS_RECVERR, 1), 0);
	EXPECT_EQ(send_op(&p, 0, rdma_args(pair_map(&p, pages_alloc(PAGE), 1, 0), 0, &local, 1,
					   WRITE)), 0);
	cancel_write(p.tx, 1, 0);
	pair_settle(&p);
	EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
}

TEST_F(remote, atomics_check_their_result_buffer)
{
	void *bad[] = { pages_alloc(PAGE) + 4, read_only_page(), BAD_POINTER };
	struct pair p = pair_absent();
	struct rds_atomic_args args = { .cookie = 1, .flags = NOTIFY, .user_token = 3 };

	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		args.local_addr = (uintptr_t)bad[i];
		EXPECT_ERRNO(send_atomic(&p, RDS_CMSG_ATOMIC_FADD, args), EFAULT);
		EXPECT_ERRNO(send_atomic(&p, RDS_CMSG_ATOMIC_CSWP, args), EFAULT);
	}
	args.local_addr = (uintptr_t)pages_alloc(PAGE);
	args.remote_addr = 1;
	EXPECT_ERRNO(send_atomic(&p, RDS_CMSG_ATOMIC_FADD, args), 0);
	EXPECT_ERRNO(cancel(p.tx, &p.to), 0);
	EXPECT_EQ(take_status(p.tx, 3), RDS_RDMA_CANCELED);
}

static uint64_t run_atomic(const struct pair *p, int type, struct rds_atomic_args args)
{
	uint64_t old = UNTOUCHED;

	args.local_addr = (uintptr_t)&old;
	args.flags |= NOTIFY;
	EXPECT_ERRNO(send_atomic(p, type, args), 0);
	EXPECT_EQ(take_status(p->tx, 0), RDS_RDMA_SUCCESS);
	return old;
}

/* Soft-RoCE has none, so only a peer that serves can do them. */
TEST_F(remote, masked_atomics_keep_to_their_fields)
{
	uint64_t *word = pages_alloc(PAGE);
	struct rds_atomic_args args = { .cookie = 1, .local_addr = (uintptr_t)word };
	struct pair p = serves() ? pair_wire() : pair_absent();

	if (!serves()) {
		int error = differs("atomics", EOPNOTSUPP, 0);

		EXPECT_ERRNO(send_atomic(&p, RDS_CMSG_MASKED_ATOMIC_FADD, args), error);
		EXPECT_ERRNO(send_atomic(&p, RDS_CMSG_MASKED_ATOMIC_CSWP, args), error);
		return;
	}
	*word = 0x12ff00ff;
	args.cookie = pair_map(&p, word, 8, 0);
	args.m_fadd.add = 0x00020001;
	args.m_fadd.nocarry_mask = 1 << 23;
	EXPECT_EQ(run_atomic(&p, RDS_CMSG_MASKED_ATOMIC_FADD, args), 0x12ff00ff);

	args.m_cswp.compare = 0x7701;
	args.m_cswp.compare_mask = 0xff;
	args.m_cswp.swap = 0xabcdef99;
	args.m_cswp.swap_mask = 0xf0000000;
	EXPECT_EQ(run_atomic(&p, RDS_CMSG_MASKED_ATOMIC_CSWP, args), 0x12010100);
	args.m_cswp.compare = 0x7700;
	EXPECT_EQ(run_atomic(&p, RDS_CMSG_MASKED_ATOMIC_CSWP, args), 0x12010100);
	EXPECT_EQ(*word, 0xa2010100);
}

/* Mainline would leave one queued for ever, with all that follows it. */
TEST_F(remote, atomics_add_and_swap)
{
	struct rds_atomic_args args = { .remote_addr = 8, .fadd.add = 1ULL << 40 };
	uint64_t *words = pages_alloc(PAGE);
	struct pair p;

	if (mainline("atomics")) {
		p = pair_private();
		args.cookie = pair_map(&p, words, 16, 0);
		args.local_addr = (uintptr_t)&words[2];
		EXPECT_ERRNO(send_atomic(&p, RDS_CMSG_ATOMIC_FADD, args), 0);
		set_receive_timeout(p.rx, GLANCE_MS);
		EXPECT_ERRNO(take(p.rx, 0), ETIMEDOUT);
		EXPECT_EQ(words[1], 0);
		return;
	}
	p = pair_wire();
	words[1] = 5;
	args.cookie = pair_map(&p, words, 16, RDS_RDMA_USE_ONCE);
	EXPECT_EQ(run_atomic(&p, RDS_CMSG_ATOMIC_FADD, args), 5);
	EXPECT_EQ(take(p.rx, 0), 0);
	EXPECT_EQ(words[1], (1ULL << 40) + 5);

	args.flags = RDS_RDMA_SILENT;
	args.cswp.compare = 5;
	args.cswp.swap = 9;
	EXPECT_EQ(run_atomic(&p, RDS_CMSG_ATOMIC_CSWP, args), (1ULL << 40) + 5);
	args.cswp.compare = words[1];
	EXPECT_EQ(run_atomic(&p, RDS_CMSG_ATOMIC_CSWP, args), (1ULL << 40) + 5);
	EXPECT_TRUE(words[0] == 0 && words[1] == 9);
	pair_settle(&p);
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);
	EXPECT_ERRNO(region_free(p.rx, args.cookie, 0), 0);
}

/* Mainline never gets as far as running one: see above. */
TEST_F(remote, recverr_reports_a_failed_atomic)
{
	uint64_t *words = pages_alloc(PAGE);
	struct rds_atomic_args args = { .local_addr = (uintptr_t)&words[2], .fadd.add = 1 };
	struct pair p = mainline("atomics") ? pair_absent() : pair_private();

	EXPECT_ERRNO(try_option(p.tx, RDS_RECVERR, 1), 0);
	if (mainline("atomics")) {
		EXPECT_ERRNO(send_atomic(&p, RDS_CMSG_ATOMIC_FADD, args), 0);
		EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
		return;
	}

	args.cookie = pair_map(&p, words, 16, RDS_RDMA_READ_ONLY);
	EXPECT_ERRNO(send_atomic(&p, RDS_CMSG_ATOMIC_FADD, args), 0);
	EXPECT_TRUE(status_is_refusal(take_status(p.tx, 0)));

	/* A misaligned word is an error, but no access violation. */
	args.cookie = pair_map(&p, words, 16, 0);
	args.remote_addr = 1;
	EXPECT_ERRNO(send_atomic(&p, RDS_CMSG_ATOMIC_FADD, args), 0);
	EXPECT_EQ(take_status(p.tx, 0), RDS_RDMA_OTHER_ERROR);

	pair_settle(&p);
	EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
	EXPECT_TRUE(all_bytes(words, 16, 0));
}

TEST_F(remote, a_transfer_and_an_atomic_share_a_datagram)
{
	uint64_t *words = pages_alloc(PAGE), value = 7, tokens = 0;
	struct rds_iovec local = vector(&value, sizeof(value));
	struct rds_atomic_args atomic = {
		.local_addr = (uintptr_t)&words[2], .remote_addr = 8, .fadd.add = 3,
		.flags = NOTIFY, .user_token = 1,
	};
	struct pair p = pair_wire();
	struct rds_rdma_notify *note;
	struct rds_rdma_args op;
	struct datagram d;

	atomic.cookie = pair_map(&p, words, 16, 0);
	op = rdma_args(atomic.cookie, 0, &local, 1, WRITE | NOTIFY);
	op.user_token = 2;
	datagram_out(&d, mainline("atomics") ? &absent4 : &p.to, payload, 1);
	datagram_add(&d, RDS_CMSG_RDMA_ARGS, &op, sizeof(op));
	datagram_add(&d, RDS_CMSG_ATOMIC_FADD, &atomic, sizeof(atomic));
	ASSERT_EQ(sendmsg(p.tx, &d.hdr, 0), 1);
	if (mainline("atomics"))
		return;

	EXPECT_EQ(take(p.rx, 0), 1);
	EXPECT_TRUE(words[0] == 7 && words[1] == 3);
	for (int i = 0; i < 2; i++) {
		datagram_in(&d);
		d.hdr.msg_controllen = CMSG_SPACE(sizeof(*note));
		EXPECT_EQ(recvmsg(p.tx, &d.hdr, 0), 0);
		note = datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(*note));
		ASSERT_TRUE(note && note->status == RDS_RDMA_SUCCESS);
		tokens |= note->user_token;
	}
	EXPECT_EQ(tokens, 3);
}
