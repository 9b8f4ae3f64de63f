/* SPDX-License-Identifier: GPL-2.0 */
/* One real namespace with its paths and workers, for a target to be the transport of. */
#ifndef _FUZZ_NODE_H
#define _FUZZ_NODE_H

#include "../core/core.h"

extern struct net node_net;
/* The target defines this, and rds_endpoints_offer(). */
extern struct rds_transport node_transport;

void node_start(void);
void node_run(unsigned long time);
void node_stop(void);

#endif /* _FUZZ_NODE_H */
