# SPDX-License-Identifier: ((GPL-2.0 WITH Linux-syscall-note) OR BSD-3-Clause)
---
name: rds

protocol: genetlink

uapi-header: linux/rds_netlink.h

doc: |
  The state of Reliable Datagram Sockets in the caller's network namespace.
  Anybody may read it; a change takes CAP_NET_ADMIN over the namespace.
  A dump lists each object that exists throughout it exactly once.

definitions:
  -
    type: enum
    name: transport-type
    doc: A transport, numbered as for SO_RDS_TRANSPORT.
    entries:
      -
        name: rdma
        doc: InfiniBand or RoCE.
      -
        name: reserved
        doc: Not in use.
      -
        name: tcp
        doc: TCP.
      -
        name: loopback
        doc: Delivery within the namespace, without a link.
  -
    type: enum
    name: conn-state
    doc: The state of a lane, or of a whole connection.
    entries:
      -
        name: idle
        doc: There is no link, and no reason to dial.
      -
        name: connecting
        doc: A link is in its handshake.
      -
        name: up
        doc: A link carries traffic, or none is needed.
      -
        name: closing
        doc: The link is being torn down.
      -
        name: backoff
        doc: It waits to dial again.
      -
        name: parked
        doc: The peer is incompatible, and is rarely dialled.
      -
        name: dead
        doc: The connection is being removed.
      -
        name: failed
        doc: It was removed while failing, and only its history remains.
  -
    type: flags
    name: extension
    doc: The features of a greeting, with the values that they have there.
    entries:
      -
        name: heartbeat
        doc: A silent peer is noticed.
      -
        name: goodbye
        doc: An idle link closes.
      -
        name: packing
        doc: A SEND may hold several messages, or a larger fragment.
      -
        name: privileged
        doc: The kernel calls only from privileged ports.
      -
        name: rest
        doc: A link can be brought to rest before it is reset.
      -
        name: items
        doc: Control frames of type-length-value items are understood.
      -
        name: ports
        doc: Congestion is told port by port, and a full port can refuse.
      -
        name: replay
        doc: An interrupted RDMA operation may be posted on the next link.
      -
        name: pieces
        doc: A large datagram may go in pieces, between which others pass.
  -
    type: enum
    name: peer-kind
    doc: Whether a peer can be told from a program on its host.
    entries:
      -
        name: unproven
        doc: It has not shown that it calls from privileged ports.
      -
        name: privileged
        doc: It has called from a privileged port, or says that it does.

