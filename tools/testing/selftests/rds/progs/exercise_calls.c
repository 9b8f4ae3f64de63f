// SPDX-License-Identifier: GPL-2.0
/* The calls of rds_exercise, and what must hold whatever their order.
 *
 * A datagram carries a label from which its length and bytes follow. Its
 * number is used again if the send fails, so one that arrives although its send
 * failed shows as a duplicate.
 */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <linux/sockios.h>

#include "control.h"
#include "exercise.h"

#define CALL_LIMIT_US	10000
#define MAX_NUMBERS	0x1000000
#define NOISE_OFFSETS	4096
#define PAGE		4096
/* The arena is cells with a guard between them, which no region covers. */
#define NR_CELLS	8
#define CELL_BYTES	(3 * PAGE + 104)
#define GUARD_BYTES	64
#define GUARD		0xa5
#define ARENA_BYTES	(NR_CELLS * (CELL_BYTES + GUARD_BYTES))

struct label {
	uint32_t origin;	/* the sender's IPv4 address */
	uint32_t thread;
	uint32_t number;
	uint32_t len;
};

struct offer {
	rds_rdma_cookie_t cookie;
	union addr owner;
};

/* The descriptors never change; a new socket is put in the place of the old. */
static int fds[NR_SLOTS];
static atomic_ullong own_cookies[NR_SLOTS];
static pthread_mutex_t offers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct offer offers[NR_SLOTS];
static uint8_t noise[MAX_PAYLOAD + NOISE_OFFSETS];
static const uint8_t zeros[2 * PAGE];
static uint8_t *arena, *unmapped;
/* Bitmaps for each thread: datagrams of this node and the peer, and tokens. */
static atomic_uchar (*seen)[MAX_THREADS][MAX_NUMBERS / 8];

enum { SEEN_OWN, SEEN_PEER, SEEN_TOKEN, NR_SEEN };

/* Most slots are IPv4. The last is for loopback, and the one before for IPv6. */
static union addr slot_address(const union addr pair[2], unsigned int slot)
{
	uint16_t port = setup.first_port + slot;

	if (slot == NR_SLOTS - 1)
		return addr_parse("127.0.0.1", port);
	return addr_with_port(&pair[slot == NR_SLOTS - 2], port);
}

static union addr draw_destination(struct thread *thread, unsigned int slot)
{
	unsigned int kind = draw(thread, 40);
	union addr addr;

	if (slot < NR_SLOTS - 2)
		slot = draw(thread, NR_SLOTS - 2);
	if (kind == 0)
		return addr_with_port(&setup.absent, setup.first_port);
	if (kind == 1)
		slot = draw(thread, NR_SLOTS);
	addr = slot_address(kind < 8 ? setup.local : setup.peer, slot);
	return kind == 39 ? addr_with_port(&addr, 0) : addr;
}

static uint8_t *draw_cell(struct thread *thread)
{
	return arena + draw(thread, NR_CELLS) * (CELL_BYTES + GUARD_BYTES);
}

static long set_option(unsigned int slot, int name, const void *value, size_t len)
{
	return setsockopt(fds[slot], SOL_RDS, name, value, len);
}

static int new_socket(void)
{
	struct timeval limit = { .tv_usec = CALL_LIMIT_US };
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) ||
	    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)))
		failure("a new socket: %s", strerror(errno));
	return fd;
}

static long do_bind(struct thread *thread, unsigned int slot)
{
	const char *name = getenv("RDS_TRANSPORT") ?: "";
	union addr addr = slot_address(setup.local, slot);
	int id = strcmp(name, "tcp") ? RDS_TRANS_IB : RDS_TRANS_TCP;

	if (slot != NR_SLOTS - 1 &&
	    set_option(slot, SO_RDS_TRANSPORT, &id, sizeof(id)) &&
	    errno != EOPNOTSUPP)
		return -1;
	return bind(fds[slot], &addr.sa, addr_len(&addr));
}

/* Calls of other threads on the old socket go on, and the last one closes it. */
static long do_replace(struct thread *thread, unsigned int slot)
{
	int fd = new_socket();

	if (dup2(fd, fds[slot]) < 0)
		return -1;
	close(fd);
	return draw(thread, 4) ? do_bind(thread, slot) : 0;
}

