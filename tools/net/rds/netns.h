/* SPDX-License-Identifier: GPL-2.0 */
/* Network namespaces. Being refused one ends the program. */
#ifndef RDSCTL_NETNS_H
#define RDSCTL_NETNS_H

#include "record.h"

/* @name is one of ip-netns(8), a path, or the id of a process, with or without "pid:". */
void netns_enter(const char *name);

/* Return: a record with a key for each namespace: its name, or else "pid:N". */
struct json_object *netns_all(void);
/* Enter the one with that key. Return: false if it has gone meanwhile. */
bool netns_visit(const char *key);

#endif
