// SPDX-License-Identifier: GPL-2.0
/*
 * The listener of a namespace, and the streams that have no lane yet.
 *
 * One work item accepts them and looks at their first header. It never waits
 * for a peer: a caller that cannot be decided on stays on a list of bounded
 * length, and leaves it for a lane, or with a reason.
 */

#include <net/netns/generic.h>
#include <net/tcp.h>

#include "tcp.h"

#define MAX_CALLERS		512
#define MAX_CALLERS_PER_PEER	(2 * RDS_TCP_LANES)
#define ACCEPT_BUDGET		64

/* For the streams before it to settle. */
#define SETTLE_TIME		(3 * HZ)
/* For a whole header. */
#define SILENT_TIME		(5 * HZ)
/* For a lane; TCP gives up on a dead stream that holds one in half of this. */
#define HOLD_TIME		(60 * HZ)
/* Nothing tells us when a lane comes free. */
#define POLL_TIME		(HZ / 100 ?: 1)
#define RELISTEN_TIME		(5 * HZ)

/**
 * struct caller - a stream that has been accepted
 * @node: on the listener's list, in the order of arrival
 * @sock: the stream
 * @key: its connection
 * @since: when it arrived
 * @frame: its first header, which stays in the socket
 * @spoke: there is one
 * @knocked: the core has been told that it waits
 */
struct caller {
	struct list_head node;
	struct socket *sock;
	struct rds_conn_key key;
	unsigned long since;
	struct rds_tcp_frame frame;
	bool spoke;
	bool knocked;
};

/**
 * struct listener - the port of one namespace
 * @net: the namespace
 * @work: does everything
 * @lock: guards the fields below
 * @sock: NULL while the port cannot be had
 * @saved: its own callbacks, which are those of its streams too
 * @error: why it could not be had, as last logged
 * @closed: for good
 * @callers: see there
 * @nr_callers: their number
 */
struct listener {
	struct net *net;
	struct delayed_work work;
	struct mutex lock; /* see above */
	struct socket *sock;
	struct rds_tcp_hooks saved;
	int error;
	bool closed;
	struct list_head callers;
	unsigned int nr_callers;
};

static unsigned int listener_id __read_mostly;

/* A stream inherits the callbacks, and keeps them until a link takes it. */
static void listener_stir(struct sock *sk)
{
	struct listener *ls = net_generic(sock_net(sk), listener_id);

	mod_delayed_work(rds_tcp_workqueue, &ls->work, 0);
}

static void listener_ignore(struct sock *sk)
{
}

static const struct rds_tcp_hooks listener_hooks = {
	.data_ready	= listener_stir,
	.write_space	= listener_ignore,
	.state_change	= listener_stir,
};

static void caller_forget(struct listener *ls, struct caller *c)
{
	list_del(&c->node);
	ls->nr_callers--;
	kfree(c);
}

static void caller_drop(struct listener *ls, struct caller *c,
			enum rds_reason reason)
{
	if (reason)
		rds_peer_refused(ls->net, &c->key, reason);
	rds_tcp_sock_abort(c->sock, &ls->saved);
	caller_forget(ls, c);
}

static bool same_peer(const struct caller *a, const struct caller *b)
{
	return !memcmp(&a->key, &b->key, sizeof(a->key));
}

static int caller_read(struct caller *c, struct rds_wire_hdr *wire, int flags)
{
	struct kvec vec = { wire, sizeof(*wire) };
	struct msghdr mh = {};

	return kernel_recvmsg(c->sock, &mh, &vec, 1, sizeof(*wire),
			      flags | MSG_DONTWAIT);
}

static bool caller_has_header(const struct caller *c)
{
	const struct tcp_sock *tp = tcp_sk(c->sock->sk);

	return READ_ONCE(tp->rcv_nxt) - READ_ONCE(tp->copied_seq) >=
	       sizeof(struct rds_wire_hdr);
}

