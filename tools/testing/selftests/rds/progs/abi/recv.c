// SPDX-License-Identifier: GPL-2.0
/* recvmsg() and its control messages; poll() and SIGIO. */
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

#include "abi.h"

#define READABLE	(POLLIN | POLLRDNORM)
#define WRITABLE	(POLLOUT | POLLWRNORM)

static void deliver(const struct pair *p, size_t len)
{
	EXPECT_EQ(send_to(p->tx, &p->to, len, 0), len);
	pair_settle(p);
}

static void send_byte(void *arg)
{
	struct pair *p = arg;

	EXPECT_EQ(send_to(p->tx, &p->to, 1, 0), 1);
}

TEST_F(any, a_blocked_receive_ends_by_timeout_signal_or_datagram)
{
	struct pair p = pair_wire();
	int idle = unbound();

	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);
	EXPECT_ERRNO(take(idle, MSG_DONTWAIT), EAGAIN);
	set_receive_timeout(idle, GLANCE_MS);
	EXPECT_ERRNO(take(idle, 0), ETIMEDOUT);
	set_receive_timeout(p.rx, GLANCE_MS);
	EXPECT_ERRNO(take(p.rx, 0), ETIMEDOUT);

	set_receive_timeout(p.rx, patience_ms());
	interrupt_when_asleep();
	EXPECT_ERRNO(take(p.rx, 0), EINTR);
	restart_when_asleep(send_byte, &p);
	EXPECT_EQ(take(p.rx, 0), 1);
	await_actions();
}

#define BATCH		8
/* The kernel's ERESTARTSYS, which no program should see. */
#define RESTART		512

static int take_batch(int fd)
{
	struct mmsghdr batch[BATCH] = {};

	return recvmmsg(fd, batch, BATCH, 0, NULL);
}

TEST_F(any, a_timeout_ends_a_batch_and_leaves_no_error)
{
	struct pair p = pair_wire();
	uint64_t start;

	set_receive_timeout(p.rx, GLANCE_MS);
	deliver(&p, 1);
	EXPECT_EQ(take_batch(p.rx), 1);
	for (int i = 0; i < 3; i++)
		deliver(&p, 1);
	if (mainline("batch-errors"))
		EXPECT_ERRNO(take_batch(p.rx), ETIMEDOUT);
	EXPECT_EQ(take_batch(p.rx), 3);
	EXPECT_EQ(get_option(p.rx, SOL_SOCKET, SO_ERROR), differs("batch-errors", 0, ETIMEDOUT));

	deliver(&p, 1);
	EXPECT_EQ(take_batch(p.rx), 1);
	start = now_ms();
	EXPECT_ERRNO(take_batch(p.rx), ETIMEDOUT);
	EXPECT_TRUE(now_ms() - start >= GLANCE_MS / 2 || mainline("batch-errors"));
}

TEST_F(any, a_signal_ends_a_batch_and_leaves_no_error)
{
	struct pair p = pair_wire();

	deliver(&p, 1);
	interrupt_when_asleep();
	EXPECT_EQ(take_batch(p.rx), 1);
	await_actions();
	EXPECT_EQ(get_option(p.rx, SOL_SOCKET, SO_ERROR), differs("batch-errors", 0, RESTART));

	interrupt_when_asleep();
	EXPECT_ERRNO(take_batch(p.rx), EINTR);
	await_actions();
}

TEST_F(any, a_fault_ends_a_batch_and_is_reported_next)
{
	struct iovec iov = { read_only_page(), 1 };
	struct mmsghdr batch[2] = { [1].msg_hdr = { .msg_iov = &iov, .msg_iovlen = 1 } };
	struct pair p = pair_wire();

	deliver(&p, 1);
	deliver(&p, 2);
	EXPECT_EQ(recvmmsg(p.rx, batch, 2, 0, NULL), 1);
	EXPECT_ERRNO(take_batch(p.rx), EFAULT);
	EXPECT_EQ(take(p.rx, 0), 2);
}

TEST_F(any, a_short_buffer_truncates)
{
	struct pair p = pair_wire();
	struct datagram d;

	deliver(&p, 100);
	deliver(&p, 101);
	datagram_in(&d);
	d.iov.iov_len = 10;
	EXPECT_EQ(recvmsg(p.rx, &d.hdr, 0), 10);
	EXPECT_EQ(d.hdr.msg_flags, MSG_TRUNC);
	EXPECT_TRUE(!memcmp(d.data, payload, 10) && d.data[10] == UNTOUCHED);
	EXPECT_EQ(recvmsg(p.rx, &d.hdr, MSG_TRUNC), 101);
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);
}

