// SPDX-License-Identifier: GPL-2.0
/*
 * Path frames and joins, as they reach a real connection and its workers: on a link
 * that carries, on a standby, and on one that is being moved to. The input is a series
 * of steps of the peer, of the fabric and of the clock.
 */

#include "conn/endpoints.h"
#include "fuzz.h"
#include "node/node.h"

#define MAX_STEPS	16
#define MOST_LINKS	(3 * RDS_MAX_PATHS)
#define MAX_FRAME	256
/* We have an address on the first so many networks. */
#define NR_NETWORKS	3
#define PEER_TOKEN	0x70656572

/* A greeting waits in @held while the link has yet to get its stream. */
struct fake_link {
	struct rds_link link;
	struct rds_message *held;
	struct rds_hdr held_hdr;
	bool has_greeted;
	bool was_given_token;
};

#define fake_link(l) container_of(l, struct fake_link, link)

static struct rds_link *links[MOST_LINKS];
static unsigned int nr_links;
static u8 our_host;

static struct in6_addr address(u8 network, u8 host)
{
	struct in6_addr addr;

	ipv6_addr_set_v4mapped(htonl(0x0a000000 | network << 8 | host), &addr);
	return addr;
}

static struct rds_conn_key key_on(u8 network, u8 peer_host)
{
	return (struct rds_conn_key){
		.laddr = address(network, our_host),
		.faddr = address(network, peer_host),
		.transport = RDS_TRANS_IB,
	};
}

static struct rds_conn *the_conn(void)
{
	struct rds_conn_key key = key_on(0, 2);

	return rds_conn_find(rds_pernet(&node_net), &key);
}

static u64 our_token(void)
{
	return the_conn() && the_conn()->ticket ? the_conn()->ticket->token : 0;
}

typeof(rds_addr_faces) __wrap_rds_addr_faces;

bool __wrap_rds_addr_faces(struct net *net, const struct in6_addr *local,
			   const struct in6_addr *peer)
{
	return local->s6_addr[14] == peer->s6_addr[14];
}

void rds_endpoints_offer(struct rds_conn *conn, struct rds_offers *offers)
{
	*offers = (struct rds_offers){ .count = NR_NETWORKS };
	for (unsigned int i = 0; i < NR_NETWORKS; i++) {
		offers->offer[i].addr = address(i, our_host);
		offers->offer[i].transports = BIT(RDS_TRANS_IB);
	}
}

/* The transport */

static void fake_accept(struct rds_link *link)
{
	assert(nr_links < MOST_LINKS);
	links[nr_links++] = link;
	rds_link_established(link);
}

/* Whatever the peer offers, we dial from an address that we offer, and to one host. */
static void fake_dial(struct rds_link *link)
{
	struct in6_addr local = address(link->key.laddr.s6_addr[14], our_host);

	assert(ipv6_addr_equal(&link->key.laddr, &local) && local.s6_addr[14] < NR_NETWORKS);
	assert(rds_addr_is_v4(&link->key.faddr) && rds_addr_is_global(&link->key.faddr));
	assert(link->joins || !rds_attempt(link)->path->spare);
	fake_accept(link);
}

static bool fake_service(struct rds_link *link)
{
	struct fake_link *fl = fake_link(link);

	if (fl->held && rds_link_is_open(link) && rds_link_receive(link, &fl->held_hdr, fl->held))
		fl->held = NULL;
	return true;
}

/* Return: false if the last item is cut short. */
static bool is_whole(const u8 *data, u32 len)
{
	struct rds_item item;
	u32 size;

	for (; (size = rds_item_decode(&item, data, len)); len -= size)
		data += size;
	return !len;
}

