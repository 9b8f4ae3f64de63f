// SPDX-License-Identifier: GPL-2.0
/* rdsctl path drain and resume. The kernel only takes note; the waiting is done here. */

#include <ifaddrs.h>
#include <net/if.h>

#include "drain.h"
#include "path.h"
#include "show.h"

#define POLL_MS		20
#define MAX_POLL_MS	500
/* A lane that has had no link for longer is not in the middle of a move. */
#define MOVE_MS		2000

/**
 * struct drain - what a command names
 * @name: for messages
 * @endpoints: one for each address
 * @count: their number
 */
struct drain {
	char *name;
	struct endpoint *endpoints;
	size_t count;
};

static void drain_add(struct drain *drain, struct endpoint endpoint)
{
	drain->endpoints = need(reallocarray(drain->endpoints, drain->count + 1, sizeof(endpoint)));
	drain->endpoints[drain->count++] = endpoint;
}

static void add_interface(struct drain *drain, struct endpoint terms, const char *name)
{
	size_t len = strlen(name);
	struct ifaddrs *all;
	int family;

	if (getifaddrs(&all))
		err(EXIT_ERROR, "cannot list the addresses of this host");
	for (struct ifaddrs *ifa = all; ifa; ifa = ifa->ifa_next) {
		family = ifa->ifa_addr ? ifa->ifa_addr->sa_family : AF_UNSPEC;
		/* An IPv4 address may be listed under a label, as in eth0:1. */
		if ((family != AF_INET && family != AF_INET6) ||
		    (options.family && family != options.family) ||
		    strncmp(ifa->ifa_name, name, len) || !strchr(":", ifa->ifa_name[len]))
			continue;
		terms.addr = (union addr){ .sa.sa_family = family };
		memcpy(&terms.addr, ifa->ifa_addr, addr_len(&terms.addr));
		drain_add(drain, terms);
	}
	freeifaddrs(all);
	if (!drain->count)
		usage_error("the interface \"%s\" has no address", name);
}

static struct drain drain_parse(const char *verb, char **words)
{
	struct endpoint terms = {};
	struct drain drain = {};

	one_namespace(verb);
	if (!*words)
		usage_error("give a local address, or an interface");
	endpoint_terms(&terms, words + 1, false);
	if (if_nametoindex(*words)) {
		add_interface(&drain, terms, *words);
	} else {
		terms.addr = endpoint_address(*words);
		drain_add(&drain, terms);
	}
	drain.name = text_of("%s%s", printable(*words), !terms.transports ? "" :
			     terms.transports == RDS_TRANSPORT_MASK_TCP ? " over tcp" :
									  " over rdma");
	return drain;
}

/* Return: for how many of the addresses it made a difference. */
static size_t request(uint8_t cmd, const struct drain *drain)
{
	size_t done = 0;
	char *why;
	int error;

	for (size_t i = 0; i < drain->count; i++) {
		error = nl_change_endpoint(cmd, &drain->endpoints[i], &why);
		if (error && error != ENOENT)
			errx(EXIT_ERROR, "%s: %s", addr_text(&drain->endpoints[i].addr), why);
		done += !error;
	}
	return done;
}

static bool is_covered(const struct drain *drain, struct json_object *path)
{
	uint32_t bit = text_is(path, "transport", "tcp") ? RDS_TRANSPORT_MASK_TCP :
							   RDS_TRANSPORT_MASK_RDMA;

	for (size_t i = 0; i < drain->count; i++) {
		struct endpoint *each = &drain->endpoints[i];
		struct host host = { .addrs = &each->addr, .count = 1 };

		if ((each->transports ?: bit) & bit && host_covers(&host, get_text(path, "local")))
			return true;
	}
	return false;
}

/* It takes no cable. */
static bool is_within_host(struct json_object *path)
{
	return text_is(path, "transport", "loopback") ||
	       text_is(path, "peer", get_text(path, "local"));
}

static bool is_occupied(struct json_object *conn, struct json_object *path)
{
	if (!text_is(path, "role", "active") || text_is(path, "state", "idle"))
		return false;
	return is_in_use(path) || (get_flag(conn, "reached") && get(conn, "down_ms") &&
				   get_number(conn, "down_ms") < MOVE_MS);
}

static bool has_other_path(struct json_object *conn, struct json_object *path)
{
	struct json_object *other;

	for_each_item(other, get(conn, "paths"))
		if (other != path && !get_flag(other, "drained") &&
		    get_number(other, "lane") == get_number(path, "lane"))
			return true;
	return false;
}

/* Return: the paths that are still in use. @hope is set if one of their lanes could leave. */
static struct json_object *occupied(const struct drain *drain, bool *hope)
{
	struct json_object *conns = conn_list(NULL), *conn, *path, *paths = list_new();

	*hope = false;
	add_paths(conns);
	for_each_item(conn, conns) {
		for_each_item(path, get(conn, "paths")) {
			if (!is_occupied(conn, path) || !is_covered(drain, path) ||
			    is_within_host(path))
				continue;
			set_flag(path, "only", !has_other_path(conn, path));
			*hope |= !get_flag(path, "only");
			append(paths, json_object_get(path));
		}
	}
	json_object_put(conns);
	return paths;
}

static void report(const struct drain *drain, struct json_object *left)
{
	struct json_object *path;

	if (!list_length(left)) {
		printf("%s is drained: no connection runs on it\n", drain->name);
		return;
	}
	for_each_item(path, left)
		printf("connection %s lane %s stays on %s: %s\n", get_text(path, "conn"),
		       get_text(path, "lane"), way_text(path),
		       get_flag(path, "only") ? "it has nowhere else to go" :
						"none of its other paths has taken over");
	printf("%s is not empty; the drain stays in force until \"rdsctl path resume\"\n",
	       drain->name);
}

int path_drain(char **words, unsigned int timeout_ms)
{
	struct drain drain = drain_parse("drain", words);
	uint64_t end = now_ns() + timeout_ms * NS_PER_MS;
	struct json_object *left;
	bool hope;

	request(RDS_CMD_PATH_DRAIN, &drain);
	for (unsigned int ms = POLL_MS;; ms = 2 * ms < MAX_POLL_MS ? 2 * ms : MAX_POLL_MS) {
		left = occupied(&drain, &hope);
		if (!hope || now_ns() >= end)
			break;
		json_object_put(left);
		poll(NULL, 0, ms);
	}

	if (options.json)
		print_json(left);
	else
		report(&drain, left);
	return list_length(left) ? EXIT_NO : EXIT_SUCCESS;
}

int path_resume(char **words)
{
	struct drain drain = drain_parse("resume", words);

	if (request(RDS_CMD_PATH_RESUME, &drain))
		return EXIT_SUCCESS;
	warnx("%s is not drained", drain.name);
	return EXIT_NO;
}
