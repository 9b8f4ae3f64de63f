/* SPDX-License-Identifier: GPL-2.0 */
/* What the commands that show connections and sockets share. */
#ifndef RDSCTL_SHOW_H
#define RDSCTL_SHOW_H

#include "netlink.h"

/* conn.c */
struct json_object *conn_list(const struct filter *filter);
enum color state_color(const char *state);
char *drop_text(struct json_object *drop);
char *restart_text(struct json_object *conn);
char *address_text(struct json_object *record, const char *key);
char *queue_text(struct json_object *record, const char *msgs, const char *bytes);

/* sock.c */
struct json_object *sock_list(const struct filter *filter);
char *owners_text(struct json_object *sock);

/* metrics.c: print @counters for Prometheus, and with @all the rest of the state. */
void export_metrics(struct json_object *counters, bool all);

/* owners.c: give each socket its list of "processes". */
void add_owners(struct json_object *socks);

static inline void field_cell(struct table *table, struct json_object *record,
			      const char *key)
{
	table_cell(table, PLAIN, text_of("%s", get_text(record, key)));
}

/* A table of the kernel's records, which with -A begins with their namespace. */
static inline void records_start(struct table *table, const char *headings)
{
	char *all = text_of("%s%s", options.all_netns ? "NETNS " : "", headings);

	table_start(table, all);
	free(all);
}

static inline void record_row(struct table *table, struct json_object *record)
{
	table_row(table);
	if (options.all_netns)
		field_cell(table, record, "netns");
}

#endif
