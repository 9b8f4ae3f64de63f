# SPDX-License-Identifier: GPL-2.0
"""Install in a stock guest as a user would: see guest/install.sh."""

import base64
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

import debian
import ktap
import runner
from host import ENV, JOBS, LAB, TOP, run
from kernels import STOCK_6_1, STOCK_6_12, Stock
from pair import Options, Pair
from suites import Suite

_SCRIPT = LAB / "guest/install.sh"
# Reading each header again would cost the guest most of what ccache saves.
_SLOPPINESS = ("file_stat_matches,file_stat_matches_ctime,include_file_ctime,"
               "include_file_mtime,locale")


def _prime(debs: Path, scratch: Path, *kernels: Stock) -> list[str]:
    """Compile the packaged source into a ccache, where DKMS will compile it.

    An emulated compiler would take half an hour. Returns the settings.
    """
    tree, unpacked = scratch / "dkms", scratch / "unpacked"
    run("dpkg-deb", "-x", next(debs.glob("rds-ng-dkms_*.deb")), unpacked)
    source = next(unpacked.glob("usr/src/*"))
    folder = tree / source.name.replace("rds-ng-", "rds-ng/") / "build"
    env = [f"CCACHE_DIR={scratch}/ccache", f"CCACHE_SLOPPINESS={_SLOPPINESS}",
           "CCACHE_NOCOMPRESS=1"]
    for kernel in kernels:
        shutil.copytree(source, folder)
        run("env", f"PATH=/usr/lib/ccache:{ENV['PATH']}", *env, "make", "-C",
            folder, JOBS, f"KDIR={kernel.kdir()}",
            doing=f"compiling for DKMS ({kernel.name})")
        shutil.rmtree(tree / "rds-ng")
    return [*env, f"DKMS_TREE={tree}"]


def _prepare(kernel: Stock, clone: Path) -> list[str]:
    """Returns the variables for a guest on that kernel."""
    run("git", "clone", "-q", TOP.as_uri(), clone)
    # Emulation would make this ten times slower.
    run("make", "-C", clone, JOBS, f"KDIR={kernel.kdir()}",
        doing=f"building the clone ({kernel.name})")
    run("make", "-C", clone / "tools/net/rds", JOBS)
    overlay = next(kernel.image().parents[1].rglob("overlay.ko*"))
    return [f"CLONE={clone}", f"KDIR={kernel.kdir()}", f"OVERLAY={overlay}",
            f"KERNEL={kernel.release()}", f"STOCK={kernel.modules()}"]


def test(options: Options) -> ktap.Tally:
    """All comes from a fresh clone, so only what is committed counts."""
    with tempfile.TemporaryDirectory(prefix="rds-install-") as name:
        scratch = Path(name)
        debs, disks = scratch / "debs", scratch / "disks.tar"
        old = _prepare(STOCK_6_1, scratch / "old")
        new = _prepare(STOCK_6_12, scratch / "new")
        run("make", "-C", scratch / "new", "deb", f"O={debs}",
            doing="making packages")
        debian.download(debian.HOST.find("dkms"), debs)
        cached = _prime(debs, scratch, STOCK_6_1, STOCK_6_12)

        def shut_down(pair: Pair) -> None:
            disks.write_bytes(base64.b64decode(pair.output(
                "tar -C /tmp -c disks | base64 -w 4000", options.limit)))
            # They would not fit in the next guest's memory beside its system.
            run("tar", "-C", scratch, "-xf", disks)

        env = [*options.env, *cached, f"DEBS={debs}"]
        tally = runner.run_suite(
            Suite("stock-6.1,stock-6.12", "install"),
            replace(options, extra=[_SCRIPT], cpus=2,
                    env=[*env, *old, *(f"NEXT_{each}" for each in new)]),
            shut_down)
        if not tally.failed:
            env += [*new, f"DISKS=/host{scratch}/disks"]
            tally.add(runner.run_suite(
                Suite("stock-6.12,stock-6.12", "install"),
                replace(options, extra=[_SCRIPT], env=env)),
                "after the reboot")
        return tally
