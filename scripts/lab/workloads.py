# SPDX-License-Identifier: GPL-2.0
"""What the benchmark measures, and what it expects."""

from collections.abc import Sequence
from typing import NamedTuple

# "plain" is ours with the extensions off. Mainline's modules come last, as
# they do not always unload.
VARIANTS = ("ours", "plain", "verbs", "mainline")
_RDS = ("ours", "plain", "mainline")

# The scheduler's choices move most rows by about half of this.
MAX_GROWTH = 1.1
MIN_P99_RATIO = 10
MIN_RATE_KEPT = 0.9
MAX_SPREAD_PERCENT = 10


class Row(NamedTuple):
    name: str
    transport: str
    arguments: str                      # of rds_bench
    variants: tuple[str, ...] = _RDS
    goal: float = 1                     # for mainline over ours
    least: float = 0                    # the same, but a miss is a failure
    base: str = ""                      # the row that it may barely exceed,
    growth: float = MAX_GROWTH          # and by what factor
    tolerance: float = MAX_GROWTH       # over its own recorded figure
    most: int | None = None             # the most for ours
    unit: str = "ns"                    # a result of rds_bench or the meter
    fresh: bool = False                 # needs freshly loaded modules
    step: str = "bench_alone"           # of guest/bench.sh


Results = dict[Row, dict[str, float]]

_TITLES = {"rtt": "round trip", "mmsg": "sendmmsg"}


def _row(transport: str, work: str, size: int, count: int,
         goal: float = 1) -> Row:
    amount = f"{size} B" if size < 1024 else f"{size // 1024} KiB"
    variants: tuple[str, ...] = _RDS
    if work == "mmsg":
        # Mainline refuses the flag that sendmmsg() adds.
        variants = ("ours", "plain")
    elif transport == "rdma" and work in ("rtt", "stream"):
        variants = VARIANTS
    return Row(f"{transport.upper()} {_TITLES.get(work, work)}, {amount}",
               transport, f"-s {size} -n {count} {work}",
               variants, goal)


def _scaled(base: Row, option: str, count: int, what: str) -> Row:
    return Row(f"{base.name}, {count} {what}", base.transport,
               f"{option} {count} {base.arguments}", ("ours",), base=base.name)


def _crowd(base: Row, operations: int) -> Row:
    """So many operations last for a round of heartbeats."""
    work = base.arguments.split()[-1]
    return _scaled(base, "-c", 2500, "connections")._replace(
        arguments=f"-c 2500 -s 64 -n {operations} {work}", step="bench_crowd",
        fresh=True)


def _linear(title: str, step: str, transport: str, arguments: str,
            *counts: int) -> tuple[Row, ...]:
    """The cost of one among many is that of one among the first count."""
    first, *rest = (Row(title.format(count), transport,
                        f"{arguments} {count}", ("ours",), fresh=True,
                        step=step) for count in counts)
    return (first, *(row._replace(base=first.name) for row in rest))


def _senders(base: Row, count: int) -> Row:
    return Row(f"{base.name}, {count} at once", base.transport,
               f"-j {count} {base.arguments}", ("ours", "mainline"))


def _competing(transport: str, ports: Sequence[int], work: str) -> Row:
    return Row("", transport, f"-p {','.join(map(str, ports))} {work}",
               ("ours", "mainline"), goal=0)


def _mixed(title: str, transport: str, ports: Sequence[int],
           least: float = MIN_P99_RATIO,
           step: str = "bench_alone") -> tuple[Row, ...]:
    run = _competing(transport, ports[:2],
                     "-s 262144 -n 200 mixed")._replace(step=step)
    alone = run._replace(name=f"{title}: stream alone", unit="alone")
    return (
        run._replace(name=f"{title}: median", unit="median"),
        run._replace(name=f"{title}: 99th percentile", unit="p99",
                     least=least),
        alone,
        run._replace(name=f"{title}: stream beside", unit="beside",
                     base=alone.name, growth=1 / MIN_RATE_KEPT))


def _shares(title: str, transport: str, ports: Sequence[int],
            count: int) -> Row:
    run = _competing(transport, ports, f"-s 65536 -n {count} shares")
    return run._replace(name=f"{title}: spread, %", unit="spread",
                        most=MAX_SPREAD_PERCENT)


_STREAM = _row("rdma", "stream", 64, 16384, 3)
_RTT = _row("rdma", "rtt", 64, 1024, 1.2)
_LARGE_RTT = _row("rdma", "rtt", 8192, 512, 1.2)
_TRANSFERS = [_row("rdma", work, size, count) for work in ("read", "write")
              for size, count in ((8192, 256), (65536, 128))]
# As rds-stress shapes it.
_DATABASE = Row("RDMA database", "rdma", "-j 16 -s 8192 -n 64 database")
_SPREAD = Row("RDMA spread, 256 connections", "rdma",
              "-c 256 -s 64 -n 4096 spread", step="bench_large")
_CALLS = _linear("TCP listener, each of {} callers", "bench_calls", "tcp", "",
                 100, 500, 2000)

