// SPDX-License-Identifier: GPL-2.0
/* Choosing connections, sockets, regions and events by the words of a command line. */

#include <ctype.h>
#include <pwd.h>

#include "filter.h"
#include "schema.h"

/* The kernel's states, and after them one that stands for all but "up". */
#define STATE_DOWN	(RDS_CONN_STATE_FAILED + 1)

static const char * const *state_words(void)
{
	static const char *words[STATE_DOWN + 2] = { [STATE_DOWN] = "down" };

	memcpy(words, state_names, STATE_DOWN * sizeof(*words));
	return words;
}

static uint32_t parse_states(char *list)
{
	uint32_t states = 0;
	unsigned int state;

	while (list) {
		state = parse_name("state", strsep(&list, ","), state_words());
		states |= state == STATE_DOWN ? ~(1U << RDS_CONN_STATE_UP) : 1U << state;
	}
	return states;
}

static uint32_t parse_user(const char *text)
{
	struct passwd *user;

	if (isdigit((unsigned char)*text))
		return parse_number("a uid", text, 0, UINT32_MAX);
	user = getpwnam(text);
	if (!user)
		usage_error("there is no user \"%s\"", text);
	return user->pw_uid;
}

static void parse_pair(struct filter *filter, const char *key, char *value)
{
	if (!value)
		usage_error("\"%s\" needs a value", key);

	if (!strcmp(key, "local")) {
		host_parse(&filter->local, value);
	} else if (!strcmp(key, "peer")) {
		host_parse(&filter->peer, value);
	} else if (!strcmp(key, "transport")) {
		filter->transport = transport_names[parse_name(key, value, transport_names)];
	} else if (!strcmp(key, "kind")) {
		filter->kind = kind_names[parse_name(key, value, kind_names)];
	} else if (!strcmp(key, "dev")) {
		filter->device = printable(value);
	} else if (!strcmp(key, "state")) {
		filter->states = parse_states(value);
	} else if (!strcmp(key, "id")) {
		filter->id = parse_number(key, value, 1, UINT64_MAX);
	} else if (!strcmp(key, "pid")) {
		filter->pid = parse_number(key, value, 1, INT32_MAX);
	} else if (!strcmp(key, "user")) {
		filter->uid = parse_user(value);
		filter->has_uid = true;
	} else if (!strcmp(key, "port")) {
		filter->port = parse_number(key, value, 1, UINT16_MAX);
	} else {
		filter->tos = parse_number(key, value, 0, UINT8_MAX);
		filter->has_tos = true;
	}
}

/* Return: the index of just that word in @names, or -1. */
static int index_of(const char *word, const char * const *names)
{
	for (int i = 0; names[i]; i++)
		if (!strcasecmp(word, names[i]))
			return i;
	return -1;
}

static bool is_host(const char *key)
{
	return !strcmp(key, "local") || !strcmp(key, "peer");
}

/* Return: the index of the keyword that @value goes with. */
static int keyword_for(const char *value, const char * const *allowed)
{
	int state = index_of("state", allowed);
	struct host host;

	if (state >= 0 && index_of(value, state_words()) >= 0)
		return state;
	if (is_host(allowed[0]) ? host_find(&host, value) : isdigit((unsigned char)*value))
		return 0;
	usage_error("\"%s\" is neither a %s nor one of %s", value,
		    is_host(allowed[0]) ? "known host" : allowed[0], names_text(allowed));
}

void filter_parse(struct filter *filter, const char * const *allowed, char **words)
{
	uint32_t seen = 0;
	int index;

	*filter = (struct filter){ .family = options.family };
	while (*words) {
		index = find_name(*words, allowed);
		if (index < 0)
			index = keyword_for(*words, allowed);
		else
			words++;
		if (seen & 1U << index)
			usage_error("\"%s\" is given twice", allowed[index]);
		seen |= 1U << index;

		if (!strcmp(allowed[index], "congested"))
			filter->congested = true;
		else
			parse_pair(filter, allowed[index], *words++);
	}
	if ((filter->local.port || filter->peer.port) && index_of("port", allowed) < 0)
		usage_error("a connection serves all ports; \"rdsctl sock\" takes one");
}

static bool host_matches(const struct host *host, struct json_object *record,
			 const char *key, const char *port)
{
	char *scope = host->scope ? printable(host->scope) : NULL;
	bool in_scope = !scope || text_is(record, "scope", scope);

	free(scope);
	return in_scope && (!host->count || host_covers(host, get_text(record, key))) &&
	       (!host->port || get_number(record, port) == host->port);
}

static bool family_matches(int family, struct json_object *record)
{
	return !family || !get(record, "local") ||
	       (family == AF_INET6) == !!strchr(get_text(record, "local"), ':');
}

static bool state_matches(uint32_t states, struct json_object *record)
{
	int state = index_of(get_text(record, "state"), state_names);

	return !states || (state >= 0 && states & 1U << state);
}

static bool device_matches(const char *device, struct json_object *record)
{
	struct json_object *lane;

	if (!device || text_is(record, "device", device))
		return true;
	for_each_item(lane, get(record, "lanes"))
		if (text_is(lane, "device", device))
			return true;
	return false;
}

bool filter_matches(const struct filter *filter, struct json_object *record)
{
	return host_matches(&filter->local, record, "local", "local_port") &&
	       host_matches(&filter->peer, record, "peer", "peer_port") &&
	       family_matches(filter->family, record) &&
	       state_matches(filter->states, record) &&
	       device_matches(filter->device, record) &&
	       (!filter->transport || text_is(record, "transport", filter->transport)) &&
	       (!filter->kind || text_is(record, "kind", filter->kind)) &&
	       (!filter->id || get_number(record, "id") == filter->id) &&
	       (!filter->pid || get_number(record, "pid") == filter->pid) &&
	       (!filter->has_uid || get_number(record, "uid") == filter->uid) &&
	       (!filter->port || get_number(record, "local_port") == filter->port) &&
	       (!filter->has_tos || get_number(record, "tos") == filter->tos) &&
	       (!filter->congested || get_flag(record, "congested") ||
		list_length(get(record, "congested_ports")));
}
