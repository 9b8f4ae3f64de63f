// SPDX-License-Identifier: GPL-2.0
/*
 * The race that the first patch of the series is about, held open. The bind
 * inside rdma_resolve_addr() ends with rdma_restrack_add(); a kprobe diverts
 * that call to a function that removes the device first.
 *
 * For a guest with Soft-RoCE on 192.0.2.1. Loading succeeds only if the removal
 * fell inside the window, and the resolve then failed as it should.
 */
#define pr_fmt(fmt) KBUILD_MODNAME ": " fmt

#include <linux/kprobes.h>
#include <linux/module.h>
#include <rdma/rdma_cm.h>

#include "restrack.h"

static struct task_struct *resolver;
static struct rdma_cm_id *id;
static DECLARE_COMPLETION(removed);
static bool raced;

static int cm_handler(struct rdma_cm_id *cm_id, struct rdma_cm_event *event)
{
	if (event->event == RDMA_CM_EVENT_DEVICE_REMOVAL)
		complete(&removed);
	return 0;
}

static void remove_then_add(struct rdma_restrack_entry *res)
{
	/* The removal waits for this reference, as it does for the id. */
	if (ib_device_try_get(id->device)) {
		ib_unregister_device_queued(id->device);
		ib_device_put(id->device);
		raced = wait_for_completion_timeout(&removed, 60 * HZ);
	}
	rdma_restrack_add(res);
}

static int divert(struct kprobe *probe, struct pt_regs *regs)
{
	if (current != resolver)
		return 0;
	resolver = NULL;
	instruction_pointer_set(regs, (unsigned long)remove_then_add);
	return 1;
}

/* With a post handler the probe is not optimized, which would ignore the IP. */
static void stay_unoptimized(struct kprobe *probe, struct pt_regs *regs,
			     unsigned long flags)
{
}

static struct kprobe probe = {
	.symbol_name	= "rdma_restrack_add",
	.pre_handler	= divert,
	.post_handler	= stay_unoptimized,
};

static int resolve(void)
{
	struct sockaddr_in from = { AF_INET, 0, { htonl(0xc0000201) } };
	struct sockaddr_in to = { AF_INET, 0, { htonl(0xc0000202) } };
	int err;

	id = rdma_create_id(&init_net, cm_handler, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return PTR_ERR(id);
	resolver = current;
	err = rdma_resolve_addr(id, (struct sockaddr *)&from,
				(struct sockaddr *)&to, MSEC_PER_SEC);
	resolver = NULL;
	rdma_destroy_id(id);

	pr_info("raced: %d, result: %d\n", raced, err);
	return raced && err == -EINVAL ? 0 : -EAGAIN;
}

static int __init cm_race_init(void)
{
	int err = register_kprobe(&probe);

	if (err)
		return err;
	err = resolve();
	unregister_kprobe(&probe);
	return err;
}
module_init(cm_race_init);

/* Without this the module could not be unloaded, to race again. */
static void __exit cm_race_exit(void)
{
}
module_exit(cm_race_exit);

MODULE_DESCRIPTION("Remove an RDMA device between the bind and the resolve");
MODULE_LICENSE("GPL");
