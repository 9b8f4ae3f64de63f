// SPDX-License-Identifier: GPL-2.0
/* The doctor pings the peer, and reads what the kernel knows of the connection. */

#include <unistd.h>

#include "doctor.h"

#include <linux/rds_ext.h>

/* A failure this old is still part of the present trouble. */
#define RECENT_MS	15000

static struct filter filter_of(const struct path *path, bool with_peer)
{
	struct filter filter = {};

	host_parse(&filter.local, addr_text(&path->local));
	if (with_peer)
		host_parse(&filter.peer, addr_text(&path->peer));
	return filter;
}

void look(struct doctor *doctor)
{
	struct filter filter = filter_of(&doctor->path, true);

	if (!nl_available())
		return;
	json_object_put(doctor->conns);
	doctor->conns = conn_list(&filter);
	doctor->conn = conn_of_path(doctor->conns, &doctor->path);
}

/* Has anything come to light, since our ping, that waiting will not change? */
static bool is_settled(struct doctor *doctor, uint64_t waited_ms)
{
	struct json_object *drop;

	look(doctor);
	if (!text_is(doctor->conn, "state", "up")) {
		add_paths(doctor->conns);
		return is_hopeless(doctor->conn, waited_ms);
	}

	drop = last_failure(doctor->conn, RECENT_MS);
	if (get_flag(drop, "was_up") &&
	    (get_number(drop, "count") > 1 || get_number(drop, "age_ms") <= waited_ms))
		doctor->flapping = true;
	return waited_ms >= 2 * LOOK_MS && swallows_packets(doctor);
}

static bool await_pong(struct doctor *doctor, uint64_t start)
{
	uint64_t waited_ms;
	bool answered;

	do {
		answered = ping_wait(doctor->fd, LOOK_MS, NULL);
		waited_ms = (now_ns() - start) / NS_PER_MS;
	} while (!answered && !is_settled(doctor, waited_ms) && waited_ms < doctor->timeout_ms);

	if (!answered && !ping_take(doctor->fd, NULL)) {
		check(doctor, "ping", FAIL, "no answer after %.1f s", waited_ms / 1e3);
		return false;
	}
	check(doctor, "ping", OK, "answered after %.3f ms", (now_ns() - start) / 1e6);
	return true;
}

static enum finding check_congestion(struct doctor *doctor)
{
	struct filter congested = filter_of(&doctor->path, false);
	struct json_object *conn, *socks, *sock;
	enum finding finding = HEALTHY;

	congested.congested = true;
	socks = sock_list(&congested);
	for_each_item(sock, socks) {
		check(doctor, "congestion", FAIL, "local port %s has %s unread; its process: %s",
		      get_text(sock, "local_port"),
		      size_text(get_number(sock, "recv_bytes")), owners_text(sock));
		finding = LOCAL_CONGESTION;
	}
	for_each_item(conn, doctor->conns) {
		if (!list_length(get(conn, "congested_ports")))
			continue;
		check(doctor, "congestion", FAIL, "at the peer, on port %s",
		      list_text(get(conn, "congested_ports"), ""));
		return CONGESTED;
	}
	if (finding == HEALTHY)
		check(doctor, "congestion", OK, "none at either end");
	return finding;
}

static void check_up(struct doctor *doctor)
{
	struct json_object *conn = doctor->conn;

	check(doctor, "connection", OK, "up%s%s%s%s; extensions: %s; reconnects: %s",
	      get(conn, "device") ? " on " : "",
	      get(conn, "device") ? get_text(conn, "device") : "",
	      get(conn, "version") ? ", version " : "",
	      get(conn, "version") ? get_text(conn, "version") : "",
	      list_text(get(conn, "extensions"), "none"), get_text(conn, "reconnects"));
}

static enum finding check_down(struct doctor *doctor)
{
	struct json_object *conn = doctor->conn, *drop = present_failure(conn);

	doctor->drop = json_object_get(drop);
	if (drop)
		check(doctor, "connection", FAIL, "%s: %s (%s)", get_text(conn, "state"),
		      get_text(drop, "reason"), get_text(drop, "text"));
	else
		check(doctor, "connection", FAIL, "%s, and without a link for %s",
		      get_text(conn, "state"), duration_text(get_number(conn, "down_ms")));
	return finding_of_silence(conn);
}

static void note_history(struct doctor *doctor)
{
	struct json_object *drop = last_failure(doctor->conn, UINT64_MAX);

	if (drop)
		check(doctor, "history", NOTE, "%s", drop_text(drop));
}

static void note_restart(struct doctor *doctor)
{
	if (get(doctor->conn, "restart_age_ms"))
		copy_field(check(doctor, "restart", NOTE, "%s", restart_text(doctor->conn)),
			   doctor->conn, "restart_time");
}

static enum finding check_port(struct doctor *doctor)
{
	struct rds_port_query query = { RDS_PORT_QUERY_MAGIC, htons(doctor->port) };
	size_t len = ignores_payload(doctor) ? 0 : sizeof(query);
	const union addr *peer = &doctor->path.peer;
	uint8_t state = 0;

