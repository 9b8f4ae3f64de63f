// SPDX-License-Identifier: GPL-2.0
/* Served operations: the target's checks, and when the initiator may use a device. */

#include <linux/mman.h>
#include <linux/rds_ext.h>
#include <linux/unaligned.h>

#include "../sock/sock.h"
#include "rig.h"

#define START		104
#define LEN		64
#define TAG		0x5a5a5a5a

struct target {
	unsigned long user;	/* a page of user memory */
	u64 device;		/* where regions go; 0 while it is absent */
	u32 last_key;
	u64 last_id;
	u64 last_seq;
	bool with_cpu;
	unsigned int syncs;
};

/* Test cases run one at a time, and the operations have no context of ours. */
static struct target target;

static int fake_expose(struct net *net, const struct rds_endpoint *local, struct rds_mr *mr)
{
	if (!target.device)
		return -ENODEV;
	mr->key = ++target.last_key;
	mr->base = PAGE_SIZE + mr->pins.sgt.sgl->offset;
	mr->device = target.device;
	return 0;
}

static void fake_revoke(struct rds_mr *mr)
{
}

static void fake_sync(struct rds_mr *mr, bool for_cpu)
{
	target.with_cpu = for_cpu;
	target.syncs++;
}

static bool fake_supports(struct net *net, const struct rds_endpoint *local,
			  enum rds_op_type type)
{
	return true;
}

/* No real device gets so high a number. */
static u64 fake_device(struct rds_link *link)
{
	return U64_MAX;
}

static const struct rds_memory_ops fake_memory_ops = {
	.expose		= fake_expose,
	.revoke		= fake_revoke,
	.sync		= fake_sync,
	.supports	= fake_supports,
	.device		= fake_device,
};

static int serve_init(struct kunit *test)
{
	struct rig *rig;

	target = (struct target){ .device = U64_MAX };
	target.user = kunit_vm_mmap(test, NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
				    MAP_ANONYMOUS | MAP_PRIVATE, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, (void *)target.user);
	rig_start(test, NULL);
	rig = test->priv;
	rig->trans.memory = &fake_memory_ops;
	rig->trans.features = RDS_FEATURE_REPLAY | RDS_FEATURE_SERVE;
	rig->features |= rig->trans.features;
	rds_rs(rig->sock->sk)->mem.ops = &fake_memory_ops;
	return 0;
}

static u64 user_word(struct kunit *test, u32 offset)
{
	u64 word;

	KUNIT_ASSERT_EQ(test, copy_from_user(&word, (void __user *)target.user + offset,
					     sizeof(word)), 0);
	return word;
}

/* Return: the cookie of LEN bytes from START, for @peer; or for any, if that is 0. */
static u64 make_region(struct kunit *test, enum rig_host peer, u64 flags)
{
	struct rds_get_mr_args args = { .vec = { target.user + START, LEN }, .flags = flags };
	struct rig *rig = test->priv;
	struct rds_conn_key key = {};
	u64 cookie;

	if (peer)
		key = rig_key(peer);
	KUNIT_ASSERT_EQ(test, rds_region_create(&rds_rs(rig->sock->sk)->mem, &args, &key.faddr,
						&cookie), 0);
	return cookie;
}

static void free_region(struct kunit *test, u64 cookie)
{
	struct rig *rig = test->priv;

	KUNIT_ASSERT_EQ(test, rds_region_free(&rds_rs(rig->sock->sk)->mem, cookie), 0);
}

/* The header for the peer's operation @id, of which @len bytes at @offset are left. */
static struct rds_hdr op_header(u8 control, u64 id, u64 cookie, s64 offset, u32 len)
{
	struct rds_hdr hdr = { .seq = id, .flags = RDS_HDR_CONG_MAP, .control = control };
	struct rds_wire_range range = {
		.key = cpu_to_be32(lower_32_bits(cookie)),
		.len = cpu_to_be32(len),
		.addr = cpu_to_be64(upper_32_bits(cookie) + offset),
	};

	memcpy(hdr.ext, &range, sizeof(range));
	return hdr;
}

