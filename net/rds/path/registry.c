// SPDX-License-Identifier: GPL-2.0
/* The transports that are loaded, and the choice among them. */

#include <kunit/visibility.h>
#include <linux/module.h>

#include "../base/netns.h"
#include "registry.h"

/* Guards transports[], and each rise of &rds_transport.nr_users. */
static DEFINE_MUTEX(transports_lock);
static struct rds_transport *transports[RDS_NR_TRANSPORTS];

/**
 * rds_transport_register() - let sockets use a transport
 * @trans: the transport
 *
 * Sockets may bind at once, so this is the last step of loading. A transport
 * may report incoming links earlier, and then unregisters even after a failure.
 *
 * Return: 0, -EINVAL for a malformed table, or -EEXIST if its id is taken.
 */
int rds_transport_register(struct rds_transport *trans)
{
	int err = 0;

	if (trans->id >= RDS_NR_TRANSPORTS || !trans->nr_lanes ||
	    trans->nr_lanes > RDS_MAX_LANES ||
	    (!trans->counters && trans->nr_counters > RDS_NET_COUNTERS))
		return -EINVAL;

	mutex_lock(&transports_lock);
	if (transports[trans->id])
		err = -EEXIST;
	else
		transports[trans->id] = trans;
	mutex_unlock(&transports_lock);
	return err;
}
EXPORT_SYMBOL_GPL(rds_transport_register);

/**
 * rds_transport_retire() - the first step of unloading a transport
 * @trans: the transport; it need not be registered
 *
 * On return only its connections, and the links that it still reports, make the
 * core call it.
 *
 * Context: sleeps, so the caller holds no lock that an operation of @trans takes.
 */
void rds_transport_retire(struct rds_transport *trans)
{
	mutex_lock(&transports_lock);
	if (transports[trans->id] == trans)
		transports[trans->id] = NULL;
	mutex_unlock(&transports_lock);
	wait_var_event(&trans->nr_users, !atomic_read_acquire(&trans->nr_users));
}
EXPORT_SYMBOL_GPL(rds_transport_retire);

/**
 * rds_transport_counters() - find a transport's counters
 * @trans: the transport
 * @net: the namespace that they are for
 *
 * Return: a per-CPU array, good until the namespace's last link has closed; NULL if
 * the transport counts for the whole host, and @net is not the initial namespace.
 */
u64 __percpu *rds_transport_counters(const struct rds_transport *trans,
				     const struct net *net)
{
	if (trans->counters)
		return net_eq(net, &init_net) ? trans->counters : NULL;
	return &rds_pernet(net)->stats->transport[trans->id][0];
}
EXPORT_SYMBOL_GPL(rds_transport_counters);

/*
 * For a brief use that waits for no program and no peer. It delays an unload, where
 * a reference on the module would make rmmod fail at random.
 *
 * Return: the transport with this id, or NULL.
 */
struct rds_transport *rds_transport_get(unsigned int id)
{
	struct rds_transport *trans;

	mutex_lock(&transports_lock);
	trans = transports[id];
	if (trans)
		atomic_inc(&trans->nr_users);
	mutex_unlock(&transports_lock);
	return trans;
}
EXPORT_SYMBOL_IF_KUNIT(rds_transport_get);

void rds_transport_put(struct rds_transport *trans)
{
	if (trans)
		rds_count_down(&trans->nr_users);
}
EXPORT_SYMBOL_IF_KUNIT(rds_transport_put);

/* In place of rds_transport_put(). Return: @trans, pinned; or NULL if it is being unloaded. */
static struct rds_transport *pin_and_put(struct rds_transport *trans)
{
	bool pinned = trans && try_module_get(trans->owner);

	rds_transport_put(trans);
	return pinned ? trans : NULL;
}

/* For a socket. Return: the transport with this id, which cannot be unloaded; or NULL. */
struct rds_transport *rds_transport_pin(unsigned int id)
{
	return pin_and_put(rds_transport_get(id));
}

void rds_transport_unpin(struct rds_transport *trans)
{
	if (trans)
		module_put(trans->owner);
}

/* Return: as rds_transport_for(), but not among the ids @except, and for rds_transport_put(). */
static struct rds_transport *best_owner(struct net *net, const struct rds_endpoint *local,
					unsigned long except)
{
	struct rds_transport *best = NULL, *trans;
	int id, owned = 0;

	for (id = RDS_NR_TRANSPORTS - 1; id >= 0 && owned >= 0; id--) {
		trans = except & BIT(id) ? NULL : rds_transport_get(id);
		if (trans && (!best || trans->priority > best->priority)) {
			owned = trans->owns(net, local);
			if (owned > 0)
				swap(best, trans);
		}
		rds_transport_put(trans);
	}
	if (owned >= 0)
		return best;
	rds_transport_put(best);
	return ERR_PTR(owned);
}

/*
 * Return: the best transport that owns an address, pinned; NULL if none does;
 * or an ERR_PTR() if one cannot tell, since a socket keeps its choice for good.
 */
struct rds_transport *rds_transport_for(struct net *net,
					const struct rds_endpoint *local)
{
	struct rds_transport *best;
	unsigned long tried = 0;

	do {
		best = best_owner(net, local, tried);
		if (IS_ERR_OR_NULL(best))
			break;
		tried |= BIT(best->id);
	} while (!pin_and_put(best));
	return best;
}
