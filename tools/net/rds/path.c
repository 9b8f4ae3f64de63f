// SPDX-License-Identifier: GPL-2.0
/* Addresses, and opening a socket as an application would. */

#include <netdb.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include <linux/sockios.h>

#include "path.h"
#include "schema.h"

/* Any will do: a UDP socket is connected to it, and sends nothing. */
#define ROUTE_PORT	9

union addr addr_parse(const char *text, int family)
{
	struct addrinfo hints = { .ai_family = family, .ai_socktype = SOCK_DGRAM };
	union addr addr = {};
	struct addrinfo *found;
	int error;

	error = getaddrinfo(text, NULL, &hints, &found);
	if (error)
		usage_error("cannot use \"%s\" as an address: %s", text,
			    gai_strerror(error));
	memcpy(&addr, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);

	if (addr.sa.sa_family == AF_INET)
		return addr;
	if (IN6_IS_ADDR_LINKLOCAL(&addr.v6.sin6_addr) && !addr.v6.sin6_scope_id)
		usage_error("\"%s\" is link-local: add %%INTERFACE", text);
	if (IN6_IS_ADDR_V4MAPPED(&addr.v6.sin6_addr))
		addr.v4 = (struct sockaddr_in){
			.sin_family = AF_INET,
			.sin_addr.s_addr = addr.v6.sin6_addr.s6_addr32[3],
		};
	return addr;
}

socklen_t addr_len(const union addr *addr)
{
	return addr->sa.sa_family == AF_INET ? sizeof(addr->v4) : sizeof(addr->v6);
}

/* Both families keep it in the same place. */
void addr_set_port(union addr *addr, uint16_t port)
{
	addr->v4.sin_port = htons(port);
}

char *addr_text(const union addr *addr)
{
	char text[NI_MAXHOST];

	if (getnameinfo(&addr->sa, addr_len(addr), text, sizeof(text), NULL, 0,
			NI_NUMERICHOST))
		return text_of("?");
	return printable(text);
}

static int close_failed(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
	return -1;
}

bool addr_is_local(const union addr *addr)
{
	int fd = socket(addr->sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool local = !bind(fd, &addr->sa, addr_len(addr));

	close(fd);
	return local;
}

void path_option(struct path *path, int option)
{
	static const char * const choices[] = {
		[RDS_TRANS_IB] = "rdma", "", [RDS_TRANS_TCP] = "tcp", NULL
	};

	if (option == 'I') {
		path->local = addr_parse(optarg, AF_UNSPEC);
	} else if (option == 'Q') {
		path->tos = parse_number("-Q", optarg, 0, UINT8_MAX);
	} else {
		path->transport = parse_name("transport", optarg, choices);
		path->preset = true;
	}
}

/* The peer is the one argument that follows the options. */
void path_set_peer(struct path *path, int argc, char **argv)
{
	if (argc - optind != 1)
		usage_error("give the address of one peer");
	path->peer = addr_parse(argv[optind], path->local.sa.sa_family);
}

/* RDS has no wildcard address, so ask the routing table for one. */
static int route(struct path *path)
{
	int fd = socket(path->peer.sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(path->local);
	union addr peer = path->peer;

	if (fd < 0)
		return -1;
	addr_set_port(&peer, ROUTE_PORT);
	if (connect(fd, &peer.sa, addr_len(&peer)) ||
	    getsockname(fd, &path->local.sa, &len))
		return close_failed(fd);
	addr_set_port(&path->local, 0);
	return close(fd);
}

int path_try_open(struct path *path)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	socklen_t len = sizeof(path->transport);

	path->failed = STEP_SOCKET;
	if (fd < 0)
		return -1;
	path->failed = STEP_ROUTE;
	if (path->local.sa.sa_family == AF_UNSPEC && route(path))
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
		errx(errno == EPERM || errno == EACCES ? EXIT_DENIED : EXIT_ERROR,
		     "cannot %s: %s%s", steps[path->failed], strerror(errno),
		     errno == EADDRINUSE ? "" : "\n\"rdsctl doctor PEER\" says why.");
	return fd;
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

bool ping_send(int fd, const struct path *path)
{
	return !sendto(fd, NULL, 0, MSG_DONTWAIT, &path->peer.sa, addr_len(&path->peer));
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
bool ping_wait(int fd, unsigned int ms)
{
	uint64_t now = now_ns(), end = now + ms * UINT64_C(1000000);
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	union addr from;
	socklen_t len;

	for (; now < end; now = now_ns()) {
		if (!poll_unmasked(&readable, end - now))
			return false;
		len = sizeof(from);
		if (recvfrom(fd, NULL, 0, MSG_DONTWAIT, &from.sa, &len) >= 0 &&
		    len && !from.v4.sin_port)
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
