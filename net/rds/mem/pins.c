// SPDX-License-Identifier: GPL-2.0
/*
 * Pinned pages, charged to the user against sysctls of our own.
 * RLIMIT_MEMLOCK is far below what existing programs register.
 */

#include <linux/fs.h>
#include <linux/mm.h>
#include <linux/pagemap.h>
#include <linux/slab.h>

#include "mem.h"

#define PIN_BATCH	32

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

/* The pool of hugetlb pages is set aside already, so a pin there costs no more. */
static bool counts_whole(struct folio *folio)
{
	return folio_test_large(folio) && !folio_test_hugetlb(folio);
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
			pins->by_folio |= counts_whole(page_folio(pages[i]));
			pins->nr_pinned++;
			pins->bytes += len;
			range.addr += len;
			range.bytes -= len;
		}
	}
	return sg;
}

static void unpin(struct rds_pins *pins)
{
	struct scatterlist *sg = pins->sgt.sgl;
	struct page *pages[PIN_BATCH];
	unsigned int i, count, left;

	for (left = pins->nr_pinned; left; left -= count) {
		count = min_t(unsigned int, left, PIN_BATCH);
		for (i = 0; i < count; i++, sg = sg_next(sg))
			pages[i] = sg_page(sg);
		unpin_user_pages_dirty_lock(pages, count, pins->writable);
	}
	sg_free_table(&pins->sgt);
	*pins = (struct rds_pins){};
}

/* Step over the entries that share a folio, up to @max. Return: their number. */
static unsigned int next_run(struct scatterlist **sg, unsigned int max,
			     struct folio **folio)
{
	unsigned int count = 0;

	*folio = page_folio(sg_page(*sg));
	do {
		*sg = sg_next(*sg);
	} while (++count < max && page_folio(sg_page(*sg)) == *folio);
	return count;
}

/* The first @count entries. */
static void uncharge(struct rds_mem *mem, struct rds_pins *pins, unsigned int count)
{
	struct scatterlist *sg = pins->sgt.sgl;
	struct folio *folio;
	unsigned int run;
	long pages = 0;

	if (!pins->by_folio) {
		rds_account_sub(mem->account, RDS_PINNED_PAGES, count);
		return;
	}
	for (; count; count -= run) {
		run = next_run(&sg, count, &folio);
		pages += counts_whole(folio) ?
			 rds_account_unpin_folio(mem->account, folio, run) : run;
	}
	rds_account_sub(mem->account, RDS_PINNED_PAGES, pages);
}

static int charge(struct rds_mem *mem, struct rds_pins *pins)
{
	struct scatterlist *sg = pins->sgt.sgl;
	long pages = 0, cost = 0;
	unsigned int done = 0, run;
	struct folio *folio;

	if (!pins->by_folio) {
		done = pins->nr_pinned;
		pages = done;
	}
	for (; done < pins->nr_pinned; done += run) {
		run = next_run(&sg, pins->nr_pinned - done, &folio);
		cost = counts_whole(folio) ?
		       rds_account_pin_folio(mem->account, folio, run) : run;
		if (cost < 0)
			break;
		pages += cost;
	}
	if (rds_account_add(mem->account, RDS_PINNED_PAGES, pages) && cost >= 0)
		return 0;

	uncharge(mem, pins, done);
	if (cost < 0)
		return cost;
	rds_stat_inc(mem->rn, pin_limit);
	return -EDQUOT;
}

/**
 * rds_pins_get() - pin and charge ranges of the caller's memory
 * @mem: the socket whose owner is charged
 * @pins: zeroed; holds nothing after a failure
 * @ranges: each with some rds_range_pages(), and few enough to count in an int
 * @count: their number
 * @writable: the device will write them
 *
 * Return: 0, -EDQUOT, -ENOMEM, -EFAULT, or -EOPNOTSUPP for memory that cannot
 * be pinned for long.
 */
int rds_pins_get(struct rds_mem *mem, struct rds_pins *pins,
		 const struct rds_iovec *ranges, unsigned int count,
		 bool writable)
{
	unsigned int i, pages = 0;
	struct scatterlist *sg;
	int err;

	for (i = 0; i < count; i++)
		pages += rds_range_pages(&ranges[i]);
	if (sg_alloc_table(&pins->sgt, pages, GFP_KERNEL_ACCOUNT)) {
		*pins = (struct rds_pins){};
		return -ENOMEM;
	}

	pins->writable = writable;
	for (i = 0, sg = pins->sgt.sgl; i < count && !IS_ERR(sg); i++)
		sg = pin_range(pins, sg, ranges[i]);
	/* Not before, as the cost depends on the folios. */
	err = PTR_ERR_OR_ZERO(sg) ?: charge(mem, pins);
	if (err)
		unpin(pins);
	return err;
}

/* The device would also wait for the faults of any other file in the range. */
static bool is_all_dax(unsigned long addr, unsigned long end)
{
	struct vm_area_struct *vma;

	mmap_read_lock(current->mm);
	while (addr < end && (vma = vma_lookup(current->mm, addr)) && vma_is_fsdax(vma))
		addr = vma->vm_end;
	mmap_read_unlock(current->mm);
	return addr >= end;
}

/**
 * rds_pins_on_demand() - charge a range that rds_pins_get() could not pin for long
 * @mem: the socket whose owner is charged
 * @pins: zeroed; holds nothing after a failure
 * @range: of the caller's memory
 * @writable: the device will write it
 *
 * It costs what pins would, as the device keeps an entry for each page. The pages
 * are faulted in, so that a bad range fails here and not on a link that others share.
 *
 * Return: 0, -EDQUOT, -EFAULT, or -EOPNOTSUPP if the socket can have no device or
 * part of the range is other memory.
 */
int rds_pins_on_demand(struct rds_mem *mem, struct rds_pins *pins,
		       const struct rds_iovec *range, bool writable)
{
	unsigned long start = untagged_addr((unsigned long)range->addr);
	const char __user *bytes = (const char __user *)start;

	if (!mem->ops)
		return -EOPNOTSUPP;
	if (writable ? fault_in_safe_writeable(bytes, range->bytes) :
		       fault_in_readable(bytes, range->bytes))
		return -EFAULT;
	if (!is_all_dax(start, start + range->bytes))
		return -EOPNOTSUPP;

	*pins = (struct rds_pins){
		.start = start,
		.bytes = range->bytes,
		.nr_pinned = rds_range_pages(range),
		.writable = writable,
		.on_demand = true,
	};
	if (rds_account_add(mem->account, RDS_PINNED_PAGES, pins->nr_pinned))
		return 0;
	rds_pins_put(mem, pins);
	rds_stat_inc(mem->rn, pin_limit);
	return -EDQUOT;
}

/*
 * No device can reach the pages any more. Harmless on pins that hold nothing.
 * Context: may sleep if they are writable.
 */
void rds_pins_put(struct rds_mem *mem, struct rds_pins *pins)
{
	if (pins->on_demand) {
		rds_account_sub(mem->account, RDS_PINNED_PAGES, pins->nr_pinned);
		*pins = (struct rds_pins){};
	}
	if (!pins->sgt.sgl)
		return;

	might_sleep_if(pins->writable);
	uncharge(mem, pins, pins->nr_pinned);
	unpin(pins);
}
