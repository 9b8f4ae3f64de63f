// SPDX-License-Identifier: GPL-2.0
/*
 * Checked datagrams, in both directions at once.
 *
 * Each end numbers what it sends. The number chooses the two sockets, the size and every byte,
 * so a receiver knows exactly what must come next between each pair of sockets.
 */

#include <endian.h>
#include <inttypes.h>

#include "diagnosis.h"
#include "netlink.h"
#include "selftest.h"

#define PAIRS		(SOCKETS * SOCKETS)
#define MAX_SMALL	65536
#define MAX_TINY	512
/* A prime, so that steps of it come to every size of a range. */
#define STRIDE		40507
#define MAX_EDGES	64
#define BURST		16
#define IDLE_MS		10
#define UNKNOWN_TOTAL	UINT64_MAX
#define RESETS		3

/**
 * struct stream - one end
 * @trial: that it is part of
 * @min: size
 * @max: likewise
 * @edges: the sizes that go first: around each power of two
 * @nr_edges: their number
 * @sent: datagrams, and so the number of the next
 * @made: the next is in the buffer
 * @done: no more are to be sent, and the peer has been told
 * @received: datagrams
 * @bytes: their payload
 * @due: for each pair of sockets, how many have come
 * @total: how many the peer has sent in all, once it has said so
 * @hold: called between bursts. The client sends on while it returns true.
 * @resets: how many have been asked for
 * @links: the connection's reconnects and moves before the last of them
 * @since: when that was
 * @mark: what had been received when it was last seen without its link
 * @next_look: when to look at it again
 */
struct stream {
	struct trial *trial;
	size_t min;
	size_t max;
	size_t edges[MAX_EDGES];
	unsigned int nr_edges;

	uint64_t sent;
	bool made;
	bool done;
	uint64_t received;
	uint64_t bytes;
	uint64_t due[PAIRS];
	uint64_t total;

	bool (*hold)(struct stream *stream);
	unsigned int resets;
	uint64_t links;
	uint64_t since;
	uint64_t mark;
	uint64_t next_look;
};

static uint8_t outgoing[MAX_SIZE], incoming[MAX_SIZE], expected[MAX_SIZE];

static void find_edges(struct stream *stream)
{
	size_t next = stream->min;

	for (size_t power = 1; power <= stream->max; power *= 2)
		for (size_t size = power - 1; size <= power + 1; size++)
			if (size >= next && size <= stream->max) {
				stream->edges[stream->nr_edges++] = size;
				next = size + 1;
			}
}

/* Where the range has tiny ones, two in three are, as a link packs those together. */
static size_t size_of(const struct stream *stream, uint64_t number)
{
	if (number < stream->nr_edges)
		return stream->edges[number];
	if (!stream->min && number % 3)
		return scramble(stream->trial->seed + number) % MAX_TINY;
	return stream->min + number * STRIDE % (stream->max - stream->min + 1);
}

/* Return: its size. If there is room, it begins with its number. */
static size_t make(const struct stream *stream, uint8_t *bytes, uint64_t number, bool by_server)
{
	size_t size = size_of(stream, number);
	uint64_t label = htole64(number);

	pattern_fill(bytes, size, stream->trial->seed + 2 * number + by_server);
	if (size >= sizeof(label))
		memcpy(bytes, &label, sizeof(label));
	return size;
}

static int sender_of(const struct stream *stream)
{
	return stream->trial->fds[stream->sent % PAIRS / SOCKETS];
}

/* Return: 0, or why there is no room now. */
static int send_one(struct stream *stream)
{
	struct trial *trial = stream->trial;
	union addr to = peer_socket(trial, stream->sent % SOCKETS);
	size_t size = size_of(stream, stream->sent);

	if (!stream->made)
		make(stream, outgoing, stream->sent, trial->is_server);
	stream->made = true;
	if (sendto(sender_of(stream), outgoing, size, MSG_DONTWAIT, &to.sa, addr_len(&to)) < 0) {
		if (errno != EAGAIN && errno != ENOBUFS)
			fail(trial, "cannot send %zu bytes: %s", size, strerror(errno));
		return errno;
	}
	stream->made = false;
	stream->sent++;
	return 0;
}

