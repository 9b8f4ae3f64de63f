# SPDX-License-Identifier: GPL-2.0
"""Which tests run on which guests. The guests of a row are booted once."""

from collections.abc import Sequence
from typing import NamedTuple


class Suite(NamedTuple):
    guests: str     # flavours of a and b (see image.py), or of a alone
    tests: str      # selftests, less their ".sh"; "kunit" or "kselftest"
    transport: str = "rdma"
    extensions: bool = True
    full: bool = False      # with the full counts

    def only(self, names: Sequence[str]) -> "Suite":
        """With just those of its tests that are named, if any are."""
        return self._replace(tests=" ".join(
            name for name in self.tests.split() if not names or name in names))

    def without(self, names: Sequence[str]) -> "Suite":
        return self._replace(tests=" ".join(
            name for name in self.tests.split() if name not in names))

    def __str__(self) -> str:
        over = "" if self.transport == "rdma" else f" over {self.transport}"
        return (self.guests + over + ", plain" * (not self.extensions)
                + ", full counts" * self.full)


# Tests of what crosses the cable, and of what stays within node a.
# "stream" is first because it wants connections that are not yet up.
WIRE = "stream ping tos congestion cable"
LOCAL = "local cpython"

# The connection life cycle: against the scripted peer, against any real peer,
# and between two nodes of ours. "duel" is last for a mainline peer, which
# takes a second to unload each connection that it leaves.
SCRIPTED = "incompatible negotiation frames limits"
ANY_PEER = "restart duel"
FAULTS = "drops removal absent"

# The socket API and RDMA operations. "abi_peer" leaves a mainline peer with
# connections that it never gives up, so nothing follows it.
API = "abi samples rdma rdma_faults loading"

# The same over TCP.
TCP_WIRE = "stream ping congestion cable"
TCP_ANY_PEER = "tcp_lanes tcp_netns"
TCP_FAULTS = "tcp_faults tcp_peer"
TCP_NEUTRAL = f"checker {LOCAL} modules restart absent"

# What operators use. "dissector" and "alerts" record on a pair of ours, for
# the host.
TOOLS = "doctor incidents rdsctl rdsctl_paths netlink selftest"

# Where two features meet, on either transport.
MEETINGS = "backlog orphans memory moves events"

# These look for races, which takes two CPUs, lockdep and KASAN.
RACES = "duel drops removal exercise"

# Rows start in this order as they fit into the slots, of which a checking pair
# takes half. So the long ones come first, and the first three fill the slots:
# the second checking pair then tends to follow the first, not to starve it.
SUITES = (
    # One checking guest alone keeps two cores busy, so its peer is a fast one.
    Suite("checking,ours", "stream ping congestion rdma steering duel drops "
                           "exercise"),
    Suite("ours,ours", f"{SCRIPTED} credits restart absent scale"),
    Suite("ours,ours", f"checker qperf {LOCAL} samples rdma_faults loading "
                       f"modules upgrade packing {TOOLS} dissector alerts"),
    Suite("checking,ours", "stream", "tcp"),
    Suite("ours,stock-6.12", f"{WIRE} qperf rdma cookies backlog orphans "
                             f"events {ANY_PEER} abi_peer"),
    Suite("ours,ours", f"{TCP_ANY_PEER} {TCP_FAULTS}", "tcp"),
    Suite("ours,ours", f"{MEETINGS} isolation tcp_trust abi samples qperf",
          "tcp"),
    Suite("ours,release", "release upgrade rdma_callers tcp_trust"),
    Suite("ours,ours", f"{MEETINGS} uek rdma_callers removal cookies "
                       "isolation failover"),
    Suite("ours,stock-6.12", "stream ping congestion tcp_lanes tcp_trust",
          "tcp"),
    # Debian builds this kernel without KUnit; make test-series runs that.
    Suite("ours-newest,ours", f"{WIRE} abi rdma"),
    Suite("ours-newest,ours", "stream congestion rdma", "tcp"),
    Suite("ours,stock-6.1-oldest", f"{WIRE} orphans"),
    Suite("checking", "kunit"),
    # Before 6.12.111, mainline's rds_ib_conn_path_shutdown() can wait for ever
    # once a link breaks, whatever the peer runs, and rmmod waits behind it.
    # Tests start with a reload, so this kernel gets one test for each boot.
    Suite("ours,stock-6.12-oldest", "rdma_callers"),
    Suite("ours", "kselftest"),
    Suite("bounce", "adapters"),
)


