/* SPDX-License-Identifier: GPL-2.0 */
/* What the scripted peer does of its own accord, between and during steps: it
 * answers requests, acknowledges messages, and prints all that it sees.
 */
#ifndef RDS_SELFTEST_PEER_LINK_H
#define RDS_SELFTEST_PEER_LINK_H

#include "peer_qp.h"
#include "peer_wire.h"

enum event {
	EV_REQUEST,
	EV_QUERY,
	EV_UP,
	EV_DOWN,
	EV_ROOM,
	EV_MAP,
	EV_DATA,
	EV_ACK,
	EV_GOODBYE,
	EV_PACKED,
	EV_PONG,
	NR_EVENTS
};

struct link {
	struct link *next;
	struct rdma_cm_id *id;
	struct qp *qp;
	const struct step *step;	/* how to dial, or to answer */
	struct terms request;
	uint64_t answer_at;		/* 0 unless an answer is pending */
	uint64_t since;			/* it was begun, or came up */
	uint64_t beat_at;
	uint64_t received, acked;	/* by us, and by the other end */
	uint32_t missing;		/* bytes, of the message that is arriving */
	uint16_t fragment;
	uint8_t room;			/* that the other end offers */
	bool we_pack, they_pack;	/* said so in a whole greeting */
	bool dialled, up, ended, ack_due;
	bool sending;			/* a step is in the middle of a message */

	/* Only as UEK */
	uint64_t ping_at, pong_by;	/* of its heartbeat; 0 for never */
	unsigned int pongs_due;
	uint16_t pinged_from;
};

struct peer {
	union addr local;
	const struct step *policy;	/* how to answer requests from now on */
	struct link *current;		/* the newest link, while it is up */
	const struct step *uek;		/* that step, once it has been taken */
	struct link *crossed;		/* a request that waits for our own */
	uint64_t numbered;		/* as UEK, the last message that we sent */
	bool dialling;
	bool no_acks, quiet;
	bool mute;			/* leave queries unanswered */
	unsigned int beat_ms;
	uint8_t room;			/* that we offer */
	uint64_t seen[NR_EVENTS];
};

extern struct peer peer;
extern const char * const event_names[NR_EVENTS];

/* Count an event and begin its line. Returns false if it gets none. */
bool peer_note(enum event event);

void peer_start(const char *address);
void peer_answer(const struct step *policy);
void peer_dial(const struct step *step);
/* Wait for something to happen, at most until @deadline or until @fd, unless
 * it is -1, is readable. Any link may be gone afterwards.
 */
void peer_turn(uint64_t deadline, int fd);

/* Fill in the room, the ack unless it is set, and then the checksum. */
void link_seal(const struct link *link, struct header *header);
void link_end(struct link *link);

#endif
