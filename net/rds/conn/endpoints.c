// SPDX-License-Identifier: GPL-2.0
/*
 * A namespace's endpoints, and what a connection offers its peer of them.
 *
 * An address is offered only for the transports that have it. Modules and devices
 * come and go, and asking the RDMA-CM is dear, so a work item asks now and then.
 */

#include <kunit/visibility.h>
#include <linux/slab.h>

#include "../path/registry.h"
#include "conn.h"
#include "endpoints.h"

#define SURVEY_TIME	(2 * HZ)

/**
 * struct rds_endpoints - the table of one namespace
 * @rn: the namespace
 * @work: keeps &rds_endpoint_entry.usable up to date
 * @lock: guards the next two; never taken from softirq
 * @count: entries in use
 * @entry: in the order of their making
 */
struct rds_endpoints {
	struct rds_net *rn;
	struct delayed_work work;
	spinlock_t lock; /* see above */
	unsigned int count;
	struct rds_endpoint_entry entry[RDS_MAX_ENDPOINT_ENTRIES];
};

static struct rds_endpoint_entry *entry_find(struct rds_endpoints *table,
					     const struct in6_addr *addr)
{
	struct rds_endpoint_entry *entry;

	lockdep_assert_held(&table->lock);

	for (entry = table->entry; entry < table->entry + table->count; entry++)
		if (ipv6_addr_equal(&entry->addr, addr))
			return entry;
	return NULL;
}

static struct rds_endpoint_entry *entry_get(struct rds_endpoints *table,
					    const struct in6_addr *addr)
{
	struct rds_endpoint_entry *entry = entry_find(table, addr);

	if (entry || table->count == ARRAY_SIZE(table->entry))
		return entry;
	entry = &table->entry[table->count++];
	*entry = (struct rds_endpoint_entry){ .addr = *addr };
	return entry;
}

/* Remove @entry if it says nothing. */
static void entry_put(struct rds_endpoints *table, struct rds_endpoint_entry *entry)
{
	if (entry->named || entry->drained)
		return;
	table->count--;
	memmove(entry, entry + 1, (table->entry + table->count - entry) * sizeof(*entry));
}

static unsigned int count_named(struct rds_endpoints *table)
{
	struct rds_endpoint_entry *entry;
	unsigned int count = 0;

	for (entry = table->entry; entry < table->entry + table->count; entry++)
		count += !!entry->named;
	return count;
}

/* Return: those of @transports that are loaded, and have @local unless that is NULL. */
static u8 transports_of(struct net *net, const struct rds_endpoint *local, unsigned long transports)
{
	struct rds_transport *trans;
	unsigned int id;
	u8 found = 0;

	for_each_set_bit(id, &transports, RDS_NR_TRANSPORTS) {
		trans = rds_transport_get(id);
		if (trans && rds_transport_serves(trans, net) &&
		    (!local || trans->owns(net, local) > 0))
			found |= BIT(id);
		rds_transport_put(trans);
	}
	return found;
}

static u8 usable_for(struct rds_net *rn, const struct in6_addr *addr, u8 transports)
{
	struct rds_endpoint local = rds_endpoint(addr, 0, 0);

	return transports_of(rn->net, &local, transports);
}

static void tell_connections(struct rds_net *rn)
{
	struct rds_conn *conn;

	mutex_lock(&rn->conn_lock);
	list_for_each_entry(conn, &rn->conns, list) {
		spin_lock_bh(&conn->lock);
		rds_spares_replan(conn);
		spin_unlock_bh(&conn->lock);
	}
	mutex_unlock(&rn->conn_lock);
}

/**
 * rds_endpoints_read() - copy the table
 * @rn: the namespace
 * @entries: space for RDS_MAX_ENDPOINT_ENTRIES
 *
 * Return: their number.
 */
unsigned int rds_endpoints_read(struct rds_net *rn, struct rds_endpoint_entry *entries)
{
	struct rds_endpoints *table = rn->endpoints;
	unsigned int count;

	spin_lock(&table->lock);
	count = table->count;
	memcpy(entries, table->entry, count * sizeof(*entries));
	spin_unlock(&table->lock);
	return count;
}

/* Return: true if the entry of which @old is a copy has changed. */
static bool survey_one(struct rds_endpoints *table, const struct rds_endpoint_entry *old)
{
	u8 usable = usable_for(table->rn, &old->addr, old->named);
	struct rds_endpoint_entry *entry;
	bool changed;

	spin_lock(&table->lock);
	entry = entry_find(table, &old->addr);
	changed = entry && entry->named == old->named && entry->usable != usable;
	if (changed)
		entry->usable = usable;
	spin_unlock(&table->lock);
	return changed;
}

static void survey(struct work_struct *work)
{
	struct rds_endpoints *table = container_of(to_delayed_work(work), typeof(*table), work);
	struct rds_endpoint_entry entries[RDS_MAX_ENDPOINT_ENTRIES];
	unsigned int i, count = rds_endpoints_read(table->rn, entries);
	bool changed = false;

	for (i = 0; i < count; i++)
		changed |= survey_one(table, &entries[i]);
	if (changed)
		tell_connections(table->rn);
	if (count)
		queue_delayed_work(rds_workqueue, &table->work, SURVEY_TIME);
}

