# SPDX-License-Identifier: GPL-2.0
"""Find Debian's current kernel packages and unpack them into the cache."""

import os
import re
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from host import CACHE, LAB, LabError, creating, lock, run

_HOST_LISTS = Path("/var/lib/apt/lists")
_KEYRING = "/usr/share/keyrings/debian-archive-keyring.gpg"


def _fresh(path: Path) -> bool:
    """Was it written since the host's last apt-get update?"""
    return path.exists() and path.stat().st_mtime > _HOST_LISTS.stat().st_mtime


def _update_host_lists() -> None:
    if subprocess.run([LAB / "packages.sh", "update"]).returncode:
        raise LabError("cannot update the package lists")


class Archive:
    """The packages that the host's apt knows."""

    _memos = CACHE / "apt"

    def apt(self, program: str, *args: str, cwd: Path | None = None,
            doing: str = "") -> str:
        return run(program, *args, cwd=cwd, doing=doing)

    def _ask(self, *query: str) -> str:
        try:
            return self.apt("apt-cache", *query)
        except LabError:
            _update_host_lists()
            return self.apt("apt-cache", *query)

    def _query(self, key: str, *query: str) -> str:
        """apt-cache is slow, and its answer only changes with the lists."""
        memo = self._memos / key
        # The holder of the lock may be a linter that gets no CPU time.
        if _fresh(memo):
            return memo.read_text()
        with lock("apt"):
            if not _fresh(memo):
                answer = self._ask(*query)
                memo.parent.mkdir(exist_ok=True)
                memo.with_name("partial").write_text(answer)
                os.replace(memo.with_name("partial"), memo)
            return memo.read_text()

    def find(self, name: str) -> "Package":
        record = self._query(name, "show", "--no-all-versions", name)
        fields = dict(re.findall(r"^(\w+): (.*)$", record, re.M))
        depends = re.findall(r"(?:^|[,|] )([^ ,]+)", fields.get("Depends", ""))
        return Package(self, name, fields["Version"], tuple(depends),
                       "Filename" in fields)

    def names(self, prefix: str) -> list[str]:
        return self._query(f"{prefix}...", "pkgnames", prefix).split()


class Suite(Archive):
    """Another suite of the same mirror, unknown to the host's apt."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._memos = self._state = CACHE / f"apt-{name}"

    def apt(self, program: str, *args: str, cwd: Path | None = None,
            doing: str = "") -> str:
        options = {"Dir::Etc::SourceList": self._state / "sources.list",
                   "Dir::Etc::SourceParts": "-",
                   "Dir::Etc::PreferencesParts": "-",
                   "Dir::State::Lists": self._state / "lists",
                   "Dir::State::Status": "/dev/null",
                   "Dir::Cache": self._state / "cache"}
        return run(program, *(f"-o{key}={value}"
                              for key, value in options.items()),
                   *args, cwd=cwd, doing=doing)

    @staticmethod
    def _mirrors() -> list[str]:
        return run("apt-get", "indextargets", "--format", "$(REPO_URI)",
                   "Label: Debian", "Identifier: Packages").split()

    def _update(self) -> None:
        if not self._mirrors():
            _update_host_lists()
        if not (mirrors := self._mirrors()):
            raise LabError("the host's apt has no Debian mirror")
        for folder in ("lists/partial", "cache"):
            (self._state / folder).mkdir(parents=True, exist_ok=True)
        (self._state / "sources.list").write_text(
            f"deb [signed-by={_KEYRING}] {mirrors[0]} {self._name} main\n")
        self.apt("apt-get", "--error-on=any", "update")

    def _ask(self, *query: str) -> str:
        stamp = self._state / "updated"
        if not _fresh(stamp):
            self._update()
            stamp.touch()
        return self.apt("apt-cache", *query)


HOST = Archive()
BACKPORTS = Suite("trixie-backports")


@dataclass(frozen=True)
class Package:
    archive: Archive
    name: str
    version: str
    depends: tuple[str, ...]
    offered: bool       # by a mirror; apt also knows what is only installed

    def dependency(self, pattern: str) -> "Package":
        for name in self.depends:
            if re.fullmatch(pattern, name):
                return self.archive.find(name)
        raise LabError(f"{self.name} depends on nothing like {pattern}")


def download(package: Package, into: Path) -> None:
    try:
        package.archive.apt(
            "apt-get", "download", f"{package.name}={package.version}",
            cwd=into, doing=f"downloading {package.name}")
    except LabError as error:
        raise LabError(f"{error}\nIf Debian has replaced this version, "
                       "run apt-get update and try again.") from None


def extract(package: Package, into: Path) -> None:
    with tempfile.TemporaryDirectory(prefix="rds-deb-") as folder:
        download(package, Path(folder))
        run("dpkg-deb", "-x", next(Path(folder).glob("*.deb")), into)


def unpacked(package: Package) -> Path:
    """The directory that holds the package's files."""
    target = CACHE / f"{package.name}_{package.version}"
    with lock(package.name):
        if not target.exists():
            with creating(target) as partial:
                extract(package, partial)
    return target
