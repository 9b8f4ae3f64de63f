// SPDX-License-Identifier: GPL-2.0
/* A scripted RDS peer on librdmacm: rds_peer LOCAL STEP...
 *
 * It does what its script says, legal or not, and prints what it sees. The
 * steps are described in Documentation/networking/rds/faults.rst.
 */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "peer_link.h"

#define HELLO_KEYS	"version mask tos marker claim data"
#define REJECT_KEYS	"code refusal min max"
#define HEADER_KEYS	"seq ack len sport dport flags control"

struct frame {
	struct header header;
	char payload[QP_BUFFER - sizeof(struct header)];
};

static uint64_t new_deadline(void)
{
	return now_ms() + patience_ms();
}

static void wait_more(uint64_t deadline, const char *what)
{
	if (now_ms() >= deadline)
		errx(EXIT_FAILURE, "timed out waiting for %s", what);
	peer_turn(deadline, -1);
}

static struct link *current_link(void)
{
	if (!peer.current)
		errx(EXIT_FAILURE, "no link is up");
	return peer.current;
}

static struct link *link_with_room(void)
{
	uint64_t deadline = new_deadline();

	while (!qp_has_room(current_link()->qp))
		wait_more(deadline, "room to send");
	return current_link();
}

static void send_message(const struct header *header, const char *payload)
{
	uint32_t left = be32toh(header->len);
	struct frame frame;

	do {
		struct link *link = link_with_room();
		uint32_t len = MIN(left, FRAGMENT);

		frame.header = *header;
		link_seal(link, &frame.header);
		memcpy(frame.payload, payload, len);
		qp_send(link->qp, &frame, sizeof(frame.header) + len);
		payload += len;
		left -= len;
	} while (left);
}

static void do_dial(const struct step *step)
{
	uint64_t deadline = new_deadline();

	peer_dial(step);
	while (peer.dialling)
		wait_more(deadline, "an answer");
}

static void do_send(const struct step *step)
{
	const char *text = step_text(step, "text", "");
	uint32_t len = step_number(step, "len", strlen(text));
	struct header header = header_build(step);
	char *payload = xzalloc(len);

	memcpy(payload, text, MIN(len, strlen(text)));
	header.len = htobe32(len);
	for (uint64_t count = step_number(step, "count", 1); count; count--) {
		send_message(&header, payload);
		header.seq = htobe64(be64toh(header.seq) + 1);
	}
	free(payload);
}

static void do_map(const struct step *step)
{
	struct header header = { .len = htobe32(MAP_BYTES), .flags = FLAG_MAP };
	uint16_t port = step_number(step, "congested", 0);
	char map[MAP_BYTES] = {};

	if (port)
		map[port / 8] = 1 << port % 8;
	if (step_text(step, "incarnation", NULL))
		header_greet(&header, step);
	send_message(&header, map);
}

static void do_frame(const struct step *step)
{
	struct frame frame = { .header = header_build(step) };
	uint64_t len = sizeof(frame.header) + step_number(step, "payload", 0);
	struct link *link = link_with_room();

	len = step_number(step, "cut", len);
	if (len > sizeof(frame))
		errx(EXIT_USAGE, "a frame holds at most %zu bytes", sizeof(frame));
	link_seal(link, &frame.header);
	frame.header.csum = htobe16(step_number(step, "csum",
						be16toh(frame.header.csum)));
	qp_send(link->qp, &frame, len);
}

/* Each event satisfies one wait, even if it came before that began. */
static void do_await(const struct step *step)
{
	const char *name = step_need(step, "event");
	uint64_t deadline = new_deadline();
	static uint64_t awaited[NR_EVENTS];
	enum event event = 0;

	while (strcmp(name, event_names[event]))
		if (++event == NR_EVENTS)
			errx(EXIT_USAGE, "unknown event: %s", name);

	awaited[event] += step_number(step, "count", 1);
	while (peer.seen[event] < awaited[event])
		wait_more(deadline, name);
}

static void do_acked(const struct step *step)
{
	uint64_t deadline = new_deadline();

	while (current_link()->acked < step_number(step, "seq", 1))
		wait_more(deadline, "an ack");
}

static void do_close(const struct step *step)
{
	uint64_t deadline = new_deadline();

	while (!qp_is_drained(current_link()->qp))
		wait_more(deadline, step->verb->name);
	link_end(current_link());
	peer_turn(0, -1);
}

static void do_set(const struct step *step)
{
	peer.no_acks = !step_number(step, "acks", !peer.no_acks);
	peer.quiet = step_number(step, "quiet", peer.quiet);
	peer.beat_ms = step_number(step, "beat", peer.beat_ms);
}

static void do_sleep(const struct step *step)
{
	uint64_t until = now_ms() + step_number(step, "ms", 0);

	while (now_ms() < until)
		peer_turn(until, -1);
}

static void idle(void)
{
	peer_turn(UINT64_MAX, script_resume_fd());
}

static void do_pause(const struct step *step)
{
	script_pause(step, idle);
}

static const struct verb verbs[] = {
	{ "accept", "delay only " HELLO_KEYS " " REJECT_KEYS, peer_answer },
	{ "reject", "delay data " REJECT_KEYS, peer_answer },
	{ "dial", "to " HELLO_KEYS, do_dial },
	{ "map", "congested incarnation features heartbeat", do_map },
	{ "send", "text count " HEADER_KEYS, do_send },
	{ "frame", "payload cut csum " HEADER_KEYS, do_frame },
	{ "await", "event count", do_await },
	{ "acked", "seq", do_acked },
	{ "close", "", do_close },
	{ "set", "acks beat quiet", do_set },
	{ "sleep", "ms", do_sleep },
	{ "pause", "at", do_pause },
	{}
};

int main(int argc, char **argv)
{
	if (argc < 2)
		errx(EXIT_USAGE, "usage: rds_peer LOCAL STEP...");
	peer_start(argv[1]);
	script_run(verbs, argc - 2, argv + 2);
	return EXIT_SUCCESS;
}
