# SPDX-License-Identifier: GPL-2.0
"""The build files of net/rds, as they are while the patches arrive.

Each is derived from the finished file, which has the only list of objects.
"""

import re
import textwrap
from collections.abc import Collection
from pathlib import Path, PurePosixPath

TOP = Path(__file__).resolve().parents[2]

# Chooses our implementation, for as long as the old one is in the tree.
OPTION = "RDS_NG"

_ENTRY = f"""
config {OPTION}
\tbool "Use the new implementation of RDS"
\tdepends on RDS
\tdepends on IPV6 != m || RDS = m
\thelp
\t  Build the RDS modules from the new implementation, which has the same
\t  protocol and socket API. It is being added in steps, and a transport
\t  that it does not have yet is not built. This option will go with the
\t  old implementation.

\t  If unsure, say N.
"""


def _statements(makefile: str) -> list[str]:
    return re.findall(r"(?:.*\\\n)*.*\n", (TOP / makefile).read_text())


def _sources(makefile: str, statement: str) -> list[str]:
    """The C files that a statement puts into a module."""
    if not re.match(r"rds\w*-\S+\s*[:+]?=", statement):
        return []
    prefix = re.search(r"addprefix (\S+),", statement)
    folder = PurePosixPath(makefile).parent / (prefix[1] if prefix else "")
    return [f"{folder}/{name}.c"
            for name in re.findall(r"([\w/-]+)\.o\b", statement)]


def sources(makefile: str, variable: str = "") -> list[str]:
    """In its order; with `variable`, from the statements that start so."""
    return [name for statement in _statements(makefile)
            if statement.startswith(variable)
            for name in _sources(makefile, statement)]


def _listing(makefile: str, head: str, names: list[str]) -> str:
    if not names:
        return ""
    folder = PurePosixPath(makefile).parent
    objects = [f"{PurePosixPath(name).relative_to(folder).with_suffix('.o')}"
               for name in names]
    lines = textwrap.wrap(" ".join([head, *objects]), 72,
                          break_on_hyphens=False)
    return " \\\n\t".join(lines) + "\n"


def grown(makefile: str, linked: Collection[str],
          waiting: Collection[str]) -> str:
    """A Makefile for just these C files. Those that wait are only compiled."""
    text = ""
    for statement in _statements(makefile):
        names = _sources(makefile, statement)
        if below := re.match(r"obj-.* (\S+/)$", statement):
            folder = f"{PurePosixPath(makefile).parent}/{below[1]}"
            if any(name.startswith(folder) for name in linked):
                text += statement
        elif all(name in linked for name in names):
            text += statement
        else:
            text += _listing(makefile, statement.partition("=")[0] + "=",
                             [name for name in names if name in linked])
    if names := [name for name in sources(makefile) if name in waiting]:
        text = text.rstrip("\n") + (
            "\n\n# These call files that are still to come, and will be "
            "linked with them.\n" + _listing(makefile, "always-y +=", names))
    return text.rstrip("\n") + "\n"


def beside_old(old: str, ours: str) -> str:
    """The top Makefile, with both implementations."""
    licence, _, old = old.partition("\n")
    ours = ours.partition("\n")[2]
    return (f"{licence}\nifndef CONFIG_{OPTION}\n\n{old.strip()}\n\n"
            f"else\n\n{ours.strip()}\n\nendif\n")


def kconfig_beside_old(old: str, makefiles: str) -> str:
    """The old entries, the choice, and our own that a Makefile now tests."""
    text = old + _ENTRY
    ours = (TOP / "net/rds/Kconfig").read_text()
    for entry in re.finditer(r"\nconfig (\w+)\n(\t.*\n|\n(?=\t))*", ours):
        if (f"config {entry[1]}\n" not in old
                and f"(CONFIG_{entry[1]})" in makefiles):
            text += entry[0].replace(
                "\tdepends on", f"\tdepends on {OPTION}\n\tdepends on", 1)
    return text


def outline(main: str) -> str:
    """The lines of a module's main.c without which modpost refuses it."""
    lines = (TOP / main).read_text().splitlines(keepends=True)
    tags = [line for line in lines
            if line.startswith(("MODULE_DESCRIPTION(", "MODULE_LICENSE("))]
    return "".join([*lines[:lines.index("\n")],
                    "\n#include <linux/module.h>\n\n", *tags])
