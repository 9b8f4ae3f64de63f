# SPDX-License-Identifier: GPL-2.0
"""Find Debian's current kernel packages and unpack them into the cache."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from host import CACHE, LAB, LabError, creating, lock, run


@dataclass(frozen=True)
class Package:
    name: str
    version: str
    depends: tuple[str, ...]

    def dependency(self, pattern: str) -> "Package":
        for name in self.depends:
            if re.fullmatch(pattern, name):
                return find(name)
        raise LabError(f"{self.name} depends on nothing like {pattern}")


def _update_lists() -> None:
    if subprocess.run([LAB / "packages.sh", "update"]).returncode:
        raise LabError("cannot update the package lists")


def _describe(name: str) -> str:
    """apt-cache is slow, and its answer only changes with the lists."""
    memo = CACHE / "apt" / name
    lists = Path("/var/lib/apt/lists")
    with lock("apt"):
        if memo.exists() and memo.stat().st_mtime > lists.stat().st_mtime:
            return memo.read_text()
        query = ("apt-cache", "show", "--no-all-versions", name)
        try:
            record = run(*query)
        except LabError:
            _update_lists()
            record = run(*query)
        memo.parent.mkdir(exist_ok=True)
        memo.with_name("partial").write_text(record)
        os.replace(memo.with_name("partial"), memo)
        return record


def find(name: str) -> Package:
    fields = dict(re.findall(r"^(\w+): (.*)$", _describe(name), re.M))
    depends = re.findall(r"(?:^|[,|] )([^ ,]+)", fields.get("Depends", ""))
    return Package(name, fields["Version"], tuple(depends))


def extract(package: Package, into: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="rds-deb-") as download:
        try:
            run("apt-get", "download", f"{package.name}={package.version}",
                cwd=Path(download), doing=f"downloading {package.name}")
        except LabError as error:
            raise LabError(f"{error}\nIf Debian has replaced this version, "
                           "run apt-get update and try again.") from None
        run("dpkg-deb", "-x", next(Path(download).glob("*.deb")), into)


def unpacked(package: Package) -> Path:
    """The directory that holds the package's files."""
    target = CACHE / f"{package.name}_{package.version}"
    with lock(package.name):
        if not target.exists():
            with creating(target) as partial:
                extract(package, partial)
    return target
