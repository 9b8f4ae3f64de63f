// SPDX-License-Identifier: GPL-2.0
/*
 * A map is state, not an event: each link opens with one, and a change sends a
 * whole new one. Only the peers that it concerns get that: a congested port is
 * told to whoever sends to it, and to the others if it lasts; a free one to
 * those who were told before.
 *
 * A peer's map outlives its link for as long as the peer may soon be back.
 *
 * No bitmap is kept for our own addresses. Congested sockets are few, so a
 * lane's worker builds the map from their list when it needs one.
 */

#include "cong.h"
#include "conn.h"
#include "payload.h"
#include "rest.h"
#include "sock.h"

/* Congestion that ends by itself rarely lasts as long. */
#define DOUBT_TIME	(2 * HZ)
#define LASTING_TIME	HZ
/* How long poll() repeats the end of congestion to a program that does not act. */
#define SHOW_TIME	HZ
/* How long a peer's map holds without a link. */
#define KEEP_TIME	(10 * HZ)

static u8 *map_byte(struct rds_message *map, u16 port)
{
	return rds_msg_at(map, port / BITS_PER_BYTE);
}

static u64 map_word(struct rds_message *map, u32 offset)
{
	return map ? le64_to_cpup(rds_msg_at(map, offset)) : 0;
}

/* Return: the monitor bits of the ports that are in @map but not in @except. */
static u64 map_fold(struct rds_message *map, struct rds_message *except)
{
	u64 mask = 0;
	u32 at;

	for (at = 0; map && at < RDS_CONG_MAP_LEN; at += sizeof(u64))
		mask |= map_word(map, at) & ~map_word(except, at);
	return mask;
}

static void wake_sock(struct rds_sock *rs, u64 freed)
{
	u64 notified = rs->cong.armed & freed;
	struct sock *sk = rds_sk(rs);

	lockdep_assert_held(&rs->rn->cong_lock);

	if (!notified && !(rs->cong.sleeping & freed))
		return;

	WRITE_ONCE(rs->cong.pending, rs->cong.pending | notified);
	if (notified)
		WRITE_ONCE(rs->cong.shown_at, 0);
	WRITE_ONCE(rs->cong.wakeups, rs->cong.wakeups + 1);
	rs->cong.armed &= ~freed;
	rs->cong.sleeping &= ~freed;
	if (!rs->cong.armed && !rs->cong.sleeping)
		list_del_init(&rs->cong.wait_node);

	sk->sk_state_change(sk);
	if (notified)
		sk_wake_async(sk, SOCK_WAKE_IO, POLL_IN);
}

static void wake_waiters(struct rds_net *rn, u64 freed)
{
	struct rds_sock *rs, *next;

	list_for_each_entry_safe(rs, next, &rn->cong_waiters, cong.wait_node)
		wake_sock(rs, freed);
}

static void add_waiter(struct rds_sock *rs, u16 port, bool block)
{
	lockdep_assert_held(&rs->rn->cong_lock);

	if (block)
		rs->cong.sleeping |= RDS_CONG_MONITOR_MASK(port);
	else
		rs->cong.armed |= RDS_CONG_MONITOR_MASK(port);
	list_move_tail(&rs->cong.wait_node, &rs->rn->cong_waiters);
}

/* These two let another limit pass for congestion. Softirqs are off. */
void rds_cong_wait(struct rds_sock *rs, u16 port, bool block)
{
	spin_lock(&rs->rn->cong_lock);
	add_waiter(rs, port, block);
	spin_unlock(&rs->rn->cong_lock);
}

void rds_cong_wake(struct rds_sock *rs, u64 freed)
{
	spin_lock(&rs->rn->cong_lock);
	wake_sock(rs, freed);
	spin_unlock(&rs->rn->cong_lock);
}

static bool conn_serves(const struct rds_conn *conn, const struct rds_sock *rs)
{
	return ipv6_addr_equal(&conn->key.laddr, &rs->local.addr) &&
	       (!rs->local.scope || rs->local.scope == conn->key.scope);
}

