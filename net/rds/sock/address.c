// SPDX-License-Identifier: GPL-2.0
/*
 * Addresses that come to this host, and leave it, as a cluster's service
 * addresses do.
 *
 * A link must not outlive either of its addresses: a queue pair would go on
 * delivering to the old host. And a service can bind only once its address has
 * come, when peers may be there already with all that they have queued. So
 * until the first bind, datagrams for a new address stall their streams.
 */

#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "../conn/conn.h"
#include "bind.h"

/* How long datagrams wait for an address's first socket. */
#define BIND_TIME	(30 * HZ)
/*
 * How long links outlive their address. RoCE removes its GID in a work item,
 * and a disconnect before that breaks Soft-RoCE's management queue pair.
 */
#define LEAVE_TIME	(HZ / 2)

/**
 * struct move - an address that has just come, or gone
 * @node: on its namespace's list
 * @local: the address, with port 0
 * @given_up: its interface works on, so it has gone by choice; cleared once that is acted on
 * @until: when datagrams stop waiting for it, or its links end; in jiffies
 */
struct move {
	struct list_head node;
	struct rds_endpoint local;
	bool given_up;
	unsigned long until;
};

static bool has_address(const struct rds_endpoint *ep, const struct in6_addr *addr,
			u32 scope)
{
	return ipv6_addr_equal(&ep->addr, addr) && (!ep->scope || ep->scope == scope);
}

static struct move *arrival_find(struct rds_net *rn,
				 const struct in6_addr *addr, u32 scope)
{
	struct move *arrival;

	lockdep_assert_held(&rn->cong_lock);

	list_for_each_entry(arrival, &rn->arrivals, node)
		if (has_address(&arrival->local, addr, scope))
			return arrival;
	return NULL;
}

/**
 * rds_address_holds() - should a datagram wait for a socket to be bound?
 * @stream: the stream that delivers it
 *
 * Context: the RCU read section in which no socket was found.
 * Return: true if so; the stream is stalled until the wait is over.
 */
bool rds_address_holds(struct rds_stream *stream)
{
	const struct rds_conn_key *key = &stream->conn->key;
	struct rds_net *rn = stream->conn->rn;
	struct move *arrival;

	if (likely(list_empty(&rn->arrivals)))
		return false;

	spin_lock_bh(&rn->cong_lock);
	arrival = arrival_find(rn, &key->laddr, key->scope);
	if (arrival)
		rds_cong_stall(stream, arrival);
	spin_unlock_bh(&rn->cong_lock);
	return arrival;
}

/* The wait for a first socket at @local is over. */
void rds_address_bound(struct rds_net *rn, const struct rds_endpoint *local)
{
	struct move *arrival;

	if (likely(list_empty(&rn->arrivals)))
		return;

	spin_lock_bh(&rn->cong_lock);
	arrival = arrival_find(rn, &local->addr, local->scope);
	if (arrival && time_after(arrival->until, jiffies)) {
		arrival->until = jiffies;
		mod_delayed_work(rds_workqueue, &rn->address_work, 0);
	}
	spin_unlock_bh(&rn->cong_lock);
}

static void arrival_begin(struct rds_net *rn, const struct rds_endpoint *local)
{
	struct move *arrival;

	spin_lock_bh(&rn->cong_lock);
	arrival = arrival_find(rn, &local->addr, local->scope);
	if (!arrival) {
		arrival = kmalloc_obj(*arrival, GFP_ATOMIC);
		if (arrival)
			list_add_tail(&arrival->node, &rn->arrivals);
	}
	if (arrival) {
		arrival->local = *local;
		arrival->until = jiffies + BIND_TIME;
	}
	spin_unlock_bh(&rn->cong_lock);

	atomic_set(&rn->arrival_unchecked, 1);
	mod_delayed_work(rds_workqueue, &rn->address_work, 0);
}

static void conn_start_over(struct rds_conn *conn)
{
	struct rds_path *path;

	spin_lock_bh(&conn->lock);
	rds_for_each_path(path, conn) {
		if (path->incoming)
			rds_link_drop(path->incoming, RDS_REASON_ADDRESS);
		if (path->link)
			rds_link_drop(path->link, RDS_REASON_ADDRESS);
		/* The incompatible peer was another host. */
		else if (path->state == RDS_PARKED)
			rds_path_demand(path);
	}
	spin_unlock_bh(&conn->lock);
}

/* The links that lead to @ep; and those that start from it, if it has @gone. */
static void drop_links(struct rds_net *rn, const struct rds_endpoint *ep, bool gone)
{
	struct rds_conn *conn;

	rcu_read_lock();
	list_for_each_entry_rcu(conn, &rn->conns, list)
		if (has_address(ep, &conn->key.faddr, conn->key.scope) ||
		    (gone && has_address(ep, &conn->key.laddr, conn->key.scope)))
			conn_start_over(conn);
	rcu_read_unlock();
}

static void address_left(struct rds_net *rn, const struct rds_endpoint *local)
{
	/* The address may be back, or on another interface too. */
	if (rds_addr_is_local(rn->net, local))
		return;
	drop_links(rn, local, true);
	rds_address_bound(rn, local);
}

static void departure_begin(struct rds_net *rn, const struct rds_endpoint *local, bool given_up)
{
	struct move *departure = kmalloc_obj(*departure, GFP_ATOMIC);

	if (!departure) {
		address_left(rn, local);
		return;
	}

	departure->local = *local;
	departure->given_up = given_up;
	departure->until = jiffies + LEAVE_TIME;
	spin_lock_bh(&rn->cong_lock);
	list_add_tail(&departure->node, &rn->departures);
	spin_unlock_bh(&rn->cong_lock);
	mod_delayed_work(rds_workqueue, &rn->address_work, 0);
}

