# SPDX-License-Identifier: GPL-2.0
"""Have promtool evaluate the manual's alert rules, on metrics from the guests.

A scene lasts for seconds, and the rules look at minutes. So each is taken to
go on: its gauges stay, and each minute its counters rise as they did in it.
"""

import json
import re
import shlex
import subprocess
import tempfile
import textwrap
from collections.abc import Callable
from functools import partial
from pathlib import Path

import debian
import ktap
from checks import run_checks
from host import ENV, LAB, TOP, Arg, LabError
from pair import Pair, comment

MANUAL = TOP / "Documentation/networking/rds/operating.rst"
MINUTES = 8

# By the scenes of guest/scenes.sh: the alerts that fire, and those that do
# not. What one scene leaves behind may trip others in the next.
EXPECTED = {
    "mistyped": ("", ".*"),
    "healthy": ("", ".*"),
    "mistyped_earlier": ("", ".*"),
    "loss": ("RdsPacketLoss", "RdsLinksFail|RdsPeerDown"),
    "slow": ("RdsPeerSlow", "RdsLinksFail|RdsPeerDown"),
    "slow_reader": ("RdsSlowReader", "RdsLinksFail|RdsPeerDown"),
    "no_standby": ("RdsNoStandby RdsEndpointGone",
                   "RdsOnFallback|RdsFrequentMoves|RdsPeerDown"),
    "fallback": ("RdsOnFallback", "RdsEndpointGone|RdsPeerDown|RdsLinksFail"),
    "moves": ("RdsFrequentMoves", "RdsOnFallback|RdsPeerDown|RdsLinksFail"),
    "jumbo": ("RdsLinksFail", "RdsPeerRestarted"),
    "down": ("RdsPeerDown RdsPeerLost", "RdsPeerRestarted"),
    "restarted": ("RdsPeerRestarted", "RdsPeerDown|RdsPeerLost"),
}


def _rules() -> str:
    """The block as it stands in the manual."""
    block = re.search(r"^  groups:\n(  .*\n)+", MANUAL.read_text(), re.M)
    if not block:
        raise LabError(f"{MANUAL.name} has no alert rules")
    return textwrap.dedent(block[0])


def _promtool(*args: Arg, text: str = "") -> None:
    # Unpacked, because installing the package would start a server.
    root = debian.unpacked(debian.HOST.find("prometheus"))
    result = subprocess.run([root / "usr/bin/promtool", *args], env=ENV,
                            input=text, capture_output=True, text=True)
    if result.returncode:
        raise LabError(result.stdout + result.stderr)


def _samples(scrape: str) -> dict[str, float]:
    lines = (line.rpartition(" ") for line in scrape.splitlines()
             if not line.startswith("#"))
    return {series: float(value) for series, _, value in lines}


def _series(before: str, during: str) -> list[dict[str, str]]:
    old = _samples(before)

    def values(name: str, value: float) -> str:
        is_counter = name.partition("{")[0].endswith("_total")
        rise = max(value - old.get(name, 0), 0) if is_counter else 0
        return f"{value:f}+{rise:f}x{MINUTES}"

    return [{"series": name, "values": values(name, value)}
            for name, value in _samples(during).items()]


def _query(pattern: str, found: list[str]) -> dict[str, object]:
    """Of the alerts that match, just these fire."""
    return {"expr": "group by (alertname) (ALERTS{alertstate='firing',"
                    f"alertname=~'{pattern}'}})",
            "eval_time": f"{MINUTES}m",
            "exp_samples": [{"labels": f'{{alertname="{name}"}}', "value": 1}
                            for name in found]}


def _evaluate(scrapes: dict[str, str], scene: str) -> None:
    if scene not in scrapes:
        raise LabError("the scene was not staged")
    order = [*scrapes]
    before = scrapes[order[order.index(scene) - 1]]
    firing, silent = EXPECTED[scene]
    pattern = "|".join([*firing.split(), silent])
    with tempfile.TemporaryDirectory(prefix="rds-lab-") as folder:
        (Path(folder) / "rules.yml").write_text(_rules())
        plan = Path(folder) / "plan.yml"
        plan.write_text(json.dumps({"rule_files": ["rules.yml"], "tests": [{
            "interval": "1m",
            "input_series": _series(before, scrapes[scene]),
            "promql_expr_test": [_query(pattern, firing.split())]}]}))
        _promtool("test", "rules", plan)


def _each_rule_has_a_scene() -> None:
    rules = {*re.findall(r"- alert: (\w+)", _rules())}
    staged = {name for names, _ in EXPECTED.values() for name in names.split()}
    if rules != staged:
        raise LabError(f"in the manual or here only: {sorted(rules ^ staged)}")


def test(pair: Pair, limit: int) -> ktap.Tally:
    scrapes: dict[str, str] = {}

    def sink(line: str) -> None:
        if line.startswith("scrape "):
            _, scene, text = line.split(" ", 2)
            scrapes[scene] = text.replace("|", "\n") + "\n"
        else:
            comment(line)

    script = shlex.quote(f"/host{LAB}/guest/scenes.sh")
    if pair.run(f"source {script}", limit, sink):
        return ktap.Tally(failed=["cannot stage the scenes"])
    checks: dict[str, Callable[[], None]] = {
        scene: partial(_evaluate, scrapes, scene) for scene in EXPECTED}
    checks["each rule has a scene"] = _each_rule_has_a_scene
    checks["the metrics are well formed"] = partial(
        _promtool, "check", "metrics", text=scrapes["healthy"])
    return run_checks(checks)