/* Have each open link of @conn send a new map. */
static void tell_peer(struct rds_conn *conn)
{
	struct rds_lane *lane;

	lockdep_assert_held(&conn->rn->cong_lock);

	rds_for_each_lane(lane, conn)
		if (lane->map_version && !atomic_xchg(&lane->map_stale, 1))
			rds_lane_poke(lane);
}

/* A datagram of @lane has reached @rs, which is congested. Context: under RCU. */
void rds_cong_tell_sender(struct rds_sock *rs, struct rds_lane *lane)
{
	/* After a wrong guess, the next datagram or tick does it. */
	if (data_race(lane->map_version >= rs->cong.version) ||
	    atomic_read(&lane->map_stale))
		return;

	spin_lock_bh(&rs->rn->cong_lock);
	tell_peer(lane->conn);
	spin_unlock_bh(&rs->rn->cong_lock);
}

/* Congestion that lasts is worth telling before the peer has run into it. */
static void tell_bystander(struct rds_lane *lane)
{
	struct rds_conn *conn = lane->conn;
	struct rds_sock *rs;

	if (list_empty(&conn->rn->congested))
		return;

	spin_lock(&conn->rn->cong_lock);
	/* Newest first. */
	list_for_each_entry(rs, &conn->rn->congested, cong.node) {
		if (rs->cong.version <= lane->map_version)
			break;
		if (conn_serves(conn, rs) && jiffies - rs->cong.since >= LASTING_TIME) {
			tell_peer(conn);
			break;
		}
	}
	spin_unlock(&conn->rn->cong_lock);
}

static void tell_freed(struct rds_sock *rs)
{
	struct rds_conn *conn;

	list_for_each_entry(conn, &rs->rn->cong_told, told_node)
		if (conn->told_version >= rs->cong.version && conn_serves(conn, rs))
			tell_peer(conn);
}

/* @rs has refused a datagram of @lane, which waits for rds_cong_wake_lanes(). */
void rds_cong_stall_lane(struct rds_sock *rs, struct rds_lane *lane)
{
	lockdep_assert_held(&rs->rcv_lock);

	spin_lock(&rs->rn->cong_lock);
	WRITE_ONCE(lane->stalled_by, rs->id);
	list_move_tail(&lane->stall_node, &rs->rn->stalled);
	spin_unlock(&rs->rn->cong_lock);
}

/* Let the lanes that @rs has stalled try again. */
void rds_cong_wake_lanes(struct rds_sock *rs)
{
	struct rds_lane *lane, *next;

	spin_lock(&rs->rn->cong_lock);
	list_for_each_entry_safe(lane, next, &rs->rn->stalled, stall_node) {
		if (lane->stalled_by != rs->id)
			continue;
		WRITE_ONCE(lane->stalled_by, 0);
		list_del_init(&lane->stall_node);
		rds_lane_poke(lane);
	}
	spin_unlock(&rs->rn->cong_lock);
}

/* The lane is dead. */
void rds_cong_forget_lane(struct rds_lane *lane)
{
	struct rds_net *rn = lane->conn->rn;

	spin_lock_bh(&rn->cong_lock);
	list_del_init(&lane->stall_node);
	list_del_init(&lane->conn->told_node);
	spin_unlock_bh(&rn->cong_lock);
}

/* Mark a socket's port, or clear it and tell whoever knew. */
void rds_cong_set(struct rds_sock *rs, bool congested)
{
	struct rds_net *rn = rs->rn;

	lockdep_assert_held(&rs->rcv_lock);

	spin_lock(&rn->cong_lock);
	WRITE_ONCE(rs->cong.congested, congested);
	rn->cong_version++;
	if (congested) {
		rs->cong.version = rn->cong_version;
		rs->cong.since = jiffies;
		list_add(&rs->cong.node, &rn->congested);
	} else {
		list_del(&rs->cong.node);
		wake_waiters(rn, RDS_CONG_MONITOR_MASK(rs->local.port));
		tell_freed(rs);
	}
	spin_unlock(&rn->cong_lock);
}

