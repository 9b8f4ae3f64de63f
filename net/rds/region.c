// SPDX-License-Identifier: GPL-2.0
/*
 * Regions. One belongs to a socket and a device, never to a link, so holding
 * it delays no reconnect. Its pages stay pinned until its key is dead.
 */

#include <linux/mm.h>
#include <linux/rds_ext.h>
#include <linux/slab.h>
#include <trace/events/rds.h>

#include "conn.h"
#include "pins.h"
#include "region.h"
#include "sock.h"

/* A key may clash with that of a region whose device has gone. */
#define KEY_ATTEMPTS	4

#define to_mr(rb) rb_entry(rb, struct rds_mr, node)

static int cmp_key(const void *key, const struct rb_node *node)
{
	u32 a = *(const u32 *)key, b = to_mr(node)->key;

	return a < b ? -1 : a > b;
}

static int cmp_mr(struct rb_node *a, const struct rb_node *b)
{
	return cmp_key(&to_mr(a)->key, b);
}

static struct rds_mr *mr_find(struct rds_regions *regions, u32 key)
{
	struct rb_node *node = rb_find(&key, &regions->live, cmp_key);

	lockdep_assert_held(&regions->lock);
	return node ? to_mr(node) : NULL;
}

/*
 * Keys are reissued, so it is the other half that tells a stale cookie. Return
 * the region that @cookie points into, or NULL.
 */
static struct rds_mr *mr_find_cookie(struct rds_regions *regions, u64 cookie)
{
	struct rds_mr *mr = mr_find(regions, lower_32_bits(cookie));

	return mr && upper_32_bits(cookie) - mr->base < mr->pins.bytes ? mr : NULL;
}

static u64 mr_cookie(const struct rds_mr *mr)
{
	return (u64)mr->base << 32 | mr->key;
}

static struct rds_mr *mr_alloc(struct rds_sock *rs)
{
	int err = rds_account_region(rs);
	struct rds_mr *mr;

	if (err)
		return ERR_PTR(err);
	mr = kzalloc_obj(*mr, GFP_KERNEL_ACCOUNT);
	if (!mr) {
		rds_unaccount_region(rs);
		return ERR_PTR(-ENOMEM);
	}
	return mr;
}

static void mr_free(struct rds_sock *rs, struct rds_mr *mr)
{
	rds_pins_put(rs, &mr->pins);
	rds_unaccount_region(rs);
	kfree(mr);
}

static void mr_release(struct rds_sock *rs, struct rds_mr *mr)
{
	rs->trans->memory->revoke(mr);
	trace_rds_region_revoke(rs, mr);
	mr_free(rs, mr);
}

static void release_spent(struct work_struct *work)
{
	struct rds_sock *rs = container_of(work, struct rds_sock, regions.work);
	struct rds_mr *mr, *next;
	LIST_HEAD(spent);

	spin_lock_bh(&rs->regions.lock);
	list_splice_init(&rs->regions.spent, &spent);
	spin_unlock_bh(&rs->regions.lock);

	list_for_each_entry_safe(mr, next, &spent, spent_node)
		mr_release(rs, mr);
}

