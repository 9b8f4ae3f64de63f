// SPDX-License-Identifier: GPL-2.0
/* Sockets, addresses and threads for the cases of rds_abi. */
#include <fcntl.h>
#include <sched.h>
#include <signal.h>

#include "abi.h"

union addr own4, peer4, own6, peer6, own_ll, peer_ll, lo4, lo6;
union addr absent4, other_absent4, absent6;
uint8_t payload[RDS_MAX_DATAGRAM + 1];

static union addr addr_from_env(const char *name)
{
	if (!getenv(name))
		errx(EXIT_USAGE, "%s is not set", name);
	return addr_parse(getenv(name), 0);
}

void addresses_init(void)
{
	own4 = addr_from_env("OWN4");
	peer4 = addr_from_env("PEER4");
	own6 = addr_from_env("OWN6");
	peer6 = addr_from_env("PEER6");
	own_ll = addr_from_env("OWN_LL");
	peer_ll = addr_from_env("PEER_LL");
	absent4 = addr_from_env("ABSENT4");
	other_absent4 = addr_from_env("OTHER_ABSENT4");
	absent6 = addr_from_env("ABSENT6");
	lo4 = addr_parse("127.0.0.1", 0);
	lo6 = addr_parse("::1", 0);
	fill_random(payload, sizeof(payload), 1);
	if (over_tcp)
		network_create();
}

union addr mapped(const union addr *v4)
{
	union addr addr = { .v6.sin6_family = AF_INET6 };

	addr.v6.sin6_port = v4->v4.sin_port;
	addr.v6.sin6_addr.s6_addr16[5] = 0xffff;
	addr.v6.sin6_addr.s6_addr32[3] = v4->v4.sin_addr.s_addr;
	return addr;
}

struct in6_addr wide(const union addr *addr)
{
	return addr->sa.sa_family == AF_INET ? mapped(addr).v6.sin6_addr : addr->v6.sin6_addr;
}

/* What it has queued goes with it, so that the next case finds none of that. */
int unbound(void)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	ASSERT_GE(fd, 0);
	rds_set_linger(fd, 0);
	return fd;
}

int preset(int transport)
{
	int fd = unbound();

	set_int_option(fd, SOL_RDS, SO_RDS_TRANSPORT, transport);
	return fd;
}

int try_bind(int fd, union addr local)
{
	return bind(fd, &local.sa, addr_len(&local));
}

int try_connect(int fd, union addr peer)
{
	return connect(fd, &peer.sa, addr_len(&peer));
}

int bound(const union addr *local)
{
	int fd = AT(local, unbound());

	ASSERT_EQ(try_bind(fd, *local), 0);
	return fd;
}

int bound_cold(void)
{
	union addr local = over_tcp ? unused_address() : own4;
	int fd = bound(&local);

	if (!over_tcp)
		rds_set_tos(fd, unused_tos());
	return fd;
}

union addr name_of(int fd)
{
	socklen_t len = sizeof(union addr);
	union addr name = {};

	ASSERT_EQ(getsockname(fd, &name.sa, &len), 0);
	return name;
}

/* Compares every byte, the padding too. */
bool name_is(const union addr *name, socklen_t len, const union addr *want)
{
	return len == addr_len(want) && !memcmp(name, want, len);
}

int try_option(int fd, int name, int value)
{
	return setsockopt(fd, SOL_RDS, name, &value, sizeof(value));
}

int get_option(int fd, int level, int name)
{
	int value[2] = {};
	socklen_t len = sizeof(value);

	EXPECT_ERRNO(getsockopt(fd, level, name, value, &len), 0);
	EXPECT_EQ(len, sizeof(int));
	return value[0];
}

int get_ioctl(int fd, unsigned long request)
{
	int value;

	return ioctl(fd, request, &value) ?: value;
}

void set_send_timeout(int fd, int ms)
{
	struct timeval limit = { ms / 1000, ms % 1000 * 1000 };

	EXPECT_ERRNO(setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)), 0);
}

int cancel(int fd, const union addr *to)
{
	return setsockopt(fd, SOL_RDS, RDS_CANCEL_SENT_TO, to, addr_len(to));
}

