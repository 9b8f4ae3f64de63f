# SPDX-License-Identifier: GPL-2.0
"""The manual as it lands in a kernel tree, without what is not there."""

import os
import re
from collections.abc import Collection, Iterator
from pathlib import PurePosixPath

from makefiles import TOP

FOLDER = "Documentation/networking/rds"

# A comment that keeps what follows it out of the kernel's copy of a page: a
# section with its subsections, or a paragraph with what is indented below it.
MARK = ".. repository-only"

_HEADING = r"^\S.*\n([=~^-])\1{2,}\n(?=\n)"
_PARAGRAPH = r"(?:.+\n)+(?:\n|[ \t].*\n)*"
# A kernel tree has these too.
_KERNEL_TARGETS = {"modules", "modules_install", "install", "clean", "help"}
_KERNEL_FILES = {"COPYING", "Kbuild", "scripts/"}


def is_page(name: str) -> bool:
    return name.startswith(f"{FOLDER}/") and name.endswith(".rst")


def _marked(page: str) -> str:
    """The page, with a NUL before each line that is left out."""
    text = (TOP / page).read_text()
    headings = [*re.finditer(_HEADING, text, re.M)]
    styles = [*dict.fromkeys(heading[1] for heading in headings)]
    lines = text.splitlines(keepends=True)
    for mark in re.finditer(rf"^{re.escape(MARK)}\n\n", text, re.M):
        later = [each for each in headings if each.start() >= mark.end()]
        if later and later[0].start() == mark.end():
            outer = styles[:styles.index(later[0][1]) + 1]
            end = next((each.start() for each in later[1:]
                        if each[1] in outer), len(text))
        else:
            paragraph = re.compile(_PARAGRAPH).match(text, mark.end())
            end = paragraph.end() if paragraph else mark.end()
        for number in range(text.count("\n", 0, mark.start()),
                            text.count("\n", 0, end)):
            lines[number] = "\0" + lines[number]
    return "".join(lines)


def _beside(page: str, name: str) -> str:
    return os.path.normpath(PurePosixPath(page).parent / name)


def _numbered(page: str, left_out: Collection[str]) -> list[tuple[int, str]]:
    """The lines that land. A table of contents loses the pages that do not."""
    return [(number, line) for number, line
            in enumerate(_marked(page).splitlines(keepends=True), 1)
            if not line.startswith("\0")
            and not (page.endswith("/index.rst")
                     and _beside(page, f"{line.strip()}.rst") in left_out)]


def landed(page: str, left_out: Collection[str]) -> str:
    text = "".join(line for _, line in _numbered(page, left_out))
    return text.rstrip("\n") + "\n"


def _spellings(names: Collection[str]) -> set[str]:
    """How a text may name these files or their folders: b/c, c, b/."""
    return {"/".join(parts[start:end]) + "/" * (end < len(parts))
            for parts in (name.split("/") for name in names)
            for end in range(1, len(parts) + 1) for start in range(end)}


def _absent_names(kept: Collection[str],
                  left_out: Collection[str]) -> set[str]:
    # A bare word, such as "run", is not taken for the file of that name.
    return {name for name in _spellings(left_out) - _spellings(kept)
            if re.search(r"[./]", name)} - _KERNEL_FILES


def _absent_targets() -> set[str]:
    text = (TOP / "Makefile").read_text()
    text = re.sub(r"(?ms)^define .*?^endef$", "", text)
    rules = re.findall(r"^([\w -]+):(?!=)", text, re.M)
    return {*" ".join(rules).split()} - _KERNEL_TARGETS


def _references(page: str, text: str, kept: Collection[str], names: set[str],
                targets: set[str]) -> Iterator[re.Match[str]]:
    for found in re.finditer(r"[\w./-]*[\w/]", text):
        if found[0].removeprefix("./") in names:
            yield found
    # With -C, it is another Makefile's.
    options = r"(?:(?:\w+=\S*|-[^C\s]\S*)\s+)*"
    for found in re.finditer(rf"\bmake\s+{options}([\w-]+)", text):
        if found[1] in targets:
            yield found
    for found in re.finditer(r":doc:`(?:[^`]*<)?([^`>]+)>?`", text):
        if _beside(page, f"{found[1]}.rst") not in kept:
            yield found
    for found in re.finditer(r"`([^`<]+)`_", text):
        title = re.escape(" ".join(found[1].split()))
        if not re.search(rf"^(\.\. _)?{title}(:|\n[=~^-]{{3}})", text,
                         re.M | re.I):
            yield found
    yield from re.finditer(re.escape(MARK), text)


def dangling(kept: Collection[str], left_out: Collection[str]) -> list[str]:
    """Where a page refers to what is left out, or another file to a page."""
    names, targets = _absent_names(kept, left_out), _absent_targets()
    findings = []
    for page in sorted(filter(is_page, kept)):
        numbers, lines = zip(*_numbered(page, left_out))
        text = "".join(lines)
        for found in _references(page, text, kept, names, targets):
            number = numbers[text.count("\n", 0, found.start())]
            findings.append(f"{page}:{number}: {' '.join(found[0].split())}")
    for name in sorted({*kept} - {*filter(is_page, kept)}):
        data = (TOP / name).read_bytes()
        findings += [f"{name}: {page}" for page in filter(is_page, left_out)
                     if page.encode() in data]
    return findings
