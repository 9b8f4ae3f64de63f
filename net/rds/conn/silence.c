// SPDX-License-Identifier: GPL-2.0
/*
 * Finding the streams whose peer is silent while it owes them an answer.
 *
 * Only a stream with a standby is watched. As for late acks, it joins a list that
 * one work item sweeps, and its worker is kicked only when the silence is too long.
 *
 * Links between the same addresses share their queues, in which one may wait long on a
 * busy host. To probe and move them all would add to that load, until nothing got through.
 * So for a while, a sign of life on one counts for the others.
 */

#include <linux/jhash.h>

#include "conn.h"

#define SWEEPS_PER_SILENCE	5
/* That while, in silences. A type of service can fail alone. */
#define VOUCH_FACTOR		20

static unsigned long silence_limit(struct rds_net *rn)
{
	return msecs_to_jiffies(rds_sysctl(rn, silence_ms));
}

static void enlist(struct rds_net *rn, struct rds_stream *stream)
{
	/* Unload waits for the last sweep. */
	unsigned long delay = clamp_t(unsigned long, silence_limit(rn) / SWEEPS_PER_SILENCE, 1, HZ);

	if (llist_add(&stream->silence.node, &rn->awaiting))
		queue_delayed_work(rds_workqueue, &rn->silence_work, delay);
}

/* The stream has a link, so its connection is still in the table. */
void rds_silence_join(struct rds_stream *stream)
{
	stream->silence.listed = true;
	stream->silence.unlisted = false;
	stream->silence.since = jiffies;
	refcount_inc(&stream->conn->ref);
	enlist(stream->conn->rn, stream);
}

/* A frame has left that senders or the peer depend on, and that has no number. */
void rds_silence_told(struct rds_stream *stream)
{
	stream->silence.told = true;
	stream->silence.told_at = jiffies;
	rds_silence_expect(stream);
}

static bool awaits_peer(struct rds_stream *stream)
{
	struct rds_silence *silence = &stream->silence;
	struct rds_attempt *attempt;

	if (!silence->armed || !stream->link)
		return false;
	attempt = rds_attempt(stream->link);
	if (time_after(READ_ONCE(attempt->heard), silence->told_at))
		silence->told = false;
	return silence->told || !list_empty(&stream->unacked) || !READ_ONCE(attempt->greeted) ||
	       stream->carrier.quiescing || stream->requests.taken;
}

void rds_silence_arm(struct rds_stream *stream, bool armed)
{
	stream->silence.armed = armed && silence_limit(stream->conn->rn);
	stream->silence.unlisted = stream->silence.armed && !stream->silence.listed;
	if (awaits_peer(stream))
		rds_silence_expect(stream);
}

static u32 path_hash(const struct rds_conn_key *key)
{
	return jhash_3words(ipv6_addr_hash(&key->laddr), ipv6_addr_hash(&key->faddr),
			    key->transport, key->scope);
}

/* Return: the jiffies since @link itself has shown life. */
static unsigned long link_silence(struct rds_link *link)
{
	unsigned long heard = READ_ONCE(rds_attempt(link)->heard);
	unsigned long delivered = READ_ONCE(link->delivered_at);

	return min(jiffies - heard, jiffies - delivered);
}

/* The same for any link between those addresses, as far as the sweep has seen. */
static unsigned long path_silence(struct rds_net *rn, u32 hash)
{
	const struct rds_sign *sign = &rn->signs[hash % RDS_NR_SIGNS];
	u32 at = READ_ONCE(sign->at);

	return READ_ONCE(sign->path_hash) == hash ? (u32)jiffies - at : ULONG_MAX;
}

static void note_sign(struct rds_net *rn, struct rds_link *link)
{
	unsigned long silence = link_silence(link);
	u32 hash = path_hash(&link->key);

	if (silence >= silence_limit(rn) || silence >= path_silence(rn, hash))
		return;
	WRITE_ONCE(rn->signs[hash % RDS_NR_SIGNS].path_hash, hash);
	WRITE_ONCE(rn->signs[hash % RDS_NR_SIGNS].at, jiffies - silence);
}

/* Return: for how many jiffies the stream has waited without a sign of life. */
unsigned long rds_silence_length(struct rds_stream *stream)
{
	struct rds_net *rn = stream->conn->rn;
	struct rds_link *link = stream->link;
	unsigned long length;

	/* A link that does not read hears nothing. */
	if (!awaits_peer(stream) || rds_link_is_held(link))
		return 0;

	length = min(jiffies - stream->silence.since, link_silence(link));
	if (length >= VOUCH_FACTOR * silence_limit(rn))
		return length;
	return min(length, path_silence(rn, path_hash(&link->key)));
}

/* Return: true if the next sweep is to look again. */
static bool review(struct rds_stream *stream)
{
	struct rds_silence *silence = &stream->silence;
	bool overdue = rds_silence_length(stream) >= silence_limit(stream->conn->rn);

	if (stream->link)
		note_sign(stream->conn->rn, stream->link);
	silence->listed = awaits_peer(stream);
	silence->unlisted = silence->armed && !silence->listed;
	if (overdue && !silence->reported)
		rds_stream_kick(stream);
	silence->reported = overdue;
	return silence->listed;
}

static void sweep(struct work_struct *work)
{
	struct rds_net *rn = container_of(to_delayed_work(work), struct rds_net, silence_work);
	struct rds_stream *stream, *next;
	bool again;

	llist_for_each_entry_safe(stream, next, llist_del_all(&rn->awaiting), silence.node) {
		spin_lock_bh(&stream->lock);
		again = review(stream);
		spin_unlock_bh(&stream->lock);
		if (again)
			enlist(rn, stream);
		else
			rds_conn_put(stream->conn);
		cond_resched();
	}
}

void rds_silence_net_init(struct rds_net *rn)
{
	init_llist_head(&rn->awaiting);
	INIT_DELAYED_WORK(&rn->silence_work, sweep);
}

/* Every connection is freed, so the list is empty. */
void rds_silence_net_exit(struct rds_net *rn)
{
	cancel_delayed_work_sync(&rn->silence_work);
}
