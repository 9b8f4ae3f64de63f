/* SPDX-License-Identifier: GPL-2.0 */
/* Counters: per namespace and CPU. */
#ifndef _RDS_STATS_H
#define _RDS_STATS_H

#include <linux/percpu.h>
#include <net/rds/transport.h>

/* Scripts look these up by name; the first group is shared with legacy RDS. */
#define RDS_COUNTERS(C)							\
	C(conn_reset)			/* links closed, attempts too */\
	C(recv_drop_bad_checksum)					\
	C(recv_drop_old_seq)		/* duplicates */		\
	C(recv_drop_no_sock)						\
	C(recv_drop_dead_sock)						\
	C(recv_delivered)						\
	C(recv_queued)							\
	C(recv_ack_required)						\
	C(recv_rdma_bytes)		/* read from peers */		\
	C(recv_ping)							\
	C(send_queue_empty)		/* a link asked in vain */	\
	C(send_queue_full)						\
	C(send_ack_required)						\
	C(send_queued)							\
	C(send_rdma)							\
	C(send_rdma_bytes)		/* written to peers */		\
	C(send_pong)							\
	C(copy_to_user)							\
	C(copy_from_user)						\
	C(cong_update_queued)						\
	C(cong_update_received)						\
	C(cong_send_error)						\
	C(cong_send_blocked)						\
	C(recv_bytes_added_to_sock)					\
	C(recv_bytes_freed_fromsock)					\
									\
	C(conn_created)							\
	C(conn_reaped)							\
	C(conn_limit)			/* refused at max_connections */\
	C(conn_parked)							\
	C(link_dialled)							\
	C(link_accepted)						\
	C(link_up)							\
	C(link_duel_won)		/* crossed requests refused */	\
	C(link_slow_peer)		/* answers after our deadline */\
	C(peer_restarted)						\
	C(tombstone_created)						\
	C(tombstone_evicted)						\
	C(send_resent)							\
	C(send_rdma_failed)		/* atomics too */		\
	C(pin_limit)			/* met max_pinned_pages */	\
	C(region_limit)			/* met max_regions */		\
	C(send_limit)			/* met max_queued_datagrams */	\
	C(recv_limit)			/* met max_unread_bytes */	\
	C(pong_limit)			/* dropped at max_pongs */

#define RDS_COUNTER_ENUM(name) RDS_STAT_##name,

enum rds_counter {
	RDS_COUNTERS(RDS_COUNTER_ENUM)
	RDS_STAT_DROPS,			/* one for each reason but NONE */
	RDS_NR_COUNTERS = RDS_STAT_DROPS + RDS_NR_REASONS - 1
};

struct rds_stats {
	u64 value[RDS_NR_COUNTERS];
	u64 transport[RDS_NR_TRANSPORTS][RDS_NET_COUNTERS];
};

#define rds_stat_add(rn, name, n) \
	this_cpu_add((rn)->stats->value[RDS_STAT_##name], n)
#define rds_stat_inc(rn, name) rds_stat_add(rn, name, 1)
#define rds_stat_drop(rn, reason) \
	this_cpu_inc((rn)->stats->value[RDS_STAT_DROPS + (reason) - 1])

extern const char * const rds_counter_names[RDS_NR_COUNTERS];

u64 rds_counter_sum(const u64 __percpu *counter);
const char *rds_reason_name(enum rds_reason reason);
const char *rds_reason_text(enum rds_reason reason);

#endif /* _RDS_STATS_H */
