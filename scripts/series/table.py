# SPDX-License-Identifier: GPL-2.0
"""The patch series: which files go into which patch, and what it says."""

from typing import NamedTuple


class Edit(NamedTuple):
    """Replace the first match of a regular expression, which must exist."""

    path: str
    pattern: str
    replacement: str


class Patch(NamedTuple):
    subject: str
    body: str
    files: str = ""     # patterns for files of ours; "*" crosses folders
    option: str = ""    # the Kconfig option that this patch introduces
    removes: str = ""   # files and folders of the kernel's
    edits: tuple[Edit, ...] = ()

    def needs(self) -> list[str]:
        """The paths that it expects in the kernel's tree."""
        return [*self.removes.split(),
                *(edit.path for edit in self.edits
                  if not edit.path.startswith(_MANUAL))]


def _in(folder: str, names: str) -> str:
    """Patterns for files; a bare name stands for its .c and its .h."""
    return "".join(f"{folder}/{name}{'' if '.' in name else '.[ch]'} "
                   for name in names.split())


_MANUAL = "Documentation/networking/rds"
_SELFTESTS = "tools/testing/selftests/rds"

# What serves only the build outside a kernel tree.
LEFT_OUT = f"""
    .ci/* .gitignore CHANGELOG.md COPYING Kbuild Kconfig Makefile README.md
    dkms.conf compat/* scripts/* Documentation/networking/rds/install.rst
    Documentation/networking/rds/internals/packaging.rst
    {_SELFTESTS}/standalone.mk
"""

# These grow with each patch that has an option.
SHARED = "net/rds/Kconfig net/rds/Makefile"

COVER = """\
net/rds: replace the implementation

This series replaces net/rds with a new implementation of the same
protocol and the same socket API. Programs run unchanged and a node
talks to nodes that run the old code, so a cluster can be upgraded one
node at a time. The few differences that a program can see are listed in
Documentation/networking/rds/api.rst.

The reason is the life cycle of a connection. The old code tears
connections down from the callbacks that report their trouble, reuses
one structure for every attempt, and never frees a connection while its
module is loaded. It redials an incompatible peer for ever, and can lose
or repeat datagrams when a TCP stream is reset. Here callbacks only
report, one worker for each path acts on a table-like state machine,
each attempt is an object of its own, and every link that ends is
counted under its reason.

Patch 1 mends a false warning in RDMA-CM. It stands alone, and nothing
else depends on it. Patch 2 removes the old code. The core follows from
the wire format up to the sockets, and joins the build once it is
complete; then come the transports, the tool, the tests and the manual.
architecture.rst and locking.rst, in the last patch, are the best place
to start reading.

All RDMA testing was on Soft-RoCE under emulation. No real adapter and
no InfiniBand fabric has been tried.
"""

