# SPDX-License-Identifier: GPL-2.0
"""Place each file of the checkout in a patch, and check the outcome."""

import os
import re
import subprocess
from collections.abc import Iterator
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import makefiles
import manual
from makefiles import TOP
from table import LEFT_OUT, SERIES, Patch

# Documentation/process/maintainer-netdev.rst
MOST_PATCHES = 15


class SeriesError(Exception):
    """The series cannot be made; the message says why."""


class Step(NamedTuple):
    series: str     # as in "2-core"
    number: int
    patch: Patch
    files: list[str]

    def name(self) -> str:
        """How the name of its file starts. These sort in order."""
        return f"{self.series}-{self.number:04}"


class Plan(NamedTuple):
    steps: list[Step]
    left_out: list[str]


def git(folder: Path, *args: str, env: dict[str, str] | None = None) -> str:
    result = subprocess.run(["git", "-C", folder, *args], env=env, text=True,
                            capture_output=True)
    if result.returncode:
        raise SeriesError(f"git {args[0]}: {result.stderr.strip()}")
    return result.stdout


def _matches(name: str, patterns: str) -> bool:
    return any(fnmatch(name, pattern) for pattern in patterns.split())


def _included(name: str) -> Iterator[str]:
    """The paths that its #include lines may stand for."""
    if not name.endswith((".c", ".h")):
        return
    for opening, header in re.findall(r'^#include ([<"])(.*\.h)[>"]',
                                      (TOP / name).read_text(), re.M):
        if opening == '"':
            yield os.path.normpath(PurePosixPath(name).parent / header)
        else:
            yield from (f"include/{header}", f"include/uapi/{header}")


def _place(names: list[str], steps: list[Step]) -> list[str]:
    """Fill the steps' lists. Returns the files that none of them takes."""
    homes = {}
    for name in names:
        takers = [step for step in steps if _matches(name, step.patch.files)] \
            or [step for step in steps if _matches(name, step.patch.rest)]
        if takers:
            homes[name] = takers[0]

    # A header comes with the first file that includes it, whatever its name.
    headers = {name for name in names if name.endswith(".h")}
    for step in steps:
        users = [name for name, home in homes.items()
                 if home is step and name not in headers]
        for user in users:
            for header in headers.intersection(_included(user)):
                headers.remove(header)
                homes[header] = step
                users.append(header)

    for name in sorted(homes):
        homes[name].files.append(name)
    return [name for name in names if name not in homes]


def _faults(plan: Plan, kept: list[str]) -> Iterator[str]:
    for step in plan.steps:
        if step.number == MOST_PATCHES + 1:
            yield (f"{step.series} has more than {MOST_PATCHES} patches, "
                   "which is netdev's limit")
        if (step.patch.files or step.patch.rest) and not step.files:
            yield f'no file belongs to "{step.patch.subject}"'
    for series in SERIES:
        if series.patches[-1].waits:
            yield f"the series {series.name} ends with unlinked files"

    built = {name for makefile in kept if _matches(makefile, "net/*/Makefile")
             for name in makefiles.sources(makefile)}
    for name in kept:
        if _matches(name, "net/*.c") and name not in built:
            yield f"{name}: no Makefile lists its object"

    if found := manual.dangling(kept, plan.left_out):
        yield from found
        yield ("A kernel tree will not have those. Reword, or put the line "
               f'"{manual.MARK}" and a blank one before the paragraph or '
               "section.")


def make() -> Plan:
    listed = git(TOP, "ls-files", "-z", "--cached", "--others",
                 "--exclude-standard").split("\0")
    names = sorted({name for name in listed if (TOP / name).is_file()})
    kept = [name for name in names if not _matches(name, LEFT_OUT)]
    plan = Plan([Step(f"{place}-{series.name}", number, patch, [])
                 for place, series in enumerate(SERIES, 1)
                 for number, patch in enumerate(series.patches, 1)],
                sorted({*names} - {*kept}))
    faults = [f"{name}: scripts/series/table.py has no patch for it"
              for name in _place(kept, plan.steps)]
    if faults := faults + [*_faults(plan, kept)]:
        raise SeriesError("\n".join(faults))
    return plan
