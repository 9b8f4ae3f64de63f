// SPDX-License-Identifier: GPL-2.0
/* rdsctl stats: the counters, as a table, as JSON or for Prometheus. */

#include <ctype.h>
#include <fnmatch.h>

#include "show.h"

#define DROP_PREFIX	"drop_"

static bool is_wanted(const char *name, char **patterns)
{
	if (!*patterns)
		return true;
	while (*patterns)
		if (!fnmatch(*patterns++, name, 0))
			return true;
	return false;
}

/* Return: one record, with a field for each counter. */
static struct json_object *read_counters(char **patterns)
{
	struct json_object *all = nl_dump(RDS_CMD_COUNTER_GET, NULL), *counter;
	struct json_object *values = record_new();

	for_each_item(counter, all)
		if (is_wanted(get_text(counter, "name"), patterns))
			set_number(values, get_text(counter, "name"),
				   get_number(counter, "value"));
	json_object_put(all);
	return values;
}

static void print_table(struct json_object *values, bool zeros)
{
	struct json_object_iter each;
	struct table table;

	table_start(&table, "COUNTER VALUE");
	json_object_object_foreachC(values, each) {
		if (!zeros && !get_number(values, each.key))
			continue;
		table_row(&table);
		table_cell(&table, PLAIN, text_of("%s", each.key));
		field_cell(&table, values, each.key);
	}
	table_print(&table);
}

static void print_type(const char *metric, const char *type, const char *help)
{
	printf("# HELP %s %s\n# TYPE %s %s\n", metric, help, metric, type);
}

/* @value is printable, so there is no newline to escape. */
static void print_labelled(const char *metric, const char *label,
			   const char *value, const char *number)
{
	printf("%s{%s=\"", metric, label);
	for (; *value; value++)
		printf(strchr("\\\"", *value) ? "\\%c" : "%c", *value);
	printf("\"} %s\n", number);
}

static bool is_drop(const char *name)
{
	return !strncmp(name, DROP_PREFIX, strlen(DROP_PREFIX));
}

static void export_counter(const char *name, const char *value)
{
	char *metric = text_of("rds_%s_total", name);

	for (char *c = metric; *c; c++)
		if (!isalnum(*c))
			*c = '_';
	printf("# TYPE %s counter\n%s %s\n", metric, metric, value);
	free(metric);
}

static void export_counters(struct json_object *values)
{
	struct json_object_iter each;
	bool first = true;

	json_object_object_foreachC(values, each)
		if (!is_drop(each.key))
			export_counter(each.key, get_text(values, each.key));

	json_object_object_foreachC(values, each) {
		if (!is_drop(each.key))
			continue;
		if (first)
			print_type("rds_drops_total", "counter",
				   "Links and attempts that have ended.");
		first = false;
		print_labelled("rds_drops_total", "reason",
			       each.key + strlen(DROP_PREFIX),
			       get_text(values, each.key));
	}
}

static size_t count_matches(struct json_object *list, const struct filter *filter)
{
	struct json_object *record;
	size_t count = 0;

	for_each_item(record, list)
		count += filter_matches(filter, record);
	return count;
}

/* Every series is there even when it is 0, so that an alert can rely on it. */
static void export_connections(void)
{
	struct json_object *conns = nl_dump(RDS_CMD_CONN_GET, NULL);
	struct filter filter = {};

	print_type("rds_connections", "gauge", "Connections in each state.");
	for (const char * const *name = transport_names; *name; name++) {
		filter.transport = *name;
		for (unsigned int i = 0; **name && state_names[i]; i++) {
			filter.states = 1U << i;
			printf("rds_connections{transport=\"%s\",state=\"%s\"} %zu\n",
			       *name, state_names[i], count_matches(conns, &filter));
		}
	}
	json_object_put(conns);
}

static void export_gauges(void)
{
	struct json_object *socks = nl_dump(RDS_CMD_SOCK_GET, NULL);
	struct json_object *devices = nl_dump(RDS_CMD_DEVICE_GET, NULL), *device;

	export_connections();
	print_type("rds_sockets", "gauge", "Open sockets.");
	printf("rds_sockets %zu\n", list_length(socks));
	print_type("rds_sockets_congested", "gauge", "Sockets whose port is congested.");
	printf("rds_sockets_congested %zu\n",
	       count_matches(socks, &(struct filter){ .congested = true }));

	print_type("rds_device_links", "gauge", "Links and attempts on each device.");
	for_each_item(device, devices)
		print_labelled("rds_device_links", "device", get_text(device, "name"),
			       get_text(device, "links"));
	json_object_put(socks);
	json_object_put(devices);
}

int cmd_stats(int argc, char **argv)
{
	bool zeros = false, prometheus = false;
	struct json_object *values;
	char **patterns;
	int option;

	while ((option = next_option(argc, argv, "aP")) != -1) {
		zeros |= option == 'a';
		prometheus |= option == 'P';
	}
	if (prometheus && options.json)
		usage_error("choose either -j or -P");

	patterns = argv + optind;
	values = read_counters(patterns);
	if (options.json) {
		print_json(values);
	} else if (prometheus) {
		export_counters(values);
		if (!*patterns)
			export_gauges();
	} else {
		print_table(values, zeros || *patterns);
	}
	return json_object_object_length(values) ? EXIT_SUCCESS : EXIT_NO;
}
