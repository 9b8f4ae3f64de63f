/* SPDX-License-Identifier: GPL-2.0 */
/* Ways to make the nth of something fail on this node, in any context. */
#ifndef RDS_SELFTEST_INJECTOR_H
#define RDS_SELFTEST_INJECTOR_H

#include <stdbool.h>

struct injector {
	const char *name;
	void (*arm)(unsigned int nth);
	/* Returns whether the fault has struck. */
	bool (*disarm)(void);
};

/* "slab" and "page" count the allocations that have code in @range, "START-END"
 * or NULL for any module, at most @depth frames up the stack. "task" counts both
 * kinds, by this thread alone. "call" counts the CM and verbs calls of rds_rdma.
 */
const struct injector *injector_open(const char *name, const char *range,
				     unsigned int depth);

#endif
