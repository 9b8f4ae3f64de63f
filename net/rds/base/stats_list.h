/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The counters of the core, for whoever defines RDS_COUNTER(). Scripts look
 * them up by name; the first group is shared with legacy RDS.
 */
RDS_COUNTER(conn_reset)			/* links closed, attempts too */
RDS_COUNTER(recv_drop_bad_checksum)
RDS_COUNTER(recv_drop_old_seq)		/* duplicates */
RDS_COUNTER(recv_drop_no_sock)
RDS_COUNTER(recv_drop_dead_sock)
RDS_COUNTER(recv_delivered)
RDS_COUNTER(recv_queued)
RDS_COUNTER(recv_ack_required)
RDS_COUNTER(recv_rdma_bytes)		/* read from peers */
RDS_COUNTER(recv_ping)
RDS_COUNTER(send_queue_empty)		/* a link asked in vain */
RDS_COUNTER(send_queue_full)
RDS_COUNTER(send_ack_required)
RDS_COUNTER(send_queued)
RDS_COUNTER(send_rdma)
RDS_COUNTER(send_rdma_bytes)		/* written to peers */
RDS_COUNTER(send_pong)
RDS_COUNTER(copy_to_user)
RDS_COUNTER(copy_from_user)
RDS_COUNTER(cong_update_queued)
RDS_COUNTER(cong_update_received)
RDS_COUNTER(cong_send_error)
RDS_COUNTER(cong_send_blocked)
RDS_COUNTER(recv_bytes_added_to_sock)
RDS_COUNTER(recv_bytes_freed_fromsock)

RDS_COUNTER(conn_created)
RDS_COUNTER(conn_reaped)
RDS_COUNTER(conn_limit)			/* refused at max_connections */
RDS_COUNTER(conn_user_limit)		/* or at a user's share of that */
RDS_COUNTER(conn_parked)
RDS_COUNTER(link_dialled)
RDS_COUNTER(link_accepted)
RDS_COUNTER(link_up)
RDS_COUNTER(link_duel_won)		/* crossed requests refused */
RDS_COUNTER(link_slow_peer)		/* answers after our deadline */
RDS_COUNTER(path_moved)			/* a lane has gone on by another path */
RDS_COUNTER(path_pause_us)		/* for how long those lanes stood still */
RDS_COUNTER(lane_changed)		/* busy sockets have gone to another, or quiet ones back */
RDS_COUNTER(standby_up)
RDS_COUNTER(standby_lost)
RDS_COUNTER(link_close_deferred)	/* many links have ended at once */
RDS_COUNTER(join_refused)		/* for its token or its addresses */
RDS_COUNTER(peer_restarted)
RDS_COUNTER(tombstone_created)
RDS_COUNTER(tombstone_evicted)
RDS_COUNTER(orphan_queued)		/* datagrams left by a close */
RDS_COUNTER(orphan_expired)
RDS_COUNTER(orphan_limit)		/* met max_orphan_bytes */
RDS_COUNTER(send_resent)
RDS_COUNTER(send_pieces)		/* of large datagrams, less the last */
RDS_COUNTER(recv_refused)		/* a full port has sent datagrams back */
RDS_COUNTER(send_refused)		/* a peer's port has done so */
RDS_COUNTER(cong_change_queued)		/* one port, for one peer */
RDS_COUNTER(cong_change_received)	/* lists of them */
RDS_COUNTER(recv_overdraft)		/* taken beyond the hard limit */
RDS_COUNTER(recv_skipped)		/* to reach the acks behind them */
RDS_COUNTER(send_rdma_failed)		/* atomics too */
RDS_COUNTER(send_rdma_interrupted)	/* left for the next link */
RDS_COUNTER(send_rdma_paused)		/* a socket's, after refused ones */
RDS_COUNTER(send_rdma_served)		/* sent as frames */
RDS_COUNTER(send_rdma_unserved)		/* neither a device nor the peer could do it */
RDS_COUNTER(serve_ops)			/* that peers have sent as frames */
RDS_COUNTER(serve_refused)		/* those that failed a check */
RDS_COUNTER(serve_unpinned)		/* as the region is paged on demand */
RDS_COUNTER(region_wrong_peer)		/* named by a peer that was not given it */
RDS_COUNTER(pin_limit)			/* met max_pinned_pages */
RDS_COUNTER(region_limit)		/* met max_regions */
RDS_COUNTER(send_limit)			/* met max_queued_datagrams */
RDS_COUNTER(recv_limit)			/* a socket stalled a lane */
RDS_COUNTER(recv_pressure)		/* its user or cgroup ran short */
RDS_COUNTER(notice_limit)		/* met max_unread_notices */
RDS_COUNTER(pong_limit)			/* dropped at max_pongs */
