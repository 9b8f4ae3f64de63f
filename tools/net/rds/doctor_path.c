// SPDX-License-Identifier: GPL-2.0
/*
 * The doctor probes a path on which links open: for large packets that vanish,
 * and for loss.
 *
 * A transport turns both into delay, and an adapter does not say what it has sent
 * again. So ICMP supplies the figures where the peer answers it. It also comes
 * first, because a datagram that cannot pass costs the link.
 */

#include "doctor.h"

#define FIRST_SIZE	512
/* Beyond any jumbo frame. */
#define LAST_SIZE	16384

/* Between the answers to two pings that were sent together. */
#define TWIN_MS		1000

#define ECHOES		100
/* As long as nothing is amiss, and once something is. */
#define FEW_PINGS	20
#define MANY_PINGS	100
/* What a busy host does not explain. */
#define MANY_STALLS	5
#define MANY_RESENT	3
/* With a standby, the probe after net.rds.silence_ms has a lost packet resent early. */
#define PROBED_STALL_US	90000

/* Of RoCE: UDP, the base transport header and the CRC; and room for all headers. */
#define ROCE_HEADERS	24
#define ROCE_ROOM	96
#define ROCE_MAX_MTU	4096

/**
 * struct pings - a series, of which one is out at a time
 * @sent: how many
 * @stalls: those that took as long as a retransmission does
 * @unanswered: the last one was not answered at all
 * @min_us: of the others
 * @max_us: likewise
 */
struct pings {
	unsigned int sent;
	unsigned int stalls;
	bool unanswered;
	double min_us;
	double max_us;
};

bool answers_icmp(struct doctor *doctor)
{
	/* Many hosts ignore ICMP, so it gets only a share of the time. */
	unsigned int ms = doctor->timeout_ms / 5;

	if (!doctor->icmp_tried)
		doctor->icmp = icmp_open(&doctor->path, ms < 1000 ? 1000 : ms > 5000 ? 5000 : ms);
	doctor->icmp_tried = true;
	return doctor->icmp;
}

static unsigned int packet_size(struct doctor *doctor)
{
	unsigned int route = icmp_route_mtu(doctor->icmp);
	unsigned int size;

	/* ICMP takes the home path, whichever the connection is on. */
	look_at_paths(doctor);
	size = get_number(get_flag(doctor->conn, "on_fallback") ? home_path(doctor->conn, 0) :
								  doctor->conn, "mtu");
	if (doctor->path.transport == RDS_TRANS_IB) {
		if (!size)
			for (size = ROCE_MAX_MTU; size && size + ROCE_ROOM > route;)
				size /= 2;
		size += ROCE_HEADERS + (doctor->path.peer.sa.sa_family == AF_INET ? 20 : 40);
	}
	return size && size < route ? size : route;
}

/* Do the link's largest packets vanish, going by ICMP? */
bool swallows_packets(struct doctor *doctor)
{
	unsigned int largest;

	if (doctor->mtu_tried || !answers_icmp(doctor))
		return doctor->path_mtu;
	doctor->mtu_tried = true;
	doctor->packet_size = packet_size(doctor);
	largest = icmp_largest(doctor->icmp, doctor->packet_size);

	/* If a router has objected meanwhile, TCP heeds that. RoCE does not. */
	if (doctor->path.transport == RDS_TRANS_TCP)
		doctor->packet_size = packet_size(doctor);
	if (largest < doctor->packet_size)
		doctor->path_mtu = largest;
	return doctor->path_mtu;
}

static enum finding check_mtu(struct doctor *doctor)
{
	struct json_object *record;

	if (!swallows_packets(doctor))
		return HEALTHY;
	record = check(doctor, "mtu", FAIL,
		       "IP packets of up to %u bytes pass, but the link sends %u; the MTU here is %u",
		       doctor->path_mtu, doctor->packet_size, icmp_route_mtu(doctor->icmp));
	set_number(record, "path_mtu", doctor->path_mtu);
	return MTU;
}

/* Return: microseconds; or -1 if the time ran out, or the link failed meanwhile. */
static double round_trip(struct doctor *doctor, size_t size)
{
	uint64_t start = now_ns(), waited_ms;

	if (!ping_send(doctor->fd, &doctor->path, size))
		send_failed(&doctor->path, size);
	while (!ping_wait(doctor->fd, LOOK_MS, NULL)) {
		waited_ms = (now_ns() - start) / NS_PER_MS;
		look(doctor);
		if (waited_ms >= doctor->timeout_ms ||
		    get_flag(last_failure(doctor->conn, waited_ms), "was_up"))
			return -1;
	}
	return (now_ns() - start) / 1e3;
}

/* UEK discards a ping that has a payload, so of these two it answers one. */
bool ignores_payload(struct doctor *doctor)
{
	struct json_object *extensions = get(doctor->conn, "extensions");

	if (doctor->payload_tried || (extensions && json_object_array_length(extensions)))
		return doctor->ignores_payload;
	doctor->payload_tried = true;
	if (!ping_send(doctor->fd, &doctor->path, 1))
		send_failed(&doctor->path, 1);
	doctor->ignores_payload = round_trip(doctor, 0) >= 0 &&
				  !ping_wait(doctor->fd, TWIN_MS, NULL);
	return doctor->ignores_payload;
}

/* Where a ping of @size gets no answer, that of an empty one behind it vouches for it. */
static bool size_passes(struct doctor *doctor, size_t size)
{
	if (!ignores_payload(doctor))
		return round_trip(doctor, size) >= 0;
	if (!ping_send(doctor->fd, &doctor->path, size))
		send_failed(&doctor->path, size);
	return round_trip(doctor, 0) >= 0;
}