/* The link has taken a report that has just this operation. Return: its outcome. */
static u8 outcome_of(struct kunit *test, struct rig_link *rec, u64 id)
{
	struct rig_service report = rig_service(test, rec, RDS_CONTROL_REPORT);

	KUNIT_ASSERT_EQ(test, report.hdr.len, sizeof(report.report) + sizeof(report.outcome));
	KUNIT_ASSERT_EQ(test, be64_to_cpu(report.outcome.id), id);
	return report.outcome.outcome;
}

/* The peer writes the first word of @len bytes. */
static void peer_writes(struct kunit *test, struct rig_link *rec, u64 cookie, s64 offset, u32 len)
{
	struct rds_hdr hdr = op_header(RDS_CONTROL_WRITE, ++target.last_id, cookie, offset, len);
	u64 word = TAG;

	hdr.len = sizeof(word);
	rig_receive_frame(test, rec, &hdr, &word);
}

static u8 try_write(struct kunit *test, struct rig_link *rec, u64 cookie, s64 offset, u32 len)
{
	peer_writes(test, rec, cookie, offset, len);
	return outcome_of(test, rec, target.last_id);
}

static void peer_asks(struct kunit *test, struct rig_link *rec, u8 type, u64 cookie, s64 offset)
{
	struct rds_hdr hdr = op_header(RDS_CONTROL_REQUEST, ++target.last_id, cookie, offset, 8);
	struct rds_wire_request request = { .type = type, .operand = cpu_to_be64(1) };

	hdr.len = sizeof(request);
	rig_receive_frame(test, rec, &hdr, &request);
}

static u8 try_request(struct kunit *test, struct rig_link *rec, u8 type, u64 cookie, s64 offset)
{
	peer_asks(test, rec, type, cookie, offset);
	return outcome_of(test, rec, target.last_id);
}

/* The datagram that goes with the peer's last operation. */
static void peer_follows_up(struct kunit *test, struct rig_link *rec, u64 cookie, u32 tag)
{
	struct rds_hdr hdr = {
		.seq = ++target.last_seq,
		.len = sizeof(tag),
		.sport = RIG_PEER_PORT,
		.dport = RIG_PORT,
		.control = RDS_CONTROL_SERVED,
	};

	rds_ext_encode(&hdr, RDS_EXT_RDMA, cookie);
	put_unaligned_be64(target.last_id, &hdr.ext[RDS_EXT_SERVED_ID]);
	rig_receive_frame(test, rec, &hdr, &tag);
}

/* Return: a link whose first report, with RDS_REPORT_NATIVE as @native, has been read. */
static struct rig_link *meet(struct kunit *test, u64 incarnation, bool native)
{
	struct rig_link *rec = rig_meet(test, incarnation);
	struct rig_service first = rig_service(test, rec, RDS_CONTROL_REPORT);

	KUNIT_EXPECT_EQ(test, first.hdr.len, sizeof(first.report));
	KUNIT_EXPECT_EQ(test, !!(first.report.flags & RDS_REPORT_NATIVE), native);
	return rec;
}

static void range_is_exact_and_checked_as_a_whole(struct kunit *test)
{
	static const struct { s64 offset; u32 len; } outside[] = {
		{ -1, 8 }, { LEN - 7, 8 }, { LEN, 8 }, { 0, LEN + 1 }, { 8, U32_MAX },
		{ BIT_ULL(32), 8 }, { S64_MIN, 8 },
	};
	struct rig_link *rec = meet(test, 1, true);
	u64 cookie = make_region(test, 0, 0);
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(outside); i++)
		KUNIT_EXPECT_EQ(test, try_write(test, rec, cookie, outside[i].offset,
						outside[i].len), RDS_OUTCOME_REFUSED);
	KUNIT_EXPECT_EQ(test, try_write(test, rec, cookie + 1, 0, 8), RDS_OUTCOME_REFUSED);
	KUNIT_EXPECT_EQ(test, try_request(test, rec, RDS_OP_READ, cookie, LEN - 7),
			RDS_OUTCOME_REFUSED);
	KUNIT_EXPECT_EQ(test, try_request(test, rec, RDS_OP_FADD, cookie, LEN),
			RDS_OUTCOME_REFUSED);
	KUNIT_EXPECT_EQ(test, try_request(test, rec, RDS_OP_FADD, cookie, 4), RDS_OUTCOME_INVALID);
	for (i = START - 8; i <= START + LEN; i += 8)
		KUNIT_EXPECT_EQ(test, user_word(test, i), 0);

	KUNIT_EXPECT_EQ(test, try_write(test, rec, cookie, LEN - 8, 8), RDS_OUTCOME_DONE);
	KUNIT_EXPECT_EQ(test, user_word(test, START + LEN - 8), TAG);
	/* The device has had its turn before and after, and only now. */
	KUNIT_EXPECT_TRUE(test, target.syncs == 2 && !target.with_cpu);
}

