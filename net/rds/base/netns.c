// SPDX-License-Identifier: GPL-2.0
/* The base of a namespace: its identity, its counters and its settings. */

#include <kunit/visibility.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/random.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/sysctl.h>

#include "netns.h"

struct workqueue_struct *rds_workqueue;
unsigned int rds_net_id __read_mostly;

static bool extensions = true;
module_param(extensions, bool, 0444);
MODULE_PARM_DESC(extensions, "Announce the wire extensions; off, act as a legacy peer");

struct rds_sysctls rds_defaults = {
	.reconnect_min_delay_ms	= 4,
	.reconnect_max_delay_ms	= 1000,
	.max_unacked_packets	= 8,
	.max_unacked_bytes	= SZ_16M,
	.ack_delay_ms		= 30,
	.ping_enable		= 1,
	.heartbeat_timeout_ms	= 10 * MSEC_PER_SEC,
	.idle_timeout_ms	= 60 * MSEC_PER_SEC,
	.unreachable_ms		= 5 * MSEC_PER_SEC,
	.park_after_ms		= 90 * MSEC_PER_SEC,
	.reset_wait_ms		= 2 * MSEC_PER_SEC,
	.silence_ms		= 100,
	.failback_ms		= 5 * MSEC_PER_SEC,
	.tcp_fallback		= 1,
	.max_connections	= 8192,
	.max_tombstones		= 65536,
	.max_unread_bytes	= SZ_32M,
	.max_unread_notices	= 65536,
	.max_queued_datagrams	= 16384,
	.max_pongs		= 256,
	.max_orphan_bytes	= SZ_64M,
	.orphan_timeout_ms	= 30 * MSEC_PER_SEC,
	.max_regions		= 131072,
	.max_failed		= 256,
	.keep_failed_ms		= 600 * MSEC_PER_SEC,
	.unprivileged_callers	= RDS_CALLERS_CHECK,
};

static int one_second = MSEC_PER_SEC;
static int one_hour = 3600 * MSEC_PER_SEC;
static int most_lanes = RDS_MAX_LANES;
static int min_unread = SZ_64K;
static int min_unread_pages = SZ_256K / PAGE_SIZE;
static int most_failed = 4096;

#define RDS_SYSCTL(name, low, high) {					\
	.procname	= __stringify(name),				\
	.data		= &rds_defaults.name,				\
	.maxlen		= sizeof(int),					\
	.mode		= 0644,						\
	.proc_handler	= proc_dointvec_minmax,				\
	.extra1		= (low),					\
	.extra2		= (high),					\
}

