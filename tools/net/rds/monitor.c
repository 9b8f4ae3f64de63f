// SPDX-License-Identifier: GPL-2.0
/* rdsctl monitor: a line for each change of a lane's state or path, and each restart. */

#include "show.h"

static const char * const keywords[] = {
	"peer", "id", "local", "tos", "transport", "state", NULL
};

static struct json_object *event_new(const char *kind)
{
	struct json_object *event = record_new();

	set_text(event, "event", text_of("%s", kind));
	set_text(event, "time", clock_text(0, true));
	return event;
}

static struct json_object *conn_event(const char *kind, struct json_object *conn)
{
	static const char * const of_conn[] = {
		"id", "transport", "local", "peer", "scope", "tos", "twin",
		"previous_state", "restarts",
	};
	struct json_object *event = event_new(kind);

	for (size_t i = 0; i < ARRAY_SIZE(of_conn); i++)
		copy_field(event, conn, of_conn[i]);
	return event;
}

static struct json_object *state_event(struct json_object *conn)
{
	static const char * const of_lane[] = { "state", "retry_ms", "version", "device" };
	struct json_object *lane = list_item(get(conn, "lanes"), 0);
	struct json_object *drop = list_item(get(conn, "drops"), 0);
	struct json_object *event = conn_event("state", conn);

	for (size_t i = 0; i < ARRAY_SIZE(of_lane); i++)
		copy_field(event, lane, of_lane[i]);
	set_number(event, "lane", get_number(lane, "index"));
	copy_field(event, drop, "reason");
	copy_field(event, drop, "text");
	return event;
}

static struct json_object *move_event(struct json_object *conn)
{
	static const char * const of_move[] = {
		"lane", "from", "to", "reason", "text", "pause_us"
	};
	struct json_object *event = conn_event("move", conn);

	for (size_t i = 0; i < ARRAY_SIZE(of_move); i++)
		copy_field(event, get(conn, "last_move"), of_move[i]);
	return event;
}

static void print_name(struct json_object *event)
{
	char *local = address_text(event, "local"), *peer = address_text(event, "peer");

	printf("%s -> %s tos %s %s", local, peer, get_text(event, "tos"),
	       get_text(event, "transport"));
	free(local);
	free(peer);
}

static void print_state(struct json_object *event)
{
	char *retry = duration_text(get_number(event, "retry_ms"));
	const char *state = get_text(event, "state");

	printf(" lane %s: ", get_text(event, "lane"));
	print_colored(state_color(state), state);
	if (get(event, "reason"))
		printf(": %s (%s)", get_text(event, "reason"), get_text(event, "text"));
	if (get(event, "retry_ms"))
		printf(", next retry in %s", retry);
	if (get(event, "device"))
		printf(" on %s", get_text(event, "device"));
	if (get(event, "version"))
		printf(", version %s", get_text(event, "version"));
	free(retry);
}

static void print_move(struct json_object *event)
{
	char *text = move_text(event);

	printf(" lane %s: ", get_text(event, "lane"));
	print_colored(WARY, text);
	free(text);
}

static void print_event(struct json_object *event)
{
	char *time = clock_text(0, false);

	if (options.json) {
		print_json(event);
	} else {
		printf("%s ", time);
		if (get(event, "id"))
			print_name(event);
		if (text_is(event, "event", "state"))
			print_state(event);
		else if (text_is(event, "event", "move"))
			print_move(event);
		else if (text_is(event, "event", "restart"))
			print_colored(WARY, ": the peer has restarted");
		else if (text_is(event, "event", "overrun"))
			print_colored(BAD, "some events were lost");
		else
			fputs("listening", stdout);
		putchar('\n');
	}
	flush_output();
	free(time);
}

int cmd_monitor(int argc, char **argv)
{
	struct json_object *conn, *event;
	struct filter filter;
	char **words;
	uint8_t cmd;

	next_option(argc, argv, "");
	words = argv + optind;
	if (*words && !strcasecmp(*words, "all"))
		words++;
	filter_parse(&filter, keywords, words);
	nl_subscribe();

	/* A script that lists connections after this line misses no change. */
	event = event_new("listening");
	for (;;) {
		if (!get(event, "id") || filter_matches(&filter, event))
			print_event(event);
		json_object_put(event);

		conn = nl_next_event(&cmd);
		if (!conn)
			event = event_new("overrun");
		else if (cmd == RDS_CMD_PEER_RESTART_NTF)
			event = conn_event("restart", conn);
		else if (cmd == RDS_CMD_PATH_MOVE_NTF)
			event = move_event(conn);
		else
			event = state_event(conn);
		json_object_put(conn);
	}
}
