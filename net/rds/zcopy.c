// SPDX-License-Identifier: GPL-2.0
/*
 * MSG_ZEROCOPY. The user lends pages with a cookie, and gets the cookie back
 * when the message leaves its lane: by then no link reads them any more.
 */

#include <linux/skbuff.h>
#include <linux/slab.h>
#include <linux/uio.h>

#include "payload.h"
#include "sock.h"
#include "zcopy.h"

#define GET_BATCH	32

/**
 * struct rds_zcopy - a cookie, from sendmsg() until recvmsg() returns it
 * @node: on the socket's list, once complete
 * @charge: the pages, against RLIMIT_MEMLOCK, until then
 * @cookie: the user's name for the send
 */
struct rds_zcopy {
	struct list_head node;
	struct mmpin charge;
	u32 cookie;
};

static int borrow_pages(struct rds_message *msg, struct iov_iter *from,
			unsigned int room)
{
	struct page *pages[GET_BATCH], **page;
	size_t offset;
	ssize_t got;

	while (msg->filled < msg->len) {
		got = iov_iter_get_pages2(from, pages, msg->len - msg->filled,
					  min(room - msg->nr_lent, GET_BATCH),
					  &offset);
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
	unsigned int room = iov_iter_npages(from, INT_MAX);
	struct rds_message *msg;
	int err;

	if (mm_account_pinned_pages(&zc->charge, len))
		return ERR_PTR(-ENOMEM);
	msg = rds_msg_alloc_lent(len, room);
	if (!msg)
		return ERR_PTR(-ENOMEM);

	err = borrow_pages(msg, from, room);
	if (!err && !has_driver_pages(msg))
		return msg;
	iov_iter_revert(from, msg->filled);
	rds_msg_put(msg);
	return err ? ERR_PTR(err) : rds_msg_from_iter(from, len);
}

static void zcopy_free(struct rds_zcopy *zc)
{
	mm_unaccount_pinned_pages(&zc->charge);
	kfree(zc);
}

/**
 * rds_zcopy_build() - make a message that will report its completion
 * @from: the payload
 * @len: its length
 * @lend: refer to the user's pages; otherwise copy them
 *
 * Return: the message, or an ERR_PTR(). Unless it is then queued, the caller
 * calls rds_zcopy_abandon().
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
		zcopy_free(zc);
		return msg;
	}

	msg->tx.zcopy = zc;
	msg->tx.flags = RDS_HDR_ACK_REQUIRED;
	return msg;
}

void rds_zcopy_set_cookie(struct rds_message *msg, u32 cookie)
{
	msg->tx.zcopy->cookie = cookie;
}

void rds_zcopy_abandon(struct rds_message *msg)
{
	if (msg->tx.zcopy)
		zcopy_free(msg->tx.zcopy);
}

/* Softirqs are off, and @msg still keeps the socket from closing. */
void rds_zcopy_complete(struct rds_sock *rs, struct rds_message *msg)
{
	struct rds_zcopy *zc = msg->tx.zcopy;
	struct sock *sk = rds_sk(rs);

	mm_unaccount_pinned_pages(&zc->charge);
	spin_lock(&rs->rcv_lock);
	list_add_tail(&zc->node, &rs->rcv_cookies);
	rds_inbox_count_notices(rs, 1);
	spin_unlock(&rs->rcv_lock);
	sk->sk_data_ready(sk);
}

/* Return: true if @mh has received some cookies. */
bool rds_zcopy_report(struct rds_sock *rs, struct msghdr *mh, int flags)
{
	struct rds_zcopy_cookies done = {};
	struct rds_zcopy *zc, *next;
	LIST_HEAD(taken);

	lockdep_assert_held(&rs->reader_lock);

	if (!sock_flag(rds_sk(rs), SOCK_ZEROCOPY) ||
	    mh->msg_controllen < CMSG_SPACE(sizeof(done)))
		return false;

	spin_lock_bh(&rs->rcv_lock);
	list_for_each_entry_safe(zc, next, &rs->rcv_cookies, node) {
		list_move_tail(&zc->node, &taken);
		done.cookies[done.num++] = zc->cookie;
		if (done.num == RDS_MAX_ZCOOKIES)
			break;
	}
	spin_unlock_bh(&rs->rcv_lock);

	if (done.num && put_cmsg(mh, SOL_RDS, RDS_CMSG_ZCOPY_COMPLETION,
				 sizeof(done), &done))
		done.num = 0;

	spin_lock_bh(&rs->rcv_lock);
	if (done.num && !(flags & MSG_PEEK))
		rds_inbox_count_notices(rs, -(int)done.num);
	else
		list_splice_init(&taken, &rs->rcv_cookies);
	spin_unlock_bh(&rs->rcv_lock);

	list_for_each_entry_safe(zc, next, &taken, node)
		kfree(zc);
	return done.num;
}

/* The socket has nothing queued any more. */
void rds_zcopy_close(struct rds_sock *rs)
{
	struct rds_zcopy *zc, *next;

	list_for_each_entry_safe(zc, next, &rs->rcv_cookies, node)
		kfree(zc);
}
