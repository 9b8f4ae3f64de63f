// SPDX-License-Identifier: GPL-2.0
/* rdsctl dev: the adapters that RDS uses. */

#include "show.h"

int cmd_dev(int argc, char **argv)
{
	struct json_object *devices, *device;
	struct table table;
	char **words;

	next_option(argc, argv, "");
	words = argv + optind;
	take_word(&words, "show");
	if (*words)
		usage_error("\"dev\" takes show alone, not \"%s\"", *words);

	devices = nl_dump(RDS_CMD_DEVICE_GET, NULL);
	if (options.json) {
		print_json(devices);
		return EXIT_SUCCESS;
	}

	table_start(&table, "NAME TRANSPORT INDEX LINKS ATOMICS");
	for_each_item(device, devices) {
		table_row(&table);
		field_cell(&table, device, "name");
		field_cell(&table, device, "transport");
		field_cell(&table, device, "index");
		field_cell(&table, device, "links");
		table_cell(&table, PLAIN,
			   text_of(get_flag(device, "atomics") ? "yes" : "no"));
	}
	table_print(&table);
	return EXIT_SUCCESS;
}
