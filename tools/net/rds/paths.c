// SPDX-License-Identifier: GPL-2.0
/* rdsctl path: the ways that the lanes of a connection can take, and their moves. */

#include "drain.h"
#include "show.h"

/* Ids are unique only within a namespace. */
static char *conn_key(struct json_object *record, const char *id)
{
	return text_of("%s %s", get_text(record, id), get_text(record, "netns"));
}

unsigned int paths_of_lane(struct json_object *conn, uint64_t lane)
{
	struct json_object *path;
	unsigned int count = 0;

	for_each_item(path, get(conn, "paths"))
		count += get_number(path, "lane") == lane;
	return count;
}

bool is_in_use(struct json_object *path)
{
	return text_is(path, "role", "active") && text_is(path, "state", "up");
}

bool is_fallback(struct json_object *path)
{
	return is_in_use(path) && !get_flag(path, "home");
}

/* Only a lane that is up keeps standbys, and only one with spare paths can miss them. */
static void summarize(struct json_object *conn)
{
	struct json_object *path, *other, *paths = get(conn, "paths");
	uint64_t lane, standbys;

	set_flag(conn, "on_fallback", false);
	for_each_item(path, paths) {
		lane = get_number(path, "lane");
		if (is_fallback(path))
			set_flag(conn, "on_fallback", true);
		if (!is_in_use(path) || paths_of_lane(conn, lane) < 2)
			continue;
		standbys = 0;
		for_each_item(other, paths)
			standbys += get_number(other, "lane") == lane &&
				    text_is(other, "role", "standby");
		if (!get(conn, "standbys") || standbys < get_number(conn, "standbys"))
			set_number(conn, "standbys", standbys);
	}
}

void add_paths(struct json_object *conns)
{
	struct json_object *by_key = record_new(), *paths = NULL, *conn, *path;
	char *key;

	for_each_item(conn, conns) {
		key = conn_key(conn, "id");
		set(by_key, key, json_object_get(list_at(conn, "paths")));
		free(key);
	}
	if (list_length(conns) && nl_has_paths())
		paths = nl_dump(RDS_CMD_PATH_GET, NULL);
	for_each_item(path, paths) {
		key = conn_key(path, "conn");
		if (get(by_key, key))
			append(get(by_key, key), json_object_get(path));
		free(key);
	}
	for_each_item(conn, conns)
		summarize(conn);
	json_object_put(paths);
	json_object_put(by_key);
}

char *way_text(struct json_object *path)
{
	char *local = address_text(path, "local"), *peer = address_text(path, "peer");
	char *text = text_of("%s -> %s %s", local, peer, get_text(path, "transport"));

	free(local);
	free(peer);
	return text;
}

char *move_text(struct json_object *move)
{
	char *from = way_text(get(move, "from")), *to = way_text(get(move, "to"));
	char *pause = delay_text(get_number(move, "pause_us"));
	char *text = text_of("moved from %s to %s: %s (%s), paused %s", from, to,
			     get_text(move, "reason"), get_text(move, "text"), pause);

	free(from);
	free(to);
	free(pause);
	return text;
}

static char *flags_text(struct json_object *path, const char *none)
{
	static const char * const flags[] = { "home", "backup", "drained" };
	struct json_object *list = list_new();
	char *text;

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (get_flag(path, flags[i]))
			append(list, json_object_new_string(flags[i]));
	text = list_text(list, none);
	json_object_put(list);
	return text;
}

static enum color role_color(struct json_object *path)
{
	if (text_is(path, "role", "down"))
		return get(path, "reason") ? WARY : PLAIN;
	return is_fallback(path) ? WARY : is_in_use(path) ? GOOD : PLAIN;
}

/* While a path serves, why an earlier link ended is old news. */
static bool tells_reason(struct json_object *path)
{
	return get(path, "reason") &&
	       (options.details || text_is(path, "role", "down") || !text_is(path, "state", "up"));
}

static void note_path(struct table *table, struct json_object *path, bool with_lane)
{
	char *lane = text_of(with_lane ? "lane %s " : "%.0s", get_text(path, "lane"));
	char *way = way_text(path), *flags = flags_text(path, ""), *rtt = rtt_text(path);
	char *sent = queue_text(path, "tx_msgs", "tx_bytes");
	char *received = queue_text(path, "rx_msgs", "rx_bytes");
	bool why = tells_reason(path) && !text_is(path, "role", "active");

	table_note(table, role_color(path),
		   text_of("%spath %s%s%s%s: %s, %s%s%s, rtt %s, sent %s, received %s", lane, way,
			   *flags ? " (" : "", flags, *flags ? ")" : "", get_text(path, "role"),
			   get_text(path, "state"), why ? " after " : "",
			   why ? get_text(path, "reason") : "", rtt, sent, received));
	free(lane);
	free(way);
	free(flags);
	free(rtt);
	free(sent);
	free(received);
}

