# SPDX-License-Identifier: GPL-2.0
"""The static checks. Each counts as one test."""

import os
import re
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from itertools import chain
from pathlib import Path

import build
import kernels
import ktap
import layers
import patched
import ynl
from checks import run_checks
from host import CACHE, ENV, TOP, LabError, run

_ROOTS = ("net", "include", "compat", "samples", "tools", "scripts", ".ci")

# A macro that picks from the entries of a list cannot be written without
# these. None of the excuses is for an error; every other finding fails.
_LIST_MACROS = "MACRO_ARG_REUSE MACRO_ARG_UNUSED"
_CHECKPATCH_EXCUSES = {
    "include/net/rds/reason.h": _LIST_MACROS,
    "net/rds/base/stats.c": _LIST_MACROS,
    # Nor can a for-each macro.
    "net/rds/conn/conn.h": "MACRO_ARG_REUSE",
    # The first use is within sizeof.
    "net/rds/base/tree.h": "MACRO_ARG_REUSE",
    # These stand in for macros of the kernel's that do the same.
    "compat/*.h": "MACRO_ARG_REUSE MACRO_ARG_UNUSED",
    # These define the kernel's own macros and types, which it checks for.
    "tools/testing/rds/shim/*.h":
        f"{_LIST_MACROS} CAMELCASE DATA_RACE EXPORT_SYMBOL IS_ENABLED_CONFIG "
        "MACRO_ARG_PRECEDENCE MEMORY_BARRIER NEW_TYPEDEFS "
        "PREFER_DEFINED_ATTRIBUTE_MACRO",
    "tools/testing/rds/model/trace.c": "MACRO_ARG_UNUSED",
    # It changes the methods of a device.
    "scripts/lab/strict/*.[ch]": "CONST_STRUCT",
    # A plugin for QEMU has the C library's types, and not the kernel's.
    "scripts/lab/meter/*.[ch]": "BIT_MACRO CAMELCASE PREFER_KERNEL_TYPES",
    # libFuzzer names its entry point.
    "tools/testing/rds/fuzz/fuzz.h": "CAMELCASE",
    # User space has signal handlers and PRIu64, and no compiler.h.
    "tools/net/rds/*.[ch]":
        "CAMELCASE VOLATILE PREFER_DEFINED_ATTRIBUTE_MACRO",
    # Trace events have a layout of their own throughout the kernel.
    "include/trace/events/*.h":
        f"{_LIST_MACROS} OPEN_ENDED_LINE PARENTHESIS_ALIGNMENT "
        "TRAILING_SEMICOLON",
}


def _files(suffix: str, interpreter: str = "") -> list[str]:
    def wanted(name: str) -> bool:
        first = (TOP / name).read_bytes().partition(b"\n")[0]
        return name.endswith(suffix) or bool(
            interpreter and re.match(f"#!.*{interpreter}".encode(), first))

    return [name for name in build.sources(*_ROOTS) if wanted(name)]


def _excused(finding: str) -> bool:
    match = re.match(r"([^:]+):\d+: (?:CHECK|WARNING):(\w+):", finding)
    return match is not None and any(
        fnmatch(match[1], pattern) and match[2] in types.split()
        for pattern, types in _CHECKPATCH_EXCUSES.items())


def _stamp(tool: str, names: list[str]) -> Path:
    """The file that exists once a slow tool has passed these very sources."""
    (CACHE / "passed").mkdir(parents=True, exist_ok=True)
    sources = [(name, (TOP / name).read_bytes()) for name in names]
    return CACHE / "passed" / kernels.digest(
        f"{Path(__file__).read_text()}{tool}{sources}")


