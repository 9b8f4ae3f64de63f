/* SPDX-License-Identifier: GPL-2.0 */
/* What the commands that show the kernel's records share. */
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
char *rtt_text(struct json_object *record);
extern const char * const conn_keywords[];

/* paths.c */
/* Give each connection its "paths", with "on_fallback" and "standbys" as their gist. */
void add_paths(struct json_object *conns);
/* Return: how many paths that lane has. */
unsigned int paths_of_lane(struct json_object *conn, uint64_t lane);
/* Is @path the active one of a lane that is up? And is it not the lane's home either? */
bool is_in_use(struct json_object *path);
bool is_fallback(struct json_object *path);
char *way_text(struct json_object *path);
char *move_text(struct json_object *move);
void note_paths(struct table *table, struct json_object *conn);

/* endpoint.c */
/* Read what follows an address: "transport T", and with @full "backup". */
void endpoint_terms(struct endpoint *endpoint, char **words, bool full);
union addr endpoint_address(const char *text);
char *usable_text(struct json_object *endpoint);

/* sock.c */
struct json_object *sock_list(const struct filter *filter);
char *owners_text(struct json_object *sock);

/* metrics.c: print @counters for Prometheus, and with @all the rest of the state. */
void export_metrics(struct json_object *counters, bool all);

/* owners.c: give each socket its list of "processes". */
void add_owners(struct json_object *socks);

/* show.c: tables of records, which with -A begin with the namespace. */
void records_start(struct table *table, const char *headings);
void record_row(struct table *table, struct json_object *record);
void field_cell(struct table *table, struct json_object *record, const char *key);
/* Print JSON or a table. Return: the exit status, for which a filter must match. */
int show_records(struct json_object *records, bool filtered, const char *headings,
		 void (*add_row)(struct table *table, struct json_object *record));

#endif
