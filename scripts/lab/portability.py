# SPDX-License-Identifier: GPL-2.0
"""Compile the modules for kernels and machines that no guest stands for."""

import re
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import build
import kernels
from host import CACHE, ENV, JOBS, TOP, LabError, lock, run

_OPTIONS = """SMP MODULES MODULE_UNLOAD PRINTK BUG MULTIUSER PROC_FS
    SYSCTL SYSFS NET INET FTRACE ENABLE_DEFAULT_TRACERS KUNIT""".split()
_IPV6 = ["IPV6"]
_RDMA = ["INFINIBAND", "INFINIBAND_ADDR_TRANS"]

# 64-bit division on a 32-bit machine: only a link would show that it is gone.
_LIBGCC = r"__u?(div|mod|divmod)di[34]"
# What net/ipv6/ builds even without IPv6.
_IPV6_STUBS = r".*_core|ip6_checksum|ip6_icmp|protocol|.*offload"


def _packaged(kernel: kernels.Kernel) -> None:
    with build.mirror(f"strict-{kernel.release()}",
                      *build.MODULE_SOURCES) as tree:
        if output := build.kbuild(kernel, tree, "KCFLAGS=-g0 -Werror"):
            raise LabError(output)


def _ipv6_symbols() -> set[str]:
    return {name for path in (kernels.newest_source() / "net/ipv6").glob("*.c")
            if not re.fullmatch(_IPV6_STUBS, path.stem)
            for name in re.findall(r"^EXPORT_\w+\((\w+)\)",
                                   path.read_text(), re.M)}


def _check_links(tree: Path, options: list[str]) -> None:
    """There is no vmlinux to link against, so look for the usual gaps."""
    modules = [(tree / line).with_suffix(".ko")
               for line in (tree / "modules.order").read_text().split()]
    built = {path.stem for path in modules}
    if ("rds_rdma" in built) != (_RDMA[0] in options):
        raise LabError("rds_rdma must be built just if there is an RDMA-CM")
    absent = set() if _IPV6[0] in options else _ipv6_symbols()
    needed = re.findall(r" UND (\w+)", run("readelf", "-Ws", *modules))
    if missing := {name for name in needed
                   if name in absent or re.fullmatch(_LIBGCC, name)}:
        raise LabError(f"would not link: {' '.join(sorted(missing))}")


def _minimal(name: str, arch: str, prefix: str, options: list[str]) -> None:
    """With W=1, against the newest source and a minimal configuration."""
    source = kernels.newest_source()
    kdir = CACHE / f"minimal-{name}"
    machine = (f"ARCH={arch}", f"CROSS_COMPILE={prefix}")
    fragment = "".join(f"CONFIG_{each}=y\n" for each in _OPTIONS + options)
    fragment += "".join(f"# CONFIG_{each} is not set\n"
                        for each in (_IPV6[0], _RDMA[0])
                        if each not in options)
    wanted, stamp = f"{source}\n{fragment}", kdir / "lab-stamp"
    with lock(kdir.name):
        if not stamp.exists() or stamp.read_text() != wanted:
            kernels.set_up(source, kdir,
                           kernels.configure(source, fragment, *machine))
            run("make", "-C", source, f"O={kdir}", JOBS, *machine,
                "modules_prepare", doing=f"preparing headers for {name}")
            stamp.write_text(wanted)
        with build.mirror(kdir.name, *build.MODULE_SOURCES) as tree:
            run("make", "-s", "-C", kdir, f"M={tree}", JOBS, *machine, "W=1",
                "KCFLAGS=-Werror", "KBUILD_MODPOST_WARN=1", "modules")
            _check_links(tree, options)


def _refused(release: str, config: str, reason: str) -> None:
    with tempfile.TemporaryDirectory() as kdir:
        files = {"Makefile": "", "include/config/auto.conf": config,
                 "include/generated/utsrelease.h":
                     f'#define UTS_RELEASE "{release}"\n'}
        for name, text in files.items() if release else ():
            Path(kdir, name).parent.mkdir(parents=True, exist_ok=True)
            Path(kdir, name).write_text(text)
        result = subprocess.run(["make", "modules", f"KDIR={kdir}"], cwd=TOP,
                                env=ENV, text=True, capture_output=True)
    lines = [line for line in (result.stdout + result.stderr).splitlines()
             if not line.startswith("make: ***")]
    if not result.returncode or len(lines) != 1 or reason not in lines[0]:
        raise LabError(f"wanted one line with '{reason}', got {lines}")


def _refusals() -> None:
    usable = "CONFIG_MODULES=y\nCONFIG_INET=y\n"
    _refused("", "", "no kernel headers")
    _refused("5.15.0-91-generic", usable, "too old")
    _refused("6.0.19", usable, "too old")
    _refused("6.10-rc1", f"{usable}CONFIG_RDS=y\n", "built in")
    _refused("10.0.0", "CONFIG_MODULES=y\n", "lacks CONFIG_INET")


# Part of make test, where sparse and the guests cover 6.12.
QUICK: dict[str, Callable[[], None]] = {
    "refusals": _refusals,
    "6.1": partial(_packaged, kernels.STOCK_6_1),
}

_MINIMAL = {
    "arm64-64k": ("arm64", "aarch64-linux-gnu-",
                  ["ARM64_64K_PAGES", *_IPV6, *_RDMA]),
    "s390x": ("s390", "s390x-linux-gnu-", ["PCI", *_IPV6, *_RDMA]),
    "i386": ("i386", "", [*_IPV6, *_RDMA]),
    "no-ipv6": ("i386", "", _RDMA),
    "no-rdma": ("i386", "", _IPV6),
}

ALL: dict[str, Callable[[], None]] = {
    **QUICK,
    "newest": partial(_packaged, kernels.NEWEST),
    **{name: partial(_minimal, name, *row) for name, row in _MINIMAL.items()},
}
