/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sysctl tables that have a size. The kernel wants an empty entry at the end
 * instead, so it gets a copy that has one.
 */
#ifndef _RDS_COMPAT_SYSCTL_H
#define _RDS_COMPAT_SYSCTL_H

#include <linux/slab.h>
#include <linux/sysctl.h>
#include <net/net_namespace.h>

static inline struct ctl_table_header *
register_net_sysctl_sz(struct net *net, const char *path,
		       const struct ctl_table *table, size_t count)
{
	struct ctl_table_header *header;
	void *copy;

	copy = kcalloc(count + 1, sizeof(*table), GFP_KERNEL);
	if (!copy)
		return NULL;
	memcpy(copy, table, count * sizeof(*table));

	header = register_net_sysctl(net, path, copy);
	if (!header) {
		kfree(copy);
		return NULL;
	}
	/* This is where callers look for the table that they must free. */
	header->ctl_table_arg = (void *)table;
	return header;
}

static inline void compat_unregister_sysctl(struct ctl_table_header *header)
{
	void *copy;

	if (!header)
		return;
	copy = header->ctl_table;
	header->ctl_table_arg = copy;
	unregister_net_sysctl_table(header);
	kfree(copy);
}

#define register_net_sysctl(net, path, table) \
	register_net_sysctl_sz(net, path, table, ARRAY_SIZE(table))
#define unregister_net_sysctl_table compat_unregister_sysctl

#endif /* _RDS_COMPAT_SYSCTL_H */
