// SPDX-License-Identifier: GPL-2.0
/* Extra lanes: when one opens, and what a socket's change of lane waits for. */

#include <linux/mman.h>

#include "../conn/lanes.h"
#include "../sock/sock.h"
#include "rig.h"

#define LIFE		7
/* Its bucket is above that of RIG_PORT, so it is the one to leave. */
#define MOVER_PORT	(RIG_PORT + 8)

/**
 * struct scene - two sockets with a peer; the rig sends from the second
 * @stayer: the socket at RIG_PORT
 * @conn: their connection
 * @first: the link of lane 0
 * @second: that of lane 1
 */
struct scene {
	struct socket *stayer;
	struct rds_conn *conn;
	struct rig_link *first;
	struct rig_link *second;
};

static int lanes_init(struct kunit *test)
{
	struct rig *rig;

	rig_start(test, NULL);
	rig = test->priv;
	rig->trans.widens = true;
	rig->trans.features = RDS_FEATURE_LANES | RDS_FEATURE_REPLAY | RDS_FEATURE_SERVE;
	rig->features |= rig->trans.features;
	rig_set_sysctl(test, &rig->rn->sysctl.max_lanes, 2);
	rig_set_sysctl(test, &rig->rn->sysctl.idle_timeout_ms, 0);
	KUNIT_ASSERT_GT(test, rds_port_bucket(MOVER_PORT), rds_port_bucket(RIG_PORT));
	return 0;
}

/* In place of the traffic, which would make the cases depend on the clock. */
static void load(struct rds_stream *stream)
{
	spin_lock_bh(&stream->lock);
	stream->load.kib[rds_port_bucket(RIG_PORT)] = RDS_LOAD_BUSY;
	stream->load.kib[rds_port_bucket(MOVER_PORT)] = RDS_LOAD_BUSY;
	stream->load.total = 2 * RDS_LOAD_BUSY;
	stream->load.due = true;
	stream->load.parted_at = jiffies - RDS_LOAD_LEAST_TIME;
	spin_unlock_bh(&stream->lock);
	rig_settle(stream->home);
}

static struct scene meet(struct kunit *test)
{
	struct scene scene = { .stayer = ((struct rig *)test->priv)->sock };

	rig_open_socket(test, MOVER_PORT);
	scene.first = rig_meet(test, LIFE);
	scene.conn = rig_path(test, RIG_PEER)->stream->conn;
	return scene;
}

/* The peer opens the second lane, so that no deadline of ours runs. */
static struct scene widen(struct kunit *test)
{
	struct scene scene = meet(test);

	scene.second = rig_try_request(test, RIG_PEER, 1, false);
	KUNIT_ASSERT_NOT_NULL(test, scene.second);
	rig_establish(test, scene.second);
	rig_greet(test, scene.second, LIFE);
	return scene;
}

static void send_as(struct kunit *test, struct socket *sock, u32 tag)
{
	struct rig *rig = test->priv;

	swap(rig->sock, sock);
	rig_send(test, RIG_PEER, tag);
	swap(rig->sock, sock);
}

/* Return: the number of the mark that the link has taken as its frame @index. */
static u64 mark_of(struct kunit *test, struct rig_link *rec, unsigned int index)
{
	const struct rds_hdr *hdr = &rig_frame(test, rec, index)->hdr;

	KUNIT_ASSERT_EQ(test, hdr->sport | hdr->dport, RDS_PORT_PING);
	KUNIT_ASSERT_TRUE(test, hdr->flags & RDS_HDR_ACK_REQUIRED);
	return hdr->seq;
}

static void expect_no_change(struct kunit *test, struct scene *scene)
{
	rig_settle(scene->conn->paths);
	KUNIT_EXPECT_EQ(test, rig_count(test, lane_changed), 0);
}

static struct scene spread(struct kunit *test)
{
	struct scene scene = widen(test);

	load(scene.conn->streams);
	rig_ack(test, scene.first, mark_of(test, scene.first, 0));
	RIG_AWAIT(test, rig_count(test, lane_changed) == 1);
	return scene;
}

