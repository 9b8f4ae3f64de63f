// SPDX-License-Identifier: GPL-2.0
/* All addresses and names of hosts are read here. */

#include <arpa/inet.h>
#include <net/if.h>
#include <netdb.h>
#include <unistd.h>

#include "addr.h"
#include "output.h"

/* Cut off the port, and drop the brackets. ss(8) puts the scope behind those. */
static char *cut_port(char *text, const char *whole)
{
	char *close = *text == '[' ? strchr(text, ']') : NULL;
	char *colon = strchr(close ?: text, ':');

	if (*text == '[' && (!close || !strchr(":%/", close[1])))
		usage_error("the brackets in \"%s\" are misplaced", whole);
	if (colon && !close && strchr(colon + 1, ':'))
		return NULL;
	if (colon)
		*colon++ = '\0';
	if (close) {
		memmove(close, close + 1, strlen(close));
		memmove(text, text + 1, strlen(text));
	}
	return colon;
}

static void host_add(struct host *host, union addr addr)
{
	if (addr.sa.sa_family == AF_INET6 && IN6_IS_ADDR_V4MAPPED(&addr.v6.sin6_addr))
		addr = (union addr){ .v4 = {
			.sin_family = AF_INET,
			.sin_addr.s_addr = addr.v6.sin6_addr.s6_addr32[3],
		} };
	host->addrs = need(reallocarray(host->addrs, host->count + 1, sizeof(addr)));
	host->addrs[host->count++] = addr;
}

static bool addr_from_text(union addr *addr, const char *text)
{
	*addr = (union addr){ .sa.sa_family = strchr(text, ':') ? AF_INET6 : AF_INET };
	return inet_pton(addr->sa.sa_family, text, addr_bytes(addr)) == 1;
}

/* As for ip(8), an IPv4 prefix may leave out its last numbers. */
static bool add_numeric(struct host *host, const char *name)
{
	union addr addr;
	bool valid = false;
	char *padded;

	for (int missing = 0; !valid && missing <= (host->is_prefix ? 3 : 0); missing++) {
		padded = text_of("%s%.*s", name, 2 * missing, ".0.0.0");
		valid = addr_from_text(&addr, padded);
		free(padded);
	}
	if (valid)
		host_add(host, addr);
	return valid;
}

static bool add_named(struct host *host, const char *name)
{
	struct addrinfo hints = { .ai_family = options.family, .ai_socktype = SOCK_DGRAM };
	struct addrinfo *found;
	struct in_addr unused;
	union addr addr;

	/* The resolver would take 192.0.2 for 192.0.0.2, and 010 for 8. */
	if (inet_aton(name, &unused) || !name[strspn(name, "0123456789.")])
		usage_error("\"%s\" is no address: write four numbers, without leading zeros",
			    name);
	if (strchr(name, ':'))
		usage_error("\"%s\" is no IPv6 address", name);
	if (getaddrinfo(name, NULL, &hints, &found))
		return false;

	for (struct addrinfo *each = found; each; each = each->ai_next) {
		addr = (union addr){};
		memcpy(&addr, each->ai_addr, each->ai_addrlen);
		host_add(host, addr);
	}
	freeaddrinfo(found);
	return true;
}

bool host_find(struct host *host, const char *text)
{
	char *copy = text_of("%s", text), *port = cut_port(copy, text);
	char *bits = copy, *scope = strsep(&bits, "/"), *name = strsep(&scope, "%");
	bool found = true;

	*host = (struct host){ .text = text, .is_prefix = bits };
	if (port)
		host->port = parse_number("a port", port, 1, UINT16_MAX);
	if (scope)
		host->scope = text_of("%s", scope);
	if (*name || !port)
		found = add_numeric(host, name) || add_named(host, name);
	for (size_t i = 0; bits && i < host->count; i++)
		host->bits = parse_number("a prefix length", bits, 0, addr_bits(&host->addrs[i]));
	free(copy);
	return found;
}

void host_parse(struct host *host, const char *text)
{
	if (!host_find(host, text))
		usage_error("\"%s\" is neither an address nor a known host", text);
}

static bool same_prefix(const union addr *a, const union addr *b, unsigned int bits)
{
	const uint8_t *x = addr_bytes(a), *y = addr_bytes(b);
	unsigned int whole = bits / 8, rest = bits % 8;

	return a->sa.sa_family == b->sa.sa_family && !memcmp(x, y, whole) &&
	       (!rest || !((x[whole] ^ y[whole]) >> (8 - rest)));
}

bool host_covers(const struct host *host, const char *text)
{
	union addr addr;

	if (!addr_from_text(&addr, text))
		return false;
	for (size_t i = 0; i < host->count; i++)
		if (same_prefix(&host->addrs[i], &addr,
				host->is_prefix ? host->bits : addr_bits(&addr)))
			return true;
	return false;
}

static unsigned int scope_index(const char *scope)
{
	unsigned int index = if_nametoindex(scope);

	if (!index && (!*scope || scope[strspn(scope, "0123456789")]))
		usage_error("there is no interface \"%s\"", scope);
	return index ?: parse_number("an interface", scope, 1, INT32_MAX);
}

union addr host_pick(const struct host *host, int family)
{
	union addr addr;

	for (size_t i = 0; i < host->count; i++) {
		addr = host->addrs[i];
		if (family && addr.sa.sa_family != family)
			continue;
		if (host->scope && addr_is_link_local(&addr))
			addr.v6.sin6_scope_id = scope_index(host->scope);
		return addr;
	}
	return (union addr){};
}

socklen_t addr_len(const union addr *addr)
{
	return addr->sa.sa_family == AF_INET ? sizeof(addr->v4) : sizeof(addr->v6);
}

uint8_t *addr_bytes(const union addr *addr)
{
	return addr->sa.sa_family == AF_INET ? (uint8_t *)&addr->v4.sin_addr :
					       (uint8_t *)&addr->v6.sin6_addr;
}

unsigned int addr_bits(const union addr *addr)
{
	return addr->sa.sa_family == AF_INET ? 32 : 128;
}

bool addr_equal(const union addr *a, const union addr *b)
{
	return same_prefix(a, b, addr_bits(a)) &&
	       (!addr_is_link_local(a) || a->v6.sin6_scope_id == b->v6.sin6_scope_id);
}

/* Both families keep it in the same place. */
void addr_set_port(union addr *addr, uint16_t port)
{
	addr->v4.sin_port = htons(port);
}

char *addr_text(const union addr *addr)
{
	char text[NI_MAXHOST];

	if (getnameinfo(&addr->sa, addr_len(addr), text, sizeof(text), NULL, 0,
			NI_NUMERICHOST))
		return text_of("?");
	return printable(text);
}

bool addr_is_link_local(const union addr *addr)
{
	return addr->sa.sa_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&addr->v6.sin6_addr);
}

bool addr_is_local(const union addr *addr)
{
	int fd = socket(addr->sa.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	bool local = !bind(fd, &addr->sa, addr_len(addr));

	close(fd);
	return local;
}
