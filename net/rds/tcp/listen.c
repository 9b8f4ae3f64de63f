// SPDX-License-Identifier: GPL-2.0
/* The listener of a namespace. One work item accepts streams, and serves them. */

#include <net/netns/generic.h>
#include <net/rds/log.h>
#include <net/tcp.h>

#include "callers.h"

#define ACCEPT_BUDGET		64
#define RELISTEN_TIME		(5 * HZ)

/**
 * struct listener - the port of one namespace
 * @net: the namespace
 * @work: does everything
 * @has_listened: at some time; until then, the namespace has no sockets of ours
 * @lock: guards the fields below
 * @sock: NULL while the port cannot be had
 * @error: why it could not be had, as last logged
 * @closed: for good
 * @callers: see there
 */
struct listener {
	struct net *net;
	struct delayed_work work;
	bool has_listened;
	struct mutex lock; /* see above */
	struct socket *sock;
	int error;
	bool closed;
	struct rds_tcp_callers callers;
};

static unsigned int listener_id __read_mostly;
/* From then on, a namespace that is set up is a new one. */
static bool loaded;

/* A stream inherits the callbacks, and keeps them until a link takes it. */
static void listener_kick(struct sock *sk)
{
	struct listener *ls = net_generic(sock_net(sk), listener_id);

	rds_tcp_callers_notice(sk);
	mod_delayed_work(rds_tcp_workqueue, &ls->work, 0);
}

static void listener_ignore(struct sock *sk)
{
}

const struct rds_tcp_hooks rds_tcp_listener_hooks = {
	.data_ready	= listener_kick,
	.write_space	= listener_ignore,
	.state_change	= listener_kick,
};

/* Whoever else has the port would be handed all that peers send to our sockets. */
int rds_tcp_owns(struct net *net, const struct rds_endpoint *local)
{
	const struct listener *ls = net_generic(net, listener_id);

	return READ_ONCE(ls->has_listened) && rds_addr_is_local(net, local);
}

static int listener_listen(struct listener *ls)
{
	struct socket *sock;
	int err;

	lockdep_assert_held(&ls->lock);

	err = rds_tcp_sock_bind_port(ls->net, &sock);
	if (err)
		return err;
	ls->callers.saved = rds_tcp_sock_hook(sock->sk, &rds_tcp_listener_hooks, NULL);
	err = kernel_listen(sock, SOMAXCONN);
	if (!err && rds_tcp_port_is_shared(sock->sk))
		err = -EADDRINUSE;
	if (err)
		rds_tcp_sock_abort(sock, &ls->callers.saved);
	else
		ls->sock = sock;
	return err;
}

/* The namespace is @used if programs may have run in it. */
static void listener_open(struct listener *ls, bool used)
{
	int err = listener_listen(ls);

	if (err && err != ls->error)
		rds_warn_ratelimited("namespace %u: cannot listen on port %d: %pe; will keep trying\n",
				     ls->net->ns.inum, RDS_TCP_PORT, ERR_PTR(err));
	else if (!err && ls->error)
		rds_info_ratelimited("namespace %u: listening on port %d\n",
				     ls->net->ns.inum, RDS_TCP_PORT);
	ls->error = err;
	if (err)
		return;

	if (used)
		rds_tcp_abort_strays(ls->net);
	WRITE_ONCE(ls->has_listened, true);
}

static void listener_close(struct listener *ls)
{
	lockdep_assert_held(&ls->lock);

	if (ls->sock)
		rds_tcp_sock_abort(ls->sock, &ls->callers.saved);
	ls->sock = NULL;
}

/* Return: when the work should run again, callbacks aside. */
static long listener_take_calls(struct listener *ls)
{
	int budget = ACCEPT_BUDGET, err;

	lockdep_assert_held(&ls->lock);

	do {
		err = rds_tcp_callers_accept(&ls->callers, ls->sock);
	} while (!err && --budget);
	if (err == -EAGAIN)
		return MAX_SCHEDULE_TIMEOUT;
	return err ? RDS_TCP_POLL_TIME : 0;
}

static void listener_work(struct work_struct *work)
{
	struct listener *ls = container_of(to_delayed_work(work),
					   struct listener, work);
	long delay = MAX_SCHEDULE_TIMEOUT;

	mutex_lock(&ls->lock);
	/* Someone has aborted the socket, with "ss -K" for one. */
	if (ls->sock && inet_sk_state_load(ls->sock->sk) != TCP_LISTEN)
		listener_close(ls);
	if (!ls->closed && !ls->sock)
		listener_open(ls, true);
	if (!ls->closed)
		delay = ls->sock ? listener_take_calls(ls) : RELISTEN_TIME;
	delay = min(delay, rds_tcp_callers_serve(&ls->callers));
	/* Does nothing if there was a callback meanwhile. */
	if (delay != MAX_SCHEDULE_TIMEOUT)
		queue_delayed_work(rds_tcp_workqueue, &ls->work, delay);
	mutex_unlock(&ls->lock);
}

/* A stream advertises its window before it is accepted. */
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
	rds_tcp_callers_init(&ls->callers, net);
	err = rds_tcp_sysctl_register(net);
	if (err)
		return err;

	mutex_lock(&ls->lock);
	listener_open(ls, !READ_ONCE(loaded));
	if (!ls->sock)
		queue_delayed_work(rds_tcp_workqueue, &ls->work, RELISTEN_TIME);
	mutex_unlock(&ls->lock);
	return 0;
}

static void __net_exit listener_pre_exit(struct net *net)
{
	struct listener *ls = net_generic(net, listener_id);

	rds_tcp_sysctl_unregister(net);
	mutex_lock(&ls->lock);
	ls->closed = true;
	rds_tcp_callers_drop(&ls->callers);
	listener_close(ls);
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
	int err = register_pernet_subsys(&listener_ops);

	WRITE_ONCE(loaded, true);
	return err;
}

void rds_tcp_listen_exit(void)
{
	unregister_pernet_subsys(&listener_ops);
}