static void check_sender(const union addr *from, const union addr *to)
{
	struct pair p = pair_open(from, to, 0);
	struct datagram d;

	for (size_t len = 0; len <= 5; len += 5) {
		deliver(&p, len);
		EXPECT_EQ(datagram_receive(p.rx, &d, 0), len);
		EXPECT_TRUE(name_is(&d.name, d.hdr.msg_namelen, &p.from));
		EXPECT_TRUE(!memcmp(d.data, payload, len) && d.data[len] == UNTOUCHED);
		EXPECT_EQ(d.hdr.msg_flags, 0);
		EXPECT_EQ(d.hdr.msg_controllen, 0);
	}
}

TEST_F(any, a_datagram_names_its_sender)
{
	check_sender(&own4, &peer4);
	check_sender(&own6, &peer6);
	check_sender(&own_ll, &peer_ll);
	check_sender(&lo4, &lo4);
	check_sender(&lo6, &lo6);
}

TEST_F(any, receive_flags)
{
	struct pair p = pair_wire();
	struct datagram d;

	set_int_option(p.rx, SOL_SOCKET, SO_TIMESTAMP, 1);
	deliver(&p, 20);
	EXPECT_EQ(datagram_receive(p.rx, &d, MSG_OOB), 0);
	EXPECT_ERRNO(datagram_receive(p.rx, &d, MSG_ERRQUEUE), EAGAIN);
	EXPECT_EQ(take(p.rx, MSG_PEEK), 20);
	for (int i = 0; i < 3; i++) {
		EXPECT_EQ(datagram_receive(p.rx, &d, i < 2 ? MSG_PEEK : MSG_WAITALL), 20);
		EXPECT_EQ(datagram_count_cmsgs(&d), 1);
		EXPECT_FALSE(memcmp(d.data, payload, 20));
	}
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);
}

TEST_F(any, faults_while_receiving)
{
	struct pair p = pair_wire();
	struct datagram d;

	set_int_option(p.rx, SOL_SOCKET, SO_TIMESTAMP, 1);
	deliver(&p, 20);
	EXPECT_ERRNO(recv(p.rx, read_only_page(), 20, 0), EFAULT);
	EXPECT_EQ(take(p.rx, MSG_PEEK | MSG_DONTWAIT), 20);

	datagram_in(&d);
	d.hdr.msg_control = read_only_page();
	EXPECT_ERRNO(recvmsg(p.rx, &d.hdr, MSG_DONTWAIT), EFAULT);
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);
}

TEST_F(any, fionread_gives_the_next_size)
{
	struct pair p = pair_wire();

	if (mainline("queue-ioctls")) {
		EXPECT_ERRNO(get_ioctl(p.rx, FIONREAD), ENOTTY);
		return;
	}
	EXPECT_EQ(get_ioctl(p.rx, FIONREAD), 0);
	deliver(&p, 20);
	deliver(&p, 30);
	EXPECT_EQ(get_ioctl(p.rx, FIONREAD), 20);
	EXPECT_EQ(take(p.rx, 0), 20);
	EXPECT_EQ(get_ioctl(p.rx, FIONREAD), 30);
}

TEST_F(rdma, statuses_come_first_then_congestion_updates_then_data)
{
	struct pair p = pair_wire();
	struct datagram d;

	EXPECT_ERRNO(try_option(p.tx, RDS_CONG_MONITOR, 1), 0);
	pair_congest(&p);
	EXPECT_ERRNO(send_to(p.tx, &p.to, 1, MSG_DONTWAIT), ENOBUFS);
	take(p.rx, 0);
	await_readable(p.tx);
	EXPECT_EQ(send_to(p.rx, &p.from, 7, 0), 7);
	pair_settle(&p);
	cancel_write(p.tx, 5, RDS_RDMA_NOTIFY_ME);

	EXPECT_EQ(take_status(p.tx, 5), RDS_RDMA_CANCELED);
	EXPECT_EQ(datagram_receive(p.tx, &d, 0), 0);
	EXPECT_NE(datagram_find(&d, SOL_RDS, RDS_CMSG_CONG_UPDATE, sizeof(uint64_t)), NULL);
	EXPECT_EQ(d.hdr.msg_namelen, 0);
	EXPECT_EQ(take(p.tx, 0), 7);
}

