/* SPDX-License-Identifier: GPL-2.0 */
/* Choosing connections, sockets, regions and events by the words of a command line. */
#ifndef RDSCTL_FILTER_H
#define RDSCTL_FILTER_H

#include "addr.h"
#include "record.h"

/* Zeroed, it matches everything. A record must match all that is set. */
struct filter {
	struct host local;
	struct host peer;
	const char *transport;
	const char *kind;
	const char *device;
	int family;
	uint32_t states;
	uint64_t id;
	uint32_t pid;
	uint32_t uid;
	bool has_uid;
	uint16_t port;
	uint8_t tos;
	bool has_tos;
	bool congested;
};

/*
 * Reads all the words. @allowed lists the keywords, and ends with NULL. A value
 * that stands alone belongs to the first of them, unless it is a state.
 */
void filter_parse(struct filter *filter, const char * const *allowed, char **words);
bool filter_matches(const struct filter *filter, struct json_object *record);

#endif
