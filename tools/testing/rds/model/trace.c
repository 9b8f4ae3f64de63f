// SPDX-License-Identifier: GPL-2.0
/* Telling the story of a run. */

#include <stdarg.h>

#include "moves.h"

bool tracing;

const char * const kind_names[NR_KINDS] = {
	[OURS]		= "ours",
	[LEGACY]	= "legacy",
	[LEGACY_BY_PORT] = "legacy, by port",
	[LEGACY_3_1]	= "3.1 only",
	[REPLIES_3_0]	= "replies 3.0",
	[REJECTS_ALL]	= "rejects all",
	[SPEAKS_5_1]	= "5.1 only",
};

static const struct {
	const char *name;
	const char *text;
} reasons[] = {
	{ "none", "" },
#define RDS_REASON(id, name, text) { #name, text },
#include <net/rds/reason_list.h>
#undef RDS_REASON
};

const char *rds_reason_name(enum rds_reason reason)
{
	return reasons[reason].name;
}

const char *rds_reason_text(enum rds_reason reason)
{
	return reasons[reason].text;
}

void trace_line(const char *format, ...)
{
	va_list args;

	printf("# %3u.%03u %c: ", world.now / 1000, world.now % 1000, 'a' + self);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	putchar('\n');
}

/* Return: a text that is good until the next call. */
const char *trace_traits(unsigned int node, unsigned int number)
{
	static const char * const names[] = {
		"socket 2", "port 2", "fills", "briefly", "write", "read", "atomic",
		"fence", "silent", "bad key", "halfway",
	};
	unsigned int traits = traits_of(node, number);
	static char text[128];
	char *at = text;

	for (unsigned int i = 0; i < ARRAY_SIZE(names); i++)
		if (traits & BIT(i))
			at += sprintf(at, "%s%s", at == text ? " (" : ", ", names[i]);
	sprintf(at, "%s", traits ? ")" : "");
	return text;
}

static char *print_item(char *at, const struct rds_item *item)
{
	const struct rds_wire_change *change = item->value;
	const struct rds_wire_refusal *refusal = item->value;
	const struct rds_wire_move *move = item->value;

	switch (item->type) {
	case RDS_ITEM_CHANGES:
		for (unsigned int i = 0; i < item->len / sizeof(*change); i++)
			at += sprintf(at, " port %u %s,", be16_to_cpu(change[i].port),
				      change[i].congested ? "congested" : "free");
		return at;
	case RDS_ITEM_REFUSAL:
		return at + sprintf(at, " refusal of port %u from %llu,",
				    be16_to_cpu(refusal->port), (u64)be64_to_cpu(refusal->seq));
	case RDS_ITEM_CONFIRMATION:
	case RDS_ITEM_POSITION:
		return at + sprintf(at, " %s %llu,",
				    item->type == RDS_ITEM_POSITION ? "position" : "confirmation",
				    (u64)get_unaligned_be64(item->value));
	case RDS_ITEM_OFFERS:
		return at + sprintf(at, " offers,");
	case RDS_ITEM_PROBE:
		return at + sprintf(at, " probe,");
	case RDS_ITEM_ECHO:
		return at + sprintf(at, " echo,");
	case RDS_ITEM_MOVE:
		return at + sprintf(at, " move %llu (%s),", (u64)be64_to_cpu(move->epoch),
				    rds_reason_name(move->reason));
	default:
		return at;
	}
}

static void trace_items(const char *verb, const struct packet *packet, const struct rds_hdr *hdr)
{
	char text[8 * MAX_PAYLOAD] = "", *at = text;
	struct rds_item item;

	for (u32 done = 0; done < hdr->len; at = print_item(at, &item))
		done += rds_item_decode(&item, packet->frame.payload + done, hdr->len - done);
	trace_line("%s items:%s ack %llu, on link %u", verb, text, hdr->ack, packet->channel);
}

