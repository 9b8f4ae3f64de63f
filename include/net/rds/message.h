/* SPDX-License-Identifier: GPL-2.0 */
/* A datagram, on its way out or in. */
#ifndef _NET_RDS_MESSAGE_H
#define _NET_RDS_MESSAGE_H

#include <linux/bvec.h>
#include <linux/ktime.h>
#include <linux/list.h>
#include <linux/refcount.h>
#include <net/rds/addr.h>

/* A payload is contiguous in memory within each aligned run of this size. */
#define RDS_MSG_CHUNK		4096U
/* Payloads up to this size share the message's own allocation. */
#define RDS_MSG_INLINE_MAX	(PAGE_SIZE / 2)

struct rds_account;
struct rds_notice;
struct rds_op;
struct rds_sender;
struct rds_share;
struct rds_stream;

/**
 * struct rds_message - a payload and its place in a queue
 * @ref: held by the queue that it is on, and by a transport that reads it
 * @len: payload bytes; constant
 * @filled: payload bytes appended so far
 * @nr_lent: if not 0, the length of @vec, which holds pieces of any size:
 *	of user pages on the way out, which only a transport with
 *	&rds_transport.zerocopy meets, or from rds_msg_share() on the way in
 * @excess: memory that its pages keep besides the payload, as they are part of
 *	a larger receive buffer
 * @pinned: its pages are the user's, and held by a pin rather than a reference
 * @born: when it was allocated, if any socket traces latency; else 0
 * @node: on a queue of its stream when outgoing, on a socket's when incoming
 * @tx: the core's own, while outgoing; guarded by its stream's lock
 * @tx.owner_node: on the sender's list, under the sender's lock; or on the
 *	stream's list of orphans
 * @tx.stream: while it is the sender's, else NULL; either lock is enough to read
 * @tx.sender: who is charged; NULL for an orphan, and if the kernel made it
 * @tx.share: the part of the sender's buffer that it counts against
 * @tx.account: who is charged for an orphan
 * @tx.ops: its unfinished operations; a transport sees them through rds_native_ops()
 * @tx.receipt: what the sender is owed when the message leaves, or NULL
 * @tx.cookie: the body of its extension
 * @tx.seq: its number on the stream; before @tx.numbered, its place in line
 * @tx.expires: when an orphan is discarded; the low half of jiffies
 * @tx.sport: source port
 * @tx.dport: destination port
 * @tx.flags: RDS_HDR_* for its next transmission
 * @tx.ext: RDS_EXT_*
 * @tx.numbered: @tx.seq is its number on the wire, and the message is in no flow
 * @tx.silent: only its operations are sent; constant, and for transports too
 * @tx.cancelled: it leaves as soon as no link uses the sender's memory
 * @tx.orphan: its socket has closed
 * @tx.held: it waits in a hold, as its port is full
 * @tx.refused: the peer discards it; it joins a hold when its link is done with it
 * @tx.running: a link has taken @tx.ops
 * @tx.failed: one of them did not succeed
 * @rx: the core's own, once delivered; constant
 * @rx.from: the sender
 * @rx.seq: its number on the stream
 * @rx.stamp: when it was queued, if the socket asked; else 0
 * @rx.queued: the same on the clock of @born
 * @rx.cookie: the region that it advertises, or 0
 * @rx.truesize: what its socket is charged
 * @rx.napi_id: that of its link, or 0
 * @rx.tos: type of service of its connection
 * @vec: the pages; or, up to RDS_MSG_INLINE_MAX, the payload itself
 *
 * A message refers to no link and to no code of a transport.
 */
struct rds_message {
	refcount_t ref;
	u32 len;
	u32 filled;
	u32 nr_lent;
	u32 excess;
	bool pinned;
	u64 born;
	struct list_head node;
	union {
		struct {
			struct list_head owner_node;
			struct rds_stream *stream;
			struct rds_sender *sender;
			union {
				struct rds_share *share;
				struct rds_account *account;
			};
			struct rds_op *ops;
			struct rds_notice *receipt;
			u64 cookie;
			u64 seq;
			u32 expires;
			u16 sport;
			u16 dport;
			u8 flags;
			u8 ext;
			bool numbered;
			bool silent;
			bool cancelled;
			bool orphan;
			bool held;
			bool refused:1;
			bool running:1;
			bool failed:1;
		} tx;
		struct {
			struct rds_endpoint from;
			u64 seq;
			ktime_t stamp;
			u64 queued;
			u64 cookie;
			u32 truesize;
			u32 napi_id;
			u8 tos;
		} rx;
	};
	struct bio_vec vec[];
};

struct rds_message *rds_msg_alloc(u32 len, gfp_t gfp);
int rds_msg_extend(struct rds_message *msg, u32 len, gfp_t gfp);
int rds_msg_append(struct rds_message *msg, const void *data, u32 len,
		   gfp_t gfp);
void rds_msg_append_pages(struct rds_message *msg, struct page *page,
			  u32 offset, u32 len);
bool rds_msg_share(struct rds_message *msg, struct page *page, u32 offset,
		   u32 len);
void *rds_msg_at(struct rds_message *msg, u32 offset);
u32 rds_msg_span(const struct rds_message *msg, u32 offset, u32 max);
void rds_msg_put(struct rds_message *msg);

/* Return: the entries of @msg->vec in use; 0 if the payload is inline. */
static inline unsigned int rds_msg_nr_vecs(const struct rds_message *msg)
{
	if (msg->nr_lent || msg->len <= RDS_MSG_INLINE_MAX)
		return msg->nr_lent;
	return DIV_ROUND_UP(msg->filled, PAGE_SIZE);
}

static inline struct rds_message *rds_msg_get(struct rds_message *msg)
{
	refcount_inc(&msg->ref);
	return msg;
}

#endif /* _NET_RDS_MESSAGE_H */
