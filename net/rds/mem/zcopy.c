// SPDX-License-Identifier: GPL-2.0
/*
 * MSG_ZEROCOPY. The user lends pages with a cookie, and gets the cookie back
 * when the message leaves its stream: by then no link reads them any more.
 */

#include <linux/skbuff.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "../base/message.h"
#include "mem.h"

#define PIN_BATCH	32

/**
 * struct rds_zcopy - a cookie, from sendmsg() until recvmsg() returns it
 * @notice: first, as the reader frees both through it
 * @charge: the pages, against RLIMIT_MEMLOCK, until the send is complete
 */
struct rds_zcopy {
	struct rds_notice notice;
	struct mmpin charge;
};

static int borrow_pages(struct rds_message *msg, struct iov_iter *from,
			unsigned int nr_vecs)
{
	struct page *batch[PIN_BATCH], **pages = batch, **page;
	size_t offset;
	ssize_t got;

	msg->pinned = iov_iter_extract_will_pin(from);
	while (msg->filled < msg->len) {
		got = iov_iter_extract_pages(from, &pages, msg->len - msg->filled,
					     min(nr_vecs - msg->nr_lent, PIN_BATCH),
					     0, &offset);
		if (got <= 0)
			return got ?: -EFAULT;

		for (page = pages; got; page++, offset = 0) {
			u32 part = min_t(size_t, got, PAGE_SIZE - offset);

			bvec_set_page(&msg->vec[msg->nr_lent++], *page, part, offset);
			msg->filled += part;
			got -= part;
		}
	}
	return 0;
}

/* A receiver on this host knows a user's page by its mapping, and copies it. */
static bool has_driver_pages(const struct rds_message *msg)
{
	unsigned int i;

	for (i = 0; i < msg->nr_lent; i++)
		if (!page_folio(msg->vec[i].bv_page)->mapping)
			return true;
	return false;
}

static struct rds_message *build_lent(struct rds_zcopy *zc,
				      struct iov_iter *from, u32 len)
{
	unsigned int nr_vecs = iov_iter_npages(from, INT_MAX);
	struct rds_message *msg;
	int err;

	if (mm_account_pinned_pages(&zc->charge, len))
		return ERR_PTR(-ENOMEM);
	msg = rds_msg_alloc_lent(len, nr_vecs);
	if (!msg)
		return ERR_PTR(-ENOMEM);

	err = borrow_pages(msg, from, nr_vecs);
	if (!err && !has_driver_pages(msg))
		return msg;
	iov_iter_revert(from, msg->filled);
	rds_msg_put(msg);
	return err ? ERR_PTR(err) : rds_msg_from_iter(from, len);
}

/* No link reads the pages that were lent with @cookie any more. */
void rds_zcopy_uncharge(struct rds_notice *cookie)
{
	mm_unaccount_pinned_pages(&container_of(cookie, struct rds_zcopy, notice)->charge);
}

/**
 * rds_zcopy_build() - make a message that will report its completion
 * @from: the payload
 * @len: its length
 * @lend: refer to the user's pages; otherwise copy them
 *
 * Return: the message, or an ERR_PTR(). Unless it is then queued, the caller
 * calls rds_receipt_abandon().
 */
struct rds_message *rds_zcopy_build(struct iov_iter *from, u32 len, bool lend)
{
	struct rds_message *msg;
	struct rds_zcopy *zc;

	if (!len)
		return ERR_PTR(-EINVAL);
	zc = kzalloc_obj(*zc, GFP_KERNEL_ACCOUNT);
	if (!zc)
		return ERR_PTR(-ENOMEM);

	/* A kernel caller's memory need not consist of pages that can be held. */
	if (lend && user_backed_iter(from))
		msg = build_lent(zc, from, len);
	else
		msg = rds_msg_from_iter(from, len);
	if (IS_ERR(msg)) {
		rds_zcopy_uncharge(&zc->notice);
		kfree(zc);
		return msg;
	}

	zc->notice.zerocopy = true;
	msg->tx.receipt = &zc->notice;
	msg->tx.flags = RDS_HDR_ACK_REQUIRED;
	return msg;
}
