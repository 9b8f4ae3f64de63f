// SPDX-License-Identifier: GPL-2.0
/*
 * The streams that have been accepted, and have no lane yet.
 *
 * The listener's work looks at their first header. It never waits for a peer:
 * a caller that cannot be decided on stays in a pool of bounded size, and
 * leaves it for a lane, or with a reason. One from an unprivileged port gets
 * nothing until a query that began after its call has cleared it, as its host
 * may be upgraded at any time.
 *
 * Only a host that has news, or whose time has come, is looked at. So a call
 * costs the same however many others wait.
 */

#include <net/tcp.h>

#include "callers.h"

/* For each pool. */
#define MAX_CALLERS		512
/* Enough for all hosts. One that has news without end must not keep us from accepting. */
#define SERVE_BUDGET		(3 * MAX_CALLERS)

/* For the streams before it to settle. */
#define SETTLE_TIME		(3 * HZ)
/* For a whole header. */
#define SILENT_TIME		(5 * HZ)
/* A peer's stream has seldom been silent for as long. */
#define SUSPECT_TIME		HZ
/* For a lane; TCP gives up on a dead stream that holds one in half of this. */
#define HOLD_TIME		(60 * HZ)
/* A query that takes longer proves nothing. */
#define QUERY_TIME		(4 * HZ)
/* From the start of a query that failed to that of the next. */
#define REQUERY_TIME		HZ

static_assert(SILENT_TIME > QUERY_TIME);

enum verdict {
	PENDING,
	UNKNOWN,	/* the query has failed */
	TRUSTED,	/* that kernel calls from any port */
	UNTRUSTED,	/* it does not, or it has no RDS */
};

/**
 * struct query - one query
 * @sock: NULL unless it is under way
 * @saved: the socket's own callbacks
 * @deadline: in jiffies
 */
struct query {
	struct socket *sock;
	struct rds_tcp_hooks saved;
	unsigned long deadline;
};

/**
 * struct caller - a stream that has been accepted
 * @node: on its host's list, in the order of arrival
 * @pool_node: on the pool's list of all
 * @idle_node: on its list of the silent or of the answered; or empty
 * @host: its host
 * @sock: the stream, whose sk_user_data is @host
 * @since: when it arrived
 * @frame: its first header, which stays in the socket
 * @verdict: of the last query that was for it
 * @spoke: there is a header
 * @reported: the core has been told that the caller waits
 * @answered: it is a query itself, and has our answer
 */
struct caller {
	struct list_head node;
	struct list_head pool_node;
	struct list_head idle_node;
	struct host *host;
	struct socket *sock;
	unsigned long since;
	struct rds_tcp_frame frame;
	enum verdict verdict;
	bool spoke;
	bool reported;
	bool answered;
};

/**
 * struct host - the callers of one connection in one pool
 * @node: in the pool's tree
 * @count_node: on its list for @count
 * @due_node: in the agenda, or empty; under its lock, like @due
 * @due: when it is to be looked at, in jiffies
 * @all: those of the namespace
 * @pool: the pool
 * @key: the connection
 * @callers: see there
 * @count: their number
 * @query: is for those whose verdict is PENDING
 * @query_at: no query starts earlier
 * @wants_query: a caller lacks nothing but a verdict
 */
struct host {
	struct rb_node node;
	struct list_head count_node;
	struct rb_node due_node;
	unsigned long due;
	struct rds_tcp_callers *all;
	struct rds_tcp_pool *pool;
	struct rds_conn_key key;
	struct list_head callers;
	unsigned int count;
	struct query query;
	unsigned long query_at;
	bool wants_query;
};

#define to_host(rb, member) rb_entry(rb, struct host, member)

static bool due_earlier(struct rb_node *a, const struct rb_node *b)
{
	return time_before(to_host(a, due_node)->due, to_host(b, due_node)->due);
}

static void agenda_remove(struct host *host)
{
	lockdep_assert_held(&host->all->agenda_lock);

	if (!RB_EMPTY_NODE(&host->due_node))
		rb_erase_cached(&host->due_node, &host->all->agenda);
	RB_CLEAR_NODE(&host->due_node);
}

