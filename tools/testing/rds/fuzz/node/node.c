// SPDX-License-Identifier: GPL-2.0
/* The namespace, and the work, tables and clock under it. */

#include "node.h"
#include "path/registry.h"

#define MAX_PENDING	64
/* Runs of work that take no time; more would be a livelock. */
#define MAX_RUNS	1000

struct net node_net;
struct workqueue_struct *rds_workqueue;

static const struct rds_sysctls settings = {
	.reconnect_min_delay_ms	= 4,
	.reconnect_max_delay_ms	= 1000,
	.heartbeat_timeout_ms	= 10000,
	.reset_wait_ms		= 2000,
	.silence_ms		= 100,
	.failback_ms		= 500,
	.tcp_fallback		= 1,
	.max_connections	= 1,
	.max_tombstones		= 1,
	.max_pongs		= 4,
};

static struct rds_stats stats;
static struct rds_net rn;
static struct work_struct *running;
static u64 readings;

static struct pending {
	struct work_struct *work;
	unsigned long due;
} pending[MAX_PENDING];
static unsigned int nr_pending;

static struct pending *pending_find(const struct work_struct *work)
{
	for (unsigned int i = 0; i < nr_pending; i++)
		if (pending[i].work == work)
			return &pending[i];
	return NULL;
}

static void pending_add(struct work_struct *work, unsigned long delay)
{
	struct pending *entry = pending_find(work) ?: &pending[nr_pending++];

	assert(nr_pending <= MAX_PENDING);
	*entry = (struct pending){ work, jiffies + delay };
}

static void pending_remove(struct pending *entry)
{
	if (entry)
		memmove(entry, entry + 1, (pending + --nr_pending - entry) * sizeof(*entry));
}

void mod_delayed_work(struct workqueue_struct *wq, struct delayed_work *work, unsigned long delay)
{
	pending_add(&work->work, delay);
}

void queue_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
			unsigned long delay)
{
	if (!pending_find(&work->work))
		pending_add(&work->work, delay);
}

void queue_rcu_work(struct workqueue_struct *wq, struct rcu_work *work)
{
	pending_add(&work->work, 0);
}

void cancel_delayed_work_sync(struct delayed_work *work)
{
	pending_remove(pending_find(&work->work));
}

struct work_struct *current_work(void)
{
	return running;
}

/* Let @time pass, and run the work that is due by then. */
void node_run(unsigned long time)
{
	unsigned long end = jiffies + time;
	unsigned int runs = 0;

	while (nr_pending) {
		struct pending *first = pending;

		for (unsigned int i = 1; i < nr_pending; i++)
			if (time_before(pending[i].due, first->due))
				first = &pending[i];
		if (time_after(first->due, end))
			break;
		runs = time_after(first->due, jiffies) ? 0 : runs + 1;
		assert(runs < MAX_RUNS);
		jiffies = first->due;
		running = first->work;
		pending_remove(first);
		running->func(running);
		running = NULL;
	}
	jiffies = end;
}

/* No reader outlasts a call, so a grace period takes no time. */
void kfree_after_grace(const void *p)
{
	kfree(p);
}

u64 ktime_get_ns(void)
{
	return jiffies * NSEC_PER_MSEC + ++readings;
}

u64 ktime_get_real_ns(void)
{
	return ktime_get_ns();
}

u64 get_random_u64(void)
{
	return ktime_get_ns() * 0x9e3779b97f4a7c15;
}

u32 get_random_u32_inclusive(u32 low, u32 high)
{
	return high;
}

/* Each table has one entry at most, as the settings allow no more. */
void *rhashtable_lookup(struct rhashtable *table, const void *key, struct rhashtable_params params)
{
	void *object = table->first ? (void *)table->first - params.head_offset : NULL;

	return object && !memcmp(object + params.key_offset, key, params.key_len) ? object : NULL;
}

int rhashtable_insert_fast(struct rhashtable *table, struct rhash_head *node,
			   struct rhashtable_params params)
{
	assert(!table->first);
	table->first = node;
	return 0;
}

void rhashtable_remove_fast(struct rhashtable *table, struct rhash_head *node,
			    struct rhashtable_params params)
{
	table->first = NULL;
}

struct net *current_net(void)
{
	return &node_net;
}

struct rds_net *rds_pernet(const struct net *net)
{
	return &rn;
}

struct rds_transport *rds_transport_get(unsigned int id)
{
	return id == node_transport.id ? &node_transport : NULL;
}

struct rds_message *rds_msg_zeroed(u32 len)
{
	return rds_msg_alloc(len, GFP_KERNEL) ?: ERR_PTR(-ENOMEM);
}

int rds_msg_append(struct rds_message *msg, const void *data, u32 len, gfp_t gfp)
{
	memcpy(rds_msg_at(msg, msg->filled), data, len);
	msg->filled += len;
	return 0;
}

/* Operators are told the reason, which the peer may have chosen. */
static void notify_move(struct rds_stream *stream, const struct rds_move *move)
{
	assert(move->reason > RDS_REASON_NONE && move->reason < RDS_NR_REASONS);
}

void node_start(void)
{
	jiffies = HZ;
	readings = 0;
	rn = (struct rds_net){
		.net = &node_net,
		.incarnation = 1,
		.stats = &stats,
		.sysctl = settings,
		.notify_move = notify_move,
	};
	rds_conn_net_init(&rn);
}

/* The last sweep for silent streams comes within a second. */
void node_stop(void)
{
	fail_nth = 0;
	rds_conn_net_close(&rn);
	node_run(HZ);
	rds_conn_net_exit(&rn);
	assert(!nr_pending && !nr_blocks);
}
