// SPDX-License-Identifier: GPL-2.0
/*
 * Programs that were built with the header of Oracle's UEK. Its numbers and layouts
 * are spelt out here, so that a mistake in our own header cannot cancel itself out.
 */
#include <time.h>

#include "abi.h"

#define UEK_TRANSPORT		9
#define UEK_INQ			12
#define UEK_CMSG_ASYNC_SEND	10
#define UEK_CMSG_INQ		12
#define UEK_REMOTE_COMPLETE	0x80
#define UEK_SEND_NOTIFY_ME	0x100
#define UEK_PATHS		10020
#define UEK_PATHS6		10021
#define UEK_USER_RESET		1

struct uek_async {
	uint64_t token, flags;
};

struct uek_atomic {
	uint64_t cookie, local_addr, remote_addr, swap_add, compare, flags, token;
};

#pragma pack(push, 1)
struct uek_lane {
	int64_t attempted, connected, reset;
	uint32_t reason, attempts, index;
	uint8_t flags;
};

struct uek_paths {
	struct in6_addr local, peer;
	char transport[16];
	uint8_t tos, count;
	struct uek_lane lanes[8];
};

#pragma pack(pop)

TEST_F(any, uek_chooses_the_transport_by_its_own_number)
{
	int fd = AT(&own4, unbound());

	if (mainline("uek")) {
		EXPECT_ERRNO(try_option(fd, UEK_TRANSPORT, TRANSPORT), ENOPROTOOPT);
		return;
	}
	EXPECT_EQ(get_option(fd, SOL_RDS, UEK_TRANSPORT), -1);
	EXPECT_ERRNO(try_option(fd, UEK_TRANSPORT, TRANS_LOOP), EINVAL);
	/* Only with 8 is this the length of a reset. */
	EXPECT_ERRNO(try_length(fd, UEK_TRANSPORT, sizeof(struct reset)), EINVAL);
	EXPECT_ERRNO(try_option(fd, UEK_TRANSPORT, TRANSPORT), 0);
	EXPECT_EQ(get_option(fd, SOL_RDS, UEK_TRANSPORT), TRANSPORT);
	EXPECT_EQ(get_option(fd, SOL_RDS, SO_RDS_TRANSPORT), TRANSPORT);
	EXPECT_ERRNO(try_option(fd, UEK_TRANSPORT, TRANSPORT), EOPNOTSUPP);
	EXPECT_ERRNO(try_bind(fd, own4), 0);
}

TEST_F(any, uek_sets_the_type_of_service_before_bind)
{
	int fd = AT(&own4, unbound()), local = unbound(), looped = bound(&lo4);
	int error = differs("uek", 0, ENOTTY);
	uint8_t tos = unused_tos();
	struct pair p = pair_wire();

	EXPECT_ERRNO(try_tos(fd, tos), error);
	EXPECT_ERRNO(try_tos(local, tos), error);
	EXPECT_ERRNO(try_tos(looped, tos), error);
	if (error)
		return;
	EXPECT_EQ(tos_of(looped), 0);
	EXPECT_ERRNO(try_bind(local, lo4), 0);
	EXPECT_EQ(tos_of(local), 0);

	EXPECT_ERRNO(try_bind(fd, own4), 0);
	EXPECT_EQ(tos_of(fd), over_tcp ? 0 : tos);
	EXPECT_EQ(send_to(fd, &p.to, 1, 0), 1);
	EXPECT_EQ(take(p.rx, 0), 1);
	EXPECT_TRUE(connection_flags(&own4, &peer4, tos_of(fd)) &
		    RDS_INFO_CONNECTION_FLAG_CONNECTED);
}

/* Return: what comes with the next datagram, or -1. */
static int unread_after(int fd, int flags)
{
	struct datagram d;
	int *bytes;

	EXPECT_GT(datagram_receive(fd, &d, flags), 0);
	bytes = datagram_find(&d, SOL_RDS, UEK_CMSG_INQ, sizeof(*bytes));
	return bytes ? *bytes : -1;
}

