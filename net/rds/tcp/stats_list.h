/* SPDX-License-Identifier: GPL-2.0 */
/* For whoever defines RDS_COUNTER(). Each is shown as tcp_<name>. */
RDS_COUNTER(data_ready_calls)
RDS_COUNTER(write_space_calls)
RDS_COUNTER(sndbuf_full)
RDS_COUNTER(connect_raced)		/* a named stream was turned away */
RDS_COUNTER(listen_closed_stale)	/* one ended before it had spoken */
RDS_COUNTER(knock_received)
RDS_COUNTER(reject_local)		/* a user's stream from this namespace */
RDS_COUNTER(rx_no_memory)
RDS_COUNTER(query_sent)
RDS_COUNTER(query_answered)
