// SPDX-License-Identifier: GPL-2.0
/*
 * Which devices hold the regions of an address.
 *
 * A cookie does not name its device. So a peer uses a link's device only while we
 * vouch that it holds every region of the address, and a region that appears
 * anywhere else takes that back before its cookie exists.
 */

#include <linux/slab.h>

#include "mem.h"

/**
 * struct rds_site - the regions of one address on one device
 * @node: on the namespace's list
 * @addr: the address, with port 0
 * @device: as in &struct rds_mr
 * @nr_regions: how many there are
 * @vouched: a peer may have been told that there are no others
 */
struct rds_site {
	struct list_head node;
	struct rds_endpoint addr;
	u64 device;
	unsigned long nr_regions;
	bool vouched;
};

static bool is_rival(const struct rds_site *site, const struct rds_site *other)
{
	return other != site && rds_same_host(&other->addr, &site->addr);
}

static struct rds_site *site_get(struct rds_net *rn, const struct rds_endpoint *local, u64 device)
{
	struct rds_site *site;

	lockdep_assert_held(&rn->site_lock);

	list_for_each_entry(site, &rn->sites, node)
		if (site->device == device && rds_same_host(&site->addr, local))
			return site;

	site = kzalloc_obj(*site, GFP_ATOMIC | __GFP_NOWARN);
	if (!site)
		return NULL;
	site->addr = rds_endpoint(&local->addr, local->scope, 0);
	site->device = device;
	list_add(&site->node, &rn->sites);
	return site;
}

static void site_review(struct rds_site *site)
{
	if (site->nr_regions || site->vouched)
		return;
	list_del(&site->node);
	kfree(site);
}

/* The flags stay set meanwhile, or a second caller would not wait for this. */
static void retract_rivals(struct rds_net *rn, struct rds_site *site)
{
	struct rds_site *other, *next;

	rn->regions_strayed(rn, &site->addr.addr);

	spin_lock_bh(&rn->site_lock);
	list_for_each_entry_safe(other, next, &rn->sites, node) {
		if (is_rival(site, other)) {
			other->vouched = false;
			site_review(other);
		}
	}
	spin_unlock_bh(&rn->site_lock);
}

/* Count a region of @local on @device. May sleep. Return: for rds_site_leave(), or NULL. */
struct rds_site *rds_site_join(struct rds_net *rn, const struct rds_endpoint *local, u64 device)
{
	struct rds_site *site, *other;
	bool strays = false;

	spin_lock_bh(&rn->site_lock);
	site = site_get(rn, local, device);
	if (site) {
		site->nr_regions++;
		list_for_each_entry(other, &rn->sites, node)
			strays |= other->vouched && is_rival(site, other);
	}
	spin_unlock_bh(&rn->site_lock);

	if (strays)
		retract_rivals(rn, site);
	return site;
}

void rds_site_leave(struct rds_net *rn, struct rds_site *site)
{
	spin_lock_bh(&rn->site_lock);
	site->nr_regions--;
	site_review(site);
	spin_unlock_bh(&rn->site_lock);
}

/**
 * rds_site_vouch() - may a peer be told that a device holds all regions of an address?
 * @rn: the namespace
 * @local: the address
 * @device: the device
 *
 * Context: any but hard interrupt.
 * Return: true if so; &rds_net.regions_strayed is then called when that ends.
 */
bool rds_site_vouch(struct rds_net *rn, const struct rds_endpoint *local, u64 device)
{
	struct rds_site *site, *other;
	bool alone;

	spin_lock_bh(&rn->site_lock);
	site = site_get(rn, local, device);
	alone = site;
	if (site) {
		list_for_each_entry(other, &rn->sites, node)
			alone &= !other->nr_regions || !is_rival(site, other);
		site->vouched |= alone;
		site_review(site);
	}
	spin_unlock_bh(&rn->site_lock);
	return alone;
}

/* No region and no link is left. */
void rds_site_net_exit(struct rds_net *rn)
{
	struct rds_site *site, *next;

	list_for_each_entry_safe(site, next, &rn->sites, node)
		kfree(site);
}
