/* SPDX-License-Identifier: GPL-2.0 */
/* The counters of the RDMA transport: per CPU. */
#ifndef _RDS_RDMA_STATS_H
#define _RDS_RDMA_STATS_H

#include <linux/percpu.h>

/* Each is shown as ib_<name>. */
#define RDS_RDMA_COUNTERS(C)						\
	C(tx_cq_event)							\
	C(tx_ring_full)							\
	C(tx_sg_mapping_failure)					\
	C(rx_cq_event)							\
	C(rx_alloc_limit)	/* met max_recv_allocation */		\
	C(rx_total_frags)	/* receive buffers allocated */		\
	C(ack_sent)							\
	C(ack_received)							\
	C(rdma_mr_1m_alloc)						\
	C(rdma_mr_1m_free)						\
	C(rdma_mr_1m_used)						\
	C(rdma_mr_1m_reused)						\
	C(atomic_cswp)							\
	C(atomic_fadd)							\
	C(request_received)						\
	C(reject_version)						\
	C(reject_busy)							\
	C(reject_address)						\
	C(rx_held)		/* arrived before the link was open */	\
	C(rx_no_memory)							\
	C(tx_packed)		/* messages that joined a SEND */	\
	C(rx_ring_enlarged)						\
	C(rx_reused)		/* lent buffers posted again */

#define RDS_RDMA_COUNTER_ENUM(name) RDS_RDMA_STAT_##name,

enum {
	RDS_RDMA_COUNTERS(RDS_RDMA_COUNTER_ENUM)
	RDS_RDMA_NR_COUNTERS
};

#define rds_rdma_stat_inc(name) \
	this_cpu_inc(rds_rdma_transport.counters[RDS_RDMA_STAT_##name])

#endif /* _RDS_RDMA_STATS_H */
