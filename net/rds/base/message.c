// SPDX-License-Identifier: GPL-2.0
/*
 * The memory of a datagram. Pages are packed: only the last is partly used.
 * Each has its own entry and reference, also where several were allocated as one.
 */

#include <kunit/visibility.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "message.h"

static_assert(PAGE_SIZE % RDS_MSG_CHUNK == 0);

/* A message is born before its socket is known, so one count serves all. */
atomic_t rds_latency_tracers __read_mostly;

/*
 * Payloads tend to be a power of two, for which kmalloc() would have to take
 * twice that, to fit the head as well.
 */
#define MIN_INLINE	64U
#define NR_CLASSES	(const_ilog2(RDS_MSG_INLINE_MAX / MIN_INLINE) + 1)

/* A message may keep this much that it does not use, or as much as it does. */
#define MAX_EXCESS	65536U

static struct kmem_cache *msg_caches[NR_CLASSES] __ro_after_init;

static bool msg_is_inline(u32 len)
{
	return len <= RDS_MSG_INLINE_MAX;
}

static unsigned int msg_nr_pages(u32 len)
{
	return DIV_ROUND_UP(len, PAGE_SIZE);
}

static size_t msg_head_size(u32 len)
{
	return struct_size_t(struct rds_message, vec, msg_nr_pages(len));
}

static unsigned int msg_class(u32 len)
{
	return len ? fls((len - 1) / MIN_INLINE) : 0;
}

static size_t msg_cache_size(unsigned int class)
{
	return sizeof(struct rds_message) + (MIN_INLINE << class);
}

static struct rds_message *msg_init(struct rds_message *msg, u32 len)
{
	if (!msg)
		return NULL;
	memset(msg, 0, sizeof(*msg));
	refcount_set(&msg->ref, 1);
	msg->len = len;
	if (unlikely(atomic_read(&rds_latency_tracers)))
		msg->born = ktime_get_ns();
	return msg;
}

/**
 * rds_msg_alloc() - make a message with no payload in it yet
 * @len: the payload that it will hold; at most RDS_MAX_RECEIVE
 * @gfp: allocation flags
 *
 * Return: the message, with one reference, or NULL.
 */
struct rds_message *rds_msg_alloc(u32 len, gfp_t gfp)
{
	if (!msg_is_inline(len))
		return msg_init(kmalloc(msg_head_size(len), gfp), len);
	return msg_init(kmem_cache_alloc(msg_caches[msg_class(len)], gfp), len);
}
EXPORT_SYMBOL_GPL(rds_msg_alloc);

/* For the caller to fill with up to @nr_vecs pieces of pages. May sleep. */
struct rds_message *rds_msg_alloc_lent(u32 len, unsigned int nr_vecs)
{
	return msg_init(kmalloc(struct_size_t(struct rds_message, vec, nr_vecs),
				GFP_KERNEL_ACCOUNT), len);
}

static void msg_put_pages(struct rds_message *msg, unsigned int first,
			  unsigned int end)
{
	for (; first < end; first++) {
		if (unlikely(msg->pinned))
			unpin_user_page(msg->vec[first].bv_page);
		else
			put_page(msg->vec[first].bv_page);
	}
}

/**
 * rds_msg_put() - drop a reference; safe in any context
 * @msg: the message, or NULL
 */
void rds_msg_put(struct rds_message *msg)
{
	if (!msg)
		return;
	/* As skb_unref(): the last holder needs no locked instruction. */
	if (refcount_read(&msg->ref) == 1)
		smp_acquire__after_ctrl_dep();
	else if (!refcount_dec_and_test(&msg->ref))
		return;
	msg_put_pages(msg, 0, rds_msg_nr_vecs(msg));
	kfree(msg);
}
EXPORT_SYMBOL_GPL(rds_msg_put);

/**
 * rds_msg_at() - find a byte of the payload
 * @msg: the message
 * @offset: of a byte that has been appended
 *
 * Return: its address, good up to the next multiple of RDS_MSG_CHUNK.
 */
void *rds_msg_at(struct rds_message *msg, u32 offset)
{
	if (msg_is_inline(msg->len))
		return (void *)msg->vec + offset;
	return bvec_virt(&msg->vec[offset / PAGE_SIZE]) + offset % PAGE_SIZE;
}
EXPORT_SYMBOL_GPL(rds_msg_at);

/**
 * rds_msg_span() - measure a run of the payload that is contiguous in memory
 * @msg: the message
 * @offset: where the run begins
 * @max: the most that is wanted; that many bytes have been appended from there
 *
 * Return: its length, for which rds_msg_at() is good.
 */
