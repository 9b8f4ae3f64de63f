// SPDX-License-Identifier: GPL-2.0
/* The connection under a trial: where it runs, what befalls it, and who else may use it. */

#include "diagnosis.h"
#include "selftest.h"
#include "show.h"

#define POLL_MS		50

struct json_object *trial_conn(const struct trial *trial)
{
	static struct json_object *conns;
	static struct filter filter;

	if (!nl_available())
		return NULL;
	if (!filter.peer.count)
		host_parse(&filter.peer, addr_text(&trial->path.peer));
	json_object_put(conns);
	conns = conn_list(&filter);
	add_paths(conns);
	return conn_of_path(conns, &trial->path);
}

bool await_home(const struct trial *trial)
{
	/* Only half, as the other end waits for this one meanwhile. */
	uint64_t end = now_ns() + trial->timeout_ms / 2 * NS_PER_MS;

	while (get_flag(trial_conn(trial), "on_fallback")) {
		if (now_ns() >= end)
			return false;
		poll(NULL, 0, POLL_MS);
	}
	return true;
}

void watch_link(struct trial *trial)
{
	trial->moves = get_number(trial_conn(trial), "moves");
	trial->started = now_ns();
}

char *mishap_text(const struct trial *trial)
{
	struct json_object *conn = trial_conn(trial), *move = get(conn, "last_move");
	uint64_t ms = (now_ns() - trial->started) / NS_PER_MS;
	struct json_object *drop = last_failure(conn, ms);

	if (move && get_number(conn, "moves") > trial->moves)
		return text_of("; the connection has %s", move_text(move));
	if (drop && (get_flag(drop, "was_up") || !text_is(conn, "state", "up")))
		return text_of("; %s", drop_text(drop));
	return text_of("%s", "");
}

void need_netlink(struct trial *trial, const char *because)
{
	/* The server hears of it from the client. */
	if (!trial->is_server && !(nl_available() && trial->peer_has_netlink))
		skip(trial, "%s runs mainline's or UEK's RDS, which %s",
		     nl_available() ? "the peer" : "this host", because);
	meet(trial, "able");
	if (!nl_available())
		skip(trial, "mainline's RDS %s", because);
}

static bool is_ours(const struct trial *trial, uint64_t port)
{
	for (unsigned int i = 0; i <= CONTROL; i++)
		if (port == trial->ports[i])
			return true;
	return trial->is_server && port == trial->port;
}

/*
 * Any socket with the connection's address and type of service may send on it. Its transport
 * is no guide, as RDMA falls back to TCP. Each end looks at its own host.
 */
void need_own_connection(struct trial *trial)
{
	struct filter filter = { .tos = trial->path.tos, .has_tos = true };
	struct json_object *socks, *sock;

	host_parse(&filter.local, addr_text(&trial->path.local));
	socks = nl_dump(RDS_CMD_SOCK_GET, &filter);
	for_each_item(sock, socks)
		if (!is_ours(trial, get_number(sock, "local_port")))
			skip(trial, "it would break a link that another program may use%s",
			     trial->path.transport == RDS_TRANS_IB ?
			     "; choose an unused type of service with -Q" : "");
	json_object_put(socks);
}