static long do_connect(struct thread *thread, unsigned int slot)
{
	union addr addr = draw_destination(thread, slot);

	return connect(fds[slot], &addr.sa, addr_len(&addr));
}

static void compose(struct thread *thread, struct datagram *d, const union addr *to)
{
	static const uint32_t limits[] = { 1, 64, 64, 1500, 4200, 9000, MAX_PAYLOAD };
	struct label label = {
		.origin = setup.local[0].v4.sin_addr.s_addr,
		.thread = thread->index,
		.number = thread->next_number,
		.len = draw(thread, limits[draw(thread, ARRAY_SIZE(limits))]),
	};

	memcpy(thread->buffer, noise + label.number % NOISE_OFFSETS, label.len);
	memcpy(thread->buffer, &label, sizeof(label));
	datagram_out(d, to, thread->buffer, label.len);
}

static long transmit(struct thread *thread, unsigned int slot, struct datagram *d)
{
	long ret = sendmsg(fds[slot], &d->hdr, draw(thread, 4) ? MSG_DONTWAIT : 0);

	if (ret < 0)
		return ret;
	if ((size_t)ret != d->iov.iov_len)
		failure("%ld of %zu bytes were sent", ret, d->iov.iov_len);
	thread->next_number++;
	totals.sent++;
	return ret;
}

static long do_send(struct thread *thread, unsigned int slot)
{
	union addr to = draw_destination(thread, slot);
	struct datagram d;

	compose(thread, &d, draw(thread, 16) ? &to : NULL);
	return transmit(thread, slot, &d);
}

static long do_send_unmapped(struct thread *thread, unsigned int slot)
{
	union addr to = draw_destination(thread, slot);
	size_t mapped = draw(thread, PAGE);

	if (sendto(fds[slot], unmapped - mapped, mapped + 1 + draw(thread, PAGE),
		   MSG_DONTWAIT, &to.sa, addr_len(&to)) >= 0)
		failure("unmapped memory was sent");
	return -1;
}

