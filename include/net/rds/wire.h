/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The frame formats that all transports share. The functions here are pure.
 * See Documentation/networking/rds/internals/protocol.rst.
 */
#ifndef _NET_RDS_WIRE_H
#define _NET_RDS_WIRE_H

#include <linux/bits.h>
#include <linux/types.h>

#define RDS_MAX_PAYLOAD		1048576U
/* UEK may send one page more, and its pages have up to 64 KiB. */
#define RDS_MAX_RECEIVE		(RDS_MAX_PAYLOAD + 65536U)
#define RDS_MIN_PIECE		16384U
#define RDS_EXT_LEN		16
#define RDS_CONG_MAP_LEN	8192
/* On a link that has joined, a map of this length says that no port is congested. */
#define RDS_CLEAR_MAP_LEN	1

/* Neither port ever belongs to a socket. */
#define RDS_PORT_PING		0
#define RDS_PORT_PROBE		1

#define RDS_HDR_CONG_MAP	0x01	/* only when no other flag is set */
#define RDS_HDR_ACK_REQUIRED	0x02
#define RDS_HDR_RESENT		0x04
/* UEK's heartbeat: empty, sequenced messages between the ports 0. */
#define RDS_HDR_BEAT_PING	0x08
#define RDS_HDR_BEAT_PONG	0x10
#define RDS_HDR_BEAT		(RDS_HDR_BEAT_PING | RDS_HDR_BEAT_PONG)
/* With RDS_FEATURE_ITEMS: the sender will not take a late ack for a silent path. */
#define RDS_HDR_UNWATCHED	0x80

/* The extensions that we send. The first marks the end of them. */
#define RDS_EXT_NONE		0
#define RDS_EXT_RDMA		2	/* follows a transfer on this key */
#define RDS_EXT_RDMA_DEST	3	/* advertises this cookie */
#define RDS_EXT_NPATHS		5	/* the sender takes this many lanes */
#define RDS_EXT_SPORT_IDX	8	/* its source ports name them */

/* In the control byte, which legacy peers take for padding and leave at 0. */
#define RDS_CONTROL_GOODBYE	1
#define RDS_CONTROL_REST	2
#define RDS_CONTROL_ITEMS	3	/* with the flags of a map */
#define RDS_CONTROL_PIECE	4	/* likewise; its number is its offset */
#define RDS_CONTROL_LAST_PIECE	5	/* a sequenced message */
#define RDS_CONTROL_PATH	6	/* as RDS_CONTROL_ITEMS, but about the link itself */
#define RDS_CONTROL_JOIN	7	/* TCP only: see net/rds/tcp/frame.c */
#define RDS_CONTROL_UPDATE	8	/* RDMA only: see net/rds/rdma/credit.h */

struct rds_wire_hdr {
	__be64 seq;
	__be64 ack;
	__be32 len;
	__be16 sport;
	__be16 dport;
	u8 flags;
	u8 credit;
	u8 control;
	u8 orders;
	u8 lane;		/* TCP only: see net/rds/tcp/frame.c */
	u8 reserved;
	__sum16 csum;
	u8 ext[RDS_EXT_LEN];
};

/**
 * struct rds_hdr - a frame header in host order
 * @seq: number of the message on its lane; else a version of congestion, or 0
 * @ack: last number that the sender received on this link, or 0
 * @len: payload bytes of the whole message
 * @sport: source port
 * @dport: destination port
 * @flags: RDS_HDR_*
 * @control: RDS_CONTROL_*; 0 in a whole sequenced message
 * @orders: the sizes of receive buffers, on a link with RDS_FEATURE_PACK; else 0
 * @ext: the extension area, as it is on the wire
 */
struct rds_hdr {
	u64 seq;
	u64 ack;
	u32 len;
	u16 sport;
	u16 dport;
	u8 flags;
	u8 control;
	u8 orders;
	u8 ext[RDS_EXT_LEN];
};

void rds_hdr_encode(struct rds_wire_hdr *wire, const struct rds_hdr *hdr);
void rds_hdr_decode(struct rds_hdr *hdr, const struct rds_wire_hdr *wire);
void rds_hdr_seal(struct rds_wire_hdr *wire);
bool rds_hdr_intact(const struct rds_wire_hdr *wire);

/* A map, a frame of items or a piece: it has a payload and no number. */
static inline bool rds_hdr_is_map(const struct rds_hdr *hdr)
{
	return hdr->flags == RDS_HDR_CONG_MAP;
}

