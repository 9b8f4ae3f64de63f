/* SPDX-License-Identifier: GPL-2.0 */
/* For whoever defines RDS_COUNTER(). Each is shown as ib_<name>. */
RDS_COUNTER(tx_cq_event)
RDS_COUNTER(tx_ring_full)
RDS_COUNTER(tx_throttle)		/* waits for credit */
RDS_COUNTER(tx_credit_updates)
RDS_COUNTER(tx_sg_mapping_failure)
RDS_COUNTER(rx_cq_event)
RDS_COUNTER(rx_alloc_limit)		/* met max_recv_allocation */
RDS_COUNTER(rx_total_frags)		/* receive buffers allocated */
RDS_COUNTER(ack_sent)
RDS_COUNTER(ack_received)
RDS_COUNTER(rdma_mr_1m_alloc)
RDS_COUNTER(rdma_mr_1m_free)
RDS_COUNTER(rdma_mr_1m_used)
RDS_COUNTER(rdma_mr_1m_reused)
RDS_COUNTER(odp_mr_alloc)		/* keys that page on demand */
RDS_COUNTER(odp_mr_free)
RDS_COUNTER(atomic_cswp)
RDS_COUNTER(atomic_fadd)
RDS_COUNTER(request_received)
RDS_COUNTER(reject_version)
RDS_COUNTER(reject_busy)
RDS_COUNTER(reject_address)
RDS_COUNTER(reject_untrusted)
RDS_COUNTER(query_sent)			/* "is this request yours?" */
RDS_COUNTER(query_received)
RDS_COUNTER(device_stuck)		/* waits for a device that were given up */
RDS_COUNTER(rx_held)			/* arrived before the link was open */
RDS_COUNTER(rx_no_memory)
RDS_COUNTER(rx_deferred)		/* the softirq left the rest to the worker */
RDS_COUNTER(tx_packed)			/* messages that joined a SEND */
RDS_COUNTER(rx_ring_enlarged)
RDS_COUNTER(rx_ring_widened)		/* large buffers were doubled */
RDS_COUNTER(rx_reused)			/* lent buffers posted again */
RDS_COUNTER(cq_steered)			/* interrupts passed on to a sender's CPU */
