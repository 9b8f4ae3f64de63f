// SPDX-License-Identifier: GPL-2.0
/* Lists of the kernel's records, as tables or as JSON. */

#include "show.h"

void records_start(struct table *table, const char *headings)
{
	char *all = text_of("%s%s", options.all_netns ? "NETNS " : "", headings);

	table_start(table, all);
	free(all);
}

void record_row(struct table *table, struct json_object *record)
{
	table_row(table);
	if (options.all_netns)
		field_cell(table, record, "netns");
}

void field_cell(struct table *table, struct json_object *record, const char *key)
{
	table_cell(table, PLAIN, text_of("%s", get_text(record, key)));
}

int show_records(struct json_object *records, bool filtered, const char *headings,
		 void (*add_row)(struct table *table, struct json_object *record))
{
	struct json_object *record;
	struct table table;

	if (options.json) {
		print_json(records);
	} else {
		records_start(&table, headings);
		for_each_item(record, records)
			add_row(&table, record);
		table_print(&table);
	}
	return filtered && !list_length(records) ? EXIT_NO : EXIT_SUCCESS;
}
