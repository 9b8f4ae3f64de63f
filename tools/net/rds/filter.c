// SPDX-License-Identifier: GPL-2.0
/* Choosing connections, sockets and events by the words of a command line. */

#include <arpa/inet.h>

#include "filter.h"
#include "schema.h"

/* ADDRESS[%INTERFACE][/BITS] */
void prefix_parse(struct prefix *prefix, const char *text)
{
	char *copy = text_of("%s", text), *bits = copy, *scope, *addr;
	unsigned int width;

	scope = strsep(&bits, "/");
	addr = strsep(&scope, "%");
	prefix->family = strchr(addr, ':') ? AF_INET6 : AF_INET;
	if (inet_pton(prefix->family, addr, &prefix->addr) != 1)
		usage_error("\"%s\" is not an IP address or prefix", text);

	width = prefix->family == AF_INET ? 32 : 128;
	prefix->bits = bits ? parse_number("a prefix length", bits, 0, width) : width;
	prefix->scope = scope ? printable(scope) : NULL;
	free(copy);
}

static uint32_t parse_states(char *list)
{
	uint32_t states = 0;

	while (list)
		states |= 1U << parse_name("state", strsep(&list, ","), state_names);
	return states;
}

static void parse_pair(struct filter *filter, const char *key, char *value)
{
	if (!value)
		usage_error("\"%s\" needs a value", key);

	if (!strcmp(key, "local")) {
		prefix_parse(&filter->local, value);
	} else if (!strcmp(key, "peer")) {
		prefix_parse(&filter->peer, value);
	} else if (!strcmp(key, "transport")) {
		filter->transport = transport_names[parse_name(key, value, transport_names)];
	} else if (!strcmp(key, "kind")) {
		filter->kind = kind_names[parse_name(key, value, kind_names)];
	} else if (!strcmp(key, "state")) {
		filter->states = parse_states(value);
	} else if (!strcmp(key, "id")) {
		filter->id = parse_number(key, value, 1, UINT64_MAX);
	} else if (!strcmp(key, "port")) {
		filter->port = parse_number(key, value, 1, UINT16_MAX);
	} else {
		filter->tos = parse_number(key, value, 0, UINT8_MAX);
		filter->has_tos = true;
	}
}

void filter_parse(struct filter *filter, const char * const *allowed, char **words)
{
	uint32_t seen = 0, bit;
	const char *key;

	*filter = (struct filter){};
	while ((key = *words++)) {
		bit = 1U << parse_name("filter", key, allowed);
		if (seen & bit)
			usage_error("\"%s\" is given twice", key);
		seen |= bit;

		if (!strcmp(key, "congested"))
			filter->congested = true;
		else
			parse_pair(filter, key, *words++);
	}
}

static bool prefix_matches(const struct prefix *prefix, struct json_object *record,
			   const char *key)
{
	unsigned int whole = prefix->bits / 8, rest = prefix->bits % 8;
	const uint8_t *wanted = prefix->addr.s6_addr;
	uint8_t addr[sizeof(prefix->addr)];

	if (prefix->family == AF_UNSPEC)
		return true;
	if (prefix->scope && !text_is(record, "scope", prefix->scope))
		return false;
	return inet_pton(prefix->family, get_text(record, key), addr) == 1 &&
	       !memcmp(addr, wanted, whole) &&
	       (!rest || !((addr[whole] ^ wanted[whole]) >> (8 - rest)));
}

static bool state_matches(uint32_t states, struct json_object *record)
{
	for (unsigned int i = 0; state_names[i]; i++)
		if (states & 1U << i && text_is(record, "state", state_names[i]))
			return true;
	return !states;
}

bool filter_matches(const struct filter *filter, struct json_object *record)
{
	return prefix_matches(&filter->local, record, "local") &&
	       prefix_matches(&filter->peer, record, "peer") &&
	       state_matches(filter->states, record) &&
	       (!filter->transport || text_is(record, "transport", filter->transport)) &&
	       (!filter->kind || text_is(record, "kind", filter->kind)) &&
	       (!filter->id || get_number(record, "id") == filter->id) &&
	       (!filter->port || get_number(record, "local_port") == filter->port) &&
	       (!filter->has_tos || get_number(record, "tos") == filter->tos) &&
	       (!filter->congested || get_flag(record, "congested") ||
		list_length(get(record, "congested_ports")));
}
