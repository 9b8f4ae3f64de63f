// SPDX-License-Identifier: GPL-2.0
/* MSG_ZEROCOPY, which needs a TCP socket: to a local address, and across a stream. */
#include <fcntl.h>
#include <sys/resource.h>
#include <sys/uio.h>

#include <linux/if_packet.h>

#include "abi.h"

/* Return: the cookies of one call, as a set of bits. */
static uint32_t take_completions(int fd)
{
	struct rds_zcopy_cookies *done;
	struct datagram d;
	uint32_t set = 0;

	if (datagram_receive(fd, &d, MSG_DONTWAIT))
		return 0;
	done = datagram_find(&d, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION, sizeof(*done));
	ASSERT_TRUE(done && done->num >= 1 && done->num <= RDS_MAX_ZCOOKIES);
	EXPECT_EQ(datagram_count_cmsgs(&d), 1);
	for (uint32_t i = 0; i < done->num; i++)
		set |= 1U << done->cookies[i];
	return set;
}

static struct pair pair_zerocopy(void)
{
	struct pair p = { .tx = bound_tcp(&own4), .rx = bound_tcp(&own4) };

	p.from = name_of(p.tx);
	p.to = name_of(p.rx);
	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1);
	return p;
}

TEST_F(rdma, only_tcp_sends_without_copying)
{
	struct pair pairs[] = { pair_wire(), pair_loop() };
	void *memory = page_before_hole();

	for (struct pair *p = pairs; p < pairs + ARRAY_SIZE(pairs); p++) {
		EXPECT_ERRNO(send_to(p->tx, &p->to, 1, MSG_ZEROCOPY),
			     differs("zerocopy-flag", 0, EINVAL));
		EXPECT_ERRNO(send_zerocopy(p->tx, &p->to, memory, 1, 0), EINVAL);
		set_int_option(p->tx, SOL_SOCKET, SO_ZEROCOPY, 1);
		EXPECT_ERRNO(send_zerocopy(p->tx, &p->to, memory, 1, 0), EOPNOTSUPP);
	}
}

TEST_F(any, zero_copy_needs_the_flag_a_cookie_and_a_payload)
{
	uint32_t cookie = 0;
	struct datagram d;
	struct pair p;

	p = pair_zerocopy();
	EXPECT_ERRNO(send_to(p.tx, &p.to, 1, MSG_ZEROCOPY), EINVAL);
	EXPECT_ERRNO(send_cmsg(p.tx, &p.to, 1, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie)),
		     EINVAL);
	EXPECT_ERRNO(send_zerocopy(p.tx, &p.to, payload, 0, 0), EINVAL);
	EXPECT_ERRNO(send_zerocopy(p.rx, &p.from, payload, 1, 0), EINVAL);
	datagram_out(&d, &p.to, payload, 1);
	datagram_add(&d, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie) - 1);
	EXPECT_ERRNO(sendmsg(p.tx, &d.hdr, MSG_ZEROCOPY), EINVAL);
	EXPECT_EQ(take_completions(p.tx), 0);
}

