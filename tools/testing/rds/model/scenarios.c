// SPDX-License-Identifier: GPL-2.0
/* Where the searches begin, and where they must get to. */

#include "moves.h"

static const struct scenario rdma[] = {
	{ { OURS, OURS },		{ 1, 0 } },
	{ { OURS, OURS },		{ 0, 2 } },
	{ { OURS, OURS },		{ 1, 1 } },
	{ { OURS, LEGACY },		{ 2, 0 } },
	{ { OURS, LEGACY },		{ 0, 1 } },
	{ { OURS, LEGACY },		{ 1, 1 } },
	{ { LEGACY, OURS },		{ 1, 1 } },
	{ { OURS, LEGACY_3_1 },		{ 1, 0 } },
	{ { OURS, REPLIES_3_0 },	{ 1, 0 } },
	{ { OURS, REJECTS_ALL },	{ 1, 0 } },
	{ { OURS, SPEAKS_5_1 },		{ 1, 0 } },
	{ { OURS, OURS },		{ 2, 0 }, { 1, 0 }, { READS, CONGESTS } },
};

static const struct scenario tcp[] = {
	{ { OURS, OURS },		{ 1, 1 }, { 2, 1 }, .tcp = true },
	{ { OURS, OURS },		{ 1, 0 }, { 2, 0 }, { READS, LAGS }, true },
	{ { OURS, OURS },		{ 0, 1 }, { 0, 2 }, { CONGESTS, READS }, true },
	{ { OURS, OURS },		{ 1, 0 }, { 1, 2 }, { READS, STALLS }, true, SINCE_0_1 },
	{ { OURS, LEGACY },		{ 1, 1 }, { 2, 2 }, .tcp = true },
	{ { LEGACY, OURS },		{ 1, 1 }, { 2, 2 }, .tcp = true },
	{ { OURS, LEGACY_BY_PORT },	{ 0, 3 }, { 1, 0 }, .tcp = true },
	{ { LEGACY_BY_PORT, OURS },	{ 0, 3 }, { 3, 0 }, .tcp = true },
	{ { OURS, LEGACY },		{ 1, 0 }, { 2, 0 }, { READS, LAGS }, true },
	{ { LEGACY, OURS },		{ 0, 1 }, { 0, 2 }, { CONGESTS, READS }, true },
	{ { LEGACY, OURS },		{ 1, 0 }, { 2, 0 }, { READS, CONGESTS }, true },
	{ { OURS, LEGACY },		{ 0, 3 }, { 1, 0 }, { STALLS, READS }, true },
};

static const struct scenario ports[] = {
	/* Refused in flight, in its flow and in sendmsg(), beside another port. */
	{ .sends = { 4 }, .later = { 1 }, .window = 2, .whims = 1,
	  .script = { SCRIPT(FILLS, SOCKET_2, PORT_2, 0, 0) } },
	/* The port fills again with what it has refused. */
	{ .sends = { 3 }, .whims = 1, .script = { SCRIPT(FILLS, FILLS, PORT_2) } },
	{ .sends = { 3 }, .window = 2, .script = { SCRIPT(FILLS | BRIEFLY, 0, 0) } },
	{ .sends = { 0, 3 }, .whims = 1,
	  .script = { NULL, SCRIPT(FILLS, FILLS | PORT_2, SOCKET_2 | PORT_2) } },
	{ .sends = { 2, 2 }, .script = { SCRIPT(FILLS, PORT_2), SCRIPT(FILLS, PORT_2) } },
	{ .sends = { 3 }, .sndbuf = 1, .script = { SCRIPT(FILLS, PORT_2, PORT_2) } },
	{ .sends = { 2 }, .later = { 0, 1 }, .whims = 1, .lacks = SINCE_0_1,
	  .script = { SCRIPT(FILLS, PORT_2) } },
};