/* A link that does not carry sends path frames alone, and none has our token. */
static void fake_transmit(struct rds_link *link)
{
	struct fake_link *fl = fake_link(link);
	__be64 token = cpu_to_be64(our_token());
	struct rds_message *msg;
	struct rds_hdr hdr;

	while ((msg = rds_link_next(link, &hdr))) {
		if (hdr.control == RDS_CONTROL_PATH) {
			assert(hdr.len && is_whole(rds_msg_at(msg, 0), hdr.len));
			assert(fl->has_greeted || link->joins);
			assert(fl->has_greeted || the_conn()->ticket->peer_token == our_token() ||
			       !memmem(rds_msg_at(msg, 0), hdr.len, &token, sizeof(token)));
		} else {
			assert(link == rds_link_stream(link)->link);
			fl->has_greeted = true;
		}
		rds_msg_put(msg);
	}
	while (rds_link_next_ack(link, &hdr))
		assert(fl->has_greeted);
}

static void fake_stop(struct rds_link *link) {}

static void fake_close(struct rds_link *link)
{
	rds_msg_put(fake_link(link)->held);
	for (unsigned int i = 0; i < nr_links; i++)
		if (links[i] == link)
			links[i] = links[--nr_links];
}

struct rds_transport node_transport = {
	.id		= RDS_TRANS_IB,
	.nr_lanes	= 1,
	.features	= RDS_FEATURE_REST | RDS_FEATURE_REPLAY | RDS_FEATURE_PATHS,
	.carriers	= RDS_ANY_CARRIER,
	.link_size	= sizeof(struct fake_link),
	.memory		= &(const struct rds_memory_ops){},
	.dial		= fake_dial,
	.accept		= fake_accept,
	.service	= fake_service,
	.transmit	= fake_transmit,
	.stop		= fake_stop,
	.close		= fake_close,
};

/* The peer */

static bool can_receive(struct rds_link *link)
{
	return link && rds_link_is_open(link) && !fake_link(link)->held;
}

static void receive(struct rds_link *link, const struct rds_hdr *hdr, const void *payload)
{
	struct rds_message *msg = rds_msg_alloc(hdr->len, 0);

	memcpy(rds_msg_at(msg, 0), payload, hdr->len);
	rds_link_heard(link, 0);
	if (!rds_link_receive(link, hdr, msg)) {
		fake_link(link)->held = msg;
		fake_link(link)->held_hdr = *hdr;
	}
	if (rds_link_owes_ack(link))
		fake_transmit(link);
}

static void receive_path_frame(struct rds_link *link, const void *payload, u32 len)
{
	struct rds_hdr hdr = { .len = len, .flags = RDS_HDR_CONG_MAP, .control = RDS_CONTROL_PATH };
	__be64 token = cpu_to_be64(our_token());
	struct rds_ticket before;
	bool greeted, is_read;

	if (!can_receive(link))
		return;
	before = *the_conn()->ticket;
	greeted = rds_attempt(link)->greeted;
	is_read = greeted ? rds_link_has(link, RDS_FEATURE_PATHS) : link->joins;
	fake_link(link)->was_given_token |= !!memmem(payload, len, &token, sizeof(token));
	receive(link, &hdr, payload);

	assert(!is_read || is_whole(payload, len) || rds_link_dropped(link));
	/* A standby cannot change what we know of the peer. */
	assert(greeted || !link->joins || !memcmp(&before, the_conn()->ticket, sizeof(before)));
}

static void receive_item(struct rds_link *link, u16 type, const void *value, u16 len)
{
	u8 payload[MAX_FRAME + sizeof(struct rds_wire_item)];

	receive_path_frame(link, payload, rds_item_encode(payload, type, value, len));
}

static void greet(struct rds_link *link, u8 choice)
{
	struct rds_hdr hdr = { .flags = RDS_HDR_CONG_MAP };
	struct rds_greeting hello = {
		.incarnation = 2 + (choice & 1),
		.heartbeat_ms = 10000,
		.features = choice & 2 ? RDS_FEATURES : U16_MAX,
	};

	rds_greeting_encode(&hdr, &hello);
	if (can_receive(link))
		receive(link, &hdr, "");
}