static struct pings ping_series(struct doctor *doctor, bool suspect)
{
	uint64_t end = now_ns() + doctor->timeout_ms * NS_PER_MS;
	double stall_us = suspect ? PROBED_STALL_US : STALL_US;
	struct pings pings = {};
	double us[MANY_PINGS];

	while (pings.sent < (suspect || pings.stalls ? MANY_PINGS : FEW_PINGS) &&
	       pings.stalls < (suspect ? 1 : MANY_STALLS) && (pings.sent < 2 || now_ns() < end)) {
		double last = round_trip(doctor, 0);

		us[pings.sent++] = last;
		pings.unanswered = last < 0;
		if (pings.unanswered)
			break;
		if (pings.sent == 1 || last < pings.min_us)
			pings.min_us = last;
		if (last > pings.max_us)
			pings.max_us = last;

		pings.stalls = 0;
		for (unsigned int i = 0; i < pings.sent; i++)
			pings.stalls += us[i] > stall_us + 2 * pings.min_us;
	}
	return pings;
}

static void report_loss(struct doctor *doctor, enum verdict verdict, unsigned int lost)
{
	struct json_object *record = check(doctor, "loss", verdict,
					   "%u%% of %u ICMP echoes were lost",
					   100 * lost / ECHOES, ECHOES);

	set_number(record, "loss_percent", 100 * lost / ECHOES);
}

static void report_delay(struct doctor *doctor, enum verdict verdict, const struct pings *pings)
{
	struct json_object *record;

	if (pings->unanswered) {
		check(doctor, "delay", FAIL, "ping %u of a series was not answered", pings->sent);
		return;
	}
	record = check(doctor, "delay", verdict, "%u pings took %s to %s; %u stalled",
		       pings->sent, delay_text(pings->min_us), delay_text(pings->max_us),
		       pings->stalls);
	set_real(record, "min_us", pings->min_us);
	set_real(record, "max_us", pings->max_us);
}

/* A host may ration its ICMP, so lost echoes count only if RDS suffers too. */
static enum finding check_loss(struct doctor *doctor)
{
	unsigned int lost = answers_icmp(doctor) ? icmp_lost(doctor->icmp, ECHOES) : 0;
	uint64_t before = get_number(doctor->conn, "retransmits"), resent = 0;
	uint64_t moves = get_number(doctor->conn, "moves");
	struct pings pings = ping_series(doctor, lost);
	enum finding finding = HEALTHY;
	bool fled;

	look_at_paths(doctor);
	fled = get_number(doctor->conn, "moves") > moves || get_flag(doctor->conn, "on_fallback");
	if (get_number(doctor->conn, "retransmits") > before)
		resent = get_number(doctor->conn, "retransmits") - before;
	if (lost ? pings.stalls || pings.unanswered || resent || fled :
		   pings.stalls >= MANY_RESENT && resent >= MANY_RESENT)
		finding = LOSS;
	else if (pings.stalls >= MANY_STALLS || pings.unanswered)
		finding = DELAY;

	if (doctor->icmp)
		report_loss(doctor, !lost ? OK : finding == LOSS ? FAIL : NOTE, lost);
	if (resent)
		check(doctor, "loss", finding == LOSS ? FAIL : NOTE,
		      "TCP sent %ju packets again meanwhile", (uintmax_t)resent);
	report_delay(doctor, finding == HEALTHY ? OK : FAIL, &pings);
	return finding;
}

/* The fabric may treat RDS unlike ICMP, or the peer ignores that. */
static enum finding check_sizes(struct doctor *doctor)
{
	size_t passed = 0;

	for (size_t size = FIRST_SIZE; size <= LAST_SIZE; size *= 2) {
		if (!size_passes(doctor, size)) {
			check(doctor, "mtu", FAIL,
			      "a ping of %zu bytes is answered, but one of %zu is not",
			      passed, size);
			return MTU;
		}
		passed = size;
	}
	check(doctor, "mtu", OK, "pings of up to %zu bytes are answered%s%s", passed,
	      get(doctor->conn, "mtu") ? "; the link's MTU is " : "",
	      get(doctor->conn, "mtu") ? get_text(doctor->conn, "mtu") : "");
	return HEALTHY;
}

enum finding check_open_path(struct doctor *doctor)
{
	return check_mtu(doctor) ?: check_loss(doctor) ?: check_sizes(doctor);
}

enum finding check_stuck_path(struct doctor *doctor)
{
	const char *reason = get_text(doctor->drop, "reason");
	unsigned int lost;

	if (check_mtu(doctor))
		return MTU;
	lost = doctor->icmp ? icmp_lost(doctor->icmp, ECHOES) : 0;
	/* A host that rations its ICMP does not make links fail. */
	if (lost)
		report_loss(doctor, doctor->drop ? FAIL : NOTE, lost);
	if (!doctor->drop)
		return NO_ANSWER;
	if (lost)
		return LOSS;

	/* A handshake takes small packets, and the frame that follows has 8 KiB. */
	if (!doctor->icmp && (!strcmp(reason, "io") || !strcmp(reason, "heartbeat") ||
			      !strcmp(reason, "closed") || !strcmp(reason, "silent"))) {
		check(doctor, "mtu", FAIL,
		      "handshakes pass, but not the large frame that follows; no ICMP to tell more");
		return MTU;
	}
	return LINK_FAILURE;
}
