/* SPDX-License-Identifier: GPL-2.0 */
/* Talking to the kernel. What is not said to return a failure exits on one. */
#ifndef RDSCTL_NETLINK_H
#define RDSCTL_NETLINK_H

#include "filter.h"
#include "schema.h"

/**
 * struct endpoint - a local address, in a request
 * @addr: the kernel takes no scope
 * @transports: RDS_TRANSPORT_MASK_*; 0 for all
 * @backup: see the netlink specification
 * @may_be_absent: the address need not be local yet
 */
struct endpoint {
	union addr addr;
	uint32_t transports;
	bool backup;
	bool may_be_absent;
};

/* Return: false if the kernel has no such family. */
bool nl_available(void);
/* Return: false too if its family has neither paths nor endpoints. */
bool nl_has_paths(void);
void nl_need_paths(void);
/* Return: the records that match @filter; all if that is NULL. With -A, each has a "netns". */
struct json_object *nl_dump(uint8_t cmd, const struct filter *filter);
/* Return: false if the connection has gone meanwhile. */
bool nl_change(uint8_t cmd, struct json_object *conn);
/* Return: 0; or an errno other than EPERM, with the kernel's words in @why. */
int nl_change_endpoint(uint8_t cmd, const struct endpoint *endpoint, char **why);

void nl_subscribe(void);
/* Return: the next notification, with its @cmd; or NULL where some were lost. */
struct json_object *nl_next_event(uint8_t *cmd);

#endif
