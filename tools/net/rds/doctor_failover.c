// SPDX-License-Identifier: GPL-2.0
/*
 * The doctor asks whether a connection that works has lost a path already, and
 * whether it would survive the loss of the next.
 */

#include "doctor.h"

#define POLL_MS		100
/* Away, back and away again: a home that answers probes cannot carry the traffic. */
#define RELAPSE_MOVES	3

struct json_object *home_path(struct json_object *conn, uint64_t lane)
{
	struct json_object *path;

	for_each_item(path, get(conn, "paths"))
		if (get_number(path, "lane") == lane && get_flag(path, "home"))
			break;
	return path;
}

static struct json_object *fallback_path(struct json_object *conn)
{
	struct json_object *path;

	for_each_item(path, get(conn, "paths"))
		if (is_fallback(path))
			break;
	return path;
}

static bool lacks_standby(struct json_object *conn)
{
	return get(conn, "standbys") && !get_number(conn, "standbys");
}

/* The ping may have made the connection, whose other paths take a moment longer. */
static bool is_settling(struct json_object *conn)
{
	struct json_object *path = fallback_path(conn);

	if (path)
		return is_pending(home_path(conn, get_number(path, "lane")));
	for_each_item(path, get(conn, "paths"))
		if (lacks_standby(conn) && is_pending(path))
			return true;
	return false;
}

void look_at_paths(struct doctor *doctor)
{
	look(doctor);
	add_paths(doctor->conns);
}

static void report_down(struct doctor *doctor, enum verdict verdict, struct json_object *path)
{
	if (get_flag(path, "drained"))
		check(doctor, "path", verdict, "%s is drained", way_text(path));
	else if (text_is(path, "state", "up"))
		check(doctor, "path", verdict, "%s is up, but has not answered steadily",
		      way_text(path));
	else if (get(path, "reason"))
		check(doctor, "path", verdict, "%s is down: %s (%s)", way_text(path),
		      get_text(path, "reason"), get_text(path, "text"));
	else
		check(doctor, "path", verdict, "%s has not come up; the peer may know why",
		      way_text(path));
}

static enum finding check_fallback(struct doctor *doctor, struct json_object *path)
{
	struct json_object *home = home_path(doctor->conn, get_number(path, "lane"));
	struct json_object *move = get(doctor->conn, "last_move");
	bool mended = text_is(home, "role", "standby") && !get_flag(home, "drained");

	if (mended && get_number(doctor->conn, "moves") < RELAPSE_MOVES) {
		check(doctor, "fallback", NOTE, "it runs on %s, and will return: its home answers",
		      way_text(path));
		return HEALTHY;
	}
	check(doctor, "fallback", FAIL, "it runs on %s", way_text(path));
	report_down(doctor, FAIL, home);

	if (get_flag(home, "drained")) {
		doctor->cause = DRAINED;
		doctor->drop = record_new();
		set_text(doctor->drop, "reason", text_of("drained"));
	} else {
		doctor->drop = json_object_get(get(home, "reason") && !mended ? home : move);
		doctor->cause = finding_of_reason(get_text(doctor->drop, "reason"));
	}
	return FALLBACK;
}

static enum finding check_standbys(struct doctor *doctor)
{
	struct json_object *conn = doctor->conn, *path, *other;
	enum verdict verdict = lacks_standby(conn) ? FAIL : NOTE;

	if (!get(conn, "standbys"))
		return HEALTHY;
	if (verdict == FAIL)
		check(doctor, "standby", FAIL, "no other path could take over");
	else
		check(doctor, "standby", OK, "other paths that could take over: %s",
		      get_text(conn, "standbys"));

	/* Lanes tend to be alike, so the first that is up stands for all. */
	for_each_item(path, get(conn, "paths"))
		if (is_in_use(path))
			break;
	for_each_item(other, get(conn, "paths"))
		if (get_number(other, "lane") == get_number(path, "lane") &&
		    text_is(other, "role", "down") && !get_flag(other, "home"))
			report_down(doctor, verdict, other);
	return verdict == FAIL ? NO_STANDBY : HEALTHY;
}

static enum finding check_endpoints(struct doctor *doctor)
{
	struct json_object *endpoints = nl_dump(RDS_CMD_ENDPOINT_GET, NULL), *endpoint;
	enum finding finding = HEALTHY;

	for_each_item(endpoint, endpoints) {
		if (list_length(get(endpoint, "drained")))
			check(doctor, "drain", NOTE, "%s is drained for %s",
			      address_text(endpoint, "local"),
			      list_text(get(endpoint, "drained"), ""));
		if (!list_length(get(endpoint, "transports")))
			continue;
		if (get_flag(endpoint, "absent")) {
			check(doctor, "endpoint", FAIL, "%s is no address of this host",
			      get_text(endpoint, "local"));
			finding = ENDPOINT_GONE;
		} else if (!list_length(get(endpoint, "usable"))) {
			check(doctor, "endpoint", NOTE, "%s is %s", get_text(endpoint, "local"),
			      usable_text(endpoint));
		}
	}
	json_object_put(endpoints);
	return finding;
}

enum finding check_failover(struct doctor *doctor, bool patient)
{
	uint64_t end = now_ns() + doctor->timeout_ms * NS_PER_MS;
	enum finding fallback = HEALTHY, standby, endpoint;
	struct json_object *move;

	if (!nl_has_paths())
		return HEALTHY;
	look_at_paths(doctor);
	while (patient && is_settling(doctor->conn) && now_ns() < end) {
		poll(NULL, 0, POLL_MS);
		look_at_paths(doctor);
	}

	move = get(doctor->conn, "last_move");
	if (move)
		check(doctor, "move", NOTE, "%s: %s", moment_text(get_number(move, "age_ms")),
		      move_text(move));
	if (fallback_path(doctor->conn))
		fallback = check_fallback(doctor, fallback_path(doctor->conn));
	standby = check_standbys(doctor);
	endpoint = check_endpoints(doctor);
	return fallback ?: endpoint ?: standby;
}
