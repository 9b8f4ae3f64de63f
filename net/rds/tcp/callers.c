// SPDX-License-Identifier: GPL-2.0
/*
 * The streams that have been accepted, and have no lane yet.
 *
 * The listener's work looks at their first header. It never waits for a peer:
 * a caller that cannot be decided on stays in a pool of bounded size, and
 * leaves it for a lane, or with a reason. One from an unprivileged port gets
 * nothing until a query that began after its call has cleared it, as its host
 * may be upgraded at any time.
 */

#include <net/tcp.h>

#include "callers.h"

/* Both are for each pool. */
#define MAX_CALLERS		512
#define MAX_CALLERS_PER_HOST	(2 * RDS_TCP_LANES)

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
 * @sock: the stream
 * @since: when it arrived
 * @frame: its first header, which stays in the socket
 * @verdict: of the last query that was for it
 * @spoke: there is a header
 * @reported: the core has been told that the caller waits
 * @answered: it is a query itself, and has our answer
 */
struct caller {
	struct list_head node;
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
 * @node: on the pool's list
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
	struct list_head node;
	struct rds_tcp_callers *all;
	struct rds_tcp_pool *pool;
	struct rds_conn_key key;
	struct list_head callers;
	unsigned int count;
	struct query query;
	unsigned long query_at;
	bool wants_query;
};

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
static int query_start(struct query *query, struct net *net,
		       const struct rds_conn_key *key)
{
	struct rds_tcp_call call = {
		.net = net,
		.key = key,
		.hooks = &rds_tcp_listener_hooks,
	};

	rds_tcp_stat_inc(net, query_sent);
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

static void caller_forget(struct host *host, struct caller *c)
{
	list_del(&c->node);
	host->count--;
	host->pool->count--;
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
	rds_tcp_sock_hook(c->sock->sk, &rds_tcp_listener_hooks, NULL);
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
		c->answered = c->answered || query_answer(c->sock);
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
		if (!query_start(&host->query, host->all->net, &host->key))
			host_change_verdicts(host, UNKNOWN, PENDING);
	}
	return max_t(long, 0, (host->query.sock ? host->query.deadline :
						  host->query_at) - jiffies);
}

static void host_free(struct host *host)
{
	query_stop(&host->query);
	list_del(&host->node);
	kfree(host);
}

/* Return: when to look at the host again, if it is still there. */
static long host_serve(struct host *host)
{
	long delay = MAX_SCHEDULE_TIMEOUT;
	struct caller *c, *next;

	if (host->query.sock)
		host_poll_query(host);
	host->wants_query = false;
	list_for_each_entry_safe(c, next, &host->callers, node)
		delay = min(delay, caller_serve(host, c));

	if (!host->count)
		host_free(host);
	else if (host->wants_query)
		delay = min(delay, host_query(host));
	return delay;
}

static long pool_serve(struct rds_tcp_pool *pool)
{
	long delay = MAX_SCHEDULE_TIMEOUT;
	struct host *host, *next;

	list_for_each_entry_safe(host, next, &pool->hosts, node) {
		delay = min(delay, host_serve(host));
		cond_resched();
	}
	return delay;
}

/* Return: when to call again, callbacks aside. */
long rds_tcp_callers_serve(struct rds_tcp_callers *callers)
{
	long delay = pool_serve(&callers->privileged);

	return min(delay, pool_serve(&callers->others));
}

static void caller_evict(struct host *host, struct caller *c)
{
	/* The caller may be a query that is not yet half-closed. */
	if (is_privileged(host) && !c->answered && caller_is_silent(c))
		query_answer(c->sock);
	caller_drop(host, c, RDS_REASON_RESOURCES);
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

/* How little is lost with @c. A peer's stream is served soon after it has come. */
static unsigned long caller_staleness(const struct caller *c)
{
	unsigned long age = jiffies - c->since;

	if (c->answered || (age > SUSPECT_TIME && caller_is_silent(c)))
		return age + HOLD_TIME;
	return age;
}

/* At the cost of a host that has more callers than any peer needs, if one has. */
static void pool_evict_one(struct rds_tcp_pool *pool)
{
	struct host *host, *largest = NULL, *owner = NULL;
	struct caller *c, *stalest = NULL;
	unsigned long most = 0, staleness;

	list_for_each_entry(host, &pool->hosts, node) {
		if (host->count > (largest ? largest->count : RDS_TCP_LANES))
			largest = host;
		list_for_each_entry(c, &host->callers, node) {
			staleness = caller_staleness(c);
			if (stalest && staleness <= most)
				continue;
			most = staleness;
			stalest = c;
			owner = host;
		}
	}
	if (largest)
		host_evict_one(largest);
	else
		caller_evict(owner, stalest);
}

/* Return: the host that @like describes; if there is none yet, @like itself. */
static struct host *host_find_or_add(struct host *like)
{
	struct host *host;

	list_for_each_entry(host, &like->pool->hosts, node)
		if (!memcmp(&host->key, &like->key, sizeof(host->key)))
			return host;

	INIT_LIST_HEAD(&like->callers);
	like->query_at = jiffies;
	list_add_tail(&like->node, &like->pool->hosts);
	return like;
}

static void caller_admit(struct host *host, struct caller *c)
{
	struct rds_endpoint peer = rds_endpoint(&host->key.faddr, host->key.scope, 0);

	c->since = jiffies;
	c->verdict = UNKNOWN;
	list_add_tail(&c->node, &host->callers);
	host->count++;
	host->pool->count++;

	/* We call ourselves only for an address that has moved here. */
	if (!is_privileged(host) && rds_addr_is_local(host->all->net, &peer)) {
		rds_tcp_stat_inc(host->all->net, reject_local);
		caller_drop(host, c, RDS_REASON_NONE);
	} else if (host->count > MAX_CALLERS_PER_HOST) {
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
	struct host *host, *next_host;
	struct caller *c, *next;

	list_for_each_entry_safe(host, next_host, &pool->hosts, node) {
		list_for_each_entry_safe(c, next, &host->callers, node)
			caller_drop(host, c, RDS_REASON_NONE);
		host_free(host);
	}
}

void rds_tcp_callers_drop(struct rds_tcp_callers *callers)
{
	pool_drop(&callers->privileged);
	pool_drop(&callers->others);
}

void rds_tcp_callers_init(struct rds_tcp_callers *callers, struct net *net)
{
	callers->net = net;
	INIT_LIST_HEAD(&callers->privileged.hosts);
	INIT_LIST_HEAD(&callers->others.hosts);
}
