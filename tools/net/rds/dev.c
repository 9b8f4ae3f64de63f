// SPDX-License-Identifier: GPL-2.0
/* rdsctl dev: the adapters that RDS uses, or has declined. */

#include "show.h"

static struct json_object *device_list(const char *name)
{
	struct json_object *all = nl_dump(RDS_CMD_DEVICE_GET, NULL), *device;
	struct json_object *devices = list_new();

	for_each_item(device, all)
		if (!name || text_is(device, "name", name))
			append(devices, json_object_get(device));
	json_object_put(all);
	return devices;
}

static void add_row(struct table *table, struct json_object *device)
{
	record_row(table, device);
	field_cell(table, device, "name");
	field_cell(table, device, "transport");
	field_cell(table, device, "index");
	field_cell(table, device, "links");
	table_cell(table, PLAIN, text_of(get_flag(device, "atomics") ? "yes" : "no"));
	if (get(device, "declined"))
		table_note(table, WARY, text_of("not used: %s", get_text(device, "declined")));
}

int cmd_dev(int argc, char **argv)
{
	char **words;

	next_option(argc, argv, "");
	words = argv + optind;
	take_show(&words);
	if (words[0] && words[1] && !strcasecmp(words[0], "dev"))
		words++;
	if (words[0] && words[1])
		usage_error("\"dev\" takes the name of one device, not \"%s\" too", words[1]);

	return show_records(device_list(*words ? printable(*words) : NULL), *words,
			    "NAME TRANSPORT INDEX LINKS ATOMICS", add_row);
}