TEST_F(any, uek_is_told_what_remains_unread)
{
	struct pair p = pair_wire();

	if (mainline("uek")) {
		EXPECT_ERRNO(try_option(p.rx, UEK_INQ, 1), ENOPROTOOPT);
		return;
	}
	for (int len = 100; len <= 300; len += 100)
		EXPECT_EQ(send_to(p.tx, &p.to, len, 0), len);
	pair_settle(&p);
	EXPECT_EQ(get_option(p.rx, SOL_RDS, UEK_INQ), 0);
	EXPECT_EQ(unread_after(p.rx, 0), -1);

	EXPECT_ERRNO(try_option(p.rx, UEK_INQ, 256), 0);
	EXPECT_EQ(get_option(p.rx, SOL_RDS, UEK_INQ), 1);
	EXPECT_EQ(unread_after(p.rx, MSG_PEEK), 500);
	EXPECT_EQ(unread_after(p.rx, 0), 300);
	EXPECT_EQ(unread_after(p.rx, 0), 0);
}

static ssize_t send_async(int fd, const union addr *to, size_t len, uint64_t token,
			  uint64_t flags)
{
	struct uek_async args = { token, flags };
	struct datagram d;

	datagram_out(&d, to, payload, len);
	datagram_add(&d, UEK_CMSG_ASYNC_SEND, &args, sizeof(args));
	return sendmsg(fd, &d.hdr, MSG_DONTWAIT);
}

static void check_async(struct pair p)
{
	EXPECT_EQ(send_async(p.tx, &p.to, 1, 1, 0), 1);
	EXPECT_EQ(send_async(p.tx, &p.to, 2, 1ULL << 40, UEK_SEND_NOTIFY_ME), 2);
	EXPECT_EQ(take_status(p.tx, 1ULL << 40), RDS_RDMA_SUCCESS);
	EXPECT_EQ(take(p.rx, 0), 1);
	EXPECT_EQ(take(p.rx, 0), 2);
	EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
}

TEST_F(any, uek_gets_the_status_of_a_plain_datagram)
{
	struct pair p = pair_absent();

	if (mainline("uek")) {
		EXPECT_ERRNO(send_async(p.tx, &p.to, 1, 1, UEK_SEND_NOTIFY_ME), EINVAL);
		return;
	}
	check_async(pair_wire());
	check_async(pair_loop());

	for (int asks = 0; asks < 2; asks++) {
		EXPECT_EQ(send_async(p.tx, &p.to, 1, 7, asks * UEK_SEND_NOTIFY_ME), 1);
		EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
		EXPECT_ERRNO(cancel(p.tx, &p.to), 0);
		EXPECT_EQ(take_status(p.tx, 7), RDS_RDMA_CANCELED);
	}
}

TEST_F(any, uek_statuses_are_limited_and_none_comes_of_a_failed_send)
{
	struct pair p = pair_loop(), absent = pair_absent();
	int full = full_socket(), refusal = differs("uek", EAGAIN, EINVAL);

	for (int i = 0; i < repeats(); i++)
		EXPECT_ERRNO(send_async(full, &absent.to, 1, 1, UEK_SEND_NOTIFY_ME), refusal);
	EXPECT_ERRNO(take(full, MSG_DONTWAIT), EAGAIN);
	EXPECT_ERRNO(send_cmsg(p.tx, &p.to, 1, UEK_CMSG_ASYNC_SEND, payload, 15), EINVAL);
	if (mainline("uek"))
		return;

	set_sysctl("max_unread_notices", 1);
	EXPECT_EQ(send_async(p.tx, &p.to, 1, 1, UEK_SEND_NOTIFY_ME), 1);
	EXPECT_ERRNO(send_async(p.tx, &p.to, 1, 2, UEK_SEND_NOTIFY_ME), EDQUOT);
	EXPECT_EQ(take_status(p.tx, 1), RDS_RDMA_SUCCESS);
}

