/* SPDX-License-Identifier: GPL-2.0 */
/* ICMP echoes, which show what a transport hides: lost packets, and the sizes that pass. */
#ifndef RDSCTL_ICMP_H
#define RDSCTL_ICMP_H

#include "path.h"

struct echoer;

/* Return: NULL unless we may send echoes, and the peer answers within @patience_ms. */
struct echoer *icmp_open(const struct path *path, unsigned int patience_ms);
/* Return: the largest IP packet that this host would send to the peer now. */
unsigned int icmp_route_mtu(struct echoer *icmp);
/* Return: the largest up to @limit that gets there and back; 0 if the peer fell silent. */
unsigned int icmp_largest(struct echoer *icmp, unsigned int limit);
/* Return: how many of @count echoes got no answer. */
unsigned int icmp_lost(struct echoer *icmp, unsigned int count);

#endif
