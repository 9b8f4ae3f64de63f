// SPDX-License-Identifier: GPL-2.0
/* One end of a checked stream of datagrams, in both directions at once.
 *
 * A datagram starts with as much of its number as fits. Its size and its other
 * bytes follow from that number and the sender's port, so the receiver knows
 * exactly what must come next and compares every byte: stronger than a
 * checksum, and cheaper under emulation.
 *
 * A trailer says how many datagrams there were. Closing a socket cancels what
 * the peer has not acknowledged, so after the trailer the sender pings: the
 * pong shows that the peer's kernel has everything that went before.
 */
#include <endian.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "util.h"

#define TRAILER_MAGIC	0xe0f0e0f0e0f0e0f0ULL
#define NOISE_OFFSETS	(1024U * 1024)
#define TICK_MS		100
#define REPORT_MS	500
#define REPING_MS	500
#define FAULT_AT	5

static const char usage[] =
	"usage: rds_stream [OPTION...] LOCAL PEER\n"
	"  -p PORT       first local port (4000)\n"
	"  -P PORT       the peer's first port (4000)\n"
	"  -k SOCKETS    sockets, on consecutive ports (1)\n"
	"  -n COUNT      datagrams from each; by default, until SIGUSR1 or the\n"
	"                end of the peer's stream\n"
	"  -m BYTES      largest of the mixed sizes (1048576)\n"
	"  -s BYTES      one fixed size instead\n"
	"  -g MS         wait so long after each datagram (0)\n"
	"  -d ADDRESS    first fill each socket with datagrams for this dead peer\n"
	"  -q TOS        type of service\n"
	"  -T TRANSPORT  rdma, tcp or any ($RDS_TRANSPORT)\n"
	"  -w            send only once the peer has; for the end that starts first\n"
	"  -x FAULT      drop, repeat, swap, flip or cut one datagram, on purpose\n"
	"Both ends need the same -k, -m and -s.";

struct trailer {
	uint64_t magic;
	uint64_t count;
};

/* One socket, with a thread for each direction. */
struct flow {
	int fd;
	unsigned int index;
	uint16_t port;
	union addr peer;
	sem_t heard;
	atomic_bool peer_ended;
	atomic_bool ponged;
	atomic_ullong last_heard_ms;
};

static struct {
	uint16_t port, peer_port;
	unsigned int sockets, gap_ms;
	uint64_t count;
	size_t size;
	bool fixed, wait;
	uint8_t tos;
	const char *fault, *dead;
} opt = {
	.port = 4000,
	.peer_port = 4000,
	.sockets = 1,
	.count = UINT64_MAX,
	.size = RDS_MAX_DATAGRAM,
	.fault = "",
};

static atomic_ullong total_sent, total_received, total_bytes, longest_stall_ms;
static atomic_uint threads_running;
static atomic_bool stopping;
static uint64_t noise[(NOISE_OFFSETS + RDS_MAX_DATAGRAM) / sizeof(uint64_t)];

static uint64_t mix(uint64_t x)
{
	x = (x + 1) * 0x9e3779b97f4a7c15ULL;
	x = (x ^ x >> 32) * 0xd6e8feb86659fd93ULL;
	return x ^ x >> 32;
}

static size_t datagram_size(const struct flow *flow, uint64_t seq)
{
	/* Around the 48-byte header, a fragment and its multiples. */
	static const size_t edges[] = {
		0, 1, 7, 8, 9, 0, 0, 47, 48, 49, 4047, 4048, 4049, 4095, 4096,
		4097, 8191, 8192, 8193, 16384, 16385, RDS_MAX_DATAGRAM,
	};
	uint64_t dice = mix(seq << 16 | flow->index);
	size_t size, limit;

	if (opt.fixed)
		return opt.size;
	if (!flow->index && seq < ARRAY_SIZE(edges)) {
		size = edges[seq];
		return size < opt.size ? size : opt.size;
	}

	/* Mostly small, or the few large ones would take all the time. */
	if (dice % 256 == 0)
		limit = RDS_MAX_DATAGRAM;
	else if (dice % 8 == 0)
		limit = 32768;
	else
		limit = 16 << (dice % 8);
	return (dice >> 16) % ((limit < opt.size ? limit : opt.size) + 1);
}

