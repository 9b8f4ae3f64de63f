// SPDX-License-Identifier: GPL-2.0
/* The rules of credits, between two ends that the test plays; and the size of a window. */

#include <kunit/test.h>
#include <linux/kfifo.h>
#include <linux/prandom.h>

#include "../rdma/credit.h"

#define MAX_WINDOW	1024
/* In a frame on the wire, above its grant. */
#define IS_UPDATE	0x100

struct end {
	struct rds_rdma_credits credits;
	struct end *peer;
	u32 buffers;	/* that its device has */
	u32 held;
	bool holding;
	u32 queued;
	u32 sent;
	u32 updates;
	DECLARE_KFIFO(wire, u16, MAX_WINDOW);
};

static void post(struct end *end, u32 count)
{
	end->buffers += count;
	while (count--)
		rds_rdma_count_posted(&end->credits, 1);
}

/* Return: two ends, after their handshake. Their totals are about to wrap. */
static struct end *pair(struct kunit *test, u32 first, u32 second)
{
	struct end *ends = kunit_kcalloc(test, 2, sizeof(*ends), GFP_KERNEL);
	u32 i, old = U32_MAX - 100;

	KUNIT_ASSERT_NOT_NULL(test, ends);
	for (i = 0; i < 2; i++) {
		ends[i].credits = (struct rds_rdma_credits){ old, old, old, old, old };
		ends[i].peer = &ends[!i];
		INIT_KFIFO(ends[i].wire);
		post(&ends[i], i ? second : first);
	}
	for (i = 0; i < 2; i++)
		rds_rdma_earn(&ends[!i].credits, rds_rdma_grant(&ends[i].credits));
	return ends;
}

/* Return: false if @end has nothing that it may send. */
static bool send_one(struct end *end)
{
	bool data = end->queued && rds_rdma_may_send(&end->credits);

	if (!data && !rds_rdma_update_is_due(&end->credits))
		return false;
	end->queued -= data;
	end->sent += data;
	end->updates += !data;
	rds_rdma_spend(&end->credits);
	return kfifo_put(&end->wire, rds_rdma_grant(&end->credits) | (data ? 0 : IS_UPDATE));
}

/* Return: false if nothing is on its way to @end. */
static bool receive_one(struct kunit *test, struct end *end)
{
	u16 frame;

	if (!kfifo_get(&end->peer->wire, &frame))
		return false;
	if (!end->buffers--)
		KUNIT_FAIL_AND_ABORT(test, "a SEND has found no buffer");
	rds_rdma_count_filled(&end->credits);
	rds_rdma_earn(&end->credits, frame & U8_MAX);
	if (end->holding && !(frame & IS_UPDATE))
		end->held++;
	else
		post(end, 1);
	return true;
}

static void hold(struct end *end, bool holding)
{
	end->holding = holding;
	if (holding)
		return;
	post(end, end->held);
	end->held = 0;
}

/* Until neither end has anything to do. */
static void settle(struct kunit *test, struct end *ends)
{
	u32 i, busy, rounds = 0;

	do {
		if (++rounds > 100 * MAX_WINDOW)
			KUNIT_FAIL_AND_ABORT(test, "the updates do not die out");
		busy = 0;
		for (i = 0; i < 2; i++)
			busy += send_one(&ends[i]) + receive_one(test, &ends[i]);
	} while (busy);
}

static const struct windows {
	const char *name;
	u32 first;
	u32 second;
} windows[] = {
	{ "the least", RDS_RDMA_MIN_WINDOW, RDS_RDMA_MIN_WINDOW },
	{ "odd", 5, 7 },
	{ "a new link", 16, 16 },
	{ "beyond one grant", RDS_RDMA_MIN_WINDOW, 700 },
};

KUNIT_ARRAY_PARAM_DESC(windows, windows, name);

