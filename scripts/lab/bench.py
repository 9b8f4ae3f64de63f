#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Compare our modules with mainline's and with bare verbs, on one kernel.

See Documentation/networking/rds/performance.rst.
"""

import argparse
import re
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import build
import record
import report
from guest import GuestLost, Purpose
from host import LAB, LabError, run_main, say
from meter import EVENTS, Meter
from pair import Options, Pair, booted
from workloads import (CLOCK_ROWS, COUNT_ROWS, DELIVERY_ROWS, HOST_ROWS,
                       SHARING_ROWS, VARIANTS, Results, Row, event_rows)

LIMIT = 360
# Emulated time is so uneven that only a median of several runs says anything.
CLOCK_RUNS = 3

_MODULES = {"ours": "ours", "plain": "ours rds.extensions=0",
            "mainline": "stock"}


class Method(NamedTuple):
    purpose: Purpose
    guests: tuple[str, ...]
    cpus: int
    rows: Sequence[Row]
    qemu: tuple[str, ...] = ()


_EVENTS = (*EVENTS, "Wake-ups", "Locked")
_HOST_ROWS = HOST_ROWS + DELIVERY_ROWS
_EVENT_ROWS = event_rows(*_EVENTS, "Mappings")
_COUNTED = (*COUNT_ROWS, *HOST_ROWS, *event_rows(*_EVENTS), *SHARING_ROWS)
# Mainline takes 6 MiB for each end of a connection.
_LARGE = ("-m", "4096")
_LARGE_STEPS = ("bench_large", "bench_crowd")

METHODS = {
    "count": Method(Purpose.COUNT, ("ours",), 1,
                    [row for row in _COUNTED if row.step not in _LARGE_STEPS]),
    "large": Method(Purpose.COUNT, ("ours",), 1,
                    [row for row in _COUNTED if row.step in _LARGE_STEPS],
                    _LARGE),
    "latency": Method(Purpose.COUNT, ("ours",), 2, DELIVERY_ROWS),
    # Soft-RoCE itself maps nothing.
    "dma": Method(Purpose.COUNT, ("as-mlx5",), 1, event_rows("Mappings"),
                  _LARGE),
    "clock": Method(Purpose.TIME, ("ours", "ours"), 2, CLOCK_ROWS),
}

_RATIOS = " (in brackets, mainline's over it):"
TABLES = {
    f"Instructions for each operation{_RATIOS}": COUNT_ROWS,
    f"The host's share of them{_RATIOS}": _HOST_ROWS,
    "Events for each operation (mainline / ours):": _EVENT_ROWS,
    f"Instructions, with sockets that compete{_RATIOS}": SHARING_ROWS,
    f"Nanoseconds, with two CPUs in a guest{_RATIOS}": CLOCK_ROWS,
}


def _output(pair: Pair, command: str) -> str:
    return pair.output(f"source ./bench.sh; {command}", LIMIT)


def _command(variant: str, row: Row) -> str:
    transport = "verbs" if variant == "verbs" else row.transport
    return f"{row.step} {transport} {row.arguments}"


def _load(pair: Pair, variant: str, meter: Meter | None) -> None:
    if variant in _MODULES:
        where = "on_both" if len(pair.guests) > 1 else "on a"
        _output(pair, f"{where} rds_switch {_MODULES[variant]}")
    if meter:
        meter.learn(lambda command: _output(pair, command))


def _measure(pair: Pair, command: str, meter: Meter | None,
             profile: bool) -> dict[str, float]:
    figures = {name: float(value) for name, value in re.findall(
        r"^(\w+)=(-?\d+)$", _output(pair, command), re.M)}
    if meter and "operations" in figures:
        reading = meter.read(figures["operations"])
        figures |= reading.figures()
        if profile:
            print(reading.profile(), flush=True)
    return figures


def _check(pair: Pair, variant: str) -> None:
    problems = pair.check("true")
    # Mainline breaks the strict device's rules.
    if problems and not (variant == "mainline"
                         and pair.guests[0].flavour.adapter):
        pair.show_consoles()
        raise LabError("; ".join(problems))


def _measure_all(pair: Pair, meter: Meter | None, profile: bool,
                 pending: list[tuple[str, Row]], results: Results) -> None:
    """Take rows off the list as they are done."""
    loaded = ""
    # Rows with one command are figures of the same runs.
    runs: dict[str, list[dict[str, float]]] = {}
    while pending:
        variant, row = pending[0]
        if variant != loaded:
            runs.clear()
        if (command := _command(variant, row)) not in runs:
            # Connections that earlier rows left would spoil some.
            if variant != loaded or row.fresh:
                _load(pair, variant, meter)
            loaded = variant
            say(f"{row.name}, {variant}")
            runs[command] = [_measure(pair, command, meter, profile)
                             for _ in range(1 if meter else CLOCK_RUNS)]
        results[row][variant] = statistics.median(
            figures[row.unit] for figures in runs[command])
        # While its row is listed, so that a hang is laid to the right variant.
        if len(pending) == 1 or pending[1][0] != variant:
            _check(pair, variant)
        del pending[0]


def _run(args: argparse.Namespace, method: Method, program: Path) -> Results:
    rows = [row for row in method.rows if re.search(args.rows, row.name)]
    results: Results = {row: {} for row in rows}
    pending = [(variant, row) for variant in args.variants for row in rows
               if variant in row.variants]
    while pending:
        counts = method.purpose is Purpose.COUNT
        meter = Meter(program.parent) if counts else None
        options = Options(limit=LIMIT, cpus=method.cpus, tests=False,
                          purpose=method.purpose,
                          extra=[program, LAB / "guest/bench.sh"],
                          qemu=method.qemu + (meter.qemu_arguments
                                              if meter else ()))
        try:
            with booted(method.guests, options, commands=8) as pair:
                _measure_all(pair, meter, args.profile, pending, results)
        except GuestLost:
            # Mainline's TCP stream sometimes stops for good.
            if not pending or pending[0][0] != "mainline":
                raise
            say(f"mainline has hung in {pending[0][1].name}; it has no figure")
            hung = _command(*pending[0])
            pending = [each for each in pending if _command(*each) != hung]
    return results


def _bench(args: argparse.Namespace, program: Path) -> int:
    results: Results = {}
    for name in args.methods:
        results |= _run(args, METHODS[name], program)

    goals, misses = [], []
    for title, rows in TABLES.items():
        some = {row: results[row] for row in rows if results.get(row)}
        if not some:
            continue
        lines = (report.event_table if rows is _EVENT_ROWS
                 else report.table)(some)
        print("\n".join([title, "", *lines, ""]))
        if args.record:
            record.store(title, lines)
        misses += report.misses(some)
        if rows in (COUNT_ROWS, _HOST_ROWS):
            goals += [f"{title.split(' (')[0]}: {goal}"
                      for goal in report.open_goals(some)]
            misses += record.regressions(title, some)
    if args.record:
        record.PLOT.write_text(
            report.plot({row: results[row] for row in COUNT_ROWS}))
    for label, lines in (("open goal:", goals), ("FAILED", misses)):
        for line in lines:
            print(label, line)
    return int(bool(misses))


def _add_subset(parser: argparse.ArgumentParser, name: str,
                known: Sequence[str]) -> None:
    def parse(text: str) -> tuple[str, ...]:
        if not {*text.split(",")} <= {*known}:
            raise argparse.ArgumentTypeError(f"choose from {','.join(known)}")
        return tuple(each for each in known if each in text.split(","))

    parser.add_argument(f"-{name[0]}", f"--{name}", type=parse, default=known,
                        help=f"some of {','.join(known)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", default="", metavar="REGEX",
                        help="measure only the rows that match")
    _add_subset(parser, "methods", [*METHODS])
    _add_subset(parser, "variants", VARIANTS)
    parser.add_argument("--record", action="store_true",
                        help="write the tables and the plot into the manual")
    parser.add_argument("--profile", action="store_true",
                        help="count by function")
    args = parser.parse_args()
    if args.record and (args.rows or args.variants != VARIANTS or
                        {*METHODS} - {"clock", *args.methods}):
        parser.error("--record needs all rows, variants and counts")
    if args.profile:
        args.methods = [name for name in args.methods
                        if name not in ("dma", "clock")]

    with tempfile.TemporaryDirectory(prefix="rds-bench-") as folder:
        return _bench(args, build.benchmark("rds_bench", Path(folder)))


if __name__ == "__main__":
    sys.exit(run_main(main))