TEST_F(any, uek_datagrams_with_a_status_outlive_their_socket)
{
	struct pair p = pair_absent();
	union addr name = name_of(p.tx);
	uint64_t before;

	rds_set_linger(p.tx, -1);
	if (mainline("uek")) {
		EXPECT_ERRNO(send_async(p.tx, &p.to, 1, 1, 0), EINVAL);
		return;
	}
	set_sysctl("orphan_timeout_ms", 1000);
	EXPECT_EQ(send_async(p.tx, &p.to, 1, 1, UEK_SEND_NOTIFY_ME), 1);
	before = counter_read("orphan_queued");
	close(p.tx);
	EXPECT_EQ(counter_read("orphan_queued"), before + 1);
	AWAIT(!count_messages(RDS6_INFO_SEND_MESSAGES, &name));
}

TEST_F(remote, uek_statuses_go_with_a_cookie_but_no_operation)
{
	struct uek_async async = { 5, UEK_SEND_NOTIFY_ME };
	void *memory = pages_alloc(PAGE);
	struct rds_get_mr_args map = region_args(memory, 8, NULL, 0);
	struct rds_iovec local = vector(memory, 8);
	struct rds_rdma_args op = rdma_args(1, 0, &local, 1, 0);
	struct pair p = pair_wire();
	struct datagram d;

	datagram_out(&d, &p.to, payload, 1);
	datagram_add(&d, UEK_CMSG_ASYNC_SEND, &async, sizeof(async));
	datagram_add(&d, RDS_CMSG_RDMA_ARGS, &op, sizeof(op));
	EXPECT_ERRNO(sendmsg(p.tx, &d.hdr, 0), EINVAL);

	datagram_out(&d, &p.to, payload, 1);
	datagram_add(&d, UEK_CMSG_ASYNC_SEND, &async, sizeof(async));
	datagram_add(&d, RDS_CMSG_RDMA_MAP, &map, sizeof(map));
	EXPECT_ERRNO(sendmsg(p.tx, &d.hdr, 0), differs("uek", 0, EINVAL));
	if (mainline("uek"))
		return;
	EXPECT_EQ(take_status(p.tx, 5), RDS_RDMA_SUCCESS);
	EXPECT_EQ(datagram_receive(p.rx, &d, 0), 1);
	EXPECT_NE(datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(uint64_t)), NULL);
}

