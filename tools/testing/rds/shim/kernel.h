/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The services that the connection code asks of the kernel, for one thread and
 * a clock that stands still. model/kernel.c provides them.
 */
#ifndef _SHIM_KERNEL_H
#define _SHIM_KERNEL_H

#include "base.h"
#include "list.h"
#include "rbtree.h"

void __noreturn __printf(1, 2) violation(const char *format, ...);

#define WARN_ON_ONCE(cond) \
	({ if (cond) violation("warning at %s:%d", __FILE__, __LINE__); false; })

static inline void no_log(const char *format, ...) {}

#define pr_err			no_log
#define _NET_RDS_LOG_H
#define rds_info_ratelimited	no_log
#define rds_warn_ratelimited	no_log
#define snprintf(buf, size, ...)	(*(buf) = 0, (void)(size), no_log(__VA_ARGS__))
#define INET6_ADDRSTRLEN	46
#define TASK_COMM_LEN		16

#define TP_PROTO(...)		(__VA_ARGS__)
#define TRACE_DEFINE_ENUM(name)
#define DECLARE_EVENT_CLASS(...)
#define DEFINE_EVENT(class, name, proto, ...)	TRACE_EVENT(name, proto)
#define TRACE_EVENT(name, proto, ...)					\
	static inline void trace_##name proto {}			\
	static inline bool trace_##name##_enabled(void) { return false; }

/* Time and chance */

#define HZ			1000
#define MSEC_PER_SEC		1000L
#define USEC_PER_MSEC		1000L
#define NSEC_PER_USEC		1000L
#define NSEC_PER_MSEC		1000000L
#define usecs_to_jiffies(us)	DIV_ROUND_UP((unsigned long)(us), USEC_PER_MSEC)
#define jiffies_to_usecs(j)	((unsigned int)((j) * USEC_PER_MSEC))
#define msecs_to_jiffies(ms)	((unsigned long)(ms))
#define jiffies_to_msecs(j)	((unsigned int)(j))
#define get_jiffies_64()	((u64)jiffies + BIT(32))
#define time_after(a, b)	((long)((b) - (a)) < 0)
#define time_before(a, b)	time_after(b, a)
#define num_online_cpus()	1U
#define time_after64		time_after
#define time_after_eq(a, b)	(!time_before(a, b))
#define time_before_eq(a, b)	(!time_after(a, b))
#define hash_32(value, bits)	((u32)(value) % BIT(bits))
#define reciprocal_scale(v, n)	((u32)((u64)(v) * (n) >> 32))

typedef s64 ktime_t;
typedef s64 time64_t;

extern unsigned long jiffies;

#define ktime_get()		((ktime_t)ktime_get_ns())
#define ktime_sub_us(t, us)	((t) - (us) * NSEC_PER_USEC)
#define ktime_us_delta(a, b)	(((a) - (b)) / NSEC_PER_USEC)
#define ktime_ms_delta(a, b)	(((a) - (b)) / NSEC_PER_MSEC)

/* No code takes any time. */
u64 ktime_get_ns(void);
u64 ktime_get_real_ns(void);
u64 get_random_u64(void);
u32 get_random_u32_inclusive(u32 low, u32 high);

/* Atomics */

typedef struct { int counter; } atomic_t;
typedef atomic_t refcount_t;
typedef struct { s64 counter; } atomic64_t;

#define READ_ONCE(x)		(x)
#define WRITE_ONCE(x, v)	((x) = (v))
#define data_race(x)		(x)
#define smp_mb()		((void)0)
#define smp_load_acquire(p)	(*(p))
#define smp_store_release(p, v)	(*(p) = (v))
#define this_cpu_add(x, n)	((x) += (n))
#define this_cpu_inc(x)		((x)++)
#define cmpxchg(p, old, new)	__sync_val_compare_and_swap(p, old, new)
#define atomic_read(a)		((a)->counter)
#define atomic_read_acquire	atomic_read
#define atomic_set(a, v)	((a)->counter = (v))
#define atomic_inc(a)		((a)->counter++)
#define atomic_dec(a)		((a)->counter--)
#define atomic_inc_return(a)	(++(a)->counter)
#define atomic_dec_return_release	atomic_dec
#define atomic_dec_and_test(a)	(!--(a)->counter)
#define atomic_xchg(a, v)	__sync_lock_test_and_set(&(a)->counter, v)
#define refcount_set		atomic_set
#define refcount_inc(r)		((void)WARN_ON_ONCE(atomic_inc(r) <= 0))
#define refcount_dec_and_test	atomic_dec_and_test

static inline int atomic_cmpxchg(atomic_t *a, int old, int new)
{
	int was = a->counter;

	if (was == old)
		a->counter = new;
	return was;
}

#define test_bit(n, p)		(!!(*(p) & BIT(n)))
#define set_bit(n, p)		(*(p) |= BIT(n))
#define clear_bit(n, p)		(*(p) &= ~BIT(n))
#define test_and_set_bit(n, p)	({ bool was_ = test_bit(n, p); set_bit(n, p); was_; })
#define test_and_clear_bit(n, p) ({ bool was_ = test_bit(n, p); clear_bit(n, p); was_; })
#define for_each_set_bit(n, p, size) \
	for (n = 0; (n = __builtin_ctzl((*(p) | ~0UL << (size)) >> n << n)) < (size); n++)

static inline size_t memweight(const u8 *bytes, size_t len)
{
	size_t weight = 0;

	while (len--)
		weight += __builtin_popcount(*bytes++);
	return weight;
}

/* Locks */

struct mutex {
	bool held;
};

