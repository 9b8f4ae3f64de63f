# SPDX-License-Identifier: GPL-2.0
"""The kernels that guests boot: Debian's own, and those that we build."""

import hashlib
import lzma
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path

import debian
import machines
from host import CACHE, JOBS, LAB, LabError, creating, lock, run

SOURCE_PACKAGE = "linux-source-6.12"

# What a guest can modprobe, dependencies aside. A kernel that has one of
# these built in, or not at all, goes without.
GUEST_MODULES = """
    virtio_pci virtio_net virtio_console 9p 9pnet_virtio
    crc32_generic rdma_rxe rdma_cm rdma_ucm rds rds_rdma rds_tcp
    crc32c_generic siw
    sch_netem sch_ingress cls_u32 act_gact veth dummy tcp_diag
""".split()
# For what boots only Debian's kernels: the benchmark, rdma_netns, on_demand,
# and the Soft-iWARP that we build for them.
STOCK_MODULES = [*GUEST_MODULES, "sch_tbf", "8021q", "tun",
                 "nd_e820", "nd_pmem", "ext4", "libcrc32c"]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:12]


def collect_modules(available: list[Path], into: Path,
                    names: list[str] = GUEST_MODULES) -> None:
    """Copy the modules named, uncompressed: emulated xz is slow."""
    by_name = {path.name.split(".")[0].replace("-", "_"): path
               for path in available}
    wanted = [name for name in names if name in by_name]
    (into / "net/rds").mkdir(parents=True)
    for name in wanted:
        data = by_name[name].read_bytes()
        if by_name[name].suffix == ".xz":
            data = lzma.decompress(data)
        folder = into / "net/rds" if name.startswith("rds") else into
        (folder / f"{name}.ko").write_bytes(data)
        for depends in re.findall(rb"\0depends=([\w,-]+)\0", data):
            wanted += {*depends.decode().replace("-", "_").split(",")} \
                - {*wanted}


class Kernel(ABC):
    """All methods but use() may only be called inside use()."""

    name: str
    machine = machines.X86_64
    cpus = 1
    memory_mib = 1024
    checking = False
    page_pool = False   # its virtio_net can receive into one
    has_ours = False    # modules() has "kernel", and ours in "updates"
    variant = "modules"     # names the build of our modules for it
    module_flags: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()     # for its command line

    @abstractmethod
    def use(self) -> AbstractContextManager[None]:
        """Fetch or build the kernel, and keep other runs from changing it."""

    @abstractmethod
    def release(self) -> str:
        """What uname -r says."""

    @abstractmethod
    def image(self) -> Path:
        """The file to boot."""

    @abstractmethod
    def modules(self) -> Path:
        """A directory with its GUEST_MODULES."""

    @abstractmethod
    def kdir(self) -> Path:
        """The directory to build external modules against."""


class Stock(Kernel):
    """Whatever Debian's meta-packages linux-{image,headers}-SUFFIX name."""

    def __init__(self, name: str, suffix: str,
                 machine: machines.Machine = machines.X86_64) -> None:
        self.name = name
        self.machine = machine
        self._suffix = suffix

    def _package(self, kind: str) -> debian.Package:
        meta = self.machine.archive().find(f"linux-{kind}-{self._suffix}")
        return meta.dependency(f"linux-{kind}-.*")

    def use(self) -> AbstractContextManager[None]:
        # Each version has directories of its own, which never change.
        return nullcontext()

    def release(self) -> str:
        return self._package("image").name.removeprefix("linux-image-")

    def image(self) -> Path:
        root = debian.unpacked(self._package("image"))
        return root / "boot" / f"vmlinuz-{self.release()}"

    def modules(self) -> Path:
        root = debian.unpacked(self._package("image"))
        target = root / f"guest-modules-{digest(str(STOCK_MODULES))}"
        with lock(f"modules-{self.name}"):
            if not target.exists():
                with creating(target) as partial:
                    available = root.glob("**/lib/modules/**/*.ko*")
                    collect_modules(list(available), partial, STOCK_MODULES)
        return target

    def kdir(self) -> Path:
        headers = self._package("headers")
        target = CACHE / f"{headers.name}_{headers.version}"
        with lock(headers.name):
            if not target.exists():
                with creating(target) as partial:
                    self._extract_headers(headers, partial, target)
        return target / "usr/src" / headers.name

    @staticmethod
    def _extract_headers(headers: debian.Package, into: Path,
                         home: Path) -> None:
        # Whatever the kernel is for, kbuild's programs run on the host.
        kbuild = debian.HOST.find(headers.dependency("linux-kbuild-.*").name)
        for package in (headers, headers.dependency(".*-common"), kbuild):
            debian.extract(package, into)
        makefile = into / "usr/src" / headers.name / "Makefile"
        makefile.write_text(
            makefile.read_text().replace("/usr/src/", f"{home}/usr/src/"))


