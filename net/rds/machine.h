/* SPDX-License-Identifier: GPL-2.0 */
/* The decisions of a lane, as pure functions: no lock, no clock, no I/O. */
#ifndef _RDS_MACHINE_H
#define _RDS_MACHINE_H

#include <linux/in6.h>
#include <linux/types.h>
#include <net/rds/wire.h>

enum rds_state {
	RDS_IDLE,		/* no link, and no reason to dial */
	RDS_CONNECTING,		/* a link is in its handshake */
	RDS_UP,			/* a link carries traffic */
	RDS_CLOSING,		/* the worker is tearing the link down */
	RDS_BACKOFF,		/* waiting to dial */
	RDS_PARKED,		/* the peer is incompatible */
	RDS_DEAD,		/* the connection is being removed */
	RDS_NR_STATES
};

enum rds_event {
	RDS_EV_SEND,		/* a message was queued */
	RDS_EV_DRAINED,		/* the last queued message was cancelled */
	RDS_EV_OFFER,		/* the peer's request waits */
	RDS_EV_ESTABLISHED,	/* the handshake succeeded */
	RDS_EV_DROP,		/* the link has a reason to end */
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
 * @offered: the peer's request waits
 * @incompatible: the link that just closed showed that dialling is hopeless
 * @dying: the connection must go
 */
struct rds_facts {
	bool wanted;
	bool early;
	bool offered;
	bool incompatible;
	bool dying;
};

struct rds_step {
	enum rds_state state;
	enum rds_action action;
};

struct rds_step rds_machine_step(enum rds_state state, enum rds_event event,
				 struct rds_facts facts);
bool rds_duel_won(const struct in6_addr *ours, const struct in6_addr *theirs,
		  bool fresh_attempt, bool legacy_peer);
unsigned int rds_backoff_ceiling(unsigned int failures, unsigned int min_ms,
				 unsigned int max_ms);

/*
 * From a legacy peer only a resend can be a duplicate: any other low number
 * shows that it has restarted. A new peer says so instead, and its first
 * transmission is a duplicate too if the resend has overtaken it.
 */
static inline bool rds_seq_is_duplicate(const struct rds_hdr *hdr, u64 expected,
					bool legacy)
{
	return hdr->seq < expected && (!legacy || (hdr->flags & RDS_HDR_RESENT));
}

#endif /* _RDS_MACHINE_H */