static void read_only_region_serves_only_reads(struct kunit *test)
{
	u64 cookie = make_region(test, 0, RDS_RDMA_READ_ONLY);
	struct rig_link *rec = meet(test, 1, true);

	KUNIT_EXPECT_EQ(test, try_write(test, rec, cookie, 0, 8), RDS_OUTCOME_REFUSED);
	KUNIT_EXPECT_EQ(test, try_request(test, rec, RDS_OP_CSWP, cookie, 0), RDS_OUTCOME_REFUSED);
	peer_asks(test, rec, RDS_OP_READ, cookie, 0);
	KUNIT_EXPECT_EQ(test, rig_service(test, rec, RDS_CONTROL_READ_BYTES).hdr.len, 8);
}

static void region_serves_only_the_peer_that_it_is_for(struct kunit *test)
{
	struct rig_link *rec = meet(test, 1, true);

	KUNIT_EXPECT_EQ(test, try_write(test, rec, make_region(test, RIG_OTHER, 0), 0, 8),
			RDS_OUTCOME_REFUSED);
	KUNIT_EXPECT_EQ(test, rig_count(test, region_wrong_peer), 1);
	KUNIT_EXPECT_EQ(test, try_write(test, rec, make_region(test, RIG_PEER, 0), 0, 8),
			RDS_OUTCOME_DONE);
}

static void only_a_success_brings_its_datagram_and_uses_the_region_up(struct kunit *test)
{
	u64 cookie = make_region(test, 0, RDS_RDMA_USE_ONCE);
	struct rig_link *rec = meet(test, 1, true);

	KUNIT_EXPECT_EQ(test, try_write(test, rec, cookie, LEN, 8), RDS_OUTCOME_REFUSED);
	peer_follows_up(test, rec, cookie, 1);
	KUNIT_EXPECT_EQ(test, try_write(test, rec, cookie, 0, 8), RDS_OUTCOME_DONE);
	peer_follows_up(test, rec, cookie, 2);
	KUNIT_EXPECT_EQ(test, try_write(test, rec, cookie, 8, 8), RDS_OUTCOME_REFUSED);
	peer_follows_up(test, rec, cookie, 3);
	rig_expect_read(test, 2, 1);
}

static void free_ends_a_write_halfway(struct kunit *test)
{
	struct rig_link *rec = meet(test, 1, true);
	u64 cookie = make_region(test, 0, 0);

	peer_writes(test, rec, cookie, 0, 16);
	free_region(test, cookie);
	target.last_id--;
	KUNIT_EXPECT_EQ(test, try_write(test, rec, cookie, 8, 8), RDS_OUTCOME_REFUSED);
	KUNIT_EXPECT_EQ(test, user_word(test, START), TAG);
	KUNIT_EXPECT_EQ(test, user_word(test, START + 8), 0);
}

static void outcome_is_told_again_but_not_to_the_next_life(struct kunit *test)
{
	struct rig_link *rec = meet(test, 1, true);
	u64 cookie = make_region(test, 0, 0);

	KUNIT_EXPECT_EQ(test, try_request(test, rec, RDS_OP_FADD, cookie, 0), RDS_OUTCOME_DONE);
	KUNIT_EXPECT_EQ(test, outcome_of(test, rig_meet(test, 1), target.last_id),
			RDS_OUTCOME_DONE);
	KUNIT_EXPECT_EQ(test, user_word(test, START), 1);
	meet(test, 2, true);
}

