# SPDX-License-Identifier: GPL-2.0
"""The patch series: which files go into which patch, and what it says.

A file goes to the first patch that names it in `files`, or else to the first
that has its folder in `rest`. A header needs no entry, as it goes with the
first file that includes it. Each series has its cover letter in covers/.
"""

import re
from collections.abc import Callable
from typing import NamedTuple

import makefiles
from manual import FOLDER as _MANUAL


class Edit(NamedTuple):
    """Replace the first match of a regular expression, which must exist."""

    path: str
    pattern: str
    replacement: str | Callable[[re.Match[str]], str]


class Patch(NamedTuple):
    subject: str
    body: str
    files: str = ""         # patterns for files of ours; "*" crosses folders
    rest: str = ""          # likewise, for those that no patch has in `files`
    waits: bool = False     # compiled now, and linked by a later patch
    replaces: bool = False  # the old implementation goes
    removes: str = ""       # files of the kernel's
    maintains: str = ""     # new paths for our entry in MAINTAINERS
    edits: tuple[Edit, ...] = ()

    def changes(self) -> list[str]:
        """The files that must be there before it."""
        return [*self.removes.split(), *(edit.path for edit in self.edits)]


class Series(NamedTuple):
    name: str
    tree: str
    patches: tuple[Patch, ...]


def _in(folder: str, names: str) -> str:
    """Patterns for files; a name without a dot stands for a C file."""
    return "".join(f"{folder}/{name}{'' if '.' in name else '.c'} "
                   for name in names.split())


def _listed(module: str, variable: str) -> str:
    return " ".join(makefiles.sources(f"net/rds/{module}/Makefile", variable))


def _rdma_through(last: str) -> str:
    """Its Makefile lists each file after those that it uses."""
    before, name, _ = _listed("rdma", "rds_rdma-y").partition(f"/{last}.c")
    return f"{before}{name} " if name else ""


_SELFTESTS = "tools/testing/selftests/rds"
_OPTION = f"CONFIG_{makefiles.OPTION}=y\n"

# What serves only the build outside a kernel tree, or tells of the lab.
LEFT_OUT = f"""
    .ci/* .gitignore CHANGELOG.md COPYING Kbuild Kconfig Makefile README.md
    dkms.conf compat/* scripts/* {_SELFTESTS}/standalone.mk
    {_MANUAL}/install.rst {_MANUAL}/internals/packaging.rst
    {_MANUAL}/performance.rst {_MANUAL}/*.svg
"""

_CMA = (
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
)

