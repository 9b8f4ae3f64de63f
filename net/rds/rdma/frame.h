/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The frames in a SEND. The functions here are pure.
 * See Documentation/networking/rds/internals/protocol.rst.
 */
#ifndef _RDS_RDMA_FRAME_H
#define _RDS_RDMA_FRAME_H

#include <net/rds/wire.h>

#define RDS_RDMA_HDR_LEN	((u32)sizeof(struct rds_wire_hdr))
#define RDS_RDMA_FRAG_SIZE	4096U

/* A receive buffer of order n holds a header and RDS_RDMA_FRAG_SIZE << n bytes. */
#define RDS_RDMA_LARGE_ORDER	4
/* In a header: the order of the sender's buffers, and the peer's as last heard. */
#define RDS_RDMA_ADVERTISED	GENMASK(3, 0)
#define RDS_RDMA_ACKED		GENMASK(7, 4)

/* The short header of each message that is packed behind another. */
struct rds_rdma_wire_record {
	__be32 flags_len;	/* RDS_HDR_* in the high byte */
	__be16 sport;
	__be16 dport;
	__be16 step;		/* from the number of the frame before; not 0 */
	__be16 csum;
} __packed;

#define RDS_RDMA_RECORD_LEN	((u32)sizeof(struct rds_rdma_wire_record))

/**
 * struct rds_rdma_send - a SEND as it was received, and how far it has been read
 * @head: its header
 * @body: all that follows
 * @len: of both together; at least RDS_RDMA_HDR_LEN
 * @at: 0, or where the next record begins; @len when all has been read
 * @seq: the number of the frame before the next record
 * @intact: the checksum of @head is known to be right
 */
struct rds_rdma_send {
	const struct rds_wire_hdr *head;
	const void *body;
	u32 len;
	u32 at;
	u64 seq;
	bool intact;
};

/**
 * struct rds_rdma_frame - a header or record, and its payload
 * @hdr: the fields; those that a record lacks are 0
 * @data: the payload, within the body of the SEND
 * @len: its length
 * @end: where the frame ends
 */
struct rds_rdma_frame {
	struct rds_hdr hdr;
	const void *data;
	u32 len;
	u32 end;
};

enum rds_rdma_frame_kind {
	RDS_RDMA_FRAME_DATA,
	RDS_RDMA_FRAME_ACK,
	RDS_RDMA_FRAME_CORRUPT,		/* the checksum is wrong */
	RDS_RDMA_FRAME_OVERSIZE,
	RDS_RDMA_FRAME_MALFORMED,
};

enum rds_rdma_frame_kind
rds_rdma_frame_parse(struct rds_rdma_frame *frame,
		     const struct rds_rdma_send *send, bool packed,
		     const struct rds_hdr *partial, u32 filled);

/* Return: true if there is more to parse after @frame. */
static inline bool rds_rdma_frame_consume(struct rds_rdma_send *send,
					  const struct rds_rdma_frame *frame)
{
	send->at = frame->end;
	send->seq = frame->hdr.seq;
	return send->at < send->len;
}

/* Can a record say all that @hdr does, behind a frame with the number @seq? */
static inline bool rds_rdma_record_suffices(const struct rds_hdr *hdr, u64 seq)
{
	return hdr->seq - seq - 1 < U16_MAX && !rds_hdr_is_map(hdr) &&
	       hdr->ext[0] == RDS_EXT_NONE && !hdr->control;
}

void rds_rdma_record_encode(struct rds_rdma_wire_record *record,
			    const struct rds_hdr *hdr, u64 seq);

#endif /* _RDS_RDMA_FRAME_H */
