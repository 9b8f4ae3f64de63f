/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Which CPU is to poll a completion queue. The functions here are pure.
 *
 * A stream's completions and acks touch what its sender does, under the same locks.
 * So a queue that has little else to do is polled on that sender's CPU, as with XPS.
 * Any other stays where its interrupt is: a datagram that arrives must not wait for
 * another CPU, nor be delivered at the expense of a stranger who sends.
 */
#ifndef _RDS_RDMA_STEER_H
#define _RDS_RDMA_STEER_H

#include <linux/minmax.h>
#include <linux/types.h>

#define RDS_RDMA_STEER_SCORE	32
#define RDS_RDMA_STEER_MOST	(2 * RDS_RDMA_STEER_SCORE)
/* A completion of any other kind undoes so many of the sender's. */
#define RDS_RDMA_STEER_PENALTY	8

/**
 * struct rds_rdma_steer - a running vote of a queue's completions
 * @cpu: the candidate, if it has a @score
 * @score: its lead
 */
struct rds_rdma_steer {
	u32 cpu;
	u32 score;
};

/* A completion has had nothing to do with the candidate. */
static inline void rds_rdma_steer_against(struct rds_rdma_steer *steer)
{
	if (unlikely(steer->score))
		WRITE_ONCE(steer->score, steer->score - min_t(u32, steer->score,
							      RDS_RDMA_STEER_PENALTY));
}

/* A request has completed on a link whose last sender ran on @cpu. */
static inline void rds_rdma_steer_vote(struct rds_rdma_steer *steer, u32 cpu)
{
	if (!steer->score)
		WRITE_ONCE(steer->cpu, cpu);
	if (steer->cpu != cpu)
		rds_rdma_steer_against(steer);
	else if (steer->score < RDS_RDMA_STEER_MOST)
		WRITE_ONCE(steer->score, steer->score + 1);
}

/* Return: the CPU that is to poll, or -1 for any. May race with a vote. */
static inline int rds_rdma_steer_cpu(const struct rds_rdma_steer *steer)
{
	return READ_ONCE(steer->score) >= RDS_RDMA_STEER_SCORE ? READ_ONCE(steer->cpu) : -1;
}

#endif /* _RDS_RDMA_STEER_H */