/* Fill @iov with datagram @seq of the socket at @port. @number backs it. */
static void describe(const struct flow *flow, uint16_t port, uint64_t seq,
		     uint64_t *number, struct iovec iov[2])
{
	size_t size = datagram_size(flow, seq);

	*number = htole64(seq);
	iov[0].iov_base = number;
	iov[0].iov_len = size < sizeof(*number) ? size : sizeof(*number);
	iov[1].iov_base = (char *)noise + mix(seq << 16 | port) % NOISE_OFFSETS;
	iov[1].iov_len = size - iov[0].iov_len;
}

static void send_to(struct flow *flow, union addr *to, struct iovec *iov, int n)
{
	struct msghdr msg = {
		.msg_name = to,
		.msg_namelen = addr_len(to),
		.msg_iov = iov,
		.msg_iovlen = n,
	};
	ssize_t sent = sendmsg(flow->fd, &msg, 0);
	size_t size = 0;

	while (n--)
		size += iov[n].iov_len;
	if (sent < 0)
		err(EXIT_FAILURE, "port %u: send of %zu bytes", flow->port, size);
	if ((size_t)sent != size)
		errx(EXIT_FAILURE, "port %u: sent %zd of %zu bytes", flow->port,
		     sent, size);
}

static void send_datagram(struct flow *flow, uint64_t seq)
{
	struct iovec iov[2];
	uint64_t number;

	describe(flow, flow->port, seq, &number, iov);
	send_to(flow, &flow->peer, iov, 2);
}

static void send_damaged(struct flow *flow, uint64_t seq, bool cut)
{
	struct iovec iov[3];
	uint64_t number;
	char last;

	describe(flow, flow->port, seq, &number, iov);
	if (!iov[1].iov_len)
		errx(EXIT_USAGE, "this fault needs a larger -s");
	last = ((char *)iov[1].iov_base)[--iov[1].iov_len] ^ 1;
	iov[2] = (struct iovec){ &last, 1 };
	send_to(flow, &flow->peer, iov, cut ? 2 : 3);
}

/* Send in place of datagram @seq. Returns the last number used up. */
static uint64_t send_fault(struct flow *flow, uint64_t seq)
{
	if (!strcmp(opt.fault, "repeat")) {
		send_datagram(flow, seq);
		send_datagram(flow, seq);
	} else if (!strcmp(opt.fault, "swap")) {
		send_datagram(flow, seq + 1);
		send_datagram(flow, seq++);
	} else if (!strcmp(opt.fault, "flip") || !strcmp(opt.fault, "cut")) {
		send_damaged(flow, seq, !strcmp(opt.fault, "cut"));
	} else if (strcmp(opt.fault, "drop")) {
		errx(EXIT_USAGE, "unknown fault: %s", opt.fault);
	}
	return seq;
}

static void send_trailer(struct flow *flow, uint64_t count)
{
	struct trailer trailer = { htole64(TRAILER_MAGIC), htole64(count) };
	struct iovec iov = { &trailer, sizeof(trailer) };
	union addr ping = addr_with_port(&flow->peer, 0);

	send_to(flow, &flow->peer, &iov, 1);

	/* A pong is not owed: none is sent while our port is congested. */
	for (int ms = 0; !flow->ponged; ms += TICK_MS) {
		if (ms % REPING_MS == 0)
			send_to(flow, &ping, NULL, 0);
		usleep(TICK_MS * 1000);
	}
}

static void *sender(void *arg)
{
	struct flow *flow = arg;
	uint64_t seq;

	if (opt.wait)
		sem_wait(&flow->heard);
	for (seq = 0; seq < opt.count && !stopping; seq++) {
		if (opt.count == UINT64_MAX && flow->peer_ended)
			break;
		if (seq == FAULT_AT && *opt.fault)
			seq = send_fault(flow, seq);
		else
			send_datagram(flow, seq);
		total_sent++;
		if (opt.gap_ms)
			usleep(opt.gap_ms * 1000);
	}
	send_trailer(flow, seq);
	threads_running--;
	return NULL;
}

