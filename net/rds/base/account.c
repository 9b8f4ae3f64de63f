// SPDX-License-Identifier: GPL-2.0
/*
 * Pinned pages, regions, orphans and unread datagrams, counted for each user and
 * for the host. The limits are those of the initial namespace, as any user can make
 * another.
 */

#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/memcontrol.h>
#include <linux/percpu_counter.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>
#include <linux/xarray.h>
#include <net/sock.h>

#include "account.h"
#include "netns.h"

/* The unread pages that a CPU counts by itself. */
#define UNREAD_BATCH	64
/* The unread pages that a user is allowed, whatever the others hold. */
#define UNREAD_RESERVE	(SZ_4M / PAGE_SIZE)

struct usage {
	atomic_long_t held[RDS_NR_RESOURCES];
	struct percpu_counter unread;
};

/**
 * struct owner - who answers for a socket
 * @uid: a user of the initial user namespace
 * @container: a user namespace that root has made, or NULL; only compared
 */
struct owner {
	kuid_t uid;
	const struct user_namespace *container;
};

/**
 * struct rds_account - one owner's usage; freed a grace period after its last reference
 * @node: in the table
 * @owner: its key there
 * @ref: held by each of its sockets and orphans
 * @usage: what they hold
 * @folios: the number of their pins on each large folio, by frame number
 * @rcu: the receive path may still look at it through a closed socket
 */
struct rds_account {
	struct hlist_node node;
	struct owner owner;
	refcount_t ref;
	struct usage usage;
	struct xarray folios;
	struct rcu_head rcu;
};

/* Guards the table; taken from softirq. */
static DEFINE_SPINLOCK(accounts_lock);
static DEFINE_HASHTABLE(accounts, 6);
static struct usage host;

/*
 * Whoever makes a user namespace may command thousands of uids in it, and so
 * answers for them all. Root makes them for tenants, which it must not pay for.
 */
static struct owner owner_of(const struct sock *sk)
{
	const struct user_namespace *ns = current_user_ns();

	if (!ns->parent)
		return (struct owner){ sk->sk_uid };
	while (ns->parent->parent)
		ns = ns->parent;
	return (struct owner){ ns->owner,
			       uid_eq(ns->owner, GLOBAL_ROOT_UID) ? ns : NULL };
}

/* Return: the owner's account, with a reference; else @fresh, which is entered. */
static struct rds_account *account_find(struct owner owner, struct rds_account *fresh)
{
	unsigned long key = __kuid_val(owner.uid) ^ (unsigned long)owner.container;
	struct rds_account *account;

	spin_lock_bh(&accounts_lock);
	hash_for_each_possible(accounts, account, node, key)
		if (uid_eq(account->owner.uid, owner.uid) &&
		    account->owner.container == owner.container &&
		    refcount_inc_not_zero(&account->ref))
			break;
	if (!account && fresh)
		hash_add(accounts, &fresh->node, key);
	spin_unlock_bh(&accounts_lock);
	return account ?: fresh;
}

static void account_free(struct rcu_head *rcu)
{
	struct rds_account *account = container_of(rcu, struct rds_account, rcu);

	percpu_counter_destroy(&account->usage.unread);
	kfree(account);
}

/* Return: the account for a socket that the caller is creating, or NULL. */
struct rds_account *rds_account_get(const struct sock *sk)
{
	struct rds_account *account, *fresh;
	struct owner owner = owner_of(sk);

	account = account_find(owner, NULL);
	if (account)
		return account;

	fresh = kzalloc_obj(*fresh);
	if (!fresh || percpu_counter_init(&fresh->usage.unread, 0, GFP_KERNEL)) {
		kfree(fresh);
		return NULL;
	}
	fresh->owner = owner;
	refcount_set(&fresh->ref, 1);
	xa_init_flags(&fresh->folios, XA_FLAGS_LOCK_BH | XA_FLAGS_ACCOUNT);

