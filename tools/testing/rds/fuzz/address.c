// SPDX-License-Identifier: GPL-2.0
/* Socket addresses, at any length. */

#include <net/rds/addr.h>

#include "fuzz.h"

int fuzz_one(const u8 *data, size_t size)
{
	struct rds_endpoint ep, echo;
	union rds_sockaddr name;

	/* Tables compare an endpoint whole, so every byte must be set. */
	memset(&ep, 0xff, sizeof(ep));
	if (rds_endpoint_read(&ep, data, size))
		return 0;
	assert(!ipv6_addr_any(&ep.addr) && !ipv6_addr_is_multicast(&ep.addr));
	assert(!!ep.scope == rds_addr_is_scoped(&ep.addr));

	memset(&echo, 0, sizeof(echo));
	assert(!rds_endpoint_read(&echo, &name, rds_endpoint_write(&ep, &name)));
	assert(!memcmp(&echo, &ep, sizeof(ep)));
	assert(!rds_endpoint_read(&echo, &name, rds_endpoint_write_v6(&ep, &name)));
	assert(!memcmp(&echo, &ep, sizeof(ep)));
	return 0;
}
