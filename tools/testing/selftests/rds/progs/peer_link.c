// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <endian.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "peer_uek.h"

#define RESOLVE_MS	20000
#define SOURCE_PORT	1023
#define MAX_LINKS	64
#define TEXT_SHOWN	32U

struct peer peer;

const char * const event_names[NR_EVENTS] = {
	[EV_REQUEST] = "request",
	[EV_QUERY] = "query",
	[EV_UP] = "up",
	[EV_DOWN] = "down",
	[EV_ROOM] = "room",
	[EV_MAP] = "map",
	[EV_DATA] = "data",
	[EV_ACK] = "ack",
	[EV_GOODBYE] = "goodbye",
	[EV_PACKED] = "packed",
	[EV_PONG] = "pong",
};

static struct rdma_event_channel *channel;
static struct rdma_cm_id *listener;
static struct link *links;
static uint64_t started;

bool peer_note(enum event event)
{
	peer.seen[event]++;
	if (peer.quiet && event >= EV_MAP)
		return false;
	printf("%s n=%llu ms=%llu", event_names[event],
	       (unsigned long long)peer.seen[event],
	       (unsigned long long)(now_ms() - started));
	return true;
}

static uint16_t rds_port(void)
{
	return peer.local.sa.sa_family == AF_INET ? PORT_V4 : PORT_V6;
}

static struct link *link_new(struct rdma_cm_id *id, const struct step *step)
{
	struct link *link = xzalloc(sizeof(*link));

	link->id = id;
	link->step = step;
	link->since = now_ms();
	link->fragment = FRAGMENT;
	link->next = links;
	links = link;
	id->context = link;
	return link;
}

/* It is freed later: an id cannot be destroyed inside its own event. */
void link_end(struct link *link)
{
	link->ended = true;
	if (peer.current == link)
		peer.current = NULL;
	if (link->dialled && !link->up)
		peer.dialling = false;
}

static void link_free(struct link *link)
{
	if (link->up)
		rdma_disconnect(link->id);
	if (link->qp)
		qp_destroy(link->qp);
	rdma_destroy_id(link->id);
	free(link);
}

void link_seal(const struct link *link, struct header *header)
{
	if (!header->ack && !peer.no_acks)
		header->ack = htobe64(link->received);
	if (link->we_pack)
		header->room = link->room << 4 | peer.room;
	header->csum = 0;
	header->csum = htobe16(checksum(header, sizeof(*header)));
}

static void show_message(const struct header *header, const char *payload,
			 size_t len)
{
	size_t shown = 0;

	if (header->flags == FLAG_MAP) {
		if (peer_note(EV_MAP))
			greeting_print(header);
		return;
	}

	while (shown < MIN(len, TEXT_SHOWN) && isgraph(payload[shown]))
		shown++;
	if (peer_note(EV_DATA))
		printf(" seq=%llu sport=%u dport=%u len=%u flags=%u text=%.*s\n",
		       (unsigned long long)be64toh(header->seq),
		       be16toh(header->sport), be16toh(header->dport),
		       be32toh(header->len), header->flags, (int)shown, payload);
}

static void receive_records(struct link *link, const char *data, size_t left)
{
	struct header header = {};
	struct record record;
	uint32_t len;

	for (; left; data += len, left -= len) {
		if (left < sizeof(record) || checksum(data, sizeof(record)))
			errx(EXIT_FAILURE, "received a malformed record");
		memcpy(&record, data, sizeof(record));
		data += sizeof(record);
		left -= sizeof(record);
		len = record.len_high << 16 | be16toh(record.len_low);
		if (len > left || !record.step || record.flags == FLAG_MAP)
			errx(EXIT_FAILURE, "received an impossible record");

		link->received += be16toh(record.step);
		header.seq = htobe64(link->received);
		header.len = htobe32(len);
		header.sport = record.sport;
		header.dport = record.dport;
		header.flags = record.flags;
		show_message(&header, data, len);
	}
}

