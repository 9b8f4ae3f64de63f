# SPDX-License-Identifier: GPL-2.0
"""Debian's kernels, each with a fault of its Soft-RoCE mended."""

import shutil
import tempfile
from abc import abstractmethod
from pathlib import Path

import debian
import machines
from host import JOBS, LabError, creating, lock, run
from kernels import Newest, Stock, newest_source

_RXE = "drivers/infiniband/sw/rxe"


def _replace(file: Path, old: str, new: str, count: int) -> None:
    text = file.read_text()
    if text.count(old) != count:
        raise LabError(f"{file.name} of Soft-RoCE has changed")
    file.write_text(text.replace(old, new))


class _Mended(Stock):
    @abstractmethod
    def _mended_source(self, scratch: Path) -> Path:
        """The driver's folder, somewhere under `scratch`."""

    def modules(self) -> Path:
        stock = super().modules()
        target = stock.with_name(f"{stock.name}-mended")
        with lock(f"modules-{self.name}"):
            if not target.exists():
                with creating(target) as partial:
                    shutil.copytree(stock, partial, dirs_exist_ok=True)
                    self._build_rxe(partial)
        return target

    def _build_rxe(self, into: Path) -> None:
        with tempfile.TemporaryDirectory(prefix="rds-rxe-") as scratch:
            folder = self._mended_source(Path(scratch))
            run("make", "-s", "-C", self.kdir(), f"M={folder}", JOBS,
                *self.machine.kbuild_variables(), "KCFLAGS=-g0",
                "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules",
                doing=f"building Soft-RoCE ({self.name})")
            shutil.copy(folder / "rdma_rxe.ko", into)


class _BigEndian(_Mended):
    """Debian's stores the checksum of a packet in the CPU's byte order."""

    def __init__(self) -> None:
        super().__init__("s390x", "s390x", machines.S390X)

    def _mended_source(self, scratch: Path) -> Path:
        series = ".".join(self.release().split(".")[:2])
        package = self.machine.archive().find(f"linux-source-{series}")
        folder = f"{package.name}/{_RXE}"
        debian.extract(package, scratch)
        run("tar", "--occurrence", "-xf", f"usr/src/{package.name}.tar.xz",
            folder, cwd=scratch)
        _replace(scratch / folder / "rxe_icrc.c",
                 "= ~icrc;", "= swab32(~icrc);", 2)
        return scratch / folder


class _Movable(_Mended, Newest):
    """Debian's refuses a second management queue pair, even after the first.

    A move to another namespace makes that queue pair anew.
    """

    def _mended_source(self, scratch: Path) -> Path:
        shutil.copytree(newest_source() / _RXE, scratch, dirs_exist_ok=True)
        _replace(scratch / "rxe_qp.c", "&& port->qp_gsi_index)",
                 "&& port->qp_gsi_index && false)", 1)
        return scratch


S390X = _BigEndian()
MOVABLE = _Movable()
MOVABLE.name = "movable"