	account = account_find(owner, fresh);
	if (account != fresh)
		account_free(&fresh->rcu);
	return account;
}

struct rds_account *rds_account_hold(struct rds_account *account)
{
	refcount_inc(&account->ref);
	return account;
}

/* The caller holds nothing any more. Context: any but hard interrupt. */
void rds_account_put(struct rds_account *account)
{
	if (!account || !refcount_dec_and_test(&account->ref))
		return;

	WARN_ON_ONCE(atomic_long_read(&account->usage.held[RDS_PINNED_PAGES]) ||
		     !xa_empty(&account->folios) ||
		     percpu_counter_sum(&account->usage.unread));
	spin_lock_bh(&accounts_lock);
	hash_del(&account->node);
	spin_unlock_bh(&accounts_lock);
	call_rcu(&account->rcu, account_free);
}

/*
 * A user gets the limit less two thirds of what the others hold. So a lone one
 * gets it all, each leaves a third of its own allowance to the next, and together
 * they stay below one and a half times the limit. A limit below the default
 * restrains each user, and does not make the host any smaller.
 */
static long share(long limit, long preset, long others)
{
	return min(limit, max(limit, preset) - max(others, 0L) / 3 * 2);
}

/**
 * rds_account_add() - count pinned pages, regions or bytes of orphans
 * @account: whose they are
 * @what: which of those
 * @count: their number
 *
 * Return: false if the user now holds too many. They are counted either way.
 */
bool rds_account_add(struct rds_account *account, enum rds_resource what,
		     long count)
{
	long own = atomic_long_add_return(count, &account->usage.held[what]);
	long others = atomic_long_add_return(count, &host.held[what]) - own;
	struct rds_net *rn = rds_pernet(&init_net);

	if (what == RDS_REGIONS)
		return own <= share(rds_sysctl(rn, max_regions),
				    rds_defaults.max_regions, others);
	if (what == RDS_ORPHAN_BYTES)
		return own <= share(rds_sysctl(rn, max_orphan_bytes),
				    rds_defaults.max_orphan_bytes, others);
	return own <= share(rds_sysctl(rn, max_pinned_pages),
			    rds_defaults.max_pinned_pages, others);
}

void rds_account_sub(struct rds_account *account, enum rds_resource what,
		     long count)
{
	atomic_long_sub(count, &host.held[what]);
	atomic_long_sub(count, &account->usage.held[what]);
}

/* One pin keeps the whole folio. Each pin still counts, as it takes memory too. */
static long folio_cost(struct folio *folio, long pins)
{
	return pins ? max_t(long, pins, folio_nr_pages(folio)) : 0;
}

/* Return: by how much the cost of @folio has changed, either way; or -ENOMEM. */
static long count_pins(struct rds_account *account, struct folio *folio,
		       long change, gfp_t gfp)
{
	void *old, *found = xa_load(&account->folios, folio_pfn(folio));
	long pins;

	do {
		old = found;
		pins = xa_to_value(old) + change;
		found = xa_cmpxchg_bh(&account->folios, folio_pfn(folio), old,
				      pins ? xa_mk_value(pins) : NULL, gfp);
		if (xa_is_err(found))
			return xa_err(found);
	} while (found != old);
	return abs(folio_cost(folio, pins) - folio_cost(folio, pins - change));
}

/* Return: the pages to add for more pins on a large folio, or -ENOMEM. May sleep. */
long rds_account_pin_folio(struct rds_account *account, struct folio *folio,
			   unsigned int pins)
{
	return count_pins(account, folio, pins, GFP_KERNEL);
}

/* Return: the pages to subtract. The folio has its entry, so nothing is allocated. */
long rds_account_unpin_folio(struct rds_account *account, struct folio *folio,
			     unsigned int pins)
{
	return count_pins(account, folio, -(long)pins, GFP_NOWAIT);
}