TEST_F(rdma, a_call_returns_as_many_statuses_as_fit)
{
	const size_t space = CMSG_SPACE(sizeof(struct rds_rdma_notify));
	int fd = bound(&own4);
	struct datagram d;

	for (int token = 1; token <= 7; token++)
		cancel_write(fd, token, RDS_RDMA_NOTIFY_ME);
	await_readable(fd);

	/* With no room at all, one is lost. */
	EXPECT_EQ(read(fd, d.data, 1), 0);
	datagram_in(&d);
	d.hdr.msg_controllen = space - 1;
	EXPECT_EQ(recvmsg(fd, &d.hdr, 0), 0);
	EXPECT_EQ(d.hdr.msg_flags, MSG_CTRUNC);

	datagram_in(&d);
	d.hdr.msg_controllen = 5 * space - 1;
	EXPECT_EQ(recvmsg(fd, &d.hdr, 0), 0);
	EXPECT_EQ(d.hdr.msg_flags, 0);
	EXPECT_EQ(datagram_count_cmsgs(&d), 4);
	EXPECT_EQ(take_status(fd, 7), RDS_RDMA_CANCELED);
	EXPECT_ERRNO(take(fd, MSG_DONTWAIT), EAGAIN);
}

TEST_F(rdma, peeking_leaves_a_status)
{
	int fd = bound(&own4);
	struct datagram d;

	cancel_write(fd, 1, RDS_RDMA_NOTIFY_ME);
	EXPECT_EQ(datagram_receive(fd, &d, MSG_PEEK), 0);
	EXPECT_EQ(datagram_count_cmsgs(&d), 1);
	if (!mainline("peek"))
		EXPECT_EQ(take_status(fd, 1), RDS_RDMA_CANCELED);
	EXPECT_ERRNO(take(fd, MSG_DONTWAIT), EAGAIN);
}

static int64_t clock_ns(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return now.tv_sec * 1000000000LL + now.tv_nsec;
}

/* On a 64-bit machine, each kind of stamp is a pair of 64-bit numbers. */
static void check_stamp(int level, int option, int type, int unit_ns)
{
	struct pair p = pair_wire();
	int64_t before, after, *stamp;
	struct datagram d;

	deliver(&p, 1);
	set_int_option(p.rx, level, option, 1);
	before = clock_ns(CLOCK_REALTIME) / unit_ns * unit_ns;
	deliver(&p, 2);
	after = clock_ns(CLOCK_REALTIME);
	deliver(&p, 3);

	EXPECT_EQ(datagram_receive(p.rx, &d, 0), 1);
	EXPECT_EQ(datagram_count_cmsgs(&d), 0);
	EXPECT_EQ(datagram_receive(p.rx, &d, 0), 2);
	stamp = datagram_find(&d, SOL_SOCKET, type, 2 * sizeof(*stamp));
	ASSERT_NE(stamp, NULL);
	EXPECT_TRUE(stamp[0] * 1000000000 + stamp[1] * unit_ns >= before);
	EXPECT_TRUE(stamp[0] * 1000000000 + stamp[1] * unit_ns <= after);
	set_int_option(p.rx, level, option, 0);
	EXPECT_EQ(datagram_receive(p.rx, &d, 0), 3);
	EXPECT_EQ(datagram_count_cmsgs(&d), 0);
}

TEST_F(any, timestamps_tell_when_a_datagram_was_queued)
{
	check_stamp(SOL_SOCKET, SO_TIMESTAMP_OLD, SO_TIMESTAMP_OLD, 1000);
	check_stamp(SOL_SOCKET, SO_TIMESTAMP_NEW, SO_TIMESTAMP_NEW, 1000);
	check_stamp(SOL_RDS, SO_TIMESTAMP_OLD, SO_TIMESTAMP_OLD, 1000);
	check_stamp(SOL_RDS, SO_TIMESTAMP_NEW, SO_TIMESTAMP_NEW, 1000);
}

TEST_F(any, timestamps_in_nanoseconds)
{
	if (mainline("timestampns")) {
		check_stamp(SOL_SOCKET, SO_TIMESTAMPNS_OLD, SO_TIMESTAMP_OLD, 1000);
		return;
	}
	check_stamp(SOL_SOCKET, SO_TIMESTAMPNS_OLD, SO_TIMESTAMPNS_OLD, 1);
	check_stamp(SOL_SOCKET, SO_TIMESTAMPNS_NEW, SO_TIMESTAMPNS_NEW, 1);
}

static int set_trace(int fd, struct rds_rx_trace_so trace)
{
	return setsockopt(fd, SOL_RDS, SO_RDS_MSG_RXPATH_LATENCY, &trace, sizeof(trace));
}