/* Have @host looked at in @delay jiffies at the latest. */
static void agenda_add(struct host *host, long delay)
{
	unsigned long due = jiffies + delay;

	spin_lock_bh(&host->all->agenda_lock);
	if (RB_EMPTY_NODE(&host->due_node) || time_before(due, host->due)) {
		agenda_remove(host);
		host->due = due;
		rb_add_cached(&host->due_node, &host->all->agenda, due_earlier);
	}
	spin_unlock_bh(&host->all->agenda_lock);
}

/* Return: a host that is due; or NULL, with the time until one is in @delay. */
static struct host *agenda_take(struct rds_tcp_callers *callers, long *delay)
{
	struct host *host;

	spin_lock_bh(&callers->agenda_lock);
	host = rb_entry_safe(rb_first_cached(&callers->agenda), struct host, due_node);
	*delay = host ? host->due - jiffies : MAX_SCHEDULE_TIMEOUT;
	if (*delay <= 0)
		agenda_remove(host);
	spin_unlock_bh(&callers->agenda_lock);
	return *delay <= 0 ? host : NULL;
}

/* A callback of @sk, which has the listener's. rds_tcp_callers_serve() must follow. */
void rds_tcp_callers_notice(struct sock *sk)
{
	if (sk->sk_user_data)
		agenda_add(sk->sk_user_data, 0);
}

/*
 * We call from privileged ports, but older kernels call from any, just as a
 * user's program does. Only the host's listener can tell which a caller is.
 *
 * A query is a stream from a privileged port that is half-closed without a
 * byte. Our listener answers it. Any other takes it for a request to
 * connect back, or for a stream that came to nothing, and closes it.
 *
 * So a close without the answer earns trust, and no user of a host must be
 * able to bring one about. Our listener therefore leaves the closing to the
 * other end, for longer than that end believes a close.
 *
 * Return: 0, and the listener's work runs whenever there is news; or an errno.
 */
static int query_start(struct host *host)
{
	struct query *query = &host->query;
	struct rds_tcp_call call = {
		.net = host->all->net,
		.key = &host->key,
		.hooks = &rds_tcp_listener_hooks,
		.data = host,
	};

	rds_tcp_stat_inc(call.net, query_sent);
	query->deadline = jiffies + QUERY_TIME;
	return rds_tcp_sock_call(&call, &query->sock, &query->saved);
}

/* @got is what a read into @wire has returned. */
static enum verdict verdict_of(int got, const struct rds_wire_hdr *wire)
{
	switch (got) {
	case -EAGAIN:
		return PENDING;
	case -ECONNREFUSED:
		return UNTRUSTED;
	case 0:
	case -ECONNRESET:
	case -EPIPE:
		return TRUSTED;
	case sizeof(*wire):
		return rds_tcp_is_answer(wire) ? UNTRUSTED : TRUSTED;
	default:
		return UNKNOWN;
	}
}

static void query_stop(struct query *query)
{
	if (query->sock)
		rds_tcp_sock_abort(query->sock, &query->saved);
	query->sock = NULL;
}

/* Any result but PENDING ends the query. */
static enum verdict query_poll(struct query *query)
{
	enum verdict verdict;
	struct rds_wire_hdr wire;

	if (inet_sk_state_load(query->sock->sk) == TCP_ESTABLISHED)
		kernel_sock_shutdown(query->sock, SHUT_WR);
	verdict = verdict_of(rds_tcp_sock_read(query->sock, &wire, 0), &wire);

	if (verdict != UNTRUSTED && time_after_eq(jiffies, query->deadline))
		verdict = UNKNOWN;
	if (verdict != PENDING)
		query_stop(query);
	return verdict;
}

/* Return: false if TCP has not taken the answer. */
static bool query_answer(struct socket *sock)
{
	struct rds_wire_hdr wire;

	rds_tcp_answer_encode(&wire);
	if (rds_tcp_sock_write(sock, &wire) != sizeof(wire))
		return false;
	rds_tcp_stat_inc(sock_net(sock->sk), query_answered);
	return true;
}

static bool is_privileged(const struct host *host)
{
	return host->pool == &host->all->privileged;
}

