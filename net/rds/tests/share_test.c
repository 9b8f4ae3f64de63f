// SPDX-License-Identifier: GPL-2.0
/* What a received message may keep of a transport's pages. */

#include <kunit/test.h>
#include <linux/mm.h>
#include <linux/sizes.h>

#include "../base/message.h"

KUNIT_DEFINE_ACTION_WRAPPER(put_message, rds_msg_put, struct rds_message *);
KUNIT_DEFINE_ACTION_WRAPPER(put_buffer, put_page, struct page *);

static struct rds_message *new_message(struct kunit *test, u32 len)
{
	struct rds_message *msg = rds_msg_alloc(len, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, msg);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, put_message, msg), 0);
	return msg;
}

static struct page *new_buffer(struct kunit *test, size_t size)
{
	struct page *page = alloc_pages(GFP_KERNEL | __GFP_COMP, get_order(size));

	KUNIT_ASSERT_NOT_NULL(test, page);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, put_buffer, page), 0);
	return page;
}

static void adjacent_pieces_take_one_reference(struct kunit *test)
{
	struct rds_message *msg = new_message(test, 2 * PAGE_SIZE);
	struct page *page = new_buffer(test, 2 * PAGE_SIZE);

	KUNIT_ASSERT_TRUE(test, rds_msg_share(msg, page, 0, PAGE_SIZE));
	KUNIT_ASSERT_TRUE(test, rds_msg_share(msg, page + 1, 0, PAGE_SIZE));
	KUNIT_EXPECT_EQ(test, msg->excess, 0);
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 2);

	kunit_release_action(test, put_message, msg);
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1);
}

static void small_first_piece_is_copied(struct kunit *test)
{
	struct rds_message *msg = new_message(test, 4 * PAGE_SIZE);
	struct page *page = new_buffer(test, PAGE_SIZE);

	KUNIT_EXPECT_FALSE(test, rds_msg_share(msg, page, 0, 1448));
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1);
}

static void announced_length_buys_no_memory(struct kunit *test)
{
	struct rds_message *msg = new_message(test, SZ_1M);
	struct page *page = new_buffer(test, SZ_256K);

	KUNIT_ASSERT_FALSE(test, rds_msg_share(msg, page, 0, PAGE_SIZE));
	KUNIT_EXPECT_TRUE(test, rds_msg_share(msg, page, 0, SZ_128K));
}

/* As a piece is where pages are large. */
static void slice_without_pages_is_joined_whole(struct kunit *test)
{
	struct rds_message *msg = new_message(test, PAGE_SIZE + 100), *parts[2], *joined;
	LIST_HEAD(list);
	u32 at;

	KUNIT_ASSERT_EQ(test, rds_msg_extend(msg, msg->len, GFP_KERNEL), 0);
	for (at = 0; at < msg->len; at++)
		*(u8 *)rds_msg_at(msg, at) = at % 251;
	parts[0] = rds_msg_slice(msg, 0, PAGE_SIZE);
	parts[1] = rds_msg_slice(msg, PAGE_SIZE, 100);
	KUNIT_ASSERT_TRUE(test, parts[0] && parts[1]);
	list_add_tail(&parts[0]->node, &list);
	list_add_tail(&parts[1]->node, &list);

	joined = rds_msg_join(&list);
	KUNIT_ASSERT_NOT_NULL(test, joined);
	KUNIT_ASSERT_EQ(test, rds_msg_nr_vecs(joined), 2);
	KUNIT_EXPECT_MEMEQ(test, rds_msg_at(joined, 0), rds_msg_at(msg, 0), PAGE_SIZE);
	KUNIT_EXPECT_MEMEQ(test, rds_msg_at(joined, PAGE_SIZE), rds_msg_at(msg, PAGE_SIZE), 100);
	rds_msg_put(joined);
	rds_msg_put(parts[0]);
	rds_msg_put(parts[1]);
}

static struct kunit_case share_cases[] = {
	KUNIT_CASE(adjacent_pieces_take_one_reference),
	KUNIT_CASE(small_first_piece_is_copied),
	KUNIT_CASE(announced_length_buys_no_memory),
	KUNIT_CASE(slice_without_pages_is_joined_whole),
	{}
};

static struct kunit_suite share_suite = {
	.name = "rds_share",
	.test_cases = share_cases,
};

kunit_test_suite(share_suite);
