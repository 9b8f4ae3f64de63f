/* SPDX-License-Identifier: GPL-2.0 */
/* What the core alone does with the memory of a message. */
#ifndef _RDS_MESSAGE_H
#define _RDS_MESSAGE_H

#include <net/rds/message.h>

struct iov_iter;

extern atomic_t rds_latency_tracers;

struct rds_message *rds_msg_from_iter(struct iov_iter *from, u32 len);
struct rds_message *rds_msg_alloc_lent(u32 len, unsigned int nr_vecs);
struct rds_message *rds_msg_zeroed(u32 len);
struct rds_message *rds_msg_slice(struct rds_message *msg, u32 offset, u32 len);
struct rds_message *rds_msg_join(const struct list_head *parts);
int rds_msg_to_iter(struct rds_message *msg, struct iov_iter *to, u32 len);
int rds_msg_compact(struct rds_message *msg, gfp_t gfp);
size_t rds_msg_truesize(const struct rds_message *msg);
int rds_msg_init(void);
void rds_msg_exit(void);

#endif /* _RDS_MESSAGE_H */
