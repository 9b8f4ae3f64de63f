// SPDX-License-Identifier: GPL-2.0
/* The memory of a datagram. Pages are packed: only the last is partly used. */

#include <linux/mm.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "payload.h"

static_assert(PAGE_SIZE % RDS_MSG_CHUNK == 0);

/* A message is born before its socket is known, so one count serves all. */
atomic_t rds_latency_tracers __read_mostly;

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
	if (msg_is_inline(len))
		return sizeof(struct rds_message) + len;
	return struct_size_t(struct rds_message, vec, msg_nr_pages(len));
}

/**
 * rds_msg_alloc() - make a message with no payload in it yet
 * @len: the payload that it will hold; at most RDS_MAX_PAYLOAD
 * @gfp: allocation flags
 *
 * Return: the message, with one reference, or NULL.
 */
struct rds_message *rds_msg_alloc(u32 len, gfp_t gfp)
{
	struct rds_message *msg = kmalloc(msg_head_size(len), gfp);

	if (!msg)
		return NULL;
	memset(msg, 0, sizeof(*msg));
	refcount_set(&msg->ref, 1);
	msg->len = len;
	if (unlikely(atomic_read(&rds_latency_tracers)))
		msg->born = ktime_get_ns();
	return msg;
}
EXPORT_SYMBOL_GPL(rds_msg_alloc);

/**
 * rds_msg_put() - drop a reference; safe in any context
 * @msg: the message, or NULL
 */
void rds_msg_put(struct rds_message *msg)
{
	unsigned int i;

	if (!msg || !refcount_dec_and_test(&msg->ref))
		return;
	if (!msg_is_inline(msg->len))
		for (i = 0; i < msg_nr_pages(msg->filled); i++)
			put_page(msg->vec[i].bv_page);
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

static void msg_set_page(struct rds_message *msg, struct page *page)
{
	bvec_set_page(&msg->vec[msg->filled / PAGE_SIZE], page,
		      min_t(u32, msg->len - msg->filled, PAGE_SIZE), 0);
}

/* Add @len unwritten bytes, which lie within one page, to the payload. */
static void *msg_extend(struct rds_message *msg, u32 len, gfp_t gfp)
{
	if (!msg_is_inline(msg->len) && PAGE_ALIGNED(msg->filled)) {
		struct page *page = alloc_page(gfp);

		if (!page)
			return NULL;
		msg_set_page(msg, page);
	}
	msg->filled += len;
	return rds_msg_at(msg, msg->filled - len);
}

/**
 * rds_msg_append() - copy more payload in
 * @msg: a message with room for @len more bytes
 * @data: the bytes
 * @len: their number; they must not span a multiple of RDS_MSG_CHUNK
 * @gfp: allocation flags
 *
 * Return: 0, or -ENOMEM with the message unchanged.
 */
int rds_msg_append(struct rds_message *msg, const void *data, u32 len,
		   gfp_t gfp)
{
	void *to;

	if (!len)
		return 0;
	to = msg_extend(msg, len, gfp);
	if (!to)
		return -ENOMEM;
	memcpy(to, data, len);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_msg_append);

/**
 * rds_msg_append_page() - add a whole page of payload without copying
 * @msg: a message that holds whole pages and has room for another
 * @page: a low-memory page; the message takes over the caller's reference
 */
void rds_msg_append_page(struct rds_message *msg, struct page *page)
{
	msg_set_page(msg, page);
	msg->filled += PAGE_SIZE;
}
EXPORT_SYMBOL_GPL(rds_msg_append_page);

static struct rds_message *msg_build(u32 len, struct iov_iter *from, gfp_t gfp)
{
	struct rds_message *msg = rds_msg_alloc(len, gfp);
	int err;

	if (!msg)
		return ERR_PTR(-ENOMEM);

	while (msg->filled < len) {
		u32 part = min_t(u32, len - msg->filled, PAGE_SIZE);
		void *to = msg_extend(msg, part, gfp);

		err = -ENOMEM;
		if (!to)
			goto put_msg;
		err = -EFAULT;
		if (!from)
			memset(to, 0, part);
		else if (!copy_from_iter_full(to, part, from))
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
	return msg_build(len, from, GFP_KERNEL_ACCOUNT);
}

struct rds_message *rds_msg_zeroed(u32 len)
{
	return msg_build(len, NULL, GFP_KERNEL);
}

/* Copy out the first @len bytes. */
int rds_msg_to_iter(struct rds_message *msg, struct iov_iter *to, u32 len)
{
	u32 done, part;

	for (done = 0; done < len; done += part) {
		part = min_t(u32, len - done, PAGE_SIZE);
		if (copy_to_iter(rds_msg_at(msg, done), part, to) != part)
			return -EFAULT;
	}
	return 0;
}

/* The memory that a complete message occupies. */
size_t rds_msg_truesize(const struct rds_message *msg)
{
	size_t size = kmalloc_size_roundup(msg_head_size(msg->len));

	return msg_is_inline(msg->len) ? size : size + PAGE_ALIGN(msg->len);
}
