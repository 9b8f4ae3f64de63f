/* SPDX-License-Identifier: GPL-2.0 */
/* Acks for the end of a burst. */
#ifndef _RDS_LATE_ACK_H
#define _RDS_LATE_ACK_H

#include "stream.h"

void rds_late_ack_join(struct rds_stream *stream);
void rds_late_ack_net_init(struct rds_net *rn);
void rds_late_ack_net_exit(struct rds_net *rn);

/* The link of @stream, which is locked, has carried a message that needs an ack. */
static inline void rds_late_ack_expect(struct rds_stream *stream)
{
	if (unlikely(!stream->late_listed))
		rds_late_ack_join(stream);
}

#endif /* _RDS_LATE_ACK_H */
