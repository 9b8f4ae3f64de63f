// SPDX-License-Identifier: GPL-2.0
/* Choosing both ends, opening a socket as an application would, and pinging. */

#include <ifaddrs.h>
#include <net/if.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <linux/sockios.h>

#include "path.h"
#include "schema.h"

/* Any will do: a UDP socket is connected to it, and sends nothing. */
#define ROUTE_PORT	9
#define BUFFER_SIZE	(4 * MAX_SIZE)

static int close_failed(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
	return -1;
}

int parse_transport(const char *text)
{
	static const char * const choices[] = {
		[RDS_TRANS_IB] = "rdma", "", [RDS_TRANS_TCP] = "tcp", NULL
	};

	return parse_name("transport", text, choices);
}

void path_option(struct path *path, int option)
{
	if (option == 'I') {
		path->source = optarg;
	} else if (option == 'Q') {
		path->tos = parse_number("-Q", optarg, 0, UINT8_MAX);
	} else {
		path->transport = parse_transport(optarg);
		path->preset = true;
	}
}

/* RDS has no wildcard address, so ask the routing table for one. */
static int route(union addr *local, union addr peer, int broadcast)
{
	int fd = socket(peer.sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(*local);

	if (fd < 0)
		return -1;
	addr_set_port(&peer, ROUTE_PORT);
	if (setsockopt(fd, SOL_SOCKET, SO_BROADCAST, &broadcast, sizeof(broadcast)) ||
	    connect(fd, &peer.sa, addr_len(&peer)) || getsockname(fd, &local->sa, &len))
		return close_failed(fd);
	addr_set_port(local, 0);
	return close(fd);
}

static bool is_one_host(const union addr *addr)
{
	union addr unused;

	if (addr->sa.sa_family == AF_INET6)
		return !IN6_IS_ADDR_MULTICAST(&addr->v6.sin6_addr) &&
		       !IN6_IS_ADDR_UNSPECIFIED(&addr->v6.sin6_addr);
	if (!addr->v4.sin_addr.s_addr || addr->v4.sin_addr.s_addr == INADDR_BROADCAST ||
	    IN_MULTICAST(ntohl(addr->v4.sin_addr.s_addr)))
		return false;
	/* A subnet's broadcast address has a route only for those who ask for it. */
	return !route(&unused, *addr, false) || route(&unused, *addr, true);
}

/* Return: the address that the route to @peer has there, or else the first that suits. */
static union addr interface_addr(const char *name, const union addr *peer)
{
	int family = peer->sa.sa_family ?: options.family ?: AF_INET;
	union addr routed = {}, best = {}, each;
	struct ifaddrs *all;

	if (getifaddrs(&all))
		err(EXIT_ERROR, "cannot list the addresses of this host");
	if (peer->sa.sa_family)
		route(&routed, *peer, false);

	for (struct ifaddrs *ifa = all; ifa; ifa = ifa->ifa_next) {
		if (!ifa->ifa_addr || ifa->ifa_addr->sa_family != family ||
		    strcmp(ifa->ifa_name, name))
			continue;
		each = (union addr){ .sa.sa_family = family };
		memcpy(&each, ifa->ifa_addr, addr_len(&each));
		if (addr_is_link_local(&each) == addr_is_link_local(peer) &&
		    (!best.sa.sa_family || addr_equal(&each, &routed)))
			best = each;
	}
	freeifaddrs(all);
	if (!best.sa.sa_family)
		usage_error("the interface \"%s\" has no suitable IPv%d address", name,
			    family == AF_INET ? 4 : 6);
	return best;
}

static union addr pick(const struct host *host, int family)
{
	union addr addr = host_pick(host, family);

	if (host->is_prefix || !host->count)
		usage_error("\"%s\" must name one host", host->text);
	if (!addr.sa.sa_family)
		usage_error("\"%s\" has no IPv%d address", host->text, family == AF_INET ? 4 : 6);
	return addr;
}

/* A link-local address that names no interface has that of the other end. */
static void share_scope(union addr *addr, const char *text, unsigned int scope)
{
	if (!addr_is_link_local(addr) || addr->v6.sin6_scope_id)
		return;
	if (!scope)
		usage_error("\"%s\" is link-local: add %%INTERFACE", text);
	addr->v6.sin6_scope_id = scope;
}

static unsigned int scope_of(const union addr *addr)
{
	return addr_is_link_local(addr) ? addr->v6.sin6_scope_id : 0;
}

static void source_parse(struct host *source, const char *text)
{
	if (!host_find(source, text))
		usage_error("\"%s\" is neither an address, an interface nor a known host", text);
}

static void aim_from_host(struct path *path, const struct host *peer)
{
	struct host source;

	source_parse(&source, path->source);
	if (source.port)
		usage_error("-I takes no port");
	path->local = host_pick(&source, path->peer.sa.sa_family);
	path->local = pick(&source, path->local.sa.sa_family ?: options.family);
	path->peer = pick(peer, path->local.sa.sa_family);
	share_scope(&path->local, source.text, scope_of(&path->peer));
}

bool path_aim(struct path *path, const struct host *peer)
{
	unsigned int interface = path->source ? if_nametoindex(path->source) : 0;

	path->peer = pick(peer, options.family);
	if (path->source && !interface)
		aim_from_host(path, peer);
	share_scope(&path->peer, peer->text, interface ?: scope_of(&path->local));
	if (interface)
		path->local = interface_addr(path->source, &path->peer);
	return is_one_host(&path->peer);
}

uint16_t path_set_peer(struct path *path, int argc, char **argv)
{
	struct host peer;

	if (argc - optind != 1)
		usage_error("give one peer; \"rdsctl sweep\" takes several");
	host_parse(&peer, argv[optind]);
	if (!path_aim(path, &peer))
		usage_error("\"%s\" is a broadcast, multicast or wildcard address, %s",
			    peer.text, "and RDS has none; \"rdsctl sweep\" takes a subnet");
	return peer.port;
}

uint16_t path_set_local(struct path *path, int argc, char **argv)
{
	struct host local;

	if (argc - optind != 1 || path->source)
		usage_error("give one local address to listen on, without -I");
	if (if_nametoindex(argv[optind])) {
		path->local = interface_addr(argv[optind], &path->peer);
		return 0;
	}
	source_parse(&local, argv[optind]);
	path->local = pick(&local, options.family);
	share_scope(&path->local, local.text, 0);
	return local.port;
}

int path_try_open(struct path *path)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(path->transport);
	/* What is unanswered at close must not keep the kernel dialling. */
	struct linger discard = { .l_onoff = 1 };

	path->failed = STEP_SOCKET;
	if (fd < 0)
		return -1;
	if (setsockopt(fd, SOL_SOCKET, SO_LINGER, &discard, sizeof(discard)))
		return close_failed(fd);
	path->failed = STEP_ROUTE;
	if (path->local.sa.sa_family == AF_UNSPEC && route(&path->local, path->peer, false))
		return close_failed(fd);
	path->failed = STEP_TRANSPORT;
	if (path->preset &&
	    setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &path->transport, len))
		return close_failed(fd);
	path->failed = STEP_BIND;
	if (bind(fd, &path->local.sa, addr_len(&path->local)) ||
	    getsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &path->transport, &len))
		return close_failed(fd);

	/* Only RDMA has types of service. */
	path->failed = STEP_TOS;
	if (path->transport != RDS_TRANS_IB)
		path->tos = 0;
	if (path->tos && ioctl(fd, SIOCRDSSETTOS, &path->tos))
		return close_failed(fd);
	return fd;
}

