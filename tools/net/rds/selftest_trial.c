// SPDX-License-Identifier: GPL-2.0
/* The beginning and the end of a trial, at the client and at the server. */

#include <sys/random.h>
#include <unistd.h>

#include "child.h"
#include "facts.h"
#include "netlink.h"
#include "selftest.h"

static char *exchange_facts(struct trial *trial)
{
	struct json_object *message;

	if (!trial->is_server) {
		copy_field(trial->result, hear_message(trial, "facts"), "peer");
		return text_of("the server answers");
	}
	message = message_new(trial->seed, "facts");
	set(message, "peer", host_facts(&trial->path));
	send_message(trial, message, NULL);
	return NULL;
}

/* Those that break links are last, as a connection may then shun its own path for a while. */
const struct check checks[] = {
	{ "server", exchange_facts, false },
	{ "datagrams", check_datagrams, false },
	{ "large", check_large, false },
	{ "congestion", check_congestion_control, false },
	{ "write", check_write, false },
	{ "read", check_read, false },
	{ "atomics", check_atomics, false },
	{ "latency", check_latency, false },
	{ "rate", check_rate, false },
	{ "reset", check_reset, true },
	{ "protection", check_protection, true },
	{}
};

uint64_t trial_limit_ms(const struct trial *trial)
{
	return 2 * (uint64_t)trial->duration_ms + 8 * (uint64_t)trial->timeout_ms;
}

static bool has_met(const struct trial *trial)
{
	return trial->peer_ports[CONTROL];
}

/*
 * Mainline discards what a closed socket has not sent. So the server stays until the client
 * has answered, whose own last message need not arrive.
 */
static noreturn void finish(struct trial *trial, const char *result, char *text)
{
	struct json_object *message = message_new(trial->seed, "stop");
	struct linger deliver = {};

	set_text(message, "result", text_of("%s", result));
	set_text(message, "text", text);
	if (trial->is_server) {
		if (get(trial->result, "result"))
			exit(EXIT_SUCCESS);
		copy_field(trial->result, message, "result");
		if (!try_send(trial, message, NULL))
			await_stop(trial);
		exit(EXIT_SUCCESS);
	}

	copy_field(trial->result, message, "result");
	copy_field(trial->result, message, "text");
	set_flag(trial->result, "answered", has_met(trial));
	if (has_met(trial)) {
		setsockopt(trial->fds[CONTROL], SOL_SOCKET, SO_LINGER, &deliver, sizeof(deliver));
		try_send(trial, message, NULL);
	}
	child_finish(trial->result);
}

void fail(struct trial *trial, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = vtext_of(format, args);
	va_end(args);
	finish(trial, "failed", text_of("%s%s", text, mishap_text(trial)));
}

void skip(struct trial *trial, const char *format, ...)
{
	va_list args;
	char *text;

	va_start(args, format);
	text = vtext_of(format, args);
	va_end(args);
	finish(trial, "skipped", text);
}

void peer_has_stopped(struct trial *trial, struct json_object *message)
{
	if (trial->is_server)
		exit(EXIT_SUCCESS);
	finish(trial, text_is(message, "result", "skipped") ? "skipped" : "failed",
	       text_of("at the peer: %s", get_text(message, "text")));
}

static void open_sockets(struct trial *trial)
{
	socklen_t len;
	union addr name;

	trial->messages = list_new();
	trial->result = record_new();
	trial->status = -1;
	for (unsigned int i = 0; i <= CONTROL; i++) {
		trial->fds[i] = path_open(&trial->path);
		len = sizeof(name);
		if (getsockname(trial->fds[i], &name.sa, &len))
			err(EXIT_ERROR, "cannot read the name of a socket");
		trial->ports[i] = ntohs(name.v4.sin_port);
	}
	watch_link(trial);
}

static struct json_object *introduction(const struct trial *trial, const char *step)
{
	struct json_object *message = message_new(trial->seed, step);

	for (unsigned int i = 0; i <= CONTROL; i++)
		append(list_at(message, "ports"), json_object_new_int(trial->ports[i]));
	set_flag(message, "netlink", nl_available());
	return message;
}

