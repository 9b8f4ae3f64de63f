// SPDX-License-Identifier: GPL-2.0
/*
 * The events of a socket. Nothing is allocated when one happens: each watched
 * peer has a slot for each kind of news, and reports of datagrams share a pool.
 * An event that finds its like unread is only counted there.
 */

#include <linux/slab.h>

#include "../conn/conn.h"
#include "bind.h"

#define POOL_SIZE	64

/**
 * struct slot - the place of one event
 * @node: on the socket's queue, if @count is not 0
 * @peer: whom it is about
 * @type: RDS_EVENT_*
 * @count: how often it has happened since it was last read
 * @behind: the socket's count of queued datagrams, all of which are read first
 *
 * The receive queue's lock guards all.
 */
struct slot {
	struct list_head node;
	struct rds_endpoint peer;
	u32 type;
	u32 count;
	u32 behind;
};

struct rds_event_pool {
	struct slot no_socket[POOL_SIZE];
	struct slot lost;
};

struct watched_peer {
	struct rds_watch watch;
	struct rb_node node;
	struct slot slots[RDS_NR_NEWS];
};

#define to_watched(rb)	rb_entry(rb, struct watched_peer, node)

static const u32 type_of_news[RDS_NR_NEWS] = {
	[RDS_NEWS_UNREACHABLE]	= RDS_EVENT_UNREACHABLE,
	[RDS_NEWS_REACHABLE]	= RDS_EVENT_REACHABLE,
	[RDS_NEWS_RESTARTED]	= RDS_EVENT_RESTARTED,
};

static void slot_clear(struct slot *slot)
{
	if (slot->count)
		list_del_init(&slot->node);
	slot->count = 0;
}

static void slot_post(struct rds_sock *rs, struct slot *slot)
{
	lockdep_assert_held(&rs->rcv.lock);

	/* The last news of a peer must tell its state. Other events keep their turn. */
	if (slot->count && slot->type & RDS_EVENTS_OF_PEERS)
		list_del(&slot->node);
	if (!slot->count || slot->type & RDS_EVENTS_OF_PEERS) {
		slot->behind = rs->rcv.nr_queued;
		list_add_tail(&slot->node, &rs->events.queue);
	}
	slot->count += slot->count < U32_MAX;
	rds_sk(rs)->sk_data_ready(rds_sk(rs));
}

void rds_events_news(struct rds_watch *watch, enum rds_news news)
{
	struct watched_peer *peer = container_of(watch, struct watched_peer, watch);
	struct rds_sock *rs = rds_rs(watch->sender->sk);

	spin_lock(&rs->rcv.lock);
	if (rs->events.mask & type_of_news[news])
		slot_post(rs, &peer->slots[news]);
	spin_unlock(&rs->rcv.lock);
}

static struct slot *slot_for(struct rds_event_pool *pool, const struct rds_endpoint *dest)
{
	struct slot *slot, *unused = NULL;

	for (slot = pool->no_socket; slot < pool->no_socket + POOL_SIZE; slot++) {
		if (!slot->count)
			unused = slot;
		else if (!memcmp(&slot->peer, dest, sizeof(*dest)))
			return slot;
	}
	if (!unused)
		return &pool->lost;
	unused->type = RDS_EVENT_NO_SOCKET;
	unused->peer = *dest;
	return unused;
}

void rds_events_no_socket(struct rds_sender *sender, const struct rds_conn_key *key,
			  u16 port, bool certain)
{
	struct rds_endpoint dest = rds_endpoint(&key->faddr, key->scope, port);
	struct rds_sock *rs = rds_rs(sender->sk);

	spin_lock(&rs->rcv.lock);
	if (rs->events.mask & RDS_EVENT_NO_SOCKET)
		slot_post(rs, certain ? slot_for(rs->events.pool, &dest) : &rs->events.pool->lost);
	spin_unlock(&rs->rcv.lock);
}

/* Return: true if the oldest event has its turn, and is now in @event. */
bool rds_events_take(struct rds_sock *rs, struct rds_sock_event *event, bool peek)
{
	struct slot *slot;
	bool due;

	spin_lock_bh(&rs->rcv.lock);
	slot = list_first_entry_or_null(&rs->events.queue, struct slot, node);
	due = slot && (s32)(rs->rcv.nr_read - slot->behind) >= 0;
	if (due) {
		memset(event, 0, sizeof(*event));
		event->type = slot->type;
		event->count = slot->count;
		if (slot->type != RDS_EVENT_LOST)
			rds_name_write(rs, &slot->peer, &event->peer);
		if (!peek)
			slot_clear(slot);
	}
	spin_unlock_bh(&rs->rcv.lock);
	return due;
}

