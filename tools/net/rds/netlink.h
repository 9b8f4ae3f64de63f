/* SPDX-License-Identifier: GPL-2.0 */
/* Talking to the kernel. What is not said to return a failure exits on one. */
#ifndef RDSCTL_NETLINK_H
#define RDSCTL_NETLINK_H

#include "filter.h"
#include "schema.h"

/* Return: false if the kernel has no such family. */
bool nl_available(void);
/* Return: the records that match @filter; all if that is NULL. With -A, each has a "netns". */
struct json_object *nl_dump(uint8_t cmd, const struct filter *filter);
/* Return: false if the connection has gone meanwhile. */
bool nl_change(uint8_t cmd, struct json_object *conn);

void nl_subscribe(void);
/* Return: the next notification, with its @cmd; or NULL where some were lost. */
struct json_object *nl_next_event(uint8_t *cmd);

#endif
