// SPDX-License-Identifier: GPL-2.0
/* An application that follows events: rds_events LOCAL PEER TOS STEP...
 *
 * Each step that receives must find just what it names as the next message.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <linux/sockios.h>

#include "datagram.h"
#include "script.h"

/* In the order of their bits. */
static const char * const event_names[] = {
	"unreachable", "reachable", "restarted", "no_socket", "lost",
};

static union addr peer;
static int fd;

static bool is_readable(int ms)
{
	struct pollfd wanted = { .fd = fd, .events = POLLIN };

	return poll(&wanted, 1, ms) == 1;
}

static void expect(const char *wanted, uint16_t port)
{
	union addr name = addr_with_port(&peer, port);
	struct rds_sock_event *event;
	const char *found = "a datagram";
	struct datagram d;

	if (!is_readable(patience_ms()) || datagram_receive(fd, &d, MSG_DONTWAIT) < 0)
		errx(EXIT_FAILURE, "nothing came, rather than %s", wanted);
	event = datagram_find(&d, SOL_RDS, RDS_CMSG_EVENT, sizeof(*event));
	if (event) {
		found = event_names[(ffs(event->type) - 1) % ARRAY_SIZE(event_names)];
		memcpy(&d.name, &event->peer, sizeof(d.name));
	}
	if (strcmp(found, wanted))
		errx(EXIT_FAILURE, "got %s, not %s", found, wanted);
	if (!addr_equal(&d.name, &name) || (event && event->count != 1))
		errx(EXIT_FAILURE, "%s has the wrong name or count", found);
}

static void do_event(const struct step *step)
{
	uint64_t start = now_ms();

	expect(step_need(step, "type"), step_number(step, "port", 0));
	printf("%s after %llu ms\n", step_need(step, "type"),
	       (unsigned long long)(now_ms() - start));
}

static void send_byte(uint16_t port)
{
	union addr to = addr_with_port(&peer, port);

	if (sendto(fd, "x", !!port, 0, &to.sa, addr_len(&to)) < 0)
		err(EXIT_FAILURE, "send");
}

static void do_send(const struct step *step)
{
	for (uint64_t count = step_number(step, "count", 1); count; count--)
		send_byte(step_number(step, "port", 0));
}

static void do_ping(const struct step *step)
{
	send_byte(0);
	expect("a datagram", 0);
}

static void do_quiet(const struct step *step)
{
	if (is_readable(step_number(step, "ms", 0)))
		expect("nothing", 0);
}

static void do_acked(const struct step *step)
{
	uint64_t start = now_ms();
	int queued;

	for (;; usleep(2000)) {
		if (ioctl(fd, SIOCOUTQ, &queued))
			err(EXIT_FAILURE, "SIOCOUTQ");
		if (!queued)
			break;
		if (now_ms() - start > (uint64_t)patience_ms())
			errx(EXIT_FAILURE, "%d bytes stay unacknowledged", queued);
	}
	printf("acknowledged after %llu ms\n", (unsigned long long)(now_ms() - start));
}

static void do_select(const struct step *step)
{
	set_int_option(fd, SOL_RDS, RDS_EVENTS,
		       step_number(step, "mask", (1 << ARRAY_SIZE(event_names)) - 1));
}

static void do_unwatch(const struct step *step)
{
	if (setsockopt(fd, SOL_RDS, RDS_UNWATCH_PEER, &peer, addr_len(&peer)))
		err(EXIT_FAILURE, "RDS_UNWATCH_PEER");
}

static void do_pause(const struct step *step)
{
	script_pause(step, NULL);
}

static const struct verb verbs[] = {
	{ "select", "mask", do_select },
	{ "unwatch", "", do_unwatch },
	{ "send", "port count", do_send },
	{ "ping", "", do_ping },
	{ "event", "type port", do_event },
	{ "quiet", "ms", do_quiet },
	{ "acked", "", do_acked },
	{ "pause", "at", do_pause },
	{}
};

int main(int argc, char **argv)
{
	union addr local;

	if (argc < 4)
		errx(EXIT_USAGE, "usage: rds_events LOCAL PEER TOS STEP...");
	local = addr_parse(argv[1], 0);
	peer = addr_parse(argv[2], 0);
	fd = rds_open(&local);
	rds_set_tos(fd, parse_number(argv[3], UINT8_MAX));
	script_run(verbs, argc - 4, argv + 4);
	return EXIT_SUCCESS;
}
