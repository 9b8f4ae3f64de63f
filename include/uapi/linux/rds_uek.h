/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/*
 * What programs for Oracle's UEK use beyond <linux/rds.h>. They have these from
 * UEK's own header. See Documentation/networking/rds/api.rst.
 */
#ifndef _UAPI_LINUX_RDS_UEK_H
#define _UAPI_LINUX_RDS_UEK_H

#include <linux/in6.h>
#include <linux/rds.h>

/* SOL_RDS option: UEK's number for SO_RDS_TRANSPORT. */
#define SO_RDS_UEK_TRANSPORT	9

/* SOL_RDS option, an int: each datagram is to come with an RDS_CMSG_INQ. */
#define SO_RDS_INQ		12

/* Control message of sendmsg(): a struct rds_asend_args. */
#define RDS_CMSG_ASYNC_SEND	10

/* Control message of recvmsg(), an int: the payload bytes that remain unread. */
#define RDS_CMSG_INQ		12

/* Flag of a transfer: success is reported once its datagram is acknowledged. */
#define RDS_RDMA_REMOTE_COMPLETE 0x0080

/* Flag of a struct rds_asend_args: report success too. */
#define RDS_SEND_NOTIFY_ME	0x0100

/**
 * struct rds_asend_args - asks for an RDS_CMSG_RDMA_STATUS of a plain datagram
 * @user_token: comes back in the status
 * @flags: RDS_SEND_NOTIFY_ME, or 0
 */
struct rds_asend_args {
	__u64 user_token;
	__u64 flags;
};

/**
 * struct rds_uek_atomic_args - an atomic without masks; known by its length
 * @cookie: as in &struct rds_atomic_args
 * @local_addr: likewise
 * @remote_addr: likewise
 * @swap_add: what is swapped in, or added
 * @compare: what the word must be for a swap; 0 for an addition
 * @flags: as in &struct rds_atomic_args
 * @user_token: likewise
 */
struct rds_uek_atomic_args {
	rds_rdma_cookie_t cookie;
	__u64 local_addr;
	__u64 remote_addr;
	__u64 swap_add;
	__u64 compare;
	__u64 flags;
	__u64 user_token;
};

/* Queries: a struct rds_info_connection_paths for each connection. */
#define RDS_INFO_CONN_PATHS	10020
#define RDS6_INFO_CONN_PATHS	10021

#define RDS_INFO_MAX_PATHS	8

/**
 * struct rds_path_info - one lane; times are seconds since 1970, or 0 for never
 * @attempt_time: when its last handshake began
 * @connect_time: when it last got a link
 * @reset_time: when it last lost one
 * @disconnect_reason: UEK's number for why, or 0. While the lane is down, for why
 *	its last attempt failed.
 * @connect_attempts: handshakes begun, by either end
 * @index: of the lane
 * @flags: RDS_INFO_CONNECTION_FLAG_*
 */
struct rds_path_info {
	__s64 attempt_time;
	__s64 connect_time;
	__s64 reset_time;
	__u32 disconnect_reason;
	__u32 connect_attempts;
	__u32 index;
	__u8 flags;
} __attribute__((packed));

/**
 * struct rds_info_connection_paths - the lanes of a connection
 * @local_addr: IPv4 is in mapped form, for either query
 * @peer_addr: likewise
 * @transport: its name
 * @tos: type of service
 * @npaths: the entries of @paths in use; at least one
 * @paths: the rest are zeros
 */
struct rds_info_connection_paths {
	struct in6_addr local_addr;
	struct in6_addr peer_addr;
	__u8 transport[TRANSNAMSIZ];
	__u8 tos;
	__u8 npaths;
	struct rds_path_info paths[RDS_INFO_MAX_PATHS];
} __attribute__((packed));

#endif /* _UAPI_LINUX_RDS_UEK_H */
