/* SPDX-License-Identifier: GPL-2.0 */
/* What rds_initiator asks of rds_target, which owns an arena of memory. Numbers
 * travel little-endian, but the words in the arena are in the target's order.
 */
#ifndef RDS_SELFTEST_TARGET_H
#define RDS_SELFTEST_TARGET_H

#include <endian.h>
#include <stddef.h>

#include "datagram.h"

#define TARGET_PORT	4600
#define ARENA_BYTES	(RDS_MAX_DATAGRAM + 3 * 4096)

enum request_kind {
	/* These are answered. @offset and @len give a range of the arena. */
	REQ_FILL,	/* with the random bytes of seed @value; 0 zeroes it */
	REQ_MAP,	/* register it with flags @value; the reply has the cookie,
			 * and the number 1 in the target's order
			 */
	REQ_LEND,	/* the same from a child process; the reply is the cookie */
	REQ_FREE,	/* free cookie @value */
	REQ_KILL,	/* kill that child */
	REQ_SUM,	/* the reply is the range's checksum */
	REQ_TAKE,	/* the reply is a struct taken; then zero the range */
	REQ_FETCH,	/* the reply is the words in the range */
	REQ_COUNT,	/* the reply is how many REQ_PLAIN came; start again */
	/* These are not. */
	REQ_PLAIN,	/* number @value of a series; a gap ends the target */
	REQ_NOTE,	/* an operation on the slot at @offset has been done */
	REQ_RESET,	/* reset the link with TOS @value */
};

struct request {
	uint64_t kind;
	uint64_t offset;
	uint64_t len;
	uint64_t value;
};

struct taken {
	uint64_t value;		/* of the request */
	uint64_t sum;		/* of its range */
};

/* Operations put 1 in @value, and each REQ_NOTE moves that to @taken. */
struct slot {
	uint64_t value;
	uint64_t taken;
	uint64_t notes;
};

/* To the order on the wire, or back. */
static inline struct request request_swap(struct request req)
{
	return (struct request){
		htole64(req.kind), htole64(req.offset), htole64(req.len), htole64(req.value)
	};
}

static inline uint64_t checksum(const uint8_t *byte, size_t len)
{
	uint64_t sum = 0;

	while (len--)
		sum = sum * 1099511628211ULL + *byte++;
	return sum;
}

#endif
