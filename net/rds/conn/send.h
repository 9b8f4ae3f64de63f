/* SPDX-License-Identifier: GPL-2.0 */
/* The queues of a stream, from sendmsg() to the acknowledgment. */
#ifndef _RDS_SEND_H
#define _RDS_SEND_H

#include "stream.h"

int rds_send_commit(struct rds_sender *sender, const struct rds_conn_key *key,
		    struct rds_message *msg, bool block);
int rds_send_commit_new(struct rds_sender *sender, struct rds_transport *trans,
			const struct rds_conn_key *key, struct rds_message *msg, bool block);
void rds_send_pong(struct rds_stream *stream, u16 port, u8 port_state);
void rds_send_reply(struct rds_stream *stream, u16 port, u8 flags);
void rds_send_rewind(struct rds_stream *stream);
void rds_send_purge(struct rds_stream *stream, bool own_only);
long rds_replay_review(struct rds_stream *stream);

/* With the connection locked */
bool rds_send_probe(struct rds_stream *stream, bool anew);

/* With the stream locked */
void rds_send_retire(struct rds_stream *stream, struct rds_message *msg, int status);
void rds_send_finish_op(struct rds_message *msg, int status);
bool rds_send_mark(struct rds_stream *stream);
void rds_send_hasten_ack(struct rds_stream *stream, struct rds_message *msg);
bool rds_send_check_tail(struct rds_stream *stream);
void rds_send_drop_old_ops(struct rds_stream *stream);
void rds_xmit_retire_acked(struct rds_stream *stream, struct rds_link *link);
void rds_xmit_take_silent(struct rds_stream *stream, struct rds_message *msg);
void rds_replay_misses(struct rds_stream *stream, const struct rds_account *user, u32 count);
void rds_replay_served(struct rds_stream *stream, struct rds_sender *sender, int status);
void rds_replay_settle(struct rds_stream *stream, u64 position);
void rds_replay_charge(struct rds_stream *stream);
bool rds_replay_pauses(struct rds_stream *stream, const struct rds_message *msg);

/* The peer has not delivered @msg under its number, and never will. */
static inline void rds_send_unnumber(struct rds_message *msg)
{
	msg->tx.numbered = false;
	msg->tx.flags &= ~RDS_HDR_RESENT;
}

/* With both */
void rds_send_move(struct rds_stream *from, struct rds_stream *to);
bool rds_send_shift(struct rds_stream *from, struct rds_stream *to, u8 buckets);
void rds_send_cancel(struct rds_stream *stream, struct rds_message *msg);

#endif /* _RDS_SEND_H */
