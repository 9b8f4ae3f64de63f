// SPDX-License-Identifier: GPL-2.0
/* The names of counters and of drop reasons. */

#include <kunit/visibility.h>
#include <linux/export.h>

#include "stats.h"

#define COUNTER_NAME(name)		#name,
#define DROP_NAME(id, name, text)	"drop_" #name,
#define REASON_NAME(id, name, text)	#name,
#define REASON_TEXT(id, name, text)	text,

const char * const rds_counter_names[RDS_NR_COUNTERS] = {
	RDS_COUNTERS(COUNTER_NAME)
	RDS_REASONS(DROP_NAME)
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
	static const char * const names[] = { "none", RDS_REASONS(REASON_NAME) };

	return names[reason];
}

const char *rds_reason_text(enum rds_reason reason)
{
	static const char * const texts[] = { "", RDS_REASONS(REASON_TEXT) };

	return texts[reason];
}