static void any_order_of_events_delivers_all(struct kunit *test)
{
	const struct windows *c = test->param_value;
	struct end *end, *ends = pair(test, c->first, c->second);
	struct rnd_state state;
	u32 step, dice;

	prandom_seed_state(&state, c->second);
	for (step = 1; step <= 20000; step++) {
		dice = prandom_u32_state(&state);
		end = &ends[dice & 1];
		dice = (dice >> 1) % 32;
		if (dice < 14)
			send_one(end);
		else if (dice < 27)
			receive_one(test, end);
		else if (dice < 31)
			end->queued += dice - 26;
		else
			hold(end, !end->holding);
		if (step % 100)
			continue;

		/* Whoever has a peer that reads gets rid of everything. */
		settle(test, ends);
		KUNIT_ASSERT_TRUE(test, !ends[0].queued || ends[1].holding);
		KUNIT_ASSERT_TRUE(test, !ends[1].queued || ends[0].holding);
	}
	KUNIT_EXPECT_GT(test, min(ends[0].sent, ends[1].sent), 1000);
}

static void an_end_that_holds_can_still_send(struct kunit *test)
{
	const struct windows *c = test->param_value;
	struct end *ends = pair(test, c->first, c->second);

	hold(&ends[0], true);
	ends[1].queued = 2000;
	settle(test, ends);
	KUNIT_ASSERT_EQ(test, ends[0].held, c->first - RDS_RDMA_RESERVE);

	ends[0].queued = 2000;
	settle(test, ends);
	KUNIT_EXPECT_EQ(test, ends[0].queued, 0);
}

static void both_ends_out_of_credit_recover(struct kunit *test)
{
	const struct windows *c = test->param_value;
	struct end *ends = pair(test, c->first, c->second);
	u32 i;

	for (i = 0; i < 2; i++) {
		hold(&ends[i], true);
		ends[i].queued = 2000;
	}
	settle(test, ends);
	for (i = 0; i < 2; i++) {
		KUNIT_ASSERT_FALSE(test, rds_rdma_may_send(&ends[i].credits));
		hold(&ends[i], false);
	}
	settle(test, ends);
	KUNIT_EXPECT_EQ(test, ends[0].queued + ends[1].queued, 0);
}

/* As probes and echoes on a standby, or requests and replies. */
static void taking_turns_needs_no_update(struct kunit *test)
{
	struct end *ends = pair(test, RDS_RDMA_MIN_WINDOW, RDS_RDMA_MIN_WINDOW);
	u32 i;

	for (i = 0; i < 100; i++) {
		ends[i % 2].queued++;
		settle(test, ends);
	}
	KUNIT_EXPECT_EQ(test, ends[0].sent + ends[1].sent, 100);
	KUNIT_EXPECT_EQ(test, ends[0].updates + ends[1].updates, 0);
}

static void endless_grants_do_not_wrap_the_balance(struct kunit *test)
{
	struct rds_rdma_credits credits = { .earned = RDS_RDMA_MAX_BALANCE - 1 };
	u32 i;

	for (i = 0; i < 100; i++)
		rds_rdma_earn(&credits, U8_MAX);
	KUNIT_EXPECT_LT(test, rds_rdma_balance(&credits), RDS_RDMA_MAX_BALANCE + U8_MAX);
	KUNIT_EXPECT_TRUE(test, rds_rdma_may_send(&credits));
}

static void an_overdraft_is_granted_no_more_than_is_posted(struct kunit *test)
{
	struct end *ends = pair(test, 16, 16);
	struct rds_rdma_credits *credits = &ends[0].credits;
	u32 i;

	for (i = 0; i < 100; i++) {
		rds_rdma_count_filled(credits);
		rds_rdma_count_posted(credits, 1);
	}
	KUNIT_EXPECT_TRUE(test, rds_rdma_update_is_due(credits));
	KUNIT_EXPECT_EQ(test, rds_rdma_grant(credits), 100);
	KUNIT_EXPECT_FALSE(test, rds_rdma_update_is_due(credits));
}

/* The defaults: SENDs of 64 KiB, into 16 buffers at first and 254 at most. */
#define SEND_BITS	(8 * 65536)
#define FIRST_WINDOW	16
#define LAST_WINDOW	254U
#define TICKS		4000