static const struct ctl_table rds_sysctl_template[] = {
	RDS_SYSCTL(reconnect_min_delay_ms, SYSCTL_ONE, NULL),
	RDS_SYSCTL(reconnect_max_delay_ms, SYSCTL_ONE, NULL),
	RDS_SYSCTL(max_unacked_packets, NULL, NULL),
	RDS_SYSCTL(max_unacked_bytes, NULL, NULL),
	RDS_SYSCTL(ack_delay_ms, SYSCTL_ZERO, &one_second),
	RDS_SYSCTL(ping_enable, NULL, NULL),
	RDS_SYSCTL(heartbeat_timeout_ms, &one_second, &one_hour),
	RDS_SYSCTL(idle_timeout_ms, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(unreachable_ms, &one_second, &one_hour),
	RDS_SYSCTL(park_after_ms, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(reset_wait_ms, SYSCTL_ZERO, &one_hour),
	RDS_SYSCTL(silence_ms, SYSCTL_ZERO, &one_hour),
	RDS_SYSCTL(failback_ms, SYSCTL_ZERO, &one_hour),
	RDS_SYSCTL(tcp_fallback, SYSCTL_ZERO, SYSCTL_ONE),
	RDS_SYSCTL(max_lanes, SYSCTL_ZERO, &most_lanes),
	RDS_SYSCTL(max_connections, SYSCTL_ONE, NULL),
	RDS_SYSCTL(max_tombstones, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(max_unread_bytes, &min_unread, NULL),
	RDS_SYSCTL(max_unread_pages, &min_unread_pages, NULL),
	RDS_SYSCTL(max_unread_notices, SYSCTL_ONE, NULL),
	RDS_SYSCTL(max_queued_datagrams, SYSCTL_ONE, NULL),
	RDS_SYSCTL(max_pongs, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(max_orphan_bytes, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(orphan_timeout_ms, SYSCTL_ZERO, &one_hour),
	RDS_SYSCTL(max_pinned_pages, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(max_regions, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(max_failed, SYSCTL_ZERO, &most_failed),
	RDS_SYSCTL(keep_failed_ms, SYSCTL_ZERO, NULL),
	RDS_SYSCTL(unprivileged_callers, SYSCTL_ZERO, SYSCTL_TWO),
};

struct rds_net *rds_pernet(const struct net *net)
{
	return net_generic(net, rds_net_id);
}
EXPORT_SYMBOL_IF_KUNIT(rds_pernet);

/**
 * rds_extensions_enabled() - may the wire show that we are no legacy peer?
 *
 * Return: the module parameter, which is constant.
 */
bool rds_extensions_enabled(void)
{
	return extensions;
}
EXPORT_SYMBOL_GPL(rds_extensions_enabled);

/**
 * rds_caller_policy() - how to treat a caller from an unprivileged port
 * @net: the namespace that it has called
 *
 * Return: the value of net.rds.unprivileged_callers.
 */
enum rds_caller_policy rds_caller_policy(const struct net *net)
{
	return rds_sysctl(rds_pernet(net), unprivileged_callers);
}
EXPORT_SYMBOL_GPL(rds_caller_policy);

/**
 * rds_net_in_use() - has a namespace an RDS socket, or can it still get one?
 * @net: the namespace
 *
 * For a transport that cannot help holding references on it, and so must not wait
 * for its exit. A namespace that others keep alive can come into use again.
 *
 * Return: true if it has a process, a mount, an open descriptor or such a socket.
 */
bool rds_net_in_use(const struct net *net)
{
	if (net_eq(net, &init_net) || __ns_ref_active_read(&net->ns))
		return true;
	/* Its last process may have left a socket. Pairs with dropping the count. */
	smp_rmb();
	return !list_empty(&rds_pernet(net)->socks);
}
EXPORT_SYMBOL_GPL(rds_net_in_use);

static int part_of_ram(unsigned int divisor)
{
	return min_t(u64, totalram_pages() / divisor, INT_MAX);
}

/* A user has one account for all namespaces, so these have one value. */
static bool limits_a_user(const struct rds_net *rn, const int *setting)
{
	return setting == &rn->sysctl.max_unread_pages || setting == &rn->sysctl.max_orphan_bytes ||
	       setting == &rn->sysctl.max_pinned_pages || setting == &rn->sysctl.max_regions;
}

static int register_sysctls(struct rds_net *rn)
{
	size_t i, count = ARRAY_SIZE(rds_sysctl_template);
	bool initial = net_eq(rn->net, &init_net);
	struct ctl_table *table;

	if (initial) {
		rds_defaults.max_pinned_pages = part_of_ram(2);
		rds_defaults.max_unread_pages = part_of_ram(8);
	}
	rn->sysctl = rds_defaults;
	if (!IS_ENABLED(CONFIG_SYSCTL))
		return 0;

	table = kmemdup(rds_sysctl_template, sizeof(rds_sysctl_template),
			GFP_KERNEL);
	if (!table)
		return -ENOMEM;

	for (i = 0; i < count; i++) {
		table[i].data = (void *)&rn->sysctl +
				(table[i].data - (void *)&rds_defaults);
		/* The limits protect the host, so only its root moves them. */
		if (rn->net->user_ns != &init_user_ns)
			table[i].mode = 0444;
		if (!initial && limits_a_user(rn, table[i].data)) {
			table[i].data += (void *)rds_pernet(&init_net) - (void *)rn;
			table[i].mode = 0444;
		}
	}

	rn->sysctl_header = register_net_sysctl_sz(rn->net, "net/rds", table,
						   count);
	if (!rn->sysctl_header) {
		kfree(table);
		return -ENOMEM;
	}
	rn->sysctl_table = table;
	return 0;
}

int rds_net_init(struct net *net)
{
	struct rds_net *rn = rds_pernet(net);
	int err;

	rn->net = net;
	rn->incarnation = get_random_u64() ?: 1;
	rn->stats = alloc_percpu(struct rds_stats);
	err = rn->stats ? register_sysctls(rn) : -ENOMEM;
	if (err)
		free_percpu(rn->stats);
	return err;
}

void rds_net_exit(struct rds_net *rn)
{
	unregister_net_sysctl_table(rn->sysctl_header);
	kfree(rn->sysctl_table);
	free_percpu(rn->stats);
}
