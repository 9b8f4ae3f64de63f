# SPDX-License-Identifier: GPL-2.0
"""What the benchmark measures, and what it expects."""

from typing import NamedTuple

# "plain" is ours with the extensions off. Mainline's modules come last, as
# they do not always unload.
VARIANTS = ("ours", "plain", "verbs", "mainline")
_RDS = ("ours", "plain", "mainline")

MAX_IDLE_KIB = 400
MAX_GROWTH = 1.1


class Row(NamedTuple):
    name: str
    transport: str
    arguments: str                      # of rds_bench
    variants: tuple[str, ...] = _RDS
    ratio: float = 1                    # the least for mainline over ours
    base: str = ""                      # the row that it may barely exceed
    unit: str = "ns"
    fresh: bool = False                 # needs freshly loaded modules
    step: str = "bench_alone"           # of guest/bench.sh


Results = dict[Row, dict[str, float]]

_TITLES = {"rtt": "round trip", "mmsg": "sendmmsg"}


def _row(transport: str, work: str, size: int, count: int,
         ratio: float = 1) -> Row:
    amount = f"{size} B" if size < 1024 else f"{size // 1024} KiB"
    variants: tuple[str, ...] = _RDS
    if work == "mmsg":
        # Mainline refuses the flag that sendmmsg() adds.
        variants = ("ours", "plain")
    elif transport == "rdma" and work in ("rtt", "stream"):
        variants = VARIANTS
    return Row(f"{transport.upper()} {_TITLES.get(work, work)}, {amount}",
               transport, f"-s {size} -n {count} {work}",
               variants, ratio)


def _scaled(base: Row, option: str, count: int, what: str) -> Row:
    return Row(f"{base.name}, {count} {what}", base.transport,
               f"{option} {count} {base.arguments}", ("ours",), base=base.name)


def _senders(base: Row, count: int) -> Row:
    return Row(f"{base.name}, {count} at once", base.transport,
               f"-j {count} {base.arguments}", ("ours", "mainline"))


_STREAM = _row("rdma", "stream", 64, 16384, 3)
_RTT = _row("rdma", "rtt", 64, 1024, 1.2)

COUNT_ROWS = (
    Row("Idle RDMA connection, KiB", "rdma", "-c 32 -n 32 -m 5 rtt",
        unit="kib", fresh=True),
    Row("The same 55 s after bulk, KiB", "rdma",
        "-c 16 -s 262144 -n 96 -m 55 stream", ("ours", "plain"), unit="kib",
        fresh=True),
    _STREAM,
    _row("rdma", "stream", 1024, 4096, 1.6),
    _row("rdma", "stream", 3072, 1700),
    _row("rdma", "stream", 8192, 1024, 1.2),
    _row("rdma", "stream", 32768, 256),
    _row("rdma", "stream", 262144, 40, 1.2),
    _row("rdma", "mmsg", 64, 8192),
    _RTT,
    _row("rdma", "rtt", 1024, 512),
    _row("rdma", "rtt", 8192, 512, 1.2),
    _row("rdma", "read", 65536, 128),
    _row("rdma", "write", 65536, 128),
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