/* Return: RDS_REASON_NONE unless the caller's first header is no good. */
static enum rds_reason caller_hear(struct caller *c)
{
	bool from_larger = rds_tcp_is_smaller(&c->key);
	struct rds_wire_hdr wire;
	enum rds_reason reason;
	bool request;

	if (c->spoke || !caller_has_header(c) ||
	    caller_read(c, &wire, MSG_PEEK) != sizeof(wire))
		return RDS_REASON_NONE;

	reason = rds_tcp_frame_decode(&c->frame, &wire);
	if (reason)
		return reason;
	request = c->frame.kind == RDS_TCP_REQUEST;
	if (request != from_larger || c->frame.kind == RDS_TCP_ACK)
		return RDS_REASON_PROTOCOL;

	if (request)
		caller_read(c, &wire, 0);
	if (!rds_extensions_enabled())
		c->frame.lane = RDS_TCP_UNNAMED;
	c->spoke = true;
	return RDS_REASON_NONE;
}

/* Return: 0 if the stream has gone to a lane, and @c is freed. */
static int caller_offer(struct listener *ls, struct caller *c, unsigned int index)
{
	struct rds_tcp_link *tl;
	struct rds_link *link;
	int err;

	link = rds_link_alloc(&rds_tcp_transport, ls->net, &c->key);
	if (!link)
		return -ENOMEM;
	tl = rds_tcp_link(link);
	rds_tcp_tx_init(tl);
	tl->sock = c->sock;
	tl->saved = ls->saved;
	tl->named = index != RDS_ANY_LANE;
	tl->arrival = (struct rds_tcp_arrival){
		.port = ntohs(inet_sk(c->sock->sk)->inet_dport),
		.silent = !c->spoke,
		.overdue = c->spoke && time_after(jiffies, c->since + SETTLE_TIME),
	};

	/* It may be the link's for long, and the listener may be gone by then. */
	rds_tcp_sock_hook(c->sock->sk, &ls->saved, NULL);
	err = rds_link_offer(&rds_tcp_transport, link, index);
	if (!err) {
		caller_forget(ls, c);
		return 0;
	}
	rds_tcp_sock_hook(c->sock->sk, &listener_hooks, NULL);
	kfree(link);
	return err;
}

/* A new peer frees nothing that we have not acknowledged, and tries again. */
static void serve_named(struct listener *ls, struct caller *c)
{
	int err = caller_offer(ls, c, c->frame.lane);

	if (err == -EBUSY)
		rds_tcp_stat_inc(ls->net, connect_raced);
	if (err)
		caller_drop(ls, c, err == -EBUSY ? RDS_REASON_NONE :
						   RDS_REASON_RESOURCES);
}

static bool is_next_of_its_peer(struct listener *ls, struct caller *c)
{
	struct caller *earlier = c;

	list_for_each_entry_continue_reverse(earlier, &ls->callers, node)
		if (same_peer(earlier, c))
			return false;
	return true;
}

/* What a legacy peer has sent must not be discarded, so this one can wait. */
static long serve_unnamed(struct listener *ls, struct caller *c)
{
	long quiet = c->since + RDS_TCP_QUIET_TIME - jiffies;

	if (!c->spoke && quiet > 0)
		return quiet;
	if (is_next_of_its_peer(ls, c) && !caller_offer(ls, c, RDS_ANY_LANE))
		return MAX_SCHEDULE_TIMEOUT;
	if (quiet > 0)
		return POLL_TIME;

	/* Its lane may be held by a stream that the peer has lost. */
	if (c->spoke && !c->knocked) {
		c->knocked = true;
		rds_peer_knocked(&rds_tcp_transport, ls->net, &c->key);
	}
	return c->spoke ? POLL_TIME : RDS_TCP_QUIET_TIME;
}

