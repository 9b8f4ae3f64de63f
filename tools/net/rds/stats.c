// SPDX-License-Identifier: GPL-2.0
/* rdsctl stats: the counters, as a table, as JSON or for Prometheus. */

#include <fnmatch.h>

#include "show.h"

static bool is_wanted(const char *name, char **patterns)
{
	if (!*patterns)
		return true;
	while (*patterns)
		if (!fnmatch(*patterns++, name, FNM_CASEFOLD))
			return true;
	return false;
}

static struct json_object *counter_list(char **patterns)
{
	struct json_object *all = nl_dump(RDS_CMD_COUNTER_GET, NULL), *counter;
	struct json_object *counters = list_new();

	for_each_item(counter, all)
		if (is_wanted(get_text(counter, "name"), patterns))
			append(counters, json_object_get(counter));
	json_object_put(all);
	return counters;
}

/* A field for each counter; with -A, such a record for each namespace. */
static void print_record(struct json_object *counters)
{
	struct json_object *all = record_new(), *values = all, *counter;
	const char *netns;

	for_each_item(counter, counters) {
		if (options.all_netns) {
			netns = get_text(counter, "netns");
			if (!get(all, netns))
				set(all, netns, record_new());
			values = get(all, netns);
		}
		set_number(values, get_text(counter, "name"), get_number(counter, "value"));
	}
	print_json(all);
}

static void print_table(struct json_object *counters, bool zeros)
{
	struct json_object *counter;
	struct table table;

	records_start(&table, "COUNTER VALUE");
	for_each_item(counter, counters) {
		if (!zeros && !get_number(counter, "value"))
			continue;
		record_row(&table, counter);
		field_cell(&table, counter, "name");
		field_cell(&table, counter, "value");
	}
	table_print(&table);
}

int cmd_stats(int argc, char **argv)
{
	bool zeros = false, prometheus = false;
	struct json_object *counters;
	char **patterns;
	int option;

	while ((option = next_option(argc, argv, "aP")) != -1) {
		zeros |= option == 'a';
		prometheus |= option == 'P';
	}
	if (prometheus && options.json)
		usage_error("choose either -j or -P");

	patterns = argv + optind;
	take_show(&patterns);
	counters = counter_list(patterns);
	if (options.json)
		print_record(counters);
	else if (prometheus)
		export_metrics(counters, !*patterns);
	else
		print_table(counters, zeros || *patterns);
	return list_length(counters) ? EXIT_SUCCESS : EXIT_NO;
}