static void take_introduction(struct trial *trial, struct json_object *message)
{
	for (unsigned int i = 0; i <= CONTROL; i++)
		trial->peer_ports[i] = json_object_get_int(list_item(get(message, "ports"), i));
	trial->peer_has_netlink = get_flag(message, "netlink");
}

/* RDS hides a link that fails, and even RDMA that does not work at all. A test must not. */
static char *run_check(struct trial *trial)
{
	char *text;

	if (trial->check == checks)
		return trial->check->run(trial);
	if (!await_home(trial))
		fail(trial, "the connection runs on a spare path, not on the one under test");
	meet(trial, "begin");
	watch_link(trial);
	text = trial->check->run(trial);
	if (!trial->check->breaks_links && *mishap_text(trial))
		fail(trial, "the data was right, but the link did not last");
	return text;
}

struct json_object *trial_as_client(void *arg)
{
	struct json_object *message;
	struct trial *trial = arg;
	char *text;

	if (getrandom(&trial->seed, sizeof(trial->seed), 0) < 0)
		err(EXIT_ERROR, "cannot get random numbers");
	open_sockets(trial);
	message = introduction(trial, "request");
	set_number(message, "selftest", SELFTEST_PROTOCOL);
	set_number(message, "run", trial->run);
	set_text(message, "name", text_of("%s", trial->check->name));
	set_text(message, "transport", text_of("%s", path_transport(&trial->path)));
	set_number(message, "tos", trial->path.tos);
	set_number(message, "duration_ms", trial->duration_ms);
	set_number(message, "timeout_ms", trial->timeout_ms);
	send_message(trial, message, NULL);

	message = hear_until(trial, "accept", deadline(trial));
	if (!message)
		fail(trial, "no answer from port %u in %s: does \"rdsctl selftest -l\" run there?",
		     trial->port, duration_text(trial->timeout_ms));
	take_introduction(trial, message);
	text = run_check(trial);
	hear(trial, "end");
	finish(trial, "passed", text);
}

static unsigned int at_most(uint64_t value, unsigned int limit)
{
	return value < limit ? value : limit;
}

/* No client may have a module loaded. Return: false if the kernel is left to choose. */
static bool choose_transport(struct path *path, struct json_object *request)
{
	int fd = -1;

	path->transport = text_is(request, "transport", "tcp") ? RDS_TRANS_TCP : RDS_TRANS_IB;
	path->tos = get_number(request, "tos");
	path->preset = true;
	if (transport_is_loaded(path_transport(path)))
		fd = path_try_open(path);
	path->preset = fd >= 0;
	close(fd);
	return path->preset;
}

void trial_as_server(struct path path, uint16_t port, const union addr *client,
		     struct json_object *request)
{
	struct trial trial = {
		.check = checks,
		.path = path,
		.port = port,
		.duration_ms = at_most(get_number(request, "duration_ms"), MAX_DURATION_MS),
		.timeout_ms = at_most(get_number(request, "timeout_ms"), MAX_TIMEOUT_MS),
		.seed = get_number(request, "seed"),
		.is_server = true,
	};
	bool has_transport;

	alarm(trial_limit_ms(&trial) / 1000 + 1);
	trial.path.peer = *client;
	addr_set_port(&trial.path.peer, 0);
	addr_set_port(&trial.path.local, 0);
	has_transport = choose_transport(&trial.path, request);
	open_sockets(&trial);
	take_introduction(&trial, request);
	trial.peer_ports[CONTROL] = ntohs(client->v4.sin_port);
	send_message(&trial, introduction(&trial, "accept"), NULL);

	while (trial.check->name && !text_is(request, "name", trial.check->name))
		trial.check++;
	if (!trial.check->name)
		skip(&trial, "rdsctl " RDSCTL_VERSION " does not have this check");
	if (!has_transport && trial.check != checks)
		fail(&trial, "the transport does not have the server's address");
	run_check(&trial);
	tell(&trial, "end", 0);
	await_stop(&trial);
	exit(EXIT_SUCCESS);
}
