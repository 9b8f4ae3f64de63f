# SPDX-License-Identifier: GPL-2.0
"""Install in a stock guest as a user would: see guest/install.sh."""

import tempfile
from dataclasses import replace
from pathlib import Path

import debian
import ktap
import runner
from host import JOBS, LAB, TOP, run
from kernels import STOCK_6_12
from pair import Options
from suites import Suite


def test(options: Options) -> ktap.Tally:
    """All comes from a fresh clone, so only what is committed counts."""
    kernel = STOCK_6_12
    overlay = next(kernel.image().parents[1].rglob("overlay.ko.xz"))
    with tempfile.TemporaryDirectory(prefix="rds-install-") as scratch:
        clone, debs = Path(scratch, "clone"), Path(scratch, "debs")
        run("git", "clone", "-q", TOP, clone)
        run("make", "-C", clone, "deb", f"O={debs}", doing="making packages")
        debian.download(debian.HOST.find("dkms"), debs)
        # Emulation makes this ten times slower; DKMS does it in the guest.
        run("make", "-C", clone, JOBS, f"KDIR={kernel.kdir()}",
            doing="building the clone")
        env = [f"CLONE={clone}", f"DEBS={debs}", f"KDIR={kernel.kdir()}",
               f"OVERLAY={overlay}"]
        return runner.run_suite(
            Suite("stock-6.12,stock-6.12", "install"),
            replace(options, extra=[LAB / "guest/install.sh"],
                    env=[*options.env, *env]))
