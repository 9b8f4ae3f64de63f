/* SPDX-License-Identifier: GPL-2.0 */
/* The way to a peer, through the socket API alone: any RDS module will do. */
#ifndef RDSCTL_PATH_H
#define RDSCTL_PATH_H

#include <poll.h>

#include "addr.h"
#include "record.h"

#include <linux/rds.h>

#define PATH_OPTIONS	"I:Q:t:"
#define MAX_SIZE	1048576
#define NS_PER_MS	UINT64_C(1000000)

/**
 * struct path - both ends; it starts zeroed
 * @source: the local address, host or interface that was asked for, or NULL
 * @local: AF_UNSPEC until it is given or routed
 * @peer: AF_UNSPEC in a server
 * @transport: RDS_TRANS_*, once it is asked for or a socket is bound
 * @preset: it was asked for
 * @tos: type of service
 * @failed: the step of path_open() that did
 */
struct path {
	const char *source;
	union addr local;
	union addr peer;
	int transport;
	bool preset;
	uint8_t tos;
	enum { STEP_SOCKET, STEP_ROUTE, STEP_TRANSPORT, STEP_BIND, STEP_TOS } failed;
};

/* Return: RDS_TRANS_IB or RDS_TRANS_TCP. */
int parse_transport(const char *text);
void path_option(struct path *path, int option);
/* Set both ends from @peer and the options. Return: false for a broadcast address. */
bool path_aim(struct path *path, const struct host *peer);
/* These two read the one argument that follows the options, and return its port or 0. */
uint16_t path_set_peer(struct path *path, int argc, char **argv);
uint16_t path_set_local(struct path *path, int argc, char **argv);

/* Return: a bound socket; or -1, with errno and @path->failed. */
int path_try_open(struct path *path);
int path_open(struct path *path);
/* Give a socket buffers for the largest datagrams, as far as the caller may. */
void make_room(int fd);
bool transport_is_loaded(const char *name);
const char *path_transport(const struct path *path);
/* Return: a new record, with as much of the path as is known. */
struct json_object *path_record(const struct path *path);

/* These return false with errno, which may be EINTR; the last ETIMEDOUT too. */
bool poll_unmasked(struct pollfd *fd, uint64_t ns);
bool ping_send(int fd, const struct path *path, size_t size);
bool ping_wait(int fd, unsigned int ms, uint8_t *byte);
/* Return: whether there was a pong to read. If it has a payload, @byte may take that. */
bool ping_take(int fd, uint8_t *byte);
/* Explain the errno of a send, and exit. */
noreturn void send_failed(const struct path *path, size_t size);

uint64_t now_ns(void);

#endif
