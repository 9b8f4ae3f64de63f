// SPDX-License-Identifier: GPL-2.0
/* A scripted peer on plain TCP sockets: rds_raw LOCAL PEER STEP...
 *
 * A step uses the stream that "id" names, by default 0. One that does not go
 * as the script says ends the program with an error. The layout of a header is
 * written out here, so that a mistake in the kernel's cannot cancel itself out.
 */
#include <endian.h>
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "script.h"

#define PORT		16385
#define LANES		8
#define MAX_STREAMS	16
#define MAP_BYTES	8192
#define FLAG_MAP	0x01
#define DEFAULT_PORT	4000

struct header {
	__be64 seq;
	__be64 ack;
	__be32 len;
	__be16 sport;
	__be16 dport;
	__u8 flags;
	__u8 credit;
	__u8 control;
	__u8 room;
	__u8 lane;
	__u8 padding;
	__be16 csum;
	__u8 ext[16];
};

static union addr local, peer;
static int streams[MAX_STREAMS], listener;
static uint8_t body[RDS_MAX_DATAGRAM];
static bool unwelcome;

static int *step_stream(const struct step *step)
{
	return &streams[step_number(step, "id", 0) % MAX_STREAMS];
}

static int open_socket(uint16_t port)
{
	union addr addr = addr_with_port(&local, port);
	int fd = socket(addr.sa.sa_family, SOCK_STREAM, 0);

	set_int_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	set_int_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	set_receive_timeout(fd, patience_ms());
	if (bind(fd, &addr.sa, addr_len(&addr)))
		err(EXIT_FAILURE, "bind");
	return fd;
}

static void call(const struct step *step, uint16_t port)
{
	int fd = open_socket(port);

	if (connect(fd, &peer.sa, addr_len(&peer)) && errno != ECONNRESET)
		err(EXIT_FAILURE, "connect");
	*step_stream(step) = fd;
}

/* With "count", the earlier streams stay open and unused. With "unwelcome", a
 * reset is no error for the steps that send.
 */
static void do_connect(const struct step *step)
{
	unwelcome = step_number(step, "unwelcome", 0);
	for (uint64_t count = step_number(step, "count", 1); count; count--)
		call(step, step_number(step, "port", 0));
}

static void do_bind(const struct step *step)
{
	(void)step;
	open_socket(PORT);
	puts("bound");
}

static void do_listen(const struct step *step)
{
	(void)step;
	listener = open_socket(PORT);
	if (listen(listener, MAX_STREAMS))
		err(EXIT_FAILURE, "listen");
	puts("listening");
}

static void do_unlisten(const struct step *step)
{
	(void)step;
	close(listener);
}

/* The stream must be a kernel's, unless it may be from "anyone". */
static void do_accept(const struct step *step)
{
	socklen_t len = sizeof(union addr);
	union addr from;

	*step_stream(step) = accept(listener, &from.sa, &len);
	if (*step_stream(step) < 0)
		err(EXIT_FAILURE, "accept");
	if ((addr_port(&from) >= IPPORT_RESERVED && !step_number(step, "anyone", 0)) ||
	    (step_text(step, "index", NULL) &&
	     addr_port(&from) % LANES != step_number(step, "index", 0)))
		errx(EXIT_FAILURE, "a stream from port %u", addr_port(&from));
}

static void do_undisturbed(const struct step *step)
{
	struct pollfd caller = { .fd = listener, .events = POLLIN };

	if (poll(&caller, 1, step_number(step, "ms", 500)))
		errx(EXIT_FAILURE, "a stream that was not due");
}

static void put(const struct step *step, const void *data, size_t len)
{
	if (send(*step_stream(step), data, len, MSG_NOSIGNAL) != (ssize_t)len &&
	    !(unwelcome && (errno == ECONNRESET || errno == EPIPE)))
		err(EXIT_FAILURE, "send");
}

