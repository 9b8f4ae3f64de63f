#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Count the lines of net/rds/ that the tests run on the checking kernel."""

import argparse
import base64
import io
import json
import shlex
import signal
import sys
import tarfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import build
import host
import ktap
import runner
from host import TOP, LabError, run, say
from kernels import CHECKING
from pair import Options, booted, comment
from suites import FULL_SUITES, SUITES, Suite

REPORT = TOP / ".build/coverage.txt"
TEST_LIMIT = 1200

# The kernel keeps a module's counts when it is unloaded, and adds them up.
# Its files claim to be empty, so they are copied before they are packed.
_FETCH = """mkdir /tmp/gcov && cd /sys/kernel/debug/gcov &&
find . -name '*.gcda' -exec cp --parents -t /tmp/gcov {} + &&
tar -C /tmp/gcov -cz . | base64"""

# For each source file, whether each of its lines with code has been run.
Lines = dict[str, dict[int, bool]]


def _suites(names: Sequence[str]) -> list[Suite]:
    """Whatever runs with the checking kernel on node a and ours on b."""
    if names:
        return [Suite("checking" if [*names] == ["kunit"] else "checking,ours",
                      " ".join(names))]
    return [suite for suite in SUITES + FULL_SUITES
            if suite.guests in ("checking", "checking,ours")]


def _run_suite(suite: Suite, options: Options, tally: ktap.Tally) -> bytes:
    """Returns the counts, as a compressed archive."""
    tests = suite.tests.split()
    text: list[str] = []
    options = replace(options, env=[f"RDS_TRANSPORT={suite.transport}",
                                    *options.env])
    with booted(suite.guests.split(","), options, len(tests) + 1) as pair:
        for name in tests:
            print(f"\n# == {name} on {suite} ==", flush=True)
            if not runner.run_test(pair, name, TEST_LIMIT, tally):
                raise LabError(f"{name} has left the guests unfit")
        tally.failed += pair.finish()
        if pair.run(_FETCH.replace("\n", " "), TEST_LIMIT, text.append):
            raise LabError("\n".join(["cannot fetch the counts", *text]))
    return base64.b64decode("".join(text))


def _read_counts(data: Path, lines: Lines) -> None:
    """`data` lies beside its object, where gcov finds the compiler's notes."""
    report = json.loads(run("gcov-12", "--json-format", "--stdout", data))
    for file in report["files"]:
        _, found, name = file["file"].rpartition("/net/rds/")
        if not found or name.startswith("tests/") or name.endswith(".mod.c"):
            continue
        if "/include/net/rds/" in file["file"]:
            continue
        seen = lines[f"net/rds/{name}"]
        for line in file["lines"]:
            number = line["line_number"]
            seen[number] = seen.get(number, False) or line["count"] > 0


def _add_counts(archive: bytes, lines: Lines) -> None:
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        for member in tar:
            data = Path("/", member.name).resolve()
            content = tar.extractfile(member)
            if not content or not data.is_relative_to(host.CACHE.resolve()):
                continue
            data.write_bytes(content.read())
            _read_counts(data, lines)
            data.unlink()


def _report(lines: Lines) -> None:
    def row(name: str, hits: Sequence[bool]) -> None:
        comment(f"{sum(hits) / len(hits):6.1%} {sum(hits):5} of "
                f"{len(hits):5}  {name}")

    missed = []
    for name, seen in sorted(lines.items()):
        if not seen:
            continue
        row(name, [*seen.values()])
        text = (TOP / name).read_text().splitlines()
        missed += [f"{name}:{number}:{text[number - 1]}\n"
                   for number in sorted(seen) if not seen[number]]
    row("lines in all", [hit for seen in lines.values()
                         for hit in seen.values()])
    REPORT.parent.mkdir(exist_ok=True)
    REPORT.write_text("".join(missed))
    comment(f"the lines that were never run are in {REPORT}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", help="by default, all")
    parser.add_argument("-e", "--env", action="append", default=[],
                        metavar="NAME=VALUE", help="set in the guests")
    args = parser.parse_args()
    options = Options(limit=TEST_LIMIT, env=[*map(shlex.quote, args.env)])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(128 + signal.SIGTERM))

    build.PROFILED.add(CHECKING)
    lines: Lines = defaultdict(dict)
    tally = ktap.Tally()
    try:
        for suite in _suites(args.tests):
            _add_counts(_run_suite(suite, options, tally), lines)
        if not any(lines.values()):
            raise LabError("the guest has counted nothing")
    except LabError as error:
        say(str(error))
        return 1

    _report(lines)
    for name in tally.failed:
        print(f"FAILED {name}")
    print(tally)
    return 1 if tally.failed else 0


if __name__ == "__main__":
    sys.exit(main())
