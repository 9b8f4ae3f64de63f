/* SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause) */
/* Do not edit directly, auto-generated from: */
/*	Documentation/netlink/specs/rds.yaml */
/* YNL-GEN uapi header */

#ifndef _UAPI_LINUX_RDS_NETLINK_H
#define _UAPI_LINUX_RDS_NETLINK_H

#define RDS_FAMILY_NAME		"rds"
#define RDS_FAMILY_VERSION	1

/**
 * enum rds_transport_type - A transport, numbered as for SO_RDS_TRANSPORT.
 * @RDS_TRANSPORT_TYPE_RDMA: InfiniBand or RoCE.
 * @RDS_TRANSPORT_TYPE_RESERVED: Not in use.
 * @RDS_TRANSPORT_TYPE_TCP: TCP.
 * @RDS_TRANSPORT_TYPE_LOOPBACK: Delivery within the namespace, without a link.
 */
enum rds_transport_type {
	RDS_TRANSPORT_TYPE_RDMA,
	RDS_TRANSPORT_TYPE_RESERVED,
	RDS_TRANSPORT_TYPE_TCP,
	RDS_TRANSPORT_TYPE_LOOPBACK,
};

/**
 * enum rds_conn_state - The state of a lane, or of a whole connection.
 * @RDS_CONN_STATE_IDLE: There is no link, and no reason to dial.
 * @RDS_CONN_STATE_CONNECTING: A link is in its handshake.
 * @RDS_CONN_STATE_UP: A link carries traffic, or none is needed.
 * @RDS_CONN_STATE_CLOSING: The link is being torn down.
 * @RDS_CONN_STATE_BACKOFF: It waits to dial again.
 * @RDS_CONN_STATE_PARKED: The peer is incompatible, and is rarely dialled.
 * @RDS_CONN_STATE_DEAD: The connection is being removed.
 * @RDS_CONN_STATE_FAILED: It was removed while failing, and only its history
 *   remains.
 */
enum rds_conn_state {
	RDS_CONN_STATE_IDLE,
	RDS_CONN_STATE_CONNECTING,
	RDS_CONN_STATE_UP,
	RDS_CONN_STATE_CLOSING,
	RDS_CONN_STATE_BACKOFF,
	RDS_CONN_STATE_PARKED,
	RDS_CONN_STATE_DEAD,
	RDS_CONN_STATE_FAILED,
};

/**
 * enum rds_extension - The features of a greeting, with the values that they
 *   have there.
 * @RDS_EXTENSION_HEARTBEAT: A silent peer is noticed.
 * @RDS_EXTENSION_GOODBYE: An idle link closes.
 * @RDS_EXTENSION_PACKING: A SEND may hold several messages, or a larger
 *   fragment.
 * @RDS_EXTENSION_PRIVILEGED: The kernel calls only from privileged ports.
 * @RDS_EXTENSION_REST: A link can be brought to rest before it is reset.
 * @RDS_EXTENSION_ITEMS: Control frames of type-length-value items are
 *   understood.
 * @RDS_EXTENSION_PORTS: Congestion is told port by port, and a full port can
 *   refuse.
 * @RDS_EXTENSION_REPLAY: An interrupted RDMA operation may be posted on the
 *   next link.
 * @RDS_EXTENSION_PIECES: A large datagram may go in pieces, between which
 *   others pass.
 */
enum rds_extension {
	RDS_EXTENSION_HEARTBEAT = 1,
	RDS_EXTENSION_GOODBYE = 2,
	RDS_EXTENSION_PACKING = 4,
	RDS_EXTENSION_PRIVILEGED = 8,
	RDS_EXTENSION_REST = 16,
	RDS_EXTENSION_ITEMS = 32,
	RDS_EXTENSION_PORTS = 64,
	RDS_EXTENSION_REPLAY = 128,
	RDS_EXTENSION_PIECES = 256,
};

/**
 * enum rds_peer_kind - Whether a peer can be told from a program on its host.
 * @RDS_PEER_KIND_UNPROVEN: It has not shown that it calls from privileged
 *   ports.
 * @RDS_PEER_KIND_PRIVILEGED: It has called from a privileged port, or says
 *   that it does.
 */
enum rds_peer_kind {
	RDS_PEER_KIND_UNPROVEN,
	RDS_PEER_KIND_PRIVILEGED,
};

enum {
	RDS_A_DROP_PAD = 1,
	RDS_A_DROP_REASON,
	RDS_A_DROP_TEXT,
	RDS_A_DROP_WAS_UP,
	RDS_A_DROP_COUNT,
	RDS_A_DROP_AGE_MS,

	__RDS_A_DROP_MAX,
	RDS_A_DROP_MAX = (__RDS_A_DROP_MAX - 1)
};

enum {
	RDS_A_LANE_PAD = 1,
	RDS_A_LANE_INDEX,
	RDS_A_LANE_STATE,
	RDS_A_LANE_AGE_MS,
	RDS_A_LANE_RETRY_MS,
	RDS_A_LANE_TX_SEQ,
	RDS_A_LANE_RX_SEQ,
	RDS_A_LANE_UNSENT_MSGS,
	RDS_A_LANE_UNSENT_BYTES,
	RDS_A_LANE_UNACKED_MSGS,
	RDS_A_LANE_UNACKED_BYTES,
	RDS_A_LANE_DIALLED,
	RDS_A_LANE_STALLED,
	RDS_A_LANE_SILENT_MS,
	RDS_A_LANE_EXTENSIONS,
	RDS_A_LANE_VERSION,
	RDS_A_LANE_FRAG_SIZE,
	RDS_A_LANE_DEVICE,
	RDS_A_LANE_RTT_US,
	RDS_A_LANE_MTU,
	RDS_A_LANE_QPN,
	RDS_A_LANE_TX_MSGS,
	RDS_A_LANE_TX_BYTES,
	RDS_A_LANE_RX_MSGS,
	RDS_A_LANE_RX_BYTES,
	RDS_A_LANE_RESENT_MSGS,
	RDS_A_LANE_HELD_MSGS,