def checkpatch() -> None:
    tree = kernels.source()

    def check(name: str) -> list[str]:
        stamp = _stamp(f"checkpatch {tree.name}", [name])
        if stamp.exists():
            return []
        if not (findings := examine(name)):
            stamp.touch()
        return findings

    def examine(name: str) -> list[str]:
        # Given a repository, it would expect the kernel's history in it.
        result = subprocess.run(
            [tree / "scripts/checkpatch.pl", f"--root={tree}", "--strict",
             "--terse", "--no-summary", "--show-types", "--file", name],
            cwd=TOP, env=ENV | {"GIT_DIR": "/nonexistent"}, text=True,
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        if result.returncode and not result.stdout:
            return [f"{name}: checkpatch failed"]
        return [line for line in result.stdout.splitlines()
                if not _excused(line)]

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        findings = [*chain(*pool.map(check, _files(".c") + _files(".h")))]
    if findings:
        raise LabError("\n".join(findings))


def sparse() -> None:
    """Also gcc's W=1. The checking kernel builds the KUnit modules too."""
    kernel = kernels.CHECKING
    with kernel.use(), build.mirror(f"sparse-{kernel.release()}",
                                    *build.MODULE_SOURCES) as tree:
        stamp = _stamp(run("sparse", "--version")
                       + (kernel.kdir() / ".config").read_text(),
                       build.sources(*build.MODULE_SOURCES))
        if stamp.exists():
            return
        if output := build.kbuild(kernel, tree, "W=1", "KCFLAGS=-Werror",
                                  "C=2"):
            raise LabError(output.replace(f"{tree}/", ""))
        stamp.touch()


def layering() -> None:
    """It needs objects, which sparse() has usually just built."""
    kernel, linkers = kernels.CHECKING, patched.linkers()
    with kernel.use(), build.mirror(f"sparse-{kernel.release()}",
                                    *build.MODULE_SOURCES) as tree:
        stamp = _stamp(f"{Path(layers.__file__).read_text()}{linkers}",
                       build.sources(*build.MODULE_SOURCES))
        if stamp.exists():
            return
        build.kbuild(kernel, tree, "W=1", "KCFLAGS=-Werror")
        if findings := layers.violations(tree, linkers):
            raise LabError("\n".join(findings))
        stamp.touch()


def series() -> None:
    """Each file has a patch, and the kernel's manual needs nothing else."""
    patched.linkers()


def shellcheck() -> None:
    names = _files(".sh", r"sh\b")
    stamp = _stamp(run("shellcheck", "--version"), names)
    if not stamp.exists():
        run("shellcheck", "--external-sources", "--source-path=SCRIPTDIR",
            "--format=gcc", *names, cwd=TOP)
        stamp.touch()


def flake8() -> None:
    run("/usr/bin/python3", "-m", "flake8", *_files(".py", "python"), cwd=TOP)


def mypy() -> None:
    run("/usr/bin/python3", "-m", "mypy", "--strict",
        f"--cache-dir={CACHE / 'mypy'}", *_files(".py"), cwd=TOP)


def sphinx() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run("make", "-s", "-C", TOP, "docs", f"O={folder}")


def differences() -> None:
    """The manual lists just the differences that the ABI selftest expects."""
    manual = (TOP / "Documentation/networking/rds/api.rst").read_text()
    table = manual.partition("\nDifferences from mainline\n")[2]
    listed = {*re.findall(r"\* - ``([\w-]+)``", table)}
    tested = {name for path in (TOP / build.SELFTESTS).glob("progs/abi/*.c")
              for name in re.findall(r'\b(?:mainline|differs)\("([\w-]+)"',
                                     path.read_text())}
    if listed != tested:
        raise LabError(f"only in api.rst: {sorted(listed - tested)}\n"
                       f"only in the selftest: {sorted(tested - listed)}")


def netlink_spec() -> None:
    if stale := [name for name, text in ynl.generate().items()
                 if (TOP / name).read_text() != text]:
        raise LabError(f"{', '.join(stale)}: not what {ynl.SPEC} yields; "
                       "run scripts/lab/ynl.py")


def reasons() -> None:
    """The operator's guide has a remedy for just the reasons that exist."""
    header = (TOP / "include/net/rds/reason_list.h").read_text()
    guide = (TOP / "Documentation/networking/rds/operating.rst").read_text()
    table = guide.partition("\nDrop reasons\n")[2]
    defined = {*re.findall(r"^RDS_REASON\(\w+, (\w+),", header, re.M)}
    # A row is a name, a meaning and a remedy.
    listed = {*re.findall(r"\* - ``(\w+)``\n(?: {5}- .+\n(?: {7}.+\n)*){2}",
                          table)}
    if listed != defined or not defined:
        raise LabError(f"only in operating.rst: {sorted(listed - defined)}\n"
                       f"only in the header: {sorted(defined - listed)}")


def log_limits() -> None:
    """The kernel's own limited messages report a flood without naming RDS."""
    if found := [name for name in build.sources("net")
                 if re.search(r"\b(pr|net|printk)_\w*ratelimited\(",
                              (TOP / name).read_text())]:
        raise LabError(f"{', '.join(found)}: use include/net/rds/log.h")


def rdsctl_manual() -> None:
    """The man page has every key of the JSON, diagnosis and metric."""
    folder = TOP / build.RDSCTL
    code = "".join(path.read_text() for path in folder.glob("*.c"))
    names = re.findall(r'(?:FIELD|\bset\w*)\(\w+, "(\w+)"', code)
    names += re.findall(r'\] = \{\n\t\t"(\w+)",', code)
    names += re.findall(r'\{ "(\w+)", "\w+", \d+, "', code)
    words = re.findall(r"\w+", (folder / "rdsctl.8").read_text())
    # These are only read, or stand under another name.
    inner = ("value", "writable", "path", "queued_msgs", "nr_congested",
             # These pass only between the two ends of a selftest.
             "seed", "cookie", "timeout_ms")
    if missing := {*names} - {*words, *inner}:
        raise LabError(f"not in rdsctl.8: {sorted(missing)}")


def rdsctl_completion() -> None:
    script = r"""
        rdsctl() { echo '[{"peer":"2001:db8::2"},{"peer":"192.0.2.2"}]'; }
        source completion.sh
        COMP_LINE=$1 COMP_POINT=${#1}
        _rdsctl rdsctl "${1##*[ :=]}"
        echo "${COMPREPLY[*]}"
    """
    for line, wanted in (("-j d", "dev doctor"), ("conn r", "reset"),
                         ("conn reset a", "all"), ("sock show po", "port"),
                         ("conn show tos 1 state p", "parked"),
                         ("ping -t ", "rdma tcp"), ("--color=n", "never"),
                         ("doctor 2001:d", "db8::2"), ("ping -c ", ""),
                         ("-n box con f", "flush"), ("sw", "sweep"),
                         ("region show u", "user"), ("--a", "--all-netns"),
                         ("conn show state do", "down"), ("pa dr", "drain"),
                         ("endpoint add ::1 b", "backup"),
                         ("se -m read,w", "read,write"),
                         ("path drain ::1 transport ", "rdma tcp")):
        found = run("bash", "-c", script, "bash", f"rdsctl {line}",
                    cwd=TOP / build.RDSCTL).strip()
        if found != wanted:
            raise LabError(f'"{line}" completes to "{found}", not "{wanted}"')


CHECKS: tuple[Callable[[], None], ...] = (
    checkpatch, sparse, series, layering, shellcheck, flake8, mypy, sphinx,
    differences, netlink_spec, reasons, log_limits, rdsctl_manual,
    rdsctl_completion)


def run_all() -> ktap.Tally:
    return run_checks({check.__name__: check for check in CHECKS})
