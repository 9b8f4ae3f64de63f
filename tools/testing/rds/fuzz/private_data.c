// SPDX-License-Identifier: GPL-2.0
/* The private data of RDMA-CM requests, replies and rejects, at any length. */

#include "fuzz.h"
#include "rdma/negotiate.h"

static void check_choice(const struct rds_rdma_hello *request)
{
	u16 version = rds_rdma_choose(request);

	/* A legacy peer is never given a standby, and its ack is never taken for a token. */
	if (request->version == RDS_RDMA_JOIN) {
		assert(version == (request->marked ? RDS_RDMA_V4_1 : 0));
		return;
	}
	assert(!request->token);
	if (request->version == RDS_RDMA_V3_1 || request->version == RDS_RDMA_V4_1)
		assert(version == request->version);
	if (!version)
		return;
	assert(version == RDS_RDMA_V3_1 || version == RDS_RDMA_V4_1);
	assert(version >> 8 == request->version >> 8);
	assert(request->version >= RDS_RDMA_V3_1);
	assert(version == request->version || request->minor_mask & BIT(1));
}

static void check_hello(bool v4, const u8 *data, size_t size)
{
	struct rds_rdma_hello hello, echo;
	u8 again[RDS_RDMA_HELLO_MAX];

	rds_rdma_hello_decode(&hello, v4, size ? data : NULL, size);
	check_choice(&hello);
	assert(hello.marked || !hello.grant);
	if (v4)
		assert(ipv6_addr_v4mapped(&hello.from) && ipv6_addr_v4mapped(&hello.to));

	/* A mapped address in the long layout is no peer's: the CM's differs. */
	if (v4 != ipv6_addr_v4mapped(&hello.from))
		return;
	rds_rdma_hello_decode(&echo, v4, again, rds_rdma_hello_encode(again, &hello));
	assert(ipv6_addr_equal(&echo.from, &hello.from) &&
	       ipv6_addr_equal(&echo.to, &hello.to) &&
	       echo.version == hello.version && echo.tos == hello.tos &&
	       echo.token == hello.token && echo.grant == hello.grant &&
	       echo.minor_mask == hello.minor_mask && echo.marked == hello.marked);
}

/* However often a peer repeats a reject, it gets one downgrade at most. */
static void check_reject(bool marked, const u8 *data, size_t size)
{
	unsigned int downgrades = 0;
	u16 retry = 0;

	for (int round = 0; round < 2; round++) {
		struct rds_rdma_verdict verdict;

		verdict = rds_rdma_judge_reject(retry, marked, size ? data : NULL, size);
		assert(verdict.reason > RDS_REASON_NONE && verdict.reason < RDS_NR_REASONS);
		assert(marked || verdict.reason == RDS_REASON_REFUSED ||
		       verdict.reason == RDS_REASON_REJECTED);
		retry = verdict.retry;
		assert(rds_rdma_speaks(rds_rdma_propose(retry)));
		downgrades += verdict.reason == RDS_REASON_DOWNGRADE;
	}
	assert(downgrades <= 1);
}

/* Only a typed reject vouches, and a query's fields survive a round trip. */
static void check_query(bool v4, const u8 *data, size_t size)
{
	struct rds_rdma_origin origin = rds_rdma_query_decode(v4, data, size), echo;
	enum rds_rdma_answer answer = rds_rdma_judge_answer(size ? data : NULL, size);
	struct in6_addr addr = {};
	u8 again[RDS_RDMA_HELLO_MAX];

	if (!rds_rdma_judge_caller(answer, true, true))
		assert(size > 8 && !memcmp(data, "\xff\xff\xff\xffRDNG\x05", 9));

	if (v4)
		ipv6_addr_set_v4mapped(0, &addr);
	echo = rds_rdma_query_decode(v4, again,
				     rds_rdma_query_encode(again, &addr, &addr, &origin));
	assert(!memcmp(&echo, &origin, sizeof(echo)));
}

/* A short run would seldom name the version of a join by itself. */
static void check_join(bool v4, const u8 *data, size_t size)
{
	size_t at = 2 * (v4 ? sizeof(struct in_addr) : sizeof(struct in6_addr));
	struct rds_rdma_hello request;
	u8 *copy;

	if (size < at + sizeof(__be16))
		return;
	copy = memcpy(malloc(size), data, size);
	put_unaligned_be16(RDS_RDMA_JOIN, copy + at);
	rds_rdma_hello_decode(&request, v4, copy, size);
	assert(request.version == RDS_RDMA_JOIN || !request.version);
	/* The marker follows the token, so a request that is cut short joins nothing. */
	if (rds_rdma_choose(&request))
		assert(request.token ==
		       get_unaligned_be64(data + at + offsetof(struct rds_rdma_wire_terms, token)));
	check_hello(v4, copy, size);
	free(copy);
}

int fuzz_one(const u8 *data, size_t size)
{
	for (int variant = 0; variant < 2; variant++) {
		check_hello(variant, data, size);
		check_join(variant, data, size);
		check_reject(variant, data, size);
		check_query(variant, data, size);
	}
	return 0;
}