/* Each byte of @hosts is an offer; some name no host, or one that is not the peer. */
static void offer(struct rds_link *link, u8 version, const u8 *hosts, unsigned int count)
{
	u8 bytes[MAX_FRAME] = {};
	struct rds_wire_offers *value = (void *)bytes;

	value->token = cpu_to_be64(PEER_TOKEN);
	value->version = cpu_to_be64(version);
	for (unsigned int i = 0; i < count; i++) {
		struct in6_addr addr = address(hosts[i] & 3, 2 + (hosts[i] >> 2 & 3) * 2);

		if (hosts[i] & 16)
			addr.s6_addr[12] = hosts[i] & 1 ? 127 : 224;
		memcpy(value->offer[i].addr, &addr, sizeof(addr));
		value->offer[i].transports = hosts[i] & 32 ? BIT(RDS_TRANS_TCP) : U8_MAX;
		value->offer[i].drained = hosts[i] & 64 ? U8_MAX : 0;
		value->offer[i].flags = hosts[i] >> 7;
	}
	receive_item(link, RDS_ITEM_OFFERS, value, struct_size(value, offer, count));
}

static void probe_and_echo(struct rds_link *link, u8 choice)
{
	__be64 token = cpu_to_be64(our_token() ^ (choice & 1));

	if (!(choice & 2))
		receive_item(link, RDS_ITEM_PROBE, &token, sizeof(token));
	receive_item(link, RDS_ITEM_ECHO, &(u8){ choice >> 2 }, 1);
}

static void move(struct rds_link *link, u8 choice, u8 reason)
{
	struct rds_wire_move value = {
		.incarnation = cpu_to_be64(2 + (choice & 1)),
		.epoch = cpu_to_be64(choice >> 2),
		.pause_us = choice & 2 ? U32_MAX : 0,
		.reason = reason,
	};

	receive_item(link, RDS_ITEM_MOVE, &value, sizeof(value));
}

/* With @join NULL, for a plain link. Only our token, from an offered address, gets a link. */
static void request(struct rds_conn_key key, const struct rds_join *join, bool unproven)
{
	struct rds_link *link = rds_link_alloc(&node_transport, &node_net, &key);
	struct rds_conn *conn;

	if (!link)
		return;
	link->joins = join;
	link->join = join ? *join : (struct rds_join){};
	link->unproven = unproven;
	if (rds_link_incoming(&node_transport, link, 0)) {
		rds_link_free(link);
		return;
	}
	conn = the_conn();
	assert(!join || (join->token == our_token() && !unproven && !key.tos &&
			 !(rds_choice_rank(&conn->offers, &conn->ticket->peer, &conn->key, &key) &
			   RDS_RANK_NONE)));
}

/* Each thing that can be wrong with it is so one time in four, or the token in two. */
static void request_join(u8 where, u8 how)
{
	struct rds_conn_key key = key_on(where & 3, where & 0x0c ? 2 : 4);
	struct rds_join join = {
		.token = how & 1 ? how & 2 : our_token(),
		.answers = how & 4,
		.transport = how & 0x18 ? RDS_TRANS_IB : how >> 5,
	};

	key.tos = !(where & 0xc0);
	request(key, &join, !(where & 0x30));
}

