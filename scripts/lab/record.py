# SPDX-License-Identifier: GPL-2.0
"""The benchmark's recorded figures, which are the tables in the manual."""

import re
from collections.abc import Sequence

from host import TOP, LabError
from workloads import Results

PAGE = TOP / "Documentation/networking/rds/performance.rst"
PLOT = PAGE.with_suffix(".svg")


def _find(title: str, text: str) -> re.Match[str]:
    found = re.search(rf"^{re.escape(title)}\n\n((?:.+\n)+)", text, re.M)
    if not found:
        raise LabError(f'{PAGE} has no table under "{title}"')
    return found


def store(title: str, table: Sequence[str]) -> None:
    text = PAGE.read_text()
    start, end = _find(title, text).span(1)
    PAGE.write_text(text[:start] + "\n".join([*table, text[end:]]))


def _load(title: str) -> dict[tuple[str, str], float]:
    """A table's figures, by workload and variant."""
    rule, *lines = _find(title, PAGE.read_text())[1].splitlines()
    columns = [slice(*each.span()) for each in re.finditer("=+", rule)]
    head, *rows = [[line[column].strip() for column in columns]
                   for line in lines if line != rule]
    return {(name, variant.lower()): float(cell.split()[0].replace(",", ""))
            for name, *cells in rows
            for variant, cell in zip(head[1:], cells) if cell}


def regressions(title: str, results: Results) -> list[str]:
    recorded = _load(title)
    found = []
    for row, costs in results.items():
        for variant in sorted({"ours", "plain"} & {*costs}):
            before = recorded.get((row.name, variant))
            if before is None or costs[variant] > before * row.tolerance:
                found.append(
                    f"{row.name}, {variant}, {row.unit}: "
                    f"{costs[variant]:,.0f}; recorded: "
                    + ("nothing" if before is None else f"{before:,.0f}"))
    return found