class Oldest(Stock):
    """The oldest kernel of a stable series that Debian still offers."""

    def __init__(self, series: str) -> None:
        super().__init__(f"{series}-oldest", "amd64")
        self._prefix = f"linux-image-{series}."

    def release(self) -> str:
        # 6.1.0-47-amd64 or 6.12.100+deb12-amd64, but no cloud or rt kernel.
        names = [name for name in debian.HOST.names(self._prefix)
                 if re.fullmatch(r"linux-image-[^-]+(-\d+)?-amd64", name)]
        names.sort(key=lambda name: [*map(int, re.findall(r"\d+", name))])
        for name in names:
            if debian.HOST.find(name).offered:
                return name.removeprefix("linux-image-")
        raise LabError(f"Debian offers no {self._prefix}* for amd64")

    def _package(self, kind: str) -> debian.Package:
        return debian.HOST.find(f"linux-{kind}-{self.release()}")


def _unpack_source(package: debian.Package) -> Path:
    target = CACHE / f"linux-source-{package.version.split('-')[0]}"
    with lock(package.name):
        if not target.exists():
            with creating(target) as partial:
                debian.extract(package, partial / "deb")
                run("tar", "--strip-components=1", "-C", partial, "-xf",
                    partial / f"deb/usr/src/{package.name}.tar.xz",
                    doing="unpacking the kernel source")
                shutil.rmtree(partial / "deb")
    return target


def source() -> Path:
    """The source tree of 6.12, kept clean of build products."""
    return _unpack_source(debian.HOST.find(SOURCE_PACKAGE))


def _newest_source_package() -> debian.Package:
    return debian.BACKPORTS.find("linux-source").dependency("linux-source-.*")


def newest_source() -> Path:
    """The source tree of Debian's newest kernel, kept clean likewise."""
    return _unpack_source(_newest_source_package())


class Newest(Stock):
    """The stock kernel that Debian built from newest_source()."""

    page_pool = True
    # No linter compiles against this kernel.
    module_flags = ("KCFLAGS=-g -Werror",)

    def __init__(self) -> None:
        super().__init__("newest", "amd64")

    def release(self) -> str:
        # Not by the image's meta-package, which lags until it has been signed.
        version = _newest_source_package().version.split("-")[0]
        for name in debian.BACKPORTS.names(f"linux-modules-{version}+"):
            if found := re.fullmatch(r"linux-modules-([^-]+-amd64)", name):
                return found[1]
        raise LabError(f"Debian has not built Linux {version} for amd64 yet")

    def _package(self, kind: str) -> debian.Package:
        kind = "modules" if kind == "image" else kind
        return debian.BACKPORTS.find(f"linux-{kind}-{self.release()}")

    def image(self) -> Path:
        root = debian.unpacked(self._package("binary-unsigned"))
        return next(root.rglob("vmlinuz*"))

    def kdir(self) -> Path:
        """Debian's kbuild programs need a newer libc, so build our own."""
        headers = self._package("headers")
        target = CACHE / f"prepared-{self.release()}_{headers.version}"
        stamp = target / "lab-stamp"
        with lock("prepared-newest"):
            if not stamp.exists():
                stock = debian.unpacked(headers) / "usr/src" / headers.name
                self._prepare(stock, target)
                stamp.touch()
        return target

    def _prepare(self, stock: Path, target: Path) -> None:
        tree = newest_source()
        target.mkdir(exist_ok=True)
        # Kconfig drops BTF if it finds no pahole, which changes struct module.
        pahole = target / "pahole"
        pahole.write_text("#!/bin/sh\necho v1.30\n")
        pahole.chmod(0o755)
        shutil.copy(stock / ".config", target)
        shutil.copy(stock / "Module.symvers", target)
        run("make", "-C", tree, f"O={target}", JOBS, f"PAHOLE={pahole}",
            f"KERNELRELEASE={self.release()}", "olddefconfig",
            "modules_prepare", doing="preparing the newest kernel's headers")
        makefile = target / "Makefile"
        makefile.write_text(
            f"export PATH := {target}:$(PATH)\n{makefile.read_text()}")


def configure(tree: Path, fragment: str, *variables: str) -> str:
    """The text of tinyconfig plus a fragment, all of which has taken."""
    with tempfile.TemporaryDirectory(prefix="rds-config-") as scratch:
        make = ("make", "-C", str(tree), f"O={scratch}", JOBS, *variables)
        config = Path(scratch, ".config")
        Path(scratch, "fragment").write_text(fragment)
        run(*make, "tinyconfig", doing="configuring a kernel")
        run(tree / "scripts/kconfig/merge_config.sh", "-m", config,
            "fragment", cwd=Path(scratch))
        run(*make, "olddefconfig")
        result = config.read_text()

    # Kconfig silently drops an option whose dependencies are not met.
    values = dict(re.findall(r"^(CONFIG_\w+)=(.*)$", result, re.M))
    lost = [name for name, value
            in re.findall(r"^(CONFIG_\w+)=(.*)$", fragment, re.M)
            if values.get(name) != value]
    lost += [name for name
             in re.findall(r"^# (CONFIG_\w+) is not set$", fragment, re.M)
             if name in values]
    if lost:
        raise LabError(f"configuring {tree}: no effect: {' '.join(lost)}")
    return result