static void do_bytes(const struct step *step)
{
	uint8_t bytes[1024];
	size_t len = step_number(step, "len", 100) % sizeof(bytes);

	memset(bytes, step_number(step, "value", 0), len);
	put(step, bytes, len);
}

/* With "lane", a new peer's greeting; with "len=0" too, its request. */
static void do_map(const struct step *step)
{
	uint16_t port = step_number(step, "congested", 0);
	uint8_t frame[sizeof(struct header) + MAP_BYTES] = {}, *map = frame + sizeof(struct header);
	size_t len = step_number(step, "len", MAP_BYTES) % (MAP_BYTES + 1);
	struct header header = { .len = htonl(len), .flags = FLAG_MAP };

	if (step_text(step, "lane", NULL)) {
		header.lane = step_number(step, "lane", 0) + 1;
		/* Version 1, no features, incarnation 7. */
		memcpy(header.ext, "\0\1NG\0\0\0\0\0\0\0\0\0\0\0\7", sizeof(header.ext));
	}
	if (port)
		map[port / 8] = 1 << port % 8;
	/* At once, as the header alone may end the stream. */
	memcpy(frame, &header, sizeof(header));
	put(step, frame, sizeof(header) + len);
}

/* "len" is what the header announces; only the text follows it. */
static void do_frame(const struct step *step)
{
	const char *text = step_text(step, "text", "");
	struct header header = {
		.ack = htobe64(step_number(step, "ack", 0)),
		.len = htonl(step_number(step, "len", strlen(text))),
		.sport = htons(step_number(step, "from", DEFAULT_PORT)),
		.dport = htons(step_number(step, "port", DEFAULT_PORT)),
		.flags = step_number(step, "flags", 0),
	};

	if (step_number(step, "paths", 0)) {
		header.ext[0] = 5;
		header.ext[2] = step_number(step, "paths", 0);
		header.ext[3] = step_number(step, "by_port", 0) ? 8 : 0;
	}
	for (uint64_t i = 0; i < step_number(step, "count", 1); i++) {
		header.seq = htobe64(step_number(step, "seq", 1) + i);
		/* In one piece, as the header alone may end the stream. */
		memcpy(body, &header, sizeof(header));
		memcpy(body + sizeof(header), text, strlen(text));
		put(step, body, sizeof(header) + strlen(text));
	}
}

/* From each of "hosts" addresses, starting at ours, "each" streams that send one
 * frame and then fall silent.
 */
static void do_crowd(const struct step *step)
{
	uint64_t hosts = step_number(step, "hosts", 1);
	uint32_t first = ntohl(local.v4.sin_addr.s_addr);

	unwelcome = true;
	for (uint64_t i = 0; i < hosts * step_number(step, "each", 1); i++) {
		local.v4.sin_addr.s_addr = htonl(first + i % hosts);
		call(step, 0);
		do_frame(step);
	}
}

/* What a kernel that calls from privileged ports says to a query. */
static void do_answer(const struct step *step)
{
	struct header header = { .flags = FLAG_MAP, .lane = 0xff };

	put(step, &header, sizeof(header));
}

static void do_shut(const struct step *step)
{
	if (shutdown(*step_stream(step), SHUT_WR))
		err(EXIT_FAILURE, "shutdown");
}

/* Accept a stream that is half-closed without a byte. */
static void do_queried(const struct step *step)
{
	do_accept(step);
	if (recv(*step_stream(step), body, 1, 0))
		errx(EXIT_FAILURE, "a stream that is no query");
}

/* Return: false at the end of the stream. */
static bool get(int fd, void *data, size_t len)
{
	ssize_t got = len ? recv(fd, data, len, MSG_WAITALL) : 0;

	/* A reset that connect() has reported leaves the socket unconnected. */
	if (got < 0 && errno != ECONNRESET && errno != ENOTCONN)
		err(EXIT_FAILURE, "receive");
	return got == (ssize_t)len;
}

