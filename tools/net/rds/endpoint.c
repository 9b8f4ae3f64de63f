// SPDX-License-Identifier: GPL-2.0
/* rdsctl endpoint: the further local addresses that may carry connections. */

#include <net/if.h>

#include "lines.h"
#include "path.h"
#include "show.h"

#define BLANKS		" \t\r\n"
/* More than any valid line has. */
#define MAX_WORDS	8

/* Of a name's addresses, one of this host's. A prefix length is as "ip address" prints it. */
union addr endpoint_address(const char *text)
{
	struct host host, one;
	union addr addr;

	if (!text)
		usage_error("give a local address");
	if (if_nametoindex(text))
		usage_error("\"%s\" is an interface; give one of its addresses", text);
	host_parse(&host, text);
	if (host.port)
		usage_error("\"%s\" has a port, but a path serves all ports", text);

	one = host;
	for (one.count = 1; one.addrs < host.addrs + host.count; one.addrs++) {
		addr = host_pick(&one, options.family);
		if (addr.sa.sa_family && addr_is_local(&addr))
			return addr;
	}
	addr = host_pick(&host, options.family);
	if (!addr.sa.sa_family)
		usage_error("\"%s\" has no IPv%d address", text, options.family == AF_INET ? 4 : 6);
	return addr;
}

void endpoint_terms(struct endpoint *endpoint, char **words, bool full)
{
	static const char * const terms[] = { "backup", "transport", NULL };

	while (*words) {
		if (!parse_name("word", *words++, terms + !full) && full) {
			endpoint->backup = true;
			continue;
		}
		if (!*words)
			usage_error("\"transport\" needs a value");
		if (endpoint->transports)
			usage_error("\"transport\" is given twice; leave it out to have both");
		endpoint->transports = 1U << parse_transport(*words++);
	}
}

static struct endpoint endpoint_parse(char **words)
{
	struct endpoint endpoint = { .addr = endpoint_address(*words) };

	endpoint_terms(&endpoint, words + 1, true);
	return endpoint;
}

static int change(uint8_t cmd, const struct endpoint *endpoint)
{
	char *why;
	int error = nl_change_endpoint(cmd, endpoint, &why);

	if (!error)
		return EXIT_SUCCESS;
	warnx("%s: %s", addr_text(&endpoint->addr), why);
	return error == ENOENT ? EXIT_NO : EXIT_ERROR;
}

static int add(char **words)
{
	struct endpoint endpoint = endpoint_parse(words);

	return change(RDS_CMD_ENDPOINT_ADD, &endpoint);
}

static int del(char **words)
{
	struct endpoint endpoint = { .addr = endpoint_address(*words) };

	if (words[1])
		usage_error("give one address, and not \"%s\" too", words[1]);
	return change(RDS_CMD_ENDPOINT_DEL, &endpoint);
}

static struct json_object *endpoint_list(void)
{
	nl_need_paths();
	return nl_dump(RDS_CMD_ENDPOINT_GET, NULL);
}

static int flush(void)
{
	struct json_object *endpoints = endpoint_list(), *each;
	struct endpoint endpoint = {};
	int status = EXIT_SUCCESS;

	for_each_item(each, endpoints) {
		if (!list_length(get(each, "transports")))
			continue;
		endpoint.addr = endpoint_address(address_text(each, "local"));
		status = change(RDS_CMD_ENDPOINT_DEL, &endpoint) ?: status;
	}
	return status;
}

/* An adapter that is dead at boot must still serve once it has been mended. */
static void load_line(char *text, void *any_absent)
{
	char *words[MAX_WORDS + 1] = {}, *word, *why;
	struct endpoint endpoint;
	size_t count = 0;
	int error;

	while ((word = strsep(&text, BLANKS))) {
		if (*word && count == MAX_WORDS)
			usage_error("too many words; write one endpoint on each line");
		if (*word)
			words[count++] = word;
	}
	if (!count)
		return;

	endpoint = endpoint_parse(words);
	error = nl_change_endpoint(RDS_CMD_ENDPOINT_ADD, &endpoint, &why);
	endpoint.may_be_absent = error == EADDRNOTAVAIL;
	if (endpoint.may_be_absent)
		error = nl_change_endpoint(RDS_CMD_ENDPOINT_ADD, &endpoint, &why);
	if (error)
		usage_error("%s: %s", words[0], why);
	if (endpoint.may_be_absent) {
		warnx("%s: %s is not on this host; it will be used once it is",
		      printable(input_place), addr_text(&endpoint.addr));
		*(bool *)any_absent = true;
	}
}

static int load(char **words)
{
	bool any_absent = false;

	if (words[0] && words[1])
		usage_error("give one file, and not \"%s\" too", words[1]);
	nl_need_paths();
	if (!read_lines(*words ?: ENDPOINT_FILE, true, load_line, &any_absent))
		return EXIT_USAGE;
	return any_absent ? EXIT_NO : EXIT_SUCCESS;
}

char *usable_text(struct json_object *endpoint)
{
	struct json_object *usable = get(endpoint, "usable");

	if (!list_length(usable))
		return text_of("unused: its transport is not loaded, or has no device with it");
	return text_of("only %s can use it now", json_object_get_string(list_item(usable, 0)));
}

static void add_row(struct table *table, struct json_object *endpoint)
{
	struct json_object *usable = get(endpoint, "usable");
	bool absent = get_flag(endpoint, "absent");

	record_row(table, endpoint);
	table_cell(table, PLAIN, address_text(endpoint, "local"));
	table_cell(table, PLAIN, list_text(get(endpoint, "transports"), "-"));
	table_cell(table, PLAIN, text_of(get_flag(endpoint, "backup") ? "yes" : "no"));
	table_cell(table, list_length(get(endpoint, "drained")) ? WARY : PLAIN,
		   list_text(get(endpoint, "drained"), "-"));
	table_cell(table, absent ? BAD : GOOD, text_of(absent ? "absent" : "present"));
	if (!absent && list_length(usable) < list_length(get(endpoint, "transports")))
		table_note(table, list_length(usable) ? PLAIN : WARY, usable_text(endpoint));
}

int cmd_endpoint(int argc, char **argv)
{
	enum { SHOW, ADD, DEL, FLUSH, LOAD };
	static const char * const verbs[] = { "show", "add", "del", "flush", "load", NULL };
	unsigned int verb = SHOW;
	char **words;

	next_option(argc, argv, "");
	words = argv + optind;
	if (*words)
		verb = parse_name("command", *words++, verbs);
	if (verb != SHOW)
		one_namespace(verbs[verb]);
	if ((verb == SHOW || verb == FLUSH) && *words)
		usage_error("\"endpoint %s\" takes no \"%s\"", verbs[verb], *words);

	switch (verb) {
	case ADD:
		return add(words);
	case DEL:
		return del(words);
	case FLUSH:
		return flush();
	case LOAD:
		return load(words);
	default:
		return show_records(endpoint_list(), false,
				    "LOCAL TRANSPORTS BACKUP DRAINED ADDRESS", add_row);
	}
}
