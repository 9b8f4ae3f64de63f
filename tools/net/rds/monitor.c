// SPDX-License-Identifier: GPL-2.0
/* rdsctl monitor: a line for each change of a lane's state. */

#include "show.h"

static const char * const keywords[] = {
	"id", "local", "peer", "tos", "transport", "state", NULL
};

static struct json_object *event_new(const char *kind)
{
	struct json_object *event = record_new();

	set_text(event, "event", text_of("%s", kind));
	set_text(event, "time", clock_text(0, true));
	return event;
}

static struct json_object *state_event(struct json_object *conn)
{
	static const char * const of_conn[] = {
		"id", "transport", "local", "peer", "scope", "tos", "twin",
		"previous_state",
	};
	static const char * const of_lane[] = { "state", "retry_ms", "version", "device" };
	struct json_object *lane = list_item(get(conn, "lanes"), 0);
	struct json_object *drop = list_item(get(conn, "drops"), 0);
	struct json_object *event = event_new("state");

	for (size_t i = 0; i < ARRAY_SIZE(of_conn); i++)
		copy_field(event, conn, of_conn[i]);
	for (size_t i = 0; i < ARRAY_SIZE(of_lane); i++)
		copy_field(event, lane, of_lane[i]);
	set_number(event, "lane", get_number(lane, "index"));
	copy_field(event, drop, "reason");
	copy_field(event, drop, "text");
	return event;
}

static void print_state(struct json_object *event)
{
	char *local = address_text(event, "local"), *peer = address_text(event, "peer");
	char *retry = duration_text(get_number(event, "retry_ms"));
	const char *state = get_text(event, "state");

	printf("%s -> %s tos %s %s lane %s: ", local, peer, get_text(event, "tos"),
	       get_text(event, "transport"), get_text(event, "lane"));
	print_colored(state_color(state), state);
	if (get(event, "reason"))
		printf(": %s (%s)", get_text(event, "reason"), get_text(event, "text"));
	if (get(event, "retry_ms"))
		printf(", next retry in %s", retry);
	if (get(event, "device"))
		printf(" on %s", get_text(event, "device"));
	if (get(event, "version"))
		printf(", version %s", get_text(event, "version"));
	free(local);
	free(peer);
	free(retry);
}

static void print_event(struct json_object *event)
{
	char *time = clock_text(0, false);

	if (options.json) {
		print_json(event);
	} else {
		printf("%s ", time);
		if (text_is(event, "event", "state"))
			print_state(event);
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

	next_option(argc, argv, "");
	filter_parse(&filter, keywords, argv + optind);
	nl_subscribe();

	/* A script that lists connections after this line misses no change. */
	event = event_new("listening");
	for (;;) {
		if (!text_is(event, "event", "state") || filter_matches(&filter, event))
			print_event(event);
		json_object_put(event);

		conn = nl_next_event();
		event = conn ? state_event(conn) : event_new("overrun");
		json_object_put(conn);
	}
}
