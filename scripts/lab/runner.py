# SPDX-License-Identifier: GPL-2.0
"""Run suites of tests on guests, and count the results."""

import shlex
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

import alerts
import dissector
import kernels
import ktap
import release
from guest import GuestLost
from host import LabError
from pair import Options, Pair, booted, comment, slots_needed
from parallel import Job
from suites import Suite


def _capture(pair: Pair, command: str, limit: int) -> tuple[int, list[str]]:
    lines: list[str] = []

    def sink(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    return pair.run(command, limit, sink), lines


def _selftest(pair: Pair, name: str, limit: int) -> ktap.Tally:
    status, lines = _capture(pair, f"lab_selftest {name}", limit)
    tally = ktap.parse(lines)
    if status and not tally.failed and not (status == 4 and tally.skipped):
        tally.failed.append(f"exit status {status}")
    return tally


def _kunit(pair: Pair, limit: int) -> ktap.Tally:
    tally = ktap.Tally()
    suites: list[str] = []
    if pair.run("lab_kunit_load", limit, comment):
        tally.failed.append("cannot load the test modules")
    pair.run("lab_kunit_suites", limit, suites.append)
    if not suites:
        tally.failed.append("no suite ran")
    for suite in suites:
        _, lines = _capture(pair, f"lab_kunit_results {suite}", limit)
        tally.add(ktap.parse_kunit(lines), suite)
    if pair.run("lab_kunit_unload", limit, comment):
        tally.failed.append("cannot unload the test modules")
    return tally


def _run_test(pair: Pair, name: str, limit: int, total: ktap.Tally) -> bool:
    """Returns whether the guests are still fit for another test."""
    start, cpu = time.monotonic(), pair.cpu_seconds()
    if name == "kunit":
        tally = _kunit(pair, limit)
    elif name == "dissector":
        tally = dissector.test(pair, limit)
    elif name == "alerts":
        tally = alerts.test(pair, limit)
    else:
        tally = _selftest(pair, name, limit)
    problems = pair.check()
    tally.failed += problems
    if tally.failed:
        pair.show_consoles()
    pair.forget_consoles()
    comment(f"{name}: {tally} in {time.monotonic() - start:.0f} s, "
            f"{pair.cpu_seconds() - cpu:.0f} s of CPU")
    total.add(tally, name)
    return not problems


def _run_boot(suite: Suite, tests: list[str], options: Options,
              total: ktap.Tally, at_end: Callable[[Pair], None]) -> None:
    """Take tests off the list for as long as one boot stays healthy."""
    step = "boot"
    try:
        with booted(suite.guests.split(","), options, len(tests)) as pair:
            while tests:
                step = tests.pop(0)
                print(f"\n# == {step} on {suite} ==", flush=True)
                if not _run_test(pair, step, options.limit, total):
                    return
            step = "unload"
            if problems := pair.finish():
                pair.show_consoles()
                total.failed += [f"{step}: {each}" for each in problems]
            elif any(each.flavour.modules == "ours" for each in pair.guests):
                comment(f"{suite}: the modules unload cleanly")
                total.passed += 1
            at_end(pair)
    except LabError as error:
        if not isinstance(error, GuestLost):
            print(error, flush=True)
        total.failed.append(f"{step}: {str(error).splitlines()[0]}")
        if step == "boot":
            total.failed += [f"{name}: not run" for name in tests]
            tests.clear()


def _environment(suite: Suite) -> list[str]:
    env = [f"RDS_TRANSPORT={suite.transport}",
           f"RDS_EXTENSIONS={suite.extensions:d}"]
    if "upstream" in suite.tests.split():
        env.append(f"RDS_LINUX=/host{kernels.source()}")
        env.append(f"RDS_NEWEST_LINUX=/host{kernels.newest_source()}")
    return [shlex.quote(each) for each in env]


def run_suite(suite: Suite, options: Options,
              at_end: Callable[[Pair], None] = lambda _: None) -> ktap.Tally:
    """After a hang or a kernel report, the other tests get fresh guests."""
    tally = ktap.Tally()
    tests = suite.tests.split()
    # With the long cases, "kselftest" is some thirty tests in one.
    long = suite.full or (options.long and "kselftest" in tests)
    options = replace(options, env=[*_environment(suite), *options.env],
                      full=suite.full,
                      limit=options.limit * (6 if long else 1),
                      release=release.available())
    while tests:
        _run_boot(suite, tests, options, tally, at_end)
    return tally


def jobs(suites: Iterable[Suite], options: Options,
         at_end: Callable[[Pair], None] = lambda _: None) -> list[Job]:
    """`at_end` gets each pair that is still healthy after its tests."""
    return [Job(str(suite), partial(run_suite, suite, options, at_end),
                slots_needed(suite.guests.split(","), options))
            for suite in suites]
