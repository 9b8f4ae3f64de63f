/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the parts of the selftest share.
 *
 * Each check is a trial of its own: a process at each end, with fresh sockets, which
 * both run the same function. So a check that goes wrong just ends its process, and
 * leaves nothing for the next. All messages are records, and travel over RDS.
 *
 *   client                                      server
 *   control socket  -- "request", its ports -->  listener, which forks
 *                   <-- "accept", its ports --   control socket
 *                   <---- the check's own ---->
 *                   <--------- "end" ---------   or "stop" at any time, from either
 *                   ---------- "stop" ------->
 */
#ifndef RDSCTL_SELFTEST_H
#define RDSCTL_SELFTEST_H

#include "path.h"

#define SELFTEST_PROTOCOL	1
#define MAX_MESSAGE		65536
#define MAX_DURATION_MS		600000
#define MAX_TIMEOUT_MS		600000
/* For data, at each end. */
#define SOCKETS			4

struct trial;

/**
 * struct check - one line of the report, for each transport
 * @name: for scripts; never changes
 * @run: one end's part. It returns if that has passed, with the text of the result.
 * @breaks_links: it does so on purpose
 */
struct check {
	const char *name;
	char *(*run)(struct trial *trial);
	bool breaks_links;
};

/**
 * struct trial - one end of a check
 * @check: which
 * @path: its peer has no port
 * @port: of the server's listener
 * @duration_ms: for which the client keeps the check going
 * @timeout_ms: for each step
 * @run: random, and the same for all checks of a client
 * @seed: random, for this check's data. Each message has it too.
 * @is_server: which end this is
 * @fds: the sockets; the last is the control socket
 * @ports: theirs
 * @peer_ports: those of the other end; zeros until it has answered
 * @peer_has_netlink: its RDS is not mainline's
 * @messages: those that have come, and that nobody has asked for yet
 * @status: the last RDS_CMSG_RDMA_STATUS, or -1
 * @result: for the figures that go with the text
 * @started: since when the connection is watched, by now_ns()
 * @moves: how often it had moved by then
 */
struct trial {
	const struct check *check;
	struct path path;
	uint16_t port;
	unsigned int duration_ms;
	unsigned int timeout_ms;
	uint64_t run;
	uint64_t seed;
	bool is_server;

	int fds[SOCKETS + 1];
	uint16_t ports[SOCKETS + 1];
	uint16_t peer_ports[SOCKETS + 1];
	bool peer_has_netlink;

	struct json_object *messages;
	int status;
	struct json_object *result;
	uint64_t started;
	uint64_t moves;
};

#define CONTROL		SOCKETS

/**
 * struct control - a control message of level SOL_RDS
 * @type: RDS_CMSG_*
 * @data: its argument
 * @len: the size of that
 */
struct control {
	int type;
	const void *data;
	size_t len;
};

/* selftest_trial.c */
/* The first exchanges the facts of the hosts. A NULL name ends them. */
extern const struct check checks[];
/* Return: the time after which either end's process is killed. */
uint64_t trial_limit_ms(const struct trial *trial);
/* For child_call(), with a trial that is filled in up to its run. */
struct json_object *trial_as_client(void *trial);
noreturn void trial_as_server(struct path path, uint16_t port, const union addr *client,
			      struct json_object *request);
/* End the check at both ends. */
noreturn void fail(struct trial *trial, const char *format, ...) __printf(2, 3);
noreturn void skip(struct trial *trial, const char *format, ...) __printf(2, 3);
noreturn void peer_has_stopped(struct trial *trial, struct json_object *message);

/* selftest_talk.c */
uint64_t deadline(const struct trial *trial);
union addr peer_socket(const struct trial *trial, unsigned int socket);
/* Return: the peer's socket that has this name, or -1. */
int socket_of(const struct trial *trial, const union addr *from, socklen_t len);
struct json_object *message_new(uint64_t seed, const char *step);
/* These two take over @message, which may be NULL for an empty datagram. Return: an errno. */
int try_send(struct trial *trial, struct json_object *message, const struct control *control);
int send_message(struct trial *trial, struct json_object *message, const struct control *control);
void tell(struct trial *trial, const char *step, uint64_t value);
/* Take in the messages that have come, of which "stop" ends the check. */
void listen_briefly(struct trial *trial);
/* Return: the next message, or NULL if none comes before @end. It must be @step. */
struct json_object *hear_until(struct trial *trial, const char *step, uint64_t end);
struct json_object *hear_message(struct trial *trial, const char *step);
uint64_t hear(struct trial *trial, const char *step);
/* Wait until the other end has come here too. */
void meet(struct trial *trial, const char *step);
/* Return: the status of the operation that is under way. */
int await_status(struct trial *trial);
/* Ignore all but "stop". Return only if that does not come. */
void await_stop(struct trial *trial);

/* selftest_link.c */
/* Return: the trial's connection with its paths, good until the next call; or NULL. */
struct json_object *trial_conn(const struct trial *trial);
/* Return: false if the connection stays on a spare path. */
bool await_home(const struct trial *trial);
void watch_link(struct trial *trial);
/* Return: what has happened to the connection since that call, to follow a text; or "". */
char *mishap_text(const struct trial *trial);
/* These two skip the check otherwise. */
void need_netlink(struct trial *trial, const char *because);
void need_own_connection(struct trial *trial);

/* selftest_pattern.c */
uint64_t scramble(uint64_t value);
void pattern_fill(uint8_t *bytes, size_t len, uint64_t key);
/* Return: the offset of the first difference, or @len. */
size_t first_difference(const uint8_t *a, const uint8_t *b, size_t len);

/* selftest_stream.c */
char *check_datagrams(struct trial *trial);
char *check_large(struct trial *trial);
char *check_reset(struct trial *trial);

/* selftest_congestion.c */
char *check_congestion_control(struct trial *trial);

/* selftest_rdma.c */
char *check_write(struct trial *trial);
char *check_read(struct trial *trial);
char *check_atomics(struct trial *trial);
char *check_protection(struct trial *trial);

/* selftest_speed.c */
char *check_latency(struct trial *trial);
char *check_rate(struct trial *trial);

/* selftest_server.c */
noreturn void selftest_serve(struct path path, uint16_t port);

/* selftest_report.c: the parts of the text, in their order. */
void print_hosts(struct json_object *report);
void print_result(struct json_object *result);
void print_ending(struct json_object *report);

#endif