static int cmp_key(const void *key, const struct rb_node *node)
{
	return memcmp(key, &to_watched(node)->watch.conn->key, sizeof(struct rds_conn_key));
}

static bool peer_less(struct rb_node *a, const struct rb_node *b)
{
	return cmp_key(&to_watched(a)->watch.conn->key, b) < 0;
}

bool rds_events_watches(struct rds_sock *rs, const struct rds_conn_key *key)
{
	bool found;

	spin_lock_bh(&rs->snd.lock);
	found = rb_find(key, &rs->events.peers, cmp_key);
	spin_unlock_bh(&rs->snd.lock);
	return found;
}

static int peer_add(struct rds_sock *rs, const struct rds_conn_key *key)
{
	struct watched_peer *peer = kzalloc_obj(*peer, GFP_KERNEL_ACCOUNT);
	int news, err;

	if (!peer)
		return -ENOMEM;
	peer->watch.sender = &rs->snd;
	for (news = 0; news < RDS_NR_NEWS; news++) {
		peer->slots[news].type = type_of_news[news];
		peer->slots[news].peer = rds_endpoint(&key->faddr, key->scope, 0);
	}
	err = rds_watch_start(&peer->watch, rs->trans, key);
	if (err) {
		kfree(peer);
		return err;
	}

	spin_lock_bh(&rs->snd.lock);
	rb_add(&peer->node, &rs->events.peers, peer_less);
	spin_unlock_bh(&rs->snd.lock);
	return 0;
}

static void peer_remove(struct rds_sock *rs, struct watched_peer *peer)
{
	int news;

	spin_lock_bh(&rs->snd.lock);
	rb_erase(&peer->node, &rs->events.peers);
	spin_unlock_bh(&rs->snd.lock);

	rds_watch_stop(&peer->watch);
	spin_lock_bh(&rs->rcv.lock);
	for (news = 0; news < RDS_NR_NEWS; news++)
		slot_clear(&peer->slots[news]);
	spin_unlock_bh(&rs->rcv.lock);
	kfree(peer);
}

static void remove_peers(struct rds_sock *rs)
{
	while (!RB_EMPTY_ROOT(&rs->events.peers)) {
		peer_remove(rs, to_watched(rs->events.peers.rb_node));
		cond_resched();
	}
}

/* @rs is about to send to another host. Return: 0, or as rds_conn_get(). */
int rds_events_watch(struct rds_sock *rs, const struct rds_conn_key *key)
{
	int err = 0;

	lock_sock(rds_sk(rs));
	if (rs->events.mask & RDS_EVENTS_OF_PEERS && !rb_find(key, &rs->events.peers, cmp_key))
		err = peer_add(rs, key);
	release_sock(rds_sk(rs));
	return err;
}

void rds_events_unwatch(struct rds_sock *rs, const struct rds_conn_key *key)
{
	struct rb_node *node;

	lock_sock(rds_sk(rs));
	node = rb_find(key, &rs->events.peers, cmp_key);
	if (node)
		peer_remove(rs, to_watched(node));
	release_sock(rds_sk(rs));
}

static void set_mask(struct rds_sock *rs, u32 mask)
{
	struct slot *slot, *next;

	spin_lock_bh(&rs->rcv.lock);
	WRITE_ONCE(rs->events.mask, mask);
	list_for_each_entry_safe(slot, next, &rs->events.queue, node)
		if (!(mask & (slot->type == RDS_EVENT_LOST ? RDS_EVENT_NO_SOCKET : slot->type)))
			slot_clear(slot);
	spin_unlock_bh(&rs->rcv.lock);
	if (!(mask & RDS_EVENTS_OF_PEERS))
		remove_peers(rs);
}

static int pool_create(struct rds_sock *rs)
{
	struct rds_event_pool *pool = kzalloc_obj(*pool, GFP_KERNEL_ACCOUNT);

	if (!pool)
		return -ENOMEM;
	pool->lost.type = RDS_EVENT_LOST;
	rs->events.pool = pool;
	return 0;
}

/* Return: 0, -EINVAL or -ENOMEM. */
int rds_events_select(struct rds_sock *rs, u32 mask)
{
	int err = 0;

	if (mask & ~(RDS_EVENTS_OF_PEERS | RDS_EVENT_NO_SOCKET | RDS_EVENT_LOST))
		return -EINVAL;

	lock_sock(rds_sk(rs));
	if (mask & RDS_EVENT_NO_SOCKET && !rs->events.pool)
		err = pool_create(rs);
	if (!err)
		set_mask(rs, mask);
	release_sock(rds_sk(rs));
	return err;
}

void rds_events_init(struct rds_sock *rs)
{
	INIT_LIST_HEAD(&rs->events.queue);
}

void rds_events_close(struct rds_sock *rs)
{
	set_mask(rs, 0);
	kfree(rs->events.pool);
}
