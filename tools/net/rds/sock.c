// SPDX-License-Identifier: GPL-2.0
/* rdsctl sock: sockets, their queues and their owners. */

#include "show.h"

static const char * const keywords[] = {
	"local", "id", "peer", "port", "tos", "transport", "user", "congested", NULL
};

static const char headings[] = "ID LOCAL PEER TOS TRANSPORT UNACKED UNREAD CONGESTION UID PROCESS";

struct json_object *sock_list(const struct filter *filter)
{
	struct json_object *socks = nl_dump(RDS_CMD_SOCK_GET, filter);

	add_owners(socks);
	return socks;
}

char *owners_text(struct json_object *sock)
{
	struct json_object *names = list_new(), *owner;
	char *text;

	for_each_item(owner, get(sock, "processes")) {
		text = text_of("%s(%s)", get_text(owner, "name"), get_text(owner, "pid"));
		append(names, json_object_new_string(text));
		free(text);
	}
	text = list_text(names, "-");
	json_object_put(names);
	return text;
}

static char *name_text(struct json_object *sock, const char *key, const char *port)
{
	char *addr = address_text(sock, key), *text;

	if (!get(sock, key))
		return addr;
	text = text_of(strchr(addr, ':') ? "[%s]:%s" : "%s:%s", addr,
		       get_text(sock, port));
	free(addr);
	return text;
}

static void condition_cell(struct table *table, struct json_object *sock)
{
	static const char * const flags[] = { "congested", "full", "stalling", "waiting" };
	struct json_object *raised = list_new();

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++)
		if (get_flag(sock, flags[i]))
			append(raised, json_object_new_string(flags[i]));
	table_cell(table, list_length(raised) ? WARY : PLAIN, list_text(raised, "-"));
	json_object_put(raised);
}

/* Of another user's socket, the kernel tells the bytes alone. */
static char *unacked_text(struct json_object *sock)
{
	return get(sock, "send_msgs") ? queue_text(sock, "send_msgs", "send_bytes") :
					size_text(get_number(sock, "send_bytes"));
}

static void add_row(struct table *table, struct json_object *sock)
{
	record_row(table, sock);
	field_cell(table, sock, "id");
	table_cell(table, PLAIN, name_text(sock, "local", "local_port"));
	table_cell(table, PLAIN, name_text(sock, "peer", "peer_port"));
	field_cell(table, sock, "tos");
	field_cell(table, sock, "transport");
	table_cell(table, PLAIN, unacked_text(sock));
	table_cell(table, PLAIN, size_text(get_number(sock, "recv_bytes")));
	condition_cell(table, sock);
	field_cell(table, sock, "uid");
	table_cell(table, PLAIN, owners_text(sock));
	if (options.details)
		table_note(table, PLAIN,
			   text_of("inode %s, sndbuf %s, rcvbuf %s, unread memory %s",
				   get_text(sock, "inode"), get_text(sock, "sndbuf"),
				   get_text(sock, "rcvbuf"),
				   get_text(sock, "recv_memory")));
}

int cmd_sock(int argc, char **argv)
{
	struct filter filter;
	char **words;

	next_option(argc, argv, "");
	words = argv + optind;
	take_show(&words);
	filter_parse(&filter, keywords, words);
	return show_records(sock_list(&filter), *words, headings, add_row);
}