static void hear_room(struct link *link, const struct header *header, size_t len)
{
	unsigned int offered = header->room & 0x0f, heeded = header->room >> 4;

	if (heeded > peer.room || len > (size_t)link->fragment << heeded ||
	    (header->room && !link->we_pack))
		errx(EXIT_FAILURE, "received %zu bytes with room %#x", len,
		     header->room);
	if (offered != link->room && peer_note(EV_ROOM))
		printf(" offered=%u\n", offered);
	link->room = offered;
}

static void link_receive(void *arg, void *data, size_t len)
{
	const struct header *header = data;
	const char *payload = (const char *)(header + 1);
	struct link *link = arg;
	size_t part;
	bool packed;

	if (len < sizeof(*header) || checksum(header, sizeof(*header)))
		errx(EXIT_FAILURE, "received a malformed frame of %zu bytes", len);
	len -= sizeof(*header);
	link->acked = MAX(link->acked, be64toh(header->ack));
	hear_room(link, header, len);
	if (peer.uek)
		uek_check(header);

	if (!len && !header->sport && !header->dport && !header->seq) {
		if (peer_note(header->control == CONTROL_GOODBYE ? EV_GOODBYE : EV_ACK))
			printf(" ack=%llu\n", (unsigned long long)link->acked);
		return;
	}

	if (!link->missing) {
		link->missing = be32toh(header->len);
		if (!peer.uek || uek_hear(link, header))
			show_message(header, payload, MIN(len, link->missing));
	}
	packed = link->we_pack && link->they_pack;
	part = MIN(len, link->missing);
	if (packed ? part < link->missing && (!part || part % FRAGMENT) :
		     len != MIN(link->missing, link->fragment))
		errx(EXIT_FAILURE, "received %zu bytes with %u missing", len,
		     link->missing);
	link->missing -= part;
	if (link->missing)
		return;

	if (header->flags == FLAG_MAP) {
		link->they_pack |= header_offers_packing(header);
	} else {
		link->received = be64toh(header->seq);
		link->ack_due = !peer.no_acks;
	}
	if (len > part && peer_note(EV_PACKED))
		printf(" pages=%zu\n", howmany(len, FRAGMENT));
	receive_records(link, payload + part, len - part);
}

/* What arrived before the end is shown before it. */
static void link_lost(struct link *link)
{
	if (link->qp)
		qp_poll(link->qp, link_receive, link);
	if (link->up && peer_note(EV_DOWN))
		putchar('\n');
	link_end(link);
}

static struct rdma_conn_param conn_param(const struct private_data *data)
{
	return (struct rdma_conn_param){
		.private_data = data->len ? data->bytes : NULL,
		.private_data_len = data->len,
		.retry_count = 7,
		.rnr_retry_count = 7,
	};
}

/* As UEK, which keeps one link: give way to @request, or return false. */
static bool make_way(const struct link *request)
{
	for (struct link *own = links; own; own = own->next) {
		if (own == request || own->ended || !(own->dialled || own->qp))
			continue;
		if (!uek_yields(own, request))
			return false;
		link_end(own);
	}
	return true;
}

static bool link_is_welcome(const struct link *link)
{
	const char *only = step_text(link->step, "only", NULL);

	if (link->step == peer.uek)
		return uek_version(&link->request) && make_way(link);
	if (strcmp(link->step->verb->name, "accept"))
		return false;
	return !only || version_parse(only) ==
			(link->request.major << 8 | link->request.minor);
}

static void link_answer(struct link *link)
{
	const char *version = link->request.major == 4 ? "4.1" : "3.1";
	struct rdma_conn_param param;
	struct private_data data;

	link->answer_at = 0;
	if (!link_is_welcome(link)) {
		data = reject_build(link->step);
		rdma_reject(link->id, data.bytes, data.len);
		link_end(link);
		return;
	}

	data = hello_build(link->step, &peer.local,
			   (union addr *)rdma_get_peer_addr(link->id),
			   link->request.tos,
			   link->step == peer.uek ? uek_version(&link->request) : version,
			   peer.uek ? uek_fragment(&link->request) : 0);
	param = conn_param(&data);
	link->qp = qp_create(link->id);
	/* Either fails if the other end has given the request up. */
	if (!link->qp || rdma_accept(link->id, &param))
		link_end(link);
}

