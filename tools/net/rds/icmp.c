// SPDX-License-Identifier: GPL-2.0
/*
 * Nothing here judges by a timer whether an echo is lost. A path keeps packets
 * in order, so an echo is lost if a later one has been answered. A slow path or a
 * busy host thus costs time, but changes no result.
 */

#include <netinet/icmp6.h>
#include <netinet/ip.h>
#include <netinet/ip6.h>
#include <netinet/ip_icmp.h>
#include <unistd.h>

#include "icmp.h"

/* Of a whole IP packet. */
#define SMALL		64
#define RESEND_MS	100
#define BURST		25
/* Random loss is unlikely to take all of so many. */
#define TRIES		6

/**
 * struct echoer - echoes between the ends of a path
 * @fd: connected to the peer
 * @v6: it is ICMPv6, whose echo has the same layout
 * @raw: it gets all ICMP from the peer, and over IPv4 with the IP header
 * @patience_ms: how long the peer may be silent
 * @seq: of the next echo
 * @answered: for each sequence number
 */
struct echoer {
	int fd;
	bool v6;
	bool raw;
	unsigned int patience_ms;
	uint16_t seq;
	bool answered[UINT16_MAX + 1];
};

static union {
	struct icmphdr echo;
	struct iphdr ip;
	char bytes[IP_MAXPACKET];
} packet;

/* The payload is all zeros, so the header alone makes the checksum. */
static void send_echo(struct echoer *icmp, unsigned int size)
{
	size_t len = size - (icmp->v6 ? sizeof(struct ip6_hdr) : sizeof(struct iphdr));
	uint16_t id = getpid();
	uint32_t sum = (ICMP_ECHO << 8) + id + icmp->seq;

	while (sum >> 16)
		sum = (sum & UINT16_MAX) + (sum >> 16);
	memset(&packet, 0, len);
	packet.echo.type = icmp->v6 ? ICMP6_ECHO_REQUEST : ICMP_ECHO;
	packet.echo.checksum = icmp->v6 ? 0 : htons(~sum);
	packet.echo.un.echo.id = htons(id);
	packet.echo.un.echo.sequence = htons(icmp->seq);
	icmp->answered[icmp->seq++] = false;
	/* What cannot be sent is lost too. */
	send(icmp->fd, &packet, len, MSG_DONTWAIT);
}

static void take_replies(struct echoer *icmp)
{
	struct icmphdr reply;
	size_t offset;
	ssize_t len;

	while ((len = recv(icmp->fd, &packet, sizeof(packet), MSG_DONTWAIT)) > 0) {
		offset = icmp->raw && !icmp->v6 ? packet.ip.ihl * 4 : 0;
		if ((size_t)len < offset + sizeof(reply))
			continue;
		memcpy(&reply, packet.bytes + offset, sizeof(reply));
		if (reply.type == (icmp->v6 ? ICMP6_ECHO_REPLY : ICMP_ECHOREPLY) &&
		    (!icmp->raw || ntohs(reply.un.echo.id) == (uint16_t)getpid()))
			icmp->answered[ntohs(reply.un.echo.sequence)] = true;
	}
}

static unsigned int count_answered(const struct echoer *icmp, uint16_t from, uint16_t to)
{
	unsigned int count = 0;

	for (; from != to; from++)
		count += icmp->answered[from];
	return count;
}

/* Send small echoes until one is answered, which settles all that went before. */
static bool settle(struct echoer *icmp)
{
	uint64_t now = now_ns(), end = now + icmp->patience_ms * NS_PER_MS, next = now;
	struct pollfd readable = { .fd = icmp->fd, .events = POLLIN };
	uint16_t first = icmp->seq;

	for (; now < end; now = now_ns()) {
		if (now >= next) {
			send_echo(icmp, SMALL);
			next = now + RESEND_MS * NS_PER_MS;
		}
		poll_unmasked(&readable, next - now);
		take_replies(icmp);
		if (count_answered(icmp, first, icmp->seq))
			return true;
	}
	return false;
}

/* Return: how many of @count echoes were answered, or -1 if the peer fell silent. */
static int try_echoes(struct echoer *icmp, unsigned int size, unsigned int count)
{
	uint16_t first = icmp->seq;

	for (unsigned int i = 0; i < count; i++)
		send_echo(icmp, size);
	return settle(icmp) ? (int)count_answered(icmp, first, first + count) : -1;
}

/* net.ipv4.ping_group_range grants one kind of socket, and CAP_NET_RAW the other. */
static bool open_socket(struct echoer *icmp, const struct path *path)
{
	int protocol = icmp->v6 ? IPPROTO_ICMPV6 : IPPROTO_ICMP;
	int family = path->peer.sa.sa_family, whole = IP_PMTUDISC_DO;

	icmp->fd = socket(family, SOCK_DGRAM | SOCK_CLOEXEC, protocol);
	icmp->raw = icmp->fd < 0;
	if (icmp->raw)
		icmp->fd = socket(family, SOCK_RAW | SOCK_CLOEXEC, protocol);
	return icmp->fd >= 0 &&
	       !setsockopt(icmp->fd, icmp->v6 ? SOL_IPV6 : SOL_IP,
			   icmp->v6 ? IPV6_MTU_DISCOVER : IP_MTU_DISCOVER, &whole, sizeof(whole)) &&
	       !bind(icmp->fd, &path->local.sa, addr_len(&path->local)) &&
	       !connect(icmp->fd, &path->peer.sa, addr_len(&path->peer));
}

struct echoer *icmp_open(const struct path *path, unsigned int patience_ms)
{
	struct echoer *icmp = need(calloc(1, sizeof(*icmp)));

	icmp->v6 = path->peer.sa.sa_family == AF_INET6;
	icmp->patience_ms = patience_ms;
	if (open_socket(icmp, path) && settle(icmp))
		return icmp;
	if (icmp->fd >= 0)
		close(icmp->fd);
	free(icmp);
	return NULL;
}

unsigned int icmp_route_mtu(struct echoer *icmp)
{
	socklen_t len = sizeof(int);
	int mtu = 0;

	getsockopt(icmp->fd, icmp->v6 ? SOL_IPV6 : SOL_IP, icmp->v6 ? IPV6_MTU : IP_MTU,
		   &mtu, &len);
	return mtu < IP_MAXPACKET ? mtu : IP_MAXPACKET;
}

unsigned int icmp_largest(struct echoer *icmp, unsigned int limit)
{
	unsigned int passes = SMALL, fails = limit + 1;
	int answered;

	for (unsigned int size = limit; size > passes; size = (passes + fails) / 2) {
		answered = try_echoes(icmp, size, TRIES);
		if (answered < 0)
			return 0;
		if (answered)
			passes = size;
		else
			fails = size;
	}
	return passes;
}

unsigned int icmp_lost(struct echoer *icmp, unsigned int count)
{
	unsigned int lost = 0, burst;
	int answered;

	for (; count; count -= burst) {
		burst = count < BURST ? count : BURST;
		answered = try_echoes(icmp, SMALL, burst);
		if (answered < 0)
			return lost + count;
		lost += burst - answered;
	}
	return lost;
}
