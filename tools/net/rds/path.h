/* SPDX-License-Identifier: GPL-2.0 */
/* The way to a peer, through the socket API alone: any RDS module will do. */
#ifndef RDSCTL_PATH_H
#define RDSCTL_PATH_H

#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>

#include <linux/rds.h>

#include "record.h"

#define PATH_OPTIONS	"I:Q:t:"

union addr {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/**
 * struct path - both ends; it starts zeroed
 * @local: AF_UNSPEC until it is given or routed
 * @peer: AF_UNSPEC in a server
 * @transport: RDS_TRANS_*, once it is asked for or a socket is bound
 * @preset: it was asked for
 * @tos: type of service
 * @failed: the step of path_open() that did
 */
struct path {
	union addr local;
	union addr peer;
	int transport;
	bool preset;
	uint8_t tos;
	enum { STEP_SOCKET, STEP_ROUTE, STEP_TRANSPORT, STEP_BIND, STEP_TOS } failed;
};

union addr addr_parse(const char *text, int family);
socklen_t addr_len(const union addr *addr);
void addr_set_port(union addr *addr, uint16_t port);
char *addr_text(const union addr *addr);
bool addr_is_local(const union addr *addr);

void path_option(struct path *path, int option);
void path_set_peer(struct path *path, int argc, char **argv);
/* Return: a bound socket; or -1, with errno and @path->failed. */
int path_try_open(struct path *path);
int path_open(struct path *path);
const char *path_transport(const struct path *path);
/* Return: a new record, with as much of the path as is known. */
struct json_object *path_record(const struct path *path);

/* These return false with errno, which may be EINTR; the last ETIMEDOUT too. */
bool poll_unmasked(struct pollfd *fd, uint64_t ns);
bool ping_send(int fd, const struct path *path);
bool ping_wait(int fd, unsigned int ms);

uint64_t now_ns(void);

#endif
