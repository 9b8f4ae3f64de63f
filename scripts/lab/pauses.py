#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Measure the longest pause that each fault of a path causes.

See Documentation/networking/rds/performance.rst.
"""

import argparse
import re
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

import build
import report
from guest import Purpose
from host import LAB, LabError, run_main, say
from pair import Options, Pair, booted

LIMIT = 600
MOST_MS = 1000
# By the number of connections: milliseconds from a reply to the next request.
GAPS = {1: 2, 256: 200}
_COLOURS = ("#1b6ca8", "#8fc1e3")


class Fault(NamedTuple):
    name: str
    function: str       # fault_FUNCTION, in lib_paths.sh
    moves: bool = True  # every connection must move


FAULTS = (
    Fault("No fault", "none", moves=False),
    Fault("Planned drain", "drain"),
    Fault("Carrier loss", "carrier"),
    Fault("Device removal", "device"),
    Fault("Silent cut", "cut"),
    Fault("One-way cut", "one_way"),
    Fault("30% loss", "loss", moves=False),
    Fault("RDMA blocked, TCP open", "no_rdma"),
)


class Result(NamedTuple):
    ms: float
    moves: int


Results = dict[Fault, dict[int, Result]]


def _step(pair: Pair, command: str) -> str:
    return pair.run_case("pauses.sh", command, LIMIT)


def _measure(pair: Pair, fault: Fault, count: int) -> Result:
    output = _step(pair, f"measure {count} {GAPS[count]} {fault.function} a")
    found = re.search(r"^longest_us=(\d+) moves=(\d+)$", output, re.M)
    if not found:
        raise LabError(f"{fault.name}: no result in:\n{output}")
    result = Result(int(found[1]) / 1000, int(found[2]))
    say(f"{fault.name}, {_connections(count)}: {result.ms:,.0f} ms, "
        f"{result.moves} moves")
    return result


def _connections(count: int) -> str:
    return f"{count} connection{'s' * (count > 1)}"


def _table(results: Results, counts: list[int]) -> str:
    return "\n".join([
        "The longest pause in milliseconds (in brackets, the moves):", "",
        *report.grid([["Fault", *map(_connections, counts)],
                      *([fault.name, *(f"{each.ms:,.0f} ({each.moves})"
                                       for each in row.values())]
                        for fault, row in results.items())]), ""])


def _plot(results: Results, counts: list[int]) -> str:
    return report.bars(
        f"The longest pause in milliseconds; the line is the limit, {MOST_MS}",
        dict(zip(map(_connections, counts), _COLOURS)),
        {fault.name: [each.ms for each in row.values()]
         for fault, row in results.items()}, MOST_MS, digits=0)


def _misses(results: Results) -> list[str]:
    found = []
    for fault, row in results.items():
        for count, result in row.items():
            name = f"{fault.name}, {_connections(count)}"
            if result.ms >= MOST_MS:
                found.append(f"{name}: {result.ms:,.0f} ms")
            if fault.moves and result.moves < count:
                found.append(f"{name}: only {result.moves} moves")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("faults", nargs="?", default="", metavar="REGEX",
                        help="measure only the faults that match")
    parser.add_argument("-c", "--connections", type=int, choices=GAPS,
                        help="only with so many connections")
    parser.add_argument("--plot", type=Path, metavar="FILE",
                        help="draw the pauses, as SVG")
    args = parser.parse_args()
    counts = [args.connections] if args.connections else [*GAPS]
    faults = [each for each in FAULTS if re.search(args.faults, each.name)]
    if not faults:
        raise LabError(f"no fault matches {args.faults}")

    with tempfile.TemporaryDirectory(prefix="rds-bench-") as folder:
        extra = [build.benchmark("rds_pause", Path(folder)),
                 LAB / "guest/pauses.sh"]
        options = Options(limit=LIMIT, purpose=Purpose.TIME, tests=False,
                          extra=extra)
        with booted(["ours", "ours"], options, commands=4) as pair:
            _step(pair, "prepare")
            results = {fault: {count: _measure(pair, fault, count)
                               for count in counts} for fault in faults}
            if problems := pair.check("true"):
                pair.show_consoles()
                raise LabError("; ".join(problems))

    print(_table(results, counts))
    if args.plot:
        args.plot.parent.mkdir(parents=True, exist_ok=True)
        args.plot.write_text(_plot(results, counts))
    misses = _misses(results)
    for miss in misses:
        print(f"MISSED {miss}")
    return int(bool(misses))


if __name__ == "__main__":
    sys.exit(run_main(main))
