// SPDX-License-Identifier: GPL-2.0
/*
 * Regions. One belongs to a socket and at most one device, never to a link, so
 * holding it delays no reconnect. Its pages stay pinned until its key is dead.
 */

#include <kunit/visibility.h>
#include <linux/mm.h>
#include <linux/pid.h>
#include <linux/random.h>
#include <linux/rds_ext.h>
#include <linux/sched/signal.h>
#include <linux/slab.h>
#include <trace/events/rds.h>

#include "mem.h"

/* A key may clash with that of a region on another device, or on none. */
#define KEY_ATTEMPTS	8

/**
 * struct region - a region, with what only operators ask about
 * @mr: the part that transports see
 * @pid: of the process that registered it; referenced
 * @comm: the name that the process had then
 * @created: in 64-bit jiffies
 * @rcu: see rds_access_close()
 */
struct region {
	struct rds_mr mr;
	struct pid *pid;
	char comm[TASK_COMM_LEN];
	u64 created;
	struct rcu_head rcu;
};

#define to_mr(rb) rb_entry(rb, struct rds_mr, node)
#define to_region(ptr) container_of(ptr, struct region, mr)

static int cmp_key(const void *key, const struct rb_node *node)
{
	u32 a = *(const u32 *)key, b = to_mr(node)->key;

	return a < b ? -1 : a > b;
}

static bool mr_less(struct rb_node *a, const struct rb_node *b)
{
	return to_mr(a)->key < to_mr(b)->key;
}

static struct rds_mr *mr_find(struct rds_mem *mem, u32 key)
{
	struct rb_node *node = rb_find(&key, &mem->regions, cmp_key);

	lockdep_assert_held(&mem->lock);
	return node ? to_mr(node) : NULL;
}

/*
 * Keys are reissued, so it is the other half that tells a stale cookie. Return
 * the region that @cookie points into, or NULL.
 */
static struct rds_mr *mr_find_cookie(struct rds_mem *mem, u64 cookie)
{
	struct rds_mr *mr = mr_find(mem, lower_32_bits(cookie));

	return mr && upper_32_bits(cookie) - mr->base < mr->pins.bytes ? mr : NULL;
}

static u64 mr_cookie(const struct rds_mr *mr)
{
	return (u64)mr->base << 32 | mr->key;
}

/* A region also costs a key of the device, however few its pages. */
static struct rds_mr *mr_alloc(struct rds_mem *mem)
{
	bool allowed = rds_account_add(mem->account, RDS_REGIONS, 1);
	struct region *region = allowed ? kzalloc_obj(*region, GFP_KERNEL_ACCOUNT) : NULL;

	if (region) {
		spin_lock_init(&region->mr.lock);
		region->mr.mem = mem;
		region->pid = get_pid(task_tgid(current));
		get_task_comm(region->comm, current->group_leader);
		region->created = get_jiffies_64();
		return &region->mr;
	}
	rds_account_sub(mem->account, RDS_REGIONS, 1);
	if (!allowed)
		rds_stat_inc(mem->rn, region_limit);
	return ERR_PTR(allowed ? -ENOMEM : -EDQUOT);
}

static void mr_free(struct rds_mem *mem, struct rds_mr *mr)
{
	struct region *region = to_region(mr);

	rds_pins_put(mem, &mr->pins);
	rds_account_sub(mem->account, RDS_REGIONS, 1);
	put_pid(region->pid);
	kfree_rcu(region, rcu);
}

/* Without a device, peers reach the region by served operations alone. */
static int mr_expose(struct rds_mem *mem, struct rds_mr *mr)
{
	int err = mem->ops ? mem->ops->expose(mem->rn->net, mem->local, mr) : -ENODEV;

	if (err == -ENODEV && mr->pins.on_demand)
		return -EOPNOTSUPP;
	if (err != -ENODEV || !rds_extensions_enabled())
		return err;
	mr->device = 0;
	mr->key = get_random_u32_inclusive(1, U32_MAX);
	mr->base = (get_random_u32_below(RDS_MR_BASE_PAGES) << PAGE_SHIFT) +
		   mr->pins.sgt.sgl->offset;
	return 0;
}

static void mr_revoke(struct rds_mem *mem, struct rds_mr *mr)
{
	if (mr->device)
		mem->ops->revoke(mr);
	if (!mr->local)
		trace_rds_region_revoke(mem->local, mr);
}

static void mr_release(struct rds_mem *mem, struct rds_mr *mr)
{
	if (!mr->local)
		rds_access_close(mr);
	mr_revoke(mem, mr);
	mr_free(mem, mr);
}

/* Return: true if peers lose the region, which is used up, without its release. */
static bool mr_retire(struct rds_mem *mem, struct rds_mr *mr)
{
	/* Such a key can only be destroyed, which sleeps. */
	if (mr->pins.on_demand)
		return false;
	return !mr->device || (mem->ops->retire && mem->ops->retire(mr));
}