TEST_F(any, failed_zero_copy_sends_leave_nothing_behind)
{
	struct rlimit limit = { 4 * PAGE, 4 * PAGE };
	union addr away = addr_with_port(&absent4, 9);
	void *memory = page_before_hole();
	struct pair p;

	p = pair_zerocopy();
	rds_set_sndbuf(p.tx, RDS_MAX_DATAGRAM);
	rds_set_rcvbuf(p.rx, RDS_MAX_DATAGRAM);
	memcpy(memory, payload, PAGE);
	EXPECT_ERRNO(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	for (int i = 0; i < repeats(); i++)
		EXPECT_ERRNO(send_zerocopy(p.tx, i % 2 ? &p.to : &away, memory, PAGE + 1, 1),
			     EFAULT);
	EXPECT_FALSE(memcmp(memory, payload, PAGE));
	EXPECT_EQ(send_zerocopy(p.tx, &p.to, payload, 8 * PAGE, 2), 8 * PAGE);
	EXPECT_EQ(take(p.rx, 0), 8 * PAGE);
	await_readable(p.tx);
	EXPECT_EQ(take_completions(p.tx), 1 << 2);

	drop_privileges();
	if (lends_pages())
		EXPECT_ERRNO(send_zerocopy(p.tx, &away, payload, 8 * PAGE, 3), ENOMEM);
	else
		EXPECT_EQ(send_zerocopy(p.tx, &away, payload, 8 * PAGE, 3), 8 * PAGE);
	EXPECT_EQ(take_completions(p.tx), 0);
}

TEST_F(any, zero_copy_completes_when_the_pages_are_free)
{
	uint32_t seen = 0, set;
	struct datagram d;
	struct pair p;

	p = pair_zerocopy();
	/* Or mainline makes it readable for any congestion map. */
	EXPECT_ERRNO(try_option(p.tx, RDS_CONG_MONITOR, 1), 0);
	for (int i = 0; i < 10; i++)
		EXPECT_EQ(send_zerocopy(p.tx, &p.to, payload, 100, i), 100);
	AWAIT(count_messages(RDS6_INFO_RECV_MESSAGES, &p.to) == 10);
	EXPECT_EQ(events(p.tx) & POLLIN, differs("zerocopy-local", POLLIN, 0));
	for (int i = 0; i < 10; i++)
		EXPECT_EQ(take(p.rx, 0), 100);
	await_readable(p.tx);
	EXPECT_EQ(events(p.tx) & POLLERR, 0);

	/* None of these takes a completion. */
	EXPECT_ERRNO(datagram_receive(p.tx, &d, MSG_ERRQUEUE), EAGAIN);
	datagram_in(&d);
	d.hdr.msg_controllen = CMSG_SPACE(sizeof(struct rds_zcopy_cookies)) - 1;
	EXPECT_ERRNO(recvmsg(p.tx, &d.hdr, MSG_DONTWAIT), EAGAIN);
	set_receive_timeout(p.tx, GLANCE_MS);
	EXPECT_ERRNO(datagram_receive(p.tx, &d, 0), ETIMEDOUT);
	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 0);
	EXPECT_EQ(take_completions(p.tx), 0);
	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1);

	while (seen != (1 << 10) - 1) {
		await_readable(p.tx);
		set = take_completions(p.tx);
		EXPECT_EQ(set & seen, 0);
		seen |= set;
	}
	EXPECT_EQ(take_completions(p.tx), 0);
}

TEST_F(any, a_cancelled_zero_copy_send_completes_with_the_next_datagram)
{
	union addr to = addr_with_port(&absent4, 9);
	struct datagram d;
	struct pair p;

	p = pair_zerocopy();
	EXPECT_EQ(send_zerocopy(p.tx, &to, payload, 100, 4), 100);
	EXPECT_EQ(take_completions(p.tx), 0);
	EXPECT_ERRNO(cancel(p.tx, &to), 0);
	await_readable(p.tx);
	EXPECT_EQ(send_to(p.rx, &p.from, 1, 0), 1);
	EXPECT_EQ(datagram_receive(p.tx, &d, 0), 1);
	EXPECT_NE(datagram_find(&d, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION,
				sizeof(struct rds_zcopy_cookies)), NULL);
}

static struct pair pair_lending_here(void)
{
	struct pair p = pair_wire();

	/* The first ping took lane 0. Bring up the one that tx keeps. */
	AWAIT(!count_messages(RDS6_INFO_RETRANS_MESSAGES, &p.from));
	pair_settle(&p);
	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1);
	return p;
}

/* In a network of its own, which the case may damage. */
static struct pair pair_lending(void)
{
	network_create();
	return pair_lending_here();
}

static void expect_payload(int fd, size_t len)
{
	void *copy = xzalloc(len + 1);

	EXPECT_EQ(recv(fd, copy, len + 1, 0), len);
	EXPECT_FALSE(memcmp(copy, payload, len));
	free(copy);
}

