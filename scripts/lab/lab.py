#!/usr/bin/python3 -B
# SPDX-License-Identifier: GPL-2.0
"""Run RDS in QEMU guests.

See Documentation/networking/rds/internals/testing.rst.
"""

import argparse
import shlex
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import installed
import intree
import lint
import parallel
import portability
import runner
from checks import run_checks
from host import LAB, TOP, LabError, run, run_main, say
from image import FLAVOURS
from pair import Options, booted, comment
from parallel import Job
from suites import ADAPTER_SUITES, CHECKING_SUITES, FULL_SUITES, SUITES, Suite

_APART = {"checking": CHECKING_SUITES, "adapters": ADAPTER_SUITES}


def _options(args: argparse.Namespace, limit: int, *extra: Path,
             terminal: bool = False) -> Options:
    return Options(limit=args.timeout or limit * (5 if args.full else 1),
                   full=args.full, long=args.full,
                   cpus=args.cpus, console=args.console,
                   terminal=terminal, extra=[*args.copy, *extra],
                   env=[shlex.quote(each) for each in args.env])


def _names(table: tuple[Suite, ...]) -> set[str]:
    return {name for suite in table for name in suite.tests.split()}


def _table(args: argparse.Namespace) -> tuple[Suite, ...]:
    """That of the target, or a larger one for the tests or guests named."""
    if args.rows:
        return _APART[args.rows]
    if args.full and args.guests:
        return SUITES + FULL_SUITES + CHECKING_SUITES + ADAPTER_SUITES
    for table in (SUITES, SUITES + FULL_SUITES)[args.full:]:
        if {*args.tests} <= _names(table):
            return table
    return SUITES + FULL_SUITES + ADAPTER_SUITES


def _select(args: argparse.Namespace) -> list[Suite]:
    table = _table(args)
    if args.guests and args.tests:
        return [Suite(args.guests, " ".join(args.tests), args.over or "rdma",
                      full=args.full)]
    known = _names(table)
    if unknown := {*args.tests} - known:
        raise LabError(f"no suite has {', '.join(unknown)}; name guests "
                       f"with -g, or choose from {', '.join(sorted(known))}")
    rows = [suite.only(args.tests) for suite in table
            if args.guests in (None, suite.guests)
            and args.over in (None, suite.transport)]
    if not rows:
        raise LabError(f"no suite runs on {args.guests}; name the tests")
    return [row for row in rows if row.tests]


def _host_test(target: str) -> None:
    for line in run("make", "-s", "-C", TOP / "tools/testing/rds",
                    target).splitlines():
        comment(line)


def do_test(args: argparse.Namespace) -> int:
    jobs = runner.jobs(_select(args), _options(args, 400))
    if args.lint:
        checks = portability.QUICK | {
            target: partial(_host_test, target)
            for target in ("model-check", "fuzz-short", "fault-map")}
        jobs += [Job("lint", lint.run_all, slots=0),
                 Job("host", partial(run_checks, checks), slots=0)]
    return parallel.run(jobs).summarize()


def do_lint(args: argparse.Namespace) -> int:
    return lint.run_all().summarize()


def do_compile(args: argparse.Namespace) -> int:
    if unknown := {*args.targets} - {*portability.ALL}:
        raise LabError(f"no target {', '.join(unknown)}; choose from "
                       f"{', '.join(portability.ALL)}")
    return run_checks({name: portability.ALL[name] for name
                       in args.targets or portability.ALL}).summarize()


def do_install(args: argparse.Namespace) -> int:
    return installed.test(_options(args, 3 * 3600)).summarize()


def do_series(args: argparse.Namespace) -> int:
    return intree.test(args.steps, _options(args, 400)).summarize()


def _run_once(guests: str, command: str, options: Options) -> int:
    with booted(guests.split(","), options) as pair:
        status = pair.run(command, options.limit,
                          lambda line: print(line, flush=True))
        problems = pair.check("true") or pair.finish()
        if status:
            problems.insert(0, f"exit status {status}")
        if problems:
            pair.show_consoles()
            say("; ".join(problems))
        return status or int(bool(problems))


