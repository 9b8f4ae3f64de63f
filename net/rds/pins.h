/* SPDX-License-Identifier: GPL-2.0 */
/* Pinning user pages for a socket. */
#ifndef _RDS_PINS_H
#define _RDS_PINS_H

#include <linux/rds.h>
#include <net/rds/memory.h>

struct rds_sock;

bool rds_range_wraps(const struct rds_iovec *range);
u64 rds_range_pages(const struct rds_iovec *range);
int rds_pins_get(struct rds_sock *rs, struct rds_pins *pins,
		 const struct rds_iovec *ranges, unsigned int count,
		 bool writable);
void rds_pins_put(struct rds_sock *rs, struct rds_pins *pins);
int rds_account_region(struct rds_sock *rs);
void rds_unaccount_region(struct rds_sock *rs);

#endif /* _RDS_PINS_H */
