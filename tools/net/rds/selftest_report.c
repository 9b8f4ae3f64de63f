// SPDX-License-Identifier: GPL-2.0
/* The text of a selftest's report. What is known of the peer may have any shape. */

#include "selftest.h"

static const char * const ends[] = { "local", "peer" };

static struct json_object *host_of(struct json_object *report, size_t end)
{
	return get(get(report, "hosts"), ends[end]);
}

static char *value_text(struct json_object *value)
{
	if (json_object_is_type(value, json_type_array))
		return list_text(value, "none");
	return text_of("%s", json_object_get_string(value) ?: "-");
}

/* A row for each plain field that either of @records has. Nothing is printed if there is none. */
static void print_sides(const char *heading, struct json_object *records[2])
{
	struct json_object_iter each;
	struct table table;

	table_start(&table, text_of("%s HERE PEER", heading));
	for (size_t end = 0; end < 2; end++) {
		json_object_object_foreachC(records[end], each) {
			if (json_object_is_type(each.val, json_type_object) ||
			    (end && get(records[0], each.key)))
				continue;
			table_row(&table);
			table_cell(&table, PLAIN, text_of("%s", each.key));
			table_cell(&table, PLAIN, value_text(get(records[0], each.key)));
			table_cell(&table, PLAIN, value_text(get(records[1], each.key)));
		}
	}
	if (table.nr_rows == 1)
		return;
	table_print(&table);
	putchar('\n');
}

static void print_part(struct json_object *report, const char *heading, const char *key)
{
	struct json_object *records[] = {
		fields_at(host_of(report, 0), key), fields_at(host_of(report, 1), key),
	};

	print_sides(heading, records);
}

void print_hosts(struct json_object *report)
{
	struct json_object *hosts = get(report, "hosts");
	struct json_object *records[] = { fields_at(hosts, ends[0]), fields_at(hosts, ends[1]) };

	printf("RDS selftest with %s, type of service %s, at %s\n\n", get_text(report, "peer"),
	       get_text(report, "tos"), get_text(report, "time"));
	print_sides("HOST", records);
	print_part(report, "CHANGED", "settings");
}

void print_result(struct json_object *result)
{
	char *label = text_of(" %-4s %-10s  ", get_text(result, "transport"),
			      get_text(result, "name"));

	if (text_is(result, "result", "passed"))
		print_colored(GOOD, "ok  ");
	else if (text_is(result, "result", "skipped"))
		print_colored(WARY, "skip");
	else
		print_colored(BAD, "FAIL");
	printf(" %s%s\n", label, get_text(result, "text"));
	flush_output();
	free(label);
}

void print_ending(struct json_object *report)
{
	putchar('\n');
	if (!options.brief)
		print_part(report, "RISEN", "counters");
	print_colored(BOLD, "Verdict: ");
	printf("%s; %s passed, %s failed, %s skipped, in %s\n", get_text(report, "verdict"),
	       get_text(report, "passed"), get_text(report, "failed"), get_text(report, "skipped"),
	       duration_text(get_number(report, "duration_ms")));
}