_CORE = (
    Patch("net/rds: start a new implementation, with the wire format", """
        Begin an implementation that shares no structure with the present one.
        CONFIG_RDS_NG builds it in the other's place, under the same module
        names. Without that option nothing changes.

        A header is decoded once, at the edge, into host-order fields. The
        parsers take no lock and do no I/O, so that tests and fuzzers can run
        the code that ships.

        The format is the old one. Our extensions are announced in the header
        of the congestion map that opens each link, which old peers ignore.
        """, "net/rds/Makefile " + _in("net/rds/base", "addr wire"),
          maintains="include/net/rds/"),

    Patch("net/rds: add the transport interface, namespaces and messages", """
        A transport opens links and moves frames, and sees only the headers in
        include/net/rds/. It never tears anything down: it reports a reason,
        from any context, and the core closes the link later.

        Each namespace has its own tables, sysctls and counters. The old
        sysctls keep their names. The new ones bound what a peer or a user can
        make the kernel hold, so only the initial user namespace may set them.

        Tracepoints cover the changes of state and the data path.
        """, rest="net/rds/base/*",
          maintains="include/trace/events/rds*.h include/trace/misc/rds.h"),

    Patch("net/rds: add paths, links and their state machine", """
        The state machine is a pure function from a state, an event and a few
        facts to the next state and an action, so it can be checked apart from
        the code that acts on it.

        A link is one attempt on a path, and is never reused, so a late event
        cannot reach the next. Only the path's worker opens and closes links,
        and it waits with no lock held that a callback takes. The core names
        no transport, and finds them through a registry.

        The first redial is immediate, and later ones back off. A peer that
        speaks no common version is parked, and costs nothing until there is a
        reason to try it again.
        """, rest="net/rds/path/*"),

    Patch("net/rds: add regions, RDMA operations and zero copy", """
        A region belongs to a socket and a device rather than to a link,
        exposes exactly the registered bytes, and can be revoked. Its pages
        are charged to the socket's owner, and those that are pinned stay so
        until the key is dead.
        """, rest="net/rds/mem/*", maintains="include/uapi/linux/rds*.h"),

    Patch("net/rds: add connections and streams", """
        A connection is what is known of a peer. It has streams, each an
        ordered sequence with its own lock, and a path that carries each. A
        transport whose streams depend on each other brings a path manager.

        Unused connections are freed. One whose peer might still resend leaves
        a small tombstone, by which a duplicate is recognised. A link that we
        end by choice first quiesces.

        The files of conn/ call each other, and are too many for one patch.
        This one and the next three compile theirs, and the fifth links them
        all into the module.
        """, rest="net/rds/conn/*", waits=True),

    Patch("net/rds: add the send path", """
        A message owns its pages and refers to no link, so it outlives links,
        devices and the transport's module. It stays queued until the peer
        acknowledges it, and is resent on each new link until then. While a
        link is idle, the sender transmits from its own context.

        A socket that closes leaves its datagrams to the kernel, for a bounded
        time and under a cap on their memory.
        """,
          _in("net/rds/conn", "flow hold late_ack pieces replay send sender "
                              "sndbuf xmit"), waits=True),

    Patch("net/rds: add the receive path and congestion control", """
        Only a lane's current link delivers, and duplicates are dropped by
        their sequence number. Unread datagrams are charged at their true
        size, to the socket's owner. Peers are told of a congested port as
        before; one that sends on regardless has its lane stalled at a hard
        limit, which holds up neither another peer nor the acks for our own
        sends.
        """,
          _in("net/rds/conn", "cong items no_socket peer_map recv refusal "
                              "wait"), waits=True),

    Patch("net/rds: let a stream move between paths", """
        Besides its home path, a stream may have spare ones: between the
        endpoints that the two operators have named, and by TCP between its
        own addresses. Their links join by a token, and stand by.

        A move is a reconnect onto a link that is up already, so the numbers
        that make a reconnect lossless do the same here. Silence counts only
        against an answer on another path, as a slow host is slow on all.
        """,
          _in("net/rds/conn", "choice endpoints failover netdev path_frame "
                              "search silence spare standby ticket trunk"),
          waits=True),

    Patch("net/rds: carry RDMA operations as frames", """
        Where no device can reach the region, an operation travels as frames,
        and the target's CPU does it under the same checks. The target keeps
        the outcome across links, so that nothing is done twice.

        This completes conn/, so link it into the module.
        """, _in("net/rds/conn", "request retract serve")),

    Patch("net/rds: add the sockets", """
        Add the calls, options and control messages of linux/rds.h.

        AF_RDS guesses the IP version from each address. With the parameter
        rds.inet, the same sockets are also offered as SOCK_RDM in AF_INET and
        AF_INET6, where the version is explicit.
        """, rest="net/rds/sock/*"),

    Patch("net/rds: add RDS_INFO and a netlink family", """
        RDS_INFO has fixed records, which cannot say why a connection is down.
        Add a generic netlink family that lists connections with their recent
        history, and paths, sockets, regions, devices and counters; that
        announces changes of state, moves and restarts of peers; and that lets
        an operator reset a link, retry a parked peer, name endpoints or drain
        a path.

        The policy and the UAPI header are generated from the specification.
        """, rest="Documentation/netlink/specs/rds.yaml net/rds/diag/*",
          maintains="Documentation/netlink/specs/rds.yaml"),

    Patch("net/rds: add loopback, and register the address family", """
        The core is complete, so start its layers when the module loads and
        for each namespace. By itself it serves loopback addresses, which need
        no link: a datagram is queued straight to the receiver.
        """, "net/rds/main.c", rest="net/rds/loop/*"),

    Patch("net/rds: add the TCP transport", """
        Carry each lane of a connection on a TCP stream, in every network
        namespace. Between two new nodes a datagram is freed only by an RDS
        acknowledgment, since a TCP ACK does not show that the peer has read
        it, and so a reset stream loses nothing.

        We call from privileged ports, and trust a caller that does not only
        once its host's listener has shown an older kernel.
        """, rest="net/rds/tcp/*"),
)

_RDMA = (
    Patch("net/rds: rdma: add frames, credits and the negotiation", """
        Start the RDMA transport with the parts that need no device: the
        framing of SENDs, the arithmetic of credits, and the private data by
        which two nodes agree on a version. They do no I/O, so that tests and
        fuzzers can run the code that ships.
        """, _rdma_through("stats") + "net/rds/rdma/Makefile"),

    Patch("net/rds: rdma: add devices and memory registration", """
        A device is an adapter as one network namespace uses it. It may go at
        any time. Its links are then closed in parallel, and their datagrams
        wait for it to come back.

        The protection domain has no global key. Keys belong to the device
        rather than to a link.
        """, _rdma_through("device") + _listed("rdma", "rds_rdma-$(CONFIG_")),

    Patch("net/rds: rdma: add the data path", """
        Receives are posted before the handshake, and what arrives before the
        link is open is held and replayed. Receive rings start small and grow
        with the load. Between new peers, the short messages of a burst share
        a SEND.
        """, _rdma_through("recv")),

    Patch("net/rds: rdma: add connection management, and register", """
        The CM handler only records what happened and wakes the path's worker,
        so it cannot deadlock with a teardown. A request that offers no common
        version is rejected before anything is allocated, with the range that
        we do speak. Callers prove themselves by their port, as over TCP.

        This completes the transport, so offer it to the core.
        """, rest="net/rds/rdma/*"),
)

