# SPDX-License-Identifier: GPL-2.0
"""The benchmark's results as a table, a verdict, a plot and a profile."""

import re
from collections import Counter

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


def table(title: str, results: Results) -> str:
    """A table in reStructuredText."""
    columns = [each for each in _COLUMNS
               if any(each in costs for costs in results.values())]
    rows = [["Workload", *map(str.capitalize, columns)]]
    rows += [[row.name, *(_cell(row, costs, each) for each in columns)]
             for row, costs in results.items() if costs]
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = [" ".join([name.ljust(widths[0]),
                       *map(str.rjust, cells, widths[1:])]).rstrip()
             for name, *cells in rows]
    rule = " ".join("=" * width for width in widths)
    return "\n".join([f"{title} (in brackets, mainline's over it)", "",
                      rule, lines[0], rule, *lines[1:], rule, ""])


def misses(results: Results) -> list[str]:
    """The expectations that were measured and do not hold."""
    ours = {row.name: costs.get("ours", 0) for row, costs in results.items()}
    found = []
    for row, costs in results.items():
        for variant, least in (("ours", row.ratio), ("plain", 1)):
            if (ratio := _ratio(costs, variant)) and ratio < least:
                found.append(f"{row.name}, {variant}: {ratio:.3f} < {least}")
        if ours.get(row.base) and ours[row.name] > ours[row.base] * row.growth:
            found.append(f"{row.name}: over {row.growth:.2f} times {row.base}")
        if row.most is not None and ours[row.name] > row.most:
            found.append(f"{row.name}: over {row.most}")
    return found


def plot(results: Results) -> str:
    """A bar for each ratio, as SVG."""
    rows = [(row.name, costs) for row, costs in results.items()
            if row.unit == "ns" and _ratio(costs, "ours")]
    top = max((_ratio(costs, "ours") or 1 for _, costs in rows), default=1)
    left, unit, step = 190, 480 / top, 40
    height = 60 + step * len(rows)
    parts = [f'<svg xmlns="http://www.w3.org/2000/svg" width="720" '
             f'height="{height}" font-family="sans-serif" font-size="12">',
             '<rect width="100%" height="100%" fill="white"/>',
             '<text x="10" y="18" font-weight="bold">Mainline\'s instructions '
             'divided by ours; the line is mainline</text>']
    for n, (variant, colour) in enumerate(_COLOURS.items()):
        x = left + 130 * n
        parts += [f'<rect x="{x}" y="28" width="10" height="10" '
                  f'fill="{colour}"/>',
                  f'<text x="{x + 15}" y="37">{_LEGEND[variant]}</text>']
    for i, (name, costs) in enumerate(rows):
        y = 52 + step * i
        parts.append(f'<text x="{left - 8}" y="{y + 16}" '
                     f'text-anchor="end">{name}</text>')
        for n, (variant, colour) in enumerate(_COLOURS.items()):
            if ratio := _ratio(costs, variant):
                parts += [f'<rect x="{left}" y="{y + 11 * n}" height="10" '
                          f'width="{ratio * unit:.0f}" fill="{colour}"/>',
                          f'<text x="{left + ratio * unit + 4:.0f}" '
                          f'y="{y + 11 * n + 9}" font-size="10">'
                          f'{ratio:.2f}</text>']
    parts += [f'<path d="M{left + unit:.0f} 46V{height - 8}" stroke="black"/>',
              "</svg>", ""]
    return "\n".join(parts)


def profile(samples: str, cost: int) -> str:
    """Share out an operation's cost by the output of perf script."""
    found = re.findall(r"^\s*[0-9a-f]+ (\S+) \((?:.*/)?(.*)\)$", samples, re.M)
    busy = Counter(each for each in found if "halt" not in each[0])
    objects = Counter(where for _, where in busy.elements())
    scale = cost / max(busy.total(), 1)
    return "\n".join(
        [f"{count * scale:10,.0f} {where}"
         for where, count in objects.most_common(8)]
        + [""] + [f"{count * scale:10,.0f} {name} {where}"
                  for (name, where), count in busy.most_common(60)])
