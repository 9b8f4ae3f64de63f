// SPDX-License-Identifier: GPL-2.0
/* rdsctl conn: show, reset and unpark connections. */

#include "show.h"

static const char * const keywords[] = {
	"id", "local", "peer", "tos", "transport", "state", "kind", "congested", NULL
};

/* Most readers care for no lane, so the connection gets their gist. */
static void summarize(struct json_object *conn)
{
	static const char * const summed[] = {
		"unsent_msgs", "unsent_bytes", "unacked_msgs", "unacked_bytes",
	};
	struct json_object *lanes = get(conn, "lanes"), *lane, *drop, *open = NULL;
	uint64_t sum;

	for (size_t i = 0; i < ARRAY_SIZE(summed); i++) {
		sum = 0;
		for_each_item(lane, lanes)
			sum += get_number(lane, summed[i]);
		set_number(conn, summed[i], sum);
	}

	for_each_item(lane, lanes) {
		if (!open && get(lane, "silent_ms"))
			open = lane;
		if (get(lane, "retry_ms") &&
		    (!get(conn, "retry_ms") ||
		     get_number(lane, "retry_ms") < get_number(conn, "retry_ms")))
			copy_field(conn, lane, "retry_ms");
	}
	set(conn, "extensions", list_new());
	copy_field(conn, open, "extensions");
	copy_field(conn, open, "version");
	copy_field(conn, open, "device");

	for_each_item(drop, get(conn, "drops"))
		set_text(drop, "time", clock_text(get_number(drop, "age_ms"), true));
}

struct json_object *conn_list(const struct filter *filter)
{
	struct json_object *conns = nl_dump(RDS_CMD_CONN_GET, filter), *conn;

	for_each_item(conn, conns)
		summarize(conn);
	return conns;
}

enum color state_color(const char *state)
{
	if (!strcmp(state, "up"))
		return GOOD;
	if (!strcmp(state, "parked") || !strcmp(state, "failed"))
		return BAD;
	return !strcmp(state, "idle") || !strcmp(state, "dead") ? PLAIN : WARY;
}

char *address_text(struct json_object *record, const char *key)
{
	const char *addr = get_text(record, key);

	if (get(record, "scope") && !strncmp(addr, "fe80:", 5))
		return text_of("%s%%%s", addr, get_text(record, "scope"));
	return text_of("%s", addr);
}

char *queue_text(struct json_object *record, const char *msgs, const char *bytes)
{
	char *size, *text;

	if (!get_number(record, msgs))
		return text_of("0");
	size = size_text(get_number(record, bytes));
	text = text_of("%s/%s", get_text(record, msgs), size);
	free(size);
	return text;
}

static void note_drop(struct table *table, struct json_object *drop)
{
	uint64_t age_ms = get_number(drop, "age_ms");
	char *time = clock_text(age_ms, false), *age = duration_text(age_ms);
	bool repeated = get_number(drop, "count") > 1;

	table_note(table, PLAIN,
		   text_of("%.8s, %s ago: %s: %s (%s)%s%s%s", time, age,
			   get_flag(drop, "was_up") ? "link down" : "cannot connect",
			   get_text(drop, "reason"), get_text(drop, "text"),
			   repeated ? ", " : "",
			   repeated ? get_text(drop, "count") : "",
			   repeated ? " times" : ""));
	free(time);
	free(age);
}

static void note_lane(struct table *table, struct json_object *lane)
{
	char *age = duration_text(get_number(lane, "age_ms"));
	char *unsent = queue_text(lane, "unsent_msgs", "unsent_bytes");
	char *unacked = queue_text(lane, "unacked_msgs", "unacked_bytes");
	char *link;

	if (get(lane, "silent_ms"))
		link = text_of(", %s, heard %sms ago",
			       get_flag(lane, "dialled") ? "dialled" : "accepted",
			       get_text(lane, "silent_ms"));
	else
		link = text_of("%s", "");
	table_note(table, PLAIN,
		   text_of("lane %s: %s for %s%s, unsent %s, unacked %s, next tx %s rx %s",
			   get_text(lane, "index"), get_text(lane, "state"), age,
			   link, unsent, unacked, get_text(lane, "tx_seq"),
			   get_text(lane, "rx_seq")));
	free(age);
	free(unsent);
	free(unacked);
	free(link);
}

