// SPDX-License-Identifier: GPL-2.0
/* A scripted RDS peer on librdmacm: rds_peer LOCAL STEP...
 *
 * It does what its script says, legal or not, and prints what it sees. The
 * steps are described in Documentation/networking/rds/internals/faults.rst.
 */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "peer_link.h"

#define HELLO_KEYS	"version mask tos marker claim data"
#define REJECT_KEYS	"code refusal min max"
#define HEADER_KEYS	"seq ack len sport dport flags control ext"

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
	__be64 seq = header->seq;

	do {
		struct link *link = link_with_room();
		uint32_t len = MIN(left, (uint32_t)link->fragment << MIN(link->room, MAX_ROOM));

		/* UEK's own messages take numbers too, so a script cannot know them. */
		if (peer.uek && !link->sending && header->flags != FLAG_MAP)
			seq = htobe64(++peer.numbered);
		link->sending = len < left;
		frame.header = *header;
		frame.header.seq = seq;
		link_seal(link, &frame.header);
		memcpy(frame.payload, payload, len);
		qp_send(link->qp, &frame, sizeof(frame.header) + len);
		payload += len;
		left -= len;
	} while (left);
}

static void do_uek(const struct step *step)
{
	peer.uek = step;
	peer_answer(step);
}

static void do_dial(const struct step *step)
{
	uint64_t deadline = new_deadline();

	peer_dial(step);
	while (peer.dialling)
		wait_more(deadline, "an answer");
}

static enum event event_named(const char *name)
{
	enum event event = 0;

	while (strcmp(name, event_names[event]))
		if (++event == NR_EVENTS)
			errx(EXIT_USAGE, "unknown event: %s", name);
	return event;
}

static void do_send(const struct step *step)
{
	const char *text = step_text(step, "text", "");
	uint32_t len = step_number(step, "len", strlen(text));
	struct header header = header_build(step);
	const char *until = step_text(step, "until", NULL);
	uint64_t count = step_number(step, "count", 1);
	uint64_t deadline = new_deadline();
	char *payload = xzalloc(len);

	memcpy(payload, text, MIN(len, strlen(text)));
	header.len = htobe32(len);
	while (until ? !peer.seen[event_named(until)] : count--) {
		if (until && now_ms() >= deadline)
			errx(EXIT_FAILURE, "timed out waiting for %s", until);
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
	current_link()->we_pack |= header_offers_packing(&header);
}

/* The step's own keys apply to the last record only. */
static struct record record_build(const struct header *header,
				  const struct step *step, bool last)
{
	static const struct step plain;
	const struct step *keys = last ? step : &plain;
	uint32_t len = step_number(keys, "claim", be32toh(header->len));
	struct record record = {
		.flags = header->flags,
		.len_high = len >> 16,
		.len_low = htobe16(len),
		.sport = header->sport,
		.dport = htobe16(step_number(keys, "to", be16toh(header->dport))),
		.step = htobe16(step_number(keys, "step", 1)),
	};

	if (step_number(keys, "asks", 0))
		record.flags |= FLAG_ACK_REQUIRED;
	if (step_number(keys, "map", 0))
		record.flags = FLAG_MAP;
	record.csum = htobe16(step_number(keys, "csum",
					  checksum(&record, sizeof(record))));
	return record;
}

static void do_pack(const struct step *step)
{
	uint16_t count = step_number(step, "records", 1);
	struct frame frame = { .header = header_build(step) };
	const char *text = step_text(step, "text", "");
	struct link *link = link_with_room();
	size_t len = strlen(text);
	struct record record;
	char *end;

	if (len + count * (sizeof(record) + len) > sizeof(frame.payload))
		errx(EXIT_USAGE, "a frame holds at most %zu bytes", sizeof(frame));
	frame.header.len = htobe32(len);
	end = mempcpy(frame.payload, text, len);
	while (count--) {
		record = record_build(&frame.header, step, !count);
		end = mempcpy(mempcpy(end, &record, sizeof(record)), text, len);
	}
	end -= MIN(step_number(step, "trim", 0), (size_t)(end - frame.payload));
	link_seal(link, &frame.header);
	qp_send(link->qp, &frame, end - (char *)&frame);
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
	enum event event = event_named(name);

	awaited[event] += step_number(step, "count", 1);
	while (peer.seen[event] < awaited[event])
		wait_more(deadline, name);
}

static void do_acked(const struct step *step)
{
	uint64_t seq = step_number(step, "seq", peer.numbered ?: 1);
	uint64_t deadline = new_deadline();

	while (current_link()->acked < seq)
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
	peer.mute = step_number(step, "mute", peer.mute);
	peer.quiet = step_number(step, "quiet", peer.quiet);
	peer.beat_ms = step_number(step, "beat", peer.beat_ms);
	peer.room = MIN(step_number(step, "room", peer.room), MAX_ROOM);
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
	{ "accept", "delay only port afonly " HELLO_KEYS " " REJECT_KEYS, peer_answer },
	{ "reject", "delay data " REJECT_KEYS, peer_answer },
	{ "uek", "fragment insist cross to tos", do_uek },
	{ "dial", "to port " HELLO_KEYS, do_dial },
	{ "map", "congested incarnation features heartbeat", do_map },
	{ "send", "text count until " HEADER_KEYS, do_send },
	{ "pack", "text records trim to step asks map claim csum " HEADER_KEYS, do_pack },
	{ "frame", "payload cut csum " HEADER_KEYS, do_frame },
	{ "await", "event count", do_await },
	{ "acked", "seq", do_acked },
	{ "close", "", do_close },
	{ "set", "acks beat mute quiet room", do_set },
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