static void verify(struct stream *stream, uint64_t number, size_t len)
{
	struct trial *trial = stream->trial;
	size_t size = make(stream, expected, number, !trial->is_server), at;
	uint64_t label = number;

	if (len >= sizeof(label)) {
		memcpy(&label, incoming, sizeof(label));
		label = le64toh(label);
	}
	if (label != number && label % PAIRS == number % PAIRS && len == size_of(stream, label))
		fail(trial, "datagram %" PRIu64 " has come where %" PRIu64 " was due: %s", label,
		     number, label < number ? "a duplicate" : "a loss, or a change of order");
	if (len != size)
		fail(trial, "%zu bytes have come where datagram %" PRIu64 " of %zu was due", len,
		     number, size);
	at = first_difference(incoming, expected, size);
	if (at < size)
		fail(trial,
		     "datagram %" PRIu64 " is corrupt: byte %zu of %zu is 0x%02x, not 0x%02x",
		     number, at, size, incoming[at], expected[at]);
}

/* Return: false if the socket has nothing. */
static bool receive_one(struct stream *stream, unsigned int socket)
{
	struct trial *trial = stream->trial;
	union addr from;
	socklen_t from_len = sizeof(from);
	ssize_t len;
	int pair;

	len = recvfrom(trial->fds[socket], incoming, sizeof(incoming), MSG_DONTWAIT | MSG_TRUNC,
		       &from.sa, &from_len);
	if (len < 0 && errno != EAGAIN)
		fail(trial, "cannot receive: %s", strerror(errno));
	if (len < 0)
		return false;
	pair = socket_of(trial, &from, from_len);
	if (pair < 0 || pair == CONTROL)
		return true;
	pair = pair * SOCKETS + socket;
	verify(stream, stream->due[pair]++ * PAIRS + pair, len);
	stream->received++;
	stream->bytes += len;
	return true;
}

static void receive_some(struct stream *stream)
{
	for (unsigned int socket = 0; socket < SOCKETS; socket++)
		for (unsigned int i = 0; i < BURST && receive_one(stream, socket); i++)
			;
}

static void take_total(struct stream *stream)
{
	listen_briefly(stream->trial);
	if (stream->total == UNKNOWN_TOTAL && list_length(stream->trial->messages))
		stream->total = hear(stream->trial, "total");
}

/* The client decides; the server goes on until it hears of that. */
static bool has_more(struct stream *stream, uint64_t end)
{
	if (stream->trial->is_server)
		return stream->total == UNKNOWN_TOTAL || stream->sent < stream->nr_edges;
	return (stream->hold && stream->hold(stream)) || now_ns() < end ||
	       stream->sent < stream->nr_edges;
}

/* After ENOBUFS there is space, so POLLOUT would not wait. */
static void await_traffic(const struct stream *stream, int obstacle)
{
	struct pollfd fds[SOCKETS + 1];

	for (unsigned int i = 0; i <= CONTROL; i++) {
		fds[i] = (struct pollfd){ .fd = stream->trial->fds[i], .events = POLLIN };
		if (obstacle == EAGAIN && fds[i].fd == sender_of(stream))
			fds[i].events |= POLLOUT;
	}
	poll(fds, ARRAY_SIZE(fds), IDLE_MS);
}

static noreturn void stalled(struct stream *stream)
{
	struct trial *trial = stream->trial;
	uint64_t first = UINT64_MAX;

	for (unsigned int pair = 0; pair < PAIRS; pair++)
		if (stream->due[pair] * PAIRS + pair < first)
			first = stream->due[pair] * PAIRS + pair;
	fail(trial, "nothing has come for %s; datagram %" PRIu64 " of %zu bytes is due",
	     duration_text(trial->timeout_ms), first, size_of(stream, first));
}

static void exchange(struct stream *stream)
{
	struct trial *trial = stream->trial;
	uint64_t end = now_ns() + trial->duration_ms * NS_PER_MS, patience = deadline(trial);
	uint64_t sent, received;
	int obstacle;

	while (!stream->done || stream->received < stream->total) {
		sent = stream->sent;
		received = stream->received;
		obstacle = 0;
		if (!stream->done && !has_more(stream, end)) {
			tell(trial, "total", stream->sent);
			stream->done = true;
		}
		for (unsigned int i = 0; i < BURST && !stream->done && !obstacle; i++)
			obstacle = send_one(stream);
		receive_some(stream);
		take_total(stream);

		/* A peer's kernel goes on taking datagrams when its program has gone. */
		if (stream->received > received ||
		    (stream->sent > sent && stream->received >= stream->total))
			patience = deadline(trial);
		else if (now_ns() >= patience)
			stalled(stream);
		else if (stream->sent == sent)
			await_traffic(stream, obstacle);
	}
}