/* The caller is in an RCU read section. */
bool rds_cong_local_congested(struct rds_net *rn, const struct rds_endpoint *ep)
{
	struct rds_sock *rs = rds_bind_lookup(rn, ep);

	return rs && READ_ONCE(rs->cong.congested);
}

/**
 * rds_cong_prepare_map() - make the present map the link's next frame
 * @lane: a lane with a link
 *
 * It replaces a map that is still waiting. All lanes of a connection send
 * theirs, so the newest arrives if any link lasts. A version number, which
 * takes the place of the sequence number, lets a new peer tell which that is.
 *
 * Context: the lane's worker.
 * Return: false if memory ran short.
 */
bool rds_cong_prepare_map(struct rds_lane *lane)
{
	struct rds_message *map = rds_msg_zeroed(RDS_CONG_MAP_LEN);
	struct rds_conn *conn = lane->conn;
	struct rds_net *rn = conn->rn;
	struct rds_sock *rs;

	if (IS_ERR(map))
		return false;

	/* A change that we miss takes cong_lock after us, and marks it anew. */
	spin_lock_bh(&conn->lock);
	spin_lock(&rn->cong_lock);
	atomic_set(&lane->map_stale, 0);
	map->tx.seq = rn->cong_version;
	lane->map_version = rn->cong_version;
	conn->told_version = rn->cong_version;
	list_del_init(&conn->told_node);
	list_for_each_entry(rs, &rn->congested, cong.node) {
		if (!conn_serves(conn, rs))
			continue;
		*map_byte(map, rs->local.port) |= BIT(rs->local.port % BITS_PER_BYTE);
		list_move(&conn->told_node, &rn->cong_told);
	}
	spin_unlock(&rn->cong_lock);
	swap(lane->link->map, map);
	spin_unlock_bh(&conn->lock);

	rds_msg_put(map);
	rds_stat_inc(rn, cong_update_queued);
	return true;
}

static void replace_peer_map(struct rds_conn *conn, struct rds_message *map)
{
	u64 freed = map_fold(conn->peer_map, map);

	lockdep_assert_held(&conn->lock);

	rds_msg_put(conn->peer_map);
	conn->peer_map = map;
	if (freed) {
		spin_lock(&conn->rn->cong_lock);
		wake_waiters(conn->rn, freed);
		spin_unlock(&conn->rn->cong_lock);
	}
}

/*
 * A legacy peer sends each map on any one lane, with no version, so the last to
 * arrive may not be the newest. Nothing would ever lift what that one imposes,
 * and only a new link makes the peer send another. So when congestion lasts,
 * give it one, on an idle lane if there is any.
 */
static void check_doubt(struct rds_lane *lane)
{
	struct rds_conn *conn = lane->conn;
	struct rds_lane *other;

	lockdep_assert_held(&conn->lock);

	if (!conn->peer_map || !conn->peer_map_doubted ||
	    time_before(jiffies, conn->peer_map_at + DOUBT_TIME))
		return;

	conn->peer_map_doubted = false;
	conn->peer_map_asked = true;
	rds_for_each_lane(other, conn)
		if (other->link && other->link->settled && rds_lane_is_empty(other))
			lane = other;
	rds_rest_lane(lane, RDS_REASON_RESYNC);
}

/* At each tick of an open link, with the connection locked. */
void rds_cong_tick(struct rds_lane *lane)
{
	check_doubt(lane);
	tell_bystander(lane);
}

/* Does either end hold the other's senders back? Only a link could end that. */
bool rds_cong_in_force(const struct rds_conn *conn)
{
	lockdep_assert_held(&conn->lock);

	return conn->peer_map || !list_empty(&conn->told_node);
}

/* Has no newer map come on another lane? */
static bool is_news(const struct rds_link *link, u64 version)
{
	struct rds_conn *conn = link->lane->conn;

	if (link->peer_incarnation != conn->peer_incarnation)
		return false;
	if (!link->peer_incarnation) {
		conn->peer_map_doubted = conn->width > 1 && !conn->peer_map_asked;
		conn->peer_map_asked = false;
		conn->peer_map_at = jiffies;
		return true;
	}
	if (version < conn->peer_map_version)
		return false;
	conn->peer_map_version = version;
	return true;
}

