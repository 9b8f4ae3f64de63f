// SPDX-License-Identifier: GPL-2.0
/* rdsctl conn: show, reset, unpark and flush connections. */

#include "show.h"

const char * const conn_keywords[] = {
	"peer", "id", "local", "tos", "transport", "state", "kind", "dev", "congested", NULL
};

/* Most readers care for no lane, so the connection gets their gist. */
static void summarize(struct json_object *conn)
{
	static const char * const summed[] = {
		"unsent_msgs", "unsent_bytes", "unacked_msgs", "unacked_bytes", "held_msgs",
		"tx_msgs", "tx_bytes", "rx_msgs", "rx_bytes", "resent_msgs",
	};
	struct json_object *lanes = get(conn, "lanes"), *lane, *drop, *open = NULL;
	struct json_object *move = get(conn, "last_move");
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
		if (get_number(lane, "rtt_us") > get_number(conn, "rtt_us"))
			copy_field(conn, lane, "rtt_us");
	}
	set(conn, "extensions", list_new());
	copy_field(conn, open, "extensions");
	copy_field(conn, open, "version");
	copy_field(conn, open, "device");
	copy_field(conn, open, "mtu");
	copy_field(conn, open, "qpn");

	if (get(conn, "restart_age_ms"))
		set_text(conn, "restart_time",
			 clock_text(get_number(conn, "restart_age_ms"), true));
	if (move)
		set_text(move, "time", clock_text(get_number(move, "age_ms"), true));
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

char *drop_text(struct json_object *drop)
{
	char *moment = moment_text(get_number(drop, "age_ms")), *text;
	bool repeated = get_number(drop, "count") > 1;

	text = text_of("%s: %s: %s (%s)%s%s%s", moment,
		       get_flag(drop, "was_up") ? "link down" : "cannot connect",
		       get_text(drop, "reason"), get_text(drop, "text"),
		       repeated ? ", " : "", repeated ? get_text(drop, "count") : "",
		       repeated ? " times" : "");
	free(moment);
	return text;
}

char *restart_text(struct json_object *conn)
{
	char *moment = moment_text(get_number(conn, "restart_age_ms")), *text;
	bool repeated = get_number(conn, "restarts") > 1;

	text = text_of("%s: the peer has restarted%s%s%s", moment, repeated ? ", " : "",
		       repeated ? get_text(conn, "restarts") : "", repeated ? " times" : "");
	free(moment);
	return text;
}

char *rtt_text(struct json_object *record)
{
	return get(record, "rtt_us") ? delay_text(get_number(record, "rtt_us")) : text_of("-");
}

/* Of a connection or a lane. */
static void note_traffic(struct table *table, struct json_object *record, const char *indent)
{
	static const char * const optional[] = { "retransmits", "faults", "mtu", "qpn" };
	char *sent = queue_text(record, "tx_msgs", "tx_bytes"), *rtt = rtt_text(record);
	char *received = queue_text(record, "rx_msgs", "rx_bytes"), *text, *old;

	text = text_of("%ssent %s, received %s, resent %s, rtt %s", indent, sent, received,
		       get_text(record, "resent_msgs"), rtt);
	for (size_t i = 0; i < ARRAY_SIZE(optional); i++) {
		if (!get(record, optional[i]))
			continue;
		old = text;
		text = text_of("%s, %s %s", old, optional[i], get_text(record, optional[i]));
		free(old);
	}
	table_note(table, PLAIN, text);
	free(sent);
	free(received);
	free(rtt);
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
		if (options.details && options.statistics)
			note_traffic(table, lane, "    ");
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
		table_note(table, PLAIN, text_of("twin: the accepting end of a link to itself"));
	if (options.statistics && list_length(get(conn, "lanes")))
		note_traffic(table, conn, "");
	if (get(conn, "down_ms") && get_number(conn, "unsent_msgs"))
		note_with(table, "without a link for",
			  duration_text(get_number(conn, "down_ms")));
	if (get(conn, "retry_ms"))
		note_with(table, "next retry in",
			  duration_text(get_number(conn, "retry_ms")));
	if (list_length(ports))
		note_with(table, "congested ports of the peer:", list_text(ports, ""));
	if (get_number(conn, "held_msgs"))
		note_with(table, "datagrams that wait for a full port:",
			  text_of("%s", get_text(conn, "held_msgs")));
	if (get(conn, "restart_age_ms"))
		table_note(table, WARY, restart_text(conn));
	note_paths(table, conn);
	for_each_item(drop, get(conn, "drops"))
		table_note(table, PLAIN, drop_text(drop));
	note_lanes(table, conn);
}