static void mismatch(const struct flow *flow, uint64_t seq, const char *what,
		     uint64_t value)
{
	errx(EXIT_FAILURE, "port %u, datagram %llu: %s %llu", flow->port,
	     (unsigned long long)seq, what, (unsigned long long)value);
}

static void check_datagram(const struct flow *flow, uint64_t seq,
			   const char *data, size_t size)
{
	struct iovec iov[2];
	uint64_t number;

	if (size >= sizeof(number)) {
		memcpy(&number, data, sizeof(number));
		number = le64toh(number);
		if (number < seq)
			mismatch(flow, seq, "duplicate: got number", number);
		if (number > seq)
			mismatch(flow, seq, "lost or reordered: got number", number);
	}

	describe(flow, addr_port(&flow->peer), seq, &number, iov);
	if (size != iov[0].iov_len + iov[1].iov_len)
		mismatch(flow, seq, "wrong size:", size);
	if (memcmp(data, iov[0].iov_base, iov[0].iov_len) ||
	    memcmp(data + iov[0].iov_len, iov[1].iov_base, iov[1].iov_len))
		mismatch(flow, seq, "corrupt: size", size);
}

static bool check_trailer(const struct flow *flow, uint64_t seq,
			  const void *data, size_t size)
{
	const struct trailer *trailer = data;

	if (size != sizeof(*trailer) || le64toh(trailer->magic) != TRAILER_MAGIC)
		return false;
	if (le64toh(trailer->count) != seq)
		mismatch(flow, seq, "wrong total: the peer sent",
			 le64toh(trailer->count));
	return true;
}

static void note_arrival(struct flow *flow)
{
	unsigned long long now = now_ms(), longest = longest_stall_ms;
	unsigned long long before = atomic_exchange(&flow->last_heard_ms, now);

	if (!before) {
		sem_post(&flow->heard);
		return;
	}
	while (now - before > longest &&
	       !atomic_compare_exchange_weak(&longest_stall_ms, &longest,
					     now - before))
		;
}

static void *receiver(void *arg)
{
	struct flow *flow = arg;
	union addr pong = addr_with_port(&flow->peer, 0);
	char *data = xzalloc(RDS_MAX_DATAGRAM);
	uint64_t seq = 0;

	while (!flow->peer_ended || !flow->ponged) {
		union addr from = {};
		socklen_t len = sizeof(from);
		ssize_t size;

		size = recvfrom(flow->fd, data, RDS_MAX_DATAGRAM, MSG_TRUNC,
				&from.sa, &len);
		if (size < 0)
			err(EXIT_FAILURE, "port %u: receive", flow->port);
		if (addr_equal(&from, &pong)) {
			flow->ponged = true;
			continue;
		}
		if (!addr_equal(&from, &flow->peer))
			mismatch(flow, seq, "wrong sender: port", addr_port(&from));
		if (flow->peer_ended)
			mismatch(flow, seq, "after the trailer: size", size);

		note_arrival(flow);
		if (check_trailer(flow, seq, data, size)) {
			flow->peer_ended = true;
			continue;
		}
		check_datagram(flow, seq++, data, size);
		total_bytes += size;
		total_received++;
	}
	free(data);
	threads_running--;
	return NULL;
}

static void report(const char *what)
{
	printf("%s sent=%llu received=%llu bytes=%llu stall_ms=%llu\n", what,
	       total_sent, total_received, total_bytes, longest_stall_ms);
}

/* One socket must not be able to hide behind the progress of the others. */
static void check_patience(struct flow *flows, uint64_t start)
{
	for (struct flow *flow = flows; flow < flows + opt.sockets; flow++) {
		uint64_t last = flow->last_heard_ms ?: start;

		if (flow->peer_ended && flow->ponged)
			continue;
		if (now_ms() - last > (uint64_t)patience_ms()) {
			report("stuck");
			errx(EXIT_FAILURE, "port %u: no %s for %d s", flow->port,
			     flow->peer_ended ? "pong" : "datagram",
			     patience_ms() / 1000);
		}
	}
}

