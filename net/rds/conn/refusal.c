// SPDX-License-Identifier: GPL-2.0
/*
 * The receiver's half of a refusal; hold.c has the sender's.
 *
 *   receiver                                           sender
 *      | datagram S finds port P full                    |
 *      | ---------------- refusal (P, S) --------------> | takes back all for P
 *      | discards all for P, delivers the rest           | from S on
 *      | <--------------- confirmation S --------------- |
 *      | forgets the refusal                             | holds what is for P
 *      | ---------------- P is not congested ----------> | sends it, numbered anew
 *
 * A discarded datagram is acknowledged like any other, so no ack may leave while
 * a refusal is untold. And it counts as a duplicate if it is resent, so a refusal
 * lasts as long as the stream's numbers do, and each new link announces it again.
 */

#include <linux/slab.h>

#include "refusal.h"

#define to_refusal(rb)	rb_entry(rb, struct rds_refusal, node)

static int cmp_port(const void *port, const struct rb_node *node)
{
	return *(const u16 *)port - to_refusal(node)->port;
}

static bool refusal_less(struct rb_node *a, const struct rb_node *b)
{
	return cmp_port(&to_refusal(a)->port, b) < 0;
}

bool rds_refusals_cover(const struct rds_refusals *set, u16 port)
{
	return rb_find(&port, &set->by_port, cmp_port);
}

/* Takes @refusal over. Its port has none yet, and its number is the highest. */
void rds_refusals_add(struct rds_refusals *set, struct rds_refusal *refusal)
{
	rb_add(&refusal->node, &set->by_port, refusal_less);
	refusal->next = NULL;
	if (set->oldest)
		set->newest->next = refusal;
	else
		set->oldest = refusal;
	set->newest = refusal;
	if (!set->untold)
		set->untold = refusal;
}

/* The peer has acted on the refusals up to @seq that this link has announced. */
void rds_refusals_confirm(struct rds_refusals *set, u64 seq)
{
	struct rds_refusal *refusal;

	while ((refusal = set->oldest) != set->untold && refusal->seq <= seq) {
		set->oldest = refusal->next;
		rb_erase(&refusal->node, &set->by_port);
		kfree(refusal);
	}
}

void rds_refusals_free(struct rds_refusals *set)
{
	set->untold = NULL;
	rds_refusals_confirm(set, U64_MAX);
}