/* Our own attempt has come as far as @stage. Is the request that it crosses to arrive now? */
static void cross_at(const char *stage)
{
	struct link *request = peer.crossed;

	if (!request || (stage && strcmp(stage, step_need(peer.uek, "cross"))))
		return;
	peer.crossed = NULL;
	link_answer(request);
}

static void link_connect(struct link *link)
{
	struct rdma_conn_param param;
	struct private_data data;

	data = hello_build(link->step, &peer.local,
			   (union addr *)rdma_get_peer_addr(link->id), 0, "4.1",
			   peer.uek ? uek_offer() : 0);
	param = conn_param(&data);
	link->qp = qp_create(link->id);
	if (!link->qp || rdma_connect(link->id, &param))
		err(EXIT_FAILURE, "connect");
	cross_at("request");
}

static struct terms event_terms(const struct rdma_cm_event *event)
{
	return terms_read(event->param.conn.private_data,
			  event->param.conn.private_data_len,
			  peer.local.sa.sa_family);
}

/* Like any legacy node, take it for a request with a bad version. */
static void on_query(struct link *link)
{
	int32_t code = 1;

	peer_note(EV_QUERY);
	putchar('\n');
	if (peer.mute)
		return;
	rdma_reject(link->id, &code, sizeof(code));
	link_end(link);
}

static void on_request(const struct rdma_cm_event *event)
{
	struct link *link = link_new(event->id, peer.policy);

	link->request = event_terms(event);
	if (link->request.major == QUERY_MAJOR) {
		on_query(link);
		return;
	}
	peer_note(EV_REQUEST);
	terms_print(&link->request);
	if (peer.seen[EV_REQUEST] == 1 && step_text(link->step, "cross", NULL)) {
		peer.crossed = link;
		peer_dial(link->step);
	} else {
		link->answer_at = now_ms() + step_number(link->step, "delay", 0);
	}
}

static void on_established(struct link *link, const struct rdma_cm_event *event)
{
	struct terms terms = link->dialled ? event_terms(event) : link->request;

	if (link->dialled)
		cross_at("reply");
	if (link->ended)
		return;

	link->up = true;
	link->since = now_ms();
	peer.current = link;
	if (link->dialled)
		peer.dialling = false;
	peer_note(EV_UP);
	terms_print(&terms);
	if (peer.uek)
		uek_open(link, &terms);
}

static void on_event(const struct rdma_cm_event *event)
{
	struct link *link = event->id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		on_request(event);
		return;
	}
	if (event->id == listener || link->ended || link == peer.crossed)
		return;

	if (link->request.major == QUERY_MAJOR) {
		link_end(link);
		return;
	}

	switch (event->event) {
	case RDMA_CM_EVENT_ADDR_RESOLVED:
		if (rdma_resolve_route(link->id, RESOLVE_MS))
			err(EXIT_FAILURE, "resolve the route");
		break;
	case RDMA_CM_EVENT_ROUTE_RESOLVED:
		link_connect(link);
		break;
	case RDMA_CM_EVENT_ESTABLISHED:
		on_established(link, event);
		break;
	case RDMA_CM_EVENT_REJECTED:
		printf("rejected status=%d", event->status);
		reject_print(event->param.conn.private_data,
			     event->param.conn.private_data_len);
		link_lost(link);
		break;
	case RDMA_CM_EVENT_DISCONNECTED:
		link_lost(link);
		break;
	default:
		printf("failed %s status=%d\n", rdma_event_str(event->event),
		       event->status);
		link_lost(link);
	}
}