static void add_row(struct table *table, struct json_object *conn)
{
	const char *state = get_text(conn, "state");

	record_row(table, conn);
	field_cell(table, conn, "id");
	table_cell(table, PLAIN, address_text(conn, "local"));
	table_cell(table, PLAIN, address_text(conn, "peer"));
	field_cell(table, conn, "tos");
	field_cell(table, conn, "transport");
	table_cell(table, state_color(state), text_of("%s", state));
	table_cell(table, PLAIN, duration_text(get_number(conn, "age_ms")));
	table_cell(table, PLAIN, queue_text(conn, "unsent_msgs", "unsent_bytes"));
	table_cell(table, PLAIN, queue_text(conn, "unacked_msgs", "unacked_bytes"));
	table_cell(table, PLAIN, rtt_text(conn));
	field_cell(table, conn, "reconnects");
	field_cell(table, conn, "device");
	field_cell(table, conn, "version");
	field_cell(table, conn, "kind");
	table_cell(table, PLAIN, list_text(get(conn, "extensions"), "-"));
	add_notes(table, conn);
}

static int show(char **words)
{
	struct json_object *conns;
	struct filter filter;

	filter_parse(&filter, conn_keywords, words);
	conns = conn_list(&filter);
	add_paths(conns);
	return show_records(conns, *words,
			    "ID LOCAL PEER TOS TRANSPORT STATE FOR UNSENT UNACKED RTT RECONNECTS DEVICE VERSION KIND EXTENSIONS",
			    add_row);
}

static bool applies(uint8_t cmd, struct json_object *conn)
{
	struct json_object *lane;

	if (cmd != RDS_CMD_CONN_UNPARK)
		return text_is(conn, "state", "failed") == (cmd == RDS_CMD_CONN_FORGET);
	for_each_item(lane, get(conn, "lanes"))
		if (text_is(lane, "state", "parked"))
			return true;
	return false;
}

static int change(uint8_t cmd, const char *applies_to, char **words)
{
	struct json_object *conns, *conn, *changed = list_new();
	struct filter filter = { .family = options.family };

	if (!*words)
		usage_error("say which connections: give a filter, or \"all\"");
	if (strcasecmp(words[0], "all") || words[1])
		filter_parse(&filter, conn_keywords, words);

	conns = conn_list(&filter);
	for_each_item(conn, conns)
		if (applies(cmd, conn) && nl_change(cmd, conn))
			append(changed, json_object_get(conn));

	if (options.json)
		print_json(changed);
	if (list_length(changed))
		return EXIT_SUCCESS;
	warnx("no %s connection matches", applies_to);
	return EXIT_NO;
}

int cmd_conn(int argc, char **argv)
{
	enum { SHOW, RESET, UNPARK, FLUSH };
	static const char * const verbs[] = { "show", "reset", "unpark", "flush", NULL };
	char **words;

	/* As for ss(8). */
	while (next_option(argc, argv, "i") != -1)
		options.statistics = true;
	words = argv + optind;
	switch (take_verb(&words, verbs)) {
	case RESET:
		return change(RDS_CMD_CONN_RESET, "live", words);
	case UNPARK:
		return change(RDS_CMD_CONN_UNPARK, "parked", words);
	case FLUSH:
		return change(RDS_CMD_CONN_FORGET, "failed", words);
	default:
		return show(words);
	}
}
