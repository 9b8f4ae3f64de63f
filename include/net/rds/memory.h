/* SPDX-License-Identifier: GPL-2.0 */
/* User memory that a device may reach: regions, and operations on a peer's. */
#ifndef _NET_RDS_MEMORY_H
#define _NET_RDS_MEMORY_H

#include <linux/list.h>
#include <linux/rbtree_types.h>
#include <linux/rhashtable-types.h>
#include <linux/scatterlist.h>
#include <linux/spinlock.h>
#include <net/rds/addr.h>
#include <net/rds/wire.h>

struct rds_link;

/* The largest payload fits at any alignment. */
#define RDS_MR_MAX_PAGES	(RDS_MAX_PAYLOAD / PAGE_SIZE + 1)
/* A base must fit the upper half of a cookie, with the whole region above it. */
#define RDS_MR_BASE_PAGES	((u32)(BIT_ULL(32) >> PAGE_SHIFT) - RDS_MR_MAX_PAGES)

/**
 * struct rds_pins - pinned user pages, and their charge
 * @sgt: one entry a page, cut to the bytes that the user named
 * @start: the user's address of those, if @on_demand
 * @bytes: their sum
 * @nr_pinned: entries that hold a page; all of them, once pinning is done
 * @by_folio: some are charged with their whole folio
 * @writable: the device may write them
 * @on_demand: they cannot be pinned for long, so a device pages them in and the CPU
 *	cannot reach them. @sgt is empty, and @nr_pinned only tells the charge.
 */
struct rds_pins {
	struct sg_table sgt;
	unsigned long start;
	u32 bytes;
	u32 nr_pinned;
	bool by_folio;
	bool writable;
	bool on_demand;
};

/**
 * struct rds_mr - a range that peers may access; belongs to one socket
 * @pins: the range; peers may write it only if it is writable
 * @use_once: the first transfer that names it uses it up
 * @local: it is for no peer, but for an operation of ours. @key is then a local
 *	key, under which the bytes have the user's addresses.
 * @lock: held while the CPU or a sync touches the pages; guards @used_up and whom
 *	the region is for. Taken from softirq.
 * @used_up: the bytes are the user's again; revoking must not touch them
 * @key: set by the transport: the low half of the cookie
 * @base: and the high half, which is the address of the first byte for peers
 * @device: and a number for the device that no other ever has; 0 if there is none
 * @exclusive: and whether the device and the CPU take turns with the pages
 * @handle: the transport's own
 */
struct rds_mr {
	struct rds_pins pins;
	bool use_once;
	bool local;
	spinlock_t lock; /* see above */
	bool used_up;
	u32 key;
	u32 base;
	u64 device;
	bool exclusive;
	void *handle;

	/* private: */
	bool closed;
	struct in6_addr peer;
	struct rds_mem *mem;
	struct rds_site *site;
	struct rhash_head key_node;
	struct rb_node node;
	struct list_head spent_node;
};

/* The values are on the wire. */
enum rds_op_type {
	RDS_OP_READ,
	RDS_OP_WRITE,
	RDS_OP_FADD,
	RDS_OP_CSWP,
	RDS_OP_MASKED_FADD,
	RDS_OP_MASKED_CSWP,
};

/* For rds_link_op_done(), besides RDS_RDMA_*. */
#define RDS_OP_UNSTARTED	(-1)

/**
 * struct rds_operands - the arguments of an atomic
 * @operand: what it adds or compares with
 * @operand_mask: its no-carry or compare mask
 * @swap: what it swaps in
 * @swap_mask: which bits
 */
struct rds_operands {
	u64 operand;
	u64 operand_mask;
	u64 swap;
	u64 swap_mask;
};

/**
 * struct rds_op - a read, write or atomic that precedes its message
 * @type: what to do
 * @key: the peer's region
 * @addr: where in it
 * @pins: the local bytes; for an atomic, where the old value goes
 * @local: the region that has them instead, if they are paged on demand; else NULL.
 *	Only a link on its device is given the operation.
 * @operands: those of an atomic
 * @fence: the message must wait until the operation has finished
 * @next: the message's next operation, or NULL
 * @node: the transport's, from rds_link_next() until rds_link_op_done()
 * @status: likewise
 * @mapped: likewise
 * @handle: likewise
 */
struct rds_op {
	enum rds_op_type type;
	u32 key;
	u64 addr;
	struct rds_pins pins;
	struct rds_mr *local;
	struct rds_operands operands;
	bool fence;
	struct rds_op *next;

	struct list_head node;
	int status;
	bool mapped;
	void *handle;

	/* private: */
	bool silent;
	bool notify;
	bool awaits_ack;	/* its success becomes the receipt of its message */
	bool needs_service;	/* no device of ours can do it */
	bool served;		/* it has begun as frames, and will end so */
	u32 done;		/* bytes that are known to have arrived */
	u32 sent;		/* bytes that a link has taken */
	u64 id;			/* while it has a slot, and @node is the core's; else 0 */
	struct rds_message *msg;
	struct rds_notice *notice;
};

/**
 * struct rds_memory_ops - access to remote memory; @retire, @sync and @device must not sleep
 * @expose: let peers reach a region through the device that has @local, and
 *	set its key, base, device and handle. Needs no link. Returns 0; -ENODEV
 *	if there is no such device; or another errno. For pages on demand, it is
 *	called by the task whose memory they are.
 * @retire: optional: have the device kill the key of a region that is used up, ahead of
 *	@revoke. Returns false if nothing but @revoke will do that.
 * @revoke: undo @expose; the key is dead on return. Waits for no peer, and
 *	copes with a device that has gone meanwhile.
 * @sync: hand an exposed region's bytes to the CPU, or back to the device.
 *	Called with the region locked, never at the same time as @revoke.
 * @supports: can the device of @local start this kind of operation?
 * @device: the device of an open link, as @expose numbers it
 */
struct rds_memory_ops {
	int (*expose)(struct net *net, const struct rds_endpoint *local,
		      struct rds_mr *mr);
	bool (*retire)(struct rds_mr *mr);
	void (*revoke)(struct rds_mr *mr);
	void (*sync)(struct rds_mr *mr, bool for_cpu);
	bool (*supports)(struct net *net, const struct rds_endpoint *local,
			 enum rds_op_type type);
	u64 (*device)(struct rds_link *link);
};

static inline bool rds_op_is_atomic(const struct rds_op *op)
{
	return op->type >= RDS_OP_FADD;
}

static inline bool rds_op_type_is_masked(enum rds_op_type type)
{
	return type >= RDS_OP_MASKED_FADD;
}

#endif /* _NET_RDS_MEMORY_H */
