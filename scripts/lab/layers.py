# SPDX-License-Identifier: GPL-2.0
"""Check that the folders of net/rds depend on each other one way only."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from host import run

# The folders that each may use besides itself. Any may use include/.
_BELOW = {
    "base": "",
    "path": "base",
    "mem": "base",
    "conn": "base path mem",
    "sock": "base path mem conn",
    "diag": "base path mem conn sock",
    "loop": "", "rdma": "", "tcp": "",
}
_TRANSPORTS = ("loop", "rdma", "tcp")


def _may_use(user: str, used: str) -> bool:
    return used == user or used in _BELOW[user].split()


def _includes(top: Path) -> Iterator[str]:
    root = top / "net/rds"
    for path in sorted(root.glob("*/*.[ch]")):
        user = path.parent.name
        if user == "tests":
            continue
        if user not in _BELOW:
            yield f"{path.relative_to(top)}: its folder is no known layer"
            continue
        for name in re.findall(r'^#include "(.*)"', path.read_text(), re.M):
            if not _may_use(user, os.path.relpath((path.parent / name).parent,
                                                  root)):
                yield f"{path.relative_to(top)}: includes {name}"


def _symbols(top: Path) -> Iterator[str]:
    """A prototype in a public header would get past the other check."""
    objects = [path.with_suffix(".o") for folder in _BELOW
               for path in sorted((top / "net/rds" / folder).glob("*.c"))
               if not path.name.endswith(".mod.c")]
    table = [(Path(file.rstrip(":")), name, kind) for file, name, kind, *_ in
             map(str.split, run("nm", "-AgP", *objects).splitlines())]
    homes = {name: file.parent.name for file, name, kind in table
             if kind not in "Uw"}
    public = {word for header in (top / "include/net/rds").glob("*.h")
              for word in re.findall(r"\w+", header.read_text())}
    for file, name, kind in table:
        user, home = file.parent.name, homes.get(name)
        if kind == "U" and home and not _may_use(user, home) and not (
                user in _TRANSPORTS and name in public):
            yield f"{file.relative_to(top)}: uses {name} of {home}/"


def violations(tree: Path) -> list[str]:
    """`tree` has the source, and the objects that were built from it."""
    return [*_includes(tree), *_symbols(tree)]