typedef struct mutex spinlock_t;

struct rw_semaphore {};

#define init_rwsem(sem)

void lock_take(struct mutex *lock, bool spins);
void lock_release(struct mutex *lock, bool spins);
void might_sleep(void);

#define mutex_init(l)			((l)->held = false)
#define mutex_lock(l)			lock_take(l, false)
#define mutex_unlock(l)			lock_release(l, false)
#define spin_lock_init			mutex_init
#define spin_lock(l)			lock_take(l, true)
#define spin_unlock(l)			lock_release(l, true)
#define spin_lock_nested(l, class)	spin_lock(l)
#define spin_lock_bh			spin_lock
#define spin_unlock_bh			spin_unlock
#define lockdep_assert_held(l)		((void)WARN_ON_ONCE(!(l)->held))
#define lockdep_assert_not_held(l)	((void)WARN_ON_ONCE((l)->held))
#define cond_resched			might_sleep
#define wake_up_var(var)		((void)0)
/* Nothing else runs meanwhile, so a wait would never end. */
#define wait_var_event(var, cond)	((void)WARN_ON_ONCE(!(cond)))

/* Memory */

typedef unsigned int gfp_t;

#define GFP_KERNEL		1
#define GFP_ATOMIC		2
#define __GFP_NOWARN		0
#define PAGE_SIZE		4096UL
#define PAGE_ALIGN(n)		ALIGN(n, PAGE_SIZE)
#define kfree_rcu(p, member)	kfree_after_grace(p)

void *kzalloc(size_t size, gfp_t gfp);
#define kzalloc_flex(obj, member, count) \
	kzalloc(struct_size(&(obj), member, count), GFP_KERNEL)
#define kmalloc_obj(obj, gfp)	kzalloc(sizeof(obj), gfp)
#define second_of(a, b, ...)	(b)
#define kzalloc_obj(obj, ...)	kzalloc(sizeof(obj), second_of(0, ##__VA_ARGS__, GFP_KERNEL))
#define kcalloc(n, size, gfp)	kzalloc((n) * (size), gfp)
void kfree(const void *p);
void kfree_after_grace(const void *p);

/* Work */

struct workqueue_struct;

struct work_struct {
	void (*func)(struct work_struct *work);
};

struct delayed_work {
	struct work_struct work;
};

struct rcu_work {
	struct work_struct work;
};

#define INIT_DELAYED_WORK(w, f)	((w)->work.func = (f))
#define INIT_RCU_WORK		INIT_DELAYED_WORK
#define to_delayed_work(w)	container_of(w, struct delayed_work, work)
#define to_rcu_work(w)		container_of(w, struct rcu_work, work)

void queue_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
			unsigned long delay);
void mod_delayed_work(struct workqueue_struct *wq, struct delayed_work *work,
		      unsigned long delay);
void cancel_delayed_work_sync(struct delayed_work *work);
void queue_rcu_work(struct workqueue_struct *wq, struct rcu_work *work);
struct work_struct *current_work(void);

/* Hash tables, of one bucket */

struct rhash_head {
	struct rhash_head *next;
};

struct rhashtable {
	struct rhash_head *first;
};

struct rhashtable_compare_arg {
	const void *key;
};

/* A table is one list, so no hash is ever computed. */
#define jhash_3words(a, b, c, seed)	((a) ^ (b) ^ (c))
#define __ipv6_addr_jhash(addr, seed)	0
#define ipv6_addr_hash(addr)		0

struct rhashtable_params {
	size_t key_offset, key_len, head_offset;
	u32 (*hashfn)(const void *data, u32 len, u32 seed);
	int (*obj_cmpfn)(struct rhashtable_compare_arg *arg, const void *obj);
	bool automatic_shrinking;
};

void *rhashtable_lookup(struct rhashtable *table, const void *key,
			struct rhashtable_params params);
int rhashtable_insert_fast(struct rhashtable *table, struct rhash_head *node,
			   struct rhashtable_params params);
void rhashtable_remove_fast(struct rhashtable *table, struct rhash_head *node,
			    struct rhashtable_params params);

#define rhashtable_lookup_fast		rhashtable_lookup
#define rhashtable_init(table, params)	((table)->first = NULL, 0)
#define rhashtable_destroy(table)	((void)WARN_ON_ONCE((table)->first))

/* Both nodes take theirs for the initial namespace. */

struct net {
	struct rds_net *rds;
};

struct net *current_net(void);

#define init_net		(*current_net())
#define net_eq(a, b)		((a) == (b))
#define for_each_net(net)	for (net = current_net(); net; net = NULL)
#define down_read(sem)		((void)0)
#define up_read(sem)		((void)0)

/* Sockets */

struct sock {
	int sk_sndbuf;
	void (*sk_state_change)(struct sock *sk);
	void (*sk_write_space)(struct sock *sk);
};

#define sk_wake_async(sk, how, band)	((void)0)
#define sk_set_bit(bit, sk)		((void)0)
#define wake_up_all(queue)		((void)0)

/* Types that the headers mention, and that the code under test leaves alone */

typedef struct {} wait_queue_head_t, poll_table, sockptr_t;
typedef unsigned int __poll_t;

struct bio_vec {};
struct kref {};
struct netlink_callback { u8 ctx[48]; };
struct page_frag {};
struct proto;
struct xarray {};
struct rcu_head {};
struct sg_table {};
struct sk_buff { unsigned int len; };
struct file;
struct iov_iter;
struct page;
struct sockaddr_unsized;
struct socket;

#endif /* _SHIM_KERNEL_H */
