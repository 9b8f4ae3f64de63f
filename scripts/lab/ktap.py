# SPDX-License-Identifier: GPL-2.0
"""Read KTAP. Whatever is not positively reported as a pass is not one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

_PLAN = re.compile(r"( *)1\.\.(\d+)\b.*")
_RESULT = re.compile(r"( *)(ok|not ok) (\d+)\b(?: -)? *([^#]*)(?:# *(.*))?")


@dataclass
class Tally:
    passed: int = 0
    failed: list[str] = field(default_factory=list)
    skipped: list[str] = field(default_factory=list)

    def add(self, other: "Tally", prefix: str) -> None:
        self.passed += other.passed
        self.failed += [f"{prefix}: {name}" for name in other.failed]
        self.skipped += [f"{prefix}: {name}" for name in other.skipped]

    def summarize(self) -> int:
        """Print what ends a run. Returns its exit status."""
        print()
        for name in self.skipped:
            print(f"SKIPPED {name}")
        for name in self.failed:
            print(f"FAILED {name}")
        print(self)
        return 1 if self.failed or not self.passed else 0

    def __str__(self) -> str:
        return (f"{self.passed} passed, {len(self.failed)} failed, "
                f"{len(self.skipped)} skipped")


def parse(lines: Sequence[str], indent: int = 0) -> Tally:
    """Count the results at one depth, and hold them against their plan."""
    tally = Tally()
    plans = []
    numbers = []
    for line in lines:
        if (plan := _PLAN.fullmatch(line)) and len(plan[1]) == indent:
            plans.append(int(plan[2]))
        elif (result := _RESULT.fullmatch(line)) and len(result[1]) == indent:
            numbers.append(int(result[3]))
            name = result[4].strip()
            if result[2] != "ok":
                tally.failed.append(name)
            elif (result[5] or "").upper().startswith("SKIP"):
                tally.skipped.append(name)
            else:
                tally.passed += 1

    if len(plans) != 1 or not plans[0]:
        tally.failed.append("no plan")
    elif numbers != list(range(1, plans[0] + 1)):
        tally.failed.append(f"{len(numbers)} results for 1..{plans[0]}")
    return tally


def parse_kunit(lines: Sequence[str]) -> Tally:
    """Count the cases of one suite, as debugfs shows it."""
    tally = parse(lines, indent=4)
    if not tally.failed:
        tally.failed = parse(lines).failed
    return tally