static u16 caller_port(const struct caller *c)
{
	return ntohs(inet_sk(c->sock->sk)->inet_dport);
}

static void host_count(struct host *host, int change)
{
	host->count += change;
	host->pool->count += change;
	list_move_tail(&host->count_node, &host->pool->by_count[host->count]);
}

static void caller_forget(struct host *host, struct caller *c)
{
	list_del(&c->node);
	list_del(&c->pool_node);
	list_del(&c->idle_node);
	host_count(host, -1);
	kfree(c);
}

static void caller_drop(struct host *host, struct caller *c, enum rds_reason reason)
{
	if (reason)
		rds_peer_refused(host->all->net, &host->key, reason);
	rds_tcp_sock_abort(c->sock, &host->all->saved);
	caller_forget(host, c);
}

static bool caller_is_silent(const struct caller *c)
{
	const struct tcp_sock *tp = tcp_sk(c->sock->sk);

	return !c->spoke && READ_ONCE(tp->rcv_nxt) - READ_ONCE(tp->copied_seq) <
			    sizeof(struct rds_wire_hdr);
}

static bool caller_joins(const struct caller *c)
{
	return c->frame.kind == RDS_TCP_JOIN;
}

/* Return: RDS_REASON_NONE unless the caller's first header is no good. */
static enum rds_reason caller_hear(struct caller *c, bool from_larger)
{
	struct rds_wire_hdr wire;
	enum rds_reason reason;
	bool request;

	if (c->spoke || caller_is_silent(c) ||
	    rds_tcp_sock_read(c->sock, &wire, MSG_PEEK) != sizeof(wire))
		return RDS_REASON_NONE;

	reason = rds_tcp_frame_decode(&c->frame, &wire);
	if (reason)
		return reason;
	request = c->frame.kind == RDS_TCP_REQUEST;
	if (caller_joins(c) ? !rds_extensions_enabled() :
			      request != from_larger || c->frame.kind == RDS_TCP_ACK)
		return RDS_REASON_PROTOCOL;

	if (request || caller_joins(c))
		rds_tcp_sock_read(c->sock, &wire, 0);
	if (!rds_extensions_enabled())
		c->frame.lane = RDS_TCP_UNNAMED;
	c->spoke = true;
	return RDS_REASON_NONE;
}

/* Return: 0 if the stream has gone to a lane, and @c is freed. */
static int caller_submit(struct host *host, struct caller *c, unsigned int index)
{
	struct rds_tcp_link *tl;
	struct rds_link *link;
	int err;

	link = rds_link_alloc(&rds_tcp_transport, host->all->net, &host->key);
	if (!link)
		return -ENOMEM;
	link->unproven = !is_privileged(host);
	link->joins = caller_joins(c);
	if (link->joins)
		link->key.tos = rds_tcp_join_decode(&link->join, &c->frame);
	tl = rds_tcp_link(link);
	rds_tcp_tx_init(tl);
	tl->sock = c->sock;
	tl->saved = host->all->saved;
	tl->named = index != RDS_ANY_LANE;
	tl->arrival = (struct rds_tcp_arrival){
		.port = caller_port(c),
		.silent = !c->spoke,
		.overdue = c->spoke && time_after(jiffies, c->since + SETTLE_TIME),
	};

	/* The socket may be the link's for long, and the listener may be gone by then. */
	rds_tcp_sock_hook(c->sock->sk, &host->all->saved, NULL);
	err = rds_link_incoming(&rds_tcp_transport, link, index);
	if (!err) {
		caller_forget(host, c);
		return 0;
	}
	rds_tcp_sock_hook(c->sock->sk, &rds_tcp_listener_hooks, host);
	rds_link_free(link);
	return err;
}

/* Such a peer frees nothing that we have not acknowledged, and tries again. */
static void serve_named(struct host *host, struct caller *c)
{
	int err = caller_submit(host, c, c->frame.lane);

	if (err == -EBUSY && !caller_joins(c))
		rds_tcp_stat_inc(host->all->net, connect_raced);
	if (err)
		caller_drop(host, c, err == -EBUSY || err == -EACCES ? RDS_REASON_NONE :
								       RDS_REASON_RESOURCES);
}