static void only_flows_that_compete_are_load(struct kunit *test)
{
	struct scene scene = meet(test);
	struct rds_load *load = &scene.conn->streams->load;

	rig_set_capacity(test, scene.first, 0);
	rig_send(test, RIG_PEER, 1);
	rig_send(test, RIG_PEER, 2);
	rig_set_capacity(test, scene.first, 2);
	rig_frame(test, scene.first, 1);
	KUNIT_EXPECT_EQ(test, load->total, 0);

	rig_send(test, RIG_PEER, 3);
	send_as(test, scene.stayer, 4);
	rig_set_capacity(test, scene.first, 4);
	rig_frame(test, scene.first, 3);
	KUNIT_EXPECT_EQ(test, load->total, 1);
	KUNIT_EXPECT_NULL(test, rds_conn_find_lane(scene.conn, 1));
}

static void load_adds_a_lane_but_moves_nothing_until_it_is_up(struct kunit *test)
{
	struct scene scene = meet(test);

	load(scene.conn->streams);
	KUNIT_EXPECT_NOT_NULL(test, rds_conn_find_lane(scene.conn, 1));
	KUNIT_EXPECT_NULL(test, rds_conn_find_lane(scene.conn, 2));
	rig_send(test, RIG_PEER, 1);
	KUNIT_EXPECT_EQ(test, rig_frame(test, scene.first, 0)->tag, 1);
}

static void older_peer_has_one_lane(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct scene scene;

	rig->features &= ~RDS_FEATURE_LANES;
	scene = meet(test);
	load(scene.conn->streams);
	KUNIT_EXPECT_NULL(test, rig_try_request(test, RIG_PEER, 1, true));
	KUNIT_EXPECT_NULL(test, rig_try_request(test, RIG_PEER, RDS_MAX_LANES, false));
	KUNIT_EXPECT_NULL(test, rds_conn_find_lane(scene.conn, 1));
}

static void backlog_follows_once_the_mark_is_acknowledged(struct kunit *test)
{
	struct scene scene = widen(test);
	struct rig *rig = test->priv;
	u32 tag;

	rig_send(test, RIG_PEER, 1);
	load(scene.conn->streams);
	rig_send(test, RIG_PEER, 2);
	rig_send(test, RIG_PEER, 3);
	send_as(test, scene.stayer, 10);
	KUNIT_EXPECT_EQ(test, rig_frame(test, scene.first, 2)->tag, 10);
	rig_ack(test, scene.first, rig_frame(test, scene.first, 0)->hdr.seq);
	expect_no_change(test, &scene);

	rig_ack(test, scene.first, mark_of(test, scene.first, 1));
	rig_frame(test, scene.second, 0);
	rig_send(test, RIG_PEER, 4);
	for (tag = 2; tag <= 4; tag++)
		KUNIT_EXPECT_EQ(test, rig_frame(test, scene.second, tag - 2)->tag, tag);
	send_as(test, scene.stayer, 11);
	KUNIT_EXPECT_EQ(test, rig_frame(test, scene.first, 3)->tag, 11);

	rig_ack(test, scene.second, rig_frame(test, scene.second, 2)->hdr.seq);
	KUNIT_EXPECT_EQ(test, READ_ONCE(rds_rs(rig->sock->sk)->snd.count), 0);
}

static void socket_stays_if_the_other_lane_goes(struct kunit *test)
{
	struct scene scene = widen(test);

	load(scene.conn->streams);
	rig_send(test, RIG_PEER, 1);
	rig_drop(test, scene.second, RDS_REASON_IO);
	rig_ack(test, scene.first, mark_of(test, scene.first, 0));
	KUNIT_EXPECT_EQ(test, rig_frame(test, scene.first, 1)->tag, 1);
	expect_no_change(test, &scene);
}

