// SPDX-License-Identifier: GPL-2.0
/*
 * Version negotiation.
 * See Documentation/networking/rds/internals/negotiation.rst.
 */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/unaligned.h>
#include <net/ipv6.h>

#include "negotiate.h"

#define MAJOR_OF(version)	((version) >> 8)
#define MINOR_OF(version)	((version) & 0xff)

static_assert(RDS_RDMA_HELLO_MAX == 56);
static_assert(sizeof(struct rds_rdma_wire_query) ==
	      sizeof(struct rds_rdma_wire_terms));

/* No legacy peer accepts such a request, so it can name a lane. */
static bool names_lane(u16 version)
{
	return version == RDS_RDMA_JOIN || version == RDS_RDMA_LANE;
}

/* IPv4 addresses travel in their short form: the tail of the mapped one. */
static size_t addr_len(bool v4)
{
	return v4 ? sizeof(__be32) : sizeof(struct in6_addr);
}

/**
 * rds_rdma_hello_encode() - write the private data of a request or reply
 * @data: a buffer of RDS_RDMA_HELLO_MAX bytes
 * @hello: the fields
 *
 * Return: the length.
 */
size_t rds_rdma_hello_encode(void *data, const struct rds_rdma_hello *hello)
{
	size_t len = addr_len(ipv6_addr_v4mapped(&hello->from));
	size_t skip = sizeof(struct in6_addr) - len;
	struct rds_rdma_wire_terms terms = {
		.version = cpu_to_be16(hello->version),
		.minor_mask = hello->minor_mask,
		.tos = hello->tos,
		.lane = names_lane(hello->version) ? hello->lane : 0,
		.token = cpu_to_be64(hello->token),
	};

	if (hello->marked) {
		terms.grant = hello->grant;
		terms.frag_size = cpu_to_be16(RDS_RDMA_FRAG_SIZE);
		terms.marker = cpu_to_be32(RDS_RDMA_MARKER);
	}
	memcpy(data, hello->from.s6_addr + skip, len);
	memcpy(data + len, hello->to.s6_addr + skip, len);
	memcpy(data + 2 * len, &terms, sizeof(terms));
	return 2 * len + sizeof(terms);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_hello_encode);

/**
 * rds_rdma_hello_decode() - read the private data of a request or reply
 * @hello: the result
 * @v4: the link is over IPv4, which selects the layout
 * @data: the bytes, or NULL
 * @len: their number; whatever is missing reads as 0
 */
void rds_rdma_hello_decode(struct rds_rdma_hello *hello, bool v4,
			   const void *data, size_t len)
{
	size_t size = addr_len(v4), skip = sizeof(struct in6_addr) - size;
	struct rds_rdma_wire_terms terms;
	u8 padded[RDS_RDMA_HELLO_MAX] = {};

	if (data)
		memcpy(padded, data, min(len, sizeof(padded)));
	memcpy(&terms, padded + 2 * size, sizeof(terms));

	*hello = (struct rds_rdma_hello){
		.version = be16_to_cpu(terms.version),
		.minor_mask = terms.minor_mask,
		.tos = terms.tos,
		.marked = terms.marker == cpu_to_be32(RDS_RDMA_MARKER),
	};
	if (hello->marked)
		hello->grant = terms.grant;
	if (names_lane(hello->version))
		hello->lane = terms.lane;
	if (hello->version == RDS_RDMA_JOIN)
		hello->token = be64_to_cpu(terms.token);
	ipv6_addr_set_v4mapped(0, &hello->from);
	ipv6_addr_set_v4mapped(0, &hello->to);
	memcpy(hello->from.s6_addr + skip, padded, size);
	memcpy(hello->to.s6_addr + skip, padded + size, size);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_hello_decode);

/* As rds_rdma_hello_encode(), to ask @to whether it has sent a request. */
size_t rds_rdma_query_encode(void *data, const struct in6_addr *from,
			     const struct in6_addr *to,
			     const struct rds_rdma_origin *origin)
{
	struct rds_rdma_hello hello = { .from = *from, .to = *to };
	size_t len = rds_rdma_hello_encode(data, &hello);
	struct rds_rdma_wire_query query = {
		.version = cpu_to_be16(RDS_RDMA_QUERY),
		.origin = *origin,
	};

	memcpy(data + len - sizeof(query), &query, sizeof(query));
	return len;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_query_encode);

/* For a request of version RDS_RDMA_QUERY. Return: zeros if it is cut short. */
struct rds_rdma_origin rds_rdma_query_decode(bool v4, const void *data,
					     size_t len)
{
	struct rds_rdma_wire_query query = {};
	size_t at = 2 * addr_len(v4);

	if (len >= at + sizeof(query))
		memcpy(&query, data + at, sizeof(query));
	return query.origin;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_query_decode);

/* Return: the length to send. A positive code would wedge a legacy peer. */
size_t rds_rdma_reject_encode(struct rds_rdma_wire_reject *reject,
			      enum rds_rdma_refusal refusal, bool typed)
{
	*reject = (struct rds_rdma_wire_reject){
		.code = cpu_to_be32(U32_MAX),
		.marker = cpu_to_be32(RDS_RDMA_MARKER),
		.refusal = refusal,
		.min_version = cpu_to_be16(RDS_RDMA_V3_1),
		.max_version = cpu_to_be16(RDS_RDMA_V4_1),
	};
	return typed ? sizeof(*reject) : sizeof(reject->code);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_reject_encode);