static bool get_frame(const struct step *step, struct header *header)
{
	int fd = *step_stream(step);

	if (!get(fd, header, sizeof(*header)) || ntohl(header->len) > sizeof(body) ||
	    !get(fd, body, ntohl(header->len)))
		return false;

	printf("frame id=%td %s from=%u port=%u flags=%u len=%u lane=%d ack=%llu ext=",
	       step_stream(step) - streams,
	       header->flags == FLAG_MAP ? "map" : header->seq ? "message" : "ack",
	       ntohs(header->sport), ntohs(header->dport), header->flags,
	       ntohl(header->len), header->lane - 1,
	       (unsigned long long)be64toh(header->ack));
	for (size_t i = 0; i < sizeof(header->ext); i++)
		printf("%02x", header->ext[i]);
	putchar('\n');
	return true;
}

/* Read as far as the next message from a port; a datagram must have the text. */
static void do_expect(const struct step *step)
{
	const char *text = step_text(step, "text", "");
	struct header header;

	do {
		if (!get_frame(step, &header))
			errx(EXIT_FAILURE, "the stream has ended");
	} while (header.flags == FLAG_MAP || !header.seq ||
		 ntohs(header.sport) != step_number(step, "from", DEFAULT_PORT));

	if (ntohl(header.len) != strlen(text) || memcmp(body, text, strlen(text)))
		errx(EXIT_FAILURE, "got \"%.*s\", not \"%s\"",
		     (int)ntohl(header.len), body, text);
}

static void do_read(const struct step *step)
{
	struct header header;

	if (!get_frame(step, &header))
		errx(EXIT_FAILURE, "the stream has ended");
}

/* Read until the other end gives the stream up. */
static void do_ended(const struct step *step)
{
	struct header header;

	while (get_frame(step, &header))
		;
	close(*step_stream(step));
	puts("ended");
}

/* Wait until the other end's TCP has acknowledged all that was sent. */
static void do_acked(const struct step *step)
{
	uint64_t deadline = now_ms() + patience_ms();
	int queued;

	while (!ioctl(*step_stream(step), SIOCOUTQ, &queued) && queued) {
		if (now_ms() > deadline)
			errx(EXIT_FAILURE, "%d bytes stay unacknowledged", queued);
		usleep(2000);
	}
}

static void do_close(const struct step *step)
{
	struct linger linger = { .l_onoff = step_number(step, "reset", 0) };

	setsockopt(*step_stream(step), SOL_SOCKET, SO_LINGER, &linger, sizeof(linger));
	close(*step_stream(step));
}

static void do_pause(const struct step *step)
{
	script_pause(step, NULL);
}

static const struct verb verbs[] = {
	{ "connect", "id port count unwelcome", do_connect },
	{ "bind", "", do_bind },
	{ "listen", "", do_listen },
	{ "unlisten", "", do_unlisten },
	{ "accept", "id index anyone", do_accept },
	{ "undisturbed", "ms", do_undisturbed },
	{ "bytes", "id len value", do_bytes },
	{ "map", "id lane len congested", do_map },
	{ "frame", "id seq ack from port flags text len count paths by_port", do_frame },
	{ "crowd", "hosts each from port paths", do_crowd },
	{ "answer", "id", do_answer },
	{ "shut", "id", do_shut },
	{ "queried", "id", do_queried },
	{ "expect", "id from text", do_expect },
	{ "read", "id", do_read },
	{ "ended", "id", do_ended },
	{ "acked", "id", do_acked },
	{ "close", "id reset", do_close },
	{ "pause", "at", do_pause },
	{}
};

int main(int argc, char **argv)
{
	if (argc < 3)
		errx(EXIT_USAGE, "usage: rds_raw LOCAL PEER STEP...");
	local = addr_parse(argv[1], 0);
	peer = addr_parse(argv[2], PORT);
	script_run(verbs, argc - 3, argv + 3);
	return EXIT_SUCCESS;
}
