# SPDX-License-Identifier: GPL-2.0
"""Build what guests need from the checkout, without writing to it.

One checkout serves several kernels, and kbuild 6.12 cannot keep an external
module's objects apart from its source. So each build has a mirror of the
source in the cache.
"""

import hashlib
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from host import CACHE, JOBS, LAB, TOP, LabError, lock, run, say
from kernels import Kernel, source
from machines import X86_64, Machine

MODULE_SOURCES = ("Kbuild", "net", "include", "compat")
INJECT = "scripts/lab/inject"
SELFTESTS = "tools/testing/selftests/rds"
SAMPLES = "samples/rds"
RDSCTL = "tools/net/rds"
RSH = f"{LAB.relative_to(TOP)}/guest"

_PRODUCTS = (".o", ".ko", ".mod", ".mod.c", ".order", ".symvers", ".pyc")


def _is_source(path: Path) -> bool:
    if path.name.startswith(".") or path.name.endswith(_PRODUCTS):
        return False
    with path.open("rb") as file:
        return file.read(4) != b"\x7fELF"


def sources(*roots: str) -> list[str]:
    """The source files at or below `roots`, relative to the checkout."""
    paths = [path for root in roots
             for path in (TOP / root, *(TOP / root).rglob("*"))]
    return sorted(str(path.relative_to(TOP)) for path in paths
                  if path.is_file() and _is_source(path))


@contextmanager
def mirror(name: str, *roots: str) -> Iterator[Path]:
    """Lock and update a mirror. Only changed files get a new time stamp."""
    checkout = hashlib.sha256(bytes(TOP)).hexdigest()[:8]
    tree = CACHE / "build" / f"{TOP.name}-{checkout}" / name
    with lock(f"build-{checkout}-{name}"):
        tree.mkdir(parents=True, exist_ok=True)
        files = sources(*roots)
        index = tree / ".mirrored"
        if index.exists():
            for gone in {*index.read_text().splitlines()} - {*files}:
                (tree / gone).unlink(missing_ok=True)
        index.write_text("\n".join(files))
        for file in files:
            data = (TOP / file).read_bytes()
            copy = tree / file
            if not copy.exists() or copy.read_bytes() != data:
                copy.parent.mkdir(parents=True, exist_ok=True)
                copy.write_bytes(data)
            shutil.copymode(TOP / file, copy)
        yield tree


def kbuild(kernel: Kernel, tree: Path, *args: str, doing: str = "") -> str:
    if not (tree / "Kbuild").exists():
        raise LabError(f"{TOP} has no Kbuild")
    # -g is for faddr2line. BTF would need pahole, and nothing here reads it.
    return run("make", "-s", "-C", kernel.kdir(), f"M={tree}", JOBS,
               *kernel.machine.kbuild_variables(),
               "KCFLAGS=-g", "CONFIG_DEBUG_INFO_BTF_MODULES=", *args,
               "modules", doing=doing)


def copy_modules(tree: Path, into: Path, machine: Machine = X86_64) -> None:
    """Copy what kbuild made. KUnit's go to the subdirectory "tests"."""
    for line in (tree / "modules.order").read_text().splitlines():
        module = (tree / line).with_suffix(".ko")
        folder = into / "tests" if module.parent.name == "tests" else into
        folder.mkdir(parents=True, exist_ok=True)
        run(machine.tool("strip"), "-g", "-o", folder / module.name, module)


def install_modules(kernel: Kernel, into: Path) -> None:
    """Build our modules."""
    name = f"{kernel.variant}-{kernel.release()}"
    with mirror(name, *MODULE_SOURCES, INJECT) as tree:
        shutil.copy(tree / INJECT / "Kbuild", tree / "net/rds/rdma")
        warnings = kbuild(kernel, tree, *kernel.module_flags,
                          doing=f"building the modules ({kernel.name})")
        if warnings:
            say(warnings)
        copy_modules(tree, into, kernel.machine)


def install_programs(machine: Machine, selftests: Path, programs: Path,
                     with_tests: bool) -> None:
    """Build the selftests, rdsctl, and the shell that joins the guests.

    The tests need the kernel source; their programs and library do not.
    """
    goal = ["install", f"KSRC={source()}"] if with_tests \
        else ["install_programs"]
    name = f"programs-{machine.name}" if machine.foreign else "programs"
    make = ("make", "-s", JOBS, *machine.program_variables())
    with mirror(name, SELFTESTS, SAMPLES, RDSCTL, RSH, "include/uapi") as tree:
        warnings = run(*make, "-C", tree / SELFTESTS, *goal,
                       f"INSTALL_PATH={selftests.parent}",
                       f"COLLECTION={selftests.name}")
        warnings += run(*make, "-C", tree / RSH, "rsh",
                        "CFLAGS=-O2 -Wall -Wextra", "LDFLAGS=-static -s")
        warnings += run(*make, "-C", tree / RDSCTL)
        if warnings:
            say(warnings)
        os.makedirs(programs, exist_ok=True)
        shutil.copy(tree / RSH / "rsh", programs)
        shutil.copy(tree / RDSCTL / "rdsctl", programs)


def benchmark(name: str, into: Path) -> Path:
    """Build one of the programs in the selftests' folder "bench"."""
    with mirror("bench", SELFTESTS) as tree:
        folder = tree / SELFTESTS / "bench"
        if warnings := run("make", "-s", "-C", folder, name):
            say(warnings)
        return Path(shutil.copy(folder / name, into))
