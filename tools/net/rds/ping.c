// SPDX-License-Identifier: GPL-2.0
/* rdsctl ping: datagrams to port 0, which the peer's kernel answers. */

#include <inttypes.h>
#include <signal.h>
#include <unistd.h>

#include "path.h"

struct ping {
	struct path path;
	uint64_t count;
	size_t size;
	unsigned int interval_ms;
	unsigned int timeout_ms;

	int fd;
	char *peer;
	uint64_t sent;
	uint64_t received;
	double min_us;
	double max_us;
	double sum_us;
};

static volatile sig_atomic_t stopping;

static void stop(int signal)
{
	stopping = signal;
}

static void stop_on(int signal)
{
	struct sigaction action = { .sa_handler = stop };

	sigaddset(&action.sa_mask, signal);
	sigprocmask(SIG_BLOCK, &action.sa_mask, NULL);
	sigaction(signal, &action, NULL);
}

static void parse(struct ping *ping, int argc, char **argv)
{
	int option;

	while ((option = next_option(argc, argv, "c:i:s:W:" PATH_OPTIONS)) != -1) {
		if (option == 'c')
			ping->count = parse_number("-c", optarg, 1, UINT32_MAX);
		else if (option == 'i')
			ping->interval_ms = parse_seconds("-i", optarg);
		else if (option == 's')
			ping->size = parse_size("-s", optarg, 0, MAX_SIZE);
		else if (option == 'W')
			ping->timeout_ms = parse_seconds("-W", optarg);
		else
			path_option(&ping->path, option);
	}
	if (path_set_peer(&ping->path, argc, argv))
		usage_error("a ping goes to the peer's kernel; \"rdsctl doctor\" takes a port");
}

static void answered(struct ping *ping, double us)
{
	if (!ping->received++ || us < ping->min_us)
		ping->min_us = us;
	if (us > ping->max_us)
		ping->max_us = us;
	ping->sum_us += us;
	if (!options.json)
		printf("reply from %s: seq=%" PRIu64 " time=%.3f ms\n", ping->peer,
		       ping->sent, us / 1000);
}

/* A pong names no ping, so a late one must find its port gone. */
static void unanswered(struct ping *ping)
{
	int old = ping->fd;

	ping->fd = path_open(&ping->path);
	close(old);
	if (!options.json)
		printf("no reply from %s: seq=%" PRIu64 "\n", ping->peer, ping->sent);
}

static void ping_once(struct ping *ping)
{
	uint64_t start = now_ns(), spent_ms;

	if (!ping_send(ping->fd, &ping->path, ping->size))
		send_failed(&ping->path, ping->size);
	ping->sent++;
	if (ping_wait(ping->fd, ping->timeout_ms, NULL))
		answered(ping, (now_ns() - start) / 1e3);
	else if (!stopping)
		unanswered(ping);
	flush_output();

	spent_ms = (now_ns() - start) / 1000000;
	if (!stopping && ping->sent != ping->count && spent_ms < ping->interval_ms)
		poll_unmasked(NULL, (ping->interval_ms - spent_ms) * 1000000);
}

static void report(const struct ping *ping, struct json_object *record)
{
	double mean_us = ping->sum_us / (ping->received ?: 1);

	if (!options.json) {
		printf("%" PRIu64 " sent, %" PRIu64 " received", ping->sent, ping->received);
		if (ping->received)
			printf("; min/mean/max %.3f/%.3f/%.3f ms\n", ping->min_us / 1000,
			       mean_us / 1000, ping->max_us / 1000);
		else
			printf("; \"rdsctl doctor %s\" says why\n", ping->peer);
		return;
	}

	set_number(record, "size", ping->size);
	set_number(record, "sent", ping->sent);
	set_number(record, "received", ping->received);
	if (ping->received) {
		set_real(record, "min_us", ping->min_us);
		set_real(record, "mean_us", mean_us);
		set_real(record, "max_us", ping->max_us);
	}
	print_json(record);
}

int cmd_ping(int argc, char **argv)
{
	struct ping ping = { .count = UINT64_MAX, .interval_ms = 1000, .timeout_ms = 5000 };
	struct json_object *record;

	parse(&ping, argc, argv);
	ping.fd = path_open(&ping.path);
	ping.peer = addr_text(&ping.path.peer);
	record = path_record(&ping.path);
	if (!options.json)
		printf("RDS ping to %s from %s over %s, %zu bytes\n", ping.peer,
		       get_text(record, "local"), get_text(record, "transport"), ping.size);

	stop_on(SIGINT);
	stop_on(SIGTERM);
	while (!stopping && ping.sent < ping.count)
		ping_once(&ping);

	report(&ping, record);
	return ping.received ? EXIT_SUCCESS : EXIT_NO;
}