/* @retry comes from the last verdict, or 0. */
u16 rds_rdma_propose(u16 retry)
{
	return retry ?: RDS_RDMA_V4_1;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_propose);

bool rds_rdma_speaks(u16 version)
{
	return version == RDS_RDMA_V3_1 || version == RDS_RDMA_V4_1;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_speaks);

/* Return: the highest version that both ends speak, or 0 if there is none. */
u16 rds_rdma_choose(const struct rds_rdma_hello *request)
{
	u16 ours = MAJOR_OF(request->version) << 8 | 1;

	if (names_lane(request->version))
		return request->marked ? RDS_RDMA_V4_1 : 0;
	if (!rds_rdma_speaks(ours))
		return 0;
	if (request->version == ours)
		return ours;
	/* A peer of 3.0 frames differently, whatever its mask claims. */
	if (request->version < RDS_RDMA_V3_1)
		return 0;
	return request->minor_mask & BIT(MINOR_OF(ours)) ? ours : 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_choose);

/* Return: true if the reject is typed. Whatever is missing reads as 0. */
static bool reject_decode(struct rds_rdma_wire_reject *reject, const void *data,
			  size_t len)
{
	memset(reject, 0, sizeof(*reject));
	if (data)
		memcpy(reject, data, min(len, sizeof(*reject)));
	return reject->code == cpu_to_be32(U32_MAX) &&
	       reject->marker == cpu_to_be32(RDS_RDMA_MARKER);
}

static struct rds_rdma_verdict verdict(enum rds_reason reason, u16 retry)
{
	return (struct rds_rdma_verdict){ .reason = reason, .retry = retry };
}

static struct rds_rdma_verdict
judge_typed(u16 retry, const struct rds_rdma_wire_reject *reject)
{
	switch (reject->refusal) {
	case RDS_RDMA_REFUSE_BUSY:
		return verdict(RDS_REASON_BUSY, retry);
	case RDS_RDMA_REFUSE_VERSION:
		/* One retry, or two peers could send each other in circles. */
		if (!retry && be16_to_cpu(reject->min_version) <= RDS_RDMA_V3_1 &&
		    be16_to_cpu(reject->max_version) >= RDS_RDMA_V3_1)
			return verdict(RDS_REASON_DOWNGRADE, RDS_RDMA_V3_1);
		return verdict(RDS_REASON_VERSION, 0);
	default:
		return verdict(RDS_REASON_REJECTED, 0);
	}
}

/**
 * rds_rdma_judge_reject() - understand why the peer's RDS refused our request
 * @retry: what was given to rds_rdma_propose() for the request
 * @extensions: our extensions are on
 * @data: the reject's private data, or NULL
 * @len: its length; whatever is missing reads as 0
 *
 * Return: the verdict.
 */
struct rds_rdma_verdict rds_rdma_judge_reject(u16 retry, bool extensions,
					      const void *data, size_t len)
{
	struct rds_rdma_wire_reject reject;

	if (reject_decode(&reject, data, len) && extensions)
		return judge_typed(retry, &reject);

	/* 0 or 1, in the peer's own byte order: "incompatible", or "busy". */
	if (get_unaligned_be32(&reject.code) <= 1 ||
	    get_unaligned_le32(&reject.code) <= 1)
		return verdict(RDS_REASON_REFUSED, retry ? 0 : RDS_RDMA_V3_1);

	return verdict(RDS_REASON_REJECTED, 0);
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_judge_reject);

/* @data and @len are those of the reject with which a listener met our query. */
enum rds_rdma_answer rds_rdma_judge_answer(const void *data, size_t len)
{
	struct rds_rdma_wire_reject reject;

	if (!reject_decode(&reject, data, len))
		return RDS_RDMA_ANSWER_LEGACY;

	switch (reject.refusal) {
	case RDS_RDMA_REFUSE_VERSION:
		return RDS_RDMA_ANSWER_LEGACY;
	case RDS_RDMA_REFUSE_UNTRUSTED:
		return RDS_RDMA_ANSWER_DISOWNED;
	case RDS_RDMA_REFUSE_VOUCHED:
		return RDS_RDMA_ANSWER_VOUCHED;
	default:
		return RDS_RDMA_ANSWER_NONE;
	}
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_judge_answer);

/**
 * rds_rdma_judge_caller() - decide on a request that was held
 * @answer: what the caller's host has said of the request
 * @privileged: the request came from a port below 1024
 * @strict: only a kernel that vouches for its requests may call
 *
 * Return: 0 to accept the request, or why it is refused.
 */
enum rds_rdma_refusal rds_rdma_judge_caller(enum rds_rdma_answer answer,
					    bool privileged, bool strict)
{
	switch (answer) {
	case RDS_RDMA_ANSWER_VOUCHED:
		return 0;
	case RDS_RDMA_ANSWER_DISOWNED:
		return RDS_RDMA_REFUSE_UNTRUSTED;
	case RDS_RDMA_ANSWER_LEGACY:
		return strict ? RDS_RDMA_REFUSE_UNTRUSTED : 0;
	case RDS_RDMA_ANSWER_NO_RDS:
		return strict || !privileged ? RDS_RDMA_REFUSE_UNTRUSTED : 0;
	default:
		return RDS_RDMA_REFUSE_BUSY;
	}
}
EXPORT_SYMBOL_IF_KUNIT(rds_rdma_judge_caller);