static void link_serve(struct link *link)
{
	struct header ack = {};

	if (link == peer.crossed && !peer.dialling)
		cross_at(NULL);
	if (link->answer_at && now_ms() >= link->answer_at)
		link_answer(link);
	/* Frames can overtake the CM's event, and wait for it. */
	if (!link->up)
		return;

	qp_poll(link->qp, link_receive, link);
	if (qp_has_failed(link->qp) || (peer.uek && !uek_serve(link))) {
		link_lost(link);
		return;
	}

	if (peer.beat_ms && now_ms() >= link->beat_at) {
		link->beat_at = now_ms() + peer.beat_ms;
		link->ack_due = true;
	}
	if (link->ack_due && qp_has_room(link->qp)) {
		link->ack_due = false;
		link_seal(link, &ack);
		qp_send(link->qp, &ack, sizeof(ack));
	}
}

static void sleep_until(uint64_t deadline, int fd)
{
	struct pollfd fds[MAX_LINKS + 2] = {
		{ .fd = channel->fd, .events = POLLIN },
		{ .fd = fd, .events = POLLIN },
	};
	uint64_t now = now_ms();
	unsigned int count = 2;

	for (struct link *link = links; link; link = link->next) {
		if (link->ended)
			return;
		if (link->answer_at)
			deadline = MIN(deadline, link->answer_at);
		if (!link->up)
			continue;
		if (peer.beat_ms)
			deadline = MIN(deadline, link->beat_at);
		if (link->ping_at || link->pong_by)
			deadline = MIN(deadline, link->ping_at ?: link->pong_by);
		if (count == ARRAY_SIZE(fds))
			errx(EXIT_FAILURE, "more than %d links", MAX_LINKS);
		fds[count++] = (struct pollfd){ qp_fd(link->qp), POLLIN, 0 };
	}
	if (deadline > now)
		poll(fds, count, MIN(deadline - now, INT_MAX));
}

void peer_turn(uint64_t deadline, int fd)
{
	struct rdma_cm_event *event;
	struct link **at = &links;

	sleep_until(deadline, fd);
	while (!rdma_get_cm_event(channel, &event)) {
		on_event(event);
		rdma_ack_cm_event(event);
	}

	while (*at) {
		struct link *link = *at;

		if (!link->ended)
			link_serve(link);
		if (link->ended) {
			*at = link->next;
			link_free(link);
		} else {
			at = &link->next;
		}
	}
}

static struct rdma_cm_id *id_new(void)
{
	struct rdma_cm_id *id;

	if (rdma_create_id(channel, &id, NULL, RDMA_PS_TCP))
		err(EXIT_FAILURE, "create an id");
	return id;
}

static void id_set(struct rdma_cm_id *id, int option)
{
	int on = 1;

	if (rdma_set_option(id, RDMA_OPTION_ID, option, &on, sizeof(on)))
		err(EXIT_FAILURE, "set option %d", option);
}

void peer_answer(const struct step *policy)
{
	uint16_t port = step_number(policy, "port", rds_port());
	union addr addr = addr_with_port(&peer.local, port);

	peer.policy = policy;
	if (listener)
		return;
	listener = id_new();
	if (step_number(policy, "afonly", 0))
		id_set(listener, RDMA_OPTION_ID_AFONLY);
	if (rdma_bind_addr(listener, &addr.sa) || rdma_listen(listener, MAX_LINKS))
		err(EXIT_FAILURE, "listen on port %u", port);
	puts("listening");
}

void peer_dial(const struct step *step)
{
	union addr to = addr_parse(step_need(step, "to"), rds_port());
	uint16_t port = step_number(step, "port", peer.uek ? 0 : SOURCE_PORT);
	union addr from = addr_with_port(&peer.local, port);
	struct link *link = link_new(id_new(), step);

	link->dialled = true;
	peer.dialling = true;
	id_set(link->id, RDMA_OPTION_ID_REUSEADDR);
	if (rdma_resolve_addr(link->id, &from.sa, &to.sa, RESOLVE_MS))
		err(EXIT_FAILURE, "resolve the address");
}

void peer_start(const char *address)
{
	peer.local = addr_parse(address, 0);
	started = now_ms();
	channel = rdma_create_event_channel();
	if (!channel || fcntl(channel->fd, F_SETFL, O_NONBLOCK))
		err(EXIT_FAILURE, "create an event channel");
}
