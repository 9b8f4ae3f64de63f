// SPDX-License-Identifier: GPL-2.0
/* What lies under and around the stream. Memory is the sanitizer's, to the byte. */

#include <stdarg.h>
#include <stdlib.h>

#include "conn/late_ack.h"
#include "conn/sender.h"
#include "core.h"

unsigned long jiffies;
unsigned int nr_blocks, fail_nth;
void (*core_op_ends)(const struct rds_op *op, int status);

void violation(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vfprintf(stderr, format, args);
	va_end(args);
	abort();
}

void *kzalloc(size_t size, gfp_t gfp)
{
	if (gfp && fail_nth && !--fail_nth)
		return NULL;
	nr_blocks++;
	return calloc(1, size);
}

void kfree(const void *p)
{
	nr_blocks -= !!p;
	free((void *)p);
}

void lock_take(struct mutex *lock, bool spins)
{
	assert(!lock->held);
	lock->held = true;
}

void lock_release(struct mutex *lock, bool spins)
{
	assert(lock->held);
	lock->held = false;
}

struct rds_message *rds_msg_alloc(u32 len, gfp_t gfp)
{
	struct rds_message *msg = kzalloc(sizeof(*msg) + len, gfp);

	if (msg) {
		refcount_set(&msg->ref, 1);
		msg->len = len;
	}
	return msg;
}

void *rds_msg_at(struct rds_message *msg, u32 offset)
{
	return (void *)msg->vec + offset;
}

int rds_msg_extend(struct rds_message *msg, u32 len, gfp_t gfp)
{
	msg->filled += len;
	return 0;
}

void rds_msg_put(struct rds_message *msg)
{
	if (msg && refcount_dec_and_test(&msg->ref))
		kfree(msg);
}

void rds_op_finish(struct rds_mem *mem, struct rds_op *op, int status)
{
	assert(!op->mapped);
	if (core_op_ends)
		core_op_ends(op, status);
	kfree(op);
}

bool rds_extensions_enabled(void)
{
	return true;
}

void might_sleep(void) {}
void rds_late_ack_join(struct rds_stream *stream) {}
void rds_orphan_release(struct rds_message *msg) {}
void rds_receipt_issue(struct rds_mem *mem, struct rds_notice *receipt, int status) {}
