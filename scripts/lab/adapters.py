# SPDX-License-Identifier: GPL-2.0
"""The strict device: the module in strict/, and a Soft-RoCE that calls it."""

import re
import struct
from pathlib import Path

import build
from host import LAB, TOP, run, say
from kernels import Kernel
from machines import Machine

_SOURCE = LAB / "strict"
# What Soft-RoCE calls in the RDMA core, and is to call in the layer instead.
_HOOKS = ("ib_register_device", "ib_device_get_by_netdev",
          "ib_unregister_driver")

PROFILES = re.findall(r'\.name\s*= "(\w+)"',
                      (_SOURCE / "profiles.c").read_text())


def _redirect(machine: Machine, rxe: Path, symvers: Path,
              output: Path) -> None:
    """Rename the module's imports, and add the versions of the new names."""
    objcopy = machine.tool("objcopy")
    renames = [f"--redefine-sym={name}=strict_{name}" for name in _HOOKS]
    if b" modversions " not in rxe.read_bytes():
        run(objcopy, *renames, rxe, output)
        return

    versions = output.with_suffix(".versions")
    run(objcopy, "-O", "binary", "--only-section=__versions", rxe, versions)
    with versions.open("ab") as file:
        for line in symvers.read_text().splitlines():
            crc, name, *_ = line.split()
            # struct modversion_info
            file.write(struct.pack("<Q56s", int(crc, 16), name.encode()))
    run(objcopy, f"--update-section=__versions={versions}", *renames,
        rxe, output)
    versions.unlink()


def install_modules(kernel: Kernel, into: Path) -> None:
    source = _SOURCE.relative_to(TOP)
    with build.mirror(f"strict-{kernel.release()}", str(source)) as tree:
        folder = tree / source
        if warnings := build.kbuild(kernel, folder,
                                    doing="building the strict device"):
            say(warnings)
        build.copy_modules(folder, into, kernel.machine)
        _redirect(kernel.machine, kernel.modules() / "rdma_rxe.ko",
                  folder / "Module.symvers", into / "rdma_rxe.ko")