static void outcomes_are_told_oldest_first(struct kunit *test)
{
	struct rig_link *rec = meet(test, 1, true);
	u64 cookie = make_region(test, 0, 0);
	struct rig_service report;

	/* The last slot, and then the first. */
	target.last_id = RDS_SERVE_SLOTS - 2;
	try_write(test, rec, cookie, 0, 8);
	try_write(test, rec, cookie, 0, 8);
	report = rig_service(test, rig_meet(test, 1), RDS_CONTROL_REPORT);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(report.outcome.id), RDS_SERVE_SLOTS - 1);
}

/* A peer that acknowledges the first datagram of a link, while the test is in a call. */
struct acker {
	struct work_struct work;
	struct rig_link *rec;
	struct rds_link *link;
	bool done;
};

static void acknowledge(struct work_struct *work)
{
	struct acker *acker = container_of(work, struct acker, work);
	struct rig_link *rec = acker->rec;

	/* The rig's lock is not at hand, and the number never changes. */
	if (!rig_wait(data_race(rec->nr_frames && rec->frames[0].hdr.seq)))
		return;
	msleep(20);
	WRITE_ONCE(acker->done, true);
	rds_link_heard(acker->link, data_race(rec->frames[0].hdr.seq)); /* see above */
}

static u64 make_stray_region(struct kunit *test, struct rig_link *rec)
{
	struct acker *acker = kunit_kzalloc(test, sizeof(*acker), GFP_KERNEL);
	struct rig *rig = test->priv;
	u64 cookie;

	KUNIT_ASSERT_NOT_NULL(test, acker);
	rig_set_sysctl(test, &rig->rn->sysctl.reset_wait_ms, 20 * MSEC_PER_SEC);
	*acker = (struct acker){ .rec = rec, .link = rig_pin(test, rec) };
	INIT_WORK(&acker->work, acknowledge);
	queue_work(system_long_wq, &acker->work);

	target.device = 0;
	cookie = make_region(test, 0, 0);
	KUNIT_EXPECT_TRUE_MSG(test, READ_ONCE(acker->done), "the cookie precedes the ack");
	flush_work(&acker->work);
	rig_unpin(test, rec);
	KUNIT_EXPECT_EQ(test, rig_stage(test, rec), RIG_OPEN);
	return cookie;
}

static void peer_that_does_not_learn_of_a_stray_region_loses_its_link(struct kunit *test)
{
	struct rig_link *rec = meet(test, 1, true);
	struct rig *rig = test->priv;

	rig_set_sysctl(test, &rig->rn->sysctl.reset_wait_ms, 20);
	target.device = 0;
	make_region(test, 0, 0);
	rig_expect_closed(test, rec, RDS_REASON_TIMEOUT);
}

static void region_without_the_device_keeps_the_peer_off_it(struct kunit *test)
{
	struct rig_link *rec = meet(test, 1, true);
	u64 cookie = make_region(test, 0, 0);
	u64 stray = make_stray_region(test, rec);

	KUNIT_EXPECT_FALSE(test, rig_service(test, rec, RDS_CONTROL_REPORT).report.flags &
				 RDS_REPORT_NATIVE);
	rec = meet(test, 1, false);
	KUNIT_EXPECT_EQ(test, try_write(test, rec, stray, 0, 8), RDS_OUTCOME_DONE);

	free_region(test, stray);
	peer_writes(test, rec, cookie, 0, 8);
	KUNIT_EXPECT_TRUE(test, rig_service(test, rec, RDS_CONTROL_REPORT).report.flags &
				RDS_REPORT_NATIVE);
}

static void no_two_devices_share_a_key(struct kunit *test)
{
	u32 first = make_region(test, 0, 0);

	target.device--;
	target.last_key = 0;
	KUNIT_EXPECT_NE(test, (u32)make_region(test, 0, 0), first);
	meet(test, 1, false);
}

/* With @id, the peer reports that this operation is done. */
static void peer_reports(struct kunit *test, struct rig_link *rec, u8 flags, u64 id)
{
	struct rds_hdr hdr = { .flags = RDS_HDR_CONG_MAP, .control = RDS_CONTROL_REPORT };
	u8 frame[sizeof(struct rds_wire_report) + sizeof(struct rds_wire_outcome)] = { flags };
	struct rds_wire_outcome done = { .id = cpu_to_be64(id), .outcome = RDS_OUTCOME_DONE };

	memcpy(frame + sizeof(struct rds_wire_report), &done, sizeof(done));
	hdr.len = sizeof(frame);
	rig_receive_frame(test, rec, &hdr, frame);
}