/* On success another thread may free @mr at once, so @cookie is taken here. */
static int mr_publish(struct rds_sock *rs, struct rds_mr *mr, u64 *cookie)
{
	const struct rds_memory_ops *memory = rs->trans->memory;
	int attempt, err;
	bool clash;

	for (attempt = 0; attempt < KEY_ATTEMPTS; attempt++) {
		err = memory->expose(rs->rn->net, &rs->local, mr);
		if (err)
			return err;
		trace_rds_region_expose(rs, mr);
		*cookie = mr_cookie(mr);

		spin_lock_bh(&rs->regions.lock);
		clash = rb_find_add(&mr->node, &rs->regions.live, cmp_mr);
		spin_unlock_bh(&rs->regions.lock);
		if (!clash)
			return 0;
		memory->revoke(mr);
		trace_rds_region_revoke(rs, mr);
	}
	return -EBUSY;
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
 * @rs: the socket that will own it
 * @args: the user's request
 * @cookie: receives what names the region; so does the user, if asked for
 *
 * Return: 0 with the cookie usable, or an error with nothing left behind.
 */
int rds_region_create(struct rds_sock *rs, const struct rds_get_mr_args *args,
		      u64 *cookie)
{
	struct rds_mr *mr;
	int err;

	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (!rs->trans->memory)
		return -EOPNOTSUPP;
	err = check_range(&args->vec);
	if (err)
		return err;

	mr = mr_alloc(rs);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	mr->use_once = args->flags & RDS_RDMA_USE_ONCE;
	err = rds_pins_get(rs, &mr->pins, &args->vec, 1,
			   !(args->flags & RDS_RDMA_READ_ONLY));
	if (!err)
		err = mr_publish(rs, mr, cookie);
	if (err) {
		mr_free(rs, mr);
		return err;
	}

	if (args->cookie_addr &&
	    copy_to_user(u64_to_user_ptr(args->cookie_addr), cookie,
			 sizeof(*cookie))) {
		rds_region_free(rs, *cookie);
		return -EFAULT;
	}
	return 0;
}

/* Programs also use this to ask whether the transport does RDMA. */
static int flush_regions(struct rds_sock *rs)
{
	bool able;

	lock_sock(rds_sk(rs));
	able = rs->trans && rs->trans->memory;
	release_sock(rds_sk(rs));

	flush_work(&rs->regions.work);
	return able ? 0 : -EINVAL;
}

/* The key is dead on return. Cookie 0 waits for the use-once regions. */
int rds_region_free(struct rds_sock *rs, u64 cookie)
{
	struct rds_mr *mr;

	if (!cookie)
		return flush_regions(rs);

	spin_lock_bh(&rs->regions.lock);
	mr = mr_find(&rs->regions, lower_32_bits(cookie));
	if (mr && mr_cookie(mr) != cookie)
		mr = NULL;
	if (mr)
		rb_erase(&mr->node, &rs->regions.live);
	spin_unlock_bh(&rs->regions.lock);

	if (!mr) {
		/* It may have been used up a moment ago. */
		flush_work(&rs->regions.work);
		return -EINVAL;
	}
	mr_release(rs, mr);
	return 0;
}

/* The user offers a region again, or its tail. Return: false if there is none. */
bool rds_region_offer(struct rds_sock *rs, u64 cookie)
{
	struct rds_mr *mr;

	spin_lock_bh(&rs->regions.lock);
	mr = mr_find_cookie(&rs->regions, cookie);
	if (mr)
		rs->trans->memory->sync(mr, false);
	spin_unlock_bh(&rs->regions.lock);
	return mr;
}

/* A peer says that it has used @key. Context: under RCU. */
void rds_region_used(struct rds_sock *rs, u32 key)
{
	struct rds_regions *regions = &rs->regions;
	struct rds_mr *mr;

	spin_lock_bh(&regions->lock);
	mr = mr_find(regions, key);
	if (mr)
		rs->trans->memory->sync(mr, true);
	if (mr && mr->use_once) {
		WRITE_ONCE(mr->used_up, true);
		rb_erase(&mr->node, &regions->live);
		list_add_tail(&mr->spent_node, &regions->spent);
		queue_work(rds_workqueue, &regions->work);
	}
	spin_unlock_bh(&regions->lock);
}

void rds_regions_init(struct rds_sock *rs)
{
	spin_lock_init(&rs->regions.lock);
	INIT_LIST_HEAD(&rs->regions.spent);
	INIT_WORK(&rs->regions.work, release_spent);
}

/* Every key of the socket is dead on return. */
void rds_regions_close(struct rds_sock *rs)
{
	struct rb_root live = RB_ROOT;
	struct rds_mr *mr, *next;

	/* With none live, nothing can queue the work again. */
	spin_lock_bh(&rs->regions.lock);
	swap(live, rs->regions.live);
	spin_unlock_bh(&rs->regions.lock);
	flush_work(&rs->regions.work);

	rbtree_postorder_for_each_entry_safe(mr, next, &live, node)
		mr_release(rs, mr);
}