/* Return: when to look at the caller again, if it is still there. */
static long caller_serve(struct listener *ls, struct caller *c)
{
	/* First, so that all that came before the end is there to be heard. */
	bool ended = inet_sk_state_load(c->sock->sk) != TCP_ESTABLISHED;
	bool from_larger = rds_tcp_is_smaller(&c->key);
	enum rds_reason reason = caller_hear(c);
	long left = c->since + (c->spoke ? HOLD_TIME : SILENT_TIME) - jiffies;

	if (reason) {
		caller_drop(ls, c, reason);
	} else if (c->spoke && c->frame.lane != RDS_TCP_UNNAMED) {
		serve_named(ls, c);
	} else if (from_larger && (ended || c->spoke)) {
		rds_tcp_stat_inc(ls->net, knock_received);
		rds_peer_knocked(&rds_tcp_transport, ls->net, &c->key);
		caller_drop(ls, c, RDS_REASON_NONE);
	} else if (ended && !c->spoke) {
		rds_tcp_stat_inc(ls->net, listen_closed_stale);
		caller_drop(ls, c, RDS_REASON_NONE);
	} else if (left <= 0) {
		caller_drop(ls, c, c->spoke ? RDS_REASON_RESOURCES :
					      RDS_REASON_TIMEOUT);
	} else {
		return from_larger ? left : min(left, serve_unnamed(ls, c));
	}
	return MAX_SCHEDULE_TIMEOUT;
}

/* Make room at the cost of the oldest silent caller: its peer's, or anyone's. */
static void limit_callers(struct listener *ls, struct caller *newest)
{
	struct caller *c, *silent = newest, *own_silent = newest;
	unsigned int own = 0;

	list_for_each_entry_reverse(c, &ls->callers, node) {
		own += same_peer(c, newest);
		if (c->spoke || caller_has_header(c))
			continue;
		silent = c;
		if (same_peer(c, newest))
			own_silent = c;
	}
	if (own > MAX_CALLERS_PER_PEER)
		caller_drop(ls, own_silent, RDS_REASON_RESOURCES);
	else if (ls->nr_callers > MAX_CALLERS)
		caller_drop(ls, silent, RDS_REASON_RESOURCES);
}

/* Return: 0, -EAGAIN if nobody is calling, or another error. */
static int listener_accept(struct listener *ls)
{
	struct caller *c = kzalloc_obj(*c);
	struct rds_endpoint peer;
	int err;

	if (!c)
		return -ENOMEM;
	err = kernel_accept(ls->sock, &c->sock, O_NONBLOCK);
	if (err) {
		kfree(c);
		return err;
	}

	rds_tcp_sock_key(c->sock->sk, &c->key);
	c->since = jiffies;
	list_add_tail(&c->node, &ls->callers);
	ls->nr_callers++;

	peer = rds_endpoint(&c->key.faddr, c->key.scope, 0);
	if (rds_tcp_owns(ls->net, &peer)) {
		rds_tcp_stat_inc(ls->net, reject_local);
		caller_drop(ls, c, RDS_REASON_NONE);
	} else {
		limit_callers(ls, c);
	}
	return 0;
}

static int listener_listen(struct listener *ls)
{
	struct socket *sock;
	int err;

	err = rds_tcp_sock_bind_port(ls->net, &sock);
	if (err)
		return err;
	ls->saved = rds_tcp_sock_hook(sock->sk, &listener_hooks, NULL);
	err = kernel_listen(sock, SOMAXCONN);
	if (err)
		rds_tcp_sock_abort(sock, &ls->saved);
	else
		ls->sock = sock;
	return err;
}

static void listener_open(struct listener *ls)
{
	int err = listener_listen(ls);

	if (err && err != ls->error)
		pr_warn_ratelimited("namespace %u: cannot listen on port %d: %pe; will keep trying\n",
				    ls->net->ns.inum, RDS_TCP_PORT, ERR_PTR(err));
	else if (!err && ls->error)
		pr_info_ratelimited("namespace %u: listening on port %d\n",
				    ls->net->ns.inum, RDS_TCP_PORT);
	ls->error = err;
}