TEST_F(tcp, uek_statuses_do_not_go_with_zero_copy)
{
	struct uek_async async = { 5, UEK_SEND_NOTIFY_ME };
	struct pair p = pair_wire();
	uint32_t cookie = 1;
	struct datagram d;

	set_int_option(p.tx, SOL_SOCKET, SO_ZEROCOPY, 1);
	datagram_out(&d, &p.to, payload, 1);
	datagram_add(&d, UEK_CMSG_ASYNC_SEND, &async, sizeof(async));
	datagram_add(&d, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	EXPECT_ERRNO(sendmsg(p.tx, &d.hdr, MSG_ZEROCOPY), EINVAL);
}

static ssize_t send_uek_atomic(const struct pair *p, int type, struct uek_atomic args)
{
	return send_cmsg(p->tx, &p->to, 0, type, &args, sizeof(args));
}

TEST_F(remote, uek_atomics_have_their_own_layout)
{
	uint64_t *words = pages_alloc(PAGE);
	struct pair p = pair_wire();
	struct uek_atomic args = {
		.cookie = pair_map(&p, words, 16, 0), .local_addr = (uintptr_t)&words[2],
		.remote_addr = 8, .swap_add = 3, .flags = NOTIFY, .token = 77,
	};

	EXPECT_ERRNO(send_uek_atomic(&p, RDS_CMSG_MASKED_ATOMIC_FADD, args), EINVAL);
	EXPECT_ERRNO(send_uek_atomic(&p, RDS_CMSG_MASKED_ATOMIC_CSWP, args), EINVAL);
	words[1] = 5;
	EXPECT_ERRNO(send_uek_atomic(&p, RDS_CMSG_ATOMIC_FADD, args), differs("uek", 0, EINVAL));
	if (mainline("uek"))
		return;
	EXPECT_EQ(take_status(p.tx, 77), RDS_RDMA_SUCCESS);
	EXPECT_TRUE(words[1] == 8 && words[2] == 5);

	args.compare = 8;
	EXPECT_ERRNO(send_uek_atomic(&p, RDS_CMSG_ATOMIC_FADD, args), EINVAL);
	EXPECT_ERRNO(send_uek_atomic(&p, RDS_CMSG_ATOMIC_CSWP, args), 0);
	EXPECT_EQ(take_status(p.tx, 77), RDS_RDMA_SUCCESS);
	EXPECT_TRUE(words[0] == 0 && words[1] == 3 && words[2] == 8);
}

static void check_remote_completion(struct pair p)
{
	const uint64_t flags = WRITE | NOTIFY | UEK_REMOTE_COMPLETE;
	struct rds_iovec local = vector("x", 1);
	char *memory = pages_alloc(PAGE);
	rds_rdma_cookie_t cookie = pair_map(&p, memory, 2, 0);

	EXPECT_EQ(send_op(&p, 3, rdma_args(cookie, 0, &local, 1, flags)), 3);
	EXPECT_EQ(take_status(p.tx, 0), RDS_RDMA_SUCCESS);
	EXPECT_EQ(take(p.rx, mainline("uek") ? 0 : MSG_DONTWAIT), 3);
	if (mainline("uek"))
		return;

	/* Without a datagram, there is nothing more to wait for. */
	EXPECT_EQ(send_op(&p, 0, rdma_args(cookie, 1, &local, 1, flags | RDS_RDMA_SILENT)), 0);
	EXPECT_EQ(take_status(p.tx, 0), RDS_RDMA_SUCCESS);
	EXPECT_FALSE(strcmp(memory, "xx"));
	EXPECT_ERRNO(take(p.tx, MSG_DONTWAIT), EAGAIN);
}

TEST_F(remote, uek_remote_completion_follows_the_datagram)
{
	check_remote_completion(pair_wire());
	if (serves())
		check_remote_completion(pair_loop());
}

/* The write succeeds, but the atomic behind it takes their datagram with it. */
static int status_without_datagram(struct pair p, uint64_t flags)
{
	uint64_t *words = pages_alloc(PAGE);
	struct rds_atomic_args atomic = {
		.cookie = pair_map(&p, words, 16, 0), .local_addr = (uintptr_t)&words[2],
		.remote_addr = 1, .user_token = 1,
	};
	struct rds_iovec local = vector("x", 1);
	struct rds_rdma_args op = rdma_args(atomic.cookie, 0, &local, 1, WRITE | NOTIFY | flags);
	struct rds_rdma_notify *note;
	int statuses[2] = { -1, -1 };
	struct datagram d;

	datagram_out(&d, &p.to, payload, 1);
	datagram_add(&d, RDS_CMSG_RDMA_ARGS, &op, sizeof(op));
	datagram_add(&d, RDS_CMSG_ATOMIC_FADD, &atomic, sizeof(atomic));
	ASSERT_EQ(sendmsg(p.tx, &d.hdr, 0), 1);
	for (int i = 0; i < 2; i++) {
		datagram_in(&d);
		d.hdr.msg_controllen = CMSG_SPACE(sizeof(*note));
		EXPECT_EQ(recvmsg(p.tx, &d.hdr, 0), 0);
		note = datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(*note));
		ASSERT_TRUE(note && note->user_token < 2);
		statuses[note->user_token] = note->status;
	}
	EXPECT_EQ(statuses[1], RDS_RDMA_OTHER_ERROR);
	EXPECT_EQ(*(char *)words, 'x');
	return statuses[0];
}

