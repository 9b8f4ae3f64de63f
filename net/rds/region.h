/* SPDX-License-Identifier: GPL-2.0 */
/* The regions that a socket has opened to its peers. */
#ifndef _RDS_REGION_H
#define _RDS_REGION_H

#include <linux/rds.h>
#include <linux/workqueue.h>
#include <net/rds/memory.h>

struct rds_sock;

/**
 * struct rds_regions - a socket's regions
 * @lock: guards @live and @spent; taken from softirq
 * @live: by key
 * @spent: use-once regions that have been used, for @work to release
 * @work: releases them, which sleeps
 *
 * Whoever takes a region off either owns it, and releases it.
 */
struct rds_regions {
	spinlock_t lock; /* see above */
	struct rb_root live;
	struct list_head spent;
	struct work_struct work;
};

void rds_regions_init(struct rds_sock *rs);
void rds_regions_close(struct rds_sock *rs);
int rds_region_create(struct rds_sock *rs, const struct rds_get_mr_args *args,
		      u64 *cookie);
int rds_region_free(struct rds_sock *rs, u64 cookie);
bool rds_region_offer(struct rds_sock *rs, u64 cookie);
void rds_region_used(struct rds_sock *rs, u32 key);

#endif /* _RDS_REGION_H */