_TESTS = (
    Patch("net/rds: add KUnit tests of the core", """
        A scripted transport drives the real paths and workers, so no device
        and no peer is needed.
        """, rest="net/rds/tests/*"),

    Patch("net/rds: add KUnit tests of the transports", """
        Try the framing, the negotiation and the credits. Synthetic events
        drive the real CM handler while the worker tears down, and a scripted
        device refuses or loses requests.
        """, _listed("tests", "rds_test-$(CONFIG_RDS_")),

    Patch("tools: net: add rdsctl and a dissector for RDS", """
        rdsctl is the client of the netlink family. It lists and resets
        connections, says why a peer is unreachable, measures a path and
        qualifies two hosts. The dissector lets Wireshark show the frames.
        """, rest="tools/net/rds/*", maintains="tools/net/rds/"),

    Patch("samples: add RDS programs", """
        One sends a request and waits for the reply, and one writes to a peer's
        memory. A service with an event loop has clients in C and in Python.
        The selftests run them all.
        """, rest="samples/rds/*", maintains="samples/rds/", edits=(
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

    Patch("selftests: rds: add a library and programs for two nodes", """
        A test runs on one node and reaches the other through the command in
        RDS_REMOTE; without it, those that can do so use two namespaces or one
        Soft-RoCE device. The programs stream checked datagrams, do RDMA and
        follow short scripts, all through public interfaces.
        """, _in(_SELFTESTS, ".gitignore .shellcheckrc")
          + f"{_SELFTESTS}/Makefile {_SELFTESTS}/config {_SELFTESTS}/settings",
          rest=f"{_SELFTESTS}/lib/* {_SELFTESTS}/progs/*",
          maintains=f"{_SELFTESTS}/", edits=(
        Edit(f"{_SELFTESTS}/config", r"^CONFIG_RDS=.*\n", rf"\g<0>{_OPTION}"),
        Edit("tools/testing/selftests/Makefile", r"^TARGETS \+= resctrl\n",
             r"TARGETS += rds\n\g<0>"))),

    Patch("selftests: rds: test the socket API", """
        Try every call, option, control message and query. The test also runs
        on the old implementation, where it allows only a list of known
        differences.
        """, _in(_SELFTESTS, "progs/abi/* progs/rds_abi api/*.sh")),

    Patch("selftests: rds: add scripted peers", """
        They speak RDS from user space, one over RDMA and one over TCP, so they
        can offer any version and send any frame.
        """, _in(f"{_SELFTESTS}/progs", "peer_* rds_peer rds_raw")),

    Patch("selftests: rds: test connections, delivery and the transports", """
        Cover delivery across cut cables, resets, restarts and device removal,
        failover, negotiation with old and incompatible peers, and what rdsctl
        says of each.
        """, rest=f"{_SELFTESTS}/*.sh"),

    Patch("selftests: rds: add stress tests and a benchmark", """
        Make random calls from several threads, fail each allocation in turn,
        open thousands of sockets and connections, and run a mixed load under
        random faults. The benchmark times streams, round trips and transfers,
        and the same traffic as bare verbs.
        """, _in(f"{_SELFTESTS}/progs", "exercise_* injector rds_exercise "
                                        "rds_inject rds_scale")
          + f"{_SELFTESTS}/stress/* {_SELFTESTS}/bench/*"),

    Patch("tools: testing: add a model checker and fuzzers for RDS", """
        Both compile files of net/rds unchanged, on the host. The checker
        tries every order of events between two nodes up to a bound, and the
        fuzzers feed the parsers of what comes from the wire.
        """, rest="tools/testing/rds/*", maintains="tools/testing/rds/"),
)

_REPLACE = (
    Patch("docs: networking: replace the RDS overview with a manual", """
        Describe the guarantees, the API, the settings, the protocol and the
        design of the new implementation, and how to test it.
        """, "tools/testing/rds/fault-map.sh",  # it checks one of the pages
          rest=f"{_MANUAL}/*", maintains=f"{_MANUAL}/",
          removes="Documentation/networking/rds.rst", edits=(
            Edit("Documentation/networking/index.rst", r"^   rds$",
                 "   rds/index"),
            Edit("MAINTAINERS", r"^F:\t.*/networking/rds.rst\n", ""))),

    Patch("net/rds: remove the old implementation", """
        The new one has all three transports, so build it always, and drop
        CONFIG_RDS_NG.

        The UAPI header and the selftests in net/rds stay, as they hold for
        both. The Kconfig symbols RDS, RDS_RDMA and RDS_TCP keep their
        meaning. RDS_DEBUG gives way to tracepoints, and GCOV_PROFILE_RDS goes
        without a successor.
        """, "net/rds/Kconfig", replaces=True, edits=(
        Edit(f"{_SELFTESTS}/config", f"^{_OPTION}", ""),
        Edit("Documentation/dev-tools/gcov.rst",
             r"^Module specific configs\n-+\n\n.*\n\n"
             r"CONFIG_GCOV_PROFILE_RDS:\n( .*\n)+\n\n", ""))),
)

SERIES = (
    Series("cma", "rdma-next", _CMA),
    Series("core", "net-next", _CORE),
    Series("rdma", "net-next", _RDMA),
    Series("tests", "net-next", _TESTS),
    Series("replace", "net-next", _REPLACE),
)