static struct rig_link *meet_target(struct kunit *test, u8 flags)
{
	struct rig_link *rec = meet(test, 1, true);

	peer_reports(test, rec, flags, 0);
	rig_receive_number(test, rec, RDS_ITEM_POSITION, 0);
	return rec;
}

static void send_write(struct kunit *test, u32 tag)
{
	struct rds_iovec range = { target.user, 8 };
	struct rds_rdma_args args = {
		.remote_vec.bytes = range.bytes,
		.local_vec_addr = target.user,
		.nr_local = 1,
		.flags = RDS_RDMA_READWRITE,
	};

	KUNIT_ASSERT_EQ(test, copy_to_user((void __user *)target.user, &range, sizeof(range)), 0);
	KUNIT_ASSERT_EQ(test, rig_try_send_cmsg(test, RIG_PEER, tag, RDS_CMSG_RDMA_ARGS, &args,
						sizeof(args)), 0);
}

static void send_atomic(struct kunit *test, u32 tag)
{
	struct rds_atomic_args args = { .local_addr = target.user + START };

	KUNIT_ASSERT_EQ(test, rig_try_send_cmsg(test, RIG_PEER, tag, RDS_CMSG_ATOMIC_FADD, &args,
						sizeof(args)), 0);
}

static void expect_frames(struct kunit *test, struct rig_link *rec, unsigned int count)
{
	rig_settle(rig_path(test, RIG_PEER));
	KUNIT_EXPECT_EQ(test, rec->nr_frames, count);
}

static void no_operation_starts_before_the_position(struct kunit *test)
{
	struct rig_link *rec = meet(test, 1, true);

	peer_reports(test, rec, RDS_REPORT_NATIVE, 0);
	send_write(test, 1);
	expect_frames(test, rec, 0);
	rig_receive_number(test, rec, RDS_ITEM_POSITION, 0);
	rig_op_done(test, rec, 0, RDS_RDMA_SUCCESS);
}

static void device_and_cpu_take_turns(struct kunit *test)
{
	struct rig_link *rec = meet_target(test, RDS_REPORT_NATIVE);

	send_write(test, 1);
	send_atomic(test, 2);
	send_write(test, 3);
	expect_frames(test, rec, 1);
	rig_op_done(test, rec, 0, RDS_RDMA_SUCCESS);
	expect_frames(test, rec, 2);
	KUNIT_EXPECT_NULL(test, rig_frame(test, rec, 1)->op);
	peer_reports(test, rec, RDS_REPORT_NATIVE,
		     rig_service(test, rec, RDS_CONTROL_REQUEST).hdr.seq);
	rig_op_done(test, rec, 2, RDS_RDMA_SUCCESS);
}

static void write_that_began_as_served_ends_so(struct kunit *test)
{
	struct rig_link *rec = meet_target(test, 0);

	send_write(test, 1);
	rig_service(test, rec, RDS_CONTROL_WRITE);
	rec = meet_target(test, RDS_REPORT_NATIVE);
	rig_service(test, rec, RDS_CONTROL_WRITE);
	KUNIT_EXPECT_NULL(test, rig_frame(test, rec, 0)->op);
}

static void atomic_is_dropped_if_the_peer_may_have_forgotten_it(struct kunit *test)
{
	struct rig_link *rec = meet_target(test, 0);

	send_atomic(test, 1);
	rig_send(test, RIG_PEER, 2);
	rig_service(test, rec, RDS_CONTROL_REQUEST);
	KUNIT_EXPECT_EQ(test, rig_frame(test, meet_target(test, 0), 0)->tag, 1);
	KUNIT_EXPECT_EQ(test, rig_frame(test, meet_target(test, RDS_REPORT_UNSURE), 0)->tag, 2);
	KUNIT_EXPECT_EQ(test, rig_count(test, send_rdma_failed), 1);
}

