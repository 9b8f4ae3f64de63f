// SPDX-License-Identifier: GPL-2.0
/*
 * A node's application, and what stands in for the socket layer above the code
 * under test. There is one socket, datagrams are empty, and nothing congests.
 */

#include "cong.h"
#include "send.h"
#include "sock.h"
#include "tombstone.h"
#include "world.h"

#define DATA_PORT	4000

/* Totals of a whole search, and no part of a state. */
struct rds_stats counters;

static struct rds_sock the_socket;

static const struct rds_sysctls settings = {
	.reconnect_min_delay_ms	= 4,
	.reconnect_max_delay_ms	= 1000,
	.max_unacked_packets	= 8,
	.max_unacked_bytes	= INT_MAX,
	.ping_enable		= 1,
	.heartbeat_timeout_ms	= 10000,
	.idle_timeout_ms	= 2000,
	.park_after_ms		= PARK_AFTER,
	.max_connections	= 2,
	.max_tombstones		= 1,
	.max_pongs		= 2,
};

static struct rds_conn_key key_of(unsigned int node)
{
	return (struct rds_conn_key){
		.laddr = address_of(node),
		.faddr = address_of(!node),
		.transport = RDS_TRANS_IB,
	};
}

struct rds_conn *node_conn(unsigned int node)
{
	struct rds_conn_key key = key_of(node);

	return rds_conn_find(&world.nodes[node].rn, &key);
}

/* Start afresh, whatever was there. */
void node_boot(enum kind kind)
{
	struct node *node = this_node();

	fabric_cut_off(true);
	kernel_boot();
	node->kind = kind;
	node->boots++;
	node->unloading = false;
	memset(node->outbox, 0, sizeof(node->outbox));
	memset(&node->legacy, 0, sizeof(node->legacy));
	node->legacy.timer = NEVER;

	/* Its queue is gone, and so is its memory of what it has delivered. */
	node->ledger.excused = BIT(node->ledger.nr_sent) - 1;
	world.nodes[!self].ledger.next = 0;

	memset(&node->rn, 0, sizeof(node->rn));
	node->net.rds = &node->rn;
	node->rn.net = &node->net;
	node->rn.incarnation = node->boots * NR_NODES + self;
	node->rn.stats = &counters;
	node->rn.sysctl = settings;
	rds_conn_net_init(&node->rn);
	rds_tomb_net_init(&node->rn);
}

/* Return: false if sendmsg() would have failed or waited. */
static bool commit(u16 sport)
{
	struct rds_conn_key key = key_of(self);
	struct rds_message *msg;
	struct rds_conn *conn;
	int err;

	conn = rds_conn_get(&this_node()->rn, &rds_rdma_transport, &key);
	if (IS_ERR(conn))
		return false;
	msg = rds_msg_alloc(0, 0);
	msg->tx.sport = sport;
	msg->tx.dport = DATA_PORT;
	err = rds_send_commit(conn, &the_socket, msg, false, NULL);
	if (err)
		rds_msg_put(msg);
	rds_conn_put(conn);
	return !err;
}

void node_send(void)
{
	struct ledger *ledger = &this_node()->ledger;
	u16 sport = FIRST_PORT + ledger->nr_sent;

	assert(ledger->nr_sent < MAX_DATAGRAMS);
	note("application sends datagram %u", ledger->nr_sent);
	if (this_node()->kind != OURS) {
		legacy_send(sport, DATA_PORT);
	} else if (!commit(sport)) {
		note("the send fails");
		return;
	}
	ledger->nr_sent++;
}

void node_cancel(void)
{
	struct node *node = this_node();

	for (unsigned int i = 0; i < MAX_DATAGRAMS; i++) {
		struct rds_message *msg = node->outbox[i];
		struct rds_conn *conn;

		if (!msg)
			continue;
		node->ledger.excused |= BIT(i);
		conn = msg->tx.lane->conn;
		spin_lock_bh(&conn->lock);
		rds_send_cancel(msg->tx.lane, msg);
		spin_unlock_bh(&conn->lock);
	}
}

void node_unload(void)
{
	node_cancel();
	this_node()->unloading = true;
	rds_conn_net_close(&this_node()->rn);
}

/* Once the last connection has gone, load the module again. */
void node_finish_unload(void)
{
	struct node *node = this_node();

	if (!node->unloading || atomic_read(&node->rn.nr_conns))
		return;

	mutex_lock(&node->rn.conn_lock);
	rds_tomb_net_exit(&node->rn);
	mutex_unlock(&node->rn.conn_lock);
	rds_conn_net_exit(&node->rn);
	kernel_leave();
	if (kernel_nr_blocks(self))
		violation("unloading leaks memory");
	note("has unloaded, and loads again");
	node_boot(OURS);
	/* No two loads see the same time of day. */
	node->away_until = max(node->away_until, world.now + 1);
}

struct rds_net *rds_pernet(const struct net *net)
{
	return net->rds;
}

bool rds_extensions_enabled(void)
{
	return true;
}

struct rds_message *rds_msg_alloc(u32 len, gfp_t gfp)
{
	struct rds_message *msg = kzalloc(sizeof(*msg), gfp);

	if (msg)
		refcount_set(&msg->ref, 1);
	return msg;
}

void rds_msg_put(struct rds_message *msg)
{
	if (msg && refcount_dec_and_test(&msg->ref))
		kfree(msg);
}

int rds_outbox_add(struct rds_sock *rs, struct rds_lane *lane,
		   struct rds_message *msg, bool block)
{
	msg->tx.rs = rs;
	msg->tx.lane = lane;
	this_node()->outbox[msg->tx.sport - FIRST_PORT] = msg;
	return 0;
}

void rds_outbox_remove(struct rds_sock *rs, struct rds_message *msg)
{
	this_node()->outbox[msg->tx.sport - FIRST_PORT] = NULL;
	check_acknowledged(msg->tx.sport);
}

struct rds_sock *rds_bind_lookup(struct rds_net *rn, const struct rds_endpoint *ep)
{
	return &the_socket;
}

bool rds_inbox_admits(struct rds_sock *rs, const struct rds_message *msg,
		      struct rds_lane *lane)
{
	return true;
}

int rds_inbox_add(struct rds_sock *rs, struct rds_message *msg)
{
	check_delivery(msg->rx.from.port);
	rds_msg_put(msg);
	return 0;
}

bool rds_cong_prepare_map(struct rds_lane *lane)
{
	struct rds_message *map = rds_msg_alloc(0, GFP_KERNEL);

	if (!map)
		return false;
	atomic_set(&lane->map_stale, 0);
	swap(lane->link->map, map);
	rds_msg_put(map);
	return true;
}

void rds_cong_receive_map(struct rds_link *link, struct rds_message *map, u64 version)
{
	rds_msg_put(map);
}
