// SPDX-License-Identifier: GPL-2.0
/* The names of counters and of drop reasons. */

#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/stringify.h>

#include "stats.h"

const char * const rds_counter_names[RDS_NR_COUNTERS] = {
#define RDS_COUNTER(name) __stringify(name),
#include "stats_list.h"
#undef RDS_COUNTER
#define RDS_REASON(id, name, text) "drop_" #name,
#include <net/rds/reason_list.h>
#undef RDS_REASON
};

static const struct {
	const char *name;
	const char *text;
} reasons[RDS_NR_REASONS] = {
	{ "none", "" },
#define RDS_REASON(id, name, text) { #name, text },
#include <net/rds/reason_list.h>
#undef RDS_REASON
};

u64 rds_counter_sum(const u64 __percpu *counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(*per_cpu_ptr(counter, cpu));
	return sum;
}
EXPORT_SYMBOL_IF_KUNIT(rds_counter_sum);

const char *rds_reason_name(enum rds_reason reason)
{
	return reasons[reason].name;
}

const char *rds_reason_text(enum rds_reason reason)
{
	return reasons[reason].text;
}
