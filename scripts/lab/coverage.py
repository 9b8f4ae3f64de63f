#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Count the lines of net/rds/ that the tests run."""

import argparse
import base64
import json
import shlex
import sys
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import host
import parallel
import runner
from host import TOP, LabError, run
from pair import Options, Pair, comment
from suites import COVERAGE_SUITES, Suite

REPORT = TOP / ".build/coverage.txt"
TEST_LIMIT = 1200
GOAL = 0.9

# The kernel keeps a module's counts when it is unloaded, and adds them up.
# Its files claim to be empty, so they are copied before they are packed.
_FETCH = ("mkdir /tmp/gcov && cd /sys/kernel/debug/gcov && "
          "find . -name '*.gcda' -exec cp --parents -t /tmp/gcov {} + && "
          "tar -C /tmp/gcov -cz . | base64")

# For each source file, whether each of its lines with code has been run.
Lines = dict[str, dict[int, bool]]


def _suites(names: Sequence[str]) -> list[Suite]:
    suites = [suite.only(names) for suite in COVERAGE_SUITES]
    if unknown := {*names} - {name for suite in suites
                              for name in suite.tests.split()}:
        raise LabError(f"no suite has {', '.join(unknown)}")
    return [suite for suite in suites if suite.tests]


def _fetch(folder: Path, pair: Pair) -> None:
    """Leave an archive of the counts of each node that has any."""
    for guest in pair.guests:
        if guest.flavour.modules != "ours":
            continue
        text: list[str] = []
        command = shlex.join(["on", guest.node, "bash", "-c", _FETCH])
        if pair.run(command, TEST_LIMIT, text.append):
            raise LabError("\n".join(["cannot fetch the counts", *text]))
        with tempfile.NamedTemporaryFile(dir=folder, delete=False) as file:
            file.write(base64.b64decode("".join(text)))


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


def _add_counts(archive: Path, lines: Lines) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            data = Path("/", member.name).resolve()
            content = tar.extractfile(member)
            if not content or not data.is_relative_to(host.CACHE.resolve()):
                continue
            data.write_bytes(content.read())
            _read_counts(data, lines)
            data.unlink()


def _report(lines: Lines) -> float:
    """Returns the share of all lines that were run."""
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
    hits = [hit for seen in lines.values() for hit in seen.values()]
    row("lines in all", hits)
    REPORT.parent.mkdir(exist_ok=True)
    REPORT.write_text("".join(missed))
    comment(f"the lines that were never run are in {REPORT}")
    return sum(hits) / len(hits)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tests", nargs="*", help="by default, all")
    parser.add_argument("-e", "--env", action="append", default=[],
                        metavar="NAME=VALUE", help="set in the guests")
    args = parser.parse_args()
    options = Options(limit=TEST_LIMIT, env=[*map(shlex.quote, args.env)])

    lines: Lines = defaultdict(dict)
    with tempfile.TemporaryDirectory(prefix="rds-coverage-") as folder:
        tally = parallel.run(runner.jobs(_suites(args.tests), options,
                                         partial(_fetch, Path(folder))))
        for archive in Path(folder).iterdir():
            _add_counts(archive, lines)
    if not any(lines.values()):
        raise LabError("the guests have counted nothing")

    share = _report(lines)
    if not args.tests and share < GOAL:
        tally.failed.append(f"less than {GOAL:.0%} of the lines were run")
    return tally.summarize()


if __name__ == "__main__":
    sys.exit(host.run_main(main))