static void refused_datagram_does_not_repeat_its_atomic(struct kunit *test)
{
	struct rds_wire_refusal refusal = { .port = cpu_to_be16(RIG_PEER_PORT) };
	struct rig_link *rec = meet_target(test, 0);
	u64 id, seq;

	send_atomic(test, 1);
	id = rig_service(test, rec, RDS_CONTROL_REQUEST).hdr.seq;
	seq = rig_frame(test, rec, 0)->hdr.seq;
	refusal.seq = cpu_to_be64(seq);
	rig_receive_item(test, rec, RDS_ITEM_REFUSAL, &refusal, sizeof(refusal));

	rec = meet(test, 1, true);
	peer_reports(test, rec, 0, id);
	rig_receive_number(test, rec, RDS_ITEM_POSITION, seq + 1);
	KUNIT_EXPECT_GT(test, rig_frame(test, rec, 0)->hdr.seq, seq);
	KUNIT_EXPECT_EQ(test, rig_frame(test, rec, 0)->hdr.control, 0);
}

static void cancelled_misses_are_charged(struct kunit *test)
{
	struct rds_hdr hdr = { .flags = RDS_HDR_CONG_MAP, .control = RDS_CONTROL_REPORT };
	struct rds_wire_report report = { .failures = cpu_to_be32(1000) };
	struct rig_link *rec = meet_target(test, 0);
	struct socket *sock = ((struct rig *)test->priv)->sock;
	struct sockaddr_in to = {
		.sin_family = AF_INET,
		.sin_port = htons(RIG_PEER_PORT),
		.sin_addr.s_addr = rig_key(RIG_PEER).faddr.s6_addr32[3],
	};

	send_write(test, 1);
	rig_service(test, rec, RDS_CONTROL_WRITE);
	KUNIT_ASSERT_EQ(test, sock->ops->setsockopt(sock, SOL_RDS, RDS_CANCEL_SENT_TO,
						    KERNEL_SOCKPTR(&to), sizeof(to)), 0);
	hdr.len = sizeof(report);
	rig_receive_frame(test, rec, &hdr, &report);

	send_write(test, 2);
	KUNIT_EXPECT_EQ(test, rig_count(test, send_rdma_paused), 1);
	KUNIT_EXPECT_EQ(test, rig_count(test, send_rdma_served), 1);
}

static void restarted_peer_gets_no_old_atomic(struct kunit *test)
{
	struct rig_link *rec = meet_target(test, 0);

	send_atomic(test, 1);
	rig_send(test, RIG_PEER, 2);
	rig_service(test, rec, RDS_CONTROL_REQUEST);
	KUNIT_EXPECT_EQ(test, rig_frame(test, meet(test, 2, true), 0)->tag, 2);
	KUNIT_EXPECT_EQ(test, rig_count(test, send_rdma_failed), 1);
}

static struct kunit_case serve_cases[] = {
	KUNIT_CASE(range_is_exact_and_checked_as_a_whole),
	KUNIT_CASE(read_only_region_serves_only_reads),
	KUNIT_CASE(region_serves_only_the_peer_that_it_is_for),
	KUNIT_CASE(only_a_success_brings_its_datagram_and_uses_the_region_up),
	KUNIT_CASE(free_ends_a_write_halfway),
	KUNIT_CASE(outcome_is_told_again_but_not_to_the_next_life),
	KUNIT_CASE(outcomes_are_told_oldest_first),
	KUNIT_CASE(region_without_the_device_keeps_the_peer_off_it),
	KUNIT_CASE(peer_that_does_not_learn_of_a_stray_region_loses_its_link),
	KUNIT_CASE(no_two_devices_share_a_key),
	KUNIT_CASE(no_operation_starts_before_the_position),
	KUNIT_CASE(device_and_cpu_take_turns),
	KUNIT_CASE(write_that_began_as_served_ends_so),
	KUNIT_CASE(atomic_is_dropped_if_the_peer_may_have_forgotten_it),
	KUNIT_CASE(refused_datagram_does_not_repeat_its_atomic),
	KUNIT_CASE(cancelled_misses_are_charged),
	KUNIT_CASE(restarted_peer_gets_no_old_atomic),
	{}
};

static struct kunit_suite serve_suite = {
	.name = "rds_serve",
	.init = serve_init,
	.test_cases = serve_cases,
};

kunit_test_suite(serve_suite);
