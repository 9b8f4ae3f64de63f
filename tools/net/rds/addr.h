/* SPDX-License-Identifier: GPL-2.0 */
/* Addresses, and the ways in which people write them. */
#ifndef RDSCTL_ADDR_H
#define RDSCTL_ADDR_H

#include <netinet/in.h>
#include <sys/socket.h>

#include "args.h"

union addr {
	struct sockaddr sa;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/**
 * struct host - HOST[%INTERFACE][/BITS][:PORT], with brackets where IPv6 needs them
 * @text: as it was typed
 * @addrs: without scope or port. A name can have several, and ":PORT" has none.
 * @count: their number
 * @is_prefix: there were @bits
 * @bits: how many of each address count
 * @scope: the interface, or NULL
 * @port: or 0
 */
struct host {
	const char *text;
	union addr *addrs;
	size_t count;
	bool is_prefix;
	unsigned int bits;
	char *scope;
	uint16_t port;
};

/* Return: false if @text looks like a name, and no host has it. */
bool host_find(struct host *host, const char *text);
void host_parse(struct host *host, const char *text);
/* Return: whether one of its addresses or prefixes covers the address @text. */
bool host_covers(const struct host *host, const char *text);
/* Return: an address of @family, or any, with its scope; else one of AF_UNSPEC. */
union addr host_pick(const struct host *host, int family);

socklen_t addr_len(const union addr *addr);
/* Return: its bytes, of which there are addr_bits() / 8. */
uint8_t *addr_bytes(const union addr *addr);
unsigned int addr_bits(const union addr *addr);
bool addr_equal(const union addr *a, const union addr *b);
void addr_set_port(union addr *addr, uint16_t port);
char *addr_text(const union addr *addr);
bool addr_is_link_local(const union addr *addr);
bool addr_is_local(const union addr *addr);

#endif