/* Send the payload in @count parts that lie apart, in reverse order. */
static void check_scattered(const struct pair *p, size_t len, size_t count)
{
	size_t part = len / count, stride = part + count + PAGE / 3, done = 0;
	struct iovec *iov = xzalloc(count * sizeof(*iov));
	void *memory = pages_alloc((count + 1) * stride);
	uint32_t cookie = 6;
	struct datagram d;

	for (size_t i = 0; i < count; i++) {
		iov[i].iov_base = memory + (count - i) * stride - 1;
		iov[i].iov_len = i + 1 < count ? part : len - done;
		memcpy(iov[i].iov_base, payload + done, iov[i].iov_len);
		done += iov[i].iov_len;
	}
	datagram_out(&d, &p->to, NULL, 0);
	datagram_add(&d, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	d.hdr.msg_iov = iov;
	d.hdr.msg_iovlen = count;
	ASSERT_EQ(sendmsg(p->tx, &d.hdr, MSG_ZEROCOPY), len);
	expect_payload(p->rx, len);
	AWAIT(take_completions(p->tx) == 1U << cookie);
	free(iov);
}

TEST_F(tcp, a_scattered_zero_copy_payload_arrives_intact)
{
	struct pair p = pair_wire();

	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1);
	rds_set_sndbuf(p.tx, RDS_MAX_DATAGRAM);
	rds_set_rcvbuf(p.rx, 2 * RDS_MAX_DATAGRAM);
	check_scattered(&p, 1, 1);
	check_scattered(&p, 3 * PAGE + 5, 3);
	check_scattered(&p, UIO_MAXIOV, UIO_MAXIOV);
	check_scattered(&p, RDS_MAX_DATAGRAM, 1);
	check_scattered(&p, RDS_MAX_DATAGRAM, 101);
}

/* TCP sends this much without waiting for an ack. It is charged as two pages. */
#define LOAN	3000

/* The start of the payload, in a file whose page can be watched. */
struct loan {
	int file;
	void *start;
};

static struct loan loan_create(void)
{
	struct loan loan = { .file = memfd_create("loan", MFD_ALLOW_SEALING) };

	ASSERT_EQ(write(loan.file, payload, LOAN), LOAN);
	loan.start = mmap(NULL, LOAN, PROT_READ, MAP_SHARED, loan.file, 0);
	ASSERT_NE(loan.start, MAP_FAILED);
	return loan;
}

/* A file cannot be sealed while the kernel holds one of its pages. */
static bool loan_is_back(struct loan *loan)
{
	if (loan->start)
		EXPECT_ERRNO(munmap(loan->start, LOAN), 0);
	loan->start = NULL;
	if (!fcntl(loan->file, F_ADD_SEALS, F_SEAL_WRITE))
		return true;
	EXPECT_EQ(errno, EBUSY);
	return false;
}

/* Send under a limit on locked memory that admits one loan and not two. */
static ssize_t lend(int fd, const union addr *to, const struct loan *loan)
{
	struct rlimit limit = { 3 * PAGE, 3 * PAGE };
	ssize_t ret;
	int error;

	EXPECT_ERRNO(setrlimit(RLIMIT_MEMLOCK, &limit), 0);
	EXPECT_ERRNO(seteuid(NOBODY), 0);
	ret = send_zerocopy(fd, to, loan->start, LOAN, 7);
	error = errno;
	EXPECT_ERRNO(seteuid(0), 0);
	errno = error;
	return ret;
}

/* Nothing is charged to the user any more, or this loan would be refused. */
static void check_lends_again(const struct pair *p)
{
	union addr to = addr_with_port(&absent4, 9);
	struct loan loan = loan_create();

	EXPECT_EQ(lend(p->tx, &to, &loan), LOAN);
	EXPECT_ERRNO(cancel(p->tx, &to), 0);
}

TEST_F(tcp, without_extensions_zero_copy_keeps_no_page)
{
	struct loan loan = loan_create();
	struct pair p = pair_lending();

	if (lends_pages())
		SKIP(return, "needs the extensions off");
	network_mute(&own4);
	EXPECT_EQ(lend(p.tx, &p.to, &loan), LOAN);
	EXPECT_EQ(loan_is_back(&loan), differs("zerocopy-local", true, false));

	network_unmute(&own4);
	expect_payload(p.rx, LOAN);
	AWAIT(take_completions(p.tx) == 1 << 7);
}

TEST_F(tcp, zero_copy_completes_only_after_the_acknowledgement)
{
	struct loan loan = loan_create();
	struct pair p = pair_lending();

	if (!lends_pages())
		SKIP(return, "needs the extensions");
	network_mute(&peer4);
	EXPECT_EQ(lend(p.tx, &p.to, &loan), LOAN);
	expect_payload(p.rx, LOAN);
	EXPECT_ERRNO(lend(p.tx, &p.to, &loan), ENOMEM);
	EXPECT_FALSE(loan_is_back(&loan));
	EXPECT_EQ(take_completions(p.tx), 0);

	network_unmute(&peer4);
	AWAIT(take_completions(p.tx) == 1 << 7);
	AWAIT(loan_is_back(&loan));
	check_lends_again(&p);
	pair_settle(&p);
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);
}

