// SPDX-License-Identifier: GPL-2.0
/* Operations and regions, at the moments that no device can be made to hit. */

#include <linux/mman.h>

#include "../sock/sock.h"
#include "rig.h"

#define KEY		0x1234
#define NO_STATUS	(-2)

struct memory {
	unsigned long user;	/* a page of user memory */
	u32 last_key;
	u32 base;
	unsigned int for_cpu;
	unsigned int for_device;
	unsigned int retired;
	atomic_t live;
};

/* Test cases run one at a time, and the operations have no context of ours. */
static struct memory memory;

static int fake_expose(struct net *net, const struct rds_endpoint *local,
		       struct rds_mr *mr)
{
	mr->key = ++memory.last_key;
	mr->base = memory.base;
	mr->device = 1;
	atomic_inc(&memory.live);
	return 0;
}

static bool fake_retire(struct rds_mr *mr)
{
	memory.retired++;
	return true;
}

static void fake_revoke(struct rds_mr *mr)
{
	/* Slow, so that whoever fails to wait for this is seen to. */
	msleep(50);
	atomic_dec(&memory.live);
}

static void fake_sync(struct rds_mr *mr, bool for_cpu)
{
	if (for_cpu)
		memory.for_cpu++;
	else
		memory.for_device++;
}

static bool fake_supports(struct net *net, const struct rds_endpoint *local,
			  enum rds_op_type type)
{
	return true;
}

static const struct rds_memory_ops fake_memory_ops = {
	.expose		= fake_expose,
	.retire		= fake_retire,
	.revoke		= fake_revoke,
	.sync		= fake_sync,
	.supports	= fake_supports,
};

static int memory_init(struct kunit *test)
{
	struct rig *rig;

	memory = (struct memory){};
	memory.user = kunit_vm_mmap(test, NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
				    MAP_ANONYMOUS | MAP_PRIVATE, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, (void *)memory.user);
	rig_start(test, NULL);
	rig = test->priv;
	rig->trans.memory = &fake_memory_ops;
	rds_rs(rig->sock->sk)->mem.ops = &fake_memory_ops;
	return 0;
}

static int set_option(struct kunit *test, int name, void *value, size_t len)
{
	struct socket *sock = ((struct rig *)test->priv)->sock;

	return sock->ops->setsockopt(sock, SOL_RDS, name, KERNEL_SOCKPTR(value), len);
}

/* Send a transfer of the user's page, whose token and datagram are @tag. */
static void send_transfer(struct kunit *test, u32 tag, u64 flags)
{
	struct rds_iovec range = { memory.user, PAGE_SIZE };
	struct rds_rdma_args args = {
		.cookie = KEY,
		.remote_vec.bytes = PAGE_SIZE,
		.local_vec_addr = memory.user,
		.nr_local = 1,
		.flags = flags,
		.user_token = tag,
	};

	KUNIT_ASSERT_EQ(test, copy_to_user((void __user *)memory.user, &range,
					   sizeof(range)), 0);
	KUNIT_ASSERT_EQ(test, rig_try_send_cmsg(test, RIG_PEER, tag,
						RDS_CMSG_RDMA_ARGS, &args,
						sizeof(args)), 0);
}

static void send_write(struct kunit *test, u32 tag)
{
	send_transfer(test, tag, RDS_RDMA_READWRITE | RDS_RDMA_NOTIFY_ME);
}

