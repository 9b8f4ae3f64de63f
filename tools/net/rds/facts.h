/* SPDX-License-Identifier: GPL-2.0 */
/* What a bug report says of a host. It takes no privilege, and any RDS module will do. */
#ifndef RDSCTL_FACTS_H
#define RDSCTL_FACTS_H

#include "path.h"

/* facts.c */
/* Return: the host, as seen from the local end of @path. */
struct json_object *host_facts(const struct path *path);
/* Return: a field for each counter of RDS. */
struct json_object *rds_counters(void);
/* Return: the first line of a file, printable; NULL if there is none. */
char *first_line(const char *format, ...) __printf(1, 2);

/* settings.c */
/* Return: a field for each sysctl and module parameter that may have been changed. */
struct json_object *changed_settings(void);

#endif