int path_open(struct path *path)
{
	static const char * const steps[] = {
		[STEP_SOCKET] = "open an RDS socket",
		[STEP_ROUTE] = "find a route to the peer",
		[STEP_TRANSPORT] = "choose the transport",
		[STEP_BIND] = "bind to the local address",
		[STEP_TOS] = "set the type of service",
	};
	int fd = path_try_open(path);

	if (fd < 0)
		errx(path->failed == STEP_ROUTE ? EXIT_ERROR : exit_status_of(errno),
		     "cannot %s: %s%s", steps[path->failed], strerror(errno),
		     errno == EADDRINUSE ? "" : "\n\"rdsctl doctor PEER\" says why.");
	return fd;
}

/* Without privilege, net.core.wmem_max and rmem_max have the last word. */
void make_room(int fd)
{
	int size = BUFFER_SIZE;

	if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)))
		setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUFFORCE, &size, sizeof(size)))
		setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof(size));
}

bool transport_is_loaded(const char *name)
{
	char *module = text_of("/sys/module/rds_%s", name);
	bool loaded = !access(module, F_OK);

	free(module);
	return loaded;
}

const char *path_transport(const struct path *path)
{
	if (path->transport < 0 || path->transport > RDS_TRANSPORT_TYPE_LOOPBACK)
		return "unknown";
	return transport_names[path->transport];
}

struct json_object *path_record(const struct path *path)
{
	struct json_object *record = record_new();

	if (path->local.sa.sa_family)
		set_text(record, "local", addr_text(&path->local));
	if (path->peer.sa.sa_family)
		set_text(record, "peer", addr_text(&path->peer));
	if (path->preset || path->failed > STEP_BIND)
		set_text(record, "transport", text_of("%s", path_transport(path)));
	set_number(record, "tos", path->tos);
	return record;
}

bool ping_send(int fd, const struct path *path, size_t size)
{
	static char zeros[MAX_SIZE];

	if (size)
		make_room(fd);
	return sendto(fd, zeros, size, MSG_DONTWAIT, &path->peer.sa, addr_len(&path->peer)) >= 0;
}

void send_failed(const struct path *path, size_t size)
{
	int error = errno;

	if (error == EMSGSIZE)
		errx(EXIT_ERROR, "%zu bytes exceed the send buffer: raise net.core.wmem_max", size);
	errx(EXIT_ERROR, "cannot send to %s: %s", addr_text(&path->peer), strerror(error));
}

/* A caller that blocks signals takes them here, and so misses none. */
bool poll_unmasked(struct pollfd *fd, uint64_t ns)
{
	struct timespec limit = { ns / 1000000000, ns % 1000000000 };
	sigset_t none;

	sigemptyset(&none);
	return ppoll(fd, !!fd, &limit, &none) >= 0;
}

/* Only the peer's kernel sends from port 0, and only on being asked. */
bool ping_take(int fd, uint8_t *byte)
{
	union addr from;
	socklen_t len = sizeof(from);

	return recvfrom(fd, byte, !!byte, MSG_DONTWAIT, &from.sa, &len) >= 0 && len &&
	       !from.v4.sin_port;
}

bool ping_wait(int fd, unsigned int ms, uint8_t *byte)
{
	uint64_t now = now_ns(), end = now + ms * NS_PER_MS;
	struct pollfd readable = { .fd = fd, .events = POLLIN };

	for (; now < end; now = now_ns()) {
		if (!poll_unmasked(&readable, end - now))
			return false;
		if (ping_take(fd, byte))
			return true;
	}
	errno = ETIMEDOUT;
	return false;
}

uint64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * UINT64_C(1000000000) + now.tv_nsec;
}