/* The next status is @status for @token; or, with NO_STATUS, there is none. */
static void expect_status(struct kunit *test, u64 token, int status)
{
	union {
		struct cmsghdr hdr;
		u8 space[CMSG_SPACE(sizeof(struct rds_rdma_notify))];
	} control = {};
	struct rds_rdma_notify *got = CMSG_DATA(&control.hdr);
	struct msghdr mh = {
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	struct rig *rig = test->priv;
	int ret = kernel_recvmsg(rig->sock, &mh, NULL, 0, 0, MSG_DONTWAIT);

	KUNIT_ASSERT_EQ(test, ret, status == NO_STATUS ? -EAGAIN : 0);
	if (ret)
		return;
	KUNIT_EXPECT_EQ(test, got->user_token, token);
	KUNIT_EXPECT_EQ(test, got->status, status);
}

/* Break @rec, and open its successor to a peer of this incarnation. */
static struct rig_link *replace(struct kunit *test, struct rig_link *rec,
				u64 incarnation)
{
	rig_drop(test, rec, RDS_REASON_IO);
	rec = rig_dialled(test);
	rig_establish(test, rec);
	rig_greet(test, rec, incarnation);
	return rec;
}

static void finished_write_leaves_its_datagram_to_resend(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);
	const struct rig_frame *frame;

	send_write(test, 1);
	rig_op_done(test, rec, 0, RDS_RDMA_SUCCESS);
	expect_status(test, 1, RDS_RDMA_SUCCESS);

	frame = rig_frame(test, replace(test, rec, 1), 0);
	KUNIT_EXPECT_EQ(test, frame->tag, 1);
	KUNIT_EXPECT_NULL(test, frame->op);
	KUNIT_EXPECT_EQ(test, rds_ext_decode(&frame->hdr).used_key, KEY);
	expect_status(test, 0, NO_STATUS);
}

static void interrupted_write_is_dropped_with_its_datagram(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);

	send_write(test, 1);
	rig_send(test, RIG_PEER, 2);
	KUNIT_EXPECT_NOT_NULL(test, rig_frame(test, rec, 0)->op);

	KUNIT_EXPECT_EQ(test, rig_frame(test, replace(test, rec, 1), 0)->tag, 2);
	expect_status(test, 1, RDS_RDMA_DROPPED);
	expect_status(test, 0, NO_STATUS);
}

static void failure_is_reported_unasked(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);

	send_transfer(test, 1, RDS_RDMA_READWRITE);
	send_transfer(test, 2, RDS_RDMA_READWRITE);
	rig_op_done(test, rec, 0, RDS_RDMA_SUCCESS);
	rig_op_done(test, rec, 1, RDS_RDMA_REMOTE_ERROR);
	expect_status(test, 2, RDS_RDMA_REMOTE_ERROR);
	expect_status(test, 0, NO_STATUS);
}

static void unstarted_write_goes_to_any_peer_again(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 0);

	send_write(test, 1);
	rig_op_done(test, rec, 0, RDS_OP_UNSTARTED);
	rec = rig_meet(test, 0);
	rig_op_done(test, rec, 0, RDS_RDMA_SUCCESS);
	expect_status(test, 1, RDS_RDMA_SUCCESS);
	expect_status(test, 0, NO_STATUS);
}

static struct rig_link *meet_replaying_peer(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig->trans.features = RDS_FEATURE_REPLAY;
	rig->features |= RDS_FEATURE_REPLAY;
	return rig_meet(test, 1);
}

static void write_is_repeated_only_if_its_datagram_is_missing(struct kunit *test)
{
	struct rig_link *rec = meet_replaying_peer(test);
	u64 second;

	send_write(test, 1);
	send_write(test, 2);
	second = rig_frame(test, rec, 1)->hdr.seq;
	rec = replace(test, rec, 1);
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_EXPECT_EQ(test, rec->nr_frames, 0);
	expect_status(test, 0, NO_STATUS);

	rig_receive_number(test, rec, RDS_ITEM_POSITION, second);
	expect_status(test, 1, RDS_RDMA_SUCCESS);
	KUNIT_EXPECT_NULL(test, rig_frame(test, rec, 0)->op);
	rig_op_done(test, rec, 1, RDS_RDMA_SUCCESS);
	expect_status(test, 2, RDS_RDMA_SUCCESS);
}

static void read_is_not_repeated_behind_its_datagram(struct kunit *test)
{
	struct rig_link *rec = meet_replaying_peer(test);
	u64 second;

	send_transfer(test, 1, RDS_RDMA_NOTIFY_ME);
	send_transfer(test, 2, RDS_RDMA_NOTIFY_ME);
	second = rig_frame(test, rec, 1)->hdr.seq;
	/* An ack does not show that the bytes have come. */
	rig_ack(test, rec, second - 1);
	rec = replace(test, rec, 1);
	rig_receive_number(test, rec, RDS_ITEM_POSITION, second);
	expect_status(test, 1, RDS_RDMA_DROPPED);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 2);
	rig_op_done(test, rec, 0, RDS_RDMA_SUCCESS);
	expect_status(test, 2, RDS_RDMA_SUCCESS);
}