# What only make test-full has the time for.
LONG = "failover_long wander lanes incidents_long selftest_long"


def everything(guests: str) -> tuple[Suite, ...]:
    """For another kernel as node a: all that needs no modules but ours."""
    return (
        Suite(guests, f"{WIRE} qperf {LOCAL} {API} packing {TOOLS}"),
        Suite(guests, f"{SCRIPTED} {ANY_PEER} {FAULTS} exercise checker "
                      "credits scale resets"),
        Suite(guests, f"{TCP_WIRE} abi {TCP_ANY_PEER} {TCP_FAULTS}", "tcp"),
        Suite(guests, f"{MEETINGS} uek rdma_callers cookies isolation "
                      "failover"),
        Suite(guests, f"{MEETINGS} tcp_trust isolation", "tcp"),
        Suite(guests, f"rdma rdma_faults cookies drops resets checker {LOCAL} "
                      "samples qperf restart absent", "tcp"))


# The full counts, on one pair for each of the tests where they matter most.
_VOLUME = tuple(suite._replace(full=True) for suite in (
    Suite("ours,ours", "drops duel removal"),
    Suite("ours,ours", "wander lanes"),
    Suite("ours,ours", f"{WIRE} abi rdma rdma_faults credits exercise"),
    Suite("ours,ours", "absent scale netlink backlog isolation"),
    Suite("ours,ours", f"{TCP_WIRE} drops tcp_faults tcp_lanes tcp_trust",
          "tcp"),
    Suite("ours,release", "release"),
    Suite("ours,stock-6.12", "resets", "tcp"),
))

# Large pages, and the other byte order. The foreign guest is a, whose device
# and modules the tests remove, and which must refuse the forbidden writes.
# KUnit wants a node that has no connections yet.
_FOREIGN = (
    Suite("arm64,ours",
          "kunit no_fallback stream congestion rdma removal abi"),
    Suite("arm64,ours", "stream congestion rdma", "tcp"),
    Suite("arm64-irdma,ours", "rdma"),
    Suite("s390x,ours", "no_fallback stream congestion rdma"),
    Suite("s390x,ours", "stream congestion", "tcp"),
    *(Suite("s390x,stock-6.12", "stream congestion", transport)
      for transport in ("rdma", "tcp")),
)

# make test-full adds these.
FULL_SUITES = (
    *_VOLUME,
    *_FOREIGN,
    Suite("ours,ours", "no_fallback failover_long incidents_long "
                       "selftest_long resets"),
    Suite("ours-6.1,ours", LONG),
    Suite("ours-newest,ours", LONG),
    Suite("ours-6.1,ours", "no_fallback modules upgrade"),
    Suite("ours-newest,ours", "no_fallback modules"),
    *(Suite(f"ours-{name},release", "release") for name in ("6.1", "newest")),
    *(Suite(f"{a},ours", "rdma_netns")
      for a in ("movable", "ours-newest", "ours", "ours-6.1")),
    Suite("ours-newest,ours", "on_demand"),
    Suite("ours,ours", "rdma rdma_faults cookies", "tcp"),
    Suite("ours,ours", "upstream", "tcp"),
    Suite("ours,release", "backlog", "tcp"),
    Suite("checking,ours", "local abi removal inject cookies isolation"),
    Suite("ours,stock-6.12-oldest", "orphans"),
    Suite("ours,stock-6.12-oldest", "backlog orphans", "tcp"),
    Suite("ours,stock-6.1", WIRE),
    Suite("ours,ours", TCP_NEUTRAL, "tcp"),
    *(Suite(a, "upstream") for a in ("ours", "ours-6.1", "ours-newest")),
    Suite("ours,stock-6.12", "cable tcp_netns", "tcp"),
    *(Suite(f"ours,stock-{name}", f"{TCP_WIRE} {TCP_ANY_PEER}", "tcp")
      for name in ("6.1", "newest")),
    # Tests put mainline's modules on b, and those of 7.3 leak when unloaded.
    *everything("ours-6.1,ours"),
    *everything("ours-newest,ours-6.1"),
    Suite("kcsan,ours", f"exercise {WIRE} rdma rdma_faults steering drops"),
    Suite("kcsan,ours", "stream congestion tcp_faults", "tcp"),
    # All but the tests of what only the extensions provide.
    Suite("ours,ours", f"{WIRE} qperf {LOCAL} abi samples rdma rdma_faults "
                       f"upgrade duel {FAULTS} exercise", extensions=False),
    Suite("ours,ours", f"{TCP_WIRE} {TCP_ANY_PEER} abi samples qperf", "tcp",
          extensions=False),
)

