/* SPDX-License-Identifier: GPL-2.0 */
/* Whether user space has a network namespace, where the kernel keeps no count of that. */
#ifndef _RDS_COMPAT_NETNS_H
#define _RDS_COMPAT_NETNS_H

#include <linux/nsproxy.h>
#include <linux/sched/signal.h>
#include <net/net_namespace.h>

/* A descriptor or a mount of the namespace keeps a dentry there. */
static inline bool compat_ns_is_open(const struct ns_common *ns)
{
	return READ_ONCE(*(const unsigned long *)&ns->stashed);
}

static inline bool compat_net_has_task(const struct net *net)
{
	struct task_struct *process, *task;
	bool found = false;

	rcu_read_lock();
	for_each_process_thread(process, task) {
		task_lock(task);
		found = task->nsproxy && task->nsproxy->net_ns == net;
		task_unlock(task);
		if (found)
			goto unlock;
	}
unlock:
	rcu_read_unlock();
	return found;
}

/* A task may open the namespace and leave it during the search, so look twice. */
static inline int __ns_ref_active_read(const struct ns_common *ns)
{
	return compat_ns_is_open(ns) || compat_net_has_task(container_of(ns, struct net, ns)) ||
	       compat_ns_is_open(ns);
}

#endif /* _RDS_COMPAT_NETNS_H */
