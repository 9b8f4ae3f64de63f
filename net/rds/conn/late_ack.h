/* SPDX-License-Identifier: GPL-2.0 */
/* Acks for the end of a burst. */
#ifndef _RDS_LATE_ACK_H
#define _RDS_LATE_ACK_H

#include "stream.h"

/* For each sweep, of the acks that no peer is watching for. */
#define RDS_MAX_UNWATCHED_ACKS	64

void rds_late_ack_join(struct rds_stream *stream);
void rds_late_ack_net_init(struct rds_net *rn);
void rds_late_ack_net_exit(struct rds_net *rn);

/* Does the peer ack the end of a burst only if asked? Sweeps came with items. */
static inline bool rds_late_ack_needs_asking(const struct rds_link *link)
{
	return !rds_link_has(link, RDS_FEATURE_ITEMS);
}

/* The link of @stream, which is locked, has carried a message whose ack is ours to see to. */
static inline void rds_late_ack_expect(struct rds_stream *stream)
{
	if (unlikely(!stream->late_listed))
		rds_late_ack_join(stream);
}

#endif /* _RDS_LATE_ACK_H */
