/* SPDX-License-Identifier: GPL-2.0 */
/* The peers of a sweep, in the order in which they were named, and each once. */
#ifndef RDSCTL_PEERS_H
#define RDSCTL_PEERS_H

#include "path.h"

#define MAX_PEERS	4096

/**
 * struct peers - a list; all but @model start as zero
 * @model: what the options say of every path
 * @paths: one for each peer
 * @count: their number
 */
struct peers {
	struct path model;
	struct path *paths;
	size_t count;
};

/* @text holds hosts, prefixes and ranges such as 192.0.2.1-64; it is cut up. */
void peers_add(struct peers *peers, char *text);
/* "-" is the standard input. */
void peers_read(struct peers *peers, const char *file);
/* Those that the kernel lists connections to, each on the path that it has there. */
void peers_add_connected(struct peers *peers);

#endif