static void trace_frame(const char *verb, const struct packet *packet)
{
	struct rds_hdr hdr;

	rds_hdr_decode(&hdr, &packet->frame.wire);
	if (rds_hdr_is_map(&hdr) &&
	    (hdr.control == RDS_CONTROL_ITEMS || hdr.control == RDS_CONTROL_PATH))
		trace_items(verb, packet, &hdr);
	else if (rds_hdr_is_map(&hdr) && !hdr.len)
		trace_line("%s a lane request on link %u", verb, packet->channel);
	else if (rds_hdr_is_map(&hdr))
		trace_line("%s map %llu (%s), ack %llu, on link %u", verb, hdr.seq,
			   get_unaligned_as(u64, packet->frame.payload) ? "congested" : "free",
			   hdr.ack, packet->channel);
	else if (hdr.seq)
		trace_line("%s seq %llu%s%s, ack %llu, on link %u", verb, hdr.seq,
			   hdr.sport == RDS_PORT_PROBE ? " (probe)" :
			   hdr.dport == RDS_PORT_PROBE ? " (reply)" : "",
			   hdr.flags & RDS_HDR_RESENT ? " (resent)" : "", hdr.ack,
			   packet->channel);
	else
		trace_line("%s %sack %llu, on link %u", verb,
			   hdr.control == RDS_CONTROL_GOODBYE ? "goodbye, " :
			   hdr.control == RDS_CONTROL_REST ? "rest, " : "",
			   hdr.ack, packet->channel);
}

void trace_packet(const char *verb, const struct packet *packet)
{
	static const char * const names[] = {
		[PKT_REQ] = "REQ", [PKT_REP] = "REP", [PKT_RTU] = "RTU",
		[PKT_REJ] = "REJ", [PKT_DREQ] = "DREQ",
		[PKT_SYN] = "SYN", [PKT_SYN_ACK] = "SYN-ACK",
		[PKT_ACK] = "ACK", [PKT_RST] = "RST",
		[PKT_RESOLVED] = "a route", [PKT_ERROR] = "an error",
		[PKT_SENT] = "space in its window",
	};
	struct rds_rdma_hello hello;

	if (!tracing)
		return;
	if (packet->type == PKT_FRAME) {
		trace_frame(verb, packet);
	} else if (packet->type == PKT_OP) {
		trace_line("%s the %s of datagram %u on link %u", verb,
			   packet->op.atomic ? "atomic" : "transfer", packet->op.number,
			   packet->channel);
	} else if (packet->type == PKT_DONE) {
		trace_line("%s %s on link %u", verb,
			   packet->status ? "an access error" : "a completion", packet->channel);
	} else if (packet->type <= PKT_REP) {
		rds_rdma_hello_decode(&hello, true, packet->data, sizeof(packet->data));
		trace_line("%s %s %u.%u on link %u, cable %u", verb, names[packet->type],
			   hello.version >> 8, hello.version & 0xff, packet->channel,
			   world.channels[packet->channel].cable);
	} else {
		trace_line("%s %s on link %u", verb, names[packet->type],
			   packet->channel);
	}
}

/* Say so if a lane of the node that has moved is in another state. */
void trace_states(void)
{
	static const char * const names[RDS_NR_STATES] = {
		[RDS_IDLE] = "idle", [RDS_CONNECTING] = "connecting",
		[RDS_UP] = "up", [RDS_DRAINING] = "draining", [RDS_CLOSING] = "closing",
		[RDS_BACKOFF] = "backing off", [RDS_PARKED] = "parked", [RDS_DEAD] = "dead",
	};
	static const char *last[NR_NODES][NR_LANES];
	struct rds_conn *conn = node_conn(self);

	for (unsigned int i = 0; i < NR_LANES && is_ours(self); i++) {
		const struct rds_stream *stream = conn ? rds_conn_find_lane(conn, i) : NULL;
		const char *name = stream ? names[stream->path->state] : "gone";

		if (!stream && !last[self][i])
			continue;
		if (name != last[self][i])
			trace_line("lane %u is %s", i, name);
		last[self][i] = name;
	}
}