/* On return, every region that was spent before the call is dead. */
void rds_region_flush(struct rds_mem *mem)
{
	struct rds_mr *mr, *next;
	LIST_HEAD(spent);

	mutex_lock(&mem->release_lock);
	spin_lock_bh(&mem->lock);
	list_splice_init(&mem->spent_regions, &spent);
	mem->regions_weight = 0;
	spin_unlock_bh(&mem->lock);

	list_for_each_entry_safe(mr, next, &spent, spent_node)
		mr_release(mem, mr);
	mutex_unlock(&mem->release_lock);
}

static void release_spent(struct work_struct *work)
{
	rds_region_flush(container_of(to_delayed_work(work), struct rds_mem, region_work));
}

/* On success another thread may free @mr at once, so @cookie is taken here. */
static int mr_publish(struct rds_mem *mem, struct rds_mr *mr, u64 *cookie)
{
	int attempt, err = -EEXIST;

	/* The same pages may still be mapped for a region that is used up. */
	if (unlikely(READ_ONCE(mem->exclusive)))
		rds_region_flush(mem);

	for (attempt = 0; attempt < KEY_ATTEMPTS && err == -EEXIST; attempt++) {
		err = mr_expose(mem, mr);
		if (err)
			return err;
		trace_rds_region_expose(mem->local, mr);
		err = rds_access_open(mr);
		if (err)
			mr_revoke(mem, mr);
	}
	if (err)
		return err == -EEXIST ? -EBUSY : err;

	if (unlikely(mr->exclusive))
		WRITE_ONCE(mem->exclusive, true);
	*cookie = mr_cookie(mr);
	spin_lock_bh(&mem->lock);
	rb_add(&mr->node, &mem->regions, mr_less);
	spin_unlock_bh(&mem->lock);
	return 0;
}

static int check_range(const struct rds_iovec *range)
{
	u64 pages = rds_range_pages(range);

	if (rds_range_wraps(range))
		return -EINVAL;
	if (!can_do_mlock())
		return -EPERM;
	if (!pages)
		return -EINVAL;
	return pages > RDS_MR_MAX_PAGES ? -EMSGSIZE : 0;
}

/**
 * rds_region_create() - open a range of the caller's memory to peers
 * @mem: of the socket that will own it, which is bound
 * @args: the user's request
 * @peer: the one that it is for; the wildcard address stands for any
 * @cookie: receives what names the region; so does the user, if asked for
 *
 * Return: 0 with the cookie usable, or an error with nothing left behind.
 */
int rds_region_create(struct rds_mem *mem, const struct rds_get_mr_args *args,
		      const struct in6_addr *peer, u64 *cookie)
{
	bool writable = !(args->flags & RDS_RDMA_READ_ONLY);
	struct rds_mr *mr;
	int err;

	if (!mem->ops && !rds_extensions_enabled())
		return -EOPNOTSUPP;
	err = check_range(&args->vec);
	if (err)
		return err;

	mr = mr_alloc(mem);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	mr->peer = *peer;
	mr->use_once = args->flags & RDS_RDMA_USE_ONCE;
	err = rds_pins_get(mem, &mr->pins, &args->vec, 1, writable);
	if (err == -EOPNOTSUPP)
		err = rds_pins_on_demand(mem, &mr->pins, &args->vec, writable);
	if (!err)
		err = mr_publish(mem, mr, cookie);
	if (err) {
		mr_free(mem, mr);
		return err;
	}

	if (args->cookie_addr &&
	    copy_to_user(u64_to_user_ptr(args->cookie_addr), cookie,
			 sizeof(*cookie))) {
		rds_region_free(mem, *cookie);
		return -EFAULT;
	}
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_region_create);