/* Takes over the reference on @map. */
void rds_cong_receive_map(struct rds_link *link, struct rds_message *map,
			  u64 version)
{
	struct rds_conn *conn = link->lane->conn;

	if (map->len != RDS_CONG_MAP_LEN) {
		rds_msg_put(map);
		return;
	}
	if (!map_fold(map, NULL)) {
		rds_msg_put(map);
		map = NULL;
	}

	spin_lock_bh(&conn->lock);
	if (is_news(link, version))
		replace_peer_map(conn, map);
	else
		rds_msg_put(map);
	spin_unlock_bh(&conn->lock);
	rds_stat_inc(conn->rn, cong_update_received);
}

/**
 * rds_cong_link_lost() - review both maps after a link or an attempt has ended
 * @lane: its lane
 * @was_open: it had carried frames
 *
 * While the peer's map is kept, it is a reason to dial. To forget it at once
 * would let every sender add a bufferful at each break.
 */
void rds_cong_link_lost(struct rds_lane *lane, bool was_open)
{
	struct rds_conn *conn = lane->conn;
	struct rds_lane *other;
	bool linked = false;

	spin_lock_bh(&conn->lock);
	if (lane->map_version) {
		spin_lock(&conn->rn->cong_lock);
		lane->map_version = 0;
		spin_unlock(&conn->rn->cong_lock);
	}

	if (was_open)
		conn->peer_map_until = jiffies + KEEP_TIME;
	rds_for_each_lane(other, conn)
		linked |= other->state == RDS_UP;
	if (!linked && (conn->key.twin || lane->redial.incompatible ||
			lane->redial.reason == RDS_REASON_NO_LISTENER ||
			time_after(jiffies, conn->peer_map_until)))
		replace_peer_map(conn, NULL);
	spin_unlock_bh(&conn->lock);
}

bool rds_cong_peer_congested(struct rds_conn *conn, u16 port)
{
	lockdep_assert_held(&conn->lock);

	return conn->peer_map &&
	       *map_byte(conn->peer_map, port) & BIT(port % BITS_PER_BYTE);
}

/* Return: the lowest congested port that is at least @from, or -1. */
int rds_cong_next_peer_port(struct rds_conn *conn, u32 from)
{
	u64 word;

	lockdep_assert_held(&conn->lock);

	for (; conn->peer_map && from <= U16_MAX; from = (from | 63) + 1) {
		word = map_word(conn->peer_map, from / 64 * sizeof(word));
		word >>= from % 64;
		if (word)
			return from + __ffs64(word);
	}
	return -1;
}

static bool port_congested(struct rds_conn *conn, u16 port)
{
	struct rds_endpoint to;

	if (!conn->trans->deliver)
		return rds_cong_peer_congested(conn, port);

	/* Without a link there is no map: look at the socket itself. */
	to = rds_endpoint(&conn->key.faddr, conn->key.scope, port);
	return rds_cong_local_congested(conn->rn, &to);
}

/**
 * rds_cong_blocks() - test a destination, and wait for it if it is congested
 * @conn: the connection, locked
 * @port: the destination port
 * @rs: the sender
 * @block: it will sleep until its count of wake-ups changes; otherwise it
 *	returns to the user, who is notified
 *
 * Context: under RCU.
 * Return: true if the port is congested.
 */
bool rds_cong_blocks(struct rds_conn *conn, u16 port, struct rds_sock *rs,
		     bool block)
{
	struct rds_net *rn = conn->rn;
	bool congested;

	if (conn->trans->deliver) {
		struct rds_endpoint to = rds_endpoint(&conn->key.faddr,
						      conn->key.scope, port);

		rds_inbox_expect(rn, &to);
	}
	if (likely(!port_congested(conn, port)))
		return false;

	/* A local port comes free under this lock alone, so look again. */
	spin_lock(&rn->cong_lock);
	congested = port_congested(conn, port);
	if (congested)
		add_waiter(rs, port, block);
	spin_unlock(&rn->cong_lock);
	return congested;
}