static void step(const u8 **data, size_t *size)
{
	u8 byte = take_byte(data, size), choice = take_byte(data, size), bytes[MAX_FRAME];
	struct rds_link *link = nr_links ? links[(byte >> 5) % nr_links] : NULL;
	struct rds_conn_key home = key_on(0, 2);

	switch (byte % 16) {
	case 0:
		take(bytes, choice, data, size);
		receive_path_frame(link, bytes, choice);
		break;
	case 1:
		take(bytes, choice >> 2, data, size);
		receive_item(link, RDS_ITEM_OFFERS + choice % 4, bytes, choice >> 2);
		break;
	case 2:
		take(bytes, choice % 12, data, size);
		offer(link, choice / 64, bytes, choice % 12);
		break;
	case 3 ... 4:
		probe_and_echo(link, choice);
		break;
	case 5 ... 6:
		move(link, choice, take_byte(data, size));
		break;
	case 7 ... 8:
		greet(link, choice);
		break;
	case 9:
		request_join(choice, take_byte(data, size));
		break;
	case 10:
		request(home, NULL, false);
		break;
	case 11:
		if (link)
			rds_link_drop(link, 1 + choice % (RDS_NR_REASONS - 1));
		break;
	case 12:
		if (link)
			rds_link_doubt(link);
		break;
	case 13:
		/* The stream then has something to send. */
		rds_peer_wants_link(&node_transport, &node_net, &home);
		break;
	case 14:
		node_run(2 * choice);
		break;
	case 15:
		fail_nth = 1 + choice % 4;
		break;
	}
	if (!(byte & 16))
		node_run(0);
}

static void check_links(void)
{
	unsigned int carrying = 0;

	for (unsigned int i = 0; i < nr_links; i++) {
		struct rds_link *link = links[i];
		struct rds_attempt *attempt = rds_attempt(link);

		carrying += attempt->carries && rds_link_is_open(link);
		assert(!attempt->greeted || attempt->carries);
		assert(!attempt->greeted || !link->joins || attempt->probing.summoned);
		/* Whoever has accepted our join counts only once it has named our token. */
		if (link->joins && link->dialled && !fake_link(link)->was_given_token)
			assert(!attempt->carries && !attempt->probing.srtt_us &&
			       !attempt->probing.summoned);
	}
	assert(carrying <= 1);
}

static void check_conn(struct rds_conn *conn)
{
	const struct rds_offers *offers = &conn->ticket->peer;
	struct rds_stream *stream = conn->streams;

	assert(offers->count <= ARRAY_SIZE(offers->offer));
	assert(!offers->count || ipv6_addr_equal(&offers->offer->addr, &conn->key.faddr));
	for (unsigned int i = 1; i < offers->count; i++)
		assert(rds_addr_is_global(&offers->offer[i].addr));
	assert(stream->failover.nr_live <= 1 + 2 * RDS_MAX_SPARES);
	assert(!stream->link || (stream->link == stream->path->link &&
				 stream->path == stream->failover.holder));
	assert(!stream->failover.next || stream->failover.next->link);
}

/* Chance alone would rarely get as far as a standby. */
static void prepare(u8 choice)
{
	u8 stage = choice >> 1 & 3;

	request(key_on(0, 2), NULL, false);
	node_run(0);
	if (!stage--)
		return;
	greet(links[0], 0);
	move(links[0], 4, 0);
	offer(links[0], 1, (u8[]){ 0, 1, 2 }, choice & 8 ? 3 : 2);
	node_run(0);
	if (!stage--)
		return;
	/* The leader dials when an echo has shown that the peer has its offers. */
	if (rds_conn_leads(the_conn()))
		probe_and_echo(links[0], 2);
	else
		request(key_on(1, 2), &(struct rds_join){ .token = our_token() }, false);
	node_run(0);
	for (unsigned int i = 1; i < nr_links && stage; i++)
		probe_and_echo(links[i], 0);
	assert(nr_links > 1 && (!stage || rds_path_is_standby(rds_attempt(links[1])->path)));
}

int fuzz_one(const u8 *data, size_t size)
{
	u8 choice = take_byte(&data, &size);

	our_host = choice & 1 ? 1 : 3;
	node_start();
	prepare(choice);
	for (unsigned int i = 0; size && i < MAX_STEPS; i++) {
		step(&data, &size);
		check_links();
		if (the_conn())
			check_conn(the_conn());
	}
	node_stop();
	assert(!nr_links);
	return 0;
}