static struct rds_cmsg_rx_trace *take_trace(const struct pair *p, struct datagram *d)
{
	deliver(p, 1);
	usleep(GLANCE_MS * 1000);
	EXPECT_EQ(datagram_receive(p->rx, d, 0), 1);
	return datagram_find(d, SOL_RDS, RDS_CMSG_RXPATH_LATENCY,
			     sizeof(struct rds_cmsg_rx_trace));
}

TEST_F(any, latency_traces_follow_the_request)
{
	struct rds_cmsg_rx_trace *trace;
	struct pair p = pair_wire();
	struct datagram d;
	uint64_t elapsed;

	EXPECT_ERRNO(set_trace(p.rx, (struct rds_rx_trace_so){ 3, { 2, 0, 1 } }), 0);
	elapsed = clock_ns(CLOCK_MONOTONIC);
	trace = take_trace(&p, &d);
	elapsed = clock_ns(CLOCK_MONOTONIC) - elapsed;
	ASSERT_NE(trace, NULL);
	EXPECT_FALSE(memcmp(trace, "\3\2\0\1\0\0\0\0", 8));
	EXPECT_TRUE(trace->rx_trace[0] >= GLANCE_MS * 900000);
	/* The kernel's trace clock is not quite ours. */
	for (int i = 0; i < 3; i++)
		EXPECT_TRUE(trace->rx_trace[i] < 2 * elapsed);

	EXPECT_ERRNO(set_trace(p.rx, (struct rds_rx_trace_so){ 1, { 2, 1, 1 } }), 0);
	trace = take_trace(&p, &d);
	ASSERT_NE(trace, NULL);
	EXPECT_FALSE(memcmp(trace, "\1\2\0\0\0\0\0\0", 8));
	EXPECT_TRUE(!trace->rx_trace[1] && !trace->rx_trace[2]);

	EXPECT_ERRNO(set_trace(p.rx, (struct rds_rx_trace_so){}), 0);
	EXPECT_NULL(take_trace(&p, &d));
}

TEST_F(any, latency_traces_refuse_bad_requests)
{
	struct pair p = pair_loop();
	struct datagram d;

	EXPECT_ERRNO(set_trace(p.rx, (struct rds_rx_trace_so){ 1, { 2 } }), 0);
	EXPECT_ERRNO(setsockopt(p.rx, SOL_RDS, SO_RDS_MSG_RXPATH_LATENCY, "\0\0\0\0", 5), EFAULT);
	EXPECT_ERRNO(set_trace(p.rx, (struct rds_rx_trace_so){ 4, {} }), EFAULT);
	EXPECT_NE(take_trace(&p, &d), NULL);
	EXPECT_ERRNO(set_trace(p.rx, (struct rds_rx_trace_so){ 1, { 3 } }), EFAULT);
	EXPECT_EQ(!!take_trace(&p, &d), differs("trace-error", true, false));
}

TEST_F(any, latency_traces_on_loopback)
{
	struct rds_cmsg_rx_trace *trace;
	struct pair p = pair_loop();
	struct datagram d;

	EXPECT_ERRNO(set_trace(p.rx, (struct rds_rx_trace_so){ 2, { 0, 1 } }), 0);
	trace = take_trace(&p, &d);
	ASSERT_NE(trace, NULL);
	EXPECT_EQ(trace->rx_trace[0], 0);
	EXPECT_EQ(trace->rx_trace[1] > clock_ns(CLOCK_MONOTONIC) / 2ULL,
		  differs("loop-trace", false, true));
}

TEST_F(rdma, control_messages_have_a_fixed_order)
{
	static const int types[] = { RDS_CMSG_RDMA_DEST, SO_TIMESTAMP, RDS_CMSG_RXPATH_LATENCY };
	struct rds_get_mr_args args = region_args(pages_alloc(PAGE), PAGE, NULL, 0);
	struct pair p = pair_wire();
	struct cmsghdr *cmsg;
	struct datagram d;

	set_int_option(p.rx, SOL_SOCKET, SO_TIMESTAMP, 1);
	EXPECT_ERRNO(set_trace(p.rx, (struct rds_rx_trace_so){ 1, {} }), 0);
	EXPECT_EQ(send_cmsg(p.tx, &p.to, 1, RDS_CMSG_RDMA_MAP, &args, sizeof(args)), 1);
	EXPECT_EQ(datagram_receive(p.rx, &d, MSG_PEEK), 1);
	ASSERT_EQ(datagram_count_cmsgs(&d), ARRAY_SIZE(types));
	cmsg = CMSG_FIRSTHDR(&d.hdr);
	for (size_t i = 0; i < ARRAY_SIZE(types); i++, cmsg = CMSG_NXTHDR(&d.hdr, cmsg))
		EXPECT_EQ(cmsg->cmsg_type, types[i]);

	datagram_in(&d);
	d.hdr.msg_controllen = 0;
	EXPECT_EQ(recvmsg(p.rx, &d.hdr, 0), 1);
	EXPECT_EQ(d.hdr.msg_flags, MSG_CTRUNC);
}