/* What a legacy peer has sent must not be discarded, so this caller can wait. */
static long serve_unnamed(struct host *host, struct caller *c)
{
	long quiet = c->since + RDS_TCP_QUIET_TIME - jiffies;

	if (!c->spoke && quiet > 0)
		return quiet;
	if (list_is_first(&c->node, &host->callers) &&
	    !caller_submit(host, c, RDS_ANY_LANE))
		return MAX_SCHEDULE_TIMEOUT;
	if (quiet > 0)
		return RDS_TCP_POLL_TIME;

	/* The caller's lane may be held by a stream that the peer has lost. */
	if (c->spoke && !c->reported) {
		c->reported = true;
		rds_peer_wants_link(&rds_tcp_transport, host->all->net, &host->key);
	}
	return c->spoke ? RDS_TCP_POLL_TIME : RDS_TCP_QUIET_TIME;
}

static enum verdict caller_verdict(const struct host *host, const struct caller *c)
{
	enum rds_caller_policy policy = rds_caller_policy(host->all->net);

	if (is_privileged(host) || policy == RDS_CALLERS_ACCEPT)
		return TRUSTED;
	return policy == RDS_CALLERS_REFUSE ? UNTRUSTED : c->verdict;
}

/* Return: when to look at the caller again, if it is still there. */
static long caller_serve(struct host *host, struct caller *c)
{
	/* First, so that all that came before the end is there to be heard. */
	int state = inet_sk_state_load(c->sock->sk);
	bool ended = state != TCP_ESTABLISHED;
	bool from_larger = rds_tcp_is_smaller(&host->key);
	enum rds_reason reason = caller_hear(c, from_larger);
	enum verdict verdict = caller_verdict(host, c);
	bool named = c->spoke && c->frame.lane != RDS_TCP_UNNAMED;
	long left = c->since + (c->spoke ? HOLD_TIME : SILENT_TIME) - jiffies;
	struct net *net = host->all->net;

	if (reason || verdict == UNTRUSTED) {
		caller_drop(host, c, reason ?: RDS_REASON_UNTRUSTED);
	} else if (is_privileged(host) && !c->spoke && state == TCP_CLOSE_WAIT &&
		   left > 0) {
		if (!c->answered && query_answer(c->sock)) {
			c->answered = true;
			list_move_tail(&c->idle_node, &host->pool->answered);
		}
		return c->answered ? left : RDS_TCP_POLL_TIME;
	} else if (c->answered) {
		caller_drop(host, c, RDS_REASON_NONE);
	} else if (named && ended) {
		/* The peer resends, and a dead stream must not replace a link that is alive. */
		caller_drop(host, c, RDS_REASON_NONE);
	} else if (named && verdict == TRUSTED) {
		serve_named(host, c);
	} else if (!named && from_larger && (ended || c->spoke)) {
		/* The caller asks us to connect back, and gets nothing else. */
		rds_tcp_stat_inc(net, knock_received);
		rds_peer_wants_link(&rds_tcp_transport, net, &host->key);
		caller_drop(host, c, RDS_REASON_NONE);
	} else if (ended && !c->spoke) {
		rds_tcp_stat_inc(net, listen_closed_stale);
		caller_drop(host, c, RDS_REASON_NONE);
	} else if (left <= 0 && !c->spoke) {
		caller_drop(host, c, RDS_REASON_TIMEOUT);
	} else if (left <= 0) {
		caller_drop(host, c, verdict == TRUSTED ?
			    RDS_REASON_RESOURCES : RDS_REASON_UNTRUSTED);
	} else if (!c->spoke && (from_larger || is_privileged(host))) {
		/* From such a port it is a query, or else it will speak first. */
		return left;
	} else if (verdict != TRUSTED) {
		host->wants_query = true;
		return left;
	} else {
		return min(left, serve_unnamed(host, c));
	}
	return MAX_SCHEDULE_TIMEOUT;
}

static void host_change_verdicts(struct host *host, enum verdict from,
				 enum verdict to)
{
	struct caller *c;

	list_for_each_entry(c, &host->callers, node)
		if (c->verdict == from)
			c->verdict = to;
}

