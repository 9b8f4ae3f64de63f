// SPDX-License-Identifier: GPL-2.0
/*
 * Addresses that come to this host, and leave it, as a cluster's service
 * addresses do.
 *
 * A link must not outlive either of its addresses: a queue pair would go on
 * delivering to the old host. And a service can bind only once its address has
 * come, when peers may be there already with all that they have queued. So
 * until the first bind, datagrams for a new address stall their lanes.
 */

#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/netns/generic.h>
#include <net/route.h>

#include "conn.h"
#include "move.h"
#include "sock.h"

/* How long datagrams wait for an address's first socket. */
#define BIND_TIME	(30 * HZ)
/*
 * How long links outlive their address. RoCE removes its GID in a work item,
 * and a disconnect before that breaks Soft-RoCE's management queue pair.
 */
#define LEAVE_TIME	(HZ / 2)
/* In &rds_lane.stalled_by; no socket has this id. */
#define FIRST_SOCKET	U64_MAX

/**
 * struct move - an address that has just come, or gone
 * @node: on its namespace's list
 * @local: the address, with port 0
 * @until: when datagrams stop waiting for it, or its links end; in jiffies
 */
struct move {
	struct list_head node;
	struct rds_endpoint local;
	unsigned long until;
};

/**
 * struct moves - those of one namespace
 * @rn: the namespace; its cong_lock guards both lists
 * @work: ends them
 * @arrivals: the addresses that have come
 * @departures: those that have gone, oldest first
 * @unchecked: an arrival may have sockets from an earlier stay
 */
struct moves {
	struct rds_net *rn;
	struct delayed_work work;
	struct list_head arrivals;
	struct list_head departures;
	atomic_t unchecked;
};

static unsigned int moves_id __read_mostly;

static bool is_local_v6(struct net *net, const struct rds_endpoint *ep)
{
	struct net_device *dev = NULL;
	bool local = false;

	rcu_read_lock();
	if (ep->scope)
		dev = dev_get_by_index_rcu(net, ep->scope);
	if (dev || !ep->scope)
		local = ipv6_chk_addr(net, &ep->addr, dev, 0);
	rcu_read_unlock();
	return local;
}

/**
 * rds_addr_is_local() - does a namespace have an address?
 * @net: the namespace
 * @ep: the address; its port is ignored
 *
 * Context: any.
 * Return: true if it does.
 */
bool rds_addr_is_local(struct net *net, const struct rds_endpoint *ep)
{
	if (rds_addr_is_v4(&ep->addr))
		return inet_addr_type(net, ep->addr.s6_addr32[3]) == RTN_LOCAL;
	return IS_ENABLED(CONFIG_IPV6) && is_local_v6(net, ep);
}
EXPORT_SYMBOL_GPL(rds_addr_is_local);

static bool has_address(const struct rds_endpoint *ep, const struct in6_addr *addr,
			u32 scope)
{
	return ipv6_addr_equal(&ep->addr, addr) && (!ep->scope || ep->scope == scope);
}

static struct move *arrival_find(struct moves *moves,
				 const struct in6_addr *addr, u32 scope)
{
	struct move *arrival;

	lockdep_assert_held(&moves->rn->cong_lock);

	list_for_each_entry(arrival, &moves->arrivals, node)
		if (has_address(&arrival->local, addr, scope))
			return arrival;
	return NULL;
}

static bool lane_must_wait(struct moves *moves, const struct rds_lane *lane)
{
	return arrival_find(moves, &lane->conn->key.laddr, lane->conn->key.scope);
}

/**
 * rds_move_holds() - should a datagram wait for a socket to be bound?
 * @lane: the lane that delivers it
 *
 * Context: the RCU read section in which no socket was found.
 * Return: true if so; the lane is poked when the wait is over.
 */
bool rds_move_holds(struct rds_lane *lane)
{
	struct rds_net *rn = lane->conn->rn;
	struct moves *moves = net_generic(rn->net, moves_id);
	bool holds;

	if (likely(list_empty(&moves->arrivals)))
		return false;

	spin_lock_bh(&rn->cong_lock);
	holds = lane_must_wait(moves, lane);
	if (holds) {
		WRITE_ONCE(lane->stalled_by, FIRST_SOCKET);
		list_move_tail(&lane->stall_node, &rn->stalled);
	}
	spin_unlock_bh(&rn->cong_lock);
	return holds;
}

