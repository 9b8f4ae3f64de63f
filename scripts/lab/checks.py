# SPDX-License-Identifier: GPL-2.0
"""Tests that run on the host, reported in KTAP as those in guests are."""

from collections.abc import Callable, Mapping

import ktap
from host import LabError


def run(checks: Mapping[str, Callable[[], None]]) -> ktap.Tally:
    """A check fails by raising LabError."""
    lines = []

    def emit(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    emit("KTAP version 1")
    emit(f"1..{len(checks)}")
    for number, (name, check) in enumerate(checks.items(), 1):
        try:
            check()
        except LabError as error:
            for line in str(error).splitlines():
                emit(f"# {line[:200]}")
            emit(f"not ok {number} {name}")
        else:
            emit(f"ok {number} {name}")
    return ktap.parse(lines)