# make test-checking: the tests that make test leaves out on that kernel. It is
# too slow to load a lane, or for most of LONG.
CHECKING_SUITES = (
    Suite("checking,ours", "failover wander"),
    Suite("checking,ours", "rdma rdma_faults cookies exercise", "tcp"),
    Suite("checking,ours", "drops isolation", "tcp"),
    Suite("checking,ours", f"tos cable qperf cpython {SCRIPTED} restart "
                           f"absent samples rdma_faults loading {TOOLS}"),
    Suite("checking,ours", f"{MEETINGS} uek rdma_callers resets"),
    Suite("checking,ours", f"{MEETINGS} tcp_trust resets", "tcp"),
    Suite("checking,checking", WIRE),
    Suite("checking,stock-6.12", f"{WIRE} {ANY_PEER}"),
    Suite("checking,stock-6.1", WIRE),
    Suite("checking,ours", f"ping congestion cable {TCP_ANY_PEER} "
                           f"{TCP_FAULTS}", "tcp"),
    Suite("checking,ours", f"abi samples qperf {TCP_NEUTRAL}", "tcp"),
)

# make test-adapters. Each profile of the strict device that has regions of
# 1 MiB is a once, and b once. The others, and bounce buffers, carry datagrams.
_PROFILES = "mlx5 ocrdma mlx4 irdma bnxt_re hns qedr erdma ionic".split()
ADAPTER_SUITES = (
    Suite("dma,ours", "stream rdma rdma_faults removal"),
    Suite("dma-bounce,ours", "stream adapters removal"),
    Suite("bounce", "profiles"),
    Suite("bounce", "profiles", extensions=False),
    *(Suite(f"as-{a},as-{_PROFILES[n - 1]}", "stream rdma rdma_faults removal")
      for n, a in enumerate(_PROFILES)),
    *(Suite(f"{a},bounce", "stream congestion removal")
      for a in ("bounce", "as-hns_hip08", "as-vmw_pvrdma")),
    Suite("siw,siw", f"iwarp {WIRE} rdma rdma_faults duel drops removal"),
    Suite("checking-siw,siw", "iwarp stream congestion rdma rdma_faults "
                              "drops removal"),
    Suite("siw-newest,siw", "iwarp stream rdma removal"),
)

# These change to mainline's modules, which the kernels that we build lack.
_BOTH_SETS = ("modules", "upgrade", "dissector")

# make coverage: each test once, on nodes that count. Only a real legacy peer
# takes some paths.
COVERAGE_SUITES = (
    *(suite.without(_BOTH_SETS)._replace(guests="gcov,gcov")
      for suite in SUITES if suite.guests == "ours,ours"),
    Suite("gcov,gcov", f"{WIRE} abi rdma {RACES}"),
    Suite("gcov,gcov", f"{TCP_WIRE} drops", "tcp"),
    Suite("gcov,gcov", "inject failover_long wander lanes"),
    Suite("gcov,stock-6.12", "stream congestion tcp_lanes", "tcp"),
    Suite("gcov,stock-6.12", "stream congestion rdma"),
    Suite("gcov", "kunit"),
)