/* These pages are still in use when the call returns, so they never change. */
static long do_send_zerocopy(struct thread *thread, unsigned int slot)
{
	union addr to = draw_destination(thread, slot);
	uint32_t cookie = draw(thread, UINT32_MAX);
	struct datagram d;
	int on = 1;

	if (setsockopt(fds[slot], SOL_SOCKET, SO_ZEROCOPY, &on, sizeof(on)))
		return -1;
	datagram_out(&d, &to, zeros, draw(thread, sizeof(zeros)));
	datagram_add(&d, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	return sendmsg(fds[slot], &d.hdr, MSG_ZEROCOPY | MSG_DONTWAIT);
}

static struct rds_get_mr_args draw_region(struct thread *thread,
					  rds_rdma_cookie_t *cookie)
{
	static const uint64_t flags[] = {
		0, 0, 0, 0, 0, 0, RDS_RDMA_USE_ONCE, RDS_RDMA_READ_ONLY,
	};

	return region_args(draw_cell(thread), CELL_BYTES,
			   draw(thread, 16) ? cookie : (void *)unmapped,
			   flags[draw(thread, ARRAY_SIZE(flags))]);
}

static long do_register(struct thread *thread, unsigned int slot)
{
	rds_rdma_cookie_t cookie;
	struct rds_get_mr_args args = draw_region(thread, &cookie);

	if (set_option(slot, RDS_GET_MR, &args, sizeof(args)))
		return -1;
	own_cookies[slot] = cookie;
	return 0;
}

static long do_free(struct thread *thread, unsigned int slot)
{
	return region_free(fds[slot], draw(thread, 4) ? own_cookies[slot] : 0,
			   draw(thread, 2) ? RDS_RDMA_INVALIDATE : 0);
}

static long do_offer(struct thread *thread, unsigned int slot)
{
	union addr to = draw_destination(thread, slot);
	rds_rdma_cookie_t cookie = own_cookies[slot];
	struct rds_get_mr_args args = draw_region(thread, &cookie);
	struct datagram d;

	compose(thread, &d, &to);
	if (draw(thread, 2))
		datagram_add(&d, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	else
		datagram_add(&d, RDS_CMSG_RDMA_DEST, &cookie, sizeof(cookie));
	return transmit(thread, slot, &d);
}

static uint64_t new_token(struct thread *thread)
{
	return (uint64_t)thread->index << 32 | thread->next_token++;
}

static void add_atomic(struct thread *thread, struct datagram *d,
		       rds_rdma_cookie_t cookie, uint64_t flags)
{
	struct rds_atomic_args args = {
		.cookie = cookie,
		.local_addr = (uintptr_t)draw_cell(thread),
		.remote_addr = 8 * draw(thread, CELL_BYTES / 8),
		.cswp = { draw(thread, 2), draw(thread, 2) },
		.flags = flags,
		.user_token = new_token(thread),
	};

	datagram_add(d, draw(thread, 2) ? RDS_CMSG_ATOMIC_FADD : RDS_CMSG_ATOMIC_CSWP,
		     &args, sizeof(args));
}

/* The cookie may be stale, and now and then the range is just outside it. */
static long do_operate(struct thread *thread, unsigned int slot)
{
	uint64_t flags = draw(thread, UINT32_MAX) &
			 (RDS_RDMA_READWRITE | RDS_RDMA_FENCE | RDS_RDMA_NOTIFY_ME |
			  RDS_RDMA_SILENT);
	unsigned int kind = draw(thread, 4);
	struct rds_iovec local[3];
	struct rds_rdma_args args;
	struct offer offer;
	struct datagram d;

	pthread_mutex_lock(&offers_lock);
	offer = offers[slot];
	offers[slot].cookie = 0;
	pthread_mutex_unlock(&offers_lock);
	if (!offer.cookie)
		return 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(local); i++)
		local[i] = vector(draw_cell(thread) + draw(thread, PAGE),
				  1 + draw(thread, PAGE));
	args = rdma_args(offer.cookie, 0, local, 1 + draw(thread, ARRAY_SIZE(local)),
			 flags);
	args.remote_vec.addr = CELL_BYTES - args.remote_vec.bytes + !draw(thread, 32);
	args.user_token = new_token(thread);

	compose(thread, &d, &offer.owner);
	if (kind)
		datagram_add(&d, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	if (kind < 2)
		add_atomic(thread, &d, offer.cookie, flags);
	return transmit(thread, slot, &d);
}

/* Returns whether it was set already. The bitmaps do not wrap. */
static bool mark_seen(unsigned int which, uint32_t thread, uint32_t number)
{
	uint8_t bit = 1 << number % 8;

	if (thread >= MAX_THREADS)
		failure("no thread has the number %u", thread);
	return number < MAX_NUMBERS &&
	       atomic_fetch_or(&seen[which][thread][number / 8], bit) & bit;
}

static void check_datagram(const uint8_t *data, size_t copied, size_t len, bool peek)
{
	struct label label;
	bool own;

	if (copied < sizeof(label))
		return;
	memcpy(&label, data, sizeof(label));
	if (!label.len && len < sizeof(zeros) && !memcmp(data, zeros, copied))
		return;
	if (label.len != len ||
	    memcmp(data + sizeof(label),
		   noise + label.number % NOISE_OFFSETS + sizeof(label),
		   copied - sizeof(label)))
		failure("a datagram of %zu bytes is damaged", len);
	if (peek)
		return;

	own = label.origin == setup.local[0].v4.sin_addr.s_addr;
	if (mark_seen(own ? SEEN_OWN : SEEN_PEER, label.thread, label.number))
		failure("datagram %u of thread %u came twice", label.number, label.thread);
	totals.received++;
	totals.from_peer += !own;
}

static void take_cmsg(struct datagram *d, struct cmsghdr *cmsg, unsigned int slot)
{
	struct rds_rdma_notify status;

	if (cmsg->cmsg_type == RDS_CMSG_RDMA_DEST &&
	    cmsg->cmsg_len == CMSG_LEN(sizeof(rds_rdma_cookie_t))) {
		pthread_mutex_lock(&offers_lock);
		memcpy(&offers[slot].cookie, CMSG_DATA(cmsg), sizeof(rds_rdma_cookie_t));
		offers[slot].owner = d->name;
		pthread_mutex_unlock(&offers_lock);
	} else if (cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS &&
		   cmsg->cmsg_len == CMSG_LEN(sizeof(status))) {
		memcpy(&status, CMSG_DATA(cmsg), sizeof(status));
		if (mark_seen(SEEN_TOKEN, status.user_token >> 32, status.user_token))
			failure("an operation was reported twice");
		totals.operations += status.status == RDS_RDMA_SUCCESS;
	}
}

static long do_receive(struct thread *thread, unsigned int slot)
{
	size_t room = draw(thread, 8) ? MAX_PAYLOAD : draw(thread, 100);
	bool peek = !draw(thread, 8);
	struct datagram d;
	long len;

	datagram_in(&d);
	d.iov = (struct iovec){ draw(thread, 64) ? thread->buffer : unmapped, room };
	if (!draw(thread, 16))
		d.hdr.msg_controllen = draw(thread, 64);
	len = recvmsg(fds[slot], &d.hdr, MSG_TRUNC | (peek ? MSG_PEEK : 0) |
		      (draw(thread, 16) ? MSG_DONTWAIT : 0));
	if (len < 0)
		return len;

	check_datagram(thread->buffer, (size_t)len < room ? (size_t)len : room, len, peek);
	for (struct cmsghdr *c = CMSG_FIRSTHDR(&d.hdr); c; c = CMSG_NXTHDR(&d.hdr, c))
		if (c->cmsg_level == SOL_RDS && !peek)
			take_cmsg(&d, c, slot);
	return len;
}

static long do_cancel(struct thread *thread, unsigned int slot)
{
	union addr to = draw_destination(thread, slot);

	return set_option(slot, RDS_CANCEL_SENT_TO, &to,
			  draw(thread, 2) ? addr_len(&to) : 0);
}

static long do_poll(struct thread *thread, unsigned int slot)
{
	struct pollfd pfd = { fds[slot], draw(thread, 2) ? POLLIN : POLLOUT, 0 };
	int ret = poll(&pfd, 1, draw(thread, 2));

	if (pfd.revents & (POLLHUP | POLLNVAL))
		failure("poll reports %#x", pfd.revents);
	return ret;
}

static long do_option(struct thread *thread, unsigned int slot)
{
	static const struct { int level, name, limit; } options[] = {
		{ SOL_RDS, RDS_RECVERR, 2 },
		{ SOL_RDS, RDS_CONG_MONITOR, 2 },
		{ SOL_RDS, RDS_SNDBUF_PER_DEST, 100000 },
		{ SOL_SOCKET, SO_SNDBUF, 200000 },
		{ SOL_SOCKET, SO_RCVBUF, 100000 },
		{ SOL_SOCKET, SO_TIMESTAMP, 2 },
		{ SOL_SOCKET, SO_TIMESTAMPNS, 2 },
	};
	struct rds_rx_trace_so trace = { draw(thread, 4), { 0, 1, 2 } };
	unsigned int i = draw(thread, ARRAY_SIZE(options) + 2);
	int value;

	if (i == ARRAY_SIZE(options))
		return set_option(slot, SO_RDS_MSG_RXPATH_LATENCY, &trace, sizeof(trace));
	if (i > ARRAY_SIZE(options))
		return fcntl(fds[slot], F_SETOWN, getpid()) ?:
		       fcntl(fds[slot], F_SETFL, draw(thread, 4) ? 0 : O_ASYNC);
	value = draw(thread, options[i].limit);
	return setsockopt(fds[slot], options[i].level, options[i].name, &value,
			  sizeof(value));
}

/* A signal from another thread ends the wait, or else the time does. */
static long do_linger(struct thread *thread, unsigned int slot)
{
	struct linger linger = { 1, draw(thread, 2) };

	return setsockopt(fds[slot], SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
}

static long do_tos(struct thread *thread, unsigned int slot)
{
	uint8_t tos = draw(thread, 2);

	return ioctl(fds[slot], SIOCRDSSETTOS, &tos);
}

static long do_inquire(struct thread *thread, unsigned int slot)
{
	socklen_t len = sizeof(union addr);
	union addr name;
	int bytes = 0;

	if (ioctl(fds[slot], draw(thread, 2) ? SIOCINQ : SIOCOUTQ, &bytes))
		return -1;
	if (bytes < 0)
		failure("a queue holds %d bytes", bytes);
	return draw(thread, 2) ? getsockname(fds[slot], &name.sa, &len) :
				 getpeername(fds[slot], &name.sa, &len);
}

static long do_list(struct thread *thread, unsigned int slot)
{
	socklen_t len = draw(thread, 2) ? MAX_PAYLOAD : draw(thread, 200);

	return getsockopt(fds[slot], SOL_RDS,
			  RDS_INFO_FIRST + draw(thread, RDS_INFO_LAST - RDS_INFO_FIRST + 1),
			  thread->buffer, &len);
}

static long do_signal(struct thread *thread, unsigned int slot)
{
	/* Threads are made in order, so those before this one exist. */
	pthread_kill(thread->index ? setup.threads[draw(thread, thread->index)].id :
				     pthread_self(), SIGUSR2);
	return 0;
}

static long do_reset(struct thread *thread, unsigned int slot)
{
	link_reset(&setup.local[0], NULL, 0);
	return 0;
}

#define SEND_OR(...) \
	{ ENOTCONN, EOPNOTSUPP, ENETUNREACH, EMSGSIZE, ENOBUFS, EAGAIN, ETIMEDOUT, \
	  EINTR, __VA_ARGS__ }

const struct call calls[] = {
	{ "send", 1200, do_send, SEND_OR() },
	{ "receive", 2400, do_receive, { EAGAIN, ETIMEDOUT, EINTR, EFAULT } },
	{ "offer", 200, do_offer, SEND_OR(EINVAL, EFAULT) },
	{ "operate", 400, do_operate, SEND_OR() },
	{ "send unmapped", 20, do_send_unmapped,
	  { ENOTCONN, EOPNOTSUPP, ENETUNREACH, EMSGSIZE, EFAULT } },
	{ "send zero-copy", 40, do_send_zerocopy, SEND_OR(EINVAL) },
	{ "register", 30, do_register, { ENOTCONN, EOPNOTSUPP, EFAULT } },
	{ "free", 30, do_free, { EINVAL } },
	{ "poll", 100, do_poll, { EINTR } },
	{ "option", 100, do_option, {} },
	{ "inquire", 50, do_inquire, { ENOTCONN } },
	{ "list", 20, do_list, { ENOSPC, ENOPROTOOPT } },
	{ "cancel", 20, do_cancel, { ENOTCONN } },
	{ "connect", 20, do_connect, {} },
	{ "bind", 100, do_bind, { EINVAL, EADDRINUSE } },
	{ "tos", 50, do_tos, { EINVAL, ENOTTY } },
	{ "signal", 50, do_signal, {} },
	{ "replace", 12, do_replace, { EINVAL, EADDRINUSE } },
	{ "linger", 2, do_linger, {} },
	{ "reset", 1, do_reset, {} },
	{}
};

void calls_begin(void)
{
	fill_random(noise, sizeof(noise), setup.seed);
	seen = xzalloc(NR_SEEN * sizeof(*seen));
	arena = pages_alloc(ARENA_BYTES);
	memset(arena, GUARD, ARENA_BYTES);
	unmapped = pages_alloc(getpagesize() + MAX_PAYLOAD) + getpagesize();
	if (mprotect(unmapped, MAX_PAYLOAD, PROT_NONE))
		err(EXIT_FAILURE, "mprotect");

	for (unsigned int slot = 0; slot < NR_SLOTS; slot++) {
		fds[slot] = new_socket();
		if (do_bind(NULL, slot))
			err(EXIT_FAILURE, "bind");
	}
}

void calls_end(void)
{
	for (unsigned int slot = 0; slot < NR_SLOTS; slot++)
		close(fds[slot]);
	for (size_t i = 0; i < ARENA_BYTES; i++)
		if (i % (CELL_BYTES + GUARD_BYTES) >= CELL_BYTES && arena[i] != GUARD)
			failure("byte %zu was written, outside every region", i);
}