static void host_poll_query(struct host *host)
{
	enum verdict verdict = query_poll(&host->query);

	host_change_verdicts(host, PENDING, verdict);
	if (verdict == TRUSTED || verdict == UNTRUSTED)
		host->query_at = jiffies;
}

/* Return: when the query ends, or one can start. */
static long host_query(struct host *host)
{
	if (!host->query.sock && time_after_eq(jiffies, host->query_at)) {
		host->query_at = jiffies + REQUERY_TIME;
		if (!query_start(host))
			host_change_verdicts(host, UNKNOWN, PENDING);
	}
	return max_t(long, 0, (host->query.sock ? host->query.deadline :
						  host->query_at) - jiffies);
}

/* It has no caller, so with its query ends the last source of callbacks. */
static void host_free(struct host *host)
{
	query_stop(&host->query);
	spin_lock_bh(&host->all->agenda_lock);
	agenda_remove(host);
	spin_unlock_bh(&host->all->agenda_lock);
	rb_erase(&host->node, &host->pool->hosts);
	list_del(&host->count_node);
	kfree(host);
}

static void host_serve(struct host *host)
{
	long delay = MAX_SCHEDULE_TIMEOUT;
	struct caller *c, *next;

	if (host->query.sock)
		host_poll_query(host);
	host->wants_query = false;
	list_for_each_entry_safe(c, next, &host->callers, node)
		delay = min(delay, caller_serve(host, c));

	if (!host->count) {
		host_free(host);
		return;
	}
	if (host->wants_query)
		delay = min(delay, host_query(host));
	agenda_add(host, min_t(long, delay, HOLD_TIME));
}

/* Return: when to call again, callbacks aside. */
long rds_tcp_callers_serve(struct rds_tcp_callers *callers)
{
	struct host *host;
	long delay;
	int n;

	for (n = 0; n < SERVE_BUDGET; n++) {
		host = agenda_take(callers, &delay);
		if (!host)
			return delay;
		host_serve(host);
		cond_resched();
	}
	return 0;
}

static void caller_evict(struct host *host, struct caller *c)
{
	/* The caller may be a query that is not yet half-closed. */
	if (is_privileged(host) && !c->answered && caller_is_silent(c))
		query_answer(c->sock);
	caller_drop(host, c, RDS_REASON_RESOURCES);
	agenda_add(host, 0);
}

/* The oldest silent caller goes, or else the newest, which keeps the order. */
static void host_evict_one(struct host *host)
{
	struct caller *c;

	list_for_each_entry(c, &host->callers, node)
		if (caller_is_silent(c) || list_is_last(&c->node, &host->callers))
			break;
	caller_evict(host, c);
}

/* Return: the oldest caller that has yet to send a header, and has no answer; or NULL. */
static struct caller *pool_first_silent(struct rds_tcp_pool *pool)
{
	struct caller *c, *next;

	list_for_each_entry_safe(c, next, &pool->silent, idle_node) {
		if (caller_is_silent(c))
			return c;
		list_del_init(&c->idle_node);
	}
	return NULL;
}

/* Return: the one with which least is lost. A peer's stream is served soon after it has come. */
static struct caller *pool_stalest(struct rds_tcp_pool *pool)
{
	struct caller *answered = list_first_entry_or_null(&pool->answered, struct caller,
							   idle_node);
	struct caller *silent = pool_first_silent(pool);

	if (silent && time_after(jiffies, silent->since + SUSPECT_TIME) &&
	    (!answered || time_before(silent->since, answered->since)))
		return silent;
	return answered ?: list_first_entry(&pool->callers, struct caller, pool_node);
}

/* At the cost of a host that has more callers than any peer needs, if one has. */
static void pool_evict_one(struct rds_tcp_pool *pool)
{
	unsigned int count;
	struct caller *c;

	for (count = RDS_TCP_CALLERS_PER_HOST; count > RDS_TCP_LANES; count--) {
		if (list_empty(&pool->by_count[count]))
			continue;
		host_evict_one(list_first_entry(&pool->by_count[count], struct host, count_node));
		return;
	}
	c = pool_stalest(pool);
	caller_evict(c->host, c);
}

