/* SPDX-License-Identifier: GPL-2.0 */
/* From a complete message to the queue of a socket. */
#ifndef _RDS_RECV_H
#define _RDS_RECV_H

#include <net/rds/transport.h>

struct rds_net;

bool rds_recv_deliver(struct rds_net *rn, const struct rds_endpoint *to,
		      struct rds_message *msg, struct rds_ext ext,
		      struct rds_lane *lane);
bool rds_recv_answers_ping(struct rds_net *rn, u16 sport);

#endif /* _RDS_RECV_H */
