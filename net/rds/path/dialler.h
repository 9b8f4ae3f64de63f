/* SPDX-License-Identifier: GPL-2.0 */
/* The user for whom a path dials. */
#ifndef _RDS_DIALLER_H
#define _RDS_DIALLER_H

#include "../base/netns.h"

/**
 * struct rds_dialler - what one user's absent peers cost a namespace
 * @node: on the namespace's list, under its conn_lock
 * @account: the user, or NULL; referenced
 * @users: its sockets, connections and paced paths
 * @nr_unreached: for each transport, its connections that have had no link yet
 * @nr_paced: its paths that share its part of the budget for dialling
 */
struct rds_dialler {
	struct list_head node;
	struct rds_account *account;
	atomic_t users;
	atomic_t nr_unreached[RDS_NR_TRANSPORTS];
	atomic_t nr_paced;
};

struct rds_dialler *rds_dialler_get(struct rds_net *rn, struct rds_account *account);
bool rds_dialler_admits(struct rds_dialler *dialler, u8 transport, unsigned int left);
void rds_dialler_net_exit(struct rds_net *rn);

static inline struct rds_dialler *rds_dialler_hold(struct rds_dialler *dialler)
{
	atomic_inc(&dialler->users);
	return dialler;
}

/* Safe in any context. */
static inline void rds_dialler_put(struct rds_dialler *dialler)
{
	if (dialler)
		atomic_dec_return_release(&dialler->users);
}

#endif /* _RDS_DIALLER_H */
