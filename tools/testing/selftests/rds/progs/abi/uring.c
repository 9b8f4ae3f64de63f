// SPDX-License-Identifier: GPL-2.0
/* io_uring, by its bare system calls. */
#include <sys/syscall.h>

#include <linux/io_uring.h>

#include "abi.h"

#define RING_ENTRIES	128
#define RING_BUFFER	256

static struct {
	int fd;
	struct io_uring_params p;
	void *heads;
	struct io_uring_sqe *sqes;
	uint8_t buffers[RING_ENTRIES][RING_BUFFER];
} ring;

#define RING_WORD(field)	((uint32_t *)(ring.heads + ring.p.field))

static bool ring_open(void)
{
	ring.fd = syscall(__NR_io_uring_setup, RING_ENTRIES, &ring.p);
	if (ring.fd < 0)
		return false;
	ring.heads = mmap(NULL, ring.p.sq_off.array + RING_ENTRIES * sizeof(uint32_t),
			  PROT_READ | PROT_WRITE, MAP_SHARED, ring.fd, IORING_OFF_SQ_RING);
	ring.sqes = mmap(NULL, RING_ENTRIES * sizeof(*ring.sqes), PROT_READ | PROT_WRITE,
			 MAP_SHARED, ring.fd, IORING_OFF_SQES);
	ASSERT_TRUE(ring.heads != MAP_FAILED && ring.sqes != MAP_FAILED);
	return true;
}

/* The request is tried once before this returns. Every index of the ring is 0. */
static void ring_submit(struct io_uring_sqe sqe)
{
	ring.sqes[0] = sqe;
	__atomic_add_fetch(RING_WORD(sq_off.tail), 1, __ATOMIC_RELEASE);
	ASSERT_EQ(syscall(__NR_io_uring_enter, ring.fd, 1, 0, 0, NULL, 0), 1);
}

static bool ring_is_empty(void)
{
	return *RING_WORD(cq_off.head) == __atomic_load_n(RING_WORD(cq_off.tail), __ATOMIC_ACQUIRE);
}

struct outcome {
	int res;
	uint32_t flags;
};

static struct outcome ring_take(void)
{
	struct io_uring_cqe *cqe = ring.heads + ring.p.cq_off.cqes;
	struct outcome outcome;

	while (ring_is_empty())
		syscall(__NR_io_uring_enter, ring.fd, 0, 1, IORING_ENTER_GETEVENTS, NULL, 0);
	cqe += *RING_WORD(cq_off.head) % ring.p.cq_entries;
	outcome = (struct outcome){ cqe->res, cqe->flags };
	__atomic_add_fetch(RING_WORD(cq_off.head), 1, __ATOMIC_RELEASE);
	return outcome;
}

static void ring_send(int fd, uint8_t opcode, struct datagram *d, int flags)
{
	ring_submit((struct io_uring_sqe){
		.opcode = opcode, .fd = fd, .addr = (uintptr_t)&d->hdr, .msg_flags = flags,
	});
}

/* What a multishot receive puts in a buffer. */
struct shot {
	struct io_uring_recvmsg_out out;
	struct sockaddr_in name;
	uint64_t control[8];
	uint8_t data[];
};

static void ring_receive_all(int fd)
{
	static const struct msghdr sizes = {
		.msg_namelen = sizeof(struct sockaddr_in),
		.msg_controllen = sizeof(((struct shot *)0)->control),
	};

	ring_submit((struct io_uring_sqe){
		.opcode = IORING_OP_PROVIDE_BUFFERS, .fd = RING_ENTRIES,
		.addr = (uintptr_t)ring.buffers, .len = RING_BUFFER,
	});
	ASSERT_EQ(ring_take().res, 0);
	ring_submit((struct io_uring_sqe){
		.opcode = IORING_OP_RECVMSG, .fd = fd, .addr = (uintptr_t)&sizes,
		.ioprio = IORING_RECV_MULTISHOT, .flags = IOSQE_BUFFER_SELECT,
	});
}

static struct shot *ring_take_shot(bool more)
{
	struct outcome cqe = ring_take();

	ASSERT_GE(cqe.res, (int)sizeof(struct shot));
	EXPECT_EQ(!!(cqe.flags & IORING_CQE_F_MORE), more);
	return (struct shot *)ring.buffers[cqe.flags >> IORING_CQE_BUFFER_SHIFT];
}