static void note_lanes(struct table *table, struct json_object *conn)
{
	struct json_object *lane;
	bool lags;

	for_each_item(lane, get(conn, "lanes")) {
		/* The state of the whole must not hide a lane in trouble. */
		lags = !text_is(lane, "state", get_text(conn, "state")) &&
		       get_number(lane, "unsent_msgs");
		if (options.details || lags)
			note_lane(table, lane);
		if (get_flag(lane, "stalled"))
			table_note(table, BAD,
				   text_of("lane %s is stalled by a full local socket",
					   get_text(lane, "index")));
	}
}

/* @text is freed. */
static void note_with(struct table *table, const char *words, char *text)
{
	table_note(table, WARY, text_of("%s %s", words, text));
	free(text);
}

static void add_notes(struct table *table, struct json_object *conn)
{
	struct json_object *drop, *ports = get(conn, "congested_ports");

	if (get_flag(conn, "twin"))
		table_note(table, PLAIN, text_of("the accepting end"));
	if (get(conn, "down_ms") && get_number(conn, "unsent_msgs"))
		note_with(table, "without a link for",
			  duration_text(get_number(conn, "down_ms")));
	if (get(conn, "retry_ms"))
		note_with(table, "next retry in",
			  duration_text(get_number(conn, "retry_ms")));
	if (list_length(ports))
		note_with(table, "congested ports of the peer:", list_text(ports, ""));
	for_each_item(drop, get(conn, "drops"))
		note_drop(table, drop);
	note_lanes(table, conn);
}

static void add_row(struct table *table, struct json_object *conn)
{
	const char *state = get_text(conn, "state");

	table_row(table);
	field_cell(table, conn, "id");
	table_cell(table, PLAIN, address_text(conn, "local"));
	table_cell(table, PLAIN, address_text(conn, "peer"));
	field_cell(table, conn, "tos");
	field_cell(table, conn, "transport");
	table_cell(table, state_color(state), text_of("%s", state));
	table_cell(table, PLAIN, duration_text(get_number(conn, "age_ms")));
	table_cell(table, PLAIN, queue_text(conn, "unsent_msgs", "unsent_bytes"));
	table_cell(table, PLAIN, queue_text(conn, "unacked_msgs", "unacked_bytes"));
	field_cell(table, conn, "reconnects");
	field_cell(table, conn, "device");
	field_cell(table, conn, "version");
	field_cell(table, conn, "kind");
	table_cell(table, PLAIN, list_text(get(conn, "extensions"), "-"));
}

static int show(char **words)
{
	struct json_object *conns, *conn;
	struct filter filter;
	struct table table;

	filter_parse(&filter, keywords, words);
	conns = conn_list(&filter);
	if (options.json) {
		print_json(conns);
	} else {
		table_start(&table,
			    "ID LOCAL PEER TOS TRANSPORT STATE FOR UNSENT UNACKED RECONNECTS DEVICE VERSION KIND EXTENSIONS");
		for_each_item(conn, conns) {
			add_row(&table, conn);
			add_notes(&table, conn);
		}
		table_print(&table);
	}
	return *words && !list_length(conns) ? EXIT_NO : EXIT_SUCCESS;
}

static bool applies(uint8_t cmd, struct json_object *conn)
{
	struct json_object *lane;

	if (cmd == RDS_CMD_CONN_RESET)
		return !text_is(conn, "state", "failed");
	for_each_item(lane, get(conn, "lanes"))
		if (text_is(lane, "state", "parked"))
			return true;
	return false;
}

static int change(uint8_t cmd, char **words)
{
	struct json_object *conns, *conn, *changed = list_new();
	struct filter filter = {};

	if (!*words)
		usage_error("say which connections: give a filter, or \"all\"");
	if (strcmp(words[0], "all") || words[1])
		filter_parse(&filter, keywords, words);

	conns = conn_list(&filter);
	for_each_item(conn, conns)
		if (applies(cmd, conn) && nl_change(cmd, get_number(conn, "id")))
			append(changed, json_object_get(conn));

	if (options.json)
		print_json(changed);
	if (list_length(changed))
		return EXIT_SUCCESS;
	warnx("no %s connection matches", cmd == RDS_CMD_CONN_RESET ? "live" : "parked");
	return EXIT_NO;
}

int cmd_conn(int argc, char **argv)
{
	char **words;

	next_option(argc, argv, "");
	words = argv + optind;
	if (take_word(&words, "reset"))
		return change(RDS_CMD_CONN_RESET, words);
	if (take_word(&words, "unpark"))
		return change(RDS_CMD_CONN_UNPARK, words);
	if (*words && !take_word(&words, "show"))
		usage_error("\"conn\" takes show, reset or unpark, not \"%s\"", *words);
	return show(words);
}