/*
 * From a legacy peer only a resend can be a duplicate: any other low number
 * shows that it has restarted. Any other says so instead, and its first
 * transmission is a duplicate too if the resend has overtaken it.
 */
static inline bool rds_seq_is_duplicate(const struct rds_hdr *hdr, u64 expected,
					bool legacy)
{
	return hdr->seq < expected && (!legacy || (hdr->flags & RDS_HDR_RESENT));
}

/**
 * struct rds_ext - what the extension area of a datagram says
 * @cookie: the region that it advertises, or 0
 * @used_key: the region that the sender has just read or written
 * @nr_paths: from RDS_EXT_NPATHS, or 0
 * @used: @used_key is present
 * @sport_idx: RDS_EXT_SPORT_IDX is
 */
struct rds_ext {
	u64 cookie;
	u32 used_key;
	u16 nr_paths;
	bool used;
	bool sport_idx;
};

void rds_ext_encode(struct rds_hdr *hdr, u8 type, u64 cookie);
struct rds_ext rds_ext_decode(const struct rds_hdr *hdr);

#define RDS_FEATURE_HEARTBEAT	BIT(0)
#define RDS_FEATURE_GOODBYE	BIT(1)
#define RDS_FEATURE_PACK	BIT(2)
#define RDS_FEATURE_PRIVILEGED	BIT(3)
#define RDS_FEATURE_REST	BIT(4)
#define RDS_FEATURE_ITEMS	BIT(5)
#define RDS_FEATURE_PORTS	BIT(6)
#define RDS_FEATURE_REPLAY	BIT(7)
#define RDS_FEATURE_PIECES	BIT(8)
#define RDS_FEATURE_PATHS	BIT(9)
#define RDS_FEATURE_SERVE	BIT(10)
#define RDS_FEATURE_CREDITS	BIT(11)	/* for operators; the handshake has settled it */
#define RDS_FEATURE_LANES	BIT(12)	/* a connection at home on RDMA may have several */
/* Those that every transport announces. */
#define RDS_FEATURES		(RDS_FEATURE_HEARTBEAT | RDS_FEATURE_GOODBYE | \
				 RDS_FEATURE_PRIVILEGED | RDS_FEATURE_ITEMS | \
				 RDS_FEATURE_PORTS | RDS_FEATURE_PIECES)

#define RDS_GREETING_MAGIC	0x4e47	/* "NG" */
#define RDS_GREETING_VERSION	1
#define RDS_GREETING_TICK_MS	100

/* Fills the extension area of the congestion map that opens a link. */
struct rds_wire_greeting {
	u8 end;			/* 0, which stops a legacy parser */
	u8 version;
	__be16 magic;
	__be16 features;
	__be16 heartbeat;	/* in units of RDS_GREETING_TICK_MS */
	__be64 incarnation;
};

/**
 * struct rds_greeting - what a node says of itself on each new link
 * @incarnation: changes when the node has lost its state; never 0
 * @heartbeat_ms: the silence after which it gives a link up
 * @features: RDS_FEATURE_* that it has
 */
struct rds_greeting {
	u64 incarnation;
	u32 heartbeat_ms;
	u16 features;
};

void rds_greeting_encode(struct rds_hdr *hdr, const struct rds_greeting *hello);
bool rds_greeting_decode(struct rds_greeting *hello, const struct rds_hdr *hdr);

/* The largest payload of a frame of items. */
#define RDS_ITEMS_MAX_LEN	2048

/* In a type: a receiver that does not know the item must end the link. */
#define RDS_ITEM_CRITICAL	0x8000
/* The sender's RDS_RELEASE, as a __be32. */
#define RDS_ITEM_RELEASE	1
/* A list of &struct rds_wire_change. */
#define RDS_ITEM_CHANGES	2
/* A &struct rds_wire_refusal. */
#define RDS_ITEM_REFUSAL	3
/* The number in the last refusal that the sender has acted on, as a __be64. */
#define RDS_ITEM_CONFIRMATION	4
/* The number that the sender expects next, as a __be64. */
#define RDS_ITEM_POSITION	5
/* A &struct rds_wire_run of datagrams that found no socket. */
#define RDS_ITEM_NO_SOCKET	6
/* One of which some did, but the sender had no space to note which. */
#define RDS_ITEM_UNREPORTED	7
/* In path frames only: a &struct rds_wire_offers. */
#define RDS_ITEM_OFFERS		8
/* Likewise: asks for the next. From the acceptor of a join, it holds the dialler's token. */
#define RDS_ITEM_PROBE		9
/* Likewise: a byte of RDS_ECHO_*. */
#define RDS_ITEM_ECHO		10
/* Likewise: a &struct rds_wire_move. */
#define RDS_ITEM_MOVE		11

