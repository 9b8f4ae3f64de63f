/* SPDX-License-Identifier: GPL-2.0 */
/*
 * For whoever defines RDS_REASON(identifier, name, explanation). Each reason
 * has a counter, drop_<name>. Operators see the names, so add at the end and
 * rename nothing.
 */
RDS_REASON(SHUTDOWN, shutdown, "the module or namespace is going away")
RDS_REASON(RESET, reset, "an operator reset the link")
RDS_REASON(REPLACED, replaced, "the peer opened a new link")
RDS_REASON(IDLE, idle, "both ends said goodbye")
RDS_REASON(TIMEOUT, timeout, "the peer did not answer in time")
RDS_REASON(HEARTBEAT, heartbeat, "the peer fell silent")
RDS_REASON(CLOSED, closed, "the peer closed the link")
RDS_REASON(VERSION, version, "the peer speaks no version that we do")
RDS_REASON(DOWNGRADE, downgrade, "the peer wants an older version")
RDS_REASON(REFUSED, refused, "the peer is incompatible or busy")
RDS_REASON(BUSY, busy, "the peer is dialling us, or is at its limit")
RDS_REASON(REJECTED, rejected, "the peer rejected the request")
RDS_REASON(NO_LISTENER, no_listener, "the peer does not run RDS")
RDS_REASON(UNREACHABLE, unreachable, "there is no path to the peer")
RDS_REASON(ADDRESS, address, "the local address is on no usable device")
RDS_REASON(DEVICE, device, "the device went away")
RDS_REASON(IO, io, "the link failed while carrying data")
RDS_REASON(PROTOCOL, protocol, "the peer sent a malformed frame")
RDS_REASON(OVERSIZE, oversize, "the peer announced a datagram that is too large")
RDS_REASON(RESOURCES, resources, "memory or device resources ran out")
RDS_REASON(CANCELED, canceled, "a cancelled RDMA operation did not end")
RDS_REASON(RESYNC, resync, "a legacy peer may be out of step")
RDS_REASON(UNTRUSTED, untrusted, "the caller is not known to be the kernel of its host")
RDS_REASON(RESEND, resend, "the peer must resend what a full socket could not take")