/* Both return when the work should run again, callbacks aside. */
static long listener_take_calls(struct listener *ls)
{
	int budget = ACCEPT_BUDGET, err;

	do {
		err = listener_accept(ls);
	} while (!err && --budget);
	if (err == -EAGAIN)
		return MAX_SCHEDULE_TIMEOUT;
	return err ? POLL_TIME : 0;
}

static long listener_serve(struct listener *ls)
{
	long delay = MAX_SCHEDULE_TIMEOUT;
	struct caller *c, *next;

	list_for_each_entry_safe(c, next, &ls->callers, node) {
		delay = min(delay, caller_serve(ls, c));
		cond_resched();
	}
	return delay;
}

static void listener_work(struct work_struct *work)
{
	struct listener *ls = container_of(to_delayed_work(work),
					   struct listener, work);
	long delay = MAX_SCHEDULE_TIMEOUT;

	mutex_lock(&ls->lock);
	/* Someone has aborted it, with "ss -K" for one. */
	if (ls->sock && inet_sk_state_load(ls->sock->sk) != TCP_LISTEN) {
		rds_tcp_sock_abort(ls->sock, &ls->saved);
		ls->sock = NULL;
	}
	if (!ls->closed && !ls->sock)
		listener_open(ls);
	if (!ls->closed)
		delay = ls->sock ? listener_take_calls(ls) : RELISTEN_TIME;
	delay = min(delay, listener_serve(ls));
	/* Does nothing if there was a callback meanwhile. */
	if (delay != MAX_SCHEDULE_TIMEOUT)
		queue_delayed_work(rds_tcp_workqueue, &ls->work, delay);
	mutex_unlock(&ls->lock);
}

/* A stream is offered its window before it is accepted. */
void rds_tcp_listen_resize(struct net *net)
{
	struct listener *ls = net_generic(net, listener_id);

	mutex_lock(&ls->lock);
	if (ls->sock)
		rds_tcp_sock_size(ls->sock->sk);
	mutex_unlock(&ls->lock);
}

static int __net_init listener_init(struct net *net)
{
	struct listener *ls = net_generic(net, listener_id);
	int err;

	ls->net = net;
	INIT_DELAYED_WORK(&ls->work, listener_work);
	mutex_init(&ls->lock);
	INIT_LIST_HEAD(&ls->callers);
	err = rds_tcp_sysctl_register(net);
	if (err)
		return err;

	mutex_lock(&ls->lock);
	listener_open(ls);
	if (!ls->sock)
		queue_delayed_work(rds_tcp_workqueue, &ls->work, RELISTEN_TIME);
	mutex_unlock(&ls->lock);
	return 0;
}

static void __net_exit listener_pre_exit(struct net *net)
{
	struct listener *ls = net_generic(net, listener_id);
	struct caller *c, *next;

	rds_tcp_sysctl_unregister(net);
	mutex_lock(&ls->lock);
	ls->closed = true;
	list_for_each_entry_safe(c, next, &ls->callers, node)
		caller_drop(ls, c, RDS_REASON_NONE);
	if (ls->sock)
		rds_tcp_sock_abort(ls->sock, &ls->saved);
	ls->sock = NULL;
	mutex_unlock(&ls->lock);
}

/* A grace period has passed, and with it the last callback. */
static void __net_exit listener_exit(struct net *net)
{
	struct listener *ls = net_generic(net, listener_id);

	cancel_delayed_work_sync(&ls->work);
}

static struct pernet_operations listener_ops = {
	.init		= listener_init,
	.pre_exit	= listener_pre_exit,
	.exit		= listener_exit,
	.id		= &listener_id,
	.size		= sizeof(struct listener),
};

int __init rds_tcp_listen_init(void)
{
	return register_pernet_subsys(&listener_ops);
}

void rds_tcp_listen_exit(void)
{
	unregister_pernet_subsys(&listener_ops);
}
