# SPDX-License-Identifier: GPL-2.0
"""Devices besides Soft-RoCE.

The strict one is the module in strict/, and a Soft-RoCE that calls it.
"""

import re
import shutil
import struct
from pathlib import Path

import build
from host import CACHE, JOBS, LAB, TOP, creating, lock, run, say
from kernels import NEWEST, Kernel, newest_source, source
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
    layer = _SOURCE.relative_to(TOP)
    with build.mirror(f"strict-{kernel.release()}", str(layer)) as tree:
        folder = tree / layer
        if warnings := build.kbuild(kernel, folder, *kernel.module_flags,
                                    doing="building the strict device"):
            say(warnings)
        build.copy_modules(folder, into, kernel.machine)
        _redirect(kernel.machine, kernel.modules() / "rdma_rxe.ko",
                  folder / "Module.symvers", into / "rdma_rxe.ko")


def install_siw(kernel: Kernel, into: Path) -> None:
    """Soft-iWARP, which Debian does not build, from the kernel's source."""
    tree = newest_source() if kernel is NEWEST else source()
    target = CACHE / f"siw-{kernel.release()}"
    with lock(target.name):
        if not target.exists():
            with creating(target) as partial:
                shutil.copytree(tree / "drivers/infiniband/sw/siw", partial,
                                dirs_exist_ok=True)
                run("make", "-s", "-C", kernel.kdir(), f"M={partial}", JOBS,
                    "CONFIG_RDMA_SIW=m", "CONFIG_DEBUG_INFO_BTF_MODULES=",
                    "modules", doing="building Soft-iWARP")
    into.mkdir(parents=True)
    run("strip", "-g", "-o", into / "siw.ko", target / "siw.ko")
