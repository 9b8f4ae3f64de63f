# SPDX-License-Identifier: GPL-2.0
"""Test the patch series, and the kernel that it yields."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

import build
import kernels
import ktap
import parallel
import patched
import runner
import stepwise
from checks import run_checks
from host import ENV, JOBS, TOP, LabError, lock, run
from pair import Options, booted, comment
from suites import LOCAL, TCP_WIRE, WIRE, Suite, everything

_RACE = "scripts/series/cm_race"
_WARNING = r".*WARNING: .*core/cma\.c.*"

SUITES = (
    *everything("series-modules,ours"),
    Suite("series-modules", "kunit"),
    # The other tests reload the modules.
    Suite("series-builtin,ours",
          f"kunit {WIRE} qperf {LOCAL} abi samples rdma rdma_faults"),
    Suite("series-builtin,ours", TCP_WIRE, "tcp"),
)


def _checkpatch_errors(patch: Path) -> list[str]:
    result = subprocess.run(
        ["scripts/checkpatch.pl", "--strict", "--terse", "--show-types",
         "--no-signoff", patch],
        cwd=patched.TREE, env=ENV | {"GIT_DIR": "/nonexistent"}, text=True,
        capture_output=True)
    if result.returncode and "total: " not in result.stdout:
        return [f"{patch.name}: checkpatch failed: {result.stderr}"]
    return re.findall(r".* ERROR:.*", result.stdout)


def _checkpatch() -> None:
    with lock(patched.LOCK), ThreadPoolExecutor(os.cpu_count()) as pool:
        patches = sorted(patched.PATCHES.glob("*.patch"))
        errors = [*chain(*pool.map(_checkpatch_errors, patches))]
    if errors or not patches:
        raise LabError("\n".join(errors) or "there are no patches")


def _manual() -> None:
    """Sphinx takes the pages that are left, and what is left of them."""
    with lock(patched.LOCK), tempfile.TemporaryDirectory() as into:
        run("make", "-s", "-C", patched.TREE, "-f", TOP / "Makefile", "docs",
            f"O={into}", "PACKAGES=true")


def _programs() -> None:
    """With the kernel's own rules, rather than those for a checkout."""
    with lock(patched.LOCK), tempfile.TemporaryDirectory() as into:
        output = patched.make("m", "headers", "samples/")
        output += run("make", "-s", JOBS, "-C", patched.TREE / "tools/net/rds")
        output += run("make", "-s", JOBS, f"O={patched.BUILD}", "-C",
                      patched.TREE / "tools/testing/selftests", "TARGETS=rds",
                      "FORCE_TARGETS=1", "install", f"INSTALL_PATH={into}")
        if "warning" in output:
            raise LabError(output)
        listed = Path(into, "kselftest-list.txt").read_text()
        if "rds:delivery/stream.sh" not in listed:
            raise LabError("kselftest does not list the tests")
        if not (patched.BUILD / "samples/rds/rdma_write").exists():
            raise LabError("the samples were not built")


def _race_modules(folder: Path) -> list[Path]:
    """cm_race, and the stock kernel's rdma_cm with our fix applied."""
    source, core = kernels.newest_source(), "drivers/infiniband/core"
    run(TOP / "scripts/series/export.py", source, folder / "patches")
    shutil.copytree(source / core, folder / core)
    fix = next(folder.glob("patches/*-cma-*.patch"))
    run("patch", "-p1", "-i", fix, cwd=folder)
    for name in ("Kbuild", "cm_race.c"):
        shutil.copy(TOP / _RACE / name, folder / core)
    build.kbuild(kernels.NEWEST, folder / core, "KCFLAGS=-g0",
                 doing="building the patched rdma_cm")
    return [folder / core / name for name in ("cm_race.ko", "rdma_cm.ko")]


def _race(options: Options) -> None:
    """The two runs differ in nothing but rdma_cm."""
    steps = {
        "with": "rds_unload && rmmod rdma_ucm rdma_cm && insmod rdma_cm.ko",
        "without": "rmmod cm_race rdma_cm && modprobe rdma_cm && rxe_add",
    }
    with tempfile.TemporaryDirectory() as folder:
        options = replace(options, extra=_race_modules(Path(folder)))
        with booted(["stock-newest"], options) as pair:
            for name, prepare in steps.items():
                if pair.run(f"{prepare} && insmod cm_race.ko", options.limit,
                            comment):
                    pair.show_consoles()
                    raise LabError(f"{name} the patch: no race took place")
                reports = " ".join(pair.check("true"))
                comment(f"{name} the patch: {reports or 'no warning'}")
                if not re.fullmatch("" if name == "with" else _WARNING,
                                    reports):
                    raise LabError(f"{name} the patch: wrong outcome")


def test(steps: list[str], options: Options) -> ktap.Tally:
    """Run the steps that are named, or all. The first makes the patches."""
    checks: dict[str, Callable[[], None]] = {
        "each-builds": stepwise.each_builds,
        "manual": _manual,
        "checkpatch": _checkpatch,
        "programs": _programs,
        "race": partial(_race, options),
    }
    if unknown := {*steps} - {*checks, "guests"}:
        raise LabError(f"no step {', '.join(unknown)}; choose from "
                       f"{', '.join(checks)}, guests")
    tally = run_checks({name: check for name, check in checks.items()
                        if name in (steps or checks)})
    if "guests" in (steps or ["guests"]):
        tally.add(parallel.run(runner.jobs(SUITES, options)), "guests")
    return tally