#define RDS_ECHO_STALLED	0x01	/* the sender is not reading the lane's link */
#define RDS_OFFER_BACKUP	0x01
#define RDS_MOVE_SETTLED	0x01	/* no operation of the sender's earlier links can land */

/* The two masks have a bit for each RDS_TRANS_*. */
struct rds_wire_offer {
	u8 addr[16];
	u8 transports;
	u8 drained;
	u8 flags;
	u8 zero;
};

/* The first offer is for the connection's own address. */
struct rds_wire_offers {
	__be64 token;
	__be64 version;
	struct rds_wire_offer offer[];
} __packed;

struct rds_wire_move {
	__be64 incarnation;
	__be64 epoch;
	__be32 pause_us;
	u8 reason;
	u8 flags;
	u8 zero[2];
	__be64 offers_version;
} __packed;

struct rds_wire_change {
	__be16 port;
	u8 congested;
	u8 zero;
};

struct rds_wire_refusal {
	__be64 seq;
	__be16 port;
	__be16 zero;
} __packed;

struct rds_wire_run {
	__be64 first;
	__be64 last;
} __packed;

/* The value follows. The next item begins at a multiple of four bytes. */
struct rds_wire_item {
	__be16 type;
	__be16 len;
};

/**
 * struct rds_item - a type-length-value item that lies within its frame
 * @type: RDS_ITEM_*, less RDS_ITEM_CRITICAL
 * @critical: that bit was set
 * @len: of the value
 * @value: in the frame
 */
struct rds_item {
	u16 type;
	bool critical;
	u16 len;
	const void *value;
};

u32 rds_item_encode(void *to, u16 type, const void *value, u16 len);
u32 rds_item_decode(struct rds_item *item, const void *from, u32 left);

/* Served operations. The first four have the flags of a map. */
#define RDS_CONTROL_WRITE	9	/* its number is the operation's id */
#define RDS_CONTROL_REQUEST	10	/* likewise; a &struct rds_wire_request */
#define RDS_CONTROL_READ_BYTES	11	/* likewise */
#define RDS_CONTROL_REPORT	12	/* a &struct rds_wire_report */
#define RDS_CONTROL_SERVED	13	/* a datagram, void unless its operation succeeded */

/* Where the extension area of that datagram has the id, behind any RDS_EXT_RDMA. */
#define RDS_EXT_SERVED_ID	8
/* Operations in flight. The remainder of an id is its slot. */
#define RDS_SERVE_SLOTS		64
/* The most bytes of a transfer in one frame. */
#define RDS_SERVE_CHUNK		65536U

/* Fills the extension area of a write or a request: what is left of the operation. */
struct rds_wire_range {
	__be32 key;
	__be32 len;
	__be64 addr;
};

struct rds_wire_request {
	u8 type;		/* &enum rds_op_type */
	u8 zero[7];
	__be64 operand;
	__be64 operand_mask;
	__be64 swap;
	__be64 swap_mask;
};

#define RDS_OUTCOME_DONE	1	/* the value is the old word of an atomic */
#define RDS_OUTCOME_PARTIAL	2	/* or the bytes that a write still lacks */
#define RDS_OUTCOME_REFUSED	3
#define RDS_OUTCOME_INVALID	4

struct rds_wire_outcome {
	__be64 id;
	__be64 value;
	u8 outcome;
	u8 zero[7];
};

/* The link's device holds all regions of the sender's address. */
#define RDS_REPORT_NATIVE	0x01
/* The sender may have forgotten outcomes. */
#define RDS_REPORT_UNSURE	0x02

struct rds_wire_report {
	u8 flags;
	u8 zero[3];
	__be32 failures;	/* since the link's last report, told or not */
	struct rds_wire_outcome outcomes[];
};

#define RDS_REPORT_MAX_LEN	(sizeof(struct rds_wire_report) + \
				 RDS_SERVE_SLOTS * sizeof(struct rds_wire_outcome))

/* For a frame with the flags of a map. */
static inline bool rds_hdr_is_service(const struct rds_hdr *hdr)
{
	return hdr->control >= RDS_CONTROL_WRITE && hdr->control <= RDS_CONTROL_REPORT;
}

#endif /* _NET_RDS_WIRE_H */