/* The key is dead on return; without a match, so are those of used-up regions. */
int rds_region_free(struct rds_mem *mem, u64 cookie)
{
	struct rds_mr *mr;

	spin_lock_bh(&mem->lock);
	mr = mr_find(mem, lower_32_bits(cookie));
	if (mr && mr_cookie(mr) != cookie)
		mr = NULL;
	if (mr)
		rb_erase(&mr->node, &mem->regions);
	spin_unlock_bh(&mem->lock);

	if (!mr) {
		/* The region may have been used up a moment ago. */
		rds_region_flush(mem);
		return -EINVAL;
	}
	mr_release(mem, mr);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(rds_region_free);

/* Return: an &rds_op.local for the caller's @range, until rds_region_spend(); or an ERR_PTR(). */
struct rds_mr *rds_region_local(struct rds_mem *mem, const struct rds_iovec *range, bool writable)
{
	struct rds_mr *mr = mr_alloc(mem);
	int err;

	if (IS_ERR(mr))
		return mr;
	mr->local = true;
	err = rds_pins_on_demand(mem, &mr->pins, range, writable) ?: mr_expose(mem, mr);
	if (!err)
		return mr;
	mr_free(mem, mr);
	return ERR_PTR(err);
}

static void mr_spend(struct rds_mem *mem, struct rds_mr *mr)
{
	lockdep_assert_held(&mem->lock);

	list_add_tail(&mr->spent_node, &mem->spent_regions);
	rds_release_soon(&mem->region_work, &mem->regions_weight, &mr->pins, !mr_retire(mem, mr));
}

/* Have a local region released. Does not sleep. */
void rds_region_spend(struct rds_mr *mr)
{
	struct rds_mem *mem = mr->mem;

	spin_lock_bh(&mem->lock);
	mr_spend(mem, mr);
	spin_unlock_bh(&mem->lock);
}

/* Hand the bytes of a region, which is locked, to the CPU or back to its device. */
void rds_region_sync(struct rds_mr *mr, bool for_cpu)
{
	lockdep_assert_held(&mr->lock);

	if (mr->device && !mr->pins.on_demand)
		mr->mem->ops->sync(mr, for_cpu);
}

/* Has @peer been given the region, which is locked? If not, that is counted. */
bool rds_region_is_for(struct rds_mr *mr, const struct in6_addr *peer)
{
	if (ipv6_addr_any(&mr->peer) || ipv6_addr_equal(&mr->peer, peer))
		return true;
	rds_stat_inc(mr->mem->rn, region_wrong_peer);
	return false;
}

/* The user sends a cookie, or its tail, to @peer. Return: false if it names nothing. */
bool rds_region_advertise(struct rds_mem *mem, u64 cookie, const struct in6_addr *peer)
{
	struct rds_mr *mr;

	spin_lock_bh(&mem->lock);
	mr = mr_find_cookie(mem, cookie);
	if (mr) {
		spin_lock(&mr->lock);
		rds_region_sync(mr, false);
		if (!ipv6_addr_equal(&mr->peer, peer))
			mr->peer = (struct in6_addr){};
		spin_unlock(&mr->lock);
	}
	spin_unlock_bh(&mem->lock);
	return mr;
}

/* @peer says that it has used @key. Context: under RCU. */
void rds_region_used(struct rds_mem *mem, u32 key, const struct in6_addr *peer)
{
	bool used_up = false;
	struct rds_mr *mr;

	spin_lock_bh(&mem->lock);
	mr = mr_find(mem, key);
	if (mr) {
		spin_lock(&mr->lock);
		if (rds_region_is_for(mr, peer)) {
			rds_region_sync(mr, true);
			used_up = mr->use_once;
			WRITE_ONCE(mr->used_up, used_up);
		}
		spin_unlock(&mr->lock);
	}
	if (used_up) {
		rb_erase(&mr->node, &mem->regions);
		mr_spend(mem, mr);
	}
	spin_unlock_bh(&mem->lock);
}

/* Every key that is not below the one sought is a match. */
static int cmp_from(const void *from, const struct rb_node *node)
{
	return *(const u64 *)from > to_mr(node)->key;
}

/**
 * rds_region_next() - describe a socket's regions, one for each call
 * @mem: of the socket
 * @from: 0 at first; moved past the region. It gives away a key: show it to nobody.
 * @report: filled in
 *
 * Return: false if there is no further region.
 */
bool rds_region_next(struct rds_mem *mem, u64 *from, struct rds_region_report *report)
{
	struct region *region;
	struct rb_node *node;

	spin_lock_bh(&mem->lock);
	node = rb_find_first(from, &mem->regions, cmp_from);
	if (node) {
		region = to_region(to_mr(node));
		*from = (u64)region->mr.key + 1;
		report->pid = pid_has_task(region->pid, PIDTYPE_TGID) ? pid_vnr(region->pid) : 0;
		strscpy(report->comm, region->comm, sizeof(report->comm));
		report->created = region->created;
		report->bytes = region->mr.pins.bytes;
		report->pages = region->mr.pins.nr_pinned;
		report->writable = region->mr.pins.writable;
	}
	spin_unlock_bh(&mem->lock);
	return node;
}

void rds_mem_init(struct rds_mem *mem)
{
	mutex_init(&mem->release_lock);
	spin_lock_init(&mem->lock);
	INIT_LIST_HEAD(&mem->spent_regions);
	INIT_DELAYED_WORK(&mem->region_work, release_spent);
	INIT_LIST_HEAD(&mem->spent_ops);
	INIT_DELAYED_WORK(&mem->op_work, rds_op_work);
}

/* The socket has no message queued any more. Every key is dead on return. */
void rds_mem_close(struct rds_mem *mem)
{
	struct rb_root live = RB_ROOT;
	struct rds_mr *mr, *next;

	flush_delayed_work(&mem->op_work);
	/* With none live, nothing can queue the work again. */
	spin_lock_bh(&mem->lock);
	swap(live, mem->regions);
	spin_unlock_bh(&mem->lock);
	flush_delayed_work(&mem->region_work);

	rbtree_postorder_for_each_entry_safe(mr, next, &live, node)
		mr_release(mem, mr);
}