u32 rds_msg_span(const struct rds_message *msg, u32 offset, u32 max)
{
	u32 span = PAGE_SIZE - offset % PAGE_SIZE;
	const struct bio_vec *vec;

	if (msg_is_inline(msg->len))
		return max;
	for (vec = &msg->vec[offset / PAGE_SIZE]; span < max; vec++) {
		if (vec[1].bv_page != vec->bv_page ||
		    vec[1].bv_offset != vec->bv_offset + PAGE_SIZE)
			return span;
		span += PAGE_SIZE;
	}
	return max;
}
EXPORT_SYMBOL_GPL(rds_msg_span);

/* The caller has a reference on @page for each of the @count entries. */
static void msg_set_pages(struct rds_message *msg, unsigned int first,
			  struct page *page, u32 offset, unsigned int count)
{
	unsigned int i;

	for (i = 0; i < count; i++)
		bvec_set_page(&msg->vec[first + i], page,
			      min_t(u32, msg->len - (first + i) * PAGE_SIZE, PAGE_SIZE),
			      offset + i * PAGE_SIZE);
}

/*
 * Several pages at once cost the allocator, the copy and the device less than
 * one at a time, but are not worth reclaim or the reserves.
 *
 * Return: how many entries from @first on were set; at most @wanted.
 */
static unsigned int msg_alloc_run(struct rds_message *msg, unsigned int first,
				  unsigned int wanted, gfp_t gfp)
{
	unsigned int order = min(ilog2(wanted), PAGE_ALLOC_COSTLY_ORDER);
	struct page *page = NULL;

	if (order)
		page = alloc_pages((gfp & ~__GFP_RECLAIM) | __GFP_COMP |
				   __GFP_NOMEMALLOC | __GFP_NOWARN, order);
	if (page) {
		page_ref_add(page, (1U << order) - 1);
	} else {
		order = 0;
		page = alloc_page(gfp);
		if (!page)
			return 0;
	}
	msg_set_pages(msg, first, page, 0, 1U << order);
	return 1U << order;
}

/* Set all entries from @first to @end, or none. */
static int msg_alloc_pages(struct rds_message *msg, unsigned int first,
			   unsigned int end, gfp_t gfp)
{
	unsigned int next, count;

	for (next = first; next < end; next += count) {
		count = msg_alloc_run(msg, next, end - next, gfp);
		if (!count) {
			msg_put_pages(msg, first, next);
			return -ENOMEM;
		}
	}
	return 0;
}

/**
 * rds_msg_extend() - add bytes to the payload, for the caller to write
 * @msg: a message with space for @len more bytes
 * @len: their number
 * @gfp: allocation flags
 *
 * Return: 0, or -ENOMEM with the message unchanged.
 */
int rds_msg_extend(struct rds_message *msg, u32 len, gfp_t gfp)
{
	if (!msg_is_inline(msg->len) &&
	    ((msg->nr_lent && rds_msg_compact(msg, gfp)) ||
	     msg_alloc_pages(msg, msg_nr_pages(msg->filled),
			     msg_nr_pages(msg->filled + len), gfp)))
		return -ENOMEM;
	msg->filled += len;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_msg_extend);

static void msg_write(struct rds_message *msg, u32 at, const void *data, u32 len)
{
	u32 part;

	for (; len; len -= part, at += part, data += part) {
		part = rds_msg_span(msg, at, len);
		memcpy(rds_msg_at(msg, at), data, part);
	}
}

static noinline int msg_append_paged(struct rds_message *msg, const void *data,
				     u32 len, gfp_t gfp)
{
	if (rds_msg_extend(msg, len, gfp))
		return -ENOMEM;
	msg_write(msg, msg->filled - len, data, len);
	return 0;
}

/**
 * rds_msg_append() - copy more payload in
 * @msg: a message with space for @len more bytes
 * @data: the bytes
 * @len: their number
 * @gfp: allocation flags
 *
 * Return: 0, or -ENOMEM with the message unchanged.
 */
int rds_msg_append(struct rds_message *msg, const void *data, u32 len,
		   gfp_t gfp)
{
	if (!msg_is_inline(msg->len))
		return msg_append_paged(msg, data, len, gfp);
	memcpy(rds_msg_at(msg, msg->filled), data, len);
	msg->filled += len;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_msg_append);

/**
 * rds_msg_append_pages() - add payload without copying
 * @msg: a message above RDS_MSG_INLINE_MAX that holds whole pages so far
 * @page: a page or compound page in low memory
 * @offset: where the bytes begin in it
 * @len: their number; all of @page, unless they complete the message
 *
 * The message takes references of its own, and never writes to the bytes.
 */
void rds_msg_append_pages(struct rds_message *msg, struct page *page,
			  u32 offset, u32 len)
{
	unsigned int count = msg_nr_pages(len);

	page_ref_add(page, count);
	msg_set_pages(msg, msg->filled / PAGE_SIZE, page, offset, count);
	msg->filled += len;
	msg->excess += page_size(page) - count * PAGE_SIZE;
}
EXPORT_SYMBOL_GPL(rds_msg_append_pages);