static void atomic_is_never_repeated(struct kunit *test)
{
	struct rds_atomic_args args = { .cookie = KEY, .local_addr = memory.user, .user_token = 1 };
	struct rig_link *rec = meet_replaying_peer(test);

	KUNIT_ASSERT_EQ(test, rig_try_send_cmsg(test, RIG_PEER, 1, RDS_CMSG_ATOMIC_FADD, &args,
						sizeof(args)), 0);
	rig_send(test, RIG_PEER, 2);
	rig_frame(test, rec, 1);
	rec = replace(test, rec, 1);
	rig_receive_number(test, rec, RDS_ITEM_POSITION, 0);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 2);
	expect_status(test, 1, RDS_RDMA_DROPPED);
}

static void culprit_waits_while_others_pass(struct kunit *test)
{
	struct rig_link *rec = meet_replaying_peer(test);
	struct rds_path *path = rig_path(test, RIG_PEER);

	send_write(test, 1);
	send_write(test, 2);
	rig_open_socket(test, RIG_PORT + 2);
	rig_send(test, RIG_PEER, 3);
	rig_op_done(test, rec, 0, RDS_RDMA_REMOTE_ERROR);
	rig_op_done(test, rec, 1, RDS_OP_UNSTARTED);
	/* An outage that is worth several seconds. */
	path->stream->penalty.outage_since -= HZ;

	rec = replace(test, rec, 1);
	rig_receive_number(test, rec, RDS_ITEM_POSITION, 0);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 3);
	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rec->nr_frames, 1);

	spin_lock_bh(&path->stream->lock);
	path->stream->penalty.until = get_jiffies_64();
	spin_unlock_bh(&path->stream->lock);
	rig_settle(path);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 1)->tag, 2);
	rig_op_done(test, rec, 1, RDS_RDMA_SUCCESS);
}

static void failed_write_is_unpinned_by_the_work_item(struct kunit *test)
{
	struct rds_sock *rs = rds_rs(((struct rig *)test->priv)->sock->sk);
	struct rig_link *rec = rig_meet(test, 1);

	send_write(test, 1);
	rig_frame(test, rec, 0);
	disable_delayed_work_sync(&rs->mem.op_work);
	rig_op_done(test, rec, 0, RDS_RDMA_REMOTE_ERROR);
	KUNIT_EXPECT_FALSE(test, list_empty(&rs->mem.spent_ops));

	enable_and_queue_work(system_long_wq, &rs->mem.op_work.work);
	flush_delayed_work(&rs->mem.op_work);
	KUNIT_EXPECT_TRUE(test, list_empty(&rs->mem.spent_ops));
	expect_status(test, 1, RDS_RDMA_REMOTE_ERROR);
}

static void ack_waits_for_the_device(struct kunit *test)
{
	struct rds_sock *rs = rds_rs(((struct rig *)test->priv)->sock->sk);
	struct rig_link *rec = rig_meet(test, 1);

	send_write(test, 1);
	rig_ack(test, rec, rig_frame(test, rec, 0)->hdr.seq);
	KUNIT_ASSERT_EQ(test, READ_ONCE(rs->snd.count), 1);
	expect_status(test, 0, NO_STATUS);

	rig_op_done(test, rec, 0, RDS_RDMA_SUCCESS);
	KUNIT_EXPECT_EQ(test, READ_ONCE(rs->snd.count), 0);
	expect_status(test, 1, RDS_RDMA_SUCCESS);
}

/* The first link breaks before the peer has said who it is. */
static void first_greeting_is_no_restart(struct kunit *test)
{
	struct rig_link *rec = rig_connect(test, RIG_PEER);

	send_write(test, 1);
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_EXPECT_EQ(test, rec->nr_frames, 0);

	rec = replace(test, rec, 1);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->tag, 1);
	rig_op_done(test, rec, 0, RDS_RDMA_SUCCESS);
	expect_status(test, 1, RDS_RDMA_SUCCESS);
	KUNIT_EXPECT_EQ(test, rig_count(test, peer_restarted), 0);
}

