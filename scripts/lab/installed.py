# SPDX-License-Identifier: GPL-2.0
"""Install in a stock guest as a user would: see guest/install.sh."""

import base64
import tempfile
from dataclasses import replace
from pathlib import Path

import debian
import ktap
import runner
from host import JOBS, LAB, TOP, run
from kernels import STOCK_6_1, STOCK_6_12, Stock
from pair import Options, Pair
from suites import Suite

_SCRIPT = LAB / "guest/install.sh"


def _prepare(kernel: Stock, clone: Path) -> list[str]:
    """Returns the variables for a guest on that kernel."""
    run("git", "clone", "-q", TOP.as_uri(), clone)
    # Emulation makes this ten times slower; DKMS does it in the guest.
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

        def shut_down(pair: Pair) -> None:
            disks.write_bytes(base64.b64decode(pair.output(
                "tar -C /tmp -c disks | base64 -w 4000", options.limit)))

        env = [*options.env, f"DEBS={debs}"]
        tally = runner.run_suite(
            Suite("stock-6.1,stock-6.12", "install"),
            replace(options, extra=[_SCRIPT], cpus=2,
                    env=[*env, *old, *(f"NEXT_{each}" for each in new)]),
            shut_down)
        if not tally.failed:
            tally.add(runner.run_suite(
                Suite("stock-6.12,stock-6.12", "install"),
                replace(options, extra=[_SCRIPT, disks], env=[*env, *new])),
                "after the reboot")
        return tally
