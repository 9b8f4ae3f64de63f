# SPDX-License-Identifier: GPL-2.0
"""The modules of the last release, built from git once for all checkouts."""

import shutil
from pathlib import Path

import build
from host import CACHE, TOP, LabError, creating, lock, run
from kernels import Kernel, digest

COMMIT = "55416ac4db774e3218c9bd6f559fb9acc98dca85"


def available() -> bool:
    """A tarball or a shallow clone does not have the commit."""
    try:
        run("git", "-C", TOP, "cat-file", "-e", f"{COMMIT}^{{commit}}")
    except (LabError, FileNotFoundError):
        return False
    return True


def _version(tree: Path) -> str:
    return "ng-" + run("sh", tree / "scripts/packaging/version.sh")


def _build(kernel: Kernel, into: Path) -> None:
    tree = into / "tree"
    tree.mkdir()
    run("git", "-C", TOP, "archive", "-o", tree / "source.tar", COMMIT)
    run("tar", "-xf", "source.tar", cwd=tree)
    build.kbuild(kernel, tree, doing="building the last release's modules")
    build.copy_modules(tree, into / "modules")
    (into / "modules/version").write_text(_version(tree))


def install_modules(kernel: Kernel, into: Path) -> None:
    """The modules, and the file "version" by which tests know them."""
    if not available():
        raise LabError(f"the last release is commit {COMMIT[:12]}, which "
                       f"{TOP} does not have: use a git clone with its whole "
                       "history (git fetch --unshallow)")
    target = CACHE / f"release-{COMMIT[:12]}-{digest(str(kernel.kdir()))}"
    with lock(target.name):
        if not target.exists():
            with creating(target) as partial:
                _build(kernel, partial)
    if (target / "modules/version").read_text() == _version(TOP):
        raise LabError("RDS_VERSION is still that of the last release, so "
                       "tests cannot tell the two apart")
    shutil.copytree(target / "modules", into)
