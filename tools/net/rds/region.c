// SPDX-License-Identifier: GPL-2.0
/* rdsctl region: registered memory, summed for each process and user. */

#include <pwd.h>

#include "show.h"

static const char * const keywords[] = { "pid", "user", NULL };
static const char headings[] = "USER PID PROCESS REGIONS PINNED EXPOSED WRITABLE OLDEST SOCKETS";

static void add_number(struct json_object *record, const char *key, uint64_t value)
{
	set_number(record, key, get_number(record, key) + value);
}

static struct json_object *holder_new(struct json_object *region)
{
	struct passwd *user = getpwuid(get_number(region, "uid"));
	struct json_object *holder = record_new();

	copy_field(holder, region, "netns");
	copy_field(holder, region, "uid");
	if (user)
		set_text(holder, "user", printable(user->pw_name));
	copy_field(holder, region, "pid");
	copy_field(holder, region, "name");
	set(holder, "sockets", list_new());
	return holder;
}

static void holder_add(struct json_object *holder, struct json_object *region)
{
	struct json_object *socks = get(holder, "sockets"), *sock = get(region, "sock");
	uint64_t bytes = get_number(region, "bytes");

	/* The kernel lists one socket's regions after another's. */
	if (!list_length(socks) ||
	    !json_object_equal(sock, list_item(socks, list_length(socks) - 1)))
		append(socks, json_object_get(sock));
	add_number(holder, "regions", 1);
	add_number(holder, "bytes", bytes);
	add_number(holder, "writable_bytes", get_flag(region, "writable") ? bytes : 0);
	add_number(holder, "pinned_bytes", get_number(region, "pinned_bytes"));
	if (get_number(region, "age_ms") >= get_number(holder, "age_ms"))
		copy_field(holder, region, "age_ms");
}

static int most_pinned_first(const void *a, const void *b)
{
	uint64_t x = get_number(*(struct json_object * const *)a, "pinned_bytes");
	uint64_t y = get_number(*(struct json_object * const *)b, "pinned_bytes");

	return (x < y) - (x > y);
}

static struct json_object *holder_list(const struct filter *filter)
{
	struct json_object *regions = nl_dump(RDS_CMD_REGION_GET, filter), *region;
	struct json_object *holders = list_new(), *by_key = record_new();
	char *key;

	for_each_item(region, regions) {
		/* Processes that have gone differ only in their names. */
		key = text_of("%s\n%s\n%s", get_text(region, "netns"), get_text(region, "uid"),
			      get_text(region, get(region, "pid") ? "pid" : "name"));
		if (!get(by_key, key)) {
			set(by_key, key, holder_new(region));
			append(holders, json_object_get(get(by_key, key)));
		}
		holder_add(get(by_key, key), region);
		free(key);
	}
	json_object_put(by_key);
	json_object_put(regions);
	json_object_array_sort(holders, most_pinned_first);
	return holders;
}

static void add_row(struct table *table, struct json_object *holder)
{
	record_row(table, holder);
	field_cell(table, holder, get(holder, "user") ? "user" : "uid");
	field_cell(table, holder, "pid");
	field_cell(table, holder, "name");
	field_cell(table, holder, "regions");
	table_cell(table, PLAIN, size_text(get_number(holder, "pinned_bytes")));
	table_cell(table, PLAIN, size_text(get_number(holder, "bytes")));
	table_cell(table, PLAIN, size_text(get_number(holder, "writable_bytes")));
	table_cell(table, PLAIN, duration_text(get_number(holder, "age_ms")));
	table_cell(table, PLAIN, list_text(get(holder, "sockets"), "-"));
}

int cmd_region(int argc, char **argv)
{
	struct filter filter;
	char **words;

	next_option(argc, argv, "");
	words = argv + optind;
	take_show(&words);
	filter_parse(&filter, keywords, words);
	return show_records(holder_list(&filter), *words, headings, add_row);
}
