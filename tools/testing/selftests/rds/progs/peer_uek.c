// SPDX-License-Identifier: GPL-2.0
/* The ways of Oracle's UEK, as its source has them. It plays one connection. */
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "peer_uek.h"

#define MAX_FRAGMENT	16384
/* For so long, a link or attempt of the smaller address has right of way. */
#define YIELD_AFTER_MS	2000
#define BEAT_TIMEOUT_MS	10000
#define BEAT_EVERY_MS	60000

#define FLAG_RESENT	0x04
#define FLAG_BEAT_PING	0x08
#define FLAG_BEAT_PONG	0x10
#define EXT_CAPABLE	7
/* A higher type makes it log a kernel warning. */
#define EXT_MAX		9

/* The extension that says "I take part in heartbeats". */
static const uint8_t capable[] = { EXT_CAPABLE, 0, 0, 0, 1 };

uint16_t uek_offer(void)
{
	return step_number(peer.uek, "fragment", MAX_FRAGMENT);
}

uint16_t uek_fragment(const struct terms *theirs)
{
	uint16_t size = be16toh(theirs->fragment);

	if (size == uek_offer())
		return size;
	size = MIN(size, uek_offer());
	if (theirs->major < 4 || (size != MAX_FRAGMENT && size != MAX_FRAGMENT / 2))
		return FRAGMENT;
	return size;
}

const char *uek_version(const struct terms *request)
{
	uint16_t minors = be16toh(request->mask) & 3;

	if (!request->major || (request->major == 4 && minors))
		return request->major && minors > 1 ? "4.1" : "4.0";
	return request->major == 3 && request->minor == 1 ? "3.1" : NULL;
}

static bool has_smaller_address(const struct link *link)
{
	const union addr *theirs = (union addr *)rdma_get_peer_addr(link->id);

	if (peer.local.sa.sa_family == AF_INET)
		return ntohl(peer.local.v4.sin_addr.s_addr) < ntohl(theirs->v4.sin_addr.s_addr);
	return memcmp(&peer.local.v6.sin6_addr, &theirs->v6.sin6_addr, sizeof(struct in6_addr)) < 0;
}

bool uek_yields(const struct link *own, const struct link *request)
{
	bool yields = !has_smaller_address(request) || now_ms() - own->since >= YIELD_AFTER_MS;

	puts(yields ? "yielded" : "kept");
	return yields;
}

static void post(struct link *link, struct header header, size_t len)
{
	char frame[QP_BUFFER] = {};

	link_seal(link, &header);
	memcpy(frame, &header, sizeof(header));
	qp_send(link->qp, frame, sizeof(header) + len);
}

static void post_empty(struct link *link, uint16_t port, uint8_t beat)
{
	struct header header = { .seq = htobe64(++peer.numbered), .dport = htobe16(port) };

	if (beat) {
		header.flags = beat | FLAG_ACK_REQUIRED;
		memcpy(&header.greeting, capable, sizeof(capable));
	}
	post(link, header, 0);
}

/* Each link begins with a congestion map and a heartbeat. */
void uek_open(struct link *link, const struct terms *theirs)
{
	struct header map = { .len = htobe32(MAP_BYTES), .flags = FLAG_MAP };
	static const uint8_t no_ack[sizeof(theirs->ack)];

	if (!(theirs->major == 3 && theirs->minor == 1) &&
	    (theirs->major < 4 || (link->dialled && theirs->major == 4 && !theirs->minor)))
		errx(EXIT_FAILURE, "UEK destroys a connection of this version");
	if (memcmp(theirs->ack, no_ack, sizeof(no_ack)))
		errx(EXIT_FAILURE, "UEK takes this handshake for an ack");

	link->fragment = uek_fragment(theirs);
	printf("agreed fragment=%u\n", link->fragment);
	for (uint32_t at = 0; at < MAP_BYTES; at += link->fragment)
		post(link, map, MIN(link->fragment, MAP_BYTES));
	link->ping_at = now_ms();
}

void uek_check(const struct header *header)
{
	if (!header->seq && !header->len && header->flags)
		errx(EXIT_FAILURE, "UEK takes an ack with flags for a message");
	if (header->greeting.end > EXT_MAX)
		errx(EXIT_FAILURE, "UEK warns of the extension %u", header->greeting.end);
}

static void hear_pong(struct link *link, const struct header *header)
{
	bool able = !memcmp(&header->greeting, capable, sizeof(capable));
	uint64_t gap = step_number(peer.uek, "insist", able ? BEAT_EVERY_MS : 0);

	link->pong_by = 0;
	link->ping_at = gap ? now_ms() + gap : 0;
	if (peer_note(EV_PONG))
		printf(" capable=%d\n", able);
}

bool uek_hear(struct link *link, const struct header *header)
{
	uint8_t beat = header->flags & (FLAG_BEAT_PING | FLAG_BEAT_PONG);
	static uint64_t expected;

	if (header->flags == FLAG_MAP)
		return true;
	if (header->flags & FLAG_RESENT && be64toh(header->seq) < expected)
		return false;
	expected = be64toh(header->seq) + 1;

	/* A ping that has a payload is acknowledged, but not answered. */
	if (header->dport || header->len)
		return true;
	if (beat == FLAG_BEAT_PONG) {
		hear_pong(link, header);
	} else if (header->sport) {
		link->pinged_from = be16toh(header->sport);
		link->pongs_due++;
	}
	return true;
}

bool uek_serve(struct link *link)
{
	if (link->pong_by && now_ms() >= link->pong_by) {
		puts("failed heartbeat");
		return false;
	}
	/* Only acks may come between the fragments of a message. */
	if (link->sending)
		return true;

	if (link->ping_at && now_ms() >= link->ping_at && qp_has_room(link->qp)) {
		post_empty(link, 0, FLAG_BEAT_PING);
		link->ping_at = 0;
		if (step_number(peer.uek, "insist", 0))
			link->pong_by = now_ms() + BEAT_TIMEOUT_MS;
	}
	for (; link->pongs_due && qp_has_room(link->qp); link->pongs_due--)
		post_empty(link, link->pinged_from, 0);
	return true;
}