static void restarted_peer_gets_no_old_write(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);

	/* 1 is finished but not acknowledged, and the link never takes 2. */
	rig_set_capacity(test, rec, 1);
	send_write(test, 1);
	send_write(test, 2);
	rig_send(test, RIG_PEER, 3);
	rig_op_done(test, rec, 0, RDS_RDMA_SUCCESS);

	KUNIT_EXPECT_EQ(test, rig_frame(test, replace(test, rec, 2), 0)->tag, 3);
	expect_status(test, 1, RDS_RDMA_SUCCESS);
	expect_status(test, 2, RDS_RDMA_DROPPED);
	expect_status(test, 0, NO_STATUS);
}

static void cancel_resets_a_link_that_keeps_the_memory(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);

	send_write(test, 1);
	rig_frame(test, rec, 0);
	KUNIT_ASSERT_EQ(test, set_option(test, RDS_CANCEL_SENT_TO, NULL, 0), 0);
	expect_status(test, 1, RDS_RDMA_CANCELED);
	rig_expect_closed(test, rec, RDS_REASON_CANCELED);
}

static int get_mr(struct kunit *test, u64 flags)
{
	struct rds_get_mr_args args = { .vec = { memory.user, 1 }, .flags = flags };

	return set_option(test, RDS_GET_MR, &args, sizeof(args));
}

static int free_mr(struct kunit *test, u64 cookie)
{
	struct rds_free_mr_args args = { .cookie = cookie };

	return set_option(test, RDS_FREE_MR, &args, sizeof(args));
}

static void region_changes_hands_and_is_dead_once_freed(struct kunit *test)
{
	struct rig_link *rec = rig_meet(test, 1);
	struct rds_hdr hdr = { .seq = 1, .sport = RIG_PEER_PORT, .dport = RIG_PORT };
	u64 cookie = 1;

	KUNIT_ASSERT_EQ(test, get_mr(test, RDS_RDMA_USE_ONCE), 0);
	KUNIT_ASSERT_EQ(test, rig_try_send_cmsg(test, RIG_PEER, 1, RDS_CMSG_RDMA_DEST,
						&cookie, sizeof(cookie)), 0);
	KUNIT_EXPECT_EQ(test, memory.for_device, 1);

	rds_ext_encode(&hdr, RDS_EXT_RDMA, cookie);
	rig_receive_frame(test, rec, &hdr, NULL);
	KUNIT_EXPECT_EQ(test, memory.for_cpu, 1);
	KUNIT_EXPECT_EQ(test, memory.retired, 1);
	KUNIT_EXPECT_EQ(test, free_mr(test, cookie), -EINVAL);
	KUNIT_EXPECT_EQ(test, atomic_read(&memory.live), 0);
}

static void region_for_one_peer_is_not_used_up_by_another(struct kunit *test)
{
	struct rds_get_mr_args args = { .vec = { memory.user, 1 }, .flags = RDS_RDMA_USE_ONCE };
	struct rds_hdr hdr = { .seq = 1, .sport = RIG_PEER_PORT, .dport = RIG_PORT };
	struct rig_link *rec = rig_meet(test, 1), *other = rig_connect(test, RIG_OTHER);

	KUNIT_ASSERT_EQ(test, rig_try_send_cmsg(test, RIG_PEER, 1, RDS_CMSG_RDMA_MAP, &args,
						sizeof(args)), 0);
	rds_ext_encode(&hdr, RDS_EXT_RDMA, 1);
	rig_receive_frame(test, other, &hdr, NULL);
	KUNIT_EXPECT_EQ(test, free_mr(test, 0), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&memory.live), 1);

	rig_receive_frame(test, rec, &hdr, NULL);
	KUNIT_EXPECT_EQ(test, free_mr(test, 0), 0);
	KUNIT_EXPECT_EQ(test, atomic_read(&memory.live), 0);
}

