/* SPDX-License-Identifier: GPL-2.0 */
/* What operators are told of a path: its state, and why its links ended. */
#ifndef _NET_RDS_REASON_H
#define _NET_RDS_REASON_H

enum rds_state {
	RDS_IDLE,		/* no link, and no reason to dial */
	RDS_CONNECTING,		/* a link is in its handshake */
	RDS_UP,			/* a link carries traffic */
	RDS_CLOSING,		/* the worker is tearing the link down */
	RDS_BACKOFF,		/* waiting to dial */
	RDS_PARKED,		/* the peer is incompatible */
	RDS_DEAD,		/* the connection is being removed */
	RDS_DRAINING,		/* a dropped link still delivers what it has received */
	RDS_NR_STATES
};

enum rds_reason {
	RDS_REASON_NONE,
#define RDS_REASON(id, name, text) RDS_REASON_##id,
#include <net/rds/reason_list.h>
#undef RDS_REASON
	RDS_NR_REASONS
};

#endif /* _NET_RDS_REASON_H */
