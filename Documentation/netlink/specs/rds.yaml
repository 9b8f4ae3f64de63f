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
        name: paths
        doc: A lane may have spare paths, and move to them.
      -
        name: serve
        doc: RDMA operations may travel as frames, which the core serves.
      -
        name: credits
        doc: A SEND is posted only for a buffer that the peer has granted.
      -
        name: lanes
        doc: An RDMA connection may open further lanes under load.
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
  -
    type: enum
    name: path-role
    doc: What a path is to its lane.
    entries:
      -
        name: down
        doc: The lane could not move there now.
      -
        name: standby
        doc: It has a link that is up and answers, and carries no datagram.
      -
        name: active
        doc: The lane is on it, whatever its state.
  -
    type: flags
    name: transport-mask
    doc: A bit for each transport that has paths, by its number.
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
      One ordered stream of a connection. Its state is that of its active path.
      The attributes from "dialled" to "qpn" describe the link there, and
      appear only while that is open.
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
    name: path
    doc: |
      A way that a lane can take. The attributes from "silent-ms" to "mtu"
      describe its link, and appear only while that is open.
    attributes:
      -
        name: pad
        type: pad
      -
        name: conn
        doc: The id of its connection.
        type: u64
      -
        name: lane
        type: u32
      -
        name: transport
        doc: This and the addresses may differ from the connection's.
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
        name: state
        type: u32
        enum: conn-state
      -
        name: age-ms
        doc: Time in this state.
        type: u64
      -
        name: role
        type: u32
        enum: path-role
      -
        name: home
        doc: >-
          The lane prefers it. It has the connection's own addresses and
          transport, unless lanes are spread over endpoints.
        type: flag
      -
        name: backup
        doc: The endpoint at either end is a backup.
        type: flag
      -
        name: drained
        doc: An operator at either end has drained it.
        type: flag
      -
        name: silent-ms
        doc: Time since a frame last arrived.
        type: u64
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
        name: tx-msgs
        doc: Its part of the lane's figure, as are the next three.
        type: u64
      -
        name: tx-bytes
        type: u64
      -
        name: rx-msgs
        type: u64
      -
        name: rx-bytes
        type: u64
      -
        name: reason
        doc: Why its last link or attempt ended; absent if none has.
        type: string
      -
        name: text
        doc: That reason in English.
        type: string
  -
    name: path-name
    doc: What tells a path from the others of its lane.
    subset-of: path
    attributes:
      -
        name: transport
      -
        name: local-ipv4
      -
        name: local-ipv6
      -
        name: peer-ipv4
      -
        name: peer-ipv6
      -
        name: ifindex
  -
    name: move
    doc: A lane has changed from one path to another.
    attributes:
      -
        name: pad
        type: pad
      -
        name: lane
        type: u32
      -
        name: from
        type: nest
        nested-attributes: path-name
      -
        name: to
        type: nest
        nested-attributes: path-name
      -
        name: reason
        doc: Named as that of a drop.
        type: string
      -
        name: text
        type: string
      -
        name: pause-us
        doc: For how long the lane stood still.
        type: u64
      -
        name: age-ms
        doc: Time since then.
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
        name: moves
        doc: Times that a lane changed its path.
        type: u32
      -
        name: pause-us
        doc: The sum of their pauses.
        type: u64
      -
        name: last-move
        type: nest
        nested-attributes: move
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
  -
    name: endpoint
    doc: A local address that is an endpoint, or is drained, or both.
    attributes:
      -
        name: ipv4
        type: u32
        byte-order: big-endian
        display-hint: ipv4
      -
        name: ipv6
        type: binary
        display-hint: ipv6
        checks:
          exact-len: 16
      -
        name: transports
        doc: Those for which it is an endpoint. A request defaults to both.
        type: u32
        enum: transport-mask
      -
        name: backup
        doc: Its paths come after the others of their transport.
        type: flag
      -
        name: drained
        doc: The transports that avoid it.
        type: u32
        enum: transport-mask
      -
        name: absent
        doc: The namespace lacks this address. A request may allow that.
        type: flag
      -
        name: usable
        doc: Those of its transports that are loaded, and had it a moment ago.
        type: u32
        enum: transport-mask

operations:
  list:
    -
      name: conn-get
      doc: List the connections with their lanes, and those that have failed.
      attribute-set: conn
      dump:
        pre: rds-nl-conn-get-start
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
            - moves
            - pause-us
            - last-move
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
    -
      name: path-get
      doc: |
        List the paths. Those of a lane come together, as they were at one
        moment, and its home is the first. The reader's buffer must have 8 KiB.
      attribute-set: path
      dump:
        pre: rds-nl-path-get-start
        reply:
          attributes:
            - conn
            - lane
            - transport
            - local-ipv4
            - local-ipv6
            - peer-ipv4
            - peer-ipv6
            - ifindex
            - state
            - age-ms
            - role
            - home
            - backup
            - drained
            - silent-ms
            - device
            - rtt-us
            - mtu
            - tx-msgs
            - tx-bytes
            - rx-msgs
            - rx-bytes
            - reason
            - text
    -
      name: path-move-ntf
      doc: A lane goes on over another path, as "last-move" describes.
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
          - last-move
    -
      name: path-drain
      doc: |
        Have lanes leave the paths of a local address, wherever they have
        another. They move after the reply. The address need not be an endpoint.
        This and the next three take CAP_NET_ADMIN over the namespace.
      attribute-set: endpoint
      do:
        request:
          attributes:
            - ipv4
            - ipv6
            - transports
    -
      name: path-resume
      doc: |
        Undo path-drain. Fails with ENOENT if there is nothing to undo.
      attribute-set: endpoint
      do:
        request:
          attributes:
            - ipv4
            - ipv6
            - transports
    -
      name: endpoint-add
      doc: |
        Let a local address carry the connections of other addresses, or
        change the terms on which it does.
      attribute-set: endpoint
      do:
        request:
          attributes:
            - ipv4
            - ipv6
            - transports
            - backup
            - absent
    -
      name: endpoint-del
      doc: |
        Withdraw an endpoint. Fails with ENOENT if the address is none.
      attribute-set: endpoint
      do:
        request:
          attributes:
            - ipv4
            - ipv6
    -
      name: endpoint-get
      doc: List the endpoints, and the addresses that are drained.
      attribute-set: endpoint
      dump:
        reply:
          attributes:
            - ipv4
            - ipv6
            - transports
            - backup
            - drained
            - absent
            - usable

mcast-groups:
  list:
    -
      name: conn
