/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Credits: an end posts a SEND only for a buffer that its peer has granted. The
 * functions here are pure. See Documentation/networking/rds/internals/protocol.rst.
 *
 * Grants ride on any SEND. An end that has nothing else to send uses an *update*,
 * which takes a credit itself. Three rules keep that from going wrong:
 *
 * - Only an update that grants something may take the last two credits. So an end
 *   that runs out has just enabled its peer to answer.
 * - An update is read on arrival and its buffer posted again, even while all other
 *   frames are held. So those two credits always come back.
 * - An update is due only for two buffers or more, and fills one. So updates die out.
 */
#ifndef _RDS_RDMA_CREDIT_H
#define _RDS_RDMA_CREDIT_H

#include <linux/compiler.h>
#include <linux/limits.h>
#include <linux/minmax.h>
#include <linux/types.h>

#define RDS_RDMA_RESERVE	2
#define RDS_RDMA_MIN_UPDATE	2
/* With fewer buffers, the peer could be down to its reserve with no update due. */
#define RDS_RDMA_MIN_WINDOW	(RDS_RDMA_RESERVE + RDS_RDMA_MIN_UPDATE)
/* With 16 buffers, this lets the ack for every ninth SEND come first, and do the job. */
#define RDS_RDMA_PATIENCE	4
/* Far more than any queue holds, and far from overflow. */
#define RDS_RDMA_MAX_BALANCE	(U32_MAX / 4)

/**
 * struct rds_rdma_credits - running totals of a link, which wrap
 * @posted: buffers that we have posted
 * @filled: those that the peer has used
 * @earned: credits that the peer has granted
 * @spent: SENDs that we have begun
 * @granted: credits that we have granted
 *
 * The receiving half writes the first three, and the sending half the others. Each
 * reads the other's without a lock.
 */
struct rds_rdma_credits {
	u32 posted;
	u32 filled;
	u32 earned;
	u32 spent;
	u32 granted;
};

static inline u32 rds_rdma_balance(const struct rds_rdma_credits *c)
{
	return READ_ONCE(c->earned) - READ_ONCE(c->spent);
}

static inline u32 rds_rdma_ungranted(const struct rds_rdma_credits *c)
{
	return READ_ONCE(c->posted) - READ_ONCE(c->granted);
}

/* For any SEND but an update that is due. */
static inline bool rds_rdma_may_send(const struct rds_rdma_credits *c)
{
	return rds_rdma_balance(c) > RDS_RDMA_RESERVE;
}

/* Is the peer down to its reserve or well below half, and can we pay to tell it? */
static inline bool rds_rdma_update_is_due(const struct rds_rdma_credits *c)
{
	/* Below 0 if the peer has overdrawn. */
	s32 left = READ_ONCE(c->granted) - READ_ONCE(c->filled);
	u32 least = left > RDS_RDMA_RESERVE ? left + RDS_RDMA_PATIENCE : RDS_RDMA_MIN_UPDATE;

	return rds_rdma_ungranted(c) >= least && rds_rdma_balance(c);
}

static inline void rds_rdma_count_posted(struct rds_rdma_credits *c, u32 count)
{
	WRITE_ONCE(c->posted, c->posted + count);
}

static inline void rds_rdma_count_filled(struct rds_rdma_credits *c)
{
	WRITE_ONCE(c->filled, c->filled + 1);
}

static inline void rds_rdma_earn(struct rds_rdma_credits *c, u8 grant)
{
	if (rds_rdma_balance(c) < RDS_RDMA_MAX_BALANCE)
		WRITE_ONCE(c->earned, c->earned + grant);
}

static inline void rds_rdma_spend(struct rds_rdma_credits *c)
{
	WRITE_ONCE(c->spent, c->spent + 1);
}

/* Return: the grant for a header, a request or a reply that is about to leave. */
static inline u8 rds_rdma_grant(struct rds_rdma_credits *c)
{
	u8 grant = min_t(u32, rds_rdma_ungranted(c), U8_MAX);

	WRITE_ONCE(c->granted, c->granted + grant);
	return grant;
}

enum rds_rdma_fit {
	RDS_RDMA_WINDOW_AMPLE,		/* a quarter would do */
	RDS_RDMA_WINDOW_FITS,
	RDS_RDMA_WINDOW_TIGHT,		/* it may be what limits the rate */
};

enum rds_rdma_fit rds_rdma_window_fit(u64 turn_us, u32 rtt_us);

#endif /* _RDS_RDMA_CREDIT_H */
