# SPDX-License-Identifier: GPL-2.0
"""Find Debian's current packages and unpack them into the cache."""

import hashlib
import os
import re
import subprocess
import tempfile
from abc import ABC, abstractmethod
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


class Private(Archive, ABC):
    """Packages of the same mirror that are unknown to the host's apt."""

    def __init__(self, name: str, *options: str) -> None:
        self._name = name
        self._options = options
        self._memos = self._state = CACHE / f"apt-{name}"

    @abstractmethod
    def _sources(self, hosts: list[str]) -> list[str]:
        """Its sources, given the host's. Each is "URI SUITE"."""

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
                   *self._options, *args, cwd=cwd, doing=doing)

    @staticmethod
    def _mirrors() -> list[str]:
        return [line for label in ("Debian", "Debian-Security") for line
                in run("apt-get", "indextargets", "--format",
                       "$(REPO_URI) $(RELEASE)", f"Label: {label}",
                       "Identifier: Packages").splitlines()]

    def _update(self) -> None:
        if not self._mirrors():
            _update_host_lists()
        if not (mirrors := self._mirrors()):
            raise LabError("the host's apt has no Debian mirror")
        for folder in ("lists/partial", "cache"):
            (self._state / folder).mkdir(parents=True, exist_ok=True)
        (self._state / "sources.list").write_text("".join(
            f"deb [signed-by={_KEYRING}] {source} main\n"
            for source in self._sources(mirrors)))
        self.apt("apt-get", "--error-on=any", "update")

    def _refresh(self) -> None:
        stamp = self._state / "updated"
        if not _fresh(stamp):
            self._update()
            stamp.touch()

    def _ask(self, *query: str) -> str:
        self._refresh()
        return self.apt("apt-cache", *query)


class Suite(Private):
    """Another suite."""

    def _sources(self, hosts: list[str]) -> list[str]:
        return [f"{hosts[0].split()[0]} {self._name}"]


class Foreign(Private):
    """The host's suites, for another architecture."""

    def __init__(self, architecture: str) -> None:
        super().__init__(architecture, f"-oAPT::Architecture={architecture}",
                         f"-oAPT::Architectures={architecture}")

    def _sources(self, hosts: list[str]) -> list[str]:
        return [*dict.fromkeys(hosts)]

    def root(self, names: list[str]) -> Path:
        """The files of these packages and of all that they depend on.

        No package's scripts are run, so there are no alternatives.
        """
        key = hashlib.sha256(" ".join(names).encode()).hexdigest()[:12]
        target = CACHE / f"root-{self._name}-{key}"
        with lock(target.name):
            if not target.exists():
                with creating(target) as partial:
                    self._unpack(names, partial)
        return target

    def _unpack(self, names: list[str], root: Path) -> None:
        with lock("apt"):
            self._refresh()
        for folder in ("bin", "lib", "sbin"):
            (root / "usr" / folder).mkdir(parents=True)
            (root / folder).symlink_to(f"usr/{folder}")
        with tempfile.TemporaryDirectory(prefix="rds-deb-") as debs:
            self.apt("apt-get", "install", "--download-only", "--yes",
                     "--no-install-recommends", "-oDebug::NoLocking=1",
                     f"-oDir::Cache::Archives={debs}", *names,
                     doing=f"downloading a root for {self._name}")
            for deb in Path(debs).glob("*.deb"):
                # dpkg-deb -x would replace the links above with folders.
                run("bash", "-o", "pipefail", "-c",
                    'dpkg-deb --fsys-tarfile "$0" | '
                    'tar -x --keep-directory-symlink', deb, cwd=root)
        # The cross linker would follow these to the host's libraries.
        for link in root.glob("usr/lib/*/*.so"):
            if link.is_symlink() and (to := link.readlink()).is_absolute():
                link.unlink()
                link.symlink_to(os.path.relpath(
                    root / to.relative_to("/"), link.parent))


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
