/* SPDX-License-Identifier: GPL-2.0 */
/* What has happened to a connection, kept for operators alone. */
#ifndef _RDS_HISTORY_H
#define _RDS_HISTORY_H

#include <net/rds/transport.h>

#include "machine.h"
#include "peers.h"

#define RDS_NR_DROPS	4

struct rds_net;

/**
 * struct rds_drop - links that ended alike
 * @at: when the last one did, in 64-bit jiffies
 * @count: how many did; 0 in an unused entry
 * @reason: why
 * @was_up: they had been open, rather than being mere attempts
 */
struct rds_drop {
	u64 at;
	u32 count;
	u8 reason;
	bool was_up;
};

/**
 * struct rds_history - the past of a connection; guarded by its lock
 * @drops: newest first. A repeat takes no new entry, so that a run of failed
 *	attempts does not hide why the last link ended.
 * @down_since: when it was created, or last lost an open link
 * @attempts: handshakes begun, by either end
 * @reconnects: links that opened, less the first of each lane
 * @contact: see there
 */
struct rds_history {
	struct rds_drop drops[RDS_NR_DROPS];
	u64 down_since;
	u32 attempts;
	u32 reconnects;
	struct rds_contact contact;
};

/**
 * struct rds_failure - a connection that was removed while it was failing
 * @list: on the namespace's list, which is ordered by @id
 * @id: the one that the connection had
 * @key: likewise
 * @history: likewise
 * @at: when it was removed, in 64-bit jiffies
 */
struct rds_failure {
	struct list_head list;
	u64 id;
	struct rds_conn_key key;
	struct rds_history history;
	u64 at;
};

/* Under the connection's lock */
void rds_history_enter(struct rds_lane *lane, enum rds_state state);
void rds_history_drop(struct rds_lane *lane, enum rds_reason reason, bool was_up);

/* Under the namespace's conn_lock */
void rds_history_start(struct rds_conn *conn);
void rds_history_keep(const struct rds_conn *conn);
void rds_history_prune(struct rds_net *rn);

void rds_history_net_exit(struct rds_net *rn);

#endif /* _RDS_HISTORY_H */
