# SPDX-License-Identifier: GPL-2.0
"""Assemble what a guest boots from. Each run has private copies of it all."""

import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import adapters
import build
import patched
import release
from host import LAB, run
from kernels import (ARM64, CHECKING, DMA_DEBUG, GCOV, KCSAN, NEWEST,
                     OLDEST_6_1, OLDEST_6_12, STOCK_6_1, STOCK_6_12, Kernel)
from machines import Machine
from mended import MOVABLE, S390X


@dataclass(frozen=True)
class Flavour:
    kernel: Kernel
    modules: str        # loaded at boot: "ours", "release" or "stock"
    adapter: str = ""   # the profile of its strict device, if it has one
    bounce: bool = False    # that device works on bounce buffers
    iwarp: bool = False     # it has Soft-iWARP in place of Soft-RoCE


FLAVOURS = {
    "ours": Flavour(STOCK_6_12, "ours"),
    "ours-6.1": Flavour(STOCK_6_1, "ours"),
    "ours-newest": Flavour(NEWEST, "ours"),
    "movable": Flavour(MOVABLE, "ours"),
    "checking": Flavour(CHECKING, "ours"),
    "gcov": Flavour(GCOV, "ours"),
    "kcsan": Flavour(KCSAN, "ours"),
    "release": Flavour(STOCK_6_12, "release"),
    "stock-6.12": Flavour(STOCK_6_12, "stock"),
    "stock-6.1": Flavour(STOCK_6_1, "stock"),
    "stock-6.12-oldest": Flavour(OLDEST_6_12, "stock"),
    "stock-6.1-oldest": Flavour(OLDEST_6_1, "stock"),
    "stock-newest": Flavour(NEWEST, "stock"),
    "series-modules": Flavour(patched.MODULAR, "ours"),
    "series-builtin": Flavour(patched.BUILT_IN, "ours"),
    **{f"as-{name}": Flavour(STOCK_6_12, "ours", name)
       for name in adapters.PROFILES},
    "bounce": Flavour(STOCK_6_12, "ours", "mlx5", bounce=True),
    "dma": Flavour(DMA_DEBUG, "ours", "mlx5"),
    "dma-bounce": Flavour(DMA_DEBUG, "ours", "mlx5", bounce=True),
    "arm64": Flavour(ARM64, "ours"),
    "arm64-irdma": Flavour(ARM64, "ours", "irdma"),
    "s390x": Flavour(S390X, "ours"),
    "siw": Flavour(STOCK_6_12, "ours", iwarp=True),
    "siw-newest": Flavour(NEWEST, "ours", iwarp=True),
    "checking-siw": Flavour(CHECKING, "ours", iwarp=True),
}


@dataclass(frozen=True)
class Image:
    kernel: Path
    initramfs: Path


def _add_modules(root: Path, kernel: Kernel, with_ours: bool) -> None:
    modules = root / "lib/modules" / kernel.release()
    shutil.copytree(kernel.modules(),
                    modules if kernel.has_ours else modules / "kernel")
    if with_ours and not kernel.has_ours:
        build.install_modules(kernel, modules / "updates")
    for name in ("order", "builtin", "builtin.modinfo"):
        (modules / f"modules.{name}").touch()
    run("depmod", "-b", root, kernel.release())


def _add_programs(root: Path, machine: Machine, extra: Sequence[Path],
                  with_tests: bool) -> None:
    build.install_programs(machine, root / "lab/tests", root / "lab/bin",
                           with_tests)
    for path in extra:
        shutil.copy(path, root / "lab/tests")
    (root / "lab/system").symlink_to(f"/host{machine.root()}")
    shutil.copy(machine.root() / "bin/busybox", root / "lab/bin")
    (root / "lab/bin/sh").symlink_to("busybox")
    shutil.copy(LAB / "guest/carrier", root / "lab/bin")
    shutil.copy(LAB / "guest/init", root)
    shutil.copy(LAB / "guest/lab.sh", root / "lab")


def _assemble(folder: Path, kernel: Kernel, with_ours: bool,
              with_release: bool, with_strict: bool, with_siw: bool,
              extra: Sequence[Path], with_tests: bool) -> Image:
    image = Image(folder / "vmlinuz", folder / "initramfs")
    root = folder / "root"
    root.mkdir(parents=True)
    kernel.machine.require_tools()
    with kernel.use():
        shutil.copy(kernel.image(), image.kernel)
        if with_siw and not kernel.checking:
            adapters.install_siw(kernel, root / "lib/modules"
                                 / kernel.release() / "extra")
        _add_modules(root, kernel, with_ours)
        if with_release:
            release.install_modules(kernel, root / "lab/tests/release")
        if with_strict:
            adapters.install_modules(kernel, root / "lab/strict")
    _add_programs(root, kernel.machine, extra, with_tests)

    names = "\n".join(str(path.relative_to(root))
                      for path in sorted(root.rglob("*")))
    subprocess.run(["cpio", "--quiet", "-o", "-H", "newc", "-R", "0:0",
                    "-O", image.initramfs],
                   cwd=root, input=names + "\n", text=True, check=True)
    return image


def assemble(folder: Path, flavours: Sequence[Flavour],
             extra: Sequence[Path], with_release: bool,
             with_tests: bool) -> list[Image]:
    """One image for each flavour; `extra` files go beside the selftests.

    A stock 6.12 carries our modules too, so that it can switch, unless all
    guests are stock: those must boot even when the checkout does not compile.
    It carries the last release's as well if a guest boots with those, or
    `with_release`.
    """
    ours = {each.kernel for each in flavours if each.modules == "ours"}
    if any(each.modules != "stock" for each in flavours):
        ours.add(STOCK_6_12)
    with_release |= any(each.modules == "release" for each in flavours)
    strict = {each.kernel for each in flavours if each.adapter}
    siw = {each.kernel for each in flavours if each.iwarp}
    images = {kernel: _assemble(folder / kernel.name, kernel, kernel in ours,
                                with_release and kernel is STOCK_6_12,
                                kernel in strict, kernel in siw, extra,
                                with_tests)
              for kernel in dict.fromkeys(each.kernel for each in flavours)}
    return [images[flavour.kernel] for flavour in flavours]