static void *map_ring(int ring)
{
	void *start = mmap(NULL, 2 * PAGE, PROT_READ | PROT_WRITE, MAP_SHARED, ring, 0);

	ASSERT_NE(start, MAP_FAILED);
	return start;
}

/* Once unmapped, the pages of a packet ring look like a network buffer, which a
 * receiver on this host would keep. Their owner can still change them.
 */
TEST_F(tcp, memory_of_a_driver_is_not_lent)
{
	struct tpacket_req shape = { PAGE, 2, PAGE, 2 };
	int ring = socket(AF_PACKET, SOCK_RAW, 0);
	struct pair p;
	void *memory;

	if (!lends_pages())
		SKIP(return, "needs the extensions");
	/* The receiver copies pages that come in pieces. */
	network_create();
	EXPECT_EQ(AT(&own4, system("ip link set wire mtu 16000")), 0);
	EXPECT_EQ(AT(&peer4, system("ip link set wire mtu 16000")), 0);
	p = pair_lending_here();
	EXPECT_ERRNO(setsockopt(ring, SOL_PACKET, PACKET_TX_RING, &shape, sizeof(shape)), 0);
	memory = memcpy(map_ring(ring), payload, 2 * PAGE);
	network_mute(&own4);
	EXPECT_EQ(send_zerocopy(p.tx, &p.to, memory, 2 * PAGE, 7), 2 * PAGE);
	EXPECT_ERRNO(munmap(memory, 2 * PAGE), 0);
	network_unmute(&own4);

	AWAIT(take_completions(p.tx) == 1 << 7);
	await_readable(p.rx);
	if (!mainline("zerocopy-local"))
		memset(map_ring(ring), 0, 2 * PAGE);
	expect_payload(p.rx, 2 * PAGE);
}

/* TCP has taken the loan, and will try again and again to deliver it. */
static void lend_in_vain(const struct pair *p, const struct loan *loan)
{
	network_mute(&own4);
	EXPECT_EQ(lend(p->tx, &p->to, loan), LOAN);
	AWAIT(!count_messages(RDS6_INFO_SEND_MESSAGES, &p->from));
	EXPECT_ERRNO(lend(p->tx, &p->to, loan), ENOMEM);
}

TEST_F(tcp, cancel_takes_lent_pages_back_from_the_stream)
{
	struct loan loan = loan_create();
	struct pair p = pair_lending();
	int other = bound(&peer4);
	union addr name = name_of(other);

	if (!lends_pages())
		SKIP(return, "needs the extensions");
	lend_in_vain(&p, &loan);
	EXPECT_EQ(send_to(p.tx, &name, 100, 0), 100);
	EXPECT_ERRNO(cancel(p.tx, &p.to), 0);
	EXPECT_EQ(take_completions(p.tx), 1 << 7);
	EXPECT_EQ(loan_is_back(&loan), differs("zerocopy-cancel", true, false));
	check_lends_again(&p);

	/* What shared the stream arrives all the same, and once. */
	network_unmute(&own4);
	expect_payload(other, 100);
	EXPECT_EQ(send_to(p.tx, &name, 1, 0), 1);
	EXPECT_EQ(take(other, 0), 1);
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), differs("zerocopy-cancel", EAGAIN, 0));
}

TEST_F(tcp, close_takes_lent_pages_back_from_the_stream)
{
	struct loan loan = loan_create();
	struct pair p = pair_lending();

	if (!lends_pages())
		SKIP(return, "needs the extensions");
	lend_in_vain(&p, &loan);
	close(p.tx);
	EXPECT_EQ(loan_is_back(&loan), differs("zerocopy-cancel", true, false));

	p.tx = bound(&p.from);
	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1);
	EXPECT_EQ(take_completions(p.tx), 0);
	check_lends_again(&p);
	network_unmute(&own4);
	pair_settle(&p);
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), differs("zerocopy-cancel", EAGAIN, 0));
}