	if (sendto(doctor->fd, &query, len, MSG_DONTWAIT, &peer->sa, addr_len(peer)) < 0)
		send_failed(&doctor->path, len);
	if (!ping_wait(doctor->fd, doctor->timeout_ms, &state)) {
		check(doctor, "port", FAIL, "the question about port %u was not answered",
		      doctor->port);
		return DELAY;
	}

	if (state == RDS_PORT_UNBOUND) {
		check(doctor, "port", FAIL, "no socket is bound to port %u", doctor->port);
		return NO_SOCKET;
	}
	if (state == RDS_PORT_BOUND)
		check(doctor, "port", OK, "a socket is bound to port %u", doctor->port);
	else
		check(doctor, "port", NOTE, "the peer's RDS does not tell whether port %u is bound",
		      doctor->port);
	return HEALTHY;
}

static enum finding check_answered(struct doctor *doctor)
{
	enum finding finding, failover;

	if (text_is(doctor->conn, "state", "up"))
		check_up(doctor);
	note_history(doctor);
	note_restart(doctor);

	finding = nl_available() ? check_congestion(doctor) : HEALTHY;
	if (finding == HEALTHY && doctor->port)
		finding = check_port(doctor);
	if (finding == HEALTHY && !addr_is_local(&doctor->path.peer))
		finding = check_open_path(doctor);

	/* Last, as the probes may have driven the connection off a sick path. */
	failover = check_failover(doctor, finding == HEALTHY);
	if (finding != HEALTHY)
		doctor->drop = NULL;
	return finding ?: failover;
}

/* Links to the peer open, but the ping has not come back. */
static enum finding check_stuck(struct doctor *doctor)
{
	struct json_object *drop = last_failure(doctor->conn, UINT64_MAX);

	/* Where large packets vanish, one failure is enough to foretell the next. */
	if (doctor->path_mtu && get_flag(last_failure(doctor->conn, RECENT_MS), "was_up"))
		doctor->flapping = true;
	if (doctor->flapping && drop) {
		doctor->drop = json_object_get(drop);
		check(doctor, "connection", FAIL, "links open, and then fail; %s", drop_text(drop));
	} else if (text_is(doctor->conn, "state", "up")) {
		check_up(doctor);
		note_history(doctor);
	}
	note_restart(doctor);
	return check_congestion(doctor) ?: check_stuck_path(doctor);
}

static bool answers_over(const struct doctor *doctor, struct path *path)
{
	struct doctor other = { .path = *path, .timeout_ms = doctor->timeout_ms };
	uint64_t start = now_ns(), waited_ms;
	int fd = path_try_open(&other.path);
	bool answered = false;

	if (fd < 0)
		return false;
	if (ping_send(fd, &other.path, 0)) {
		do {
			answered = ping_wait(fd, LOOK_MS, NULL);
			waited_ms = (now_ns() - start) / NS_PER_MS;
			look_at_paths(&other);
		} while (!answered && waited_ms < other.timeout_ms &&
			 !is_hopeless(other.conn, waited_ms));
	}
	close(fd);
	json_object_put(other.conns);
	return answered;
}

/* Ask only a loaded transport, as the question would load it. */
static void try_other_transport(struct doctor *doctor)
{
	struct path path = doctor->path;
	const char *name;

	path.transport = path.transport == RDS_TRANS_TCP ? RDS_TRANS_IB : RDS_TRANS_TCP;
	path.preset = true;
	name = path_transport(&path);
	if (!transport_is_loaded(name)) {
		check(doctor, name, NOTE, "not tried, as rds_%s is not loaded here", name);
	} else if (answers_over(doctor, &path)) {
		check(doctor, name, OK, "the peer answers over %s", name);
		append(doctor->works, json_object_new_string(name));
	} else {
		check(doctor, name, FAIL, "no answer over %s either", name);
	}
}

static void find_what_works(struct doctor *doctor)
{
	if (answers_icmp(doctor)) {
		check(doctor, "icmp", OK, "the peer's host answers ICMP echoes");
		append(doctor->works, json_object_new_string("icmp"));
	} else if (text_is(doctor->drop, "reason", "unreachable")) {
		return;
	}
	try_other_transport(doctor);
}

static enum finding check_unanswered(struct doctor *doctor)
{
	enum finding finding = UNKNOWN;

	if (nl_available()) {
		if (!doctor->conn || text_is(doctor->conn, "state", "up") || doctor->flapping ||
		    doctor->path_mtu)
			return check_stuck(doctor);
		finding = check_down(doctor);
		note_restart(doctor);
	} else if (swallows_packets(doctor)) {
		return check_stuck_path(doctor);
	}
	find_what_works(doctor);
	return finding;
}

enum finding check_peer(struct doctor *doctor)
{
	uint64_t start = now_ns();
	bool answered;

	if (!ping_send(doctor->fd, &doctor->path, 0)) {
		if (errno == ENETUNREACH) {
			check(doctor, "route", FAIL,
			      "a loopback address reaches only this host; choose another with -I");
			return NO_ROUTE;
		}
		if (errno != ENFILE)
			send_failed(&doctor->path, 0);
		check(doctor, "ping", FAIL, "no room for another connection");
		return LIMIT;
	}
	answered = await_pong(doctor, start);
	look(doctor);
	return answered ? check_answered(doctor) : check_unanswered(doctor);
}