def set_up(tree: Path, folder: Path, config: str) -> None:
    """Ready a build folder, keeping what was built there from this tree."""
    if folder.exists() and (folder / "source").resolve() != tree:
        shutil.rmtree(folder)
    folder.mkdir(exist_ok=True)
    (folder / ".config").write_text(config)


def without_checks(name: str) -> str:
    """checking.config, with another fragment in place of its checks."""
    text = (LAB / "checking.config").read_text().partition("# The checks")[0]
    return text + (LAB / "lean.config").read_text() + (LAB / name).read_text()


class Built(Kernel):
    """tinyconfig plus a fragment, built from Debian's source."""

    def __init__(self, build: str, fragment: str, *flags: str) -> None:
        self._lock = f"{build}-kernel"
        self._build = CACHE / f"{build}-build"
        self._stamp = self._build / "lab-stamp"
        self._fragment = fragment
        self._flags = flags

    @contextmanager
    def use(self) -> Iterator[None]:
        tree = source()
        wanted = digest(f"{tree}{self._fragment}{GUEST_MODULES}")
        while True:
            with lock(self._lock, shared=True):
                if self._built() == wanted:
                    yield
                    return
            with lock(self._lock):
                if self._built() != wanted:
                    self._stamp.unlink(missing_ok=True)
                    self._make(tree)
                    self._stamp.write_text(wanted)

    def _built(self) -> str:
        return self._stamp.read_text() if self._stamp.exists() else ""

    def _make(self, tree: Path) -> None:
        variables = self.machine.kbuild_variables()
        set_up(tree, self._build, configure(tree, self._fragment, *variables))
        run("make", "-C", tree, f"O={self._build}", JOBS, *variables,
            *self._flags, self.machine.image, "modules",
            doing=f"building the {self.name} kernel "
                  "(from scratch, up to 12 minutes on two cores)")
        shutil.rmtree(self.modules(), ignore_errors=True)
        order = (self._build / "modules.order").read_text().split()
        collect_modules([(self._build / name).with_suffix(".ko")
                         for name in order], self.modules())

    def release(self) -> str:
        path = self._build / "include/config/kernel.release"
        return path.read_text().strip()

    def image(self) -> Path:
        return (self._build / "arch" / self.machine.arch / "boot"
                / self.machine.image)

    def modules(self) -> Path:
        return self._build / "guest-modules"

    def kdir(self) -> Path:
        return self._build


class Checking(Built):
    name = "checking"
    cpus = 2
    memory_mib = 2048
    checking = True

    def __init__(self) -> None:
        super().__init__(self.name, (LAB / "checking.config").read_text())


class Probing(Built):
    """One kernel, for builds of our modules with different probes in them."""

    def __init__(self, name: str, cpus: int, *module_flags: str) -> None:
        super().__init__("probing", without_checks("probing.config"),
                         "KCSAN_SANITIZE=n")
        self.name = self.variant = name
        self.cpus = cpus
        self.module_flags = module_flags


class Arm64(Built):
    name = "arm64"
    machine = machines.ARM64
    memory_mib = 2048

    def __init__(self) -> None:
        pc = "KERNEL_GZIP|HYPERVISOR_GUEST|PARAVIRT|KVM_GUEST|ACPI|SERIAL_8250"
        super().__init__(self.name, re.sub(rf"(?m)^CONFIG_({pc}).*\n", "",
                                           without_checks("arm64.config")))


STOCK_6_1 = Stock("6.1", "amd64")
STOCK_6_12 = Stock("6.12", "6.12-amd64")
OLDEST_6_1 = Oldest("6.1")
OLDEST_6_12 = Oldest("6.12")
NEWEST = Newest()
# Some RAM poses as persistent memory, for a DAX file system.
NEWEST.arguments = ("memmap=16M!256M",)
CHECKING = Checking()
ARM64 = Arm64()
DMA_DEBUG = Probing("dma", 1, "KCSAN_SANITIZE=n")
GCOV = Probing("gcov", 1, "GCOV_PROFILE=y", "KCSAN_SANITIZE=n")
KCSAN = Probing("kcsan", 2)
# Emulated CPUs do too little within the default delays to be caught in a race.
KCSAN.arguments = ("kcsan.udelay_task=500", "kcsan.udelay_interrupt=200",
                   "kcsan.interrupt_watcher=1")