attribute-sets:
  -
    name: drop
    doc: Links that ended for the same reason, and in the same phase.
    attributes:
      -
        name: pad
        type: pad
      -
        name: reason
        doc: Its name, which never changes. New ones may appear.
        type: string
      -
        name: text
        doc: An explanation in English, which may change.
        type: string
      -
        name: was-up
        doc: They had been open, rather than being mere attempts.
        type: flag
      -
        name: count
        type: u32
      -
        name: age-ms
        doc: Time since the last of them ended.
        type: u64
  -
    name: lane
    doc: |
      One ordered stream of a connection. The attributes from "dialled" to
      "qpn" describe its link, and appear only while that is open.
    attributes:
      -
        name: pad
        type: pad
      -
        name: index
        type: u32
      -
        name: state
        type: u32
        enum: conn-state
      -
        name: age-ms
        doc: Time in this state.
        type: u64
      -
        name: retry-ms
        doc: Time until it dials; absent if it has no plan to.
        type: u64
      -
        name: tx-seq
        doc: The number of the next message that is queued.
        type: u64
      -
        name: rx-seq
        doc: The number that is expected next; 0 if any will do.
        type: u64
      -
        name: unsent-msgs
        doc: Messages that no link has taken.
        type: u64
      -
        name: unsent-bytes
        type: u64
      -
        name: unacked-msgs
        doc: Messages that the link has taken.
        type: u64
      -
        name: unacked-bytes
        type: u64
      -
        name: dialled
        doc: This end opened the link.
        type: flag
      -
        name: stalled
        doc: Nothing is received, because a local socket is at its limit.
        type: flag
      -
        name: silent-ms
        doc: Time since a frame last arrived.
        type: u64
      -
        name: extensions
        doc: Those that both ends offer; absent until the peer's first frame.
        type: u32
        enum: extension
      -
        name: version
        doc: Major times 256 plus minor; absent if the transport has none.
        type: u32
      -
        name: frag-size
        doc: The most payload in a frame at present; absent if unlimited.
        type: u32
      -
        name: device
        doc: The name of the adapter or interface.
        type: string
      -
        name: rtt-us
        doc: The smoothed round-trip time; absent until there is one.
        type: u32
      -
        name: mtu
        doc: The largest IP packet over TCP; the path MTU over RDMA.
        type: u32
      -
        name: qpn
        doc: The number of the local queue pair, over RDMA.
        type: u32
      -
        name: tx-msgs
        doc: Messages that its links have taken, resends and pongs included.
        type: u64
      -
        name: tx-bytes
        type: u64
      -
        name: rx-msgs
        doc: Messages that have arrived, duplicates included.
        type: u64
      -
        name: rx-bytes
        type: u64
      -
        name: resent-msgs
        doc: Those of tx-msgs that an earlier link had taken too.
        type: u64
      -
        name: held-msgs
        doc: Those of unsent-msgs that wait for a full port of the peer.
        type: u64
  -
    name: conn
    attributes:
      -
        name: pad
        type: pad
      -
        name: id
        doc: Never reused in a namespace while the core stays loaded.
        type: u64
      -
        name: transport
        type: u32
        enum: transport-type
      -
        name: local-ipv4
        type: u32
        byte-order: big-endian
        display-hint: ipv4
      -
        name: local-ipv6
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: peer-ipv4
        type: u32
        byte-order: big-endian
        display-hint: ipv4
      -
        name: peer-ipv6
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: ifindex
        doc: The scope, if either address is link-local.
        type: u32
      -
        name: tos
        type: u32
      -
        name: twin
        doc: The accepting end of a connection from an address to itself.
        type: flag
      -
        name: state
        doc: That of the lane which is nearest to being up.
        type: u32
        enum: conn-state
      -
        name: age-ms
        doc: Time in this state.
        type: u64
      -
        name: down-ms
        doc: Time without an open link; absent while it is up.
        type: u64
      -
        name: attempts
        doc: Handshakes that either end has begun.
        type: u32
      -
        name: reconnects
        doc: Links that opened, less the first of each lane.
        type: u32
      -
        name: lanes
        type: nest
        nested-attributes: lane
        multi-attr: true
      -
        name: drops
        doc: The last few different ones, newest first.
        type: nest
        nested-attributes: drop
        multi-attr: true
      -
        name: congested-ports
        doc: The peer's ports that want no more; the lowest 64.
        type: u32
        multi-attr: true
      -
        name: previous-state
        doc: In a notification, the state that the lane has left.
        type: u32
        enum: conn-state
      -
        name: peer-kind
        doc: Unproven if any open link is; absent until one of them has told.
        type: u32
        enum: peer-kind
      -
        name: reached
        doc: A link to this peer has been up, perhaps on an earlier connection.
        type: flag
      -
        name: faults
        doc: Open links that ended by a failure.
        type: u32
      -
        name: retransmits
        doc: Packets that its links sent again, if the transport tells.
        type: u64
      -
        name: restarts
        doc: Times that the peer was found to have lost its state.
        type: u32
      -
        name: restart-age-ms
        doc: Time since the last of them was noticed; absent without one.
        type: u64
  -
    name: sock
    attributes:
      -
        name: pad
        type: pad
      -
        name: id
        doc: Never reused in a namespace while the core stays loaded.
        type: u64
      -
        name: transport
        doc: This and the local name are absent until it is bound.
        type: u32
        enum: transport-type
      -
        name: local-ipv4
        type: u32
        byte-order: big-endian
        display-hint: ipv4
      -
        name: local-ipv6
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: peer-ipv4
        doc: The default destination, if it is connected.
        type: u32
        byte-order: big-endian
        display-hint: ipv4
      -
        name: peer-ipv6
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: ifindex
        doc: The scope, if either address is link-local.
        type: u32
      -
        name: tos
        type: u32
      -
        name: local-port
        type: u32
      -
        name: peer-port
        type: u32
      -
        name: inode
        type: u64
      -
        name: uid
        type: u32
      -
        name: sndbuf
        doc: The payload that it may have unacknowledged.
        type: u32
      -
        name: rcvbuf
        doc: The unread payload above which its port is congested.
        type: u32
      -
        name: send-msgs
        doc: Messages that it has sent, and that are not yet acknowledged.
        type: u64
      -
        name: send-bytes
        type: u64
      -
        name: recv-bytes
        doc: Unread payload.
        type: u64
      -
        name: recv-memory
        doc: The memory that this occupies, which max_unread_bytes limits.
        type: u64
      -
        name: congested
        doc: Peers are told not to send to its port.
        type: flag
      -
        name: stalling
        doc: It is at its limit, and has stalled a lane.
        type: flag
      -
        name: waiting
        doc: It has met a congested port, which has not come free since.
        type: flag
      -
        name: full
        doc: It is at its limit, and has sent a datagram back or stalled a lane.
        type: flag
  -
    name: device
    attributes:
      -
        name: transport
        type: u32
        enum: transport-type
      -
        name: index
        doc: As in the device's own subsystem.
        type: u32
      -
        name: name
        type: string
      -
        name: links
        doc: Links and attempts that hold anything on it.
        type: u32
      -
        name: atomics
        doc: Sockets can start atomic operations on it.
        type: flag
      -
        name: declined
        doc: Why the transport does not use it, in English; absent if it does.
        type: string
  -
    name: counter
    attributes:
      -
        name: pad
        type: pad
      -
        name: name
        doc: As in RDS_INFO_COUNTERS.
        type: string
      -
        name: value
        type: u64
      -
        name: transport
        doc: Absent for a counter of the core.
        type: u32
        enum: transport-type
  -
    name: region
    doc: Memory that a socket has registered for its peers.
    attributes:
      -
        name: pad
        type: pad
      -
        name: sock
        doc: The id of its socket.
        type: u64
      -
        name: uid
        doc: That socket's owner.
        type: u32
      -
        name: pid
        doc: The process that registered it; absent if gone or out of sight.
        type: u32
      -
        name: name
        doc: The name that the process had then.
        type: string
      -
        name: bytes
        type: u64
      -
        name: pinned-bytes
        doc: The whole pages that it lies on.
        type: u64
      -
        name: writable
        type: flag
      -
        name: age-ms
        doc: Time since it was registered.
        type: u64

