// SPDX-License-Identifier: GPL-2.0
/*
 * One port that fails gives hundreds of paths a link to close and another to dial. Each
 * has its own worker, and together they would take the CPUs from the streams that are
 * moving, and from the programs. So such chores are spread over time.
 *
 * A path books a time and waits for that alone. It never waits for another path, whose
 * device may hang.
 */

#include <kunit/visibility.h>
#include <linux/cpumask.h>
#include <linux/random.h>

#include "chore.h"

/* So many of a kind need not wait. */
#define BURST	16

/**
 * struct budget - for one kind of chore
 * @each_ms: the time of one CPU that is set aside for each, which a slow host needs
 * @first_ms: the least wait, if there is any
 * @most_ms: the longest
 */
struct budget {
	unsigned int each_ms;
	unsigned int first_ms;
	unsigned int most_ms;
};

static const struct budget budgets[RDS_NR_CHORES] = {
	/* Many streams are moving. The removal of a device waits for the last close. */
	[RDS_CHORE_CLOSE]	= { 12, 1000, 5000 },
	[RDS_CHORE_DIAL]	= { 32, 1000, 60000 },
	[RDS_CHORE_MOVE]	= { 32, 0, 30000 },
};

/* Return: for how many jiffies one more chore of this kind is to wait. Context: any. */
unsigned long rds_chore_book(struct rds_net *rn, enum rds_chore chore)
{
	const struct budget *budget = &budgets[chore];
	s64 each = budget->each_ms * NSEC_PER_MSEC / num_online_cpus();
	s64 last = atomic64_read(&rn->chores_until[chore]);
	s64 now = ktime_get_ns(), due;

	do {
		due = max(last, now - BURST * each) + each;
		if (due - now > (s64)(budget->most_ms - budget->first_ms) * NSEC_PER_MSEC)
			return msecs_to_jiffies(get_random_u32_inclusive(budget->most_ms / 2,
									 budget->most_ms));
	} while (!atomic64_try_cmpxchg(&rn->chores_until[chore], &last, due));

	return due > now ? msecs_to_jiffies(budget->first_ms) + nsecs_to_jiffies(due - now) : 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_chore_book);