ssize_t send_to(int fd, const union addr *to, size_t len, int flags)
{
	return sendto(fd, payload, len, flags, to ? &to->sa : NULL,
		      to ? addr_len(to) : 0);
}

ssize_t send_cmsg(int fd, const union addr *to, size_t len, int type,
		  const void *data, size_t size)
{
	struct datagram d;

	datagram_out(&d, to, payload, len);
	datagram_add(&d, type, data, size);
	return sendmsg(fd, &d.hdr, 0);
}

ssize_t post(int fd, const union addr *to, size_t len)
{
	return send_to(fd, to, len, MSG_DONTWAIT);
}

ssize_t send_zerocopy(int fd, const union addr *to, const void *data, size_t len,
		      uint32_t cookie)
{
	struct datagram d;

	datagram_out(&d, to, data, len);
	datagram_add(&d, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	return sendmsg(fd, &d.hdr, MSG_ZEROCOPY | MSG_DONTWAIT);
}

ssize_t take(int fd, int flags)
{
	return recv(fd, NULL, 0, flags | MSG_TRUNC);
}

int events(int fd)
{
	struct pollfd wanted = {
		.fd = fd,
		.events = POLLIN | POLLRDNORM | POLLRDBAND | POLLPRI | POLLOUT |
			  POLLWRNORM | POLLWRBAND,
	};

	EXPECT_ERRNO(poll(&wanted, 1, 0), 0);
	return wanted.revents;
}

/* POLLWRBAND marks news about congestion, after which nothing need be there. */
void await_readable(int fd)
{
	AWAIT((events(fd) & (POLLIN | POLLWRBAND)) == POLLIN);
}

static int socket_holding(int bytes)
{
	union addr to = addr_with_port(&absent4, 9);
	int fd = bound(&own4);

	rds_set_sndbuf(fd, bytes);
	EXPECT_EQ(post(fd, &to, bytes), bytes);
	rds_set_sndbuf(fd, 4096);
	return fd;
}

int full_socket(void)
{
	return socket_holding(4096);
}

int jammed_socket(void)
{
	return socket_holding(8 * 4096);
}

static int bound_with_tos(const union addr *local, uint8_t tos)
{
	union addr any_port = addr_with_port(local, 0);
	int fd = bound(&any_port);

	if (tos)
		rds_set_tos(fd, tos);
	return fd;
}

static void ping(int fd, const union addr *host)
{
	union addr to = addr_with_port(host, 0);

	EXPECT_EQ(send_to(fd, &to, 0, 0), 0);
	EXPECT_EQ(take(fd, 0), 0);
}

/* Another socket's ping overtakes what waits its turn; over TCP, other lanes too. */
void pair_settle(const struct pair *p)
{
	int fd = over_tcp ? dup(p->tx) : bound_with_tos(&p->from, p->tos);

	AWAIT(over_tcp || !count_messages(RDS6_INFO_SEND_MESSAGES, &p->from));
	ping(fd, &p->to);
	close(fd);
}

struct pair pair_open(const union addr *from, const union addr *to, uint8_t tos)
{
	struct pair p = {
		.tx = bound_with_tos(from, tos),
		.rx = bound_with_tos(to, tos),
		.tos = tos,
	};

	p.from = name_of(p.tx);
	p.to = name_of(p.rx);
	pair_settle(&p);
	return p;
}

bool serves(void)
{
	return !mainline("served") && lends_pages();
}

struct pair pair_wire(void)
{
	return pair_open(&own4, &peer4, 0);
}

struct pair pair_loop(void)
{
	return pair_open(&lo4, &lo4, 0);
}

struct pair pair_private(void)
{
	return pair_open(&own4, &peer4, unused_tos());
}

uint8_t unused_tos(void)
{
	struct rds_info_connection *list;
	bool used[UINT8_MAX + 1] = {};
	int tos = UINT8_MAX;
	size_t count;

	list = rds_get_info(RDS_INFO_CONNECTIONS, sizeof(*list), &count);
	while (count--)
		used[list[count].tos] = true;
	free(list);
	while (tos && used[tos])
		tos--;
	ASSERT_TRUE(tos);
	return tos;
}

bool pair_congested(const struct pair *p)
{
	int fd = bound_with_tos(&p->from, p->tos);
	bool refused = send_to(fd, &p->to, 0, MSG_DONTWAIT);

	EXPECT_TRUE(!refused || errno == ENOBUFS);
	if (!refused)
		ping(fd, &p->to);
	close(fd);
	return refused;
}

void pair_congest(const struct pair *p)
{
	rds_set_rcvbuf(p->rx, CONGESTED_RCV);
	EXPECT_EQ(send_to(p->tx, &p->to, CONGESTED_RCV + 1, 0), CONGESTED_RCV + 1);
	pair_settle(p);
	AWAIT(pair_congested(p));
}

void cancel_write(int fd, uint64_t token, uint64_t flags)
{
	union addr to = addr_with_port(&absent4, 7);
	struct rds_iovec local = vector(payload, 8);
	struct rds_rdma_args args = rdma_args(1, 0, &local, 1, RDS_RDMA_READWRITE | flags);

	args.user_token = token;
	EXPECT_EQ(send_cmsg(fd, &to, 0, RDS_CMSG_RDMA_ARGS, &args, sizeof(args)), 0);
	EXPECT_ERRNO(cancel(fd, &to), 0);
}

void raise_notice(int fd)
{
	union addr to = addr_with_port(&absent4, 7);

	if (!over_tcp) {
		cancel_write(fd, 1, RDS_RDMA_NOTIFY_ME);
		return;
	}
	set_int_option(fd, SOL_SOCKET, SO_ZEROCOPY, 1);
	EXPECT_EQ(send_zerocopy(fd, &to, payload, 1, 1), 1);
	EXPECT_ERRNO(cancel(fd, &to), 0);
}

int take_status(int fd, uint64_t token)
{
	struct rds_rdma_notify *note;
	struct datagram d;

	EXPECT_EQ(datagram_receive(fd, &d, 0), 0);
	note = datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(*note));
	ASSERT_NE(note, NULL);
	EXPECT_EQ(datagram_count_cmsgs(&d), 1);
	EXPECT_EQ(d.hdr.msg_namelen, 0);
	EXPECT_EQ(note->user_token, token);
	EXPECT_TRUE(all_bytes(&note->status + 1, sizeof(*note) - 12, 0));
	return note->status;
}