void note_paths(struct table *table, struct json_object *conn)
{
	struct json_object *path, *move = get(conn, "last_move");
	bool repeated = get_number(conn, "moves") > 1;
	char *moment, *text;

	for_each_item(path, get(conn, "paths"))
		if (paths_of_lane(conn, get_number(path, "lane")) > 1)
			note_path(table, path, list_length(get(conn, "lanes")) > 1);
	if (!move)
		return;

	moment = moment_text(get_number(move, "age_ms"));
	text = move_text(move);
	table_note(table, PLAIN, text_of("%s: %s%s%s%s", moment, text, repeated ? "; " : "",
					 repeated ? get_text(conn, "moves") : "",
					 repeated ? " moves in all" : ""));
	free(moment);
	free(text);
}

/* The addresses may be the connection's, so that a peer's usual name finds all its paths. */
static bool path_matches(const struct filter *filter, struct json_object *conn,
			 struct json_object *path)
{
	struct filter local = { .local = filter->local }, peer = { .peer = filter->peer };
	struct filter of_conn = *filter, own = {
		.transport = filter->transport,
		.device = filter->device,
		.states = filter->states,
	};

	of_conn.local = (struct host){};
	of_conn.peer = (struct host){};
	of_conn.transport = NULL;
	of_conn.device = NULL;
	of_conn.states = 0;
	return filter_matches(&of_conn, conn) && filter_matches(&own, path) &&
	       (filter_matches(&local, conn) || filter_matches(&local, path)) &&
	       (filter_matches(&peer, conn) || filter_matches(&peer, path));
}

static struct json_object *path_list(const struct filter *filter)
{
	struct json_object *conns, *conn, *paths = list_new(), *path;

	nl_need_paths();
	conns = conn_list(NULL);
	add_paths(conns);
	for_each_item(conn, conns) {
		for_each_item(path, get(conn, "paths")) {
			copy_field(path, conn, "tos");
			if (path_matches(filter, conn, path))
				append(paths, json_object_get(path));
		}
	}
	json_object_put(conns);
	return paths;
}

static void add_row(struct table *table, struct json_object *path)
{
	const char *state = get_text(path, "state");

	record_row(table, path);
	field_cell(table, path, "conn");
	field_cell(table, path, "lane");
	table_cell(table, PLAIN, address_text(path, "local"));
	table_cell(table, PLAIN, address_text(path, "peer"));
	field_cell(table, path, "transport");
	table_cell(table, role_color(path), text_of("%s", get_text(path, "role")));
	table_cell(table, state_color(state), text_of("%s", state));
	table_cell(table, PLAIN, duration_text(get_number(path, "age_ms")));
	table_cell(table, PLAIN, rtt_text(path));
	table_cell(table, PLAIN, queue_text(path, "tx_msgs", "tx_bytes"));
	table_cell(table, PLAIN, queue_text(path, "rx_msgs", "rx_bytes"));
	field_cell(table, path, "device");
	table_cell(table, PLAIN, flags_text(path, "-"));
	if (tells_reason(path))
		table_note(table, PLAIN, text_of("last link: %s (%s)", get_text(path, "reason"),
						 get_text(path, "text")));
}

static int show(char **words)
{
	struct filter filter;

	filter_parse(&filter, conn_keywords, words);
	return show_records(path_list(&filter), *words,
			    "CONN LANE LOCAL PEER TRANSPORT ROLE STATE FOR RTT SENT RECEIVED DEVICE FLAGS",
			    add_row);
}

int cmd_path(int argc, char **argv)
{
	enum { SHOW, DRAIN, RESUME };
	static const char * const verbs[] = { "show", "drain", "resume", NULL };
	unsigned int timeout_ms = 10000;
	char **words;

	while (next_option(argc, argv, "W:") != -1)
		timeout_ms = parse_seconds("-W", optarg);
	words = argv + optind;
	switch (take_verb(&words, verbs)) {
	case DRAIN:
		return path_drain(words, timeout_ms);
	case RESUME:
		return path_resume(words);
	default:
		return show(words);
	}
}