TEST_F(remote, uek_remote_completion_tells_of_a_lost_datagram)
{
	/* Only a peer that serves refuses the atomic without breaking the link. */
	if (!serves()) {
		check_remote_completion(pair_wire());
		return;
	}
	EXPECT_EQ(status_without_datagram(pair_wire(), 0), RDS_RDMA_SUCCESS);
	EXPECT_EQ(status_without_datagram(pair_wire(), UEK_REMOTE_COMPLETE), RDS_RDMA_DROPPED);
	EXPECT_EQ(status_without_datagram(pair_loop(), UEK_REMOTE_COMPLETE), RDS_RDMA_DROPPED);
}

/* Return: the record of that connection, or one without lanes. */
static struct uek_paths paths_of(int name, const union addr *from, const union addr *to,
				 uint8_t tos)
{
	struct in6_addr ends[] = { wide(from), wide(to) };
	struct uek_paths *list, found = {};
	size_t count;

	list = rds_get_info(name, sizeof(*list), &count);
	while (count--)
		if (!memcmp(&list[count], ends, sizeof(ends)) && list[count].tos == tos)
			found = list[count];
	free(list);
	ASSERT_LE(found.count, ARRAY_SIZE(found.lanes));
	EXPECT_TRUE(all_bytes(&found.lanes[found.count], (8 - found.count) * sizeof(*found.lanes),
			      0));
	return found;
}

static struct uek_lane first_lane(const struct pair *p)
{
	return paths_of(UEK_PATHS, &p->from, &p->to, p->tos).lanes[0];
}

TEST_F(any, uek_lists_the_lanes_of_each_connection)
{
	const uint8_t up = RDS_INFO_CONNECTION_FLAG_CONNECTED;
	time_t start = time(NULL);
	struct uek_paths paths;
	struct uek_lane lane;
	socklen_t len = 0;
	struct reset args;
	struct pair p;

	if (mainline("uek")) {
		EXPECT_ERRNO(query(UEK_PATHS, NULL, &len), ENOPROTOOPT);
		return;
	}
	if (over_tcp)
		network_create();
	p = over_tcp ? pair_wire() : pair_private();
	AWAIT(first_lane(&p).flags == up);
	paths = paths_of(UEK_PATHS, &p.from, &p.to, p.tos);
	lane = paths.lanes[0];
	EXPECT_STREQ(paths.transport, over_tcp ? "tcp" : "infiniband");
	EXPECT_TRUE(paths.count == 1 || over_tcp);
	EXPECT_TRUE(lane.attempts && !lane.index);
	EXPECT_TRUE(start <= lane.attempted && lane.attempted <= lane.connected &&
		    lane.connected <= time(NULL));
	EXPECT_TRUE(over_tcp || (!lane.reset && !lane.reason));

	args = (struct reset){ p.tos, own4.v4.sin_addr, peer4.v4.sin_addr };
	EXPECT_ERRNO(setsockopt(p.tx, SOL_RDS, RDS_CONN_RESET, &args, sizeof(args)), 0);
	AWAIT(first_lane(&p).reason == UEK_USER_RESET);
	EXPECT_GE(first_lane(&p).reset, lane.connected);

	pair_open(&own6, &peer6, 0);
	EXPECT_NE(paths_of(UEK_PATHS6, &own6, &peer6, 0).count, 0);
	EXPECT_NE(paths_of(UEK_PATHS6, &own4, &peer4, p.tos).count, 0);
	EXPECT_EQ(paths_of(UEK_PATHS, &own6, &peer6, 0).count, 0);

	full_socket();
	AWAIT(paths_of(UEK_PATHS, &own4, &absent4, 0).lanes[0].attempts);
	lane = paths_of(UEK_PATHS, &own4, &absent4, 0).lanes[0];
	EXPECT_TRUE(lane.flags != up && !lane.connected && !lane.reset);
}
