# SPDX-License-Identifier: GPL-2.0
"""The newest kernel with the patch series applied, built as a whole."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import build
import kernels
from host import CACHE, JOBS, TOP, Arg, creating, lock, run

TREE = CACHE / "series-tree"
BUILD = CACHE / "series-build"
PATCHES = CACHE / "series-patches"
LOCK = "series-kernel"

_APPLIED = TREE / ".git/lab-stamp"
_OPTIONS = ("RDS", "RDS_RDMA", "RDS_TCP", "RDS_KUNIT_TEST")
_SAMPLES = ("HEADERS_INSTALL", "SAMPLES", "SAMPLE_RDS")


def git(*args: Arg) -> str:
    return run("git", "-C", TREE, "-c", "user.name=lab",
               "-c", "user.email=lab", "-c", "commit.gpgsign=false", *args)


def linkers() -> dict[str, str]:
    """For each C file of net/rds, how the patch that links it is named.

    It fails if the table or the manual is at fault, and needs no kernel.
    """
    rows = run(TOP / "scripts/series/export.py", "--check").splitlines()
    return {name: linker for _, linker, name
            in (row.split(maxsplit=2) for row in rows)
            if name.startswith("net/") and name.endswith(".c")}


def _state() -> str:
    """Changes with whatever goes into the kernel."""
    names = build.sources("net", "include", "scripts/series")
    return kernels.digest(str(kernels.newest_source()) + _base_fragment()
                          + "".join((TOP / name).read_text()
                                    for name in names))


def _base_fragment() -> str:
    text = kernels.without_checks("series.config")
    return text.replace("CONFIG_PROC_SYSCTL=", "CONFIG_SYSCTL=")


def _rds_fragment(value: str) -> str:
    return "".join([*(f"CONFIG_{name}={value}\n" for name in _OPTIONS),
                    *(f"CONFIG_{name}=y\n" for name in _SAMPLES)])


def apply(after_each: Callable[[Path], None] = lambda patch: None) -> None:
    """Make TREE afresh. Call with LOCK held."""
    source, state = kernels.newest_source(), _state()
    run(TOP / "scripts/series/export.py", source, PATCHES)
    patches = sorted(PATCHES.glob("*.patch"))
    shutil.rmtree(TREE, ignore_errors=True)
    # Hard links keep the time stamps, and git replaces what it changes.
    run("cp", "-al", source, TREE)
    # Adding the whole kernel would take a minute.
    touched = {name for patch in patches for name
               in re.findall(r"^--- a/(.*)$", patch.read_text(), re.M)
               if (TREE / name).exists()}
    git("init", "-q")
    git("add", "--force", *touched)
    git("commit", "-q", "-m", "base")
    for patch in patches:
        git("am", patch)
        after_each(patch)
    _APPLIED.write_text(state)


def make(value: str, *targets: str, doing: str = "") -> str:
    """Build TREE with that value for the RDS options. Returns the warnings."""
    fragment = _base_fragment()
    key = kernels.digest(f"{kernels.newest_source()}{fragment}")
    base = BUILD / f"base-{key}.config"
    if not base.exists():
        config = kernels.configure(TREE, fragment)
        kernels.set_up(TREE, BUILD, config)
        base.write_text(re.sub(r".*CONFIG_RDS.*\n", "", config))
    (BUILD / ".config").write_text(base.read_text() + _rds_fragment(value))
    # Or the version would change with each commit, and all be built again.
    command = ("make", "-s", "-C", str(TREE), f"O={BUILD}", "LOCALVERSION=")
    run(*command, "olddefconfig")
    return run(*command, JOBS, *targets, doing=doing)


class Patched(kernels.Kernel):
    """Both kinds share one build folder, and keep a copy of their products."""

    has_ours = True
    page_pool = True

    def __init__(self, name: str, value: str) -> None:
        self.name = name
        self._value = value
        self._products = CACHE / f"{name}-products"

    @contextmanager
    def use(self) -> Iterator[None]:
        with lock(LOCK):
            stamp = self._products / "lab-stamp"
            if not stamp.exists() or stamp.read_text() != _state():
                self._make()
            yield

    def _make(self) -> None:
        state = _state()
        if not _APPLIED.exists() or _APPLIED.read_text() != state:
            apply()
        make(self._value, "bzImage", "modules",
             doing=f"building the kernel ({self.name})")
        order = (BUILD / "modules.order").read_text().split()
        modules = [(BUILD / name).with_suffix(".ko") for name in order]

        shutil.rmtree(self._products, ignore_errors=True)
        with creating(self._products) as into:
            shutil.copy(BUILD / "arch/x86/boot/bzImage", into)
            shutil.copy(BUILD / "include/config/kernel.release", into)
            for path in modules:
                folder = into / "modules" / _place(path)
                folder.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, folder)
            (into / "lab-stamp").write_text(state)

    def release(self) -> str:
        return (self._products / "kernel.release").read_text().strip()

    def image(self) -> Path:
        return self._products / "bzImage"

    def modules(self) -> Path:
        return self._products / "modules"

    def kdir(self) -> Path:
        return BUILD


def _place(module: Path) -> str:
    """Where the guests look for it."""
    if not module.name.startswith("rds"):
        return "kernel"
    return "updates/tests" if module.parent.name == "tests" else "updates"


MODULAR = Patched("series-modules", "m")
BUILT_IN = Patched("series-builtin", "y")