rds_rdma_cookie_t pair_map(const struct pair *p, void *start, size_t len,
			   uint64_t flags)
{
	rds_rdma_cookie_t cookie = 0, *passed;
	struct rds_get_mr_args args = region_args(start, len, &cookie, flags);
	struct datagram d;

	ASSERT_EQ(send_cmsg(p->rx, &p->from, 1, RDS_CMSG_RDMA_MAP, &args,
			    sizeof(args)), 1);
	EXPECT_EQ(datagram_receive(p->tx, &d, 0), 1);
	passed = datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(*passed));
	ASSERT_TRUE(passed && *passed == cookie);
	return cookie;
}

int pair_transfer(const struct pair *p, rds_rdma_cookie_t cookie,
		  uint64_t offset, void *local, size_t len, uint64_t flags)
{
	struct rds_iovec vec = vector(local, len);
	struct rds_rdma_args args = rdma_args(cookie, offset, &vec, 1,
					      flags | RDS_RDMA_NOTIFY_ME);

	args.user_token = 0xfedcba9876543210;
	ASSERT_EQ(send_cmsg(p->tx, &p->to, 0, RDS_CMSG_RDMA_ARGS, &args,
			    sizeof(args)), 0);
	return take_status(p->tx, args.user_token);
}

int bound_tcp(const union addr *local)
{
	int fd = preset(RDS_TRANS_TCP);

	ASSERT_EQ(try_bind(fd, *local), 0);
	return fd;
}

/* The third page keeps the hole too small for anything but a single page. */
void *page_before_hole(void)
{
	void *start = pages_alloc(3 * PAGE);

	EXPECT_ERRNO(munmap(start + PAGE, PAGE), 0);
	return start;
}