#define NR_READERS	4
#define NR_SHARED	200

static int times_read[NR_SHARED + 1];

static void *read_until_empty_datagram(void *fd)
{
	ssize_t len;

	while ((len = take(*(int *)fd, 0)) > 0 && len <= NR_SHARED)
		__atomic_add_fetch(&times_read[len], 1, __ATOMIC_RELAXED);
	EXPECT_EQ(len, 0);
	return NULL;
}

TEST_F(any, each_datagram_goes_to_one_thread)
{
	pthread_t readers[NR_READERS];
	struct pair p = pair_loop();

	for (int i = 0; i < NR_READERS; i++)
		ASSERT_FALSE(pthread_create(&readers[i], NULL, read_until_empty_datagram, &p.rx));
	for (int len = 1; len <= NR_SHARED; len++)
		EXPECT_EQ(send_to(p.tx, &p.to, len, 0), len);
	for (int i = 0; i < NR_READERS; i++)
		EXPECT_EQ(send_to(p.tx, &p.to, 0, 0), 0);
	for (int i = 0; i < NR_READERS; i++)
		pthread_join(readers[i], NULL);
	for (int len = 1; len <= NR_SHARED; len++)
		EXPECT_EQ(times_read[len], 1);
}

/* With the monitor on, mainline too keeps other sockets' news out of poll(). */
TEST_F(any, poll_reports_datagrams_notices_and_room)
{
	struct pair p = pair_wire();
	struct pollfd in = { p.rx, POLLIN, 0 }, out = { full_socket(), POLLOUT, 0 };
	int idle = unbound();

	EXPECT_ERRNO(try_option(idle, RDS_CONG_MONITOR, 1), 0);
	EXPECT_ERRNO(try_option(p.rx, RDS_CONG_MONITOR, 1), 0);
	EXPECT_EQ(events(idle), WRITABLE);
	EXPECT_EQ(events(p.rx), WRITABLE);
	EXPECT_EQ(poll(&out, 1, GLANCE_MS), 0);

	when_asleep(send_byte, &p);
	EXPECT_EQ(poll(&in, 1, -1), 1);
	EXPECT_EQ(events(p.rx), READABLE | WRITABLE);
	EXPECT_EQ(take(p.rx, 0), 1);
	EXPECT_EQ(events(p.rx), WRITABLE);

	raise_notice(p.rx);
	EXPECT_EQ(poll(&in, 1, -1), 1);
	EXPECT_EQ(events(p.rx), READABLE | WRITABLE);
	await_actions();
}

static bool sigio_came(void)
{
	long ms = differs("sigio", patience_ms() / 4, GLANCE_MS);
	struct timespec limit = { ms / 1000, ms % 1000 * 1000000 };
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	return sigtimedwait(&set, NULL, &limit) == SIGIO;
}

static void ask_for_sigio(int fd)
{
	EXPECT_ERRNO(fcntl(fd, F_SETOWN, getpid()), 0);
	EXPECT_ERRNO(fcntl(fd, F_SETFL, O_ASYNC), 0);
}

TEST_F(any, sigio_reports_datagrams_notices_and_room)
{
	union addr to = addr_with_port(&absent4, 9);
	bool comes = !mainline("sigio");
	struct pair p = pair_wire();
	int full = full_socket();
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGIO);
	sigprocmask(SIG_BLOCK, &set, NULL);

	ask_for_sigio(p.rx);
	deliver(&p, 1);
	EXPECT_EQ(sigio_came(), comes);
	raise_notice(p.rx);
	EXPECT_EQ(sigio_came(), comes);
	close(p.rx);

	ask_for_sigio(full);
	EXPECT_ERRNO(send_to(full, &to, 1, MSG_DONTWAIT), EAGAIN);
	EXPECT_ERRNO(cancel(full, &to), 0);
	EXPECT_EQ(sigio_came(), comes);
}
