# SPDX-License-Identifier: GPL-2.0
"""The static checks. Each counts as one test."""

import re
from collections.abc import Callable

import build
import kernels
import ktap
from host import CACHE, TOP, LabError, run

_ROOTS = ("net", "include", "compat", "tools", "scripts", ".ci")


def _files(suffix: str, interpreter: str = "") -> list[str]:
    def wanted(name: str) -> bool:
        first = (TOP / name).read_bytes().partition(b"\n")[0]
        return name.endswith(suffix) or bool(
            interpreter and re.match(f"#!.*{interpreter}".encode(), first))

    return [name for name in build.sources(*_ROOTS) if wanted(name)]


def checkpatch() -> None:
    tree = kernels.source()
    run(tree / "scripts/checkpatch.pl", f"--root={tree}", "--strict",
        "--terse", "--no-summary", "--show-types", "--file",
        *_files(".c"), *_files(".h"), cwd=TOP)


def sparse() -> None:
    """Also gcc's W=1. The checking kernel builds the KUnit modules too."""
    kernel = kernels.CHECKING
    with kernel.use(), build.mirror(f"sparse-{kernel.release()}",
                                    *build.MODULE_SOURCES) as tree:
        if output := build.kbuild(kernel, tree, "W=1", "KCFLAGS=-Werror",
                                  "C=2"):
            raise LabError(output.replace(f"{tree}/", ""))


def shellcheck() -> None:
    run("shellcheck", "--external-sources", "--source-path=SCRIPTDIR",
        "--format=gcc", *_files(".sh", r"sh\b"), cwd=TOP)


def flake8() -> None:
    run("/usr/bin/python3", "-m", "flake8", *_files(".py", "python"), cwd=TOP)


def mypy() -> None:
    run("/usr/bin/python3", "-m", "mypy", "--strict",
        f"--cache-dir={CACHE / 'mypy'}", *_files(".py"), cwd=TOP)


CHECKS: tuple[Callable[[], None], ...] = (
    checkpatch, sparse, shellcheck, flake8, mypy)


def run_all() -> ktap.Tally:
    lines = []

    def emit(line: str) -> None:
        lines.append(line)
        print(line, flush=True)

    emit("KTAP version 1")
    emit(f"1..{len(CHECKS)}")
    for number, check in enumerate(CHECKS, 1):
        try:
            check()
        except LabError as error:
            for line in str(error).splitlines():
                emit(f"# {line[:200]}")
            emit(f"not ok {number} {check.__name__}")
        else:
            emit(f"ok {number} {check.__name__}")
    return ktap.parse(lines)