void *read_only_page(void)
{
	void *page = pages_alloc(PAGE);

	memcpy(page, payload, PAGE);
	EXPECT_ERRNO(mprotect(page, PAGE, PROT_READ), 0);
	return page;
}

bool all_bytes(const void *start, size_t len, uint8_t value)
{
	for (const uint8_t *byte = start; len--; byte++)
		if (*byte != value)
			return false;
	return true;
}

struct action {
	void (*run)(void *arg);
	void *arg;
	bool interrupt;
};

static int signals_handled, actions_running;

static void count_signal(int signal)
{
	__atomic_add_fetch(&signals_handled, signal == SIGUSR1, __ATOMIC_SEQ_CST);
}

static bool main_thread_sleeps(void)
{
	int fd = open("/proc/self/stat", O_RDONLY);
	char text[128] = "";

	ASSERT_TRUE(read(fd, text, sizeof(text) - 1) > 0);
	close(fd);
	return strstr(text, ") S ");
}

static void *act(void *arg)
{
	int before = __atomic_load_n(&signals_handled, __ATOMIC_SEQ_CST);
	struct action *action = arg;

	AWAIT(main_thread_sleeps());
	if (action->interrupt)
		tgkill(getpid(), getpid(), SIGUSR1);
	if (action->interrupt && action->run)
		AWAIT(__atomic_load_n(&signals_handled, __ATOMIC_SEQ_CST) > before &&
		      main_thread_sleeps());
	if (action->run)
		action->run(action->arg);
	free(action);
	__atomic_sub_fetch(&actions_running, 1, __ATOMIC_SEQ_CST);
	return NULL;
}

static void start_action(void (*run)(void *), void *arg, bool interrupt)
{
	struct action *action = xzalloc(sizeof(*action));
	struct sigaction handler = {
		.sa_handler = count_signal,
		.sa_flags = run ? SA_RESTART : 0,
	};

	sigaction(SIGUSR1, &handler, NULL);
	*action = (struct action){ run, arg, interrupt };
	__atomic_add_fetch(&actions_running, 1, __ATOMIC_SEQ_CST);
	start_thread(act, action);
}

void await_actions(void)
{
	AWAIT(!__atomic_load_n(&actions_running, __ATOMIC_SEQ_CST));
}

void when_asleep(void (*run)(void *), void *arg)
{
	start_action(run, arg, false);
}

void interrupt_when_asleep(void)
{
	start_action(NULL, NULL, true);
}

void restart_when_asleep(void (*run)(void *), void *arg)
{
	start_action(run, arg, true);
}

void drop_privileges(void)
{
	ASSERT_EQ(setresuid(NOBODY, NOBODY, NOBODY), 0);
}

int count_messages(int query, const union addr *local)
{
	struct in6_addr addr = wide(local);
	struct rds6_info_message *list;
	int found = 0;
	size_t count;

	list = AT(local, rds_get_info(query, sizeof(*list), &count));
	while (count--)
		found += !memcmp(&list[count].laddr, &addr, sizeof(addr)) &&
			 list[count].lport == local->v4.sin_port;
	free(list);
	return found;
}

int count_connections(const union addr *local)
{
	struct rds_info_connection *list;
	int found = 0;
	size_t count;

	list = rds_get_info(RDS_INFO_CONNECTIONS, sizeof(*list), &count);
	while (count--)
		found += list[count].laddr == local->v4.sin_addr.s_addr;
	free(list);
	return found;
}

int count_streams(const union addr *local, const union addr *peer)
{
	struct in6_addr from = wide(local), to = wide(peer);
	struct rds6_info_tcp_socket *list;
	int found = 0;
	size_t count;

	list = rds_get_info(RDS6_INFO_TCP_SOCKETS, sizeof(*list), &count);
	while (count--)
		found += !memcmp(&list[count].local_addr, &from, sizeof(from)) &&
			 !memcmp(&list[count].peer_addr, &to, sizeof(to));
	free(list);
	return found;
}

uint64_t counter_total(const char *name)
{
	if (!over_tcp || mainline("netns-counters"))
		return counter_read(name);
	return counter_read(name) + AT(&peer4, counter_read(name));
}