static void supervise(struct flow *flows, const sigset_t *stop)
{
	const struct timespec tick = { .tv_nsec = TICK_MS * 1000000 };
	uint64_t start = now_ms(), reported_at = start, reported = 0;

	while (threads_running) {
		if (sigtimedwait(stop, NULL, &tick) > 0)
			stopping = true;
		if (total_received != reported &&
		    now_ms() - reported_at >= REPORT_MS) {
			reported = total_received;
			reported_at = now_ms();
			report("progress");
		}
		check_patience(flows, start);
	}
	report("done");
}

static void parse_options(int argc, char **argv)
{
	int c;

	while ((c = getopt(argc, argv, "p:P:k:n:m:s:g:d:q:T:wx:")) != -1) {
		switch (c) {
		case 'p':
			opt.port = parse_number(optarg, UINT16_MAX);
			break;
		case 'P':
			opt.peer_port = parse_number(optarg, UINT16_MAX);
			break;
		case 'k':
			opt.sockets = parse_number(optarg, 1024);
			break;
		case 'n':
			opt.count = parse_number(optarg, UINT32_MAX);
			break;
		case 'm':
		case 's':
			opt.size = parse_number(optarg, RDS_MAX_DATAGRAM);
			opt.fixed = c == 's';
			break;
		case 'g':
			opt.gap_ms = parse_number(optarg, 60000);
			break;
		case 'd':
			opt.dead = optarg;
			break;
		case 'q':
			opt.tos = parse_number(optarg, UINT8_MAX);
			break;
		case 'T':
			setenv("RDS_TRANSPORT", optarg, 1);
			break;
		case 'w':
			opt.wait = true;
			break;
		case 'x':
			opt.fault = optarg;
			break;
		default:
			errx(EXIT_USAGE, "%s", usage);
		}
	}
	if (argc - optind != 2 || !opt.sockets || !opt.port || !opt.peer_port)
		errx(EXIT_USAGE, "%s", usage);
}

static void fill_for_dead_peer(struct flow *flow)
{
	union addr dead = addr_parse(opt.dead, flow->port);

	for (int n = 0; n < 1024; n++)
		if (sendto(flow->fd, noise, 8192, MSG_DONTWAIT, &dead.sa, addr_len(&dead)) < 0)
			break;
	if (sendto(flow->fd, noise, 8192, MSG_DONTWAIT, &dead.sa, addr_len(&dead)) >= 0 ||
	    errno != EAGAIN)
		err(EXIT_FAILURE, "port %u: no EAGAIN for the dead peer", flow->port);
}

static void flow_open(struct flow *flow, unsigned int index,
		      const char *local_name, const char *peer_name)
{
	union addr local = addr_parse(local_name, opt.port + index);

	flow->index = index;
	flow->port = addr_port(&local);
	flow->peer = addr_parse(peer_name, opt.peer_port + index);
	flow->fd = rds_open(&local);
	sem_init(&flow->heard, 0, 0);
	/* The send buffer limits the size of a datagram. */
	if (opt.size > 65536)
		rds_set_sndbuf(flow->fd, opt.size);
	if (opt.tos)
		rds_set_tos(flow->fd, opt.tos);
	if (opt.dead)
		fill_for_dead_peer(flow);
}

int main(int argc, char **argv)
{
	struct flow *flows;
	sigset_t stop;

	parse_options(argc, argv);
	setlinebuf(stdout);
	/* The script that drives us may have to share one CPU with us. */
	setpriority(PRIO_PROCESS, 0, 10);
	sigemptyset(&stop);
	sigaddset(&stop, SIGUSR1);
	sigprocmask(SIG_BLOCK, &stop, NULL);
	for (size_t i = 0; i < ARRAY_SIZE(noise); i++)
		noise[i] = htole64(mix(i));

	flows = xzalloc(opt.sockets * sizeof(*flows));
	for (unsigned int i = 0; i < opt.sockets; i++)
		flow_open(&flows[i], i, argv[optind], argv[optind + 1]);
	puts("ready");

	threads_running = 2 * opt.sockets;
	for (unsigned int i = 0; i < opt.sockets; i++) {
		start_thread(receiver, &flows[i]);
		start_thread(sender, &flows[i]);
	}
	supervise(flows, &stop);
	return EXIT_SUCCESS;
}
