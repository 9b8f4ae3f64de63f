// SPDX-License-Identifier: GPL-2.0
/*
 * Pinned pages and regions, counted for each user against sysctls of our own.
 * RLIMIT_MEMLOCK is far below what existing programs register.
 */

#include <linux/mm.h>
#include <linux/slab.h>

#include "pins.h"
#include "sock.h"

#define PIN_BATCH	32

/* Lives while a socket of its user that has ever pinned a page is open. */
struct rds_account {
	struct list_head list;
	kuid_t uid;
	unsigned int nr_socks;
	atomic_long_t pages;
	atomic_t regions;
};

/* Guards the list, each account's nr_socks, and the setting of rs->account. */
static DEFINE_MUTEX(accounts_lock);
static LIST_HEAD(accounts);

static struct rds_account *account_get(kuid_t uid)
{
	struct rds_account *account;

	lockdep_assert_held(&accounts_lock);

	list_for_each_entry(account, &accounts, list)
		if (uid_eq(account->uid, uid))
			goto found;

	account = kzalloc_obj(*account);
	if (!account)
		return NULL;
	account->uid = uid;
	list_add(&account->list, &accounts);
found:
	account->nr_socks++;
	return account;
}

static struct rds_account *account_of(struct rds_sock *rs)
{
	/* Pairs with the release below. */
	struct rds_account *account = smp_load_acquire(&rs->account);

	if (account)
		return account;

	mutex_lock(&accounts_lock);
	account = rs->account ?: account_get(rds_sk(rs)->sk_uid);
	smp_store_release(&rs->account, account); /* see above */
	mutex_unlock(&accounts_lock);
	return account;
}

/* The socket has released all its pins. */
void rds_pins_close(struct rds_sock *rs)
{
	struct rds_account *account = rs->account;

	if (!account)
		return;

	mutex_lock(&accounts_lock);
	if (!--account->nr_socks) {
		WARN_ON_ONCE(atomic_long_read(&account->pages));
		list_del(&account->list);
		kfree(account);
	}
	mutex_unlock(&accounts_lock);
}

static int charge(struct rds_sock *rs, unsigned int pages)
{
	struct rds_account *account = account_of(rs);

	if (!account)
		return -ENOMEM;
	if (atomic_long_add_return(pages, &account->pages) <=
	    rds_sysctl(rs->rn, max_pinned_pages))
		return 0;

	atomic_long_sub(pages, &account->pages);
	rds_stat_inc(rs->rn, pin_limit);
	return -EDQUOT;
}

/* A region also costs a key of the device, however few its pages. */
int rds_account_region(struct rds_sock *rs)
{
	struct rds_account *account = account_of(rs);

	if (!account)
		return -ENOMEM;
	if (atomic_inc_return(&account->regions) <= rds_sysctl(rs->rn, max_regions))
		return 0;

	atomic_dec(&account->regions);
	rds_stat_inc(rs->rn, region_limit);
	return -EDQUOT;
}

void rds_unaccount_region(struct rds_sock *rs)
{
	atomic_dec(&rs->account->regions);
}

bool rds_range_wraps(const struct rds_iovec *range)
{
	u64 end = range->addr + range->bytes;

	return end < range->addr || end > ULONG_MAX - PAGE_SIZE;
}

/* Return: the pages that a range touches; 0 if it is empty or absurd. */
u64 rds_range_pages(const struct rds_iovec *range)
{
	if (!range->bytes || range->bytes > U32_MAX || rds_range_wraps(range))
		return 0;
	return PFN_UP(offset_in_page(range->addr) + range->bytes);
}

/* Return: the entry after the range's last, or an ERR_PTR(). */
static struct scatterlist *pin_range(struct rds_pins *pins,
				     struct scatterlist *sg,
				     struct rds_iovec range)
{
	unsigned int flags = FOLL_LONGTERM | (pins->writable ? FOLL_WRITE : 0);
	struct page *pages[PIN_BATCH];
	int i, count;

	while (range.bytes) {
		count = min_t(u64, rds_range_pages(&range), PIN_BATCH);
		count = pin_user_pages_fast(range.addr & PAGE_MASK, count, flags,
					    pages);
		if (count <= 0)
			return ERR_PTR(count ?: -EFAULT);

		for (i = 0; i < count; i++, sg = sg_next(sg)) {
			unsigned int offset = offset_in_page(range.addr);
			u32 len = min_t(u64, range.bytes, PAGE_SIZE - offset);

			sg_set_page(sg, pages[i], len, offset);
			pins->nr_pinned++;
			pins->bytes += len;
			range.addr += len;
			range.bytes -= len;
		}
	}
	return sg;
}

/**
 * rds_pins_get() - pin and charge ranges of the caller's memory
 * @rs: the socket whose owner is charged
 * @pins: zeroed; holds nothing after a failure
 * @ranges: each with some rds_range_pages(), and few enough to count in an int
 * @count: their number
 * @writable: the device will write them
 *
 * Return: 0, -EDQUOT, -ENOMEM, -EFAULT, or -EOPNOTSUPP for memory that cannot
 * be pinned for long.
 */
int rds_pins_get(struct rds_sock *rs, struct rds_pins *pins,
		 const struct rds_iovec *ranges, unsigned int count,
		 bool writable)
{
	unsigned int i, pages = 0;
	struct scatterlist *sg;
	int err;

	for (i = 0; i < count; i++)
		pages += rds_range_pages(&ranges[i]);
	err = charge(rs, pages);
	if (err)
		return err;
	if (sg_alloc_table(&pins->sgt, pages, GFP_KERNEL)) {
		atomic_long_sub(pages, &rs->account->pages);
		*pins = (struct rds_pins){};
		return -ENOMEM;
	}

	pins->writable = writable;
	for (i = 0, sg = pins->sgt.sgl; i < count; i++) {
		sg = pin_range(pins, sg, ranges[i]);
		if (IS_ERR(sg)) {
			rds_pins_put(rs, pins);
			return PTR_ERR(sg);
		}
	}
	return 0;
}

/*
 * No device can reach the pages any more. Harmless on pins that hold nothing.
 * Context: may sleep if they are writable.
 */
void rds_pins_put(struct rds_sock *rs, struct rds_pins *pins)
{
	struct scatterlist *sg;
	unsigned int i;

	if (!pins->sgt.sgl)
		return;

	might_sleep_if(pins->writable);
	for_each_sg(pins->sgt.sgl, sg, pins->nr_pinned, i) {
		struct page *page = sg_page(sg);

		unpin_user_pages_dirty_lock(&page, 1, pins->writable);
	}
	atomic_long_sub(pins->sgt.orig_nents, &rs->account->pages);
	sg_free_table(&pins->sgt);
	*pins = (struct rds_pins){};
}