/**
 * rds_account_charge() - change what a socket is charged for what is unread
 * @account: its user
 * @sk: the socket, which names its cgroup
 * @charge: its present charge; the caller serializes
 * @bytes: the new one, in whole pages
 *
 * This cannot fail, as the memory is in use already. What a socket takes next
 * depends on the pressure that results.
 *
 * Context: softirqs are off, so the cgroup is charged beyond its limit if need be.
 */
void rds_account_charge(struct rds_account *account, struct sock *sk,
			struct rds_charge *charge, u64 bytes)
{
	s64 pages = (s64)(bytes - charge->bytes) >> PAGE_SHIFT;
	s64 due = bytes - (charge->bytes - charge->unpaid);
	int part;

	percpu_counter_add_batch(&account->usage.unread, pages, UNREAD_BATCH);
	percpu_counter_add_batch(&host.unread, pages, UNREAD_BATCH);

	for (; due; due -= part) {
		part = clamp_t(s64, due, -SZ_1G, SZ_1G);
		if (part < 0)
			sk_mem_uncharge(sk, -part);
		else if (__sk_mem_schedule(sk, part, SK_MEM_RECV))
			sk_mem_charge(sk, part);
		else
			break;
	}
	charge->bytes = bytes;
	charge->unpaid = due;
}

static bool unread_exceeds(struct rds_account *account, long pages)
{
	return __percpu_counter_compare(&account->usage.unread, pages,
					UNREAD_BATCH) > 0;
}

/* Return: what follows from the unread pages of a user and of the host. */
enum rds_pressure rds_account_pressure(struct rds_account *account)
{
	/* An estimate will do, and other CPUs fold their counts in meanwhile. */
	long others = data_race(percpu_counter_read(&host.unread) -
				percpu_counter_read(&account->usage.unread));
	long limit = rds_sysctl(rds_pernet(&init_net), max_unread_pages);
	long allowed = max(share(limit, rds_defaults.max_unread_pages, others),
			   min_t(long, limit, UNREAD_RESERVE));

	if (likely(!unread_exceeds(account, allowed / 2)))
		return RDS_PRESSURE_NONE;
	if (!unread_exceeds(account, allowed))
		return RDS_PRESSURE_CONGEST;
	if (!unread_exceeds(account, allowed + allowed / 4))
		return RDS_PRESSURE_STALL;
	return RDS_PRESSURE_STOP;
}

/**
 * rds_cgroup_pressure() - what follows from the limits of a socket's cgroup
 * @sk: the socket
 * @charge: what it holds
 *
 * A cgroup with a page cache is always at its limit, and goes a little beyond
 * until one of its tasks reclaims. So it is short only when it is well beyond,
 * or when this one socket has a large part of it.
 *
 * Return: never RDS_PRESSURE_STOP, as its only task may be waiting for a datagram.
 */
enum rds_pressure rds_cgroup_pressure(const struct sock *sk,
				      const struct rds_charge *charge)
{
	enum rds_pressure pressure = RDS_PRESSURE_NONE;
#ifdef CONFIG_MEMCG
	unsigned long pages = charge->bytes >> PAGE_SHIFT, limit, used;
	struct mem_cgroup *memcg;

	for (memcg = mem_cgroup_from_sk(sk); memcg; memcg = parent_mem_cgroup(memcg)) {
		limit = READ_ONCE(memcg->memory.max);
		if (limit == PAGE_COUNTER_MAX)
			continue;
		used = page_counter_read(&memcg->memory);
		if (pages > limit / 2 || used > limit + limit / 8)
			return RDS_PRESSURE_STALL;
		if (pages > limit / 4 || used > limit + limit / 16)
			pressure = RDS_PRESSURE_CONGEST;
	}
#endif
	return charge->unpaid ? RDS_PRESSURE_STALL : pressure;
}

int __init rds_account_init(void)
{
	return percpu_counter_init(&host.unread, 0, GFP_KERNEL);
}

void rds_account_exit(void)
{
	rcu_barrier();
	percpu_counter_destroy(&host.unread);
}