static const struct wire {
	const char *name;
	u32 gbits;
	u32 rtt_us;
	u32 host_us;	/* from a completion to the answer, at each end */
	u32 most;	/* buffers that it may take */
} wires[] = {
	{ "10 Gbit/s, 10 us", 10, 10, 20, FIRST_WINDOW },
	{ "100 Gbit/s, 10 us", 100, 10, 20, 64 },
	{ "400 Gbit/s, 10 us", 400, 10, 20, LAST_WINDOW },
	{ "400 Gbit/s, 10 us, slow hosts", 400, 10, 40, LAST_WINDOW },
	{ "10 Gbit/s, 2 ms", 10, 2000, 20, LAST_WINDOW },
};

KUNIT_ARRAY_PARAM_DESC(wires, wires, name);

/* A tick is the time of a SEND on the wire. A frame takes @delay of them to be acted on. */
static void window_grows_until_the_wire_is_full(struct kunit *test)
{
	const struct wire *wire = test->param_value;
	u32 tick_ns = SEND_BITS / wire->gbits;
	u32 delay = DIV_ROUND_UP(wire->rtt_us * 500 + wire->host_us * 1000, tick_ns);
	struct end *ends = pair(test, FIRST_WINDOW, FIRST_WINDOW);
	u8 *left = kunit_kzalloc(test, TICKS, GFP_KERNEL);
	u32 now, more, window = FIRST_WINDOW, turn = 0, began = 0, early = 0;

	KUNIT_ASSERT_NOT_NULL(test, left);
	ends[0].queued = TICKS;
	for (now = 0; now < TICKS; now++) {
		if (now >= delay && left[now - delay] & 2)
			receive_one(test, &ends[0]);
		if (now >= delay && left[now - delay] & 1)
			turn += receive_one(test, &ends[1]);
		if (turn == window) {
			if (rds_rdma_window_fit((now - began) * tick_ns / 1000, wire->rtt_us) ==
			    RDS_RDMA_WINDOW_TIGHT) {
				more = min(window, LAST_WINDOW - window);
				post(&ends[1], more);
				window += more;
			}
			turn = 0;
			began = now;
		}
		if (now == TICKS / 2)
			early = ends[0].sent;
		left[now] = send_one(&ends[0]) | send_one(&ends[1]) << 1;
	}
	KUNIT_EXPECT_EQ(test, ends[0].sent - early, TICKS / 2);
	KUNIT_EXPECT_LE(test, window, wire->most);
}

static void a_slow_turn_finds_the_window_ample(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, rds_rdma_window_fit(500, 10), RDS_RDMA_WINDOW_FITS);
	KUNIT_EXPECT_EQ(test, rds_rdma_window_fit(1000, 10), RDS_RDMA_WINDOW_AMPLE);
	KUNIT_EXPECT_EQ(test, rds_rdma_window_fit(U64_MAX, U32_MAX), RDS_RDMA_WINDOW_AMPLE);
}

static struct kunit_case credit_cases[] = {
	KUNIT_CASE_PARAM(any_order_of_events_delivers_all, windows_gen_params),
	KUNIT_CASE_PARAM(an_end_that_holds_can_still_send, windows_gen_params),
	KUNIT_CASE_PARAM(both_ends_out_of_credit_recover, windows_gen_params),
	KUNIT_CASE(taking_turns_needs_no_update),
	KUNIT_CASE(endless_grants_do_not_wrap_the_balance),
	KUNIT_CASE(an_overdraft_is_granted_no_more_than_is_posted),
	KUNIT_CASE_PARAM(window_grows_until_the_wire_is_full, wires_gen_params),
	KUNIT_CASE(a_slow_turn_finds_the_window_ample),
	{}
};

static struct kunit_suite credit_suite = {
	.name = "rds_rdma_credit",
	.test_cases = credit_cases,
};

kunit_test_suite(credit_suite);
