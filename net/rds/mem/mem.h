/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's use of its program's memory: regions, operations and zero copy. */
#ifndef _RDS_MEM_H
#define _RDS_MEM_H

#include <linux/sched.h>

#include "../base/account.h"
#include "../base/netns.h"

/**
 * struct rds_notice - a completion, for the program to read; freed with kfree()
 * @node: the reader's own
 * @token: the program's name for the operation, or its zero-copy cookie
 * @status: RDS_RDMA_*
 * @zerocopy: which of the two it is
 * @quiet: a receipt that is not issued for success
 */
struct rds_notice {
	struct list_head node;
	u64 token;
	int status;
	bool zerocopy;
	bool quiet;
};

/**
 * struct rds_mem - the memory of one socket, which sets the first five fields
 * @rn: the namespace
 * @account: who is charged
 * @local: the socket's name
 * @ops: those of its transport, once it is bound; may be NULL
 * @notify: takes a completion over. Called with softirqs off.
 * @exclusive: a region has been so; see &struct rds_mr
 * @release_lock: held while spent regions are released, so that a call can wait for that
 * @lock: guards the next five; taken from softirq. Whoever takes an entry off
 *	them owns it, and releases it.
 * @regions: the live ones, by key
 * @spent_regions: use-once regions that have been used, and local ones that are done with
 * @spent_ops: finished operations whose pages are still pinned
 * @regions_weight: of the first list, for rds_release_soon()
 * @ops_weight: and of the second
 * @region_work: releases @spent_regions, which sleeps
 * @op_work: and @spent_ops, which must not wait for a device
 */
struct rds_mem {
	struct rds_net *rn;
	struct rds_account *account;
	const struct rds_endpoint *local;
	const struct rds_memory_ops *ops;
	void (*notify)(struct rds_mem *mem, struct rds_notice *notice);

	bool exclusive;
	struct mutex release_lock; /* see above */
	spinlock_t lock; /* see above */
	struct rb_root regions;
	struct list_head spent_regions;
	struct list_head spent_ops;
	u32 regions_weight;
	u32 ops_weight;
	struct delayed_work region_work;
	struct delayed_work op_work;
};

/* In pages: what is worth waking a worker for, and what a range costs besides its own. */
#define RDS_RELEASE_BATCH	256
#define RDS_RELEASE_RANGE	8

/*
 * @pins have joined a list that has this @weight, and which @work releases. To wake a
 * worker costs more than to unpin a few pages, so those gather until the next tick.
 */
static inline void rds_release_soon(struct delayed_work *work, u32 *weight,
				    const struct rds_pins *pins, bool urgent)
{
	if (*weight >= RDS_RELEASE_BATCH)
		return;
	*weight += urgent ? RDS_RELEASE_BATCH : RDS_RELEASE_RANGE + pins->nr_pinned;
	if (*weight >= RDS_RELEASE_BATCH)
		mod_delayed_work(rds_workqueue, work, 0);
	else
		queue_delayed_work(rds_workqueue, work, 1);
}

/**
 * struct rds_region_report - what an operator may know of a region
 * @pid: the process that registered it, as the caller sees that; or 0
 * @comm: the name that the process had then
 * @created: when that was, in 64-bit jiffies
 * @bytes: what peers can reach
 * @pages: the pages that it pins
 * @writable: peers may write it
 */
struct rds_region_report {
	pid_t pid;
	char comm[TASK_COMM_LEN];
	u64 created;
	u32 bytes;
	u32 pages;
	bool writable;
};

/**
 * struct rds_access - what a peer asks of a region
 * @local: the address that it has sent to
 * @peer: its own
 * @type: what to do
 * @key: the region
 * @addr: where in it
 * @len: the bytes that are left of the operation
 * @unpaced: a refusal costs the peer no time
 * @operands: those of an atomic
 * @old: receives the word that an atomic has found
 */
struct rds_access {
	struct rds_endpoint local;
	const struct in6_addr *peer;
	enum rds_op_type type;
	u32 key;
	u64 addr;
	u32 len;
	bool unpaced;
	struct rds_operands operands;
	u64 old;
};