	__RDS_A_LANE_MAX,
	RDS_A_LANE_MAX = (__RDS_A_LANE_MAX - 1)
};

enum {
	RDS_A_CONN_PAD = 1,
	RDS_A_CONN_ID,
	RDS_A_CONN_TRANSPORT,
	RDS_A_CONN_LOCAL_IPV4,
	RDS_A_CONN_LOCAL_IPV6,
	RDS_A_CONN_PEER_IPV4,
	RDS_A_CONN_PEER_IPV6,
	RDS_A_CONN_IFINDEX,
	RDS_A_CONN_TOS,
	RDS_A_CONN_TWIN,
	RDS_A_CONN_STATE,
	RDS_A_CONN_AGE_MS,
	RDS_A_CONN_DOWN_MS,
	RDS_A_CONN_ATTEMPTS,
	RDS_A_CONN_RECONNECTS,
	RDS_A_CONN_LANES,
	RDS_A_CONN_DROPS,
	RDS_A_CONN_CONGESTED_PORTS,
	RDS_A_CONN_PREVIOUS_STATE,
	RDS_A_CONN_PEER_KIND,
	RDS_A_CONN_REACHED,
	RDS_A_CONN_FAULTS,
	RDS_A_CONN_RETRANSMITS,
	RDS_A_CONN_RESTARTS,
	RDS_A_CONN_RESTART_AGE_MS,

	__RDS_A_CONN_MAX,
	RDS_A_CONN_MAX = (__RDS_A_CONN_MAX - 1)
};

enum {
	RDS_A_SOCK_PAD = 1,
	RDS_A_SOCK_ID,
	RDS_A_SOCK_TRANSPORT,
	RDS_A_SOCK_LOCAL_IPV4,
	RDS_A_SOCK_LOCAL_IPV6,
	RDS_A_SOCK_PEER_IPV4,
	RDS_A_SOCK_PEER_IPV6,
	RDS_A_SOCK_IFINDEX,
	RDS_A_SOCK_TOS,
	RDS_A_SOCK_LOCAL_PORT,
	RDS_A_SOCK_PEER_PORT,
	RDS_A_SOCK_INODE,
	RDS_A_SOCK_UID,
	RDS_A_SOCK_SNDBUF,
	RDS_A_SOCK_RCVBUF,
	RDS_A_SOCK_SEND_MSGS,
	RDS_A_SOCK_SEND_BYTES,
	RDS_A_SOCK_RECV_BYTES,
	RDS_A_SOCK_RECV_MEMORY,
	RDS_A_SOCK_CONGESTED,
	RDS_A_SOCK_STALLING,
	RDS_A_SOCK_WAITING,
	RDS_A_SOCK_FULL,

	__RDS_A_SOCK_MAX,
	RDS_A_SOCK_MAX = (__RDS_A_SOCK_MAX - 1)
};

enum {
	RDS_A_DEVICE_TRANSPORT = 1,
	RDS_A_DEVICE_INDEX,
	RDS_A_DEVICE_NAME,
	RDS_A_DEVICE_LINKS,
	RDS_A_DEVICE_ATOMICS,
	RDS_A_DEVICE_DECLINED,

	__RDS_A_DEVICE_MAX,
	RDS_A_DEVICE_MAX = (__RDS_A_DEVICE_MAX - 1)
};

enum {
	RDS_A_COUNTER_PAD = 1,
	RDS_A_COUNTER_NAME,
	RDS_A_COUNTER_VALUE,
	RDS_A_COUNTER_TRANSPORT,

	__RDS_A_COUNTER_MAX,
	RDS_A_COUNTER_MAX = (__RDS_A_COUNTER_MAX - 1)
};

enum {
	RDS_A_REGION_PAD = 1,
	RDS_A_REGION_SOCK,
	RDS_A_REGION_UID,
	RDS_A_REGION_PID,
	RDS_A_REGION_NAME,
	RDS_A_REGION_BYTES,
	RDS_A_REGION_PINNED_BYTES,
	RDS_A_REGION_WRITABLE,
	RDS_A_REGION_AGE_MS,

	__RDS_A_REGION_MAX,
	RDS_A_REGION_MAX = (__RDS_A_REGION_MAX - 1)
};

enum {
	RDS_CMD_CONN_GET = 1,
	RDS_CMD_CONN_RESET,
	RDS_CMD_CONN_UNPARK,
	RDS_CMD_CONN_CHANGE_NTF,
	RDS_CMD_SOCK_GET,
	RDS_CMD_DEVICE_GET,
	RDS_CMD_COUNTER_GET,
	RDS_CMD_CONN_FORGET,
	RDS_CMD_PEER_RESTART_NTF,
	RDS_CMD_REGION_GET,

	__RDS_CMD_MAX,
	RDS_CMD_MAX = (__RDS_CMD_MAX - 1)
};

#define RDS_MCGRP_CONN	"conn"

#endif /* _UAPI_LINUX_RDS_NETLINK_H */