static void expect_shot(const struct pair *p, size_t len)
{
	struct shot *shot = ring_take_shot(len);

	EXPECT_EQ(shot->out.payloadlen, len);
	EXPECT_FALSE(memcmp(shot->data, payload, len));
	EXPECT_EQ(shot->out.namelen, sizeof(shot->name));
	EXPECT_EQ(shot->name.sin_port, p->from.v4.sin_port);
}

/* The backlog is longer than what io_uring takes in one go. */
TEST_F(any, a_multishot_receive_takes_datagrams_until_an_empty_one)
{
	struct pair p;

	if (!ring_open())
		SKIP(return, "needs io_uring");
	p = pair_wire();
	for (size_t len = 1; len <= 40; len++)
		EXPECT_EQ(send_to(p.tx, &p.to, len, 0), len);
	pair_settle(&p);
	ring_receive_all(p.rx);
	for (size_t len = 1; len <= 40; len++)
		expect_shot(&p, len);

	for (int len = 3; len >= 0; len--) {
		EXPECT_TRUE(ring_is_empty());
		EXPECT_EQ(send_to(p.tx, &p.to, len, 0), len);
		expect_shot(&p, len);
	}
}

TEST_F(remote, a_status_ends_a_multishot_receive)
{
	struct rds_rdma_notify *note;
	struct cmsghdr *cmsg;
	struct shot *shot;
	int fd;

	if (!ring_open())
		SKIP(return, "needs io_uring");
	fd = bound(&own4);
	ring_receive_all(fd);
	cancel_write(fd, 77, RDS_RDMA_NOTIFY_ME);

	shot = ring_take_shot(false);
	cmsg = (struct cmsghdr *)shot->control;
	note = (struct rds_rdma_notify *)CMSG_DATA(cmsg);
	EXPECT_EQ(shot->out.namelen, 0);
	EXPECT_EQ(cmsg->cmsg_type, RDS_CMSG_RDMA_STATUS);
	EXPECT_EQ(note->user_token, 77);
}

/* Linked requests need MSG_WAITALL, and bundles add it. */
TEST_F(any, a_ring_waits_for_the_send_buffer_but_not_for_a_port)
{
	union addr to = addr_with_port(&absent4, 9);
	struct datagram d;
	struct pair p;
	int fd;

	if (!ring_open())
		SKIP(return, "needs io_uring");
	fd = full_socket();
	datagram_out(&d, &to, payload, 100);
	ring_send(fd, IORING_OP_SENDMSG, &d, MSG_WAITALL);
	if (mainline("send-flags")) {
		EXPECT_EQ(ring_take().res, -EOPNOTSUPP);
		return;
	}
	EXPECT_TRUE(ring_is_empty());
	EXPECT_ERRNO(cancel(fd, &to), 0);
	EXPECT_EQ(ring_take().res, 100);
	EXPECT_EQ(get_ioctl(fd, SIOCOUTQ), 100);
	EXPECT_ERRNO(cancel(fd, &to), 0);

	p = pair_wire();
	pair_congest(&p);
	datagram_out(&d, &p.to, payload, 1);
	ring_send(p.tx, IORING_OP_SENDMSG, &d, 0);
	EXPECT_EQ(ring_take().res, -ENOBUFS);
}

/* The buffer is the program's again once the second completion has come. */
TEST_F(any, a_zero_copy_send_of_a_ring_needs_no_cookie)
{
	uint8_t *bytes = pages_alloc(PAGE);
	struct outcome cqe;
	struct datagram d;
	struct pair p;

	if (!ring_open())
		SKIP(return, "needs io_uring");
	p = pair_wire();
	for (int option = 0; option < 2; option++) {
		set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, option);
		memcpy(bytes, payload, PAGE);
		datagram_out(&d, &p.to, bytes, PAGE);
		ring_send(p.tx, IORING_OP_SENDMSG_ZC, &d, 0);
		cqe = ring_take();
		if (mainline("send-flags")) {
			EXPECT_EQ(cqe.res, -EOPNOTSUPP);
			return;
		}
		ASSERT_EQ(cqe.res, (int)PAGE);
		EXPECT_TRUE(cqe.flags & IORING_CQE_F_MORE);
		EXPECT_TRUE(ring_take().flags & IORING_CQE_F_NOTIF);

		memset(bytes, 0, PAGE);
		EXPECT_EQ(recv(p.rx, bytes, PAGE, 0), PAGE);
		EXPECT_FALSE(memcmp(bytes, payload, PAGE));
	}
	EXPECT_EQ(events(p.tx) & POLLIN, 0);
}
