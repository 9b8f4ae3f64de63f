/* SPDX-License-Identifier: GPL-2.0 */
/* The queue of a lane, from sendmsg() to the acknowledgment. */
#ifndef _RDS_SEND_H
#define _RDS_SEND_H

#include <net/rds/transport.h>

struct rds_sock;

int rds_send_commit(struct rds_conn *conn, struct rds_sock *rs,
		    struct rds_message *msg, bool block,
		    struct rds_link **claimed);
void rds_send_pong(struct rds_lane *lane, u16 port);
void rds_send_reply(struct rds_lane *lane, u16 port, u8 flags);
void rds_send_acked(struct rds_link *link, u64 ack);
void rds_send_rewind(struct rds_lane *lane);
void rds_send_purge(struct rds_lane *lane);
void rds_send_purge_own(struct rds_lane *lane);

/* With the connection locked */
void rds_send_cancel(struct rds_lane *lane, struct rds_message *msg);
void rds_send_hasten_ack(struct rds_lane *lane, struct rds_message *msg);
void rds_send_drop_stale_ops(struct rds_lane *lane);
void rds_send_knock(struct rds_lane *lane);
bool rds_send_new_probe(struct rds_lane *lane);
void rds_send_move(struct rds_lane *from, struct rds_lane *to);

/* Under RCU. Return: true if the caller must transmit once it may sleep. */
static inline bool rds_send_start(struct rds_transport *trans,
				  struct rds_link *link)
{
	if (trans->claim)
		return trans->claim(link);
	trans->transmit(link);
	return false;
}

#endif /* _RDS_SEND_H */
