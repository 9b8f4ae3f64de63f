// SPDX-License-Identifier: GPL-2.0
/* The send queue of one lane of a legacy node. */

#include "world.h"

void legacy_queue_add(struct legacy_queue *queue, u8 sport, u8 dport, u8 number)
{
	struct legacy_message *msg = &queue->msgs[queue->count];

	if (queue->count++ == MAX_DATAGRAMS)
		violation("a legacy peer is made to queue more than %d messages", MAX_DATAGRAMS);
	msg->seq = ++queue->last_seq;
	msg->sport = sport;
	msg->dport = dport;
	msg->number = number;
}

/* Return: false if the link has taken all. The caller encodes the header. */
bool legacy_queue_next(struct legacy_queue *queue, struct rds_hdr *hdr, struct frame *frame)
{
	for (struct legacy_message *msg = queue->msgs; msg < queue->msgs + queue->count; msg++) {
		if (msg->on_link)
			continue;
		*hdr = (struct rds_hdr){
			.seq = msg->seq,
			.len = msg->dport >= DATA_PORT,
			.sport = msg->sport,
			.dport = msg->dport,
			.flags = msg->begun ? RDS_HDR_RESENT | RDS_HDR_ACK_REQUIRED : 0,
		};
		*frame = (struct frame){ .payload = { msg->number } };
		msg->begun = true;
		msg->on_link = true;
		return true;
	}
	return false;
}

void legacy_queue_ack(struct legacy_queue *queue, u64 ack)
{
	struct legacy_message *first = queue->msgs;

	while (queue->count && first->on_link && first->seq <= ack) {
		/* TCP's ack says only that the frame is in the peer's socket. */
		if (!world.tcp)
			check_acknowledged(first->number);
		memmove(first, first + 1, --queue->count * sizeof(*first));
		memset(first + queue->count, 0, sizeof(*first));
	}
}

void legacy_queue_rewind(struct legacy_queue *queue)
{
	for (unsigned int i = 0; i < queue->count; i++)
		queue->msgs[i].on_link = false;
}
