/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The private data of requests, replies and rejects, and what follows from
 * them. The functions here are pure.
 */
#ifndef _RDS_RDMA_NEGOTIATE_H
#define _RDS_RDMA_NEGOTIATE_H

#include <linux/in6.h>
#include <linux/string.h>
#include <linux/types.h>
#include <net/rds/reason.h>

#include "frame.h"

#define RDS_RDMA_PORT_V4	18634
#define RDS_RDMA_PORT_V6	16385
/* For both families. It is a port of TCP, where rds_tcp has 16385. */
#define RDS_RDMA_PORT_IWARP	18635

/* Major in the high byte. Framing is the same in both; 4.0 is never used. */
#define RDS_RDMA_V3_1		0x0301
#define RDS_RDMA_V4_1		0x0401
/* Stands for the version in a query, which every legacy peer so rejects. */
#define RDS_RDMA_QUERY		0xff00
/* Likewise, in a request to join; the reply names RDS_RDMA_V4_1. */
#define RDS_RDMA_JOIN		0xfe00
/* And in a plain request for any lane but the first. */
#define RDS_RDMA_LANE		0xfd00
/* Legacy peers expect both bits, though we answer no minor 0. */
#define RDS_RDMA_MINOR_MASK	0x03

#define RDS_RDMA_MARKER		0x52444e47	/* "RDNG" */

/* In a request or reply, this follows the sender's and receiver's address. */
struct rds_rdma_wire_terms {
	__be16 version;
	u8 grant;		/* to legacy peers, minor versions that they do not know */
	u8 minor_mask;
	u8 tos;
	u8 lane;		/* of a request whose version stands for a kind; else 0 */
	__be16 frag_size;
	__be64 token;		/* of a join; else 0, as legacy peers take it for an ack */
	__be32 legacy_credits;	/* 0, or a legacy peer might start its own scheme */
	__be32 marker;
} __packed;

/* The queue pair that a request names, and so where its link would lead. */
struct rds_rdma_origin {
	__be32 qpn;
	u8 gid[16];
};

static inline struct rds_rdma_origin rds_rdma_origin(u32 qpn, const u8 *gid)
{
	struct rds_rdma_origin origin = { .qpn = cpu_to_be32(qpn) };

	memcpy(origin.gid, gid, sizeof(origin.gid));
	return origin;
}

/* In a query, "is this request yours?", this takes the place of the terms. */
struct rds_rdma_wire_query {
	__be16 version;
	__be16 reserved;
	struct rds_rdma_origin origin;
};

#define RDS_RDMA_HELLO_MAX \
	(2 * sizeof(struct in6_addr) + sizeof(struct rds_rdma_wire_terms))

/**
 * struct rds_rdma_hello - a request or reply in host order
 * @from: the sender's address, IPv4 in mapped form
 * @to: the receiver's
 * @token: see &struct rds_join; if @version is RDS_RDMA_JOIN
 * @version: proposed or chosen; 0 if the data was too short to name one
 * @minor_mask: bit n is set if the sender speaks minor n
 * @grant: the first credits; 0 if the sender uses none, or is not @marked
 * @tos: type of service
 * @lane: its index; 0 unless @version is RDS_RDMA_JOIN or RDS_RDMA_LANE
 * @marked: RDS_RDMA_MARKER is present; a legacy peer sends none
 */
struct rds_rdma_hello {
	struct in6_addr from;
	struct in6_addr to;
	u64 token;
	u16 version;
	u8 minor_mask;
	u8 grant;
	u8 tos;
	u8 lane;
	bool marked;
};

enum rds_rdma_refusal {
	RDS_RDMA_REFUSE_BUSY = 1,
	RDS_RDMA_REFUSE_VERSION = 2,
	RDS_RDMA_REFUSE_ADDRESS = 3,
	RDS_RDMA_REFUSE_UNTRUSTED = 4,	/* to a query: the request is not ours */
	RDS_RDMA_REFUSE_VOUCHED = 5,	/* to a query only: the request is ours */
};

/* What a host's listener has said to our query. */
enum rds_rdma_answer {
	RDS_RDMA_ANSWER_PENDING,
	RDS_RDMA_ANSWER_AGAIN,		/* the query has yet to be sent */
	RDS_RDMA_ANSWER_NONE,		/* no answer will come */
	RDS_RDMA_ANSWER_NO_RDS,		/* there is no listener */
	RDS_RDMA_ANSWER_LEGACY,		/* the listener knows no queries */
	RDS_RDMA_ANSWER_DISOWNED,
	RDS_RDMA_ANSWER_VOUCHED,
};

struct rds_rdma_wire_reject {
	__be32 code;		/* all ones: "try again" in either byte order */
	__be32 marker;
	u8 refusal;
	u8 reserved[3];
	__be16 min_version;
	__be16 max_version;
};

/**
 * struct rds_rdma_verdict - what a reject means for the next attempt
 * @reason: why the link ends
 * @retry: the version to propose next; 0 for the best
 */
struct rds_rdma_verdict {
	enum rds_reason reason;
	u16 retry;
};

size_t rds_rdma_hello_encode(void *data, const struct rds_rdma_hello *hello);
void rds_rdma_hello_decode(struct rds_rdma_hello *hello, bool v4,
			   const void *data, size_t len);
size_t rds_rdma_query_encode(void *data, const struct in6_addr *from,
			     const struct in6_addr *to,
			     const struct rds_rdma_origin *origin);
struct rds_rdma_origin rds_rdma_query_decode(bool v4, const void *data,
					     size_t len);
size_t rds_rdma_reject_encode(struct rds_rdma_wire_reject *reject,
			      enum rds_rdma_refusal refusal, bool typed);

u16 rds_rdma_propose(u16 retry);
u16 rds_rdma_choose(const struct rds_rdma_hello *request);
bool rds_rdma_speaks(u16 version);
struct rds_rdma_verdict rds_rdma_judge_reject(u16 retry, bool extensions,
					      const void *data, size_t len);
enum rds_rdma_answer rds_rdma_judge_answer(const void *data, size_t len);
enum rds_rdma_refusal rds_rdma_judge_caller(enum rds_rdma_answer answer,
					    bool privileged, bool strict);

#endif /* _RDS_RDMA_NEGOTIATE_H */