static void orphan_stays_on_its_lane(struct kunit *test)
{
	struct scene scene = widen(test);

	load(scene.conn->streams);
	rig_send(test, RIG_PEER, 1);
	rig_close_socket(test);
	rig_ack(test, scene.first, mark_of(test, scene.first, 0));
	KUNIT_EXPECT_EQ(test, rig_frame(test, scene.first, 1)->tag, 1);
	expect_no_change(test, &scene);
}

static void report(struct kunit *test, struct rig_link *rec, u64 id)
{
	DEFINE_RAW_FLEX(struct rds_wire_report, value, outcomes, 1);
	struct rds_hdr hdr = {
		.len = struct_size(value, outcomes, !!id),
		.flags = RDS_HDR_CONG_MAP,
		.control = RDS_CONTROL_REPORT,
	};

	value->outcomes[0].id = cpu_to_be64(id);
	value->outcomes[0].outcome = RDS_OUTCOME_DONE;
	rig_receive_frame(test, rec, &hdr, value);
}

static void send_read(struct kunit *test)
{
	struct rds_rdma_args args = { .remote_vec.bytes = 8, .nr_local = 1 };
	struct rds_iovec vec = { .bytes = 8 };

	args.local_vec_addr = kunit_vm_mmap(test, NULL, 0, PAGE_SIZE, PROT_READ | PROT_WRITE,
					    MAP_ANONYMOUS | MAP_PRIVATE, 0);
	vec.addr = args.local_vec_addr + sizeof(vec);
	KUNIT_ASSERT_EQ(test, copy_to_user(u64_to_user_ptr(args.local_vec_addr), &vec,
					   sizeof(vec)), 0);
	KUNIT_ASSERT_EQ(test, rig_try_send_cmsg(test, RIG_PEER, 1, RDS_CMSG_RDMA_ARGS, &args,
						sizeof(args)), 0);
}

/* The peer keeps the outcome for one lane, so a read cannot go on by another. */
static void served_read_ends_before_its_socket_leaves(struct kunit *test)
{
	struct rds_hdr bytes = { .len = 8, .flags = RDS_HDR_CONG_MAP };
	struct scene scene = widen(test);
	unsigned int i;
	u64 word = 0;

	report(test, scene.first, 0);
	rig_receive_number(test, scene.first, RDS_ITEM_POSITION, 0);
	rig_service(test, scene.first, RDS_CONTROL_REPORT);
	send_read(test);
	bytes.seq = rig_service(test, scene.first, RDS_CONTROL_REQUEST).hdr.seq;
	bytes.control = RDS_CONTROL_READ_BYTES;

	load(scene.conn->streams);
	rig_ack(test, scene.first, mark_of(test, scene.first, 0));
	expect_no_change(test, &scene);

	/* The parting may have run out of time, and is then begun again. */
	rig_receive_frame(test, scene.first, &bytes, &word);
	for (i = 0; i < 3 && !rig_count(test, lane_changed); i++) {
		load(scene.conn->streams);
		rig_ack(test, scene.first,
			rig_frame(test, scene.first, scene.first->nr_frames - 1)->hdr.seq);
		rig_settle(scene.conn->paths);
	}
	KUNIT_EXPECT_EQ(test, rig_count(test, lane_changed), 1);
}

static void lane_beyond_the_limit_is_left(struct kunit *test)
{
	struct scene scene = spread(test);
	struct rig *rig = test->priv;

	rig_send(test, RIG_PEER, 1);
	WRITE_ONCE(rig->rn->sysctl.max_lanes, 1);
	rig_settle(rds_conn_find_lane(scene.conn, 1)->home);
	rig_ack(test, scene.second, mark_of(test, scene.second, 1));
	RIG_AWAIT(test, rig_count(test, lane_changed) == 2);
	rig_send(test, RIG_PEER, 2);
	KUNIT_EXPECT_EQ(test, rig_frame(test, scene.first, 1)->tag, 2);
}