/* The first datagram takes lane 0. Once that has settled, each socket has its own. */
static const struct scenario tcp_ports[] = {
	{ .tcp = true, .sends = { 1 }, .later = { 4 }, .burst = true, .whims = 1,
	  .script = { SCRIPT(PORT_2, FILLS, SOCKET_2, PORT_2, SOCKET_2 | PORT_2) } },
	{ .tcp = true, .sends = { 0, 3 }, .later = { 0, 1 }, .window = 2, .whims = 1,
	  .script = { NULL, SCRIPT(FILLS, FILLS, PORT_2, SOCKET_2 | PORT_2) } },
	{ .tcp = true, .sends = { 1 }, .later = { 2 }, .burst = true, .whims = 1,
	  .script = { SCRIPT(0, FILLS, FILLS | SOCKET_2 | PORT_2) } },
	{ .tcp = true, .sends = { 1 }, .later = { 2 }, .burst = true, .lacks = RDS_FEATURE_PORTS,
	  .script = { SCRIPT(0, FILLS, SOCKET_2 | PORT_2) } },
	{ .tcp = true, .sends = { 2 }, .script = { SCRIPT(FILLS, PORT_2) } },
};

static const struct scenario ops[] = {
	{ .sends = { 3 }, .script = { SCRIPT(WRITE, WRITE | SILENT, PORT_2) } },
	{ .sends = { 3 }, .script = { SCRIPT(READ | SILENT | SOCKET_2, READ, READ | FENCE) } },
	{ .sends = { 3 }, .script = { SCRIPT(READ | SILENT, PORT_2, WRITE | ATOMIC) } },
	{ .sends = { 1, 2 }, .script = { SCRIPT(WRITE), SCRIPT(ATOMIC, READ) } },

	/* One is refused, with others ahead of it, behind it and coming the other way. */
	{ .sends = { 4 },
	  .script = { SCRIPT(WRITE, WRITE | BAD_KEY | SOCKET_2, ATOMIC, WRITE | SOCKET_2) } },
	{ .sends = { 2, 1 }, .script = { SCRIPT(WRITE, READ), SCRIPT(ATOMIC | BAD_KEY) } },
	{ .sends = { 3 },
	  .script = { SCRIPT(READ | BAD_KEY | HALFWAY, WRITE | SOCKET_2, WRITE | ATOMIC) } },

	/* Their datagrams are refused. */
	{ .sends = { 3 }, .whims = 1, .script = { SCRIPT(WRITE | FILLS, WRITE | SILENT, 0) } },
	{ .sends = { 3 }, .window = 2, .script = { SCRIPT(FILLS, READ | PORT_2, ATOMIC) } },
	{ .sends = { 4 }, .script = { SCRIPT(FILLS, WRITE | BAD_KEY, WRITE, WRITE | PORT_2) } },

	{ .sends = { 3 }, .lacks = SINCE_0_1,
	  .script = { SCRIPT(WRITE, WRITE | BAD_KEY | SOCKET_2, ATOMIC) } },
	{ { OURS, LEGACY }, { 3 }, .script = { SCRIPT(READ, WRITE | BAD_KEY | SOCKET_2, WRITE) } },
};

