// SPDX-License-Identifier: GPL-2.0
/* The pure decisions of a path: its moves, the tie-break, back-off, duplicates. */

#include <kunit/test.h>
#include <linux/inet.h>
#include <linux/module.h>
#include <net/rds/wire.h>

#include "../path/machine.h"

enum {
	WANTED		= BIT(0),
	EARLY		= BIT(1),
	REQUESTED	= BIT(2),
	INCOMPATIBLE	= BIT(3),
	DYING		= BIT(4),
	DRAINS		= BIT(5),
	ALL_FACTS	= GENMASK(5, 0),
};

struct move {
	enum rds_state from;
	enum rds_event event;
	unsigned int facts;
	enum rds_state to;
	enum rds_action action;
};

#define MOVE(from, event, facts, to, action) \
	{ RDS_##from, RDS_EV_##event, facts, RDS_##to, RDS_DO_##action }

/* The first row whose facts all hold applies. With none, nothing happens. */
static const struct move moves[] = {
	MOVE(IDLE,	 SEND,	      WANTED | EARLY,	BACKOFF,    WAIT),
	MOVE(IDLE,	 SEND,	      WANTED,		CONNECTING, DIAL),
	MOVE(IDLE,	 SEND,	      0,		IDLE,	    LINGER),
	MOVE(IDLE,	 CANCEL,      WANTED,		IDLE,	    NOTHING),
	MOVE(IDLE,	 CANCEL,      0,		IDLE,	    LINGER),
	MOVE(IDLE,	 REQUEST,     0,		CONNECTING, ACCEPT),
	MOVE(IDLE,	 TIMER,	      WANTED | EARLY,	BACKOFF,    WAIT),
	MOVE(IDLE,	 TIMER,	      WANTED,		CONNECTING, DIAL),
	MOVE(IDLE,	 TIMER,	      0,		IDLE,	    REAP),
	MOVE(IDLE,	 KILL,	      0,		DEAD,	    FINISH),

	MOVE(CONNECTING, ESTABLISHED, 0,		UP,	    OPEN),
	MOVE(CONNECTING, REQUEST,     DRAINS,		DRAINING,   DRAIN),
	MOVE(CONNECTING, DROP,	      DRAINS,		DRAINING,   DRAIN),
	MOVE(CONNECTING, TIMER,	      DRAINS,		DRAINING,   DRAIN),
	MOVE(CONNECTING, KILL,	      DRAINS,		DRAINING,   DRAIN),
	MOVE(CONNECTING, REQUEST,     0,		CLOSING,    CLOSE),
	MOVE(CONNECTING, DROP,	      0,		CLOSING,    CLOSE),
	MOVE(CONNECTING, TIMER,	      0,		CLOSING,    EXPIRE),
	MOVE(CONNECTING, KILL,	      0,		CLOSING,    CLOSE),

	MOVE(UP,	 REQUEST,     DRAINS,		DRAINING,   DRAIN),
	MOVE(UP,	 DROP,	      DRAINS,		DRAINING,   DRAIN),
	MOVE(UP,	 KILL,	      DRAINS,		DRAINING,   DRAIN),
	MOVE(UP,	 REQUEST,     0,		CLOSING,    CLOSE),
	MOVE(UP,	 DROP,	      0,		CLOSING,    CLOSE),
	MOVE(UP,	 TIMER,	      0,		UP,	    TICK),
	MOVE(UP,	 KILL,	      0,		CLOSING,    CLOSE),

	MOVE(DRAINING,	 TIMER,	      0,		DRAINING,   DRAIN),
	MOVE(DRAINING,	 DRAINED,     0,		CLOSING,    CLOSE),
	MOVE(DRAINING,	 KILL,	      0,		CLOSING,    CLOSE),

	MOVE(CLOSING,	 CLOSED,      DYING,		DEAD,	    FINISH),
	MOVE(CLOSING,	 CLOSED,      REQUESTED,		CONNECTING, ACCEPT),
	MOVE(CLOSING,	 CLOSED,      INCOMPATIBLE,	PARKED,	    PARK),
	MOVE(CLOSING,	 CLOSED,      WANTED,		BACKOFF,    WAIT),
	MOVE(CLOSING,	 CLOSED,      0,		IDLE,	    LINGER),

	MOVE(BACKOFF,	 SEND,	      WANTED | EARLY,	BACKOFF,    WAIT),
	MOVE(BACKOFF,	 SEND,	      WANTED,		CONNECTING, DIAL),
	MOVE(BACKOFF,	 SEND,	      0,		IDLE,	    LINGER),
	MOVE(BACKOFF,	 CANCEL,      WANTED,		BACKOFF,    NOTHING),
	MOVE(BACKOFF,	 CANCEL,      0,		IDLE,	    LINGER),
	MOVE(BACKOFF,	 REQUEST,     0,		CONNECTING, ACCEPT),
	MOVE(BACKOFF,	 TIMER,	      WANTED | EARLY,	BACKOFF,    WAIT),
	MOVE(BACKOFF,	 TIMER,	      WANTED,		CONNECTING, DIAL),
	MOVE(BACKOFF,	 TIMER,	      0,		IDLE,	    LINGER),
	MOVE(BACKOFF,	 KILL,	      0,		DEAD,	    FINISH),

	MOVE(PARKED,	 SEND,	      WANTED | EARLY,	PARKED,	    WAIT),
	MOVE(PARKED,	 SEND,	      WANTED,		CONNECTING, DIAL),
	MOVE(PARKED,	 SEND,	      0,		PARKED,	    LINGER),
	MOVE(PARKED,	 CANCEL,      WANTED,		PARKED,	    NOTHING),
	MOVE(PARKED,	 CANCEL,      0,		PARKED,	    LINGER),
	MOVE(PARKED,	 REQUEST,     0,		CONNECTING, ACCEPT),
	MOVE(PARKED,	 TIMER,	      WANTED | EARLY,	PARKED,	    WAIT),
	MOVE(PARKED,	 TIMER,	      WANTED,		CONNECTING, DIAL),
	MOVE(PARKED,	 TIMER,	      0,		PARKED,	    REAP),
	MOVE(PARKED,	 KILL,	      0,		DEAD,	    FINISH),
};

static void check_move(struct kunit *test, enum rds_state state,
		       enum rds_event event, unsigned int facts)
{
	struct rds_step want = { .state = state, .action = RDS_DO_NOTHING };
	const struct move *move;
	struct rds_step got;

	for (move = moves; move < moves + ARRAY_SIZE(moves); move++) {
		if (move->from == state && move->event == event &&
		    (move->facts & facts) == move->facts) {
			want.state = move->to;
			want.action = move->action;
			break;
		}
	}

	got = rds_machine_step(state, event, (struct rds_facts){
		.wanted = facts & WANTED,
		.early = facts & EARLY,
		.requested = facts & REQUESTED,
		.incompatible = facts & INCOMPATIBLE,
		.drains = facts & DRAINS,
		.dying = facts & DYING,
	});
	KUNIT_ASSERT_EQ_MSG(test, got.state, want.state,
			    "event %d, facts %#x", event, facts);
	KUNIT_ASSERT_EQ_MSG(test, got.action, want.action,
			    "event %d, facts %#x", event, facts);
}

static const struct state_case {
	const char *name;
	enum rds_state state;
} states[] = {
	{ "idle", RDS_IDLE },
	{ "connecting", RDS_CONNECTING },
	{ "up", RDS_UP },
	{ "closing", RDS_CLOSING },
	{ "backoff", RDS_BACKOFF },
	{ "parked", RDS_PARKED },
	{ "dead", RDS_DEAD },
	{ "draining", RDS_DRAINING },
};

static_assert(ARRAY_SIZE(states) == RDS_NR_STATES);
KUNIT_ARRAY_PARAM_DESC(states, states, name);

static void every_event_in_every_state(struct kunit *test)
{
	const struct state_case *c = test->param_value;
	unsigned int event, facts;

	for (event = 0; event < RDS_NR_EVENTS; event++)
		for (facts = 0; facts <= ALL_FACTS; facts++)
			check_move(test, c->state, event, facts);
}

static const struct address_pair {
	const char *smaller;
	const char *larger;
} pairs[] = {
	{ "::ffff:192.0.2.1", "::ffff:192.0.2.2" },
	/* These would swap in host byte order, or if compared as signed. */
	{ "::ffff:192.0.2.255", "::ffff:192.0.3.0" },
	{ "::ffff:192.0.2.127", "::ffff:192.0.2.128" },
	{ "2001:db8::ffff", "2001:db8:1::1" },
	{ "2001:db8::1", "fe80::1" },
};

KUNIT_ARRAY_PARAM_DESC(pairs, pairs, smaller);

static void only_a_fresh_smaller_address_wins(struct kunit *test)
{
	const struct address_pair *c = test->param_value;
	struct in6_addr low, high;

	KUNIT_ASSERT_TRUE(test, in6_pton(c->smaller, -1, low.s6_addr, -1, NULL));
	KUNIT_ASSERT_TRUE(test, in6_pton(c->larger, -1, high.s6_addr, -1, NULL));

	KUNIT_EXPECT_TRUE(test, rds_tiebreak_won(&low, &high, true, false));
	KUNIT_EXPECT_FALSE(test, rds_tiebreak_won(&high, &low, true, false));
	KUNIT_EXPECT_FALSE(test, rds_tiebreak_won(&low, &low, true, false));
	KUNIT_EXPECT_FALSE(test, rds_tiebreak_won(&low, &high, false, false));
	KUNIT_EXPECT_FALSE(test, rds_tiebreak_won(&low, &high, true, true));
}

static const struct backoff_case {
	const char *name;
	unsigned int failures, min_ms, max_ms, ceiling;
} backoffs[] = {
	{ "first dial", 0, 4, 1000, 0 },
	{ "first retry", 1, 4, 1000, 0 },
	{ "second retry", 2, 4, 1000, 4 },
	{ "doubles", 3, 4, 1000, 8 },
	{ "below the cap", 9, 4, 1000, 512 },
	{ "at the cap", 10, 4, 1000, 1000 },
	{ "shift beyond 32 bits", 33, 4, 1000, 1000 },
	{ "shift beyond 64 bits", 66, 4, 1000, 1000 },
	{ "largest values", UINT_MAX, INT_MAX, INT_MAX, INT_MAX },
	{ "minimum above maximum", 2, 5000, 1000, 1000 },
};

KUNIT_ARRAY_PARAM_DESC(backoffs, backoffs, name);

static void backoff_doubles_up_to_a_cap(struct kunit *test)
{
	const struct backoff_case *c = test->param_value;

	KUNIT_EXPECT_EQ(test, c->ceiling,
			rds_backoff_ceiling(c->failures, c->min_ms, c->max_ms));
}

static const struct duplicate_case {
	const char *name;
	u64 seq, expected;
	u8 flags;
	bool duplicate;
} duplicates[] = {
	{ "next", 10, 10, 0, false },
	{ "gap", 20, 10, 0, false },
	{ "resent, missed before", 10, 10, RDS_HDR_RESENT, false },
	{ "resent, seen", 9, 10, RDS_HDR_RESENT, true },
	{ "resent with a request", 9, 10, RDS_HDR_RESENT | RDS_HDR_ACK_REQUIRED, true },
	{ "restarted sender", 1, 10, RDS_HDR_ACK_REQUIRED, false },
	{ "restarted receiver", 9, 0, RDS_HDR_RESENT, false },
	{ "beyond 32 bits", BIT_ULL(32), 10, RDS_HDR_RESENT, false },
	{ "beyond 63 bits", 9, BIT_ULL(63) + 10, RDS_HDR_RESENT, true },
};

KUNIT_ARRAY_PARAM_DESC(duplicates, duplicates, name);

static void only_an_old_resend_is_a_duplicate(struct kunit *test)
{
	const struct duplicate_case *c = test->param_value;
	struct rds_hdr hdr = { .seq = c->seq, .flags = c->flags };

	KUNIT_EXPECT_EQ(test, rds_seq_is_duplicate(&hdr, c->expected, true),
			c->duplicate);
	KUNIT_EXPECT_EQ(test, rds_seq_is_duplicate(&hdr, c->expected, false),
			hdr.seq < c->expected);
}

static struct kunit_case machine_cases[] = {
	KUNIT_CASE_PARAM(every_event_in_every_state, states_gen_params),
	KUNIT_CASE_PARAM(only_a_fresh_smaller_address_wins, pairs_gen_params),
	KUNIT_CASE_PARAM(backoff_doubles_up_to_a_cap, backoffs_gen_params),
	KUNIT_CASE_PARAM(only_an_old_resend_is_a_duplicate, duplicates_gen_params),
	{}
};

static struct kunit_suite machine_suite = {
	.name = "rds_machine",
	.test_cases = machine_cases,
};

kunit_test_suite(machine_suite);

MODULE_DESCRIPTION("KUnit tests for Reliable Datagram Sockets");
MODULE_IMPORT_NS("EXPORTED_FOR_KUNIT_TESTING");
MODULE_LICENSE("GPL");