PATCHES = (
    Patch("RDMA/cma: do not warn if the device goes after the bind", """
        When rdma_resolve_addr() is given an id that is not yet bound,
        resolve_prepare_src() binds it and then moves it from ADDR_BOUND to
        ADDR_QUERY, with a WARN_ON() in case that fails.

        It can fail through no fault of the caller's. The bind puts the id on
        its device's list, and the caller need not hold the handler mutex, so
        the device can be removed in between:

          resolve_prepare_src()        cma_process_remove()
            cma_bind_addr()
                                         cma_send_device_removal_put()
                                           state = RDMA_CM_DEVICE_REMOVAL
            cma_comp_exch() fails

        The id's owner gets its DEVICE_REMOVAL event and destroys the id as
        usual, so returning the error is all that is needed. Drop the warning,
        which takes down a machine that has panic_on_warn set.
        """, edits=(
        Edit("drivers/infiniband/core/cma.c",
             r"^\t\tif \(WARN_ON\(!cma_comp_exch\(id_priv, RDMA_CM_ADDR_BOUND,"
             r"\s+RDMA_CM_ADDR_QUERY\)\)\)$",
             "\t\t/* Once bound, the id can be hit by a device removal. */\n"
             "\t\tif (!cma_comp_exch(id_priv, RDMA_CM_ADDR_BOUND,\n"
             "\t\t\t\t   RDMA_CM_ADDR_QUERY))"),)),

    Patch("net/rds: remove the implementation", """
        The following patches add a new one, which shares no structure with
        this. Remove it first, so that they read as code rather than as a
        diff between unrelated files.

        The UAPI header and the selftests in net/rds stay, as they hold for
        both. The Kconfig symbols RDS, RDS_RDMA and RDS_TCP come back with
        their meaning. RDS_DEBUG gives way to tracepoints, and
        GCOV_PROFILE_RDS goes without a successor.
        """, removes="net/rds Documentation/networking/rds.rst", edits=(
        Edit("net/Kconfig", r'^source "net/rds/Kconfig"\n', ""),
        Edit("net/Makefile", r"^obj-\$\(CONFIG_RDS\).*\n", ""),
        Edit("Documentation/networking/index.rst", r"^   rds\n", ""),
        Edit("MAINTAINERS", r"^F:\tDocumentation/networking/rds.rst\n", ""))),

    Patch("net/rds: add addresses and the wire format", """
        A header is decoded once, at the edge, into host-order fields. The
        parsers take no lock and do no I/O, so that tests and fuzzers can run
        the code that ships.

        The format is the old one. Our extensions are announced in the header
        of the congestion map that opens each link, which old peers ignore.
        """,
          _in("include/net/rds", "addr.h wire.h")
          + _in("net/rds/base", "addr wire")),

    Patch("net/rds: add the transport interface", """
        A transport opens links and moves frames, and sees only the headers in
        include/net/rds/. It never tears anything down: it reports a reason,
        from any context, and the core closes the link later. The core in turn
        names no transport, and finds them through a registry.
        """,
          _in("include/net/rds",
              "log.h memory.h message.h path_manager.h reason*.h transport.h")
          + _in("net/rds/path", "registry")),

    Patch("net/rds: add paths, links and their state machine", """
        The state machine is a pure function from a state, an event and a few
        facts to the next state and an action, so it can be checked apart from
        the code that acts on it.

        A link is one attempt on a path, and is never reused, so a late event
        cannot reach the next. Only the path's worker opens and closes links,
        and it waits with no lock held that a callback takes.

        The first redial is immediate, and later ones back off. A peer that
        speaks no common version is parked, and costs nothing until there is a
        reason to try it again.
        """, _in("net/rds/path", "chore dialler link machine path redial")),

    Patch("net/rds: add the state of a network namespace", """
        Each namespace has its own tables, sysctls and counters. The old
        sysctls keep their names. The new ones bound what a peer or a user can
        make the kernel hold, so only the initial user namespace may set them.
        """, _in("net/rds/base", "account message netns stats* tree")),

    Patch("net/rds: add connections and streams", """
        A connection is what is known of a peer. It has streams, each an
        ordered sequence with its own lock, and a path that carries each. A
        transport whose streams depend on each other brings a path manager.

        Unused connections are freed. One whose peer might still resend leaves
        a small tombstone, by which a duplicate is recognised. A link that we
        end by choice first quiesces.
        """,
          _in("net/rds/conn", "conn history lanes manager stream tombstone "
                              "watch")),

    Patch("net/rds: add the send path", """
        A message owns its pages and refers to no link, so it outlives links,
        devices and the transport's module. It stays queued until the peer
        acknowledges it, and is resent on each new link until then. While a
        link is idle, the sender transmits from its own context.

        A socket that closes leaves its datagrams to the kernel, for a bounded
        time and under a cap on their memory.
        """,
          _in("net/rds/conn", "flow hold late_ack pieces replay send sender "
                              "sndbuf sweep xmit")),

    Patch("net/rds: add the receive path and congestion control", """
        Only a lane's current link delivers, and duplicates are dropped by
        their sequence number. Unread datagrams are charged at their true
        size, to the socket's owner. Peers are told of a congested port as
        before; one that sends on regardless has its lane stalled at a hard
        limit, which holds up neither another peer nor the acks for our own
        sends.

        Loopback needs no link, and queues straight to the receiver.
        """,
          _in("net/rds/conn", "cong items no_socket peer_map recv refusal "
                              "wait")
          + "net/rds/loop/*"),

    Patch("net/rds: let a stream move between paths", """
        Besides its home path, a stream may have spare ones: between the
        endpoints that the two operators have named, and by TCP between its
        own addresses. Their links join by a token, and stand by.

        A move is a reconnect onto a link that is up already, so the numbers
        that make a reconnect lossless do the same here. Silence counts only
        against an answer on another path, as a slow host is slow on all.
        """,
          _in("net/rds/conn", "choice endpoints failover netdev path_frame "
                              "search silence spare standby ticket trunk")),

    Patch("net/rds: add regions and RDMA operations", """
        A region belongs to a socket and a device rather than to a link,
        exposes exactly the registered bytes, and can be revoked. Its pages
        are charged to the socket's owner, and stay pinned until the key is
        dead.

        Where no device can reach the region, an operation travels as frames,
        and the target's CPU does it under the same checks. The target keeps
        the outcome across links, so that nothing is done twice.
        """,
          _in("net/rds/conn", "request serve")
          + "include/uapi/linux/rds_ext.h include/uapi/linux/rds_uek.h "
            "net/rds/mem/*"),

    Patch("net/rds: add the sockets", """
        Add the calls, options and control messages of linux/rds.h.

        AF_RDS guesses the IP version from each address. With the parameter
        rds.inet, the same sockets are also offered as SOCK_RDM in AF_INET and
        AF_INET6, where the version is explicit.
        """, "net/rds/sock/*"),

    Patch("net/rds: add RDS_INFO, tracepoints and a netlink family", """
        RDS_INFO has fixed records, which cannot say why a connection is down.
        Add a generic netlink family that lists connections with their recent
        history, and paths, sockets, regions, devices and counters; that
        announces changes of state, moves and restarts of peers; and that lets
        an operator reset a link, retry a parked peer, name endpoints or drain
        a path.
        The policy and the UAPI header are generated from the specification.

        Tracepoints cover the same events and the data path.
        """, "Documentation/netlink/specs/rds.yaml "
          "include/uapi/linux/rds_netlink.h include/trace/*/rds.h "
          "net/rds/base/trace.c net/rds/diag/*"),

    Patch("net/rds: build the core", """
        The core is complete, so add its module and let it be configured. By
        itself it serves loopback addresses.
        """, _in("net/rds", "main"), option="RDS", edits=(
        Edit("net/Kconfig", r'^source "net/sctp/Kconfig"\n',
             r'\g<0>source "net/rds/Kconfig"\n'),
        Edit("net/Makefile", r"^obj-\$\(CONFIG_IP_SCTP\).*\n",
             r"\g<0>obj-$(CONFIG_RDS)\t\t+= rds/\n"))),

    Patch("net/rds: rdma: add devices and connection management", """
        The CM handler only records what happened and wakes the path's worker,
        so it cannot deadlock with a teardown. A request that offers no common
        version is rejected before anything is allocated, with the range that
        we do speak. We call from privileged ports, and trust a caller that
        does not only once its host's listener has shown an older kernel.

        A device may go at any time. Its links are then closed in parallel,
        and their datagrams wait for it to come back.
        """, "include/trace/events/rds_rdma.h "
          + _in("net/rds/rdma", "adapter caller device iwarp link listen "
                "negotiate netns ops stats*")),

    Patch("net/rds: rdma: add the data path, and build the transport", """
        Receives are posted before the handshake, and what arrives before the
        link is open is held and replayed. Receive rings start small and grow
        with the load.

        The protection domain has no global key. Regions are registered on a
        queue pair that each device connects to itself, so registration waits
        for no peer.
        """, "net/rds/rdma/Makefile "
          + _in("net/rds/rdma", "cq credit frame keyq limit main mapping mr "
                                "odp recv send"),
          option="RDS_RDMA"),

    Patch("net/rds: add the TCP transport", """
        Carry each lane of a connection on a TCP stream, in every network
        namespace. Between two new nodes a datagram is freed only by an RDS
        acknowledgment, since a TCP ACK does not show that the peer has read
        it, and so a reset stream loses nothing. Callers prove themselves by
        their port, as over RDMA.
        """, "net/rds/tcp/Makefile "
          + _in("net/rds/tcp", "callers frame link listen main manager "
                "recv send socket stats* strays sysctl tcp"),
          option="RDS_TCP"),

    Patch("net/rds: add KUnit tests", """
        A scripted transport drives the real paths and workers, and synthetic
        events drive the real CM handler while the worker tears down. No
        device is needed.
        """, "net/rds/tests/*", option="RDS_KUNIT_TEST"),

    Patch("tools: net: add rdsctl and a dissector for RDS", """
        rdsctl is the client of the netlink family. It lists and resets
        connections, says why a peer is unreachable, measures a path and
        qualifies two hosts. The dissector lets Wireshark show the frames.
        """, "tools/net/rds/*"),

    Patch("samples: add RDS programs", """
        One sends a request and waits for the reply, and one writes to a peer's
        memory. A service with an event loop has clients in C and in Python.
        The selftests run them all.
        """, "samples/rds/*", edits=(
        Edit("samples/Kconfig", r"^config SAMPLE_RPMSG_CLIENT\n",
             'config SAMPLE_RDS\n\tbool "RDS samples"\n'
             "\tdepends on CC_CAN_LINK && HEADERS_INSTALL\n\thelp\n"
             "\t  Build programs that use Reliable Datagram Sockets: a\n"
             "\t  request and its reply, an RDMA write, and a service with\n"
             "\t  an event loop. The calls that they use are\n"
             "\t  described in Documentation/networking/rds/api.rst.\n\n"
             r"\g<0>"),
        Edit("samples/Makefile", r"^obj-\$\(CONFIG_SAMPLE_RPMSG_CLIENT\)",
             r"subdir-$(CONFIG_SAMPLE_RDS)\t\t+= rds\n\g<0>"))),

    Patch("selftests: rds: add a test of the socket API", """
        Try every call, option, control message and query. The test also runs
        on the old implementation, where it allows only the differences that
        the manual lists.
        """, _in(f"{_SELFTESTS}/progs", "abi/* rds_abi.c common/genl")),

    Patch("selftests: rds: add a scripted peer and the test programs", """
        The peer speaks RDS from user space, so it can offer any version and
        send any frame. The other programs stream checked datagrams, do RDMA
        and follow short scripts, all through public interfaces.
        """, f"{_SELFTESTS}/*.[ch]"),

    Patch("selftests: rds: add the tests for two nodes", """
        The tests run on one node and reach the other through the command in
        RDS_REMOTE; without it, those that can do so use two namespaces or one
        Soft-RoCE device. They cover delivery across cut cables, resets,
        restarts and device removal, and negotiation with old and incompatible
        peers.
        """, f"{_SELFTESTS}/*", edits=(
        Edit("tools/testing/selftests/Makefile", r"^TARGETS \+= resctrl\n",
             r"TARGETS += rds\n\g<0>"),)),

    Patch("tools: testing: add a model checker and fuzzers for RDS", """
        Both compile files of net/rds unchanged, on the host. The checker
        tries every order of events between two nodes up to a bound, and the
        fuzzers feed the parsers of what comes from the wire.
        """, "tools/testing/rds/*"),

    Patch("docs: networking: add the RDS manual", """
        Describe the guarantees, the API, the settings, the protocol and the
        design. Also list the new files in MAINTAINERS.
        """, "Documentation/networking/rds/*", edits=(
        Edit(f"{_MANUAL}/index.rst", r"^   install\n", ""),
        Edit(f"{_MANUAL}/internals/index.rst", r"^   packaging\n", ""),
        Edit("Documentation/networking/index.rst", r"^   radiotap-headers\n",
             r"\g<0>   rds/index\n"),
        Edit("MAINTAINERS", r"^F:\tnet/rds/\n(F:.*\n)*", "".join(
            f"F:\t{path}\n" for path in """
            Documentation/netlink/specs/rds.yaml Documentation/networking/rds/
            include/net/rds/ include/trace/events/rds*.h
            include/trace/misc/rds.h include/uapi/linux/rds*.h net/rds/
            samples/rds/ tools/net/rds/ tools/testing/rds/
            tools/testing/selftests/net/rds/ tools/testing/selftests/rds/
            """.split())))),
)
