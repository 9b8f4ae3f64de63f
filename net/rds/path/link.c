// SPDX-License-Identifier: GPL-2.0
/* How a transport reports on the life of a link. None of this acts or waits. */

#include <linux/slab.h>
#include <trace/events/rds.h>

#include "path.h"

/* An attempt older than this may have been lost, and wins no tie-break. */
#define FRESH_TIME	(2 * HZ)

/**
 * rds_link_alloc() - make a link for a peer's request
 * @trans: the transport
 * @net: the namespace
 * @key: the connection that the request is for
 *
 * Return: a zeroed object of the transport's size, or NULL. It is the
 * caller's, to rds_link_free(), until rds_link_incoming() has succeeded.
 */
struct rds_link *rds_link_alloc(struct rds_transport *trans, struct net *net,
				const struct rds_conn_key *key)
{
	struct rds_attempt *attempt;

	attempt = kzalloc(offsetof(struct rds_attempt, link) + trans->link_size, GFP_KERNEL);
	if (!attempt)
		return NULL;
	attempt->since = jiffies;
	attempt->spoke_at = jiffies - LONG_MAX;
	attempt->link.net = net;
	attempt->link.key = *key;
	return &attempt->link;
}
EXPORT_SYMBOL_GPL(rds_link_alloc);

/**
 * rds_link_free() - free a link that the core has not taken over
 * @link: from rds_link_alloc()
 */
void rds_link_free(struct rds_link *link)
{
	struct rds_attempt *attempt = rds_attempt(link);

	kfree_rcu(attempt, rcu);
}
EXPORT_SYMBOL_GPL(rds_link_free);

static bool has_fresh_attempt(const struct rds_path *path)
{
	return path->dialling && !(path->link && rds_link_dropped(path->link)) &&
	       time_before(jiffies, path->dialled_at + FRESH_TIME);
}

static bool answers_knock(const struct rds_link *link)
{
	return link && link->joins && link->join.answers;
}

/* Does our own attempt stand against @theirs? Both ends must come to the same choice. */
static bool wins_crossing(const struct rds_path *path, const struct rds_link *theirs)
{
	bool fresh = has_fresh_attempt(path);

	/* An answer can overtake the close of its knock, which opens no link. */
	if (answers_knock(path->link) != answers_knock(theirs))
		return fresh && answers_knock(path->link);
	return rds_tiebreak_won(&path->name.key.laddr, &path->name.key.faddr, fresh,
				theirs->legacy);
}

/* Return: 0 if the peer's request is to replace the path's link, or -EBUSY. */
int rds_path_take_incoming(struct rds_path *path, struct rds_link *link)
{
	lockdep_assert_held(path->lock);

	if (path->dying || path->incoming)
		return -EBUSY;
	if (wins_crossing(path, link)) {
		rds_stat_inc(path->rn, link_duel_won);
		return -EBUSY;
	}

	rds_path_own(path, link);
	path->incoming = link;
	/* At once, so that a request of ours that is not out yet stays in. */
	if (path->link)
		rds_link_drop(path->link, RDS_REASON_REPLACED);
	rds_path_kick(path);
	return 0;
}

/**
 * rds_peer_refused() - report a request that never got as far as a path
 * @net: the namespace
 * @key: the connection that it was for
 * @reason: why; it is counted and logged
 *
 * Context: any.
 */
void rds_peer_refused(struct net *net, const struct rds_conn_key *key,
		      enum rds_reason reason)
{
	rds_stat_drop(rds_pernet(net), reason);
	rds_redial_log_refusal(key, reason);
}
EXPORT_SYMBOL_GPL(rds_peer_refused);

/**
 * rds_link_request_sent() - report that our request is on its way
 * @link: a link that we dialled
 *
 * Starts the deadline for the peer's answer.
 *
 * Context: the path's worker.
 */
void rds_link_request_sent(struct rds_link *link)
{
	struct rds_attempt *attempt = rds_attempt(link);

	WARN_ON_ONCE(!rds_link_in_worker(link));
	attempt->request_sent = true;
	attempt->since = jiffies;
	attempt->path->deadline = jiffies + attempt->path->redial.answer_timeout;
}
EXPORT_SYMBOL_GPL(rds_link_request_sent);

/**
 * rds_link_established() - report that the handshake has succeeded
 * @link: the link; the worker opens it if it is still the current one
 *
 * Context: any.
 */
void rds_link_established(struct rds_link *link)
{
	/* Pairs with path_next_event(), and publishes link->legacy. */
	smp_store_release(&rds_attempt(link)->established, true);
	rds_path_kick(rds_attempt(link)->path);
}
EXPORT_SYMBOL_GPL(rds_link_established);

/**
 * rds_link_defer() - have the worker call &rds_transport.service
 * @link: the link
 *
 * Context: any.
 */
void rds_link_defer(struct rds_link *link)
{
	rds_path_kick(rds_attempt(link)->path);
}
EXPORT_SYMBOL_GPL(rds_link_defer);

/**
 * rds_link_drop() - report that a link must end
 * @link: any link whose &rds_transport.close has not returned
 * @reason: why; only the first is kept
 *
 * The path's worker closes the link later. The reason is recorded on the link
 * and nowhere else, so a drop cannot touch the link's successor.
 *
 * Context: any. Takes no lock of RDS.
 */
void rds_link_drop(struct rds_link *link, enum rds_reason reason)
{
	if (atomic_cmpxchg(&link->status.reason, RDS_REASON_NONE, reason) !=
	    RDS_REASON_NONE)
		return;
	trace_rds_link_drop(&rds_attempt(link)->path->name, reason);
	rds_path_kick(rds_attempt(link)->path);
}
EXPORT_SYMBOL_GPL(rds_link_drop);

/**
 * rds_link_doubt() - report that the port of a link has gone down
 * @link: the link, which stays open; its stream leaves it if another path answers
 *
 * Context: as for rds_link_drop().
 */
void rds_link_doubt(struct rds_link *link)
{
	WRITE_ONCE(rds_attempt(link)->probing.doubted, true);
	rds_path_kick(rds_attempt(link)->path);
}
EXPORT_SYMBOL_GPL(rds_link_doubt);

/**
 * rds_link_in_worker() - is this the one context that may tear @link down?
 * @link: the link
 *
 * Return: true in the worker of its path.
 */
bool rds_link_in_worker(const struct rds_link *link)
{
	return current_work() == &rds_attempt(link)->path->work.work;
}
EXPORT_SYMBOL_GPL(rds_link_in_worker);

/**
 * rds_link_corrupt() - report a header whose checksum is wrong
 * @link: the link, which is dropped
 */
void rds_link_corrupt(struct rds_link *link)
{
	rds_stat_inc(rds_attempt(link)->path->rn, recv_drop_bad_checksum);
	rds_link_drop(link, RDS_REASON_PROTOCOL);
}
EXPORT_SYMBOL_GPL(rds_link_corrupt);