/**
 * rds_msg_share() - add payload without copying, in pieces of any size
 * @msg: a message with space for @len more bytes, which is going to a socket
 * @page: holds the bytes, and never changes them while it is referenced
 * @offset: where they begin in it
 * @len: their number
 *
 * Return: false if they have to be copied, as do all later ones.
 */
bool rds_msg_share(struct rds_message *msg, struct page *page, u32 offset,
		   u32 len)
{
	struct folio *folio = page_folio(page);
	size_t excess = folio_size(folio) - len;
	struct bio_vec *vec = &msg->vec[msg->nr_lent];

	if (msg_is_inline(msg->len) || (msg->filled && !msg->nr_lent))
		return false;
	/* Such pieces would use up the entries, and be copied after all. */
	if (!msg->filled && len < min_t(u32, msg->len, PAGE_SIZE))
		return false;

	offset += folio_page_idx(folio, page) * PAGE_SIZE;
	page = folio_page(folio, 0);
	if (msg->nr_lent && vec[-1].bv_page == page &&
	    vec[-1].bv_offset + vec[-1].bv_len == offset) {
		vec[-1].bv_len += len;
		msg->excess -= len;
	} else {
		if (msg->nr_lent == msg_nr_pages(msg->len) ||
		    folio_test_highmem(folio) ||
		    msg->excess + excess > max(msg->filled + len, MAX_EXCESS))
			return false;
		folio_get(folio);
		bvec_set_page(vec, page, len, offset);
		msg->nr_lent++;
		msg->excess += excess;
	}
	msg->filled += len;
	return true;
}
EXPORT_SYMBOL_GPL(rds_msg_share);

/* Move what is shared to pages of its own. Return: 0, or -ENOMEM with no change. */
int rds_msg_compact(struct rds_message *msg, gfp_t gfp)
{
	unsigned int i, count = rds_msg_nr_vecs(msg);
	struct bio_vec *old = kmemdup(msg->vec, count * sizeof(*old), gfp);
	u32 at = 0;

	if (!old)
		return -ENOMEM;
	if (msg_alloc_pages(msg, 0, msg_nr_pages(msg->filled), gfp)) {
		memcpy(msg->vec, old, count * sizeof(*old));
		kfree(old);
		return -ENOMEM;
	}

	msg->nr_lent = 0;
	msg->excess = 0;
	for (i = 0; i < count; at += old[i++].bv_len) {
		msg_write(msg, at, bvec_virt(&old[i]), old[i].bv_len);
		put_page(old[i].bv_page);
	}
	kfree(old);
	return 0;
}

static void vecs_copy(struct bio_vec *to, const struct bio_vec *from, unsigned int count)
{
	for (; count--; *to++ = *from++)
		get_page(from->bv_page);
}

/**
 * rds_msg_slice() - make a message that shares part of another's pages
 * @msg: has pages of its own
 * @offset: a multiple of PAGE_SIZE
 * @len: likewise, unless it reaches the end
 *
 * Context: any.
 * Return: the message, or NULL.
 */
struct rds_message *rds_msg_slice(struct rds_message *msg, u32 offset, u32 len)
{
	struct rds_message *slice = rds_msg_alloc(len, GFP_ATOMIC | __GFP_NOWARN);

	if (!slice)
		return NULL;
	if (msg_is_inline(len))
		memcpy(rds_msg_at(slice, 0), rds_msg_at(msg, offset), len);
	else
		vecs_copy(slice->vec, &msg->vec[offset / PAGE_SIZE], msg_nr_pages(len));
	slice->filled = len;
	return slice;
}
EXPORT_SYMBOL_IF_KUNIT(rds_msg_slice);

static struct rds_message *msg_join_copy(const struct list_head *parts, u32 len, gfp_t gfp)
{
	struct rds_message *msg = rds_msg_alloc(len, gfp), *part;
	unsigned int i;
	u32 at = 0;

	if (!msg || rds_msg_extend(msg, len, gfp)) {
		rds_msg_put(msg);
		return NULL;
	}
	list_for_each_entry(part, parts, node) {
		if (msg_is_inline(part->len)) {
			msg_write(msg, at, rds_msg_at(part, 0), part->len);
			at += part->len;
		}
		for (i = 0; i < rds_msg_nr_vecs(part); at += part->vec[i++].bv_len)
			msg_write(msg, at, bvec_virt(&part->vec[i]), part->vec[i].bv_len);
	}
	return msg;
}

/* Return: a message for a socket with the payload of all @parts, or NULL. */
struct rds_message *rds_msg_join(const struct list_head *parts)
{
	unsigned int nr_vecs = 0, len = 0;
	gfp_t gfp = GFP_ATOMIC | __GFP_NOWARN;
	struct rds_message *msg, *part;
	bool paged = true;

