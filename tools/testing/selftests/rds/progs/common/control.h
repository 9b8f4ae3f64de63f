/* SPDX-License-Identifier: GPL-2.0 */
/* What an operator can see of the local RDS, and do to it. IPv4 only. */
#ifndef RDS_SELFTEST_CONTROL_H
#define RDS_SELFTEST_CONTROL_H

#include "util.h"

uint64_t counter_read(const char *name);
/* RDS_INFO_CONNECTION_FLAG_*; 0 if there is no such connection. */
uint8_t connection_flags(const union addr *local, const union addr *peer,
			 uint8_t tos);
/* Drop one connection's link, or every link of @local if @peer is NULL. */
void link_reset(const union addr *local, const union addr *peer, uint8_t tos);

#endif