COUNT_ROWS = (
    Row("Idle RDMA connection, KiB", "rdma", "-c 32 -n 32 -m 5 rtt",
        unit="kib", fresh=True),
    Row("The same 55 s after bulk, KiB", "rdma",
        "-c 16 -s 262144 -n 96 -m 55 stream", ("ours", "plain"),
        unit="kib", fresh=True),
    _STREAM,
    _row("rdma", "stream", 1024, 4096, 1.6),
    _row("rdma", "stream", 3072, 1700),
    _row("rdma", "stream", 8192, 1024, 1.2),
    _row("rdma", "stream", 32768, 256),
    _row("rdma", "stream", 262144, 40, 1.2),
    _row("rdma", "mmsg", 64, 8192),
    _RTT,
    _row("rdma", "rtt", 1024, 512),
    _LARGE_RTT,
    *_TRANSFERS,
    _DATABASE,
    _row("tcp", "stream", 64, 8192, 2),
    _row("tcp", "stream", 8192, 2048),
    _row("tcp", "stream", 262144, 200),
    _row("tcp", "mmsg", 64, 8192),
    _row("tcp", "rtt", 64, 2048),
    _row("tcp", "rtt", 8192, 1024),
    _scaled(_STREAM, "-k", 1000, "sockets"),
    _scaled(_RTT, "-k", 1000, "sockets"),
    _scaled(_STREAM, "-c", 16, "connections"),
    _scaled(_RTT, "-c", 16, "connections"),
    _scaled(_STREAM, "-c", 256, "connections"),
    _scaled(_RTT, "-c", 256, "connections"),
    _SPREAD,
    _scaled(_STREAM, "-k", 10000, "sockets")._replace(fresh=True),
    _scaled(_RTT, "-k", 10000, "sockets"),
    # Each connection is idle for seconds, with heartbeats and small buffers.
    _crowd(_STREAM, 320000)._replace(growth=1.15),
    _crowd(_RTT, 30000),
    *(row for what, most in (("sockets", 10000), ("connections", 4000),
                             ("paths", 4000), ("failures", 4000))
      for row in _linear(f"Dump, each of {{}} {what}", "bench_dump", "rdma",
                         what, 250, most)),
    *_CALLS[:-1],
    # Beyond 512, each call also ends another.
    _CALLS[-1]._replace(growth=1.3),
)

_HOST_GOALS = {_RTT: 1.5, _LARGE_RTT: 1.5, _DATABASE: 2, _SPREAD: 1.3,
               **dict.fromkeys(_TRANSFERS, 1.3)}
_COMPARED = [row for row in COUNT_ROWS if row.transport == "rdma"
             and row.unit == "ns" and "mainline" in row.variants]
# It depends on what the reader's CPU is doing at that moment.
_LONE = Row("Completion to recvmsg", "rdma", "-s 64 -n 256 lone",
            unit="delivery", step="bench_apart", tolerance=1.5)

HOST_ROWS = tuple(
    row._replace(unit="host", variants=_RDS, goal=_HOST_GOALS.get(row, 1))
    for row in _COMPARED)

DELIVERY_ROWS = (
    _LONE,
    _LONE._replace(name="The same, busy polling", goal=3,
                   arguments=f"-b 1000 {_LONE.arguments}"),
)


def event_rows(*events: str) -> tuple[Row, ...]:
    """A row for each of the meter's counts in each workload."""
    return tuple(row._replace(unit=event, variants=("ours", "mainline"),
                              goal=0)
                 for row in _COMPARED for event in events)


# TCP's lanes go by a hash of the source port. These ports fall as named under
# our hash and under that of mainline's 6.12.
_ONE_LANE = (2000, 2021, 2089, 2102, 2157, 2165, 2178, 2212)
_OWN_LANES = (2000, 2001, 2002, 2004, 2005, 2006, 2012, 2029)

SHARING_ROWS = (
    *_mixed("RDMA mixed", "rdma", _ONE_LANE),
    *_mixed("TCP mixed, 1 Gbit/s", "tcp", _ONE_LANE, step="bench_slow_link"),
    # No queue forms here, so a request waits only for the one CPU's scheduler.
    *_mixed("TCP mixed, bare veth", "tcp", _ONE_LANE, 0),
    _shares("RDMA shares", "rdma", _ONE_LANE, 400),
    _shares("TCP shares, one lane", "tcp", _ONE_LANE, 1000),
    _shares("TCP shares, eight lanes, 1 Gbit/s", "tcp", _OWN_LANES,
            400)._replace(step="bench_slow_link", fresh=True),
)

_ACROSS = (
    _row("rdma", "stream", 64, 4096),
    _row("rdma", "stream", 8192, 512),
    _row("rdma", "rtt", 64, 256),
    _row("tcp", "stream", 64, 4096),
    _row("tcp", "rtt", 64, 256),
)

CLOCK_ROWS = (
    *(row._replace(name=f"{row.name}, a to b", step="bench_across",
                   variants=("ours", "mainline")) for row in _ACROSS),
    *(_senders(_row(transport, "stream", 64, 8192 // count), count)
      for transport in ("rdma", "tcp") for count in (1, 4)),
)
