// SPDX-License-Identifier: GPL-2.0
/* The kernel under a node: memory, locks, work, tables and the clock. */

#include "world.h"

#define POISON		0x6b
/* jiffies wraps within the first seconds of every run. */
#define FIRST_JIFFY	(-2000UL)
#define MAX_DEFERRED	8
#define ZERO_SIZE_PTR	((void *)16)

struct world world;
unsigned int self;
unsigned long jiffies;
struct workqueue_struct *rds_workqueue;

/* Nothing here outlasts a move, so it is no part of the state. */
static struct {
	struct work_struct *work;
	unsigned int locks, spinlocks;
	unsigned int nr_frees, nr_works;
	const void *frees[MAX_DEFERRED];
	struct rcu_work *works[MAX_DEFERRED];
} cpu;

struct net *current_net(void)
{
	return &this_node()->net;
}

u64 ktime_get_ns(void)
{
	return (world.now + 1ULL) * NSEC_PER_MSEC + this_node()->nanoseconds;
}

/* For tokens. A node has one at a time, and none that it had before. */
u64 get_random_u64(void)
{
	return ktime_get_real_ns() + self;
}

/* No two lives of a node see the same time of day. */
u64 ktime_get_real_ns(void)
{
	return (world.now + 1) * 1000000ULL + (this_node()->boots - 1) * 1000;
}

/* A fixed point of the range, but another for each node, as chance would do. */
u32 get_random_u32_inclusive(u32 low, u32 high)
{
	return high - (high - low) / (self ? 4 : 2);
}

void *kzalloc(size_t size, gfp_t gfp)
{
	unsigned int need = DIV_ROUND_UP(size, HEAP_GRAIN), start = 0, at = 0;
	struct heap *heap = &world.heaps[self];

	if (gfp & GFP_KERNEL)
		might_sleep();
	if (!size)
		return ZERO_SIZE_PTR;
	if (gfp && allocation_fails())
		return NULL;

	while (at - start < need) {
		if (at >= HEAP_GRAINS)
			violation("memory grows beyond %zu bytes", sizeof(heap->bytes));
		if (heap->length[at]) {
			at += heap->length[at];
			start = at;
		} else {
			at++;
		}
	}
	heap->length[start] = need;
	return memset(heap->bytes + start * HEAP_GRAIN, 0, size);
}

void kfree(const void *p)
{
	struct heap *heap = &world.heaps[self];
	size_t at = ((const u8 *)p - heap->bytes) / HEAP_GRAIN;

	if (p <= ZERO_SIZE_PTR)
		return;
	if (at >= HEAP_GRAINS || !heap->length[at])
		violation("memory is freed twice");
	memset(heap->bytes + at * HEAP_GRAIN, POISON, heap->length[at] * HEAP_GRAIN);
	heap->length[at] = 0;
}

void kfree_after_grace(const void *p)
{
	assert(cpu.nr_frees < MAX_DEFERRED);
	cpu.frees[cpu.nr_frees++] = p;
}

/* Return: how many bytes of the structure can be other than poison. */
size_t kernel_heap_top(const struct heap *heap)
{
	unsigned int at = HEAP_GRAINS;

	while (at && !get_unaligned_as(u64, &heap->length[at - sizeof(u64)]))
		at -= sizeof(u64);
	while (at && !heap->length[at - 1])
		at--;
	if (at)
		at += heap->length[at - 1] - 1;
	return offsetof(struct heap, bytes) + at * HEAP_GRAIN;
}

/* @to is a heap in use, or a mere place to keep one. */
void kernel_heap_copy(struct heap *to, const struct heap *from, bool in_use)
{
	size_t top = kernel_heap_top(from), old_top = in_use ? kernel_heap_top(to) : 0;

	memcpy(to, from, top);
	if (old_top > top)
		memset((void *)to + top, POISON, old_top - top);
}

unsigned int kernel_nr_blocks(unsigned int node)
{
	unsigned int count = 0;

	for (unsigned int at = 0; at < HEAP_GRAINS; at++)
		count += !!world.heaps[node].length[at];
	return count;
}

void might_sleep(void)
{
	if (cpu.spinlocks)
		violation("sleeping under a spinlock");
}

void lock_take(struct mutex *lock, bool spins)
{
	if (!spins)
		might_sleep();
	if (lock->held)
		violation("deadlock");
	if (!cpu.locks && cpu.work)
		preemption_point();
	lock->held = true;
	cpu.locks++;
	cpu.spinlocks += spins;
}

