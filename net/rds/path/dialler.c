// SPDX-License-Identifier: GPL-2.0
/*
 * Any user can address thousands of peers that do not exist. So each answers for
 * its own in each namespace: for their connections, and for dialling them.
 */

#include <linux/slab.h>

#include "../base/account.h"
#include "dialler.h"

/* A user's unreached peers stay below this many times the connections that are left. */
#define HEADROOM	3

static void dialler_free(struct rds_dialler *dialler)
{
	list_del(&dialler->node);
	rds_account_put(dialler->account);
	kfree(dialler);
}

/**
 * rds_dialler_get() - find or create a user's record
 * @rn: the namespace, whose conn_lock is held
 * @account: the user, or NULL for connections that a peer has asked for
 *
 * Unused records are freed here, so that rds_dialler_put() needs no lock.
 *
 * Return: the record, with a reference; or NULL.
 */
struct rds_dialler *rds_dialler_get(struct rds_net *rn, struct rds_account *account)
{
	struct rds_dialler *dialler, *next;

	lockdep_assert_held(&rn->conn_lock);

	list_for_each_entry_safe(dialler, next, &rn->diallers, node) {
		if (dialler->account == account)
			return rds_dialler_hold(dialler);
		/* Pairs with rds_dialler_put(). */
		if (!atomic_read_acquire(&dialler->users))
			dialler_free(dialler);
	}

	dialler = kzalloc_obj(*dialler);
	if (!dialler)
		return NULL;
	dialler->account = account ? rds_account_hold(account) : NULL;
	list_add(&dialler->node, &rn->diallers);
	return rds_dialler_hold(dialler);
}

/* May the user address one more peer, while @left connections can still be made? */
bool rds_dialler_admits(struct rds_dialler *dialler, u8 transport, unsigned int left)
{
	return !dialler->account ||
	       atomic_read(&dialler->nr_unreached[transport]) < (s64)HEADROOM * left;
}

/* No socket and no connection is left. */
void rds_dialler_net_exit(struct rds_net *rn)
{
	struct rds_dialler *dialler, *next;

	list_for_each_entry_safe(dialler, next, &rn->diallers, node)
		dialler_free(dialler);
}