static void arrival_end(struct moves *moves, const struct rds_endpoint *local)
{
	struct move *arrival;

	if (likely(list_empty(&moves->arrivals)))
		return;

	spin_lock_bh(&moves->rn->cong_lock);
	arrival = arrival_find(moves, &local->addr, local->scope);
	if (arrival && time_after(arrival->until, jiffies)) {
		arrival->until = jiffies;
		mod_delayed_work(rds_workqueue, &moves->work, 0);
	}
	spin_unlock_bh(&moves->rn->cong_lock);
}

/* A socket has been bound, and can be found. */
void rds_move_bound(struct rds_net *rn, const struct rds_endpoint *local)
{
	arrival_end(net_generic(rn->net, moves_id), local);
}

static void arrival_begin(struct moves *moves, const struct rds_endpoint *local)
{
	struct move *arrival;

	spin_lock_bh(&moves->rn->cong_lock);
	arrival = arrival_find(moves, &local->addr, local->scope);
	if (!arrival) {
		arrival = kmalloc_obj(*arrival, GFP_ATOMIC);
		if (arrival)
			list_add_tail(&arrival->node, &moves->arrivals);
	}
	if (arrival) {
		arrival->local = *local;
		arrival->until = jiffies + BIND_TIME;
	}
	spin_unlock_bh(&moves->rn->cong_lock);

	atomic_set(&moves->unchecked, 1);
	mod_delayed_work(rds_workqueue, &moves->work, 0);
}

static void conn_start_over(struct rds_conn *conn)
{
	struct rds_lane *lane;

	spin_lock_bh(&conn->lock);
	rds_for_each_lane(lane, conn) {
		if (lane->offer)
			rds_link_drop(lane->offer, RDS_REASON_ADDRESS);
		if (lane->link) {
			rds_link_drop(lane->link, RDS_REASON_ADDRESS);
		} else if (lane->state == RDS_PARKED) {
			/* It was another host that was incompatible. */
			lane->sent = true;
			rds_lane_poke(lane);
		}
	}
	spin_unlock_bh(&conn->lock);
}

/* Those that lead to an address; and those that start from it, if it has @gone. */
static void drop_links(struct moves *moves, const struct rds_endpoint *ep, bool gone)
{
	struct rds_conn *conn;

	rcu_read_lock();
	list_for_each_entry_rcu(conn, &moves->rn->conns, list)
		if (has_address(ep, &conn->key.faddr, conn->key.scope) ||
		    (gone && has_address(ep, &conn->key.laddr, conn->key.scope)))
			conn_start_over(conn);
	rcu_read_unlock();
}

static void address_left(struct moves *moves, const struct rds_endpoint *local)
{
	/* It may be back, or on another interface too. */
	if (rds_addr_is_local(moves->rn->net, local))
		return;
	drop_links(moves, local, true);
	arrival_end(moves, local);
}

static void departure_begin(struct moves *moves, const struct rds_endpoint *local)
{
	struct move *departure = kmalloc_obj(*departure, GFP_ATOMIC);

	if (!departure) {
		address_left(moves, local);
		return;
	}

	departure->local = *local;
	departure->until = jiffies + LEAVE_TIME;
	spin_lock_bh(&moves->rn->cong_lock);
	list_add_tail(&departure->node, &moves->departures);
	spin_unlock_bh(&moves->rn->cong_lock);
	mod_delayed_work(rds_workqueue, &moves->work, 0);
}

static void check_sockets(struct moves *moves)
{
	struct rds_sock *rs;

	mutex_lock(&moves->rn->sock_lock);
	list_for_each_entry(rs, &moves->rn->socks, list) {
		if (rds_sock_is_bound(rs))
			arrival_end(moves, &rs->local);
		cond_resched();
	}
	mutex_unlock(&moves->rn->sock_lock);
}

