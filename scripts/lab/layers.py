# SPDX-License-Identifier: GPL-2.0
"""Check that the folders of net/rds, and its patches, depend one way only."""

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


def _uses(top: Path, sources: list[Path]) -> list[tuple[Path, str, Path]]:
    """Each object, a symbol that it takes from another, and that other."""
    # The configuration may leave some out.
    objects = filter(Path.exists, (path.with_suffix(".o") for path in sources))
    table = [(Path(file.rstrip(":")).relative_to(top), name, kind)
             for file, name, kind, *_
             in map(str.split, run("nm", "-AgP", *objects).splitlines())]
    homes = {name: file for file, name, kind in table if kind not in "Uw"}
    return [(file, name, homes[name]) for file, name, kind in table
            if kind == "U" and name in homes]


def _symbols(top: Path) -> Iterator[str]:
    """A prototype in a public header would get past the other check."""
    sources = [path for folder in _BELOW
               for path in sorted((top / "net/rds" / folder).glob("*.c"))
               if not path.name.endswith(".mod.c")]
    public = {word for header in (top / "include/net/rds").glob("*.h")
              for word in re.findall(r"\w+", header.read_text())}
    for file, name, other in _uses(top, sources):
        user, home = file.parent.name, other.parent.name
        if not _may_use(user, home) and not (
                user in _TRANSPORTS and name in public):
            yield f"{file}: uses {name} of {home}/"


def _patches(top: Path, linkers: dict[str, str]) -> Iterator[str]:
    """What modpost would say in the middle of the series."""
    for file, name, other in _uses(top, [top / name for name in linkers]):
        user, home = (linkers[str(each.with_suffix(".c"))]
                      for each in (file, other))
        if user < home:
            yield (f"{file}: patch {user} links it, but {name} comes with "
                   f"{other} in {home}; see scripts/series/table.py")


def violations(tree: Path, linkers: dict[str, str]) -> list[str]:
    """`tree` has the source, and the objects that were built from it."""
    return [*_includes(tree), *_symbols(tree), *_patches(tree, linkers)]
