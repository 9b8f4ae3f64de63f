/* SPDX-License-Identifier: GPL-2.0 */
/* The decisions of a path, as pure functions: no lock, no clock, no I/O. */
#ifndef _RDS_MACHINE_H
#define _RDS_MACHINE_H

#include <linux/in6.h>
#include <linux/types.h>
#include <net/rds/reason.h>

enum rds_event {
	RDS_EV_SEND,		/* a message was queued */
	RDS_EV_CANCEL,		/* the last queued message was cancelled */
	RDS_EV_REQUEST,		/* the peer's request waits */
	RDS_EV_ESTABLISHED,	/* the handshake succeeded */
	RDS_EV_DROP,		/* the link has a reason to end */
	RDS_EV_DRAINED,		/* the dropped link has nothing more to deliver */
	RDS_EV_CLOSED,		/* the link is gone */
	RDS_EV_TIMER,		/* the state's deadline has passed */
	RDS_EV_KILL,		/* the connection must go */
	RDS_NR_EVENTS
};

enum rds_action {
	RDS_DO_NOTHING,
	RDS_DO_DIAL,
	RDS_DO_ACCEPT,
	RDS_DO_OPEN,
	RDS_DO_TICK,		/* heartbeat and idleness checks */
	RDS_DO_DRAIN,
	RDS_DO_CLOSE,
	RDS_DO_EXPIRE,		/* close a handshake that took too long */
	RDS_DO_WAIT,		/* set the timer to the earliest next dial */
	RDS_DO_PARK,		/* set it to a rare retry */
	RDS_DO_LINGER,		/* set it to the time for reaping */
	RDS_DO_REAP,
	RDS_DO_FINISH,
};

/**
 * struct rds_facts - what a step depends on besides state and event
 * @wanted: there is a reason to dial
 * @early: the wait before the next dial is not over
 * @requested: the peer's request waits
 * @incompatible: the link that just closed showed that dialling is hopeless
 * @drains: there is a link, which must deliver what it holds before it ends
 * @dying: the connection must go
 */
struct rds_facts {
	bool wanted;
	bool early;
	bool requested;
	bool incompatible;
	bool drains;
	bool dying;
};

struct rds_step {
	enum rds_state state;
	enum rds_action action;
};

struct rds_step rds_machine_step(enum rds_state state, enum rds_event event,
				 struct rds_facts facts);
bool rds_tiebreak_won(const struct in6_addr *ours, const struct in6_addr *theirs,
		      bool fresh_attempt, bool legacy_peer);
unsigned int rds_backoff_ceiling(unsigned int failures, unsigned int min_ms,
				 unsigned int max_ms);

#endif /* _RDS_MACHINE_H */
