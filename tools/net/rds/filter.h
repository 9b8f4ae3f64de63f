/* SPDX-License-Identifier: GPL-2.0 */
/* Choosing connections, sockets and events by the words of a command line. */
#ifndef RDSCTL_FILTER_H
#define RDSCTL_FILTER_H

#include <netinet/in.h>

#include "record.h"

/**
 * struct prefix - a range of addresses
 * @family: AF_UNSPEC matches anything, even no address
 * @bits: how many of @addr count
 * @addr: IPv4 is in its first four bytes
 * @scope: the name of an interface, or NULL for any
 */
struct prefix {
	int family;
	unsigned int bits;
	struct in6_addr addr;
	char *scope;
};

/* Zeroed, it matches everything. A record must match all that is set. */
struct filter {
	struct prefix local;
	struct prefix peer;
	const char *transport;
	const char *kind;
	uint32_t states;
	uint64_t id;
	uint16_t port;
	uint8_t tos;
	bool has_tos;
	bool congested;
};

/* Reads all the words. @allowed lists the keywords, and ends with NULL. */
void filter_parse(struct filter *filter, const char * const *allowed, char **words);
void prefix_parse(struct prefix *prefix, const char *text);
bool filter_matches(const struct filter *filter, struct json_object *record);

#endif
