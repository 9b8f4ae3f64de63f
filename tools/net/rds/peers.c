// SPDX-License-Identifier: GPL-2.0
/* From words, files and the kernel's connections to a list of paths. */

#include "lines.h"
#include "peers.h"
#include "show.h"

#define SEPARATORS	" \t\r\n,;\""

static bool same_path(const struct path *a, const struct path *b)
{
	return addr_equal(&a->peer, &b->peer) && a->transport == b->transport &&
	       a->tos == b->tos && (!a->local.sa.sa_family || addr_equal(&a->local, &b->local));
}

/* Return: false for a broadcast address. */
static bool add_path(struct peers *peers, struct path path, const struct host *host)
{
	if (!path_aim(&path, host))
		return false;
	for (size_t i = 0; i < peers->count; i++)
		if (same_path(&peers->paths[i], &path))
			return true;

	if (peers->count == MAX_PEERS)
		usage_error("a sweep takes at most %d peers", MAX_PEERS);
	peers->paths = need(reallocarray(peers->paths, peers->count + 1, sizeof(path)));
	peers->paths[peers->count++] = path;
	return true;
}

/* Vary the last 16 bits of @host from @first to @last. */
static void add_run(struct peers *peers, struct host *host, unsigned int first, unsigned int last)
{
	uint8_t *end = addr_bytes(host->addrs) + addr_bits(host->addrs) / 8;

	host->is_prefix = false;
	for (unsigned int low = first; low <= last; low++) {
		end[-2] = low >> 8;
		end[-1] = low;
		add_path(peers, peers->model, host);
	}
}

static unsigned int low_bits(const union addr *addr)
{
	const uint8_t *end = addr_bytes(addr) + addr_bits(addr) / 8;

	return end[-2] << 8 | end[-1];
}

static void add_prefix(struct peers *peers, struct host *host)
{
	unsigned int spare = addr_bits(host->addrs) - host->bits, size, first, edge;

	if (spare >= 16 || 1U << spare > MAX_PEERS)
		usage_error("\"%s\" has more than %d addresses", host->text, MAX_PEERS);
	size = 1U << spare;
	first = low_bits(host->addrs) & ~(size - 1);
	/* No host of an IPv4 subnet has its first or last address. */
	edge = host->addrs->sa.sa_family == AF_INET && size > 2;
	add_run(peers, host, first + edge, first + size - 1 - edge);
}

/* A.B.C.D-E, or A.B.C.D-A.B.F.G. Return: false if @word is not of that kind. */
static bool add_range(struct peers *peers, const char *word)
{
	const char *dash = strchr(word, '-'), *end = dash + 1;
	struct host first, last;
	unsigned int from, to;

	if (!dash || word[strspn(word, "0123456789.-")])
		return false;
	host_parse(&first, text_of("%.*s", (int)(dash - word), word));
	from = low_bits(first.addrs);
	if (strchr(end, '.')) {
		host_parse(&last, end);
		to = memcmp(addr_bytes(first.addrs), addr_bytes(last.addrs), 2) ? 0 :
		     low_bits(last.addrs);
	} else {
		to = (from & ~UINT8_MAX) | parse_number("the end of a range", end, 0, UINT8_MAX);
	}
	if (to < from || to - from >= MAX_PEERS)
		usage_error("\"%s\" must ascend, by fewer than %d addresses", word, MAX_PEERS);
	add_run(peers, &first, from, to);
	return true;
}

static void add_word(struct peers *peers, const char *word)
{
	struct host host;

	if (add_range(peers, word))
		return;
	host_parse(&host, word);
	if (host.port)
		usage_error("\"%s\" has a port, which only \"rdsctl doctor\" takes", word);
	if (host.is_prefix)
		add_prefix(peers, &host);
	else if (!add_path(peers, peers->model, &host))
		usage_error("\"%s\" is a broadcast, multicast or wildcard address", word);
}

void peers_add(struct peers *peers, char *text)
{
	const char *word;

	while ((word = strsep(&text, SEPARATORS)))
		if (*word)
			add_word(peers, word);
}

static void add_line(char *text, void *peers)
{
	peers_add(peers, text);
}

void peers_read(struct peers *peers, const char *file)
{
	read_lines(file, false, add_line, peers);
}

void peers_add_connected(struct peers *peers)
{
	struct filter filter = { .family = options.family };
	struct json_object *conns, *conn;
	struct host host;
	struct path path;

	if (peers->model.preset)
		filter.transport = path_transport(&peers->model);
	conns = conn_list(&filter);
	for_each_item(conn, conns) {
		if (text_is(conn, "transport", "loopback") || !get_flag(conn, "reached"))
			continue;
		path = (struct path){
			.source = peers->model.source ?: address_text(conn, "local"),
			.transport = text_is(conn, "transport", "tcp") ? RDS_TRANS_TCP :
									 RDS_TRANS_IB,
			.preset = true,
			.tos = peers->model.tos ?: get_number(conn, "tos"),
		};
		host_parse(&host, address_text(conn, "peer"));
		add_path(peers, path, &host);
	}
	json_object_put(conns);
}