def do_run(args: argparse.Namespace) -> int:
    if args.file:
        command = shlex.join(["source", f"./{args.file.name}", *args.command])
        return _run_once(args.guests, command, _options(args, 300, args.file))
    if not args.command:
        raise LabError("run needs a command, or a script with -f")
    return _run_once(args.guests, " ".join(args.command), _options(args, 300))


def do_shell(args: argparse.Namespace) -> int:
    return _run_once(args.guests, "lab_shell",
                     _options(args, 3600, terminal=True))


def do_demo(args: argparse.Namespace) -> int:
    options = _options(args, 300, LAB / "guest/demo.sh")
    status = _run_once(args.guests, "source ./demo.sh",
                       replace(options, tests=False))
    if not status:
        print("Neither kernel reported a problem.")
    return status


def _guests(text: str) -> str:
    names = text.split(",")
    if len(names) > 2 or not {*names} <= {*FLAVOURS}:
        raise argparse.ArgumentTypeError(
            f"give one or two of {', '.join(FLAVOURS)}")
    return text


def _file(text: str) -> Path:
    if not Path(text).is_file():
        raise argparse.ArgumentTypeError(f"{text} is not a file")
    return Path(text)


def _add_guest_options(parser: argparse.ArgumentParser,
                       guests: str | None) -> None:
    add = parser.add_argument
    add("-g", "--guests", type=_guests, default=guests, metavar="A[,B]",
        help=f"flavours of the guests: {', '.join(FLAVOURS)}")
    add("-t", "--timeout", type=int, metavar="SECONDS",
        help="time limit of each test or command")
    add("-v", "--console", action="store_true",
        help="print the consoles as they run")
    add("-e", "--env", action="append", default=[], metavar="NAME=VALUE",
        help="set a variable in the guests")
    add("-c", "--copy", action="append", default=[], type=_file,
        metavar="FILE", help="put a file beside the selftests in each guest")
    add("--cpus", type=int, default=0, help="CPUs in each guest")
    add("--full", action="store_true",
        help="all suites and their long cases; with -g, full counts")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    test = commands.add_parser("test", help="run the suites, or some tests")
    _add_guest_options(test, None)
    test.add_argument("--lint", action="store_true",
                      help="run the linters and the host's tests as well")
    test.add_argument("--rows", choices=_APART,
                      help="run these suites in place of the usual ones")
    test.add_argument("--over", choices=("rdma", "tcp"),
                      help="use this transport")
    test.add_argument("tests", nargs="*")
    test.set_defaults(action=do_test)

    once = commands.add_parser("run", help="run a bash command on node a")
    _add_guest_options(once, "ours,ours")
    once.add_argument("-f", "--file", type=_file, help="run this script")
    once.add_argument("command", nargs="*")
    once.set_defaults(action=do_run)

    for name, action, text in (("shell", do_shell, "open a shell on node a"),
                               ("demo", do_demo, "stream across a cut cable")):
        command = commands.add_parser(name, help=text)
        _add_guest_options(command, "ours,ours")
        command.set_defaults(action=action)

    check = commands.add_parser("lint", help="run the static checks")
    check.set_defaults(action=do_lint)

    cross = commands.add_parser("compile", help="build for other kernels")
    cross.add_argument("targets", nargs="*")
    cross.set_defaults(action=do_compile)

    install = commands.add_parser("install", help="test the installers")
    _add_guest_options(install, None)
    install.set_defaults(action=do_install)

    series = commands.add_parser("series", help="test the patch series")
    _add_guest_options(series, None)
    series.add_argument("steps", nargs="*")
    series.set_defaults(action=do_series)
    return parser


def main() -> int:
    args = _parser().parse_args()
    return int(args.action(args))


if __name__ == "__main__":
    sys.exit(run_main(main))