/* No more than the largest datagram needs, or the end would wait behind a long queue. */
static void size_buffers(struct stream *stream)
{
	int size = stream->max, limit = 0;
	socklen_t len = sizeof(limit);

	for (unsigned int i = 0; i < SOCKETS; i++) {
		int fd = stream->trial->fds[i];

		make_room(fd);
		getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &limit, &len);
		if (limit / 2 < size)
			skip(stream->trial,
			     "it needs CAP_NET_ADMIN, or net.core.wmem_max of at least %d", size);
		if (setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size)))
			setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof(size));
	}
}

static char *run(struct stream *stream)
{
	struct trial *trial = stream->trial;

	stream->total = UNKNOWN_TOTAL;
	find_edges(stream);
	size_buffers(stream);
	meet(trial, "ready");
	exchange(stream);

	/* A duplicate of the last ones has had a round trip to come. */
	meet(trial, "received");
	receive_some(stream);
	if (stream->received != stream->total)
		fail(trial, "%" PRIu64 " datagrams have come, but %" PRIu64 " were sent",
		     stream->received, stream->total);

	set_number(trial->result, "sent", stream->sent);
	set_number(trial->result, "received", stream->received);
	return text_of("%" PRIu64 " sent and %" PRIu64 " received, of %zu to %zu bytes, %s",
		       stream->sent, stream->received, stream->min, stream->max,
		       "whole, once and in order");
}

char *check_datagrams(struct trial *trial)
{
	return run(&(struct stream){ .trial = trial, .max = MAX_SMALL });
}

char *check_large(struct trial *trial)
{
	return run(&(struct stream){ .trial = trial, .min = MAX_SMALL + 1, .max = MAX_SIZE });
}

static uint64_t links_of(struct json_object *conn)
{
	return get_number(conn, "reconnects") + get_number(conn, "moves");
}

/* Each reset is of the link under test, and strikes once that has carried datagrams. */
static bool keep_resetting(struct stream *stream)
{
	struct trial *trial = stream->trial;
	uint64_t now = now_ns();
	struct json_object *conn;

	if (stream->resets > RESETS || now < stream->next_look)
		return stream->resets <= RESETS;
	stream->next_look = now + LOOK_MS / 5 * NS_PER_MS;
	conn = trial_conn(trial);
	if (!text_is(conn, "state", "up") || get_flag(conn, "on_fallback") ||
	    (stream->resets && links_of(conn) == stream->links)) {
		if (now - stream->since > trial->timeout_ms * NS_PER_MS)
			fail(trial, "%s after reset %u, the connection has no new link of its own",
			     duration_text(trial->timeout_ms), stream->resets);
		stream->mark = stream->received;
		return true;
	}
	if (stream->received < stream->mark + PAIRS ||
	    now - stream->since < trial->duration_ms * NS_PER_MS / (RESETS + 1))
		return true;
	if (stream->resets++ == RESETS)
		return false;

	stream->links = links_of(conn);
	stream->since = now;
	stream->mark = stream->received;
	need_own_connection(trial);
	nl_change(RDS_CMD_CONN_RESET, conn);
	return true;
}

char *check_reset(struct trial *trial)
{
	struct stream stream = { .trial = trial, .max = MAX_SMALL, .hold = keep_resetting };
	uint64_t resent = get_number(trial_conn(trial), "resent_msgs");
	char *text;

	need_netlink(trial, "may hang or lose datagrams when a link breaks");
	need_own_connection(trial);
	stream.since = now_ns();
	text = run(&stream);
	resent = get_number(trial_conn(trial), "resent_msgs") - resent;
	set_number(trial->result, "resets", RESETS);
	set_number(trial->result, "resent_msgs", resent);
	return text_of("across %d resets, %s; resent: %" PRIu64, RESETS, text, resent);
}
