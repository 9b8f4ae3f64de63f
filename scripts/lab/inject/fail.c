// SPDX-License-Identifier: GPL-2.0
/* A parameter rather than a file in debugfs, so that it covers loading too. */

#include <linux/moduleparam.h>
#include <linux/spinlock.h>

#include "fail.h"

/* Guards the countdown. */
static DEFINE_SPINLOCK(fail_lock);
static unsigned int fail_nth;
module_param(fail_nth, uint, 0644);
MODULE_PARM_DESC(fail_nth, "Counts CM and verbs calls down, and fails the one that reaches 0");

bool rds_rdma_should_fail(const char *call, const char *caller)
{
	bool fail;

	if (likely(!READ_ONCE(fail_nth)))
		return false;

	spin_lock_bh(&fail_lock);
	fail = fail_nth == 1;
	if (fail_nth)
		WRITE_ONCE(fail_nth, fail_nth - 1);
	spin_unlock_bh(&fail_lock);

	if (fail)
		pr_info("failing %s() in %s()\n", call, caller);
	return fail;
}