/* Return: the monitor bits that have come free since the last call. */
u64 rds_cong_take_pending(struct rds_sock *rs)
{
	u64 pending;

	spin_lock_bh(&rs->rn->cong_lock);
	pending = rs->cong.pending;
	WRITE_ONCE(rs->cong.pending, 0);
	spin_unlock_bh(&rs->rn->cong_lock);
	return pending;
}

/* This thread gets -ENOBUFS, and had seen so many wake-ups before it tried. */
void rds_cong_refuse(struct rds_sock *rs, unsigned int wakeups)
{
	/* Without memory it is still told, unless another thread acts first. */
	if (!READ_ONCE(rs->cong.monitor))
		xa_store(&rs->cong.refused, current->pid,
			 xa_mk_value(wakeups & INT_MAX), GFP_KERNEL | __GFP_NOWARN);
}

/* Return: false once the program has had its time. */
static bool show_pending(struct rds_sock *rs)
{
	bool show;

	spin_lock_bh(&rs->rn->cong_lock);
	if (!rs->cong.shown_at)
		WRITE_ONCE(rs->cong.shown_at, jiffies ?: 1);
	else if (jiffies - rs->cong.shown_at > SHOW_TIME)
		WRITE_ONCE(rs->cong.pending, 0);
	show = rs->cong.pending;
	spin_unlock_bh(&rs->rn->cong_lock);
	return show;
}

/**
 * rds_cong_poll() - tell of the end of congestion, if there is no monitor
 * @rs: the socket
 *
 * Anyone is told until the program acts on it. Each thread that was refused is
 * told at least once, however quick the others were.
 *
 * Return: the events.
 */
__poll_t rds_cong_poll(struct rds_sock *rs)
{
	bool freed;
	void *entry;

	if (READ_ONCE(rs->cong.monitor))
		return 0;

	freed = READ_ONCE(rs->cong.pending) && show_pending(rs);
	entry = xa_load(&rs->cong.refused, current->pid);
	if (entry && xa_to_value(entry) != (READ_ONCE(rs->cong.wakeups) & INT_MAX)) {
		xa_erase(&rs->cong.refused, current->pid);
		freed = true;
	}
	return freed ? EPOLLIN | EPOLLRDNORM | EPOLLWRBAND : 0;
}

/**
 * rds_cong_seen() - take back what poll() says of the end of congestion
 * @rs: a socket with pending bits
 * @retried: monitor bit of the port that it sends to; 0 if it receives
 *
 * A send answers for its own port, and a receive for all that poll() has shown.
 */
void rds_cong_seen(struct rds_sock *rs, u64 retried)
{
	u64 left;

	/* After a wrong guess, the next call or SHOW_TIME ends the report. */
	if (READ_ONCE(rs->cong.monitor) ||
	    !(retried ? READ_ONCE(rs->cong.pending) & retried :
			READ_ONCE(rs->cong.shown_at)))
		return;

	spin_lock_bh(&rs->rn->cong_lock);
	left = !retried && rs->cong.shown_at ? 0 : rs->cong.pending & ~retried;
	WRITE_ONCE(rs->cong.pending, left);
	spin_unlock_bh(&rs->rn->cong_lock);
	if (retried && !left)
		xa_erase(&rs->cong.refused, current->pid);
}

void rds_cong_set_monitor(struct rds_sock *rs, bool on)
{
	spin_lock_bh(&rs->rn->cong_lock);
	if (rs->cong.monitor && !on) {
		rs->cong.armed = 0;
		WRITE_ONCE(rs->cong.pending, 0);
	}
	WRITE_ONCE(rs->cong.monitor, on);
	spin_unlock_bh(&rs->rn->cong_lock);
}

void rds_cong_stop_waiting(struct rds_sock *rs)
{
	spin_lock_bh(&rs->rn->cong_lock);
	list_del_init(&rs->cong.wait_node);
	spin_unlock_bh(&rs->rn->cong_lock);
	xa_destroy(&rs->cong.refused);
}
