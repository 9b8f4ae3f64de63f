/* SPDX-License-Identifier: GPL-2.0 */
/* Why a link ended. */
#ifndef _NET_RDS_REASON_H
#define _NET_RDS_REASON_H

/*
 * Identifier, name and explanation. Each reason has a counter, drop_<name>.
 * Operators see the names, so add at the end and rename nothing.
 */
#define RDS_REASONS(R)							\
	R(SHUTDOWN, shutdown, "the module or namespace is going away")	\
	R(RESET, reset, "an operator reset the link")			\
	R(REPLACED, replaced, "the peer opened a new link")		\
	R(IDLE, idle, "both ends said goodbye")				\
	R(TIMEOUT, timeout, "the peer did not answer in time")		\
	R(HEARTBEAT, heartbeat, "the peer fell silent")			\
	R(CLOSED, closed, "the peer closed the link")			\
	R(VERSION, version, "the peer speaks no version that we do")	\
	R(DOWNGRADE, downgrade, "the peer wants an older version")	\
	R(REFUSED, refused, "the peer is incompatible or busy")		\
	R(BUSY, busy, "the peer is dialling us, or is at its limit")	\
	R(REJECTED, rejected, "the peer rejected the request")		\
	R(NO_LISTENER, no_listener, "the peer does not run RDS")	\
	R(UNREACHABLE, unreachable, "there is no path to the peer")	\
	R(ADDRESS, address, "the local address is on no usable device")	\
	R(DEVICE, device, "the device went away")			\
	R(IO, io, "the link failed while carrying data")		\
	R(PROTOCOL, protocol, "the peer sent a malformed frame")	\
	R(OVERSIZE, oversize, "the peer announced more than 1 MiB")	\
	R(RESOURCES, resources, "memory or device resources ran out")	\
	R(CANCELED, canceled, "a cancelled RDMA operation did not end")

#define RDS_REASON_ENUM(id, name, text) RDS_REASON_##id,

enum rds_reason {
	RDS_REASON_NONE,
	RDS_REASONS(RDS_REASON_ENUM)
	RDS_NR_REASONS
};

#endif /* _NET_RDS_REASON_H */
