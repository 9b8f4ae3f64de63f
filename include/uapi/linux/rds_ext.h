/* SPDX-License-Identifier: GPL-2.0 WITH Linux-syscall-note */
/* Additions to <linux/rds.h>. See Documentation/networking/rds/api.rst. */
#ifndef _UAPI_LINUX_RDS_EXT_H
#define _UAPI_LINUX_RDS_EXT_H

#include <linux/rds.h>

/* SOL_RDS option, an int: the payload bytes of the send buffer that one peer
 * address may hold. 0 means no cap.
 */
#define RDS_SNDBUF_PER_DEST	40

/* SOL_RDS option, an int: the RDS_EVENT_* that the socket is to receive. */
#define RDS_EVENTS		41

/* SOL_RDS option, a sockaddr: stop watching that host, until the next send to it. */
#define RDS_UNWATCH_PEER	42

/* SOL_RDS option to get: a struct rds_peer_queue, with its peer filled in. */
#define RDS_PEER_QUEUE		43

/* Control message of recvmsg(), which comes alone: a struct rds_sock_event. */
#define RDS_CMSG_EVENT		40

#define RDS_EVENT_UNREACHABLE	0x01	/* a watched host does not answer */
#define RDS_EVENT_REACHABLE	0x02	/* it answers again */
#define RDS_EVENT_RESTARTED	0x04	/* its kernel has lost its state */
#define RDS_EVENT_NO_SOCKET	0x08	/* a datagram found no socket at its port */
#define RDS_EVENT_LOST		0x10	/* events of that last kind may be missing */

/**
 * struct rds_sock_event - something that has happened to a peer or a datagram
 * @type: one of RDS_EVENT_*
 * @count: how often, since the last such event was read
 * @peer: the host, with a port for RDS_EVENT_NO_SOCKET; zeros for RDS_EVENT_LOST
 */
struct rds_sock_event {
	__u32 type;
	__u32 count;
	struct __kernel_sockaddr_storage peer;
};

/**
 * struct rds_peer_queue - what a socket has sent to a host that is not acknowledged
 * @peer: the host, set by the caller; the port is ignored
 * @bytes: payload
 * @held_bytes: the part of that which waits for a full port
 * @datagrams: their number
 * @held_datagrams: likewise
 */
struct rds_peer_queue {
	struct __kernel_sockaddr_storage peer;
	__u64 bytes;
	__u64 held_bytes;
	__u32 datagrams;
	__u32 held_datagrams;
};

/* Registration flag: peers may only read, and the memory need not be writable. */
#define RDS_RDMA_READ_ONLY	0x0200

/* A ping with just this payload asks whether a socket is bound to a port of the
 * address that it goes to. The answer has one byte, or none if the peer cannot tell.
 */
struct rds_port_query {
	char magic[6];
	__be16 port;
};

#define RDS_PORT_QUERY_MAGIC	{ 'R', 'D', 'N', 'G', 'P', '?' }
#define RDS_PORT_UNBOUND	1
#define RDS_PORT_BOUND		2

#endif /* _UAPI_LINUX_RDS_EXT_H */
