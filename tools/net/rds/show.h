/* SPDX-License-Identifier: GPL-2.0 */
/* What the commands that show connections and sockets share. */
#ifndef RDSCTL_SHOW_H
#define RDSCTL_SHOW_H

#include "netlink.h"

/* conn.c */
struct json_object *conn_list(const struct filter *filter);
enum color state_color(const char *state);
char *address_text(struct json_object *record, const char *key);
char *queue_text(struct json_object *record, const char *msgs, const char *bytes);

/* sock.c */
struct json_object *sock_list(const struct filter *filter);
char *owners_text(struct json_object *sock);

/* owners.c: give each socket its list of "processes". */
void add_owners(struct json_object *socks);

/* Step over the verb of a command, if it is this one. */
static inline bool take_word(char ***words, const char *word)
{
	if (!**words || strcmp(**words, word))
		return false;
	++*words;
	return true;
}

static inline void field_cell(struct table *table, struct json_object *record,
			      const char *key)
{
	table_cell(table, PLAIN, text_of("%s", get_text(record, key)));
}

#endif
