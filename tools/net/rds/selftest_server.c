// SPDX-License-Identifier: GPL-2.0
/*
 * rdsctl selftest -l: start a process for each request.
 *
 * A request chooses a check, and no memory, file or third host: the process talks only to the
 * address that has asked.
 */

#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "selftest.h"

#define MAX_CLIENTS	8

static struct client {
	pid_t pid;
	uint64_t run;
} clients[MAX_CLIENTS];

static void forget_the_ended(void)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG)) > 0)
		for (struct client *client = clients; client < clients + MAX_CLIENTS; client++)
			if (client->pid == pid)
				client->pid = 0;
}

/* A client that asks for its next check is done with the last. Return: NULL if all are busy. */
static struct client *place_for(uint64_t run)
{
	struct client *place = NULL;

	for (struct client *client = clients; client < clients + MAX_CLIENTS; client++) {
		if (client->pid && client->run == run) {
			child_stop(client->pid);
			client->pid = 0;
		}
		if (!client->pid)
			place = client;
	}
	return place;
}

static void refuse(int fd, const union addr *to, struct json_object *request, const char *why)
{
	struct json_object *message = message_new(get_number(request, "seed"), "stop");
	const char *text;

	set_text(message, "text", text_of("%s", why));
	text = json_text(message, false);
	sendto(fd, text, strlen(text), MSG_DONTWAIT, &to->sa, addr_len(to));
	json_object_put(message);
}

static void answer(int fd, const struct path *path, const union addr *from,
		   struct json_object *request)
{
	struct client *client;

	if (get_number(request, "selftest") != SELFTEST_PROTOCOL) {
		refuse(fd, from, request,
		       "the server is rdsctl " RDSCTL_VERSION "; run the same at both ends");
		return;
	}
	client = place_for(get_number(request, "run"));
	if (!client) {
		refuse(fd, from, request, "the server has too many clients");
		return;
	}
	client->run = get_number(request, "run");
	client->pid = child_start();
	if (client->pid)
		return;
	close(fd);
	trial_as_server(*path, ntohs(path->local.v4.sin_port), from, request);
}

static void announce(const struct path *path, uint16_t port)
{
	struct json_object *record = record_new();

	set_text(record, "local", addr_text(&path->local));
	set_number(record, "port", port);
	if (options.json)
		print_json(record);
	else
		printf("listening on %s port %u\n", get_text(record, "local"), port);
	flush_output();
}

/* Ports are shared by the transports, so one socket hears them all. */
void selftest_serve(struct path path, uint16_t port)
{
	struct pollfd readable = { .events = POLLIN };
	static char text[MAX_MESSAGE];
	struct json_object *request;
	socklen_t from_len;
	union addr from;
	ssize_t len;

	addr_set_port(&path.local, port);
	readable.fd = path_open(&path);
	announce(&path, port);
	for (;;) {
		poll(&readable, 1, 1000);
		forget_the_ended();
		from_len = sizeof(from);
		len = recvfrom(readable.fd, text, sizeof(text), MSG_DONTWAIT, &from.sa, &from_len);
		if (len < 0 && errno != EAGAIN)
			err(EXIT_ERROR, "cannot receive");
		request = len > 0 ? record_parse(text, len) : NULL;
		if (text_is(request, "step", "request"))
			answer(readable.fd, &path, &from, request);
		json_object_put(request);
	}
}
