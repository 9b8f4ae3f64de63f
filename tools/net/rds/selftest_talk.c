// SPDX-License-Identifier: GPL-2.0
/* The messages between the control sockets of a trial. No wait here is without an end. */

#include "selftest.h"

/* No check has more under way. */
#define MAX_UNHEARD	8
#define RETRY_MS	10

union control_room {
	struct cmsghdr header;
	char bytes[256];
};

uint64_t deadline(const struct trial *trial)
{
	return now_ns() + trial->timeout_ms * NS_PER_MS;
}

union addr peer_socket(const struct trial *trial, unsigned int socket)
{
	union addr addr = trial->path.peer;

	addr_set_port(&addr, trial->peer_ports[socket] ?: trial->port);
	return addr;
}

int socket_of(const struct trial *trial, const union addr *from, socklen_t len)
{
	for (int i = 0; len && i <= CONTROL; i++)
		if (ntohs(from->v4.sin_port) == trial->peer_ports[i])
			return addr_equal(from, &trial->path.peer) ? i : -1;
	return -1;
}

struct json_object *message_new(uint64_t seed, const char *step)
{
	struct json_object *message = record_new();

	set_number(message, "seed", seed);
	set_text(message, "step", text_of("%s", step));
	return message;
}

int try_send(struct trial *trial, struct json_object *message, const struct control *control)
{
	const char *text = message ? json_text(message, false) : "";
	struct iovec payload = { (void *)text, strlen(text) };
	union addr to = peer_socket(trial, CONTROL);
	union control_room room = {};
	struct msghdr msg = {
		.msg_name = &to,
		.msg_namelen = addr_len(&to),
		.msg_iov = &payload,
		.msg_iovlen = 1,
	};
	int error;

	if (control) {
		msg.msg_control = &room;
		msg.msg_controllen = CMSG_SPACE(control->len);
		room.header.cmsg_len = CMSG_LEN(control->len);
		room.header.cmsg_level = SOL_RDS;
		room.header.cmsg_type = control->type;
		memcpy(CMSG_DATA(&room.header), control->data, control->len);
	}
	error = sendmsg(trial->fds[CONTROL], &msg, MSG_DONTWAIT) < 0 ? errno : 0;
	json_object_put(message);
	return error;
}

int send_message(struct trial *trial, struct json_object *message, const struct control *control)
{
	uint64_t end = deadline(trial);
	int error;

	for (;;) {
		error = try_send(trial, json_object_get(message), control);
		if ((error != EAGAIN && error != ENOBUFS) || now_ns() >= end)
			break;
		poll(NULL, 0, RETRY_MS);
	}
	json_object_put(message);
	if (error && !control)
		fail(trial, "cannot send: %s", strerror(error));
	return error;
}

void tell(struct trial *trial, const char *step, uint64_t value)
{
	struct json_object *message = message_new(trial->seed, step);

	set_number(message, "value", value);
	send_message(trial, message, NULL);
}

/* Return: the cookie that came with it, or 0. */
static rds_rdma_cookie_t read_controls(struct trial *trial, struct msghdr *msg)
{
	struct rds_rdma_notify notify;
	rds_rdma_cookie_t cookie = 0;

	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(msg); cmsg; cmsg = CMSG_NXTHDR(msg, cmsg)) {
		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		if (cmsg->cmsg_type == RDS_CMSG_RDMA_DEST)
			memcpy(&cookie, CMSG_DATA(cmsg), sizeof(cookie));
		if (cmsg->cmsg_type != RDS_CMSG_RDMA_STATUS)
			continue;
		if (trial->status >= 0)
			fail(trial, "an operation has reported twice");
		memcpy(&notify, CMSG_DATA(cmsg), sizeof(notify));
		trial->status = notify.status;
	}
	return cookie;
}

/* Take what has come, or comes before @end. Return: false if nothing has. */
static bool take_next(struct trial *trial, uint64_t end)
{
	struct pollfd readable = { .fd = trial->fds[CONTROL], .events = POLLIN };
	static char text[MAX_MESSAGE];
	struct iovec payload = { text, sizeof(text) };
	struct json_object *message;
	union control_room room;
	rds_rdma_cookie_t cookie;
	union addr from = {};
	struct msghdr msg = {
		.msg_name = &from,
		.msg_namelen = sizeof(from),
		.msg_iov = &payload,
		.msg_iovlen = 1,
		.msg_control = &room,
		.msg_controllen = sizeof(room),
	};
	uint64_t now;
	ssize_t len;

	while ((len = recvmsg(readable.fd, &msg, MSG_DONTWAIT)) < 0) {
		if (errno != EAGAIN)
			err(EXIT_ERROR, "cannot receive");
		now = now_ns();
		if (now >= end)
			return false;
		poll_unmasked(&readable, end - now);
	}

	cookie = read_controls(trial, &msg);
	if (!msg.msg_namelen || !addr_equal(&from, &trial->path.peer))
		return true;
	message = record_parse(text, len);
	if (!message && socket_of(trial, &from, msg.msg_namelen) == CONTROL)
		fail(trial, "a message of %zd bytes has arrived garbled", len);
	if (!message || get_number(message, "seed") != trial->seed) {
		json_object_put(message);
		return true;
	}
	if (text_is(message, "step", "stop"))
		peer_has_stopped(trial, message);
	if (list_length(trial->messages) == MAX_UNHEARD)
		fail(trial, "too many messages have come");
	set_number(message, "cookie", cookie);
	append(trial->messages, message);
	return true;
}

void listen_briefly(struct trial *trial)
{
	while (take_next(trial, 0))
		;
}

struct json_object *hear_until(struct trial *trial, const char *step, uint64_t end)
{
	struct json_object *message;

	while (!list_length(trial->messages))
		if (!take_next(trial, end))
			return NULL;
	message = json_object_get(list_item(trial->messages, 0));
	json_object_array_del_idx(trial->messages, 0, 1);
	if (!text_is(message, "step", step))
		fail(trial, "the message \"%s\" has come where \"%s\" was due",
		     get_text(message, "step"), step);
	return message;
}

struct json_object *hear_message(struct trial *trial, const char *step)
{
	struct json_object *message = hear_until(trial, step, deadline(trial));

	if (!message)
		fail(trial, "the message \"%s\" has not come in %s", step,
		     duration_text(trial->timeout_ms));
	return message;
}

uint64_t hear(struct trial *trial, const char *step)
{
	struct json_object *message = hear_message(trial, step);
	uint64_t value = get_number(message, "value");

	json_object_put(message);
	return value;
}

void meet(struct trial *trial, const char *step)
{
	tell(trial, step, 0);
	hear(trial, step);
}

int await_status(struct trial *trial)
{
	uint64_t end = deadline(trial);
	int status;

	while (trial->status < 0)
		if (!take_next(trial, end))
			fail(trial, "an operation has not ended in %s",
			     duration_text(trial->timeout_ms));
	status = trial->status;
	trial->status = -1;
	return status;
}

void await_stop(struct trial *trial)
{
	uint64_t end = deadline(trial);

	do {
		json_object_put(trial->messages);
		trial->messages = list_new();
		trial->status = -1;
	} while (take_next(trial, end));
}