/* The first datagram makes the links. Then the plot begins, and with it the search. */
static const struct scenario paths[] = {
	/* The standby comes up, and all goes idle. */
	{ .cables = 2, .sends = { 1 }, .until = 1 },
	/* The home path dies under both ends, which then move at once. */
	{ CABLES(2, CUE(ONSET, A, CUT, 0, 11000), SEND(ONSET, A), SEND(ONSET, B)),
	  .until = 700, .pause = 200 },
	{ CROSSING },
	{ LOST_REPLY },
	{ TWO_MOVES },
	/* It is silent one way and then delivers, and the stream moves back. */
	{ CABLES(2, CUE(ONSET, A, HOLD, 0, 700), SEND(ONSET, B), SEND(1100, B)),
	  .until = 2400, .pause = 200 },
	/* Its link breaks, so that a plain redial races with the move. */
	{ CABLES(2, CUE(ONSET, B, HOLD, 0, 250), SEND(ONSET, A), SEND(ONSET, B),
		 CUE(ONSET, A, BREAK, 0, 0)), .until = 1000, .pause = 400 },
	/* The redial has the time that it needs. */
	{ CABLES(2, CUE(ONSET, A, BREAK, 0, 0), SEND(ONSET, A)), .until = 1000, .pause = 1 },
	/* An operator drains it under operations, and resumes it. */
	{ CABLES(2, CUE(ONSET, B, DRAIN, 0, 0), SEND(ONSET, A), SEND(ONSET, B),
		 CUE(600, B, DRAIN, 0, 0)),
	  .until = ONSET + 1, .pause = 1, .script = { SCRIPT(0, WRITE), SCRIPT(ATOMIC) } },
	/* A write arrives by the old link after the move, while that is slow to close. */
	{ CABLES(2, CUE(ONSET, B, HOLD, 0, 600), SEND(ONSET, A)),
	  .until = 1300, .close_time = 300, .script = { SCRIPT(0, WRITE) } },
	/* The same while the close is put off; and when no write was under way. */
	{ CABLES(2, CUE(ONSET, B, HOLD, 0, 600), SEND(ONSET, A)),
	  .until = 1300, .chore_time = 3000, .pause = 200, .script = { SCRIPT(0, WRITE) } },
	{ CABLES(2, CUE(ONSET, B, HOLD, 0, 600), SEND(ONSET, A), SEND(ONSET + 300, A)),
	  .until = 1300, .chore_time = 3000, .pause = 200, .script = { SCRIPT(0, 0, WRITE) } },
	/* The stream goes on before its old link has closed, and while a port is full. */
	{ CABLES(2, SEND(ONSET, A), SEND(ONSET, A), CUE(ONSET, A, DOUBT, 0, 0)),
	  .until = ONSET + 1, .close_time = 300, .script = { SCRIPT(0, FILLS, 0) } },
	/* The home path is dead when a connection that has been freed is needed again. */
	{ .cables = 2, .sends = { 1 }, .from = 15000, .until = 15500, .pause = 300,
	  .plot = PLOT(CUE(15000, A, CUT, 0, 11000), SEND(15000, B)) },
};

#define S2 SOCKET_2
/* Two datagrams are on their way or waiting as the change begins, and one follows. */
#define AMID_TRAFFIC \
	LANES(1, SEND(ONSET, A), SEND(ONSET, A), LOAD(ONSET, A), SEND(ONSET, A))

/* The second socket changes lane. Half a second later, it is quiet and comes back. */
static const struct scenario lanes[] = {
	/* While the lane opens. */
	{ CABLES(1, LOAD(ONSET, A), LOAD(ONSET, B), SEND(ONSET, A)), .lanes = true,
	  .until = ONSET + 1, .script = { SCRIPT(0, S2) } },
	{ AMID_TRAFFIC, .until = ONSET + 1, .window = 1,
	  .script = { SCRIPT(0, S2, S2 | PORT_2, S2, S2) } },
	{ CANCELLED_AHEAD },
	/* A datagram ahead of the mark is refused. */
	{ AMID_TRAFFIC, .until = ONSET + 1, .window = 1, .whims = 1,
	  .script = { SCRIPT(0, S2 | FILLS, S2 | PORT_2, S2, S2) } },
	/* Operations are ahead of it and behind it. */
	{ AMID_TRAFFIC, .until = ONSET + 1, .window = 1,
	  .script = { SCRIPT(0, S2 | WRITE, S2 | READ, S2 | WRITE, S2) } },
	/* On the way back. */
	{ LANES(1, LOAD(ONSET - 100, A), SEND(ONSET, A), SEND(800, A), SEND(800, A)),
	  .until = 801, .window = 1, .script = { SCRIPT(0, S2, S2, S2, S2) } },
	/* The lane goes to the second cable, and a write sends the socket back. */
	{ .cables = 2, .lanes = true, .sends = { 1 }, .from = 700, .until = 701,
	  .plot = PLOT(LOAD(100, A), LOAD(300, A), SEND(700, A), SEND(700, A)),
	  .script = { SCRIPT(0, S2, S2 | WRITE, S2) } },
};

#define LANDMARK(name) { #name, RDS_STAT_##name }
#define DROP(id) { "a drop for " #id, RDS_STAT_DROPS + RDS_REASON_##id - 1 }

