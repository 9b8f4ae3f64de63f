# SPDX-License-Identifier: GPL-2.0
"""Tests that run on the host, reported in KTAP as those in guests are."""

from collections.abc import Callable, Mapping

import ktap
from host import LabError
from pair import comment


def run_checks(checks: Mapping[str, Callable[[], None]]) -> ktap.Tally:
    """Each fails by raising LabError."""
    tally = ktap.Tally()
    print(f"KTAP version 1\n1..{len(checks)}", flush=True)
    for number, (name, check) in enumerate(checks.items(), 1):
        try:
            check()
        except LabError as error:
            for line in str(error).splitlines():
                comment(line[:1000])
            tally.failed.append(name)
            print(f"not ok {number} {name}", flush=True)
        else:
            tally.passed += 1
            print(f"ok {number} {name}", flush=True)
    return tally