struct iov_iter;
struct kvec;
struct rds_asend_args;

static inline bool rds_same_host(const struct rds_endpoint *a, const struct rds_endpoint *b)
{
	return ipv6_addr_equal(&a->addr, &b->addr) && a->scope == b->scope;
}

/* access.c */
int rds_access_open(struct rds_mr *mr);
void rds_access_close(struct rds_mr *mr);
int rds_access_run(struct rds_net *rn, struct rds_access *access, struct rds_message *bytes);
int rds_access_iter(struct rds_net *rn, struct rds_access *access, struct iov_iter *iter);
void rds_payload_iter(struct iov_iter *iter, unsigned int direction, struct rds_message *msg,
		      struct kvec *inline_vec);
void rds_pins_copy(struct rds_pins *pins, u32 offset, struct iov_iter *iter, u32 len);
int rds_mem_net_init(struct rds_net *rn);
void rds_mem_net_exit(struct rds_net *rn);

/* site.c */
struct rds_site *rds_site_join(struct rds_net *rn, const struct rds_endpoint *local, u64 device);
void rds_site_leave(struct rds_net *rn, struct rds_site *site);
bool rds_site_vouch(struct rds_net *rn, const struct rds_endpoint *local, u64 device);
void rds_site_net_exit(struct rds_net *rn);

/* pins.c */
bool rds_range_wraps(const struct rds_iovec *range);
u64 rds_range_pages(const struct rds_iovec *range);
int rds_pins_get(struct rds_mem *mem, struct rds_pins *pins,
		 const struct rds_iovec *ranges, unsigned int count, bool writable);
int rds_pins_on_demand(struct rds_mem *mem, struct rds_pins *pins,
		       const struct rds_iovec *range, bool writable);
void rds_pins_put(struct rds_mem *mem, struct rds_pins *pins);

/* region.c */
void rds_mem_init(struct rds_mem *mem);
void rds_mem_close(struct rds_mem *mem);
int rds_region_create(struct rds_mem *mem, const struct rds_get_mr_args *args,
		      const struct in6_addr *peer, u64 *cookie);
int rds_region_free(struct rds_mem *mem, u64 cookie);
void rds_region_flush(struct rds_mem *mem);
struct rds_mr *rds_region_local(struct rds_mem *mem, const struct rds_iovec *range, bool writable);
void rds_region_spend(struct rds_mr *mr);
bool rds_region_advertise(struct rds_mem *mem, u64 cookie, const struct in6_addr *peer);
void rds_region_used(struct rds_mem *mem, u32 key, const struct in6_addr *peer);
bool rds_region_is_for(struct rds_mr *mr, const struct in6_addr *peer);
void rds_region_sync(struct rds_mr *mr, bool for_cpu);
bool rds_region_next(struct rds_mem *mem, u64 *from, struct rds_region_report *report);

/* op.c */
struct rds_op *rds_op_transfer(struct rds_mem *mem, const struct rds_rdma_args *args);
struct rds_op *rds_op_atomic(struct rds_mem *mem, int cmsg_type,
			     const struct rds_atomic_args *args);
void rds_op_free(struct rds_mem *mem, struct rds_op *op);
void rds_op_finish(struct rds_mem *mem, struct rds_op *op, int status);
void rds_op_copy(struct rds_op *op, u32 offset, struct rds_message *frame);
void rds_op_store(struct rds_op *op, u64 old);
bool rds_op_run_locally(struct rds_mem *mem, const struct rds_conn_key *key,
			struct rds_message *msg);
void rds_op_work(struct work_struct *work);

/* receipt.c */
int rds_receipt_ask(struct rds_message *msg, const struct rds_asend_args *args);
void rds_receipt_abandon(struct rds_message *msg);
void rds_receipt_issue(struct rds_mem *mem, struct rds_notice *receipt, int status);

/* zcopy.c */
struct rds_message *rds_zcopy_build(struct iov_iter *from, u32 len, bool lend);
void rds_zcopy_uncharge(struct rds_notice *cookie);

#endif /* _RDS_MEM_H */