/**
 * rds_endpoint_add() - let an address carry connections, or change how it does
 * @rn: the namespace
 * @addr: the address. It need not be local yet, and is offered only while it is.
 * @transports: a part of RDS_ANY_CARRIER, not empty
 * @backup: see &struct rds_offer
 *
 * Return: 0; -EINVAL unless rds_addr_is_global(); -ENOSPC at RDS_MAX_ENDPOINTS.
 */
int rds_endpoint_add(struct rds_net *rn, const struct in6_addr *addr, u8 transports, bool backup)
{
	struct rds_endpoints *table = rn->endpoints;
	struct rds_endpoint_entry *entry;
	u8 usable;

	if (!rds_addr_is_global(addr))
		return -EINVAL;
	usable = usable_for(rn, addr, transports);

	spin_lock(&table->lock);
	entry = entry_find(table, addr);
	if (!entry || !entry->named)
		entry = count_named(table) < RDS_MAX_ENDPOINTS ? entry_get(table, addr) : NULL;
	if (entry) {
		entry->named = transports;
		entry->usable = usable;
		entry->backup = backup;
	}
	spin_unlock(&table->lock);
	if (!entry)
		return -ENOSPC;

	tell_connections(rn);
	queue_delayed_work(rds_workqueue, &table->work, SURVEY_TIME);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_endpoint_add);

/* The paths from @addr end, but for connections whose own it is. Return: 0 or -ENOENT. */
int rds_endpoint_del(struct rds_net *rn, const struct in6_addr *addr)
{
	struct rds_endpoints *table = rn->endpoints;
	struct rds_endpoint_entry *entry;
	bool found;

	spin_lock(&table->lock);
	entry = entry_find(table, addr);
	found = entry && entry->named;
	if (found) {
		*entry = (struct rds_endpoint_entry){ .addr = *addr, .drained = entry->drained };
		entry_put(table, entry);
	}
	spin_unlock(&table->lock);
	if (!found)
		return -ENOENT;

	tell_connections(rn);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_endpoint_del);

/**
 * rds_endpoint_drain() - have streams leave a local address, or let them return
 * @rn: the namespace
 * @addr: an endpoint, or the own address of connections
 * @transports: a part of RDS_ANY_CARRIER, not empty
 * @drain: which of the two
 *
 * A stream that has no other path stays. Does not wait for the moves.
 *
 * Return: 0; -ENOSPC if the table is full; -ENOENT if there is nothing to resume.
 */
int rds_endpoint_drain(struct rds_net *rn, const struct in6_addr *addr, u8 transports, bool drain)
{
	struct rds_endpoints *table = rn->endpoints;
	struct rds_endpoint_entry *entry;
	int err = drain ? -ENOSPC : -ENOENT;

	spin_lock(&table->lock);
	entry = drain ? entry_get(table, addr) : entry_find(table, addr);
	if (entry && (drain || entry->drained & transports)) {
		entry->drained = drain ? entry->drained | transports : entry->drained & ~transports;
		entry_put(table, entry);
		err = 0;
	}
	spin_unlock(&table->lock);

	if (!err)
		tell_connections(rn);
	return err;
}
EXPORT_SYMBOL_IF_KUNIT(rds_endpoint_drain);

/* Fill in what we offer the peer of @conn now. */
void rds_endpoints_offer(struct rds_conn *conn, struct rds_offers *offers)
{
	struct rds_endpoint local = rds_endpoint(&conn->key.laddr, conn->key.scope, 0);
	struct rds_endpoint peer = rds_endpoint(&conn->key.faddr, conn->key.scope, 0);
	u8 home = BIT(conn->key.transport), carriers = READ_ONCE(conn->trans)->carriers;
	struct rds_endpoints *table = conn->rn->endpoints;
	struct rds_offer *offer, *own = offers->offer;
	struct rds_endpoint_entry *entry;
	struct net *net = conn->rn->net;

	memset(offers, 0, sizeof(*offers));
	offers->count = 1;
	own->addr = local.addr;
	own->transports = transports_of(net, NULL, home);
	/* Within one host there is no other way. */
	if (rds_addr_is_local(net, &peer))
		return;
	if (rds_sysctl(conn->rn, tcp_fallback))
		own->transports |= transports_of(net, &local, carriers & ~home);

	spin_lock(&table->lock);
	for (entry = table->entry; entry < table->entry + table->count; entry++) {
		if (ipv6_addr_equal(&entry->addr, &local.addr))
			offer = own;
		else if (entry->usable & carriers)
			offer = &offers->offer[offers->count++];
		else
			continue;
		offer->addr = entry->addr;
		offer->transports |= entry->usable & carriers;
		offer->drained = entry->drained;
		offer->backup = entry->backup;
	}
	spin_unlock(&table->lock);
}

int rds_endpoints_net_init(struct rds_net *rn)
{
	struct rds_endpoints *table = kzalloc_obj(*table);

	if (!table)
		return -ENOMEM;
	table->rn = rn;
	spin_lock_init(&table->lock);
	INIT_DELAYED_WORK(&table->work, survey);
	rn->endpoints = table;
	return 0;
}

void rds_endpoints_net_exit(struct rds_net *rn)
{
	cancel_delayed_work_sync(&rn->endpoints->work);
	kfree(rn->endpoints);
}