operations:
  list:
    -
      name: conn-get
      doc: List the connections with their lanes, and those that have failed.
      attribute-set: conn
      dump:
        reply:
          attributes:
            - id
            - transport
            - local-ipv4
            - local-ipv6
            - peer-ipv4
            - peer-ipv6
            - ifindex
            - tos
            - twin
            - state
            - age-ms
            - down-ms
            - attempts
            - reconnects
            - lanes
            - drops
            - congested-ports
            - peer-kind
            - reached
            - faults
            - retransmits
            - restarts
            - restart-age-ms
    -
      name: conn-reset
      doc: |
        Drop the links of a connection, and unpark it. What is unacknowledged
        is resent on the next link. An open link is first brought to rest, so
        it may end seconds after the reply. Takes CAP_NET_ADMIN over the
        namespace. Fails with ENOENT if the connection is gone.
      attribute-set: conn
      do:
        request:
          attributes:
            - id
    -
      name: conn-unpark
      doc: |
        Have a parked connection dial within a second, if anything is queued
        on it. It is like conn-reset, but disturbs no link.
      attribute-set: conn
      do:
        request:
          attributes:
            - id
    -
      name: conn-change-ntf
      doc: |
        A lane has changed its state. "lanes" holds that lane alone. If it is
        now closing, "drops" holds the reason alone.
      attribute-set: conn
      mcgrp: conn
      event:
        attributes:
          - id
          - transport
          - local-ipv4
          - local-ipv6
          - peer-ipv4
          - peer-ipv6
          - ifindex
          - tos
          - twin
          - lanes
          - drops
          - previous-state
    -
      name: sock-get
      doc: |
        List the sockets. Those of other users lack send-msgs and waiting,
        unless the caller has CAP_NET_ADMIN over the namespace.
      attribute-set: sock
      dump:
        reply:
          attributes:
            - id
            - transport
            - local-ipv4
            - local-ipv6
            - peer-ipv4
            - peer-ipv6
            - ifindex
            - tos
            - local-port
            - peer-port
            - inode
            - uid
            - sndbuf
            - rcvbuf
            - send-msgs
            - send-bytes
            - recv-bytes
            - recv-memory
            - congested
            - stalling
            - waiting
            - full
    -
      name: device-get
      doc: List the adapters that the transports use, or have declined.
      attribute-set: device
      dump:
        reply:
          attributes:
            - transport
            - index
            - name
            - links
            - atomics
            - declined
    -
      name: counter-get
      doc: List the counters of the core and of each transport.
      attribute-set: counter
      dump:
        reply:
          attributes:
            - name
            - value
            - transport
    -
      name: conn-forget
      doc: |
        Remove the history of a connection in the state "failed". Takes
        CAP_NET_ADMIN over the namespace. Fails with ENOENT if there is none.
      attribute-set: conn
      do:
        request:
          attributes:
            - id
    -
      name: peer-restart-ntf
      doc: |
        The first frame of a link has shown that the peer has lost its state,
        or that another host has its address now.
      attribute-set: conn
      mcgrp: conn
      event:
        attributes:
          - id
          - transport
          - local-ipv4
          - local-ipv6
          - peer-ipv4
          - peer-ipv6
          - ifindex
          - tos
          - twin
          - restarts
          - restart-age-ms
    -
      name: region-get
      doc: |
        List the regions. Those of other users are left out, unless the caller
        has CAP_NET_ADMIN over the namespace.
      attribute-set: region
      dump:
        reply:
          attributes:
            - sock
            - uid
            - pid
            - name
            - bytes
            - pinned-bytes
            - writable
            - age-ms

mcast-groups:
  list:
    -
      name: conn