	/* rds_msg_compact() needs an entry for each page. */
	list_for_each_entry(part, parts, node) {
		nr_vecs += msg_nr_pages(part->len);
		len += part->len;
		paged &= !msg_is_inline(part->len);
	}
	/* With large pages, a piece can be small enough to have none. */
	if (!paged)
		return msg_join_copy(parts, len, gfp);

	msg = msg_init(kmalloc(struct_size(msg, vec, nr_vecs), gfp), len);
	if (!msg)
		return NULL;

	list_for_each_entry(part, parts, node) {
		vecs_copy(&msg->vec[msg->nr_lent], part->vec, rds_msg_nr_vecs(part));
		msg->nr_lent += rds_msg_nr_vecs(part);
		msg->excess += part->excess;
		if (!part->nr_lent)
			msg->excess += PAGE_ALIGN(part->len) - part->len;
	}
	msg->filled = len;
	msg->born = list_first_entry(parts, struct rds_message, node)->born;
	return msg;
}
EXPORT_SYMBOL_IF_KUNIT(rds_msg_join);

static struct rds_message *msg_build(u32 len, struct iov_iter *from, gfp_t gfp)
{
	struct rds_message *msg = rds_msg_alloc(len, gfp);
	int err = -ENOMEM;
	u32 at, part;

	if (!msg || rds_msg_extend(msg, len, gfp))
		goto put_msg;

	err = -EFAULT;
	for (at = 0; at < len; at += part) {
		part = rds_msg_span(msg, at, len - at);
		if (!from)
			memset(rds_msg_at(msg, at), 0, part);
		else if (!copy_from_iter_full(rds_msg_at(msg, at), part, from))
			goto put_msg;
	}
	return msg;

put_msg:
	rds_msg_put(msg);
	return ERR_PTR(err);
}

/* Both return an ERR_PTR() on failure, and may sleep. */
struct rds_message *rds_msg_from_iter(struct iov_iter *from, u32 len)
{
	struct rds_message *msg;

	if (!msg_is_inline(len))
		return msg_build(len, from, GFP_KERNEL_ACCOUNT);

	msg = rds_msg_alloc(len, GFP_KERNEL_ACCOUNT);
	if (!msg)
		return ERR_PTR(-ENOMEM);
	msg->filled = len;
	if (copy_from_iter_full(rds_msg_at(msg, 0), len, from))
		return msg;
	rds_msg_put(msg);
	return ERR_PTR(-EFAULT);
}

struct rds_message *rds_msg_zeroed(u32 len)
{
	return msg_build(len, NULL, GFP_KERNEL);
}

static noinline int msg_paged_to_iter(struct rds_message *msg,
				      struct iov_iter *to, u32 len)
{
	const struct bio_vec *vec = msg->vec;
	u32 done, part;
	void *from;

	for (done = 0; done < len; done += part, vec++) {
		if (msg->nr_lent) {
			from = page_address(vec->bv_page) + vec->bv_offset;
			part = min(vec->bv_len, len - done);
		} else {
			from = rds_msg_at(msg, done);
			part = rds_msg_span(msg, done, len - done);
		}
		if (copy_to_iter(from, part, to) != part)
			return -EFAULT;
	}
	return 0;
}

/* Copy out the first @len bytes. */
int rds_msg_to_iter(struct rds_message *msg, struct iov_iter *to, u32 len)
{
	if (!msg_is_inline(msg->len))
		return msg_paged_to_iter(msg, to, len);
	return copy_to_iter(rds_msg_at(msg, 0), len, to) == len ? 0 : -EFAULT;
}

/* The memory that a complete message occupies. */
size_t rds_msg_truesize(const struct rds_message *msg)
{
	if (msg_is_inline(msg->len))
		return msg_cache_size(msg_class(msg->len));
	return kmalloc_size_roundup(msg_head_size(msg->len)) +
	       PAGE_ALIGN(msg->len) + msg->excess;
}

/* No message is left. */
void rds_msg_exit(void)
{
	unsigned int class;

	for (class = 0; class < NR_CLASSES; class++)
		kmem_cache_destroy(msg_caches[class]);
}

int __init rds_msg_init(void)
{
	char name[sizeof("rds_msg_4294967295")];
	unsigned int class;

	for (class = 0; class < NR_CLASSES; class++) {
		sprintf(name, "rds_msg_%u", MIN_INLINE << class);
		msg_caches[class] =
			kmem_cache_create_usercopy(name, msg_cache_size(class),
						   0, 0, sizeof(struct rds_message),
						   MIN_INLINE << class, NULL);
		if (!msg_caches[class]) {
			rds_msg_exit();
			return -ENOMEM;
		}
	}
	return 0;
}
