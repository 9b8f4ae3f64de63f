# SPDX-License-Identifier: GPL-2.0
"""The benchmark's results as tables, a verdict and a plot."""

from collections.abc import Mapping, Sequence

from workloads import Results, Row

_COLUMNS = ("mainline", "ours", "plain", "verbs")
_COLOURS = {"ours": "#1b6ca8", "plain": "#8fc1e3", "verbs": "#999999"}
_LEGEND = {"ours": "rds-ng", "plain": "extensions off", "verbs": "bare verbs"}


def _ratio(costs: dict[str, float], variant: str) -> float | None:
    if "mainline" in costs and costs.get(variant, 0) > 0:
        return costs["mainline"] / costs[variant]
    return None


def _cell(row: Row, costs: dict[str, float], variant: str) -> str:
    if variant not in costs:
        return ""
    compared = variant != "mainline" and row.unit != "spread"
    ratio = _ratio(costs, variant) if compared else None
    return f"{costs[variant]:,.0f}" + (f" ({ratio:.2f})" if ratio else "")


def grid(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table in reStructuredText. The first row is its head."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [" ".join([name.ljust(widths[0]),
                       *map(str.rjust, cells, widths[1:])]).rstrip()
             for name, *cells in rows]
    rule = " ".join("=" * width for width in widths)
    return [rule, lines[0], rule, *lines[1:], rule]


def table(results: Results) -> list[str]:
    columns = [each for each in _COLUMNS
               if any(each in costs for costs in results.values())]
    rows = [["Workload", *map(str.capitalize, columns)]]
    rows += [[row.name, *(_cell(row, costs, each) for each in columns)]
             for row, costs in results.items()]
    return grid(rows)


def event_table(results: Results) -> list[str]:
    """A line for each name of a row, and a column for each unit."""
    lines: dict[str, dict[str, str]] = {}
    for row, counts in results.items():
        lines.setdefault(row.name, {})[row.unit] = " / ".join(
            f"{counts[each]:.{2 if counts[each] < 10 else 0}f}"
            for each in _COLUMNS if each in counts)
    units = [*dict.fromkeys(row.unit for row in results)]
    return grid([["Workload", *units],
                 *([name, *(cells.get(unit, "") for unit in units)]
                   for name, cells in lines.items())])


def open_goals(results: Results) -> list[str]:
    return [f"{row.name}, {variant}: {ratio:.3f} < {goal}"
            for row, costs in results.items()
            for variant, goal in (("ours", row.goal), ("plain", 1))
            if (ratio := _ratio(costs, variant)) and ratio < goal]


def misses(results: Results) -> list[str]:
    """The limits that were measured and do not hold."""
    ours = {row.name: costs.get("ours", 0) for row, costs in results.items()}
    found = []
    for row, costs in results.items():
        if (ratio := _ratio(costs, "ours")) and ratio < row.least:
            found.append(f"{row.name}: {ratio:.3f} < {row.least}")
        if ours.get(row.base) and ours[row.name] > ours[row.base] * row.growth:
            found.append(f"{row.name}: over {row.growth:.2f} times {row.base}")
        if row.most is not None and ours[row.name] > row.most:
            found.append(f"{row.name}: over {row.most}")
    return found


def bars(title: str, colours: Mapping[str, str],
         rows: Mapping[str, Sequence[float | None]], mark: float,
         digits: int) -> str:
    """SVG with a bar of each named colour in a row, and a line at `mark`."""
    top = max([mark, *(each or 0 for row in rows.values() for each in row)])
    left, unit, step = 190, 480 / top, 11 * len(colours) + 7
    height = 60 + step * len(rows)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="720" '
             f'height="{height}" font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             f'<text x="10" y="18" font-weight="bold">{title}</text>']
    for n, (name, colour) in enumerate(colours.items()):
        x = left + 130 * n
        parts += [f'<rect x="{x}" y="28" width="10" height="10" '
                  f'fill="{colour}"/>',
                  f'<text x="{x + 15}" y="37">{name}</text>']
    for i, (name, values) in enumerate(rows.items()):
        y = 52 + step * i
        parts.append(f'<text x="{left - 8}" y="{y + step // 2}" '
                     f'text-anchor="end">{name}</text>')
        for n, (value, colour) in enumerate(zip(values, colours.values())):
            if value:
                parts += [f'<rect x="{left}" y="{y + 11 * n}" height="10" '
                          f'width="{value * unit:.0f}" fill="{colour}"/>',
                          f'<text x="{left + value * unit + 4:.0f}" '
                          f'y="{y + 11 * n + 9}" font-size="10">'
                          f'{value:.{digits}f}</text>']
    parts += [f'<path d="M{left + mark * unit:.0f} 46V{height - 8}" '
              'stroke="black"/>', "</svg>", ""]
    return "\n".join(parts)


def plot(results: Results) -> str:
    """A bar for each ratio."""
    return bars(
        "Mainline's instructions divided by ours; the line is mainline",
        {_LEGEND[variant]: colour for variant, colour in _COLOURS.items()},
        {row.name: [_ratio(costs, variant) for variant in _COLOURS]
         for row, costs in results.items()
         if row.unit == "ns" and _ratio(costs, "ours")}, 1, digits=2)
