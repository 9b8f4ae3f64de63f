// SPDX-License-Identifier: GPL-2.0
/* Setting up and taking down the state of a namespace. */

#include <kunit/visibility.h>
#include <linux/random.h>
#include <net/netns/generic.h>

#include "conn.h"
#include "netns.h"
#include "sock.h"
#include "tombstone.h"

static unsigned int rds_net_id __read_mostly;

struct rds_net *rds_pernet(const struct net *net)
{
	return net_generic(net, rds_net_id);
}
EXPORT_SYMBOL_IF_KUNIT(rds_pernet);

static int __net_init rds_net_init(struct net *net)
{
	struct rds_net *rn = rds_pernet(net);
	int err;

	rn->net = net;
	rn->incarnation = get_random_u64() ?: 1;
	mutex_init(&rn->sock_lock);
	INIT_LIST_HEAD(&rn->socks);
	spin_lock_init(&rn->cong_lock);
	rn->cong_version = 1;
	INIT_LIST_HEAD(&rn->congested);
	INIT_LIST_HEAD(&rn->cong_waiters);
	INIT_LIST_HEAD(&rn->cong_told);
	INIT_LIST_HEAD(&rn->stalled);

	rn->stats = alloc_percpu(struct rds_stats);
	if (!rn->stats)
		return -ENOMEM;
	err = rds_sysctl_net_init(rn);
	if (err)
		goto free_stats;
	err = rds_bind_net_init(rn);
	if (err)
		goto exit_sysctl;
	err = rds_tomb_net_init(rn);
	if (err)
		goto exit_bind;
	err = rds_conn_net_init(rn);
	if (err)
		goto exit_tomb;
	return 0;

exit_tomb:
	rds_tomb_net_exit(rn);
exit_bind:
	rds_bind_net_exit(rn);
exit_sysctl:
	rds_sysctl_net_exit(rn);
free_stats:
	free_percpu(rn->stats);
	return err;
}

/* All dying namespaces close their links in parallel; exit only waits. */
static void __net_exit rds_net_pre_exit(struct net *net)
{
	rds_conn_net_close(rds_pernet(net));
}

static void __net_exit rds_net_exit(struct net *net)
{
	struct rds_net *rn = rds_pernet(net);

	rds_conn_net_exit(rn);
	rds_tomb_net_exit(rn);
	rds_bind_net_exit(rn);
	rds_sysctl_net_exit(rn);
	free_percpu(rn->stats);
}

static struct pernet_operations rds_pernet_ops = {
	.init		= rds_net_init,
	.pre_exit	= rds_net_pre_exit,
	.exit		= rds_net_exit,
	.id		= &rds_net_id,
	.size		= sizeof(struct rds_net),
};

int __init rds_netns_init(void)
{
	return register_pernet_subsys(&rds_pernet_ops);
}

void rds_netns_exit(void)
{
	unregister_pernet_subsys(&rds_pernet_ops);
}