static void stalled_datagram_uses_its_key_once(struct kunit *test)
{
	struct rds_hdr hdr = { .seq = 2, .sport = RIG_PEER_PORT, .dport = RIG_PORT };
	struct rds_message *msg = rds_msg_alloc(0, GFP_KERNEL);
	struct rig_link *rec = rig_meet(test, 0);
	struct rig *rig = test->priv;
	struct rds_link *link;

	KUNIT_ASSERT_NOT_NULL(test, msg);
	rig_receive(test, rec, 1, 0, 1);
	rig_set_sysctl(test, &rig->rn->sysctl.max_unread_bytes, 1);
	WRITE_ONCE(rig->sock->sk->sk_rcvbuf, 0);
	KUNIT_ASSERT_EQ(test, get_mr(test, RDS_RDMA_USE_ONCE), 0);
	rds_ext_encode(&hdr, RDS_EXT_RDMA, 1);

	link = rig_pin(test, rec);
	KUNIT_ASSERT_FALSE(test, rds_link_receive(link, &hdr, msg));
	KUNIT_EXPECT_EQ(test, memory.for_cpu, 0);

	rig_expect_read(test, 1, 1);
	KUNIT_EXPECT_TRUE(test, rds_link_receive(link, &hdr, msg));
	rig_unpin(test, rec);
	KUNIT_EXPECT_EQ(test, memory.for_cpu, 1);
	KUNIT_EXPECT_EQ(test, free_mr(test, 1), -EINVAL);
}

static void stale_cookie_misses_the_heir_of_its_key(struct kunit *test)
{
	u64 stale = 1;

	KUNIT_ASSERT_EQ(test, get_mr(test, 0), 0);
	KUNIT_ASSERT_EQ(test, free_mr(test, stale), 0);
	memory.last_key = 0;
	memory.base = PAGE_SIZE;
	KUNIT_ASSERT_EQ(test, get_mr(test, 0), 0);

	KUNIT_EXPECT_EQ(test, rig_try_send_cmsg(test, RIG_PEER, 1, RDS_CMSG_RDMA_DEST,
						&stale, sizeof(stale)), -EINVAL);
	KUNIT_EXPECT_EQ(test, free_mr(test, stale), -EINVAL);
	KUNIT_EXPECT_EQ(test, atomic_read(&memory.live), 1);
	KUNIT_EXPECT_EQ(test, free_mr(test, (u64)PAGE_SIZE << 32 | 1), 0);
}

static void regions_of_a_user_are_limited(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig_set_sysctl(test, &rig->rn->sysctl.max_regions, 1);
	KUNIT_ASSERT_EQ(test, get_mr(test, 0), 0);
	KUNIT_EXPECT_EQ(test, get_mr(test, 0), -EDQUOT);
	KUNIT_EXPECT_EQ(test, rig_count(test, region_limit), 1);
	KUNIT_ASSERT_EQ(test, free_mr(test, 1), 0);
	KUNIT_EXPECT_EQ(test, get_mr(test, 0), 0);
}

static struct kunit_case memory_cases[] = {
	KUNIT_CASE(finished_write_leaves_its_datagram_to_resend),
	KUNIT_CASE(interrupted_write_is_dropped_with_its_datagram),
	KUNIT_CASE(failure_is_reported_unasked),
	KUNIT_CASE(unstarted_write_goes_to_any_peer_again),
	KUNIT_CASE(write_is_repeated_only_if_its_datagram_is_missing),
	KUNIT_CASE(read_is_not_repeated_behind_its_datagram),
	KUNIT_CASE(atomic_is_never_repeated),
	KUNIT_CASE(culprit_waits_while_others_pass),
	KUNIT_CASE(failed_write_is_unpinned_by_the_work_item),
	KUNIT_CASE(ack_waits_for_the_device),
	KUNIT_CASE(first_greeting_is_no_restart),
	KUNIT_CASE(restarted_peer_gets_no_old_write),
	KUNIT_CASE_SLOW(cancel_resets_a_link_that_keeps_the_memory),
	KUNIT_CASE(region_changes_hands_and_is_dead_once_freed),
	KUNIT_CASE(region_for_one_peer_is_not_used_up_by_another),
	KUNIT_CASE(stalled_datagram_uses_its_key_once),
	KUNIT_CASE(stale_cookie_misses_the_heir_of_its_key),
	KUNIT_CASE(regions_of_a_user_are_limited),
	{}
};

static struct kunit_suite memory_suite = {
	.name = "rds_memory",
	.init = memory_init,
	.test_cases = memory_cases,
};

kunit_test_suite(memory_suite);