void lock_release(struct mutex *lock, bool spins)
{
	lockdep_assert_held(lock);
	lock->held = false;
	cpu.spinlocks -= spins;
	if (!--cpu.locks && cpu.work)
		preemption_point();
}

static struct timer *timer_find(const struct delayed_work *work)
{
	struct timer *timers = this_node()->timers;

	for (unsigned int i = 0; i < MAX_WORKS; i++)
		if (timers[i].work == work)
			return &timers[i];
	return NULL;
}

/* Timers are sorted by address, so that the order of their setting leaves no trace. */
static struct timer *timer_add(struct delayed_work *work)
{
	struct timer *timer = timer_find(NULL);

	assert(timer);
	for (; timer > this_node()->timers && timer[-1].work > work; timer--)
		*timer = timer[-1];
	timer->work = work;
	return timer;
}

static void timer_remove(struct timer *timer)
{
	for (; timer < this_node()->timers + MAX_WORKS - 1; timer++)
		*timer = timer[1];
	memset(timer, 0, sizeof(*timer));
}

void mod_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
		      unsigned long delay)
{
	struct timer *timer = timer_find(work) ?: timer_add(work);

	timer->due = min_t(u64, world.now + delay, NEVER);
}

void queue_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
			unsigned long delay)
{
	if (!timer_find(work))
		mod_delayed_work(wq, work, delay);
}

void cancel_delayed_work_sync(struct delayed_work *work)
{
	struct timer *timer = timer_find(work);

	WARN_ON_ONCE(this_node()->asleep == &work->work);
	if (timer)
		timer_remove(timer);
}

void queue_rcu_work(struct workqueue_struct *wq, struct rcu_work *work)
{
	assert(cpu.nr_works < MAX_DEFERRED);
	cpu.works[cpu.nr_works++] = work;
}

struct work_struct *current_work(void)
{
	return cpu.work;
}

void kernel_run_timer(struct timer *timer)
{
	cpu.work = &timer->work->work;
	timer_remove(timer);
	sleep_run_work();
	sleep_save();
	cpu.work = NULL;
}

void kernel_wake(void)
{
	cpu.work = this_node()->asleep;
	sleep_resume();
	sleep_save();
	cpu.work = NULL;
}

void *rhashtable_lookup(struct rhashtable *table, const void *key,
			struct rhashtable_params params)
{
	for (struct rhash_head *node = table->first; node; node = node->next) {
		void *object = (void *)node - params.head_offset;

		if (params.obj_cmpfn ?
		    !params.obj_cmpfn(&(struct rhashtable_compare_arg){ key }, object) :
		    !memcmp(object + params.key_offset, key, params.key_len))
			return object;
	}
	return NULL;
}

int rhashtable_insert_fast(struct rhashtable *table, struct rhash_head *node,
			   struct rhashtable_params params)
{
	if (allocation_fails())
		return -ENOMEM;
	node->next = table->first;
	table->first = node;
	return 0;
}

void rhashtable_remove_fast(struct rhashtable *table, struct rhash_head *node,
			    struct rhashtable_params params)
{
	struct rhash_head **link = &table->first;

	while (*link != node)
		link = &(*link)->next;
	*link = node->next;
}

void kernel_boot(void)
{
	struct heap *heap = &world.heaps[self];

	memset(heap->length, 0, sizeof(heap->length));
	memset(heap->bytes, POISON, sizeof(heap->bytes));
	memset(this_node()->timers, 0, sizeof(this_node()->timers));
	this_node()->asleep = NULL;
	this_node()->wakes_at = 0;
}

/* A move runs between these two, and a grace period ends with it. */
void kernel_enter(unsigned int node)
{
	self = node;
	jiffies = FIRST_JIFFY + world.now;
	cpu.work = NULL;
	cpu.locks = 0;
	cpu.spinlocks = 0;
	cpu.nr_frees = 0;
	cpu.nr_works = 0;
}

void kernel_leave(void)
{
	if (cpu.locks)
		violation("a lock is left held");
	while (cpu.nr_works) {
		struct work_struct *work = &cpu.works[--cpu.nr_works]->work;

		work->func(work);
	}
	while (cpu.nr_frees)
		kfree(cpu.frees[--cpu.nr_frees]);
}
