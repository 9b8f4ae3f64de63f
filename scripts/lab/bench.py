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

import build
import report
from guest import Purpose
from host import LAB, LabError, run_main, say
from pair import Options, Pair, booted
from workloads import (CLOCK_ROWS, COUNT_ROWS, SHARING_ROWS, VARIANTS, Results,
                       Row)

LIMIT = 900
# Emulated time is so uneven that only a median of several runs says anything.
CLOCK_RUNS = 3

_MODULES = {"ours": "ours", "plain": "ours rds.extensions=0",
            "mainline": "stock"}


def _output(pair: Pair, command: str) -> str:
    lines: list[str] = []
    if pair.run(f"source ./bench.sh; {command}", LIMIT, lines.append):
        pair.show_consoles()
        raise LabError("\n".join([f"failed: {command}", *lines]))
    return "\n".join(lines)


def _load(pair: Pair, variant: str) -> None:
    if variant in _MODULES:
        where = "on_both" if len(pair.guests) > 1 else "on a"
        _output(pair, f"{where} rds_switch {_MODULES[variant]}")


def _command(row: Row, variant: str, profile: bool) -> str:
    return " ".join(["bench_profile" if profile else row.step,
                     "verbs" if variant == "verbs" else row.transport,
                     row.arguments])


def _figure(row: Row, output: str, profile: bool) -> float:
    found = re.search(rf"^{row.unit}=(-?\d+)$", output, re.M)
    if not found:
        raise LabError(f"{row.name}: no result in:\n{output}")
    if profile:
        print(report.profile(output, int(found[1])), flush=True)
    return int(found[1])


def _run(args: argparse.Namespace, rows: Sequence[Row], program: Path,
         purpose: Purpose, guests: int, cpus: int) -> Results:
    rows = [row for row in rows if re.search(args.rows, row.name)]
    runs = 1 if purpose is Purpose.COUNT else CLOCK_RUNS
    options = Options(limit=LIMIT, cpus=cpus, purpose=purpose, tests=False,
                      extra=[program, LAB / "guest/bench.sh"])
    results: Results = {row: {} for row in rows}
    if not rows:
        return results

    with booted(["ours"] * guests, options, commands=4) as pair:
        for variant in args.variants:
            # Rows with one command are figures of the same runs.
            outputs: dict[str, list[str]] = {}
            for n, row in enumerate(r for r in rows if variant in r.variants):
                # Connections that earlier rows left would spoil some.
                if not n or row.fresh:
                    _load(pair, variant)
                command = _command(row, variant, args.profile)
                if command not in outputs:
                    outputs[command] = [_output(pair, command)
                                        for _ in range(runs)]
                results[row][variant] = statistics.median(
                    _figure(row, output, args.profile)
                    for output in outputs[command])
                say(f"{row.name}, {variant}: {results[row][variant]:,.0f}")
        if problems := pair.check("true"):
            pair.show_consoles()
            raise LabError("; ".join(problems))
    return results


def _show(title: str, results: Results, rows: Sequence[Row]) -> None:
    if some := {row: results[row] for row in rows if results.get(row)}:
        print(report.table(title, some), flush=True)


def _bench(args: argparse.Namespace, program: Path) -> int:
    misses = []
    if "count" in args.methods:
        results = _run(args, COUNT_ROWS + SHARING_ROWS, program,
                       Purpose.COUNT, 1, 1)
        _show("Instructions for each operation", results, COUNT_ROWS)
        _show("Instructions, with sockets that compete", results, SHARING_ROWS)
        misses = report.misses(results)
        if args.plot:
            args.plot.write_text(report.plot(results))
    if "clock" in args.methods:
        results = _run(args, CLOCK_ROWS, program, Purpose.TIME, 2, 2)
        _show("Nanoseconds, with two CPUs in a guest", results, CLOCK_ROWS)
    for miss in misses:
        print(f"MISSED {miss}")
    return int(bool(misses))


def _add_subset(parser: argparse.ArgumentParser, name: str,
                known: Sequence[str]) -> None:
    def parse(text: str) -> list[str]:
        if not {*text.split(",")} <= {*known}:
            raise argparse.ArgumentTypeError(f"choose from {','.join(known)}")
        return [each for each in known if each in text.split(",")]

    parser.add_argument(f"-{name[0]}", f"--{name}", type=parse, default=known,
                        help=f"some of {','.join(known)}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="?", default="", metavar="REGEX",
                        help="measure only the rows that match")
    _add_subset(parser, "methods", ("count", "clock"))
    _add_subset(parser, "variants", VARIANTS)
    parser.add_argument("--plot", type=Path, metavar="FILE",
                        help="draw the ratios of the counts, as SVG")
    parser.add_argument("--profile", action="store_true",
                        help="count by function; needs perf on the host")
    args = parser.parse_args()
    if args.profile:
        args.methods = ["count"]

    with tempfile.TemporaryDirectory(prefix="rds-bench-") as folder:
        return _bench(args, build.benchmark("rds_bench", Path(folder)))


if __name__ == "__main__":
    sys.exit(run_main(main))