static void wake_lanes(struct moves *moves)
{
	struct rds_lane *lane, *next;

	list_for_each_entry_safe(lane, next, &moves->rn->stalled, stall_node) {
		if (lane->stalled_by != FIRST_SOCKET || lane_must_wait(moves, lane))
			continue;
		WRITE_ONCE(lane->stalled_by, 0);
		list_del_init(&lane->stall_node);
		rds_lane_poke(lane);
	}
}

/* Both of these return how soon to be called again. */
static unsigned long end_arrivals(struct moves *moves)
{
	unsigned long now, delay = ULONG_MAX;
	struct move *arrival, *next;

	if (atomic_xchg(&moves->unchecked, 0))
		check_sockets(moves);

	/* A receiver that has just missed the socket must still find the arrival. */
	now = jiffies;
	synchronize_rcu();

	spin_lock_bh(&moves->rn->cong_lock);
	list_for_each_entry_safe(arrival, next, &moves->arrivals, node) {
		if (time_before(arrival->until, now)) {
			list_del(&arrival->node);
			kfree(arrival);
		} else {
			delay = min(delay, arrival->until + 1 - now);
		}
	}
	wake_lanes(moves);
	spin_unlock_bh(&moves->rn->cong_lock);
	return delay;
}

static unsigned long end_departures(struct moves *moves)
{
	unsigned long now = jiffies, delay = ULONG_MAX;
	struct move *departure, *next;
	LIST_HEAD(due);

	spin_lock_bh(&moves->rn->cong_lock);
	list_for_each_entry_safe(departure, next, &moves->departures, node) {
		if (time_after(departure->until, now)) {
			delay = departure->until - now;
			break;
		}
		list_move_tail(&departure->node, &due);
	}
	spin_unlock_bh(&moves->rn->cong_lock);

	list_for_each_entry_safe(departure, next, &due, node) {
		address_left(moves, &departure->local);
		kfree(departure);
		cond_resched();
	}
	return delay;
}

static void moves_work(struct work_struct *work)
{
	struct moves *moves = container_of(to_delayed_work(work), struct moves, work);
	unsigned long delay = end_arrivals(moves);

	delay = min(delay, end_departures(moves));
	/* Does nothing if there was an event meanwhile. */
	if (delay != ULONG_MAX)
		queue_delayed_work(rds_workqueue, &moves->work, delay);
}

/* For IPv6 this can run in softirq. */
static int address_event(const struct net_device *dev, const struct in6_addr *addr,
			 unsigned long event)
{
	struct rds_endpoint ep = rds_endpoint(addr, dev->ifindex, 0);
	struct moves *moves = net_generic(dev_net(dev), moves_id);

	if (event == NETDEV_UP) {
		arrival_begin(moves, &ep);
		drop_links(moves, &ep, false);
	} else if (event == NETDEV_DOWN) {
		departure_begin(moves, &ep);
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

static int __net_init moves_init(struct net *net)
{
	struct moves *moves = net_generic(net, moves_id);

	moves->rn = rds_pernet(net);
	INIT_DELAYED_WORK(&moves->work, moves_work);
	INIT_LIST_HEAD(&moves->arrivals);
	INIT_LIST_HEAD(&moves->departures);
	return 0;
}

static void __net_exit moves_exit(struct net *net)
{
	struct moves *moves = net_generic(net, moves_id);
	struct move *move, *next;

	/* The last links may still be draining, and so asking rds_move_holds(). */
	rds_conn_net_wait(moves->rn);
	cancel_delayed_work_sync(&moves->work);
	list_splice(&moves->departures, &moves->arrivals);
	list_for_each_entry_safe(move, next, &moves->arrivals, node)
		kfree(move);
}

static struct pernet_operations moves_ops = {
	.init	= moves_init,
	.exit	= moves_exit,
	.id	= &moves_id,
	.size	= sizeof(struct moves),
};

int __init rds_move_init(void)
{
	int err = register_pernet_subsys(&moves_ops);

	if (err)
		return err;
	register_inetaddr_notifier(&inet_notifier);
	register_inet6addr_notifier(&inet6_notifier);
	return 0;
}

void rds_move_exit(void)
{
	unregister_inet6addr_notifier(&inet6_notifier);
	unregister_inetaddr_notifier(&inet_notifier);
	unregister_pernet_subsys(&moves_ops);
}
