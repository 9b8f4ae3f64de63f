// SPDX-License-Identifier: GPL-2.0
/* What a received message may keep of a transport's pages. */

#include <kunit/test.h>
#include <linux/mm.h>
#include <linux/sizes.h>
#include <net/rds/message.h>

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

static struct kunit_case share_cases[] = {
	KUNIT_CASE(adjacent_pieces_take_one_reference),
	KUNIT_CASE(small_first_piece_is_copied),
	KUNIT_CASE(announced_length_buys_no_memory),
	{}
};

static struct kunit_suite share_suite = {
	.name = "rds_share",
	.test_cases = share_cases,
};

kunit_test_suite(share_suite);
