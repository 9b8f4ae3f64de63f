/* SPDX-License-Identifier: GPL-2.0 */
/* A small client of the netlink family. On failure, these print why and exit. */
#ifndef RDS_SELFTEST_GENL_H
#define RDS_SELFTEST_GENL_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <linux/genetlink.h>
#include <linux/rds_netlink.h>

/* Mainline's have no netlink family. */
bool modules_are_ours(void);

/* Open the socket that the others use, and return the family's id. */
uint16_t genl_open(void);
/* With one attribute, unless @type is 0. */
void genl_request(uint16_t family, uint8_t cmd, uint16_t flags, uint16_t type,
		  const void *value, size_t len);
/* @cmd is RDS_CMD_PATH_DRAIN or RDS_CMD_PATH_RESUME. */
void genl_change_drain(uint16_t family, uint8_t cmd, struct in_addr addr, uint32_t transports);
struct nlmsghdr *genl_next(void);
/* The next message of a dump, or NULL at its end. */
const struct nlmsghdr *genl_next_entry(void);
/* Copy an attribute from those that begin @offset into the payload, or zeros. */
bool genl_get(const struct nlmsghdr *msg, size_t offset, uint16_t type,
	      void *value, size_t size);

#define GENL_GET(msg, type, value) \
	genl_get(msg, GENL_HDRLEN, type, &(value), sizeof(value))

#endif