static void check_sockets(struct rds_net *rn)
{
	struct rds_sock *rs;

	mutex_lock(&rn->sock_lock);
	list_for_each_entry(rs, &rn->socks, list) {
		if (rds_sock_is_bound(rs))
			rds_address_bound(rn, &rs->local);
		cond_resched();
	}
	mutex_unlock(&rn->sock_lock);
}

/* This and end_departures() return how soon to be called again. */
static unsigned long end_arrivals(struct rds_net *rn)
{
	unsigned long now, delay = ULONG_MAX;
	struct move *arrival, *next;

	if (atomic_xchg(&rn->arrival_unchecked, 0))
		check_sockets(rn);

	/* A receiver that has just missed the socket must still find the arrival. */
	now = jiffies;
	synchronize_rcu();

	spin_lock_bh(&rn->cong_lock);
	list_for_each_entry_safe(arrival, next, &rn->arrivals, node) {
		if (time_before(arrival->until, now)) {
			rds_cong_unstall(rn, arrival);
			list_del(&arrival->node);
			kfree(arrival);
		} else {
			delay = min(delay, arrival->until + 1 - now);
		}
	}
	spin_unlock_bh(&rn->cong_lock);
	return delay;
}

static bool take_given_up(struct rds_net *rn, struct in6_addr *addr)
{
	struct move *departure;
	bool found = false;

	spin_lock_bh(&rn->cong_lock);
	list_for_each_entry(departure, &rn->departures, node) {
		*addr = departure->local.addr;
		swap(found, departure->given_up);
		if (found)
			break;
	}
	spin_unlock_bh(&rn->cong_lock);
	return found;
}

static unsigned long end_departures(struct rds_net *rn)
{
	unsigned long now = jiffies, delay = ULONG_MAX;
	struct move *departure, *next;
	LIST_HEAD(due);

	spin_lock_bh(&rn->cong_lock);
	list_for_each_entry_safe(departure, next, &rn->departures, node) {
		if (time_after(departure->until, now)) {
			delay = departure->until - now;
			break;
		}
		list_move_tail(&departure->node, &due);
	}
	spin_unlock_bh(&rn->cong_lock);

	list_for_each_entry_safe(departure, next, &due, node) {
		address_left(rn, &departure->local);
		kfree(departure);
		cond_resched();
	}
	return delay;
}

static void address_work(struct work_struct *work)
{
	struct rds_net *rn = container_of(to_delayed_work(work), struct rds_net, address_work);
	struct in6_addr addr;
	unsigned long delay;

	/* At once, or peers would move to endpoints. A host that has lost an adapter goes on. */
	while (take_given_up(rn, &addr))
		rds_tickets_void(rn, &addr);

	delay = end_arrivals(rn);
	delay = min(delay, end_departures(rn));
	/* Does nothing if there was an event meanwhile. */
	if (delay != ULONG_MAX)
		queue_delayed_work(rds_workqueue, &rn->address_work, delay);
}

/* For IPv6 this can run in softirq. */
static int address_event(const struct net_device *dev, const struct in6_addr *addr,
			 unsigned long event)
{
	struct rds_endpoint ep = rds_endpoint(addr, dev->ifindex, 0);
	struct rds_net *rn = rds_pernet(dev_net(dev));

	if (event == NETDEV_UP) {
		arrival_begin(rn, &ep);
		drop_links(rn, &ep, false);
	} else if (event == NETDEV_DOWN) {
		departure_begin(rn, &ep, netif_running(dev));
	}
	return NOTIFY_DONE;
}

static int inet_event(struct notifier_block *nb, unsigned long event, void *ptr)
{
	const struct in_ifaddr *ifa = ptr;
	struct in6_addr addr;

	ipv6_addr_set_v4mapped(ifa->ifa_local, &addr);
	return address_event(ifa->ifa_dev->dev, &addr, event);
}

static int inet6_event(struct notifier_block *nb, unsigned long event, void *ptr)
{
	const struct inet6_ifaddr *ifa = ptr;

	return address_event(ifa->idev->dev, &ifa->addr, event);
}

static struct notifier_block inet_notifier = {
	.notifier_call	= inet_event,
	.priority	= -1,	/* after the FIB, which rds_addr_is_local() asks */
};

static struct notifier_block inet6_notifier = {
	.notifier_call	= inet6_event,
};

void rds_address_net_init(struct rds_net *rn)
{
	INIT_DELAYED_WORK(&rn->address_work, address_work);
	INIT_LIST_HEAD(&rn->arrivals);
	INIT_LIST_HEAD(&rn->departures);
}

void rds_address_net_exit(struct rds_net *rn)
{
	struct move *move, *next;

	cancel_delayed_work_sync(&rn->address_work);
	list_splice(&rn->departures, &rn->arrivals);
	list_for_each_entry_safe(move, next, &rn->arrivals, node)
		kfree(move);
}

void rds_address_watch(void)
{
	register_inetaddr_notifier(&inet_notifier);
	register_inet6addr_notifier(&inet6_notifier);
}

void rds_address_unwatch(void)
{
	unregister_inet6addr_notifier(&inet6_notifier);
	unregister_inetaddr_notifier(&inet_notifier);
}
