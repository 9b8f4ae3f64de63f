/* SPDX-License-Identifier: GPL-2.0 */
/* From the attributes of the netlink family to records. */
#ifndef RDSCTL_SCHEMA_H
#define RDSCTL_SCHEMA_H

#include <linux/rds_netlink.h>

#include "record.h"

/* Indexed by the kernel's numbers, and ended by NULL. */
extern const char * const transport_names[];
extern const char * const state_names[];
extern const char * const kind_names[];

/* Return: the record in the attributes of a message, or NULL if it is unknown. */
struct json_object *schema_decode(uint8_t cmd, const void *attrs, size_t len);

#endif
