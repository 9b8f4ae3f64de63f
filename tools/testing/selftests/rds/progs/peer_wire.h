/* SPDX-License-Identifier: GPL-2.0 */
/* RDS over RDMA as it is on the wire. This shares nothing with the kernel's
 * headers, so that a mistake in those cannot cancel itself out.
 */
#ifndef RDS_SELFTEST_PEER_WIRE_H
#define RDS_SELFTEST_PEER_WIRE_H

#include <assert.h>
#include <linux/types.h>

#include "script.h"

#define PORT_V4		18634
#define PORT_V6		16385
/* The major version of a request that only asks who sent another. */
#define QUERY_MAJOR	255

#define FRAGMENT	4096U
#define MAP_BYTES	8192U
/* The most private data that any CM message carries. */
#define PRIVATE_MAX	196

#define FLAG_MAP	0x01
#define FLAG_ACK_REQUIRED 0x02
#define CONTROL_GOODBYE	1
#define FEATURE_PACK	4
/* What fits in QP_BUFFER. */
#define MAX_ROOM	2U

struct greeting {
	__u8 end;
	__u8 version;
	__be16 magic;
	__be16 features;
	__be16 heartbeat;	/* tenths of a second */
	__be64 incarnation;
};

struct header {
	__be64 seq;
	__be64 ack;
	__be32 len;
	__be16 sport;
	__be16 dport;
	__u8 flags;
	__u8 credit;
	__u8 control;
	__u8 room;		/* heeded << 4 | offered */
	__u8 padding[2];
	__be16 csum;
	struct greeting greeting;	/* the extension area */
};

static_assert(sizeof(struct header) == 48, "header layout");

/* Precedes each message that is packed behind another. */
struct record {
	__u8 flags;
	__u8 len_high;
	__be16 len_low;
	__be16 sport;
	__be16 dport;
	__be16 step;
	__be16 csum;
};

static_assert(sizeof(struct record) == 12, "record layout");

/* What a request or reply says after its two addresses. */
struct terms {
	__u8 major;
	__u8 minor;
	__be16 mask;
	__u8 tos;
	__u8 reserved;
	__be16 fragment;
	__u8 ack[8];
	__be32 credits;
	char marker[4];
};

struct private_data {
	uint8_t len;
	uint8_t bytes[PRIVATE_MAX];
};

/* Major in the high byte. */
uint16_t version_parse(const char *text);

struct terms terms_read(const void *data, size_t len, int family);
void terms_print(const struct terms *terms);
/* @tos and @version apply unless @step names others. @fragment may be 0. */
struct private_data hello_build(const struct step *step, const union addr *from,
				const union addr *to, uint8_t tos,
				const char *version, uint16_t fragment);
struct private_data reject_build(const struct step *step);
void reject_print(const void *data, size_t len);

struct header header_build(const struct step *step);
void header_greet(struct header *header, const struct step *step);
void greeting_print(const struct header *header);
bool header_offers_packing(const struct header *header);
/* 0 for a header or record whose checksum field is right. */
uint16_t checksum(const void *data, size_t len);

#endif