static int cmp_hosts(struct rb_node *a, const struct rb_node *b)
{
	return memcmp(&to_host(a, node)->key, &to_host(b, node)->key, sizeof(struct rds_conn_key));
}

/* Return: the host that @like describes; if there is none yet, @like itself. */
static struct host *host_find_or_add(struct host *like)
{
	struct rb_node *found = rb_find_add(&like->node, &like->pool->hosts, cmp_hosts);

	if (found)
		return to_host(found, node);

	INIT_LIST_HEAD(&like->callers);
	INIT_LIST_HEAD(&like->count_node);
	RB_CLEAR_NODE(&like->due_node);
	like->query_at = jiffies;
	return like;
}

static void caller_admit(struct host *host, struct caller *c)
{
	struct rds_endpoint peer = rds_endpoint(&host->key.faddr, host->key.scope, 0);

	c->since = jiffies;
	c->verdict = UNKNOWN;
	c->host = host;
	list_add_tail(&c->node, &host->callers);
	list_add_tail(&c->pool_node, &host->pool->callers);
	list_add_tail(&c->idle_node, &host->pool->silent);
	host_count(host, 1);
	rds_tcp_sock_hook(c->sock->sk, &rds_tcp_listener_hooks, host);
	agenda_add(host, 0);

	/* We call ourselves only for an address that has moved here. */
	if (!is_privileged(host) && rds_addr_is_local(host->all->net, &peer)) {
		rds_tcp_stat_inc(host->all->net, reject_local);
		caller_drop(host, c, RDS_REASON_NONE);
	} else if (host->count > RDS_TCP_CALLERS_PER_HOST) {
		host_evict_one(host);
	} else if (host->pool->count > MAX_CALLERS) {
		pool_evict_one(host->pool);
	}
}

/**
 * rds_tcp_callers_accept() - take a stream from the listener
 * @callers: where it goes; rds_tcp_callers_serve() must follow
 * @listener: the socket
 *
 * Return: 0, -EAGAIN if nobody is calling, or another error.
 */
int rds_tcp_callers_accept(struct rds_tcp_callers *callers, struct socket *listener)
{
	/* Beforehand, as a query must not be closed for want of memory. */
	struct host *host, *spare = kzalloc_obj(*spare);
	struct caller *c = kzalloc_obj(*c);
	int err = -ENOMEM;

	if (c && spare)
		err = kernel_accept(listener, &c->sock, O_NONBLOCK);
	if (err) {
		kfree(spare);
		kfree(c);
		return err;
	}

	spare->all = callers;
	spare->pool = caller_port(c) < PROT_SOCK ? &callers->privileged :
						   &callers->others;
	rds_tcp_sock_key(c->sock->sk, &spare->key);
	spare->key.twin = ipv6_addr_equal(&spare->key.laddr, &spare->key.faddr);
	host = host_find_or_add(spare);
	if (host != spare)
		kfree(spare);
	caller_admit(host, c);
	return 0;
}

static void pool_drop(struct rds_tcp_pool *pool)
{
	struct caller *c, *next;

	list_for_each_entry_safe(c, next, &pool->callers, pool_node)
		caller_drop(c->host, c, RDS_REASON_NONE);
	while (!RB_EMPTY_ROOT(&pool->hosts))
		host_free(to_host(pool->hosts.rb_node, node));
}

void rds_tcp_callers_drop(struct rds_tcp_callers *callers)
{
	pool_drop(&callers->privileged);
	pool_drop(&callers->others);
}

static void pool_init(struct rds_tcp_pool *pool)
{
	unsigned int count;

	for (count = 0; count < ARRAY_SIZE(pool->by_count); count++)
		INIT_LIST_HEAD(&pool->by_count[count]);
	INIT_LIST_HEAD(&pool->callers);
	INIT_LIST_HEAD(&pool->silent);
	INIT_LIST_HEAD(&pool->answered);
}

void rds_tcp_callers_init(struct rds_tcp_callers *callers, struct net *net)
{
	callers->net = net;
	pool_init(&callers->privileged);
	pool_init(&callers->others);
	spin_lock_init(&callers->agenda_lock);
}
