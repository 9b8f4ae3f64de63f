/* SPDX-License-Identifier: GPL-2.0 */
/* Served operations: request.c has the initiator's half, and serve.c the target's. */
#ifndef _RDS_SERVE_H
#define _RDS_SERVE_H

#include <net/rds/transport.h>

struct rds_net;
struct rds_sender;
struct rds_stream;

/**
 * struct rds_slot - the last operation that a peer has sent in one slot
 * @id: the peer's name for it
 * @value: the old word of an atomic; else the bytes that are left
 * @addr: of the next byte of a read
 * @key: its region
 * @outcome: RDS_OUTCOME_*; 0 for a read that has not failed
 */
struct rds_slot {
	u64 id;
	u64 value;
	u64 addr;
	u32 key;
	u8 outcome;
};

/**
 * struct rds_ledger - what we have done for one life of a peer; outlives the links
 * @slots: by the low bits of an operation's id
 */
struct rds_ledger {
	struct rds_slot slots[RDS_SERVE_SLOTS];
};

/**
 * struct rds_requests - a stream's served operations that lack an outcome
 * @ops: all of them, oldest first
 * @taken: a bit for each of their slots
 * @serial: numbers them
 * @writing: the one write of which bytes have yet to be sent, or NULL
 * @canceller: the user who last gave one up; only compared
 * @waiting: a flow may be paused for one of them
 */
struct rds_requests {
	struct list_head ops;
	u64 taken;
	u64 serial;
	struct rds_op *writing;
	const struct rds_account *canceller;
	bool waiting;
};

/**
 * struct rds_service - served operations on a stream's present link
 * @untold: the slots whose outcome is to be reported
 * @reading: those whose read has bytes left to send
 * @write_bytes: what our own writes have put on the link
 * @turn_until: how far our own traffic may get before the next bytes of a read
 * @retraction: the ack which shows that the peer knows @vouched to be over; or 0
 * @failures: the peer's operations that have failed since our last report
 * @broken: a frame could not be acted on, so no later one is
 * @reported: our first report is out
 * @vouched: and the last one has let the peer use the link's device
 * @settled: the peer's first report has come
 * @native: and its last one lets us use the link's device
 */
struct rds_service {
	u64 untold;
	u64 reading;
	u64 write_bytes;
	u64 turn_until;
	u64 retraction;
	u32 failures;
	bool broken;
	bool reported;
	bool vouched;
	bool settled;
	bool native;
};

static inline unsigned int rds_slot_of(u64 id)
{
	return id % RDS_SERVE_SLOTS;
}

/* For the receive path */
void rds_serve_receive(struct rds_link *link, const struct rds_hdr *hdr,
		       struct rds_message *frame);
bool rds_serve_succeeded(struct rds_stream *stream, const struct rds_hdr *hdr);

/* retract.c, with no lock */
void rds_serve_retract(struct rds_net *rn, const struct in6_addr *addr);

/* The rest is called with the stream locked. serve.c: */
struct rds_message *rds_serve_report(struct rds_stream *stream, struct rds_link *link,
				     struct rds_hdr *hdr);
struct rds_message *rds_serve_read(struct rds_stream *stream, struct rds_link *link,
				   struct rds_hdr *hdr);
bool rds_serve_yields(const struct rds_stream *stream);
struct rds_message *rds_serve_frame(struct rds_link *link, struct rds_hdr *hdr, u8 control,
				    u64 id, u32 len);

/* request.c */
struct rds_message *rds_request_next(struct rds_stream *stream, struct rds_link *link,
				     struct rds_message *msg, struct rds_hdr *hdr);
void rds_request_mark(const struct rds_op *op, struct rds_hdr *hdr);
int rds_request_report(struct rds_stream *stream, struct rds_link *link,
		       struct rds_message *frame);
int rds_request_bytes(struct rds_stream *stream, struct rds_link *link, u64 id,
		      struct rds_message *frame);
void rds_request_forget(struct rds_stream *stream, struct rds_op *op);
void rds_request_drop_all(struct rds_stream *stream);

#endif /* _RDS_SERVE_H */