static void datagrams_come_back_for_a_peer_that_restarts_without_lanes(struct kunit *test)
{
	struct scene scene = spread(test);
	struct rig_link *older;

	rig_send(test, RIG_PEER, 1);
	rig_frame(test, scene.second, 0);
	older = rig_meet(test, 0);
	rig_send(test, RIG_PEER, 2);
	KUNIT_EXPECT_EQ(test, rig_frame(test, older, 0)->tag, 1);
	KUNIT_EXPECT_EQ(test, rig_frame(test, older, 1)->tag, 2);
}

static void cookie_of_a_new_life_outlasts_a_link_to_the_old(struct kunit *test)
{
	struct scene scene = spread(test);
	struct rig *rig = test->priv;

	rig_pin(test, scene.second);
	rig_meet(test, LIFE + 1);
	send_read(test);
	rig_unpin(test, scene.second);
	rig_expect_closed(test, scene.second, RDS_REASON_REPLACED);
	rig_settle(rds_conn_find_lane(scene.conn, 1)->home);
	KUNIT_EXPECT_EQ(test, READ_ONCE(rds_rs(rig->sock->sk)->snd.count), 1);
}

static void bucket_goes_where_it_evens_the_load_out(struct kunit *test)
{
	static const struct {
		struct rds_spread spread;
		struct rds_spread_step step;
	} rows[] = {
		/* One busy bucket, or one lane. */
		{ { .busy = 0x04, .width = 8, .nr_rails = 1, .ready = 3 }, { -1, 0, -1 } },
		{ { .busy = 0x06, .width = 1, .nr_rails = 1, .ready = 3 }, { -1, 0, -1 } },
		/* An empty lane that is up makes another needless. */
		{ { .busy = 0x06, .width = 8, .nr_rails = 1, .ready = 1 }, { -1, 0, 1 } },
		{ { .busy = 0x06, .width = 8, .nr_rails = 1, .ready = 5 }, { 2, 2, -1 } },
		/* Two against one stay; three against one do not. */
		{ { .busy = 0x06, .width = 2, .nr_rails = 1, .ready = 3, .active = { 2, 1 } },
		  { -1, 0, -1 } },
		{ { .busy = 0x07, .width = 3, .nr_rails = 1, .ready = 3, .active = { 3, 1 } },
		  { 1, 2, 2 } },
		/* Transfers keep to the first rail. */
		{ { .busy = 0x06, .transfers = 0x04, .width = 4, .nr_rails = 2, .ready = 3 },
		  { 1, 1, -1 } },
		{ { .busy = 0x06, .transfers = 0x06, .width = 4, .nr_rails = 2, .ready = 3 },
		  { -1, 0, 2 } },
		/* The loaded lane is on TCP. */
		{ { .busy = 0x06, .width = 8, .nr_rails = 1 }, { -1, 0, -1 } },
	};
	struct rds_spread_step step;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rows); i++) {
		step = rds_choice_spread(&rows[i].spread);
		KUNIT_EXPECT_MEMEQ_MSG(test, &step, &rows[i].step, sizeof(step), "row %u", i);
	}
}

static struct kunit_case lanes_cases[] = {
	KUNIT_CASE(only_flows_that_compete_are_load),
	KUNIT_CASE(load_adds_a_lane_but_moves_nothing_until_it_is_up),
	KUNIT_CASE(older_peer_has_one_lane),
	KUNIT_CASE(backlog_follows_once_the_mark_is_acknowledged),
	KUNIT_CASE(socket_stays_if_the_other_lane_goes),
	KUNIT_CASE(orphan_stays_on_its_lane),
	KUNIT_CASE(served_read_ends_before_its_socket_leaves),
	KUNIT_CASE(lane_beyond_the_limit_is_left),
	KUNIT_CASE(datagrams_come_back_for_a_peer_that_restarts_without_lanes),
	KUNIT_CASE(cookie_of_a_new_life_outlasts_a_link_to_the_old),
	KUNIT_CASE(bucket_goes_where_it_evens_the_load_out),
	{}
};

static struct kunit_suite lanes_suite = {
	.name = "rds_lanes",
	.init = lanes_init,
	.test_cases = lanes_cases,
};

kunit_test_suite(lanes_suite);
