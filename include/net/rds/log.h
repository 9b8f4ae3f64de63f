/* SPDX-License-Identifier: GPL-2.0 */
/* Limited log lines. What is left out is reported under the module's name. */
#ifndef _NET_RDS_LOG_H
#define _NET_RDS_LOG_H

#include <linux/printk.h>
#include <linux/ratelimit.h>

/* printk_ratelimited() would name only the calling function. */
#define rds_ratelimited(print, ...)						\
do {										\
	static DEFINE_RATELIMIT_STATE(limit_, DEFAULT_RATELIMIT_INTERVAL,	\
				      DEFAULT_RATELIMIT_BURST);			\
										\
	if (___ratelimit(&limit_, KBUILD_MODNAME))				\
		print(__VA_ARGS__);						\
} while (0)

#define rds_info_ratelimited(...)	rds_ratelimited(pr_info, __VA_ARGS__)
#define rds_warn_ratelimited(...)	rds_ratelimited(pr_warn, __VA_ARGS__)

#endif /* _NET_RDS_LOG_H */
