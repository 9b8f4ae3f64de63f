/* SPDX-License-Identifier: GPL-2.0 */
/* What each user's sockets hold of the host's memory, and how much they may. */
#ifndef _RDS_ACCOUNT_H
#define _RDS_ACCOUNT_H

#include <linux/types.h>

struct folio;
struct rds_account;
struct sock;

enum rds_resource {
	RDS_PINNED_PAGES,
	RDS_REGIONS,
	RDS_ORPHAN_BYTES,
	RDS_NR_RESOURCES
};

/**
 * enum rds_pressure - how short a socket's user or cgroup is of memory
 * @RDS_PRESSURE_NONE: only the socket's own limits apply
 * @RDS_PRESSURE_CONGEST: beyond a small floor, it asks its senders to stop
 * @RDS_PRESSURE_STALL: and refuses what they send nonetheless
 * @RDS_PRESSURE_STOP: the floors have added up, so it does both even if empty
 */
enum rds_pressure {
	RDS_PRESSURE_NONE,
	RDS_PRESSURE_CONGEST,
	RDS_PRESSURE_STALL,
	RDS_PRESSURE_STOP,
};

/**
 * struct rds_charge - what a socket has been charged for what is unread
 * @bytes: to its user and the host; whole pages
 * @unpaid: the part that its cgroup has refused, which only version 1 does
 */
struct rds_charge {
	u64 bytes;
	u64 unpaid;
};

int rds_account_init(void);
void rds_account_exit(void);
struct rds_account *rds_account_get(const struct sock *sk);
struct rds_account *rds_account_hold(struct rds_account *account);
void rds_account_put(struct rds_account *account);

bool rds_account_add(struct rds_account *account, enum rds_resource what,
		     long count);
void rds_account_sub(struct rds_account *account, enum rds_resource what,
		     long count);
long rds_account_pin_folio(struct rds_account *account, struct folio *folio,
			   unsigned int pins);
long rds_account_unpin_folio(struct rds_account *account, struct folio *folio,
			     unsigned int pins);

void rds_account_charge(struct rds_account *account, struct sock *sk,
			struct rds_charge *charge, u64 bytes);
enum rds_pressure rds_account_pressure(struct rds_account *account);
enum rds_pressure rds_cgroup_pressure(const struct sock *sk,
				      const struct rds_charge *charge);

#endif /* _RDS_ACCOUNT_H */