static const struct landmark rdma_landmarks[] = {
	LANDMARK(conn_reaped), LANDMARK(conn_parked), LANDMARK(link_duel_won),
	LANDMARK(link_slow_peer), LANDMARK(peer_restarted), LANDMARK(send_resent),
	LANDMARK(tombstone_created), LANDMARK(recv_drop_old_seq),
	LANDMARK(cong_send_blocked),
	DROP(SHUTDOWN), DROP(REPLACED), DROP(IDLE), DROP(TIMEOUT), DROP(VERSION),
	DROP(REFUSED), DROP(BUSY), DROP(NO_LISTENER), DROP(DEVICE), DROP(IO),
	DROP(RESOURCES), {}
};

static const struct landmark tcp_landmarks[] = {
	LANDMARK(conn_reaped), LANDMARK(link_duel_won), LANDMARK(peer_restarted),
	LANDMARK(send_resent), LANDMARK(recv_drop_old_seq), LANDMARK(recv_limit),
	LANDMARK(recv_skipped), LANDMARK(cong_send_blocked),
	DROP(SHUTDOWN), DROP(RESET), DROP(REPLACED), DROP(IDLE), DROP(TIMEOUT),
	DROP(CLOSED), DROP(BUSY), DROP(NO_LISTENER), DROP(RESOURCES), DROP(RESYNC),
	DROP(RESEND), {}
};

static const struct landmark ports_landmarks[] = {
	LANDMARK(recv_refused), LANDMARK(send_refused), LANDMARK(cong_change_received),
	LANDMARK(cong_send_blocked), LANDMARK(send_queue_full), LANDMARK(recv_limit),
	LANDMARK(recv_drop_old_seq), LANDMARK(tombstone_created), LANDMARK(peer_restarted), {}
};

static const struct landmark tcp_ports_landmarks[] = {
	LANDMARK(recv_refused), LANDMARK(send_refused), LANDMARK(cong_change_received),
	LANDMARK(recv_limit), LANDMARK(recv_drop_old_seq), LANDMARK(tombstone_created),
	LANDMARK(peer_restarted), {}
};

static const struct landmark ops_landmarks[] = {
	LANDMARK(send_rdma_failed), LANDMARK(send_rdma_interrupted), LANDMARK(send_rdma_paused),
	LANDMARK(send_refused), LANDMARK(tombstone_created), LANDMARK(peer_restarted),
	DROP(RESET), {}
};

static const struct landmark paths_landmarks[] = {
	LANDMARK(path_moved), LANDMARK(standby_up), LANDMARK(standby_lost),
	LANDMARK(link_close_deferred), LANDMARK(join_refused),
	LANDMARK(peer_restarted), LANDMARK(recv_drop_old_seq), LANDMARK(send_rdma_interrupted),
	LANDMARK(send_refused), LANDMARK(conn_reaped),
	DROP(SILENT), DROP(CARRIER), DROP(DRAINED), DROP(PREFERRED), DROP(WITHDRAWN), {}
};

static const struct landmark lanes_landmarks[] = {
	LANDMARK(lane_changed), LANDMARK(path_moved), LANDMARK(send_refused),
	LANDMARK(send_rdma_interrupted), LANDMARK(recv_drop_old_seq), LANDMARK(tombstone_created),
	LANDMARK(peer_restarted), LANDMARK(conn_reaped), DROP(IDLE), {}
};

const struct suite suites[NR_SUITES] = {
	{ "rdma", rdma, ARRAY_SIZE(rdma), rdma_landmarks },
	{ "tcp", tcp, ARRAY_SIZE(tcp), tcp_landmarks },
	{ "ports", ports, ARRAY_SIZE(ports), ports_landmarks },
	{ "tcp-ports", tcp_ports, ARRAY_SIZE(tcp_ports), tcp_ports_landmarks },
	{ "ops", ops, ARRAY_SIZE(ops), ops_landmarks },
	{ "paths", paths, ARRAY_SIZE(paths), paths_landmarks },
	{ "lanes", lanes, ARRAY_SIZE(lanes), lanes_landmarks },
};
