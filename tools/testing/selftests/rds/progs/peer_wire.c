// SPDX-License-Identifier: GPL-2.0
#include <endian.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "peer_wire.h"

#define MARKER		"RDNG"
#define GREETING_MAGIC	0x4e47

struct reject {
	int32_t code;		/* in the sender's byte order */
	char marker[4];
	__u8 refusal;
	__u8 reserved[3];
	__be16 min_version;
	__be16 max_version;
};

uint16_t version_parse(const char *text)
{
	uint8_t major, minor;

	if (sscanf(text, "%hhu.%hhu", &major, &minor) != 2)
		errx(EXIT_USAGE, "%s: not a version", text);
	return major << 8 | minor;
}

static void append(struct private_data *data, const void *bytes, size_t len)
{
	if (data->len + len > sizeof(data->bytes))
		errx(EXIT_USAGE, "too much private data");
	memcpy(data->bytes + data->len, bytes, len);
	data->len += len;
}

static void append_address(struct private_data *data, const union addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		append(data, &addr->v4.sin_addr, sizeof(addr->v4.sin_addr));
	else
		append(data, &addr->v6.sin6_addr, sizeof(addr->v6.sin6_addr));
}

static struct private_data from_hex(const char *text)
{
	struct private_data data = {};
	uint8_t byte;

	for (; *text; text += 2) {
		if (!text[1] || sscanf(text, "%2hhx", &byte) != 1)
			errx(EXIT_USAGE, "%s: not pairs of hex digits", text);
		append(&data, &byte, 1);
	}
	return data;
}

struct terms terms_read(const void *data, size_t len, int family)
{
	size_t offset = family == AF_INET ? 8 : 32;
	struct terms terms = {};

	if (len >= offset + sizeof(terms))
		memcpy(&terms, data + offset, sizeof(terms));
	return terms;
}

void terms_print(const struct terms *terms)
{
	printf(" version=%u.%u mask=%u tos=%u marker=%d credits=%u\n",
	       terms->major, terms->minor, be16toh(terms->mask), terms->tos,
	       !memcmp(terms->marker, MARKER, sizeof(terms->marker)),
	       be32toh(terms->credits));
}

struct private_data hello_build(const struct step *step, const union addr *from,
				const union addr *to, uint8_t tos,
				const char *version, uint16_t fragment)
{
	uint16_t number = version_parse(step_text(step, "version", version));
	const char *claim = step_text(step, "claim", NULL);
	const char *hex = step_text(step, "data", NULL);
	union addr sender = claim ? addr_parse(claim, 0) : *from;
	struct terms terms = {
		.major = number >> 8,
		.minor = number,
		.mask = htobe16(step_number(step, "mask", 3)),
		.tos = step_number(step, "tos", tos),
		.fragment = htobe16(fragment),
	};
	struct private_data data = {};

	if (hex)
		return from_hex(hex);
	if (step_number(step, "marker", 0))
		memcpy(terms.marker, MARKER, sizeof(terms.marker));
	append_address(&data, &sender);
	append_address(&data, to);
	append(&data, &terms, sizeof(terms));
	return data;
}

struct private_data reject_build(const struct step *step)
{
	const char *hex = step_text(step, "data", NULL);
	uint8_t refusal = step_number(step, "refusal", 0);
	struct reject reject = {
		.code = step_number(step, "code", refusal ? -1 : 1),
		.refusal = refusal,
		.min_version = htobe16(version_parse(step_text(step, "min", "3.1"))),
		.max_version = htobe16(version_parse(step_text(step, "max", "4.1"))),
	};
	struct private_data data = {};

	if (hex)
		return from_hex(hex);
	memcpy(reject.marker, MARKER, sizeof(reject.marker));
	append(&data, &reject, refusal ? sizeof(reject) : sizeof(reject.code));
	return data;
}

void reject_print(const void *data, size_t len)
{
	struct reject reject = {};
	uint16_t min, max;

	if (len >= sizeof(reject))
		memcpy(&reject, data, sizeof(reject));
	min = be16toh(reject.min_version);
	max = be16toh(reject.max_version);
	printf(" code=%d marker=%d refusal=%u min=%u.%u max=%u.%u\n", reject.code,
	       !memcmp(reject.marker, MARKER, sizeof(reject.marker)),
	       reject.refusal, min >> 8, min & 0xff, max >> 8, max & 0xff);
}

struct header header_build(const struct step *step)
{
	struct private_data ext = from_hex(step_text(step, "ext", ""));
	struct header header = {
		.seq = htobe64(step_number(step, "seq", 0)),
		.ack = htobe64(step_number(step, "ack", 0)),
		.len = htobe32(step_number(step, "len", 0)),
		.sport = htobe16(step_number(step, "sport", 0)),
		.dport = htobe16(step_number(step, "dport", 0)),
		.flags = step_number(step, "flags", 0),
		.control = step_number(step, "control", 0),
	};

	if (ext.len > sizeof(header.greeting))
		errx(EXIT_USAGE, "too many extensions");
	memcpy(&header.greeting, ext.bytes, ext.len);
	return header;
}

void header_greet(struct header *header, const struct step *step)
{
	header->greeting = (struct greeting){
		.version = 1,
		.magic = htobe16(GREETING_MAGIC),
		.features = htobe16(step_number(step, "features", 0)),
		.heartbeat = htobe16(step_number(step, "heartbeat", 10000) / 100),
		.incarnation = htobe64(step_number(step, "incarnation", 0)),
	};
}

void greeting_print(const struct header *header)
{
	const struct greeting *greeting = &header->greeting;
	static const struct greeting blank;

	if (!greeting->end && be16toh(greeting->magic) == GREETING_MAGIC)
		printf(" greeting=%u features=%u heartbeat=%u incarnation=%llx\n",
		       greeting->version, be16toh(greeting->features),
		       be16toh(greeting->heartbeat) * 100,
		       (unsigned long long)be64toh(greeting->incarnation));
	else
		puts(memcmp(greeting, &blank, sizeof(blank)) ? " unknown" : " plain");
}

bool header_offers_packing(const struct header *header)
{
	return be16toh(header->greeting.magic) == GREETING_MAGIC &&
	       be16toh(header->greeting.features) & FEATURE_PACK;
}

uint16_t checksum(const void *data, size_t len)
{
	const uint8_t *bytes = data;
	uint32_t sum = 0;

	for (size_t i = 0; i < len; i += 2)
		sum += bytes[i] << 8 | bytes[i + 1];
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	return ~sum;
}
